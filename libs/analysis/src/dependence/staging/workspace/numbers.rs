//! Integer arithmetic. It assumes that no size and no subscript passes the top of its type.

use super::linear::Linear;
use super::run::Run;
use super::state::{Kind, Value};
use super::zone::UNBOUNDED;
use crate::constants::NamedConstant;
use ctree::{BinaryOp, Expr, Type, TypeId, Types};

/// Its size in bytes, and whether it is signed.
pub fn range_of(types: &Types, ty: TypeId) -> Option<(u32, bool)> {
    match *types.resolve(ty) {
        Type::Integer { bytes, signed, .. } => Some((bytes, signed)),
        _ => None,
    }
}

impl<'p> Run<'_, '_, 'p> {
    /// The value, if the expression is an integer that is known when the program is compiled.
    pub fn constant(&mut self, expr: &'p Expr) -> Option<Value> {
        if let Some(known) = self.named.get(&std::ptr::from_ref(expr)) {
            return known.clone();
        }
        let (unit, cx) = (self.unit(), self.cx);
        let value = unit.is_constant(expr).then(|| {
            let Some(value) = unit.value_of(expr) else { return Value::ANY };
            let mut names = 0u128;
            for name in NamedConstant::all_in(cx.whole, &cx.site, self.frame().unit, ctree::Node::Expr(expr))
            {
                let at = name.to_test().map(|_| self.names.insert_full(name).0 as u32);
                let Some(bit) = at.and_then(|at| 1u128.checked_shl(at)) else { return Value::ANY };
                names |= bit;
            }
            let wrapped = range_of(&unit.types, expr.ty).map_or(value, |(bytes, _)| {
                let shift = 128 - 8 * bytes.min(16);
                value << shift >> shift
            });
            let is_narrow = range_of(&unit.types, expr.ty).is_some_and(|it| it.0 < 4);
            let number = i64::try_from(if is_narrow { value } else { wrapped })
                .ok()
                .and_then(|it| Linear::number(it.max(-i64::MAX)).tame());
            Value { number, bits: u64::try_from(value).unwrap_or(u64::MAX), names, ..Value::ANY }
        });
        self.named.insert(expr, value.clone());
        value
    }

    pub fn unknown_of(&mut self, ty: TypeId) -> Linear {
        let new = Linear::unknown(self.joiner.unknown());
        let (bytes, signed) = range_of(&self.unit().types, ty).unwrap_or((1, false));
        if !signed {
            self.assume_at_most(&Linear::default(), &new);
        }
        if bytes < 4 {
            self.assume_at_most(&new, &Linear::number((1 << (8 * bytes - u32::from(signed))) - 1));
        }
        new
    }

    pub fn in_same_range(&mut self, number: &Linear) -> Linear {
        let new = Linear::unknown(self.joiner.unknown());
        let [low, high] = [self.state.zone.lower(number), self.state.zone.upper(number)];
        if low > -UNBOUNDED {
            self.assume_at_most(&Linear::number(low), &new);
        }
        if high < UNBOUNDED {
            self.assume_at_most(&new, &Linear::number(high));
        }
        new
    }

    fn is_at_least(&self, number: &Linear, least: i64) -> bool {
        self.is_survey() || self.state.zone.lower(number) >= least
    }

    pub fn convert(&mut self, value: Value, from: TypeId, to: TypeId) -> Value {
        let types = &self.unit().types;
        let any = Value { is_stale: value.is_stale, ..Value::ANY };
        let (Some((old, was_signed)), Some((new, signed))) = (range_of(types, from), range_of(types, to))
        else {
            return any;
        };
        let keeps = |number: &Linear| match new.cmp(&old) {
            _ if self.is_survey() => true,
            std::cmp::Ordering::Greater => was_signed || self.is_at_least(number, 0),
            std::cmp::Ordering::Equal if signed == was_signed || !signed && new >= 4 => true,
            _ => self.is_at_least(number, 0) && self.state.zone.upper(number) < 1 << (8 * new.min(4) - 1),
        };
        // Only the arithmetic of `int` and wider is known to wrap.
        let number =
            value.number.clone().filter(|it| keeps(it) && (new >= 4 || signed || self.is_at_least(it, 0)));
        let bits = if value.bits < 1 << (8 * new.min(old).min(8) - 1) { value.bits } else { u64::MAX };
        Value { number, bits, names: value.names, ..any }
    }

    /// In the type `ty`, which both operands have unless it is a shift.
    pub fn arithmetic(&mut self, op: BinaryOp, [left, right]: [&Value; 2], ty: TypeId) -> Value {
        let divisor = right.number.as_ref().and_then(Linear::as_constant).filter(|it| *it > 0);
        let is_integer = self.unit().types.is_integer(ty);
        if is_integer
            && matches!(op, BinaryOp::Div | BinaryOp::Rem)
            && (right.is_stale || left.is_stale || self.state.is_doubted)
        {
            self.relied_on |= right.names;
            self.require(divisor.is_some());
        }
        let bits = match op {
            BinaryOp::BitAnd => left.bits & right.bits,
            BinaryOp::BitOr | BinaryOp::BitXor => left.bits | right.bits,
            _ => u64::MAX,
        };
        let number = is_integer
            .then(|| self.exactly(op, [left, right]).or_else(|| self.roughly(op, [left, right], ty)));
        let value = Value {
            kind: Kind::Plain,
            number: number.flatten(),
            bits,
            is_stale: left.is_stale || right.is_stale,
            names: left.names | right.names,
        };
        self.relied_on |=
            if value.number.is_some() && value.number.as_ref().is_some_and(|it| it.as_constant().is_none()) {
                value.names
            } else {
                0
            };
        value
    }

