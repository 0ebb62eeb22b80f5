//! Turns a formula into convex cases, one at a time, and drops a case as soon as it is empty.

use crate::formula::{Description, Formula, Row};
use crate::{Context, Set, ffi};
use std::ffi::{CString, c_int, c_uint};
use std::ops::ControlFlow;

/// The constraints that hold in a case.
#[derive(Clone, Default)]
struct Case<'f> {
    zero: Vec<&'f Row>,
    at_least_zero: Vec<&'f Row>,
    /// One of each must hold too.
    open: Vec<&'f [Formula]>,
}

impl<'f> Case<'f> {
    fn add(&mut self, formula: &'f Formula) {
        match formula {
            Formula::Zero(row) => self.zero.push(row),
            Formula::AtLeastZero(row) => self.at_least_zero.push(row),
            Formula::All(parts) => parts.iter().for_each(|part| self.add(part)),
            Formula::Any(parts) => self.open.push(parts),
        }
    }
}

impl Context {
    pub(crate) fn union_of_cases(&self, description: &Description) -> Option<Set<'_>> {
        // SAFETY: this consumes the space, and takes null.
        let mut union = Set::own(unsafe { ffi::isl_set_empty(self.space(description)) });
        let _ = self.for_each_case(description, Case::default(), &description.formula, &mut |case| {
            union = union.take().and_then(|so_far| so_far.binary(ffi::isl_set_union, &case));
            ControlFlow::Continue(())
        })?;
        union
    }

    pub(crate) fn has_no_case(&self, description: &Description) -> Option<bool> {
        let search = self.for_each_case(description, Case::default(), &description.formula, &mut |_| {
            ControlFlow::Break(())
        });
        search.map(|it| it.is_continue())
    }

    fn for_each_case<'c, 'f>(
        &'c self,
        description: &Description,
        mut case: Case<'f>,
        also: &'f Formula,
        visit: &mut impl FnMut(Set<'c>) -> ControlFlow<()>,
    ) -> Option<ControlFlow<()>> {
        case.add(also);
        let set = self.convex(description, &case)?;
        if set.is_empty()? {
            return Some(ControlFlow::Continue(()));
        }
        let Some(ways) = case.open.pop() else { return Some(visit(set)) };
        for way in ways {
            if self.for_each_case(description, case.clone(), way, visit)?.is_break() {
                return Some(ControlFlow::Break(()));
            }
        }
        Some(ControlFlow::Continue(()))
    }

    /// A new reference, or null.
    fn space(&self, Description { parameters, dimensions, .. }: &Description) -> *mut ffi::Space {
        let names = parameters.iter().map(|name| CString::new(*name).unwrap_or_default());
        // SAFETY: the context is live, each name is terminated and is copied, and null is passed on.
        unsafe {
            let space =
                ffi::isl_space_set_alloc(self.0.as_ptr(), parameters.len() as c_uint, *dimensions as c_uint);
            (0..).zip(names).fold(space, |space, (at, name)| {
                ffi::isl_space_set_dim_name(space, ffi::DIM_PARAMETER, at, name.as_ptr())
            })
        }
    }

    /// A new reference, or null.
    fn matrix(&self, rows: &[&Row], width: usize) -> *mut ffi::Mat {
        // SAFETY: every element is set, inside the matrix. Each call consumes its references, and takes null.
        unsafe {
            let mut matrix = ffi::isl_mat_alloc(self.0.as_ptr(), rows.len() as c_uint, width as c_uint);
            for (row, values) in (0..).zip(rows) {
                for (column, &value) in (0..).zip(values.iter()) {
                    matrix = match c_int::try_from(value) {
                        Ok(small) => ffi::isl_mat_set_element_si(matrix, row, column, small),
                        Err(_) => ffi::isl_mat_set_element_val(
                            matrix,
                            row,
                            column,
                            ffi::isl_val_int_from_si(self.0.as_ptr(), value),
                        ),
                    };
                }
            }
            matrix
        }
    }

    fn convex(&self, description: &Description, case: &Case) -> Option<Set<'_>> {
        let width = 1 + description.parameters.len() + description.dimensions;
        let (zero, at_least_zero) = (self.matrix(&case.zero, width), self.matrix(&case.at_least_zero, width));
        let (a, b, c, d) = (ffi::DIM_CONSTANT, ffi::DIM_PARAMETER, ffi::DIM_SET, ffi::DIM_DIVISION);
        // SAFETY: the three references are ours to give up, and both calls take null.
        Set::own(unsafe {
            ffi::isl_set_from_basic_set(ffi::isl_basic_set_from_constraint_matrices(
                self.space(description),
                zero,
                at_least_zero,
                a,
                b,
                c,
                d,
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::{Context, formula};

    fn sum(random: &mut fastrand::Rng) -> String {
        let mut term = || match random.u8(..5) {
            0 => random.i64(-9..9).to_string(),
            1 => format!("-({}*i - n)", random.i64(-3..3)),
            2 => format!("{}*j", random.choice([1, -1, 2, 1_i64 << 32]).unwrap()),
            _ => random.choice(["i", "j", "n"]).unwrap().to_owned(),
        };
        format!("{} + {} - {}", term(), term(), term())
    }

    fn condition(random: &mut fastrand::Rng, depth: u32) -> String {
        let sign = random.choice(["<", "<=", "=", ">", ">="]).unwrap();
        match random.u8(..if depth == 0 { 4 } else { 12 }) {
            0 => format!("0 <= {} {sign} {}", sum(random), sum(random)),
            1 | 2 => format!("({}) {sign} {}", sum(random), sum(random)),
            3 => random.choice(["true", "false", "i > 0"]).unwrap().to_owned(),
            4..8 => format!("({} and {})", condition(random, depth - 1), condition(random, depth - 1)),
            _ => format!(
                "({} or {} and {})",
                condition(random, depth - 1),
                condition(random, 0),
                condition(random, 0)
            ),
        }
    }

    #[test]
    fn a_text_means_what_it_means_to_isl() {
        let (context, mut random, mut empty) = (Context::new(0), fastrand::Rng::with_seed(1), 0);
        for _ in 0..600 {
            let text = format!("[n] -> {{ [i, j] : {} }}", condition(&mut random, 3));
            assert!(formula::read(&text).is_some(), "{text}");
            let (ours, theirs) = (context.set(&text).unwrap(), context.read_by_isl(&text).unwrap());
            let differences = [ours.subtract(&theirs), theirs.subtract(&ours)];
            assert!(differences.iter().all(|it| it.as_ref().unwrap().is_empty() == Some(true)), "{text}");
            assert_eq!(context.is_empty(&text), theirs.is_empty(), "{text}");
            empty += usize::from(theirs.is_empty() == Some(true));
        }
        assert!((50..550).contains(&empty), "{empty}");
    }
}
