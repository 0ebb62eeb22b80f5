//! Expressions, apart from their loads, stores and calls.

use super::{Binding, Cloner, Event};
use crate::access_strategy::{AccessStrategy, Kind};
use crate::mod_ref::is_automatic;
use crate::output::name;
use analysis::memory::Region;
use ctree::build;
use ctree::syntax::assigned;
use ctree::{
    BinaryOp, Expr, ExprKind, Fill, Initializer, Linkage, Node, SizeOperand, Stmt, StmtKind, Storage,
    SymbolId, SymbolKind, Type, UnaryOp, Unit, WrittenType,
};

pub fn is_lvalue(unit: &Unit, expr: &Expr) -> bool {
    match &expr.without_parens().kind {
        ExprKind::Name(symbol) => unit.symbols[*symbol].storage().is_some(),
        ExprKind::Member { base: whole, arrow: false, .. }
        | ExprKind::Unary(UnaryOp::Real | UnaryOp::Imaginary, whole) => is_lvalue(unit, whole),
        ExprKind::Member { .. } | ExprKind::Index { .. } | ExprKind::Unary(UnaryOp::Deref, _) => true,
        _ => false,
    }
}

impl<'p> Cloner<'_, 'p> {
    /// An expression whose value is used.
    pub fn value(&mut self, expr: &'p Expr) -> Expr {
        if let Some(noted) = self.noted_operand(expr) {
            return noted;
        }
        let unit = self.here.unit;
        let is_loaded =
            !matches!(unit.types.resolve(expr.ty), Type::Array { .. } | Type::Function { .. } | Type::Void);
        match assigned(expr.without_parens()) {
            Some(target) => self.write(expr.without_parens(), target, false),
            None if is_loaded && is_lvalue(unit, expr) => self.load(expr.without_parens()),
            None => self.place(expr),
        }
    }

    /// An expression whose value is not used.
    pub fn effect(&mut self, expr: &'p Expr) -> Expr {
        if let Some(noted) = self.noted_operand(expr) {
            return noted;
        }
        let expr = expr.without_parens();
        match (&expr.kind, assigned(expr)) {
            (ExprKind::Binary(BinaryOp::Comma, left, right), _) => {
                let left = self.effect(left);
                let right = self.effect(right);
                build::binary(BinaryOp::Comma, left, right).typed(expr.ty)
            }
            (_, Some(target)) => self.write(expr, target, true),
            _ => self.value(expr),
        }
    }

    fn boxed(&mut self, expr: &'p Expr) -> Box<Expr> {
        Box::new(self.value(expr))
    }

    /// The struct or number that a member or part is taken from.
    fn whole(&mut self, whole: &'p Expr) -> Box<Expr> {
        Box::new(if is_lvalue(self.here.unit, whole) { self.place(whole) } else { self.value(whole) })
    }

    /// The expression with its operands cloned. An lvalue stays one, and is not loaded.
    pub(super) fn place(&mut self, expr: &'p Expr) -> Expr {
        if let Some(constant) = self.named_constant(expr) {
            return constant;
        }
        let types = &self.here.unit.types;
        let expr = expr.without_parens();
        let kind = match &expr.kind {
            // The clone's `__func__` is another array.
            ExprKind::String(text) if text.starts_with("__") => return self.stop(expr.ty),
            ExprKind::Integer { .. } | ExprKind::Float(_) | ExprKind::String(_) => expr.kind.clone(),
            ExprKind::Folded { value, .. } => return self.constant(*value, expr),
            ExprKind::SizeOf { value: Some(value), .. } => return self.constant((*value).into(), expr),
            ExprKind::Name(symbol) => match self.here.unit.symbols[*symbol].kind {
                SymbolKind::EnumConstant(value) => return self.constant(value, expr),
                _ => return self.variable(*symbol),
            },
            ExprKind::Paren(inner) => return self.place(inner),
            ExprKind::Unary(UnaryOp::AddressOf, lvalue) => {
                ExprKind::Unary(UnaryOp::AddressOf, Box::new(self.place(lvalue)))
            }
            ExprKind::Unary(op @ (UnaryOp::Real | UnaryOp::Imaginary), whole) => {
                ExprKind::Unary(*op, self.whole(whole))
            }
            ExprKind::Unary(op, _) if op.step().is_some() => return self.value(expr),
            ExprKind::Assign { .. } => return self.value(expr),
            ExprKind::Unary(op, operand) => ExprKind::Unary(*op, self.boxed(operand)),
            ExprKind::Binary(BinaryOp::Comma, left, right) => {
                ExprKind::Binary(BinaryOp::Comma, Box::new(self.effect(left)), self.boxed(right))
            }
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                ExprKind::Binary(*op, self.boxed(left), self.branch(|it| it.boxed(right)).0)
            }
            ExprKind::Binary(op, left, right) => {
                let Some([left, right]) = self.unordered_pair(left, right) else { return self.stop(expr.ty) };
                ExprKind::Binary(*op, left, right)
            }
            ExprKind::Index { base, index } if types.is_pointer(base.ty) || types.is_pointer(index.ty) => {
                let Some([base, index]) = self.unordered_pair(base, index) else { return self.stop(expr.ty) };
                ExprKind::Index { base, index }
            }
            ExprKind::Conditional { condition, then, otherwise } => {
                self.conditional(condition, then.as_deref(), otherwise)
            }
            ExprKind::Call { callee, arguments } => return self.call(expr, callee, arguments),
            ExprKind::Member { base, name, arrow } => ExprKind::Member {
                base: if *arrow { self.boxed(base) } else { self.whole(base) },
                name: name.clone(),
                arrow: *arrow,
            },
            ExprKind::Cast { to, operand } => self.cast(to, operand),
            ExprKind::Convert(inner) => ExprKind::Convert(self.boxed(inner)),
            ExprKind::SizeOf { operand: SizeOperand::Type(written), .. } => {
                ExprKind::SizeOf { operand: SizeOperand::Type(self.written(written)), value: None }
            }
            ExprKind::SizeOf { operand: SizeOperand::Expr(array), .. } => {
                ExprKind::SizeOf { operand: SizeOperand::Expr(Box::new(self.place(array))), value: None }
            }
            ExprKind::InitList(list) => self.initializers(list),
            ExprKind::CompoundLiteral { to, list } => {
                let ((to, list), stops) = self.branch(|it| (it.written(to), it.boxed(list)));
                if stops {
                    return self.stop(expr.ty);
                }
                ExprKind::CompoundLiteral { to, list }
            }
            ExprKind::Statements(block) => match self.branch(|it| it.block_with_value(block)) {
                (block, false) => ExprKind::Statements(Box::new(block)),
                (_, true) => return self.stop(expr.ty),
            },
            ExprKind::Index { .. } | ExprKind::Template(_) | ExprKind::Opaque(_) => {
                return self.stop(expr.ty);
            }
        };
        Expr::new(kind, expr.ty)
    }

    fn conditional(&mut self, condition: &'p Expr, then: Option<&'p Expr>, otherwise: &'p Expr) -> ExprKind {
        let condition = self.boxed(condition);
        let (then, first_stops) = self.branch(|it| then.map(|then| it.boxed(then)));
        let (otherwise, second_stops) = self.branch(|it| it.boxed(otherwise));
        self.here.is_doomed |= first_stops && second_stops;
        ExprKind::Conditional { condition, then, otherwise }
    }

    fn cast(&mut self, to: &'p WrittenType, operand: &'p Expr) -> ExprKind {
        let is_discarded = *self.here.unit.types.resolve(to.ty) == Type::Void;
        let operand = if is_discarded { self.effect(operand) } else { self.value(operand) };
        ExprKind::Cast { to: self.written(to), operand: Box::new(operand) }
    }

    fn initializers(&mut self, list: &'p [Initializer]) -> ExprKind {
        let values = self.unordered(&list.iter().map(|it| &it.value).collect::<Vec<_>>());
        self.here.is_doomed |= values.is_none();
        let entry =
            |(old, value): (&Initializer, Expr)| Initializer { designators: old.designators.clone(), value };
        ExprKind::InitList(list.iter().zip(values.unwrap_or_default()).map(entry).collect())
    }

    fn constant(&self, value: i128, expr: &Expr) -> Expr {
        Expr::new(ExprKind::Integer { value, spelling: None }, expr.ty)
    }

    pub(super) fn written(&mut self, written: &'p WrittenType) -> WrittenType {
        self.freeze_type(Some(written.ty), &written.tags);
        self.declared_type(written)
    }

    /// For a declarator, whose fixed lengths can keep their names.
    pub(super) fn declared_type(&mut self, written: &'p WrittenType) -> WrittenType {
        self.here.is_doomed |= !written.tags.is_empty() && super::packs(self.here.unit);
        WrittenType {
            lengths: written.lengths.iter().map(|it| self.value(it)).collect(),
            ty: written.ty,
            tags: written.tags.clone(),
        }
    }

    /// The variable, function or constant, as an lvalue where it is one.
    pub fn variable(&mut self, id: SymbolId) -> Expr {
        if let Some(late) = self.late_variable(id) {
            return late;
        }
        let variable = self.true_variable(id);
        match self.slice.and_then(|it| it.prediction.of(self.object(id))) {
            Some(predicted) => {
                let ty = self.here.unit.symbols[id].ty;
                self.expr(
                    "predicted",
                    ty,
                    &[("variable", variable.into()), ("word", Fill::number(predicted.word))],
                )
            }
            None => variable,
        }
    }

    /// For a predicted variable, the program's own.
    pub fn true_variable(&mut self, id: SymbolId) -> Expr {
        let symbol = &self.here.unit.symbols[id];
        match (self.binding(id), symbol.storage()) {
            (_, Some(_)) if self.mod_ref.memory.describe(self.object(id)).irregular => {
                return self.stop(symbol.ty);
            }
            (Some(Binding::Local(local)), _) => return name(local, symbol.ty),
            (Some(Binding::Pointer(pointer)), _) => {
                return build::unary(UnaryOp::Deref, name(pointer, symbol.ty));
            }
            (None, Some(Storage::Thread)) => return self.stop(symbol.ty),
            (None, Some(Storage::Static)) if symbol.linkage == Linkage::None => {
                if !crate::statics::can_hoist(
                    self.here.unit,
                    self.mod_ref.memory.macros(self.here.index),
                    self.here.function,
                    id,
                ) {
                    return self.stop(symbol.ty);
                }
                return self.hoisted(id);
            }
            (None, _) => {}
        }
        name(id, symbol.ty)
    }

    /// A function's static variable, which is to move to file scope.
    pub fn hoisted(&mut self, id: SymbolId) -> Expr {
        self.here.events.push(Event::Static(self.here.index, id));
        name(id, self.here.unit.symbols[id].ty)
    }

    /// Only the loop's own text sees the variables around the loop.
    pub(super) fn binding(&self, symbol: SymbolId) -> Option<Binding> {
        if self.here.is_loop_text { self.bindings.get(&symbol).copied() } else { None }
    }

    /// Whether the attempt has the variable for itself.
    pub(super) fn is_own(&self, symbol: SymbolId) -> bool {
        match self.binding(symbol) {
            _ if self.slice.is_some_and(|it| it.prediction.of(self.object(symbol)).is_some()) => true,
            Some(binding) => matches!(binding, Binding::Local(_)),
            None => is_automatic(self.here.unit.symbols[symbol].storage()),
        }
    }

    /// Operands whose order of evaluation C leaves open. `None` if the order could matter, since the
    /// compiler need not choose the same one for the clone.
    pub(super) fn unordered(&mut self, operands: &[&'p Expr]) -> Option<Vec<Expr>> {
        let mut starts = Vec::new();
        let mut cloned = Vec::new();
        for operand in operands {
            starts.push(self.here.events.len());
            cloned.push(self.value(operand));
        }
        if self.order_matters(&starts) { None } else { Some(cloned) }
    }

    fn unordered_pair(&mut self, left: &'p Expr, right: &'p Expr) -> Option<[Box<Expr>; 2]> {
        let pair = <[Expr; 2]>::try_from(self.unordered(&[left, right])?).ok()?;
        Some(pair.map(Box::new))
    }

    /// The operands' events start at these indices.
    pub(super) fn order_matters(&self, starts: &[usize]) -> bool {
        let events = &self.here.events;
        let memory = self.mod_ref.memory;
        let operand_of = |at: usize| starts.partition_point(|start| *start <= at);
        let all = || events.iter().enumerate().skip(starts.first().copied().unwrap_or(usize::MAX));
        let mut calls = all().filter_map(|(at, event)| match event {
            Event::Call(function, _) => Some((operand_of(at), memory.touched_by(*function).1)),
            Event::Lent(region) => Some((operand_of(at), region.clone())),
            _ => None,
        });
        self.may_end_among(starts)
            || calls.any(|(operand, written)| {
                all().filter(|(at, _)| operand_of(*at) != operand).any(|(_, event)| match event {
                    Event::OwnLoad(object) => memory.may_overlap(&written, &Region::of(*object), |_| true),
                    Event::Access(access, strategy) if access.kind == Kind::Load => {
                        let is_stored =
                            matches!(strategy, AccessStrategy::Buffered | AccessStrategy::Scratch { .. });
                        memory.may_overlap(&written, &access.region, |it| {
                            is_stored || self.mod_ref.may_be_own(it)
                        })
                    }
                    _ => false,
                })
            })
    }

    /// Whether a call or store among the events from `first` on meets one among those from `second` on.
    pub(super) fn calls_interfere(&self, first: usize, second: usize) -> bool {
        let memory = self.mod_ref.memory;
        let events = &self.here.events;
        let touched = |event: &Event| match event {
            Event::Call(function, _) => Some(memory.touched_by(*function)),
            Event::Lent(region) => Some((region.clone(), region.clone())),
            _ => None,
        };
        let meet = |left, right| memory.may_overlap(left, right, |_| true);
        let earlier: Vec<_> = events[first..second].iter().filter_map(touched).collect();
        let later: Vec<_> = events[second..].iter().filter_map(touched).collect();
        earlier.iter().any(|left| {
            later
                .iter()
                .any(|right| meet(&left.1, &right.0) || meet(&left.0, &right.1) || meet(&left.1, &right.1))
        })
    }

    /// The value that a `switch` jumps by must be the one whose range it has checked.
    pub(super) fn selector(&mut self, selector: &'p Expr) -> Expr {
        let value = build::unary(UnaryOp::Plus, self.value(selector)).typed(selector.ty);
        self.expr("pin", selector.ty, &[("value", value.into())])
    }

    fn block_with_value(&mut self, block: &'p Stmt) -> Stmt {
        let StmtKind::Block(stmts) = &block.kind else { return self.stop_stmt() };
        let Some((Stmt { kind: StmtKind::Expr(result), .. }, before)) = stmts.split_last() else {
            let has_label = !crate::frame::labels_in(Node::Stmt(block)).is_empty();
            return if has_label { self.stop_stmt() } else { self.statement(block) };
        };
        let stmts = self.sequence(before, |it| vec![Stmt::new(StmtKind::Expr(it.value(result)))]);
        // A block that ends in a stop has no value.
        self.here.is_doomed |= stmts.last().is_none_or(|last| *last == self.branch(Cloner::stop_stmt).0);
        Stmt::new(StmtKind::Block(stmts))
    }

    pub(super) fn word(&self, text: &str, like: &Expr) -> Expr {
        build::word(text).typed(like.ty)
    }
}
