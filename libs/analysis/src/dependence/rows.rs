//! The tests that keep subscripts inside their rows, where a proof has relied on that and a size decides it.

use super::context::Context;
use super::guard::Guard;
use crate::symbolic::{Cond, CondId, End, PathId, Poly, Terms};
use ctree::Expr;
use ctree::facts::Check;

const QUESTIONS: u32 = 400;

/// `None` if one of them cannot be written where the loop stands.
pub fn tests(cx: &mut Context) -> Option<Vec<Expr>> {
    let relied_on = cx.trace.rows.take_relied_on();
    if relied_on.is_empty() {
        return Some(Vec::new());
    }
    cx.prover.start_loop(QUESTIONS);
    let mut conditions = Vec::new();
    for (path, margin) in relied_on {
        let cond = condition(cx, path, &margin)?;
        let cond = cx.terms.cond_with_lengths_defined(cond);
        conditions.extend(cx.terms.conjuncts(cond));
    }
    let mut guard = Guard::default();
    for &cond in &conditions {
        if !conditions.iter().any(|other| is_stronger(cx.terms, *other, cond)) {
            guard.require(cx, cond)?;
        }
    }
    let mut tests = guard.conditions_on_constants(cx)?;
    for check in guard.to_checks(cx) {
        if let Check::Holds { condition } = check {
            tests.push(condition);
        }
    }
    Some(tests)
}

/// The exact one if isl finds it, and else one from the ranges of the loops.
fn condition(cx: &mut Context, path: PathId, margin: &Poly) -> Option<CondId> {
    let exact = cx.prover.never_negative_if(cx.terms, cx.trace, path, margin);
    if let Some(cond) = exact.filter(|cond| Guard::default().require(cx, *cond).is_some()) {
        return Some(cond);
    }
    let least = cx.terms.bound(margin, End::Low, None, None)?;
    Some(cx.terms.at_least_zero(least))
}

fn is_stronger(terms: &Terms, first: CondId, second: CondId) -> bool {
    match (&terms[first], &terms[second]) {
        (Cond::AtLeastZero(first), Cond::AtLeastZero(second)) => (second - first).as_constant() > Some(0),
        _ => false,
    }
}
