//! Requests for another dialect of C, which gcc follows and libclang passes over in silence.

use crate::compiler::Compiler;
use crate::predefined;
use ctree::lex::{self, Token};
use ctree::{Position, Unit};

/// Those that the analysis reads from the command line only.
const OPTIONS: [&str; 4] = ["wrapv", "no-strict-overflow", "no-strict-aliasing", "single-precision"];

/// Where a flag, a pragma or an attribute first makes one.
pub fn first_unfollowed(unit: &Unit, compiler: &Compiler) -> Option<Position> {
    let start = Position { file: Unit::MAIN_FILE, offset: 0 };
    if unit.unfollowed_flag().is_some() {
        return Some(start);
    }
    let written = unit
        .files
        .iter()
        .find_map(|(file, source)| Some(Position { file, offset: first_in(source.text())? }));
    written
        .or_else(|| predefined::first_freestanding_type(unit))
        .or_else(|| is_made_by_macros(unit, compiler).then_some(start))
}

fn is_made_by_macros(unit: &Unit, compiler: &Compiler) -> bool {
    let makes_pragmas = unit
        .files
        .iter()
        .any(|(_, file)| file.definitions().any(|it| it.directive_tokens().any(|word| word.is("_Pragma"))));
    if !makes_pragmas && !unit.may_have_optimize_attribute() {
        return false;
    }
    let lines = compiler.expanded_lines(&unit.files).unwrap_or_default();
    first_in(Vec::from_iter(lines.into_iter().map(|(_, text)| text)).join("\n").as_bytes()).is_some()
}

fn first_in<'a>(text: &'a [u8]) -> Option<u32> {
    let mut follows_optimize = false;
    let mut recent: [&[u8]; 3] = Default::default();
    let mut is_request = |token: Token<'a>| {
        let word = String::from_utf8_lossy(token.text);
        let is_string = word.starts_with('"');
        follows_optimize = word.trim_matches('_') == "optimize"
            || is_string && word.contains("GCC optimize")
            || follows_optimize && (is_string || word == "(" || word == ",");
        recent = [recent[1], recent[2], token.text];
        word.trim_matches('_') == "scalar_storage_order"
            // OpenMP's directives as attributes: `[[omp::directive(parallel)]]`.
            || matches!(recent, [b"omp" | b"__omp__", b":", b":"])
            || follows_optimize && OPTIONS.iter().any(|option| word.contains(option))
    };
    let mut tokens = lex::tokens(text);
    let found = tokens
        .find(|it| if it.is_code() { is_request(*it) } else { it.directive_tokens().any(&mut is_request) });
    found.map(|token| token.start)
}
