//! The dependences that one run really has, from a trace of its memory accesses.

use crate::accesses;
use crate::control::{self, Observer, Within};
use crate::executable::Setup;
use crate::outline::{Outline, Slot};
use crate::probes::probe;
use crate::shared::{INCOMPLETE, Layout};
use anyhow::Result;
use ctree::facts::DependenceKind;
use ctree::{ObservedDependence, Place, Program, Stmt};

/// Adds the dependences to the loops' profiles. Returns whether the whole run was traced.
pub fn trace(program: &mut Program, setup: &Setup) -> Result<bool> {
    let outline = Outline::new(program);
    let mut instrumented = program.clone();
    let mut places = Vec::new();
    for unit in &mut instrumented.units {
        control::instrument(unit, &outline, &Iterations(&outline));
        accesses::instrument(unit, &outline, &mut places);
        unit.prelude.push(probe("tracer_declarations", &[]));
    }
    let shared = setup.build(&instrumented, Layout::Dependences)?.run()?.shared;

    let mut found = vec![Vec::new(); outline.loops.len()];
    for [loop_plus_one, row @ ..] in shared.rows::<7>() {
        let list = (loop_plus_one as usize).checked_sub(1).and_then(|slot| found.get_mut(slot));
        if let Some(list) = list {
            list.extend(dependence(row, &places));
        }
    }
    program.for_each_loop_mut(|looped| {
        if let (Some(slot), Some(profile)) = (outline.slot(looped.id), &mut looped.profile) {
            profile.dependences = merged(std::mem::take(&mut found[slot]));
        }
    });
    Ok(shared.word(INCOMPLETE) == 0)
}

fn dependence(row: [u64; 6], places: &[Place]) -> Option<ObservedDependence> {
    let [kind, source, sink, iterations, min_distance, max_distance] = row;
    Some(ObservedDependence {
        kind: *[DependenceKind::Flow, DependenceKind::Anti, DependenceKind::Output].get(kind as usize)?,
        source: places.get(source as usize)?.clone(),
        sink: places.get(sink as usize)?.clone(),
        iterations,
        min_distance,
        max_distance,
    })
}

/// In source order. The accesses in one macro call share a place, and become one entry.
pub fn merged(mut dependences: Vec<ObservedDependence>) -> Vec<ObservedDependence> {
    let key = |it: &ObservedDependence| (it.source.clone(), it.sink.clone(), it.kind);
    dependences.sort_by_key(key);
    dependences.dedup_by(|next, kept| {
        let is_same = key(next) == key(kept);
        if is_same {
            kept.iterations = kept.iterations.max(next.iterations);
            kept.min_distance = kept.min_distance.min(next.min_distance);
            kept.max_distance = kept.max_distance.max(next.max_distance);
        }
        is_same
    });
    dependences
}

/// Keeps the tracer's stack of running loops. A loop is pushed by its first iteration.
struct Iterations<'a>(&'a Outline);

impl Observer for Iterations<'_> {
    const CONDITION_STARTS_ITERATION: bool = true;

    fn prologue(&self) -> Stmt {
        probe("ask_depth", &[])
    }

    fn entry(&self, _: Slot) -> Vec<Stmt> {
        Vec::new()
    }

    fn iteration(&self, slot: Slot) -> Vec<Stmt> {
        vec![probe("iterate", &[("level", self.0.nest(Some(slot)).count() - 1), ("loop", slot)])]
    }

    fn movement(&self, from: Option<Within>, to: Within) -> Vec<Stmt> {
        let was_in = |slot: &Slot| from.is_none_or(|from| self.0.nest(from).any(|around| around == *slot));
        let level = self.0.nest(to).filter(was_in).count();
        let leaves_some = from.is_none_or(|from| self.0.nest(from).count() > level);
        leaves_some.then(|| probe("leave", &[("level", level)])).into_iter().collect()
    }

    fn needs_prologue(&self, _: Slot) -> bool {
        true
    }
}
