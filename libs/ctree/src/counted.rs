//! The header of a counted loop: `for (index = first; condition; step)`.
//!
//! This reads the header's syntax, however it is spelled. It does not say that the loop runs as it
//! reads: the body may change the index or the limit, and the index may wrap.

use crate::syntax::{assigned, mentions};
use crate::{BinaryOp, Expr, ExprKind, Loop, LoopKind, StmtKind, SymbolId};

#[derive(Clone, Copy, Debug)]
pub struct CountedLoop<'a> {
    pub index: SymbolId,
    pub first: &'a Expr,
    pub declares_index: bool,
    pub condition: &'a Expr,
    pub advance: Advance<'a>,
    looped: &'a Loop,
}

/// What the third clause does to the index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Advance<'a> {
    Increment,
    Decrement,
    /// `i += k`, `i = i + k` or `i = k + i`.
    Add(&'a Expr),
    /// `i -= k` or `i = i - k`.
    Subtract(&'a Expr),
    /// Any other `i = value`.
    Assign(&'a Expr),
}

/// A condition that compares the index with a limit, turned so that the index is on the left.
#[derive(Clone, Copy, Debug)]
pub struct Bound<'a> {
    /// One of `<`, `<=`, `>` and `>=`.
    pub op: BinaryOp,
    /// The index, in the type in which it is compared.
    pub compared: &'a Expr,
    pub limit: &'a Expr,
}

impl Bound<'_> {
    pub fn is_upper(&self) -> bool {
        matches!(self.op, BinaryOp::Lt | BinaryOp::Le)
    }

    pub fn is_inclusive(&self) -> bool {
        matches!(self.op, BinaryOp::Le | BinaryOp::Ge)
    }
}

impl<'a> CountedLoop<'a> {
    pub fn of(looped: &'a Loop) -> Option<CountedLoop<'a>> {
        if looped.kind != LoopKind::For {
            return None;
        }
        let (index, first, declares_index) = match &looped.initial.as_ref()?.kind {
            StmtKind::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, .. }) => {
                (target.as_name()?, &**value, false)
            }
            StmtKind::Declaration(declaration) => {
                let [only] = &declaration.declarators[..] else { return None };
                (only.symbol, only.initializer.as_ref()?, true)
            }
            _ => return None,
        };
        let advance = advance_of(looped.step.as_ref()?, index)?;
        let condition = looped.condition.as_ref()?;
        Some(CountedLoop { index, first, declares_index, condition, advance, looped })
    }

    pub fn bound(&self) -> Option<Bound<'a>> {
        let ExprKind::Binary(op, left, right) = &self.condition.without_parens().kind else { return None };
        if !matches!(op, BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge) {
            return None;
        }
        if left.as_name() == Some(self.index) {
            Some(Bound { op: *op, compared: left, limit: right })
        } else if right.as_name() == Some(self.index) {
            Some(Bound { op: op.swapped(), compared: right, limit: left })
        } else {
            None
        }
    }

    /// The signed step, if its size is written as a positive integer constant.
    pub fn literal_step(&self) -> Option<i128> {
        let size = |amount: &Expr| match amount.bare().kind {
            ExprKind::Integer { value: value @ 1.., .. } => Some(value),
            _ => None,
        };
        match self.advance {
            Advance::Increment => Some(1),
            Advance::Decrement => Some(-1),
            Advance::Add(amount) => size(amount),
            Advance::Subtract(amount) => Some(-size(amount)?),
            Advance::Assign(_) => None,
        }
    }

    /// Whether it is spelled as OpenMP's canonical loop form asks, which allows no parentheses around
    /// the index or a whole clause. The types and effects of its parts are left to the caller.
    pub fn has_openmp_form(&self) -> bool {
        let (Some(bound), Some(initial), Some(step)) =
            (self.bound(), &self.looped.initial, &self.looped.step)
        else {
            return false;
        };
        let sets_plainly = match &initial.kind {
            StmtKind::Expr(Expr { kind: ExprKind::Assign { target, .. }, .. }) => self.is_bare_index(target),
            _ => !matches!(self.first.kind, ExprKind::InitList(_)),
        };
        let compares_plainly = matches!(self.condition.kind, ExprKind::Binary(..))
            && self.is_bare_index(bound.compared)
            && !mentions(bound.limit, self.index);
        sets_plainly && compares_plainly && self.advances_plainly(step)
    }

    fn advances_plainly(&self, step: &Expr) -> bool {
        match self.advance {
            Advance::Assign(_) => return false,
            Advance::Add(amount) | Advance::Subtract(amount) if mentions(amount, self.index) => return false,
            _ => {}
        }
        match &step.kind {
            ExprKind::Unary(op, target) => op.step().is_some() && self.is_bare_index(target),
            ExprKind::Assign { op: Some(_), target, .. } => self.is_bare_index(target),
            ExprKind::Assign { op: None, target, value } => {
                let ExprKind::Binary(_, left, right) = &value.kind else { return false };
                self.is_bare_index(target) && (self.is_bare_index(left) || self.is_bare_index(right))
            }
            _ => false,
        }
    }

    fn is_bare_index(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Convert(inner) => self.is_bare_index(inner),
            kind => *kind == ExprKind::Name(self.index),
        }
    }
}

fn advance_of(step: &Expr, index: SymbolId) -> Option<Advance<'_>> {
    let step = step.without_parens();
    let is_index = |expr: &Expr| expr.as_name() == Some(index);
    if !is_index(assigned(step)?) {
        return None;
    }
    Some(match &step.kind {
        ExprKind::Unary(op, _) if op.step() == Some(1) => Advance::Increment,
        ExprKind::Unary(..) => Advance::Decrement,
        ExprKind::Assign { op: Some(BinaryOp::Add), value, .. } => Advance::Add(value),
        ExprKind::Assign { op: Some(BinaryOp::Sub), value, .. } => Advance::Subtract(value),
        ExprKind::Assign { op: None, value, .. } => match &value.without_parens().kind {
            ExprKind::Binary(BinaryOp::Add, own, amount) if is_index(own) => Advance::Add(amount),
            ExprKind::Binary(BinaryOp::Add, amount, own) if is_index(own) => Advance::Add(amount),
            ExprKind::Binary(BinaryOp::Sub, own, amount) if is_index(own) => Advance::Subtract(amount),
            _ => Advance::Assign(value),
        },
        _ => return None,
    })
}
