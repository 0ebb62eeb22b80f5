//! The verdict on a loop, with its reason and its obstacles, from what the earlier phases found.

use super::context::Context;
use super::guard::Guard;
use super::obstacles::MOST_OBSTACLES;
use super::references::ReferenceGroups;
use super::resolve::Resolution;
use super::testing::Dependence;
use super::{Mode, form, ranking, variables};
use crate::symbolic::{Access, Event};
use ctree::facts::{DependenceKind, EffectKind, LoopFacts, Obstacle, Plan, Strategy, Verdict};

/// Below this many operations, an iteration has no part worth overlapping with another.
const SUBSTANTIAL_WORK: f64 = 400.0;

pub struct Findings<'a> {
    pub mode: Mode,
    pub groups: &'a ReferenceGroups<'a>,
    pub resolution: &'a Resolution,
    pub guard: &'a Guard,
}

/// `plan` is absent if the trace found no trip count. `blockers` are the obstacles other than dependences.
pub fn conclude(
    cx: &Context,
    findings: &Findings,
    blockers: Vec<Obstacle>,
    mut plan: Option<Plan>,
) -> LoopFacts {
    let Findings { mode, groups, resolution, guard } = *findings;
    let strategy = plan.as_ref().map_or(Strategy::Speculative, |plan| plan.strategy);
    let mut doubt = None;
    if plan.is_some() && !strategy.is_proved() {
        doubt = form::unguarded_count(cx, groups, resolution);
    }
    if doubt.is_some() {
        plan = None;
    }
    let verdict = match strategy {
        Strategy::Independent if !guard.has_provisos() => Verdict::Parallel,
        Strategy::Independent => Verdict::Guarded,
        Strategy::Wavefront => Verdict::Speculative,
        _ if plan.is_none() || is_serial(cx, &resolution.dependences) => Verdict::Sequential,
        _ => Verdict::Speculative,
    };
    let obstacles = ranking::obstacles(cx, findings, blockers, doubt, strategy);
    LoopFacts {
        verdict,
        well_formed: plan.is_some(),
        reassociates: strategy.is_proved() && resolution.copies.iter().any(|copy| copy.reassociates(cx)),
        asserted: verdict.is_independent() && mode == Mode::Asserted,
        reason: reason(cx, findings, verdict, strategy, obstacles.first()),
        left_alone: None,
        pointer_arithmetic: variables::has_pointer_arithmetic(cx),
        io_calls: cx.trace.io_calls.iter().map(|name| name.to_string()).collect(),
        memory_calls: cx.trace.memory_calls.iter().map(|name| name.to_string()).collect(),
        variables: variables::classify(cx, groups, resolution, verdict.is_independent()),
        obstacles,
        plan,
        staging: None,
        ahead: None,
    }
}

/// Whether each iteration must wait for most of the one before.
fn is_serial(cx: &Context, dependences: &[Dependence]) -> bool {
    let total = cx.trace.total_work;
    let is_always_in_order = |event: &Event| {
        cx.is_unconditional(event.path)
            && event.side_effect.kind != EffectKind::Unknown
            && event.side_effect.chain.is_empty()
    };
    if total < SUBSTANTIAL_WORK && cx.trace.events.iter().any(is_always_in_order) {
        return true;
    }
    // The work of inner loops and of recursion is only guessed, so a large amount counts whatever its share.
    let worth_overlapping = (total / 2.0).clamp(SUBSTANTIAL_WORK / 2.0, SUBSTANTIAL_WORK);
    let waits = |dependence: &Dependence| {
        let [_, read] = dependence.ends(cx);
        let is_one_place = dependence.is_in_scalar_variable(cx)
            || read.size.is_some() && read.offset.as_constant().is_some();
        let is_late =
            (is_one_place || cx.is_unconditional(read.path)) && read.work_before >= worth_overlapping;
        let is_early = || {
            let before = work_until_last_write(cx, read);
            is_one_place && 4.0 * before <= total && total - before >= SUBSTANTIAL_WORK
        };
        dependence.kind(cx) == DependenceKind::Flow
            && !is_late
            && dependence.distance(cx).is_some()
            && !is_early()
    };
    dependences.iter().filter(|it| !it.is_unexamined).take(4 * MOST_OBSTACLES).any(waits)
}

/// The work that an iteration does before it has written for the last time where the access reads.
fn work_until_last_write(cx: &Context, read: &Access) -> f64 {
    let accesses = &cx.trace.accesses;
    // One in an inner loop may come at any time until its statement ends.
    let latest = |write: &Access| match accesses.iter().find(|it| it.statement > write.statement) {
        _ if cx.is_unconditional(write.path) => write.work_before,
        next => next.map_or(cx.trace.total_work, |it| it.work_before),
    };
    accesses.iter().filter(|it| it.is_write && it.base == read.base).map(latest).fold(0.0, f64::max)
}

fn reason(
    cx: &Context,
    findings: &Findings,
    verdict: Verdict,
    strategy: Strategy,
    first: Option<&Obstacle>,
) -> String {
    let is_asserted = findings.mode == Mode::Asserted;
    if !verdict.is_independent() {
        let first = first.map(Obstacle::to_string).unwrap_or_default();
        return if is_asserted {
            format!("your assertion of independence cannot be followed: {first}")
        } else if strategy == Strategy::Wavefront {
            format!("can run as a pipeline; {first}")
        } else {
            first
        };
    }
    let mut claim = "iterations are independent".to_owned();
    let combined = findings.resolution.copies.iter().filter(|it| it.is_combined());
    let mut names: Vec<String> = combined.map(|it| format!("`{}`", it.copy.name)).collect();
    names.dedup();
    if !names.is_empty() {
        claim += &format!(" but for the reduction of {}", names.join(", "));
    }
    if is_asserted {
        return format!("{claim}, by your assertion and not by proof");
    }
    if findings.guard.has_provisos() {
        claim += &format!(" if {}", findings.guard.in_words(cx));
    }
    claim
}
