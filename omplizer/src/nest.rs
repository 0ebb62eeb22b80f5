//! What the loops inside a parallel one add to it: `collapse` and `simd`.

use crate::iterations::usual_trips;
use ctree::facts::{Induction, Plan, Privatization, Role, Strategy, Subject, Verdict};
use ctree::syntax::{any_expr, has_loop};
use ctree::{BinaryOp, Expr, ExprKind, Loop, Node, Stmt, StmtKind, UnaryOp, Unit};
use rewrite::openmp::{Construct, DataClauses, Directive, Sharing};

/// With fewer iterations than this, threads get unequal shares and vectors stay half empty.
pub const FEW_TRIPS: u64 = 16;

fn has_few_trips(looped: &Loop) -> bool {
    usual_trips(looped).is_some_and(|trips| trips < FEW_TRIPS)
}

/// Whether it is parallel with no guard, whatever its macros stand for.
fn is_always_parallel(looped: &Loop) -> bool {
    looped.facts.as_ref().is_some_and(|facts| facts.verdict == Verdict::Parallel)
        && looped
            .plan()
            .is_some_and(|plan| plan.constants.is_empty() && plan.guard.is_empty() && plan.sizes.is_empty())
}

/// The plan of a loop that OpenMP takes as it is, with nothing to carry in or out but reductions.
fn simple_plan(looped: &Loop) -> Option<&Plan> {
    let is_clause = |copy: &Privatization| {
        matches!(copy.subject, Subject::Named { .. })
            && matches!(copy.role, Role::SCRATCH | Role::Reduction { .. })
    };
    let is_constant = |step: &Expr| {
        !any_expr(Node::Expr(step), |part| matches!(part.kind, ExprKind::Name(_) | ExprKind::Template(_)))
    };
    let is_plain_index = |index: &Induction| !index.live_out && index.step.as_ref().is_some_and(is_constant);
    looped.plan().filter(|plan| {
        plan.canonical
            && !plan.keeps_errno
            && plan.assistance.is_none()
            && plan.copies.iter().all(is_clause)
            && plan.inductions.iter().all(is_plain_index)
    })
}

/// Whether the loop has so few iterations that it should share them out together with its inner loop's.
pub fn collapses(looped: &Loop) -> bool {
    let (Some(outer), Some(inner)) = (simple_plan(looped), looped.only_inner()) else { return false };
    let Some(plan) = simple_plan(inner) else { return false };
    // Its bounds are evaluated once, before the outer loop's are known to let it run.
    let ties_it_down = |expr: &Expr| match expr.kind {
        ExprKind::Name(symbol) => outer.inductions.iter().any(|it| it.symbol == symbol),
        ExprKind::Index { .. }
        | ExprKind::Member { arrow: true, .. }
        | ExprKind::Unary(UnaryOp::Deref, _)
        | ExprKind::Call { .. }
        | ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, ..) => true,
        _ => false,
    };
    let mut bounds = inner.initial.iter().map(Node::Stmt).chain(inner.condition.iter().map(Node::Expr));
    // The threads split the inner loop too, so what it would copy must be copied alike.
    let is_copied_alike =
        |own: &Privatization| outer.copies.iter().any(|it| it.subject == own.subject && it.role == own.role);
    has_few_trips(looped)
        && outer.strategy != Strategy::Wavefront
        && is_always_parallel(inner)
        && plan.copies.iter().all(is_copied_alike)
        && (has_loop(Node::Stmt(&inner.body)) || !plan.work.vectorizable)
        && !bounds.any(|part| any_expr(part, ties_it_down))
}

/// The data clauses with which the loop's iterations can be the lanes of a vector.
pub fn simd_clauses(unit: &Unit, looped: &Loop, may_reassociate: bool) -> Option<DataClauses> {
    let plan = simple_plan(looped)
        .filter(|plan| plan.work.vectorizable && plan.thread_locals.is_empty() && plan.sizes.is_empty())?;
    if has_few_trips(looped) || looped.facts.as_ref()?.reassociates && !may_reassociate {
        return None;
    }
    let mut clauses = DataClauses::default();
    for copy in &plan.copies {
        let Subject::Named { symbol } = copy.subject else { return None };
        if !unit.types.is_scalar(unit.symbols[symbol].ty) {
            return None;
        }
        let sharing = match copy.role {
            Role::Reduction { operator: BinaryOp::And | BinaryOp::Or } => return None,
            Role::Reduction { operator } => Sharing::reduction(operator),
            _ => Sharing::Private,
        };
        clauses.add(sharing, &copy.name);
    }
    Some(clauses)
}

/// Marks the innermost loops in `body` that are proved parallel.
pub fn vectorize_inside(unit: &Unit, body: &mut Stmt) {
    let mut governed = Vec::new();
    Node::Stmt(body).walk(&mut |node| {
        if let Node::Stmt(Stmt { kind: StmtKind::Pragma { body: Some(inner), .. }, .. }) = node {
            governed.extend(inner.as_loop().map(|looped| looped.id));
        }
    });
    body.walk_stmts_mut(&mut |stmt| {
        if let Some(looped) = stmt.as_loop()
            && is_always_parallel(looped)
            && stmt.origin.span().is_some()
            && !governed.contains(&looped.id)
            && let Some(data) = simd_clauses(unit, looped, false)
        {
            Directive { data, ..Directive::new(Construct::Simd) }.annotate(unit, stmt);
        }
    });
}
