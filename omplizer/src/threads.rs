//! Asks the start-up code, in a region's `if` clause, for the protections that its loops need.

use crate::units::Context;
use ctree::{Expr, LoopId};
use rewrite::threads::Protections;

impl Context<'_, '_> {
    /// `condition` comes first, so that a loop which is too small for threads pays nothing.
    pub fn when_ready(
        &self,
        loops: impl IntoIterator<Item = LoopId>,
        condition: Option<Expr>,
    ) -> Option<Expr> {
        let needs = loops.into_iter().filter_map(|id| self.choice.protections.get(&id).copied());
        needs.fold(Protections::default(), Protections::union).test(&self.code.helpers, condition)
    }
}
