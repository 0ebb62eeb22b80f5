//! The sweeps of a time loop hand their data to each other, so the worth of one depends on the rest.

use super::{Bulk, Contender, Incumbent, Site, Tuner};
use ctree::LoopId;
use ctree::facts::Strategy;
use std::collections::BTreeSet;

/// Sweeps with this share of the run decide on which cores its data lies.
const MOST_OF_THE_RUN: f64 = 0.5;
const SMALL_SWEEP: f64 = 0.05;
/// The speed-ups that a sweep needs among those.
const LEAST_FOR_A_LARGE_SWEEP: f64 = 0.95;
const LEAST_FOR_A_SMALL_SWEEP: f64 = 0.8;

impl Tuner<'_> {
    /// Whether it is entered often, in a time loop whose data lies with all the threads.
    pub fn is_among_sweeps(&self, site: &Site) -> bool {
        let is_in_time_loop =
            |id: &LoopId| self.forest.may_run_around(*id).iter().any(|it| self.time_loops.contains(it));
        self.timer.is_frequent(site) && site.loops().iter().all(is_in_time_loop)
    }

    /// On one thread it would draw the data to that core. The next sweep pays for that, and no trial of this one sees it.
    pub(super) fn keeps_data_in_place(&self, Contender { candidate, trial, .. }: &Contender) -> bool {
        let is_small = self.timer.share_of(&candidate.site) < SMALL_SWEEP;
        let is_worth_its_code = !is_small || candidate.bulk != Bulk::Code;
        matches!(candidate.strategy, Strategy::Independent | Strategy::Wavefront)
            && is_worth_its_code
            && self.is_among_sweeps(&candidate.site)
            && trial.speedup() >= if is_small { LEAST_FOR_A_SMALL_SWEEP } else { LEAST_FOR_A_LARGE_SWEEP }
    }

    pub(super) fn time_loops_with(&self, contenders: &[Contender]) -> BTreeSet<LoopId> {
        let is_new = |it: &&Contender| matches!(it.candidate.incumbent, Incumbent::Original) && self.wins(it);
        let new = contenders.iter().filter(is_new).map(|it| &it.candidate.site);
        let winners = self.findings.kept().map(|it| it.0).chain(new);
        let sweeps = Vec::from_iter(winners.filter(|it| self.timer.is_frequent(it)));
        if sweeps.iter().map(|it| self.timer.share_of(it)).sum::<f64>() < MOST_OF_THE_RUN {
            return BTreeSet::new();
        }
        sweeps
            .iter()
            .flat_map(|it| it.loops())
            .flat_map(|id| self.forest.may_run_around(*id))
            .copied()
            .collect()
    }
}
