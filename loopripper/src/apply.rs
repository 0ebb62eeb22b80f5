//! Puts the kernels and their launches into the program.

use crate::code::{self, TEMPLATES};
use crate::keeping::{Bracket, Keeper};
use crate::launch::Guarded;
use ctree::facts::{Decision, Strategy};
use ctree::{LoopId, Origin, Program, Span, Stmt, StmtKind, SymbolId, Unit};
use rewrite::names::Renaming;
use rewrite::{assumptions, claim};
use std::collections::{BTreeMap, BTreeSet, HashMap};

const KEEPS: &str = "keeps the data of offloaded loops on the device";

pub struct Nest {
    pub kernels: usize,
    /// Whether it has a keeper.
    pub keeps_data: bool,
    /// For its seal.
    pub context: u32,
}

#[derive(Default)]
pub struct Edits {
    pub nests: BTreeMap<LoopId, Nest>,
    pub launches: BTreeMap<LoopId, Guarded>,
    pub keepers: BTreeMap<LoopId, Keeper>,
    /// Those of the keepers that are part of no nest.
    pub lone_keepers: BTreeSet<LoopId>,
    /// The kernels that have a keeper in another unit, which may be built with other flags.
    pub kept_by_other_units: BTreeSet<LoopId>,
    /// By the unit and the text of a statement.
    pub pauses: HashMap<(usize, Span), Bracket>,
    /// What goes before a function, by its unit and symbol.
    pub items: BTreeMap<(usize, SymbolId), Vec<Stmt>>,
    /// What goes to the end of a unit.
    pub getters: Vec<(usize, Stmt)>,
    /// For each unit that calls the runtime.
    pub helpers: BTreeMap<usize, Vec<Stmt>>,
}

impl Nest {
    fn note(&self) -> String {
        let count =
            if self.kernels == 1 { "one kernel".to_owned() } else { format!("{} kernels", self.kernels) };
        let data = if self.keeps_data { ", with the data kept on the device" } else { "" };
        format!("offloaded as {count}{data}")
    }
}

pub fn apply(program: &mut Program, mut edits: Edits) {
    let notes = edits.nests.iter().map(|(id, nest)| (*id, nest.note())).collect();
    claim::reserve_nests(program, Strategy::Offloaded, &notes);
    program.for_each_loop_mut(|looped| {
        if edits.lone_keepers.contains(&looped.id) {
            looped.decision = Some(Decision::taken(KEEPS.to_owned()));
        }
    });
    let of_launches = edits.launches.values().map(|it| &it.assumptions);
    assumptions::add_witnesses(program, of_launches.chain(edits.keepers.values().map(|it| &it.assumptions)));
    for (unit_index, getter) in std::mem::take(&mut edits.getters) {
        assumptions::append(&mut program.units[unit_index], getter);
    }
    for (unit_index, mut helpers) in std::mem::take(&mut edits.helpers) {
        let unit = &mut program.units[unit_index];
        apply_in(unit, unit_index, &mut edits);
        unit.prelude.append(&mut helpers);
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
        item.walk_stmts_mut(&mut |stmt| {
            let pause = stmt.origin.span().and_then(|span| edits.pauses.remove(&(unit_index, span)));
            replace_loop(stmt, edits, &mut renaming);
            if let Some(pause) = pause {
                stmt.replace_with(|old| pause.around(old).kind);
            }
        });
        unit.items.push(item);
    }
    unit.prelude.extend(code::interface(&mut renaming));
}

fn replace_loop(stmt: &mut Stmt, edits: &mut Edits, renaming: &mut Renaming) {
    let Some(id) = stmt.as_loop().map(|looped| looped.id) else { return };
    let nest = edits.nests.remove(&id);
    let launch = edits.launches.remove(&id);
    let keeper = edits.keepers.remove(&id);
    if nest.is_none() && launch.is_none() && keeper.is_none() {
        return;
    }
    let build = |original: Stmt| {
        let mut new = match (launch, keeper) {
            (Some(launch), _) => launch.or_else(original),
            (None, Some(keeper)) => keeper.around(original),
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
        None if edits.lone_keepers.contains(&id) => claim::replace(
            stmt,
            Strategy::Offloaded,
            &format!("{KEEPS}: run `bfca check` after edits"),
            Vec::new(),
            build,
        ),
        None => stmt.replace_with(|original| build(original).kind),
    }
}
