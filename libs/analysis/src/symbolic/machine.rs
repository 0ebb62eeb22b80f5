//! The state of a symbolic run, and how two ways through the code come together.
//!
//! States are merged at each join, with a conditional value wherever they differ, so paths are not
//! enumerated.

use super::Poly;
use super::constants::Varying;
use super::scenes::Moment;
use super::terms::{AtomId, CondId, LevelId, PathId, Scalar, Scope, Terms};
use super::trace::{Event, Part, Region, Trace};
use crate::constants::NamedConstant;
use crate::whole::{Definition, Location, Notes, ObjectId, Objects, SideEffect, Targets, Whole};
use ctree::facts::EffectKind;
use ctree::{Expr, ExprKind, LoopId, LoopSite, Node, Stmt, StmtKind, SymbolId, TypeId, Unit};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

const MOST_RUNS: usize = 8;
pub const MOST_STEPS: u64 = 150_000;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub follows_calls: bool,
    /// A trace that would take more steps than this with its callees takes them by their summaries.
    pub most_steps_with_calls: u64,
    pub varying: Varying,
    /// Whether a member of a struct may be an induction of the loop itself.
    pub counts_members: bool,
    /// Whether the trace starts at any iteration, and not after the first clause.
    pub resumes: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Scalar(Poly),
    /// The scalars of a small struct, by offset.
    Fields(Vec<(u64, Scalar, Poly)>),
    Opaque,
}

/// Base, varying offset and constant offset.
pub type Address = (AtomId, Poly, i128);

#[derive(Clone, Debug)]
pub struct Cell {
    pub value: Poly,
    pub ty: Scalar,
    pub region: Region,
}

#[derive(Clone, Debug)]
pub struct State {
    pub is_live: bool,
    pub path: PathId,
    pub cells: BTreeMap<Address, Rc<Cell>>,
    pub defined: BTreeSet<(AtomId, i128, u64)>,
    /// On every way here.
    pub has_printed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target<'p> {
    Break(*const Stmt),
    Continue(*const Stmt),
    /// With the depth of calls.
    Label(usize, &'p str),
    Return(usize),
}

/// A way through the code that waits for its target to be reached.
pub struct Jump<'p> {
    pub serial: u64,
    pub target: Target<'p>,
    pub state: State,
    pub value: Value,
}

/// Tells apart the sets of ways that have left the flow and not come back.
#[derive(PartialEq)]
struct Waiting {
    jumps: usize,
    latest_jump: u64,
    last_dead_end: u64,
}

/// A point from which several ways may part.
pub struct ForkPoint {
    path: PathId,
    was_live: bool,
    waiting: Waiting,
}

pub struct Frame<'p> {
    pub unit: usize,
    pub notes: std::sync::Arc<Notes<'p>>,
    pub chain: Rc<[ObjectId]>,
}

/// The automatic objects of which each iteration has its own.
pub struct Locals {
    /// The function that holds the loop.
    pub(super) function: ObjectId,
    /// Those that the loop's body declares.
    declared: BTreeSet<ObjectId>,
}

impl Locals {
    fn of(objects: &Objects, site: &LoopSite) -> Locals {
        let mut declared = BTreeSet::new();
        Node::Stmt(&site.looped.body).walk(&mut |node| match node {
            Node::Stmt(Stmt { kind: StmtKind::Declaration(declaration), .. }) => {
                declared
                    .extend(declaration.declarators.iter().map(|it| objects.of(site.unit_index, it.symbol)));
            }
            Node::Expr(expr @ Expr { kind: ExprKind::CompoundLiteral { .. }, .. }) => {
                declared.insert(objects.of_literal(expr));
            }
            _ => {}
        });
        Locals { function: objects.of(site.unit_index, site.function.symbol), declared }
    }

    pub fn contains(&self, objects: &Objects, object: ObjectId) -> bool {
        objects[object].frame.is_some_and(|frame| frame != self.function || self.declared.contains(&object))
    }
}

