//! A thread that attempts chunks ahead of the leader.

use crate::abi::PREDICTED_WORDS;
use crate::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, fence};
use crate::attempt::{CALLED_OFF, FAULTED, Job, Workspace};
use crate::board::{Chunk, Line};
use crate::log::Log;
use crate::team::{BOARD, MOST_WORKERS, SLOTS};
use crate::{cores, cpu, signals, sys};
use core::ffi::c_void;
use core::ops::Range;
use core::ptr::null_mut;

const LOGS: usize = 12;
/// A frame that stale data made too large still ends in the guard, as frames and arrays are limited.
const STACK: usize = 64 << 20;
const SPIN: u64 = 200_000;
/// After this long without work the thread ends, so that it cannot keep a program alive.
const RETIREMENT: u64 = 500_000_000;

/// A run of equal chunks.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Round {
    pub job: Job,
    pub first_ticket: u64,
    pub first: i64,
    pub end: i64,
    pub chunk: i64,
    pub float_control: u64,
    pub locale: sys::Locale,
    pub workers: u64,
    /// The chunks that a worker leaves to the leader ahead of its own, so that the leader need not wait.
    pub head_start: u64,
    /// Not 0 if the leader runs only every chunk of this number, and waits for the others.
    pub stride: u64,
}

pub const ROUND_WORDS: usize = size_of::<Round>() / 8;

impl Round {
    pub fn iterations(&self, ticket: u64) -> Range<i64> {
        let start = self.first + (ticket - self.first_ticket) as i64 * self.chunk;
        start..self.end.min(start + self.chunk)
    }

    pub fn is_for_leader(&self, ticket: u64) -> bool {
        self.stride != 0 && (ticket - self.first_ticket).is_multiple_of(self.stride)
    }

    fn next_claim(&self) -> Option<u64> {
        let head = BOARD.head();
        let end = self.first_ticket + ((self.end - self.first) as u64).div_ceil(self.chunk as u64);
        let reach = head + (2 + 3 * (self.head_start + self.workers)).min(SLOTS as u64);
        let first = head + u64::from(self.stride == 0);
        let mut free = (first..end.min(reach)).filter(|ticket| BOARD.look(*ticket) == Chunk::Free);
        if self.stride != 0 {
            return free.find(|ticket| !self.is_for_leader(*ticket));
        }
        let (count, last) = free.take(self.head_start as usize + 1).enumerate().last()?;
        (count as u64 == self.head_start || end <= reach).then_some(last)
    }
}

struct Memory {
    workspace: Workspace,
    logs: [Log; LOGS],
    signal_stack: [u8; 256 << 10],
}

pub struct Worker {
    /// Not 0 until the thread has been joined.
    thread: AtomicUsize,
    memory: AtomicPtr<Memory>,
    is_alive: AtomicBool,
    is_kicked: AtomicBool,
}

pub static WORKERS: [Worker; MOST_WORKERS] = [const {
    Worker {
        thread: AtomicUsize::new(0),
        memory: AtomicPtr::new(null_mut()),
        is_alive: AtomicBool::new(false),
        is_kicked: AtomicBool::new(false),
    }
}; MOST_WORKERS];

/// The predicted variables at the start of the latest round. A torn copy only makes a prediction fail.
pub static FIRST_PREDICTION: Line<[AtomicU64; PREDICTED_WORDS]> =
    Line([const { AtomicU64::new(0) }; PREDICTED_WORDS]);

/// A word to sleep on, and the number of sleepers.
static BELL: Line<(AtomicU32, AtomicU32)> = Line((AtomicU32::new(0), AtomicU32::new(0)));

/// A sleeper that this misses wakes by itself soon after.
pub fn wake_sleepers() {
    let (bell, sleepers) = &BELL.0;
    if sleepers.load(Relaxed) > 0 && sleepers.swap(0, Relaxed) > 0 {
        bell.fetch_add(1, Release);
        sys::keeping_errno(|| sys::wake_all(bell));
    }
}

