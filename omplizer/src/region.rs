//! Walks a function and rewrites its chosen loops. Neighbours that need only a directive get one
//! parallel region between them, which goes around the sequential loop that holds them if that has
//! nothing else in it.

use crate::single::{EXACT, Plain, rewrite_loop};
use crate::units::{Context, holds_a_choice};
use ctree::facts::{Cause, Induction, Obstacle, Strategy};
use ctree::syntax::{any_expr, any_stmt, assigned_in, declared_in, mentions, named_in};
use ctree::{
    CountedLoop, Expr, ExprKind, Loop, LoopId, Node, NodeMut, Stmt, StmtKind, Storage, Unit, build,
    neighbours,
};
use rewrite::claim;
use rewrite::openmp::{self, Construct, Directive, Sharing, free_variables};
use std::ops::Range;

/// Further neighbours get a region of their own.
const MOST_NEIGHBOURS: usize = 64;

pub fn rewrite_in(context: &mut Context, stmt: &mut Stmt) {
    if let Some(plain) = visit(context, stmt) {
        alone(context, stmt, plain);
    }
}

/// Returns a plain loop unfinished, for the block around it to group with its neighbours.
fn visit(context: &mut Context, stmt: &mut Stmt) -> Option<Plain> {
    if !holds_a_choice(context.choice, stmt) {
        return None;
    }
    if let Some(order) = stmt.as_loop().and_then(|looped| context.choice.orders.get(&looped.id).copied()) {
        if order.strategy == Strategy::Speculative {
            visit_children(context, NodeMut::Stmt(stmt));
        }
        let plain = rewrite_loop(context, stmt, order)?;
        if can_share_region(context, &plain) {
            return Some(plain);
        }
        alone(context, stmt, plain);
        return None;
    }
    if stmt.as_loop().is_some_and(|looped| holds_only_choices(context, looped)) {
        sequential_loop(context, stmt);
    } else if let StmtKind::Block(_) = stmt.kind {
        let members = visit_each(context, stmt);
        group(context, stmt, members);
    } else {
        visit_children(context, NodeMut::Stmt(stmt));
    }
    claim::drop_plan(stmt);
    None
}

/// A region's `if` clause is evaluated before any of its loops runs, and no `#if` can take one loop out of it.
fn can_share_region(context: &Context, plain: &Plain) -> bool {
    !has_assumptions(context, plain.id)
        && plain.sizes.iter().all(|test| cannot_fault(context.code.unit, test))
}

fn has_assumptions(context: &Context, id: LoopId) -> bool {
    context.choice.assumptions.get(&id).is_some_and(|it| !it.is_empty())
}

/// Whether the statement assigns a variable that the tests of the loop's sizes read.
fn changes_sizes(unit: &Unit, stmt: &Stmt, plain: &Plain) -> bool {
    if plain.sizes.is_empty() {
        return false;
    }
    let changed = &assigned_in(unit, Node::Stmt(stmt)) | &declared_in(Node::Stmt(stmt));
    plain.sizes.iter().any(|test| !named_in(Node::Expr(test)).is_disjoint(&changed))
}

fn visit_children(context: &mut Context, node: NodeMut) {
    for child in node.children() {
        match child {
            NodeMut::Stmt(stmt) => rewrite_in(context, stmt),
            expr @ NodeMut::Expr(_) => visit_children(context, expr),
        }
    }
}

fn visit_each(context: &mut Context, body: &mut Stmt) -> Vec<Option<Plain>> {
    body.statements_mut().iter_mut().map(|stmt| visit(context, stmt)).collect()
}

fn alone(context: &Context, stmt: &mut Stmt, plain: Plain) {
    let condition = context
        .when_ready([plain.id], build::conjunction(plain.is_worthwhile.into_iter().chain(plain.sizes)));
    let mut directive = Directive { condition, ..plain.worksharing }.combined();
    context.share_the_rest(&mut directive, stmt, &[]);
    claim::replace(stmt, Strategy::Independent, &plain.note, vec![plain.id], |mut old| {
        directive.annotate(context.code.unit, &mut old);
        if let Some(assumptions) = context.choice.assumptions.get(&plain.id) {
            assumptions.around_directives(&mut old);
        }
        match plain.entry {
            Some(test) => build::when(test, vec![old]),
            None => old,
        }
    });
}

