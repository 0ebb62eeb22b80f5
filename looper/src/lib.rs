//! The command that runs the analysis, and the reports on what it found.

mod cli;
pub mod report;

pub use cli::main;

use analysis::Library;
use analysis::memory::Memory;
use ctree::Program;
use rewrite::restrictions::ownership;

/// Gives every loop its facts, in place of any that it had, and says which loops no stage may rewrite.
pub fn analyse(program: &mut Program, library: &Library) {
    analyse_hot(program, library, None)
}

/// The same, with only a glance at the loops that take less than this share of the profiled run.
fn analyse_hot(program: &mut Program, library: &Library, least_percent: Option<f64>) {
    let memory = Memory::analyse(program, library);
    let mut facts = analysis::loop_facts(&memory, least_percent);
    ownership::mark(&memory, &mut facts);
    let recursions = analysis::recursion::facts(&memory, least_percent);
    drop(memory);
    program.units.iter_mut().zip(recursions).for_each(|(unit, own)| unit.recursions = own);
    program.proofs = ctree::Proofs::Current;
    program.for_each_loop_mut(|looped| looped.facts = facts.remove(&looped.id));
}
