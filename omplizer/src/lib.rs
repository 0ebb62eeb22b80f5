//! Chooses loops and rewrites them with OpenMP.
//!
//! [`choose`] decides which. For each, a [`draft::Draft`] collects the clauses and statements that
//! its plan calls for, and [`rewrite`] puts them in the simplest shape that holds them all.

mod checks;
mod choose;
mod clauses;
mod cli;
mod code;
mod copies;
mod draft;
mod duplicate;
mod environment;
mod headers;
mod heap;
mod iterations;
mod nest;
mod nesting;
mod pipeline;
mod region;
mod rewrite;
mod speculative;

pub use checks::Guards;
pub use choose::Options;
pub use cli::main;
pub use environment::why_fixed;

use anyhow::Result;
use ctree::Program;

/// Rewrites the loops that `options` name or, if they name none, those that should pay. Returns warnings.
pub fn parallelize(program: &mut Program, options: &Options) -> Result<Vec<String>> {
    let mut choice = headers::choose_alike(program, options)?;
    let is_rewritten =
        program.loops().iter().any(|site| site.looped.decision.as_ref().is_some_and(|it| it.chosen));
    if is_rewritten || !choice.orders.is_empty() {
        environment::keep_openmp_dormant(program)?;
    }
    if !choice.orders.is_empty() {
        headers::rewrite_alike(program, &mut choice);
        environment::make_thread_private(program, &choice.thread_private);
    }
    program.for_each_loop_mut(|looped| {
        if let Some(decision) = choice.decisions.remove(&looped.id) {
            looped.decision = Some(decision);
        }
        if let Some((facts, why)) = looped.facts.as_mut().zip(choice.rivals.remove(&looped.id)) {
            facts.left_alone.get_or_insert(why);
            facts.plan = None;
        }
    });
    Ok(choice.warnings)
}
