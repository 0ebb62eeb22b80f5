//! What every tool has, and what happens on a machine that lacks something.

use crate::sandbox::{Sandbox, assert_has};

const TOOLS: &str = "bfca atlas ids looper loopripper omplizer profilazer sirius termware tiler xmlcetus";

#[test]
fn every_tool_explains_itself() {
    let sandbox = Sandbox::new();
    for tool in TOOLS.split(' ') {
        assert_has(&sandbox.succeeds(&format!("{tool} --help")), &["Example", "--generate"]);
        assert_eq!(
            sandbox.succeeds(&format!("{tool} --version")),
            format!("{tool} {}\n", env!("CARGO_PKG_VERSION"))
        );
        let page = sandbox.run(&format!("{tool} --generate man | groff -man -Tutf8 -P-cbou -wmac"));
        assert_has(&page.stdout, &["SYNOPSIS", "OPTIONS", "Example"]);
        assert_eq!(page.stderr, "");
        let completed = format!(
            "source <({tool} --generate bash); COMP_WORDS=({tool} --ver); COMP_CWORD=1; _{tool} {tool} --ver {tool}; echo $COMPREPLY"
        );
        assert_eq!(sandbox.succeeds(&completed), "--version\n");
        for shell in ["zsh", "fish"] {
            assert_has(&sandbox.succeeds(&format!("{tool} --generate {shell}")), &["help"]);
        }
        let has_colour = |setting| {
            sandbox
                .succeeds(&format!(
                    "env -u NO_COLOR {setting} TERM=xterm script -qec '{tool} --help' /dev/null"
                ))
                .contains('\x1b')
        };
        assert_eq!((has_colour(""), has_colour("NO_COLOR=1")), (true, false));
    }
}

#[test]
fn a_share_of_the_run_must_be_a_number() {
    let sandbox = Sandbox::new();
    for tool in ["omplizer", "tiler", "loopripper"] {
        let refused = sandbox.run(&format!("{tool} --min-percent nan </dev/null"));
        assert_eq!(refused.status, 2, "{}", refused.stderr);
        assert_has(&refused.stderr, &["--min-percent", "a number of percent"]);
    }
}

#[test]
fn the_front_end_honours_cflags() {
    let sandbox = Sandbox::new();
    sandbox.write("p.c", "int main(void) { return STATUS; }\n");
    assert_has(&sandbox.succeeds("CFLAGS=-DSTATUS=7 xmlcetus p.c"), &["<Flag value=\"-DSTATUS=7\"/>"]);
    assert_has(&sandbox.succeeds("CFLAGS=-DSTATUS=7 ids scheme p.c"), &["7"]);
}

#[test]
fn the_doctor_names_what_is_missing_and_only_that_feature_fails() {
    let sandbox = Sandbox::with(&["examples/heat.c"]);
    assert!(sandbox.succeeds("POCL_CACHE_DIR=cache bfca doctor").lines().all(|line| line.starts_with("ok ")));
    let bare = "export OCL_ICD_VENDORS=/nowhere MPICC=nothing;";
    let said = sandbox.succeeds(&format!("{bare} bfca doctor"));
    assert_has(&said, &["missing  OpenCL", "pocl-opencl-icd", "missing  MPI", "fix: apt install mpich"]);
    sandbox.succeeds(&format!("{bare} env -u LIBCLANG_PATH bfca auto heat.c --static"));
    for (setting, words) in
        [("CC=nothing", "missing  compiler"), ("LIBCLANG_PATH=/nowhere", "missing  libclang")]
    {
        let done = sandbox.run(&format!("{bare} {setting} bfca doctor"));
        assert_eq!(done.status, 1);
        assert_has(&done.stdout, &[words, "fix: "]);
    }
}
