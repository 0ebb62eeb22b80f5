//! Stores by the names that a profile and a directive know them by: that of a member, or else that of a variable.

use crate::syntax::{assigned, direct_callee, pointer_and_index, without_casts};
use crate::{BinaryOp, Expr, ExprKind, UnaryOp, Unit};

/// These store through their first argument.
const COPIERS: [&str; 8] =
    ["memcpy", "memmove", "memset", "strcpy", "strncpy", "strcat", "sprintf", "snprintf"];

#[derive(Clone, Copy)]
pub enum Store<'a> {
    To(&'a Expr),
    Through(&'a Expr),
}

impl<'a> Store<'a> {
    /// The one that the expression makes itself, and not in its operands or callees.
    pub fn of(unit: &Unit, expr: &'a Expr) -> Option<Store<'a>> {
        let ExprKind::Call { callee, arguments } = &expr.kind else { return assigned(expr).map(Store::To) };
        let name = unit.symbols[direct_callee(unit, callee)?].name.trim_start_matches("__builtin_");
        arguments.first().filter(|_| COPIERS.contains(&name)).map(Store::Through)
    }

    pub fn name(self, unit: &'a Unit) -> Option<&'a str> {
        let (Store::To(mut place) | Store::Through(mut place)) = self;
        loop {
            place = match &without_casts(place).kind {
                ExprKind::Name(symbol) => return Some(&unit.symbols[*symbol].name),
                ExprKind::Member { name, .. } => return Some(name),
                ExprKind::Index { base, index } | ExprKind::Binary(BinaryOp::Add, base, index) => {
                    pointer_and_index(unit, base, index).0
                }
                ExprKind::Unary(op, operand) if *op != UnaryOp::Not => operand,
                _ => return None,
            };
        }
    }
}
