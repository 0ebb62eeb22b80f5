//! The calling thread's side of a loop. It returns to the loop whenever there is something to run for
//! real, so that the loop keeps its own code, its thread and all its ways out.

use crate::abi::{Environment, MOST_CELLS, Orders, READ_MOSTLY, Site};
use crate::atomic::AtomicU64;
use crate::atomic::Ordering::Relaxed;
use crate::attempt::{Job, Workspace};
use crate::board::Chunk;
use crate::governor::{Governor, Means, Period, Stretch, Tally};
use crate::log::{self, Log, MOST_RECORDS, Record};
use crate::team::{self, BOARD, Team};
use crate::worker::{self, Round};
use crate::{cpu, settings, site, sys};
use core::mem::MaybeUninit;
use core::ops::Range;

/// A stopped iteration that takes longer than this says nothing about the mechanism.
const LONG_ITERATION: u64 = 30_000;
/// How long the leader waits for a worker when speculation is forced.
const FORCED_WAIT_FOR_CLAIM: u64 = 200_000_000;
const FORCED_WAIT_FOR_FINISH: u64 = 3_000_000;
const MOST_MISSES: u32 = 4;
/// Keeps tickets and iteration numbers far from overflow.
const LONGEST_ROUND: u64 = 1 << 16;

#[repr(C)]
pub struct Loop {
    orders: Orders,
    site: &'static Site,
    trips: i64,
    mode: Mode,
    /// When the loop was entered, if statistics are kept.
    entered: Option<u64>,
    /// Set unless the mode has been `Plain` from the start.
    steering: MaybeUninit<Steering>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Steered,
    Plain,
    /// The loop has been told to run to its end.
    LetGo,
    Ended,
}

struct Steering {
    site: &'static Site,
    environment: Environment,
    /// The next iteration, and the first that is not to be speculated.
    at: i64,
    end: i64,
    means: Means,
    governor: Governor,
    /// What the loop is running now, and since when.
    pending: PendingRun,
    pending_since: u64,
    period: Option<Underway>,
}

/// What the loop has been sent to run for real, which decides where its time is counted.
#[derive(Clone, Copy)]
enum PendingRun {
    Other,
    Probe(u64),
    Chunk,
    StoppedIteration,
}

struct Underway {
    plan: Period,
    first: i64,
    /// Moved on by the time that does not count.
    start: u64,
    /// Its iterations and time are filled in at the end.
    tally: Tally,
    round: Option<Round>,
    ticket: u64,
    /// The validated log that is being committed, and how many of its records have been.
    log: Option<(*const Log, usize)>,
    /// The invalid records in a row.
    misses: u32,
}

impl Underway {
    fn note_own_chunk(&mut self, time: u64) {
        self.plan.chunk_time = (3 * self.plan.chunk_time + time) / 4;
        self.tally.worked += time;
    }
}

/// Iterations for the loop to run for real. The first may resume after a part that is done.
struct Run {
    count: i64,
    pending: PendingRun,
    resume: i16,
    handed: *const u8,
}

impl Run {
    fn new(count: i64, pending: PendingRun) -> Run {
        Run { count, pending, resume: 0, handed: core::ptr::null() }
    }
}

/// Sets up the loop's state, and decides whether this run of it is steered or plain.
#[unsafe(no_mangle)]
unsafe extern "C" fn atlas_begin(this: *mut Loop, site: &'static Site, trips: i64, environment: Environment) {
    let settings = settings::get();
    let trips = trips.clamp(0, 1 << 60);
    let mechanisms =
        site.mechanisms.iter().take_while(|it| it.run.is_some() && it.cells as usize <= MOST_CELLS);
    let is_plain = settings.workers == 0 || !settings.is_forced && site.state.waves_through(trips as u64);
    let mechanisms = if is_plain { 0 } else { mechanisms.count() as u32 };
    if settings.has_statistics {
        site::report_at_exit(site);
    }
    // SAFETY: the header's atlas_loop is large enough.
    let this = unsafe {
        (&raw mut (*this).orders).write(Orders {
            at: 0,
            until: 0,
            moved: 0,
            resume: 0,
            handed: core::ptr::null(),
        });
        (&raw mut (*this).site).write(site);
        (*this).trips = trips;
        (*this).mode = Mode::Plain;
        (&raw mut (*this).entered).write(settings.has_statistics.then(cpu::nanoseconds));
        &mut *this
    };
    if mechanisms > 0 {
        let mut governor = site.state.governor();
        if (trips as u64) < governor.least_trips() {
            governor.doubt_cost();
        }
        this.mode = Mode::Steered;
        this.steering.write(Steering {
            site,
            environment,
            at: 0,
            end: (trips as u64).min(settings::most_iterations()) as i64,
            means: Means {
                mechanisms,
                workers: settings.workers,
                has_team: worker::WORKERS[0].is_alive(),
                is_forced: settings.is_forced,
                block: settings::block(),
            },
            governor,
            pending: PendingRun::Other,
            pending_since: 0,
            period: None,
        });
    }
}

