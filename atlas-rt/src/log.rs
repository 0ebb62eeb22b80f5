//! What an attempt at a chunk leaves behind, and how the leader checks and applies it.

use crate::abi::{Load, Store};
use crate::atomic::AtomicBool;
use crate::atomic::Ordering::Relaxed;
use crate::board::Line;
use crate::cpu;

pub const MOST_LOADS: usize = 1 << 18;
pub const MOST_STORES: usize = 1 << 16;
pub const MOST_RECORDS: usize = 1 << 13;
pub const MOST_HANDED: usize = 1 << 18;
/// Checking is a series of cache misses whose addresses are all known beforehand.
pub const LOOK_AHEAD: usize = 24;
/// More than this would push itself out of the cache.
const MOST_PREFETCHES: usize = 160;

/// Set by a replay. Only the thread that has the team commits.
static HAS_ENDED: Line<AtomicBool> = Line(AtomicBool::new(false));

#[unsafe(no_mangle)]
extern "C" fn atlas_end_round() {
    HAS_ENDED.0.store(true, Relaxed);
}

/// Where one iteration's entries end.
#[derive(Clone, Copy, Default)]
pub struct Record {
    pub loads: u32,
    pub stores: u32,
    pub handed: u32,
    /// [`Record::STOPPED`], 0 for a whole iteration, or where the real one is to resume.
    pub resume: i16,
    /// What the iteration left in `errno`, or 0.
    pub errno: i16,
}

impl Record {
    pub const STOPPED: i16 = -1;
}

#[repr(C)]
pub struct Log {
    /// In a validated chunk, the number of records. In a read-mostly one, which has none, the number
    /// of whole iterations.
    pub count: u64,
    /// Where the entries of the last iteration end.
    pub total: Record,
    /// The floating-point exceptions that the chunk raised.
    pub raised: u64,
    pub records: [Record; MOST_RECORDS],
    pub loads: [Load; MOST_LOADS],
    pub stores: [Store; MOST_STORES],
    pub handed: [u8; MOST_HANDED],
}

/// The low `size` bytes of a word.
pub fn low_bytes(size: usize) -> u64 {
    u64::MAX >> (64 - 8 * size)
}

/// Reads up to 8 bytes, through the aligned words that hold them.
///
/// # Safety
/// The bytes are mapped, or the caller is an attempt, for which a fault is harmless.
#[inline]
pub unsafe fn peek(address: usize, size: usize) -> u64 {
    let word = (address & !7) as *const u64;
    let offset = address & 7;
    // SAFETY: an aligned word lies in one page, and each word read holds one of the bytes.
    unsafe {
        let mut value = word.read_volatile() >> (8 * offset);
        if offset + size > 8 {
            value |= word.add(1).read_volatile() << (64 - 8 * offset);
        }
        value & low_bytes(size)
    }
}

fn lines<T>(items: &[T], count: usize) -> impl Iterator<Item = usize> {
    const LINE: usize = 64;
    let start = items.as_ptr().addr();
    (start..start + count.min(items.len()) * size_of::<T>()).step_by(LINE).take(MOST_PREFETCHES)
}

impl Log {
    /// The cache lines of its entries, which move between two cores.
    pub fn for_each_line(&self, visit: fn(usize)) {
        let Record { loads, stores, handed, .. } = self.total;
        lines(&self.records, if loads + stores + handed > 0 { self.count as usize } else { 0 })
            .for_each(visit);
        lines(&self.loads, loads as usize).for_each(visit);
        lines(&self.stores, stores as usize).for_each(visit);
        lines(&self.handed, handed as usize).for_each(visit);
    }

    /// Prefetches the log, and what its first `entries` loads and stores touch.
    pub fn warm_up(&self, entries: usize) {
        self.for_each_line(cpu::prefetch);
        let first = |count: u32| entries.min(MOST_PREFETCHES).min(count as usize);
        for store in &self.stores[..first(self.total.stores)] {
            cpu::prefetch_to_write(store.at.addr());
        }
        for load in &self.loads[..first(self.total.loads)] {
            cpu::prefetch((load.head >> 4) as usize);
        }
    }

