//! One period of speculation: the leader opens rounds, and commits or runs each chunk in order.

use super::{PendingRun, Run, Underway};
use crate::abi::{Environment, READ_MOSTLY, Site};
use crate::atomic::AtomicU64;
use crate::atomic::Ordering::Relaxed;
use crate::attempt::{Job, Workspace};
use crate::board::Chunk;
use crate::log::{self, Log, MOST_RECORDS, Record};
use crate::team::{BOARD, Team};
use crate::worker::{self, Round};
use crate::{cpu, settings, sys};
use core::ops::Range;

/// How long the leader waits for a worker when speculation is forced.
const FORCED_WAIT_FOR_CLAIM: u64 = 200_000_000;
const FORCED_WAIT_FOR_FINISH: u64 = 3_000_000;
const MOST_MISSES: u32 = 4;
/// Keeps tickets and iteration numbers far from overflow.
const LONGEST_ROUND: u64 = 1 << 16;

fn count(sum: &mut u64, statistic: &AtomicU64, amount: u64) {
    *sum += amount;
    if amount > 0 && settings::get().has_statistics {
        statistic.fetch_add(amount, Relaxed);
    }
}

pub(super) struct Leader<'a> {
    pub team: &'a mut Team,
    pub period: &'a mut Underway,
    pub at: &'a mut i64,
    pub end: i64,
    pub site: &'static Site,
    pub environment: Environment,
    pub is_forced: bool,
}

pub(super) struct NoTeam;

/// How far the commit of a read-mostly log went.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Whole,
    /// The next iteration must run for real.
    Stopped,
    /// A replay has changed what later attempts loaded.
    Ended,
}

