//! `bfca auto`: profile, choose, rewrite and build; then check the result and time it.

mod bench;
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
use crate::pipeline::Pipeline;
use crate::progress::Progress;
use crate::results::{self, Results};
use crate::stages::{Arguments, Rewritten, Stages};
use anyhow::{Result, bail};
use bench::{Bench, Observation, Version};
use clock::Playback;
use compare::Rules;
use contest::{Contest, Outcome};
use ctree::Program;
use load::Ticks;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;
use summary::Loops;
use toolchain::{Ending, Flags};
use tuning::{Choice, Findings, Tuner};

pub fn run(options: &AutoOptions, flags: &Flags, pipeline: &Pipeline) -> Result<()> {
    let inputs = Inputs::new(&options.common, flags, pipeline)?;
    let output = options.common.output.clone().unwrap_or_else(|| inputs.default_output());
    let (results, progress) = (Results::new()?, Progress::new());
    let stages = Stages {
        pipeline,
        options: &options.common,
        progress: &progress,
        folder: results.path(),
        folder_name: results::FOLDER,
    };
    let job = Job { options, inputs: &inputs, output: &output, stages, results: &results };

    let summary = job.deliver();
    // After a failure, the rewritten C is what the user will want to look at.
    let is_interrupted = summary.as_ref().is_err_and(|error| error.is::<toolchain::Interrupted>());
    if results.path().join(results::SOURCES).exists() && !is_interrupted {
        results.publish()?;
    }
    progress.finish();
    stage::write_output(None, summary?.as_bytes(), &[])
}

struct Job<'a> {
    options: &'a AutoOptions,
    inputs: &'a Inputs,
    output: &'a Path,
    stages: Stages<'a>,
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
}

const NOTHING_TO_GAIN: &str =
    "Nothing to gain: no loop is both safe to run in parallel and faster that way.\n";

impl Job<'_> {
    /// Writes the executable, and returns the summary.
    fn deliver(&self) -> Result<String> {
        let imported = self.stages.import(self.inputs)?;
        let program = read_document(&imported)?;
        self.check_outputs(&program)?;
        let plan = if self.options.common.never_run {
            self.estimate(&imported)?
        } else {
            self.measure(&imported, &program)?
        };
        let summary = self.summarize(&plan)?;
        let version = plan.rewritten.as_ref().map_or(Version::Original, Version::Parallel);
        version.build(&self.stages, self.inputs, &Flags::default(), self.output)?;
        fs::write(self.results.path().join(results::SUMMARY), &summary)?;
        Ok(summary)
    }

    /// Finds out now what would otherwise be found out after minutes of work.
    fn check_outputs(&self, program: &Program) -> Result<()> {
        let common = &self.options.common;
        let protected = [program.source_paths(), self.inputs.protected(common)].concat();
        results::refuse_to_replace(&protected)?;
        for output in self.options.output_files.iter().map(PathBuf::as_path).chain([self.output]) {
            stage::refuse_to_overwrite(output, &protected)?;
            if fs::metadata(output).is_ok_and(|existing| !existing.is_file()) {
                bail!("cannot write {}: it is not a regular file", output.display());
            }
        }
        if let Some(folder) = self.output.parent().filter(|folder| !Path::new(".").join(folder).is_dir()) {
            bail!("cannot write {}: there is no folder {}", self.output.display(), folder.display());
        }
        if !profilazer::defines_main(program)
            && self.inputs.linked.is_empty()
            && !self.inputs.flags.iter().any(is_other_library)
        {
            bail!(
                "there is no `main`, so there is no program to build; `bfca -c` and `bfca -x` take a library"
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
        Ok(Plan { analysed, choice, findings, rewritten, conclusion: conclusion.to_owned() })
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

    fn measure(&self, imported: &Path, program: &Program) -> Result<Plan> {
        let stages = self.stages;
        let bench = &Bench::new(stages, self.inputs, program, self.output, &self.options.output_files)?;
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
        let (pays, mut conclusion) = self.conclude(outcome.transpose()?, first_run, &findings)?;
        if exported.is_some() || !findings.trials.is_empty() {
            conclusion += &summary::load(
                ticks.zip(Ticks::now()).map_or(0.0, |(then, now)| now.others_share_since(then)),
            );
        }
        Ok(Plan { analysed, choice, findings, rewritten: exported.filter(|_| pays), conclusion })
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
        fs::write(self.results.path().join(results::REPORT), self.stages.report(&analysed)?)?;
        Ok(analysed)
    }

    /// Writes the C. Returns `None` if no stage has a reason to have changed it.
    fn export(&self, choice: &Choice) -> Result<Option<Rewritten>> {
        let folder = self.results.path().join(results::SOURCES);
        let mut rewritten =
            self.stages.export_folder(&choice.document, &choice.program, self.inputs, &folder)?;
        if tuning::claims(&choice.program).iter().any(|it| it.note.starts_with(loopripper::NOTE)) {
            let runtime = self.results.path().join(results::RUNTIME).join("loopripper.o");
            rewritten.flags =
                rewritten.flags.with([runtime.to_string_lossy()]).with(loopripper::runtime::LINK_FLAGS);
        }
        let may_differ = !choice.is_empty()
            || self.stages.pipeline.has_user_stages()
            || !self.options.common.rules.is_empty();
        Ok(may_differ.then_some(rewritten))
    }

    /// The document with the nests that win on the devices offloaded, and the others restructured as before.
    fn offload(&self, tuner: &Tuner, findings: &mut Findings) -> Result<Option<PathBuf>> {
        let (devices, folder) = (&self.options.devices, self.results.path());
        let runtime =
            crate::offload::build_runtime(self.inputs, devices, false, &folder.join(results::RUNTIME))?;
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
        if let Some(level) = &self.inputs.added_optimization {
            text += &format!("No -O flag was given, so every build uses {level}.\n");
        }
        Ok(text
            + &format!(
                "Wrote {}{build}. The C and the report are in {}/.\n",
                self.output.display(),
                results::FOLDER
            ))
    }
}

/// A library that could hold `main`.
fn is_other_library(flag: &toolchain::Flag) -> bool {
    flag.name().starts_with("-l") && flag.name() != "-lm"
}
