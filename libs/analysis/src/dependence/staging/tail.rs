//! The tail: all output, the sink of each dependence that the head does not keep, and what depends on those.
//!
//! A statement with such an action is recorded for later if it can be. Otherwise its iteration waits there for its
//! turn, and runs the rest in order.

use super::effects::Class;
use super::graph::Graph;
use super::head::Head;
use super::iteration::{Iteration, number_in};
use super::record::{Recorder, Recording};
use super::{nodes, thousandths};
use crate::dependence::context::Context;
use crate::symbolic::Scene;
use crate::whole::ObjectId;
use ctree::staging::{Kept, Ordered, Stage};
use ctree::syntax::exits;
use ctree::syntax::{any_expr, any_stmt, chain};
use ctree::{BinaryOp, Expr, ExprKind, Node, Stmt, StmtKind, print};
use std::collections::BTreeSet;

/// A call goes to the tail whole if it has no more operations than this that could have run in parallel.
const NEGLIGIBLE_WORK: f64 = 24.0;
/// And so does a loop, if it is no more than this share of the iteration.
const SMALL_LOOP: f64 = 0.25;
/// How often a statement is taken to run, if it is under a condition.
const CHANCE: f64 = 0.25;
const LONGEST_QUOTE: usize = 60;

#[derive(Default)]
pub struct Tail {
    pub ordered: Vec<Ordered>,
    pub kept: Vec<Kept>,
    pub share: f64,
    /// The variable whose values the head must compare.
    pub node: Option<ObjectId>,
    /// For each action, whether it happens only in its iteration's turn.
    pub members: Vec<bool>,
}

/// How a statement keeps its order.
enum Way<'p> {
    Recorded(Recording),
    /// The iteration waits before it or, as in `is_prime(n) && ++count == wanted`, before an operand.
    Awaited(Option<&'p Expr>),
}

impl Way<'_> {
    fn recording(&self) -> Option<&Recording> {
        if let Way::Recorded(recording) = self { Some(recording) } else { None }
    }
}

/// One try at placing the actions that are known to need their turn.
struct Placement<'c, 'a, 'p> {
    recorder: Recorder<'c, 'a, 'p>,
    /// The scenes with such an action inside.
    marked: BTreeSet<usize>,
    /// The innermost statements around those actions.
    owners: BTreeSet<usize>,
    placed: Vec<(usize, Way<'p>)>,
}

impl Tail {
    /// `None` if some statement can be neither recorded nor waited for.
    pub fn after<'a, 'p>(
        cx: &Context<'a, 'p>,
        iteration: &Iteration<'a, 'p>,
        graph: &Graph,
        head: &Head,
    ) -> Option<Tail> {
        let mut tail = Tail::default();
        let needs_turn = |at: usize| {
            let action = &iteration.actions[at];
            let is_shared = || action.objects.iter().any(|it| !graph.is_own(cx, it));
            !head.has(at)
                && match action.class() {
                    Some(class) => class != Class::Fatal,
                    None if cx.whole.pointers.may_reach(&action.objects, ObjectId::ERRNO) => {
                        !is_last_word(iteration, at)
                    }
                    None => head.speculates && action.writes() && is_shared(),
                }
        };
        tail.members = iteration.numbers().map(needs_turn).collect();
        for edge in graph.edges.iter().filter(|it| !head.has(it.source) && !head.has(it.sink)) {
            let holder =
                edge.node.filter(|_| !head.speculates).and_then(|it| nodes::holder(cx, iteration, head, it));
            if holder.is_some() && *tail.node.get_or_insert(holder?) == holder? {
                continue;
            }
            tail.members[edge.sink] = true;
        }
        let mut deferred = BTreeSet::new();
        loop {
            let placed = Placement::of(Recorder { cx, iteration, graph, head, needs_turn: &tail.members })?;
            let later = placed.iter().filter_map(|it| it.1.recording()).flat_map(|it| &it.deferred).copied();
            let new = Vec::from_iter(later.filter(|it| deferred.insert(*it)));
            let mut followers = Vec::new();
            for source in new {
                let follows = |it: &usize| {
                    !head.has(*it) && !tail.members[*it] && graph.orders(cx, iteration, source, *it)
                };
                let is_by_value = iteration.actions[source]
                    .objects
                    .iter()
                    .all(|it| graph.is_own(cx, it) || head.is_carried(it));
                followers.extend(iteration.numbers().filter(|_| !is_by_value).filter(follows));
            }
            if followers.is_empty() {
                deferred.iter().for_each(|it| tail.members[*it] = true);
                return tail.finish(cx, iteration, placed);
            }
            followers.into_iter().for_each(|it| tail.members[it] = true);
        }
    }

