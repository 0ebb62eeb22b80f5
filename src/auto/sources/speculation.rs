//! Speculation, on the hot loops that no proof has made faster.
//!
//! Each round offers all that have not lost yet. They are kept once a round has no loser.

use crate::auto::choice::{Choice, skip_arguments};
use crate::auto::tuner::{Candidate, Contender, Incumbent, Offer, Source, Timing, Tuner};
use crate::rewritten::Rewritten;
use anyhow::Result;
use ctree::facts::{LoopFacts, Strategy, Verdict};
use ctree::{Directive, LoopId, Node, Program, Stmt, StmtKind};
use std::collections::BTreeSet;

/// A guard that inspects the loop's indices may cost more than speculating. One that gains less is compared with that.
const GOOD_GUARD: f64 = 1.5;

/// Writes a choice's C, which atlas has to build.
type Export<'a> = &'a dyn Fn(&Choice) -> Result<Option<Rewritten>>;

pub struct Speculation<'a> {
    export: Export<'a>,
    rounds_left: u32,
    /// The guarded and staged loops that are offered without their guard or their stages.
    unguarded: BTreeSet<LoopId>,
    /// The loops whose clones could round differently, and that have no pragma to lose.
    barred: BTreeSet<LoopId>,
    /// Whether the last offer is the one to deliver.
    is_settled: bool,
}

impl<'a> Speculation<'a> {
    pub fn new(tuner: &Tuner, export: Export<'a>) -> Speculation<'a> {
        let mut unguarded = BTreeSet::new();
        let mut barred = BTreeSet::new();
        let chosen = tuner.choice.loops();
        for site in tuner.forest.sites() {
            let id = site.looped.id;
            if tuner.pragmas_only.contains(&id)
                || tuner.fusing.sums_products(site)
                || tuner.findings.fused_differently.contains(&id)
            {
                if !chosen.contains(&id) {
                    barred.insert(id);
                }
                continue;
            }
            let is_staged = |it: &LoopFacts| it.staging.is_some() && it.verdict == Verdict::Speculative;
            let is_guarded =
                site.looped.facts.as_ref().is_some_and(|it| it.verdict == Verdict::Guarded || is_staged(it));
            let gains_little = || tuner.findings.trial_of(id).is_some_and(|it| it.speedup() < GOOD_GUARD);
            if is_guarded && (tuner.findings.skipped.contains(&id) || gains_little()) {
                unguarded.insert(id);
            }
        }
        Speculation {
            export,
            rounds_left: tuner.stages.pipeline.auto.rounds,
            unguarded,
            barred,
            is_settled: false,
        }
    }

    /// Has omplizer speculate what it can. A guard that is not replaced stays.
    fn choose(&mut self, tuner: &Tuner) -> Result<Choice> {
        let skipped = &tuner.findings.skipped;
        loop {
            let arguments = skip_arguments(&(&(skipped - &self.unguarded) | &self.barred))
                .option("--no-guard", self.unguarded.iter().map(|id| id.0.to_string()))
                .and(["--speculate"]);
            let choice = Choice::new(&tuner.stages, &tuner.prepared, arguments)?;
            let speculated = speculative_loops(&choice.program);
            let before = self.unguarded.len();
            self.unguarded.retain(|id| speculated.contains(&Some(*id)) || skipped.contains(id));
            if self.unguarded.len() == before {
                return Ok(choice);
            }
        }
    }
}

impl Source for Speculation<'_> {
    fn offer(&mut self, tuner: &mut Tuner) -> Result<Option<Offer>> {
        if self.is_settled || self.rounds_left == 0 {
            return Ok(None);
        }
        self.rounds_left -= 1;
        tuner.choice = self.choose(tuner)?;
        let loops = speculative_loops(&tuner.choice.program);
        let candidate = |id: &LoopId| {
            let incumbent = match tuner.findings.trial_of(*id) {
                Some(guarded) if !tuner.findings.skipped.contains(id) => Incumbent::Kept(guarded),
                _ => Incumbent::Original,
            };
            Candidate::of_loops(Strategy::Speculative, vec![*id], incumbent)
        };
        let candidates: Vec<Candidate> = loops.iter().flatten().map(candidate).collect();
        if candidates.is_empty() || !tuner.is_worth_a_trial(candidates.iter().map(|it| &it.site)) {
            return Ok(None);
        }
        let Some(rewritten) = (self.export)(&tuner.choice)? else { return Ok(None) };
        let timing = Timing::Statistics { rewritten, loops };
        Ok(Some(Offer { candidates, timing, step: "timing the speculative loops" }))
    }

    fn decided(&mut self, tuner: &mut Tuner, winners: &[Contender], losers: &[Contender]) -> Result<()> {
        for id in losers.iter().flat_map(|it| it.candidate.site.loops()) {
            self.unguarded.remove(id);
        }
        // atlas could lower none of them, and would not lower those inside them either.
        if winners.is_empty() && losers.iter().all(|it| !it.is_timed) {
            self.rounds_left = 0;
        }
        if winners.is_empty() {
            return Ok(());
        }
        self.is_settled = true;
        tuner.findings.forget_all_but(&tuner.choice.loops());
        let sites = || winners.iter().map(|it| &it.candidate.site);
        let nested = sites().filter(|site| sites().any(|outer| site.may_run_inside(outer, tuner.forest)));
        tuner.findings.nested.extend(nested.cloned());
        Ok(())
    }

    /// The program is left to the contest, which explains what is wrong with it.
    fn failed(&mut self) {
        self.is_settled = true;
    }

    fn finish(self, tuner: &mut Tuner) -> Result<()> {
        if self.is_settled { Ok(()) } else { tuner.choose_again() }
    }
}

/// In the order of the runtime's numbers. `None` for one that the user wrote.
fn speculative_loops(program: &Program) -> Vec<Option<LoopId>> {
    let mut loops = Vec::new();
    let mut claimed = None;
    for item in program.units.iter().flat_map(|unit| &unit.items) {
        Node::Stmt(item).walk(&mut |node| {
            let Node::Stmt(Stmt { kind, .. }) = node else { return };
            match kind {
                StmtKind::Pragma { text, .. } if has_speculative_clause(text) => loops.push(None),
                StmtKind::Claim(claim) if claim.strategy() == Some(Strategy::Speculative) => {
                    claimed = claim.loops.first().copied().or(claimed)
                }
                // Behind a head it is a new loop, which stands for the claim's.
                StmtKind::Loop(looped) if looped.is_speculated() => {
                    loops.push(Some(claimed.take().unwrap_or(looped.id)))
                }
                _ => {}
            }
        });
    }
    loops
}

fn has_speculative_clause(pragma: &str) -> bool {
    let directive = Directive::parse(pragma);
    directive.starts_with(&["omp"]) && directive.arguments("speculative").next().is_some()
}
