//! Rewrites a program as a file of choices says. A site that is gone, or that can no longer be proved, gets a warning.

use super::finding::{Loops, Wanted, is_named};
use crate::auto::new_claims;
use crate::fusing::Fusing;
use crate::inputs::read_document;
use crate::options::Devices;
use crate::stages::{Arguments, Stages};
use anyhow::{Result, anyhow};
use clap::ValueEnum;
use ctree::{LoopId, LoopProfile, LoopSite, Place, Program};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use tiler::{Choices, LoopChoice, LoopStrategy};

pub struct Replay<'a> {
    pub stages: Stages<'a>,
    pub fusing: &'a Fusing<'a>,
    pub choices: &'a Choices,
    /// The analysed document, and what it holds.
    pub document: &'a Path,
    pub program: &'a Program,
    /// Whether the program may be only some of the files that the choices are for.
    pub is_part: bool,
}

pub fn devices_of(choices: &Choices) -> Result<Devices> {
    let name = choices.target.as_deref().unwrap_or("opencl");
    let target = loopripper::Target::from_str(name, true)
        .map_err(|_| anyhow!("the choices name the unknown target `{name}`"))?;
    let cpu_share = choices.cpu_share.as_deref().map(crate::options::cpu_share).transpose();
    Ok(Devices {
        target,
        cpu_share: cpu_share.map_err(|why| anyhow!("the choices have a bad `cpu_share`: {why}"))?,
    })
}

impl<'a> Replay<'a> {
    /// Returns omplizer's document, and whether a site that was found is not rewritten. The `barred` loops and recursions are left.
    pub fn run(&self, barred: &BTreeSet<LoopId>) -> Result<(PathBuf, bool)> {
        let (loops, nests) = self.find();
        let mut listed = loops.clone();
        listed.retain(|(site, choice)| {
            self.may_take(site, choice.strategy) && !barred.contains(&site.looped.id)
        });
        let mut document = self.offload(&self.with_profiles(&listed)?, &listed)?;
        let is_barred =
            |nest: &tiler::Choice| self.sites_at(&nest.place()).any(|it| barred.contains(&it.looped.id));
        let free = Vec::from_iter(nests.iter().filter(|it| !is_barred(it)).cloned());
        if !free.is_empty() {
            document = self.stages.restructure_as(
                &document,
                free,
                &self.stages.folder.join(crate::results::CHOICES),
            )?;
        }
        let recursions = self.recursions();
        let with = |is_wanted: fn(LoopStrategy) -> bool| {
            listed
                .iter()
                .filter(move |(_, it)| is_wanted(it.strategy))
                .map(|(site, _)| site.looped.id.0.to_string())
        };
        // No site has the greatest id, and without any `--only` omplizer would choose by itself.
        let arguments = Arguments::default()
            .option("--only", with(|it| it != LoopStrategy::Offloaded).chain([u32::MAX.to_string()]))
            .option("--only", recursions.iter().map(|it| it.0.to_string()))
            .option("--no-guard", with(|it| it == LoopStrategy::Speculative))
            .switch("--speculate", with(|it| it == LoopStrategy::Speculative).next().is_some());
        let (document, fused) = self.fusing.choose(&document, barred, &arguments)?;
        let rewritten = read_document(&document)?;
        let taken = BTreeSet::from_iter(new_claims(&rewritten).into_iter().flat_map(|it| &it.loops));
        let wanted = loops.iter().map(|(site, _)| site.looped.id).chain(recursions);
        let lost = Vec::from_iter(wanted.filter(|id| !taken.contains(id)));
        self.warn_of_lost(&rewritten, &lost, &fused);
        let is_lost =
            |nest: &tiler::Choice| self.sites_at(&nest.place()).all(|it| !taken.contains(&it.looped.id));
        Ok((document, !lost.is_empty() || nests.iter().any(is_lost)))
    }

    /// A loop in a header is there once for each unit.
    fn find(&self) -> (Vec<(LoopSite<'a>, &'a LoopChoice)>, Vec<tiler::Choice>) {
        let Choices { loops, nests, .. } = self.choices;
        let wanted = Vec::from_iter(
            (loops.iter().map(|it| Wanted { file: &it.file, line: it.line, identity: it.site.as_ref() }))
                .chain(nests.iter().map(|it| Wanted {
                    file: &it.file,
                    line: it.line,
                    identity: it.site.as_ref(),
                })),
        );
        let places = Loops::of(self.program).find(&wanted);
        for (lost, _) in
            wanted.iter().zip(&places).filter(|(it, place)| place.is_none() && self.has_file(it.file))
        {
            let name =
                lost.identity.map(|it| format!(" `{}` of `{}`", it.header, it.function)).unwrap_or_default();
            self.warn(
                &format!("{}:{}", lost.file, lost.line),
                &format!("the chosen loop{name} is not found any more"),
            );
        }
        let (of_loops, of_nests) = places.split_at(loops.len());
        let found = loops.iter().zip(of_loops).filter_map(|(choice, place)| Some((choice, place.as_ref()?)));
        let moved = |(nest, place): (&tiler::Choice, &Option<Place>)| {
            let Place { path, line, column } = place.clone()?;
            Some(tiler::Choice { file: path, line, column, ..nest.clone() })
        };
        (
            found.flat_map(|(choice, place)| self.sites_at(place).map(move |site| (site, choice))).collect(),
            nests.iter().zip(of_nests).filter_map(moved).collect(),
        )
    }

