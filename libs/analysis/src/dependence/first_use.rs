//! Initialisation on first use: `if (!ready) { ...; ready = 1; }`, in the loop or in a callee.
//!
//! The loop is traced as if what such tests read never changed, which makes them conditions on entry. With their
//! opposites taken as given, nothing writes what they read. So once they hold, they hold for all later iterations.

use super::context::Context;
use super::express::Expresser;
use super::guard::Guard;
use super::obstacles;
use crate::helpers::SHOWN;
use crate::symbolic::{Access, Atom, AtomId, CondId, Machine, Part, Region, Root, Terms, Trace};
use crate::whole::{Location, ObjectId};
use ctree::facts::{Assistance, Obstacle, Shown};
use ctree::{BinaryOp, Linkage, Storage, build, fingerprint};
use std::collections::BTreeSet;

/// One initialisation may hide another.
const MOST_ROUNDS: usize = 3;

/// The condition under which an initialisation is skipped.
#[derive(Clone)]
pub struct FirstUse<'p> {
    pub is_done: CondId,
    location: Location<'p>,
    chain: Vec<ObjectId>,
}

/// Leaves the machine with their conditions as given, for a trace that starts at any iteration.
pub fn find<'p>(machine: &mut Machine<'_, 'p>, trace: &Trace) -> Vec<FirstUse<'p>> {
    let mut found: Vec<FirstUse> = Vec::new();
    machine.settled = flags(&machine.terms, trace);
    machine.options.resumes = true;
    machine.given.clear();
    for _ in 0..if machine.settled.is_empty() { 0 } else { MOST_ROUNDS } {
        machine.start_over();
        let trace = machine.run();
        let count = found.len();
        for write in trace.accesses.iter().filter(|it| it.is_write) {
            if let Some(test) =
                own_test(&machine.terms, &trace, write).filter(|_| machine.settled.contains(&write.region))
            {
                let is_done = machine.terms.not(test);
                if !machine.given.contains(&is_done) {
                    machine.given.push(is_done);
                    found.push(FirstUse { is_done, location: write.location, chain: write.chain.to_vec() });
                }
            }
        }
        if found.len() == count {
            break;
        }
    }
    machine.settled.clear();
    machine.start_over();
    found
}

/// The memory in fixed places that is read before it is written, and written only on some condition.
fn flags(terms: &Terms, trace: &Trace) -> BTreeSet<Region> {
    let is_fixed = |it: &Access| {
        it.base.is_some_and(|base| terms[base].scope.is_none()) && terms.scope(&it.offset).is_none()
    };
    let is_exposed = |it: &&Access| {
        !it.is_write && !it.is_covered && it.ty.is_some() && it.part == Part::Body && is_fixed(it)
    };
    let mut flags = BTreeSet::new();
    for root in BTreeSet::from_iter(
        trace.accesses.iter().filter(is_exposed).map(|it| (it.region.root, it.region.field)),
    ) {
        let writes = trace
            .accesses
            .iter()
            .filter(|it| it.is_write && it.region.root == root.0 && it.region.field.meets(root.1));
        let is_conditional = |it: &Access| terms.steps(it.path).iter().any(|step| step.condition().is_some());
        if root.0 != Root::Wild && writes.clone().all(is_conditional) {
            flags.extend(writes.map(|it| it.region.clone()));
        }
    }
    flags
}

/// The first condition on the way to a write that is known on entry, and that reads what is written.
fn own_test(terms: &Terms, trace: &Trace, write: &Access) -> Option<CondId> {
    let is_written = |atom: &AtomId| {
        let is_its_load = |it: &Access| {
            it.loaded.contains(atom) && it.base == write.base && it.region.field.meets(write.region.field)
        };
        matches!(terms[*atom].atom, Atom::Load { .. }) && trace.accesses.iter().any(is_its_load)
    };
    terms.steps(write.path).into_iter().filter_map(|step| step.condition()).find(|cond| {
        let atoms = terms.closure(terms.atoms_of(*cond));
        terms.scope_of(*cond).is_none()
            && !atoms.iter().any(|it| terms.is_unknown(*it))
            && atoms.iter().any(is_written)
    })
}

