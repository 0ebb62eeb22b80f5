//! The run-time library of speculative loops. `include/atlas.h` is its interface, and
//! `docs/speculation.md` argues the protocol.
//!
//! The thread that enters a loop is its [`leader`]. It alone changes the program's memory: it runs
//! some chunks of iterations itself, and commits the [`log`]s of those that a [`worker`] has
//! attempted ahead of it. They agree on who has which chunk through the [`board`]. The [`governor`]
//! decides when speculating is worth it.
//!
//! The library is linked into users' programs as one object that needs only libc. It does no
//! floating-point arithmetic, which would raise the program's exception flags.

#![cfg_attr(not(test), no_std)]
#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]

mod abi;
mod attempt;
mod board;
mod cores;
mod cpu;
mod governor;
mod leader;
mod log;
mod settings;
mod signals;
mod site;
mod sys;
mod team;
mod worker;

use core::sync::atomic;

#[cfg(embedded)]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    sys::say(format_args!("atlas: internal error\n"));
    sys::abort()
}
