//! What has been tried, how it did, and what is ruled out.

use super::{Candidate, Contender, Incumbent, Site, Trial};
use ctree::facts::Strategy;
use ctree::{LoopForest, LoopId};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, Default)]
pub struct Findings {
    trials: BTreeMap<Site, Trial>,
    /// The loops that omplizer must not choose.
    pub skipped: BTreeSet<LoopId>,
    /// Those of them that could round differently in parallel.
    pub fused_differently: BTreeSet<LoopId>,
    /// The kept sites whose time is part of another's.
    pub nested: BTreeSet<Site>,
    /// The candidates that lost, in order.
    pub attempts: Vec<Attempt>,
}

#[derive(Clone, Debug)]
pub struct Attempt {
    pub site: Site,
    pub strategy: Strategy,
    pub trial: Trial,
    pub loss: Loss,
}

impl Attempt {
    /// Whether the original may have run in its place, at most entries.
    pub fn is_idle(&self) -> bool {
        self.loss == Loss::Idle || self.loss == Loss::Slow && self.trial.speedup() < 1.05
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    Slow,
    /// Its tests never chose it, or its speculative work was not kept.
    Idle,
    /// It was faster, by this share of the run.
    SavesLittle(f64),
}

impl Findings {
    pub fn is_empty(&self) -> bool {
        self.trials.is_empty()
    }

    pub fn rule_out_for_fusing(&mut self, loops: &BTreeSet<LoopId>) {
        self.skipped.extend(loops);
        self.fused_differently.extend(loops);
    }

    /// Kept or not. A loop that was tried in a region with its neighbours, and then alone, has the latter.
    pub fn trial_of(&self, id: LoopId) -> Option<Trial> {
        let own = self.trials.iter().filter(|(site, _)| site.loops().contains(&id));
        own.min_by_key(|(site, _)| (self.is_ruled_out(site), site.loops().len())).map(|(_, trial)| *trial)
    }

    pub fn kept(&self) -> impl Iterator<Item = (&Site, Trial)> {
        let kept = self.trials.iter().filter(|(site, _)| !self.is_ruled_out(site));
        kept.map(|(site, trial)| (site, *trial))
    }

    /// The sum over what is kept of the chosen loops.
    pub fn total(&self, chosen: &BTreeSet<LoopId>) -> Trial {
        let mut sum = Trial::default();
        for (_, trial) in self.kept().filter(|(site, _)| {
            !self.nested.contains(site) && site.loops().iter().any(|id| chosen.contains(id))
        }) {
            sum.original += trial.original;
            sum.parallel += trial.parallel;
        }
        sum
    }

    /// The seconds that the kept sites save within this one. One that reaches beyond it counts in
    /// proportion to the profile.
    pub fn saving_in(&self, site: &Site, forest: &LoopForest) -> f64 {
        let seconds = |id: &LoopId| forest.nanoseconds(*id) as f64 / 1e9;
        let mut saving = 0.0;
        for (kept, trial) in self.kept() {
            let whole: f64 = kept.loops().iter().map(seconds).sum();
            let within: f64 = kept.loops().iter().filter(|id| site.covers(**id, forest)).map(seconds).sum();
            saving += trial.saving() * within / whole.max(1e-9);
        }
        saving
    }

    pub(super) fn adopt(&mut self, winner: &Contender, forest: &LoopForest) {
        let site = &winner.candidate.site;
        if let Incumbent::KeptInside = winner.candidate.incumbent {
            self.trials.retain(|other, _| !other.loops().iter().all(|id| site.covers(*id, forest)));
        }
        self.skipped.retain(|id| !site.loops().contains(id));
        self.trials.insert(site.clone(), winner.trial);
    }

    pub(super) fn reject(&mut self, loser: &Contender, loss: Loss) {
        if loser.is_timed {
            let Candidate { site, strategy, .. } = loser.candidate.clone();
            self.attempts.push(Attempt { site, strategy, trial: loser.trial, loss });
        }
        if let Incumbent::Original = loser.candidate.incumbent {
            self.skipped.extend(loser.candidate.site.loops());
            self.trials.extend(loser.is_timed.then(|| (loser.candidate.site.clone(), loser.trial)));
        }
    }

    /// Forgets that a site has lost, so that it is offered again.
    pub fn reopen(&mut self, site: &Site) {
        self.trials.remove(site);
        self.skipped.retain(|id| !site.loops().contains(id));
        self.attempts.retain(|it| it.site != *site);
    }

    /// Forgets the winners that omplizer has since displaced.
    pub fn forget_all_but(&mut self, chosen: &BTreeSet<LoopId>) {
        self.trials
            .retain(|site, _| site.loops().iter().any(|id| chosen.contains(id) || self.skipped.contains(id)));
    }

    fn is_ruled_out(&self, site: &Site) -> bool {
        site.loops().iter().any(|id| self.skipped.contains(id))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nest_that_won_alone_is_not_reported_by_its_region() {
        let mut findings = Findings::default();
        for (loops, parallel) in [(vec![LoopId(1), LoopId(2)], 4.0), (vec![LoopId(2)], 0.5)] {
            findings.trials.insert(Site::Loops(loops), Trial { original: 1.0, parallel });
        }
        findings.skipped.insert(LoopId(1));
        assert_eq!([1, 2].map(|id| findings.trial_of(LoopId(id)).unwrap().speedup()), [0.25, 2.0]);
        assert_eq!(findings.total(&[LoopId(2)].into()).speedup(), 2.0);
    }
}
