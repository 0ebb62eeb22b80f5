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
/// The effort for all the questions about one loop, in all of its traces.
pub const MOST_EFFORT: u64 = 2_400_000;
/// An operation of isl's takes longer as its tables grow: twice as long in a question of this many.
const SLOW_QUESTION: u64 = 5_000;

/// The points of a space for which a formula holds.
type Description = (isl::Space<AtomId>, Formula);

pub struct Prover {
    context: isl::Context,
    /// Loops of one program are much alike, so questions come again.
    empty: RefCell<HashMap<Description, (bool, u64)>>,
    effort_left: Cell<u64>,
    /// That a question may take, and that the last one took.
    most_operations: Cell<u32>,
    last_cost: Cell<u64>,
    questions_left: Cell<u32>,
    ran_out: Cell<bool>,
}

impl Prover {
    pub fn new() -> Prover {
        Prover {
            context: isl::Context::new(OPERATIONS_PER_QUESTION),
            empty: RefCell::default(),
            effort_left: Cell::new(MOST_EFFORT),
            most_operations: Cell::new(OPERATIONS_PER_QUESTION),
            last_cost: Cell::new(0),
            questions_left: Cell::new(0),
            ran_out: Cell::new(false),
        }
    }

    /// Sets the effort for the next loop.
    pub fn allow(&self, effort: u64) {
        self.effort_left.set(effort);
    }

    pub fn is_exhausted(&self) -> bool {
        self.effort_left.get() == 0
    }

    /// A loop that gets few questions gets only easy ones.
    pub fn start_loop(&self, questions: u32) {
        self.most_operations
            .set(questions.saturating_mul(100).clamp(LEAST_OPERATIONS, OPERATIONS_PER_QUESTION));
        self.questions_left.set(if self.is_exhausted() { 0 } else { questions });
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
        if !self.has_budget() {
            return None;
        }
        // A question that fails by this limit uses up all the effort that is left.
        let affordable = (self.effort_left.get() * SLOW_QUESTION).isqrt();
        self.context.set_budget(affordable.clamp(1, self.most_operations.get().into()) as u32);
        self.context.renew_budget();
        let answer = question(&self.context);
        self.charge(answer.is_some(), self.context.operations_used());
        answer
    }

    fn charge(&self, is_answered: bool, operations: u64) {
        self.last_cost.set(operations);
        let effort = operations + operations * operations / SLOW_QUESTION;
        self.effort_left.set(self.effort_left.get().saturating_sub(effort));
        let questions = if is_answered { 1 } else { COST_OF_FAILURE };
        self.questions_left.set(if self.is_exhausted() {
            0
        } else {
            self.questions_left.get().saturating_sub(questions)
        });
        if !is_answered {
            self.ran_out.set(true);
        }
    }

    fn must_be_empty(&self, set: Description) -> bool {
        let known = self.empty.borrow().get(&set).copied();
        // A known answer counts all the same, so that a loop's verdict does not depend on the loops before it.
        if let Some((is_empty, operations)) = known.filter(|_| self.has_budget()) {
            self.charge(true, operations);
            return is_empty;
        }
        let Some(is_empty) = self.ask(|context| context.is_empty(&set.0, &set.1)) else { return false };
        self.empty.borrow_mut().insert(set, (is_empty, self.last_cost.get()));
        is_empty
    }
}
