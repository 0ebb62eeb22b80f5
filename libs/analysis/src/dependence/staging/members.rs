//! The member of a struct that an access stays inside, also when a callee or the library reaches it by a pointer.

use crate::dependence::context::Context;
use crate::symbolic::{Access, Scene};
use ctree::syntax::{decayed_array, enclosing};
use ctree::{Expr, ExprKind, Node, Unit};

/// The access's own lvalue or, as in `hash(entry->key)`, the array in a struct that a call has been given.
pub fn lvalue_of<'p>(cx: &Context<'_, 'p>, access: &Access<'p>) -> Option<(&'p Unit, &'p Expr)> {
    let scenes = &cx.trace.scenes;
    let mut around = std::iter::successors(access.moment.scene, |it| scenes[*it].parent);
    let own = access.location.expr.map(|it| (&cx.whole.program.units[access.location.unit], it));
    around.find_map(|it| array_given(cx, access, &scenes[it]).filter(|_| is_only_way(cx, access, it))).or(own)
}

fn array_given<'p>(cx: &Context<'_, 'p>, access: &Access, scene: &Scene<'p>) -> Option<(&'p Unit, &'p Expr)> {
    let Node::Expr(Expr { kind: ExprKind::Call { arguments, .. }, .. }) = scene.node else { return None };
    let unit = &cx.whole.program.units[scene.unit];
    let base = access.base?;
    let values = scene.arguments.iter().zip(arguments);
    if values.clone().any(|(value, argument)| value.is_none() && !unit.types.is_scalar(argument.ty)) {
        return None;
    }
    let from_base = values
        .filter_map(|(value, argument)| Some((value.as_ref().filter(|it| it.contains(base))?, argument)));
    let [(start, argument)] = Vec::from_iter(from_base)[..] else { return None };
    let array = decayed_array(unit, argument)?;
    let mut parts = std::iter::successors(Some(array.without_parens()), |it| enclosing(unit, it));
    let length = i128::from(unit.types.size_of(array.ty)?);
    let from_start = &(&access.offset + &base.into()) - start;
    // Programs do clear or copy several members through the first.
    let end = from_start.constant_part() + access.size.as_ref().map_or(Some(0), |it| it.as_constant())?;
    let is_read = !access.is_write || access.argument.is_none();
    (parts.any(|it| matches!(it.kind, ExprKind::Member { .. }))
        && !ctree::syntax::any_expr(Node::Expr(argument), |it| {
            access.location.expr.is_some_and(|own| std::ptr::eq(it, own))
        })
        && from_start.constant_part() >= 0
        && end <= length
        && (is_read || access.size.is_some()))
    .then_some((unit, array))
}

/// Whether the call cannot have come by the access's base from anywhere but its arguments.
fn is_only_way(cx: &Context, access: &Access, call: usize) -> bool {
    let scene = &cx.trace.scenes[call];
    let is_in_callee = |it: &Access| {
        it.chain.len() > scene.depth && it.moment.scene.is_some_and(|at| (call..scene.end).contains(&at))
    };
    let is_made_by_call =
        is_in_callee(access) || access.argument.is_some() && access.moment.scene == Some(call);
    is_made_by_call
        && access.summarises.is_none()
        && access.base.is_some_and(|it| cx.terms.object_at(it).is_none())
        && !cx.trace.accesses.iter().any(|it| is_in_callee(it) && it.gives == access.base)
}
