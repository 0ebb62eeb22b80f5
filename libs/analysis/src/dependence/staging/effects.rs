//! The side effects that a staged loop can keep in order, and the calls among them that wait for their turn.

use super::head::Head;
use super::iteration::{Deed, Iteration};
use super::streams;
use crate::dependence::context::Context;
use crate::dependence::{effects, error_paths};
use crate::library::Effect;
use crate::symbolic::Event;
use ctree::facts::{Assistance, Cause, EffectKind, WaitingCall};

/// These share the library's state with each other at most.
const GENERATORS: [&str; 8] =
    ["rand", "srand", "random", "srandom", "drand48", "lrand48", "mrand48", "strtok"];
/// These give the same on any thread, one call at a time.
const QUERIES: [&str; 6] = ["getenv", "strerror", "ctime", "asctime", "localtime", "gmtime"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// The head may draw ahead, if it makes all the draws.
    Draw,
    /// And read ahead, if it does all the reading.
    Input,
    /// Output and all else that the tail must do.
    Output,
    /// It ends the program, or prepares for that. The call waits for its turn.
    Fatal,
}

/// `None` if some thread could not stand in for the program's own.
pub fn check(cx: &Context) -> Option<()> {
    let found = effects::find(cx, true);
    let can_keep =
        |cause: &Cause| matches!(cause, Cause::Effect { kind: EffectKind::Exit | EffectKind::Errno });
    // The program's own thread may hold a stream's lock.
    let may_block = !cx.trace.io_calls.is_empty() && streams::is_called(cx, "flockfile");
    (!may_block
        && !streams::may_be_memory(cx)
        && found.thread_locals.is_empty()
        && found.obstacles.iter().all(|it| can_keep(&it.cause)))
    .then_some(())
}

pub fn is_generator(name: &str) -> bool {
    GENERATORS.contains(&name)
}

/// `None` for one that no stage can take.
pub fn classify(cx: &Context, event: &Event) -> Option<Class> {
    let name = event.side_effect.name;
    let effect = cx.whole.library.get(name).and_then(|it| it.effect);
    let class = match (event.side_effect.kind, effect) {
        _ if event.is_sample || cx.whole.draws_from_array(name) => return None,
        (EffectKind::Exit, Some(Effect::Exit)) if !name.contains("longjmp") => return Some(Class::Fatal),
        (EffectKind::Io, _) if streams::reads(name) => Class::Input,
        (EffectKind::Io, Some(Effect::Clock)) | (EffectKind::Errno, _) => Class::Output,
        (EffectKind::Io, _) if streams::is_standard(name) => Class::Output,
        (EffectKind::State, _) if is_generator(name) => Class::Draw,
        (EffectKind::State, _) if QUERIES.contains(&name) => Class::Output,
        _ => return None,
    };
    Some(if class == Class::Output && is_last_word(cx, event) { Class::Fatal } else { class })
}

/// Whether it is a call of output just before an exit, or a part of such a call.
fn is_last_word(cx: &Context, event: &Event) -> bool {
    let exits = |it: &Event| it.side_effect.kind == EffectKind::Exit && it.path == event.path;
    let prints =
        |it: &Event| it.side_effect.kind == EffectKind::Io && error_paths::callee_of(cx.whole, it).is_some();
    let scenes = &cx.trace.scenes;
    let holds_it = |it: &Event| {
        let around = it.moment.scene.zip(event.moment.scene);
        prints(it) && around.is_some_and(|(call, own)| (call..scenes[call].end).contains(&own))
    };
    cx.trace.events.iter().any(exits)
        && (prints(event) || event.side_effect.kind != EffectKind::Io && cx.trace.events.iter().any(holds_it))
}

/// The calls that end the program, with what they print first, and the head's own output. `None` if one cannot wait.
pub fn waiting_calls(cx: &Context, iteration: &Iteration, head: &Head) -> Option<Option<Assistance>> {
    let mut assistance = Assistance::default();
    for (at, action) in iteration.actions.iter().enumerate() {
        let Deed::Effect(event, class) = action.deed else { continue };
        let waits = class == Class::Fatal || class == Class::Output && head.has(at);
        let effect = &event.side_effect;
        if !waits || class == Class::Fatal && !matches!(effect.kind, EffectKind::Io | EffectKind::Exit) {
            continue;
        }
        if effect.kind == EffectKind::Exit && !error_paths::may_exit(cx, event) {
            return None;
        }
        let owner = effect.chain.last().copied().unwrap_or(cx.scope.function());
        assistance.waiting_calls.push(WaitingCall {
            function: cx.whole.objects.body(owner)?.name(),
            callee: error_paths::callee_of(cx.whole, event)?.to_owned(),
        });
        assistance.may_exit |=
            effect.kind == EffectKind::Exit && !error_paths::is_out_of_memory(cx.terms, event.path);
    }
    assistance.waiting_calls.sort();
    assistance.waiting_calls.dedup();
    Some((!assistance.waiting_calls.is_empty()).then_some(assistance))
}
