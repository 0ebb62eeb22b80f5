//! Statements that the calling thread runs at the commit, in their order.
//!
//! The attempt evaluates the operands that it can, and notes them down with the local variables that the rest reads.
//! A function at file scope then runs the user's statement on the real memory. A local variable that such a statement
//! sets lives in a static one: only the thread that has the team commits, and one whole iteration at a time.

use super::accesses::is_partial;
use super::exprs::is_lvalue;
use super::stmts::{is_jumped_into, may_jump};
use super::{Binding, Cloner, Event, Need, declaration_stmt, declarator, kept_attributes};
use crate::frame::{has_constant_part, has_variable_length, layers};
use crate::fusing::Products;
use crate::mod_ref::ModRef;
use crate::output::name;
use crate::slice::Slice;
use crate::statics::Locals;
use analysis::memory::{ObjectId, Region};
use ctree::syntax::{
    any_expr, assigned, calls, declarators_in, declared_in, is_unevaluated, named_by, named_in,
};
use ctree::{
    BinaryOp, Declarator, Expr, ExprKind, Linkage, Node, Stmt, StmtKind, Storage, SymbolId, SymbolKind, Type,
    TypeId, UnaryOp, WrittenType, build,
};
use std::collections::BTreeSet;

/// In bytes.
const LARGEST_NOTE: u64 = 2048;

/// The statement that is being copied for the calling thread.
pub(super) struct Replay<'p> {
    /// Each with the variable that has its value.
    operands: Vec<(&'p Expr, SymbolId)>,
    /// The variables that end with it.
    inner: BTreeSet<SymbolId>,
}

/// The variables around a statement that its replay uses.
#[derive(Default)]
struct Uses {
    noted: Vec<SymbolId>,
    late: Vec<SymbolId>,
}

impl<'a, 'p> Cloner<'a, 'p> {
    /// The statement was cloned with the events from `first_event` on. If that clone lacks something or is sure to
    /// stop, this tries to give one that has the calling thread run it.
    pub(super) fn replayed(&mut self, stmt: &'p Stmt, first_event: usize, stops: bool) -> Option<Vec<Stmt>> {
        let slice = self.slice.filter(|_| self.here.replay.is_none() && !self.here.is_searching)?;
        let needs = self.needs(first_event);
        let is_simple = matches!(stmt.kind, StmtKind::Expr(_) | StmtKind::Declaration(_));
        let is_wanted =
            !needs.is_empty() || stops && is_simple && !self.mod_ref.gives_up(self.here.index, stmt, 0);
        if !is_wanted || may_jump(Node::Stmt(stmt), false) || is_jumped_into(stmt) {
            return None;
        }
        let events = self.here.events.split_off(first_event);
        let causes = Vec::from_iter(needs.iter().filter_map(Need::region).cloned());
        let (made, stops) = self.branch(|it| it.replay(slice, stmt, causes));
        if made.is_none() || stops {
            self.here.events.truncate(first_event);
            self.here.events.extend(events);
            return None;
        }
        made
    }

