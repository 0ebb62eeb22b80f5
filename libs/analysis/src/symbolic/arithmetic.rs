//! C's arithmetic on symbolic values. Signed overflow is undefined, so it is taken not to happen;
//! everything else that can wrap does.

use super::Poly;
use super::terms::{Atom, AtomId, Cond, CondId, Division, Operation, Range, Scalar, Terms};
use crate::whole::Targets;
use ctree::BinaryOp;

/// Beyond this an atom is forgotten, so that a long chain of arithmetic stays cheap.
const LARGEST_ATOM: u32 = 60;

impl Terms {
    fn derived(&mut self, atom: Atom, range: Range, targets: Option<Targets>) -> Poly {
        let id = self.atom(atom, range, targets.clone());
        if self[id].size > LARGEST_ATOM {
            self.unknown(self[id].scope, range, targets).into()
        } else {
            id.into()
        }
    }

    pub fn apply(&mut self, operation: Operation, operands: &[(&Poly, Scalar)], ty: Scalar) -> Poly {
        self.apply_within(operation, operands, ty, ty.range())
    }

    fn apply_within(
        &mut self,
        operation: Operation,
        operands: &[(&Poly, Scalar)],
        ty: Scalar,
        range: Range,
    ) -> Poly {
        let operands = operands.iter().map(|(operand, ty)| ((*operand).clone(), *ty)).collect();
        self.derived(Atom::Apply { operation, operands, ty }, range, None)
    }

    pub fn at_least_zero(&mut self, poly: Poly) -> CondId {
        let range = self.range(&poly);
        match poly.without_constant().content() {
            _ if range.low >= 0 => CondId::TRUE,
            _ if range.high < 0 => CondId::FALSE,
            content => {
                let reduced = poly.without_constant().divided_exactly(content).unwrap_or_default();
                self.cond(Cond::AtLeastZero(&reduced + poly.constant_part().div_euclid(content.max(1))))
            }
        }
    }

    pub fn is_zero(&mut self, poly: Poly) -> CondId {
        let range = self.range(&poly);
        let sign = poly.terms().last().map_or(1, |(_, coefficient)| coefficient.signum());
        match poly.divided_exactly(poly.content() * sign) {
            None => CondId::TRUE,
            Some(_) if range.low > 0 || range.high < 0 => CondId::FALSE,
            Some(reduced) => self.cond(Cond::Zero(reduced)),
        }
    }

    pub fn truth(&mut self, value: &Poly) -> CondId {
        if let Some(Atom::Select(cond, one, zero)) = value.as_atom().map(|atom| &self[atom].atom)
            && (one.as_constant(), zero.as_constant()) == (Some(1), Some(0))
        {
            return *cond;
        }
        let is_null = match self.base(value).map(|base| &self[base].atom) {
            Some(Atom::Address(_)) => CondId::FALSE,
            _ => self.is_zero(value.clone()),
        };
        self.not(is_null)
    }

    pub fn select(&mut self, cond: CondId, then: &Poly, otherwise: &Poly) -> Poly {
        if cond == CondId::TRUE || then == otherwise {
            return then.clone();
        }
        if cond == CondId::FALSE {
            return otherwise.clone();
        }
        let bases = [then, otherwise].map(|side| self.base(side));
        if let [Some(base), Some(other)] = bases
            && base == other
        {
            let base = Poly::from(base);
            return &base + &self.select(cond, &(then - &base), &(otherwise - &base));
        }
        let targets =
            bases.iter().flatten().filter_map(|base| self[*base].targets.clone()).reduce(|a, b| a.union(&b));
        let a = self.range(then);
        let b = self.range(otherwise);
        let mut range = Range { low: a.low.min(b.low), high: a.high.max(b.high) };

        if targets.is_none() && self.says_at_least(cond, then, otherwise) {
            range.low = a.low.max(b.low);
        } else if targets.is_none() && self.says_at_least(cond, otherwise, then) {
            range.high = a.high.min(b.high);
        }
        self.derived(Atom::Select(cond, then.clone(), otherwise.clone()), range, targets)
    }

    /// Whether the condition is `larger >= smaller` or `larger > smaller`.
    pub fn says_at_least(&mut self, cond: CondId, larger: &Poly, smaller: &Poly) -> bool {
        let difference = larger - smaller;
        self.at_least_zero(difference.clone()) == cond || self.at_least_zero(&difference + -1) == cond
    }

