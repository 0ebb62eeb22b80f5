//! A counted loop whose iterations a kernel can number: the step is a constant, and the limit stays.

use crate::code;
use ctree::syntax::{self, assigned_in, assigns, is_zero, mentions, named_in, same};
use ctree::{
    CountedLoop, Expr, ExprKind, Fill, Loop, Node, Stmt, StmtKind, SymbolId, Type, Unit, build, print,
};
use std::collections::BTreeSet;

#[derive(Clone)]
pub struct Header {
    pub index: SymbolId,
    pub declares_index: bool,
    pub first: Expr,
    pub limit: Expr,
    pub is_inclusive: bool,
    pub step: i128,
}

impl Header {
    /// `None` also if the body changes the index or a variable of the limit, or leaves the loop.
    pub fn of(unit: &Unit, looped: &Loop) -> Option<Header> {
        let counted = CountedLoop::of(looped)?;
        let CountedLoop { index, first, declares_index, .. } = counted;
        let step = counted.literal_step()?;
        let bound = counted.bound()?;
        let is_wide = |ty| matches!(unit.types.resolve(ty), Type::Integer { bytes: 4..=8, .. });
        if bound.is_upper() != (step > 0) || !is_wide(unit.symbols[index].ty) || !is_wide(bound.limit.ty) {
            return None;
        }
        let is_plain =
            |end: &Expr| !assigns(end) && !mentions(end, index) && !matches!(end.kind, ExprKind::InitList(_));
        if !is_plain(first) || !is_plain(bound.limit) || syntax::jumps(&looped.body, &StmtKind::Break) {
            return None;
        }
        let changed = assigned_in(unit, Node::Stmt(&looped.body));
        if changed.contains(&index) || !changed.is_disjoint(&named_in(Node::Expr(bound.limit))) {
            return None;
        }
        let is_inclusive = bound.is_inclusive();
        Some(Header {
            index,
            declares_index,
            first: first.clone(),
            limit: bound.limit.clone(),
            is_inclusive,
            step,
        })
    }

    pub fn bounds(&self) -> [&Expr; 2] {
        [&self.first, &self.limit]
    }

    pub fn names(&self) -> BTreeSet<SymbolId> {
        self.bounds().into_iter().flat_map(|it| named_in(Node::Expr(it))).collect()
    }

    pub fn is_like(&self, other: &Header) -> bool {
        same(&self.first, &other.first)
            && same(&self.limit, &other.limit)
            && (self.step, self.is_inclusive) == (other.step, other.is_inclusive)
    }

    pub fn trips(&self, unit: &Unit) -> Expr {
        // A conversion that C makes by itself would not be printed.
        let [first, limit] = self.bounds().map(|end| match &end.kind {
            ExprKind::Convert(inner)
                if !matches!(inner.bare().kind, ExprKind::Integer { value: 0..=0x7fff_ffff, .. }) =>
            {
                build::operand_cast(&print::declaration(&unit.types, end.ty, ""), end.clone())
            }
            _ => end.clone(),
        });
        let (low, high) = if self.step > 0 { (first, limit) } else { (limit, first) };
        let template = if is_zero(&low) && !self.is_inclusive { "trips_from_zero" } else { "trips" };
        let holes = [
            ("low", low.into()),
            ("high", high.into()),
            ("extra", Fill::number(u8::from(self.is_inclusive))),
            ("step", Fill::number(self.step.abs())),
        ];
        code::expr(template, &holes)
    }

    /// The index after so many iterations.
    pub fn nth(&self, unit: &Unit, at: Expr) -> Expr {
        if self.step == 1 && matches!(self.first.bare().kind, ExprKind::Integer { value: 0, .. }) {
            return at;
        }
        let ty = print::declaration(&unit.types, unit.symbols[self.index].ty, "");
        let mut first = self.first.clone();
        if first.bare().ty != first.ty {
            first = build::operand_cast(&ty, first);
        }
        let holes = [
            ("type", build::word(ty).into()),
            ("first", first.into()),
            ("at", at.into()),
            ("step", Fill::number(self.step)),
        ];
        code::expr("nth", &holes)
    }

    pub fn define(&self, unit: &Unit, at: Expr) -> Stmt {
        build::define_as("const", &build::declarator_of(unit, self.index), self.nth(unit, at))
    }

    /// A loop over all its iterations, by a counter of this name.
    pub fn counted(&self, unit: &Unit, at: &str, body: Vec<Stmt>) -> Stmt {
        let stmts = [vec![self.define(unit, code::fixed(at))], body].concat();
        let holes = [
            ("at", at.into()),
            ("from", "0".into()),
            ("to", self.trips(unit).into()),
            ("stmts", stmts.into()),
        ];
        code::stmt("counted", &holes)
    }
}
