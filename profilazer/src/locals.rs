//! What the tracer needs to know about a function's variables in order to leave most accesses out.

use ctree::{Expr, ExprKind, Loop, Node, Stmt, StmtKind, SymbolId, Types, UnaryOp};
use std::collections::HashSet;

#[derive(Debug, Default)]
pub struct Locals {
    /// Variables that a pointer may reach.
    pub escaped: HashSet<SymbolId>,
    pub written_in_loop: HashSet<SymbolId>,
}

impl Locals {
    pub fn new(body: &Stmt, types: &Types) -> Locals {
        let mut locals = Locals::default();
        locals.scan(Node::Stmt(body), types, false);
        locals
    }

    fn scan(&mut self, node: Node, types: &Types, mut in_loop: bool) {
        match node {
            Node::Stmt(Stmt { kind: StmtKind::Loop(_), .. }) => in_loop = true,
            Node::Stmt(Stmt { kind: StmtKind::Opaque(opaque), .. })
            | Node::Expr(Expr { kind: ExprKind::Opaque(opaque), .. }) => {
                self.escaped.extend(&opaque.mentions);
            }
            Node::Expr(expr) => match &expr.kind {
                // The array decays, but the pointer goes nowhere.
                ExprKind::Index { base, index } if types.is_array(base.bare().ty) => {
                    self.scan(Node::Expr(index), types, in_loop);
                    return self.scan(Node::Expr(base.bare()), types, in_loop);
                }
                ExprKind::Unary(UnaryOp::AddressOf, operand) => {
                    self.escaped.extend(variable_of(operand, types))
                }
                ExprKind::Convert(operand) if types.is_array(operand.ty) => {
                    self.escaped.extend(variable_of(operand, types))
                }
                _ if in_loop => {
                    self.written_in_loop.extend(target_of(expr).and_then(|target| variable_of(target, types)))
                }
                _ => {}
            },
            Node::Stmt(_) => {}
        }
        for child in node.children() {
            self.scan(child, types, in_loop);
        }
    }

    /// The variables that a `for` sets and that only its step changes. They carry nothing of interest.
    pub fn counters_of(&self, looped: &Loop) -> Vec<SymbolId> {
        let mut counters = Vec::new();
        if let Some(initial) = &looped.initial {
            if let StmtKind::Declaration(declaration) = &initial.kind {
                counters.extend(declaration.declarators.iter().map(|declarator| declarator.symbol));
            }
            Node::Stmt(initial).walk(&mut |node| counters.extend(written_name(node)));
        }
        let writes = |node: Node, symbol| node.any(&mut |inner| written_name(inner) == Some(symbol));
        let is_counter = |&symbol: &SymbolId| {
            !self.escaped.contains(&symbol)
                && looped.step.as_ref().is_some_and(|step| counts(step, symbol))
                && !writes(Node::Stmt(&looped.body), symbol)
                && !looped.condition.iter().any(|condition| writes(Node::Expr(condition), symbol))
        };
        counters.retain(is_counter);
        counters
    }
}

/// Whether the step is `++`, `--`, `+=` or `-=` on this variable, unlike `p = p->next`.
fn counts(step: &Expr, symbol: SymbolId) -> bool {
    use ctree::BinaryOp::{Add, Comma, Sub};
    match &step.bare().kind {
        ExprKind::Binary(Comma, left, right) => counts(left, symbol) || counts(right, symbol),
        ExprKind::Unary(..) | ExprKind::Assign { op: Some(Add | Sub), .. } => {
            written_name(Node::Expr(step.bare())) == Some(symbol)
        }
        _ => false,
    }
}

fn written_name(node: Node) -> Option<SymbolId> {
    let Node::Expr(expr) = node else { return None };
    target_of(expr)?.as_name()
}

/// The lvalue that this expression assigns or increments.
pub fn target_of(expr: &Expr) -> Option<&Expr> {
    match &expr.kind {
        ExprKind::Assign { target, .. } => Some(target),
        ExprKind::Unary(op, operand) if op.step().is_some() => Some(operand),
        _ => None,
    }
}

/// The variable that an lvalue is a part of, unless it is reached through a pointer.
pub fn variable_of(lvalue: &Expr, types: &Types) -> Option<SymbolId> {
    match &lvalue.without_parens().kind {
        ExprKind::Name(symbol) => Some(*symbol),
        ExprKind::Member { base, arrow: false, .. }
        | ExprKind::Unary(UnaryOp::Real | UnaryOp::Imaginary, base) => variable_of(base, types),
        ExprKind::Index { base, .. } if types.is_array(base.bare().ty) => variable_of(base.bare(), types),
        _ => None,
    }
}
