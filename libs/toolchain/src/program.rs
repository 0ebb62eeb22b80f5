//! Running the user's program.

use crate::ProjectCopy;
use crate::files::{self, Journal, Saving};
use crate::orphans::Orphans;
use crate::process::{POLL_INTERVAL, check_for_interruption, signal_group, start};
use anyhow::{Context, Result, anyhow, bail};
use std::ffi::OsString;
use std::fmt;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const MOST_KEPT_BYTES: u64 = 2 << 30;
const TAIL_BYTES: u64 = 2 << 10;
const TAIL_LINES: usize = 8;

/// How the user wants the program run.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct RunOptions {
    /// Give the program this file as standard input [default: empty]
    #[arg(long, value_name = "FILE")]
    pub stdin: Option<PathBuf>,
    /// Stop any run of the program that takes longer than this
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Build with this shell command, in a scratch copy of the working folder
    #[arg(long, value_name = "COMMAND")]
    pub build: Option<String>,
    /// Run this shell command in such a copy, in place of the program; may repeat, and profiles merge
    #[arg(long = "run", value_name = "COMMAND", conflicts_with = "arguments")]
    pub commands: Vec<String>,
    /// The files that the program is said to write, which are put back even if its calls cannot be followed
    #[arg(long, value_name = "FILE", hide = true)]
    pub writes: Vec<PathBuf>,
    /// The program's arguments
    #[arg(last = true, value_name = "ARGS")]
    pub arguments: Vec<OsString>,
}

impl RunOptions {
    /// Whether the program is built and run in a [`ProjectCopy`].
    pub fn needs_copy(&self) -> bool {
        self.build.is_some() || !self.commands.is_empty()
    }

    /// For a command that is going to run the program.
    pub fn check(&self) -> Result<()> {
        if self.build.is_some() && self.commands.is_empty() {
            bail!("--build needs --run, a command that runs what it has built");
        }
        Ok(())
    }
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a positive number of seconds")
}

/// How much of the program's output is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    Everything,
    /// Enough to show why it failed.
    LastWords,
}

/// One run. Its output goes to the files `stdout` and `stderr` in `folder`.
#[derive(Clone, Copy, Debug)]
pub struct Invocation<'a> {
    pub executable: &'a Path,
    /// What the program sees as `argv[0]`.
    pub name: &'a Path,
    pub options: &'a RunOptions,
    /// Where the options' commands run in place of the executable.
    pub copy: Option<&'a ProjectCopy>,
    pub environment: &'a [(&'a str, &'a Path)],
    pub folder: &'a Path,
    pub keep: Keep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Crashed { signal: i32 },
    TimedOut(Duration),
    Flooded,
}

#[derive(Clone, Debug)]
pub struct Run {
    pub ending: Ending,
    pub elapsed: Duration,
    last_words: String,
}

