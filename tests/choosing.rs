//! Which loops omplizer chooses, what it writes around them, and what it leaves alone.

use crate::sandbox::{Sandbox, assert_has, thread_sanitizer};

/// Rewrites `a.c` without a profile, and checks that the result behaves the same. Returns it on one line.
fn rewritten(source: &str, flags: &str, options: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", source);
    sandbox.succeeds(&format!(
        "xmlcetus a.c {flags} | looper | omplizer {options} -o new.xml && sirius new.xml -o new.c"
    ));
    let expected = sandbox.succeeds(&format!("gcc {flags} a.c -o original -lm && ./original"));
    let (sanitizer, settings) = thread_sanitizer();
    for build in ["gcc -O2 -Wall -Wno-unknown-pragmas -Werror", &sanitizer] {
        let run = format!("{settings} OMP_NUM_THREADS=3 ./new");
        assert_eq!(
            sandbox.succeeds(&format!("{build} {flags} -fopenmp new.c -o new -lm && {run}")),
            expected
        );
    }
    let text = sandbox.read("new.c").replace("\\\n", "").split_whitespace().collect::<Vec<_>>().join(" ");
    (sandbox, text)
}

/// The line and the reason of each of the user's loops that was chosen, or that was not.
fn decisions(sandbox: &Sandbox, chosen: bool) -> Vec<(u32, String)> {
    let program = ctree::xml::read("new.xml", sandbox.read("new.xml").as_bytes()).unwrap();
    let decided = |site: &ctree::LoopSite| {
        Some((site.place().line, site.looped.decision.clone().filter(|it| it.chosen == chosen)?.reason))
    };
    program.loops().iter().filter_map(decided).collect()
}

fn chosen_lines(sandbox: &Sandbox) -> Vec<u32> {
    decisions(sandbox, true).into_iter().map(|(line, _)| line).collect()
}

fn assert_left(sandbox: &Sandbox, line: u32, words: &str) {
    assert_has(&decisions(sandbox, false).into_iter().find(|(own, _)| *own == line).unwrap().1, &[words]);
}

