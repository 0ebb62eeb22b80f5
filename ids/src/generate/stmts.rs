//! Statements.

use super::{Generator, indented, lines_of};
use crate::check::{Step, StepKind, completes};
use crate::operators::Target;
use crate::precedence::{ASSIGNMENT, CHOICE};
use crate::source::{At, Located};
use crate::tree::{Expr, ExprKind, Meaning, Storage};
use crate::types::Type;
use minijinja::context;

fn braced(head: String, body: Vec<String>, tail: &str) -> Vec<String> {
    [head].into_iter().chain(indented(body)).chain([tail.to_owned()]).collect()
}

impl Generator<'_> {
    pub(super) fn block(&mut self, steps: &[Step], is_loop: bool) -> Located<Vec<String>> {
        self.blocks.push((is_loop, Vec::new()));
        let mut lines = Vec::new();
        for step in steps {
            let mut own = self.step(step)?;
            for line in own.iter_mut().take(1).filter(|it| !it.starts_with("//")) {
                *line += &self.mark(step.at);
            }
            lines.extend(own);
        }
        lines.extend(self.frees(usize::from(completes(steps))));
        self.blocks.pop();
        Ok(lines)
    }

    fn mark(&self, at: At) -> String {
        match self.sources.get(at.file) {
            Some(source) if self.settings.marks_lines => {
                let (line, column) = source.line_and_column(at.offset);
                format!(" /* @{}:{line}:{column} */", source.path.replace("*/", "_/"))
            }
            _ => String::new(),
        }
    }

    /// For leaving so many blocks.
    fn frees(&self, blocks: usize) -> Vec<String> {
        self.blocks
            .iter()
            .rev()
            .take(blocks)
            .flat_map(|it| &it.1)
            .map(|name| format!("free({name});"))
            .collect()
    }

    fn branches(&mut self, condition: &Expr, then: &[Step], otherwise: &[Step]) -> Located<Vec<String>> {
        let head = format!("if ({}) {{", self.expr(condition, CHOICE)?);
        let mut lines = braced(head, self.block(then, false)?, "}");
        let end = lines.len() - 1;
        let mut rest = self.block(otherwise, false)?;
        match otherwise {
            [] => {}
            [Step { kind: StepKind::If(..), .. }] => lines[end] = format!("}} else {}", rest.remove(0)),
            _ => {
                lines[end] = "} else {".to_owned();
                rest = indented(rest).chain(["}".to_owned()]).collect();
            }
        }
        Ok([lines, rest].concat())
    }

    /// The lines of one step in the target language.
    fn step(&mut self, step: &Step) -> Located<Vec<String>> {
        let loop_depth = self.blocks.iter().rev().position(|it| it.0).map_or(0, |it| it + 1);
        Ok(match &step.kind {
            // A backslash could join lines in C, or start an escape in Java.
            StepKind::Comment(text) => vec![format!(
                "// {}",
                text.replace('\\', "/").replace("??/", "?/").replace(|it: char| !it.is_ascii(), "?")
            )],
            StepKind::Define(id) => self.definition(*id)?,
            StepKind::Do(effect) => self.guarded(effect)?,
            StepKind::If(condition, then, otherwise) => self.branches(condition, then, otherwise)?,
            StepKind::Loop { first, condition, step, body } => {
                let first = match first.as_ref().map(|it| &it.kind) {
                    Some(StepKind::Define(id)) => Some(self.definition(*id)?.remove(0)),
                    Some(StepKind::Do(it)) => Some(self.expr(it, 0)? + ";"),
                    _ => None,
                };
                let condition = self.loop_condition(condition)?;
                let step = match step {
                    Some(step) if self.target == Target::Java => Some(self.effects(step)?.join(", ")),
                    step => step.as_ref().map(|it| self.expr(it, 0)).transpose()?,
                };
                let head = match step {
                    Some(step) => format!("for ({} {condition}; {step}) {{", first.as_deref().unwrap_or(";")),
                    None => format!("while ({condition}) {{"),
                };
                braced(head, self.block(body, true)?, "}")
            }
            StepKind::Repeat(body, condition) => braced(
                "do {".to_owned(),
                self.block(body, true)?,
                &format!("}} while ({});", self.loop_condition(condition)?),
            ),
            StepKind::Block(body) => braced("{".to_owned(), self.block(body, false)?, "}"),
            StepKind::Parallel { index, ends, body, captured } => {
                self.parallel(*index, ends, body, captured, step.at)?
            }
            StepKind::Wait(condition) => self.wait(condition)?,
            StepKind::Return(value) => match (value, self.frees(usize::MAX)) {
                (None, frees) => [frees, vec!["return;".to_owned()]].concat(),
                (Some(value), frees) if frees.is_empty() => {
                    vec![format!("return {};", self.expr(value, ASSIGNMENT)?)]
                }
                (Some(value), frees) => {
                    let result =
                        self.declarator(&self.checked.routines[self.routine].result, "ids_result", step.at)?;
                    let keep = format!("{result} = {};", self.expr(value, ASSIGNMENT)?);
                    [vec![keep], frees, vec!["return ids_result;".to_owned()]].concat()
                }
            },
            StepKind::Break => [self.frees(loop_depth), vec!["break;".to_owned()]].concat(),
            StepKind::Continue => [self.frees(loop_depth), vec!["continue;".to_owned()]].concat(),
        })
    }

    /// Java refuses code that a constant condition keeps from running.
    fn loop_condition(&mut self, condition: &Expr) -> Located<String> {
        let is_constant =
            condition.variables().iter().all(|it| self.checked.variables[*it].storage == Storage::Constant);
        let text = self.expr(condition, CHOICE)?;
        if self.target == Target::Java && is_constant {
            self.need("constant_condition");
            return Ok(format!("ids_holds({text})"));
        }
        Ok(text)
    }

    pub(super) fn effect(&mut self, effect: &Expr) -> Located<Vec<String>> {
        match &effect.kind {
            ExprKind::Meant(Meaning::Operator(number), operands) => {
                Ok(lines_of(&self.operator(*number, operands, effect)?))
            }
            _ if self.target == Target::Java => {
                Ok(Vec::from_iter(self.effects(effect)?.into_iter().map(|it| it + ";")))
            }
            _ => Ok(vec![self.expr(effect, 0)? + ";"]),
        }
    }

    /// Java has the comma only between whole effects, and takes nothing in parentheses as one.
    fn effects(&mut self, effect: &Expr) -> Located<Vec<String>> {
        match &effect.kind {
            ExprKind::Binary(_, both) => Ok([self.effects(&both[0])?, self.effects(&both[1])?].concat()),
            _ => match self.expr(effect, 0)? {
                value if value.starts_with('(') && effect.target().is_none() && effect.ty != Type::Void => {
                    Ok(vec![self.supported("unused", context! { value }, effect.at)?])
                }
                text => Ok(vec![text]),
            },
        }
    }
}
