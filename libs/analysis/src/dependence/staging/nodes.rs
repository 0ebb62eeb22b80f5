//! The nodes of a list or a table. Iterations that each stay inside one struct are independent if their pointers
//! differ, which the head checks as it goes.

use super::head::Head;
use super::iteration::Iteration;
use super::members;
use crate::dependence::context::Context;
use crate::symbolic::{Access, AtomId, Root};
use crate::whole::ObjectId;
use ctree::ExprKind;
use ctree::syntax::enclosing;

/// The pointer that differs from one iteration to the next, if both accesses are to members of its struct, or to an
/// allocation that only this struct holds.
pub fn common_node<'p>(cx: &Context<'_, 'p>, first: &Access<'p>, second: &Access<'p>) -> Option<AtomId> {
    let within_node = |first: &Access<'p>, second: &Access<'p>| {
        let base =
            first.base.filter(|it| Some(*it) == second.base && cx.terms[*it].scope == cx.trace.level)?;
        (size_of_node(cx, first)? == size_of_node(cx, second)?).then_some(base)
    };
    within_node(first, second).or_else(|| within_node(owning_member(cx, first)?, owning_member(cx, second)?))
}

/// The read that gives an access its base, if it is of a pointer that stays as it is and has an allocation to itself.
fn owning_member<'a, 'p>(cx: &Context<'a, 'p>, access: &Access) -> Option<&'a Access<'p>> {
    let pointers = &cx.whole.pointers;
    let read = cx.trace.accesses.iter().find(|it| it.gives.is_some() && it.gives == access.base)?;
    let changes_it = |it: &Access| it.is_write && it.region.overlaps(&read.region, pointers);
    (read.region.root == Root::Wild
        && pointers.holds_distinct_allocations(&read.region.targets, read.region.field)
        && !cx.trace.accesses.iter().any(changes_it))
    .then_some(read)
}

/// The size of the struct that an access stays inside, if that starts at its base.
fn size_of_node<'p>(cx: &Context<'_, 'p>, access: &Access<'p>) -> Option<i128> {
    let (unit, lvalue) = members::lvalue_of(cx, access)?;
    let parts =
        Vec::from_iter(std::iter::successors(Some(lvalue.without_parens()), |it| enclosing(unit, it)));
    let ExprKind::Member { base: pointer, arrow: true, .. } = &parts.last()?.kind else { return None };
    let size = i128::from(unit.types.size_of(unit.types.pointee(pointer.ty)?)?);
    let has_subscript =
        unit.types.is_array(lvalue.ty) || parts.iter().any(|it| matches!(it.kind, ExprKind::Index { .. }));
    // A subscript moves by less than the whole struct, where arithmetic on the pointer would not.
    let mut steps = access.offset.terms().filter(|(factors, _)| !factors.is_empty());
    let stays_inside = (0..size).contains(&access.offset.constant_part())
        && steps.all(|(_, step)| has_subscript && step.abs() < size);
    stays_inside.then_some(size)
}

/// The carried variable that has this pointer when the middle starts.
pub fn holder(cx: &Context, iteration: &Iteration, head: &Head, node: AtomId) -> Option<ObjectId> {
    head.carried.variables.iter().copied().find(|variable| {
        let is_to_it = |at: &usize| {
            iteration.actions[*at].access().is_some_and(|it| cx.object_of(it) == Some(*variable))
        };
        let own = Vec::from_iter(iteration.numbers().filter(is_to_it));
        let first_read = own.iter().copied().find(|at| !head.has(*at)).map(|at| &iteration.actions[at]);
        first_read.is_some_and(|read| {
            let comes_between = |at: &usize| {
                let write = &iteration.actions[*at];
                write.writes() && !head.leads(iteration, *at) && write.may_precede(read)
            };
            cx.type_of_variable(*variable).is_some_and(|(types, ty)| types.is_pointer(ty))
                && read.access().is_some_and(|it| it.gives == Some(node))
                && !own.iter().any(comes_between)
        })
    })
}
