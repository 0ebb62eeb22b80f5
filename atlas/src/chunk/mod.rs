//! The function that attempts a chunk of iterations, and the environment through which it sees the loop.

mod predicted;

use crate::access_strategy::AccessStrategy;
use crate::clone::{Binding, Cloner, Event, declaration_stmt, declarator, kept_attributes};
use crate::frame::{Frame, Passing, layers};
use crate::mechanism::{Mechanism, Part};
use crate::output::{ATTEMPT, name};
use crate::slice::{Slice, Survey};
use ctree::build;
use ctree::{
    BinaryOp, Declarator, Expr, Fill, Length, LoopKind, Names, Node, NodeMut, Origin, Stmt, StmtKind,
    Storage, SymbolId, SymbolKind, Type, Unit, WrittenType,
};

/// One pointer of the environment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    Variable(SymbolId),
    /// The variable length at this one of the [`layers`] of the variable's type.
    Length(SymbolId, usize),
    /// Of the induction with this number.
    First(usize),
    Step(usize),
    /// Whether the sizes keep the columns of a table apart.
    Columns,
}

/// The slots, each with the name of the calling thread's variable that it points to, where it has one.
pub struct Environment {
    pub slots: Vec<(Slot, String)>,
    pub name: String,
}

/// A step that is a bare number is written out, for the compiler to fold.
fn is_constant(unit: &Unit, step: &Expr) -> bool {
    ctree::macros::identifiers(ctree::print::expr(unit, step).as_bytes()).next().is_none()
}

impl Environment {
    pub fn new(unit: &Unit, frame: &Frame, names: &mut Names) -> Environment {
        let mut slots = Vec::new();
        for variable in &frame.variables {
            let symbol = &unit.symbols[variable.symbol];
            if variable.passing != Passing::Own {
                slots.push((Slot::Variable(variable.symbol), names.fresh(&symbol.name)));
            }
            let lengths = layers(&unit.types, symbol.ty)
                .enumerate()
                .filter(|(_, it)| matches!(it, Type::Array { length: Length::Variable, .. }));
            slots.extend(
                lengths.map(|(layer, _)| (Slot::Length(variable.symbol, layer), names.fresh("length"))),
            );
        }
        for (number, induction) in frame.inductions.iter().enumerate() {
            slots.push((Slot::First(number), names.fresh("first")));
            if !is_constant(unit, &induction.step) {
                slots.push((Slot::Step(number), names.fresh("step")));
            }
        }
        Environment { slots, name: names.fresh("environment") }
    }

    pub fn name_of(&self, slot: Slot) -> Option<&String> {
        self.slots.iter().find(|(it, _)| *it == slot).map(|(_, name)| name)
    }

    /// The value of an induction at the start of an iteration.
    pub fn prediction(&self, unit: &Unit, frame: &Frame, induction: usize, number: Expr) -> Expr {
        let ty = unit.symbols[frame.inductions[induction].symbol].ty;
        let step = self
            .name_of(Slot::Step(induction))
            .map_or_else(|| frame.inductions[induction].step.clone(), |name| build::word(name).typed(ty));
        let first = self.name_of(Slot::First(induction)).expect("each induction has one");
        let template = if unit.types.is_pointer(ty) { "walk" } else { "count" };
        ATTEMPT.expr(
            template,
            ty,
            &[("first", first.into()), ("number", number.into()), ("step", step.into())],
        )
    }
}

pub struct Chunk {
    pub name: String,
    pub description: String,
    /// The static variables of functions that it uses.
    pub statics: Vec<(usize, SymbolId)>,
}

pub struct ChunkWriter<'a, 'p> {
    pub cloner: Cloner<'a, 'p>,
    pub frame: &'a Frame,
    pub environment: &'a Environment,
}

/// Passes the variables to the calling thread, which resumes the iteration, and goes on to the label `next`.
fn hand_over(cloner: &mut Cloner, handed: &[SymbolId], resume: usize, next: &str) -> Vec<Stmt> {
    let unit = cloner.mod_ref.site.unit;
    let mut stmts = Vec::new();
    for &symbol in handed {
        let template = if unit.types.is_scalar(unit.symbols[symbol].ty) { "hand" } else { "hand_bytes" };
        let variable = cloner.variable(symbol);
        cloner.freeze_size(symbol);
        stmts.push(cloner.stmt(template, &[("variable", variable.into())]));
    }
    stmts.push(cloner.stmt("done", &[("resume", resume.to_string().into())]));
    stmts.push(Stmt::new(StmtKind::Goto(next.to_owned())));
    stmts
}

