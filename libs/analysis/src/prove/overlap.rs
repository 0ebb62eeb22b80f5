//! Whether two accesses can touch the same byte in different iterations, and for which sizes.

use super::Prover;
use super::system::{Side, System, all};
use crate::symbolic::{CondId, LevelId, PathId, Poly, Terms, Trace};

const MOST_CASES_IN_A_GUARD: usize = 6;
const MOST_TESTS_IN_A_CASE: usize = 4;

/// The bytes `offset..offset + size` from a base, wherever `path` is taken.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub offset: Poly,
    pub size: Option<Poly>,
    pub path: PathId,
}

/// Two spans from the same base. If the bases were loaded from tables of distinct allocations,
/// they are the same only where the offsets in each pair of `slots` are equal.
#[derive(Clone, Debug)]
pub struct Meeting {
    pub first: Span,
    pub second: Span,
    pub slots: Vec<(Poly, Poly)>,
}

/// When the second access runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Later,
    LaterBy(u64),
    /// Later, but more than `skew` steps back in an inner loop.
    LaterAndBehind {
        inner: LevelId,
        skew: u64,
    },
    Anytime,
}

impl Meeting {
    pub fn reversed(&self) -> Meeting {
        Meeting {
            first: self.second.clone(),
            second: self.first.clone(),
            slots: self.slots.iter().map(|(a, b)| (b.clone(), a.clone())).collect(),
        }
    }
}

/// The parts of a question, in isl's notation.
struct Question<'t> {
    system: System<'t>,
    both_run: Vec<String>,
    meet: Vec<String>,
    later_counter: String,
    /// That the inner loops around both accesses have gone some way.
    inner_loops_run: String,
}

impl<'t> Question<'t> {
    fn new(terms: &'t Terms, trace: &Trace, meeting: &Meeting, order: Order) -> Option<Question<'t>> {
        let level = &terms[trace.level?];
        let mut system = System::new(terms);
        let (a, b) = (&Side::apart(0), &Side::apart(1));
        let difference = |system: &mut System, earlier: &Poly, later: &Poly| {
            let difference = &system.on(b, later) - &system.on(a, earlier);
            system.linear(b, &difference)
        };
        let mut both_run = Vec::new();
        for (side, span, slots) in [
            (a, &meeting.first, meeting.slots.iter().map(|it| &it.0).collect::<Vec<_>>()),
            (b, &meeting.second, meeting.slots.iter().map(|it| &it.1).collect()),
        ] {
            let values: Vec<&Poly> = slots.into_iter().chain([&span.offset]).chain(&span.size).collect();
            both_run.extend(system.domain(side, trace, span.path, &values));
        }
        let counter = Poly::from(level.counter);
        let distance = difference(&mut system, &counter, &counter);
        let mut meet: Vec<String> = meeting
            .slots
            .iter()
            .map(|(first, second)| format!("{} = 0", difference(&mut system, first, second)))
            .collect();
        match order {
            Order::Later => both_run.push(format!("{distance} >= 1")),
            Order::LaterBy(steps) => both_run.push(format!("{distance} = {steps}")),
            Order::LaterAndBehind { inner, skew } => {
                let inner = Poly::from(terms[inner].counter);
                both_run.extend([
                    format!("{distance} >= 1"),
                    format!("{} < -{skew}", difference(&mut system, &inner, &inner)),
                ]);
            }
            Order::Anytime => {}
        }
        if let Some(stepped) = level.stepped.as_ref().filter(|_| order != Order::Anytime) {
            let index = Poly::from(stepped.index);
            both_run.push(format!("{} >= 0", difference(&mut system, &(&index + &stepped.step), &index)));
        }
        if let (Some(first), Some(second)) = (&meeting.first.size, &meeting.second.size) {
            // Each side is made linear alone, since a size may hold the stride too: `memset(a + i * n, 0, n)`.
            let (start, other) = (&meeting.first.offset, &meeting.second.offset);
            meet.push(format!("{} < 0", difference(&mut system, &(start + first), other)));
            meet.push(format!("{} > 0", difference(&mut system, start, &(other + second))));
            meet.extend([
                format!("{} > 0", system.linear_on(a, first)),
                format!("{} > 0", system.linear_on(b, second)),
            ]);
        }
        let later_counter = system.linear_on(b, &counter);
        let inner = [(a, &meeting.first), (b, &meeting.second)].map(|(side, span)| {
            terms.levels_of(span.path).into_iter().skip(1).map(move |level| (side, level))
        });
        let is_open =
            |level: LevelId| terms[level].last.as_ref().is_some_and(|last| last.as_constant().is_none());
        let inner: Vec<String> = inner
            .into_iter()
            .flatten()
            .filter(|(_, level)| is_open(*level))
            .map(|(side, level)| format!("{} >= 3", system.linear_on(side, &terms[level].counter.into())))
            .collect();
        Some(Question { system, both_run, meet, later_counter, inner_loops_run: all(&inner) })
    }
}

impl Prover {
    pub fn may_meet(&self, terms: &Terms, trace: &Trace, meeting: &Meeting, order: Order) -> bool {
        let digits = self.by_digits(terms, trace, meeting).filter(|(_, needed)| needed.is_empty());
        digits
            .iter()
            .map(|it| &it.0)
            .chain([meeting])
            .all(|it| self.may_meet_as_given(terms, trace, it, order))
    }

