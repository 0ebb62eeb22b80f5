//! Trip counts: how many times a loop runs, from its condition and its induction variables.
//!
//! The condition is evaluated with each induction variable in closed form, and solved for the counter. That
//! takes no index to wrap around. The trace lists what must hold on entry for this to be true.

use super::Poly;
use super::bounds::End;
use super::machine::Machine;
use super::terms::{Atom, Cond, CondId, LevelId, Operation, Range, Scalar, Stepped};
use super::trace::Induction;
use ctree::syntax;
use ctree::{BinaryOp, ExprKind, Loop, LoopKind};

/// What a loop's condition says about its counter.
#[derive(Default)]
struct Count {
    /// Each is at least zero for as long as the loop runs.
    limits: Vec<Poly>,
    last: Option<Poly>,
    /// An induction whose step is not a constant: the signed size of its step, and how far it may go.
    stepped: Option<(usize, i128, Poly)>,
    /// What must hold for a test with `!=` not to be passed by.
    needs: Vec<Poly>,
    /// Values that the condition converts to a type, and that were taken to fit it.
    converted: Vec<(Poly, Scalar)>,
    /// What must hold for the loop to run at all.
    gate: Option<CondId>,
    is_complete: bool,
}

/// What one part of a condition does.
enum Test {
    /// It holds in every iteration if it holds in the first.
    Gate(CondId),
    Last(Poly),
}

/// A 64-bit index that wrapped around would have to run for centuries to end its loop.
fn may_wrap(induction: &Induction) -> bool {
    induction.wraps && matches!(induction.ty, Scalar::Int { bits: ..64, .. })
}

