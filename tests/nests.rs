//! `tiler`: every variant of every nest is compiled, run at awkward sizes and compared bit for bit.
//!
//! In `tests/nests`, a nest's first line holds `/* nest: WORDS */`. Some variant's comment must have
//! those words. With `no kernel` none may be a matrix product, with `alone` none is fused with a
//! neighbour, and `left, WORDS` gives why it has none.

use crate::sandbox::{Sandbox, assert_has, clang, split_marks};
use std::collections::BTreeMap;
use std::path::Path;
use test_each_file::test_each_path;

const VARIANTS: [&str; 6] = ["split", "fused", "tiles", "small-tiles", "serial", "joined"];
const SIZES: [&str; 7] = ["0 3 3", "1 1 1", "2 3 1", "7 5 13", "37 67 31", "96 48 256", "131 113 293"];
const TWO_PRODUCTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/choices/two_products.c");

test_each_path! { for ["c"] in "tests/nests" as programs => check_with_clang }

mod quick {
    use super::*;

    test_each_path! { for ["c"] in "tests/nests" as programs => check_every_variant }
}

/// `file` is in `tests/nests`, unless its path is absolute.
fn analysed(file: impl AsRef<Path>) -> (Sandbox, Vec<(u32, String)>) {
    let sandbox = Sandbox::with(&["tests/loops/show.h", "tests/nests/arrays.h"]);
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/nests").join(file);
    let (text, marks) = split_marks(&path, "/* nest:");
    sandbox.write("case.c", &text);
    sandbox
        .succeeds("xmlcetus case.c | looper > case.xml && gcc -O1 -ffp-contract=off case.c -o original -lm");
    (sandbox, marks)
}

/// Leaves `new.xml` and `new.c`.
fn restructure(sandbox: &Sandbox, variant: &str) {
    sandbox.succeeds(&format!(
        "tiler --variant {variant} --least-work 0 case.xml -o new.xml && sirius new.xml -o new.c"
    ));
    crate::patches::assert_folds(sandbox, "new.c", sandbox.read("new.xml").matches("<Claim ").count());
}

fn run_at_every_size(sandbox: &Sandbox, program: &str) -> [String; SIZES.len()] {
    SIZES.map(|sizes| sandbox.succeeds(&format!("OMP_NUM_THREADS=3 ./{program} {sizes}")))
}

fn build_and_run(sandbox: &Sandbox, compiler: &str) -> [String; SIZES.len()] {
    sandbox.succeeds(&format!("{compiler} -Wall -Werror -ffp-contract=off -fopenmp new.c -o new -lm"));
    run_at_every_size(sandbox, "new")
}

fn check_with_clang([path]: [&Path; 1]) {
    let (sandbox, _) = analysed(path);
    restructure(&sandbox, "split");
    assert_eq!(build_and_run(&sandbox, &(clang() + " -O1")), run_at_every_size(&sandbox, "original"));
}

fn check_every_variant([path]: [&Path; 1]) {
    let (sandbox, marks) = analysed(path);
    let expected = run_at_every_size(&sandbox, "original");
    let mut done = BTreeMap::<u32, String>::new();
    for variant in VARIANTS {
        restructure(&sandbox, variant);
        let program = ctree::xml::read("new.xml", sandbox.read("new.xml").as_bytes()).unwrap();
        for site in program.loops() {
            let decision = site.looped.decision.iter().filter(|it| it.chosen);
            done.entry(site.place().line).or_default().extend(decision.map(|it| it.reason.as_str()));
        }
        assert_eq!(build_and_run(&sandbox, "gcc -O2 -march=native"), expected, "{variant}");
    }
    let notes = sandbox.run("tiler --explain --variant split case.xml > /dev/null").stderr;
    for (line, words) in &marks {
        let note =
            notes.lines().find(|note| note.starts_with(&format!("case.c:{line}: "))).unwrap_or_default();
        match (words.as_str(), words.strip_prefix("left, ")) {
            (_, Some(reason)) => assert!(done[line].is_empty() && note.contains(reason), "{line}: {note}"),
            ("alone", _) => assert!(!done[line].contains("fused"), "{line}: {}", done[line]),
            ("no kernel", _) => assert!(
                !done[line].is_empty() && !done[line].contains("product"),
                "{line}: {} {note}",
                done[line]
            ),
            _ => assert!(done[line].contains(words), "{line}: {} {note}", done[line]),
        }
    }
}

