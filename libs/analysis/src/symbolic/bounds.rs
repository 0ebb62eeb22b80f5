//! Bounds on a polynomial over the iterations of the loops that it depends on.

use super::Poly;
use super::terms::{Atom, AtomId, CondId, Range, Scope, Terms};

const MOST_SUBSTITUTIONS: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Low,
    High,
}

impl End {
    fn flipped_if(self, flip: bool) -> End {
        if flip == (self == End::Low) { End::High } else { End::Low }
    }
}

impl Terms {
    /// Looks at each atom alone, so it misses that `n - i` is positive in a loop up to `n`.
    pub fn plain_range(&self, poly: &Poly) -> Range {
        let mut sum = Range { low: 0, high: 0 };
        for (monomial, coefficient) in poly.terms() {
            let product =
                monomial.iter().fold(Range { low: coefficient, high: coefficient }, |product, atom| {
                    let factor = self[*atom].range;
                    let corners = [
                        (product.low, factor.low),
                        (product.low, factor.high),
                        (product.high, factor.low),
                        (product.high, factor.high),
                    ];
                    let corners = corners.map(|(a, b)| a.saturating_mul(b).clamp(-(1 << 120), 1 << 120));
                    Range {
                        low: corners.into_iter().fold(i128::MAX, Ord::min),
                        high: corners.into_iter().fold(i128::MIN, Ord::max),
                    }
                });
            sum = Range {
                low: sum.low.saturating_add(product.low),
                high: sum.high.saturating_add(product.high),
            };
        }
        sum
    }

    /// The values that it can have while its loops are running.
    pub fn range(&mut self, poly: &Poly) -> Range {
        let mut range = self.plain_range(poly);
        if poly.atoms().any(|atom| matches!(self[atom].atom, Atom::Counter(_) | Atom::Stepped(_))) {
            if let Some(low) = self.bound(poly, End::Low, None, None) {
                range.low = range.low.max(self.plain_range(&low).low);
            }
            if let Some(high) = self.bound(poly, End::High, None, None) {
                range.high = range.high.min(self.plain_range(&high).high);
            }
        }
        range
    }

    /// A bound that changes with no loop inside `keep`. Where the sign of an invariant factor is not
    /// known, it is taken as not negative if there is a place to note that.
    pub fn bound(
        &mut self,
        poly: &Poly,
        end: End,
        keep: Scope,
        mut assumed: Option<&mut Vec<CondId>>,
    ) -> Option<Poly> {
        let mut poly = poly.clone();
        for _ in 0..MOST_SUBSTITUTIONS {
            // The newest atom of the innermost loop: the others do not depend on it.
            let inner = poly
                .atoms()
                .filter(|atom| self[*atom].scope > keep)
                .max_by_key(|atom| (self[*atom].scope, *atom));
            let Some(atom) = inner else { return Some(poly) };
            let (slope, rest) = poly.linear_in(atom)?;
            let falls = self.falls(&slope, keep, assumed.as_deref_mut())?;
            poly = &(&slope
                * &self.bound_of_atom(atom, end.flipped_if(falls), keep, assumed.as_deref_mut())?)
                + &rest;
            if !poly.is_tame() {
                return None;
            }
        }
        None
    }

    fn falls(&mut self, slope: &Poly, keep: Scope, assumed: Option<&mut Vec<CondId>>) -> Option<bool> {
        let range = self.range(slope);
        if range.low >= 0 || range.high <= 0 {
            return Some(range.low < 0);
        }
        let assumed = assumed?;
        let falls = slope.terms().last().is_some_and(|(_, coefficient)| coefficient < 0);
        let size = if falls { -slope } else { slope.clone() };
        let least = self
            .bound(&size, End::Low, None, Some(assumed))
            .filter(|_| keep.is_none() || self.scope(slope).is_none())?;
        assumed.push(self.at_least_zero(least));
        Some(falls)
    }

    fn bound_of_atom(
        &mut self,
        atom: AtomId,
        end: End,
        keep: Scope,
        mut assumed: Option<&mut Vec<CondId>>,
    ) -> Option<Poly> {
        let range = self[atom].range;
        let known = match (self[atom].atom.clone(), end) {
            (Atom::Counter(_), End::Low) => Some(Poly::from(0)),
            (Atom::Counter(level), End::High) => self[level].last.clone(),
            (Atom::Stepped(level), _) => self[level]
                .stepped
                .as_ref()
                .map(|it| if end == End::Low { it.low.clone() } else { it.high.clone() }),
            (Atom::Floor(dividend, divisor), _) => {
                self.bound(&dividend, end, keep, assumed).map(|bound| self.floor(&bound, divisor))
            }
            (Atom::Rem(_, divisor, _), End::High) if assumed.is_some() && self.scope(&divisor).is_none() => {
                assumed?.push(self.at_least_zero(&divisor + -1));
                Some(&divisor + -1)
            }
            (Atom::Rem(_, divisor, _), End::Low)
                if range.low < 0 && assumed.is_some() && self.scope(&divisor).is_none() =>
            {
                assumed?.push(self.at_least_zero(&divisor + -1));
                Some(&-&divisor + 1)
            }
            (Atom::Select(cond, left, right), _) if self[atom].targets.is_none() => {
                // A minimum is no more than either side, and a maximum no less.
                let picks_larger = self.at_least_zero(&left - &right) == cond
                    || self.at_least_zero(&(&left - &right) + -1) == cond;
                let picks_smaller = self.at_least_zero(&right - &left) == cond
                    || self.at_least_zero(&(&right - &left) + -1) == cond;
                let sides = [left, right].map(|side| self.bound(&side, end, keep, assumed.as_deref_mut()));
                match sides {
                    [Some(left), Some(right)] => {
                        let takes_larger = picks_larger || !picks_smaller && end == End::High;
                        Some(if takes_larger {
                            self.maximum(&left, &right)
                        } else {
                            -&self.maximum(&-&left, &-&right)
                        })
                    }
                    [left, right] => {
                        left.or(right).filter(|_| if end == End::Low { picks_larger } else { picks_smaller })
                    }
                }
            }
            _ => None,
        };
        known.or_else(|| {
            self[atom]
                .targets
                .is_none()
                .then(|| Poly::from(if end == End::Low { range.low } else { range.high }))
        })
    }
}
