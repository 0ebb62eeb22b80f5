//! Runs the two versions in turn. Every parallel run is checked, and every run is timed.
//!
//! The trials have said what the whole should gain. These runs can only contradict that, as when threads cost the
//! sequential parts something.

use super::bench::{Bench, Built, Observation, save};
use super::budget::{Budget, Phase};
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
/// Whole runs that show this much more than `min_speedup` need no repeat, if they bear the trials out.
const CLEAR_LEAD: f64 = 0.15;
/// They do so if they show this part of the expected speed-up.
const BORNE_OUT: f64 = 0.88;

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
        /// `None` if it does not pay.
        gain: Option<Trial>,
    },
    /// The trials promise too little for a contest.
    TooLittle(Trial),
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
    pub budget: &'a Budget,
    pub rules: Rules<'a>,
    pub verify_with: Option<&'a str>,
    pub original: &'a Built,
    pub first_run: &'a Observation,
    pub rewritten: &'a Rewritten,
    /// The program in which the chosen loops do nothing. `None` if no loop is chosen.
    pub without_loops: Option<&'a Rewritten>,
    /// Those loops are only reordered, so no thread is due.
    pub is_serial: bool,
    /// The whole run, by the trials. `None` if they do not cover all changes.
    pub expected: Option<Trial>,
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
        let workshop = &self.bench.workshop;
        let Contest { rewritten, without_loops, .. } = *self;
        let build = || workshop.build(Version::Parallel(rewritten), "parallel", &Flags::default());
        let build_without = || {
            let build =
                |program| workshop.build(Version::Parallel(program), "without-loops", &Flags::new(["-w"]));
            without_loops.map(build).transpose()
        };
        // Two of a project's own builds could meet in a file outside their copies.
        let (parallel, without_loops) = if self.bench.options.needs_copy() {
            (build(), build_without())
        } else {
            stage::parallel::both(build, build_without)
        };
        let parallel = parallel?;
        let without_loops = without_loops?;
        let mut record = Record::default();
        self.add(&mut record.times.original, Timed::OriginalProgram, self.first_run);
        loop {
            self.stages.progress.step("running the parallel program");
            let (observed, journal) = self
                .bench
                .undisturbed(|| self.bench.run_with(&parallel, Playback::Replay, Some(self.patience), &[]))?;
            let threads = workshop.clock.threads()?;
            if let Ending::TimedOut(limit) = observed.run.ending {
                return Ok(Outcome::TooSlow(limit));
            }
            self.budget.spend(observed.run.elapsed);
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
                let gain = self.gain(&record.times);
                let evidence = match gain {
                    Some(_) => self.weigh(evidence, threads, without_loops.as_ref(), &record)?,
                    None => evidence,
                };
                return Ok(Outcome::Agreed { evidence, times: record.times, gain });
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
        let observed = self.bench.undisturbed(|| self.bench.run(self.original, Playback::Replay, None))?;
        self.budget.spend(observed.run.elapsed);
        let Ending::Exited(_) = observed.run.ending else {
            anyhow::bail!(observed.run.describe("when run again, the original program"));
        };
        self.add(&mut record.times.original, Timed::OriginalProgram, &observed);
        if observed.behaviour != self.first_run.behaviour {
            record.reruns.truncate(RERUNS - 1);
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
        // What changes slowly, such as the machine's load, shows only in a run that comes after this one.
        for _ in 0..(RERUNS + 1).saturating_sub(record.times.original.len()).max(1) {
            if compared.is_ok() {
                break;
            }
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
        let original = self.bench.workshop.build(Version::Original, "original-unfused", &flags)?;
        let parallel =
            self.bench.workshop.build(Version::Parallel(self.rewritten), "parallel-unfused", &flags)?;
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
    fn weigh(
        &self,
        evidence: Evidence,
        threads: u64,
        without_loops: Option<&Built>,
        record: &Record,
    ) -> Result<Evidence> {
        let evidence = self.discount_timings(evidence)?;
        let has_results =
            matches!(evidence, Evidence::UsersCommand | Evidence::Compared(Agreement { compared: 1.., .. }));
        let Some(without_loops) = without_loops.filter(|_| has_results) else { return Ok(evidence) };
        if threads == 1 && !self.is_serial {
            return Ok(Evidence::NotParallel);
        }
        Ok(if self.passes(without_loops, record)? { Evidence::Unaffected } else { evidence })
    }

    /// Whether this program would have passed for the original too.
    fn passes(&self, built: &Built, record: &Record) -> Result<bool> {
        self.stages.progress.step("finding out whether the results depend on the rewritten loops");
        // Without them, it may never converge.
        let limit = self.patience.min(self.first_run.run.elapsed * 2 + Duration::from_secs(2));
        let (observed, journal) = self.bench.run_with(built, Playback::Replay, Some(limit), &[])?;
        let got = &observed.behaviour;
        let passes = match (got.ending, self.verify_with) {
            (Ending::Exited(_), Some(command)) => self.ask_user(command, built, got)?.is_ok(),
            _ => self.rules.compare(&self.first_run.behaviour, &record.reruns, got).is_ok(),
        };
        journal.undo()?;
        Ok(passes)
    }

    /// On one clock even timings agree, which says nothing about the results.
    fn discount_timings(&self, evidence: Evidence) -> Result<Evidence> {
        let is_short =
            matches!(evidence, Evidence::Compared(Agreement { compared: 1..=MOST_LINES_OF_TIMINGS, .. }));
        if !is_short || self.bench.workshop.clock.readings()? < 2 {
            return Ok(evidence);
        }
        self.stages.progress.step("finding out which output is a timing");
        let skewed = self.bench.run(self.original, Playback::Skew, Some(self.patience))?;
        let has_result = self.rules.shares_a_result(&self.first_run.behaviour, &skewed.behaviour);
        Ok(if has_result { evidence } else { Evidence::OnlyTimings })
    }

    fn is_borne_out(&self, times: &Times) -> bool {
        self.expected.is_none_or(|it| times.speedup() >= BORNE_OUT * it.speedup())
    }

    fn has_enough(&self, times: &Times) -> bool {
        let settings = &self.stages.pipeline.auto;
        let pairs = times.parallel.len();
        let pair = times.original[0] + times.parallel[0];
        let is_clear = times.speedup() >= settings.min_speedup + CLEAR_LEAD && self.is_borne_out(times);
        let wanted = if is_clear {
            if pair < settings.measure_seconds || settings.measure_seconds == 0.0 { 2 } else { 1 }
        } else {
            ((settings.measure_seconds / pair) as usize).clamp(PAIRS_IN_DOUBT, MOST_PAIRS)
        };
        // All that has been gained is not given up on one run.
        let is_needed = pairs < 2 && self.gain(times).is_none();
        let may_go_on = if is_needed {
            self.budget.has_time(Phase::Contest, pair)
        } else {
            self.budget.can_spare(Phase::Contest, pair)
        };
        pairs >= wanted || !may_go_on
    }

    /// Noise in whole runs can hide a gain that the trials show plainly, but a loss counts.
    fn gain(&self, times: &Times) -> Option<Trial> {
        let measured = Trial { original: times.original[0], parallel: times.parallel[0] };
        let least = self.stages.pipeline.auto.min_speedup;
        match self.expected {
            Some(expected) if self.is_borne_out(times) && times.lenient_speedup() >= least.min(1.0) => {
                Some(expected)
            }
            _ => (measured.speedup() >= least).then_some(measured),
        }
    }
}

impl Times {
    /// Other work on the machine only ever adds time, so the best runs are compared.
    pub fn speedup(&self) -> f64 {
        self.original[0] / self.parallel[0]
    }

    /// Against the original's middle run. A loss that this does not show is within the noise.
    fn lenient_speedup(&self) -> f64 {
        self.original[self.original.len() / 2] / self.parallel[0]
    }
}
