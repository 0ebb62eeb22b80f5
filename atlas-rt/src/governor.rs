//! Decides, from timings alone, whether to speculate, with which mechanism and on how many threads.
//!
//! It times the plain loop, tries each mechanism for a short period, and keeps the best if that is
//! faster. While one pays, its periods grow, each after a new timing of the plain loop. When none
//! does, the loop rests for twice as long as the time before.

use crate::abi::MOST_MECHANISMS;

/// All times are in nanoseconds.
const PROBE: u64 = 60_000;
const TRIAL: u64 = 1_000_000;
const LONGEST_PERIOD: u64 = 16_000_000;
/// Less work than this does not pay for waking the workers.
const LEAST_WORK: u64 = 150_000;
/// A loop with less than this in all cannot win back the start of the workers and the trials.
const LEAST_TOTAL: u64 = 25_000_000;
/// The same, once another loop has started them.
const LEAST_TOTAL_WITH_TEAM: u64 = 3_000_000;
const CHUNK: u64 = 16_000;
const LEAST_CHUNK: u64 = 2_500;
const LONGEST_CHUNK: u64 = 64_000;
/// What a chunk costs the leader, over the number of chunks that a restart loses.
const CHUNK_OVERHEAD: u64 = 200;
const LEAST_CHUNKS: u64 = 32;
const LEAST_HEAD_START: u32 = 2;
const MOST_HEAD_START: u32 = 8;
/// Speed-ups, in percent.
const PAYS: u64 = 105;
const GOOD_PER_WORKER: u64 = 45;
const EXCELLENT_PER_WORKER: u64 = 70;
/// A mechanism that pays is compared with all the others soon after, and then at this interval.
const FIRST_COMPARISON: u32 = 5;
const PERIODS_BETWEEN_COMPARISONS: u32 = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stretch {
    /// That many iterations run plainly.
    Rest(u64),
    /// The same, and their time is to be reported.
    Probe(u64),
    Speculate(Period),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Period {
    pub iterations: u64,
    /// It ends after this long, even with iterations left.
    pub patience: u64,
    pub chunk: u64,
    pub chunk_time: u64,
    pub mechanism: u32,
    pub workers: u32,
    pub head_start: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub iterations: u64,
    pub time: u64,
    pub kept: u64,
    pub squashed: u64,
    /// How long the leader waited for workers.
    pub waited: u64,
    /// How long it ran chunks of its own.
    pub worked: u64,
    /// How often a read-mostly round ended at a store.
    pub restarts: u64,
}

/// What a loop has to work with.
#[derive(Clone, Copy)]
pub struct Means {
    pub mechanisms: u32,
    pub workers: u32,
    pub has_team: bool,
    pub is_forced: bool,
    pub block: Option<u64>,
}

/// All zero at first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Governor {
    pub rest: u64,
    /// Picoseconds for a plain iteration, or 0 if not known.
    cost: u64,
    is_cost_fresh: bool,
    /// How long the loop has run before its first trial. `LEAST_TOTAL` or more once that is due.
    warm_up: u64,
    /// The probe or period so far. It may span several entries of the loop.
    sum: Tally,
    mechanism: u32,
    /// How many periods the mechanism has paid for. 0 while mechanisms are on trial.
    wins: u32,
    has_just_lost: bool,
    periods: u32,
    /// Whether the trials go on after a good one.
    is_comparing: bool,
    best_mechanism: u32,
    best_gain: u64,
    failures: u32,
    /// The number of workers is halved this often.
    halvings: u32,
    more_head_start: u32,
    /// How long a chunk of each mechanism is to take, or 0 for `CHUNK`.
    chunk_times: [u32; MOST_MECHANISMS],
}

fn scaled(value: u64, by: u64, over: u64) -> u64 {
    value.saturating_mul(by) / over.max(1)
}

impl Governor {
    fn iterations_in(&self, time: u64) -> u64 {
        scaled(time, 1000, self.cost).max(1)
    }

    pub fn least_trips(&self) -> u64 {
        if self.cost == 0 { 0 } else { self.iterations_in(LEAST_WORK).max(2) }
    }

    /// Called for an entry that is too short, now and then.
    pub fn doubt_cost(&mut self) {
        self.cost = 0;
        self.is_cost_fresh = false;
        self.sum = Tally::default();
    }

    fn period_time(&self) -> u64 {
        (TRIAL << self.wins.min(8)).min(LONGEST_PERIOD).max(scaled(self.cost, LEAST_CHUNKS, 1000))
    }

