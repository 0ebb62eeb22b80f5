//! What a walk leaves: the accesses, and the scopes around each.
//!
//! Scopes are numbered as they open. A variable or an object is `born` with the number of scopes opened by then. So
//! all that run in a fork share it if it was born before the fork, and otherwise each has its own.

use super::numbers::{Number, Test, VariableId};
use ctree::{Origin, Place, Unit};
use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

pub type ScopeId = usize;
pub type ObjectId = usize;

#[derive(Default)]
pub struct Trace<'p> {
    pub scopes: Vec<Scope>,
    pub variables: Vec<Variable>,
    pub objects: Vec<Object>,
    pub accesses: Vec<Access<'p>>,
}

pub struct Variable {
    pub born: ScopeId,
    /// Nothing is known of its value. Any other takes all the values that its tests allow, as a counter does.
    pub is_unknown: bool,
    pub definition: Option<Test>,
}

pub struct Object {
    pub born: ScopeId,
    /// A variable, as opposed to what some pointer leads to, which may be anything.
    pub is_declared: bool,
}

/// Equal locations are the same memory. Unequal ones may be, too.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub object: ObjectId,
    pub steps: Vec<Step>,
    /// It lies in an array with few elements, so a loop over that is short.
    pub is_in_short_array: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Element(Number),
    Member(String),
}

pub enum Scope {
    /// The threads of `parallel`, or the league of `teams`.
    Team {
        member: VariableId,
        size: Number,
        is_league: bool,
    },
    Task,
    /// Those of `simd`.
    Lanes {
        safe_length: Option<i128>,
    },
    Shared(SharedLoop),
    /// `single` or a section: one member of this team runs it.
    Once {
        team: ScopeId,
    },
    When(Condition),
}

pub struct SharedLoop {
    /// The teams, lanes or tasks that share its iterations.
    pub forks: Vec<ScopeId>,
    /// They count from 0.
    pub counters: Vec<VariableId>,
    /// How many iterations in a row go to one thread. `None` if that is not known.
    pub chunk: Option<i128>,
    /// Another loop like it gives the same iterations to the same threads.
    pub is_static: bool,
    pub place: Place,
}

pub struct Condition {
    pub test: Test,
    pub kind: ConditionKind,
    /// A barrier or shared work lies under it, so it holds for all of the team or none.
    pub is_uniform: bool,
    /// The accesses that its test has made, by their numbers.
    pub reads: Range<usize>,
}

pub enum ConditionKind {
    Branch,
    /// One of the first iterations of a loop, which are walked one by one. `is_alone` if only one thread runs it.
    /// `start` is the index of a counted loop, in its first one.
    Round {
        is_alone: bool,
        start: Option<Number>,
    },
    /// A counter's range. The loop runs while `counter * stride <= span`.
    Range {
        counter: VariableId,
        start: Number,
        span: Number,
        stride: i128,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Lock {
    Atomic,
    Critical(String),
    /// One of OpenMP's. `None` if it is not known which.
    Variable(Option<ObjectId>),
}

pub struct Access<'p> {
    pub location: Location,
    pub is_write: bool,
    /// The scopes around it, the outermost first.
    pub path: Vec<ScopeId>,
    /// For each team around it, the number of barriers that it has passed.
    pub phases: Vec<(ScopeId, u32)>,
    pub locks: Vec<Lock>,
    /// The tasks that are known to have ended.
    pub ended: Rc<BTreeSet<ScopeId>>,
    /// Its thread may have waited for another in some way that is not modelled.
    pub has_waited: bool,
    pub source: Source<'p>,
}

#[derive(Clone)]
pub enum Source<'p> {
    Lvalue(&'p Unit, &'p ctree::Expr),
    /// A function of the library, given this pointer.
    Argument(&'p Unit, &'p ctree::Expr),
    /// A clause that copies or combines this variable.
    Clause(&'p Unit, Origin, &'p str),
}

impl Location {
    pub fn of(object: ObjectId) -> Location {
        Location { object, steps: Vec::new(), is_in_short_array: false }
    }

    pub fn then(mut self, step: Step) -> Location {
        self.steps.push(step);
        self
    }

    pub fn subscripts(&self) -> impl Iterator<Item = &Number> {
        self.steps.iter().filter_map(|step| match step {
            Step::Element(number) => Some(number),
            Step::Member(_) => None,
        })
    }

    /// Whether they differ at most in their subscripts.
    pub fn is_like(&self, other: &Location) -> bool {
        let are_alike =
            |(a, b): (&Step, &Step)| a == b || matches!((a, b), (Step::Element(_), Step::Element(_)));
        self.object == other.object
            && self.steps.len() == other.steps.len()
            && self.steps.iter().zip(&other.steps).all(are_alike)
    }
}

impl Lock {
    pub fn may_be(&self, other: &Lock) -> bool {
        match (self, other) {
            (Lock::Variable(None), Lock::Variable(_)) | (Lock::Variable(_), Lock::Variable(None)) => true,
            _ => self == other,
        }
    }
}

impl Trace<'_> {
    /// The loop around the access whose iterations this fork shares.
    pub fn shared_loop(&self, access: &Access, fork: ScopeId) -> Option<(ScopeId, &SharedLoop)> {
        access.path.iter().find_map(|id| match &self.scopes[*id] {
            Scope::Shared(shared) if shared.forks.contains(&fork) => Some((*id, shared)),
            _ => None,
        })
    }

    /// When the last of its variables was born.
    pub fn birth_of(&self, number: &Number) -> ScopeId {
        number.variables().map(|it| self.variables[it.0].born).max().unwrap_or(0)
    }
}
