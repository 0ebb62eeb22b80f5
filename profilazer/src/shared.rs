//! The memory that the profiled program shares with us: a file of 64-bit words, mapped by both.
//!
//! Because we read it from outside, the program needs no signal, timer or thread of ours.

use anyhow::{Context, Result};
use memmap2::MmapRaw;
use std::fs::File;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

/// The innermost running loop, if it calls no function with loops. A loop's mark is its slot plus one.
pub const LEAF: usize = 0;
/// How many marks are on the stack.
pub const DEPTH: usize = 1;
pub const FINISHED: usize = 2;
/// Set when the tracer ran out of room.
pub const INCOMPLETE: usize = 3;
/// Which version of a piece is to run, where two take turns.
pub const TURN: usize = 4;
/// The innermost running recursive function, by its number plus one.
pub const FUNCTION: usize = 5;
/// The function that was last called from outside all loops, by its number plus one.
pub const OUTSIDE: usize = 6;
/// One mark for each running function that is inside a loop with calls: the innermost such loop.
pub const STACK: usize = 8;
/// Deeper functions share the last mark.
pub const STACK_MARKS: usize = 4096;
/// Where the counts, the timers or the dependences start.
pub const RESULTS: usize = STACK + STACK_MARKS;
/// The largest page of the supported systems.
const PAGE_BYTES: usize = 64 << 10;

/// What the results hold.
#[derive(Clone, Copy, Debug)]
pub enum Layout {
    /// Entries and trips of each loop, then two rows for each recursive function, and then a word for each branch.
    Counts(usize),
    /// Entries, total time and two more words for each timer.
    Timers(usize),
    /// A hash table of the tracer's `struct dependence`.
    Dependences,
}

impl Layout {
    /// The number of rows, and the words in each.
    fn shape(self) -> (usize, usize) {
        match self {
            Layout::Counts(loops) => (loops, 2),
            Layout::Timers(timers) => (timers, 4),
            Layout::Dependences => (1 << 18, 8),
        }
    }

    fn words(self) -> usize {
        let (rows, width) = self.shape();
        (RESULTS + rows * width).next_multiple_of(PAGE_BYTES / 8)
    }

    /// The flags that tell the C runtime about this layout.
    pub fn definitions(self) -> Vec<String> {
        let timers = if let Layout::Timers(timers) = self { timers } else { 0 };
        let values = [
            ("SHARED_WORDS", self.words()),
            ("PAGE_BYTES", PAGE_BYTES),
            ("LEAF", LEAF),
            ("DEPTH", DEPTH),
            ("FINISHED", FINISHED),
            ("INCOMPLETE", INCOMPLETE),
            ("TURN", TURN),
            ("STOP", crate::turns::STOP as usize),
            ("RESULTS", RESULTS),
            ("TIMERS", timers),
            ("DEPENDENCES", Layout::Dependences.shape().0),
        ];
        values.iter().map(|(name, value)| format!("-D{name}={value}")).collect()
    }
}

pub struct Shared {
    map: MmapRaw,
    layout: Layout,
}

impl Shared {
    pub fn create(path: &Path, layout: Layout) -> Result<Shared> {
        // Real zeros, not a hole: on a full disk, a store into a hole would crash the program.
        let map = std::fs::write(path, vec![0; layout.words() * 8])
            .and_then(|()| File::options().read(true).write(true).open(path))
            .and_then(|file| MmapRaw::map_raw(&file));
        Ok(Shared { map: map.with_context(|| format!("cannot write {}", path.display()))?, layout })
    }

    fn words(&self) -> &[AtomicU64] {
        // SAFETY: the map is page-aligned and lives as long as `self`, and atomics may change under us.
        unsafe { std::slice::from_raw_parts(self.map.as_ptr().cast(), self.map.len() / 8) }
    }

    pub fn word(&self, index: usize) -> u64 {
        self.words()[index].load(Ordering::Relaxed)
    }

    pub fn set_word(&self, index: usize, value: u64) {
        self.words()[index].store(value, Ordering::Relaxed);
    }

    /// The first `N` words of each row of the results.
    pub fn rows<const N: usize>(&self) -> impl Iterator<Item = [u64; N]> {
        let (rows, width) = self.layout.shape();
        (0..rows).map(move |row| std::array::from_fn(|column| self.word(RESULTS + row * width + column)))
    }
}
