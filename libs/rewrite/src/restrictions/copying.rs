//! What would make a copy of some code mean something else than the original does.

use super::{check_compiler, check_precision, hiding, text};
use ctree::lex::{self, Token, TokenKind};
use ctree::macros::{Macros, identifiers};
use ctree::syntax::{any_stmt, declared_in, enclosing, is_unmodelled, named_by, root_variable};
use ctree::{
    Expr, ExprKind, Hindrance, Node, Program, Refusal, Site, StmtKind, Storage, SymbolId, UnaryOp, Unit,
};

/// The tree does not show which variables these name.
const MEASURES: [&str; 7] =
    ["typeof", "__typeof", "__typeof__", "_Alignof", "__alignof__", "alignof", "_Generic"];

/// How the pragmas start that change the code which follows them.
const CHANGE_CODE: [&str; 7] =
    ["GCC target", "GCC optimize", "GCC pop_options", "STDC", "clang fp", "clang attribute", "float_control"];

/// The words of the pragmas that change how the text after them is read.
const CHANGE_READING: [&str; 11] = [
    "push_macro",
    "pop_macro",
    "poison",
    "pack",
    "options",
    "ms_struct",
    "scalar_storage_order",
    "push_options",
    "pop_options",
    "attribute",
    "visibility",
];

pub(super) fn check_duplicate(site: Site, macros: &Macros) -> Result<(), Refusal> {
    let twice = |what: &str| format!("it has {what}, which a second copy of it would duplicate");
    let has_identity = |id: &SymbolId| {
        let symbol = &site.unit.symbols[*id];
        matches!(symbol.storage(), Some(Storage::Static | Storage::Thread))
            && (!site.unit.types.qualifiers(symbol.ty).constant
                || may_take_address(site.unit, Node::Stmt(site.stmt), *id))
    };
    if declared_in(Node::Stmt(site.stmt)).iter().any(has_identity) {
        return Err(Hindrance::Storage.because(twice("a static variable")));
    }
    if lex::tokens(site.text()).any(changes_reading) {
        return Err(Hindrance::Preprocessor.because(twice("a macro definition or a lasting pragma")));
    }
    let words = macros.reach(identifiers(site.text()));
    if words.contains("__COUNTER__") {
        return Err(Hindrance::Preprocessor.because(twice("`__COUNTER__`")));
    }
    // The operand of a `_Pragma` may be put together from any of these.
    let bodies = words.iter().flat_map(|word| macros.definitions(word)).filter_map(|it| it.body.as_deref());
    let mut texts = bodies.map(str::as_bytes).chain([site.text()]);
    if words.contains("_Pragma") && texts.any(names_a_lasting_pragma) {
        return Err(Hindrance::Preprocessor.because(twice("a lasting pragma")));
    }
    Ok(())
}

pub(super) fn check_move(site: Site, macros: &Macros) -> Result<(), Refusal> {
    let unit = site.unit;
    let Some(span) = site.stmt.origin.span() else {
        return Err(Hindrance::FixedText.because("a macro defines it"));
    };
    check_precision(unit)?;
    let start = unit.moment(ctree::Position { file: span.file, offset: span.start });
    if !macros.means_the_same(site.text(), &start, &unit.moment(unit.end())) {
        return Err(
            Hindrance::Preprocessor.because("a name in it means something else at the end of its file")
        );
    }
    if has_late_pragma(unit, &CHANGE_CODE) || has_late_pragma(unit, &["pack"]) {
        return Err(Hindrance::Preprocessor
            .because(format!("a pragma changes how parts of {} are compiled", unit.path())));
    }
    Ok(())
}

fn changes_reading(token: Token) -> bool {
    token.kind == TokenKind::Directive
        && match token.directive_name() {
            b"define" | b"undef" | b"include" => true,
            b"pragma" => names_a_lasting_pragma(token.text),
            _ => false,
        }
}

fn names_a_lasting_pragma(text: &[u8]) -> bool {
    let mut words = text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
    words.any(|word| CHANGE_READING.iter().any(|it| it.as_bytes() == word))
}

/// False if the variable, or a part of it, is only ever read for its value.
fn may_take_address(unit: &Unit, node: Node, variable: SymbolId) -> bool {
    let is_part = |expr: &Expr| root_variable(unit, expr) == Some(variable);
    node.any(&mut |node| match node {
        _ if is_unmodelled(node) => named_by(node).contains(&variable),
        Node::Expr(Expr { kind: ExprKind::Unary(UnaryOp::AddressOf, operand), .. }) => is_part(operand),
        Node::Expr(expr) if enclosing(unit, expr).is_some() => false,
        _ => node.children().into_iter().any(|child| match child {
            Node::Expr(Expr { kind: ExprKind::Convert(array), .. }) => {
                unit.types.is_array(array.ty) && is_part(array)
            }
            _ => false,
        }),
    })
}

pub(super) fn check_reorder(site: Site) -> Result<(), Refusal> {
    if site.stmt.origin.position().is_none() {
        return Err(Hindrance::Taken.because("a stage made it"));
    }
    if site.pragma.is_some_and(|text| !text.starts_with("omp") || site.unit.obeys_directive(text)) {
        return Err(text::governed());
    }
    let words = site.unit.words_behind(site.text());
    if lex::tokens(site.text()).any(|token| token.kind == TokenKind::Directive)
        || words.contains(b"__COUNTER__".as_slice())
    {
        return Err(
            Hindrance::Preprocessor.because("it has a preprocessor directive or `__COUNTER__` inside")
        );
    }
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
