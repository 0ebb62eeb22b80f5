//! Counts and times for every loop, from one run, or from a few of a short one.
//!
//! The counts are exact. For the times, the program only stores which loop it is in, and we look at
//! that from outside about a thousand times a second. A probe never reads a clock, so a loop that
//! is entered very often costs two stores an entry, and one in a perfect nest costs none.

use crate::control::{self, Observer, Within};
use crate::executable::{Observed, Setup};
use crate::functions::{FunctionTimes, Functions};
use crate::outline::{Outline, Slot};
use crate::probes::probe;
use crate::shared::{DEPTH, FINISHED, LEAF, Layout, OUTSIDE, RESULTS, STACK, STACK_MARKS, Shared};
use crate::stores::Branches;
use anyhow::Result;
use ctree::{LoopProfile, Program, Stmt};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Short runs are sampled more densely, so that they get enough samples too.
const INTERVALS: [Duration; 2] = [Duration::from_micros(100), Duration::from_millis(1)];
/// With fewer samples inside loops than this, a hot one may have been missed.
const LEAST_SAMPLES: u32 = 20;
/// On a busy machine, a run this short can end before we have had a core to look from.
const SHORT_RUN: Duration = Duration::from_millis(100);
const MOST_RUNS: u32 = 8;
/// A loop with this many trips and no sample may have fallen into such a gap, which a few more runs will show.
const LONG_LOOP: u64 = 10_000;
const LONG_GAP: Duration = Duration::from_millis(1);
const RUNS_FOR_UNSEEN_LOOPS: u32 = 4;

/// Builds what [`profile`] would run.
pub fn prepare(program: &Program, setup: &Setup) -> Result<()> {
    let outline = Outline::new(program);
    let functions = Functions::of(program, outline.loops.len());
    let branches = Branches::of(program, functions.rows());
    let (with_probes, _) = instrumented(program, &outline, &functions, &branches);
    setup.build(&with_probes, Layout::Counts(branches.rows())).map(drop)
}

/// Sets the profile of every loop, and returns how long the run took, and the nanoseconds in no loop by function.
pub fn profile(program: &mut Program, setup: &Setup) -> Result<(Duration, BTreeMap<String, u64>)> {
    let outline = Outline::new(program);
    let functions = Functions::of(program, outline.loops.len());
    let branches = Branches::of(program, functions.rows());
    let (with_probes, callees) = instrumented(program, &outline, &functions, &branches);
    let executable = setup.build(&with_probes, Layout::Counts(branches.rows()))?;
    let mut times = Times::new(outline.loops.len());
    let shared = loop {
        let (Observed { shared, elapsed }, watched) = executable
            .run_watched(|shared, ended| sample(&outline, &functions, shared, ended, &mut times))?;
        times.runs += 1;
        times.elapsed += elapsed;
        times.longest_gap = times.longest_gap.max(elapsed.saturating_sub(watched));
        if !setup.restores_files || times.are_enough(shared.rows().map(|[_, trips]| trips)) {
            break shared;
        }
    };

    let Times { runs, .. } = times;
    let elapsed = times.elapsed / runs;
    functions.record(program, &shared, &times.of_functions, runs);
    let counts: Vec<[u64; 2]> = shared.rows().collect();
    program.for_each_loop_mut(|looped| {
        looped.profile = outline.slot(looped.id).map(|slot| {
            let [entries, trips] = counts[slot];
            // The mark of a perfect nest names its innermost loop, even if control never gets there.
            let hidden =
                |slot: Slot| if counts[slot][0] == 0 { times.inclusive[slot] } else { Duration::ZERO };
            let child = outline.loops[slot].only_child.and_then(|child| outline.slot(child));
            let inclusive = times.inclusive[slot] - hidden(slot);
            let exclusive = (times.exclusive[slot] + child.map_or(Duration::ZERO, hidden)).min(inclusive);
            let callers = times.callers[slot]
                .iter()
                .map(|(caller, time)| (outline.loops[*caller].id, (*time / runs).as_nanos() as u64));
            LoopProfile {
                entries,
                trips,
                callers: callers.collect(),
                ..crate::timed(inclusive / runs, exclusive / runs, elapsed)
            }
        });
    });
    branches.record(program, counts.as_flattened());
    let named = (1..).zip(callees).filter_map(|(mark, name)| Some((name, *times.outside.get(&mark)? / runs)));
    Ok((elapsed, named.map(|(name, time)| (name, time.as_nanos() as u64)).collect()))
}