    pub fn minimum(&mut self, left: &Poly, right: &Poly) -> Poly {
        -&self.maximum(&-left, &-right)
    }

    pub fn maximum(&mut self, left: &Poly, right: &Poly) -> Poly {
        let cond = self.at_least_zero(left - right);
        self.select(cond, left, right)
    }

    pub fn floor(&mut self, dividend: &Poly, divisor: i128) -> Poly {
        let constant = dividend.constant_part();
        if let Some(quotient) = dividend.without_constant().divided_exactly(divisor) {
            return &quotient + constant.div_euclid(divisor);
        }
        let range = self.range(dividend);
        let range = Range { low: range.low.div_euclid(divisor), high: range.high.div_euclid(divisor) };
        if range.low == range.high {
            range.low.into()
        } else {
            self.derived(Atom::Floor(dividend.clone(), divisor), range, None)
        }
    }

    /// The value as `ty` holds it.
    pub fn wrap(&mut self, value: &Poly, ty: Scalar) -> Poly {
        let Scalar::Int { bits, .. } = ty else { return value.clone() };
        let limits = ty.range();
        if let Some(constant) = value.as_constant() {
            return ((constant.rem_euclid(1 << bits) - limits.low).rem_euclid(1 << bits) + limits.low).into();
        }
        if bits == 64 || self.range(value).within(limits) {
            return value.clone();
        }
        let unwrapped = self.unwrapped(value, bits);
        let value = if unwrapped.is_tame() { &unwrapped } else { value };
        if self.range(value).within(limits) {
            value.clone()
        } else {
            self.derived(Atom::Wrap(value.clone(), ty), limits, None)
        }
    }

    /// A value with the same low `bits`.
    pub fn unwrapped(&self, value: &Poly, bits: u32) -> Poly {
        value.map_atoms(|atom| match &self[atom].atom {
            Atom::Wrap(inner, Scalar::Int { bits: wrapped, .. }) if *wrapped >= bits => inner.clone(),
            _ => atom.into(),
        })
    }

    /// The value as a number, where its polynomial may only agree with it in the low 64 bits.
    fn exact(&mut self, value: &Poly, ty: Scalar) -> Poly {
        let range = self.range(value);
        let is_modest = range.low >= -(1 << 68) && range.high <= 1 << 68;
        if is_modest || !ty.is_unsigned_wide() {
            value.clone()
        } else {
            self.apply(Operation::Convert, &[(value, ty)], ty)
        }
    }

    pub fn convert(&mut self, value: &Poly, from: Scalar, to: Scalar) -> Poly {
        match (from, to) {
            (Scalar::Float { .. }, Scalar::Bool) => self.apply(Operation::Convert, &[(value, from)], to),
            _ if from == to && !to.is_float() => value.clone(),
            (_, Scalar::Bool) => {
                let value = self.exact(value, from);
                let truth = self.truth(&value);
                self.select(truth, &1.into(), &0.into())
            }
            (Scalar::Bool | Scalar::Int { .. }, Scalar::Int { bits: 64, .. }) => self.exact(value, from),
            (Scalar::Bool | Scalar::Int { .. }, Scalar::Int { .. }) => {
                let fits = from.range().within(to.range());
                if fits { value.clone() } else { self.wrap(value, to) }
            }
            _ => self.apply(Operation::Convert, &[(value, from)], to),
        }
    }

    /// `as_signed` takes the larger of two 64-bit unsigned values not to have its top bit set.
    pub fn compare(
        &mut self,
        op: BinaryOp,
        left: &Poly,
        right: &Poly,
        ty: Scalar,
        as_signed: bool,
    ) -> CondId {
        if ty.is_float() {
            let result = self.apply(Operation::Binary(op), &[(left, ty), (right, ty)], Scalar::Bool);
            return self.truth(&result);
        }
        let left = self.exact(left, ty);
        let right = self.exact(right, ty);
        let (small, large, gap) = match op {
            BinaryOp::Eq => return self.is_zero(&left - &right),
            BinaryOp::Ne => {
                let equal = self.is_zero(&left - &right);
                return self.not(equal);
            }
            BinaryOp::Lt => (left, right, 1),
            BinaryOp::Le => (left, right, 0),
            BinaryOp::Gt => (right, left, 1),
            _ => (right, left, 0),
        };
        let ordered = self.at_least_zero(&(&large - &small) + -gap);
        if !ty.is_unsigned_wide() {
            return ordered;
        }
        let small_is_plain = self.at_least_zero(small);
        let large_is_plain = self.at_least_zero(large);
        let large_is_huge = if as_signed { CondId::FALSE } else { self.not(large_is_plain) };
        let both_plain = self.all([ordered, small_is_plain]);
        let either = self.any([ordered, small_is_plain]);
        let below_huge = self.all([large_is_huge, either]);
        self.any([both_plain, below_huge])
    }

