//! Cuts an iteration into stages, as parallel-stage decoupled software pipelining does.
//!
//! The heads of all iterations run in order, and so do their tails. Each middle runs after its own head and before its
//! own tail. So a carried dependence is kept if its source is in the head or its sink in the tail.
//!
//! [`iteration`] lists what one iteration does, and [`graph`] finds the dependences. [`head`] and [`tail`] each take
//! what they must. This file tries several heads, and keeps the cut that leaves least in order. [`ahead`] and
//! [`columns`] use the same graph for loops that are speculated.

mod ahead;
mod carrying;
mod columns;
mod draws;
mod effects;
mod graph;
mod harmless;
mod head;
mod iteration;
mod members;
mod nameable;
mod nodes;
mod record;
mod searches;
mod streams;
mod tail;
mod workspace;

pub use columns::{Column, Columns};

use super::context::Context;
use super::guard::Guard;
use super::references::ReferenceGroups;
use super::scope::LoopScope;
use super::{DependenceAnalysis, plan, rows, work};
use crate::constants::NamedConstant;
use crate::symbolic::{Machine, Options, Varying};
use ctree::facts::{Cause, Check, EffectKind, LoopFacts, Plan, Strategy};
use ctree::staging::{Drawn, Draws, Staging};
use ctree::syntax::{declared_in, named_in};
use ctree::{Node, SymbolId};
use graph::{Graph, Sums};
use head::{Head, Pace};
use iteration::Iteration;
use std::cell::{Cell, OnceCell};
use std::collections::BTreeSet;
use tail::Tail;
use workspace::Workspace;

/// An iteration with fewer operations cannot pay for being handed from stage to stage.
pub const LEAST_WORK: f64 = 40.0;
/// With more than this in one ordered stage, threads have little left to share.
const MOST_ORDERED: f64 = 0.6;
/// A cut with no more than this in order is not worth improving.
const GOOD_ENOUGH: f64 = 0.02;
/// With no more than this, the head leaves the calls in inner loops and callees alone.
const WORTH_DRAWING: f64 = 0.05;
/// With no more than this, buffers that the iterations reuse may keep their order.
const WORTH_A_WORKSPACE: f64 = 0.1;
const MOST_HEADS: usize = 40;
/// A cut that needs no iteration undone is preferred by this share.
const COST_OF_SPECULATION: f64 = 0.1;
const QUESTIONS: u32 = 3000;

/// A loop's workspace, once it has been looked for.
type Found = OnceCell<Option<Workspace>>;

struct Cut {
    head: Head,
    tail: Tail,
}

struct Planned {
    graph: Graph,
    cut: Cut,
    drawn: Option<Draws>,
    guard: Guard,
}

impl Cut {
    fn cost(&self) -> f64 {
        self.head.share.max(self.tail.share) + if self.head.speculates { COST_OF_SPECULATION } else { 0.0 }
    }
}

/// What was found in a trace, with the named constants that the trace has as numbers.
struct Traced<T> {
    found: T,
    pinned: BTreeSet<NamedConstant>,
}

