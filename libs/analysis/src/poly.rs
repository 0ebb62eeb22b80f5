//! Polynomials with integer coefficients over atoms, in a normal form: equal polynomials compare equal.
//!
//! Terms are kept in the order of their monomials. Arithmetic saturates, so it is exact only while the
//! operands are small, as [`Poly::is_tame`] ones are.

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
    /// The monomial's atoms are in order.
    pub fn term(monomial: Monomial<A>, coefficient: i128) -> Poly<A> {
        let mut poly = Poly::default();
        poly.add_term(monomial, coefficient);
        poly
    }

    /// Saturates. Arithmetic on tame polynomials that saturates gives one that is not tame.
    pub fn add_term(&mut self, monomial: Monomial<A>, coefficient: i128) {
        match self.0.binary_search_by(|(other, _)| other.cmp(&monomial)) {
            Ok(at) => match self.0[at].1.saturating_add(coefficient) {
                0 => drop(self.0.remove(at)),
                sum => self.0[at].1 = sum,
            },
            Err(at) if coefficient != 0 => self.0.insert(at, (monomial, coefficient)),
            Err(_) => {}
        }
    }

    /// Small enough to compute with exactly.
    pub fn is_tame(&self) -> bool {
        let is_small = |(monomial, coefficient): (&Monomial<A>, i128)| {
            let bits = if monomial.is_empty() { 66 } else { 56 };
            monomial.len() <= 5 && coefficient.unsigned_abs() <= 1 << bits
        };
        self.0.len() <= 32 && self.terms().all(is_small)
    }

    pub fn is_affine(&self) -> bool {
        self.terms().all(|(monomial, _)| monomial.len() <= 1)
    }

    /// `None` if it has a product of atoms.
    pub fn to_affine<V>(&self, variable: impl Fn(A) -> V) -> Option<isl::Affine<V>> {
        let mut affine = isl::Affine::constant(0);
        for (monomial, coefficient) in self.terms() {
            match monomial[..] {
                [] => affine.constant = coefficient,
                [atom] => affine.terms.push((variable(atom), coefficient)),
                _ => return None,
            }
        }
        Some(affine)
    }

    pub fn from_affine<V: Copy>(affine: &isl::Affine<V>, atom: impl Fn(V) -> A) -> Poly<A> {
        let mut poly = Poly::from(affine.constant);
        for &(variable, coefficient) in &affine.terms {
            poly.add_term(vec![atom(variable)], coefficient);
        }
        poly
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
        let mut quotient = Poly::default();
        let mut remainder = Poly::default();
        for (monomial, coefficient) in self.terms() {
            match divide_monomial(monomial, factor) {
                Some(rest) => quotient.add_term(rest, coefficient),
                None => remainder.add_term(monomial.clone(), coefficient),
            }
        }
        (quotient, remainder)
    }

    /// `(slope, rest)` with `self = slope * atom + rest`, if the atom is not squared.
    pub fn linear_in(&self, atom: A) -> Option<(Poly<A>, Poly<A>)> {
        let (slope, rest) = self.divided_by(&[atom]);
        if slope.contains(atom) { None } else { Some((slope, rest)) }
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

/// `None` unless the divisor's atoms are all in the monomial, as often.
pub fn divide_monomial<A: Copy + Eq>(monomial: &[A], divisor: &[A]) -> Option<Monomial<A>> {
    let mut rest = monomial.to_vec();
    for atom in divisor {
        rest.remove(rest.iter().position(|it| it == atom)?);
    }
    Some(rest)
}

pub fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.saturating_abs() } else { gcd(b, a.wrapping_rem(b)) }
}

impl<A: Copy + Ord> Add<&Poly<A>> for Poly<A> {
    type Output = Poly<A>;

    fn add(mut self, other: &Poly<A>) -> Poly<A> {
        for (monomial, coefficient) in other.terms() {
            self.add_term(monomial.clone(), coefficient);
        }
        self
    }
}

impl<A: Copy + Ord> Add<i128> for Poly<A> {
    type Output = Poly<A>;

    fn add(mut self, constant: i128) -> Poly<A> {
        self.add_term(Vec::new(), constant);
        self
    }
}

impl<A: Copy + Ord> Sub<&Poly<A>> for Poly<A> {
    type Output = Poly<A>;

    fn sub(mut self, other: &Poly<A>) -> Poly<A> {
        for (monomial, coefficient) in other.terms() {
            self.add_term(monomial.clone(), coefficient.saturating_neg());
        }
        self
    }
}

impl<A: Copy + Ord> Sub<i128> for Poly<A> {
    type Output = Poly<A>;

