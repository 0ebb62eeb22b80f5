//! Evaluates expressions.

use super::index::Class;
use super::memory::Value;
use super::numbers::{Number, Test};
use super::trace::{ConditionKind, Location, Step, Variable};
use super::walker::Walker;
use ctree::{BinaryOp, Expr, ExprKind, Length, Node, Type, TypeId, UnaryOp, syntax};

/// An array with fewer elements says that the loops over it are short.
const SHORT_ARRAY: u64 = 64;

impl<'p> Walker<'_, 'p> {
    pub fn evaluate(&mut self, expr: &'p Expr) -> Value {
        let unit = self.unit();
        if self.is_exhausted() {
            return self.unknown(expr.ty);
        }
        if let Some(value) = unit.value_of(expr) {
            return Value::Number(value.into());
        }
        match &expr.kind {
            ExprKind::Name(symbol) if unit.symbols[*symbol].storage().is_none() => self.unknown(expr.ty),
            ExprKind::Name(_)
            | ExprKind::Index { .. }
            | ExprKind::Member { .. }
            | ExprKind::Unary(UnaryOp::Deref, _) => {
                let mut location = self.locate(expr);
                let Type::Array { length, .. } = unit.types.resolve(expr.ty) else {
                    return self.read(location, expr);
                };
                location.is_in_short_array |= matches!(length, Length::Fixed(..SHORT_ARRAY));
                Value::Pointer(location.then(Step::Element(Number::default())))
            }
            ExprKind::Paren(inner) | ExprKind::Unary(UnaryOp::Plus | UnaryOp::Extension, inner) => {
                self.evaluate(inner)
            }
            ExprKind::Convert(inner) | ExprKind::Cast { operand: inner, .. } => {
                let value = self.evaluate(inner);
                self.convert(value, inner.ty, expr.ty)
            }
            ExprKind::Unary(UnaryOp::AddressOf, inner) => Value::Pointer(self.locate(inner)),
            ExprKind::Unary(UnaryOp::Negate, inner) => {
                let value = self.evaluate(inner);
                self.apply(Value::Number(Number::default()), BinaryOp::Sub, value, expr.ty)
            }
            ExprKind::Unary(op, target) if op.step().is_some() => {
                let amount = Value::Number(op.step().unwrap_or(0).into());
                let [old, new] = self.update(target, BinaryOp::Add, amount);
                if op.is_postfix() { old } else { new }
            }
            ExprKind::Assign { op, target, value } => self.assign(*op, target, value),
            ExprKind::Binary(BinaryOp::Comma, left, right) => {
                self.evaluate(left);
                self.evaluate(right)
            }
            ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..) => {
                self.test(expr);
                self.unknown(expr.ty)
            }
            ExprKind::Binary(op, left, right) => {
                let left = self.evaluate(left);
                let right = self.evaluate(right);
                self.apply(left, *op, right, expr.ty)
            }
            ExprKind::Conditional { condition, then, otherwise } => {
                let test = self.test(condition);
                if let Some(then) = then {
                    self.under(test.clone(), then, Self::evaluate);
                }
                self.under(test.negated(), otherwise, Self::evaluate);
                self.unknown(expr.ty)
            }
            ExprKind::Call { callee, arguments } => self.call(callee, arguments, expr.ty),
            ExprKind::Statements(block) => {
                self.execute(block);
                self.unknown(expr.ty)
            }
            ExprKind::Opaque(opaque) if opaque.is_table() => Value::Other,
            ExprKind::Template(_) | ExprKind::Opaque(_) => {
                self.skip(Node::Expr(expr));
                self.unknown(expr.ty)
            }
            ExprKind::Unary(..) | ExprKind::InitList(_) | ExprKind::CompoundLiteral { .. } => {
                for operand in syntax::operands(expr) {
                    self.evaluate(operand);
                }
                self.unknown(expr.ty)
            }
            ExprKind::Integer { .. }
            | ExprKind::Float(_)
            | ExprKind::String(_)
            | ExprKind::SizeOf { .. }
            | ExprKind::Folded { .. } => self.unknown(expr.ty),
        }
    }

    pub fn number(&mut self, expr: &'p Expr) -> Number {
        match self.evaluate(expr) {
            Value::Number(number) => number,
            Value::Pointer(_) | Value::Other => self.unknown_number(),
        }
    }

    pub fn test(&mut self, expr: &'p Expr) -> Test {
        match &expr.without_parens().kind {
            ExprKind::Unary(UnaryOp::Not, inner) => self.test(inner).negated(),
            ExprKind::Binary(BinaryOp::And, left, right) => {
                let left = self.test(left);
                let right = self.under(left.clone(), right, Self::test);
                Test::All([left].into_iter().chain(right).collect())
            }
            ExprKind::Binary(BinaryOp::Or, left, right) => {
                let left = self.test(left);
                let right = self.under(left.negated(), right, Self::test);
                Test::Any([left].into_iter().chain(right).collect())
            }
            ExprKind::Binary(op, left, right) if op.is_comparison() => {
                let is_unsigned =
                    matches!(self.unit().types.resolve(left.ty), Type::Integer { signed: false, .. });
                let left = self.number(left);
                let right = self.number(right);
                // A difference may have wrapped around.
                if is_unsigned && (left.has_subtraction() || right.has_subtraction()) {
                    return self.unknown_test();
                }
                Test::compare(&left, *op, &right)
            }
            _ => Test::compare(&self.number(expr), BinaryOp::Ne, &Number::default()),
        }
    }

    /// Evaluates an operand that runs only if the test holds. `None` if it never does.
    fn under<T>(&mut self, test: Test, expr: &'p Expr, evaluate: fn(&mut Self, &'p Expr) -> T) -> Option<T> {
        if test.as_constant() == Some(false) {
            return None;
        }
        let depth = self.path.len();
        self.open_condition(test, ConditionKind::Branch);
        let result = evaluate(self, expr);
        self.path.truncate(depth);
        self.forget_assigned(Node::Expr(expr));
        Some(result)
    }

    fn locate(&mut self, lvalue: &'p Expr) -> Location {
        let value = match &lvalue.without_parens().kind {
            ExprKind::Name(symbol) => return Location::of(self.object_of(*symbol)),
            ExprKind::Member { base, name, arrow } => {
                let record = if *arrow { self.evaluate(base) } else { Value::Pointer(self.locate(base)) };
                return self.pointee(record).then(Step::Member(name.clone()));
            }
            ExprKind::Index { base, index } => {
                let base = self.evaluate(base);
                let index = self.evaluate(index);
                self.apply(base, BinaryOp::Add, index, lvalue.ty)
            }
            ExprKind::Unary(UnaryOp::Deref, pointer) => self.evaluate(pointer),
            _ => {
                self.evaluate(lvalue);
                Value::Other
            }
        };
        self.pointee(value)
    }

    fn pointee(&mut self, pointer: Value) -> Location {
        match pointer {
            Value::Pointer(location) => location,
            Value::Number(_) | Value::Other => Location::of(self.object(self.now(), false)),
        }
    }

    fn assign(&mut self, op: Option<BinaryOp>, target: &'p Expr, value: &'p Expr) -> Value {
        let value = self.evaluate(value);
        if let Some(op) = op {
            let [_, new] = self.update(target, op, value);
            return new;
        }
        let location = self.locate(target);
        self.write(location, target, value.clone());
        value
    }

    /// Returns the old value and the new.
    fn update(&mut self, target: &'p Expr, op: BinaryOp, operand: Value) -> [Value; 2] {
        let location = self.locate(target);
        let old = self.read(location.clone(), target);
        let new = self.apply(old.clone(), op, operand, target.ty);
        let new = self.convert(new, target.ty, target.ty);
        self.write(location, target, new.clone());
        [old, new]
    }

    fn convert(&mut self, value: Value, from: TypeId, to: TypeId) -> Value {
        let types = &self.unit().types;
        let element = |ty| match types.resolve(ty) {
            Type::Pointer { target: it, .. } | Type::Array { element: it, .. } => Some(types.resolve(*it)),
            _ => None,
        };
        let is_kept = match &value {
            // A narrow type wraps around too soon.
            Value::Number(_) => types.is_integer(to) && types.size_of(to) >= Some(4),
            // Subscripts count elements, so their type must stay.
            Value::Pointer(_) => {
                types.is_pointer(to) && (types.is_array(from) || element(from) == element(to))
            }
            Value::Other => false,
        };
        if is_kept { value } else { self.unknown(to) }
    }

    fn apply(&mut self, left: Value, op: BinaryOp, right: Value, ty: TypeId) -> Value {
        match (left, op, right) {
            (Value::Number(left), _, Value::Number(right))
                if Class::of(self.unit(), ty) == Class::Integer =>
            {
                Value::Number(self.arithmetic(left, op, right))
            }
            (Value::Pointer(start), BinaryOp::Add, Value::Number(amount))
            | (Value::Number(amount), BinaryOp::Add, Value::Pointer(start)) => moved(start, &amount),
            (Value::Pointer(start), BinaryOp::Sub, Value::Number(amount)) => moved(start, &amount.times(-1)),
            _ => self.unknown(ty),
        }
    }

    pub fn arithmetic(&mut self, left: Number, op: BinaryOp, right: Number) -> Number {
        let exact = match (left.as_constant(), op, right.as_constant()) {
            _ if left.is_too_large() || right.is_too_large() => None,
            (Some(left), _, Some(right)) => op.apply(left, right).map(Number::from),
            (_, BinaryOp::Add, _) => Some(left.plus(&right)),
            (_, BinaryOp::Sub, _) => Some(left.minus(&right)),
            (Some(factor), BinaryOp::Mul, _) => Some(right.times(factor)),
            (_, BinaryOp::Mul, Some(factor)) => Some(left.times(factor)),
            (_, BinaryOp::Rem, Some(divisor @ 1..)) => {
                let quotient = self.arithmetic(left.clone(), BinaryOp::Div, right.clone());
                Some(left.minus(&quotient.times(divisor)))
            }
            _ => None,
        };
        exact.filter(|it| !it.is_too_large()).unwrap_or_else(|| self.result_of(left, op, right))
    }

    /// A variable for an operation that is not affine. The same operands give the same one.
    fn result_of(&mut self, left: Number, op: BinaryOp, right: Number) -> Number {
        let key = (op, left.clone(), right.clone());
        if let Some(result) = self.results.get(&key) {
            return result.clone();
        }
        let born = self.trace.birth_of(&left).max(self.trace.birth_of(&right));
        let variable = self.variable(born, true);
        let result = Number::from(variable);
        let is_counted = left.variables().any(|it| !self.trace.variables[it.0].is_unknown);
        let definition = match (op, right.as_constant()) {
            _ if left.is_too_large() || right.is_too_large() => None,
            (BinaryOp::Div, Some(divisor @ 1..)) => {
                let remainder = left.minus(&result.times(divisor));
                Some(Test::All(vec![Test::NotNegative(left), Test::below(&remainder, &right)]))
            }
            // It is known for a dividend that wraps around at most once, as a neighbour in a ring does.
            (BinaryOp::Rem, None) if is_counted => {
                let ways = [left.minus(&right), left].map(|it| Test::compare(&result, BinaryOp::Eq, &it));
                Some(Test::All(vec![Test::below(&result, &right), Test::Any(ways.into())]))
            }
            _ => None,
        };
        self.trace.variables[variable.0] = Variable { born, is_unknown: definition.is_none(), definition };
        self.results.insert(key, result.clone());
        result
    }
}

pub fn moved(mut pointer: Location, amount: &Number) -> Value {
    match pointer.steps.last_mut() {
        Some(Step::Element(subscript)) => *subscript = subscript.plus(amount),
        _ if amount.as_constant() == Some(0) => {}
        _ => return Value::Other,
    }
    Value::Pointer(pointer)
}
