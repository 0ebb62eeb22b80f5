//! What a function's text says of the values with which its loop is entered, as `int m = 1;` and `to = from + 4;` do.
//!
//! It serves only to drop guards that could never pass, so it need not be certain.

use super::machine::{Machine, Value};
use super::{AtomId, Poly, Scalar};
use crate::whole::{Field, ObjectId};
use ctree::syntax::{self, assigned, direct_callee, named_in};
use ctree::{BinaryOp, Expr, ExprKind, Node, Stmt, StmtKind, SymbolId, UnaryOp, Unit};
use std::collections::BTreeSet;

const MOST_VARIABLES: usize = 24;

impl<'p> Machine<'_, 'p> {
    pub(super) fn note_entry_values(&mut self) {
        let mut pending = Vec::from_iter(named_in(Node::Stmt(self.site.stmt)));
        let mut seen = BTreeSet::new();
        while let Some(variable) = pending.pop().filter(|_| seen.len() < MOST_VARIABLES) {
            let symbol = &self.unit().symbols[variable];
            let Some(ty) = self.scalar(symbol.ty).filter(|it| !it.is_float() && symbol.storage().is_some())
            else {
                continue;
            };
            if self.is_local(self.object(variable)) || !seen.insert(variable) {
                continue;
            }
            pending.extend(self.note_entry_value(variable, ty).into_iter().flatten());
        }
    }

    /// Returns the variables that the value is in terms of.
    fn note_entry_value(&mut self, variable: SymbolId, ty: Scalar) -> Option<BTreeSet<SymbolId>> {
        if let Some(source) = self.only_value(variable).filter(|it| self.is_steady(it, variable)) {
            let atom = self.value_on_entry(variable, ty)?;
            let Value::Scalar(value) = self.try_out(|it| it.value(source)) else { return None };
            self.terms.note_likely(atom, value);
            return Some(named_in(Node::Expr(source)));
        }
        let (other, bytes) = self.distance_from_parameter(variable)?;
        let (atom, start) = (self.value_on_entry(variable, ty)?, self.value_on_entry(other, ty)?);
        self.terms.note_likely(atom, &Poly::from(start) + &bytes.into());
        Some(BTreeSet::from([other]))
    }

    fn value_on_entry(&mut self, variable: SymbolId, ty: Scalar) -> Option<AtomId> {
        let address = self.terms.address_of(self.object(variable)).into();
        self.peek(&address, ty, Field::Any, true).0?.as_atom()
    }

    fn assignments(&self, variable: SymbolId) -> &[&'p Expr] {
        let all = self.frame().notes.assignments.get_or_init(|| {
            let mut all = std::collections::BTreeMap::<SymbolId, Vec<&Expr>>::new();
            syntax::walk_exprs(Node::Stmt(&self.site.function.body), &mut |expr| {
                if let Some(variable) = assigned(expr).and_then(Expr::as_name) {
                    all.entry(variable).or_default().push(expr);
                }
            });
            all
        });
        all.get(&variable).map_or(&[], Vec::as_slice)
    }

    fn is_steady(&self, value: &Expr, of: SymbolId) -> bool {
        let is_set_once =
            |it: &SymbolId| *it != of && (self.assignments(*it).is_empty() || self.only_value(*it).is_some());
        !syntax::assigns(value)
            && !syntax::calls(value)
            && named_in(Node::Expr(value)).iter().all(is_set_once)
    }

    /// The initializer, the one assignment on the way to the loop, or the number that all callers pass.
    fn only_value(&self, variable: SymbolId) -> Option<&'p Expr> {
        let object = self.object(variable);
        let is_automatic = self.whole.objects[object].frame.is_some();
        if is_automatic && self.whole.pointers.is_addressed(object) {
            return None;
        }
        match *self.assignments(variable) {
            [] if is_automatic => {
                self.whole.objects[object].initializer.or_else(|| self.only_argument(variable))
            }
            [only @ Expr { kind: ExprKind::Assign { op: None, value, .. }, .. }] => {
                (comes_before(&self.site.function.body, only, self.site.stmt)
                    && !self.may_be_set_by_callee(object, only))
                .then_some(value)
            }
            _ => None,
        }
    }

    fn may_be_set_by_callee(&self, variable: ObjectId, assignment: &Expr) -> bool {
        let summaries = &self.whole.summaries;
        let Some((first, last)) = assignment.origin.span().zip(self.site.stmt.origin.span()) else {
            return true;
        };
        let mut callees =
            summaries.called_within(self.locals.function, ctree::Span { end: last.end, ..first });
        callees.any(|callee| summaries.of(callee).may_write.contains(variable))
    }

    fn only_argument(&self, parameter: SymbolId) -> Option<&'p Expr> {
        let at = self.site.function.parameters.iter().position(|it| it.symbol == parameter)?;
        let calls = self.all_calls();
        let first = calls.first()?.get(at).filter(|it| matches!(it.bare().kind, ExprKind::Integer { .. }))?;
        calls.iter().all(|it| it.get(at).is_some_and(|it| syntax::same(it, first))).then_some(first)
    }

    /// An earlier parameter that all callers aim so many bytes before this one, as `shift(a, a + 1)` does.
    fn distance_from_parameter(&self, parameter: SymbolId) -> Option<(SymbolId, i128)> {
        let (unit, parameters) = (self.site.unit, &self.site.function.parameters);
        let is_kept = |at: &usize| {
            let symbol = parameters[*at].symbol;
            self.scalar(unit.symbols[symbol].ty) == Some(Scalar::Pointer)
                && self.assignments(symbol).is_empty()
                && !self.whole.pointers.is_addressed(self.object(symbol))
        };
        let own = parameters.iter().position(|it| it.symbol == parameter).filter(is_kept)?;
        (0..own).filter(is_kept).find_map(|other| {
            let mut distances =
                self.all_calls().iter().map(|it| distance(unit, it.get(other)?, it.get(own)?));
            let first = distances.next()??;
            distances.all(|it| it == Some(first)).then_some((parameters[other].symbol, first))
        })
    }

    /// The arguments of each call of the function, or none if some may be out of sight.
    fn all_calls(&self) -> &[&'p [Expr]] {
        let (unit, function) = (self.site.unit, self.locals.function);
        self.frame().notes.calls.get_or_init(|| {
            let mut calls = Vec::new();
            if self.whole.pointers.is_addressed(function)
                || !self.whole.summaries.is_called_only_in(
                    function,
                    &self.whole.objects,
                    self.site.unit_index,
                )
            {
                return calls;
            }
            for item in &unit.items {
                syntax::walk_exprs(Node::Stmt(item), &mut |expr| {
                    if let ExprKind::Call { callee, arguments } = &expr.kind
                        && direct_callee(unit, callee) == Some(self.site.function.symbol)
                    {
                        calls.push(&arguments[..]);
                    }
                });
            }
            calls
        })
    }
}