    /// What to do next, with `left` iterations to go.
    pub fn plan(&mut self, left: u64, means: Means) -> Stretch {
        if means.is_forced {
            return Stretch::Speculate(self.forced_period(left, means));
        }
        if self.rest > 0 {
            let count = self.rest.min(left);
            self.rest -= count;
            return Stretch::Rest(count);
        }
        if !self.is_cost_fresh {
            let guess = if self.cost == 0 { 1 } else { self.iterations_in(PROBE) };
            return Stretch::Probe(guess.max(self.sum.iterations).min(left));
        }
        if left < self.least_trips() {
            return Stretch::Rest(left);
        }
        if let Some(count) = self.warm_up(left, means) {
            return Stretch::Rest(count);
        }
        let workers = (means.workers >> self.halvings).max(1);
        let chunk = means.block.unwrap_or_else(|| self.chunk(left, workers));
        let iterations = self.iterations_in(self.period_time()).max(chunk.saturating_mul(LEAST_CHUNKS));
        let iterations = iterations.saturating_mul(u64::from(workers) + 1);
        Stretch::Speculate(Period {
            // A short tail would run plainly.
            iterations: if left / 2 < iterations { left } else { iterations },
            patience: scaled(self.cost, iterations, if self.wins == 0 { 2000 } else { 1000 }),
            chunk,
            chunk_time: scaled(self.cost, chunk, 1000),
            mechanism: self.mechanism,
            workers,
            head_start: LEAST_HEAD_START + self.more_head_start,
        })
    }

    /// A longer one than usual must leave enough of them to share.
    fn chunk(&self, left: u64, workers: u32) -> u64 {
        let time =
            Some(self.chunk_times[self.mechanism as usize % MOST_MECHANISMS].into()).filter(|it| *it > 0);
        let most = (left / LEAST_CHUNKS / u64::from(workers + 1)).max(self.iterations_in(CHUNK));
        self.iterations_in(time.unwrap_or(CHUNK)).min(most)
    }

    /// The iterations to run plainly, while the loop may yet be too short in all.
    fn warm_up(&mut self, left: u64, means: Means) -> Option<u64> {
        // The first iterations meet cold caches, and foretell too much.
        let ahead = if self.warm_up < TRIAL { 0 } else { scaled(self.cost, left, 1000) };
        if self.warm_up.saturating_add(ahead)
            >= if means.has_team { LEAST_TOTAL_WITH_TEAM } else { LEAST_TOTAL }
        {
            self.warm_up = LEAST_TOTAL;
            return None;
        }
        // Later iterations may cost far more than these.
        let count = self.iterations_in(TRIAL).min((left / 16).max(self.iterations_in(PROBE))).min(left);
        self.warm_up += scaled(self.cost, count, 1000);
        self.is_cost_fresh = false;
        Some(count)
    }

    fn forced_period(&self, left: u64, means: Means) -> Period {
        let chunks = 4 * (u64::from(means.workers) + 1);
        let by_time = if self.cost == 0 { 16 } else { self.iterations_in(CHUNK) };
        let chunk = means.block.unwrap_or_else(|| (left / chunks / 4).clamp(1, by_time));
        Period {
            iterations: chunk.saturating_mul(chunks << self.wins.min(6)).min(left),
            patience: u64::MAX,
            chunk,
            chunk_time: scaled(self.cost, chunk, 1000),
            mechanism: self.mechanism,
            workers: means.workers,
            head_start: LEAST_HEAD_START,
        }
    }

    /// Adds to the sum, and hands that over once it covers `enough` time.
    fn gather(&mut self, tally: Tally, enough: u64) -> Option<Tally> {
        let sum = &mut self.sum;
        sum.iterations += tally.iterations;
        sum.time += tally.time;
        sum.kept += tally.kept;
        sum.squashed += tally.squashed;
        sum.waited += tally.waited;
        sum.restarts += tally.restarts;
        (sum.time >= enough && sum.iterations > 0).then(|| core::mem::take(sum))
    }

    pub fn probed(&mut self, tally: Tally) {
        if let Some(sum) = self.gather(tally, PROBE / 2) {
            self.cost = scaled(sum.time, 1000, sum.iterations).max(1);
            self.is_cost_fresh = true;
            self.warm_up = self.warm_up.saturating_add(sum.time);
        }
    }

    pub fn speculated(&mut self, tally: Tally, means: Means) {
        if means.is_forced {
            self.cost = scaled(tally.time, 1000, tally.iterations).max(1);
            self.wins = if tally.kept * 4 >= tally.iterations { self.wins.saturating_add(1) } else { 0 };
            self.mechanism = (self.mechanism + u32::from(self.wins == 0)) % means.mechanisms;
            return;
        }
        let Some(sum) = self.gather(tally, self.period_time() / 4) else { return };
        let gain = scaled(self.cost, sum.iterations, sum.time * 10);
        // A probe that was interrupted makes any period look good, even one that kept nothing.
        let gain = gain.min(scaled(sum.iterations, 120, sum.iterations.saturating_sub(sum.kept)));
        let gain = if sum.kept * 20 < sum.iterations { 0 } else { gain };
        let workers = (means.workers >> self.halvings).max(1);
        if sum.squashed * 3 > sum.kept && workers > 1 {
            self.halvings += 1;
        } else if sum.squashed * 20 < sum.kept {
            self.halvings = self.halvings.saturating_sub(1);
        }
        // Short chunks cost more to hand over, and long ones lose more at each squash.
        let between_squashes = sum.time / (sum.squashed + 1);
        let least = if sum.restarts > 0 { LEAST_CHUNK } else { CHUNK };
        self.chunk_times[self.mechanism as usize % MOST_MECHANISMS] =
            between_squashes.saturating_mul(CHUNK_OVERHEAD).isqrt().clamp(least, LONGEST_CHUNK) as u32;
        // Running further ahead evens out uneven chunks, but finds staler data.
        self.more_head_start = match sum.waited * 100 / sum.time.max(1) {
            3.. if sum.squashed * 10 < sum.kept && sum.restarts == 0 => {
                (self.more_head_start + 1).min(MOST_HEAD_START - LEAST_HEAD_START)
            }
            _ if sum.squashed > 0 && sum.waited * 100 < sum.time => self.more_head_start.saturating_sub(1),
            _ => self.more_head_start,
        };
        self.is_cost_fresh = false;
        let is_good = gain >= 100 + GOOD_PER_WORKER * u64::from(workers);
        if self.wins == 0 {
            self.judge_trial(gain, is_good && !self.is_comparing, means)
        } else {
            self.judge_period(gain, means)
        }
    }

