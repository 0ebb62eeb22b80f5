//! Runs a chunk function, and serves the calls that it makes.
//!
//! A signal may end an attempt at any instruction, with `longjmp`. So no frame between
//! [`Workspace::run`] and the program's code owns anything, and each chunk starts from a reset state.

use crate::abi::{
    Attempt, Cell, ChunkFunction, Environment, Guard, Load, PREDICTED_WORDS, PREDICTS, READ_MOSTLY, Store,
};
use crate::log::{self, Log, MOST_RECORDS, MOST_STORES, Record, low_bytes};
use crate::{settings, sys};
use core::ffi::c_int;
use core::ops::Range;

const LEAST_TABLE: usize = 256;

/// Why a chunk function was left.
pub const STOPPED: c_int = 1;
pub const FAULTED: c_int = 2;
pub const CALLED_OFF: c_int = 3;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Job {
    pub guard: Guard,
    pub run: ChunkFunction,
    pub environment: Environment,
    pub kind: i64,
    pub cells: usize,
}

impl Job {
    pub fn is_read_mostly(&self) -> bool {
        self.kind & READ_MOSTLY != 0
    }

    pub fn ends_rounds(&self) -> bool {
        self.kind & crate::abi::ENDS_ROUNDS != 0
    }

    pub fn predicts(&self) -> bool {
        self.kind & PREDICTS != 0
    }
}

/// A place in the write buffer's table. It counts in the iteration that has this stamp.
#[derive(Clone, Copy)]
struct Bucket {
    stamp: u64,
    store: *mut Store,
}

/// One thread's means of making attempts. All zero at first.
#[repr(C)]
pub struct Workspace {
    attempt: Attempt,
    log: *mut Log,
    errno: *mut c_int,
    /// Whether the chunk logs `errno` as it goes.
    passes_errno: bool,
    buffered: usize,
    table_size: usize,
    table_stamp: u64,
    table: [Bucket; 2 * MOST_STORES],
}

impl Workspace {
    /// Attempts the iterations, and returns whether the log holds anything to go by.
    ///
    /// # Safety
    /// Both pointers are this thread's alone. Unless the memory that the job reads is up to date, the
    /// signal handlers are installed and know this workspace.
    pub unsafe fn run(this: *mut Workspace, job: Job, iterations: Range<i64>, log: *mut Log) -> bool {
        let top = 0u8;
        // SAFETY: as above. No reference is held while the program's code runs.
        unsafe {
            let attempt = &raw mut (*this).attempt;
            (*this).log = log;
            (*log).count = 0;
            (*log).total = Record::default();
            (*attempt).index = iterations.start;
            (*attempt).limit = iterations.end;
            (*attempt).stack_top = &raw const top;
            (*this).errno = sys::__errno_location();
            (*this).passes_errno = false;
            (*this).rewind(Record::default());
            loop {
                let why = (job.guard)(attempt, job.run, job.environment);
                (*this).clear_cells(why, job.cells);
                if why == CALLED_OFF {
                    return false;
                }
                if job.is_read_mostly() {
                    return (*this).sum_up(iterations, why);
                }
                if why == 0 || !(*this).skip_iteration() {
                    return true;
                }
            }
        }
    }

    /// How deep recursion may go, in bytes.
    pub fn set_stack_room(&mut self, bytes: usize) {
        self.attempt.stack_room = bytes;
    }

    /// The predicted variables, and the iteration before which they have these values.
    pub fn prediction(&self) -> ([u64; PREDICTED_WORDS], i64) {
        (self.attempt.saved, self.attempt.known)
    }

    pub fn predict(&mut self, values: [u64; PREDICTED_WORDS], before: i64) {
        (self.attempt.saved, self.attempt.known) = (values, before);
    }

    /// Has the next chunk start from the program's own variables, which must be up to date.
    pub fn read_predicted_variables(&mut self) {
        self.attempt.known = -1;
    }

    /// Ends the attempt that this thread is in, if it is in one.
    ///
    /// # Safety
    /// The workspace is this thread's.
    pub unsafe fn escape(this: *mut Workspace, why: c_int) {
        // SAFETY: `inside` is set only while the guard's frame is live.
        unsafe {
            let inside = &raw mut (*this).attempt.inside;
            let state = inside.read_volatile();
            if state != 0 && (state, why) != (Attempt::IN_LIBRARY, CALLED_OFF) {
                inside.write_volatile(0);
                sys::_longjmp((&raw mut (*this).attempt.escape).cast(), why);
            }
        }
    }

    /// After a signal the log need not list every cell that is set.
    fn clear_cells(&mut self, why: c_int, count: usize) {
        match why {
            FAULTED | CALLED_OFF => self.attempt.cells[..count].fill(Cell { value: 0, is_set: 0 }),
            STOPPED if count > 0 => self.collect_cells(),
            _ => {}
        }
    }

