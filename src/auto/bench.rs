//! Builds the two versions of the program, and runs them under the same conditions.

use super::clock::{Clock, Playback};
use super::compare::{Behaviour, Stream};
use crate::inputs::Inputs;
use crate::stages::{Arguments, Rewritten, Stages};
use anyhow::{Context, Result};
use ctree::Program;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;
use toolchain::{Flags, Invocation, Keep, Run, RunOptions};

#[derive(Clone, Copy)]
pub enum Version<'a> {
    Original,
    Parallel(&'a Rewritten),
}

impl Version<'_> {
    /// The executable appears whole or not at all.
    pub fn build(self, stages: &Stages, inputs: &Inputs, more: &Flags, output: &Path) -> Result<()> {
        match self {
            Version::Original => {
                stages.progress.step("building the original");
                let flags = inputs.flags.then(more).with(["-lm"]);
                toolchain::build_whole(output, |partial| {
                    inputs.compiler.build(&inputs.files(), &flags, partial)
                })
                .map(drop)
            }
            Version::Parallel(rewritten) => {
                stages.progress.step("building the parallel program");
                let files = Arguments::default()
                    .option("-c", &rewritten.sources)
                    .and(&inputs.linked)
                    .option("-e", [output]);
                stages.build(
                    files
                        .option("--cc", [inputs.compiler.command()])
                        .and(rewritten.flags.then(more).arguments()),
                )
            }
        }
    }
}

/// A folder with a `program` on the replayed clock, and what its last run left.
pub struct Built(pub PathBuf);

pub struct Observation {
    pub run: Run,
    pub behaviour: Behaviour,
}

pub struct Bench<'a> {
    stages: Stages<'a>,
    inputs: &'a Inputs,
    /// What the program sees as `argv[0]`.
    pub name: PathBuf,
    pub options: RunOptions,
    pub clock: Clock,
    /// The files that the program writes, each with what it held before the first run.
    output_files: Vec<(PathBuf, Option<Vec<u8>>)>,
    scratch: tempfile::TempDir,
}

impl<'a> Bench<'a> {
    pub fn new(
        stages: Stages<'a>,
        inputs: &'a Inputs,
        program: &Program,
        name: &Path,
        output_files: &[PathBuf],
    ) -> Result<Bench<'a>> {
        let scratch = toolchain::scratch_folder()?;
        let mut options = stages.options.run.clone();
        // A pipe can be read only once.
        if let Some(pipe) = options.stdin.as_mut().filter(|path| !path.is_file()) {
            let copy = scratch.path().join("stdin");
            fs::write(&copy, fs::read(&pipe).with_context(|| format!("cannot read {}", pipe.display()))?)?;
            *pipe = copy;
        }
        let output_files = output_files
            .iter()
            .map(|path| Ok((path.clone(), read_if_present(path)?)))
            .collect::<Result<_>>()?;
        let clock = Clock::new(program, inputs, scratch.path())?;
        Ok(Bench { stages, inputs, name: Path::new(".").join(name), options, clock, output_files, scratch })
    }

    pub fn build(&self, version: Version, label: &str, more: &Flags) -> Result<Built> {
        let folder = self.scratch.path().join(label);
        fs::create_dir_all(&folder)?;
        version.build(
            &self.stages,
            self.inputs,
            &more.then(&self.clock.flags).with(["-w"]),
            &folder.join("program"),
        )?;
        Ok(Built(folder))
    }

    pub fn run(&self, built: &Built, playback: Playback, timeout: Option<Duration>) -> Result<Observation> {
        self.run_with(built, playback, timeout, &[])
    }

    pub fn run_with(
        &self,
        built: &Built,
        playback: Playback,
        timeout: Option<Duration>,
        environment: &[(&str, &Path)],
    ) -> Result<Observation> {
        self.reset_output_files()?;
        let folder = &built.0;
        let invocation = Invocation {
            executable: &folder.join("program"),
            name: &self.name,
            options: &RunOptions { timeout: timeout.or(self.options.timeout), ..self.options.clone() },
            environment: &[&[self.clock.environment(playback)], environment].concat(),
            folder,
            keep: Keep::Everything,
        };
        let run = invocation.run()?;
        let standard = [("standard output", "stdout"), ("standard error", "stderr")]
            .map(|(name, file)| (name.to_owned(), folder.join(file)));
        let files = self.output_files.iter().map(|(path, _)| (path.display().to_string(), path.clone()));
        let streams = standard
            .into_iter()
            .chain(files)
            .map(|(name, path)| Ok(Stream { name, bytes: read_if_present(&path)? }));
        Ok(Observation {
            behaviour: Behaviour { ending: run.ending, streams: streams.collect::<Result<_>>()? },
            run,
        })
    }

    /// What profilazer needs to run the program as we do.
    pub fn profiling(&self, first: Arguments, timeout: Option<Duration>) -> Result<Arguments> {
        self.reset_output_files()?;
        let options = RunOptions { timeout: timeout.or(self.options.timeout), ..self.options.clone() };
        Ok(first
            .and(["--any-status"])
            .option("--program-name", [&self.name])
            .for_profiling(self.inputs, &options))
    }

    /// Each run starts from the same files, so that one that appends, or writes nothing, is judged fairly.
    fn reset_output_files(&self) -> Result<()> {
        self.output_files.iter().try_for_each(|(path, before)| put(path, before.as_deref()))
    }

    /// Leaves the output files as that run left them.
    pub fn restore(&self, behaviour: &Behaviour) -> Result<()> {
        let written = behaviour.streams.iter().skip(2);
        self.output_files
            .iter()
            .zip(written)
            .try_for_each(|((path, _), stream)| put(path, stream.bytes.as_deref()))
    }
}

/// Writes `stdout`, `stderr`, `status`, and the output files as `file1`, `file2` and so on.
pub fn save(behaviour: &Behaviour, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let names = ["stdout".to_owned(), "stderr".to_owned()]
        .into_iter()
        .chain((1..).map(|number| format!("file{number}")));
    for (stream, name) in behaviour.streams.iter().zip(names) {
        put(&folder.join(name), stream.bytes.as_deref())?;
    }
    let status = match behaviour.ending {
        toolchain::Ending::Exited(status) => status.to_string(),
        other => other.to_string(),
    };
    Ok(fs::write(folder.join("status"), status + "\n")?)
}

fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

fn put(path: &Path, bytes: Option<&[u8]>) -> Result<()> {
    match bytes {
        Some(bytes) => fs::write(path, bytes),
        None if path.exists() => fs::remove_file(path),
        None => Ok(()),
    }
    .with_context(|| format!("cannot write {}", path.display()))
}
