//! The names of a recursion's new functions and structs, and how they are declared.

use super::Writer;
use ctree::build::word;
use ctree::recursion::TaskPlan;
use ctree::{Expr, SymbolId, Type, TypeId, Unit, print};
use std::collections::BTreeMap;

const ENTRY: &str = "_with_tasks";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Record,
    Run,
    Spawn,
    Alone,
    Split,
    Serial,
    Walk,
    IsTree,
    MayStart,
    Credit,
    Start,
    Entry,
    State,
}

const ROLES: [(Role, &str); 13] = [
    (Role::Record, "_call"),
    (Role::Run, "_run"),
    (Role::Spawn, "_spawn"),
    (Role::Alone, "_alone"),
    (Role::Split, "_split"),
    (Role::Serial, "_serial"),
    (Role::Walk, "_walk"),
    (Role::IsTree, "_is_tree"),
    (Role::MayStart, "_may_start"),
    (Role::Credit, "_credit"),
    (Role::Start, "_start"),
    (Role::Entry, ENTRY),
    (Role::State, "_state"),
];

pub struct Names(BTreeMap<(SymbolId, Role), String>);

impl Names {
    pub fn new(taken: &mut ctree::Names, unit: &Unit, plan: &TaskPlan) -> Names {
        let mut all = BTreeMap::new();
        for function in plan.members.iter().map(|it| it.function).chain(plan.copied.iter().copied()) {
            // The runtime and the gate have the names that start with theirs.
            let name = &unit.symbols[function].name;
            let stem = if ["task", "gate", "stage", "turn"].iter().any(|it| name.starts_with(it)) {
                ["_", name].concat()
            } else {
                name.clone()
            };
            for (role, ending) in ROLES {
                all.entry((function, role)).or_insert_with(|| taken.fresh(&[&stem, ending].concat()));
            }
        }
        Names(all)
    }

    pub fn of(&self, function: SymbolId, role: Role) -> &str {
        &self.0[&(function, role)]
    }
}

/// Whether a function of this name stands for the user's function `target`.
pub fn entry_target(name: &str, target: &str) -> bool {
    let stem = name
        .trim_end_matches(|it: char| it.is_ascii_digit())
        .strip_suffix(ENTRY)
        .and_then(|it| it.strip_prefix("bfca_"));
    stem.is_some_and(|it| it == target || it.strip_prefix('_') == Some(target))
}

impl Writer<'_> {
    pub(super) fn state_name(&self) -> Option<&str> {
        self.has_state().then(|| self.names.of(self.plan.members[0].function, Role::State))
    }

    /// Absent for `void`.
    pub(super) fn result_type(&self, function: SymbolId) -> Option<TypeId> {
        let types = &self.unit.types;
        let Type::Function { result, .. } = types.resolve(self.unit.symbols[function].ty) else {
            return None;
        };
        (*types.resolve(*result) != Type::Void).then_some(*result)
    }

    /// A variable that can be assigned what this one holds.
    pub(super) fn declare_like(&self, ty: TypeId, name: &str) -> String {
        print::declaration(&self.unit.types, self.unit.types.without_qualifiers(ty), name)
    }

    pub(super) fn parameters(&self, function: SymbolId) -> Vec<SymbolId> {
        self.function(function).parameters.iter().map(|it| it.symbol).collect()
    }

    pub(super) fn declarations(&self, symbols: &[SymbolId]) -> Vec<String> {
        symbols.iter().map(|it| ctree::build::declarator_of(self.unit, *it)).collect()
    }

    pub(super) fn words(&self, symbols: &[SymbolId]) -> Vec<Expr> {
        symbols.iter().map(|it| word(self.name(*it))).collect()
    }

    /// The parameters that a function of ours has before the user's, each with its name.
    fn context(&self, role: Role) -> Vec<(String, &'static str)> {
        let task = matches!(role, Role::Spawn | Role::Alone | Role::Split)
            .then(|| ("bfca_task".to_owned(), "bfca_self"));
        let state = self
            .state_name()
            .filter(|_| task.is_some() || role == Role::Serial)
            .map(|it| (it.to_owned(), "bfca_state"));
        task.into_iter().chain(state).collect()
    }

    /// `extra` follow the user's parameters.
    pub(super) fn declarator(&self, function: SymbolId, role: Role, extra: Vec<String>) -> String {
        let own = self
            .context(role)
            .into_iter()
            .map(|(ty, name)| format!("struct {ty} *{name} __attribute__((__unused__))"));
        let all = Vec::from_iter(own.chain(self.declarations(&self.parameters(function))).chain(extra));
        let head = format!(
            "{}({})",
            self.names.of(function, role),
            if all.is_empty() { "void".to_owned() } else { all.join(", ") }
        );
        match (role, self.result_type(function)) {
            (Role::Spawn, _) => format!("struct {} *{head}", self.names.of(function, Role::Record)),
            (_, Some(result)) => print::declaration(&self.unit.types, result, &head),
            (_, None) => format!("void {head}"),
        }
    }

    /// A call of one of our functions from another.
    pub(super) fn call_of(&self, function: SymbolId, role: Role, arguments: Vec<Expr>) -> Expr {
        let own = self.context(role).into_iter().map(|it| word(it.1));
        super::call(self.names.of(function, role), own.chain(arguments).collect())
    }
}
