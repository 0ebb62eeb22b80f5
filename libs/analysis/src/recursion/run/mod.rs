//! Runs one call of a recursive function on symbolic values, and logs each access with what is known there.
//!
//! Paths are kept apart while they are few. Calls of functions that are not recursive are followed, and the others are
//! only logged. A loop's invariants are guessed, and weakened until they hold (the Houdini method).

mod branches;
mod calls;
mod exprs;
mod invariants;
mod joins;
mod loops;
mod memory;
mod numbers;
mod sentinels;
mod state;
mod stmts;

pub use state::{Atom, Base, Descent, Facts, Link, Pointer, Poly, Value, is_on_entry};

use super::family::Family;
use crate::identity::Identity;
use crate::symbolic::Scalar;
use crate::whole::{Definition, Field, Location, Notes, ObjectId, PointsToQuery, Targets};
use ctree::recursion::Combine;
use ctree::{BinaryOp, Expr, Unit};
use state::{Key, State};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

/// Expressions that one run may evaluate.
const MOST_STEPS: u64 = 400_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Read,
    Write,
    /// It only combines a value into the place.
    Update(Combine),
    /// No access: the pointer is stored or compared, so that a copy could be told from the original.
    Leak,
}

#[derive(Clone, Debug)]
pub struct Access<'p> {
    pub pointer: Pointer<'p>,
    /// Absent when it may touch any part of the object.
    pub size: Option<Poly>,
    pub kind: Kind,
    pub targets: Targets,
    pub field: Field,
    /// C's name of its type, for an integer.
    pub element: Option<&'p str>,
    pub facts: Facts,
    pub stored: Vec<(Poly, i128)>,
    /// The expression of the function's own that makes it, or whose call leads to it.
    pub node: Identity,
    pub location: Location<'p>,
}

/// A call of a recursive function.
#[derive(Clone, Debug)]
pub struct Call<'p> {
    pub callee: ObjectId,
    pub arguments: Vec<Value<'p>>,
    pub facts: Facts,
    pub stored: Vec<(Poly, i128)>,
    pub node: Identity,
}

#[derive(Clone, Debug, Default)]
pub struct Log<'p> {
    pub accesses: Vec<Access<'p>>,
    pub calls: Vec<Call<'p>>,
    /// The differences of values on entry that were compared with zero.
    pub compared: BTreeSet<Poly>,
    /// Pairs of parameters that were used as pointers into one array.
    pub related: BTreeSet<(usize, usize)>,
    /// The static integers and named constants that were read.
    pub inputs: BTreeSet<Atom>,
    /// What every return has written.
    pub defined: Option<Vec<(Poly, i128)>>,
    pub returns_stale: bool,
    /// The boards that it may leave changed.
    pub unrestored: BTreeSet<Base>,
    /// Those that it restores only if they were blank.
    pub blank: BTreeSet<Base>,
    /// A budget ran out, so that nothing here can be relied on.
    pub is_incomplete: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Without it, paths are joined at once and nothing is proved.
    pub is_exact: bool,
    pub precondition: Vec<Poly>,
    /// The memory that each recursive call is taken to restore, and that this one must then restore too.
    pub boards: Vec<Base>,
    /// The members of those that need not be.
    pub ignored: Vec<(Base, String)>,
    /// The parameter that counts the levels.
    pub depth: Option<usize>,
}

struct Frame<'p> {
    definition: Definition<'p>,
    notes: Arc<Notes<'p>>,
    /// The call that led here.
    call: Option<&'p Expr>,
    function: ObjectId,
}

struct Runner<'a, 'p> {
    family: &'a Family<'a, 'p>,
    options: &'a Options,
    frames: Vec<Frame<'p>>,
    log: Log<'p>,
    steps: u64,
    temporaries: u32,
    /// Of the atoms that stand for a value of some integer type.
    types: HashMap<Atom, Scalar>,
    /// Results of operations that are not modelled, so that equal operands give equal results.
    results: HashMap<(BinaryOp, Poly, Poly, bool), Atom>,
    /// This call's own memory that other code may have a pointer to.
    exposed: BTreeSet<Base>,
    /// Whether the value at hand only has to be right modulo 2^64.
    is_offset: bool,
    /// How many of the loops around the point at hand follow sentinels.
    scans: usize,
}

