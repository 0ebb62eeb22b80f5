//! A program once it is checked: its variables, routines and steps.

use crate::source::At;
use crate::tree::{Expr, Parameter, Phrase, Record, Storage};
use crate::types::Type;
use std::collections::BTreeSet;

#[derive(Clone, Debug, Default)]
pub struct Checked {
    pub variables: Vec<Variable>,
    pub records: Vec<Record>,
    pub routines: Vec<Routine>,
    pub headers: Vec<(String, At)>,
    pub imported: BTreeSet<String>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    /// It hides no other name, and is no word of any target's.
    pub spelled: String,
    pub ty: Type,
    pub storage: Storage,
    pub value: Option<Expr>,
    pub is_global: bool,
    /// How many PARALLELs are around its declaration.
    pub depth: usize,
    pub mentions: usize,
    pub writes: usize,
    /// A WAIT depends on it, so it is touched only under the lock.
    pub is_watched: bool,
    /// Threads that are younger than it may change it.
    pub is_shared: bool,
    pub at: At,
}

#[derive(Clone, Debug)]
pub struct Routine {
    pub spelled: String,
    pub heading: Phrase<Parameter>,
    pub parameters: Vec<usize>,
    /// The variables that keep the lengths in the types of its pointer parameters.
    pub(super) lengths: Vec<usize>,
    pub result: Type,
    pub body: Vec<Step>,
    pub callees: BTreeSet<usize>,
    pub uses_device: bool,
    pub at: At,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub kind: StepKind,
    pub at: At,
}

#[derive(Clone, Debug)]
pub enum StepKind {
    Comment(String),
    Define(usize),
    Do(Expr),
    If(Expr, Vec<Step>, Vec<Step>),
    Loop {
        first: Option<Box<Step>>,
        condition: Expr,
        step: Option<Expr>,
        body: Vec<Step>,
    },
    /// With the condition to go on.
    Repeat(Vec<Step>, Expr),
    Block(Vec<Step>),
    Parallel {
        index: usize,
        ends: [Expr; 2],
        body: Vec<Step>,
        captured: BTreeSet<usize>,
    },
    Wait(Expr),
    Return(Option<Expr>),
    Break,
    Continue,
}

impl Variable {
    /// A local one with no value, which nothing has used yet.
    pub fn new(name: String, spelled: String, ty: Type, storage: Storage, at: At) -> Variable {
        Variable {
            name,
            spelled,
            ty,
            storage,
            value: None,
            is_global: false,
            depth: 0,
            mentions: 0,
            writes: 0,
            is_watched: false,
            is_shared: false,
            at,
        }
    }
}

impl Routine {
    /// One whose types and body are not known yet.
    pub(super) fn new(spelled: String, heading: Phrase<Parameter>, at: At) -> Routine {
        Routine {
            spelled,
            heading,
            parameters: Vec::new(),
            lengths: Vec::new(),
            result: Type::Unknown,
            body: Vec::new(),
            callees: BTreeSet::new(),
            uses_device: false,
            at,
        }
    }
}

impl Step {
    /// Itself, and all the steps inside it.
    pub fn nested(&self) -> Vec<&Step> {
        let inner: Vec<&Step> = match &self.kind {
            StepKind::If(_, then, otherwise) => then.iter().chain(otherwise).collect(),
            StepKind::Loop { first, body, .. } => first.as_deref().into_iter().chain(body).collect(),
            StepKind::Repeat(body, _) | StepKind::Block(body) | StepKind::Parallel { body, .. } => {
                body.iter().collect()
            }
            StepKind::Comment(_) | StepKind::Define(_) | StepKind::Do(_) | StepKind::Wait(_) => Vec::new(),
            StepKind::Return(_) | StepKind::Break | StepKind::Continue => Vec::new(),
        };
        [self].into_iter().chain(inner.into_iter().flat_map(Step::nested)).collect()
    }
}

impl Checked {
    pub fn record(&self, ty: &Type) -> Option<&Record> {
        self.records.iter().find(|it| matches!(ty.plain(), Type::Named(name) if *name == it.name))
    }

    /// The type of a routine as a value.
    pub fn signature(&self, routine: usize) -> Type {
        let Routine { parameters, result, .. } = &self.routines[routine];
        Type::Function(
            parameters.iter().map(|id| self.variables[*id].ty.clone()).collect(),
            Box::new(result.clone()),
        )
    }

    /// The step's own expressions, without those of the steps inside it.
    pub fn exprs_of<'a>(&'a self, step: &'a Step) -> Vec<&'a Expr> {
        match &step.kind {
            StepKind::Define(id) => self.variables[*id].value.iter().collect(),
            StepKind::Do(it) | StepKind::If(it, ..) | StepKind::Repeat(_, it) | StepKind::Wait(it) => {
                vec![it]
            }
            StepKind::Loop { condition, step, .. } => [condition].into_iter().chain(step).collect(),
            StepKind::Parallel { ends, .. } => ends.iter().collect(),
            StepKind::Return(value) => value.iter().collect(),
            StepKind::Comment(_) | StepKind::Block(_) | StepKind::Break | StepKind::Continue => Vec::new(),
        }
    }

    /// Those that a routine may run, itself only if it is recursive.
    pub fn reached_from(&self, routine: usize) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        let mut pending = vec![routine];
        while let Some(next) = pending.pop() {
            pending.extend(self.routines[next].callees.iter().filter(|it| found.insert(**it)));
        }
        found
    }

    pub fn is_called(&self, routine: usize) -> bool {
        self.routines.iter().enumerate().any(|(at, it)| at != routine && it.callees.contains(&routine))
    }

    pub fn needs_device(&self, routine: usize) -> bool {
        self.reached_from(routine).into_iter().chain([routine]).any(|it| self.routines[it].uses_device)
    }
}

/// Whether what follows these steps can be reached. Java's rule, given that no loop's condition is a
/// constant.
pub fn completes(steps: &[Step]) -> bool {
    steps.iter().all(|step| match &step.kind {
        StepKind::Return(_) | StepKind::Break | StepKind::Continue => false,
        StepKind::If(_, then, otherwise) => completes(then) || completes(otherwise),
        StepKind::Block(body) => completes(body),
        StepKind::Repeat(body, _) => completes(body) || jumps(body),
        _ => true,
    })
}

fn jumps(steps: &[Step]) -> bool {
    steps.iter().any(|step| match &step.kind {
        StepKind::Break | StepKind::Continue => true,
        StepKind::If(_, then, otherwise) => jumps(then) || jumps(otherwise),
        StepKind::Block(body) => jumps(body),
        _ => false,
    })
}
