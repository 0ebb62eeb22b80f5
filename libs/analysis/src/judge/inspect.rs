//! Inspectors: a walk over the iterations, before the loop, that reads only its index arrays and
//! pointer tables to see what each iteration will touch.

use super::Judge;
use crate::prove::Span;
use crate::symbolic::{self, Atom, AtomId, LevelId};
use ctree::facts::{Check, Extent, Step, Touch};
use std::collections::BTreeSet;

const MOST_TOUCHES: usize = 16;

impl Judge<'_, '_, '_> {
    /// Whether each load is one that the loop makes after no more than the `taken` steps.
    fn may_load(&mut self, atoms: Vec<AtomId>, taken: &BTreeSet<symbolic::Step>) -> Option<()> {
        for atom in self.machine.terms.closure(atoms) {
            let Some(paths) = self.evidence(atom) else { continue };
            let terms = &self.machine.terms;
            if !paths.into_iter().any(|path| terms.steps(path).iter().all(|step| taken.contains(step))) {
                terms[atom].scope.is_none().then_some(())?;
                self.require_loads([atom])?;
            }
        }
        Some(())
    }

    /// The innermost loop that must really be walked, because a load changes with it.
    fn deepest_walked(&self, family: usize) -> Option<LevelId> {
        let (terms, access) = (&self.machine.terms, self.access(family));
        let lasts = terms.levels_of(access.path).into_iter().filter_map(|level| terms[level].last.as_ref());
        let polys = lasts.chain([&access.offset]).chain(&access.size);
        let atoms = terms.closure(polys.flat_map(|poly| poly.atoms()).chain(access.base));
        atoms
            .into_iter()
            .filter(|atom| matches!(terms[*atom].atom, Atom::Load { .. } | Atom::Apply { .. }))
            .map(|atom| terms[atom].scope)
            .fold(self.trace.level, Ord::max)
    }

    fn touches(&mut self, family: usize) -> Option<Vec<Touch>> {
        let (base, path) = (self.access(family).base?, self.access(family).path);
        let keep = self.deepest_walked(family);
        let (mut steps, mut taken) = (Vec::new(), BTreeSet::new());
        for step in self.machine.terms.steps(path) {
            let cond = match step {
                symbolic::Step::Enter(level) if Some(level) <= keep => {
                    let trips = &self.machine.terms[level]
                        .last
                        .clone()
                        .filter(|_| self.machine.terms[level].is_exact)?
                        + 1;
                    self.may_load(trips.atoms().collect(), &taken)?;
                    let counter =
                        Some(self.counter_name(level).to_owned()).filter(|name| !name.is_empty())?;
                    steps.push(Step::Repeat { counter, trips: self.express(&trips)? });
                    self.walked = Some(level);
                    taken.insert(step);
                    continue;
                }
                symbolic::Step::Enter(level) => self.is_entered(level, keep),
                symbolic::Step::Holds(cond) => Some(cond),
            };
            // A condition that cannot be evaluated is left out, and the touch is then only possible.
            let Some((cond, condition)) = cond.and_then(|cond| Some((cond, self.express_cond(cond)?))) else {
                continue;
            };
            if self.attempt(|judge| judge.may_load(judge.machine.terms.atoms_of(cond), &taken)).is_some() {
                steps.extend((cond != symbolic::CondId::TRUE).then_some(Step::When { condition }));
                taken.insert(step);
            }
        }
        let mut touches = Vec::new();
        for (piece, _) in self.families[family].pieces.clone() {
            let terms = &self.machine.terms;
            terms
                .closure(piece.offset.atoms())
                .into_iter()
                .all(|atom| !terms.is_unknown(atom))
                .then_some(())?;
            let walked = self.walked.take();
            let [start, end] = self.limits(&[piece], keep)?;
            self.may_load(start.atoms().chain(end.atoms()).chain([base]).collect(), &taken)?;
            self.walked = walked;
            let extent = Extent {
                base: self.express_pointer(base)?,
                start: self.express(&start)?,
                end: self.express(&end)?,
            };
            touches.push(Touch {
                steps: steps.clone(),
                extent,
                exclusive: self.families[family].is_relied_on,
            });
        }
        Some(touches)
    }

    fn all_touches(&mut self, families: impl IntoIterator<Item = usize>) -> Option<Vec<Touch>> {
        let mut all = Vec::new();
        for family in families {
            let touches = self.touches(family);
            self.walked = None;
            for touch in touches? {
                if !all.contains(&touch) {
                    all.push(touch);
                }
            }
        }
        (all.len() <= MOST_TOUCHES).then_some(all)
    }

    pub(super) fn require_distinct(&mut self, families: &BTreeSet<usize>) -> Option<()> {
        self.attempt(|judge| {
            let (writes, reads): (Vec<usize>, Vec<usize>) =
                families.iter().partition(|family| judge.access(**family).is_write);
            let (writes, mut reads) = (judge.all_touches(writes)?, judge.all_touches(reads)?);
            // A read of just what its iteration writes meets no other iteration if the writes do not.
            reads.retain(|read| !writes.contains(read));
            judge.guard.checks.push(Check::Distinct { writes, reads });
            Some(())
        })
    }

    /// Each side is a base, families of its accesses, and what else of it is touched around the loop.
    pub(super) fn require_hulls_apart(
        &mut self,
        sides: [(AtomId, &BTreeSet<usize>, &[Span]); 2],
    ) -> Option<()> {
        self.attempt(|judge| {
            let [first, second] = sides.map(|(base, families, around)| {
                let mut touches = judge.all_touches(families.iter().copied())?;
                if !around.is_empty() {
                    let steps = touches.first()?.steps.get(..1)?.to_vec();
                    touches.push(Touch { steps, extent: judge.extent(base, around)?, exclusive: false });
                }
                Some(touches)
            });
            judge.guard.checks.push(Check::HullsApart { first: first?, second: second? });
            Some(())
        })
    }
}