impl<'p> DependenceAnalysis<'_, 'p> {
    pub(super) fn add_stagings(&self, scope: &LoopScope<'_, 'p>, facts: &mut LoopFacts) {
        let is_hopeless = |cause: &Cause| {
            use EffectKind::*;
            matches!(
                cause,
                Cause::Effect { kind: Unknown | Volatile | ThreadLocal | FloatingEnvironment | OpenMp }
            )
        };
        if facts.obstacles.iter().any(|it| is_hopeless(&it.cause))
            || scope.notes.claimed.contains(&scope.site.looped.id)
        {
            return;
        }
        let workspace = OnceCell::new();
        let has_sources = Cell::new(false);
        facts.staging = self.stage_generally(scope, &workspace, |cx| {
            has_sources.set(ahead::has_sources(cx));
            stage_either_way(cx, &workspace)
        });
        if has_sources.get() && !facts.verdict.is_independent() {
            facts.ahead = self.stage_generally(scope, &OnceCell::new(), ahead::stage);
        }
    }

    /// It holds for any values of the named constants, but for those that its plan lists.
    fn stage_generally(
        &self,
        scope: &LoopScope<'_, 'p>,
        workspace: &Found,
        stage: impl Fn(&mut Context<'_, 'p>) -> Option<Staging>,
    ) -> Option<Box<Staging>> {
        let mut best = self.stage_with(scope, Varying::Nothing, &stage)?;
        let general = (!best.pinned.is_empty()).then(|| self.stage_with(scope, Varying::ALL, &stage));
        // Another file may be built with other macros, and would then make another number of draws.
        let is_elsewhere = |it: &Drawn| it.function.is_some_and(|it| it.unit != scope.site.unit_index as u64);
        let has_other_draws =
            |it: &Option<Traced<Staging>>| it.as_ref().is_none_or(|it| it.found.draws != best.found.draws);
        if best.found.draws.iter().flat_map(|it| &it.calls).any(is_elsewhere)
            && general.iter().any(has_other_draws)
        {
            return None;
        }
        if let Some(general) = general.flatten()
            && has_same_outline(&general.found, &best.found)
        {
            let Plan { guard, sizes, copies, .. } = general.found.plan;
            best.found.plan = Plan { guard, sizes, copies, ..best.found.plan };
            best.found.draws = general.found.draws;
            best.pinned = general.pinned;
        }
        let reused = workspace.get().into_iter().flatten().filter(|_| !best.found.workspace.is_empty());
        best.pinned.extend(Vec::from_iter(reused.flat_map(|it| it.pinned.iter().cloned())));
        let constants = BTreeSet::from_iter(best.pinned.iter().filter_map(NamedConstant::to_test));
        best.found.plan.constants = Vec::from_iter(constants);
        Some(Box::new(best.found))
    }

    fn stage_with(
        &self,
        scope: &LoopScope<'_, 'p>,
        varying: Varying,
        stage: impl Fn(&mut Context<'_, 'p>) -> Option<Staging>,
    ) -> Option<Traced<Staging>> {
        let Traced { found: (staging, layouts), pinned } = self.with_scenes(scope, varying, |cx| {
            cx.prover.start_loop(QUESTIONS);
            let staging = stage(cx)?;
            let mut layouts = super::generalise::constants_in_types(cx, &declared_again(cx, &staging));
            if !staging.plan.guard.is_empty() || !staging.plan.copies.is_empty() || staging.speculates {
                layouts.extend(super::generalise::constants_in_layouts(cx));
            }
            Some((staging, layouts))
        })?;
        Some(Traced { found: staging, pinned: &pinned | &layouts })
    }

    /// Looks at a trace that knows the statement behind each access, if there is a whole one.
    fn with_scenes<T>(
        &self,
        scope: &LoopScope<'_, 'p>,
        varying: Varying,
        find: impl FnOnce(&mut Context<'_, 'p>) -> Option<T>,
    ) -> Option<Traced<T>> {
        if scope.notes.unstructured.loops.contains_key(&scope.site.looped.id) {
            return None;
        }
        let options = Options {
            follows_calls: true,
            most_steps_with_calls: self.most_steps,
            varying,
            counts_members: false,
            resumes: false,
        };
        let mut machine = Machine::new(self.whole, scope.site, options);
        machine.keeps_scenes = true;
        machine.guess_entry_values();
        let trace = machine.run();
        if trace.is_incomplete {
            return None;
        }
        let cx = &mut Context::new(scope, self.prover, &mut machine, &trace);
        effects::check(cx)?;
        let found = find(cx)?;
        let constants = machine.constants.into_iter().filter(|it| !varying.includes(it));
        Some(Traced { found, pinned: constants.chain(machine.frozen).collect() })
    }
}

