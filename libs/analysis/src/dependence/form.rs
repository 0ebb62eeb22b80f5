//! Whether a loop is well-formed: it is entered only at its head, and its trip count is known there.
//!
//! The count itself comes from the induction variables that the symbolic run found.

use super::context::Context;
use super::ranking::Rank;
use super::references::ReferenceGroups;
use super::resolve::Resolution;
use super::{advice, obstacles};
use crate::symbolic::{Access, Part, Poly};
use ctree::facts::Obstacle;
use ctree::syntax::{assigns, mentions};
use ctree::{CountedLoop, Expr, ExprKind, Node};

/// Why the loop is not well-formed, as far as its trace shows.
pub fn malformation(cx: &Context) -> Option<(Rank, Obstacle)> {
    if let Some(jump) = cx.scope.notes.unstructured.loops.get(&cx.site.looped.id) {
        let what = "a jump goes into it, or backwards inside it";
        return Some((Rank::Unreadable, obstacles::form(cx, what, Node::Stmt(jump))));
    }
    if cx.trace.is_incomplete {
        let what = "it is too large to analyse within the budget";
        return Some((Rank::Unreadable, obstacles::form(cx, what, Node::Stmt(cx.site.stmt))));
    }
    if cx.trace.is_counted {
        return None;
    }
    if let Some(counted) = floating_index(cx) {
        let why =
            format!("its index `{}` is a floating-point number", cx.site.unit.symbols[counted.index].name);
        let advice = advice::on_floating_index(cx, &counted).unwrap_or_default();
        return Some((Rank::Uncounted, Obstacle { advice, ..uncounted(cx, &why) }));
    }
    if let Some(limit) = seemingly_fixed_limit(cx) {
        let advice = advice::on_bound(cx, limit).unwrap_or_default();
        return Some((Rank::Bound, Obstacle { advice, ..uncounted(cx, "its bound may change as it runs") }));
    }
    let why = if cx.site.looped.condition.is_none() {
        "it has no condition"
    } else if cx.site.looped.condition.as_ref().is_some_and(is_always_true) {
        "its condition is always true"
    } else if cx.trace.inductions.is_empty() && cx.trace.members.is_empty() {
        "no integer or pointer changes by a fixed step in every iteration"
    } else {
        "its condition does not compare an index with a bound that stays fixed"
    };
    Some((Rank::Uncounted, uncounted(cx, why)))
}

fn is_always_true(condition: &Expr) -> bool {
    matches!(condition.bare().kind, ExprKind::Integer { value, .. } if value != 0)
}

/// The header of a loop that has no count because its index is no integer.
pub fn floating_index<'p>(cx: &Context<'_, 'p>) -> Option<CountedLoop<'p>> {
    let unit = cx.site.unit;
    let counted = CountedLoop::of(cx.site.looped).filter(|it| mentions(it.condition, it.index))?;
    (!cx.trace.is_counted && unit.types.is_floating(unit.symbols[counted.index].ty)).then_some(counted)
}

/// The limit in memory of an index with a fixed step, if no write is seen to go just there.
fn seemingly_fixed_limit<'p>(cx: &Context<'_, 'p>) -> Option<&'p Expr> {
    let counted = CountedLoop::of(cx.site.looped)?;
    let limit = counted.bound()?.limit;
    let index = cx.trace.inductions.iter().find(|it| it.symbol == counted.index)?;
    let accesses = &cx.trace.accesses;
    let is_written = |read: &Access| {
        let is_there = |it: &Access| it.base == read.base && it.offset == read.offset && it.size == read.size;
        accesses.iter().any(|it| it.is_write && it.part != Part::Initial && is_there(it))
    };
    let is_of_limit = |it: &&Access| it.part == Part::Condition && cx.object_of(it) != Some(index.object);
    let may_be_written = |read: &Access| {
        let meets = |it: &Access| cx.whole.pointers.may_meet(&it.region.targets, &read.region.targets);
        accesses.iter().any(|it| it.is_write && it.part == Part::Body && meets(it))
    };
    let mut reads = accesses.iter().filter(is_of_limit);
    let is_plain =
        !assigns(limit) && !mentions(limit, counted.index) && cx.site.unit.types.is_integer(limit.ty);
    (is_plain && reads.clone().any(may_be_written) && !reads.any(is_written)).then_some(limit)
}

/// The trace's count holds only under the guard. This says why it may not hold without one.
pub fn unguarded_count(cx: &Context, groups: &ReferenceGroups, resolution: &Resolution) -> Option<Obstacle> {
    if !cx.trace.count_is_assumed && !count_may_change(cx, groups, resolution) {
        return None;
    }
    Some(uncounted(cx, "its bound or index may change in a way that was not followed"))
}

/// Whether a write through another pointer may change what the trip count was worked out from.
fn count_may_change(cx: &Context, groups: &ReferenceGroups, resolution: &Resolution) -> bool {
    let atoms = cx.terms.closure(cx.last_counter().into_iter().flat_map(Poly::atoms));
    let feeds_count = |read: &Access| {
        read.part == Part::Condition && read.is_forwarded
            || read.loaded.iter().any(|atom| atoms.contains(atom))
    };
    let through_other_bases =
        resolution.dependences.iter().filter(|it| it.meeting.is_none() && !it.is_unexamined);
    let suspects = resolution.aliased.iter().copied().chain(through_other_bases.flat_map(|it| it.groups));
    suspects.flat_map(|group| groups.members(group)).any(|access| !access.is_write && feeds_count(access))
}

fn uncounted(cx: &Context, why: &str) -> Obstacle {
    let at = cx.site.looped.condition.as_ref().map_or(Node::Stmt(cx.site.stmt), Node::Expr);
    obstacles::form(cx, format!("its trip count is not known on entry, since {why}"), at)
}
