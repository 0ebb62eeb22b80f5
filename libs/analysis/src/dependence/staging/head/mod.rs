//! The head: the loop's header, and all that it depends on.
//!
//! It takes whole statements of the loop's body, or one call out of one. It runs ahead of the middle, so each
//! iteration carries its own values of the variables that it writes. That breaks their anti-dependences.

mod checks;
mod description;

use super::MOST_ORDERED;
use super::carrying::{Carrier, Carrying};
use super::draws::Queue;
use super::effects::Class;
use super::graph::Graph;
use super::iteration::{Action, Iteration, is_in_callee};
use crate::dependence::context::Context;
use crate::symbolic::{Part, Scene};
use crate::whole::{ObjectId, Targets};
use ctree::syntax::{any_stmt, exits, jumps};
use ctree::{Node, Stmt, StmtKind};
use std::collections::{BTreeMap, BTreeSet};

const MOST_WITH_READING: f64 = 0.9;
const WORK_OF_TEST: f64 = 8.0;
const WORK_OF_HEADER: f64 = 2.0;

/// How much of a statement the head takes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Portion {
    /// By its scene.
    Call(usize),
    Whole,
}

/// How a head runs ahead of the middle.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Pace {
    /// On another thread, so it can wait for its turn to print.
    #[default]
    Overlapped,
    /// A batch at a time, on the same thread.
    Batched,
}

#[derive(Clone, Default)]
pub struct Head {
    pace: Pace,
    /// By position.
    taken: BTreeMap<usize, Portion>,
    members: Vec<bool>,
    /// The calls that it makes ahead, wherever they stand, by their scenes.
    drawn: Vec<usize>,
    pub carried: Carrying,
    /// It takes whatever reads an allocation or a callee's global, instead of copying that.
    is_wary: bool,
    /// Whether the loop has an exit outside it.
    pub speculates: bool,
    pub share: f64,
}

/// What the head could take: each draw, read, recurrence and exit.
pub fn seeds(cx: &Context, iteration: &Iteration, graph: &Graph) -> Vec<(usize, Portion)> {
    let recurrences = graph.edges.iter().map(|it| it.source).filter(|it| iteration.actions[*it].writes());
    let draws = iteration
        .numbers()
        .filter(|it| matches!(iteration.actions[*it].class(), Some(Class::Draw | Class::Input)));
    let mut seeds = BTreeSet::new();
    for action in BTreeSet::from_iter(recurrences.chain(draws)) {
        let Some(position) = iteration.actions[action].position else { continue };
        seeds.insert((position, portion_for(cx, iteration, action)));
    }
    seeds.extend(exit_seeds(iteration));
    Vec::from_iter(seeds)
}

pub fn exit_seeds(iteration: &Iteration) -> Vec<(usize, Portion)> {
    let leaves = |stmt: &Stmt| jumps(stmt, &StmtKind::Break) || any_stmt(Node::Stmt(stmt), is_far_jump);
    let positions = (0..iteration.statements.len()).filter(|at| leaves(&iteration.statements[*at]));
    positions.map(|at| (at, Portion::Whole)).collect()
}

/// The innermost call around an action whose result can be handed on, or else its statement.
pub fn portion_for(cx: &Context, iteration: &Iteration, action: usize) -> Portion {
    let types = &cx.site.unit.types;
    let can_be_taken = |scene: &usize| {
        let Node::Expr(call) = iteration.scenes[*scene].node else { return false };
        let is_refilled = |object: ObjectId| {
            let fills =
                |it: usize| iteration.actions[it].writes() && iteration.actions[it].objects.contains(object);
            !cx.is_own_allocation(object) && iteration.within(*scene).any(fills)
        };
        types.is_scalar(call.ty)
            && iteration.may_come_first(cx, *scene)
            && !(types.is_pointer(call.ty) && cx.whole.pointers.result_of(call).iter().any(is_refilled))
    };
    iteration.sure_calls(action).find(can_be_taken).map_or(Portion::Whole, Portion::Call)
}

fn is_far_jump(stmt: &Stmt) -> bool {
    matches!(stmt.kind, StmtKind::Goto(_) | StmtKind::Return(_))
}

impl Head {
    pub fn of_header(cx: &Context, iteration: &Iteration, graph: &Graph, pace: Pace) -> Option<Head> {
        let members = iteration.actions.iter().map(|it| it.position.is_none()).collect();
        let head = Head { pace, members, ..Head::default() };
        let pending = Vec::from_iter(iteration.numbers().filter(|it| head.has(*it)));
        head.close(cx, iteration, graph, pending)
    }

