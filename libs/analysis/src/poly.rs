//! Polynomials with integer coefficients over atoms.

use std::ops::{Add, Mul, Neg, Sub};

/// Atoms in order, with repeats for powers. The empty one is 1.
pub type Monomial<A> = Vec<A>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Poly<A>(Vec<(Monomial<A>, i128)>);

impl<A> Default for Poly<A> {
    fn default() -> Poly<A> {
        Poly(Vec::new())
    }
}

impl<A: Copy + Ord> From<i128> for Poly<A> {
    fn from(constant: i128) -> Poly<A> {
        Poly::term(Vec::new(), constant)
    }
}

impl<A: Copy + Ord> Poly<A> {
    pub fn term(monomial: Monomial<A>, coefficient: i128) -> Poly<A> {
        let mut poly = Poly::default();
        poly.add_term(monomial, coefficient);
        poly
    }

    /// Saturates. Arithmetic on tame polynomials that saturates gives one that is not tame.
    pub fn add_term(&mut self, monomial: Monomial<A>, coefficient: i128) {
        match self.0.binary_search_by(|(other, _)| other.cmp(&monomial)) {
            Ok(at) => match self.0[at].1.saturating_add(coefficient) {
                0 => _ = self.0.remove(at),
                sum => self.0[at].1 = sum,
            },
            Err(at) if coefficient != 0 => self.0.insert(at, (monomial, coefficient)),
            Err(_) => {}
        }
    }

    /// Small enough to compute with exactly.
    pub fn is_tame(&self) -> bool {
        self.0.len() <= 32
            && self.terms().all(|(monomial, it)| {
                monomial.len() <= 5 && it.unsigned_abs() <= 1 << if monomial.is_empty() { 66 } else { 56 }
            })
    }

    pub fn terms(&self) -> impl Iterator<Item = (&Monomial<A>, i128)> {
        self.0.iter().map(|(monomial, coefficient)| (monomial, *coefficient))
    }

    pub fn atoms(&self) -> impl Iterator<Item = A> + '_ {
        self.0.iter().flat_map(|(monomial, _)| monomial).copied()
    }

    pub fn contains(&self, atom: A) -> bool {
        self.atoms().any(|it| it == atom)
    }

    pub fn constant_part(&self) -> i128 {
        self.0.first().filter(|(monomial, _)| monomial.is_empty()).map_or(0, |(_, constant)| *constant)
    }

    pub fn without_constant(&self) -> Poly<A> {
        self.filter(|monomial| !monomial.is_empty())
    }

    pub fn filter(&self, mut keep: impl FnMut(&Monomial<A>) -> bool) -> Poly<A> {
        Poly(
            self.0
                .iter()
                .filter(|(monomial, _)| keep(monomial))
                .map(|(monomial, it)| (monomial.clone(), *it))
                .collect(),
        )
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.atoms().next().is_none().then(|| self.constant_part())
    }

    pub fn as_atom(&self) -> Option<A> {
        match &self.0[..] {
            [(monomial, 1)] if monomial.len() == 1 => Some(monomial[0]),
            _ => None,
        }
    }

    /// The greatest common divisor of the coefficients; 0 for the zero polynomial.
    pub fn content(&self) -> i128 {
        self.terms().fold(0, |divisor, (_, coefficient)| gcd(divisor, coefficient))
    }

    pub fn divided_exactly(&self, divisor: i128) -> Option<Poly<A>> {
        (divisor != 0 && self.content() % divisor == 0)
            .then(|| Poly(self.0.iter().map(|(monomial, it)| (monomial.clone(), it / divisor)).collect()))
    }

    /// `(q, r)` with `self = factor * q + r`, where `factor` divides no term of `r`.
    pub fn divided_by(&self, factor: &[A]) -> (Poly<A>, Poly<A>) {
        let (mut quotient, mut remainder) = (Poly::default(), Poly::default());
        for (monomial, coefficient) in self.terms() {
            let mut rest = monomial.clone();
            let divides = factor
                .iter()
                .all(|atom| rest.iter().position(|it| it == atom).map(|at| rest.remove(at)).is_some());
            if divides {
                quotient.add_term(rest, coefficient)
            } else {
                remainder.add_term(monomial.clone(), coefficient)
            }
        }
        (quotient, remainder)
    }

    /// `(slope, rest)` with `self = slope * atom + rest`, if the atom is not squared.
    pub fn linear_in(&self, atom: A) -> Option<(Poly<A>, Poly<A>)> {
        Some(self.divided_by(&[atom])).filter(|(slope, _)| !slope.contains(atom))
    }

    pub fn map_atoms(&self, mut replace: impl FnMut(A) -> Poly<A>) -> Poly<A> {
        let mut sum = Poly::default();
        for (monomial, coefficient) in self.terms() {
            let product =
                monomial.iter().map(|atom| replace(*atom)).reduce(|product, factor| &product * &factor);
            for (monomial, factor) in product.unwrap_or_else(|| 1.into()).0 {
                sum.add_term(monomial, factor.saturating_mul(coefficient));
            }
        }
        sum
    }
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.saturating_abs() } else { gcd(b, a.wrapping_rem(b)) }
}

impl<A: Copy + Ord> Add for &Poly<A> {
    type Output = Poly<A>;

    fn add(self, other: &Poly<A>) -> Poly<A> {
        let mut sum = self.clone();
        other.terms().for_each(|(monomial, coefficient)| sum.add_term(monomial.clone(), coefficient));
        sum
    }
}

impl<A: Copy + Ord> Add<i128> for &Poly<A> {
    type Output = Poly<A>;

    fn add(self, constant: i128) -> Poly<A> {
        let mut sum = self.clone();
        sum.add_term(Vec::new(), constant);
        sum
    }
}

impl<A: Copy + Ord> Sub for &Poly<A> {
    type Output = Poly<A>;

    fn sub(self, other: &Poly<A>) -> Poly<A> {
        let mut difference = self.clone();
        other.terms().for_each(|(monomial, coefficient)| {
            difference.add_term(monomial.clone(), coefficient.saturating_neg())
        });
        difference
    }
}

impl<A: Copy + Ord> Neg for &Poly<A> {
    type Output = Poly<A>;

    fn neg(self) -> Poly<A> {
        self * -1
    }
}

impl<A: Copy + Ord> Mul for &Poly<A> {
    type Output = Poly<A>;

    fn mul(self, other: &Poly<A>) -> Poly<A> {
        let mut product = Poly::default();
        for (left, a) in self.terms() {
            for (right, b) in other.terms() {
                let mut monomial = [left.as_slice(), right].concat();
                monomial.sort_unstable();
                product.add_term(monomial, a.saturating_mul(b));
            }
        }
        product
    }
}

impl<A: Copy + Ord> Mul<i128> for &Poly<A> {
    type Output = Poly<A>;

    fn mul(self, factor: i128) -> Poly<A> {
        Poly(
            self.terms()
                .filter(|_| factor != 0)
                .map(|(monomial, it)| (monomial.clone(), it.saturating_mul(factor)))
                .collect(),
        )
    }
}
