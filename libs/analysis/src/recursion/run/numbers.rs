//! Integer arithmetic. A result that may have wrapped, or that is not modelled, is a new unknown.

use super::state::{Atom, Base, Pointer, Poly, State, Value};
use super::{Results, Runner};
use crate::symbolic::Scalar;
use crate::whole::ObjectId;
use ctree::{BinaryOp, Expr, TypeId};

impl<'p> Runner<'_, 'p> {
    pub(super) fn unknown(&mut self, state: &mut State<'p>, ty: TypeId) -> Value<'p> {
        let atom = self.temporary();
        match self.scalar(ty) {
            Some(Scalar::Pointer) => Value::Pointer(Pointer::new(Base::Unknown, atom.into())),
            Some(scalar @ (Scalar::Int { .. } | Scalar::Bool)) => self.integer(state, atom, scalar),
            _ => Value::Opaque(atom),
        }
    }

    pub(super) fn integer(&mut self, state: &mut State<'p>, atom: Atom, ty: Scalar) -> Value<'p> {
        self.types.insert(atom, ty);
        if ty.range().low == 0 && self.options.is_exact {
            state.facts.add(&atom.into());
        }
        Value::Number(atom.into())
    }

    /// What a parameter or a static variable holds on entry.
    pub(super) fn input(&mut self, state: &mut State<'p>, object: ObjectId, base: Base) -> Value<'p> {
        match self.family.scalar_of(object) {
            Some(Scalar::Pointer) => Value::Pointer(Pointer::new(base, self.family.value_of(object))),
            Some(ty @ (Scalar::Int { .. } | Scalar::Bool)) => self.integer(state, Atom::Value(object), ty),
            _ => Value::Opaque(Atom::Value(object)),
        }
    }

    /// `None` if the expression is no named integer constant.
    pub(super) fn named_constant(&mut self, state: &mut State<'p>, expr: &'p Expr) -> Option<Value<'p>> {
        let ty = self.scalar(expr.ty).filter(|it| matches!(it, Scalar::Int { .. } | Scalar::Bool))?;
        let name = self.unit().constant_name(expr)?;
        let poly = self.family.constant(self.frame().definition.unit, name, expr, self.options.is_exact);
        Some(match poly.as_ref().map(Poly::as_atom) {
            Some(Some(atom)) => {
                self.log.inputs.insert(atom);
                self.integer(state, atom, ty)
            }
            _ => poly.map_or_else(|| self.unknown(state, expr.ty), Value::Number),
        })
    }

    /// The value, if it lies in the type. It is known to lie in `known`.
    fn fitted(&mut self, state: &mut State<'p>, value: Poly, known: [i128; 2], ty: TypeId) -> Value<'p> {
        let Some(scalar) = self.scalar(ty).filter(|_| value.is_tame()) else {
            return self.unknown(state, ty);
        };
        let range = scalar.range();
        if self.is_offset && scalar.bytes() == 8 {
            return Value::Number(value);
        }
        if let Some(constant) = value.as_constant() {
            return Value::Number(
                ((constant - range.low).rem_euclid(range.high - range.low + 1) + range.low).into(),
            );
        }
        let goals =
            [(known[0] < range.low, &value - range.low), (known[1] > range.high, -&value + range.high)];
        if goals.iter().all(|(is_open, goal)| !is_open || self.proves_by_types(state, goal)) {
            Value::Number(value)
        } else {
            self.unknown(state, ty)
        }
    }

    fn proves_by_types(&self, state: &State<'p>, goal: &Poly) -> bool {
        if !self.options.is_exact {
            return false;
        }
        let mut facts = state.facts.clone();
        let atoms =
            std::collections::BTreeSet::from_iter(state.facts.iter().chain([goal]).flat_map(Poly::atoms));
        for (atom, ty) in atoms.into_iter().filter_map(|it| Some((Poly::from(it), self.types.get(&it)?))) {
            facts.add(&(&atom - ty.range().low));
            facts.add(&(-&atom + ty.range().high));
        }
        self.proves(&state.facts, goal) || self.proves(&facts, goal)
    }

    pub(super) fn convert(
        &mut self,
        state: &mut State<'p>,
        value: Value<'p>,
        from: TypeId,
        to: TypeId,
    ) -> Value<'p> {
        let source = self.scalar(from);
        self.convert_from(state, value, source, to)
    }

    pub(super) fn convert_from(
        &mut self,
        state: &mut State<'p>,
        value: Value<'p>,
        from: Option<Scalar>,
        to: TypeId,
    ) -> Value<'p> {
        match (value, from, self.scalar(to)) {
            (value @ Value::Pointer(_), _, Some(Scalar::Pointer)) => value,
            (value, from, to) if from == to && !matches!(value, Value::Pointer(_)) => value,
            (Value::Number(zero), _, Some(Scalar::Pointer)) if zero.as_constant() == Some(0) => {
                Value::Pointer(Pointer::new(Base::Null, self.temporary().into()))
            }
            (Value::Number(value), _, Some(Scalar::Bool)) if value.as_constant().is_some() => {
                Value::Number(i128::from(value.constant_part() != 0).into())
            }
            (Value::Number(value), Some(from), Some(Scalar::Int { .. })) => {
                self.fitted(state, value, [from.range().low, from.range().high], to)
            }
            _ => self.unknown(state, to),
        }
    }

    /// Both operands have been converted to `ty`, but for a shift's count.
    pub(super) fn arithmetic(
        &mut self,
        mut state: State<'p>,
        op: BinaryOp,
        operands: [&Poly; 2],
        ty: TypeId,
    ) -> Results<'p> {
        let [left, right] = operands;
        let Some(scalar @ Scalar::Int { signed, bits }) = self.scalar(ty) else {
            let value = self.unknown(&mut state, ty);
            return vec![(state, value)];
        };
        let range = scalar.range();
        let known = |may_fall: bool, may_rise: bool| match signed {
            true if !self.unit().wraps_signed_arithmetic() => [range.low, range.high],
            true => [i128::MIN, i128::MAX],
            false => [range.low - i128::from(may_fall), range.high + i128::from(may_rise)],
        };
        let power =
            right.as_constant().filter(|it| (0..i128::from(bits).min(48)).contains(it)).map(|it| 1 << it);
        let value = match (op, power) {
            (BinaryOp::Add, _) => self.fitted(&mut state, left + right, known(false, true), ty),
            (BinaryOp::Sub, _) => self.fitted(&mut state, left - right, known(true, false), ty),
            (BinaryOp::Mul, _) => self.fitted(&mut state, left * right, known(false, true), ty),
            // Compilers let a shift wrap, though it is signed.
            (BinaryOp::Shl, Some(power)) => self.fitted(&mut state, left * power, [i128::MIN, i128::MAX], ty),
            (BinaryOp::Shr, Some(power)) => Value::Number(self.floor(&mut state, left, &power.into(), false)),
            (BinaryOp::Div | BinaryOp::Rem, _) if self.proves(&state.facts, &(right - 1)) => {
                let finish = |(state, quotient): (State<'p>, Poly)| match op {
                    BinaryOp::Div => (state, Value::Number(quotient)),
                    _ => (state, Value::Number(left - &(&quotient * right))),
                };
                return self.quotients(state, left, right).into_iter().map(finish).collect();
            }
            _ => self.unmodelled(&mut state, op, operands, scalar),
        };
        vec![(state, value)]
    }

    /// C rounds towards zero, so each sign of the dividend is a path of its own.
    fn quotients(&mut self, state: State<'p>, dividend: &Poly, divisor: &Poly) -> Vec<(State<'p>, Poly)> {
        let mut all = Vec::new();
        if let Some(exact) = divisor.as_constant().and_then(|it| dividend.divided_exactly(it)) {
            return vec![(state, exact)];
        }
        if let Some(mut state) = self.assume(state.clone(), dividend) {
            let quotient = self.floor(&mut state, dividend, divisor, false);
            all.push((state, quotient));
        }
        if let Some(mut state) = self.assume(state, &(-dividend - 1)) {
            let quotient = self.floor(&mut state, &-dividend, divisor, true);
            all.push((state, -&quotient));
        }
        all
    }

    fn floor(&mut self, state: &mut State<'p>, dividend: &Poly, divisor: &Poly, is_negated: bool) -> Poly {
        if let Some((dividend, divisor)) = dividend.as_constant().zip(divisor.as_constant()) {
            return dividend.div_euclid(divisor).into();
        }
        let quotient =
            Poly::from(self.result((BinaryOp::Div, dividend.clone(), divisor.clone(), is_negated)));
        if self.options.is_exact {
            let rest = dividend - &(&quotient * divisor);
            state.facts.add(&(divisor - &rest - 1));
            // The prover works with fractions, and would miss these.
            if self.proves(&state.facts, &(dividend - divisor)) {
                state.facts.add(&(&quotient - 1));
            } else if self.proves(&state.facts, dividend) {
                state.facts.add(&quotient);
            }
            state.facts.add(&rest);
        }
        quotient
    }

    fn result(&mut self, operation: (BinaryOp, Poly, Poly, bool)) -> Atom {
        let next = self.temporary();
        *self.results.entry(operation).or_insert(next)
    }

    fn unmodelled(
        &mut self,
        state: &mut State<'p>,
        op: BinaryOp,
        [left, right]: [&Poly; 2],
        ty: Scalar,
    ) -> Value<'p> {
        let is_undone = |((earlier, _, operand, _), atom): &(&(BinaryOp, Poly, Poly, bool), &Atom)| {
            *earlier == BinaryOp::BitXor && operand == right && left.as_atom() == Some(**atom)
        };
        if op == BinaryOp::BitXor
            && let Some(((_, before, ..), _)) = self.results.iter().find(is_undone)
        {
            return Value::Number(before.clone());
        }
        let mut atom = self.result((op, left.clone(), right.clone(), false));
        if self.types.get(&atom).is_some_and(|it| *it != ty) || op == BinaryOp::Div {
            atom = self.temporary();
        }
        if op == BinaryOp::BitAnd && self.proves(&state.facts, right) {
            state.facts.add(&atom.into());
            state.facts.add(&(right - &atom.into()));
        }
        self.integer(state, atom, ty)
    }

    /// A sum that is stored in a type which it may not fit. Taking the amount off again gives the old value.
    pub(super) fn wrapping_sum(
        &mut self,
        state: &mut State<'p>,
        old: &Poly,
        amount: &Poly,
        ty: TypeId,
    ) -> Value<'p> {
        let is_undone = |((op, _, added, _), atom): &(&(BinaryOp, Poly, Poly, bool), &Atom)| {
            *op == BinaryOp::Add && *added == -amount && old.as_atom() == Some(**atom)
        };
        let scalar = self.scalar(ty);
        if let Some(((_, before, ..), atom)) = self.results.iter().find(is_undone)
            && self.types.get(atom).copied() == scalar
        {
            return Value::Number(before.clone());
        }
        let value = self.fitted(state, old + amount, [i128::MIN, i128::MAX], ty);
        if let Some(atom) = value.poly().filter(|it| **it != old + amount).and_then(Poly::as_atom) {
            self.results.insert((BinaryOp::Add, old.clone(), amount.clone(), false), atom);
        }
        value
    }
}
