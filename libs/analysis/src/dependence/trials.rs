//! Tries a pair of accesses out on made-up sizes and index arrays.

use super::context::Context;
use crate::prove::{Meeting, Span};
use crate::symbolic::{AtomId, CondId, Poly, Sample};
use std::collections::BTreeMap;

const SEEDS: u32 = 400;
/// So many samples with long loops must all show a dependence.
const WITNESSES: usize = 12;

fn long_samples<'t>(cx: &'t Context, meeting: &'t Meeting, trips: i128) -> impl Iterator<Item = Sample<'t>> {
    let is_long =
        move |it: &Sample| it.is_long(meeting.first.path, trips) && it.is_long(meeting.second.path, trips);
    (0..SEEDS).map(|seed| Sample::new(cx.terms, seed)).filter(is_long)
}

/// Whether some sizes meet a condition, while the loops around both accesses go on for a while.
pub fn can_hold(cx: &Context, meeting: &Meeting, cond: CondId) -> bool {
    long_samples(cx, meeting, 3).any(|it| it.holds(cond) == Some(true))
}

/// Whether the second access meets the first in a later iteration, whatever the sizes. Each is from its base, if
/// those are given.
pub fn always_meet(cx: &Context, meeting: &Meeting, bases: Option<[AtomId; 2]>) -> bool {
    let mut samples = long_samples(cx, meeting, 6).take(WITNESSES).peekable();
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
