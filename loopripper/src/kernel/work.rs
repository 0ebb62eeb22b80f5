//! The loops of one work-item: along each axis, over its share of the iterations.

use super::Lowered;
use crate::lower::Lowering;
use crate::slice::Survey;
use crate::{code, lanes};
use ctree::{Expr, Fill, Stmt, build};

/// What numbers the iterations of one of the grid's loops.
pub struct Counter {
    pub name: String,
    pub trips: Expr,
}

pub struct Work {
    /// 0 if it has no loop over lanes.
    pub lanes: u32,
    pub stmts: Vec<Stmt>,
}

/// `counters` are those of the dimensions. A kernel that merges results has no lanes.
pub fn write(lowering: &mut Lowering, survey: &Survey, lowered: &Lowered, counters: &[Counter]) -> Work {
    let dimensions = &lowered.grid.dimensions;
    let on = |axis| Vec::from_iter((0..dimensions.len()).filter(|at| dimensions[*at].axis == axis));
    let (lanes, mut stmts, mut nest) = innermost(lowering, survey, lowered, on(0)[0], counters);
    let index = |at: usize| dimensions[at].header.define(&lowering.unit, build::word(&counters[at].name));
    match on(1)[..] {
        [] => {}
        [only] => nest = each(lowering, 1, "", &counters[only], vec![index(only), nest]),
        ref several => {
            let mut inside = Vec::new();
            for &at in several {
                let holes =
                    [("at", (&counters[at].name).into()), ("trips", counters[at].trips.clone().into())];
                inside.extend([code::stmt("middle_counter", &holes), index(at)]);
            }
            inside.push(nest);
            nest = code::stmt("middle", &[("each", loop_macro(lowering)), ("stmts", inside.into())]);
        }
    }
    for at in on(2) {
        nest = each(lowering, 2, "", &counters[at], vec![index(at), nest]);
    }
    stmts.push(nest);
    Work { lanes, stmts }
}

/// The loop along axis 0, with its number of lanes and what it needs declared at the top of the kernel.
fn innermost(
    lowering: &mut Lowering,
    survey: &Survey,
    Lowered { grid, privates }: &Lowered,
    dimension: usize,
    counters: &[Counter],
) -> (u32, Vec<Stmt>, Stmt) {
    let header = &grid.dimensions[dimension].header;
    let counter = &counters[dimension];
    let outer = Vec::from_iter(grid.dimensions.iter().filter(|it| it.axis > 0).map(|it| it.header.index));
    if !lowering.merges()
        && let Some(laid) =
            lanes::lay_out(lowering, survey, &grid.body, header, &counter.name, &outer, privates)
    {
        let holes = [
            ("at", (&counter.name).into()),
            ("trips", counter.trips.clone().into()),
            ("lanes", Fill::number(laid.lanes)),
            ("stmts", laid.stmts.into()),
        ];
        return (laid.lanes, laid.shared, code::stmt("strips", &holes));
    }
    let unit = &lowering.unit;
    let mut stmts = vec![header.define(unit, build::word(&counter.name))];
    stmts.extend(privates.iter().map(|id| build::declare(build::declarator_of(unit, *id))));
    if privates.is_empty() {
        stmts.extend_from_slice(grid.body.statements());
    } else {
        stmts.push(grid.body.clone());
    }
    (0, Vec::new(), each(lowering, 0, lowering.hint(&grid.body), counter, stmts))
}

fn loop_macro(lowering: &Lowering) -> Fill {
    if lowering.merges() { "LR_SPREAD" } else { "LR_EACH" }.into()
}

fn each(lowering: &Lowering, axis: usize, hint: &str, counter: &Counter, stmts: Vec<Stmt>) -> Stmt {
    let holes = [
        ("each", loop_macro(lowering)),
        ("hint", hint.into()),
        ("axis", Fill::number(axis)),
        ("at", (&counter.name).into()),
        ("trips", counter.trips.clone().into()),
        ("stmts", stmts.into()),
    ];
    code::stmt("each", &holes)
}
