//! One abstract run of the loop's function, into each callee that is given something of the workspace's.

use super::layout::{Buffer, Leaf};
use super::linear::Linear;
use super::memory::Remote;
use super::state::{Cell, Joiner, State, Value};
use super::survey::Survey;
use super::{Attempt, Root};
use crate::constants::NamedConstant;
use crate::dependence::context::Context;
use crate::whole::{ObjectId, PointsToQuery, Targets};
use ctree::{Expr, Loop, Unit};
use foldhash::HashMap;
use std::collections::BTreeSet;
use std::rc::Rc;

/// For all the attempts at one loop.
const MOST_STEPS: u64 = 6_000_000;

pub struct Frame<'p> {
    pub unit: usize,
    pub call: Option<&'p Expr>,
    pub start: Fork,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Target<'p> {
    Break,
    Continue,
    Return,
    Label(&'p str),
}

pub struct Jump<'p> {
    pub serial: u64,
    pub target: Target<'p>,
    pub state: State,
}

/// A point from which ways may part.
#[derive(Clone, Copy)]
pub struct Fork {
    pub serial: u64,
    was_doubted: bool,
}

pub struct Run<'c, 'a, 'p> {
    pub cx: &'c Context<'a, 'p>,
    pub attempt: &'c Attempt<'p>,
    pub buffers: Vec<Buffer>,
    /// The allocation sites of those, and of the structs that hold them.
    pub sites: Targets,
    pub survey: Survey,
    /// The cells whose numbers are followed. `None` in a survey.
    pub slice: Option<BTreeSet<Cell>>,
    pub joiner: Joiner,
    pub state: State,
    pub frames: Vec<Frame<'p>>,
    pub jumps: Vec<Jump<'p>>,
    pub is_in_loop: bool,
    /// Whether it is giving a callee its arguments.
    pub is_passing: bool,
    pub has_failed: bool,
    /// The buffers whose pointers hold something else where an iteration starts or ends.
    pub unowned: BTreeSet<usize>,
    /// The cells that were read, and with `true` those that were written, for the order of operands.
    pub touched: Vec<(Cell, bool)>,
    pub open_operands: usize,
    /// How often a buffer has been replaced.
    pub moves: u64,
    pub allocations: u64,
    /// For each loop, the cells of which nothing stays known in it.
    pub counters: HashMap<*const Loop, BTreeSet<Cell>>,
    pub remotes: Vec<Remote<'p>>,
    pub layouts: HashMap<ObjectId, Option<Rc<[Leaf]>>>,
    /// The named constants that were met, and as bits those that the proof relies on.
    pub names: indexmap::IndexSet<NamedConstant>,
    pub named: HashMap<*const Expr, Option<Value>>,
    pub relied_on: u128,
    pub steps: u64,
}

impl<'c, 'a, 'p> Run<'c, 'a, 'p> {
    pub fn new(cx: &'c Context<'a, 'p>, attempt: &'c Attempt<'p>) -> Self {
        Run {
            cx,
            attempt,
            buffers: Vec::new(),
            sites: Targets::default(),
            survey: Survey::default(),
            slice: None,
            joiner: Joiner {
                roots: attempt.roots.iter().flat_map(Root::objects).collect(),
                ..Joiner::default()
            },
            state: State::default(),
            frames: Vec::new(),
            jumps: Vec::new(),
            is_in_loop: false,
            is_passing: false,
            has_failed: false,
            unowned: BTreeSet::new(),
            touched: Vec::new(),
            open_operands: 0,
            moves: 0,
            allocations: 0,
            counters: HashMap::default(),
            remotes: Vec::new(),
            layouts: HashMap::default(),
            names: indexmap::IndexSet::new(),
            named: HashMap::default(),
            relied_on: 0,
            steps: 0,
        }
    }

    /// Returns whether the run has learnt something that calls for another.
    pub fn once(&mut self) -> bool {
        let learnt =
            |run: &Run| (run.joiner.escaped.len(), run.survey.changed.len(), run.survey.passed_on.len());
        let before = learnt(self);
        (self.state, self.has_failed, self.relied_on) = (State::default(), false, 0);
        self.jumps.clear();
        self.unowned.clear();
        self.frames = vec![Frame { unit: self.cx.site.unit_index, call: None, start: self.fork() }];
        (0..self.buffers.len()).for_each(|it| self.empty_buffer(it));
        for parameter in &self.cx.site.function.parameters {
            self.declare(parameter.symbol, Value::ANY);
        }
        self.stmt(&self.cx.site.function.body);
        self.require(self.jumps.iter().all(|it| it.target == Target::Return && !it.state.is_doubted));
        self.has_failed |= self.steps > MOST_STEPS;
        learnt(self) != before && self.steps <= MOST_STEPS
    }

    /// Whether there is anything to do here. A survey goes on after a failure, which what it learns may mend.
    pub fn step(&mut self) -> bool {
        self.steps += 1;
        !(self.state.is_dead || self.steps > MOST_STEPS || self.has_failed && self.slice.is_some())
    }

    pub fn require(&mut self, holds: bool) {
        self.has_failed |= !holds && !self.state.is_dead;
    }

    pub fn frame(&self) -> &Frame<'p> {
        self.frames.last().expect("the loop's own frame stays")
    }

    pub fn unit(&self) -> &'p Unit {
        &self.cx.whole.program.units[self.frame().unit]
    }

    pub fn query(&self) -> PointsToQuery<'a, 'p> {
        let whole = self.cx.whole;
        PointsToQuery {
            unit: self.unit(),
            index: self.frame().unit,
            objects: &whole.objects,
            pointers: &whole.pointers,
        }
    }

    pub fn is_survey(&self) -> bool {
        self.slice.is_none()
    }

    /// A survey takes it to be so, and notes that it will have to be proved.
    pub fn is_at_most(&mut self, small: &Linear, large: &Linear) -> bool {
        if self.is_survey() {
            [small, large].into_iter().for_each(|it| self.survey.note_need(it));
        }
        self.is_survey() || self.state.zone.is_at_most(small, large)
    }

    pub fn assume_at_most(&mut self, small: &Linear, large: &Linear) {
        if !self.is_survey() {
            self.state.assume_at_most(small, large);
        }
    }

    pub fn join(&mut self, other: State) {
        let own = std::mem::take(&mut self.state);
        self.state = self.joiner.join(own, other);
    }

    pub fn fork(&self) -> Fork {
        Fork { serial: self.steps, was_doubted: self.state.is_doubted }
    }

    /// Once all the ways from a fork have met again, it no longer matters which was taken.
    pub fn rejoin(&mut self, fork: Fork) {
        if !self.jumps.iter().any(|it| it.serial > fork.serial && it.state.is_doubted) {
            self.state.is_doubted = fork.was_doubted;
        }
    }

    pub fn jump(&mut self, target: Target<'p>) {
        let state = std::mem::replace(&mut self.state, State::dead());
        self.steps += 1;
        self.jumps.extend((!state.is_dead).then_some(Jump { serial: self.steps, target, state }));
    }

    /// Joins in the jumps to a target that were made since a fork.
    pub fn arrive(&mut self, target: Target<'p>, since: Fork) {
        let arrivals =
            Vec::from_iter(self.jumps.extract_if(.., |it| it.target == target && it.serial > since.serial));
        arrivals.into_iter().for_each(|it| self.join(it.state));
    }
}
