//! The plan of a well-formed loop: its trip count, the closed forms of its induction variables, its
//! copies and its guard, all as C that is valid where the loop stands.

use super::context::Context;
use super::express::Expresser;
use super::guard::{Guard, is_safe_on_entry};
use super::header::CanonicalHeader;
use super::live_out::is_live_after;
use super::privatization::Privatized;
use super::references::{GroupId, ReferenceGroups};
use super::{alias, hoisting, obstacles, work};
use crate::symbolic::{self, Access, CondId, Part, Poly, plain_initial};
use ctree::facts::{CountingMember, Induction, Obstacle, Plan, Role, Subject};
use ctree::{Expr, Node, SymbolId, Type};
use std::collections::BTreeSet;

/// Returns the plan, with no strategy chosen yet, and what keeps it from being carried out. It adds the
/// last conditions to the guard.
pub fn draft(
    cx: &mut Context,
    groups: &ReferenceGroups,
    guard: &mut Guard,
    header: Option<CanonicalHeader>,
    copies: &[Privatized],
    thread_locals: Vec<SymbolId>,
) -> (Plan, Vec<Obstacle>) {
    let canonical = header.is_some();
    let assumptions = assumptions(cx, groups, copies);
    // The other conditions were worked out from values that are right only if nothing wraps.
    let mut blockers = Vec::from_iter(guard.prepend(|guard| require_no_wrapping(cx, guard, assumptions)));
    let trips = trips(cx);
    let inductions: Vec<Induction> =
        cx.trace.inductions.iter().map(|it| induction(cx, guard, it, !canonical)).collect();
    if let Some(write) = stray_write_in_header(cx) {
        let what = "its header does more than count";
        blockers.push(obstacles::form(cx, what, Node::Expr(write)));
    }
    if !canonical && (trips.is_none() || inductions.iter().any(|it| it.step.is_none())) {
        let what = "its trip count or a step cannot be computed where it starts";
        blockers.push(obstacles::form(cx, what, Node::Stmt(cx.site.stmt)));
    }
    let plan = Plan {
        canonical,
        may_miscount: header.is_some_and(|header| header.may_miscount),
        trips,
        inductions,
        copies: copies.iter().map(|it| it.copy.clone()).collect(),
        thread_locals,
        keeps_errno: cx.trace.sets_errno && cx.whole.summaries.reads_errno,
        work: work::estimate(cx),
        guard: guard.to_checks(cx),
        inspection_outlasts: (!guard.inspected.is_empty())
            .then(|| hoisting::loops_outlasted(cx, &guard.inspected))
            .filter(|it| *it > 0),
        ..Plan::default()
    };
    (plan, blockers)
}

/// What the trip counts, and the offsets of the accesses that matter, took for granted.
pub fn assumptions(cx: &Context, groups: &ReferenceGroups, copies: &[Privatized]) -> Vec<CondId> {
    let is_copied_whole = |group: &GroupId| {
        copies.iter().any(|it| {
            !matches!(it.copy.role, Role::Private { .. })
                && matches!(it.copy.subject, Subject::Named { .. })
                && it.has(groups[*group].members[0])
        })
    };
    let (compared, _) = groups.affordable(cx, true);
    let paired = alias::pairs(cx, groups, &compared).into_iter().flat_map(|pair| pair.groups);
    let mut relevant: BTreeSet<GroupId> = paired.filter(|group| !is_copied_whole(group)).collect();
    relevant.extend(groups.ids().filter(|group| groups[*group].is_relied_on));
    let of_accesses = relevant.into_iter().flat_map(|group| groups.members(group)).flat_map(|it| &it.assumes);
    cx.trace.assumes.iter().chain(of_accesses).copied().collect()
}

