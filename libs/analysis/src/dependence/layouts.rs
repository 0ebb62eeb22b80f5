//! Delinearization under a guard: the sizes for which flat subscripts fall into dimensions that keep two accesses
//! apart.
//!
//! An offset is cut at a stride, as `stride * high + low`. If all the `low` parts lie within one stride of each
//! other, which a test on entry shows, two offsets are equal only where both parts are. The prover gets the parts.

use super::context::Context;
use super::trials;
use crate::poly::{divide_monomial, gcd};
use crate::prove::{Meeting, Order, Span};
use crate::symbolic::{AtomId, CondId, End, Poly, Terms};
use std::collections::BTreeMap;

const MOST_CUTS: usize = 3;
const MOST_QUESTIONS: u32 = 10;
/// As for a matrix with two strides, which may lie by rows or by columns.
const MOST_LAYOUTS: usize = 2;

/// A condition on invariant values under which the second span never meets the first later on.
pub fn parting_condition(cx: &mut Context, meeting: &Meeting) -> Option<CondId> {
    let is_affine = |span: &Span| span.offset.is_affine();
    if is_affine(&meeting.first) && is_affine(&meeting.second) {
        return None;
    }
    let mut search = Search { questions: MOST_QUESTIONS, own_slots: meeting.slots.len(), found: Vec::new() };
    search.cut(cx, meeting, CondId::TRUE);
    (!search.found.is_empty()).then(|| cx.terms.any(search.found))
}

struct Search {
    questions: u32,
    /// Those that the meeting had before any cut.
    own_slots: usize,
    found: Vec<CondId>,
}

impl Search {
    /// Returns whether some layout was found.
    fn cut(&mut self, cx: &mut Context, meeting: &Meeting, given: CondId) -> bool {
        let mut deeper = Vec::new();
        let count = self.found.len();
        for stride in strides(cx.terms, meeting) {
            let Some((parts, cond)) = cut_at(cx.terms, meeting, &stride) else { continue };
            let cond = cx.terms.all([given, cond]);
            if self.questions == 0
                || !trials::can_hold(cx, meeting, cond)
                || self.adds_nothing(cx, meeting, cond)
            {
                continue;
            }
            self.questions -= 1;
            if cx.may_meet(&parts, Order::Later) {
                deeper.push((parts, cond));
            } else {
                self.found.push(cond);
            }
        }
        let goes_on = self.found.len() == count && meeting.slots.len() + 1 < self.own_slots + MOST_CUTS;
        goes_on && deeper.iter().any(|(parts, cond)| self.cut(cx, parts, *cond)) || self.found.len() > count
    }

    fn adds_nothing(&self, cx: &mut Context, meeting: &Meeting, cond: CondId) -> bool {
        let known = cx.terms.any(self.found.iter().copied());
        let unknown = cx.terms.not(known);
        let new = cx.terms.all([cond, unknown]);
        self.found.len() >= MOST_LAYOUTS || !self.found.is_empty() && !trials::can_hold(cx, meeting, new)
    }
}

/// What multiplies each thing that varies, those of outer loops first.
fn strides(terms: &Terms, meeting: &Meeting) -> Vec<Poly> {
    let offsets = [&meeting.first.offset, &meeting.second.offset];
    let mut strides = Vec::new();
    for offset in offsets {
        let mut factors = BTreeMap::<_, Poly>::new();
        for (monomial, coefficient) in offset.terms() {
            let (varying, fixed): (Vec<AtomId>, Vec<AtomId>) =
                monomial.iter().partition(|it| terms[**it].scope.is_some());
            if let Some(scope) = varying.iter().map(|it| terms[*it].scope).max() {
                factors.entry((scope, varying)).or_default().add_term(fixed, coefficient);
            }
        }
        strides.extend(factors.into_values().map(|it| &it * leading_term(&it).1.signum()));
    }
    // Parts of a row, such as `3 * n * i + n`, go by the row's own length.
    let element = gcd(offsets[0].content(), offsets[1].content());
    let reduced =
        Vec::from_iter(strides.iter().filter_map(|it| Some(it.divided_exactly(it.content())? * element)));
    let mut distinct = Vec::new();
    for stride in strides.into_iter().chain(reduced) {
        if stride.as_constant().is_none_or(|it| it > element) && !distinct.contains(&stride) {
            distinct.push(stride);
        }
    }
    distinct
}

