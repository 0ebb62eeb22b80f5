//! `atlas`, from its command line.

use crate::sandbox::{Sandbox, assert_has, clang};

const TEAM: &str = r#"
#include <omp.h>
#include <stdio.h>
int twice(int);
int main(void) {
    omp_sched_t kind;
    int threads = 0, block;
    #pragma omp parallel reduction(+: threads)
    threads++;
    omp_get_schedule(&kind, &block);
    printf("threads=%d block=%d %d\n", threads, block, twice(N));
    return 0;
}
"#;

const SPECULATIVE: &str = r#"#include <stdio.h>
static unsigned chain[100000];
int main(void) {
    int i;
    #pragma omp parallel for default(none) private(i) \
        speculative(chain)
    for (i = 1; i < 100000; i++)
        chain[i] = chain[i - 1] * 3 + i;
    printf("%u %s:%d\n", chain[99999], __FILE__, __LINE__);
    return 0;
}
"#;

#[test]
fn threads_and_block_are_defaults_that_the_environment_overrides() {
    let sandbox = Sandbox::new();
    sandbox.write("team.c", TEAM);
    sandbox.write("twice.c", "int twice(int n) { return 2 * n; }\n");
    sandbox.succeeds("CFLAGS=-DN=21 atlas -threads 3 -block 100 -c team.c -c twice.c -e team -O1 -Wall");
    assert_eq!(sandbox.succeeds("env -u OMP_NUM_THREADS -u OMP_SCHEDULE ./team"), "threads=3 block=100 42\n");
    assert_eq!(sandbox.succeeds("OMP_NUM_THREADS=5 OMP_SCHEDULE=static,7 ./team"), "threads=5 block=7 42\n");
}

#[test]
fn a_speculative_loop_gives_the_sequential_result() {
    let sandbox = Sandbox::new();
    sandbox.write("chain.c", SPECULATIVE);
    let expected = sandbox.succeeds("cc -w chain.c -o plain && ./plain");
    for compiler in ["gcc".to_owned(), clang()] {
        let done = sandbox
            .run(&format!("CC={compiler} atlas -c chain.c -e chain -Werror && OMP_NUM_THREADS=4 ./chain"));
        assert_eq!(done.stdout, expected, "{}", done.stderr);
        assert_has(&done.stderr, &["chain.c:7: note: speculated by"]);
    }
}

#[test]
fn a_directive_that_a_macro_makes_is_lowered_too() {
    let sandbox = Sandbox::new();
    let directive = "#pragma omp parallel for default(none) private(i) \\\n        speculative(chain)";
    let made = "#define SPECULATE _Pragma(\"omp parallel for speculative(chain)\")\n    SPECULATE";
    assert!(SPECULATIVE.contains(directive));
    sandbox.write("chain.c", &SPECULATIVE.replace(directive, made));
    let done = sandbox.run("atlas -c chain.c -e chain && ATLAS_FALLBACK=0 ATLAS_STATS=1 ./chain");
    assert_eq!(done.stdout, sandbox.succeeds("cc -w chain.c -o plain && ./plain"));
    assert_has(&done.stderr, &["atlas: chain.c:7 iterations=99999 "]);
}

#[test]
fn each_units_definition_of_an_inline_function_is_lowered_with_its_own_variables() {
    let sandbox = Sandbox::new();
    let header = "inline int scatter(const int *at) {
    int to[1000] = {0};
    #pragma omp parallel for speculative(to)
    for (int i = 0; i < 1000; i++)
        to[at[i]] += i;
    return to[7] + to[999];
}
";
    let main = r#"#include <stdio.h>
