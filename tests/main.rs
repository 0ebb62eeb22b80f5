//! One program holds all the tests of the executables: it is linked once, and keeps every core busy to the end.
//!
//! The tests in modules named `quick` need no tool but gcc. `scripts/test --quick` runs those.

mod advice;
mod atlas;
mod check;
mod choices;
mod choosing;
mod compatibility;
mod delivery;
mod devices;
mod dialects;
mod document;
mod driver;
mod dry_runs;
mod editors;
mod error_paths;
mod faults;
mod files;
mod formats;
mod fusing;
mod gate;
mod hunt;
mod keeping;
mod layers;
mod limits;
mod linking;
mod loops;
mod manual;
mod names;
mod nests;
mod offload;
mod patches;
mod profiling;
mod projects;
mod proofs;
mod races;
mod rechecking;
mod reports;
mod roundtrip;
mod roundtrip_edits;
mod rules;
mod sandbox;
mod saved;
mod scanning;
mod schemes;
mod speculation;
mod stages;
mod summary;
mod targets;
mod tasks;
mod threads;
mod tools;
mod tuning;

#[test]
fn every_file_of_tests_is_listed() {
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests")).unwrap() {
        let name = entry.unwrap().file_name().display().to_string();
        let Some(module) = name.strip_suffix(".rs").filter(|it| *it != "main") else { continue };
        assert!(include_str!("main.rs").contains(&format!("mod {module};")), "add {name} to tests/main.rs");
    }
}
