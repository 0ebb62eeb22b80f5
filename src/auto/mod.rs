//! `bfca auto`: profile, choose, rewrite and build; then check the result and time it.

mod bench;
mod builder;
mod clock;
mod compare;
mod contest;
mod load;
mod numbers;
mod offloading;
mod restructuring;
mod speculation;
mod summary;
mod tuning;

use crate::inputs::{Inputs, read_document};
use crate::options::AutoOptions;
use crate::patch::Patch;
use crate::pipeline::Pipeline;
use crate::progress::Progress;
use crate::results::{self, Results};
use crate::rewritten::Rewritten;
use crate::stages::{Arguments, Stages};
use anyhow::{Result, bail};
use bench::{Bench, Observation};
use builder::{Builder, Version};
use clock::Playback;
use compare::Rules;
use contest::{Contest, Outcome};
use ctree::Program;
use load::Ticks;
use looper::report::Format;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;
use summary::Loops;
use toolchain::{Ending, Flags};
use tuning::{Choice, Findings, Tuner};

pub fn run(options: &AutoOptions, flags: &Flags, pipeline: &Pipeline) -> Result<()> {
    let inputs = Inputs::new(&options.common.sources, flags, pipeline)?;
    let (results, progress) = (Results::new()?, Progress::new());
    let stages = Stages::new(pipeline, &options.common, &progress, results.path(), results::FOLDER)?;
    let imported = stages.import(&inputs)?;
    let program = read_document(&imported)?;
    let output = options.common.output.clone().unwrap_or_else(|| inputs.default_output(&program));
    let builder = Builder { stages, inputs: &inputs, program: &program, run: &options.common.run };
    let job = Job { options, inputs: &inputs, output: &output, stages, builder, results: &results };

    let summary = job.deliver(&imported);
    // After a failure, the rewritten C is what the user will want to look at.
    let is_interrupted = summary.as_ref().is_err_and(|error| error.is::<toolchain::Interrupted>());
    if results.path().join(results::SOURCES).exists() && !is_interrupted {
        results.publish()?;
    }
    progress.finish();
    match summary? {
        (summary, Some(patch)) => patch.deliver(&options.patching, &summary),
        (summary, None) => stage::write_output(None, summary.as_bytes(), &[]),
    }
}

