//! Rewrites what a scheme takes from C into what C++ or Java can say. Other schemes stay as they are.
//!
//! [`arrays`] serves both targets: it leaves no pointer to an array, and no array that is used as a pointer.
//! [`java`] then replaces the pointers, the records' values and the unsigned numbers.

mod addresses;
mod arrays;
mod build;
mod java;

use crate::check::{Checked, Step, StepKind};
use crate::operators::{Database, Target};
use crate::source::Located;
use crate::tree::Expr;

pub fn lower(checked: &Checked, database: &Database, target: Target) -> Located<Checked> {
    let flat = arrays::flatten(checked, target)?;
    if target == Target::Java { java::lower(&flat, database) } else { Ok(flat) }
}

/// One rewriting of all the expressions of a program.
trait Pass {
    fn value(&mut self, it: &Expr) -> Located<Expr>;

    /// An expression whose value is not used.
    fn effect(&mut self, it: &Expr) -> Located<Expr>;

    /// Rewrites a variable's type and initial value.
    fn define(&mut self, id: usize) -> Located<()>;

    /// Takes the variables that the pass has made up since the last call.
    fn temporaries(&mut self) -> Vec<usize> {
        Vec::new()
    }

    /// Each temporary is defined just before its step, so that no two threads share one.
    fn steps(&mut self, steps: &[Step]) -> Located<Vec<Step>> {
        let mut all = Vec::new();
        for step in steps {
            let mut own = self.head(step)?;
            all.extend(
                self.temporaries().into_iter().map(|id| Step { kind: StepKind::Define(id), at: step.at }),
            );
            match &mut own.kind {
                StepKind::If(_, then, otherwise) => {
                    *then = self.steps(then)?;
                    *otherwise = self.steps(otherwise)?;
                }
                StepKind::Loop { body, .. } | StepKind::Parallel { body, .. } => *body = self.steps(body)?,
                StepKind::Repeat(body, _) | StepKind::Block(body) => *body = self.steps(body)?,
                StepKind::Comment(_) | StepKind::Define(_) | StepKind::Do(_) | StepKind::Wait(_) => {}
                StepKind::Return(_) | StepKind::Break | StepKind::Continue => {}
            }
            all.push(own);
        }
        Ok(all)
    }

    /// Rewrites a step's own expressions, and leaves its bodies.
    fn head(&mut self, step: &Step) -> Located<Step> {
        let mut own = step.clone();
        match &mut own.kind {
            StepKind::Define(id) => self.define(*id)?,
            StepKind::Do(it) => *it = self.effect(it)?,
            StepKind::If(it, ..)
            | StepKind::Repeat(_, it)
            | StepKind::Wait(it)
            | StepKind::Return(Some(it)) => {
                *it = self.value(it)?;
            }
            StepKind::Loop { first, condition, step, .. } => {
                *first = first.as_ref().map(|it| self.head(it).map(Box::new)).transpose()?;
                *condition = self.value(condition)?;
                *step = step.as_ref().map(|it| self.effect(it)).transpose()?;
            }
            StepKind::Parallel { ends, .. } => *ends = [self.value(&ends[0])?, self.value(&ends[1])?],
            StepKind::Comment(_) | StepKind::Block(_) | StepKind::Return(None) => {}
            StepKind::Break | StepKind::Continue => {}
        }
        Ok(own)
    }
}

/// Every expression of a program, and every operand in them.
fn all_exprs(checked: &Checked) -> Vec<&Expr> {
    let steps = checked.routines.iter().flat_map(|it| &it.body).flat_map(Step::nested);
    let globals = checked.variables.iter().filter(|it| it.is_global).flat_map(|it| &it.value);
    let mut all = Vec::from_iter(steps.flat_map(|it| checked.exprs_of(it)).chain(globals));
    let mut next = 0;
    while let Some(it) = all.get(next) {
        all.extend(it.children());
        next += 1;
    }
    all
}

/// The variables that no step defines.
fn globals_and_parameters(checked: &Checked) -> Vec<usize> {
    let globals = (0..checked.variables.len()).filter(|id| checked.variables[*id].is_global);
    globals.chain(checked.routines.iter().flat_map(|it| it.parameters.clone())).collect()
}
