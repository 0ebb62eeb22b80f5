//! One C program, built and run as it is and after each rewrite.

use crate::generate::{Change, REBUILDS};
use crate::rebuild::Rebuild;
use anyhow::{Context, Result};
use std::collections::BTreeMap;
use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

const SUPPORT: [(&str, &str); 4] = [
    ("one_at_a_time.c", include_str!("../c/one_at_a_time.c")),
    ("support.h", include_str!("../c/support.h")),
    ("support.c", include_str!("../c/support.c")),
    ("turns.c", include_str!("../c/turns.c")),
];
/// Only a project has all three.
pub const SOURCES: [&str; 3] = ["case.c", "shared.h", "other.c"];
const STEP_SECONDS: &str = "120";
pub(crate) const RUNS: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Way {
    Openmp,
    Stages,
    Tasks,
    Speculation,
    Tiling,
    Offload,
    Rules,
}

pub struct Subject {
    /// Names and texts. The loops are in `case.c`.
    pub files: Vec<(&'static str, String)>,
    /// What each rebuild changes. It is empty unless this is a project.
    pub changes: Vec<Vec<Change>>,
    /// It settles the compilers, the variants, and which loop of a nest is taken.
    pub seed: u64,
    /// The functions whose floating-point sums may be reordered.
    pub exact: Vec<String>,
    /// It takes inputs and needs `support.c`. Otherwise it is csmith's.
    pub is_ours: bool,
    /// Each of its programs has an input with which it may end the process.
    pub has_stages: bool,
}

#[derive(Clone, Debug)]
pub struct Failure {
    /// None if it came before any rewrite.
    pub way: Option<Way>,
    /// The command that failed, or whose output differs.
    pub command: String,
    pub detail: String,
}

impl Failure {
    pub(crate) fn of(command: impl ToString, detail: impl ToString) -> Failure {
        Failure { way: None, command: command.to_string(), detail: detail.to_string() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}\n{}", self.command, self.detail)
    }
}

/// Counts by name.
#[derive(Clone, Debug, Default)]
pub struct Tally(pub BTreeMap<&'static str, usize>);

impl Tally {
    pub fn add(&mut self, name: &'static str, count: usize) {
        *self.0.entry(name).or_default() += count;
    }

    pub fn absorb(&mut self, other: &Tally) {
        for (name, count) in &other.0 {
            self.add(name, *count);
        }
    }
}

/// A folder in which one trial runs at a time.
pub struct Bench {
    folder: tempfile::TempDir,
    tools: PathBuf,
    clang: String,
}

pub(crate) struct Printed {
    pub stdout: String,
    pub stderr: String,
}

pub(crate) struct Trial<'a> {
    pub bench: &'a Bench,
    pub subject: &'a Subject,
    pub program: ctree::Program,
    pub tally: Tally,
    pub rebuilds: Vec<Rebuild>,
    expected: Vec<String>,
}

impl Bench {
    /// `tools` is the folder with BFCA's executables.
    pub fn new(tools: &Path) -> Result<Bench> {
        let mut names = (17..40).rev().map(|version| format!("clang-{version}")).chain(["clang".to_owned()]);
        let clang = names.find(|name| duct::cmd!(name, "--version").stdout_null().run().is_ok());
        let bench = Bench {
            folder: tempfile::tempdir()?,
            tools: tools.canonicalize()?,
            clang: clang.context("there is no clang")?,
        };
        for (name, text) in SUPPORT {
            fs::write(bench.path(name), text)?;
        }
        let prepare = "loopripper --runtime rt && gcc -O2 -fopenmp -c support.c turns.c && gcc -O1 -fopenmp -c rt/loopripper.c && \
            ln -s /usr/lib/oclgrind/liboclgrind-rt.so libOpenCL.so && \
            gcc -shared -fPIC one_at_a_time.c -o oclgrind.so -Wl,--no-as-needed,-rpath,$PWD ./libOpenCL.so";
        bench.run(prepare).map_err(|it| anyhow::anyhow!("{it}"))?;
        Ok(bench)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> Result<String, Failure> {
        fs::read_to_string(self.path(name)).map_err(|error| Failure::of(format!("reading {name}"), error))
    }

    pub(crate) fn write(&self, name: &str, text: &str) -> Result<(), Failure> {
        let path = self.path(name);
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text));
        written.map_err(|error| Failure::of(format!("writing {name}"), error))
    }

    /// Leaves in `folder` what it takes to repeat the last trial.
    pub fn save(&self, folder: &Path, failure: &Failure) -> Result<()> {
        fs::create_dir_all(folder)?;
        let mut names = Vec::from(["support.h", "support.c", "turns.c", "commands"].map(str::to_owned));
        let rebuilt = (0..REBUILDS).flat_map(|it| [format!("original{it}/"), format!("new{it}/")]);
        for place in [String::new(), "new/".to_owned()].into_iter().chain(rebuilt) {
            names.extend(SOURCES.map(|name| format!("{place}{name}")));
        }
        for name in names.iter().filter(|it| self.path(it).exists()) {
            fs::copy(self.path(name), folder.join(name.replace('/', "-")))?;
        }
        Ok(fs::write(folder.join("failure.txt"), format!("{failure}\n"))?)
    }

