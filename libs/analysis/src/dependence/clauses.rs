//! Makes a guard's conditions fewer and shorter. What is left implies all that there was.
//!
//! Each clause that is left is a run of the alternatives of one of the conditions, spelled as it is there. So a
//! patch that tests the whole condition is seen to test the clause.

use super::context::Context;
use super::express::Expresser;
use super::guard::is_inside_a_variable;
use crate::symbolic::{Atom, AtomId, Cond, CondId, Operation, Poly, Terms};
use ctree::{BinaryOp, Expr, build};
use std::collections::BTreeSet;

/// A loop whose counter ends at this or below is hardly worth an alternative of its own.
const LAST_OF_SHORT_LOOP: i128 = 1;

/// A condition, or its opposite.
#[derive(Clone, Copy, PartialEq)]
struct Alternative {
    cond: CondId,
    holds: bool,
}

/// It holds if any of its alternatives does.
type Clause = Vec<Alternative>;

/// `conditions` are in an order in which they are safe to evaluate, and so are the tests. Those `on_sizes` lose the
/// alternatives that no usual sizes meet.
pub fn tests(cx: &Context, conditions: &[CondId], on_sizes: &BTreeSet<CondId>) -> Vec<Expr> {
    let mut clauses = Vec::from_iter(conditions.iter().map(|it| alternatives(cx.terms, *it)));
    let sizes = sizes(cx);
    let is_usual = |it: &Alternative| is_usual(cx, &sizes, *it);
    // A guard that needs unusual sizes for one clause may need them for the others.
    if clauses.iter().all(|clause| clause.iter().any(is_usual)) {
        for (clause, _) in clauses.iter_mut().zip(conditions).filter(|(_, it)| on_sizes.contains(it)) {
            clause.truncate(clause.iter().rposition(is_usual).map_or(clause.len(), |last| last + 1));
            clause.drain(..clause.iter().position(is_usual).unwrap_or(0));
        }
    }
    for at in (0..clauses.len()).rev() {
        if is_needless(cx, &clauses, at) {
            clauses.remove(at);
        }
    }
    clauses.iter().filter_map(|clause| express(cx, clause)).collect()
}

fn alternatives(terms: &Terms, cond: CondId) -> Clause {
    if let Cond::Not(inner) = terms[cond]
        && let Cond::All(parts) = &terms[inner]
    {
        return parts.iter().map(|part| Alternative { cond: *part, holds: false }).collect();
    }
    vec![Alternative { cond, holds: true }]
}

fn express(cx: &Context, clause: &Clause) -> Option<Expr> {
    let expresser = Expresser::on_entry(cx);
    let parts = clause.iter().map(|it| expresser.express_signed(it.cond, it.holds));
    let parts = parts.collect::<Option<Vec<_>>>()?;
    parts.into_iter().reduce(|any, part| build::binary(BinaryOp::Or, any, part).typed(cx.scope.unit.long))
}

/// The value that an inequality says is not negative.
fn margin(terms: &Terms, Alternative { cond, holds }: Alternative) -> Option<Poly> {
    match &terms[cond] {
        Cond::AtLeastZero(value) if holds => Some(value.clone()),
        Cond::AtLeastZero(value) => Some(&-value + -1),
        Cond::Not(inner) => margin(terms, Alternative { cond: *inner, holds: !holds }),
        Cond::Always | Cond::Zero(_) | Cond::All(_) => None,
    }
}

/// The value that it says is not zero.
fn non_zero(terms: &Terms, Alternative { cond, holds }: Alternative) -> Option<&Poly> {
    match &terms[cond] {
        Cond::Zero(value) if !holds => Some(value),
        Cond::Not(inner) => non_zero(terms, Alternative { cond: *inner, holds: !holds }),
        Cond::Always | Cond::AtLeastZero(_) | Cond::Zero(_) | Cond::All(_) => None,
    }
}

/// The values that are taken to be positive: the lengths of loops, strides, and what the program keeps unsigned.
/// An offset that is only added may well be negative, and so may a value that the program's text says is.
fn sizes(cx: &Context) -> BTreeSet<AtomId> {
    let terms = &*cx.terms;
    let mut sizes = BTreeSet::new();
    for last in cx.trace.work.keys().filter_map(|level| terms[*level].last.as_ref()) {
        sizes.extend(last.terms().filter(|(_, factor)| *factor > 0).flat_map(|(atoms, _)| atoms));
    }
    for access in &cx.trace.accesses {
        let strides = access.offset.terms().filter(|(it, _)| it.iter().any(|it| terms[*it].scope.is_some()));
        sizes.extend(strides.flat_map(|(atoms, _)| atoms));
        let is_unsigned =
            |it: &AtomId| matches!(terms[*it].atom, Atom::Load { ty, .. } if ty.is_unsigned_wide());
        sizes.extend(access.offset.atoms().filter(is_unsigned));
    }
    sizes.retain(|atom| terms.likely.get(atom).is_none_or(|it| it.terms().any(|(_, factor)| factor > 0)));
    sizes
}

/// False if it holds only for a size below 1, or only for a loop that hardly runs.
fn is_usual(cx: &Context, sizes: &BTreeSet<AtomId>, alternative: Alternative) -> bool {
    let Some(margin) = margin(cx.terms, alternative) else { return true };
    let allowed_last = cx.last_counter().and_then(|last| (&margin + last).as_constant());
    if allowed_last.is_some_and(|it| it <= LAST_OF_SHORT_LOOP) {
        return false;
    }
    let mut most = margin.constant_part();
    for (atoms, factor) in margin.without_constant().terms() {
        if factor > 0 || !atoms.iter().all(|it| sizes.contains(it) || cx.terms[*it].range.low >= 0) {
            return true;
        }
        if atoms.iter().all(|it| sizes.contains(it)) {
            most += factor;
        }
    }
    most >= 0
}

/// Whether another clause implies this one. A later one counts only if nothing up to it reads memory that this one
/// may have made safe.
fn is_needless(cx: &Context, clauses: &[Clause], at: usize) -> bool {
    let terms = &*cx.terms;
    let atoms =
        |clauses: &[Clause]| terms.closure(clauses.iter().flatten().flat_map(|it| terms.atoms_of(it.cond)));
    let is_always_safe = |atom: &AtomId| match &terms[*atom].atom {
        Atom::Load { address, .. } => is_inside_a_variable(cx, address),
        Atom::Apply { operation, .. } => !matches!(operation, Operation::Call(_)),
        _ => true,
    };
    let implies_it =
        |other: &Clause| other.iter().all(|first| clauses[at].iter().any(|it| implies(terms, *first, *it)));
    match (0..clauses.len()).find(|other| *other != at && implies_it(&clauses[*other])) {
        Some(later) if later > at => {
            atoms(&clauses[at..=later]).difference(&atoms(&clauses[..=at])).all(is_always_safe)
        }
        found => found.is_some(),
    }
}

fn implies(terms: &Terms, first: Alternative, second: Alternative) -> bool {
    let Some(known) = margin(terms, first) else { return first == second };
    let exceeds_by = |value: &Poly| (value - &known).as_constant();
    if let Some(value) = non_zero(terms, second) {
        return exceeds_by(value) > Some(0) || exceeds_by(&-value) > Some(0);
    }
    margin(terms, second).is_some_and(|it| exceeds_by(&it) >= Some(0))
}
