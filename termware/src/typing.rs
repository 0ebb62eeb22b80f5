//! C's rules for the types of new expressions, with the implicit conversions that later stages rely on.

use ctree::syntax::record_of;
use ctree::{BinaryOp, Expr, ExprKind, Type, TypeId, Types, UnaryOp, Unit, build};

const GENERIC: [&str; 5] = ["any", "number", "integer", "real", "statement"];

/// The name of a rule's type that stands for several.
pub fn generic(types: &Types, ty: TypeId) -> Option<&str> {
    match &types.table()[ty] {
        Type::Qualified { inner, .. } => generic(types, *inner),
        Type::Typedef { name, .. } if GENERIC.contains(&name.as_str()) => Some(name),
        _ => None,
    }
}

pub fn is_bit_field(unit: &Unit, expr: &Expr) -> bool {
    width(unit, expr).is_some()
}

fn width(unit: &Unit, expr: &Expr) -> Option<u32> {
    let ExprKind::Member { base, name, arrow } = &expr.without_parens().kind else { return None };
    unit.types.member_path(record_of(unit, base, *arrow)?, name)?.last()?.1.bit_width
}

pub fn is_lvalue(expr: &Expr) -> bool {
    matches!(
        expr.without_parens().kind,
        ExprKind::Name(_)
            | ExprKind::Index { .. }
            | ExprKind::Member { .. }
            | ExprKind::Unary(UnaryOp::Deref, _)
    )
}

pub fn integer(unit: &mut Unit, name: &str) -> TypeId {
    let bytes = match name.matches("long").count() {
        0 => 4,
        1 => unit.pointer_bytes(),
        _ => 8,
    };
    unit.types.intern(Type::Integer { name: name.to_owned(), bytes, signed: !name.starts_with("unsigned") })
}

pub fn pointer(unit: &mut Unit, target: TypeId) -> TypeId {
    let bytes = unit.pointer_bytes();
    unit.types.intern(Type::Pointer { target, bytes })
}

pub fn plain(unit: &mut Unit, ty: TypeId) -> TypeId {
    unit.types.intern(unit.types.resolve(ty).clone())
}

pub fn convert(unit: &mut Unit, expr: Expr, to: TypeId) -> Expr {
    let expr = decayed(unit, expr);
    if unit.types.resolve(expr.ty) == unit.types.resolve(to) {
        expr
    } else {
        Expr::new(ExprKind::Convert(Box::new(expr)), plain(unit, to))
    }
}

pub fn decayed(unit: &mut Unit, expr: Expr) -> Expr {
    let target = match unit.types.resolve(expr.ty) {
        Type::Array { element, .. } => *element,
        Type::Function { .. } => expr.ty,
        _ => return expr,
    };
    Expr::new(ExprKind::Convert(Box::new(expr)), pointer(unit, target))
}

fn promoted(unit: &mut Unit, expr: Expr) -> Expr {
    let is_narrow = unit.types.is_integer(expr.ty) && unit.types.size_of(expr.ty) < Some(4)
        || width(unit, &expr).is_some_and(|it| it < 32);
    let int = integer(unit, "int");
    if is_narrow { convert(unit, expr, int) } else { decayed(unit, expr) }
}

/// The usual arithmetic conversions. Pointers stay as they are.
fn balanced(unit: &mut Unit, left: Expr, right: Expr) -> Option<(Expr, Expr, TypeId)> {
    let (left, right) = (promoted(unit, left), promoted(unit, right));
    let rank = |it: &Expr| match unit.types.resolve(it.ty) {
        Type::Integer { bytes, signed, .. } => Some((0, *bytes, !signed)),
        Type::Float { bytes, .. } => Some((1, *bytes, false)),
        Type::Pointer { .. } => Some((2, 0, false)),
        _ => None,
    };
    let ty = if rank(&left)? >= rank(&right)? { left.ty } else { right.ty };
    let ty = plain(unit, ty);
    Some(if unit.types.is_pointer(ty) {
        (left, right, ty)
    } else {
        (convert(unit, left, ty), convert(unit, right, ty), ty)
    })
}