    /// Moves the values of the cells that this iteration has set into its stores.
    fn collect_cells(&mut self) {
        for store in self.own_stores() {
            // SAFETY: it is an entry of this iteration, and with that flag its value is a cell's address.
            unsafe {
                if (*store).how & !0xff == Store::IN_CELL {
                    let offset = (*store).value as usize - self.attempt.cells.as_ptr().addr();
                    let cell = &mut self.attempt.cells[offset / size_of::<Cell>()];
                    (*store).value = cell.value;
                    (*store).how &= 0xff;
                    cell.is_set = 0;
                }
            }
        }
    }

    /// Starts an iteration whose entries follow those of `last`.
    fn rewind(&mut self, last: Record) {
        let log = self.log;
        let attempt = &mut self.attempt;
        let most = settings::most_elements();
        // SAFETY: the log is ours, and a record lies within it.
        unsafe {
            let loads = (&raw mut (*log).loads).cast::<Load>();
            let stores = (&raw mut (*log).stores).cast::<Store>();
            let handed = (&raw mut (*log).handed).cast::<u8>();
            attempt.loads = loads.add(last.loads as usize);
            attempt.loads_end = loads.add(log::MOST_LOADS.min(most));
            attempt.stores = stores.add(last.stores as usize);
            attempt.stores_end = stores.add(MOST_STORES.min(most));
            attempt.handed = handed.add(last.handed as usize);
            attempt.handed_end = handed.add(log::MOST_HANDED);
        }
        self.start_iteration();
    }

    fn start_iteration(&mut self) {
        let attempt = &mut self.attempt;
        attempt.stores_mark = attempt.stores;
        attempt.filter = 0;
        self.buffered = 0;
        self.table_size = LEAST_TABLE;
        self.table_stamp += 1;
        // SAFETY: it is this thread's.
        unsafe { *self.errno = 0 };
    }

    fn record(&self, resume: i16) -> Record {
        let log = self.log;
        let attempt = &self.attempt;
        // SAFETY: the cursors point into the log, and `errno` is this thread's.
        unsafe {
            Record {
                loads: attempt.loads.offset_from((&raw const (*log).loads).cast()) as u32,
                stores: attempt.stores.offset_from((&raw const (*log).stores).cast()) as u32,
                handed: attempt.handed.offset_from((&raw const (*log).handed).cast()) as u32,
                resume,
                errno: *self.errno as i16,
            }
        }
    }

    fn push(&mut self, record: Record) {
        // SAFETY: the log is ours.
        let log = unsafe { &mut *self.log };
        log.records[log.count as usize % MOST_RECORDS] = record;
        log.count += 1;
        log.total = record;
        self.attempt.index += 1;
    }

    /// Marks the iteration that was left. Returns whether to go on with the next.
    fn skip_iteration(&mut self) -> bool {
        // SAFETY: the log is ours.
        let last = unsafe { (*self.log).total };
        let is_full =
            self.attempt.loads == self.attempt.loads_end || self.attempt.stores == self.attempt.stores_end;
        if self.attempt.index < self.attempt.limit {
            self.push(Record { resume: Record::STOPPED, ..last });
        }
        self.rewind(last);
        !is_full && self.attempt.index < self.attempt.limit
    }

    /// After a fault nothing is kept, since the compiler need not have stored `index` by then.
    fn sum_up(&mut self, iterations: Range<i64>, why: c_int) -> bool {
        let reached = if why == 0 { iterations.end } else { self.attempt.index };
        if why == STOPPED {
            self.attempt.stores = self.attempt.stores_mark;
        }
        let mut record = self.record(0);
        if why == STOPPED && self.passes_errno {
            record.errno = 0;
        }
        // SAFETY: the log is ours.
        unsafe { ((*self.log).total, (*self.log).count) = (record, (reached - iterations.start) as u64) };
        why != FAULTED
    }

    /// The bucket that holds an aligned word's store, or the free one where that belongs.
    fn bucket(&self, word: usize) -> (usize, Option<*mut Store>) {
        let mut at = (word as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) as usize >> 40;
        loop {
            at &= self.table_size - 1;
            let bucket = self.table[at % self.table.len()];
            if bucket.stamp != self.table_stamp {
                return (at, None);
            }
            // SAFETY: a bucket with this stamp points to an entry of this iteration.
            if unsafe { (*bucket.store).at.addr() } == word {
                return (at, Some(bucket.store));
            }
            at += 1;
        }
    }

    fn enter(&mut self, word: usize, store: *mut Store) {
        let (at, _) = self.bucket(word);
        self.table[at % (2 * MOST_STORES)] = Bucket { stamp: self.table_stamp, store };
    }

    fn own_stores(&self) -> impl Iterator<Item = *mut Store> + use<> {
        let first = self.attempt.stores_mark;
        let end = self.attempt.stores;
        core::iter::successors(Some(first), |store| Some(store.wrapping_add(1)))
            .take_while(move |store| *store < end)
    }

