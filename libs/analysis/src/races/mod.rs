//! Static race detection for the OpenMP that a program has already: races that can be proved, and wrong or
//! missing clauses.
//!
//! Here the doubt goes the other way than in a verdict: what may only race is not reported. [`loops`] gives each
//! shared loop the dependence analysis, which also knows what clause would mend it. [`regions`] follows the
//! threads, tasks and lanes through whole constructs.

mod loops;
mod regions;

use crate::Library;
use ctree::facts::Witness;
use ctree::{Directive, Node, Place, Program, Stmt, StmtKind, Unit};
use std::collections::BTreeSet;

/// The clauses that give each thread its own variable.
const OWN: [&str; 7] =
    ["private", "firstprivate", "lastprivate", "reduction", "in_reduction", "linear", "induction"];

#[derive(Debug)]
pub struct Fault {
    pub place: Place,
    pub message: String,
    /// The accesses that race, where they are known.
    pub accesses: Vec<Witness>,
}

/// In the order of their places.
pub fn faults(program: &Program, library: &Library) -> Vec<Fault> {
    let mut faults = loops::faults(program, library);
    // What is said of a loop already comes with better advice.
    let explained = BTreeSet::from_iter(faults.iter().map(|it| it.place.clone()));
    faults.extend(regions::faults(program, library).into_iter().filter(|it| !explained.contains(&it.place)));
    faults.sort_by(|a, b| (&a.place, &a.message).cmp(&(&b.place, &b.message)));
    faults.dedup_by(|a, b| a.place == b.place && a.message == b.message);
    faults
}

/// Takes the directives and claims out of the program, which then reads as the sequential one.
pub fn make_sequential(program: &mut Program) {
    for item in program.units.iter_mut().flat_map(|unit| &mut unit.items) {
        item.walk_stmts_mut(&mut |stmt| {
            loop {
                *stmt = match &mut stmt.kind {
                    StmtKind::Claim(claim) => std::mem::replace(&mut claim.body, Stmt::new(StmtKind::Empty)),
                    StmtKind::Pragma { text, body: Some(body) } if text.starts_with("omp") => {
                        std::mem::replace(body, Stmt::new(StmtKind::Empty))
                    }
                    _ => break,
                };
            }
        });
    }
}

fn macro_names(unit: &Unit) -> Vec<String> {
    unit.defined_macros().iter().map(|it| String::from_utf8_lossy(it.0).into_owned()).collect()
}

/// Whether a macro may stand for a clause, or for a variable in one.
fn hides_clauses(directive: &Directive, macros: &[String]) -> bool {
    let listed = [directive.listed(&OWN), directive.listed(&["shared"])].concat();
    macros.iter().any(|name| directive.has(name) || listed.contains(name))
}

/// The names in all `omp threadprivate` directives.
fn thread_private(program: &Program) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for item in program.units.iter().flat_map(|unit| &unit.items) {
        Node::Stmt(item).walk(&mut |node| {
            if let Node::Stmt(Stmt { kind: StmtKind::Pragma { text, .. }, .. }) = node {
                names.extend(Directive::parse(text).listed(&["threadprivate"]));
            }
        });
    }
    names
}
