//! Executes loops. A counted one is walked once, for any value of its counter. One that has barriers or tasks, or is
//! not counted, is walked for its first iterations, so that each barrier and task in the trace happens once.

use super::index::Scan;
use super::memory::Value;
use super::numbers::{Number, Test, VariableId};
use super::stmts::Flow;
use super::trace::{ConditionKind, Scope};
use super::walker::Walker;
use ctree::{Advance, CountedLoop, Loop, LoopKind, Node, Stmt, syntax};

/// Enough for one iteration to meet the next.
const ROUNDS: usize = 2;
const ORDERING: [&str; 9] =
    ["barrier", "for", "single", "sections", "loop", "distribute", "task", "taskloop", "taskwait"];

impl<'p> Walker<'_, 'p> {
    pub fn sequential_loop(&mut self, stmt: &'p Stmt, looped: &'p Loop) {
        let depth = self.path.len();
        let declared = self.frame.bindings.len();
        let scan = self.region.as_ref().map(|_| self.index.scan(self.frame.unit, Node::Stmt(stmt)));
        if let Some(initial) = &looped.initial {
            self.execute(initial);
        }
        let is_ordering = scan.as_ref().is_some_and(|it| it.has_any(&ORDERING));
        let unstable = self.region.as_ref().map(|it| it.unstable.clone());
        if !is_ordering && self.open_range(looped).is_some() {
            self.any_iteration(&looped.body);
            if let (Some(region), Some(unstable)) = (&mut self.region, unstable) {
                region.unstable.extend(unstable);
            }
        } else if let Some(scan) = scan {
            self.first_iterations(looped, &scan);
        } else {
            self.forget_assigned(Node::Stmt(stmt));
            self.execute(&looped.body);
        }
        self.path.truncate(depth);
        self.forget_assigned(Node::Stmt(stmt));
        self.undeclare(declared);
    }

    /// Sets the index for any iteration, if the loop is counted. Its first clause must have run.
    pub fn open_range(&mut self, looped: &'p Loop) -> Option<VariableId> {
        let unit = self.unit();
        let counted = CountedLoop::of(looped)?;
        let bound = counted.bound()?;
        let changed = syntax::assigned_in(unit, Node::Stmt(&looped.body));
        let mut header =
            Node::Expr(counted.condition).children().into_iter().chain(looped.step.iter().map(Node::Expr));
        if header.any(|it| !syntax::named_in(it).is_disjoint(&changed))
            || syntax::assigns(bound.limit)
            || syntax::mentions(bound.limit, counted.index)
            || !syntax::exits(looped).is_empty()
        {
            return None;
        }
        let index = self.bound_object(counted.index)?;
        let Value::Number(first) = self.values.get(&index)?.clone() else { return None };
        let step = match counted.advance {
            Advance::Increment => 1,
            Advance::Decrement => -1,
            Advance::Add(amount) => self.number(amount).as_constant()?,
            Advance::Subtract(amount) => -self.number(amount).as_constant()?,
            Advance::Assign(_) => return None,
        };
        if step == 0 || bound.is_upper() != (step > 0) {
            return None;
        }
        let distance = self.number(bound.limit).minus(&first).times(step.signum());
        let span = distance.minus(&i128::from(!bound.is_inclusive()).into());
        let counter = self.open_counter(first.clone(), span, step.abs());
        self.values.insert(index, Value::Number(first.plus(&Number::from(counter).times(step))));
        // If another thread changes the index, that is a race already.
        if let Some(region) = &mut self.region {
            region.unstable.remove(&index);
        }
        Some(counter)
    }

    pub fn open_counter(&mut self, start: Number, span: Number, stride: i128) -> VariableId {
        let counter = self.variable(self.now() + 1, false);
        let left = span.minus(&Number::from(counter).times(stride));
        let test = Test::All(vec![Test::NotNegative(counter.into()), Test::NotNegative(left)]);
        self.open_condition(test, ConditionKind::Range { counter, start, span, stride });
        counter
    }

    pub fn any_iteration(&mut self, body: &'p Stmt) {
        let first_access = self.trace.accesses.len();
        let locks = self.locks.len();
        self.forget_assigned(Node::Stmt(body));
        self.execute(body);
        if self.locks.len() != locks {
            self.give_up();
        }
        // A wait late in one iteration comes before all of the next.
        if self.has_waited() {
            self.trace.accesses.iter_mut().skip(first_access).for_each(|it| it.has_waited = true);
        }
    }

    fn first_iterations(&mut self, looped: &'p Loop, scan: &Scan) {
        let has_exits = !syntax::exits(looped).is_empty();
        let may_spin = scan.may_signal() && (has_exits || CountedLoop::of(looped).is_none());
        for round in 0..ROUNDS {
            let test = match &looped.condition {
                Some(condition) if round > 0 || looped.kind != LoopKind::Do => self.test(condition),
                _ => Test::TRUE,
            };
            if test.as_constant() == Some(false) {
                return;
            }
            // Its condition may have been a signal.
            if may_spin && test.as_constant().is_none() {
                self.wait();
            }
            let start = match CountedLoop::of(looped).map(|it| self.value_of_variable(it.index)) {
                Some(Value::Number(index)) if round == 0 => Some(index),
                _ => None,
            };
            self.open_condition(test, ConditionKind::Round { is_alone: self.is_alone(), start });
            let depth = self.path.len();
            let flow = self.execute(&looped.body);
            self.path.truncate(depth);
            if flow != Flow::Next {
                self.forget_assigned(Node::Stmt(&looped.body));
                if has_exits {
                    self.open_doubt();
                }
            }
            if let Some(step) = &looped.step {
                self.evaluate(step);
            }
        }
        // The iterations that were not walked may do any of this.
        if may_spin {
            self.wait();
        }
        if scan.has_barrier {
            self.barrier();
        }
        if scan.has_any(&["taskwait", "depend"]) {
            self.end_tasks_since(0);
        }
    }

    /// Whether just one thread of the team runs this.
    fn is_alone(&self) -> bool {
        let team = self.team(false).unwrap_or(0);
        self.path.iter().any(|id| *id > team && matches!(self.trace.scopes[*id], Scope::Once { .. }))
    }
}
