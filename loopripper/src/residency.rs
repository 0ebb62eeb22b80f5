//! Whether a nest's data may stay on the device from one launch to the next.

use crate::kernel::Kernel;
use analysis::memory::Memory;
use ctree::syntax::{any_expr, direct_callee, is_unmodelled};
use ctree::{Expr, ExprKind, LoopSite, Node, Stmt, StmtKind, UnaryOp};

/// Whether the host's part of the nest keeps away from all that its kernels touch, and runs to its end.
pub fn may_stay(memory: &Memory, site: &LoopSite, kernels: &[Kernel]) -> bool {
    let nest = Nest { memory, site, kernels };
    nest.host_keeps_away(Node::Stmt(site.stmt)) && kernels.iter().all(|kernel| nest.launch_keeps_away(kernel))
}

struct Nest<'n, 'a, 'p, 'm> {
    memory: &'n Memory<'m>,
    site: &'n LoopSite<'n>,
    kernels: &'n [Kernel<'a, 'p>],
}

#[derive(Clone, Copy, PartialEq)]
enum Arrays {
    All,
    Written,
}

impl Nest<'_, '_, '_, '_> {
    fn host_keeps_away(&self, node: Node) -> bool {
        let is_harmless = match node {
            Node::Stmt(stmt) if self.kernels.iter().any(|kernel| std::ptr::eq(kernel.site.stmt, stmt)) => {
                return true;
            }
            Node::Stmt(stmt) => self.is_harmless_stmt(stmt),
            Node::Expr(expr) => self.is_harmless_expr(expr),
        };
        is_harmless
            && !is_unmodelled(node)
            && node.children().into_iter().all(|child| self.host_keeps_away(child))
    }

    fn is_harmless_stmt(&self, stmt: &Stmt) -> bool {
        let unit = self.site.unit;
        match &stmt.kind {
            StmtKind::Return(_) | StmtKind::Goto(_) | StmtKind::Label { .. } => false,
            // A scalar cannot take an array's place in memory.
            StmtKind::Declaration(it) => {
                it.declarators.iter().all(|it| unit.types.is_scalar(unit.symbols[it.symbol].ty))
            }
            _ => true,
        }
    }

    fn is_harmless_expr(&self, expr: &Expr) -> bool {
        let unit = self.site.unit;
        match &expr.kind {
            ExprKind::Index { .. } | ExprKind::Unary(UnaryOp::Deref, _) => false,
            ExprKind::Name(id) if unit.symbols[*id].storage().is_none() => true,
            ExprKind::Name(_) | ExprKind::Member { .. } => !self.may_lie_in(Arrays::All, expr),
            ExprKind::Call { callee, .. } => {
                let function =
                    direct_callee(unit, callee).map(|it| self.memory.object(self.site.unit_index, it));
                function.and_then(|it| self.memory.behaviour(it)).is_some_and(|it| {
                    it.reads.is_empty()
                        && it.writes.is_empty()
                        && it.effect.is_none()
                        && !it.manages_memory
                        && !it.unknown_memory
                })
            }
            _ => true,
        }
    }

    /// The host works out what it passes to a kernel, and stores its sums.
    fn launch_keeps_away(&self, kernel: &Kernel) -> bool {
        let lowering = &kernel.lowering;
        let sums = || lowering.sums.iter().map(|(lvalue, _)| lvalue);
        if sums().any(|sum| sum.as_name().is_none() || self.may_lie_in(Arrays::All, sum)) {
            return false;
        }
        let types = &self.site.unit.types;
        let may_be_stale = |part: &Expr| {
            matches!(part.kind, ExprKind::Name(_) | ExprKind::Member { .. })
                // A type that only the kernel has is an array's.
                && types.table().get(part.ty).is_some()
                && types.is_scalar(part.ty)
                && self.may_lie_in(Arrays::Written, part)
        };
        let captured = lowering.values.iter().chain(&lowering.arrays).map(|it| &it.outside);
        !captured.chain(sums()).any(|passed| any_expr(Node::Expr(passed), may_be_stale))
    }

    /// Whether one of the kernels' arrays may hold the lvalue.
    fn may_lie_in(&self, arrays: Arrays, lvalue: &Expr) -> bool {
        let Nest { memory, site, .. } = self;
        let types = &site.unit.types;
        if let Some(id) = lvalue.as_name()
            && types.is_scalar(lvalue.ty)
            && !memory.is_addressed(memory.object(site.unit_index, id))
        {
            return false;
        }
        for kernel in self.kernels {
            for (number, array) in kernel.lowering.arrays.iter().enumerate() {
                if arrays == Arrays::Written && !kernel.survey.writes(number) {
                    continue;
                }
                let own = if types.is_pointer(array.outside.ty) {
                    memory.pointees(site.unit_index, &array.outside)
                } else {
                    memory.region(site.unit_index, &array.outside)
                };
                if array.rows.is_some()
                    || memory.may_overlap(&own, &memory.region(site.unit_index, lvalue), |_| true)
                {
                    return true;
                }
            }
        }
        false
    }
}
