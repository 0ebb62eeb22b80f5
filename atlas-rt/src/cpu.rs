//! The processor's clock and floating-point state.
//!
//! The clock is read directly, since a program or its tests may replace libc's.

use core::arch::asm;

/// Rounding, traps and the like, and which exceptions have been raised.
#[derive(Clone, Copy)]
pub struct FloatState {
    pub control: u64,
    pub raised: u64,
}

#[cfg(target_arch = "x86_64")]
mod processor {
    use super::{FloatState, asm};

    const RAISED: u32 = 0x3f;
    /// No C function reports that an operand was denormal.
    const REPORTED: u64 = 0x3d;

    /// Roughly: it takes the counter to run at 3 GHz. Only ratios of times need to be exact.
    pub fn nanoseconds() -> u64 {
        // SAFETY: every x86-64 processor has the instruction.
        unsafe { core::arch::x86_64::_rdtsc() / 3 }
    }

    pub fn prefetch(address: usize) {
        // SAFETY: a prefetch never faults.
        unsafe { asm!("prefetcht0 [{}]", in(reg) address, options(nostack, preserves_flags, readonly)) }
    }

    pub fn prefetch_to_write(address: usize) {
        // SAFETY: a prefetch never faults.
        unsafe { asm!("prefetchw [{}]", in(reg) address, options(nostack, preserves_flags, readonly)) }
    }

    pub fn float_state() -> FloatState {
        let mut sse = 0u32;
        let mut control = 0u16;
        let mut status = 0u16;
        // SAFETY: each instruction stores into a variable of its size.
        unsafe {
            asm!("stmxcsr [{}]", "fnstcw [{}]", "fnstsw [{}]",
                in(reg) &raw mut sse, in(reg) &raw mut control, in(reg) &raw mut status, options(nostack));
        }
        FloatState {
            control: u64::from(sse & !RAISED) | u64::from(control) << 32,
            raised: u64::from(sse | u32::from(status)) & REPORTED,
        }
    }

    /// Also clears the raised exceptions.
    pub fn set_float_control(control: u64) {
        let sse = control as u32;
        let x87 = (control >> 32) as u16;
        // SAFETY: the values come from `float_state`, and no Rust code here computes with floats.
        unsafe {
            asm!("fnclex", "ldmxcsr [{}]", "fldcw [{}]",
                in(reg) &raw const sse, in(reg) &raw const x87, options(nostack));
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod processor {
    use super::{FloatState, asm};

    const REPORTED: u64 = 0x1f;

    pub fn nanoseconds() -> u64 {
        let (ticks, rate): (u64, u64);
        // SAFETY: Linux lets programs read both registers.
        unsafe {
            asm!("mrs {}, cntvct_el0", "mrs {}, cntfrq_el0", out(reg) ticks, out(reg) rate, options(nostack))
        };
        let rate = rate.max(1);
        ticks / rate * 1_000_000_000 + ticks % rate * 1_000_000_000 / rate
    }

    pub fn prefetch(address: usize) {
        // SAFETY: a prefetch never faults.
        unsafe { asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, preserves_flags, readonly)) }
    }

    pub fn prefetch_to_write(address: usize) {
        // SAFETY: a prefetch never faults.
        unsafe { asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, preserves_flags, readonly)) }
    }

    pub fn float_state() -> FloatState {
        let (control, status): (u64, u64);
        // SAFETY: it only reads two registers.
        unsafe { asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) control, out(reg) status, options(nostack)) };
        FloatState { control, raised: status & REPORTED }
    }

    /// Also clears the raised exceptions.
    pub fn set_float_control(control: u64) {
        // SAFETY: the value comes from `float_state`, and no Rust code here computes with floats.
        unsafe { asm!("msr fpcr, {}", "msr fpsr, xzr", in(reg) control, options(nostack)) }
    }
}

pub use processor::*;

/// Zero if the thread has moved to a processor whose counter is behind.
pub fn since(then: u64) -> u64 {
    nanoseconds().saturating_sub(then)
}

/// One step of a wait that has lasted this long.
pub fn pause(waited: u64) {
    const BEFORE_YIELDING: u64 = 30_000;
    if waited < BEFORE_YIELDING {
        core::hint::spin_loop();
    } else {
        crate::sys::sched_yield();
    }
}
