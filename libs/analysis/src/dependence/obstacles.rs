//! Says what is in a loop's way, and where.

use super::context::Context;
use super::express::Expresser;
use super::guard::Guard;
use super::provisos::{self, Proviso};
use super::testing::Dependence;
use super::{Mode, advice};
use crate::prove::Span;
use crate::symbolic::{Access, Atom, Poly};
use crate::whole::{Location, ObjectId, SideEffect, Targets};
use ctree::facts::{Cause, Obstacle, Witness};
use ctree::{Expr, Node, print, syntax};

/// Of side effects, and again of dependences.
pub const MOST_OBSTACLES: usize = 12;
const LONGEST_QUOTE: usize = 60;

/// How the guard rules a dependence out.
pub enum Remedy {
    Overlap,
    Sizes,
    Inspection,
    Replay,
    Inheritance,
    Blank,
    SameValue,
}

pub fn form(cx: &Context, what: impl Into<String>, at: Node) -> Obstacle {
    form_at(cx, what.into(), Location::of(cx.site.unit_index, at), &[])
}

pub fn first_use(cx: &Context, location: Location, chain: &[ObjectId]) -> Obstacle {
    form_at(cx, "something is set up on its first use".to_owned(), location, chain)
}

fn form_at(cx: &Context, what: String, location: Location, chain: &[ObjectId]) -> Obstacle {
    Obstacle {
        cause: Cause::Form { what },
        subject: String::new(),
        witnesses: vec![witness(cx, location, chain)],
        guarded: false,
        advice: String::new(),
    }
}

pub fn side_effect(cx: &Context, effect: &SideEffect) -> Obstacle {
    Obstacle {
        cause: Cause::Effect { kind: effect.kind },
        subject: effect.name.to_owned(),
        witnesses: vec![witness(cx, effect.location, &effect.chain)],
        guarded: false,
        advice: String::new(),
    }
}

/// It asks the prover for the distance.
pub fn dependence(cx: &Context, dependence: &Dependence, mode: Mode) -> Obstacle {
    let certain = dependence.is_certain(cx);
    let mut obstacle = describe(cx, dependence, certain, dependence.distance(cx));
    // A race is held against the clauses of a directive, which list whole variables.
    if mode == Mode::ProvedOnly {
        obstacle.subject = subject(cx, dependence, subject_of);
    }
    obstacle
}

/// Tells the guard that it has ruled a dependence out.
pub fn record_guarded(cx: &Context, guard: &mut Guard, dependence: &Dependence, remedy: Remedy) {
    let mut obstacle = describe(cx, dependence, false, None);
    let subject = &obstacle.subject;
    let proviso = match remedy {
        Remedy::Overlap => {
            obstacle.advice = advice::on_overlap(cx, dependence).unwrap_or_default();
            Proviso::Apart(dependence.ends(cx).map(|access| array_of(cx, access)))
        }
        Remedy::Sizes => Proviso::Sizes(subject.clone()),
        Remedy::Replay => {
            Proviso::Other(format!("each thread works out again the `{subject}` that it starts from"))
        }
        Remedy::Inheritance => Proviso::Other(format!(
            "each thread assigns `{subject}` before it reads it, or else waits for it"
        )),
        Remedy::Blank => Proviso::Other(format!("`{subject}` starts as blank as each iteration leaves it")),
        Remedy::SameValue => Proviso::Other(format!("the stores of one value to `{subject}` are atomic")),
        Remedy::Inspection => Proviso::Other(format!("the iterations touch distinct parts of `{subject}`")),
    };
    guard.record_proviso(obstacle, proviso);
}

fn describe(cx: &Context, dependence: &Dependence, certain: bool, distance: Option<u64>) -> Obstacle {
    let [source, sink] = nearest_ends(cx, dependence).unwrap_or(dependence.ends(cx));
    Obstacle {
        cause: Cause::Dependence { kind: dependence.kind(cx), certain, distance },
        subject: subject(cx, dependence, name_of),
        witnesses: vec![witness_of(cx, source, sink), witness_of(cx, sink, source)],
        guarded: false,
        advice: String::new(),
    }
}

