//! Loop headers and the conditions around loops, as affine constraints.

use super::{DEEPEST, Extractor, Meaning, Refusal, Scope};
use crate::nest::Level;
use crate::poly::{Poly, Var};
use ctree::syntax::{assigned, chain, same, walk_exprs};
use ctree::{BinaryOp, Expr, ExprKind, Loop, LoopKind, Node, StmtKind, SymbolId, Type};

/// The operands of `a < b ? a : b` or the like, and 1 if it is their maximum or -1 if their minimum.
fn extreme(expr: &Expr) -> Option<([&Expr; 2], i64)> {
    let ExprKind::Conditional { condition, then: Some(then), otherwise } = &expr.without_parens().kind else {
        return None;
    };
    let (sign, left, right) = match &condition.bare().kind {
        ExprKind::Binary(BinaryOp::Lt | BinaryOp::Le, left, right) => (-1, left, right),
        ExprKind::Binary(BinaryOp::Gt | BinaryOp::Ge, left, right) => (1, left, right),
        _ => return None,
    };
    [(left, right, sign), (right, left, -sign)]
        .into_iter()
        .find(|(first, second, _)| same(first, then) && same(second, otherwise))
        .map(|(.., sign)| ([&**then, &**otherwise], sign))
}

/// A bound without indices gives the tightest range for the nest as a whole.
fn simplest(bounds: impl Iterator<Item = Poly>) -> Poly {
    bounds.min_by_key(|it| it.indices().count()).unwrap_or_default()
}

impl Extractor<'_, '_> {
    /// The affine values of which this is the greatest, or with `-1` the least.
    pub(super) fn extremes(&mut self, expr: &Expr, sign: i64, scope: &Scope) -> Result<Vec<Poly>, Refusal> {
        let refusal = match self.affine(expr, scope) {
            Ok(poly) => return Ok(vec![poly]),
            Err(refusal) => refusal,
        };
        if let ExprKind::Name(symbol) = expr.without_parens().kind
            && let Some(Meaning::Alias(value)) = scope.meanings.get(&symbol)
        {
            return self.extremes(value, sign, scope);
        }
        let ([first, second], _) = extreme(expr).filter(|it| it.1 == sign).ok_or(refusal)?;
        Ok([self.extremes(first, sign, scope)?, self.extremes(second, sign, scope)?].concat())
    }

    /// Adds the loop to the scope. Returns its index, and what rises from one iteration to the next.
    pub(super) fn header(&mut self, looped: &Loop, scope: &mut Scope) -> Result<(SymbolId, Poly), Refusal> {
        let refusal = || "a loop in it does not count with one index and a constant step".to_owned();
        let (index, first) =
            match looped.initial.as_ref().filter(|_| looped.kind == LoopKind::For).map(|it| &it.kind) {
                Some(StmtKind::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, .. })) => {
                    target.as_name().zip(Some(&**value))
                }
                Some(StmtKind::Declaration(it)) if it.declarators.len() == 1 => {
                    Some(it.declarators[0].symbol).zip(it.declarators[0].initializer.as_ref())
                }
                _ => None,
            }
            .ok_or_else(refusal)?;
        let step = looped
            .step
            .as_ref()
            .map(Expr::without_parens)
            .filter(|it| assigned(it).and_then(Expr::as_name) == Some(index));
        let mut is_assigned = false;
        walk_exprs(Node::Stmt(&looped.body), &mut |it| {
            is_assigned |= assigned(it).and_then(Expr::as_name) == Some(index)
        });
        let ty = self.unit.symbols[index].ty;
        self.hides_nothing(index, scope)?;
        let (&Type::Integer { bytes: 4..=8, signed, .. }, true) =
            (self.unit.types.resolve(ty), self.is_plain_variable(index) && !is_assigned)
        else {
            return Err(refusal());
        };
        let firsts = [1, -1].map(|sign| self.extremes(first, sign, scope));
        let first = simplest(firsts.iter().flatten().flatten().cloned());
        let (number, own) = (self.nest.levels.len(), Poly::from(Var::Index(self.nest.levels.len())));
        scope.meanings.insert(index, Meaning::Index(number));
        self.nest.levels.push(Level { index, rises: true, low: first.clone(), high: first.clone() });
        let amount = match &step.ok_or_else(refusal)?.kind {
            ExprKind::Unary(op, _) => op.step().map(|it| it as i64),
            ExprKind::Assign { op: Some(BinaryOp::Add), value, .. } => {
                self.affine(value, scope)?.as_constant()
            }
            ExprKind::Assign { op: Some(BinaryOp::Sub), value, .. } => {
                self.affine(value, scope)?.as_constant().map(|it| -it)
            }
            ExprKind::Assign { op: None, value, .. } => {
                (self.affine(value, scope)? - own.clone()).as_constant()
            }
            _ => None,
        };
        let amount = amount.filter(|it| (1..=1024).contains(&it.abs())).ok_or_else(refusal)?;
        let [rising, falling] = firsts;
        let (direction, firsts) = (Poly::from(amount.signum()), if amount > 0 { rising } else { falling }?);
        let limits = self.conditions(looped.condition.as_ref().ok_or_else(refusal)?, scope)?;
        (limits.iter().all(|limit| limit.coefficient(number) == -amount.signum())
            && (firsts.len() == 1 || amount.abs() == 1)
            && scope.loops.len() < DEEPEST)
            .then_some(())
            .ok_or_else(refusal)?;
        let last = simplest(limits.iter().map(|it| it.split(number).1)) * direction.clone();
        let level = &mut self.nest.levels[number];
        level.rises = amount > 0;
        *(if amount > 0 { &mut level.high } else { &mut level.low }) = last.clone();
        // Again, now that what it assumes can be worked out for the index's whole range.
        self.conditions(looped.condition.as_ref().ok_or_else(refusal)?, scope)?;
        if !signed && amount < 0 {
            self.assume(last + amount.into())?;
        }
        scope.loops.push(number);
        scope.domain.extend(
            limits.into_iter().chain(firsts.into_iter().map(|it| (own.clone() - it) * direction.clone())),
        );
        scope.multiples.extend((amount.abs() > 1).then(|| (own.clone() - first, amount.abs())));
        Ok((index, own * direction))
    }

    /// Polynomials that are all at least 0 exactly if the condition holds.
    pub(super) fn conditions(&mut self, condition: &Expr, scope: &Scope) -> Result<Vec<Poly>, Refusal> {
        let mut all = Vec::new();
        for part in chain(condition, BinaryOp::And) {
            let ExprKind::Binary(op, left, right) = &part.bare().kind else {
                return Err(self.not_affine(part));
            };
            let orders: &[(&Expr, &Expr, i64)] = match op {
                BinaryOp::Lt => &[(left, right, 1)],
                BinaryOp::Le => &[(left, right, 0)],
                BinaryOp::Gt => &[(right, left, 1)],
                BinaryOp::Ge => &[(right, left, 0)],
                BinaryOp::Eq => &[(right, left, 0), (left, right, 0)],
                _ => return Err(self.not_affine(part)),
            };
            for &(low, high, gap) in orders {
                let (lows, highs) = (self.extremes(low, 1, scope)?, self.extremes(high, -1, scope)?);
                for low in lows {
                    all.extend(highs.iter().map(|high| high.clone() - low.clone() - gap.into()));
                }
            }
        }
        Ok(all)
    }
}
