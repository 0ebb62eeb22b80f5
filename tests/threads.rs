//! Threads change nothing but speed: not stacks, signals, forks, cancellation, locales, rounding or `errno`.

use crate::sandbox::{Sandbox, assert_has, clang, on_pocl};

/// OpenMP then says on standard error when a team has started.
const TEAMS: &str = "OMP_DISPLAY_AFFINITY=true OMP_AFFINITY_FORMAT=team=%N";
const STRICT: &str = "-Wall -Wextra -Werror";

/// `-p` for each loop that is marked as parallel.
fn marked(sandbox: &Sandbox, file: &str) -> String {
    let text = sandbox.read(file);
    let lines = (1..).zip(text.lines()).filter(|(_, line)| line.ends_with("/* parallel */"));
    String::from_iter(lines.map(|(number, _)| format!(" -p {number}")))
}

/// Writes `new.c`.
fn rewrite(sandbox: &Sandbox, file: &str) -> String {
    sandbox
        .succeeds(&format!("xmlcetus {file} | looper | omplizer {} | sirius >new.c", marked(sandbox, file)));
    let text = sandbox.read("new.c");
    assert!(!text.contains("speculative"), "{text}");
    text
}

/// Returns whether the second command had a team of threads.
#[track_caller]
fn agree(sandbox: &Sandbox, setting: &str, old: &str, new: &str) -> bool {
    let expected = sandbox.succeeds(&format!("{setting}; {old}"));
    let got =
        sandbox.run(&format!("{setting}; {TEAMS} timeout 60 {new} >out; s=$?; grep -v ^team= out; exit $s"));
    assert_eq!((got.status, &got.stdout), (0, &expected), "{setting}; {new}\n{}", got.stderr);
    (got.stderr + &sandbox.read("out")).contains("team=2")
}

#[test]
fn frames_fit_after_a_size_is_changed() {
    let sandbox = Sandbox::with(&["tests/threads/stacks.c"]);
    assert_has(&rewrite(&sandbox, "stacks.c"), &["private(shared_scratch"]);
    for compiler in ["gcc".to_owned(), clang()] {
        let build = format!("{compiler} {STRICT} -DLENGTH=1500000");
        sandbox.succeeds(&format!("{build} stacks.c -o old && {build} -fopenmp new.c -o new"));
        let check =
            |setting, case| agree(&sandbox, setting, &format!("./old {case}"), &format!("./new {case}"));
        for case in ["array", "struct", "vla", "recursion"] {
            assert!(check("ulimit -s unlimited", case), "{compiler}: {case}");
        }
        assert!(check("ulimit -s 20000", "array"));
        assert!(check("ulimit -s unlimited; export OMP_STACKSIZE=300M", "array"));
        check("ulimit -s 20000; export OMP_STACKSIZE=1M", "array");
        check("ulimit -s unlimited -v 500000", "array");
        check("ulimit -s 8192", "private");
    }
}

#[test]
fn errno_outlives_the_start_of_the_threads() {
    let sandbox = Sandbox::with(&["tests/threads/errno.c"]);
    sandbox.succeeds("sed '/errno = 0/d' errno.c >uncleared.c");
    sandbox.succeeds("sed 's/printf(.*ENOENT);/printf(\"%m%c\", 10);/' uncleared.c >message.c");
    for file in ["errno.c", "uncleared.c", "message.c"] {
        assert_has(&rewrite(&sandbox, file), &["bfca_threads_ready()"]);
        for compiler in ["gcc".to_owned(), clang()] {
            sandbox.succeeds(&format!("gcc {file} -o old && {compiler} {STRICT} -fopenmp new.c -o new"));
            assert!(agree(&sandbox, "true", "./old", "./new"));
        }
    }
    sandbox.succeeds("sed '/errno =/d' errno.c >unread.c");
    assert!(!rewrite(&sandbox, "unread.c").contains("bfca_threads_ready()"));
}

#[test]
fn a_large_thread_private_array_leaves_the_threads_their_stacks() {
    let sandbox = Sandbox::with(&["tests/threads/scratch.c"]);
    assert_has(&rewrite(&sandbox, "scratch.c"), &["threadprivate(work)"]);
    sandbox.succeeds("gcc scratch.c -o old");
    for compiler in ["gcc".to_owned(), clang()] {
        sandbox.succeeds(&format!("{compiler} -O1 -std=c89 -pedantic {STRICT} -fopenmp new.c -o new"));
        assert!(agree(&sandbox, "ulimit -s 8192", "./old", "./new"));
        agree(&sandbox, "export OMP_STACKSIZE=4M", "./old", "./new");
    }
    sandbox.fails(
        "sed s/main/run/ scratch.c >part.c; xmlcetus part.c | looper | omplizer | grep -c threadprivate >&2",
        &["0"],
    );
}