const NESTS: &str = "#include <stdio.h>
static double a[300][300], sum;
static void fill(double *row, int n, int i) {
    for (int j = 0; j < n; j++)
        row[j] = i + j % 7;
}
int main(int argc, char **argv) {
    int n = 299 + argc;
    (void)argv;
    for (int i = 0; i < n; i++)
        fill((double *)a + i * n, n, i);
    for (int i = 0; i < 3; i++)
        a[i][i] += 1;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            sum += a[i][j];
    printf(\"%g\\n\", sum);
    return 0;
}
";

#[test]
fn speculates_hot_loops_only_when_asked_and_profiled() {
    let sandbox = Sandbox::with(&["benchmarks/mec2d.c"]);
    sandbox.succeeds("xmlcetus mec2d.c | tee plain.xml | profilazer -lm -- 2000000 | looper > timed.xml");
    let speculated =
        |command: &str| sandbox.succeeds(&format!("{command} | sirius")).matches("speculative(c)").count();
    assert_eq!(speculated("omplizer timed.xml"), 0);
    assert_eq!(speculated("looper plain.xml | omplizer --speculate"), 0);
    assert!(speculated("omplizer timed.xml --speculate") >= 2);
}

#[test]
fn takes_the_outermost_loop_also_across_calls() {
    let (sandbox, text) = rewritten(NESTS, "", "");
    assert_eq!(chosen_lines(&sandbox), [10]);
    assert_has(
        &text,
        &["#pragma omp parallel for default(none) schedule(static) shared(n, a) if(((double)n) * n >"],
    );
    assert_left(&sandbox, 4, "inside the parallel loop at a.c:10");
    assert_left(&sandbox, 12, "too little work");
    assert_left(&sandbox, 14, "--reassociate");
}

#[test]
fn flags_widen_and_narrow_the_choice() {
    assert_eq!(chosen_lines(&rewritten(NESTS, "", "--reassociate").0), [10, 14]);
    assert_eq!(chosen_lines(&rewritten(NESTS, "", "--skip 1").0), [4]);
    let (sandbox, text) = rewritten(NESTS, "", "-p 12 -p a.c:14:5");
    assert_eq!(chosen_lines(&sandbox), [12, 14]);
    assert!(text.contains("reduction(+:sum)") && !text.contains(" if("), "{text}");
}

#[test]
fn a_second_run_changes_nothing() {
    for options in ["", "-p 4", "--reassociate"] {
        let (sandbox, _) = rewritten(NESTS, "", options);
        let again = if options == "-p 4" {
            r#"-p "$(grep -n 'for (int j = 0; j < n' new.c | head -1 | cut -d: -f1)""#
        } else {
            options
        };
        sandbox.succeeds(&format!("xmlcetus new.c | looper | omplizer {again} | sirius | cmp - new.c"));
    }
}

#[test]
fn neighbours_share_a_region() {
    let source = "#include <stdio.h>
#define N 40000
static int a[N], b[N], c[N], few[4][3000];
int main(void) {
    int i, t;
    long total = 0;
    for (i = 0; i < N; i++)
        a[i] = i % 11;
    /* b is no concern of a's */
    for (i = 0; i < N; i++)
        b[i] = i % 13;
    for (i = 0; i < N; i++)
        c[i] = a[N - 1 - i] + b[i];
    puts(\"ready\");
    for (t = 0; t < 5; t++) {
        for (i = 1; i < N; i++)
            a[i] = (c[i - 1] + t) % 100;
        for (i = 0; i < N; i++)
            total += c[i] = a[N - 1 - i];
    }
    for (int k = 0; k < 4; k++)
        for (i = 0; i < 3000; i++)
            few[k][i] = a[i] % 2 ? c[i] : k;
    printf(\"%ld %d\\n\", total, few[3][77]);
    return 0;
}
";
    let (sandbox, text) = rewritten(source, "", "");
    assert_eq!(chosen_lines(&sandbox), [7, 10, 12, 16, 18, 21]);
    assert_eq!(text.matches("omp parallel").count(), 3, "{text}");
    let first = "nowait for (i = 0; i < N; i++) a[i] = i % 11; /* b is no concern of a's */ #pragma omp for";
    assert_has(
        &text,
        &[
            first,
            "private(i) for (i = 0; i < N; i++) b[i]",
            "shared(a, c, t, total) { #pragma omp for",
            "collapse(2)",
        ],
    );
}

const WITH_OPENMP: &str = "#include <stdio.h>
static int a[50000], b[50000];
int main(void) {
    #pragma omp parallel for
    for (int i = 0; i < 50000; i++)
        a[i] = i % 9;
    for (int i = 0; i < 50000; i++)
        b[i] = a[i] * 2;
#ifdef _OPENMP
    puts(\"with OpenMP\");
#endif
    printf(\"%d\\n\", b[49999]);
    return 0;
}
";

#[test]
fn existing_openmp_is_left_if_awake_and_replaced_if_asleep() {
    for flags in ["", "-fopenmp"] {
        let (sandbox, text) = rewritten(WITH_OPENMP, flags, "");
        if flags.is_empty() {
            assert_eq!(chosen_lines(&sandbox), [5, 7]);
        } else {
            assert_eq!(chosen_lines(&sandbox), [7]);
            assert_left(&sandbox, 5, "OpenMP already");
        }
        assert_eq!(text.contains("/* bfca keeps this off: #pragma omp"), flags.is_empty(), "{text}");
    }
}

#[test]
fn no_rewriter_wakes_a_directive() {
    let text = r#"#include <stdio.h>
static double a[300][300], b[300][300], c[300][300];
int main(void) {
    int last = 0;
    #pragma omp parallel for
    for (int i = 0; i < 300; i++)
        for (int j = 0; j < 300; j++)
            a[j][i] = i + j;
    for (int i = 0; i < 300; i++)
        #pragma omp parallel for
        for (int j = 0; j < 300; j++)
            b[i][j] = a[i][j] * 2;
    // bfca: skip
    for (int again = 0; again < 2; again++) {
        #pragma omp parallel for private(last)
        for (int i = 0; i < 300; i++)
            last = i;
    }
    #pragma omp parallel for
    for (int i = 0; i < 300; i++)
        for (int j = 0; j < 300; j++)
            for (int k = 0; k < 300; k++)
                c[i][j] += a[i][k] * b[k][j];
    printf("%g %g %d\n", a[7][9], c[9][7], last);
    return 0;
}
"#;
    let sandbox = Sandbox::new();
    sandbox.write("case.c", text);
    let expected = sandbox.succeeds("loopripper --runtime rt && gcc case.c -o old && ./old");
    for stage in ["tiler --least-work 0", "loopripper -p 6 -p 9", "omplizer -p 6 -p 9"] {
        sandbox.succeeds(&format!("xmlcetus case.c | looper | {stage} | sirius > new.c && bfca check new.c"));
        assert_has(&sandbox.read("new.c"), &["/* bfca keeps this off: #pragma omp"]);
        assert_eq!(
            sandbox.succeeds("gcc -fopenmp new.c rt/loopripper.c -ldl -lm && ./a.out"),
            expected,
            "{stage}"
        );
    }
}

#[test]
fn a_variable_becomes_thread_private_in_every_file() {
    let sandbox = Sandbox::new();
    sandbox.write("work.h", "extern int digits[3];\nint weigh(int x);\n");
    sandbox.write("work.c", "#include \"work.h\"\nint digits[3];\nint weigh(int x) {\n    digits[0] = x % 10, digits[1] = x / 10 % 10;\n    return digits[0] * digits[1];\n}\n");
    let main = "    int sum = 0;\n    for (int i = 0; i < 1234; i++)\n        sum += weigh(i);\n    printf(\"%d %d\\n\", sum, digits[0]);\n";
    sandbox
        .write("main.c", &format!("#include <stdio.h>\n#include \"work.h\"\nint main(void) {{\n{main}}}\n"));
    sandbox.succeeds(
        "xmlcetus main.c work.c | looper | omplizer -p main.c:5 | sirius -o out && cmp work.h out/work.h",
    );
    for file in ["out/main.c", "out/work.c"] {
        assert_has(&sandbox.read(file), &["threadprivate(digits)"]);
    }
    let expected = sandbox.succeeds("gcc main.c work.c -o original && ./original");
    assert_eq!(sandbox.succeeds("gcc -O2 -fopenmp out/*.c -o parallel && ./parallel"), expected);
}

const SCRATCH: &str = "#include <stdio.h>
static int k, a[50000], b[50000];
static void set(int i) { k = i % 7; a[i] = k * k; }
static int get(void) { return k; }
int main(void) {
    for (int i = 0; i < 50000; i++) set(i);
    k = 3;
    LATER
    printf(\"%d %d %d\\n\", a[49998], b[49999], get());
    return 0;
}
";

#[test]
fn no_region_goes_around_a_loop_whose_header_differs_between_threads() {
    let theirs = "static int own;\n#pragma omp threadprivate(own)\nown = 3;";
    for (before, header, flags) in [
        ("static _Thread_local int own; own = 3;", "r = own; r < own + 2", ""),
        (theirs, "r = 0; r < own", "-fopenmp"),
        ("", "r = 0; r < k", ""),
        ("", "r = 0; r < get()", ""),
    ] {
        let step = "for (int i = 0; i < 50000; i++) b[i] = b[i] * 3 + r;";
        let nest = format!("{before} for (int {header}; r++) {{\n{step}\n{step} }}");
        let (_, text) = rewritten(&SCRATCH.replace("LATER", &nest), flags, "");
        let (outer, inner) = text.split_once("r++)").unwrap();
        assert_has(outer, &["threadprivate(k)"]);
        assert_has(inner, &["omp parallel"]);
    }
}

#[test]
fn a_variable_that_a_parallel_region_shares_does_not_become_thread_private() {
    let reader = "for (int i = 0; i < 50000; i++) b[i] = get();";
    let theirs = SCRATCH.replace("LATER", &format!("#pragma omp parallel for\n{reader}"));
    assert_left(&rewritten(&theirs, "-fopenmp", "").0, 6, "which a parallel region uses");
    for between in ["", "looper |"] {
        for (first, second) in [(6, 8), (8, 6)] {
            let passes = format!("-p {first} | {between} omplizer");
            let (sandbox, text) = rewritten(&SCRATCH.replace("LATER", reader), "", &passes);
            assert!(!chosen_lines(&sandbox).contains(&second), "{passes}: {text}");
        }
    }
}

#[test]
fn a_wrong_line_gets_one_clear_message() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "int f(int n) {\n    while (n > 1)\n        n /= 2;\n    return n;\n}\n");
    sandbox.succeeds("xmlcetus a.c -o bare.xml && looper bare.xml -o a.xml");
    sandbox.fails("omplizer -p 4 a.xml -o out.xml", &["no loop starts on line 4", "a.c:2"]);
    sandbox.fails("omplizer -p b.c:2 a.xml -o out.xml", &["b.c", "no such file"]);
    sandbox.fails("omplizer -p 2 a.xml -o out.xml", &["a.c:2", "not well-formed"]);
    sandbox.fails("omplizer -p 2 bare.xml -o out.xml", &["looper first"]);
    assert_eq!(sandbox.run("omplizer -p two a.xml").status, 2);
    assert!(!sandbox.path("out.xml").exists());
}
