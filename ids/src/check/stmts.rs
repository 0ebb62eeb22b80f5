//! Statements.

use super::{Checker, Step, StepKind, completes, lookup};
use crate::source::{At, Located};
use crate::tree::*;
use crate::types::{BOOL, INT, Type};
use std::collections::BTreeSet;

impl Checker<'_> {
    /// Statements that cannot be reached are checked, and left out.
    pub(super) fn steps(&mut self, stmts: &[Stmt]) -> Located<Vec<Step>> {
        let mut steps = Vec::new();
        let mut reached = None;
        // These belong before the statement whose body this is.
        let outer = std::mem::take(&mut self.pending);
        for stmt in stmts {
            let kinds = self.stmt(stmt)?;
            let defined = self.pending.drain(..).map(StepKind::Define);
            let new: Vec<Step> = defined.chain(kinds).map(|kind| Step { kind, at: stmt.at }).collect();
            if reached.is_none() {
                reached = (!completes(&new)).then(|| {
                    self.out.variables.iter().map(|it| (it.mentions, it.writes)).collect::<Vec<_>>()
                });
                steps.extend(new);
            }
        }
        self.pending = outer;
        for (variable, counts) in self.out.variables.iter_mut().zip(reached.unwrap_or_default()) {
            (variable.mentions, variable.writes) = counts;
        }
        Ok(steps)
    }

    fn body(&mut self, stmts: &[Stmt], is_in_loop: bool) -> Located<Vec<Step>> {
        let outer = std::mem::replace(&mut self.is_in_loop, is_in_loop);
        let steps = self.scoped(|it| it.steps(stmts));
        self.is_in_loop = outer;
        steps
    }

    /// Checks a statement, and returns the steps that it stands for.
    fn stmt(&mut self, stmt: &Stmt) -> Located<Vec<StepKind>> {
        let at = stmt.at;
        Ok(vec![match &stmt.kind {
            StmtKind::Comment(text) => StepKind::Comment(text.clone()),
            StmtKind::Declare(it) => {
                return Ok(self.declare(it)?.into_iter().map(StepKind::Define).collect());
            }
            StmtKind::Do(it) => StepKind::Do(self.effect(it)?),
            StmtKind::If(condition, then, otherwise) => StepKind::If(
                self.value_as(condition, &BOOL)?,
                self.body(then, self.is_in_loop)?,
                self.body(otherwise, self.is_in_loop)?,
            ),
            StmtKind::For(count, body) => self.scoped(|it| it.count(count, body))?,
            StmtKind::While(condition, step, body) => {
                let condition = self.value_as(condition, &BOOL)?;
                let step = step.as_ref().map(|it| self.effect(it)).transpose()?;
                if let Some(step) =
                    step.as_ref().filter(|it| matches!(it.kind, ExprKind::Meant(Meaning::Operator(_), _)))
                {
                    return step.at.fail("a STEP is an assignment, or a call of a scheme");
                }
                StepKind::Loop { first: None, condition, step, body: self.body(body, true)? }
            }
            StmtKind::Repeat(body, until) => {
                let goes_on = match &until.kind {
                    ExprKind::Unary(operator, inner) if operator == "!" => (**inner).clone(),
                    _ => Expr::unary("!", until.clone()),
                };
                StepKind::Repeat(self.body(body, true)?, self.value_as(&goes_on, &BOOL)?)
            }
            StmtKind::Block(body) => StepKind::Block(self.body(body, self.is_in_loop)?),
            StmtKind::Parallel(range, branches) => {
                self.scoped(|it| it.parallel(range.as_deref(), branches, at))?
            }
            StmtKind::Wait(condition) => self.wait(condition)?,
            StmtKind::Return(_) if !self.captures.is_empty() => {
                return at.fail("RETURN cannot leave a PARALLEL");
            }
            StmtKind::Return(value) => match (value, self.out.routines[self.routine].result.clone()) {
                (None, Type::Void) => StepKind::Return(None),
                (Some(_), Type::Void) => {
                    return at.fail("this scheme has no RETURNS in its heading, so it returns no value");
                }
                (None, _) => return at.fail("this scheme must return a value"),
                (Some(value), ty) => StepKind::Return(Some(self.value_as(value, &ty)?)),
            },
            StmtKind::Break | StmtKind::Continue if !self.is_in_loop => {
                return at.fail("there is no loop around this, or a PARALLEL lies between");
            }
            StmtKind::Break => StepKind::Break,
            StmtKind::Continue => StepKind::Continue,
        }])
    }

    fn effect(&mut self, expr: &Expr) -> Located<Expr> {
        let checked = self.expr(expr)?;
        let advice = match &checked.kind {
            ExprKind::Meant(Meaning::Operator(at), _) if self.database.operators[*at].waits() => {
                "this condition stands only after WAIT"
            }
            ExprKind::Meant(Meaning::Operator(_), _) if checked.ty != Type::Void => {
                "this operator gives a value, which is not used"
            }
            ExprKind::Meant(Meaning::Operator(_) | Meaning::Call(_), _) | ExprKind::Apply(_) => {
                return Ok(checked);
            }
            ExprKind::Meant(Meaning::Imported(_), _) if matches!(expr.kind, ExprKind::Call(_)) => {
                return Ok(checked);
            }
            ExprKind::Binary(operator, _) if operator == "," => return Ok(checked),
            ExprKind::Binary(operator, _) if operator == "==" => "this compares; to assign, write `:=`",
            _ if checked.target().is_some() => return Ok(checked),
            _ => "this statement does nothing",
        };
        expr.at.fail(advice)
    }

    /// Checks a counted loop and its body.
    fn count(&mut self, count: &Count, body: &[Stmt]) -> Located<StepKind> {
        let Parameter { name, ty, at } = &count.counter;
        let depth = self.captures.len();
        let counter = Expr { at: *at, ..Expr::name(name) };
        let declared =
            self.visible().find(|it| it.0 == name && ty.is_none()).map(|it| &self.out.variables[it.1]);
        let declared = declared.filter(|it| it.storage != Storage::Constant);
        if declared.is_some_and(|it| depth > if it.is_global { 0 } else { it.depth }) {
            return at.fail(format!(
                "all the threads would count with one `{name}`; write `{name}: int` to give the loop its own"
            ));
        }
        let first = if declared.is_some() {
            StepKind::Do(self.expr(&Expr::assign(":=", counter.clone(), count.first.clone()))?)
        } else {
            let ty = match ty {
                Some(ty) => self.datatype(ty, *at, None)?,
                None => [&count.first, &count.limit]
                    .into_iter()
                    .chain(&count.step)
                    .try_fold(INT, |ty, it| Ok(ty.common(&self.type_of(it)?)))?,
            };
            if !ty.is_number() {
                return at.fail("a loop counts from a number to a number");
            }
            let value = self.value_as(&count.first, &ty)?;
            StepKind::Define(self.define(name, ty, Storage::Plain, Some(value), *at)?)
        };
        if !self.type_of(&counter)?.is_real()
            && count.step.as_ref().map(|it| self.type_of(it)).transpose()?.is_some_and(|it| it.is_real())
        {
            return at.fail("an integer cannot count in steps that are real");
        }
        let is_negative = |it: &Expr| {
            self.fold(it).map_or(matches!(&it.kind, ExprKind::Unary(sign, _) if sign == "-"), |it| it < 0)
        };
        let relation = if count.step.as_ref().is_some_and(is_negative) { ">" } else { "<" };
        let step = match &count.step {
            Some(step) if self.fold(step) == Some(0) => return step.at.fail("a step of 0 never ends"),
            Some(step) => Expr::assign("+=", counter.clone(), step.clone()),
            None => Expr::unary("x++", counter.clone()),
        };
        let condition = self.expr(&Expr::binary(relation, counter, count.limit.clone()))?;
        let step = Some(self.expr(&step)?);
        Ok(StepKind::Loop {
            first: Some(Box::new(Step { kind: first, at: *at })),
            condition,
            step,
            body: self.body(body, true)?,
        })
    }

    pub(super) fn type_of(&mut self, expr: &Expr) -> Located<Type> {
        let pending = self.pending.len();
        let checked = self.value(expr)?;
        self.pending.truncate(pending);
        for id in checked.variables() {
            self.out.variables[id].mentions = self.out.variables[id].mentions.saturating_sub(1);
        }
        Ok(checked.ty)
    }

    /// Several branches become one, which tests the thread's number.
    fn parallel(&mut self, range: Option<&Range>, branches: &[Vec<Stmt>], at: At) -> Located<StepKind> {
        let [first, last] = match range {
            Some(range) => [range.first.clone(), range.last.clone()],
            None => [0, branches.len() as u64 - 1].map(Expr::number),
        };
        let ends = [self.integer(&first)?, self.integer(&last)?];
        self.captures.push(BTreeSet::new());
        let index = match range {
            Some(range) => {
                self.define(&range.index, ends[0].ty.common(&ends[1].ty), Storage::Constant, None, at)?
            }
            None => self.define_hidden("branch", INT, None, at)?,
        };
        let bodies = branches.iter().map(|it| self.body(it, false)).collect::<Located<Vec<_>>>()?;
        let body = bodies.into_iter().enumerate().rev().reduce(|(_, otherwise), (number, then)| {
            let own = Expr { ty: INT, ..Expr::number(number as u64) };
            let test = Expr { ty: BOOL, ..Expr::binary("==", self.mention(index, at), own) };
            (number, vec![Step { kind: StepKind::If(test, then, otherwise), at }])
        });
        Ok(StepKind::Parallel {
            index,
            ends,
            body: body.unwrap_or_default().1,
            captured: self.captures.pop().unwrap_or_default(),
        })
    }

    fn wait(&mut self, condition: &Expr) -> Located<StepKind> {
        let is_variable = |name: &str| lookup(name, self.visible()).is_some();
        let key = match &condition.kind {
            ExprKind::Call(phrase) => phrase.key(),
            ExprKind::Name(name) if !is_variable(name) => name.clone(),
            _ => String::new(),
        };
        if self.database.find(&key).is_some_and(|it| self.database.operators[it].waits()) {
            return Ok(StepKind::Do(self.expr(condition)?));
        }
        let condition = self.value_as(condition, &BOOL)?;
        let parameters = &self.out.routines[self.routine].parameters;
        let is_hidden = |it: &Expr| match &it.kind {
            ExprKind::Meant(Meaning::Variable(id), _) => {
                it.ty.is_address() && (parameters.contains(id) || !it.ty.is_array())
            }
            ExprKind::Meant(Meaning::Call(_) | Meaning::Imported(_), _) | ExprKind::Apply(_) => true,
            _ => it.target().is_some(),
        };
        if let Some(part) = condition.find(&is_hidden) {
            return part.at.fail(
                "WAIT cannot watch this: its condition only reads global variables, \
                 and those declared in its scheme",
            );
        }
        for id in condition.variables() {
            let variable = &mut self.out.variables[id];
            variable.is_watched |= variable.storage != Storage::Constant
                && (variable.is_global || variable.depth < self.captures.len());
        }
        Ok(StepKind::Wait(condition))
    }
}
