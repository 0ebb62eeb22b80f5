//! The variables of a nest's polynomials, which are its loop indices and its sizes.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Var {
    /// A value that does not change in the nest. Sizes come before indices in a product.
    Size(usize),
    /// The index of the loop with this number. An inner loop has a higher one than those around it.
    Index(usize),
}

pub type Poly = analysis::poly::Poly<Var>;

impl From<Var> for Poly {
    fn from(var: Var) -> Poly {
        Poly::term(vec![var], 1)
    }
}

/// How a polynomial depends on the indices.
pub trait OverIndices {
    /// With repeats.
    fn indices(&self) -> impl Iterator<Item = usize>;

    fn uses(&self, index: usize) -> bool;

    /// Of the term that is the index alone.
    fn coefficient(&self, index: usize) -> i128;

    /// What the index is multiplied by, and the terms without it.
    fn split(&self, index: usize) -> (Poly, Poly);
}

impl OverIndices for Poly {
    fn indices(&self) -> impl Iterator<Item = usize> {
        self.atoms().filter_map(|var| match var {
            Var::Index(index) => Some(index),
            Var::Size(_) => None,
        })
    }

    fn uses(&self, index: usize) -> bool {
        self.contains(Var::Index(index))
    }

    fn coefficient(&self, index: usize) -> i128 {
        let term = self.terms().find(|(product, _)| **product == [Var::Index(index)]);
        term.map_or(0, |(_, coefficient)| coefficient)
    }

    fn split(&self, index: usize) -> (Poly, Poly) {
        self.divided_by(&[Var::Index(index)])
    }
}
