//! Delinearization: `a[i * n + j]` becomes `a[i][j]`, on the assumption that `0 <= j < n`, which the guard checks.

use super::Extractor;
use crate::indices::{Poly, Var};
use crate::nest::Access;
use crate::unsupported;
use analysis::poly::{Monomial, divide_monomial};
use ctree::Refusal;
use std::collections::BTreeSet;

/// The dimensions of a flattened array, innermost first.
struct Shape {
    /// Products of sizes, starting with the empty one. Each divides the next.
    strides: Vec<Monomial<Var>>,
    /// Of all but the outermost.
    lengths: Vec<Poly>,
}

impl Shape {
    /// `None` unless every subscript is affine, but for sizes that multiply an index in the first.
    fn of<'a>(accesses: impl Iterator<Item = &'a Access>) -> Option<Shape> {
        let mut strides = BTreeSet::from([Vec::new()]);
        for (position, subscript) in accesses.flat_map(|it| it.subscripts.iter().enumerate()) {
            let subscript = subscript.as_ref().filter(|it| position == 0 || it.is_affine())?;
            for (product, _) in subscript.terms() {
                match &product[..] {
                    [.., Var::Index(_), _] => return None,
                    [sizes @ .., Var::Index(_)] => _ = strides.insert(sizes.to_vec()),
                    _ => {}
                }
            }
        }
        let mut strides = Vec::from_iter(strides);
        strides.sort_by_key(Vec::len);
        let length = |pair: &[Monomial<Var>]| Some(Poly::term(divide_monomial(&pair[1], &pair[0])?, 1));
        let lengths = strides.windows(2).map(length).collect::<Option<_>>()?;
        Some(Shape { strides, lengths })
    }

    /// The subscript in each dimension, if they are all affine.
    fn subscripts(&self, flat: &Poly) -> Option<Vec<Poly>> {
        let mut parts = Vec::new();
        let mut rest = flat.clone();
        for stride in self.strides.iter().rev() {
            let (part, remainder) = rest.divided_by(stride);
            parts.insert(0, part);
            rest = remainder;
        }
        if !parts.iter().all(Poly::is_affine) {
            return None;
        }
        for (at, length) in self.lengths.iter().enumerate() {
            // `i * n + n - 1 - j` counts from the end of the row.
            let counts_back =
                parts[at].terms().all(|(_, coefficient)| coefficient < 0) && parts[at] != Poly::default();
            if counts_back && length.is_affine() {
                parts[at] = &parts[at] + length;
                parts[at + 1] = &parts[at + 1] - 1;
            }
        }
        Some(parts)
    }
}

impl Extractor<'_, '_> {
    pub(super) fn delinearize(&mut self, array: usize) -> Result<(), Refusal> {
        let refusal = unsupported(format!("a subscript of `{}` is not affine", self.arrays[array].name));
        let shape = Shape::of(self.accesses_of(array)).ok_or_else(|| refusal.clone())?;
        let mut margins = Vec::new();
        for access in
            self.nest.statements.iter_mut().flat_map(|it| &mut it.accesses).filter(|it| it.array == array)
        {
            let Some(Some(flat)) = access.subscripts.first() else { continue };
            let parts = shape.subscripts(flat).ok_or_else(|| refusal.clone())?;
            for (part, length) in parts.iter().zip(&shape.lengths) {
                margins.extend([part.clone(), length - 1 - part]);
            }
            access.subscripts.splice(..1, parts.into_iter().rev().map(Some));
        }
        for margin in margins {
            self.assume(margin)?;
        }
        Ok(())
    }
}
