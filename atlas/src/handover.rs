//! Whether an iteration can be cut in two, and which variables then cross the cut.
//!
//! An attempt runs the statements before the cut, and the calling thread the rest. Liveness is by name:
//! an attempt's own variable crosses if it is an induction, or if the rest or the header mentions it.

use crate::frame::{Frame, Passing, has_variable_length, labels_in};
use crate::fusing::Products;
use crate::mod_ref::{ModRef, is_automatic};
use ctree::syntax::named_in;
use ctree::{Node, Stmt, StmtKind, Storage, SymbolId, Type, TypeId, Unit, lex};
use std::collections::BTreeSet;

const LARGEST_HANDOVER: u64 = 2048;

/// What the body from statement `split` on needs from the part before. `None` if it cannot start there.
pub fn handover(mod_ref: &ModRef, frame: &Frame, split: usize) -> Option<Vec<SymbolId>> {
    let unit = mod_ref.site.unit;
    let looped = mod_ref.site.looped;
    if !labels_in(Node::Stmt(&looped.body)).is_empty() {
        return None;
    }
    let (before, rest) = looped.body.statements().split_at(split);
    let declared = declared_by(before);
    // C has no jump past a variable length.
    if declared.iter().any(|it| has_variable_length(&unit.types, unit.symbols[*it].ty)) {
        return None;
    }
    let mut own: Vec<SymbolId> =
        frame.variables.iter().filter(|it| it.passing == Passing::Own).map(|it| it.symbol).collect();
    let is_hidden =
        |outer: &SymbolId| declared.iter().any(|it| unit.symbols[*it].name == unit.symbols[*outer].name);
    if own.iter().any(is_hidden) {
        return None;
    }
    own.extend(declared.iter().filter(|it| is_automatic(unit.symbols[**it].storage())));
    if !is_self_contained(mod_ref, &own) {
        return None;
    }

    let header = looped.condition.iter().chain(&looped.step).map(Node::Expr);
    let mut needed: BTreeSet<SymbolId> =
        header.chain(rest.iter().map(Node::Stmt)).flat_map(named_in).collect();
    needed.extend(frame.inductions.iter().map(|induction| induction.symbol));
    own.retain(|symbol| needed.contains(symbol));
    if !own.iter().all(|symbol| can_be_set(mod_ref, *symbol)) {
        return None;
    }
    let bytes = own.iter().map(|it| unit.types.size_of(unit.symbols[*it].ty)).sum::<Option<u64>>()?;
    (bytes <= LARGEST_HANDOVER).then_some(own)
}

/// What these very statements declare, in source order.
fn declared_by(stmts: &[Stmt]) -> Vec<SymbolId> {
    let mut declared = Vec::new();
    for stmt in stmts {
        if let StmtKind::Declaration(declaration) = &stmt.kind {
            declared.extend(declaration.declarators.iter().map(|it| it.symbol));
        }
    }
    declared
}

/// No pointer into the attempt's stack may be handed over, be it to a variable or to a literal.
fn is_self_contained(mod_ref: &ModRef, own: &[SymbolId]) -> bool {
    let ModRef { site, memory, .. } = mod_ref;
    let automatic = own.iter().filter(|it| is_automatic(site.unit.symbols[**it].storage()));
    let variables = automatic.map(|it| memory.object(site.unit_index, *it));
    let literals = memory.objects().filter(|object| {
        let described = memory.describe(*object);
        described.frame == Some(mod_ref.function) && described.named.is_none()
    });
    variables.chain(literals).all(|object| mod_ref.is_only_lent(object))
}

/// Whether the calling thread can assign the variable, and so get what its own code would have computed.
fn can_be_set(mod_ref: &ModRef, id: SymbolId) -> bool {
    let site = mod_ref.site;
    let types = &site.unit.types;
    let symbol = &site.unit.symbols[id];
    (!types.qualifiers(symbol.ty).constant || may_lose_const(site.unit, symbol.ty))
        && (types.is_scalar(symbol.ty) || symbol.storage() != Some(Storage::Register))
        && !Products::of(mod_ref.memory, site.unit_index, site.function).is_some_and(|it| it.may_hold(id))
}

fn may_lose_const(unit: &Unit, ty: TypeId) -> bool {
    let Type::Qualified { inner, .. } = &unit.types.table()[ty] else { return false };
    // `_Generic` could tell that the `const` has been taken off.
    let has_generic =
        |text| lex::tokens(text).any(|token| token.text.windows(8).any(|word| word == b"_Generic"));
    !unit.types.qualifiers(*inner).constant && !unit.files.iter().any(|(_, file)| has_generic(file.text()))
}
