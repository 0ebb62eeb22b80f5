//! What would make a copy of some code mean something else than the original does.

use super::{check_compiler, check_precision, hiding, text};
use ctree::lex::{self, Token, TokenKind};
use ctree::syntax::{any_stmt, declared_in};
use ctree::{Hindrance, Node, Program, Refusal, Site, StmtKind, Storage, SymbolId, Unit};

/// The tree does not show which variables these name.
const MEASURES: [&str; 7] =
    ["typeof", "__typeof", "__typeof__", "_Alignof", "__alignof__", "alignof", "_Generic"];

/// How the pragmas start that change the code which follows them.
const CHANGE_CODE: [&str; 7] =
    ["GCC target", "GCC optimize", "GCC pop_options", "STDC", "clang fp", "clang attribute", "float_control"];

pub(super) fn check_duplicate(site: Site) -> Result<(), Refusal> {
    let keeps_state = |id: &SymbolId| {
        let symbol = &site.unit.symbols[*id];
        matches!(symbol.storage(), Some(Storage::Static | Storage::Thread))
            && !site.unit.types.qualifiers(symbol.ty).constant
    };
    let defines = |token: Token| {
        token.kind == TokenKind::Directive
            && matches!(token.directive_name(), b"define" | b"undef" | b"include")
    };
    let reason = "it has a static variable, a macro definition or `__COUNTER__`, which a second copy of it would duplicate";
    if declared_in(Node::Stmt(site.stmt)).iter().any(keeps_state) {
        return Err(Hindrance::Storage.because(reason));
    }
    if lex::tokens(site.text()).any(|token| defines(token) || token.is("__COUNTER__")) {
        return Err(Hindrance::Preprocessor.because(reason));
    }
    Ok(())
}

pub(super) fn check_reorder(site: Site) -> Result<(), Refusal> {
    if site.stmt.origin.position().is_none() {
        return Err(Hindrance::Taken.because("a stage made it"));
    }
    if site.pragma.is_some() {
        return Err(text::governed());
    }
    if lex::tokens(site.text()).any(|token| token.kind == TokenKind::Directive || token.is("__COUNTER__")) {
        return Err(
            Hindrance::Preprocessor.because("it has a preprocessor directive or `__COUNTER__` inside")
        );
    }
    let words = site.unit.words_behind(site.text());
    if MEASURES.iter().any(|word| words.contains(word.as_bytes())) {
        return Err(Hindrance::Unsupported.because("it has a `typeof`, an `alignof` or a `_Generic`"));
    }
    Ok(())
}

/// A callee may be in any unit, so each of them must allow it.
pub(super) fn check_clones(program: &Program) -> Result<(), Refusal> {
    program.units.iter().try_for_each(check_compiler)?;
    for unit in &program.units {
        let path = unit.path();
        check_precision(unit)?;
        if unit.may_have_optimize_attribute() {
            let reason = format!("an `optimize` attribute changes how parts of {path} are compiled");
            return Err(Hindrance::Dialect.because(reason));
        }
        if let Some(name) = hiding::name_hidden_in_passing(unit) {
            let reason =
                format!("`{name}` has several meanings in {path}, and one has no declaration of its own");
            return Err(Hindrance::Name.because(reason));
        }
        if has_late_pragma(unit, &CHANGE_CODE) {
            let reason = format!("a pragma changes how parts of {path} are compiled");
            return Err(Hindrance::Preprocessor.because(reason));
        }
    }
    Ok(())
}

/// Whether a pragma that starts in one of these ways may not apply alike to all of the unit's functions.
pub fn has_late_pragma(unit: &Unit, starts: &[&str]) -> bool {
    let is_one = |stmt: &ctree::Stmt| match &stmt.kind {
        StmtKind::Pragma { text, .. } => starts.iter().any(|start| text.starts_with(start)),
        _ => false,
    };
    let mut items = unit.items.iter().skip_while(|item| !matches!(item.kind, StmtKind::Function(_)));
    items.any(|item| any_stmt(Node::Stmt(item), is_one))
}
