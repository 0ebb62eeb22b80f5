//! Staged loops. In `tests/stages`, a loop's line holds `/* expect: refused */`, or else any of `head TEXT`,
//! `tail TEXT` and `waits TEXT` (how a statement that keeps its order starts), `node`, `search`, `reuses NAME` (each
//! thread has its own), `shares` (refused, or with no such variable), and `writes TEXT` (in the rewritten C).

use crate::sandbox::{Sandbox, assert_has, split_marks, thread_sanitizer};
use ctree::Unit;
use ctree::staging::{Stage, Staging};
use std::path::Path;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

struct Case {
    sandbox: Sandbox,
    staged: usize,
}

fn meets(unit: &Unit, staging: &Staging, clause: &str) -> bool {
    let keeps = |stage, text| staging.kept.iter().any(|it| it.stage == stage && it.text.contains(text));
    let waits = staging.tail.iter().any(|it| it.record.is_none());
    match clause.split_once(' ').unwrap_or((clause, "")) {
        ("head", text) => keeps(Stage::Head, text),
        ("tail", text) => keeps(Stage::Tail, text) && (!waits || staging.speculates),
        ("waits", text) => keeps(Stage::Tail, text) && waits,
        ("node", _) => staging.carried.iter().any(|it| it.is_node),
        ("search", _) => staging.speculates,
        ("reuses", name) => staging.workspace.iter().any(|it| unit.symbols[it.symbol].name == name),
        ("shares", _) => staging.workspace.is_empty(),
        (other, _) => other == "writes",
    }
}

impl Case {
    /// Checks the marks, and stages all the loops that are not to be refused.
    fn rewrite(name: &str) -> Case {
        let sandbox = Sandbox::with(&["tests/stages/work.h"]);
        let (unmarked, marks) = split_marks(&Path::new(ROOT).join("tests/stages").join(name), "/* expect:");
        sandbox.write("case.c", &unmarked);
        sandbox.succeeds("xmlcetus case.c | looper > case.xml && gcc case.c -o original -lm");
        let program = ctree::xml::read("case.xml", sandbox.read("case.xml").as_bytes()).unwrap();
        let sites = program.loops();
        let (mut orders, mut faults) = (Vec::new(), Vec::new());
        for (line, words) in &marks {
            let site =
                sites.iter().find(|it| it.place().path == "case.c" && it.place().line == *line).unwrap();
            let staging = site.looped.staging();
            let is_right = match staging {
                Some(staging) => words.split("; ").all(|it| meets(site.unit, staging, it)),
                None => {
                    ["refused", "shares"].contains(&words.as_str())
                        && !site.looped.facts.as_ref().unwrap().verdict.is_independent()
                }
            };
            faults.extend(
                (!is_right)
                    .then(|| format!("line {line}: not `{words}` but {:?}", staging.map(|it| &it.kept))),
            );
            orders.extend(staging.map(|_| format!("-p case.c:{line}")));
        }
        assert!(faults.is_empty(), "{name}:\n{}", faults.join("\n"));
        sandbox.succeeds(&format!(
            "omplizer --in-order {} case.xml -o new.xml && sirius new.xml -o new/",
            orders.join(" ")
        ));
        let text = sandbox.read("new/case.c");
        assert_eq!(text.matches("/* bfca: staged").count(), orders.len());
        let written =
            marks.iter().flat_map(|it| it.1.split("; ")).filter_map(|it| it.strip_prefix("writes "));
        written.for_each(|it| assert!(text.contains(it), "{name}: no `{it}`"));
        crate::patches::assert_folds(&sandbox, "new/case.c", orders.len());
        Case { sandbox, staged: orders.len() }
    }

    fn build(&self, compiler: &str) {
        self.sandbox.succeeds(&format!("{compiler} -fopenmp new/case.c -o staged -lm"));
    }