    pub fn with_draws(&self, iteration: &Iteration, queue: &Queue) -> Option<Head> {
        let mut head = Head { drawn: queue.scenes.clone(), ..self.clone() };
        queue.actions.iter().for_each(|it| head.members[*it] = true);
        head.share = iteration.share(head.work(iteration));
        head.can_draw(iteration).then_some(head)
    }

    /// The middle must make each of those calls, and no iteration may be dropped.
    fn can_draw(&self, iteration: &Iteration) -> bool {
        let mut actions = self.drawn.iter().flat_map(|it| iteration.within(*it));
        actions.all(|it| {
            !self.speculates && iteration.actions[it].position.is_some_and(|at| !self.taken.contains_key(&at))
        })
    }

    /// Whether the head makes the action ahead, and leaves a call in its place.
    pub fn draws(&self, iteration: &Iteration, action: usize) -> bool {
        iteration.outwards(iteration.actions[action].moment.scene).any(|it| self.drawn.contains(&it))
    }

    /// `None` if it has that already, or if no head can.
    pub fn with(
        &self,
        cx: &Context,
        iteration: &Iteration,
        graph: &Graph,
        (position, portion): (usize, Portion),
    ) -> Option<Head> {
        if self.taken.get(&position).is_some_and(|it| *it == portion || *it == Portion::Whole) {
            return None;
        }
        let mut head = self.clone();
        let mut pending = Vec::new();
        head.take(iteration, position, portion, &mut pending);
        head.close(cx, iteration, graph, pending)
    }

    pub fn has(&self, action: usize) -> bool {
        self.members[action]
    }

    pub fn has_statement(&self, position: usize) -> bool {
        self.taken.get(&position) == Some(&Portion::Whole)
    }

    /// Whether nothing of the middle comes before an action of the head's.
    pub fn leads(&self, iteration: &Iteration, action: usize) -> bool {
        let action = &iteration.actions[action];
        let is_condition = match action.deed {
            super::iteration::Deed::Access(it) => it.part == Part::Condition,
            super::iteration::Deed::Effect(it, _) => it.part == Part::Condition,
        };
        let before = match action.position {
            Some(position) => position,
            // That of a `do` comes last.
            None if is_condition
                && iteration.actions.iter().all(|it| it.position.is_none() || action.may_precede(it)) =>
            {
                0
            }
            None => iteration.statements.len(),
        };
        (0..before).all(|at| self.has_statement(at) || is_bare_declaration(&iteration.statements[at]))
    }

    /// Two calls of one statement keep the order that the compiler gives them only if all of it is taken.
    fn take(&mut self, iteration: &Iteration, position: usize, portion: Portion, pending: &mut Vec<usize>) {
        let portion =
            if self.taken.get(&position).is_some_and(|it| *it != portion) { Portion::Whole } else { portion };
        self.taken.insert(position, portion);
        let actions = match portion {
            Portion::Call(scene) => Vec::from_iter(iteration.within(scene)),
            Portion::Whole => Vec::from_iter(
                iteration.numbers().filter(|it| iteration.actions[*it].position == Some(position)),
            ),
        };
        pending.extend(actions.into_iter().filter(|it| !std::mem::replace(&mut self.members[*it], true)));
    }

    fn take_action(&mut self, cx: &Context, iteration: &Iteration, action: usize, pending: &mut Vec<usize>) {
        if let Some(position) = iteration.actions[action].position.filter(|_| !self.has(action)) {
            self.take(iteration, position, portion_for(cx, iteration, action), pending);
        }
    }

    fn close(self, cx: &Context, iteration: &Iteration, graph: &Graph, pending: Vec<usize>) -> Option<Head> {
        let wary = Head { is_wary: true, ..self.clone() };
        let bold = Head { is_wary: false, ..self };
        bold.closed(cx, iteration, graph, pending.clone())
            .or_else(|| wary.closed(cx, iteration, graph, pending))
    }

