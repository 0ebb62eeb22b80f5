//! Projects with builds of their own: databases, patches, the runtime's files and the compiler wrapper.

use crate::sandbox::{Sandbox, assert_has};

const KEEP_EVERYTHING: &str = "version = 1\n[auto]\nrounds = 0\nmin_speedup = 0\nmeasure_seconds = 0\n";
const CONFIGURE: &str = "cmake -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON";
const RUN_BOTH: &str = "build/smooth 9001 && build/waves 5003";
const STATE: &str = "find . -type f -not -path './bfca-out/*' -printf '%p %T@ %s\\n' | sort";
const TEAMS: &str = "OMP_DISPLAY_AFFINITY=true OMP_AFFINITY_FORMAT=team=%N";

fn cmake_project(options: &str) -> (Sandbox, impl Fn(&Sandbox, &str) -> String) {
    let sandbox = Sandbox::with(&["examples/project"]);
    sandbox.write("project/pipeline.toml", KEEP_EVERYTHING);
    sandbox.succeeds(&format!(
        "mv project 'my project' && cd 'my project' && {CONFIGURE} {options} && cmake --build build"
    ));
    (sandbox, |sandbox: &Sandbox, command: &str| sandbox.succeeds(&format!("cd 'my project' && {command}")))
}

#[test]
fn a_cmake_project_is_profiled_patched_and_rebuilt_by_its_own_build() {
    let (sandbox, inside) = cmake_project("-DBUILD_SHARED_LIBS=ON");
    let expected = inside(&sandbox, RUN_BOTH);
    let state = inside(&sandbox, STATE);
    let summary = inside(
        &sandbox,
        "bfca auto --compile-commands build --build 'cmake --build build' --run 'build/smooth 200000' --run 'build/waves 100000'",
    );
    assert_has(&summary, &["Verified: the same output", "git apply bfca-out/changes.patch", "-fopenmp"]);
    assert_eq!(inside(&sandbox, STATE), state);
    let entries =
        "xmllint --xpath 'sum(//ForLoop[@file=\"include/field.h\"]/@entryCount)' bfca-out/2-profilazer.xml";
    assert_eq!(inside(&sandbox, entries).trim(), "21");
    assert_has(
        &inside(&sandbox, "git apply -v bfca-out/changes.patch 2>&1"),
        &["apps/waves.c", "lib/field.c", "include/field.h"],
    );
    inside(&sandbox, "cmake -B build -DCMAKE_C_FLAGS=-fopenmp && cmake --build build");
    assert_eq!(inside(&sandbox, RUN_BOTH), expected);
    assert_has(&inside(&sandbox, &format!("{TEAMS} build/smooth 2>&1")), &["team=2"]);
}

