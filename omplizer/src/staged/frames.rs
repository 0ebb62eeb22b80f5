//! Frames: what the head hands to each iteration.
//!
//! Wherever the body goes from the head's statements to the middle's there is a *point*. The head stores its
//! variables there, and the middle loads its own copies of them.

use super::split::Calls;
use super::{Names, STAGES, copy, holder};
use ctree::build::{self, word};
use ctree::staging::{Carried, HeadStep, Slot, Staging};
use ctree::syntax::{any_stmt, declared_in, jumps, named_in};
use ctree::{Expr, Fill, Loop, Node, Stmt, StmtKind, SymbolId};
use rewrite::Emitter;
use std::collections::{BTreeMap, BTreeSet};

pub struct Frames<'a> {
    names: &'a Names,
    pub staging: &'a Staging,
    members: Vec<Stmt>,
    /// The carried variables that the body does not declare.
    outer: BTreeSet<SymbolId>,
    /// The member that counts the points passed, if the head may cut an iteration short.
    reached: Option<String>,
    /// The carried variables that are in scope so far.
    declared: BTreeSet<SymbolId>,
    /// For each variable that holds an allocation, the member with its copy.
    buffers: BTreeMap<SymbolId, String>,
}

/// The statements on each side of a point.
#[derive(Default)]
struct Point {
    stores: Vec<Stmt>,
    loads: Vec<Stmt>,
}

pub fn outer_variables(staging: &Staging, looped: &Loop) -> BTreeSet<SymbolId> {
    &BTreeSet::from_iter(staging.carried.iter().map(|it| it.symbol)) - &declared_in(Node::Stmt(&looped.body))
}

/// Whether some of the middle comes before a statement.
pub fn follows_a_point(staging: &Staging, looped: &Loop, position: usize) -> bool {
    let stmts = looped.body.statements();
    (0..position).any(|at| !is_in_head(staging, at) && !is_bare_declaration(&stmts[at]))
}

pub fn is_in_head(staging: &Staging, position: usize) -> bool {
    step_at(staging, position).is_some_and(|it| it.call.is_none())
}

fn step_at(staging: &Staging, position: usize) -> Option<&HeadStep> {
    staging.head.iter().find(|it| it.position == position as u64)
}

fn is_bare_declaration(stmt: &Stmt) -> bool {
    matches!(stmt.kind, StmtKind::Declaration(_) | StmtKind::Empty) && Node::Stmt(stmt).children().is_empty()
}

fn declared_by(stmt: &Stmt) -> Vec<SymbolId> {
    let StmtKind::Declaration(declaration) = &stmt.kind else { return Vec::new() };
    declaration.declarators.iter().map(|it| it.symbol).collect()
}

fn declare(code: &Emitter, symbol: SymbolId) -> Stmt {
    let declarator = holder(code, code.unit.symbols[symbol].ty, code.name(symbol));
    STAGES.stmt("own_variable", &[("declarator", declarator.into())])
}