    fn exactly(&self, op: BinaryOp, [left, right]: [&Value; 2]) -> Option<Linear> {
        let (a, b) = (left.number.as_ref()?, right.number.as_ref()?);
        match (op, a.as_constant(), b.as_constant()) {
            (BinaryOp::Add, ..) => a.plus(b).tame(),
            // A survey's unknowns must not cancel.
            (BinaryOp::Sub, ..) if self.is_survey() && b.as_constant().is_none() => a.plus(b).tame(),
            (BinaryOp::Sub, ..) => a.minus(b).tame(),
            (BinaryOp::Mul, Some(factor), _) => b.times(factor),
            (BinaryOp::Mul, _, Some(factor)) => a.times(factor),
            (BinaryOp::Shl, _, Some(count @ 0..30)) => a.times(1 << count),
            _ => None,
        }
    }

    /// A new unknown, with its bounds.
    fn roughly(&mut self, op: BinaryOp, [left, right]: [&Value; 2], ty: TypeId) -> Option<Linear> {
        let (a, b) = (left.number.clone(), right.number.clone());
        let constant = b.as_ref().and_then(Linear::as_constant);
        let is_unsigned = range_of(&self.unit().types, ty).is_some_and(|it| !it.1);
        let natural = |number: &Option<Linear>| number.clone().filter(|it| self.is_at_least(it, 0));
        let zero = Linear::default();
        let (low, high) = match (op, natural(&a), natural(&b), constant) {
            (BinaryOp::Div, Some(a), _, Some(by @ 1..)) => (Some(self.least_quotient(&a, by)), Some(a)),
            (BinaryOp::Shr, Some(a), _, Some(count @ 0..63)) => {
                (Some(self.least_quotient(&a, 1 << count)), Some(a))
            }
            (BinaryOp::Rem, a, Some(b), _) => {
                ((is_unsigned || a.is_some()).then_some(zero), Some(b.shifted(-1)))
            }
            (BinaryOp::BitAnd, Some(a), _, Some(mask @ ..0)) => (Some(a.shifted(mask + 1)), Some(a)),
            (BinaryOp::BitAnd, _, Some(b), _) => (Some(zero), Some(b)),
            (BinaryOp::BitOr, Some(a), Some(_), _) => (Some(a), None),
            (BinaryOp::Mul, Some(a), Some(b), _) if self.is_survey() => (Some(a.plus(&b)), None),
            (BinaryOp::Mul, Some(a), Some(b), _) if self.is_at_least(&b, 1) => (Some(a), None),
            _ => return None,
        };
        if self.is_survey() {
            // A remainder has its dividend's sign.
            let signed = a.filter(|_| op == BinaryOp::Rem && !is_unsigned).unwrap_or_default();
            return high.or(low).map(|it| it.plus(&signed)).filter(|it| it.as_constant().is_none());
        }
        let new = self.unknown_of(ty);
        self.relied_on |= left.names | right.names;
        low.inspect(|it| self.assume_at_most(it, &new));
        high.inspect(|it| self.assume_at_most(&new, it));
        let divisor = match (op, constant) {
            (BinaryOp::Shr, Some(count @ 0..30)) => Some(1 << count),
            (_, constant) => constant.filter(|_| op == BinaryOp::Div),
        };
        if let Some((by, dividend)) = divisor.zip(left.number.as_ref())
            && let Some(multiple) = new.times(by)
        {
            self.assume_at_most(dividend, &multiple.shifted(by - 1));
        }
        Some(new)
    }

    fn least_quotient(&self, number: &Linear, by: i64) -> Linear {
        Linear::number(if self.is_survey() { 0 } else { self.state.zone.lower(number) / by })
    }

    /// Takes a comparison of two integers to be true.
    pub fn assume(&mut self, op: BinaryOp, [left, right]: [&Value; 2], signed: bool) {
        let (Some(a), Some(b)) = (&left.number, &right.number) else { return };
        if self.is_survey() {
            return self.survey.note_comparison([a, b]);
        }
        self.relied_on |= left.names | right.names;
        // What is compared with a capacity is a size.
        let is_real = |it: &Linear| signed || self.is_at_least(it, 0) || left.is_stale != right.is_stale;
        match op {
            BinaryOp::Lt | BinaryOp::Le if is_real(b) => {
                self.assume_at_most(&a.shifted((op == BinaryOp::Lt).into()), b)
            }
            BinaryOp::Gt | BinaryOp::Ge => self.assume(op.swapped(), [right, left], signed),
            BinaryOp::Eq if is_real(a) && is_real(b) => {
                self.assume_at_most(a, b);
                self.assume_at_most(b, a);
            }
            BinaryOp::Ne if self.state.zone.is_at_most(a, b) => self.assume_at_most(&a.shifted(1), b),
            BinaryOp::Ne if self.state.zone.is_at_most(b, a) => self.assume_at_most(&b.shifted(1), a),
            _ => {}
        }
    }
}
