//! Bounds that heed conditions: those on the way to an access, and those of the choices in its subscript.
//!
//! `r == 0 ? r : r - 1` never goes below 0, and neither does `r - 1` behind `if (r > 0)`. Where `g >= 0` holds,
//! a value is no less than itself without a positive multiple of `g`, as in Fourier-Motzkin elimination.

use super::Poly;
use super::bounds::End;
use super::terms::{Atom, AtomId, Cond, CondId, PathId, Scope, Terms};

/// Each doubles the number of cases.
const MOST_CHOICES: u32 = 3;

impl Terms {
    /// As [`Terms::bound`], for a value that counts only where a path is taken.
    pub fn bound_on_path(
        &mut self,
        value: &Poly,
        path: PathId,
        end: End,
        keep: Scope,
        assumed: &mut Vec<CondId>,
    ) -> Option<Poly> {
        let conds = Vec::from_iter(self.steps(path).into_iter().filter_map(|step| step.condition()));
        let facts = Vec::from_iter(conds.into_iter().flat_map(|cond| self.cuts(cond, keep)));
        let count = assumed.len();
        self.bound_by_cases(value, &facts, MOST_CHOICES, end, keep, assumed).or_else(|| {
            assumed.truncate(count);
            self.bound(value, end, keep, Some(assumed))
        })
    }

    fn bound_by_cases(
        &mut self,
        value: &Poly,
        facts: &[Poly],
        choices: u32,
        end: End,
        keep: Scope,
        assumed: &mut Vec<CondId>,
    ) -> Option<Poly> {
        let choice =
            value.atoms().filter(|_| choices > 0).find_map(|atom| Some((atom, self.cases(atom, keep)?)));
        let Some((choice, cases)) = choice else {
            let narrowed = self.narrowed(value, facts, end, keep, assumed);
            return self.bound(&narrowed, end, keep, Some(assumed));
        };
        let [first, second] = cases.map(|(own, side)| {
            let value = value.map_atoms(|atom| if atom == choice { side.clone() } else { atom.into() });
            self.bound_by_cases(&value, &[&own, facts].concat(), choices - 1, end, keep, assumed)
        });
        Some(if end == End::Low { self.minimum(&first?, &second?) } else { self.maximum(&first?, &second?) })
    }

    /// Both sides of a choice with what holds there, if that narrows them and it is no minimum or maximum.
    fn cases(&mut self, atom: AtomId, keep: Scope) -> Option<[(Vec<Poly>, Poly); 2]> {
        let Atom::Select(cond, then, otherwise) = self[atom].atom.clone() else { return None };
        if self.is_pointer(atom)
            || self[atom].scope <= keep
            || self.says_at_least(cond, &then, &otherwise)
            || self.says_at_least(cond, &otherwise, &then)
        {
            return None;
        }
        let opposite = self.not(cond);
        let cases = [(self.cuts(cond, keep), then), (self.cuts(opposite, keep), otherwise)];
        cases.iter().any(|(facts, _)| !facts.is_empty()).then_some(cases)
    }

    /// The values that a condition keeps from being negative, where the loops' bounds do not.
    fn cuts(&mut self, cond: CondId, keep: Scope) -> Vec<Poly> {
        if self.scope_of(cond) <= keep {
            return Vec::new();
        }
        let least = |terms: &mut Terms, value: &Poly| terms.bound(value, End::Low, None, None)?.as_constant();
        match self[cond].clone() {
            Cond::Always => Vec::new(),
            Cond::All(parts) => parts.into_iter().flat_map(|part| self.cuts(part, keep)).collect(),
            Cond::Zero(value) => vec![-&value, value],
            Cond::AtLeastZero(value) => {
                // A test against some other size may say less than the loop's own bound does.
                let is_sum = value.atoms().filter(|it| self[*it].scope > keep).count() > 1;
                let is_data = value
                    .atoms()
                    .any(|it| self[it].scope > keep && matches!(self[it].atom, Atom::Load { .. }));
                let cuts = !is_data && least(self, &value).map_or(is_sum, |least| least < 0);
                Vec::from_iter(cuts.then_some(value))
            }
            Cond::Not(inner) => {
                let Cond::Zero(value) = self[inner].clone() else { return Vec::new() };
                [-&value, value]
                    .into_iter()
                    .filter(|it| least(self, it) == Some(0))
                    .map(|it| it - 1)
                    .collect()
            }
        }
    }

    /// A value that is nearer to `end` wherever the facts hold, without the innermost atoms of those that help.
    fn narrowed(
        &mut self,
        value: &Poly,
        facts: &[Poly],
        end: End,
        keep: Scope,
        assumed: &mut Vec<CondId>,
    ) -> Poly {
        let innermost = |fact: &Poly| fact.atoms().max_by_key(|atom| (self[*atom].scope, *atom));
        let mut facts = Vec::from_iter(facts.iter().filter_map(|fact| Some((innermost(fact)?, fact))));
        facts.sort_by_key(|(atom, _)| std::cmp::Reverse((self[*atom].scope, *atom)));
        let mut value = value.clone();
        for (atom, fact) in facts {
            let sign =
                fact.linear_in(atom).and_then(|(slope, _)| slope.as_constant()).filter(|it| it.abs() == 1);
            let Some(((slope, _), sign)) = value.linear_in(atom).zip(sign) else { continue };
            let multiple = slope * sign;
            if multiple != Poly::default()
                && self.scope(&multiple) <= keep
                && self.falls(&multiple, keep, Some(assumed)) == Some(end == End::High)
            {
                let without = &value - &(&multiple * fact);
                value = if without.is_tame() { without } else { value };
            }
        }
        value
    }
}
