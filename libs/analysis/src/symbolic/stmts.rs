//! Symbolic execution of statements other than loops. It assumes that each jump goes forwards.

use super::Poly;
use super::machine::{Machine, State, Target, Value};
use super::terms::{CondId, Scalar};
use crate::whole::Field;
use ctree::facts::EffectKind;
use ctree::{BinaryOp, Declarator, Expr, Node, Stmt, StmtKind, Storage};

/// What `break`, `continue` and `case` refer to.
#[derive(Default)]
pub struct Surroundings<'p> {
    pub breaks: Option<*const Stmt>,
    pub continues: Option<*const Stmt>,
    switch: Option<Switch<'p>>,
    cases_entered: usize,
}

struct Switch<'p> {
    entry: State,
    /// When each label is chosen.
    labels: Vec<(&'p Stmt, CondId)>,
}

impl Surroundings<'_> {
    pub fn of_loop(stmt: &Stmt) -> Self {
        Surroundings { breaks: Some(stmt), continues: Some(stmt), switch: None, cases_entered: 0 }
    }
}

impl<'p> Machine<'_, 'p> {
    /// Runs a statement of any kind. Code that cannot be reached is walked too, since a label in it may be.
    pub(super) fn stmt(&mut self, stmt: &'p Stmt, around: &mut Surroundings<'p>) {
        self.in_scene(Node::Stmt(stmt), |it| it.run_stmt(stmt, around));
    }

    fn run_stmt(&mut self, stmt: &'p Stmt, around: &mut Surroundings<'p>) {
        if !self.step() {
            return;
        }
        let depth = self.frames.len();
        let cases_entered = around.cases_entered;
        let start = self.fork_point();
        if self.unit().runs_openmp(stmt) {
            self.note_effect(EffectKind::OpenMp, "OpenMP", Node::Stmt(stmt));
        }
        match &stmt.kind {
            StmtKind::Empty | StmtKind::Function(_) => {}
            StmtKind::Expr(expr) => {
                self.value(expr);
            }
            StmtKind::Declaration(declaration) => {
                for declarator in &declaration.declarators {
                    self.declare(declarator, stmt);
                }
            }
            StmtKind::Block(stmts) => {
                let is_body = depth == 1 && std::ptr::eq(stmt, &self.site.looped.body);
                for (at, inner) in stmts.iter().enumerate() {
                    if is_body {
                        self.statement = at;
                    }
                    self.stmt(inner, around);
                }
            }
            StmtKind::If { condition, then, otherwise } => {
                self.if_stmt(condition, then, otherwise.as_deref(), around)
            }
            StmtKind::Loop(looped) if self.state.is_live => self.inner_loop(stmt, looped),
            StmtKind::Loop(_) => {}
            StmtKind::Switch { selector, body } => self.switch(stmt, selector, body, around),
            StmtKind::Case { body, .. } | StmtKind::Default(body) => {
                if let Some(switch) = &around.switch
                    && let Some((_, cond)) =
                        switch.labels.iter().find(|(label, _)| std::ptr::eq(*label, stmt))
                {
                    self.enter_from(switch.entry.clone(), *cond);
                    around.cases_entered += 1;
                }
                return self.stmt(body, around);
            }
            StmtKind::Label { name, body } => {
                self.arrive(Target::Label(depth, name));
                return self.stmt(body, around);
            }
            StmtKind::Goto(name) => self.jump(Target::Label(depth, name), Value::Opaque),
            StmtKind::Break => self.jump(Target::Break(around.breaks.unwrap_or(stmt)), Value::Opaque),
            StmtKind::Continue => {
                self.jump(Target::Continue(around.continues.unwrap_or(stmt)), Value::Opaque)
            }
            StmtKind::Return(value) => {
                let value = value.as_ref().map_or(Value::Opaque, |value| self.value(value));
                self.jump(Target::Return(depth), value);
            }
            StmtKind::Pragma { body, .. } => {
                if let Some(body) = body {
                    self.stmt(body, around);
                }
            }
            StmtKind::Claim(claim) => self.stmt(&claim.body, around),
            StmtKind::Template(_) | StmtKind::Opaque(_) => {
                self.unmodelled("code that is not modelled", Node::Stmt(stmt))
            }
        }
        if around.cases_entered == cases_entered {
            self.rejoin(start);
        }
    }

    fn if_stmt(
        &mut self,
        condition: &'p Expr,
        then: &'p Stmt,
        otherwise: Option<&'p Stmt>,
        around: &mut Surroundings<'p>,
    ) {
        let cond = self.condition(condition);
        let around = std::cell::RefCell::new(around);
        let run = |machine: &mut Self, arm: Option<&'p Stmt>| {
            if let Some(arm) = arm {
                machine.stmt(arm, &mut around.borrow_mut());
            }
            Value::Opaque
        };
        self.fork(cond, |it| run(it, Some(then)), |it| run(it, otherwise));
    }

    fn declare(&mut self, declarator: &'p Declarator, stmt: &'p Stmt) {
        let symbol = &self.unit().symbols[declarator.symbol];
        self.declare_lengths(declarator);
        if !matches!(symbol.storage(), Some(Storage::Automatic | Storage::Register)) || !self.state.is_live {
            return;
        }
        if symbol.has_attribute("cleanup") {
            self.unmodelled("a cleanup function", Node::Stmt(stmt));
        }
        let place = self.place_of_variable(declarator.symbol, Node::Stmt(stmt));
        match &declarator.initializer {
            Some(initializer) => self.initialize(&place, initializer),
            None => {
                let region = self.region(self.terms.base(&place.address), Field::Any, None);
                self.overwrite(&place.address, None, region, false);
            }
        }
    }

    /// Joins in the way that leads straight here from `entry` when `cond` holds.
    fn enter_from(&mut self, entry: State, cond: CondId) {
        let fallen = std::mem::replace(&mut self.state, entry);
        self.assume(cond);
        self.join(fallen, Value::Opaque, Value::Opaque);
    }

    fn switch(&mut self, stmt: &'p Stmt, selector: &'p Expr, body: &'p Stmt, around: &Surroundings<'p>) {
        let chosen = self.number(selector);
        let mut labels = Vec::new();
        Node::Stmt(body).walk_while(&mut |node| {
            if let Node::Stmt(label @ Stmt { kind: StmtKind::Case { .. } | StmtKind::Default(_), .. }) = node
            {
                labels.push(label);
            }
            matches!(node, Node::Stmt(inner) if !matches!(inner.kind, StmtKind::Switch { .. }))
        });
        let ty = self.scalar(selector.ty);
        let cases: Vec<Option<CondId>> =
            labels.iter().map(|label| self.case_condition(label, &chosen, ty)).collect();
        let some_case = self.terms.any(cases.iter().flatten().copied());
        let no_case = self.terms.not(some_case);
        let has_default = cases.contains(&None);
        let labels =
            labels.into_iter().zip(cases).map(|(label, cond)| (label, cond.unwrap_or(no_case))).collect();
        let entry = self.state.clone();
        self.state.is_live = false;
        let switch = Some(Switch { entry: entry.clone(), labels });
        self.stmt(
            body,
            &mut Surroundings { breaks: Some(stmt), continues: around.continues, switch, cases_entered: 0 },
        );
        self.arrive(Target::Break(stmt));
        if !has_default {
            self.enter_from(entry, no_case);
        }
    }

    fn case_condition(&mut self, label: &'p Stmt, chosen: &Poly, ty: Option<Scalar>) -> Option<CondId> {
        let StmtKind::Case { value, last, .. } = &label.kind else { return None };
        let ends = [value, last.as_ref().unwrap_or(value)].map(|end| {
            let value = self.value(end);
            self.convert(value, self.scalar(end.ty), ty)
        });
        Some(match (ends, ty) {
            ([Value::Scalar(first), Value::Scalar(last)], Some(ty)) if first == last => {
                self.terms.compare(BinaryOp::Eq, chosen, &first, ty, false)
            }
            ([Value::Scalar(first), Value::Scalar(last)], Some(ty)) => {
                let limits = [
                    self.terms.compare(BinaryOp::Ge, chosen, &first, ty, false),
                    self.terms.compare(BinaryOp::Le, chosen, &last, ty, false),
                ];
                self.terms.all(limits)
            }
            _ => self.unknown_condition(),
        })
    }
}