/// Gives each run of plain loops in a block its region.
fn group(context: &mut Context, body: &mut Stmt, members: Vec<Option<Plain>>) {
    let runs = runs_from_the_end(context, body.statements(), members);
    let shared = Vec::from_iter(runs.iter().rev().map(|(range, _)| range.clone()).filter(|it| it.len() > 1));
    neighbours::group(context.code.unit, body, &shared);
    let mut merged: usize = shared.iter().map(|it| it.len() - 1).sum();
    for (range, mut run) in runs {
        merged -= range.len() - 1;
        let stmt = &mut body.statements_mut()[range.start - merged];
        if run.len() > 1 {
            share_region(context, stmt, &run);
        } else if let Some(plain) = run.pop() {
            alone(context, stmt, plain);
        }
    }
}

fn runs_from_the_end(
    context: &Context,
    stmts: &[Stmt],
    mut members: Vec<Option<Plain>>,
) -> Vec<(Range<usize>, Vec<Plain>)> {
    let mut runs = Vec::new();
    while let Some(last) = members.iter().rposition(Option::is_some) {
        let joins = |at: &usize| {
            members[*at].as_ref().is_some_and(|plain| !context.choice.orders[&plain.id].is_forced)
                && !members[*at + 1..]
                    .iter()
                    .flatten()
                    .any(|later| changes_sizes(context.code.unit, &stmts[*at], later))
                && neighbours::covering(context.code.unit, &stmts[*at..=last]).is_some()
        };
        let first = (0..last).rev().take(MOST_NEIGHBOURS).take_while(joins).last().unwrap_or(last);
        runs.push((first..last + 1, Vec::from_iter(members.drain(first..).flatten())));
    }
    runs
}

/// Whether a sequential loop has nothing but chosen loops in it, and every thread could run it by itself.
fn holds_only_choices(context: &Context, looped: &Loop) -> bool {
    let Some(plan) = looped.plan() else { return false };
    let is_chosen = |stmt: &Stmt| {
        let order = stmt.as_loop().and_then(|inner| context.choice.orders.get(&inner.id));
        order.is_some_and(|order| !order.is_forced && order.strategy.is_proved())
    };
    let is_own = |index: &Induction| {
        let storage = context.code.unit.symbols[index.symbol].storage();
        !index.live_out && matches!(storage, Some(Storage::Automatic | Storage::Register))
    };
    plan.canonical
        && !has_assumptions(context, looped.id)
        && plan.inductions.iter().all(is_own)
        && is_alike_in_all_threads(looped)
        && looped.body.statements().iter().all(is_chosen)
        && looped.left_alone().is_none()
}

/// Whether every thread would make the same of the loop's header, which a thread's own variables could prevent.
fn is_alike_in_all_threads(looped: &Loop) -> bool {
    let is_effect = |it: &Obstacle| matches!(it.cause, Cause::Effect { .. }) && !it.guarded;
    looped.plan().is_some_and(|plan| plan.thread_locals.is_empty() && plan.statics.is_empty())
        && !looped.facts.iter().flat_map(|facts| &facts.obstacles).any(is_effect)
        && !looped.header().any(|part| any_expr(part, |expr| matches!(expr.kind, ExprKind::Call { .. })))
}

/// Every thread runs the sequential loop, with an index of its own.
fn sequential_loop(context: &mut Context, stmt: &mut Stmt) {
    let StmtKind::Loop(looped) = &mut stmt.kind else { return };
    let Some(index) = CountedLoop::of(looped).map(|counted| counted.index) else {
        return visit_children(context, NodeMut::Stmt(stmt));
    };
    let members = visit_each(context, &mut looped.body);
    let unit = context.code.unit;
    let is_decided_outside = |member: &Option<Plain>| {
        member.as_ref().is_some_and(|plain| {
            let mut tests = plain.is_worthwhile.iter().chain(&plain.sizes);
            tests.all(|test| cannot_fault(unit, test) && !mentions(test, index))
                && !changes_sizes(unit, &looped.body, plain)
        })
    };
    if members.iter().all(is_decided_outside) {
        share_region(context, stmt, &Vec::from_iter(members.into_iter().flatten()));
    } else {
        group(context, &mut looped.body, members);
    }
}

/// Whether the test can be evaluated before its loop is known to run.
fn cannot_fault(unit: &Unit, test: &Expr) -> bool {
    !any_expr(Node::Expr(test), |expr| match &expr.kind {
        ExprKind::Index { base, .. } => base.as_name().is_none() || !unit.types.is_array(base.ty),
        kind => matches!(kind, ExprKind::Member { arrow: true, .. } | ExprKind::Call { .. }),
    })
}