/// Writes the test that all are done. Returns an obstacle if that cannot be written at the loop.
pub fn arrange(
    cx: &mut Context,
    guard: &mut Guard,
    uses: &[FirstUse],
    assistance: &mut Assistance,
) -> Option<Obstacle> {
    let first = uses.first()?;
    let obstacle = obstacles::first_use(cx, first.location, &first.chain);
    let atoms = cx.terms.closure(uses.iter().flat_map(|it| cx.terms.atoms_of(it.is_done)));
    let hidden = atoms
        .into_iter()
        .filter_map(|it| cx.terms.object_at(it))
        .filter(|it| cx.scope.visible(*it).is_none());
    let shown = Vec::from_iter(hidden.filter_map(|object| Some((object, shown(cx, object, uses)?))));
    cx.shown = shown.iter().map(|(object, it)| (*object, it.pointer.clone())).collect();
    let mut own = Guard::default();
    let tests = uses.iter().try_for_each(|it| own.require(cx, it.is_done)).and_then(|()| {
        own.conditions()
            .iter()
            .map(|it| Expresser::on_entry(cx).express_cond(*it))
            .collect::<Option<Vec<_>>>()
    });
    cx.shown.clear();
    let is_left_to_do = cx.trace.accesses.iter().any(|it| it.is_write && it.part == Part::Body);
    let Some(tests) = tests.filter(|_| is_left_to_do) else { return Some(obstacle) };
    let is_set = shown.iter().map(|(_, it)| build::word(&it.pointer).typed(cx.scope.unit.long));
    assistance.ready = is_set.chain(tests).reduce(|all, test| build::binary(BinaryOp::And, all, test));
    assistance.shown = shown.into_iter().map(|(_, it)| it).collect();
    guard.record(obstacle, "its first iterations run alone until what they set up is there".to_owned());
    None
}

/// Has the function that tests a static variable leave its address where the loop finds it.
fn shown(cx: &Context, object: ObjectId, uses: &[FirstUse]) -> Option<Shown> {
    let variable = &cx.whole.objects[object];
    let named =
        variable.named.filter(|_| variable.storage() == Some(Storage::Static) && !variable.irregular)?;
    let reads = cx.trace.accesses.iter().filter(|it| cx.object_of(it) == Some(object));
    let mut functions =
        reads.filter_map(|it| it.chain.last()).chain(uses.iter().filter_map(|it| it.chain.last()));
    let (definition, symbol) = functions.find_map(|function| {
        let definition = cx.whole.objects.body(*function)?;
        let symbol = cx.whole.objects.symbol_in(definition.unit, object)?;
        ctree::syntax::named_in(ctree::Node::Stmt(&definition.function.body))
            .contains(&symbol)
            .then_some((definition, symbol))
    })?;
    // The name must not change with the order of the files, nor be another variable's.
    let unit = &cx.whole.program.units[definition.unit];
    let is_namesake =
        |it: &ctree::Symbol| it.name == named.symbol.name && it.storage() == Some(Storage::Static);
    let namesakes = unit.symbols.iter().filter(|(id, it)| *id < symbol && is_namesake(it)).count();
    let function = &unit.symbols[definition.function.symbol];
    let file =
        unit.path().rsplit('/').next().filter(|_| function.linkage != Linkage::External).unwrap_or_default();
    let mark = fingerprint::of_bytes(format!("{file} {} {namesakes}", function.name).as_bytes()) & 0xff_ffff;
    let variable = ctree::facts::StaticName { unit: definition.unit as u64, index: symbol.0.into() };
    Some(Shown {
        variable,
        function: definition.name(),
        pointer: format!("{SHOWN}{}_{mark:06x}", named.symbol.name),
    })
}
