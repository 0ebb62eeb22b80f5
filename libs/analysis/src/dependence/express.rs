//! Writes symbolic values back as C that is valid where the loop stands.
//!
//! Arithmetic is done in `long`, so that it does not overflow where the program's own does not.

use super::context::Context;
use crate::symbolic::{Atom, AtomId, Cond, CondId, LevelId, Operation, Poly, Scalar, Scope};
use crate::whole::ObjectId;
use ctree::facts::Extent;
use ctree::{BinaryOp, Expr, ExprKind, Length, Templates, Type, TypeId, UnaryOp, WrittenType};

const TEMPLATES: Templates = Templates(include_str!("../../templates/guards.c"));

fn type_name(ty: Scalar) -> &'static str {
    match ty {
        Scalar::Bool => "_Bool",
        Scalar::Pointer => "void *",
        Scalar::Float { bytes: 4 } => "float",
        Scalar::Float { bytes: 8 } => "double",
        Scalar::Float { .. } => "long double",
        Scalar::Int { bits, signed } => {
            let names = [
                ["unsigned char", "signed char"],
                ["unsigned short", "short"],
                ["unsigned", "int"],
                ["unsigned long", "long"],
            ];
            names[(bits / 8).ilog2() as usize][usize::from(signed)]
        }
    }
}

pub struct Expresser<'c, 'a, 'p> {
    cx: &'c Context<'a, 'p>,
    long: TypeId,
    /// The innermost loop whose counter an expression may use.
    walked: Scope,
}

impl<'c, 'a, 'p> Expresser<'c, 'a, 'p> {
    /// For values that are known before the first iteration.
    pub fn on_entry(cx: &'c Context<'a, 'p>) -> Self {
        Expresser::inside(cx, None)
    }

    /// For values in an inspector, which has counters for the loops up to `walked`.
    pub fn inside(cx: &'c Context<'a, 'p>, walked: Scope) -> Self {
        Expresser { cx, long: cx.scope.unit.long, walked }
    }

    fn node(&self, kind: ExprKind) -> Expr {
        Expr::new(kind, self.long)
    }

    fn number(&self, value: i128) -> Expr {
        match value {
            ..0 => self.node(ExprKind::Unary(UnaryOp::Negate, Box::new(self.number(-value)))),
            _ => self.node(ExprKind::Integer { value, spelling: Some(value.to_string()) }),
        }
    }

    fn binary(&self, op: BinaryOp, left: Expr, right: Expr) -> Expr {
        self.node(ExprKind::Binary(op, Box::new(left), Box::new(right)))
    }

    fn choice(&self, condition: Expr, then: Expr, otherwise: Expr) -> Expr {
        self.node(ExprKind::Conditional {
            condition: Box::new(condition),
            then: Some(Box::new(then)),
            otherwise: Box::new(otherwise),
        })
    }

    fn cast(&self, ty: Scalar, value: Expr) -> Expr {
        TEMPLATES.expr("cast", self.long, &[("type", type_name(ty).into()), ("value", value.into())])
    }

    fn widened(&self, value: Expr) -> Expr {
        self.node(ExprKind::Cast { to: WrittenType::plain(self.long), operand: Box::new(value) })
    }

    /// `None` if the loop lies deeper than an inspector goes.
    pub fn counter_name(&self, level: LevelId) -> Option<&str> {
        let depth =
            self.cx.trace.work.get(&level).map_or(0, |(path, _)| self.cx.terms.levels_of(*path).len() - 1);
        self.cx.scope.unit.counters.get(depth).map(String::as_str)
    }

    pub fn extent(&self, base: AtomId, start: &Poly, end: &Poly) -> Option<Extent> {
        Some(Extent {
            base: self.express_pointer(base)?,
            start: self.express(start)?,
            end: self.express(end)?,
        })
    }

