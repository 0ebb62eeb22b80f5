//! When an error path of a parallel loop is taken, the output and the status are those of the first such iteration.

use crate::sandbox::{Sandbox, assert_has};

/// Its early iterations are slow, so that later ones get to their errors first. `argv[1]` picks what goes wrong.
const PROGRAM: &str = r#"#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#define N 400
#define CHECK(test) do { if (!(test)) die("%s failed in line %d\n", #test, __LINE__); } while (0)
static double level[N], out[N], *source[N];
static size_t wanted[N];

static void die(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    exit(3);
}

static double descend(double x, int depth, int i) {
    if (x > 400)
        printf("%d is high\n", i);
    return depth ? descend(x / 2, depth - 1, i) : x;
}

static double work(int i) {
    double x = *source[i], *room = malloc(wanted[i]);
    if (!room) {
        fprintf(stderr, "item %d: ", i);
        perror("malloc");
        exit(4);
    }
    for (int k = 0; k < (i < N / 2 ? 20000 : 1); k++)
        x = x * 1.0;
    room[0] = descend(x, 2, i);
    assert(x != 1);
    CHECK(x != 2);
    x = room[0];
    free(room);
    return x;
}

int main(int argc, char **argv) {
    int trouble = atoi(argv[argc - 1]);
    for (int i = 0; i < N; i++)
        level[i] = 10 + i, source[i] = level + i, wanted[i] = 8;
    level[17] = level[201] = level[330] = 500;
    if (trouble == 1)
        level[190] = 1, level[210] = 2;
    if (trouble == 2)
        level[190] = 2, level[210] = 1;
    if (trouble == 3)
        wanted[190] = wanted[210] = (size_t)-1 / 4;
    for (int i = 190; i < N && trouble == 4; i++)
        level[190] = 2, source[i] = i > 190 ? 0 : source[i];
    setvbuf(stdout, 0, _IONBF, 0);
    for (int i = 0; i < N; i++)
        out[i] = work(i);
    printf("%g\n", out[N - 1]);
    return 0;
}
"#;

fn hot_line(text: &str) -> usize {
    text.lines().position(|line| line.contains("out[i] = ")).unwrap()
}

fn rewritten(text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("case.c", text);
    sandbox.succeeds(&format!(
        "mkdir old new && xmlcetus case.c | looper | omplizer -p {} | sirius -o new/case.c",
        hot_line(text)
    ));
    assert!(!sandbox.read("new/case.c").contains("speculative("));
    sandbox
}

fn assert_same_ends(sandbox: &Sandbox, compiler: &str, troubles: &[u32]) {
    sandbox.succeeds(&format!(
        "{compiler} -O1 case.c -o old/prog && cd new && {compiler} -O1 -Wall -Werror -fopenmp case.c -o prog"
    ));
    for trouble in troubles {
        let run = |folder, threads| {
            sandbox.succeeds(&format!("cd {folder}; OMP_NUM_THREADS={threads} timeout 30 ./prog {trouble} 2>&1 | cat; echo ${{PIPESTATUS[0]}}; true"))
        };
        for threads in [2, 5] {
            assert_eq!(run("new", threads), run("old", 1), "trouble {trouble} on {threads} threads");
        }
    }
}

fn verdict(text: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("case.c", text);
    sandbox.succeeds(&format!("xmlcetus case.c | looper --explain {}", hot_line(text)))
}