    /// Both streams go to one file, so that their order counts too.
    fn compare(&self, settings: &[&str]) {
        for argument in ["", "x"] {
            let run = |program: &str| {
                self.sandbox.succeeds(&format!("timeout 30 env {program} {argument} 2>&1; echo $?"))
            };
            let expected = run("./original");
            for settings in settings {
                assert!(run(&format!("{settings} ./staged")) == expected, "{settings} ./staged {argument}");
            }
        }
    }

    /// `bfca check` on the rewritten file, after an edit of it.
    fn check_after(&self, edit: &str) -> crate::sandbox::Done {
        self.sandbox.run(&format!(
            "rm -rf edited && cp -r new edited && cd edited && sed -i '{edit}' case.c && bfca check case.c"
        ))
    }
}

fn keeps_its_result(name: &str) -> Case {
    let case = Case::rewrite(name);
    case.build(&format!("gcc -O1 -Wall -Wextra -Werror {ROOT}/tests/support/regions.c {}", wraps()));
    let said = case.sandbox.run("OMP_NUM_THREADS=2 ./staged 2>&1 >/dev/null | tail -1").stdout;
    let start_ups = usize::from(case.sandbox.read("new/case.c").contains("bfca_threads_ready()"));
    assert_eq!(said, format!("regions={}\n", case.staged + start_ups), "a loop never ran in stages");
    case.build("gcc -O2");
    case.compare(&[
        "OMP_NUM_THREADS=1",
        "OMP_NUM_THREADS=2",
        "OMP_NUM_THREADS=3 BFCA_BATCH=1",
        "OMP_NUM_THREADS=8 BFCA_BATCH=3",
        "OMP_NUM_THREADS=4 OMP_THREAD_LIMIT=1",
    ]);
    case.sandbox.succeeds("cd new && bfca check case.c");
    case
}

fn wraps() -> String {
    ["", "_loop_dynamic", "_loop_nonmonotonic_dynamic"]
        .map(|it| format!("-Wl,--wrap=GOMP_parallel{it}"))
        .join(" ")
}

fn has_no_race(name: &str) {
    let case = Case::rewrite(name);
    let (compiler, settings) = thread_sanitizer();
    case.build(&format!("{compiler} -Wall -Wextra -Werror"));
    case.compare(&[&format!("{settings} OMP_NUM_THREADS=3 BFCA_BATCH=2")]);
    case.sandbox
        .succeeds(&format!("xmllint --noout --schema {ROOT}/libs/ctree/schema/program.xsd case.xml new.xml"));
}

#[test]
fn heads_have_no_race() {
    has_no_race("heads.c");
}

#[test]
fn records_have_no_race() {
    has_no_race("records.c");
}

#[test]
fn tails_have_no_race() {
    has_no_race("tails.c");
}

#[test]
fn exits_have_no_race() {
    has_no_race("exits.c");
}

#[test]
fn workspaces_have_no_race() {
    has_no_race("workspaces.c");
}

mod quick {
    use super::*;

    #[test]
    fn heads_run_ahead_and_check_sees_a_draw_that_they_would_miss() {
        let case = keeps_its_result("heads.c");
        let done =
            case.check_after("/^static unsigned walk/,/^}/s/^    unsigned place = 0;/& place = draw(from);/");
        assert_has(&(done.stdout + &done.stderr), &["must be made ahead now"]);
    }

    /// Whether a loop that prints is staged, in a program with these other parts.
    fn is_staged(definitions: &str, statement: &str) -> bool {
        let sandbox = Sandbox::with(&["tests/stages/work.h"]);
        let source = format!(
            "#include \"work.h\"\n#include <fenv.h>\n#include <sys/mman.h>\n#include <zlib.h>\n{definitions}\nint main(void)\n{{\n\
             FILE *out = fopen(\"out\", \"w\");\n{statement}\nfor (int i = 0; i < 99; i++)\n\
             fprintf(out, \"%d\", (int)(work(i) / 7.0));\n}}\n"
        );
        sandbox.write("case.c", &source);
        sandbox
            .run("xmlcetus case.c | looper | omplizer -p case.c:10 | sirius")
            .stdout
            .contains("bfca: staged")
    }

