//! Programs that have the names which a rewriter's templates or its runtime spell out.

use crate::sandbox::{Sandbox, assert_has, on_pocl};

/// Line 13 can be offloaded, and has a sum, a helper, an inner loop and a guard.
const KERNEL: &str = r#"#include <stdio.h>
#include <stdlib.h>
FILE_SCOPE
static long in[64][64], scale[64];
static long scaled(int at) { return scale[at] * VALUE; }
void fill(long *out, const long *bias, int n)
{
    LOCALS
    long total = 0;
    for (int i = 0; i < 64; i++)
        scale[i] = i % 5, in[i][i / 2] = i;
    /* This one: */
    for (int i = 0; i < n; i++) {
        long range = bias[i] + EXTRA;
        for (int j = 0; j < n; j++)
            range += in[i][j] * scaled(j);
        out[i] = range;
        total += range;
    }
    printf("%ld %ld %ld\n", total, out[n - 1], (long)EXTRA);
}
int main(int argc, char **argv)
{
    long *all = calloc(200, sizeof *all);
    fill(all, all + (argv[argc] ? 1 : 100), 60);
    return 0;
}
"#;

/// What goes at file scope, a value that a callee uses, what goes in the function, and a value that the loop uses.
const CLASHES: [[&str; 4]; 6] = [
    [
        "typedef int lr_range; lr_range lr_kernel = 3;",
        "lr_kernel",
        "lr_range lr_footprint = 2;",
        "lr_footprint",
    ],
    [
        "long bfca_range = 3;",
        "bfca_range",
        "long bfca_sums = 5, bfca_values = 6, bfca_may_launch = 0, bfca_i_at = 9;",
        "(bfca_sums + bfca_values + bfca_may_launch + bfca_i_at)",
    ],
    [
        "#define LR_MIN(a, b) 3",
        "LR_MIN(1, 2)",
        "int LR_MOST_ARRAYS = 0, LR_READ = 7;",
        "(LR_MOST_ARRAYS + LR_READ)",
    ],
    ["#define shift 3", "shift", "int lr_finish = 4, lr_launch = 1;", "(lr_finish + lr_launch)"],
    [
        "long values = 3;",
        "3",
        "long bfca_fill_13_values = 2, bfca_fill_13_kernel = 4;",
        "(bfca_fill_13_values * bfca_fill_13_kernel)",
    ],
    // A kernel renames a variable that hides a global, and must not take one of its own names for that.
    ["long range = 3;", "2", "", "0"],
];

fn with_kernel([file_scope, value, locals, extra]: [&str; 4]) -> Sandbox {
    let text = KERNEL.replace("FILE_SCOPE", file_scope).replace("VALUE", value).replace("LOCALS", locals);
    let sandbox = Sandbox::new();
    sandbox.write("case.c", &text.replace("EXTRA", extra));
    sandbox
}

/// Builds `offloaded`, and returns what the original prints.
fn offload(sandbox: &Sandbox) -> String {
    sandbox.succeeds("OCL_ICD_VENDORS=$PWD bfca offload case.c -p 13 -o offloaded -O0 -Wall -Werror");
    sandbox.succeeds("gcc case.c -o original && ./original")
}

#[test]
fn a_device_builds_a_kernel_whose_names_were_changed() {
    for clash in CLASHES {
        let sandbox = with_kernel(clash);
        let expected = offload(&sandbox);
        let done = sandbox.run(&on_pocl("LOOPRIPPER_STATS=1 LOOPRIPPER_CPU_SHARE=0 ./offloaded"));
        assert_eq!(done.stdout, expected, "{clash:?}");
        assert!(
            done.stderr.contains("device=") && !done.stderr.contains("device=host"),
            "{clash:?}: {}",
            done.stderr
        );
    }
}

mod quick {
    use super::*;

    #[test]
    fn offloading_spells_its_names_otherwise() {
        for clash in CLASHES {
            let sandbox = with_kernel(clash);
            let expected = offload(&sandbox);
            let done = sandbox.run("OCL_ICD_VENDORS=$PWD LOOPRIPPER_STATS=1 ./offloaded");
            assert_eq!(done.stdout, expected, "{clash:?}");
            assert_has(&done.stderr, &["case.c:13 device=host"]);
        }
    }

    #[test]
    fn offloading_refuses_a_name_that_the_linker_needs() {
        let sandbox = with_kernel(["static int lr_finish(void) { return 3; }", "lr_finish()", "", "0"]);
        sandbox.fails(
            "xmlcetus case.c | looper | loopripper -p 13",
            &["case.c:13", "the runtime's name `lr_finish`"],
        );
    }

    #[test]
    fn offloading_survives_flags_that_define_the_headers_own_words() {
        let sandbox = with_kernel(["", "mode", "", "(row + flags)"]);
        let flags = "-Dmode=3 -Drow=4 -Dflags -Dname=5 -O0";
        sandbox.succeeds(&format!("OCL_ICD_VENDORS=$PWD bfca offload case.c -p 13 -o offloaded {flags}"));
        let expected = sandbox.succeeds(&format!("gcc {flags} case.c && ./a.out"));
        assert_eq!(sandbox.succeeds("OCL_ICD_VENDORS=$PWD ./offloaded"), expected);
    }

    #[test]
    fn static_stubs_do_not_take_the_place_of_openmps_functions() {
        let sandbox = Sandbox::new();
        let stubs = "#ifndef omp_get_thread_num
            static int omp_get_thread_num(void) { return 0; }
            static int omp_get_num_threads(void) { return 1; }
            #endif\n";
        let text = r#"#include <stdio.h>
            long a[100000];
            int main(void) {
                for (int i = 0; i < 100000; i++) a[i] += i;
                long sum = 0;
                for (int i = 0; i < 100000; i++) sum += a[i];
                printf("%ld\n", sum + USE);
            }
        "#;
        sandbox.write("lib/stubs.h", stubs);
        for (head, flags) in [
            (stubs, "-DUSE='omp_get_thread_num()'"),
            ("", "-include lib/stubs.h -DUSE='omp_get_thread_num()'"),
            ("#include <stubs.h>\n", "-isystem lib -DUSE=0"),
        ] {
            sandbox.write("case.c", &[head, text].concat());
            sandbox.succeeds(&format!("xmlcetus case.c {flags} | looper | omplizer | sirius > new.c"));
            assert_eq!(sandbox.read("new.c").matches("#pragma omp parallel for").count(), 2, "{flags}");
            let run = format!("gcc -O0 {flags} -fopenmp new.c && OMP_NUM_THREADS=4 ./a.out");
            assert_eq!(sandbox.succeeds(&run), "4999950000\n", "{flags}");
        }
    }

    #[test]
    fn speculation_leaves_a_program_that_has_a_name_of_its_templates() {
        let sandbox = Sandbox::new();
        for (name, is_speculated) in [("atlas_f", false), ("atlas_map", true)] {
            let text = "#include <stdio.h>
                int a[99];
                static int twice(int x) { return 2 * x + 1; }
                int (*NAME)(int) = twice;
                int main(void) {
                #pragma omp parallel for speculative(a)
                    for (int i = 1; i < 99; i++) a[i] = NAME(a[i / 2]);
                    printf(\"%d\\n\", a[98]);
                }\n";
            sandbox.write("case.c", &text.replace("NAME", name));
            let done = sandbox.run("atlas -c case.c -e case && ATLAS_FALLBACK=0 ./case");
            assert_eq!(done.stdout, "127\n");
            assert_has(
                &done.stderr,
                &[if is_speculated { "speculated by" } else { "the runtime's name `atlas_f`" }],
            );
        }
    }
}
