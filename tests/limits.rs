//! Input that is too large or too deep ends in a message, and input just below the limits works.

use crate::sandbox::{Sandbox, assert_has};

fn nested(open: &str, inside: &str, close: &str, depth: usize) -> String {
    [&open.repeat(depth), inside, &close.repeat(depth)].concat()
}

fn in_a_loop(body: &str) -> String {
    format!(
        "int x;\nint main(void) {{\n    int s = 0;\n    for (int i = 0; i < 99999; i++) {body}\n    return s;\n}}\n"
    )
}

#[test]
fn code_that_nests_too_deeply_is_refused_with_its_place() {
    let sandbox = Sandbox::new();
    for (body, limit) in [
        (format!("s += x{};", "+x".repeat(100_000)), "5000"),
        (nested("{", "s++;", "}", 10_000), "2000"),
        (format!("s += {};", nested("(", "x", ")", 10_000)), "2000"),
        (format!("s += {}x;", "!".repeat(100_000)), "5000"),
    ] {
        sandbox.write("deep.c", &in_a_loop(&body));
        sandbox.fails("bfca auto --static deep.c", &["deep.c:4:", limit, "split"]);
        assert_eq!(sandbox.files(), ["deep.c"]);
    }
}

#[test]
fn code_just_below_the_limits_is_rewritten() {
    let sandbox = Sandbox::new();
    for body in [format!("s += x{};", "+x".repeat(4000)), nested("{", "s++;", "}", 1900)] {
        sandbox.write("deep.c", &in_a_loop(&body));
        assert_has(
            &sandbox.succeeds("xmlcetus deep.c | looper | tiler | omplizer | sirius"),
            &["#pragma omp parallel for"],
        );
    }
}

#[test]
fn hundreds_of_kernels_in_one_nest_fit_in_little_memory() {
    let sandbox = Sandbox::new();
    let loops = String::from_iter((0..400).map(|at| format!("for (int i = 0; i < n; i++) a[i] += {at};\n")));
    sandbox.write("p.c", &format!("double a[999];\nvoid f(int n) {{ while (n-- > 1) {{\n{loops}}} }}\n"));
    // The stack has an eighth of this limit.
    let rewritten = sandbox
        .succeeds("xmlcetus p.c | looper >p.xml && (ulimit -d 230000; loopripper --target cuda p.xml)");
    assert_has(&rewritten, &["400 kernels"]);
}

#[test]
fn a_nest_that_would_stall_isl_is_left_sequential() {
    let sandbox = Sandbox::new();
    let headers =
        String::from_iter((1..=20).map(|at| format!("for (int i{at} = i{}; i{at} < n; i{at}++)\n", at - 1)));
    let subscript = |factor| String::from_iter((1..=20).map(|at| format!("{} * i{at} + ", factor * at + 7)));
    sandbox.write(
        "nest.c",
        &format!(
            "double a[99999]; void f(int n, int i0) {{\n{headers}a[{}0] += a[{}1]; }}\n",
            subscript(3),
            subscript(5)
        ),
    );
    sandbox.succeeds("xmlcetus nest.c | timeout 100 looper > nest.xml");
    assert_has(&sandbox.succeeds("looper --explain 2 nest.xml"), &["sequential", "too large to analyse"]);
    sandbox.succeeds("timeout 100 tiler nest.xml | omplizer | sirius > new.c && cc -fopenmp -c new.c");
}

#[test]
fn a_small_nest_that_stalls_the_scheduler_does_not_hold_up_the_next() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "nests.c",
        r"unsigned char g[5817], grid[71][79];
        double a[999][999];
        void stalls(int n, int off, const unsigned char *c) {
            int m = 7;
            for (int i = 0; i < n; i++)
                for (int j = m - 2; j >= 1; j--)
                    for (int k = 0; k < 4; k++) {
                        g[k * 70 + j] -= c[(j + off) * m + k + 206] * grid[k + 1][i + off + 4];
                        g[k * 70 + j] += grid[i][k] * c[k];
                    }
        }
        void sweeps(int n) {
            for (int t = 0; t < n; t++)
                for (int i = 1; i < n; i++)
                    for (int j = 1; j < n; j++)
                        a[i][j] = a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1];
        }
        ",
    );
    let rewritten =
        sandbox.succeeds("xmlcetus nests.c | looper | timeout 100 tiler --variant tiles | sirius");
    let (_, second) = rewritten.split_once("void sweeps").expect("both functions are kept");
    assert_has(second, &["in wavefronts of tiles"]);
}

