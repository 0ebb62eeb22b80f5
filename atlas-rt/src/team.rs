//! The process's one team of workers, which one thread at a time may lead.
//!
//! A loop may be left by `longjmp`, or be suspended while an inner one runs, so the team never
//! relies on a loop to come back. Instead a loop asks, each time, whether its round is still open.

use crate::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::atomic::{AtomicBool, AtomicU64, AtomicUsize, fence};
use crate::attempt::Workspace;
use crate::board::{Board, Line};
use crate::log::Log;
use crate::worker::{self, ROUND_WORDS, Round, WORKERS};
use crate::{cpu, signals, sys};
use core::cell::UnsafeCell;
use core::ffi::c_int;

pub const MOST_WORKERS: usize = 63;
pub const SLOTS: usize = 256;
/// A worker that stays on a dead ticket for this long is taken to be in an endless loop.
const STUCK: u64 = 100_000;

const LEADERS_STACK_ROOM: usize = 48 << 10;

pub static BOARD: Board<SLOTS, ROUND_WORDS, MOST_WORKERS> = Board {
    head: Line(AtomicU64::new(1)),
    plan: Line((AtomicU64::new(0), [const { AtomicU64::new(0) }; ROUND_WORDS])),
    slots: [const { Line(AtomicU64::new(0)) }; SLOTS],
    busy: [const { Line(AtomicU64::new(0)) }; MOST_WORKERS],
};

/// For the read-mostly chunks that the leader runs itself.
pub struct OwnMemory {
    pub workspace: Workspace,
    pub log: Log,
}

pub struct Team {
    /// The first ticket of the open round, or 0.
    round: u64,
    /// One more than the last ticket that a round has been given.
    end_ticket: u64,
    /// The address of the loop for which the handlers were installed, or 0.
    frame: usize,
    started: usize,
    /// The process in which the workers run, or 0.
    process: c_int,
    pub memory: *mut OwnMemory,
    last_check: u64,
    lagging: [u64; MOST_WORKERS],
}

struct Shared {
    owner: AtomicUsize,
    /// Keeps a signal handler of the owner from using the team in the middle of a call.
    is_in_use: AtomicBool,
    team: UnsafeCell<Team>,
}

// SAFETY: only the owner touches the team.
unsafe impl Sync for Shared {}

static SHARED: Line<Shared> = Line(Shared {
    owner: AtomicUsize::new(0),
    is_in_use: AtomicBool::new(false),
    team: UnsafeCell::new(Team {
        round: 0,
        end_ticket: 0,
        frame: 0,
        started: 0,
        process: 0,
        memory: core::ptr::null_mut(),
        last_check: 0,
        lagging: [0; MOST_WORKERS],
    }),
});

/// Makes this thread the owner, if nobody is.
pub fn acquire() {
    _ = SHARED.0.owner.compare_exchange(0, sys::pthread_self(), Acquire, Relaxed);
}

/// `None` if the team is not this thread's.
#[inline]
pub fn with<T>(work: impl FnOnce(&mut Team) -> T) -> Option<T> {
    let shared = &SHARED.0;
    if shared.owner.load(Relaxed) != sys::pthread_self() || shared.is_in_use.load(Relaxed) {
        return None;
    }
    shared.is_in_use.store(true, Relaxed);
    core::sync::atomic::compiler_fence(SeqCst);
    // SAFETY: this thread is the owner, and is not in another call.
    let team = unsafe { &mut *shared.team.get() };
    let result = work(team);
    let is_free = team.frame == 0;
    shared.is_in_use.store(false, Release);
    if is_free {
        shared.owner.store(0, Release);
    }
    Some(result)
}

#[unsafe(no_mangle)]
extern "C" fn atlas_leave() {
    with(Team::release);
}

extern "C" fn after_fork() {
    // SAFETY: the child has one thread.
    let team = unsafe { &mut *SHARED.0.team.get() };
    for worker in &WORKERS {
        worker.forget();
    }
    for number in 0..MOST_WORKERS {
        BOARD.exit(number);
    }
    team.process = sys::getpid();
    team.release();
    SHARED.0.is_in_use.store(false, Relaxed);
    SHARED.0.owner.store(0, Relaxed);
}

