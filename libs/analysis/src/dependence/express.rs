//! Writes symbolic values back as C that is valid where the loop stands. `None` says that a value
//! cannot be written there, as when it needs a name that is out of scope.
//!
//! Arithmetic is done in `long`, so that it does not overflow where the program's own does not.

use super::context::Context;
use crate::constants::ConstantScope;
use crate::symbolic::{Atom, AtomId, Cond, CondId, LevelId, Operation, Poly, Scalar, Scope};
use crate::whole::ObjectId;
use ctree::facts::Extent;
use ctree::{BinaryOp, Expr, ExprKind, Length, Templates, Type, TypeId, UnaryOp, WrittenType, build};

const TEMPLATES: Templates = Templates(include_str!("../../templates/guards.c"));

const MOST_CONJUNCTS: usize = 12;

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
            ..0 => build::unary(UnaryOp::Negate, self.number(-value)),
            _ => self.node(ExprKind::Integer { value, spelling: Some(value.to_string()) }),
        }
    }

    fn binary(&self, op: BinaryOp, left: Expr, right: Expr) -> Expr {
        build::binary(op, left, right).typed(self.long)
    }

    fn choice(&self, condition: Expr, then: Expr, otherwise: Expr) -> Expr {
        build::conditional(condition, then, otherwise).typed(self.long)
    }

    fn cast(&self, ty: Scalar, value: Expr) -> Expr {
        build::cast(type_name(ty), value).typed(self.long)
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
            is_narrowed: false,
        })
    }

    /// An integer, with the positive terms first.
    pub fn express(&self, poly: &Poly) -> Option<Expr> {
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
            let term = self.product(monomial, coefficient.abs(), needs_width)?;
            sum = Some(match sum {
                None if coefficient < 0 => self.node(ExprKind::Unary(UnaryOp::Negate, Box::new(term))),
                None => term,
                Some(sum) if coefficient < 0 => self.binary(BinaryOp::Sub, sum, term),
                Some(sum) => self.binary(BinaryOp::Add, sum, term),
            });
        }
        Some(sum.unwrap_or_else(|| self.number(0)))
    }

    /// With `needs_width`, the first factor is a `long`, and so the product is too.
    fn product(&self, atoms: &[AtomId], coefficient: i128, needs_width: bool) -> Option<Expr> {
        if coefficient > i64::MAX.into() {
            return None;
        }
        let mut factors = Vec::new();
        for (at, atom) in atoms.iter().enumerate() {
            let (value, ty) = self.express_atom(*atom)?;
            let is_unsigned = matches!(ty, Scalar::Int { bits: 32.., signed: false });
            let needs_cast = at == 0 && needs_width || is_unsigned || self.cx.terms.is_pointer(*atom);
            factors.push(if needs_cast && ty != Scalar::WIDE { self.widened(value) } else { value });
        }
        if coefficient != 1 || atoms.is_empty() {
            factors.push(self.number(coefficient));
        }
        factors.into_iter().reduce(|product, factor| self.binary(BinaryOp::Mul, product, factor))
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
        Some(match &info.atom {
            Atom::Address(object) => (self.address(*object)?, Scalar::Pointer),
            Atom::Load { address, ty } => (self.lvalue(address, *ty)?, *ty),
            Atom::Counter(level) => (self.word(self.counter_name(*level)?), Scalar::WIDE),
            Atom::Length { object, from_inside } => (self.length(*object, *from_inside)?, Scalar::WIDE),
            Atom::Named(constant) if constant.scope == ConstantScope::Loop => {
                let is_int = info.range.low < 0 && info.range.high <= i32::MAX.into();
                let ty = if is_int { Scalar::INT } else { Scalar::Int { bits: 64, signed: false } };
                (self.word(&constant.operand()), ty)
            }
            Atom::Floor(dividend, divisor) => {
                (self.floor(dividend, *divisor, info.range.low < 0)?, Scalar::INT)
            }
            Atom::Modulo(dividend, modulus) => (self.modulo(dividend, *modulus)?, Scalar::INT),
            Atom::Wrap(value, ty) => (self.cast(*ty, self.express(value)?), *ty),
            Atom::Rem(dividend, divisor, ty) => {
                let operands = [(dividend.clone(), *ty), (divisor.clone(), *ty)];
                (self.operation(&Operation::Binary(BinaryOp::Rem), &operands, *ty)?, *ty)
            }
            Atom::Select(cond, then, otherwise) => {
                if info.targets.is_some() || then.atoms().chain(otherwise.atoms()).any(|it| self.is_float(it))
                {
                    return None;
                }
                (
                    self.choice(self.express_cond(*cond)?, self.express(then)?, self.express(otherwise)?),
                    Scalar::INT,
                )
            }
            Atom::Apply { operation, operands, ty } => (self.operation(operation, operands, *ty)?, *ty),
            Atom::Named(_) | Atom::Stepped(_) | Atom::Fresh(_) | Atom::Unknown(_) => return None,
        })
    }

    fn word(&self, word: &str) -> Expr {
        build::word(word).typed(self.long)
    }

    /// Division that rounds down, where C's rounds towards zero.
    fn floor(&self, dividend: &Poly, divisor: i128, may_be_negative: bool) -> Option<Expr> {
        if divisor.count_ones() == 1 {
            let count = self.number(divisor.ilog2().into());
            return Some(self.binary(BinaryOp::Shr, self.express_wide(dividend)?, count));
        }
        let quotient =
            |dividend: &Poly| Some(self.binary(BinaryOp::Div, self.express(dividend)?, self.number(divisor)));
        if !may_be_negative {
            return quotient(dividend);
        }
        let is_positive = self.binary(BinaryOp::Ge, self.express(dividend)?, self.number(0));
        Some(self.choice(is_positive, quotient(dividend)?, quotient(&(dividend + (1 - divisor)))?))
    }

    /// The remainder that is never negative.
    fn modulo(&self, dividend: &Poly, modulus: i128) -> Option<Expr> {
        let remainder = |value| self.binary(BinaryOp::Rem, value, self.number(modulus));
        let positive =
            self.binary(BinaryOp::Add, remainder(self.express_wide(dividend)?), self.number(modulus));
        Some(remainder(positive))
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
                let may_be_minus_one = matches!(ty, Scalar::Int { signed: true, .. })
                    && self.cx.terms.plain_range(&operands[1].0).low < 0;
                self.division_without_trap(*op, [operand(0)?, operand(1)?], ty, may_be_minus_one)
            }
            Operation::Binary(op) => self.binary(*op, operand(0)?, operand(1)?),
            Operation::Unary(op) => self.node(ExprKind::Unary(*op, Box::new(operand(0)?))),
            Operation::Convert
                if ty.is_float()
                    && operands[0].0.as_constant().is_some_and(|it| (0..1 << 20).contains(&it)) =>
            {
                self.cast(ty, self.express(&operands[0].0)?)
            }
            Operation::Convert => self.cast(ty, operand(0)?),
            Operation::Constant(text) => self.node(ExprKind::Float(text.clone())),
            Operation::Call(name) if name == "strlen" => {
                let callee = self.word("__builtin_strlen");
                self.node(ExprKind::Call {
                    callee: Box::new(callee),
                    arguments: vec![self.express_atom(operands[0].0.as_atom()?)?.0],
                })
            }
            Operation::Call(_) => return None,
        })
    }

    fn division_without_trap(
        &self,
        op: BinaryOp,
        [dividend, divisor]: [Expr; 2],
        ty: Scalar,
        may_be_minus_one: bool,
    ) -> Expr {
        let divided = self.binary(op, dividend.clone(), divisor.clone());
        let result = self.choice(divisor.clone(), divided, self.number(0));
        if !may_be_minus_one {
            return result;
        }
        // The least number divided by -1 traps too.
        let by_minus_one = if op == BinaryOp::Div {
            let wide = self.cast(Scalar::Int { bits: 64, signed: false }, dividend);
            self.cast(ty, self.node(ExprKind::Unary(UnaryOp::Negate, Box::new(wide))))
        } else {
            self.number(0)
        };
        self.choice(self.binary(BinaryOp::Eq, divisor, self.number(-1)), by_minus_one, result)
    }

    pub fn express_cond(&self, cond: CondId) -> Option<Expr> {
        self.express_signed(cond, true)
    }

    /// `poly op 0`, with the negative terms and the constant moved to the right.
    fn comparison(&self, op: BinaryOp, poly: &Poly) -> Option<Expr> {
        let positive = poly.filter(|monomial| {
            !monomial.is_empty() && poly.terms().any(|(it, coefficient)| it == monomial && coefficient > 0)
        });
        let left = self.express(&positive)?;
        let right = self.express(&(&positive - poly))?;
        Some(if matches!(left.kind, ExprKind::Integer { .. }) {
            self.binary(op.swapped(), right, left)
        } else {
            self.binary(op, left, right)
        })
    }

    /// The condition if `holds`, else its negation.
    pub fn express_signed(&self, cond: CondId, holds: bool) -> Option<Expr> {
        match &self.cx.terms[cond] {
            Cond::Always => Some(self.number(holds.into())),
            Cond::AtLeastZero(poly) if poly.constant_part() == -1 => {
                self.comparison(if holds { BinaryOp::Gt } else { BinaryOp::Le }, &(poly + 1))
            }
            Cond::AtLeastZero(poly) => self.comparison(if holds { BinaryOp::Ge } else { BinaryOp::Lt }, poly),
            Cond::Zero(poly) => match poly.as_atom() {
                Some(atom) if holds => {
                    Some(self.node(ExprKind::Unary(UnaryOp::Not, Box::new(self.express_atom(atom)?.0))))
                }
                Some(atom) => Some(self.binary(BinaryOp::Ne, self.express_atom(atom)?.0, self.number(0))),
                None => self.comparison(if holds { BinaryOp::Eq } else { BinaryOp::Ne }, poly),
            },
            Cond::Not(inner) => self.express_signed(*inner, !holds),
            Cond::All(parts) if parts.len() > MOST_CONJUNCTS => None,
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
        if let Some(pointer) = self.cx.shown.get(&object) {
            return Some(self.word(pointer));
        }
        if self.cx.whole.objects[object].storage() == Some(ctree::Storage::Register) {
            return None;
        }
        let name = self.name(object)?;
        let decays = self.cx.site.unit.types.is_array(name.ty) || self.cx.whole.objects[object].is_function();
        Some(if decays { name } else { self.node(ExprKind::Unary(UnaryOp::AddressOf, Box::new(name))) })
    }

    pub fn express_pointer(&self, base: AtomId) -> Option<Expr> {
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
        if *address == base.into()
            && self.cx.terms.object_at(base).is_some_and(|it| self.cx.shown.contains_key(&it))
        {
            return Some(TEMPLATES.expr(
                "pointed_to",
                self.long,
                &[("type", type_name(ty).into()), ("base", self.express_pointer(base)?.into())],
            ));
        }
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
        // A row's length that is a name would be taken for a part of the subscript.
        if types.is_array(element)
            && offset.atoms().any(|it| matches!(self.cx.terms[it].atom, Atom::Named(_)))
        {
            return None;
        }
        let mut index = Poly::default();
        // A diagonal steps by a row and an element, and must not come out as one long subscript.
        for (monomial, bytes) in offset.terms().filter(|(monomial, _)| !monomial.is_empty()) {
            let elements = (bytes.abs() + (size - 1) / 2) / size * bytes.signum();
            if elements != 0 && (bytes % size == 0 || types.is_array(element)) {
                index.add_term(monomial.clone(), elements);
            }
        }
        let is_settled = (offset - &(&index * size)).as_constant().is_some();
        let bytes = offset.constant_part();
        let index = &index + if is_settled { bytes.div_euclid(size) } else { bytes / size };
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
        let mut fields = types.record(record)?.fields.iter().rev().filter(|field| field.bit_width.is_none());
        fields.find_map(|field| {
            let inside = offset + -i128::from(field.bit_offset / 8);
            let size = types.size_of(field.ty).map_or(i128::MAX, i128::from);
            if !(0..size).contains(&inside.constant_part()) {
                return None;
            }
            if field.name.is_empty() {
                return self.descend_member(base, field.ty, arrow, &inside, ty);
            }
            let member = ExprKind::Member { base: Box::new(base.clone()), name: field.name.clone(), arrow };
            self.descend(Expr::new(member, field.ty), &inside, ty)
        })
    }
}