#[test]
fn signals_forks_and_locales_work_as_before() {
    let sandbox = Sandbox::with(&["tests/threads/process.c"]);
    let locale = "LC_CTYPE\nupper <U00C4>\nlower <U00E4>\nEND LC_CTYPE\n\
                  LC_NUMERIC\ndecimal_point \"<U002C>\"\nthousands_sep \"\"\ngrouping -1\nEND LC_NUMERIC\n";
    let letters = String::from_iter((0..256).map(|code| format!("<U{code:04X}> \\x{code:02x}\n")));
    sandbox.write("comma.txt", locale);
    sandbox.write("bytes.txt", &format!("<code_set_name> ISO-8859-1\nCHARMAP\n{letters}END CHARMAP\n"));
    // It warns of the categories that are left out.
    sandbox.run("localedef -c -f ./bytes.txt -i ./comma.txt ./comma");
    let setting = "export LOCPATH=$PWD";
    let expected = sandbox.succeeds(&format!("gcc process.c -o old && {setting} && ./old"));
    assert_has(&expected, &["832 15990\nsignal 15 1", "comma\n30 17990\n832 15990\n30 17990"]);
    rewrite(&sandbox, "process.c");
    for compiler in ["gcc".to_owned(), clang()] {
        sandbox.succeeds(&format!("{compiler} -O1 {STRICT} -fopenmp new.c -o new"));
        assert!(agree(&sandbox, setting, "./old", "./new"));
    }
    let speculate = "sed '/ parallel ..$/i #pragma omp parallel for speculative()' process.c >spec.c";
    sandbox.succeeds(&format!("{speculate} && atlas -c spec.c -e spec"));
    let said = sandbox.run(&format!("{setting} ATLAS_FALLBACK=0 ATLAS_STATS=1; timeout 60 ./spec"));
    assert_eq!(said.stdout, expected);
    assert!(said.stderr.contains("speculated=") && !said.stderr.contains("speculated=0"), "{}", said.stderr);
}

#[test]
fn a_library_follows_its_caller() {
    let sandbox = Sandbox::with(&["tests/threads/library.c", "tests/threads/caller.c"]);
    let text = sandbox.succeeds("xmlcetus library.c | looper | tiler | omplizer | sirius | tee new.c");
    assert_eq!(text.matches("int bfca_threads_ready(void)").count(), 1);
    assert_eq!(
        text.matches("&& bfca_threads_ready()").count() + text.matches(": bfca_threads_ready())").count(),
        2,
        "{text}"
    );
    sandbox.succeeds("gcc caller.c -o caller -lm -ldl && gcc -shared -fPIC library.c -o old.so");
    for compiler in ["gcc".to_owned(), clang()] {
        sandbox.succeeds(&format!("{compiler} -shared -fPIC -fopenmp new.c -o new.so"));
        assert!(agree(&sandbox, "export OMP_WAIT_POLICY=active", "./caller ./old.so", "./caller ./new.so"));
    }
}

#[test]
fn an_offloaded_library_rounds_as_its_caller_does() {
    let sandbox = Sandbox::with(&["tests/threads/library.c", "tests/threads/caller.c"]);
    sandbox.succeeds(
        "xmlcetus library.c | looper | loopripper -p 3 | sirius >new.c && bfca runtime rt >/dev/null \
         && gcc -shared -fPIC new.c -Lrt/lib -lloopripper -fopenmp -ldl -o new.so \
         && gcc caller.c -o caller -lm -ldl && gcc -shared -fPIC library.c -o old.so",
    );
    agree(&sandbox, &on_pocl("true"), "./caller ./old.so modes", "./caller ./new.so modes");
    let preloaded = sandbox.run("LOOPRIPPER_DEVICES=99 LD_PRELOAD=./new.so LD_DEBUG=files /bin/true");
    assert!(preloaded.stderr.contains("new.so") && !preloaded.stderr.contains("libOpenCL"));
}

#[test]
fn a_rewritten_loop_is_no_cancellation_point() {
    let sandbox = Sandbox::with(&["tests/threads/cancelled.c"]);
    let expected = sandbox.succeeds("gcc cancelled.c -o old && ./old");
    assert!(expected.starts_with("20 "));
    assert_has(&rewrite(&sandbox, "cancelled.c"), &["bfca_gate(0,"]);
    assert_eq!(sandbox.succeeds("gcc -fopenmp new.c -o new && env -u OMP_DYNAMIC ./new"), expected);
    sandbox.succeeds("bfca offload cancelled.c -p 9 -o offloaded");
    assert_eq!(sandbox.succeeds(&on_pocl("LOOPRIPPER_CPU_SHARE=50 ./offloaded")), expected);
}

mod quick {
    use super::*;

