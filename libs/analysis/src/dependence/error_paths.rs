//! Error paths: output and exits that an iteration takes only on some condition.
//!
//! The prover may show that one is never taken, or an inspector that this entry does not take it. Otherwise its
//! calls wait until all earlier iterations are done, which keeps the order of all that can be seen from outside.

use super::context::Context;
use super::guard::Guard;
use super::{inspector, null_tests, obstacles};
use crate::library::Effect;
use crate::prove::{Meeting, Order, Span};
use crate::symbolic::{Atom, Event, PathId, Terms, Trace};
use crate::whole::Whole;
use ctree::facts::{Assistance, EffectKind, Obstacle, WaitingCall};
use ctree::syntax::is_zero;
use ctree::{Expr, ExprKind};

/// An iteration with this many operations can afford to have a condition on its data inspected.
const HEAVY_ITERATION: f64 = 400.0;

/// Whether some choice on the path is that an allocation has failed.
pub fn is_out_of_memory(terms: &Terms, path: PathId) -> bool {
    terms.prefixes(path).any(|it| terms.follows_failed_allocation(it))
}

/// The same for a side effect, which may lie in a callee that was not followed.
fn is_after_failure(whole: &Whole, terms: &Terms, event: &Event) -> bool {
    is_out_of_memory(terms, event.path)
        || event.is_summarised && null_tests::follows_failed_allocation(whole, &event.side_effect)
}

/// Whether the side effect is of a kind that can wait for its turn.
pub fn can_wait(whole: &Whole, terms: &Terms, trace: &Trace, event: &Event) -> bool {
    is_of_waiting_kind(whole, terms, event, trace.always_prints)
}

/// Whether the side effect would not block a loop that had no other obstacle.
pub fn is_error_path(cx: &Context, event: &Event) -> bool {
    let is_exit = |it: &Event| it.side_effect.kind == EffectKind::Exit;
    let is_fatal = cx.trace.events.iter().any(|it| it.path == event.path && is_exit(it));
    is_of_waiting_kind(cx.whole, cx.terms, event, cx.trace.always_prints && !is_fatal)
        && (!is_exit(event) || may_exit(cx, event))
}

fn is_of_waiting_kind(whole: &Whole, terms: &Terms, event: &Event, is_routine: bool) -> bool {
    let effect = &event.side_effect;
    let known = whole.library.get(effect.name);
    // The allocator has just set this thread's `errno`.
    let has_own_errno = is_after_failure(whole, terms, event);
    let can_wait = match (effect.kind, known.and_then(|it| it.effect)) {
        (EffectKind::Io, Some(Effect::Io)) => has_own_errno || known.is_some_and(|it| !it.reads_errno),
        (EffectKind::Exit, Some(Effect::Exit)) => !effect.name.contains("longjmp"),
        (EffectKind::Errno, _) => return has_own_errno,
        (EffectKind::State, _) => return has_own_errno && effect.name == "strerror",
        _ => false,
    };
    can_wait && !event.is_sample && !is_routine && callee_of(whole, event).is_some()
}

/// The name by which the call is written, if a macro of that name would take it.
pub fn callee_of<'p>(whole: &Whole<'p>, event: &Event) -> Option<&'p str> {
    let location = event.side_effect.location;
    let ExprKind::Call { callee, .. } = &location.expr?.kind else { return None };
    let function = if let ExprKind::Convert(inner) = &callee.kind { inner } else { callee };
    let ExprKind::Name(symbol) = &function.kind else { return None };
    let name = &whole.program.units[location.unit].symbols[*symbol].name;
    (crate::library::plain_name(name) == event.side_effect.name).then_some(name)
}

/// Deals with all the trace's side effects, each of which can wait. Returns those that still block the loop.
pub fn arrange(cx: &mut Context, guard: &mut Guard, assistance: &mut Assistance) -> Vec<Obstacle> {
    let mut avoided: Vec<PathId> = Vec::new();
    for event in cx.trace.events.iter().filter(|it| needs_turn(it)) {
        if !avoided.contains(&event.path) && is_avoided(cx, guard, event) {
            avoided.push(event.path);
        }
    }
    let mut blockers = Vec::new();
    for event in cx.trace.events.iter().filter(|it| !avoided.contains(&it.path) && needs_turn(it)) {
        let obstacle = obstacles::side_effect(cx, &event.side_effect);
        let owner = event.side_effect.chain.last().copied().unwrap_or(cx.scope.function());
        let definition = cx
            .whole
            .objects
            .body(owner)
            .filter(|_| event.side_effect.kind != EffectKind::Exit || may_exit(cx, event));
        let Some((definition, callee)) = definition.zip(callee_of(cx.whole, event)) else {
            blockers.push(obstacle);
            continue;
        };
        assistance.waiting_calls.push(WaitingCall { function: definition.name(), callee: callee.to_owned() });
        assistance.may_exit |=
            event.side_effect.kind == EffectKind::Exit && !is_after_failure(cx.whole, cx.terms, event);
        guard.record(obstacle, "its error paths wait for the iterations before them".to_owned());
    }
    assistance.waiting_calls.sort();
    assistance.waiting_calls.dedup();
    blockers
}

/// Reading the cause of a failed allocation needs no turn.
fn needs_turn(event: &Event) -> bool {
    matches!(event.side_effect.kind, EffectKind::Io | EffectKind::Exit)
}

/// Whether the path is never taken, or not once the guard has passed.
fn is_avoided(cx: &mut Context, guard: &mut Guard, event: &Event) -> bool {
    let anywhere = Span { offset: 0.into(), size: None, path: event.path };
    if !cx.may_meet(&Meeting { first: anywhere.clone(), second: anywhere, slots: Vec::new() }, Order::Anytime)
    {
        return true;
    }
    // An inspector could only show that the callee is never called.
    if event.is_summarised && (cx.is_unconditional(event.path) || may_exit(cx, event)) {
        return false;
    }
    let exits = |it: &Event| it.path == event.path && it.side_effect.kind == EffectKind::Exit;
    let conds = cx.terms.conditions(event.path);
    let atoms = cx.terms.closure(conds.into_iter().flat_map(|it| cx.terms.atoms_of(it)));
    let reads_data = atoms
        .iter()
        .any(|it| cx.terms[*it].scope.is_some() && matches!(cx.terms[*it].atom, Atom::Load { .. }));
    // Such a test may be all that keeps the later iterations inside their arrays.
    let is_worthwhile = cx
        .trace
        .events
        .iter()
        .filter(|it| exits(it))
        .any(|exit| !reads_data || cx.trace.total_work >= HEAVY_ITERATION || !may_exit(cx, exit));
    if !is_worthwhile || inspector::require_never(cx, guard, event.path).is_none() {
        return false;
    }
    guard.record(
        obstacles::side_effect(cx, &event.side_effect),
        "no iteration takes an error path".to_owned(),
    );
    true
}

/// Whether the program may end while later iterations are under way. Nothing must be left that could see those.
pub fn may_exit(cx: &Context, event: &Event) -> bool {
    let summaries = &cx.whole.summaries;
    // With a status of 0 it ends a search, which the loop's bound may be far beyond.
    let is_success = matches!(event.side_effect.location.expr, Some(Expr { kind: ExprKind::Call { arguments, .. }, .. }) if matches!(&arguments[..], [status] if is_zero(status)));
    let has_default_signals =
        !summaries.handles_signals && !summaries.starts_threads && !cx.whole.pointers.is_open;
    !summaries.has_exit_handlers
        && (is_out_of_memory(cx.terms, event.path) || has_default_signals && !is_success)
}
