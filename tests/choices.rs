//! A file of choices is replayed on sources that stay as they are, and each site is proved afresh.

use crate::sandbox::{Sandbox, assert_has, blocks_in, on_pocl};
use tiler::LoopStrategy;

const KEEP_EVERYTHING: &str =
    "version = 1\n[auto]\nmin_choice_speedup = 0\nmin_speedup = 0\nmeasure_seconds = 0\n";
const REPLAY: &str = "bfca auto --static main.c work.c --choices choices.toml -o replayed";

/// With the choices of a run that keeps whatever it tries, less the first of the two loops of `shade`.
fn chosen() -> Sandbox {
    let sandbox = Sandbox::with(&["tests/choices/main.c", "tests/choices/work.c"]);
    sandbox.write("pipeline.toml", KEEP_EVERYTHING);
    sandbox.succeeds("bfca auto main.c work.c --no-restructure && rm pipeline.toml");
    let mut choices = tiler::Choices::read(&sandbox.path("bfca-out/choices.toml")).unwrap();
    choices.loops.retain(|it| it.line != 10);
    // The machine's load has decided these.
    for choice in choices.loops.iter_mut().filter(|it| it.line > 12) {
        choice.strategy = if choice.line == 19 { LoopStrategy::Staged } else { LoopStrategy::Speculative };
    }
    choices.recursions[0].tasks = true;
    sandbox.write("choices.toml", &choices.text().unwrap());
    sandbox
}

/// The lines that the summary calls parallel, and the warnings.
fn replayed(sandbox: &Sandbox) -> (Vec<u32>, String) {
    let done = sandbox.run(REPLAY);
    assert_eq!(done.status, 0, "{done:?}");
    sandbox.succeeds("gcc -O2 main.c work.c -o plain && cmp <(./plain) <(./replayed)");
    let rows = done.stdout.split("Left sequential").next().unwrap().lines();
    let mut lines =
        Vec::from_iter(rows.filter_map(|it| it.strip_prefix("  work.c:")?.split(':').next()?.parse().ok()));
    lines.sort_unstable();
    (lines, done.stderr)
}

mod quick {
    use super::*;

    #[test]
    fn every_strategy_is_replayed_and_found_again_after_edits() {
        let sandbox = chosen();
        assert_eq!(replayed(&sandbox), (vec![12, 19, 21, 26], String::new()));
        assert_has(
            &sandbox.read("bfca-out/src/work.c"),
            &["bfca: staged", "speculative(", "bfca_count_split"],
        );

        sandbox.succeeds("sed -i '1i /* Two more\\n   lines. */' work.c && sed -i 's/last \\* 31/last * 37/; s/shade/paint/' *.c");
        assert_eq!(replayed(&sandbox), (vec![14, 21, 23, 28], String::new()));

        sandbox.succeeds("sed -i '15s/out.i. + i/out[i \\/ 2] + i/; 21,22d' work.c");
        let (lines, warnings) = replayed(&sandbox);
        assert_eq!(lines, [12, 21, 26], "the loop that still has the chosen text takes the choice");
        assert_has(&warnings, &["work.c:19: warning: the chosen loop `for (i < n)` of `chain` is not found"]);

        sandbox.succeeds("sed -i 12,13d work.c");
        let (lines, warnings) = replayed(&sandbox);
        assert_eq!(lines, [19, 24]);
        assert_has(&warnings, &["work.c:12: warning: this chosen site stays sequential", "`out`"]);
    }

    #[test]
    fn a_file_with_no_site_changes_nothing_and_a_bad_one_is_located() {
        let sandbox = Sandbox::with(&["tests/choices/main.c", "tests/choices/work.c"]);
        sandbox.write("choices.toml", "\u{feff}version = 2\r\n");
        assert!(replayed(&sandbox).0.is_empty());
        sandbox.write(
            "choices.toml",
            "version = 2\n[[loop]]\nfile = 'work.c'\nline = 12\nstrategy = 'independent'\n",
        );
        assert_eq!(replayed(&sandbox).0, [12]);
        assert_has(&sandbox.succeeds(&REPLAY.replace("--static", "")), &["work.c:12"]);
        sandbox.succeeds("sed -i s/independent/parallel/ choices.toml");
        sandbox.fails(REPLAY, &["choices.toml:5:", "parallel"]);
        sandbox.fails("bfca cc --choices choices.toml -c work.c", &["choices.toml:5:"]);
    }

    #[test]
    fn a_nest_gets_its_variant_again_where_it_has_moved() {
        let sandbox = Sandbox::with(&["tests/patches/product.c"]);
        sandbox.succeeds("bfca auto --static product.c && cp bfca-out/choices.toml . && sed -i '1i /* Moved. */' product.c");
        let summary = sandbox.succeeds("bfca auto --static product.c --choices choices.toml");
        assert_has(&summary, &["product.c:15: ", "matrix product"]);
    }
}

