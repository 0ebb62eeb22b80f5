//! One iteration as a list of actions, each with the statement that performs it.

use super::effects::{self, Class};
use crate::dependence::context::Context;
use crate::symbolic::{Access, Event, LevelId, Moment, Part, PathId, Scene};
use crate::whole::{ObjectId, Targets};
use ctree::syntax::any_expr;
use ctree::{BinaryOp, Expr, ExprKind, Node, Stmt, StmtKind};

#[derive(Clone, Copy)]
pub enum Deed<'a, 'p> {
    Access(&'a Access<'p>),
    Effect(&'a Event<'p>, Class),
}

pub struct Action<'a, 'p> {
    pub deed: Deed<'a, 'p>,
    pub moment: Moment,
    pub path: PathId,
    /// The position of its statement in the loop's body. `None` in the header.
    pub position: Option<usize>,
    /// The outermost inner loop around it.
    inner_loop: Option<LevelId>,
    /// What an access may touch.
    pub objects: Targets,
}

pub struct Iteration<'a, 'p> {
    /// The trace's shared accesses come first, under their own numbers.
    pub actions: Vec<Action<'a, 'p>>,
    pub scenes: &'a [Scene<'p>],
    pub statements: &'p [Stmt],
    /// For each scene, the actions that are in no scene inside it.
    direct: Vec<Vec<usize>>,
    pub total_work: f64,
    /// The path on which the loop's body starts.
    pub body_path: PathId,
}

impl<'a, 'p> Action<'a, 'p> {
    pub fn access(&self) -> Option<&'a Access<'p>> {
        if let Deed::Access(access) = self.deed { Some(access) } else { None }
    }

    pub fn class(&self) -> Option<Class> {
        if let Deed::Effect(_, class) = self.deed { Some(class) } else { None }
    }

    pub fn writes(&self) -> bool {
        self.access().is_some_and(|it| it.is_write)
    }

    /// The lvalue or the call, in the innermost function.
    pub fn expr(&self) -> Option<&'p Expr> {
        match self.deed {
            Deed::Access(access) => access.location.expr,
            Deed::Effect(event, _) => event.side_effect.location.expr,
        }
    }

    /// Within one iteration.
    pub fn may_precede(&self, other: &Action) -> bool {
        self.moment.time < other.moment.time
            || self.inner_loop.is_some() && self.inner_loop == other.inner_loop
    }
}

impl<'a, 'p> Iteration<'a, 'p> {
    pub fn of(cx: &Context<'a, 'p>) -> Option<Self> {
        let trace = cx.trace;
        let action = |deed, moment, path, part, statement, objects| Action {
            deed,
            moment,
            path,
            position: (part == Part::Body).then_some(statement),
            inner_loop: cx.terms.levels_of(path).get(1).copied(),
            objects,
        };
        let mut actions = Vec::new();
        for it in trace.accesses.iter().chain(&trace.own_accesses) {
            let objects = match cx.object_of(it) {
                _ if it.part == Part::Initial => Targets::default(),
                Some(object) => Targets::one(object),
                None => it.region.targets.clone(),
            };
            actions.push(action(Deed::Access(it), it.moment, it.path, it.part, it.statement, objects));
        }
        for it in &trace.events {
            let deed = Deed::Effect(it, effects::classify(cx, it)?);
            actions.push(action(deed, it.moment, it.path, it.part, it.statement, Targets::default()));
        }
        let mut direct = vec![Vec::new(); trace.scenes.len()];
        for (at, action) in actions.iter().enumerate() {
            action.moment.scene.into_iter().for_each(|scene| direct[scene].push(at));
        }
        let statements = cx.site.looped.body.statements();
        let body = trace.scenes.iter().find(|it| it.node.is(Node::Stmt(&cx.site.looped.body)))?;
        Some(Iteration {
            body_path: body.path,
            actions,
            scenes: &trace.scenes,
            statements,
            direct,
            total_work: trace.total_work.max(1.0),
        })
    }

    pub fn numbers(&self) -> std::ops::Range<usize> {
        0..self.actions.len()
    }

