//! `bfca`, from its command line.
//!
//! Whether a choice pays depends on the machine's load, so most tests set thresholds that settle it.

use crate::sandbox::{Sandbox, assert_has, clang};

const KEEP_EVERYTHING: &str = "[auto]\nrounds = 0\nmin_speedup = 0\nmeasure_seconds = 0\n";

fn project(files: &[&str], settings: &str) -> Sandbox {
    let sandbox = Sandbox::with(files);
    sandbox.write("pipeline.toml", &format!("version = 1\n{settings}"));
    sandbox
}

fn squares() -> Sandbox {
    project(&["tests/driver/squares.c"], KEEP_EVERYTHING)
}

/// With a stage of the user's that changes the result of the parallel program alone.
fn sabotaged() -> Sandbox {
    let stages = r#"stages = ["xmlcetus", "profilazer", "looper", "omplizer", "sabotage", "sirius"]
        [commands]
        sabotage = ["sed", 's/value="12345"/value="54321"/']"#;
    project(&["tests/driver/squares.c"], &format!("{stages}\n{KEEP_EVERYTHING}"))
}

fn runs_in_parallel(sandbox: &Sandbox, command: &str) -> bool {
    sandbox
        .run(&format!("OMP_DISPLAY_AFFINITY=true OMP_AFFINITY_FORMAT=team=%N {command} 2>&1"))
        .stdout
        .contains("team=2")
}

#[test]
fn the_examples_become_parallel_with_the_same_output() {
    for (name, arguments) in [("nbody", "600 3"), ("mandelbrot", "200 500"), ("heat", "400 20")] {
        let sandbox = project(&[&format!("examples/{name}.c")], KEEP_EVERYTHING);
        let summary = sandbox.succeeds(&format!("bfca auto {name}.c -- {arguments}"));
        assert_has(
            &summary,
            &["Made parallel:", "Verified: the same output", "Speed-up:", "every build uses -O2"],
        );
        assert_eq!(sandbox.read("bfca-out/summary.txt"), summary);
        assert_has(&sandbox.read(&format!("bfca-out/src/{name}.c")), &["#pragma omp parallel"]);
        assert_has(
            &sandbox.succeeds("ls bfca-out"),
            &[
                "1-xmlcetus.xml",
                "2-profilazer.xml",
                "3-looper.xml",
                "4-tiler.xml",
                "5-omplizer.xml",
                "report.txt",
            ],
        );
        let expected = sandbox.succeeds(&format!("cc -O2 {name}.c -o plain -lm && ./plain 333 7"));
        assert_eq!(sandbox.succeeds(&format!("OMP_NUM_THREADS=3 ./{name} 333 7")), expected);
        assert!(runs_in_parallel(&sandbox, &format!("./{name} {arguments}")));
    }
}

#[test]
fn a_project_keeps_its_flags_headers_objects_and_file_names() {
    let sandbox = project(&[], KEEP_EVERYTHING);
    sandbox.write(
        "my inc/fill.h",
        "#include <math.h>\nstatic const char *header = __FILE__;\nstatic double a[N];\n\
         static void fill(void) {\n    for (int i = 0; i < N; i++)\n        a[i] = sin(i) * cos(i * SCALE);\n}\n",
    );
    sandbox.write("src/main.c", "#include \"fill.h\"\nvoid show(const char *, const char *, double);\nint main(void) { fill(); show(header, __FILE__, a[N / 2]); }\n");
    sandbox.write("lib/show.c", "#include <stdio.h>\nint one(void);\nvoid show(const char *a, const char *b, double x) { printf(\"%s %s %a\\n\", a, b, x * one()); }\n");
    sandbox.write("one.c", "int one(void) { return 1; }\n");
    let build = "src/main.c -I 'my inc' lib/show.c one.o -DN=1000000 -O1";
    let expected = sandbox.succeeds(&format!("cc -c one.c && cc {build} -DSCALE=3 -lm -o plain && ./plain"));
    for compiler in ["gcc".to_owned(), clang()] {
        let summary = sandbox.succeeds(&format!("CC={compiler} CFLAGS=-DSCALE=3 bfca auto {build} -o fast"));
        assert_has(&summary, &["my inc/fill.h:5", "Verified"]);
        assert_eq!(sandbox.succeeds("./fast"), expected);
        assert!(runs_in_parallel(&sandbox, "./fast"));
    }
}

