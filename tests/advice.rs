//! Advice is tested by following it. Each kind has a program that gets it, and an edit that does what it says.
//! The edited loop must be free, and give the original's result on threads.
//!
//! The loop in question is on the line with `/* this */`.

use crate::sandbox::{Sandbox, assert_has};
use analysis::Advice;
use ctree::facts::{LoopFacts, Verdict};

const PRELUDE: &str = "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n#define N 5000\n\
    static long a[N + 1], b[N + 1];\n";
const MAIN: &str = "
int main(void) {
    unsigned long sum = 0;
    for (int i = 0; i <= N; i++) a[i] = i * 7919L % 1000;
    run(N);
    for (int i = 0; i <= N; i++) sum = sum * 31 + a[i] + 3 * b[i];
    printf(\"%lu\\n\", sum);
}
";
const OTHER_FILE: &str = "long scale(long x) { return 3 * x + 1; }\n";

struct Pair {
    /// It defines `run`.
    code: &'static str,
    /// Those that the advice must name.
    names: &'static [&'static str],
    edits: &'static [(&'static str, &'static str)],
    /// For `xmlcetus`, before and after the advice is followed.
    arguments: [&'static str; 2],
}

fn pair(advice: Advice) -> Pair {
    let plain = |code, names, edits| Pair { code, names, edits, arguments: ["", ""] };
    match advice {
        Advice::CallLater => plain(
            "void run(int n) {
                for (int i = 0; i < n; i++) { /* this */
                    long square = a[i] * a[i];
                    printf(\"%ld\\n\", square);
                }
            }",
            &["printf"],
            &[
                ("void run", "long squares[N];\nvoid run"),
                ("printf(", "squares[i] = square;\n}\nfor (int i = 0; i < n; i++) {\nprintf("),
                (", square)", ", squares[i])"),
            ],
        ),
        Advice::CallEarlier => plain(
            "void run(int n) {
                for (int i = 0; i < n; i++) /* this */
                    b[i] = a[i] * (rand() % 10);
            }",
            &["rand"],
            &[
                ("rand()", "drawn[i]"),
                ("n) {", "n) {\nint drawn[N];\nfor (int i = 0; i < n; i++) drawn[i] = rand();"),
            ],
        ),
        Advice::AddFile => Pair {
            code: "long scale(long);
            void run(int n) {
                for (int i = 0; i < n; i++) /* this */
                    b[i] = scale(a[i]);
            }",
            names: &["scale"],
            edits: &[],
            arguments: ["", "other.c"],
        },
        Advice::Restrict => Pair {
            code: "void twice(long *to, const long *from, int n) {
                for (int i = 0; i < n; i++) /* this */
                    to[i] = 2 * from[i];
            }
            void run(int n) { twice(b, a, n); }",
            names: &["to", "from"],
            edits: &[("*to", "*restrict to"), ("*from", "*restrict from")],
            arguments: ["--library", "--library"],
        },
        Advice::AppendLater => plain(
            "void run(int n) {
                int count = 0;
                for (int i = 0; i < n; i++) { /* this */
                    long x = a[i] * a[i] % 7;
                    if (x > 2) b[count++] = x;
                }
            }",
            &["b"],
            &[
                ("void run", "long found[N];\nvoid run"),
                ("if (x", "found[i] = x;\n}\nfor (int i = 0; i < n; i++) {\nlong x = found[i];\nif (x"),
            ],
        ),
        Advice::DeclareInside => plain(
            "void run(int n) {
                static char text[32];
                for (int i = 0; i < n; i++) { /* this */
                    int length = snprintf(text, sizeof text, \"%ld\", a[i]);
                    b[i] = text[length - 1];
                }
            }",
            &["text"],
            &[("static char text[32];", ""), ("int length", "char text[32];\nint length")],
        ),
        Advice::ReadCopy => plain(
            "void run(int n) {
                for (int i = 0; i < n; i++) /* this */
                    a[i] = a[i] + a[i + 1];
            }",
            &["a"],
            &[
                ("a[i] + a[i + 1]", "old[i] + old[i + 1]"),
                ("n) {", "n) {\nlong old[N + 1];\nmemcpy(old, a, sizeof a);"),
            ],
        ),
        Advice::CountWithInteger => plain(
            "void run(int n) {
                for (double y = 0; y < n; ++y) { /* this */
                    b[N] += (long)(y * y / 3);
                }
            }",
            &["y"],
            &[("double y = 0; y < n; ++y", "int i = 0; i < n; ++i"), ("b[N]", "double y = i;\nb[N]")],
        ),
        Advice::HoistBound => plain(
            "char word[] = \"a line of text in which each letter moves on by one\";
            void run(int n) {
                for (size_t i = 0; i < strlen(word); i++) /* this */
                    word[i]++;
                puts(word);
            }",
            &["strlen(word)"],
            &[("strlen(word)", "length"), ("n) {", "n) {\nsize_t length = strlen(word);")],
        ),
    }
}

