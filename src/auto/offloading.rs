//! Times each hot nest on the devices, transfers included, and keeps those that beat what was chosen there.

use super::restructuring::Nesting;
use super::tuning::{Findings, Trial, Tuner, claims};
use crate::inputs::read_document;
use crate::stages::Arguments;
use anyhow::Result;
use ctree::LoopId;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

impl Tuner<'_> {
    /// Returns the analysed document with the winners offloaded, if there are any.
    pub fn offload(
        &self,
        arguments: &Arguments,
        runtime: &Path,
        findings: &mut Findings,
    ) -> Result<Option<PathBuf>> {
        let (analysed, offered) =
            (read_document(self.analysed)?, self.stages.offload(self.analysed, arguments.clone())?);
        if claims(&read_document(&offered)?).is_empty() {
            return Ok(None);
        }
        self.stages.progress.step("timing offloaded nests");
        let Some(timed) =
            self.profile(&offered, Arguments::default().and(["--time-claims"]).option("--link", [runtime]))?
        else {
            return Ok(None);
        };
        let (nesting, mut originals, mut kept) =
            (Nesting::of(&analysed), BTreeMap::new(), Vec::<LoopId>::new());
        self.time_originals(&Vec::from_iter(claims(&timed).iter().map(|it| it.loops[0])), &mut originals)?;
        for claim in claims(&timed) {
            let (id, seconds) = (
                claim.loops[0],
                claim.profile.as_ref().map_or(f64::MAX, |it| it.inclusive_nanoseconds as f64 / 1e9),
            );
            let trial = Trial {
                original: originals.get(&id).map_or(0.0, |it| *it as f64 / 1e9),
                parallel: seconds.max(1e-9),
            };
            let mut chosen = findings.trials.keys().flatten().filter(|it| !findings.skipped.contains(it));
            let is_kept = !chosen.any(|outer| nesting.runs_inside(id, *outer))
                && nesting.adopt(findings, vec![id], trial, self.stages.pipeline.auto.min_choice_speedup);
            kept.extend(is_kept.then_some(id));
            if let Some(site) = analysed.loops().iter().find(|it| it.looped.id == id && !is_kept) {
                self.stages.progress.say(&format!(
                    "{}: note: offloaded, it ran at {:.2}x, which does not beat the host",
                    site.place(),
                    trial.speedup()
                ));
            }
        }
        let places = analysed
            .loops()
            .into_iter()
            .filter(|it| kept.contains(&it.looped.id))
            .map(|it| format!("{}:{}", it.place(), it.place().column));
        (!kept.is_empty())
            .then(|| self.stages.offload(self.analysed, arguments.clone().option("-p", places)))
            .transpose()
    }
}
