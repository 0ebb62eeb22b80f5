//! Recursions get the verdicts that stand beside their calls, and keep their results as tasks.

use crate::sandbox::{Sandbox, assert_has, split_marks, thread_sanitizer};
use hunt::tasks::Schedule;
use serde_json::Value;
use std::path::Path;

const SORT: &str = r#"#include <stdio.h>
static int v[40000];
static void halve(int lo, int hi)
{
    if (hi - lo < 2) {
        v[lo] = v[lo] * 3 + lo;
        return;
    }
    int mid = (lo + hi) / 2;
    halve(lo, mid);
    halve(mid, hi);
    for (int k = lo + 1; k < hi; k++)
        v[k] = (v[k] + v[k - 1]) % 1000;
}
static int steps;
static int walk(int n)
{
    if (n == 0 || ++steps > 90)
        return steps;
    int first = walk(n - 1);
    return first - walk(n - 1);
}
int main(void)
{
    halve(0, 32768);
    printf("%d %d\n", v[32767], walk(9));
    return 0;
}
"#;

fn with_sort() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("case.c", SORT);
    sandbox.write("pipeline.toml", "version = 1\n[auto]\nrounds = 0\nmin_speedup = 0\nmeasure_seconds = 0\n");
    sandbox
}

fn functions(sandbox: &Sandbox) -> Vec<Value> {
    let report: Value = serde_json::from_str(&sandbox.succeeds("looper --report json case.xml")).unwrap();
    report["functions"].as_array().unwrap().clone()
}

/// Checks the verdicts of a labelled program, and that just the functions with independent calls are rewritten.
fn rewritten(name: &str) -> Sandbox {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/tasks/{name}.c"));
    let (text, marks) = split_marks(&path, "/* tasks:");
    let sandbox = Sandbox::new();
    sandbox.write("case.c", &text);
    sandbox.succeeds("xmlcetus case.c | looper > case.xml");
    let functions = functions(&sandbox);
    let groups = functions.iter().flat_map(|it| it["groups"].as_array().unwrap());
    let verdict =
        |it: &Value| (it["line"].as_u64().unwrap() as u32, it["verdict"].as_str().unwrap().to_owned());
    assert_eq!(Vec::from_iter(groups.map(verdict)), marks);
    let free = marks.iter().filter(|it| it.1 != "sequential");
    let orders = String::from_iter(free.map(|it| format!(" -p {}", it.0)));
    let said = sandbox.succeeds(&format!("(omplizer {orders} case.xml | sirius > new.c) 2>&1"));
    let new = sandbox.read("new.c");
    crate::patches::assert_folds(&sandbox, "new.c", orders.matches("-p").count());
    for function in &functions {
        let name = function["name"].as_str().unwrap();
        let is_inside_another = said.contains(&format!("`{name}` is left as it is: it is part of the tasks"))
            && !new.contains(&format!("bfca_{name}_spawn("));
        assert_eq!(
            new.contains(&format!("bfca_{name}_split(")),
            function["verdict"] != "sequential" && !is_inside_another,
            "{name}"
        );
    }
    sandbox
}

fn compare(sandbox: &Sandbox, schedule: Schedule, compiler: &str, settings: &str) {
    sandbox.write("scheduled.c", &schedule.imposed_on(&sandbox.read("new.c")).unwrap());
    sandbox.succeeds(&format!("{compiler} case.c -lm -o old && {compiler} -fopenmp scheduled.c -lm -o new"));
    let (old, new) =
        (sandbox.run("./old"), sandbox.run(&format!("OMP_NUM_THREADS=3 {settings} timeout 100 ./new")));
    assert_eq!((new.status, new.stdout, new.stderr), (old.status, old.stdout, old.stderr));
}

fn keeps_its_results(name: &str) {
    let sandbox = rewritten(name);
    compare(&sandbox, Schedule::Backwards, "gcc -O1 -Wall -Wextra -Werror", "");
    let (compiler, settings) = thread_sanitizer();
    compare(&sandbox, Schedule::Overlapping, &compiler, &settings);
    let checked = sandbox.run("bfca check new.c");
    assert_eq!((checked.status, checked.stderr.as_str()), (0, ""), "{}", checked.stdout);
    assert!(!checked.stdout.contains("warning"), "{}", checked.stdout);
}

