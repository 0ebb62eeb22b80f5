//! Speculative loops, compiled, run and compared with the original.
//!
//! In `tests/speculation`, a loop's line holds `/* speculate: ... */`. `keeps` and `squashes` are checked
//! against `ATLAS_STATS`. Just the loops with `ahead` have a head that runs a batch ahead. Any other clause must be in
//! what atlas says of the loop, or after `not` must not be. A program that declares `elsewhere`
//! is linked with `tests/support/elsewhere.c`.

use crate::sandbox::{Done, Sandbox, assert_has, clang, split_marks};
use regex::Regex;
use std::path::Path;
use test_each_file::test_each_path;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const FORCED: &str = "ATLAS_FALLBACK=0 ATLAS_STATS=1";

test_each_path! { for ["c"] in "tests/speculation" as programs => check_with_other_builds }
test_each_path! { for ["c"] in "tests/soundness" as soundness => check_if_not_proved }

mod quick {
    use super::*;

    test_each_path! { for ["c"] in "tests/speculation" as programs => check_with_gcc }
}

struct Case {
    sandbox: Sandbox,
    others: &'static str,
    /// For each marked loop, in order.
    clauses: Vec<Vec<String>>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Statistics {
    iterations: u64,
    speculated: u64,
    squashes: u64,
}

/// Sums by the loops' numbers.
fn add_statistics(sums: &mut [Statistics], done: &Done) {
    let line =
        Regex::new(r"atlas: \S+ iterations=(\d+) speculated=(\d+) squashes=(\d+) seconds=\S+ site=(\d+)")
            .unwrap();
    for (_, fields) in line.captures_iter(&done.stderr).map(|found| found.extract()) {
        let [iterations, speculated, squashes, site] = fields.map(|field| field.parse::<u64>().unwrap());

        let sum = &mut sums[site as usize];
        (sum.iterations, sum.speculated, sum.squashes) =
            (sum.iterations + iterations, sum.speculated + speculated, sum.squashes + squashes);
    }
}

impl Case {
    /// Builds `original`, and leaves the rewritten C in `new/`.
    fn new(path: &Path, mark: &str) -> Case {
        let sandbox = Sandbox::with(&["tests/loops/show.h", "tests/support/elsewhere.c"]);
        let (text, marks) = split_marks(path, mark);
        let orders = String::from_iter(marks.iter().map(|(line, _)| format!(" -p case.c:{line}")));
        let split = |words: &str| words.split(';').map(|clause| clause.trim().to_owned()).collect();
        let clauses = marks.iter().map(|(_, words)| split(words)).collect();
        let others = if text.contains(" elsewhere(") { "elsewhere.c" } else { "" };
        sandbox.write("case.c", &text);
        sandbox.succeeds(&format!("gcc -O1 case.c {others} -o original -lm"));
        sandbox.succeeds(&format!(
            "xmlcetus case.c {others} | looper | omplizer --speculate {orders} | sirius -o new/"
        ));
        Case { sandbox, others, clauses }
    }

    /// `file` is in `tests/speculation`, unless its path is absolute.
    fn marked(file: impl AsRef<Path>) -> Case {
        let case = Case::new(&Path::new(ROOT).join("tests/speculation").join(file), "/* speculate:");
        assert!(!case.clauses.is_empty(), "no loop is marked");
        let text = case.sandbox.read("new/case.c");
        let before_directives = Vec::from_iter(text.split(" speculative("));
        assert_eq!(before_directives.len() - 1, case.clauses.len(), "{text}");
        for (number, (before, clauses)) in before_directives.iter().zip(&case.clauses).enumerate() {
            assert_eq!(before.contains("behind a head"), clauses[0] == "ahead", "mark {number}");
        }
        case
    }

    /// Builds `parallel`, and returns what atlas says.
    fn build(&self, options: &str) -> String {
        let done = self
            .sandbox
            .run(&format!("cd new && atlas {options} -c case.c {} -e ../parallel -lm", self.others));
        assert_eq!(done.status, 0, "{}", done.stderr);
        assert!(!done.stderr.contains("is built to run sequentially"), "{}", done.stderr);
        done.stderr
    }

