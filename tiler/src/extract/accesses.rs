//! What a statement without loops may read and write.

use super::{Extractor, Meaning, Scope, assignment};
use crate::indices::Var;
use crate::nest::Access;
use crate::unsupported;
use ctree::Refusal;
use ctree::syntax::{assigned, direct_callee, is_unevaluated};
use ctree::{BinaryOp, Declarator, Expr, ExprKind, Node, Stmt, StmtKind, Storage, SymbolId, UnaryOp, print};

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
                for branch in [then].into_iter().chain(otherwise) {
                    self.maybe(|it| it.scan(branch, &mut scope.clone()))?;
                }
                Ok(())
            }
            StmtKind::Declaration(declaration) => declaration
                .declarators
                .iter()
                .try_for_each(|declarator| self.declare_temporary(declarator, scope)),
            _ => Err(unsupported(format!(
                "the statement at {} is not an expression, an `if` or a `for`",
                self.unit.place_of(stmt.origin)
            ))),
        }
    }

    fn declare_temporary(&mut self, declarator: &Declarator, scope: &mut Scope) -> Result<(), Refusal> {
        let symbol = &self.unit.symbols[declarator.symbol];
        self.hides_nothing(declarator.symbol, scope)?;
        let is_automatic = matches!(symbol.storage(), Some(Storage::Automatic | Storage::Register));
        let is_value = self.unit.types.is_scalar(symbol.ty) || self.unit.types.record(symbol.ty).is_some();
        if !is_automatic || !is_value || !declarator.written.lengths.is_empty() {
            return Err(unsupported(format!("it declares `{}`", symbol.name)));
        }
        self.set_temporary(declarator.symbol, declarator.initializer.as_ref(), scope)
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
        value.map_or(Ok(()), |value| self.read(value, scope))
    }

    fn maybe(&mut self, scan: impl FnOnce(&mut Self) -> Result<(), Refusal>) -> Result<(), Refusal> {
        let outer = std::mem::replace(&mut self.is_conditional, true);
        let scanned = scan(self);
        self.is_conditional = outer;
        scanned
    }

    pub(super) fn untraceable(&self, expr: &Expr) -> Refusal {
        self.about(expr, format!("what `{}` touches cannot be told", print::expr_as_written(self.unit, expr)))
    }

    pub(super) fn about(&self, expr: &Expr, reason: String) -> Refusal {
        Refusal {
            place: expr.origin.position().map(|position| self.unit.place(position)),
            ..unsupported(reason)
        }
    }

    /// Notes the accesses that evaluating the expression may make.
    pub(super) fn read(&mut self, expr: &Expr, scope: &mut Scope) -> Result<(), Refusal> {
        let types = &self.unit.types;
        let expr = expr.without_parens();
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
            _ if types.is_array(expr.ty) => Err(self.untraceable(expr)),
            ExprKind::Name(symbol) if self.unit.symbols[*symbol].storage().is_none() => Ok(()),
            ExprKind::Name(_)
            | ExprKind::Index { .. }
            | ExprKind::Member { .. }
            | ExprKind::Unary(UnaryOp::Deref, _) => self.access(expr, false, scope),
            ExprKind::Call { callee, arguments } => {
                if !self.admit_callee(callee) {
                    return Err(self.untraceable(expr));
                }
                // What the callee reads through an array is in its summary.
                arguments
                    .iter()
                    .filter(|it| !types.is_array(it.bare().ty) || it.as_name().is_none())
                    .try_for_each(|it| self.read(it, scope))
            }
            ExprKind::Conditional { .. } | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..) => {
                if let Some(first) = operands.next() {
                    self.read(first, scope)?;
                }
                self.maybe(|it| operands.try_for_each(|operand| it.read(operand, scope)))
            }
            ExprKind::Unary(UnaryOp::AddressOf, _)
            | ExprKind::Statements(_)
            | ExprKind::Template(_)
            | ExprKind::Opaque(_)
            | ExprKind::String(_) => Err(self.untraceable(expr)),
            _ => operands.try_for_each(|operand| self.read(operand, scope)),
        }
    }

    /// Whether the callee is known to write nothing. If so, what it reads must not change in the nest.
    fn admit_callee(&mut self, callee: &Expr) -> bool {
        let Some(symbol) = direct_callee(self.unit, callee) else { return false };
        let function = self.memory.object(self.site.unit_index, symbol);
        if let Some(it) = self.memory.behaviour(function) {
            let touches_memory =
                !it.reads.is_empty() || !it.writes.is_empty() || it.manages_memory || it.unknown_memory;
            return !touches_memory && it.effect.is_none();
        }
        let (reads, writes) = self.memory.touched_by(function);
        if self.memory.body(function).is_none() || writes.objects().next().is_some() {
            return false;
        }
        self.unchanging.push(reads);
        true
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
                    extreme: 0,
                    array: *array,
                    subscripts,
                    is_write,
                    is_certain: !self.is_conditional,
                    lvalue,
                });
            }
            None if self.nest.levels.iter().any(|level| level.index == symbol) => {
                return Err(unsupported("an index is used outside its loop"));
            }
            None => return Ok(false),
            Some(_) => {}
        }
        Ok(true)
    }
}
