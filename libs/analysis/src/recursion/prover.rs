//! Proves that one polynomial is not negative, given that some others are not.
//!
//! Guessing invariants takes many thousands of tiny questions, too many for isl. So this looks for a Farkas
//! certificate with the simplex method, over the rationals. A product of atoms counts as one more variable.

use crate::poly::{Monomial, Poly, gcd};
use std::collections::BTreeSet;

const MOST_PIVOTS: usize = 200;
const MOST_MULTIPLIERS: usize = 4;

/// The same fact about integers, with the least coefficients.
pub fn tightened<A: Copy + Ord>(fact: &Poly<A>) -> Poly<A> {
    let varying = fact.without_constant();
    match varying.content() {
        0 | 1 => fact.clone(),
        divisor => {
            varying.divided_exactly(divisor).unwrap_or_default() + fact.constant_part().div_euclid(divisor)
        }
    }
}

pub fn proves<'f, A: Copy + Ord + 'f>(facts: impl Iterator<Item = &'f Poly<A>>, goal: &Poly<A>) -> bool {
    if let Some(value) = goal.as_constant() {
        return value >= 0;
    }
    let denial = tightened(&(-goal - 1));
    let mut system = connected(facts.collect(), &denial);
    system.push(&denial);
    if is_contradictory(&system) {
        return true;
    }
    let products = products(&system);
    !products.is_empty() && is_contradictory(&Vec::from_iter(system.into_iter().chain(&products)))
}

/// The facts that a chain of shared atoms ties to the goal.
fn connected<'f, A: Copy + Ord>(mut facts: Vec<&'f Poly<A>>, goal: &Poly<A>) -> Vec<&'f Poly<A>> {
    let mut atoms = Vec::from_iter(goal.atoms());
    let mut found = Vec::new();
    loop {
        let known = found.len();
        facts.retain(|fact| {
            let is_tied = fact.atoms().any(|it| atoms.contains(&it));
            if is_tied {
                found.push(*fact);
                fact.atoms().for_each(|it| atoms.extend((!atoms.contains(&it)).then_some(it)));
            }
            !is_tied
        });
        if found.len() == known {
            return found;
        }
    }
}

/// Each linear fact times each factor of a product that is known not to be negative.
fn products<A: Copy + Ord>(system: &[&Poly<A>]) -> Vec<Poly<A>> {
    let Some((_, facts)) = system.split_last() else { return Vec::new() };
    let monomials = system.iter().rev().flat_map(|it| it.terms()).map(|it| it.0).filter(|it| it.len() > 1);
    let mut seen = BTreeSet::new();
    let factors = monomials.flatten().filter(|it| seen.insert(**it)).take(MOST_MULTIPLIERS);
    let linear = Vec::from_iter(facts.iter().copied().filter(|it| it.is_affine()));
    let mut products = Vec::new();
    for factor in factors.map(|atom| Poly::term(vec![*atom], 1)) {
        let is_known = |it: &Poly<A>| is_contradictory(&[&linear[..], &[&(-it - 1)]].concat());
        if let Some(multiplier) = [&factor - 1, factor].into_iter().find(is_known) {
            products.extend(linear.iter().map(|fact| *fact * &multiplier));
        }
    }
    products
}

/// Whether some sum of the facts, with weights that are not negative, is a negative constant.
fn is_contradictory<A: Copy + Ord>(system: &[&Poly<A>]) -> bool {
    let mut monomials: Vec<&Monomial<A>> = Vec::new();
    let mut rows: Vec<Vec<i64>> = Vec::new();
    let mut gains = vec![0; system.len()];
    for (column, fact) in system.iter().enumerate() {
        if fact.terms().any(|(monomial, it)| !monomial.is_empty() && i32::try_from(it).is_err())
            || !fact.is_tame()
        {
            continue;
        }
        gains[column] = -fact.constant_part();
        for (monomial, coefficient) in fact.terms().filter(|it| !it.0.is_empty()) {
            let row = monomials.iter().position(|it| *it == monomial).unwrap_or_else(|| {
                monomials.push(monomial);
                rows.push(vec![0; system.len()]);
                rows.len() - 1
            });
            rows[row][column] = coefficient as i64;
        }
    }
    Tableau { basis: vec![usize::MAX; rows.len()], rows, gains }.is_unbounded().unwrap_or(false)
}

