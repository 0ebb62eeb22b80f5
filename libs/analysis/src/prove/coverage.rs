//! Whether an iteration writes what it reads, and whether the last one writes what any does.

use super::Prover;
use super::overlap::Span;
use super::system::{Side, System, all};
use crate::symbolic::{LevelId, Poly, Terms, Trace};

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

/// One byte of a span, and the writes that may stand in for it.
struct Question<'t, 'a> {
    system: System<'t>,
    terms: &'t Terms,
    trace: &'a Trace<'a>,
    byte: Poly,
    domain: Vec<String>,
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
        domain.push(format!("0 <= {} < {}", system.linear(side, &within), system.linear_on(side, size)));
        let byte = &system.on(side, &span.offset) + &within;
        Some(Question { system, terms, trace, byte, domain, sides: 0 })
    }

    fn side(&mut self, shares: &[LevelId], is_exact: bool) -> Side {
        self.sides += 1;
        Side { number: self.sides, shares: shares.to_vec(), is_exact }
    }

    fn counter_difference(&mut self, side: &Side, level: LevelId) -> String {
        let counter = Poly::from(self.terms[level].counter);
        let difference = &self.system.on(&Side::apart(0), &counter) - &self.system.on(side, &counter);
        self.system.linear(side, &difference)
    }

    /// That the write, on its own side, touches the byte. `None` if that cannot be said exactly.
    fn touches(&mut self, side: &Side, write: &Span, mut parts: Vec<String>) -> Option<String> {
        let levels = self.terms.levels_of(write.path);
        if side.is_exact
            && levels.iter().any(|level| !side.shares.contains(level) && !self.terms[*level].is_exact)
        {
            return None;
        }
        let into = &self.byte - &self.system.on(side, &write.offset);
        if side.is_exact {
            let to_end = &self.system.on(side, write.size.as_ref()?) - &into;
            let ((into, zeros), (to_end, more)) =
                (self.system.by_dimension(side, &into), self.system.by_dimension(side, &to_end));
            parts.extend(self.system.conds(side, self.terms.conditions(write.path)));
            parts.extend(
                [format!("{into} >= 0"), format!("{to_end} > 0")].into_iter().chain(zeros).chain(more),
            );
        } else {
            parts.extend(self.system.domain(side, self.trace, write.path, &[&write.offset]));
            if let Some(size) = &write.size {
                parts.push(format!(
                    "0 <= {} < {}",
                    self.system.linear(side, &into),
                    self.system.linear_on(side, size)
                ));
            }
        }
        parts.extend(self.system.definitions(side.number));
        let own = self.system.names(|variable| variable.side == side.number);
        let text = if own.is_empty() { all(&parts) } else { format!("exists ({own} : {})", all(&parts)) };
        (!self.system.inexact.contains(&side.number)).then_some(text)
    }

    /// The bytes that no cover has, or `None` if the budget ran out.
    fn remainder<'c>(&self, context: &'c isl::Context, covers: &[String]) -> Option<isl::Set<'c>> {
        let mut left =
            self.set(context, &all(&[self.domain.clone(), self.system.definitions(0)].concat()))?;
        for cover in covers {
            if left.is_empty()? {
                break;
            }
            left = left.subtract(&self.set(context, cover)?)?;
        }
        Some(left)
    }

    fn set<'c>(&self, context: &'c isl::Context, text: &str) -> Option<isl::Set<'c>> {
        context.renew_budget();
        context.set(&format!("{{ [{}] : {text} }}", self.system.names(|variable| variable.side == 0)))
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
        let levels = terms.levels_of(read.path);
        let outermost = levels[..levels.len().min(1)].to_vec();
        let Some(mut question) = self
            .can_afford(certain.len() + possible.len())
            .then(|| Question::new(terms, trace, read, outermost.clone()))
            .flatten()
        else {
            return Exposure::Carried;
        };
        let (mut covers, mut from_earlier_passes) = (Vec::new(), Vec::new());
        for (write, is_before) in certain.iter().take(MOST_COVERING_WRITES) {
            let together =
                levels.iter().zip(terms.levels_of(write.path)).take_while(|(a, b)| *a == b).count();
            if *is_before {
                let side = question.side(&levels[..together], true);
                covers.extend(question.touches(&side, write, Vec::new()));
            }
            for depth in 1..together {
                let side = question.side(&levels[..depth], true);
                let earlier = format!("{} > 0", question.counter_difference(&side, levels[depth]));
                from_earlier_passes.extend(question.touches(&side, write, vec![earlier]));
            }
        }
        covers.extend(from_earlier_passes);
        let mut rivals = Vec::new();
        for write in possible {
            let side = question.side(&[], false);
            let earlier = outermost
                .iter()
                .map(|level| format!("{} > 0", question.counter_difference(&side, *level)))
                .collect();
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
        let Some(((level, last), mut question)) = trace
            .level
            .and_then(|level| Some((&terms[level], terms[level].last.as_ref()?)))
            .zip(Question::new(terms, trace, write, Vec::new()))
        else {
            return false;
        };
        let mut covers = Vec::new();
        for cover in certain.iter().take(MOST_COVERING_WRITES) {
            let side = question.side(&[], true);
            let is_last =
                format!("{} = 0", question.system.linear_on(&side, &(last - &level.counter.into())));
            covers.extend(question.touches(&side, cover, vec![is_last]));
        }
        self.ask(|context| question.remainder(context, &covers)?.is_empty()) == Some(true)
    }
}