#[test]
fn a_choice_is_kept_or_dropped_by_its_own_time() {
    let sandbox = project(
        &["tests/driver/squares.c"],
        "[auto]\nmin_choice_speedup = 0\nmin_speedup = 0\nmeasure_seconds = 0",
    );
    let summary = sandbox.succeeds("bfca auto squares.c --no-restructure");
    assert_has(&summary, &["Made parallel:\n  squares.c:25 (", "x, "]);

    sandbox.write("pipeline.toml", "version = 1\n[auto]\nmin_choice_speedup = 1e6\nmeasure_seconds = 0");
    let summary = sandbox.succeeds("bfca auto squares.c");
    assert_has(
        &summary,
        &["Left sequential:\n  squares.c:25 (", "Tried: threads, at", "No speed-up", "the plain build"],
    );
    assert_eq!(sandbox.read("bfca-out/src/squares.c"), sandbox.read("squares.c"));
    assert!(!runs_in_parallel(&sandbox, "./squares"));
}

#[test]
fn a_program_that_does_not_get_faster_is_delivered_plain() {
    let sandbox =
        project(&["tests/driver/squares.c"], "[auto]\nrounds = 0\nmin_speedup = 1e6\nmeasure_seconds = 0");
    assert_has(
        &sandbox.succeeds("bfca auto squares.c"),
        &["No speed-up: the parallel program ran at", "the plain build"],
    );
    assert_has(&sandbox.succeeds("./squares"), &["result 20110."]);
    assert!(!runs_in_parallel(&sandbox, "./squares"));
}

#[test]
fn timings_seeds_and_process_ids_raise_no_false_alarm() {
    let sandbox = squares();
    let auto = |way| sandbox.succeeds(&format!("bfca auto squares.c -- {way}"));
    assert_has(&auto("timed"), &["Verified: the same output and exit status."]);
    assert_has(&auto("seed"), &["Verified: the same output and exit status."]);
    assert_has(&auto("pid"), &["except for what changes between runs of the original, on 1 line"]);
}

#[test]
fn a_program_that_shows_no_result_is_unverified() {
    let sandbox = squares();
    assert_has(&sandbox.succeeds("bfca auto squares.c -- silent"), &["unverified: there is no output"]);
    assert_has(
        &sandbox.succeeds("bfca auto squares.c -- timing"),
        &["unverified: the program prints nothing but timings"],
    );
    assert_has(
        &sandbox.succeeds("OMP_NUM_THREADS=1 bfca auto squares.c"),
        &["unverified: no rewritten loop ran in parallel"],
    );
}

#[test]
fn a_nest_that_gains_on_one_thread_is_verified_and_not_called_parallel() {
    let sandbox = squares();
    let auto = |variant: &str, threads: u32| {
        let nest = format!("file = 'squares.c'\nline = 25\ncolumn = 5\nvariant = '{variant}'");
        sandbox.write("choices.toml", &format!("version = 1\n[[nest]]\n{nest}\n"));
        sandbox.succeeds(&format!("OMP_NUM_THREADS={threads} bfca auto squares.c --choices choices.toml"))
    };
    let serial = auto("serial", 2);
    assert_has(&serial, &["Restructured, on one thread:\n  squares.c:25 (", "Verified", "x on 1 thread ("]);
    assert!(!serial.contains("Made parallel"), "{serial}");
    assert_has(&auto("split", 1), &["Made parallel:\n  squares.c:25 (", "no rewritten loop ran in parallel"]);
}

