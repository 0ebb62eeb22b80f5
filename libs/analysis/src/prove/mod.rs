//! Answers questions about the accesses of a trace: can two meet, and does an iteration write what it reads?
//!
//! Each question is the emptiness of a Presburger set, as in the Omega test, and isl decides it. The set may
//! allow more than the program does, so "empty" is a proof. An answer that the budget does not allow is "may".

mod coverage;
mod delinearize;
mod linear;
mod overlap;
mod system;

pub use coverage::Exposure;
pub use overlap::{Meeting, Order, Span};

use crate::symbolic::AtomId;
use linear::Formula;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;

const FEW_QUESTIONS: u32 = 200;
/// A question that fails has been costly, and counts for this many.
const COST_OF_FAILURE: u32 = 200;
const LEAST_OPERATIONS: u32 = 6_000;
const OPERATIONS_PER_QUESTION: u32 = 200_000;

/// The points of a space for which a formula holds.
type Description = (isl::Space<AtomId>, Formula);

pub struct Prover {
    context: isl::Context,
    /// Loops of one program are much alike, so questions come again.
    empty: RefCell<HashMap<Description, bool>>,
    questions_left: Cell<u32>,
    ran_out: Cell<bool>,
}

impl Prover {
    pub fn new() -> Prover {
        Prover {
            context: isl::Context::new(OPERATIONS_PER_QUESTION),
            empty: RefCell::default(),
            questions_left: Cell::new(0),
            ran_out: Cell::new(false),
        }
    }

    /// A loop that gets few questions gets only easy ones.
    pub fn start_loop(&self, questions: u32) {
        self.context
            .set_budget(questions.saturating_mul(100).clamp(LEAST_OPERATIONS, OPERATIONS_PER_QUESTION));
        self.questions_left.set(questions);
        self.ran_out.set(false);
    }

    /// Whether some answer since [`Prover::start_loop`] was cut short.
    pub fn ran_out(&self) -> bool {
        self.ran_out.get()
    }

    fn has_budget(&self) -> bool {
        let has_budget = self.questions_left.get() > 0;
        if !has_budget {
            self.ran_out.set(true);
        }
        has_budget
    }

    /// Whether to ask a question that is made of this many sets. Near the end of the budget each counts.
    fn can_afford(&self, sets: usize) -> bool {
        let left = self.questions_left.get();
        if left <= FEW_QUESTIONS {
            self.questions_left.set(left.saturating_sub(u32::try_from(sets).unwrap_or(u32::MAX)));
        }
        self.has_budget()
    }

    /// Runs `question` if the budget allows.
    fn ask<'c, T>(&'c self, question: impl FnOnce(&'c isl::Context) -> Option<T>) -> Option<T> {
        let left = self.questions_left.get();
        self.context.renew_budget();
        let answer = if left > 0 { question(&self.context) } else { None };
        if answer.is_some() {
            self.questions_left.set(left - 1);
        } else {
            self.questions_left.set(left.saturating_sub(COST_OF_FAILURE));
            self.ran_out.set(true);
        }
        answer
    }

    fn must_be_empty(&self, set: Description) -> bool {
        let known = self.empty.borrow().get(&set).copied();
        // A known answer counts all the same, so that a loop's verdict does not depend on the loops before it.
        let Some(is_empty) = self.ask(|context| known.or_else(|| context.is_empty(&set.0, &set.1))) else {
            return false;
        };
        if known.is_none() {
            self.empty.borrow_mut().insert(set, is_empty);
        }
        is_empty
    }
}
