//! Named constants in a trace: numbers, or unknowns if the trace is to hold for other builds too.

use super::Poly;
use super::machine::{Machine, Value};
use super::terms::{Atom, AtomId, Cond, CondId, Operation, Range, Scalar, Terms};
use crate::constants::{ConstantScope, NamedConstant};
use ctree::{BinaryOp, Expr, LengthSource, Node, TypeId, print};

/// Which named constants a trace takes as unknowns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Varying {
    Nothing,
    /// Those whose size is above this.
    Above(i128),
}

impl Varying {
    pub const ALL: Varying = Varying::Above(-1);

    pub fn includes(self, constant: &NamedConstant) -> bool {
        match (self, constant.value) {
            (_, None) => true,
            (Varying::Nothing, _) => false,
            (Varying::Above(limit), Some(value)) => value.abs() > limit,
        }
    }
}

/// An array's fixed length.
pub struct FixedLength {
    /// What addresses are worked out with.
    pub in_addresses: Poly,
    /// The same, but for a member's: a struct's layout stays as it was analysed.
    pub written: Poly,
}

impl<'p> Machine<'_, 'p> {
    /// The value, if the expression is a named constant.
    pub(super) fn named_constant(&mut self, expr: &'p Expr) -> Option<Value> {
        let constant = self.constant_of(expr)?;
        let ty = self.scalar(expr.ty)?;
        if ty.is_float() {
            // Only a guard could use the value, and that can have the name.
            if constant.scope != ConstantScope::Loop {
                return Some(Value::Opaque);
            }
            return Some(Value::Scalar(self.terms.apply(Operation::Constant(constant.operand()), &[], ty)));
        }
        Some(Value::Scalar(self.integer_constant(constant, ty)))
    }

    pub(super) fn integer_constant(&mut self, constant: NamedConstant, ty: Scalar) -> Poly {
        self.constants.insert(constant.clone());
        match constant.value {
            Some(value) if !self.options.varying.includes(&constant) => self.terms.wrap(&value.into(), ty),
            _ => self.terms.atom(Atom::Named(constant), ty.range(), None).into(),
        }
    }

    fn constant_of(&mut self, expr: &'p Expr) -> Option<NamedConstant> {
        let name = self.unit().constant_name(expr)?;
        let (whole, site, unit) = (self.whole, self.site, self.frame().unit);
        let known =
            self.named.entry(expr).or_insert_with(|| NamedConstant::of(whole, &site, unit, name, expr));
        Some(known.clone())
    }

    /// `array` has `count` elements, and is the type of `expr` or a part of it.
    pub(super) fn fixed_length(&mut self, array: TypeId, count: u64, expr: &'p Expr) -> FixedLength {
        let number = Poly::from(i128::from(count));
        match self.unit().length_source(array, expr) {
            LengthSource::Written { value, is_member } => {
                let written = self.written_length(value, count);
                FixedLength { in_addresses: if is_member { number } else { written.clone() }, written }
            }
            source => {
                if matches!(source, LengthSource::Unknown) {
                    for value in self.unit().lengths_of(count) {
                        let constants = self.constants_in(value);
                        self.frozen.extend(constants);
                    }
                }
                FixedLength { in_addresses: number.clone(), written: number }
            }
        }
    }

    fn constants_in(&mut self, expr: &'p Expr) -> Vec<NamedConstant> {
        let found = self.unit().constants_in(Node::Expr(expr));
        found.into_iter().filter_map(|(_, it)| self.constant_of(it)).collect()
    }

    /// One atom, since the prover tells rows apart only by a stride that is a product.
    fn written_length(&mut self, value: &'p Expr, count: u64) -> Poly {
        let constants = self.constants_in(value);
        self.constants.extend(constants.iter().cloned());
        if !constants.iter().any(|it| self.options.varying.includes(it)) {
            return i128::from(count).into();
        }
        let was_recording = std::mem::replace(&mut self.is_recording, false);
        let definition = self.number(value);
        self.is_recording = was_recording;
        if definition.as_atom().is_some_and(|atom| matches!(self.terms[atom].atom, Atom::Named(_))) {
            return definition;
        }
        let is_known = constants.iter().all(|it| it.scope == ConstantScope::Loop);
        let length = NamedConstant {
            name: print::expr_as_written(self.unit(), value.without_parens()),
            value: Some(count.into()),
            scope: if is_known { ConstantScope::Loop } else { ConstantScope::Nowhere },
        };
        let atom = self.terms.atom(Atom::Named(length), Range { low: 1, high: 1 << 48 }, None);
        // One with a division, such as `N / 2 * 2 + 1`, is too hard for the prover, and clearer by its text.
        if definition.atoms().into_iter().all(|it| matches!(self.terms[it].atom, Atom::Named(_))) {
            self.terms.definitions.insert(atom, definition);
        }
        atom.into()
    }
}

