//! Where subscripts, `*`, `&`, `->` and arithmetic on pointers lead, once arrays have one dimension.

use super::arrays::{Flattener, has_size};
use super::{Pass, build};
use crate::check::safe_name;
use crate::operators::Target;
use crate::print::datatype;
use crate::source::Located;
use crate::tree::{Expr, ExprKind, Meaning};
use crate::types::{BOOL, CHAR, INT, LONG, Type};

/// So many elements from the start of an array of one dimension, or from a pointer.
struct Address {
    base: Expr,
    offset: Option<Expr>,
}

impl Address {
    fn of(base: Expr) -> Address {
        Address { base, offset: None }
    }

    fn plus(self, distance: Expr) -> Address {
        let offset = match self.offset {
            _ if matches!(distance.kind, ExprKind::Integer(0, _)) => self.offset,
            Some(offset) => Some(build::arithmetic("+", offset, distance)),
            None => Some(distance),
        };
        Address { base: self.base, offset }
    }

    fn pointer(self) -> Expr {
        let ty =
            if self.base.ty.is_array() { self.base.ty.row().clone().pointer() } else { self.base.ty.clone() };
        let start = build::convert(self.base, &ty);
        match self.offset {
            Some(offset) => Expr { ty, ..Expr::binary("+", start, offset) },
            None => start,
        }
    }
}