impl<'p> Machine<'_, 'p> {
    /// Fills in the level's bounds, gives the inductions their values in iteration `counter`, and
    /// returns whether the trip count is known on entry. A loop with `may_rely_on_exit` may have a
    /// condition that never fails.
    pub(super) fn count(
        &mut self,
        level: LevelId,
        looped: &'p Loop,
        inductions: &[Induction],
        may_rely_on_exit: bool,
    ) -> bool {
        let counter: Poly = self.terms[level].counter.into();
        let tests = self.try_out(|it| it.tests(looped, inductions, &counter, may_rely_on_exit));
        let is_chain = looped.condition.as_ref().is_some_and(|it| syntax::chain(it, BinaryOp::And).len() > 1);
        let mut count = self.read_tests(level, &tests, inductions, !may_rely_on_exit && !is_chain);
        if looped.kind == LoopKind::Do {
            count.last = match (&count.last, &count.stepped) {
                (Some(last), None) => Some(self.terms.maximum(last, &0.into())),
                _ => None,
            };
            count.limits = count.last.iter().map(|last| last - &counter).collect();
            count.gate = None;
        }
        let is_tested = |it: &Induction| {
            let is_hidden = it.field.is_some()
                || self.whole.objects[it.object].frame.is_none()
                || self.whole.pointers.is_addressed(it.object);
            is_hidden
                || looped.condition.as_ref().is_some_and(|condition| syntax::mentions(condition, it.symbol))
        };
        let tested: Vec<bool> = inductions.iter().map(is_tested).collect();
        let assumes =
            count.last.as_ref().and_then(|last| self.never_wraps(level, &count, last, inductions, &tested));
        if assumes.is_none() {
            count = Count::default();
        }
        if self.is_observed() {
            self.trace.count_is_assumed |=
                self.levels.len() == 1 && assumes.as_ref().is_some_and(|it| !it.is_empty());
            self.trace.assumes.extend(assumes.into_iter().flatten());
        }
        self.install(level, &count, inductions, &tested);
        count.is_complete && count.last.is_some()
    }

    /// The parts of the condition in iteration `counter`, if no induction wraps around.
    fn tests(
        &mut self,
        looped: &'p Loop,
        inductions: &[Induction],
        counter: &Poly,
        may_rely_on_exit: bool,
    ) -> Vec<CondId> {
        let Some(condition) = &looped.condition else { return Vec::new() };
        let starts: Vec<Poly> = inductions.iter().map(|it| &it.initial + &(&it.step * counter)).collect();
        for (induction, start) in inductions.iter().zip(&starts) {
            self.set(induction, start.clone());
        }
        if looped.kind == LoopKind::Do && syntax::assigns(condition) {
            // The test that lets this iteration start came before the changes that it makes itself.
            self.value(condition);
            for (induction, start) in inductions.iter().zip(&starts) {
                let after = self.get(induction);
                let after = if let Scalar::Int { bits, .. } = induction.ty {
                    self.terms.unwrapped(&after, bits)
                } else {
                    after
                };
                self.set(induction, &(start * 2) - &after);
            }
        }
        let cond = match &condition.bare().kind {
            ExprKind::Binary(op, left, right) if op.is_comparison() => {
                self.comparison(*op, left, right, !may_rely_on_exit)
            }
            _ => self.condition(condition),
        };
        if cond == CondId::FALSE {
            vec![self.terms.cond(Cond::AtLeastZero(&-counter + -1))]
        } else {
            self.terms.conjuncts(cond)
        }
    }

    /// `is_alone` says that nothing but one comparison can end the loop.
    fn read_tests(
        &mut self,
        level: LevelId,
        tests: &[CondId],
        inductions: &[Induction],
        is_alone: bool,
    ) -> Count {
        let mut count = Count { is_complete: true, ..Count::default() };
        let mut gates = Vec::new();
        for &test in tests {
            match self.read_test(level, test, inductions, is_alone, &mut count) {
                Some(Test::Gate(gate)) => gates.push(gate),
                Some(Test::Last(last)) => {
                    count.last = Some(match &count.last {
                        Some(other) => self.terms.minimum(&last, other),
                        None => last,
                    });
                }
                None => count.is_complete = false,
            }
        }
        let is_open = self.terms.all(gates);
        if is_open != CondId::TRUE
            && let Some(last) = &count.last
        {
            count.last = Some(self.terms.select(is_open, last, &(-1).into()));
            count.gate = Some(is_open);
        }
        count
    }

    /// Solves one part of the condition for the counter. `None` if it is not linear in it.
    fn read_test(
        &mut self,
        level: LevelId,
        test: CondId,
        inductions: &[Induction],
        is_alone: bool,
        count: &mut Count,
    ) -> Option<Test> {
        let counter = self.terms[level].counter;
        let (poly, is_inequality) = match self.terms[test].clone() {
            _ if self.terms.scope_of(test) < Some(level) => return Some(Test::Gate(test)),
            Cond::AtLeastZero(poly) => (poly, true),
            Cond::Not(inner) if is_alone => match &self.terms[inner] {
                Cond::Zero(poly) => (poly.clone(), false),
                _ => return None,
            },
            _ => return None,
        };
        let poly = poly.map_atoms(|atom| match &self.terms[atom].atom {
            Atom::Wrap(inner, ty) if inner.contains(counter) => {
                count.converted.push((inner.clone(), *ty));
                inner.clone()
            }
            _ => atom.into(),
        });
        let is_steady =
            |part: &Poly| self.terms.scope(part) < Some(level) && part.constant_part().abs() < 1 << 62;
        let (slope, rest) =
            poly.linear_in(counter).filter(|(slope, rest)| is_steady(slope) && is_steady(rest))?;
        let only_grows = count.stepped.as_ref().is_some_and(|(at, sign, _)| {
            (&slope * inductions[*at].step.content()) == &inductions[*at].step * (sign * slope.content())
        });
        match slope.as_constant() {
            Some(slope) if is_inequality && slope < 0 => {
                Some(Test::Last(self.limit(count, rest, -slope, counter.into())))
            }
            Some(_) if is_inequality => Some(Test::Gate(self.terms.at_least_zero(rest))),
            None if is_inequality && only_grows => Some(Test::Gate(self.terms.at_least_zero(rest))),
            None if is_inequality && is_alone && count.last.is_none() => {
                self.symbolic_step(count, &slope, &rest, inductions).map(Test::Last)
            }
            Some(slope) if slope.abs() == 1 || slope != 0 && !inductions.iter().any(may_wrap) => {
                let distance = &rest * -slope.signum();
                if inductions.iter().any(may_wrap) || !count.converted.is_empty() {
                    count.needs.push(distance.clone());
                }
                Some(Test::Last(self.limit(count, &distance + -1, slope.abs(), counter.into())))
            }
            _ => None,
        }
    }

    /// The loop runs while `room - size * counter >= 0`.
    fn limit(&mut self, count: &mut Count, room: Poly, size: i128, counter: Poly) -> Poly {
        count.limits.push(&room - &(&counter * size));
        self.terms.floor(&room, size)
    }

    /// A step of the wrong sign would never end the loop, so it is taken to have the right one.
    fn symbolic_step(
        &mut self,
        count: &mut Count,
        slope: &Poly,
        room: &Poly,
        inductions: &[Induction],
    ) -> Option<Poly> {
        let (at, factor) = inductions.iter().enumerate().find_map(|(at, induction)| {
            let factor = induction.step.content() / slope.content().max(1);
            [factor, -factor]
                .into_iter()
                .find(|factor| (slope * -*factor) == induction.step)
                .map(|factor| (at, factor))
        })?;
        count.stepped = Some((at, factor.signum(), room * factor.abs()));
        let enters = self.terms.at_least_zero(room.clone());
        let size = -slope;
        let size = self.terms.maximum(&size, &1.into());
        let last = self.terms.apply(
            Operation::Binary(BinaryOp::Div),
            &[(room, Scalar::WIDE), (&size, Scalar::WIDE)],
            Scalar::WIDE,
        );
        Some(self.terms.select(enters, &last, &(-1).into()))
    }

    /// What must hold on entry to the analysed loop for the tested inductions to stay in their types.
    fn never_wraps(
        &mut self,
        level: LevelId,
        count: &Count,
        last: &Poly,
        inductions: &[Induction],
        tested: &[bool],
    ) -> Option<Vec<CondId>> {
        let mut slacks = count.needs.clone();
        for (at, induction) in inductions.iter().enumerate().filter(|(at, it)| may_wrap(it) && tested[*at]) {
            let (end, direction) = match &count.stepped {
                Some((stepped, sign, room)) if *stepped == at => {
                    (&(&induction.initial + &(room * *sign)) + &induction.step, *sign)
                }
                _ => (
                    &induction.initial + &(&induction.step * &(last + 1)),
                    induction.step.as_constant()?.signum(),
                ),
            };
            let limits = induction.ty.range();
            slacks.push(if direction > 0 { &-&end + limits.high } else { &end + -limits.low });
        }
        for (value, ty) in &count.converted {
            let (slope, first) = value.linear_in(self.terms[level].counter)?;
            let (rises, end) = match &count.stepped {
                Some((at, sign, room)) if slope == inductions[*at].step => {
                    (*sign > 0, &(&first + &(room * *sign)) + &slope)
                }
                _ => (slope.as_constant()? > 0, &first + &(&slope * &(last + 1))),
            };
            let limits = ty.range();
            slacks.extend([&first + -limits.low, &-&first + limits.high]);
            slacks.push(if rises { &-&end + limits.high } else { &end + -limits.low });
        }
        let mut assumes = Vec::new();
        for slack in slacks {
            if self.terms.at_least_zero(slack.clone()) != CondId::TRUE {
                let least = self.terms.bound(&slack, End::Low, None, Some(&mut assumes))?;
                assumes.push(self.terms.at_least_zero(least));
            }
        }
        assumes.retain(|cond| *cond != CondId::TRUE);
        let is_testable = |cond: &CondId| {
            *cond != CondId::FALSE
                && !self.terms.closure(self.terms.atoms_of(*cond)).iter().any(|it| self.terms.is_unknown(*it))
        };
        assumes.iter().all(is_testable).then_some(assumes)
    }

    fn install(&mut self, level: LevelId, count: &Count, inductions: &[Induction], tested: &[bool]) {
        let counter: Poly = self.terms[level].counter.into();
        let mut limits = count.limits.clone();
        let stepped = count.stepped.as_ref().map(|(at, sign, room)| {
            let index = self.terms.atom(Atom::Stepped(level), Range { low: 0, high: i64::MAX.into() }, None);
            let step = &inductions[*at].step * *sign;
            limits.extend([index.into(), room - &index.into(), &step + -1]);
            Stepped { index, low: 0.into(), high: room.clone(), step }
        });
        let bounds: Vec<CondId> =
            limits.into_iter().map(|limit| self.terms.cond(Cond::AtLeastZero(limit))).collect();
        let installed = self.terms.level_mut(level);
        installed.bounds.extend(bounds.into_iter().chain(count.gate));
        installed.is_exact = count.is_complete && count.last.is_some() && stepped.is_none();
        installed.last = count.last.clone();
        installed.stepped = stepped.clone();
        for (at, induction) in inductions.iter().enumerate() {
            let value = match (&count.stepped, &stepped) {
                (Some((which, sign, _)), Some(stepped)) if *which == at => {
                    &induction.initial + &(&Poly::from(stepped.index) * *sign)
                }
                _ if tested[at] && count.last.is_some() => &induction.initial + &(&induction.step * &counter),
                _ => self.value_after(induction, &counter),
            };
            self.set(induction, value);
        }
    }
}
