//! Which code is worth an attempt's time. These are guesses from the text, on which no result depends.
//!
//! A search is a loop whose iterations need not change anything that is shared.

use crate::mod_ref::ModRef;
use analysis::Effect;
use analysis::memory::ObjectId;
use ctree::syntax::{any_expr, assigned, direct_callee};
use ctree::{CountedLoop, Expr, ExprKind, Loop, Node, Stmt, StmtKind};
use std::collections::BTreeMap;

/// In iterations of searches, of some four operations each.
const MOST_CHEAP: u64 = 64;
const UNKNOWN_TRIPS: u64 = 1000;
const DEEPEST: u32 = 4;

impl<'p> ModRef<'_, 'p> {
    fn called(&self, index: usize, call: &Expr) -> Option<ObjectId> {
        let ExprKind::Call { callee, .. } = &call.kind else { return None };
        direct_callee(&self.memory.program().units[index], callee).map(|it| self.memory.object(index, it))
    }

    pub fn is_search(&self, index: usize, looped: &Loop) -> bool {
        !self.surely_has_effect(index, &looped.body, 0)
    }

    fn surely_has_effect(&self, index: usize, stmt: &Stmt, depth: u32) -> bool {
        let has_effect = |expr: &Expr| {
            let Some(called) = self.called(index, expr) else {
                return assigned(expr).is_some_and(|it| self.reaches_shared(&self.memory.region(index, it)));
            };
            match self.memory.body(called) {
                Some(it) => depth < DEEPEST && self.surely_has_effect(it.unit, &it.function.body, depth + 1),
                None => self.memory.behaviour(called).is_none_or(|it| it.effect.is_some()),
            }
        };
        match &stmt.kind {
            StmtKind::Block(stmts) => stmts.iter().any(|it| self.surely_has_effect(index, it, depth)),
            StmtKind::Loop(looped) => self.surely_has_effect(index, &looped.body, depth),
            StmtKind::Expr(_) | StmtKind::Declaration(_) | StmtKind::Return(_) => {
                any_expr(Node::Stmt(stmt), has_effect)
            }
            _ => false,
        }
    }

    /// Whether it has no recursion, no long search and little arithmetic, outside these parts.
    pub fn is_cheap(&self, index: usize, node: Node<'p>, without: &[Node<'p>]) -> bool {
        self.cost(index, node, without, &mut BTreeMap::new()) <= MOST_CHEAP
    }

    fn cost(
        &self,
        index: usize,
        node: Node<'p>,
        without: &[Node],
        known: &mut BTreeMap<ObjectId, u64>,
    ) -> u64 {
        if without.iter().any(|it| it.is(node)) {
            return 0;
        }
        let inner = node
            .children()
            .into_iter()
            .map(|it| self.cost(index, it, without, known))
            .fold(0, u64::saturating_add);
        match node {
            Node::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) => {
                let limit = CountedLoop::of(looped).and_then(|it| it.bound()).map(|it| it.limit);
                let trips = limit.and_then(|it| self.memory.program().units[index].value_of(it));
                let trips =
                    trips.and_then(|it| u64::try_from(it).ok()).filter(|it| *it > 0).unwrap_or(UNKNOWN_TRIPS);
                inner.max(self.is_search(index, looped).into()).saturating_mul(trips)
            }
            Node::Expr(expr) => {
                if let Some(known) = self.called(index, expr).and_then(|it| self.memory.behaviour(it)) {
                    let computes = known.effect.is_none() && !known.manages_memory && known.writes.is_empty();
                    return inner
                        .saturating_add(known.cost.filter(|_| computes).map_or(0, |it| u64::from(it) / 4));
                }
                let Some((called, it)) =
                    self.called(index, expr).and_then(|it| Some((it, self.memory.body(it)?)))
                else {
                    return inner;
                };
                if !known.contains_key(&called) {
                    known.insert(called, u64::MAX);
                    let cost = self.cost(it.unit, Node::Stmt(&it.function.body), &[], known);
                    known.insert(called, cost);
                }
                inner.saturating_add(known[&called])
            }
            Node::Stmt(_) => inner,
        }
    }

    /// Whether the statement is a call that ends the program, as on an error path.
    pub fn gives_up(&self, index: usize, stmt: &Stmt, depth: u32) -> bool {
        let StmtKind::Expr(expr) = &stmt.kind else { return false };
        let Some(called) = self.called(index, expr.bare()) else { return false };
        match self.memory.body(called) {
            Some(it) => {
                depth < DEEPEST
                    && it
                        .function
                        .body
                        .statements()
                        .iter()
                        .any(|stmt| self.gives_up(it.unit, stmt, depth + 1))
            }
            None => self.memory.behaviour(called).is_some_and(|it| it.effect == Some(Effect::Exit)),
        }
    }
}
