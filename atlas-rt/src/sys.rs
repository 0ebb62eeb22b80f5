//! What the library needs from libc and Linux. The layouts are those of x86-64 and AArch64.

use core::ffi::{CStr, c_char, c_int, c_long, c_void};
use core::fmt::{self, Write};
use core::sync::atomic::AtomicU32;

pub type Thread = usize;
/// A bit for each core.
pub type CoreSet = [u64; 64];
pub type SignalSet = [u64; 16];

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Action {
    pub handler: usize,
    pub mask: SignalSet,
    pub flags: c_int,
    pub restorer: usize,
}

#[repr(C)]
pub struct SignalInfo {
    pub number: c_int,
    pub error: c_int,
    /// Above 0 if the kernel raised it.
    pub code: c_int,
}

#[repr(C)]
pub struct SignalStack {
    pub base: *mut u8,
    pub flags: c_int,
    pub size: usize,
}

pub const SIG_BLOCK: c_int = 0;
pub const SIG_UNBLOCK: c_int = 1;
pub const SIG_SETMASK: c_int = 2;
const FUTEX: c_long = if cfg!(target_arch = "x86_64") { 202 } else { 98 };

unsafe extern "C" {
    pub safe fn abort() -> !;
    pub safe fn pthread_self() -> Thread;
    pub safe fn getpid() -> c_int;
    pub safe fn sched_yield() -> c_int;
    pub safe fn raise(signal: c_int) -> c_int;
    pub safe fn __errno_location() -> *mut c_int;
    pub fn _longjmp(buffer: *mut c_void, value: c_int) -> !;
    fn getenv(name: *const c_char) -> *const c_char;
    pub fn atexit(function: extern "C" fn()) -> c_int;
    pub fn uselocale(locale: usize) -> usize;
    safe fn __ctype_b_loc() -> *const usize;
    safe fn nl_langinfo(item: c_int) -> usize;
    safe fn sched_getcpu() -> c_int;
    fn sched_getaffinity(process: c_int, size: usize, set: *mut u64) -> c_int;
    fn pthread_setaffinity_np(thread: Thread, size: usize, set: *const u64) -> c_int;
    pub fn sigaction(signal: c_int, action: *const Action, old: *mut Action) -> c_int;
    pub fn sigaltstack(stack: *const SignalStack, old: *mut SignalStack) -> c_int;
    pub fn pthread_sigmask(how: c_int, set: *const SignalSet, old: *mut SignalSet) -> c_int;
    pub fn pthread_kill(thread: Thread, signal: c_int) -> c_int;
    fn pthread_join(thread: Thread, result: *mut *mut c_void) -> c_int;
    fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
    pub fn pthread_attr_init(attributes: *mut [u64; 16]) -> c_int;
    pub fn pthread_attr_destroy(attributes: *mut [u64; 16]) -> c_int;
    pub fn pthread_attr_setstacksize(attributes: *mut [u64; 16], size: usize) -> c_int;
    pub fn pthread_attr_setguardsize(attributes: *mut [u64; 16], size: usize) -> c_int;
    pub fn pthread_create(
        thread: *mut Thread,
        attributes: *const [u64; 16],
        start: extern "C" fn(*mut c_void) -> *mut c_void,
        argument: *mut c_void,
    ) -> c_int;
    pub fn pthread_atfork(
        prepare: Option<extern "C" fn()>,
        parent: Option<extern "C" fn()>,
        child: Option<extern "C" fn()>,
    ) -> c_int;
    fn mmap(at: *mut u8, size: usize, protection: c_int, flags: c_int, file: c_int, offset: i64) -> *mut u8;
    fn syscall(number: c_long, ...) -> c_long;
    fn write(file: c_int, bytes: *const c_void, count: usize) -> isize;
}

/// A thread's locale. `setlocale` changes only the addresses of its tables.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub struct Locale {
    pub handle: usize,
    classes: usize,
    decimal_point: usize,
}

pub fn locale() -> Locale {
    const RADIXCHAR: c_int = 0x10000;
    // SAFETY: with 0, `uselocale` only asks. The other pointer is to a variable of this thread's.
    unsafe {
        Locale { handle: uselocale(0), classes: *__ctype_b_loc(), decimal_point: nl_langinfo(RADIXCHAR) }
    }
}

pub fn errno() -> c_int {
    // SAFETY: it points to this thread's errno.
    unsafe { *__errno_location() }
}

pub fn set_errno(value: c_int) {
    // SAFETY: it points to this thread's errno.
    unsafe { *__errno_location() = value }
}

/// Runs the library's own calls without changing the program's `errno`.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    let before = errno();
    let result = work();
    set_errno(before);
    result
}

