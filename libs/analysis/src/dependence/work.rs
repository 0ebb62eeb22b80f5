//! A static cost model: how much one iteration does, and how evenly.
//!
//! It counts operations, and guesses each trip count that is not a constant. It steers choices and
//! proves nothing.

use super::context::Context;
use super::express::Expresser;
use super::guard::is_safe_on_entry;
use crate::symbolic::{Access, Atom, AtomId, End, GUESSED_TRIPS, LevelId, PathId, Poly, Terms};
use ctree::Expr;
use ctree::facts::Work;

/// An inner loop with no more trips than this cannot make the iterations uneven.
const SHORT_LOOP: i128 = 8;

/// The work of one inner loop's body in one iteration of the analysed loop.
#[derive(Default)]
struct NestWork {
    guess: f64,
    /// The trip counts that can be evaluated on entry. The guess has `GUESSED_TRIPS` for each.
    factors: Vec<Expr>,
}

pub fn estimate(cx: &mut Context) -> Work {
    let mut heaviest = NestWork::default();
    for (path, operations) in cx.trace.work.values() {
        let nest = nest_work(cx, *path, *operations);
        if nest.guess > heaviest.guess {
            heaviest = nest;
        }
    }
    let guess = cx.trace.total_work.max(1.0).max(heaviest.guess);
    let guessed_factors = GUESSED_TRIPS.powi(heaviest.factors.len() as i32);
    Work {
        operations: (guess / guessed_factors).ceil() as u64,
        factors: heaviest.factors,
        guess: guess as u64,
        constant_trips: cx.last_counter().and_then(Poly::as_constant).map(|last| (last + 1).max(0) as u64),
        uneven: is_uneven(cx),
        vectorizable: is_vectorizable(cx),
    }
}

fn nest_work(cx: &mut Context, path: PathId, operations: f64) -> NestWork {
    let mut nest = NestWork { guess: operations, factors: Vec::new() };
    for level in cx.terms.levels_of(path).into_iter().skip(1) {
        let trips = most_trips(cx.terms, level);
        if let Some(constant) = trips.as_ref().and_then(Poly::as_constant) {
            nest.guess *= constant.max(0) as f64;
            continue;
        }
        nest.guess *= GUESSED_TRIPS;
        if let Some(trips) = trips
            && is_safe_on_entry(cx, &trips)
        {
            nest.factors.extend(Expresser::on_entry(cx).express(&trips));
        }
    }
    nest
}

/// The most trips of an inner loop, as a value known on entry.
fn most_trips(terms: &mut Terms, level: LevelId) -> Option<Poly> {
    let last = terms[level].last.clone()?;
    let depends_on_data = terms.closure(last.atoms()).into_iter().any(|atom| {
        terms[atom].scope.is_some()
            && matches!(terms[atom].atom, Atom::Load { .. } | Atom::Unknown(_) | Atom::Apply { .. })
    });
    let most = terms.bound(&(&last + 1), End::High, None, None)?;
    let comes_from_a_type = most.constant_part().abs() >= 1 << 30;
    (!depends_on_data && !comes_from_a_type).then_some(most)
}

/// Whether some inner loop runs a number of times that depends on the iteration.
fn is_uneven(cx: &Context) -> bool {
    let mut inner_loops = cx.trace.work.iter().filter(|(level, _)| Some(**level) != cx.trace.level);
    cx.trace.is_irregular || inner_loops.any(|(level, (path, _))| has_varying_trips(cx, *level, *path))
}

fn has_varying_trips(cx: &Context, level: LevelId, path: PathId) -> bool {
    let terms = &*cx.terms;
    let Some(last) = &terms[level].last else { return true };
    if last.as_constant().is_some_and(|last| last < SHORT_LOOP) {
        return false;
    }
    let steps = terms[level].exits.iter().chain([&path]).flat_map(|path| terms.steps(*path));
    let in_conditions = steps.filter_map(|step| step.condition()).flat_map(|cond| terms.atoms_of(cond));
    let varies = |atom: AtomId| {
        terms[atom].scope.is_some() && (terms.is_unknown(atom) || terms[atom].scope == cx.trace.level)
    };
    terms.closure(last.atoms().chain(in_conditions)).into_iter().any(varies)
}

/// Whether it is an innermost loop without calls or branches, whose accesses stay put or move by one element.
fn is_vectorizable(cx: &Context) -> bool {
    let terms = &*cx.terms;
    let Some(level) = cx.trace.level else { return false };
    let is_contiguous = |access: &Access| {
        let Some((stride, start)) = access.offset.linear_in(terms[level].counter) else { return false };
        access.ty.is_some()
            && access.base.is_some_and(|base| terms[base].scope.is_none())
            && terms.scope(&start).is_none()
            && (stride == Poly::default() || Some(&stride) == access.size.as_ref())
            && cx.is_unconditional(access.path)
    };
    cx.trace.work.len() == 1 && !cx.trace.makes_calls && cx.trace.accesses.iter().all(is_contiguous)
}
