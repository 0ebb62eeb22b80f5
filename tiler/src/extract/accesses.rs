//! What a statement without loops may read and write.

use super::arrays::Array;
use super::{Extractor, Meaning, Refusal, Scope};
use crate::nest::Access;
use crate::poly::{Poly, Var};
use ctree::{
    BinaryOp, Expr, ExprKind, Length, Node, Stmt, StmtKind, Storage, SymbolId, Type, UnaryOp, print,
};
use looper::syntax::{
    any_expr, assigned, direct_callee, is_in_union, is_unevaluated, pointer_and_index, record_of,
};

impl<'p> Extractor<'_, 'p> {
    pub(super) fn scan(&mut self, stmt: &'p Stmt, scope: &mut Scope) -> Result<(), Refusal> {
        match &stmt.kind {
            StmtKind::Empty => Ok(()),
            StmtKind::Expr(expr) => {
                self.read(expr, scope)?;
                if let ExprKind::Assign { op: None, target, value } = &expr.kind
                    && let Some(symbol) = target
                        .as_name()
                        .filter(|it| matches!(scope.meanings.get(it), Some(Meaning::Temporary)))
                {
                    self.define(symbol, Some(value), scope);
                }
                Ok(())
            }
            StmtKind::Block(stmts) => stmts.iter().try_for_each(|stmt| self.scan(stmt, scope)),
            StmtKind::If { condition, then, otherwise } => {
                self.read(condition, scope)?;
                [then]
                    .into_iter()
                    .chain(otherwise)
                    .try_for_each(|branch| self.maybe(|it| it.scan(branch, &mut scope.clone())))
            }
            StmtKind::Declaration(declaration) => declaration.declarators.iter().try_for_each(|declarator| {
                let symbol = &self.unit.symbols[declarator.symbol];
                self.hides_nothing(declarator.symbol, scope)?;
                let is_value =
                    self.unit.types.is_scalar(symbol.ty) || self.unit.types.record(symbol.ty).is_some();
                if !matches!(symbol.storage(), Some(Storage::Automatic | Storage::Register))
                    || !is_value
                    || !declarator.written.lengths.is_empty()
                {
                    return Err(format!("it declares `{}`", symbol.name));
                }
                declarator.initializer.iter().try_for_each(|value| self.read(value, scope))?;
                if !self.define(declarator.symbol, declarator.initializer.as_ref(), scope) {
                    scope.meanings.insert(declarator.symbol, Meaning::Temporary);
                }
                Ok(())
            }),
            _ => Err(format!(
                "the statement at {} is not an expression, an `if` or a `for`",
                self.unit.place_of(stmt.origin)
            )),
        }
    }

    fn maybe(&mut self, scan: impl FnOnce(&mut Self) -> Result<(), Refusal>) -> Result<(), Refusal> {
        let outer = std::mem::replace(&mut self.is_conditional, true);
        let scanned = scan(self);
        self.is_conditional = outer;
        scanned
    }

    fn unsupported(&self, expr: &Expr) -> Refusal {
        format!("what `{}` touches cannot be told", print::expr_as_written(self.unit, expr))
    }

    pub(super) fn read(&mut self, expr: &'p Expr, scope: &mut Scope) -> Result<(), Refusal> {
        let (types, expr) = (&self.unit.types, expr.without_parens());
        let mut operands = Node::Expr(expr)
            .children()
            .into_iter()
            .filter_map(|it| if let Node::Expr(it) = it { Some(it) } else { None });
        if let Some(target) = assigned(expr) {
            if !matches!(expr.kind, ExprKind::Assign { op: None, .. }) {
                self.access(target, false, scope)?;
            }
            self.access(target, true, scope)?;
            return operands.skip(1).try_for_each(|value| self.read(value, scope));
        }
        match &expr.kind {
            _ if is_unevaluated(expr) => Ok(()),
            _ if types.is_array(expr.ty) => Err(self.unsupported(expr)),
            ExprKind::Name(symbol) if self.unit.symbols[*symbol].storage().is_none() => Ok(()),
            ExprKind::Name(_)
            | ExprKind::Index { .. }
            | ExprKind::Member { .. }
            | ExprKind::Unary(UnaryOp::Deref, _) => self.access(expr, false, scope),
            ExprKind::Call { callee, arguments } => {
                let function = direct_callee(self.unit, callee)
                    .map(|it| self.memory.object(self.site.unit_index, it))
                    .ok_or_else(|| self.unsupported(expr))?;
                let (reads, writes) = self.memory.touched_by(function);
                match self.memory.behaviour(function) {
                    Some(it)
                        if it.reads.is_empty()
                            && it.writes.is_empty()
                            && it.effect.is_none()
                            && !it.manages_memory
                            && !it.unknown_memory => {}
                    None if self.memory.body(function).is_some() && writes.objects().next().is_none() => {
                        self.read_by_callees.push(reads)
                    }
                    _ => return Err(self.unsupported(expr)),
                }
                // What the callee reads through an array is in its summary.
                arguments
                    .iter()
                    .filter(|it| !types.is_array(it.bare().ty) || it.as_name().is_none())
                    .try_for_each(|it| self.read(it, scope))
            }
            ExprKind::Conditional { .. } | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..) => {
                operands.next().into_iter().try_for_each(|first| self.read(first, scope))?;
                self.maybe(|it| operands.try_for_each(|operand| it.read(operand, scope)))
            }
            ExprKind::Unary(UnaryOp::AddressOf, _)
            | ExprKind::Statements(_)
            | ExprKind::Template(_)
            | ExprKind::Opaque(_)
            | ExprKind::String(_) => Err(self.unsupported(expr)),
            _ => operands.try_for_each(|operand| self.read(operand, scope)),
        }
    }

    /// Returns false if the variable is not the nest's own.
    pub(super) fn variable(
        &mut self,
        symbol: SymbolId,
        is_write: bool,
        scope: &Scope,
    ) -> Result<bool, Refusal> {
        match scope.meanings.get(&symbol) {
            Some(Meaning::Expanded { array, loops, .. }) => {
                let subscripts = loops.iter().map(|index| Some(Var::Index(*index).into())).collect();
                self.accesses.push(Access { array: *array, subscripts, is_write });
            }
            None if self.nest.levels.iter().any(|level| level.index == symbol) => {
                return Err("an index is used outside its loop".to_owned());
            }
            None => return Ok(false),
            Some(_) => {}
        }
        Ok(true)
    }

    /// An lvalue is a base that does not change, followed by subscripts and members.
    fn access(&mut self, lvalue: &'p Expr, is_write: bool, scope: &mut Scope) -> Result<(), Refusal> {
        let (unit, types) = (self.unit, &self.unit.types);
        let qualifiers = types.qualifiers(lvalue.ty);
        if qualifiers.volatile || qualifiers.atomic || is_in_union(unit, lvalue) {
            return Err(self.unsupported(lvalue));
        }
        let (mut part, mut subscripts, mut is_spread) = (lvalue.without_parens(), Vec::new(), false);
        let is_changing = |it: &Expr| {
            any_expr(
                Node::Expr(it),
                |part| matches!(part.kind, ExprKind::Name(it) if self.changing.contains_key(&it) && !types.is_array(part.ty)),
            )
        };
        let mut indices = Vec::new();
        let (base, is_pointer) = loop {
            let (pointer, index) = match &part.kind {
                ExprKind::Name(_) => break (part, false),
                ExprKind::Member { base, name, arrow } => {
                    let path = record_of(unit, base, *arrow).and_then(|ty| types.member_path(ty, name));
                    let field = path.and_then(|mut path| {
                        path.pop().filter(|(_, field)| path.is_empty() && field.bit_width.is_none())
                    });
                    indices.push((
                        None,
                        Poly::from(field.ok_or_else(|| self.unsupported(lvalue))?.1.bit_offset as i64),
                        None,
                    ));
                    if !*arrow {
                        part = base.without_parens();
                        continue;
                    }
                    (&**base, None)
                }
                ExprKind::Index { base, index } => Some(pointer_and_index(unit, base, index))
                    .map(|(pointer, index)| (pointer, Some(index)))
                    .unwrap_or((base, None)),
                ExprKind::Unary(UnaryOp::Deref, pointer) => match &pointer.without_parens().kind {
                    ExprKind::Binary(BinaryOp::Add, left, right) => {
                        (pointer_and_index(unit, left, right).0, Some(pointer_and_index(unit, left, right).1))
                    }
                    _ => (&**pointer, None),
                },
                _ => return Err(self.unsupported(lvalue)),
            };
            let length = match types.resolve(pointer.bare().ty) {
                Type::Array { length: Length::Fixed(length), .. } => Some(*length as i64),
                _ => None,
            };
            indices.push((index, Poly::default(), length));
            part = pointer.bare();
            if !types.is_array(part.ty) {
                if !is_changing(part) {
                    break (pointer, true);
                }
                // A row of a table of pointers.
                let is_row = matches!(part.kind, ExprKind::Index { .. })
                    && self.memory.holds_distinct_allocations(self.site.unit_index, part);
                (is_row || !is_write).then_some(()).ok_or_else(|| self.unsupported(lvalue))?;
                is_spread = true;
                if !is_row {
                    break (pointer, true);
                }
            }
        };
        let is_own = !is_pointer
            && base.as_name().map_or(Ok(false), |symbol| self.variable(symbol, is_write, scope))?;
        for (position, (index, constant, length)) in indices.into_iter().rev().enumerate() {
            index.iter().try_for_each(|index| self.read(index, scope))?;
            let subscript = index.map_or(Some(constant), |index| self.polynomial(index, scope));
            if let (Some(subscript), Some(length), true) =
                (&subscript, length, position > 0 && !self.is_conditional)
            {
                self.assume(subscript.clone())
                    .and(self.assume(Poly::from(length - 1) - subscript.clone()))?;
            }
            subscripts.push(subscript);
        }
        if is_own {
            return (!is_spread).then_some(()).ok_or_else(|| self.unsupported(lvalue));
        }
        if is_pointer {
            self.read_pointer(base, scope)?;
        }
        let found = Array::new(self, base, lvalue, is_pointer, is_spread);
        let array = self.arrays.iter().position(|known| known.is_same(&found)).unwrap_or(self.arrays.len());
        match self.arrays.get_mut(array) {
            Some(known) => known.absorb(found),
            None => self.arrays.push(found),
        }
        self.accesses.push(Access { array, subscripts, is_write });
        Ok(())
    }

    fn read_pointer(&mut self, pointer: &'p Expr, scope: &mut Scope) -> Result<(), Refusal> {
        let before = self.accesses.len();
        self.read(pointer, scope)?;
        if self.accesses[before..].iter().any(|access| access.is_write) {
            return Err(self.unsupported(pointer));
        }
        self.accesses
            .split_off(before)
            .iter()
            .for_each(|access| self.arrays[access.array].must_not_change = true);
        Ok(())
    }
}