/// The log with a number from the board.
pub fn log(number: usize) -> *const Log {
    let memory = WORKERS[number / LOGS].memory.load(Relaxed);
    // SAFETY: a worker that finished a chunk has its memory.
    unsafe { &raw const (*memory).logs[number % LOGS] }
}

/// All but `is_alive` are for the thread that has the team.
impl Worker {
    pub fn is_alive(&self) -> bool {
        self.is_alive.load(Relaxed)
    }

    /// Returns false if the system has no memory or no thread to spare.
    pub fn start(&self, number: usize) -> bool {
        if self.memory.load(Relaxed).is_null() {
            let Some(memory) = sys::reserve() else { return false };
            self.memory.store(memory, Relaxed);
        }
        let mut attributes = [0; 16];
        let mut mask = [0; 16];
        let mut thread = self.thread.swap(0, Relaxed);
        self.is_alive.store(true, Relaxed);
        // SAFETY: a thread that is not alive is ending, and has not been joined. All pointers are to locals.
        let has_started = unsafe {
            if thread != 0 {
                sys::join(thread);
            }
            sys::pthread_attr_init(&raw mut attributes);
            sys::pthread_attr_setstacksize(&raw mut attributes, STACK);
            sys::pthread_attr_setguardsize(&raw mut attributes, STACK);
            sys::pthread_sigmask(sys::SIG_SETMASK, &[u64::MAX; 16], &raw mut mask);
            let error =
                sys::pthread_create(&raw mut thread, &raw const attributes, serve, number as *mut c_void);
            sys::pthread_sigmask(sys::SIG_SETMASK, &raw const mask, null_mut());
            sys::pthread_attr_destroy(&raw mut attributes);
            if error == 0 {
                sys::move_off_this_core(thread, cores::allowed());
            }
            error == 0
        };
        self.thread.store(if has_started { thread } else { 0 }, Release);
        self.is_alive.fetch_and(has_started, Relaxed);
        has_started
    }

    /// Ends the worker's attempt, if its ticket is dead.
    pub fn kick(&self) {
        if !self.is_kicked.swap(true, SeqCst) {
            // SAFETY: the thread has not been joined.
            unsafe { sys::pthread_kill(self.thread.load(Relaxed), signals::KICK) };
        }
    }

    pub fn has_kick_pending(&self) -> bool {
        self.is_kicked.load(Acquire) && self.is_alive()
    }

    /// In the child of a fork, where the thread does not exist.
    pub fn forget(&self) {
        self.thread.store(0, Relaxed);
        self.is_alive.store(false, Relaxed);
    }
}

/// Called in the signal handler. Returns false if the signal is the program's, and may not return at all.
pub fn takes_signal(is_fault: bool, may_be_kick: bool) -> bool {
    let this = sys::pthread_self();
    let Some((number, worker)) = WORKERS.iter().enumerate().find(|(_, it)| it.thread.load(Acquire) == this)
    else {
        return false;
    };
    let is_kick = may_be_kick && worker.is_kicked.swap(false, SeqCst);
    if is_fault || is_kick && BOARD.lagging(number).is_some() {
        // SAFETY: it is this thread's.
        unsafe {
            Workspace::escape(
                &raw mut (*worker.memory.load(Relaxed)).workspace,
                if is_fault { FAULTED } else { CALLED_OFF },
            )
        };
    }
    is_kick
}

