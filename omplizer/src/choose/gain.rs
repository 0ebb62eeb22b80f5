//! The cost model: what running a proved loop in parallel should save.

use super::Candidate;
use crate::nest;
use ctree::facts::{Check, Plan, Role, Strategy, Subject};
use ctree::{Hindrance, LoopProfile, Program, Refusal};

/// A loop with less to do than this, in the analysis's simple operations, runs on one thread.
pub const LEAST_OPERATIONS: u64 = 25_000;
pub const OPERATIONS_PER_NANOSECOND: u64 = 4;
/// What it costs to start and end a parallel loop when its threads are awake.
const ENTRY_NANOSECONDS: f64 = 1500.0;
const GUESSED_TRIPS: f64 = 1000.0;
/// An iteration must do this much before an atomic update or an inspection of it is worthwhile.
const HEAVY_ITERATION: f64 = 100.0;

/// What it costs to take one iteration through the stages.
const HANDOVER_NANOSECONDS: f64 = 4.0;
/// Without a profile, a loop with more than this share in order is not staged.
const MOST_ORDERED_UNSEEN: f64 = 0.1;

/// How often a loop is entered, and what it does each time.
struct Load {
    entries: f64,
    trips: f64,
    nanoseconds: f64,
}

/// In nanoseconds, over the whole run.
pub fn estimate(program: &Program, min_percent: f64, candidate: Candidate) -> Result<f64, Refusal> {
    let Candidate { site, plan, .. } = candidate;
    let Load { entries, trips, nanoseconds } = match program.profile {
        Some(_) => measured(site.looped.profile.as_ref(), min_percent)?,
        None => guessed(plan)?,
    };
    let is_watched = plan
        .copies
        .iter()
        .any(|copy| copy.subject == Subject::Scattered {} && copy.role != Role::SameValue {})
        || plan.inspection_outlasts.is_none()
            && plan.guard.iter().any(|it| matches!(it, Check::Distinct { .. } | Check::HullsApart { .. }));
    if is_watched && nanoseconds / trips.max(1.0) * (OPERATIONS_PER_NANOSECOND as f64) < HEAVY_ITERATION {
        return Err(Hindrance::Cost
            .because("its iterations are too short to pay for atomic updates or an inspection"));
    }
    let shares = if nest::collapses(site.looped) { trips * nest::FEW_TRIPS as f64 } else { trips };
    let shares = shares.round().max(1.0);
    let saved = nanoseconds * (1.0 - (shares / threads(program)).ceil() / shares);
    let gain = match plan.strategy {
        Strategy::Staged => saved_by_stages(program, candidate, nanoseconds, saved, trips)?,
        Strategy::Wavefront => saved * 0.6 - ENTRY_NANOSECONDS * 4.0,
        _ => saved - ENTRY_NANOSECONDS,
    };
    if gain > 0.0 {
        return Ok(gain * entries);
    }
    if trips < 2.0 {
        return Err(Hindrance::Cost.because("it has too few iterations"));
    }
    let reason =
        format!("each entry takes about {:.1} µs, too little to pay for its threads", nanoseconds / 1000.0);
    Err(Hindrance::Cost.because(reason))
}

/// `saved` is what an independent loop would save of one entry's `nanoseconds`.
fn saved_by_stages(
    program: &Program,
    candidate: Candidate,
    nanoseconds: f64,
    saved: f64,
    trips: f64,
) -> Result<f64, Refusal> {
    let share = candidate.staging().map_or(1.0, |it| it.ordered_share());
    let is_light = (candidate.plan.work.guess as f64) < 4.0 * HEAVY_ITERATION;
    if program.profile.is_none() && (share > MOST_ORDERED_UNSEEN || is_light) {
        return Err(
            Hindrance::Cost.because("it could run in stages, but only a profile can tell whether that pays")
        );
    }
    Ok(saved.min(nanoseconds * (1.0 - share)) - trips * HANDOVER_NANOSECONDS - 2.0 * ENTRY_NANOSECONDS)
}

fn measured(profile: Option<&LoopProfile>, min_percent: f64) -> Result<Load, Refusal> {
    let Some(seen) = profile.filter(|seen| seen.entries > 0) else {
        return Err(Hindrance::Cost.because("it did not run"));
    };
    if seen.inclusive_percent < min_percent {
        return Err(Hindrance::Cost.because(format!("it takes less than {min_percent}% of the run")));
    }
    let entries = seen.entries as f64;
    Ok(Load {
        entries,
        trips: seen.trips as f64 / entries,
        nanoseconds: seen.inclusive_nanoseconds as f64 / entries,
    })
}

fn guessed(plan: &Plan) -> Result<Load, Refusal> {
    let work = &plan.work;
    let trips = work.constant_trips.map_or(GUESSED_TRIPS, |trips| trips as f64);
    let is_bounded = work.constant_trips.is_some() && work.factors.is_empty() && !work.uneven;
    let operations = trips * work.guess as f64;
    if is_bounded && operations < LEAST_OPERATIONS as f64 {
        return Err(Hindrance::Cost.because("it has too little work to pay for its threads"));
    }
    let nanoseconds = operations.max(LEAST_OPERATIONS as f64) / OPERATIONS_PER_NANOSECOND as f64;
    Ok(Load { entries: 1.0, trips, nanoseconds })
}

/// Without a profile the choice does not depend on the machine.
fn threads(program: &Program) -> f64 {
    if program.profile.is_none() {
        return 2.0;
    }
    stage::threads().max(2) as f64
}