    fn closed(
        mut self,
        cx: &Context,
        iteration: &Iteration,
        graph: &Graph,
        mut pending: Vec<usize>,
    ) -> Option<Head> {
        loop {
            self.share = iteration.share(self.work(iteration));
            if self.sure_share(iteration) > MOST_ORDERED {
                return None;
            }
            let count = self.taken.clone();
            for action in std::mem::take(&mut pending) {
                self.take_sources(cx, iteration, graph, action, &mut pending);
            }
            self.take_controls(cx, iteration, &mut pending);
            // A write to an iteration's copy of a shared variable would be lost.
            for at in iteration.numbers().filter(|it| iteration.actions[*it].writes()) {
                let carrier = Carrier { cx, iteration, graph, in_head: &self.members };
                if iteration.actions[at].objects.iter().any(|it| self.is_carried(it) && !graph.is_own(cx, it))
                    || carrier.keeps_pointer(&self.carried, at)
                {
                    self.take_action(cx, iteration, at, &mut pending);
                }
            }
            if pending.is_empty() && count == self.taken {
                let before = self.carried.clone();
                Carrier { cx, iteration, graph, in_head: &self.members }.find_slots(&mut self.carried)?;
                if self.carried == before {
                    break;
                }
            }
        }
        let is_taken = |exit: &&Stmt| {
            let holds =
                |at: &usize| any_stmt(Node::Stmt(&iteration.statements[*at]), |it| std::ptr::eq(it, *exit));
            (0..iteration.statements.len()).find(holds).is_some_and(|at| self.has_statement(at))
        };
        self.speculates = !exits(cx.site.looped).iter().all(is_taken);
        if self.speculates {
            self.carry_all_that_it_writes(cx, iteration, graph)?;
        }
        self.can_be_written(cx, iteration, graph).then_some(self)
    }

    /// Takes what an action of the head's depends on, or else carries the variable between them.
    fn take_sources(
        &mut self,
        cx: &Context,
        iteration: &Iteration,
        graph: &Graph,
        sink: usize,
        pending: &mut Vec<usize>,
    ) {
        let own = &iteration.actions[sink];
        if own.objects.iter().all(|it| is_in_callee(cx, it)) && own.class().is_none() {
            return;
        }
        let carried =
            BTreeSet::from_iter(graph.edges.iter().filter(|it| it.sink == sink).map(|it| it.source));
        for other in iteration.numbers() {
            if self.has(other) {
                continue;
            }
            let action = &iteration.actions[other];
            let common = || {
                own.objects.iter().filter(|it| {
                    !is_in_callee(cx, *it) && cx.whole.pointers.may_meet(&action.objects, &Targets::one(*it))
                })
            };
            let must_follow = if matches!(own.class(), Some(Class::Draw | Class::Input)) {
                action.class() == own.class()
            } else if carried.contains(&other) || graph.orders(cx, iteration, other, sink) {
                action.writes() || self.carry(cx, graph, common()).is_none()
            } else {
                // The head has its own copy of these, which the middle does not see.
                own.writes()
                    && graph.orders(cx, iteration, sink, other)
                    && !is_reduction(graph, sink)
                    && self
                        .carry(
                            cx,
                            graph,
                            common().filter(|it| *it == ObjectId::UNKNOWN || graph.is_own(cx, *it)),
                        )
                        .is_none()
            };
            if must_follow {
                self.take_action(cx, iteration, other, pending);
            }
        }
    }

    /// Takes the statements that decide whether its later ones, and its later reads, run at all.
    fn take_controls(&mut self, cx: &Context, iteration: &Iteration, pending: &mut Vec<usize>) {
        let exits = exits(cx.site.looped);
        let is_near_goto = |it: &Stmt| {
            matches!(it.kind, StmtKind::Goto(_)) && !exits.iter().any(|exit| std::ptr::eq(*exit, it))
        };
        for at in 0..self.taken.keys().next_back().copied().unwrap_or(0) {
            let stmt = &iteration.statements[at];
            if !self.has_statement(at)
                && (jumps(stmt, &StmtKind::Continue) || any_stmt(Node::Stmt(stmt), is_near_goto))
            {
                self.take(iteration, at, Portion::Whole, pending);
            }
        }
        // As in `if (!read_next(in)) break;`.
        for (at, portion) in self.taken.clone() {
            let (stmt, Portion::Call(call)) = (Node::Stmt(&iteration.statements[at]), portion) else {
                continue;
            };
            let leaves = any_stmt(stmt, |it| exits.iter().any(|exit| std::ptr::eq(*exit, it)));
            let reads = iteration.within(call).any(|it| iteration.actions[it].class() == Some(Class::Input));
            let prints = |it: &Action| {
                it.position == Some(at) && matches!(it.class(), Some(Class::Output | Class::Fatal))
            };
            let can_run = self.pace == Pace::Overlapped || !iteration.actions.iter().any(prints);
            if leaves
                && reads
                && can_run
                && Head::work_of(iteration, stmt) - iteration.scenes[call].work <= WORK_OF_TEST
            {
                self.take(iteration, at, Portion::Whole, pending);
            }
        }
    }

