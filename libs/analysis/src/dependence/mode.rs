//! The mode of the analysis: which way the doubt about a dependence goes.

use super::context::Context;
use super::guard::Guard;
use super::references::ReferenceGroups;
use super::resolve::Resolution;
use super::testing::Dependence;
use crate::symbolic::Access;
use ctree::facts::{Cause, EffectKind, Obstacle};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// What cannot be ruled out may depend.
    Conservative,
    /// The user asserts that the iterations are independent. Only a proof of the opposite counts.
    Asserted,
    /// The loop is parallel already, and only a proved race is wanted.
    ProvedOnly,
}

impl Mode {
    /// Whether the dependences can still decide the result, given these other obstacles.
    pub(super) fn has_hope(self, blockers: &[Obstacle]) -> bool {
        blockers.is_empty() || self != Mode::Conservative
    }

    /// An assertion covers code that is not seen.
    pub(super) fn counts(self, blocker: &Obstacle) -> bool {
        self != Mode::Asserted || blocker.cause != Cause::Effect { kind: EffectKind::Unknown }
    }

    /// Drops the dependences that get the benefit of the doubt.
    pub(super) fn counted_dependences(
        self,
        cx: &mut Context,
        groups: &ReferenceGroups,
        guard: &Guard,
        mut resolution: Resolution,
    ) -> Resolution {
        match self {
            Mode::Conservative => {}
            Mode::Asserted => {
                // A scalar that cannot be copied would be shared, whatever the user has in mind for it.
                resolution
                    .dependences
                    .retain(|it| it.is_in_scalar_variable(cx) || is_proved(cx, groups, guard, it));
                resolution.aliased.clear();
            }
            Mode::ProvedOnly => resolution.dependences.retain(|it| is_proved(cx, groups, guard, it)),
        }
        resolution
    }
}

fn is_proved(cx: &mut Context, groups: &ReferenceGroups, guard: &Guard, dependence: &Dependence) -> bool {
    // The prover is exact for a product of variables only where the iterations are close.
    let is_affine = |access: &Access| access.offset.terms().all(|(factors, _)| factors.len() <= 1);
    let is_exact = dependence.ends(cx).into_iter().all(is_affine) || dependence.distance(cx).is_some();
    if !is_exact {
        return false;
    }
    let is_absent_for_some_sizes = guard.scratch_copy().require_sizes(cx, groups, dependence).is_some();
    !is_absent_for_some_sizes && !dependence.is_unexamined && dependence.is_certain(cx)
}
