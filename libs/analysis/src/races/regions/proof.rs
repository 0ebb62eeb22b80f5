//! Proves that two accesses meet.
//!
//! The variables from before the fork are the same for both, and the proof must hold for all their values. Of the
//! later ones each side has its own, and some values must do; so none of those may be unknown. What is given is that
//! the fork is reached, that loops of unknown length are not very short, and what [`Question::is_taken`] says.

use super::numbers::{Number, Test, VariableId};
use super::pairs::Pair;
use super::trace::{Access, Condition, ConditionKind, Scope, ScopeId};
use ctree::BinaryOp;
use isl::{Affine, Formula, Relation, Space};
use std::collections::BTreeSet;

/// A loop of unknown length is taken to have at least so many iterations, or else two.
const LEAST_TRIPS: i128 = 16;
const MOST_VARIABLES: usize = 24;

/// What it takes for two accesses to be made by different threads or lanes.
pub enum Apart {
    /// The team has several.
    Threads(Number),
    Members(VariableId),
    /// Their iterations lie in different chunks.
    Chunks {
        counters: [Vec<VariableId>; 2],
        size: i128,
    },
    /// The second access is made by an earlier iteration, near enough to be in one vector.
    Lanes {
        counters: Vec<VariableId>,
        safe_length: Option<i128>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Term {
    Common(VariableId),
    /// That of one side.
    Own(usize, VariableId),
    /// The number of a chunk.
    Chunk,
}

pub struct Question<'a, 'p> {
    pair: &'a Pair<'a, 'p>,
    fork: ScopeId,
    given: Vec<Formula<Term>>,
    claimed: Vec<Formula<Term>>,
    terms: BTreeSet<Term>,
}

impl<'a, 'p> Question<'a, 'p> {
    pub fn is_proved(pair: &'a Pair<'a, 'p>, fork: ScopeId, apart: &[Apart], isl: &isl::Context) -> bool {
        let mut question =
            Question { pair, fork, given: Vec::new(), claimed: Vec::new(), terms: BTreeSet::new() };
        question.state(apart).and_then(|()| question.answer(isl)).unwrap_or(false)
    }

    /// `None` if it rests on an unknown.
    fn state(&mut self, apart: &[Apart]) -> Option<()> {
        let Pair { first, second, .. } = self.pair;
        for (a, b) in first.location.subscripts().zip(second.location.subscripts()) {
            let same = Formula::compare(self.number(0, a)?, Relation::Equal, self.number(1, b)?);
            self.claimed.push(same);
        }
        for part in apart {
            self.state_apart(part)?;
        }
        self.state_path(0, first)?;
        self.state_path(1, second)
    }

    fn answer(self, isl: &isl::Context) -> Option<bool> {
        if self.terms.len() > MOST_VARIABLES {
            return None;
        }
        let (dimensions, existentials) = self.terms.iter().partition(|it| matches!(it, Term::Common(_)));
        let space = Space { parameters: Vec::new(), dimensions, existentials };
        isl.renew_budget();
        let both = Formula::all(self.given.iter().cloned().chain(self.claimed));
        if isl.is_empty(&space, &both)? {
            return Some(false);
        }
        isl.set(&space, &Formula::All(self.given))?.subtract(&isl.set(&space, &both)?)?.is_empty()
    }

    fn state_path(&mut self, side: usize, access: &Access) -> Option<()> {
        for &id in &access.path {
            if let Scope::When(condition) = &self.pair.trace.scopes[id] {
                self.state_condition(side, id, condition)?;
            }
        }
        Some(())
    }

    fn state_condition(&mut self, side: usize, id: ScopeId, condition: &Condition) -> Option<()> {
        if id > self.fork && self.is_taken(side, id, condition) {
            // Nothing is known of the later iterations.
            if let ConditionKind::Range { counter, .. } = condition.kind {
                let counter = self.number(side, &counter.into())?;
                self.claimed.push(compare(counter, Relation::Equal, 0));
            }
            return Some(());
        }
        let is_common = self.pair.is_common(id);
        let variables = condition.test.variables();
        let is_fixed = variables.iter().all(|it| self.is_before_fork(*it));
        let is_given = match &condition.kind {
            _ if is_common && id < self.fork => true,
            ConditionKind::Branch => is_common && condition.is_uniform,
            ConditionKind::Round { is_alone, .. } => *is_alone || condition.is_uniform || is_fixed,
            ConditionKind::Range { .. } => false,
        };
        if is_given && variables.iter().any(|it| self.is_unknown(*it)) {
            return Some(());
        }
        let formula = self.test(side, &condition.test)?;
        if is_given && is_fixed {
            self.given.push(formula)
        } else {
            self.claimed.push(formula)
        }
        if let ConditionKind::Range { span, stride, .. } = &condition.kind
            && id > self.fork
            && span.as_constant().is_none()
            && span.variables().all(|it| self.is_before_fork(it))
        {
            let trips = if self.pair.first.location.is_in_short_array { 2 } else { LEAST_TRIPS };
            let is_long =
                self.test(side, &Test::compare(span, BinaryOp::Ge, &(stride * (trips - 1)).into()))?;
            self.given.push(is_long);
        }
        Some(())
    }

    /// Two conditions hold at some time in any program that has them for a reason: that a thread's own part of a
    /// loop is not empty, and the test before a write to what that test has read, as in `if (x > most) most = x`.
    fn is_taken(&self, side: usize, id: ScopeId, condition: &Condition) -> bool {
        let Pair { trace, first, second } = self.pair;
        match &condition.kind {
            ConditionKind::Range { start, .. } => {
                self.pair.is_common(id) && start.variables().any(|it| self.is_unknown(it))
            }
            ConditionKind::Round { start, .. } => {
                self.pair.is_common(id)
                    && start.iter().flat_map(Number::variables).any(|it| !self.is_before_fork(it))
            }
            ConditionKind::Branch => {
                let is_tested = trace
                    .accesses
                    .get(condition.reads.clone())
                    .is_some_and(|reads| reads.iter().any(|it| std::ptr::eq(it, *first)));
                let mut subscripts = first.location.subscripts().chain(second.location.subscripts());
                side == 1
                    && is_tested
                    && second.locks.is_empty()
                    && subscripts.all(|it| trace.birth_of(it) <= self.fork)
                    && condition.test.variables().into_iter().all(|it| self.is_unknown(it))
            }
        }
    }

    fn state_apart(&mut self, apart: &Apart) -> Option<()> {
        match apart {
            Apart::Threads(size) => {
                let is_several = self.test(0, &Test::compare(size, BinaryOp::Gt, &Number::from(1)))?;
                self.given.push(is_several);
            }
            Apart::Members(member) => {
                if let Scope::Team { size, .. } = &self.pair.trace.scopes[self.fork] {
                    self.state_apart(&Apart::Threads(size.clone()))?;
                }
                let distance = self.distance(*member, *member)?;
                self.claimed.push(compare(distance, Relation::NotEqual, 0));
            }
            Apart::Chunks { counters: [first, second], size } => {
                let mut ways = Vec::new();
                for (a, b) in first.iter().zip(second) {
                    let distance = self.distance(*a, *b)?;
                    ways.push(compare(distance.clone(), Relation::AtLeast, *size));
                    ways.push(compare(distance, Relation::AtMost, -size));
                }
                if let ([a], [b], 2..) = (&first[..], &second[..], size) {
                    self.terms.insert(Term::Chunk);
                    let from_start =
                        |term| Affine { constant: 0, terms: vec![(term, 1), (Term::Chunk, -size)] };
                    let [a, b] = [Term::Own(0, *a), Term::Own(1, *b)];
                    for (earlier, later) in [(a, b), (b, a)] {
                        let sides = [(earlier, Relation::Less), (later, Relation::AtLeast)];
                        ways.push(Formula::all(
                            sides.map(|(term, relation)| compare(from_start(term), relation, 0)),
                        ));
                    }
                }
                self.claimed.push(Formula::Any(ways));
            }
            Apart::Lanes { counters, safe_length } => {
                // In a nest, only neighbours in the innermost loop are sure to be in one vector.
                let (last, outer) = counters.split_last()?;
                for counter in outer {
                    let distance = self.distance(*counter, *counter)?;
                    self.claimed.push(compare(distance, Relation::Equal, 0));
                }
                let distance = self.distance(*last, *last)?;
                self.claimed.push(compare(distance.clone(), Relation::Greater, 0));
                self.claimed.extend(safe_length.map(|it| compare(distance, Relation::Less, it)));
            }
        }
        Some(())
    }

    /// The first side's variable, less the second's.
    fn distance(&mut self, first: VariableId, second: VariableId) -> Option<Affine<Term>> {
        self.introduce(0, first)?;
        self.introduce(1, second)?;
        let terms = vec![(self.term(0, first), 1), (self.term(1, second), -1)];
        Some(Affine { constant: 0, terms })
    }

    fn number(&mut self, side: usize, number: &Number) -> Option<Affine<Term>> {
        number.variables().try_for_each(|it| self.introduce(side, it))?;
        Some(number.to_affine(&|it| self.term(side, it)))
    }

    fn test(&mut self, side: usize, test: &Test) -> Option<Formula<Term>> {
        test.variables().into_iter().try_for_each(|it| self.introduce(side, it))?;
        Some(test.to_formula(&|it| self.term(side, it)))
    }

    fn introduce(&mut self, side: usize, variable: VariableId) -> Option<()> {
        if self.is_unknown(variable) {
            return None;
        }
        if self.terms.insert(self.term(side, variable))
            && let Some(definition) = &self.pair.trace.variables[variable.0].definition
        {
            let formula = self.test(side, definition)?;
            if self.is_before_fork(variable) { self.given.push(formula) } else { self.claimed.push(formula) }
        }
        Some(())
    }

    fn term(&self, side: usize, variable: VariableId) -> Term {
        if self.is_before_fork(variable) { Term::Common(variable) } else { Term::Own(side, variable) }
    }

    fn is_before_fork(&self, variable: VariableId) -> bool {
        self.pair.trace.variables[variable.0].born <= self.fork
    }

    /// Whether it may have any value on each side.
    fn is_unknown(&self, variable: VariableId) -> bool {
        self.pair.trace.variables[variable.0].is_unknown && !self.is_before_fork(variable)
    }
}

fn compare(value: Affine<Term>, relation: Relation, constant: i128) -> Formula<Term> {
    Formula::compare(value, relation, Affine::constant(constant))
}
