//! `loopripper` and `bfca offload`, on PoCL and under Oclgrind. The sequential program is the oracle.
//!
//! In `tests/offload`, a nest's first line holds `/* offload: WORDS */`, which its kernel must have. A program
//! takes two sizes.

use crate::sandbox::{Sandbox, assert_has, cuda_compiler, on_pocl, split_marks};
use std::path::Path;
use test_each_file::test_each_path;

/// The values of a field in the lines of `LOOPRIPPER_STATS`.
fn stats<'a>(stderr: &'a str, field: &str) -> Vec<&'a str> {
    stderr.split_whitespace().filter_map(|it| it.strip_prefix(field)?.strip_prefix('=')).collect()
}

test_each_path! { for ["c"] in "tests/offload" as programs => check_on_devices }

mod quick {
    use super::*;

    test_each_path! { for ["c"] in "tests/offload" as programs => check_on_the_host }
}

/// Leaves `case.xml` and `original`. Returns the option that orders each marked nest, and its words.
fn analysed(path: &Path) -> (Sandbox, Vec<(String, String)>) {
    let sandbox = Sandbox::with(&["tests/loops/show.h"]);
    let (text, marks) = split_marks(path, "/* offload:");
    assert!(!marks.is_empty(), "{} marks no nest", path.display());
    sandbox.write("case.c", &text);
    sandbox.succeeds("xmlcetus case.c | looper > case.xml && gcc -ffp-contract=off case.c -o original -lm");
    (sandbox, marks.into_iter().map(|(line, words)| (format!("-p {line} "), words)).collect())
}

/// With no driver, no kernel gets a trial build, and the host's threads run them all.
fn check_on_the_host([path]: [&Path; 1]) {
    let (sandbox, marks) = analysed(path);
    let without_driver = "export OCL_ICD_VENDORS=$PWD LOOPRIPPER_STATS=1";
    for (nest, words) in &marks {
        let kernels =
            format!("{without_driver}; loopripper {nest} --kernels case.xml | sed -n '/^struct/,$p'");
        assert_has(&sandbox.succeeds(&kernels), &[words]);
    }
    let all = String::from_iter(marks.iter().map(|it| it.0.as_str()));
    sandbox
        .succeeds(&format!("{without_driver}; bfca offload case.c {all} -o offloaded -O0 -ffp-contract=off"));
    let done = sandbox.run(&format!("{without_driver}; ./offloaded 67 41"));
    assert_eq!((done.status, done.stdout), (0, sandbox.succeeds("./original 67 41")), "{}", done.stderr);
    assert_eq!(stats(&done.stderr, "device"), vec!["host"; marks.len()], "{}", done.stderr);
}

