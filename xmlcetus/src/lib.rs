//! Turns C into the program tree. This is the only crate that knows libclang.
//!
//! An [`importer::Importer`] builds each item from clang's cursors, giving every node the stretch of
//! text that it might own. `markers` then adds the pragmas and claims, and `spans` keeps only the
//! stretches that are exact.

mod attributes;
mod c23;
mod cli;
mod compiler;
mod conditionals;
mod constants;
mod cplusplus;
mod declarations;
mod dialect;
mod exprs;
mod flags;
mod importer;
mod intrinsics;
mod items;
mod libclang;
mod macros;
mod markers;
mod openmp_macros;
mod parse;
mod predefined;
mod project;
mod sources;
mod spans;
mod stmts;
mod symbols;
mod target;
mod types;
mod unexposed;
mod unfolding;
mod wide_enums;

pub use cli::main;

use anyhow::{Context, Result, bail};
use compiler::Compiler;
use ctree::{LoopId, NodeMut, Program, Stmt, StmtKind};
use std::collections::HashMap;
use std::path::PathBuf;
use target::Target;
use toolchain::{Compilation, Flags};

/// Imports C files as `$CC`, or else gcc, would read them with these flags.
pub fn import(files: &[PathBuf], flags: &[String]) -> Result<Program> {
    import_for(&default_compiler(), files, flags)
}

/// Like [`import`], for a build that uses the compiler `command`.
pub fn import_for(command: &str, files: &[PathBuf], flags: &[String]) -> Result<Program> {
    files.iter().try_for_each(|file| stage::refuse_other_language(file))?;
    let flags = Flags::new(flags);
    import_each(
        command,
        &Vec::from_iter(files.iter().map(|file| Compilation { file: file.clone(), flags: flags.clone() })),
    )
}

/// Like [`import_for`], for files that each have their own flags.
pub fn import_each(command: &str, files: &[Compilation]) -> Result<Program> {
    import_builds(&Vec::from_iter(files.iter().map(|it| (command, it.clone()))))
}

/// A compiler's command, and what it compiles.
type Build<'a> = (&'a str, Compilation);

fn import_builds(files: &[Build]) -> Result<Program> {
    let mut program = libclang::with_index(|index| {
        let mut program = Program::default();
        let mut targets = HashMap::new();
        for (command, Compilation { file, flags }) in files {
            let own_flags = Compiler::new(command, &[]).own_flags();
            let flags =
                flags::meaningful(&Vec::from_iter(own_flags.then(flags).arguments().map(str::to_owned)))?;
            let path = sources::project_path(file)?;
            let text = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
            if files.len() == 1 && text.trim_ascii().is_empty() {
                bail!("{path}: empty input: there is no C in it");
            }
            if program.units.iter().any(|unit| unit.path() == path) {
                bail!("{path} is named twice");
            }
            let target = targets.entry((command, flags::without_preprocessor(&flags)));
            let target = target.or_insert_with_key(|(_, flags)| Target::of(index, command, flags));
            let flags = [&target.implied_flags[..], &flags].concat();
            let read = |path: &str, flags: &[String]| {
                parse::unit(index, path, flags, &Compiler::new(command, flags), target)
            };
            program.units.push(unfolding::unit(&path, &flags, read).map_err(cplusplus::explain)?);
        }
        Ok(program)
    })?;
    if program.units.is_empty() {
        bail!("no C file to import");
    }
    let mut next = 0;
    for item in program.units.iter_mut().flat_map(|unit| &mut unit.items) {
        number_loops(NodeMut::Stmt(item), &mut next);
    }
    for unit in &mut program.units {
        ctree::fingerprint::seal(unit);
    }
    Ok(program)
}

fn default_compiler() -> String {
    toolchain::Compiler::choose(None, "gcc").map_or("gcc".to_owned(), |it| it.command())
}

/// Loads libclang, and names its version.
pub fn libclang_version() -> Result<String> {
    libclang::with_index(|_| Ok(clang::get_version()))
}

fn number_loops(mut node: NodeMut, next: &mut u32) {
    if let NodeMut::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) = &mut node {
        looped.id = LoopId(*next);
        *next += 1;
    }
    for child in node.children() {
        number_loops(child, next);
    }
}
