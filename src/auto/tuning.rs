//! Drops the choices that do not pay, without a run for each.
//!
//! One run times every claim of the rewritten program, and one times the loops that they replace in
//! the original. The losers are ruled out, and omplizer may then choose loops inside them, which the
//! next round times. A choice that has won stays, so no round ends worse than the one before.

use super::bench::Bench;
use crate::inputs::read_document;
use crate::stages::{Arguments, Stages};
use anyhow::Result;
use ctree::{Claim, LoopId, Node, Program, Stmt, StmtKind};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

const MOST_RUNS: u32 = 5;
/// Losers with less of the run than this are not worth another round.
const WORTH_A_ROUND: f64 = 0.02;
/// A near miss with this much of the run is timed again, since a busy moment may have caused it.
const WORTH_A_SECOND_LOOK: f64 = 0.1;
const NEAR_MISS: f64 = 0.5;

/// A rewritten program.
pub struct Choice {
    pub document: PathBuf,
    pub program: Program,
}

impl Choice {
    pub fn new(stages: &Stages, analysed: &Path, skipped: &BTreeSet<LoopId>) -> Result<Choice> {
        Choice::with(stages, analysed, skip_arguments(skipped))
    }

    pub fn with(stages: &Stages, analysed: &Path, arguments: Arguments) -> Result<Choice> {
        let document = stages.rewrite(analysed, arguments)?;
        Ok(Choice { program: read_document(&document)?, document })
    }

    pub fn is_empty(&self) -> bool {
        claims(&self.program).is_empty()
    }
}

pub fn skip_arguments(skipped: &BTreeSet<LoopId>) -> Arguments {
    Arguments::default().option("--skip", skipped.iter().map(|id| id.0.to_string()))
}

/// The best times of one claim and of what it replaces, in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    pub original: f64,
    pub parallel: f64,
}

impl Trial {
    pub fn speedup(self) -> f64 {
        self.original / self.parallel
    }
}

#[derive(Debug, Default)]
pub struct Findings {
    /// By the loops that the claim stands for.
    pub trials: BTreeMap<Vec<LoopId>, Trial>,
    pub skipped: BTreeSet<LoopId>,
    /// The speculative loops whose time is part of another's.
    pub nested: BTreeSet<LoopId>,
    /// Whether the program was never run.
    pub is_estimate: bool,
}

impl Findings {
    pub fn trial_of(&self, id: LoopId) -> Option<Trial> {
        self.trials.iter().find(|(loops, _)| loops.contains(&id)).map(|(_, trial)| *trial)
    }

    /// Records the speculative loops of the final choice, each with whether it is nested, and forgets
    /// the loops that they have displaced.
    pub fn adopt(&mut self, choice: &Choice, speculative: impl Iterator<Item = (LoopId, Trial, bool)>) {
        let chosen: BTreeSet<LoopId> =
            claims(&choice.program).iter().flat_map(|claim| &claim.loops).copied().collect();
        self.trials
            .retain(|loops, _| loops.iter().any(|id| chosen.contains(id) || self.skipped.contains(id)));
        for (id, trial, is_nested) in speculative {
            self.skipped.remove(&id);
            self.trials.insert(vec![id], trial);
            self.nested.extend(is_nested.then_some(id));
        }
    }

    /// The sum over the choices that stay.
    pub fn kept(&self) -> Trial {
        let is_out = |id: &LoopId| self.skipped.contains(id) || self.nested.contains(id);
        let kept = self.trials.iter().filter(|(loops, _)| !loops.iter().any(is_out));
        kept.fold(Trial { original: 0.0, parallel: 0.0 }, |sum, (_, trial)| Trial {
            original: sum.original + trial.original,
            parallel: sum.parallel + trial.parallel,
        })
    }
}

#[derive(Clone, Copy)]
pub struct Tuner<'a> {
    pub stages: Stages<'a>,
    pub bench: &'a Bench<'a>,
    pub analysed: &'a Path,
    /// How long the original runs.
    pub run_time: Duration,
    /// How long a parallel run may take.
    pub patience: Duration,
}

