//! Races within whole constructs: teams, `nowait`, sections, tasks and `simd`.
//!
//! A [`walker`] executes the program symbolically, once for all threads. For each outermost construct it leaves a
//! [`trace`] of the accesses, with the forks, conditions and locks around each. [`pairs`] finds those that nothing
//! orders, and [`proof`] asks isl whether they meet whatever the unknown values are.
//!
//! A value that is not understood is an unknown of its own, so it proves nothing. Code that is not understood may
//! wait for another thread, so nothing after it is reported.

mod calls;
mod clauses;
mod constructs;
mod exprs;
mod index;
mod loops;
mod memory;
mod message;
mod numbers;
mod pairs;
mod proof;
mod sharing;
mod stmts;
mod tasks;
mod trace;
mod walker;

use super::Fault;
use crate::Library;
use ctree::Program;
use index::Index;
use walker::Walker;

pub fn faults(program: &Program, library: &Library) -> Vec<Fault> {
    let index = Index::of(program, library);
    let mut roots = index.functions_with_directives();
    if roots.is_empty() {
        return Vec::new();
    }
    // Callers come first, since they know their callees' arguments.
    roots.sort_by_key(|it| index.is_called(*it));
    let mut walker = Walker::new(&index);
    for root in roots {
        walker.start_at(root);
    }
    walker.faults
}
