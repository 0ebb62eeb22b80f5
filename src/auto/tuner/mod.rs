//! The loop that offers, times and adopts candidates.
//!
//! Sources take turns. In each round a source offers a program, or several rival ones, with a candidate
//! at each of many sites. The fastest candidate of a site is adopted if it beats its incumbent by
//! `min_choice_speedup`, and the source hears the outcome before it offers again. Only times count here:
//! the contest compares results afterwards.

mod candidate;
mod findings;
mod site;
mod timer;

pub use candidate::{Candidate, Contender, Incumbent, Offer, Source, Timing, Trial};
pub use findings::Findings;
pub use site::Site;
pub use timer::Timer;

use super::choice::Choice;
use crate::fusing::Fusing;
use crate::stages::Stages;
use anyhow::Result;
use ctree::facts::Strategy;
use ctree::{LoopForest, LoopId};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use timer::Originals;

pub struct Tuner<'a> {
    pub stages: Stages<'a>,
    /// The document before any rewrite, and its loops.
    pub analysed: &'a Path,
    pub forest: &'a LoopForest<'a>,
    /// What omplizer starts from: the analysed document, after the rewriters that come before it.
    pub prepared: PathBuf,
    pub choice: Choice,
    pub findings: Findings,
    pub fusing: &'a Fusing<'a>,
    /// The loops that may get a pragma, and no other strategy.
    pub pragmas_only: BTreeSet<LoopId>,
    pub timer: Timer<'a>,
}

/// What is ruled out from the start, because a run has shown that multiply-adds were fused differently.
#[derive(Default)]
pub struct Caution {
    pub pragmas_only: BTreeSet<LoopId>,
    pub sequential: BTreeSet<LoopId>,
}

impl<'a> Tuner<'a> {
    /// It starts from the model's choice.
    pub fn new(timer: Timer<'a>, fusing: &'a Fusing<'a>, caution: &Caution) -> Result<Tuner<'a>> {
        let Timer { stages, analysed, forest, .. } = timer;
        let mut findings = Findings::default();
        findings.rule_out_for_fusing(&caution.sequential);
        let choice = Choice::rounding_alike(fusing, analysed, &mut findings)?;
        let pragmas_only = &caution.pragmas_only | &caution.sequential;
        let prepared = analysed.to_owned();
        Ok(Tuner { stages, analysed, forest, prepared, choice, findings, fusing, pragmas_only, timer })
    }

    pub fn tune(&mut self, mut source: impl Source) -> Result<()> {
        let mut originals = Originals::new();
        while let Some(offer) = source.offer(self)? {
            let Some(contenders) = self.time_round(&mut source, offer, &mut originals)? else {
                source.failed();
                continue;
            };
            let mut winners = Vec::new();
            let mut losers = Vec::new();
            for contender in self.decidable(contenders) {
                if self.wins(&contender) {
                    self.findings.adopt(&contender, self.forest);
                    winners.push(contender);
                } else {
                    self.findings.reject(&contender);
                    losers.push(contender);
                }
            }
            source.decided(self, &winners, &losers)?;
        }
        source.finish(self)
    }

    /// Times an offer and then each of its rivals. Returns the fastest candidate of each site, or `None`
    /// if every run failed.
    fn time_round(
        &self,
        source: &mut impl Source,
        first: Offer,
        originals: &mut Originals,
    ) -> Result<Option<Vec<Contender>>> {
        let mut fastest: Option<Vec<Contender>> = None;
        let mut offer = first;
        for rival in 0.. {
            if let Some(timed) = self.timer.time(&offer, rival, originals)? {
                let all =
                    fastest.into_iter().flatten().chain(timed.into_iter().map(|it| self.at_its_best(it)));
                fastest = Some(fastest_of_each_site(all));
            }
            let Some(next) = source.offer_rival(self, fastest.as_deref().unwrap_or_default())? else { break };
            offer = next;
        }
        Ok(fastest)
    }

    /// A winner is timed again with the next round's newcomers. Its best time counts, so that no round
    /// ends worse than the one before.
    fn at_its_best(&self, mut contender: Contender) -> Contender {
        let earlier = self.findings.kept().find(|(site, _)| **site == contender.candidate.site);
        if let (Incumbent::Original, Some((_, earlier))) = (contender.candidate.incumbent, earlier) {
            contender.trial = Trial { parallel: earlier.parallel.min(contender.trial.parallel), ..earlier };
            contender.is_credible = true;
        }
        contender
    }

    /// Speculative loops share their workers, and an inner loop gets none while the one around it has them.
    /// So while some lose, only the outermost of those are decided, and the rest are to be timed again.
    fn decidable(&self, contenders: Vec<Contender>) -> Vec<Contender> {
        let loses = |it: &&Contender| it.candidate.strategy == Strategy::Speculative && !self.wins(it);
        let losers: Vec<&Contender> = contenders.iter().filter(loses).collect();
        if losers.is_empty() {
            return contenders;
        }
        let is_inner = |it: &Contender| {
            losers.iter().any(|outer| it.candidate.site.may_run_inside(&outer.candidate.site, self.forest))
        };
        losers.iter().copied().filter(|it| !is_inner(it)).cloned().collect()
    }

    /// The one rule by which strategies are compared.
    pub fn wins(&self, contender: &Contender) -> bool {
        let Contender { candidate, trial, .. } = contender;
        let margin = self.stages.pipeline.auto.min_choice_speedup;
        let is_faster = match candidate.incumbent {
            Incumbent::Original => trial.speedup() >= margin,
            Incumbent::Kept(kept) => trial.speedup() >= kept.speedup() * margin,
            Incumbent::KeptInside => {
                let to_beat = trial.original - self.findings.saving_in(&candidate.site, self.forest);
                trial.parallel * margin <= to_beat.max(0.0) && !self.is_inside_kept(&candidate.site)
            }
        };
        contender.is_credible && is_faster
    }

    /// Such a site was timed with all the threads, and would not get them.
    fn is_inside_kept(&self, site: &Site) -> bool {
        self.findings.kept().any(|(outer, _)| site.may_run_inside(outer, self.forest))
    }

    /// The part of the original's run that these replace.
    pub fn share_of<'c>(&self, contenders: impl IntoIterator<Item = &'c Contender>) -> f64 {
        contenders.into_iter().map(|it| it.trial.original).sum::<f64>() / self.timer.run_time
    }

    /// Has omplizer choose among the loops that are not ruled out.
    pub fn choose_again(&mut self) -> Result<()> {
        self.choice = Choice::rounding_alike(self.fusing, &self.prepared, &mut self.findings)?;
        Ok(())
    }

    /// Goes on from the output of a rewriter that comes before omplizer.
    pub fn prepare(&mut self, document: PathBuf) -> Result<()> {
        self.prepared = document;
        self.choose_again()
    }
}

/// In the order of the sites. Of two that are equally fast, the earlier.
fn fastest_of_each_site(contenders: impl Iterator<Item = Contender>) -> Vec<Contender> {
    let rank = |it: &Contender| (!it.is_credible, it.trial.parallel);
    let mut fastest = BTreeMap::<Site, Contender>::new();
    for contender in contenders {
        if fastest.get(&contender.candidate.site).is_none_or(|best| rank(&contender) < rank(best)) {
            fastest.insert(contender.candidate.site.clone(), contender);
        }
    }
    fastest.into_values().collect()
}
