//! Works out whether the sibling calls of a recursion can run as tasks.
//!
//! [`run`] executes each function on symbolic values, and [`effects`] sums up what it touches through which pointer.
//! Whatever two calls may both touch, and one write, must then be a counter or a board ([`privates`]), a node of a
//! tree ([`trees`]), or lie within bounds that can be compared at run time ([`regions`]). [`groups`] sees to the
//! code between the calls.

mod construction;
mod effects;
mod family;
mod groups;
mod order;
mod plan;
mod preconditions;
mod privates;
mod prover;
mod regions;
mod run;
mod trees;

pub use groups::guards;
pub use order::{Treatment, treatment};

use crate::memory::Memory;
use crate::whole::{Location, ObjectId, Whole};
use ctree::facts::Verdict;
use ctree::recursion::{Call, Group, Recursion, Root};
use ctree::{Expr, ExprKind, LoopId, LoopSite, Node, Place, Unit};
use family::Family;
use std::collections::{BTreeMap, BTreeSet};

/// Why calls cannot run apart.
#[derive(Clone, Debug)]
struct Obstacle {
    place: Option<Place>,
    reason: String,
}

impl Obstacle {
    fn new(reason: impl Into<String>) -> Obstacle {
        Obstacle { place: None, reason: reason.into() }
    }

    fn at(family: &Family, location: Location, reason: String) -> Obstacle {
        Obstacle { place: Some(family.whole.program.units[location.unit].place_of(location.origin)), reason }
    }
}

/// The calls by name from outside a recursion.
struct Roots<'p> {
    all: Vec<(Root, &'p Unit, &'p Expr)>,
}

impl<'p> Roots<'p> {
    fn of(family: &Family<'_, 'p>) -> Roots<'p> {
        let whole = family.whole;
        let mut all = Vec::new();
        let callers =
            whole.summaries.callers_of(family.own[0]).into_iter().filter(|it| !family.own.contains(it));
        for definition in callers.filter_map(|it| whole.objects.body(it)) {
            for (node, call) in definition.function.nodes().into_iter().zip(0..) {
                let Node::Expr(expr) = node else { continue };
                let callee = family.callee(definition.unit, expr).filter(|it| family.own.contains(it));
                if let Some(callee) = callee.and_then(|it| whole.objects.symbol_in(family.unit_index, it)) {
                    all.push((
                        Root { caller: definition.name(), call, callee },
                        &whole.program.units[definition.unit],
                        expr,
                    ));
                }
            }
        }
        Roots { all }
    }

    fn arguments(&self, at: usize) -> impl Iterator<Item = (&'p Unit, Option<&'p Expr>)> {
        self.all.iter().map(move |(_, unit, call)| match &call.kind {
            ExprKind::Call { arguments, .. } => (*unit, arguments.get(at)),
            _ => (*unit, None),
        })
    }
}

/// The recursions of each unit. One with less than `least_percent` of the profiled run gets only a glance.
pub fn facts(memory: &Memory, least_percent: Option<f64>) -> Vec<Vec<Recursion>> {
    let whole = &memory.whole;
    let start = |function: &ObjectId| {
        whole.objects[*function]
            .definition
            .map(|it| (it.unit, whole.program.units[it.unit].place_of(it.function.body.origin)))
    };
    let mut components = family::components(whole, whole.objects.ids());
    // Code that is not seen may call back, and so seems to close cycles.
    components.iter_mut().for_each(|it| {
        it.retain(|function| {
            calls_itself(whole, *function) && !whole.objects.name(*function).starts_with("bfca_")
        })
    });
    components.retain(|it| !it.is_empty());
    components.iter_mut().for_each(|it| it.sort_by_cached_key(start));
    components.sort_by_cached_key(|it| start(&it[0]));
    let ids = BTreeMap::from_iter(
        components
            .iter()
            .zip(Recursion::FIRST_ID..)
            .flat_map(|(own, id)| own.iter().map(move |it| (*it, LoopId(id)))),
    );
    let loops = whole.program.loops();
    let found = stage::parallel::map(&components, |own| {
        let unit = whole.objects[own[0]].definition.map_or(0, |it| it.unit);
        let family = Family::of(whole, unit, own.clone());
        let mut recursion = judge(&family, ids[&own[0]], least_percent);
        if recursion.plan.is_some() {
            relate(&family, &mut recursion, &loops, &ids);
        }
        (unit, recursion)
    });
    let mut all = vec![Vec::new(); whole.program.units.len()];
    found.into_iter().for_each(|(unit, recursion)| all[unit].push(recursion));
    all
}

