//! Gets a translation unit out of libclang, and decides what to do when clang rejects it.

use crate::compiler::Compiler;
use crate::conditionals::{self, Comparison, Steering};
use crate::importer::Importer;
use crate::libclang::{self, Location};
use crate::sources::{Sources, candidate};
use crate::target::Target;
use crate::{c23, dialect, flags, predefined};
use anyhow::{Result, anyhow, bail};
use clang::diagnostic::{Diagnostic, Severity};
use clang::source::SourceRange;
use clang::{Entity, EntityKind, Index, TranslationUnit, Unsaved};
use ctree::{Opaque, Position, Region, SourceFile, Span, Stmt, StmtKind, Unit, Unread};

const ERRORS_SHOWN: usize = 5;
const STEERING_ROUNDS: usize = 4;
const LARGE_FILE: u64 = 1 << 20;

pub fn unit(
    index: &Index,
    path: &str,
    flags: &[String],
    compiler: &Compiler,
    target: &Target,
) -> Result<Unit> {
    let mut arguments = [target.arguments.clone(), flags::for_libclang(flags)].concat();
    let unit = match large_unit(index, path, &mut arguments, flags, compiler)? {
        Some(unit) => unit,
        None => any_unit(index, path, &mut arguments, flags, compiler)?,
    };
    let mut unit = Unit { flags: flags.to_vec(), has_narrow_pointers: target.has_narrow_pointers, ..unit };
    let other_machine = target.mismatch.as_ref().map(|why| Unread {
        position: Position { file: Unit::MAIN_FILE, offset: 0 },
        message: format!("this file cannot be analysed for its target ({why}), so it is not rewritten"),
    });
    if let Some(doubt) = other_machine.or_else(|| c23::disputed_auto(&unit, index, &arguments, compiler)) {
        unit.compiler_dependent.get_or_insert(doubt.position);
        unit.unread.push(doubt);
    }
    unit.compiler_dependent = unit.compiler_dependent.or_else(|| dialect::first_unfollowed(&unit, compiler));
    Ok(unit)
}

/// `arguments` become those with which it was read.
fn any_unit(
    index: &Index,
    path: &str,
    arguments: &mut Vec<String>,
    flags: &[String],
    compiler: &Compiler,
) -> Result<Unit> {
    let mut first = parse(index, path, arguments, &[]);
    if !first.as_ref().is_ok_and(|parsed| errors(parsed).is_empty()) {
        let is_too_deep = |error: &Diagnostic| error.get_text().starts_with("bracket nesting level");
        if let Some(error) = first.iter().flat_map(errors).find(is_too_deep) {
            let place = with_caret(&error, "error");
            bail!("{}; split the code up", place.lines().next().unwrap_or_default().replace("error: ", ""));
        }
        if !compiler.accepts(path) {
            bail!("{path} does not compile\n{}", report(&first?));
        }
        *arguments = closer_to_gcc(std::mem::take(arguments), compiler);
        first = parse(index, path, arguments, &[]);
    }
    let first = first?;
    let mut reading = Reading::of(&first, path)?;
    let adopted = predefined::adopted(&reading.sources.files, flags, compiler);
    let second;
    if !adopted.is_empty() {
        arguments.extend(adopted);
        second = parse(index, path, arguments, &[])?;
        reading = Reading::of(&second, path)?;
    }
    let mut steering = Steering::new();
    Ok(match conditionals::compare(&reading.sources, compiler, &mut steering) {
        Comparison::Same => reading.import(compiler)?,
        Comparison::Steered(at) | Comparison::Unknown(at) => {
            match steered_unit(index, path, arguments, compiler, steering, errors(reading.parsed).len())? {
                Some(unit) => unit,
                None => Unit { compiler_dependent: Some(at), ..reading.import(compiler)? },
            }
        }
    })
}