impl<'a> Frames<'a> {
    pub fn new(code: &mut Emitter, names: &'a Names, staging: &'a Staging, looped: &Loop) -> Frames<'a> {
        let mut frames = Frames {
            names,
            staging,
            members: Vec::new(),
            outer: outer_variables(staging, looped),
            reached: None,
            declared: outer_variables(staging, looped),
            buffers: BTreeMap::new(),
        };
        let cuts_short = |(at, stmt): (usize, &Stmt)| {
            let is_far_jump = |it: &Stmt| matches!(it.kind, StmtKind::Goto(_) | StmtKind::Return(_));
            let leaves = jumps(stmt, &StmtKind::Break) || any_stmt(Node::Stmt(stmt), is_far_jump);
            is_in_head(staging, at)
                && (jumps(stmt, &StmtKind::Continue) || leaves && follows_a_point(staging, looped, at))
        };
        if looped.body.statements().iter().enumerate().any(cuts_short) {
            frames.reached = Some(frames.add(code, "reached", |name| build::declarator("int", name)));
        }
        frames
    }

    /// Returns the member's name.
    fn add(&mut self, code: &mut Emitter, stem: &str, declarator: impl FnOnce(&str) -> String) -> String {
        let name = code.fresh(stem);
        self.members.push(build::declare(declarator(&name)));
        name
    }

    fn member(&self, name: &str) -> Expr {
        self.names.expr("member", &[("member", name.into())])
    }

    /// A new member for a value of this type.
    pub fn slot(&mut self, code: &mut Emitter, stem: &str, ty: ctree::TypeId) -> Expr {
        let name = code.fresh(stem);
        self.members.push(build::declare(holder(code, ty, &name)));
        self.member(&name)
    }

    fn slot_of(&mut self, code: &mut Emitter, stem: &str, ty: &str) -> Expr {
        let name = self.add(code, stem, |name| build::declarator(ty, name));
        self.member(&name)
    }

    pub fn declaration(&self, last: Option<Stmt>) -> Stmt {
        let mut members = if self.members.is_empty() {
            vec![build::declare_as("char", "bfca_nothing")]
        } else {
            self.members.clone()
        };
        members.extend(last);
        self.names.stmt("frame", &[("members", members.into())])
    }

    /// Takes the head's statements out of the body. Returns them, and what the middle needs before the body.
    pub fn part(&mut self, code: &mut Emitter, body: &mut Stmt, mut calls: Calls) -> (Vec<Stmt>, Vec<Stmt>) {
        if !matches!(body.kind, StmtKind::Block(_)) {
            body.replace_with(|old| StmtKind::Block(vec![old]));
        }
        let staging = self.staging;
        let [mut in_head, mut in_middle] =
            [BTreeSet::new(), BTreeSet::from_iter(staging.carried.iter().map(|it| it.symbol))];
        for (at, stmt) in body.statements().iter().enumerate() {
            if is_in_head(staging, at) { &mut in_head } else { &mut in_middle }
                .extend(named_in(Node::Stmt(stmt)));
        }
        in_head.extend(calls.values().flat_map(|it| named_in(Node::Stmt(it))));

        let mut head = Vec::from_iter(self.reached.as_ref().map(|it| build::assign(self.member(it), "0")));
        let mut before = Vec::from_iter(self.outer.iter().map(|it| declare(code, *it)));
        let mut written = Some(self.outer.clone());
        let mut points = 0;
        for (at, stmt) in body.statements_mut().iter_mut().enumerate() {
            let declared = declared_by(stmt);
            if let Some(step) = step_at(staging, at) {
                written.get_or_insert_default().extend(step.writes.iter().map(|it| SymbolId(*it)));
            }
            if is_in_head(staging, at) {
                let left = declared
                    .iter()
                    .filter(|it| in_middle.contains(it))
                    .map(|it| declare(code, *it))
                    .collect();
                stmt.replace_with(|old| {
                    head.push(old);
                    build::list(left).kind
                });
                self.declared.extend(declared);
                continue;
            }
            head.extend(declared.iter().filter(|it| in_head.contains(it)).map(|it| declare(code, *it)));
            head.extend(calls.remove(&at));
            let point =
                written.take_if(|_| !is_bare_declaration(stmt)).map(|it| self.point(code, points, &it));
            points += usize::from(point.is_some());
            let Point { stores, mut loads } = point.unwrap_or_default();
            head.extend(stores);
            self.declared.extend(&declared);
            if at == 0 {
                before.append(&mut loads);
            }
            let unused = declared.iter().filter(|it| in_head.contains(it) && !in_middle.contains(it));
            let uses =
                Vec::from_iter(unused.map(|it| STAGES.stmt("use", &[("name", code.name(*it).into())])));
            if !loads.is_empty() || !uses.is_empty() {
                stmt.replace_with(|old| build::list([loads, vec![old], uses].concat()).kind);
            }
        }
        (head, before)
    }

    fn point(&mut self, code: &mut Emitter, number: usize, written: &BTreeSet<SymbolId>) -> Point {
        let names = self.names;
        let mut point = Point::default();
        if let Some(reached) = &self.reached {
            point.stores.push(build::assign(self.member(reached), Fill::number(number + 1)));
            point.loads.push(
                names.stmt(
                    "skip_unless_reached",
                    &[("member", reached.into()), ("point", Fill::number(number))],
                ),
            );
        }
        let written = Vec::from_iter(self.staging.carried.iter().filter(|it| written.contains(&it.symbol)));
        for carried in &written {
            self.carry(code, carried, number, &mut point);
        }
        let mut slots =
            Vec::from_iter(written.iter().flat_map(|it| it.slots.iter().map(|slot| (it.symbol, slot))));
        slots.sort_by_key(|(_, slot)| (slot.path.matches("->").count(), slot.into.is_some()));
        for (symbol, slot) in slots {
            self.move_slot(code, symbol, slot, &mut point);
        }
        if self.staging.rewinds {
            let position = self.slot_of(code, "position", "bfca_stage_long");
            point.stores.push(build::assign(position.clone(), names.expr("tell", &[])));
            point.loads.push(names.stmt("pass", &[("value", position.into())]));
        }
        if self.staging.plan.keeps_errno {
            let error = self.slot_of(code, "error", "int");
            point.stores.push(build::assign(error.clone(), names.expr("take_errno", &[])));
            point.loads.push(names.stmt("give_errno", &[("value", error.into())]));
        }
        point
    }

    /// Has a pointer lead to the iteration's own copy of its target.
    fn move_slot(&mut self, code: &mut Emitter, symbol: SymbolId, slot: &Slot, point: &mut Point) {
        let (names, name) = (self.names, code.name(symbol));
        let text = [name, &slot.path].concat();
        let on_the_way = Vec::from_iter(text.match_indices("->").map(|(at, _)| word(&text[..at])));
        let is_there = (!on_the_way.is_empty()).then(|| build::all(on_the_way));
        let mut holes = vec![("slot", (&text).into()), ("end", Fill::number(u8::from(!slot.is_inside)))];
        let moving = match slot.into {
            None => {
                // The runtime finds them at the start of a frame.
                let buffer = code.fresh(&[&text, "copy"].join("_"));
                self.members.insert(0, build::declare_as("struct bfca_stage_buffer", &buffer));
                holes.push(("buffer", (&buffer).into()));
                holes.extend(is_there.clone().map(|it| ("is_there", it.into())));
                point.stores.push(
                    names.stmt(if is_there.is_some() { "copy_buffer_behind" } else { "copy_buffer" }, &holes),
                );
                self.buffers.entry(symbol).or_insert(buffer);
                "move_to_buffer"
            }
            Some(owner) if slot.is_behind => {
                holes.push(("buffer", (&self.buffers[&owner]).into()));
                "move_to_buffer"
            }
            Some(variable) if self.declared.contains(&variable) => {
                let member = self.add(code, "origin", |name| build::declarator("const void *", name));
                holes.extend([("member", member.into()), ("name", code.name(variable).into())]);
                point.stores.push(names.stmt("note_origin", &holes));
                "move_to_variable"
            }
            // Nothing points to it before its declaration.
            Some(_) => return,
        };
        let moving = names.stmt(moving, &holes);
        point.loads.push(match is_there {
            Some(test) => build::when(test, vec![moving]),
            None => moving,
        });
    }

    fn carry(&mut self, code: &mut Emitter, carried: &Carried, number: usize, point: &mut Point) {
        let (name, ty) = (code.name(carried.symbol), code.unit.symbols[carried.symbol].ty);
        let member = code.fresh(name);
        self.members.push(build::declare(holder(code, ty, &member)));
        point.stores.push(copy(code, ty, self.member(&member), word(name)));
        point.loads.push(copy(code, ty, word(name), self.member(&member)));
        if carried.is_node && number == 0 {
            let waits = self.slot_of(code, "waits", "int");
            point
                .stores
                .push(build::assign(waits.clone(), self.names.expr("is_in_use", &[("name", name.into())])));
            point.loads.push(STAGES.stmt("wait_if", &[("value", waits.into())]));
        }
    }
}
