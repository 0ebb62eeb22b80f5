//! The slice of an expression. Floating-point values are always data.

use super::TEMPLATES;
use super::slicer::Slicer;
use super::value::{self, Value};
use ctree::build::{self, UNTYPED, word};
use ctree::syntax::{is_zero, operands, pointer_and_index};
use ctree::{BinaryOp, Expr, ExprKind, SymbolId, SymbolKind, Type, TypeId, UnaryOp, print};

impl<'p> Slicer<'_, 'p> {
    pub fn value(&mut self, expr: &'p Expr) -> Option<Value> {
        match &expr.kind {
            ExprKind::Integer { value, .. } | ExprKind::Folded { value, .. } => {
                Some(self.literal(*value, expr))
            }
            ExprKind::SizeOf { value: Some(size), .. } => Some(self.literal((*size).into(), expr)),
            ExprKind::Float(_) | ExprKind::String(_) => Some(Value::Data(Vec::new())),
            ExprKind::Opaque(opaque) => opaque.is_table().then(|| Value::Data(Vec::new())),
            ExprKind::Name(symbol) => match self.unit().symbols[*symbol].kind {
                SymbolKind::EnumConstant(value) => Some(self.literal(value, expr)),
                SymbolKind::Function | SymbolKind::Typedef => Some(Value::Data(Vec::new())),
                SymbolKind::Variable(_) if self.is_followed(*symbol) => Some(self.variable(*symbol)),
                SymbolKind::Variable(_) => self.read(expr),
            },
            ExprKind::Index { .. } | ExprKind::Member { .. } | ExprKind::Unary(UnaryOp::Deref, _) => {
                self.read(expr)
            }
            ExprKind::Paren(inner) | ExprKind::Unary(UnaryOp::Extension, inner) => self.value(inner),
            ExprKind::Unary(op, operand) => self.unary(*op, operand),
            ExprKind::Binary(op, left, right) => self.binary(*op, left, right),
            ExprKind::Assign { op, target, value } => {
                let operand = self.value(value)?;
                let operand = self.operand_of(*op, operand, value);
                self.assign(*op, target, operand)
            }
            ExprKind::Conditional { condition, then, otherwise } => {
                self.choice(condition, then.as_ref()?, otherwise)
            }
            ExprKind::Call { callee, arguments } => self.call(callee, arguments),
            ExprKind::Cast { to, operand } if to.lengths.is_empty() => self.convert(operand, expr.ty),
            ExprKind::Convert(operand) => self.convert(operand, expr.ty),
            ExprKind::InitList(_) | ExprKind::CompoundLiteral { .. } => self.all_dropped(operands(expr)),
            ExprKind::Cast { .. }
            | ExprKind::SizeOf { .. }
            | ExprKind::Statements(_)
            | ExprKind::Template(_) => None,
        }
    }

    pub fn number(&mut self, expr: &'p Expr) -> Option<Expr> {
        if let Value::Number(code) = self.value(expr)? { Some(code) } else { None }
    }

    pub fn all_dropped(&mut self, exprs: impl IntoIterator<Item = &'p Expr>) -> Option<Value> {
        let values: Option<Vec<Value>> = exprs.into_iter().map(|it| self.value(it)).collect();
        Some(Value::dropping(values?))
    }

    pub fn constant(&self, value: i128, ty: TypeId) -> Expr {
        let code = word(print::integer(&self.unit().types, ty, value));
        if value < 0 { Expr::new(ExprKind::Paren(Box::new(code)), UNTYPED) } else { code }
    }

    fn literal(&self, value: i128, expr: &Expr) -> Value {
        match value::integer_name(&self.unit().types, expr.ty) {
            Some(_) => Value::Number(self.constant(value, expr.ty)),
            None => Value::Data(Vec::new()),
        }
    }

    fn variable(&mut self, symbol: SymbolId) -> Value {
        let name = word(self.name(symbol));
        self.value_of(self.object(symbol), self.unit().types.is_pointer(self.unit().symbols[symbol].ty), name)
    }

    /// A number or data. Whether an allocation has failed is data.
    pub fn condition(&mut self, expr: &'p Expr) -> Option<Value> {
        Some(match self.value(expr)? {
            Value::Pointer(code, roots) if !roots.may_be_own() => {
                Value::Number(compared(BinaryOp::Ne, code, TEMPLATES.untyped("null", &[])))
            }
            Value::Number(code) => Value::Number(code),
            other => Value::dropping([other]),
        })
    }

    fn convert(&mut self, operand: &'p Expr, to: TypeId) -> Option<Value> {
        let types = &self.unit().types;
        if value::is_data_pointer(types, to) && is_zero(operand) {
            return Some(value::null());
        }
        let value =
            if *types.resolve(to) == Type::Bool { self.condition(operand)? } else { self.value(operand)? };
        Some(match (value, value::integer_name(types, to)) {
            (Value::Number(code), Some(name)) => Value::Number(build::operand_cast(name, code)),
            (pointer @ Value::Pointer(..), _) if value::is_data_pointer(types, to) => pointer,
            (other, _) => Value::dropping([other]),
        })
    }

    fn unary(&mut self, op: UnaryOp, operand: &'p Expr) -> Option<Value> {
        if let Some(step) = op.step() {
            return self.step(op, step, operand);
        }
        let value = match op {
            UnaryOp::AddressOf => return self.address(operand),
            UnaryOp::Not => self.condition(operand)?,
            _ => self.value(operand)?,
        };
        Some(match value {
            Value::Number(code) => Value::Number(build::unary(op, code)),
            other => Value::dropping([other]),
        })
    }

    fn step(&mut self, op: UnaryOp, step: i128, target: &'p Expr) -> Option<Value> {
        let change = if step > 0 { BinaryOp::Add } else { BinaryOp::Sub };
        Some(match (self.assign(Some(change), target, Value::Number(word(1)))?, target.as_name()) {
            (Value::Number(_), Some(symbol)) => Value::Number(build::unary(op, word(self.name(symbol)))),
            (Value::Pointer(code, roots), _) if op.is_postfix() => {
                Value::Pointer(value::moved(code, word(1), -step * self.stride(target.ty)?), roots)
            }
            (other, _) => other,
        })
    }

    fn assign(&mut self, op: Option<BinaryOp>, target: &'p Expr, value: Value) -> Option<Value> {
        let Some(symbol) = target.as_name().filter(|it| self.is_followed(*it)) else {
            return Some(self.write(target)?.after(value.effects()));
        };
        let Some(op) = op.filter(|_| self.unit().types.is_pointer(target.ty)) else {
            return Some(self.set(symbol, op, value));
        };
        let pointer = self.variable(symbol);
        let moved = self.advanced(op, pointer, target.ty, value)?;
        Some(self.set(symbol, None, moved))
    }

    /// For a local variable.
    pub fn set(&mut self, symbol: SymbolId, op: Option<BinaryOp>, value: Value) -> Value {
        let object = self.object(symbol);
        let ty = self.unit().symbols[symbol].ty;
        match self.flow(object, self.unit(), ty, value) {
            Ok(code) => {
                let kind =
                    ExprKind::Assign { op, target: Box::new(word(self.name(symbol))), value: Box::new(code) };
                self.value_of(object, self.unit().types.is_pointer(ty), Expr::new(kind, UNTYPED))
            }
            Err(effects) => Value::Data(effects),
        }
    }

    fn stride(&self, pointer: TypeId) -> Option<i128> {
        let types = &self.unit().types;
        let element = types.pointee(pointer)?;
        if *types.resolve(element) == Type::Void { Some(1) } else { types.size_of(element).map(i128::from) }
    }

    /// `pointer + count` or `pointer - count`.
    pub fn advanced(&self, op: BinaryOp, pointer: Value, ty: TypeId, count: Value) -> Option<Value> {
        Some(match (pointer, count) {
            (Value::Pointer(code, roots), Value::Number(count)) => {
                let sign = if op == BinaryOp::Sub { -1 } else { 1 };
                Value::Pointer(value::moved(code, count, sign * self.stride(ty)?), roots)
            }
            (pointer, count) => Value::dropping([pointer, count]),
        })
    }

    /// The right operand of `op`. The slice must not trap where the original would not have divided.
    fn operand_of(&self, op: Option<BinaryOp>, value: Value, expr: &Expr) -> Value {
        let may_trap = matches!(op, Some(BinaryOp::Div | BinaryOp::Rem))
            && self.unit().value_of(expr).is_none_or(|divisor| divisor < 1);
        match (value, value::integer_name(&self.unit().types, expr.ty)) {
            (value, _) if !may_trap => value,
            (Value::Number(code), Some(ty)) if !self.is_in_doubt => {
                Value::Number(TEMPLATES.untyped("divisor", &[("type", ty.into()), ("value", code.into())]))
            }
            (other, _) => Value::dropping([other]),
        }
    }

    fn binary(&mut self, op: BinaryOp, left: &'p Expr, right: &'p Expr) -> Option<Value> {
        let types = &self.unit().types;
        match op {
            BinaryOp::And | BinaryOp::Or => return self.logical(op, left, right),
            BinaryOp::Comma => {
                let earlier = self.value(left)?.effects();
                return Some(self.value(right)?.after(earlier));
            }
            BinaryOp::Add | BinaryOp::Sub if types.is_pointer(left.ty) != types.is_pointer(right.ty) => {
                let (pointer, count) = pointer_and_index(self.unit(), left, right);
                let [start, count] = [self.value(pointer)?, self.value(count)?];
                return self.advanced(op, start, pointer.ty, count);
            }
            _ => {}
        }
        let first = self.value(left)?;
        let second = self.value(right)?;
        let tests_for_null = is_zero(left) || is_zero(right);
        Some(match (first, self.operand_of(Some(op), second, right)) {
            (Value::Number(first), Value::Number(second)) => Value::Number(build::binary(op, first, second)),
            (Value::Pointer(to, _), Value::Pointer(from, _)) if op == BinaryOp::Sub => {
                let stride = self.stride(left.ty).filter(|it| *it > 0)?;
                Value::Number(build::binary(BinaryOp::Div, distance(to, from, 2), word(stride)))
            }
            (Value::Pointer(first, a), Value::Pointer(second, b))
                if !(tests_for_null && a.with(b).may_be_own()) =>
            {
                Value::Number(compared(op, first, second))
            }
            (first, second) => Value::dropping([first, second]),
        })
    }

    fn logical(&mut self, op: BinaryOp, left: &'p Expr, right: &'p Expr) -> Option<Value> {
        let first = match self.condition(left)? {
            Value::Number(first) => first,
            data => return Some(Value::dropping([data, self.in_doubt(|it| it.value(right))?])),
        };
        Some(match self.condition(right)? {
            Value::Number(second) => Value::Number(build::binary(op, first, second)),
            data => Value::dropping([Value::Number(build::binary(op, first, data.into_operand()))]),
        })
    }

    fn choice(&mut self, condition: &'p Expr, then: &'p Expr, otherwise: &'p Expr) -> Option<Value> {
        let test = match self.condition(condition)? {
            Value::Number(test) => test,
            data => {
                return Some(Value::dropping([data, self.in_doubt(|it| it.all_dropped([then, otherwise]))?]));
            }
        };
        Some(match (self.value(then)?, self.value(otherwise)?) {
            (Value::Number(a), Value::Number(b)) => Value::Number(build::conditional(test, a, b)),
            (Value::Pointer(a, roots), Value::Pointer(b, more)) => {
                Value::Pointer(build::conditional(test, a, b), roots.with(more))
            }
            (a, b) => {
                Value::dropping([Value::Number(build::conditional(test, a.into_operand(), b.into_operand()))])
            }
        })
    }
}

/// The dry run gives up where the iterations would not all get this answer.
fn compared(op: BinaryOp, first: Expr, second: Expr) -> Expr {
    let needed = u8::from(!matches!(op, BinaryOp::Eq | BinaryOp::Ne));
    build::binary(op, distance(first, second, needed), word(0))
}

fn distance(to: Expr, from: Expr, needed: u8) -> Expr {
    TEMPLATES.untyped(
        "distance",
        &[("to", to.into()), ("from", from.into()), ("needed", needed.to_string().into())],
    )
}
