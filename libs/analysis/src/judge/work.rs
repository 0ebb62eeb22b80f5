//! Estimates how much one iteration does, and how evenly.

use super::Judge;
use crate::symbolic::{End, LevelId, Poly, Step};
use ctree::facts::Work;

const GUESSED_TRIPS: f64 = 64.0;

impl Judge<'_, '_, '_> {
    /// The most trips of an inner loop, as a value known on entry.
    fn longest(&mut self, level: LevelId) -> Option<Poly> {
        let last = self.machine.terms[level].last.clone()?;
        let terms = &self.machine.terms;
        let is_regular = terms.closure(last.atoms()).into_iter().all(|atom| {
            terms[atom].scope.is_none()
                || !matches!(
                    terms[atom].atom,
                    crate::symbolic::Atom::Load { .. }
                        | crate::symbolic::Atom::Unknown(_)
                        | crate::symbolic::Atom::Apply { .. }
                )
        });
        self.machine
            .terms
            .bound(&(&last + 1), End::High, None, None)
            .filter(|it| is_regular && it.constant_part().abs() < 1 << 30)
    }

    pub(super) fn work(&mut self) -> Work {
        let guess = self.trace.total_work.max(1.0);
        let mut heaviest = (0.0, Vec::new(), 1.0);
        for (path, operations) in self.trace.work.values() {
            let (mut weight, mut factors, mut divisor) = (*operations, Vec::new(), 1.0);
            for level in self.machine.terms.levels_of(*path).into_iter().skip(1) {
                let trips = self.longest(level);
                let constant = trips.as_ref().and_then(Poly::as_constant);
                weight *= constant.map_or(GUESSED_TRIPS, |trips| trips.max(0) as f64);
                let is_safe = |trips: &Poly| {
                    self.machine
                        .terms
                        .closure(trips.atoms())
                        .into_iter()
                        .all(|atom| self.evidence(atom).is_none())
                };
                if let Some(factor) = trips
                    .filter(|trips| constant.is_none() && is_safe(trips))
                    .and_then(|trips| self.express(&trips))
                {
                    factors.push(factor);
                    divisor *= GUESSED_TRIPS;
                }
            }
            if weight > heaviest.0 {
                heaviest = (weight, factors, divisor);
            }
        }
        let (weight, factors, divisor) = heaviest;
        let last = self.trace.level.and_then(|level| self.machine.terms[level].last.as_ref()?.as_constant());
        Work {
            operations: (guess.max(weight) / divisor).ceil() as u64,
            factors,
            guess: guess.max(weight) as u64,
            constant_trips: last.map(|last| (last + 1).max(0) as u64),
            uneven: self.is_uneven(),
            vectorizable: self.is_vectorizable(),
        }
    }

    /// Whether some inner loop runs a number of times that depends on the iteration.
    fn is_uneven(&self) -> bool {
        let terms = &self.machine.terms;
        let varies = |atoms: Vec<_>| {
            let all = terms.closure(atoms);
            all.into_iter().any(|atom| {
                terms[atom].scope.is_some()
                    && (terms.is_unknown(atom) || terms[atom].scope == self.trace.level)
            })
        };
        let is_uneven = |level: &LevelId| {
            let (path, _) = self.trace.work[level];
            let exits = terms[*level].exits.iter().chain([&path]).flat_map(|path| terms.steps(*path));
            let mut conds =
                exits.filter_map(|step| if let Step::Holds(cond) = step { Some(cond) } else { None });
            let is_short =
                terms[*level].last.as_ref().and_then(Poly::as_constant).is_some_and(|last| last < 8);
            !is_short
                && (terms[*level].last.as_ref().is_none_or(|last| varies(last.atoms().collect()))
                    || conds.any(|cond| varies(terms.atoms_of(cond))))
        };
        self.trace.is_irregular
            || self.trace.work.keys().filter(|level| Some(**level) != self.trace.level).any(is_uneven)
    }

    fn is_vectorizable(&self) -> bool {
        let Some(counter) = self.trace.level.map(|level| self.machine.terms[level].counter) else {
            return false;
        };
        let terms = &self.machine.terms;
        let is_contiguous = |access: &crate::symbolic::Access| {
            let line = access.offset.linear_in(counter).filter(|(_, rest)| terms.scope(rest).is_none());
            let is_next = |slope: &Poly| *slope == Poly::default() || Some(slope) == access.size.as_ref();
            access.ty.is_some()
                && access.base.is_some_and(|base| terms[base].scope.is_none())
                && line.is_some_and(|(slope, _)| is_next(&slope))
                && self.is_unconditional(access.path)
        };
        self.trace.work.len() == 1 && !self.trace.makes_calls && self.trace.accesses.iter().all(is_contiguous)
    }
}
