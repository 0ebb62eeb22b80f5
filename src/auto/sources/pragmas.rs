//! Independent loops and wavefronts, which omplizer chooses together.
//!
//! Once the losers are ruled out it may choose loops inside them, and those are the next round's offer.

use crate::auto::choice::new_claims;
use crate::auto::tuner::{Candidate, Contender, Incumbent, Offer, Site, Source, Timing, Tuner};
use anyhow::Result;
use ctree::facts::Strategy;
use ctree::{Claim, LoopId, Node, Program, Stmt, StmtKind};
use std::collections::{BTreeMap, HashMap};

/// Losers with less of the run than this are not worth another round.
const WORTH_A_ROUND: f64 = 0.02;
/// Near misses with this much of the run are timed again, since a busy moment may have caused them.
const WORTH_A_SECOND_LOOK: f64 = 0.1;
const NEAR_MISS: f64 = 0.5;

pub struct Pragmas {
    rounds_left: u32,
    may_look_again: bool,
    keeps_untimed: bool,
}

impl Pragmas {
    /// With no rounds, the model's choice stands.
    pub fn new(rounds: u32) -> Pragmas {
        Pragmas { rounds_left: rounds, may_look_again: false, keeps_untimed: rounds == 0 }
    }
}

impl Source for Pragmas {
    fn offer(&mut self, tuner: &mut Tuner) -> Result<Option<Offer>> {
        if self.rounds_left == 0 || untried(tuner).is_empty() {
            return Ok(None);
        }
        self.rounds_left -= 1;
        self.may_look_again = true;
        Ok(Some(current_choice(tuner)))
    }

    fn offer_rival(&mut self, tuner: &Tuner, so_far: &[Contender]) -> Result<Option<Offer>> {
        let near_misses = so_far.iter().filter(|it| !tuner.wins(it) && it.trial.speedup() >= NEAR_MISS);
        if !self.may_look_again || tuner.share_of(near_misses) < WORTH_A_SECOND_LOOK {
            return Ok(None);
        }
        self.may_look_again = false;
        Ok(Some(current_choice(tuner)))
    }

    fn decided(&mut self, tuner: &mut Tuner, _: &[Contender], losers: &[Contender]) -> Result<()> {
        if tuner.share_of(losers) < WORTH_A_ROUND {
            self.rounds_left = 0;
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

fn untried(tuner: &Tuner) -> Vec<LoopId> {
    let is_new = |id: &LoopId| tuner.findings.trial_of(*id).is_none() && !tuner.findings.skipped.contains(id);
    tuner.choice.loops().into_iter().filter(is_new).collect()
}

fn current_choice(tuner: &Tuner) -> Offer {
    let candidate = |claims: Vec<&Claim>| Candidate {
        strategy: claims[0].strategy().unwrap_or(Strategy::Independent),
        site: Site::Loops(claims.iter().flat_map(|claim| &claim.loops).copied().collect()),
        replaces: Site::Loops(claims.iter().flat_map(|claim| replaced_loops(claim)).collect()),
        incumbent: Incumbent::Original,
    };
    Offer {
        candidates: twin_claims(&tuner.choice.program).into_iter().map(candidate).collect(),
        timing: Timing::Probes { document: tuner.choice.document.clone(), link: None },
        step: "timing the choices",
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

/// The outermost of the user's loops in a claim.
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
