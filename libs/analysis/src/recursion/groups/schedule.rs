//! Sorts the statements of a group into the head, which runs at once and starts the tasks, and the tails, which
//! run in their order after the join. Then checks that nothing has changed places with something that it meets.

use super::Planner;
use super::forks::{guards, is_only_call, lead_a_sum, own_exprs};
use super::touches::{Excuses, Renewed, Touches};
use crate::identity::Identity;
use crate::recursion::Obstacle;
use crate::recursion::run::{Base, Kind};
use ctree::recursion::{Batch, Fork, Split};
use ctree::syntax::{
    any_stmt, assigned_in, declarators_in, declared_in, jumps, named_in, operands, walk_exprs,
};
use ctree::{Expr, ExprKind, Node, Stmt, StmtKind, SymbolId};
use std::collections::BTreeSet;
use std::rc::Rc;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Head,
    Task,
    Tail,
}

#[derive(Clone)]
struct Piece<'p> {
    role: Role,
    node: Node<'p>,
    touches: Touches<'p>,
    /// The outermost loop around it in the group.
    repeat: Option<u32>,
    /// Of its list of statements. Absent for the group's own.
    renewed: Option<Rc<Renewed>>,
}

struct Schedule<'a, 'p> {
    planner: &'a Planner<'a, 'p>,
    last: &'p Stmt,
    /// The variables that end before the join.
    inner: BTreeSet<SymbolId>,
    whole: Touches<'p>,
    /// Whether no pointer to an iteration's memory can get to the next one.
    keeps_no_pointers: bool,
    pieces: Vec<Piece<'p>>,
    /// The tails of the pass before, which earlier iterations have.
    carried: Vec<Piece<'p>>,
    batches: Vec<Pending<'p>>,
}

/// A batch whose captures are still to be found.
#[derive(Default)]
struct Pending<'p> {
    forks: Vec<Fork>,
    tails: Vec<&'p Stmt>,
    /// Those of its pieces, from the first task to the last tail.
    span: std::ops::Range<usize>,
    renewed: Option<Rc<Renewed>>,
}

#[derive(Clone, Default)]
struct Context {
    repeat: Option<u32>,
    renewed: Option<Rc<Renewed>>,
}

fn has_jump(stmt: &Stmt) -> bool {
    jumps(stmt, &StmtKind::Break)
        || jumps(stmt, &StmtKind::Continue)
        || any_stmt(Node::Stmt(stmt), |it| matches!(it.kind, StmtKind::Return(_)))
}

fn declared_by(stmts: &[Stmt]) -> BTreeSet<SymbolId> {
    let declarations = stmts.iter().filter(|it| matches!(it.kind, StmtKind::Declaration(_)));
    declarations.flat_map(|it| declared_in(Node::Stmt(it))).collect()
}

