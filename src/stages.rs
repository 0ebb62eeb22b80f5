//! Runs the stages. Each leaves its document in one folder, as `NUMBER-STAGE.xml`.

use crate::inputs::Inputs;
use crate::options::Common;
use crate::pipeline::{OWN_STAGES, Pipeline, SIDE_STAGES};
use crate::progress::Progress;
use crate::results;
use anyhow::{Result, bail};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Output;
use toolchain::RunOptions;

#[derive(Clone, Copy)]
pub struct Stages<'a> {
    pub pipeline: &'a Pipeline,
    pub options: &'a Common,
    pub progress: &'a Progress,
    pub folder: &'a Path,
    /// What messages call the folder.
    pub folder_name: &'a str,
}

/// The rewritten C files, and the flags that make them mean what the originals mean.
pub struct Rewritten {
    pub sources: Vec<PathBuf>,
    pub flags: toolchain::Flags,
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
            .and(inputs.flags.filter(|flag| !flag.is_for_preprocessor()).arguments())
            .option("--stdin", &run.stdin)
            .option("--timeout", run.timeout.map(|limit| limit.as_secs_f64().to_string()))
            .and(["--"])
            .and(&run.arguments)
    }
}

impl Stages<'_> {
    pub fn import(&self, inputs: &Inputs) -> Result<PathBuf> {
        self.progress.step("reading the C");
        let arguments =
            Arguments::default().option("--cc", [inputs.compiler.command()]).and(inputs.c_files());
        let arguments = arguments.and(inputs.flags.filter(|flag| !flag.is_for_linker()).arguments());
        let imported = self.run_from("xmlcetus", None, Some(arguments))?;
        inputs.schemes.iter().try_for_each(|it| it.rename_in(&imported))?;
        if self.options.rules.is_empty() {
            return Ok(imported);
        }
        self.progress.step("applying the rules");
        let (command, output) = (
            self.command("termware", self.effects().option("--rules", &self.options.rules)),
            self.folder.join("1-termware.xml"),
        );
        self.must_succeed("termware", &command.stdin_path(&imported).stdout_path(&output)).map(|_| output)
    }

    /// With no arguments, only the user's stages after profilazer run.
    pub fn profile(&self, document: &Path, arguments: Option<Arguments>) -> Result<PathBuf> {
        self.progress.step("profiling");
        self.run_from("profilazer", Some(document), arguments)
    }

    pub fn analyse(&self, document: &Path) -> Result<PathBuf> {
        self.progress.step("analysing the loops");
        self.run_from("looper", Some(document), Some(self.effects()))
    }

    pub fn report(&self, document: &Path) -> Result<Vec<u8>> {
        let command = self.command("looper", self.effects().and(["--report", "text"]));
        Ok(self.must_succeed("looper", &command.stdin_path(document).stdout_capture())?.stdout)
    }

    /// The variants that there are of each hot nest.
    pub fn offers(&self, document: &Path) -> Result<tiler::Choices> {
        self.progress.step("looking for better loop orders");
        let command =
            self.command("tiler", self.effects().and(["--list"])).stdin_path(document).stdout_capture();
        tiler::Choices::parse(
            "tiler's list",
            &String::from_utf8_lossy(&self.must_succeed("tiler", &command)?.stdout),
        )
    }

    pub fn restructure(&self, document: &Path, arguments: Arguments) -> Result<PathBuf> {
        self.progress.step("restructuring nests");
        self.run_from("tiler", Some(document), Some(arguments.and(self.effects().0)))
    }

    pub fn offload(&self, document: &Path, arguments: Arguments) -> Result<PathBuf> {
        self.progress.step("making kernels");
        let arguments = arguments.and(self.effects().0).switch("--reassociate", self.options.reassociate);
        let (command, output) = (self.command("loopripper", arguments), self.folder.join("3-loopripper.xml"));
        self.must_succeed("loopripper", &command.stdin_path(document).stdout_path(&output)).map(|_| output)
    }

    /// Writes the C of `document`, which holds `program`, into a folder that will be published.
    pub fn export_folder(
        &self,
        document: &Path,
        program: &ctree::Program,
        inputs: &Inputs,
        folder: &Path,
    ) -> Result<Rewritten> {
        self.export(document, Arguments::default().option("-o", [folder.join("")]))?;
        let layout = sirius::Layout::of(program, folder);
        let (sources, flags) = inputs.flags.for_copies(&inputs.sources, |path| layout.copy_of(path));
        let published = Path::new(results::FOLDER).join(results::SOURCES);
        let debug_map = format!("-fdebug-prefix-map={}={}", folder.display(), published.display());
        Ok(Rewritten { flags: flags.with([debug_map]), sources })
    }

    pub fn rewrite(&self, document: &Path, arguments: Arguments) -> Result<PathBuf> {
        self.progress.step("choosing loops");
        self.run_from(
            "omplizer",
            Some(document),
            Some(arguments.switch("--reassociate", self.options.reassociate)),
        )
    }

    /// Writes C to standard output, which is returned, or with `-o` into a folder.
    pub fn export(&self, document: &Path, arguments: Arguments) -> Result<Vec<u8>> {
        let command = self.command("sirius", arguments).stdin_path(document).stdout_capture();
        Ok(self.must_succeed("sirius", &command)?.stdout)
    }

    pub fn build(&self, arguments: Arguments) -> Result<()> {
        self.must_succeed(
            "atlas",
            &self
                .command("atlas", arguments.and(self.effects().0).and(["--quiet"]))
                .stdin_null()
                .stdout_null(),
        )
        .map(drop)
    }

    /// The document that one stage makes of another, outside the pipeline. `None` if the stage fails.
    pub fn try_aside(
        &self,
        stage: &str,
        document: &Path,
        arguments: Arguments,
    ) -> Result<Option<ctree::Program>> {
        let command = self.command(stage, arguments).stdin_path(document).stdout_capture().stderr_null();
        let done = toolchain::run_tool(stage, &command)?;
        Ok(done.status.success().then(|| ctree::xml::read(stage, &done.stdout)).transpose()?)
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
            let output = self.folder.join(format!("{}-{name}.xml", index + 1));
            self.must_succeed(
                name,
                &self.command(name, arguments).stdin_path(&document).stdout_path(&output),
            )?;
            if !OWN_STAGES.contains(&name) {
                ctree::xml::read(&format!("the output of the stage `{name}`"), &std::fs::read(&output)?)?;
            }
            document = output;
        }
        Ok(document)
    }

    fn command(&self, stage: &str, arguments: Arguments) -> duct::Expression {
        let (program, first) = self.pipeline.command(stage);
        // The flags that we pass on include CFLAGS already.
        duct::cmd(program, Arguments::default().and(first).and(arguments.0).0).env_remove("CFLAGS")
    }

    fn must_succeed(&self, stage: &str, command: &duct::Expression) -> Result<Output> {
        let done = toolchain::run_tool(stage, &command.stderr_capture())?;
        self.progress.say(
            &String::from_utf8_lossy(&done.stderr).replace(&*self.folder.to_string_lossy(), self.folder_name),
        );
        let has_said_why =
            (OWN_STAGES.contains(&stage) || SIDE_STAGES.contains(&stage)) && !done.stderr.is_empty();
        match done.status.code() {
            Some(0) => Ok(done),
            Some(1 | 2) if has_said_why => Err(stage::AlreadyReported.into()),
            _ => bail!("the stage `{stage}` failed ({})", done.status),
        }
    }
}