    /// An integer. It may use the counters of the loops up to `self.walked`.
    pub fn express(&self, poly: &Poly) -> Option<Expr> {
        let terms = &self.cx.terms;
        let is_alone = poly.as_atom().is_some();
        let mut parts: Vec<_> = poly.terms().collect();
        parts.sort_by_key(|(monomial, coefficient)| (*coefficient < 0, monomial.is_empty()));
        let mut sum: Option<Expr> = None;
        for (monomial, coefficient) in parts {
            let needs_width = !is_alone
                && (sum.is_none()
                    || monomial.len() > 1
                    || coefficient.abs() != 1
                    || poly.constant_part() > 0 && coefficient < 0);
            let mut factors = Vec::new();
            for (at, atom) in monomial.iter().enumerate() {
                let (value, ty) = self.express_atom(*atom)?;
                let is_unsigned = matches!(ty, Scalar::Int { bits: 32.., signed: false });
                factors.push(
                    if ty != Scalar::WIDE
                        && (at == 0 && needs_width || is_unsigned || terms.is_pointer(*atom))
                    {
                        self.widened(value)
                    } else {
                        value
                    },
                );
            }
            if coefficient.abs() > i64::MAX.into() {
                return None;
            }
            factors.extend(
                (coefficient.abs() != 1 || monomial.is_empty()).then(|| self.number(coefficient.abs())),
            );
            let term =
                factors.into_iter().reduce(|product, factor| self.binary(BinaryOp::Mul, product, factor))?;
            sum = Some(match sum {
                None if coefficient < 0 => self.node(ExprKind::Unary(UnaryOp::Negate, Box::new(term))),
                None => term,
                Some(sum) => {
                    self.binary(if coefficient < 0 { BinaryOp::Sub } else { BinaryOp::Add }, sum, term)
                }
            });
        }
        Some(sum.unwrap_or_else(|| self.number(0)))
    }

    fn express_wide(&self, poly: &Poly) -> Option<Expr> {
        self.express(poly).map(|value| {
            if poly.as_atom().is_some() && value.ty != self.long { self.widened(value) } else { value }
        })
    }

    /// With the type that the expression has in C, or `INT` for one that may be as narrow as that.
    fn express_atom(&self, atom: AtomId) -> Option<(Expr, Scalar)> {
        let info = &self.cx.terms[atom];
        if info.scope > self.walked {
            return None;
        }
        let word = |word: &str| {
            (!word.is_empty()).then(|| TEMPLATES.expr("word", self.long, &[("word", word.into())]))
        };
        Some(match &info.atom {
            Atom::Address(object) => (self.address(*object)?, Scalar::Pointer),
            Atom::Load { address, ty } => (self.lvalue(address, *ty)?, *ty),
            Atom::Counter(level) => (word(self.counter_name(*level)?)?, Scalar::WIDE),
            Atom::Length { object, from_inside } => (self.length(*object, *from_inside)?, Scalar::WIDE),
            Atom::Macro(name) => (
                word(name)?,
                if info.range.low < 0 && info.range.high <= i32::MAX.into() {
                    Scalar::INT
                } else {
                    Scalar::Int { bits: 64, signed: false }
                },
            ),
            Atom::Floor(dividend, divisor) if divisor.count_ones() == 1 => (
                self.binary(BinaryOp::Shr, self.express_wide(dividend)?, self.number(divisor.ilog2().into())),
                Scalar::INT,
            ),
            Atom::Floor(dividend, divisor) => {
                let quotient = |dividend: &Poly| {
                    Some(self.binary(BinaryOp::Div, self.express(dividend)?, self.number(*divisor)))
                };
                let is_positive = self.binary(BinaryOp::Ge, self.express(dividend)?, self.number(0));
                (
                    if info.range.low >= 0 {
                        quotient(dividend)?
                    } else {
                        self.choice(is_positive, quotient(dividend)?, quotient(&(dividend + (1 - divisor)))?)
                    },
                    Scalar::INT,
                )
            }
            Atom::Modulo(dividend, modulus) => {
                let remainder = |value| self.binary(BinaryOp::Rem, value, self.number(*modulus));
                (
                    remainder(self.binary(
                        BinaryOp::Add,
                        remainder(self.express_wide(dividend)?),
                        self.number(*modulus),
                    )),
                    Scalar::INT,
                )
            }
            Atom::Wrap(value, ty) => (self.cast(*ty, self.express(value)?), *ty),
            Atom::Rem(dividend, divisor, ty) => (
                self.operation(
                    &Operation::Binary(BinaryOp::Rem),
                    &[(dividend.clone(), *ty), (divisor.clone(), *ty)],
                    *ty,
                )?,
                *ty,
            ),
            Atom::Select(..) if info.targets.is_some() => return None,
            Atom::Select(cond, then, otherwise) => {
                let is_float =
                    [then, otherwise].iter().flat_map(|side| side.atoms()).any(|it| self.is_float(it));
                (
                    self.choice(
                        self.express_cond(*cond)?,
                        self.express(then)?,
                        self.express(otherwise).filter(|_| !is_float)?,
                    ),
                    Scalar::INT,
                )
            }
            Atom::Apply { operation, operands, ty } => (self.operation(operation, operands, *ty)?, *ty),
            Atom::Stepped(_) | Atom::Fresh(_) | Atom::Unknown(_) => return None,
        })
    }

