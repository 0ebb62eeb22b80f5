//! Integer expressions as polynomials. Where C's arithmetic could wrap around, the nest assumes that it does not.

use super::{Extractor, Meaning, Refusal, Scope};
use crate::poly::{Poly, Var};
use ctree::syntax::{any_expr, same};
use ctree::{BinaryOp, Expr, ExprKind, Node, Type, UnaryOp, print};

impl Extractor<'_, '_> {
    pub(super) fn not_affine(&self, expr: &Expr) -> Refusal {
        format!("`{}` is not affine", print::expr_as_written(self.unit, expr))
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
        let least = least.ok_or("a subscript may leave its row, or wrap around")?;
        let factors = poly
            .terms()
            .filter(|(product, _)| matches!(product, [_, .., Var::Index(_)]))
            .flat_map(|(product, _)| product.to_vec());
        let factors = factors.filter(|var| matches!(var, Var::Size(_))).map(Poly::from);
        self.nest.assumptions.extend(factors.chain([least]));
        Ok(())
    }

    pub(super) fn polynomial(&mut self, expr: &Expr, scope: &Scope) -> Option<Poly> {
        let (types, expr) = (&self.unit.types, expr.without_parens());
        let &Type::Integer { bytes, signed, .. } = types.resolve(expr.ty) else { return None };
        let (poly, may_wrap) = match &expr.kind {
            ExprKind::Integer { value, .. } | ExprKind::Folded { value, .. } => {
                (i64::try_from(*value).ok()?.into(), false)
            }
            ExprKind::Name(symbol) => match (scope.meanings.get(symbol), self.unit.symbols[*symbol].kind) {
                (Some(Meaning::Index(level)), _) => (Var::Index(*level).into(), false),
                (Some(Meaning::Value(poly)), _) => (poly.clone(), false),
                (_, ctree::SymbolKind::EnumConstant(value)) => (i64::try_from(value).ok()?.into(), false),
                _ => return self.size(expr, scope),
            },
            ExprKind::Convert(inner) | ExprKind::Cast { operand: inner, .. } => {
                let Some(poly) = self.polynomial(inner, scope) else { return self.size(expr, scope) };
                let keeps = matches!(types.resolve(inner.ty), &Type::Integer { bytes: from, signed: was, .. }
                    if from < bytes && (signed || !was) || from == bytes && was == signed);
                (poly, !keeps)
            }
            ExprKind::Unary(UnaryOp::Negate, inner) => (-self.polynomial(inner, scope)?, !signed),
            ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), left, right) => {
                let (left, right) = (self.polynomial(left, scope)?, self.polynomial(right, scope)?);
                let poly = match op {
                    BinaryOp::Add => left + right,
                    BinaryOp::Sub => left - right,
                    _ => left * right,
                };
                (poly, !signed || self.unit.wraps_signed_arithmetic())
            }
            _ => return self.size(expr, scope),
        };
        poly.is_small().then_some(())?;
        if may_wrap {
            let largest = (1i64 << (8 * bytes - 1).min(52)) - 1;
            self.assume(poly.clone() + if signed { largest } else { 0 }.into())
                .and(self.assume(Poly::from(largest) - poly.clone()))
                .ok()?;
        }
        Some(poly)
    }

    /// An integer that is the same throughout the nest, and that can be evaluated before it.
    fn size(&mut self, expr: &Expr, scope: &Scope) -> Option<Poly> {
        (self.unit.types.is_integer(expr.ty) && self.is_known_on_entry(expr)).then_some(())?;
        let (before, was_conditional) =
            (self.accesses.len(), std::mem::replace(&mut self.is_conditional, true));
        let read = self.read(expr, &mut scope.clone());
        self.is_conditional = was_conditional;
        read.ok()?;
        self.accesses
            .split_off(before)
            .iter()
            .for_each(|access| self.arrays[access.array].must_not_change = true);
        let sizes = &mut self.nest.sizes;
        let at =
            sizes.iter().position(|known| known.ty == expr.ty && same(known, expr)).unwrap_or_else(|| {
                sizes.push(expr.clone());
                sizes.len() - 1
            });
        Some(Var::Size(at).into())
    }

    /// Whether it names nothing that the nest assigns, and cannot fault where the nest starts.
    pub(super) fn is_known_on_entry(&self, expr: &Expr) -> bool {
        let header = self.site.looped.condition.as_ref().map(|it| ctree::syntax::chain(it, BinaryOp::And)[0]);
        let is_followed = |pointer: &Expr| {
            header.is_some_and(|header| {
                let is_branch = |it: &Expr| matches!(it.kind, ExprKind::Conditional { .. } | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..));
                !any_expr(Node::Expr(header), is_branch)
                    && any_expr(Node::Expr(header), |it| matches!(&it.kind, ExprKind::Member { base, arrow: true, .. } if same(base, pointer)))
            })
        };
        !Node::Expr(expr).any(&mut |node| match node {
            Node::Stmt(_) => true,
            Node::Expr(part) => match &part.kind {
                ExprKind::Name(symbol) => {
                    self.changing.contains_key(symbol) && !self.unit.types.is_array(part.ty)
                }
                ExprKind::Member { base, arrow, .. } => *arrow && !is_followed(base),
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
