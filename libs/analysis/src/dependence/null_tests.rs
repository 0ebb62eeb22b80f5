//! Tests for a failed allocation, found by their text in callees that no trace follows.

use crate::library::Returns;
use crate::whole::{SideEffect, Whole};
use ctree::syntax::{any_expr, any_stmt, direct_callee, is_zero, without_casts};
use ctree::{BinaryOp, Expr, ExprKind, Node, Stmt, StmtKind, SymbolId, UnaryOp, Unit};

/// The pointer that a condition says is null, or is not.
pub fn tested_pointer<'p>(unit: &Unit, condition: &'p Expr, is_null: bool) -> Option<&'p Expr> {
    let wanted = if is_null { BinaryOp::Eq } else { BinaryOp::Ne };
    let pointer = match &condition.without_parens().kind {
        ExprKind::Unary(UnaryOp::Not, inner) => return tested_pointer(unit, inner, !is_null),
        ExprKind::Binary(op, left, right) if *op == wanted && is_zero(right) => left,
        ExprKind::Binary(op, left, right) if *op == wanted && is_zero(left) => right,
        _ if is_null => return None,
        _ => condition,
    };
    unit.types.is_pointer(pointer.ty).then_some(pointer)
}

/// Whether a call of a callee's stands as in `p = malloc(n); if (!p) { ... }`.
pub fn follows_failed_allocation(whole: &Whole, effect: &SideEffect) -> bool {
    let owner = effect.chain.last().and_then(|function| whole.objects.body(*function));
    let (Some(owner), Some(call)) = (owner, effect.location.expr) else { return false };
    let unit = &whole.program.units[owner.unit];
    let allocates = |value: &Expr| {
        let ExprKind::Call { callee, .. } = &without_casts(value).kind else { return false };
        let known =
            direct_callee(unit, callee).and_then(|it| whole.known_function(whole.objects.of(owner.unit, it)));
        known.is_some_and(|it| it.returns == Some(Returns::Allocation) && it.sets_errno)
    };
    let is_its_test = |before: Option<&Stmt>, stmt: &Stmt| {
        let StmtKind::If { condition, then, .. } = &stmt.kind else { return false };
        let value = tested_pointer(unit, condition, true).and_then(|pointer| match &pointer.bare().kind {
            ExprKind::Assign { op: None, value, .. } => Some(&**value),
            _ => last_value(before?, pointer.as_name()?),
        });
        value.is_some_and(allocates) && any_expr(Node::Stmt(then), |it| std::ptr::eq(it, call))
    };
    !whole.notes(owner).unstructured.any
        && any_stmt(Node::Stmt(&owner.function.body), |block| {
            let stmts = block.statements();
            (0..stmts.len()).any(|at| is_its_test(stmts[..at].last(), &stmts[at]))
        })
}

/// What a statement ends by giving to a variable.
fn last_value(stmt: &Stmt, variable: SymbolId) -> Option<&Expr> {
    match &stmt.kind {
        StmtKind::Declaration(declaration) => {
            declaration.declarators.last().filter(|it| it.symbol == variable)?.initializer.as_ref()
        }
        StmtKind::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, .. }) => {
            (target.as_name() == Some(variable)).then_some(value)
        }
        _ => None,
    }
}
