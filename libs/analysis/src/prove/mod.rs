//! Questions about the accesses of a trace, put to isl. An answer that cannot be had is "may".

mod coverage;
mod digits;
mod overlap;
mod system;

pub use coverage::Exposure;
pub use overlap::{Meeting, Order, Span};

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

const FEW_QUESTIONS: u32 = 200;
const LEAST_OPERATIONS: u32 = 6_000;
const OPERATIONS_PER_QUESTION: u32 = 200_000;

pub struct Prover {
    context: isl::Context,
    /// Loops of one program are much alike, so questions come again.
    empty: RefCell<HashMap<String, bool>>,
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
        self.ran_out.set(self.ran_out.get() || self.questions_left.get() == 0);
        self.questions_left.get() > 0
    }

    /// Whether to ask a question that is made of this many sets. Near the end of the budget each counts.
    fn can_afford(&self, sets: usize) -> bool {
        let left = self.questions_left.get();
        if left <= FEW_QUESTIONS {
            self.questions_left.set(left.saturating_sub(u32::try_from(sets).unwrap_or(u32::MAX)));
        }
        self.has_budget()
    }

    /// Runs `question` if the budget allows. One that fails has been costly, and counts for many.
    fn ask<'c, T>(&'c self, question: impl FnOnce(&'c isl::Context) -> Option<T>) -> Option<T> {
        let left = self.questions_left.get();
        self.context.renew_budget();
        let answer = (left > 0).then(|| question(&self.context)).flatten();
        self.questions_left.set(left.saturating_sub(if answer.is_some() { 1 } else { 200 }));
        self.ran_out.set(self.ran_out.get() || answer.is_none());
        answer
    }

    fn is_empty(&self, set: String) -> bool {
        if let Some(known) = self.empty.borrow().get(&set) {
            // It counts all the same, so that a loop's verdict does not depend on the loops before it.
            return self.ask(|_| Some(*known)).unwrap_or(false);
        }
        let answer = self.ask(|context| context.is_empty(&set));
        self.empty.borrow_mut().extend(answer.map(|answer| (set, answer)));
        answer.unwrap_or(false)
    }
}