    /// An arithmetic or bitwise operator on two values of type `ty`, which a shift's count need not have.
    pub fn binary(
        &mut self,
        op: BinaryOp,
        left: &Poly,
        right: &Poly,
        ty: Scalar,
        signed_wraps: bool,
    ) -> Poly {
        let Scalar::Int { bits, signed } = ty else {
            return self.apply(Operation::Binary(op), &[(left, ty), (right, ty)], ty);
        };
        let shift = right.as_constant().filter(|count| (0..i128::from(bits.min(48))).contains(count));
        let ring = match op {
            BinaryOp::Add => Some(left + right),
            BinaryOp::Sub => Some(left - right),
            BinaryOp::Mul => Some(left * right),
            BinaryOp::Shl => shift.map(|count| left * (1 << count)),
            _ => None,
        };
        // gcc defines a left shift that overflows a signed type.
        let wraps = !signed || signed_wraps || op == BinaryOp::Shl;
        let known = match ring.filter(Poly::is_tame) {
            Some(result) if wraps && signed && bits == 64 => {
                Some(self.exact(&result, Scalar::Int { bits, signed: false }))
            }
            Some(result) if self.as_remainder(&result).is_some() => self.as_remainder(&result),
            Some(result) if wraps || result.as_constant().is_some() => Some(self.wrap(&result, ty)),
            Some(result) => Some(result),
            None => self.beyond_the_ring(op, left, right, ty, shift),
        };
        known.filter(Poly::is_tame).unwrap_or_else(|| {
            let range = self.range_of_result(op, left, right, ty);
            self.apply_within(Operation::Binary(op), &[(left, ty), (right, ty)], ty, range)
        })
    }

    /// Division, shifts and bitwise operators, where floors and remainders can express them.
    fn beyond_the_ring(
        &mut self,
        op: BinaryOp,
        left: &Poly,
        right: &Poly,
        ty: Scalar,
        shift: Option<i128>,
    ) -> Option<Poly> {
        let is_power = |value: i128| value > 0 && value.count_ones() == 1;
        let constant = right.as_constant();
        let range = self.range(left);
        let is_number = !ty.is_unsigned_wide() || range.low >= 0 && range.high < 1 << 64;
        match (op, left.as_constant(), constant) {
            (BinaryOp::BitAnd, Some(a), Some(b)) => Some((a & b).into()),
            (BinaryOp::BitOr, Some(a), Some(b)) => Some((a | b).into()),
            (BinaryOp::BitXor, Some(a), Some(b)) => Some((a ^ b).into()),
            (BinaryOp::BitAnd | BinaryOp::BitOr | BinaryOp::BitXor, Some(_), None) => {
                self.beyond_the_ring(op, right, left, ty, None)
            }
            (BinaryOp::BitAnd, _, Some(mask)) if is_power(mask + 1) && mask < 1 << 31 => {
                Some(self.modulo(left, mask + 1))
            }
            (BinaryOp::BitAnd, _, Some(mask)) if is_power(-mask) => Some(&self.floor(left, -mask) * -mask),
            (BinaryOp::BitOr, _, Some(1)) => Some(&(&self.floor(left, 2) * 2) + 1),
            (BinaryOp::BitXor, _, Some(1)) => Some(&(&(&self.floor(left, 2) * 4) + 1) - left),
            (BinaryOp::Shr, ..) if is_number => shift.map(|count| self.floor(left, 1 << count)),
            (BinaryOp::Rem, _, Some(divisor)) if divisor > 0 && is_number && range.low >= 0 => {
                Some(self.modulo(left, divisor))
            }
            (BinaryOp::Div | BinaryOp::Rem, _, Some(divisor)) if divisor > 0 && is_number => {
                Some(self.truncating_division(op, left, divisor))
            }
            (BinaryOp::Div | BinaryOp::Rem, _, None) if is_number && self.scope(left).is_some() => {
                let [quotient, remainder] = self.division(left, right, ty);
                Some(if op == BinaryOp::Div { quotient } else { remainder })
            }
            (BinaryOp::Rem, _, None) if !ty.is_unsigned_wide() || range.high < 1 << 68 => {
                let result = self.range_of_result(op, left, right, ty);
                Some(self.derived(Atom::Rem(left.clone(), right.clone(), ty), result, None))
            }
            _ => None,
        }
    }

