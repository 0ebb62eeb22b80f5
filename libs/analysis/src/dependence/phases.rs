//! The phases of the dependence analysis, in order.
//!
//! Each takes the [`Context`] and the results of earlier ones. Two things run through them: the
//! [`Guard`], which collects what must be checked on entry, and the prover's budget. Because of the
//! budget, the order in which the prover is asked is part of the result.

use super::context::Context;
use super::first_use::FirstUse;
use super::footprint::Footprint;
use super::guard::Guard;
use super::references::ReferenceGroups;
use super::resolve::Resolution;
use super::testing::Dependence;
use super::verdict::{self, Findings};
use super::{
    AnalysedLoop, Mode, dry_run, effects, error_paths, first_use, form, header, obstacles, plan, resolve,
    rows, wavefront,
};
use crate::symbolic::CondId;
use crate::whole::SideEffect;
use ctree::Node;
use ctree::facts::{Assistance, Obstacle, Plan, Role, Strategy};
use std::collections::BTreeSet;

const QUESTIONS: u32 = 6000;
/// For a loop that cannot be parallel anyway, whose variables still need their classes.
const QUESTIONS_WITHOUT_HOPE: u32 = 150;
/// For one that is not well-formed or that a stage has taken, whose classes are only reported.
const QUESTIONS_WITHOUT_COUNT: u32 = 12;
/// Beyond this many levels each of isl's steps is slow, so a loop gets as few questions as one without hope.
const DEEP_NEST: usize = 7;

/// What one try at a loop starts from.
#[derive(Clone, Default)]
pub struct Premises<'p> {
    /// The conditions that the trace took as given, each with the side effect that it excludes.
    pub ruled_out: Vec<(CondId, SideEffect<'p>)>,
    /// It took these as done.
    pub first_uses: Vec<FirstUse<'p>>,
    /// Whether its iterations may count on assistance. The facts then hold only if they say it is independent.
    pub is_assisted: bool,
}

/// A *blocker* is an obstacle other than a dependence.
pub fn run(cx: &mut Context, mode: Mode, premises: &Premises) -> AnalysedLoop {
    let mut blockers = Vec::from_iter(form::malformation(cx).map(|(_, obstacle)| obstacle));
    let is_counted = blockers.is_empty();
    let have_turns = premises.is_assisted
        && cx.trace.events.iter().all(|it| error_paths::can_wait(cx.whole, cx.terms, cx.trace, it));
    let side_effects = effects::find(cx, have_turns);
    blockers.extend(side_effects.obstacles);
    cx.prover.start_loop(budget(cx, is_counted, mode.has_hope(&blockers)));
    let is_as_written = premises.first_uses.is_empty() && cx.trace.members.is_empty();
    let header = if is_counted && is_as_written { header::canonical(cx) } else { None };
    let groups = ReferenceGroups::of(cx, header.is_some());
    let mut guard = Guard::default();
    let mut assistance = Assistance::default();
    blockers.extend(first_use::arrange(cx, &mut guard, &premises.first_uses, &mut assistance));
    blockers.extend(effects::rule_out(cx, &mut guard, &premises.ruled_out));
    if have_turns {
        blockers.extend(error_paths::arrange(cx, &mut guard, &mut assistance));
    }
    let resolution =
        resolve::resolve(cx, &groups, &mut guard, mode, mode.has_hope(&blockers), premises.is_assisted);
    let resolution = mode.counted_dependences(cx, &groups, &guard, resolution);
    blockers.retain(|blocker| mode.counts(blocker));
    blockers.extend(add_members(cx, &mut guard, &resolution, &mut assistance));
    let mut frozen =
        dry_run::arrange(cx, &mut guard, &resolution.copies, &mut assistance).unwrap_or_else(|blocker| {
            blockers.push(*blocker);
            BTreeSet::new()
        });

    let mut plan = None;
    if is_counted {
        let (mut draft, unmet) =
            plan::draft(cx, &groups, &mut guard, header, &resolution.copies, side_effects.thread_locals);
        blockers.extend(unmet);
        draft.assistance = completed(assistance, &resolution);
        if blockers.is_empty() {
            (draft.strategy, draft.skew) =
                strategy(cx, &groups, &resolution.dependences, mode, draft.canonical);
        }
        if draft.strategy.is_proved() && mode != Mode::ProvedOnly {
            blockers.extend(test_rows(cx, &mut draft));
        }
        plan = Some(draft);
    }

    let findings = Findings { mode, groups: &groups, resolution: &resolution, guard: &guard };
    let facts = verdict::conclude(cx, &findings, blockers, plan);
    let footprint = Footprint::of(cx, &groups, &resolution.copies, &facts);
    let on_constants = guard.conditions_on_constants(cx);
    frozen.extend(super::generalise::layout_constants(cx, &resolution.copies, &facts));
    AnalysedLoop {
        is_summarised: false,
        work: cx.trace.total_work,
        may_be_assisted: resolution.may_be_assisted,
        facts,
        footprint,
        on_constants,
        constants: BTreeSet::new(),
        frozen,
    }
}