    /// The entry of the write buffer for an aligned word. `None` if the log is full.
    fn entry_for(&mut self, word: usize) -> Option<*mut Store> {
        if let (_, Some(store)) = self.bucket(word) {
            return Some(store);
        }
        let store = Some(self.attempt.stores).filter(|next| *next != self.attempt.stores_end)?;
        if 2 * self.buffered >= self.table_size {
            self.table_size *= 2;
            self.table_stamp += 1;
            for old in self.own_stores() {
                // SAFETY: it is an entry of this iteration.
                let Store { at, how, .. } = unsafe { *old };
                if how & !0xff == Store::MASKED {
                    self.enter(at.addr(), old);
                }
            }
        }
        // SAFETY: the log has room for it.
        unsafe { store.write(Store { at: word as *mut u8, value: 0, how: Store::MASKED }) };
        self.enter(word, store);
        self.attempt.stores = store.wrapping_add(1);
        self.buffered += 1;
        self.attempt.filter |= 1 << (word >> 3 & 63);
        Some(store)
    }

    /// Bytes within one aligned word. `None` if the log is full.
    fn buffer(&mut self, address: usize, size: usize, value: u64) -> Option<()> {
        let store = self.entry_for(address & !7)?;
        let offset = address & 7;
        // SAFETY: it is an entry of this iteration.
        let store = unsafe { &mut *store };
        let mask = low_bytes(size) << (8 * offset);
        store.value = store.value & !mask | value << (8 * offset) & mask;
        store.how |= ((1 << size) - 1) << offset;
        Some(())
    }

    /// Bytes within one aligned word. `None` if the log is full.
    fn fetch(&mut self, address: usize, size: usize) -> Option<u64> {
        let offset = address & 7;
        let wanted = (1 << size) - 1;
        let (buffered, held) = self.bucket(address & !7).1.map_or((0, 0), |store| {
            // SAFETY: it is an entry of this iteration.
            let store = unsafe { *store };
            (store.value >> (8 * offset), (store.how & 0xff) >> offset & wanted)
        });
        if held == wanted {
            return Some(buffered & low_bytes(size));
        }
        let load = Some(self.attempt.loads).filter(|next| *next != self.attempt.loads_end)?;
        // SAFETY: a fault only ends the attempt, and the log has room.
        let value = unsafe {
            let value = log::peek(address, size);
            load.write(Load { head: (address as u64) << 4 | size as u64, value });
            value
        };
        self.attempt.loads = load.wrapping_add(1);
        let mask =
            (0..size).filter(|byte| held >> byte & 1 == 1).fold(0, |mask, byte| mask | 0xff << (8 * byte));
        Some(value & !mask | buffered & mask)
    }
}

/// How many of the bytes lie in the first aligned word.
fn first_part(address: usize, size: usize) -> usize {
    size.min(8 - (address & 7))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn atlas_stop(this: *mut Workspace) -> ! {
    // SAFETY: an attempt is the first field of the workspace of the thread that runs it.
    unsafe { Workspace::escape(this, STOPPED) };
    sys::abort()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn atlas_done(this: &mut Workspace, resume: i64) {
    this.collect_cells();
    this.push(this.record(resume as i16));
    this.start_iteration();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn atlas_pass_errno(this: *mut Workspace) {
    // SAFETY: as in `atlas_stop`. The cursor is checked against the end of the log.
    unsafe {
        (*this).passes_errno = true;
        let value = (*this).errno.replace(0) as u64;
        if value != 0 {
            let store = (*this).attempt.stores;
            if store == (*this).attempt.stores_end {
                // Nothing of the chunk may be kept without it.
                Workspace::escape(this, CALLED_OFF);
            }
            store.write(Store { at: core::ptr::null_mut(), value, how: Store::ERRNO });
            (*this).attempt.stores = store.add(1);
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn atlas_forget(this: &mut Workspace) {
    // SAFETY: the log is ours.
    this.rewind(unsafe { (*this.log).total });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn atlas_fetch(this: *mut Workspace, address: usize, size: usize) -> u64 {
    let first = first_part(address, size);
    // SAFETY: as in `atlas_stop`.
    unsafe {
        let low = (*this).fetch(address, first).unwrap_or_else(|| atlas_stop(this));
        if first == size {
            return low;
        }
        low | (*this).fetch(address.wrapping_add(first), size - first).unwrap_or_else(|| atlas_stop(this))
            << (8 * first)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn atlas_buffer(this: *mut Workspace, address: usize, size: usize, value: u64) {
    let first = first_part(address, size);
    // SAFETY: as in `atlas_stop`.
    unsafe {
        (*this).buffer(address, first, value).unwrap_or_else(|| atlas_stop(this));
        if first < size {
            let rest = (*this).buffer(address.wrapping_add(first), size - first, value >> (8 * first));
            rest.unwrap_or_else(|| atlas_stop(this));
        }
    }
}