    fn sites_at(&self, place: &Place) -> impl Iterator<Item = LoopSite<'a>> {
        self.program.loops().into_iter().filter(move |it| it.place() == *place)
    }

    fn has_file(&self, stored: &str) -> bool {
        !self.is_part || self.program.source_paths().iter().any(|it| is_named(&it.to_string_lossy(), stored))
    }

    /// A loop that has lost its proof gets no costlier strategy in its place, since nobody has timed that.
    fn may_take(&self, site: &LoopSite<'a>, strategy: LoopStrategy) -> bool {
        let Some(facts) = &site.looped.facts else { return false };
        let is_independent =
            facts.verdict.is_independent() && (self.stages.reassociate || !facts.reassociates);
        match strategy {
            LoopStrategy::Independent => is_independent,
            LoopStrategy::Wavefront => facts.plan.as_ref().is_some_and(|it| it.strategy.is_proved()),
            LoopStrategy::Staged => is_independent || facts.staging.is_some(),
            LoopStrategy::Speculative => !self.fusing.sums_products(site),
            LoopStrategy::Offloaded => is_independent && !self.fusing.is_at_risk(site),
        }
    }

    /// The document, in which the loops have their stored figures unless it has a profile of its own.
    fn with_profiles(&self, listed: &[(LoopSite, &LoopChoice)]) -> Result<PathBuf> {
        let stored = |(site, choice): &(LoopSite, &LoopChoice)| {
            let (trips, inclusive_nanoseconds) = (choice.trips?, choice.nanoseconds?);
            Some((
                site.looped.id,
                LoopProfile {
                    entries: 1,
                    trips,
                    inclusive_nanoseconds,
                    frequent_stores: choice.frequent.clone(),
                    ..LoopProfile::default()
                },
            ))
        };
        let mut profiles = BTreeMap::from_iter(listed.iter().filter_map(stored));
        if profiles.is_empty() || self.program.profile.is_some() {
            return Ok(self.document.to_owned());
        }
        let mut program = self.program.clone();
        program.for_each_loop_mut(|looped| looped.profile = profiles.remove(&looped.id));
        self.stages.amend(self.document, "choices", &program)
    }

    /// A nest that loopripper refuses is left out.
    fn offload(&self, document: &Path, listed: &[(LoopSite, &LoopChoice)]) -> Result<PathBuf> {
        let target = Arguments::default().and(crate::offload::target_arguments(&devices_of(self.choices)?));
        let mut places = Vec::new();
        for (site, _) in listed.iter().filter(|(_, it)| it.strategy == LoopStrategy::Offloaded) {
            let place = format!("{}:{}", site.place(), site.place().column);
            if self.stages.try_aside("loopripper", document, target.clone().option("-p", [&place]))?.is_some()
            {
                places.push(place);
            }
        }
        if places.is_empty() {
            Ok(document.to_owned())
        } else {
            self.stages.offload(document, target.option("-p", places))
        }
    }

    fn recursions(&self) -> Vec<LoopId> {
        let sites = self.program.recursions();
        let mut found = Vec::new();
        for choice in self.choices.recursions.iter().filter(|it| it.tasks) {
            let named = sites.iter().filter(|site| {
                site.recursion.functions.iter().any(|it| site.unit.symbols[*it].name == choice.function)
            });
            match named.max_by_key(|site| is_named(&site.place().path, &choice.file)) {
                Some(site) => found.push(site.recursion.id),
                None if self.has_file(&choice.file) => self.warn(
                    &choice.file,
                    &format!("the chosen recursion `{}` is not found any more", choice.function),
                ),
                None => {}
            }
        }
        found
    }

    /// tiler speaks of its own.
    fn warn_of_lost(&self, rewritten: &Program, lost: &[LoopId], fused: &BTreeSet<LoopId>) {
        let [before, after] = [self.program, rewritten].map(ctree::LoopForest::of);
        for id in lost {
            let facts = before.site(*id).and_then(|it| it.looped.facts.as_ref());
            let decision = after.site(*id).and_then(|it| it.looped.decision.as_ref());
            let why = match (facts, after.recursion(*id)) {
                (Some(facts), _) if !facts.verdict.is_independent() => &facts.reason,
                (Some(facts), _) if facts.reassociates && !self.stages.reassociate => {
                    "it would reorder a floating-point sum"
                }
                _ if fused.contains(id) => "its multiply-adds could be rounded differently",
                (_, Some(site)) => {
                    site.recursion.decision.as_ref().map_or(&site.recursion.reason, |it| &it.reason)
                }
                _ => decision.map_or("it cannot be rewritten as before", |it| &it.reason),
            };
            if let Some(place) = before.place(*id) {
                self.warn(&place.to_string(), &format!("this chosen site stays sequential: {why}"));
            }
        }
    }

    fn warn(&self, place: &str, message: &str) {
        self.stages.progress.say(&format!("{place}: warning: {message}"));
    }
}
