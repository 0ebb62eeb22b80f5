//! The slice of a statement.

use super::TEMPLATES;
use super::slicer::{Slicer, result_type};
use super::value::{self, Value};
use ctree::build::{self, word};
use ctree::syntax::{is_zero, jumps};
use ctree::{BinaryOp, Declarator, Expr, ExprKind, Loop, LoopKind, Node, Stmt, StmtKind, Type};

impl<'p> Slicer<'_, 'p> {
    pub fn stmt(&mut self, stmt: &'p Stmt) -> Option<Vec<Stmt>> {
        match &stmt.kind {
            StmtKind::Empty | StmtKind::Pragma { body: None, .. } => Some(Vec::new()),
            StmtKind::Expr(expr) => self.for_effect(expr),
            StmtKind::Declaration(declaration) => {
                let each = declaration.declarators.iter().map(|it| self.declare(it));
                Some(each.collect::<Option<Vec<_>>>()?.concat())
            }
            StmtKind::Block(stmts) => {
                let each = stmts.iter().map(|it| self.stmt(it));
                Some(without_repeats(each.collect::<Option<Vec<_>>>()?.concat()))
            }
            StmtKind::If { condition, then, otherwise } => {
                self.branch(condition, [Some(Node::Stmt(then)), otherwise.as_deref().map(Node::Stmt)])
            }
            StmtKind::Label { body, .. } | StmtKind::Pragma { body: Some(body), .. } => self.stmt(body),
            StmtKind::Loop(looped) if runs_once(looped) => self.stmt(&looped.body),
            // All that follows would decide what else runs.
            _ if self.is_in_doubt => None,
            StmtKind::Loop(looped) => self.looped(looped),
            StmtKind::Switch { selector, body } => {
                let holes = [("selector", self.number(selector)?.into()), ("body", self.stmt(body)?.into())];
                Some(vec![TEMPLATES.stmt("switch", &holes)])
            }
            StmtKind::Case { value, last: None, body } => {
                let value = self.constant(self.unit().value_of(value)?, value.ty);
                Some([vec![TEMPLATES.stmt("case", &[("value", value.into())])], self.stmt(body)?].concat())
            }
            StmtKind::Default(body) => {
                Some([vec![TEMPLATES.stmt("default", &[])], self.stmt(body)?].concat())
            }
            StmtKind::Break | StmtKind::Continue => Some(vec![Stmt::new(stmt.kind.clone())]),
            StmtKind::Return(result) => self.leave(result.as_ref()),
            StmtKind::Case { .. }
            | StmtKind::Goto(_)
            | StmtKind::Function(_)
            | StmtKind::Claim(_)
            | StmtKind::Template(_)
            | StmtKind::Opaque(_) => None,
        }
    }

    /// What `assert` and other macros write as an expression may hold statements.
    fn for_effect(&mut self, expr: &'p Expr) -> Option<Vec<Stmt>> {
        let is_void = *self.unit().types.resolve(expr.ty) == Type::Void;
        match &expr.without_parens().kind {
            ExprKind::Statements(block) => self.stmt(block),
            ExprKind::Cast { operand, .. } if is_void => self.for_effect(operand),
            ExprKind::Binary(BinaryOp::Comma, first, second) => {
                Some([self.for_effect(first)?, self.for_effect(second)?].concat())
            }
            ExprKind::Conditional { condition, then: Some(then), otherwise } => {
                self.branch(condition, [then, otherwise].map(|it| Some(Node::Expr(it))))
            }
            _ => Some(statements(self.value(expr)?.effects())),
        }
    }

    pub fn arm(&mut self, arm: Option<Node<'p>>) -> Option<Vec<Stmt>> {
        match arm {
            Some(Node::Stmt(stmt)) => self.stmt(stmt),
            Some(Node::Expr(expr)) => self.for_effect(expr),
            None => Some(Vec::new()),
        }
    }

    fn branch(&mut self, condition: &'p Expr, arms: [Option<Node<'p>>; 2]) -> Option<Vec<Stmt>> {
        if let Some((tests, taken)) = self.test_of_allocations(condition, arms) {
            return Some([statements(tests), self.arm(taken)?].concat());
        }
        let test = match self.condition(condition)? {
            Value::Number(test) => test,
            data => {
                let [then, otherwise] = self.in_doubt(|it| arms.map(|arm| it.arm(arm)));
                return Some([statements(data.effects()), then?, otherwise?].concat());
            }
        };
        let then = self.arm(arms[0])?;
        let otherwise = self.arm(arms[1])?;
        Some(match (then.is_empty(), otherwise.is_empty()) {
            (true, true) => statements(Value::Number(test).effects()),
            (_, true) => vec![build::when(test, then)],
            (_, false) => vec![build::either(test, then, otherwise)],
        })
    }

    fn looped(&mut self, looped: &'p Loop) -> Option<Vec<Stmt>> {
        let mut stmts = self.arm(looped.initial.as_ref().map(Node::Stmt))?;
        let condition = match &looped.condition {
            Some(condition) => self.condition(condition)?,
            None => Value::Number(word(1)),
        };
        let Value::Number(condition) = condition else { return None };
        let mut holes = vec![("condition", condition.into()), ("body", self.stmt(&looped.body)?.into())];
        let mut template = if looped.kind == LoopKind::Do { "do" } else { "while" };
        if let Some(step) = &looped.step {
            let mut effects = self.value(step)?.effects();
            if let Some(last) = effects.pop() {
                holes.push(("step", value::sequence(effects, last).into()));
                template = "for";
            }
        }
        stmts.push(TEMPLATES.stmt(template, &holes));
        Some(stmts)
    }

    fn leave(&mut self, result: Option<&'p Expr>) -> Option<Vec<Stmt>> {
        let value = match result {
            Some(result) => self.value(result)?,
            None => Value::Data(Vec::new()),
        };
        let function = self.object(self.definition.function.symbol);
        Some(match self.flow(function, self.unit(), result_type(self.definition, self.unit())?, value) {
            Ok(code) => vec![TEMPLATES.stmt("return_value", &[("value", code.into())])],
            Err(effects) => [statements(effects), vec![TEMPLATES.stmt("return", &[])]].concat(),
        })
    }

    pub fn declare(&mut self, declarator: &'p Declarator) -> Option<Vec<Stmt>> {
        if self.unit().symbols[declarator.symbol].has_attribute("cleanup") {
            return None;
        }
        let mut effects = self.all_dropped(&declarator.written.lengths)?.effects();
        let is_automatic = self.whole.objects[self.object(declarator.symbol)].frame.is_some();
        if let Some(initializer) = declarator.initializer.as_ref().filter(|_| is_automatic) {
            let value = self.value(initializer)?;
            effects.extend(self.set(declarator.symbol, None, value).effects());
        }
        Some(statements(effects))
    }
}

/// As `do { ... } while (0)` does.
pub fn runs_once(looped: &Loop) -> bool {
    looped.kind == LoopKind::Do
        && looped.condition.as_ref().is_some_and(is_zero)
        && !jumps(&looped.body, &StmtKind::Break)
        && !jumps(&looped.body, &StmtKind::Continue)
}

fn statements(effects: Vec<Expr>) -> Vec<Stmt> {
    effects.into_iter().map(value::statement).collect()
}

/// One note of an access is enough, as long as no variable has changed.
fn without_repeats(stmts: Vec<Stmt>) -> Vec<Stmt> {
    let mut kept: Vec<Stmt> = Vec::new();
    for stmt in stmts {
        if !kept.iter().rev().take_while(|it| value::is_plain_note(it)).any(|it| *it == stmt) {
            kept.push(stmt);
        }
    }
    kept
}