impl<'p> Planner<'_, 'p> {
    pub fn split(&self, stmts: &'p [Stmt]) -> Result<Split, Obstacle> {
        let nodes = Vec::from_iter(stmts.iter().map(Node::Stmt));
        let last = &stmts[stmts.len() - 1];
        self.check_form(stmts)?;
        let declared = BTreeSet::from_iter(nodes.iter().flat_map(|it| declared_in(*it)));
        let inner = &declared - &declared_by(stmts);
        let whole = self.touches(&nodes, &nodes.iter().flat_map(|it| self.calls(*it)).collect::<Vec<_>>());
        let is_outer_pointer =
            |it: &SymbolId| !inner.contains(it) && self.unit().types.is_pointer(self.unit().symbols[*it].ty);
        let keeps_no_pointers =
            !nodes.iter().any(|it| assigned_in(self.unit(), *it).iter().any(is_outer_pointer))
                && !whole.effects.iter().any(|it| it.kind == Kind::Leak && it.base.is_own());
        let mut schedule = Schedule {
            planner: self,
            last,
            inner,
            whole,
            keeps_no_pointers,
            pieces: Vec::new(),
            carried: Vec::new(),
            batches: Vec::new(),
        };
        loop {
            schedule.list(stmts, &Context::default())?;
            let tails = Vec::from_iter(
                schedule.pieces.iter().filter(|it| it.role == Role::Tail && it.repeat.is_some()).cloned(),
            );
            if tails.len() == schedule.carried.len() {
                break;
            }
            (schedule.carried, schedule.pieces, schedule.batches) = (tails, Vec::new(), Vec::new());
        }
        schedule.check()?;
        let tasks = Vec::from_iter(schedule.pieces.iter().filter(|it| it.role == Role::Task));
        if tasks.len() < 2 && tasks.iter().all(|it| it.repeat.is_none()) {
            return Err(self.obstacle(nodes[0], "the result of one call decides on the next"));
        }
        let batches = schedule.batches.iter().map(|it| schedule.finish(it)).collect::<Result<_, _>>()?;
        Ok(Split { statements: nodes.into_iter().map(|it| self.number(it)).collect(), batches })
    }

    /// Control must go through the group from its start to its end, and its names must mean the same at the end.
    fn check_form(&self, stmts: &'p [Stmt]) -> Result<(), Obstacle> {
        let unit = self.unit();
        for (at, stmt) in stmts.iter().enumerate() {
            let node = Node::Stmt(stmt);
            let is_last_tail = at + 1 == stmts.len() && !self.forked(stmt).is_empty();
            if has_jump(stmt) && !is_last_tail {
                return Err(self.obstacle(node, "it may be left before the later calls are made"));
            }
            let is_odd = |it: &'p Stmt| match &it.kind {
                StmtKind::Goto(_) | StmtKind::Label { .. } | StmtKind::Claim(_) => true,
                StmtKind::Pragma { .. } | StmtKind::Switch { .. } => !self.calls(Node::Stmt(it)).is_empty(),
                StmtKind::Declaration(it) => {
                    !it.tags.is_empty()
                        || it
                            .declarators
                            .iter()
                            .any(|it| self.family().whole.objects[self.object(it.symbol)].frame.is_none())
                }
                _ => false,
            };
            if any_stmt(node, is_odd) || matches!(stmt.kind, StmtKind::Case { .. } | StmtKind::Default(_)) {
                return Err(self.obstacle(
                    node,
                    "it has a label, a `switch`, a pragma or an unusual declaration among the calls",
                ));
            }
            let earlier = BTreeSet::from_iter(stmts[..at].iter().flat_map(|it| named_in(Node::Stmt(it))));
            let hides = |it: &SymbolId| {
                earlier.iter().any(|other| {
                    unit.symbols[*other].name == unit.symbols[*it].name
                        && !declared_in(Node::Stmt(&stmts[0])).contains(other)
                })
            };
            if declared_by(std::slice::from_ref(stmt)).iter().any(hides) {
                return Err(
                    self.obstacle(node, "a declaration among the calls hides a name that is used before it")
                );
            }
        }
        Ok(())
    }
}