    fn is_float(&self, atom: AtomId) -> bool {
        match &self.cx.terms[atom].atom {
            Atom::Load { ty, .. } | Atom::Apply { ty, .. } => ty.is_float(),
            Atom::Select(_, then, _) => then.atoms().any(|it| self.is_float(it)),
            _ => false,
        }
    }

    fn operation(&self, operation: &Operation, operands: &[(Poly, Scalar)], ty: Scalar) -> Option<Expr> {
        let operand = |at: usize| {
            let (value, ty) = operands.get(at)?;
            let own = value
                .as_atom()
                .and_then(|atom| self.express_atom(atom))
                .filter(|(_, own)| own == ty && *own != Scalar::INT);
            match own {
                Some((value, _))
                    if *ty == Scalar::Pointer && *operation == Operation::Binary(BinaryOp::Sub) =>
                {
                    Some(self.widened(value))
                }
                Some((value, _)) => Some(value),
                None => Some(self.cast(*ty, self.express(value)?)),
            }
        };
        Some(match operation {
            // The program may divide only where it has seen that it can.
            Operation::Binary(op @ (BinaryOp::Div | BinaryOp::Rem))
                if !ty.is_float() && operands[1].0.as_constant().is_none_or(|it| it == 0 || it == -1) =>
            {
                let result =
                    self.choice(operand(1)?, self.binary(*op, operand(0)?, operand(1)?), self.number(0));
                if matches!(ty, Scalar::Int { signed: true, .. })
                    && self.cx.terms.plain_range(&operands[1].0).low < 0
                {
                    // The least number divided by -1 traps too.
                    let by_minus_one = match op {
                        BinaryOp::Div => {
                            let wide = self.cast(Scalar::Int { bits: 64, signed: false }, operand(0)?);
                            self.cast(ty, self.node(ExprKind::Unary(ctree::UnaryOp::Negate, Box::new(wide))))
                        }
                        _ => self.number(0),
                    };
                    self.choice(self.binary(BinaryOp::Eq, operand(1)?, self.number(-1)), by_minus_one, result)
                } else {
                    result
                }
            }
            Operation::Binary(op) => self.binary(*op, operand(0)?, operand(1)?),
            Operation::Unary(op) => self.node(ExprKind::Unary(*op, Box::new(operand(0)?))),
            Operation::Convert => self.cast(ty, operand(0)?),
            Operation::Constant(text) => self.node(ExprKind::Float(text.clone())),
            Operation::Call(name) if name == "strlen" => {
                let callee = TEMPLATES.expr("word", self.long, &[("word", "__builtin_strlen".into())]);
                self.node(ExprKind::Call {
                    callee: Box::new(callee),
                    arguments: vec![self.express_atom(operands[0].0.as_atom()?)?.0],
                })
            }
            Operation::Call(_) => return None,
        })
    }

