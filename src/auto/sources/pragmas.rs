//! Independent loops, wavefronts, stages and tasks, which omplizer chooses together.
//!
//! Once the losers are ruled out it may choose loops inside them, and those are the next round's offer.

use crate::auto::choice::new_claims;
use crate::auto::tuner::{Bulk, Candidate, Contender, Incumbent, Offer, Source, Timing, Tuner};
use anyhow::Result;
use ctree::facts::Strategy;
use ctree::syntax::any_stmt;
use ctree::{Claim, LoopId, Node, Program, Stmt};
use std::collections::{BTreeMap, HashMap};

/// Moving the data does not explain less than this.
const LEAST_SPEEDUP_FOR_A_RETRIAL: f64 = 0.5;

pub struct Pragmas {
    rounds_left: u32,
    is_first_round: bool,
    keeps_untimed: bool,
}

impl Pragmas {
    /// With no rounds, the model's choice stands.
    pub fn new(rounds: u32) -> Pragmas {
        Pragmas { rounds_left: rounds, is_first_round: true, keeps_untimed: rounds == 0 }
    }
}

impl Source for Pragmas {
    fn offer(&mut self, tuner: &mut Tuner) -> Result<Option<Offer>> {
        if self.rounds_left == 0 || untried(tuner).is_empty() {
            return Ok(None);
        }
        self.rounds_left -= 1;
        let offer = current_choice(tuner);
        Ok(tuner.is_worth_a_trial(offer.candidates.iter().map(|it| &it.site)).then_some(offer))
    }

    fn decided(&mut self, tuner: &mut Tuner, _: &[Contender], losers: &[Contender]) -> Result<()> {
        if std::mem::take(&mut self.is_first_round) && self.rounds_left > 1 {
            reopen_among(tuner, losers);
        }
        if losers.is_empty() { Ok(()) } else { tuner.choose_again() }
    }

    /// The program is left to the contest, which explains what is wrong with it.
    fn failed(&mut self) {
        self.rounds_left = 0;
        self.keeps_untimed = true;
    }

    fn finish(self, tuner: &mut Tuner) -> Result<()> {
        loop {
            let untried = untried(tuner);
            if self.keeps_untimed || untried.is_empty() {
                return Ok(());
            }
            tuner.findings.skipped.extend(untried);
            tuner.choose_again()?;
        }
    }
}

/// The first trial compares a sweep with an original that has all its data in one core's cache. Once the sweeps
/// around it are parallel, the original would have to fetch that too. So it gets another trial, among them.
fn reopen_among(tuner: &mut Tuner, losers: &[Contender]) {
    for loser in losers {
        let is_near = (LEAST_SPEEDUP_FOR_A_RETRIAL..tuner.stages.pipeline.auto.min_choice_speedup)
            .contains(&loser.trial.speedup());
        if is_near
            && loser.is_credible
            && loser.candidate.bulk != Bulk::Code
            && tuner.is_among_sweeps(&loser.candidate.site)
        {
            tuner.findings.reopen(&loser.candidate.site);
        }
    }
}

fn untried(tuner: &Tuner) -> Vec<LoopId> {
    let is_new = |id: &LoopId| tuner.findings.trial_of(*id).is_none() && !tuner.findings.skipped.contains(id);
    tuner.choice.loops().into_iter().filter(is_new).collect()
}

/// The winners of earlier rounds are in the program, and are not judged again.
fn current_choice(tuner: &Tuner) -> Offer {
    let candidate = |claims: Vec<&Claim>| {
        let mut loops = Vec::from_iter(claims.iter().flat_map(|claim| &claim.loops).copied());
        // A recursion has a claim for each function that is called from outside.
        loops.dedup();
        let strategy = claims[0].strategy().unwrap_or(Strategy::Independent);
        Candidate { bulk: bulk(claims[0]), ..Candidate::of_loops(strategy, loops, Incumbent::Original) }
    };
    let is_new = |candidate: &Candidate| tuner.findings.kept().all(|(site, _)| *site != candidate.site);
    Offer {
        candidates: twin_claims(&tuner.choice.program).into_iter().map(candidate).filter(is_new).collect(),
        timing: Timing::Probes { document: tuner.choice.document.clone(), link: None },
        step: "timing the choices",
    }
}

fn bulk(claim: &Claim) -> Bulk {
    // Several loops share a region only if each needs no more than its directive.
    let has_pragma = |stmt: &Stmt| {
        stmt.as_loop()
            .is_some_and(|it| it.annotations.iter().any(|it| it.starts_with("#pragma omp parallel")))
    };
    match claim.strategy() {
        // Only a site with a copy of the user's code is sealed.
        Some(Strategy::Independent) if claim.context.is_none() => Bulk::Pragma,
        Some(Strategy::Independent)
            if claim.loops.len() > 1 || any_stmt(Node::Stmt(&claim.body), has_pragma) =>
        {
            Bulk::TestedPragma
        }
        _ => Bulk::Code,
    }
}

/// The claims, in groups: a loop in a header is in several units, which win or lose together.
fn twin_claims(program: &Program) -> Vec<Vec<&Claim>> {
    let mut first_twins = HashMap::new();
    for twins in program.twins() {
        for site in &twins {
            first_twins.entry(site.looped.id).or_insert(twins[0].looped.id);
        }
    }
    let mut groups = BTreeMap::<LoopId, Vec<&Claim>>::new();
    for claim in new_claims(program) {
        let Some(id) = claim.loops.first() else { continue };
        groups.entry(*first_twins.get(id).unwrap_or(id)).or_default().push(claim);
    }
    groups.into_values().collect()
}