/// Makes `stmt`, a block or a loop that holds just the members, one parallel region.
fn share_region(context: &mut Context, stmt: &mut Stmt, members: &[Plain]) {
    let unit = context.code.unit;
    let mut parallel = region_directive(unit, stmt, members);
    parallel.condition = context.when_ready(members.iter().map(|plain| plain.id), parallel.condition);
    parallel.default_none = context.allows_default_none(stmt);
    let repeats = stmt.as_loop().is_some();
    let body = if let StmtKind::Loop(looped) = &mut stmt.kind { &mut looped.body } else { &mut *stmt };
    share_out_each(unit, body, members, repeats);
    let note = match (repeats, members.len()) {
        (true, 1) => {
            "the inner loop's iterations are independent, and its threads stay for the whole outer loop"
        }
        (true, _) => {
            "each inner loop's iterations are independent, and their threads stay for the whole outer loop"
        }
        (false, _) => "each loop's iterations are independent, and the loops share their threads",
    };
    let partner = if repeats { "the loop around it" } else { "its neighbours" };
    for plain in members {
        if let Some(decision) = context.choice.decisions.get_mut(&plain.id) {
            decision.reason += &format!("; in one parallel region with {partner}");
        }
    }
    let loops = members.iter().map(|plain| plain.id).collect();
    let reassociates = any_stmt(Node::Stmt(stmt), |it| {
        it.as_loop().and_then(|it| it.facts.as_ref()).is_some_and(|it| it.reassociates)
    });
    let is_exact = !reassociates && members.iter().any(|plain| plain.note.ends_with(EXACT));
    let note = [note, if is_exact { EXACT } else { "" }].concat();
    claim::replace(stmt, Strategy::Independent, &note, loops, |old| parallel.before(unit, old));
}

fn region_directive(unit: &Unit, stmt: &Stmt, members: &[Plain]) -> Directive {
    let mut parallel = Directive::new(Construct::Parallel);
    let mut shared = Vec::new();
    let mut body = stmt;
    let mut index = None;
    if let Some(looped) = stmt.as_loop() {
        shared.extend(looped.header().flat_map(|part| free_variables(unit, part)));
        body = &looped.body;
        if let Some(counted) = CountedLoop::of(looped) {
            let name = index.insert(unit.symbols[counted.index].name.as_str());
            if !counted.declares_index {
                parallel.data.add(Sharing::Private, name);
            }
        }
    }
    for (inner, plain) in body.statements().iter().zip(members) {
        let free = free_variables(unit, Node::Stmt(inner)).into_iter();
        shared.extend(free.filter(|name| !plain.worksharing.data.lists_as(Sharing::Private, name)));
    }
    for name in shared.into_iter().filter(|name| Some(*name) != index) {
        parallel.data.add(Sharing::Shared, name);
    }
    // The later loops' bounds may not be ready yet, so the first speaks for all.
    let mut tests = Vec::new();
    if members.iter().all(|plain| plain.is_worthwhile.is_some()) {
        tests.extend(members[0].is_worthwhile.clone());
    }
    for test in members.iter().flat_map(|plain| &plain.sizes) {
        if !tests.contains(test) {
            tests.push(test.clone());
        }
    }
    parallel.condition = build::conjunction(tests);
    parallel
}

/// Gives each member its `omp for`, which waits for the other threads only if a later member needs that.
fn share_out_each(unit: &Unit, body: &mut Stmt, members: &[Plain], repeats: bool) {
    let together = if matches!(body.kind, StmtKind::Block(_)) { build::list } else { build::block };
    let mut since_barrier = 0;
    for (at, (inner, plain)) in body.statements_mut().iter_mut().zip(members).enumerate() {
        since_barrier += 1;
        let goes_on =
            members.get(at + 1).map_or(!repeats, |next| next.independent_of_previous >= since_barrier);
        if !goes_on {
            since_barrier = 0;
        }
        // A loop that may be skipped cannot be trusted with the barrier that earlier loops need.
        Directive { nowait: goes_on || plain.entry.is_some(), ..plain.worksharing.clone() }
            .annotate(unit, inner);
        let Some(entry) = plain.entry.clone() else { continue };
        inner.replace_with(|old| {
            let mut stmts = vec![build::when(entry, vec![old])];
            if !goes_on {
                stmts.push(openmp::barrier());
            }
            together(stmts).kind
        });
    }
}
