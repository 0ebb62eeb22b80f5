//! The checks that keep what is reached from one pointer apart from what is reached from another.

use super::alias::{AliasPair, Aliasing};
use super::context::Context;
use super::express::Expresser;
use super::guard::Guard;
use super::inspector::{self, Side};
use super::privatization::{Privatized, copied_spans, is_privatized};
use super::references::{GroupId, ReferenceGroups};
use super::testing::test_pairs;
use super::{layouts, trials};
use crate::prove::{Meeting, Span};
use crate::symbolic::{AtomId, Operation, Scalar};
use crate::whole::ObjectId;
use ctree::BinaryOp;
use ctree::facts::{Check, Interleaving};
use std::collections::BTreeSet;

const MOST_CHECKS: usize = 40;
const MOST_TRIED: usize = 4;

/// That what is reached from two bases does not overlap: by bounds if it has them, else by an inspector.
/// No iteration may write the `pinned` groups.
pub fn require_no_overlap(
    cx: &mut Context,
    groups: &ReferenceGroups,
    guard: &mut Guard,
    copies: &[Privatized],
    pinned: &BTreeSet<GroupId>,
    bases: [AtomId; 2],
    pairs: &[AliasPair],
) -> Option<()> {
    let mut spans: [BTreeSet<Span>; 2] = Default::default();
    let mut involved: [BTreeSet<GroupId>; 2] = Default::default();
    let mut may_coincide = true;
    let mut is_direct = true;
    let is_plain = |group: &GroupId| {
        !groups[*group].is_relied_on && !pinned.contains(group) && !is_privatized(copies, &groups[*group])
    };
    for pair in pairs {
        let Aliasing::IfOverlapping(sections, slots) = &pair.aliasing else { continue };
        for ((base, span), group) in sections.iter().zip(pair.groups) {
            let side = usize::from(*base != bases[0]);
            spans[side].insert(span.clone());
            involved[side].insert(group);
        }
        is_direct &= slots.is_empty();
        may_coincide = may_coincide
            && pair.groups.iter().all(is_plain)
            && test_pairs(cx, groups, [(pair.groups, &slots[..])], 1).is_empty();
    }
    let copied = [copied_spans(cx, copies, bases[0])?, copied_spans(cx, copies, bases[1])?];
    let must_point_to = |pointer: AtomId, variable: AtomId| {
        cx.is_scalar_variable(variable) && cx.terms[pointer].targets == cx.terms[variable].targets
    };
    let has_copies = copied.iter().any(|it| !it.is_empty());
    // A copy hides a write even from its own iteration, and is checked only by its bounds.
    let fails = if has_copies { trials::bounds_are_known_to_overlap } else { trials::are_known_to_meet };
    let is_known_to_meet = |first: &Span| {
        let meeting =
            |second: &Span| Meeting { first: first.clone(), second: second.clone(), slots: Vec::new() };
        spans[1].iter().take(MOST_TRIED).any(|second| fails(cx, &meeting(second), bases))
    };
    if is_direct && spans[0].iter().take(MOST_TRIED).any(is_known_to_meet)
        || must_point_to(bases[0], bases[1])
        || must_point_to(bases[1], bases[0])
        || guard.memory_checks() >= MOST_CHECKS
    {
        return None;
    }
    for (spans, copied) in spans.iter_mut().zip(&copied) {
        spans.extend(copied.iter().cloned());
    }
    let spans = spans.map(Vec::from_iter);
    let may_interleave = is_direct && !has_copies && may_interleave(cx, bases);
    let by_bounds = guard.attempt(|guard| {
        let [first, second] =
            [guard.extent(cx, bases[0], &spans[0])?, guard.extent(cx, bases[1], &spans[1])?];
        let interleaving = if may_interleave { interleaving(cx, guard, bases, &spans) } else { None };
        guard.add_check(Check::Apart { first, second, may_coincide, interleaving });
        Some(())
    });
    if by_bounds.is_some() || require_other_objects(cx, guard, bases).is_some() {
        return Some(());
    }
    let all = &involved[0] | &involved[1];
    if may_interleave
        && all.iter().all(|it| !pinned.contains(it) && !is_privatized(copies, &groups[*it]))
        && inspector::require_distinct(cx, groups, guard, &all, inspector::Grain::Bytes).is_some()
    {
        return Some(());
    }
    if !is_direct {
        return None;
    }
    let sides = [0, 1].map(|at| Side { base: bases[at], groups: &involved[at], around: &copied[at] });
    inspector::require_hulls_apart(cx, groups, guard, sides)
}

/// Whether the program is seen to point into one object with both, at different places.
fn may_interleave(cx: &Context, bases: [AtomId; 2]) -> bool {
    let [Some(first), Some(second)] = bases.map(|it| cx.terms[it].targets.as_ref()) else { return false };
    first.iter().any(|it| it != ObjectId::UNKNOWN && second.contains(it))
        && !bases.iter().all(|it| cx.is_start(*it))
}

fn interleaving(
    cx: &mut Context,
    guard: &mut Guard,
    bases: [AtomId; 2],
    spans: &[Vec<Span>; 2],
) -> Option<Interleaving> {
    let (stride, [first, second]) = layouts::common_stride(cx, spans)?;
    guard.attempt(|guard| {
        let [first, second] = [guard.extent(cx, bases[0], &first)?, guard.extent(cx, bases[1], &second)?];
        guard.require_loads(cx, stride.atoms())?;
        Some(Interleaving { first, second, stride: Expresser::on_entry(cx).express(&stride)? })
    })
}

/// Pointers to the starts of their objects lead to the same one only if they are equal.
fn require_other_objects(cx: &mut Context, guard: &mut Guard, bases: [AtomId; 2]) -> Option<()> {
    if !bases.iter().all(|it| cx.is_start(*it)) {
        return None;
    }
    let operands = [(&bases[0].into(), Scalar::Pointer), (&bases[1].into(), Scalar::Pointer)];
    let distance = cx.terms.apply(Operation::Binary(BinaryOp::Sub), &operands, Scalar::WIDE);
    let differ = cx.terms.truth(&distance);
    guard.require(cx, differ)
}