impl Terms {
    /// Whether the atoms are built from named constants alone.
    pub fn is_compile_time(&self, atoms: impl IntoIterator<Item = AtomId>) -> bool {
        let is_known = |atom: &AtomId| match &self[*atom].atom {
            Atom::Named(_) | Atom::Floor(..) | Atom::Modulo(..) | Atom::Wrap(..) => true,
            Atom::Rem(..) | Atom::Select(..) | Atom::Apply { .. } => true,
            Atom::Address(_) | Atom::Load { .. } | Atom::Length { .. } | Atom::Fresh(_) => false,
            Atom::Counter(_) | Atom::Stepped(_) | Atom::Unknown(_) => false,
        };
        self.closure(atoms).iter().all(is_known)
    }

    /// With each length such as `N + 2` written out in its constants.
    pub fn with_lengths_defined(&self, poly: &Poly) -> Poly {
        let defined = poly.map_atoms(|atom| self.definitions.get(&atom).cloned().unwrap_or(atom.into()));
        if defined.is_tame() { defined } else { poly.clone() }
    }

    /// The same for a condition, which may so turn out to be always true.
    pub fn cond_with_lengths_defined(&mut self, cond: CondId) -> CondId {
        if !self.atoms_of(cond).iter().any(|atom| self.definitions.contains_key(atom)) {
            return cond;
        }
        match self[cond].clone() {
            Cond::Always => cond,
            Cond::AtLeastZero(poly) => self.at_least_zero(self.with_lengths_defined(&poly)),
            Cond::Zero(poly) => self.is_zero(self.with_lengths_defined(&poly)),
            Cond::Not(inner) => {
                let inner = self.cond_with_lengths_defined(inner);
                self.not(inner)
            }
            Cond::All(parts) => {
                let parts =
                    Vec::from_iter(parts.into_iter().map(|part| self.cond_with_lengths_defined(part)));
                self.all(parts)
            }
        }
    }

    /// In the build that is analysed, if it has only named constants.
    pub fn as_configured(&self, poly: &Poly) -> Option<i128> {
        poly.terms().try_fold(0i128, |sum, (monomial, coefficient)| {
            let product =
                monomial.iter().try_fold(coefficient, |it, atom| it.checked_mul(self.value_of(*atom)?))?;
            sum.checked_add(product)
        })
    }

    pub fn holds_as_configured(&self, cond: CondId) -> Option<bool> {
        match &self[cond] {
            Cond::Always => Some(true),
            Cond::AtLeastZero(poly) => Some(self.as_configured(poly)? >= 0),
            Cond::Zero(poly) => Some(self.as_configured(poly)? == 0),
            Cond::Not(inner) => Some(!self.holds_as_configured(*inner)?),
            Cond::All(parts) => {
                parts.iter().try_fold(true, |all, part| Some(all & self.holds_as_configured(*part)?))
            }
        }
    }

    fn value_of(&self, atom: AtomId) -> Option<i128> {
        match &self[atom].atom {
            Atom::Named(constant) => constant.value,
            Atom::Floor(dividend, divisor) => Some(self.as_configured(dividend)?.div_euclid(*divisor)),
            Atom::Modulo(dividend, modulus) => Some(self.as_configured(dividend)?.rem_euclid(*modulus)),
            Atom::Wrap(value, ty) => self.as_configured(value).filter(|it| fits(*it, *ty)),
            Atom::Rem(dividend, divisor, _) => {
                self.as_configured(dividend)?.checked_rem(self.as_configured(divisor)?)
            }
            Atom::Select(cond, then, otherwise) => {
                self.as_configured(if self.holds_as_configured(*cond)? { then } else { otherwise })
            }
            Atom::Apply { operation: Operation::Binary(BinaryOp::Div), operands, ty } if !ty.is_float() => {
                self.as_configured(&operands[0].0)?.checked_div(self.as_configured(&operands[1].0)?)
            }
            _ => None,
        }
    }
}

fn fits(value: i128, ty: Scalar) -> bool {
    Range { low: value, high: value }.within(ty.range())
}
