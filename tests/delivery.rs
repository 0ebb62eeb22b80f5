//! A patch is made for one build, and must be right in the others: with other macros, and without `NDEBUG`.

use crate::sandbox::{Sandbox, assert_has, on_pocl};

const SITES: [&str; 11] = [
    "sized",
    "multiplied",
    "shifted",
    "in_callee",
    "in_macro",
    "in_other_file",
    "traced",
    "levelled",
    "asserted",
    "summed",
    "in_rows",
];

/// The flags of a later build, and the sites that may not run in parallel there.
const BUILDS: [(&str, &[&str]); 4] = [
    ("-DNDEBUG", &[]),
    ("-g -DN=150", &["asserted"]),
    (
        "-DNDEBUG -DOFFSET=1 -DSTRIDE=0 -DWIDTH=8 -DTOTAL=float -DSPACING=0",
        &["shifted", "in_callee", "in_macro", "in_other_file", "summed", "in_rows"],
    ),
    ("-DNDEBUG -DN=90 -DTRACE -DLEVEL=2 -DREMEMBER", &["in_other_file", "traced", "levelled"]),
];

const RUNTIME: &str = "$(PKG_CONFIG_PATH=rt/lib/pkgconfig pkg-config --cflags --libs bfca)";

/// With the originals in `delivery/`, and copies to patch beside that.
fn copies() -> Sandbox {
    let sandbox = Sandbox::with(&["tests/delivery"]);
    sandbox.succeeds("cp delivery/*.c .");
    sandbox
}

fn build_both(sandbox: &Sandbox, files: &str, flags: &str, libraries: &str) {
    sandbox.succeeds(&format!("(cd delivery && gcc -O1 {flags} {files} -lm -o ../old)"));
    sandbox.succeeds(&format!("gcc -O1 -Wall -Werror -fopenmp {flags} {files} {libraries} -lm -o new"));
}

/// Returns what the patched program says on its standard error.
fn compare(sandbox: &Sandbox, settings: &str, site: &str) -> String {
    let new = sandbox.run(&format!("{settings} ./new {site}"));
    assert_eq!((new.status, new.stdout), (0, sandbox.succeeds(&format!("./old {site}"))), "{site}");
    new.stderr
}

/// The `-p` for the loop that follows each of these texts.
fn orders(sandbox: &Sandbox, file: &str, starts: impl IntoIterator<Item = String>) -> String {
    let text = sandbox.read(file);
    let order = |start: String| {
        let from = text.find(&start).unwrap();
        let at = from + text[from..].find("for (").unwrap();
        format!(" -p {file}:{}", text[..at].lines().count())
    };
    starts.into_iter().map(order).collect()
}

#[test]
fn kernels_take_other_sizes_and_leave_other_builds_to_the_host() {
    let sandbox = copies();
    let offloaded = SITES.into_iter().filter(|it| !["sized", "in_other_file"].contains(it));
    let orders = orders(&sandbox, "sites.c", offloaded.clone().map(|it| format!("void {it}(")));
    // The device's `sin` is not the host's.
    sandbox.succeeds("sed -i 's/sin(/fabs(0.5 * /; s/cos(/fabs(0.25 * /' sites.c delivery/sites.c");
    sandbox
        .succeeds(&format!("bfca offload sites.c other.c -DNDEBUG -lm {orders} --apply && bfca runtime rt"));
    for (flags, sequential) in BUILDS {
        build_both(&sandbox, "sites.c other.c", flags, RUNTIME);
        for site in offloaded.clone() {
            let said = compare(&sandbox, &on_pocl(""), site);
            assert_eq!(
                said.contains("launches="),
                !sequential.contains(&site),
                "{site} with {flags}: {said}"
            );
        }
    }
    assert_has(&sandbox.succeeds("bfca check sites.c other.c -DNDEBUG -Irt/include"), &["9 of 9 rewrites"]);
}

mod quick {
    use super::*;

    #[test]
    fn openmp_and_tiles_take_other_sizes_and_stand_back_where_a_proof_fails() {
        let sandbox = copies();
        sandbox.succeeds("bfca auto --static sites.c other.c -O2 -DNDEBUG -lm --apply");
        assert_has(&sandbox.read("sites.c"), &["register-blocked"]);
        for (flags, sequential) in BUILDS {
            build_both(&sandbox, "sites.c other.c", flags, "");
            for site in SITES {
                let teams = compare(&sandbox, "OMP_DISPLAY_AFFINITY=true", site);
                assert_eq!(teams.is_empty(), sequential.contains(&site), "{site} with {flags}");
            }
            let said = sandbox.succeeds(&format!("bfca check sites.c other.c {flags}"));
            assert_has(&said, &["14 of 14 rewrites still hold"]);
            assert_eq!(said.matches("the original loop runs").count(), sequential.len(), "{flags}: {said}");
            assert!(!said.contains("warning"), "{flags}: {said}");
        }
        let edits = "s/lag = 0/lag = 1/; s/int count/short count/; s/label.8./label[12]/";
        for (edit, is_parallel) in [("", true), (edits, false)] {
            sandbox.succeeds(&format!("sed -i '{edit}' sites.c delivery/sites.c"));
            build_both(&sandbox, "sites.c other.c", "", "");
            for site in ["lagging", "labelled", "with_scratch"] {
                assert_eq!(
                    !compare(&sandbox, "OMP_DISPLAY_AFFINITY=true", site).is_empty(),
                    is_parallel,
                    "{site}"
                );
            }
        }
    }

