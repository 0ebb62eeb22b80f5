//! `bfca auto`: profile, choose, rewrite and build; then check the result and time it.

mod bench;
mod budget;
mod builder;
mod choice;
mod clock;
mod cold;
mod compare;
mod contest;
mod digests;
mod estimate;
mod guards;
mod hints;
mod load;
mod measure;
mod numbers;
mod sources;
pub mod stopwatch;
mod summary;
mod tolerance;
mod tuner;

pub(crate) use builder::{Builder, runtime_flags};
pub(crate) use choice::new_claims;

use crate::choices::Decided;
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
use builder::Version;
use choice::Choice;
use ctree::Program;
use hints::Hints;
use looper::report::Format;
use std::fs;
use std::path::{Path, PathBuf};
use stopwatch::Stopwatch;
use summary::{Outcome, Programs, Summary};
use tiler::Choices;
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
    let choices = options.choices.as_deref().map(Choices::read).transpose()?;
    let mut stages = Stages::new(pipeline, &options.common, &progress, results.path(), results::FOLDER)?;
    stages.reassociate |= choices.as_ref().is_some_and(|it| it.reassociate);
    let imported = stages.import(&inputs)?;
    let program = read_document(&imported)?;
    let output = options.common.output.clone().unwrap_or_else(|| inputs.default_output(&program));
    let builder = Builder { stages, inputs: &inputs, program: &program, run: &options.common.run };
    let job = Job {
        options,
        choices: choices.as_ref(),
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
    /// The user's file.
    choices: Option<&'a Choices>,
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
    hints: Hints,
    /// What the summary starts with, and what follows its sites.
    conclusion: String,
    remarks: String,
    speedup: Option<f64>,
    last_run: Option<Journal>,
}

/// In a program with more, only the loops that take time are analysed in full.
const MOST_LOOPS_IN_FULL: usize = 60;

const NOTHING_FOUND: &str =
    "No speed-up: BFCA found no loop or recursion that it can make both parallel and faster.\n";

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
        if self.options.common.run.build.is_none() && self.inputs.schemes.is_none() {
            self.builder.warn()?;
        }
        let plan =
            if self.options.common.never_run { self.estimate(imported) } else { self.measure(imported) };
        self.budget.enter(Phase::Delivery);
        let plan = match plan {
            Err(error) if toolchain::is_out_of_time(&error) => return self.deliver_plain(),
            plan => plan?,
        };
        let analysed = read_document(&plan.analysed)?;
        self.save_choices(&plan, &analysed)?;
        let summary = self.summarize(&plan, &analysed);
        let silent = Progress::silent();
        let stages =
            if self.wants_patch() { self.stages } else { Stages { progress: &silent, ..self.stages } };
        let patch = match &plan.rewritten {
            Some(rewritten) => Patch::of(&stages, &self.inputs.compiler, rewritten),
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

    fn restructures(&self) -> bool {
        !self.options.no_restructure && self.stages.pipeline.stages().any(|stage| stage == "tiler")
    }

    /// A complete file of the user's is passed on as it is, so that it keeps a site that this run has lost.
    fn save_choices(&self, plan: &Plan, analysed: &Program) -> Result<()> {
        let path = self.results.path().join(results::CHOICES);
        let text = match self.choices.filter(|it| it.is_complete()) {
            Some(given) => given.text()?,
            None => Decided {
                analysed,
                rewritten: plan.rewritten.as_ref().map(|_| &plan.choice.program),
                nests: if path.exists() { Choices::read(&path)?.nests } else { Vec::new() },
                reassociate: self.stages.reassociate,
                devices: &self.options.devices,
            }
            .text()?,
        };
        Ok(fs::write(path, text)?)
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

    fn summarize(&self, plan: &Plan, analysed: &Program) -> String {
        let outcome = Outcome {
            findings: &plan.findings,
            hints: &plan.hints,
            is_delivered: plan.rewritten.is_some(),
            speedup: analysed.profile.as_ref().map(|_| plan.speedup.unwrap_or(1.0)),
        };
        let programs = Programs { analysed, rewritten: &plan.choice.program };
        let sites = Summary::new(programs, outcome, self.stages.pipeline.auto.hot_percent).text();
        let mut text = [&plan.conclusion[..], &sites, &plan.remarks].concat();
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
        text + &format!("The C and the report are in {}/.\n", results::FOLDER)
    }
}

/// A library that could hold `main`.
fn is_other_library(flag: &toolchain::Flag) -> bool {
    flag.name().starts_with("-l") && flag.name() != "-lm"
}
