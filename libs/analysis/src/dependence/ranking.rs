//! Puts a loop's obstacles in order. The first is the one that would still block the loop if all else were
//! overcome, and what a check, a private copy or a turn would overcome comes last.

use super::context::Context;
use super::obstacles::{self, MOST_OBSTACLES};
use super::testing::Dependence;
use super::verdict::Findings;
use super::{Mode, advice, error_paths, form};
use crate::symbolic::{Access, Part};
use crate::whole::ObjectId;
use ctree::Node;
use ctree::facts::{Cause, DependenceKind, EffectKind, Obstacle, Strategy};
use std::collections::BTreeSet;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// The loop could not be analysed.
    Unreadable,
    Effect,
    /// Each iteration needs a value from an earlier one.
    Recurrence,
    Uncounted,
    EarlyExit,
    /// Some iterations need a variable's value from an earlier one.
    Carried,
    /// An iteration is sure to overwrite what an earlier one has used.
    Overwrite,
    Form,
    PossibleDependence,
    /// The iterations share scratch space, of which each could have its own.
    Scratch,
    /// It is not known where a pointer leads.
    Pointer,
    /// The bound is not seen to change, but could not be shown to stay.
    Bound,
    ErrorPath,
    /// Two arrays may overlap.
    Overlap,
    /// It follows from another obstacle.
    Consequence,
}

/// All that is in the loop's way, and then what the guard removes. `doubt` is about a count that needs the guard.
pub fn obstacles(
    cx: &Context,
    findings: &Findings,
    blockers: Vec<Obstacle>,
    doubt: Option<Obstacle>,
    strategy: Strategy,
) -> Vec<Obstacle> {
    let is_blocked = !blockers.is_empty() || doubt.is_some();
    let mut ranked = Vec::from_iter(blockers.into_iter().map(|it| (rank_of_blocker(cx, &it), it)));
    let dependences = &findings.resolution.dependences;
    for (rank, dependence) in most_telling(cx, dependences, findings.mode, is_blocked) {
        let mut obstacle = obstacles::dependence(cx, dependence, findings.mode);
        obstacle.advice =
            advice::on_dependence(cx, dependence, dependences, &obstacle.subject).unwrap_or_default();
        ranked.push((rank, obstacle));
    }
    if !is_blocked && !ranked.is_empty() && cx.prover.ran_out() {
        let what = "the dependence test ran out of its budget";
        ranked.push((Rank::Consequence, obstacles::form(cx, what, Node::Stmt(cx.site.stmt))));
    }
    ranked.extend(doubt.map(|it| (Rank::Consequence, it)));
    ranked.sort_by_key(|(rank, _)| *rank);
    withhold_futile_advice(&mut ranked);

    let mut all = Vec::from_iter(ranked.into_iter().map(|(_, obstacle)| obstacle));
    let is_free = all.is_empty();
    // Without a proof the guard is never run. The stages still ask which effects the trace has left out.
    let matters = |it: &&Obstacle| strategy.is_proved() || matches!(it.cause, Cause::Effect { .. });
    for removed in findings.guard.removed_obstacles().iter().filter(matters) {
        let advice = if is_free { removed.advice.clone() } else { String::new() };
        all.push(Obstacle { advice, ..removed.clone() });
    }
    let mut seen = BTreeSet::new();
    all.retain(|it| seen.insert((it.guarded, it.to_string())));
    all
}

/// Advice frees no loop that has another obstacle with no known way round it. And it is said only once.
fn withhold_futile_advice(ranked: &mut [(Rank, Obstacle)]) {
    let is_futile = ranked.iter().any(|(rank, it)| *rank < Rank::ErrorPath && it.advice.is_empty());
    let mut given = BTreeSet::new();
    for (rank, obstacle) in ranked {
        if is_futile || *rank >= Rank::ErrorPath || !given.insert(obstacle.advice.clone()) {
            obstacle.advice.clear();
        }
    }
}

fn rank_of_blocker(cx: &Context, blocker: &Obstacle) -> Rank {
    let Cause::Effect { kind } = blocker.cause else {
        let own = form::malformation(cx).filter(|(_, it)| it == blocker);
        return own.map_or(Rank::Form, |(rank, _)| rank);
    };
    // It is mostly read to report what another effect has run into.
    if kind == EffectKind::Errno {
        return Rank::Form;
    }
    let events = cx.trace.events.iter();
    let mut own =
        events.filter(|it| (it.side_effect.kind, it.side_effect.name) == (kind, &blocker.subject)).peekable();
    if own.peek().is_none() {
        return if kind == EffectKind::Exit { Rank::EarlyExit } else { Rank::Effect };
    }
    if own.all(|it| error_paths::is_error_path(cx, it)) { Rank::ErrorPath } else { Rank::Effect }
}

