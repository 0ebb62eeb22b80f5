//! Unsigned numbers in Java's signed types. In two's complement only widening, division, shifting right and
//! ordering mind the sign. All operands here have been lowered.

use crate::lower::build::{self, is_shift};
use crate::tree::Expr;
use crate::types::{BOOL, INT, LONG, Type};

pub fn convert(value: Expr, to: &Type) -> Expr {
    let from = value.ty.clone();
    let widens = from.is_unsigned() && (to.is_real() || to.size() > from.size());
    let value = match from.size() {
        1 if widens => build::frame("widen_byte", vec![value], &INT),
        2 if widens => build::frame("widen_short", vec![value], &INT),
        4 if widens => build::frame("widen_int", vec![value], &LONG),
        _ if widens => build::frame("unsigned_to_real", vec![value], to),
        _ if from.is_real() && to.is_unsigned() => build::frame("real_to_unsigned", vec![value], &LONG),
        _ => value,
    };
    build::convert(value, to)
}

/// Converts what Java would convert wrongly, for arithmetic with a number of the type `other`.
pub fn operand(value: Expr, other: &Type) -> Expr {
    if !value.ty.is_unsigned() {
        return value;
    }
    let common = value.ty.common(other);
    convert(value, &common)
}

pub fn binary(operator: &str, left: Expr, right: Expr) -> Expr {
    let other = if is_shift(operator) { INT } else { right.ty.clone() };
    let right = operand(right, if is_shift(operator) { &INT } else { &left.ty });
    let left = operand(left, &other);
    let ty = left.ty.common(&other);
    let name = match operator {
        "/" if ty.is_unsigned() => "unsigned_quotient",
        "%" if ty.is_unsigned() => "unsigned_remainder",
        ">>" if ty.is_unsigned() => "unsigned_shift",
        "<" | "<=" | ">" | ">=" if ty.is_unsigned() => {
            let order = build::frame("unsigned_order", vec![build::convert(left, &ty), right], &INT);
            return build::compare(operator, order, build::integer(0));
        }
        "<" | "<=" | ">" | ">=" | "==" | "!=" => return build::compare(operator, left, right),
        _ => return build::arithmetic(operator, left, right),
    };
    build::frame(name, vec![build::convert(left, &ty), right], &ty)
}

/// Whether Java's `target op= amount` could give other bits than C's.
pub fn minds_sign(operator: &str, target: &Type, amount: &Type) -> bool {
    let is_unsigned = target.is_unsigned() || target.common(amount).is_unsigned();
    *target != BOOL && is_unsigned && (amount.is_real() || ["/", "%", ">>"].contains(&operator))
}
