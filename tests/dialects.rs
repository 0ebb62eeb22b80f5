//! Flags, pragmas and attributes that give the same C another meaning.

use crate::linking::wrapper_parallelizes_with;
use crate::sandbox::{Sandbox, assert_has};

const FILL: &str = "int a[1000000];
int term(int i);
int main(void) {
    for (int i = 0; i < 1000000; i++) a[i] = term(i);
    return a[7];
}
";
const TERM: &str = "int term(int i) { return i * 3; }\n";

fn is_rewritten(sandbox: &Sandbox, arguments: &str) -> bool {
    sandbox.succeeds(&format!("xmlcetus {arguments} | looper | omplizer")).contains("pragma omp")
}

#[test]
fn what_libclang_reads_otherwise_than_gcc_is_left_alone() {
    let sandbox = Sandbox::new();
    for (flags, text, is_followed) in [
        (
            "-fexec-charset=utf-8",
            "#pragma GCC optimize(\"O3\", \"unroll-loops\")\nchar *s = \"wrapv\";",
            true,
        ),
        ("-fsingle-precision-constant", "", false),
        ("-funsigned-bitfields", "", false),
        ("", "#pragma GCC optimize(\"O3\", \"-fwrapv\")", false),
        ("", "_Pragma(\"GCC optimize \\\"no-strict-aliasing\\\"\")", false),
        ("", "__attribute__((__optimize__(\"wrapv\"))) int term(int);", false),
        ("", "#define OPT(x) __attribute__((optimize(x)))\nOPT(\"O3\") int term(int);", true),
        ("", "#define OPT(x) __attribute__((optimize(x)))\nOPT(\"wrapv\") int term(int);", false),
        ("", "#define SAY(x) _Pragma(#x)\n#define OPT(x) SAY(GCC optimize x)\nOPT(\"wrapv\")", false),
        ("-Wp,-undef", "", false),
        ("", "#pragma scalar_storage_order big-endian", false),
    ] {
        sandbox.write("both.c", &[text, "\n", FILL, TERM].concat());
        assert_eq!(is_rewritten(&sandbox, &format!("both.c {flags}")), is_followed, "{flags} {text}");
    }
    let done = sandbox.run("bfca auto --static both.c -o both -fsingle-precision-constant");
    assert_has(&[done.stdout, done.stderr].concat(), &["both.c as `-fsingle-precision-constant` has it"]);
}

#[test]
fn a_callee_that_may_be_misread_is_not_relied_on() {
    let sandbox = Sandbox::new();
    sandbox.write("fill.c", FILL);
    sandbox.write("term.c", TERM);
    assert!(is_rewritten(&sandbox, "fill.c term.c"));
    sandbox.write("term.c", "int n; int term(int i) { return __GNUC__ > 4 ? i : 0; }\n");
    assert!(!is_rewritten(&sandbox, "fill.c term.c"));
}

