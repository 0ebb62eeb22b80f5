//! Whether a program looks at an `errno` from before one of its loops. LLVM's OpenMP changes that as it starts.
//!
//! Most programs read it only just after the call that failed, and so need no start-up code. This goes by the order of the text.

use super::frames::Frames;
use ctree::syntax::{any_expr, direct_callee};
use ctree::{Expr, ExprKind, Node, Program, Stmt, StmtKind, Unit};

pub fn is_kept_across_loops(program: &Program, frames: &Frames) -> bool {
    program.units.iter().enumerate().any(|(unit_index, unit)| {
        unit.functions().into_iter().any(|function| {
            let mut walk = Walk { unit, unit_index, frames, errno: Errno::Old, is_kept: false };
            walk.visit(Node::Stmt(&function.body));
            walk.is_kept || walk.errno == Errno::Cleared
        })
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Errno {
    /// A loop may have run since it was set.
    Old,
    Fresh,
    /// It was set to 0 and has not been read since.
    Cleared,
}

struct Walk<'a, 'p> {
    unit: &'a Unit,
    unit_index: usize,
    frames: &'a Frames<'p>,
    errno: Errno,
    is_kept: bool,
}

impl Walk<'_, '_> {
    fn calls(&self, expr: &Expr, name: &str) -> bool {
        let ExprKind::Call { callee, .. } = &expr.kind else { return false };
        direct_callee(self.unit, callee).is_some_and(|it| self.unit.symbols[it].name == name)
    }

    fn is_errno(&self, expr: &Expr) -> bool {
        self.calls(expr, "__errno_location")
    }

    fn visit(&mut self, node: Node) {
        match node {
            // The report of a failure follows that.
            Node::Expr(expr) if self.calls(expr, "strerror") && self.errno != Errno::Cleared => {}
            Node::Expr(expr) if self.is_errno(expr) => {
                self.is_kept |= self.errno == Errno::Old;
                self.errno = Errno::Fresh;
            }
            Node::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, .. })
                if any_expr(Node::Expr(target), |it| self.is_errno(it)) =>
            {
                self.visit(Node::Expr(value));
                self.errno = if self.unit.value_of(value) == Some(0) { Errno::Cleared } else { Errno::Fresh };
            }
            Node::Expr(Expr { kind: ExprKind::Call { callee, .. }, .. }) => {
                self.visit_children(node);
                if direct_callee(self.unit, callee)
                    .is_none_or(|it| self.frames.is_defined(self.unit_index, it))
                {
                    self.pass_loop();
                } else if self.errno == Errno::Old {
                    self.errno = Errno::Fresh;
                }
            }
            Node::Stmt(Stmt { kind: StmtKind::Loop(_), .. }) => {
                self.pass_loop();
                self.visit_children(node);
                self.pass_loop();
            }
            _ => self.visit_children(node),
        }
    }

    fn visit_children(&mut self, node: Node) {
        node.children().into_iter().for_each(|child| self.visit(child));
    }

    fn pass_loop(&mut self) {
        self.is_kept |= self.errno == Errno::Cleared;
        self.errno = Errno::Old;
    }
}
