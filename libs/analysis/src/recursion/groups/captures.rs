//! The tails of an inner block run outside it. This finds what they must take along of its variables.

use super::Planner;
use super::schedule::{Pending, Piece, Role};
use crate::recursion::Obstacle;
use crate::recursion::run::Base;
use ctree::recursion::Batch;
use ctree::syntax::{declarators_in, named_by};
use ctree::{Node, SymbolId};
use std::collections::BTreeSet;

pub struct Keeper<'a, 'p> {
    pub planner: &'a Planner<'a, 'p>,
    pub pieces: &'a [Piece<'p>],
    /// The variables that end before the join.
    pub inner: &'a BTreeSet<SymbolId>,
}

impl<'p> Keeper<'_, 'p> {
    pub fn finish(&self, batch: &Pending<'p>) -> Result<Batch, Obstacle> {
        let (planner, unit) = (self.planner, self.planner.unit());
        let tails = batch.tails.iter().map(|it| planner.number(Node::Stmt(it))).collect();
        let mut done = Batch { forks: batch.forks.clone(), tails, captures: Vec::new(), scratch: Vec::new() };
        if batch.renewed.is_none() {
            return Ok(done);
        }
        let named = self.named_by_tails(batch);
        let declared = batch.tails.iter().flat_map(|it| declarators_in(Node::Stmt(it))).map(|it| it.symbol);
        for symbol in &(&named | self.inner) - &declared.collect() {
            let is_named = named.contains(&symbol);
            let is_captured = is_named && self.needs_capture(batch, symbol);
            let is_scratch = is_named && !is_captured && self.inner.contains(&symbol);
            let ty = unit.symbols[symbol].ty;
            let has_odd_type = unit.types.size_of(ty).is_none()
                || unit.types.pointee(ty).is_some_and(|it| unit.types.is_array(it));
            if self.is_out_of_reach(batch, symbol, &named)
                || is_captured && (unit.types.is_array(ty) || self.is_set_between_tails(batch, symbol))
                || (is_captured || is_scratch) && has_odd_type
            {
                let reason =
                    format!("`{}` cannot be kept until the results are used", unit.symbols[symbol].name);
                return Err(planner.obstacle(self.pieces[batch.span.start].node, reason));
            }
            done.captures.extend(is_captured.then_some(symbol));
            done.scratch.extend(is_scratch.then_some(symbol));
        }
        Ok(done)
    }

    fn lent(batch: &Pending<'p>) -> impl Iterator<Item = SymbolId> {
        batch.forks.iter().flat_map(|it| &it.loans).filter(|it| it.is_returned).map(|it| it.variable)
    }

    fn named_by_tails(&self, batch: &Pending<'p>) -> BTreeSet<SymbolId> {
        let mut named = BTreeSet::from_iter(Self::lent(batch));
        for tail in &batch.tails {
            let forked = self.planner.forked(tail);
            Node::Stmt(tail).walk_while(&mut |node| {
                named.extend(named_by(node));
                !matches!(node, Node::Expr(expr) if forked.iter().any(|it| std::ptr::eq(*it, expr)))
            });
        }
        named
    }

    fn writes(&self, piece: &Piece<'p>, role: Role, symbol: SymbolId) -> bool {
        let base = Base::Local(self.planner.object(symbol));
        piece.role == role
            && (piece.touches.writes.contains(&symbol)
                || piece.touches.effects.iter().any(|it| it.is_write() && it.base == base))
    }

    /// Whether the tails need the value that the head has given it.
    fn needs_capture(&self, batch: &Pending<'p>, symbol: SymbolId) -> bool {
        if !self.pieces.iter().any(|it| self.writes(it, Role::Head, symbol)) {
            return false;
        }
        if self.inner.contains(&symbol) {
            return !batch.handed_back.contains(&symbol);
        }
        // No head may set a variable in memory, or one that a tail has set, once a tail has used it.
        let repeat = self.pieces[batch.span.start].repeat;
        let comes_first = |(at, piece): &(usize, &Piece<'p>)| {
            *at < batch.span.end || repeat.is_some() && piece.repeat == repeat
        };
        self.planner.is_register(symbol)
            && !self
                .pieces
                .iter()
                .enumerate()
                .filter(comes_first)
                .any(|it| self.writes(it.1, Role::Tail, symbol))
    }

    /// A variable is captured at the last tail.
    fn is_set_between_tails(&self, batch: &Pending<'p>, symbol: SymbolId) -> bool {
        let mut after = self.pieces[batch.span.clone()].iter().skip_while(|it| it.role != Role::Tail);
        after.any(|it| self.writes(it, Role::Head, symbol))
    }

    /// Whether a variable of the tails' own cannot stand for it.
    fn is_out_of_reach(&self, batch: &Pending<'p>, symbol: SymbolId, named: &BTreeSet<SymbolId>) -> bool {
        let (planner, unit) = (self.planner, self.planner.unit());
        let own = &self.pieces[batch.span.clone()];
        if !self.inner.contains(&symbol) {
            let is_hidden = self.inner.iter().any(|it| unit.symbols[*it].name == unit.symbols[symbol].name);
            let is_set = own.iter().any(|it| self.writes(it, Role::Tail, symbol));
            return is_hidden || is_set && self.is_set_between_tails(batch, symbol);
        }
        let object = planner.object(symbol);
        let has_pointers =
            named.intersection(self.inner).any(|it| unit.types.is_pointer(unit.symbols[*it].ty));
        let touches = |it: &Piece<'p>| {
            it.role == Role::Tail && it.touches.effects.iter().any(|it| it.base == Base::Local(object))
        };
        let is_reached = planner.family().whole.pointers.is_addressed(object)
            && (has_pointers || !Self::lent(batch).any(|it| it == symbol))
            && own.iter().any(touches);
        let is_of_this_block = batch.renewed.as_ref().is_some_and(|it| it.variables.contains(&symbol));
        // Each batch has its own variable, so none sees what another's tails have stored.
        let is_set_by_tails = self.pieces.iter().any(|it| self.writes(it, Role::Tail, symbol));
        is_reached
            || !is_of_this_block && is_set_by_tails && (named.contains(&symbol) || own.iter().any(touches))
    }
}
