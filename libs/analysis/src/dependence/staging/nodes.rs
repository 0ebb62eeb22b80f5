//! The nodes of a list or a table. Iterations that each stay inside one struct are independent if their pointers
//! differ, which the head checks as it goes.

use super::head::Head;
use super::iteration::Iteration;
use crate::dependence::context::Context;
use crate::symbolic::{Access, AtomId};
use crate::whole::ObjectId;
use ctree::syntax::enclosing;
use ctree::{ExprKind, Unit};

/// The pointer that differs from one iteration to the next, if both accesses are to members of its struct.
pub fn common_node(cx: &Context, first: &Access, second: &Access) -> Option<AtomId> {
    let base = first.base.filter(|it| Some(*it) == second.base && cx.terms[*it].scope == cx.trace.level)?;
    let size = size_of_node(cx, first)?;
    (size_of_node(cx, second) == Some(size)).then_some(base)
}

/// The size of the struct that an access stays inside, if that starts at its base.
fn size_of_node(cx: &Context, access: &Access) -> Option<i128> {
    let unit: &Unit = &cx.whole.program.units[access.location.unit];
    let lvalue = match (&access.location.expr?.kind, access.argument) {
        (ExprKind::Call { arguments, .. }, Some(at)) => ctree::syntax::decayed_array(unit, &arguments[at])?,
        _ => access.location.expr?,
    };
    let parts =
        Vec::from_iter(std::iter::successors(Some(lvalue.without_parens()), |it| enclosing(unit, it)));
    let ExprKind::Member { base: pointer, arrow: true, .. } = &parts.last()?.kind else { return None };
    let size = i128::from(unit.types.size_of(unit.types.pointee(pointer.ty)?)?);
    let has_subscript = parts.iter().any(|it| matches!(it.kind, ExprKind::Index { .. }));
    // A subscript moves by less than the whole struct, where arithmetic on the pointer would not.
    let mut steps = access.offset.terms().filter(|(factors, _)| !factors.is_empty());
    let stays_inside = (0..size).contains(&access.offset.constant_part())
        && steps.all(|(_, step)| has_subscript && step.abs() < size);
    stays_inside.then_some(size)
}

/// The carried variable that has this pointer when the middle starts.
pub fn holder(cx: &Context, iteration: &Iteration, head: &Head, node: AtomId) -> Option<ObjectId> {
    head.carried.iter().copied().find(|variable| {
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