#[test]
fn arithmetic_that_a_device_lacks_is_not_offloaded() {
    let sandbox = Sandbox::new();
    sandbox.write("both.c", &[FILL, TERM].concat());
    let offload = |flags: &str| {
        format!("xmlcetus both.c {flags} | looper | loopripper -p both.c:4 --target cuda --kernels")
    };
    assert_has(&sandbox.succeeds(&offload("")), &["__global__"]);
    for (flag, reason) in [("-fwrapv", "no `-fwrapv`"), ("-fno-strict-overflow", "no `-fwrapv`")] {
        sandbox.fails(&offload(flag), &["both.c:4", reason]);
    }
    if cfg!(target_arch = "x86_64") {
        for flag in ["-mfpmath=387", "-mno-sse2"] {
            sandbox.fails(&offload(flag), &["both.c:4", "extra precision"]);
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn x87_arithmetic_is_not_restructured() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "product.c",
        "double a[300][300], b[300][300], c[300][300];
void product(void) {
    for (int i = 0; i < 300; i++)
        for (int j = 0; j < 300; j++)
            for (int k = 0; k < 300; k++) c[i][j] += a[i][k] * b[k][j];
}
",
    );
    for (flags, is_changed) in [("-mfpmath=sse", true), ("-mfpmath=387", false), ("-mno-sse2", false)] {
        let text = sandbox.succeeds(&format!("xmlcetus product.c {flags} | looper | tiler | sirius"));
        assert_eq!(text != sandbox.read("product.c"), is_changed, "{flags}");
    }
}

#[test]
fn a_function_with_an_optimize_attribute_is_not_copied() {
    let sandbox = Sandbox::new();
    let main = "double out[1000];
int main(void) {
    #pragma omp parallel for speculative(out)
    for (int i = 0; i < 1000; i++) out[i] = third(i);
}
";
    for (before, is_copied) in [
        ("int optimize(int steps) { return steps; }\n", true),
        ("__attribute__((noinline, optimize(\"fast-math\")))\n", false),
        ("#define FAST __attribute__((__optimize__(\"Ofast\")))\nFAST\n", false),
        ("int optimize(int);\n#define OPT(x) __attribute__((optimize(x)))\nOPT(\"Ofast\")\n", false),
    ] {
        sandbox.write("main.c", &[before, "double third(int i) { return i / 3.0; }\n", main].concat());
        let done = sandbox.run("atlas -c main.c -e main && ./main");
        assert_eq!(done.stderr.contains("`optimize` attribute"), !is_copied, "{before}{}", done.stderr);
    }
}

/// Its loop is parallel if `lag` is 0.
fn lagging(before: &str, lag: &str) -> String {
    format!(
        "{before}
int main(void) {{
    for (int i = 1; i < N; i++) a[i] = a[i - ({lag})] * 3 + 1; /* subject */
    show();
}}
"
    )
}

const NOTHING: &str = "int unused;\n";

#[test]
fn small_constants_beside_a_large_one_have_the_compilers_type() {
    let lag = "HALO - 3 < 0";
    assert!(wrapper_parallelizes_with(
        "",
        &lagging("enum { HALO = 3, LEAST = -2147483647 - 1 };", lag),
        NOTHING
    ));
    for large in ["0x80000000u", "1L << 40"] {
        let main = lagging(&format!("enum {{ HALO = 2, LARGE = {large} }};"), lag);
        let is_unsigned = Sandbox::new()
            .run(&format!("echo 'enum {{ H = 2, L = {large} }}; int main(void) {{ return H - 3 < 0; }}' | cc -xc - && ./a.out && echo yes"))
            .stdout
            .contains("yes");
        assert!(!wrapper_parallelizes_with("", &main, NOTHING) || is_unsigned, "{large}");
    }
}

#[test]
fn predefined_macros_have_the_compilers_values() {
    let sandbox = Sandbox::new();
    for (flags, value) in [
        ("", "sizeof __VERSION__"),
        ("-DBUILT_BY=__VERSION__", "sizeof BUILT_BY"),
        ("", "sizeof(__INT_FAST16_TYPE__)"),
        ("", "__UINT_FAST32_MAX__ % 1000"),
        ("-march=native", "__BIGGEST_ALIGNMENT__"),
    ] {
        sandbox
            .write("ask.c", &format!("int printf(); int main(void) {{ printf(\"%d\", (int)({value})); }}\n"));
        let real = sandbox.succeeds(&format!("cc -w {flags} ask.c -o ask && ./ask"));
        for (test, is_parallel) in [("!=", true), ("==", false)] {
            let main = lagging(&format!("enum {{ LAG = ({value}) {test} {real} }};"), "LAG");
            assert_eq!(wrapper_parallelizes_with(flags, &main, NOTHING), is_parallel, "{flags} {main}");
        }
    }
}

#[test]
fn the_compiler_says_whether_a_program_is_hosted() {
    let sandbox = Sandbox::new();
    for (flags, value) in [("-fno-hosted", 0), ("-ffreestanding -fhosted", 1)] {
        sandbox.write("both.c", &format!("_Static_assert(__STDC_HOSTED__ == {value}, \"\");\n{FILL}{TERM}"));
        assert!(is_rewritten(&sandbox, &format!("both.c {flags}")), "{flags}");
    }
}

#[test]
fn values_that_libclang_cannot_take_over_are_not_relied_on() {
    let sandbox = Sandbox::new();
    for (flags, value, is_followed) in [
        ("", "sizeof(int_fast16_t)", true),
        ("-ffreestanding", "sizeof(int16_t)", true),
        ("-ffreestanding", "sizeof(int_fast16_t)", false),
        ("-fno-hosted", "UINT_FAST16_MAX % 1000", false),
        ("", "__GXX_ABI_VERSION", false),
    ] {
        sandbox.write("both.c", &format!("#include <stdint.h>\nint n = {value};\n{FILL}{TERM}"));
        assert_eq!(is_rewritten(&sandbox, &format!("both.c {flags}")), is_followed, "{flags} {value}");
    }
}

#[test]
fn every_spelling_of_a_definition_reaches_the_analysis() {
    let main = lagging(
        "#ifndef LAG\n#define LAG 0\n#endif\n#ifdef __STRICT_ANSI__\n#undef LAG\n#define LAG 1\n#endif",
        "LAG",
    );
    assert!(wrapper_parallelizes_with("-Wp,-D,OTHER", &main, NOTHING));
    for flags in ["-Xpreprocessor -DLAG", "-Wp,-D,LAG", "-Wp,-DLAG -ULAG", "--define-macro=LAG", "--std c99"]
    {
        assert!(!wrapper_parallelizes_with(flags, &main, NOTHING), "{flags}");
    }
    let sandbox = Sandbox::new();
    sandbox.write("both.c", &[FILL, TERM].concat());
    let done = sandbox.run("BFCA_VERBOSE=1 bfca cc --unsigned-char both.c && echo built");
    assert_has(&[done.stdout, done.stderr].concat(), &["built", "does not know what `--unsigned-char` does"]);
}

#[test]
fn a_program_does_not_see_the_reentrant_macro_that_openmp_brings() {
    let asks = |name| {
        lagging(&format!("#include <limits.h>\n#ifdef {name}\nunsigned a[N + 1] = {{1, 2}};\n#endif"), "0")
    };
    let own_type = lagging("#include <time.h>\ntypedef struct { clock_t start; } timer_t;", "0");
    for (flags, main) in [
        ("", asks("_REENTRANT")),
        ("-pthread", asks("_REENTRANT")),
        ("-std=c11", asks("PATH_MAX")),
        ("-std=c99", own_type),
    ] {
        assert!(wrapper_parallelizes_with(flags, &main, NOTHING), "{flags} {main}");
    }
    let sandbox = Sandbox::new();
    sandbox.write("both.c", &["#include <time.h>\n", FILL, TERM].concat());
    assert!(!sandbox.succeeds("xmlcetus both.c -std=c99 | looper | omplizer | sirius").contains("#undef"));
}

#[test]
fn a_forced_header_that_asks_for_openmp_cannot_be_kept_from_it() {
    let sandbox = Sandbox::new();
    sandbox.write("both.c", &[FILL, TERM, "#ifdef _OPENMP\nint n;\n#endif\n"].concat());
    sandbox.write("first.h", "#define THREADED 0\n");
    assert!(is_rewritten(&sandbox, "both.c -include first.h"));
    sandbox.write("first.h", "#ifdef _OPENMP\n#define THREADED 1\n#endif\n");
    assert!(!is_rewritten(&sandbox, "both.c -include first.h"));
    assert!(is_rewritten(&sandbox, "both.c -include first.h -fopenmp"));
}
