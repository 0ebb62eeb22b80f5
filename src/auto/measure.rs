//! Profiles and tunes the program, and holds the contest between the result and the original.

use super::bench::{self, Bench, Built, Observation};
use super::budget::Phase;
use super::builder::Version;
use super::choice::new_claims;
use super::clock::Playback;
use super::compare::Rules;
use super::contest::{Contest, Outcome};
use super::hints::Hints;
use super::load::Ticks;
use super::sources::{Offloading, Pragmas, Restructuring, Speculation};
use super::stopwatch::Timed;
use super::tuner::{self, Caution, Timer, Tuner};
use super::{Job, NOTHING_FOUND, Plan, summary, tolerance};
use crate::fusing::Fusing;
use crate::inputs::read_document;
use crate::results;
use crate::rewritten::Rewritten;
use crate::stages::Arguments;
use anyhow::{Result, bail};
use ctree::LoopForest;
use ctree::facts::Strategy;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use toolchain::{Change, Ending, Flags, Journal};

/// The operations for which a launch on a device pays: some hundreds of microseconds.
const LEAST_LAUNCH: &str = "1000000";

impl Job<'_> {
    pub(super) fn measure(&self, imported: &Path) -> Result<Plan> {
        let Job { stages, stopwatch, budget, .. } = *self;
        let bench = &Bench::new(self.builder, self.output, &self.options.output_files, budget)?;
        let original = &self.build_original(bench, imported)?;
        let first_run = &self.run_original(bench, original)?;
        let elapsed = first_run.run.elapsed;
        let analysed = self.analyse(&self.profile(bench, imported)?)?;
        let program = read_document(&analysed)?;
        let ticks = Ticks::now();
        let timer = Timer {
            stages,
            bench,
            stopwatch,
            budget,
            analysed: &analysed,
            program: &program,
            forest: &LoopForest::of(&program),
            frequent: &tuner::frequent_loops(&program),
            originals: &RefCell::default(),
            run_time: stopwatch.seconds(&Timed::OriginalProgram, elapsed.as_secs_f64()),
            patience: bench
                .options
                .timeout
                .unwrap_or(Duration::MAX)
                .min(elapsed * 10 + Duration::from_secs(20)),
        };
        let fusing = Fusing::of(stages, self.inputs, &analysed, &program)?;
        let mut caution = Caution { declined: self.declined_recursions(&program), ..Caution::default() };
        let (tuner, exported, outcome) = loop {
            budget.enter(Phase::Tuning);
            let tuner = self.tune(Tuner::new(timer, &fusing, &caution)?)?;
            budget.forecast(0, stages.progress);
            let exported = self.export(&tuner.choice)?;
            let outcome =
                exported.as_ref().map(|it| self.hold_contest(&tuner, original, first_run, it)).transpose()?;
            if !matches!(outcome, Some(Outcome::FusedDifferently)) || !grow_cautious(&mut caution, &tuner) {
                break (tuner, exported, outcome);
            }
        };
        let (speedup, conclusion) = self.conclude(outcome, &tuner, first_run)?;
        let is_replay = self.choices.is_some_and(|it| it.is_complete());
        let hints = if is_replay { Hints::default() } else { Hints::measured(&tuner)? };
        budget.enter(Phase::Delivery);
        let Tuner { choice, findings, .. } = tuner;
        let mut remarks = String::new();
        if let (Some(then), Some(now)) = (ticks, Ticks::now())
            && (exported.is_some() || !findings.is_empty())
        {
            remarks += &summary::load(now.others_share_since(then));
        }
        let rewritten = if speedup.is_some() { exported } else { None };
        let mut last_run = None;
        if !first_run.changes.is_empty() {
            let (changes, journal) = self.run_for_good(bench, original)?;
            remarks += &summary::files(&changes);
            last_run = Some(journal);
        }
        Ok(Plan { analysed, choice, findings, rewritten, hints, conclusion, remarks, speedup, last_run })
    }

    /// Meanwhile another core compiles the program with its probes.
    fn build_original(&self, bench: &Bench, imported: &Path) -> Result<Built> {
        let started = Instant::now();
        let stages = self.stages;
        let preparing = bench.profiling(Arguments::default().and(["--prepare"]), None);
        let is_built_by_us = !bench.options.needs_copy();
        let prepare =
            || if is_built_by_us { stages.try_aside("profilazer", imported, preparing) } else { Ok(None) };
        let workshop = &bench.workshop;
        let (built, prepared) = stage::parallel::both(
            || workshop.build(Version::Original, "original", &Flags::default()),
            prepare,
        );
        self.budget.note_build(started.elapsed());
        prepared?;
        built
    }

    fn run_original(&self, bench: &Bench, original: &Built) -> Result<Observation> {
        let progress = self.stages.progress;
        self.budget.enter(Phase::Tuning);
        progress.step("running the original");
        let first_run = bench.undisturbed(|| bench.run(original, Playback::Record, None))?;
        self.check_first_run(&first_run)?;
        self.budget.note_original(first_run.run.elapsed, !first_run.changes.is_empty());
        self.budget.spend(first_run.run.elapsed);
        self.budget.enter(Phase::Tuning);
        self.budget.forecast(5, progress);
        progress.say(&self.budget.notice().unwrap_or_default());
        Ok(first_run)
    }

    fn profile(&self, bench: &Bench, imported: &Path) -> Result<PathBuf> {
        if !self.budget.has_time_for_a_trial() {
            return Err(toolchain::Interrupted.into());
        }
        bench.undisturbed(|| {
            let started = Instant::now();
            let profiled =
                self.stages.profile(imported, Some(bench.profiling(Arguments::default(), None)))?;
            self.budget.spend(started.elapsed());
            Ok(profiled)
        })
    }

    /// Gives each source its turn. A later one has to beat what the earlier ones have won.
    fn tune<'t>(&self, mut tuner: Tuner<'t>) -> Result<Tuner<'t>> {
        if let Some(choices) = self.choices.filter(|it| it.is_complete()) {
            let analysed = (tuner.analysed, tuner.timer.program);
            tuner.choice = self.replay(choices, tuner.fusing, analysed, &tuner.pragmas_only)?;
            self.budget.enter(Phase::Contest);
            return Ok(tuner);
        }
        let rounds = self.stages.pipeline.auto.rounds;
        let forecast = |trials| self.budget.forecast(trials, self.stages.progress);
        forecast(4);
        tuner.tune(Pragmas::new(rounds))?;
        forecast(2);
        if self.restructures() {
            tuner.within_budget(|tuner| {
                if self.options.choices.is_some() || rounds == 0 {
                    return tuner.prepare(self.restructure_untimed(tuner.analysed, tuner.fusing)?);
                }
                let budget = Duration::from_secs(self.options.tune_seconds);
                tuner.tune(Restructuring::new(tuner, self.results.path().join(results::CHOICES), budget)?)
            })?;
        }
        if self.options.offload {
            tuner.within_budget(|tuner| tuner.tune(self.offloading()?))?;
        }
        forecast(1);
        if !self.options.no_speculation {
            tuner
                .within_budget(|tuner| tuner.tune(Speculation::new(tuner, &|choice| self.export(choice))))?;
        }
        self.budget.enter(Phase::Contest);
        Ok(tuner)
    }

    fn hold_contest(
        &self,
        tuner: &Tuner,
        original: &Built,
        first_run: &Observation,
        rewritten: &Rewritten,
    ) -> Result<Outcome> {
        let Timer { stages, bench, stopwatch, budget, analysed, patience, .. } = tuner.timer;
        // What rules and the user's own stages gain is in no trial.
        let is_all_ours = !stages.pipeline.has_user_stages() && self.options.common.sources.rules.is_empty();
        let expected = tuner.whole().filter(|_| is_all_ours);
        if let Some(whole) = expected.filter(|it| it.speedup() < stages.pipeline.auto.min_speedup) {
            return Ok(Outcome::TooLittle(whole));
        }
        let loops = tuner.choice.loops();
        let without_loops = if loops.is_empty() {
            None
        } else {
            Some(bench.workshop.export_without(read_document(analysed)?, &loops)?)
        };
        Contest {
            stages,
            bench,
            stopwatch,
            budget,
            rules: Rules { ignore: &self.options.ignore, tolerance: self.tolerance(tuner) },
            verify_with: self.options.verify_with.as_deref(),
            original,
            first_run,
            rewritten,
            without_loops: without_loops.as_ref(),
            is_serial: tuner.choice.is_serial(),
            expected,
            patience,
        }
        .hold()
    }

    /// The run whose files stay. It comes last, so that it builds on whatever the user has done to them meanwhile.
    fn run_for_good(&self, bench: &Bench, original: &Built) -> Result<(Vec<Change>, Journal)> {
        self.stages.progress.step("running the original");
        let (observed, journal) = bench.run_with(original, Playback::Replay, None, &[])?;
        let Ending::Exited(_) = observed.run.ending else {
            bail!(observed.run.describe("when run again, the original program"));
        };
        Ok((observed.changes, journal))
    }

    fn check_first_run(&self, first_run: &Observation) -> Result<()> {
        let description = first_run.run.describe("the original program");
        match first_run.run.ending {
            Ending::Exited(0) => {}
            Ending::Exited(_) => self.stages.progress.say(&format!("bfca: warning: {description}")),
            Ending::Crashed { .. } | Ending::TimedOut(_) | Ending::Flooded => bail!(description),
        }
        let output = Path::new(".").join(self.output.with_file_name("")).canonicalize()?;
        let output = output.join(self.output.file_name().unwrap_or_default());
        if self.wants_executable() && first_run.changes.iter().any(|it| it.path == output) {
            bail!(
                "the program itself writes {}; give the executable another name with -o",
                self.output.display()
            );
        }
        match first_run.behaviour.streams.iter().find(|stream| stream.bytes.is_none()) {
            Some(missing) => bail!("the original program did not write the --output-file {}", missing.name),
            None => Ok(()),
        }
    }

    fn offloading(&self) -> Result<Offloading> {
        let devices = &self.options.devices;
        let folder = self.results.path();
        let runtime = crate::runtime::build_runtime(
            &self.inputs.compiler,
            &self.inputs.flags,
            devices,
            false,
            &folder.join(results::RUNTIME),
        )?;
        let arguments = Arguments::default()
            .and(crate::offload::target_arguments(devices))
            .option("--least-work", [LEAST_LAUNCH])
            .switch("--exact", self.options.tolerance.is_none() && !self.stages.reassociate);
        Ok(Offloading::new(arguments, runtime, folder.join(results::CHOICES)))
    }

    fn tolerance(&self, tuner: &Tuner) -> Option<f64> {
        let default =
            || tolerance::of(tuner.timer.program, &tuner.choice.loops(), &self.stages.pipeline.auto);
        self.options.tolerance.or_else(|| self.stages.reassociate.then(default))
    }

    /// The speed-up, if the parallel program is to be delivered, and what to say about it.
    fn conclude(
        &self,
        outcome: Option<Outcome>,
        tuner: &Tuner,
        first_run: &Observation,
    ) -> Result<(Option<f64>, String)> {
        let none = |why: String| (None, format!("No speed-up: {why}.\n"));
        let (speedup, text) = match outcome {
            None if tuner.is_cut_short => (None, "No speed-up.\n".to_owned()),
            None => (None, NOTHING_FOUND.to_owned()),
            Some(Outcome::TooLittle(whole)) => none(format!("the whole run would be only {:.2}x as fast", whole.speedup())),
            Some(Outcome::TooSlow(limit)) => none(format!("the parallel program was stopped after {limit:.1?}")),
            Some(Outcome::FusedDifferently) => none(
                "the compiler fuses the parallel program's multiply-adds differently, which changes the result. \
                -ffp-contract=off prevents that"
                    .to_owned(),
            ),
            Some(Outcome::Agreed { times, gain: None, .. }) => none(format!("the parallel program ran at {:.2}x", times.speedup())),
            Some(Outcome::Agreed { evidence, times, gain: Some(gain) }) => {
                let evidence = summary::evidence(evidence, self.tolerance(tuner), !first_run.behaviour.files.is_empty());
                let threads = if tuner.choice.is_serial() { 1 } else { stage::threads() };
                (Some(gain.speedup()), summary::speedup(gain, &times, threads) + &evidence)
            }
            Some(Outcome::Differed { difference, parallel }) => {
                bench::save(&first_run.behaviour, &self.results.path().join(results::ORIGINAL))?;
                bench::save(&parallel, &self.results.path().join(results::PARALLEL))?;

                let hint = match self.tolerance(tuner) {
                    Some(tolerance) => {
                        format!("\nIf this is rounding, raise --tolerance from {tolerance:e}.")
                    }
                    None => String::new(),
                };
                bail!(
                    "mismatch: {difference}{hint}\nNo executable was written. Both outputs and the rewritten C are in {}/.",
                    results::FOLDER
                )
            }
        };
        let cut = if tuner.is_cut_short {
            "The --budget ended the trials early, so more may be gained.\n"
        } else {
            ""
        };
        Ok((speedup, text + cut))
    }
}

