//! Which recursions get tasks: those that the user names, or the outermost hot ones that no parallel loop runs.

use super::legality;
use crate::choose::{Choice, Options};
use crate::headers::choose_alike;
use anyhow::{Result, ensure};
use ctree::facts::{Decision, StaticName};
use ctree::recursion::{FunctionProfile, RecursionSite, Root, TaskPlan};
use ctree::syntax::named_in;
use ctree::{Hindrance, LoopForest, LoopId, LoopSite, Program, Refusal, SymbolId};
use rewrite::Restrictions;
use rewrite::assumptions::Assumptions;
use rewrite::gate::Gate;
use rewrite::threads::Protections;
use std::collections::{BTreeMap, BTreeSet};

/// Threads are not used before a call has taken about this many nanoseconds.
const LEAST_ENTRY: u64 = 400_000;

pub struct Chosen {
    pub id: LoopId,
    pub unit: usize,
    pub plan: TaskPlan,
    /// Those that can be changed.
    pub roots: Vec<Root>,
    pub is_forced: bool,
    /// Threads that start later would never get the calls above, since those could wait for their turn to print.
    pub starts_early: bool,
    pub gate: Gate,
    pub protections: Protections,
    pub assumptions: Assumptions,
    pub context: u32,
}

/// Whether it went over twice as deep as a balanced tree of as many calls.
fn is_lopsided(profile: &FunctionProfile) -> bool {
    profile.depth > 2 * u64::from((profile.calls / profile.entries.max(1)).max(2).ilog2())
}

impl Chosen {
    /// The functions that are called from outside.
    pub fn entries(&self) -> BTreeSet<SymbolId> {
        self.roots.iter().map(|it| it.callee).collect()
    }
}

#[derive(Default)]
pub struct Recursions {
    pub chosen: Vec<Chosen>,
    pub decisions: BTreeMap<LoopId, Decision>,
    /// The loops and recursions that give way to a chosen one.
    displaced: BTreeMap<LoopId, Refusal>,
}

/// Chooses the loops too, since either may run inside the other.
pub fn choose(program: &Program, options: &Options) -> Result<(Choice, Recursions)> {
    let sites = program.loops();
    let mut named = Vec::new();
    let mut of_loops = Options { loops: Vec::new(), ..options.clone() };
    for choice in &options.loops {
        match choice.find_recursion(program, &sites) {
            Some(site) => named.push(site.recursion.id),
            None => of_loops.loops.push(choice.clone()),
        }
    }
    let wants_loops = options.loops.is_empty() || !of_loops.loops.is_empty();
    let mut loops = if wants_loops { choose_alike(program, &of_loops)? } else { Choice::default() };
    if program.recursions().iter().all(|it| it.recursion.plan.is_none()) && named.is_empty() {
        return Ok((loops, Recursions::default()));
    }
    let recursions = choose_recursions(program, options, &mut loops, &named)?;
    if options.loops.is_empty() && recursions.displaced.keys().any(|it| loops.orders.contains_key(it)) {
        of_loops.skip.extend(recursions.displaced.keys().map(|it| it.0));
        loops = choose_alike(program, &of_loops)?;
    }
    for (id, refusal) in recursions.displaced.iter().filter(|it| !loops.orders.contains_key(it.0)) {
        loops.decisions.insert(*id, Decision::left(refusal.clone()));
        loops.rivals.insert(*id, refusal.clone());
    }
    Ok((loops, recursions))
}

/// `loops` is what would be chosen without any tasks, and `named` are the recursions of `-p`.
fn choose_recursions(
    program: &Program,
    options: &Options,
    loops: &mut Choice,
    named: &[LoopId],
) -> Result<Recursions> {
    let restrictions = Restrictions::of(program);
    let forest = LoopForest::of(program);
    let mut sites = program.recursions();
    sites.retain(|it| {
        !it.recursion.is_chosen() && (options.loops.is_empty() || named.contains(&it.recursion.id))
    });
    sites.sort_by_key(|it| std::cmp::Reverse(it.recursion.reaches.len()));
    let mut all = Recursions::default();
    for site in sites {
        let (id, place, name) = (site.recursion.id, site.place(), site.name());
        let is_forced = named.contains(&id);
        let Some(plan) = &site.recursion.plan else {
            ensure!(
                !is_forced,
                "{place}: the calls of `{name}` cannot run as tasks: {}",
                site.recursion.reason
            );
            continue;
        };
        let rivals = rivals(&restrictions, &forest, site, plan);
        let wanted = if is_forced { Ok(()) } else { check_worth(program, options, site) };
        let allowed = wanted.and_then(|()| check_free(&forest, loops, &all, site, &rivals, is_forced));
        match allowed.and_then(|()| take(program, &restrictions, site, plan, is_forced)) {
            Ok(chosen) => {
                let tied = |relation: &str| {
                    Hindrance::Taken.because(format!("{relation} the tasks of `{name}`")).at(place.clone())
                };
                // A loop that has little of its time keeps its threads, and the calls in it get none.
                let around = site
                    .recursion
                    .around
                    .iter()
                    .filter(|id| !loops.orders.get(id).is_some_and(|it| it.strategy.is_proved()));
                all.displaced.extend(
                    rivals.iter().map(|it| (*it, tied("it needs a thread-private copy of a variable of"))),
                );
                all.displaced.extend(site.recursion.reaches.iter().map(|it| (*it, tied("it is part of"))));
                all.displaced.extend(around.map(|it| (*it, tied("it runs"))));
                all.decisions.insert(id, Decision::taken(format!("tasks: {}", site.recursion.reason)));
                all.chosen.push(chosen);
            }
            Err(refusal) => {
                loops.warnings.extend(
                    is_forced.then(|| format!("{place}: warning: `{name}` is left as it is: {refusal}")),
                );
                all.decisions.insert(id, Decision::left(refusal.at(place)));
            }
        }
    }
    Ok(all)
}