#[test]
fn a_wrong_result_is_an_error_wherever_it_shows() {
    let sandbox = sabotaged();
    for (arguments, place) in [
        ("-- timed", "standard output differs at line 1"),
        ("--reassociate -- pid", "standard output differs at line 1"),
        ("-- stderr", "standard error differs"),
        ("-- file", "result.txt differs"),
        ("-- status", "the original exited with status 11, but the parallel program exited with status 33"),
    ] {
        sandbox.fails(&format!("bfca auto squares.c {arguments}"), &["mismatch", place, "No executable"]);
        assert!(!sandbox.path("squares").exists());
    }
    assert_eq!(sandbox.read("bfca-out/parallel/status"), "33\n");
    assert!(!sandbox.path("result.txt").exists());
}

#[test]
fn the_user_can_loosen_or_replace_the_comparison() {
    let sandbox = sabotaged();
    assert_has(
        &sandbox.succeeds("bfca auto squares.c --ignore '^result'"),
        &["unverified: what was compared is the same without"],
    );
    assert_has(
        &sandbox.succeeds("bfca auto squares.c --tolerance 0.01"),
        &["1 line equal within a tolerance"],
    );
    let accept = r#"grep -q 20110 "$1" && grep -q 20232 "$BFCA_PARALLEL/stdout""#;
    assert_has(&sandbox.succeeds(&format!("bfca auto squares.c --verify-with '{accept}'")), &["Verified by"]);
    sandbox.fails(r#"bfca auto squares.c -o other --verify-with 'cmp "$1" "$2"'"#, &["mismatch", "differ"]);
}

#[test]
fn an_output_file_starts_each_run_as_the_user_left_it() {
    let sandbox = squares();
    sandbox.write("result.txt", "earlier\n");
    assert_has(&sandbox.succeeds("bfca auto squares.c --output-file result.txt -- file"), &["Verified"]);
    assert_eq!(sandbox.read("result.txt").lines().count(), 2);
    sandbox.fails("bfca auto squares.c --output-file typo.txt", &["did not write", "typo.txt"]);
}

#[test]
fn a_loop_that_differs_only_with_fused_operations_is_not_delivered() {
    let sandbox = squares();
    // This compiler rounds in another way when it builds for OpenMP, unless it is told not to fuse.
    let compiler = "#!/bin/sh\ncase \"$*\" in *-ffp-contract=off*) ;; *-fopenmp*) set -- \"$@\" -include fuse.h ;; esac\nexec cc \"$@\"\n";
    sandbox.write("fusing-cc", compiler);
    sandbox.write("fuse.h", "#include <math.h>\n#define sqrt(x) (sqrt(x) + 1e-9)\n");
    let summary = sandbox.succeeds("chmod +x fusing-cc && bfca auto squares.c --cc ./fusing-cc");
    assert_has(&summary, &["No speed-up", "multiply-adds differently", "the plain build"]);
    assert!(!runs_in_parallel(&sandbox, "./squares"));
}

#[test]
fn a_sum_is_reordered_only_on_request() {
    let sandbox = project(&["tests/driver/sum.c"], KEEP_EVERYTHING);
    let summary = sandbox.succeeds("bfca auto sum.c");
    assert_has(&summary, &["Made parallel:\n  sum.c:8", "staged", "Verified"]);
    assert!(!sandbox.read("bfca-out/src/sum.c").contains("reduction("));
    // Now the sum is too much of the work for stages.
    sandbox.succeeds("sed -i 's|sin(i) / sqrt(i)|1.0 / i|; s/3000000/90000000/' sum.c");
    assert_has(
        &sandbox.succeeds("bfca auto sum.c --static"),
        &["With --reassociate", "sum.c:8", "the plain build"],
    );
    assert_has(
        &sandbox.succeeds("bfca auto sum.c --reassociate"),
        &["Made parallel:\n  sum.c:8", "Verified"],
    );
}

#[test]
fn static_mode_never_runs_the_program() {
    let sandbox = squares();
    assert_has(&sandbox.succeeds("bfca auto --static squares.c -- file"), &["Made parallel:", "unverified"]);
    sandbox.succeeds("bfca -c --static squares.c -- file");
    assert_eq!(sandbox.files(), ["bfca-out", "pipeline.toml", "squares", "squares.c", "squares.xml"]);
    assert!(runs_in_parallel(&sandbox, "./squares"));
}

#[test]
fn the_steps_can_be_taken_by_hand() {
    let sandbox = Sandbox::with(&["tests/driver/squares.c"]);
    assert_has(&sandbox.succeeds("bfca -c squares.c --dependences -- timed"), &["squares.c:25:"]);
    sandbox.fails("bfca -x squares.xml -p 24", &["25"]);
    assert_eq!(sandbox.files(), ["squares.c", "squares.xml"]);
    sandbox.succeeds("bfca -x squares.xml -p 25 && atlas -threads 4 -block 100 -c squares.spec.c -e squares");
    assert_eq!(
        sandbox.files(),
        ["squares", "squares.c", "squares.spec.c", "squares.spec.xml", "squares.xml"]
    );
    assert_has(&sandbox.succeeds("./squares"), &["result 20110."]);
    assert!(runs_in_parallel(&sandbox, "./squares"));
}

#[test]
fn bad_input_gets_one_message_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("broken.c", "int main(void) { return 1 +; }\n");
    sandbox.write(
        "crash.c",
        "#include <stdlib.h>\nint main(int argc, char **argv) { while (argc > 1) {} abort(); }\n",
    );
    sandbox.write("empty.c", "");
    sandbox.write("other.xml", "<html/>");
    let before = sandbox.files();
    for mode in ["auto", "-c"] {
        sandbox.fails(&format!("bfca {mode} absent.c"), &["cannot read absent.c"]);
        sandbox.fails(&format!("bfca {mode} broken.c"), &["broken.c:1:", "^"]);
        sandbox.fails(&format!("bfca {mode} empty.c"), &["empty"]);
        sandbox.fails(&format!("bfca {mode} crash.c"), &["crashed", "SIGABRT"]);
        sandbox.fails(&format!("bfca {mode} crash.c --timeout 0.2 -- forever"), &["timed out"]);
        sandbox.fails(&format!("bfca {mode} crash.c -o crash.c"), &["is an input"]);
    }
    sandbox.fails("bfca -x other.xml -p 1", &["other.xml"]);
    sandbox.fails("bfca -x empty.c -p 1", &["empty.c"]);
    for usage in
        ["bfca", "bfca crash.c", "bfca auto", "bfca auto crash.c --typo", "bfca auto crash.c --ignore '('"]
    {
        assert_eq!(sandbox.run(usage).status, 2, "{usage}");
    }
    assert_eq!(sandbox.files(), before);
}

