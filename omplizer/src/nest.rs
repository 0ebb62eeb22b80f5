//! What the loops inside a parallel one add to it: `collapse` and `simd`.

use crate::clauses::{Clauses, Sharing};
use crate::iterations::usual_trips;
use ctree::facts::{CopyOut, Plan, Role, Subject, Verdict};
use ctree::{Expr, ExprKind, Loop, Node, Stmt, StmtKind, UnaryOp, Unit};

/// With fewer iterations than this, threads get unequal shares and vectors stay half empty.
pub const FEW_TRIPS: u64 = 16;

const SCRATCH: Role = Role::Private { copy_in: false, copy_out: CopyOut::Nothing };

pub fn plan_of(looped: &Loop) -> Option<&Plan> {
    looped.facts.as_ref()?.plan.as_ref()
}

/// The loop that is all of this one's body.
pub fn only_inner(looped: &Loop) -> Option<&Loop> {
    let mut body = &looped.body;
    while let StmtKind::Block(stmts) = &body.kind {
        let [only] = &stmts[..] else { return None };
        body = only;
    }
    body.as_loop()
}

/// The plan of a loop that OpenMP takes as it is, with nothing to carry in or out but reductions.
fn simple_plan(looped: &Loop) -> Option<&Plan> {
    let is_simple = |plan: &&Plan| {
        let copies = plan.copies.iter().all(|copy| {
            matches!(copy.subject, Subject::Named { .. })
                && (copy.role == SCRATCH || matches!(copy.role, Role::Reduction { .. }))
        });
        let has_constant_step = |step: &Expr| {
            !Node::Expr(step).any(&mut |node| {
                matches!(node, Node::Expr(Expr { kind: ExprKind::Name(_) | ExprKind::Template(_), .. }))
            })
        };
        plan.canonical
            && copies
            && !plan.keeps_errno
            && plan
                .inductions
                .iter()
                .all(|it| !it.live_out && it.step.as_ref().is_some_and(has_constant_step))
    };
    plan_of(looped).filter(is_simple)
}

/// Whether the loop has so few iterations that it should share them out together with its inner loop's.
pub fn collapses(looped: &Loop) -> bool {
    let (Some(outer), Some(inner)) = (simple_plan(looped), only_inner(looped)) else { return false };
    let is_parallel =
        |looped: &Loop| looped.facts.as_ref().is_some_and(|facts| facts.verdict == Verdict::Parallel);
    // Its bounds are evaluated once, before the outer loop's are known to let it run.
    let ties_it_down = &mut |node| match node {
        Node::Expr(Expr { kind: ExprKind::Name(symbol), .. }) => {
            outer.inductions.iter().any(|it| it.symbol == *symbol)
        }
        Node::Expr(Expr { kind, .. }) => matches!(
            kind,
            ExprKind::Index { .. }
                | ExprKind::Member { arrow: true, .. }
                | ExprKind::Unary(UnaryOp::Deref, _)
                | ExprKind::Call { .. }
                | ExprKind::Binary(ctree::BinaryOp::Div | ctree::BinaryOp::Rem, ..)
        ),
        Node::Stmt(_) => false,
    };
    let mut header = inner.initial.iter().map(Node::Stmt).chain(inner.condition.iter().map(Node::Expr));
    let has_loops_inside =
        Node::Stmt(&inner.body).any(&mut |node| matches!(node, Node::Stmt(stmt) if stmt.as_loop().is_some()));
    // The threads now split the inner loop, so what it would copy must be copied alike.
    let copies_alike = |plan: &Plan| {
        plan.copies
            .iter()
            .all(|own| outer.copies.iter().any(|it| it.subject == own.subject && it.role == own.role))
    };
    let is_coarse = |plan: &Plan| {
        copies_alike(plan) && (has_loops_inside || !plan.work.vectorizable) && plan.constants.is_empty()
    };
    usual_trips(looped).is_some_and(|trips| trips < FEW_TRIPS)
        && outer.skew.is_none()
        && is_parallel(inner)
        && simple_plan(inner).is_some_and(is_coarse)
        && !header.any(|part| part.any(ties_it_down))
}

/// The data clauses with which the loop's iterations can be the lanes of a vector.
pub fn simd_clauses(unit: &Unit, looped: &Loop, may_reassociate: bool) -> Option<Clauses> {
    let plan = simple_plan(looped).filter(|plan| plan.work.vectorizable && plan.thread_locals.is_empty())?;
    let facts = looped.facts.as_ref()?;
    if usual_trips(looped).is_some_and(|trips| trips < FEW_TRIPS) || facts.reassociates && !may_reassociate {
        return None;
    }
    let mut clauses = Clauses::default();
    for copy in &plan.copies {
        let Subject::Named { symbol } = copy.subject else { return None };
        let sharing = match copy.role {
            Role::Reduction { operator: ctree::BinaryOp::And | ctree::BinaryOp::Or } => return None,
            Role::Reduction { operator } => Sharing::Reduction(operator.spelling()),
            _ => Sharing::Private,
        };
        clauses.add(sharing, unit.types.is_scalar(unit.symbols[symbol].ty).then_some(&copy.name)?);
    }
    Some(clauses)
}

/// Marks the innermost loops in `body` that are proved parallel. `thread_private` may be in no clause.
pub fn vectorize_inside(unit: &Unit, body: &mut Stmt, thread_private: &[String]) {
    let mut governed = Vec::new();
    Node::Stmt(body).walk(&mut |node| {
        if let Node::Stmt(Stmt { kind: StmtKind::Pragma { body: Some(inner), .. }, .. }) = node {
            governed.extend(inner.as_loop().map(|looped| looped.id));
        }
    });
    body.walk_stmts_mut(&mut |stmt| {
        let has_text = stmt.origin.span().is_some();
        let StmtKind::Loop(looped) = &mut stmt.kind else { return };
        let is_proved = looped.facts.as_ref().is_some_and(|facts| facts.verdict == Verdict::Parallel)
            && plan_of(looped).is_some_and(|plan| plan.constants.is_empty());
        let is_free = has_text && !governed.contains(&looped.id) && thread_private.is_empty();
        if let Some(clauses) = simd_clauses(unit, looped, false).filter(|_| is_proved && is_free) {
            looped
                .annotations
                .push([&["#pragma omp simd".to_owned()], &clauses.spelled()[..]].concat().join(" "));
        }
    });
}
