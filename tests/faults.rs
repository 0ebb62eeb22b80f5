//! Things go wrong around BFCA. It must leave no process, no temporary file and no half of a result.
//! The sandbox checks for temporary files after every command.

use crate::sandbox::{Sandbox, assert_has};

const QUICK: &str = "version = 1\n[auto]\nrounds = 0\nmin_speedup = 0\nmeasure_seconds = 0\n";
/// Waits for the unruly program's daemon.
const STARTED: &str = "until [ -s daemon ]; do sleep 0.02; done";

fn project() -> Sandbox {
    let sandbox = Sandbox::with(&["tests/driver/unruly.c"]);
    sandbox.write("pipeline.toml", QUICK);
    sandbox
}

/// The daemon, whose id has gone to descriptor 9, has ended, and the folder is as it was.
#[track_caller]
fn assert_clean(sandbox: &Sandbox) {
    sandbox.succeeds("! grep -qs '^State:.[^Z]' /proc/$(cat pid)/status && test -s pid && rm pid");
    assert_eq!(sandbox.files(), ["pipeline.toml", "unruly.c"]);
}

#[test]
fn ctrl_c_ends_everything() {
    let sandbox = project();
    for mode in ["auto", "-c"] {
        // Without job control, a command in the background would ignore the signal.
        sandbox.fails(
            &format!(
                "set -m; bfca {mode} unruly.c -- daemon hang 9> pid & {STARTED}; kill -INT -- -$!; wait $!"
            ),
            &["interrupted"],
        );
        assert_clean(&sandbox);
    }
}

#[test]
fn a_killed_stage_is_named_and_cleaned_up_after() {
    let sandbox = project();
    let kill = "kill -KILL $(cat /proc/$!/task/*/children)";
    sandbox.fails(
        &format!("bfca -c unruly.c -- daemon hang 9> pid & {STARTED}; {kill}; wait $!"),
        &["`profilazer` failed", "SIGKILL"],
    );
    sandbox.succeeds("rm daemon");
    assert_clean(&sandbox);
}

#[test]
fn a_program_may_hang_fork_wander_and_flood() {
    let sandbox = project();
    for mode in ["auto", "-c"] {
        sandbox.fails(&format!("bfca {mode} unruly.c --timeout 1 -- daemon hang 9> pid"), &["timed out"]);
        assert_clean(&sandbox);
    }
    sandbox.fails("bfca -c unruly.c --timeout 0.3 -- daemon flood 9> pid", &["timed out", "flood"]);
    assert_clean(&sandbox);
    assert_has(
        &sandbox.succeeds("bfca -c unruly.c -o /dev/null -- daemon wander 9> pid && rm daemon"),
        &["unruly.c:10:"],
    );
    assert_clean(&sandbox);
    assert_has(&sandbox.succeeds("bfca auto unruly.c -- wander"), &["Wrote unruly"]);
    assert_eq!(sandbox.succeeds("./unruly wander"), "33\n");
}

#[test]
fn a_full_disk_leaves_the_old_results_and_sources_whole() {
    let sandbox = Sandbox::with(&["examples/heat.c"]);
    sandbox.succeeds("bfca auto --static heat.c && xmlcetus heat.c -o heat.xml");
    let state = || sandbox.succeeds("find . -type f | sort | xargs cksum");
    let before = state();
    for (kibibytes, command) in [
        (1, "xmlcetus heat.c -DX -o heat.xml"),
        (1, "sirius heat.xml -o bfca-out/src/heat.c"),
        (1, "atlas heat.c -e heat"),
        (1, "bfca auto --static --apply heat.c"),
        (70, "bfca auto --static --apply heat.c"),
        (70, "bfca -c heat.c -- 9 9"),
    ] {
        // A write past the limit fails as one to a full disk does.
        sandbox.fails(&format!("trap '' XFSZ; ulimit -f {kibibytes}; {command}"), &["error"]);
        assert_eq!(state(), before, "{command}");
    }
    sandbox.fails("looper heat.xml > /dev/full", &["cannot write standard output"]);
}

#[test]
fn a_closed_pipe_is_no_crash() {
    let sandbox = Sandbox::with(&["examples/heat.c"]);
    let closed = "exec 3> >(true); wait $!";
    for command in [
        "xmlcetus heat.c",
        "bfca -c heat.c --static",
        "looper --report html heat.xml",
        "bfca auto --static heat.c --diff",
        "bfca check heat.c",
    ] {
        sandbox.succeeds(&format!("{closed}; {command} >&3 2>&3"));
    }
    assert_eq!(sandbox.run(&format!("{closed}; looper absent.xml 2>&3")).status, 1);
}

#[test]
fn a_read_only_folder_or_source_gets_a_message() {
    let sandbox = Sandbox::with(&["examples/heat.c"]);
    sandbox.fails("chmod a-w heat.c && bfca auto --static --apply heat.c", &["heat.c is read-only"]);
    sandbox.succeeds("mkdir shut && cp heat.c shut && chmod a-w shut");
    let bound = "cd shut && $([ $(id -u) != 0 ] || echo setpriv --bounding-set=-dac_override --inh-caps=-dac_override)";
    sandbox.fails(&format!("{bound} bfca auto heat.c"), &["cannot make bfca-out here", "permission denied"]);
    sandbox.fails(
        &format!("{bound} xmlcetus heat.c -o heat.xml"),
        &["cannot write heat.xml", "permission denied"],
    );
    assert_has(&sandbox.succeeds(&format!("{bound} bfca -c heat.c -o ../heat.xml -- 9 9")), &["heat.c:8:"]);
    assert_eq!(sandbox.succeeds("chmod u+w shut && ls -A shut"), "heat.c\n");
}

#[test]
fn two_runs_in_one_folder_leave_the_results_of_one() {
    let sandbox = Sandbox::with(&["examples/heat.c", "examples/nbody.c"]);
    sandbox.succeeds("for _ in 1 2 3; do bfca auto --static heat.c & bfca auto --static nbody.c -lm && wait $! || exit; done");
    let names = "{ ls bfca-out/src; cat bfca-out/*.*; } | grep -oE '(heat|nbody)\\.c' | sort -u | wc -l";
    assert_eq!(sandbox.succeeds(&format!("./heat 9 9 >&2 && ./nbody 9 9 >&2 && {names}")), "1\n");
}

#[test]
fn temporary_folders_and_caches_are_private() {
    let sandbox = project();
    let modes = sandbox.succeeds(&format!(
        "umask 0; bfca auto unruly.c -- daemon hang 9> pid & {STARTED}; stat -c %a .bfca-* \"$TMPDIR\"/* | sort -u; kill $!; wait"
    ));
    assert_eq!(modes, "700\n");
    let cached = "umask 0; export XDG_CACHE_HOME=$PWD/cache POCL_CACHE_DIR=$PWD/pocl; bfca offload unruly.c -p 10 >&2 && ./unruly >&2";
    assert_eq!(sandbox.succeeds(&format!("{cached} && stat -c %a cache/bfca")), "700\n");
}