/// By name, or through other functions that it calls by name.
fn calls_itself(whole: &Whole, function: ObjectId) -> bool {
    let mut seen = BTreeSet::new();
    let mut pending = vec![function];
    while let Some(caller) = pending.pop() {
        let Some(definition) = whole.objects[caller].definition else { continue };
        let unit = &whole.program.units[definition.unit];
        ctree::syntax::walk_exprs(Node::Stmt(&definition.function.body), &mut |expr| {
            if let ExprKind::Call { callee, .. } = &expr.kind {
                let callee = ctree::syntax::direct_callee(unit, callee)
                    .map(|it| whole.objects.of(definition.unit, it));
                pending.extend(callee.filter(|it| whole.summaries.of(*it).is_recursive && seen.insert(*it)));
            }
        });
    }
    seen.contains(&function)
}

fn judge(family: &Family, id: LoopId, least_percent: Option<f64>) -> Recursion {
    let (program, unit) = (family.whole.program, family.unit());
    let own = Vec::from_iter(
        family.own.iter().copied().filter(|it| family.definition(*it).unit == family.unit_index),
    );
    let functions = Vec::from_iter(own.iter().map(|it| family.definition(*it).function.symbol));
    let members = BTreeSet::from_iter(family.own.iter().copied());
    let refused = |obstacle: Obstacle| {
        BTreeMap::from_iter(
            own.iter().map(|it| (*it, groups::find(family, *it, &members, &|_| Err(obstacle.clone())))),
        )
    };
    let is_hot = |least: f64| {
        let mut profiles = unit.function_profiles.iter().filter(|it| functions.contains(&it.function));
        program.profile.is_none()
            || profiles.any(|it| program.percent_of_run(it.inclusive_nanoseconds) >= least)
    };
    let glance = refused(Obstacle::new("it is cold, and was not analysed in full"));
    let has_siblings = glance.values().any(|it| !it.siblings.is_empty());
    let (groups, planned) = match (has_siblings && least_percent.is_none_or(is_hot))
        .then(|| plan::plan(family, &Roots::of(family)))
    {
        Some(Ok(planned)) => (planned.groups, Some((planned.plan, planned.reason, planned.is_guarded))),
        Some(Err(obstacle)) => (refused(obstacle), None),
        None => (glance, None),
    };
    let mut reported = Vec::new();
    for (function, siblings) in
        own.iter().flat_map(|it| groups[it].siblings.iter().map(move |siblings| (*it, siblings)))
    {
        let callee =
            |call: &Expr| family.callee(family.unit_index, call).map_or("", |it| family.name(it)).to_owned();
        let calls = siblings
            .calls
            .iter()
            .map(|it| Call { place: unit.place_of(it.origin), callee: callee(it) })
            .collect();
        let (verdict, reason, obstacle) = match (&siblings.split, &planned) {
            (Ok(_), Some((_, reason, is_guarded))) => {
                (if *is_guarded { Verdict::Guarded } else { Verdict::Parallel }, reason.clone(), None)
            }
            (Err(obstacle), _) => (Verdict::Sequential, obstacle.reason.clone(), obstacle.place.clone()),
            (Ok(_), None) => continue,
        };
        reported.push(Group {
            function: family.definition(function).function.symbol,
            calls,
            verdict,
            reason,
            obstacle,
        });
    }
    reported.sort_by(|left, right| left.place().cmp(right.place()));
    let (verdict, reason) = match reported.iter().min_by_key(|it| it.verdict) {
        Some(best) => (best.verdict, best.reason.clone()),
        None => (Verdict::Sequential, "each call makes at most one other".to_owned()),
    };
    let plan = planned.map(|it| it.0).filter(|_| verdict.is_independent());
    Recursion {
        id,
        functions,
        verdict,
        reason,
        groups: reported,
        reaches: Vec::new(),
        around: Vec::new(),
        plan,
        decision: None,
    }
}

/// Lists the loops and recursions that may run inside and around it.
fn relate(family: &Family, recursion: &mut Recursion, loops: &[LoopSite], ids: &BTreeMap<ObjectId, LoopId>) {
    let whole = family.whole;
    let mut callers = whole.summaries.callers_of(family.own[0]);
    callers.extend(&family.own);
    for site in loops {
        let function = whole.objects.of(site.unit_index, site.function.symbol);
        let calls_it = |span| whole.summaries.called_within(function, span).any(|it| callers.contains(&it));
        if family.reach.contains(&function) {
            recursion.reaches.push(site.looped.id);
        } else if callers.contains(&function) && site.stmt.origin.span().is_none_or(calls_it) {
            recursion.around.push(site.looped.id);
        }
    }
    let others = |among: &BTreeSet<ObjectId>| {
        BTreeSet::from_iter(
            among.iter().filter_map(|it| ids.get(it)).copied().filter(|it| *it != recursion.id),
        )
    };
    let (inside, around) = (others(&family.reach), others(&callers));
    recursion.reaches.extend(inside);
    recursion.around.extend(around);
}