#[test]
fn one_program_of_several_can_be_chosen_and_a_second_run_changes_nothing() {
    let (sandbox, inside) = cmake_project("");
    sandbox.fails(
        "cd 'my project' && bfca auto --compile-commands build",
        &["both apps/smooth.c and apps/waves.c", "--main"],
    );
    let summary = inside(&sandbox, "bfca auto --compile-commands build --main apps/waves.c -o waves");
    assert_has(&summary, &["apps/waves.c:10", "Verified"]);
    assert_has(
        &inside(&sandbox, "cat bfca-out/1-xmlcetus.xml"),
        &[r#"field.h" kept="shared""#, r#"config.h" kept="generated""#],
    );
    assert_eq!(inside(&sandbox, "./waves 777"), inside(&sandbox, "build/waves 777"));
    let command = "bfca auto --compile-commands build --static --build 'cmake --build build'";
    assert_has(
        &inside(&sandbox, &format!("{command} --apply")),
        &["Changed apps/waves.c, include/field.h, lib/field.c, apps/waves.c.bfca/"],
    );
    assert_eq!(inside(&sandbox, &format!("{command} --diff")), "");
}

#[test]
fn a_library_is_not_fitted_to_one_of_its_callers() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "lib.c",
        "void shift(int n, double *a, double *b) {\n    for (int i = 0; i < n; i++) a[i] = b[i] + STEP;\n}\n",
    );
    sandbox.write(
        "one.c",
        "void shift(int, double *, double *);\ndouble a[9], b[9];\nint main(void) { shift(9, a, b); }\n",
    );
    let verdict = |more: &str| {
        let entry = |command: &str| {
            format!(
                r#"{{"directory": ".", "file": "{}", "command": "cc -c {command}"}}"#,
                command.split(' ').next().unwrap()
            )
        };
        let entries = Vec::from_iter(
            ["lib.c -DSTEP=1", "one.c"].into_iter().chain(more.split_terminator(';')).map(entry),
        );
        sandbox.write("compile_commands.json", &format!("\u{feff}[{}]\r\n", entries.join(",\r\n")));
        sandbox.succeeds("bfca -c --static --compile-commands . 2>&1")
    };
    assert_has(&verdict("lib.c -DSTEP=1 -DUNUSED -g"), &["Verdict: parallel"]);
    sandbox.write("two.c", "double a[5];\nint main(void) { return a[0]; }\n");
    for unseen in ["two.c", "other.cpp", "missing.c", "lib.c -DSTEP=1 -fPIC"] {
        assert_has(&verdict(unseen), &["Verdict: guarded"]);
    }
    assert_has(
        &verdict("lib.c -DSTEP=2"),
        &["lib.c: warning: this file is left out", "loops may be missing"],
    );
    sandbox.fails("echo '[{\"file\": 1}]' > bad.json; bfca -c --compile-commands bad.json", &["bad.json:1:"]);
    sandbox.fails("bfca -c --compile-commands . two.c", &["no command for two.c"]);
}

#[test]
fn a_patch_keeps_line_ends_bytes_and_modes() {
    let sandbox = Sandbox::new();
    let text = b"/* caf\xe9 */\r\ndouble a[99999];\r\nvoid f(void) {\r\n\tfor (int i = 0; i < 99999; i++) a[i] = i;\r\n}";
    for folder in ["patched", "applied"] {
        sandbox.write(&format!("{folder}/sub dir/é \"x\".c"), "");
        std::fs::write(sandbox.path(&format!("{folder}/sub dir/é \"x\".c")), text).unwrap();
    }
    sandbox.succeeds("chmod 750 */sub*/*.c && git init -q patched && cd 'patched/sub dir' && bfca auto *.c --static --diff | git apply");
    sandbox.succeeds("cd applied && bfca auto */*.c --static --apply && grep -q omp sub*/*.c && cmp sub*/*.c ../patched/sub*/*.c");
    assert_eq!(sandbox.succeeds("stat -c %a applied/sub*/*.c"), "750\n");
    let changed = "cd applied && bfca -c sub*/*.c -o p.xml >/dev/null && rm p.xml; cp ../p.c . && bfca -c p.c >/dev/null && echo >> p.c";
    sandbox.write("p.c", &String::from_utf8_lossy(text));
    sandbox.fails(&format!("{changed} && bfca -x p.xml -p 4 --apply"), &["p.c is not as it was"]);
}

#[test]
fn speculative_and_offloaded_patches_build_without_bfca() {
    let sandbox = Sandbox::with(&["tests/projects/irregular"]);
    let inside = |command: &str| sandbox.succeeds(&format!("cd irregular && {command}"));
    let expected = inside("bear -- make -s && ./irregular");
    inside("bfca -c --compile-commands . --build make --run ./irregular --run './irregular 1' -o p.xml");
    assert_eq!(
        inside("xmllint --xpath 'string(//ForLoop[@file=\"spread.c\"]/@entryCount)' p.xml").trim(),
        "2"
    );
    assert_has(&inside("bfca -x p.xml -p spread.c:7 --apply"), &["Changed spread.c", "bfca runtime DIR"]);
    assert_has(&inside("bfca offload --compile-commands . -p main.c:13 --apply"), &["Changed main.c"]);
    inside("bfca runtime ../old && mv ../old ../runtime");
    let run = "ATLAS_STATS=1 ATLAS_FALLBACK=0 LOOPRIPPER_STATS=1 LOOPRIPPER_CPU_SHARE=100 POCL_CACHE_DIR=cache XDG_CACHE_HOME=$PWD/cache";
    for (build, program) in [
        (
            "export PKG_CONFIG_PATH=../runtime/lib/pkgconfig; make -s MORE=\"$(pkg-config --cflags bfca)\" LDLIBS=\"$(pkg-config --libs bfca)\"",
            "./irregular",
        ),
        ("cmake -B build -DCMAKE_PREFIX_PATH=$PWD/../runtime && cmake --build build", "build/irregular"),
    ] {
        inside(&format!("PATH=/usr/bin:/bin; {build}"));
        let done = sandbox.run(&format!("cd irregular && {run} {program}"));
        assert_eq!(done.stdout, expected);
        assert_has(&done.stderr, &["atlas: spread.c:", "loopripper: main.c:13"]);
    }
    assert_eq!(inside("bfca auto main.c spread.c --static --diff -o again && ./again >/dev/null"), "");
}

