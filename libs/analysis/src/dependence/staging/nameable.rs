//! Which types can be spelled outside the place where they are used.

use crate::dependence::context::Context;
use ctree::macros::identifiers;
use ctree::syntax::declarators_in;
use ctree::{Length, Node, Qualifiers, Stmt, StmtKind, SymbolKind, Type, TypeId, Unit};

/// Whether a variable of the type, which can be assigned, can be declared just before the loop.
pub fn at_loop(cx: &Context, ty: TypeId) -> bool {
    can_hold(cx.site.unit, Node::Stmt(&cx.site.looped.body), ty)
}

/// Whether no macro can take the place of a member's name in a path such as `->name.text`.
pub fn path(cx: &Context, path: &str) -> bool {
    identifiers(path.as_bytes()).all(|it| cx.whole.macros(cx.site.unit_index).definitions(&it).is_empty())
}

/// Whether a variable of the type, which can be assigned, can be declared outside some code.
pub fn can_hold(unit: &Unit, code: Node, ty: TypeId) -> bool {
    let plain = unit.types.without_qualifiers(ty);
    let qualifiers = unit.types.qualifiers(ty);
    unit.types.size_of(ty).is_some()
        && !qualifiers.volatile
        && !qualifiers.atomic
        && !matches!(unit.types.resolve(ty), Type::Opaque { .. })
        && unit.types.qualifiers(plain) == Qualifiers::default()
        && !has_constant_member(unit, plain)
        && outside(unit, code, plain)
}

fn has_constant_member(unit: &Unit, ty: TypeId) -> bool {
    let mut fields =
        unit.types.record(unit.types.innermost_element(ty)).into_iter().flat_map(|it| &it.fields);
    fields.any(|it| unit.types.qualifiers(it.ty).constant || has_constant_member(unit, it.ty))
}

/// Whether its spelling names nothing that the code declares.
pub fn outside(unit: &Unit, code: Node, ty: TypeId) -> bool {
    let declares_tag = || {
        code.any(&mut |node| {
            matches!(node, Node::Stmt(Stmt { kind: StmtKind::Declaration(it), .. }) if it.tags.iter().any(|tag| tag.ty == ty))
        })
    };
    let declares = |name: &str| declarators_in(code).iter().any(|it| unit.symbols[it.symbol].name == name);
    match &unit.types.table()[ty] {
        Type::Void | Type::Bool | Type::Integer { .. } | Type::Float { .. } | Type::Complex(_) => true,
        Type::Pointer { target: inner, .. } | Type::Qualified { inner, .. } => outside(unit, code, *inner),
        Type::Array { element, length } => *length != Length::Variable && outside(unit, code, *element),
        Type::Function { result, parameters, .. } => {
            parameters.iter().chain([result]).all(|it| outside(unit, code, *it))
        }
        Type::Record(record) => {
            let record = &unit.types.records[*record];
            let has_name = record.tag.is_some()
                || record.alias.as_ref().is_some_and(|it| !it.contains('(') && !declares(it));
            has_name && !declares_tag()
        }
        Type::Enum { .. } => !declares_tag(),
        Type::Typedef { name, .. } => !declares(name),
        Type::Opaque { .. } => false,
    }
}

/// Whether a symbol means the same just before the function that names it.
pub fn is_declared_before(unit: &Unit, function: &ctree::Function, symbol: ctree::SymbolId) -> bool {
    let is_inside = |at: ctree::Position| {
        function
            .body
            .origin
            .span()
            .is_none_or(|span| span.file == at.file && span.range().contains(&at.offset))
    };
    let own = &unit.symbols[symbol];
    symbol != function.symbol
        && !own.position.is_some_and(is_inside)
        && (own.kind == SymbolKind::Function || !function.parameters.iter().any(|it| it.symbol == symbol))
}