/// Zeroed memory that costs nothing until it is touched, and is never given back.
pub fn reserve<T>() -> Option<*mut T> {
    const READ_WRITE: c_int = 3;
    const PRIVATE_ANONYMOUS_NORESERVE: c_int = 0x4022;
    // SAFETY: a new mapping disturbs nothing.
    let at = unsafe {
        mmap(core::ptr::null_mut(), size_of::<T>(), READ_WRITE, PRIVATE_ANONYMOUS_NORESERVE, -1, 0)
    };
    (at.addr() != usize::MAX).then_some(at.cast())
}

pub fn variable(name: &CStr) -> Option<&'static [u8]> {
    // SAFETY: getenv returns null or a C string, which callers read at once.
    Some(unsafe { CStr::from_ptr(getenv(name.as_ptr()).as_ref()?) }.to_bytes())
}

/// The start of a small file, or nothing. The program may have its own `open` or `read`.
pub fn read_file<'b>(path: &CStr, buffer: &'b mut [u8]) -> &'b [u8] {
    const CALLS: [c_long; 3] = if cfg!(target_arch = "x86_64") { [257, 0, 3] } else { [56, 63, 57] };
    const WORKING_FOLDER: c_long = -100;
    const READ_ONLY_UNTIL_EXEC: c_long = 0x80000;
    let [open, read, close] = CALLS;
    // SAFETY: the path is a C string, and the length is the buffer's. A failed `open` makes the other calls fail.
    let length = unsafe {
        let file = syscall(open, WORKING_FOLDER, path.as_ptr(), READ_ONLY_UNTIL_EXEC);
        let length = syscall(read, file, buffer.as_mut_ptr(), buffer.len());
        syscall(close, file);
        length
    };
    buffer.get(..length as usize).unwrap_or_default()
}

/// The cores that this thread may run on.
pub fn affinity() -> CoreSet {
    let mut set = [0; 64];
    // SAFETY: the size is that of the set.
    unsafe { sched_getaffinity(0, size_of_val(&set), set.as_mut_ptr()) };
    set
}

/// Linux may queue a new thread behind its creator, for milliseconds. This moves it, and leaves it `all`.
///
/// # Safety
/// The thread has not been joined.
pub unsafe fn move_off_this_core(thread: Thread, all: CoreSet) {
    let core = sched_getcpu() as usize;
    let mut others = all;
    others[core / 64 % all.len()] &= !(1 << (core % 64));
    for set in [others, all] {
        // SAFETY: as above, and the size is that of the set.
        unsafe { pthread_setaffinity_np(thread, size_of_val(&set), set.as_ptr()) };
    }
}

/// Unlike `pthread_join`, this is no cancellation point: the program's loop had none.
///
/// # Safety
/// The thread has not been joined.
pub unsafe fn join(thread: Thread) {
    const DISABLE: c_int = 1;
    let mut state = 0;
    // SAFETY: as above, and the pointer is to a local.
    unsafe {
        pthread_setcancelstate(DISABLE, &raw mut state);
        pthread_join(thread, core::ptr::null_mut());
        pthread_setcancelstate(state, &raw mut state);
    }
}

pub fn sleep_while(word: &AtomicU32, value: u32, nanoseconds: u64) {
    const WAIT_PRIVATE: c_long = 128;
    let timeout = [nanoseconds / 1_000_000_000, nanoseconds % 1_000_000_000];
    // SAFETY: both addresses are valid for the length of the call.
    unsafe { syscall(FUTEX, word.as_ptr(), WAIT_PRIVATE, c_long::from(value), timeout.as_ptr()) };
}

/// Asks the kernel itself, since a program or its tests may replace libc's clock.
pub fn true_nanoseconds() -> u64 {
    const CLOCK_GETTIME: c_long = if cfg!(target_arch = "x86_64") { 228 } else { 113 };
    const MONOTONIC: c_long = 1;
    let mut time = [0u64; 2];
    // SAFETY: it has the size of a timespec.
    unsafe { syscall(CLOCK_GETTIME, MONOTONIC, time.as_mut_ptr()) };
    time[0] * 1_000_000_000 + time[1]
}

pub fn wake_all(word: &AtomicU32) {
    const WAKE_PRIVATE: c_long = 129;
    // SAFETY: the address is valid.
    unsafe { syscall(FUTEX, word.as_ptr(), WAKE_PRIVATE, c_long::from(c_int::MAX)) };
}

/// Writes to standard error in one call, and drops what does not fit.
pub fn say(text: fmt::Arguments) {
    struct Line([u8; 4400], usize);
    impl Write for Line {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.get_mut(self.1..self.1 + text.len()).ok_or(fmt::Error)?.copy_from_slice(text.as_bytes());
            self.1 += text.len();
            Ok(())
        }
    }
    let mut line = Line([0; 4400], 0);
    _ = line.write_fmt(text);
    // SAFETY: that many bytes have been filled.
    unsafe { write(2, line.0.as_ptr().cast(), line.1) };
}