    #[test]
    fn a_program_that_could_see_the_stages_keeps_its_loop() {
        assert!(is_staged("", ""));
        assert!(!is_staged("char text[999];", "out = fmemopen(text, sizeof text, \"w\");"));
        assert!(!is_staged("void *view;", "view = mmap(0, 99, PROT_READ, MAP_SHARED, fileno(out), 0);"));
        assert!(!is_staged("", "fesetround(FE_UPWARD);"));
        let packed = "gzFile packed = gzopen(\"packed\", \"w\");";
        assert!(is_staged("", &format!("{packed} gzgetc(packed);")));
        assert!(!is_staged("", &format!("{packed} printf(\"%d\", packed->have);")));
        assert!(!is_staged("void free(void *block) { (void)block; }", ""));
    }

    #[test]
    fn a_later_build_may_define_the_programs_macros() {
        let sandbox = Sandbox::with(&["tests/stages/work.h"]);
        let defaults =
            ["batch", "size", "tail", "site"].map(|it| format!("#ifndef {it}\n#define {it} 9\n#endif\n"));
        let main = "int main(void) { char *text = 0; size_t room = 0;\n\
            while (getline(&text, &room, stdin) > 0) printf(\"%u\\n\", hash(text) + batch + size + tail + site); }";
        sandbox.write("case.c", &["#include \"work.h\"\n", &defaults.concat(), main].concat());
        assert_has(
            &sandbox.succeeds("xmlcetus case.c | looper | omplizer -p 15 | sirius | tee new.c"),
            &["bfca: staged"],
        );
        let [old, new] = ["case.c", "new.c"].map(|it| {
            sandbox.succeeds(&format!(
                "gcc -fopenmp -Dbatch=1 -Dsize=2 -Dtail=3 -Dsite=4 {it} && seq 99 | ./a.out"
            ))
        });
        assert_eq!(new, old);
    }

