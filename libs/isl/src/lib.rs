//! Owning wrappers over the integer set library.
//!
//! Every operation can run out of its [`Context`]'s budget. It then gives `None`, which callers must
//! take as "unknown".

mod cases;
mod ffi;
mod formula;
mod schedule;
mod watchdog;

pub use schedule::{Code, Operator, Term};

use std::ffi::{CString, c_int};
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::time::Duration;
use watchdog::Watchdog;

/// About ten times what a three-dimensional stencil needs, so that the machine's speed seldom matters.
const TIME_PER_QUESTION: Duration = Duration::from_secs(10);

pub struct Context(NonNull<ffi::Ctx>, Watchdog);

/// A set of integer tuples, with symbolic parameters.
pub struct Set<'c>(NonNull<ffi::Set>, PhantomData<&'c Context>);

/// `constant + coefficients · parameters`, which is zero or at least zero.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constraint {
    pub is_equality: bool,
    pub constant: i64,
    pub coefficients: Vec<i64>,
}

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
        unsafe { ffi::isl_ctx_set_max_operations(self.0.as_ptr(), operations.into()) }
    }

    pub fn renew_budget(&self) {
        self.1.start_question();
        // SAFETY: the context lives as long as `self`.
        unsafe {
            ffi::isl_ctx_reset_operations(self.0.as_ptr());
            ffi::isl_ctx_reset_error(self.0.as_ptr());
        }
    }

    /// Reads isl's notation: `[n] -> { [i] : 0 <= i < n }`.
    pub fn set(&self, text: &str) -> Option<Set<'_>> {
        formula::read(text).map_or_else(|| self.read_by_isl(text), |it| self.union_of_cases(&it))
    }

    /// Quicker than building the set, since it stops at the first element.
    pub fn is_empty(&self, text: &str) -> Option<bool> {
        formula::read(text).map_or_else(|| self.read_by_isl(text)?.is_empty(), |it| self.has_no_case(&it))
    }

    fn read_by_isl(&self, text: &str) -> Option<Set<'_>> {
        let text = CString::new(text).ok()?;
        // SAFETY: the context is live and the text is terminated; isl keeps neither beyond the set's life.
        Set::own(unsafe { ffi::isl_set_read_from_str(self.0.as_ptr(), text.as_ptr()) })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.1.stop();
        // SAFETY: every set borrows the context, so none is left.
        unsafe { ffi::isl_ctx_free(self.0.as_ptr()) }
    }
}

type Unary = unsafe extern "C" fn(*mut ffi::Set) -> *mut ffi::Set;
type Binary = unsafe extern "C" fn(*mut ffi::Set, *mut ffi::Set) -> *mut ffi::Set;

impl<'c> Set<'c> {
    fn own(raw: *mut ffi::Set) -> Option<Set<'c>> {
        NonNull::new(raw).map(|raw| Set(raw, PhantomData))
    }

    /// A reference for an isl function to consume.
    fn share(&self) -> *mut ffi::Set {
        // SAFETY: `self` owns a reference, so the set is live.
        unsafe { ffi::isl_set_copy(self.0.as_ptr()) }
    }

    fn unary(&self, operation: Unary) -> Option<Set<'c>> {
        // SAFETY: each operation passed here consumes one reference and returns a new one, or null.
        Set::own(unsafe { operation(self.share()) })
    }

    fn binary(&self, operation: Binary, other: &Set<'c>) -> Option<Set<'c>> {
        // SAFETY: each operation passed here consumes both references and returns a new one, or null.
        Set::own(unsafe { operation(self.share(), other.share()) })
    }

    pub fn is_empty(&self) -> Option<bool> {
        // SAFETY: the set is live, and is only borrowed.
        let answer = unsafe { ffi::isl_set_is_empty(self.0.as_ptr()) };
        (answer >= 0).then_some(answer > 0)
    }

    pub fn intersect(&self, other: &Set<'c>) -> Option<Set<'c>> {
        self.binary(ffi::isl_set_intersect, other)
    }

    pub fn subtract(&self, other: &Set<'c>) -> Option<Set<'c>> {
        self.binary(ffi::isl_set_subtract, other)
    }

    /// A simpler set that agrees with this one inside `context`.
    pub fn gist(&self, context: &Set<'c>) -> Option<Set<'c>> {
        self.binary(ffi::isl_set_gist, context)
    }

    pub fn coalesce(&self) -> Option<Set<'c>> {
        self.unary(ffi::isl_set_coalesce)
    }

    /// The values of the parameters for which the set has an element.
    pub fn parameters(&self) -> Option<Set<'c>> {
        self.unary(ffi::isl_set_params)
    }

    /// A superset that needs no division to describe.
    pub fn without_divisions(&self) -> Option<Set<'c>> {
        self.unary(ffi::isl_set_remove_divs)
    }

    /// A parameter set without divisions, as a union of conjunctions.
    pub fn constraints(&self) -> Option<Vec<Vec<Constraint>>> {
        // SAFETY: the list and each piece are references of our own, and each is freed once. isl takes
        // null for any of them, and then gives a negative size or null.
        unsafe {
            let list = ffi::isl_set_get_basic_set_list(self.0.as_ptr());
            let count = ffi::isl_basic_set_list_size(list);
            let pieces = (0..count).map(|at| {
                let piece = ffi::isl_basic_set_list_get_at(list, at);
                let (a, b, c, d) = (ffi::DIM_CONSTANT, ffi::DIM_PARAMETER, ffi::DIM_SET, ffi::DIM_DIVISION);
                let equalities = rows(ffi::isl_basic_set_equalities_matrix(piece, a, b, c, d), true);
                let inequalities = rows(ffi::isl_basic_set_inequalities_matrix(piece, a, b, c, d), false);
                let plain = ffi::isl_basic_set_dim(piece, c) == 0 && ffi::isl_basic_set_dim(piece, d) == 0;
                ffi::isl_basic_set_free(piece);
                plain.then_some([equalities?, inequalities?].concat())
            });
            let pieces: Option<Vec<_>> = pieces.collect();
            ffi::isl_basic_set_list_free(list);
            pieces.filter(|_| count >= 0)
        }
    }
}

