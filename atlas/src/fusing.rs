//! A compiler may fuse a product with the sum that uses it, and so round once where C rounds twice.
//! An attempt must not part the two, or its result would differ from the real iteration's.
//!
//! C calls this floating-point contraction. [`Products`] follows a value back through assignments and
//! returns, in no particular order and to a bounded depth, past which it answers "may".

use analysis::memory::Memory;
use ctree::syntax::{any_stmt, direct_callee};
use ctree::{BinaryOp, Expr, ExprKind, Function, Node, Stmt, StmtKind, SymbolId, UnaryOp};
use rewrite::fusing::may_fuse;

const DEEPEST: u32 = 6;

#[derive(Clone, Copy)]
pub struct Products<'a, 'p> {
    memory: &'a Memory<'p>,
    index: usize,
    function: &'p Function,
    depth: u32,
}

impl<'a, 'p> Products<'a, 'p> {
    /// `None` where nothing is fused.
    pub fn of(memory: &'a Memory<'p>, index: usize, function: &'p Function) -> Option<Self> {
        may_fuse(&memory.program().units[index], function).then_some(Products {
            memory,
            index,
            function,
            depth: 0,
        })
    }

    /// Whether the compiler may see a floating-point product in the value.
    pub fn may_be(self, value: &Expr) -> bool {
        let unit = &self.memory.program().units[self.index];
        let deeper = Products { depth: self.depth + 1, ..self };
        match &value.bare().kind {
            _ if !unit.types.is_floating(value.bare().ty) => false,
            _ if self.depth > DEEPEST => true,
            ExprKind::Binary(BinaryOp::Mul, ..) | ExprKind::Assign { .. } | ExprKind::Statements(_) => true,
            // A division by a constant may become a product.
            ExprKind::Binary(BinaryOp::Div, _, divisor) => {
                matches!(divisor.bare().kind, ExprKind::Float(_) | ExprKind::Integer { .. })
            }
            ExprKind::Unary(UnaryOp::Negate | UnaryOp::Plus, inner)
            | ExprKind::Cast { operand: inner, .. }
            | ExprKind::Binary(BinaryOp::Comma, _, inner) => self.may_be(inner),
            ExprKind::Conditional { then, otherwise, .. } => {
                then.iter().chain([otherwise]).any(|it| self.may_be(it))
            }
            ExprKind::Name(symbol) => deeper.may_hold(*symbol),
            ExprKind::Call { callee, .. } => {
                let called = direct_callee(unit, callee).map(|symbol| self.memory.object(self.index, symbol));
                let Some(body) = called.and_then(|it| self.memory.body(it)) else {
                    return called.is_none_or(|it| self.memory.name(it).starts_with("pow"));
                };
                let inside = Products { index: body.unit, function: body.function, ..deeper };
                any_stmt(
                    Node::Stmt(&body.function.body),
                    |stmt| matches!(&stmt.kind, StmtKind::Return(Some(value)) if inside.may_be(value)),
                )
            }
            _ => false,
        }
    }

    pub fn may_hold(self, variable: SymbolId) -> bool {
        let unit = &self.memory.program().units[self.index];
        let sets_to_one = &mut |node| match node {
            Node::Expr(Expr { kind: ExprKind::Assign { op, target, value }, .. })
                if target.as_name() == Some(variable) =>
            {
                op.map_or_else(|| self.may_be(value), |op| op == BinaryOp::Mul)
            }
            Node::Stmt(Stmt { kind: StmtKind::Declaration(declaration), .. }) => {
                declaration.declarators.iter().any(|it| {
                    it.symbol == variable && it.initializer.as_ref().is_some_and(|value| self.may_be(value))
                })
            }
            _ => false,
        };
        unit.types.is_floating(unit.symbols[variable].ty)
            && (self.function.parameters.iter().any(|it| it.symbol == variable)
                || Node::Stmt(&self.function.body).any(sets_to_one))
    }
}