    fn finish<'p>(
        mut self,
        cx: &Context,
        iteration: &Iteration,
        placed: Vec<(usize, Way<'p>)>,
    ) -> Option<Tail> {
        let mut waited: f64 = 0.0;
        for (at, way) in placed {
            let scene = &iteration.scenes[at];
            let operand = if let Way::Awaited(operand) = way { operand } else { None };
            let work = match &way {
                Way::Recorded(recording) => recording.work,
                Way::Awaited(_) if ends_the_loop(cx, scene) => 0.0,
                Way::Awaited(Some(operand)) if !is_in_loop(iteration, at) => {
                    CHANCE * work_from_operand(iteration, at, operand)
                }
                Way::Awaited(_) => work_from(iteration, at),
            };
            let share = iteration.share(work) * chance(iteration, at, way.recording().is_some());
            match way {
                Way::Recorded(_) => self.share += share,
                Way::Awaited(_) => waited = waited.max(share),
            }
            let node = operand.map_or(scene.node, Node::Expr);
            let (function, whole) = match scene.function {
                Some(function) => {
                    cx.whole.objects.body(function).map(|it| (Some(it.name()), &it.function.body))?
                }
                None => (None, cx.site.stmt),
            };
            let statement = number_in(Node::Stmt(whole), node)?;
            let ordered =
                Ordered { function, statement, record: way.recording().map(|it| it.record.clone()) };
            match self.ordered.iter().find(|it| (it.function, it.statement) == (function, statement)) {
                Some(other) if *other != ordered => return None,
                Some(_) => {}
                None => {
                    self.ordered.push(ordered);
                    self.kept.push(kept(cx, Stage::Tail, scene.unit, node, share));
                }
            }
        }
        self.share += waited;
        Some(self)
    }
}

/// Whether it is a part of a call that waits for its turn anyway.
fn is_last_word(iteration: &Iteration, at: usize) -> bool {
    let own = Vec::from_iter(iteration.outwards(iteration.actions[at].moment.scene));
    let holds_it =
        |scene: usize| own.contains(&scene) && matches!(iteration.scenes[scene].node, Node::Expr(_));
    iteration
        .actions
        .iter()
        .any(|it| it.class() == Some(Class::Fatal) && it.moment.scene.is_some_and(holds_it))
}

fn is_loop(scene: &Scene) -> bool {
    matches!(scene.node, Node::Stmt(it) if it.as_loop().is_some())
}

/// A wait in an inner loop is soon met, whatever its condition.
fn chance(iteration: &Iteration, at: usize, is_recorded: bool) -> f64 {
    let is_branch = |scene: usize| {
        let Scene { node: Node::Stmt(_), parent: Some(parent), .. } = iteration.scenes[scene] else {
            return false;
        };
        let chooser = iteration.scenes[parent].node;
        matches!(chooser, Node::Stmt(Stmt { kind: StmtKind::If { .. } | StmtKind::Switch { .. }, .. }))
    };
    let is_rare = iteration.outwards(Some(at)).any(is_branch) && (is_recorded || !is_in_loop(iteration, at));
    if is_rare { CHANCE } else { 1.0 }
}

fn is_in_loop(iteration: &Iteration, scene: usize) -> bool {
    iteration.outwards(Some(scene)).any(|it| is_loop(&iteration.scenes[it]))
}

fn is_made_in(iteration: &Iteration, action: usize, expr: &Expr) -> bool {
    iteration
        .anchor(action, 0)
        .is_some_and(|anchor| any_expr(Node::Expr(expr), |it| std::ptr::eq(it, anchor)))
}

fn work_from_operand(iteration: &Iteration, scene: usize, operand: &Expr) -> f64 {
    let own = iteration.within(scene).filter(|it| is_made_in(iteration, *it, operand));
    let starts = own.filter_map(|it| iteration.actions[it].access()).map(|it| it.work_before);
    iteration.total_work - starts.reduce(f64::min).unwrap_or(iteration.scenes[scene].work_before)
}

/// What is left of the iteration when a scene first runs.
fn work_from(iteration: &Iteration, scene: usize) -> f64 {
    let outermost = iteration.outwards(Some(scene)).filter(|it| is_loop(&iteration.scenes[*it])).last();
    iteration.total_work - iteration.scenes[outermost.unwrap_or(scene)].work_before
}

/// Whether it is a run of statements whose last one leaves the loop.
fn ends_the_loop(cx: &Context, scene: &Scene) -> bool {
    let Node::Stmt(stmt) = scene.node else { return false };
    stmt.statements()
        .last()
        .is_some_and(|last| exits(cx.site.looped).iter().any(|it| std::ptr::eq(*it, last)))
}