    /// The directive of a whole program's loop, which calls `f`.
    fn directive(head: &str, in_f: &str, in_main: &str) -> String {
        let sandbox = Sandbox::new();
        let headers =
            ["ctype", "locale", "setjmp", "signal", "unistd"].map(|it| format!("#include <{it}.h>\n"));
        let text = format!(
            "{}#define N 8\n{head}\nint a[999999];\nstatic int f(int i) {{ {in_f} }}\nint main(void) {{\n{in_main}\n\
             for (int i = 0; i < 999999; i++) a[i] = f(i);\nreturn a[9]; }}\n",
            headers.concat()
        );
        sandbox.write("p.c", &text);
        let new = sandbox.succeeds("xmlcetus p.c | looper | omplizer | sirius");
        let found = new.lines().find(|line| line.contains("omp parallel for")).unwrap_or("none").to_owned();
        assert_eq!(new.contains("__asm__"), found.contains("_ready("), "{new}");
        found
    }

    #[test]
    fn only_a_program_that_may_need_the_start_up_code_gets_it() {
        let array = "t[0] = i; return t[0];";
        let member = "struct s v; v.t[0] = i; return v.t[0];";
        let jumps = "jmp_buf out; void stop(int n) { longjmp(out, n); }";
        for (head, in_f, in_main, ending) in [
            ("", &*format!("int t[8]; {array}"), "", "shared(a)"),
            ("", &format!("int t[N]; {array}"), "", "if(bfca_stacks_ready())"),
            ("", &format!("int t[99999]; {array}"), "", "if(bfca_stacks_ready())"),
            ("struct s { int t[8]; };", member, "", "shared(a)"),
            ("struct s { int t[N]; };", member, "", "if(bfca_stacks_ready())"),
            ("", "return isalpha(i & 255);", "", "shared(a)"),
            ("", "return i;", "setlocale(LC_ALL, \"\");", "shared(a)"),
            ("", "return isalpha(i & 255);", "setlocale(LC_ALL, \"\");", "if(bfca_locale_ready(0))"),
            ("", "return i;", "#ifdef DETACH\ndaemon(0, 0);\n#endif", "if(bfca_threads_ready())"),
            (jumps, "return i;", "if (a[0]) stop(1); signal(2, SIG_IGN);", "if(bfca_threads_ready())"),
            (jumps, "return i;", "signal(2, stop);", "none"),
        ] {
            let found = directive(head, in_f, in_main);
            assert!(found.ends_with(ending), "{head} {in_f} {in_main}: {found}");
        }
    }

    #[test]
    fn the_start_up_code_does_not_hinder_a_second_run() {
        let sandbox = Sandbox::new();
        sandbox.write(
            "p.c",
            "#include <stdlib.h>\n#define N 8\ndouble a[99999]; char text[99999][8];\n\
             static double f(int i) { double t[N]; t[0] = i; return t[0]; }\nint main(void) {\n\
             for (int i = 0; i < 99999; i++) a[i] = f(i); /* parallel */\n\
             for (int i = 0; i < 99999; i++) a[i] += atol(text[i]) * 0.5;\nreturn a[0];\n}\n",
        );
        assert_has(&rewrite(&sandbox, "p.c"), &["bfca_stacks_ready()"]);
        let second = sandbox.succeeds("xmlcetus new.c | looper | omplizer | sirius | diff new.c -; true");
        assert_eq!(second.lines().filter(|line| line.starts_with(['<', '>'])).count(), 2, "{second}");
        assert!(second.ends_with("shared(a, text)\n"), "{second}");
    }

    #[test]
    fn carg_sets_errno() {
        let sandbox = Sandbox::new();
        sandbox.write(
            "p.c",
            "#include <complex.h>\n#include <errno.h>\n#include <stdio.h>\ndouble a[99]; double complex z[99];\n\
             int main(void) {\nz[98] = CMPLX(1e300, 1e-300);\n\
             for (int i = 0; i < 99; i++) a[i] = carg(z[i]); /* parallel */\nprintf(\"%d\\n\", errno);\n}\n",
        );
        rewrite(&sandbox, "p.c");
        sandbox.succeeds("gcc p.c -o old -lm && gcc -fopenmp new.c -o new -lm");
        assert!(agree(&sandbox, "true", "./old", "./new"));
    }

    #[test]
    fn the_tools_work_in_little_address_space_or_say_that_it_is_too_little() {
        let sandbox = Sandbox::with(&["examples/heat.c"]);
        let pipeline = "xmlcetus heat.c | looper | tiler | omplizer | sirius";
        assert_eq!(sandbox.succeeds(&format!("ulimit -v 800000; {pipeline}")), sandbox.succeeds(pipeline));
        for command in ["xmlcetus heat.c", "bfca -c heat.c --static", "looper /dev/zero"] {
            sandbox.fails(&format!("ulimit -v 120000; {command}"), &["address space", "raise `ulimit -v`"]);
        }
    }
}
