//! The hot loops to speculate, unless proved loops in them or around them do better.
//!
//! Speculative loops may nest: an inner one gets the workers while an iteration of the outer runs for real.

use super::{Candidate, Chooser, Order, gain, tied_to};
use ctree::LoopProfile;
use ctree::facts::{Strategy, Verdict};

/// What a loop needs to be tried: its share of the run, and trips and time per entry.
const LEAST_PERCENT: f64 = 2.0;
const LEAST_TRIPS: u64 = 48;
const LEAST_NANOSECONDS: u64 = 200_000;
/// For each iteration of a loop with no trip count.
const UNCOUNTED_NANOSECONDS: std::ops::Range<u64> = 100..1_000_000;
/// The share of a loop's time that speculation is expected to save.
const SAVING: f64 = 0.3;

pub fn choose(chooser: &mut Chooser) {
    let no_plan = chooser.no_plan;
    for candidate in chooser.forest.sites().iter().filter_map(|it| Candidate::to_speculate(*it, no_plan)) {
        let saving = match chooser.options.listed(candidate.id()) {
            Some(listed) => listed.ok().map(|()| f64::MAX),
            None => {
                let seen = candidate.site.looped.profile.as_ref().filter(|it| is_hot(it));
                seen.map(|it| SAVING * it.inclusive_nanoseconds as f64)
            }
        };
        if let Some(saving) = saving.filter(|_| is_open(chooser, candidate)) {
            take_if_best(chooser, candidate, saving);
        }
    }
}

fn is_hot(seen: &LoopProfile) -> bool {
    seen.inclusive_percent >= LEAST_PERCENT
        && seen.trips >= LEAST_TRIPS * seen.entries
        && seen.inclusive_nanoseconds >= LEAST_NANOSECONDS * seen.entries
}

/// Whether it is neither proved nor taken, and may be rewritten.
fn is_open<'p>(chooser: &Chooser<'_, 'p>, candidate: Candidate<'p>) -> bool {
    let id = candidate.id();
    let facts = candidate.facts;
    let is_unproved =
        facts.verdict == Verdict::Speculative || facts.verdict == Verdict::Guarded && !facts.reassociates;
    let own = [id];
    let mut chosen =
        chooser.chosen_among(&own).chain(chooser.chosen_among(chooser.forest.may_run_around(id)));
    let mut enclosing = chooser.forest.enclosing(id).filter_map(|it| chooser.chosen.get(&it));
    (is_unproved || !facts.well_formed && may_pay_uncounted(chooser, candidate))
        && !candidate.plan.counts_with_members()
        && chooser.check_callees(candidate).is_ok()
        && facts.left_alone.is_none()
        && chooser.check_own_text(candidate.site).is_ok()
        && !chooser.options.skip.contains(&id.0)
        && !chosen.any(|it| chooser.is_proved(&it))
        && !enclosing.any(|it| chooser.head_of(it.site).is_some())
}

/// Only a head can read ahead, and a loop that waits for convergence around parallel ones has nothing to overlap.
fn may_pay_uncounted<'p>(chooser: &Chooser<'_, 'p>, candidate: Candidate<'p>) -> bool {
    let reads = |name: &String| ["get", "read", "scanf"].iter().any(|it| name.contains(it));
    let mut inside = chooser.chosen_among(chooser.forest.may_run_inside(candidate.id()));
    let seen = candidate.site.looped.profile.as_ref();
    seen.is_none_or(|it| UNCOUNTED_NANOSECONDS.contains(&(it.inclusive_nanoseconds / it.trips.max(1))))
        && (!candidate.facts.io_calls.iter().any(reads) || chooser.head_of(candidate.site).is_some())
        && !inside.any(|it| chooser.is_proved(&it))
}

/// It takes the place of the proved loops inside it, if it should save more than they do.
fn take_if_best<'p>(chooser: &mut Chooser<'_, 'p>, candidate: Candidate<'p>, saving: f64) {
    let inside = chooser.chosen_among(chooser.forest.may_run_inside(candidate.id()));
    let proved = Vec::from_iter(inside.filter(|inner| chooser.is_proved(inner)));
    let gain_of =
        |inner: &Candidate| gain::estimate(chooser.program, chooser.options.min_percent, *inner).ok();
    let gain_inside: f64 = proved.iter().filter_map(gain_of).sum();
    if gain_inside >= saving || proved.iter().any(|inner| chooser.twins.contains_key(&inner.id())) {
        return;
    }
    for inner in proved {
        chooser.choice.orders.remove(&inner.id());
        chooser.chosen.remove(&inner.id());
        chooser.leave(inner.site, tied_to("it runs inside the speculative loop", candidate.site.place()));
    }
    chooser
        .take(candidate, Order { strategy: Strategy::Speculative, is_forced: false, may_reassociate: false });
}
