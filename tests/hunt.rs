//! A seeded slice of the hunt for wrong results, and a test that the hunt can find one.

use crate::sandbox::{Sandbox, assert_has};
use hunt::campaign::Campaign;
use hunt::generate::{Storage, Style};
use hunt::trial::Way;
use std::path::Path;

fn campaign(sandbox: &Sandbox, seeds: std::ops::Range<u64>) -> Campaign {
    Campaign {
        tools: Path::new(env!("CARGO_BIN_EXE_bfca")).with_file_name(""),
        seeds,
        uses_csmith: false,
        style: Style::default(),
        ways: vec![Way::Openmp, Way::Speculation, Way::Tiling, Way::Offload, Way::Rules],
        jobs: 2,
        shrinking_attempts: 0,
        failures: sandbox.path("failures"),
    }
}

#[test]
fn generated_programs_keep_their_results_on_every_path() {
    let findings = campaign(&Sandbox::new(), 0..35).run().unwrap();
    assert_eq!((findings.failures, findings.tally.0["programs"]), (Vec::new(), 35));
}

#[test]
fn generated_programs_keep_their_results_wherever_their_variables_live() {
    let style = Style { storage: Storage::Mixed, ..Style::default() };
    let findings = Campaign { style, ..campaign(&Sandbox::new(), 300_050..300_080) }.run().unwrap();
    assert_eq!((findings.failures, findings.tally.0["programs"]), (Vec::new(), 30));
}

#[test]
fn generated_projects_keep_their_results_when_they_are_built_in_other_ways() {
    let style = Style { is_project: true, ..Style::default() };
    let findings = Campaign { style, ..campaign(&Sandbox::new(), 0..14) }.run().unwrap();
    assert_eq!((findings.failures, findings.tally.0["programs"]), (Vec::new(), 14));
}

#[test]
fn generated_loops_with_input_output_and_exits_keep_their_results_in_stages() {
    let style = Style { has_stages: true, ..Style::default() };
    let findings =
        Campaign { style, ways: vec![Way::Stages], ..campaign(&Sandbox::new(), 0..30) }.run().unwrap();
    assert_eq!((findings.failures, findings.tally.0["programs"]), (Vec::new(), 30));
}

#[test]
fn generated_recursions_keep_their_results_as_tasks() {
    let style = Style { is_recursive: true, ..Style::default() };
    let findings =
        Campaign { style, ways: vec![Way::Tasks], ..campaign(&Sandbox::new(), 0..25) }.run().unwrap();
    assert_eq!((findings.failures, findings.tally.0["programs"]), (Vec::new(), 25));
}

#[test]
fn csmith_programs_keep_their_results() {
    let findings = Campaign { uses_csmith: true, ..campaign(&Sandbox::new(), 0..4) }.run().unwrap();
    assert_eq!(findings.failures, [""; 0]);
    assert!(findings.tally.0["speculation: loops"] > 0, "{:?}", findings.tally);
}

#[test]
fn a_wrong_rewrite_is_found_and_shrunk() {
    let sandbox = Sandbox::new();
    sandbox.succeeds("mkdir tools && ln -s \"$(dirname \"$(command -v bfca)\")\"/{xmlcetus,profilazer,looper,loopripper,termware} tools");
    let real = env!("CARGO_BIN_EXE_sirius");
    sandbox.write(
        "tools/sirius",
        &format!("#!/bin/sh\n'{real}' \"$@\" && sed -i 's/] -= /] += /' new/case.c\n"),
    );
    sandbox.succeeds("chmod +x tools/sirius");
    let mut programs = (0..).map(|seed| (seed, hunt::campaign::seeded(seed, Style::default()).files.main));
    let (seed, text) = programs.find(|it| it.1.matches("] -= ").count() > 1).unwrap();
    let faulty = Campaign {
        tools: sandbox.path("tools"),
        ways: vec![Way::Rules],
        jobs: 1,
        shrinking_attempts: 12,
        ..campaign(&sandbox, seed..seed + 1)
    };
    assert_has(&faulty.run().unwrap().failures.concat(), &["the original printed"]);
    let smallest = sandbox.read(&format!("failures/p{seed}/case.c"));
    assert!(smallest.contains("] -= ") && smallest.len() < text.len(), "{smallest}");
}

#[test]
fn a_rewrite_that_fixes_the_value_of_a_macro_is_found() {
    let sandbox = Sandbox::new();
    sandbox.succeeds("mkdir tools && ln -s \"$(dirname \"$(command -v bfca)\")\"/{xmlcetus,profilazer,looper,loopripper,termware} tools");
    let real = env!("CARGO_BIN_EXE_sirius");
    sandbox.write("tools/sirius", &format!("#!/bin/sh\nexec '{real}' --from-tree \"$@\"\n"));
    sandbox.succeeds("chmod +x tools/sirius");
    let faulty = Campaign {
        tools: sandbox.path("tools"),
        style: Style { is_project: true, ..Style::default() },
        ways: vec![Way::Rules],
        jobs: 1,
        ..campaign(&sandbox, 4..5)
    };
    assert_has(&faulty.run().unwrap().failures.concat(), &["new", "/rewritten", "the original printed"]);
}