    #[test]
    fn clones_take_other_sizes_and_leave_other_builds_to_the_original() {
        let sandbox = copies();
        let order = orders(&sandbox, "irregular.c", ["int main".to_owned()]);
        sandbox.succeeds("bfca -c irregular.c -DNDEBUG -lm --static && bfca runtime rt");
        sandbox.succeeds(&format!("bfca -x irregular.xml {order} --apply"));
        let libraries = "-Irt/include -Lrt/lib -latlas -ldl -pthread";
        for (flags, is_speculated) in [
            ("-DNDEBUG", true),
            ("-DNDEBUG -DSLOTS=3001 -DDAMPING=0.5", true),
            ("-DNDEBUG -DTERMS=33", true),
            ("-DNDEBUG -DCOUNTED", false),
            ("-DNDEBUG -DDAMPING=0.1+0.2", false),
            ("-g", false),
        ] {
            build_both(&sandbox, "irregular.c", flags, libraries);
            let said = compare(&sandbox, "ATLAS_FALLBACK=0 ATLAS_STATS=1", "");
            assert_eq!(said.contains("speculated="), is_speculated, "{flags}: {said}");
            let said = sandbox.succeeds(&format!("bfca check irregular.c -Irt/include {flags}"));
            assert_has(&said, &["1 of 1 rewrites still hold"]);
        }
    }

    #[test]
    #[cfg(target_arch = "x86_64")]
    fn a_running_sum_of_products_is_left_to_the_original_in_a_build_that_can_fuse() {
        let sandbox = Sandbox::new();
        let text = "double a[900][900], x[900], y[900], z[900000];\n\
            void sums(void) {\n  for (int i = 0; i < 900; i++) {\n    y[i] = 0;\n\
            for (int j = 0; j < 900; j++) y[i] += __builtin_sqrt(a[i][j]) * x[j];\n  }\n}\n\
            void elements(double f) {\n  for (int i = 0; i < 900000; i++)\n    z[i] += f * i;\n}\n";
        let teams = |given: &str, built: &str| {
            sandbox.write("p.c", text);
            let said = sandbox.succeeds(&format!("bfca auto --static p.c -O2 {given} --apply"));
            let assembly = sandbox.succeeds(&format!("gcc -O2 -fopenmp {built} -S p.c -o -"));
            let has_team = |function| assembly.contains(&format!("{function}._omp_fn"));
            (has_team("sums"), has_team("elements"), said.contains("-march=native"))
        };
        assert_eq!(teams("", ""), (true, true, true));
        assert_eq!(teams("", "-mfma"), (false, true, true));
        assert_eq!(teams("-ffp-contract=off", "-mfma -ffp-contract=off"), (true, true, false));
    }

    #[test]
    #[cfg(target_arch = "x86_64")]
    fn so_is_a_product_that_the_loop_around_the_site_does_not_change() {
        let sandbox = Sandbox::new();
        let has_team = |between: &str| {
            let text = format!(
                "#define N 900000\ndouble x[N], f[N], rate;\nvoid forces(void) {{ f[7] = x[7]; }}\nvoid g(int n, double dt) {{\n\
                for (int t = 0; t < n; t++) {{\nfor (int i = 0; i < N; i++) x[i] += dt * f[i];\n{between}\n}}\n}}\n"
            );
            sandbox.write("p.c", &text);
            sandbox.succeeds(
                "xmlcetus p.c | looper | omplizer -p 6 | sirius > new.c && grep -q 'omp parallel' new.c",
            );
            sandbox.succeeds("gcc -O2 -fopenmp -mfma -S new.c -o -").contains("._omp_fn")
        };
        assert_eq!([has_team(""), has_team("forces();")], [false, true]);
        assert!(!has_team("forces(); x[0] += dt * rate;"));
        sandbox.succeeds("xmlcetus p.c | looper | OCL_ICD_VENDORS=$PWD loopripper -p 6 | sirius > new.c");
        let calls = |flag| sandbox.succeeds(&format!("gcc -O2 {flag} -S new.c -o -")).contains("lr_finish");
        assert_eq!([calls(""), calls("-mfma")], [true, false]);
    }