    /// `None`, with no change, unless all of them can be carried.
    fn carry(&mut self, cx: &Context, graph: &Graph, objects: impl Iterator<Item = ObjectId>) -> Option<()> {
        let objects = Vec::from_iter(objects);
        let is_plain =
            |it: &ObjectId| !cx.whole.objects[*it].is_heap && !cx.trace.named_in_callees.contains(it);
        (!self.is_wary || objects.iter().all(is_plain)).then_some(())?;
        self.carried.add(cx, graph, &objects)
    }

    /// After an exit they are put back to the values of that iteration.
    fn carry_all_that_it_writes(&mut self, cx: &Context, iteration: &Iteration, graph: &Graph) -> Option<()> {
        let writes = iteration.numbers().filter(|it| self.has(*it) && iteration.actions[*it].writes());
        let written = BTreeSet::from_iter(writes.flat_map(|it| iteration.actions[it].objects.iter()));
        let shared = Vec::from_iter(written.into_iter().filter(|it| !graph.is_own(cx, *it)));
        let is_lost = |at: usize| {
            let action = &iteration.actions[at];
            !self.has(at)
                && action.writes()
                && shared.iter().any(|it| cx.whole.pointers.may_reach(&action.objects, *it))
        };
        if iteration.numbers().any(is_lost) {
            return None;
        }
        self.carry(cx, graph, shared.into_iter())?;
        let carrier = Carrier { cx, iteration, graph, in_head: &self.members };
        carrier.find_slots(&mut self.carried)?;
        let keeps_pointer =
            iteration.numbers().any(|it| !self.has(it) && carrier.keeps_pointer(&self.carried, it));
        (self.carried.buffers.is_empty() && !self.carried.has_slots() && !keeps_pointer).then_some(())
    }

    pub fn is_carried(&self, object: ObjectId) -> bool {
        self.carried.has(object)
    }

    pub fn nodes<'p>(&self, iteration: &Iteration<'_, 'p>) -> Vec<Node<'p>> {
        let node = |(position, portion): (&usize, &Portion)| match portion {
            Portion::Call(scene) => iteration.scenes[*scene].node,
            Portion::Whole => Node::Stmt(&iteration.statements[*position]),
        };
        self.taken.iter().map(node).collect()
    }

    fn work_of(iteration: &Iteration, node: Node) -> f64 {
        iteration.scenes_of(node).map(|it| iteration.scenes[it].work).sum()
    }

    fn work_of_header(iteration: &Iteration) -> f64 {
        let calls =
            iteration.scenes.iter().filter(|it| it.parent.is_none() && matches!(it.node, Node::Expr(_)));
        WORK_OF_HEADER + calls.map(|it| it.work).sum::<f64>()
    }

    /// A reader's loops are mostly shorter than others, so their work is doubted unless it is nearly all.
    pub fn sure_share(&self, iteration: &Iteration) -> f64 {
        let reads = |scene: &usize| {
            iteration
                .within(*scene)
                .any(|it| self.has(it) && iteration.actions[it].class() == Some(Class::Input))
        };
        let is_call =
            |it: &usize| matches!(iteration.scenes[*it], Scene { depth: 0, node: Node::Expr(_), .. });
        let calls = (0..iteration.scenes.len()).filter(is_call).filter(reads);
        let reading = calls.map(|it| iteration.share(iteration.scenes[it].work)).fold(0.0, f64::max);
        if self.share > MOST_WITH_READING { self.share } else { (self.share - reading).max(0.0) }
    }

    fn work(&self, iteration: &Iteration) -> f64 {
        Head::work_of_header(iteration)
            + self.drawn.iter().map(|it| iteration.scenes[*it].work).sum::<f64>()
            + self.nodes(iteration).into_iter().map(|it| Head::work_of(iteration, it)).sum::<f64>()
    }
}

fn is_bare_declaration(stmt: &Stmt) -> bool {
    matches!(stmt.kind, StmtKind::Declaration(_) | StmtKind::Empty) && Node::Stmt(stmt).children().is_empty()
}

fn is_reduction(graph: &Graph, action: usize) -> bool {
    graph.copies.iter().any(|it| it.is_combined() && it.has(action))
}