pub struct Machine<'w, 'p> {
    pub whole: &'w Whole<'p>,
    pub site: LoopSite<'p>,
    pub options: Options,
    pub terms: Terms,
    pub(super) trace: Trace<'p>,
    /// Conditions that a guard will test, and that the run takes as true.
    pub given: Vec<CondId>,
    /// Memory that the run takes to keep its value on entry, although it is written.
    pub settled: BTreeSet<Region>,
    pub locals: Locals,
    /// Whether its traces are to have scenes.
    pub keeps_scenes: bool,
    /// Whether they leave the calls in the loop's body to a dry run.
    pub skips_calls: bool,
    pub(super) moment: Moment,
    /// The named constants that it has met.
    pub constants: BTreeSet<NamedConstant>,
    /// Those that it has had to take as numbers, whatever the options say.
    pub frozen: BTreeSet<NamedConstant>,
    pub(super) named: HashMap<*const Expr, NamedConstant>,
    pub(super) state: State,
    pub(super) frames: Vec<Frame<'p>>,
    pub(super) levels: Vec<LevelId>,
    pub(super) jumps: Vec<Jump<'p>>,
    pub(super) writes: HashMap<LoopId, BTreeSet<Region>>,
    pub(super) lengths: HashMap<ObjectId, Vec<Poly>>,
    pub(super) writes_grew: bool,
    pub(super) is_recording: bool,
    pub(super) part: Part,
    pub(super) statement: usize,
    /// How often the code now running runs in one iteration, at a guess.
    pub(super) frequency: f64,
    steps: u64,
    serials: u64,
    /// The serial of the latest way that ended for good.
    pub(super) last_dead_end: u64,
}

impl State {
    fn start() -> State {
        State {
            is_live: true,
            path: PathId::START,
            cells: BTreeMap::new(),
            defined: BTreeSet::new(),
            has_printed: false,
        }
    }
}

impl<'w, 'p> Machine<'w, 'p> {
    pub fn new(whole: &'w Whole<'p>, site: LoopSite<'p>, options: Options) -> Self {
        let notes = whole.notes(Definition { unit: site.unit_index, function: site.function });
        Machine {
            whole,
            site,
            options,
            terms: Terms::new(),
            trace: Trace::default(),
            given: Vec::new(),
            settled: BTreeSet::new(),
            statement: 0,
            keeps_scenes: false,
            skips_calls: false,
            moment: Moment::default(),
            locals: Locals::of(&whole.objects, &site),
            constants: BTreeSet::new(),
            frozen: BTreeSet::new(),
            named: HashMap::new(),
            state: State::start(),
            frames: vec![Frame { unit: site.unit_index, notes, chain: Rc::new([]) }],
            levels: Vec::new(),
            jumps: Vec::new(),
            writes: HashMap::new(),
            lengths: HashMap::new(),
            writes_grew: false,
            is_recording: false,
            part: Part::Body,
            frequency: 1.0,
            steps: 0,
            serials: 0,
            last_dead_end: 0,
        }
    }

