//! Statements. A loop is run until the state at its head stops growing.

use super::linear::Linear;
use super::run::{Fork, Run, Target};
use super::state::{Cell, Kind, State, Value};
use ctree::syntax;
use ctree::{BinaryOp, Expr, ExprKind, Loop, LoopKind, Node, Stmt, StmtKind, Storage};

const MOST_ROUNDS: usize = 24;

impl<'p> Run<'_, '_, 'p> {
    pub fn stmt(&mut self, stmt: &'p Stmt) {
        self.stmt_in_switch(stmt, &State::dead());
    }

    /// `selected` is the state in which the nearest `switch` jumps to its cases.
    fn stmt_in_switch(&mut self, stmt: &'p Stmt, selected: &State) {
        let may_be_entered =
            !selected.is_dead || self.jumps.iter().any(|it| matches!(it.target, Target::Label(_)));
        if !(self.step() || self.state.is_dead && may_be_entered) {
            return;
        }
        match &stmt.kind {
            StmtKind::Empty | StmtKind::Pragma { body: None, .. } => {}
            StmtKind::Expr(expr) => _ = self.value(expr),
            StmtKind::Declaration(declaration) => {
                declaration.declarators.iter().for_each(|it| self.declarator(it))
            }
            StmtKind::Block(stmts) => stmts.iter().for_each(|it| self.stmt_in_switch(it, selected)),
            StmtKind::If { condition, then, otherwise } => {
                self.has_failed |= !selected.is_dead && has_case(stmt);
                let fork = self.fork();
                let failed = self.test(condition);
                self.stmt(then);
                let taken = std::mem::replace(&mut self.state, failed);
                otherwise.iter().for_each(|it| self.stmt(it));
                self.join(taken);
                self.rejoin(fork);
            }
            StmtKind::Loop(looped) => {
                self.has_failed |= !selected.is_dead && has_case(stmt);
                self.looped(looped)
            }
            StmtKind::Switch { selector, body } => {
                let fork = self.fork();
                let selector = self.value(selector);
                self.require(!selector.is_stale);
                let selected = std::mem::replace(&mut self.state, State::dead());
                self.stmt_in_switch(body, &selected);
                if !body.statements().iter().any(is_default) {
                    self.join(selected);
                }
                self.arrive(Target::Break, fork);
                self.rejoin(fork);
            }
            StmtKind::Case { body, .. } | StmtKind::Default(body) => {
                self.join(selected.clone());
                self.stmt_in_switch(body, selected);
            }
            StmtKind::Label { name, body } => {
                self.arrive(Target::Label(name), self.frame().start);
                self.stmt_in_switch(body, selected);
            }
            StmtKind::Goto(name) => {
                self.require(!self.state.is_doubted);
                self.jump(Target::Label(name))
            }
            StmtKind::Break => self.jump(Target::Break),
            StmtKind::Continue => self.jump(Target::Continue),
            StmtKind::Return(value) => self.leave(value.as_ref()),
            StmtKind::Pragma { body: Some(body), .. } if !self.unit().runs_openmp(stmt) => {
                self.stmt_in_switch(body, selected)
            }
            StmtKind::Pragma { .. }
            | StmtKind::Claim(_)
            | StmtKind::Template(_)
            | StmtKind::Opaque(_)
            | StmtKind::Function(_) => self.unmodelled(Node::Stmt(stmt)),
        }
        if self.frames.len() == 1 && matches!(stmt.kind, StmtKind::Expr(_)) && self.open_operands == 0 {
            self.touched.clear();
        }
    }

    fn declarator(&mut self, declarator: &'p ctree::Declarator) {
        let symbol = &self.unit().symbols[declarator.symbol];
        for length in &declarator.written.lengths {
            let length = self.value(length);
            self.release(&length);
        }
        self.require(!symbol.has_attribute("cleanup"));
        if matches!(symbol.storage(), Some(Storage::Automatic | Storage::Register)) {
            let value = declarator.initializer.as_ref().map_or(Value::ANY, |it| self.value(it));
            self.declare(declarator.symbol, value);
        }
    }

    fn leave(&mut self, result: Option<&'p Expr>) {
        if let Some(result) = result {
            let value = self.value(result);
            match self.frame().call {
                Some(call) => self.keep(call, value),
                None => self.release(&value),
            }
        }
        self.jump(Target::Return);
    }

