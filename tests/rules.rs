//! `termware`: what rules change and what they leave, with the result compiled, run and analysed.

use crate::sandbox::{Sandbox, assert_has, blocks_in};

/// Returns the rewritten C, which behaves as the original does, and the trace.
fn rewritten(rules: &str, options: &str, program: &str) -> (String, String) {
    let sandbox = Sandbox::new();
    sandbox.write("own.rules", rules);
    sandbox.write("a.c", &format!("#include <math.h>\n#include <stdio.h>\n{program}"));
    let done = sandbox.run(&format!(
        "xmlcetus a.c | termware -r own.rules {options} --trace > a.xml && sirius a.xml > b.c"
    ));
    assert_eq!(done.status, 0, "{}", done.stderr);
    let [before, after] = ["a", "b"].map(|it| {
        sandbox.succeeds(&format!("gcc -O2 -Werror=implicit-function-declaration {it}.c -lm && ./a.out"))
    });
    assert_eq!(before, after, "{}", sandbox.read("b.c"));
    let verdicts = |source: &str| {
        sandbox.succeeds(&format!("{source} | looper --report text | grep -o 'Verdict: [a-z]*' || true"))
    };
    assert_eq!(
        verdicts("cat a.xml"),
        verdicts("xmlcetus b.c"),
        "the new tree is typed as clang types its text"
    );
    (sandbox.read("b.c"), done.stderr)
}

#[test]
fn a_rule_keeps_the_macros_that_another_build_may_change() {
    let sandbox = Sandbox::new();
    let text = "#include <stdio.h>\n#ifdef OTHER\n#define REAL float\n#define K 2\n#define AT(x) ((x) / 2)\n#else\n\
        #define REAL double\n#define K 1\n#define AT(x) (x)\n#endif\nstatic REAL a[9][K + 8];\nint main(void) {\n\
        for (int i = 0; i < 9; i++) a[i][AT(i)] = i / K;\nprintf(\"%g\\n\", (double)(*(a + 6))[AT(6)]);\n}\n";
    sandbox.write("p.c", text);
    sandbox
        .succeeds("xmlcetus p.c | termware -r simplify -r linearise | sirius -o new.c && ! cmp -s p.c new.c");
    assert_eq!(sandbox.succeeds("gcc new.c && ./a.out && gcc -DOTHER new.c && ./a.out"), "6\n3\n");
}

#[test]
fn the_manuals_rules_work() {
    let program = "static int calls; static double next(void) { return ++calls; } static double same(double x) { return x; }
int main(void) {
    double v[9] = {1, 2}, a = 3;
    for (int k = 0; k < 7; k++) { v[k] = 0; } /* stays */
    printf(\"%g %g\\n\", sqrt(a * a + (same(4) * same(4))), sqrt(a * a + next() * next()) + v[1]);
}\n";
    let (text, trace) = rewritten(&blocks_in("rules.md", "rules")[0], "", program);
    assert_has(
        &text,
        &[
            "hypot(a, same(4))",
            "sqrt(a * a + next() * next())",
            "__builtin_memset(v, 0, 7 * sizeof",
            "/* stays */",
        ],
    );
    assert_has(&trace, &["a.c:6: clear: for (int k", "a.c:7: hypotenuse: "]);
}

mod quick {
    use super::*;

    #[test]
    fn the_shipped_rules_keep_the_result() {
        let program = "static double cube[3][4][5], *rows[2] = {cube[0][0], cube[1][0]};
static void fill(int n, int m, double a[n][m]) {
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++)
            a[i][j] = i * 1 + 0 + j;
    for (int j = 1; j < 4; j++)
        for (int i = 0; i < 2; i++)
            a[i][j] = a[i + 1][j - 1];
}
int main(void) {
    unsigned u = 77; int s = -77, i = 0; char c = 100; double x = 1.5;
    fill(4, 5, cube[1]);
    while (i < 3) { cube[i][1][2] += rows[1][i]; i++; }
    printf(\"%u %d %g %g %g %d\\n\", u % 8, s % 8, pow(x, 2), pow(x, 3), cube[1][1][2], (c + 0) * 2 + i++ * 0);
}\n";
        let (text, _) = rewritten("", "-r simplify -r square -r loops", program);
        assert_has(&text, &["= i + j;", "u & 7, s % 8, x * x, pow(x, 3)", "i++ * 0", "for (; i < 3; i++)"]);
        let order = Vec::from_iter(text.match_indices("for (int ").map(|(at, _)| &text[at + 9..at + 10]));
        assert_eq!(order, ["i", "j", "j", "i"], "{text}");
        let (text, _) = rewritten("", "-r simplify", program);
        assert_has(&text, &["pow(x, 2)"]);
        let (text, _) = rewritten("", "-r linearise", program);
        assert_has(&text, &["((double *)a)[i * (long)(sizeof", "((double *)cube)", "rows[1][i]"]);
    }
}

#[test]
fn strategies_differ_and_a_looping_rule_is_named() {
    let rules = "int f(int); rule unwrap(int x) f(f(x)) -> f(x);";
    let program = "int f(int x) { return x > 0; } int main(void) { printf(\"%d\", f(f(f(f(f(7)))))); }\n";
    for (strategy, calls, first) in [
        ("top-down", 3, "f(f(f(f(f(7))))) ->"),
        ("bottom-up", 1, ": f(f(7)) ->"),
        ("fixpoint", 1, ": f(f(7)) ->"),
    ] {
        let (text, trace) = rewritten(rules, &format!("--strategy {strategy}"), program);
        assert_eq!(text.matches("f(").count() - 2, calls, "{text}");
        assert_has(trace.lines().next().unwrap(), &[first]);
    }
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "int g(int a, int b) {\n a++; b++;\n return a * b; }");
    for rule in ["x * y -> y * x;", "x * y -> (x + x) * (y + y);", "{ x++; y++; } -> { y++; x++; }"] {
        sandbox.write("r", &format!("rule fine(int x) x - 0 -> x;\nrule spin(int x, int y) {rule}"));
        sandbox.fails("xmlcetus a.c | termware -r r", &["a.c:", "does not end", "`spin` (r:2)"]);
    }
}