/// The variables that the stages may declare a second time: in a frame, in a record, or on both sides of the head.
fn declared_again(cx: &Context, staging: &Staging) -> BTreeSet<(usize, SymbolId)> {
    let body = &cx.site.looped.body;
    let in_head = staging.head.iter().filter_map(|it| body.statements().get(it.position as usize));
    let named_in_head = BTreeSet::from_iter(in_head.flat_map(|it| named_in(Node::Stmt(it))));
    let in_frames =
        staging.carried.iter().map(|it| it.symbol).chain(&named_in_head & &declared_in(Node::Stmt(body)));
    let mut all = BTreeSet::from_iter(in_frames.map(|it| (cx.site.unit_index, it)));
    for ordered in &staging.tail {
        let unit = ordered.function.map_or(cx.site.unit_index, |it| it.unit as usize);
        let variables = ordered.record.iter().flat_map(|it| [&it.copied, &it.scratch, &it.shared]).flatten();
        all.extend(variables.map(|it| (unit, SymbolId(*it))));
    }
    all
}

fn has_same_outline(general: &Staging, configured: &Staging) -> bool {
    let outline = |it: &Staging| {
        let copies = Vec::from_iter(it.plan.copies.iter().map(|copy| (copy.name.clone(), copy.role.clone())));
        let checks = it.plan.guard.iter().filter(|check| !matches!(check, Check::Holds { .. })).count();
        let drawn = it.draws.as_ref().map(|draws| draws.calls.clone());
        (copies, checks, drawn, it.speculates, it.needs_file, it.plan.assistance.clone())
    };
    (&general.head, &general.carried, &general.tail, &general.streams)
        == (&configured.head, &configured.carried, &configured.tail, &configured.streams)
        && general.workspace == configured.workspace
        && outline(general) == outline(configured)
}

fn stage_either_way(cx: &mut Context, workspace: &Found) -> Option<Staging> {
    let staging = stage(cx, Sums::Reduced, workspace);
    // A statement that adds to a thread's copy cannot be left to the tail.
    if staging.as_ref().is_none_or(|it| it.tail.iter().any(|it| it.record.is_none()))
        && cx.trace.accesses.iter().any(|it| it.update.is_some())
        && let Some(other) = stage(cx, Sums::Ordered, workspace)
        && staging.as_ref().is_none_or(|it| other.ordered_share() < it.ordered_share())
    {
        return Some(other);
    }
    staging
}

fn stage(cx: &mut Context, sums: Sums, found: &Found) -> Option<Staging> {
    let groups = ReferenceGroups::of(cx, false);
    let mut guard = Guard::default();
    let iteration = Iteration::of(cx)?;
    let graph = Graph::of(cx, &iteration, &groups, &mut guard, sums)?;
    let mut best = plan_cut(cx, &iteration, graph.clone(), guard.clone());
    let mut workspace = None;
    if best.as_ref().is_none_or(|it| it.cut.cost() > WORTH_A_WORKSPACE)
        && let Some(own) = found.get_or_init(|| workspace::find(cx, &iteration, &graph))
        && let Some(graph) = graph.with_workspace(cx, &iteration, &own.objects)
        && let Some(other) = plan_cut(cx, &iteration, graph, guard).filter(|it| !it.cut.head.speculates)
        && best.as_ref().is_none_or(|old| other.cut.cost() < 0.8 * old.cut.cost())
    {
        (best, workspace) = (Some(other), Some(own));
    }
    let best = best?;
    let assistance = effects::waiting_calls(cx, &iteration, &best.cut.head)?;
    let mut staging = describe(cx, &iteration, &groups, best, workspace)?;
    staging.plan.assistance = assistance;
    Some(staging)
}