    fn looped(&mut self, looped: &'p Loop) {
        looped.initial.iter().for_each(|it| self.stmt(it));
        let is_own = std::ptr::eq(looped, self.cx.site.looped);
        let (fork, entry, moves) = (self.fork(), self.state.clone(), self.moves);
        self.require(!is_own || !entry.is_doubted);
        self.is_in_loop |= is_own;
        if self.attempt.entered.iter().any(|it| std::ptr::eq(*it, looped)) {
            self.round(looped);
        }
        self.forget_counters(looped);
        let (rounds, first_own) = (self.fork(), self.joiner.next_unknown);
        let mut head = self.state.clone();
        for round in 0.. {
            self.jumps.retain(|it| it.serial <= rounds.serial);
            if is_own {
                self.start_iteration();
            }
            let left = self.round_that_ends(looped);
            if is_own {
                self.require(!self.state.is_doubted);
                self.check_owners();
            }
            let Some(wider) =
                self.joiner.widen(&head, &self.state, first_own).filter(|_| round < MOST_ROUNDS)
            else {
                self.has_failed |= round == MOST_ROUNDS;
                self.state = left;
                break;
            };
            let lost = head.cells().filter(|it| wider.get(it.0) == Value::ANY).map(|it| it.0);
            self.counters.entry(looped).or_default().extend(lost);
            head = wider;
            self.state = head.clone();
        }
        self.jump(Target::Break);
        // Any loop of this function's that grows a buffer may be staged, and then leaves the workspace as it found it.
        if is_own || self.frames.len() == 1 && !self.is_in_loop && self.moves != moves {
            self.leave_stages(fork, if is_own { &head } else { &entry }, is_own);
        }
        self.is_in_loop &= !is_own;
        self.arrive(Target::Break, fork);
        self.rejoin(fork);
    }

    /// Saves the round that would find again what a loop changes. In a nest, such rounds multiply.
    fn forget_counters(&mut self, looped: &'p Loop) {
        for cell in self.counters.get(&std::ptr::from_ref(looped)).into_iter().flatten() {
            let value = self.state.get(*cell);
            if value.kind == Kind::Plain && !value.is_stale && value.number.is_none() {
                self.state.set(*cell, Value::ANY);
            }
        }
    }

    /// Returns the state in which the condition fails.
    fn round(&mut self, looped: &'p Loop) -> State {
        let test = |run: &mut Self| looped.condition.as_ref().map_or_else(State::dead, |it| run.test(it));
        let left = (looped.kind != LoopKind::Do).then(|| test(self));
        let fork = self.fork();
        self.stmt(&looped.body);
        self.arrive(Target::Continue, fork);
        self.rejoin(fork);
        looped.step.iter().for_each(|it| _ = self.value(it));
        left.unwrap_or_else(|| test(self))
    }

    /// A loop that the original may not run as often must be seen to come nearer to its end.
    fn round_that_ends(&mut self, looped: &'p Loop) -> State {
        if !self.state.is_doubted {
            return self.round(looped);
        }
        let cell = Cell::Kept(std::ptr::from_ref(looped).addr(), 0);
        let before = self.distance_to_end(looped);
        self.state.set(cell, Value::of_number(before));
        let left = self.round(looped);
        let both = self.distance_to_end(looped).zip(self.state.get(cell).number);
        let is_nearer = both.is_some_and(|(after, before)| self.is_at_most(&after.shifted(1), &before));
        self.require(is_nearer);
        self.state.set(cell, Value::ANY);
        left
    }

    fn distance_to_end(&mut self, looped: &'p Loop) -> Option<Linear> {
        let condition = looped.condition.as_ref().filter(|it| !syntax::assigns(it) && !syntax::calls(it))?;
        let (small, large) = match &condition.without_parens().kind {
            ExprKind::Binary(BinaryOp::Lt | BinaryOp::Le, left, right) => (left, right),
            ExprKind::Binary(BinaryOp::Gt | BinaryOp::Ge, left, right) => (right, left),
            _ => return None,
        };
        let [small, large] = [small, large].map(|it| self.value(it));
        self.relied_on |= small.names | large.names;
        Some(large.number?.minus(&small.number?))
    }

