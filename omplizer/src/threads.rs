//! What a region asks before it uses threads: whether they will pay, and whether they are ready.

use crate::units::Context;
use ctree::{Expr, LoopId};
use rewrite::gate::Size;
use rewrite::threads::Protections;

impl Context<'_, '_> {
    pub fn gate(&self, id: LoopId, size: Option<Size>) -> Option<Expr> {
        self.choice.gates[&id].test(&self.code.helpers, size)
    }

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