    /// The actions of a scene and of those inside it.
    pub fn within(&self, scene: usize) -> impl Iterator<Item = usize> + '_ {
        self.direct[scene..self.scenes[scene].end].iter().flatten().copied()
    }

    pub fn children(&self, scene: usize) -> impl Iterator<Item = usize> + '_ {
        let end = self.scenes[scene].end;
        std::iter::successors(Some(scene + 1), |it| self.scenes.get(*it).map(|it| it.end))
            .take_while(move |it| *it < end)
    }

    /// The scene and those around it, from the inside out.
    pub fn outwards(&self, scene: Option<usize>) -> impl Iterator<Item = usize> + '_ {
        std::iter::successors(scene, |it| self.scenes[*it].parent)
    }

    pub fn scenes_of(&self, node: Node) -> impl Iterator<Item = usize> {
        (0..self.scenes.len()).filter(move |it| self.scenes[*it].node.is(node))
    }

    /// The expression that makes the action, in the text that runs at this depth of calls.
    pub fn anchor(&self, action: usize, depth: usize) -> Option<&'p Expr> {
        let action = &self.actions[action];
        let is_deeper = match action.deed {
            Deed::Access(access) => access.chain.len() > depth,
            Deed::Effect(event, _) => event.side_effect.chain.len() > depth,
        };
        if !is_deeper {
            return action.expr();
        }
        let call = self.outwards(action.moment.scene).find(|it| self.scenes[*it].depth == depth)?;
        if let Node::Expr(call) = self.scenes[call].node { Some(call) } else { None }
    }

    /// Whether other statements can be put before this scene's: it is no part of an expression or of a loop's header.
    pub fn is_statement(&self, scene: usize) -> bool {
        let Scene { node: Node::Stmt(stmt), parent, depth, .. } = self.scenes[scene] else { return false };
        let Some(parent) = parent else { return true };
        match self.scenes[parent].node {
            Node::Expr(_) => depth > self.scenes[parent].depth,
            Node::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) => {
                std::ptr::eq(stmt, &looped.body) && self.is_statement(parent)
            }
            around => around.children().iter().any(|it| it.is(Node::Stmt(stmt))) && self.is_statement(parent),
        }
    }

    /// The calls around an action that its statement of the loop's body is sure to make, from the inside out.
    pub fn sure_calls(&self, action: usize) -> impl Iterator<Item = usize> + '_ {
        let Action { position, moment, .. } = self.actions[action];
        let sure = position.map(|at| sure_parts(&self.statements[at])).unwrap_or_default();
        self.outwards(moment.scene).filter(move |it| {
            matches!(self.scenes[*it], Scene { depth: 0, node: Node::Expr(call), .. }
                if sure.iter().any(|part| std::ptr::eq(*part, call)))
        })
    }

    /// Whether a call that a statement of the body is sure to make may be made before all the rest of that statement.
    pub fn may_come_first(&self, cx: &Context, scene: usize) -> bool {
        let own = Vec::from_iter(self.within(scene));
        let (Node::Expr(call), Some(position)) =
            (self.scenes[scene].node, own.first().and_then(|it| self.actions[*it].position))
        else {
            return false;
        };
        let holds = |outer: &Expr, inner: &Expr| any_expr(Node::Expr(outer), |it| std::ptr::eq(it, inner));
        // C leaves open whether these come before the call.
        let mut beside = sure_parts(&self.statements[position]);
        beside.retain(|it| !holds(it, call) && !holds(call, it));
        let clashes = |other: usize| {
            let action = &self.actions[other];
            let is_beside = self.anchor(other, 0).is_some_and(|at| beside.iter().any(|it| holds(it, at)));
            own.iter().map(|it| &self.actions[*it]).any(|it| {
                (is_beside || action.moment.time < it.moment.time)
                    && (it.writes() || action.writes())
                    && cx.whole.pointers.may_meet_in(&it.objects, &action.objects, |it| !is_in_callee(cx, it))
            })
        };
        let is_argument = |other: usize| self.anchor(other, 0).is_some_and(|at| holds(call, at));
        let mut others = self.numbers().filter(|it| self.actions[*it].position == Some(position));
        !others.any(|it| !own.contains(&it) && !is_argument(it) && clashes(it))
    }

    pub fn share(&self, work: f64) -> f64 {
        (work / self.total_work).min(1.0)
    }
}

/// The place of a node in a walk of another.
pub fn number_in(whole: Node, node: Node) -> Option<u64> {
    let (mut count, mut found) = (0, None);
    whole.walk(&mut |inner| {
        found = found.or(inner.is(node).then_some(count));
        count += 1;
    });
    found
}

/// Whether an operand is evaluated whenever its expression is, and after no other operand's effects.
pub fn is_sure_operand(expr: &Expr, at: usize) -> bool {
    match expr.kind {
        ExprKind::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Comma, ..)
        | ExprKind::Conditional { .. } => at == 0,
        ExprKind::SizeOf { .. } | ExprKind::Statements(_) => false,
        _ => true,
    }
}

/// The expressions that a statement evaluates exactly once, as it starts.
fn sure_parts(stmt: &Stmt) -> Vec<&Expr> {
    let mut parts: Vec<&Expr> = match &stmt.kind {
        StmtKind::Expr(expr) | StmtKind::If { condition: expr, .. } => vec![expr],
        StmtKind::Declaration(it) => it.declarators.iter().filter_map(|it| it.initializer.as_ref()).collect(),
        _ => Vec::new(),
    };
    let mut done = 0;
    while let Some(&expr) = parts.get(done) {
        done += 1;
        let operands = ctree::syntax::operands(expr).into_iter().enumerate();
        parts.extend(operands.filter(|(at, _)| is_sure_operand(expr, *at)).map(|it| it.1));
    }
    parts
}

/// Whether it lives in the frame of a call that the iteration makes.
pub fn is_in_callee(cx: &Context, object: ObjectId) -> bool {
    cx.whole.objects[object].frame != Some(cx.scope.function()) && cx.lives_in_one_iteration(object)
}

/// The library's function that makes an access, if one does.
pub fn library_call<'p>(cx: &Context<'_, 'p>, access: &Access) -> Option<&'p str> {
    let ExprKind::Call { callee, .. } = &access.location.expr?.kind else { return None };
    let function = cx.whole.objects.of(access.location.unit, callee.as_name()?);
    cx.whole.known_function(function).map(|_| crate::library::plain_name(cx.whole.objects.name(function)))
}
