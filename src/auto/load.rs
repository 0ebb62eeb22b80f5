//! Whether other programs have disturbed a timing. Threads that must share their cores lose any.

use anyhow::Result;
use std::cell::Cell;
use std::time::{Duration, Instant};

/// How long to wait for a busy machine, each time that it has been quiet in between.
const PATIENCE: Duration = Duration::from_secs(4);
const GLANCE: Duration = Duration::from_millis(200);
const MOST_REPEATS: u32 = 3;
/// The kernel's counts are too coarse for less.
const LEAST_TICKS: u64 = 5;

/// Processor time so far on the cores that we may use, in the kernel's ticks.
#[derive(Clone, Copy, Debug)]
pub struct Ticks {
    cores: usize,
    all: u64,
    /// Neither idle, nor spent by us or by a child that has ended.
    others: u64,
}

impl Ticks {
    pub fn now() -> Option<Ticks> {
        let read = |path| std::fs::read_to_string(path).ok();
        let allowed = rustix::thread::sched_getaffinity(None).ok()?;
        let is_allowed = |core| core < rustix::thread::CpuSet::MAX_CPU && allowed.is_set(core);
        Ticks::parse(&read("/proc/stat")?, &read("/proc/self/stat")?, is_allowed)
    }

    fn parse(machine: &str, process: &str, is_allowed: impl Fn(usize) -> bool) -> Option<Ticks> {
        let numbers = |text: &str, first, count| -> Option<Vec<u64>> {
            text.split_whitespace().skip(first).take(count).map(|word| word.parse().ok()).collect()
        };
        let mut ticks = Ticks { cores: 0, all: 0, others: 0 };
        for line in machine.lines() {
            let core = line.split(' ').next().and_then(|name| name.strip_prefix("cpu")?.parse().ok());
            if core.is_some_and(&is_allowed) {
                let states = numbers(line, 1, 8)?;
                let all = states.iter().sum::<u64>();
                ticks.cores += 1;
                ticks.all += all;
                ticks.others += all - states.get(3..5)?.iter().sum::<u64>();
            }
        }
        let ours = numbers(process.rsplit_once(')')?.1, 11, 4)?.iter().sum();
        Some(Ticks { others: ticks.others.saturating_sub(ours), ..ticks })
    }

    /// The share of all cores that other programs have used since `earlier`.
    pub fn others_share_since(self, earlier: Ticks) -> f64 {
        self.others.saturating_sub(earlier.others) as f64 / self.all.saturating_sub(earlier.all).max(1) as f64
    }

    /// Whether they have taken enough from the cores that so many threads need to spoil a timing.
    fn is_busy_since(self, earlier: Ticks, threads: usize) -> bool {
        let needed = threads.min(self.cores) as f64;
        let taken = self.others_share_since(earlier) * self.cores as f64 - (self.cores as f64 - needed);
        self.others >= earlier.others + LEAST_TICKS && taken >= (0.1 * needed).max(0.25)
    }
}

/// Repeats the timings that were disturbed, unless the machine stays busy.
pub struct Lookout {
    has_given_up: Cell<bool>,
}

impl Lookout {
    pub fn new() -> Lookout {
        Lookout { has_given_up: Cell::new(false) }
    }

    /// `may_repeat` is told how many seconds that would take.
    pub fn undisturbed<T>(
        &self,
        may_repeat: impl Fn(f64) -> bool,
        mut timing: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        let mut repeats = 0;
        loop {
            let started = Instant::now();
            let (outcome, was_busy) = watched(&mut timing)?;
            if !was_busy {
                self.has_given_up.set(false);
            }
            let cost = started.elapsed() + PATIENCE;
            if !was_busy
                || repeats == MOST_REPEATS
                || !may_repeat(cost.as_secs_f64())
                || !self.await_quiet()?
            {
                return Ok(outcome);
            }
            repeats += 1;
        }
    }

    fn await_quiet(&self) -> Result<bool> {
        let started = Instant::now();
        while !self.has_given_up.get() {
            let glance = || {
                std::thread::sleep(GLANCE);
                toolchain::check_for_interruption()
            };
            if !watched(glance)?.1 {
                return Ok(true);
            }
            self.has_given_up.set(started.elapsed() > PATIENCE);
        }
        Ok(false)
    }
}

/// Also returns whether other programs were busy meanwhile.
fn watched<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, bool)> {
    let before = Ticks::now();
    let outcome = work()?;
    let was_busy =
        before.zip(Ticks::now()).is_some_and(|(then, now)| now.is_busy_since(then, stage::threads()));
    Ok((outcome, was_busy))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Over 100 ticks, on four cores of which the last is not ours.
    fn ticks(busy: [u64; 4], ours: u64) -> [Ticks; 2] {
        let parse = |busy: [u64; 4], all: u64, ours| {
            let line =
                |core: usize| format!("cpu{core} {} 0 0 {} 0 0 0 0 0 0\n", busy[core], all - busy[core]);
            let machine = "cpu  9 9 9 9 9 9 9 9 9 9\n".to_owned() + &String::from_iter((0..4).map(line));
            Ticks::parse(&machine, &format!("7 (a) b) S 1 1 1 0 -1 0 0 0 0 0 0 0 {ours} 0 20"), |core| {
                core < 3
            })
            .unwrap()
        };
        [parse([0; 4], 0, 0), parse(busy, 100, ours)]
    }

    #[test]
    fn neither_our_own_children_nor_other_cores_count() {
        let [before, after] = ticks([100, 100, 75, 100], 200);
        assert_eq!(after.others_share_since(before), 0.25);
    }

    #[test]
    fn others_disturb_only_if_they_leave_too_few_cores() {
        let [before, after] = ticks([100, 100, 100, 0], 200);
        assert!(after.is_busy_since(before, 3));
        assert!(!after.is_busy_since(before, 2));
    }
}
