//! PARALLEL and WAIT.
//!
//! Each index of a PARALLEL has a thread. The variables that a WAIT depends on are touched only under
//! one lock, and each change wakes those that wait. No scheme is called while the lock is held.

use super::{Generator, indented, lines_of};
use crate::check::Step;
use crate::operators::{Hole, Target};
use crate::precedence::{ASSIGNMENT, CHOICE};
use crate::source::{At, Located};
use crate::tree::{Expr, ExprKind, Meaning};
use crate::types::{BOOL, LONG};
use minijinja::context;
use std::collections::BTreeSet;

fn has_word(lines: &[String], word: &str) -> bool {
    lines
        .iter()
        .flat_map(|line| line.split(|it: char| !it.is_alphanumeric() && it != '_'))
        .any(|it| it == word)
}

impl Generator<'_> {
    pub(super) fn is_watched(&self, it: &Expr) -> bool {
        !self.is_locked && it.root().is_some_and(|id| self.checked.variables[id].is_watched)
    }

    fn locked<T>(&mut self, whole: &Expr, inside: impl FnOnce(&mut Self) -> Located<T>) -> Located<T> {
        if let Some(call) = whole.find(&Expr::is_call) {
            return call
                .at
                .fail("store this result in a variable first: a WAIT depends on what is used with it here");
        }
        self.need("monitor");
        self.is_locked = true;
        let result = inside(self);
        self.is_locked = false;
        result
    }

    /// A statement that changes what is watched runs under the lock as a whole.
    pub(super) fn guarded(&mut self, effect: &Expr) -> Located<Vec<String>> {
        let changes = |it: &Expr| match &it.kind {
            ExprKind::Meant(Meaning::Operator(number), operands) => {
                let holes = self.database.operators[*number].holes.iter().zip(operands);
                let mut places = holes.filter(|it| {
                    !matches!(it.0.1, Hole::Number | Hole::Integer | Hole::Value | Hole::Typed(_))
                });
                places.any(|(_, operand)| operand.find(&|it| self.is_watched(it)).is_some())
            }
            _ => it.target().is_some_and(|it| self.is_watched(it)),
        };
        if effect.find(&changes).is_none() {
            return self.effect(effect);
        }
        let statement = self.locked(effect, |it| it.effect(effect))?.join("\n");
        Ok(lines_of(&self.frame("locked", context! { statement }, effect.at)?))
    }

    pub(super) fn locked_read(&mut self, place: &Expr) -> Located<String> {
        if !place.ty.is_number() {
            return place.at.fail("a WAIT depends on this, so it can be used only one number at a time");
        }
        let value = self.locked(place, |it| it.expr(place, ASSIGNMENT))?;
        let ty = self.declarator(place.ty.plain(), "", place.at)?;
        let kind = if place.ty.is_real() { "real" } else { "integer" };
        self.frame("locked_read", context! { value, kind, type => ty }, place.at)
    }

    pub(super) fn wait(&mut self, condition: &Expr) -> Located<Vec<String>> {
        let negation = Expr { ty: BOOL, ..Expr::unary("!", condition.clone()) };
        let is_not_yet = self.locked(condition, |it| it.expr(&negation, CHOICE))?;
        Ok(lines_of(&self.frame("wait", context! { is_not_yet }, condition.at)?))
    }

    /// Renames the variables that a thread's body takes from around it. C reaches the shared ones by
    /// pointers, and Java needs final copies of those that change. Returns the copies' declarations.
    fn rename_captured(&mut self, captured: &BTreeSet<usize>, at: At) -> Located<Vec<String>> {
        let mut copies = Vec::new();
        for id in captured {
            let variable = &self.checked.variables[*id];
            if self.target == Target::C && variable.is_shared {
                self.renamed.insert(*id, format!("(*{})", variable.spelled));
            } else if self.target == Target::Java && !variable.is_shared && variable.writes > 0 {
                let outer = self.renamed.get(id).unwrap_or(&variable.spelled).clone();
                let copy = format!("ids_{}_{}", variable.spelled, self.threads);
                copies.push(format!("final {} = {outer};", self.declarator(&variable.ty, &copy, at)?));
                self.renamed.insert(*id, copy);
            }
        }
        Ok(copies)
    }

    /// The lines that run the body in parallel for each value of the index. In C, the body is outlined.
    pub(super) fn parallel(
        &mut self,
        index: usize,
        ends: &[Expr; 2],
        body: &[Step],
        captured: &BTreeSet<usize>,
        at: At,
    ) -> Located<Vec<String>> {
        let has_random = self.has_random();
        if has_random {
            self.need("random");
        }
        let splits = has_random.then(|| self.splits_random(index, body).to_string());
        self.need("threads");
        self.threads += 1;
        let first = self.expr(&ends[0], ASSIGNMENT)?;
        let last = self.expr(&ends[1], ASSIGNMENT)?;
        let variables = &self.checked.variables;
        let thread = self.threads;
        let outer = self.renamed.clone();
        let spelled = |id: &usize| outer.get(id).unwrap_or(&variables[*id].spelled).clone();
        let copies = self.rename_captured(captured, at)?;
        let own = &variables[index];
        let number =
            if self.target == Target::Java { format!("ids_number{thread}") } else { "ids_number".to_owned() };
        let cast =
            if own.ty == LONG { String::new() } else { format!("({})", self.declarator(&own.ty, "", at)?) };
        let start = format!("{} = {cast}{number};", self.declarator(&own.ty, &own.spelled, at)?);
        let blocks = std::mem::take(&mut self.blocks);
        let mut lines = [vec![start], self.silence(index), self.block(body, false)?].concat();
        self.blocks = blocks;
        let function = format!("ids_thread{thread}");
        let mut shared = Vec::new();
        if self.target == Target::C {
            self.import(captured, &mut lines, &mut shared, at)?;
            self.outlined.push(self.frame("thread", context! { function, body => lines.join("\n") }, at)?);
        }
        let address = |id: &usize| {
            format!("(void *){}{}", if variables[*id].ty.is_array() { "" } else { "&" }, spelled(id))
        };
        let shared = if shared.is_empty() {
            "NULL".to_owned()
        } else {
            shared.iter().map(address).collect::<Vec<_>>().join(", ")
        };
        self.renamed.retain(|id, _| !captured.contains(id));
        self.renamed.extend(outer);
        let call = lines_of(&self.frame(
            "parallel",
            context! { first, last, splits, function, shared, number, body => lines.join("\n") },
            at,
        )?);
        Ok(if copies.is_empty() {
            call
        } else {
            ["{".to_owned()]
                .into_iter()
                .chain(indented([copies, call].concat()))
                .chain(["}".to_owned()])
                .collect()
        })
    }

    /// Declares in a C thread those of its parent's variables that its lines use.
    fn import(
        &mut self,
        captured: &BTreeSet<usize>,
        lines: &mut Vec<String>,
        shared: &mut Vec<usize>,
        at: At,
    ) -> Located<()> {
        let variables = &self.checked.variables;
        // Last to first, so that an array brings in the lengths of its rows.
        let mut order = Vec::from_iter(captured.iter().copied());
        order.sort_by_key(|id| !variables[*id].ty.is_address());
        for id in order {
            let variable = &variables[id];
            let source = format!("ids_shared[{}]", shared.len());
            let ty = &variable.ty;
            let name = &variable.spelled;
            if !has_word(lines, name) {
                continue;
            }
            let line = if ty.is_array() {
                format!("{} = {source};", self.rows(ty, name, at)?)
            } else if variable.is_shared {
                format!("{} = {source};", self.declarator(ty, &format!("*{name}"), at)?)
            } else {
                format!("{} = *({}){source};", self.declarator(ty, name, at)?, self.declarator(ty, "*", at)?)
            };
            lines.splice(0..0, [line].into_iter().chain(self.silence(id)));
            shared.push(id);
        }
        if shared.is_empty() {
            lines.insert(0, "(void)ids_shared;".to_owned());
        }
        Ok(())
    }
}