    fn sub(self, constant: i128) -> Poly<A> {
        self.add(constant.saturating_neg())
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
        if factor == 0 {
            return Poly::default();
        }
        Poly(self.terms().map(|(monomial, it)| (monomial.clone(), it.saturating_mul(factor))).collect())
    }
}

/// The operators whose left operand is owned or borrowed where the ones above have it the other way.
macro_rules! forward {
    ($($operator:ident::$method:ident($left:ty, $right:ty) by $convert:path;)*) => {$(
        impl<A: Copy + Ord> $operator<$right> for $left {
            type Output = Poly<A>;

            fn $method(self, other: $right) -> Poly<A> {
                $convert(&self).$method(other)
            }
        }
    )*};
}

forward! {
    Add::add(&Poly<A>, &Poly<A>) by Poly::clone;
    Add::add(&Poly<A>, i128) by Poly::clone;
    Sub::sub(&Poly<A>, &Poly<A>) by Poly::clone;
    Sub::sub(&Poly<A>, i128) by Poly::clone;
    Mul::mul(Poly<A>, &Poly<A>) by std::convert::identity;
    Mul::mul(Poly<A>, i128) by std::convert::identity;
}

#[cfg(test)]
mod tests {
    use super::*;
    use fastrand::Rng;

    type Poly = super::Poly<usize>;

    fn random_poly(random: &mut Rng) -> Poly {
        let mut poly = Poly::default();
        for _ in 0..random.usize(..5) {
            let mut monomial = Vec::from_iter((0..random.usize(..3)).map(|_| random.usize(..3)));
            monomial.sort_unstable();
            poly.add_term(monomial, random.i128(-4..=4));
        }
        poly
    }

    fn value(poly: &Poly, point: [i128; 3]) -> i128 {
        poly.terms()
            .map(|(monomial, it)| it * monomial.iter().map(|atom| point[*atom]).product::<i128>())
            .sum()
    }

    /// Two polynomials and a point, many times over.
    fn samples() -> impl Iterator<Item = (Poly, Poly, [i128; 3])> {
        let mut random = Rng::with_seed(1);
        (0..2000).map(move |_| {
            (random_poly(&mut random), random_poly(&mut random), std::array::from_fn(|_| random.i128(-9..=9)))
        })
    }

    #[test]
    fn arithmetic_agrees_with_evaluation() {
        for (a, b, point) in samples() {
            let x = value(&a, point);
            let y = value(&b, point);
            assert_eq!(value(&(&a + &b), point), x + y);
            assert_eq!(value(&(&a - &b), point), x - y);
            assert_eq!(value(&(&a * &b), point), x * y);
            assert_eq!(value(&((&a + 2) * y - 7), point), (x + 2) * y - 7);
            assert_eq!(value(&-&a, point), -x);
            let replaced = a.map_atoms(|atom| if atom == 1 { b.clone() } else { Poly::term(vec![atom], 1) });
            assert_eq!(value(&replaced, point), value(&a, [point[0], y, point[2]]));
        }
    }

    #[test]
    fn equal_polynomials_compare_equal() {
        for (a, b, _) in samples() {
            assert_eq!((&a + &b) * &(&a - &b), &a * &a - &(&b * &b));
            assert_eq!((&a + &b - &b - &a).as_constant(), Some(0));
        }
    }

    #[test]
    fn division_loses_nothing() {
        for (a, b, _) in samples() {
            for (factor, _) in b.terms() {
                let (quotient, remainder) = a.divided_by(factor);
                assert!(remainder.terms().all(|(monomial, _)| divide_monomial(monomial, factor).is_none()));
                assert_eq!(quotient * &Poly::term(factor.clone(), 1) + &remainder, a);
            }
            assert_eq!((&a * -6).divided_exactly(-6).as_ref(), Some(&a));
            assert_eq!((&a * 6 + 1).divided_exactly(6), None);
            assert_eq!(
                a.linear_in(0).is_none(),
                a.terms().any(|(monomial, _)| monomial.starts_with(&[0, 0]))
            );
        }
    }

    #[test]
    fn just_the_affine_ones_go_to_isl_and_back() {
        for (a, ..) in samples() {
            let back = a.to_affine(|atom| atom + 1).map(|it| Poly::from_affine(&it, |variable| variable - 1));
            assert_eq!(back, a.is_affine().then_some(a));
        }
    }

    #[test]
    fn what_saturates_is_not_tame() {
        let large = Poly::from(1 << 66);
        assert!(large.is_tame());
        for square in [&large * &large, &large * -(1 << 66)] {
            assert!(!(&square - &large).is_tame() && !(-&square).is_tame());
            assert!(square.content() > 0);
        }
    }
}
