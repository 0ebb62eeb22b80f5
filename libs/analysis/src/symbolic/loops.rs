//! Loops and their induction variables: one pass over the body stands for every iteration.
//!
//! A trial iteration from unknown values finds the variables that change by an invariant step. They get a
//! closed form, as polynomials in the loop's counter. All else that the loop writes is forgotten at its head.

use super::Poly;
use super::machine::{Jump, Machine, State, Target, Value};
use super::stmts::Surroundings;
use super::terms::{CondId, LevelId, Scalar, Step};
use super::trace::{Induction, Part};
use crate::MOST_LEVELS;
use crate::shape::early_exit;
use crate::whole::Field;
use ctree::syntax::{self, assigned};
use ctree::{BinaryOp, Expr, ExprKind, Loop, LoopKind, Node, Stmt, StmtKind, SymbolId};
use std::collections::BTreeMap;

/// For a loop whose trip count is not a constant.
pub const GUESSED_TRIPS: f64 = 64.0;

/// The variables of a loop that may be inductions, and whether its body changes each.
fn candidates(looped: &Loop) -> BTreeMap<SymbolId, bool> {
    let mut stepped = BTreeMap::new();
    let mut reset = Vec::new();
    let header = looped.condition.iter().chain(&looped.step).map(|expr| (Node::Expr(expr), false));
    for (part, in_body) in header.chain([(Node::Stmt(&looped.body), true)]) {
        part.walk(&mut |node| match node {
            Node::Stmt(Stmt { kind: StmtKind::Declaration(declaration), .. }) => {
                reset.extend(declaration.declarators.iter().map(|it| it.symbol))
            }
            Node::Stmt(_) => {}
            Node::Expr(expr) => {
                let Some(ExprKind::Name(symbol)) = assigned(expr).map(|target| &target.kind) else { return };
                match &expr.kind {
                    ExprKind::Assign { op: None, value, .. } if !syntax::mentions(value, *symbol) => {
                        reset.push(*symbol)
                    }
                    ExprKind::Assign { op: Some(op), .. } if !matches!(op, BinaryOp::Add | BinaryOp::Sub) => {
                        reset.push(*symbol)
                    }
                    _ => *stepped.entry(*symbol).or_default() |= in_body,
                }
            }
        });
    }
    stepped.retain(|symbol, _| !reset.contains(symbol));
    stepped
}

/// The members that a loop steps, such as `job.item` and `s->at`, each with its variable.
pub fn counting_members(looped: &Loop) -> Vec<(SymbolId, &Expr)> {
    fn variable_of(member: &Expr) -> Option<SymbolId> {
        let ExprKind::Member { base, .. } = &member.bare().kind else { return None };
        base.as_name().or_else(|| variable_of(base))
    }
    let mut members: Vec<(SymbolId, &Expr)> = Vec::new();
    for part in looped.condition.iter().chain(&looped.step).map(Node::Expr).chain([Node::Stmt(&looped.body)])
    {
        syntax::walk_exprs(part, &mut |expr| {
            let Some((variable, member)) = assigned(expr).and_then(|it| Some((variable_of(it)?, it))) else {
                return;
            };
            let is_step = match &expr.kind {
                ExprKind::Assign { op: None, value, .. } => {
                    syntax::any_expr(Node::Expr(value), |it| syntax::same(it, member))
                }
                ExprKind::Assign { op: Some(op), .. } => matches!(op, BinaryOp::Add | BinaryOp::Sub),
                _ => true,
            };
            if is_step && !members.iter().any(|it| syntax::same(it.1, member)) {
                members.push((variable, member));
            }
        });
    }
    members
}

/// The values that a loop's first clause gives to variables, if it does nothing else and could be
/// evaluated again with the same result.
pub fn plain_initial(looped: &Loop) -> Option<Vec<(SymbolId, &Expr)>> {
    let mut settings = Vec::new();
    let mut overwritten = Vec::new();
    match looped.initial.as_ref().map(|initial| &initial.kind) {
        None | Some(StmtKind::Empty) => {}
        Some(StmtKind::Declaration(declaration)) => {
            for declarator in &declaration.declarators {
                if !declarator.written.lengths.is_empty() {
                    return None;
                }
                settings.push((declarator.symbol, declarator.initializer.as_ref()?));
            }
        }
        Some(StmtKind::Expr(expr)) => {
            for part in syntax::chain(expr, BinaryOp::Comma) {
                let ExprKind::Assign { op: None, target, value } = &part.kind else { return None };
                overwritten.push(target.as_name()?);
                settings.push((target.as_name()?, value));
            }
        }
        Some(_) => return None,
    }
    let is_plain = |value: &Expr| {
        !syntax::assigns(value)
            && !syntax::calls(value)
            && !overwritten.iter().any(|it| syntax::mentions(value, *it))
    };
    settings.iter().all(|(_, value)| is_plain(value)).then_some(settings)
}

