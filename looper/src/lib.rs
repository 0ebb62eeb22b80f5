//! Works out the facts about each loop, and reports them. It rewrites nothing.
//!
//! [`whole`] looks at the whole program once: what each pointer may point to and what each call may
//! do. For each loop, [`symbolic`] then traces one iteration, [`prove`] answers questions about the
//! accesses in that trace, and [`judge`] draws the conclusions. Wherever one of them is unsure, or
//! runs out of its budget, the answer is "may depend".

mod cli;
mod judge;
mod library;
mod macros;
pub mod memory;
mod prove;
mod relate;
pub mod report;
mod shape;
mod symbolic;
pub mod syntax;
mod updates;
mod whole;

pub use cli::main;
pub use library::{Behaviour, Effect, Library, Returns, Section};
pub use macros::constant_name;

use ctree::Program;

/// Gives every loop its facts, in place of any that it had.
pub fn analyse(program: &mut Program, library: &Library) {
    let longs = memory::intern_longs(program);
    let mut judged = {
        let (whole, prover) = (whole::Whole::analyse(program, library), prove::Prover::new());
        let contexts: Vec<_> =
            program.units.iter().zip(longs).map(|(unit, long)| judge::UnitContext::new(unit, long)).collect();
        let sites = program.loops();
        let judge = |site: &_| {
            let site: ctree::LoopSite = *site;
            (
                site.looped.id,
                judge::Court { whole: &whole, prover: &prover, context: &contexts[site.unit_index] }
                    .judge(site),
            )
        };
        let mut judged = sites.iter().map(judge).collect();
        relate::relate(&whole, &sites, &mut judged);
        judged
    };
    program.for_each_loop_mut(|looped| looped.facts = judged.remove(&looped.id).map(|it| it.facts));
}
