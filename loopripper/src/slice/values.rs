//! The values that a footprint's code can work out, and how they move with the loops.
//!
//! This is an abstract interpretation of expressions: a value is unknown, or linear in some loops' indices
//! and not in others. Sums and products in `int` and wider types are assumed not to wrap.

use super::{Slicer, Symbols, row_variable};
use crate::lower::{Helper, Space};
use ctree::syntax::{self, assigned};
use ctree::{BinaryOp, Expr, ExprKind, SymbolId, Type, UnaryOp, build};

#[derive(Clone, Default)]
pub struct Known {
    /// The loops in whose indices it is linear, and the others that it moves with.
    linear: Symbols,
    pub other: Symbols,
    /// It reads an array or divides, so it may be worked out only where the kernel does.
    pub may_fault: bool,
}

impl Known {
    pub fn index(index: SymbolId) -> Known {
        Known { linear: [index].into(), ..Known::default() }
    }

    pub fn and(mut self, more: Known) -> Known {
        self.linear.extend(more.linear);
        self.other.extend(more.other);
        Known { may_fault: self.may_fault || more.may_fault, ..self }
    }

    pub fn bent(mut self) -> Known {
        self.other.append(&mut self.linear);
        self
    }
}

impl Slicer<'_, '_, '_> {
    pub(super) fn usable(&self, it: &Expr) -> Option<Known> {
        self.value(it).filter(|it| !(it.may_fault && self.context.is_doubtful))
    }

    fn all<'e>(&self, parts: impl IntoIterator<Item = &'e Expr>) -> Option<Known> {
        parts.into_iter().try_fold(Known::default(), |all, part| Some(all.and(self.value(part)?)))
    }

    pub(super) fn address(&self, lvalue: &Expr) -> Option<Known> {
        match &lvalue.without_parens().kind {
            ExprKind::Member { base, arrow: false, .. } => self.address(base),
            ExprKind::Name(_) => None,
            _ => self.all(syntax::operands(lvalue.without_parens())),
        }
    }

    /// How the value moves with the loops. `None` if the footprint's code cannot work it out.
    fn value(&self, it: &Expr) -> Option<Known> {
        let unit = &self.lowering.unit;
        let types = &self.lowering.unit.types;
        let operands = syntax::operands(it);
        let risky = |known: Known| Known { may_fault: true, ..known.bent() };
        let is_wide =
            |ty| types.pointee(ty).is_some() || matches!(types.resolve(ty), Type::Integer { bytes: 4.., .. });
        match &it.kind {
            _ if assigned(it).is_some() => None,
            ExprKind::Name(id) => self.found.known.get(id).cloned(),
            ExprKind::Unary(UnaryOp::AddressOf, lvalue) => self.address(lvalue),
            ExprKind::Index { .. } | ExprKind::Member { .. } | ExprKind::Unary(UnaryOp::Deref, _)
                if types.is_array(it.ty) =>
            {
                self.address(it)
            }
            ExprKind::Index { .. } | ExprKind::Member { .. } | ExprKind::Unary(UnaryOp::Deref, _) => self
                .lowering
                .place(it)
                .filter(|it| *it != Space::Private && !self.survey.written.contains(it))
                .and(self.address(it))
                .map(risky),
            // A device's own library may round differently.
            ExprKind::Call { .. } if self.lowering.is_inexact && types.is_floating(it.ty) => None,
            ExprKind::Call { arguments, .. } => {
                let takes_numbers = |helper: &Helper| {
                    !self.lowering.is_inexact
                        && helper.parameters.iter().all(|it| types.pointee(unit.symbols[*it].ty).is_none())
                };
                if self.lowering.helper(it).is_none_or(takes_numbers) {
                    self.all(arguments).map(risky)
                } else {
                    None
                }
            }
            // The host's compiler may fuse these operations, and the device's does not.
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, left, right)
                if types.is_floating(it.ty) && [left, right].iter().any(|it| is_product(it)) =>
            {
                None
            }
            ExprKind::Binary(BinaryOp::Mul, left, right) if is_wide(it.ty) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                Some(if left.linear.is_disjoint(&right.linear) {
                    left.and(right)
                } else {
                    left.and(right).bent()
                })
            }
            ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, ..) if !crate::grid::is_arithmetic(it) => {
                self.all(operands).map(risky)
            }
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, ..)
            | ExprKind::Unary(UnaryOp::Negate, _)
            | ExprKind::Paren(_)
                if is_wide(it.ty) =>
            {
                self.all(operands)
            }
            ExprKind::Convert(inner) | ExprKind::Cast { operand: inner, .. }
                if is_wide(it.ty) && is_wide(inner.ty) =>
            {
                self.all(operands)
            }
            ExprKind::InitList(_) => None,
            _ => self.all(operands).map(Known::bent),
        }
    }

    /// Which row of a table a pointer leads into.
    pub(super) fn row(&self, pointer: &Expr) -> Option<Expr> {
        let lowering = self.lowering;
        match &pointer.kind {
            _ if lowering.unit.types.is_array(pointer.ty) => self.row(lowering.way_to(pointer)?),
            ExprKind::Name(id) => Some(build::word(row_variable(&lowering.unit.symbols[*id].name))),
            ExprKind::Unary(UnaryOp::AddressOf, lvalue) => self.row(lowering.way_to(lvalue)?),
            ExprKind::Template(_) => lowering.row(pointer).map(|it| it.1.clone()),
            _ => self.row(lowering.pointer_in(pointer)?),
        }
    }
}

fn is_product(it: &Expr) -> bool {
    matches!(&it.bare().kind, ExprKind::Binary(BinaryOp::Mul, ..) | ExprKind::Unary(UnaryOp::Negate, _))
}
