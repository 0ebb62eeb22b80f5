//! A sweep as a pipeline: the nest is cut into tiles, and a tile waits for those that it depends on.
//!
//! If no dependence reaches back in the inner loop, each thread takes one band of rows. Otherwise the
//! threads take single rows in turn, each a tile behind the row above.

use crate::clauses::Sharing;
use crate::code::{self, Code};
use crate::draft::Draft;
use crate::iterations::{advanced, first_value};
use crate::nest::{only_inner, plan_of};

use ctree::{Fill, Loop, Stmt};

/// Further threads would spend their time filling the pipeline.
const MOST_LANES: u32 = 64;

/// Returns the name of the loop's trip count, and the statement that sets its index from `count`.
fn axis(
    code: &mut Code,
    draft: &mut Draft,
    looped: &Loop,
    stem: &str,
    count: &str,
) -> Option<(String, Stmt)> {
    let plan = plan_of(looped)?;
    let (index, (value, is_declared)) = (plan.inductions.first()?, first_value(looped)?);
    let name = code.name(index.symbol);
    let (trips, first, ty) =
        (code.fresh(stem), code.fresh(&[name, "first"].join("_")), code.type_name(value.ty, value));
    draft.before.extend([
        code::define("long", &trips, plan.trips.clone()?),
        code::define(&ty, &first, value.clone()),
    ]);
    [&trips, &first].into_iter().for_each(|name| draft.clauses.add(Sharing::First, name));
    if is_declared {
        draft.unlisted.push(name.to_owned());
    } else {
        draft.clauses.add(Sharing::Private, name);
    }
    let at = |count: &str| advanced(code, index, &ty, &first, count);
    draft
        .after
        .extend((index.live_out && !is_declared && stem == "rows").then(|| code::assign(name, at(&trips))));
    Some((
        trips,
        if is_declared { code::define(&ty, name, at(count)) } else { code::assign(name, at(count)) },
    ))
}

/// What the parallel region does, given the body of the inner loop.
pub fn tiles(code: &mut Code, draft: &mut Draft, looped: &Loop, body: &Stmt) -> Option<Stmt> {
    let (inner, skew) = (only_inner(looped)?, plan_of(looped)?.skew?);
    let names = ["done", "lanes", "height", "width", "bands", "tiles", "band", "tile", "row", "column"]
        .map(|stem| (stem, code.fresh(stem)));
    let [(_, done), .., (_, row), (_, column)] = &names;
    let (rows, set_row) = axis(code, draft, looped, "rows", row)?;
    let (columns, set_column) = axis(code, draft, inner, "columns", column)?;
    let mut holes: Vec<(&str, Fill)> = names.iter().map(|(hole, name)| (*hole, name.into())).collect();
    holes.extend(["threads", "thread", "await"].map(|helper| (helper, code.helper(helper).into())));
    holes.extend([("rows", rows.into()), ("most_lanes", MOST_LANES.to_string().into())]);
    draft.before.push(code::stmt("progress", &holes));
    draft.clauses.add(Sharing::Shared, done);
    let (height, awaited) = if skew == 0 {
        (code.expr("share_of", &holes), code.expr("tile_above", &holes))
    } else {
        (code.word(1), code.expr("tile_above_and_next", &holes))
    };
    holes.extend([
        ("band_height", height.into()),
        ("least_width", skew.max(1).to_string().into()),
        ("columns", columns.into()),
        ("awaited", awaited.into()),
        ("set_row", set_row.into()),
        ("set_column", set_column.into()),
        ("body", body.clone().into()),
    ]);
    Some(code::stmt("pipeline", &holes))
}
