//! What the summary of `bfca auto` says about real runs. `tuning.rs` has what it says about given times.

use crate::sandbox::{Sandbox, assert_has};

const MIX: &str = "#include <stdio.h>
#include <stdlib.h>
static unsigned mix(unsigned x) { for (int k = 0; k < 400; k++) x = (x ^ x >> 13) * 2654435761u + k; return x; }
";
const KEEP_EVERYTHING: &str = "rounds = 0\nmin_speedup = 0";

/// `code` starts on line 4.
fn project(code: &str, settings: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", &[MIX, code].concat());
    sandbox.write("pipeline.toml", &format!("version = 1\n[auto]\nmeasure_seconds = 0\n{settings}\n"));
    sandbox
}

mod quick {
    use super::*;

    #[test]
    fn a_loop_that_was_tried_and_dropped_has_its_obstacle_and_the_result_comes_first() {
        let code = "int main(void) {
            for (int i = 0; i < 40000; i++)
                printf(\"%u\\n\", mix(i));
        }";
        let summary = project(code, "min_choice_speedup = 1e6").succeeds("bfca auto a.c");
        assert!(summary.starts_with("No speed-up: BFCA found no "), "{summary}");
        assert!(!summary.contains("Nothing to gain"), "{summary}");
        assert_has(
            &summary,
            &["Left sequential:\n  a.c:5 (", "`printf`", "a.c:6", "\n      Tried: stages, at "],
        );
    }

    #[test]
    fn a_guard_that_always_fails_is_named_with_its_values_and_is_not_called_parallel() {
        let cases = [
            ("to[i] = mix(from[i]);", "4 bytes from `"),
            (
                "for (int j = 0; j < m; j++) to[i * width + j] = mix(to[i * width + j]);",
                "`m` at 2 and `width` at 1",
            ),
        ];
        for (body, failure) in cases {
            let code = format!(
                "static unsigned cells[50000];
                void work(unsigned *to, unsigned *from, int n, int m, int width) {{
                    for (int i = 0; i < n; i++) {{ {body} }}
                }}
                int main(int argc, char **argv) {{
                    work(cells + argc, cells, 40000, argc + 1, argc);
                    printf(\"%u\\n\", cells[39999]);
                }}"
            );
            // A margin that noise could give.
            let sandbox = project(&code, "min_choice_speedup = 1.0\nmin_speedup = 1.0");
            let summary = sandbox.succeeds("bfca auto a.c --no-speculation --no-restructure");
            assert_has(
                &summary,
                &["Left sequential:\n  a.c:6 (", "its guard failed: ", failure, "the guard never let run"],
            );
            assert!(!summary.contains("Made parallel"), "{summary}");
        }
    }

    #[test]
    fn time_in_no_loop_is_shown_by_function() {
        let code = "static int compare(const void *a, const void *b) { return *(char *)a - *(char *)b; }
        static char text[6000000];
        static void arrange(void) {
            qsort(text, sizeof text, 1, compare);
        }
        int main(void) {
            arrange();
            printf(\"%d\\n\", text[5]);
        }";
        let summary = project(code, "").succeeds("bfca auto a.c");
        assert_has(&summary, &["Time in no loop, by function:\n  `qsort` ("]);
    }

    #[test]
    fn a_compilers_warning_has_the_users_file_and_line_once() {
        let code = "static unsigned out[40000];
        void shade(unsigned *to, unsigned *from, int n) {
            for (int i = 0; i < n; i++) { int unused; to[i] = mix(from[i]); }
        }
        int main(int argc, char **argv) { shade(out + 20000 * argc, out, 20000); printf(\"%u\\n\", out[39999]); }";
        for mode in ["", "--static"] {
            let done = project(code, KEEP_EVERYTHING).run(&format!("bfca auto a.c -Wall {mode}"));
            assert_has(&done.stdout, &["Made parallel"]);
            let warnings = Vec::from_iter(done.stderr.lines().filter(|it| it.contains("warning")));
            assert!(matches!(warnings[..], [only] if only.starts_with("a.c:6:")), "{}", done.stderr);
        }
    }

    #[test]
    fn a_warning_about_speculation_has_the_users_file_and_line() {
        let code = "static unsigned cells[9000];
        int main(void) {
            for (int i = 0; i < 9000; i++) cells[i] = mix(i);
            for (int i = 0; i < 9000; i++) cells[i] = mix(cells[mix(cells[i]) % 9000]);
            printf(\"%u\\n\", cells[8999]);
        }";
        let sandbox = project(code, "");
        let choice =
            |line, strategy| format!("[[loop]]\nfile = 'a.c'\nline = {line}\nstrategy = '{strategy}'\n");
        sandbox.write(
            "mine.toml",
            &["version = 2\n", &choice(6, "independent"), &choice(7, "speculative")].concat(),
        );
        let done = sandbox.run("bfca auto a.c --static --choices mine.toml -finstrument-functions");
        assert!(done.stderr.starts_with("a.c:7: warning: ") && !done.stderr.contains("bfca-"), "{done:?}");
    }

    #[test]
    fn a_reordered_float_sum_gets_a_tolerance_that_suits_it() {
        let code = |ty: &str| {
            format!(
                "int main(void) {{
                    {ty} sum = 0;
                    for (int i = 0; i < 40000; i++) sum += 1 / ({ty})(mix(i) % 1000 + 1);
                    printf(\"%.17g\\n\", sum);
                }}"
            )
        };
        for (ty, tolerance) in [("float", "1e-3"), ("double", "1e-8")] {
            let summary = project(&code(ty), KEEP_EVERYTHING).succeeds("bfca auto a.c --reassociate");
            assert_has(&summary, &[&format!("within a tolerance of {tolerance}")]);
        }
    }

    #[test]
    fn a_program_that_prints_nothing_that_it_computed_is_not_called_verified() {
        let code = "unsigned out[40000];
        int main(void) { for (int i = 0; i < 40000; i++) out[i] = mix(i); puts(\"done\"); }";
        let summary = project(code, KEEP_EVERYTHING).succeeds("bfca auto a.c");
        assert_has(
            &summary,
            &["Result unverified: what was compared is the same without the rewritten loops"],
        );
        assert!(!summary.contains("Verified"), "{summary}");
    }
}
