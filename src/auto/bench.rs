//! Runs the two versions of the program under the same conditions.

use super::builder::{Builder, Version};
use super::clock::{Clock, Playback};
use super::compare::{Behaviour, Stream};
use crate::stages::Arguments;
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;
use toolchain::{Flags, Invocation, Keep, ProjectCopy, Run, RunOptions};

/// A version on the replayed clock.
pub struct Built {
    /// It holds what the last run left, and the `program` unless that is in a copy of the project.
    pub folder: PathBuf,
    copy: Option<ProjectCopy>,
}

pub struct Observation {
    pub run: Run,
    pub behaviour: Behaviour,
}

pub struct Bench<'a> {
    builder: Builder<'a>,
    /// What the program sees as `argv[0]`.
    pub name: PathBuf,
    pub options: RunOptions,
    pub clock: Clock,
    /// The files that the program writes, each with what it held before the first run.
    output_files: Vec<(PathBuf, Option<Vec<u8>>)>,
    scratch: tempfile::TempDir,
}

impl<'a> Bench<'a> {
    pub fn new(builder: Builder<'a>, name: &Path, output_files: &[PathBuf]) -> Result<Bench<'a>> {
        let scratch = toolchain::scratch_folder()?;
        let mut options = builder.run.clone();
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
        let clock = Clock::new(builder.program, builder.inputs, scratch.path())?;
        Ok(Bench { builder, name: Path::new(".").join(name), options, clock, output_files, scratch })
    }

    pub fn build(&self, version: Version, label: &str, more: &Flags) -> Result<Built> {
        let folder = self.scratch.path().join(label);
        fs::create_dir_all(&folder)?;
        let flags = more.then(&self.clock.flags);
        if self.options.needs_copy() {
            return Ok(Built { copy: Some(self.builder.in_copy(version, &flags, &self.name)?), folder });
        }
        self.builder.executable(version, &flags.with(["-w"]), &folder.join("program"))?;
        Ok(Built { folder, copy: None })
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
        let folder = &built.folder;
        let copy = built.copy.as_ref();
        let located = |path: &Path| copy.map_or(path.to_owned(), |copy| copy.path_of(path));
        for (path, before) in &self.output_files {
            put(&located(path), before.as_deref())?;
        }
        let invocation = Invocation {
            executable: &folder.join("program"),
            name: &self.name,
            options: &RunOptions { timeout: timeout.or(self.options.timeout), ..self.options.clone() },
            copy,
            environment: &[&[self.clock.start(playback)?], environment].concat(),
            folder,
            keep: Keep::Everything,
        };
        let run = invocation.run()?;
        let standard = [("standard output", "stdout"), ("standard error", "stderr")]
            .map(|(name, file)| (name.to_owned(), folder.join(file)));
        let files = self.output_files.iter().map(|(path, _)| (path.display().to_string(), located(path)));
        let as_in_original = |bytes: Vec<u8>| copy.map(|copy| copy.as_in_original(&bytes)).unwrap_or(bytes);
        let streams = standard
            .into_iter()
            .chain(files)
            .map(|(name, path)| Ok(Stream { name, bytes: read_if_present(&path)?.map(as_in_original) }));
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
            .for_profiling(self.builder.inputs, &options))
    }

    /// Each run starts from the same files, so that one that appends, or writes nothing, is judged fairly.
    fn reset_output_files(&self) -> Result<()> {
        if self.options.needs_copy() {
            return Ok(());
        }
        for (path, before) in &self.output_files {
            put(path, before.as_deref())?;
        }
        Ok(())
    }

    /// Leaves the output files as that run left them, unless it ran in a copy.
    pub fn restore(&self, behaviour: &Behaviour) -> Result<()> {
        if self.options.needs_copy() {
            return Ok(());
        }
        let written = behaviour.streams.iter().skip(2);
        for ((path, _), stream) in self.output_files.iter().zip(written) {
            put(path, stream.bytes.as_deref())?;
        }
        Ok(())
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