/// Returns an obstacle if one of the assumptions cannot be tested.
pub fn require_no_wrapping(
    cx: &mut Context,
    guard: &mut Guard,
    assumptions: Vec<CondId>,
) -> Option<Obstacle> {
    let mut unmet = None;
    for cond in assumptions {
        let what = "an index or a subscript may wrap around in its type";
        let obstacle = obstacles::form(cx, what, Node::Stmt(cx.site.stmt));
        if guard.require(cx, cond).is_some() && Expresser::on_entry(cx).express_cond(cond).is_some() {
            guard.record(obstacle, "no index wraps around".to_owned());
        } else {
            unmet = Some(obstacle);
        }
    }
    unmet
}

fn trips(cx: &Context) -> Option<Expr> {
    let last = cx.last_counter()?;
    if !is_safe_on_entry(cx, last) {
        return None;
    }
    Expresser::on_entry(cx).express(&(last + 1))
}

/// `needs_step` says that the step will be evaluated on entry, so that the guard must make its loads safe.
fn induction(
    cx: &mut Context,
    guard: &mut Guard,
    induction: &symbolic::Induction,
    needs_step: bool,
) -> Induction {
    let step = step_in_elements(cx, induction, cx.site.unit.symbols[induction.symbol].ty).and_then(|step| {
        guard.attempt(|guard| {
            if needs_step {
                guard.require_loads(cx, step.atoms())?;
            }
            Expresser::on_entry(cx).express(&step)
        })
    });
    let settings = plain_initial(cx.site.looped).unwrap_or_default();
    let is_set_first = settings.iter().any(|(symbol, _)| *symbol == induction.symbol);
    // The next entry of the loop starts from a static variable's last value.
    let carries_over = cx.whole.objects[induction.object].frame.is_none() && !is_set_first;
    let live_out = carries_over || is_live_after(cx, induction.object, false);
    Induction { symbol: induction.symbol, step, live_out }
}

/// `None` unless each has a copy that the iterations can set, and can be written at the loop.
pub fn counting_members(
    cx: &mut Context,
    guard: &mut Guard,
    copies: &[Privatized],
) -> Option<Vec<CountingMember>> {
    let mut members = Vec::new();
    for member in &cx.trace.members {
        if cx.site.looped.condition.as_ref().is_some_and(ctree::syntax::assigns) {
            return None;
        }
        let is_its_write = |it: &Access| {
            it.is_write && it.base.is_some_and(|base| &it.offset + &base.into() == member.address)
        };
        let write = cx.trace.accesses.iter().position(is_its_write)?;
        let copy = &copies.iter().find(|it| it.has(write))?.copy;
        if !matches!(
            (&copy.subject, &copy.role),
            (Subject::Named { .. } | Subject::Location { .. }, Role::Private { .. })
        ) {
            return None;
        }
        let mut lvalue = Expresser::on_entry(cx).typed_lvalue(&member.address, member.ty)?;
        lvalue.ty = cx.access(write).location.expr.filter(|_| cx.access(write).chain.is_empty())?.ty;
        let step = step_in_elements(cx, member, lvalue.ty)?;
        guard.require_loads(cx, step.atoms().chain(member.address.atoms()))?;
        members.push(CountingMember { lvalue, step: Expresser::on_entry(cx).express(&step)? });
    }
    Some(members)
}

fn step_in_elements(cx: &Context, induction: &symbolic::Induction, ty: ctree::TypeId) -> Option<Poly> {
    let types = &cx.site.unit.types;
    let size = match types.pointee(ty) {
        Some(element) if *types.resolve(element) != Type::Void => types.size_of(element)?,
        _ => 1,
    };
    induction.step.divided_exactly(size.into())
}

/// The first write of the condition or the step to something other than an induction variable.
fn stray_write_in_header<'p>(cx: &Context<'_, 'p>) -> Option<&'p Expr> {
    let is_to_induction = |write: &Access| {
        cx.trace
            .inductions
            .iter()
            .chain(&cx.trace.members)
            .any(|it| write.base.is_some_and(|base| &write.offset + &base.into() == it.address))
    };
    let write =
        cx.trace.accesses.iter().find(|it| it.is_write && it.part != Part::Body && !is_to_induction(it))?;
    match write.location.expr {
        Some(lvalue) if write.chain.is_empty() => Some(lvalue),
        _ => cx.site.looped.condition.as_ref(),
    }
}