int at[1000], first, second, third, to[1000];
#include "scatter.h"
int main(void) {
    for (int i = 0; i < 1000; i++)
        at[i] = i * 7 % 1000;
    printf("%d\n", scatter(at));
}
"#;
    sandbox.write("scatter.h", header);
    sandbox.write("scatter.c", "extern int to[], scatter(const int *);\n#include \"scatter.h\"\n");
    sandbox.write("main.c", main);
    let expected = sandbox.succeeds("cc main.c scatter.c -o plain && ./plain");
    for files in ["-c main.c -c scatter.c", "-c scatter.c -c main.c"] {
        let done = sandbox.run(&format!("atlas {files} -e both && ATLAS_FALLBACK=0 ./both"));
        assert_eq!(done.stdout, expected, "{}", done.stderr);
        assert_eq!(done.stderr.matches("note: speculated by").count(), 2, "{}", done.stderr);
    }
}

#[test]
fn a_name_that_is_declared_in_passing_is_not_mistaken_for_an_outer_one() {
    let sandbox = Sandbox::new();
    for (parameter, before, term, is_speculated) in [
        ("", "enum { K = 5 }; struct r { char c[9]; };", "K + sizeof(struct r)", true),
        ("", "(void)sizeof(enum { DT_DIR = 7 });", "DT_DIR", true),
        ("", "again: typedef unsigned char uint;", "(uint)i", true),
        ("", "(void)sizeof(enum { K = 5 });", "K", false),
        ("", "_Static_assert(sizeof(enum { K = 5 }), \"\");", "K", false),
        ("", "again: typedef unsigned char T;", "(T)i", false),
        (", enum { K = 5 } *k", "", "K", false),
        (", struct s { char c[9]; } *p", "", "(char *)((struct s *)out + 1) - (char *)out", false),
    ] {
        let argument = if parameter.is_empty() { "" } else { ", 0" };
        let text = format!(
            r#"#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
enum {{ K = 1 }}; typedef unsigned T; struct s {{ char c; }};
unsigned out[60000];
static unsigned mix(unsigned x) {{ for (int k = 0; k < 200; k++) x = x * 31 + k; return x; }}
static void fill(int n{parameter}) {{
    {before}
    #pragma omp parallel for speculative(out)
    for (int i = 0; i < n; i++)
        out[i] = mix(i) + ({term});
}}
int main(void) {{
    fill(60000{argument});
    unsigned sum = 0;
    for (int i = 0; i < 60000; i++) sum += out[i];
    printf("%u\n", sum);
}}
"#
        );
        sandbox.write("hides.c", &text);
        let done = sandbox.run("atlas -c hides.c -e new -w && ATLAS_FALLBACK=0 OMP_NUM_THREADS=2 ./new");
        assert_eq!(
            done.stdout,
            sandbox.succeeds("cc -w hides.c -o plain && ./plain"),
            "{text}{}",
            done.stderr
        );
        assert_has(
            &done.stderr,
            &[if is_speculated { "note: speculated by" } else { "has several meanings" }],
        );
    }
}

#[test]
fn the_lists_that_omplizer_writes_are_accepted_whatever_a_macros_value_hides() {
    let sandbox = Sandbox::new();
    let text = r#"#include <stdio.h>
#define STRIDE 2
int table[400];
struct cell { int x, y, z[2]; } cells[400];
static void sweep(int n, int m, int pitch, int *a, struct cell *s) {
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < 1; j += 2)
            for (size_t k = 0; k < m; k += STRIDE) {
                s[k * pitch + i].y = a[k * m + j] + 4;
                a[k * m + j] += 3;
            }
}
int main(int count, char **words) {
    int m = count + 17;
    sweep(count + 9, m, m, table, cells);
    printf("%d %d\n", table[0], cells[5].y);
}
"#;
    sandbox.write("sweep.c", text);
    sandbox.succeeds("xmlcetus sweep.c | looper | omplizer --speculate -p sweep.c:6 | sirius -o new.c");
    assert_has(&sandbox.read("new.c"), &["speculative(s, a)"]);
    assert_eq!(
        sandbox.succeeds("atlas -c new.c -e new && ATLAS_FALLBACK=0 ./new"),
        sandbox.succeeds("cc sweep.c -o plain && ./plain")
    );
}