impl Leader<'_> {
    pub fn lead(&mut self, frame: usize) -> Result<Option<Run>, NoTeam> {
        if self.period.round.as_ref().is_some_and(|round| !self.team.is_open(round)) {
            self.period.round = None;
        }
        let is_outdated = |round: &Round| {
            round.float_control != cpu::float_state().control || round.locale != sys::locale()
        };
        if self.period.round.as_ref().is_some_and(is_outdated) {
            self.close();
        }
        loop {
            if self.period.round.is_some()
                && let Some(run) = self.commit_validated()
            {
                return Ok(Some(run));
            }
            let now = cpu::nanoseconds();
            let is_futile = self.is_forced && self.period.tally.kept == 0 && self.period.tally.squashed > 2;
            let is_late = now.saturating_sub(self.period.start) > self.period.plan.patience;
            if *self.at >= self.end || (is_late || is_futile) && *self.at > self.period.first {
                self.close();
                return Ok(None);
            }
            let round = match self.period.round {
                Some(round) if *self.at < round.end => {
                    self.period.ticket += 1;
                    BOARD.advance(self.period.ticket);
                    worker::wake_sleepers();
                    round
                }
                _ => self.open(frame)?,
            };
            self.team.free_stuck_workers(now);
            if let Some(run) = self.start_chunk(&round) {
                return Ok(Some(run));
            }
        }
    }

    fn close(&mut self) {
        if self.period.round.take().is_some() {
            self.team.close();
        }
    }

    fn open(&mut self, frame: usize) -> Result<Round, NoTeam> {
        let plan = self.period.plan;
        let mechanism = self.site.mechanisms[plan.mechanism as usize];
        let run = mechanism.run.ok_or(NoTeam)?;
        self.close();
        let workers = self.team.prepare(frame, plan.workers).ok_or(NoTeam)?;
        let chunk =
            plan.chunk.min(if mechanism.kind & READ_MOSTLY != 0 { 1 << 32 } else { MOST_RECORDS as u64 });
        let mut round = Round {
            job: Job {
                guard: self.site.guard,
                run,
                environment: self.environment,
                kind: mechanism.kind,
                cells: mechanism.cells as usize,
            },
            first_ticket: 0,
            first: *self.at,
            end: self.end.min(*self.at + (chunk * LONGEST_ROUND) as i64),
            chunk: chunk as i64,
            float_control: cpu::float_state().control,
            locale: sys::locale(),
            workers,
            head_start: plan.head_start.into(),
            stride: if self.is_forced { workers + 1 } else { 0 },
        };
        if round.job.predicts() {
            self.attempt(round.job, round.first..round.first);
            // SAFETY: the memory is the leader's.
            let (values, _) = unsafe { (*self.team.memory).workspace.prediction() };
            worker::FIRST_PREDICTION
                .0
                .iter()
                .zip(values)
                .for_each(|(word, value)| word.store(value, Relaxed));
        }
        self.team.open(&mut round);
        self.period.round = Some(round);
        self.period.ticket = round.first_ticket;
        self.period.log = None;
        Ok(round)
    }

    fn keep(&mut self, iterations: u64) {
        count(&mut self.period.tally.kept, &self.site.state.speculated, iterations);
    }

    fn squash(&mut self) {
        count(&mut self.period.tally.squashed, &self.site.state.squashes, 1);
    }

    /// The log of the chunk at the head, unless the leader is to run that itself.
    fn await_log(&mut self, round: &Round) -> Option<&'static Log> {
        let ticket = self.period.ticket;
        let start = cpu::nanoseconds();
        let (for_claim, for_finish) = match round.stride {
            0 => (0, 20_000),
            _ if round.is_for_leader(ticket) => (0, 0),
            _ => (FORCED_WAIT_FOR_CLAIM, FORCED_WAIT_FOR_FINISH),
        };
        let mut waited = 0;
        let mut claimed_after = 0;
        loop {
            match BOARD.look(ticket) {
                Chunk::Finished(number) => {
                    // SAFETY: the worker leaves the log alone until the head has passed its ticket.
                    let log = unsafe { &*worker::log(number) };
                    // An exception that the program has not seen yet is raised by running for real.
                    if log.raised & !cpu::float_state().raised == 0 {
                        return Some(log);
                    }
                    break;
                }
                Chunk::Free if waited >= for_claim => {
                    BOARD.take(ticket);
                    return None;
                }
                Chunk::Free => claimed_after = waited,
                Chunk::Claimed if waited > claimed_after + for_finish + 4 * self.period.plan.chunk_time => {
                    break;
                }
                Chunk::Claimed => {}
            }
            cpu::pause(waited);
            self.period.tally.waited += cpu::since(start).saturating_sub(waited);
            waited = cpu::since(start);
            self.team.free_stuck_workers(start + waited);
            worker::wake_sleepers();
        }
        BOARD.take(ticket);
        self.squash();
        None
    }

    /// Takes up the chunk at the head. Returns the iterations that have to run for real first, if any.
    fn start_chunk(&mut self, round: &Round) -> Option<Run> {
        let iterations = round.iterations(self.period.ticket);
        let attempted = self.await_log(round);
        if !round.job.is_read_mostly() {
            let Some(log) = attempted else {
                // What the next commit needs is fetched while this chunk runs.
                if let Chunk::Finished(number) = BOARD.look(self.period.ticket + 1) {
                    // SAFETY: the worker leaves the log alone until the head has passed its ticket.
                    unsafe { &*worker::log(number) }.warm_up(usize::MAX);
                }

                return Some(Run::new(iterations.end - iterations.start, PendingRun::Chunk));
            };
            log.warm_up(log::LOOK_AHEAD);
            self.period.log = Some((log, 0));
            return None;
        }
        // SAFETY: all earlier iterations have been carried out. The only loads are of predicted variables.
        let is_mispredicted =
            attempted.is_some_and(|log| !unsafe { log.is_valid(Record::default(), log.total) });
        if is_mispredicted {
            self.restart();
            return None;
        }
        let outcome = match attempted {
            Some(log) => self.commit_read_mostly(round, log, iterations.end),
            None => {
                let start = cpu::nanoseconds();
                let outcome = self.attempt_and_commit(round, iterations.end);
                self.period.note_own_chunk(cpu::since(start));
                outcome
            }
        };
        self.keep(attempted.map_or(0, |_| (*self.at - iterations.start) as u64));
        if outcome != Outcome::Whole {
            self.restart();
        }
        (outcome == Outcome::Stopped).then(|| Run::new(1, PendingRun::StoppedIteration))
    }

    /// The leader's faults are real, so it attempts nothing that an iteration before might make stale.
    fn attempt_and_commit(&mut self, round: &Round, end: i64) -> Outcome {
        let mut outcome = Outcome::Whole;
        while *self.at < end && outcome == Outcome::Whole {
            let end = if round.job.ends_rounds() { *self.at + 1 } else { end };
            let log = self.attempt(round.job, *self.at..end);
            outcome = self.commit_read_mostly(round, log, end);
        }
        outcome
    }

    /// The log is of an attempt at the iterations up to `end`.
    fn commit_read_mostly(&mut self, round: &Round, log: &Log, end: i64) -> Outcome {
        // SAFETY: since the round opened, nothing has been written that a read-mostly chunk reads.
        let ended_after = unsafe {
            if round.job.ends_rounds() {
                log.apply_until_ended()
            } else {
                log.apply(Record::default(), log.total);
                None
            }
        };
        *self.at += ended_after.unwrap_or(log.count) as i64;
        match ended_after {
            Some(_) => Outcome::Ended,
            None if *self.at < end => Outcome::Stopped,
            None => Outcome::Whole,
        }
    }

    fn restart(&mut self) {
        self.close();
        self.squash();
        self.period.tally.restarts += 1;
    }

    /// Of the next iterations, on this thread.
    fn attempt(&mut self, job: Job, iterations: Range<i64>) -> &'static Log {
        let memory = self.team.memory;
        // SAFETY: the memory is the leader's, and what the job reads is up to date.
        sys::keeping_errno(|| unsafe {
            (*memory).workspace.read_predicted_variables();
            Workspace::run(&raw mut (*memory).workspace, job, iterations, &raw mut (*memory).log);
            &(*memory).log
        })
    }

    /// Commits iterations until one must run for real, in whole or in part, or the chunk is over.
    fn commit_validated(&mut self) -> Option<Run> {
        let (log, first) = self.period.log.take()?;
        // SAFETY: the round is open and the head has not moved, so the worker leaves the log alone.
        let log = unsafe { &*log };
        let records = &log.records[..log.count as usize];
        let mut before = first.checked_sub(1).map_or(Record::default(), |at| records[at]);
        for (number, &record) in records.iter().enumerate().skip(first) {
            // SAFETY: every earlier iteration has been carried out.
            let is_valid = record.resume != Record::STOPPED && unsafe { log.is_valid(before, record) };
            if is_valid {
                // SAFETY: it is valid.
                unsafe { log.apply(before, record) };
            }
            if !is_valid || record.resume != 0 {
                self.period.log = Some((log, number + 1));
                self.keep((number - first) as u64 + u64::from(is_valid));
                if !is_valid {
                    self.period.misses = if number == first { self.period.misses + 1 } else { 1 };
                    // An iteration that ran for real may have stepped a recurrence in its own way.
                    if self.period.misses >= MOST_MISSES && self.period.round?.job.predicts() {
                        self.period.misses = 0;
                        self.close();
                    }
                    self.squash();
                    return Some(Run::new(1, PendingRun::Other));
                }
                let handed = log.handed[before.handed as usize..].as_ptr();
                return Some(Run { resume: record.resume, handed, ..Run::new(1, PendingRun::Other) });
            }
            before = record;
            *self.at += 1;
        }
        self.keep((records.len() - first) as u64);
        let left = self.period.round?.iterations(self.period.ticket).end - *self.at;
        (left > 0).then(|| Run::new(left, PendingRun::Other))
    }
}
