//! Small C programs with the expectation beside each loop. Every loop that is found independent is
//! rewritten, and the result is compiled, run and compared with the original.
//!
//! In `tests/loops`, a loop's line holds `/* expect: VERDICT; ... */`. The verdict may also be `malformed`
//! or `pipeline`. Then come any of `says TEXT` (in the reasons), `writes TEXT` (in the rewritten C) and
//! `reassociates`. In `tests/soundness` it holds a label, which allows several verdicts.

use crate::sandbox::{Sandbox, thread_sanitizer};
use ctree::facts::{LoopFacts, Verdict};
use std::path::Path;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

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
    facts.plan.as_ref().is_some_and(|plan| plan.skew.is_some())
}

impl Case {
    fn analyse(path: &Path) -> Case {
        let (sandbox, mut expectations, mut unmarked) =
            (Sandbox::with(&["tests/loops/show.h"]), Vec::new(), String::new());
        for (line, text) in (1..).zip(std::fs::read_to_string(path).unwrap().lines()) {
            let (code, mark) = text.split_once("/* expect: ").unwrap_or((text, ""));
            expectations.extend(
                mark.strip_suffix(" */").map(|mark| (line, mark.split("; ").map(str::to_owned).collect())),
            );
            unmarked += &[code, "\n"].concat();
        }
        sandbox.write("case.c", &unmarked);
        sandbox.succeeds("xmlcetus case.c | looper > case.xml");
        let program = ctree::xml::read("case.xml", sandbox.read("case.xml").as_bytes()).unwrap();
        let mark = |(line, clauses)| {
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
        self.sandbox.succeeds(&format!(
            "xmllint --noout --schema {ROOT}/libs/ctree/schema/program.xsd case.xml new.xml"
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
        self.sandbox.succeeds("gcc -O0 case.c -o original -lm");
        self.sandbox.succeeds(&format!(
            "gcc -O2 -fopenmp new.c {ROOT}/tests/support/regions.c {wraps} -o parallel -lm"
        ));
        let (sanitizer, settings) = thread_sanitizer();
        self.sandbox.succeeds(&format!("{sanitizer} -fopenmp new.c -o checked -lm -latomic"));
        for argument in ["", "x"] {
            let expected = self.sandbox.succeeds(&format!("./original {argument}"));
            let checked = &format!("{settings} ./checked");
            for (threads, program) in
                [(1, "./parallel"), (2, "./parallel"), (3, "./parallel"), (8, "./parallel"), (3, checked)]
            {
                let got = self
                    .sandbox
                    .succeeds(&format!("OMP_NUM_THREADS={threads} timeout 30 env {program} {argument}"));
                assert_eq!(got, expected, "{}: {program} {argument} on {threads} threads", self.name);
            }
        }
        self.sandbox.run("./parallel").stderr.trim().strip_prefix("regions=").unwrap().parse().unwrap()
    }
}

fn check_expectations(name: &str) {
    let case = Case::analyse(&Path::new(ROOT).join("tests/loops").join(name));
    let mut faults = Vec::new();
    for Mark { line, clauses, facts } in &case.marks {
        let verdict = match () {
            () if !facts.well_formed => "malformed",
            () if is_pipeline(facts) => "pipeline",
            () => facts.verdict.spelling(),
        };
        let reasons: Vec<String> =
            facts.obstacles.iter().map(ToString::to_string).chain([facts.reason.clone()]).collect();
        let is_said = clauses
            .iter()
            .filter_map(|it| it.strip_prefix("says "))
            .all(|text| reasons.iter().any(|reason| reason.contains(text)));
        let is_explained = facts.verdict == Verdict::Parallel
            || facts.obstacles.first().is_some_and(|it| !it.advice.is_empty() && !it.witnesses.is_empty());
        if verdict != clauses[0]
            || !is_said
            || !is_explained
            || facts.reassociates != clauses.iter().any(|it| it == "reassociates")
        {
            faults.push(format!(
                "{name}:{line}: expected {}, got {verdict}: {}",
                clauses.join("; "),
                reasons.join("; ")
            ));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    let lines = case.rewritable();
    let text = case.rewrite(&lines).replace("\\\n", "").split_whitespace().collect::<Vec<_>>().join(" ");
    for written in
        case.marks.iter().flat_map(|mark| &mark.clauses).filter_map(|clause| clause.strip_prefix("writes "))
    {
        assert!(text.contains(written), "{name}: no `{written}` in\n{}", case.sandbox.read("new.c"));
    }
    assert_eq!(case.compare_runs(), lines.len(), "{name}: a guard never let its loop run in parallel");
}

macro_rules! programs {
    ($($name:ident),*) => {
        $(#[test]
        fn $name() {
            check_expectations(concat!(stringify!($name), ".c"));
        })*

        #[test]
        fn every_program_is_listed() {
            let listed = ["show.h", $(concat!(stringify!($name), ".c")),*];
            for entry in std::fs::read_dir(Path::new(ROOT).join("tests/loops")).unwrap() {
                let name = entry.unwrap().file_name();
                assert!(listed.iter().any(|it| name == *it), "add {} to this test", name.display());
            }
        }
    };
}

programs!(
    constants, copied, corners, counting, effects, extrema, pointers, reductions, scratch, subscripts, sweeps
);

fn check_labels(half: usize) {
    let mut paths: Vec<_> = std::fs::read_dir(Path::new(ROOT).join("tests/soundness"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    for path in paths.iter().skip(half).step_by(2) {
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
}

#[test]
fn labelled_programs_first_half() {
    check_labels(0);
}

#[test]
fn labelled_programs_second_half() {
    check_labels(1);
}
