//! Delinearization: `a[i * n + j]` becomes `a[i][j]`, on the assumption that `0 <= j < n`, which the guard checks.

use super::Extractor;
use crate::indices::{OverIndices, Poly, Var};
use crate::nest::Access;
use crate::unsupported;
use analysis::poly::{Monomial, divide_monomial, gcd};
use ctree::Refusal;
use std::collections::{BTreeMap, BTreeSet};

/// The dimensions of a flattened array, innermost first.
struct Shape {
    /// What rows have beyond a size, as in `i * (n + 2) + j`. In the strides, a size stands for that sum.
    padding: BTreeMap<Var, i128>,
    /// Products of sizes, starting with the empty one, each with a factor. Each divides the next.
    strides: Vec<(Monomial<Var>, i128)>,
    /// Of all but the outermost.
    lengths: Vec<Poly>,
}

/// With each size moved by `sign` times its padding.
fn shifted(poly: &Poly, padding: &BTreeMap<Var, i128>, sign: i128) -> Poly {
    poly.map_atoms(|var| Poly::from(var) + sign * padding.get(&var).unwrap_or(&0))
}

/// For each size, the number that is mostly added to it where it multiplies an index.
fn padding(flat: &[&Poly]) -> BTreeMap<Var, i128> {
    let mut seen = BTreeMap::<Var, Vec<i128>>::new();
    for factor in flat.iter().flat_map(|it| it.indices().map(|index| it.split(index).0)) {
        for size in BTreeSet::from_iter(factor.atoms()) {
            let (times, rest) = factor.divided_by(&[size]);
            let ratio = rest.terms().zip(times.terms()).next().map_or(0, |(rest, times)| rest.1 / times.1);
            seen.entry(size).or_default().push(if times * ratio == rest { ratio } else { 0 });
        }
    }
    // Beside `i * n + j`, `i * n + i` is a diagonal.
    let usual = |all: &[i128]| {
        let count = |pad: i128| all.iter().filter(|it| **it == pad).count();
        all.iter().copied().max_by_key(|pad| (*pad == 0, count(*pad), -pad)).unwrap_or(0)
    };
    seen.iter().map(|(size, all)| (*size, usual(all))).collect()
}

impl Shape {
    /// `None` unless every subscript is affine, but for sizes that multiply an index in the first.
    fn of<'a>(accesses: impl Iterator<Item = &'a Access>) -> Option<Shape> {
        let mut flat = Vec::new();
        for (position, subscript) in accesses.flat_map(|it| it.subscripts.iter().enumerate()) {
            let subscript = subscript.as_ref().filter(|it| position == 0 || it.is_affine())?;
            flat.extend((position == 0).then_some(subscript));
        }
        let padding = padding(&flat);
        let flat = Vec::from_iter(flat.iter().map(|it| shifted(it, &padding, -1)));
        let mut products = BTreeSet::from([Vec::new()]);
        for (product, _) in flat.iter().flat_map(Poly::terms) {
            match &product[..] {
                [.., Var::Index(_), _] => return None,
                [sizes @ .., Var::Index(_)] => _ = products.insert(sizes.to_vec()),
                _ => {}
            }
        }
        // A row of `(i * n + j) * 3 + colour` has `3 * n` elements.
        let factor = |product: &Monomial<Var>| match product[..] {
            [] => 1,
            _ => flat.iter().map(|it| it.divided_by(product).0.content()).fold(0, gcd).abs().max(1),
        };
        let mut strides = Vec::from_iter(products.iter().map(|it| (it.clone(), factor(it))));
        strides.sort_by_key(|it| it.0.len());
        let length = |pair: &[(Monomial<Var>, i128)]| {
            let length = Poly::term(divide_monomial(&pair[1].0, &pair[0].0)?, pair[1].1);
            Some(shifted(&length.divided_exactly(pair[0].1)?, &padding, 1))
        };
        let lengths = strides.windows(2).map(length).collect::<Option<_>>()?;
        Some(Shape { padding, strides, lengths })
    }

    /// The subscript in each dimension, if they are all affine.
    fn subscripts(&self, flat: &Poly) -> Option<Vec<Poly>> {
        let mut parts = Vec::new();
        let mut rest = shifted(flat, &self.padding, -1);
        for (product, factor) in self.strides.iter().rev() {
            let (part, remainder) = rest.divided_by(product);
            parts.insert(0, shifted(&part.divided_exactly(*factor)?, &self.padding, 1));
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
