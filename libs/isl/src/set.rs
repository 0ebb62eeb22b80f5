//! Sets of integer tuples: how a formula becomes one, and the operations on them.

use crate::formula::{Affine, Formula, Space};
use crate::owned::{Identifier, Owned, positions};
use crate::rows::{Columns, Condition, Row, Sum};
use crate::{Context, ffi};
use std::ffi::c_uint;

/// A set of integer tuples, with symbolic parameters.
pub struct Set<'c>(pub(crate) Owned<'c, ffi::Set>);

/// A value that is zero, or at least zero.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constraint<V> {
    pub is_equality: bool,
    pub value: Affine<V>,
}

/// An isl space, with the sizes that rows over it are laid out by.
pub(crate) struct Layout<'c> {
    pub context: &'c Context,
    pub space: Owned<'c, ffi::Space>,
    pub parameters: usize,
    /// The length of a row.
    pub width: usize,
}

impl Context {
    /// The points for which the formula holds. `None` too if it has a variable that the space lacks.
    pub fn set<V: Copy + Eq>(&self, space: &Space<V>, formula: &Formula<V>) -> Option<Set<'_>> {
        let (layout, condition) = self.lower(space, formula)?;
        let set = if condition.is_linear() {
            layout.union_of_cases(&condition)?
        } else {
            layout.restrict(&layout.universe()?, &condition)?
        };
        if space.existentials.is_empty() {
            return Some(set);
        }
        let first = space.dimensions.len() as c_uint;
        let count = space.existentials.len() as c_uint;
        // SAFETY: this consumes the set, whose last dimensions are the existentials.
        unsafe { Owned::new(ffi::isl_set_project_out(set.0.give(), ffi::DIM_SET, first, count)).map(Set) }
    }

    /// Quicker than building the set, since it stops at the first element.
    pub fn is_empty<V: Copy + Eq>(&self, space: &Space<V>, formula: &Formula<V>) -> Option<bool> {
        let (layout, condition) = self.lower(space, formula)?;
        if condition.is_linear() {
            layout.has_no_case(&condition)
        } else {
            layout.restrict(&layout.universe()?, &condition)?.is_empty()
        }
    }

    fn lower<V: Copy + Eq>(&self, space: &Space<V>, formula: &Formula<V>) -> Option<(Layout<'_>, Condition)> {
        let columns = Columns::new(&[&space.parameters, &space.dimensions, &space.existentials], 0);
        let parameters = space.parameters.len();
        let space = self.space(parameters, space.dimensions.len() + space.existentials.len())?;
        Some((Layout { context: self, space, parameters, width: columns.width() }, columns.lower(formula)?))
    }

    pub(crate) fn space(&self, parameters: usize, dimensions: usize) -> Option<Owned<'_, ffi::Space>> {
        // SAFETY: the context is live, each position is a parameter's, and each call consumes its references.
        unsafe {
            let mut space = ffi::isl_space_set_alloc(self.raw(), parameters as c_uint, dimensions as c_uint);
            for at in 0..parameters {
                let identifier = self.identifier(Identifier::Parameter(at));
                space = ffi::isl_space_set_dim_id(space, ffi::DIM_PARAMETER, at as c_uint, identifier);
            }
            Owned::new(space)
        }
    }
}

impl<'c> Layout<'c> {
    pub fn universe(&self) -> Option<Set<'c>> {
        // SAFETY: this consumes a reference to the space.
        unsafe { Owned::new(ffi::isl_set_universe(self.space.share())).map(Set) }
    }

    pub fn empty(&self) -> Option<Set<'c>> {
        // SAFETY: this consumes a reference to the space.
        unsafe { Owned::new(ffi::isl_set_empty(self.space.share())).map(Set) }
    }

    /// The points of `whole` for which the condition holds, built from a set for each comparison.
    pub fn restrict(&self, whole: &Set<'c>, condition: &Condition) -> Option<Set<'c>> {
        match condition {
            Condition::Zero(sum) => whole.intersect(&self.locus(sum, ffi::isl_pw_aff_zero_set)?),
            Condition::AtLeastZero(sum) => whole.intersect(&self.locus(sum, ffi::isl_pw_aff_nonneg_set)?),
            Condition::All(parts) => {
                parts.iter().try_fold(whole.clone(), |all, part| all.intersect(&self.restrict(whole, part)?))
            }
            Condition::Any(parts) => {
                parts.iter().try_fold(self.empty()?, |any, part| any.union(&self.restrict(whole, part)?))
            }
        }
    }

    fn locus(
        &self,
        sum: &Sum,
        of: unsafe extern "C" fn(*mut ffi::PwAff) -> *mut ffi::Set,
    ) -> Option<Set<'c>> {
        // SAFETY: each call consumes its references, as do both functions that are passed for `of`.
        unsafe {
            let mut value = self.affine(&sum.linear);
            for floor in &sum.floors {
                let divisor = self.context.number(floor.divisor);
                let quotient =
                    ffi::isl_aff_floor(ffi::isl_aff_scale_down_val(self.affine(&floor.dividend), divisor));
                let term = ffi::isl_aff_scale_val(quotient, self.context.number(floor.factor));
                value = ffi::isl_aff_add(value, term);
            }
            Owned::new(of(ffi::isl_pw_aff_from_aff(value))).map(Set)
        }
    }

    /// A new reference, or null.
    fn affine(&self, row: &Row) -> *mut ffi::Aff {
        let (parameters, dimensions) = row[1..].split_at(self.parameters);
        // SAFETY: the row is laid out as the space is, and each call consumes its references.
        unsafe {
            let zero = ffi::isl_aff_zero_on_domain(ffi::isl_local_space_from_space(self.space.share()));
            let mut value = ffi::isl_aff_set_constant_val(zero, self.context.number(row[0]));
            for (kind, coefficients) in [(ffi::DIM_PARAMETER, parameters), (ffi::DIM_IN, dimensions)] {
                for (at, &coefficient) in (0..).zip(coefficients) {
                    if coefficient != 0 {
                        value = ffi::isl_aff_set_coefficient_val(
                            value,
                            kind,
                            at,
                            self.context.number(coefficient),
                        );
                    }
                }
            }
            value
        }
    }
}

