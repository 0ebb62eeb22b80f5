//! The symbolic value of an expression.

use super::Poly;
use super::machine::{Machine, Value};
use super::places::Place;
use super::terms::{CondId, Operation, Range, Scalar};
use ctree::syntax::pointer_and_index;
use ctree::{BinaryOp, Expr, ExprKind, Node, SizeOperand, Stmt, StmtKind, SymbolKind, Type, UnaryOp};

/// The type in which C computes with a value of `ty`.
fn promoted(ty: Scalar) -> Scalar {
    match ty {
        Scalar::Bool | Scalar::Int { bits: ..32, .. } => Scalar::INT,
        wider => wider,
    }
}

impl<'p> Machine<'_, 'p> {
    /// The value as a polynomial, with a new unknown if there is none.
    pub(super) fn number(&mut self, expr: &'p Expr) -> Poly {
        let value = self.value(expr);
        self.number_of(value, expr)
    }

    pub(super) fn number_of(&mut self, value: Value, expr: &Expr) -> Poly {
        match value {
            Value::Scalar(poly) => poly,
            Value::Fields(_) | Value::Opaque => {
                self.unknown(self.scalar(expr.ty).unwrap_or(Scalar::WIDE), None)
            }
        }
    }

    pub(super) fn condition(&mut self, expr: &'p Expr) -> CondId {
        let value = self.value(expr);
        self.truth(value, expr)
    }

    fn truth(&mut self, value: Value, expr: &Expr) -> CondId {
        match (value, self.scalar(expr.ty)) {
            (Value::Scalar(value), Some(ty)) => {
                let as_bool = self.terms.convert(&value, ty, Scalar::Bool);
                self.terms.truth(&as_bool)
            }
            _ => self.unknown_condition(),
        }
    }

    fn flag(&mut self, cond: CondId) -> Value {
        Value::Scalar(self.terms.select(cond, &1.into(), &0.into()))
    }

    pub(super) fn value(&mut self, expr: &'p Expr) -> Value {
        if !self.state.is_live || !self.step() {
            return Value::Opaque;
        }
        self.trace.uses_floats |= self.is_observed() && self.unit().types.is_floating(expr.ty);
        self.named_constant(expr).unwrap_or_else(|| self.evaluate(expr))
    }

    /// Runs an expression of any kind for its value and its accesses.
    fn evaluate(&mut self, expr: &'p Expr) -> Value {
        let unit = self.unit();
        match &expr.kind {
            ExprKind::Integer { value, .. } | ExprKind::Folded { value, .. } => self.constant(*value, expr),
            ExprKind::Name(symbol) => match unit.symbols[*symbol].kind {
                SymbolKind::EnumConstant(value) => self.constant(value, expr),
                SymbolKind::Variable(_) | SymbolKind::Function | SymbolKind::Typedef => self.lvalue(expr),
            },
            ExprKind::Float(text) => match self.scalar(expr.ty) {
                Some(ty) => Value::Scalar(self.terms.apply(Operation::Constant(text.clone()), &[], ty)),
                None => Value::Opaque,
            },
            ExprKind::Paren(inner) | ExprKind::Unary(UnaryOp::Extension | UnaryOp::Plus, inner) => {
                self.value(inner)
            }
            ExprKind::String(_)
            | ExprKind::Index { .. }
            | ExprKind::Member { .. }
            | ExprKind::CompoundLiteral { .. }
            | ExprKind::Unary(UnaryOp::Deref, _) => self.lvalue(expr),
            ExprKind::Unary(op, operand) => self.unary(*op, operand, expr),
            ExprKind::Binary(op, left, right) => self.binary(*op, left, right, expr),
            ExprKind::Assign { op, target, value } => self.assign(*op, target, value),
            ExprKind::Conditional { condition, then, otherwise } => {
                let tested = self.value(condition);
                let cond = self.truth(tested.clone(), condition);
                let unconverted = if condition.ty == expr.ty { tested } else { Value::Opaque };
                self.branch(
                    cond,
                    |it| then.as_ref().map_or(unconverted, |then| it.value(then)),
                    |it| it.value(otherwise),
                )
            }
            ExprKind::Call { callee, arguments } => {
                self.in_scene(Node::Expr(expr), |it| it.call(callee, arguments, expr))
            }
            ExprKind::Cast { to, operand } => {
                for length in &to.lengths {
                    self.value(length);
                }
                self.cast(operand, expr)
            }
            ExprKind::Convert(operand) => self.cast(operand, expr),
            ExprKind::SizeOf { value: Some(_), operand: SizeOperand::Expr(operand) } => {
                Value::Scalar(self.size_of(operand.ty, operand))
            }
            ExprKind::SizeOf { value: Some(size), .. } => self.constant((*size).into(), expr),
            ExprKind::SizeOf { operand: SizeOperand::Expr(operand), .. } => {
                self.value(operand);
                Value::Scalar(self.size_of(operand.ty, operand))
            }
            ExprKind::SizeOf { .. } | ExprKind::InitList(_) => {
                for child in Node::Expr(expr).children() {
                    if let Node::Expr(part) = child
                        && let Value::Scalar(value) = self.value(part)
                    {
                        self.leak(&value, None);
                    }
                }
                Value::Opaque
            }
            ExprKind::Statements(block) => self.statements(block),
            ExprKind::Template(_) | ExprKind::Opaque(_) => {
                self.unmodelled("code that is not modelled", Node::Expr(expr));
                Value::Opaque
            }
        }
    }

    fn constant(&mut self, value: i128, expr: &Expr) -> Value {
        self.scalar(expr.ty).map_or(Value::Opaque, |ty| Value::Scalar(self.terms.wrap(&value.into(), ty)))
    }

    fn lvalue(&mut self, expr: &'p Expr) -> Value {
        if matches!(
            self.unit().types.resolve(expr.ty),
            Type::Array { .. } | Type::Function { .. } | Type::Void
        ) {
            return self.pointer_to(expr, true);
        }
        let place = self.place(expr);
        self.load(&place)
    }

    /// The pointer may be used anywhere, so what its value assumes goes for the whole loop.
    fn pointer_to(&mut self, lvalue: &'p Expr, is_used: bool) -> Value {
        let mut assumes = Vec::new();
        let address = self.address(lvalue, is_used, &mut assumes);
        if self.is_observed() {
            self.trace.assumes.extend(assumes);
        }
        Value::Scalar(address)
    }

    fn statements(&mut self, block: &'p Stmt) -> Value {
        let StmtKind::Block(stmts) = &block.kind else {
            return self.statements_of(std::slice::from_ref(block));
        };
        self.statements_of(stmts)
    }

    fn statements_of(&mut self, stmts: &'p [Stmt]) -> Value {
        let mut value = Value::Opaque;
        for stmt in stmts {
            value = Value::Opaque;
            match &stmt.kind {
                StmtKind::Expr(expr) => value = self.value(expr),
                _ => self.stmt(stmt, &mut Default::default()),
            }
        }
        value
    }

    fn cast(&mut self, operand: &'p Expr, to: &'p Expr) -> Value {
        if let Some(pointer) = crate::alignment::rounded_pointer(self.unit(), to) {
            let start = self.number(pointer);
            // A copy of its object may be aligned otherwise.
            self.leak(&start, None);
            return Value::Scalar(&start + &self.unknown(Scalar::WIDE, None));
        }
        let value = self.value(operand);
        let is_address =
            matches!(self.unit().types.resolve(operand.ty), Type::Array { .. } | Type::Function { .. });
        let from = if is_address { Some(Scalar::Pointer) } else { self.scalar(operand.ty) };
        match value {
            Value::Fields(_) if self.unit().types.resolve(operand.ty) == self.unit().types.resolve(to.ty) => {
                value
            }
            _ => self.convert(value, from, self.scalar(to.ty)),
        }
    }

    pub(super) fn convert(&mut self, value: Value, from: Option<Scalar>, to: Option<Scalar>) -> Value {
        let (Value::Scalar(value), Some(from), Some(to)) = (value, from, to) else { return Value::Opaque };
        match (from, to) {
            _ if from == to => Value::Scalar(value),
            (_, Scalar::Pointer) if value.as_constant() == Some(0) => Value::Scalar(value),
            (_, Scalar::Pointer) => Value::Opaque,
            (Scalar::Pointer, Scalar::Int { .. }) => {
                self.leak(&value, None);
                Value::Opaque
            }
            // Floating-point values are followed only while they do not change, for the sake of guards.
            (_, Scalar::Float { .. }) if self.terms.scope(&value).is_some() => Value::Opaque,
            _ => Value::Scalar(self.terms.convert(&value, from, to)),
        }
    }

    fn unary(&mut self, op: UnaryOp, operand: &'p Expr, expr: &'p Expr) -> Value {
        if let Some(step) = op.step() {
            let place = self.place(operand);
            let old = self.load(&place);
            let ty = self.scalar(operand.ty).map(promoted).filter(|ty| !ty.is_float());
            let new =
                self.update(&place, old.clone(), BinaryOp::Add, (Value::Scalar(step.into()), ty), operand);
            return if op.is_postfix() { old } else { new };
        }
        match (op, self.scalar(expr.ty)) {
            (UnaryOp::AddressOf, _) => self.pointer_to(operand, false),
            (UnaryOp::Not, _) => {
                let cond = self.condition(operand);
                let opposite = self.terms.not(cond);
                self.flag(opposite)
            }
            (UnaryOp::Negate | UnaryOp::Complement, Some(ty @ Scalar::Int { .. })) => {
                let value = self.value(operand);
                let minuend = if op == UnaryOp::Negate { 0 } else { -1 };
                self.arithmetic(BinaryOp::Sub, Value::Scalar(minuend.into()), value, Some(ty))
            }
            (_, ty) => match (self.value(operand), ty) {
                (Value::Scalar(value), Some(ty)) if op == UnaryOp::Negate => {
                    Value::Scalar(self.terms.apply(Operation::Unary(op), &[(&value, ty)], ty))
                }
                _ => Value::Opaque,
            },
        }
    }

    fn arithmetic(&mut self, op: BinaryOp, left: Value, right: Value, ty: Option<Scalar>) -> Value {
        self.spend(if matches!(op, BinaryOp::Div | BinaryOp::Rem) { 8.0 } else { 1.0 });
        let signed_wraps = self.unit().wraps_signed_arithmetic();
        let (left, right, ty) = match (left, right, ty) {
            (Value::Scalar(left), Value::Scalar(right), Some(ty)) => (left, right, ty),
            (left, right, Some(ty @ Scalar::Int { .. })) => {
                let [left, right] = [left, right].map(|value| {
                    if let Value::Scalar(known) = value { known } else { self.unknown(ty, None) }
                });
                (left, right, ty)
            }
            _ => return Value::Opaque,
        };
        Value::Scalar(self.terms.binary(op, &left, &right, ty, signed_wraps))
    }

    fn binary(&mut self, op: BinaryOp, left: &'p Expr, right: &'p Expr, expr: &'p Expr) -> Value {
        let unit = self.unit();
        match op {
            BinaryOp::Comma => {
                self.value(left);
                self.value(right)
            }
            BinaryOp::And | BinaryOp::Or => self.short_circuit(op, left, right),
            _ if op.is_comparison() => {
                let cond = self.comparison(op, left, right, false);
                self.flag(cond)
            }
            _ if unit.types.is_pointer(expr.ty) => {
                let (pointer, count) = pointer_and_index(unit, left, right);
                let start = self.number(pointer);
                let count = self.number(count);
                let count = if op == BinaryOp::Sub { -&count } else { count };
                Value::Scalar(self.advance(&start, &count, pointer))
            }
            _ if unit.types.is_pointer(left.ty) => {
                let end = self.number(left);
                let start = self.number(right);
                let stride = self.size_of_pointee(left);
                let bytes = self.distance(&end, &start);
                let count = stride.as_constant().and_then(|stride| bytes.divided_exactly(stride));
                Value::Scalar(count.unwrap_or_else(|| {
                    self.terms.binary(BinaryOp::Div, &bytes, &stride, Scalar::WIDE, false)
                }))
            }
            _ => {
                let left = self.value(left);
                let right = self.value(right);
                self.arithmetic(op, left, right, self.scalar(expr.ty))
            }
        }
    }

    fn short_circuit(&mut self, op: BinaryOp, left: &'p Expr, right: &'p Expr) -> Value {
        let first = self.condition(left);
        let goes_on = if op == BinaryOp::And { first } else { self.terms.not(first) };
        let mut second = CondId::TRUE;
        let evaluate = |it: &mut Self| {
            second = it.condition(right);
            Value::Opaque
        };
        self.branch(goes_on, evaluate, |_| Value::Opaque);
        let [first, second] = [first, second].map(|cond| self.under_guard(cond));
        let result = if op == BinaryOp::And {
            self.terms.all([first, second])
        } else {
            self.terms.any([first, second])
        };
        self.flag(result)
    }

    /// `end - start` in bytes, with no pointer left in it.
    fn distance(&mut self, end: &Poly, start: &Poly) -> Poly {
        let (Some(last), Some(first)) = (self.terms.base(end), self.terms.base(start)) else {
            return self.unknown(Scalar::WIDE, None);
        };
        if last == first {
            return end - start;
        }
        self.leak(end, None);
        self.leak(start, None);
        let apart = self.terms.apply(
            Operation::Binary(BinaryOp::Sub),
            &[(&last.into(), Scalar::Pointer), (&first.into(), Scalar::Pointer)],
            Scalar::WIDE,
        );
        &(&apart + &(end - &last.into())) - &(start - &first.into())
    }

    pub(super) fn comparison(
        &mut self,
        op: BinaryOp,
        left: &'p Expr,
        right: &'p Expr,
        as_signed: bool,
    ) -> CondId {
        self.spend(1.0);
        let first = self.value(left);
        let second = self.value(right);
        let Some(ty) = self
            .scalar(left.ty)
            .filter(|ty| !ty.is_float() || first != Value::Opaque && second != Value::Opaque)
        else {
            return self.unknown_condition();
        };
        let first = self.number_of(first, left);
        let second = self.number_of(second, right);
        if ty == Scalar::Pointer && first.as_constant().is_none() && second.as_constant().is_none() {
            let apart = self.distance(&first, &second);
            return self.terms.compare(op, &apart, &0.into(), Scalar::WIDE, true);
        }
        self.terms.compare(op, &first, &second, ty, as_signed)
    }

    fn assign(&mut self, op: Option<BinaryOp>, target: &'p Expr, value: &'p Expr) -> Value {
        let assigned = self.value(value);
        let place = self.place(target);
        let Some(op) = op else {
            let assigned = self.as_stored(&place, assigned, value);
            self.store(&place, &assigned);
            return assigned;
        };
        let old = self.load(&place);
        let computed_in = self
            .scalar(if matches!(op, BinaryOp::Shl | BinaryOp::Shr) { target.ty } else { value.ty })
            .map(promoted);
        self.update(&place, old, op, (assigned, computed_in), target)
    }

    /// Gives an unknown integer or pointer a name, so that later loads agree with each other.
    pub(super) fn as_stored(&mut self, place: &Place, value: Value, expr: &Expr) -> Value {
        match (value, self.scalar(place.ty)) {
            _ if place.bit_field.is_some() => Value::Opaque,
            (Value::Opaque, Some(Scalar::Pointer)) => {
                let holders = self.region(self.terms.base(&place.address), place.field, None).targets;
                Value::Scalar(
                    self.unknown(Scalar::Pointer, Some(self.whole.pointers.load(&holders, place.field))),
                )
            }
            (value, to @ Some(_)) if !self.unit().types.is_array(expr.ty) => {
                self.convert(value, self.scalar(expr.ty), to)
            }
            (value, _) => value,
        }
    }

    /// `target op= operand`, where the operand comes with the type of the computation.
    fn update(
        &mut self,
        place: &Place<'p>,
        old: Value,
        op: BinaryOp,
        (operand, computed_in): (Value, Option<Scalar>),
        target: &'p Expr,
    ) -> Value {
        let ty = self.scalar(target.ty);
        let new = if ty == Some(Scalar::Pointer) {
            let start = self.number_of(old, target);
            let count =
                if let Value::Scalar(count) = operand { count } else { self.unknown(Scalar::WIDE, None) };
            let count = if op == BinaryOp::Sub { -&count } else { count };
            Value::Scalar(self.advance(&start, &count, target))
        } else {
            let widened = self.convert(old, ty, computed_in);
            let result = self.arithmetic(op, widened, operand, computed_in);
            self.convert(result, computed_in, ty)
        };
        let new = if place.bit_field.is_some() { Value::Opaque } else { new };
        self.store(place, &new);
        new
    }

    /// Evaluates the lengths written in a declaration, which hold for as long as the object lives.
    pub(super) fn declare_lengths(&mut self, declarator: &'p ctree::Declarator) {
        let lengths: Vec<Poly> =
            declarator.written.lengths.iter().map(|length| self.number(length)).collect();
        let count = self.variable_lengths(declarator.written.ty);
        if count > 0 {
            let scope = self.scope();
            let unknown = |_| self.terms.unknown(scope, Range { low: 1, high: 1 << 48 }, None).into();
            let lengths = if lengths.len() == count { lengths } else { (0..count).map(unknown).collect() };
            self.lengths.insert(self.object(declarator.symbol), lengths);
        }
    }

    pub(super) fn initialize(&mut self, place: &Place<'p>, initializer: &'p Expr) {
        let value = match &initializer.without_parens().kind {
            ExprKind::InitList(list) if self.lists_scalar_members(place, list) => {
                let record = self.unit().types.record(place.ty).expect("just checked");
                let mut fields = Vec::new();
                for (field, entry) in record.fields.iter().zip(list) {
                    let value = self.value(&entry.value);
                    let ty = self.scalar(field.ty);
                    let from = if self.unit().types.is_array(entry.value.ty) {
                        Some(Scalar::Pointer)
                    } else {
                        self.scalar(entry.value.ty)
                    };
                    if let (Value::Scalar(value), Some(ty)) = (self.convert(value, from, ty), ty) {
                        fields.push((field.bit_offset / 8, ty, value));
                    }
                }
                Value::Fields(fields)
            }
            _ => {
                let value = self.value(initializer);
                if self.unit().types.is_array(place.ty) {
                    Value::Opaque
                } else {
                    self.as_stored(place, value, initializer)
                }
            }
        };
        self.store(place, &value);
    }

    /// Whether a list gives the members of a struct of scalars in their order.
    fn lists_scalar_members(&self, place: &Place, list: &[ctree::Initializer]) -> bool {
        let types = &self.unit().types;
        types.record(place.ty).is_some_and(|record| {
            let is_plain =
                record.fields.iter().all(|field| types.is_scalar(field.ty) && field.bit_width.is_none());
            is_plain
                && !record.is_union
                && list.len() <= record.fields.len()
                && list.iter().all(|entry| entry.designators.is_empty())
        })
    }
}