    /// Whether memory still holds every value that the iteration loaded.
    ///
    /// # Safety
    /// All earlier iterations have been carried out. The real iteration would then make the first load
    /// too, and each later one if those before it match.
    #[inline]
    pub unsafe fn is_valid(&self, before: Record, record: Record) -> bool {
        (before.loads as usize..record.loads as usize).all(|at| {
            if at + LOOK_AHEAD < self.total.loads as usize {
                cpu::prefetch((self.loads[(at + LOOK_AHEAD) % MOST_LOADS].head >> 4) as usize);
            }
            let load = self.loads[at % MOST_LOADS];
            // SAFETY: as above.
            unsafe { peek((load.head >> 4) as usize, (load.head & 15) as usize) == load.value }
        })
    }

    /// Carries out the iteration's stores.
    ///
    /// # Safety
    /// The iteration is valid, so the real one would store to the same addresses.
    #[inline]
    pub unsafe fn apply(&self, before: Record, record: Record) {
        // SAFETY: as above.
        (before.stores as usize..record.stores as usize).for_each(|at| unsafe { self.carry_out(at) });
        if record.errno != 0 {
            crate::sys::set_errno(record.errno.into());
        }
    }

    /// Carries out a read-mostly log with boundaries. If a replay ends the round, that stops after its iteration,
    /// and returns how many have been carried out.
    ///
    /// # Safety
    /// The first iteration is valid.
    pub unsafe fn apply_until_ended(&self) -> Option<u64> {
        let mut count = 0;
        HAS_ENDED.0.store(false, Relaxed);
        for at in 0..self.total.stores as usize {
            if self.stores[at % MOST_STORES].how != Store::BOUNDARY {
                // SAFETY: nothing that its iteration has loaded has been written.
                unsafe { self.carry_out(at) };
                continue;
            }
            count += 1;
            if HAS_ENDED.0.load(Relaxed) {
                return Some(count);
            }
        }
        None
    }

    /// # Safety
    /// The store's iteration is valid.
    #[inline]
    unsafe fn carry_out(&self, at: usize) {
        if at + LOOK_AHEAD < self.total.stores as usize {
            cpu::prefetch_to_write(self.stores[(at + LOOK_AHEAD) % MOST_STORES].at.addr());
        }
        // SAFETY: as above.
        unsafe { carry_out(self.stores[at % MOST_STORES]) }
    }
}

/// # Safety
/// The program itself would make this store.
#[inline]
unsafe fn carry_out(Store { at, value, how }: Store) {
    const WHOLE: usize = Store::MASKED | 0xff;
    const LOW_HALF: usize = Store::MASKED | 0x0f;
    const HIGH_HALF: usize = Store::MASKED | 0xf0;
    // SAFETY: exactly the bytes that the program stored to are written, and a function is one that
    // the program gave to ATLAS_ACCUMULATE or `atlas_replay`.
    unsafe {
        match how {
            8 | WHOLE => at.cast::<u64>().write_unaligned(value),
            4 | LOW_HALF => at.cast::<u32>().write_unaligned(value as u32),
            HIGH_HALF => at.add(4).cast::<u32>().write_unaligned((value >> 32) as u32),
            2 => at.cast::<u16>().write_unaligned(value as u16),
            1 => at.write(value as u8),
            Store::ERRNO => crate::sys::set_errno(value as i32),
            Store::FIRST_FUNCTION.. => {
                core::mem::transmute::<usize, extern "C" fn(*mut u8, u64)>(how)(at, value)
            }
            _ => {
                for byte in (0..8).filter(|byte| how >> byte & 1 == 1) {
                    at.add(byte).write((value >> (8 * byte)) as u8);
                }
            }
        }
    }
}
