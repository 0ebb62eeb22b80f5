//! Has the functions that a staged loop calls record their ordered statements, or wait before them.

use super::STAGES;
use super::draws::StandIn;
use super::records::Tail;
use super::split::Splitter;
use ctree::facts::StaticName;
use ctree::staging::Staging;
use ctree::{Fill, LoopId, Program, Stmt, StmtKind, SymbolId, Unit, build};
use rewrite::callees::change_in;
use rewrite::{Emitter, helpers, stages, turns};
use std::collections::{BTreeMap, BTreeSet};

pub fn changed_functions(staging: &Staging) -> BTreeSet<StaticName> {
    let drawing = staging.draws.iter().flat_map(|it| &it.calls).filter_map(|it| it.function);
    staging.tail.iter().filter_map(|it| it.function).chain(drawing).collect()
}

/// The name by which a callee shows that it has been changed for a loop.
pub fn mark(id: u32, function: StaticName) -> [(&'static str, Fill); 1] {
    [("name", format!("{}_ready_{id}_{}_{}", stages::PREFIX, function.unit, function.index).into())]
}

/// `ids` are the staged loops, each with the number by which its callees know it.
pub fn record_in_callees(program: &mut Program, ids: &BTreeMap<LoopId, u32>) {
    let sites = program.loops();
    let mut next_loop = sites.iter().map(|it| it.looped.id.0 + 1).max().unwrap_or(0);
    let staged = Vec::from_iter(
        sites.iter().filter_map(|it| Some((*ids.get(&it.looped.id)?, it.looped.staging()?.clone()))),
    );
    for (id, staging) in &staged {
        for function in changed_functions(staging) {
            change(&mut program.units[function.unit as usize], function, staging, *id, &mut next_loop);
        }
    }
}

fn change(unit: &mut Unit, name: StaticName, staging: &Staging, id: u32, next_loop: &mut u32) {
    let symbol = SymbolId(name.index as u32);
    let function = unit.functions().into_iter().find(|it| it.symbol == symbol);
    let is_in_header =
        function.and_then(|it| it.body.origin.position()).is_some_and(|it| it.file != Unit::MAIN_FILE);
    let mut definitions = stages::for_callees();
    let mut items = std::mem::take(&mut unit.items);
    let prefix = format!("{}_", unit.symbols[symbol].name);
    let mut code = Emitter::new(unit, &prefix);
    change_in(&mut items, symbol, &mut |stmt: &mut Stmt| {
        let StmtKind::Function(function) = &mut stmt.kind else { return };
        let mut tail = Tail::of_callee(&mut code, staging, id, &prefix);
        let mut stand_in = StandIn::new(id, &prefix);
        Splitter::of_callee(&mut code, staging, name, &mut tail, &mut stand_in).split(&mut function.body);
        let mut before = if is_in_header { definitions.clone() } else { Vec::new() };
        before.extend(["declare_mark", "define_mark"].map(|it| STAGES.stmt(it, &mark(id, name))));
        before.extend(stand_in.definition(&code));
        before.extend(
            tail.definitions(&code).iter().map(|it| code.duplicate(it, next_loop)).collect::<Vec<_>>(),
        );
        stmt.walk_stmts_mut(&mut rewrite::claim::drop_plan);
        stmt.replace_with(|old| build::list([before, vec![old]].concat()).kind);
    });
    unit.items = items;
    if !is_in_header {
        helpers::avoid_macros_at_top(unit, &mut definitions);
        turns::add_to(unit, definitions);
    }
}
