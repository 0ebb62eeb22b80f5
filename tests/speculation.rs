//! Speculative loops, compiled, run and compared with the original.
//!
//! In `tests/speculation`, a loop's line holds `/* speculate: ... */`. `keeps` and `squashes` are checked
//! against `ATLAS_STATS`, and any other clause must be in what atlas says of the loop.

use crate::sandbox::{Done, Sandbox, assert_has, clang};
use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const FORCED: &str = "ATLAS_FALLBACK=0 ATLAS_STATS=1";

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
    fn new(path: &str, mark: &str, others: &'static str) -> Case {
        let sandbox = Sandbox::with(&["tests/loops/show.h", "tests/speculation/elsewhere.c"]);
        let (mut text, mut orders, mut clauses) = (String::new(), String::new(), Vec::new());
        for (number, line) in (1..).zip(std::fs::read_to_string(format!("{ROOT}/{path}")).unwrap().lines()) {
            let (code, rest) = line.split_once(mark).unwrap_or((line, ""));
            text += &[code, "\n"].concat();
            if let Some(rest) = rest.strip_suffix("*/") {
                orders += &format!(" -p case.c:{number}");
                clauses.push(rest.split(';').map(|clause| clause.trim().to_owned()).collect());
            }
        }
        sandbox.write("case.c", &text);
        sandbox.succeeds(&format!("gcc -O1 case.c {others} -o original -lm"));
        sandbox.succeeds(&format!(
            "xmlcetus case.c {others} | looper | omplizer --speculate {orders} | sirius -o new/"
        ));
        Case { sandbox, others, clauses }
    }

    fn marked(name: &str, others: &'static str) -> Case {
        let case = Case::new(&format!("tests/speculation/{name}"), "/* speculate:", others);
        let text = case.sandbox.read("new/case.c");
        assert_eq!(text.matches(" speculative(").count(), case.clauses.len(), "{text}");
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
        let (expected, got) = (run("original"), run("parallel"));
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
        for ((clauses, note), sum) in self.clauses.iter().zip(notes.lines()).zip(sums) {
            for clause in clauses {
                match clause.as_str() {
                    "keeps" => assert!(sum.speculated > 0, "{note}: {sum:?}"),
                    "squashes" => assert!(sum.squashes > 0, "{note}: {sum:?}"),
                    words => assert_has(note, &[words]),
                }
            }
        }
    }

    fn check_everywhere(&self) {
        for (compiler, level) in [("gcc".to_owned(), "-O2"), ("gcc".to_owned(), "-O0"), (clang(), "-O2")] {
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
}

#[test]
fn each_mechanism_keeps_work() {
    Case::marked("mechanisms.c", "").check_everywhere();
}

#[test]
fn speculation_follows_calls_pointers_and_files() {
    Case::marked("language.c", "elsewhere.c").check_everywhere();
}

#[test]
fn a_clone_means_what_its_original_means() {
    Case::marked("corners.c", "").check_everywhere();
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
fn faults_and_endless_loops_on_stale_data_are_not_seen() {
    Case::marked("stale.c", "").check_everywhere();
}

#[test]
fn the_process_behaves_as_before_and_a_real_crash_still_crashes() {
    let case = Case::marked("process.c", "");
    case.check_everywhere();
    assert_eq!(case.compare(FORCED, "without-a-handler").status, 128 + 11);
}

#[test]
fn reaching_a_cap_changes_no_result() {
    let case = Case::marked("mechanisms.c", "");
    case.build("-max-iterations 500 -max-elements 3");
    let mut sums = vec![Statistics::default(); case.clauses.len()];
    add_statistics(&mut sums, &case.compare(FORCED, ""));
    assert!(sums.iter().all(|sum| sum.iterations == 3000 && sum.speculated <= 500), "{sums:?}");
    assert!(sums.iter().any(|sum| sum.speculated > 0), "{sums:?}");
}

#[test]
fn the_papers_commands_run_as_printed() {
    let sandbox = Sandbox::new();
    sandbox.succeeds(&format!("cp {ROOT}/tests/speculation/figure3.c program.c"));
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
    let (done, mut sums) = (sandbox.run(&format!("{FORCED} ./manual")), [Statistics::default()]);
    assert_eq!(done.stdout, sandbox.succeeds("OMP_NUM_THREADS=1 ./manual"));
    add_statistics(&mut sums, &done);
    assert!(sums[0].iterations == 2_000_000 && sums[0].speculated > 0, "{}", done.stderr);
}

#[test]
fn the_benchmarks_are_speculated_and_keep_their_results() {
    for (name, arguments) in [
        ("hull2d", "30000"),
        ("mec2d", "30000"),
        ("tree", "300 2"),
        ("delaunay", "3000"),
        ("scatter", "20000 0.1"),
        ("synthetic", "50000"),
    ] {
        let (case, mut sums) =
            (Case::new(&format!("benchmarks/{name}.c"), "/* hot", ""), [Statistics::default()]);
        case.build("-O2");
        add_statistics(&mut sums, &case.compare(&format!("{FORCED} OMP_NUM_THREADS=3"), arguments));
        assert!(sums[0].speculated > 0, "{name}: {sums:?}");
    }
}

#[test]
fn labelled_programs_that_are_not_proved() {
    let mut speculated = 0;
    for entry in std::fs::read_dir(format!("{ROOT}/tests/soundness")).unwrap() {
        let path = format!("tests/soundness/{}", entry.unwrap().file_name().display());
        let text = std::fs::read_to_string(format!("{ROOT}/{path}")).unwrap();
        if !text.contains("expect: dependent") && !text.contains("expect: unknown") {
            continue;
        }
        let (case, mut sums) = (Case::new(&path, "/* expect:", ""), [Statistics::default()]);
        if case.sandbox.read("new/case.c").contains(" speculative(") {
            case.build("-O2");
            add_statistics(&mut sums, &case.compare(&format!("{FORCED} OMP_NUM_THREADS=2"), ""));
            assert!(sums[0].speculated > 0 || case.clauses[0] == ["dependent"], "{path}");
            case.compare(&format!("{FORCED} OMP_NUM_THREADS=8 ATLAS_BLOCK=7"), "");
            case.compare(&format!("{FORCED} OMP_NUM_THREADS=3"), "x");
            speculated += 1;
        }
    }
    assert!(speculated >= 35, "only {speculated}");
}

/// `SOAK_RUNS` sets its length.
#[test]
fn soak() {
    let case = Case::marked("soak.c", "");
    let (notes, mut sums) = (case.build("-O2"), vec![Statistics::default(); case.clauses.len()]);
    let mut state = 1u64;
    let mut below = |limit: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) % limit
    };
    for seed in 0..std::env::var("SOAK_RUNS").map_or(150, |runs| runs.parse().unwrap()) {
        let (rate, block) = ((1000 >> below(11)) * below(8).min(1), below(3).min(1) << below(9) | below(2));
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
