//! A dry run lets its loop have threads just where the iterations keep apart, in this build and in later ones.

use crate::sandbox::{Sandbox, assert_has};

/// The ways of `rows.c` that are safe, and the nearest that are not.
const SAFE: &str = "apart adjacent in_place backwards columns short_hops table_behind never_same own_row";
const UNSAFE: &str = "overlapping touching from_next_row backwards_over_input wrapping_columns one_row long_hops \
                      table_in_last_row table_in_first_row once_same complaining next_row";

fn patched() -> Sandbox {
    let sandbox = Sandbox::with(&["tests/support/rows.c"]);
    let text = sandbox.read("rows.c");
    let sites = (1..).zip(text.lines()).filter(|(_, line)| line.contains("/* site */"));
    let orders = String::from_iter(sites.map(|(number, _)| format!(" -p {number}")));
    sandbox.succeeds(&format!("xmlcetus rows.c | looper | omplizer {orders} | sirius > new.c"));
    sandbox
}

/// Compares the results, and returns whether the way had threads.
fn has_threads(sandbox: &Sandbox, way: &str) -> bool {
    let new = sandbox.run(&format!("OMP_NUM_THREADS=3 ./new {way}"));
    assert_eq!((new.status, new.stdout), (0, sandbox.succeeds(&format!("./old {way}"))), "{way}");
    new.stderr.trim() != "regions=0"
}

fn build_both(sandbox: &Sandbox, flags: &str) {
    let counter = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/regions.c");
    // The regions of the start-up code are no loops.
    sandbox.succeeds(
        "sed '/^#ifdef __linux__/,/_ready(.*) 1$/s/omp parallel/& proc_bind(close)/' new.c > counted.c",
    );
    sandbox.succeeds(&format!(
        "gcc {flags} rows.c -o old && gcc {flags} -Wall -Wextra -Werror -fopenmp counted.c {counter} \
         -Wl,--wrap=GOMP_parallel,--wrap=GOMP_parallel_loop_dynamic,--wrap=GOMP_parallel_loop_nonmonotonic_dynamic -o new"
    ));
}

mod quick {
    use super::*;

    #[test]
    fn threads_start_only_where_the_rows_keep_apart() {
        let sandbox = patched();
        build_both(&sandbox, "-O1");
        for way in SAFE.split_whitespace() {
            assert!(has_threads(&sandbox, way), "{way}");
        }
        for way in UNSAFE.split_whitespace() {
            assert!(!has_threads(&sandbox, way), "{way}");
        }
        build_both(&sandbox, "-DREACH=1");
        assert!(!has_threads(&sandbox, "apart"));
    }

    #[test]
    fn an_edit_to_what_a_dry_run_copies_fails_the_check() {
        let sandbox = patched();
        assert_has(&sandbox.succeeds("bfca check new.c"), &["4 of 4 rewrites still hold."]);
        for (edit, left) in
            [("s/hop(at + .gaps/& + 1/", "3 of 4"), ("s/{ int value; }/{ int value, more; }/", "1 of 4")]
        {
            let checked = sandbox.run(&format!("sed '{edit}' new.c > later.c && bfca check later.c"));
            assert_eq!(checked.status, 1, "{edit}");
            assert_has(&checked.stdout, &[left]);
        }
    }
}
