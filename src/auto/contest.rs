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
use toolchain::{Ending, Flags, Journal};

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
    OnlyTimings,
    /// The parallel program started no thread.
    NotParallel,
    /// What was compared is the same without the rewritten loops.
    Unaffected,
    UsersCommand,
}

/// Seconds, best first.
#[derive(Clone, Debug, Default)]
pub struct Times {
    pub original: Vec<f64>,
    pub parallel: Vec<f64>,
}

pub enum Outcome {
    Agreed {
        evidence: Evidence,
        times: Times,
        pays: bool,
    },
    TooSlow(Duration),
    /// The outputs differ, but not those of a pair built with `-ffp-contract=off`.
    FusedDifferently,
    Differed {
        difference: Difference,
        parallel: Behaviour,
    },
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
    /// The program in which the chosen loops do nothing. `None` if no loop is chosen.
    pub without_loops: Option<&'a Rewritten>,
    /// The chosen loops' times, taken alone.
    pub expected: Trial,
    pub patience: Duration,
}

#[derive(Default)]
struct Record {
    times: Times,
    /// The runs of the original that differ from its first.
    reruns: Vec<Behaviour>,
}

impl Contest<'_> {
    pub fn hold(&self) -> Result<Outcome> {
        let parallel = self.bench.build(Version::Parallel(self.rewritten), "parallel", &Flags::default())?;
        let mut record = Record::default();
        self.add(&mut record.times.original, Timed::OriginalProgram, self.first_run);
        loop {
            self.stages.progress.step("running the parallel program");
            let (observed, journal) =
                self.bench.run_with(&parallel, Playback::Replay, Some(self.patience), &[])?;
            let threads = self.bench.clock.threads()?;
            if let Ending::TimedOut(limit) = observed.run.ending {
                return Ok(Outcome::TooSlow(limit));
            }
            self.add(&mut record.times.parallel, Timed::ParallelProgram, &observed);
            let evidence = match self.judge(&parallel, &observed, journal, &mut record)? {
                Ok(evidence) => evidence,
                Err(_)
                    if matches!(observed.run.ending, Ending::Exited(_)) && self.agree_unfused(&record)? =>
                {
                    return Ok(Outcome::FusedDifferently);
                }
                Err(difference) => return Ok(Outcome::Differed { difference, parallel: observed.behaviour }),
            };
            if self.has_enough(&record.times) {
                let pays = self.pays(&record.times);
                let evidence = if pays { self.weigh(evidence, threads, &record)? } else { evidence };
                return Ok(Outcome::Agreed { evidence, times: record.times, pays });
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
        journal: Journal,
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
        journal.undo()?;
        let mut compared = self.rules.compare(expected, &record.reruns, got);
        while compared.is_err() && record.times.original.len() <= RERUNS {
            self.rerun_original(record)?;
            compared = self.rules.compare(expected, &record.reruns, got);
        }
        Ok(compared.map(Evidence::Compared))
    }

    fn agree_unfused(&self, record: &Record) -> Result<bool> {
        // Fusing is the same in every run, so it cannot explain a difference that only a later run shows.
        if record.times.parallel.len() > 1 || self.verify_with.is_some() {
            return Ok(false);
        }
        let flags = Flags::new(["-ffp-contract=off"]);
        let original = self.bench.build(Version::Original, "original-unfused", &flags)?;
        let parallel = self.bench.build(Version::Parallel(self.rewritten), "parallel-unfused", &flags)?;
        self.stages.progress.step("comparing without fused multiply-adds");
        let run = |built| self.bench.run(built, Playback::Replay, Some(self.patience)).map(|it| it.behaviour);
        let expected = run(&original)?;
        let reruns = record.reruns.iter().map(|_| run(&original)).collect::<Result<Vec<_>>>()?;
        Ok(matches!(expected.ending, Ending::Exited(_))
            && self.rules.compare(&expected, &reruns, &run(&parallel)?).is_ok())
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

    /// Agreement counts only if the rewritten code has had a part in it.
    fn weigh(&self, evidence: Evidence, threads: u64, record: &Record) -> Result<Evidence> {
        let evidence = self.discount_timings(evidence)?;
        let has_results =
            matches!(evidence, Evidence::UsersCommand | Evidence::Compared(Agreement { compared: 1.., .. }));
        let Some(without_loops) = self.without_loops.filter(|_| has_results) else { return Ok(evidence) };
        if threads == 1 {
            return Ok(Evidence::NotParallel);
        }
        Ok(if self.passes(without_loops, record)? { Evidence::Unaffected } else { evidence })
    }

    /// Whether this program would have passed for the original too.
    fn passes(&self, program: &Rewritten, record: &Record) -> Result<bool> {
        let built = self.bench.build(Version::Parallel(program), "without-loops", &Flags::new(["-w"]))?;
        self.stages.progress.step("finding out whether the results depend on the rewritten loops");
        // Without them, it may never converge.
        let limit = self.patience.min(self.first_run.run.elapsed * 2 + Duration::from_secs(2));
        let (observed, journal) = self.bench.run_with(&built, Playback::Replay, Some(limit), &[])?;
        let got = &observed.behaviour;
        let passes = match (got.ending, self.verify_with) {
            (Ending::Exited(_), Some(command)) => self.ask_user(command, &built, got)?.is_ok(),
            _ => self.rules.compare(&self.first_run.behaviour, &record.reruns, got).is_ok(),
        };
        journal.undo()?;
        Ok(passes)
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
