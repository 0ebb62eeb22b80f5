//! The file of choices holds every decision of a run, so that a project can keep its sources as they are.
//!
//! It says only what is worth doing. [`replay`] finds each site again, and has the stages prove it afresh.

mod finding;
mod replay;

pub use finding::may_concern;
pub use replay::{Replay, devices_of};

use crate::auto::new_claims;
use crate::options::Devices;
use anyhow::Result;
use ctree::facts::Strategy;
use ctree::{LoopForest, LoopId, Program};
use finding::Loops;
use std::collections::BTreeSet;
use tiler::{Choices, LoopChoice, LoopStrategy, TaskChoice};

/// What a run has decided.
pub struct Decided<'a> {
    pub analysed: &'a Program,
    /// `None` if the plain build is delivered.
    pub rewritten: Option<&'a Program>,
    /// As tiler was last given them.
    pub nests: Vec<tiler::Choice>,
    pub reassociate: bool,
    pub devices: &'a Devices,
}

impl Decided<'_> {
    pub fn text(&self) -> Result<String> {
        let forest = LoopForest::of(self.analysed);
        let loops = Loops::of(self.analysed);
        let claims = self.rewritten.map(new_claims).unwrap_or_default();
        let mut choices = Choices::complete();
        let mut places = BTreeSet::new();
        for (id, strategy) in claims.iter().flat_map(|it| it.loops.iter().map(|id| (*id, it.strategy()))) {
            let Some(site) = forest.site(id).filter(|it| places.insert(it.place())) else { continue };
            let place = site.place();
            let strategy = match strategy {
                Some(Strategy::Independent) => LoopStrategy::Independent,
                Some(Strategy::Wavefront) => LoopStrategy::Wavefront,
                Some(Strategy::Staged) => LoopStrategy::Staged,
                Some(Strategy::Speculative) => LoopStrategy::Speculative,
                Some(Strategy::Offloaded) => LoopStrategy::Offloaded,
                Some(Strategy::Restructured | Strategy::Tasks) | None => {
                    let nest = self.nests.iter().find(|it| it.place() == place).cloned();
                    choices.nests.extend(nest.map(|it| tiler::Choice { site: loops.identity(&place), ..it }));
                    continue;
                }
            };
            let seen = site.looped.profile.as_ref().filter(|it| it.entries > 0);
            choices.loops.push(LoopChoice {
                site: loops.identity(&place),
                file: place.path,
                line: place.line,
                strategy,
                trips: seen.map(|it| rough(it.trips / it.entries)),
                nanoseconds: seen.map(|it| rough(it.inclusive_nanoseconds / it.entries)),
                frequent: seen
                    .filter(|_| strategy == LoopStrategy::Speculative)
                    .map(|it| it.frequent_stores.clone())
                    .unwrap_or_default(),
            });
        }
        let has_tasks = |id: LoopId| claims.iter().any(|it| it.loops.contains(&id));
        for site in self.analysed.recursions().into_iter().filter(|it| it.recursion.plan.is_some()) {
            let function = site.name().to_owned();
            choices.recursions.push(TaskChoice {
                file: site.place().path,
                function,
                tasks: has_tasks(site.recursion.id),
            });
        }
        choices.reassociate = self.reassociate;
        if choices.loops.iter().any(|it| it.strategy == LoopStrategy::Offloaded) {
            choices.target = Some(crate::offload::target_arguments(self.devices)[1].to_owned());
            choices.cpu_share = self.devices.cpu_share.clone();
        }
        choices.text()
    }
}

/// To one digit, so that another run seldom changes the file.
fn rough(figure: u64) -> u64 {
    let unit = 10u64.pow(figure.max(1).ilog10());
    (figure + unit / 2) / unit * unit
}
