//! `bfca check`, and the pragmas that steer single loops.

use crate::sandbox::{Sandbox, assert_has};

const BEFORE: &str = "\
double a[1000], b[1000];
void first(int n) {
    for (int i = 1; i < n; i++)
        a[i] = a[i - 1] / 2;
    for (int i = 1; i < n; i++)
        b[i] = a[i] + 1;
}
void second(int n, double *restrict p, double *restrict q) {
    for (int i = 0; i < n; i++)
        p[i] = q[i];
}
";

#[test]
fn a_lost_verdict_fails_the_check_wherever_the_loop_has_moved() {
    let sandbox = Sandbox::new();
    sandbox.write("p.c", BEFORE);
    assert_has(&sandbox.succeeds("bfca check p.c --update"), &["2 of 3 loops"]);
    let check = |text: &str| {
        sandbox.write("p.c", &format!("/* Moved down. */\n\n{text}"));
        let done = sandbox.run("bfca check p.c");
        (done.status, done.stdout)
    };
    let new_loop = "void first(int n) {\n    for (int i = 1; i < n; i++) b[i] = b[i - 1];";
    for harmless in [
        BEFORE.replace("\n        ", " "),
        BEFORE.replace("second", "renamed").replace("+ 1", "* 3"),
        BEFORE.replace("void first(int n) {", new_loop),
    ] {
        assert_eq!(
            check(&harmless),
            (0, "2 of the baseline's 2 parallel and guarded loops still are.\n".to_owned())
        );
    }
    for (changed, message) in [
        (
            BEFORE.replace("a[i] + 1", "a[i] + b[i - 1]"),
            "p.c:7: error: this loop was parallel, and is now sequential: flow",
        ),
        (BEFORE.replace("restrict ", ""), "p.c:11: error: this loop was parallel, and is now guarded"),
        (
            BEFORE.replace("second", "renamed").replace("= q[i]", "= q[i] + p[i / 2]"),
            "p.c:11: error: this loop was parallel",
        ),
    ] {
        let (status, said) = check(&changed);
        assert_eq!((status, said.matches("error").count()), (1, 1), "{said}");
        assert_has(&said, &[message]);
    }
    let (status, said) = check(BEFORE.split("void second").next().unwrap());
    assert_eq!(status, 0);
    assert_has(&said, &["`for (i < n)` of `second` is gone"]);

    sandbox.write("p.c", BEFORE);
    sandbox.succeeds("bfca auto p.c --static --apply && grep -q omp p.c && bfca check p.c");
    sandbox
        .fails("echo '{\"version\": 2}' > new.json; bfca check p.c --baseline new.json", &["not version 2"]);
    sandbox.fails("echo '{,' > bad.json; bfca check p.c --baseline bad.json", &["bad.json:1:2:"]);
}

#[test]
fn proved_races_and_missing_clauses_are_found_and_nothing_else() {
    let sandbox = Sandbox::with(&["tests/projects/openmp.c"]);
    let done = sandbox.run("bfca check openmp.c -fopenmp");
    assert_eq!(done.status, 1, "{}", done.stderr);
    for (number, line) in (1..).zip(sandbox.read("openmp.c").lines()) {
        let said = String::from_iter(
            done.stdout.lines().filter(|it| it.starts_with(&format!("openmp.c:{number}:"))),
        );
        match line.split_once("/* fault: ") {
            Some((_, words)) => assert_has(&said, &[words.trim_end_matches(" */")]),
            None => assert_eq!(said, ""),
        }
    }
}

#[test]
fn pragmas_keep_a_loop_sequential_or_vouch_for_it() {
    let sandbox = Sandbox::new();
    let text = "\
double mystery(double);
void f(int n, double *a, double *b, const int *to) {
#pragma bfca skip
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            a[i * n + j] = i;
#pragma bfca independent
    for (int i = 0; i < n; i++)
        a[to[i]] += mystery(b[i]);
#pragma bfca independent
    for (int i = 1; i < n; i++)
        a[i] = a[i - 1] * 2;
#pragma bfca indepedent
    for (int i = 0; i < n; i++)
        a[to[i]] += mystery(b[i]);
}
";
    sandbox.write("p.c", text);
    let done = sandbox.run("bfca -c p.c");
    assert_has(&done.stderr, &["p.c:13: warning: this pragma has no effect"]);
    assert_has(
        &done.stdout,
        &[
            "p.c:5: It is left alone: you have marked it with `#pragma bfca skip`",
            "p.c:8: Verdict: parallel, as you assert: iterations are independent, by your assertion",
            "p.c:11: Verdict: sequential: your assertion of independence cannot be followed: flow dependence",
            "p.c:14: Verdict: speculative",
        ],
    );
    let patch = sandbox.succeeds("bfca auto p.c --static --diff --apply && cc -fopenmp -c p.c");
    assert_eq!(sandbox.read("p.c").matches("#pragma omp parallel for").count(), 1, "{patch}");
    assert_has(&patch, &["/* bfca: iterations are independent, by your assertion"]);
    assert_eq!(sandbox.succeeds("bfca auto p.c --static --diff"), "");
    sandbox.succeeds("bfca check p.c");
}

#[test]
fn an_edit_behind_a_guard_fails_the_check() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "p.c",
        "void f(int n, double *a, double *b) {\n    for (int i = 1; i < n; i++) a[i] = b[i] + 1;\n}\n",
    );
    sandbox.succeeds("bfca auto p.c --static --apply && bfca check p.c --update && bfca check p.c");
    let done = sandbox.run("sed -i 's/b\\[i\\]/b[i - 1]/' p.c && bfca check p.c");
    assert_eq!(done.status, 1);
    assert_has(&done.stdout, &["no longer holds: it needs a check that", "0 of 1 rewrites"]);
}

#[test]
fn a_skip_comment_may_be_spelled_in_any_way() {
    let sandbox = Sandbox::new();
    for (comment, is_skipped) in [
        ("// bfca: skip", true),
        ("/*bfca:skip*/", true),
        ("/* bfca: skip, it is cold */", true),
        ("// skip", false),
    ] {
        sandbox.write(
            "p.c",
            &format!(
                "void f(int n, int *a) {{\n    {comment}\n    for (int i = 0; i < n; i++) a[i] = i;\n}}\n"
            ),
        );
        assert_eq!(sandbox.succeeds("bfca auto p.c --static --diff").is_empty(), is_skipped, "{comment}");
    }
}
