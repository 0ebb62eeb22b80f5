//! How long `bfca auto` may take.
//!
//! Each strategy gets its trials in any case. Repeats and further rivals come out of an allowance of some runs
//! of the original. The user's `--budget` is a hard limit, before which the result must have been verified.

use crate::progress::Progress;
use std::cell::Cell;
use std::time::{Duration, Instant};

/// In runs of the original, with the contest's. The builds come on top.
const ALLOWANCE: f64 = 7.0;
/// In `measure_seconds`, for a short program.
const LEAST_ALLOWANCE: f64 = 4.0;
/// What the stages take before a build, and the delivery after it. Of a short budget it gets a tenth.
const MARGIN: f64 = 1.0;
/// A longer wait is announced in a log too.
const LONG_WAIT: f64 = 120.0;

pub struct Budget {
    end: Option<Instant>,
    margin: f64,
    measure_seconds: f64,
    /// The seconds of a build and of a run of the original.
    build: Cell<f64>,
    run: Cell<f64>,
    /// Whether one more run must leave the program's files at the end.
    has_files: Cell<bool>,
    /// The seconds for which the program has run so far.
    spent: Cell<f64>,
}

/// Profiling counts as tuning.
#[derive(Clone, Copy)]
pub enum Phase {
    Tuning,
    Contest,
    Delivery,
}

impl Budget {
    pub fn new(limit: Option<Duration>, measure_seconds: f64) -> Budget {
        Budget {
            end: limit.and_then(|it| Instant::now().checked_add(it)),
            margin: limit.map_or(MARGIN, |it| MARGIN.min(it.as_secs_f64() / 10.0)),
            measure_seconds,
            build: Cell::new(0.0),
            run: Cell::new(0.0),
            has_files: Cell::new(false),
            spent: Cell::new(0.0),
        }
    }

    pub fn note_build(&self, took: Duration) {
        self.build.set(took.as_secs_f64());
    }

    pub fn note_original(&self, took: Duration, has_files: bool) {
        self.run.set(took.as_secs_f64());
        self.has_files.set(has_files);
    }

    pub fn spend(&self, running: Duration) {
        self.spent.set(self.spent.get() + running.as_secs_f64());
    }

    /// The seconds that must be left when the phase ends.
    fn reserve(&self, phase: Phase) -> f64 {
        let last_run = if self.has_files.get() { self.run.get() } else { 0.0 };
        match phase {
            Phase::Tuning => {
                self.reserve(Phase::Contest) + 2.0 * self.build.get() + 1.2 * self.run.get() + self.margin
            }
            Phase::Contest => self.build.get() + last_run + self.margin,
            Phase::Delivery => 0.0,
        }
    }

    fn end_of(&self, phase: Phase) -> Option<Instant> {
        let end = self.end?;
        Some(end.checked_sub(Duration::from_secs_f64(self.reserve(phase))).unwrap_or_else(Instant::now))
    }

    /// From now on, whatever outlasts the phase is interrupted. A delivery is always finished.
    pub fn enter(&self, phase: Phase) {
        toolchain::set_deadline(if let Phase::Delivery = phase { None } else { self.end_of(phase) });
    }

    /// Whether so many more seconds fit into the phase.
    pub fn has_time(&self, phase: Phase, seconds: f64) -> bool {
        self.end_of(phase)
            .is_none_or(|end| end.saturating_duration_since(Instant::now()).as_secs_f64() >= seconds)
    }

    /// Whether there is time to wait for a busy machine, and to repeat what it has spoilt.
    pub fn may_wait(&self, seconds: f64) -> bool {
        self.measure_seconds > 0.0 && self.has_time(Phase::Tuning, seconds)
    }

    /// Whether a trial fits, with its build, if it runs as long as the original.
    pub fn has_time_for_a_trial(&self) -> bool {
        self.has_time(Phase::Tuning, self.build.get() + self.run.get())
    }

    /// Whether runs of so many seconds, which are not strictly needed, fit the allowance too.
    pub fn can_spare(&self, phase: Phase, seconds: f64) -> bool {
        let contest = if let Phase::Tuning = phase { self.run.get() } else { 0.0 };
        self.spent.get() + seconds + contest <= self.allowance() && self.has_time(phase, seconds)
    }

    fn allowance(&self) -> f64 {
        // Without time to measure, the few runs that there are have no allowance to keep to.
        if self.measure_seconds == 0.0 {
            return f64::INFINITY;
        }
        (ALLOWANCE * self.run.get()).max(LEAST_ALLOWANCE * self.measure_seconds)
    }

    /// Shows how long so many more trials and the contest should take.
    pub fn forecast(&self, trials: u32, progress: &Progress) {
        let work = f64::from(trials) * (self.build.get() + self.run.get()) + self.reserve(Phase::Tuning);
        let end = Instant::now() + Duration::from_secs_f64(work);
        progress.expect_end(self.end.map_or(end, |it| it.min(end)));
    }

    /// What to say after the first run, if the wait will be long.
    pub fn notice(&self) -> Option<String> {
        let wait = ALLOWANCE * (self.run.get() + self.build.get());
        (self.end.is_none() && wait > LONG_WAIT).then(|| {
            format!(
                "bfca: note: the original takes {:.0} s, so this may take up to {:.0} more minutes; --budget limits that",
                self.run.get(),
                (wait / 60.0).ceil()
            )
        })
    }
}