#[test]
fn a_mistake_in_the_pipeline_is_located() {
    let sandbox = Sandbox::with(&["tests/driver/sum.c"]);
    let with_stage = |name| {
        format!("version = 1\nstages = ['xmlcetus', '{name}', 'profilazer', 'looper', 'omplizer', 'sirius']")
    };
    for (text, words) in [
        ("version = 1\n[auto]\nround = 2".to_owned(), ["pipeline.toml:3:1:", "unknown field `round`"]),
        ("version = 1\n[auto]\ntolerance = -1".to_owned(), ["pipeline.toml:3:13:", "0 or more"]),
        ("version = 2\nnew = 1".to_owned(), ["pipeline.toml:1:11:", "not version 2"]),
        ("[auto]".to_owned(), ["pipeline.toml:1:1:", "version = 1"]),
        ("version = 1\nstages = ['looper']".to_owned(), ["pipeline.toml:2:10:", "in this order"]),
        (with_stage("false"), ["the stage `false` failed", "1"]),
        (with_stage("true"), ["the output of the stage `true`", "error"]),
        (with_stage("no-such-stage"), ["cannot run `no-such-stage`", "not found"]),
    ] {
        sandbox.write("pipeline.toml", &text);
        sandbox.fails("bfca -c sum.c", &words);
    }
}

