//! What C's array types say of subscripts: that each stays inside its row.
//!
//! A subscript beyond its row is undefined, even if the next row is there. That is relied on only where
//! programs keep to it: not for `a[0][k]`, a last member of one element, or bounds that are seen to go past the
//! row. Where it rests on a size that the analysis does not know, the plan has that size tested.

use super::Poly;
use super::bounds::End;
use super::machine::Machine;
use super::terms::{CondId, PathId, Terms};
use ctree::syntax::{self, enclosing, pointer_and_index};
use ctree::{Expr, ExprKind, Length, Type, UnaryOp};
use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};

/// A bound with a larger constant stems from the range of a type, and so from a subscript that is data.
const FARTHEST_OVERRUN: i128 = 1 << 24;

#[derive(Clone, Debug, Default)]
pub struct RowBounds {
    /// What holds wherever a path is taken, because a subscript there would be out of bounds otherwise.
    facts: HashMap<PathId, BTreeSet<CondId>>,
    /// Those that rest on a size, each with the value that must not be negative.
    margins: HashMap<CondId, Poly>,
    is_doubting: Cell<bool>,
    /// The margins that the prover has been told of.
    relied_on: RefCell<BTreeSet<(PathId, Poly)>>,
}

impl RowBounds {
    /// The wanted facts that hold on a path.
    pub fn on(&self, terms: &Terms, path: PathId, is_wanted: impl Fn(CondId) -> bool) -> BTreeSet<CondId> {
        let mut found = BTreeSet::new();
        for prefix in terms.prefixes(path) {
            for &fact in self.facts.get(&prefix).into_iter().flatten().filter(|fact| is_wanted(**fact)) {
                match self.margins.get(&fact) {
                    Some(_) if self.is_doubting.get() => continue,
                    Some(margin) => drop(self.relied_on.borrow_mut().insert((prefix, margin.clone()))),
                    None => {}
                }
                found.insert(fact);
            }
        }
        found
    }

    /// Whether something may happen. The facts that rest on sizes are relied on only if they make the answer no.
    pub fn may(&self, ask: impl Fn() -> bool) -> bool {
        if self.margins.is_empty() || self.is_doubting.get() {
            return ask();
        }
        let earlier = self.relied_on.take();
        let may = ask();
        let own = self.relied_on.replace(earlier);
        if !may && !own.is_subset(&self.relied_on.borrow()) && self.doubting(&ask) {
            self.relied_on.borrow_mut().extend(own);
        }
        may
    }

    /// Runs something without the facts that rest on sizes.
    pub fn doubting<T>(&self, run: impl FnOnce() -> T) -> T {
        let was_doubting = self.is_doubting.replace(true);
        let result = run();
        self.is_doubting.set(was_doubting);
        result
    }

    pub fn take_relied_on(&self) -> BTreeSet<(PathId, Poly)> {
        self.relied_on.take()
    }
}

impl<'p> Machine<'_, 'p> {
    pub(super) fn note_in_bounds(&mut self, array: &'p Expr, subscript: &Poly) {
        if !self.is_row(array) || !self.is_observed() || subscript.as_constant().is_some() {
            return;
        }
        let (length, written) = match *self.unit().types.resolve(array.ty) {
            Type::Array { length: Length::Fixed(count), .. } => {
                let length = self.fixed_length(array.ty, count, array);
                (length.in_addresses, length.written)
            }
            _ => {
                let length = self.length(array.ty, array);
                (length.clone(), length)
            }
        };
        let room = |length: &Poly| &(length - subscript) + -1;
        let below = self.least(subscript);
        let above = self.least(&room(&written));
        let is_exceeded = |least: &Poly| {
            self.terms.as_configured(least).is_some_and(|least| (-FARTHEST_OVERRUN..0).contains(&least))
        };
        if below.iter().chain(&above).any(is_exceeded) {
            return;
        }
        // A compiler warns of a constant subscript that is out of bounds, and sizes are not made negative.
        let is_fixed = self.terms.is_compile_time(subscript.atoms());
        let below = below.filter(|least| !self.terms.is_compile_time(least.atoms()));
        self.note_fact(subscript.clone(), subscript.clone(), below);
        if length == written || !self.may_gain_from_length(subscript, &length) {
            self.note_fact(room(&length), room(&written), above.filter(|_| !is_fixed));
        }
    }

    fn is_row(&self, array: &Expr) -> bool {
        let unit = self.unit();
        let is_flattened = match &array.kind {
            ExprKind::Name(_) | ExprKind::String(_) => true,
            ExprKind::Index { base, index } => syntax::is_zero(pointer_and_index(unit, base, index).1),
            ExprKind::Unary(UnaryOp::Deref, _) => {
                enclosing(unit, array).is_some()
                    || !unit.types.pointee(array.ty).is_some_and(|it| unit.types.is_array(it))
            }
            _ => false,
        };
        let is_open_ended = matches!(
            unit.types.resolve(array.ty),
            Type::Array { length: Length::Fixed(..=1) | Length::Unknown, .. }
        );
        !is_flattened && !is_open_ended
    }

    fn least(&mut self, value: &Poly) -> Option<Poly> {
        let least = self.terms.bound(value, End::Low, None, None)?;
        Some(self.terms.with_lengths_defined(&least))
    }

    /// Whether a member's present length could show that the loop is too short to meet itself, as for
    /// `s.v[i + 100] = s.v[i]`. Another build's length would not.
    fn may_gain_from_length(&self, subscript: &Poly, length: &Poly) -> bool {
        let Some(counter) = self.levels.first().map(|level| self.terms[*level].counter) else { return false };
        let is_near = |offset: i128| length.as_constant().is_some_and(|length| offset.abs() <= length / 8);
        self.terms.closure(subscript.atoms()).contains(&counter)
            && !(subscript - &counter.into()).as_constant().is_some_and(is_near)
    }

    /// `value` is not negative. To test that, `margin` stands for it, which is no less than `least`.
    fn note_fact(&mut self, value: Poly, margin: Poly, least: Option<Poly>) {
        let fact = self.terms.at_least_zero(value);
        if fact == CondId::TRUE || fact == CondId::FALSE {
            return;
        }
        let rows = &mut self.trace.rows;
        rows.facts.entry(self.state.path).or_default().insert(fact);
        if least.is_some_and(|it| it.as_constant().is_none() && it.constant_part() > -FARTHEST_OVERRUN) {
            rows.margins.insert(fact, margin);
        }
    }
}
