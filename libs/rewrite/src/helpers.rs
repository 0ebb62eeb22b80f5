//! Small C functions that new code calls. A file gets those that it uses, under names that are free in it.

use crate::gate;
use crate::threads::START_UP;
use ctree::{Fill, Names, Stmt, StmtKind, Templates};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

const SUPPORT: Templates = Templates(include_str!("../templates/support.c"));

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
pub const COMMON: [Group; 9] = [
    support("threads", &["threads"]),
    support("thread", &["thread", "slice"]),
    support("await", &["await", "yield"]),
    support("errno", &["errno"]),
    OVERLAP,
    support("clamped", &["clamped", "widen", "note_write"]),
    support("widen", &["widen"]),
    support("pool", &["most_threads", "reserve", "slice"]),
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

/// Puts definitions at the top of a file, except for start-up code or a gate that an earlier stage has put there.
pub fn add_to(prelude: &mut Vec<Stmt>, definitions: Vec<Stmt>) {
    let start_up = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Template(template) => {
            START_UP.iter().chain(&gate::GROUPS).position(|group| group.template == template.name)
        }
        _ => None,
    };
    let present = BTreeSet::from_iter(prelude.iter().filter_map(start_up));
    prelude.extend(definitions.into_iter().filter(|it| start_up(it).is_none_or(|at| !present.contains(&at))));
}

/// The symbols that a file of helpers calls by their assembler names.
pub(crate) fn imports(templates: Templates) -> impl Iterator<Item = &'static str> {
    templates.0.split("__asm__(\"").skip(1).filter_map(|rest| rest.split('"').next())
}