#[test]
fn an_interruption_leaves_no_process_and_no_file() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "hang.c",
        "#include <stdio.h>\n#include <unistd.h>\nint main(void) {\n\
         if (!fork()) { FILE *f = fopen(\"pid\", \"w\"); fprintf(f, \"%d\", getpid()); fclose(f); }\nfor (;;) pause(); }\n",
    );
    for mode in ["auto", "-c"] {
        let start = format!("bfca {mode} hang.c & until [ -s pid ] || ! kill -0 $!; do sleep 0.05; done");
        sandbox.fails(&format!("{start}; cp pid seen; kill $!; wait $!"), &["interrupted"]);
        // An orphan that nobody has reaped yet is a zombie, in state Z.
        let is_running = "grep -qs '^State:.[^Z]' /proc/$(cat seen)/status";
        sandbox.succeeds(&format!(
            "for _ in $(seq 200); do {is_running} || exec rm seen; sleep 0.05; done; false"
        ));
        assert_eq!(sandbox.files(), ["hang.c"]);
    }
}

#[test]
fn the_benchmark_command_prints_ratios_and_notices_a_different_result() {
    let sandbox = Sandbox::with(&["scripts/benchmark"]);
    let program = r#"int printf(const char *, ...);
int main(int argc, char **argv) { printf("%s %d\nhot_seconds=%d\n", argv[argc - 1], RESULT, TIME); return 0; }
"#;
    sandbox.write("a.c", program);
    let compare = |other: &str| {
        sandbox.run(&format!("./benchmark -n 2 -c 'cc -DRESULT=1 -DTIME=6' -c 'cc {other}' 'a.c -- x'"))
    };
    assert_eq!(
        compare("-DRESULT=1 -DTIME=2").stdout,
        "a.c x, cc -DRESULT=1 -DTIME=2: 3.00x (3.00 to 3.00) of 6.000 s\n"
    );
    let wrong = compare("-DRESULT=2 -DTIME=2");
    assert!(wrong.status == 1 && wrong.stdout.contains("the result differs"), "{wrong:?}");
}

#[test]
fn a_budget_that_ends_in_a_run_leaves_the_plain_build_and_the_files_as_they_were() {
    let sandbox = Sandbox::new();
    let body = r#"fclose(fopen("made", "w")); if (argc == 1) pause(); puts(argv[1]);"#;
    sandbox.write(
        "slow.c",
        &format!("#include <stdio.h>\n#include <unistd.h>\nint main(int argc, char **argv) {{ {body} }}\n"),
    );
    let summary = sandbox.succeeds("bfca auto slow.c --budget 4");
    assert_has(&summary, &["--budget left too little time to verify a result", "the plain build"]);
    assert_eq!(sandbox.files(), ["bfca-out", "slow", "slow.c"]);
    assert_eq!(sandbox.succeeds("./slow hello"), "hello\n");
}

#[test]
fn a_file_that_no_trial_changes_is_compiled_once_with_openmp_and_once_without() {
    let sandbox = project(
        &["tests/driver/squares.c"],
        "[auto]\nmin_choice_speedup = 0\nmin_speedup = 0\nmeasure_seconds = 0",
    );
    sandbox.write("other.c", "int other(void) { return 1; }\n");
    sandbox.write("logging", "#!/bin/sh\necho \"$*\" >>\"$LOG\"\nexec gcc \"$@\"\n");
    let summary = sandbox.succeeds(
        "chmod +x logging; LOG=$PWD/log bfca auto squares.c other.c --cc $PWD/logging --no-speculation",
    );
    assert_has(&summary, &["Verified"]);
    let log = sandbox.read("log");
    let compilations = Vec::from_iter(log.lines().filter(|it| it.contains("other.c") && it.contains(" -c ")));
    // The profile has probes in every file, and two builds at once may both find nothing to share.
    assert!((2..=4).contains(&compilations.len()), "{compilations:#?}");
}
