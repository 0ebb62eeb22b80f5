//! Statements that the calling thread runs at the commit, in their order.
//!
//! The attempt evaluates the operands that it can, and notes them down with the local variables that the rest reads.
//! A function at file scope then runs the user's statement on the real memory. A local variable that such a statement
//! sets lives in a static one: only the thread that has the team commits, and one whole iteration at a time.

mod legality;

use super::stmts::{is_jumped_into, may_jump};
use super::{Binding, Cloner, Event, Need, declaration_stmt, declarator};
use crate::output::name;
use crate::slice::Slice;
use analysis::memory::Region;
use ctree::syntax::declared_in;
use ctree::{
    BinaryOp, Declarator, Expr, ExprKind, Linkage, Node, Stmt, StmtKind, Storage, SymbolId, SymbolKind,
    UnaryOp, WrittenType, build,
};
use std::collections::BTreeSet;

/// The statement that is being copied for the calling thread.
pub(super) struct Replay<'p> {
    /// Each with the variable that has its value.
    operands: Vec<(&'p Expr, SymbolId)>,
    /// The variables that end with it.
    inner: BTreeSet<SymbolId>,
    /// The branches that end the round.
    endings: Vec<&'p Stmt>,
    is_refused: bool,
}

impl Replay<'_> {
    pub(super) fn ends_at(&self, branch: &Stmt) -> bool {
        self.endings.iter().any(|it| std::ptr::eq(*it, branch))
    }
}

impl<'a, 'p> Cloner<'a, 'p> {
    /// The statement was cloned with the events from `first_event` on. If that clone lacks something or is sure to
    /// stop, this tries to give one that has the calling thread run it.
    pub(super) fn replayed(&mut self, stmt: &'p Stmt, first_event: usize, stops: bool) -> Option<Vec<Stmt>> {
        let slice = self.slice.filter(|_| self.here.replay.is_none() && !self.here.is_searching)?;
        let needs = self.needs(first_event);
        let is_simple = matches!(stmt.kind, StmtKind::Expr(_) | StmtKind::Declaration(_));
        // The strategies know nothing of a replayed statement's stores, so its plain clone may stop before it has a need.
        let is_wanted = !needs.is_empty()
            || self.strategies.is_some() && slice.replays_statement(stmt)
            || stops && is_simple && !self.mod_ref.gives_up(self.here.index, stmt, 0);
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
        let endings = self.ending_branches(slice, stmt);
        let may_end_round = !endings.is_empty();
        let elsewhere =
            evaluated.iter().map(|it| Node::Expr(it)).chain(endings.iter().map(|it| Node::Stmt(it)));
        if self.order_matters(&starts)
            || !self.mod_ref.is_cheap(index, Node::Stmt(stmt), &Vec::from_iter(elsewhere))
        {
            return None;
        }
        let rest = self.mod_ref.footprint(index, Node::Stmt(stmt), &evaluated);
        let uses = self.uses(slice, stmt, &evaluated, &rest)?;
        let has_calls =
            self.here.events[first_event..].iter().any(|it| matches!(it, Event::Call(..) | Event::Lent(_)));
        let is_addressed =
            |it: &SymbolId| self.is_own(*it) && self.mod_ref.memory.is_addressed(self.object(*it));
        if has_calls && uses.noted.iter().any(is_addressed)
            || !may_end_round && !self.is_unseen(slice, stmt, &rest)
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
        let function = self.replay_function(stmt, named, endings, &noted)?;
        let mut hands = Vec::new();
        for (local, written) in &noted {
            let template = if self.output().unit.types.is_scalar(written.ty) { "hand" } else { "hand_bytes" };
            hands.push(self.stmt(template, &[("variable", name(*local, written.ty).into())]));
        }
        stmts.push(self.stmt("replay", &[("name", function.into()), ("hands", hands.into())]));
        self.here.events.extend(Vec::from_iter(uses.late.iter().map(|it| Event::Late(self.object(*it)))));
        self.here.events.push(Event::Replay {
            stmt: std::ptr::from_ref(stmt),
            writes: Vec::from_iter(rest.writes),
            causes,
            may_end_round,
        });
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
        endings: Vec<&'p Stmt>,
        noted: &[(SymbolId, WrittenType)],
    ) -> Option<String> {
        let first_event = self.here.events.len();
        self.here.replay =
            Some(Replay { operands, inner: inner_variables(stmt), endings, is_refused: false });
        let breakable = std::mem::take(&mut self.here.breakable);
        let statement = match &stmt.kind {
            StmtKind::Declaration(declaration) => self.initializations(declaration),
            _ => Some(vec![self.statement(stmt)]),
        };
        self.here.breakable = breakable;
        let is_refused = self.here.replay.take().is_none_or(|it| it.is_refused);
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

    /// The calling thread cannot stop in the middle of a commit.
    pub(super) fn refuse_replay(&mut self) {
        if let Some(replay) = &mut self.here.replay {
            replay.is_refused = true;
        }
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