/// Maximises `gains` over the weights for which each row sums to zero.
struct Tableau {
    rows: Vec<Vec<i64>>,
    gains: Vec<i128>,
    /// The column that each row is solved for.
    basis: Vec<usize>,
}

impl Tableau {
    /// All weights at zero are a solution, so any basis will do to start from. `None` on overflow.
    fn is_unbounded(&mut self) -> Option<bool> {
        for row in 0..self.rows.len() {
            if let Some(column) = self.rows[row].iter().rposition(|it| *it != 0) {
                self.pivot(row, column)?;
            }
        }
        // Bland's rule, since every step is degenerate.
        for _ in 0..MOST_PIVOTS {
            let Some(column) = self.gains.iter().position(|it| *it > 0) else { return Some(false) };
            let blocking = (0..self.rows.len()).filter(|row| self.rows[*row][column] > 0);
            let Some(row) = blocking.min_by_key(|row| self.basis[*row]) else { return Some(true) };
            self.pivot(row, column)?;
        }
        None
    }

    fn pivot(&mut self, row: usize, column: usize) -> Option<()> {
        let mut own = std::mem::take(&mut self.rows[row]);
        if own[column] < 0 {
            own.iter_mut().for_each(|it| *it = it.saturating_neg());
        }
        let scale = own[column];
        for other in self.rows.iter_mut().filter(|it| it.get(column).is_some_and(|it| *it != 0)) {
            let factor = other[column];
            for (entry, own) in other.iter_mut().zip(&own) {
                *entry = entry.checked_mul(scale)?.checked_sub(own.checked_mul(factor)?)?;
            }
            if scale > 1 {
                let divisor =
                    other.iter().fold(0, |all, it| if all == 1 { 1 } else { gcd(all, (*it).into()) });
                other.iter_mut().for_each(|it| *it /= divisor.clamp(1, i64::MAX.into()) as i64);
            }
        }
        let factor = self.gains[column];
        if factor != 0 {
            for (gain, own) in self.gains.iter_mut().zip(&own) {
                *gain = gain.checked_mul(scale.into())?.checked_sub(factor.checked_mul((*own).into())?)?;
            }
        }
        self.rows[row] = own;
        self.basis[row] = column;
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fastrand::Rng;

    fn random_poly(random: &mut Rng) -> Poly<usize> {
        let mut poly = Poly::from(random.i128(-4..=6));
        for _ in 0..random.usize(1..4) {
            let degree = if random.usize(..6) == 0 { 2 } else { 1 };
            let mut monomial = Vec::from_iter((0..degree).map(|_| random.usize(..3)));
            monomial.sort_unstable();
            poly.add_term(monomial, random.i128(-3..=3));
        }
        poly
    }

    #[test]
    fn what_is_proved_holds_at_every_point() {
        let mut random = Rng::with_seed(1);
        let mut proved = 0;
        for _ in 0..3000 {
            let facts = Vec::from_iter((0..random.usize(1..7)).map(|_| tightened(&random_poly(&mut random))));
            let goal = random_poly(&mut random);
            if !proves(facts.iter(), &goal) {
                continue;
            }
            proved += 1;
            for point in (0..11 * 11 * 11).map(|it| [it % 11 - 5, it / 11 % 11 - 5, it / 121 - 5]) {
                let holds = |poly: &Poly<usize>| {
                    let value =
                        |(atoms, it): (&Vec<usize>, i128)| atoms.iter().fold(it, |all, at| all * point[*at]);
                    poly.terms().map(value).sum::<i128>() >= 0
                };
                assert!(holds(&goal) || !facts.iter().all(holds), "{facts:?} {goal:?} {point:?}");
            }
        }
        assert!(proved > 500);
    }

    #[test]
    fn a_product_is_bounded_by_its_factors() {
        let [half, count, gap] = [0, 1, 2].map(|atom| Poly::term(vec![atom], 1));
        let facts = [&count - &(&half * 2), gap.clone()];
        let goal = &count * &gap - &(&half * &gap * 2);
        assert!(proves(facts.iter(), &goal) && !proves(facts[..1].iter(), &goal));
    }
}
