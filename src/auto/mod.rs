//! `bfca auto`: profile, choose, rewrite and build; then check the result and time it.

mod bench;
mod builder;
mod choice;
mod clock;
mod compare;
mod contest;
mod digests;
mod load;
mod numbers;
mod sources;
pub mod stopwatch;
mod summary;
mod tuner;

pub(crate) use choice::new_claims;

use crate::fusing::Fusing;
use crate::inputs::{Inputs, read_document};
use crate::options::AutoOptions;
use crate::outputs;
use crate::patch::Patch;
use crate::pipeline::Pipeline;
use crate::progress::Progress;
use crate::results::{self, Results};
use crate::rewritten::Rewritten;
use crate::stages::{Arguments, Stages};
use anyhow::{Result, bail};
use bench::{Bench, Built, Observation};
use builder::{Builder, Version};
use choice::{Choice, skip_arguments};
use clock::Playback;
use compare::Rules;
use contest::{Contest, Outcome};
use ctree::facts::Strategy;
use ctree::{LoopForest, Program};
use load::Ticks;
use looper::report::Format;
use sources::{Offloading, Pragmas, Restructuring, Speculation};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;
use stopwatch::{Stopwatch, Timed};
use summary::Loops;
use toolchain::{Change, Ending, Flags, Journal};
use tuner::{Caution, Findings, Timer, Tuner};

pub fn run(
    options: &AutoOptions,
    flags: &Flags,
    pipeline: &Pipeline,
    stopwatch: &dyn Stopwatch,
) -> Result<()> {
    let inputs = Inputs::new(&options.common.sources, flags, pipeline)?;
    let results = Results::new()?;
    let progress = Progress::new();
    let stages = Stages::new(pipeline, &options.common, &progress, results.path(), results::FOLDER)?;
    let imported = stages.import(&inputs)?;
    let program = read_document(&imported)?;
    let output = options.common.output.clone().unwrap_or_else(|| inputs.default_output(&program));
    let builder = Builder { stages, inputs: &inputs, program: &program, run: &options.common.run };
    let job =
        Job { options, inputs: &inputs, output: &output, stages, builder, results: &results, stopwatch };

    let summary = job.deliver(&imported);
    // After a failure, the rewritten C is what the user will want to look at.
    let is_interrupted = summary.as_ref().is_err_and(|error| error.is::<toolchain::Interrupted>());
    if results.path().join(results::SOURCES).exists() && !is_interrupted {
        results.publish()?;
    }
    progress.finish();
    let Delivery { summary, patch, last_run } = summary?;
    match patch {
        Some(patch) => patch.deliver(&options.patching, &summary)?,
        None => stage::write_output(None, summary.as_bytes(), &[])?,
    }
    if let Some(journal) = last_run {
        journal.keep();
    }
    Ok(())
}

struct Delivery {
    summary: String,
    /// If one is wanted.
    patch: Option<Patch>,
    /// What the original has done to the user's files. That is undone unless all else succeeds.
    last_run: Option<Journal>,
}

struct Job<'a> {
    options: &'a AutoOptions,
    inputs: &'a Inputs,
    output: &'a Path,
    stages: Stages<'a>,
    builder: Builder<'a>,
    results: &'a Results,
    stopwatch: &'a dyn Stopwatch,
}

/// What to deliver, and why.
struct Plan {
    analysed: PathBuf,
    choice: Choice,
    findings: Findings,
    /// `None` to deliver the plain build.
    rewritten: Option<Rewritten>,
    conclusion: String,
    speedup: Option<f64>,
    last_run: Option<Journal>,
}

const NOTHING_TO_GAIN: &str =
    "Nothing to gain: no loop is both safe to run in parallel and faster that way.\n";

