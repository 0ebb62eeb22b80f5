//! The loop that offers, times and adopts candidates.
//!
//! Sources take turns. In each round a source offers a program, or several rival ones, with a candidate
//! at each of many sites. The fastest candidate of a site is adopted if it beats its incumbent by
//! `min_choice_speedup`, and the source hears the outcome before it offers again. A trial is repeated only while
//! its outcome is unclear. Only times count here: the contest compares results afterwards.

mod candidate;
mod findings;
mod site;
mod sweeps;
mod timer;

pub use candidate::{Bulk, Candidate, Contender, Incumbent, Offer, Source, Timing, Trial};
pub use findings::{Attempt, Findings, Loss};
pub use site::Site;
pub use timer::{Timer, frequent_loops};

use super::budget::Phase;
use super::choice::Choice;
use crate::fusing::Fusing;
use crate::stages::Stages;
use anyhow::Result;
use ctree::facts::Strategy;
use ctree::{LoopForest, LoopId};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use timer::Series;

/// By what factor the best of one, two and three separate runs may be off.
const DOUBT: [f64; 3] = [1.25, 1.1, 1.04];
/// Unclear candidates with less of the run than this are not worth another.
const WORTH_A_REPEAT: f64 = 0.1;

/// A plainer strategy stays if it has this part of a later one's speed.
const AS_GOOD: f64 = 0.9;
/// A smaller remainder of the run would be mostly the trials' noise.
const LEAST_REMAINDER: f64 = 0.25;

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
    /// Whether the user's budget has left no time for some trial.
    pub is_cut_short: bool,
    /// The seconds of the last run of a candidate.
    last_run: f64,
    /// Whether the pragmas with tests that each save little are worth having together.
    do_small_ones_add_up: bool,
    /// The loops around the sweeps that have won, if those take most of the run.
    time_loops: BTreeSet<LoopId>,
    /// The seconds that a site has to save to be worth a review.
    least_saving: f64,
}

/// What is ruled out from the start, because a run has shown that multiply-adds were fused differently.
#[derive(Default)]
pub struct Caution {
    pub pragmas_only: BTreeSet<LoopId>,
    pub sequential: BTreeSet<LoopId>,
    /// These are ruled out by the user's file of choices.
    pub declined: BTreeSet<LoopId>,
}

impl<'a> Tuner<'a> {
    /// It starts from the model's choice.
    pub fn new(timer: Timer<'a>, fusing: &'a Fusing<'a>, caution: &Caution) -> Result<Tuner<'a>> {
        let Timer { stages, analysed, forest, .. } = timer;
        let mut findings = Findings::default();
        findings.rule_out_for_fusing(&caution.sequential);
        findings.skipped.extend(&caution.declined);
        let choice = Choice::rounding_alike(fusing, analysed, &mut findings)?;
        let pragmas_only = &caution.pragmas_only | &caution.sequential;
        let prepared = analysed.to_owned();
        Ok(Tuner {
            stages,
            analysed,
            forest,
            prepared,
            choice,
            findings,
            fusing,
            pragmas_only,
            timer,
            is_cut_short: false,
            last_run: 0.0,
            do_small_ones_add_up: false,
            time_loops: BTreeSet::new(),
            least_saving: timer.least_share() * timer.run_time,
        })
    }

    /// Does some tuning, or none of it if the budget ends meanwhile.
    pub fn within_budget(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.is_cut_short || !self.timer.budget.has_time(Phase::Tuning, 0.1) {
            self.is_cut_short = true;
            return Ok(());
        }
        let choices = self.stages.folder.join(crate::results::CHOICES);
        let mut files = Vec::new();
        for path in [&self.choice.document, &self.prepared, &choices] {
            files.push((path.clone(), std::fs::read(path).ok()));
        }
        let before = (self.choice.clone(), self.findings.clone(), self.prepared.clone());
        match work(self) {
            Err(error) if toolchain::is_out_of_time(&error) => self.is_cut_short = true,
            outcome => return outcome,
        }
        (self.choice, self.findings, self.prepared) = before;
        for (path, bytes) in files {
            match bytes {
                Some(bytes) => std::fs::write(path, bytes)?,
                None if path.exists() => std::fs::remove_file(path)?,
                None => {}
            }
        }
        Ok(())
    }

    /// Whether these sites are worth a trial, and the budget has room for one.
    pub fn is_worth_a_trial<'s>(&mut self, sites: impl IntoIterator<Item = &'s Site>) -> bool {
        let share: f64 = sites.into_iter().map(|site| self.timer.share_of(site)).sum();
        if share < self.timer.least_share() {
            return false;
        }
        self.is_cut_short |= !self.timer.budget.has_time_for_a_trial();
        !self.is_cut_short
    }

