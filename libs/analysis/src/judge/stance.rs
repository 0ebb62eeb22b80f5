//! Which way the doubt about a conflict goes.

use super::Judge;
use super::conflicts::Conflict;
use ctree::facts::{Cause, EffectKind, Obstacle};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stance {
    /// What cannot be ruled out may depend.
    Wary,
    /// The user asserts that the iterations are independent. Only a proof of the opposite counts.
    Trusting,
    /// The loop is parallel already, and only a proved race is wanted.
    Accusing,
}

impl Judge<'_, '_, '_> {
    /// Drops the conflicts and the effects that the stance does not count.
    pub(super) fn give_benefit_of_doubt(&mut self, blockers: &mut Vec<Obstacle>) {
        if self.stance == Stance::Wary {
            return;
        }
        let is_trusting = self.stance == Stance::Trusting;
        for conflict in std::mem::take(&mut self.conflicts) {
            // A scalar that cannot be copied would be shared, whatever the user has in mind for it.
            if is_trusting && self.is_in_scalar_variable(&conflict) || self.is_proved(&conflict) {
                self.conflicts.push(conflict);
            }
        }
        if is_trusting {
            self.aliased.clear();
            blockers.retain(|it| it.cause != Cause::Effect { kind: EffectKind::Unknown });
        }
    }

    fn is_proved(&mut self, conflict: &Conflict) -> bool {
        // The prover is exact for a product of variables only where the iterations are close.
        let is_affine =
            |at: &usize| self.trace.accesses[*at].offset.terms().all(|(factors, _)| factors.len() <= 1);
        let is_exact = conflict.accesses.iter().all(is_affine) || self.distance(conflict).is_some();
        let mut has_way_out = false;
        self.attempt(|judge| {
            has_way_out = is_exact && judge.part_by_sizes(conflict).is_some();
            None::<()>
        });
        is_exact && !has_way_out && !conflict.is_unexamined && self.is_certain(conflict)
    }
}