    /// The quotient and the remainder, which together tell the dividend.
    fn division(&mut self, dividend: &Poly, divisor: &Poly, ty: Scalar) -> [Poly; 2] {
        let quotient = self.quotient(dividend, divisor, ty);
        let range = self.range_of_result(BinaryOp::Rem, dividend, divisor, ty);
        let remainder = self.derived(Atom::Rem(dividend.clone(), divisor.clone(), ty), range, None);
        if let Some((quotient, remainder)) = quotient.as_atom().zip(remainder.as_atom()) {
            let division =
                Division { dividend: dividend.clone(), divisor: divisor.clone(), quotient, remainder };
            self.divisions.extend([(quotient, division.clone()), (remainder, division)]);
        }
        [quotient, remainder]
    }

    pub(super) fn quotient(&mut self, dividend: &Poly, divisor: &Poly, ty: Scalar) -> Poly {
        let range = self.range_of_result(BinaryOp::Div, dividend, divisor, ty);
        self.apply_within(Operation::Binary(BinaryOp::Div), &[(dividend, ty), (divisor, ty)], ty, range)
    }

    /// The remainder, if the value is `t - t / n * n`.
    fn as_remainder(&self, value: &Poly) -> Option<Poly> {
        let is_it = |it: &&Division| *value == &it.dividend - &(&it.divisor * &it.quotient.into());
        value.atoms().filter_map(|atom| self.divisions.get(&atom)).find(is_it).map(|it| it.remainder.into())
    }

    /// C's `/` or `%` by a positive constant, which round towards zero.
    fn truncating_division(&mut self, op: BinaryOp, dividend: &Poly, divisor: i128) -> Poly {
        let is_not_negative = self.at_least_zero(dividend.clone());
        let mut of_value = self.floor(dividend, divisor);
        let mut of_opposite = self.floor(&-dividend, divisor);
        if op == BinaryOp::Rem {
            of_value = self.modulo(dividend, divisor);
            of_opposite = self.modulo(&-dividend, divisor);
        }
        self.select(is_not_negative, &of_value, &-&of_opposite)
    }

    /// From 0 to `modulus - 1`.
    fn modulo(&mut self, value: &Poly, modulus: i128) -> Poly {
        let limits = Range { low: 0, high: modulus - 1 };
        match value.as_constant() {
            Some(constant) => constant.rem_euclid(modulus).into(),
            None if self.range(value).within(limits) => value.clone(),
            None => self.derived(Atom::Modulo(value.clone(), modulus), limits, None),
        }
    }

    fn range_of_result(&mut self, op: BinaryOp, left: &Poly, right: &Poly, ty: Scalar) -> Range {
        let a = self.range(left);
        let b = self.range(right);
        let full = ty.range();
        let is_unsigned = matches!(ty, Scalar::Int { signed: false, .. });
        let a_small = a.low >= 0 && a.within(full);
        let b_small = b.low >= 0 && b.within(full);
        let shift = right.as_constant().filter(|count| (1..64).contains(count));
        let high = match op {
            BinaryOp::BitAnd if b_small => b.high,
            BinaryOp::Rem if b_small && (a_small || is_unsigned) => (b.high - 1).max(0),
            BinaryOp::BitAnd | BinaryOp::Shr | BinaryOp::Rem if a_small => a.high,
            BinaryOp::Div if a_small && b_small => a.high,
            BinaryOp::Rem if a.low >= 0 && !is_unsigned => full.high,
            BinaryOp::Shr if ty.is_unsigned_wide() && shift.is_some() => {
                i128::from(u64::MAX) >> shift.unwrap_or(1)
            }
            BinaryOp::BitOr | BinaryOp::BitXor if a_small && b_small => {
                (1 << (128 - a.high.max(b.high).leading_zeros())) - 1
            }
            _ => return full,
        };
        Range { low: 0, high }
    }

    pub fn is_pointer(&self, atom: AtomId) -> bool {
        self[atom].targets.is_some()
    }
}
