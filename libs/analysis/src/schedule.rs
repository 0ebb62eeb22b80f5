//! Analyses all loops on several cores, within a budget for each loop and one for each file.
//!
//! Every loop gets a first look with small budgets. Those that need more share what their file has left.
//! Budgets count steps and not seconds, and the batches do not depend on the machine. So neither do the facts.

use crate::dependence::{AnalysedLoop, DependenceAnalysis, Mode, UnitScope};
use crate::prove::{MOST_EFFORT, Prover};
use crate::relate::{self, AnalysedLoops};
use crate::symbolic::MOST_STEPS;
use crate::whole::Whole;
use ctree::facts::{Cause, Strategy};
use ctree::{LoopId, LoopSite, TypeId};
use std::collections::BTreeSet;

/// Neighbouring loops share a prover, since they ask much the same.
const BATCH: usize = 8;
/// The prover's effort for a first look, and for all the second looks at one file.
const FIRST_EFFORT: u64 = 300_000;
const FILE_EFFORT: u64 = 12 * MOST_EFFORT;
/// The steps through callees for all the first looks at one file, and the least for one.
const FILE_STEPS: u64 = 40 * MOST_STEPS;
const LEAST_STEPS: u64 = 2_000;

/// The effort for each of so many hard loops.
pub fn share_of_file(loops: usize) -> u64 {
    (FILE_EFFORT / loops.max(1) as u64).clamp(FIRST_EFFORT, MOST_EFFORT)
}

struct Analyser<'a, 'p> {
    whole: &'a Whole<'p>,
    scopes: Vec<UnitScope>,
    cold: BTreeSet<LoopId>,
    /// For each unit.
    first_steps: Vec<u64>,
}

pub fn analyse_loops<'p>(whole: &Whole<'p>, longs: &[TypeId], least_percent: Option<f64>) -> AnalysedLoops {
    let program = whole.program;
    let sites = program.loops();
    let per_unit = |sites: &[LoopSite]| {
        let mut counts = vec![0; program.units.len()];
        sites.iter().for_each(|site| counts[site.unit_index] += 1);
        counts
    };
    let steps = |loops: usize| (FILE_STEPS / loops.max(1) as u64).clamp(LEAST_STEPS, MOST_STEPS);
    let analyser = Analyser {
        whole,
        scopes: program.units.iter().zip(longs).map(|(unit, long)| UnitScope::new(unit, *long)).collect(),
        cold: least_percent
            .filter(|_| program.profile.is_some())
            .map_or(BTreeSet::new(), |it| cold_loops(&sites, it)),
        first_steps: per_unit(&sites).into_iter().map(steps).collect(),
    };

    let looked = stage::parallel::map(&Vec::from_iter(sites.chunks(BATCH)), |batch| {
        let prover = Prover::new();
        Vec::from_iter(batch.iter().map(|site| analyser.first_look(&prover, *site)))
    });
    let mut analysed = AnalysedLoops::new();
    let mut hard = Vec::new();
    for (site, (own, needs_more)) in sites.iter().zip(looked.into_iter().flatten()) {
        analysed.insert(site.looped.id, own);
        hard.extend(needs_more.then_some(*site));
    }

    let hard_in_unit = per_unit(&hard);
    let again = |sites: &[LoopSite<'p>], only_variables: bool| {
        stage::parallel::map(sites, |site| {
            let prover = Prover::new();
            prover.allow(share_of_file(hard_in_unit[site.unit_index]));
            let analysis = analyser.analysis(&prover, site, MOST_STEPS);
            (
                site.looped.id,
                if only_variables {
                    analysis.analyse_variables(*site)
                } else {
                    analysis.analyse_with_stages(*site)
                },
            )
        })
    };
    analysed.extend(again(&hard, false));

    // A wavefront counts its inner loop too, whether or not that has a proof.
    let strategy = |own: &AnalysedLoop| own.facts.plan.as_ref().map(|plan| plan.strategy);
    let is_in_wavefront = |site: &&LoopSite| {
        site.parent.and_then(|parent| strategy(analysed.get(&parent)?)) == Some(Strategy::Wavefront)
            && strategy(&analysed[&site.looped.id]) == Some(Strategy::Speculative)
    };
    let inner = Vec::from_iter(sites.iter().filter(is_in_wavefront).copied());
    analysed.extend(again(&inner, true));
    relate::relate(whole, &sites, &mut analysed);
    analysed
}

impl<'p> Analyser<'_, 'p> {
    fn analysis<'a>(
        &'a self,
        prover: &'a Prover,
        site: &LoopSite,
        most_steps: u64,
    ) -> DependenceAnalysis<'a, 'p> {
        let unit = &self.scopes[site.unit_index];
        DependenceAnalysis { whole: self.whole, prover, unit, mode: Mode::Conservative, most_steps }
    }

    /// Also returns whether larger budgets could give better facts.
    fn first_look(&self, prover: &Prover, site: LoopSite<'p>) -> (AnalysedLoop, bool) {
        let most_steps = self.first_steps[site.unit_index];
        let analysis = self.analysis(prover, &site, most_steps);
        prover.allow(0);
        if self.cold.contains(&site.looped.id)
            && let Some(mut own) = analysis.analyse_briefly(site)
        {
            if own.facts.well_formed {
                own.facts.reason = "it is cold, and was not analysed in full".to_owned();
                own.facts.obstacles.clear();
            }
            return (own, false);
        }
        prover.allow(FIRST_EFFORT);
        let own = analysis.analyse_with_stages(site);
        let has_effects = own.facts.obstacles.iter().any(|it| matches!(it.cause, Cause::Effect { .. }));
        let is_hot = site.looped.profile.as_ref().is_some_and(|seen| seen.inclusive_nanoseconds > 0);
        let has_hope = own.facts.well_formed && !has_effects || is_hot;
        let needs_more = prover.is_exhausted() || own.is_summarised && most_steps < MOST_STEPS && has_hope;
        (own, needs_more)
    }
}

/// Each loop comes before those inside it.
fn cold_loops(sites: &[LoopSite], least_percent: f64) -> BTreeSet<LoopId> {
    let mut cold = BTreeSet::new();
    for site in sites {
        let is_hot = site.looped.profile.as_ref().is_some_and(|seen| seen.inclusive_percent >= least_percent);
        if !is_hot && site.parent.is_none_or(|parent| cold.contains(&parent)) {
            cold.insert(site.looped.id);
        }
    }
    cold
}
