//! What the environment and `atlas`'s options ask for.

use crate::atomic::AtomicU64;
use crate::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::{cores, sys, team};
use core::ffi::CStr;

static DEFAULTS: [AtomicU64; 4] = [const { AtomicU64::new(0) }; 4];
/// The environment, once read: the workers, shifted left by 8, and the flags below.
static READ: AtomicU64 = AtomicU64::new(0);
const IS_READ: u64 = 1;
const IS_FORCED: u64 = 2;
const HAS_STATISTICS: u64 = 4;

#[derive(Clone, Copy)]
pub struct Settings {
    pub workers: u32,
    /// Speculate even at a loss.
    pub is_forced: bool,
    pub has_statistics: bool,
}

#[unsafe(no_mangle)]
extern "C" fn atlas_defaults(threads: i64, block: i64, iterations: i64, elements: i64) {
    for (default, value) in DEFAULTS.iter().zip([threads, block, iterations, elements]) {
        default.store(value.max(0) as u64, Relaxed);
    }
    READ.store(0, Relaxed);
}

fn default(index: usize) -> Option<u64> {
    Some(DEFAULTS[index].load(Relaxed)).filter(|value| *value > 0)
}

pub fn block() -> Option<u64> {
    default(1)
}

pub fn most_iterations() -> u64 {
    default(2).unwrap_or(u64::MAX)
}

pub fn most_elements() -> usize {
    default(3).map_or(usize::MAX, |count| count as usize)
}

pub fn get() -> Settings {
    let word = Some(READ.load(Acquire)).filter(|word| *word != 0).unwrap_or_else(|| sys::keeping_errno(read));
    Settings {
        workers: (word >> 8) as u32,
        is_forced: word & IS_FORCED != 0,
        has_statistics: word & HAS_STATISTICS != 0,
    }
}

#[cold]
fn read() -> u64 {
    if let Some(block) = number(c"ATLAS_BLOCK") {
        DEFAULTS[1].store(block, Relaxed);
    }
    let is_forced = number(c"ATLAS_FALLBACK") == Some(0);
    let asked = number(c"OMP_NUM_THREADS").filter(|count| *count > 0).or(default(0));
    let threads = asked.unwrap_or_else(|| cores::count().min(cores::quota()));
    // A thread without a core would only keep the others waiting.
    let threads = if is_forced { threads } else { threads.min(cores::count()) };
    let flags = u64::from(is_forced) * IS_FORCED
        + u64::from(number(c"ATLAS_STATS").is_some_and(|it| it > 0)) * HAS_STATISTICS;
    let word = (threads - 1).min(team::MOST_WORKERS as u64) << 8 | flags | IS_READ;
    READ.store(word, Release);
    word
}

/// The number that a variable starts with.
fn number(name: &CStr) -> Option<u64> {
    cores::leading_number(sys::variable(name)?)
}
