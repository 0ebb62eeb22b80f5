//! Subscripts flattened over three or more dimensions, such as `h + p * (k + q * j)`.
//!
//! If each index stays below the size that multiplies the next, they are the digits of one number, and two
//! such numbers are equal only digit by digit.

use super::Prover;
use super::overlap::{Meeting, Span};
use super::system::{Side, System};
use crate::symbolic::{AtomId, Poly, Terms, Trace};

/// The product of the fewest sizes that multiplies something that varies.
fn least_stride(terms: &Terms, offsets: &[Poly; 2]) -> Option<Vec<AtomId>> {
    let varying = offsets
        .iter()
        .flat_map(Poly::terms)
        .filter(|(product, _)| product.iter().any(|it| terms[*it].scope.is_some()));
    let sizes = varying.map(|(product, _)| {
        product.iter().copied().filter(|it| terms[*it].scope.is_none()).collect::<Vec<_>>()
    });
    sizes.filter(|it| !it.is_empty()).min_by_key(Vec::len)
}

impl Prover {
    /// The same meeting, digit by digit, and the invariant values that must not be negative for that to be right.
    pub(super) fn by_digits(
        &self,
        terms: &Terms,
        trace: &Trace,
        meeting: &Meeting,
    ) -> Option<(Meeting, Vec<Poly>)> {
        let (first, second) = (&meeting.first, &meeting.second);
        let mut size = first
            .size
            .as_ref()
            .filter(|it| second.size.as_ref() == Some(it))?
            .as_constant()
            .filter(|it| *it > 0)?;
        first.offset.terms().any(|(product, _)| product.len() > 2).then_some(())?;
        let is_invariant = |it: &Poly| it.atoms().all(|atom| terms[atom].scope.is_none());
        // What both have from the loops around this one is of no account.
        let is_common = |product: &Vec<AtomId>| {
            let [own, other] = [first, second].map(|it| it.offset.filter(|it| it == product));
            !product.is_empty() && own == other && is_invariant(&own)
        };
        let mut rest = [first, second].map(|it| it.offset.filter(|product| !is_common(product)));
        let (mut digits, mut needed) = (Vec::new(), Vec::new());
        while let Some(stride) = least_stride(terms, &rest) {
            let [(first_high, first_low), (second_high, second_low)] =
                [0, 1].map(|side| rest[side].divided_by(&stride));
            let scale = first_high.content().abs().min(second_high.content().abs()).max(1);
            let base = Poly::term(stride, scale);
            for (span, low) in [(first, &first_low), (second, &second_low)] {
                for bound in [low.clone(), &(&base - low) + -size] {
                    if !self.is_never_negative(terms, trace, span, &bound) {
                        needed.push(Some(bound).filter(is_invariant)?);
                    }
                }
            }
            rest = [first_high.divided_exactly(scale)?, second_high.divided_exactly(scale)?];
            digits.push((first_low, second_low));
            size = 1;
        }
        let [first_top, second_top] = rest;
        digits.push((first_top, second_top));
        let (lowest, higher) = digits.split_first()?;
        let [first, second] = [(first, &lowest.0), (second, &lowest.1)]
            .map(|(span, offset)| Span { offset: offset.clone(), ..span.clone() });
        Some((Meeting { first, second, slots: [&meeting.slots, higher].concat() }, needed))
    }

    fn is_never_negative(&self, terms: &Terms, trace: &Trace, span: &Span, value: &Poly) -> bool {
        let (mut system, side) = (System::new(terms), &Side::apart(0));
        let mut parts = system.domain(side, trace, span.path, &[value, &span.offset]);
        parts.push(format!("{} < 0", system.linear_on(side, value)));
        self.has_budget() && self.is_empty(system.set(&parts))
    }
}