    /// The workspace may be as any earlier iterations have left it, whatever the other variables hold by now.
    fn start_iteration(&mut self) {
        self.check_owners();
        let cells = self.state.cells().map(|it| it.0).chain(self.survey.changed.iter().copied());
        for cell in std::collections::BTreeSet::from_iter(cells) {
            let mut value = self.state.get(cell);
            let is_changed = self.survey.changed.contains(&cell);
            let is_own = matches!(cell, Cell::Scalar(object, _) if self.joiner.roots.contains(&object));
            let leads_there =
                matches!(value.kind, Kind::Variable(object, _) if self.joiner.roots.contains(&object));
            if self.buffers.iter().any(|it| it.owner() == cell) || self.root_pointers().any(|it| it.0 == cell)
            {
                continue;
            } else if leads_there
                || value.buffer().is_some()
                || is_own && is_changed && value.kind != Kind::Plain
            {
                value = Value::of_kind(Kind::Lost);
            } else if is_own && value.bits == 0 && !self.survey.passed_on.contains(&cell) {
                // Every iteration leaves it at 0.
                self.relied_on |= value.names;
            } else if is_own && is_changed {
                value.is_stale = true;
                self.survey.passed_on.insert(cell);
            } else if is_changed && let Some(number) = &value.number {
                value.number = Some(self.in_same_range(number));
            }
            value.forget_freshness();
            self.state.set(cell, value);
        }
        (0..self.buffers.len()).for_each(|it| self.forget_contents(it));
    }

    /// Each pointer to a struct that belongs to the workspace, with that struct.
    fn root_pointers(&self) -> impl Iterator<Item = (Cell, crate::whole::ObjectId)> {
        self.attempt.roots.iter().filter_map(|it| Some((Cell::Scalar(it.variable, 0), it.behind?)))
    }

    /// Between iterations each thread's buffers are copied and freed through their owners.
    fn check_owners(&mut self) {
        let is_lost = |at: &usize| self.state.get(self.buffers[*at].owner()).as_start() != Some(*at);
        let lost = Vec::from_iter((0..self.buffers.len()).filter(is_lost).filter(|_| !self.state.is_dead));
        let has_structs =
            self.root_pointers().all(|(cell, own)| self.state.get(cell).kind == Kind::Variable(own, 0));
        self.require(lost.is_empty() && has_structs);
        self.unowned.extend(lost);
    }

    /// Each variable that another loop has changed may be as it was `earlier`, whether or not the others are.
    fn part_from_workspace(&mut self, earlier: &State) {
        let together = self.buffers.first().map(|it| it.holder);
        for (cell, value) in Vec::from_iter(self.state.cells().map(|(cell, value)| (cell, value.clone()))) {
            let holder = match cell {
                Cell::Scalar(object, _) => Some(object),
                Cell::Size(buffer) => Some(self.buffers[buffer].holder),
                _ => None,
            };
            if let Some(number) = value.number.as_ref().filter(|it| it.as_constant().is_none())
                && holder != together
                && value.number != earlier.get(cell).number
            {
                let number = Some(self.in_same_range(number));
                self.state.set(cell, Value { number, ..value });
            }
        }
    }

    /// On each way out of a loop, the workspace may be as it was `earlier`.
    fn leave_stages(&mut self, since: Fork, earlier: &State, is_own: bool) {
        for at in 0..self.jumps.len() {
            if self.jumps[at].serial > since.serial {
                self.state = std::mem::take(&mut self.jumps[at].state);
                if is_own {
                    self.require(!self.state.is_doubted);
                    self.check_owners();
                }
                self.join(earlier.clone());
                if is_own {
                    self.start_iteration();
                } else {
                    self.part_from_workspace(earlier);
                }
                self.jumps[at].state = std::mem::replace(&mut self.state, State::dead());
            }
        }
    }
}

fn is_default(stmt: &Stmt) -> bool {
    match &stmt.kind {
        StmtKind::Default(_) => true,
        StmtKind::Case { body, .. } => is_default(body),
        _ => false,
    }
}

/// Whether it has a case of a `switch` around it.
fn has_case(stmt: &Stmt) -> bool {
    let mut found = false;
    Node::Stmt(stmt).walk_while(&mut |node| {
        let Node::Stmt(inner) = node else { return false };
        found |= matches!(inner.kind, StmtKind::Case { .. } | StmtKind::Default(_));
        !matches!(inner.kind, StmtKind::Switch { .. })
    });
    found
}
