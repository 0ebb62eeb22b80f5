//! The model of an affine nest: its loops, its statements and what they touch.

use crate::poly::{Poly, Var};
use crate::tree::Tree;
use ctree::{Expr, Stmt, SymbolId, TypeId};

pub struct Level {
    pub index: SymbolId,
    /// Over the indices of the loops around it. The loop's other limits are in its statements' domains.
    pub low: Poly,
    pub high: Poly,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    pub array: usize,
    /// Outermost first. `None` for one that is not a polynomial.
    pub subscripts: Vec<Option<Poly>>,
    pub is_write: bool,
}

pub struct Statement {
    /// Outermost first.
    pub loops: Vec<usize>,
    /// Each is at least 0.
    pub domain: Vec<Poly>,
    /// Each is a multiple of its number.
    pub multiples: Vec<(Poly, i64)>,
    /// Declarations that `code` needs, besides those of the indices.
    pub preamble: Vec<Stmt>,
    pub code: Vec<Stmt>,
    pub accesses: Vec<Access>,
}

/// A scalar that gets an element for each iteration of some loops.
pub struct Expansion {
    pub name: String,
    pub ty: TypeId,
    pub count: Poly,
}

/// The bytes that are touched from a pointer: from `first` to `last` of what it points to.
#[derive(Clone)]
pub struct Extent {
    pub base: Expr,
    pub first: Poly,
    pub last: Poly,
}

#[derive(Default)]
pub struct Nest {
    pub sizes: Vec<Expr>,
    pub levels: Vec<Level>,
    pub statements: Vec<Statement>,
    pub original: Tree,
    pub expansions: Vec<Expansion>,
    /// The model is right if each of these is at least 0, and the extents of each pair do not overlap.
    pub assumptions: Vec<Poly>,
    pub apart: Vec<[Extent; 2]>,
}

impl Nest {
    /// A polynomial in the sizes that no value of `poly` in the nest is above, or with `-1` below.
    /// It holds if the sizes that multiply an index are not negative.
    pub fn bound(&self, poly: &Poly, sign: i64) -> Option<Poly> {
        let Some(index) = poly.indices().max() else { return Some(poly.clone()) };
        let ((factor, rest), level) = (poly.split(index), &self.levels[index]);
        let rises = factor.terms().all(|(_, coefficient)| coefficient * sign > 0);
        (factor.indices().next().is_none()
            && (rises || factor.terms().all(|(_, coefficient)| coefficient * sign < 0)))
        .then_some(())?;
        self.bound(&(factor * if rises { &level.high } else { &level.low }.clone() + rest), sign)
    }

    /// The least value of an index, and how many it may take.
    pub fn span(&self, index: usize) -> Option<(Poly, Poly)> {
        let (low, high) =
            (self.bound(&Var::Index(index).into(), -1)?, self.bound(&Var::Index(index).into(), 1)?);
        Some((low.clone(), high - low + 1.into()))
    }

    /// `[p0, p1] -> `, to put before a set or a map.
    pub fn parameters(&self) -> String {
        format!(
            "[{}] -> ",
            (0..self.sizes.len()).map(|size| format!("p{size}")).collect::<Vec<_>>().join(", ")
        )
    }
}

impl Statement {
    pub fn indices(&self, prefix: &str) -> Vec<String> {
        self.loops.iter().map(|index| format!("{prefix}{index}")).collect()
    }

    pub fn domain_text(&self, prefix: &str) -> String {
        let bounds = self.domain.iter().map(|poly| format!("{} >= 0", poly.text(prefix)));
        let multiples =
            self.multiples.iter().map(|(poly, step)| format!("({}) mod {step} = 0", poly.text(prefix)));
        bounds.chain(multiples).collect::<Vec<_>>().join(" and ")
    }
}
