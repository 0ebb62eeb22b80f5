//! Small C programs with the expectation beside each loop. Every loop that is found independent is
//! rewritten, and the result is compiled, run and compared with the original.
//!
//! In `tests/loops`, a loop's line holds `/* expect: VERDICT; ... */`. The verdict may also be `malformed`
//! or `pipeline`. Then come any of `says TEXT` (in the reasons), `writes TEXT` (in the rewritten C) and
//! `reassociates`. In `tests/soundness` it holds a label, which allows several verdicts.

use crate::sandbox::{Sandbox, split_marks, thread_sanitizer};
use ctree::facts::{LoopFacts, Strategy, Verdict};
use std::path::Path;
use test_each_file::test_each_path;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

test_each_path! { for ["c"] in "tests/loops" as expected => check_for_races }
test_each_path! { for ["c"] in "tests/soundness" as soundness => check_for_races }

mod quick {
    use super::*;

    test_each_path! { for ["c"] in "tests/loops" as expected => check_expectations }
    test_each_path! { for ["c"] in "tests/soundness" as soundness => check_label }
}

struct Mark {
    line: u32,
    clauses: Vec<String>,
    facts: LoopFacts,
}

struct Case {
    name: String,
    sandbox: Sandbox,
    marks: Vec<Mark>,
}

fn is_pipeline(facts: &LoopFacts) -> bool {
    facts.plan.as_ref().is_some_and(|plan| plan.strategy == Strategy::Wavefront)
}

impl Case {
    fn analyse(path: &Path) -> Case {
        let sandbox = Sandbox::with(&["tests/loops/show.h"]);
        let (unmarked, expectations) = split_marks(path, "/* expect:");
        sandbox.write("case.c", &unmarked);
        sandbox.succeeds("xmlcetus case.c | looper > case.xml");
        let program = ctree::xml::read("case.xml", sandbox.read("case.xml").as_bytes()).unwrap();
        let mark = |(line, words): (u32, String)| {
            let clauses = words.split("; ").map(str::to_owned).collect();
            let site = program
                .loops()
                .into_iter()
                .find(|site| site.place().path == "case.c" && site.place().line == line);
            Mark { line, clauses, facts: site.unwrap().looped.facts.clone().unwrap() }
        };
        let marks: Vec<Mark> = expectations.into_iter().map(mark).collect();
        assert!(!marks.is_empty(), "{} expects nothing", path.display());
        Case { name: path.file_name().unwrap().display().to_string(), sandbox, marks }
    }

    fn rewritable(&self) -> Vec<u32> {
        self.marks
            .iter()
            .filter(|mark| mark.facts.verdict.is_independent() || is_pipeline(&mark.facts))
            .map(|mark| mark.line)
            .collect()
    }

    /// Returns the C, after checking that just these loops were taken.
    fn rewrite(&self, lines: &[u32]) -> String {
        let orders: Vec<String> = lines.iter().map(|line| format!("-p {line}")).collect();
        self.sandbox.succeeds(&format!(
            "omplizer {} case.xml -o new.xml && sirius new.xml -o new.c",
            orders.join(" ")
        ));
        let program = ctree::xml::read("new.xml", self.sandbox.read("new.xml").as_bytes()).unwrap();
        let chosen = program
            .loops()
            .into_iter()
            .filter(|site| site.looped.decision.as_ref().is_some_and(|it| it.chosen));
        assert_eq!(chosen.map(|site| site.place().line).collect::<Vec<_>>(), lines, "{}", self.name);
        let text = self.sandbox.read("new.c");
        assert!(!text.contains("speculative("), "{}:\n{text}", self.name);
        text
    }

    /// Returns how many parallel regions the program enters when it has no argument.
    fn compare_runs(&self) -> usize {
        let wraps = ["", "_loop_dynamic", "_loop_nonmonotonic_dynamic"]
            .map(|kind| format!("-Wl,--wrap=GOMP_parallel{kind}"))
            .join(" ");
        // The regions of the start-up code are no loops.
        let mark = "/^#ifdef __linux__/,/_ready(.*) 1$/s/omp parallel/& proc_bind(close)/";
        self.sandbox.succeeds(&format!("sed '{mark}' new.c >counted.c"));
        self.sandbox.succeeds(&format!(
            "gcc -O2 -fopenmp counted.c {ROOT}/tests/support/regions.c {wraps} -o parallel -lm"
        ));
        self.compare("./parallel", &[1, 2, 3, 8]);
        self.sandbox.run("./parallel").stderr.trim().strip_prefix("regions=").unwrap().parse().unwrap()
    }

