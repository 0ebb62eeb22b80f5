//! Gets a translation unit out of libclang, and decides what to do when clang rejects it.

use crate::compiler::Compiler;
use crate::importer::Importer;
use crate::sources::{Sources, candidate};
use crate::{flags, libclang};
use anyhow::{Result, anyhow, bail};
use clang::diagnostic::{Diagnostic, Severity};
use clang::source::SourceRange;
use clang::{EntityKind, Index, TranslationUnit};
use ctree::{Opaque, Position, Region, SourceFile, Span, Stmt, StmtKind, Unit};

const ERRORS_SHOWN: usize = 5;

pub fn unit(index: &Index, path: &str, flags: &[String], compiler: &Compiler) -> Result<Unit> {
    let mut arguments = flags::for_libclang(flags);
    let mut parsed = parse(index, path, &arguments);
    if !parsed.as_ref().is_ok_and(|parsed| errors(parsed).is_empty()) {
        if !compiler.accepts(path) {
            bail!("{path} does not compile\n{}", report(&parsed?));
        }
        arguments = closer_to_gcc(arguments, compiler);
        parsed = parse(index, path, &arguments);
    }
    Ok(Unit { flags: flags.to_vec(), ..import(&parsed?, path, compiler)? })
}

fn parse<'i>(index: &'i Index, path: &str, arguments: &[String]) -> Result<TranslationUnit<'i>> {
    let parsed = index.parser(path).arguments(arguments).detailed_preprocessing_record(true).parse();
    parsed.map_err(|_| anyhow!("libclang cannot parse {path}; check the flags, such as -std="))
}

/// Drops the target flags that clang may not know, and adds gcc's own headers and floating types.
fn closer_to_gcc(mut arguments: Vec<String>, compiler: &Compiler) -> Vec<String> {
    arguments
        .retain(|flag| !flag.starts_with("-m") || matches!(flag.as_str(), "-m32" | "-m64" | "-march=native"));
    arguments.extend(["-ferror-limit=0", "-D__malloc__(...)=__malloc__"].map(str::to_owned));
    arguments.extend(compiler.own_headers().into_iter().flat_map(|folder| ["-idirafter".to_owned(), folder]));
    arguments
}

fn errors<'i>(parsed: &'i TranslationUnit) -> Vec<Diagnostic<'i>> {
    let mut all = parsed.get_diagnostics();
    all.retain(|diagnostic| diagnostic.get_severity() >= Severity::Error);
    all
}

fn import(parsed: &TranslationUnit, path: &str, compiler: &Compiler) -> Result<Unit> {
    let root = parsed.get_entity();
    let top = root.get_children();
    let mut sources = Sources::read(path, root, &top)?;
    let location = |error: &Diagnostic| {
        libclang::range_ends(SourceRange::new(error.get_location(), error.get_location())).0
    };
    let errors = errors(parsed);
    let positions: Vec<Option<Position>> =
        errors.iter().map(|error| sources.position(location(error))).collect();
    let functions = top.iter().filter(|it| !errors.is_empty() && it.get_kind() == EntityKind::FunctionDecl);
    let bodies = functions
        .filter_map(|it| it.get_children().pop().filter(|body| body.get_kind() == EntityKind::CompoundStmt));
    let bodies: Vec<Span> = bodies.filter_map(|body| sources.span(body)).collect();
    let is_in_body =
        |at: Position| bodies.iter().any(|body| body.file == at.file && body.range().contains(&at.offset));
    let is_fatal = errors.iter().any(|error| error.get_severity() == Severity::Fatal);
    if let Some(at) = positions.iter().find(|position| is_fatal || !position.is_some_and(is_in_body)) {
        return Ok(opaque_unit(sources, at.unwrap_or(Position { file: Unit::MAIN_FILE, offset: 0 })));
    }
    Importer::new(root, &top, sources, positions.into_iter().flatten().collect()).into_unit(&top, compiler)
}

/// A unit that only the build's compiler can read. `at` is where clang first failed.
fn opaque_unit(mut sources: Sources, at: Position) -> Unit {
    let span =
        Span { file: Unit::MAIN_FILE, start: 0, end: sources.files[Unit::MAIN_FILE].text().len() as u32 };
    let item = Stmt {
        kind: StmtKind::Opaque(Opaque { text: sources.text(span), mentions: Vec::new() }),
        origin: candidate(span),
    };
    sources.files[span.file].regions.push(Region { range: span.range(), fingerprint: 0, is_fixed: true });
    Unit { files: sources.files, items: vec![item], compiler_dependent: Some(at), ..Unit::default() }
}

/// The first errors and their notes, as clang shows them.
fn report(parsed: &TranslationUnit) -> String {
    let errors = errors(parsed);
    let mut lines = Vec::new();
    for error in errors.iter().take(ERRORS_SHOWN) {
        lines.push(with_caret(error, "error"));
        lines.extend(error.get_children().iter().map(|note| with_caret(note, "note")));
    }
    if errors.len() > ERRORS_SHOWN {
        lines.push("more errors follow".to_owned());
    }
    lines.join("\n")
}

fn with_caret(diagnostic: &Diagnostic, severity: &str) -> String {
    let message = format!("{severity}: {}", diagnostic.get_text());
    let location =
        libclang::range_ends(SourceRange::new(diagnostic.get_location(), diagnostic.get_location())).0;
    let Some((file, offset)) = location.written() else { return message };
    let file =
        SourceFile::new(file.path().display().to_string(), std::fs::read(file.path()).unwrap_or_default());
    let (line, column) = file.line_and_column(offset);
    let text = file.line(line).unwrap_or_default();
    // A terminal should get no control characters, and the caret should stand under the same tabs.
    let shown = |bytes| String::from_utf8_lossy(bytes).replace(|c: char| c.is_control() && c != '\t', "?");
    let padding = shown(&text[..text.len().min(column as usize - 1)]).replace(|c| c != '\t', " ");
    format!("{}:{line}:{column}: {message}\n{line:5} | {}\n      | {padding}^", file.path, shown(text))
}