/// The weightiest dependence of each pair of arrays. Beside a blocker, those through unseen code add nothing.
fn most_telling<'a>(
    cx: &Context,
    dependences: &'a [Dependence],
    mode: Mode,
    is_blocked: bool,
) -> Vec<(Rank, &'a Dependence)> {
    let mut listed: Vec<&Dependence> = dependences.iter().filter(|it| !it.is_unexamined).collect();
    if listed.is_empty() {
        listed.extend(dependences);
    }
    if is_blocked {
        listed.retain(|it| it.ends(cx).iter().all(|access| access.summarises != Some(ObjectId::UNKNOWN)));
    }
    if mode == Mode::ProvedOnly {
        return races(cx, listed);
    }
    if let Some(counted) = form::floating_index(cx) {
        listed.retain(|it| cx.object_of(it.ends(cx)[0]) != Some(cx.scope.object(counted.index)));
    }
    let mut ranked = Vec::from_iter(listed.into_iter().map(|it| (rank_of_dependence(cx, it), it)));
    // What else is said of a variable that the condition tests follows from that too.
    let tested = BTreeSet::from_iter(
        ranked.iter().filter(|(rank, _)| *rank == Rank::Consequence).map(|(_, it)| arrays(cx, it)),
    );
    for (rank, dependence) in &mut ranked {
        if *rank >= Rank::Overwrite && tested.contains(&arrays(cx, dependence)) {
            *rank = Rank::Consequence;
        }
    }
    ranked.sort_by_cached_key(|(rank, it)| (*rank, !it.is_certain(cx), it.kind(cx), is_summarised(cx, it)));
    // A traced run tells for each kind whether it occurs.
    let is_traced = cx.whole.program.profile.as_ref().is_some_and(|it| it.traced_dependences);
    let key = |it: &Dependence| (arrays(cx, it), (is_traced && !it.is_certain(cx)).then(|| it.kind(cx)));
    let mut seen = BTreeSet::new();
    ranked.into_iter().filter(|(_, it)| seen.insert(key(it))).take(MOST_OBSTACLES).collect()
}

/// One of each kind for each pair of arrays, since a lock may protect one kind and not another.
fn races<'a>(cx: &Context, mut listed: Vec<&'a Dependence>) -> Vec<(Rank, &'a Dependence)> {
    listed.sort_by_cached_key(|it| (!it.is_certain(cx), it.kind(cx), is_summarised(cx, it)));
    let mut seen = BTreeSet::new();
    listed.retain(|it| seen.insert((it.kind(cx), it.ends(cx).map(|access| access.region.root))));
    listed.into_iter().take(MOST_OBSTACLES).map(|it| (Rank::Recurrence, it)).collect()
}

fn arrays(cx: &Context, dependence: &Dependence) -> BTreeSet<String> {
    dependence.ends(cx).into_iter().map(|access| obstacles::name_of(cx, access)).collect()
}

fn is_summarised(cx: &Context, dependence: &Dependence) -> bool {
    dependence.ends(cx).iter().any(|access| access.summarises.is_some())
}

fn rank_of_dependence(cx: &Context, dependence: &Dependence) -> Rank {
    let [source, sink] = dependence.ends(cx);
    if !cx.trace.is_counted && [source, sink].iter().any(|it| it.part == Part::Condition) {
        return Rank::Consequence;
    }
    if dependence.meeting.is_none() {
        let is_fixed = |it: &Access| it.base.is_some_and(|base| cx.terms[base].scope.is_none());
        let can_be_checked = is_fixed(source) && is_fixed(sink) && source.base != sink.base;
        return if can_be_checked { Rank::Overlap } else { Rank::Pointer };
    }
    if is_scratch(cx, dependence) {
        return Rank::Scratch;
    }
    let passes_value = dependence.kind(cx) == DependenceKind::Flow;
    let is_one_place =
        sink.ty.is_some() && sink.offset == source.offset && cx.terms.scope(&sink.offset).is_none();
    match (dependence.is_certain(cx), passes_value) {
        (true, true) => Rank::Recurrence,
        (true, false) => Rank::Overwrite,
        (false, true) if is_one_place => Rank::Carried,
        (false, _) => Rank::PossibleDependence,
    }
}

/// Whether it is at the same places in each iteration, in an array that the iteration begins by writing.
fn is_scratch(cx: &Context, dependence: &Dependence) -> bool {
    let [source, sink] = dependence.ends(cx);
    let read = if source.is_write { sink } else { source };
    let places = cx.terms.closure(read.offset.atoms().chain(read.base));
    let moves = places.iter().any(|it| cx.terms[*it].scope == cx.trace.level);
    let is_same_array = |it: &&Access| it.base == read.base && it.region.field.meets(read.region.field);
    let first = cx.trace.accesses.iter().filter(|it| it.part != Part::Initial).find(is_same_array);
    !dependence.is_in_scalar_variable(cx) && !moves && first.is_some_and(|it| it.is_write)
}