/// No worker may be in code that is about to be unloaded.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = atlas_leave;

impl Team {
    /// Readies the team for the loop at this address. Returns how many workers it has, if any.
    pub fn prepare(&mut self, frame: usize, wanted: u32) -> Option<u64> {
        // A loop further up the stack is in the middle of a round. One further down has been left.
        if self.round != 0 && frame < self.frame {
            return None;
        }
        self.close();
        if self.frame != frame || WORKERS.iter().take(wanted as usize).any(|worker| !worker.is_alive()) {
            return sys::keeping_errno(|| self.set_up(frame, wanted as usize));
        }
        Some(wanted.into())
    }

    #[cold]
    fn set_up(&mut self, frame: usize, wanted: usize) -> Option<u64> {
        if self.memory.is_null() {
            self.memory = sys::reserve()?;
            self.process = sys::getpid();
            // SAFETY: the memory is ours, and the function may run in the child of any fork.
            unsafe {
                (*self.memory).workspace.set_stack_room(LEADERS_STACK_ROOM);
                sys::pthread_atfork(None, None, Some(after_fork));
            }
        }
        if self.has_lost_workers() {
            return None;
        }
        let workers = WORKERS.iter().enumerate().take(wanted);
        let ready = workers.take_while(|(number, worker)| worker.is_alive() || worker.start(*number)).count();
        self.started = self.started.max(ready);
        (ready > 0).then(|| {
            signals::arm();
            self.frame = frame;
            ready as u64
        })
    }

    /// Whether this is the child of a fork that runs no handlers, such as `_Fork` or `clone`.
    fn has_lost_workers(&self) -> bool {
        self.process != sys::getpid()
    }

    /// Gives the round its tickets, and the workers the round.
    pub fn open(&mut self, round: &mut Round) {
        round.first_ticket = BOARD.head();
        self.round = round.first_ticket;
        self.end_ticket =
            round.first_ticket + ((round.end - round.first) as u64).div_ceil(round.chunk as u64);
        // SAFETY: a round is made of words.
        BOARD.open(unsafe { core::mem::transmute::<Round, [u64; ROUND_WORDS]>(*round) });
        fence(SeqCst);
        worker::wake_sleepers();
    }

    pub fn is_open(&self, round: &Round) -> bool {
        self.round == round.first_ticket
    }

    /// The next round starts above all of this one's tickets, so a worker that still has the old plan
    /// can claim none of the new ones.
    pub fn close(&mut self) {
        if core::mem::take(&mut self.round) != 0 {
            BOARD.close(self.end_ticket);
        }
    }

    /// Kicks the workers that were on the same dead ticket at the last check.
    pub fn free_stuck_workers(&mut self, now: u64) {
        if now.abs_diff(self.last_check) < STUCK {
            return;
        }
        self.last_check = now;
        for (number, worker) in WORKERS.iter().enumerate().take(self.started) {
            let ticket = BOARD.lagging(number).unwrap_or(0);
            if core::mem::replace(&mut self.lagging[number], ticket) == ticket && ticket != 0 {
                worker.kick();
            }
        }
    }

    /// Releases the team if the loop at this address has it, or one that was left inside that.
    pub fn release_for(&mut self, frame: usize) {
        if self.frame <= frame {
            self.release();
        }
    }

    fn release(&mut self) {
        self.close();
        if core::mem::take(&mut self.frame) == 0 {
            return;
        }
        let start = cpu::nanoseconds();
        for (number, worker) in WORKERS.iter().enumerate().take(self.started) {
            while (!BOARD.is_idle(number) || worker.has_kick_pending()) && !self.has_lost_workers() {
                self.free_stuck_workers(cpu::nanoseconds());
                cpu::pause(cpu::since(start));
            }
        }
        sys::keeping_errno(signals::disarm);
    }
}
