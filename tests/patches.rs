//! Patches are small, and `bfca undo` takes them out again.

use crate::sandbox::{Sandbox, assert_has};
use bfca::patch::Folding;
use std::fs;
use std::path::Path;

const MOST_LINES_PER_SITE: usize = 25;
const PREPROCESS: &str = "gcc -E -P -w -fopenmp -I.. -I../whole/stub case.c | tr -d ' \t\n'";

/// For the tests of each strategy: as a patch, the `rewritten` form of `case.c` is the same program, adds few lines, and can be
/// taken out again. `case.xml` is its document.
#[track_caller]
pub fn assert_folds(sandbox: &Sandbox, rewritten: &str, sites: usize) {
    let program = ctree::xml::read("case.xml", sandbox.read("case.xml").as_bytes()).unwrap();
    let [old, new] = ["case.c", rewritten].map(|name| sandbox.read(name));
    sandbox.write("whole/case.c", &new);
    // The place in a failed assertion's message may differ.
    sandbox.write("whole/stub/assert.h", "#define assert(test) asserted(test)\n");
    sandbox.write("patched/case.c", &old);
    for change in Folding::of(&program).changes(Path::new("case.c"), old.as_bytes(), new.as_bytes()).unwrap()
    {
        sandbox.write(
            &format!("patched/{}", change.path.display()),
            &String::from_utf8(change.new.unwrap()).unwrap(),
        );
    }
    let patched = sandbox.read("patched/case.c");
    for part in fs::read_dir(sandbox.path("patched/case.c.bfca")).into_iter().flatten().flatten() {
        let is_between_functions = part.file_name().to_string_lossy().starts_with("helpers");
        let text = fs::read_to_string(part.path()).unwrap();
        let starts_by_closing = text.chars().find(|it| "{}".contains(*it)) == Some('}');
        assert!(
            !is_between_functions || !starts_by_closing,
            "a function of the user's seems to end before it does:\n{patched}"
        );
    }
    let gained = patched.lines().count() - old.lines().count();
    assert!(gained <= MOST_LINES_PER_SITE * sites, "{gained} more lines for {sites} sites:\n{patched}");
    sandbox.succeeds(&format!(
        "cmp <(cd whole && {PREPROCESS}) <(cd patched && {PREPROCESS}) && bfca undo patched && cmp case.c patched/case.c &&
        [ $(ls patched) = case.c ] && rm -r whole patched"
    ));
}

fn with(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.succeeds(&format!(
        "cp {}/tests/patches/{name} case.c && cp case.c original.txt",
        env!("CARGO_MANIFEST_DIR")
    ));
    sandbox
}

const APPLY: &str = "bfca auto --static case.c -O2 --apply";

/// Builds the file as it is with OpenMP, and `plain` without, under the same name.
fn assert_same_output(sandbox: &Sandbox, plain: &str) {
    sandbox.succeeds(&format!(
        "mkdir -p plain && cp {plain} plain/case.c && (cd plain && gcc -O2 case.c -o program -lm) &&
        gcc -O2 -Wall -Werror -fopenmp case.c -o program -lm && cmp <(plain/program) <(./program) && rm -r plain"
    ));
}

fn added_lines(sandbox: &Sandbox) -> Vec<String> {
    let diff = sandbox.run("diff original.txt case.c").stdout;
    assert!(!diff.lines().any(|line| line.starts_with('<')), "a line of the user's has changed:\n{diff}");
    diff.lines().filter_map(|line| line.strip_prefix("> ")).map(|line| line.trim().to_owned()).collect()
}

mod quick {
    use super::*;

    #[test]
    fn tiles_go_into_generated_files_and_the_users_lines_stay_below_their_licence() {
        let sandbox = with("product.c");
        assert_has(&sandbox.succeeds(APPLY), &["Changed case.c, case.c.bfca/.", "bfca undo"]);
        let added = added_lines(&sandbox);
        assert!(added.len() <= 6, "{added:#?}");
        assert!(sandbox.read("case.c").starts_with("/* Copyright"));
        assert_has(
            &sandbox.read("case.c"),
            &["licence. */\n\n#include \"case.c.bfca/helpers.h\"\n#include <stdio.h>"],
        );
        assert_eq!(sandbox.succeeds("expand -t4 case.c case.c.bfca/*.h | awk 'length > 125'"), "");
        assert_same_output(&sandbox, "original.txt");
        assert_has(&sandbox.succeeds("bfca check case.c -O2"), &["1 of 1 rewrites still hold"]);
        sandbox.succeeds("xmlcetus case.c -fopenmp | sirius | cmp - case.c");
        assert_has(&sandbox.succeeds(APPLY), &["No file needs a change"]);
        assert_has(
            &sandbox.succeeds("bfca undo && cmp case.c original.txt"),
            &["out of case.c, case.c.bfca/."],
        );
        assert!(!sandbox.path("case.c.bfca").exists());
        assert_has(&sandbox.succeeds("bfca undo"), &["No file has a change"]);
    }