#[test]
fn a_faulty_directive_is_refused_at_its_line() {
    let sandbox = Sandbox::new();
    for (old, new, message) in [
        ("speculative(chain)", "speculative()", "may race on `chain`"),
        ("speculative(chain)", "shared(chain) speculative(i)", "may race on `chain`"),
        (
            "speculative(chain)",
            "speculative(chain, chian)",
            "`chian` in `speculative(...)` is not a variable",
        ),
        ("speculative(chain)", "speculative(chain", "not closed"),
        ("omp parallel for", "omp task", "belongs on `omp parallel for`"),
        ("for (i = 1; i < 100000; i++)", "if ((i = 1))", "a loop must follow"),
    ] {
        sandbox.write("chain.c", &SPECULATIVE.replace(old, new));
        sandbox.fails("atlas -c chain.c -e chain", &["chain.c:5: ", message]);
    }
}

#[test]
fn what_cannot_be_speculated_is_built_sequentially_with_the_reason() {
    let sandbox = Sandbox::new();
    sandbox.write("chain.c", SPECULATIVE);
    sandbox.write("named.c", &[SPECULATIVE, "int atlas_site;\n"].concat());
    for (name, flags, reason) in
        [("chain.c", "-fsanitize=undefined", "-fsanitize"), ("named.c", "", "`atlas_site`")]
    {
        let done = sandbox.run(&format!("atlas -c {name} -e chain {flags} && ./chain"));
        assert_eq!(done.stdout, sandbox.succeeds(&format!("cc -w {name} -o plain && ./plain")));
        assert_has(&done.stderr, &["warning: this loop is built to run sequentially", reason]);
    }
}

#[test]
fn one_loop_that_cannot_be_lowered_leaves_the_others_speculated() {
    let sandbox = Sandbox::new();
    let unnameable = "static struct { int a; } make(int a) { return (__typeof__(make(0))){ a }; }
void other(int *to) {
    #pragma omp parallel for speculative(to)
    for (int i = 0; i < 9; i++)
        to[i] = make(i).a;
}
";
    sandbox.write("chain.c", &[SPECULATIVE, unnameable].concat());
    let done = sandbox.run("atlas -c chain.c -e chain");
    assert_has(
        &done.stderr,
        &[
            "chain.c:7: note: speculated",
            "chain.c:15: warning: this loop is built to run sequentially",
            "`make` returns has no name",
        ],
    );
    assert_eq!(sandbox.succeeds("./chain"), sandbox.succeeds("cc -w chain.c -o plain && ./plain"));
}

#[test]
fn the_lowered_c_builds_with_gcc_and_clang_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("chain.c", &SPECULATIVE.replace("__FILE__", "\"\""));
    let expected = sandbox.succeeds("cc -w chain.c -o plain && ./plain");
    sandbox.succeeds("atlas --emit-c -c chain.c > lowered.c && atlas --runtime lib");
    assert!(!sandbox.read("lowered.c").contains("#pragma omp"));
    for compiler in ["gcc -std=c89".to_owned(), "gcc -O3".to_owned(), clang() + " -std=c11 -O2"] {
        let command = format!(
            "{compiler} -Wall -Werror lowered.c lib/libatlas.a -pthread -o chain && ATLAS_FALLBACK=0 ./chain"
        );
        assert_eq!(sandbox.succeeds(&command), expected);
    }
}

#[test]
fn a_failed_build_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("broken.c", "int main(void) { return missing; }\n");
    sandbox.write("program", "the earlier build");
    sandbox.fails("atlas -c broken.c -e program", &["broken.c:1", "missing"]);
    sandbox.fails("atlas -c absent.c -e program", &["cannot read absent.c"]);
    sandbox.fails("atlas -c broken.c -e ./broken.c", &["is an input"]);
    sandbox.fails("atlas -c broken.c -e program --cc no-such-compiler", &["cannot run `no-such-compiler`"]);
    assert_eq!(sandbox.run("atlas -threads 0 -c broken.c -e program").status, 2);
    assert_eq!(sandbox.files(), ["broken.c", "program"]);
    assert_eq!(sandbox.read("program"), "the earlier build");
}