pub fn kept(cx: &Context, stage: Stage, unit: usize, node: Node, share: f64) -> Kept {
    let unit = &cx.whole.program.units[unit];
    let whole = match node {
        Node::Stmt(stmt) => print::stmt_as_written(unit, stmt),
        Node::Expr(expr) => print::expr_as_written(unit, expr),
    };
    let mut text = Vec::from_iter(whole.split_whitespace()).join(" ").trim_end_matches(';').to_owned();
    if let Some((cut, _)) = text.char_indices().nth(LONGEST_QUOTE) {
        text.replace_range(cut.., "...");
    }
    Kept { stage, place: unit.place_of(node.origin()), text, share: thousandths(share) }
}

impl<'p> Placement<'_, '_, 'p> {
    /// The statements of the tail, by their scenes.
    fn of(recorder: Recorder<'_, '_, 'p>) -> Option<Vec<(usize, Way<'p>)>> {
        let iteration = recorder.iteration;
        let mut placement =
            Placement { recorder, marked: BTreeSet::new(), owners: BTreeSet::new(), placed: Vec::new() };
        for action in iteration.numbers().filter(|it| recorder.needs_turn[*it]) {
            let scene = iteration.actions[action].moment.scene;
            placement.marked.extend(iteration.outwards(scene));
            placement.owners.insert(iteration.outwards(scene).find(|it| iteration.is_statement(*it))?);
        }
        let body = iteration.scenes_of(Node::Stmt(&recorder.cx.site.looped.body)).next()?;
        placement.place(body)?;
        Some(placement.placed)
    }

    fn place(&mut self, at: usize) -> Option<()> {
        let Recorder { cx, iteration, .. } = self.recorder;
        if !self.marked.contains(&at) {
            return Some(());
        }
        let scene = &iteration.scenes[at];
        if let (Node::Stmt(stmt), true) = (scene.node, iteration.is_statement(at)) {
            let is_owner = self.owners.contains(&at);
            let may_go_whole = matches!(stmt.kind, StmtKind::Expr(_))
                || is_loop(scene) && iteration.share(scene.work) <= SMALL_LOOP;
            let is_exit = ends_the_loop(cx, scene) && scene.parent.is_some();
            if (is_owner || may_go_whole)
                && !is_exit
                && let Some(recording) = self.recorder.record(at)
                && (is_owner || self.parallel_work(at, &recording) <= NEGLIGIBLE_WORK * scene.frequency)
            {
                self.placed.push((at, Way::Recorded(recording)));
                return Some(());
            }
            if is_owner && let Some(operand) = self.late_operand(at, stmt) {
                self.placed.push((at, Way::Awaited(Some(operand))));
                let mut branches = iteration.children(at).filter(|it| iteration.is_statement(*it));
                return branches.try_for_each(|it| self.place(it));
            }
            if is_owner || is_exit {
                self.placed.push((at, Way::Awaited(None)));
                return (!has_side_entry(stmt)).then_some(());
            }
        }
        iteration.children(at).try_for_each(|it| self.place(it))
    }

    /// In a condition `a && b && c` of the loop's own text, the first operand that needs its turn, unless that is `a`.
    fn late_operand(&self, at: usize, stmt: &'p Stmt) -> Option<&'p Expr> {
        let Recorder { iteration, needs_turn, .. } = self.recorder;
        let StmtKind::If { condition, .. } = &stmt.kind else { return None };
        let ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), ..) = condition.without_parens().kind
        else {
            return None;
        };
        let operands = chain(condition, op);
        let needs_it = |it: &&Expr| {
            iteration.within(at).any(|action| needs_turn[action] && is_made_in(iteration, action, it))
        };
        let has_statements = any_stmt(Node::Expr(condition), |_| true);
        let first = operands.iter().position(needs_it).filter(|it| *it > 0)?;
        (iteration.scenes[at].depth == 0 && !has_statements).then_some(operands[first])
    }

    /// What a recording puts off although it needs no turn.
    fn parallel_work(&self, at: usize, recording: &Recording) -> f64 {
        let iteration = self.recorder.iteration;
        if !self.marked.contains(&at) {
            let is_deferred = iteration.within(at).any(|it| recording.deferred.contains(&it));
            return if is_deferred { iteration.scenes[at].work } else { 0.0 };
        }
        iteration.children(at).map(|it| self.parallel_work(it, recording)).sum()
    }
}

/// Whether a jump could get inside, past a wait before it.
fn has_side_entry(stmt: &Stmt) -> bool {
    fn has_case(stmt: &Stmt) -> bool {
        match stmt.kind {
            StmtKind::Case { .. } | StmtKind::Default(_) => true,
            StmtKind::Switch { .. } => false,
            _ => Node::Stmt(stmt)
                .children()
                .into_iter()
                .any(|it| matches!(it, Node::Stmt(inner) if has_case(inner))),
        }
    }
    has_case(stmt) || any_stmt(Node::Stmt(stmt), |it| matches!(it.kind, StmtKind::Label { .. }))
}
