//! Builds small pieces of new C. Larger shapes are [`Templates`] beside the stage that needs them.
//!
//! New code is only printed, never analysed. So an expression that is built here has no true type, unless
//! [`Expr::typed`] gives it one.

use crate::{
    BinaryOp, Expr, ExprKind, Fill, Stmt, StmtKind, SymbolId, Templates, Type, TypeId, UnaryOp, Unit, print,
};

const TEMPLATES: Templates = Templates(include_str!("../templates/build.c"));

/// The type of an expression whose type nothing asks for. Every unit with code has a type 0.
pub const UNTYPED: TypeId = TypeId(0);

/// An identifier or a number.
pub fn word(text: impl ToString) -> Expr {
    TEMPLATES.untyped("word", &[("word", text.to_string().into())])
}

pub fn name(unit: &Unit, symbol: SymbolId) -> Expr {
    Expr::new(ExprKind::Name(symbol), unit.symbols[symbol].ty)
}

pub fn unary(op: UnaryOp, operand: Expr) -> Expr {
    let ty = operand.ty;
    Expr::new(ExprKind::Unary(op, Box::new(operand)), ty)
}

pub fn binary(op: BinaryOp, left: Expr, right: Expr) -> Expr {
    let ty = left.ty;
    Expr::new(ExprKind::Binary(op, Box::new(left), Box::new(right)), ty)
}

pub fn conditional(condition: Expr, then: Expr, otherwise: Expr) -> Expr {
    let ty = then.ty;
    let kind = ExprKind::Conditional {
        condition: Box::new(condition),
        then: Some(Box::new(then)),
        otherwise: Box::new(otherwise),
    };
    Expr::new(kind, ty)
}

/// The tests joined by `&&`. `None` if there are none.
pub fn conjunction(tests: impl IntoIterator<Item = Expr>) -> Option<Expr> {
    tests.into_iter().reduce(|all, test| binary(BinaryOp::And, all, test))
}

/// The same, but `1` if there are none.
pub fn all(tests: impl IntoIterator<Item = Expr>) -> Expr {
    conjunction(tests).unwrap_or_else(|| word(1))
}

pub fn index(array: Expr, at: Expr) -> Expr {
    Expr::new(ExprKind::Index { base: Box::new(array), index: Box::new(at) }, UNTYPED)
}

pub fn member(record: Expr, name: &str) -> Expr {
    Expr::new(ExprKind::Member { base: Box::new(record), name: name.to_owned(), arrow: false }, UNTYPED)
}

/// `((ty)value)`.
pub fn cast(ty: &str, value: Expr) -> Expr {
    TEMPLATES.untyped("cast", &[("type", ty.into()), ("value", value.into())])
}

/// `(ty)value`, for a place where no postfix operator follows.
pub fn operand_cast(ty: &str, value: Expr) -> Expr {
    TEMPLATES.untyped("operand_cast", &[("type", ty.into()), ("value", value.into())])
}

pub fn call(function: &str, first: Expr, second: Expr) -> Expr {
    let holes = [("function", function.into()), ("first", first.into()), ("second", second.into())];
    TEMPLATES.untyped("call", &holes)
}

/// `ty` is a type's name, or the start of a pointer's declaration.
pub fn declarator(ty: &str, name: &str) -> String {
    let gap = if ty.ends_with('*') { "" } else { " " };
    [ty, gap, name].concat()
}

/// What declares a variable again.
pub fn declarator_of(unit: &Unit, symbol: SymbolId) -> String {
    print::declaration(&unit.types, unit.symbols[symbol].ty, &unit.symbols[symbol].name)
}

pub fn declare(declarator: String) -> Stmt {
    TEMPLATES.stmt("declare", &[("declarator", declarator.into())])
}

pub fn define(declarator: String, value: impl Into<Fill>) -> Stmt {
    TEMPLATES.stmt("define", &[("declarator", declarator.into()), ("value", value.into())])
}

pub fn declare_as(ty: &str, name: &str) -> Stmt {
    declare(declarator(ty, name))
}

pub fn define_as(ty: &str, name: &str, value: impl Into<Fill>) -> Stmt {
    define(declarator(ty, name), value)
}

pub fn assign(target: impl Into<Fill>, value: impl Into<Fill>) -> Stmt {
    TEMPLATES.stmt("assign", &[("target", target.into()), ("value", value.into())])
}

/// Several statements with no braces around them, for a place inside a block or a file.
pub fn list(stmts: Vec<Stmt>) -> Stmt {
    TEMPLATES.stmt("list", &[("stmts", stmts.into())])
}

pub fn block(stmts: Vec<Stmt>) -> Stmt {
    TEMPLATES.stmt("block", &[("stmts", stmts.into())])
}

pub fn when(test: Expr, stmts: Vec<Stmt>) -> Stmt {
    TEMPLATES.stmt("when", &[("test", test.into()), ("stmts", stmts.into())])
}

pub fn either(test: Expr, stmts: Vec<Stmt>, otherwise: Vec<Stmt>) -> Stmt {
    TEMPLATES
        .stmt("either", &[("test", test.into()), ("stmts", stmts.into()), ("otherwise", otherwise.into())])
}

/// A loop that runs once, in which a `continue` ends the iteration that these statements were.
pub fn once(stmts: Vec<Stmt>) -> Stmt {
    TEMPLATES.stmt("once", &[("stmts", stmts.into())])
}

/// Returns from the function, with zeros if it has a result.
pub fn early_return(unit: &Unit, function: SymbolId) -> Stmt {
    match unit.types.resolve(unit.symbols[function].ty) {
        Type::Function { result, .. } if *unit.types.resolve(*result) != Type::Void => {
            TEMPLATES.stmt("return_zeros", &[("type", print::declaration(&unit.types, *result, "").into())])
        }
        _ => Stmt::new(StmtKind::Return(None)),
    }
}

/// C that has been printed already, as statements.
pub fn lines(text: &str) -> Vec<Stmt> {
    text.lines().map(|line| TEMPLATES.stmt("word", &[("word", line.into())])).collect()
}

/// The text as a string literal that every dialect reads alike.
pub fn string_literal(text: &str) -> String {
    let escaped = text.bytes().map(|byte| match byte {
        b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
