//! Puts the kernels and their launches into the program.

use crate::code::{self, TEMPLATES};
use crate::launch::Guarded;
use ctree::facts::Strategy;
use ctree::{LoopId, Origin, Program, Stmt, StmtKind, SymbolId, Unit};
use rewrite::claim;
use rewrite::names::Renaming;
use std::collections::BTreeMap;

pub struct Nest {
    pub kernels: usize,
    /// Its data stays on the device from one launch to the next.
    pub is_resident: bool,
    pub finish: Stmt,
    /// For its seal.
    pub context: u32,
}

#[derive(Default)]
pub struct Edits {
    pub nests: BTreeMap<LoopId, Nest>,
    pub launches: BTreeMap<LoopId, Guarded>,
    /// What goes before a function, by its unit and symbol.
    pub items: BTreeMap<(usize, SymbolId), Vec<Stmt>>,
    /// For each unit.
    pub helpers: Vec<Vec<Stmt>>,
}

impl Nest {
    fn note(&self) -> String {
        let count =
            if self.kernels == 1 { "one kernel".to_owned() } else { format!("{} kernels", self.kernels) };
        let data = if self.is_resident { ", with the data kept on the device" } else { "" };
        format!("offloaded as {count}{data}")
    }
}

pub fn apply(program: &mut Program, mut edits: Edits) {
    let notes = edits.nests.iter().map(|(id, nest)| (*id, nest.note())).collect();
    claim::reserve_nests(program, Strategy::Offloaded, &notes);
    rewrite::assumptions::add_witnesses(program, edits.launches.values().map(|it| &it.assumptions));
    for (unit_index, unit) in program.units.iter_mut().enumerate() {
        if edits.items.keys().any(|(owner, _)| *owner == unit_index) {
            apply_in(unit, unit_index, &mut edits);
        }
    }
}

fn apply_in(unit: &mut Unit, unit_index: usize, edits: &mut Edits) {
    let mut renaming = code::renaming(unit);
    for mut item in std::mem::take(&mut unit.items) {
        if let StmtKind::Function(function) = &item.kind {
            let origin = item.origin.position().map_or(Origin::New, Origin::Inside);
            for mut kernel in edits.items.remove(&(unit_index, function.symbol)).unwrap_or_default() {
                // None of the user's names with a prefix of ours is left in a kernel.
                renaming.templates(&mut kernel, |_| true);
                unit.items.push(Stmt { origin, ..kernel });
            }
        }
        item.walk_stmts_mut(&mut |stmt| replace_loop(stmt, edits, &mut renaming));
        unit.items.push(item);
    }
    unit.prelude.extend(code::interface(&mut renaming));
    unit.prelude.append(&mut edits.helpers[unit_index]);
}

fn replace_loop(stmt: &mut Stmt, edits: &mut Edits, renaming: &mut Renaming) {
    let Some(id) = stmt.as_loop().map(|looped| looped.id) else { return };
    let nest = edits.nests.remove(&id);
    let launch = edits.launches.remove(&id);
    if nest.is_none() && launch.is_none() {
        return;
    }
    let finish = nest.as_ref().filter(|nest| nest.is_resident).map(|nest| nest.finish.clone());
    let build = |original: Stmt| {
        let mut new = match (launch, finish) {
            (Some(launch), _) => launch.or_else(original),
            (None, Some(finish)) => {
                code::stmt("then_finish", &[("nest", original.into()), ("finish", finish.into())])
            }
            (None, None) => original,
        };
        renaming.templates(&mut new, |name| TEMPLATES.has(name));
        new
    };
    match nest {
        Some(nest) => {
            claim::replace(stmt, Strategy::Offloaded, &nest.note(), vec![id], build);
            claim::seal(stmt, nest.context);
        }
        None => stmt.replace_with(|original| build(original).kind),
    }
}
