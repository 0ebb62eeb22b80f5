//! Scratch space that each iteration marks and unmarks: `seen[edge[k]] = 1;`, and later `seen[edge[k]] = 0;`.
//!
//! If all of it holds the blank value on entry, which a check shows, every iteration finds it so and leaves it so.

use super::context::Context;
use super::express::Expresser;
use super::guard::Guard;
use crate::symbolic::{
    Access, Atom, AtomId, Cond, CondId, LevelId, Operation, Part, Poly, Scalar, Step, Terms,
};
use ctree::facts::{self, Check};
use std::collections::BTreeMap;

/// The store of the blank value, if each write from a base is undone by such a one later in its iteration.
pub fn blanking<'a, 'p>(cx: &Context<'a, 'p>, base: AtomId) -> Option<&'a Access<'p>> {
    let writes = Vec::from_iter(cx.trace.accesses.iter().filter(|it| it.is_write && it.base == Some(base)));
    let last = *writes.last()?;
    let is_blank = |it: &Access| {
        it.is_certain
            && it.ty == last.ty
            && it.stored == last.stored
            && it.offset.divided_exactly(last.ty.map_or(0, Scalar::bytes).into()).is_some()
    };
    let is_undone = |write: &&Access| {
        is_blank(write)
            || writes.iter().any(|later| {
                later.statement > write.statement && is_blank(later) && repeats(cx, write, later)
            })
    };
    let can_be_checked =
        last.stored.as_ref().is_some_and(|it| is_zero(cx.terms, it) || it.as_constant().is_some())
            && cx.whole_size(base).is_some();
    let is_in_body = writes.iter().all(|it| it.part == Part::Body);
    (can_be_checked && is_in_body && !cx.is_scalar_variable(base) && writes.iter().all(is_undone))
        .then_some(last)
}

/// Whether all its bytes are.
fn is_zero(terms: &Terms, value: &Poly) -> bool {
    match value.as_atom().map(|it| &terms[it].atom) {
        Some(Atom::Apply { operation: Operation::Convert, operands, .. }) => is_zero(terms, &operands[0].0),
        Some(Atom::Apply { operation: Operation::Constant(text), .. }) => {
            text.trim_end_matches(['f', 'F']).parse() == Ok(0.0)
        }
        _ => value.as_constant() == Some(0),
    }
}

/// That every element holds what `blanking` stores.
pub fn require_blank(cx: &mut Context, guard: &mut Guard, blanking: &Access) -> Option<()> {
    let (base, blank) = (blanking.base?, blanking.stored.as_ref()?);
    let (ty, blank) = if is_zero(cx.terms, blank) {
        (Scalar::Int { bits: 8, signed: false }, Poly::default())
    } else {
        (blanking.ty?, blank.clone())
    };
    let level = cx.trace.level?;
    let count = cx.whole_size(base)?.divided_exactly(ty.bytes().into())?;
    let address = &Poly::from(base) + &(&Poly::from(cx.terms[level].counter) * i128::from(ty.bytes()));
    let element = cx.terms.atom(Atom::Load { address, ty }, ty.range(), None);
    let differs = cx.terms.truth(&(&Poly::from(element) - &blank));
    guard.require_loads(cx, count.atoms().chain([base]))?;
    // Memory that was never allocated has no elements to look at.
    let exists = cx.terms.truth(&base.into());
    guard.require(cx, exists)?;
    let expresser = Expresser::inside(cx, Some(level));
    let repeat = facts::Step::Repeat {
        counter: expresser.counter_name(level)?.to_owned(),
        trips: expresser.express(&count)?,
    };
    let steps = vec![repeat, facts::Step::When { condition: expresser.express_cond(differs)? }];
    guard.inspected.extend(cx.terms.closure([element].into_iter().chain(count.atoms())));
    guard.add_check(Check::Never { steps });
    Some(())
}

/// Whether `later` goes wherever `write` does: in loops with the same counts, on no further condition.
fn repeats(cx: &Context, write: &Access, later: &Access) -> bool {
    let terms = &*cx.terms;
    let [own, others] = [write, later].map(|it| terms.levels_of(it.path));
    let twins = Twins { terms, levels: others.iter().copied().zip(own.iter().copied()).collect() };
    let is_taken = |step: Step| match step {
        Step::Enter(level) if Some(level) == cx.trace.level => true,
        Step::Enter(level) => {
            let lasts = terms[level].last.as_ref().zip(terms[twins.levels[&level]].last.as_ref());
            terms[level].is_exact && lasts.is_some_and(|(a, b)| twins.are_alike(a, b))
        }
        Step::Holds(cond) => terms
            .steps(write.path)
            .iter()
            .filter_map(|it| it.condition())
            .any(|it| twins.conds_are_alike(cond, it)),
    };
    own.len() == others.len()
        && write.size == later.size
        && twins.are_alike(&later.offset, &write.offset)
        && terms.steps(later.path).into_iter().all(is_taken)
}

/// Compares values in one nest with those in another.
struct Twins<'t> {
    terms: &'t Terms,
    levels: BTreeMap<LevelId, LevelId>,
}

impl Twins<'_> {
    fn are_alike(&self, first: &Poly, second: &Poly) -> bool {
        let twin = |atom: AtomId| second.atoms().find(|other| self.atoms_are_alike(atom, *other));
        first.atoms().all(|it| twin(it).is_some())
            && first.map_atoms(|it| twin(it).unwrap_or(it).into()) == *second
    }

    fn atoms_are_alike(&self, first: AtomId, second: AtomId) -> bool {
        match (&self.terms[first].atom, &self.terms[second].atom) {
            (Atom::Counter(own), Atom::Counter(other)) => self.levels.get(own) == Some(other),
            _ if first == second => true,
            (Atom::Load { address: a, ty }, Atom::Load { address: b, ty: other })
            | (Atom::Wrap(a, ty), Atom::Wrap(b, other)) => ty == other && self.are_alike(a, b),
            (Atom::Floor(a, by), Atom::Floor(b, other)) | (Atom::Modulo(a, by), Atom::Modulo(b, other)) => {
                by == other && self.are_alike(a, b)
            }
            _ => false,
        }
    }

    fn conds_are_alike(&self, first: CondId, second: CondId) -> bool {
        match (&self.terms[first], &self.terms[second]) {
            (Cond::AtLeastZero(a), Cond::AtLeastZero(b)) | (Cond::Zero(a), Cond::Zero(b)) => {
                self.are_alike(a, b)
            }
            (Cond::Not(a), Cond::Not(b)) => self.conds_are_alike(*a, *b),
            _ => first == second,
        }
    }
}