fn describe(
    cx: &mut Context,
    iteration: &Iteration,
    groups: &ReferenceGroups,
    Planned { graph, cut: Cut { head, tail }, drawn, mut guard }: Planned,
    workspace: Option<&Workspace>,
) -> Option<Staging> {
    let streams = streams::find(cx, &mut guard, iteration, &head)?;
    let assumptions = plan::assumptions(cx, groups, &graph.copies);
    if guard.prepend(|guard| plan::require_no_wrapping(cx, guard, assumptions)).is_some() {
        return None;
    }
    let mut checks = Vec::from_iter(
        guard.conditions_on_constants(cx)?.into_iter().map(|condition| Check::Holds { condition }),
    );
    checks.extend(guard.to_checks(cx));
    checks.extend(
        workspace.iter().flat_map(|it| &it.conditions).map(|it| Check::Holds { condition: it.clone() }),
    );
    let plan = Plan {
        strategy: Strategy::Staged,
        copies: graph.copies.iter().map(|it| it.copy.clone()).collect(),
        guard: checks,
        sizes: rows::tests(cx)?,
        keeps_errno: cx.whole.summaries.reads_errno,
        work: work::estimate(cx),
        ..Plan::default()
    };
    Some(Staging {
        plan,
        head: head.steps(cx, iteration)?,
        carried: head.carried_variables(cx, &tail)?,
        workspace: workspace.map(|it| it.variables.clone()).unwrap_or_default(),
        draws: drawn,
        streams: streams.streams,
        needs_file: streams.needs_file,
        rewinds: streams.rewinds,
        speculates: head.speculates,
        head_share: thousandths(head.share),
        tail_share: thousandths(tail.share),
        kept: [head.kept(cx, iteration), tail.kept].concat(),
        tail: tail.ordered,
    })
}

/// The best cut of a graph, with or without draws that the head makes ahead.
fn plan_cut<'a, 'p>(
    cx: &mut Context<'a, 'p>,
    iteration: &Iteration<'a, 'p>,
    graph: Graph,
    mut guard: Guard,
) -> Option<Planned> {
    let header = Head::of_header(cx, iteration, &graph, Pace::Overlapped)?;
    let mut best = best_cut(cx, iteration, &graph, header.clone());
    let mut drawn = None;
    if best.as_ref().is_none_or(|it| it.cost() > WORTH_DRAWING) {
        for queue in draws::find(cx, iteration, &graph, &guard) {
            let cut = header.with_draws(iteration, &queue).and_then(|it| best_cut(cx, iteration, &graph, it));
            if cut.as_ref().is_some_and(|it| best.as_ref().is_none_or(|old| it.cost() < 0.8 * old.cost())) {
                (best, drawn, guard) = (cut, Some(queue.draws), queue.guard);
            }
        }
    }
    Some(Planned { graph, cut: best?, drawn, guard })
}

fn thousandths(share: f64) -> u64 {
    (share * 1000.0).round() as u64
}

/// The head takes each recurrence that is cheap, in the order of the text.
fn best_cut<'a, 'p>(
    cx: &Context<'a, 'p>,
    iteration: &Iteration<'a, 'p>,
    graph: &Graph,
    mut head: Head,
) -> Option<Cut> {
    let cut_at = |head: &Head| {
        let tail = Tail::after(cx, iteration, graph, head)?;
        (!head.speculates || searches::leaves_no_trace(cx, iteration, graph, head, &tail))
            .then(|| Cut { head: head.clone(), tail })
    };
    let mut best = cut_at(&head);
    for seed in head::seeds(cx, iteration, graph).into_iter().take(MOST_HEADS) {
        if best.as_ref().is_some_and(|it| it.cost() <= GOOD_ENOUGH) {
            break;
        }
        let Some(wider) = head.with(cx, iteration, graph, seed) else { continue };
        let cut = cut_at(&wider);
        let is_better = cut.as_ref().is_some_and(|it| best.as_ref().is_none_or(|old| it.cost() < old.cost()));
        // One recurrence may gain nothing until another is in the head too.
        if is_better || wider.share <= head.share.max(MOST_ORDERED / 3.0) && (cut.is_some() || best.is_none())
        {
            head = wider;
        }
        if is_better {
            best = cut;
        }
    }
    best.filter(|it| it.head.sure_share(iteration) + it.tail.share <= MOST_ORDERED)
}
