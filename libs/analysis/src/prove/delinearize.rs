//! Delinearization: recovers the subscripts of an array that is flattened over three or more dimensions,
//! such as `h + p * (k + q * j)`.
//!
//! If each subscript stays below the size that multiplies the next, two offsets are equal only if their
//! subscripts are. That is proved where it can be, and is otherwise left as a condition on the sizes.

use super::Prover;
use super::linear::against;
use super::overlap::{Meeting, Span};
use super::system::{Side, System};
use crate::symbolic::{Atom, AtomId, Poly, Terms, Trace};
use isl::Relation::Less;

pub struct Delinearized {
    /// The innermost subscripts are its offsets, and the others are among its slots.
    pub meeting: Meeting,
    /// It stands for the flat meeting if none of these invariant values is negative.
    pub assumptions: Vec<Poly>,
}

fn is_invariant(terms: &Terms, value: &Poly) -> bool {
    value.atoms().all(|atom| terms[atom].scope.is_none())
}

/// Both offsets, without what they have in common from the loops around this one.
fn own_offsets(terms: &Terms, spans: [&Span; 2]) -> [Poly; 2] {
    let is_common = |product: &Vec<AtomId>| {
        let [own, other] = spans.map(|span| span.offset.filter(|it| it == product));
        !product.is_empty() && own == other && is_invariant(terms, &own)
    };
    spans.map(|span| span.offset.filter(|product| !is_common(product)))
}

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

/// The named length that most terms have, which is that of the innermost rows.
fn innermost_length(terms: &Terms, offsets: &[Poly; 2]) -> Option<Vec<AtomId>> {
    let products = Vec::from_iter(offsets.iter().flat_map(Poly::terms).map(|(product, _)| product));
    let named =
        products.iter().flat_map(|it| it.iter()).filter(|it| matches!(terms[**it].atom, Atom::Named(_)));
    named.max_by_key(|atom| products.iter().filter(|it| it.contains(atom)).count()).map(|atom| vec![*atom])
}

/// Where offsets are cut into subscripts.
#[derive(Clone, Copy, PartialEq)]
pub enum Cuts {
    /// At each size that multiplies something that varies.
    Varying,
    /// At each named length, as in `a[2][i][j][k]`, where `2` and `i` may stay as they are.
    Named,
}

impl Prover {
    pub(super) fn delinearize(
        &self,
        terms: &Terms,
        trace: &Trace,
        meeting: &Meeting,
        cuts: Cuts,
    ) -> Option<Delinearized> {
        let Meeting { first, second, slots } = meeting;
        let mut size = first.size.as_ref()?.as_constant()?;
        let is_deep = first.offset.terms().any(|(product, _)| product.len() > 2);
        if size <= 0 || first.size != second.size || !is_deep {
            return None;
        }
        let (mut rest, next_stride): (_, fn(&Terms, &[Poly; 2]) -> _) = match cuts {
            Cuts::Varying => (own_offsets(terms, [first, second]), least_stride),
            Cuts::Named => ([first.offset.clone(), second.offset.clone()], innermost_length),
        };
        if cuts == Cuts::Named {
            next_stride(terms, &rest)?;
        }
        let mut subscripts = Vec::new();
        let mut assumptions = Vec::new();
        while let Some(stride) = next_stride(terms, &rest) {
            let (first_high, first_low) = rest[0].divided_by(&stride);
            let (second_high, second_low) = rest[1].divided_by(&stride);
            let [own, other] = [&first_high, &second_high].map(|it| it.content().abs());
            let scale =
                if cuts == Cuts::Named { crate::poly::gcd(own, other) } else { own.min(other) }.max(1);
            let length = Poly::term(stride, scale);
            for (span, low) in [(first, &first_low), (second, &second_low)] {
                for margin in [low.clone(), &length - low - size] {
                    if self.is_never_negative(terms, trace, span, &margin) {
                        continue;
                    }
                    if !is_invariant(terms, &margin) {
                        return None;
                    }
                    assumptions.push(margin);
                }
            }
            rest = [first_high.divided_exactly(scale)?, second_high.divided_exactly(scale)?];
            subscripts.push((first_low, second_low));
            size = 1;
        }
        subscripts.push(rest.into());
        let (innermost, outer) = subscripts.split_first()?;
        let meeting = Meeting {
            first: Span { offset: innermost.0.clone(), ..first.clone() },
            second: Span { offset: innermost.1.clone(), ..second.clone() },
            slots: [slots, outer].concat(),
        };
        Some(Delinearized { meeting, assumptions })
    }

    fn is_never_negative(&self, terms: &Terms, trace: &Trace, span: &Span, value: &Poly) -> bool {
        let mut system = System::new(terms);
        let side = &Side::apart(0);
        let mut parts = system.domain(side, trace, span.path, &[value, &span.offset]);
        parts.push(against(&system.linear_on(side, value), Less, 0));
        self.has_budget() && self.must_be_empty(system.into_set(parts))
    }
}
