//! Puts probes wherever control enters a loop, starts an iteration, or leaves.
//!
//! A probe says where control now is, and never undoes an earlier one. So however control gets
//! somewhere (`goto`, `switch`, `return`, `longjmp`), one probe at either end of the jump is enough.

use crate::outline::{
    Outline, Slot, callee_name, for_each_function_mut, governed_loop, is_sealed, under_pragmas,
};
use crate::probes::{TEMPLATES, expression, put_beside, surround};
use ctree::{Expr, ExprKind, Loop, LoopKind, Node, NodeMut, Stmt, StmtKind, Unit};
use std::collections::HashMap;

const RETURN_TWICE: &[&str] =
    &["setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp", "__builtin_setjmp", "getcontext", "swapcontext"];

/// The innermost probed loop around a point in a function.
pub type Within = Option<Slot>;

/// One kind of probes.
pub trait Observer {
    /// Whether an iteration starts before its condition, or only with its body.
    const CONDITION_STARTS_ITERATION: bool;

    /// What a function with probes starts with.
    fn prologue(&self) -> Stmt;
    fn entry(&self, slot: Slot) -> Vec<Stmt>;
    fn iteration(&self, slot: Slot) -> Vec<Stmt>;
    /// Control moves to `to` from `from`, or from anywhere.
    fn movement(&self, from: Option<Within>, to: Within) -> Vec<Stmt>;
    /// Whether the probes of this loop use what the prologue declares.
    fn needs_prologue(&self, slot: Slot) -> bool;
}

pub fn instrument(unit: &mut Unit, outline: &Outline, observer: &impl Observer) {
    for_each_function_mut(unit, |unit, function| {
        let mut jumps = Jumps::default();
        jumps.find(outline, Node::Stmt(&function.body), None);
        let mut walk = Walk { unit, outline, observer, jumps, switch: None, needs_prologue: false };
        walk.stmt(&mut function.body, None, false);
        if walk.needs_prologue {
            surround(&mut function.body, vec![observer.prologue()], Vec::new());
        }
    });
}

/// Where the `goto`s of one function lead.
#[derive(Default)]
struct Jumps {
    labels: HashMap<String, Within>,
    /// A computed `goto`, or local labels of one name, hide some targets.
    some_unknown: bool,
    has_loops: bool,
}

impl Jumps {
    fn find(&mut self, outline: &Outline, node: Node, mut within: Within) {
        if let Node::Stmt(stmt) = node {
            match &stmt.kind {
                StmtKind::Loop(looped) => within = outline.slot(looped.id).or(within),
                StmtKind::Label { name, .. } => {
                    self.some_unknown |= self.labels.insert(name.clone(), within).is_some()
                }
                StmtKind::Opaque(_) => self.some_unknown = true,
                _ => {}
            }
            self.has_loops |= within.is_some();
        }
        for child in node.children() {
            self.find(outline, child, within);
        }
    }
}

struct Walk<'a, O> {
    outline: &'a Outline,
    observer: &'a O,
    unit: &'a Unit,
    jumps: Jumps,
    /// Where the nearest `switch` is.
    switch: Within,
    needs_prologue: bool,
}