    fn replay(&mut self, slice: &Slice<'a, 'p>, stmt: &'p Stmt, causes: Vec<Region>) -> Option<Vec<Stmt>> {
        let index = self.here.index;
        let first_event = self.here.events.len();
        let mut operands = Vec::new();
        if let Some(expr) = first_evaluated(stmt) {
            self.evaluate(expr, &mut operands);
        }
        let starts = Vec::from_iter(operands.iter().map(|it| it.2));
        let evaluated = Vec::from_iter(operands.iter().map(|it| it.0));
        if self.order_matters(&starts) || !self.mod_ref.is_cheap(index, Node::Stmt(stmt), &evaluated) {
            return None;
        }
        let rest = self.mod_ref.footprint(index, Node::Stmt(stmt), &evaluated);
        let uses = self.uses(slice, stmt, &evaluated, &rest)?;
        let has_calls =
            self.here.events[first_event..].iter().any(|it| matches!(it, Event::Call(..) | Event::Lent(_)));
        let is_addressed =
            |it: &SymbolId| self.is_own(*it) && self.mod_ref.memory.is_addressed(self.object(*it));
        if has_calls && uses.noted.iter().any(is_addressed)
            || !self.can_wait_for_commit(slice, stmt, &evaluated, &rest)
        {
            return None;
        }

        let mut stmts = Vec::new();
        let mut named = Vec::new();
        for (expr, value, _) in operands {
            let ty = self.here.unit.types.without_qualifiers(expr.ty);
            self.freeze_type(Some(ty), &[]);
            let name = self.names.fresh("operand");
            let local = self.output().add_local(name, ty);
            let declarator =
                Declarator { initializer: Some(value), ..declarator(local, WrittenType::plain(ty)) };
            stmts.push(declaration_stmt(declarator));
            named.push((expr, local));
        }
        let mut noted = Vec::from_iter(
            named.iter().map(|it| (it.1, WrittenType::plain(self.output().unit.symbols[it.1].ty))),
        );
        for &variable in &uses.noted {
            noted.push(self.noted_variable(variable));
        }
        let function = self.replay_function(stmt, named, &noted)?;
        let mut hands = Vec::new();
        for (local, written) in &noted {
            let template = if self.output().unit.types.is_scalar(written.ty) { "hand" } else { "hand_bytes" };
            hands.push(self.stmt(template, &[("variable", name(*local, written.ty).into())]));
        }
        stmts.push(self.stmt("replay", &[("name", function.into()), ("hands", hands.into())]));
        self.here.events.extend(Vec::from_iter(uses.late.iter().map(|it| Event::Late(self.object(*it)))));
        self.here.events.push(Event::Replay { writes: Vec::from_iter(rest.writes), causes });
        Some(vec![build::block(stmts)])
    }