/// With the names of [`crate::outside`]'s marks.
fn instrumented(
    program: &Program,
    outline: &Outline,
    functions: &Functions,
    branches: &Branches,
) -> (Program, Vec<String>) {
    let mut program = program.clone();
    functions.instrument(&mut program);
    let callees = crate::outside::instrument(&mut program);
    for (index, (unit, slots)) in program.units.iter_mut().zip(&outline.units).enumerate() {
        let of_branches = branches.instrument(unit, index);
        control::instrument(unit, outline, &Marks { outline, slots: slots.clone() });
        let holes = [("loops", slots.len()), ("results", RESULTS + 2 * slots.start)];
        unit.prelude.insert(0, probe("counts", &[holes, of_branches].concat()));
    }
    (program, callees)
}

struct Marks<'a> {
    outline: &'a Outline,
    slots: Range<Slot>,
}

impl Marks<'_> {
    /// The mark on the stack and the leaf's mark while control is `within` a loop; 0 for none.
    fn marks(&self, within: Within) -> (usize, usize) {
        let calls = |slot: &Slot| self.outline.loops[*slot].may_call_loops;
        let caller = self.outline.nest(within).find(calls);
        let only_child = |slot: &Slot| self.outline.slot(self.outline.loops[*slot].only_child?);
        let leaf = std::iter::successors(within.filter(|slot| !calls(slot)), only_child).last();
        let mark = |slot: Within| slot.map_or(0, |slot| slot + 1);
        (mark(caller), mark(leaf))
    }
}

impl Observer for Marks<'_> {
    const CONDITION_STARTS_ITERATION: bool = false;

    fn prologue(&self) -> Stmt {
        probe("read_depth", &[("depth", DEPTH)])
    }

    fn entry(&self, slot: Slot) -> Vec<Stmt> {
        vec![probe("count_entry", &[("loop", slot - self.slots.start)])]
    }

    fn iteration(&self, slot: Slot) -> Vec<Stmt> {
        vec![probe("count_trip", &[("loop", slot - self.slots.start)])]
    }

    fn movement(&self, from: Option<Within>, to: Within) -> Vec<Stmt> {
        let (was_caller, was_leaf) = from.map(|from| self.marks(from)).unzip();
        let (caller, leaf) = self.marks(to);
        let mut probes = Vec::new();
        if caller != 0 && was_caller != Some(caller) {
            probes
                .push(probe("show_caller", &[("stack", STACK), ("last", STACK_MARKS - 1), ("mark", caller)]));
        }
        if was_caller.map(|mark| mark != 0) != Some(caller != 0) {
            probes.push(probe("show_depth", &[("depth", DEPTH), ("more", usize::from(caller != 0))]));
        }
        if was_leaf != Some(leaf) {
            probes.push(probe("show_leaf", &[("leaf", LEAF), ("mark", leaf)]));
        }
        probes
    }

    fn needs_prologue(&self, slot: Slot) -> bool {
        self.outline.loops[slot].may_call_loops
    }
}

/// Summed over the runs.
struct Times {
    runs: u32,
    elapsed: Duration,
    samples_in_loops: u32,
    longest_gap: Duration,
    inclusive: Vec<Duration>,
    exclusive: Vec<Duration>,
    /// For the outermost loop of a function, by the nearest loop of its callers.
    callers: Vec<BTreeMap<Slot, Duration>>,
    of_functions: FunctionTimes,
    /// In no loop, by mark.
    outside: BTreeMap<u64, Duration>,
}

impl Times {
    fn new(loops: usize) -> Times {
        Times {
            runs: 0,
            elapsed: Duration::ZERO,
            samples_in_loops: 0,
            longest_gap: Duration::ZERO,
            inclusive: vec![Duration::ZERO; loops],
            exclusive: vec![Duration::ZERO; loops],
            callers: vec![BTreeMap::new(); loops],
            of_functions: FunctionTimes::new(),
            outside: BTreeMap::new(),
        }
    }

