//! Where data stays on a device between launches, and where it comes back. The device is the stand-in for CUDA.

use crate::sandbox::{Sandbox, assert_has, on_stand_in, stats};

const STEP: &str = "#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static long a[99], b[99], other[99];
static void step(long *to, const long *from) {
    for (int i = 1; i < 99; i++) to[i] += from[i - 1] + 1;
}
static long peek(const long *at) { return at[5]; }
static void report(void) { printf(\"%ld\\n\", a[7]); }
static void on_signal(int number) { other[0] = number + a[7]; }
";

/// `main` runs `before`, and then a time loop with `between` after its step.
fn program(before: &str, between: &str) -> String {
    format!(
        "{STEP}int main(void) {{
    long *p = a, *q = b, *kept, sum = 0, (*call)(const long *) = peek;
    {before}
    for (int t = 0; t < 6; t++) {{
        step(p, q);
        kept = p, p = q, q = kept;
        {between}
    }}
    printf(\"%ld %ld %ld\\n\", sum, a[9] + b[9], other[0]);
}}\n"
    )
}

#[test]
fn data_comes_back_just_where_the_host_may_need_it() {
    let sandbox = Sandbox::new();
    // Each has the number of pauses, or none if nothing is kept.
    let cases = [
        ("", "if (t == 3) sum += other[t]++ + peek(other) + sizeof a, printf(\"%d\\n\", t);", Some(0)),
        ("", "if (t == 3) sum += p[t];", Some(1)),
        ("", "if (t == 3) sum += peek(q);", Some(1)),
        ("", "if (t == 3) sum += call(other);", Some(1)),
        ("", "if (t == 3) { b[1] = 5; memset(a, 0, 16); } else if (t == 4) report();", Some(2)),
        ("", "sum += a[t];", None),
        ("", "assert(t < 9); if (t == 4) exit(0);", Some(0)),
        ("atexit(report);", "if (t == 4) exit(0);", Some(1)),
        ("signal(SIGUSR1, SIG_IGN); call = 0;", "if (t == 4) goto out; if (0) out: break;", None),
        ("signal(SIGUSR1, on_signal);", "if (t == 4) raise(SIGUSR1);", None),
        ("", "if (t == 4) { long own[99] = {0}; step(own, p); }", Some(1)),
        ("", "if (t == 4) { long *own = calloc(99, 8); step(own, p); free(own); }", Some(1)),
    ];
    let mut runs = String::new();
    for (number, (before, between, pauses)) in cases.into_iter().enumerate() {
        sandbox.write(&format!("{number}.c"), &program(before, between));
        let rewritten = sandbox.succeeds(&format!(
            "xmlcetus {number}.c | looper | loopripper -p 8 --target cuda | sirius | tee new{number}.c"
        ));
        let found = rewritten.contains("bfca_kept").then(|| rewritten.matches("lr_keep(0)").count());
        assert_eq!(found, pauses, "{between}");
        runs += &format!(
            "gcc {number}.c -o old && gcc new{number}.c rt.o -fopenmp -o new && ./old > old.txt && ./new | cmp - old.txt || exit {number}1; "
        );
    }
    sandbox.succeeds("loopripper --runtime rt && gcc -c -fopenmp -DLR_CUDA rt/loopripper.c -o rt.o");
    sandbox.succeeds(&on_stand_in(&format!("export LOOPRIPPER_CPU_SHARE=0; {runs}")));
}

#[test]
fn a_patch_that_keeps_data_is_checked_rebuilt_and_undone() {
    let sandbox = Sandbox::new();
    let original = program(
        "",
        "if (t == 3)\n            sum += p[t];\n#ifdef DEBUG\n        report();\n#endif\n        sum += t;",
    );
    sandbox.write("a.c", &original);
    sandbox.write("plain.c", &original);
    // The loop in `main` has no kernel of its own, and stands for its callee's.
    let summary = sandbox.succeeds("bfca offload a.c -p 16 --target cuda --apply 2>&1");
    assert_has(&summary, &["a.c:8: offloaded as one kernel", "a.c:16: keeps the data"]);
    sandbox.succeeds("loopripper --runtime rt && gcc -c -fopenmp -DLR_CUDA rt/loopripper.c -o rt.o");
    let bytes = |flag: &str| {
        let builds = format!("gcc {flag} plain.c -o old && gcc {flag} a.c rt.o -fopenmp -o new");
        let done =
            sandbox.run(&on_stand_in(&format!("{builds} && cmp <(./old) <(LOOPRIPPER_CPU_SHARE=0 ./new)")));
        assert_eq!(done.status, 0, "{flag}: {done:?}");
        sandbox.succeeds(&format!("bfca check a.c {flag}"));
        stats(&done.stderr, "bytes")[0].parse::<u32>().unwrap()
    };
    assert!(bytes("") * 2 < bytes("-DDEBUG"));

    let patched = sandbox.read("a.c");
    assert_has(&patched, &["lr_keep(0)"]);
    sandbox.write("a.c", &patched.replace("sum += t;", "sum += other[t];"));
    sandbox.succeeds("bfca check a.c");
    sandbox.write("a.c", &patched.replace("sum += t;", "sum += peek(a);"));
    let done = sandbox.run("bfca check a.c 2>&1");
    assert!(done.status != 0 && done.stdout.contains("may use data that stays on the device"), "{done:?}");
    sandbox.write("a.c", &patched);
    sandbox.succeeds("bfca undo a.c && cmp a.c plain.c");
}

#[test]
fn a_callee_in_another_file_follows_that_file_s_macros() {
    let sandbox = Sandbox::with(&["tests/offload/files.c", "tests/support/files", "tests/loops/show.h"]);
    let without_driver = "export OCL_ICD_VENDORS=$PWD LOOPRIPPER_STATS=1";
    sandbox.succeeds("mkdir plain && cp -R files* show.h plain && loopripper --runtime rt && gcc -c -fopenmp rt/loopripper.c");
    sandbox
        .succeeds(&format!("{without_driver}; bfca offload files.c files/physics.c -p files.c:22 --apply"));
    for (flag, is_offloaded) in [("", true), ("-DGRAVITY=1.62", false), ("-DAXES=2", false)] {
        let done = sandbox.run(&format!(
            "{without_driver}; gcc {flag} plain/files.c plain/files/*.c -lm -o old && gcc -Wall -Werror {flag} files.c files/*.c \
             loopripper.o -fopenmp -lm -o new && cmp <(./old 9 4) <(./new 9 4)"
        ));
        assert_eq!((done.status, done.stderr.contains("launches=")), (0, is_offloaded), "{flag}: {done:?}");
    }
    sandbox.succeeds("bfca check files.c files/physics.c -lm");
    let patched = sandbox.read("files/physics.c");
    sandbox.write("files/physics.c", &patched.replace("it.high - it.low", "it.high"));
    assert_ne!(sandbox.run("bfca check files.c files/physics.c -lm").status, 0);
    sandbox.write("files/physics.c", &patched.replace("[ROW]", "[ROW + 1]"));
    let rebuilt =
        "gcc files.c files/*.c loopripper.o -fopenmp -lm -o new && gcc plain/files.c plain/files/*.c -lm";
    sandbox.succeeds(&format!("{without_driver}; {rebuilt} && cmp <(./a.out 9 4) <(./new 9 4)"));
    sandbox.write("files/physics.c", &patched);
    sandbox.succeeds("bfca undo files.c files && diff -r files plain/files");
}

#[test]
fn a_kernel_follows_a_fraction_that_is_defined_after_its_loop() {
    let sandbox = Sandbox::new();
    let program = "#include <stdio.h>\nstatic double a[9], weight(int);\nint main(void) {
        for (int i = 0; i < 9; i++) a[i] = weight(i);\n printf(\"%g\", a[4]);\n}
#ifndef G\n#define G 9.75\n#endif\nstatic double weight(int mass) { return mass * G; }\n";
    sandbox.write("a.c", program);
    sandbox.succeeds(
        "xmlcetus a.c | looper | loopripper -p 4 --target cuda | sirius > b.c && loopripper --runtime rt",
    );
    sandbox.succeeds("gcc -fopenmp -c rt/loopripper.c");
    for (flag, expected) in [("", "39"), ("-DG=1.5", "6")] {
        let run = format!("gcc -fopenmp {flag} b.c loopripper.o && LOOPRIPPER_CPU_SHARE=100 ./a.out");
        assert_eq!(sandbox.succeeds(&run), expected);
    }
}

#[test]
fn data_comes_back_for_uses_that_no_argument_shows() {
    let sandbox = Sandbox::with(&["tests/support/pauses.c"]);
    sandbox.write("input", "aaa\nbbb\nccc\n");
    let expected = sandbox.succeeds("gcc pauses.c && ./a.out < input");
    sandbox.succeeds(
        "bfca offload pauses.c -p 9 -p 14 -p 19 -p 24 -p 28 --in 'from[sizes[0]]' --target cuda -O1",
    );
    let done = sandbox.run(&on_stand_in("LOOPRIPPER_CPU_SHARE=0 ./pauses < input"));
    assert_eq!((done.stdout, stats(&done.stderr, "device").len()), (expected, 5), "{}", done.stderr);
}

#[test]
fn kernels_are_right_in_a_build_that_fuses_or_has_another_char() {
    let sandbox = Sandbox::new();
    let program = "#include <stdio.h>\nstatic double a[99], b[99]; static char c[99] = {-3};
        static void add(void) { for (int i = 0; i < 99; i++) a[i] += c[i]; }
        static void scale(void) { for (int i = 0; i < 99; i++) b[i] += 2 * a[i]; }
        int main(void) { for (int t = 0; t < 5; t++) add(), scale();\n printf(\"%g\", b[0]); }\n";
    sandbox.write("a.c", program);
    sandbox.succeeds(
        "xmlcetus -O2 -fsigned-char a.c | looper | loopripper -p 3 -p 4 --target cuda | sirius > b.c",
    );
    sandbox.succeeds("loopripper --runtime rt && gcc -fopenmp -DLR_CUDA -c rt/loopripper.c");
    for (flag, expected) in [("", "-90"), ("-march=native", "-90"), ("-funsigned-char", "7590")] {
        let run = format!(
            "gcc -O2 -fopenmp -fsigned-char {flag} b.c loopripper.o && LOOPRIPPER_CPU_SHARE=0 ./a.out"
        );
        assert_eq!(sandbox.succeeds(&on_stand_in(&run)), expected, "{flag}");
    }
}
