//! Times a rewritten piece and the loops that it replaces in one run, in which they take turns.
//!
//! Both then see the same machine, whatever else it does, and a long run can end as soon as the ratio is plain.
//! That needs many entries which are much alike. Where they are not, the estimate stays unsteady and is not used.

use crate::probes::TEMPLATES;
use crate::shared::{Shared, TURN};
use ctree::{Stmt, build};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// Long enough for threads to wake, and for data to move to their cores.
const SLICE: Duration = Duration::from_millis(10);
const LEAST_SAMPLES: usize = 8;
/// The standard errors of the ratio's logarithm at which it is known well, and well enough if it is far from 1.
const SMALL_ERROR: f64 = 0.025;
const FAIR_ERROR: f64 = 0.07;
/// The run may end while pieces with this share of it are unsteady.
const NEGLIGIBLE_PERCENT: f64 = 2.0;
/// A run that is cut short must have seen entries of the usual length, within this factor.
const TYPICAL: f64 = 1.6;
/// And it must have lasted for this many pairs of slices.
const LEAST_ROUNDS: usize = 25;

/// The values of the word `TURN`.
const ORIGINALS_TURN: u64 = 1;
pub const STOP: u64 = 2;

/// Has the original run in place of the statement when it is its turn.
pub fn alternate(stmt: &mut Stmt, original: Stmt) {
    stmt.replace_with(|rewritten| {
        let turn = TEMPLATES.untyped("is_originals_turn", &[]);
        build::either(turn, vec![original], vec![rewritten]).kind
    });
}

/// Finished entries, and their nanoseconds.
#[derive(Clone, Copy, Default)]
struct Count {
    entries: f64,
    time: f64,
}

/// Two timers that take turns.
pub struct Pair {
    /// The rewritten piece's, and the original's.
    timers: [usize; 2],
    /// The original's share of the profiled run, and the nanoseconds of an entry there.
    percent: f64,
    usual: f64,
    /// The sum of the samples.
    sampled: [Count; 2],
    samples: Vec<[Count; 2]>,
}

impl Pair {
    pub fn new(timers: [usize; 2], percent: f64, usual: f64) -> Pair {
        Pair { timers, percent, usual, sampled: Default::default(), samples: Vec::new() }
    }

    /// A sample is complete once both versions have run in it.
    fn sample(&mut self, now: [Count; 2]) {
        let since = |side: usize| Count {
            entries: now[side].entries - self.sampled[side].entries,
            time: now[side].time - self.sampled[side].time,
        };
        let sample = [since(0), since(1)];
        if sample.iter().all(|it| it.entries > 0.0 && it.time > 0.0) {
            self.samples.push(sample);
            self.sampled = now;
        }
    }

    /// The nanoseconds of an entry in each version, if their ratio is known.
    pub fn steady_means(&self) -> Option<[f64; 2]> {
        if self.samples.len() < LEAST_SAMPLES {
            return None;
        }
        let means = self.sampled.map(|all| all.time / all.entries);
        // What slows both versions of a sample cancels out.
        let residual = |sample: &[Count; 2], side: usize| {
            (sample[side].time - means[side] * sample[side].entries) / self.sampled[side].time
        };
        let error =
            self.samples.iter().map(|it| (residual(it, 0) - residual(it, 1)).powi(2)).sum::<f64>().sqrt();
        let is_far_from_even = (means[1] / means[0]).ln().abs() > 4.0 * error;
        (error <= SMALL_ERROR || error <= FAIR_ERROR && is_far_from_even).then_some(means)
    }

    fn is_settled(&self) -> bool {
        self.steady_means().is_some_and(|[_, original]| (original / self.usual).ln().abs() <= TYPICAL.ln())
    }
}

/// Gives the versions their turns until the run ends. Returns whether it has cut the run short.
pub fn watch(pairs: &mut [Pair], may_stop: bool, shared: &Shared, ended: &AtomicBool) -> bool {
    for round in 1.. {
        for turn in [0, ORIGINALS_TURN] {
            if pairs.is_empty() || ended.load(Ordering::Relaxed) {
                return false;
            }
            shared.set_word(TURN, turn);
            std::thread::sleep(SLICE);
        }
        let rows = Vec::from_iter(shared.rows());
        for pair in pairs.iter_mut() {
            pair.sample(pair.timers.map(|timer| {
                let [entries, time, open] = rows[timer];
                Count { entries: entries.saturating_sub(open) as f64, time: time as f64 }
            }));
        }
        if may_stop && round % LEAST_ROUNDS == 0 {
            let unsettled: f64 = pairs.iter().filter(|it| !it.is_settled()).map(|it| it.percent).sum();
            if unsettled < NEGLIGIBLE_PERCENT && pairs.iter().any(Pair::is_settled) {
                break;
            }
        }
    }
    shared.set_word(TURN, STOP);
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each sample has ten entries of each version, with these times for one entry.
    fn means(samples: impl Iterator<Item = [f64; 2]>) -> Option<[f64; 2]> {
        let mut pair = Pair::new([0, 1], 50.0, 100.0);
        let mut now = [Count::default(); 2];
        for times in samples {
            for (count, time) in now.iter_mut().zip(times) {
                *count = Count { entries: count.entries + 10.0, time: count.time + 10.0 * time };
            }
            pair.sample(now);
        }
        pair.steady_means()
    }

    #[test]
    fn a_disturbance_of_both_versions_leaves_the_ratio_steady() {
        let samples = (0..20).map(|at| if at < 5 { [150.0, 300.0] } else { [50.0, 100.0] });
        assert_eq!(means(samples), Some([75.0, 150.0]));
    }

    #[test]
    fn few_samples_or_one_huge_entry_give_no_ratio() {
        assert_eq!(means((0..5).map(|_| [50.0, 100.0])), None);
        assert_eq!(means((0..20).map(|at| [100.0, if at == 7 { 5000.0 } else { 100.0 }])), None);
    }
}
