//! Says what is in a loop's way, where, and what would free it.

use super::context::Context;
use super::guard::Guard;
use super::testing::Dependence;
use crate::symbolic::Access;
use crate::whole::{Location, ObjectId, SideEffect, Targets};
use ctree::facts::{Cause, DependenceKind, EffectKind, Obstacle, Witness};
use ctree::{Node, print, syntax};

/// Of side effects, and again of dependences.
pub const MOST_OBSTACLES: usize = 12;
const LONGEST_QUOTE: usize = 60;

/// How the guard rules a dependence out.
pub enum Remedy {
    Overlap,
    Sizes(String),
    Inspection,
    Replay,
    Inheritance,
    Blank,
    SameValue,
}

pub fn form(cx: &Context, what: impl Into<String>, at: Node, advice: &str) -> Obstacle {
    Obstacle {
        cause: Cause::Form { what: what.into() },
        subject: String::new(),
        witnesses: vec![witness(cx, Location::of(cx.site.unit_index, at), &[])],
        guarded: false,
        advice: advice.to_owned(),
    }
}

pub fn first_use(cx: &Context, location: Location, chain: &[ObjectId]) -> Obstacle {
    let cause = Cause::Form { what: "something is set up on its first use".to_owned() };
    let advice = "set it up before the loop".to_owned();
    Obstacle {
        cause,
        subject: String::new(),
        witnesses: vec![witness(cx, location, chain)],
        guarded: false,
        advice,
    }
}

pub fn side_effect(cx: &Context, effect: &SideEffect) -> Obstacle {
    let name = effect.name;
    let advice = match effect.kind {
        EffectKind::Io => {
            "store the values in the loop, and read or print them in a loop of their own".to_owned()
        }
        EffectKind::State => format!("call `{name}` in a loop of its own beforehand, and store the results"),
        EffectKind::Exit => {
            "record the first iteration that would leave, and act on that after the loop".to_owned()
        }
        EffectKind::Errno => "test the results instead, or look at `errno` after the loop".to_owned(),
        EffectKind::Volatile | EffectKind::ThreadLocal => {
            format!("work on a local copy of `{name}`, and store it after the loop")
        }
        EffectKind::FloatingEnvironment => {
            "do without changing or testing the floating-point environment".to_owned()
        }
        EffectKind::OpenMp => {
            "remove the inner directives if this loop should be the parallel one".to_owned()
        }
        EffectKind::Unknown if name.contains(' ') => "move that out of the loop".to_owned(),
        EffectKind::Unknown => {
            format!("analyse the file that defines `{name}` too, or describe it with --effects")
        }
    };
    Obstacle {
        cause: Cause::Effect { kind: effect.kind },
        subject: name.to_owned(),
        witnesses: vec![witness(cx, effect.location, &effect.chain)],
        guarded: false,
        advice,
    }
}

/// It asks the prover for the distance.
pub fn dependence(cx: &Context, dependence: &Dependence) -> Obstacle {
    let certain = dependence.is_certain(cx);
    describe(cx, dependence, certain, dependence.distance(cx))
}

/// Tells the guard that it has ruled a dependence out.
pub fn record_guarded(cx: &Context, guard: &mut Guard, dependence: &Dependence, remedy: Remedy) {
    let mut obstacle = describe(cx, dependence, false, None);
    let subject = &obstacle.subject;
    let (proviso, advice) = match remedy {
        Remedy::Overlap => match other_subject(cx, dependence, subject) {
            Some(other) => (format!("`{subject}` does not overlap `{other}`"), obstacle.advice.clone()),
            None => (
                format!("the arrays in `{subject}` do not overlap"),
                "copy them into `restrict` parameters of a function that holds the loop".to_owned(),
            ),
        },
        Remedy::Sizes(test) => (
            format!("`{test}`"),
            "write the bounds and subscripts with the same variables, so that the relation can be proved"
                .to_owned(),
        ),
        Remedy::Replay => (
            format!("each thread works out again the `{subject}` that it starts from"),
            format!("set `{subject}` at the start of each iteration"),
        ),
        Remedy::Inheritance => (
            format!("each thread assigns `{subject}` before it reads it, or else waits for it"),
            format!("assign `{subject}` on every path before it is read"),
        ),
        Remedy::Blank => (
            format!("`{subject}` starts as blank as each iteration leaves it"),
            format!("declare `{subject}` inside the loop"),
        ),
        Remedy::SameValue => (
            format!("the stores of one value to `{subject}` are atomic"),
            format!("let only one iteration write each element of `{subject}`"),
        ),
        Remedy::Inspection => (
            format!("the iterations touch distinct parts of `{subject}`"),
            format!("subscript `{subject}` with the loop's index, and read through the index array instead"),
        ),
    };
    obstacle.advice = advice;
    guard.record(obstacle, proviso);
}

fn describe(cx: &Context, dependence: &Dependence, certain: bool, distance: Option<u64>) -> Obstacle {
    let [source, sink] = dependence.ends(cx);
    let subject = match shared_variable(cx, source, sink) {
        Some(object) => cx.whole.objects.name(object).to_owned(),
        None if sink.is_write && !source.is_write || source.summarises.is_some() => subject_of(cx, sink),
        None => subject_of(cx, source),
    };
    Obstacle {
        cause: Cause::Dependence { kind: dependence.kind(cx), certain, distance },
        advice: advice(cx, dependence, &subject, certain),
        subject,
        witnesses: vec![witness_of(cx, source, sink), witness_of(cx, sink, source)],
        guarded: false,
    }
}