    #[test]
    fn the_users_lines_stay_where_tabs_and_spaces_are_mixed() {
        let sandbox = with("mixed_tabs.c");
        assert_has(
            &sandbox.succeeds(&format!("{APPLY} --no-restructure")),
            &["Changed case.c, case.c.bfca/."],
        );
        assert!(added_lines(&sandbox).len() <= 6);
        assert_same_output(&sandbox, "original.txt");
    }

    #[test]
    fn a_diff_adds_the_generated_files_and_can_be_reversed() {
        let sandbox = with("product.c");
        sandbox.succeeds("bfca auto --static case.c -O2 --diff > fast.patch && patch -p1 < fast.patch");
        assert_same_output(&sandbox, "original.txt");
        sandbox
            .succeeds("bfca undo --diff > back.patch && patch -p1 < back.patch && cmp case.c original.txt");
        assert!(!sandbox.path("case.c.bfca").exists());
    }

    #[test]
    fn an_edit_to_a_copied_loop_fails_the_check_at_its_line_and_outlives_the_undo() {
        let sandbox = with("product.c");
        sandbox.succeeds(APPLY);
        sandbox.succeeds("sed -i 's/+= a/-= a/; 1a /* A new line. */' case.c original.txt");
        let line = sandbox.read("case.c").lines().position(|it| it.contains("/* hot */")).unwrap() + 1;
        let check = sandbox.run("bfca check case.c -O2");
        assert_eq!(check.status, 1);
        assert_has(&check.stdout, &[&format!("case.c:{line}: error"), "edited", "bfca undo"]);
        sandbox.succeeds(&format!("bfca undo case.c && cmp case.c original.txt && {APPLY}"));
        assert_same_output(&sandbox, "original.txt");
    }

    #[test]
    fn a_second_patch_joins_the_first_and_both_come_out() {
        let sandbox = with("product.c");
        sandbox.succeeds(APPLY);
        let line = sandbox.read("case.c").lines().position(|it| it.contains("/* cold */")).unwrap() + 1;
        sandbox.succeeds(&format!(
            "cp case.c original.txt && bfca -c --static case.c -O2 && bfca -x case.xml -p {line} --apply"
        ));
        assert_eq!(added_lines(&sandbox).len(), 2, "the first site is as it was");
        sandbox.succeeds(&format!("cp {}/tests/patches/product.c original.txt", env!("CARGO_MANIFEST_DIR")));
        assert_has(&sandbox.succeeds("bfca check case.c -O2"), &["2 of 2 rewrites still hold"]);
        assert_same_output(&sandbox, "original.txt");
        sandbox.succeeds("bfca undo && cmp case.c original.txt");
    }

    #[test]
    fn pragmas_need_no_file_and_each_of_the_users_own_sleeps_in_its_line() {
        let sandbox = with("pragmas.c");
        sandbox.succeeds(APPLY);
        assert!(!sandbox.path("case.c.bfca").exists());
        assert_has(&sandbox.read("case.c"), &["/* bfca keeps this off: #pragma omp parallel for  */"]);
        assert_same_output(&sandbox, "original.txt");
        sandbox.succeeds("sed -i 's/sin(/cos(/' case.c original.txt && bfca undo && cmp case.c original.txt");
    }

    #[test]
    fn two_short_copies_stay_in_view_and_an_edit_to_both_is_kept() {
        let sandbox = with("copies.c");
        sandbox.succeeds(APPLY);
        assert_eq!(sandbox.read("case.c").matches("0.25").count(), 2);
        sandbox.succeeds("cp case.c patched.txt && sed -i '0,/0.25/s//0.75/' case.c && cp case.c edited.txt");
        sandbox.fails("bfca undo", &["no file was changed", "0.75", "would be lost"]);
        sandbox.succeeds("cmp case.c edited.txt && cp patched.txt case.c");
        sandbox.succeeds("sed -i 's/0.25/0.5/; 1i /* Moved down. */' case.c original.txt && bfca undo && cmp case.c original.txt");
    }