    pub fn express_cond(&self, cond: CondId) -> Option<Expr> {
        self.express_signed(cond, true)
    }

    fn express_signed(&self, cond: CondId, holds: bool) -> Option<Expr> {
        let compare = |op: BinaryOp, poly: &Poly| {
            let left = poly.filter(|monomial| {
                !monomial.is_empty()
                    && poly.terms().any(|(it, coefficient)| it == monomial && coefficient > 0)
            });
            let (left, right) = (self.express(&left)?, self.express(&(&left - poly))?);
            Some(if matches!(left.kind, ExprKind::Integer { .. }) {
                self.binary(op.swapped(), right, left)
            } else {
                self.binary(op, left, right)
            })
        };
        match &self.cx.terms[cond] {
            Cond::Always => Some(self.number(holds.into())),
            Cond::AtLeastZero(poly) if poly.constant_part() == -1 => {
                compare(if holds { BinaryOp::Gt } else { BinaryOp::Le }, &(poly + 1))
            }
            Cond::AtLeastZero(poly) => compare(if holds { BinaryOp::Ge } else { BinaryOp::Lt }, poly),
            Cond::Zero(poly) => match poly.as_atom() {
                Some(atom) if holds => {
                    Some(self.node(ExprKind::Unary(UnaryOp::Not, Box::new(self.express_atom(atom)?.0))))
                }
                Some(atom) => Some(self.binary(BinaryOp::Ne, self.express_atom(atom)?.0, self.number(0))),
                None => compare(if holds { BinaryOp::Eq } else { BinaryOp::Ne }, poly),
            },
            Cond::Not(inner) => self.express_signed(*inner, !holds),
            Cond::All(parts) if parts.len() > 12 => None,
            Cond::All(parts) => {
                let parts: Option<Vec<Expr>> =
                    parts.iter().map(|part| self.express_signed(*part, holds)).collect();
                parts?.into_iter().reduce(|all, part| {
                    self.binary(if holds { BinaryOp::And } else { BinaryOp::Or }, all, part)
                })
            }
        }
    }

    fn name(&self, object: ObjectId) -> Option<Expr> {
        let symbol = self.cx.scope.visible(object)?;
        Some(Expr::new(ExprKind::Name(symbol), self.cx.site.unit.symbols[symbol].ty))
    }

    fn address(&self, object: ObjectId) -> Option<Expr> {
        let name = self
            .name(object)
            .filter(|_| self.cx.whole.objects[object].storage() != Some(ctree::Storage::Register))?;
        let decays = self.cx.site.unit.types.is_array(name.ty) || self.cx.whole.objects[object].is_function();
        Some(if decays { name } else { self.node(ExprKind::Unary(UnaryOp::AddressOf, Box::new(name))) })
    }

    fn express_pointer(&self, base: AtomId) -> Option<Expr> {
        self.express_atom(base).map(|(pointer, _)| pointer)
    }

    fn element(&self, array: Expr, index: Expr) -> Option<Expr> {
        let ty = self.cx.site.unit.types.pointee(array.ty)?;
        Some(Expr::new(ExprKind::Index { base: Box::new(array), index: Box::new(index) }, ty))
    }

    fn length(&self, object: ObjectId, from_inside: usize) -> Option<Expr> {
        let parts =
            std::iter::successors(self.name(object), |outer| self.element(outer.clone(), self.number(0)));
        let is_variable = |part: &Expr| {
            matches!(self.cx.site.unit.types.resolve(part.ty), Type::Array { length: Length::Variable, .. })
        };
        let array = parts.filter(is_variable).collect::<Vec<_>>().into_iter().rev().nth(from_inside)?;
        let element = self.element(array.clone(), self.number(0))?;
        Some(TEMPLATES.expr("length", self.long, &[("array", array.into()), ("element", element.into())]))
    }