#[test]
fn the_wrapper_stands_in_for_the_compiler() {
    let sandbox = Sandbox::with(&["examples/project", "tests/projects/forks.c"]);
    let inside = |command: &str| sandbox.succeeds(&format!("cd project && {command}"));
    let expected = inside(&format!("{CONFIGURE} >/dev/null && cmake --build build >/dev/null && {RUN_BOTH}"));
    let said =
        inside("rm -r build && CC='bfca cc' cmake -B build && BFCA_VERBOSE=1 cmake --build build 2>&1");
    assert_has(&said, &["lib/field.c:23: note: made parallel", "apps/waves.c:10: note"]);
    assert_eq!(inside(RUN_BOTH), expected);
    assert_has(&inside(&format!("{TEAMS} build/smooth 2>&1")), &["team=2"]);
    assert_has(&inside("cat build/CMakeFiles/field.dir/lib/field.c.o.d"), &["project/include/field.h"]);

    sandbox
        .write("fill.c", "void fill(int n, int *a) {\n    for (int i = 0; i < n; i++) a[i] += i % 7;\n}\n");
    sandbox.write("Makefile", "forks: forks.c fill.c\n");
    assert_has(
        &sandbox.succeeds(&format!("make -s CC='bfca cc' && {TEAMS} timeout 20 ./forks 2>&1")),
        &["team=2", "child 6", "parent 3"],
    );
    sandbox.write("bad.c", "int main(void) { return x; }\n");
    let [ours, real] = ["bfca cc", "cc"].map(|it| sandbox.run(&format!("{it} -c bad.c")));
    assert_eq!((ours.status, ours.stderr), (real.status, real.stderr));
}

#[test]
fn profiles_of_several_inputs_add_up() {
    let sandbox = Sandbox::with(&["examples/mandelbrot.c"]);
    let trips = |command: &str| {
        sandbox.succeeds(&format!("{command} && xmllint --xpath 'string(//ForLoop/@tripCount)' p.xml"))
    };
    let merged = trips("xmlcetus mandelbrot.c | profilazer -- 30 9 | profilazer --merge -o p.xml -- 50 9");
    assert_eq!(
        merged,
        trips("bfca -c mandelbrot.c --run './mandelbrot 30 9' --run './mandelbrot 50 9' -o p.xml >/dev/null")
    );
    assert_ne!(merged, trips("xmlcetus mandelbrot.c | profilazer -o p.xml -- 50 9"));
    sandbox.fails(
        "bfca -c mandelbrot.c --build 'echo oh; false' --run true",
        &["`echo oh; false` failed", "oh"],
    );
    sandbox
        .fails("bfca -c mandelbrot.c --build true --run true", &["compiled none of the program's C files"]);
    sandbox.fails(
        "bfca -c mandelbrot.c --build 'cc mandelbrot.c -lm' --run true",
        &["--run started no program"],
    );
}

const FILL: &str = "void fill(int n, int *a, int *b) {\n    for (int i = 0; i < n; i++) a[i] += b[i];\n}\n";

