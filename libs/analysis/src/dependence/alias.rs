//! Alias analysis between reference groups: whether their bases are the same, apart, or neither.
//!
//! It uses the points-to sets, `restrict` parameters, tables whose slots hold distinct allocations, and
//! C's rules on types where a pointer comes from unseen code. It assumes that the program keeps the
//! promise of `restrict`.

use super::context::Context;
use super::references::{GroupId, ReferenceGroups};
use crate::prove::Span;
use crate::symbolic::{Access, Atom, AtomId, Poly, Root, Scalar};
use crate::whole::{Field, ObjectId};
use ctree::syntax::walk_exprs;
use ctree::{ExprKind, Function, Node, Symbol, SymbolId};
use std::collections::BTreeSet;

const POINTER_BYTES: i128 = 8;

/// Bytes behind an invariant pointer.
pub type Section = (AtomId, Span);

/// The offsets in tables of pointers from which two bases were loaded, the innermost table first.
pub type Slots = Vec<(Poly, Poly)>;

/// How the bases of two groups can be the same.
#[derive(Clone)]
pub enum Aliasing {
    /// They are, wherever each pair of slots is.
    Same(Slots),
    /// Only if these two overlap. If their bases are equal, it is as for `Same`.
    IfOverlapping([Section; 2], Slots),
    Unknown,
}

/// Two groups, of which the first writes.
#[derive(Clone)]
pub struct AliasPair {
    pub groups: [GroupId; 2],
    pub aliasing: Aliasing,
}

#[derive(Clone, Copy, PartialEq)]
enum Restrict {
    Heeded,
    Ignored,
}

/// The pairs of these groups with a write among them whose bases may be the same.
pub fn pairs(cx: &Context, groups: &ReferenceGroups, among: &[GroupId]) -> Vec<AliasPair> {
    let writes = |group: GroupId| groups.leader(group).is_write;
    let mut pairs = Vec::new();
    for &write in among.iter().filter(|group| writes(**group)) {
        for &other in among.iter().filter(|group| **group >= write || !writes(**group)) {
            if let Some(aliasing) = aliasing(cx, groups, [write, other], Restrict::Heeded) {
                pairs.push(AliasPair { groups: [write, other], aliasing });
            }
        }
    }
    pairs
}

/// The pair, if nothing but `restrict` keeps it apart.
pub fn pair_despite_restrict(
    cx: &Context,
    groups: &ReferenceGroups,
    pair: [GroupId; 2],
) -> Option<AliasPair> {
    if aliasing(cx, groups, pair, Restrict::Heeded).is_some() {
        return None;
    }
    Some(AliasPair { groups: pair, aliasing: aliasing(cx, groups, pair, Restrict::Ignored)? })
}

/// `None` if the groups never touch one object. Bases that were loaded from tables of distinct
/// allocations are followed back to the tables.
fn aliasing(
    cx: &Context,
    groups: &ReferenceGroups,
    pair: [GroupId; 2],
    restrict: Restrict,
) -> Option<Aliasing> {
    let terms = &*cx.terms;
    let is_invariant = |base: AtomId| terms[base].scope.is_none();
    let [write, other] = pair.map(|group| groups.leader(group));
    let is_same = write.base == other.base && write.base.is_some_and(is_invariant);
    if !is_same && (!may_share_an_object(cx, write, other) || types_keep_apart(cx, write, other)) {
        return None;
    }
    let (Some(mut first), Some(mut second)) = (write.base, other.base) else {
        return Some(Aliasing::Unknown);
    };
    let mut slots = Slots::new();
    loop {
        if first == second && is_invariant(first) {
            let differ =
                |(a, b): &(Poly, Poly)| a.as_constant().zip(b.as_constant()).is_some_and(|(a, b)| a != b);
            return (!slots.iter().any(differ)).then_some(Aliasing::Same(slots));
        }
        if let (Some(a), Some(b)) = (&terms[first].targets, &terms[second].targets)
            && !cx.whole.pointers.may_meet(a, b)
        {
            return None;
        }
        let (Some(a), Some(b)) = (slot_of(cx, first), slot_of(cx, second)) else { break };
        first = a.table;
        second = b.table;
        slots.push((a.offset, b.offset));
    }
    if restrict == Restrict::Heeded
        && slots.is_empty()
        && (is_restricted_from(cx, first, second) || is_restricted_from(cx, second, first))
    {
        return None;
    }
    if !is_invariant(first) || !is_invariant(second) {
        return Some(Aliasing::Unknown);
    }
    let slot = |offset: &Poly, path| Span { offset: offset.clone(), size: Some(POINTER_BYTES.into()), path };
    let [first_span, second_span] = match slots.last() {
        Some((a, b)) => [slot(a, write.path), slot(b, other.path)],
        None => pair.map(|group| groups[group].hull.clone()),
    };
    Some(Aliasing::IfOverlapping([(first, first_span), (second, second_span)], slots))
}

