//! Where an lvalue is: its address as a polynomial, in bytes. Subscripts are linearized, and the bounds
//! that C's array types put on them are noted for the prover.

use super::Poly;
use super::bounds::End;
use super::machine::Machine;
use super::terms::{Atom, CondId, Range, Scalar};
use crate::whole::{Field, ObjectId};
use ctree::syntax::{self, decayed_array, pointer_and_index};
use ctree::{Expr, ExprKind, Length, Node, Record, SymbolId, Type, TypeId, UnaryOp};

#[derive(Clone, Debug)]
pub struct Place<'p> {
    pub address: Poly,
    pub ty: TypeId,
    pub field: Field,
    pub in_union: bool,
    /// For a bit-field, the bytes that it shares with its neighbours; `address` is their start.
    pub bit_field: Option<u64>,
    pub assumes: Vec<CondId>,
    pub node: Node<'p>,
}

impl<'p> Place<'p> {
    /// All of an object.
    pub(super) fn whole(address: Poly, ty: TypeId, node: Node<'p>) -> Place<'p> {
        Place { address, ty, field: Field::Any, in_union: false, bit_field: None, assumes: Vec::new(), node }
    }
}

/// The bytes of the run of bit-fields that `field` belongs to. Writing one may rewrite them all.
fn shared_bytes(record: &Record, field: &ctree::Field) -> std::ops::Range<u64> {
    let runs = record.fields.split(|it| it.bit_width.is_none_or(|width| width == 0));
    let run = runs
        .into_iter()
        .find(|run| run.iter().any(|it| std::ptr::eq(it, field)))
        .unwrap_or(std::slice::from_ref(field));
    let end = run.iter().map(|it| it.bit_offset + u64::from(it.bit_width.unwrap_or(0))).max().unwrap_or(0);
    run[0].bit_offset / 8..end.div_ceil(8)
}

impl<'p> Machine<'_, 'p> {
    pub(super) fn place_of_variable(&mut self, symbol: SymbolId, node: Node<'p>) -> Place<'p> {
        let object = self.object(symbol);
        if self.frames.len() > 1 && self.whole.objects[object].frame.is_none() {
            self.trace.named_in_callees.insert(object);
        }
        let address = self.terms.address_of(object).into();
        Place::whole(address, self.unit().symbols[symbol].ty, node)
    }

    pub(super) fn place(&mut self, lvalue: &'p Expr) -> Place<'p> {
        let lvalue = lvalue.without_parens();
        let mut assumes = Vec::new();
        let mut address = self.address(lvalue, true, &mut assumes);
        let unit = self.unit();
        let mut bit_field = None;
        if let ExprKind::Member { base, name, arrow } = &lvalue.kind
            && let Some((record, field)) =
                syntax::record_of(unit, base, *arrow).and_then(|ty| unit.types.member_path(ty, name)?.pop())
            && field.bit_width.is_some()
        {
            let shared = shared_bytes(record, field);
            address = &address + (i128::from(shared.start) - i128::from(field.bit_offset / 8));
            bit_field = Some(shared.end - shared.start);
        }
        Place {
            address,
            ty: lvalue.ty,
            field: Field::of(unit, lvalue),
            in_union: syntax::is_in_union(unit, lvalue),
            bit_field,
            assumes,
            node: Node::Expr(lvalue),
        }
    }

    /// Evaluates an lvalue without accessing it. `is_used` says that it must exist, unlike the `a[n]` of
    /// `&a[n]`. `assumes` gets what must hold on entry for the address to be right.
    pub(super) fn address(&mut self, lvalue: &'p Expr, is_used: bool, assumes: &mut Vec<CondId>) -> Poly {
        let lvalue = lvalue.without_parens();
        let unit = self.unit();
        match &lvalue.kind {
            ExprKind::Name(symbol) => self.place_of_variable(*symbol, Node::Expr(lvalue)).address,
            ExprKind::String(_) => self.terms.address_of(ObjectId::LITERALS).into(),
            ExprKind::Unary(UnaryOp::Deref, pointer) => self.pointer(pointer, assumes),
            ExprKind::Unary(op @ (UnaryOp::Real | UnaryOp::Imaginary), whole) => {
                let offset =
                    if *op == UnaryOp::Real { 0 } else { unit.types.size_of(lvalue.ty).unwrap_or(0) };
                &self.address(whole, true, assumes) + i128::from(offset)
            }
            ExprKind::Index { base, index } => {
                let (pointer, index) = pointer_and_index(unit, base, index);
                let start = self.pointer(pointer, assumes);
                let subscript = self.number(index);
                let subscript = self.without_wrapping(subscript, assumes);
                if is_used && let Some(array) = decayed_array(unit, pointer) {
                    self.note_in_bounds(array, &subscript);
                }
                self.advance(&start, &subscript, pointer)
            }
            ExprKind::Member { base, name, arrow } => {
                let start =
                    if *arrow { self.pointer(base, assumes) } else { self.address(base, true, assumes) };
                let record = syntax::record_of(unit, base, *arrow);
                record.into_iter().for_each(|record| self.note_layout(record));
                match record.and_then(|ty| unit.types.member_path(ty, name)) {
                    Some(path) => {
                        &start + i128::from(path.iter().map(|(_, field)| field.bit_offset / 8).sum::<u64>())
                    }
                    None => &start + &self.unknown(Scalar::WIDE, None),
                }
            }
            ExprKind::CompoundLiteral { to, list } => {
                let address: Poly = self.terms.address_of(self.whole.objects.of_literal(lvalue)).into();
                let place = Place::whole(address, to.ty, Node::Expr(lvalue));
                self.initialize(&place, list);
                place.address
            }
            ExprKind::Opaque(_) | ExprKind::Template(_) => {
                self.value(lvalue);
                self.unknown(Scalar::Pointer, None)
            }
            _ => self.temporary(lvalue),
        }
    }

    /// The address of a value with members, such as a struct that a call returns.
    fn temporary(&mut self, expr: &'p Expr) -> Poly {
        let value = self.value(expr);
        let anything = self.whole.pointers.anything.clone();
        let address = self.terms.unique(Atom::Fresh, self.scope(), Scalar::Pointer.range(), Some(anything));
        let place = Place::whole(address.into(), expr.ty, Node::Expr(expr));
        self.store(&place, &value);
        place.address
    }

    fn pointer(&mut self, pointer: &'p Expr, assumes: &mut Vec<CondId>) -> Poly {
        let address = match decayed_array(self.unit(), pointer) {
            Some(array) => self.address(array, true, assumes),
            None => self.number(pointer),
        };
        self.without_wrapping(address, assumes)
    }

    /// `pointer + count`, where `expr` is the pointer's expression.
    pub(super) fn advance(&mut self, pointer: &Poly, count: &Poly, expr: &'p Expr) -> Poly {
        let stride = self.size_of_pointee(expr);
        let moved = pointer + &(count * &stride);
        match self.terms.base(pointer) {
            _ if moved.is_tame() => moved,
            Some(base) => &Poly::from(base) + &self.unknown(Scalar::WIDE, None),
            None => self.unknown(Scalar::Pointer, None),
        }
    }

    pub(super) fn size_of_pointee(&mut self, pointer: &'p Expr) -> Poly {
        let types = &self.unit().types;
        match types.pointee(pointer.ty).map(|ty| (ty, types.resolve(ty))) {
            Some((_, Type::Void | Type::Function { .. })) | None => 1.into(),
            Some((ty, _)) => self.size_of(ty, pointer),
        }
    }

    /// The size of `ty`, which is the type of `expr` or a part of it.
    pub(super) fn size_of(&mut self, ty: TypeId, expr: &'p Expr) -> Poly {
        let types = &self.unit().types;
        match (types.size_of(ty), types.resolve(ty)) {
            (_, Type::Array { element, .. }) => &self.length(ty, expr) * &self.size_of(*element, expr),
            (Some(size), _) => {
                self.note_layout(ty);
                i128::from(size).into()
            }
            (None, _) => self.unknown(Scalar::WIDE, None),
        }
    }

    fn note_layout(&mut self, ty: TypeId) {
        if self.unit().types.record(ty).is_some() {
            self.trace.records.insert((self.frame().unit, ty));
        }
    }

    pub(super) fn variable_lengths(&self, ty: TypeId) -> usize {
        let types = &self.unit().types;
        let parts = std::iter::successors(Some(ty), |ty| types.pointee(*ty));
        parts.filter(|ty| matches!(types.resolve(*ty), Type::Array { length: Length::Variable, .. })).count()
    }

    pub(super) fn length(&mut self, array: TypeId, expr: &'p Expr) -> Poly {
        let length = match self.unit().types.resolve(array) {
            Type::Array { length: Length::Fixed(count), .. } => {
                Some(self.fixed_length(array, *count, expr).in_addresses)
            }
            Type::Array { length: Length::Variable, .. } => {
                self.variable_length(expr, self.variable_lengths(array) - 1)
            }
            _ => None,
        };
        length.unwrap_or_else(|| self.unknown(Scalar::WIDE, None))
    }

    /// A length in the type of `expr`, found where that type was written.
    fn variable_length(&mut self, expr: &'p Expr, from_inside: usize) -> Option<Poly> {
        let unit = self.unit();
        match &expr.bare().kind {
            ExprKind::Name(symbol) => {
                let object = self.object(*symbol);
                if self.is_local(object) || self.lengths.contains_key(&object) {
                    return self.lengths.get(&object)?.iter().rev().nth(from_inside).cloned();
                }
                Some(
                    self.terms
                        .atom(Atom::Length { object, from_inside }, Range { low: 1, high: 1 << 48 }, None)
                        .into(),
                )
            }
            ExprKind::Index { base: left, index: right }
            | ExprKind::Binary(ctree::BinaryOp::Add | ctree::BinaryOp::Sub, left, right) => {
                self.variable_length(pointer_and_index(unit, left, right).0, from_inside)
            }
            ExprKind::Unary(_, operand) => self.variable_length(operand, from_inside),
            ExprKind::Cast { to, .. } if to.lengths.len() == self.variable_lengths(to.ty) => {
                let length = to
                    .lengths
                    .iter()
                    .rev()
                    .nth(from_inside)
                    .filter(|it| !syntax::assigns(it) && !syntax::calls(it))?;
                Some(self.number(length))
            }
            _ => None,
        }
    }

    /// Drops the wrap-around of 32-bit arithmetic where a test on entry can show that there is none.
    pub(super) fn without_wrapping(&mut self, value: Poly, assumes: &mut Vec<CondId>) -> Poly {
        if !value.atoms().any(|atom| matches!(self.terms[atom].atom, Atom::Wrap(..))) {
            return value;
        }
        let plain = value.map_atoms(|atom| {
            let Atom::Wrap(inner, ty @ Scalar::Int { bits: 32, .. }) = self.terms[atom].atom.clone() else {
                return atom.into();
            };
            let is_regular = |atom: super::AtomId| {
                self.terms[atom].scope.is_none()
                    || matches!(self.terms[atom].atom, Atom::Counter(_) | Atom::Stepped(_))
            };
            let mut needs = Vec::new();
            let is_bounded = self.terms[atom].scope.is_some()
                && inner.atoms().all(is_regular)
                && [&inner + -ty.range().low, &-&inner + ty.range().high].iter().all(|slack| {
                    let Some(least) = self.terms.bound(slack, End::Low, None, Some(&mut needs)) else {
                        return false;
                    };
                    needs.push(self.terms.at_least_zero(least));
                    true
                });
            if !is_bounded || needs.contains(&CondId::FALSE) {
                return atom.into();
            }
            assumes.extend(needs.into_iter().filter(|cond| *cond != CondId::TRUE));
            inner
        });
        if plain.is_tame() { plain } else { value }
    }
}
