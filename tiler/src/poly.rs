//! Polynomials in a nest's loop indices and sizes.

use std::collections::BTreeMap;
use std::ops::{Add, Mul, Neg, Sub};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Var {
    /// A value that does not change in the nest.
    Size(usize),
    /// The index of the loop with this number. An inner loop has a higher one than those around it.
    Index(usize),
}

/// Each product of variables, in order, with its coefficient. Arithmetic saturates: see [`Poly::is_small`].
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Poly(BTreeMap<Vec<Var>, i64>);

impl From<i64> for Poly {
    fn from(value: i64) -> Poly {
        Poly::term(Vec::new(), value)
    }
}

impl From<Var> for Poly {
    fn from(var: Var) -> Poly {
        Poly::term(vec![var], 1)
    }
}

impl Poly {
    pub fn term(mut product: Vec<Var>, coefficient: i64) -> Poly {
        product.sort();
        Poly([(product, coefficient)].into_iter().filter(|_| coefficient != 0).collect())
    }

    pub fn terms(&self) -> impl Iterator<Item = (&[Var], i64)> {
        self.0.iter().map(|(product, coefficient)| (&product[..], *coefficient))
    }

    pub fn is_small(&self) -> bool {
        self.0.len() <= 64
            && self
                .terms()
                .all(|(product, coefficient)| product.len() <= 6 && coefficient.unsigned_abs() < 1 << 31)
    }

    pub fn is_affine(&self) -> bool {
        self.0.keys().all(|product| product.len() <= 1)
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.0.keys().all(Vec::is_empty).then(|| self.0.values().sum())
    }

    pub fn coefficient(&self, index: usize) -> i64 {
        self.0.get(&[Var::Index(index)][..]).copied().unwrap_or(0)
    }

    pub fn indices(&self) -> impl Iterator<Item = usize> {
        self.0
            .keys()
            .flatten()
            .filter_map(|var| if let Var::Index(index) = var { Some(*index) } else { None })
    }

    pub fn uses(&self, index: usize) -> bool {
        self.indices().any(|it| it == index)
    }

    /// What the index is multiplied by, and the terms without it.
    pub fn split(&self, index: usize) -> (Poly, Poly) {
        self.terms().fold(Default::default(), |(factor, rest): (Poly, Poly), (product, coefficient)| {
            let mut product = product.to_vec();
            match product.iter().position(|var| *var == Var::Index(index)).map(|at| product.remove(at)) {
                Some(_) => (factor + Poly::term(product, coefficient), rest),
                None => (factor, rest + Poly::term(product, coefficient)),
            }
        })
    }

    /// In isl's notation, with `prefix` before the numbers of the indices.
    pub fn text(&self, prefix: &str) -> String {
        let term = |(product, coefficient): (&[Var], i64)| match product {
            [] => coefficient.to_string(),
            [Var::Size(size), ..] => format!("{coefficient}p{size}"),
            [Var::Index(index), ..] => format!("{coefficient}{prefix}{index}"),
        };
        let terms: Vec<String> = self.terms().map(term).collect();
        if terms.is_empty() { "0".to_owned() } else { terms.join(" + ").replace("+ -", "- ") }
    }
}

impl Add for Poly {
    type Output = Poly;

    fn add(mut self, other: Poly) -> Poly {
        for (product, coefficient) in other.0 {
            let sum = self.0.entry(product).or_default();
            *sum = sum.saturating_add(coefficient);
        }
        self.0.retain(|_, coefficient| *coefficient != 0);
        self
    }
}

impl Mul for Poly {
    type Output = Poly;

    fn mul(self, other: Poly) -> Poly {
        let products = self.terms().flat_map(|(left, a)| {
            other.terms().map(move |(right, b)| Poly::term([left, right].concat(), a.saturating_mul(b)))
        });
        products.fold(Poly::default(), Poly::add)
    }
}

impl Neg for Poly {
    type Output = Poly;

    fn neg(self) -> Poly {
        self * Poly::from(-1)
    }
}

impl Sub for Poly {
    type Output = Poly;

    fn sub(self, other: Poly) -> Poly {
        self + -other
    }
}
