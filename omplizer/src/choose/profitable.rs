//! The proved loops that should pay: of each nest the outermost, unless those inside it gain more.

use super::{Candidate, Chooser, Order, gain, legality, tied_to};
use ctree::facts::Verdict;
use ctree::{Hindrance, LoopForest, LoopId, LoopSite, Refusal};
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

/// An outer loop keeps its data with one thread for longer, which the estimate does not see.
const INNER_ADVANTAGE: f64 = 1.2;
/// Plain loops inside a staged one are preferred if they save this much of what it would.
const AS_GOOD: f64 = 0.9;

pub fn choose(chooser: &mut Chooser) {
    let forest = chooser.forest;
    let mut candidates = Vec::new();
    for site in forest.sites() {
        match appraise(chooser, *site) {
            Ok(appraised) => candidates.push(appraised),
            Err(refusal) => chooser.leave(*site, refusal),
        }
    }
    let gains = HashMap::from_iter(candidates.iter().map(|(candidate, gain)| (candidate.id(), *gain)));
    let mut plain_gains = gains.clone();
    plain_gains.retain(|id, _| candidates.iter().any(|(it, _)| it.id() == *id && it.staging().is_none()));
    let mut kept = Vec::new();
    for (candidate, gain) in candidates {
        if chooser.program.profile.is_some()
            && gain_inside(forest, candidate.id(), &gains) > INNER_ADVANTAGE * gain
            || candidate.staging().is_some()
                && gain_inside(forest, candidate.id(), &plain_gains) > AS_GOOD * gain
        {
            chooser.leave(candidate.site, Hindrance::Cost.because("the loops inside it gain more"));
        } else {
            kept.push((candidate, gain));
        }
    }
    let ids = BTreeSet::from_iter(kept.iter().map(|(candidate, _)| candidate.id()));
    let depth = |id| forest.may_run_around(id).iter().filter(|outer| ids.contains(outer)).count();
    kept.sort_by_cached_key(|(candidate, gain)| (depth(candidate.id()), Reverse(*gain as u64)));
    let may_reassociate = chooser.options.reassociate;
    for (candidate, _) in kept {
        if chooser.choice.orders.contains_key(&candidate.id()) {
            continue;
        }
        let order = Order { strategy: candidate.plan.strategy, is_forced: false, may_reassociate };
        match check_nesting(chooser, candidate).and_then(|()| chooser.check_rivals(candidate)) {
            Ok(()) => chooser.take(candidate, order),
            Err(refusal) => chooser.leave(candidate.site, refusal),
        }
    }
}

/// The nanoseconds that the loop should save.
fn appraise<'p>(chooser: &Chooser<'_, 'p>, site: LoopSite<'p>) -> Result<(Candidate<'p>, f64), Refusal> {
    let options = chooser.options;
    let Some(facts) = &site.looped.facts else { return Err(Hindrance::Taken.because("a stage made it")) };
    if let Some(refusal) = &facts.left_alone {
        return Err(refusal.clone());
    }
    chooser.check_text(site)?;
    let whole = Candidate::of(site).filter(|it| it.plan.strategy.is_proved());
    let staged =
        Candidate::in_stages(site).filter(|_| whole.is_none() || facts.reassociates && !options.reassociate);
    let Some(candidate) = staged.or(whole) else {
        let witness = facts.obstacles.first().and_then(|obstacle| obstacle.witnesses.first());
        let place = witness.map(|witness| witness.place.clone());
        return Err(Refusal { place, ..Hindrance::Dependence.because(&facts.reason) });
    };
    let appraised = appraise_as(chooser, candidate);
    match whole.filter(|_| staged.is_some() && appraised.is_err()) {
        Some(whole) => appraise_as(chooser, whole),
        None => appraised,
    }
}

fn appraise_as<'p>(
    chooser: &Chooser<'_, 'p>,
    candidate: Candidate<'p>,
) -> Result<(Candidate<'p>, f64), Refusal> {
    let (options, facts) = (chooser.options, candidate.facts);
    let is_staged = candidate.staging().is_some();
    let gain = match options.listed(candidate.id()) {
        Some(listed) => listed.map(|()| 1.0)?,
        None => gain::estimate(chooser.program, options.min_percent, candidate)?,
    };
    if facts.reassociates && !options.reassociate && !is_staged {
        let reason = "it needs --reassociate, since its floating-point reduction would be reordered";
        return Err(Hindrance::Rounding.because(reason));
    }
    if chooser.with_twins(candidate).iter().any(|twin| options.skip.contains(&twin.id().0)) {
        return Err(Hindrance::Excluded.because("it was ruled out with --skip"));
    }
    if options.no_guard.contains(&candidate.id().0) && is_staged {
        return Err(Hindrance::Excluded.because("its stages were ruled out with --no-guard"));
    }
    if options.no_guard.contains(&candidate.id().0) && facts.verdict == Verdict::Guarded {
        return Err(Hindrance::Excluded.because("its guard was ruled out with --no-guard"));
    }
    legality::check(chooser.program, &chooser.restrictions, candidate)?;
    Ok((candidate, gain))
}

/// The gain of the outermost candidates that run inside the loop.
fn gain_inside(forest: &LoopForest, outer: LoopId, gains: &HashMap<LoopId, f64>) -> f64 {
    let inside =
        BTreeSet::from_iter(forest.may_run_inside(outer).iter().copied().filter(|id| gains.contains_key(id)));
    let is_outermost = |id: &&LoopId| !forest.may_run_around(**id).iter().any(|it| inside.contains(it));
    inside.iter().filter(is_outermost).map(|id| gains[id]).sum()
}

/// Parallel loops do not nest.
fn check_nesting<'p>(chooser: &Chooser<'_, 'p>, candidate: Candidate<'p>) -> Result<(), Refusal> {
    let forest = chooser.forest;
    let twins = chooser.with_twins(candidate);
    if let Some(outer) =
        twins.iter().find_map(|it| chooser.chosen_among(forest.may_run_around(it.id())).next())
    {
        return Err(tied_to("it runs inside the parallel loop", outer.site.place()));
    }
    if let Some(inner) =
        twins.iter().find_map(|it| chooser.chosen_among(forest.may_run_inside(it.id())).next())
    {
        return Err(tied_to("it may run the parallel loop", inner.site.place()));
    }
    Ok(())
}