fn leading_term(poly: &Poly) -> (Vec<AtomId>, i128) {
    poly.terms()
        .max_by_key(|(monomial, _)| monomial.len())
        .map(|(monomial, it)| (monomial.clone(), it))
        .unwrap_or_default()
}

/// `[high, low]` with `value == stride * high + low`.
fn divided(value: &Poly, stride: &Poly) -> [Poly; 2] {
    let (lead, scale) = leading_term(stride);
    let (mut high, mut low) = (Poly::default(), value.clone());
    for _ in value.terms() {
        let divide = |(monomial, coefficient): (&Vec<AtomId>, i128)| {
            (coefficient % scale == 0)
                .then_some(Poly::term(divide_monomial(monomial, &lead)?, coefficient / scale))
        };
        let Some(part) = low.terms().find_map(divide) else { break };
        low = low - &(&part * stride);
        high = high + &part;
    }
    [high, low]
}

/// The meeting of the parts, and the condition under which it stands for that of the whole.
fn cut_at(terms: &mut Terms, meeting: &Meeting, stride: &Poly) -> Option<(Meeting, CondId)> {
    let Meeting { first, second, slots } = meeting;
    let common = first.offset.filter(|monomial| monomial.iter().all(|it| terms[*it].scope.is_none()));
    let [[first_high, first_low], [second_high, second_low]] =
        [first, second].map(|it| divided(&(&it.offset - &common), stride));
    let lows = [Span { offset: first_low, ..first.clone() }, Span { offset: second_low, ..second.clone() }];
    let mut conds = Vec::new();
    for [one, other] in [[&lows[0], &lows[1]], [&lows[1], &lows[0]]] {
        let end = terms.bound_on_path(
            &(&one.offset + one.size.as_ref()?),
            one.path,
            End::High,
            None,
            &mut conds,
        )?;
        let start = terms.bound_on_path(&other.offset, other.path, End::Low, None, &mut conds)?;
        let room = stride - &end + &start;
        if !room.is_tame() || room.terms().any(|(_, it)| it.abs() >= 1 << 30) {
            return None;
        }
        conds.push(terms.at_least_zero(room));
    }
    let [first, second] = lows;
    Some((
        Meeting { first, second, slots: [&slots[..], &[(first_high, second_high)]].concat() },
        terms.all(conds),
    ))
}

/// A stride with which all the spans repeat and that may have room for both sides, with their first stretches.
pub fn common_stride(cx: &mut Context, sides: &[Vec<Span>; 2]) -> Option<(Poly, [Vec<Span>; 2])> {
    let meeting =
        Meeting { first: sides[0].first()?.clone(), second: sides[1].first()?.clone(), slots: Vec::new() };
    // As in `real[2 * i]`, where every offset is a multiple of more than one element.
    let spacing = gcd(meeting.first.offset.content(), meeting.second.offset.content());
    strides(cx.terms, &meeting).into_iter().chain((spacing > 1).then(|| spacing.into())).find_map(|stride| {
        let low = |span: &Span| Span { offset: divided(&span.offset, &stride)[1].clone(), ..span.clone() };
        let lows = sides.each_ref().map(|spans| Vec::from_iter(spans.iter().map(low)));
        let mut room = stride.clone();
        for spans in &lows {
            let [start, end] = super::guard::Guard::default().limits(cx, spans, None)?;
            room = room - &end + &start;
        }
        let fits = cx.terms.at_least_zero(room);
        trials::can_hold(cx, &meeting, fits).then_some((stride, lows))
    })
}
