//! Faults on stale data end a worker's attempt. Every other signal reaches the program as before.
//!
//! The handlers are installed only while a loop speculates.

use crate::sys::{self, Action, SignalInfo, SignalSet};
use core::cell::UnsafeCell;
use core::ffi::{c_int, c_void};
use core::ptr::{null, null_mut};

/// SIGURG, which gets a worker out of an endless loop. It is harmless by default.
pub const KICK: c_int = 23;
/// With SIGILL, SIGTRAP, SIGBUS, SIGFPE and SIGSEGV.
const HANDLED: [c_int; 6] = [KICK, 4, 5, 7, 8, 11];

const DEFAULT: usize = 0;
const IGNORE: usize = 1;
const SA_SIGINFO: c_int = 4;
const SA_ONSTACK: c_int = 0x0800_0000;
const SA_RESTART: c_int = 0x1000_0000;
const SA_NODEFER: c_int = 0x4000_0000;
const SA_RESETHAND: c_int = c_int::MIN;
const NO_ACTION: Action = Action { handler: DEFAULT, mask: [0; 16], flags: 0, restorer: 0 };

type Handler = extern "C" fn(c_int, *mut SignalInfo, *mut c_void);

struct Previous(UnsafeCell<[Action; HANDLED.len()]>);
// SAFETY: the thread that has the team writes an entry, and only while the handler that reads it is
// not installed.
unsafe impl Sync for Previous {}
static PREVIOUS: Previous = Previous(UnsafeCell::new([NO_ACTION; HANDLED.len()]));

/// Workers block every signal but these, so that the program's own threads get the rest.
pub fn handled() -> SignalSet {
    let mut set = [0; 16];
    for signal in HANDLED {
        set[0] |= 1 << (signal - 1);
    }
    set
}

fn exchange(signal: c_int, action: Option<&Action>) -> Action {
    let mut old = NO_ACTION;
    // SAFETY: both actions are valid.
    unsafe { sys::sigaction(signal, action.map_or(null(), core::ptr::from_ref), &raw mut old) };
    old
}

fn own_handler() -> usize {
    on_signal as Handler as usize
}

/// Only for the thread that has the team. It may be repeated.
pub fn arm() {
    // Without SA_NODEFER, the signal would stay blocked after the jump out of the handler.
    let own = Action {
        handler: own_handler(),
        flags: SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER,
        ..NO_ACTION
    };
    for (at, signal) in HANDLED.into_iter().enumerate() {
        let current = exchange(signal, None);
        if current.handler != own.handler {
            // SAFETY: see `Previous`.
            unsafe { (*PREVIOUS.0.get())[at] = current };
        }
        exchange(signal, Some(&own));
    }
}

/// Only for the thread that has the team, once the workers are idle.
pub fn disarm() {
    for (at, signal) in HANDLED.into_iter().enumerate() {
        // SAFETY: see `Previous`.
        let found = exchange(signal, Some(unsafe { &(*PREVIOUS.0.get())[at] }));
        if found.handler != own_handler() {
            exchange(signal, Some(&found));
        }
    }
}

extern "C" fn on_signal(signal: c_int, info: *mut SignalInfo, context: *mut c_void) {
    // SAFETY: the kernel passes it.
    let is_fault = signal != KICK && unsafe { (*info).code } > 0;
    if crate::worker::takes_signal(is_fault, signal == KICK) {
        return;
    }
    let Some(at) = HANDLED.iter().position(|it| *it == signal) else { return };
    // SAFETY: see `Previous`.
    let mut action = unsafe { (*PREVIOUS.0.get())[at] };
    match action.handler {
        DEFAULT | IGNORE if signal == KICK => {}
        IGNORE if !is_fault => {}
        DEFAULT | IGNORE => {
            exchange(signal, Some(&NO_ACTION));
            // A faulting instruction runs again and so dumps its own core, but a trap may not.
            if !is_fault || signal == 5 {
                sys::raise(signal);
            }
        }
        handler => {
            if action.flags & SA_RESETHAND != 0 {
                // SAFETY: the kernel would have reset the program's action here, too.
                unsafe { (*PREVIOUS.0.get())[at] = NO_ACTION };
            }
            action.mask[0] |= u64::from(action.flags & SA_NODEFER == 0) << (signal - 1);
            // SAFETY: it is the program's handler. One that takes a single argument ignores the others,
            // and returning from ours restores the mask.
            unsafe {
                sys::pthread_sigmask(sys::SIG_BLOCK, &raw const action.mask, null_mut());
                core::mem::transmute::<usize, Handler>(handler)(signal, info, context);
            }
        }
    }
}