fn may_share_an_object(cx: &Context, write: &Access, other: &Access) -> bool {
    let is_wild = write.region.root == Root::Wild || other.region.root == Root::Wild;
    cx.whole.pointers.may_meet_in(&write.region.targets, &other.region.targets, |object| {
        let is_constant =
            cx.type_of_variable(object).is_some_and(|(types, ty)| types.qualifiers(ty).constant);
        let is_read_only =
            is_constant || object == ObjectId::LITERALS || cx.whole.objects[object].is_function();
        !(is_read_only || is_wild && (cx.lives_in_one_iteration(object) || cx.is_own_allocation(object)))
    })
}

/// A pointer from unseen code is taken to keep C's rule that a scalar variable, a member or a stored
/// pointer is not written as another type.
fn types_keep_apart(cx: &Context, first: &Access, second: &Access) -> bool {
    if !matches!((first.region.ty, second.region.ty), (Some(a), Some(b)) if a != b) {
        return false;
    }
    let is_known_to_both = |object| object != ObjectId::UNKNOWN && second.region.targets.contains(object);
    let has_declared_type = |access: &Access| {
        let is_pointer_or_member = access.ty == Some(Scalar::Pointer) || access.region.field != Field::Any;
        access.base.is_some_and(|base| cx.is_scalar_variable(base))
            || !access.is_write && is_pointer_or_member
    };
    !first.region.targets.iter().any(is_known_to_both)
        && (has_declared_type(first) || has_declared_type(second))
}

struct Slot {
    table: AtomId,
    offset: Poly,
}

/// Where a pointer was loaded from, if each slot of that table has its own allocation.
fn slot_of(cx: &Context, pointer: AtomId) -> Option<Slot> {
    let Atom::Load { address, .. } = &cx.terms[pointer].atom else { return None };
    let table = cx.terms.base(address)?;
    let field = cx.terms.field_of(pointer);
    if !cx.whole.pointers.holds_distinct_allocations(cx.terms[table].targets.as_ref()?, field) {
        return None;
    }
    Some(Slot { table, offset: address - &table.into() })
}

/// Whether `pointer` is a `restrict` parameter, and `other` cannot have been computed from it.
fn is_restricted_from(cx: &Context, pointer: AtomId, other: AtomId) -> bool {
    let is_restricted =
        parameter_at(cx, pointer).is_some_and(|it| cx.site.unit.types.qualifiers(it.ty).restrict);
    is_restricted && (cx.terms.object_at(other).is_some() || parameter_at(cx, other).is_some())
}

/// The variable that a base is the value of, if nothing but the caller can have set it.
pub fn parameter_at<'p>(cx: &Context<'_, 'p>, base: AtomId) -> Option<&'p Symbol> {
    let Atom::Load { address, .. } = &cx.terms[base].atom else { return None };
    let object = cx.terms.object_at(address.as_atom()?)?;
    if cx.whole.pointers.is_addressed(object) {
        return None;
    }
    let function = cx.site.function;
    let parameter = function.parameters.iter().find(|it| cx.scope.object(it.symbol) == object)?.symbol;
    let assigned = cx.scope.notes.assigned.get_or_init(|| assigned_variables(function));
    (!assigned.contains(&parameter)).then(|| &cx.site.unit.symbols[parameter])
}

fn assigned_variables(function: &Function) -> BTreeSet<SymbolId> {
    let mut assigned = BTreeSet::new();
    walk_exprs(Node::Stmt(&function.body), &mut |expr| {
        if let ExprKind::Assign { op: None, target, .. } = &expr.kind {
            assigned.extend(target.as_name());
        }
    });
    assigned
}
