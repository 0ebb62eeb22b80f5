//! The header of a loop that counts with one index and a constant step.

use crate::code::{self, number};
use ctree::syntax::{assigned, assigns, mentions, same};
use ctree::{BinaryOp, Expr, ExprKind, Loop, Node, Stmt, StmtKind, SymbolId, Type, Unit, print};
use std::collections::BTreeSet;

#[derive(Clone)]
pub struct Header {
    pub index: SymbolId,
    pub first: Expr,
    pub limit: Expr,
    pub is_inclusive: bool,
    pub step: i128,
}

impl Header {
    /// `None` also if the body changes the index or a variable of the limit, or leaves the loop.
    pub fn of(unit: &Unit, looped: &Loop) -> Option<Header> {
        let (index, first) = match &looped.initial.as_ref()?.kind {
            StmtKind::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, .. }) => {
                (target.as_name()?, &**value)
            }
            StmtKind::Declaration(it) if it.declarators.len() == 1 => {
                (it.declarators[0].symbol, it.declarators[0].initializer.as_ref()?)
            }
            _ => return None,
        };
        let amount = |it: &Expr| {
            if let ExprKind::Integer { value: value @ 1.., .. } = it.bare().kind { Some(value) } else { None }
        };
        let advance = looped.step.as_ref()?.without_parens();
        let step = match &advance.kind {
            ExprKind::Unary(op, _) => op.step()?,
            ExprKind::Assign { op: Some(BinaryOp::Add), value, .. } => amount(value)?,
            ExprKind::Assign { op: Some(BinaryOp::Sub), value, .. } => -amount(value)?,
            ExprKind::Assign { op: None, value, .. } => match &value.without_parens().kind {
                ExprKind::Binary(BinaryOp::Add, own, by) if own.as_name() == Some(index) => amount(by)?,
                _ => return None,
            },
            _ => return None,
        };
        let ExprKind::Binary(op, left, right) = &looped.condition.as_ref()?.without_parens().kind else {
            return None;
        };
        let (op, own, limit) =
            if left.as_name() == Some(index) { (*op, left, right) } else { (op.swapped(), right, left) };
        let is_inclusive = match (op, step > 0) {
            (BinaryOp::Lt, true) | (BinaryOp::Gt, false) => false,
            (BinaryOp::Le, true) | (BinaryOp::Ge, false) => true,
            _ => return None,
        };
        let (changed, is_wide) = (code::changed(unit, Node::Stmt(&looped.body)), |ty| {
            matches!(unit.types.resolve(ty), Type::Integer { bytes: 4..=8, .. })
        });
        let header = Header { index, first: first.clone(), limit: (**limit).clone(), is_inclusive, step };
        (own.as_name() == Some(index)
            && assigned(advance)?.as_name() == Some(index)
            && is_wide(unit.symbols[index].ty)
            && is_wide(limit.ty)
            && !changed.contains(&index)
            && changed.is_disjoint(&code::named(Node::Expr(limit)))
            && header
                .bounds()
                .iter()
                .all(|it| !assigns(it) && !mentions(it, index) && !matches!(it.kind, ExprKind::InitList(_)))
            && !code::jumps(&looped.body, &StmtKind::Break))
        .then_some(header)
    }

    pub fn bounds(&self) -> [&Expr; 2] {
        [&self.first, &self.limit]
    }

    pub fn names(&self) -> BTreeSet<SymbolId> {
        self.bounds().into_iter().flat_map(|it| code::named(Node::Expr(it))).collect()
    }

    pub fn is_like(&self, other: &Header) -> bool {
        same(&self.first, &other.first)
            && same(&self.limit, &other.limit)
            && (self.step, self.is_inclusive) == (other.step, other.is_inclusive)
    }

    pub fn trips(&self, unit: &Unit) -> Expr {
        // A conversion that C makes by itself would not be printed.
        let [first, limit] = self.bounds().map(|it| match &it.kind {
            ExprKind::Convert(inner)
                if !matches!(inner.bare().kind, ExprKind::Integer { value: 0..=0x7fff_ffff, .. }) =>
            {
                code::expr(
                    "cast",
                    &[
                        ("type", print::declaration(&unit.types, it.ty, "").into()),
                        ("value", it.clone().into()),
                    ],
                )
            }
            _ => it.clone(),
        });
        let (low, high) = if self.step > 0 { (first, limit) } else { (limit, first) };
        code::expr(
            if ctree::syntax::is_zero(&low) && !self.is_inclusive { "trips_from_zero" } else { "trips" },
            &[
                ("low", low.into()),
                ("high", high.into()),
                ("extra", number(u8::from(self.is_inclusive))),
                ("step", number(self.step.abs())),
            ],
        )
    }

    /// The index after so many iterations.
    pub fn nth(&self, unit: &Unit, at: Expr) -> Expr {
        let ty = print::declaration(&unit.types, unit.symbols[self.index].ty, "");
        let first = if self.first.bare().ty == self.first.ty {
            self.first.clone()
        } else {
            code::expr("cast", &[("type", (&ty).into()), ("value", self.first.clone().into())])
        };
        match (&self.first.bare().kind, self.step) {
            (ExprKind::Integer { value: 0, .. }, 1) => at,
            _ => code::expr(
                "nth",
                &[
                    ("type", ty.into()),
                    ("first", first.into()),
                    ("at", at.into()),
                    ("step", number(self.step)),
                ],
            ),
        }
    }

    pub fn define(&self, unit: &Unit, at: Expr) -> Stmt {
        code::define(["const", &code::declarator(unit, self.index)].join(" "), self.nth(unit, at))
    }
}
