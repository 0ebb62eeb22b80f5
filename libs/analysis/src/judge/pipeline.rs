//! Sweeps: two nested loops whose dependences all point forwards in both, or only a little backwards
//! in the inner one. Rows can then follow each other closely, as in a pipeline.

use super::Judge;
use crate::prove::Order;
use crate::symbolic::LevelId;
use ctree::{Loop, Stmt, StmtKind};

const MOST_SKEW: u64 = 4;

/// The loop that is all of this one's body.
pub fn only_inner(looped: &Loop) -> Option<&Stmt> {
    let mut body = &looped.body;
    while let StmtKind::Block(stmts) = &body.kind {
        let [only] = &stmts[..] else { return None };
        body = only;
    }
    body.as_loop().map(|_| body)
}

impl Judge<'_, '_, '_> {
    fn rectangular_inner(&self) -> Option<LevelId> {
        let terms = &self.machine.terms;
        let inner = only_inner(self.site.looped)?.as_loop()?;
        let level = self.trace.work.keys().copied().find(|level| terms[*level].id == inner.id)?;
        let first = crate::symbolic::plain_initial(inner)?;
        let is_steady = |expr: &ctree::Expr| {
            self.trace.inductions.iter().all(|it| !ctree::syntax::mentions(expr, it.symbol))
        };
        let is_rectangular = terms.scope(terms[level].last.as_ref()?).is_none()
            && first.iter().all(|(_, value)| is_steady(value))
            && inner.condition.iter().all(is_steady);
        (terms[level].is_exact && is_rectangular).then_some(level)
    }

    pub(super) fn pipeline_skew(&self) -> Option<u64> {
        let inner = self.rectangular_inner()?;
        let terms = &self.machine.terms;
        let mut skew = 0;
        for conflict in &self.conflicts {
            let meeting = conflict.meeting.as_ref().filter(|_| {
                self.order_for(conflict.families) == Order::Later && !self.is_in_scalar_variable(conflict)
            })?;
            [&meeting.first, &meeting.second]
                .iter()
                .all(|span| terms.levels_of(span.path).contains(&inner))
                .then_some(())?;
            skew = (skew..=MOST_SKEW)
                .find(|skew| !self.may_meet(meeting, Order::LaterAndBehind { inner, skew: *skew }))?;
        }
        Some(skew)
    }
}