#[test]
fn gcc_vectorises_every_loop_that_is_marked_for_it() {
    for (name, variant) in [("products.c", "tiles"), ("neighbours.c", "joined"), ("neighbours.c", "serial")] {
        let (sandbox, _) = analysed(name);
        // Otherwise gcc sees that these arrays are too small for some of the new loops, and drops those.
        sandbox.succeeds(&format!("tiler --variant {variant} --least-work 0 case.xml | sirius > new.c"));
        let said = sandbox
            .run("gcc -O3 -march=native -fopenmp -fno-builtin -fopt-info-vec-optimized -c new.c")
            .stderr;
        let vectorised = said.lines().filter(|it| it.contains("loop vectorized"));
        let vectorised: Vec<usize> = vectorised.filter_map(|it| it.split(':').nth(1)?.parse().ok()).collect();
        let text = sandbox.read("new.c");
        let lines: Vec<&str> = text.lines().collect();
        let indent = |at: usize| lines[at].len() - lines[at].trim_start().len();
        let marks: Vec<usize> = (0..lines.len()).filter(|at| lines[*at].ends_with("omp simd")).collect();
        assert!(!marks.is_empty(), "{name} {variant}");
        for mark in marks {
            let end = (mark + 2..lines.len()).find(|at| indent(*at) <= indent(mark + 1)).unwrap();
            assert!(vectorised.iter().any(|it| (mark..=end).contains(it)), "{}", lines[mark..end].join("\n"));
        }
    }
}

#[test]
fn the_new_code_runs_unless_the_nest_is_small_and_a_second_run_changes_nothing() {
    let (sandbox, _) = analysed(TWO_PRODUCTS);
    sandbox.succeeds("tiler case.xml | sirius > new.c");
    let support = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/regions.c");
    let wraps = "-Wl,--wrap=GOMP_parallel,--wrap=GOMP_parallel_loop_dynamic,--wrap=GOMP_parallel_loop_nonmonotonic_dynamic";
    sandbox.succeeds(&format!("gcc -O1 -fopenmp new.c {support} {wraps} -o new"));
    let regions = |sizes: &str| {
        sandbox
            .run(&format!("./new {sizes}"))
            .stderr
            .trim()
            .strip_prefix("regions=")
            .unwrap()
            .parse::<u32>()
            .unwrap()
    };
    assert!(regions("90 90 90") >= regions("5 5 5") + 2);
    assert_eq!(sandbox.succeeds("xmlcetus new.c | looper | tiler | sirius"), sandbox.read("new.c"));
}

#[test]
fn choices_are_saved_and_replayed_without_a_run() {
    let (sandbox, _) = analysed(TWO_PRODUCTS);
    // With these thresholds the machine's load does not decide whether anything is delivered.
    let settings = "[auto]\nmin_choice_speedup = 0\nmin_speedup = 0\nmeasure_seconds = 0";
    sandbox.write("pipeline.toml", &format!("version = 1\n{settings}\n"));
    let auto = "bfca auto case.c -o fast -O2 -ffp-contract=off --no-speculation";
    assert_has(
        &sandbox.succeeds(&format!("{auto} --tune-seconds 0 -- 280 280 280")),
        &["Verified: the same output"],
    );
    assert_has(&sandbox.read("bfca-out/choices.toml"), &["version = 2", "[[nest]]"]);
    sandbox.write(
        "mine.toml",
        "version = 1\n[[nest]]\nfile = \"case.c\"\nline = 5\ncolumn = 5\nvariant = \"split\"\n",
    );
    let summary = sandbox.succeeds(&format!("{auto} --static --choices mine.toml"));
    assert_eq!(summary.matches("matrix product").count(), 1, "{summary}");
    assert_eq!(sandbox.succeeds("./fast 90 91 92"), sandbox.succeeds("./original 90 91 92"));
    assert!(!sandbox.succeeds(&format!("{auto} --static --no-restructure")).contains("matrix product"));

    sandbox.write("moved.toml", &sandbox.read("mine.toml").replace("line = 5", "line = 4"));
    assert_has(
        &sandbox.run("tiler --choices moved.toml case.xml").stderr,
        &["case.c:4: warning: no loop starts here"],
    );
    sandbox.write("typo.toml", &sandbox.read("mine.toml").replace("split", "spilt"));
    sandbox.fails("tiler --choices typo.toml case.xml", &["typo.toml:6:", "spilt"]);
    sandbox.write("newer.toml", "version = 3\nmore = 1\n");
    sandbox.fails("tiler --choices newer.toml case.xml", &["has version 3"]);
}
