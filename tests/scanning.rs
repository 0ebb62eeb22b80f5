//! SARIF as GitHub's code scanning needs it.

use crate::sandbox::{Sandbox, assert_has};
use serde_json::{Value, json};

const PROGRAM: &str = "\
double a[100], b[100];
void racy(void) {
#pragma omp parallel for
    for (int i = 1; i < 100; i++)
        a[i] = a[i - 1];
}
void plain(void) {
    for (int i = 1; i < 100; i++)
        b[i] = a[i] / 2;
}
";

fn run_of(sandbox: &Sandbox, command: &str, status: i32) -> Value {
    let done = sandbox.run(&format!("cd repository/src && {command}"));
    assert_eq!(done.status, status, "{}", done.stderr);
    serde_json::from_str::<Value>(&done.stdout).unwrap()["runs"][0].take()
}

fn in_repository(text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("repository/src/p.c", text);
    sandbox.succeeds("git init -q repository");
    sandbox
}

fn column<'a>(run: &'a Value, key: &str) -> Vec<&'a Value> {
    run["results"].as_array().unwrap().iter().map(|it| &it[key]).collect()
}

#[test]
fn the_checks_errors_are_alerts_that_keep_their_fingerprints_when_code_moves() {
    let sandbox = in_repository(PROGRAM);
    run_of(&sandbox, "bfca check p.c -fopenmp --update --report sarif", 1);
    let worse = PROGRAM.replace("a[i] / 2", "b[i - 1] / 2");
    sandbox.write("repository/src/p.c", &worse);
    let run = run_of(&sandbox, "bfca check p.c -fopenmp --report sarif", 1);
    assert_eq!(column(&run, "ruleId"), ["race", "lost-ground"]);
    for rule in run["tool"]["driver"]["rules"].as_array().unwrap() {
        assert!(rule["fullDescription"]["text"].is_string() && rule["help"]["text"].is_string(), "{rule}");
    }
    let race = &run["results"][0];
    assert_eq!(race["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "src/p.c");
    assert_has(
        race["message"]["text"].as_str().unwrap(),
        &[r"[`a\[i\]` at p.c:5](1)", r"[`a\[i - 1\]` at p.c:5](2)"],
    );
    let read = &race["relatedLocations"][1];
    assert_eq!(read["id"], 2);
    assert_eq!(
        read["physicalLocation"]["region"],
        json!({"startLine": 5, "startColumn": 16, "endLine": 5, "endColumn": 24})
    );

    sandbox.write("repository/src/p.c", &format!("/* Moved. */\n\n{}", worse.replace("    ", "\t")));
    let moved = run_of(&sandbox, "bfca check p.c -fopenmp --report sarif", 1);
    let prints = column(&run, "partialFingerprints");
    assert_eq!(column(&moved, "partialFingerprints"), prints);
    assert_ne!(prints[0], prints[1]);
}

#[test]
fn a_rewrite_is_an_alert_only_once_it_no_longer_holds() {
    let sandbox = in_repository(
        "void f(int n, double *a, double *b) {\n    for (int i = 1; i < n; i++) a[i] = b[i] + 1;\n}\n",
    );
    let run = run_of(&sandbox, "bfca auto p.c --static --apply >&2 && bfca check p.c --report sarif", 0);
    assert_eq!(run["results"], json!([]));
    let run = run_of(&sandbox, r"sed -i 's/b\[i\]/b[i - 1]/' p.c && bfca check p.c --report sarif", 1);
    assert_eq!(column(&run, "ruleId"), ["broken-rewrite"]);
}

#[test]
fn only_a_loop_that_needs_a_change_is_an_alert() {
    let sandbox = in_repository(
        "double a[100][100];\nvoid f(void) {\n    for (int i = 0; i < 100; i++)\n        \
        for (int j = 1; j < 100; j++) a[i][j] = a[i][j - 1];\n    for (int i = 1; i < 100; i++) a[i][0] = a[i - 1][0];\n\
        #pragma bfca skip\n    for (int i = 1; i < 100; i++) a[i][1] = a[i - 1][1];\n}\n",
    );
    let run = run_of(&sandbox, "xmlcetus p.c | looper --report sarif", 0);
    assert_eq!(column(&run, "ruleId"), ["sequential"]);
    assert_eq!(run["results"][0]["locations"][0]["physicalLocation"]["region"]["startLine"], 5);
    assert_has(run["results"][0]["message"]["text"].as_str().unwrap(), &["](1)", "](2)"]);
    assert_eq!(run["properties"]["settled"].as_array().unwrap().len(), 3);
}