impl<'p> Schedule<'_, 'p> {
    fn add(&mut self, role: Role, node: Node<'p>, touches: Touches<'p>, context: &Context) {
        self.pieces.push(Piece {
            role,
            node,
            touches,
            repeat: context.repeat,
            renewed: context.renewed.clone(),
        });
    }

    /// What keeps a piece behind some tail, of this iteration or of an earlier one.
    fn tie_to_tails(&self, touches: &Touches<'p>, context: &Context) -> Option<String> {
        let own = self.pieces.iter().filter(|it| it.role == Role::Tail).map(|it| (it, None));
        let carried = self
            .carried
            .iter()
            .filter(|it| it.repeat == context.repeat)
            .map(|it| (it, it.renewed.as_deref()));
        own.chain(carried).find_map(|(tail, renewed)| {
            self.planner.conflict(
                &tail.touches,
                touches,
                Excuses { renewed, has_captures: tail.renewed.is_some(), has_copies: false },
            )
        })
    }

    fn head(&mut self, nodes: &[Node<'p>], context: &Context) -> Result<(), Obstacle> {
        let Some(first) = nodes.first() else { return Ok(()) };
        let touches = self.planner.touches(nodes, &[]);
        if let Some(name) = self.tie_to_tails(&touches, context) {
            return Err(self.planner.obstacle(
                *first,
                format!("later calls depend on the results of earlier ones, through {name}"),
            ));
        }
        self.add(Role::Head, *first, touches, context);
        Ok(())
    }

    fn inner_list(&mut self, stmt: &'p Stmt, context: &Context) -> Result<(), Obstacle> {
        let stmts = stmt.statements();
        let variables = declared_by(stmts);
        let mut bases = BTreeSet::from_iter(variables.iter().map(|it| Base::Local(self.planner.object(*it))));
        for expr in stmts.iter().flat_map(own_exprs).filter(|_| self.keeps_no_pointers) {
            walk_exprs(Node::Expr(expr), &mut |it| {
                bases.extend(matches!(it.kind, ExprKind::Call { .. }).then(|| Base::Fresh(Identity::of(it))))
            });
        }
        self.list(
            stmts,
            &Context { repeat: context.repeat, renewed: Some(Rc::new(Renewed { variables, bases })) },
        )
    }

    fn list(&mut self, stmts: &'p [Stmt], context: &Context) -> Result<(), Obstacle> {
        let planner = self.planner;
        let mut batch = Pending { renewed: context.renewed.clone(), ..Pending::default() };
        // Since the first task: something that may skip a tail, or whose own tails would come between.
        let mut interruption = None;
        for stmt in stmts {
            let node = Node::Stmt(stmt);
            let forked = planner.forked(stmt);
            let known = batch.tails.len();
            if !forked.is_empty() {
                batch.span.start = if batch.forks.is_empty() { self.pieces.len() } else { batch.span.start };
                self.fork(stmt, &forked, &mut batch, context)?;
            } else if !planner.calls(node).is_empty() {
                self.compound(stmt, context)?;
                interruption = interruption.or((!batch.forks.is_empty()).then_some(node));
            } else {
                let touches = planner.touches(&[node], &[]);
                let mut tasks = self.pieces[batch.span.start..].iter().filter(|it| it.role == Role::Task);
                let follows = |it: &Piece<'p>| {
                    planner
                        .conflict(&it.touches, &touches, Excuses { has_copies: true, ..Excuses::default() })
                        .is_some()
                };
                if !batch.forks.is_empty()
                    && !has_jump(stmt)
                    && (self.tie_to_tails(&touches, context).is_some() || tasks.any(follows))
                {
                    self.add(Role::Tail, node, touches, context);
                    batch.tails.push(stmt);
                } else {
                    self.head(&[node], context)?;
                    interruption =
                        interruption.or((!batch.forks.is_empty() && has_jump(stmt)).then_some(node));
                }
            }
            if !forked.is_empty() || batch.tails.len() > known {
                batch.span.end = self.pieces.len();
                if let Some(node) = interruption.filter(|_| context.renewed.is_some()) {
                    return Err(planner.obstacle(node, "it may be left before the result of a call is used"));
                }
            }
        }
        self.batches.extend((!batch.forks.is_empty()).then_some(batch));
        Ok(())
    }

    fn compound(&mut self, stmt: &'p Stmt, context: &Context) -> Result<(), Obstacle> {
        let planner = self.planner;
        let (header, bodies, repeat): (Vec<Node<'p>>, Vec<&'p Stmt>, _) = match &stmt.kind {
            StmtKind::Block(_) => (Vec::new(), vec![stmt], None),
            StmtKind::If { condition, then, otherwise } => (
                vec![Node::Expr(condition)],
                [then].into_iter().chain(otherwise).map(|it| &**it).collect(),
                None,
            ),
            StmtKind::Loop(looped) => {
                (looped.header().collect(), vec![&looped.body], Some(planner.number(Node::Stmt(stmt))))
            }
            _ => (vec![Node::Stmt(stmt)], Vec::new(), None),
        };
        if header.iter().any(|it| !planner.calls(*it).is_empty()) {
            return Err(planner.obstacle(Node::Stmt(stmt), "the result of one call decides on the next"));
        }
        let context = Context { repeat: context.repeat.or(repeat), ..context.clone() };
        self.head(&header, &context)?;
        bodies.into_iter().try_for_each(|body| self.inner_list(body, &context))
    }

    fn fork(
        &mut self,
        stmt: &'p Stmt,
        forked: &[&'p Expr],
        batch: &mut Pending<'p>,
        context: &Context,
    ) -> Result<(), Obstacle> {
        let planner = self.planner;
        let node = Node::Stmt(stmt);
        let start = self.pieces.len();
        let mut returned = Touches::default();
        for call in forked {
            let conditions = guards(stmt, call).unwrap_or_default().into_iter().map(|it| it.0);
            self.head(
                &Vec::from_iter(operands(call).into_iter().chain(conditions).map(Node::Expr)),
                context,
            )?;
            let loans = planner.loans(call, context.repeat.is_some(), &self.inner, &self.whole.effects)?;
            let mut touches = planner.touches(&[Node::Expr(call)], &operands(call));
            for loan in &loans {
                touches.effects.retain(|it| it.base != Base::Local(planner.object(loan.variable)));
                returned
                    .effects
                    .extend(loan.is_returned.then(|| planner.on_variable(loan.variable, Kind::Write)));
                if !loan.is_returned || self.inner.contains(&loan.variable) {
                    let copy = Touches {
                        effects: vec![planner.on_variable(loan.variable, Kind::Read)],
                        ..Touches::default()
                    };
                    if let Some(name) = self.tie_to_tails(&copy, context) {
                        return Err(planner.obstacle(
                            node,
                            format!("later calls depend on the results of earlier ones, through {name}"),
                        ));
                    }
                    self.add(Role::Head, Node::Expr(call), copy, context);
                }
            }
            self.add(Role::Task, Node::Expr(call), touches, context);
            batch.forks.push(Fork {
                statement: planner.number(node),
                call: planner.number(Node::Expr(call)),
                loans,
            });
        }
        if !is_only_call(stmt, forked[0]) {
            if has_jump(stmt) && !std::ptr::eq(stmt, self.last) {
                return Err(
                    planner.obstacle(node, "the result of a call decides whether later ones are made")
                );
            }
            self.check_evaluation(stmt, forked, start)?;
            let rest = planner.touches(&[node], forked);
            returned = Touches { effects: [returned.effects, rest.effects].concat(), ..rest };
            batch.tails.push(stmt);
        } else if returned.effects.is_empty() {
            return Ok(());
        }
        self.add(Role::Tail, node, returned, context);
        Ok(())
    }

    /// C leaves open in which order the parts of an expression are evaluated, so that must not matter.
    fn check_evaluation(&self, stmt: &'p Stmt, forked: &[&'p Expr], start: usize) -> Result<(), Obstacle> {
        let planner = self.planner;
        let mut exprs = own_exprs(stmt);
        // The outermost assignment stores last.
        if let [Expr { kind: ExprKind::Assign { op, target, value }, .. }] = exprs[..] {
            let is_read = op.is_some() && !target.as_name().is_some_and(|it| planner.is_register(it));
            exprs =
                [vec![&**value], if is_read { vec![&**target] } else { operands(target.without_parens()) }]
                    .concat();
        }
        let mut rest = planner.touches(&Vec::from_iter(exprs.into_iter().map(Node::Expr)), forked);
        rest.writes.extend(
            declared_in(Node::Stmt(stmt))
                .into_iter()
                .filter(|_| matches!(stmt.kind, StmtKind::Declaration(_))),
        );
        let is_ordered = lead_a_sum(stmt, forked);
        let own = &self.pieces[start..];
        for (at, piece) in own.iter().enumerate() {
            let is_task = piece.role == Role::Task;
            let meets = |other: &Touches<'p>, has_copies| {
                planner
                    .conflict(&piece.touches, other, Excuses { has_copies, ..Excuses::default() })
                    .is_some()
                    || piece.touches.is_noisy && other.is_noisy
            };
            let is_in_tree = |it: &Piece<'p>| {
                it.role == Role::Task && planner.shared.tree.is_some() && !it.touches.is_noisy
            };
            let mut earlier = own[..at]
                .iter()
                .filter(|it| (is_task || it.role == Role::Task) && !(is_in_tree(it) && is_in_tree(piece)));
            let writes_board = rest.effects.iter().any(|it| {
                it.is_write() && planner.shared.privates.contains(&it.base) && !planner.shared.is_counter(it)
            });
            let is_open = meets(&rest, is_task && !writes_board)
                || forked.len() > 1
                    && earlier.any(|it| meets(&it.touches, true) && (is_task && it.role == Role::Task));
            if is_open && (!is_ordered || !is_task) {
                return Err(planner.obstacle(
                    Node::Stmt(stmt),
                    "C leaves open in which order the parts of this expression are evaluated",
                ));
            }
        }
        Ok(())
    }

    fn check(&self) -> Result<(), Obstacle> {
        let planner = self.planner;
        for (at, first) in self.pieces.iter().enumerate() {
            if first.role == Role::Tail
                && first.touches.is_noisy
                && !matches!(first.node, Node::Stmt(it) if std::ptr::eq(it, self.last))
            {
                return Err(planner
                    .obstacle(first.node, "a statement that uses a result also prints or sets `errno`"));
            }
            for (place, second) in self.pieces.iter().enumerate() {
                let is_carried = place <= at;
                let is_board_write = |it: &crate::recursion::effects::Effect| {
                    it.is_write() && planner.shared.privates.contains(&it.base)
                };
                let has_copies = match (first.role, second.role) {
                    _ if is_carried && (first.repeat.is_none() || first.repeat != second.repeat) => continue,
                    (Role::Task, Role::Head) => true,
                    (Role::Tail, Role::Task) => !first.touches.effects.iter().any(is_board_write),
                    _ => continue,
                };
                let excuses = Excuses {
                    renewed: first.renewed.as_deref().filter(|_| is_carried),
                    has_captures: false,
                    has_copies,
                };
                if let Some(name) = planner.conflict(&first.touches, &second.touches, excuses) {
                    let node = if first.role == Role::Task { second.node } else { first.node };
                    return Err(planner
                        .obstacle(node, format!("what runs between the calls uses {name}, as they do")));
                }
            }
        }
        Ok(())
    }

    fn finish(&self, batch: &Pending<'p>) -> Result<Batch, Obstacle> {
        let planner = self.planner;
        let tails = batch.tails.iter().map(|it| planner.number(Node::Stmt(it))).collect();
        let mut done = Batch { forks: batch.forks.clone(), tails, captures: Vec::new(), scratch: Vec::new() };
        let Some(renewed) = &batch.renewed else { return Ok(done) };
        let own = &self.pieces[batch.span.clone()];
        let loans = || batch.forks.iter().flat_map(|it| &it.loans).filter(|it| it.is_returned);
        let mut named = BTreeSet::from_iter(loans().map(|it| it.variable));
        for tail in &batch.tails {
            let forked = planner.forked(tail);
            Node::Stmt(tail).walk_while(&mut |node| {
                named.extend(ctree::syntax::named_by(node));
                !matches!(node, Node::Expr(expr) if forked.iter().any(|it| std::ptr::eq(*it, expr)))
            });
        }
        let declared = BTreeSet::from_iter(
            batch.tails.iter().flat_map(|it| declarators_in(Node::Stmt(it))).map(|it| it.symbol),
        );
        let writes = |piece: &Piece<'p>, symbol: SymbolId| {
            piece.touches.writes.contains(&symbol)
                || piece
                    .touches
                    .effects
                    .iter()
                    .any(|it| it.is_write() && it.base == Base::Local(planner.object(symbol)))
        };
        let refusal = |symbol: SymbolId| {
            let reason = format!(
                "`{}` cannot be kept until the results are used",
                planner.unit().symbols[symbol].name
            );
            Err(planner.obstacle(own[0].node, reason))
        };
        for symbol in self.inner.iter().copied().filter(|it| !declared.contains(it)) {
            let base = Base::Local(planner.object(symbol));
            let mut tails = own.iter().filter(|it| it.role == Role::Tail);
            let is_addressed = planner.family().whole.pointers.is_addressed(planner.object(symbol));
            let is_lent = loans().any(|it| it.variable == symbol);
            let has_pointers = named.iter().any(|it| {
                self.inner.contains(it) && planner.unit().types.is_pointer(planner.unit().symbols[*it].ty)
            });
            let is_reached = is_addressed
                && (has_pointers || !is_lent)
                && tails.clone().any(|it| it.touches.effects.iter().any(|it| it.base == base));
            if is_reached || !renewed.variables.contains(&symbol) && tails.any(|it| writes(it, symbol)) {
                return refusal(symbol);
            }
        }
        for symbol in &named - &declared {
            let is_set = self.pieces.iter().any(|it| it.role == Role::Head && writes(it, symbol));
            let ty = planner.unit().symbols[symbol].ty;
            if loans().any(|it| it.variable == symbol) || !is_set {
                done.scratch.extend(self.inner.contains(&symbol).then_some(symbol));
            } else {
                // It is captured at the last tail, so no head may change it after an earlier one.
                let after = own.iter().skip_while(|it| it.role != Role::Tail);
                if planner.unit().types.is_array(ty)
                    || after.clone().any(|it| it.role == Role::Head && writes(it, symbol))
                {
                    return refusal(symbol);
                }
                done.captures.push(symbol);
            }
            let has_odd_type = planner.unit().types.size_of(ty).is_none()
                || planner.unit().types.pointee(ty).is_some_and(|it| planner.unit().types.is_array(it));
            if has_odd_type && (done.captures.contains(&symbol) || done.scratch.contains(&symbol)) {
                return refusal(symbol);
            }
        }
        Ok(done)
    }
}