/// Writes `case.c` and `case.xml`, and returns the marked loop's line and facts.
fn analyse(sandbox: &Sandbox, code: &str, arguments: &str) -> (u32, LoopFacts) {
    let text = [PRELUDE, code, MAIN].concat();
    sandbox.write("case.c", &text);
    sandbox.succeeds(&format!("xmlcetus case.c {arguments} | looper > case.xml"));
    let line = 1 + text.lines().position(|it| it.contains("/* this */")).unwrap() as u32;
    let program = ctree::xml::read("case.xml", sandbox.read("case.xml").as_bytes()).unwrap();
    let site = program.loops().into_iter().find(|it| it.place().path == "case.c" && it.place().line == line);
    (line, site.unwrap().looped.facts.clone().unwrap())
}

fn facts_of(code: &str) -> LoopFacts {
    analyse(&Sandbox::new(), code, "").1
}

#[track_caller]
fn assert_no_advice(facts: &LoopFacts) {
    assert!(!facts.obstacles.is_empty(), "{}", facts.reason);
    assert!(facts.obstacles.iter().all(|it| it.advice.is_empty()), "{:#?}", facts.obstacles);
}

/// The reason is about the first obstacle, which has these words.
#[track_caller]
fn assert_first(facts: &LoopFacts, words: &[&str]) {
    assert_eq!(facts.reason, facts.obstacles[0].to_string());
    assert_has(&facts.reason, words);
}

fn follow(advice: Advice) {
    let Pair { code, names, edits, arguments: [before, after] } = pair(advice);
    let sandbox = Sandbox::new();
    sandbox.write("other.c", OTHER_FILE);
    let (line, facts) = analyse(&sandbox, code, before);
    assert_eq!(
        facts.obstacles.first().map(|it| &*it.advice),
        Some(&*advice.about(names)),
        "{:#?}",
        facts.obstacles
    );
    assert_has(&sandbox.succeeds(&format!("looper --explain {line} case.xml")), &[&advice.about(names)]);
    let expected = sandbox.succeeds("gcc case.c other.c -o original && timeout 30 ./original");

    let mut followed = code.to_owned();
    for (old, new) in edits {
        assert_eq!(followed.matches(old).count(), 1, "{advice:?}: {old}");
        followed = followed.replace(old, new);
    }
    let (line, facts) = analyse(&sandbox, &followed, after);
    assert_eq!(facts.verdict, Verdict::Parallel, "{advice:?}: {}", facts.reason);
    sandbox.succeeds(&format!("omplizer -p case.c:{line} case.xml | sirius -o new/"));
    assert_has(&sandbox.read("new/case.c"), &["#pragma omp parallel"]);
    let got = sandbox.succeeds("gcc -O2 -fopenmp new/case.c other.c -o parallel && timeout 30 ./parallel");
    assert_eq!(got, expected, "{advice:?}");
}

mod quick {
    use super::*;

    #[test]
    fn following_each_kind_of_advice_frees_the_loop_and_keeps_the_result() {
        Advice::ALL.iter().copied().for_each(follow);
    }

