//! Small C functions that new code calls. A file gets those that it uses, under names that are free in it.

use crate::gate;
use crate::names::{FixedNames, Renaming, identifiers_in};
use crate::threads::START_UP;
use ctree::macros::Macros;
use ctree::{Fill, Names, Position, Stmt, StmtKind, Templates, Unit, print};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

const SUPPORT: Templates = Templates(include_str!("../templates/support.c"));

/// The words of helpers that are no names of their own.
const LANGUAGE: &str = "break char const continue do double else extern float for if int long register return short \
                        sizeof static struct typedef unsigned void volatile while define defined elif endif ifdef \
                        ifndef pragma clang diagnostic ignored omp parallel reduction";

/// One template of helpers.
#[derive(Clone, Copy)]
pub struct Group {
    pub templates: Templates,
    pub template: &'static str,
    /// The holes for which it is needed: those that it defines, and those of other groups that call it.
    pub serves: &'static [&'static str],
}

const fn support(template: &'static str, serves: &'static [&'static str]) -> Group {
    Group { templates: SUPPORT, template, serves }
}

pub const OVERLAP: Group = support("apart", &["apart"]);

/// For threads and guards, in the order in which a file has them.
pub const COMMON: [Group; 13] = [
    support("threads", &["threads"]),
    support("thread", &["thread", "slice", "inherit"]),
    support("await", &["await", "yield", "inherit"]),
    support("errno", &["errno"]),
    OVERLAP,
    support("interleaved", &["interleaved"]),
    support("inheritance", &["bequeath", "inherit"]),
    support("clamped", &["clamped", "widen", "note_write"]),
    support("widen", &["widen"]),
    support("most_threads", &["most_threads", "reserve", "table"]),
    support("pool", &["reserve", "slice"]),
    support("table", &["table"]),
    support("inspection", &["range", "inspection", "note_write", "sift", "seal", "check_read", "finish"]),
];

pub struct Helpers {
    groups: Vec<Group>,
    names: BTreeMap<&'static str, String>,
    used: RefCell<BTreeSet<&'static str>>,
}

impl Helpers {
    /// The prefix keeps them apart from those of another stage or file.
    pub fn new(names: &mut Names, prefix: &str, groups: &[Group]) -> Helpers {
        let stems = BTreeSet::from_iter(groups.iter().flat_map(|group| group.serves).copied());
        let names = stems.into_iter().map(|stem| (stem, names.fresh(&[prefix, stem].concat()))).collect();
        Helpers { groups: groups.to_vec(), names, used: RefCell::default() }
    }

    /// Stages that give the same prefix get the same names, so that a file needs only one copy: see [`add_to`].
    pub fn with_start_up(mut self, names: &mut Names, prefix: &str) -> Helpers {
        self.groups.extend(START_UP);
        self.names.extend(Helpers::new(names, prefix, &START_UP).names);
        self.groups.extend(gate::GROUPS);
        names.reserve(gate::FUNCTION);
        self
    }

    /// Its name in C. The file then gets its definition.
    ///
    /// # Panics
    /// If no group has it: templates ship with the stage.
    pub fn name(&self, helper: &'static str) -> String {
        self.used.borrow_mut().insert(helper);
        self.names[helper].clone()
    }

    /// For a helper whose names are fixed.
    pub(crate) fn require(&self, helper: &'static str) {
        self.used.borrow_mut().insert(helper);
    }

    /// The hole of that name, filled.
    pub fn hole(&self, helper: &'static str) -> (&'static str, Fill) {
        (helper, self.name(helper).into())
    }

    /// What must stand at the top of the file.
    pub fn definitions(&self) -> Vec<Stmt> {
        let holes = Vec::from_iter(self.names.iter().map(|(hole, name)| (*hole, Fill::from(name))));
        let used = self.used.borrow();
        let needed =
            self.groups.iter().filter(|group| group.serves.iter().any(|helper| used.contains(helper)));
        needed.map(|group| group.templates.stmt(group.template, &holes)).collect()
    }
}

/// Puts definitions at the top of a unit, except for start-up code or a gate that an earlier stage has put there.
pub fn add_to(unit: &mut Unit, mut definitions: Vec<Stmt>) {
    let start_up = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Template(template) => {
            START_UP.iter().chain(&gate::GROUPS).position(|group| group.template == template.name)
        }
        _ => None,
    };
    let present = BTreeSet::from_iter(unit.prelude.iter().filter_map(start_up));
    definitions.retain(|it| start_up(it).is_none_or(|at| !present.contains(&at)));
    avoid_macros_at_top(unit, &mut definitions);
    unit.prelude.extend(definitions);
}

/// Only flags, and the files that they include, define macros there.
pub fn avoid_macros_at_top(unit: &Unit, definitions: &mut [Stmt]) {
    if !definitions.is_empty() {
        let (macros, top) = (Macros::of(unit), unit.moment(Position { file: Unit::MAIN_FILE, offset: 0 }));
        // A later build may give the program's own macros with `-D`.
        let has_default =
            |word: &str| macros.definitions(word).iter().any(|it| it.body.is_some() && !it.takes_arguments);
        avoid_macros(unit, definitions, |word| macros.meaning(word, &top).is_some() || has_default(word));
    }
}

/// Renames the variables and members of helpers that one of the user's macros would replace.
pub fn avoid_macros(unit: &Unit, definitions: &mut [Stmt], is_macro: impl Fn(&str) -> bool) {
    let text = String::from_iter(definitions.iter().map(|it| print::stmt(unit, it) + "\n"));
    let is_own =
        |word: &&str| word.starts_with(char::is_lowercase) && !LANGUAGE.split(' ').any(|it| it == *word);
    let taken = Vec::from_iter(identifiers_in(&text).filter(is_own).filter(|word| is_macro(word)));
    if !taken.is_empty() {
        let mut renaming = Renaming::new(FixedNames { prefixes: &[] }, Names::new(unit), taken);
        definitions.iter_mut().for_each(|it| renaming.templates(it, |_| true));
    }
}

/// The symbols that a file of helpers calls, by their assembler names or as builtins.
pub(crate) fn imports(templates: Templates) -> impl Iterator<Item = &'static str> {
    let named = templates.0.split("__asm__(\"").skip(1).filter_map(|rest| rest.split('"').next());
    let builtins = identifiers_in(templates.0).filter_map(|word| word.strip_prefix("__builtin_"));
    named.chain(builtins.filter(|name| name.starts_with("str")))
}
