//! Variables that hold nothing from one iteration to the next, for a loop that the analysis has no plan for.
//!
//! This is definite assignment, by the structure of the function. The loop forgets the variable before each iteration
//! and at its end, and every read must still find it set.

use ctree::syntax::{is_unmodelled, mentions};
use ctree::{Expr, ExprKind, LoopKind, LoopSite, Node, Stmt, StmtKind, SymbolId};

/// For a variable whose address is never taken.
pub fn is_temporary(site: &LoopSite, variable: SymbolId) -> bool {
    let body = &site.function.body;
    let mut walk = Walk { site, variable, reads_unset: false };
    walk.stmt(body, true);
    !walk.reads_unset && !Node::Stmt(body).any(&mut is_unmodelled)
}

struct Walk<'a> {
    site: &'a LoopSite<'a>,
    variable: SymbolId,
    reads_unset: bool,
}

/// Each takes and returns whether the variable is sure to be set.
impl Walk<'_> {
    fn expr(&mut self, expr: &Expr, is_set: bool) -> bool {
        match &expr.without_parens().kind {
            ExprKind::Assign { op: None, target, value } if target.as_name() == Some(self.variable) => {
                self.expr(value, is_set);
                true
            }
            ExprKind::Binary(ctree::BinaryOp::Comma, left, right) => {
                let is_set = self.expr(left, is_set);
                self.expr(right, is_set)
            }
            ExprKind::Binary(ctree::BinaryOp::And | ctree::BinaryOp::Or, left, right) => {
                let is_set = self.expr(left, is_set);
                self.expr(right, is_set);
                is_set
            }
            ExprKind::Name(_)
            | ExprKind::Conditional { .. }
            | ExprKind::Statements(_)
            | ExprKind::SizeOf { .. } => {
                self.reads_unset |=
                    !is_set && mentions(expr, self.variable) || self.has_site(Node::Expr(expr));
                is_set
            }
            _ => ctree::syntax::operands(expr.without_parens())
                .into_iter()
                .fold(is_set, |sets, it| self.expr(it, is_set) | sets),
        }
    }

    fn has_site(&self, node: Node) -> bool {
        node.any(&mut |it| matches!(it, Node::Stmt(stmt) if std::ptr::eq(stmt, self.site.stmt)))
    }

    fn stmt(&mut self, stmt: &Stmt, is_set: bool) -> bool {
        let node = Node::Stmt(stmt);
        match &stmt.kind {
            StmtKind::If { condition, then, otherwise } => {
                let is_set = self.expr(condition, is_set);
                self.stmt(then, is_set) & otherwise.as_ref().map_or(is_set, |it| self.stmt(it, is_set))
            }
            StmtKind::Loop(looped) => {
                let is_set = looped.initial.as_ref().map_or(is_set, |it| self.stmt(it, is_set));
                let at_start = is_set && !self.has_site(node) && !has_target(node);
                let mut test = |is_set| looped.condition.as_ref().map_or(is_set, |it| self.expr(it, is_set));
                let tested =
                    if looped.kind == LoopKind::Do { test(at_start) && at_start } else { test(at_start) };
                let at_end = self.stmt(&looped.body, tested);
                // A `continue` may pass the body's assignments.
                let is_plain = !self.has_site(Node::Stmt(&looped.body)) && !has_target(node);
                looped.step.iter().for_each(|it| _ = self.expr(it, tested && at_end && is_plain));
                tested && is_plain && !self.has_site(node)
            }
            StmtKind::Label { body, .. } | StmtKind::Case { body, .. } | StmtKind::Default(body) => {
                self.stmt(body, false)
            }
            _ => {
                let after = node.children().into_iter().fold(is_set, |is_set, child| match child {
                    Node::Stmt(inner) => self.stmt(inner, is_set),
                    Node::Expr(expr) => self.expr(expr, is_set),
                });
                after && !matches!(stmt.kind, StmtKind::Switch { .. })
            }
        }
    }
}

fn has_target(node: Node) -> bool {
    !crate::frame::labels_in(node).is_empty() || crate::frame::has_case(node)
}
