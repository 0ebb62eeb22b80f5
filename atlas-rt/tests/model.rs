//! Model-checks the board with loom, on two slots, so that slots and logs are reused.
//!
//! Only `board.rs` is the runtime's own code. The leader and the one or two workers are stand-ins, which
//! run one or two read-mostly rounds of two chunks. loom tries their interleavings with at most two to
//! four preemptions, under its model of the atomics. Validation, signals and sleeping are not modelled.

#[path = "../src/board.rs"]
mod board;

use board::{Board, Chunk, Line};
use loom::cell::UnsafeCell;
use loom::sync::Arc;
use loom::sync::atomic::{self, AtomicU64, Ordering::Relaxed};
use loom::thread;

const SLOTS: usize = 2;

struct World {
    /// A plan is a round's first ticket and its end.
    board: Board<SLOTS, 2, 2>,
    /// One for each worker: the ticket, and the value that the attempt read. loom reports any race on it.
    logs: [UnsafeCell<(u64, u64)>; 2],
    /// The program's memory, which the leader writes between rounds and attempts read at any time.
    memory: AtomicU64,
    /// Stands for the signal handlers: attempts rely on it, and the leader takes it away.
    handlers: UnsafeCell<bool>,
}

fn world() -> Arc<World> {
    let word = |value| Line(AtomicU64::new(value));
    Arc::new(World {
        board: Board {
            head: word(1),
            plan: Line((AtomicU64::new(0), [0; 2].map(AtomicU64::new))),
            slots: [0; SLOTS].map(word),
            busy: [0; 2].map(word),
        },
        logs: [(0, 0); 2].map(UnsafeCell::new),
        memory: AtomicU64::new(0),
        handlers: UnsafeCell::new(true),
    })
}

fn work(world: &World, worker: usize, tries: usize) {
    let board = &world.board;
    let mut plan = (0, [0, 0]);
    let mut last_ticket = 0;
    for _ in 0..tries {
        plan = board.newer_plan(plan.0).unwrap_or(plan);
        let [first, end] = plan.1;
        let head = board.head();
        assert!(end == 0 || end == first + 2, "a torn plan");
        let mut reach = head..end.min(head + SLOTS as u64);
        if let Some(ticket) = reach.next_back().filter(|ticket| last_ticket < head && board.claim(*ticket)) {
            last_ticket = ticket;
            if board.enter(worker, ticket) {
                // SAFETY: loom checks these accesses.
                world.handlers.with(|installed| assert!(unsafe { *installed }));
                let value = world.memory.load(Relaxed);
                // SAFETY: loom checks these accesses.
                world.logs[worker].with_mut(|log| unsafe { *log = (ticket, value) });
                board.finish(ticket, worker);
            }
            board.exit(worker);
        }
    }
}

/// Leads a read-mostly round of two chunks, of which it commits `chunks`. Returns how many logs it kept.
fn lead(world: &World, value: u64, chunks: u64) -> usize {
    let board = &world.board;
    let mut kept = 0;
    world.memory.store(value, Relaxed);
    let first = board.head();
    board.open([first, first + 2]);
    for ticket in first..first + chunks {
        board.advance(ticket);
        match board.look(ticket) {
            Chunk::Finished(worker) => {
                // SAFETY: loom checks these accesses.
                world.logs[worker].with(|log| assert_eq!(unsafe { *log }, (ticket, value), "a stale log"));
                kept += 1;
            }
            Chunk::Free | Chunk::Claimed => board.take(ticket),
        }
    }
    board.close(first + 2);
    kept
}

/// Runs the model, and checks that some interleaving has reached the case that `scenario` reports.
fn check(preemptions: usize, scenario: impl Fn() -> bool + Send + Sync + 'static) {
    let reached = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false));
    let mut model = loom::model::Builder::new();
    let flag = reached.clone();
    model.preemption_bound = Some(preemptions);
    model.check(move || _ = flag.fetch_or(scenario(), Relaxed));
    assert!(reached.load(Relaxed));
}

fn start(world: &Arc<World>, worker: usize, tries: usize) -> thread::JoinHandle<()> {
    let world = world.clone();
    thread::spawn(move || work(&world, worker, tries))
}

#[test]
fn a_kept_log_is_whole_and_of_its_own_round() {
    for first_round in [1, 2] {
        check(3, move || {
            let world = world();
            let worker = start(&world, 0, 2);
            lead(&world, 10, first_round);
            let kept = lead(&world, 20, 2);
            worker.join().unwrap();
            kept > 0
        });
    }
}

#[test]
fn two_workers_do_not_share_a_chunk() {
    check(2, || {
        let world = world();
        let workers = [0, 1].map(|worker| start(&world, worker, 1));
        let kept = lead(&world, 10, 2);
        for worker in workers {
            worker.join().unwrap();
        }
        kept > 0
    });
}

#[test]
fn an_idle_worker_starts_no_attempt_after_the_round() {
    check(4, || {
        let world = world();
        let worker = start(&world, 0, 1);
        lead(&world, 10, 1);
        let is_idle = world.board.is_idle(0);
        if is_idle {
            // SAFETY: loom checks these accesses.
            world.handlers.with_mut(|installed| unsafe { *installed = false });
        }
        let is_lagging = world.board.lagging(0).is_some();
        worker.join().unwrap();
        !is_idle && is_lagging
    });
}