impl Clone for Set<'_> {
    fn clone(&self) -> Self {
        Set::own(self.share()).expect("copying only counts a reference")
    }
}

impl Drop for Set<'_> {
    fn drop(&mut self) {
        // SAFETY: this gives up the one reference that `self` owns.
        unsafe { ffi::isl_set_free(self.0.as_ptr()) };
    }
}

/// # Safety
/// `matrix` is null or a reference that the caller gives up.
unsafe fn rows(matrix: *mut ffi::Mat, is_equality: bool) -> Option<Vec<Constraint>> {
    // SAFETY: indices stay inside the sizes that isl reports, and each value is checked, then freed once.
    unsafe {
        let entry = |row: c_int, column: c_int| {
            let value = NonNull::new(ffi::isl_mat_get_element_val(matrix, row, column))?.as_ptr();
            let fits =
                ffi::isl_val_cmp_si(value, -i64::MAX) >= 0 && ffi::isl_val_cmp_si(value, i64::MAX) <= 0;
            let number = fits.then(|| ffi::isl_val_get_num_si(value));
            ffi::isl_val_free(value);
            number
        };
        let (height, width) = (ffi::isl_mat_rows(matrix), ffi::isl_mat_cols(matrix));
        let constraints = (0..height).map(|row| {
            let coefficients = (1..width).map(|column| entry(row, column)).collect::<Option<_>>()?;
            Some(Constraint { is_equality, constant: entry(row, 0)?, coefficients })
        });
        let constraints: Option<Vec<_>> = constraints.collect();
        ffi::isl_mat_free(matrix);
        constraints.filter(|_| height >= 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decides_emptiness_over_the_integers() {
        let context = Context::new(100_000);
        assert_eq!(context.set("{ [i, j] : 4i = 6j + 1 }").unwrap().is_empty(), Some(true));
        assert_eq!(context.set("{ [i, j] : 4i = 6j + 2 }").unwrap().is_empty(), Some(false));
    }

    #[test]
    fn gives_the_constraints_on_parameters() {
        let context = Context::new(100_000);
        let sizes = context.set("[n] -> { [i] : 2 <= i < n }").unwrap().parameters().unwrap();
        let expected = Constraint { is_equality: false, constant: -3, coefficients: vec![1] };
        assert_eq!(sizes.constraints(), Some(vec![vec![expected]]));
    }

    #[test]
    fn a_spent_budget_means_unknown() {
        let context = Context::new(5);
        let set = context.set("{ [i, j, k] : 0 <= i < j < k < 100 and 3i + 5j = 7k }");
        assert_eq!(set.and_then(|set| set.is_empty()), None);
    }

    #[test]
    fn spent_time_means_unknown_until_the_next_question() {
        let context = Context::with_time(0, Duration::ZERO);
        let ask = || context.read_by_isl("{ [i, j] : 4i = 6j + 1 }").and_then(|set| set.is_empty());
        let wrong = std::iter::from_fn(ask).take(10_000_000).position(|is_empty| !is_empty);
        assert_eq!((wrong, ask()), (None, None));
        let afresh = || {
            context.renew_budget();
            ask()
        };
        // With no time at all, a thread that is held up may lose one more question.
        assert_eq!(std::iter::repeat_with(afresh).take(9).flatten().next(), Some(true));
    }
}
