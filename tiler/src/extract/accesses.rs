//! What a statement without loops may read and write.

use super::{Extractor, Meaning, Refusal, Scope, assignment};
use crate::nest::Access;
use crate::poly::Var;
use ctree::syntax::{assigned, direct_callee, is_unevaluated};
use ctree::{BinaryOp, Expr, ExprKind, Node, Stmt, StmtKind, Storage, SymbolId, UnaryOp, print};

impl Extractor<'_, '_> {
    pub(super) fn scan(&mut self, stmt: &Stmt, scope: &mut Scope) -> Result<(), Refusal> {
        match &stmt.kind {
            StmtKind::Empty => Ok(()),
            StmtKind::Continue if scope.may_skip => Ok(()),
            StmtKind::Expr(expr) => match assignment(stmt) {
                Some((symbol, value)) if matches!(scope.meanings.get(&symbol), Some(Meaning::Temporary)) => {
                    self.set_temporary(symbol, Some(value), scope)
                }
                _ => self.read(expr, scope),
            },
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
                self.set_temporary(declarator.symbol, declarator.initializer.as_ref(), scope)
            }),
            _ => Err(format!(
                "the statement at {} is not an expression, an `if` or a `for`",
                self.unit.place_of(stmt.origin)
            )),
        }
    }

    fn set_temporary(
        &mut self,
        symbol: SymbolId,
        value: Option<&Expr>,
        scope: &mut Scope,
    ) -> Result<(), Refusal> {
        if self.define(symbol, value, scope) {
            return Ok(());
        }
        scope.meanings.insert(symbol, Meaning::Temporary);
        value.iter().try_for_each(|value| self.read(value, scope))
    }

    fn maybe(&mut self, scan: impl FnOnce(&mut Self) -> Result<(), Refusal>) -> Result<(), Refusal> {
        let outer = std::mem::replace(&mut self.is_conditional, true);
        let scanned = scan(self);
        self.is_conditional = outer;
        scanned
    }

    pub(super) fn unsupported(&self, expr: &Expr) -> Refusal {
        format!("what `{}` touches cannot be told", print::expr_as_written(self.unit, expr))
    }

    pub(super) fn read(&mut self, expr: &Expr, scope: &mut Scope) -> Result<(), Refusal> {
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
                        self.unchanging.push(reads)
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
                let lvalue = Some(Expr::new(ExprKind::Name(symbol), self.unit.symbols[symbol].ty));
                self.accesses.push(Access {
                    array: *array,
                    subscripts,
                    is_write,
                    is_certain: !self.is_conditional,
                    lvalue,
                });
            }
            None if self.nest.levels.iter().any(|level| level.index == symbol) => {
                return Err("an index is used outside its loop".to_owned());
            }
            None => return Ok(false),
            Some(_) => {}
        }
        Ok(true)
    }
}
