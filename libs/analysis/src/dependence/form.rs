//! Whether a loop is well-formed: it is entered only at its head, and its trip count is known there.
//!
//! The count itself comes from the induction variables that the symbolic run found.

use super::context::Context;
use super::obstacles;
use super::references::ReferenceGroups;
use super::resolve::Resolution;
use crate::symbolic::{Access, Part, Poly};
use ctree::Node;
use ctree::facts::Obstacle;

/// Why the loop is not well-formed, as far as its trace shows.
pub fn malformation(cx: &Context) -> Option<Obstacle> {
    if let Some(jump) = cx.scope.notes.unstructured.loops.get(&cx.site.looped.id) {
        let what = "a jump goes into it, or backwards inside it";
        return Some(obstacles::form(cx, what, Node::Stmt(jump), "write the jump as a loop or an `if`"));
    }
    if cx.trace.is_incomplete {
        let what = "it is too large to analyse within the budget";
        return Some(obstacles::form(cx, what, Node::Stmt(cx.site.stmt), "split it into smaller loops"));
    }
    if cx.trace.is_counted {
        return None;
    }
    let why = if cx.site.looped.condition.is_none() {
        "it has no condition"
    } else if cx.trace.inductions.is_empty() && cx.trace.members.is_empty() {
        "no variable changes by a fixed step in every iteration"
    } else {
        "its condition does not compare an index with a bound that stays fixed"
    };
    Some(uncounted(cx, why))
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
    let advice = "count with one index and a fixed step, up to a bound held in a local variable \
                  that the body leaves alone";
    obstacles::form(cx, format!("its trip count is not known on entry, since {why}"), at, advice)
}
