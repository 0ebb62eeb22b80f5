//! Works out the facts about each loop. It rewrites nothing.
//!
//! [`whole`] looks at the whole program once: what each pointer may point to and what each call may
//! do. For each loop, [`symbolic`] then traces one iteration, [`prove`] answers questions about the
//! accesses in that trace, and [`judge`] draws the conclusions. Wherever one of them is unsure, or
//! runs out of its budget, the answer is "may depend".

mod judge;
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

/// In a nest. The cost of a question to isl grows quickly with the number of loops around an access.
pub const MOST_LEVELS: usize = 12;

/// Gives every loop its facts, in place of any that it had.
pub fn analyse(program: &mut Program, library: &Library) {
    let longs = memory::intern_longs(program);
    let mut judged = judge_all(program, library, &longs, &[]);
    // A loop in a header can be rewritten only with facts that suit every unit, whatever each passes to it.
    let mut shared = program.twins();
    shared.retain(|twins| {
        let facts = || twins.iter().filter_map(|site| judged.get(&site.looped.id)).map(|it| &it.facts);
        facts().all(|it| it.verdict.is_independent())
            && facts().zip(facts().skip(1)).any(|(a, b)| a.reason != b.reason)
    });
    if !shared.is_empty() {
        let exposed =
            Vec::from_iter(shared.iter().flatten().map(|site| (site.unit_index, site.function.symbol)));
        let mut general = judge_all(program, library, &longs, &exposed);
        judged.extend(shared.iter().flatten().filter_map(|site| general.remove_entry(&site.looped.id)));
    }
    program.for_each_loop_mut(|looped| looped.facts = judged.remove(&looped.id).map(|it| it.facts));
}

/// The `exposed` functions, each with its unit, are taken to have callers that are not seen.
fn judge_all(
    program: &Program,
    library: &Library,
    longs: &[TypeId],
    exposed: &[(usize, SymbolId)],
) -> relate::Judgements {
    let (whole, prover) = (whole::Whole::with_exposed(program, library, exposed), prove::Prover::new());
    let contexts = Vec::from_iter(
        program.units.iter().zip(longs).map(|(unit, long)| judge::UnitContext::new(unit, *long)),
    );
    let sites = program.loops();
    let judge = |site: &_| {
        let site: LoopSite = *site;
        let (context, stance) = (&contexts[site.unit_index], judge::Stance::Wary);
        (site.looped.id, judge::Court { whole: &whole, prover: &prover, context, stance }.judge(site))
    };
    let mut judged = sites.iter().map(judge).collect();
    relate::relate(&whole, &sites, &mut judged);
    judged
}
