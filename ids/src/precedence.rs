//! Where an operand needs parentheses, in a scheme and in every target alike.

use crate::tree::{Expr, ExprKind, Meaning};

pub const ASSIGNMENT: u8 = 1;
pub const CHOICE: u8 = 2;
pub const LOGIC: u8 = 3;
pub const PREFIX: u8 = 13;
pub const POSTFIX: u8 = 14;

const BINARY: [&str; 10] = ["||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %"];

/// Higher binds more tightly.
pub fn of_operator(operator: &str) -> u8 {
    BINARY.iter().position(|all| all.split(' ').any(|it| it == operator)).map_or(0, |at| at as u8 + LOGIC)
}

pub fn of(expr: &Expr) -> u8 {
    match &expr.kind {
        ExprKind::Binary(operator, _) => of_operator(operator),
        ExprKind::Assign(..) => ASSIGNMENT,
        ExprKind::Choice(_) => CHOICE,
        // A scheme's NOT binds more loosely than a comparison, and C compilers warn of `!a == b`.
        ExprKind::Unary(operator, _) if operator == "!" => of_operator("|"),
        ExprKind::Unary(operator, _) if !operator.starts_with('x') => PREFIX,
        ExprKind::Meant(Meaning::Converted, operand) => of(&operand[0]),
        _ => POSTFIX,
    }
}

/// What the two operands need. Mixtures that compilers warn of get parentheses too.
pub fn of_operands(operator: &str, operands: &[Expr; 2]) -> [u8; 2] {
    let own = of_operator(operator);
    let needed = |side: usize| match operator {
        "||" if of(&operands[side]) == of_operator("&&") => PREFIX,
        "|" | "^" | "&" | "<<" | ">>" => PREFIX,
        "==" | "!=" | "<" | "<=" | ">" | ">=" => of_operator("<<"),
        _ => own + side as u8,
    };
    [needed(0), needed(1)]
}
