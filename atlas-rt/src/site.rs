//! What is kept about a loop from one entry to the next: its governor and its statistics.

use crate::abi::Site;
use crate::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use crate::governor::Governor;
use crate::{cpu, sys};
use core::cell::UnsafeCell;
use core::ffi::CStr;

/// A short loop is timed again after this many entries, in case its iterations have grown.
const SHORT_ENTRIES: u64 = 4096;

/// All zero at first. Threads may lose each other's updates of the first three, which only costs time.
pub struct State {
    /// Entries with fewer trips are too short to speculate.
    least_trips: AtomicU64,
    short_entries_left: AtomicU64,
    /// How many more iterations to run plainly before another trial.
    rest: AtomicU64,
    is_locked: AtomicBool,
    is_listed: AtomicBool,
    governor: UnsafeCell<Governor>,
    next: AtomicPtr<Site>,
    pub iterations: AtomicU64,
    pub speculated: AtomicU64,
    pub squashes: AtomicU64,
    /// By the processor's clock, whose rate `report` works out.
    pub time: AtomicU64,
    /// The leader's time in commits, and in what attempts left for it to run.
    pub serial: AtomicU64,
}

static LISTED: AtomicPtr<Site> = AtomicPtr::new(core::ptr::null_mut());

/// Both clocks, when the first loop was entered.
static START: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

impl State {
    /// Whether an entry should run plainly without so much as a look at the clock.
    pub fn waves_through(&self, trips: u64) -> bool {
        let (counter, amount) = if trips < self.least_trips.load(Relaxed) {
            (&self.short_entries_left, 1)
        } else {
            (&self.rest, trips.max(1))
        };
        counter.load(Relaxed).checked_sub(amount).map(|left| counter.store(left, Relaxed)).is_some()
    }

    fn with_governor(&self, work: impl FnOnce(&mut Governor)) {
        if !self.is_locked.swap(true, Acquire) {
            // SAFETY: the lock is held.
            work(unsafe { &mut *self.governor.get() });
            self.is_locked.store(false, Release);
        }
    }

    pub fn governor(&self) -> Governor {
        let mut copy = Governor::default();
        self.with_governor(|kept| copy = *kept);
        copy.rest = self.rest.load(Relaxed);
        copy
    }

    pub fn keep(&self, governor: &Governor) {
        self.with_governor(|kept| *kept = *governor);
        self.rest.store(governor.rest, Relaxed);
        self.least_trips.store(governor.least_trips(), Relaxed);
        self.short_entries_left.store(SHORT_ENTRIES, Relaxed);
    }
}

pub fn report_at_exit(site: &'static Site) {
    if site.state.is_listed.load(Relaxed) || site.state.is_listed.swap(true, AcqRel) {
        return;
    }
    let mut link = &LISTED;
    let own = core::ptr::from_ref(site).cast_mut();
    while let Err(other) = link.compare_exchange(core::ptr::null_mut(), own, AcqRel, Acquire) {
        // SAFETY: listed sites are static.
        link = unsafe { &(*other).state.next };
    }
    if core::ptr::eq(link, &LISTED) {
        START[0].store(cpu::nanoseconds(), Relaxed);
        START[1].store(sys::true_nanoseconds(), Relaxed);
        // SAFETY: `report` may run at any time.
        sys::keeping_errno(|| unsafe { sys::atexit(report) });
    }
}

extern "C" fn report() {
    let elapsed =
        [cpu::since(START[0].load(Relaxed)), sys::true_nanoseconds().saturating_sub(START[1].load(Relaxed))];
    let nanoseconds_per_1024 = elapsed[1].saturating_mul(1024) / elapsed[0].max(1);
    let mut link = &LISTED;
    // SAFETY: listed sites are static.
    while let Some(site) = unsafe { link.load(Acquire).as_ref() } {
        let state = &site.state;
        // SAFETY: a site's place is a string literal.
        let place = unsafe { CStr::from_ptr(site.place) }.to_str().unwrap_or("?");
        let [time, serial] = [&state.time, &state.serial]
            .map(|it| it.load(Relaxed).saturating_mul(nanoseconds_per_1024) / 1024 / 1000);
        sys::say(format_args!(
            "atlas: {place} iterations={} speculated={} squashes={} seconds={}.{:06} site={} serial={}.{:06}\n",
            state.iterations.load(Relaxed),
            state.speculated.load(Relaxed),
            state.squashes.load(Relaxed),
            time / 1_000_000,
            time % 1_000_000,
            site.number,
            serial / 1_000_000,
            serial % 1_000_000,
        ));
        link = &state.next;
    }
}