pub fn binary(unit: &mut Unit, op: BinaryOp, left: Expr, right: Expr) -> Option<Expr> {
    let (left, right, ty) = match op {
        BinaryOp::Comma | BinaryOp::And | BinaryOp::Or => {
            let (left, right) = (decayed(unit, left), decayed(unit, right));
            let ty = if op == BinaryOp::Comma { right.ty } else { integer(unit, "int") };
            (left, right, ty)
        }
        BinaryOp::Shl | BinaryOp::Shr => {
            let left = promoted(unit, left);
            let ty = plain(unit, left.ty);
            (left, promoted(unit, right), ty)
        }
        _ => balanced(unit, left, right)?,
    };
    let pointers = [&left, &right].map(|it| unit.types.is_pointer(it.ty));
    let ty = match (op, pointers) {
        _ if op.is_comparison() => integer(unit, "int"),
        (BinaryOp::Sub, [true, true]) => integer(unit, "long"),
        (BinaryOp::Comma | BinaryOp::And | BinaryOp::Or, _)
        | (BinaryOp::Add | BinaryOp::Sub, [true, false])
        | (BinaryOp::Add, [false, true]) => ty,
        (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div, [false, false]) => ty,
        _ if unit.types.is_integer(left.ty) && unit.types.is_integer(right.ty) => ty,
        _ => return None,
    };
    Some(build::binary(op, left, right).typed(ty))
}

pub fn unary(unit: &mut Unit, op: UnaryOp, operand: Expr) -> Option<Expr> {
    let operand = match op {
        UnaryOp::Plus | UnaryOp::Negate | UnaryOp::Complement => {
            Some(promoted(unit, operand)).filter(|it| !unit.types.is_pointer(it.ty))?
        }
        UnaryOp::Deref | UnaryOp::Not => decayed(unit, operand),
        _ => Some(operand).filter(is_lvalue)?,
    };
    let ty = match op {
        UnaryOp::Not => integer(unit, "int"),
        UnaryOp::Deref => unit.types.pointee(operand.ty)?,
        UnaryOp::AddressOf => pointer(unit, operand.ty),
        _ => plain(unit, operand.ty),
    };
    Some(build::unary(op, operand).typed(ty))
}

pub fn assign(unit: &mut Unit, op: Option<BinaryOp>, target: Expr, value: Expr) -> Option<Expr> {
    if !is_lvalue(&target) || unit.types.qualifiers(target.ty).constant || unit.types.is_array(target.ty) {
        return None;
    }
    let value = match op.map(|op| binary(unit, op, target.clone(), value.clone())) {
        None => convert(unit, value, target.ty),
        Some(whole) => match whole?.kind {
            ExprKind::Binary(_, _, right) => *right,
            _ => return None,
        },
    };
    let ty = plain(unit, target.ty);
    Some(Expr::new(ExprKind::Assign { op, target: Box::new(target), value: Box::new(value) }, ty))
}

pub fn conditional(unit: &mut Unit, condition: Expr, then: Expr, otherwise: Expr) -> Option<Expr> {
    let condition = decayed(unit, condition);
    let (then, otherwise, ty) = balanced(unit, then, otherwise)?;
    let [then, otherwise] = [then, otherwise].map(|it| convert(unit, it, ty));
    Some(build::conditional(condition, then, otherwise).typed(ty))
}

pub fn index(unit: &mut Unit, base: Expr, index: Expr) -> Option<Expr> {
    let base = decayed(unit, base);
    let index = decayed(unit, index);
    let ty = unit.types.pointee(base.ty).or(unit.types.pointee(index.ty))?;
    Some(build::index(base, index).typed(ty))
}

pub fn member(unit: &mut Unit, base: Expr, name: &str, arrow: bool) -> Option<Expr> {
    let base = Box::new(decayed(unit, base));
    let record = record_of(unit, &base, arrow)?;
    let inner = unit.types.member_path(record, name)?.last()?.1.ty;
    let qualifiers = unit.types.qualifiers(record);
    let ty = if qualifiers == Default::default() {
        inner
    } else {
        unit.types.intern(Type::Qualified { inner, qualifiers })
    };
    Some(Expr::new(ExprKind::Member { base, name: name.to_owned(), arrow }, ty))
}

pub fn call(unit: &mut Unit, callee: Expr, arguments: Vec<Expr>) -> Option<Expr> {
    let callee = Box::new(decayed(unit, callee));
    let Type::Function { result, parameters, variadic, prototype } =
        unit.types.resolve(unit.types.pointee(callee.ty)?).clone()
    else {
        return None;
    };
    let takes_more = variadic || !prototype;
    if arguments.len() < parameters.len() || arguments.len() > parameters.len() && !takes_more {
        return None;
    }
    let double = unit.types.intern(Type::Float { name: "double".to_owned(), bytes: 8 });
    let pass = |(at, argument): (usize, Expr)| match (parameters.get(at), unit.types.resolve(argument.ty)) {
        (Some(ty), _) => convert(unit, argument, *ty),
        (None, Type::Float { bytes: 4, .. }) => convert(unit, argument, double),
        (None, _) => promoted(unit, argument),
    };
    Some(Expr::new(
        ExprKind::Call { callee, arguments: arguments.into_iter().enumerate().map(pass).collect() },
        result,
    ))
}