    /// Clones the largest parts of the expression that the attempt can evaluate first. Each comes with its first event.
    fn evaluate(&mut self, expr: &'p Expr, operands: &mut Vec<(&'p Expr, Expr, usize)>) {
        if self.is_operand(expr) {
            let first_event = self.here.events.len();
            let (value, stops) = self.branch(|it| it.value(expr));
            if !stops && self.needs(first_event).is_empty() {
                return operands.push((expr, value, first_event));
            }
            self.here.events.truncate(first_event);
        }
        self.evaluate_inside(expr, operands);
    }

    fn evaluate_inside(&mut self, expr: &'p Expr, operands: &mut Vec<(&'p Expr, Expr, usize)>) {
        let expr = expr.without_parens();
        match &expr.kind {
            ExprKind::Assign { target, value, .. } => {
                self.evaluate_inside(target, operands);
                self.evaluate(value, operands);
            }
            ExprKind::Unary(op, lvalue) if op.step().is_some() || *op == UnaryOp::AddressOf => {
                self.evaluate_inside(lvalue, operands)
            }
            ExprKind::Member { base, arrow: false, .. } => self.evaluate_inside(base, operands),
            ExprKind::Unary(UnaryOp::Real | UnaryOp::Imaginary, _)
            | ExprKind::Binary(BinaryOp::Comma, ..) => {}
            ExprKind::Unary(_, first)
            | ExprKind::Member { base: first, .. }
            | ExprKind::Cast { operand: first, .. }
            | ExprKind::Convert(first)
            | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, first, _)
            | ExprKind::Conditional { condition: first, .. } => self.evaluate(first, operands),
            ExprKind::Binary(_, left, right) | ExprKind::Index { base: left, index: right } => {
                self.evaluate(left, operands);
                self.evaluate(right, operands);
            }
            ExprKind::Call { arguments, .. } => arguments.iter().for_each(|it| self.evaluate(it, operands)),
            _ => {}
        }
    }

    /// Whether its value can be noted down, and means the same on the calling thread.
    fn is_operand(&self, expr: &Expr) -> bool {
        let unit = self.here.unit;
        let is_value = unit.types.is_scalar(expr.ty) || unit.types.record(expr.ty).is_some();
        let is_own = |it: &Expr| named_by(Node::Expr(it)).iter().any(|it| self.is_own(*it));
        let bare = expr.without_parens();
        is_value
            && (calls(expr) || any_expr(Node::Expr(expr), is_own))
            && !(is_lvalue(unit, bare) && is_partial(unit, bare))
            && self.can_be_noted(expr.ty)
            && self.can_wait(expr)
            && !self.may_point_to_own(expr.ty, || self.mod_ref.memory.pointees(self.here.index, expr))
    }

    fn may_point_to_own(&self, ty: TypeId, pointees: impl FnOnce() -> Region) -> bool {
        let types = &self.here.unit.types;
        if types.is_pointer(ty) {
            return self.mod_ref.reaches_own(&pointees());
        }
        holds_pointers(types, ty)
    }

    /// Whether a function at file scope can declare a variable of the type, and copy bytes into it.
    fn can_be_noted(&self, ty: TypeId) -> bool {
        let types = &self.here.unit.types;
        let has_no_name = |layer: &Type| match layer {
            Type::Record(id) => types.records[*id].tag.is_none(),
            Type::Enum { tag, .. } => tag.is_none(),
            _ => matches!(layer, Type::Function { .. } | Type::Opaque { .. }),
        };
        let plain = types.without_qualifiers(ty);
        let qualifiers = types.qualifiers(ty);
        !layers(types, ty).any(has_no_name)
            && !has_variable_length(types, ty)
            && !has_constant_part(types, plain)
            && !(qualifiers.volatile || qualifiers.atomic)
            && !Locals::of(self.here.unit, self.here.function).has_type(ty)
            && types.size_of(ty).is_some_and(|it| it <= LARGEST_NOTE)
    }

    /// `None` if the replay could not see a variable as the statement does.
    fn uses(&self, slice: &Slice, stmt: &'p Stmt, evaluated: &[&Expr], rest: &ModRef) -> Option<Uses> {
        let (unit, memory) = (self.here.unit, self.mod_ref.memory);
        let locals = Locals::of(unit, self.here.function);
        let inner = inner_variables(stmt);
        let mut named = &declared_in(Node::Stmt(stmt)) - &inner;
        let set_here = named.clone();
        let mut has_local_type =
            declarators_in(Node::Stmt(stmt)).iter().any(|it| !self.can_be_noted(unit.symbols[it.symbol].ty));
        Node::Stmt(stmt).walk_while(&mut |node| {
            let Node::Expr(expr) = node else { return true };
            let is_left = !evaluated.iter().any(|it| std::ptr::eq(*it, expr));
            if is_left {
                named.extend(if is_unevaluated(expr) {
                    named_in(node)
                } else {
                    named_by(node).iter().copied().collect()
                });
                has_local_type |= locals.has_type(expr.ty) || has_variable_length(&unit.types, expr.ty);
            }
            is_left
        });
        (!has_local_type).then_some(())?;
        let mut uses = Uses::default();
        for &id in named.difference(&inner) {
            let (symbol, object) = (&unit.symbols[id], self.object(id));
            let is_written =
                set_here.contains(&id) || rest.writes.iter().any(|it| memory.may_reach(it, object));
            let may_hold_product =
                Products::of(memory, self.here.index, self.here.function).is_some_and(|it| it.may_hold(id));
            if slice.prediction.of(object).is_some() || locals.has(id) && symbol.linkage != Linkage::None {
                return None;
            } else if !self.is_own(id) && self.binding(id).is_none() {
                (!set_here.contains(&id)).then_some(())?;
            } else if may_hold_product || !self.can_be_noted(symbol.ty) {
                return None;
            } else if !self.is_own(id) {
                uses.noted.push(id);
            } else if is_written || slice.late.contains(&object) {
                self.can_be_late(slice, id).then_some(())?;
                uses.late.push(id);
            } else {
                let pointees = || memory.pointees(self.here.index, &name(id, symbol.ty));
                (!self.may_point_to_own(symbol.ty, pointees)).then_some(())?;
                uses.noted.push(id);
            }
        }
        // A copy ends with the replay, so no pointer to it may last.
        let is_lent = |id: &SymbolId| self.is_own(*id) && memory.is_addressed(self.object(*id));
        let sets_pointer = uses.late.iter().any(|it| unit.types.is_pointer(unit.symbols[*it].ty));
        (!(sets_pointer && uses.noted.iter().any(is_lent))).then_some(uses)
    }

    fn can_be_late(&self, slice: &Slice, id: SymbolId) -> bool {
        let (here, memory) = (&self.here, self.mod_ref.memory);
        let object = self.object(id);
        let function = self.object(here.function.symbol);
        let is_known = self.strategies.is_none() || slice.late.contains(&object);
        is_known
            && here.unit.types.is_scalar(here.unit.symbols[id].ty)
            && !slice.early.contains(&object)
            && !memory.is_addressed(object)
            && !memory.callers_of(function).contains(&function)
            && here.function.parameters.iter().all(|it| it.symbol != id || here.is_loop_text)
    }

    /// Whether the rest of the statement does at the commit what it would do now, and hides nothing from the attempt.
    fn can_wait_for_commit(
        &self,
        slice: &Slice,
        stmt: &'p Stmt,
        evaluated: &[&'p Expr],
        rest: &ModRef,
    ) -> bool {
        let mod_ref = self.mod_ref;
        let is_foreign = |object: ObjectId| {
            slice.prediction.of(object).is_some()
                || mod_ref.may_be_own(object) && !mod_ref.is_held_privately(object)
        };
        let reaches_attempt = rest.hidden.iter().any(|region| {
            region
                .objects()
                .any(|it| is_foreign(it) || it == ObjectId::UNKNOWN && mod_ref.reaches_own(&Region::of(it)))
        });
        let is_last = self.last_statement.is_some_and(|it| std::ptr::eq(it, stmt)) && self.here.is_loop_text;
        let is_unseen = is_last
            || !rest.writes.iter().any(|it| slice.is_seen(it))
                && !rest.touches.iter().any(|it| slice.is_contested(it));
        // Only the assignment itself is sure to come after its operands.
        let result = match &stmt.kind {
            StmtKind::Expr(expr) => {
                assigned(expr.without_parens()).map(|it| mod_ref.region(self.here.index, it))
            }
            _ => None,
        };
        let meet = |left: &BTreeSet<Region>, right: &BTreeSet<Region>, except: &Option<Region>| {
            left.iter()
                .filter(|it| except.as_ref() != Some(it))
                .any(|left| right.iter().any(|right| mod_ref.overlap(left, right)))
        };
        let keeps_order = evaluated.iter().all(|operand| {
            let operand = mod_ref.footprint(self.here.index, Node::Expr(operand), &[]);
            !meet(&operand.writes, &rest.touches, &None) && !meet(&rest.writes, &operand.touches, &result)
        });
        let is_plain = !rest.is_wild
            && !rest.may_see_anything_change
            && kept_attributes(self.here.unit, self.here.function).iter().all(|it| !it.contains("target"));
        is_plain && !reaches_attempt && is_unseen && keeps_order
    }

    /// A variable of the same name as the attempt's, or as its pointer to a shared one.
    fn noted_variable(&mut self, id: SymbolId) -> (SymbolId, WrittenType) {
        let (Binding::Local(own) | Binding::Pointer(own)) = self.binding(id).unwrap_or(Binding::Local(id));
        let output = self.output();
        let symbol = output.unit.symbols[own].clone();
        let ty = output.unit.types.without_qualifiers(symbol.ty);
        let local = output.add_local(symbol.name, ty);
        (local, self.with_named_lengths(id, WrittenType::plain(ty)))
    }

    /// Adds the function that the calling thread calls, and returns its name.
    fn replay_function(
        &mut self,
        stmt: &'p Stmt,
        operands: Vec<(&'p Expr, SymbolId)>,
        noted: &[(SymbolId, WrittenType)],
    ) -> Option<String> {
        let first_event = self.here.events.len();
        self.here.replay = Some(Replay { operands, inner: inner_variables(stmt) });
        let breakable = std::mem::take(&mut self.here.breakable);
        let statement = match &stmt.kind {
            StmtKind::Declaration(declaration) => self.initializations(declaration),
            _ => Some(vec![self.statement(stmt)]),
        };
        self.here.breakable = breakable;
        let is_refused = self.here.replay.take().is_none();
        let events = self.here.events.split_off(first_event);
        self.here
            .events
            .extend(events.into_iter().filter(|it| matches!(it, Event::Static(..) | Event::Declaration(..))));
        let statement = statement.filter(|_| !is_refused)?;

        let function = self.names.fresh("replay");
        let variables =
            noted.iter().map(|(local, written)| declaration_stmt(declarator(*local, written.clone())));
        let unpacks = noted
            .iter()
            .map(|(local, written)| self.stmt("unpack", &[("variable", name(*local, written.ty).into())]));
        let holes = [
            ("name", (&function).into()),
            ("variables", Vec::from_iter(variables).into()),
            ("unpacks", Vec::from_iter(unpacks).into()),
            ("statement", statement.into()),
        ];
        let index = self.here.index;
        self.here.events.push(Event::Declaration(index, self.stmt("replay_declaration", &holes)));
        self.here.events.push(Event::Definition(index, self.stmt("replay_function", &holes)));
        Some(function)
    }

    fn initializations(&mut self, declaration: &'p ctree::Declaration) -> Option<Vec<Stmt>> {
        let is_plain = |it: &Declarator| {
            it.attributes.is_empty()
                && !matches!(it.initializer, Some(Expr { kind: ExprKind::InitList(_), .. }))
        };
        (declaration.tags.is_empty() && declaration.declarators.iter().all(is_plain)).then_some(())?;
        let given =
            declaration.declarators.iter().filter_map(|it| Some((it.symbol, it.initializer.as_ref()?)));
        Some(given.map(|(symbol, value)| build::assign(self.variable(symbol), self.value(value))).collect())
    }

    /// In a replay, the variable that has this operand's value.
    pub(super) fn noted_operand(&self, expr: &Expr) -> Option<Expr> {
        let (_, local) = self.here.replay.as_ref()?.operands.iter().find(|it| std::ptr::eq(it.0, expr))?;
        Some(name(*local, expr.ty))
    }

    /// What stands for a variable that only replays may use. `None` for any other.
    pub(super) fn late_variable(&mut self, id: SymbolId) -> Option<Expr> {
        let object = self.object(id);
        let symbol = &self.here.unit.symbols[id];
        self.slice?.late.contains(&object).then_some(())?;
        let Some(replay) = &self.here.replay else {
            self.here.events.push(Event::Need(Need::Variable(object)));
            return Some(self.lacking(symbol.ty));
        };
        (!replay.inner.contains(&id)).then_some(())?;
        let ty = self.here.unit.types.without_qualifiers(symbol.ty);
        if !self.late.contains_key(&object) {
            self.freeze_type(Some(ty), &[]);
            let name = self.names.fresh(&symbol.name);
            let home = self.output().add_symbol(name, SymbolKind::Variable(Storage::Static), ty);
            self.output().unit.symbols[home].linkage = Linkage::Internal;
            self.late.insert(object, home);
        }
        // C lets a definition without a value repeat.
        let home = self.late[&object];
        self.here.events.push(Event::Declaration(
            self.here.index,
            declaration_stmt(declarator(home, WrittenType::plain(ty))),
        ));
        Some(name(home, ty))
    }
}

/// The expression that a statement is sure to evaluate before it does anything else.
fn first_evaluated(stmt: &Stmt) -> Option<&Expr> {
    match &stmt.kind {
        StmtKind::Expr(expr)
        | StmtKind::If { condition: expr, .. }
        | StmtKind::Switch { selector: expr, .. } => Some(expr),
        StmtKind::Declaration(declaration) => {
            declaration.declarators.iter().find_map(|it| it.initializer.as_ref())
        }
        _ => None,
    }
}

fn inner_variables(stmt: &Stmt) -> BTreeSet<SymbolId> {
    match &stmt.kind {
        StmtKind::Declaration(_) => Node::Stmt(stmt).children().into_iter().flat_map(declared_in).collect(),
        _ => declared_in(Node::Stmt(stmt)),
    }
}

fn holds_pointers(types: &ctree::Types, ty: TypeId) -> bool {
    let element = types.innermost_element(ty);
    types.is_pointer(element)
        || types.record(element).is_some_and(|it| it.fields.iter().any(|it| holds_pointers(types, it.ty)))
}