fn add_members(
    cx: &mut Context,
    guard: &mut Guard,
    resolution: &Resolution,
    assistance: &mut Assistance,
) -> Option<Obstacle> {
    let Some(members) = plan::counting_members(cx, guard, &resolution.copies) else {
        return Some(obstacles::form(
            cx,
            "it counts with a member that cannot be copied",
            Node::Stmt(cx.site.stmt),
        ));
    };
    assistance.members = members;
    None
}

/// `None` if the plan needs none.
fn completed(mut assistance: Assistance, resolution: &Resolution) -> Option<Assistance> {
    if let Some(replay) = &resolution.replay {
        assistance.replayed = replay.statements.iter().map(|it| *it as u32).collect();
        assistance.replay_depth = Some(replay.depth);
    }
    let hands_on =
        resolution.copies.iter().any(|it| matches!(it.copy.role, Role::Inherited {} | Role::Recomputed {}));
    (hands_on || assistance != Assistance::default()).then_some(assistance)
}

/// Adds the tests on rows to a plan with a proof, or else takes the proof back.
fn test_rows(cx: &mut Context, plan: &mut Plan) -> Option<Obstacle> {
    if let Some(tests) = rows::tests(cx) {
        plan.sizes = tests;
        return None;
    }
    (plan.strategy, plan.skew) = (Strategy::Speculative, None);
    Some(obstacles::form(cx, "a subscript may leave its row", Node::Stmt(cx.site.stmt)))
}

/// The plainest strategy for a loop without blockers, and the skew if that is a wavefront.
fn strategy(
    cx: &Context,
    groups: &ReferenceGroups,
    dependences: &[Dependence],
    mode: Mode,
    is_canonical: bool,
) -> (Strategy, Option<u64>) {
    if dependences.is_empty() {
        return (Strategy::Independent, None);
    }
    if mode == Mode::Conservative
        && is_canonical
        && let Some(skew) = wavefront::skew(cx, groups, dependences)
    {
        return (Strategy::Wavefront, Some(skew));
    }
    (Strategy::Speculative, None)
}

/// The number of questions that the prover answers for this loop.
fn budget(cx: &Context, is_counted: bool, has_hope: bool) -> u32 {
    let is_deep = cx.trace.accesses.iter().any(|access| cx.terms.levels_of(access.path).len() > DEEP_NEST);
    if cx.scope.notes.claimed.contains(&cx.site.looped.id) {
        QUESTIONS_WITHOUT_COUNT
    } else if has_hope && !is_deep {
        QUESTIONS
    } else if is_counted {
        QUESTIONS_WITHOUT_HOPE
    } else {
        QUESTIONS_WITHOUT_COUNT
    }
}