#[test]
fn a_thread_that_is_through_holds_up_no_warning_where_last_values_are_kept() {
    let sandbox = rewritten(
        "#include <stdio.h>
        static int out[64];
        int main(int argc, char **argv) { int last = 0, pair[2] = {0, 0}; (void)argv;
            for (int i = 0; i < 32 * argc; i++) {
                out[i] = last = 3 * i; pair[0] = i; pair[1] = last + 1;
                if (out[i] % 7 == 1) printf(\"%d\\n\", i); }
            printf(\"%d %d %d\\n\", last, pair[0], pair[1]); }",
    );
    assert_has(&sandbox.read("new/case.c"), &["bfca_turn_leave();", "last = bfca_last_last;"]);
    for compiler in ["gcc".to_owned(), crate::sandbox::clang()] {
        assert_same_ends(&sandbox, &compiler, &[0]);
    }
}

#[test]
fn warnings_assertions_exits_and_later_faults_end_as_in_the_original() {
    let sandbox = rewritten(PROGRAM);
    assert_has(
        &sandbox.read("new/case.c"),
        &["#define __assert_fail(...) (bfca_turn_wait()", "#pragma omp for"],
    );
    assert_same_ends(&sandbox, "gcc", &[0, 1, 2, 3, 4]);
    assert_same_ends(&sandbox, "gcc -D_FORTIFY_SOURCE=2", &[2]);
}

#[test]
fn a_test_that_keeps_later_iterations_in_bounds_is_made_before_any_of_them_runs() {
    let text = r#"#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    int room = 100, n = atoi(argv[argc - 1]);
    long *out = malloc(room * sizeof *out);
    for (int i = 0; i < n; i++) {
        if (i == room) { fprintf(stderr, "too many\n"); exit(1); } out[i] = i;
    }
    printf("%ld\n", out[n - 1]);
    return 0;
}
"#;
    let sandbox = rewritten(text);
    assert!(!sandbox.read("new/case.c").contains("bfca_turn"));
    assert_same_ends(&sandbox, "gcc", &[100, 101, 5_000_000]);
}

#[test]
fn a_later_iteration_that_overflows_its_stack_waits_too() {
    let text = r#"#include <stdio.h>
#include <stdlib.h>
static double out[200];
static double steps(int n) { volatile double own = n; return n == 0 ? 1 : steps(n - 1) / 2 + own; }
static double slow(int n) { double x = 0; for (int k = 0; k < n; k++) x = x / 2 + k; return x; }
int main(int argc, char **argv) {
    int last = atoi(argv[argc - 1]);
    for (int i = 0; i < 200; i++) {
        out[i] = steps(last - i) + slow(i == last ? 30000000 : 1);
        if (out[i] > 10000) { fprintf(stderr, "bad %d\n", i); exit(2); }
    }
    printf("%g\n", out[199]);
    return 0;
}
"#;
    let sandbox = rewritten(text);
    assert_has(&sandbox.read("new/case.c"), &["bfca_turn_spare_stack(), "]);
    assert_same_ends(&sandbox, "gcc", &[20, 300]);
}

#[test]
fn a_loop_inside_one_that_takes_turns_keeps_the_order_of_both() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "case.c",
        r#"#include <stdio.h>
static double out[40];
static double slow(int n) { double x = 0; for (int k = 0; k < n; k++) x = x / 2 + k; return x; }
static void fill(double *row, int j) {
    for (int i = 0; i < 100; i++) {
        row[i] = slow(j < 20 ? 9000 + i : i);
        if ((int)row[i] % 50 == 0) printf("%d %d\n", j, i);
    }
}
int main(void) {
    for (int j = 0; j < 40; j++) { double row[100]; fill(row, j); out[j] = row[j]; }
    printf("%g\n", out[39]);
    return 0;
}
"#,
    );
    sandbox
        .succeeds("mkdir old new && xmlcetus case.c | looper | omplizer -p 5 -p 11 | sirius -o new/case.c");
    assert_same_ends(&sandbox, "gcc", &[0]);
}

#[test]
fn a_call_that_the_preprocessor_would_notice_gets_no_wait() {
    let sandbox = Sandbox::new();
    let tested = PROGRAM.replace("    if (x > 400)", "#ifdef printf\n    x++;\n#endif\n    if (x > 400)");
    let quoted = PROGRAM
        .replace(
            "static double descend",
            "#define TEXT(it) #it\n#define TRY(it) if ((it) > 0) puts(TEXT(it))\nstatic double descend",
        )
        .replace(r#"printf("%d is high\n", i);"#, r#"TRY(printf("%d is high\n", i));"#);
    for text in [tested, quoted] {
        sandbox.write("case.c", &text);
        let run = sandbox.run(&format!("xmlcetus case.c | looper | omplizer -p {}", hot_line(&text)));
        assert_has(&run.stderr, &["`printf` must wait for its turn"]);
    }
}

#[test]
fn what_could_see_later_iterations_keeps_the_loop_in_order() {
    assert_has(&verdict(PROGRAM), &["guarded", "its error paths wait"]);
    let with_handler = PROGRAM
        .replace("int main(", "static void report(void) { printf(\"%g\\n\", out[300]); }\nint main(")
        .replace("    setvbuf", "    atexit(report);\n    setvbuf");
    let as_search = PROGRAM.replace("exit(3)", "exit(0)");
    let always_printing = PROGRAM
        .replace("    free(room);", "    if (i % 2) puts(\"odd\"); else puts(\"even\");\n    free(room);");
    for text in [with_handler, as_search, always_printing] {
        assert_has(&verdict(&text), &[": speculative: "]);
    }
}

#[test]
fn check_sees_an_error_path_that_no_longer_waits() {
    let sandbox = rewritten(PROGRAM);
    sandbox.succeeds("cd new && bfca check case.c");
    sandbox.succeeds("cd new && sed -i 's/^    free(room);/    if (x > 900) puts(\"far\");\\n&/' case.c");
    let run = sandbox.run("cd new && bfca check case.c");
    assert_has(&(run.stdout + &run.stderr), &["a call of `puts` in it does not wait"]);
}

#[test]
fn callees_in_other_files_and_headers_wait_too_and_show_their_statics() {
    let sandbox = Sandbox::new();
    sandbox.write("shared.h", "#include <stdio.h>\nstatic inline int seen(int i) {\n    if (i % 50 == 7)\n        printf(\"%d\\n\", i);\n    return i;\n}\nint entry(int i);\n");
    sandbox.write("table.c", "#include \"shared.h\"\nstatic int table[8], is_made;\nstatic void make(void) {\n    for (int k = 0; k < 8; k++)\n        table[k] = k * k;\n    is_made = 1;\n}\nint entry(int i) {\n    if (!is_made)\n        make();\n    return table[seen(i) % 8];\n}\n");
    sandbox.write("main.c", "#include \"shared.h\"\nint main(void) {\n    long total = 0;\n    for (int i = 0; i < 4000; i++)\n        total += entry(i) + seen(i + 1);\n    printf(\"%ld\\n\", total);\n    return 0;\n}\n");
    sandbox.succeeds("xmlcetus main.c table.c | looper | omplizer -p main.c:4 | sirius -o new");
    assert_has(&sandbox.read("new/table.c"), &["= &is_made;"]);
    sandbox.succeeds("gcc main.c table.c -o old && cd new && gcc -Wall -Werror -O2 -fopenmp main.c table.c -o prog && bfca check main.c table.c");
    assert_eq!(sandbox.succeeds("OMP_NUM_THREADS=4 new/prog"), sandbox.succeeds("./old"));
}