/// Parses a large file's functions only once, after readings without them have settled its conditionals.
/// `None` for a small file, and wherever something is amiss.
fn large_unit(
    index: &Index,
    path: &str,
    arguments: &mut Vec<String>,
    flags: &[String],
    compiler: &Compiler,
) -> Result<Option<Unit>> {
    if !std::fs::metadata(path).is_ok_and(|it| it.len() >= LARGE_FILE) {
        return Ok(None);
    }
    let text = std::fs::read(path)?;
    let own = [&arguments[..], &predefined::adopted_in(&[&text], flags, compiler)].concat();
    let mut steering = Steering::new();
    for round in 0..STEERING_ROUNDS {
        let texts: Vec<Unsaved> = steering.iter().map(|(path, text)| Unsaved::new(path, text)).collect();
        // The first answers are the likeliest to need steering.
        let is_probe = round == 0 && memchr::memmem::find(&text, b"__clang").is_some();
        let mut parser = index.parser(path);
        parser
            .arguments(&own)
            .unsaved(&texts)
            .detailed_preprocessing_record(true)
            .skip_function_bodies(is_probe);
        let Ok(parsed) = parser.parse() else { break };
        let reading = Reading::of(&parsed, path)?;
        let adopted = predefined::adopted(&reading.sources.files, flags, compiler);
        if !errors(&parsed).is_empty() || adopted != own[arguments.len()..] {
            break;
        }
        match conditionals::compare(&reading.sources, compiler, &mut steering) {
            Comparison::Same if !is_probe => {
                *arguments = own;
                return reading.import(compiler).map(Some);
            }
            Comparison::Same | Comparison::Steered(_) => {}
            Comparison::Unknown(_) => break,
        }
    }
    Ok(None)
}

/// libclang's first error in a text of our own.
pub fn check(index: &Index, text: &str, arguments: &[String]) -> Result<(), String> {
    const NAME: &str = "bfca-probe.c";
    let parsed = parse(index, NAME, arguments, &[Unsaved::new(NAME, text)]);
    let parsed = parsed.map_err(|_| "libclang does not know it".to_owned())?;
    errors(&parsed).first().map_or(Ok(()), |error| Err(error.get_text()))
}

/// The unit as the compiler's conditionals have it. `None` if libclang cannot follow, or finds more
/// errors there.
fn steered_unit(
    index: &Index,
    path: &str,
    arguments: &[String],
    compiler: &Compiler,
    mut steering: Steering,
    tolerated_errors: usize,
) -> Result<Option<Unit>> {
    // Steering one condition can bring out a difference in a later one.
    for _ in 0..if steering.is_empty() { 0 } else { STEERING_ROUNDS } {
        let texts: Vec<Unsaved> = steering.iter().map(|(path, text)| Unsaved::new(path, text)).collect();
        let parsed = parse(index, path, arguments, &texts)?;
        let reading = Reading::of(&parsed, path)?;
        match conditionals::compare(&reading.sources, compiler, &mut steering) {
            Comparison::Same if errors(&parsed).len() <= tolerated_errors => {
                return reading.import(compiler).map(Some);
            }
            Comparison::Same | Comparison::Unknown(_) => break,
            Comparison::Steered(_) => {}
        }
    }
    Ok(None)
}

fn parse<'i>(
    index: &'i Index,
    path: &str,
    arguments: &[String],
    texts: &[Unsaved],
) -> Result<TranslationUnit<'i>> {
    let parsed =
        index.parser(path).arguments(arguments).unsaved(texts).detailed_preprocessing_record(true).parse();
    parsed.map_err(|_| anyhow!("libclang cannot parse {path}; check the flags, such as -std="))
}

/// Drops the target flags that clang may not know, and adds gcc's own headers and floating types.
fn closer_to_gcc(arguments: Vec<String>, compiler: &Compiler) -> Vec<String> {
    let mut arguments = flags::portable(arguments);
    arguments.extend(["-ferror-limit=0", "-D__malloc__(...)=__malloc__"].map(str::to_owned));
    arguments.extend(compiler.own_headers().into_iter().flat_map(|folder| ["-idirafter".to_owned(), folder]));
    arguments
}

fn errors<'i>(parsed: &'i TranslationUnit) -> Vec<Diagnostic<'i>> {
    let mut all = parsed.get_diagnostics();
    all.retain(|diagnostic| diagnostic.get_severity() >= Severity::Error);
    all
}

fn location(diagnostic: &Diagnostic) -> Location {
    libclang::range_ends(SourceRange::new(diagnostic.get_location(), diagnostic.get_location())).0
}

