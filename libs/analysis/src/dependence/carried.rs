//! The last resort for values that pass from one iteration to the next: a thread works them out again, or waits for
//! them in the rare case that it needs them.

use super::alias::AliasPair;
use super::context::Context;
use super::guard::Guard;
use super::marks;
use super::obstacles::{self, Remedy};
use super::privatization::{self, Privatized};
use super::references::ReferenceGroups;
use super::replay::{self, Replay};
use super::testing::Dependence;
use crate::symbolic::{Access, AtomId, Part};
use ctree::facts::{Role, Subject};
use ctree::syntax::{any_expr, assigned, mentions};
use ctree::{Expr, ExprKind, Node};
use std::collections::BTreeSet;

pub struct Proposal {
    inherited: BTreeSet<AtomId>,
    recomputed: BTreeSet<AtomId>,
    unmarked: BTreeSet<AtomId>,
    replay: Option<Replay>,
}

/// `None` if it could remove none of the dependences.
pub fn propose(
    cx: &Context,
    groups: &ReferenceGroups,
    pairs: &[AliasPair],
    copies: &[Privatized],
    dependences: &[Dependence],
) -> Option<Proposal> {
    let bases = dependences.iter().filter(|it| it.meeting.is_some()).filter_map(|it| it.ends(cx)[0].base);
    let bases = BTreeSet::from_iter(bases.filter(|base| !copies.iter().any(|it| it.uses.base == *base)));
    let (inherited, others): (BTreeSet<_>, BTreeSet<_>) =
        bases.into_iter().partition(|base| can_be_inherited(cx, groups, *base));
    let recomputed = BTreeSet::from_iter(others.iter().copied().filter(|base| ends_with_a_reset(cx, *base)));
    let replay = replay::find(cx, groups, pairs, &recomputed, copies);
    let recomputed = if replay.is_some() { recomputed } else { BTreeSet::new() };
    let is_unmarked = |base: &AtomId| {
        cx.terms[*base].scope.is_none() && !recomputed.contains(base) && marks::blanking(cx, *base).is_some()
    };
    let unmarked = BTreeSet::from_iter(others.into_iter().filter(is_unmarked));
    (replay.is_some() || !inherited.is_empty() || !unmarked.is_empty()).then_some(Proposal {
        inherited,
        recomputed,
        unmarked,
        replay,
    })
}

/// Whether the last write from a base goes to the same place in every iteration.
fn ends_with_a_reset(cx: &Context, base: AtomId) -> bool {
    let last = cx.trace.accesses.iter().rfind(|it| it.is_write && it.base == Some(base));
    let moves = |it: &Access| {
        cx.terms.closure(it.offset.atoms()).iter().any(|atom| cx.terms[*atom].scope == cx.trace.level)
    };
    cx.terms[base].scope.is_none()
        && last.is_some_and(|it| it.part == Part::Body && it.is_certain && !moves(it))
}

/// A scalar that the loop's own text assigns on some paths, before any read and from other values.
fn can_be_inherited(cx: &Context, groups: &ReferenceGroups, base: AtomId) -> bool {
    let accesses = groups.accesses_from(base);
    let Some(symbol) = cx.terms.object_at(base).and_then(|it| cx.scope.visible(it)) else { return false };
    let is_by_name = |it: &Access| {
        it.part == Part::Body
            && it.chain.is_empty()
            && it.location.expr.and_then(Expr::as_name) == Some(symbol)
    };
    let last_write = accesses.iter().rposition(|at| cx.access(*at).is_write);
    let first_exposed = cx.accesses(&accesses).position(|it| !it.is_write && !it.is_covered);
    let is_unsuitable = |expr: &Expr| match &expr.kind {
        _ if assigned(expr).and_then(Expr::as_name) != Some(symbol) => false,
        ExprKind::Assign { op: None, value, .. } => mentions(value, symbol),
        _ => true,
    };
    cx.is_scalar_variable(base)
        && cx.accesses(&accesses).all(is_by_name)
        && last_write < first_exposed
        && !any_expr(Node::Stmt(cx.site.stmt), is_unsuitable)
}

impl Proposal {
    /// Makes the copies, and takes their dependences away.
    pub fn adopt(
        self,
        cx: &mut Context,
        groups: &ReferenceGroups,
        guard: &mut Guard,
        copies: &mut Vec<Privatized>,
        dependences: &mut Vec<Dependence>,
    ) -> Option<Replay> {
        let roles = self
            .inherited
            .iter()
            .map(|it| (it, Role::Inherited {}))
            .chain(self.recomputed.iter().chain(&self.unmarked).map(|it| (it, Role::Recomputed {})));
        for (base, role) in roles {
            let blanking = marks::blanking(cx, *base).filter(|_| self.unmarked.contains(base));
            if blanking.is_some_and(|it| marks::require_blank(cx, guard, it).is_none()) {
                continue;
            }
            let remedy = match role {
                Role::Inherited {} => Remedy::Inheritance,
                _ if blanking.is_some() => Remedy::Blank,
                _ => Remedy::Replay,
            };
            let copy = privatization::copy_whole(cx, groups, guard, *base, Some(role));
            let Some(copy) = copy.filter(|it| !matches!(it.copy.subject, Subject::Static { .. })) else {
                continue;
            };
            let is_own = |it: &mut Dependence| it.ends(cx).iter().all(|end| end.base == Some(*base));
            if let Some(removed) = dependences.extract_if(.., is_own).collect::<Vec<_>>().first() {
                obstacles::record_guarded(cx, guard, removed, remedy);
            }
            copies.push(copy);
        }
        self.replay
    }
}
