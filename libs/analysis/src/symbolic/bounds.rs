//! Symbolic range analysis: bounds on a polynomial over the iterations of the loops that it depends on.
//!
//! Each atom that varies is replaced by one of its own bounds, innermost first, and the sign of its factor
//! picks the end. The polynomial must be linear in each such atom. A bound holds only while those loops
//! are running, so it says nothing of a loop with no iteration.

use super::Poly;
use super::terms::{Atom, AtomId, CondId, Division, Range, Scalar, Scope, Terms};

const MOST_SUBSTITUTIONS: usize = 24;
/// The bound of a choice takes two, and more for its range, so choices inside choices cost exponential time.
/// A loop gets only so many that lie deeper than a clamp does.
const SHALLOW_CHOICES: u32 = 2;
const MOST_DEEP_CHOICES: u32 = 1000;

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

/// It saturates far beyond any C type, which leaves room to add products up.
fn multiply(left: Range, right: Range) -> Range {
    let corners =
        [(left.low, right.low), (left.low, right.high), (left.high, right.low), (left.high, right.high)];
    let [a, b, c, d] = corners.map(|(x, y)| x.saturating_mul(y).clamp(-(1 << 120), 1 << 120));
    Range { low: a.min(b).min(c).min(d), high: a.max(b).max(c).max(d) }
}

impl Terms {
    /// Looks at each atom alone, so it misses that `n - i` is positive in a loop up to `n`.
    pub fn plain_range(&self, poly: &Poly) -> Range {
        let mut sum = Range { low: 0, high: 0 };
        for (monomial, coefficient) in poly.terms() {
            let start = Range { low: coefficient, high: coefficient };
            let product = monomial.iter().fold(start, |product, atom| multiply(product, self[*atom].range));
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
            let extreme = self.bound_of_atom(atom, end.flipped_if(falls), keep, assumed.as_deref_mut())?;
            poly = &(&slope * &extreme) + &rest;
            if !poly.is_tame() {
                return None;
            }
        }
        None
    }

    /// Whether a slope is never positive. `false` says that it is never negative.
    pub(super) fn falls(
        &mut self,
        slope: &Poly,
        keep: Scope,
        assumed: Option<&mut Vec<CondId>>,
    ) -> Option<bool> {
        let range = self.range(slope);
        if range.low >= 0 || range.high <= 0 {
            return Some(range.low < 0);
        }
        let assumed = assumed?;
        let falls = slope.terms().last().is_some_and(|(_, coefficient)| coefficient < 0);
        let size = if falls { -slope } else { slope.clone() };
        let least = self.bound(&size, End::Low, None, Some(assumed))?;
        if keep.is_some() && self.scope(slope).is_some() {
            return None;
        }
        assumed.push(self.at_least_zero(least));
        Some(falls)
    }

    /// By what the atom is made of or, failing that, by its range.
    fn bound_of_atom(
        &mut self,
        atom: AtomId,
        end: End,
        keep: Scope,
        assumed: Option<&mut Vec<CondId>>,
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
            (Atom::Rem(dividend, divisor, _), End::Low)
                if range.low < 0 && assumed.is_some() && self.scope(&divisor).is_none() =>
            {
                let assumed = assumed?;
                assumed.push(self.at_least_zero(&divisor + -1));
                // It has the sign of its dividend.
                let least = self.bound(&dividend, End::Low, keep, Some(assumed));
                let is_plain = least.map_or(CondId::FALSE, |least| self.at_least_zero(least));
                Some(self.select(is_plain, &0.into(), &(&-&divisor + 1)))
            }
            (Atom::Apply { ty: Scalar::Int { bits, signed }, .. }, _)
                if assumed.is_some()
                    && (signed || bits < 64)
                    && self.divisions.get(&atom).is_some_and(|it| self.scope(&it.divisor).is_none()) =>
            {
                let Division { dividend, divisor, .. } = self.divisions[&atom].clone();
                let assumed = assumed?;
                assumed.push(self.at_least_zero(&divisor + -1));
                let extreme = self
                    .bound(&dividend, end, keep, Some(assumed))
                    .filter(|it| it.constant_part().abs() < 1 << 30);

                extreme.map(|it| {
                    if it == Poly::default() { it } else { self.quotient(&it, &divisor, Scalar::WIDE) }
                })
            }
            (Atom::Select(cond, left, right), _) if self[atom].targets.is_none() => {
                self.deep_choices +=
                    u32::from(self.open_choices >= SHALLOW_CHOICES && self.deep_choices <= MOST_DEEP_CHOICES);
                let is_affordable =
                    self.open_choices < SHALLOW_CHOICES || self.deep_choices <= MOST_DEEP_CHOICES;
                self.open_choices += 1;
                let bound = if is_affordable {
                    self.bound_of_choice(cond, [left, right], end, keep, assumed)
                } else {
                    None
                };
                self.open_choices -= 1;
                bound
            }
            _ => None,
        };
        if known.is_some() || self.is_pointer(atom) {
            return known;
        }
        Some(Poly::from(if end == End::Low { range.low } else { range.high }))
    }

    fn bound_of_choice(
        &mut self,
        cond: CondId,
        sides: [Poly; 2],
        end: End,
        keep: Scope,
        mut assumed: Option<&mut Vec<CondId>>,
    ) -> Option<Poly> {
        let is_maximum = self.says_at_least(cond, &sides[0], &sides[1]);
        let is_minimum = self.says_at_least(cond, &sides[1], &sides[0]);
        match sides.map(|side| self.bound(&side, end, keep, assumed.as_deref_mut())) {
            [Some(left), Some(right)] if is_maximum || !is_minimum && end == End::High => {
                Some(self.maximum(&left, &right))
            }
            [Some(left), Some(right)] => Some(self.minimum(&left, &right)),
            // A minimum is no more than either side, and a maximum no less.
            [left, right] if is_maximum && end == End::Low || is_minimum && end == End::High => {
                left.or(right)
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests;
