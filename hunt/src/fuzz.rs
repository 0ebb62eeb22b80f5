//! Feeds libFuzzer's inputs to the parser that `PARSER` names, and what it accepts to the code behind it.
//! `scripts/fuzz` builds and runs this.

#![no_main]

#[allow(dead_code, reason = "the driver's library keeps it private")]
#[path = "../../src/pipeline.rs"]
mod pipeline;

use ctree::{Program, StmtKind};
use std::path::PathBuf;
use std::sync::LazyLock;

static PARSER: LazyLock<String> = LazyLock::new(|| std::env::var("PARSER").expect("PARSER is set"));

thread_local! {
    static LIBRARY: &'static analysis::Library = Box::leak(Box::new(analysis::Library::standard()));
    static SAMPLE: Program = xmlcetus::import(&[saved(include_bytes!("../c/sample.c"), "sample.c")], &["-fopenmp".to_owned()]).unwrap();
}

fn library() -> &'static analysis::Library {
    LIBRARY.with(|it| *it)
}

/// Otherwise each input would search for it, and load it anew.
fn keep_libclang() {
    let Ok(libclang) = clang_sys::load_manually() else { return };
    // SAFETY: libFuzzer calls this before it starts any thread.
    unsafe { std::env::set_var("LIBCLANG_PATH", libclang.path()) };
    std::mem::forget(libclang);
}

fn saved(bytes: &[u8], name: &str) -> PathBuf {
    let path = std::env::temp_dir().join(format!("{}-{name}", std::process::id()));
    std::fs::write(&path, bytes).unwrap();
    path
}

fn document(bytes: &[u8]) {
    let Ok(mut program) = ctree::xml::read("input", bytes) else { return };
    ctree::xml::read("again", &ctree::xml::write(&program)).expect("what was written can be read");
    let _ = sirius::render(&program);
    looper::analyse(&mut program, library());
    looper::report::text(&program);
    if omplizer::parallelize(&mut program, &omplizer::Options::default()).is_ok() {
        let _ = sirius::render(&program);
    }
}

fn scheme(bytes: &[u8]) {
    let Ok(program) = ids::Program::read(&[saved(bytes, "input.saa")], &[]) else { return };
    for target in ids::Target::ALL {
        let _ = program.generate(&ids::Settings::new(target));
    }
}

fn rules(bytes: &[u8]) {
    let (mut rules, mut program) = (termware::Rules::default(), SAMPLE.with(Program::clone));
    let settings = termware::Settings { strategy: termware::Strategy::Fixpoint, max_steps: 200 };
    if rules.add("input", &stage::decode(bytes)).is_ok()
        && termware::rewrite(&mut program, &rules, settings, library()).is_ok()
    {
        let _ = sirius::render(&program);
    }
}

fn pragma(bytes: &[u8]) {
    let (words, mut program) = (String::from_utf8_lossy(bytes), SAMPLE.with(Program::clone));
    ctree::Directive::parse(&words).listed(&["speculative", "reduction", "linear"]);
    for item in &mut program.units[0].items {
        item.walk_stmts_mut(&mut |stmt| {
            if let StmtKind::Pragma { text, .. } = &mut stmt.kind {
                *text = words.to_string();
            }
        });
    }
    looper::analyse(&mut program, library());
    analysis::races::faults(&program, library());
}

libfuzzer_sys::fuzz_target!(init: keep_libclang(), |bytes: &[u8]| match PARSER.as_str() {
    "xml" => document(bytes),
    "schemes" => scheme(bytes),
    "rules" => rules(bytes),
    "pragmas" => pragma(bytes),
    "pipeline" => drop(pipeline::Pipeline::load(Some(&saved(bytes, "pipeline.toml")))),
    other => panic!("there is no parser `{other}`"),
});
