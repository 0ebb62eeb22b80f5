//! What keeps a site's text from being changed, or a directive from being written on it.

use super::check_compiler;
use ctree::syntax::{declarators_in, named_in};
use ctree::{Hindrance, Kept, MacroKind, Node, Position, Program, Refusal, Site, Unit};

pub(super) fn check_edit(site: Site) -> Result<(), Refusal> {
    check_compiler(site.unit)?;
    if site.pragma.is_some_and(|text| !text.starts_with("omp") && !text.starts_with("bfca")) {
        return Err(governed());
    }
    site.stmt.origin.position().map_or(Ok(()), |position| check_position(site.unit, position))
}

pub(super) fn governed() -> Refusal {
    Hindrance::Preprocessor.because("a pragma of its own governs it")
}

/// Whether the text at a position may change, whatever other units do.
pub fn check_position(unit: &Unit, position: Position) -> Result<(), Refusal> {
    let file = &unit.files[position.file];
    if unit.is_fixed(position) {
        return Err(
            Hindrance::FixedText.because("the compiler reads its text more than once, or only in part")
        );
    }
    match file.kept {
        None | Some(Kept::Forked) => Ok(()),
        Some(Kept::Generated) => {
            Err(Hindrance::FixedText.because(format!("the build generates {}", file.path)))
        }
        Some(Kept::Shared) => {
            Err(Hindrance::FixedText
                .because(format!("files that were not analysed may include {}", file.path)))
        }
    }
}

/// Whether no other unit has the text at a position.
pub fn check_unshared(program: &Program, unit: &Unit, position: Position) -> Result<(), Refusal> {
    let path = &unit.files[position.file].path;
    match program.readers(path) {
        0 | 1 => Ok(()),
        readers => Err(Hindrance::FixedText.because(format!("{readers} files of the program share {path}"))),
    }
}

pub(super) fn check_words(unit: &Unit, words: &[&str]) -> Result<(), Refusal> {
    check_macros(unit, |name, _| words.iter().any(|word| word.as_bytes() == name))
}

/// No parenthesis follows `min` in a clause, so a macro with arguments does no harm.
pub(super) fn check_extrema(unit: &Unit) -> Result<(), Refusal> {
    check_macros(unit, |name, has_arguments| !has_arguments && matches!(name, b"min" | b"max"))
}

fn check_macros(unit: &Unit, is_in_the_way: impl Fn(&[u8], bool) -> bool) -> Result<(), Refusal> {
    for (name, has_arguments) in unit.defined_macros() {
        if is_in_the_way(name, has_arguments) {
            let reason =
                format!("the macro `{}` would change its OpenMP directive", String::from_utf8_lossy(name));
            return Err(Hindrance::Preprocessor.because(reason));
        }
    }
    Ok(())
}

pub(super) fn check_variables(site: Site) -> Result<(), Refusal> {
    let unit = site.unit;
    let declares_extern = declarators_in(Node::Stmt(site.stmt))
        .iter()
        .any(|declarator| declarator.is_extern && unit.symbols[declarator.symbol].storage().is_some());
    let names_macro = named_in(Node::Stmt(site.stmt)).iter().map(|id| &unit.symbols[*id]).any(|symbol| {
        symbol.storage().is_some()
            && symbol.position.is_some()
            && unit.macro_names.get(&symbol.name) == Some(&MacroKind::Object)
    });
    if declares_extern || names_macro {
        let reason =
            "a variable in it is declared `extern` there or is also a macro, so no clause can name it";
        return Err(Hindrance::Name.because(reason));
    }
    Ok(())
}
