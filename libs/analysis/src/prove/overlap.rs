//! Dependence testing: whether two accesses can touch the same byte in different iterations, and for which sizes.
//!
//! Both accesses are taken to have the same base. The sizes for which they may meet are the projection of
//! the set of meetings onto the invariant values, and a guard is the complement of that.

use super::Prover;
use super::delinearize::Cuts;
use super::linear::{Formula, against};
use super::system::{Side, System, Variable};
use crate::symbolic::{AtomId, CondId, LevelId, PathId, Poly, Terms, Trace};
use isl::Relation::{AtLeast, Equal, Greater, Less};
use std::collections::BTreeSet;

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
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

/// On invariant values.
enum SizeTest {
    Zero(Poly),
    AtLeastZero(Poly),
}

/// The parts of a question. The first access is on side 0, and the second on side 1.
struct Question<'t> {
    system: System<'t>,
    both_run: Vec<Formula>,
    meet: Vec<Formula>,
    later_counter: Poly,
    /// That the inner loops around both accesses have gone some way.
    inner_loops_run: Vec<Formula>,
}

/// A value at the second access, less a value at the first.
fn difference(system: &mut System, earlier: &Poly, later: &Poly) -> Poly {
    let difference = system.on(&Side::apart(1), later) - &system.on(&Side::apart(0), earlier);
    system.linear(&Side::apart(1), &difference)
}

/// That each dividend of both accesses moves as its quotient and its remainder do together.
fn divisions(system: &mut System, terms: &Terms, meeting: &Meeting) -> Vec<Formula> {
    let quotients = |side: usize, span: &Span| {
        let values = meeting.slots.iter().map(|(a, b)| [a, b][side]).chain([&span.offset]);
        let atoms = system.visible(values.flat_map(Poly::atoms));
        BTreeSet::from_iter(atoms.iter().filter_map(|it| terms.divisions.get(it)).map(|it| it.quotient))
    };
    let mut pending = Vec::from_iter(&quotients(0, &meeting.first) & &quotients(1, &meeting.second));
    let mut seen = BTreeSet::new();
    let mut parts = Vec::new();
    while let Some(quotient) = pending.pop() {
        let division = &terms.divisions[&quotient];
        if seen.insert(quotient) && terms.scope(&division.divisor).is_none() {
            let rest =
                &division.dividend - &(&division.divisor * &quotient.into()) - &division.remainder.into();
            parts.push(against(&difference(system, &rest, &rest), Equal, 0));
            pending.extend(
                division.dividend.atoms().filter_map(|it| terms.divisions.get(&it)).map(|it| it.quotient),
            );
        }
    }
    parts
}

/// That the two spans have a byte in common. It says nothing unless both sizes are known.
fn bytes_overlap(system: &mut System, first: &Span, second: &Span) -> Vec<Formula> {
    let (Some(first_size), Some(second_size)) = (&first.size, &second.size) else { return Vec::new() };
    // Each side is made linear alone, since a size may hold the stride too: `memset(a + i * n, 0, n)`.
    vec![
        against(&difference(system, &(&first.offset + first_size), &second.offset), Less, 0),
        against(&difference(system, &first.offset, &(&second.offset + second_size)), Greater, 0),
        against(&system.linear_on(&Side::apart(0), first_size), Greater, 0),
        against(&system.linear_on(&Side::apart(1), second_size), Greater, 0),
    ]
}

/// That each loop around the span, inside this one and of no constant length, has made a few iterations, and that
/// it is not empty.
fn inner_loops_run(system: &mut System, terms: &Terms, side: &Side, span: &Span) -> Vec<Formula> {
    let mut parts = Vec::new();
    if let Some(size) = span.size.as_ref().filter(|it| it.as_constant().is_none()) {
        parts.push(against(&system.linear_on(side, size), Greater, 0));
    }
    for level in terms.levels_of(span.path).into_iter().skip(1) {
        if terms[level].last.as_ref().is_some_and(|last| last.as_constant().is_none()) {
            parts.push(against(&system.linear_on(side, &terms[level].counter.into()), AtLeast, 3));
        }
    }
    parts
}