impl Job<'_> {
    /// Whether the user wants changes to their sources, rather than an executable.
    fn wants_patch(&self) -> bool {
        self.options.patching.is_wanted() || self.options.common.run.build.is_some()
    }

    fn wants_executable(&self) -> bool {
        let common = &self.options.common;
        common.run.build.is_none() && (common.output.is_some() || !self.wants_patch())
    }

    /// Writes the executable.
    fn deliver(&self, imported: &Path) -> Result<Delivery> {
        self.check_outputs(self.builder.program)?;
        let plan =
            if self.options.common.never_run { self.estimate(imported)? } else { self.measure(imported)? };
        let summary = self.summarize(&plan)?;
        let patch = match &plan.rewritten {
            Some(rewritten) => Patch::of(&self.stages, &self.inputs.compiler, rewritten),
            None => Ok(Patch::default()),
        };
        self.write_page(&plan, patch.as_ref().ok())?;
        // A patch that cannot be made is an error only for a user who wants one.
        let patch = if self.wants_patch() { Some(patch?) } else { None };
        let version = plan.rewritten.as_ref().map_or(Version::Original, Version::Parallel);
        if self.wants_executable() {
            self.builder.executable(version, &Flags::default(), self.output)?;
            outputs::sign_executable(self.output)?;
        } else if self.options.common.never_run && self.options.common.run.build.is_some() {
            self.builder.in_copy(version, &Flags::default(), self.output)?;
        }
        fs::write(self.results.path().join(results::SUMMARY), &summary)?;
        Ok(Delivery { summary, patch, last_run: plan.last_run })
    }

    fn write_page(&self, plan: &Plan, patch: Option<&Patch>) -> Result<()> {
        let mut arguments = Arguments::default();
        if plan.rewritten.is_some() {
            arguments = arguments.option("--rewritten", [&plan.choice.document]);
        }
        if let Some(patch) = patch {
            let file = self.results.path().join(results::PATCH);
            fs::write(&file, patch.text())?;
            arguments = arguments.option("--patch", [file]);
        }
        let arguments = arguments.option("--speedup", plan.speedup.map(|it| it.to_string()));
        let page = self.stages.report(&plan.analysed, Format::Html, arguments)?;
        Ok(fs::write(self.results.path().join(results::PAGE), page)?)
    }

    /// Finds out now what would otherwise be found out after minutes of work.
    fn check_outputs(&self, program: &Program) -> Result<()> {
        let common = &self.options.common;
        let protected = [self.inputs.protected(program), Vec::from_iter(common.run.stdin.clone())].concat();
        if self.wants_patch() && self.inputs.schemes.is_some() {
            bail!("a scheme cannot be patched; generate its C with `ids generate` first");
        }
        results::refuse_to_replace(&protected)?;
        let executable = self.wants_executable().then_some(self.output);
        for output in self.options.output_files.iter().map(PathBuf::as_path).chain(executable) {
            stage::refuse_to_overwrite(output, &protected)?;
            if fs::metadata(output).is_ok_and(|existing| !existing.is_file()) {
                bail!("cannot write {}: it is not a regular file", output.display());
            }
        }
        if self.wants_executable() && common.output.is_none() {
            outputs::refuse_to_replace(self.output, "-o", |path| outputs::is_executable_of(path, program))?;
        }
        if let Some(folder) = self.output.parent().filter(|folder| !Path::new(".").join(folder).is_dir()) {
            bail!("cannot write {}: there is no folder {}", self.output.display(), folder.display());
        }
        let is_built_by_us = common.run.build.is_none() && (!common.never_run || self.wants_executable());
        if is_built_by_us { self.check_main(program) } else { Ok(()) }
    }

    fn check_main(&self, program: &Program) -> Result<()> {
        if let [one, other, ..] = program.mains()[..] {
            bail!(
                "both {} and {} define `main`; choose one with --main, or give --build and --run, or --static and --diff",
                one.path(),
                other.path()
            );
        }
        if !profilazer::defines_main(program)
            && self.inputs.linked.is_empty()
            && !self.inputs.flags.iter().any(is_other_library)
        {
            bail!(
                "there is no `main`, so there is no program to build; `bfca -c`, `bfca -x` and `--static --diff` take a library"
            );
        }
        Ok(())
    }

    fn estimate(&self, imported: &Path) -> Result<Plan> {
        let analysed = self.analyse(&self.stages.profile(imported, None)?)?;
        let program = read_document(&analysed)?;
        let fusing = Fusing::of(self.stages, self.inputs, &analysed, &program)?;
        let mut findings = Findings::default();
        let restructured = if self.restructures() {
            self.restructure_untimed(&analysed, &fusing)?
        } else {
            analysed.clone()
        };
        let choice = Choice::rounding_alike(&fusing, &restructured, &mut findings)?;
        let rewritten = self.export(&choice)?;
        let conclusion = match rewritten {
            Some(_) => {
                "Result unverified and speed-up not measured: with --static the program is never run.\n"
            }
            None => NOTHING_TO_GAIN,
        };
        Ok(Plan {
            analysed,
            choice,
            findings,
            rewritten,
            conclusion: conclusion.to_owned(),
            speedup: None,
            last_run: None,
        })
    }

    fn restructures(&self) -> bool {
        !self.options.no_restructure && self.stages.pipeline.stages().any(|stage| stage == "tiler")
    }

    /// By the user's file of choices, or else by the model's first ones.
    fn restructure_untimed(&self, analysed: &Path, fusing: &Fusing) -> Result<PathBuf> {
        let Some(given) = &self.options.choices else { return fusing.restructure(analysed) };
        let document =
            self.stages.restructure(analysed, Arguments::default().option("--choices", [given]))?;
        fs::copy(given, self.results.path().join(results::CHOICES))?;
        Ok(document)
    }

    /// Profiles and tunes the program, and holds the contest between the result and the original.
    fn measure(&self, imported: &Path) -> Result<Plan> {
        let stages = self.stages;
        let stopwatch = self.stopwatch;
        let bench = &Bench::new(self.builder, self.output, &self.options.output_files)?;
        let original = &bench.build(Version::Original, "original", &Flags::default())?;
        stages.progress.step("running the original");
        let first_run = &bench.run(original, Playback::Record, None)?;
        self.check_first_run(first_run)?;
        let elapsed = first_run.run.elapsed;
        let patience =
            bench.options.timeout.unwrap_or(Duration::MAX).min(elapsed * 10 + Duration::from_secs(20));
        let run_time = stopwatch.seconds(&Timed::OriginalProgram, elapsed.as_secs_f64());

        let profiled = stages.profile(imported, Some(bench.profiling(Arguments::default(), None)))?;
        let analysed = self.analyse(&profiled)?;
        let program = read_document(&analysed)?;
        let forest = &LoopForest::of(&program);
        let ticks = Ticks::now();
        let timer = Timer { stages, bench, stopwatch, analysed: &analysed, forest, run_time, patience };
        let fusing = Fusing::of(stages, self.inputs, &analysed, &program)?;
        let mut caution = Caution::default();
        let (Tuner { choice, findings, .. }, exported, outcome) = loop {
            let tuner = self.tune(Tuner::new(timer, &fusing, &caution)?)?;
            let exported = self.export(&tuner.choice)?;
            let outcome =
                exported.as_ref().map(|it| self.hold_contest(&tuner, original, first_run, it)).transpose()?;
            if !matches!(outcome, Some(Outcome::FusedDifferently)) || !grow_cautious(&mut caution, &tuner) {
                break (tuner, exported, outcome);
            }
        };
        let (speedup, mut conclusion) = self.conclude(outcome, first_run, &findings)?;
        if let (Some(then), Some(now)) = (ticks, Ticks::now())
            && (exported.is_some() || !findings.is_empty())
        {
            conclusion += &summary::load(now.others_share_since(then));
        }
        let rewritten = if speedup.is_some() { exported } else { None };
        let mut last_run = None;
        if !first_run.changes.is_empty() {
            let (changes, journal) = self.run_for_good(bench, original)?;
            conclusion = summary::files(&changes) + &conclusion;
            last_run = Some(journal);
        }
        Ok(Plan { analysed, choice, findings, rewritten, conclusion, speedup, last_run })
    }

    fn hold_contest(
        &self,
        tuner: &Tuner,
        original: &Built,
        first_run: &Observation,
        rewritten: &Rewritten,
    ) -> Result<Outcome> {
        let Timer { stages, bench, stopwatch, analysed, patience, .. } = tuner.timer;
        let loops = tuner.choice.loops();
        let without_loops = if loops.is_empty() {
            None
        } else {
            Some(bench.export_without(read_document(analysed)?, &loops)?)
        };
        Contest {
            stages,
            bench,
            stopwatch,
            rules: Rules { ignore: &self.options.ignore, tolerance: self.tolerance() },
            verify_with: self.options.verify_with.as_deref(),
            original,
            first_run,
            rewritten,
            without_loops: without_loops.as_ref(),
            expected: tuner.findings.total(),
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

    /// Gives each source its turn. A later one has to beat what the earlier ones have won.
    fn tune<'t>(&self, mut tuner: Tuner<'t>) -> Result<Tuner<'t>> {
        let rounds = self.stages.pipeline.auto.rounds;
        tuner.tune(Pragmas::new(rounds))?;
        if self.restructures() {
            if self.options.choices.is_some() || rounds == 0 {
                tuner.prepare(self.restructure_untimed(tuner.analysed, tuner.fusing)?)?;
            } else {
                let budget = Duration::from_secs(self.options.tune_seconds);
                tuner.tune(Restructuring::new(
                    &tuner,
                    self.results.path().join(results::CHOICES),
                    budget,
                )?)?;
            }
        }
        if self.options.offload {
            tuner.tune(self.offloading()?)?;
        }
        if !self.options.no_speculation {
            tuner.tune(Speculation::new(&tuner, &|choice| self.export(choice)))?;
        }
        Ok(tuner)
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

    fn analyse(&self, document: &Path) -> Result<PathBuf> {
        let analysed = self.stages.analyse(document)?;
        fs::write(
            self.results.path().join(results::REPORT),
            self.stages.report(&analysed, Format::Text, Arguments::default())?,
        )?;
        Ok(analysed)
    }

    /// Writes the C. Returns `None` if no stage has a reason to have changed it.
    fn export(&self, choice: &Choice) -> Result<Option<Rewritten>> {
        let folder = self.results.path().join(results::SOURCES);
        let originals = self.inputs.compilations(&choice.program);
        let flags = self.inputs.common_flags();
        let mut rewritten =
            Rewritten::export(&self.stages, &choice.document, &choice.program, &originals, flags, &folder)?;
        rewritten.offload_runtime =
            Some(self.results.path().join(results::RUNTIME).join("loopripper.o")).filter(|it| it.exists());
        let may_differ = !choice.is_empty()
            || self.stages.pipeline.has_user_stages()
            || !self.options.common.sources.rules.is_empty();
        Ok(may_differ.then_some(rewritten))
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
            .switch("--exact", self.tolerance().is_none());
        Ok(Offloading::new(arguments, runtime, folder.join(results::CHOICES)))
    }

    fn tolerance(&self) -> Option<f64> {
        let default = self.options.common.reassociate.then_some(self.stages.pipeline.auto.tolerance);
        self.options.tolerance.or(default)
    }

    /// The speed-up, if the parallel program is to be delivered, and what to say about it.
    fn conclude(
        &self,
        outcome: Option<Outcome>,
        first_run: &Observation,
        findings: &Findings,
    ) -> Result<(Option<f64>, String)> {
        Ok(match outcome {
            None => (None, NOTHING_TO_GAIN.to_owned()),
            Some(Outcome::TooSlow(limit)) => {
                (None, format!("Nothing to gain: the parallel program was stopped after {limit:.1?}.\n"))
            }
            Some(Outcome::FusedDifferently) => {
                let why = "the compiler fuses the parallel program's multiply-adds differently, which changes the result";
                (None, format!("Nothing to gain: {why}. -ffp-contract=off prevents that.\n"))
            }
            Some(Outcome::Agreed { times, pays: false, .. }) => {
                (None, format!("Nothing to gain: the parallel program ran at {:.2}x.\n", times.speedup()))
            }
            Some(Outcome::Agreed { evidence, times, pays: true }) => {
                let is_clear = times.speedup() >= self.stages.pipeline.auto.min_speedup;
                let evidence =
                    summary::evidence(evidence, self.tolerance(), !first_run.behaviour.files.is_empty());
                (Some(times.speedup()), evidence + &summary::speedup(&times, findings.total(), is_clear))
            }
            Some(Outcome::Differed { difference, parallel }) => {
                bench::save(&first_run.behaviour, &self.results.path().join(results::ORIGINAL))?;
                bench::save(&parallel, &self.results.path().join(results::PARALLEL))?;

                let hint = match self.tolerance() {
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
        })
    }

    fn summarize(&self, plan: &Plan) -> Result<String> {
        let analysed = read_document(&plan.analysed)?;
        let loops = Loops::new(&analysed, &plan.choice.program);
        let heading = if plan.rewritten.is_some() { "Made parallel:" } else { "Tried:" };
        let mut text = loops.done(heading, &plan.findings);
        text +=
            &loops.left(&plan.findings, self.stages.pipeline.auto.hot_percent, self.options.common.never_run);
        if !self.options.common.reassociate && summary::has_reorderable_loop(&analysed) {
            let arguments = skip_arguments(&plan.findings.skipped).and(["--reassociate"]);
            if let Some(with_flag) = self.stages.try_aside("omplizer", &plan.analysed, arguments)? {
                text += &loops.gain_from_reassociating(&Loops::new(&analysed, &with_flag));
            }
        }
        text += &plan.conclusion;
        if let Some(level) = self.inputs.added_optimization() {
            text += &match self.options.common.run.build {
                Some(_) => "The project's build sets no -O flag. Add one first, since that may gain more than threads.\n".to_owned(),
                None => format!("No -O flag was given, so every build uses {level}.\n"),
            };
        }
        if self.wants_executable() {
            let build = if plan.rewritten.is_some() { "" } else { ", the plain build" };
            text += &format!("Wrote {}{build}. ", self.output.display());
        }
        Ok(text + &format!("The C and the report are in {}/.\n", results::FOLDER))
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
    let mut claims = new_claims(&tuner.choice.program);
    claims.retain(|claim| claim.loops.iter().any(|id| multiplying.contains(id)));
    let is_pragma =
        |claim: &&ctree::Claim| matches!(claim.strategy(), Some(Strategy::Independent | Strategy::Wavefront));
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

/// A library that could hold `main`.
fn is_other_library(flag: &toolchain::Flag) -> bool {
    flag.name().starts_with("-l") && flag.name() != "-lm"
}
