//! Leaves `errno` as the last iteration that set it did.

use crate::LOOPS;
use crate::draft::Draft;
use ctree::build::{self, assign, define_as, word};
use ctree::facts::Plan;
use ctree::{BinaryOp, Stmt, UnaryOp};
use rewrite::Emitter;
use rewrite::openmp::Sharing;

pub fn keep(code: &mut Emitter, draft: &mut Draft, plan: &Plan, body: &mut Stmt) {
    let errno = LOOPS.untyped("errno", &[("location", code.helpers.name("errno").into())]);
    let total = code.fresh("last_errno");
    let own = code.fresh("own_errno");
    draft.before.push(define_as("int", &total, errno.clone()));
    draft.clauses.add(Sharing::Shared, &total);
    draft.locals.push(define_as("int", &own, "0"));
    draft.starts.push(assign(errno.clone(), "0"));
    draft.after.push(assign(errno.clone(), &total));
    if !plan.work.uneven || draft.needs_static_schedule || !plan.is_countable() {
        draft.ends.push(assign(&own, errno));
        draft.merges.push(build::when(word(&own), vec![assign(total, own)]));
        draft.needs_static_schedule = true;
        return;
    }
    // The threads' iterations are interleaved, so each error is noted with its iteration.
    let number = draft.numbering(code).number;
    let latest = code.fresh("errno_from");
    let own_latest = code.fresh("own_errno_from");
    let none = build::unary(UnaryOp::Negate, word(1));
    draft.before.push(define_as("long", &latest, none.clone()));
    draft.clauses.add(Sharing::Shared, &latest);
    draft.locals.push(define_as("long", &own_latest, none));
    let noted = build::when(errno.clone(), vec![assign(&own, errno.clone()), assign(&own_latest, number)]);
    body.replace_with(|old| {
        build::list(vec![assign(errno, "0"), LOOPS.stmt("once", &[("body", old.into())]), noted]).kind
    });
    let is_later = build::binary(BinaryOp::Gt, word(&own_latest), word(&latest));
    draft.merges.push(build::when(is_later, vec![assign(total, own), assign(latest, own_latest)]));
}