/// What the user could change so that a dependence goes away.
fn advice(cx: &Context, dependence: &Dependence, subject: &str, is_certain: bool) -> String {
    let [source, sink] = dependence.ends(cx);
    let is_named_in_callee = cx.object_of(source).is_some_and(|it| cx.trace.named_in_callees.contains(&it));
    if source.summarises.is_some() || !source.chain.is_empty() && is_named_in_callee {
        return format!(
            "keep `{subject}` out of the callee: pass each iteration its own, and combine them after the loop"
        );
    }
    if dependence.meeting.is_none() {
        return advice_on_aliasing(subject, other_subject(cx, dependence, subject));
    }
    let is_one_place = dependence.is_in_scalar_variable(cx)
        || source.offset == sink.offset && cx.terms.scope(&source.offset).is_none();
    match dependence.kind(cx) {
        DependenceKind::Flow if is_one_place && is_certain => {
            format!(
                "compute `{subject}` from the loop's index alone, or only add to it and use it after the loop"
            )
        }
        DependenceKind::Flow if is_one_place => {
            format!(
                "assign `{subject}` on every path before it is read, or use its value only after the loop"
            )
        }
        DependenceKind::Output if is_one_place => {
            format!("declare `{subject}` inside the loop if nothing needs it afterwards")
        }
        _ if !is_certain => format!(
            "compute the subscripts of `{subject}` before the loop, into an array that it does not write, \
             so that they can be inspected"
        ),
        DependenceKind::Flow => format!(
            "if the old values of `{subject}` will do, read them from a copy; otherwise this is a \
             recurrence, and another loop must be the parallel one"
        ),
        DependenceKind::Anti => {
            format!(
                "read `{subject}` from a copy made before the loop, or write the results to another array"
            )
        }
        DependenceKind::Output => format!(
            "let only one iteration write each element of `{subject}`, or declare it inside the loop if \
             it is scratch space"
        ),
    }
}

fn advice_on_aliasing(subject: &str, other: Option<String>) -> String {
    match other {
        Some(other) => format!(
            "if `{subject}` and `{other}` never overlap, pass them as `restrict` parameters, or analyse \
             their callers too"
        ),
        None => format!(
            "give each iteration its own part of `{subject}`, reached by subscripts from a pointer that \
             the loop does not change"
        ),
    }
}

/// The name by which the user knows what an access touches.
pub fn subject_of(cx: &Context, access: &Access) -> String {
    if let Some(variable) = access.base.and_then(|base| cx.root_variable(base)) {
        return cx.whole.objects.name(variable).to_owned();
    }
    let symbols = &cx.whole.program.units[access.location.unit].symbols;
    let mut first_variable = None;
    if let Some(expr) = access.location.expr {
        syntax::walk_exprs(Node::Expr(expr), &mut |part| {
            if first_variable.is_none() {
                first_variable = part.as_name().filter(|symbol| symbols[*symbol].storage().is_some());
            }
        });
    }
    first_variable.map_or("memory", |symbol| &symbols[symbol].name).to_owned()
}

fn other_subject(cx: &Context, dependence: &Dependence, subject: &str) -> Option<String> {
    dependence.ends(cx).into_iter().map(|access| subject_of(cx, access)).find(|name| name != subject)
}

/// If one of the accesses stands for a summary, a variable that both may touch.
fn shared_variable(cx: &Context, first: &Access, second: &Access) -> Option<ObjectId> {
    if first.summarises.is_none() && second.summarises.is_none() {
        return None;
    }
    first.region.targets.iter().find(|&object| {
        second.region.targets.contains(object)
            && cx.whole.objects[object].storage().is_some()
            && !cx.lives_in_one_iteration(object)
    })
}

/// For a summary, the access in the callee that stands behind it.
fn witness_of(cx: &Context, access: &Access, other: &Access) -> Witness {
    if let Some(function) = access.summarises {
        let wanted =
            shared_variable(cx, access, other).map_or_else(|| other.region.targets.clone(), Targets::one);
        let meets = |targets: &Targets| cx.whole.pointers.may_meet(targets, &wanted);
        if let Some((location, chain)) = cx.whole.summaries.access_in(function, access.is_write, meets) {
            return witness(cx, location, &[&access.chain[..], &chain].concat());
        }
    }
    witness(cx, access.location, &access.chain)
}

fn witness(cx: &Context, location: Location, chain: &[ObjectId]) -> Witness {
    let unit = &cx.whole.program.units[location.unit];
    let mut text = location.expr.map(|expr| print::expr_as_written(unit, expr)).unwrap_or_default();
    if let Some((cut, _)) = text.char_indices().nth(LONGEST_QUOTE) {
        text.replace_range(cut.., "...");
    }
    let seen = chain.iter().filter(|function| **function != ObjectId::UNKNOWN);
    let calls = seen.map(|function| cx.whole.objects.name(*function).to_owned()).collect();
    Witness { place: unit.place_of(location.origin), text, calls }
}