impl<'t> Question<'t> {
    /// `None` if the trace is not of a loop. isl's answers follow the order in which variables are first used.
    fn new(terms: &'t Terms, trace: &Trace, meeting: &Meeting, order: Order) -> Option<Question<'t>> {
        let level = &terms[trace.level?];
        let mut system = System::new(terms);
        let sides = [(Side::apart(0), &meeting.first), (Side::apart(1), &meeting.second)];
        let mut both_run = Vec::new();
        for (side, span) in &sides {
            let slots = meeting.slots.iter().map(|(first, second)| [first, second][side.number]);
            let values: Vec<&Poly> = slots.chain([&span.offset]).chain(&span.size).collect();
            both_run.extend(system.domain(side, trace, span.path, &values));
        }
        let counter = Poly::from(level.counter);
        let distance = difference(&mut system, &counter, &counter);
        both_run.extend(divisions(&mut system, terms, meeting));
        let mut meet = Vec::new();
        for (first, second) in &meeting.slots {
            meet.push(against(&difference(&mut system, first, second), Equal, 0));
        }
        match order {
            Order::Later => both_run.push(against(&distance, AtLeast, 1)),
            Order::LaterBy(steps) => both_run.push(against(&distance, Equal, steps.into())),
            Order::LaterAndBehind { inner, skew } => {
                let inner = Poly::from(terms[inner].counter);
                both_run.push(against(&distance, AtLeast, 1));
                both_run.push(against(&difference(&mut system, &inner, &inner), Less, -i128::from(skew)));
            }
            Order::Anytime => {}
        }
        if let Some(stepped) = &level.stepped
            && order != Order::Anytime
        {
            let index = Poly::from(stepped.index);
            both_run.push(against(&difference(&mut system, &(&index + &stepped.step), &index), AtLeast, 0));
        }
        meet.extend(bytes_overlap(&mut system, &meeting.first, &meeting.second));
        let later_counter = system.linear_on(&Side::apart(1), &counter);
        let inner_loops_run =
            sides.iter().flat_map(|(side, span)| inner_loops_run(&mut system, terms, side, span)).collect();
        Some(Question { system, both_run, meet, later_counter, inner_loops_run })
    }

    /// The values of the parameters for which both accesses run, and these hold too.
    fn sizes<'c>(
        &self,
        context: &'c isl::Context,
        space: &isl::Space<AtomId>,
        also: &[Formula],
    ) -> Option<isl::Set<'c>> {
        let parts = [&self.system.definitions(0), &self.system.definitions(1), &self.both_run, also].concat();
        context.set(space, &Formula::All(parts))?.parameters()
    }

    /// Whether the longest runs that there can be include some with sizes outside `meets`.
    fn spares_long_runs(&self, context: &isl::Context, space: &isl::Space<AtomId>, meets: &isl::Set) -> bool {
        // In a nest, a test that lets the outer loop be long also limits the inner ones, as a row's length does.
        let trip_counts: &[i128] = if self.inner_loops_run.is_empty() { &[1 << 20, 64, 8] } else { &[64, 8] };
        for &trip_count in trip_counts {
            let mut is_long = vec![against(&self.later_counter, AtLeast, trip_count)];
            is_long.extend_from_slice(&self.inner_loops_run);
            let Some(sizes) = self.sizes(context, space, &is_long) else { return false };
            if sizes.is_empty() != Some(true) {
                return sizes.subtract(meets).and_then(|spared| spared.is_empty()) == Some(false);
            }
        }
        false
    }
}

impl Prover {
    pub fn may_meet(&self, terms: &Terms, trace: &Trace, meeting: &Meeting, order: Order) -> bool {
        let counter = trace.level.map(|level| Poly::from(terms[level].counter));
        let names_iteration = |(a, b): &(Poly, Poly)| a == b && Some(a) == counter.as_ref();
        if order != Order::Anytime && meeting.slots.iter().any(names_iteration) {
            return false;
        }
        trace.rows.may(|| self.may_meet_in_any_shape(terms, trace, meeting, order))
    }

    fn may_meet_in_any_shape(&self, terms: &Terms, trace: &Trace, meeting: &Meeting, order: Order) -> bool {
        for cuts in [Cuts::Named, Cuts::Varying] {
            if let Some(delinearized) = self.delinearize(terms, trace, meeting, cuts)
                && delinearized.assumptions.is_empty()
                && !self.may_meet_as_given(terms, trace, &delinearized.meeting, order)
            {
                return false;
            }
        }
        self.may_meet_as_given(terms, trace, meeting, order)
    }

    fn may_meet_as_given(&self, terms: &Terms, trace: &Trace, meeting: &Meeting, order: Order) -> bool {
        if !self.has_budget() {
            return true;
        }
        let Some(Question { system, both_run, meet, .. }) = Question::new(terms, trace, meeting, order)
        else {
            return true;
        };
        !self.must_be_empty(system.into_set(both_run.into_iter().chain(meet)))
    }

    /// A condition on invariant values under which the second span never meets the first in this order.
    /// One that holds only for short loops is of no use, and is not given.
    pub fn parting_condition(
        &self,
        terms: &mut Terms,
        trace: &Trace,
        meeting: &Meeting,
        order: Order,
        can_test: impl Fn(&Poly) -> bool,
    ) -> Option<CondId> {
        let cases = self.sizes_that_meet(terms, trace, meeting, order, can_test)?;
        Some(none_of(terms, cases)).filter(|it| *it != CondId::FALSE)
    }

