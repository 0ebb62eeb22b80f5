//! The state of a walk, and its scopes.

use super::index::{Index, Name, Scan};
use super::memory::Value;
use super::numbers::{Number, Test, VariableId};
use super::tasks::Strand;
use super::trace::{
    Condition, ConditionKind, Location, Lock, Object, ObjectId, Scope, ScopeId, Trace, Variable,
};
use crate::races::Fault;
use ctree::{BinaryOp, SymbolId, Unit};
use std::collections::{BTreeMap, HashMap, HashSet};

/// The statements and expressions that are walked from one function, callees included.
const MOST_STEPS: u32 = 300_000;
const ISL_OPERATIONS: u32 = 200_000;

pub struct Walker<'a, 'p> {
    pub index: &'a Index<'p>,
    pub trace: Trace<'p>,
    /// The scopes that are open.
    pub path: Vec<ScopeId>,
    pub frame: Frame,
    /// The functions that are running.
    pub calls: Vec<usize>,
    /// How often each function has been entered outside a region.
    pub visits: HashMap<usize, u32>,
    /// Of the local scalars whose address is never taken.
    pub values: BTreeMap<ObjectId, Value>,
    pub statics: HashMap<Name<'p>, ObjectId>,
    /// The results of operations that are not affine.
    pub results: HashMap<(BinaryOp, Number, Number), Number>,
    pub region: Option<Region<'p>>,
    pub locks: Vec<Lock>,
    /// What `omp_set_num_threads` was given.
    pub team_size: Option<Number>,
    pub faults: Vec<Fault>,
    steps: u32,
    isl: isl::Context,
}

#[derive(Default)]
pub struct Frame {
    pub unit: usize,
    /// The variables in scope, the innermost last.
    pub bindings: Vec<(SymbolId, ObjectId)>,
    pub returned: Vec<Value>,
}

/// An outermost construct that runs something at the same time.
#[derive(Default)]
pub struct Region<'p> {
    pub scan: Scan<'p>,
    /// The values read from memory that the region does not change.
    pub loads: HashMap<Location, Value>,
    /// The variables that another thread may change at any time.
    pub unstable: HashSet<ObjectId>,
    /// For each open team, the barriers passed.
    pub phases: Vec<(ScopeId, u32)>,
    /// The implicit task, and the explicit ones that are open in it.
    pub strands: Vec<Strand>,
    pub has_waited: bool,
    /// Nothing can be said of it.
    pub is_given_up: bool,
}

impl<'a, 'p> Walker<'a, 'p> {
    pub fn new(index: &'a Index<'p>) -> Walker<'a, 'p> {
        Walker {
            index,
            trace: Trace::default(),
            path: Vec::new(),
            frame: Frame::default(),
            calls: Vec::new(),
            visits: HashMap::new(),
            values: BTreeMap::new(),
            statics: HashMap::new(),
            results: HashMap::new(),
            region: None,
            locks: Vec::new(),
            team_size: None,
            faults: Vec::new(),
            steps: 0,
            isl: isl::Context::new(ISL_OPERATIONS),
        }
    }

    /// Walks a function with unknown arguments, unless a caller has led there.
    pub fn start_at(&mut self, function: usize) {
        if self.visits.contains_key(&function) {
            return;
        }
        self.trace = Trace::default();
        self.values.clear();
        self.statics.clear();
        self.results.clear();
        self.locks.clear();
        self.team_size = None;
        self.steps = 0;
        self.enter(function, Vec::new());
    }

    pub fn unit(&self) -> &'p Unit {
        &self.index.program.units[self.frame.unit]
    }

    /// Counts a step.
    pub fn is_exhausted(&mut self) -> bool {
        self.steps = self.steps.saturating_add(1);
        if self.steps > MOST_STEPS {
            self.give_up();
        }
        self.steps > MOST_STEPS
    }

    pub fn begin_region(&mut self, scan: Scan<'p>) {
        let strands = vec![Strand::default()];
        // A lock that is held already can serve as a signal.
        self.region = Some(Region { scan, strands, has_waited: !self.locks.is_empty(), ..Region::default() });
    }

    pub fn end_region(&mut self) {
        if self.region.take().is_some_and(|it| !it.is_given_up) {
            self.faults.extend(super::pairs::faults(&self.trace, &self.isl));
        }
        self.trace.accesses.clear();
    }

    /// From here on, the thread may have waited for another.
    pub fn wait(&mut self) {
        if let Some(region) = &mut self.region {
            region.has_waited = true;
        }
    }

    pub fn has_waited(&self) -> bool {
        self.region.as_ref().is_some_and(|it| it.has_waited)
    }

    pub fn give_up(&mut self) {
        if let Some(region) = &mut self.region {
            region.is_given_up = true;
        }
    }

    pub fn open(&mut self, scope: Scope) -> ScopeId {
        self.trace.scopes.push(scope);
        self.path.push(self.trace.scopes.len() - 1);
        self.trace.scopes.len() - 1
    }

    pub fn open_condition(&mut self, test: Test, kind: ConditionKind) {
        self.open(Scope::When(Condition { test, kind, is_uniform: false, reads: 0..0 }));
    }

    /// What follows may not be reached.
    pub fn open_doubt(&mut self) {
        let test = self.unknown_test();
        self.open_condition(test, ConditionKind::Branch);
    }

    /// The birth of what is made now.
    pub fn now(&self) -> ScopeId {
        self.trace.scopes.len()
    }

    pub fn variable(&mut self, born: ScopeId, is_unknown: bool) -> VariableId {
        self.trace.variables.push(Variable { born, is_unknown, definition: None });
        VariableId(self.trace.variables.len() - 1)
    }

    pub fn unknown_number(&mut self) -> Number {
        self.variable(self.now(), true).into()
    }

    pub fn unknown_test(&mut self) -> Test {
        Test::NotNegative(self.unknown_number())
    }

    pub fn object(&mut self, born: ScopeId, is_declared: bool) -> ObjectId {
        self.trace.objects.push(Object { born, is_declared });
        self.trace.objects.len() - 1
    }

    /// The innermost team of threads, or league.
    pub fn team(&self, wants_league: bool) -> Option<ScopeId> {
        let is_wanted = |id: &ScopeId| matches!(self.trace.scopes[*id], Scope::Team { is_league, .. } if is_league == wants_league);
        self.path.iter().copied().rfind(is_wanted)
    }
}