    fn are_enough(&self, trips: impl Iterator<Item = u64>) -> bool {
        let is_unseen = |(trips, time): (u64, &Duration)| trips >= LONG_LOOP && time.is_zero();
        let may_have_missed = self.longest_gap > LONG_GAP
            && self.runs < RUNS_FOR_UNSEEN_LOOPS
            && trips.zip(&self.inclusive).any(is_unseen);
        self.samples_in_loops >= LEAST_SAMPLES && !may_have_missed
            || self.runs == MOST_RUNS
            || self.elapsed > SHORT_RUN * self.runs
    }
}

/// Each sample stands for the time since the one before, so a late sample loses nothing. Returns the time from its
/// start to its last sample.
fn sample(
    outline: &Outline,
    functions: &Functions,
    shared: &Shared,
    ended: &AtomicBool,
    times: &mut Times,
) -> Duration {
    let loops = outline.loops.len();
    // A loop that recursion has entered several times counts once in a sample.
    let mut counted_in = vec![0u64; loops];
    let started = Instant::now();
    let mut before = started;
    for number in 1.. {
        std::thread::sleep((started.elapsed() / 1000).clamp(INTERVALS[0], INTERVALS[1]));
        if ended.load(Ordering::Relaxed) {
            break;
        }
        let running = if shared.word(FINISHED) == 0 { running_loops(shared, loops) } else { Vec::new() };
        let weight = before.elapsed();
        before += weight;
        times.longest_gap = times.longest_gap.max(weight);
        if shared.word(FINISHED) == 0
            && functions.sample(shared, weight, &mut times.of_functions)
            && running.is_empty()
        {
            times.samples_in_loops = times.samples_in_loops.saturating_add(1);
        }
        if let Some(&innermost) = running.last() {
            times.exclusive[innermost] += weight;
            times.samples_in_loops = times.samples_in_loops.saturating_add(1);
        } else if shared.word(FINISHED) == 0 {
            *times.outside.entry(shared.word(OUTSIDE)).or_default() += weight;
        }
        for (level, &innermost) in running.iter().enumerate() {
            for slot in outline.nest(Some(innermost)) {
                if std::mem::replace(&mut counted_in[slot], number) == number {
                    continue;
                }
                times.inclusive[slot] += weight;
                if let (None, Some(caller)) = (outline.loops[slot].parent, level.checked_sub(1)) {
                    *times.callers[slot].entry(running[caller]).or_default() += weight;
                }
            }
        }
    }
    before - started
}

/// Outermost first. The program could have overwritten anything, so marks are checked.
fn running_loops(shared: &Shared, loops: usize) -> Vec<Slot> {
    let depth = shared.word(DEPTH).min(STACK_MARKS as u64) as usize;
    let leaf = shared.word(LEAF);
    let marks = (0..depth).map(|level| shared.word(STACK + level)).chain([leaf]);
    marks.filter(|mark| (1..=loops as u64).contains(mark)).map(|mark| mark as usize - 1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_short_run_with_few_samples_is_repeated() {
        let are_enough = |runs, milliseconds, samples_in_loops| {
            let elapsed = Duration::from_millis(milliseconds);
            Times { runs, elapsed, samples_in_loops, ..Times::new(0) }.are_enough(std::iter::empty())
        };
        assert!(!are_enough(1, 7, 0) && !are_enough(7, 350, 19));
        assert!(are_enough(1, 7, 20) && are_enough(1, 500, 0) && are_enough(8, 56, 0));
    }

    #[test]
    fn a_long_loop_that_may_lie_in_a_gap_gets_another_run() {
        let is_enough = |trips, gap| {
            let longest_gap = Duration::from_micros(gap);
            Times { runs: 1, samples_in_loops: 99, longest_gap, ..Times::new(1) }
                .are_enough([trips].into_iter())
        };
        assert_eq!(
            [is_enough(20_000, 4000), is_enough(20_000, 200), is_enough(50, 4000)],
            [false, true, true]
        );
    }
}
