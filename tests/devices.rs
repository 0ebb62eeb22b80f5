//! How the runtime treats a device: the shape of its work, its memory, its compilers and its failures.
//! CUDA's driver is a stand-in here, and `strict_opencl.c` stands before PoCL.

use crate::sandbox::{Done, Sandbox, assert_has, on_pocl, on_stand_in, stats};

const NESTS: &str = "-p 9 -p 18 -p 20";
/// The two arrays of the time loop.
const KEPT_BYTES: u64 = 2 * 60 * 60 * 8;

struct Program {
    sandbox: Sandbox,
    setting: fn(&str) -> String,
}

impl Program {
    fn new(setting: fn(&str) -> String, options: &str) -> Program {
        let sandbox = Sandbox::with(&["tests/support/launches.c", "tests/support/strict_opencl.c"]);
        sandbox.succeeds(&setting(&format!(
            "gcc launches.c -o original && bfca offload launches.c {NESTS} -O0 {options}"
        )));
        Program { sandbox, setting }
    }

    /// Checks the result.
    #[track_caller]
    fn run_with(&self, settings: &str, length: u32) -> Done {
        let done = self.sandbox.run(&(self.setting)(&format!("{settings} ./launches {length}")));
        let expected = self.sandbox.succeeds(&format!("./original {length}"));
        assert_eq!((done.status, &done.stdout), (0, &expected), "{settings}\n{}", done.stderr);
        done
    }

    /// With no share for the host. Returns what it said.
    #[track_caller]
    fn run(&self, settings: &str) -> String {
        self.run_with(&format!("LOOPRIPPER_CPU_SHARE=0 STAND_IN_LOG=log {settings}"), 20_000).stderr
    }

    fn logged(&self, start: &str) -> Vec<String> {
        self.sandbox.read("log").lines().filter_map(|it| it.strip_prefix(start)).map(str::to_owned).collect()
    }
}

fn time_loop(said: &str) -> String {
    Vec::from_iter(said.lines().filter(|it| it.contains("launches.c:9 "))).join("\n")
}

#[test]
fn a_gpu_gets_work_in_the_shape_that_suits_it() {
    let program = Program::new(on_stand_in, "--target cuda");
    let said = program.run("");
    let launches = program.logged("launch ");
    let sums = Vec::from_iter(launches.iter().filter(|it| it.contains("block=256,1,1")));
    // The first slice only tells how much more will end before a watchdog bites.
    assert!(sums.len() > 1 && sums[0].starts_with("grid=2,1,1"), "{sums:?}");
    assert!(sums.iter().all(|it| it.ends_with("reads=4,8,12")), "{sums:?}");
    assert!(launches.iter().any(|it| it.ends_with("block=3,1,64 reads=8,16,24")), "{launches:?}");

    let bytes: u64 = stats(&time_loop(&said), "bytes")[0].parse().unwrap();
    assert!((KEPT_BYTES..=2 * KEPT_BYTES).contains(&bytes), "{said}");
    let is_large = |it: &&String| it.split(' ').next().unwrap().parse::<u32>().unwrap() > 1000;
    assert_eq!(program.logged("copy pageable ").iter().filter(is_large).count(), 0);

    // Ten launches in chunks take no more buffers than one or two would.
    program.run("LOOPRIPPER_CPU_SHARE=50");
    assert!(program.logged("allocate ").len() < 25, "{:?}", program.logged("allocate "));
    let said = program.run_with("STAND_IN_UNITS=2,9,3", 100).stderr;
    assert_eq!(stats(&time_loop(&said), "device"), ["Stand-in_9"], "{said}");

    program.run_with("LOOPRIPPER_CPU_SHARE=0 STAND_IN_LOG=log", 17_000_000);
    let pieces = program.logged("copy pinned 4194304 ");
    assert!(pieces.iter().any(|stream| *stream != pieces[0]), "{pieces:?}");
}

