//! Flags, pragmas and attributes that give the same C another meaning.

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
        sandbox.fails(&offload("-mfpmath=387"), &["both.c:4", "extra precision"]);
    }
}
