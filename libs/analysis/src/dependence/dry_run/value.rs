//! What an expression of a callee's becomes in its slice.

use super::TEMPLATES;
use ctree::build::{self, word};
use ctree::syntax::{any_expr, assigned, operands};
use ctree::{BinaryOp, Expr, ExprKind, Node, Stmt, StmtKind, Type, TypeId, Types};

#[derive(Clone)]
pub enum Value {
    /// It may differ between iterations, and the slice does not compute it. Only its effects are left.
    Data(Vec<Expr>),
    /// An integer that is the same in each iteration.
    Number(Expr),
    /// In each iteration it is equally far from the same root.
    Pointer(Expr, Roots),
}

/// What a pointer may stem from. A null pointer has none.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Roots(u8);

impl Roots {
    /// Shared memory that is the same in each iteration.
    pub const FIXED: Roots = Roots(1);
    /// An argument that advances by a step.
    pub const MOVING: Roots = Roots(2);
    /// An iteration's own variables and allocations.
    pub const OWN: Roots = Roots(4);

    pub fn with(self, other: Roots) -> Roots {
        Roots(self.0 | other.0)
    }

    pub fn is_within(self, other: Roots) -> bool {
        self.with(other) == other
    }

    pub fn may_be_own(self) -> bool {
        Roots::OWN.is_within(self)
    }
}

impl Value {
    /// What is left of some values that are not used.
    pub fn dropping(values: impl IntoIterator<Item = Value>) -> Value {
        Value::Data(values.into_iter().flat_map(Value::effects).collect())
    }

    pub fn effects(self) -> Vec<Expr> {
        match self {
            Value::Data(effects) => effects,
            Value::Number(code) | Value::Pointer(code, _) => effects_of(&code),
        }
    }

    pub fn after(self, earlier: Vec<Expr>) -> Value {
        match self {
            Value::Data(effects) => Value::Data([earlier, effects].concat()),
            Value::Number(code) => Value::Number(sequence(earlier, code)),
            Value::Pointer(code, roots) => Value::Pointer(sequence(earlier, code), roots),
        }
    }

    /// As an operand whose value does not matter.
    pub fn into_operand(self) -> Expr {
        sequence(self.effects(), word(0))
    }
}

pub fn sequence(earlier: Vec<Expr>, last: Expr) -> Expr {
    let comma = |left, right| build::binary(BinaryOp::Comma, left, right);
    earlier.into_iter().chain([last]).reduce(comma).unwrap_or_else(|| word(0))
}

fn is_effect(code: &Expr) -> bool {
    let is_ours =
        |name: &str| ["read", "write", "load", "call", "give_up", "give_up_if_null"].contains(&name);
    assigned(code).is_some() || matches!(&code.kind, ExprKind::Template(template) if is_ours(&template.name))
}

fn has_effects(code: &Expr) -> bool {
    any_expr(Node::Expr(code), is_effect)
}

fn effects_of(code: &Expr) -> Vec<Expr> {
    let parts = operands(code);
    let chooses = matches!(
        code.kind,
        ExprKind::Conditional { .. } | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..)
    );
    if is_effect(code) {
        vec![code.clone()]
    } else if chooses && parts[1..].iter().any(|it| has_effects(it)) {
        vec![build::operand_cast("void", code.clone())]
    } else {
        parts.into_iter().flat_map(effects_of).collect()
    }
}

/// Whether a second evaluation could give another value.
pub fn changes_something(value: &Value) -> bool {
    let (Value::Number(code) | Value::Pointer(code, _)) = value else { return true };
    any_expr(Node::Expr(code), |it| assigned(it).is_some())
}

/// Whether the statement does nothing but note an access, or give up.
pub fn is_plain_note(stmt: &Stmt) -> bool {
    let StmtKind::Expr(code @ Expr { kind: ExprKind::Template(template), .. }) = &stmt.kind else {
        return false;
    };
    ["read", "write", "give_up"].contains(&template.name.as_str())
        && !operands(code).into_iter().any(has_effects)
}

pub fn statement(code: Expr) -> Stmt {
    Stmt::new(StmtKind::Expr(code))
}

/// A name for an integer type that means the same in any unit.
pub fn integer_name(types: &Types, ty: TypeId) -> Option<&str> {
    match types.resolve(ty) {
        Type::Bool => Some("_Bool"),
        Type::Integer { bytes: 1, signed, .. } => Some(if *signed { "signed char" } else { "unsigned char" }),
        Type::Integer { name, bytes: 2 | 4 | 8, .. } if !name.contains("BitInt") => Some(name),
        _ => None,
    }
}

pub fn is_data_pointer(types: &Types, ty: TypeId) -> bool {
    matches!(types.resolve(ty), Type::Pointer { target, .. } if !matches!(types.resolve(*target), Type::Function { .. }))
}

pub fn null() -> Value {
    Value::Pointer(TEMPLATES.untyped("null", &[]), Roots::default())
}

pub fn own(size: Expr) -> Value {
    Value::Pointer(TEMPLATES.untyped("own", &[("size", size.into())]), Roots::OWN)
}

pub fn shared(address: Expr, step: Expr) -> Expr {
    TEMPLATES.untyped("shared", &[("address", address.into()), ("step", step.into())])
}

pub fn variable(number: usize) -> Expr {
    TEMPLATES.untyped("variable", &[("number", number.to_string().into())])
}

pub fn moved(pointer: Expr, count: Expr, size: i128) -> Expr {
    let holes = [("pointer", pointer.into()), ("count", count.into()), ("size", size.to_string().into())];
    TEMPLATES.untyped("moved", &holes)
}

pub fn note(pointer: Expr, size: Expr, is_write: bool) -> Expr {
    let template = if is_write { "write" } else { "read" };
    TEMPLATES.untyped(template, &[("pointer", pointer.into()), ("size", size.into())])
}
