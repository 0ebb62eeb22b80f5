//! Independent pieces of a tool's work, on several cores.

use crate::address_space;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// More would mostly take memory, and cores from the other jobs of a build.
const MOST_THREADS: usize = 8;

/// The stacks of more than one would not fit a tight `ulimit -v`.
fn width() -> usize {
    if address_space::shortage().is_some() {
        return 1;
    }
    std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS)
}

/// A pool for one piece of work. `None` if that had better, or has to, run on the calling thread.
fn pool(pieces: usize) -> Option<ThreadPool> {
    let threads = width().min(pieces);
    if threads < 2 {
        return None;
    }
    ThreadPoolBuilder::new().num_threads(threads).stack_size(address_space::stack_bytes()).build().ok()
}

/// The results are in the order of the items.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    match pool(items.len()) {
        Some(pool) => pool.install(|| items.par_iter().with_max_len(1).map(&work).collect()),
        None => items.iter().map(work).collect(),
    }
}

/// Two pieces of work at once.
pub fn both<A: Send, B: Send>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B + Send) -> (A, B) {
    match pool(2) {
        Some(pool) => pool.join(first, second),
        None => (first(), second()),
    }
}

/// For work on a document of this many bytes of C or XML, which `ctree` shares out if it finds itself in a pool.
pub fn if_large<R: Send>(bytes: usize, work: impl FnOnce() -> R + Send) -> R {
    const LARGE: usize = 256 << 10;
    match pool(bytes / LARGE) {
        Some(pool) => pool.install(work),
        None => work(),
    }
}
