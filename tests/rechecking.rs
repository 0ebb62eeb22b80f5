//! `bfca check` on a patched program that has been edited since. It needs no baseline.

use crate::sandbox::{Sandbox, assert_has};

/// Each breaks another site of `edited.c`, and comes with words of the message.
const HARMFUL: [(&str, &str, &str); 10] = [
    ("smooth(n, a, b);", "smooth(n, b, b);", "written by `out[i]`"),
    ("sin(from[i])", "sin(from[i + 1])", "`from` and `to` does not overlap"),
    ("{ return sin(i); }", "{ return seen += sin(i); }", "flow dependence on `seen`"),
    ("    return 0;\n}\n\nstatic long", "    return t;\n}\n\nstatic long", "lacks `lastprivate(t)`"),
    ("hits += sin", "hits = hits / 2 + sin", "flow dependence on `hits`"),
    ("PLACE(i) (i)", "PLACE(i) ((i) / 2)", "lacks `reduction(+:a)`"),
    ("step = 1", "step = 0", "lacks `reduction(+:b)`"),
    ("log(i + 2)", "a[N - i]", "does not wait for one that it depends on"),
    ("multiply(c, x, y)", "multiply(c, c, y)", "`c` and `x` do not overlap"),
    ("grid[i - 1][j] +", "grid[i - 1][j + 1] +", "it has been edited"),
];

const HARMLESS: [(&str, &str); 7] = [
    ("sqrt(in", "cbrt(in"),
    ("{ return sin(i); }", "{ return cos(i) + b[i]; }"),
    ("t * t", "t * t * t"),
    ("N 100000", "N 300"),
    ("\n\n", "\n/* A comment. */\n"),
    ("    ", "\t"),
    ("\n", "\r\n"),
];

/// Checks a copy of the file with these edits. Returns the status and the report.
fn check<'a>(
    sandbox: &Sandbox,
    file: &str,
    edits: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> (i32, String) {
    let mut text = sandbox.read(file);
    for (old, new) in edits {
        assert_has(&text, &[old]);
        text = text.replace(old, new);
    }
    sandbox.write("later.c", &text);
    let header = concat!(env!("CARGO_MANIFEST_DIR"), "/atlas-rt/include");
    let done = sandbox.run(&format!("bfca check later.c -DNDEBUG -I'{header}'"));
    (done.status, done.stdout)
}

#[track_caller]
fn assert_says((status, said): (i32, String), expected: i32, words: &[&str]) {
    assert_eq!(status, expected, "{said}");
    assert_has(&said, words);
}

mod quick {
    use super::*;

    #[test]
    fn an_edit_to_a_site_its_callers_or_its_callees_fails_only_if_it_breaks_the_proof() {
        let sandbox = Sandbox::with(&["tests/delivery/edited.c"]);
        sandbox.succeeds("bfca auto --static edited.c -lm --apply");
        let harmless = HARMLESS.into_iter().chain([("SIDE 120", "SIDE 200")]);
        assert_says(check(&sandbox, "edited.c", harmless), 0, &["10 of 10 rewrites still hold."]);
        let harmful = check(&sandbox, "edited.c", HARMFUL.map(|it| (it.0, it.1)));
        let inexact = [("long hits", "double hits"), ("sin(a[i]) > 0", "sin(a[i])")];
        assert_says(check(&sandbox, "edited.c", inexact), 1, &["would reorder a floating-point sum"]);
        assert_says(harmful, 1, &[&HARMFUL.map(|it| it.2)[..], &["0 of 10 rewrites"]].concat());
    }

    #[test]
    fn clones_hold_until_what_they_copy_is_edited() {
        let sandbox = Sandbox::with(&["tests/delivery/irregular.c"]);
        sandbox.succeeds("bfca -c irregular.c -DNDEBUG -lm --static && bfca -x irregular.xml -p 37 --apply");
        let check = |edit| check(&sandbox, "irregular.c", [edit]);
        assert_says(check(("DAMPING 0.3", "DAMPING 0.4")), 0, &["1 of 1 rewrites still hold."]);
        assert_says(check(("1 + DAMPING * sin", "2 + DAMPING * sin")), 1, &["made for other callees"]);
        assert_says(check(("+ sizeof other", "- sizeof other")), 1, &["it has been edited"]);
    }

    #[test]
    fn sites_of_the_first_release_are_proved_as_far_as_they_can_be() {
        let sandbox = Sandbox::with(&["tests/delivery/released"]);
        let file = "released/edited.c";
        let words = ["8 of 10 rewrites still hold, and 2 cannot be proved in full.", "it has no seal"];
        assert_says(check(&sandbox, file, HARMLESS), 0, &words);
        // Without a seal, an edit to a sweep is left to the baseline.
        let harmful = &HARMFUL[..9];
        let said = check(&sandbox, file, harmful.iter().map(|it| (it.0, it.1)));
        assert_says(said, 1, &Vec::from_iter(harmful.iter().map(|it| it.2)));
        assert_says(check(&sandbox, file, [("SIDE 120", "SIDE 200")]), 1, &["another value of `SIDE`"]);

        let file = "released/irregular.c";
        assert_says(check(&sandbox, file, []), 0, &["1 cannot be proved in full"]);
        assert_says(
            check(&sandbox, file, [("DAMPING 0.3", "DAMPING 0.4")]),
            1,
            &["another value of `DAMPING`"],
        );
    }
}
