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
    let memory = Memory::analyse(program, library);
    let mut facts = analysis::loop_facts(&memory);
    ownership::mark(&memory, &mut facts);
    drop(memory);
    program.proofs = ctree::Proofs::Current;
    program.for_each_loop_mut(|looped| looped.facts = facts.remove(&looped.id));
}
