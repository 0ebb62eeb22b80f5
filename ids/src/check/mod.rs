//! Finds what each name and phrase means, and refuses what has no meaning.

mod calls;
mod declarations;
mod exprs;
mod stmts;

use crate::operators::Database;
use crate::source::{At, Located};
use crate::tree::*;
use crate::types::Type;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Default)]
pub struct Checked {
    pub variables: Vec<Variable>,
    pub records: Vec<Record>,
    pub routines: Vec<Routine>,
    pub headers: Vec<(String, At)>,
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

#[derive(Debug)]
pub struct Routine {
    pub spelled: String,
    pub heading: Phrase<Parameter>,
    pub parameters: Vec<usize>,
    pub result: Type,
    pub body: Vec<Step>,
    pub callees: BTreeSet<usize>,
    pub uses_device: bool,
    pub at: At,
}

#[derive(Debug)]
pub struct Step {
    pub kind: StepKind,
    pub at: At,
}

#[derive(Debug)]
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

struct Checker<'a> {
    database: &'a Database,
    out: Checked,
    /// The first holds the globals.
    scopes: Vec<Vec<usize>>,
    imported: BTreeSet<String>,
    /// The spellings of globals, schemes and imports.
    taken: BTreeSet<String>,
    routine: usize,
    /// What each PARALLEL around this point uses from outside.
    captures: Vec<BTreeSet<usize>>,
    is_in_loop: bool,
    /// Only constants may be used here.
    is_static: bool,
    /// Variables that the statement under way needs declared before it.
    pending: Vec<usize>,
    /// Each kernel that has been created, by the name that it was given.
    kernels: Vec<(String, Meaning)>,
    /// The variables that give the lengths of arrays whose lengths are needed again.
    relied_on: Vec<(usize, At)>,
}

/// Resolves the names and types of a whole program. It stops at the first fault.
pub fn check(items: &[Item], database: &Database) -> Located<Checked> {
    let mut checker = Checker {
        database,
        out: Checked::default(),
        scopes: vec![Vec::new()],
        imported: BTreeSet::new(),
        taken: BTreeSet::new(),
        routine: 0,
        captures: Vec::new(),
        is_in_loop: false,
        is_static: false,
        pending: Vec::new(),
        kernels: Vec::new(),
        relied_on: Vec::new(),
    };
    let schemes = checker.announce(items)?;
    let mut bodies = Vec::new();
    for item in items {
        match item {
            Item::Declare(it) => drop(checker.declare(it)?),
            Item::Record(it) => checker.record(it)?,
            Item::Scheme(_) | Item::Comment(_) | Item::Operators(..) | Item::Import { .. } => {}
        }
    }
    for (number, scheme) in schemes.iter().enumerate() {
        bodies.push(checker.signature(number, scheme)?);
    }
    for (number, body) in bodies.iter().enumerate() {
        checker.routine = number;
        checker.scopes.push(checker.out.routines[number].parameters.clone());
        checker.out.routines[number].body = checker.steps(body)?;
        checker.scopes.pop();
    }
    match checker.relied_on.iter().find(|(id, _)| checker.out.variables[*id].writes > 0) {
        Some((id, at)) => at.fail(format!(
            "this needs the array's length, but `{}` is changed",
            checker.out.variables[*id].name
        )),
        None => Ok(checker.out),
    }
}

/// The one that is spelled so, or else one that differs only in case.
fn lookup<'a, T>(name: &str, mut all: impl Iterator<Item = (&'a str, T)> + Clone) -> Option<T> {
    let lower = name.to_lowercase();
    all.clone().find(|it| it.0 == name).or_else(|| all.find(|it| it.0.to_lowercase() == lower)).map(|it| it.1)
}

fn nearest<T>(to: &str, all: impl Iterator<Item = (String, T)>) -> Option<(f64, T)> {
    let scored = all.map(|(key, it)| {
        (strsim::normalized_damerau_levenshtein(&key.to_lowercase(), &to.to_lowercase()), it)
    });
    scored.max_by(|a, b| a.0.total_cmp(&b.0))
}

impl Checker<'_> {
    /// Notes what may be used before it is defined.
    fn announce<'i>(&mut self, items: &'i [Item]) -> Located<Vec<&'i Scheme>> {
        let mut schemes = Vec::new();
        let mut keys = BTreeMap::new();
        for item in items {
            match item {
                Item::Import { names, headers, at } => {
                    self.imported.extend(names.iter().cloned());
                    self.out.headers.extend(headers.iter().map(|it| (it.clone(), *at)));
                }
                Item::Record(it) if self.out.records.iter().any(|known| known.name == it.name) => {
                    return it.at.fail(format!("the record `{}` is defined twice", it.name));
                }
                Item::Record(it) => self.out.records.push(Record { fields: Vec::new(), ..it.clone() }),
                Item::Scheme(it) if keys.insert(it.heading.key(), ()).is_some() => {
                    return it.at.fail("there is a scheme with this heading already");
                }
                Item::Scheme(it) => schemes.push(it),
                Item::Comment(_) | Item::Operators(..) | Item::Declare(_) => {}
            }
        }
        self.taken = self.imported.clone();
        for scheme in &schemes {
            let spelled = self.spell(&scheme.heading.words().join("_").replace('-', "_"));
            self.taken.insert(spelled.clone());
            self.out.routines.push(Routine {
                spelled,
                heading: scheme.heading.clone(),
                parameters: Vec::new(),
                result: Type::Unknown,
                body: Vec::new(),
                callees: BTreeSet::new(),
                uses_device: false,
                at: scheme.at,
            });
        }
        Ok(schemes)
    }

    fn visible(&self) -> impl Iterator<Item = (&str, usize)> + Clone {
        self.scopes.iter().flatten().rev().map(|id| (self.out.variables[*id].name.as_str(), *id))
    }

    fn scoped<T>(&mut self, inside: impl FnOnce(&mut Self) -> Located<T>) -> Located<T> {
        self.scopes.push(Vec::new());
        let result = inside(self);
        self.scopes.pop();
        result
    }
}

impl Checked {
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
