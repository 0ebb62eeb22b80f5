//! What a few more runs can tell the user about the loops that are left.

use super::choice::{new_claims, skip_arguments};
use super::guards;
use super::tuner::{Candidate, Incumbent, Offer, Timing, Tuner};
use crate::stages::Stages;
use anyhow::Result;
use ctree::facts::Strategy;
use ctree::{LoopId, Program};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// `--reassociate` is suggested if it makes the whole run this much faster.
const WORTH_A_FLAG: f64 = 1.1;

#[derive(Default)]
pub struct Hints {
    pub failed_guards: BTreeMap<LoopId, String>,
    pub reassociating: Option<Reassociating>,
}

/// What `--reassociate` would do.
pub struct Reassociating {
    /// The hottest loop that it frees.
    pub first: LoopId,
    /// By how much the whole run would then get faster still. `None` if that was not measured.
    pub gain: Option<f64>,
}

impl Hints {
    /// A run that fails, or that the budget cuts short, only costs its hint.
    pub fn measured(tuner: &Tuner) -> Result<Hints> {
        fn optional<T: Default>(hint: Result<T>) -> Result<T> {
            match hint {
                Err(error) if error.is::<toolchain::Interrupted>() && !toolchain::is_out_of_time(&error) => {
                    Err(error)
                }
                hint => Ok(hint.unwrap_or_default()),
            }
        }
        if tuner.is_cut_short || !tuner.timer.budget.has_time_for_a_trial() {
            return Ok(Hints::default());
        }
        Ok(Hints {
            failed_guards: optional(failed_guards(tuner))?,
            reassociating: optional(reassociating(tuner))?,
        })
    }

    /// `rewritten` is what was chosen of the `analysed` document, which holds `program`.
    pub fn estimated(
        stages: &Stages,
        analysed: &Path,
        program: &Program,
        rewritten: &Program,
    ) -> Result<Hints> {
        let forest = ctree::LoopForest::of(program);
        let chosen = BTreeSet::from_iter(new_claims(rewritten).into_iter().flat_map(|it| &it.loops));
        let is_free = |id: &LoopId| {
            !chosen.contains(id)
                && !forest
                    .may_run_around(*id)
                    .iter()
                    .chain(forest.may_run_inside(*id))
                    .any(|it| chosen.contains(it))
        };
        let with_flag = with_flag(stages, analysed, program, &BTreeSet::new())?;
        let first = with_flag.iter().flat_map(|it| freed(program, it)).flatten().find(is_free);
        Ok(Hints {
            reassociating: first.map(|first| Reassociating { first, gain: None }),
            ..Hints::default()
        })
    }
}

fn failed_guards(tuner: &Tuner) -> Result<BTreeMap<LoopId, String>> {
    let chosen = tuner.choice.loops();
    let is_hot_and_guarded = |id: &LoopId| {
        let looped = tuner.forest.site(*id).map(|it| it.looped);
        let percent = looped.and_then(|it| it.profile.as_ref()).map_or(0.0, |it| it.inclusive_percent);
        percent >= tuner.stages.pipeline.auto.hot_percent
            && looped.and_then(|it| it.plan()).is_some_and(|it| !it.guard.is_empty() || !it.sizes.is_empty())
            && !chosen.contains(id)
    };
    let idle =
        tuner.findings.attempts.iter().filter(|it| it.strategy != Strategy::Speculative && it.is_idle());
    let loops = BTreeSet::from_iter(idle.flat_map(|it| it.site.loops()).copied().filter(is_hot_and_guarded));
    if loops.is_empty() {
        return Ok(BTreeMap::new());
    }
    tuner.stages.progress.step("finding out why a guard fails");
    guards::failures(tuner.timer.bench, tuner.timer.program.clone(), &loops, tuner.timer.patience)
}

/// What omplizer would choose with the flag. `None` if that can make no difference.
fn with_flag(
    stages: &Stages,
    analysed: &Path,
    program: &Program,
    skipped: &BTreeSet<LoopId>,
) -> Result<Option<Program>> {
    let reorders =
        |id: &LoopId| program.loops().iter().any(|it| it.looped.id == *id && reassociates(it.looped));
    if stages.reassociate || !program.loops().iter().any(|it| reassociates(it.looped)) {
        return Ok(None);
    }
    // Those have lost only in stages.
    let skipped = skipped.iter().copied().filter(|it| !reorders(it)).collect();
    stages.try_aside("omplizer", analysed, skip_arguments(&skipped).and(["--reassociate"]))
}

fn reassociates(looped: &ctree::Loop) -> bool {
    looped.facts.as_ref().is_some_and(|it| it.reassociates && it.verdict.is_independent())
}

/// The loops of each claim that needs the flag.
fn freed(analysed: &Program, with_flag: &Program) -> Vec<Vec<LoopId>> {
    let forest = ctree::LoopForest::of(analysed);
    let needs_flag = |id: &LoopId| forest.site(*id).is_some_and(|it| reassociates(it.looped));
    new_claims(with_flag)
        .into_iter()
        .map(|it| it.loops.clone())
        .filter(|loops| loops.iter().any(needs_flag))
        .collect()
}

/// The flag gets a trial of its own, if Amdahl's law leaves it enough to gain.
fn reassociating(tuner: &Tuner) -> Result<Option<Reassociating>> {
    let Tuner { stages, analysed, timer, findings, .. } = tuner;
    let Some(with_flag) = with_flag(stages, analysed, timer.program, &findings.skipped)? else {
        return Ok(None);
    };
    let now = timer.run_time - findings.total(&tuner.choice.loops()).saving();
    let gain_by = |saving: f64| now / (now - saving).max(f64::MIN_POSITIVE);
    let candidates = freed(timer.program, &with_flag).into_iter();
    let mut candidates = Vec::from_iter(
        candidates.map(|it| Candidate::of_loops(Strategy::Independent, it, Incumbent::KeptInside)),
    );
    candidates.retain(|it| !tuner.is_inside_kept(&it.site));
    let most = |it: &Candidate| {
        let best = timer.share_of(&it.site) * timer.run_time * (1.0 - 1.0 / stage::threads() as f64);
        (best - findings.saving_in(&it.site, tuner.forest)).max(0.0)
    };
    if gain_by(candidates.iter().map(most).sum()) < WORTH_A_FLAG {
        return Ok(None);
    }
    let document = timer.bench.workshop.folder("reassociated")?.join("program.xml");
    std::fs::write(&document, ctree::xml::write(&with_flag))?;
    let offer =
        Offer { candidates, timing: Timing::Probes { document, link: None }, step: "timing --reassociate" };
    let mut savings = Vec::new();
    for contender in tuner.time_aside(&offer)?.iter().filter(|it| tuner.wins(it)) {
        let site = &contender.candidate.site;
        savings.push((contender.trial.saving() - findings.saving_in(site, tuner.forest), site.loops()[0]));
    }
    let gain = gain_by(savings.iter().map(|it| it.0).sum());
    let best = savings.into_iter().max_by(|one, other| one.0.total_cmp(&other.0));
    Ok(best.filter(|_| gain >= WORTH_A_FLAG).map(|(_, first)| Reassociating { first, gain: Some(gain) }))
}