/// One way in which libclang has read a unit.
struct Reading<'tu> {
    parsed: &'tu TranslationUnit<'tu>,
    top: Vec<Entity<'tu>>,
    sources: Sources,
}

impl<'tu> Reading<'tu> {
    fn of(parsed: &'tu TranslationUnit<'tu>, path: &str) -> Result<Reading<'tu>> {
        let top = parsed.get_entity().get_children();
        Ok(Reading { parsed, sources: Sources::read(path, parsed.get_entity(), &top)?, top })
    }

    /// An error inside a function's body spoils that body, and any other spoils the unit.
    fn import(mut self, compiler: &Compiler) -> Result<Unit> {
        let errors = errors(self.parsed);
        let positions: Vec<_> = errors.iter().map(|error| self.sources.position(location(error))).collect();
        let bodies = if errors.is_empty() { Vec::new() } else { self.bodies() };
        let body_of =
            |at: Position| bodies.iter().find(|it| it.file == at.file && it.range().contains(&at.offset));
        let is_fatal = errors.iter().any(|error| error.get_severity() == Severity::Fatal);
        let mut placed = errors.iter().zip(&positions);
        if let Some((error, at)) = placed.find(|(_, at)| is_fatal || at.and_then(body_of).is_none()) {
            let start = Position { file: Unit::MAIN_FILE, offset: 0 };
            return Ok(opaque_unit(self.sources, unread("file", error, at.unwrap_or(start))));
        }
        let positions: Vec<Position> = positions.into_iter().flatten().collect();
        let mut firsts = Vec::from_iter(errors.iter().zip(positions.clone()));
        firsts.dedup_by_key(|(_, at)| body_of(*at));
        let unread = firsts.into_iter().map(|(error, at)| unread("function", error, at)).collect();
        let importer = Importer::new(self.parsed.get_entity(), &self.top, self.sources, positions);
        Ok(Unit { unread, ..importer.into_unit(&self.top, compiler)? })
    }

    fn bodies(&mut self) -> Vec<Span> {
        let functions = self.top.iter().filter(|entity| entity.get_kind() == EntityKind::FunctionDecl);
        let last_children = functions.filter_map(|function| function.get_children().pop());
        last_children
            .filter(|it| it.get_kind() == EntityKind::CompoundStmt)
            .filter_map(|it| self.sources.span(it))
            .collect()
    }
}

fn unread(what: &str, error: &Diagnostic, position: Position) -> Unread {
    let cause = error.get_text().replace(char::is_control, "?");
    Unread {
        position,
        message: format!("libclang cannot read this {what} ({cause}), so its loops are not analysed"),
    }
}

/// A unit that only the build's compiler can read.
fn opaque_unit(mut sources: Sources, unread: Unread) -> Unit {
    let span =
        Span { file: Unit::MAIN_FILE, start: 0, end: sources.files[Unit::MAIN_FILE].text().len() as u32 };
    let item = Stmt {
        kind: StmtKind::Opaque(Opaque { text: sources.text(span), mentions: Vec::new() }),
        origin: candidate(span),
    };
    sources.files[span.file].regions.push(Region { range: span.range(), fingerprint: 0, is_fixed: true });
    Unit {
        files: sources.files,
        items: vec![item],
        compiler_dependent: Some(unread.position),
        unread: vec![unread],
        ..Unit::default()
    }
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
    let Some((file, offset)) = location(diagnostic).written() else { return message };
    let file =
        SourceFile::new(file.path().display().to_string(), std::fs::read(file.path()).unwrap_or_default());
    let (line, column) = file.line_and_column(offset);
    let text = file.line(line).unwrap_or_default();
    // A terminal should get no control characters, and the caret should stand under the same tabs.
    let shown = |bytes| String::from_utf8_lossy(bytes).replace(|c: char| c.is_control() && c != '\t', "?");
    let padding = shown(&text[..text.len().min(column as usize - 1)]).replace(|c| c != '\t', " ");
    format!("{}:{line}:{column}: {message}\n{line:5} | {}\n      | {padding}^", file.path, shown(text))
}
