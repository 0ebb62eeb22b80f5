//! Checks on entry that stand in for a proof: conditions, and that ranges of memory do not overlap.
//!
//! A check may read only what the loop itself would read. Where the loop reads something only on some
//! path, the guard first asks that the path is taken.

use super::Judge;
use crate::prove::Span;
use crate::symbolic::{Atom, AtomId, CondId, End, LevelId, Part, PathId, Poly, Step};
use crate::whole::Lane;
use ctree::facts::{Check, Extent};
use std::collections::BTreeSet;

/// More than any allocation that a subscript's type alone would suggest.
const LARGEST_GUESSED_EXTENT: i128 = 1 << 30;

#[derive(Default)]
pub struct Guard {
    /// In the order in which they are safe to evaluate.
    pub conditions: Vec<CondId>,
    pub checks: Vec<Check>,
}

impl Judge<'_, '_, '_> {
    /// Runs something that adds to the guard, and takes that back if it fails.
    pub(super) fn attempt<T>(&mut self, run: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let sizes = (self.guard.conditions.len(), self.guard.checks.len());
        let result = run(self);
        if result.is_none() {
            self.guard.conditions.truncate(sizes.0);
            self.guard.checks.truncate(sizes.1);
        }
        result
    }

    pub(super) fn outermost_path(&self) -> PathId {
        self.trace
            .level
            .and_then(|level| self.trace.work.get(&level))
            .map_or(PathId::START, |(path, _)| *path)
    }

    pub(super) fn require(&mut self, cond: CondId) -> Option<()> {
        self.attempt(|judge| {
            for part in judge.machine.terms.conjuncts(cond) {
                let opposite = judge.machine.terms.not(part);
                if part == CondId::FALSE
                    || judge.guard.conditions.contains(&opposite)
                    || judge.machine.terms.scope_of(part).is_some()
                {
                    return None;
                }
                if !judge.guard.conditions.contains(&part) {
                    judge.express_cond(part)?;
                    judge.require_loads(judge.machine.terms.atoms_of(part))?;
                    judge.guard.conditions.push(part);
                }
            }
            Some(())
        })
    }

    /// That a loop has an iteration, at least once.
    pub(super) fn is_entered(&mut self, level: LevelId, keep: Option<LevelId>) -> Option<CondId> {
        let terms = &mut self.machine.terms;
        let last =
            terms[level].last.clone().filter(|_| terms[level].is_exact || terms[level].stepped.is_some())?;
        let is_affine = terms.closure(last.atoms()).into_iter().all(|atom| {
            terms[atom].scope <= keep || matches!(terms[atom].atom, Atom::Counter(_) | Atom::Floor(..))
        });
        let longest = terms.bound(&last, End::High, keep, None).filter(|_| is_affine)?;
        Some(match &terms[level].stepped {
            Some(stepped) if terms.scope(&stepped.high) <= keep && terms[level].bounds.len() == 4 => {
                terms.at_least_zero(stepped.high.clone())
            }
            _ => terms.at_least_zero(longest),
        })
    }

    pub(super) fn require_path(&mut self, path: PathId) -> Option<()> {
        self.attempt(|judge| {
            judge.machine.terms.steps(path).into_iter().try_for_each(|step| {
                let cond = match step {
                    Step::Enter(level) => judge.is_entered(level, None)?,
                    Step::Holds(cond) => cond,
                };
                judge.require(cond)
            })
        })
    }

    /// The accesses that show a load to be safe wherever they run: its own, and those of other members
    /// of the same struct. `None` if it is safe everywhere.
    pub(super) fn evidence(&self, load: AtomId) -> Option<BTreeSet<PathId>> {
        let terms = &self.machine.terms;
        let Atom::Load { address, .. } = &terms[load].atom else { return None };
        let base = terms.base(address);
        let offset = address - &base.map_or_else(Poly::default, Poly::from);
        let size = base.and_then(|base| self.size_of_variable(self.machine.object_at(base)?));
        let own = self.loads.get(&load).map_or(&[][..], Vec::as_slice);
        let is_tested_first = self
            .each(own)
            .any(|it| matches!(it.part, Part::Initial | Part::Condition) && self.is_unconditional(it.path));
        if is_tested_first && terms[load].scope.is_none()
            || offset
                .as_constant()
                .zip(size)
                .is_some_and(|(offset, size)| (0..i128::from(size)).contains(&offset))
        {
            return None;
        }
        let start_of_struct = |access: &crate::symbolic::Access| match (
            access.region.lane,
            access.spot.expr.map(|it| &it.kind),
        ) {
            (Lane::Member(at), Some(ctree::ExprKind::Member { .. })) => {
                Some((access.base, &access.offset + -i128::from(at)))
            }
            _ => None,
        };
        let start = self.each(own).find_map(start_of_struct);
        let siblings =
            self.trace.accesses.iter().filter(|it| start.is_some() && start_of_struct(it) == start);
        Some(self.each(own).chain(siblings).map(|access| access.path).collect())
    }

    pub(super) fn require_loads(&mut self, atoms: impl IntoIterator<Item = AtomId>) -> Option<()> {
        for atom in self.machine.terms.closure(atoms) {
            let Some(paths) = self.evidence(atom).filter(|_| self.machine.terms[atom].scope.is_none()) else {
                continue;
            };
            if !self.loading.insert(atom) {
                return None;
            }
            let found = paths.into_iter().find_map(|path| self.require_path(path));
            self.loading.remove(&atom);
            found?;
        }
        Some(())
    }

    /// The first byte and the end of all the spans, over the loops inside `keep`.
    pub(super) fn limits(&mut self, spans: &[Span], keep: Option<LevelId>) -> Option<[Poly; 2]> {
        let mut assumed = Vec::new();
        let terms = &mut self.machine.terms;
        let (mut starts, mut ends) = (Vec::new(), Vec::new());
        for span in spans {
            starts.push(-&terms.bound(&span.offset, End::Low, keep, Some(&mut assumed))?);
            ends.push(terms.bound(
                &(&span.offset + span.size.as_ref()?),
                End::High,
                keep,
                Some(&mut assumed),
            )?);
            if [starts.last()?, ends.last()?].iter().any(|limit| {
                limit.terms().any(|(_, it)| it.abs() > LARGEST_GUESSED_EXTENT)
                    && !span.offset.atoms().all(|it| matches!(terms[it].atom, Atom::Counter(_)))
            }) {
                return None;
            }
        }
        let [start, end] = [starts, ends].map(|mut limits| {
            // Of those that differ by a constant, the largest is enough.
            limits.sort_by_key(|limit| (limit.without_constant(), -limit.constant_part()));
            limits.dedup_by_key(|limit| limit.without_constant());
            limits.into_iter().reduce(|a, b| terms.maximum(&a, &b))
        });
        assumed.into_iter().try_for_each(|cond| self.require(cond))?;
        Some([-&start?, end?])
    }

    pub(super) fn extent(&mut self, base: AtomId, spans: &[Span]) -> Option<Extent> {
        self.attempt(|judge| {
            let [start, end] = judge.limits(spans, None)?;
            judge.require_loads(start.atoms().chain(end.atoms()).chain([base]))?;
            Some(Extent {
                base: judge.express_pointer(base)?,
                start: judge.express(&start)?,
                end: judge.express(&end)?,
            })
        })
    }

    pub(super) fn require_apart(&mut self, sides: [(AtomId, &[Span]); 2], may_coincide: bool) -> Option<()> {
        self.attempt(|judge| {
            let (first, second) =
                (judge.extent(sides[0].0, sides[0].1)?, judge.extent(sides[1].0, sides[1].1)?);
            judge.guard.checks.push(Check::Apart { first, second, may_coincide });
            Some(())
        })
    }
}
