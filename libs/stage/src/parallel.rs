//! Independent pieces of a tool's work, on several cores.

use crate::address_space;
use rayon::prelude::*;

/// More would mostly take memory, and cores from the other jobs of a build.
const MOST_THREADS: usize = 8;

/// How many threads [`map`] uses. Their stacks would not fit a tight `ulimit -v`.
pub fn width() -> usize {
    if address_space::shortage().is_some() {
        return 1;
    }
    std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS)
}

/// The results are in the order of the items.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let threads = width().min(items.len());
    let builder =
        rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(address_space::stack_bytes());
    if threads > 1
        && let Ok(pool) = builder.build()
    {
        return pool.install(|| items.par_iter().with_max_len(1).map(&work).collect());
    }
    items.iter().map(work).collect()
}

/// Two pieces of work at once.
pub fn both<A: Send, B: Send>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B + Send) -> (A, B) {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(2).stack_size(address_space::stack_bytes());
    if width() > 1
        && let Ok(pool) = builder.build()
    {
        return pool.join(first, second);
    }
    (first(), second())
}
