//! Times the variants that `tiler` offers for each hot nest, and keeps those that beat the pragmas.

use super::tuning::{Choice, Findings, Trial, Tuner, claims};
use crate::inputs::read_document;
use crate::stages::Arguments;
use anyhow::Result;
use ctree::{LoopId, LoopSite, Program};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tiler::{Choices, Variant};

type Offers = BTreeMap<LoopId, Vec<tiler::Choice>>;
type Fastest = BTreeMap<Vec<LoopId>, (f64, tiler::Choice)>;

/// How the loops of the analysed program stand to each other.
pub struct Nesting<'a>(BTreeMap<LoopId, LoopSite<'a>>);

impl<'a> Nesting<'a> {
    pub fn of(analysed: &'a Program) -> Nesting<'a> {
        Nesting(analysed.loops().into_iter().map(|site| (site.looped.id, site)).collect())
    }

    /// Whether one loop is in another, or in a function that the other may call.
    pub fn runs_inside(&self, inner: LoopId, outer: LoopId) -> bool {
        let plan = self.0.get(&outer).and_then(|site| site.looped.facts.as_ref()?.plan.as_ref());
        let mut around = std::iter::successors(Some(inner), |id| self.0.get(id)?.parent);
        inner != outer
            && (plan.is_some_and(|plan| plan.reaches.contains(&inner)) || around.any(|id| id == outer))
    }

    fn at(&self, choice: &tiler::Choice) -> Option<LoopId> {
        self.0.values().find(|site| site.place() == choice.place()).map(|site| site.looped.id)
    }

    fn seconds(&self, id: LoopId) -> f64 {
        self.0
            .get(&id)
            .and_then(|site| site.looped.profile.as_ref())
            .map_or(0.0, |it| it.inclusive_nanoseconds as f64 / 1e9)
    }

    fn covers(&self, roots: &[LoopId], id: LoopId) -> bool {
        roots.iter().any(|root| id == *root || self.runs_inside(id, *root))
    }

    /// Records a new version of some nests in place of what was kept in them, if it is that much faster.
    pub fn adopt(
        &self,
        findings: &mut Findings,
        roots: Vec<LoopId>,
        trial: Trial,
        least_speedup: f64,
    ) -> bool {
        let saving: f64 = roots.iter().map(|id| self.saving(findings, *id)).sum();
        let wins = trial.parallel * least_speedup <= (trial.original - saving).max(0.0);
        if wins {
            findings.trials.retain(|loops, _| !loops.iter().all(|id| self.covers(&roots, *id)));
            findings.skipped.retain(|id| !roots.contains(id));
            findings.trials.insert(roots, trial);
        }
        wins
    }

    /// What the kept choices save within a nest. One that also covers other loops counts in proportion.
    fn saving(&self, findings: &Findings, nest: LoopId) -> f64 {
        let saving = |(loops, trial): (&Vec<LoopId>, &Trial)| {
            let within = loops
                .iter()
                .filter(|id| **id == nest || self.runs_inside(**id, nest))
                .map(|id| self.seconds(*id));
            (trial.original - trial.parallel) * within.sum::<f64>()
                / loops.iter().map(|id| self.seconds(*id)).sum::<f64>().max(1e-9)
        };
        findings
            .trials
            .iter()
            .filter(|(loops, _)| !loops.iter().any(|id| findings.skipped.contains(id)))
            .map(saving)
            .sum()
    }
}

impl Tuner<'_> {
    /// Writes the best choices to `saved`, and returns the document with those nests restructured.
    pub fn restructure(
        &self,
        plain: &Choice,
        findings: &mut Findings,
        saved: &Path,
        budget: Duration,
    ) -> Result<PathBuf> {
        let (start, analysed) = (Instant::now(), read_document(self.analysed)?);
        let (nesting, parallel) = (Nesting::of(&analysed), claims(&plain.program));
        let is_free = |id: &LoopId| {
            !parallel.iter().flat_map(|claim| &claim.loops).any(|outer| nesting.runs_inside(*id, *outer))
        };
        let [mut alone, mut joined] = [const { Offers::new() }; 2];
        for offer in self.stages.offers(self.analysed)?.nests {
            let offers = if offer.variant == Variant::Fused { &mut joined } else { &mut alone };
            if let Some(id) = nesting.at(&offer).filter(is_free) {
                offers.entry(id).or_default().push(offer);
            }
        }
        let mut kept = BTreeMap::<LoopId, tiler::Choice>::new();
        // Fused nests have to beat the best that each of them does alone.
        for offers in [alone, joined] {
            let best = self.time_offers(&offers, saved, budget.saturating_sub(start.elapsed()))?;
            let mut originals = BTreeMap::new();
            self.time_originals(&best.keys().flatten().copied().collect::<Vec<_>>(), &mut originals)?;
            for (roots, (seconds, offer)) in best {
                let original = roots.iter().filter_map(|id| originals.get(id)).sum::<u64>() as f64 / 1e9;
                let trial = Trial { original, parallel: seconds.max(1e-9) };
                if nesting.adopt(findings, roots.clone(), trial, self.stages.pipeline.auto.min_choice_speedup)
                {
                    kept.retain(|id, _| !nesting.covers(&roots, *id));
                    kept.insert(roots[0], offer);
                }
            }
        }
        self.apply(kept.into_values().collect(), saved)
    }

    /// Applies those of the saved choices whose nests no other stage has taken since.
    pub fn restructure_the_rest(&self, saved: &Path) -> Result<PathBuf> {
        let (program, mut nests) = (read_document(self.analysed)?, Choices::read(saved)?.nests);
        let free = program
            .loops()
            .into_iter()
            .filter(|it| it.looped.facts.as_ref().is_some_and(|it| it.left_alone.is_none()));
        let places = Vec::from_iter(free.map(|it| it.place()));
        nests.retain(|it| places.contains(&it.place()));
        self.apply(nests, saved)
    }

    fn apply(&self, nests: Vec<tiler::Choice>, saved: &Path) -> Result<PathBuf> {
        stage::write_whole(saved, Choices::new(nests).text()?.as_bytes())?;
        self.stages.restructure(self.analysed, Arguments::default().option("--choices", [saved]))
    }

    /// The fastest offer and its seconds, by the loops that it stands for. One run times an offer of every nest.
    fn time_offers(&self, offers: &Offers, saved: &Path, budget: Duration) -> Result<Fastest> {
        let (start, mut best) = (Instant::now(), Fastest::new());
        let rounds = 0..offers.values().map(Vec::len).max().unwrap_or(0);
        for round in rounds.take_while(|round| *round == 0 || start.elapsed() < budget) {
            let nests = offers.values().filter_map(|variants| variants.get(round).cloned());
            let document = self.apply(nests.collect(), saved)?;
            self.stages.progress.step("timing restructured nests");
            let Some(timed) = self.profile(&document, Arguments::default().and(["--time-claims"]))? else {
                continue;
            };
            for claim in claims(&timed) {
                let seconds =
                    claim.profile.as_ref().map_or(f64::MAX, |it| it.inclusive_nanoseconds as f64 / 1e9);
                let offer = offers.get(&claim.loops[0]).and_then(|variants| variants.get(round));
                if let Some(offer) = offer.filter(|_| best.get(&claim.loops).is_none_or(|it| seconds < it.0))
                {
                    best.insert(claim.loops.clone(), (seconds, offer.clone()));
                }
            }
        }
        Ok(best)
    }
}