    /// Whether another program of the same round fits the allowance.
    pub fn can_spare_a_rival(&self) -> bool {
        self.timer.budget.can_spare(Phase::Tuning, self.last_run) && self.timer.budget.has_time_for_a_trial()
    }

    /// The whole run, by the trials of what is chosen. `None` if some of that has had none.
    pub fn whole(&self) -> Option<Trial> {
        let chosen = self.choice.loops();
        let is_timed = |id: &LoopId| self.findings.kept().any(|(site, _)| site.loops().contains(id));
        if chosen.is_empty() || !chosen.iter().all(is_timed) {
            return None;
        }
        let parts = self.findings.total(&chosen);
        let original = self.timer.run_time.max(parts.original);
        Some(Trial { original, parallel: original - parts.saving() })
    }

    pub fn tune(&mut self, mut source: impl Source) -> Result<()> {
        while let Some(offer) = source.offer(self)? {
            let Some(contenders) = self.time_round(&mut source, offer)? else {
                if self.is_cut_short {
                    break;
                }
                source.failed();
                continue;
            };
            self.least_saving = self.timer.least_share() * self.remainder(&contenders);
            self.time_loops = self.time_loops_with(&contenders);
            self.do_small_ones_add_up |= self.add_up(&contenders);
            let mut winners = Vec::new();
            let mut losers = Vec::new();
            for contender in self.decidable(contenders) {
                if self.wins(&contender) {
                    self.findings.adopt(&contender, self.forest);
                    winners.push(contender);
                } else {
                    self.findings.reject(&contender, self.loss(&contender));
                    losers.push(contender);
                }
            }
            source.decided(self, &winners, &losers)?;
            if self.is_cut_short {
                break;
            }
        }
        source.finish(self)
    }

    /// Times candidates that are not up for adoption.
    pub fn time_aside(&self, offer: &Offer) -> Result<Vec<Contender>> {
        let mut series = Series::default();
        let has_run = self.timer.time(offer, &mut series)?;
        Ok(offer
            .candidates
            .iter()
            .filter(|_| has_run)
            .map(|it| self.timer.contender(it, &series, 0))
            .collect())
    }

    /// Times an offer and then each of its rivals. Returns the fastest candidate of each site, or `None`
    /// if every run failed.
    fn time_round(&mut self, source: &mut impl Source, first: Offer) -> Result<Option<Vec<Contender>>> {
        let mut fastest = None;
        match self.time_rivals(source, first, &mut fastest) {
            // What has been timed is still decided, in the contest's time.
            Err(error) if toolchain::is_out_of_time(&error) => {
                self.is_cut_short = true;
                self.timer.budget.enter(Phase::Contest);
            }
            outcome => outcome?,
        }
        Ok(fastest)
    }

    fn time_rivals(
        &mut self,
        source: &mut impl Source,
        mut offer: Offer,
        fastest: &mut Option<Vec<Contender>>,
    ) -> Result<()> {
        for rival in 0.. {
            if let Some(timed) =
                self.time_until_clear(&offer, rival, fastest.as_deref().unwrap_or_default())?
            {
                *fastest = Some(fastest_of_each_site(fastest.take().into_iter().flatten().chain(timed)));
            }
            let Some(next) = source.offer_rival(self, fastest.as_deref().unwrap_or_default())? else { break };
            offer = next;
        }
        Ok(())
    }

    /// `None` if a run fails.
    fn time_until_clear(
        &mut self,
        offer: &Offer,
        rival: usize,
        earlier: &[Contender],
    ) -> Result<Option<Vec<Contender>>> {
        let timer = self.timer;
        let mut series = Series::default();
        loop {
            if !timer.time(offer, &mut series)? {
                return Ok(None);
            }
            self.last_run = series.last;
            let contenders =
                Vec::from_iter(offer.candidates.iter().map(|it| timer.contender(it, &series, rival)));
            // Where an earlier rival has won clearly, a variant that only just would is of no interest.
            let is_settled = |site: &Site| {
                earlier.iter().any(|it| it.candidate.site == *site && self.wins(it) && !self.is_unclear(it))
            };
            let unclear =
                contenders.iter().filter(|it| self.is_unclear(it) && !is_settled(&it.candidate.site));
            if self.share_of(unclear) < WORTH_A_REPEAT
                || !timer.budget.can_spare(Phase::Tuning, series.last + timer.run_time)
            {
                return Ok(Some(contenders));
            }
        }
    }