#[test]
fn a_rule_does_not_make_invalid_c() {
    let rules = "rule turn(integer m, integer n, statement body)
  { for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) body; } -> { for (int j = 0; j < n; j++) for (int i = 0; i < m; i++) body; }
rule root(double x) __builtin_fabs(x) -> __builtin_sqrt(x * x);
rule swap(any a, any b) { any t = a; a = b; b = t; } -> { any held = b; b = a; a = held; }
rule twice(integer c, statement body) { if (c == 9) body; } -> { if (c < 9) ; else if (c > 9) ; else if (c) body; else body; }";
    let program = "int main(void) {
    int sum = 0, p = 1, q = 2;
    for (int i = 0; i < 5; i++) for (int j = 0; j < i; j++) sum += j;
    { int t = p; p = q; q = t; }
    { int t = p; p = q; q = t; sum += t; }
    if (sum == 9) { static int once; sum += ++once; }
    if (p == 9) for (int k = 0; k < 2; k++) sum++;
    printf(\"%d %d %d %g\\n\", sum, p, q, __builtin_fabs(-2.0));
}\n";
    let (text, trace) = rewritten(rules, "--strategy bottom-up", program);
    let steps = Vec::from_iter(trace.lines().map(|it| it.split(": ").take(2).collect::<Vec<_>>().join(" ")));
    assert_eq!(steps, ["a.c:6 swap", "a.c:9 twice", "a.c:10 root"], "{text}");
}

#[test]
fn the_programs_own_names_keep_their_meaning() {
    let sandbox = Sandbox::new();
    let program =
        "static double pow(double a, int b) { return a + b; }\ntypedef struct { int x; } T; T a[2][2];
int main(void) { double x = 3; int T = 1; return pow(x, 2) + a[T][T].x; }\n";
    sandbox.write("a.c", program);
    assert_eq!(sandbox.succeeds("xmlcetus a.c | termware -r square -r linearise | sirius"), program);
}

#[test]
fn outdated_facts_are_dropped_and_mistakes_are_located() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.c",
        "int a[9]; int main(void) { for (int i = 0; i < 9; i++) a[i] = i * 1; return a[8] - 8; }\n",
    );
    let analysed = sandbox.succeeds("xmlcetus a.c | looper | tee a.xml");
    assert_eq!(sandbox.succeeds("termware -r linearise a.xml"), analysed);
    assert!(
        analysed.contains("verdict=") && !sandbox.succeeds("termware -r simplify a.xml").contains("verdict=")
    );
    sandbox.succeeds("bfca auto --static --rules simplify a.c && ./a");
    assert_has(&sandbox.read("bfca-out/src/a.c"), &["a[i] = i;"]);
    let cases = [
        ("rule r(int x) x + y -> x;", "'y'"),
        ("rule r(int x) x+1->x;", "blanks around the arrow"),
        ("rule r(int x, int y) x + 1 -> y;", "`y` is not in its pattern"),
        ("rule r(int x) x + 1 [puer(x)] -> x;", "puer"),
        ("rule r(int x) x + 1 -> { x; }", "both be expressions"),
        ("version 2;", "not version 2"),
    ];
    for (rule, words) in cases {
        sandbox.write("bad.rules", &format!("\u{feff}// A remark.\r\n{rule}\r\n"));
        sandbox.fails("termware -r bad.rules a.xml", &["bad.rules:2:", words]);
    }
}
