//! Statements, and the ways out of them.

use super::state::{State, Value};
use super::{Results, Runner};
use ctree::syntax::any_stmt;
use ctree::{Declarator, Expr, Node, Stmt, StmtKind, Storage, Type};

#[derive(Default)]
pub struct Flow<'p> {
    pub next: Vec<State<'p>>,
    pub breaks: Vec<State<'p>>,
    pub continues: Vec<State<'p>>,
    pub returns: Results<'p>,
}

impl<'p> Flow<'p> {
    pub fn on(next: Vec<State<'p>>) -> Flow<'p> {
        Flow { next, ..Flow::default() }
    }

    pub fn add(&mut self, other: Flow<'p>) {
        self.next.extend(other.next);
        self.breaks.extend(other.breaks);
        self.continues.extend(other.continues);
        self.returns.extend(other.returns);
    }
}

/// The statement under the labels of a `switch`, and whether it has any, and `default` among them.
fn under_cases(stmt: &Stmt) -> (&Stmt, bool, bool) {
    match &stmt.kind {
        StmtKind::Case { body, .. } => (under_cases(body).0, true, under_cases(body).2),
        StmtKind::Default(body) => (under_cases(body).0, true, true),
        _ => (stmt, false, false),
    }
}

fn has_own_case(stmt: &Stmt) -> bool {
    match &stmt.kind {
        StmtKind::Switch { .. } => false,
        StmtKind::Case { .. } | StmtKind::Default(_) => true,
        _ => Node::Stmt(stmt)
            .children()
            .into_iter()
            .any(|it| matches!(it, Node::Stmt(inner) if has_own_case(inner))),
    }
}

/// Whether control can get to a statement otherwise than from its start.
fn is_unstructured(body: &Stmt) -> bool {
    any_stmt(Node::Stmt(body), |stmt| match &stmt.kind {
        StmtKind::Goto(_) => true,
        StmtKind::Switch { body, .. } => body.statements().iter().any(|it| has_own_case(under_cases(it).0)),
        _ => false,
    })
}

impl<'p> Runner<'_, 'p> {
    /// Runs the function of the innermost frame.
    pub(super) fn body(&mut self, mut state: State<'p>) -> Results<'p> {
        let function = self.frame().definition.function;
        let lengths = function.parameters.iter().flat_map(|it| &it.written.lengths).collect();
        if is_unstructured(&function.body) {
            self.forget_paths(&mut state);
            self.in_any_order(&state, Node::Stmt(&function.body));
            let states = self.scatter(vec![state], lengths);
            return self.any_value(states, self.result_type());
        }
        let states = self.scatter(vec![state], lengths);
        let flow = self.stmt(states, &function.body);
        let mut results = flow.returns;
        results.extend(self.any_value(flow.next, self.result_type()));
        results
    }

    fn result_type(&self) -> ctree::TypeId {
        let ty = self.unit().symbols[self.frame().definition.function.symbol].ty;
        if let Type::Function { result, .. } = self.unit().types.resolve(ty) { *result } else { ty }
    }

    fn in_any_order(&mut self, state: &State<'p>, node: Node<'p>) {
        match node {
            Node::Expr(expr) => drop(self.scatter(vec![state.clone()], vec![expr])),
            Node::Stmt(_) => node.children().into_iter().for_each(|child| self.in_any_order(state, child)),
        }
    }

    pub(super) fn effect(&mut self, states: Vec<State<'p>>, expr: &'p Expr) -> Vec<State<'p>> {
        let ends = states.into_iter().flat_map(|state| self.value(state, expr)).map(|it| it.0).collect();
        self.reduce(ends)
    }

