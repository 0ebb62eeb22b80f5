//! Side effects that fix the order of the iterations: early exits, I/O and other state, `errno`, and
//! variables that each thread has for itself. Dependences through ordinary memory are tested elsewhere.

use super::context::Context;
use super::express::Expresser;
use super::guard::Guard;
use super::live_out::is_address_seen;
use super::obstacles::{self, MOST_OBSTACLES};
use super::{advice, error_paths, provisos};
use crate::shape::early_exit;
use crate::symbolic::{Access, AtomId, CondId, Event};
use crate::whole::{Location, ObjectId, SideEffect};
use ctree::facts::{EffectKind, Obstacle};
use ctree::{Node, StmtKind, Storage, SymbolId};
use std::collections::{BTreeMap, BTreeSet};

pub struct SideEffects {
    pub obstacles: Vec<Obstacle>,
    /// The thread-local variables whose values the other threads need.
    pub thread_locals: Vec<SymbolId>,
}

/// Each thread-local variable that is accessed, with its name if every thread can start from a copy.
type ThreadLocals = BTreeMap<ObjectId, Option<SymbolId>>;

/// With `have_turns`, the trace's own are left to [`error_paths`].
pub fn find<'p>(cx: &Context<'_, 'p>, have_turns: bool) -> SideEffects {
    let mut seen = BTreeSet::new();
    let mut is_new = |effect: &SideEffect<'p>| seen.insert((effect.kind, effect.name));
    let mut found = Vec::from_iter(exit(cx));
    found.extend(traced(cx, have_turns).filter(|effect| is_new(effect)).take(MOST_OBSTACLES).cloned());

    let thread_locals = thread_locals(cx);
    let of_variables = cx.trace.accesses.iter().filter_map(|access| of_variable(cx, access, &thread_locals));
    let others = use_of_errno(cx, have_turns).into_iter().chain(of_variables).chain(leaked_thread_locals(cx));
    found.extend(others.filter(|effect| is_new(effect)));

    let copied_in = BTreeSet::from_iter(thread_locals.into_values().flatten());
    SideEffects {
        obstacles: found.iter().map(|effect| describe(cx, effect)).collect(),
        thread_locals: copied_in.into_iter().collect(),
    }
}

/// Of several calls of one function, it shows one that is no error path.
fn describe(cx: &Context, effect: &SideEffect) -> Obstacle {
    let is_alike = |it: &&Event| (it.side_effect.kind, it.side_effect.name) == (effect.kind, effect.name);
    let usual = cx.trace.events.iter().filter(is_alike).find(|it| !error_paths::is_error_path(cx, it));
    let effect = usual.map_or(effect, |it| &it.side_effect);
    Obstacle {
        advice: advice::on_effect(cx, effect).unwrap_or_default(),
        ..obstacles::side_effect(cx, effect)
    }
}

/// Puts the conditions that the trace took as given into the guard. Returns the effects that stay.
pub fn rule_out(cx: &mut Context, guard: &mut Guard, ruled_out: &[(CondId, SideEffect)]) -> Vec<Obstacle> {
    let mut left = Vec::new();
    for (cond, effect) in ruled_out {
        let obstacle = obstacles::side_effect(cx, effect);
        match guard.require(cx, *cond).and_then(|()| Expresser::on_entry(cx).express_cond(*cond)) {
            Some(test) => {
                let words = provisos::comparison(cx.site.unit, &test);
                guard.record(
                    obstacle,
                    words.unwrap_or_else(|| format!("it does not get to `{}`", effect.name)),
                );
            }
            None => left.push(obstacle),
        }
    }
    left
}

fn exit<'p>(cx: &Context<'_, 'p>) -> Option<SideEffect<'p>> {
    let exit = early_exit(cx.site.looped)?;
    let name = match exit.kind {
        StmtKind::Break => "break",
        StmtKind::Return(_) => "return",
        _ => "goto",
    };
    Some(SideEffect::new(EffectKind::Exit, name, Location::of(cx.site.unit_index, Node::Stmt(exit))))
}

/// Those of the trace, and the program's use of the floating-point environment if the loop can feel it.
fn traced<'a, 'p>(cx: &Context<'a, 'p>, have_turns: bool) -> impl Iterator<Item = &'a SideEffect<'p>> {
    let environment = if cx.trace.uses_floats || cx.trace.sets_errno {
        cx.whole.summaries.floating_environment.as_ref()
    } else {
        None
    };
    cx.trace.events.iter().filter(move |_| !have_turns).map(|event| &event.side_effect).chain(environment)
}

fn at_access<'p>(kind: EffectKind, name: &'p str, access: &Access<'p>) -> SideEffect<'p> {
    SideEffect { kind, name, location: access.location, chain: access.chain.to_vec() }
}

fn use_of_errno<'p>(cx: &Context<'_, 'p>, have_turns: bool) -> Option<SideEffect<'p>> {
    if !cx.trace.sets_errno {
        return None;
    }
    let reaches_errno = |access: &&Access| {
        cx.whole.pointers.may_reach(&access.region.targets, ObjectId::ERRNO)
            && !(have_turns && !access.is_write && error_paths::is_out_of_memory(cx.terms, access.path))
    };
    Some(at_access(EffectKind::Errno, "errno", cx.trace.accesses.iter().find(reaches_errno)?))
}

fn is_thread_local(cx: &Context, object: ObjectId) -> bool {
    cx.whole.objects[object].storage() == Some(Storage::Thread)
}

fn thread_locals(cx: &Context) -> ThreadLocals {
    let mut found = ThreadLocals::new();
    for base in cx.trace.accesses.iter().filter_map(|access| access.base) {
        if let Some(object) = cx.terms.object_at(base)
            && is_thread_local(cx, object)
        {
            found.entry(object).or_insert_with(|| name_to_copy_in(cx, object, base));
        }
    }
    found
}

fn name_to_copy_in(cx: &Context, object: ObjectId, base: AtomId) -> Option<SymbolId> {
    let symbol = cx.scope.visible(object)?;
    // A write through a pointer would reach the first thread's variable, and not the copies.
    let may_write = |it: &Access| it.is_write && cx.whole.pointers.may_reach(&it.region.targets, object);
    let can_be_copied = !cx.trace.accesses.iter().any(may_write)
        && !is_address_seen(cx, base)
        && cx.size_of_variable(object).is_some();
    can_be_copied.then_some(symbol)
}

/// An access to a variable that is not the same object in every thread, or that the linker may rebind.
fn of_variable<'p>(
    cx: &Context<'_, 'p>,
    access: &Access<'p>,
    thread_locals: &ThreadLocals,
) -> Option<SideEffect<'p>> {
    let object = cx.object_of(access)?;
    let kind = match thread_locals.get(&object) {
        Some(Some(_)) if !access.is_write => return None,
        Some(_) => EffectKind::ThreadLocal,
        None if cx.whole.objects[object].irregular => EffectKind::Unknown,
        None => return None,
    };
    Some(at_access(kind, cx.whole.objects.name(object), access))
}

fn leaked_thread_locals<'p>(cx: &Context<'_, 'p>) -> impl Iterator<Item = SideEffect<'p>> {
    let location = Location::of(cx.site.unit_index, Node::Stmt(cx.site.stmt));
    let leaked = cx.trace.leaks.iter().filter_map(|(pointer, _)| cx.terms.object_at(*pointer));
    leaked
        .filter(|object| is_thread_local(cx, *object))
        .map(move |object| SideEffect::new(EffectKind::ThreadLocal, cx.whole.objects.name(object), location))
}