#[unsafe(no_mangle)]
extern "C" fn atlas_next(this: &mut Loop, is_as_predicted: core::ffi::c_int) -> i64 {
    let before = this.orders.until;
    let mut run = None;
    this.orders.at = before;
    if this.mode == Mode::Steered {
        // SAFETY: it is set in this mode.
        let steering = unsafe { this.steering.assume_init_mut() };
        run = if is_as_predicted != 0 { steering.next() } else { None };
        this.orders.at = steering.at;
        match &run {
            Some(run) => steering.at += run.count,
            None => steering.finish(),
        }
    }
    let orders = &mut this.orders;
    // An iteration that resumes has its inductions from the attempt, which may have stepped them already.
    orders.moved = (orders.at != before && run.as_ref().is_none_or(|it| it.resume == 0)).into();
    orders.resume = 0;
    let count = match run {
        Some(run) => {
            orders.until = orders.at + run.count;
            orders.resume = run.resume.into();
            orders.handed = run.handed;
            run.count
        }
        None => {
            orders.until = this.trips.max(orders.at);
            this.mode = Mode::LetGo;
            i64::MAX
        }
    };
    // Counted ahead, since the loop may end the program.
    if this.entered.is_some() && this.orders.until < 1 << 60 {
        this.site.state.iterations.fetch_add((this.orders.until - before) as u64, Relaxed);
    }
    count
}

#[unsafe(no_mangle)]
extern "C" fn atlas_end(this: &mut Loop, left: i64) {
    let Orders { at, until, .. } = this.orders;
    let surplus = match core::mem::replace(&mut this.mode, Mode::Ended) {
        Mode::Steered => {
            // SAFETY: it is set in this mode.
            unsafe { this.steering.assume_init_mut() }.finish();
            left
        }
        Mode::LetGo if left > 0 && until < 1 << 60 => until - at - (i64::MAX - left),
        Mode::LetGo if left > 0 => left - i64::MAX,
        Mode::Plain | Mode::LetGo | Mode::Ended => 0,
    };
    if let Some(start) = this.entered.take() {
        this.site.state.time.fetch_add(cpu::since(start), Relaxed);
        this.site.state.iterations.fetch_sub(surplus as u64, Relaxed);
    }
}

fn count(sum: &mut u64, statistic: &AtomicU64, amount: u64) {
    *sum += amount;
    if amount > 0 && settings::get().has_statistics {
        statistic.fetch_add(amount, Relaxed);
    }
}

impl Steering {
    fn frame(&self) -> usize {
        core::ptr::from_ref(self).addr()
    }

    /// `None` when the rest of the loop is to run plainly.
    fn next(&mut self) -> Option<Run> {
        self.note_pending_run();
        let run = loop {
            if self.period.is_some() {
                match self.speculate() {
                    Some(run) => break run,
                    None => self.end_period(),
                }
            }
            let left = Some((self.end - self.at) as u64).filter(|left| *left > 0)?;
            match self.governor.plan(left, self.means) {
                Stretch::Probe(count) => break Run::new(count as i64, PendingRun::Probe(count)),
                Stretch::Rest(count) => {
                    self.release();
                    break Run::new(count as i64, PendingRun::Other);
                }
                Stretch::Speculate(plan) => {
                    let first = self.at;
                    let start = cpu::nanoseconds();
                    self.period = Some(Underway {
                        plan,
                        first,
                        start,
                        tally: Tally::default(),
                        round: None,
                        ticket: 0,
                        log: None,
                        misses: 0,
                    });
                }
            }
        };
        self.pending = run.pending;
        if !matches!(run.pending, PendingRun::Other) {
            self.pending_since = cpu::nanoseconds();
        }
        Some(run)
    }

    fn note_pending_run(&mut self) {
        let time = || cpu::since(self.pending_since);
        match (self.pending, &mut self.period) {
            (PendingRun::Probe(iterations), _) => {
                self.governor.probed(Tally { iterations, time: time(), ..Tally::default() })
            }
            (PendingRun::Chunk, Some(period)) => period.note_own_chunk(time()),
            (PendingRun::StoppedIteration, Some(period)) => {
                period.start += time().saturating_sub(LONG_ITERATION)
            }
            _ => {}
        }
    }

    fn release(&self) {
        team::with(|team| team.release_for(self.frame()));
    }

    fn finish(&mut self) {
        self.release();
        self.end_period();
        self.site.state.keep(&self.governor);
    }

    fn end_period(&mut self) {
        if let Some(Underway { first, start, tally, .. }) = self.period.take() {
            let tally = Tally { iterations: (self.at - first) as u64, time: cpu::since(start), ..tally };
            self.site.state.serial.fetch_add(tally.time.saturating_sub(tally.worked + tally.waited), Relaxed);
            self.governor.speculated(tally, self.means);
        }
    }

    /// Goes on with the period. `None` when that is over.
    fn speculate(&mut self) -> Option<Run> {
        let frame = self.frame();
        let period = self.period.as_mut()?;
        let end = period.first + period.plan.iterations as i64;
        if period.round.is_none() {
            team::acquire();
        }
        let led = team::with(|team| {
            let site = self.site;
            let environment = self.environment;
            let is_forced = self.means.is_forced;
            Leader { team, period, at: &mut self.at, end, site, environment, is_forced }.lead(frame)
        });
        match led {
            Some(Ok(run)) => run,
            // The team was lost in the middle of a round, and may be had again.
            None if period.round.take().is_some() => self.speculate(),
            _ => (self.at < end).then(|| Run::new(end - self.at, PendingRun::Other)),
        }
    }
}

struct Leader<'a> {
    team: &'a mut Team,
    period: &'a mut Underway,
    at: &'a mut i64,
    end: i64,
    site: &'static Site,
    environment: Environment,
    is_forced: bool,
}

struct NoTeam;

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
    fn lead(&mut self, frame: usize) -> Result<Option<Run>, NoTeam> {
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