/// The loops that would make a variable thread-private which the recursion uses.
fn rivals<'p>(
    restrictions: &Restrictions<'p>,
    forest: &LoopForest,
    site: RecursionSite<'p>,
    plan: &TaskPlan,
) -> Vec<LoopId> {
    let program = restrictions.program();
    let code =
        restrictions.configuration.code_of_functions(site.unit_index, &legality::definitions(site, plan));
    let names = code.into_iter().flat_map(|(unit, node)| {
        named_in(node).into_iter().map(move |it| &program.units[unit].symbols[it].name)
    });
    let names = BTreeSet::from_iter(names);
    let is_used = |it: StaticName| {
        let symbol =
            program.units.get(it.unit as usize).and_then(|unit| unit.symbols.get(SymbolId(it.index as u32)));
        symbol.is_none_or(|it| names.contains(&it.name))
    };
    let is_rival = |it: &&LoopSite| {
        it.looped.facts.iter().flat_map(|it| it.plans()).any(|plan| plan.thread_private().any(is_used))
    };
    forest.sites().iter().filter(is_rival).map(|it| it.looped.id).collect()
}

fn check_worth(program: &Program, options: &Options, site: RecursionSite) -> Result<(), Refusal> {
    if options.skip.contains(&site.recursion.id.0) {
        return Err(Hindrance::Excluded.because("it was ruled out with --skip"));
    }
    if let Some(listed) = options.listed(site.recursion.id) {
        return listed;
    }
    if program.profile.is_none() {
        return Ok(());
    }
    match site.profile() {
        Some(seen) if program.percent_of_run(seen.inclusive_nanoseconds) >= options.min_percent => {
            // Many small calls may hide a few large ones, which only a trial tells.
            let may_be_large = seen.calls / seen.entries.max(1) > 1000 || seen.depth > 16;
            let is_large =
                seen.inclusive_nanoseconds >= LEAST_ENTRY * if may_be_large { 1 } else { seen.entries };
            if is_large {
                Ok(())
            } else {
                Err(Hindrance::Cost.because("its outermost calls are too short for threads"))
            }
        }
        _ => Err(Hindrance::Cost.because("it takes too little of the run")),
    }
}

fn check_free(
    forest: &LoopForest,
    loops: &Choice,
    so_far: &Recursions,
    site: RecursionSite,
    rivals: &[LoopId],
    is_forced: bool,
) -> Result<(), Refusal> {
    let recursion = site.recursion;
    if let Some(refusal) = so_far.displaced.get(&recursion.id) {
        return Err(refusal.clone());
    }
    let is_taken = |id: &&LoopId| forest.site(**id).is_some_and(|it| it.looped.is_chosen());
    if let Some(inner) = recursion
        .reaches
        .iter()
        .chain(rivals)
        .find(|id| is_taken(id) || is_forced && loops.orders.contains_key(id))
        .and_then(|it| forest.site(*it))
    {
        return Err(Hindrance::Taken
            .because(format!("it is tied to the loop at {}, which is chosen", inner.place()))
            .at(inner.place()));
    }
    let time = site.profile().map_or(0, |it| it.inclusive_nanoseconds);
    let is_parallel = |id: &&LoopId| {
        is_taken(id) || loops.orders.get(id).is_some_and(|it| it.strategy.is_proved() || is_forced)
    };
    let around =
        Vec::from_iter(recursion.around.iter().filter(is_parallel).filter_map(|it| forest.site(*it)));
    let covered: u64 =
        around.iter().map(|it| it.looped.profile.as_ref().map_or(time, |it| it.inclusive_nanoseconds)).sum();
    match around.first() {
        Some(outer) if is_forced || 2 * covered >= time => Err(Hindrance::Taken
            .because(format!("it is called from the parallel loop at {}", outer.place()))
            .at(outer.place())),
        _ => Ok(()),
    }
}

fn take<'p>(
    program: &'p Program,
    restrictions: &Restrictions<'p>,
    site: RecursionSite<'p>,
    plan: &TaskPlan,
    is_forced: bool,
) -> Result<Chosen, Refusal> {
    legality::check(program, restrictions, site, plan)?;
    let roots = Vec::from_iter(
        plan.roots.iter().filter(|it| legality::can_redirect(program, site, plan, it)).cloned(),
    );
    let definition = site.unit.definition(site.recursion.functions[0]).filter(|_| !roots.is_empty());
    let Some(definition) = definition else {
        return Err(Hindrance::FixedText.because("none of the calls from outside it can be changed"));
    };
    let own = legality::site_of(site, definition);
    Ok(Chosen {
        id: site.recursion.id,
        unit: site.unit_index,
        plan: plan.clone(),
        roots,
        is_forced,
        starts_early: plan.is_ordered && site.profile().is_some_and(is_lopsided),
        gate: restrictions.gate_of_unit(site.unit_index),
        protections: Protections { stack: true, ..restrictions.protections(own) },
        assumptions: legality::assumptions(&restrictions.configuration, site, plan),
        context: legality::context(&restrictions.configuration, site, plan),
    })
}
