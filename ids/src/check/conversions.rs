//! The conversions that an assignment, an argument or a condition makes.

use super::Checker;
use crate::print::datatype;
use crate::source::Located;
use crate::tree::*;
use crate::types::{BOOL, Type};

pub fn convert(expr: Expr, to: &Type) -> Expr {
    if expr.ty.plain() == to.plain() || !to.is_number() || !expr.ty.is_number() {
        return expr;
    }
    converted(expr, to)
}

fn converted(expr: Expr, to: &Type) -> Expr {
    Expr { ty: to.plain().clone(), at: expr.at, kind: ExprKind::Meant(Meaning::Converted, vec![expr]) }
}

pub fn mismatch<T>(expr: &Expr, wanted: &str) -> Located<T> {
    let found = if expr.ty.is_array() {
        format!("an array of {}", datatype(expr.ty.shape().0))
    } else {
        datatype(&expr.ty)
    };
    expr.at.fail(format!("expected {wanted}, and this is {found}"))
}

impl Checker<'_> {
    pub(super) fn value_as(&mut self, expr: &Expr, to: &Type) -> Located<Expr> {
        let checked = self.value(expr)?;
        self.coerce(checked, to)
    }

    /// Converts a checked value, as an assignment would.
    pub(super) fn coerce(&self, checked: Expr, to: &Type) -> Located<Expr> {
        let (from, to) = (checked.ty.plain(), to.plain());
        let fits = match to {
            _ if from.is_unknown() || to.is_unknown() => true,
            Type::Number(_) => from.is_number() || *to == BOOL && from.is_address(),
            Type::Pointer(_) => from.is_address(),
            Type::Array(..) => {
                let [(own, lengths), (wanted, needed)] = [from.shape(), to.shape()];
                let agree = |(a, b): (&Option<&Expr>, &Option<&Expr>)| {
                    a.and_then(|it| self.fold(it))
                        .zip(b.and_then(|it| self.fold(it)))
                        .is_none_or(|(a, b)| a == b)
                };
                own.plain() == wanted.plain()
                    && lengths.len() == needed.len()
                    && lengths.iter().zip(&needed).skip(1).all(agree)
            }
            Type::Text if self.lowered.is_some() => from.is_address(),
            _ => from == to,
        };
        if fits {
            Ok(self.convert_any(checked, to))
        } else if to.is_array() {
            mismatch(&checked, &format!("an array of {} of the parameter's shape", datatype(to.shape().0)))
        } else {
            mismatch(&checked, &datatype(to))
        }
    }

    /// C converts addresses by itself, and the other targets do not.
    pub(super) fn convert_any(&self, expr: Expr, to: &Type) -> Expr {
        if self.lowered.is_some() && expr.ty.is_address() && !to.is_array() && expr.ty != *to {
            converted(expr, to)
        } else {
            convert(expr, to)
        }
    }
}
