//! `loopripper` and `bfca offload`, on PoCL, under Oclgrind and on a stand-in for CUDA. The sequential program is the oracle.
//!
//! In `tests/offload`, a nest's first line holds `/* offload: WORDS */`, which its kernel must have. A program
//! takes two sizes. Its other files, if it has any, are in the folder of its name in `tests/support`.

use crate::sandbox::{Sandbox, assert_has, cuda_compiler, on_pocl, on_stand_in, split_marks, stats};
use std::collections::BTreeSet;
use std::path::Path;
use test_each_file::test_each_path;

test_each_path! { for ["c"] in "tests/offload" as programs => check_on_devices }
test_each_path! { for ["c"] in "tests/offload" as cuda => check_with_cuda }

mod quick {
    use super::*;

    test_each_path! { for ["c"] in "tests/offload" as programs => check_on_the_host }
}

/// `scripts/test --devices` installs what these need into the folder `$DEVICE_TOOLS`, and runs them.
mod vendors {
    use super::*;

    test_each_path! { #[ignore = "needs scripts/test --devices"] for ["c"] in "tests/offload" as programs => check_with_vendors }

    #[test]
    #[ignore = "needs scripts/test --devices"]
    fn the_runtime_gets_machine_code_or_ptx_from_the_real_nvrtc() {
        let sandbox = Sandbox::with(&["tests/support/launches.c"]);
        sandbox.succeeds("bfca offload launches.c -p 18 --target cuda -O0");
        let real = "LOOPRIPPER_LIBRARY=$CUDA_HOME/libcuda.so.1 CUDA_HOME=$PWD STAND_IN_LOG=log \
            LD_LIBRARY_PATH=$(find \"$DEVICE_TOOLS\" -name 'libnvrtc.so.1?' -printf %h:)";
        for (device, driver, module) in [(70, 13000, "ELF"), (90, 12000, "ELF"), (990, 99000, ".target sm_1")]
        {
            let run = format!("{real} STAND_IN_ARCH={device} STAND_IN_DRIVER={driver} ./launches 9; cat log");
            assert_has(&sandbox.succeeds(&on_stand_in(&run)), &[&format!("module {module}")]);
        }
    }

    #[test]
    #[ignore = "needs scripts/test --devices"]
    fn nvrtc_takes_c_that_is_not_cxx() {
        let sandbox = Sandbox::with(&["tests/support/not_cxx.c"]);
        let nests = "$(grep -n '^    for' not_cxx.c | sed 's/:.*//; s/^/-p /')";
        compiles_with_nvrtc(
            &sandbox,
            &format!("xmlcetus not_cxx.c | looper | loopripper {nests} --target cuda --kernels"),
        );
    }

    #[test]
    #[ignore = "needs scripts/test --devices"]
    fn intel_s_threads_take_no_signal_that_the_program_blocks() {
        check_signals(on_intel);
    }

    #[test]
    #[ignore = "needs scripts/test --devices"]
    fn a_rank_of_open_mpi_gets_the_idle_cores_unless_a_binding_is_asked_for() {
        let sandbox = Sandbox::new();
        let program =
            "#include <stdlib.h>\nlong a[99];\nint main(void) {\n for (int i = 0; i < 99; i++) a[i] = i;
            return system(\"env -u OMP_NUM_THREADS nproc\") + a[0];\n}\n";
        sandbox.write("a.c", program);
        sandbox.succeeds(&on_pocl("MPICC=mpicc.openmpi bfca offload a.c -p 4 --mpi"));
        let cores = |command: &str| sandbox.succeeds(&on_pocl(command)).trim().parse::<u32>().unwrap();
        let bound = "mpirun.openmpi -n 1 --bind-to hwthread ./a";
        assert_eq!((cores("mpirun.openmpi -n 1 ./a"), cores(bound)), (cores("./a"), 1));
    }
}

/// It has `case.xml` and `original`.
struct Case {
    sandbox: Sandbox,
    files: String,
    /// The option that orders each marked nest, and its words.
    marks: Vec<(String, String)>,
}

const WAYS: [&str; 4] = [
    "LOOPRIPPER_CPU_SHARE=100",
    "LOOPRIPPER_CPU_SHARE=0",
    "LOOPRIPPER_CPU_SHARE=0 LOOPRIPPER_MEMORY=60000",
    "LOOPRIPPER_CPU_SHARE=30",
];

impl Case {
    fn new(path: &Path) -> Case {
        let folder = format!("tests/support/{}", path.file_stem().unwrap().display());
        let has_folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(&folder).is_dir();
        let sandbox = Sandbox::with(&["tests/loops/show.h", &folder][..1 + usize::from(has_folder)]);
        let files = if has_folder {
            format!("case.c {}/*.c", &folder["tests/support/".len()..])
        } else {
            "case.c".to_owned()
        };
        let (text, marks) = split_marks(path, "/* offload:");
        assert!(!marks.is_empty(), "{} marks no nest", path.display());
        sandbox.write("case.c", &text);
        sandbox.succeeds(&format!(
            "xmlcetus {files} | looper > case.xml && gcc -ffp-contract=off {files} -o original -lm"
        ));
        let marks = marks.into_iter().map(|(line, words)| (format!("-p case.c:{line} "), words)).collect();
        Case { sandbox, files, marks }
    }

    fn nests(&self) -> String {
        String::from_iter(self.marks.iter().map(|it| it.0.as_str()))
    }

    /// The command that builds `offloaded`.
    fn build(&self, options: &str) -> String {
        format!(
            "bfca offload {} {} -o offloaded -ffp-contract=off -Wall -Wextra -Werror {options}",
            self.files,
            self.nests()
        )
    }

    fn kernels(&self, options: &str) -> String {
        format!("loopripper {} {options} --kernels case.xml", self.nests())
    }

    /// Each nest must have been launched, and on a device if the host has no share and the memory is enough.
    fn agrees(&self, setting: fn(&str) -> String, way: &str) {
        // Each start of a driver takes time, so the full suite has the smallest sizes in one way only.
        let skipped =
            if way.ends_with("SHARE=0") || std::env::var_os("DEVICE_TOOLS").is_some() { 0 } else { 2 };
        for sizes in ["0 5", "1 1", "67 41"].into_iter().skip(skipped) {
            let expected = self.sandbox.succeeds(&format!("./original {sizes}"));
            let done = self.sandbox.run(&setting(&format!("{way} ./offloaded {sizes}")));
            assert_eq!((done.status, &done.stdout), (0, &expected), "{way} {sizes}\n{}", done.stderr);
            let lines = done.stderr.lines().filter(|it| it.contains(" device="));
            let nests = BTreeSet::from_iter(lines.map(|it| it.split(' ').nth(1)));
            assert!(sizes != "67 41" || nests.len() == self.marks.len(), "{way}\n{}", done.stderr);
            let on_devices =
                done.stderr.lines().filter(|it| it.contains(" device=") && !it.contains("=host"));
            let is_shared = BTreeSet::from_iter(on_devices.map(|it| it.split(' ').nth(1))) == nests;
            assert!(is_shared || sizes != "67 41" || !way.contains("SHARE=30"), "{way}\n{}", done.stderr);
            let is_all_on_device = !done.stderr.contains("warning") && !done.stderr.contains("device=host");
            assert!(is_all_on_device || !way.ends_with("SHARE=0"), "{way} {sizes}\n{}", done.stderr);
        }
    }
}

/// With no driver, no kernel gets a trial build, and the host's threads run them all.
fn check_on_the_host([path]: [&Path; 1]) {
    let case = Case::new(path);
    let without_driver = "export OCL_ICD_VENDORS=$PWD LOOPRIPPER_STATS=1";
    for (nest, words) in &case.marks {
        let kernels =
            format!("{without_driver}; loopripper {nest} --kernels case.xml | sed -n '/^struct/,$p'");
        assert_has(&case.sandbox.succeeds(&kernels), &[words]);
    }
    case.sandbox.succeeds(&format!("{without_driver}; {}", case.build("-O0")));
    let done = case.sandbox.run(&format!("{without_driver}; ./offloaded 67 41"));
    assert_eq!((done.status, done.stdout), (0, case.sandbox.succeeds("./original 67 41")), "{}", done.stderr);
    assert_eq!(stats(&done.stderr, "device"), vec!["host"; case.marks.len()], "{}", done.stderr);
}

/// Oclgrind runs the kernels as a GPU would, and sees races and stray accesses.
fn check_on_devices([path]: [&Path; 1]) {
    let case = Case::new(path);
    case.sandbox.succeeds(&format!("OCL_ICD_VENDORS=$PWD {}", case.build("--mpi -O2")));
    for way in [WAYS[1], WAYS[2], "LOOPRIPPER_CPU_SHARE=30 POCL_DEVICES='pthread pthread'", "mpirun -n 3"] {
        case.agrees(on_pocl, way);
    }
    let oclgrind = "LOOPRIPPER_LIBRARY=/usr/lib/oclgrind/liboclgrind-rt.so oclgrind --data-races";
    let checked = case.sandbox.run(&on_pocl(&format!("LOOPRIPPER_CPU_SHARE=0 {oclgrind} ./offloaded 19 9")));
    assert_eq!(checked.stdout, case.sandbox.succeeds("./original 19 9"), "{}", checked.stderr);
    assert!(
        checked.stderr.lines().all(|it| it.contains("device=Oclgrind")) && !checked.stderr.is_empty(),
        "{}",
        checked.stderr
    );
}

fn check_with_cuda([path]: [&Path; 1]) {
    let case = Case::new(path);
    let ptx = case.sandbox.succeeds(&format!(
        "{} > k.cu && {} k.cu",
        case.kernels("--target cuda"),
        cuda_compiler()
    ));
    assert_has(&ptx, &[".entry"]);
    case.sandbox.succeeds(&case.build("--target cuda -O0"));
    for way in &WAYS[1..] {
        case.agrees(on_stand_in, way);
    }
    case.agrees(on_stand_in, "STAND_IN_UNITS=2,3");
}

fn on_intel(command: &str) -> String {
    on_pocl(&format!("export OCL_ICD_VENDORS=$DEVICE_TOOLS/vendors; {command}"))
}

/// `kernels` is the command that prints them.
fn compiles_with_nvrtc(sandbox: &Sandbox, kernels: &str) {
    let check = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/nvrtc_check.c");
    sandbox.succeeds(&format!("gcc '{check}' -o nvrtc -ldl && {kernels} > k.cu"));
    for (version, options) in [(12, "-arch=sm_52"), (12, "-arch=sm_90 -DLR_ALONE"), (13, "-arch=sm_120")] {
        let library = format!("$(find \"$DEVICE_TOOLS\" -name libnvrtc.so.{version})");
        let size = sandbox.succeeds(&format!("./nvrtc {library} --fmad=false -w {options} < k.cu"));
        assert!(size.trim().parse::<u32>().unwrap() > 1000);
    }
}

fn check_with_vendors([path]: [&Path; 1]) {
    let case = Case::new(path);
    compiles_with_nvrtc(&case.sandbox, &case.kernels("--target cuda"));
    for mpi in ["mpich", "openmpi"] {
        case.sandbox.succeeds(&on_intel(&format!("MPICC=mpicc.{mpi} {}", case.build("--mpi -O2"))));
        for setting in [on_pocl, on_intel] {
            case.agrees(setting, &format!("mpirun.{mpi} -n 3"));
        }
    }
    case.sandbox.succeeds(&on_pocl(&case.build("-O2")));
    for setting in [on_pocl, on_intel] {
        for way in WAYS {
            case.agrees(setting, way);
            case.agrees(setting, &format!("LOOPRIPPER_AS_GPU=1 {way}"));
        }
    }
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
        if (system(\"for p in /proc/[0-9]*; do [ $p/exe -ef ./job ] && grep -qzE ^PMIX?_RANK=1 $p/environ && kill -9 ${p#/proc/}; done; true\")) return 2;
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
    check_signals(on_pocl);
}

fn check_signals(setting: fn(&str) -> String) {
    let sandbox = Sandbox::with(&["tests/support/sigwait.c"]);
    sandbox.succeeds(&setting("bfca offload sigwait.c -p 9 -O0"));
    for share in [0, 100] {
        let done = sandbox.run(&setting(&format!(
            "OMP_NUM_THREADS=3 LOOPRIPPER_CPU_SHARE={share} timeout 60 ./sigwait; exit $?"
        )));
        assert_eq!((done.status, done.stdout.as_str()), (128 + 15, "77 1\n"), "{}", done.stderr);
    }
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
            "#include <stdio.h>\nstatic double a[99], b[99]; static long double w[99]; int h[9]; int fact(int n) {{ return n ? n * fact(n - 1) : 1; }}\nint main(int count, char **words) {{ double (*rows)[count] = (void *)a;\n for (int i = 1; i < 99; i++) {{ {body} }}\n printf(\"%g\", a[7] + b[1]);\n}}\n"
        )
    };
    let cases = [
        ("a[i] = a[i - 1] + 1;", "dependence on `a`"),
        ("w[i] = i;", "no type `long double"),
        ("_Bool odd = i & 1; a[i] = odd++;", "steps a `bool` inside an expression"),
        ("a[i] = fact(i % 5);", "is recursive"),
        ("(rows + 1)[i - 1][0] = i;", "a device cannot follow"),
        ("switch (i) { case 2 ... 5: a[i] = 1; }", "a range of cases"),
        ("void *at = a; *(double *)(at + 8 * i) = 1;", "computes with a `void *`"),
        ("h[(int)b[i]] |= i;", "and not by adding"),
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