/// The result is the sequential one on every kind of device, in chunks, on several ranks and under Oclgrind.
fn check_on_devices([path]: [&Path; 1]) {
    let (sandbox, marks) = analysed(path);
    let all = String::from_iter(marks.iter().map(|it| it.0.as_str()));
    let cuda = cuda_compiler();
    let ptx =
        sandbox.succeeds(&format!("loopripper {all} --target cuda --kernels case.xml > k.cu && {cuda} k.cu"));
    assert_has(&ptx, &[".entry"]);
    let built = sandbox.succeeds(&on_pocl(&format!(
        "bfca offload case.c {all} --mpi -o offloaded -O2 -ffp-contract=off -Wall -Wextra -Werror"
    )));
    if path.ends_with("shapes.c") {
        assert_has(&ptx, &["bar.sync"]);
        assert_has(&built, &["2 kernels, with the data kept on the device"]);
    }
    let ways = [
        "",
        "LOOPRIPPER_CPU_SHARE=100",
        "LOOPRIPPER_AS_GPU=1 LOOPRIPPER_CPU_SHARE=0",
        "LOOPRIPPER_AS_GPU=1 LOOPRIPPER_CPU_SHARE=0 LOOPRIPPER_MEMORY=60000",
        "LOOPRIPPER_AS_GPU=1 LOOPRIPPER_CPU_SHARE=30 POCL_DEVICES='pthread pthread'",
        "mpirun -n 3",
    ];
    for sizes in ["0 5", "1 1", "67 41"] {
        let expected = sandbox.succeeds(&format!("./original {sizes}"));
        for way in ways {
            let done = sandbox.run(&on_pocl(&format!("{way} ./offloaded {sizes}")));
            assert_eq!((done.status, &done.stdout), (0, &expected), "{way} {sizes}\n{}", done.stderr);
            let nests: std::collections::BTreeSet<_> = done
                .stderr
                .lines()
                .filter(|it| it.contains(" device="))
                .map(|it| it.split(' ').nth(1))
                .collect();
            assert!(sizes != "67 41" || nests.len() == marks.len(), "{way}\n{}", done.stderr);
        }
    }
    let checked = sandbox.run(&on_pocl("LOOPRIPPER_CPU_SHARE=0 LOOPRIPPER_LIBRARY=/usr/lib/oclgrind/liboclgrind-rt.so oclgrind --data-races ./offloaded 19 9"));
    assert_eq!(checked.stdout, sandbox.succeeds("./original 19 9"));
    assert!(
        checked.stderr.lines().all(|it| it.contains("device=Oclgrind")) && !checked.stderr.is_empty(),
        "{}",
        checked.stderr
    );
}

#[test]
fn the_interpolation_agrees_however_it_is_shared_out() {
    let sandbox = Sandbox::with(&["benchmarks/interpolation.c"]);
    let text = sandbox.read("interpolation.c");
    let line = text.lines().position(|it| it.contains("for (int h = 0")).unwrap() + 1;
    sandbox.write(
        "dump.c",
        &text.replace(
            "sum = hash_double(sum, Qc[i]);",
            "printf(\"%.17g\\n\", Qc[i]), sum = hash_double(sum, 0);",
        ),
    );
    let numbers = |output: &str| Vec::from_iter(output.lines().map_while(|it| it.parse::<f64>().ok()));
    let expected = numbers(&sandbox.succeeds("gcc -O2 dump.c -lm && ./a.out 20"));
    sandbox.succeeds(&on_pocl(&format!(
        "bfca offload dump.c -p {line} -o plain -O2 && bfca offload dump.c -p {line} -o ranks --mpi -O2"
    )));
    let run = |command: &str| {
        let done = sandbox.run(&on_pocl(&format!("{command} 20")));
        let got = numbers(&done.stdout);
        assert!(
            got.len() == 144_000
                && got.iter().zip(&expected).all(|(got, it)| (got - it).abs() <= 1e-9 + 1e-12 * it.abs()),
            "{command}\n{}",
            done.stderr
        );
        assert_eq!(
            stats(&done.stderr, "iterations").iter().map(|it| it.parse::<u32>().unwrap()).sum::<u32>(),
            20,
            "{}",
            done.stderr
        );
        done.stderr
    };
    assert_eq!(stats(&run("./plain"), "launches"), ["1"]);
    assert_eq!(stats(&run("LOOPRIPPER_MEMORY=695000 ./plain"), "launches"), ["10"]);
    assert_eq!(
        stats(
            &run("LOOPRIPPER_AS_GPU=1 LOOPRIPPER_CPU_SHARE=0 LOOPRIPPER_MEMORY=695000 ./plain"),
            "launches"
        ),
        ["20"]
    );
    assert_eq!(stats(&run("POCL_DEVICES='pthread pthread' ./plain"), "number"), ["0", "1"]);
    assert_eq!(stats(&run("LOOPRIPPER_CPU_SHARE=25 ./plain"), "iterations"), ["15", "5"]);
    assert_eq!(stats(&run("LOOPRIPPER_CPU_SHARE=measured ./plain"), "device")[1], "host");
    for count in 1..=3 {
        let said = run(&format!("mpirun -n {count} ./ranks"));
        assert_eq!((stats(&said, "rank").len(), said.matches("hot_seconds").count()), (count, 1), "{said}");
    }
    for (setting, words) in [
        ("LOOPRIPPER_LIBRARY=none", "no OpenCL library"),
        ("OCL_ICD_VENDORS=$PWD", "no OpenCL device"),
        ("LOOPRIPPER_MEMORY=100", "not even one iteration"),
    ] {
        let said = run(&format!("{setting} ./plain"));
        assert!(
            said.contains(words)
                && said.matches("warning").count() == 1
                && stats(&said, "device") == ["host"],
            "{said}"
        );
    }
    sandbox.succeeds(&format!("bfca offload dump.c -p {line} -o cuda --target cuda -O2"));
    assert_has(&run("LOOPRIPPER_LIBRARY=none ./cuda"), &["no CUDA driver"]);
    assert_has(
        &sandbox.succeeds(&on_pocl(&format!(
            "bfca offload interpolation.c -p {line} --sweep plot.svg -- 4 && xmllint --noout plot.svg"
        ))),
        &["measured"],
    );
}