/// Neighbours such as `a[i]` and `a[i + 1]` are tested as one. These are the two that meet after the fewest
/// iterations, if their constant offsets tell.
fn nearest_ends<'a, 'p>(cx: &Context<'a, 'p>, dependence: &Dependence) -> Option<[&'a Access<'p>; 2]> {
    let meeting = dependence.meeting.as_ref()?;
    let [source, sink] = dependence.ends(cx);
    let varying = source.offset.without_constant();
    let (stride, _) = varying.linear_in(cx.terms[cx.trace.level?].counter)?;
    let stride = stride.as_constant().filter(|it| *it != 0 && sink.offset.without_constant() == varying)?;
    let sinks = neighbours(cx, sink, &meeting.second);
    let mut nearest = None;
    for first in neighbours(cx, source, &meeting.first) {
        for &second in &sinks {
            let gap = first.offset.constant_part() - second.offset.constant_part();
            let steps = gap / stride;
            if gap % stride == 0 && steps > 0 && nearest.is_none_or(|(least, _)| steps < least) {
                nearest = Some((steps, [first, second]));
            }
        }
    }
    nearest.map(|(_, ends)| ends)
}

/// The accesses like this one that start inside the span.
fn neighbours<'a, 'p>(cx: &Context<'a, 'p>, access: &Access, span: &Span) -> Vec<&'a Access<'p>> {
    let size = span.size.as_ref().and_then(Poly::as_constant).unwrap_or(1);
    let is_neighbour = |it: &&Access| {
        (it.base, it.path, it.is_write) == (access.base, access.path, access.is_write)
            && (&it.offset - &span.offset).as_constant().is_some_and(|start| (0..size).contains(&start))
    };
    cx.trace.accesses.iter().filter(is_neighbour).collect()
}

fn subject(cx: &Context, dependence: &Dependence, name: fn(&Context, &Access) -> String) -> String {
    let [source, sink] = dependence.ends(cx);
    match shared_variable(cx, source, sink) {
        Some(object) => cx.whole.objects.name(object).to_owned(),
        None if sink.is_write && !source.is_write || source.summarises.is_some() => name(cx, sink),
        None => name(cx, source),
    }
}

/// The name by which the user knows what an access touches, down to a member such as `list->count`.
pub fn name_of(cx: &Context, access: &Access) -> String {
    let place = || {
        let address = &access.offset + &access.base?.into();
        let lvalue = Expresser::on_entry(cx).typed_lvalue(&address, access.ty?)?;
        provisos::as_name(cx.site.unit, &lvalue).filter(|name| !name.contains('['))
    };
    place().unwrap_or_else(|| array_of(cx, access))
}

/// The same, but only down to the pointer, such as `list->items`.
fn array_of(cx: &Context, access: &Access) -> String {
    let pointer = access.base.filter(|it| matches!(cx.terms[*it].atom, Atom::Load { .. }));
    let pointer = pointer.and_then(|it| Expresser::on_entry(cx).express_pointer(it));
    if let Some(name) = pointer.and_then(|it| provisos::as_name(cx.site.unit, &it)) {
        return name;
    }
    if access.summarises.is_none() || access.base.is_some() {
        return subject_of(cx, access);
    }
    // It stands at a call, whose first variable may be a number that the callee cannot change.
    let unit = &cx.whole.program.units[access.location.unit];
    let mut pointers = Vec::new();
    let mut note = |part: &Expr| {
        let symbol = part.as_name().map(|it| &unit.symbols[it]).filter(|it| it.storage().is_some());
        pointers.extend(symbol.filter(|it| unit.types.is_pointer(it.ty) || !unit.types.is_scalar(it.ty)));
    };
    access.location.expr.into_iter().for_each(|call| syntax::walk_exprs(Node::Expr(call), &mut note));
    pointers.first().map_or("memory", |it| &it.name).to_owned()
}

/// The variable through which an access goes.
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
