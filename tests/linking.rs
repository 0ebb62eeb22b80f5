//! Names that the linker rebinds, and functions that are reached by another name or have several bodies.

use crate::sandbox::Sandbox;

const PRELUDE: &str = r#"#include <stdio.h>
#define N 1000000
unsigned a[N + 1], b[N + 1];
static void show(void) {
    unsigned hash = 0;
    int i;
    for (i = 0; i < N; i++) hash = hash * 31 + a[i];
    printf("%u\n", hash);
}
"#;

const CALLS_F: &str = "int main(void) {
    for (int i = 0; i < N; i++) a[i] = f(i); /* subject */
    show();
}
";
const PURE_F: &str = "unsigned f(unsigned x) { return x * x + 1; }\n";
const STATEFUL_F: &str = "static unsigned state; unsigned f(unsigned x) { return state = state * 3 + x; }\n";

/// Builds `main.c` and `other.c` a file at a time, compares the result with the plain build's, and
/// returns whether the marked loop became parallel.
fn wrapper_parallelizes(main: &str, other: &str) -> bool {
    wrapper_parallelizes_with("", main, other)
}

pub fn wrapper_parallelizes_with(flags: &str, main: &str, other: &str) -> bool {
    let sandbox = Sandbox::new();
    let main = [PRELUDE, main].concat();
    sandbox.write("main.c", &main);
    sandbox.write("other.c", other);
    let expected = sandbox.succeeds(&format!("cc -w main.c other.c {flags} -o plain -lm && ./plain"));
    let done = sandbox.run(&format!(
        "BFCA_VERBOSE=1 bfca cc -w main.c other.c {flags} -o new -lm && OMP_NUM_THREADS=4 ./new"
    ));
    assert_eq!(done.stdout, expected, "{main}{}", done.stderr);
    assert!(!done.stderr.contains("warning"), "{main}{}", done.stderr);
    let line = 1 + main.lines().position(|line| line.contains("/* subject */")).unwrap();
    done.stderr.contains(&format!("main.c:{line}: note: made parallel"))
}

#[test]
fn a_body_that_another_file_may_replace_is_not_trusted() {
    assert!(wrapper_parallelizes(&[PURE_F, CALLS_F].concat(), "int unused;\n"));
    for (before, after) in [
        ("#pragma weak f\n", ""),
        ("", "#pragma weak f\n"),
        ("#define SAY(text) _Pragma(#text)\nSAY(weak f)\n", ""),
        ("", "unsigned f(unsigned) __attribute__((weak));\n"),
        ("#define SPARE __attribute__((__weak__))\n", "SPARE unsigned f(unsigned);\n"),
        ("inline ", ""),
        ("extern inline __attribute__((gnu_inline)) ", ""),
    ] {
        assert!(
            !wrapper_parallelizes(&[before, PURE_F, CALLS_F, after].concat(), STATEFUL_F),
            "{before}{after}"
        );
    }
}

#[test]
fn a_library_name_that_is_bound_to_the_programs_own_function_is_not_trusted() {
    let next = "static unsigned state; double next(double x) { return state = state * 3 + (unsigned)x; }\n";
    let plain = "double j0(double);\n";
    let user = CALLS_F.replace("f(i)", "j0(i)");
    assert!(wrapper_parallelizes(&[plain, &user].concat(), next));
    for (binding, other) in [
        ("double j0(double) __asm__(\"next\");\n", next),
        ("#include <math.h>\ndouble j0(double) __asm__(\"next\");\n", next),
        ("#pragma redefine_extname j0 next\ndouble j0(double);\n", next),
        (&[next, "double j0(double) __attribute__((alias(\"next\")));\n"].concat(), "int unused;\n"),
        (&[plain, "double next(double) __asm__(\"j0\");\n", next].concat(), "int unused;\n"),
    ] {
        assert!(!wrapper_parallelizes(&[binding, &user].concat(), other), "{binding}");
    }
}

#[test]
fn a_weak_constant_is_not_taken_at_its_value() {
    let main = "const int lag = 0;
int main(void) {
    for (int i = 1; i < N; i++) a[i] = a[i - lag] * 3 + 1; /* subject */
    show();
}
";
    assert!(wrapper_parallelizes(main, "int unused;\n"));
    for weakening in ["#pragma weak lag\n", "extern const int lag __attribute__((weak));\n"] {
        assert!(!wrapper_parallelizes(&[main, weakening].concat(), "const int lag = 1;\n"), "{weakening}");
    }
}