impl Invocation<'_> {
    /// When it returns, the program and the processes that it started have ended. What they did to files is undone
    /// unless the journal is kept.
    pub fn run(&self) -> Result<(Run, Journal)> {
        let named = self.environment.iter().map(|(_, value)| *value).filter(|it| it.is_absolute());
        let mut journal = Journal::new(&Vec::from_iter(named.chain([self.folder])));
        if !files::can_follow() && self.copy.is_none() {
            self.options.writes.iter().try_for_each(|path| journal.expect_write(path))?;
        }
        let outputs = [self.output_file("stdout")?, self.output_file("stderr")?];
        let run = files::follow(&mut journal, |saving| self.run_into(&outputs, saving))?;
        Ok((run, journal))
    }

    fn run_into(&self, [stdout, stderr]: &[File; 2], saving: &Saving) -> Result<Run> {
        let command = self.command()?.stdout_file(stdout.try_clone()?).stderr_file(stderr.try_clone()?);
        let orphans = Orphans::adopt();
        let started = Instant::now();
        let child = start(&command, libc::SIGKILL)?
            .map_err(|error| anyhow!("cannot run {}: {}", self.executable.display(), error.kind()))?;
        let ending = self.watch(&child, started, [stdout, stderr], saving);
        let elapsed = started.elapsed().saturating_sub(saving.time());
        signal_group(&child, libc::SIGKILL);
        child.kill()?;
        child.wait()?;
        orphans.kill();
        let mut last_words = last_lines(stderr)?;
        if last_words.is_empty() {
            last_words = last_lines(stdout)?;
        }
        Ok(Run { ending: ending?, elapsed, last_words })
    }

    fn command(&self) -> Result<duct::Expression> {
        let name = self.name.to_owned();
        let mut command = match self.copy {
            Some(copy) => copy.shell(&self.options.commands),
            None => duct::cmd(self.executable, &self.options.arguments).before_spawn(move |child| {
                child.arg0(&name);
                Ok(())
            }),
        };
        command = command.env_remove(crate::objects::VARIABLE);
        for (variable, value) in self.environment {
            command = command.env(variable, value);
        }
        let Some(path) = &self.options.stdin else { return Ok(command.stdin_null()) };
        let input =
            File::open(path).map_err(|error| anyhow!("cannot read {}: {}", path.display(), error.kind()))?;
        if input.metadata()?.is_dir() {
            bail!("cannot read {}: it is a folder", path.display());
        }
        Ok(command.stdin_file(input))
    }

    /// Opened for appending, so that it can be emptied while the program writes.
    fn output_file(&self, name: &str) -> Result<File> {
        let path = self.folder.join(name);
        let _ = fs::remove_file(&path);
        let file = File::options().read(true).append(true).create(true).open(&path);
        file.with_context(|| format!("cannot write {}", path.display()))
    }

    fn watch(
        &self,
        child: &duct::Handle,
        started: Instant,
        outputs: [&File; 2],
        saving: &Saving,
    ) -> Result<Ending> {
        loop {
            if let Some(done) = child.wait_timeout(POLL_INTERVAL)? {
                return Ok(match done.status.code() {
                    Some(status) => Ending::Exited(status),
                    None => Ending::Crashed { signal: done.status.signal().unwrap_or_default() },
                });
            }
            check_for_interruption()?;
            if saving.has_failed() {
                bail!("the program's files cannot be saved");
            }
            let elapsed = started.elapsed().saturating_sub(saving.time());
            if let Some(limit) = self.options.timeout.filter(|&limit| elapsed > limit) {
                return Ok(Ending::TimedOut(limit));
            }
            for output in outputs {
                match (self.keep, output.metadata()?.len()) {
                    (Keep::Everything, bytes) if bytes > MOST_KEPT_BYTES => return Ok(Ending::Flooded),
                    (Keep::LastWords, bytes) if bytes > 1024 * TAIL_BYTES => output.set_len(0)?,
                    _ => {}
                }
            }
        }
    }
}

fn last_lines(file: &File) -> Result<String> {
    let length = file.metadata()?.len();
    let mut tail = vec![0; length.min(TAIL_BYTES) as usize];
    file.read_exact_at(&mut tail, length.saturating_sub(TAIL_BYTES))?;
    let text = String::from_utf8_lossy(&tail).replace(|c: char| c.is_control() && c != '\n', " ");
    let lines: Vec<&str> = text.trim().lines().collect();
    Ok(lines[lines.len().saturating_sub(TAIL_LINES)..].iter().map(|line| format!("\n  | {line}")).collect())
}

impl Run {
    /// What happened to `who`, with the last lines that it printed.
    pub fn describe(&self, who: &str) -> String {
        let lead = if self.last_words.is_empty() { "" } else { "; its last output was:" };
        format!("{who} {}{lead}{}", self.ending, self.last_words)
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Ending::Exited(status) => write!(out, "exited with status {status}"),
            Ending::Crashed { signal } => match signal_hook::low_level::signal_name(signal) {
                Some(name) => write!(out, "crashed with signal {signal} ({name})"),
                None => write!(out, "crashed with signal {signal}"),
            },
            Ending::TimedOut(limit) => write!(out, "timed out after {limit:.1?}"),
            Ending::Flooded => write!(out, "was stopped after printing {} GiB", MOST_KEPT_BYTES >> 30),
        }
    }
}