    pub(crate) fn run(&self, command: &str) -> Result<Printed, Failure> {
        let failure = |detail: String| Failure { way: None, command: command.to_owned(), detail };
        let script = format!("printf '%s\\n' \"$0\" >> commands; {command}");
        let done = duct::cmd!(
            "timeout",
            "--kill-after=5",
            STEP_SECONDS,
            "bash",
            "-o",
            "pipefail",
            "-c",
            script,
            command
        )
        .dir(self.folder.path())
        .env("PATH", format!("{}:{}", self.tools.display(), std::env::var("PATH").unwrap_or_default()))
        .env("CLANG", &self.clang)
        .env("OMP_WAIT_POLICY", "passive")
        .env("OMP_DYNAMIC", "false")
        .env("XDG_CACHE_HOME", self.path("cache"))
        .env("POCL_CACHE_DIR", self.path("cache"))
        .env_remove("CC")
        .env_remove("CFLAGS");
        let done = done.stdin_null().stdout_capture().stderr_capture().unchecked().run();
        let done = done.map_err(|error| failure(error.to_string()))?;
        let [stdout, stderr] =
            [&done.stdout, &done.stderr].map(|it| String::from_utf8_lossy(it).into_owned());
        match done.status.code() {
            Some(0) => Ok(Printed { stdout, stderr }),
            Some(124) => Err(failure("it did not end in time".to_owned())),
            _ => Err(failure(format!(
                "{}\n{}",
                done.status,
                String::from_iter(stderr.split_inclusive('\n').take(40))
            ))),
        }
    }

    pub(crate) fn document(&self, name: &str) -> Result<ctree::Program, Failure> {
        let read = ctree::xml::read(name, &fs::read(self.path(name)).unwrap_or_default());
        read.map_err(|error| Failure::of(format!("reading {name}"), error))
    }

    /// Runs some subjects under the sanitizers. They are no oracle, since gcc's UBSan has changed the result of
    /// valid C.
    pub(crate) fn check_generator(&self, subject: &Subject, build: &str) -> Result<(), Failure> {
        if subject.is_ours && subject.seed % 8 == 7 {
            self.run(&format!("{build} -fsanitize=address,undefined -fno-sanitize-recover -o sanitized"))?;
            for number in 0..subject.runs() {
                self.run(&format!("ASAN_OPTIONS=detect_leaks=0 ./sanitized {}", subject.inputs(number)))?;
            }
        }
        Ok(())
    }

    /// Says how many loops took each path.
    pub fn try_out(&self, subject: &Subject, ways: &[Way]) -> Result<Tally, Failure> {
        self.run("rm -rf new new? original? cache commands")?;
        for (name, text) in &subject.files {
            self.write(name, text)?;
        }
        let build = format!("gcc {} {}", subject.sources("."), subject.flags());
        self.check_generator(subject, &build)?;
        self.run(&format!("{build} -o original"))?;
        let run = |number| self.run(&format!("./original {}", subject.inputs(number))).map(|it| it.stdout);
        let expected = (0..subject.runs()).map(run).collect::<Result<_, _>>()?;
        let (files, profiled) =
            if subject.is_ours { ("support.c", "-- 0") } else { ("-isystem /usr/include/csmith", "") };
        let import = format!("xmlcetus {} {files} {}", subject.sources("."), subject.definitions());
        self.run(&format!("{import} | profilazer -O0 -w {profiled} | looper > case.xml"))?;
        let mut trial = Trial {
            bench: self,
            subject,
            program: self.document("case.xml")?,
            tally: Tally::default(),
            rebuilds: Rebuild::all(self, subject)?,
            expected,
        };
        for &way in ways {
            trial.take(way).map_err(|failure| Failure { way: Some(way), ..failure })?;
        }
        Ok(trial.tally)
    }
}

impl Subject {
    /// Its C files, as they are in `folder`.
    pub(crate) fn sources(&self, folder: &str) -> String {
        let names = self.files.iter().filter(|it| it.0.ends_with(".c"));
        Vec::from_iter(names.map(|it| format!("{folder}/{}", it.0).trim_start_matches("./").to_owned()))
            .join(" ")
    }

    /// Whether it is rewritten with its assertions off.
    pub(crate) fn is_release(&self) -> bool {
        !self.changes.is_empty() && self.seed % 3 != 2
    }

    fn definitions(&self) -> &'static str {
        if self.is_release() { "-DNDEBUG" } else { "" }
    }

    pub(crate) fn flags(&self) -> String {
        if self.is_ours {
            format!("support.o -I. -w -ffp-contract=off -lm {}", self.definitions())
        } else {
            "-isystem /usr/include/csmith -w -lm".to_owned()
        }
    }

    fn runs(&self) -> u64 {
        if self.is_ours { RUNS } else { 1 }
    }

    /// The profiled input is 0.
    pub(crate) fn inputs(&self, run: u64) -> String {
        if self.is_ours { format!("{} {}", 2 * run + 1, 2 * run + 2) } else { String::new() }
    }
}

impl Trial<'_> {
    /// Runs `./rewritten` with each number of threads, on other inputs each time. `launcher` gives what
    /// stands before it in a run, or leaves the run out. Returns what each printed on standard error.
    pub fn compare(&self, launcher: impl Fn(u64) -> Option<String>) -> Result<Vec<String>, Failure> {
        let mut said = Vec::new();
        for (run, launcher) in (0..RUNS).filter_map(|run| Some((run, launcher(run)?))) {
            let expected = &self.expected[run as usize % self.expected.len()];
            said.push(self.compare_run(&format!("{launcher} ./rewritten"), run, expected)?);
        }
        Ok(said)
    }

    pub(crate) fn compare_run(&self, program: &str, run: u64, expected: &str) -> Result<String, Failure> {
        let threads = 1 + (run + self.subject.seed) % RUNS;
        let command = format!("OMP_NUM_THREADS={threads} {program} {}", self.subject.inputs(run));
        let printed = self.bench.run(&command)?;
        if printed.stdout != expected {
            let pair = expected.lines().zip(printed.stdout.lines()).find(|(a, b)| a != b).unwrap_or_default();
            return Err(Failure::of(
                command,
                format!("the original printed `{}`, and this `{}`", pair.0, pair.1),
            ));
        }
        Ok(printed.stderr)
    }
}
