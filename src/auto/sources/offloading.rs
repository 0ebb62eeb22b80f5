//! Each hot nest on the devices, transfers included, in one round.

use crate::auto::choice::new_claims;
use crate::auto::tuner::{Candidate, Contender, Incumbent, Offer, Source, Timing, Tuner};
use crate::inputs::read_document;
use crate::stages::{Arguments, Stages};
use anyhow::Result;
use ctree::facts::Strategy;
use ctree::{LoopId, Place};
use std::path::{Path, PathBuf};

pub struct Offloading {
    /// For loopripper.
    arguments: Arguments,
    /// The object file of its runtime.
    runtime: PathBuf,
    /// The file of restructured nests, which need not exist.
    choices: PathBuf,
    has_offered: bool,
    kept: Vec<Place>,
}

impl Offloading {
    pub fn new(arguments: Arguments, runtime: PathBuf, choices: PathBuf) -> Offloading {
        Offloading { arguments, runtime, choices, has_offered: false, kept: Vec::new() }
    }
}

impl Source for Offloading {
    fn offer(&mut self, tuner: &mut Tuner) -> Result<Option<Offer>> {
        if self.has_offered {
            return Ok(None);
        }
        self.has_offered = true;
        let document = tuner.stages.offload(tuner.analysed, self.arguments.clone())?;
        // A device fuses nothing.
        let may_round_differently = |id: &LoopId| {
            tuner.pragmas_only.contains(id)
                || tuner.forest.site(*id).is_some_and(|it| tuner.fusing.is_at_risk(&it))
        };
        let candidates: Vec<Candidate> = new_claims(&read_document(&document)?)
            .iter()
            .filter(|claim| !claim.loops.is_empty() && !claim.loops.iter().any(may_round_differently))
            .map(|claim| Candidate::of_loops(Strategy::Offloaded, claim.loops.clone(), Incumbent::KeptInside))
            .collect();
        if candidates.is_empty() || !tuner.is_worth_a_trial(candidates.iter().map(|it| &it.site)) {
            return Ok(None);
        }
        let timing = Timing::Probes { document, link: Some(self.runtime.clone()) };
        Ok(Some(Offer { candidates, timing, step: "timing offloaded nests" }))
    }

    fn decided(&mut self, tuner: &mut Tuner, winners: &[Contender], losers: &[Contender]) -> Result<()> {
        self.kept.extend(winners.iter().filter_map(|it| it.candidate.site.place(tuner.forest)));
        for loser in losers {
            let Some(place) = loser.candidate.site.place(tuner.forest) else { continue };
            let speedup = loser.trial.speedup();
            let note =
                format!("{place}: note: offloaded, it ran at {speedup:.2}x, which does not beat the host");
            tuner.stages.progress.say(&note);
        }
        Ok(())
    }

    /// loopripper comes before tiler, so the other nests are restructured anew.
    fn finish(self, tuner: &mut Tuner) -> Result<()> {
        if self.kept.is_empty() {
            return Ok(());
        }
        let places = self.kept.iter().map(|place| format!("{place}:{}", place.column));
        let mut document = tuner.stages.offload(tuner.analysed, self.arguments.option("-p", places))?;
        if self.choices.exists() {
            document = restructure_the_rest(&tuner.stages, &document, &self.choices)?;
        }
        tuner.prepare(document)
    }
}

/// Applies those of the saved choices whose nests are still free.
fn restructure_the_rest(stages: &Stages, document: &Path, saved: &Path) -> Result<PathBuf> {
    let program = read_document(document)?;
    let mut free = program.loops();
    free.retain(|site| site.looped.facts.as_ref().is_some_and(|facts| facts.left_alone.is_none()));
    let mut nests = tiler::Choices::read(saved)?.nests;
    nests.retain(|nest| free.iter().any(|site| site.place() == nest.place()));
    stages.restructure_as(document, nests, saved)
}
