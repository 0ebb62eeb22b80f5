//! The variants that `tiler` has of each hot nest. They are rivals, and each program holds one of every nest.
//!
//! Fused nests have a round of their own, since they must beat the best that each of them does alone.

use crate::auto::choice::new_claims;
use crate::auto::digests::Digests;
use crate::auto::tuner::{Candidate, Contender, Incumbent, Offer, Site, Source, Timing, Tuner};
use crate::inputs::read_document;
use anyhow::Result;
use ctree::LoopId;
use ctree::facts::Strategy;
use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use tiler::Variant;

/// A round takes several builds, so its nests need this many times the share that is worth one.
const BUILDS_PER_ROUND: f64 = 4.0;

/// By the outermost loop of their nest.
type Variants = BTreeMap<LoopId, Vec<tiler::Choice>>;

pub struct Restructuring {
    later_rounds: VecDeque<Variants>,
    round: Variants,
    /// How many programs of this round have been offered.
    offered: usize,
    /// Of this round's nests with a pinned form of multiply-add.
    originals: Option<Digests>,
    kept: BTreeMap<LoopId, tiler::Choice>,
    /// The file of choices, which ends up with those that are kept.
    saved: PathBuf,
    started: Instant,
    /// After this long, a round has no more rivals.
    budget: Duration,
}

impl Restructuring {
    pub fn new(tuner: &Tuner, saved: PathBuf, budget: Duration) -> Result<Restructuring> {
        let started = Instant::now();
        let parallel = tuner.choice.loops();
        let mut alone = Variants::new();
        let mut fused = Variants::new();
        for variant in
            tuner.stages.variants(tuner.analysed, tuner.fusing.forms(true, &Default::default()))?.nests
        {
            let Some(site) = tuner.forest.sites().iter().find(|it| it.place() == variant.place()) else {
                continue;
            };
            let is_inside =
                tuner.forest.may_run_around(site.looped.id).iter().any(|outer| parallel.contains(outer));
            if !is_inside && !tuner.pragmas_only.contains(&site.looped.id) {
                let round = if variant.variant == Variant::Fused { &mut fused } else { &mut alone };
                round.entry(site.looped.id).or_default().push(variant);
            }
        }
        Ok(Restructuring {
            later_rounds: [alone, fused].into_iter().filter(|round| !round.is_empty()).collect(),
            round: Variants::new(),
            offered: 0,
            originals: None,
            kept: BTreeMap::new(),
            saved,
            started,
            budget,
        })
    }

    /// The program with the next variant of each nest that has one more.
    fn next_variants(&mut self, tuner: &Tuner) -> Result<Option<Offer>> {
        let rival = self.offered;
        self.drop_those_that_differ(tuner)?;
        let nests: Vec<_> = self.round.values().filter_map(|variants| variants.get(rival).cloned()).collect();
        if nests.is_empty() {
            return Ok(None);
        }
        self.offered += 1;
        let document = tuner.stages.restructure_as(tuner.analysed, nests, &self.saved)?;
        let mut candidates = Vec::new();
        for claim in new_claims(&read_document(&document)?) {
            if self.variant_of(&claim.loops, rival).is_some() {
                let roots = claim.loops.clone();
                candidates.push(Candidate::of_loops(Strategy::Restructured, roots, Incumbent::KeptInside));
            }
        }
        let timing = Timing::Probes { document, link: None };
        Ok(Some(Offer { candidates, timing, step: "timing restructured nests" }))
    }

    /// Of the variants that are to be offered next, replaces each that writes other numbers than its original nest.
    fn drop_those_that_differ(&mut self, tuner: &Tuner) -> Result<()> {
        loop {
            let next = self
                .round
                .iter()
                .filter_map(|(id, variants)| Some((*id, variants.get(self.offered)?.clone())));
            let (ids, pinned): (Vec<_>, Vec<_>) = next.filter(|(_, it)| it.multiply_adds.is_some()).unzip();
            if ids.is_empty() {
                return Ok(());
            }
            let Some(originals) = &self.originals else {
                let originals = Digests::of(tuner, pinned, "original")?;
                self.round.retain(|id, _| !ids.contains(id) || originals.has(*id));
                self.originals = Some(originals);
                continue;
            };
            // Where the guard fails, the original text runs in new surroundings.
            let document = tuner.stages.restructure_as(tuner.analysed, pinned.clone(), &self.saved)?;
            let mut differing = tuner.fusing.changed(&document, Strategy::Restructured)?.first().copied();
            if differing.is_none() {
                differing = Digests::of(tuner, pinned, "new")?.first_to_differ(originals, &ids);
            }
            let Some(id) = differing else { return Ok(()) };
            let Some(variants) = self.round.get_mut(&id).filter(|_| ids.contains(&id)) else {
                self.round.retain(|id, _| !ids.contains(id));
                continue;
            };
            variants.remove(self.offered);
            if self.started.elapsed() >= self.budget {
                variants.truncate(self.offered);
            }
        }
    }

    fn variant_of(&self, roots: &[LoopId], rival: usize) -> Option<(LoopId, tiler::Choice)> {
        let first = *roots.first()?;
        Some((first, self.round.get(&first)?.get(rival)?.clone()))
    }
}

impl Source for Restructuring {
    fn offer(&mut self, tuner: &mut Tuner) -> Result<Option<Offer>> {
        while let Some(round) = self.later_rounds.pop_front() {
            self.round = round;
            self.offered = 0;
            self.originals = None;
            let sites = Vec::from_iter(self.round.keys().map(|id| Site::Loops(vec![*id])));
            if tuner.share_left_in(&sites) < BUILDS_PER_ROUND * tuner.timer.least_share()
                || !tuner.is_worth_a_trial(&sites)
            {
                continue;
            }
            if let Some(offer) = self.next_variants(tuner)? {
                return Ok(Some(offer));
            }
        }
        Ok(None)
    }

    fn offer_rival(&mut self, tuner: &Tuner, _: &[Contender]) -> Result<Option<Offer>> {
        let with_more = self.round.iter().filter(|(_, variants)| variants.len() > self.offered);
        let sites = Vec::from_iter(with_more.map(|(id, _)| Site::Loops(vec![*id])));
        let is_worthwhile = tuner.share_left_in(&sites) >= BUILDS_PER_ROUND * tuner.timer.least_share();
        if is_worthwhile && self.started.elapsed() < self.budget && tuner.can_spare_a_rival() {
            return self.next_variants(tuner);
        }
        Ok(None)
    }

    fn decided(&mut self, tuner: &mut Tuner, winners: &[Contender], _: &[Contender]) -> Result<()> {
        for Contender { candidate, rival, .. } in winners {
            self.kept.retain(|id, _| !candidate.site.covers(*id, tuner.forest));
            self.kept.extend(self.variant_of(candidate.site.loops(), *rival));
        }
        Ok(())
    }

    fn finish(self, tuner: &mut Tuner) -> Result<()> {
        let nests = self.kept.into_values().collect();
        tuner.prepare(tuner.stages.restructure_as(tuner.analysed, nests, &self.saved)?)
    }
}