#[test]
fn a_failed_rank_ends_the_job() {
    let sandbox = Sandbox::new();
    let program = "#include <stdio.h>\n#include <stdlib.h>\nstatic long a[999];\nint main(void) {
        if (system(\"for p in /proc/[0-9]*; do [ $p/exe -ef ./job ] && grep -qz ^PMI_RANK=1 $p/environ && kill -9 ${p#/proc/}; done; true\")) return 2;
        for (int i = 0; i < 999; i++) a[i] = i;
        printf(\"result %ld\\n\", a[998]);\n}\n";
    sandbox.write("a.c", program);
    let done = sandbox
        .run(&on_pocl("bfca offload a.c -p 6 --mpi -o job > /dev/null && timeout 60 mpirun -n 2 ./job"));
    assert!(
        ![0, 124].contains(&done.status)
            && !done.stdout.contains("result")
            && done.stdout.len() + done.stderr.len() > 0,
        "{done:?}"
    );
}

#[test]
fn no_other_thread_takes_a_signal_that_the_program_blocks() {
    let sandbox = Sandbox::with(&["tests/support/sigwait.c"]);
    sandbox.succeeds(&on_pocl("bfca offload sigwait.c -p 9 -O0"));
    for share in [0, 100] {
        let done = sandbox.run(&on_pocl(&format!(
            "OMP_NUM_THREADS=3 LOOPRIPPER_CPU_SHARE={share} timeout 60 ./sigwait; exit $?"
        )));
        assert_eq!((done.status, done.stdout.as_str()), (128 + 15, "77 1\n"), "{}", done.stderr);
    }
}

#[test]
fn a_cuda_device_gets_no_more_than_its_free_memory() {
    let sandbox = Sandbox::with(&["tests/support/full_gpu.c"]);
    sandbox.write("a.c", "#include <stdio.h>\nlong a[99];\nint main(void) {\n for (int i = 0; i < 99; i++) a[i] = i;\n printf(\"%ld\", a[77]);\n}\n");
    sandbox
        .succeeds("gcc -shared -fPIC full_gpu.c -o libnvrtc.so && bfca offload a.c -p 4 --target cuda -O0");
    let done = sandbox.run(
        "LD_LIBRARY_PATH=$PWD XDG_CACHE_HOME=$PWD LOOPRIPPER_LIBRARY=libnvrtc.so LOOPRIPPER_CPU_SHARE=0 ./a",
    );
    assert_eq!(done.stdout, "77", "{}", done.stderr);
    assert_has(&done.stderr, &["not even one iteration fits the memory of Full"]);
}

#[test]
fn the_vectorisable_math_is_within_the_ulps_that_opencl_allows() {
    let sandbox = Sandbox::with(&["tests/support/math.c"]);
    let done = sandbox.run(&on_pocl("bfca offload math.c -p 18 -O2 > /dev/null && ./math"));
    assert_eq!(
        (done.stdout.as_str(), stats(&done.stderr, "iterations")),
        ("", vec!["200000"]),
        "{}",
        done.stderr
    );
}

#[test]
fn counts_pass_two_to_the_31st() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "#include <stdio.h>\nint main(void) {\n unsigned long sum = 0;\n for (long i = 0; i < 5000000000; i++) sum += i;\n printf(\"%lu\", sum);\n}\n");
    let done = sandbox.run(&on_pocl("bfca offload a.c -p 4 > /dev/null && ./a"));
    assert_eq!(
        (done.stdout.as_str(), stats(&done.stderr, "iterations")),
        ("12499999997500000000", vec!["5000000000"])
    );
}

#[test]
fn refusals_give_the_reason_and_extents_can_be_given() {
    let sandbox = Sandbox::new();
    let program = |body: &str| {
        format!(
            "#include <stdio.h>\nstatic double a[99], b[99]; static long double w[99]; int fact(int n) {{ return n ? n * fact(n - 1) : 1; }}\nint main(int count, char **words) {{ double (*rows)[count] = (void *)a;\n for (int i = 1; i < 99; i++) {{ {body} }}\n printf(\"%g\", a[7] + b[1]);\n}}\n"
        )
    };
    let cases = [
        ("a[i] = a[i - 1] + 1;", "dependence on `a`"),
        ("w[i] = i;", "no type `long double"),
        ("_Bool odd = i & 1; a[i] = odd++;", "steps a `bool` inside an expression"),
        ("a[i] = fact(i % 5);", "is recursive"),
        ("(rows + 1)[i - 1][0] = i;", "a device cannot follow"),
        ("double x = a[i] * 3; a[i] = b[(int)x] + 4;", "--in 'b[COUNT]'"),
    ];
    for (body, words) in cases {
        sandbox.write("a.c", &program(body));
        sandbox.fails("bfca offload a.c -p 4", &["a.c:4: this loop cannot be offloaded", words]);
    }
    assert_eq!(
        sandbox
            .succeeds(&on_pocl("bfca offload a.c -p 4 --in 'b[99]' > /dev/null && LOOPRIPPER_AS_GPU=1 ./a")),
        "4"
    );
    sandbox
        .fails("bfca offload a.c -p 4 --in 'b[99]' --out 'z[1]'", &["no offloaded loop uses an array `z`"]);
    assert_has(&sandbox.succeeds(&on_pocl("bfca devices")), &["0: ", "double precision"]);
    sandbox.fails("OCL_ICD_VENDORS=$PWD bfca devices", &["no OpenCL device", "pocl-opencl-icd"]);
}

#[test]
fn auto_verifies_what_it_offloads_and_schemes_can_be_offloaded() {
    let sandbox = Sandbox::with(&["examples/schemes/product.saa"]);
    let expected = sandbox.succeeds("ids generate product.saa | gcc -x c - -lm && ./a.out 200");
    assert_eq!(
        sandbox.succeeds(&on_pocl("bfca offload product.saa -p 17 > /dev/null && ./product 200")),
        expected
    );
    // With this threshold whatever is tried last is kept, however fast the machine is.
    sandbox.write(
        "pipeline.toml",
        "version = 1\n[auto]\nmin_choice_speedup = 0\nmin_speedup = 0\nmeasure_seconds = 0\n",
    );
    let summary = sandbox.succeeds(&on_pocl(
        "LOOPRIPPER_STATS=0 bfca auto --offload --no-speculation --tune-seconds 0 product.saa -- 200",
    ));
    assert_has(&summary, &["product.saa:17", "offloaded as one kernel", "Verified"]);
    assert_has(&sandbox.run(&on_pocl("./product 200")).stderr, &["product.saa:17 device="]);
}
