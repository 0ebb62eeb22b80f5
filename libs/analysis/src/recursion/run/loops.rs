//! Loops. The invariant holds wherever the condition is about to be true, so exits keep all that their last iteration knew.

use super::Runner;
use super::branches::Outcomes;
use super::invariants::Guess;
use super::sentinels::Scan;
use super::state::{Facts, Key, Poly, State, Value};
use super::stmts::Flow;
use ctree::syntax::{assigned, assigned_in, assigns, declarators_in, named_in, walk_exprs};
use ctree::{BinaryOp, Expr, ExprKind, Loop, LoopKind, Node, Stmt, SymbolId};
use std::collections::BTreeSet;

/// The parts of a loop that run more than once.
fn repeated(looped: &Loop) -> impl Iterator<Item = Node<'_>> {
    looped.condition.iter().chain(&looped.step).map(Node::Expr).chain([Node::Stmt(&looped.body)])
}

impl<'p> Runner<'_, 'p> {
    pub(super) fn repeat(
        &mut self,
        mut states: Vec<State<'p>>,
        stmt: &'p Stmt,
        looped: &'p Loop,
    ) -> Flow<'p> {
        if let Some(initial) = &looped.initial {
            states = self.stmt(states, initial).next;
        }
        let mut changed = BTreeSet::from_iter(repeated(looped).flat_map(|it| assigned_in(self.unit(), it)));
        // An array stays where it is.
        changed.retain(|it| !self.unit().types.is_array(self.unit().symbols[*it].ty));
        let mut flow = Flow::default();
        for mut entry in states {
            self.settle(&mut entry);
            let scans = self.scans_in(&entry, looped, &changed);
            self.scans += usize::from(!scans.is_empty());
            flow.add(self.repeat_from(entry, stmt, looped, &changed, scans.clone()));
            self.scans -= usize::from(!scans.is_empty());
        }
        looped.initial.iter().for_each(|it| self.leave_scope(&mut flow, it));
        flow
    }

    fn go_on(&mut self, state: State<'p>, looped: &'p Loop) -> Outcomes<'p> {
        match &looped.condition {
            Some(condition) => self.test(state, condition),
            None => Outcomes { yes: vec![state], no: Vec::new() },
        }
    }

    /// Runs something without logging its accesses.
    pub(super) fn aside<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let mark = (self.log.accesses.len(), self.log.calls.len());
        let result = run(self);
        self.log.accesses.truncate(mark.0);
        self.log.calls.truncate(mark.1);
        result
    }

    fn repeat_from(
        &mut self,
        mut entry: State<'p>,
        stmt: &'p Stmt,
        looped: &'p Loop,
        changed: &BTreeSet<SymbolId>,
        mut scans: Vec<Scan<'p>>,
    ) -> Flow<'p> {
        let is_tested_first = looped.kind != LoopKind::Do;
        let first = match is_tested_first {
            true => self.go_on(entry.clone(), looped),
            false => Outcomes { yes: vec![entry.clone()], no: Vec::new() },
        };
        if first.yes.is_empty() {
            return Flow::on(first.no);
        }
        scans.retain(|scan| self.find_sentinel(&mut entry, scan));
        let mut guess = self.first_guess(&entry, stmt, looped, changed, &scans);
        for state in &first.yes {
            guess.weaken(self, &entry, &state.facts, Some(0.into()));
        }
        loop {
            let mark = (self.log.accesses.len(), self.log.calls.len(), self.exposed.len());
            let (mut flow, holds) = self.iterate(&mut guess, looped, &scans);
            if holds && self.exposed.len() == mark.2 || self.is_exhausted() {
                flow.next.iter_mut().for_each(|state| self.leave_loop(state, &entry, &scans));
                flow.next.extend(first.no);
                return flow;
            }
            self.log.accesses.truncate(mark.0);
            self.log.calls.truncate(mark.1);
        }
    }

    fn leave_loop(&self, state: &mut State<'p>, entry: &State<'p>, scans: &[Scan<'p>]) {
        scans.iter().for_each(|scan| drop(state.values.remove(&scan.key())));
        self.settle(state);
        // What its last iteration has read of a board would only split later paths.
        state.cells.retain(|it| {
            !self.options.boards.contains(&it.base) || it.original.is_some() || entry.cells.contains(it)
        });
    }

    /// One iteration from the guess, which is weakened to hold after it too. Also returns whether it did already.
    fn iterate(&mut self, guess: &mut Guess<'p>, looped: &'p Loop, scans: &[Scan<'p>]) -> (Flow<'p>, bool) {
        let is_tested_first = looped.kind != LoopKind::Do;
        let mut head = guess.state(self);
        scans.iter().for_each(|scan| self.place_sentinel(&mut head, scan));
        let starts = if is_tested_first { self.aside(|it| it.go_on(head, looped).yes) } else { vec![head] };
        let Flow { next, breaks, continues, returns } = self.stmt(starts, &looped.body);
        let mut ends = self.reduce(next.into_iter().chain(continues).collect());
        if let Some(step) = &looped.step {
            ends = self.effect(ends, step);
        }
        let mut flow = Flow { next: breaks, returns, ..Flow::default() };
        let mut holds = true;
        for end in ends {
            let outcomes = self.go_on(end.clone(), looped);
            flow.next.extend(outcomes.no);
            for again in outcomes.yes {
                let mut state =
                    if is_tested_first { State { facts: again.facts, ..end.clone() } } else { again };
                for scan in scans {
                    self.find_sentinel(&mut state, scan);
                }
                holds &= guess.weaken(self, &state, &state.facts, Some(Poly::from(guess.trips) + 1));
                holds &= self.keep_memory(&mut guess.common, &state, &state.facts);
            }
        }
        (flow, holds)
    }

    /// Drops from the loop's head what an iteration does not keep. Returns whether that is nothing.
    fn keep_memory(&mut self, head: &mut State<'p>, end: &State<'p>, facts: &Facts) -> bool {
        self.check_restored(end, facts, &head.cells);
        let before = head.cells.len() + head.stored.len();
        let is_kept = |cell: &super::state::Cell<'p>| {
            end.cells.iter().any(|it| {
                it.address == cell.address
                    && it.ty == cell.ty
                    && self.are_equal(facts, &it.value, &cell.value)
            })
        };
        for lost in Vec::from_iter(head.cells.extract_if(.., |it| !is_kept(it))) {
            self.lose(&lost);
        }
        head.stored.retain(|it| end.stored.contains(it));
        head.cells.len() + head.stored.len() == before
    }

    fn first_guess(
        &mut self,
        entry: &State<'p>,
        stmt: &'p Stmt,
        looped: &'p Loop,
        changed: &BTreeSet<SymbolId>,
        scans: &[Scan<'p>],
    ) -> Guess<'p> {
        let mut data = BTreeSet::new();
        let mut steps = Vec::new();
        let mut operands: Vec<&'p Expr> = Vec::new();
        for node in repeated(looped) {
            walk_exprs(node, &mut |expr| match (&expr.kind, assigned(expr).and_then(Expr::as_name)) {
                (ExprKind::Assign { value, .. }, Some(target)) if Self::is_data(value) => {
                    data.extend([target])
                }
                (
                    ExprKind::Assign { op: Some(op @ (BinaryOp::Add | BinaryOp::Sub)), value, .. },
                    Some(target),
                ) => {
                    steps.push((target, Some(&**value), if *op == BinaryOp::Add { 1 } else { -1 }));
                }
                (ExprKind::Unary(op, _), Some(target)) => {
                    steps.extend(op.step().map(|sign| (target, None, sign)))
                }
                (ExprKind::Binary(op, left, right), _) if op.is_comparison() => {
                    operands.extend([&**left, &**right])
                }
                _ => {}
            });
        }
        let inner =
            BTreeSet::from_iter(declarators_in(Node::Stmt(&looped.body)).into_iter().map(|it| it.symbol));
        let key = |symbol: &SymbolId| Key::Variable(self.object(*symbol));
        let mut changing = Vec::from_iter(changed.iter().map(|it| (key(it), !data.contains(it))));
        changing.extend(scans.iter().map(|it| (it.key(), true)));
        let named = BTreeSet::from_iter(named_in(Node::Stmt(stmt)).difference(&data).map(key));
        let is_wanted = |key: &Key| named.contains(key) || matches!(key, Key::Sentinel(_));
        let mut steady =
            Vec::from_iter(entry.values.iter().filter(|it| is_wanted(it.0)).map(|it| it.1.clone()));
        let mut amounts = Vec::new();
        if self.options.is_exact {
            let is_steady = |expr: &Expr| {
                named_in(Node::Expr(expr)).iter().all(|it| !changed.contains(it) && !inner.contains(it))
            };
            for operand in operands.into_iter().filter(|it| is_steady(it)) {
                steady.extend(self.peek(entry, operand));
            }
            // Counting the iterations helps only where some step is not one.
            for (target, amount, sign) in steps.iter().filter(|_| steps.iter().any(|it| it.1.is_some())) {
                let amount = amount.map_or(Some(Value::Number(1.into())), |it| {
                    self.peek(entry, it).filter(|_| is_steady(it))
                });
                amounts.extend(
                    amount
                        .as_ref()
                        .and_then(Value::poly)
                        .map(|it| (Key::Variable(self.object(*target)), it * *sign)),
                );
            }
        }
        let mut guess = Guess::new(self, entry.clone(), &changing, steady);
        guess.add_progress(&amounts);
        guess
    }

    /// The value of an expression that does nothing and needs no memory. It only goes into guesses.
    pub(super) fn peek(&mut self, state: &State<'p>, expr: &'p Expr) -> Option<Value<'p>> {
        if assigns(expr) || Self::is_data(expr) {
            return None;
        }
        let mut results = self.aside(|it| it.value(state.clone(), expr));
        results.pop().filter(|_| results.is_empty()).map(|it| it.1)
    }
}
