//! The parts of one loop's parallel version, by where they go:
//!
//! ```c
//! {
//!     outer...
//!     if (tests... && reservations...) {
//!         before...
//!         #pragma omp parallel clauses...
//!         {
//!             locals... starts...
//!             #pragma omp for
//!             for (...) { each... body }
//!             ends...
//!             merges...   // one thread after another
//!         }
//!         after...
//!     } else
//!         the original loop
//!     releases...
//! }
//! ```

use crate::LOOPS;
use ctree::{Expr, Stmt, SymbolId, build};
use rewrite::Emitter;
use rewrite::openmp::DataClauses;
use std::collections::BTreeMap;

/// The names of the iteration's number and of the trip count.
#[derive(Clone)]
pub struct Numbering {
    pub number: String,
    pub trips: String,
}

#[derive(Default)]
pub struct Draft {
    /// Unless these hold, the parallel version is right but does not pay.
    pub worthwhile: Vec<Expr>,
    pub reservations: Vec<Expr>,
    pub outer: Vec<Stmt>,
    pub before: Vec<Stmt>,
    pub clauses: DataClauses,
    /// Variables that no clause may list, because they are thread-private.
    pub unlisted: Vec<String>,
    pub locals: Vec<Stmt>,
    pub starts: Vec<Stmt>,
    pub each: Vec<Stmt>,
    pub ends: Vec<Stmt>,
    pub merges: Vec<Stmt>,
    pub after: Vec<Stmt>,
    pub releases: Vec<Stmt>,
    /// The merges are right only if each thread had one run of iterations, in the threads' order.
    pub needs_static_schedule: bool,
    /// The parallel version is right only if there is an iteration.
    pub needs_an_iteration: bool,
    /// A thread may wait, inside the loop, for the others to get through it.
    pub threads_wait: bool,
    /// The variables that hold the inductions' values on entry.
    pub first_values: BTreeMap<SymbolId, String>,
    /// Those that take the place of scalars in memory, by the names of their copies.
    pub stand_ins: BTreeMap<String, String>,
    /// Set once something uses the iterations' numbers.
    pub numbering: Option<Numbering>,
    /// What was done beyond a plain directive, for the comment and the decision.
    pub remarks: Vec<String>,
}

impl Draft {
    pub fn needs_own_region(&self) -> bool {
        [&self.locals, &self.starts, &self.ends, &self.merges].iter().any(|part| !part.is_empty())
    }

    /// Whether a directive on the loop is all that it takes.
    pub fn is_plain(&self) -> bool {
        let is_bare = [&self.outer, &self.before, &self.each, &self.after].iter().all(|part| part.is_empty());
        is_bare
            && self.reservations.is_empty()
            && !self.needs_own_region()
            && !self.needs_an_iteration
            && self.numbering.is_none()
    }

    pub fn numbering(&mut self, code: &mut Emitter) -> Numbering {
        let fresh = || Numbering { number: code.fresh("number"), trips: code.fresh("trips") };
        self.numbering.get_or_insert_with(fresh).clone()
    }

    /// The body of the parallel region, with the threads' own parts around their shared loop.
    pub fn region_around(&mut self, code: &mut Emitter, shared_loop: Stmt) -> Stmt {
        let mut stmts = std::mem::take(&mut self.locals);
        let mut merges = None;
        if !self.merges.is_empty() {
            let turn = code.fresh("turn");
            stmts.push(build::declare_as("int", &turn));
            let holes = [
                ("turn", turn.into()),
                code.helpers.hole("threads"),
                ("merges", std::mem::take(&mut self.merges).into()),
            ];
            merges = Some(LOOPS.stmt("in_thread_order", &holes));
        }
        stmts.append(&mut self.starts);
        stmts.push(shared_loop);
        stmts.append(&mut self.ends);
        stmts.extend(merges);
        build::block(stmts)
    }
}
