//! The values of expressions.

use super::layout;
use super::linear::Linear;
use super::memory::Place;
use super::numbers::range_of;
use super::run::Run;
use super::state::{Cell, Kind, Value};
use ctree::syntax::{self, pointer_and_index};
use ctree::{BinaryOp, Designator, Expr, ExprKind, Initializer, Node, StmtKind, Type, TypeId, UnaryOp};
use std::collections::BTreeSet;

pub fn zero_of(types: &ctree::Types, ty: TypeId) -> Value {
    match ty {
        _ if types.is_pointer(ty) => Value::of_kind(Kind::Null),
        _ if types.is_integer(ty) => Value { bits: 0, ..Value::of_number(Some(Linear::default())) },
        _ => Value::ANY,
    }
}

impl<'p> Run<'_, '_, 'p> {
    pub fn value(&mut self, expr: &'p Expr) -> Value {
        if !self.step() {
            return Value::ANY;
        }
        let may_be_constant = match expr.kind {
            ExprKind::Name(symbol) => self.unit().symbols[symbol].storage().is_none(),
            ExprKind::Assign { .. }
            | ExprKind::Call { .. }
            | ExprKind::Index { .. }
            | ExprKind::Member { .. } => false,
            _ => true,
        };
        may_be_constant.then(|| self.constant(expr)).flatten().unwrap_or_else(|| self.evaluate(expr))
    }