#[test]
fn a_cuda_device_is_used_as_far_as_its_memory_and_its_compilers_go() {
    let program = Program::new(on_stand_in, "--target cuda");
    for setting in ["STAND_IN_FREE=30000", "STAND_IN_LIMIT=30000"] {
        let said = program.run(setting);
        assert!(!said.contains("host") && !said.contains("warning"), "{setting}\n{said}");
    }
    assert_has(&program.run("STAND_IN_FREE=8"), &["not even one iteration fits the memory of Stand-in"]);
    assert_has(&program.run("STAND_IN_LIMIT=0"), &["warning", "memory", "device=host"]);

    for (device, driver, module) in [
        (80, 13000, "sm_80 version=13000"),
        (80, 12000, "sm_80 version=12020"),
        (70, 13000, "sm_70 version=12020"),
        (120, 12080, "compute_90 version=12020"),
    ] {
        let said = program.run(&format!("STAND_IN_ARCH={device} STAND_IN_DRIVER={driver}"));
        assert!(!said.contains("host") && program.logged("module ")[0] == module, "{module}\n{said}");
    }
    assert_has(&program.run("STAND_IN_DRIVER=11080"), &["no libnvrtc here suits both", "CUDA 11.8"]);
    let said = program.run("STAND_IN_ARCH=86 STAND_IN_REJECT=1");
    assert_has(&said, &["cannot build the kernel", "error: rejected on purpose"]);
}

#[test]
fn the_host_takes_over_wherever_a_gpu_is_lost() {
    let program = Program::new(on_stand_in, "--target cuda");
    let expected = program.sandbox.succeeds("./original 2000");
    for (setting, step) in
        [("LOOPRIPPER_CPU_SHARE=0", 1), ("LOOPRIPPER_MEMORY=50000 LOOPRIPPER_CPU_SHARE=20", 5)]
    {
        let each = format!(
            "for n in $(seq 1 {step} {}); do {setting} STAND_IN_FAIL=$n ./launches 2000; done",
            30 * step
        );
        let done = program.sandbox.run(&on_stand_in(&each));
        assert_eq!(done.stdout, expected.repeat(30), "{setting}\n{}", done.stderr);
        assert!(done.stderr.matches("(error 702)").count() > 20, "{}", done.stderr);
    }
}

#[test]
fn opencl_s_rules_are_kept_and_its_failures_survived() {
    let program = Program::new(on_pocl, "");
    program.sandbox.succeeds("gcc -shared -fPIC strict_opencl.c -o strict.so -Wl,--no-as-needed -lOpenCL");
    let run = |settings: &str| program.run(&format!("LOOPRIPPER_LIBRARY=./strict.so {settings}"));
    assert!(!run("").contains("host"));
    for failing in [4, 6, 7, 9, 12] {
        assert_has(&run(&format!("STRICT_FAIL={failing}")), &["has failed (error -5)", "device=host"]);
    }
    let said = run("XDG_CACHE_HOME=$PWD STRICT_SPOIL=1");
    assert_has(&said, &["cannot build the kernel", "spoiled_on_purpose"]);

    let both = "LOOPRIPPER_LIBRARY=./strict.so STRICT_DISCRETE=1 POCL_DEVICES='pthread pthread'";
    let said = time_loop(&program.run_with(both, 100).stderr);
    assert_eq!(stats(&said, "number"), ["1"], "{said}");
    assert!(stats(&said, "bytes")[0].parse::<u64>().unwrap() <= 2 * KEPT_BYTES, "{said}");
}

#[test]
fn a_program_that_starts_mpi_itself_keeps_its_ranks() {
    let sandbox = Sandbox::new();
    let program = "#include <mpi.h>\n#include <stdio.h>\nlong a[999];\nint main(int c, char **v) {
        int rank; MPI_Init(&c, &v), MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        for (int i = 0; i < 999; i++) a[i] = i + rank;
        printf(\"%ld\\n\", a[7]); MPI_Finalize();\n}\n";
    sandbox.write("a.c", program);
    let without_driver = "export OCL_ICD_VENDORS=$PWD";
    let summary = sandbox.succeeds(&format!("{without_driver}; bfca offload a.c -p 6 --mpi -O0"));
    assert_has(&summary, &["starts MPI itself"]);
    assert_eq!(sandbox.succeeds(&on_pocl(&format!("{without_driver}; mpirun -n 2 ./a | sort"))), "7\n8\n");
}
