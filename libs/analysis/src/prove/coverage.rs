//! Array data-flow analysis, for privatization: whether an iteration writes what it reads, and whether the
//! last one writes what any does.
//!
//! The bytes that covering writes touch are subtracted from those that are read. A write covers only if it is
//! certain and its bytes can be stated exactly, while the read and the rival writes may be overstated.

use super::Prover;
use super::linear::{Formula, against, is_below};
use super::overlap::Span;
use super::system::{Side, System};
use crate::symbolic::{AtomId, LevelId, Poly, Terms, Trace};
use isl::Relation::{AtLeast, Equal, Greater};

const MOST_COVERING_WRITES: usize = 48;

/// Where the value of a read may come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exposure {
    /// Its own iteration.
    Covered,
    /// That, or from before the loop.
    Entry,
    /// An earlier iteration.
    Carried,
}

/// That some execution of a write touches the byte in question.
struct Touch {
    /// The variables of the write's side.
    own: Vec<AtomId>,
    condition: Formula,
}

/// One byte of a span, and the writes that may stand in for it.
struct Question<'t, 'a> {
    system: System<'t>,
    terms: &'t Terms,
    trace: &'a Trace<'a>,
    byte: Poly,
    domain: Vec<Formula>,
    sides: usize,
}

impl<'t, 'a> Question<'t, 'a> {
    fn new(terms: &'t Terms, trace: &'a Trace<'a>, span: &Span, common: Vec<LevelId>) -> Option<Self> {
        let mut system = System::new(terms);
        system.common = common;
        let side = &Side::apart(0);
        let size = span.size.as_ref()?;
        let mut domain = system.domain(side, trace, span.path, &[&span.offset, size]);
        domain.extend(system.conds(side, terms.conditions(span.path)));
        let within = system.fresh(0);
        domain.push(is_below(&within, &system.linear_on(side, size)));
        let byte = system.on(side, &span.offset) + &within;
        Some(Question { system, terms, trace, byte, domain, sides: 0 })
    }

    fn side(&mut self, shares: &[LevelId], is_exact: bool) -> Side {
        self.sides += 1;
        Side { number: self.sides, shares: shares.to_vec(), is_exact }
    }

    /// That the side is in an earlier iteration of the loop than the byte's access is.
    fn is_earlier(&mut self, side: &Side, level: LevelId) -> Formula {
        let counter = Poly::from(self.terms[level].counter);
        let difference = self.system.on(&Side::apart(0), &counter) - &self.system.on(side, &counter);
        against(&self.system.linear(side, &difference), Greater, 0)
    }

    /// That the write, on its own side and where `parts` hold, touches the byte. `None` if the side must be
    /// exact and cannot be.
    fn touches(&mut self, side: &Side, write: &Span, mut parts: Vec<Formula>) -> Option<Touch> {
        let is_uncertain = |level: &LevelId| !side.shares.contains(level) && !self.terms[*level].is_exact;
        if side.is_exact && self.terms.levels_of(write.path).iter().any(is_uncertain) {
            return None;
        }
        let into = &self.byte - &self.system.on(side, &write.offset);
        if side.is_exact {
            let to_end = self.system.on(side, write.size.as_ref()?) - &into;
            let (into, zeros) = self.system.by_dimension(side, &into);
            let (to_end, more_zeros) = self.system.by_dimension(side, &to_end);
            parts.extend(self.system.conds(side, self.terms.conditions(write.path)));
            parts.extend([against(&into, AtLeast, 0), against(&to_end, Greater, 0)]);
            parts.extend(zeros);
            parts.extend(more_zeros);
        } else {
            parts.extend(self.system.domain(side, self.trace, write.path, &[&write.offset]));
            if let Some(size) = &write.size {
                parts.push(is_below(&self.system.linear(side, &into), &self.system.linear_on(side, size)));
            }
        }
        if self.system.inexact.contains(&side.number) {
            return None;
        }
        parts.extend(self.system.definitions(side.number));
        let own = self.system.select(|variable| variable.side == side.number);
        Some(Touch { own, condition: Formula::All(parts) })
    }