#[test]
fn make_and_cmake_replay_the_choices_through_the_wrapper() {
    let sandbox = Sandbox::with(&["tests/choices/main.c", "tests/choices/work.c"]);
    let loops = [(12, "independent"), (19, "staged"), (21, "speculative")].map(|(line, strategy)| {
        format!("[[loop]]\nfile = 'work.c'\nline = {line}\nstrategy = '{strategy}'\n")
    });
    let recursion = "[[recursion]]\nfile = 'work.c'\nfunction = 'count'\ntasks = true\n";
    sandbox.write("choices.toml", &["version = 2\n", &loops.concat(), recursion].concat());
    sandbox.write("Makefile", "program: main.o work.o\n\t$(CC) $^ -o $@\n");
    sandbox.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.16)\nproject(work C)\nadd_executable(program main.c work.c)\n",
    );
    let wrapper = "CC=\"bfca cc --choices=$PWD/choices.toml\"";
    assert_has(&blocks_in("projects.md", "sh").concat(), &[wrapper]);
    let expected = sandbox.succeeds("gcc -O2 main.c work.c -o plain && ./plain && cp work.c work.txt");
    for (build, program) in [
        (format!("make {wrapper} CFLAGS=-O2"), "./program"),
        (format!("{wrapper} CFLAGS=-O2 cmake -B build && cmake --build build"), "build/program"),
    ] {
        let said = sandbox.succeeds(&format!("export BFCA_VERBOSE=1; ({build}) 2>&1"));
        let notes = [12, 19, 21, 26].map(|line| format!("work.c:{line}: note: made parallel"));
        assert_has(&said, &notes.each_ref().map(String::as_str));
        assert!(!said.contains("work.c:10") && !said.contains("warning"), "{said}");
        let done = sandbox.run(&format!("ATLAS_STATS=1 {program}"));
        assert_eq!(done.stdout, expected);
        assert_has(&done.stderr, &["atlas: ", "iterations=20000"]);
    }
    sandbox.succeeds("cmp work.c work.txt");
}

#[test]
fn an_offloaded_nest_is_replayed() {
    let sandbox = Sandbox::with(&["tests/patches/product.c"]);
    sandbox.write(
        "choices.toml",
        "version = 2\n[[loop]]\nfile = 'product.c'\nline = 14\nstrategy = 'offloaded'\n",
    );
    let expected = sandbox.succeeds("gcc -O2 product.c -o plain && ./plain");
    for build in ["bfca auto --static --choices choices.toml", "bfca cc --choices choices.toml"] {
        sandbox.succeeds(&on_pocl(&format!("{build} -O2 product.c -o program")));
        let done = sandbox.run(&on_pocl("LOOPRIPPER_STATS=1 ./program"));
        assert_eq!(done.stdout, expected);
        assert_has(&done.stderr, &["loopripper: product.c:14"]);
    }
}

#[test]
fn a_site_that_calls_into_another_file_is_proved_at_each_link() {
    let sandbox = Sandbox::with(&["tests/choices/linked"]);
    let inside =
        |command: &str| sandbox.succeeds(&format!("cd linked && export BFCA_VERBOSE=1 && ({command}) 2>&1"));
    let wrapper = "CC=\"bfca cc --choices=$PWD/choices.toml\"";
    let threads = "OMP_DISPLAY_AFFINITY=true OMP_AFFINITY_FORMAT=team=%N";
    inside("bfca auto --static main.c lib/mix.c -Ilib && cp bfca-out/choices.toml .");
    let builds = [
        (format!("make -s {wrapper}"), "./program"),
        (format!("{wrapper} cmake -B build && cmake --build build"), "build/program"),
        (format!("{wrapper}; $CC -O2 -Ilib main.c lib/mix.c -o whole"), "./whole"),
    ];
    let expected = inside("gcc -O2 -Ilib main.c lib/mix.c -o plain && ./plain");
    for (build, program) in &builds {
        let said = inside(build);
        assert!(said.contains("main.c:9: note: made parallel") && !said.contains("warning"), "{said}");
        assert_has(&inside(&format!("{threads} {program}")), &["team=2", &expected]);
    }
    // What is linked must be what was analysed.
    inside(&format!(
        "{wrapper}; $CC -O2 -c lib/mix.c && gcc -O2 -Dseed=rival -c lib/mix.c -o rival.o && cp lib/mix.c mix.txt"
    ));
    let link = |more: &str| inside(&format!("{wrapper}; $CC main.o {more} -o other && ./other"));
    assert_has(&link("rival.o -Llib -lmix"), &["main.c: warning: ", "rival.o defines `mix` too", &expected]);
    inside("sed -i s/400/401/ lib/mix.c");
    assert_has(&link("mix.o"), &["lib/mix.c or a header of it has changed", &expected]);
    inside("cp mix.txt lib/mix.c");
    // The members of an archive keep their order.
    sandbox.write(
        "linked/first.c",
        "int puts(const char *);\n__attribute__((constructor)) void NAME(void) { puts(__func__); }\n",
    );
    inside(&format!(
        "{wrapper}; gcc -DNAME=one -c first.c && $CC -DNAME=two -c first.c -o second.o && ar qcs both.a first.o second.o mix.o"
    ));
    assert_has(&link("-u one -u two both.a"), &["made parallel", "one\ntwo\n"]);
    // The build compiles only the callee again.
    inside("sleep 0.1 && sed -i 's/unsigned seed = 0/static &/' lib/mix.c");
    let expected = inside("gcc -O2 -Ilib main.c lib/mix.c -o plain && ./plain");
    for (build, program) in &builds {
        assert_has(&inside(build), &["main.c:9: warning: this chosen site stays sequential", "`seed`"]);
        assert_eq!(inside(&format!("{threads} {program}")), expected);
    }
}
