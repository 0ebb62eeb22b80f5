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

pub use library::{Behaviour, Effect, Library, Returns, Section};

use ctree::facts::LoopFacts;
use ctree::{LoopId, LoopSite, Program};
use memory::Memory;
use relate::AnalysedLoops;
use schedule::analyse_loops;
use std::collections::HashMap;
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
    let facts: Vec<_> =
        twins.iter().filter_map(|site| analysed.get(&site.looped.id)).map(|it| &it.facts).collect();
    facts.iter().all(|it| it.verdict.is_independent())
        && facts.windows(2).any(|pair| pair[0].reason != pair[1].reason)
}
