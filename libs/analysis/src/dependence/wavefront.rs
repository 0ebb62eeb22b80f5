//! The legality of a wavefront (DOACROSS): two nested loops whose dependences all point forwards in
//! both, or only a little backwards in the inner one. Rows can then follow each other closely, as in a
//! pipeline. The inner loop must be rectangular, and all of the outer one's body.

use super::context::Context;
use super::references::ReferenceGroups;
use super::testing::{Dependence, order_for};
use crate::prove::{Order, Span};
use crate::symbolic::{LevelId, plain_initial};
use ctree::Expr;
use ctree::syntax::mentions;

const MOST_SKEW: u64 = 4;

/// How many steps of the inner loop the dependences reach back at most, if that is few.
pub fn skew(cx: &Context, groups: &ReferenceGroups, dependences: &[Dependence]) -> Option<u64> {
    let inner = rectangular_inner(cx)?;
    let is_in_inner = |span: &Span| cx.terms.levels_of(span.path).contains(&inner);
    let mut skew = 0;
    for dependence in dependences {
        let meeting = dependence.meeting.as_ref()?;
        let is_between_cells = order_for(groups, dependence.groups) == Order::Later
            && !dependence.is_in_scalar_variable(cx)
            && is_in_inner(&meeting.first)
            && is_in_inner(&meeting.second);
        if !is_between_cells {
            return None;
        }
        skew =
            (skew..=MOST_SKEW).find(|&skew| !cx.may_meet(meeting, Order::LaterAndBehind { inner, skew }))?;
    }
    Some(skew)
}

fn rectangular_inner(cx: &Context) -> Option<LevelId> {
    let terms = &*cx.terms;
    let inner = cx.site.looped.only_inner()?;
    let level = cx.trace.work.keys().copied().find(|level| terms[*level].id == inner.id)?;
    let is_invariant = |expr: &Expr| cx.trace.inductions.iter().all(|it| !mentions(expr, it.symbol));
    let is_rectangular = terms.scope(terms[level].last.as_ref()?).is_none()
        && plain_initial(inner)?.iter().all(|(_, value)| is_invariant(value))
        && inner.condition.iter().all(is_invariant);
    (terms[level].is_exact && is_rectangular).then_some(level)
}