type Unary = unsafe extern "C" fn(*mut ffi::Set) -> *mut ffi::Set;
type Binary = unsafe extern "C" fn(*mut ffi::Set, *mut ffi::Set) -> *mut ffi::Set;

impl<'c> Set<'c> {
    fn unary(&self, operation: Unary) -> Option<Set<'c>> {
        // SAFETY: each operation passed here consumes one reference and returns a new one, or null.
        unsafe { Owned::new(operation(self.0.share())).map(Set) }
    }

    fn binary(&self, operation: Binary, other: &Set<'c>) -> Option<Set<'c>> {
        // SAFETY: each operation passed here consumes both references and returns a new one, or null.
        unsafe { Owned::new(operation(self.0.share(), other.0.share())).map(Set) }
    }

    pub fn is_empty(&self) -> Option<bool> {
        // SAFETY: the set is live, and is only looked at.
        let answer = unsafe { ffi::isl_set_is_empty(self.0.lend()) };
        (answer >= 0).then_some(answer > 0)
    }

    pub fn union(&self, other: &Set<'c>) -> Option<Set<'c>> {
        self.binary(ffi::isl_set_union, other)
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

    /// A set of values of these parameters as a union of conjunctions. `None` if it has divisions.
    pub fn constraints<V: Copy>(&self, parameters: &[V]) -> Option<Vec<Vec<Constraint<V>>>> {
        // SAFETY: each getter looks at a live object and returns a new reference, and positions are in the list.
        unsafe {
            let list = Owned::new(ffi::isl_set_get_basic_set_list(self.0.lend()))?;
            positions(ffi::isl_basic_set_list_size(list.lend()))?
                .map(|at| {
                    conjunction(&Owned::new(ffi::isl_basic_set_list_get_at(list.lend(), at))?, parameters)
                })
                .collect()
        }
    }
}

impl Clone for Set<'_> {
    fn clone(&self) -> Self {
        // SAFETY: this is a new reference, in the same context.
        Set(unsafe { Owned::new(self.0.share()) }.expect("copying a set only counts a reference"))
    }
}

fn conjunction<V: Copy>(piece: &Owned<ffi::BasicSet>, parameters: &[V]) -> Option<Vec<Constraint<V>>> {
    let [a, b, c, d] = ffi::COLUMN_ORDER;
    // SAFETY: the piece is live, and each matrix is a new reference.
    let (equalities, inequalities) = unsafe {
        (
            Owned::new(ffi::isl_basic_set_equalities_matrix(piece.lend(), a, b, c, d))?,
            Owned::new(ffi::isl_basic_set_inequalities_matrix(piece.lend(), a, b, c, d))?,
        )
    };
    let mut constraints = Vec::new();
    for (matrix, is_equality) in [(equalities, true), (inequalities, false)] {
        let values = rows(&matrix, parameters)?;
        constraints.extend(values.into_iter().map(|value| Constraint { is_equality, value }));
    }
    Some(constraints)
}

/// `None` if the matrix has columns for anything but the constant and these variables.
fn rows<V: Copy>(matrix: &Owned<ffi::Mat>, variables: &[V]) -> Option<Vec<Affine<V>>> {
    // SAFETY: the matrix is live, and is only looked at.
    let (height, width) = unsafe { (ffi::isl_mat_rows(matrix.lend()), ffi::isl_mat_cols(matrix.lend())) };
    if positions(width)?.len() != 1 + variables.len() {
        return None;
    }
    let entry = |row, column| {
        // SAFETY: the position is inside the sizes that isl reported, and the value is a new reference.
        let value = unsafe { Owned::new(ffi::isl_mat_get_element_val(matrix.lend(), row, column)) }?;
        value.integer().map(i128::from)
    };
    let affine = |row| {
        let mut value = Affine::constant(entry(row, 0)?);
        for (column, variable) in (1..).zip(variables) {
            value.terms.push((*variable, entry(row, column)?));
        }
        value.terms.retain(|(_, coefficient)| *coefficient != 0);
        Some(value)
    };
    positions(height)?.map(affine).collect()
}