    pub(super) fn stmt(&mut self, states: Vec<State<'p>>, stmt: &'p Stmt) -> Flow<'p> {
        if states.is_empty() {
            return Flow::default();
        }
        let mut flow = match &stmt.kind {
            StmtKind::Expr(expr) => return Flow::on(self.effect(states, expr)),
            StmtKind::Declaration(declaration) => {
                Flow::on(declaration.declarators.iter().fold(states, |states, it| self.declare(states, it)))
            }
            StmtKind::Block(stmts) => self.block(states, stmts),
            StmtKind::If { condition, then, otherwise } => {
                let outcomes = self.test_all(states, condition);
                let mut flow = self.stmt(outcomes.yes, then);
                flow.add(match otherwise {
                    Some(otherwise) => self.stmt(outcomes.no, otherwise),
                    None => Flow::on(outcomes.no),
                });
                flow
            }
            StmtKind::Loop(looped) => self.repeat(states, stmt, looped),
            StmtKind::Switch { selector, body } => self.switch(states, selector, body),
            StmtKind::Break => Flow { breaks: states, ..Flow::default() },
            StmtKind::Continue => Flow { continues: states, ..Flow::default() },
            StmtKind::Return(value) => {
                Flow { returns: self.returned(states, value.as_ref()), ..Flow::default() }
            }
            StmtKind::Label { body, .. } | StmtKind::Pragma { body: Some(body), .. } => {
                self.stmt(states, body)
            }
            StmtKind::Claim(claim) => self.stmt(states, &claim.body),
            _ => Flow::on(states),
        };
        flow.next = self.reduce(flow.next);
        flow
    }

    fn returned(&mut self, states: Vec<State<'p>>, value: Option<&'p Expr>) -> Results<'p> {
        let ty = self.result_type();
        let Some(expr) = value else { return self.any_value(states, ty) };
        let mut all = Vec::new();
        for (mut state, value) in
            states.into_iter().flat_map(|state| self.value(state, expr)).collect::<Vec<_>>()
        {
            if self.frames.len() == 1 {
                self.leak(&state, &value, expr);
            }
            let value = self.convert(&mut state, value, expr.ty, ty);
            all.push((state, value));
        }
        all
    }

    fn block(&mut self, states: Vec<State<'p>>, stmts: &'p [Stmt]) -> Flow<'p> {
        let mut flow = Flow::on(states);
        for stmt in stmts {
            let own = self.stmt(std::mem::take(&mut flow.next), stmt);
            flow.add(own);
        }
        stmts.iter().for_each(|stmt| self.leave_scope(&mut flow, stmt));
        flow
    }

    /// Forgetting what a statement has declared lets paths be merged.
    pub(super) fn leave_scope(&self, flow: &mut Flow<'p>, stmt: &Stmt) {
        let StmtKind::Declaration(declaration) = &stmt.kind else { return };
        for state in flow.next.iter_mut().chain(&mut flow.breaks).chain(&mut flow.continues) {
            declaration.declarators.iter().for_each(|it| self.forget(state, it.symbol));
        }
    }

    fn declare(&mut self, states: Vec<State<'p>>, declarator: &'p Declarator) -> Vec<State<'p>> {
        let symbol = &self.unit().symbols[declarator.symbol];
        let mut states = self.scatter(states, declarator.written.lengths.iter().collect());
        if !matches!(symbol.storage(), Some(Storage::Automatic | Storage::Register)) {
            return states;
        }
        states.iter_mut().for_each(|state| self.forget(state, declarator.symbol));
        let Some(initializer) = &declarator.initializer else { return states };
        let mut all = Vec::new();
        for (mut state, value) in
            states.into_iter().flat_map(|state| self.value(state, initializer)).collect::<Vec<_>>()
        {
            if self.family.whole.pointers.is_addressed(self.object(declarator.symbol)) {
                self.leak(&state, &value, initializer);
            }
            let value: Value = self.convert(&mut state, value, initializer.ty, symbol.ty);
            self.initialise(&mut state, declarator.symbol, value);
            all.push(state);
        }
        all
    }

    fn switch(&mut self, states: Vec<State<'p>>, selector: &'p Expr, body: &'p Stmt) -> Flow<'p> {
        let states = self.effect(states, selector);
        let mut flow = Flow::default();
        let mut has_default = false;
        for (stmt, is_case, is_default) in body.statements().iter().map(under_cases) {
            let mut entering = std::mem::take(&mut flow.next);
            entering.extend(states.iter().filter(|_| is_case).cloned());
            has_default |= is_default;
            let entering = self.reduce(entering);
            flow.add(self.stmt(entering, stmt));
        }
        flow.next.append(&mut flow.breaks);
        flow.next.extend(states.into_iter().filter(|_| !has_default));
        flow
    }
}