    #[test]
    fn a_step_that_is_a_constant_variable_is_shared() {
        let sandbox = Sandbox::new();
        let text = "#include <stdio.h>\nstatic const int step = 2;\nstatic int a[99];\nint main(void) {\nint at = 1;\n\
            for (int i = 0; i < 99; i += step) a[at++] = i;\nprintf(\"%d %d\", at, a[7]);\n}\n";
        sandbox.write("p.c", text);
        sandbox.succeeds(
            "xmlcetus p.c | looper | omplizer -p 6 | sirius > new.c && grep -q 'omp parallel' new.c",
        );
        assert_eq!(sandbox.succeeds("gcc -fopenmp new.c && ./a.out"), "51 12");
        assert_eq!(
            sandbox.succeeds("sed 's/step = 2/step = 3/' new.c | gcc -fopenmp -x c - && ./a.out"),
            "34 18"
        );
    }

    #[test]
    fn a_private_value_that_only_a_debug_build_reads_is_kept_there() {
        let sandbox = Sandbox::new();
        let text = "#include <assert.h>\nstatic double a[900000];\nint main(int count, char **words) {\n\
            double last[2] = {1, 2};\nfor (int i = 0; i < 900000; i++) {\nlast[0] = last[1] = __builtin_sin(i);\n\
            a[i] = last[count - 1];\n}\nassert(last[0] != 1);\n}\n";
        sandbox.write("p.c", text);
        sandbox
            .succeeds("bfca auto --static p.c -DNDEBUG -lm --apply && gcc -fopenmp p.c -lm -o new && ./new");
        assert_has(&sandbox.read("p.c"), &["#if defined NDEBUG", "firstprivate(last)"]);
    }

    #[test]
    fn a_caller_that_aims_a_pointer_elsewhere_in_another_build_gets_the_original() {
        let sandbox = Sandbox::new();
        let text = "#include <stdio.h>\nstatic double a[900000], b[900000];\n\
            static void step(double *to, const double *from) {\n\
            for (int i = 1; i < 900000; i++) to[i] = from[i - 1] + 1;\n}\n\
            int main(void) {\ndouble *result = b;\n#ifdef IN_PLACE\nresult = a;\n#endif\n\
            step(result, a);\nprintf(\"%g\\n\", result[899999]);\n}\n";
        sandbox.write("p.c", text);
        sandbox.succeeds("bfca auto --static p.c --apply && grep -q 'omp parallel' p.c");
        assert_eq!(sandbox.succeeds("gcc -fopenmp -DIN_PLACE p.c -o new && ./new"), "899999\n");
    }

    #[test]
    fn a_loop_over_part_of_a_four_dimensional_array_is_proved_for_all_its_sizes() {
        let sandbox = Sandbox::new();
        let text = "#define N 64\nstatic double a[9][N / 2 * 2 + 1][N + 1][N + 2];\nvoid f(int i, int n) {\n\
            for (int j = 0; j < n; j++)\nfor (int k = 0; k < n; k++)\na[2][i][j][k] = a[3][i + 1][j + 1][k];\n}\n";
        sandbox.write("p.c", text);
        let new = sandbox.succeeds("xmlcetus p.c | looper | omplizer -p 4 | sirius");
        assert!(new.contains("omp parallel for") && !new.contains("== 64"), "{new}");
        sandbox.write("p.c", &text.replace("a[3][i + 1]", "a[2][i]"));
        assert_has(
            &sandbox.succeeds("xmlcetus p.c | looper"),
            &[r#"verdict="speculative""#, r#"<Dependence kind="anti" certain="true" distance="1"/>"#],
        );
    }

    #[test]
    fn clones_with_an_assertion_that_has_an_effect_are_not_for_a_release_build() {
        let sandbox = copies();
        let lowered = |edit: &str| {
            sandbox.succeeds(&format!(
                "sed '{edit}' delivery/irregular.c > p.c && bfca -c p.c -lm --static > /dev/null && bfca -x p.xml -p 37 --diff"
            ))
        };
        assert!(!lowered("").contains("NDEBUG"));
        assert_has(&lowered("s/assert(x > 0)/assert(++x > 0)/"), &["!defined NDEBUG"]);
    }

    #[test]
    fn a_subscript_stays_in_its_row_or_the_loop_runs_in_order() {
        let sandbox = Sandbox::new();
        sandbox.write(
            "p.c",
            r#"#include <stdio.h>
#include <stdlib.h>
static char code[200001][8];
int main(int argc, char **argv) {
    int length = atoi(argv[argc - 1]), empty = 0;
    for (int i = 0; i < 200000; i++) {
        for (int k = 0; k < length; k++) code[i][k] = 'a' + (i + k) % 26;
        code[i][length] = 0;
    }
    puts("filled");
    for (int i = 0; i < 200000; i++) empty += !code[i][0];
    printf("%d\n", empty);
}
"#,
        );
        sandbox.succeeds("gcc p.c -o old && bfca auto --static p.c --apply");
        sandbox.succeeds("sed -i '/reduction/d' p.c && gcc -fopenmp p.c -o new");
        assert_ne!(compare(&sandbox, "OMP_DISPLAY_AFFINITY=true", "7"), "");
        assert_eq!(compare(&sandbox, "OMP_DISPLAY_AFFINITY=true", "8"), "");
    }
}
