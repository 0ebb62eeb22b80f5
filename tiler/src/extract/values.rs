//! Integer expressions as polynomials. Where C's arithmetic could wrap around, the nest assumes that it does not.

use super::{Extractor, Meaning, Scope};
use crate::indices::{Poly, Var};
use crate::unsupported;
use ctree::Refusal;
use ctree::syntax::{any_expr, chain, same};
use ctree::{BinaryOp, Expr, ExprKind, Node, Type, UnaryOp, print};

/// Whether the product of two such polynomials is far from saturating.
fn is_small(poly: &Poly) -> bool {
    poly.terms().count() <= 64
        && poly
            .terms()
            .all(|(product, coefficient)| product.len() <= 6 && coefficient.unsigned_abs() < 1 << 31)
}

impl Extractor<'_, '_> {
    pub(super) fn not_affine(&self, expr: &Expr) -> Refusal {
        self.about(expr, format!("`{}` is not affine", print::expr_as_written(self.unit, expr)))
    }

    /// For a bound or a condition, which the new code evaluates with `int`.
    pub(super) fn affine(&mut self, expr: &Expr, scope: &Scope) -> Result<Poly, Refusal> {
        let is_moderate = |poly: &Poly| {
            poly.terms()
                .all(|(product, it)| it.abs() <= if product.is_empty() { crate::LARGEST_SIZE } else { 4 })
        };
        let poly = self.polynomial(expr, scope).filter(|poly| poly.is_affine() && is_moderate(poly));
        poly.or_else(|| self.size(expr, scope)).ok_or_else(|| self.not_affine(expr))
    }

    /// Has the guard check that no value of the polynomial is negative.
    pub(super) fn assume(&mut self, poly: Poly) -> Result<(), Refusal> {
        let least = self.nest.bound(&poly, -1).filter(|it| it.as_constant().is_none_or(|it| it >= 0));
        let least = least.ok_or_else(|| unsupported("a subscript may leave its row, or wrap around"))?;
        let factors = poly
            .terms()
            .filter(|(product, _)| matches!(product[..], [_, .., Var::Index(_)]))
            .flat_map(|(product, _)| product.to_vec());
        let factors = factors.filter(|var| matches!(var, Var::Size(_))).map(Poly::from);
        self.nest.assumptions.extend(factors.chain([least]));
        Ok(())
    }

    /// `None` if the expression is not a polynomial in the indices and in values that the nest does not change.
    pub(super) fn polynomial(&mut self, expr: &Expr, scope: &Scope) -> Option<Poly> {
        let types = &self.unit.types;
        let &Type::Integer { bytes, signed, .. } = types.resolve(expr.ty) else { return None };
        let (poly, may_wrap) = match &expr.kind {
            _ if self.unit.constant_name(expr).is_some() => (self.constant(expr, scope)?, false),
            ExprKind::Paren(inner) | ExprKind::Unary(UnaryOp::Extension, inner) => {
                return self.polynomial(inner, scope);
            }
            // It may be the size of a type that a macro decides.
            ExprKind::Folded { text, .. } if text.starts_with("sizeof") => return self.size(expr, scope),
            ExprKind::Integer { value, .. } | ExprKind::Folded { value, .. } => (Poly::from(*value), false),
            ExprKind::Name(symbol) => match (scope.meanings.get(symbol), self.unit.symbols[*symbol].kind) {
                (Some(Meaning::Index(level)), _) => (Var::Index(*level).into(), false),
                (Some(Meaning::Value(poly)), _) => (poly.clone(), false),
                (_, ctree::SymbolKind::EnumConstant(value)) => (Poly::from(value), false),
                _ => return self.size(expr, scope),
            },
            ExprKind::Convert(inner) | ExprKind::Cast { operand: inner, .. } => {
                let Some(poly) = self.polynomial(inner, scope) else { return self.size(expr, scope) };
                let keeps = matches!(types.resolve(inner.ty), &Type::Integer { bytes: from, signed: was, .. }
                    if from < bytes && (signed || !was) || from == bytes && was == signed);
                (poly, !keeps)
            }
            ExprKind::Unary(UnaryOp::Negate, inner) => (-&self.polynomial(inner, scope)?, !signed),
            ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), left, right) => {
                let left = self.polynomial(left, scope)?;
                let right = self.polynomial(right, scope)?;
                let poly = match op {
                    BinaryOp::Add => left + &right,
                    BinaryOp::Sub => left - &right,
                    _ => left * &right,
                };
                (poly, !signed || self.unit.wraps_signed_arithmetic())
            }
            _ => return self.size(expr, scope),
        };
        if !is_small(&poly) {
            return None;
        }
        if may_wrap {
            // The guard computes with `double`, which is exact up to here.
            let largest = (1 << (8 * bytes - 1).min(52)) - 1;
            let least = if signed { -largest } else { 0 };
            self.assume(&poly - least).and(self.assume(Poly::from(largest) - &poly)).ok()?;
        }
        Some(poly)
    }

    /// An integer that is the same throughout the nest, and that can be evaluated before it.
    pub(super) fn size(&mut self, expr: &Expr, scope: &Scope) -> Option<Poly> {
        if !self.unit.types.is_integer(expr.ty) || !self.is_known_on_entry(expr) {
            return None;
        }
        let before = self.accesses.len();
        let was_conditional = std::mem::replace(&mut self.is_conditional, true);
        let read = self.read(expr, &mut scope.clone());
        self.is_conditional = was_conditional;
        read.ok()?;
        for access in self.accesses.split_off(before) {
            self.arrays[access.array].must_not_change = true;
        }
        let sizes = &mut self.nest.sizes;
        let at =
            sizes.iter().position(|known| known.ty == expr.ty && same(known, expr)).unwrap_or_else(|| {
                sizes.push(expr.clone());
                sizes.len() - 1
            });
        Some(Var::Size(at).into())
    }

    /// Whether the nest's first test is sure to read a member through the pointer.
    fn is_followed_on_entry(&self, pointer: &Expr) -> bool {
        let Some(condition) = &self.site.looped.condition else { return false };
        let first_test = Node::Expr(chain(condition, BinaryOp::And)[0]);
        let is_branch = |it: &Expr| {
            matches!(
                it.kind,
                ExprKind::Conditional { .. } | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..)
            )
        };
        let follows =
            |it: &Expr| matches!(&it.kind, ExprKind::Member { base, arrow: true, .. } if same(base, pointer));
        !any_expr(first_test, is_branch) && any_expr(first_test, follows)
    }

    /// Whether it names nothing that the nest assigns, and cannot fault where the nest starts.
    pub(super) fn is_known_on_entry(&self, expr: &Expr) -> bool {
        !Node::Expr(expr).any(&mut |node| match node {
            Node::Stmt(_) => true,
            Node::Expr(part) => match &part.kind {
                ExprKind::Name(symbol) => {
                    self.changing.contains_key(symbol) && !self.unit.types.is_array(part.ty)
                }
                ExprKind::Member { base, arrow, .. } => *arrow && !self.is_followed_on_entry(base),
                ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor) => {
                    !matches!(divisor.bare().kind, ExprKind::Integer { value: 1.., .. })
                }
                ExprKind::Unary(op, _) => op.step().is_some() || *op == UnaryOp::Deref,
                ExprKind::SizeOf { value, .. } => value.is_none(),
                ExprKind::Integer { .. }
                | ExprKind::Folded { .. }
                | ExprKind::Paren(_)
                | ExprKind::Binary(..) => false,
                ExprKind::Convert(_) | ExprKind::Cast { .. } | ExprKind::Conditional { .. } => false,
                _ => true,
            },
        })
    }
}
