//! Symbolic execution: runs one iteration of a loop on symbolic values, into its inner loops and its
//! callees, and gives the [`Trace`] of every access that it may make.
//!
//! The run is optimistic. Memory that the loop was not seen to write keeps the value it had on entry,
//! and the run is repeated until the set of what is written stops growing. A write through a pointer
//! that only *may* alias such memory is left for the dependence test, which sees that the value was
//! relied on.

mod allocations;
mod arguments;
mod arithmetic;
mod bounds;
mod calls;
mod constants;
mod counting;
mod entry;
mod exprs;
mod library;
mod loops;
mod machine;
mod memory;
mod narrowing;
mod places;
mod rows;
mod samples;
mod scenes;
mod skipping;
mod stmts;
mod strings;
mod terms;
mod trace;

pub use bounds::End;
pub use constants::Varying;
pub use loops::{GUESSED_TRIPS, counting_members, plain_initial};
pub use machine::{Locals, MOST_STEPS, Machine, Options};
pub use samples::Sample;
pub use scenes::{Moment, Scene};
pub use skipping::leads_to_recursion;
pub use terms::{Atom, AtomId, Cond, CondId, LevelId, Operation, PathId, Scalar, Scope, Step, Terms};
pub use trace::{Access, Event, Induction, Part, Region, Root, SkippedCall, Trace};

pub type Poly = crate::poly::Poly<AtomId>;

impl From<AtomId> for Poly {
    fn from(atom: AtomId) -> Poly {
        Poly::term(vec![atom], 1)
    }
}