    #[test]
    fn a_recurrence_or_a_string_buffer_is_not_told_to_compute_its_subscripts() {
        for body in ["a[i] = a[i - 1] + 1;", "a[i] = a[a[i] % i] + 1;", "if (a[i] > 5) a[i] += a[i - 1];"] {
            let code = format!("void run(int n) {{\nfor (int i = 1; i < n; i++) /* this */\n{body}\n}}");
            assert_no_advice(&facts_of(&code));
        }
        let buffer = pair(Advice::DeclareInside).code;
        assert_eq!(facts_of(buffer).obstacles[0].advice, "declare `text` inside the loop");
        assert_no_advice(&facts_of(&buffer.replace("int length", "a[i] += text[0]; int length")));
    }

    #[test]
    fn the_count_of_a_list_is_not_told_to_be_assigned_on_every_path() {
        let list = pair(Advice::AppendLater).code;
        let facts = facts_of(list);
        assert_first(&facts, &["flow dependence on `count`"]);
        assert_has(&facts.obstacles[0].advice, &["append to `b` in a later loop"]);
        assert_no_advice(&facts_of(&list.replace("% 7", "% 7 + count")));
    }

    #[test]
    fn rows_of_a_table_are_not_told_to_be_read_through_an_index_array() {
        let facts = facts_of(
            "void fill(long **rows, int n) {
                for (int i = 0; i < n; i++) /* this */
                    for (int j = 0; j < 10; j++) rows[i][j] = i + j;
            }
            void run(int n) {
                long *rows[100];
                for (int i = 0; i < 100; i++) rows[i] = b + 10 * i;
                fill(rows, 100);
            }",
        );
        assert_has(&facts.reason, &["distinct parts of `rows`"]);
        assert_no_advice(&facts);
    }

    #[test]
    fn a_number_passed_by_value_is_not_blamed_for_what_the_callee_writes() {
        let facts = facts_of(
            "void place(int depth, long *board) {
                if (depth == 3) { board[9] += board[0] * board[1]; return; }
                for (int i = 0; i < 4; i++) { /* this */
                    place(depth + 1, board);
                    place(depth + 1, board + i);
                }
            }
            void run(int n) { long *board = calloc(30, sizeof *board); place(0, board); }",
        );
        assert_first(&facts, &["dependence on `board`"]);
        assert!(facts.obstacles.iter().all(|it| it.subject != "depth"), "{:#?}", facts.obstacles);
        assert_no_advice(&facts);
    }

    #[test]
    fn only_parameters_that_are_not_seen_to_overlap_are_told_to_be_restrict() {
        let beside_a_stream = "void copy(char *bufout, const long *in, int n) {
                for (int i = 0; i < n; i++) { /* this */
                    if (in[i] < 0) fprintf(stderr, \"negative\\n\");
                    bufout[i] = 1;
                }
            }
            void run(int n) { copy((char *)b, a, n); }";
        let facts = analyse(&Sandbox::new(), beside_a_stream, "--library").1;
        assert_has(&facts.reason, &["`stderr`"]);
        assert!(facts.obstacles.iter().all(|it| !it.advice.contains("stderr")), "{:#?}", facts.obstacles);
        let in_place =
            pair(Advice::Restrict).code.replace("twice(b, a, n);", "twice(b, a, n); twice(a, a, n);");
        assert_no_advice(&facts_of(&in_place));
    }

    #[test]
    fn a_floating_index_is_not_said_to_have_no_fixed_step() {
        let whole = pair(Advice::CountWithInteger).code;
        let facts = facts_of(whole);
        assert_first(&facts, &["its index `y` is a floating-point number"]);
        assert_eq!(facts.obstacles.len(), 1);
        // A product would round otherwise than this sum.
        assert_no_advice(&facts_of(&whole.replace("++y", "y += 0.1")));
    }

    #[test]
    fn a_dependence_on_a_neighbour_quotes_the_neighbour() {
        let code = pair(Advice::ReadCopy).code;
        assert_first(&facts_of(code), &["distance 1: read by `a[i + 1]`", "then written by `a[i]`"]);
        let both =
            code.replace("i = 0", "i = 2").replace("a[i] + a[i + 1]", "a[i - 2] + a[i - 1] + a[i + 1]");
        let facts = facts_of(&both);
        assert_first(&facts, &["distance 1: written by `a[i]`", "then read by `a[i - 1]`"]);
        assert_no_advice(&facts);
    }

    #[test]
    fn other_languages_are_refused_by_name() {
        let sandbox = Sandbox::new();
        let text = "#include <iostream>\nint main() { std::cout << 1; }\n";
        for file in ["prog.cpp", "inner.h"] {
            sandbox.write(file, text);
        }
        sandbox.write("prog.f90", "end\n");
        sandbox.write("outer.c", "#include \"inner.h\"\n");
        sandbox.write("lost.c", "#include <lost.h>\n");
        for tool in ["xmlcetus", "looper", "bfca -c", "bfca auto", "atlas -e prog"] {
            sandbox.fails(&format!("{tool} prog.cpp"), &["prog.cpp is C++, and BFCA reads only C"]);
            sandbox.fails(&format!("{tool} prog.f90"), &["prog.f90 is Fortran, and BFCA reads only C"]);
        }
        for file in ["outer.c", "inner.h"] {
            let words = ["inner.h:1:10: <iostream> is a C++ header, and BFCA reads only C"];
            sandbox.fails(&format!("xmlcetus {file}"), &words);
        }
        sandbox.fails("xmlcetus lost.c", &["'lost.h' file not found"]);
    }

    #[test]
    fn the_first_obstacle_is_the_one_that_really_blocks() {
        let layers = "struct model { long layers, *x, *scratch; };
            void forward(struct model *m, long *x) {
                for (long l = 0; l < m->layers; l++) { /* this */
                    if (l > 99) { fprintf(stderr, \"too deep\\n\"); exit(1); }
                    for (int i = 0; i < 50; i++) m->scratch[i] = l;
                    for (int i = 0; i < 50; i++) x[i] = x[49 - i] * m->scratch[i] % 77;
                }
            }
            void run(int n) { struct model m = {3, a, b}; forward(&m, a); }";
        let first = |code: &str| analyse(&Sandbox::new(), code, "--library").1;
        let facts = first(&layers.replace("if (l > 99)", "if (0)"));
        assert_first(&facts, &["flow dependence on `x`"]);
        let on_x =
            facts.obstacles.iter().filter(|it| it.witnesses.iter().all(|it| it.text.starts_with("x[")));
        assert_eq!(on_x.count(), 1, "{:#?}", facts.obstacles);
        assert_first(&facts_of(layers), &["flow dependence on `x`"]);
        let printing = first(&layers.replace("exit(1); }", "exit(1); } fprintf(stdout, \"layer\\n\");"));
        assert_first(&printing, &["input or output", "\"layer"]);
        assert_no_advice(&printing);
    }

    #[test]
    fn scratch_space_comes_after_a_dependence_that_no_copy_would_remove() {
        let facts = facts_of(
            "void run(int n) {
                static long near[8];
                for (int i = 0; i < n; i++) { /* this */
                    int count = 0;
                    for (int k = 0; k < 8; k++) if (a[i] >> k & 1) near[count++] = a[i] >> k;
                    for (int k = 0; k < count; k++) b[near[k]] = b[near[k]] / 2 + i;
                }
            }",
        );
        assert_first(&facts, &["flow dependence on `b`"]);
        assert_eq!(Vec::from_iter(facts.obstacles.iter().map(|it| &*it.subject)), ["b", "near"]);
    }

    #[test]
    fn a_loop_is_not_told_to_print_later_if_that_would_not_free_it() {
        let bodies = [
            "printf(\"%ld\", a[i]);",
            "b[i] = printf(\"%ld\", a[i]);",
            "{ a[b[i] % 9] = 3 * a[i]; printf(\"%ld\", a[i]); }",
        ];
        for body in bodies {
            let code = format!("void run(int n) {{\nfor (int i = 0; i < n; i++) /* this */\n{body}\n}}");
            assert_no_advice(&facts_of(&code));
        }
    }

    #[test]
    fn a_restructured_nest_tests_each_size_once_and_without_needless_casts() {
        let sandbox = Sandbox::new();
        let code = "void add(float *sums, const float *w, int n, unsigned d) {
            for (int j = 0; j < n; j++)
                for (long i = 0; i < d; i++) sums[j] += w[i * n + j];
        }";
        sandbox.write("case.c", code);
        let text = sandbox.succeeds("xmlcetus case.c | looper | tiler --variant split | sirius");
        let guard = text.lines().find(|it| it.contains("bfca_fits =")).unwrap();
        assert_has(guard, &[" n >= 8 && n <= 33554432", "(sums, 0, (double)n * sizeof *sums"]);
        for needless in ["(double)(double)", "(double)0", "- 8 >= 0", "n >= -"] {
            assert!(!guard.contains(needless), "{guard}");
        }
    }

    #[test]
    fn reports_leave_out_advice_that_is_empty() {
        let sandbox = Sandbox::new();
        let (line, _) = analyse(
            &sandbox,
            "void run(int n) {\nfor (int i = 1; i < n; i++) a[i] += a[i - 1]; /* this */\n}",
            "",
        );
        for options in [&format!("--explain {line}"), "--report text", "--report html"] {
            let report = sandbox.succeeds(&format!("looper {options} case.xml"));
            assert_has(&report, &["low dependence on"]);
            assert!(!report.contains("o free the loop"), "{report}");
        }
        assert_has(&sandbox.succeeds("looper --report json case.xml"), &["\"advice\": \"\""]);
    }

    #[test]
    fn a_guard_is_said_in_words_and_tests_only_usual_sizes() {
        let sandbox = Sandbox::new();
        let code = "void fill(long *rows, int count, int pitch, int last) {
                for (int h = 0; h < count; h++) { /* this */
                    long *row = rows + h * pitch;
                    for (int t = 0; t <= last; t++) row[t] = h + t;
                    for (int t = 1; t <= last; t++) row[t] += row[0] + row[t - 1];
                }
            }
            void run(int n) { fill(b, 50, a[1] / 10, a[2] / 10); }";
        let (line, facts) = analyse(&sandbox, code, "");
        assert_has(&facts.reason, &["iterations are independent if", "`last` is below `pitch`"]);
        let text = sandbox.succeeds(&format!("omplizer -p {line} case.xml | sirius"));
        let guard = text.lines().find(|it| it.contains("last < pitch")).unwrap();
        assert!(!guard.contains("||") && guard.matches("last < pitch").count() == 1, "{guard}");

        // As an earlier release spelled it.
        let longer = "(count < 3 || pitch > 0) && (last < pitch || (long)pitch + last < 0)";
        assert_has(guard, &["pitch > 0 && last < pitch"]);
        sandbox.write("patched.c", &text.replace("pitch > 0 && last < pitch", longer));
        assert_has(&sandbox.succeeds("bfca check patched.c"), &["1 of 1 rewrites still hold."]);
    }

    #[test]
    fn a_guard_still_passes_for_an_offset_that_is_negative() {
        let sandbox = Sandbox::new();
        let code = "void shift(long *p, int n, int m) {
                for (int i = 0; i < n; i++) p[i + m] = p[i] + 1; /* this */
            }
            void run(int n) { shift(b + 2000, 1000, -a[1] - a[2]); }";
        let (line, _) = analyse(&sandbox, code, "");
        let text = sandbox.succeeds(&format!("omplizer -p {line} case.xml | sirius"));
        assert_has(&text, &["its sizes keep the parts of p apart", "(long)n + m <= 0 || m >= 0"]);
    }
}

#[test]
fn the_compiler_wrapper_passes_other_languages_on() {
    let sandbox = Sandbox::new();
    sandbox.write("prog.cpp", "#include <iostream>\nint main() { std::cout << 7; }\n");
    assert_eq!(sandbox.succeeds("bfca cc prog.cpp -lstdc++ -o prog && timeout 30 ./prog"), "7");
}