#[test]
fn nothing_frees_a_loop_with_too_many_writes_to_compare() {
    let sandbox = Sandbox::new();
    let arrays = String::from_iter((0..1001).map(|at| format!("a{at}[99], ")));
    let writes = String::from_iter((0..1001).map(|at| format!("a{at}[i % 2] += 1;\n")));
    let looped = format!("for (int i = 0; i < n; i++) {{\n{writes}}}");
    sandbox.write("wide.c", &format!("int {arrays}last; void f(int n) {{\n{looped} }}\n"));
    assert_has(&sandbox.succeeds("xmlcetus wide.c | looper --explain 2"), &["wide.c:2: speculative"]);
}

#[test]
fn every_other_reader_has_a_limit_too() {
    let sandbox = Sandbox::new();
    sandbox.write("p.c", "int main(void) { return 0; }\n");
    let entities = String::from_iter(
        (1..12).map(|at| format!("<!ENTITY e{at} \"{}\">", format!("&e{};", at - 1).repeat(10))),
    );
    for (text, command, words) in [
        (
            format!(
                "<!DOCTYPE Program [<!ENTITY e0 \"x\">{entities}]><Program version=\"1\">&e11;</Program>"
            ),
            "looper in",
            "DOCTYPE",
        ),
        (
            format!("<Program version=\"1\">{}", "<a b=\"/>\">".repeat(100_000)),
            "looper in",
            "nest more than 20000 deep",
        ),
        (
            format!("\"main\" ==== \"Print ({})\"", nested("(", "1", ")", 100_000)),
            "ids generate in --to c",
            "nested too deeply",
        ),
        (
            format!("\"main\" ==== \"Print ({}1)\"", "1+".repeat(10_000)),
            "ids generate in --to c",
            "more than 5000",
        ),
        (
            format!("rule r(int x) {} -> x;", nested("(", "x", ")", 100_000)),
            "xmlcetus p.c | termware -r in",
            "maximum of 2000",
        ),
        (
            format!("version = 1\nstages = {}", "[".repeat(100_000)),
            "bfca -c p.c --pipeline in",
            "recursion depth",
        ),
        (format!("[{{\"file\": {}", "[".repeat(100_000)), "bfca -c --compile-commands in", "invalid type"),
    ] {
        sandbox.write("in", &text);
        sandbox.fails(command, &["in:", words]);
    }
}

#[test]
fn tiled_bounds_use_up_a_budget_and_a_signal_ends_their_check() {
    let sandbox = Sandbox::with(&["tests/limits/tiled.c"]);
    let report = sandbox.succeeds("xmlcetus tiled.c | looper --explain 13");
    assert_has(&report, &["ran out of its budget"]);
    // A looper that is done at once leaves the check in its own analysis when the signal comes.
    sandbox.write("pipeline.toml", "version = 1\ncommands.looper = ['sh', '-c', 'cat; touch analysed']\n");
    let stopped = "bfca check tiled.c -fopenmp & until [ -e analysed ]; do sleep 0.02; done; sleep 0.2; kill $!; wait $!";
    sandbox.fails(stopped, &["interrupted"]);
}

#[test]
fn a_long_table_of_numbers_is_kept_as_text_and_costs_no_proof() {
    let sandbox = Sandbox::new();
    let numbers = String::from_iter((0..9000).map(|at| format!("{:#x}, ", at * 37 % 251)));
    let program = |last: &str| {
        format!(
            "static long cell, sums[999];\nstatic const long table[] = {{{numbers} {last}}};\n\
            void add(int n) {{\n    for (int i = 0; i < n; i++)\n        sums[i] = table[table[i]];\n}}\n"
        )
    };
    for (last, has_nodes) in [("-1 /* the end */", false), ("(long)&cell", true)] {
        sandbox.write("table.c", &program(last));
        let document = sandbox.succeeds("xmlcetus table.c | looper | tee table.xml");
        assert_eq!(document.matches("<Integer ").count() > 9000, has_nodes);
        assert_has(&document, &[r#"verdict="parallel""#]);
        assert_eq!(sandbox.succeeds("sirius table.xml"), program(last));
        assert_has(&sandbox.succeeds("sirius --from-tree table.xml"), &["0x25, 0x4a, 0x6f"]);
    }
}
