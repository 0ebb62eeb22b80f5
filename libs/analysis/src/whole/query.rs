//! Points-to queries on expressions: which objects one may stand for or point to, wherever it is evaluated.
//! A form that is not listed may point to anything.

use super::{ObjectId, Objects, PointsTo, Targets};
use crate::alignment::rounded_pointer;
use ctree::syntax::{self, enclosing, pointer_and_index};
use ctree::{BinaryOp, Expr, ExprKind, Type, UnaryOp, Unit};

pub struct PointsToQuery<'a, 'p> {
    pub unit: &'p Unit,
    pub index: usize,
    pub objects: &'a Objects<'p>,
    pub pointers: &'a PointsTo,
}

impl PointsToQuery<'_, '_> {
    pub fn holders(&self, lvalue: &Expr) -> Targets {
        let lvalue = lvalue.without_parens();
        if let Some(outer) = enclosing(self.unit, lvalue) {
            return self.holders(outer);
        }
        match &lvalue.kind {
            ExprKind::Name(symbol) => Targets::one(self.objects.of(self.index, *symbol)),
            ExprKind::String(_) => Targets::one(ObjectId::LITERALS),
            ExprKind::CompoundLiteral { .. } => Targets::one(self.objects.of_literal(lvalue)),
            ExprKind::Member { base: pointer, .. } | ExprKind::Unary(UnaryOp::Deref, pointer) => {
                self.pointees(pointer)
            }
            ExprKind::Index { base, index } => self.pointees(pointer_and_index(self.unit, base, index).0),
            _ => self.pointers.anything.clone(),
        }
    }

    pub fn pointees(&self, expr: &Expr) -> Targets {
        let types = &self.unit.types;
        let expr = expr.without_parens();
        match &expr.kind {
            _ if matches!(types.resolve(expr.ty), Type::Array { .. } | Type::Function { .. }) => {
                self.holders(expr)
            }
            _ if syntax::is_zero(expr) => Targets::default(),
            _ if !types.is_pointer(expr.ty) => self.pointers.anything.clone(),
            ExprKind::Name(_)
            | ExprKind::Index { .. }
            | ExprKind::Member { .. }
            | ExprKind::Unary(UnaryOp::Deref, _) => {
                self.pointers.load(&self.holders(expr), super::Field::of(self.unit, expr))
            }
            ExprKind::Unary(UnaryOp::AddressOf, lvalue) => self.holders(lvalue),
            ExprKind::Binary(BinaryOp::Sub | BinaryOp::Add, left, right) => {
                self.pointees(pointer_and_index(self.unit, left, right).0)
            }
            ExprKind::Cast { operand, .. } => {
                self.pointees(rounded_pointer(self.unit, expr).unwrap_or(operand))
            }
            ExprKind::Unary(_, inner)
            | ExprKind::Binary(_, _, inner)
            | ExprKind::Assign { target: inner, .. }
            | ExprKind::Convert(inner) => self.pointees(inner),
            ExprKind::Conditional { condition, then, otherwise } => {
                self.pointees(then.as_ref().unwrap_or(condition)).union(&self.pointees(otherwise))
            }
            ExprKind::Call { .. } => self.pointers.result_of(expr),
            _ => self.pointers.anything.clone(),
        }
    }
}