impl Flattener<'_> {
    /// Where an array starts, or a pointer points.
    fn address(&mut self, it: &Expr) -> Located<Address> {
        let is_array = it.ty.is_array();
        Ok(match &it.kind {
            _ if it.ty == Type::Text => Address::of(build::convert(self.value(it)?, &CHAR.pointer())),
            ExprKind::Meant(Meaning::Variable(_), _) if is_array => {
                Address::of(Expr { ty: self.flat_type(&it.ty)?, ..it.clone() })
            }
            ExprKind::Member(base, field) if is_array => Address::of(self.member(base, field, &it.ty)?),
            ExprKind::Index(both) if is_array => self.moved(&both[0], "+", &both[1])?,
            ExprKind::Unary(operator, pointer) if is_array && operator == "*" => self.address(pointer)?,
            ExprKind::Choice(all) if is_array => {
                let choice = [self.value(&all[0])?, self.pointer(&all[1])?, self.pointer(&all[2])?];
                Address::of(Expr {
                    ty: choice[1].ty.clone(),
                    kind: ExprKind::Choice(Box::new(choice)),
                    at: it.at,
                })
            }
            _ if is_array => return self.target.lacks("an array that is no variable's", it.at),
            ExprKind::Binary(operator, both) if operator == "+" || operator == "-" => match &**both {
                [pointer, distance] if distance.ty.is_number() => self.moved(pointer, operator, distance)?,
                [distance, pointer] => self.moved(pointer, operator, distance)?,
            },
            _ => Address::of(self.value(it)?),
        })
    }

    fn pointer(&mut self, it: &Expr) -> Located<Expr> {
        Ok(self.address(it)?.pointer())
    }

    fn moved(&mut self, start: &Expr, sign: &str, distance: &Expr) -> Located<Address> {
        let Some(row) = start.ty.element().filter(has_size) else {
            return self.target.lacks("arithmetic on this pointer", start.at);
        };
        let start = self.address(start)?;
        let distance = self.scaled(distance, &row)?;
        Ok(start.plus(if sign == "-" { build::negate(distance) } else { distance }))
    }

    /// So many of `row`, in elements that are no arrays.
    pub fn scaled(&mut self, count: &Expr, row: &Type) -> Located<Expr> {
        let count = self.value(count)?;
        // No array of Java's has more elements than an `int` can count.
        let may_overflow = row.is_array() && self.target != Target::Java;
        let ty = if count.ty.common(&INT) != INT || may_overflow { LONG } else { INT };
        Ok(match count.kind {
            ExprKind::Integer(0, _) => count,
            _ if row.is_array() => build::arithmetic("*", build::convert(count, &ty), self.count(row)?),
            _ => build::convert(count, &ty),
        })
    }

    /// How many elements an array has in all.
    pub fn count(&mut self, ty: &Type) -> Located<Expr> {
        if let Some(count) = ty.count() {
            return Ok(build::integer(count));
        }
        let lengths = ty.lengths().into_iter().map(|it| Ok(build::convert(self.value(it)?, &LONG)));
        let lengths = lengths.collect::<Located<Vec<_>>>()?.into_iter();
        Ok(lengths.reduce(|all, next| build::arithmetic("*", all, next)).unwrap_or_else(|| build::integer(0)))
    }

    /// `base[index]`, or with no index `*base`.
    pub fn element(&mut self, base: &Expr, index: Option<&Expr>) -> Located<Expr> {
        if matches!(base.ty.element(), Some(Type::Function(..))) {
            return self.value(base);
        }
        let address = self.moved(base, "+", index.unwrap_or(&build::integer(0)))?;
        Ok(build::element(address.base, address.offset.unwrap_or_else(|| build::integer(0))))
    }

    pub fn member(&mut self, base: &Expr, field: &str, ty: &Type) -> Located<Expr> {
        let (record, name) = match field.strip_prefix("->") {
            Some(name) => (self.element(base, None)?, name),
            None => (self.value(base)?, field.trim_start_matches('.')),
        };
        let kind = ExprKind::Member(Box::new(record), format!(".{}", safe_name(name)));
        Ok(Expr { kind, ty: self.flat_type(ty)?, at: base.at })
    }

    /// Only a variable or a field that is no array keeps its `&`.
    pub fn address_of(&mut self, place: &Expr) -> Located<Expr> {
        match &place.kind {
            _ if place.ty.is_array() || matches!(place.ty, Type::Function(..)) => self.pointer(place),
            ExprKind::Index(both) => Ok(self.moved(&both[0], "+", &both[1])?.pointer()),
            ExprKind::Unary(operator, pointer) if operator == "*" => self.pointer(pointer),
            ExprKind::Meant(Meaning::Variable(_), _) | ExprKind::Member(..) => {
                let place = self.value(place)?;
                Ok(Expr { ty: place.ty.clone().pointer(), ..Expr::unary("&", place) })
            }
            _ => self.target.lacks("the address of this", place.at),
        }
    }

    /// Arithmetic or a comparison with an address in it.
    pub fn of_addresses(&mut self, it: &Expr, operator: &str, [left, right]: &[Expr; 2]) -> Located<Expr> {
        if it.ty.is_pointer() {
            return self.pointer(it);
        }
        if left.ty == Type::Text && right.ty == Type::Text {
            return self.target.lacks("comparing texts", it.at);
        }
        let row = left.ty.element().unwrap_or(Type::Void);
        let [left, right] = match [self.pointer(left)?, self.pointer(right)?] {
            [other, null] if null.kind == ExprKind::Null => [other.clone(), build::null(&other.ty, it.at)],
            [null, other] if null.kind == ExprKind::Null => [build::null(&other.ty, it.at), other],
            [left, right] if left.ty == right.ty => [left, right],
            both => both.map(|it| build::convert(it, &Type::Void.pointer())),
        };
        if it.ty == BOOL {
            return Ok(build::compare(operator, left, right));
        }
        if !has_size(&row) {
            return self.target.lacks("arithmetic on this pointer", it.at);
        }
        let distance = Expr { ty: LONG, ..Expr::binary("-", left, right) };
        Ok(if row.is_array() { build::arithmetic("/", distance, self.count(&row)?) } else { distance })
    }

    /// A conversion from or to what is no number.
    pub fn convert(&mut self, from: &Expr, to: &Type) -> Located<Expr> {
        let own = self.ty(to)?;
        match to {
            _ if from.ty == *to && !to.is_array() => self.value(from),
            Type::Pointer(_) if from.kind == ExprKind::Null => Ok(build::null(&own, from.at)),
            Type::Pointer(_) if from.ty.is_address() => Ok(build::convert(self.pointer(from)?, &own)),
            Type::Text if from.ty.is_address() => {
                Ok(build::convert(build::convert(self.pointer(from)?, &CHAR.pointer()), to))
            }
            _ if *to == BOOL && from.ty.is_address() => {
                let pointer = self.pointer(from)?;
                let null = build::null(&pointer.ty, from.at);
                Ok(build::compare("!=", pointer, null))
            }
            _ => self
                .target
                .lacks(&format!("a conversion of {} to {}", datatype(&from.ty), datatype(to)), from.at),
        }
    }
}
