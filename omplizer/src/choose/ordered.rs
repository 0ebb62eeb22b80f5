//! The loops that `-p` names. What cannot be proved, or written as proved, is speculated.

use super::{Candidate, Chooser, Order, legality};
use anyhow::{Result, bail};
use ctree::facts::{LoopFacts, Strategy, Verdict};
use ctree::{Hindrance, LoopSite, Refusal};

pub fn choose(chooser: &mut Chooser) -> Result<()> {
    let sites = chooser.forest.sites();
    let mut named = chooser
        .options
        .loops
        .iter()
        .map(|choice| choice.find(chooser.program, sites))
        .collect::<Result<Vec<_>>>()?;
    named.sort_by_key(|site| site.looped.id);
    named.dedup_by_key(|site| site.looped.id);
    named.into_iter().try_for_each(|site| obey(chooser, site))
}

fn obey<'p>(chooser: &mut Chooser<'_, 'p>, site: LoopSite<'p>) -> Result<()> {
    let place = site.place();
    let Some(facts) = &site.looped.facts else {
        bail!("{place}: a stage made this loop, and it has no facts")
    };
    // Only proved loops are rewritten together with their twins.
    let text =
        if chooser.options.speculate { chooser.check_own_text(site) } else { chooser.check_text(site) };
    if let Err(refusal) = text {
        bail!("{place}: this loop cannot be rewritten: {refusal}");
    }
    if let Err(refusal) = check_free(chooser, site, facts) {
        chooser.choice.warnings.push(format!("{place}: warning: this loop is left as it is: {refusal}"));
        chooser.leave(site, refusal);
        return Ok(());
    }
    let must_keep_order = facts.reassociates && chooser.options.in_order;
    let is_whole = facts.plan.as_ref().is_some_and(|plan| plan.strategy.is_proved()) && !must_keep_order;
    let staged = Candidate::in_stages(site).filter(|_| !is_whole && !chooser.options.speculate);
    let refusal = match staged.map(|it| (it, check_stages(chooser, it))) {
        Some((candidate, Ok(()))) => {
            chooser.take(
                candidate,
                Order { strategy: Strategy::Staged, is_forced: true, may_reassociate: true },
            );
            return Ok(());
        }
        Some((_, Err(refusal))) => Some(refusal),
        None => None,
    };
    if let Some(refusal) = refusal {
        if Candidate::to_speculate(site, chooser.no_plan).is_none() {
            bail!("{place}: this loop is not well-formed, and cannot run in stages: {refusal}");
        }
        chooser.choice.warnings.push(format!("{place}: note: this loop is not staged, because {refusal}"));
    }
    if must_keep_order {
        let refusal =
            Hindrance::Rounding.because("its floating-point sums cannot keep their order in stages");
        chooser.choice.warnings.push(format!("{place}: warning: this loop is left as it is: {refusal}"));
        chooser.leave(site, refusal);
        return Ok(());
    }
    let Some(candidate) = Candidate::to_speculate(site, chooser.no_plan) else {
        let advice = facts
            .obstacles
            .first()
            .filter(|it| !it.advice.is_empty())
            .map(|it| format!("; {}", it.advice))
            .unwrap_or_default();
        bail!("{place}: this loop is not well-formed: {}{advice}", facts.reason);
    };
    let (strategy, remark) = strategy_for(chooser, candidate);
    chooser.choice.warnings.extend(remark.map(|remark| format!("{place}: {remark}")));
    chooser.take(candidate, Order { strategy, is_forced: true, may_reassociate: true });
    Ok(())
}

fn check_stages<'p>(chooser: &Chooser<'_, 'p>, candidate: Candidate<'p>) -> Result<(), Refusal> {
    chooser.check_rivals(candidate)?;
    legality::check(chooser.program, &chooser.restrictions, candidate)
}

/// Whether nothing has taken the loop yet. A speculative loop may have any other inside it.
fn check_free(chooser: &Chooser, site: LoopSite, facts: &LoopFacts) -> Result<(), Refusal> {
    if let Some(refusal) = &facts.left_alone {
        return Err(refusal.clone());
    }
    let mut around = chooser.forest.enclosing(site.looped.id).filter_map(|id| chooser.chosen.get(&id));
    if let Some(outer) = around.find(|outer| chooser.is_proved(outer)) {
        let place = outer.site.place();
        let reason = format!("it is inside the loop at {place}, which is chosen too");
        return Err(Hindrance::Taken.because(reason).at(place));
    }
    Candidate::of(site).map_or(Ok(()), |it| chooser.check_callees(it))?;
    if facts.well_formed && facts.plan.is_none() {
        return Err(Hindrance::Taken.because("it has been rewritten already"));
    }
    Ok(())
}

/// With what the user should know about it.
fn strategy_for<'p>(chooser: &Chooser<'_, 'p>, candidate: Candidate<'p>) -> (Strategy, Option<String>) {
    let Candidate { facts, plan, .. } = candidate;
    if !facts.well_formed {
        return (Strategy::Speculative, None);
    }
    let is_proved = if chooser.options.speculate {
        facts.verdict == Verdict::Parallel || plan.counts_with_members()
    } else {
        plan.strategy.is_proved()
    };
    let strategy = if is_proved { plan.strategy } else { Strategy::Speculative };
    if is_proved
        && let Err(refusal) = chooser
            .check_rivals(candidate)
            .and_then(|()| legality::check(chooser.program, &chooser.restrictions, candidate))
    {
        return (Strategy::Speculative, Some(format!("warning: this loop is speculated, because {refusal}")));
    }
    if facts.verdict == Verdict::Sequential {
        let warning =
            format!("warning: this loop is sequential, so speculating it will not pay: {}", facts.reason);
        return (strategy, Some(warning));
    }
    if is_proved && facts.reassociates {
        let note = "note: the reduction reorders floating-point operations, so the last digits of its result may change";
        return (strategy, Some(note.to_owned()));
    }
    (strategy, None)
}
