//! Who has which chunk: the only state that the leader and the workers both write.
//!
//! Every chunk of every round has a ticket, and tickets only grow. `head` is the ticket that the
//! leader is at: a lower one is dead, and whatever a worker does with it is ignored. A ticket's slot
//! goes from free (it holds a lower ticket) to claimed, and then to finished, or at any time to taken
//! by the leader. The leader never needs a worker to make progress, other than in [`Board::is_idle`].

use crate::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use crate::atomic::{AtomicU64, fence};

const STATE_BITS: u32 = 16;
const CLAIMED: u64 = 0;
const TAKEN: u64 = 1;
const FINISHED: u64 = 2;

/// On a cache line of its own.
#[repr(align(128))]
pub struct Line<T>(pub T);

pub struct Board<const SLOTS: usize, const WORDS: usize, const WORKERS: usize> {
    pub head: Line<AtomicU64>,
    /// A sequence lock, odd while the plan is being written, and the plan of the latest round.
    pub plan: Line<(AtomicU64, [AtomicU64; WORDS])>,
    pub slots: [Line<AtomicU64>; SLOTS],
    /// The ticket whose code each worker is running, or 0.
    pub busy: [Line<AtomicU64>; WORKERS],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chunk {
    Free,
    Claimed,
    /// Its log has this number.
    Finished(usize),
}

impl<const SLOTS: usize, const WORDS: usize, const WORKERS: usize> Board<SLOTS, WORDS, WORKERS> {
    fn slot(&self, ticket: u64) -> &AtomicU64 {
        &self.slots[ticket as usize % SLOTS].0
    }

    /// Acquire pairs with the Release of `advance`: the leader has finished with every lower ticket's log.
    pub fn head(&self) -> u64 {
        self.head.0.load(Acquire)
    }

    pub fn advance(&self, ticket: u64) {
        self.head.0.store(ticket, Release);
    }

    /// Kills a round, all of whose tickets are below `end`. The next round starts at the new head.
    pub fn close(&self, end: u64) {
        self.advance(end.max(self.head.0.load(Relaxed)));
    }

    /// Release publishes, with the plan, everything that the leader has written to the program's memory.
    pub fn open(&self, plan: [u64; WORDS]) {
        let (sequence, words) = &self.plan.0;
        let even = sequence.load(Relaxed) & !1;
        sequence.store(even + 1, Relaxed);
        fence(Release);
        for (word, value) in words.iter().zip(plan) {
            word.store(value, Relaxed);
        }
        sequence.store(even + 2, Release);
    }

    /// The latest plan and its number, unless that is `known` or it is being replaced.
    pub fn newer_plan(&self, known: u64) -> Option<(u64, [u64; WORDS])> {
        let (sequence, words) = &self.plan.0;
        // Acquire pairs with the last store of `open`, and the fence with the one there.
        let number = sequence.load(Acquire);
        if number == known || number & 1 == 1 {
            return None;
        }
        let plan = core::array::from_fn(|at| words[at].load(Relaxed));
        fence(Acquire);
        (sequence.load(Relaxed) == number).then_some((number, plan))
    }

    /// Acquire pairs with the Release of `finish`, which follows the last entry of the log.
    pub fn look(&self, ticket: u64) -> Chunk {
        let slot = self.slot(ticket).load(Acquire);
        match slot & ((1 << STATE_BITS) - 1) {
            _ if slot >> STATE_BITS < ticket => Chunk::Free,
            state if slot >> STATE_BITS == ticket && state >= FINISHED => {
                Chunk::Finished((state - FINISHED) as usize)
            }
            _ => Chunk::Claimed,
        }
    }

    /// The leader runs the chunk itself. A worker that has it too cannot finish it any more.
    pub fn take(&self, ticket: u64) {
        self.slot(ticket).store(ticket << STATE_BITS | TAKEN, Relaxed);
    }

    /// The ticket must be less than `SLOTS` above a head that the worker has seen.
    pub fn claim(&self, ticket: u64) -> bool {
        let slot = self.slot(ticket).load(Relaxed);
        slot >> STATE_BITS < ticket
            && self
                .slot(ticket)
                .compare_exchange(slot, ticket << STATE_BITS | CLAIMED, AcqRel, Relaxed)
                .is_ok()
    }

    pub fn finish(&self, ticket: u64, log: usize) {
        let claimed = ticket << STATE_BITS | CLAIMED;
        let finished = ticket << STATE_BITS | (FINISHED + log as u64);
        _ = self.slot(ticket).compare_exchange(claimed, finished, Release, Relaxed);
    }

    /// Whether the worker may run the ticket's code. It calls `exit` either way.
    ///
    /// The fence pairs with that of `is_idle`: the leader sees the worker busy, or the worker sees
    /// its ticket dead.
    pub fn enter(&self, worker: usize, ticket: u64) -> bool {
        self.busy[worker].0.store(ticket, Release);
        fence(SeqCst);
        self.head() <= ticket
    }

    pub fn exit(&self, worker: usize) {
        self.busy[worker].0.store(0, Release);
    }

    /// After `close`, true means that the worker runs none of the program's code until the next `open`.
    pub fn is_idle(&self, worker: usize) -> bool {
        fence(SeqCst);
        self.busy[worker].0.load(Acquire) == 0
    }

    /// The dead ticket that a worker is still running.
    pub fn lagging(&self, worker: usize) -> Option<u64> {
        Some(self.busy[worker].0.load(Relaxed)).filter(|ticket| (1..self.head()).contains(ticket))
    }
}
