//! Walks a function and rewrites its chosen loops. Neighbours that need only a directive get one
//! parallel region between them.

use crate::inspection;
use crate::single::{EXACT, Plain, TWO_COPIES, rewrite_loop};
use crate::units::{Context, holds_a_choice};
use ctree::facts::Strategy;
use ctree::syntax::{any_expr, any_stmt, assigned_in, declared_in, named_in};
use ctree::{Expr, ExprKind, LoopId, Node, NodeMut, Stmt, StmtKind, Unit, build, neighbours};
use rewrite::claim;
use rewrite::openmp::{self, Construct, Directive, Sharing, free_variables};
use std::ops::Range;

/// Further neighbours get a region of their own.
const MOST_NEIGHBOURS: usize = 64;

pub fn rewrite_in(context: &mut Context, stmt: &mut Stmt) {
    if let Some(plain) = visit(context, stmt) {
        alone(context, stmt, plain);
    }
    inspection::declare_answers(context, stmt, false);
}

/// Returns a plain loop unfinished, for the block around it to group with its neighbours.
fn visit(context: &mut Context, stmt: &mut Stmt) -> Option<Plain> {
    if !holds_a_choice(context.choice, stmt) {
        return None;
    }
    if let Some(order) = stmt.as_loop().and_then(|looped| context.choice.orders.get(&looped.id).copied()) {
        if order.strategy == Strategy::Staged {
            crate::staged::rewrite(context, stmt, order);
            return None;
        }
        if order.strategy == Strategy::Speculative {
            if stmt.as_loop().is_some_and(|it| context.choice.batched.contains(&it.id)) {
                crate::staged::ahead::rewrite(context, stmt);
                return None;
            }
            visit_inside(context, stmt);
        }
        let plain = rewrite_loop(context, stmt, order)?;
        if can_share_region(context, &plain) {
            return Some(plain);
        }
        alone(context, stmt, plain);
        return None;
    }
    if let StmtKind::Block(_) = stmt.kind {
        let members = visit_each(context, stmt);
        group(context, stmt, members);
    } else {
        visit_inside(context, stmt);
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

fn visit_inside(context: &mut Context, stmt: &mut Stmt) {
    let depth = context.around.len();
    context.around.extend(stmt.as_loop().map(|looped| looped.id));
    visit_children(context, NodeMut::Stmt(stmt));
    context.around.truncate(depth);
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
    let visit_one = |stmt: &mut Stmt| {
        let plain = visit(context, stmt);
        inspection::declare_answers(context, stmt, true);
        plain
    };
    body.statements_mut().iter_mut().map(visit_one).collect()
}

fn alone(context: &mut Context, stmt: &mut Stmt, plain: Plain) {
    let tests = Vec::from_iter(context.gate(plain.id, plain.size).into_iter().chain(plain.sizes));
    if plain.keeps_original {
        let condition = context.when_ready([plain.id], None);
        let mut directive = Directive { condition, ..plain.worksharing }.combined();
        context.share_the_rest(&mut directive, stmt, &[]);
        let mut parallel = stmt.clone();
        directive.annotate(context.code.unit, &mut parallel);
        let test = build::all(plain.entry.into_iter().chain(tests));
        return behind_gate(context, stmt, test, parallel, &plain.note, vec![plain.id]);
    }
    let condition = context.when_ready([plain.id], build::conjunction(tests));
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

/// Replaces `stmt` with a choice between `parallel` and a copy of the user's text.
fn behind_gate(
    context: &mut Context,
    stmt: &mut Stmt,
    test: Expr,
    parallel: Stmt,
    note: &str,
    loops: Vec<LoopId>,
) {
    let mut original = context.code.duplicate(stmt, context.next_loop);
    original.walk_stmts_mut(&mut |inner| {
        if let StmtKind::Loop(looped) = &mut inner.kind {
            looped.annotations.clear();
        }
    });
    let note = [note, TWO_COPIES].concat();
    let sealed_with = context.choice.contexts[&loops[0]];
    let either = build::either(test, vec![parallel], original.statements().to_vec());
    claim::replace(stmt, Strategy::Independent, &note, loops, |_| either);
    claim::seal(stmt, sealed_with);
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

/// Whether the test can be evaluated before its loop is known to run.
fn cannot_fault(unit: &Unit, test: &Expr) -> bool {
    !any_expr(Node::Expr(test), |expr| match &expr.kind {
        ExprKind::Index { base, .. } => base.as_name().is_none() || !unit.types.is_array(base.ty),
        kind => matches!(kind, ExprKind::Member { arrow: true, .. } | ExprKind::Call { .. }),
    })
}

/// Makes `stmt`, a block that holds just the members, one parallel region.
fn share_region(context: &mut Context, stmt: &mut Stmt, members: &[Plain]) {
    let unit = context.code.unit;
    let loops = Vec::from_iter(members.iter().map(|plain| plain.id));
    for id in &loops {
        if let Some(decision) = context.choice.decisions.get_mut(id) {
            decision.reason += "; in one parallel region with its neighbours";
        }
    }
    let reassociates = any_stmt(Node::Stmt(stmt), |it| {
        it.as_loop().and_then(|it| it.facts.as_ref()).is_some_and(|it| it.reassociates)
    });
    let is_exact = !reassociates && members.iter().any(|plain| plain.note.ends_with(EXACT));
    let note = "each loop's iterations are independent, and the loops share their threads";
    let note = [note, if is_exact { EXACT } else { "" }].concat();

    let mut directive = region_directive(unit, stmt, members);
    directive.default_none = context.allows_default_none(stmt);
    let mut body = stmt.clone();
    share_out_each(unit, &mut body, members);
    let test = region_test(context, members);
    if members.iter().all(|plain| plain.keeps_original) {
        directive.condition = context.when_ready(loops.clone(), None);
        return behind_gate(context, stmt, build::all(test), directive.before(unit, body), &note, loops);
    }
    directive.condition = context.when_ready(loops.clone(), test);
    claim::replace(stmt, Strategy::Independent, &note, loops, |_| directive.before(unit, body));
}

fn region_directive(unit: &Unit, block: &Stmt, members: &[Plain]) -> Directive {
    let mut parallel = Directive::new(Construct::Parallel);
    for (inner, plain) in block.statements().iter().zip(members) {
        for name in free_variables(unit, Node::Stmt(inner)) {
            if !plain.worksharing.data.lists_as(Sharing::Private, name) {
                parallel.data.add(Sharing::Shared, name);
            }
        }
    }
    parallel
}

fn region_test(context: &Context, members: &[Plain]) -> Option<Expr> {
    // The later loops' bounds may not be ready yet, so the first speaks for all.
    let size = if members.iter().all(|plain| plain.size.is_some()) { members[0].size.clone() } else { None };
    let mut tests = Vec::from_iter(context.gate(members[0].id, size));
    for test in members.iter().flat_map(|plain| &plain.sizes) {
        if !tests.contains(test) {
            tests.push(test.clone());
        }
    }
    build::conjunction(tests)
}

/// Gives each member its `omp for`, which waits for the other threads only if a later member needs that.
fn share_out_each(unit: &Unit, body: &mut Stmt, members: &[Plain]) {
    let mut since_barrier = 0;
    for (at, (inner, plain)) in body.statements_mut().iter_mut().zip(members).enumerate() {
        since_barrier += 1;
        let goes_on = members.get(at + 1).is_none_or(|next| next.independent_of_previous >= since_barrier);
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
            build::list(stmts).kind
        });
    }
}
