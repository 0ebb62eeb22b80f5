//! The member of a struct that an access stays inside, also when a callee or the library reaches it by a pointer.

use super::iteration::library_call;
use crate::dependence::context::Context;
use crate::symbolic::{Access, Atom, Poly, Scene};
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
    let is_given_count = arguments.iter().any(|it| unit.types.is_integer(it.ty));
    (parts.any(|it| matches!(it.kind, ExprKind::Member { .. }))
        && !ctree::syntax::any_expr(Node::Expr(argument), |it| {
            access.location.expr.is_some_and(|own| std::ptr::eq(it, own))
        })
        && stays_inside(cx, access, &from_start, length, is_given_count))
    .then_some((unit, array))
}

/// Programs do go on from one member into the next, by a count. A walk to the end of a string does not.
fn stays_inside(
    cx: &Context,
    access: &Access,
    from_start: &Poly,
    length: i128,
    is_given_count: bool,
) -> bool {
    let Some(size) = &access.size else {
        let known = library_call(cx, access).and_then(|it| cx.whole.library.get(it));
        let reads_string =
            known.is_some_and(|it| it.reads.iter().all(|section| section.string && section.bytes.is_none()));
        return reads_string
            && !access.is_write
            && from_start.as_constant().is_some_and(|it| (0..length).contains(&it));
    };
    let Some(size) = size.as_constant() else { return false };
    let mut end = from_start.constant_part() + size;
    for (factors, step) in from_start.terms().filter(|it| !it.0.is_empty()) {
        let [factor] = factors[..] else { return false };
        let Atom::Counter(level) = cx.terms[factor].atom else { return false };
        let is_from_data =
            |last: &Poly| cx.terms.closure(last.atoms()).iter().all(|it| cx.terms[*it].scope.is_some());
        match &cx.terms[level].last {
            _ if step < 0 => return false,
            Some(last) if last.as_constant().is_some() => end += step * last.constant_part(),
            last if size == 1 && !is_given_count && last.as_ref().is_none_or(is_from_data) => {}
            _ => return false,
        }
    }
    from_start.constant_part() >= 0 && end <= length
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