#[test]
fn a_call_by_another_name_counts_among_a_functions_callers() {
    let step = "static unsigned *from = b;
static void step(void *row) {
    unsigned *to = row, *source = from;
    for (int i = 0; i < N; i++) to[i + 1] = source[i] * 3 + 1; /* subject */
    printf(\"%u\\n\", to[N]);
}
";
    for (declaration, attribute, call) in [
        (r#"static void again(void *) __attribute__((alias("step")));"#, "", "again(own);"),
        (r#"static void again(void *) __attribute__((weakref("step")));"#, "", "again(own);"),
        (r#"void again(void *) __asm__("step");"#, "", "again(own);"),
        ("void again(void *);\n#pragma redefine_extname again step", "", "again(own);"),
        ("", "__attribute__((cleanup(step)))", ""),
    ] {
        let main = format!(
            "{step}{declaration}
int main(void) {{
    unsigned own[N + 1] {attribute} = {{ 0 }};
    step(a);
    from = own;
    {call}
}}
"
        );
        assert!(wrapper_parallelizes(&main, "int unused;\n"), "a guard can tell: {main}");
    }
}

#[test]
fn a_variable_is_written_through_its_alias() {
    let main = r#"static unsigned chain[N + 1];
extern unsigned same[N + 1] __attribute__((alias("chain")));
static void step(unsigned *to) {
    for (int i = 0; i < N; i++) to[i + 1] = chain[i] * 3 + 1; /* subject */
}
int main(void) {
    step(same);
    for (int i = 0; i < N; i++) a[i] = same[i];
    show();
}
"#;
    assert!(!wrapper_parallelizes(main, "int unused;\n"));
}

#[test]
fn every_body_of_a_function_counts_whichever_file_comes_first() {
    let sandbox = Sandbox::new();
    let main = r#"#include <fenv.h>
double parts[N];
void prepare(void) { fesetround(FE_UPWARD); }
void fill(void) {
    #pragma bfca skip
    for (int i = 0; i < N; i++) a[i] = i;
}
int main(void) {
    prepare();
    fill();
    for (int i = 0; i < N; i++) parts[i] = 1.0 / (i + 1);
}
"#;
    sandbox.write("main.c", &[PRELUDE, main].concat());
    sandbox.write(
        "spare.c",
        "__attribute__((weak)) void prepare(void) {}\n__attribute__((weak)) void fill(void) {}\n",
    );
    for files in ["main.c spare.c", "spare.c main.c"] {
        let document = sandbox.succeeds(&format!("xmlcetus {files} | looper | omplizer"));
        assert!(document.contains("<ForLoop") && !document.contains("pragma omp"), "{files}");
    }
}

#[test]
fn every_spelling_of_c89_gives_inline_its_old_meaning() {
    let main = "int main(void) {
    int i;
    for (i = 0; i < N; i++) a[i] = f(i); /* subject */
    show();
    return 0;
}
";
    let main = ["extern __inline__ ", PURE_F, main].concat();
    for flag in ["-ansi", "-std=iso9899:1990", "-std=iso9899:199409", "-std=c99 --std gnu89"] {
        assert!(!wrapper_parallelizes_with(flag, &main, STATEFUL_F), "{flag}");
    }
    assert!(wrapper_parallelizes_with("-std=c89 -std=c99", &main, "int unused;\n"));
}

#[test]
fn a_name_that_a_linker_flag_rebinds_is_not_trusted() {
    let counted = |name: &str| {
        format!(
            "static int n; double __real_{name}(double); double __wrap_{name}(double x) {{ return __real_{name}(x) + n++; }}\n"
        )
    };
    let user = ["double cbrt(double);\n", &CALLS_F.replace("f(i)", "cbrt(i)")].concat();
    assert!(wrapper_parallelizes_with("-Wl,--wrap=exp", &user, &counted("exp")));
    for flag in ["-Wl,--wrap=cbrt", "-Wl,-wrap,cbrt", "-Xlinker --wrap -Xlinker cbrt"] {
        assert!(!wrapper_parallelizes_with(flag, &user, &counted("cbrt")), "{flag}");
    }
    let shifted =
        ["extern unsigned c[N + 1];\n", &CALLS_F.replace("a[i] = f(i)", "a[i + 1] = c[i] * 3 + 1")].concat();
    assert!(!wrapper_parallelizes_with("-Wl,--defsym=c=a", &shifted, "int unused;\n"));

    let sandbox = Sandbox::new();
    sandbox.write("main.c", &[PRELUDE, "double g(double);\n", &CALLS_F.replace("f(i)", "g(i)")].concat());
    sandbox.write("g.c", "double g(double x) { return x * 2; }\n");
    sandbox.write("counted.c", &counted("g"));
    let line = "main.c g.c counted.c -Wl,--wrap=g -o p";
    let expected = sandbox.succeeds(&format!("cc {line} && ./p && rm p"));
    sandbox.succeeds(&format!("bfca auto --static {line}"));
    assert_eq!(sandbox.succeeds("OMP_NUM_THREADS=4 ./p"), expected);
    assert!(!sandbox.read("bfca-out/src/main.c").contains("pragma omp"));
}

#[test]
fn a_file_that_may_or_may_not_be_linked_in_is_not_dropped_in_silence() {
    let sandbox = Sandbox::new();
    let entry = |file| format!(r#"{{"directory": ".", "file": "{file}", "command": "cc -c {file}"}}"#);
    sandbox.write("compile_commands.json", &format!("[{}, {}]", entry("main.c"), entry("other.c")));
    let import = "xmlcetus --compile-commands . --main main.c";
    for weak in ["__attribute__((weak)) ", "#pragma weak f\n"] {
        sandbox.write("main.c", &[PRELUDE, weak, PURE_F, CALLS_F].concat());
        sandbox.write("other.c", "int unused;\n");
        assert!(!sandbox.succeeds(import).contains("other.c"));
        sandbox.write("other.c", STATEFUL_F);
        sandbox.fails(import, &["`f` in other.c", "name the program's files"]);
    }
    sandbox.write(
        "other.c",
        "extern unsigned a[]; __attribute__((constructor)) static void start(void) { a[0]++; }\n",
    );
    sandbox.fails(import, &["`start` in other.c"]);
}
