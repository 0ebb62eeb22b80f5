//! Chooses loops and rewrites them with OpenMP.
//!
//! [`choose`] decides which. For each, a [`draft::Draft`] collects the clauses and statements that
//! its plan calls for, and [`single`] puts them in the simplest shape that holds them all.

mod assistance;
mod callees;
mod choose;
mod cli;
mod copies;
mod draft;
mod edits;
mod errno;
mod headers;
mod heap;
mod inspection;
mod iterations;
mod nest;
mod region;
mod single;
mod speculative;
mod staged;
pub mod tasks;
mod threads;
mod units;
mod wavefront;

pub use choose::{Options, assumptions, context};
pub use cli::main;
pub use single::EXACT;

use anyhow::Result;
use ctree::{Program, Templates};
use rewrite::openmp::{dormant, thread_private};

const LOOPS: Templates = Templates(include_str!("../templates/loops.c"));

/// Rewrites the loops and recursions that `options` name or, if they name none, those that should pay. Returns warnings.
pub fn parallelize(program: &mut Program, options: &Options) -> Result<Vec<String>> {
    rewrite::require_facts(program)?;
    let (mut choice, recursions) = tasks::choose(program, options)?;
    let is_rewritten = program.loops().iter().any(|site| site.looped.is_chosen());
    let additions = tasks::prepare(program, &recursions.chosen);
    if is_rewritten || !choice.orders.is_empty() || !recursions.chosen.is_empty() {
        dormant::keep_asleep(program)?;
    }
    if !choice.orders.is_empty() {
        let changes = callees::Changes::for_choice(program, &choice);
        staged::record_in_callees(program, &choice.stage_ids);
        headers::rewrite_alike(program, &mut choice);
        changes.apply(program);
        let chosen = choice.assumptions.iter().filter(|(id, _)| choice.orders.contains_key(id));
        rewrite::assumptions::add_witnesses(program, chosen.map(|(_, assumptions)| assumptions));
        thread_private::declare(program, &choice.thread_private);
    }
    additions.into_iter().for_each(|it| it.apply(program));
    for recursion in program.units.iter_mut().flat_map(|unit| &mut unit.recursions) {
        recursion.decision = recursions.decisions.get(&recursion.id).or(recursion.decision.as_ref()).cloned();
    }
    program.for_each_loop_mut(|looped| {
        if let Some(decision) = choice.decisions.remove(&looped.id) {
            looped.decision = Some(decision);
        }
        if let Some((facts, refusal)) = looped.facts.as_mut().zip(choice.rivals.remove(&looped.id)) {
            facts.left_alone.get_or_insert(refusal);
            facts.drop_plans();
        }
    });
    Ok(choice.warnings)
}