    fn may_meet_as_given(&self, terms: &Terms, trace: &Trace, meeting: &Meeting, order: Order) -> bool {
        let question = self.has_budget().then(|| Question::new(terms, trace, meeting, order)).flatten();
        !question.is_some_and(|it| self.is_empty(it.system.set(&[it.both_run, it.meet].concat())))
    }

    /// A condition on invariant values under which the second span never meets the first later on.
    /// One that holds only for short loops is of no use, and is not given.
    pub fn parting_condition(
        &self,
        terms: &mut Terms,
        trace: &Trace,
        meeting: &Meeting,
        can_test: impl Fn(&Poly) -> bool,
    ) -> Option<CondId> {
        if let Some((digits, needed)) = self.by_digits(terms, trace, meeting)
            && needed.iter().flat_map(Poly::atoms).all(|it| can_test(&it.into()))
            && !needed.is_empty()
            && !self.may_meet_as_given(terms, trace, &digits, Order::Later)
        {
            let tests: Vec<CondId> = needed.into_iter().map(|it| terms.at_least_zero(it)).collect();
            return Some(terms.all(tests)).filter(|cond| *cond != CondId::FALSE);
        }
        let question = self.has_budget().then(|| Question::new(terms, trace, meeting, Order::Later))??;
        let system = &question.system;
        let is_parameter =
            |variable: &super::system::Variable| variable.invariant.as_ref().is_some_and(&can_test);
        let parameters: Vec<Poly> = system
            .variables
            .iter()
            .filter(|it| is_parameter(it))
            .filter_map(|it| it.invariant.clone())
            .collect();
        let (names, others) = (system.names(is_parameter), system.names(|it| !is_parameter(it)));
        let runs = all(&[system.definitions(0), system.definitions(1), question.both_run.clone()].concat());
        let cases = self.ask(|context| {
            let sizes = |also: &str| {
                context.set(&format!("[{names}] -> {{ [{others}] : {runs} and {also} }}"))?.parameters()
            };
            let meets = sizes(&all(&question.meet))?.without_divisions()?.coalesce()?;
            // In a nest, a test that lets the outer loop be long also limits the inner ones, as a row's length does.
            let lengths: &[u32] =
                if question.inner_loops_run == all(&[]) { &[1 << 20, 64, 8] } else { &[64, 8] };
            let mut long_runs = lengths.iter().map(|trips| {
                sizes(&format!("{} >= {trips} and {}", question.later_counter, question.inner_loops_run))
            });
            let longest =
                long_runs.find(|sizes| sizes.as_ref().is_none_or(|sizes| sizes.is_empty() != Some(true)));
            if longest
                .is_none_or(|sizes| sizes.and_then(|sizes| sizes.subtract(&meets)?.is_empty()) != Some(false))
            {
                return Some(None);
            }
            Some(
                meets
                    .gist(&sizes("true")?.without_divisions()?)?
                    .without_divisions()?
                    .coalesce()?
                    .constraints(),
            )
        })??;
        if cases.len() > MOST_CASES_IN_A_GUARD || cases.iter().any(|tests| tests.len() > MOST_TESTS_IN_A_CASE)
        {
            return None;
        }
        let mut ruled_out = Vec::new();
        for tests in cases {
            let tests = tests.into_iter().map(|test| {
                let value = test
                    .coefficients
                    .iter()
                    .zip(&parameters)
                    .fold(Poly::from(i128::from(test.constant)), |sum, (coefficient, value)| {
                        &sum + &(value * i128::from(*coefficient))
                    });
                if test.is_equality { terms.is_zero(value) } else { terms.at_least_zero(value) }
            });
            let tests: Vec<_> = tests.collect();
            let case = terms.all(tests);
            ruled_out.push(terms.not(case));
        }
        Some(terms.all(ruled_out)).filter(|cond| *cond != CondId::FALSE)
    }
}