    fn compare(&self, environment: &str, arguments: &str) -> Done {
        let run = |program| {
            self.sandbox
                .run(&format!("ulimit -c 0; {environment} timeout 60 ./{program} {arguments}; exit $?"))
        };
        let expected = run("original");
        let got = run("parallel");
        assert_eq!(
            (got.status, &got.stdout),
            (expected.status, &expected.stdout),
            "{environment} {arguments}\n{}",
            got.stderr
        );
        got
    }

    fn check(&self, notes: &str, sums: &[Statistics]) {
        assert_eq!(notes.lines().count(), self.clauses.len(), "{notes}");
        // Warnings come first.
        let mut notes = Vec::from_iter(notes.lines());
        notes.sort_by_key(|it| it.split(':').nth(1).and_then(|line| line.parse::<u32>().ok()));
        for ((clauses, note), sum) in self.clauses.iter().zip(notes).zip(sums) {
            for clause in clauses {
                match clause.as_str() {
                    "ahead" => {}
                    "keeps" => assert!(sum.speculated > 0, "{note}: {sum:?}"),
                    "squashes" => assert!(sum.squashes > 0, "{note}: {sum:?}"),
                    words => match words.strip_prefix("not ") {
                        Some(absent) => assert!(!note.contains(absent), "{note}"),
                        None => assert_has(note, &[words]),
                    },
                }
            }
        }
    }

