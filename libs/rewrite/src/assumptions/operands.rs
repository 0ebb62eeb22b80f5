//! A copy of the user's code takes a macro as one number of one type. An edit may make it `100.0` for `100`, or
//! `1.0/3` for `0.5`, which regroups with the operators around it.

use super::Test;
use super::kinds::is_one_operand;
use ctree::macros::Macros;
use ctree::{BinaryOp, Expr, ExprKind, Node, Position, Stmt, StmtKind, Type, Unit};

/// One for each macro in arithmetic where that would show, with the place of its use. Bounds and subscripts
/// are left out: sizes stay integers, and a rewriter tests the ranges that it needs.
pub fn tests(unit: &Unit, macros: &Macros, code: Node) -> Vec<(Test, Position)> {
    let mut found = Vec::new();
    let mut pending = vec![code];
    while let Some(node) = pending.pop() {
        match node {
            Node::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) => pending.push(Node::Stmt(&looped.body)),
            Node::Expr(Expr { kind: ExprKind::Index { base, .. }, .. }) => pending.push(Node::Expr(base)),
            Node::Expr(expr) if expr.macro_name().is_some() => {}
            _ => pending.extend(node.children()),
        }
        if let Node::Expr(expr @ Expr { kind: ExprKind::Binary(op, left, right), .. }) = node
            && expr.macro_name().is_none()
            && (unit.types.is_floating(expr.ty) || matches!(op, BinaryOp::Mul | BinaryOp::Div))
        {
            found.extend([left, right].into_iter().filter_map(|operand| test(unit, macros, operand)));
        }
    }
    found
}

fn test(unit: &Unit, macros: &Macros, operand: &Expr) -> Option<(Test, Position)> {
    let Some(name) = operand.macro_name() else {
        let (ExprKind::Convert(inner) | ExprKind::Paren(inner)) = &operand.kind else { return None };
        return test(unit, macros, inner);
    };
    let at = operand.origin.position()?;
    macros.meaning(name, &unit.moment(at))?.body.as_deref().filter(|body| is_one_operand(body))?;
    let (Type::Integer { name: ty, .. } | Type::Float { name: ty, .. }) = unit.types.resolve(operand.ty)
    else {
        return None;
    };
    Some((Test::SameOperand(name.to_owned(), ty.clone()), at))
}