/// What a worker's thread runs. The argument is the worker's number.
extern "C" fn serve(number: *mut c_void) -> *mut c_void {
    let number = number.addr();
    let worker = &WORKERS[number];
    let memory = worker.memory.load(Relaxed);
    worker.is_kicked.store(false, Relaxed);
    // SAFETY: the memory is this thread's, and stays.
    unsafe {
        (*memory).workspace.set_stack_room(STACK / 2);
        let stack = &raw mut (*memory).signal_stack;
        sys::sigaltstack(
            &sys::SignalStack { base: stack.cast(), flags: 0, size: size_of_val(&*stack) },
            null_mut(),
        );
        sys::pthread_sigmask(sys::SIG_UNBLOCK, &signals::handled(), null_mut());
    }
    let mut server =
        Server { number, memory, plan_number: 0, round: None, predicted_round: 0, tickets: [0; LOGS] };
    let (bell, sleepers) = &BELL.0;
    let mut last_work = cpu::nanoseconds();
    loop {
        let idle = cpu::since(last_work);
        if server.work() {
            last_work = cpu::nanoseconds();
        } else if idle < SPIN {
            cpu::pause(idle);
        } else if idle < RETIREMENT {
            let rung = bell.load(Acquire);
            sleepers.fetch_add(1, Relaxed);
            // Pairs with the fence of a leader that has opened a round: one of the two sees the other.
            fence(SeqCst);
            if BOARD.newer_plan(server.plan_number).is_none() {
                sys::sleep_while(bell, rung, 4 * idle);
            }
            if bell.load(Acquire) != rung && server.round.is_none_or(|it| it.workers > number as u64) {
                last_work = cpu::nanoseconds();
            }
        } else {
            worker.is_alive.store(false, Relaxed);
            return null_mut();
        }
    }
}

struct Server {
    number: usize,
    memory: *mut Memory,
    plan_number: u64,
    round: Option<Round>,
    /// The first ticket of the round that the workspace's prediction is for.
    predicted_round: u64,
    /// The chunk that each log was last used for.
    tickets: [u64; LOGS],
}

impl Server {
    /// Attempts one chunk, if there is one.
    fn work(&mut self) -> bool {
        self.claim().map(|(round, ticket, log)| self.attempt(round, ticket, log)).is_some()
    }

    fn claim(&mut self) -> Option<(Round, u64, usize)> {
        let head = BOARD.head();
        if let Some((number, words)) = BOARD.newer_plan(self.plan_number) {
            // SAFETY: the leader made the words from a round.
            (self.plan_number, self.round) =
                (number, Some(unsafe { core::mem::transmute::<[u64; ROUND_WORDS], Round>(words) }));
        }
        let round = self.round.filter(|round| round.workers > self.number as u64)?;
        let log = self.tickets.iter().position(|ticket| *ticket < head)?;
        let ticket = round.next_claim().filter(|ticket| BOARD.claim(*ticket))?;
        Some((round, ticket, log))
    }

    /// A chunk steps the predicted variables on from where the last one left them.
    fn prepare_prediction(&mut self, round: &Round, ticket: u64) {
        // SAFETY: the memory is this thread's.
        let workspace = unsafe { &mut (*self.memory).workspace };
        let is_same_round =
            core::mem::replace(&mut self.predicted_round, round.first_ticket) == round.first_ticket;
        if !is_same_round || workspace.prediction().1 > round.iterations(ticket).start {
            workspace.predict(FIRST_PREDICTION.0.each_ref().map(|word| word.load(Relaxed)), round.first);
        }
    }

    fn attempt(&mut self, round: Round, ticket: u64, log_number: usize) {
        self.tickets[log_number] = ticket;
        if BOARD.enter(self.number, ticket) {
            if round.job.predicts() {
                self.prepare_prediction(&round, ticket);
            }
            cpu::set_float_control(round.float_control);
            // SAFETY: the leader waits for the workers before it frees a locale. The call also renews this
            // thread's ctype tables after a `setlocale`.
            unsafe { sys::uselocale(round.locale.handle) };
            // SAFETY: the log's last ticket is dead, so the leader has finished with it. The leader keeps
            // the handlers installed until it has seen this worker idle.
            unsafe {
                let log = &raw mut (*self.memory).logs[log_number];
                (*log).for_each_line(cpu::prefetch_to_write);
                let is_useful = Workspace::run(
                    &raw mut (*self.memory).workspace,
                    round.job,
                    round.iterations(ticket),
                    log,
                );
                (*log).raised = if is_useful { cpu::float_state().raised } else { u64::MAX };
            }
            BOARD.finish(ticket, self.number * LOGS + log_number);
        }
        BOARD.exit(self.number);
    }
}