    /// The certain writes that come before the read in its iteration: first those in the same pass of the inner
    /// loops, which are likeliest to cover it, and then those in earlier passes.
    fn covers(&mut self, read_levels: &[LevelId], certain: &[(Span, bool)]) -> Vec<Touch> {
        let mut covers = Vec::new();
        let mut from_earlier_passes = Vec::new();
        for (write, is_before) in certain.iter().take(MOST_COVERING_WRITES) {
            let write_levels = self.terms.levels_of(write.path);
            let together = read_levels.iter().zip(write_levels).take_while(|(a, b)| *a == b).count();
            if *is_before {
                let side = self.side(&read_levels[..together], true);
                covers.extend(self.touches(&side, write, Vec::new()));
            }
            for depth in 1..together {
                let side = self.side(&read_levels[..depth], true);
                let earlier = self.is_earlier(&side, read_levels[depth]);
                from_earlier_passes.extend(self.touches(&side, write, vec![earlier]));
            }
        }
        covers.extend(from_earlier_passes);
        covers
    }

    /// The bytes that no cover has, or `None` if the budget ran out.
    fn remainder<'c>(&self, context: &'c isl::Context, covers: &[Touch]) -> Option<isl::Set<'c>> {
        let accessed = Formula::All([self.domain.clone(), self.system.definitions(0)].concat());
        let mut left = self.set(context, &Touch { own: Vec::new(), condition: accessed })?;
        for cover in covers {
            if left.is_empty()? {
                break;
            }
            left = left.subtract(&self.set(context, cover)?)?;
        }
        Some(left)
    }

    fn set<'c>(&self, context: &'c isl::Context, touch: &Touch) -> Option<isl::Set<'c>> {
        let dimensions = self.system.select(|variable| variable.side == 0);
        let space = isl::Space { parameters: Vec::new(), dimensions, existentials: touch.own.clone() };
        context.renew_budget();
        context.set(&space, &touch.condition)
    }
}

impl Prover {
    /// `certain` are the writes that are sure to happen on their paths, each with whether it comes before
    /// the read in the text. `possible` are all writes.
    pub fn exposure(
        &self,
        terms: &Terms,
        trace: &Trace,
        read: &Span,
        certain: &[(Span, bool)],
        possible: &[Span],
    ) -> Exposure {
        if !self.can_afford(certain.len() + possible.len()) {
            return Exposure::Carried;
        }
        let levels = terms.levels_of(read.path);
        let outermost = &levels[..levels.len().min(1)];
        let Some(mut question) = Question::new(terms, trace, read, outermost.to_vec()) else {
            return Exposure::Carried;
        };
        let covers = question.covers(&levels, certain);
        let mut rivals = Vec::new();
        for write in possible {
            let side = question.side(&[], false);
            let earlier = outermost.iter().map(|level| question.is_earlier(&side, *level)).collect();
            rivals.extend(question.touches(&side, write, earlier));
        }
        let answer = self.ask(|context| {
            let left = question.remainder(context, &covers)?;
            if left.is_empty()? {
                return Some(Exposure::Covered);
            }
            for rival in &rivals {
                if !left.intersect(&question.set(context, rival)?)?.is_empty()? {
                    return Some(Exposure::Carried);
                }
            }
            Some(Exposure::Entry)
        });
        answer.unwrap_or(Exposure::Carried)
    }

    /// Whether the `certain` writes of the last iteration cover `write` of every iteration.
    pub fn is_rewritten_last(&self, terms: &Terms, trace: &Trace, write: &Span, certain: &[Span]) -> bool {
        let Some(level) = trace.level.map(|level| &terms[level]) else { return false };
        let Some(last) = &level.last else { return false };
        let Some(mut question) = Question::new(terms, trace, write, Vec::new()) else { return false };
        let still_to_run = last - &Poly::from(level.counter);
        let mut covers = Vec::new();
        for cover in certain.iter().take(MOST_COVERING_WRITES) {
            let side = question.side(&[], true);
            let is_last = against(&question.system.linear_on(&side, &still_to_run), Equal, 0);
            covers.extend(question.touches(&side, cover, vec![is_last]));
        }
        self.ask(|context| question.remainder(context, &covers)?.is_empty()) == Some(true)
    }
}
