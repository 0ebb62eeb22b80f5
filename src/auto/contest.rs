//! Runs the two versions in turn. Every parallel run is checked, and every run is timed.

use super::bench::{Bench, Built, Observation, save};
use super::builder::Version;
use super::clock::Playback;
use super::compare::{Agreement, Behaviour, Difference, Rules};
use super::stopwatch::{Stopwatch, Timed};
use super::tuner::Trial;
use crate::rewritten::Rewritten;
use crate::stages::Stages;
use anyhow::Result;
use std::time::Duration;
use toolchain::{Ending, Flags};

const MOST_PAIRS: usize = 9;
/// A long program gets this many pairs of runs if fewer do not show a gain.
const PAIRS_IN_DOUBT: usize = 3;
/// Runs of the original that show which of its output is stable.
const RERUNS: usize = 3;
/// Output longer than this is taken to hold more than timings.
const MOST_LINES_OF_TIMINGS: usize = 8;
/// The chosen loops' own gain counts once it is this much of the run.
const LEAST_GAIN: f64 = 0.01;

#[derive(Clone, Copy, Debug)]
pub enum Evidence {
    Compared(Agreement),
    /// The outputs differ, but not those of a pair built with `-ffp-contract=off`.
    FusedDifferently,
    OnlyTimings,
    UsersCommand,
}

/// Seconds, best first.
#[derive(Clone, Debug, Default)]
pub struct Times {
    pub original: Vec<f64>,
    pub parallel: Vec<f64>,
}

pub enum Outcome {
    Agreed { evidence: Evidence, times: Times, pays: bool },
    TooSlow(Duration),
    Differed { difference: Difference, parallel: Behaviour },
}

pub struct Contest<'a> {
    pub stages: Stages<'a>,
    pub bench: &'a Bench<'a>,
    pub stopwatch: &'a dyn Stopwatch,
    pub rules: Rules<'a>,
    pub verify_with: Option<&'a str>,
    pub original: &'a Built,
    pub first_run: &'a Observation,
    pub rewritten: &'a Rewritten,
    /// The chosen loops' times, taken alone.
    pub expected: Trial,
    pub patience: Duration,
}

#[derive(Default)]
struct Record {
    times: Times,
    /// The runs of the original that differ from its first.
    reruns: Vec<Behaviour>,
    /// What later parallel runs must repeat, once fused operations explain why it is not the original's.
    fused: Option<Behaviour>,
}

