//! What becomes of the user's files: those that the program writes, and those that have the names of our outputs.

use crate::sandbox::{Sandbox, assert_has};

const KEEP_EVERYTHING: &str = "version = 1\n[auto]\nrounds = 0\nmin_speedup = 0\nmeasure_seconds = 0\n";
const LAY_OUT: &str = "mkdir -p here/old && cd here && echo 1 > state && echo a | tee log target doomed script mapped \
    untouched old/inner ../outside > /dev/null && ln state state.twin && ln doomed doomed.twin && ln log log.twin && \
    ln -s target pointer && ln -s log alias && chmod 640 doomed && chmod 750 old && touch -hd 2001-01-01 * old/inner";
const AUTO: &str = "cd here; bfca auto ../busy.c -o ../busy --pipeline ../pipeline.toml";

fn busy() -> Sandbox {
    let sandbox = Sandbox::with(&["tests/files/busy.c"]);
    sandbox.write("pipeline.toml", KEEP_EVERYTHING);
    sandbox.succeeds(LAY_OUT);
    sandbox
}

/// The files' contents, and these fields of `find`.
fn listing(sandbox: &Sandbox, fields: &str) -> String {
    let all = "find here/* outside -name bfca-out -prune -o";
    sandbox.succeeds(&format!(
        "{{ {all} -printf '%p %y %m %n %l {fields}\\n'; {all} -type f -exec md5sum {{}} +; }} | sed 's/run-....../run/' | sort"
    ))
}

fn after_one_run() -> String {
    let sandbox = busy();
    sandbox.succeeds("cc busy.c -o busy -lm && cd here && ../busy ../outside | cat");
    listing(&sandbox, "")
}

#[test]
fn they_end_as_after_one_run_and_are_compared_without_being_named() {
    let expected = after_one_run();
    let sandbox = busy();
    let summary = sandbox.succeeds(&format!("{AUTO} -- $PWD/../outside"));
    assert_eq!(listing(&sandbox, ""), expected);
    let rows = [
        "  state: changed",
        "  doomed: removed",
        "  old/inner: removed",
        "  out/result: created",
        "/outside: changed",
        "  mapped: changed",
    ];
    assert_has(&summary, &rows);
    assert_has(&summary, &["Verified: the same output, files and exit status."]);
    assert!(!["untouched", "tmp-", "state.new", "/dev"].iter().any(|it| summary.contains(it)), "{summary}");

    let sandbox = busy();
    sandbox.succeeds("cd here; bfca -c ../busy.c -o ../busy.xml --dependences -- ../outside");
    assert_eq!(listing(&sandbox, ""), expected);
}

#[test]
fn after_any_failure_they_are_as_they_were() {
    let sandbox = busy();
    let before = listing(&sandbox, "%T@");
    let stop = |command: &str, signal: &str| {
        format!(
            "set -m; {command} -- ../outside hang & until [ -e waiting ] || ! kill -0 $!; do sleep 0.02; done; \
            echo mine > ../notes; kill -{signal} $!; wait $!"
        )
    };
    let sabotage = r#"stages = ["xmlcetus", "profilazer", "looper", "omplizer", "sabotage", "sirius"]
        commands.sabotage = ["sed", 's/value="12345"/value="54321"/']
        [auto]"#;
    sandbox.write("wrong.toml", &KEEP_EVERYTHING.replace("[auto]", sabotage));
    for (command, words) in [
        (format!("{AUTO} -static -- ../outside crash"), "SIGKILL"),
        (format!("{AUTO} --timeout 0.3 -- ../outside hang"), "timed out"),
        (stop(AUTO, "INT"), "interrupted"),
        (stop("cd here; bfca -c ../busy.c -o ../busy.xml", "HUP"), "interrupted"),
        (AUTO.replace("pipeline.toml", "wrong.toml") + " -- ../outside", "mismatch: log differs at line 2"),
    ] {
        sandbox.fails(&command, &[words]);
        assert_eq!(listing(&sandbox, "%T@"), before, "{command}");
    }
}

#[test]
fn what_others_do_during_a_run_stays() {
    let sandbox = busy();
    let wait = "until [ -e waiting ] || ! kill -0 $!; do sleep 0.02; done";
    let others = "echo mine | tee new out/new doomed.twin > /dev/null; echo edited > saved; mv saved target; rm state.twin";
    sandbox
        .fails(&format!("{AUTO} -- ../outside hang & {wait}; {others}; kill $!; wait $!"), &["interrupted"]);
    let left = sandbox.succeeds("cd here; cat new */new doomed target state log; ! test -e state.twin");
    assert_eq!(left, "mine\nmine\nmine\nedited\n1\na\n");
}

#[test]
fn a_default_output_replaces_only_our_own() {
    let sandbox = Sandbox::with(&["tests/driver/squares.c"]);
    for (file, command) in [
        ("squares.xml", "bfca -c --static squares.c"),
        ("squares.spec.xml", "bfca -x squares.xml -p 25"),
        ("squares.spec.c", "bfca -x squares.xml -p 25"),
        ("bfca-out/report.txt", "bfca auto --static squares.c"),
        ("squares", "bfca auto --static squares.c"),
        ("bfca-baseline.json", "bfca check squares.c --update"),
    ] {
        sandbox.write(file, "<Program>mine</Program>\n");
        sandbox.fails(command, &[file, "was not written by bfca"]);
        assert_eq!(sandbox.read(file), "<Program>mine</Program>\n");
        sandbox.succeeds(&format!("rm {file} && {command}"));
    }
    sandbox.write("bfca-out/2024-data.xml", "<data/>");
    sandbox
        .succeeds("bfca -c --static squares.c && bfca -x squares.xml -p 25 && bfca check squares.c --update");
    // Without its signature, as an earlier release wrote it.
    sandbox.succeeds("truncate -s -15 squares && rm bfca-out/summary.txt && bfca auto --static squares.c");
    assert_eq!(sandbox.read("bfca-out/2024-data.xml"), "<data/>");
    sandbox.fails(
        "cc squares.c -o squares -lm && bfca auto --static squares.c",
        &["was not written by bfca", "-o"],
    );
}

#[test]
fn applying_a_patch_keeps_the_file_itself() {
    let sandbox = Sandbox::with(&["tests/driver/squares.c"]);
    let describe = "stat -c '%i %u %g %a %h' squares.c";
    let before = sandbox
        .succeeds(&format!("ln squares.c twin && ln -s squares.c link.c && chmod 640 twin && {describe}"));
    sandbox.succeeds("bfca auto --static link.c --apply && test -L link.c");
    assert_eq!(sandbox.succeeds(describe), before);
    assert_has(&sandbox.read("twin"), &["#pragma omp parallel"]);
}