    /// Traces an iteration until the set of what it writes stops growing. If following the calls takes too
    /// long, it starts again with their summaries.
    pub fn run(&mut self) -> Trace<'p> {
        for _ in 0..MOST_RUNS {
            self.trace = Trace::default();
            self.state = State::start();
            self.steps = 0;
            self.writes_grew = false;
            self.jumps.clear();
            self.lengths.clear();
            self.outermost_loop();
            if self.trace.is_incomplete && self.options.follows_calls {
                self.options.follows_calls = false;
            } else if !self.writes_grew || self.trace.is_incomplete {
                return std::mem::take(&mut self.trace);
            }
        }
        Trace { is_incomplete: true, ..std::mem::take(&mut self.trace) }
    }

    /// Tells the terms what the variables are likely to hold on entry.
    pub fn guess_entry_values(&mut self) {
        (self.state, self.steps, self.is_recording) = (State::start(), 0, false);
        self.note_entry_values();
    }

    /// Forgets what earlier runs have seen written, which the next may no longer write.
    pub fn start_over(&mut self) {
        self.writes.clear();
    }

    pub(super) fn frame(&self) -> &Frame<'p> {
        self.frames.last().expect("the loop's own frame stays")
    }

    pub(super) fn unit(&self) -> &'p Unit {
        &self.whole.program.units[self.frame().unit]
    }

    pub(super) fn object(&self, symbol: SymbolId) -> ObjectId {
        self.whole.objects.of(self.frame().unit, symbol)
    }

    pub(super) fn scalar(&self, ty: TypeId) -> Option<Scalar> {
        Scalar::of(&self.unit().types, ty)
    }

    pub(super) fn scope(&self) -> Scope {
        self.levels.last().copied()
    }

    pub(super) fn location(&self, node: Node<'p>) -> Location<'p> {
        Location::of(self.frame().unit, node)
    }

    /// Whether each iteration has an object of its own by this name.
    pub(super) fn is_local(&self, object: ObjectId) -> bool {
        self.locals.contains(&self.whole.objects, object)
    }

    /// Counts a step against the budget, and returns whether to go on.
    pub(super) fn step(&mut self) -> bool {
        self.steps += 1;
        self.trace.is_incomplete |= self.steps
            > if self.options.follows_calls { self.options.most_steps_with_calls } else { MOST_STEPS };
        !self.trace.is_incomplete
    }

    pub(super) fn is_observed(&self) -> bool {
        self.is_recording && self.state.is_live
    }

    pub(super) fn spend(&mut self, operations: f64) {
        if self.is_observed()
            && let Some(level) = self.scope()
        {
            self.trace.total_work += operations * self.frequency;
            self.trace.work.entry(level).and_modify(|(_, work)| *work += operations);
        }
    }

    pub(super) fn unknown(&mut self, ty: Scalar, targets: Option<Targets>) -> Poly {
        let targets =
            (ty == Scalar::Pointer).then(|| targets.unwrap_or_else(|| self.whole.pointers.anything.clone()));
        self.terms.unknown(self.scope(), ty.range(), targets).into()
    }

    pub(super) fn unknown_condition(&mut self) -> CondId {
        let flag = self.unknown(Scalar::Bool, None);
        self.terms.at_least_zero(&flag + -1)
    }

    pub(super) fn note_effect(&mut self, kind: EffectKind, name: &'p str, node: Node<'p>) {
        self.note(SideEffect::new(kind, name, self.location(node)));
    }

    pub(super) fn note(&mut self, side_effect: SideEffect<'p>) {
        self.state.has_printed |= side_effect.kind == EffectKind::Io;
        self.add_event(side_effect, false, false);
    }

    /// For one of a summary's.
    pub(super) fn note_possible(&mut self, side_effect: SideEffect<'p>, is_sample: bool) {
        self.add_event(side_effect, is_sample, true);
    }

    fn add_event(&mut self, mut side_effect: SideEffect<'p>, is_sample: bool, is_summarised: bool) {
        if self.is_observed() {
            side_effect.chain.splice(0..0, self.frame().chain.iter().copied());
            let moment = self.next_moment();
            self.trace.events.push(Event {
                side_effect,
                path: self.state.path,
                statement: self.statement,
                is_sample,
                is_summarised,
                moment,
                part: self.part,
            });
        }
    }

    /// The condition, with what the guard establishes taken as known.
    pub(super) fn under_guard(&mut self, cond: CondId) -> CondId {
        let parts = self.terms.conjuncts(cond);
        let is_refuted = parts.iter().chain([&cond]).any(|part| self.given.contains(&self.terms.not(*part)));
        if is_refuted {
            CondId::FALSE
        } else if self.given.contains(&cond) {
            CondId::TRUE
        } else {
            cond
        }
    }

    pub(super) fn assume(&mut self, cond: CondId) {
        let cond = self.under_guard(cond);
        self.state.is_live &= cond != CondId::FALSE;
        self.state.path = self.terms.extend_by(self.state.path, cond);
    }

    /// Runs both arms of a choice, and joins them.
    pub(super) fn fork(
        &mut self,
        cond: CondId,
        then: impl FnOnce(&mut Self) -> Value,
        otherwise: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let cond = self.under_guard(cond);
        let before = self.state.clone();
        self.assume(cond);
        let first = then(self);
        let taken = std::mem::replace(&mut self.state, before);
        let opposite = self.terms.not(cond);
        self.assume(opposite);
        let second = otherwise(self);
        self.join(taken, first, second)
    }

    /// A choice inside an expression, where no label can be.
    pub(super) fn branch(
        &mut self,
        cond: CondId,
        then: impl FnOnce(&mut Self) -> Value,
        otherwise: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let start = self.fork_point();
        let value = self.fork(cond, then, otherwise);
        self.rejoin(start);
        value
    }

    fn waiting(&self) -> Waiting {
        let latest_jump = self.jumps.iter().map(|jump| jump.serial).max().unwrap_or(0);
        Waiting { jumps: self.jumps.len(), latest_jump, last_dead_end: self.last_dead_end }
    }

    pub(super) fn fork_point(&self) -> ForkPoint {
        ForkPoint { path: self.state.path, was_live: self.state.is_live, waiting: self.waiting() }
    }

    /// When every way that began at `start` has come together again, its path is the path once more.
    pub(super) fn rejoin(&mut self, start: ForkPoint) {
        if start.was_live && self.waiting() == start.waiting {
            self.state.path = start.path;
        }
    }

    pub(super) fn jump(&mut self, target: Target<'p>, value: Value) {
        if self.state.is_live {
            self.serials += 1;
            self.jumps.push(Jump { serial: self.serials, target, state: self.state.clone(), value });
            self.state.is_live = false;
        }
    }

    pub(super) fn dead_end(&mut self) {
        // That an allocation has succeeded is no condition on what follows.
        if std::mem::replace(&mut self.state.is_live, false)
            && !self.terms.follows_failed_allocation(self.state.path)
        {
            self.serials += 1;
            self.last_dead_end = self.serials;
        }
    }

    /// Joins in the jumps to `target`.
    pub(super) fn arrive(&mut self, target: Target<'p>) -> Value {
        let arrivals: Vec<_> = self.jumps.extract_if(.., |jump| jump.target == target).collect();
        arrivals.into_iter().rev().fold(Value::Opaque, |value, jump| self.join(jump.state, jump.value, value))
    }

    /// Joins `other`, which excludes the current state, into it.
    pub(super) fn join(&mut self, other: State, other_value: Value, own_value: Value) -> Value {
        if !other.is_live {
            return own_value;
        }
        if !self.state.is_live {
            self.state = other;
            return other_value;
        }
        let theirs = self.terms.steps(other.path);
        let ours = self.terms.steps(self.state.path);
        let shared = theirs.iter().zip(&ours).take_while(|(a, b)| a == b).count();
        let common = self.terms.prefixes(other.path).nth(theirs.len() - shared).unwrap_or(PathId::START);
        let [taken, own] = [theirs, ours].map(|steps| {
            let conds: Vec<_> = steps[shared..].iter().filter_map(|step| step.condition()).collect();
            self.terms.all(conds)
        });
        let either = if self.terms.not(taken) == own { CondId::TRUE } else { self.terms.any([taken, own]) };
        // Ways that no condition tells apart, such as two cases of a `switch` on an unmodelled value.
        let taken =
            if taken == CondId::TRUE || own == CondId::TRUE { self.unknown_condition() } else { taken };
        self.state.path = self.terms.extend_by(common, either);
        self.state.has_printed &= other.has_printed;
        self.state.defined.retain(|bytes| other.defined.contains(bytes));
        self.state.cells.retain(|address, cell| match other.cells.get(address) {
            Some(theirs) if theirs.ty == cell.ty => {
                if theirs.value != cell.value {
                    Rc::make_mut(cell).value = self.terms.select(taken, &theirs.value, &cell.value);
                }
                true
            }
            _ => false,
        });
        match (other_value, own_value) {
            (Value::Scalar(theirs), Value::Scalar(ours)) => {
                Value::Scalar(self.terms.select(taken, &theirs, &ours))
            }
            (Value::Fields(theirs), Value::Fields(mut ours)) => {
                ours.retain_mut(|(at, ty, value)| {
                    let other = theirs.iter().find(|it| (it.0, it.1) == (*at, *ty));
                    other.map(|it| *value = self.terms.select(taken, &it.2, value)).is_some()
                });
                Value::Fields(ours)
            }
            _ => Value::Opaque,
        }
    }
}
