//! The gate: which sites get it, what it lets through, and how many threads a program takes.

use crate::sandbox::{Sandbox, assert_has, clang, split_marks};
use std::path::Path;

/// Counts the threads that OpenMP starts.
const TEAMS: &str = "OMP_DISPLAY_AFFINITY=true OMP_AFFINITY_FORMAT=team=%N";

/// With `sites.c`, its marks, and what omplizer makes of it as `patched.c`.
fn patched() -> (Sandbox, Vec<(u32, String)>) {
    let sandbox = Sandbox::with(&["tests/gate/machine.c"]);
    let (text, marks) =
        split_marks(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/gate/sites.c"), "/* gets:");
    sandbox.write("sites.c", &text);
    sandbox.succeeds("xmlcetus sites.c | looper | omplizer >sites.xml && sirius sites.xml >patched.c");
    (sandbox, marks)
}

fn uses_threads(sandbox: &Sandbox, command: &str) -> bool {
    sandbox.succeeds(&format!("{TEAMS} {command} 2>&1")).contains("team=2")
}

mod quick {
    use super::*;

    #[test]
    fn only_a_site_that_may_be_tiny_and_frequent_stands_twice() {
        let (sandbox, marks) = patched();
        let program = ctree::xml::read("sites.xml", sandbox.read("sites.xml").as_bytes()).unwrap();
        let text = sandbox.read("patched.c");
        for (line, expected) in marks {
            let copies = program.loops().iter().filter(|it| it.place().line == line).count();
            let is_chosen = program.loops().iter().any(|it| it.place().line == line && it.looped.is_chosen());
            let shape = match (is_chosen, text.contains(&format!("bfca_gate({line},")), copies) {
                (true, false, 1) => "pragma",
                (true, true, 1) => "clause",
                (true, true, 2) => "copy",
                _ => "something else",
            };
            assert_eq!(shape, expected, "line {line} of:\n{text}");
        }
    }

    #[test]
    fn small_entries_start_no_thread_and_all_give_the_same_result() {
        let (sandbox, _) = patched();
        sandbox.succeeds("gcc -O1 sites.c -o old && gcc -O1 -fopenmp -Wall -Wextra -Werror patched.c -o new");
        for arguments in ["1 1000", "10 1000", "3000 40", "400000 2"] {
            // The gate may then change its mind in the middle of a run.
            let new = sandbox.succeeds(&format!("env -u OMP_DYNAMIC ./new {arguments}"));
            assert_eq!(new, sandbox.succeeds(&format!("./old {arguments}")));
        }
        assert!(!uses_threads(&sandbox, "./new 10 1000"));
        assert!(uses_threads(&sandbox, "./new 400000 2"));
    }

    #[test]
    fn a_check_passes_while_both_copies_are_the_same() {
        let (sandbox, _) = patched();
        sandbox.succeeds("bfca check patched.c");
        for statement in ["a[i] += b[i] % 3;", "a[i] -= b[i] % 19;"] {
            let edited = statement.replace('%', "/");
            sandbox.write("both.c", &sandbox.read("patched.c").replace(statement, &edited));
            sandbox.succeeds("bfca check both.c");
            sandbox.write("one.c", &sandbox.read("patched.c").replacen(statement, &edited, 1));
            let done = sandbox.run("bfca check one.c");
            assert_has(&done.stdout, &["this rewrite no longer holds"]);
        }
        let dependent = sandbox.read("patched.c").replace("a[i] -= b[i] % 19;", "a[i + 1] -= a[i] % 19;");
        sandbox.write("both.c", &dependent);
        assert_has(
            &sandbox.run("bfca check both.c").stdout,
            &["this rewrite no longer holds", "flow dependence"],
        );
    }

    #[test]
    fn the_team_fits_the_quota_and_the_load_unless_the_user_has_spoken() {
        let (sandbox, _) = patched();
        sandbox
            .succeeds("gcc -O1 -fopenmp -w machine.c -o machine -Wl,--wrap=fopen,--wrap=omp_get_num_procs");
        let teams = |settings: &str, quota: &str| {
            let command = format!(
                "env -u OMP_DYNAMIC -u OMP_WAIT_POLICY -u OMP_NUM_THREADS {settings} ./machine {quota}"
            );
            // The gate takes a long pause between two entries for a sign that waiting costs nothing.
            let mut runs = (0..5).map(|_| sandbox.succeeds(&command).replace('\n', "; "));
            let first = runs.next().unwrap();
            runs.fold(first, std::cmp::min)
        };
        assert_eq!(teams("", ""), "quiet 8; two busy 6, 6; quiet again 8; ");
        assert_eq!(teams("", "'350000 100000'"), "quiet 3; two busy 1, 1; quiet again 3; ");
        assert_has(&teams("OMP_NUM_THREADS=5", "'100000 100000'"), &["quiet 5"]);
        for setting in ["GOMP_SPINCOUNT=100", "OMP_WAIT_POLICY=active", "OMP_DYNAMIC=false"] {
            assert_has(&teams(setting, ""), &["two busy 8, 8"]);
        }
    }

    #[test]
    fn a_team_that_cannot_shrink_comes_back_and_its_own_spinning_is_no_load() {
        let (sandbox, _) = patched();
        sandbox.write(
            "patched.c",
            &sandbox.read("patched.c").replace("const int bfca_gate_may_resize = 1;", ""),
        );
        sandbox
            .succeeds("gcc -O1 -fopenmp -w machine.c -o machine -Wl,--wrap=fopen,--wrap=omp_get_num_procs");
        let machine = |argument: &str| {
            sandbox.succeeds(&format!(
                "env -u OMP_DYNAMIC -u OMP_WAIT_POLICY -u OMP_NUM_THREADS ./machine {argument}"
            ))
        };
        assert_eq!((0..5).map(|_| machine("")).min().unwrap(), "quiet 8\ntwo busy 1, 1\nquiet again 8\n");
        assert_eq!([machine("R"), machine("S")], ["1\n", "0\n"]);
    }

    #[test]
    fn long_waves_of_tiles_get_threads() {
        let (sandbox, _) = patched();
        let shapes = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/gate/shapes.c");
        let tiled =
            sandbox.succeeds(&format!("xmlcetus '{shapes}' | looper | tiler --variant tiles | sirius"));
        let call =
            &regex::Regex::new(r"if\((bfca_gate\(22, .*\))\)").unwrap().captures(&tiled).expect(&tiled)[1];
        let answer = sandbox.succeeds(&format!(
            "gcc -O1 -fopenmp -w '-DWAVE={call}' machine.c -o machine -Wl,--wrap=fopen,--wrap=omp_get_num_procs \
             && env -u OMP_DYNAMIC -u OMP_WAIT_POLICY -u OMP_NUM_THREADS ./machine"
        ));
        assert_eq!(answer, "1\n", "{call}");
    }

    #[test]
    fn a_program_that_could_notice_keeps_the_size_of_its_teams() {
        let (sandbox, _) = patched();
        let defines = "const int bfca_gate_may_resize = 1";
        assert_has(&sandbox.read("patched.c"), &[defines]);
        let with_signals = sandbox.read("sites.c").replace("once(n);", "once(n), signal(2, SIG_IGN);");
        sandbox.write("signals.c", &format!("#include <signal.h>\n{with_signals}"));
        for arguments in ["sites.c -fopenmp", "sites.c --library", "signals.c"] {
            let text = sandbox.succeeds(&format!("xmlcetus {arguments} | looper | omplizer | sirius"));
            assert!(text.contains("if (bfca_gate(") && !text.contains(defines), "{arguments}");
        }
    }

    const FILL: &str =
        "void fill(long *a, int n)\n{\n    for (int i = 0; i < n; i++)\n        a[i] += i % 7;\n}\n";
    const CALLER: &str = "static long a[400000];\nint main(int argc, char **argv)\n{\n    for (int t = 0; t < 50; t++)\n        \
                          fill(a, 400000 / argc), __builtin_puts(\"\");\n    return !argv || a[6] != 300;\n}\n";

    #[test]
    fn an_entry_with_large_copies_needs_more_work_but_does_not_count_as_shorter() {
        let sandbox = Sandbox::new();
        let counting = "#include <stdlib.h>\nstatic int keys[9000000], counts[500000];\nint main(int argc, char **argv)\n{\n    \
                    for (int n = atoi(argv[1]); argc > 1; argc--, __builtin_puts(\"\"))\n        \
                    for (int i = 0; i < n; i++)\n            counts[keys[i] + i % 1000]++;\n    return !counts[0];\n}\n";
        sandbox.write("count.c", counting);
        sandbox.succeeds("bfca auto --static count.c -O1 -o new");
        let text = sandbox.read("bfca-out/src/count.c");
        let test = regex::Regex::new(r"n > (\d+) && bfca_gate\(6, n, (\d+)\)")
            .unwrap()
            .captures(&text)
            .expect(&text);
        let [for_copies, for_threads] = [1, 2].map(|at| test[at].parse::<u64>().unwrap());
        assert!(for_copies > 20 * for_threads, "{}", &test[0]);
        assert!(!uses_threads(&sandbox, "./new 20000") && uses_threads(&sandbox, "./new 9000000"));
    }

    #[test]
    fn the_helper_keeps_clear_of_the_users_macros_and_targets() {
        let sandbox = Sandbox::new();
        let target =
            if cfg!(target_arch = "x86_64") { "__attribute__((target(\"arch=core2\")))" } else { "" };
        sandbox.write("fill.h", &format!("{target} static {FILL}"));
        sandbox
            .write("header.c", &format!("#define count 3\n#define work(x) x\n#include \"fill.h\"\n{CALLER}"));
        sandbox.write("flags.c", &format!("{FILL}{CALLER}"));
        for arguments in ["header.c", "flags.c -Dtime=1 -Dline=2 -Dbytes=3 -Dteam -Dunused= --library"] {
            sandbox.succeeds(&format!(
                "bfca auto --static {arguments} -O1 -o new && ./new && nm new | grep bfca_gate_load"
            ));
            assert!(uses_threads(&sandbox, "./new"), "{arguments}");
        }
    }

    #[test]
    fn the_helper_calls_nothing_that_another_file_may_define() {
        let sandbox = Sandbox::new();
        sandbox.write("fill.c", &format!("{FILL}{CALLER}"));
        let names = ["opendir", "readdir", "closedir", "get_nprocs", "syscall"];
        sandbox.write("own.c", &names.map(|it| format!("int {it}(void) {{ __builtin_trap(); }}\n")).concat());
        sandbox.succeeds("gcc -c own.c && bfca cc -O1 fill.c own.o -o new && nm new | grep bfca_gate_load");
        sandbox.succeeds("env -u OMP_DYNAMIC -u OMP_WAIT_POLICY -u OMP_NUM_THREADS ./new");
    }

    #[test]
    fn a_program_with_its_own_fopen_gets_no_call_of_it() {
        let sandbox = Sandbox::new();
        let own = "void *fopen(const char *path, const char *mode) { __builtin_trap(); }\n";
        sandbox.write("own.c", &format!("{own}{FILL}{CALLER}"));
        sandbox.succeeds("bfca auto --static own.c -O1 -w -o new && nm new | grep GOMP_parallel");
        sandbox.succeeds("env -u OMP_DYNAMIC -u OMP_WAIT_POLICY -u OMP_NUM_THREADS ./new");
    }

    #[test]
    fn a_thin_product_or_a_narrow_sweep_runs_as_it_was_written() {
        let sandbox = Sandbox::with(&["tests/gate/shapes.c"]);
        sandbox.succeeds("gcc -O1 shapes.c -o old && bfca auto --static shapes.c -O1 -o new");
        let cases = [
            ("product 60 60 60", true),
            ("product 3 100000 3", false),
            ("sweep 600 600 1", true),
            ("sweep 40000 9 1", false),
            ("stencil 300 300 4", true),
            ("stencil 12 12 9000", false),
        ];
        for (arguments, is_parallel) in cases {
            assert_eq!(
                sandbox.succeeds(&format!("./new {arguments}")),
                sandbox.succeeds(&format!("./old {arguments}"))
            );
            assert_eq!(uses_threads(&sandbox, &format!("./new {arguments}")), is_parallel, "{arguments}");
        }
    }

    #[test]
    fn small_tiles_run_a_sweep_along_time_if_that_is_long() {
        let sandbox = Sandbox::with(&["tests/gate/shapes.c"]);
        sandbox.succeeds("xmlcetus shapes.c | looper | tiler --variant small-tiles | sirius > new.c");
        sandbox.succeeds("gcc -O1 shapes.c -o old && gcc -O1 -fopenmp new.c -o new");
        for (steps, is_parallel) in [(47, false), (48, true)] {
            let run = |program| format!("./{program} stencil 300 300 {steps}");
            assert_eq!(sandbox.succeeds(&run("new")), sandbox.succeeds(&run("old")));
            assert_eq!(uses_threads(&sandbox, &run("new")), is_parallel, "{steps}");
        }
    }

    #[test]
    fn a_nest_that_gains_only_by_threads_needs_tiles_to_share() {
        let sandbox = Sandbox::with(&["tests/gate/springs.c"]);
        sandbox.succeeds("xmlcetus springs.c | looper | tiler --variant tiles | sirius > new.c");
        sandbox.succeeds("gcc -O1 springs.c -o old && gcc -O1 -fopenmp new.c -o new");
        for (cells, is_parallel) in [(10, false), (767, false), (768, true)] {
            let run = |program| format!("./{program} {cells} 9000");
            assert_eq!(sandbox.succeeds(&run("new")), sandbox.succeeds(&run("old")));
            assert_eq!(uses_threads(&sandbox, &run("new")), is_parallel, "{cells}");
        }
    }
}

#[test]
fn the_helper_is_strict_c89_and_a_library_exports_none_of_it() {
    let sandbox = Sandbox::new();
    let source = |name: &str| {
        format!(
            "void {name}(long *a, int n)\n{{\n    int i;\n    for (i = 0; i < n; i++)\n        a[i] += i;\n}}\n"
        )
    };
    for name in ["f", "g"] {
        sandbox.write(&format!("{name}.c"), &source(name));
        sandbox.succeeds(&format!("xmlcetus {name}.c -std=c89 | looper | omplizer | sirius >{name}.new.c"));
        assert_has(&sandbox.read(&format!("{name}.new.c")), &["bfca_gate(4,"]);
    }
    for compiler in ["gcc".to_owned(), clang()] {
        let flags = "-std=c89 -pedantic -Wall -Wextra -Wredundant-decls -Wbad-function-cast -Wpadded -Wconversion \
                     -Werror -fopenmp -fPIC -shared";
        sandbox.succeeds(&format!("{compiler} {flags} f.new.c g.new.c -o both.so"));
        assert!(!sandbox.succeeds("nm -D --defined-only both.so").contains("bfca"));
    }
}

#[test]
fn speculation_has_its_workers_when_openmp_binds_the_first_thread() {
    if std::thread::available_parallelism().unwrap().get() < 2 {
        return;
    }
    let sandbox = Sandbox::with(&["tests/gate/bound.c"]);
    sandbox.succeeds("atlas --quiet -c bound.c -e bound -O1");
    let report = sandbox.succeeds("env -u OMP_NUM_THREADS OMP_PROC_BIND=true ATLAS_FALLBACK=0 ./bound");
    assert_has(&report, &["the first thread has 1 core", "another has several"]);
}
