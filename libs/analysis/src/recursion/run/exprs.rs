//! The values of expressions.

use super::memory::Place;
use super::state::{Base, Key, Pointer, State, Value};
use super::{Results, Runner};
use crate::symbolic::Scalar;
use ctree::syntax::{is_unevaluated, operands};
use ctree::{BinaryOp, Expr, ExprKind, SymbolKind, Type, TypeId, UnaryOp};

impl<'p> Runner<'_, 'p> {
    pub(super) fn value(&mut self, mut state: State<'p>, expr: &'p Expr) -> Results<'p> {
        self.steps += 1;
        if self.is_exhausted() {
            return Vec::new();
        }
        if let Some(value) = self.named_constant(&mut state, expr) {
            return vec![(state, value)];
        }
        let keeps_congruence = matches!(
            expr.kind,
            ExprKind::Paren(_)
                | ExprKind::Convert(_)
                | ExprKind::Cast { .. }
                | ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, ..)
        ) && matches!(self.scalar(expr.ty), Some(Scalar::Int { bits: 64, .. }));
        let was_offset = self.is_offset;
        self.is_offset &= keeps_congruence;
        let results = self.evaluate(state, expr);
        self.is_offset = was_offset;
        self.limit_results(results)
    }

    /// For a subscript or a size, which only has to be right modulo the size of memory.
    pub(super) fn offset(&mut self, state: State<'p>, expr: &'p Expr) -> Results<'p> {
        let was_offset = std::mem::replace(&mut self.is_offset, true);
        let results = self.value(state, expr);
        self.is_offset = was_offset;
        results
    }

    pub(super) fn pair(
        &mut self,
        state: State<'p>,
        left: &'p Expr,
        right: &'p Expr,
    ) -> Vec<(State<'p>, [Value<'p>; 2])> {
        let mut all = Vec::new();
        for (state, left) in self.value(state, left) {
            all.extend(
                self.value(state, right).into_iter().map(|(state, right)| (state, [left.clone(), right])),
            );
        }
        all
    }

    fn evaluate(&mut self, state: State<'p>, expr: &'p Expr) -> Results<'p> {
        let number = |state, value: i128| vec![(state, Value::Number(value.into()))];
        match &expr.kind {
            ExprKind::Integer { value, .. } | ExprKind::Folded { value, .. } => number(state, *value),
            ExprKind::SizeOf { value: Some(value), .. } => {
                self.family.note_size(self.frame().definition.unit, expr);
                number(state, (*value).into())
            }
            ExprKind::Name(symbol) => match self.unit().symbols[*symbol].kind {
                SymbolKind::EnumConstant(value) => number(state, value),
                _ => self.read(state, expr),
            },
            ExprKind::Index { .. }
            | ExprKind::Member { .. }
            | ExprKind::String(_)
            | ExprKind::CompoundLiteral { .. }
            | ExprKind::Unary(UnaryOp::Deref | UnaryOp::Real | UnaryOp::Imaginary, _) => {
                self.read(state, expr)
            }
            ExprKind::Paren(inner) | ExprKind::Unary(UnaryOp::Plus | UnaryOp::Extension, inner) => {
                self.value(state, inner)
            }
            ExprKind::Convert(inner) | ExprKind::Cast { operand: inner, .. } => {
                self.conversion(state, inner, expr)
            }
            ExprKind::Unary(UnaryOp::AddressOf, lvalue) => {
                let mut results = self.address(state, lvalue);
                // A subscript on the address of an element goes on in the same row.
                for (_, value) in &mut results {
                    if let Value::Pointer(pointer) = value
                        && !pointer.subscripts.is_empty()
                    {
                        pointer.subscripts = Pointer::unknown_subscripts(self.temporary());
                    }
                }
                results
            }
            ExprKind::Unary(UnaryOp::Negate, inner) => {
                let mut all = Vec::new();
                for (state, value) in self.value(state, inner) {
                    all.extend(self.combine(
                        state,
                        BinaryOp::Sub,
                        [&Value::Number(0.into()), &value],
                        [expr.ty; 2],
                        expr,
                    ));
                }
                all
            }
            ExprKind::Unary(op, target) if op.step().is_some() => self.step(state, *op, target, expr),
            ExprKind::Unary(UnaryOp::Not, _) | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..) => {
                self.truth(state, expr)
            }
            ExprKind::Binary(op, ..) if op.is_comparison() => self.truth(state, expr),
            ExprKind::Binary(BinaryOp::Comma, left, right) => {
                self.pair(state, left, right).into_iter().map(|(state, [_, last])| (state, last)).collect()
            }
            ExprKind::Binary(op, left, right) => {
                let mut all = Vec::new();
                for (state, [first, second]) in self.pair(state, left, right) {
                    all.extend(self.combine(state, *op, [&first, &second], [left.ty, right.ty], expr));
                }
                all
            }
            ExprKind::Assign { op, target, value } => self.assign(state, *op, target, value, expr),
            ExprKind::Conditional { condition, then, otherwise } => {
                self.choose(state, condition, then.as_deref(), otherwise, expr)
            }
            ExprKind::Call { callee, arguments } => self.call(state, callee, arguments, expr),
            ExprKind::Statements(block) => self.statements(state, block, expr),
            _ if is_unevaluated(expr) => self.any_value(vec![state], expr.ty),
            _ => {
                let states = self.scatter(vec![state], operands(expr));
                self.any_value(states, expr.ty)
            }
        }
    }

    pub(super) fn any_value(&mut self, states: Vec<State<'p>>, ty: TypeId) -> Results<'p> {
        let valued = states.into_iter().map(|mut state| {
            let value = self.unknown(&mut state, ty);
            (state, value)
        });
        valued.collect()
    }

    /// Evaluates expressions whose values go where they are not followed.
    pub(super) fn scatter(&mut self, mut states: Vec<State<'p>>, exprs: Vec<&'p Expr>) -> Vec<State<'p>> {
        for expr in exprs {
            let results = Vec::from_iter(states.into_iter().flat_map(|state| self.value(state, expr)));
            results.iter().for_each(|(state, value)| self.leak(state, value, expr));
            states = self.reduce(results.into_iter().map(|it| it.0).collect());
        }
        states
    }

    /// A jump out of it would not be followed, so the family has none.
    fn statements(&mut self, state: State<'p>, block: &'p ctree::Stmt, expr: &'p Expr) -> Results<'p> {
        let ends = self.stmt(vec![state], block).next;
        self.any_value(ends, expr.ty)
    }

    fn conversion(&mut self, state: State<'p>, inner: &'p Expr, expr: &'p Expr) -> Results<'p> {
        let types = &self.unit().types;
        if matches!(types.resolve(inner.ty), Type::Array { .. } | Type::Function { .. }) {
            return self.address(state, inner);
        }
        let lengths =
            if let ExprKind::Cast { to, .. } = &expr.kind { to.lengths.iter().collect() } else { Vec::new() };
        let mut all = Vec::new();
        for state in self.scatter(vec![state], lengths) {
            for (mut state, value) in self.value(state, inner) {
                if matches!(self.scalar(expr.ty), Some(Scalar::Int { .. })) {
                    self.leak(&state, &value, expr);
                }
                let mut value = self.convert(&mut state, value, inner.ty, expr.ty);
                if let Value::Pointer(pointer) = &mut value
                    && types.pointee(inner.ty).map(|it| types.resolve(it))
                        != types.pointee(expr.ty).map(|it| types.resolve(it))
                {
                    pointer.subscripts.extend(Pointer::unknown_subscripts(self.temporary()));
                }
                all.push((state, value));
            }
        }
        all
    }

    fn truth(&mut self, state: State<'p>, expr: &'p Expr) -> Results<'p> {
        let outcomes = self.test(state, expr);
        let valued = |states: Vec<State<'p>>, value: i128| {
            states.into_iter().map(move |it| (it, Value::Number(value.into())))
        };
        valued(outcomes.yes, 1).chain(valued(outcomes.no, 0)).collect()
    }

    fn choose(
        &mut self,
        state: State<'p>,
        condition: &'p Expr,
        then: Option<&'p Expr>,
        otherwise: &'p Expr,
        expr: &'p Expr,
    ) -> Results<'p> {
        let outcomes = self.test(state, condition);
        let mut all = match then {
            Some(then) => outcomes.yes.into_iter().flat_map(|state| self.value(state, then)).collect(),
            None => self.any_value(outcomes.yes, expr.ty),
        };
        all.extend(outcomes.no.into_iter().flat_map(|state| self.value(state, otherwise)));
        all
    }

    /// `expr` has the type of the result.
    fn combine(
        &mut self,
        mut state: State<'p>,
        op: BinaryOp,
        operands: [&Value<'p>; 2],
        types: [TypeId; 2],
        expr: &'p Expr,
    ) -> Results<'p> {
        let value = match (op, operands) {
            (_, [Value::Number(left), Value::Number(right)]) => {
                return self.arithmetic(state, op, [left, right], expr.ty);
            }
            (BinaryOp::Sub, [Value::Pointer(left), Value::Pointer(right)]) => {
                self.relate(&state, [left, right], true, expr);
                let size = self.element_size(types[0]);
                match size.and_then(|it| (&left.address - &right.address).divided_exactly(it)) {
                    Some(count) => Value::Number(count),
                    None => self.unknown(&mut state, expr.ty),
                }
            }
            (_, [Value::Pointer(pointer), count]) => {
                let sign = if op == BinaryOp::Sub { -1 } else { 1 };
                Value::Pointer(self.advanced(pointer, types[0], count.poly().map(|it| it * sign)))
            }
            (_, [count, Value::Pointer(pointer)]) => {
                Value::Pointer(self.advanced(pointer, types[1], count.poly().cloned()))
            }
            _ => self.unknown(&mut state, expr.ty),
        };
        vec![(state, value)]
    }

    fn step(&mut self, state: State<'p>, op: UnaryOp, target: &'p Expr, expr: &'p Expr) -> Results<'p> {
        let direction = if op.step() == Some(1) { BinaryOp::Add } else { BinaryOp::Sub };
        let mut all = Vec::new();
        for (state, place) in self.place(state, target) {
            for (state, old) in self.load(state, &place) {
                let one = Value::Number(1.into());
                for (state, new) in self.update(state, &place, direction, [&old, &one], target.ty, expr) {
                    all.push((state, if op.is_postfix() { old.clone() } else { new }));
                }
            }
        }
        all
    }

    fn assign(
        &mut self,
        state: State<'p>,
        op: Option<BinaryOp>,
        target: &'p Expr,
        source: &'p Expr,
        expr: &'p Expr,
    ) -> Results<'p> {
        let mut all = Vec::new();
        for (state, value) in self.value(state, source) {
            for (mut state, place) in self.place(state, target) {
                let Some(op) = op else {
                    let value = self.convert(&mut state, value.clone(), source.ty, target.ty);
                    all.extend(self.store(state, &place, &value).into_iter().map(|it| (it, value.clone())));
                    continue;
                };
                for (state, old) in self.load(state, &place) {
                    all.extend(self.update(state, &place, op, [&old, &value], source.ty, expr));
                }
            }
        }
        all
    }

    /// `place op= operand`. C may compute that in another type than the place's.
    fn update(
        &mut self,
        mut state: State<'p>,
        place: &Place<'p>,
        op: BinaryOp,
        operands: [&Value<'p>; 2],
        operand: TypeId,
        expr: &'p Expr,
    ) -> Results<'p> {
        let ty = place.expr.ty;
        let is_plain = match (self.scalar(ty), self.scalar(operand)) {
            (Some(Scalar::Pointer), _) => true,
            (Some(Scalar::Int { signed: false, .. }), _) if matches!(op, BinaryOp::Add | BinaryOp::Sub) => {
                false
            }
            (Some(Scalar::Int { bits: 32.., .. }), _) if matches!(op, BinaryOp::Shl | BinaryOp::Shr) => true,
            (Some(own @ Scalar::Int { bits: 32.., .. }), Some(other)) if !other.is_float() => {
                other.range().within(own.range())
            }
            _ => false,
        };
        let results = match operands {
            _ if is_plain => self.combine(state, op, operands, [ty, operand], expr),
            // What a board gets back is the same modulo the type's size, and that is all that is stored.
            [Value::Number(old), Value::Number(amount)]
                if self.scalar(ty) != Some(Scalar::Bool) && matches!(op, BinaryOp::Add | BinaryOp::Sub) =>
            {
                let value = self.wrapping_sum(
                    &mut state,
                    old,
                    &(amount * if op == BinaryOp::Add { 1 } else { -1 }),
                    ty,
                );
                vec![(state, value)]
            }
            _ => self.any_value(vec![state], ty),
        };
        let mut all = Vec::new();
        for (state, value) in results {
            all.extend(self.store(state, place, &value).into_iter().map(|it| (it, value.clone())));
        }
        all
    }

    fn read(&mut self, state: State<'p>, lvalue: &'p Expr) -> Results<'p> {
        if matches!(self.unit().types.resolve(lvalue.ty), Type::Array { .. } | Type::Function { .. }) {
            return self.address(state, lvalue);
        }
        self.place(state, lvalue).into_iter().flat_map(|(state, place)| self.load(state, &place)).collect()
    }

    fn address(&mut self, state: State<'p>, lvalue: &'p Expr) -> Results<'p> {
        let mut all = Vec::new();
        for (state, place) in self.place(state, lvalue) {
            let pointer =
                place.pointer.unwrap_or_else(|| Pointer::new(Base::Unknown, self.temporary().into()));
            all.push((state, Value::Pointer(pointer)));
        }
        all
    }

    /// Joins states with values, if they are too many.
    pub(super) fn limit_results(&mut self, results: Results<'p>) -> Results<'p> {
        if results.len() <= self.most_paths() { results } else { self.reduce_results(results) }
    }

    pub(super) fn reduce_results(&mut self, results: Results<'p>) -> Results<'p> {
        let states = results.into_iter().map(|(mut state, value)| {
            state.values.insert(Key::Result, value);
            state
        });
        let states = self.reduce(states.collect());
        let valued = states.into_iter().map(|mut state| {
            let value = state.values.remove(&Key::Result).unwrap_or_else(|| Value::Opaque(self.temporary()));
            (state, value)
        });
        valued.collect()
    }
}
