//! Rounding a pointer up to a boundary, as in `(float *)(((uintptr_t)block + 15) & ~15)`.
//!
//! It goes through an integer, but stays in the pointer's object as an addition does.

use ctree::{BinaryOp, Expr, ExprKind, Unit};

const LARGEST_BOUNDARY: i128 = 4096;

/// The pointer that a cast gives rounded up, if that is all it does.
pub fn rounded_pointer<'p>(unit: &Unit, cast: &'p Expr) -> Option<&'p Expr> {
    let ExprKind::Cast { operand, .. } = &cast.kind else { return None };
    let (sum, boundary) = rounded_down(unit, operand).filter(|_| unit.types.is_pointer(cast.ty))?;
    let (address, added) = with_constants(unit, sum)?;
    let ExprKind::Cast { operand: pointer, .. } = &address.kind else { return None };
    let is_rounding =
        (2..=LARGEST_BOUNDARY).contains(&boundary) && (boundary - 1..=boundary).contains(&added);
    let keeps_all_bits = unit.types.size_of(address.ty) == Some(unit.pointer_bytes().into());
    (is_rounding && keeps_all_bits && unit.types.is_pointer(pointer.ty)).then_some(pointer)
}

fn split<'p>(unit: &Unit, expr: &'p Expr) -> Option<(BinaryOp, &'p Expr, i128)> {
    let ExprKind::Binary(op, left, right) = &expr.bare().kind else { return None };
    Some((*op, left, unit.value_of(right)?))
}

/// The number that is rounded down, and to a multiple of what.
fn rounded_down<'p>(unit: &Unit, expr: &'p Expr) -> Option<(&'p Expr, i128)> {
    let (op, left, constant) = split(unit, expr)?;
    let undone_by =
        |inverse| split(unit, left).filter(|it| (it.0, it.2) == (inverse, constant)).map(|it| it.1);
    match op {
        BinaryOp::BitAnd => {
            let boundary = (-constant).rem_euclid(1 << (8 * unit.pointer_bytes()));
            (boundary.count_ones() == 1).then_some((left, boundary))
        }
        BinaryOp::Shl => Some((undone_by(BinaryOp::Shr)?, BinaryOp::Shl.apply(1, constant)?)),
        BinaryOp::Mul => Some((undone_by(BinaryOp::Div)?, constant)),
        _ => None,
    }
}

/// `address + 16 - 1` as `address` and 15.
fn with_constants<'p>(unit: &Unit, sum: &'p Expr) -> Option<(&'p Expr, i128)> {
    let Some((op, left, constant)) = split(unit, sum) else { return Some((sum.bare(), 0)) };
    let (address, added) = with_constants(unit, left)?;
    matches!(op, BinaryOp::Add | BinaryOp::Sub).then_some((address, op.apply(added, constant)?))
}
