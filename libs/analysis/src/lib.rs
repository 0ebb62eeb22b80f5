//! Works out the facts about each loop. It rewrites nothing.
//!
//! [`whole`] looks at the whole program once: what each pointer may point to and what each call may
//! do. For each loop, [`symbolic`] then traces one iteration, [`prove`] answers questions about the
//! accesses in that trace, and [`dependence`] draws the conclusions. Wherever one of them is unsure, or
//! runs out of its budget, the answer is "may depend".

mod dependence;
mod library;
mod macros;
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
pub use macros::constant_name;

use ctree::{LoopSite, Program, SymbolId, TypeId};
use dependence::{DependenceAnalysis, Mode, UnitScope};
use relate::AnalysedLoops;

/// In a nest. The cost of a question to isl grows quickly with the number of loops around an access.
pub const MOST_LEVELS: usize = 12;

/// Gives every loop its facts, in place of any that it had.
pub fn analyse(program: &mut Program, library: &Library) {
    let longs = memory::intern_longs(program);
    let mut analysed = analyse_loops(program, library, &longs, &[]);
    // A loop in a header can be rewritten only with facts that suit every unit, whatever each passes to it.
    let mut shared = program.twins();
    shared.retain(|twins| are_independent_for_different_reasons(twins, &analysed));
    if !shared.is_empty() {
        let exposed =
            Vec::from_iter(shared.iter().flatten().map(|site| (site.unit_index, site.function.symbol)));
        let mut general = analyse_loops(program, library, &longs, &exposed);
        analysed.extend(shared.iter().flatten().filter_map(|site| general.remove_entry(&site.looped.id)));
    }
    program.for_each_loop_mut(|looped| looped.facts = analysed.remove(&looped.id).map(|it| it.facts));
}

fn are_independent_for_different_reasons(twins: &[LoopSite], analysed: &AnalysedLoops) -> bool {
    let facts: Vec<_> =
        twins.iter().filter_map(|site| analysed.get(&site.looped.id)).map(|it| &it.facts).collect();
    facts.iter().all(|it| it.verdict.is_independent())
        && facts.windows(2).any(|pair| pair[0].reason != pair[1].reason)
}

/// The `exposed` functions, each with its unit, are taken to have callers that are not seen.
fn analyse_loops(
    program: &Program,
    library: &Library,
    longs: &[TypeId],
    exposed: &[(usize, SymbolId)],
) -> AnalysedLoops {
    let whole = whole::Whole::with_exposed(program, library, exposed);
    let prover = prove::Prover::new();
    let scopes: Vec<_> =
        program.units.iter().zip(longs).map(|(unit, long)| UnitScope::new(unit, *long)).collect();
    let sites = program.loops();
    let mut analysed = AnalysedLoops::new();
    for site in &sites {
        let unit = &scopes[site.unit_index];
        let analysis = DependenceAnalysis { whole: &whole, prover: &prover, unit, mode: Mode::Conservative };
        analysed.insert(site.looped.id, analysis.analyse(*site));
    }
    relate::relate(&whole, &sites, &mut analysed);
    analysed
}