    fn judge_trial(&mut self, gain: u64, is_good: bool, means: Means) {
        if gain > self.best_gain {
            self.best_gain = gain;
            self.best_mechanism = self.mechanism;
        }
        if !is_good && self.mechanism + 1 < means.mechanisms {
            // Against the same timing of the plain loop, whose noise then favours none.
            self.mechanism += 1;
            self.is_cost_fresh = true;
        } else if core::mem::take(&mut self.best_gain) >= PAYS {
            self.mechanism = self.best_mechanism;
            self.wins = if self.is_comparing { 3 } else { 1 };
            self.has_just_lost = false;
        } else {
            self.mechanism = 0;
            self.is_comparing = false;
            self.rest = self.iterations_in(self.period_time().saturating_mul(1 << self.failures.min(8)));
            self.failures = self.failures.saturating_add(1);
        }
    }

    fn judge_period(&mut self, gain: u64, means: Means) {
        let has_lost = gain < PAYS;
        self.periods = self.periods.wrapping_add(1);
        self.is_comparing = gain < 100 + EXCELLENT_PER_WORKER * u64::from(means.workers)
            && means.mechanisms > 1
            && self.periods % PERIODS_BETWEEN_COMPARISONS == FIRST_COMPARISON;
        if has_lost && self.has_just_lost || self.is_comparing {
            self.mechanism = 0;
            self.wins = 0;
        } else if !has_lost {
            self.wins = self.wins.saturating_add(1);
            self.failures = self.failures.saturating_sub(1);
        }
        self.has_just_lost = has_lost;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs a second of a loop whose iterations take 100 ns plainly, and these times under each mechanism.
    /// Returns how long that takes, in percent.
    fn simulate(costs: &[u64]) -> u64 {
        let means = Means {
            mechanisms: costs.len() as u32,
            workers: 1,
            has_team: false,
            is_forced: false,
            block: None,
        };
        let mut governor = Governor::default();
        let mut left = 10_000_000;
        let mut total = 0;
        while left > 0 {
            let stretch = governor.plan(left, means);
            let (iterations, cost) = match stretch {
                Stretch::Rest(count) | Stretch::Probe(count) => (count, 100),
                Stretch::Speculate(period) => {
                    let cost = costs[period.mechanism as usize];
                    (period.iterations.min(period.patience / cost), cost)
                }
            };
            let tally =
                Tally { iterations, time: iterations * cost, kept: iterations / 2, ..Tally::default() };
            match stretch {
                Stretch::Rest(_) => {}
                Stretch::Probe(_) => governor.probed(tally),
                Stretch::Speculate(_) => governor.speculated(tally, means),
            }
            left -= iterations;
            total += tally.time;
        }
        total / 10_000_000
    }

    #[test]
    fn the_best_mechanism_is_found() {
        assert!(simulate(&[300, 55, 80]) <= 56);
        assert!(simulate(&[90, 300, 75]) <= 77);
    }

    /// Of entries whose iterations take 100 ns, the number of the first that has a trial.
    fn first_trial(entries: u64, trips: u64) -> Option<u64> {
        let means = Means { mechanisms: 1, workers: 1, has_team: false, is_forced: false, block: None };
        let mut governor = Governor::default();
        for entry in 0..entries {
            let mut left = trips;
            while left > 0 {
                left -= match governor.plan(left, means) {
                    Stretch::Speculate(_) => return Some(entry),
                    Stretch::Rest(count) => count,
                    Stretch::Probe(iterations) => {
                        governor.probed(Tally { iterations, time: iterations * 100, ..Tally::default() });
                        iterations
                    }
                };
            }
        }
        None
    }

    #[test]
    fn trials_wait_until_the_loop_has_enough_work_in_all() {
        assert_eq!(first_trial(1, 200_000), None);
        assert_eq!(first_trial(1, 300_000), Some(0));
        assert_eq!(first_trial(8, 30_000), None);
        assert_eq!(first_trial(100, 30_000), Some(8));
    }

    #[test]
    fn failed_trials_cost_little() {
        assert!(simulate(&[400]) <= 102);
        assert!(simulate(&[400, 150, 1000]) <= 105);
    }
}
