//! Sorts the statements of a group into the head, which runs at once and starts the tasks, and the tails, which
//! run in their order after the join. Then checks that nothing has changed places with something that it meets.

use super::Planner;
use super::captures::Keeper;
use super::forks::{guards, is_only_call, lead_a_sum, own_exprs};
use super::touches::{Excuses, Renewed, Touches};
use crate::identity::Identity;
use crate::recursion::Obstacle;
use crate::recursion::run::{Base, Kind};
use ctree::recursion::{Fork, Split};
use ctree::syntax::{any_expr, any_stmt, assigned_in, declared_in, jumps, named_in, operands, walk_exprs};
use ctree::{Expr, ExprKind, Node, Stmt, StmtKind, SymbolId, UnaryOp, Unit};
use std::collections::BTreeSet;
use std::rc::Rc;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Head,
    Task,
    Tail,
}

#[derive(Clone)]
pub(super) struct Piece<'p> {
    pub role: Role,
    pub node: Node<'p>,
    pub touches: Touches<'p>,
    /// The outermost loop around it in the group.
    pub repeat: Option<u32>,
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
pub(super) struct Pending<'p> {
    pub forks: Vec<Fork>,
    pub tails: Vec<&'p Stmt>,
    /// Those of its pieces, from the first task to the last tail.
    pub span: std::ops::Range<usize>,
    /// The lent variables that always get a call's copy back before a tail uses them.
    pub handed_back: BTreeSet<SymbolId>,
    pub renewed: Option<Rc<Renewed>>,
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

/// Into a compound literal, or into a struct that is no lvalue.
fn points_into_temporary(unit: &Unit, expr: &Expr) -> bool {
    fn is_temporary(lvalue: &Expr) -> bool {
        match &lvalue.without_parens().kind {
            ExprKind::Member { base, arrow: false, .. } => is_temporary(base),
            ExprKind::Name(_)
            | ExprKind::String(_)
            | ExprKind::Member { .. }
            | ExprKind::Index { .. }
            | ExprKind::Unary(UnaryOp::Deref, _) => false,
            _ => true,
        }
    }
    match &expr.kind {
        ExprKind::Unary(UnaryOp::AddressOf, inner) => is_temporary(inner),
        _ => unit.types.is_array(expr.ty) && is_temporary(expr),
    }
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
        let ends = |base: &Base| inner.iter().any(|it| *base == Base::Local(self.object(*it)));
        if whole.effects.iter().any(|it| it.kind == Kind::Leak && ends(&it.base))
            || nodes.iter().any(|it| any_expr(*it, |it| points_into_temporary(self.unit(), it)))
        {
            return Err(
                self.obstacle(nodes[0], "it keeps a pointer to something that ends before the calls would")
            );
        }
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
        let keeper = Keeper { planner: self, pieces: &schedule.pieces, inner: &schedule.inner };
        let batches = schedule.batches.iter().map(|it| keeper.finish(it)).collect::<Result<_, _>>()?;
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
                // A long loop joins its calls now and then, and can run only its own tails.
                let repeats =
                    |it: &'p Stmt| it.as_loop().is_some() && !planner.calls(Node::Stmt(it)).is_empty();
                if context.renewed.is_none()
                    && self.pieces.iter().any(|it| it.role == Role::Tail && it.renewed.is_none())
                    && any_stmt(node, repeats)
                {
                    return Err(
                        planner.obstacle(node, "a loop of calls follows the use of an earlier result")
                    );
                }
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
            let is_always_made = conditions.len() == 0;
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
                let is_used = batch.tails.iter().any(|it| named_in(Node::Stmt(it)).contains(&loan.variable));
                batch
                    .handed_back
                    .extend((loan.is_returned && is_always_made && !is_used).then_some(loan.variable));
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
        // The tail evaluates the conditions again, and the arguments of later calls are evaluated too early.
        let conditions =
            forked.iter().flat_map(|it| guards(stmt, it).unwrap_or_default()).map(|it| Node::Expr(it.0));
        let conditions = planner.touches(&Vec::from_iter(conditions), &[]);
        let later = self.pieces[start..]
            .iter()
            .skip_while(|it| it.role != Role::Task)
            .filter(|it| it.role == Role::Head);
        let evaluated = Vec::from_iter(later.map(|it| &it.touches).chain([&conditions]));
        if let Some(name) =
            evaluated.iter().find_map(|it| planner.conflict(&returned, it, Excuses::default()))
        {
            return Err(
                planner.obstacle(node, format!("a call sets {name}, which the same statement needs first"))
            );
        }
        if !is_only_call(stmt, forked[0]) {
            if has_jump(stmt) && !std::ptr::eq(stmt, self.last) {
                return Err(
                    planner.obstacle(node, "the result of a call decides whether later ones are made")
                );
            }
            self.check_evaluation(stmt, forked, start, &returned)?;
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
    fn check_evaluation(
        &self,
        stmt: &'p Stmt,
        forked: &[&'p Expr],
        start: usize,
        returned: &Touches<'p>,
    ) -> Result<(), Obstacle> {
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
        let declared = declared_by(std::slice::from_ref(stmt));
        if own.iter().any(|it| !it.touches.named.is_disjoint(&declared)) {
            return Err(planner
                .obstacle(Node::Stmt(stmt), "a call needs a variable that the same statement declares"));
        }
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
            if is_open && (!is_ordered || !is_task)
                || planner.conflict(returned, &rest, Excuses::default()).is_some()
            {
                return Err(planner.obstacle(
                    Node::Stmt(stmt),
                    "C leaves open in which order the parts of this expression are evaluated",
                ));
            }
        }
        Ok(())
    }

    /// The recursion's own calls claim only what they may write themselves, and nothing of a tree but its root.
    /// A call of another recursion would not wait for them anywhere else.
    fn check_claims(&self, first: &Piece<'p>, second: &Piece<'p>) -> Result<(), Obstacle> {
        let (planner, family) = (self.planner, self.planner.family());
        let is_own = |it: &Piece<'p>| matches!(it.node, Node::Expr(call) if family.callee(family.unit_index, call).is_some_and(|it| family.own.contains(&it)));
        let (own, other) = match (is_own(first), is_own(second)) {
            (true, false) => (first, second),
            (false, true) => (second, first),
            _ => return Ok(()),
        };
        let mut unclaimed = own.touches.clone();
        unclaimed.effects.retain(|it| {
            !planner.shared.effects.is_contested(it)
                || planner.shared.tree.is_some_and(|tree| tree.has(&it.base))
        });
        match planner.conflict(&unclaimed, &other.touches, Excuses::default()) {
            Some(name) => {
                Err(planner.obstacle(second.node, format!("calls of two recursions both use {name}")))
            }
            None => Ok(()),
        }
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
                    (Role::Task, Role::Task) => {
                        self.check_claims(first, second)?;
                        continue;
                    }
                    (Role::Task, Role::Head) if second.touches.is_unending => {
                        let reason =
                            "a loop between the calls might not end on input for which the first would exit";
                        return Err(planner.obstacle(second.node, reason));
                    }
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
}
