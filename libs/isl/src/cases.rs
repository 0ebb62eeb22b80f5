//! The quick way from a linear condition to a set: a depth-first search through its disjunctions, which
//! hands isl each convex case as two matrices, and drops a case as soon as it is empty.
//!
//! Building and simplifying a set for every comparison would cost far more than most questions do.

use crate::ffi;
use crate::owned::Owned;
use crate::rows::{Condition, Row};
use crate::set::{Layout, Set};
use std::ffi::{c_int, c_uint};
use std::ops::ControlFlow;

/// The constraints that hold in a case.
#[derive(Clone, Default)]
struct Case<'f> {
    zero: Vec<&'f Row>,
    at_least_zero: Vec<&'f Row>,
    /// One of each must hold too.
    open: Vec<&'f [Condition]>,
}

impl<'f> Case<'f> {
    fn add(&mut self, condition: &'f Condition) {
        match condition {
            Condition::Zero(sum) => self.zero.push(&sum.linear),
            Condition::AtLeastZero(sum) => self.at_least_zero.push(&sum.linear),
            Condition::All(parts) => {
                for part in parts {
                    self.add(part);
                }
            }
            Condition::Any(parts) => self.open.push(parts),
        }
    }
}

impl<'c> Layout<'c> {
    /// The condition is linear.
    pub fn union_of_cases(&self, condition: &Condition) -> Option<Set<'c>> {
        let mut union = self.empty();
        let _ = self.for_each_case(Case::default(), condition, &mut |case| {
            union = union.take().and_then(|so_far| so_far.union(&case));
            ControlFlow::Continue(())
        })?;
        union
    }

    /// The condition is linear.
    pub fn has_no_case(&self, condition: &Condition) -> Option<bool> {
        let search = self.for_each_case(Case::default(), condition, &mut |_| ControlFlow::Break(()))?;
        Some(search.is_continue())
    }

    fn for_each_case<'f>(
        &self,
        mut case: Case<'f>,
        also: &'f Condition,
        visit: &mut impl FnMut(Set<'c>) -> ControlFlow<()>,
    ) -> Option<ControlFlow<()>> {
        case.add(also);
        let set = self.convex(&case)?;
        if set.is_empty()? {
            return Some(ControlFlow::Continue(()));
        }
        let Some(ways) = case.open.pop() else { return Some(visit(set)) };
        for way in ways {
            if self.for_each_case(case.clone(), way, visit)?.is_break() {
                return Some(ControlFlow::Break(()));
            }
        }
        Some(ControlFlow::Continue(()))
    }

    fn convex(&self, case: &Case) -> Option<Set<'c>> {
        let zero = self.matrix(&case.zero)?;
        let at_least_zero = self.matrix(&case.at_least_zero)?;
        let [a, b, c, d] = ffi::COLUMN_ORDER;
        // SAFETY: each call consumes its references.
        unsafe {
            let space = self.space.share();
            let convex = ffi::isl_basic_set_from_constraint_matrices(
                space,
                zero.give(),
                at_least_zero.give(),
                a,
                b,
                c,
                d,
            );
            Owned::new(ffi::isl_set_from_basic_set(convex)).map(Set)
        }
    }

    fn matrix(&self, rows: &[&Row]) -> Option<Owned<'c, ffi::Mat>> {
        // SAFETY: every element is set, inside the matrix, and each call consumes its references.
        unsafe {
            let mut matrix =
                ffi::isl_mat_alloc(self.context.raw(), rows.len() as c_uint, self.width as c_uint);
            for (row, values) in (0..).zip(rows) {
                for (column, &value) in (0..).zip(values.iter()) {
                    matrix = match c_int::try_from(value) {
                        Ok(small) => ffi::isl_mat_set_element_si(matrix, row, column, small),
                        Err(_) => {
                            ffi::isl_mat_set_element_val(matrix, row, column, self.context.number(value))
                        }
                    };
                }
            }
            Owned::new(matrix)
        }
    }
}