    #[test]
    fn a_later_build_may_lengthen_an_array_that_the_head_fills() {
        let sandbox = Sandbox::with(&["tests/stages/work.h"]);
        let source = "#include \"work.h\"\n#ifndef ROOM\n#define ROOM 4\n#endif
            int main(void) { char text[ROOM]; unsigned sum = 0;
                while (scanf(\"%s\", text) == 1) sum = sum * 3 + hash(text);
                printf(\"%u\", sum); }";
        sandbox.write("case.c", source);
        let run = |build: &str| {
            sandbox.succeeds(&format!("{build} -DROOM=16 && seq 1000000 1000200 | ATLAS_FALLBACK=0 ./a.out"))
        };
        let expected = run("gcc case.c");
        for (option, note, build) in [
            ("", "bfca: staged", "gcc -fopenmp new.c"),
            ("--speculate", "behind a head", "atlas -c new.c -e a.out"),
        ] {
            let rewrite = format!("xmlcetus case.c | looper | omplizer {option} -p 6 | sirius | tee new.c");
            assert_has(&sandbox.succeeds(&rewrite), &[note]);
            assert_eq!(run(build), expected, "{note}");
        }
    }

    #[test]
    fn a_later_build_may_lengthen_an_array_that_a_callee_prints() {
        let sandbox = Sandbox::with(&["tests/stages/work.h"]);
        let source = "#include \"work.h\"\n#ifndef ROOM\n#define ROOM 2\n#endif
            static void show(unsigned key) { unsigned row[ROOM];
                for (int at = 0; at < ROOM; at++) row[at] = work(key + at);
                for (int at = 0; at < ROOM; at++) printf(\"%u \", row[at]); }
            int main(void) { for (int i = 0; i < 300; i++) show(i); }";
        sandbox.write("case.c", source);
        assert_has(
            &sandbox.succeeds("xmlcetus case.c | looper | omplizer -p 8 | sirius | tee new.c"),
            &["bfca: staged"],
        );
        let [old, new] =
            ["case.c", "new.c"].map(|it| sandbox.succeeds(&format!("gcc -fopenmp -DROOM=9 {it} && ./a.out")));
        assert_eq!(new, old);
    }

    #[test]
    fn a_callees_file_may_be_put_back_but_its_macros_may_not_count_the_draws() {
        let sandbox = Sandbox::with(&["tests/stages/work.h"]);
        let start = "#include \"work.h\"\n#include \"steps.h\"\n";
        sandbox.write("steps.h", "#ifndef STEPS\n#define STEPS 4\n#endif\nunsigned walk(int steps);\n");
        let main = "int main(void) {\nfor (int i = 0; i < 99; i++) printf(\"%u\\n\", walk(4));\nprintf(\"%d\", rand()); }";
        sandbox.write("case.c", &[start, main].concat());
        let is_staged = |count: &str| {
            let body = format!(
                "unsigned at = 0; for (int k = 0; k < {count}; k++) at = work(at + rand()); return at;"
            );
            sandbox.write("walk.c", &format!("{start}unsigned walk(int steps) {{ {body} }}"));
            sandbox.succeeds(
                "rm -rf new; xmlcetus case.c walk.c | looper | omplizer -p case.c:4 | sirius -o new/",
            );
            sandbox.read("new/case.c").contains("bfca: staged")
        };
        assert!(!is_staged("STEPS"));
        assert!(is_staged("steps"));
        let run =
            |files: &str| sandbox.succeeds(&format!("gcc -fopenmp -I. {files} && OMP_NUM_THREADS=3 ./a.out"));
        for files in ["new/case.c new/walk.c", "new/case.c walk.c", "case.c new/walk.c"] {
            assert_eq!(run(files), run("case.c walk.c"), "{files}");
        }
    }

    #[test]
    fn each_iteration_has_its_own_record() {
        keeps_its_result("records.c");
    }

    #[test]
    fn each_thread_has_its_own_buffers_and_check_sees_an_edit_that_shows_their_room() {
        let case = keeps_its_result("workspaces.c");
        let done = case.check_after("/^static void show/,/^}/s/result->score/result->room/");
        assert_ne!(done.status, 0, "{}", done.stdout);
    }

    #[test]
    fn a_build_that_would_show_a_buffers_room_runs_the_original_loop() {
        let sandbox = Sandbox::with(&["tests/stages/work.h"]);
        let source = "#include \"work.h\"
            #ifndef FIRST
            #define FIRST 0
            #endif
            #ifdef TRACES\n#define TRACE(n) printf(\"%d\", n)\n#else\n#define TRACE(n) (void)0\n#endif
            static void trace(int n) { TRACE(n); }
            int main(void) { unsigned *row = calloc(4, sizeof *row); int room = 4;
                for (int i = 0; i < 200; i++) { const int count = 2 + i * 37 % 150;
                    if (count > room) row = realloc(row, (room = count) * sizeof *row);
                    for (int at = FIRST; at < count; at++) row[at] = work(i + at);
                    for (int at = 1; at < count; at++) row[0] += work(row[at] + row[0]);
                    printf(\"%u\\n\", row[0]); }
                unsigned last = 0; trace(room);
                for (int i = 0; i < 200; i++) { last = work(i); printf(\"%u\\n\", last); }
            #ifdef VERBOSE
                printf(\"%d\\n\", room);
            #elif defined LAST
                printf(\"%u\\n\", last);
            #endif
            }";
        sandbox.write("case.c", source);
        let text = sandbox
            .succeeds("xmlcetus case.c | looper | omplizer -p case.c:12 -p case.c:18 | sirius | tee new.c");
        assert_has(&text, &["bfca_stage_clone(row)"]);
        for flag in ["", "-DFIRST=1", "-DVERBOSE", "-DLAST", "-DTRACES"] {
            let run =
                |file| sandbox.succeeds(&format!("gcc -fopenmp {flag} {file} && OMP_NUM_THREADS=3 ./a.out"));
            assert!(run("new.c") == run("case.c"), "{flag}");
        }
    }

    #[test]
    fn a_thread_gets_no_buffer_of_its_own_where_that_could_be_seen() {
        let is_cloned = |statement: &str| {
            let sandbox = Sandbox::with(&["tests/stages/work.h"]);
            let source = format!(
                "#include \"work.h\"
                int main(void) {{ struct {{ unsigned *items; int room; }} row = {{calloc(9, 4), 9}};
                    for (int i = 0; i < 200; i++) {{ const int count = 2 + i * 37 % 150;
                        if (count > row.room) row.items = realloc(row.items, (row.room = count) * 4);
                        for (int at = 0; at < count; at++) row.items[at] = work(i + at);
                        unsigned sum = 0;
                        for (int at = 0; at < count; at++) sum = work(sum + row.items[at]);
                        {statement}
                        printf(\"%u\", sum); }} }}"
            );
            sandbox.write("case.c", &source);
            sandbox.succeeds("xmlcetus case.c | looper").contains("<Reused")
        };
        assert!(is_cloned(""));
        assert!(!is_cloned("if (i > 9 && row.room < 99) __builtin_unreachable();"));
        assert!(!is_cloned(
            "struct { int bits : 3; } small; small.bits = 4; sum += row.items[--small.bits];"
        ));
        assert!(!is_cloned("\n#define items other\n"));
    }

    #[test]
    fn compressed_files_are_read_ahead_unless_the_loop_appends_to_one() {
        let sandbox = Sandbox::with(&["tests/stages/work.h"]);
        let source = "#include \"work.h\"\n#include <zlib.h>
            int main(int argc, char **argv) { gzFile in = gzopen(argv[1], \"r\"), out = gzopen(argv[2], \"aT\"); char line[32];
                while (gzgets(in, line, sizeof line)) { const int n = atoi(line); const unsigned v = work(n);
                    if (n < 9000) gzprintf(out, \"%d %u\\n\", n + 3000, v);
                    gzflush(out, Z_SYNC_FLUSH); }
                return gzclose(out); }";
        sandbox.write("case.c", source);
        sandbox.succeeds("xmlcetus case.c | looper | omplizer -p case.c:4 | sirius -o new/");
        assert_has(&sandbox.read("new/case.c"), &["bfca: staged"]);
        sandbox.succeeds(&format!(
            "gcc case.c -lz -o original && gcc -fopenmp new/case.c {ROOT}/tests/support/regions.c {} -lz -o staged",
            wraps()
        ));
        for (input, regions) in [("packed.gz", "regions=1"), ("out", "regions=0")] {
            let run = |program| {
                sandbox.run(&format!(
                    "seq 3000 | tee out | gzip > packed.gz && OMP_NUM_THREADS=3 {program} {input} out && cat out"
                ))
            };
            let staged = run("./staged");
            assert!(staged.stdout == run("./original").stdout && staged.stdout.lines().count() >= 6000);
            assert_has(&staged.stderr, &[regions]);
        }
    }

    #[test]
    fn tails_keep_their_order_and_check_sees_an_edit_that_would_break_it() {
        let case = keeps_its_result("tails.c");
        let done = case.check_after("s/^    static int pixels;/& printf(\"%d\", row);/");
        assert_has(&(done.stdout + &done.stderr), &["must keep its order now"]);
    }

    #[test]
    fn exits_find_the_first_hit_and_leave_no_trace_of_later_iterations() {
        keeps_its_result("exits.c");
    }

    #[test]
    fn a_client_gets_each_answer_before_it_sends_the_next_request() {
        let case = Case::rewrite("answers.c");
        case.build("gcc -O1");
        let client = r#"coproc SERVER { OMP_NUM_THREADS=$1 exec $2 $3; }
            hear() { read -t 20 -r -u "${SERVER[0]}" line && echo "$line" || exit 1; }
            for request in $(seq 40); do
                [[ -z $3 ]] || hear
                echo "$request" >&"${SERVER[1]}"
                hear
            done"#;
        case.sandbox.write("client", client);
        for prompts in ["", "x"] {
            let expected = case.sandbox.succeeds(&format!("bash client 1 ./original {prompts}"));
            for threads in [2, 5] {
                assert_eq!(
                    case.sandbox.succeeds(&format!("bash client {threads} ./staged {prompts}")),
                    expected
                );
            }
        }
        // Nothing waits for the prompts in a file.
        let from_file = |program| {
            case.sandbox.succeeds(&format!("seq 99 > requests && OMP_NUM_THREADS=3 {program} x < requests"))
        };
        assert_eq!(from_file("./staged"), from_file("./original"));
    }

    #[test]
    fn ten_times_the_input_takes_no_more_memory() {
        let case = Case::rewrite("answers.c");
        case.build("gcc -O2");
        let kilobytes = |lines: u32| -> u64 {
            let command = format!("seq {lines} | OMP_NUM_THREADS=2 BFCA_BATCH=64 ./staged x x | tail -1");
            case.sandbox.succeeds(&command).trim().parse().unwrap()
        };
        // The longer input alone is 2 MB.
        let (short, long) = (kilobytes(30_000), kilobytes(300_000));
        assert!(long < short + 600, "{short} kB, and then {long} kB");
    }

    #[test]
    fn an_exit_leaves_the_rest_of_a_file_to_the_next_program() {
        let sandbox = Sandbox::with(&["tests/stages/work.h"]);
        let source = "#include \"work.h\"
            int main(void) { char line[32];
                while (fgets(line, sizeof line, stdin)) { unsigned v = work(atoi(line));
                    if (v == work(700)) { puts(\"enough\"); exit(2); }
                    printf(\"%u\\n\", v); } }";
        sandbox.write("case.c", source);
        sandbox
            .succeeds("xmlcetus case.c | looper | omplizer -p case.c:3 | sirius -o new/ && seq 5000 > input");
        assert_has(&sandbox.read("new/case.c"), &["bfca: staged"]);
        sandbox.succeeds("gcc case.c -o original && gcc -fopenmp new/case.c -o staged");
        let run =
            |program| sandbox.succeeds(&format!("{{ OMP_NUM_THREADS=3 {program}; echo $?; cat; }} < input"));
        assert!(run("./staged") == run("./original"));
    }

    #[test]
    fn a_loop_that_appends_to_its_own_input_reads_what_it_has_written() {
        let sandbox = Sandbox::with(&["tests/stages/work.h"]);
        let source = "#include \"work.h\"
            int main(int argc, char **argv) { FILE *in = fopen(argv[1], \"r\"), *out = fopen(argv[2], \"a\"); int n;
                while (fscanf(in, \"%d\", &n) == 1) {
                    if (n < 300) fprintf(out, \"%d\\n\", n + 1 + (int)(work(n) % 2));
                    fflush(out); } }";
        sandbox.write("case.c", source);
        sandbox.succeeds("xmlcetus case.c | looper | omplizer -p case.c:3 | sirius -o new/");
        assert_has(&sandbox.read("new/case.c"), &["bfca: staged"]);
        sandbox.succeeds("gcc case.c -o original && gcc -fopenmp new/case.c -o staged");
        let run = |program| {
            sandbox.succeeds(&format!(
                "echo 1 > queue && ln -f queue again && OMP_NUM_THREADS=3 {program} queue again && cat queue"
            ))
        };
        assert_eq!(run("./staged"), run("./original"));
        assert!(run("./staged").lines().count() > 100);
    }

    #[test]
    fn reports_say_what_keeps_its_order() {
        let sandbox = Case::rewrite("answers.c").sandbox;
        for format in ["--report text", "--report html", "--report sarif", "--explain case.c:17"] {
            let report = sandbox.succeeds(&format!("looper {format} case.xml"));
            assert_has(
                &report,
                &[
                    "It can run in stages",
                    "bounds the gain at",
                    "Ahead of the rest, in order",
                    "fflush(stdout)",
                ],
            );
        }
        let json = sandbox.succeeds("looper --report json case.xml");
        assert_has(&json, &["\"inOrder\"", "\"stage\": \"tail\"", "\"bound\""]);
    }
}