fn with_database(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, text) in files {
        sandbox.write(name, text);
    }
    let entry = |name: &str| format!(r#"{{"directory": ".", "file": "{name}", "command": "cc -c {name}"}}"#);
    let entries = Vec::from_iter(
        files.iter().filter_map(|it| it.0.strip_prefix("p/")).filter(|it| it.ends_with(".c")).map(entry),
    );
    sandbox.write("p/compile_commands.json", &format!("[{}]", entries.join(",")));
    sandbox
}

#[test]
fn files_that_are_left_out_still_count() {
    let patch = "cd p && bfca auto --compile-commands . fill.c --static --diff 2>&1";
    let forks = with_database(&[
        ("p/fill.c", FILL),
        ("p/m.c", "int fork(void);\nint main(void) { return fork(); }\n"),
    ]);
    assert_has(&forks.succeeds(patch), &["+++ b/fill.c", "bfca_threads_ready()"]);
    let sleeps =
        with_database(&[("p/fill.c", FILL), ("p/m.c", "int main(void) {\n#pragma omp parallel\n;\n}\n")]);
    assert_has(&sleeps.succeeds(patch), &["m.c: warning:", "compile it without -fopenmp", "+++ b/fill.c"]);
}

#[test]
fn text_that_others_read_too_is_not_patched() {
    let patch = "cd p && bfca auto --compile-commands . --static --diff";
    let foreign = with_database(&[("vendor/v.h", FILL), ("p/m.c", "#include \"../vendor/v.h\"\n")]);
    assert_eq!(foreign.succeeds(patch), "");
    let unity = with_database(&[("p/fill.c", FILL), ("p/all.c", "#include \"fill.c\"\n")]);
    assert_eq!(unity.succeeds(patch), "");
}

#[test]
fn a_build_does_not_write_through_a_link_out_of_the_copy() {
    let sandbox = Sandbox::with(&["examples/heat.c"]);
    sandbox.write("p/pipeline.toml", KEEP_EVERYTHING);
    sandbox.succeeds("mkdir objects && mv heat.c p && ln -s ../objects p/build && echo old > objects/heat");
    let patch = sandbox.succeeds(
        "cd p && bfca auto heat.c --build 'cc -O2 heat.c -o build/heat -lm' --run 'build/heat 400 20' --diff",
    );
    assert_has(&patch, &["#pragma omp"]);
    assert_eq!(sandbox.read("objects/heat"), "old\n");
}

#[test]
fn a_patch_draws_no_warning_keeps_simd_and_can_be_patched_again() {
    let sandbox = Sandbox::new();
    let text = "#if __GNUC_MINOR__ >= 0\n#define ONE 1\n#endif\nvoid f(long *p, long *end) {\n    for (; p < end; p++) *p = ONE;\n}\n\
        float sum(float *a) {\n    float s = 0;\n#pragma omp simd reduction(+:s)\n    for (int i = 0; i < 999; i++) s += a[i];\n    return s;\n}\n";
    sandbox.write("p.c", text);
    sandbox
        .succeeds("bfca auto p.c -fopenmp-simd --static --apply && cc -Wall -Wextra -Werror -fopenmp -c p.c");
    let patched = sandbox.read("p.c");
    assert!(patched.contains("/* bfca: iterations") && patched.contains("\n#pragma omp simd"), "{patched}");
    sandbox.write("p.c", &(patched + FILL));
    assert_has(&sandbox.succeeds("bfca auto p.c --static --diff"), &["omp parallel for"]);
}

#[test]
fn the_wrapper_keeps_the_meaning_of_flags_about_files() {
    let sandbox = Sandbox::new();
    sandbox.write("p.c", &format!("{FILL}int puts(const char *);\nint main(void) {{ puts(__FILE__); }}\n"));
    sandbox.write("words", "-c p.c -o 'p.o'\n");
    assert_eq!(sandbox.succeeds("bfca cc -ffile-prefix-map=$PWD=. $PWD/p.c && ./a.out"), "./p.c\n");
    assert_has(&sandbox.succeeds("bfca cc @words && nm p.o"), &["GOMP_parallel"]);
    sandbox.succeeds("bfca cc --coverage -c p.c && bfca cc --coverage p.o && ./a.out && test -s p.gcda");
}
