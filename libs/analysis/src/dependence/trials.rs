//! Tries a pair of accesses out on made-up sizes and index arrays.

use super::context::Context;
use crate::prove::{Meeting, Span};
use crate::symbolic::{AtomId, CondId, Poly, Sample};
use std::collections::BTreeMap;
use std::ops::Range;

const SEEDS: u32 = 400;
/// So many samples with long loops must all show a dependence.
const WITNESSES: usize = 20;
/// A guard that passes only where some size is 1 is of no use.
const USUAL_LEAST: i128 = 2;

fn long_samples<'t>(
    cx: &'t Context,
    meeting: &'t Meeting,
    trips: i128,
    least_size: i128,
) -> impl Iterator<Item = Sample<'t>> {
    let is_long =
        move |it: &Sample| it.is_long(meeting.first.path, trips) && it.is_long(meeting.second.path, trips);
    (0..SEEDS).map(move |seed| Sample::new(cx.terms, seed, least_size)).filter(is_long)
}

/// Whether some sizes meet a condition, while the loops around both accesses go on for a while.
pub fn can_hold(cx: &Context, meeting: &Meeting, cond: CondId) -> bool {
    long_samples(cx, meeting, 3, USUAL_LEAST).any(|it| it.holds(cond) == Some(true))
}

/// Whether the second access meets the first in a later iteration, whatever the sizes.
pub fn always_meet(cx: &Context, meeting: &Meeting) -> bool {
    all_meet(long_samples(cx, meeting, 6, 1), meeting, None)
}

pub fn sometimes_meet(cx: &Context, meeting: &Meeting) -> bool {
    long_samples(cx, meeting, 3, 1).take(WITNESSES).any(|it| meet(&it, meeting, None))
}

/// As [`always_meet`], each from its own base, but for sizes of 1.
pub fn usually_meet(cx: &Context, meeting: &Meeting, bases: [AtomId; 2]) -> bool {
    all_meet(long_samples(cx, meeting, 6, USUAL_LEAST), meeting, Some(bases))
}

fn all_meet<'t>(
    samples: impl Iterator<Item = Sample<'t>>,
    meeting: &Meeting,
    bases: Option<[AtomId; 2]>,
) -> bool {
    let mut samples = samples.take(WITNESSES).peekable();
    samples.peek().is_some() && samples.all(|it| meet(&it, meeting, bases))
}

fn meet(sample: &Sample, meeting: &Meeting, bases: Option<[AtomId; 2]>) -> bool {
    let touches = |side: usize, span: &Span| {
        let start = &span.offset + &bases.map_or_else(Poly::default, |it| it[side].into());
        let touch = |(iteration, point): (i128, Sample)| {
            let slots =
                meeting.slots.iter().map(|(a, b)| point.value([a, b][side])).collect::<Option<Vec<_>>>()?;
            Some((
                iteration,
                slots,
                point.value(&start)?,
                point.value(span.size.as_ref()?).filter(|it| *it > 0)?,
            ))
        };
        Vec::from_iter(sample.points(span.path).into_iter().filter_map(touch))
    };
    let mut earliest = BTreeMap::new();
    let mut longest = 1;
    for (iteration, slots, start, size) in touches(0, &meeting.first) {
        earliest.entry((slots, start)).or_insert((iteration, start + size));
        longest = longest.max(size);
    }
    touches(1, &meeting.second).into_iter().any(|(later, slots, start, size)| {
        let mut near = earliest.range((slots.clone(), start - longest)..(slots, start + size));
        near.any(|(_, (iteration, end))| *iteration < later && start < *end)
    })
}

/// Whether the values that the program's text gives its variables make a condition fail in any long loop.
pub fn is_known_to_fail(cx: &Context, meeting: &Meeting, cond: CondId) -> bool {
    let is_about_them = cx
        .terms
        .closure(cx.terms.atoms_of(cond))
        .iter()
        .any(|it| cx.terms.likely.get(it).is_some_and(|it| cx.terms.is_compile_time(it.atoms())));
    let mut samples = likely_samples(cx, meeting).peekable();
    is_about_them && samples.peek().is_some() && samples.all(|it| it.holds(cond) == Some(false))
}

/// Whether they put two bases where their spans meet across iterations.
pub fn are_known_to_meet(cx: &Context, meeting: &Meeting, bases: [AtomId; 2]) -> bool {
    let meet_either_way = |it: Sample| {
        meet(&it, meeting, Some(bases)) || meet(&it, &meeting.reversed(), Some([bases[1], bases[0]]))
    };
    let mut samples = likely_samples(cx, meeting).take(WITNESSES).peekable();
    bases.iter().any(|it| cx.terms.likely.contains_key(it))
        && samples.peek().is_some()
        && samples.all(meet_either_way)
}

/// Whether they put two bases where the bounds of their spans overlap.
pub fn bounds_are_known_to_overlap(cx: &Context, meeting: &Meeting, bases: [AtomId; 2]) -> bool {
    let overlap = |sample: Sample| {
        let (first, second) =
            (bounds(&sample, &meeting.first, bases[0])?, bounds(&sample, &meeting.second, bases[1])?);
        Some(first.start < second.end && second.start < first.end)
    };
    let mut samples = likely_samples(cx, meeting).take(WITNESSES).peekable();
    bases.iter().any(|it| cx.terms.likely.contains_key(it))
        && samples.peek().is_some()
        && samples.all(|it| overlap(it) == Some(true))
}

fn bounds(sample: &Sample, span: &Span, base: AtomId) -> Option<Range<i128>> {
    let start = &span.offset + &base.into();
    let end = &start + span.size.as_ref()?;
    let points = sample.points(span.path);
    let values = |of| points.iter().filter_map(move |(_, point)| point.value(of));
    Some(values(&start).min()?..values(&end).max()?)
}

fn likely_samples<'t>(cx: &'t Context, meeting: &'t Meeting) -> impl Iterator<Item = Sample<'t>> {
    let is_long = |it: &Sample| it.is_long(meeting.first.path, 6) && it.is_long(meeting.second.path, 6);
    (0..SEEDS).map(|seed| Sample::new(cx.terms, seed, USUAL_LEAST).likely()).filter(is_long)
}
