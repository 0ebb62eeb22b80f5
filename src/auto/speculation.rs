//! Tries speculation on the hot loops that no proof has made faster.
//!
//! The runtime's own statistics say how long each loop took and how much speculative work it kept.

use super::builder::Version;
use super::clock::Playback;
use super::restructuring::Nesting;
use super::tuning::{Choice, Findings, Trial, Tuner, skip_arguments};
use crate::inputs::read_document;
use crate::rewritten::Rewritten;
use anyhow::Result;
use ctree::facts::Verdict;
use ctree::{LoopId, Node, Program, Stmt, StmtKind};
use regex::Regex;
use std::collections::{BTreeMap, BTreeSet};
use toolchain::{Ending, Flags};

/// A guard that inspects the loop's indices may cost more than speculating. One that gains less is compared with that.
const GOOD_GUARD: f64 = 1.5;
/// A loop that kept less than this share of its iterations was not made faster by speculating.
const LEAST_KEPT: f64 = 0.05;

#[derive(Clone, Copy)]
struct Statistics {
    kept: f64,
    seconds: f64,
}

/// The speculative loops in the order of the runtime's numbers. `None` for one that the user wrote.
fn sites(program: &Program) -> Vec<Option<LoopId>> {
    let is_speculative = |text: &String| text.contains(" speculative(");
    let mut sites = Vec::new();
    for item in program.units.iter().flat_map(|unit| &unit.items) {
        Node::Stmt(item).walk(&mut |node| match node {
            Node::Stmt(Stmt { kind: StmtKind::Pragma { text, .. }, .. }) if is_speculative(text) => {
                sites.push(None)
            }
            Node::Stmt(Stmt { kind: StmtKind::Loop(it), .. })
                if it.annotations.iter().any(is_speculative) =>
            {
                sites.push(Some(it.id))
            }
            _ => {}
        });
    }
    sites
}

impl Tuner<'_> {
    /// Adds the speculative loops that pay to a tuned choice. `export` writes a choice's C.
    pub fn speculate(
        &self,
        findings: &mut Findings,
        export: impl Fn(&Choice) -> Result<Option<Rewritten>>,
    ) -> Result<Choice> {
        let analysed = read_document(self.analysed)?;
        let is_guarded = |site: &ctree::LoopSite| {
            site.looped.facts.as_ref().is_some_and(|it| it.verdict == Verdict::Guarded)
        };
        let guarded = analysed.loops().into_iter().filter(is_guarded).map(|site| site.looped.id);
        let is_disappointing =
            |id: &LoopId| findings.trial_of(*id).is_some_and(|trial| trial.speedup() < GOOD_GUARD);
        let mut unguarded: BTreeSet<LoopId> =
            guarded.filter(|id| findings.skipped.contains(id) || is_disappointing(id)).collect();
        let (nesting, mut skipped) = (Nesting::of(&analysed), &findings.skipped - &unguarded);
        let mut original_times = BTreeMap::new();
        let mut rounds = self.stages.pipeline.auto.rounds;
        while rounds > 0 {
            let arguments =
                skip_arguments(&skipped).option("--no-guard", unguarded.iter().map(|id| id.0.to_string()));
            let choice = Choice::with(&self.stages, self.analysed, arguments.and(["--speculate"]))?;
            let loops: Vec<LoopId> = sites(&choice.program).into_iter().flatten().collect();
            // A guard that is not replaced stays.
            let before = unguarded.len();
            unguarded.retain(|id| loops.contains(id) || findings.skipped.contains(id));
            if unguarded.len() < before {
                continue;
            }
            rounds -= 1;
            let Some(rewritten) = loops.first().map(|_| export(&choice)).transpose()?.flatten() else {
                break;
            };
            let Some(measured) = self.measure(&choice, &rewritten)? else {
                // The comparison explains what is wrong with a program that fails its trial.
                return Ok(choice);
            };
            if !self.time_originals(&loops, &mut original_times)? {
                break;
            }
            let trial = |id: &LoopId| {
                let original = original_times.get(id).map_or(0.0, |time| *time as f64 / 1e9);
                Trial { original, parallel: measured.get(id).map_or(original, |it| it.seconds).max(1e-9) }
            };
            let with_guard = |id: &LoopId| {
                findings.trial_of(*id).filter(|_| !findings.skipped.contains(id)).map(Trial::speedup)
            };
            let loses = |id: &LoopId| {
                let to_beat = with_guard(id).unwrap_or(1.0) * self.stages.pipeline.auto.min_choice_speedup;
                measured.get(id).is_none_or(|it| it.kept < LEAST_KEPT) || trial(id).speedup() < to_beat
            };
            let is_inside =
                |id: &LoopId, others: &[LoopId]| others.iter().any(|outer| nesting.runs_inside(*id, *outer));
            let losers: Vec<LoopId> = loops.iter().copied().filter(loses).collect();
            if losers.is_empty() {
                findings.adopt(&choice, loops.iter().map(|id| (*id, trial(id), is_inside(id, &loops))));
                return Ok(choice);
            }
            // An inner loop gets no workers while the one around it has them, so it is tried again.
            for id in losers.iter().filter(|id| !is_inside(id, &losers)) {
                if findings.skipped.contains(id) || !unguarded.remove(id) {
                    findings.trials.insert(vec![*id], trial(id));
                    findings.skipped.insert(*id);
                    skipped.insert(*id);
                }
            }
        }
        Choice::new(&self.stages, self.analysed, &findings.skipped)
    }

    /// Each loop's best run. `None` if a run fails.
    fn measure(
        &self,
        choice: &Choice,
        rewritten: &Rewritten,
    ) -> Result<Option<BTreeMap<LoopId, Statistics>>> {
        let built = self.bench.build(Version::Parallel(rewritten), "speculative", &Flags::default())?;
        self.stages.progress.step("timing the speculative loops");
        let line = Regex::new(
            r"atlas: .* iterations=(\d+) speculated=(\d+) squashes=\d+ seconds=([\d.]+) site=(\d+)",
        )?;
        let (sites, mut best) = (sites(&choice.program), BTreeMap::<LoopId, Statistics>::new());
        for _ in 0..self.runs().max(2) {
            let observed = self.bench.run_with(
                &built,
                Playback::Replay,
                Some(self.patience),
                &[("ATLAS_STATS", "1".as_ref())],
            )?;
            if matches!(observed.run.ending, Ending::Crashed { .. }) {
                return Ok(None);
            }
            let messages =
                String::from_utf8_lossy(observed.behaviour.streams[1].bytes.as_deref().unwrap_or_default());
            for (_, fields) in line.captures_iter(&messages).map(|found| found.extract()) {
                let [iterations, speculated, seconds, site] =
                    fields.map(|field| field.parse::<f64>().unwrap_or_default());
                let Some(Some(id)) = sites.get(site as usize) else { continue };
                let statistics = Statistics { kept: speculated / iterations.max(1.0), seconds };
                best.entry(*id)
                    .and_modify(|it| *it = if seconds < it.seconds { statistics } else { *it })
                    .or_insert(statistics);
            }
        }
        Ok(Some(best))
    }
}
