//! A typed interface to the integer set library.
//!
//! Callers state [`Formula`]s over variables of their own type. They become isl's sets, maps and schedules
//! through its C interface, and constraints, schedule rows and loops come back as values.
//!
//! Every operation can run out of its [`Context`]'s budget. It then gives `None`, which callers must
//! take as "unknown".

mod cases;
mod code;
mod ffi;
mod formula;
mod owned;
mod rows;
mod schedule;
mod set;
#[cfg(test)]
mod tests;
mod watchdog;

pub use code::{Code, Operator, Term};
pub use formula::{Affine, Formula, QuasiAffine, Relation, Space};
pub use schedule::{Domain, Map, Timing, Tuple};
pub use set::{Constraint, Set};

use std::ptr::NonNull;
use std::time::Duration;
use watchdog::Watchdog;

/// About ten times what a three-dimensional stencil needs, so that the machine's speed seldom matters.
const TIME_PER_QUESTION: Duration = Duration::from_secs(10);

pub struct Context(NonNull<ffi::Ctx>, Watchdog);

impl Context {
    /// `operations` bounds the work between two calls of [`Context::renew_budget`], and so does a time limit.
    pub fn new(operations: u32) -> Context {
        Context::with_time(operations, TIME_PER_QUESTION)
    }

    fn with_time(operations: u32, time: Duration) -> Context {
        // SAFETY: allocation has no precondition, and the setters get the context just checked for null.
        // `drop` stops the watchdog before it frees the context.
        unsafe {
            let context = NonNull::new(ffi::isl_ctx_alloc()).expect("memory for an isl context");
            ffi::isl_options_set_on_error(context.as_ptr(), ffi::ON_ERROR_CONTINUE);
            ffi::isl_ctx_set_max_operations(context.as_ptr(), operations.into());
            Context(context, Watchdog::start(context, time))
        }
    }

    pub fn set_budget(&self, operations: u32) {
        // SAFETY: the context lives as long as `self`.
        unsafe { ffi::isl_ctx_set_max_operations(self.raw(), operations.into()) }
    }

    pub fn renew_budget(&self) {
        self.1.start_question();
        // SAFETY: the context lives as long as `self`.
        unsafe {
            ffi::isl_ctx_reset_operations(self.raw());
            ffi::isl_ctx_reset_error(self.raw());
        }
    }

    /// About how many there have been since [`Context::renew_budget`], and the whole budget after a time-out.
    ///
    /// isl does not tell. But an allocation fails once the count has reached the limit, so this tries some limits.
    pub fn operations_used(&self) -> u64 {
        // SAFETY: the context lives as long as `self`, and the number is freed at once.
        unsafe {
            let budget = ffi::isl_ctx_get_max_operations(self.raw());
            let mut limit = 64;
            while limit < budget {
                ffi::isl_ctx_set_max_operations(self.raw(), limit);
                if owned::Owned::new(ffi::isl_val_int_from_si(self.raw(), 0)).is_some() {
                    break;
                }
                limit += limit / 2;
            }
            ffi::isl_ctx_set_max_operations(self.raw(), budget);
            limit.min(budget)
        }
    }

    fn raw(&self) -> *mut ffi::Ctx {
        self.0.as_ptr()
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.1.stop();
        // SAFETY: every object borrows the context, so none is left.
        unsafe { ffi::isl_ctx_free(self.raw()) }
    }
}
