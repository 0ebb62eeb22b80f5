//! Pointers in Java. Afterwards `POINTER TO void` is the type of those with an offset, and any other pointer
//! is just its array.

use super::bytes::is_to_characters;
use super::survey::representation;
use super::{Lowerer, box_of, lacks};
use crate::lower::{Pass, build};
use crate::print::datatype;
use crate::source::Located;
use crate::tree::{Expr, ExprKind};
use crate::types::{BOOL, CHAR, INT, LONG, Type};

fn with_offset() -> Type {
    Type::Void.pointer()
}

fn is_function(ty: &Type) -> bool {
    matches!(ty.element(), Some(Type::Function(..)))
}

/// A pointer that is an array, or an array, as a pointer with an offset.
fn widened(pointer: Expr) -> Expr {
    match pointer.kind {
        _ if pointer.ty == with_offset() => pointer,
        ExprKind::Null => build::null(&with_offset(), pointer.at),
        _ => build::frame("pointer", vec![pointer], &with_offset()),
    }
}

pub fn moved(pointer: Expr, sign: &str, distance: Expr) -> Expr {
    let distance =
        if distance.ty.is_unsigned() { super::unsigned::convert(distance, &LONG) } else { distance };
    let distance = if sign == "-" { build::negate(distance) } else { distance };
    build::frame("moved", vec![pointer, distance], &with_offset())
}

/// The operands have been lowered, and the first is a pointer.
pub fn binary(operator: &str, left: Expr, right: Expr) -> Located<Expr> {
    let has_null = left.kind == ExprKind::Null || right.kind == ExprKind::Null;
    Ok(match operator {
        _ if right.ty.is_number() => moved(left, operator, right),
        _ if is_function(&left.ty) && !has_null => return lacks("comparing functions", left.at),
        "==" | "!=" if has_null || left.ty != with_offset() => build::compare(operator, left, right),
        "==" => build::frame("same", vec![left, right], &BOOL),
        "!=" => Expr { ty: BOOL, ..Expr::unary("!", build::frame("same", vec![left, right], &BOOL)) },
        "-" => build::frame("distance", vec![left, right], &LONG),
        _ => build::compare(operator, build::frame("distance", vec![left, right], &LONG), build::integer(0)),
    })
}

impl Lowerer<'_> {
    pub(super) fn ty(&mut self, ty: &Type) -> Located<Type> {
        Ok(match ty {
            Type::Pointer(_) if self.survey.has_offset(ty) => with_offset(),
            Type::Pointer(target) => self.ty(target)?.pointer(),
            Type::Array(element, length) => {
                let length = length.as_ref().map(|it| self.value(it).map(Box::new)).transpose()?;
                Type::Array(Box::new(self.ty(element)?), length)
            }
            Type::Function(parameters, result) => {
                let parameters = parameters.iter().map(|it| self.ty(it)).collect::<Located<_>>()?;
                Type::Function(parameters, Box::new(self.ty(result)?))
            }
            _ => ty.clone(),
        })
    }

    /// A pointer of the type `ty` to the first element of a lowered array.
    pub(super) fn start_of(&mut self, array: Expr, ty: &Type) -> Located<Expr> {
        Ok(if self.survey.has_offset(ty) { widened(array) } else { build::convert(array, &self.ty(ty)?) })
    }

    /// `p[i]` becomes `((double[])p.array)[p.at + i]`, which can be assigned.
    pub(super) fn element(&mut self, [base, index]: &[Expr; 2]) -> Located<Expr> {
        let element = self.ty(&base.ty.element().unwrap_or(Type::Void))?;
        let pointer = self.value(base)?;
        if self.survey.may_view && element.is_character() {
            return Ok(build::frame("viewed", vec![pointer, self.value(index)?], &element));
        }
        let [first, second] = self.twice(pointer);
        let start = build::frame("offset", vec![second], &INT);
        let place = match index.kind {
            ExprKind::Integer(0, _) => start,
            _ => build::arithmetic("+", start, self.value(index)?),
        };
        Ok(build::element(build::frame("array", vec![first], &element.pointer()), place))
    }

    pub(super) fn convert_address(&mut self, from: &Expr, to: &Type) -> Located<Expr> {
        let value = self.value(from)?;
        let is_data = !is_function(&from.ty) && !is_function(to);
        match &from.ty {
            Type::Text => self.start_of(build::frame("bytes", vec![value], &CHAR.pointer()), to),
            Type::Array(..) => self.start_of(value, to),
            _ if *to == Type::Text => Ok(build::frame("text", vec![widened(value)], to)),
            _ if representation(&from.ty) == representation(to) => Ok(value),
            _ if is_data && *to == with_offset() => Ok(widened(value)),
            _ if self.survey.may_view && is_to_characters(to) => {
                Ok(build::frame("view", vec![widened(value)], &with_offset()))
            }
            _ if is_data && from.ty == with_offset() => self.typed(value, to),
            _ => lacks(&format!("a conversion of {} to {}", datatype(&from.ty), datatype(to)), from.at),
        }
    }

    /// What `malloc` returns gets its array when it first becomes a pointer to something.
    fn typed(&mut self, memory: Expr, to: &Type) -> Located<Expr> {
        let element = self.ty(&to.element().unwrap_or(Type::Void))?;
        let sample = build::list(Vec::new(), &box_of(element), memory.at);
        let name = if self.survey.has_offset(to) { "typed" } else { "typed_array" };
        Ok(build::frame(name, vec![memory, sample], &self.ty(to)?))
    }

    pub(super) fn library_argument(&mut self, it: &Expr) -> Located<Expr> {
        let mut value = self.value(it)?;
        if let ExprKind::Text(bytes) = &mut value.kind {
            bytes.truncate(bytes.iter().position(|it| *it == 0).unwrap_or(bytes.len()));
        }
        Ok(if it.ty.is_pointer() && !is_function(&it.ty) { widened(value) } else { value })
    }
}