    #[test]
    fn line_and_file_keep_their_values_in_a_generated_file() {
        let sandbox = with("places.c");
        sandbox.succeeds(APPLY);
        assert_has(&sandbox.succeeds("cat case.c.bfca/*.h"), &["HERE"]);
        assert_same_output(&sandbox, "original.txt");
        assert_has(&sandbox.succeeds("bfca check case.c -O2"), &["1 of 1 rewrites still hold"]);
        sandbox.succeeds("bfca undo && cmp case.c original.txt");
    }

    #[test]
    fn a_line_directive_beside_the_helpers_costs_the_check_nothing() {
        let sandbox = with("product.c");
        sandbox.succeeds(&format!(
            "sed -i 's/^    return 0/    printf(\"%d\", __LINE__);\\n&/' case.c && {APPLY}"
        ));
        let said = sandbox.succeeds("bfca check case.c -O2");
        assert!(said.starts_with("1 of 1 rewrites still hold"), "{said}");
    }

    #[test]
    fn files_as_people_save_them_come_back_byte_for_byte() {
        let ways = [
            r"sed 's/$/\r/'",
            r"sed '1s/^/\xef\xbb\xbf/'",
            r"sed 's/Copyright/\xa9/'",
            r"sed 's/    /\t/g'",
            "head -c -1",
        ];
        for (way, file) in ways.iter().zip(["copies.c", "product.c"].into_iter().cycle()) {
            let sandbox = with(file);
            sandbox.succeeds(&format!("{way} original.txt > case.c && cp case.c original.txt && {APPLY}"));
            assert!(sandbox.path("case.c.bfca").exists(), "{way}");
            assert_has(&sandbox.succeeds("bfca check case.c -O2"), &["1 of 1 rewrites still hold"]);
            sandbox.succeeds("bfca undo && cmp case.c original.txt");
        }
    }

    #[test]
    fn what_is_not_on_record_or_not_ours_is_left_with_a_message() {
        let sandbox = with("copies.c");
        sandbox.write("case.c.bfca/helpers.h", "mine\n");
        sandbox.fails(APPLY, &["case.c.bfca/helpers.h was not written by bfca"]);
        fs::remove_file(sandbox.path("case.c.bfca/helpers.h")).unwrap();
        sandbox.write("case.c.bfca/notes.txt", "mine\n");
        sandbox.succeeds(&format!("{APPLY} && cp case.c patched.txt && mv case.c.bfca/undo.txt ."));
        sandbox.fails("bfca undo", &["case.c:", "no record", "undo.txt"]);
        sandbox.succeeds(
            "cmp case.c patched.txt && mv undo.txt case.c.bfca && bfca undo && cmp case.c original.txt",
        );
        assert_eq!(sandbox.succeeds("ls case.c.bfca"), "notes.txt\n");
    }

    #[test]
    fn one_file_of_a_patched_program_is_not_undone_alone() {
        let sandbox = with("pragmas.c");
        sandbox.write(
            "other.c",
            "void clear(int *a) {\n#pragma omp parallel for\n    for (int i = 0; i < 4; i++) a[i] = 0;\n}\n",
        );
        sandbox.succeeds(
            "cp other.c other.txt && bfca auto --static case.c other.c --apply && cp case.c twin.c",
        );
        sandbox.fails("bfca undo other.c", &["case.c is patched too"]);
        sandbox.succeeds("bfca undo case.c other.c && cmp case.c original.txt && cmp other.c other.txt && ! cmp -s twin.c case.c");
    }

    #[test]
    fn the_check_accepts_a_fresh_patch_of_blank_scratch_space_or_of_a_loop_in_a_macro() {
        let sandbox = with("fresh.c");
        sandbox.succeeds(APPLY);
        assert_same_output(&sandbox, "original.txt");
        assert_has(&sandbox.succeeds("bfca check case.c -O2"), &["2 of 2 rewrites still hold"]);
        sandbox.succeeds(
            "sed -i 's/^        weight.label.i.. = 0;//' case.c case.c.bfca/*.h && ! bfca check case.c -O2",
        );
    }