impl<O: Observer> Walk<'_, O> {
    /// Adds the probes to a statement's loops, and to its jumps into and out of them.
    fn stmt(&mut self, stmt: &mut Stmt, within: Within, in_block: bool) {
        if let Some(slot) = governed_loop(stmt).and_then(|looped| self.outline.slot(looped.id)) {
            return self.probed_loop(stmt, within, slot);
        }
        if is_sealed(stmt, self.unit) {
            return;
        }
        match &mut stmt.kind {
            StmtKind::Block(stmts) => {
                for inner in stmts {
                    self.stmt(inner, within, true);
                }
            }
            StmtKind::Switch { .. } => {
                let outer = std::mem::replace(&mut self.switch, within);
                self.children(NodeMut::Stmt(stmt), within);
                self.switch = outer;
            }
            StmtKind::Case { body, .. } | StmtKind::Default(body) => {
                let jumps_in = self.switch != within;
                self.stmt(body, within, in_block && !jumps_in);
                if jumps_in {
                    probe_landing(stmt, self.jump(self.switch, within));
                }
            }
            StmtKind::Label { body, .. } => {
                self.stmt(body, within, in_block);
                if self.jumps.some_unknown && self.jumps.has_loops {
                    let place = if in_block { put_beside } else { surround };
                    place(body, self.arrival(within), Vec::new());
                }
            }
            StmtKind::Goto(label) => {
                if let Some(&target) = self.jumps.labels.get(label)
                    && !self.jumps.some_unknown
                {
                    surround(stmt, self.jump(within, target), Vec::new());
                }
            }
            // The loops have ended by the time the value is computed.
            StmtKind::Return(_) => {
                self.children(NodeMut::Stmt(stmt), None);
                surround(stmt, self.jump(within, None), Vec::new());
            }
            _ => self.children(NodeMut::Stmt(stmt), within),
        }
    }

    fn children(&mut self, node: NodeMut, within: Within) {
        for child in node.children() {
            match child {
                NodeMut::Stmt(stmt) => self.stmt(stmt, within, false),
                NodeMut::Expr(expr) => self.expr(expr, within),
            }
        }
    }

    fn expr(&mut self, expr: &mut Expr, within: Within) {
        self.children(NodeMut::Expr(expr), within);
        let ExprKind::Call { callee, .. } = &expr.kind else { return };
        if callee_name(self.unit, callee).is_some_and(|name| RETURN_TWICE.contains(&name)) {
            let probes = self.arrival(within);
            expr.replace_with(|call| {
                expression("resume", &[("call", call.into()), ("probes", probes.into())])
            });
        }
    }

    fn probed_loop(&mut self, stmt: &mut Stmt, outside: Within, slot: Slot) {
        self.needs_prologue |= self.observer.needs_prologue(slot);
        if !is_sealed(stmt, self.unit) {
            let governed = under_pragmas(stmt);
            self.children(NodeMut::Stmt(governed), Some(slot));
            if let StmtKind::Loop(looped) = &mut governed.kind {
                self.probe_iterations(looped, slot);
            }
        }
        let before = [self.observer.entry(slot), self.observer.movement(Some(outside), Some(slot))].concat();
        surround(stmt, before, self.observer.movement(Some(Some(slot)), outside));
    }

    fn probe_iterations(&self, looped: &mut Loop, slot: Slot) {
        let probes = self.observer.iteration(slot);
        match &mut looped.condition {
            Some(condition) if O::CONDITION_STARTS_ITERATION && looped.kind != LoopKind::Do => condition
                .replace_with(|old| {
                    expression("probed_condition", &[("probes", probes.into()), ("condition", old.into())])
                }),
            _ => surround(&mut looped.body, probes, Vec::new()),
        }
    }

    /// A jump into a loop is an entry, and the rest of that pass through the body is an iteration.
    fn jump(&self, from: Within, to: Within) -> Vec<Stmt> {
        let stays_in = |slot: &Slot| self.outline.nest(from).any(|around| around == *slot);
        let entered: Vec<Slot> = self.outline.nest(to).take_while(|slot| !stays_in(slot)).collect();
        let mut probes = self.observer.movement(Some(from), to);
        for &slot in entered.iter().rev() {
            probes.extend(self.observer.entry(slot));
            probes.extend(self.observer.iteration(slot));
        }
        probes
    }

    fn arrival(&mut self, within: Within) -> Vec<Stmt> {
        self.needs_prologue = true;
        self.observer.movement(None, within)
    }
}

/// Runs `probes` when a `switch` jumps to this label, and not when control falls through to it.
fn probe_landing(labelled: &mut Stmt, probes: Vec<Stmt>) {
    let (StmtKind::Case { body, .. } | StmtKind::Default(body)) = &mut labelled.kind else { return };
    let mut statement = Vec::new();
    body.replace_with(|old| {
        statement.push(old);
        StmtKind::Block(probes)
    });
    labelled.replace_with(|label| {
        StmtKind::Template(
            TEMPLATES.fill("landing", &[("label", label.into()), ("statement", statement.into())]),
        )
    });
}