/// A validated attempt may leave this one to the commit whatever it writes, since no load follows it.
fn last_statement<'p>(slice: &Slice<'_, 'p>, frame: &Frame) -> Option<&'p Stmt> {
    let mod_ref = &slice.mod_ref;
    let looped = mod_ref.site.looped;
    let is_private = |step| {
        let touched = mod_ref.footprint(mod_ref.site.unit_index, Node::Expr(step), &[]).touches;
        !ctree::syntax::calls(step)
            && !touched.iter().any(|it| mod_ref.reaches_shared(it) && mod_ref.may_change(it))
    };
    let ends_there = looped.kind != LoopKind::Do
        && looped.step.iter().all(is_private)
        && frame.inductions.iter().all(|it| frame.passing(it.symbol) == Some(Passing::Own));
    looped.body.statements().last().filter(|_| ends_there && !slice.is_read_mostly)
}

impl<'p> ChunkWriter<'_, 'p> {
    /// Of a whole iteration, as the cloner's slice has it. `None` if it is sure to stop.
    pub fn survey_slice(mut self) -> Option<Survey> {
        self.declarations();
        self.opening("");
        let body = self.cloner.mod_ref.site.looped.body.statements();
        self.cloner.sequence(body, |_| Vec::new());
        self.closing("");
        let needs = self.cloner.needs(0);
        let may_load_after_end = self.cloner.may_load_after_end();
        let (is_doomed, events) = self.cloner.take();
        (!is_doomed).then_some(Survey { events, needs, may_load_after_end })
    }

    /// What the header does, and each statement of the body.
    pub fn survey(mut self) -> (Part, Vec<Part>) {
        self.declarations();
        self.opening("");
        self.closing("");
        let header = Part::new(self.cloner.take());
        let body = self.cloner.mod_ref.site.looped.body.statements();
        let survey = |stmt| {
            self.cloner.sequence(std::slice::from_ref(stmt), |_| Vec::new());
            Part::new(self.cloner.take())
        };
        (header, body.iter().map(survey).collect())
    }

    /// Adds the function and its clones to the units. `None` if every iteration would stop.
    /// `resume` is the number by which the calling thread knows where the rest starts.
    pub fn write(mut self, mechanism: &Mechanism, resume: usize) -> Option<Chunk> {
        let number = self.cloner.names.fresh("number");
        let limit = self.cloner.names.fresh("limit");
        let next = self.cloner.names.fresh("next");
        let mut body = self.declarations();
        body.extend(self.catch_up(&number));
        let (iteration, events) = self.iteration(mechanism, resume, &number, &next)?;
        let name = self.cloner.names.fresh("chunk");
        let description = mechanism.describe(self.cloner.mod_ref, self.cloner.slice, &events);
        let chunk = Chunk { name, description, statics: self.cloner.emit(events) };
        let holes =
            [("number", (&number).into()), ("limit", (&limit).into()), ("iteration", iteration.into())];
        body.push(ATTEMPT.stmt("iterations", &holes));
        self.define(&chunk, &number, &limit, body);
        Some(chunk)
    }

    /// The attempt at one iteration, and its events. `None` if it is sure to stop.
    fn iteration(
        &mut self,
        mechanism: &Mechanism,
        resume: usize,
        number: &str,
        next: &str,
    ) -> Option<(Vec<Stmt>, Vec<Event>)> {
        let prefix = &self.cloner.mod_ref.site.looped.body.statements()[..mechanism.split];
        let is_read_mostly = mechanism.strategies.is_read_mostly;
        let mut stmts = if is_read_mostly { Vec::new() } else { self.for_each_predicted("expect") };
        if self.cloner.slice.is_some_and(|it| !it.allocations.is_empty()) {
            stmts.push(self.cloner.stmt("empty_heap", &[]));
        }
        if self.cloner.mod_ref.columns.is_some() && self.environment.name_of(Slot::Columns).is_some() {
            let holds = ATTEMPT.untyped("captured_long", &self.slot_holes(Slot::Columns));
            stmts.push(self.cloner.stmt("stop_unless", &[("condition", holds.into())]));
        }
        stmts.extend(self.opening(number));
        let body = self.cloner.sequence(prefix, |cloner| match &mechanism.handed {
            Some(handed) => hand_over(cloner, handed, resume, next),
            None => Vec::new(),
        });
        stmts.push(build::once(body));
        stmts.extend(self.closing(number));
        stmts.extend(self.for_each_predicted("publish"));
        let words = self.cloner.slice.map_or(0, |it| it.prediction.words);
        if words > 0 {
            stmts
                .push(self.cloner.stmt("save", &[("number", number.into()), ("words", Fill::number(words))]));
        }
        let (is_doomed, events) = self.cloner.take();
        if is_doomed {
            return None;
        }
        if is_read_mostly {
            let passes_errno = words > 0 || events.iter().any(|event| matches!(event, Event::Replay { .. }));
            let defers = passes_errno
                || events.iter().any(|event| matches!(event, Event::Access(_, AccessStrategy::Deferred)));
            let holes = [("number", number.into()), ("defers", u8::from(defers).to_string().into())];
            stmts.insert(0, self.cloner.stmt("start", &holes));
            if passes_errno {
                stmts.insert(0, self.cloner.stmt("pass_errno", &[]));
            }
            if mechanism.ends_rounds {
                stmts.push(self.cloner.stmt("boundary", &[]));
            }
        } else {
            stmts.push(self.cloner.stmt("done", &[("resume", "0".into())]));
            if mechanism.handed.is_some() {
                let body = Box::new(Stmt::new(StmtKind::Empty));
                stmts.push(Stmt::new(StmtKind::Label { name: next.to_owned(), body }));
            }
        }
        Some((stmts, events))
    }

    /// Adds the chunk's function, with this body, to the loop's unit.
    fn define(&mut self, chunk: &Chunk, number: &str, limit: &str, body: Vec<Stmt>) {
        let site = self.cloner.mod_ref.site;
        let body = self.in_scopes(body);
        // A build that runs the original does not name it.
        let attributes = [vec!["__unused__".to_owned()], kept_attributes(site.unit, site.function)].concat();
        let holes = [
            ("name", (&chunk.name).into()),
            ("attributes", attributes.join(", ").into()),
            ("place", site.place().to_string().replace("*/", "* /").into()),
            ("description", chunk.description.replace('`', "").into()),
            ("attempt", (&self.cloner.words.attempt).into()),
            ("own", (&self.cloner.words.own).into()),
            ("environment", (&self.environment.name).into()),
            ("number", number.into()),
            ("limit", limit.into()),
            ("body", body.into()),
        ];
        let output = self.cloner.output();
        output
            .chunks
            .push((ATTEMPT.stmt("chunk_declaration", &holes), ATTEMPT.stmt("chunk_stand_in", &holes)));
        output.definitions.push(ATTEMPT.stmt("chunk", &holes));
    }

    fn slot_holes(&self, slot: Slot) -> Vec<(&'static str, ctree::Fill)> {
        let at = self.environment.slots.iter().position(|(it, _)| *it == slot).unwrap_or_default();
        vec![("environment", (&self.environment.name).into()), ("slot", at.to_string().into())]
    }

    /// Each of the function's own type declarations opens a block, since one may hide another.
    fn in_scopes(&mut self, inner: Vec<Stmt>) -> Vec<Stmt> {
        for declaration in &self.frame.declarations {
            self.cloner.freeze_type(None, &declaration.tags);
            declaration.declarators.iter().for_each(|it| self.cloner.freeze_type(Some(it.written.ty), &[]));
        }
        let output = self.cloner.output();
        self.frame.declarations.iter().rev().fold(inner, |inner, declaration| {
            let mut declaration = declaration.clone();
            for declarator in declaration.declarators.iter_mut().filter(|it| !it.is_extern) {
                let symbol = output.unit.symbols[declarator.symbol].clone();
                if symbol.storage().is_some() {
                    let stand_in =
                        output.add_symbol(symbol.name, SymbolKind::Variable(Storage::Static), symbol.ty);
                    *declarator = Declarator {
                        attributes: vec!["__unused__".to_owned()],
                        ..self::declarator(stand_in, WrittenType::plain(symbol.ty))
                    };
                }
            }
            let mut stmt = Stmt::new(StmtKind::Declaration(declaration));
            NodeMut::Stmt(&mut stmt).walk(&mut |mut node| *node.origin_mut() = Origin::New);
            vec![stmt, Stmt::new(StmtKind::Block(inner))]
        })
    }

    fn declarations(&mut self) -> Vec<Stmt> {
        let mut stmts = Vec::new();
        for variable in &self.frame.variables {
            stmts.push(self.declare(variable.symbol, variable.passing));
            if variable.passing == Passing::Own {
                stmts.extend(self.cloner.register(variable.symbol));
            }
        }
        if let Some(slice) = self.cloner.slice {
            stmts.extend((slice.prediction.words > 0).then(|| self.cloner.register_part("atlas_predicted")));
            stmts.extend((!slice.allocations.is_empty()).then(|| self.cloner.register_part("atlas_heap")));
            self.cloner.last_statement = last_statement(slice, self.frame);
        }
        for (slot, name) in &self.environment.slots {
            let mut holes = self.slot_holes(*slot);
            holes.push(("name", name.into()));
            match *slot {
                Slot::First(number) => {
                    holes.push(("model", self.cloner.variable(self.frame.inductions[number].symbol).into()));
                    stmts.push(ATTEMPT.stmt("capture_like", &holes));
                }
                Slot::Step(_) => stmts.push(ATTEMPT.stmt("capture_long", &holes)),
                Slot::Variable(_) | Slot::Length(..) | Slot::Columns => {}
            }
        }
        stmts
    }

    fn declare(&mut self, id: SymbolId, passing: Passing) -> Stmt {
        let unit = self.cloner.mod_ref.site.unit;
        let symbol = &unit.symbols[id];
        let mut holes = self.slot_holes(Slot::Variable(id));
        let is_length = |slot: &&(Slot, String)| matches!(slot.0, Slot::Length(owner, _) if owner == id);
        let lengths = self.environment.slots.iter().filter(is_length);
        let lengths = lengths
            .map(|(slot, _)| ATTEMPT.expr("captured_long", symbol.ty, &self.slot_holes(*slot)))
            .collect();
        let output = self.cloner.output();
        let (binding, ty, template) = match (passing, self.environment.name_of(Slot::Variable(id))) {
            (Passing::Copy | Passing::Address, Some(pointer)) => {
                let ty = output.pointer_to(symbol.ty);
                (Binding::Pointer(output.add_local(pointer.clone(), ty)), ty, Some("address"))
            }
            _ => {
                let local = output.add_local(symbol.name.clone(), symbol.ty);
                holes.push(("variable", name(local, symbol.ty).into()));
                let template = if unit.types.is_pointer(symbol.ty) { "captured_pointer" } else { "captured" };
                (Binding::Local(local), symbol.ty, (passing == Passing::Value).then_some(template))
            }
        };
        self.cloner.bindings.insert(id, binding);
        let (Binding::Local(local) | Binding::Pointer(local)) = binding;
        let initializer = template.map(|template| ATTEMPT.expr(template, ty, &holes));
        let written = self.cloner.with_named_lengths(id, WrittenType { ty, lengths, tags: Vec::new() });
        declaration_stmt(Declarator { initializer, ..declarator(local, written) })
    }

    fn test(&mut self, kind_is_do: bool) -> Option<Stmt> {
        let looped = self.cloner.mod_ref.site.looped;
        if (looped.kind == LoopKind::Do) != kind_is_do {
            return None;
        }
        let condition = self.cloner.value(looped.condition.as_ref()?);
        Some(self.cloner.stmt("stop_unless", &[("condition", condition.into())]))
    }

    /// Sets the inductions and tests the condition.
    fn opening(&mut self, number: &str) -> Vec<Stmt> {
        let unit = self.cloner.mod_ref.site.unit;
        let mut stmts = Vec::new();
        for (at, induction) in self.frame.inductions.iter().enumerate() {
            let predicted = self.environment.prediction(
                unit,
                self.frame,
                at,
                build::word(number).typed(induction.step.ty),
            );
            stmts.push(Stmt::new(StmtKind::Expr(self.cloner.set_variable(induction.symbol, predicted))));
        }
        stmts.extend(self.test(false));
        stmts
    }

    /// Takes the step, and checks that the next iteration starts as predicted.
    fn closing(&mut self, number: &str) -> Vec<Stmt> {
        let site = self.cloner.mod_ref.site;
        let mut stmts: Vec<Stmt> =
            site.looped.step.iter().map(|step| Stmt::new(StmtKind::Expr(self.cloner.effect(step)))).collect();
        stmts.extend(self.test(true));
        for (at, induction) in self.frame.inductions.iter().enumerate() {
            let next = build::binary(BinaryOp::Add, build::word(number), build::word(1));
            let predicted = self.environment.prediction(site.unit, self.frame, at, next);
            let is_same = build::binary(BinaryOp::Eq, self.cloner.read_variable(induction.symbol), predicted);
            stmts.push(self.cloner.stmt("stop_unless", &[("condition", is_same.into())]));
        }
        stmts
    }
}