macro_rules! labelled {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            keeps_its_results(stringify!($name));
        }
    )*};
}

labelled!(blocks, boards, copies, output, shapes, sorts, statements, trees, values);

mod quick {
    use super::*;

    #[test]
    fn boards_are_copied_whole_in_a_build_of_another_size() {
        compare(&rewritten("boards"), Schedule::Backwards, "gcc -DN=8", "");
    }

    /// Rewrites the function on a line of this text.
    fn forced(text: &str, line: u32) -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.write("case.c", &format!("#include <stdio.h>\n#include <stdlib.h>\n{text}"));
        sandbox.succeeds(&format!("xmlcetus case.c | looper | omplizer -p {} | sirius > new.c", line + 2));
        sandbox
    }

    #[test]
    fn a_build_that_reads_a_path_afterwards_finds_it_as_it_was() {
        for (global, local, own, passed) in
            [("int path[9];", "", "", ""), ("", "int path[9];", "int *path, ", "path, ")]
        {
            let text = format!(
                "{global}\nint walk({own}int d) {{ int sum = d == 6 ? path[0] + path[5] : 0;
                   for (int c = 0; c < 3 && d < 6; c++) {{ path[d] = c; sum += walk({passed}d + 1); }} return sum; }}
                 int start({own}int d) {{ return walk({passed}0) + d; }}
                 int main(void) {{ {local} printf(\"%d\", start({passed}0));\n#ifdef SHOW\nprintf(\" %d\", path[3]);\n#endif\n}}"
            );
            compare(&forced(&text, 2), Schedule::Backwards, "gcc -DSHOW", "");
        }
    }

    #[test]
    fn a_call_that_the_original_never_makes_may_overflow_its_stack() {
        let text = "long f(int n) { if (n == 1) { puts(\"odd\"); exit(2); } if (n == 0) return 1;
                      long first = f(n - 2); long second = f(n == 5 ? -1 : n - 4); return first % 9 * second; }
                    int main(void) { return f(5); }";
        compare(&forced(text, 1), Schedule::Backwards, "gcc", "");
    }

    #[test]
    fn a_long_loop_of_calls_holds_the_memory_of_only_a_few() {
        let text = "long f(const char *text, int n) { long sum = text[0];
                      for (int k = 0; k < n; k++) { char *own = malloc(k < 3000 ? 1 << 20 : 1); if (!own) exit(3);
                        own[0] = k; sum += f(own, 0); free(own); } return sum; }
                    int main(void) { printf(\"%ld\", f(\"a\", 3000000)); }";
        compare(&forced(text, 1), Schedule::Backwards, "gcc", "MALLOC_ARENA_MAX=1 prlimit --as=600000000");
    }

    #[test]
    fn a_parameter_that_hides_a_counter_keeps_its_function_as_it_is() {
        let text = "static long count; static void leaf(void) { count++; }
                    static void f(int count) { if (count < 2) leaf(); else { f(count - 1); f(count - 2); } }
                    int main(void) { f(15); printf(\"%ld\", count); }";
        assert!(!forced(text, 2).read("new.c").contains("bfca_"));
        compare(
            &forced(
                &text
                    .replace("long count", "long total")
                    .replace("count++", "total++")
                    .replace(", count)", ", total)"),
                2,
            ),
            Schedule::Backwards,
            "gcc",
            "",
        );
    }

    #[test]
    fn large_writes_are_not_all_held_back() {
        let text = "static char row[1 << 20]; static FILE *sink;
                    void f(int n) { if (n) { f(0); f(0); } else
                      for (int i = 0; i < 600; i++) fwrite(row, 1, sizeof row, sink); }
                    int main(void) { sink = fopen(\"/dev/null\", \"w\"); f(1); printf(\"%d\", ferror(sink)); }";
        compare(&forced(text, 2), Schedule::Backwards, "gcc", "MALLOC_ARENA_MAX=1 prlimit --as=500000000");
    }

    #[test]
    fn tasks_with_large_copies_are_few() {
        let text = "static long counts[120000];
                    void f(int from, int left, int sum) { counts[sum]++; if (left)
                      for (int k = from; k < 60; k++) f(k + 1, left - 1, sum + k * 300); }
                    int main(void) { f(0, 4, 0); printf(\"%ld\", counts[30000]); }";
        compare(&forced(text, 2), Schedule::Overlapping, "gcc", "MALLOC_ARENA_MAX=1 prlimit --as=400000000");
    }

    #[test]
    fn a_loop_around_small_calls_soon_makes_them_itself() {
        let text = "long f(int depth, long x, long n) { if (!depth) return x * 31 % 1009;
                      while (n--) { long first = f(depth - 1, x, 1); x = first + f(depth - 1, x + 1, 1); } return x; }
                    int main(void) { printf(\"%ld\", f(1, 1, 100000)); }";
        let sandbox = forced(text, 1);
        compare(&sandbox, Schedule::Backwards, "gcc", "");
        sandbox.write(
            "clock.c",
            "#include <stdio.h>\nstatic _Atomic long readings;
            double omp_get_wtime_(void) { return ++readings * 1e-7; }
            __attribute__((destructor)) static void tell(void) { fprintf(stderr, \"%ld\", readings); }",
        );
        let readings = sandbox.succeeds("gcc -fopenmp new.c clock.c -o new && ./new 2>&1 >/dev/null");
        assert!(readings.parse::<u32>().unwrap() < 1000, "{readings}");
    }

    #[test]
    fn a_call_that_waits_in_a_large_frame_holds_few_of_those() {
        let text =
            "void report(int n) { char line[1 << 20]; sprintf(line, \"%d\", n); puts(line); fflush(stdout); }
                    void f(int n) { if (!n) return; f(n / 2); report(n); f(n / 2); }
                    int main(void) { f(2000); }";
        let sandbox = Sandbox::new();
        sandbox.write("case.c", &format!("#include <stdio.h>\n{text}"));
        sandbox.succeeds("xmlcetus case.c | looper | omplizer | sirius > new.c");
        compare(&sandbox, Schedule::Overlapping, "gcc", "");
    }

    #[test]
    fn output_keeps_its_order_in_a_smaller_team_than_was_asked_for() {
        let text = "void f(int depth, int x) { if (!depth) { printf(\"%d \", x); fflush(stdout); return; }
                      for (int k = 0; k < (depth > 1 ? 4 : 200); k++) f(depth - 1, x * 200 + k); }
                    int main(void) { f(2, 0); }";
        compare(&forced(text, 1), Schedule::Overlapping, "gcc", "OMP_THREAD_LIMIT=1 OMP_NUM_THREADS=128");
    }

    #[test]
    fn streams_may_take_turns_and_one_may_fail() {
        let text = "#include <errno.h>
                    void f(int depth, int x, FILE *full) { if (depth) { f(depth - 1, 2 * x, full); f(depth - 1, 2 * x + 1, full); }
                      else { fprintf(full, \"%9d\", x); printf(\"%d \", x); } }
                    int main(void) { FILE *full = fopen(\"/dev/full\", \"w\"); errno = 0; f(12, 1, full); printf(\"%d\", errno); }";
        compare(&forced(text, 2), Schedule::Backwards, "gcc", "");
    }

    /// Of two texts to put for `PART`.
    fn only_the_first_gets_tasks(text: &str, parts: [&str; 2]) {
        let sandbox = Sandbox::new();
        let has_tasks = parts.map(|part| {
            let head = "#include <pthread.h>\n#include <stdlib.h>\n";
            sandbox.write("case.c", &format!("{head}{}", text.replace("PART", part)));
            sandbox.succeeds("xmlcetus case.c | looper | omplizer | sirius").contains("bfca_f_split")
        });
        assert_eq!(has_tasks, [true, false]);
    }

    #[test]
    fn counters_that_the_programs_own_threads_may_share_are_not_copied() {
        let text = "long counts[2]; void f(int id, int n) { counts[id]++; if (n > 1) { f(id, n - 1); f(id, n - 2); } }
                    void *other(void *unused) { f(1, 30); return unused; }
                    int main(void) { PART; f(0, 30); return counts[0]; }";
        only_the_first_gets_tasks(text, ["other(0)", "pthread_t it; pthread_create(&it, 0, other, 0)"]);
    }

    #[test]
    fn very_large_arguments_are_not_copied() {
        let text = "struct s { int all[PART]; }; int f(struct s s, int n) { return n < 2 ? s.all[n] : f(s, n - 1) + f(s, n - 2); }
                    int main(void) { static struct s s; return f(s, 30); }";
        only_the_first_gets_tasks(text, ["100", "100000"]);
    }

    #[test]
    fn a_loop_that_may_not_end_stays_behind_a_call_that_may_exit() {
        let text = "int v[64]; int steps(int x) { int n = 0; PART { x = x % 2 ? 3 * x + 1 : x / 2; n++; } return n; }
                    int f(int lo, int hi) { if (hi - lo == 1) { if (v[lo] < 1) exit(1); return 1; }
                      int first = f(lo, (lo + hi) / 2); int own = steps(v[lo]); return first + f((lo + hi) / 2, hi) + own; }
                    int main(void) { return f(0, 64); }";
        for open in ["while (x != 1)", "for (int k = 0; x < 1; k++)"] {
            only_the_first_gets_tasks(text, ["for (int k = 0; k < 9; k++)", open]);
        }
        let indirect = text.replace("PART", "while (x != 1)").replace("steps(v[lo])", "PART(v[lo])");
        only_the_first_gets_tasks(&indirect, ["abs", "(lo ? steps : abs)"]);
    }

    #[test]
    fn a_caller_need_not_know_the_names_in_the_definition() {
        let text = "struct pair; long f(struct pair *, int); int main(void) { printf(\"%ld\", f(0, 12)); }
                    typedef struct pair Pair;
                    long f(Pair *p, int n) { return n < 2 ? !p : f(p, n - 1) + f(p, n - 2); }";
        compare(&forced(text, 3), Schedule::Backwards, "gcc", "");
    }

    #[test]
    fn types_that_a_copy_would_spell_otherwise_keep_their_function_as_it_is() {
        let text = "MACRO\nint calls;
                    int f(int n) { calls++; if (n < 2) return n; int first = f(n - 1); return first + f((TYPE)n - 2); }
                    signed main(void) { return f(9) + calls; }";
        for (definition, ty, is_changed) in
            [("", "long", true), ("#define int long long", "long", false), ("", "__typeof__(first)", false)]
        {
            let new = forced(&text.replace("MACRO", definition).replace("TYPE", ty), 3).read("new.c");
            assert_eq!(new.contains("bfca_"), is_changed, "{definition} {ty}");
        }
    }

    #[test]
    fn output_to_a_locked_stream_is_left_to_its_thread() {
        let sandbox = Sandbox::new();
        sandbox.write(
            "case.c",
            "#include <stdio.h>\nvoid f(int n) { if (n < 2) putchar('0' + n); else { f(n - 1); f(n - 2); } }
             int main(void) { flockfile(stdout); f(20); funlockfile(stdout); }",
        );
        sandbox.fails("xmlcetus case.c | looper | omplizer -p 2", &["the calling thread has locked"]);
    }

    #[test]
    fn a_program_in_c89_gets_tasks_too() {
        let sandbox = Sandbox::new();
        sandbox.write(
            "case.c",
            "#include <stdio.h>\nlong calls;
            long f(int n) { int k; long sum = 1; calls++;
              for (k = 0; k < n; k++) { sum += f(k) * k; } return sum; }
            int main(void) { long sum = f(10); printf(\"%ld %ld\", sum, calls); return 0; }",
        );
        sandbox.succeeds("xmlcetus case.c -std=c89 | looper | omplizer -p 3 | sirius > new.c");
        compare(&sandbox, Schedule::Backwards, "gcc -std=c89 -Wall -Werror", "");
    }

    #[test]
    fn every_report_has_the_recursive_functions() {
        let sandbox = with_sort();
        let text = sandbox.succeeds("bfca -c case.c");
        assert_has(&text, &["Recursive functions:", "case.c:3: Calls: 65535, outermost: 1, depth: 16"]);
        let profile = &functions(&sandbox)[0]["profile"];
        assert_eq!((&profile["calls"], &profile["depth"]), (&65535.into(), &16.into()));
        let (free, refused) = ("each call keeps to its own part of", "that an earlier one has left");
        for format in ["text", "json", "sarif", "html"] {
            assert_has(&sandbox.succeeds(&format!("looper --report {format} case.xml")), &[free, refused]);
        }
        assert_has(&sandbox.succeeds("looper --explain case.c:3 case.xml"), &[free]);
        assert_has(&sandbox.succeeds("looper --explain case.c:21 case.xml"), &[refused, "`steps`"]);
    }

    #[test]
    fn a_recursion_is_named_by_its_function_or_by_a_call() {
        let sandbox = with_sort();
        sandbox.succeeds("xmlcetus case.c | looper > case.xml");
        let [by_function, by_call] =
            [3, 11].map(|line| sandbox.succeeds(&format!("omplizer -p {line} case.xml | sirius")));
        assert_eq!(by_function, by_call);
        assert_has(
            &by_call,
            &[
                "bfca_halve_with_tasks(0, 32768);",
                &SORT[SORT.find("static int v").unwrap()..SORT.find("static int steps").unwrap()],
            ],
        );
        sandbox.fails("omplizer -p 20 case.xml", &["case.c:16", "`walk` cannot run as tasks", "`steps`"]);
    }

    #[test]
    fn threads_start_only_for_a_call_that_takes_time() {
        let sandbox = with_sort();
        let counter = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/regions.c");
        sandbox.write(
            "clock.c",
            "double __wrap_omp_get_wtime_(void) { static _Thread_local double now; return now += STEP; }",
        );
        sandbox.succeeds("xmlcetus case.c | looper | omplizer | sirius | sed '/^#ifdef __linux__/,/_ready(.*) 1$/s/omp parallel/& proc_bind(close)/' > new.c");
        for (step, regions) in [(0, "regions=0\n"), (1, "regions=1\n")] {
            let build = format!("gcc -fopenmp -DSTEP={step} new.c clock.c {counter} -o new");
            let wraps = "GOMP_parallel,GOMP_parallel_loop_dynamic,GOMP_parallel_loop_nonmonotonic_dynamic,omp_get_wtime_";
            assert_eq!(
                sandbox
                    .run(&format!("{build} -Wl,--wrap={} && ./new", wraps.replace(',', ",--wrap=")))
                    .stderr,
                regions
            );
        }
    }

    /// Of new.c, by the clocks of a stand-in for OpenMP.
    fn simulated_speedups(sandbox: &Sandbox, cores: u32, shapes: &[&str]) -> Vec<f64> {
        sandbox
            .succeeds(&format!("gcc -O1 -fno-builtin-cos -fopenmp -DCORES={cores} new.c cores.c -lm -o new"));
        let run = |shape| sandbox.run(&format!("OMP_DYNAMIC=false ./new {shape} 6000000 95"));
        shapes.iter().map(|it| run(it).stderr.trim().parse().unwrap()).collect()
    }

    #[test]
    fn lopsided_trees_keep_simulated_cores_busy() {
        let sandbox = Sandbox::with(&["benchmarks/lopsided.c", "tests/support/cores.c"]);
        sandbox.succeeds("xmlcetus lopsided.c | looper | omplizer | sirius > new.c");
        for (cores, least) in [(2, 1.7), (4, 3.0), (16, 8.0)] {
            let all = simulated_speedups(
                &sandbox,
                cores,
                &["first", "second", "either", "forest", "random", "integral"],
            );
            assert!(all.iter().all(|it| *it > least), "{cores} cores: {all:?}");
        }
    }

    #[test]
    fn a_lopsided_tree_that_may_exit_is_balanced_once_it_has_been_profiled() {
        let sandbox = Sandbox::with(&["benchmarks/lopsided.c", "tests/support/cores.c"]);
        sandbox.succeeds("sed -i 's/^    long left =/    if (small < 1) abort();\\n&/' lopsided.c");
        sandbox.succeeds(
            "xmlcetus lopsided.c -lm | profilazer -- first 1000000 | looper | omplizer | sirius > new.c",
        );
        assert_has(&sandbox.read("new.c"), &["(bfca_task_await(), abort())"]);
        let all = simulated_speedups(&sandbox, 16, &["first", "second"]);
        assert!(all.iter().all(|it| *it > 8.0), "{all:?}");
    }

    #[test]
    fn auto_takes_a_recursion_unless_the_choices_rule_it_out() {
        let sandbox = with_sort();
        sandbox.succeeds("sed -i 's/40000/400000/; s/32768/400000/' case.c");
        let summary = sandbox.succeeds("bfca auto case.c -o prog");
        assert_has(&summary, &["case.c:3", "`halve`: tasks:", "Verified"]);
        assert_has(
            &sandbox.read("bfca-out/choices.toml"),
            &["[[recursion]]", "function = \"halve\"", "tasks = true"],
        );
        sandbox.succeeds("sed 's/tasks = true/tasks = false/' bfca-out/choices.toml > mine.toml");
        sandbox.succeeds("bfca auto --static case.c -o prog --choices mine.toml");
        assert!(!sandbox.run("cat bfca-out/changes.patch").stdout.contains("with_tasks"));
    }

    #[test]
    fn an_edit_that_the_copies_lack_fails_the_check() {
        let sandbox = with_sort();
        sandbox.succeeds("bfca auto --static case.c --apply");
        assert_has(&sandbox.succeeds("bfca check case.c"), &["1 of 1 rewrites still hold."]);
        for (edit, status) in
            [("0,/% 1000/s//% 999/", 1), ("s/^static int v/static long v/", 1), ("s/> 90/> 80/", 0)]
        {
            let checked = sandbox.run(&format!("sed '{edit}' case.c > later.c && bfca check later.c"));
            assert_eq!(checked.status, status, "{edit}: {}", checked.stdout);
        }
        // A second run leaves the patch as it is.
        let patched = sandbox.read("case.c");
        sandbox.succeeds("bfca auto --static case.c --apply");
        assert_eq!(sandbox.read("case.c"), patched);
    }

    #[test]
    fn calls_that_have_lost_their_independence_fail_against_the_baseline() {
        let sandbox = with_sort();
        sandbox.succeeds("bfca check case.c --update && sed -i 's/v.lo. . 3 + lo/v[v[lo] % 9]/' case.c");
        let checked = sandbox.run("bfca check case.c");
        assert_eq!(checked.status, 1);
        assert_has(&checked.stdout, &["case.c:10", "sequential"]);
    }

    #[test]
    fn a_call_from_another_file_gets_tasks() {
        let sandbox = with_sort();
        sandbox.succeeds("sed -n '1,14s/^static //; 1,14p' case.c > sort.c");
        sandbox.succeeds("(echo 'extern int v[]; void halve(int, int);'; sed 2,14d case.c) > main.c");
        sandbox.succeeds("xmlcetus sort.c main.c | looper | omplizer -p sort.c:3 | sirius -o out/");
        assert_has(&sandbox.read("out/main.c"), &["bfca_halve_with_tasks(0, 32768);"]);
        let new = sandbox.succeeds("gcc -fopenmp -Wall -Werror out/*.c -o new && ./new");
        assert_eq!(new, sandbox.succeeds("gcc case.c -o old && ./old"));
        assert_has(&sandbox.succeeds("bfca check out/*.c"), &["1 of 1 rewrites still hold."]);
    }
}