    /// The same, from the sizes that keep each subscript of a flattened array in its dimension.
    pub fn dimensions_condition(
        &self,
        terms: &mut Terms,
        trace: &Trace,
        meeting: &Meeting,
        can_test: impl Fn(&Poly) -> bool,
    ) -> Option<CondId> {
        let delinearized = self.delinearize(terms, trace, meeting, Cuts::Varying)?;
        let is_enough = delinearized.assumptions.iter().flat_map(Poly::atoms).all(|it| can_test(&it.into()))
            && !delinearized.assumptions.is_empty()
            && !self.may_meet_as_given(terms, trace, &delinearized.meeting, Order::Later);
        let tests = Vec::from_iter(delinearized.assumptions.into_iter().map(|it| terms.at_least_zero(it)));
        Some(terms.all(tests)).filter(|it| is_enough && *it != CondId::FALSE)
    }

    /// A few cases, each of a few tests, that cover the sizes for which the spans may meet.
    fn sizes_that_meet(
        &self,
        terms: &Terms,
        trace: &Trace,
        meeting: &Meeting,
        order: Order,
        can_test: impl Fn(&Poly) -> bool,
    ) -> Option<Vec<Vec<SizeTest>>> {
        if !self.has_budget() {
            return None;
        }
        let question = Question::new(terms, trace, meeting, order)?;
        let system = &question.system;
        let is_parameter = |variable: &Variable| variable.invariant.as_ref().is_some_and(&can_test);
        let space = isl::Space::new(system.select(is_parameter), system.select(|it| !is_parameter(it)));
        // The outer `None` is a spent budget, and the inner one an answer that is of no use.
        let cases = self.ask(|context| {
            let meets = question.sizes(context, &space, &question.meet)?.without_divisions()?.coalesce()?;
            if !question.spares_long_runs(context, &space, &meets) {
                return Some(None);
            }
            let possible = question.sizes(context, &space, &[])?.without_divisions()?;
            Some(meets.gist(&possible)?.without_divisions()?.coalesce()?.constraints(&space.parameters))
        })??;
        size_tests(system, &cases)
    }

    /// A condition on invariant values under which `margin` is never negative where the path is taken.
    pub fn never_negative_if(
        &self,
        terms: &mut Terms,
        trace: &Trace,
        path: PathId,
        margin: &Poly,
    ) -> Option<CondId> {
        let mut system = System::new(terms);
        let side = &Side::apart(0);
        let mut runs = trace.rows.doubting(|| system.domain(side, trace, path, &[margin]));
        let is_negative = against(&system.linear_on(side, margin), Less, 0);
        runs.extend(system.definitions(0));
        // A condition on the path may tell of sizes that have nothing to do with the subscript.
        let bounds = terms.levels_of(path).into_iter().flat_map(|level| &terms[level].bounds);
        let sizes = terms.closure(bounds.flat_map(|bound| terms.atoms_of(*bound)).chain(margin.atoms()));
        let is_parameter = |variable: &Variable| {
            variable.invariant.as_ref().is_some_and(|it| it.atoms().all(|atom| sizes.contains(&atom)))
        };
        let space = isl::Space::new(system.select(is_parameter), system.select(|it| !is_parameter(it)));
        let cases = self.ask(|context| {
            let sizes = |parts| context.set(&space, &Formula::All(parts))?.parameters()?.without_divisions();
            let overruns = sizes([&runs[..], &[is_negative]].concat())?.coalesce()?;
            Some(
                overruns
                    .gist(&sizes(runs.clone())?)?
                    .without_divisions()?
                    .coalesce()?
                    .constraints(&space.parameters),
            )
        })??;
        let cases = size_tests(&system, &cases)?;
        Some(none_of(terms, cases))
    }
}

/// `None` if they are too many for a guard.
fn size_tests(system: &System, cases: &[Vec<isl::Constraint<AtomId>>]) -> Option<Vec<Vec<SizeTest>>> {
    if cases.len() > MOST_CASES_IN_A_GUARD || cases.iter().any(|tests| tests.len() > MOST_TESTS_IN_A_CASE) {
        return None;
    }
    let test = |constraint: &isl::Constraint<AtomId>| {
        let value = system.in_atoms(&Poly::from_affine(&constraint.value, |variable| variable));
        if constraint.is_equality { SizeTest::Zero(value) } else { SizeTest::AtLeastZero(value) }
    };
    Some(cases.iter().map(|case| case.iter().map(test).collect()).collect())
}

fn none_of(terms: &mut Terms, cases: Vec<Vec<SizeTest>>) -> CondId {
    let mut tests = Vec::new();
    for case in cases {
        let parts = Vec::from_iter(case.into_iter().map(|test| match test {
            SizeTest::Zero(value) => terms.is_zero(value),
            SizeTest::AtLeastZero(value) => terms.at_least_zero(value),
        }));
        let case = terms.all(parts);
        tests.push(terms.not(case));
    }
    terms.all(tests)
}
