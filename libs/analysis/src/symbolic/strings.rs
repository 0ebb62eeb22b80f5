//! Strings that the iteration has written itself, as with `snprintf`. A read that stays before the end of one is
//! covered, so that its buffer can be private.
//!
//! Such a string has a *reach*: no byte up to there holds an older value. It is kept like a stored value, until
//! something may overwrite the string.

use super::Poly;
use super::bounds::End;
use super::calls::Call;
use super::machine::{Address, Cell, Machine, Value};
use super::terms::{AtomId, LevelId, Range, Scalar};
use crate::library::Behaviour;
use crate::whole::Field;
use ctree::syntax::{chain, is_zero, without_casts};
use ctree::{BinaryOp, Expr, ExprKind, Loop, LoopKind, UnaryOp};
use std::rc::Rc;

const REACH: i128 = 0;
const LENGTH: i128 = 1;

/// The lvalue that a condition ends its loop at, if that is zero.
fn tested_for_zero(condition: &Expr) -> Option<&Expr> {
    let first = without_casts(chain(condition, BinaryOp::And)[0]);
    match &first.kind {
        ExprKind::Binary(BinaryOp::Ne, value, zero) if is_zero(zero) => tested_for_zero(value),
        ExprKind::Assign { op: None, value, .. } => tested_for_zero(value),
        ExprKind::Index { .. } | ExprKind::Unary(UnaryOp::Deref, _) => Some(first),
        _ => None,
    }
}

impl<'p> Machine<'_, 'p> {
    /// No byte has this address, since it holds its base twice.
    fn key_of_string(&self, start: &Poly, what: i128) -> Option<Address> {
        Some((self.terms.base(start)?, start.clone(), what))
    }

    fn of_string(&self, start: &Poly, what: i128) -> Option<Poly> {
        Some(self.state.cells.get(&self.key_of_string(start, what)?)?.value.clone())
    }

    pub(super) fn is_written_string(&self, start: &Poly) -> bool {
        self.of_string(start, REACH).is_some()
    }

    fn unknown_count(&mut self) -> Poly {
        self.terms.unknown(self.scope(), Range { low: 0, high: i32::MAX.into() }, None).into()
    }

    /// Notes the string that a call has written. Returns the call's value, if that is a string's length.
    pub(super) fn string_result(&mut self, known: &Behaviour, name: &str, call: &Call<'p>) -> Option<Value> {
        if let ("strlen", [Value::Scalar(start)]) = (name, &call.values[..]) {
            return self.of_string(start, LENGTH).map(Value::Scalar);
        }
        let section = known.writes.iter().find(|it| it.string)?;
        let start = call.number(section.argument)?.clone();
        let base = self.terms.base(&start).filter(|base| self.terms[*base].scope.is_none())?;
        let room = match section.bytes {
            Some(bytes) => Some(self.terms.as_configured(call.number(bytes)?).filter(|it| *it > 0)?),
            None => None,
        };
        let reach = self.unknown_count();
        let length = &reach - &self.unknown_count();
        for (what, value) in [(REACH, reach.clone()), (LENGTH, length)] {
            let region = self.region(Some(base), Field::Any, None);
            self.state
                .cells
                .insert(self.key_of_string(&start, what)?, Rc::new(Cell { value, ty: Scalar::WIDE, region }));
        }
        // What is cut off counts in the result. If the room is all of an array, no read can go there.
        let is_whole =
            room.is_none() || call.number(section.bytes?) == self.size_of_array(section, call).as_ref();
        (known.format.is_some() && is_whole).then(|| Value::Scalar(&reach - &self.unknown_count()))
    }

    fn size_of_array(&mut self, section: &crate::library::Section, call: &Call<'p>) -> Option<Poly> {
        let array = call.arguments[section.argument.index()].bare();
        (array.as_name().is_some() && self.unit().types.is_array(array.ty))
            .then(|| self.size_of(array.ty, array))
    }

    /// Whether a byte lies within the reach of a string.
    pub(super) fn is_in_written_string(&mut self, base: AtomId, address: &Poly) -> bool {
        let from_base =
            self.state.cells.range((base, Poly::default(), i128::MIN)..).take_while(|(key, _)| key.0 == base);
        let strings = from_base.filter(|((_, start, what), _)| start.contains(base) && *what == REACH);
        let strings =
            Vec::from_iter(strings.map(|((_, start, _), cell)| (address - start, cell.value.clone())));
        strings.into_iter().any(|(offset, reach)| {
            let keep = self.terms.scope(&reach);
            [&reach - &offset, offset].iter().all(|margin| {
                self.terms
                    .bound(margin, End::Low, keep, None)
                    .is_some_and(|least| self.terms.range(&least).low >= 0)
            })
        })
    }

    /// A loop that walks a string up to its zero ends within its reach.
    pub(super) fn limit_to_string(&mut self, level: LevelId, looped: &'p Loop) {
        let Some(byte) = looped.condition.as_ref().and_then(tested_for_zero) else { return };
        let is_scan = looped.kind != LoopKind::Do && self.unit().types.size_of(byte.ty) == Some(1);
        if !is_scan || self.terms[level].last.is_some() {
            return;
        }
        let address = self.try_out(|it| it.place(byte).address);
        let start = &address - &self.terms[level].counter.into();
        self.terms.level_mut(level).last = self.of_string(&start, REACH);
    }
}