    fn evaluate(&mut self, expr: &'p Expr) -> Value {
        let types = &self.unit().types;
        match &expr.kind {
            ExprKind::Paren(inner) | ExprKind::Unary(UnaryOp::Extension | UnaryOp::Plus, inner) => {
                self.value(inner)
            }
            ExprKind::CompoundLiteral { list, .. } if !types.is_array(expr.ty) => self.value(list),
            ExprKind::Name(_)
            | ExprKind::String(_)
            | ExprKind::Index { .. }
            | ExprKind::Member { .. }
            | ExprKind::CompoundLiteral { .. }
            | ExprKind::Unary(UnaryOp::Deref | UnaryOp::Real | UnaryOp::Imaginary, _) => {
                let place = self.place(expr);
                if !matches!(types.resolve(expr.ty), Type::Array { .. } | Type::Function { .. } | Type::Void)
                {
                    return self.load(&place, expr);
                }
                let pointer = self.address_of(place);
                self.release(&pointer);
                Value::ANY
            }
            ExprKind::Unary(UnaryOp::AddressOf, lvalue) => {
                let place = self.place(lvalue);
                self.address_of(place)
            }
            ExprKind::Unary(op, target) if op.step().is_some() => {
                let place = self.place(target);
                let old = self.load(&place, target);
                let new = self.updated(
                    &old,
                    BinaryOp::Add,
                    &Value::of_number(op.step().map(|it| Linear::number(it as i64))),
                    [target.ty; 2],
                );
                let stored = self.store_and_reload(&place, target, new);
                if op.is_postfix() { old } else { stored }
            }
            ExprKind::Unary(UnaryOp::Not, _) | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..) => {
                self.truth(expr)
            }
            ExprKind::Unary(op, operand) => {
                let value = self.value(operand);
                let minuend = Value::of_number(Some(Linear::number(-i64::from(*op == UnaryOp::Complement))));
                self.arithmetic(BinaryOp::Sub, [&minuend, &value], expr.ty)
            }
            ExprKind::Binary(op, ..) if op.is_comparison() => self.truth(expr),
            ExprKind::Binary(BinaryOp::Comma, left, right) => {
                self.value(left);
                self.value(right)
            }
            ExprKind::Binary(op, left, right) => self.binary(*op, left, right, expr.ty),
            ExprKind::Assign { op, target, value } => self.assign(*op, target, value),
            ExprKind::Conditional { condition, then: Some(then), otherwise } => {
                let fork = self.fork();
                let failed = self.test(condition);
                let value = self.value(then);
                self.keep(expr, value);
                let taken = std::mem::replace(&mut self.state, failed);
                let value = self.value(otherwise);
                self.keep(expr, value);
                self.join(taken);
                self.rejoin(fork);
                self.take_kept(expr)
            }
            ExprKind::Call { callee, arguments } => self.call(expr, callee, arguments),
            ExprKind::Cast { to, .. } if !to.lengths.is_empty() => self.not_followed(expr),
            ExprKind::Cast { operand, .. } | ExprKind::Convert(operand) => self.cast(operand, expr),
            ExprKind::InitList(list) => self.list(expr.ty, list),
            ExprKind::Statements(block) => {
                let (last, others) =
                    block.statements().split_last().map_or((None, &[][..]), |it| (Some(it.0), it.1));
                others.iter().for_each(|it| self.stmt(it));
                match last {
                    Some(ctree::Stmt { kind: StmtKind::Expr(last), .. }) => self.value(last),
                    Some(ctree::Stmt { kind: StmtKind::Label { .. }, .. }) => self.not_followed(expr),
                    _ => last.inspect(|it| self.stmt(it)).map_or(Value::ANY, |_| Value::ANY),
                }
            }
            _ => self.not_followed(expr),
        }
    }

    fn not_followed(&mut self, expr: &'p Expr) -> Value {
        self.unmodelled(Node::Expr(expr));
        Value::ANY
    }

    /// Puts a node's value into the state, so that it goes through the joins to come.
    pub fn keep(&mut self, node: &Expr, value: Value) {
        let at = std::ptr::from_ref(node).addr();
        match &value.kind {
            Kind::Record(parts) => {
                parts.iter().for_each(|(bit, part)| self.set(Cell::Kept(at, *bit), part.clone()))
            }
            _ => self.set(Cell::Kept(at, 0), value),
        }
    }

    pub fn take_kept(&mut self, node: &Expr) -> Value {
        let (at, types) = (std::ptr::from_ref(node).addr(), &self.unit().types);
        // A struct that is not followed is kept as one value.
        let is_stale = self.state.get(Cell::Kept(at, 0)).is_stale;
        let mut parts = Vec::new();
        for leaf in layout::leaves(types, node.ty).into_iter().flatten() {
            let value = self.get(Cell::Kept(at, leaf.bit), leaf.ty);
            self.state.set(Cell::Kept(at, leaf.bit), Value::ANY);
            parts.push((leaf.bit, Value { is_stale: value.is_stale || is_stale, ..value }));
        }
        if types.record(node.ty).is_some_and(|it| !it.is_union) && !parts.is_empty() {
            return Value::of_kind(Kind::Record(parts.into()));
        }
        parts.pop().map_or(Value { is_stale, ..Value::ANY }, |it| it.1)
    }

    /// Evaluates parts whose order the compiler chooses. None may change what another uses.
    fn in_any_order<T>(&mut self, count: usize, mut part: impl FnMut(&mut Self, usize) -> T) -> Vec<T> {
        let (mut starts, mut values) = (vec![self.touched.len()], Vec::new());
        self.open_operands += 1;
        for at in 0..count {
            values.push(part(self, at));
            starts.push(self.touched.len());
        }
        self.open_operands -= 1;
        let of = |at: usize| self.touched[starts[at]..starts[at + 1]].iter();
        let clash = |at: usize| {
            let written = BTreeSet::from_iter(of(at).filter(|it| it.1).map(|it| it.0));
            !written.is_empty()
                && (0..count).filter(|it| *it != at).flat_map(of).any(|it| written.contains(&it.0))
        };
        let has_clash = (0..count).any(clash);
        self.require(!has_clash);
        values
    }

    pub fn operands(&mut self, exprs: impl IntoIterator<Item = &'p Expr>) -> Vec<Value> {
        let exprs = Vec::from_iter(exprs);
        let values = self.in_any_order(exprs.len(), |run, at| (run.value(exprs[at]), run.allocations));
        values.into_iter().map(|(value, allocations)| self.up_to_date(value, allocations)).collect()
    }

    /// A value that was worked out when there had been so many allocations.
    pub fn up_to_date(&self, mut value: Value, allocations: u64) -> Value {
        if allocations != self.allocations || !self.state.get(Cell::Latest).is_fresh() {
            value.outdate();
        }
        value
    }

    fn binary(&mut self, op: BinaryOp, left: &'p Expr, right: &'p Expr, ty: TypeId) -> Value {
        let types = &self.unit().types;
        let (first, second) =
            if types.is_pointer(ty) { pointer_and_index(self.unit(), left, right) } else { (left, right) };
        let values = self.operands([first, second]);
        let both = [&values[0], &values[1]];
        if types.is_pointer(ty) {
            return self.advance(both, [first.ty, second.ty], if op == BinaryOp::Sub { -1 } else { 1 });
        }
        if !types.is_pointer(left.ty) {
            return self.arithmetic(op, both, ty);
        }
        let size = types.pointee(left.ty).and_then(|it| types.size_of(it));
        match self
            .subscripts(both)
            .filter(|_| both[0].buffer().map(|it| self.buffers[it].element as u64) == size)
        {
            Some([end, start]) => self.arithmetic(BinaryOp::Sub, [&end, &start], ty),
            None => {
                values.iter().for_each(|it| self.release(it));
                Value::ANY
            }
        }
    }

    /// Those of two pointers to elements of one buffer.
    pub fn subscripts(&self, pointers: [&Value; 2]) -> Option<[Value; 2]> {
        let [a, b] = pointers
            .map(|it| if let Kind::Buffer { buffer, byte: 0, .. } = it.kind { Some(buffer) } else { None });
        (a? == b?).then(|| pointers.map(|it| Value { kind: Kind::Plain, ..it.clone() }))
    }

    pub fn advance(
        &mut self,
        [pointer, count]: [&Value; 2],
        [ty, count_ty]: [TypeId; 2],
        sign: i64,
    ) -> Value {
        let types = &self.unit().types;
        let is_stale = pointer.is_stale || count.is_stale;
        if pointer.buffer().is_none() {
            if count.bits == 0 && count.names == 0 && !count.is_stale {
                return pointer.clone();
            }
            self.release(&Value { is_stale: false, ..pointer.clone() });
            return Value { is_stale, ..Value::ANY };
        }
        let size = types
            .pointee(ty)
            .and_then(|it| if *types.resolve(it) == Type::Void { Some(1) } else { types.size_of(it) });
        let is_narrow = range_of(types, count_ty).is_some_and(|(bytes, signed)| bytes < 8 && !signed);
        let count_of =
            count.number.as_ref().filter(|it| !is_narrow || self.is_at_most(&Linear::default(), it));
        let sign = if self.is_survey() { 1 } else { sign };
        let moved =
            self.moved(pointer, size.zip(count_of).and_then(|(size, count)| count.times(sign * size as i64)));
        Value { is_stale, names: pointer.names | count.names, ..moved }
    }

    fn assign(&mut self, op: Option<BinaryOp>, target: &'p Expr, operand: &'p Expr) -> Value {
        let (mut value, mut allocations, mut place) = (Value::ANY, 0, Place::Elsewhere);
        self.in_any_order(2, |run, at| match at {
            0 => (value, allocations) = (run.value(operand), run.allocations),
            _ => place = run.place(target),
        });
        value = self.up_to_date(value, allocations);
        if let Some(op) = op {
            let old = self.load(&place, target);
            value = self.updated(&old, op, &value, [target.ty, operand.ty]);
        }
        self.store_and_reload(&place, target, value)
    }

    /// A bit-field cuts its value, and an allocation may have become a buffer.
    fn store_and_reload(&mut self, place: &Place, target: &'p Expr, value: Value) -> Value {
        self.store(place, target, value);
        if let Place::Variable(..) = place { self.load(place, target) } else { Value::ANY }
    }

    /// What `target op= operand` stores.
    fn updated(
        &mut self,
        old: &Value,
        op: BinaryOp,
        operand: &Value,
        [ty, operand_ty]: [TypeId; 2],
    ) -> Value {
        let types = &self.unit().types;
        if types.is_pointer(ty) {
            return self.advance([old, operand], [ty, operand_ty], if op == BinaryOp::Sub { -1 } else { 1 });
        }
        let computed_in = if matches!(op, BinaryOp::Shl | BinaryOp::Shr) { ty } else { operand_ty };
        let widened = self.convert(old.clone(), ty, computed_in);
        let result = self.arithmetic(op, [&widened, operand], computed_in);
        let is_narrow = range_of(types, ty).is_none_or(|it| it.0 < 4);
        if is_narrow {
            Value { is_stale: result.is_stale, ..Value::ANY }
        } else {
            self.convert(result, computed_in, ty)
        }
    }

    fn cast(&mut self, operand: &'p Expr, expr: &'p Expr) -> Value {
        let types = &self.unit().types;
        if *types.resolve(expr.ty) == Type::Bool && types.is_scalar(operand.ty) {
            return self.truth(operand);
        }
        let value = self.value(operand);
        match types.resolve(expr.ty) {
            Type::Void => Value::ANY,
            Type::Pointer { .. } if syntax::is_zero(operand) => Value::of_kind(Kind::Null),
            Type::Pointer { .. } if !types.is_integer(operand.ty) => value,
            Type::Record(_) if types.resolve(operand.ty) == types.resolve(expr.ty) => value,
            _ => {
                self.release(&Value { is_stale: false, ..value.clone() });
                self.convert(value, operand.ty, expr.ty)
            }
        }
    }

    /// An initializer is followed where each entry plainly sets one member.
    fn list(&mut self, ty: TypeId, list: &'p [Initializer]) -> Value {
        let types = &self.unit().types;
        let values = self.operands(list.iter().map(|it| &it.value));
        let leaves = layout::leaves(types, ty).filter(|_| types.record(ty).is_some_and(|it| !it.is_union));
        let mut parts = Vec::from_iter(leaves.iter().flatten().map(|it| (it.bit, zero_of(types, it.ty))));
        let is_flat =
            leaves.iter().flatten().all(|it| types.is_scalar(it.ty) && it.path.matches('.').count() == 1)
                && types.record(ty).is_some_and(|it| it.fields.len() == parts.len());
        let mut next = 0;
        let mut put = |(entry, value): (&Initializer, &Value)| {
            let leaves = leaves.as_ref()?;
            next = match &entry.designators[..] {
                [] if syntax::is_zero(&entry.value) && value.names == 0 && list.len() == 1 => return Some(()),
                [] => next,
                [Designator::Field(name)] => {
                    leaves.iter().position(|it| it.path.strip_prefix('.') == Some(name))?
                }
                _ => return None,
            };
            let leaf = leaves.get(next).filter(|_| is_flat)?;
            let has_its_type = types.resolve(leaf.ty) == types.resolve(entry.value.ty);
            parts[next].1 = match value {
                _ if has_its_type => value.clone(),
                _ if types.is_pointer(leaf.ty) && syntax::is_zero(&entry.value) => Value::of_kind(Kind::Null),
                _ if types.is_pointer(leaf.ty) && !types.is_integer(entry.value.ty) => value.clone(),
                _ if value.kind == Kind::Plain => self.convert(value.clone(), entry.value.ty, leaf.ty),
                _ => return None,
            };
            next += 1;
            Some(())
        };
        if list.iter().zip(&values).all(|it| put(it).is_some()) && leaves.is_some() {
            return Value::of_kind(Kind::Record(parts.into()));
        }
        values.iter().for_each(|it| self.release(it));
        Value::ANY
    }
}
