//! Runs the stages. Each leaves its document in one folder, as `NUMBER-STAGE.xml`.

use crate::inputs::Inputs;
use crate::options::{Common, Sources};
use crate::pipeline::{OWN_STAGES, Pipeline, SIDE_STAGES};
use crate::progress::Progress;
use crate::rewritten::Rewritten;
use anyhow::{Result, bail};
use looper::report::Format;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Output;
use toolchain::RunOptions;

#[derive(Clone, Copy)]
pub struct Stages<'a> {
    pub pipeline: &'a Pipeline,
    pub options: &'a Sources,
    pub reassociate: bool,
    pub progress: &'a Progress,
    pub folder: &'a Path,
    /// What messages call the folder.
    pub folder_name: &'a str,
}

#[derive(Clone, Debug, Default)]
pub struct Arguments(Vec<OsString>);

impl Arguments {
    pub fn and<S: AsRef<OsStr>>(mut self, more: impl IntoIterator<Item = S>) -> Arguments {
        self.0.extend(more.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    /// The option once for each value.
    pub fn option<S: AsRef<OsStr>>(self, name: &str, values: impl IntoIterator<Item = S>) -> Arguments {
        values.into_iter().fold(self, |all, value| all.and([name.as_ref(), value.as_ref()]))
    }

    pub fn switch(self, name: &str, is_on: bool) -> Arguments {
        self.and(is_on.then_some(name))
    }

    /// Adds what profilazer needs to build and run the program. Nothing may follow.
    pub fn for_profiling(self, inputs: &Inputs, run: &RunOptions) -> Arguments {
        self.option("--cc", [inputs.compiler.command()])
            .option("--link", &inputs.linked)
            .and(inputs.common_flags().arguments())
            .option("--build", &run.build)
            .option("--run", &run.commands)
            .option("--stdin", &run.stdin)
            .option("--writes", &run.writes)
            .option("--timeout", run.timeout.map(|limit| limit.as_secs_f64().to_string()))
            .switch("--", !run.arguments.is_empty())
            .and(&run.arguments)
    }
}

impl<'a> Stages<'a> {
    /// Their documents go into `folder`, which messages call `folder_name`.
    pub fn new(
        pipeline: &'a Pipeline,
        options: &'a Common,
        progress: &'a Progress,
        folder: &'a Path,
        folder_name: &'a str,
    ) -> Result<Stages<'a>> {
        if let Some(file) = &options.run.stdin {
            crate::inputs::must_exist(file)?;
        }
        if !options.never_run {
            options.run.check()?;
        }
        Ok(Stages {
            pipeline,
            options: &options.sources,
            reassociate: options.reassociate,
            progress,
            folder,
            folder_name,
        })
    }

    pub fn import(&self, inputs: &Inputs) -> Result<PathBuf> {
        self.progress.step("reading the C");
        let arguments = Arguments::default()
            .option("--cc", [inputs.compiler.command()])
            .and(inputs.c_files())
            .option("--compile-commands", &inputs.database)
            .option("--main", &self.options.main)
            .switch("--library", self.options.library);
        let arguments = arguments.and(inputs.flags.for_analysis().arguments());
        let imported = self.run_from("xmlcetus", None, Some(arguments))?;
        if let Some(schemes) = &inputs.schemes {
            schemes.rename_in(&imported)?;
        }
        if self.options.rules.is_empty() {
            return Ok(imported);
        }
        self.progress.step("applying the rules");
        let arguments = self.effects().option("--rules", &self.options.rules);
        self.run_into("termware", arguments, &imported, "1-termware.xml")
    }

    /// With no arguments, only the user's stages after profilazer run.
    pub fn profile(&self, document: &Path, arguments: Option<Arguments>) -> Result<PathBuf> {
        self.progress.step("profiling");
        self.run_from("profilazer", Some(document), arguments)
    }

    pub fn analyse(&self, document: &Path) -> Result<PathBuf> {
        self.analyse_with(document, Arguments::default())
    }

    pub fn analyse_with(&self, document: &Path, more: Arguments) -> Result<PathBuf> {
        self.progress.step("analysing the loops");
        self.run_from("looper", Some(document), Some(self.effects().and(more.0)))
    }

    pub fn analyse_without_running(&self, inputs: &Inputs) -> Result<PathBuf> {
        let imported = self.import(inputs)?;
        self.analyse(&self.profile(&imported, None)?)
    }

    pub fn report(&self, document: &Path, format: Format, more: Arguments) -> Result<Vec<u8>> {
        let command = self.command("looper", more.and(["--report", format.name()]));
        Ok(self.must_succeed("looper", &command.stdin_path(document).stdout_capture())?.stdout)
    }

    /// The variants that there are of each hot nest.
    pub fn variants(&self, document: &Path, forms: Arguments) -> Result<tiler::Choices> {
        self.progress.step("looking for better loop orders");
        let arguments = forms.and(self.effects().0).switch("--reassociate", self.reassociate).and(["--list"]);
        let command = self.command("tiler", arguments).stdin_path(document).stdout_capture();
        let list = self.must_succeed("tiler", &command)?.stdout;
        tiler::Choices::parse("tiler's list", &String::from_utf8_lossy(&list))
    }

    pub fn restructure(&self, document: &Path, arguments: Arguments) -> Result<PathBuf> {
        self.progress.step("restructuring nests");
        let arguments = arguments.and(self.effects().0).switch("--reassociate", self.reassociate);
        self.run_from("tiler", Some(document), Some(arguments))
    }

    /// Restructures just these nests, and leaves the list of them in `saved`.
    pub fn restructure_as(
        &self,
        document: &Path,
        nests: Vec<tiler::Choice>,
        saved: &Path,
    ) -> Result<PathBuf> {
        stage::write_whole(saved, tiler::Choices::new(nests).text()?.as_bytes())?;
        self.restructure(document, Arguments::default().option("--choices", [saved]))
    }

    pub fn offload(&self, document: &Path, arguments: Arguments) -> Result<PathBuf> {
        self.progress.step("making kernels");
        let arguments = arguments.and(self.effects().0).switch("--reassociate", self.reassociate);
        self.run_into("loopripper", arguments, document, "3-loopripper.xml")
    }

    pub fn rewrite(&self, document: &Path, arguments: Arguments) -> Result<PathBuf> {
        self.progress.step("choosing loops");
        self.run_from("omplizer", Some(document), Some(arguments.switch("--reassociate", self.reassociate)))
    }

    /// Writes C to standard output, which is returned, or with `-o` into a folder.
    pub fn export(&self, document: &Path, arguments: Arguments) -> Result<Vec<u8>> {
        let command = self.command("sirius", arguments).stdin_path(document).stdout_capture();
        Ok(self.must_succeed("sirius", &command)?.stdout)
    }

    pub fn build(&self, rewritten: &Rewritten, arguments: Arguments) -> Result<()> {
        let command = self.command("atlas", arguments.and(self.effects().0).and(["--quiet"]));
        self.run_atlas(rewritten, &command)
    }

    /// Runs atlas in the folder of the rewritten C, so that what it writes names the files as the user does.
    pub fn lower(&self, rewritten: &Rewritten, arguments: Arguments) -> Result<()> {
        let effects = self.options.effects.iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
        let command = self.command("atlas", arguments.option("--effects", effects).and(["--quiet"]));
        self.run_atlas(rewritten, &command.dir(&rewritten.folder))
    }

    /// Its warnings are about the user's loops. An error may be about new code, which the user then gets to see.
    fn run_atlas(&self, rewritten: &Rewritten, command: &duct::Expression) -> Result<()> {
        let mut done = toolchain::run_stage("atlas", &command.stdin_null().stdout_null().stderr_capture())?;
        done.stderr = rewritten.with_users_places(&stage::decode(&done.stderr)).into_bytes();
        self.conclude("atlas", done).map(drop)
    }

    /// The document that one stage makes of another, outside the pipeline. `None` if the stage fails.
    pub fn try_aside(
        &self,
        stage: &str,
        document: &Path,
        arguments: Arguments,
    ) -> Result<Option<ctree::Program>> {
        let command = self.command(stage, arguments).stdin_path(document).stdout_capture().stderr_null();
        let done = toolchain::run_stage(stage, &command)?;
        if !done.status.success() {
            return Ok(None);
        }
        Ok(Some(ctree::xml::read(stage, &done.stdout)?))
    }

    /// Writes the driver's own change to a stage's document beside that.
    pub fn amend(&self, document: &Path, label: &str, program: &ctree::Program) -> Result<PathBuf> {
        let stem = document.file_stem().unwrap_or_default().to_string_lossy();
        let path = self.folder.join(format!("{stem}-{label}.xml"));
        std::fs::write(&path, ctree::xml::write(program))?;
        Ok(path)
    }

    fn effects(&self) -> Arguments {
        Arguments::default().option("--effects", &self.options.effects)
    }

    /// Runs one of our stages and the user's that follow it. Returns the last document.
    fn run_from(&self, own: &str, input: Option<&Path>, arguments: Option<Arguments>) -> Result<PathBuf> {
        let mut stages = self.pipeline.stages().enumerate().skip_while(|(_, name)| *name != own);
        let first = stages.next().zip(arguments);
        let users = stages
            .take_while(|(_, name)| !OWN_STAGES.contains(name))
            .map(|stage| (stage, Arguments::default()));
        let mut document = input.unwrap_or(Path::new("/dev/null")).to_owned();
        for ((index, name), arguments) in first.into_iter().chain(users) {
            document = self.run_into(name, arguments, &document, &format!("{}-{name}.xml", index + 1))?;
            if OWN_STAGES.contains(&name) {
                continue;
            }
            let program =
                ctree::xml::read(&format!("the output of the stage `{name}`"), &std::fs::read(&document)?)?;
            // No rewriter follows omplizer.
            if program.proofs == ctree::Proofs::Dropped && own != "omplizer" {
                let again = format!("{}-{name}-looper.xml", index + 1);
                document = self.run_into("looper", self.effects(), &document, &again)?;
            }
        }
        Ok(document)
    }

    /// Returns the path of the stage's output, which has this name in the folder.
    fn run_into(&self, stage: &str, arguments: Arguments, input: &Path, name: &str) -> Result<PathBuf> {
        let output = self.folder.join(name);
        let command = self.command(stage, arguments).stdin_path(input).stdout_path(&output);
        // Half a document is of no use to anyone.
        self.must_succeed(stage, &command).inspect_err(|_| drop(std::fs::remove_file(&output)))?;
        Ok(output)
    }

    fn command(&self, stage: &str, arguments: Arguments) -> duct::Expression {
        let (program, first) = self.pipeline.command(stage);
        // The flags that we pass on include CFLAGS already.
        duct::cmd(program, Arguments::default().and(first).and(arguments.0).0).env_remove("CFLAGS")
    }

    fn must_succeed(&self, stage: &str, command: &duct::Expression) -> Result<Output> {
        self.conclude(stage, toolchain::run_stage(stage, &command.stderr_capture())?)
    }

    fn conclude(&self, stage: &str, done: Output) -> Result<Output> {
        let absolute = std::path::absolute(self.folder)?;
        let relative = absolute.strip_prefix(std::env::current_dir()?).unwrap_or(&absolute);
        let mut said = String::from_utf8_lossy(&done.stderr).into_owned();
        for name in [&absolute, self.folder, relative] {
            said = said.replace(&*name.to_string_lossy(), self.folder_name);
        }
        self.progress.say(&said);
        let has_said_why =
            (OWN_STAGES.contains(&stage) || SIDE_STAGES.contains(&stage)) && !done.stderr.is_empty();
        match done.status.code() {
            Some(0) => Ok(done),
            Some(1 | 2) if has_said_why => Err(stage::AlreadyReported.into()),
            _ => bail!("the stage `{stage}` failed ({})", done.status),
        }
    }
}
