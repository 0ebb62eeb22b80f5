//! Facts are used only for the tree that they were proved on.

use crate::sandbox::{Sandbox, assert_has};

const MAIN: &str = "typedef int number;
static number a[4000001], b[4000001];
int back(int i);
static void copy(number *to, const number *from) {
    for (int i = 1; i < 4000000; i++)
        to[i] = from[i - 1] * 3 + to[back(i)];
}
int main(void) {
    copy(a, b);
    return a[7];
}
";
const OTHER: &str = "int back(int i) { return i - 0; }\n";
const STALE: [&str; 2] = ["was edited", "looper"];

/// With `p.xml`, and `stored.xml`, which has no digest, as a release without them wrote it.
fn analysed() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("p.c", MAIN);
    sandbox.write("other.c", OTHER);
    sandbox.succeeds(
        r#"xmlcetus p.c other.c | looper > p.xml && sed 's/ digest="[0-9a-f]*"//' p.xml > stored.xml"#,
    );
    sandbox
}

fn is_rewritten(sandbox: &Sandbox, document: &str) -> bool {
    sandbox.succeeds(&format!("{document} | omplizer")).contains("#pragma omp")
}

const EDIT_OF_CALLEE: &str = r#"sed '/<Unit path="other.c"/,$s/<Integer value="0"/<Integer value="1"/'"#;

#[test]
fn layout_profiles_annotations_and_our_own_rewriters_are_no_edits() {
    let sandbox = analysed();
    for document in [
        "xmllint --format p.xml",
        "xmllint --noblanks p.xml | xmllint --c14n - | sed 's/$/\\r/'",
        "sed 's/<ForLoop /<ForLoop owner=\"me\" /' p.xml",
        "sed 's/<Facts /<Annotation annotation=\"#pragma GCC ivdep\"\\/>&/' p.xml | tiler",
        "profilazer p.xml | tiler",
        "xmllint --format stored.xml | tiler",
    ] {
        assert_has(&sandbox.succeeds(&format!("{document} | omplizer")), &["verdict=\"parallel\""]);
    }
}

mod quick {
    use super::*;

    #[test]
    fn no_rewriter_uses_the_facts_of_an_edited_document() {
        let sandbox = analysed();
        assert!(is_rewritten(&sandbox, "cat p.xml") && is_rewritten(&sandbox, "cat stored.xml"));
        let in_the_c = [
            r#"sed '0,/<Binary operator="\*"/s//<Binary operator="+"/'"#,
            r#"sed 's/condition="i &lt; 4000000"/condition="i \&lt; 9"/'"#,
            EDIT_OF_CALLEE,
            r#"sed 's/<Name name="b" symbol="2"/<Name name="a" symbol="1"/'"#,
            r#"sed 's/length="4000001"/length="5"/'"#,
            r#"sed 's/\(name="a" kind="variable" storage=\)"static"/\1"thread"/'"#,
        ];
        let beside_it = [
            r#"sed 's/<Unit path="p.c"/& hasUnseenCallers="true"/'"#,
            r#"sed 's/signed="true"/signed="false"/'"#,
        ];
        let edits = in_the_c.iter().flat_map(|edit| [(edit, "p.xml"), (edit, "stored.xml")]);
        for (edit, document) in edits.chain(beside_it.iter().map(|edit| (edit, "p.xml"))) {
            sandbox.succeeds(&format!("{edit} {document} > edited.xml && ! cmp -s {document} edited.xml"));
            sandbox.fails("omplizer -p 5 edited.xml", &STALE);
        }
        for command in ["tiler edited.xml", "loopripper edited.xml", "bfca -x edited.xml -p 5"] {
            sandbox.fails(command, &STALE);
        }
    }

    #[test]
    fn reports_and_the_driver_prove_an_edited_document_afresh() {
        let sandbox = analysed();
        assert_has(&sandbox.succeeds("looper --report text p.xml"), &["p.c:5: Verdict: parallel"]);
        let report = sandbox.succeeds(&format!("{EDIT_OF_CALLEE} p.xml | looper --report text"));
        assert_has(&report, &["p.c:5: Verdict: sequential"]);
        assert!(!is_rewritten(&sandbox, &format!("{EDIT_OF_CALLEE} p.xml | looper")));
        assert!(is_rewritten(&sandbox, r#"sed 's/<Integer value="3"/<Integer value="5"/' p.xml | looper"#));

        let stages = r#"stages = ["xmlcetus", "profilazer", "looper", "edit", "omplizer", "sirius"]"#;
        sandbox.write("edit.sh", EDIT_OF_CALLEE);
        sandbox.write(
            "pipeline.toml",
            &format!("version = 1\n{stages}\ncommands.edit = [\"sh\", \"edit.sh\"]\n"),
        );
        assert_has(
            &sandbox.succeeds("bfca -c --static p.c other.c -o again.xml"),
            &["p.c:5: Verdict: sequential"],
        );
        assert_has(&sandbox.read("again.xml"), &["verdict=\"sequential\""]);
    }

    #[test]
    fn an_edit_after_the_rewrite_draws_a_warning() {
        let sandbox = analysed();
        assert_eq!(sandbox.run("omplizer p.xml | sirius -o new/").stderr, "");
        let done = sandbox.run(&format!("omplizer p.xml | {EDIT_OF_CALLEE} | sirius -o new/"));
        assert_has(&done.stderr, &["warning: the document was edited after its loops were rewritten"]);
    }
}
