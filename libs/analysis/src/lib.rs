//! Works out the facts about each loop. It rewrites nothing.
//!
//! [`whole`] looks at the whole program once: what each pointer may point to and what each call may
//! do. For each loop, [`symbolic`] then traces one iteration, [`prove`] answers questions about the
//! accesses in that trace, and [`dependence`] draws the conclusions. Wherever one of them is unsure, or
//! runs out of its budget, the answer is "may depend".

pub mod constants;
mod dependence;
pub mod helpers;
mod library;
pub mod memory;
pub mod poly;
mod prove;
pub mod races;
mod relate;
mod shape;
pub mod steering;
mod symbolic;
mod updates;
mod whole;

pub use library::{Behaviour, Effect, Library, Returns, Section};

use ctree::facts::{LoopFacts, Strategy};
use ctree::{LoopId, LoopSite, Program, TypeId};
use dependence::{AnalysedLoop, DependenceAnalysis, Mode, UnitScope};
use memory::Memory;
use relate::AnalysedLoops;
use std::collections::HashMap;
use whole::Whole;

/// In a nest. The cost of a question to isl grows quickly with the number of loops around an access.
pub const MOST_LEVELS: usize = 12;

/// Gives every loop its facts, in place of any that it had.
pub fn analyse(program: &mut Program, library: &Library) {
    let mut facts = loop_facts(&Memory::analyse(program, library));
    program.for_each_loop_mut(|looped| looped.facts = facts.remove(&looped.id));
}

/// The facts about every loop. Whether a rewriter may take one is not among them.
pub fn loop_facts(memory: &Memory) -> HashMap<LoopId, LoopFacts> {
    let Memory { whole, longs, .. } = memory;
    let mut analysed = analyse_loops(whole, longs);
    // A loop in a header can be rewritten only with facts that suit every unit, whatever each passes to it.
    let mut shared = whole.program.twins();
    shared.retain(|twins| are_independent_for_different_reasons(twins, &analysed));
    if !shared.is_empty() {
        let exposed =
            Vec::from_iter(shared.iter().flatten().map(|site| (site.unit_index, site.function.symbol)));
        let mut general = analyse_loops(&Whole::with_exposed(whole.program, whole.library, &exposed), longs);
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

fn analyse_loops(whole: &Whole, longs: &[TypeId]) -> AnalysedLoops {
    let program = whole.program;
    let prover = prove::Prover::new();
    let scopes: Vec<_> =
        program.units.iter().zip(longs).map(|(unit, long)| UnitScope::new(unit, *long)).collect();
    let sites = program.loops();
    let mut analysed = AnalysedLoops::new();
    for site in &sites {
        let unit = &scopes[site.unit_index];
        let analysis = DependenceAnalysis { whole, prover: &prover, unit, mode: Mode::Conservative };
        let mut own = analysis.analyse(*site);
        // A wavefront counts its inner loop too, whether or not that has a proof.
        let strategy = |it: &AnalysedLoop| it.facts.plan.as_ref().map(|plan| plan.strategy);
        let outer = site.parent.and_then(|parent| analysed.get(&parent));
        if outer.and_then(strategy) == Some(Strategy::Wavefront)
            && strategy(&own) == Some(Strategy::Speculative)
        {
            own = analysis.analyse_variables(*site);
        }
        analysed.insert(site.looped.id, own);
    }
    relate::relate(whole, &sites, &mut analysed);
    analysed
}
