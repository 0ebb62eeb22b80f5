//! `bfca auto`: profile, choose, rewrite and build; then check the result and time it.

mod bench;
mod budget;
mod builder;
mod choice;
mod clock;
mod compare;
mod contest;
mod digests;
mod load;
mod measure;
mod numbers;
mod recursions;
mod sources;
pub mod stopwatch;
mod summary;
mod task_choices;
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
use budget::{Budget, Phase};
use builder::{Builder, Version};
use choice::{Choice, skip_arguments};
use ctree::Program;
use looper::report::Format;
use std::fs;
use std::path::{Path, PathBuf};
use stopwatch::Stopwatch;
use summary::Loops;
use toolchain::{Flags, Journal, SharedObjects};
use tuner::Findings;

pub fn run(
    options: &AutoOptions,
    flags: &Flags,
    pipeline: &Pipeline,
    stopwatch: &dyn Stopwatch,
) -> Result<()> {
    let budget = &Budget::new(options.budget, pipeline.auto.measure_seconds);
    let _objects = SharedObjects::new()?;
    let inputs = Inputs::new(&options.common.sources, flags, pipeline)?;
    let results = Results::new()?;
    let progress = Progress::new();
    let stages = Stages::new(pipeline, &options.common, &progress, results.path(), results::FOLDER)?;
    let imported = stages.import(&inputs)?;
    let program = read_document(&imported)?;
    let output = options.common.output.clone().unwrap_or_else(|| inputs.default_output(&program));
    let builder = Builder { stages, inputs: &inputs, program: &program, run: &options.common.run };
    let job = Job {
        options,
        inputs: &inputs,
        output: &output,
        stages,
        builder,
        results: &results,
        stopwatch,
        budget,
    };

    let summary = job.deliver(&imported);
    // After a failure, the rewritten C is what the user will want to look at.
    let is_interrupted = summary.as_ref().is_err_and(|error| error.is::<toolchain::Interrupted>());
    if summary.is_ok() || results.path().join(results::SOURCES).exists() && !is_interrupted {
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
    budget: &'a Budget,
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

/// In a program with more, only the loops that take time are analysed in full.
const MOST_LOOPS_IN_FULL: usize = 60;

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
            if self.options.common.never_run { self.estimate(imported) } else { self.measure(imported) };
        self.budget.enter(Phase::Delivery);
        let plan = match plan {
            Err(error) if toolchain::is_out_of_time(&error) => return self.deliver_plain(),
            plan => plan?,
        };
        self.record_recursions(&plan.choice, plan.rewritten.is_some())?;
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

    /// For when the budget has ended before anything was verified.
    fn deliver_plain(&self) -> Result<Delivery> {
        let mut summary = "The --budget left too little time to verify a result.\n".to_owned();
        if self.wants_executable() {
            self.builder.executable(Version::Original, &Flags::default(), self.output)?;
            outputs::sign_executable(self.output)?;
            summary += &format!("Wrote {}, the plain build. ", self.output.display());
        }
        summary += &format!("What there is of the analysis is in {}/.\n", results::FOLDER);
        let unverified = self.results.path().join(results::SOURCES);
        if unverified.exists() {
            fs::remove_dir_all(unverified)?;
        }
        fs::write(self.results.path().join(results::SUMMARY), &summary)?;
        Ok(Delivery { summary, patch: self.wants_patch().then(Patch::default), last_run: None })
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
        self.budget.enter(Phase::Contest);
        let analysed = self.analyse(&self.stages.profile(imported, None)?)?;
        let program = read_document(&analysed)?;
        let fusing = Fusing::of(self.stages, self.inputs, &analysed, &program)?;
        let mut findings = Findings::default();
        findings.skipped = self.declined_recursions(&program)?;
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

    fn analyse(&self, document: &Path) -> Result<PathBuf> {
        let is_large = self.builder.program.loops().len() > MOST_LOOPS_IN_FULL;
        let arguments = Arguments::default().option("--min-percent", is_large.then_some("0.05"));
        let analysed = self.stages.analyse_with(document, arguments)?;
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

    fn summarize(&self, plan: &Plan) -> Result<String> {
        let analysed = read_document(&plan.analysed)?;
        let loops = Loops::new(&analysed, &plan.choice.program);
        let mut text = loops.done(plan.rewritten.is_some(), &plan.findings);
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

/// A library that could hold `main`.
fn is_other_library(flag: &toolchain::Flag) -> bool {
    flag.name().starts_with("-l") && flag.name() != "-lm"
}
