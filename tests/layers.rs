//! The layers under the rewriters, and the typed facts that pass between stages.

mod quick {
    use crate::sandbox::{Sandbox, assert_has};
    use ctree::facts::Strategy;
    use ctree::{Advance, CountedLoop, Hindrance, LoopForest, Program, Site, StmtKind, build};
    use rewrite::openmp::{Construct, Directive, WORDS};
    use rewrite::{Action, Restrictions};
    use std::path::Path;

    /// From the top. A crate may link only those of later rows, and a stage `termware` too.
    const LAYERS: [&[&str]; 6] = [
        &["omplizer", "tiler", "loopripper", "atlas", "termware", "looper", "profilazer", "ids"],
        &["xmlcetus", "sirius"],
        &["libs/rewrite"],
        &["libs/analysis"],
        &["libs/toolchain"],
        &["libs/stage", "libs/isl"],
    ];

    fn document(text: &str, command: &str) -> Program {
        let sandbox = Sandbox::new();
        sandbox.write("case.c", text);
        ctree::xml::read("case.xml", sandbox.succeeds(command).as_bytes()).unwrap()
    }

    #[test]
    fn a_crate_links_only_the_layers_below_it() {
        for (row, folders) in LAYERS.iter().enumerate() {
            for folder in *folders {
                let manifest = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).join("Cargo.toml");
                let manifest: toml::Table = std::fs::read_to_string(manifest).unwrap().parse().unwrap();
                let forbidden = LAYERS[..=row].concat().into_iter().map(|it| it.trim_start_matches("libs/"));
                for name in forbidden.filter(|name| row > 0 || *name != "termware") {
                    assert!(manifest["dependencies"].get(name).is_none(), "{folder} links {name}");
                }
            }
        }
    }

    /// `test = false` saves compiling a crate twice, and would hide a test that is added later.
    #[test]
    fn no_crate_hides_its_unit_tests() {
        let root = env!("CARGO_MANIFEST_DIR");
        for folder in LAYERS.concat().into_iter().chain(["hunt"]) {
            let manifest = std::fs::read_to_string(Path::new(root).join(folder).join("Cargo.toml")).unwrap();
            let manifest: toml::Table = manifest.parse().unwrap();
            let found = Sandbox::new().run(&format!("grep -rqF '#[test]' '{root}/{folder}/src'"));
            assert!(found.status == 1 || manifest["lib"].get("test").is_none(), "{folder}");
        }
    }

    #[test]
    fn a_counted_header_is_read_however_it_is_spelled() {
        // The header, its literal step, whether its bound is inclusive, and whether OpenMP takes it.
        let counted = [
            ("i = 0; i < n; i++", Some(1), Some(false), true),
            ("int j = n; 0 <= j; j = j - 2", Some(-2), Some(true), true),
            ("i = 0; n > i; i = 3 + i", Some(3), Some(false), true),
            ("i = 0; i < n; i += n", None, Some(false), true),
            ("i = 0; (i < n); ++i", Some(1), Some(false), false),
            ("i = 0; i < n; (i)++", Some(1), Some(false), false),
            ("i = 1; i < n; i += i", None, Some(false), false),
            ("i = 0; i < n - i; i++", Some(1), Some(false), false),
            ("i = 0; i != n; i++", Some(1), None, false),
            ("i = 9; i < n; i = 1 - i", None, Some(false), false),
        ];
        let others = [
            "; i < n; i++",
            "i = 0; ; i++",
            "i = 0; i < n; n--",
            "i = 1; i < n; i *= 2",
            "int j = 0, k = 0; j < n; j++",
        ];
        let headers = counted.iter().map(|it| it.0).chain(others);
        let loops = String::from_iter(headers.map(|header| format!("for ({header}) ;\n")));
        let program = document(&format!("void f(int i, int n) {{\n{loops}}}\n"), "xmlcetus case.c");
        let found = Vec::from_iter(program.loops().iter().map(|site| CountedLoop::of(site.looped)));
        for ((header, step, is_inclusive, is_canonical), found) in counted.into_iter().zip(&found) {
            let found = found.expect(header);
            let bound = found.bound().map(|bound| bound.is_inclusive());
            assert_eq!(
                (found.literal_step(), bound, found.has_openmp_form()),
                (step, is_inclusive, is_canonical),
                "{header}"
            );
        }
        assert!(matches!(found[9].unwrap().advance, Advance::Assign(_)));
        assert_eq!(found[counted.len()..].iter().filter(|it| it.is_none()).count(), others.len());
    }

    #[test]
    fn every_rewriter_takes_each_spelling_of_a_step() {
        let sandbox = Sandbox::new();
        let text = "#include <stdio.h>
            long a[300][300];
            int main(int n, char **argv) {
                n += 298;
                for (int i = n; 0 <= i; i = i - 1)
                    for (int j = 0; n > j; j = 2 + j) a[j][i] = 3 * i + j;
                printf(\"%ld %ld %ld\\n\", a[298][299], a[2][0], a[1][1]);
            }\n";
        sandbox.write("case.c", text);
        sandbox.succeeds("xmlcetus case.c | looper > case.xml && loopripper --runtime rt");
        for (stage, words, runtime) in [
            ("omplizer -p 5", "omp parallel for", ""),
            ("tiler", "bfca: reordered", ""),
            ("loopripper -p 5", "bfca: offloaded", "rt/loopripper.c -ldl"),
        ] {
            let build = format!("{stage} case.xml | sirius > new.c && gcc -fopenmp new.c {runtime}");
            assert_eq!(
                sandbox.succeeds(&format!("export OCL_ICD_VENDORS=$PWD; {build} && ./a.out")),
                "1195 2 0\n"
            );
            assert_has(&sandbox.read("new.c"), &[words]);
        }
    }

    #[test]
    fn the_forest_nests_loops_within_functions_and_across_calls() {
        let text = "int a[9][9][9];
            void row(int i, int j) { for (int k = 0; k < 9; k++) a[i][j][k] = k; }
            void all(void) { for (int i = 0; i < 9; i++) for (int j = 0; j < 9; j++) row(i, j); }\n";
        let program = document(text, "xmlcetus case.c | looper");
        let forest = LoopForest::of(&program);
        let [k, i, j] = [0, 1, 2].map(|at| forest.sites()[at].looped.id);
        assert_eq!(Vec::from_iter(forest.outwards(j)), [j, i]);
        assert_eq!(Vec::from_iter(forest.children(i).map(|site| site.looped.id)), [j]);
        assert_eq!(forest.enclosing(k).count(), 0);
        assert_eq!(forest.may_run_around(k), [i, j]);
        assert_eq!(forest.may_run_inside(i), [k, j]);
    }

    /// The first loop of a program that has `head` before its function, and `inside` in that loop.
    fn check(action: Action, [flags, head, inside]: [&str; 3]) -> Result<(), Hindrance> {
        let text = format!(
            "{head}\nint a[9];\nvoid f(void) {{ int i; for (i = 0; i < 9; i++) {{\n{inside}\na[i] = i; }} }}\n"
        );
        let program = document(&text, &format!("xmlcetus case.c {flags}"));
        let checked = Restrictions::of(&program).check(program.loops()[0].site(), &[action]);
        checked.map_err(|refusal| refusal.place.map(|_| refusal.cause).expect("a refusal has a place"))
    }

    #[test]
    fn each_action_is_refused_for_its_own_cause() {
        use Hindrance::*;
        let threads = |calls_openmp| Action::StartThreads { calls_openmp };
        let stub = "int omp_get_thread_num(void) { return 0; }";
        for (action, allowed, refused, cause) in [
            (Action::Edit, ["-fsigned-char", "", ""], ["-fsingle-precision-constant", "", ""], Dialect),
            (Action::WriteDirectives(&WORDS), ["-Dshare", "", ""], ["-Dshared", "", ""], Preprocessor),
            (Action::ReduceExtrema, ["", "#define max(a, b) a", ""], ["", "#define max 9", ""], Preprocessor),
            (Action::ListVariables, ["", "extern int b;", "a[0] = b;"], ["", "", "extern int b;"], Name),
            (threads(false), ["", "", ""], ["", stub, ""], Threads),
            (
                threads(true),
                ["", "static int pid(void) { return 1; }", ""],
                ["", "static int getpid(void) { return 1; }", ""],
                Name,
            ),
            (Action::Duplicate, ["", "", "static const int k = 1;"], ["", "", "static int k;"], Storage),
            (Action::Duplicate, ["", "", "#if 0\n#endif"], ["", "", "#define K 1"], Preprocessor),
            (
                Action::Duplicate,
                ["", "", "static const int k[2][2] = {{1}}; a[0] = k[i & 1][0] + *k[1];"],
                ["", "const int *kept;", "static const int k[2][2] = {{1}}; kept = k[1];"],
                Storage,
            ),
            (
                Action::Duplicate,
                ["", "struct s { int m; };", "static const struct s k = {1}; a[0] = k.m;"],
                ["", "struct s { int m; };", "static const struct s k = {1}; a[0] = (long)&k.m;"],
                Storage,
            ),
            (
                Action::Duplicate,
                ["", "", "#pragma GCC diagnostic push"],
                ["", "", "#pragma pack(1)"],
                Preprocessor,
            ),
            (
                Action::Duplicate,
                ["", "#define P(it) _Pragma(#it)", "P(GCC diagnostic push)"],
                ["", "#define P(it) _Pragma(#it)", "P(pop_macro(\"K\"))"],
                Preprocessor,
            ),
            (
                Action::Duplicate,
                ["-DK=1", "", "a[0] = K;"],
                ["-DK=__COUNTER__", "", "a[0] = K;"],
                Preprocessor,
            ),
            (
                Action::Reorder,
                ["", "#define K 1", "a[0] = K;"],
                ["", "#define K __COUNTER__", "a[0] = K;"],
                Preprocessor,
            ),
            (Action::Reorder, ["", "", "/* #if */"], ["", "", "#if 0\n#endif"], Preprocessor),
            (
                Action::Reorder,
                ["", "#define T int", "T k;"],
                ["", "#define T __typeof__(i)", "T k;"],
                Unsupported,
            ),
            (Action::WriteC99, ["-std=c99", "", ""], ["-std=c89", "", ""], Dialect),
            (Action::RunOnDevice, ["-fno-wrapv", "", ""], ["-fwrapv", "", ""], Dialect),
            (
                Action::CloneCallees,
                ["", "", "#pragma GCC diagnostic push"],
                ["", "", "#pragma STDC FP_CONTRACT OFF"],
                Preprocessor,
            ),
        ] {
            assert_eq!(check(action, allowed), Ok(()), "{action:?} on {allowed:?}");
            assert_eq!(check(action, refused), Err(cause), "{action:?} on {refused:?}");
        }
    }

    #[test]
    fn a_group_of_calls_can_be_checked_and_claimed() {
        let mut program =
            document("void g(int);\nvoid f(void)\n{\n    { g(1); g(2); }\n}\n", "xmlcetus case.c");
        let unit = &program.units[0];
        let site =
            Site { unit_index: 0, unit, stmt: &unit.functions()[0].body.statements()[0], pragma: None };
        assert_eq!(Restrictions::of(&program).check(site, &[Action::Edit, Action::Duplicate]), Ok(()));
        let unit = unit.clone();
        let StmtKind::Function(function) = &mut program.units[0].items[1].kind else { panic!("no function") };
        let directive = Directive { condition: Some(build::word(0)), ..Directive::new(Construct::Parallel) };
        let calls = &mut function.body.statements_mut()[0];
        rewrite::claim::replace(calls, Strategy::Independent, "calls", Vec::new(), |old| {
            directive.before(&unit, old)
        });

        let read = ctree::xml::read("case.xml", &ctree::xml::write(&program)).unwrap();
        let claim = read.units[0].functions()[0].body.statements()[0].as_claim().unwrap();
        assert!(claim.is_new() && claim.strategy() == Some(Strategy::Independent));
        let text = String::from_utf8(sirius::render(&read).unwrap().remove(0).bytes).unwrap();
        assert_has(&text, &["/* bfca: calls */", "#pragma omp parallel if(0)\n", "{ g(1); g(2); }"]);
    }

    const LOOPS: &str = "double a[500][500], b[500];
        void f(int n) {
            for (int i = 1; i < 500; i++)
                for (int j = 1; j < 500; j++) a[i][j] = a[i - 1][j] + a[i][j - 1];
            for (int i = 1; i < n; i++)
                b[i] = b[i / 2];
            #pragma bfca skip
            for (int i = 0; i < n; i++) b[i] = 0;
        }\n";

    #[test]
    fn strategies_and_refusals_pass_between_stages() {
        let program = document(LOOPS, "xmlcetus case.c | looper | omplizer");
        let sites = program.loops();
        let on_line = |line| sites.iter().find(|site| site.place().line == line).unwrap().looped;
        let statements = program.units[0].functions()[0].body.statements();
        assert_eq!(statements[0].as_claim().unwrap().strategy(), Some(Strategy::Wavefront));
        assert_eq!(on_line(5).plan().unwrap().strategy, Strategy::Speculative);
        let decision = on_line(5).decision.as_ref().unwrap();
        assert_eq!((decision.cause, decision.place.as_ref().unwrap().line), (Some(Hindrance::Dependence), 6));
        let refusal = on_line(8).left_alone().unwrap();
        assert_eq!((refusal.cause, refusal.place.as_ref().unwrap().line), (Hindrance::Excluded, 7));
    }

    #[test]
    fn a_stored_document_without_strategies_and_causes_means_the_same() {
        let sandbox = Sandbox::new();
        sandbox.write("case.c", LOOPS);
        let strip = r#"sed -E 's/ (strategy|leftAloneCause|leftAlonePlace)="[^"]*"//g'"#;
        sandbox.succeeds(&format!("xmlcetus case.c | looper > case.xml && {strip} case.xml > stored.xml"));
        assert_has(&sandbox.read("case.xml"), &["strategy=\"wavefront\"", "leftAloneCause=\"excluded\""]);
        let from_stored = sandbox.succeeds("omplizer stored.xml | sirius");
        assert_has(&from_stored, &["a pipelined sweep"]);
        assert_eq!(from_stored, sandbox.succeeds("omplizer case.xml | sirius"));
        sandbox.fails("sed 's/\"wavefront\"/\"independent\"/' case.xml | omplizer", &["strategy"]);
    }

    /// Without PIE the array lies so low that the extent of `from[i - lag]` starts below address 0.
    #[test]
    fn an_extent_far_beyond_its_array_does_not_seem_apart() {
        let sandbox = Sandbox::new();
        let text = "#include <stdio.h>
            #include <stdlib.h>
            static long data[4001];
            void echo(long *to, const long *from, int n, long lag) {
                for (int i = 0; i < n; i++)
                    to[i] = 1 + (i % 4000 >= lag ? from[i - lag] : 0) + from[i];
            }
            int main(int argc, char **argv) {
                echo(data + argc - 1, data, 4000, atol(argv[1]));
                printf(\"%ld\\n\", data[4000]);
            }\n";
        sandbox.write("case.c", text);
        sandbox.succeeds(
            "xmlcetus case.c | looper | omplizer -p 5 | sirius > new.c && gcc -no-pie -fopenmp new.c",
        );
        assert_has(&sandbox.read("new.c"), &["bfca_apart("]);
        assert_eq!(sandbox.succeeds("OMP_NUM_THREADS=8 ./a.out 1000000000"), "4000\n");
    }

    /// The second row reads what the first writes, through an extent that starts below address 0.
    #[test]
    fn an_inspected_extent_that_starts_far_before_its_array_is_not_missed() {
        let sandbox = Sandbox::new();
        let text = "#include <stdio.h>
            #include <stdlib.h>
            static long data[7 * 2000000];
            void rows(long **to, long **from, int n, int m, long lag) {
                for (int i = 0; i < n; i++)
                    for (int j = 0; j < m; j++)
                        to[i][j] = 1 + (j >= lag ? from[i][j - lag] : 0) + from[i][2 * m];
            }
            void flat(long *to, const long *from, const int *at, int n, int m, long lag) {
                for (int i = 0; i < n; i++)
                    for (int j = 0; j < m; j++)
                        to[i * m + j] = 1 + (j >= lag ? from[at[i] + j - lag] : 0) + from[at[i] + 2 * m];
            }
            int main(int argc, char **argv) {
                int m = 2000000, at[2] = {0, 0};
                long lag = atol(argv[1]), *to[2] = {data, data + m}, *from[2] = {data + 4 * m, data};
                rows(to, from, 2, m, lag);
                flat(data, data, at, 2, m, lag);
                printf(\"%ld %ld\\n\", data[m - 1], data[2 * m - 1]);
            }\n";
        // The callers are not shown, or the loops would be known to get one array twice.
        let (loops, main) = text.split_at(text.find("int main").unwrap());
        sandbox.write("case.c", loops);
        sandbox.write("main.c", main);
        sandbox.succeeds("xmlcetus case.c | looper | omplizer -p 5 -p 10 | sirius | cat - main.c > new.c");
        assert_has(&sandbox.read("new.c"), &["bfca_check_read(&", "bfca_widen(bfca_hull"]);
        // The race would seldom show, so this counts the parallel regions instead.
        sandbox
            .write("count.c", "#include <stdio.h>\nvoid __wrap_GOMP_parallel(void) { puts(\"threads\"); }\n");
        sandbox.succeeds("gcc -no-pie -fopenmp new.c count.c -Wl,--wrap=GOMP_parallel");
        assert_eq!(sandbox.succeeds("./a.out 1999999"), "2 2\n");
    }

    #[test]
    fn a_clone_that_does_not_compile_is_reported_and_spares_the_other_loops() {
        let sandbox = Sandbox::new();
        let looped =
            "#pragma omp parallel for speculative(a)\nfor (int i = 1; i < 99; i++) a[i] += a[i / 2] + 1;\n";
        sandbox.write(
            "case.c",
            &format!("int a[99];\nint main(void) {{\n{looped}{looped}return a[98] - 35; }}\n"),
        );
        let picky = "#!/bin/sh\nfor file; do case $file in *.c)
            if grep -q '^/\\* case.c:4' \"$file\"; then echo 'error: picky' >&2; exit 1; fi;; esac; done\nexec gcc \"$@\"\n";
        sandbox.write("picky", picky);
        sandbox.succeeds("chmod +x picky && atlas --cc ./picky -c case.c -e case 2> said && ./case");
        assert_has(
            &sandbox.read("said"),
            &["case.c:4: warning", "does not compile (picky)", "case.c:6: note: speculated"],
        );
    }
}
