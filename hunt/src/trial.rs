//! One C file, built and run as it is and after each rewrite.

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
const STEP_SECONDS: &str = "120";
pub(crate) const RUNS: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Way {
    Openmp,
    Speculation,
    Tiling,
    Offload,
    Rules,
}

pub struct Subject {
    pub text: String,
    /// It settles the compilers, the variants, and which loop of a nest is taken.
    pub seed: u64,
    /// The functions whose floating-point sums may be reordered.
    pub exact: Vec<String>,
    /// It takes inputs and needs `support.c`. Otherwise it is csmith's.
    pub is_ours: bool,
}

#[derive(Clone, Debug)]
pub struct Failure {
    /// None if it came before any rewrite.
    pub way: Option<Way>,
    /// The command that failed, or whose output differs.
    pub command: String,
    pub detail: String,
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

    /// Leaves in `folder` what it takes to repeat the last trial.
    pub fn save(&self, folder: &Path, failure: &Failure) -> Result<()> {
        fs::create_dir_all(folder)?;
        for name in ["case.c", "new/case.c", "support.h", "support.c", "turns.c", "commands"] {
            if self.path(name).exists() {
                fs::copy(self.path(name), folder.join(name.replace('/', "-")))?;
            }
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
        ctree::xml::read(name, &fs::read(self.path(name)).unwrap_or_default()).map_err(|error| Failure {
            way: None,
            command: format!("reading {name}"),
            detail: error.to_string(),
        })
    }

    /// Says how many loops took each path.
    pub fn try_out(&self, subject: &Subject, ways: &[Way]) -> Result<Tally, Failure> {
        self.run("rm -rf new cache commands")?;
        let written = fs::write(self.path("case.c"), &subject.text);
        written.map_err(|error| Failure {
            way: None,
            command: "writing case.c".to_owned(),
            detail: error.to_string(),
        })?;
        // This tests the generator. It is no oracle, since gcc's UBSan has changed the result of valid C.
        if subject.is_ours && subject.seed % 8 == 7 {
            let checks = "-fsanitize=address,undefined -fno-sanitize-recover";
            self.run(&format!("gcc {checks} case.c {} -o sanitized", subject.flags()))?;
            for number in 0..subject.runs() {
                self.run(&format!("./sanitized {}", subject.inputs(number)))?;
            }
        }
        self.run(&format!("gcc case.c {} -o original", subject.flags()))?;
        let run = |number| self.run(&format!("./original {}", subject.inputs(number))).map(|it| it.stdout);
        let expected = (0..subject.runs()).map(run).collect::<Result<_, _>>()?;
        let (files, profiled) =
            if subject.is_ours { ("support.c", "-- 0") } else { ("-isystem /usr/include/csmith", "") };
        self.run(&format!("xmlcetus case.c {files} | profilazer -O0 -w {profiled} | looper > case.xml"))?;
        let mut trial = Trial {
            bench: self,
            subject,
            program: self.document("case.xml")?,
            tally: Tally::default(),
            expected,
        };
        for &way in ways {
            trial.take(way).map_err(|failure| Failure { way: Some(way), ..failure })?;
        }
        Ok(trial.tally)
    }
}

impl Subject {
    pub(crate) fn flags(&self) -> &'static str {
        if self.is_ours {
            "support.o -I. -w -ffp-contract=off -lm"
        } else {
            "-isystem /usr/include/csmith -w -lm"
        }
    }

    fn runs(&self) -> u64 {
        if self.is_ours { RUNS } else { 1 }
    }

    /// The profiled input is 0.
    fn inputs(&self, run: u64) -> String {
        if self.is_ours { format!("{} {}", 2 * run + 1, 2 * run + 2) } else { String::new() }
    }
}

impl Trial<'_> {
    /// Runs `./rewritten` with each number of threads, on other inputs each time. `launcher` gives what
    /// stands before it in a run, or leaves the run out. Returns what each printed on standard error.
    pub fn compare(&self, launcher: impl Fn(u64) -> Option<String>) -> Result<Vec<String>, Failure> {
        let mut said = Vec::new();
        for (run, launcher) in (0..RUNS).filter_map(|run| Some((run, launcher(run)?))) {
            let threads = 1 + (run + self.subject.seed) % RUNS;
            let inputs = self.subject.inputs(run);
            let command = format!("OMP_NUM_THREADS={threads} {launcher} ./rewritten {inputs}");
            let printed = self.bench.run(&command)?;
            let expected = &self.expected[run as usize % self.expected.len()];
            if printed.stdout != *expected {
                let pair =
                    expected.lines().zip(printed.stdout.lines()).find(|(a, b)| a != b).unwrap_or_default();
                let detail = format!("the original printed `{}`, and this `{}`", pair.0, pair.1);
                return Err(Failure { way: None, command, detail });
            }
            said.push(printed.stderr);
        }
        Ok(said)
    }
}
