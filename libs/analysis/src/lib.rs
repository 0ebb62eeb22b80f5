//! Works out the facts about each loop. It rewrites nothing.
//!
//! [`whole`] looks at the whole program once: what each pointer may point to and what each call may
//! do. For each loop, [`symbolic`] then traces one iteration, [`prove`] answers questions about the
//! accesses in that trace, and [`dependence`] draws the conclusions. Wherever one of them is unsure, or
//! runs out of its budget, the answer is "may depend".

mod alignment;
pub mod constants;
mod dependence;
pub mod helpers;
mod identity;
mod library;
pub mod memory;
mod origins;
pub mod poly;
mod prove;
pub mod races;
pub mod recursion;
mod relate;
mod schedule;
mod shape;
pub mod steering;
mod symbolic;
mod updates;
mod whole;

pub use dependence::Advice;
pub use library::{Behaviour, Effect, Library, Returns, Section};

use ctree::facts::{Check, LoopFacts};
use ctree::{Expr, LoopId, LoopSite, Program, print};
use memory::Memory;
use relate::AnalysedLoops;
use schedule::analyse_loops;
use std::collections::{HashMap, HashSet};
use whole::Whole;

/// In a nest. The cost of a question to isl grows quickly with the number of loops around an access.
pub const MOST_LEVELS: usize = 12;

/// Gives every loop its facts, in place of any that it had.
pub fn analyse(program: &mut Program, library: &Library) {
    let mut facts = loop_facts(&Memory::analyse(program, library), None);
    program.for_each_loop_mut(|looped| looped.facts = facts.remove(&looped.id));
}

/// The facts about every loop. Whether a rewriter may take one is not among them.
///
/// A loop with less than `least_percent` of the profiled run, and in no loop with more, gets only a glance.
pub fn loop_facts(memory: &Memory, least_percent: Option<f64>) -> HashMap<LoopId, LoopFacts> {
    let Memory { whole, longs, .. } = memory;
    let mut analysed = analyse_loops(whole, longs, least_percent);
    // A loop in a header can be rewritten only with facts that suit every unit, whatever each passes to it.
    let mut shared = whole.program.twins();
    shared.retain(|twins| are_independent_for_different_reasons(twins, &analysed));
    if !shared.is_empty() {
        let exposed =
            Vec::from_iter(shared.iter().flatten().map(|site| (site.unit_index, site.function.symbol)));
        let mut general =
            analyse_loops(&Whole::with_exposed(whole.program, whole.library, &exposed), longs, least_percent);
        analysed.extend(shared.iter().flatten().filter_map(|site| general.remove_entry(&site.looped.id)));
    }
    analysed.into_iter().map(|(id, analysed)| (id, analysed.facts)).collect()
}

fn are_independent_for_different_reasons(twins: &[LoopSite], analysed: &AnalysedLoops) -> bool {
    let facts = twins.iter().filter_map(|site| Some((site, &analysed.get(&site.looped.id)?.facts)));
    // The reason does not spell out the guard.
    let grounds = |(site, facts): (&LoopSite, &LoopFacts)| {
        let spelled = |it: &Expr| print::expr(site.unit, it);
        let checks = facts.plan.iter().flat_map(|plan| &plan.guard).map(|check| match check {
            Check::Holds { condition } => vec![spelled(condition)],
            Check::Apart { first, second, .. } => vec![spelled(&first.base), spelled(&second.base)],
            Check::Never { .. } | Check::HullsApart { .. } | Check::Distinct { .. } => Vec::new(),
        });
        (facts.reason.clone(), Vec::from_iter(checks))
    };
    facts.clone().all(|(_, it)| it.verdict.is_independent())
        && HashSet::<_>::from_iter(facts.map(grounds)).len() > 1
}