struct Job<'a> {
    options: &'a AutoOptions,
    inputs: &'a Inputs,
    output: &'a Path,
    stages: Stages<'a>,
    builder: Builder<'a>,
    results: &'a Results,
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

    /// Writes the executable. Returns the summary, and the patch if one is wanted.
    fn deliver(&self, imported: &Path) -> Result<(String, Option<Patch>)> {
        self.check_outputs(self.builder.program)?;
        let plan =
            if self.options.common.never_run { self.estimate(imported)? } else { self.measure(imported)? };
        let summary = self.summarize(&plan)?;
        let patch = plan
            .rewritten
            .as_ref()
            .map_or(Ok(Patch::default()), |it| Patch::of(&self.stages, &self.inputs.compiler, it));
        self.write_page(&plan, patch.as_ref().ok())?;
        let patch = self.wants_patch().then_some(patch).transpose()?;
        let version = plan.rewritten.as_ref().map_or(Version::Original, Version::Parallel);
        if self.wants_executable() {
            self.builder.executable(version, &Flags::default(), self.output)?;
        } else if self.options.common.never_run && self.options.common.run.build.is_some() {
            self.builder.in_copy(version, &Flags::default(), self.output)?;
        }
        fs::write(self.results.path().join(results::SUMMARY), &summary)?;
        Ok((summary, patch))
    }

    fn write_page(&self, plan: &Plan, patch: Option<&Patch>) -> Result<()> {
        let patch_file = self.results.path().join(results::PATCH);
        patch.iter().try_for_each(|patch| fs::write(&patch_file, patch.text()))?;
        let arguments = Arguments::default()
            .option("--rewritten", plan.rewritten.as_ref().map(|_| &plan.choice.document))
            .option("--patch", patch.map(|_| &patch_file))
            .option("--speedup", plan.speedup.map(|it| it.to_string()));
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
        if let Some(folder) = self.output.parent().filter(|folder| !Path::new(".").join(folder).is_dir()) {
            bail!("cannot write {}: there is no folder {}", self.output.display(), folder.display());
        }
        if common.run.build.is_some() || common.never_run && !self.wants_executable() {
            return Ok(());
        }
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
        let findings = Findings { is_estimate: true, ..Findings::default() };
        let restructured =
            if self.restructures() { self.restructure_untimed(&analysed)? } else { analysed.clone() };
        let choice = Choice::new(&self.stages, &restructured, &findings.skipped)?;
        let rewritten = self.export(&choice)?;
        let conclusion = match rewritten {
            Some(_) => {
                "Result unverified and speed-up not measured: with --static the program is never run.\n"
            }
            None => NOTHING_TO_GAIN,
        };
        Ok(Plan { analysed, choice, findings, rewritten, conclusion: conclusion.to_owned(), speedup: None })
    }

    fn restructures(&self) -> bool {
        !self.options.no_restructure && self.stages.pipeline.stages().any(|stage| stage == "tiler")
    }

    /// By the user's file of choices, or else by the model's first ones.
    fn restructure_untimed(&self, analysed: &Path) -> Result<PathBuf> {
        let document = self
            .stages
            .restructure(analysed, Arguments::default().option("--choices", &self.options.choices))?;
        if let Some(given) = &self.options.choices {
            fs::copy(given, self.results.path().join(results::CHOICES))?;
        }
        Ok(document)
    }

    fn measure(&self, imported: &Path) -> Result<Plan> {
        let stages = self.stages;
        let bench = &Bench::new(self.builder, self.output, &self.options.output_files)?;
        let original = &bench.build(Version::Original, "original", &Flags::default())?;
        stages.progress.step("running the original");
        let first_run = &bench.run(original, Playback::Record, None)?;
        self.check_first_run(first_run)?;
        let run_time = first_run.run.elapsed;
        let patience =
            bench.options.timeout.unwrap_or(Duration::MAX).min(run_time * 10 + Duration::from_secs(20));

        let profiled = stages.profile(imported, Some(bench.profiling(Arguments::default(), None)?))?;
        let analysed = self.analyse(&profiled)?;
        let ticks = Ticks::now();
        let tuner = Tuner { stages, bench, analysed: &analysed, run_time, patience };
        let (mut choice, mut findings) = tuner.tune()?;
        let restructured = match &self.options.choices {
            _ if !self.restructures() => analysed.clone(),
            Some(_) => self.restructure_untimed(&analysed)?,
            None if stages.pipeline.auto.rounds == 0 => self.restructure_untimed(&analysed)?,
            None => {
                let budget = Duration::from_secs(self.options.tune_seconds);
                tuner.restructure(
                    &choice,
                    &mut findings,
                    &self.results.path().join(results::CHOICES),
                    budget,
                )?
            }
        };
        let offloaded = if self.options.offload { self.offload(&tuner, &mut findings)? } else { None };
        let restructured = offloaded.unwrap_or(restructured);
        if restructured != analysed {
            choice = Choice::new(&stages, &restructured, &findings.skipped)?;
        }
        if !self.options.no_speculation {
            choice = Tuner { analysed: &restructured, ..tuner }
                .speculate(&mut findings, |choice| self.export(choice))?;
        }
        let exported = self.export(&choice)?;
        let outcome = exported.as_ref().map(|rewritten| {
            let rules = Rules { ignore: &self.options.ignore, tolerance: self.tolerance() };
            let verify_with = self.options.verify_with.as_deref();
            Contest {
                stages,
                bench,
                rules,
                verify_with,
                original,
                first_run,
                rewritten,
                expected: findings.kept(),
                patience,
            }
            .hold()
        });
        bench.restore(&first_run.behaviour)?;
        let outcome = outcome.transpose()?;
        let speedup = if let Some(Outcome::Agreed { times, pays: true, .. }) = &outcome {
            Some(times.speedup())
        } else {
            None
        };
        let (pays, mut conclusion) = self.conclude(outcome, first_run, &findings)?;
        if exported.is_some() || !findings.trials.is_empty() {
            conclusion += &summary::load(
                ticks.zip(Ticks::now()).map_or(0.0, |(then, now)| now.others_share_since(then)),
            );
        }
        Ok(Plan { analysed, choice, findings, rewritten: exported.filter(|_| pays), conclusion, speedup })
    }

    fn check_first_run(&self, first_run: &Observation) -> Result<()> {
        let description = first_run.run.describe("the original program");
        match first_run.run.ending {
            Ending::Exited(0) => {}
            Ending::Exited(_) => self.stages.progress.say(&format!("bfca: warning: {description}")),
            Ending::Crashed { .. } | Ending::TimedOut(_) | Ending::Flooded => bail!(description),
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
        let (originals, flags) = (self.inputs.compilations(&choice.program), self.inputs.common_flags());
        let mut rewritten =
            Rewritten::export(&self.stages, &choice.document, &choice.program, &originals, flags, &folder)?;
        rewritten.offload_runtime =
            Some(self.results.path().join(results::RUNTIME).join("loopripper.o")).filter(|it| it.exists());
        let may_differ = !choice.is_empty()
            || self.stages.pipeline.has_user_stages()
            || !self.options.common.sources.rules.is_empty();
        Ok(may_differ.then_some(rewritten))
    }

    /// The document with the nests that win on the devices offloaded, and the others restructured as before.
    fn offload(&self, tuner: &Tuner, findings: &mut Findings) -> Result<Option<PathBuf>> {
        let (devices, folder) = (&self.options.devices, self.results.path());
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
        let (offloaded, saved) =
            (tuner.offload(&arguments, &runtime, findings)?, folder.join(results::CHOICES));
        match offloaded {
            Some(document) if saved.exists() => {
                Tuner { analysed: &document, ..*tuner }.restructure_the_rest(&saved).map(Some)
            }
            other => Ok(other),
        }
    }

    fn tolerance(&self) -> Option<f64> {
        self.options.tolerance.or(self
            .options
            .common
            .reassociate
            .then_some(self.stages.pipeline.auto.tolerance))
    }

    /// Whether the parallel program is to be delivered, and what to say about it.
    fn conclude(
        &self,
        outcome: Option<Outcome>,
        first_run: &Observation,
        findings: &Findings,
    ) -> Result<(bool, String)> {
        Ok(match outcome {
            None => (false, NOTHING_TO_GAIN.to_owned()),
            Some(Outcome::TooSlow(limit)) => {
                (false, format!("Nothing to gain: the parallel program was stopped after {limit:.1?}.\n"))
            }
            Some(Outcome::Agreed { times, pays: false, .. }) => {
                (false, format!("Nothing to gain: the parallel program ran at {:.2}x.\n", times.speedup()))
            }
            Some(Outcome::Agreed { evidence, times, pays: true }) => {
                let is_clear = times.speedup() >= self.stages.pipeline.auto.min_speedup;
                (
                    true,
                    summary::evidence(evidence, self.tolerance())
                        + &summary::speedup(&times, findings.kept(), is_clear),
                )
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
        let (heading, build) =
            if plan.rewritten.is_some() { ("Made parallel:", "") } else { ("Tried:", ", the plain build") };
        let mut text = loops.done(heading, &plan.findings)
            + &loops.left(&plan.findings, self.stages.pipeline.auto.hot_percent);
        if !self.options.common.reassociate && summary::has_reorderable_loop(&analysed) {
            let arguments = tuning::skip_arguments(&plan.findings.skipped).and(["--reassociate"]);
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
            text += &format!("Wrote {}{build}. ", self.output.display());
        }
        Ok(text + &format!("The C and the report are in {}/.\n", results::FOLDER))
    }
}

/// A library that could hold `main`.
fn is_other_library(flag: &toolchain::Flag) -> bool {
    flag.name().starts_with("-l") && flag.name() != "-lm"
}
