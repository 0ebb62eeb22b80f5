//! The ways in which a program could tell that its middle works on copies.

use super::{Carrier, Carrying, Role, may_be_pointer};
use crate::whole::{ObjectId, PointsToQuery, Targets};
use ctree::syntax::{any_expr, any_stmt, assigned, exits, named_in};
use ctree::{BinaryOp, Expr, ExprKind, Node, Stmt, StmtKind, UnaryOp};

/// In bytes. A thread has its iteration's values on its stack.
const MOST_CARRIED: u64 = 128 << 10;

/// A part of the loop, or the body of a function that it calls.
pub struct Text<'p> {
    pub unit: usize,
    pub node: Node<'p>,
    pub is_callee: bool,
    pub in_head: bool,
}

impl Carrier<'_, '_, '_> {
    /// Whether the middle can tell nothing from working on copies.
    pub fn goes_unseen(&self, carrying: &Carrying, texts: &[Text]) -> bool {
        let cx = self.cx;
        let whole = cx.whole;
        let leads_there = |index: usize, pointer: &Expr| {
            let unit = &whole.program.units[index];
            let query = PointsToQuery { unit, index, objects: &whole.objects, pointers: &whole.pointers };
            unit.types.is_pointer(pointer.ty) && query.pointees(pointer).iter().any(|it| carrying.has(it))
        };
        let shows_address = |index: usize, expr: &Expr| match &expr.kind {
            ExprKind::Cast { operand, .. } => {
                whole.program.units[index].types.is_integer(expr.ty) && leads_there(index, operand)
            }
            ExprKind::Call { arguments, .. } => {
                let prints_pointer =
                    |it: &Expr| matches!(&it.bare().kind, ExprKind::String(text) if text.contains("%p"));
                arguments.iter().any(prints_pointer) && arguments.iter().any(|it| leads_there(index, it))
            }
            _ => false,
        };
        // The end of one array may be the start of a rival, so a view that has rivals must stay inside.
        let has_rivals = carrying.slots.values().any(|it| matches!(it, Role::View { has_rivals: true, .. }));
        let may_reach_end = |index: usize, expr: &Expr| moves_pointer(expr) && leads_there(index, expr);
        let has_end_anywhere = || {
            let mut units = whole.program.units.iter().enumerate();
            units.any(|(index, unit)| {
                unit.items.iter().any(|it| any_expr(Node::Stmt(it), |it| may_reach_end(index, it)))
            })
        };
        if has_rivals && self.inherits_view(carrying) && has_end_anywhere() {
            return false;
        }
        let sees = |&Text { unit, node, is_callee, in_head }: &Text| {
            if in_head {
                return has_rivals && any_expr(node, |it| may_reach_end(unit, it));
            }
            is_callee && named_in(node).iter().any(|it| carrying.has(whole.objects.of(unit, *it)))
                || any_expr(node, |it| shows_address(unit, it))
        };
        let is_in_middle = |stmt: &Stmt| {
            texts.iter().any(|it| !it.in_head && any_stmt(it.node, |inner| std::ptr::eq(inner, stmt)))
        };
        let returns_it = |stmt: &&Stmt| {
            matches!(&stmt.kind, StmtKind::Return(Some(value)) if leads_there(cx.site.unit_index, value))
                && is_in_middle(stmt)
        };
        !texts.iter().any(sees)
            && !exits(cx.site.looped).iter().any(returns_it)
            && carrying.variables.iter().filter_map(|it| cx.size_of_variable(*it)).sum::<u64>()
                <= MOST_CARRIED
            && has_one_copy_of_each(carrying)
    }

    /// Whether the loop may read a pointer into something carried that was set before it.
    fn inherits_view(&self, carrying: &Carrying) -> bool {
        let pointers = &self.cx.whole.pointers;
        let mut reads =
            self.accesses().filter(|it| !it.0.is_write && !it.0.is_covered && may_be_pointer(self.cx, it.0));
        reads.any(|(access, objects, _)| {
            let outer: Targets =
                objects.iter().filter(|it| !self.cx.is_local(*it) && *it != ObjectId::TOKENS).collect();
            pointers.load(&outer, access.region.field).iter().any(|it| carrying.has(it))
                && !pointers.holds_only_starts(&outer, access.region.field)
        })
    }
}

fn moves_pointer(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Binary(op, ..) => *op == BinaryOp::Add,
        ExprKind::Unary(UnaryOp::AddressOf, place) => {
            matches!(place.without_parens().kind, ExprKind::Index { .. })
        }
        ExprKind::Assign { op: None, .. } => false,
        _ => assigned(expr).is_some(),
    }
}

/// Two copies of one allocation would part pointers that are equal.
fn has_one_copy_of_each(carrying: &Carrying) -> bool {
    carrying.buffers.iter().all(|buffer| {
        let owners = Vec::from_iter(carrying.slots.values().filter_map(|role| match role {
            Role::Owner { allocations, is_distinct } => allocations.contains(*buffer).then_some(*is_distinct),
            Role::View { .. } => None,
        }));
        owners.len() == 1 || !owners.is_empty() && owners.into_iter().all(|is_distinct| is_distinct)
    })
}