    fn compare(&self, program: &str, thread_counts: &[u32]) {
        self.sandbox.succeeds("gcc -O0 case.c -o original -lm");
        for argument in ["", "x"] {
            let expected = self.sandbox.succeeds(&format!("./original {argument}"));
            for threads in thread_counts {
                let got = self
                    .sandbox
                    .succeeds(&format!("OMP_NUM_THREADS={threads} timeout 30 env {program} {argument}"));
                assert_eq!(got, expected, "{}: {program} {argument} on {threads} threads", self.name);
            }
        }
    }
}

impl Mark {
    /// How the facts differ from what is expected, if they do.
    fn fault(&self) -> Option<String> {
        let Mark { line, clauses, facts } = self;
        let verdict = if !facts.well_formed {
            "malformed"
        } else if is_pipeline(facts) {
            "pipeline"
        } else {
            facts.verdict.spelling()
        };
        let reasons: Vec<String> =
            facts.obstacles.iter().map(ToString::to_string).chain([facts.reason.clone()]).collect();
        let is_said = clauses
            .iter()
            .filter_map(|it| it.strip_prefix("says "))
            .all(|text| reasons.iter().any(|reason| reason.contains(text)));
        let is_explained = facts.verdict == Verdict::Parallel
            || facts.obstacles.first().is_some_and(|it| !it.witnesses.is_empty());
        let reassociates = clauses.iter().any(|it| it == "reassociates");
        if verdict == clauses[0] && is_said && is_explained && facts.reassociates == reassociates {
            return None;
        }
        Some(format!("line {line}: expected {}, got {verdict}: {}", clauses.join("; "), reasons.join("; ")))
    }
}

fn check_expectations([path]: [&Path; 1]) {
    let case = Case::analyse(path);
    let name = &case.name;
    let faults: Vec<String> = case.marks.iter().filter_map(Mark::fault).collect();
    assert!(faults.is_empty(), "{name}:\n{}", faults.join("\n"));
    let lines = case.rewritable();
    let text = case.rewrite(&lines).replace("\\\n", "").split_whitespace().collect::<Vec<_>>().join(" ");
    for written in
        case.marks.iter().flat_map(|mark| &mark.clauses).filter_map(|clause| clause.strip_prefix("writes "))
    {
        assert!(text.contains(written), "{name}: no `{written}` in\n{}", case.sandbox.read("new.c"));
    }
    crate::patches::assert_folds(&case.sandbox, "new.c", lines.len());
    assert_eq!(case.compare_runs(), lines.len(), "{name}: a guard never let its loop run in parallel");
}

fn check_label([path]: [&Path; 1]) {
    let case = Case::analyse(path);
    let Mark { clauses, facts, .. } = &case.marks[0];
    let is_right = match clauses[0].as_str() {
        "parallel" => facts.verdict.is_independent(),
        "unknown" => matches!(facts.verdict, Verdict::Guarded | Verdict::Speculative),
        "dependent" => facts.verdict != Verdict::Parallel && facts.well_formed,
        _ => !facts.well_formed,
    };
    assert!(
        is_right,
        "{} is labelled {}, and got {}: {}",
        case.name, clauses[0], facts.verdict, facts.reason
    );
    if facts.verdict.is_independent() {
        case.rewrite(&case.rewritable());
        let regions = case.compare_runs();
        assert!(regions == 1 || clauses[0] == "dependent", "{} never ran in parallel", case.name);
    }
}

/// The documents fit the schema, and the rewritten program runs clean under ThreadSanitizer.
fn check_for_races([path]: [&Path; 1]) {
    let case = Case::analyse(path);
    let validate = format!("xmllint --noout --schema {ROOT}/libs/ctree/schema/program.xsd");
    case.sandbox.succeeds(&format!("{validate} case.xml"));
    let lines = case.rewritable();
    if lines.is_empty() {
        return;
    }
    case.rewrite(&lines);
    case.sandbox.succeeds(&format!("{validate} new.xml"));
    let (sanitizer, settings) = thread_sanitizer();
    case.sandbox.succeeds(&format!("{sanitizer} -fopenmp new.c -o checked -lm -latomic"));
    case.compare(&format!("{settings} ./checked"), &[3]);
}
