//! Finds what each name and phrase means, and refuses what has no meaning.

mod calls;
mod checked;
mod conversions;
mod declarations;
mod exprs;
mod formats;
mod imports;
mod lists;
mod stmts;

pub use checked::{Checked, Routine, Step, StepKind, Variable, completes};
pub use declarations::safe_name;

use crate::operators::{Database, Target};
use crate::source::{At, Located};
use crate::tree::*;
use std::collections::{BTreeMap, BTreeSet};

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
            self.out.routines.push(Routine::new(spelled, scheme.heading.clone(), scheme.at));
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