impl<'p> Machine<'_, 'p> {
    /// Values are those on entry to the loop: after its first clause, and also before if that is plain.
    pub(super) fn outermost_loop(&mut self) {
        let stmt = self.site.stmt;
        let looped = self.site.looped;
        self.trace.is_incomplete |= self.site.depth >= MOST_LEVELS;
        self.is_recording = false;
        if let Some(initial) = &looped.initial
            && plain_initial(looped).is_some()
            && !self.options.resumes
        {
            self.stmt(initial, &mut Surroundings::default());
            self.state.defined.clear();
        }
        self.note_allocation_sizes();
        self.statement = 0;
        self.is_recording = true;
        self.iterate(stmt, looped);
    }

    pub(super) fn inner_loop(&mut self, stmt: &'p Stmt, looped: &'p Loop) {
        if let Some(initial) = &looped.initial {
            self.stmt(initial, &mut Surroundings::default());
        }
        if !self.state.is_live {
            return;
        }
        let never_repeats =
            looped.kind == LoopKind::Do && looped.condition.as_ref().is_some_and(syntax::is_zero);
        if never_repeats {
            self.stmt(&looped.body, &mut Surroundings::of_loop(stmt));
            self.arrive(Target::Continue(stmt));
            self.arrive(Target::Break(stmt));
        } else if self.site.depth + self.levels.len() >= MOST_LEVELS {
            self.trace.is_incomplete = true;
        } else {
            self.iterate(stmt, looped);
        }
    }

    pub(super) fn set(&mut self, induction: &Induction, value: Poly) {
        let value = if value.is_tame() { value } else { self.unknown(induction.ty, None) };
        self.poke(&induction.address, induction.ty, induction.field.unwrap_or(Field::Any), true, value);
    }

    pub(super) fn get(&mut self, induction: &Induction) -> Poly {
        self.peek(&induction.address, induction.ty, induction.field.unwrap_or(Field::Any), true)
            .0
            .unwrap_or_default()
    }

    fn forget_writes_of(&mut self, looped: &Loop) {
        let writes = self.writes.get(&looped.id);
        let pointers = &self.whole.pointers;
        self.state.cells.retain(|_, cell| {
            !writes.into_iter().flatten().any(|write| write.overlaps(&cell.region, pointers))
        });
    }

    fn enter(&mut self, looped: &Loop) -> LevelId {
        let level = self.terms.new_level(looped.id);
        self.levels.push(level);
        self.state.path = self.terms.extend(self.state.path, Step::Enter(level));
        level
    }

    /// Runs something for its result alone.
    pub(super) fn try_out<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let state = self.state.clone();
        let jumps = std::mem::take(&mut self.jumps);
        let depth = self.levels.len();
        let was_recording = std::mem::replace(&mut self.is_recording, false);
        let last_dead_end = self.last_dead_end;
        let result = run(self);
        self.state = state;
        self.jumps = jumps;
        self.is_recording = was_recording;
        self.last_dead_end = last_dead_end;
        self.levels.truncate(depth);
        result
    }

    fn header(&mut self, expr: Option<&'p Expr>, part: Part) -> CondId {
        let around = self.part;
        if self.scope().is_some_and(|level| self.terms[level].id == self.site.looped.id) {
            self.part = part;
        }
        let cond = expr.map_or(CondId::TRUE, |expr| self.condition(expr));
        self.part = around;
        cond
    }

    /// One iteration. The condition is taken to hold, unless it is known that it does.
    fn pass(
        &mut self,
        stmt: &'p Stmt,
        looped: &'p Loop,
        is_counted: bool,
        body: impl FnOnce(&mut Self),
    ) -> CondId {
        let test = |it: &mut Self| {
            let cond = it.header(looped.condition.as_ref(), Part::Condition);
            it.assume(if is_counted { CondId::TRUE } else { cond });
            cond
        };
        let first = (looped.kind != LoopKind::Do).then(|| test(self));
        let start = self.fork_point();
        body(self);
        self.arrive(Target::Continue(stmt));
        self.rejoin(start);
        self.header(looped.step.as_ref(), Part::Step);
        first.unwrap_or_else(|| test(self))
    }

    /// A variable that may be an induction, with its present value and no step yet.
    fn candidate(&mut self, symbol: SymbolId, member: Option<&'p Expr>) -> Option<Induction> {
        let declared = member.map_or(self.unit().symbols[symbol].ty, |it| it.ty);
        let qualifiers = self.unit().types.qualifiers(declared);
        let ty = self.scalar(declared)?;
        if !matches!(ty, Scalar::Int { .. } | Scalar::Pointer) || qualifiers.volatile || qualifiers.atomic {
            return None;
        }
        let object = self.object(symbol);
        let (address, field) = match member {
            Some(member) => {
                let place = Some(self.try_out(|it| it.place(member)))
                    .filter(|it| !it.in_union && it.bit_field.is_none())?;
                (place.address, Some(place.field))
            }
            None => (self.terms.address_of(object).into(), None),
        };
        let mut induction = Induction {
            symbol,
            object,
            address,
            field,
            ty,
            initial: Poly::default(),
            step: Poly::default(),
            wraps: false,
        };
        induction.initial = self.get(&induction);
        Some(induction)
    }

    /// An inner loop counts only with a member that it tests, since each costs a trial of its body.
    fn member_candidates(&mut self, looped: &'p Loop) -> Vec<Induction> {
        let is_outermost = self.levels.is_empty();
        let declared = syntax::declared_in(Node::Stmt(&looped.body));
        let is_tested = |member: &Expr| {
            looped
                .condition
                .iter()
                .any(|it| syntax::any_expr(Node::Expr(it), |part| syntax::same(part, member)))
        };
        let mut members = counting_members(looped);
        members.retain(|(variable, member)| {
            !declared.contains(variable)
                && if is_outermost { self.options.counts_members } else { is_tested(member) }
        });
        members.into_iter().filter_map(|(variable, member)| self.candidate(variable, Some(member))).collect()
    }

    /// Finds the inductions by running one iteration from unknown values.
    fn inductions(&mut self, stmt: &'p Stmt, looped: &'p Loop) -> Vec<Induction> {
        let mut found = self.member_candidates(looped);
        let mut needs_body = !found.is_empty();
        for (symbol, in_body) in candidates(looped) {
            let Some(induction) = self.candidate(symbol, None) else { continue };
            needs_body |= in_body
                || self.whole.pointers.is_addressed(induction.object)
                || self.whole.objects[induction.object].frame.is_none();
            found.push(induction);
        }
        self.forget_writes_of(looped);
        if found.is_empty() {
            return found;
        }
        self.try_out(|it| {
            let level = it.enter(looped);
            let unknown = |it: &mut Self, induction: &Induction| {
                let field = induction.field.unwrap_or(Field::Any);
                let holders = it.region(it.terms.base(&induction.address), field, None).targets;
                let start = it.unknown(induction.ty, Some(it.whole.pointers.load(&holders, field)));
                it.set(induction, start.clone());
                start
            };
            let starts: Vec<Poly> = found.iter().map(|induction| unknown(it, induction)).collect();
            it.pass(stmt, looped, false, |it| {
                if needs_body {
                    return it.stmt(&looped.body, &mut Surroundings::of_loop(stmt));
                }
                let values: Vec<Poly> = found.iter().map(|induction| it.get(induction)).collect();
                it.forget_writes_of(looped);
                for (induction, value) in found.iter().zip(values) {
                    it.set(induction, value);
                }
            });
            found
                .iter()
                .zip(starts)
                .filter_map(|(induction, start)| it.with_step(induction, &start, level))
                .collect()
        })
    }

    fn with_step(&mut self, induction: &Induction, start: &Poly, level: LevelId) -> Option<Induction> {
        let end = self.get(induction);
        let (step, wraps) = match induction.ty {
            Scalar::Int { bits, signed } => {
                let start_atom = start.as_atom()?;
                let is_own_wrap = |atom| self.terms.closure([atom]).contains(&start_atom);
                let plain =
                    if end.atoms().any(is_own_wrap) { self.terms.unwrapped(&end, bits) } else { end.clone() };
                let step = &plain - start;
                let step = if step.as_constant().is_some() {
                    self.terms.wrap(&step, Scalar::Int { bits, signed: true })
                } else {
                    step
                };
                (step, plain != end || !signed)
            }
            _ => (&end - start, false),
        };
        let is_steady = self.state.is_live
            && self.terms.scope(&step) < Some(level)
            && !step.atoms().any(|atom| self.terms.is_pointer(atom));
        (is_steady && step != Poly::default()).then(|| Induction { step, wraps, ..induction.clone() })
    }

    /// Counts a loop and runs one iteration of it. After an inner loop, the run goes on behind it.
    fn iterate(&mut self, stmt: &'p Stmt, looped: &'p Loop) {
        let is_outermost = self.levels.is_empty();
        let inductions = self.inductions(stmt, looped);
        let before = self.state.clone();
        let level = self.enter(looped);
        let leaves_early = early_exit(looped).is_some();
        let is_counted = self.count(level, looped, &inductions, leaves_early && !is_outermost);
        self.terms.level_mut(level).is_exact &= !leaves_early;
        if !is_outermost {
            self.limit_to_string(level, looped);
        }

        let trips = self.terms[level]
            .last
            .as_ref()
            .and_then(Poly::as_constant)
            .map_or(GUESSED_TRIPS, |last| (last + 1).max(0) as f64);
        let frequency = self.frequency;
        self.frequency *= if is_outermost { 1.0 } else { trips };
        if self.is_recording {
            self.trace.work.insert(level, (self.state.path, 2.0));
        }
        if is_outermost && !self.options.resumes {
            self.repeat_initial_reads(looped);
        }
        let outer_jumps = std::mem::take(&mut self.jumps);
        let cond =
            self.pass(stmt, looped, is_counted, |it| it.stmt(&looped.body, &mut Surroundings::of_loop(stmt)));
        let leaving = std::mem::replace(&mut self.jumps, outer_jumps);
        let tested = self.terms.extend_by(before.path, if is_counted { CondId::TRUE } else { cond });
        self.terms.level_mut(level).exits =
            leaving.iter().map(|jump| jump.state.path).chain([tested]).collect();
        self.frequency = frequency;
        self.levels.pop();

        if is_outermost {
            self.trace.level = Some(level);
            self.trace.is_counted = is_counted;
            (self.trace.members, self.trace.inductions) =
                inductions.into_iter().partition(|it| it.field.is_some());
            self.trace.always_prints = self.state.has_printed || !self.state.is_live;
            self.trace.defined = std::mem::take(&mut self.state.defined);
        } else {
            let has_printed = self.state.has_printed && self.state.is_live;
            self.leave(stmt, State { has_printed: has_printed || before.has_printed, ..before }, leaving);
            if is_counted && !leaves_early {
                self.finish_counted(level, looped, &inductions);
            } else if is_counted && looped.kind != LoopKind::Do {
                // The test that fails reads what the others do, also when it is the only one.
                let defined = self.state.defined.clone();
                if let Some(condition) = &looped.condition {
                    self.value(condition);
                }
                self.forget_writes_of(looped);
                self.state.defined = defined;
            }
        }
    }

    /// Each thread evaluates the first clause for itself, perhaps while others are running iterations.
    fn repeat_initial_reads(&mut self, looped: &'p Loop) {
        let state = self.state.clone();
        self.part = Part::Initial;
        for (_, value) in plain_initial(looped).into_iter().flatten() {
            self.value(value);
        }
        self.part = Part::Body;
        self.state = state;
    }

    /// After a loop, all that is known of the way out is that it was one of them.
    fn leave(&mut self, stmt: &'p Stmt, before: State, leaving: Vec<Jump<'p>>) {
        self.state = before;
        let mut targets: Vec<Target> = Vec::new();
        for jump in leaving.into_iter().filter(|jump| jump.target != Target::Break(stmt)) {
            if !targets.contains(&jump.target) {
                targets.push(jump.target);
            }
        }
        for target in targets {
            let taken = self.unknown_condition();
            let leave = |it: &mut Self| {
                it.jump(target, Value::Opaque);
                Value::Opaque
            };
            self.fork(taken, leave, |_| Value::Opaque);
        }
    }

    fn finish_counted(&mut self, level: LevelId, looped: &'p Loop, inductions: &[Induction]) {
        let last = self.terms[level].last.clone().unwrap_or_default();
        let trips = self.terms.maximum(&(&last + 1), &0.into());
        for induction in inductions {
            let value = self.value_after(induction, &trips);
            self.set(induction, value);
        }
        if looped.kind != LoopKind::Do
            && let Some(condition) = &looped.condition
        {
            self.value(condition);
        }
    }

    pub(super) fn value_after(&mut self, induction: &Induction, iterations: &Poly) -> Poly {
        let value = &induction.initial + &(&induction.step * iterations);
        if induction.wraps && value.is_tame() { self.terms.wrap(&value, induction.ty) } else { value }
    }
}