    /// The scalar at an address, by subscripts and members.
    pub fn typed_lvalue(&self, address: &Poly, ty: Scalar) -> Option<Expr> {
        let base = self.cx.terms.base(address)?;
        let offset = address - &base.into();
        match self.cx.terms.object_at(base) {
            Some(object) => self.descend(self.name(object)?, &offset, ty),
            None => self.descend_element(self.express_pointer(base)?, &offset, ty),
        }
    }

    /// The same or, where the types do not lead there, by a cast.
    fn lvalue(&self, address: &Poly, ty: Scalar) -> Option<Expr> {
        if let Some(typed) = self.typed_lvalue(address, ty) {
            return Some(typed);
        }
        let base = self.cx.terms.base(address)?;
        let holes = [
            ("type", type_name(ty).into()),
            ("base", self.express_pointer(base)?.into()),
            ("offset", self.express(&(address - &base.into()))?.into()),
        ];
        Some(TEMPLATES.expr("bytes", self.long, &holes))
    }

    fn descend(&self, lvalue: Expr, offset: &Poly, ty: Scalar) -> Option<Expr> {
        let types = &self.cx.site.unit.types;
        if types.is_array(lvalue.ty) {
            return self.descend_element(lvalue, offset, ty);
        }
        match types.record(lvalue.ty) {
            Some(_) => self.descend_member(&lvalue, lvalue.ty, false, offset, ty),
            None => {
                (*offset == Poly::default() && Scalar::of(types, lvalue.ty) == Some(ty)).then_some(lvalue)
            }
        }
    }

    fn descend_element(&self, array: Expr, offset: &Poly, ty: Scalar) -> Option<Expr> {
        let types = &self.cx.site.unit.types;
        let element = types.pointee(array.ty)?;
        let size = i128::from(types.size_of(element).filter(|size| *size > 0)?);
        let mut index = Poly::default();
        // A diagonal steps by a row and an element, and must not come out as one long subscript.
        for (monomial, bytes) in offset.terms().filter(|(monomial, _)| !monomial.is_empty()) {
            let elements = (bytes.abs() + (size - 1) / 2) / size * bytes.signum();
            if elements != 0 && (bytes % size == 0 || types.is_array(element)) {
                index.add_term(monomial.clone(), elements);
            }
        }
        let is_settled = (offset - &(&index * size)).as_constant().is_some();
        let index = &index
            + if is_settled {
                offset.constant_part().div_euclid(size)
            } else {
                offset.constant_part() / size
            };
        let inside = offset - &(&index * size);
        if index == Poly::default() && types.record(element).is_some() {
            return self.descend_member(&array, element, true, &inside, ty);
        }
        self.descend(self.element(array, self.express(&index)?)?, &inside, ty)
    }

    fn descend_member(
        &self,
        base: &Expr,
        record: TypeId,
        arrow: bool,
        offset: &Poly,
        ty: Scalar,
    ) -> Option<Expr> {
        let types = &self.cx.site.unit.types;
        types.record(record)?.fields.iter().rev().filter(|field| field.bit_width.is_none()).find_map(
            |field| {
                let inside = offset + -i128::from(field.bit_offset / 8);
                if !(0..types.size_of(field.ty).map_or(i128::MAX, i128::from))
                    .contains(&inside.constant_part())
                {
                    return None;
                }
                if field.name.is_empty() {
                    return self.descend_member(base, field.ty, arrow, &inside, ty);
                }
                self.descend(
                    Expr::new(
                        ExprKind::Member { base: Box::new(base.clone()), name: field.name.clone(), arrow },
                        field.ty,
                    ),
                    &inside,
                    ty,
                )
            },
        )
    }
}