impl Contest<'_> {
    pub fn hold(&self) -> Result<Outcome> {
        let parallel = self.bench.build(Version::Parallel(self.rewritten), "parallel", &Flags::default())?;
        let mut record = Record::default();
        self.add(&mut record.times.original, Timed::OriginalProgram, self.first_run);
        loop {
            self.stages.progress.step("running the parallel program");
            let observed = self.bench.run(&parallel, Playback::Replay, Some(self.patience))?;
            if let Ending::TimedOut(limit) = observed.run.ending {
                return Ok(Outcome::TooSlow(limit));
            }
            self.add(&mut record.times.parallel, Timed::ParallelProgram, &observed);
            let evidence = match self.judge(&parallel, &observed, &mut record)? {
                Ok(evidence) => evidence,
                Err(difference) => return Ok(Outcome::Differed { difference, parallel: observed.behaviour }),
            };
            if self.has_enough(&record.times) {
                let pays = self.pays(&record.times);
                return Ok(Outcome::Agreed {
                    evidence: self.discount_timings(evidence)?,
                    times: record.times,
                    pays,
                });
            }
            self.rerun_original(&mut record)?;
        }
    }

    fn add(&self, seconds: &mut Vec<f64>, timed: Timed, observed: &Observation) {
        seconds.push(self.stopwatch.seconds(&timed, observed.run.elapsed.as_secs_f64()));
        seconds.sort_by(f64::total_cmp);
    }

    fn rerun_original(&self, record: &mut Record) -> Result<()> {
        self.stages.progress.step("running the original");
        let observed = self.bench.run(self.original, Playback::Replay, None)?;
        let Ending::Exited(_) = observed.run.ending else {
            anyhow::bail!(observed.run.describe("when run again, the original program"));
        };
        self.add(&mut record.times.original, Timed::OriginalProgram, &observed);
        if observed.behaviour != self.first_run.behaviour && record.reruns.len() < RERUNS {
            record.reruns.push(observed.behaviour);
        }
        Ok(())
    }

    fn judge(
        &self,
        parallel: &Built,
        observed: &Observation,
        record: &mut Record,
    ) -> Result<Result<Evidence, Difference>> {
        let expected = &self.first_run.behaviour;
        let got = &observed.behaviour;
        let Ending::Exited(_) = got.ending else {
            return Ok(Err(observed.run.describe("the parallel program")));
        };
        if let Some(command) = self.verify_with {
            return self.ask_user(command, parallel, got);
        }
        if let Some(first) = &record.fused {
            let repeated = self.rules.compare(first, &[], got).map(|_| Evidence::FusedDifferently);
            return Ok(
                repeated.map_err(|_| "the parallel program's output changes from run to run".to_owned())
            );
        }
        let mut compared = self.rules.compare(expected, &record.reruns, got);
        while compared.is_err() && record.times.original.len() <= RERUNS {
            self.rerun_original(record)?;
            compared = self.rules.compare(expected, &record.reruns, got);
        }
        match compared {
            Ok(agreement) => Ok(Ok(Evidence::Compared(agreement))),
            // Fusing is the same in every run, so it cannot explain a difference that only a later run shows.
            Err(_) if record.times.parallel.len() == 1 && self.agree_unfused()? => {
                record.fused = Some(got.clone());
                Ok(Ok(Evidence::FusedDifferently))
            }
            Err(difference) => Ok(Err(difference + "\nFused multiply-adds are not the cause.")),
        }
    }

    fn agree_unfused(&self) -> Result<bool> {
        let flags = Flags::new(["-ffp-contract=off"]);
        let run = |version, label| {
            let built = self.bench.build(version, label, &flags)?;
            self.stages.progress.step("comparing without fused multiply-adds");
            self.bench.run(&built, Playback::Replay, Some(self.patience)).map(|observed| observed.behaviour)
        };
        let original = run(Version::Original, "original-unfused")?;
        let parallel = run(Version::Parallel(self.rewritten), "parallel-unfused")?;
        Ok(matches!(original.ending, Ending::Exited(_))
            && self.rules.compare(&original, &[], &parallel).is_ok())
    }

    fn ask_user(
        &self,
        command: &str,
        parallel: &Built,
        got: &Behaviour,
    ) -> Result<Result<Evidence, Difference>> {
        self.stages.progress.step("running --verify-with");
        save(&self.first_run.behaviour, &self.original.folder)?;
        save(got, &parallel.folder)?;
        let shell = duct::cmd!(
            "sh",
            "-c",
            command,
            "sh",
            self.original.folder.join("stdout"),
            parallel.folder.join("stdout")
        );
        let shell = shell.env("BFCA_ORIGINAL", &self.original.folder).env("BFCA_PARALLEL", &parallel.folder);
        let done = toolchain::run_tool("sh", &shell.stdin_null().stderr_to_stdout().stdout_capture())?;
        if done.status.success() {
            return Ok(Ok(Evidence::UsersCommand));
        }
        let said = String::from_utf8_lossy(&done.stdout);
        Ok(Err(format!("`{command}` failed ({})\n{said}", done.status).trim_end().to_owned()))
    }

    /// On one clock even timings agree, which says nothing about the results.
    fn discount_timings(&self, evidence: Evidence) -> Result<Evidence> {
        let is_short =
            matches!(evidence, Evidence::Compared(Agreement { compared: 1..=MOST_LINES_OF_TIMINGS, .. }));
        if !is_short || self.bench.clock.readings()? < 2 {
            return Ok(evidence);
        }
        self.stages.progress.step("finding out which output is a timing");
        let skewed = self.bench.run(self.original, Playback::Skew, Some(self.patience))?;
        let has_result = self.rules.shares_a_result(&self.first_run.behaviour, &skewed.behaviour);
        Ok(if has_result { evidence } else { Evidence::OnlyTimings })
    }

    fn has_enough(&self, times: &Times) -> bool {
        let pairs = times.parallel.len();
        let spent: f64 = times.original.iter().sum();
        let is_clear = times.speedup() >= self.stages.pipeline.auto.min_speedup + times.noise();
        let least = if is_clear { 2 } else { PAIRS_IN_DOUBT };
        pairs >= MOST_PAIRS || pairs >= least && spent >= self.stages.pipeline.auto.measure_seconds
    }

    /// In a long serial run, noise can hide a gain that the loops' own timers show plainly.
    fn pays(&self, times: &Times) -> bool {
        let least = self.stages.pipeline.auto.min_speedup;
        let loops_gain = self.expected.saving() >= LEAST_GAIN * times.original[0];
        let loops_pay = loops_gain && self.expected.speedup() >= least;
        times.speedup() >= least || loops_pay && times.speedup() >= 1.0 - times.noise()
    }
}

impl Times {
    /// Other work on the machine only ever adds time, so the best runs are compared.
    pub fn speedup(&self) -> f64 {
        self.original[0] / self.parallel[0]
    }

    /// By what fraction the original's two best runs differ, up to 5%.
    fn noise(&self) -> f64 {
        self.original.get(1).map_or(0.0, |second| second / self.original[0] - 1.0).min(0.05)
    }
}
