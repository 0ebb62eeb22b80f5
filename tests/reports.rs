//! What looper prints, and how it is told about libraries.

use crate::sandbox::{Sandbox, assert_has};

const PAPER: &str = "#include <stdio.h>
int array[100];
int main(void) {
    int P, Q, aux;
    for (P = 0; P < 100000; P++) {
        Q = P % (100) + 1;
        aux = array[Q - 1];
        Q = (4 * aux) % (100) + 1;
        array[Q - 1] = aux;
    }
    printf(\"%d\\n\", array[0]);
    return 0;
}
";

fn with_source(source: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("prog.c", source);
    sandbox
}

#[test]
fn the_papers_loop_gets_the_papers_classes() {
    let sandbox = with_source(PAPER);
    let report = sandbox.succeeds("bfca -c prog.c");
    let lines = [
        "Hottest loops:",
        "prog.c:5: Number of lines: 6",
        "prog.c:5: Inclusive Time Percent: ",
        "prog.c:5: It doesn't contain pointer arithmetic.",
        "prog.c:5: Loop Control Variable: (int) P.",
        "prog.c:5: Variables read and written: (int) Q, (int) aux, (int) array[100].",
        "prog.c:5: Variables only read: (int) P.",
        "prog.c:5: Private Variables: (int) Q, (int) aux, (int) P.",
        "prog.c:5: Speculative Variables: (int) array[100].",
        "prog.c:5: It is a well-formed FOR Loop.",
    ];
    assert_has(&report, &lines);
    sandbox.succeeds("bfca -x prog.xml -p 5");
    assert_has(&sandbox.read("prog.spec.c"), &["private(P, Q, aux)", "speculative(array)"]);
    assert_eq!(sandbox.succeeds("atlas -threads 4 -block 100 -c prog.spec.c -e prog && ./prog"), "0\n");
}

#[test]
fn the_report_names_calls_and_covers_every_kind_of_loop() {
    let source = "#include <stdio.h>\n#include <stdlib.h>\nstatic void say(char *p) { puts(p + 1); }\n\
        void f(char **p, int *out) {\n    while (*p) say(*p), free(*p++);\n    int n = 9;\n    do out[n] = 0; while (n--);\n}\n";
    let report = with_source(source).succeeds("xmlcetus prog.c | looper --report text");
    let lines = [
        "prog.c:5: It contains pointer arithmetic.",
        "prog.c:5: It contains I/O calls: puts.",
        "prog.c:5: It contains memory management calls: free.",
        "prog.c:5: It is not a well-formed WHILE Loop.",
        "`puts(p + 1)` at prog.c:3 (in say)",
        "prog.c:7: It is a well-formed DO Loop.",
    ];
    assert_has(&report, &lines);
}

#[test]
fn the_manuals_explanation_is_what_is_printed() {
    let sandbox = with_source(
        "\n\nvoid f(int n, double *a) {\n    for (int i = 1; i < n; i++)\n        a[i] = 2 * a[i - 1];\n}\n",
    );
    let explanation = sandbox.succeeds("xmlcetus prog.c | looper --explain 4");
    assert!(include_str!("../docs/analysis.md").contains(&explanation), "{explanation}");
    sandbox.fails("xmlcetus prog.c | looper --explain 9", &["no loop starts on line 9", "prog.c:4"]);
}

#[test]
fn a_traced_run_tells_how_often_a_dependence_occurred() {
    let source = "int a[100], from[100];\nint main(void) {\n    for (int i = 0; i < 100; i++) {\n        from[i] = i % 10 == 9 ? i - 3 + from[i] : i;\n        \
        a[i] = a[from[i]] + 1;\n    }\n    return 0;\n}\n";
    let report = with_source(source).succeeds("bfca -c prog.c --dependences");
    assert_has(
        &report,
        &["it occurred in 10 of 100 profiled iterations, at distance 3", "it never occurred"],
    );
}

#[test]
fn an_effects_file_describes_a_library() {
    let source = "double bessel(double);\nvoid scale(int n, const double *in, double *out);\n\
        void f(double *restrict y, const double *restrict x, int n) {\n\
        for (int i = 0; i < 99; i++) y[i] = bessel(x[i]);\n\
        for (int i = 0; i < 99; i++) scale(n, x, y + i * n);\n\
        for (int i = 0; i < 99; i++) scale(5, x, y + i * 4);\n}\n";
    let sandbox = with_source(source);
    let manual = include_str!("../docs/effects.md");
    sandbox.write("mine.toml", manual.split("```").nth(1).unwrap().strip_prefix("toml").unwrap());
    let verdicts = |options: &str| {
        sandbox.succeeds(&format!(
            "xmlcetus prog.c | looper {options} | grep -o 'verdict=\"[a-z]*' | cut -d'\"' -f2 | xargs"
        ))
    };
    assert_eq!(verdicts(""), "speculative speculative speculative\n");
    assert_eq!(verdicts("--effects mine.toml"), "parallel parallel speculative\n");
    sandbox.write("bad.toml", "[[function]]\nnames = [\"f\"]\nwrits = []\n");
    sandbox
        .fails("xmlcetus prog.c -o prog.xml && looper --effects bad.toml prog.xml", &["bad.toml:3", "writs"]);
}

#[test]
fn a_librarys_callers_are_unknown() {
    let source = "int size;\nstatic int *kept;\nvoid keep(int *p) { kept = p; }\nvoid copy(int *to, double *scaled) {\n\
        for (int i = 0; i < 99; i++) to[i] = kept[i + 1];\n\
        for (int i = 0; i < size; i++) scaled[i] *= 2;\n\
        for (int i = 0; i < size; i++) to[i] = 0;\n}\n";
    let verdicts = with_source(source)
        .succeeds("xmlcetus prog.c | looper | grep -o 'verdict=\"[a-z]*' | cut -d'\"' -f2 | xargs");
    assert_eq!(verdicts, "guarded parallel guarded\n");
}