/// After the outputs have differed through fusing: keeps the loops with multiply-adds to pragmas, or else those
/// that sum products sequential, or else all of them. Returns false if none of that would change the choice.
fn grow_cautious(caution: &mut Caution, tuner: &Tuner) -> bool {
    let mut multiplying = BTreeSet::new();
    let mut summing = BTreeSet::new();
    for site in tuner.forest.sites() {
        for multiply_add in tuner.fusing.multiply_adds(site) {
            multiplying.insert(site.looped.id);
            summing.extend(multiply_add.total.is_some().then_some(site.looped.id));
        }
    }
    // The contest cannot tell which copy has been fused differently.
    multiplying.extend(tuner.timer.program.recursions().iter().map(|it| it.recursion.id));
    let mut claims = new_claims(&tuner.choice.program);
    claims.retain(|claim| claim.loops.iter().any(|id| multiplying.contains(id)));
    let is_pragma = |claim: &&ctree::Claim| {
        matches!(
            claim.strategy(),
            Some(Strategy::Independent | Strategy::Wavefront | Strategy::Staged | Strategy::Tasks)
        )
    };
    if caution.pragmas_only.is_empty() && !claims.iter().all(is_pragma) {
        caution.pragmas_only = multiplying;
        return true;
    }
    let chosen = tuner.choice.loops();
    let helps = |loops: &BTreeSet<_>| !(&(loops & &chosen) - &caution.sequential).is_empty();
    let Some(loops) = [summing, multiplying].into_iter().find(helps) else { return false };
    caution.sequential = loops;
    true
}
