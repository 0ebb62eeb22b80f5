//! Liveness and escape questions for privatization: whether an object's value is needed after the
//! loop, and whether the program could tell a copy from the original by its address.
//!
//! Automatic variables are answered by the function's liveness, and all else by the mod/ref summaries.
//! Each `true` is a maybe.

use super::context::Context;
use crate::symbolic::{Access, AtomId};
use crate::whole::{Liveness, ObjectId, Targets};
use ctree::Span;

/// Whether a pointer to the object may outlast the iteration that made it, or was made before.
pub fn is_retained(cx: &Context, object: ObjectId) -> bool {
    let holders = cx.whole.pointers.holders_of(object);
    holders.is_none_or(|holders| holders.iter().any(|holder| !cx.lives_in_one_iteration(*holder)))
}

/// `is_scratch` says that each iteration writes all that it reads of the object.
pub fn is_live_after(cx: &Context, object: ObjectId, is_scratch: bool) -> bool {
    let variable = &cx.whole.objects[object];
    let (Some(named), Some(_)) = (variable.named, variable.frame) else {
        let is_own = |base| cx.terms.object_at(base) == Some(object);
        return is_read_elsewhere(cx, &Targets::one(object), is_own);
    };
    let liveness = cx.scope.notes.liveness.get_or_init(|| Liveness::of(cx.site.unit, cx.site.function));
    // The paths that a guard rules out are not in the trace, and a later entry may take them.
    let is_scratch = is_scratch && cx.given.is_empty();
    liveness.is_used_after(cx.site.looped.id, named.id, is_scratch) || is_retained(cx, object)
}

/// Other than by the loop's own accesses from a base for which `is_own` holds.
pub fn is_read_elsewhere(cx: &Context, objects: &Targets, is_own: impl Fn(AtomId) -> bool) -> bool {
    // Summaries leave out what a function does to its own variables by name.
    let is_automatic = objects.iter().any(|object| cx.whole.objects[object].frame.is_some());
    if is_automatic || is_read_by_fallback(cx, objects, is_own) {
        return true;
    }
    let Some(span) = repeated_text(cx) else { return true };
    cx.whole.summaries.is_read_outside(objects, cx.scope.function(), span, &cx.whole.pointers)
}

/// The loop without its first clause.
fn repeated_text(cx: &Context) -> Option<Span> {
    let span = cx.site.stmt.origin.span()?;
    let Some(initial) = &cx.site.looped.initial else { return Some(span) };
    match initial.origin.span() {
        Some(first) => Some(Span { start: first.end, ..span }),
        None => cx.site.looped.body.origin.span(),
    }
}

/// Whether an entry of the loop whose guard fails may read what an earlier entry left.
fn is_read_by_fallback(cx: &Context, objects: &Targets, is_own: impl Fn(AtomId) -> bool) -> bool {
    let function = cx.scope.function();
    let is_entered_once = cx.whole.objects.main == Some(function)
        && cx.site.parent.is_none()
        && !cx.scope.notes.unstructured.any
        && !cx.whole.summaries.is_called(function);
    let reads_otherwise = |access: &Access| {
        !access.is_write
            && !access.base.is_some_and(&is_own)
            && cx.whole.pointers.may_meet(&access.region.targets, objects)
    };
    !is_entered_once && (!cx.given.is_empty() || cx.trace.accesses.iter().any(reads_otherwise))
}

/// Whether the program could see that each thread has this base at another address.
pub fn is_address_seen(cx: &Context, base: AtomId) -> bool {
    let terms = &*cx.terms;
    let pointers = &cx.whole.pointers;
    let may_be_it = |pointer: AtomId| {
        let targets = terms[pointer].targets.as_ref().zip(terms[base].targets.as_ref());
        pointer == base
            || terms[pointer].scope.is_some() && targets.is_some_and(|(a, b)| pointers.may_meet(a, b))
    };
    let is_temporary =
        |holder: ObjectId| cx.whole.objects[holder].frame.is_some() && !is_live_after(cx, holder, false);
    let is_read_as_bytes = |holder: AtomId| {
        let held = terms[holder].targets.as_ref();
        cx.trace.read_as_bytes.iter().any(|read| held.is_none_or(|it| pointers.may_meet(it, read)))
    };
    let is_behind_constant = terms.object_at(base).is_some_and(|object| {
        let behind = cx.whole.address_constants[cx.site.unit_index].behind(&cx.scope.mentioned);
        behind.into_iter().any(|symbol| cx.scope.object(symbol) == object)
    });
    is_behind_constant
        || cx
            .trace
            .leaks
            .iter()
            .any(|(pointer, holder)| may_be_it(*pointer) && !holder.is_some_and(is_temporary))
        || cx.trace.held.iter().any(|(pointer, holder)| may_be_it(*pointer) && is_read_as_bytes(*holder))
}
