//! Searches: loops that the middle may leave. The iterations after the one that does would not have run, so they may
//! meet any data at all. They are stopped wherever they are, and must have changed nothing by then.

use super::effects::Class;
use super::graph::Graph;
use super::head::Head;
use super::iteration::{Iteration, library_call};
use super::tail::Tail;
use crate::dependence::context::Context;
use crate::dependence::roles::is_inside_its_variable;
use crate::symbolic::Access;
use ctree::facts::Subject;
use ctree::syntax::{declared_in, has_loop};
use ctree::{Expr, ExprKind, Node};

pub fn leaves_no_trace(cx: &Context, iteration: &Iteration, graph: &Graph, head: &Head, tail: &Tail) -> bool {
    let summaries = &cx.whole.summaries;
    let has_default_signals =
        !summaries.handles_signals && !summaries.starts_threads && !cx.whole.pointers.is_open;
    let is_harmless = |at: usize| {
        let Some(access) = iteration.actions[at].access() else { return true };
        tail.members[at] || !access.is_write && access.summarises.is_none() || stays_in_bounds(cx, access)
    };
    // A thread that is stopped must hold no lock, of a stream's or of the allocator's.
    let reads =
        iteration.numbers().any(|it| head.has(it) && iteration.actions[it].class() == Some(Class::Input));
    let may_hang_in_head = || {
        let calls_out = |it: &crate::symbolic::Scene| matches!(it.node, Node::Stmt(_)) && has_loop(it.node);
        (0..iteration.scenes.len())
            .any(|it| calls_out(&iteration.scenes[it]) && iteration.within(it).all(|it| head.has(it)))
    };
    has_default_signals
        && graph.copies.iter().all(|it| matches!(it.copy.subject, Subject::Named { .. }))
        && iteration.numbers().all(is_harmless)
        && !(reads && may_hang_in_head())
        && !allocates_out_of_turn(cx, iteration, tail)
}

pub fn stays_in_bounds(cx: &Context, access: &Access) -> bool {
    if let Some(function) = access.summarises {
        return !access.is_write && !has_local_array(cx, function);
    }
    let Some(size) = access.base.and_then(|it| cx.size_at(it)) else { return false };
    let bytes = access.offset.as_constant().zip(access.size.as_ref().and_then(|it| it.as_constant()));
    let is_uncast = || argument_of(access).is_some_and(|it| !matches!(it.bare().kind, ExprKind::Cast { .. }));
    let fits = |(start, length): (i128, i128)| start >= 0 && start + length <= i128::from(size);
    match bytes {
        Some(bytes) => fits(bytes),
        None if access.size.is_some() => is_inside_its_variable(cx, access),
        None => library_call(cx, access).filter(|it| it.ends_with("scanf")).is_some_and(|function| {
            access.base.is_some_and(|it| cx.is_scalar_variable(it)) && is_uncast()
                || access.offset.as_constant().zip(scanned_bytes(access, function)).is_some_and(fits)
        }),
    }
}

/// The one through which the library makes an access.
pub fn argument_of<'p>(access: &Access<'p>) -> Option<&'p Expr> {
    let ExprKind::Call { arguments, .. } = &access.location.expr?.kind else { return None };
    arguments.get(access.argument?)
}

/// The most that `scanf` or one of its kind stores through an argument, if that is text with a width.
fn scanned_bytes(access: &Access, function: &str) -> Option<i128> {
    let ExprKind::Call { arguments, .. } = &access.location.expr?.kind else { return None };
    let at = usize::from(function != "scanf");
    let ExprKind::String(format) = &arguments.get(at)?.bare().kind else { return None };
    let mut widths = Vec::new();
    let mut rest = format.as_str();
    while let Some((_, conversion)) = rest.split_once('%') {
        let kind = conversion.trim_start_matches(|it: char| it == '*' || it.is_ascii_digit());
        let width = conversion[..conversion.len() - kind.len()].parse::<i128>().ok().filter(|it| *it > 0);
        rest = match kind.strip_prefix('[') {
            // A set's first member may be `]`.
            Some(set) => set.strip_prefix('^').unwrap_or(set).get(1..)?.split_once(']')?.1,
            None => kind.get(1..).filter(|_| kind.starts_with(|it: char| it == '%' || it.is_alphabetic()))?,
        };
        if !conversion.starts_with(['*', '%']) {
            widths.push(width.filter(|_| kind.starts_with(['s', '['])));
        }
    }
    Some(widths.get(access.argument?.checked_sub(at + 1)?).copied()?? + 1)
}

/// A summary does not say what a function does to its own variables.
fn has_local_array(cx: &Context, function: crate::whole::ObjectId) -> bool {
    cx.whole.summaries.reached_from([function]).into_iter().filter_map(|it| cx.whole.objects.body(it)).any(
        |it| {
            let unit = &cx.whole.program.units[it.unit];
            declared_in(Node::Stmt(&it.function.body))
                .iter()
                .any(|it| !unit.types.is_scalar(unit.symbols[*it].ty))
        },
    )
}

fn allocates_out_of_turn(cx: &Context, iteration: &Iteration, tail: &Tail) -> bool {
    let followed = Vec::from_iter(iteration.scenes.iter().filter_map(|it| it.function));
    let is_unsafe_summary = |it: &crate::whole::ObjectId| {
        !followed.contains(it)
            && (!cx.whole.summaries.of(*it).memory_calls.is_empty() || has_local_array(cx, *it))
    };
    let allocates = |at: usize| {
        let scene = &iteration.scenes[at];
        let Node::Expr(ctree::Expr { kind: ExprKind::Call { callee, .. }, .. }) = scene.node else {
            return false;
        };
        let Some(symbol) = ctree::syntax::direct_callee(&cx.whole.program.units[scene.unit], callee) else {
            return true;
        };
        let known = cx.whole.known_function(cx.whole.objects.of(scene.unit, symbol));
        known.is_some_and(|it| it.manages_memory || it.calls.is_some() && !it.writes.is_empty())
            && !iteration
                .within(at)
                .any(|it| tail.members[it] && iteration.actions[it].moment.scene == Some(at))
    };
    cx.trace.callees.iter().any(is_unsafe_summary) || (0..iteration.scenes.len()).any(allocates)
}