    #[test]
    fn edits_beside_a_site_stay_where_they_were_made() {
        let sandbox = with("beside.c");
        let orders = "-p 14 -p 17 -p 23 -p 24 -p 24:45 -p 7";
        sandbox.succeeds(&format!(
            "bfca -c --static case.c && bfca -x case.xml {orders} --apply && cp case.c patched.txt"
        ));
        assert_has(
            &sandbox.read("case.c"),
            &["w[to[i]] < sin(i)", "v[i] = i;", "/* bfca has made this speculative"],
        );
        for edit in [
            r"s|^    /\* [1-5] \*/|    n--;\n&|",
            r"s|^    /\* [1-5] \*/|&\n    {\n        n--;\n    }|",
            r"s|(20))|(21))|",
            r"/(20))/p",
            r"s/$/\r/",
        ] {
            sandbox.succeeds(&format!("cp patched.txt case.c && sed -i '{edit}' case.c"));
            sandbox.succeeds(&format!("mkdir copy && cp -r case.c* copy && cd copy && bfca undo && sed '{edit}' ../original.txt | diff - case.c && cd .. && rm -r copy"));
        }
    }

    #[test]
    fn a_copy_of_new_code_or_a_comment_on_it_stops_the_undo() {
        let sandbox = with("product.c");
        sandbox.succeeds(&format!("{APPLY} && cp case.c patched.txt && cp case.c twin.c"));
        sandbox.fails("bfca undo case.c", &["twin.c is patched too"]);
        sandbox.succeeds("rm twin.c && sed -n '/^static void multiply/,/^}/p' patched.txt >> case.c");
        sandbox.fails("bfca undo", &["take it out by hand"]);
        sandbox.succeeds("sed 's|ends here \\*/|& /* mine */|' patched.txt > case.c");
        sandbox.fails("bfca undo", &["mine", "would be lost"]);
        sandbox.succeeds("cp patched.txt case.c && rm case.c.bfca/undo.txt");
        sandbox.fails("bfca undo", &["no record"]);
    }

    #[test]
    fn the_users_own_comments_and_pragmas_are_not_taken_for_a_patch() {
        let sandbox = Sandbox::new();
        let mine = "void f(int *a) {\n/* bfca: I did this one myself */\n#pragma omp parallel for\nfor (int i = 0; i < 9; i++) a[i] = 0;\n}\n";
        sandbox.write("mine.c", mine);
        assert_has(&sandbox.succeeds("bfca undo"), &["No file has a change"]);
        let sandbox = with("pragmas.c");
        sandbox.succeeds(&format!("{APPLY} && sed -i '/bfca: iterations/a // Mine.' case.c && bfca undo"));
        assert_eq!(added_lines(&sandbox), ["// Mine."]);
        for edit in ["/bfca: iterations/s|$| // Mine.|", "/shared(wave)/s|$| // Mine.|"] {
            sandbox.succeeds(&format!("cp original.txt case.c && {APPLY} && sed -i '{edit}' case.c"));
            sandbox.fails("bfca undo", &["case.c:9:", "edited"]);
        }
        sandbox.succeeds(&format!("cp original.txt case.c && {APPLY} && sed -i '/shared(wave)/a #pragma omp simd' case.c && bfca undo"));
        assert_eq!(added_lines(&sandbox), ["#pragma omp simd"]);
    }

    #[test]
    fn a_file_that_was_patched_through_a_link_builds_by_both_names_and_is_undone() {
        let sandbox = with("product.c");
        sandbox.succeeds("mkdir far && ln -s ../case.c far/case.c && bfca auto --static far/case.c --apply");
        sandbox
            .succeeds("gcc -fopenmp -fsyntax-only case.c far/case.c && bfca undo && cmp case.c original.txt");
        assert_eq!(sandbox.succeeds("find . -name '*.bfca'"), "");
    }

    #[test]
    fn static_mode_leaves_what_is_plainly_cold() {
        let sandbox = with("product.c");
        let chosen = |sandbox: &Sandbox| {
            sandbox.succeeds("bfca auto --static case.c --diff");
            sandbox.succeeds("grep -o 'function = .*' bfca-out/choices.toml | sort | cut -d'\"' -f2 | xargs")
        };
        assert_eq!(chosen(&sandbox), "multiply\n");
        // The program may then be used for either.
        sandbox.succeeds("sed -i 's/^    multiply(/    if (argc) multiply(/' case.c");
        assert_eq!(chosen(&sandbox), "fill multiply\n");
        sandbox.succeeds("cp original.txt case.c");
        // A call may hide any amount of work.
        sandbox.succeeds("sed -i 's/= i % 7;/= sqrt(i % 7);/; s/<stdio.h>/&\\n#include <math.h>/' case.c");
        assert_eq!(chosen(&sandbox), "fill multiply\n");
        sandbox.succeeds("sed -i 's/^    fill(.*//' case.c");
        assert_eq!(chosen(&sandbox), "multiply\n");
    }
}
