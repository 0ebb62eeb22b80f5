//! Expressions that have their types, as checked ones do.

use crate::source::At;
use crate::tree::{Expr, ExprKind, Meaning};
use crate::types::{BOOL, INT, Type};

pub fn integer(value: u64) -> Expr {
    Expr { ty: Type::of_integer(value, ""), ..Expr::number(value) }
}

pub fn null(ty: &Type, at: At) -> Expr {
    Expr { kind: ExprKind::Null, ty: ty.clone(), at }
}

pub fn variable(id: usize, ty: &Type, at: At) -> Expr {
    Expr { kind: ExprKind::Meant(Meaning::Variable(id), Vec::new()), ty: ty.clone(), at }
}

pub fn convert(value: Expr, to: &Type) -> Expr {
    if value.ty == *to {
        return value;
    }
    Expr { ty: to.clone(), at: value.at, kind: ExprKind::Meant(Meaning::Converted, vec![value]) }
}

/// Of two numbers, by C's rules.
pub fn arithmetic(operator: &str, left: Expr, right: Expr) -> Expr {
    let ty = left.ty.common(if is_shift(operator) { &INT } else { &right.ty });
    Expr { ty, ..Expr::binary(operator, left, right) }
}

pub fn compare(operator: &str, left: Expr, right: Expr) -> Expr {
    Expr { ty: BOOL, ..Expr::binary(operator, left, right) }
}

pub fn negate(value: Expr) -> Expr {
    Expr { ty: value.ty.common(&INT), ..Expr::unary("-", value) }
}

pub fn assign(operator: &str, target: Expr, value: Expr) -> Expr {
    Expr { ty: target.ty.clone(), ..Expr::assign(operator, target, value) }
}

pub fn element(base: Expr, index: Expr) -> Expr {
    Expr {
        ty: base.ty.element().unwrap_or(Type::Void),
        at: base.at,
        kind: ExprKind::Index(Box::new([base, index])),
    }
}

pub fn list(all: Vec<Expr>, ty: &Type, at: At) -> Expr {
    Expr { kind: ExprKind::List(all), ty: ty.clone(), at }
}

/// `operands` are at least one.
pub fn frame(name: &'static str, operands: Vec<Expr>, ty: &Type) -> Expr {
    Expr { at: operands[0].at, kind: ExprKind::Meant(Meaning::Frame(name), operands), ty: ty.clone() }
}

pub fn array_of(element: Type, length: Expr) -> Type {
    Type::Array(Box::new(element), Some(Box::new(length)))
}

pub fn is_shift(operator: &str) -> bool {
    operator == "<<" || operator == ">>"
}

/// `x += 2`, `++x` or `x--`, in parts.
pub struct Update<'a> {
    pub target: &'a Expr,
    /// Without its `=`.
    pub operator: &'a str,
    pub amount: Expr,
    pub is_postfix: bool,
}

impl Update<'_> {
    pub fn of(it: &Expr) -> Option<Update<'_>> {
        let target = it.target()?;
        let (operator, amount, is_postfix) = match &it.kind {
            ExprKind::Assign(operator, both) if operator != ":=" => {
                (operator.strip_suffix('=')?, both[1].clone(), false)
            }
            ExprKind::Unary(operator, _) => {
                (&operator[operator.len() - 1..], integer(1), operator.starts_with('x'))
            }
            _ => return None,
        };
        Some(Update { target, operator, amount, is_postfix })
    }

    /// The operator that gives the old value back.
    pub fn inverse(&self) -> &'static str {
        if self.operator == "+" { "-" } else { "+" }
    }
}
