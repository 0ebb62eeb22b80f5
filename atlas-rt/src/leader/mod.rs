//! The calling thread's side of a loop. It returns to the loop whenever there is something to run for
//! real, so that the loop keeps its own code, its thread and all its ways out.

mod rounds;

use crate::abi::{Environment, MOST_CELLS, Orders, Site};
use crate::atomic::Ordering::Relaxed;
use crate::governor::{Governor, Means, Period, Stretch, Tally};
use crate::log::Log;
use crate::worker::{self, Round};
use crate::{cpu, settings, site, team};
use core::mem::MaybeUninit;
use rounds::Leader;

/// A stopped iteration that takes longer than this says nothing about the mechanism.
const LONG_ITERATION: u64 = 30_000;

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
