//! What a function's text says of the values with which its loop is entered, as `int m = 1;` and `to = from + 4;` do.
//!
//! It serves only to drop guards that could never pass, so it need not be certain.

use super::machine::{Machine, Value};
use crate::whole::{Field, ObjectId};
use ctree::syntax::{self, assigned, direct_callee, named_in};
use ctree::{Expr, ExprKind, Node, Stmt, StmtKind, SymbolId};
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
            let Some(source) = self.only_value(variable).filter(|it| self.is_steady(it, variable)) else {
                continue;
            };
            let address = self.terms.address_of(self.object(variable)).into();
            let atom = self.peek(&address, ty, Field::Any, true).0.and_then(|it| it.as_atom());

            if let (Some(atom), Value::Scalar(value)) = (atom, self.try_out(|it| it.value(source))) {
                self.terms.note_likely(atom, value);
                pending.extend(named_in(Node::Expr(source)));
            }
        }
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
        let (unit, function) = (self.site.unit, self.site.function);
        let at = function.parameters.iter().position(|it| it.symbol == parameter)?;
        let arguments = self.frame().notes.calls.get_or_init(|| {
            let mut calls = Vec::new();
            for item in unit.items.iter().filter(|_| {
                self.whole.summaries.is_called_only_in(
                    self.locals.function,
                    &self.whole.objects,
                    self.site.unit_index,
                )
            }) {
                syntax::walk_exprs(Node::Stmt(item), &mut |expr| match &expr.kind {
                    ExprKind::Call { callee, arguments }
                        if direct_callee(unit, callee) == Some(function.symbol) =>
                    {
                        calls.push(&arguments[..])
                    }
                    _ => {}
                });
            }
            calls
        });
        let first =
            arguments.first()?.get(at).filter(|it| matches!(it.bare().kind, ExprKind::Integer { .. }))?;
        let is_same = arguments.iter().all(|it| it.get(at).is_some_and(|it| syntax::same(it, first)));
        (is_same && !self.whole.pointers.is_addressed(self.locals.function)).then_some(first)
    }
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