type Results<'p> = Vec<(State<'p>, Value<'p>)>;

pub fn run<'p>(family: &Family<'_, 'p>, function: ObjectId, options: &Options) -> Log<'p> {
    let definition = family.definition(function);
    let frame = Frame { definition, notes: family.whole.notes(definition), call: None, function };
    let mut runner = Runner {
        family,
        options,
        frames: vec![frame],
        log: Log::default(),
        steps: 0,
        temporaries: 0,
        types: HashMap::new(),
        results: HashMap::new(),
        exposed: BTreeSet::new(),
        is_offset: false,
        scans: 0,
    };
    let mut state = State::default();
    options.precondition.iter().for_each(|it| state.facts.add(it));
    for (at, parameter) in definition.function.parameters.iter().enumerate() {
        let object = runner.object(parameter.symbol);
        let value = runner.input(&mut state, object, Base::Parameter(at));
        runner.initialise(&mut state, parameter.symbol, value);
    }
    for (state, value) in runner.body(state) {
        runner.note_return(&state, &value);
    }
    runner.log.is_incomplete = runner.is_exhausted();
    runner.log
}

impl<'p> Runner<'_, 'p> {
    fn frame(&self) -> &Frame<'p> {
        &self.frames[self.frames.len() - 1]
    }

    fn unit(&self) -> &'p Unit {
        &self.family.whole.program.units[self.frame().definition.unit]
    }

    fn object(&self, symbol: ctree::SymbolId) -> ObjectId {
        self.family.whole.objects.of(self.frame().definition.unit, symbol)
    }

    fn query(&self) -> PointsToQuery<'_, 'p> {
        let whole = self.family.whole;
        let index = self.frame().definition.unit;
        PointsToQuery { unit: self.unit(), index, objects: &whole.objects, pointers: &whole.pointers }
    }

    fn scalar(&self, ty: ctree::TypeId) -> Option<Scalar> {
        Scalar::of(&self.unit().types, ty)
    }

    fn is_exhausted(&self) -> bool {
        self.steps > MOST_STEPS || self.options.is_exact && self.family.is_exhausted()
    }

    fn temporary(&mut self) -> Atom {
        self.temporaries += 1;
        Atom::Temporary(self.temporaries)
    }

    fn proves(&self, facts: &Facts, goal: &Poly) -> bool {
        match goal.as_constant() {
            Some(value) => value >= 0,
            None => self.options.is_exact && self.family.proves(facts, goal),
        }
    }

    fn are_equal(&self, facts: &Facts, left: &Value<'p>, right: &Value<'p>) -> bool {
        match (left, right) {
            (Value::Number(left), Value::Number(right)) => {
                self.proves(facts, &(left - right)) && self.proves(facts, &(right - left))
            }
            _ => left == right,
        }
    }

    fn node_of(&self, expr: &'p Expr) -> Identity {
        Identity::of(self.frames.get(1).and_then(|it| it.call).unwrap_or(expr))
    }

    fn location(&self, expr: &'p Expr) -> Location<'p> {
        Location::of(self.frame().definition.unit, ctree::Node::Expr(expr))
    }

    fn note_return(&mut self, state: &State<'p>, value: &Value<'p>) {
        let defined = self.log.defined.get_or_insert_with(|| state.stored.clone());
        defined.retain(|it| state.stored.contains(it));
        self.log.returns_stale |=
            !matches!(value, Value::Pointer(Pointer { base: Base::Fresh(_) | Base::Null, .. }));
        self.check_restored(state, &state.facts, &[]);
    }

    fn forget(&self, state: &mut State<'p>, symbol: ctree::SymbolId) {
        let object = self.object(symbol);
        state.values.remove(&Key::Variable(object));
        state.cells.retain(|it| it.base != Base::Local(object));
    }
}
