//! Replays that may end the round, such as `if (++cluster->members % 256 == 0) recentre(cluster);`.
//!
//! The condition needs what each iteration changes, so only the commit can tell whether the store that a search sees is made.
//! If it is, the later iterations of the log are dropped. No load of its own iteration may follow it.

use super::{Cloner, Event};
use crate::access_strategy::{Access, Kind};
use crate::slice::Slice;
use ctree::{Node, Stmt, StmtKind, build};
use std::collections::BTreeSet;

impl<'p> Cloner<'_, 'p> {
    fn writes_seen(&self, slice: &Slice, node: Node<'p>) -> bool {
        self.mod_ref.footprint(self.here.index, node, &[]).writes.iter().any(|it| slice.is_seen(it))
    }

    /// The branches of a replayed statement that end the round. They have all its stores that a load could see.
    pub(super) fn ending_branches(&self, slice: &Slice, stmt: &'p Stmt) -> Vec<&'p Stmt> {
        let mut branches = Vec::new();
        let StmtKind::If { condition, .. } = &stmt.kind else { return branches };
        if slice.may_end_rounds {
            let touched = self.mod_ref.footprint(self.here.index, Node::Expr(condition), &[]).touches;
            let lacks = touched.iter().any(|it| !slice.needed.contains(it) && self.mod_ref.may_change(it));
            if !(lacks && self.collect_branches(slice, stmt, &mut branches)) {
                branches.clear();
            }
        }
        branches
    }

    /// Returns false if such a store is in none of the statement's branches.
    fn collect_branches(&self, slice: &Slice, stmt: &'p Stmt, branches: &mut Vec<&'p Stmt>) -> bool {
        match &stmt.kind {
            StmtKind::If { condition, then, otherwise }
                if !self.writes_seen(slice, Node::Expr(condition)) =>
            {
                for branch in [then].into_iter().chain(otherwise) {
                    let known = branches.len();
                    if !self.collect_branches(slice, branch, branches) {
                        branches.truncate(known);
                        branches.push(branch);
                    }
                }
                true
            }
            StmtKind::Block(stmts) => stmts.iter().all(|it| self.collect_branches(slice, it, branches)),
            _ => !self.writes_seen(slice, Node::Stmt(stmt)),
        }
    }

    /// The clone of a branch, which in a replay may have to end the round first.
    pub(super) fn branch_statement(&mut self, branch: &'p Stmt) -> Box<Stmt> {
        let ends = self.here.replay.as_ref().is_some_and(|it| it.ends_at(branch));
        let cloned = self.statement(branch);
        Box::new(if ends { build::block(vec![self.stmt("end_round", &[]), cloned]) } else { cloned })
    }

    /// In the events or in those of their callees.
    fn any_event(&self, events: &[Event], wanted: impl Fn(&Event) -> bool) -> bool {
        let mut seen = BTreeSet::new();
        let mut pending = Vec::from_iter(events);
        while let Some(event) = pending.pop() {
            match event {
                _ if wanted(event) => return true,
                Event::Call(function, _) if seen.insert(function) => {
                    pending.extend(&self.clones[function].events)
                }
                _ => {}
            }
        }
        false
    }

    fn may_end(&self, events: &[Event]) -> bool {
        self.any_event(events, Event::may_end_round)
    }

    /// Whether they make such a load of something that the loop changes.
    pub(super) fn load_changing(&self, events: &[Event], is_such: impl Fn(&Access) -> bool) -> bool {
        self.any_event(events, |event| match event {
            Event::Access(it, _) => {
                it.kind == Kind::Load && is_such(it) && self.mod_ref.may_change(&it.region)
            }
            _ => false,
        })
    }

    fn may_see(&self, events: &[Event]) -> bool {
        self.load_changing(events, |_| true)
    }

    /// Whether one of the operands, whose events start at these indices, may end the round before another's load.
    pub(super) fn may_end_among(&self, starts: &[usize]) -> bool {
        let events = &self.here.events;
        let ends = starts.iter().skip(1).copied().chain([events.len()]);
        self.slice.is_some_and(|it| it.may_end_rounds)
            && starts.iter().zip(ends).any(|(&start, end)| {
                self.may_end(&events[start..end])
                    && (self.may_see(&events[starts[0]..start]) || self.may_see(&events[end..]))
            })
    }

    /// Whether a load may follow a replay that has ended the round, in the iteration that has been cloned.
    pub fn may_load_after_end(&self) -> bool {
        let is_out_of_order = |events: &[Event], body: &Stmt| {
            let Some(first) = (0..events.len()).find(|at| self.may_end(&events[*at..=*at])) else {
                return false;
            };
            let loops = events.iter().enumerate().skip(first).filter_map(|(at, event)| match event {
                Event::Loop { events, .. } => Some(at.saturating_sub(*events)),
                _ => None,
            });
            let may_jump_back = !crate::frame::labels_in(Node::Stmt(body)).is_empty();
            let start = if may_jump_back { 0 } else { loops.fold(first + 1, usize::min) };
            self.may_see(&events[start..])
        };
        is_out_of_order(&self.here.events, &self.mod_ref.site.looped.body)
            || self.clones.iter().any(|(function, clone)| {
                let definition = self.mod_ref.memory.body(*function);
                definition.is_some_and(|it| is_out_of_order(&clone.events, &it.function.body))
            })
    }
}
