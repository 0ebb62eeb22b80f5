//! Executes statements. Both ways of a branch are taken, each under its condition.

use super::memory::Value;
use super::numbers::Test;
use super::trace::{Condition, ConditionKind, Scope};
use super::walker::Walker;
use ctree::{ClaimKind, Declaration, Expr, Node, Stmt, StmtKind, Storage, syntax};
use std::ops::Range;

/// Whether the next statement runs. The conditions on that stay open, until whatever the jump leaves has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Next,
    MayJump,
    Jumps,
}

impl<'p> Walker<'_, 'p> {
    pub fn execute(&mut self, stmt: &'p Stmt) -> Flow {
        if self.is_exhausted() {
            return Flow::Jumps;
        }
        match &stmt.kind {
            StmtKind::Empty | StmtKind::Function(_) => {}
            StmtKind::Expr(expr) => drop(self.evaluate(expr)),
            StmtKind::Declaration(declaration) => self.declaration(declaration),
            StmtKind::Block(stmts) => return self.block(stmts),
            StmtKind::If { condition, then, otherwise } => {
                return self.branch(condition, then, otherwise.as_deref());
            }
            StmtKind::Loop(looped) => {
                self.sequential_loop(stmt, looped);
                return self.flow_after(stmt);
            }
            StmtKind::Switch { selector, body } => {
                self.switch(selector, body);
                return self.flow_after(body);
            }
            StmtKind::Case { body, .. } | StmtKind::Default(body) => return self.execute(body),
            StmtKind::Label { body, .. } => {
                self.give_up();
                for (_, object) in self.frame.bindings.clone() {
                    self.forget(object);
                }
                return self.execute(body);
            }
            StmtKind::Goto(_) => {
                self.give_up();
                self.open_doubt();
                return Flow::MayJump;
            }
            StmtKind::Break | StmtKind::Continue => return Flow::Jumps,
            StmtKind::Return(value) => {
                let value = value.as_ref().map(|it| self.evaluate(it));
                self.frame.returned.extend(value);
                return Flow::Jumps;
            }
            StmtKind::Pragma { text, body } if text.starts_with("omp") => {
                self.directive(stmt, text, body.as_deref())
            }
            StmtKind::Pragma { body, .. } => return body.as_ref().map_or(Flow::Next, |it| self.execute(it)),
            StmtKind::Claim(claim) if claim.kind == ClaimKind::Skip => return self.execute(&claim.body),
            // A rewrite has a proof of its own.
            StmtKind::Claim(_) | StmtKind::Template(_) | StmtKind::Opaque(_) => self.skip(Node::Stmt(stmt)),
        }
        Flow::Next
    }

    /// Passes over code that is not understood.
    pub fn skip(&mut self, node: Node<'p>) {
        self.forget_assigned(node);
        self.wait();
    }

    pub fn block(&mut self, stmts: &'p [Stmt]) -> Flow {
        let declared = self.frame.bindings.len();
        let mut flow = Flow::Next;
        for stmt in stmts {
            // Only a label leads on after a jump.
            if flow == Flow::Jumps
                && !syntax::any_stmt(Node::Stmt(stmt), |it| matches!(it.kind, StmtKind::Label { .. }))
            {
                continue;
            }
            flow = match (flow, self.execute(stmt)) {
                (Flow::Next, own) | (_, own @ Flow::Jumps) => own,
                _ => Flow::MayJump,
            };
        }
        self.undeclare(declared);
        flow
    }

    fn declaration(&mut self, declaration: &'p Declaration) {
        for declarator in &declaration.declarators {
            let storage = self.unit().symbols[declarator.symbol].storage();
            if matches!(storage, Some(Storage::Automatic | Storage::Register)) {
                let value = declarator.initializer.as_ref().map(|it| self.evaluate(it));
                self.declare(declarator.symbol, value);
            }
        }
    }

    fn branch(&mut self, condition: &'p Expr, then: &'p Stmt, otherwise: Option<&'p Stmt>) -> Flow {
        let first_read = self.trace.accesses.len();
        let test = self.test(condition);
        let reads = first_read..self.trace.accesses.len();
        match test.as_constant() {
            Some(true) => return self.execute(then),
            Some(false) => return otherwise.map_or(Flow::Next, |it| self.execute(it)),
            None => {}
        }
        let values = self.values.clone();
        let locks = self.locks.clone();
        let first = self.way(test.clone(), reads.clone(), Some(then));
        let first_values = std::mem::replace(&mut self.values, values);
        let first_locks = std::mem::replace(&mut self.locks, locks);
        let second = self.way(test.negated(), reads, otherwise);
        // A lock that may be held may protect.
        for lock in first_locks {
            if !self.locks.contains(&lock) {
                self.locks.push(lock);
            }
        }
        if second == Flow::Jumps {
            self.values = first_values;
        } else if first != Flow::Jumps {
            for (object, value) in first_values {
                if self.values.get(&object) != Some(&value) {
                    self.forget(object);
                }
            }
        }
        match (first, second) {
            (Flow::Next, Flow::Next) | (Flow::Jumps, Flow::Jumps) => return first,
            (Flow::Jumps, Flow::Next) => self.open_condition(test.negated(), ConditionKind::Branch),
            (Flow::Next, Flow::Jumps) => self.open_condition(test, ConditionKind::Branch),
            _ => self.open_doubt(),
        }
        Flow::MayJump
    }

    fn way(&mut self, test: Test, reads: Range<usize>, stmt: Option<&'p Stmt>) -> Flow {
        let Some(stmt) = stmt else { return Flow::Next };
        let depth = self.path.len();
        self.open(Scope::When(Condition { test, kind: ConditionKind::Branch, is_uniform: false, reads }));
        let flow = self.execute(stmt);
        self.path.truncate(depth);
        flow
    }

    fn switch(&mut self, selector: &'p Expr, body: &'p Stmt) {
        self.evaluate(selector);
        let declared = self.frame.bindings.len();
        for stmt in body.statements() {
            self.forget_assigned(Node::Stmt(body));
            let test = self.unknown_test();
            self.way(test, 0..0, Some(stmt));
        }
        self.undeclare(declared);
        self.forget_assigned(Node::Stmt(body));
    }

    /// After a loop, or the body of a `switch`, which some jumps leave behind.
    fn flow_after(&mut self, stmt: &Stmt) -> Flow {
        let returns = syntax::any_stmt(Node::Stmt(stmt), |it| {
            matches!(it.kind, StmtKind::Return(_) | StmtKind::Goto(_))
        });
        if !returns && !syntax::jumps(stmt, &StmtKind::Continue) {
            return Flow::Next;
        }
        // It may return in an iteration that was not walked.
        self.frame.returned.push(Value::Other);
        self.open_doubt();
        Flow::MayJump
    }
}
