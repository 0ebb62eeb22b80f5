//! References to isl's objects, and its numbers and identifiers.
//!
//! isl's functions take null for any object and then fail in turn, so a chain of calls is checked once,
//! where its result becomes an [`Owned`].

use crate::{Context, ffi};
use std::ffi::{CString, c_int, c_long};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

/// One of isl's types, whose objects count their references.
pub trait Object {
    const COPY: unsafe extern "C" fn(*mut Self) -> *mut Self;
    const FREE: unsafe extern "C" fn(*mut Self) -> *mut Self;
}

/// One reference to a live object.
pub struct Owned<'c, T: Object>(NonNull<T>, PhantomData<&'c Context>);

impl<'c, T: Object> Owned<'c, T> {
    /// # Safety
    /// `raw` is null or a reference that the caller gives up, and its context lives for `'c`.
    pub unsafe fn new(raw: *mut T) -> Option<Owned<'c, T>> {
        NonNull::new(raw).map(|raw| Owned(raw, PhantomData))
    }

    /// For a function that only looks at the object.
    pub fn lend(&self) -> *mut T {
        self.0.as_ptr()
    }

    /// For a function that consumes a reference.
    pub fn give(self) -> *mut T {
        ManuallyDrop::new(self).lend()
    }

    /// Likewise, while this one is kept.
    pub fn share(&self) -> *mut T {
        // SAFETY: `self` owns a reference, so the object is live.
        unsafe { T::COPY(self.lend()) }
    }
}

impl<T: Object> Drop for Owned<'_, T> {
    fn drop(&mut self) {
        // SAFETY: this gives up the one reference that `self` owns.
        unsafe { T::FREE(self.lend()) };
    }
}

/// One of isl's counts, which is negative after an error.
pub fn positions(count: c_int) -> Option<std::ops::Range<c_int>> {
    (count >= 0).then_some(0..count)
}

/// What one of isl's identifiers stands for. isl keeps it as the identifier's user data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Identifier {
    Parameter(usize),
    Counter(usize),
    Statement(usize),
}

impl Identifier {
    fn encoded(self) -> usize {
        match self {
            Identifier::Parameter(number) => 4 * number + 1,
            Identifier::Counter(number) => 4 * number + 2,
            Identifier::Statement(number) => 4 * number + 3,
        }
    }

    /// isl sorts and hashes by name. Without one it would use addresses, and its choices would vary.
    fn name(self) -> String {
        match self {
            Identifier::Parameter(number) => format!("p{number}"),
            Identifier::Counter(number) => format!("c{number}"),
            Identifier::Statement(number) => format!("S{number}"),
        }
    }
}

impl Owned<'_, ffi::Id> {
    pub fn meaning(&self) -> Option<Identifier> {
        // SAFETY: the identifier is live.
        let encoded = unsafe { ffi::isl_id_get_user(self.lend()) }.addr();
        match encoded % 4 {
            1 => Some(Identifier::Parameter(encoded / 4)),
            2 => Some(Identifier::Counter(encoded / 4)),
            3 => Some(Identifier::Statement(encoded / 4)),
            _ => None,
        }
    }
}

impl Owned<'_, ffi::Val> {
    /// `None` for a fraction, and for an integer that is too large.
    pub fn integer(&self) -> Option<i64> {
        let value = self.lend();
        // SAFETY: the value is live, and is only looked at.
        unsafe {
            let fits = ffi::isl_val_is_int(value) > 0
                && ffi::isl_val_cmp_si(value, -i64::MAX) >= 0
                && ffi::isl_val_cmp_si(value, i64::MAX) <= 0;
            fits.then(|| ffi::isl_val_get_num_si(value))
        }
    }
}

impl Context {
    /// A new reference, or null.
    pub(crate) fn identifier(&self, identifier: Identifier) -> *mut ffi::Id {
        let name = CString::new(identifier.name()).unwrap_or_default();
        let user = std::ptr::without_provenance_mut(identifier.encoded());
        // SAFETY: the context is live, the name is terminated and is copied, and isl never follows `user`.
        unsafe { ffi::isl_id_alloc(self.raw(), name.as_ptr(), user) }
    }

    /// A new reference, or null.
    pub(crate) fn number(&self, value: i128) -> *mut ffi::Val {
        if let Ok(small) = c_long::try_from(value) {
            // SAFETY: the context is live.
            return unsafe { ffi::isl_val_int_from_si(self.raw(), small) };
        }
        let size = value.unsigned_abs();
        let chunks = [size as u64, (size >> 64) as u64];
        // SAFETY: the context is live, and isl reads as many chunks of this size as there are.
        unsafe {
            let size = ffi::isl_val_int_from_chunks(
                self.raw(),
                chunks.len(),
                size_of::<u64>(),
                chunks.as_ptr().cast(),
            );
            if value < 0 { ffi::isl_val_neg(size) } else { size }
        }
    }
}
