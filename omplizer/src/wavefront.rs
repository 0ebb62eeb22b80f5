//! The wavefront strategy (DOACROSS): the nest is cut into tiles, and a tile waits for those that it depends on.
//!
//! If no dependence reaches back in the inner loop, each thread takes one band of rows. Otherwise the
//! threads take single rows in turn, each a tile behind the row above.

use crate::LOOPS;
use crate::draft::Draft;
use crate::iterations::Counter;
use ctree::build::{self, word};
use ctree::{BinaryOp, CountedLoop, Expr, Fill, Loop, Stmt};
use rewrite::Emitter;
use rewrite::openmp::Sharing;

/// Further threads would spend their time filling the pipeline.
const MOST_LANES: u32 = 64;

/// A row must have this many operations where threads take single rows, since they meet many times in each.
const LEAST_ROW_OPERATIONS: u64 = 32_000;
/// Where they take bands, narrower tiles would use little of each cache line.
const LEAST_COLUMNS: u64 = 512;
/// Threads meet once for each tile, which a narrower one would not pay for.
const LEAST_WIDTH: u64 = 4;

/// The columns that a pipeline needs.
fn least_columns(looped: &Loop) -> Option<u64> {
    let least = LEAST_ROW_OPERATIONS / looped.only_inner()?.plan()?.work.guess.max(1);
    Some(if looped.plan()?.skew? == 0 { least.min(LEAST_COLUMNS) } else { least })
}

/// The test that the nest's shape suits a pipeline. `None` if any shape does.
pub fn is_wide_enough(looped: &Loop) -> Option<Expr> {
    let least = least_columns(looped).filter(|it| *it >= 2)?;
    let columns = looped.only_inner()?.plan()?.trips.clone()?;
    Some(build::binary(BinaryOp::Ge, columns, word(1u64 << least.ilog2())))
}

/// One of the two loops, counted by a number of its own.
struct Axis {
    /// The name of its trip count.
    trips: String,
    /// Sets the user's index from the number.
    set_index: Stmt,
    /// Gives the index its last value, if that may be read.
    finish: Option<Stmt>,
}

fn axis(code: &mut Emitter, draft: &mut Draft, looped: &Loop, stem: &str, number: &str) -> Option<Axis> {
    let plan = looped.plan()?;
    let index = plan.inductions.first()?;
    let counted = CountedLoop::of(looped)?;
    let name = code.name(index.symbol);
    let trips = code.fresh(stem);
    let first = code.fresh(&[name, "first"].join("_"));
    let ty = code.type_name(counted.first.ty, counted.first);
    draft.before.push(build::define_as("long", &trips, plan.trips.clone()?));
    draft.before.push(build::define_as(&ty, &first, counted.first.clone()));
    draft.clauses.add(Sharing::FirstPrivate, &trips);
    draft.clauses.add(Sharing::FirstPrivate, &first);
    let at = |count: &str| Counter::of(code, index, first.clone()).after(code, count);
    if counted.declares_index {
        draft.unlisted.push(name.to_owned());
        return Some(Axis { trips, set_index: build::define_as(&ty, name, at(number)), finish: None });
    }
    draft.clauses.add(Sharing::Private, name);
    let finish = index.live_out.then(|| build::assign(name, at(&trips)));
    Some(Axis { trips, set_index: build::assign(name, at(number)), finish })
}

/// What the parallel region does, given the body of the inner loop.
pub fn tiles(code: &mut Emitter, draft: &mut Draft, looped: &Loop, body: &Stmt) -> Option<Stmt> {
    let inner = looped.only_inner()?;
    let skew = looped.plan()?.skew?;
    let names =
        ["done", "lanes", "height", "width", "bands", "tiles", "band", "tile", "left", "row", "column"]
            .map(|stem| (stem, code.fresh(stem)));
    let [(_, done), .., (_, row), (_, column)] = &names;
    let rows = axis(code, draft, looped, "rows", row)?;
    let columns = axis(code, draft, inner, "columns", column)?;
    draft.after.extend(rows.finish);
    let mut holes: Vec<(&str, Fill)> = names.iter().map(|(hole, name)| (*hole, name.into())).collect();
    holes.extend(["threads", "thread", "await"].map(|helper| code.helpers.hole(helper)));
    holes.extend([("rows", rows.trips.into()), ("most_lanes", MOST_LANES.to_string().into())]);
    draft.before.push(LOOPS.stmt("progress", &holes));
    draft.clauses.add(Sharing::Shared, done);
    let (height, awaited) = if skew == 0 {
        (LOOPS.untyped("share_of", &holes), LOOPS.untyped("tile_above", &holes))
    } else {
        (word(1), LOOPS.untyped("tile_above_and_next", &holes))
    };
    // Even the shortest row must have several tiles.
    let least_width = (least_columns(looped)? / 4).clamp(1, LEAST_WIDTH).max(skew);
    holes.extend([
        ("band_height", height.into()),
        ("least_width", least_width.to_string().into()),
        ("columns", columns.trips.into()),
        ("awaited", awaited.into()),
        ("set_row", rows.set_index.into()),
        ("set_column", columns.set_index.into()),
        ("step", inner.step.clone()?.into()),
        ("body", body.clone().into()),
    ]);
    Some(LOOPS.stmt("pipeline", &holes))
}