impl Tuner<'_> {
    pub fn tune(&self) -> Result<(Choice, Findings)> {
        let settings = &self.stages.pipeline.auto;
        let mut findings = Findings::default();
        let mut choice = Choice::new(&self.stages, self.analysed, &findings.skipped)?;
        if settings.rounds == 0 {
            return Ok((choice, findings));
        }
        let mut original_times = BTreeMap::new();
        for _ in 0..settings.rounds {
            if untried(&choice, &findings).is_empty() {
                break;
            }
            // A program that fails its trial is left to the comparison, which explains what is wrong.
            if !self.time(&choice, &mut original_times, &mut findings)? {
                return Ok((choice, findings));
            }
            if self.share_of(&self.losers(&findings), NEAR_MISS) >= WORTH_A_SECOND_LOOK {
                self.time(&choice, &mut original_times, &mut findings)?;
            }
            let losers = self.losers(&findings);
            if losers.is_empty() {
                break;
            }
            findings.skipped.extend(losers.iter().flat_map(|(loops, _)| loops));
            choice = Choice::new(&self.stages, self.analysed, &findings.skipped)?;
            if self.share_of(&losers, 0.0) < WORTH_A_ROUND {
                break;
            }
        }
        // What has not been timed is not kept.
        while let untried = untried(&choice, &findings)
            && !untried.is_empty()
        {
            findings.skipped.extend(untried);
            choice = Choice::new(&self.stages, self.analysed, &findings.skipped)?;
        }
        Ok((choice, findings))
    }

    fn losers(&self, findings: &Findings) -> Vec<(Vec<LoopId>, Trial)> {
        let loses = |trial: &Trial| trial.speedup() < self.stages.pipeline.auto.min_choice_speedup;
        let is_current = |loops: &[LoopId]| !loops.iter().any(|id| findings.skipped.contains(id));
        let losers = findings.trials.iter().filter(|(loops, trial)| is_current(loops) && loses(trial));
        losers.map(|(loops, trial)| (loops.clone(), *trial)).collect()
    }

    /// The part of the run that is in those trials with at least this speed-up.
    fn share_of(&self, trials: &[(Vec<LoopId>, Trial)], least_speedup: f64) -> f64 {
        let counted = trials.iter().filter(|(_, trial)| trial.speedup() >= least_speedup);
        counted.map(|(_, trial)| trial.original).sum::<f64>() / self.run_time.as_secs_f64()
    }

    pub fn runs(&self) -> u32 {
        ((self.stages.pipeline.auto.measure_seconds / self.run_time.as_secs_f64()) as u32).clamp(1, MOST_RUNS)
    }

    /// Adds a trial for each claim. Returns false if a run failed.
    fn time(
        &self,
        choice: &Choice,
        original_times: &mut BTreeMap<LoopId, u64>,
        findings: &mut Findings,
    ) -> Result<bool> {
        let pieces = claims(&choice.program);
        self.stages.progress.step("timing the choices");
        let Some(timed) = self.profile(&choice.document, Arguments::default().and(["--time-claims"]))? else {
            return Ok(false);
        };
        let replaced: Vec<LoopId> = pieces.iter().flat_map(|claim| replaced_loops(claim)).collect();
        if !self.time_originals(&replaced, original_times)? {
            return Ok(false);
        }
        // A loop in a header is in several units, which win or lose together.
        let twins = timed.twins();
        let first_twin = |id: LoopId| {
            twins
                .iter()
                .find(|sites| sites.iter().any(|it| it.looped.id == id))
                .map_or(id, |sites| sites[0].looped.id)
        };
        let mut sums = BTreeMap::<LoopId, Trial>::new();
        for claim in claims(&timed) {
            let original: u64 = replaced_loops(claim).iter().filter_map(|id| original_times.get(id)).sum();
            let parallel = claim.profile.as_ref().map_or(0, |profile| profile.inclusive_nanoseconds).max(1);
            let sum =
                sums.entry(first_twin(claim.loops[0])).or_insert(Trial { original: 0.0, parallel: 0.0 });
            (sum.original, sum.parallel) =
                (sum.original + original as f64 / 1e9, sum.parallel + parallel as f64 / 1e9);
        }
        for (first, measured) in sums {
            let members = claims(&timed).into_iter().filter(|claim| first_twin(claim.loops[0]) == first);
            let best = findings
                .trials
                .entry(members.flat_map(|claim| claim.loops.clone()).collect())
                .or_insert(measured);
            best.parallel = best.parallel.min(measured.parallel);
        }
        Ok(true)
    }

    /// Adds the nanoseconds that these loops take in the original. Returns false if a run failed.
    pub fn time_originals(&self, loops: &[LoopId], times: &mut BTreeMap<LoopId, u64>) -> Result<bool> {
        let missing: Vec<String> =
            loops.iter().filter(|id| !times.contains_key(id)).map(|id| id.0.to_string()).collect();
        if !missing.is_empty() {
            self.stages.progress.step("timing the loops that they replace");
            let arguments = Arguments::default().option("--time-loops", [missing.join(",")]);
            let Some(original) = self.profile(self.analysed, arguments)? else { return Ok(false) };
            let sites = original.loops();
            times.extend(sites.iter().filter_map(|site| {
                Some((site.looped.id, site.looped.profile.as_ref()?.inclusive_nanoseconds))
            }));
        }
        Ok(true)
    }

    pub fn profile(&self, document: &Path, what: Arguments) -> Result<Option<Program>> {
        let arguments =
            self.bench.profiling(what.option("--runs", [self.runs().to_string()]), Some(self.patience))?;
        self.stages.try_aside("profilazer", document, arguments)
    }
}

fn untried(choice: &Choice, findings: &Findings) -> Vec<LoopId> {
    let chosen = claims(&choice.program).into_iter().flat_map(|claim| claim.loops.iter().copied());
    chosen.filter(|&id| findings.trial_of(id).is_none() && !findings.skipped.contains(&id)).collect()
}

/// The pieces that were rewritten in this run, as opposed to those that the user's C has already.
pub fn claims(program: &Program) -> Vec<&Claim> {
    let mut claims = Vec::new();
    for item in program.units.iter().flat_map(|unit| &unit.items) {
        Node::Stmt(item).walk_while(&mut |node| match node {
            Node::Stmt(Stmt { kind: StmtKind::Claim(claim), .. }) if claim.is_new() => {
                claims.push(&**claim);
                false
            }
            _ => true,
        });
    }
    claims
}

/// The outermost of the user's loops in a claim. One parallel region may hold a loop that was not chosen.
fn replaced_loops(claim: &Claim) -> Vec<LoopId> {
    let mut loops = Vec::new();
    Node::Stmt(&claim.body).walk_while(&mut |node| match node {
        Node::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) if looped.derived_from.is_none() => {
            loops.push(looped.id);
            false
        }
        _ => true,
    });
    loops
}