/// In bytes, if both pointers are one expression plus a number.
fn distance(unit: &Unit, from: &Expr, to: &Expr) -> Option<i128> {
    let ((first, start), (second, end)) = (base_and_offset(unit, from)?, base_and_offset(unit, to)?);
    (syntax::same(first, second) && !syntax::calls(first) && !syntax::assigns(first)).then_some(end - start)
}

fn base_and_offset<'e>(unit: &Unit, pointer: &'e Expr) -> Option<(&'e Expr, i128)> {
    let (base, count) = match &pointer.bare().kind {
        ExprKind::Binary(BinaryOp::Add, base, count) => (base, count),
        ExprKind::Unary(UnaryOp::AddressOf, element) => match &element.bare().kind {
            ExprKind::Index { base, index } => (base, index),
            _ => return Some((pointer.bare(), 0)),
        },
        _ => return Some((pointer.bare(), 0)),
    };
    let ExprKind::Integer { value, .. } = count.bare().kind else { return Some((pointer.bare(), 0)) };
    let size = unit.types.size_of(unit.types.pointee(base.ty)?)?;
    Some((base.bare(), value.checked_mul(size.into())?))
}

/// Whether the expression is a statement of a block that goes on to the loop.
fn comes_before(stmt: &Stmt, expr: &Expr, looped: &Stmt) -> bool {
    let holds_loop = |it: &Stmt| syntax::any_stmt(Node::Stmt(it), |inner| std::ptr::eq(inner, looped));
    let mut children = Node::Stmt(stmt)
        .children()
        .into_iter()
        .filter_map(|it| if let Node::Stmt(inner) = it { Some(inner) } else { None });
    let mut is_passed = false;
    let inner = children.find(|it| {
        is_passed |= matches!(stmt.kind, StmtKind::Block(_))
            && matches!(&it.kind, StmtKind::Expr(own) if std::ptr::eq(own, expr));
        holds_loop(it)
    });
    inner.is_some_and(|inner| is_passed || comes_before(inner, expr, looped))
}
