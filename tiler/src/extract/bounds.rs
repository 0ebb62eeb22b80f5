//! Loop headers and the conditions around loops, as affine constraints.

use super::{DEEPEST, Extractor, Meaning, Scope};
use crate::indices::{OverIndices, Poly, Var};
use crate::nest::Level;
use crate::unsupported;
use ctree::Refusal;
use ctree::syntax::{any_expr, assigned, chain, same};
use ctree::{Advance, BinaryOp, CountedLoop, Expr, ExprKind, Loop, Node, SymbolId, Type};

const LARGEST_STEP: i128 = 1024;

fn not_counted() -> Refusal {
    unsupported("a loop in it does not count with one index and a constant step")
}

/// The operands of `a < b ? a : b` or the like, and 1 if it is their maximum or -1 if their minimum.
pub fn extreme(expr: &Expr) -> Option<([&Expr; 2], i128)> {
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
    pub(super) fn extremes(&mut self, expr: &Expr, sign: i128, scope: &Scope) -> Result<Vec<Poly>, Refusal> {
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
        let counted = CountedLoop::of(looped).ok_or_else(not_counted)?;
        let index = counted.index;
        self.hides_nothing(index, scope)?;
        let is_signed = self.check_index(looped, index)?;
        let [rising, falling] = [1, -1].map(|sign| self.extremes(counted.first, sign, scope));
        let first = simplest(rising.iter().chain(&falling).flatten().cloned());
        let number = self.nest.levels.len();
        let own = Poly::from(Var::Index(number));
        scope.meanings.insert(index, Meaning::Index(number));
        self.nest.levels.push(Level {
            index,
            rises: true,
            low: first.clone(),
            high: first.clone(),
            counts_panels: false,
        });

        let step = self.step(counted.advance, &own, scope)?;
        let direction = step.signum();
        let firsts = if step > 0 { rising? } else { falling? };
        let limits = self.conditions(counted.condition, scope)?;
        let ends = limits.iter().all(|limit| limit.coefficient(number) == -direction);
        if !ends || (firsts.len() != 1 && step.abs() != 1) || scope.loops.len() >= DEEPEST {
            return Err(not_counted());
        }
        let last = simplest(limits.iter().map(|it| it.split(number).1)) * direction;
        let (low, high) = if step > 0 { (&first, &last) } else { (&last, &first) };
        self.nest.levels[number] =
            Level { index, rises: step > 0, low: low.clone(), high: high.clone(), counts_panels: false };
        // Again, now that what it assumes can be worked out for the index's whole range.
        self.conditions(counted.condition, scope)?;
        if !is_signed && step < 0 {
            self.assume(last + step)?;
        }

        scope.loops.push(number);
        scope.domain.extend(limits);
        scope.domain.extend(firsts.iter().map(|it| (&own - it) * direction));
        if step.abs() > 1 {
            scope.multiples.push((&own - &first, step.abs()));
        }
        Ok((index, own * direction))
    }

    /// Refuses an index that is narrow, or that anything but the header may change. Returns whether it is signed.
    fn check_index(&self, looped: &Loop, index: SymbolId) -> Result<bool, Refusal> {
        let sets_index = |it: &Expr| assigned(it).and_then(Expr::as_name) == Some(index);
        if !self.is_plain_variable(index) || any_expr(Node::Stmt(&looped.body), sets_index) {
            return Err(not_counted());
        }
        match self.unit.types.resolve(self.unit.symbols[index].ty) {
            Type::Integer { bytes: 4..=8, signed, .. } => Ok(*signed),
            _ => Err(not_counted()),
        }
    }

    /// What each iteration adds to the index, which is a constant other than 0.
    fn step(&mut self, advance: Advance, index: &Poly, scope: &Scope) -> Result<i128, Refusal> {
        let step = match advance {
            Advance::Increment => 1.into(),
            Advance::Decrement => (-1).into(),
            Advance::Add(amount) => self.affine(amount, scope)?,
            Advance::Subtract(amount) => -&self.affine(amount, scope)?,
            Advance::Assign(value) => self.affine(value, scope)? - index,
        };
        step.as_constant().filter(|it| (1..=LARGEST_STEP).contains(&it.abs())).ok_or_else(not_counted)
    }

    /// The same for each of some cases that exclude each other, in which the condition holds or else fails.
    pub(super) fn cases(
        &mut self,
        condition: &Expr,
        holds: bool,
        scope: &Scope,
    ) -> Result<Vec<Vec<Poly>>, Refusal> {
        if let ExprKind::Binary(op @ (BinaryOp::Eq | BinaryOp::Ne), left, right) = &condition.bare().kind {
            let difference = self.affine(left, scope)? - &self.affine(right, scope)?;
            let are_equal = holds == (*op == BinaryOp::Eq);
            return Ok(if are_equal {
                vec![vec![-&difference, difference]]
            } else {
                vec![vec![-&difference - 1], vec![difference - 1]]
            });
        }
        match &self.conditions(condition, scope)?[..] {
            all if holds => Ok(vec![all.to_vec()]),
            [only] => Ok(vec![vec![-only - 1]]),
            _ => Err(self.not_affine(condition)),
        }
    }

    /// Polynomials that are all at least 0 exactly if the condition holds.
    pub(super) fn conditions(&mut self, condition: &Expr, scope: &Scope) -> Result<Vec<Poly>, Refusal> {
        let mut all = Vec::new();
        for part in chain(condition, BinaryOp::And) {
            let ExprKind::Binary(op, left, right) = &part.bare().kind else {
                return Err(self.not_affine(part));
            };
            let orders: &[(&Expr, &Expr, i128)] = match op {
                BinaryOp::Lt => &[(left, right, 1)],
                BinaryOp::Le => &[(left, right, 0)],
                BinaryOp::Gt => &[(right, left, 1)],
                BinaryOp::Ge => &[(right, left, 0)],
                BinaryOp::Eq => &[(right, left, 0), (left, right, 0)],
                _ => return Err(self.not_affine(part)),
            };
            for &(low, high, gap) in orders {
                let lows = self.extremes(low, 1, scope)?;
                let highs = self.extremes(high, -1, scope)?;
                for low in lows {
                    all.extend(highs.iter().map(|high| high - &low - gap));
                }
            }
        }
        Ok(all)
    }
}
