//! Finds what each name and phrase means, and refuses what has no meaning.

mod calls;
mod declarations;
mod exprs;
mod formats;
mod imports;
mod lists;
mod stmts;

pub use declarations::safe_name;

use crate::operators::{Database, Target};
use crate::source::{At, Located};
use crate::tree::*;
use crate::types::Type;
use std::collections::{BTreeMap, BTreeSet};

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
    lengths: Vec<usize>,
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

struct Checker<'a> {
    database: &'a Database,
    out: Checked,
    /// The first holds the globals.
    scopes: Vec<Vec<usize>>,
    /// The target, if it has no C compiler behind it to check what is imported and to convert pointers.
    lowered: Option<Target>,
    has_threads: bool,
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
    check_for(items, database, None)
}

/// For a target that is `lowered`, every value has a known type without qualifiers, every conversion is a
/// node, and every list is regular. Such a program must have passed [`check`], which minds the qualifiers.
pub fn check_for(items: &[Item], database: &Database, lowered: Option<Target>) -> Located<Checked> {
    let mut checker = Checker {
        database,
        out: Checked::default(),
        scopes: vec![Vec::new()],
        lowered,
        has_threads: items.iter().any(|it| matches!(it, Item::Scheme(it) if has_parallel(&it.body))),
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
        let Routine { parameters, lengths, at, .. } = &checker.out.routines[number];
        let mut steps =
            Vec::from_iter(lengths.iter().map(|id| Step { kind: StepKind::Define(*id), at: *at }));
        checker.scopes.push([&parameters[..], lengths].concat());
        steps.extend(checker.steps(body)?);
        checker.out.routines[number].body = steps;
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

fn has_parallel(stmts: &[Stmt]) -> bool {
    stmts.iter().any(|it| {
        matches!(it.kind, StmtKind::Parallel(..)) || it.bodies().into_iter().any(|it| has_parallel(it))
    })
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
                    self.out.imported.extend(names.iter().cloned());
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
        self.taken = self.out.imported.clone();
        for scheme in &schemes {
            let spelled = self.spell(&scheme.heading.words().join("_").replace('-', "_"));
            self.taken.insert(spelled.clone());
            self.out.routines.push(Routine {
                spelled,
                heading: scheme.heading.clone(),
                parameters: Vec::new(),
                lengths: Vec::new(),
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