    fn check_built_by(&self, compiler: &str, level: &str) {
        let flags = format!("{level} -frounding-math -w");
        self.sandbox.succeeds(&format!("{compiler} {flags} case.c {} -o original -lm", self.others));
        let notes = self.build(&format!("--cc {compiler} {flags}"));
        let mut sums = vec![Statistics::default(); self.clauses.len()];
        for (threads, block) in [(1, 0), (2, 0), (2, 1), (3, 7), (8, 0), (16, 3)] {
            add_statistics(
                &mut sums,
                &self.compare(&format!("{FORCED} OMP_NUM_THREADS={threads} ATLAS_BLOCK={block}"), ""),
            );
        }
        self.compare("", "");
        self.check(&notes, &sums);
    }
}

fn check_with_gcc([path]: [&Path; 1]) {
    Case::marked(path).check_built_by("gcc", "-O2");
}

fn check_with_other_builds([path]: [&Path; 1]) {
    let case = Case::marked(path);
    case.check_built_by("gcc", "-O0");
    case.check_built_by(&clang(), "-O2");
}

#[test]
fn a_product_is_not_parted_from_its_sum_where_they_may_be_fused() {
    let sandbox = Sandbox::new();
    let body = "for (int i = 0; i < n; i++) sum[at[i]] += x[i] * 3;";
    let pragma = "#pragma omp parallel for speculative(sum)";
    sandbox.write(
        "a.c",
        &format!("void f(int n, int *at, double *x) {{\nstatic double sum[9];\n{pragma}\n{body}\n}}\n"),
    );
    let defers = |flags: &str| {
        sandbox.run(&format!("atlas --emit-c -c a.c -march=native {flags}")).stderr.contains("deferred")
    };
    assert!(defers("-ffp-contract=off") && !defers(""));
}

#[test]
fn reading_ahead_does_not_show_from_outside() {
    let case = Case::marked("heads.c");
    case.sandbox.succeeds(
        "cd new && gcc -c -Wall -Wextra -Werror -Wno-unknown-pragmas case.c && seq 99999 > ../many",
    );
    case.build("-O2");
    let rest = |program| format!("({FORCED} ./{program} 2>/dev/null; cksum) < many");
    assert_eq!(case.sandbox.succeeds(&rest("parallel")), case.sandbox.succeeds(&rest("original")));
    // The pipe stays open until the program has ended.
    let status = format!(
        "mkfifo pipe && exec 3<>pipe && seq 400 >&3; {FORCED} timeout 60 ./parallel < pipe >/dev/null 2>&1; echo $?"
    );
    assert_eq!(case.sandbox.succeeds(&status), "3\n");
}

#[test]
fn loops_behind_heads_are_checked_again_after_edits() {
    let case = Case::marked("heads.c");
    case.sandbox
        .succeeds("cd new && atlas --quiet -c case.c --emit-into ../lowered && atlas --runtime ../rt");
    let check = |edit: &str| {
        case.sandbox.run(&format!("mkdir -p edited && cd edited && sed '{edit}' ../lowered/case.c > case.c && bfca check -O0 -I../rt case.c"))
    };
    let count = case.clauses.len();
    assert_has(&check("").stdout, &[&format!("{count} of {count} rewrites still hold")]);
    let drawn = check("s/used++\\].word, word);/used++].word, word), rand();/");
    assert_eq!(drawn.status, 1);
    assert_has(&drawn.stdout, &["can no longer run in these stages"]);
    assert_has(&check("0,/++lines < 2500/s//++lines < 2400/").stdout, &["it has been edited"]);
}

/// One load is rarer than its stores and another is not, so neither granting nor declining them all will do.
#[test]
fn the_profile_tells_which_stores_may_end_a_round() {
    let sandbox = Sandbox::with(&["benchmarks/tables.c"]);
    let text = sandbox.read("tables.c");
    let line = text[..text.find("static int reach(").unwrap()].lines().count() + 4;
    let expected = sandbox.succeeds("cc -O1 tables.c -o original && ./original reach 20000");
    let kept = |profile: &str| {
        sandbox.succeeds(&format!(
            "xmlcetus tables.c | {profile} | looper | omplizer --speculate -p {line} | sirius -o new/"
        ));
        sandbox.succeeds("cd new && atlas -c tables.c -e ../parallel");
        sandbox.read("new/tables.c").contains("frequent(members)")
    };
    assert!(!kept("cat") && kept("profilazer -- reach 20000"));
    assert_eq!(sandbox.succeeds(&format!("{FORCED} ./parallel reach 20000")), expected);
    sandbox.succeeds("cd new && atlas -c tables.c --emit-into ../lowered && atlas --runtime ../rt");
    assert_has(&sandbox.read("lowered/tables.c"), &["; frequent(members) ["]);
    assert_has(
        &sandbox.succeeds("cd lowered && bfca check -I../rt tables.c"),
        &["1 of 1 rewrites still hold"],
    );
}

#[test]
fn a_real_crash_still_crashes() {
    let case = Case::marked("process.c");
    case.build(&format!("--cc {} -O2 -frounding-math -w", clang()));
    assert_eq!(case.compare(FORCED, "without-a-handler").status, 128 + 11);
}

#[test]
fn reaching_a_cap_changes_no_result() {
    let case = Case::marked("mechanisms.c");
    case.build("-max-iterations 500 -max-elements 3");
    let mut sums = vec![Statistics::default(); case.clauses.len()];
    add_statistics(&mut sums, &case.compare(FORCED, ""));
    assert!(sums.iter().all(|sum| sum.iterations == 3000 && sum.speculated <= 500), "{sums:?}");
    assert!(sums.iter().any(|sum| sum.speculated > 0), "{sums:?}");
}

#[test]
fn the_papers_commands_run_as_printed() {
    let sandbox = Sandbox::new();
    sandbox.succeeds(&format!("cp {ROOT}/tests/support/figure3.c program.c"));
    let report = sandbox.succeeds("bfca -c program.c");
    let listed = |heading: &str| {
        report.lines().find(|line| line.starts_with(&format!("program.c:5: {heading}"))).unwrap_or(&report)
    };
    assert_has(listed("Private Variables"), &["(int) P", "(int) Q", "(int) aux"]);
    assert_has(listed("Speculative Variables"), &[": (int) array[100]."]);
    sandbox.succeeds("bfca -x program.xml -p 5");
    assert_has(
        &sandbox.read("program.spec.c"),
        &["default(none)", "private(P, Q, aux)", "speculative(array)"],
    );
    sandbox.succeeds("atlas -threads 4 -block 100 -c program.spec.c -e program");
    assert_eq!(
        sandbox.files(),
        ["program", "program.c", "program.spec.c", "program.spec.xml", "program.xml"]
    );
    let expected = sandbox.succeeds("cc program.c -o plain && ./plain");
    for settings in ["", FORCED] {
        assert_eq!(sandbox.succeeds(&format!("env -u OMP_NUM_THREADS {settings} ./program")), expected);
    }
}

#[test]
fn the_manual_interface_works_as_in_its_example() {
    let sandbox = Sandbox::with(&["examples/manual.c"]);
    sandbox.succeeds("atlas -c manual.c -e manual -Wall -Wextra -Werror");
    let done = sandbox.run(&format!("{FORCED} ./manual"));
    let mut sums = [Statistics::default()];
    assert_eq!(done.stdout, sandbox.succeeds("OMP_NUM_THREADS=1 ./manual"));
    add_statistics(&mut sums, &done);
    assert!(sums[0].iterations == 2_000_000 && sums[0].speculated > 0, "{}", done.stderr);
}

#[test]
fn the_benchmarks_are_speculated_and_keep_their_results() {
    for (name, arguments) in [
        ("hull2d", "30000"),
        ("leader", "3000"),
        ("mec2d", "30000"),
        ("tree", "300 2"),
        ("delaunay", "3000"),
        ("scatter", "20000 0.1"),
        ("synthetic", "50000"),
    ] {
        let case = Case::new(format!("{ROOT}/benchmarks/{name}.c").as_ref(), "/* hot");
        let mut sums = [Statistics::default()];
        case.build("-O2");
        add_statistics(&mut sums, &case.compare(&format!("{FORCED} OMP_NUM_THREADS=3"), arguments));
        assert!(sums[0].speculated > 0, "{name}: {sums:?}");
    }
}

fn is_labelled_unproved(path: &Path) -> bool {
    let text = std::fs::read_to_string(path).unwrap();
    text.contains("expect: dependent") || text.contains("expect: unknown")
}

fn check_if_not_proved([path]: [&Path; 1]) {
    if !is_labelled_unproved(path) {
        return;
    }
    let case = Case::new(path, "/* expect:");
    assert_has(&case.sandbox.read("new/case.c"), &[" speculative("]);
    case.build("-O2");
    let mut sums = [Statistics::default()];
    add_statistics(&mut sums, &case.compare(&format!("{FORCED} OMP_NUM_THREADS=2"), ""));
    assert!(sums[0].speculated > 0 || case.clauses[0] == ["dependent"]);
    case.compare(&format!("{FORCED} OMP_NUM_THREADS=8 ATLAS_BLOCK=7"), "");
    case.compare(&format!("{FORCED} OMP_NUM_THREADS=3"), "x");
}

#[test]
fn many_soundness_programs_are_speculated() {
    let entries = std::fs::read_dir(format!("{ROOT}/tests/soundness")).unwrap();
    let speculated = entries.filter(|entry| is_labelled_unproved(&entry.as_ref().unwrap().path())).count();
    assert!(speculated >= 35, "only {speculated}");
}

/// `SOAK_RUNS` sets its length.
#[test]
fn soak() {
    let case = Case::marked(Path::new(ROOT).join("tests/support/soak.c"));
    let notes = case.build("-O2");
    let mut sums = vec![Statistics::default(); case.clauses.len()];
    let mut state = 1u64;
    let mut below = |limit: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) % limit
    };
    for seed in 0..std::env::var("SOAK_RUNS").map_or(150, |runs| runs.parse().unwrap()) {
        let rate = (1000 >> below(11)) * below(8).min(1);
        let block = below(3).min(1) << below(9) | below(2);
        let settings = format!(
            "ATLAS_STATS=1 ATLAS_FALLBACK={} OMP_NUM_THREADS={} ATLAS_BLOCK={block}",
            u8::from(below(8) == 0),
            1 + below(16)
        );
        add_statistics(&mut sums, &case.compare(&settings, &format!("{seed} {rate}")));
    }
    println!("{sums:?}");
    assert!(sums.iter().all(|sum| sum.speculated < sum.iterations));
    case.check(&notes, &sums);
}