    /// Whether noise could have decided it.
    fn is_unclear(&self, contender: &Contender) -> bool {
        let Some(runs) = contender.runs else { return false };
        if !contender.is_credible {
            // The governor gives speculation up by the clock too. A short program gets a second chance.
            return runs == 1 && self.timer.run_time < self.stages.pipeline.auto.measure_seconds;
        }
        DOUBT
            .get(runs as usize - 1)
            .is_some_and(|doubt| (1.0 / doubt..*doubt).contains(&self.lead(contender)))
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
        let candidate = &contender.candidate;
        let lacks_threads =
            matches!(candidate.incumbent, Incumbent::KeptInside) && self.is_inside_kept(&candidate.site);
        let gains = self.lead(contender) >= 1.0 && !self.saves_little(contender);
        contender.is_credible && !lacks_threads && (gains || self.keeps_data_in_place(contender))
    }

    /// More than a pragma has to be worth a review. Even a pragma costs the rest of the program a little.
    fn saves_little(&self, contender: &Contender) -> bool {
        let is_pragma = match contender.candidate.bulk {
            Bulk::Pragma => true,
            Bulk::TestedPragma => self.do_small_ones_add_up,
            Bulk::Code => false,
        };
        contender.trial.saving().abs() < self.least_saving / if is_pragma { 20.0 } else { 1.0 }
    }

    /// The seconds of the run with what is kept and what clearly wins. A small site matters more in that.
    fn remainder(&self, contenders: &[Contender]) -> f64 {
        let is_new = |it: &&Contender| matches!(it.candidate.incumbent, Incumbent::Original) && self.wins(it);
        let new: f64 = contenders.iter().filter(is_new).map(|it| it.trial.saving()).sum();
        let kept = self.findings.total(&self.choice.loops()).saving();
        (self.timer.run_time - kept - new).max(LEAST_REMAINDER * self.timer.run_time)
    }

    /// A solver may spend much of its time in dozens of small sweeps.
    fn add_up(&self, contenders: &[Contender]) -> bool {
        let is_small = |it: &&Contender| {
            it.candidate.bulk == Bulk::TestedPragma && matches!(self.loss(it), Loss::SavesLittle(_))
        };
        let saving: f64 = contenders.iter().filter(is_small).map(|it| it.trial.saving()).sum();
        saving >= self.least_saving
    }

    fn loss(&self, contender: &Contender) -> Loss {
        if !contender.is_credible {
            Loss::Idle
        } else if self.lead(contender) >= 1.0 && self.saves_little(contender) {
            Loss::SavesLittle(contender.trial.saving() / self.timer.run_time)
        } else {
            Loss::Slow
        }
    }

    /// By what factor it is faster than it has to be.
    fn lead(&self, Contender { candidate, trial, .. }: &Contender) -> f64 {
        let to_beat = match candidate.incumbent {
            Incumbent::Original => trial.original,
            Incumbent::Kept(kept) => trial.original / kept.speedup(),
            Incumbent::KeptInside => trial.original - self.findings.saving_in(&candidate.site, self.forest),
        };
        let mut margin = self.stages.pipeline.auto.min_choice_speedup;
        if to_beat < trial.original && self.timer.wants_gain() {
            margin = margin.max(1.0 / AS_GOOD);
        }
        to_beat.max(f64::MIN_POSITIVE) / (trial.parallel * margin)
    }

    /// Such a site was timed with all the threads, and would not get them.
    pub fn is_inside_kept(&self, site: &Site) -> bool {
        self.findings.kept().any(|(outer, _)| site.may_run_inside(outer, self.forest))
    }

    /// The part of the original's run that these replace.
    pub fn share_of<'c>(&self, contenders: impl IntoIterator<Item = &'c Contender>) -> f64 {
        contenders.into_iter().map(|it| it.trial.original).sum::<f64>() / self.timer.run_time
    }

    /// The part of the run, as it is with what is kept, that these sites still take.
    pub fn share_left_in(&self, sites: &[Site]) -> f64 {
        let run_time = self.timer.run_time;
        let left =
            |site: &Site| self.timer.share_of(site) * run_time - self.findings.saving_in(site, self.forest);
        let whole = run_time - self.findings.total(&self.choice.loops()).saving();
        (sites.iter().map(left).sum::<f64>() / whole.max(f64::MIN_POSITIVE)).max(0.0)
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
    let rank = |it: &Contender| (!it.is_credible, -it.trial.speedup());
    let mut fastest = BTreeMap::<Site, Contender>::new();
    for contender in contenders {
        if fastest.get(&contender.candidate.site).is_none_or(|best| rank(&contender) < rank(best)) {
            fastest.insert(contender.candidate.site.clone(), contender);
        }
    }
    fastest.into_values().collect()
}
