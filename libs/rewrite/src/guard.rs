//! A plan's guard as C: the checks on entry without which the original code runs.

use crate::Emitter;
use crate::helpers::Helpers;
use ctree::facts::{Check, Extent, Interleaving, Step, Touch};
use ctree::{BinaryOp, Expr, Fill, Stmt, Templates, build};
use std::collections::BTreeSet;

const CHECKS: Templates = Templates(include_str!("../templates/checks.c"));

/// No iteration has this number, so every write counts as another's.
const NO_ITERATION: &str = "-2";

/// The checks that are expressions.
pub fn tests(helpers: &Helpers, guard: &[Check]) -> Vec<Expr> {
    let test = |check: &Check| match check {
        Check::Holds { condition } => Some(condition.clone()),
        Check::Apart { first, second, may_coincide, interleaving } => {
            let bases = [("first", first.base.clone().into()), ("second", second.base.clone().into())];
            let coincide = may_coincide.then(|| CHECKS.untyped("coincide", &bases));
            let between = interleaving.as_ref().map(|it| interleaved(helpers, it));
            let ways = coincide.into_iter().chain([apart(helpers, first, second)]).chain(between);
            ways.reduce(|any, way| build::binary(BinaryOp::Or, any, way))
        }
        Check::HullsApart { .. } | Check::Distinct { .. } | Check::Never { .. } => None,
    };
    guard.iter().filter_map(test).collect()
}

/// Whether two extents share no byte. Their ends may be of any arithmetic type, and far outside their arrays.
pub fn apart(helpers: &Helpers, first: &Extent, second: &Extent) -> Expr {
    CHECKS.untyped("apart", &[&[helpers.hole("apart")], &holes_of(first, second)[..]].concat())
}

fn interleaved(helpers: &Helpers, Interleaving { first, second, stride }: &Interleaving) -> Expr {
    let own = [helpers.hole("interleaved"), ("stride", stride.clone().into())];
    CHECKS.untyped("interleaved", &[&own[..], &holes_of(first, second)].concat())
}

fn holes_of(first: &Extent, second: &Extent) -> [(&'static str, Fill); 6] {
    [
        ("first", first.base.clone().into()),
        ("first_start", first.start.clone().into()),
        ("first_end", first.end.clone().into()),
        ("second", second.base.clone().into()),
        ("second_start", second.start.clone().into()),
        ("second_end", second.end.clone().into()),
    ]
}

/// Whether a check walks the iterations, as an inspector.
pub fn inspects(guard: &[Check]) -> bool {
    guard.iter().any(|check| !matches!(check, Check::Holds { .. } | Check::Apart { .. }))
}

/// The checks that walk the iterations. Each runs if the variable `passed` is still true, and updates it.
pub fn inspections(code: &mut Emitter, guard: &[Check], passed: &str) -> Vec<Stmt> {
    let inspection = |check: &Check| match check {
        Check::Holds { .. } | Check::Apart { .. } => None,
        Check::Never { steps } => never(steps, passed),
        Check::Distinct { writes, reads } => Some(distinct(code, writes, reads, passed)),
        Check::HullsApart { first, second } => Some(hulls_apart(code, first, second, passed)),
    };
    guard.iter().filter_map(inspection).collect()
}

/// It stops at the first iteration that would take the path, since later ones may not be valid.
fn never(steps: &[Step], passed: &str) -> Option<Stmt> {
    let (Step::Repeat { counter, trips }, rest) = steps.split_first()? else { return None };
    let tests = rest
        .iter()
        .filter_map(|it| if let Step::When { condition } = it { Some(condition.clone()) } else { None });
    let holes = [
        ("passed", passed.into()),
        ("counter", counter.into()),
        ("trips", trips.clone().into()),
        ("test", build::all(tests).into()),
    ];
    Some(CHECKS.stmt("never", &holes))
}

fn counters<'a>(touches: impl IntoIterator<Item = &'a Touch>) -> Vec<&'a str> {
    let mut counters = BTreeSet::new();
    for step in touches.into_iter().flat_map(|touch| &touch.steps) {
        if let Step::Repeat { counter, .. } = step {
            counters.insert(counter.as_str());
        }
    }
    Vec::from_iter(counters)
}

/// The loops and conditions of a touch, around a template that takes its extent.
fn walk(touch: &Touch, template: &str, holes: &[(&str, Fill)]) -> Stmt {
    let Extent { base, start, end, .. } = touch.extent.clone();
    let extent = [("base", base.into()), ("start", start.into()), ("end", end.into())];
    let innermost = CHECKS.stmt(template, &[holes, &extent].concat());
    touch.steps.iter().rev().fold(innermost, |body, step| match step {
        Step::Repeat { counter, trips } => CHECKS.stmt(
            "repeat",
            &[("counter", counter.into()), ("trips", trips.clone().into()), ("body", body.into())],
        ),
        Step::When { condition } => {
            CHECKS.stmt("when", &[("test", condition.clone().into()), ("body", body.into())])
        }
    })
}

fn distinct(code: &mut Emitter, writes: &[Touch], reads: &[Touch], passed: &str) -> Stmt {
    let list = code.fresh("touched");
    let helpers = &code.helpers;
    let walks = |touches: &[Touch], helper| {
        let walk = |touch: &Touch| {
            let iteration = match counters([touch]).first() {
                Some(counter) if !touch.exclusive => counter,
                _ => NO_ITERATION,
            };
            let holes = [
                ("function", helpers.name(helper).into()),
                ("list", (&list).into()),
                ("iteration", iteration.into()),
            ];
            walk(touch, "touch", &holes)
        };
        Fill::Stmts(touches.iter().map(walk).collect())
    };
    let holes = [
        ("writes", walks(writes, "note_write")),
        ("reads", walks(reads, "check_read")),
        ("passed", passed.into()),
        ("list", (&list).into()),
        ("counters", counters(writes.iter().chain(reads)).join(", ").into()),
        helpers.hole("inspection"),
        helpers.hole("seal"),
        helpers.hole("finish"),
    ];
    CHECKS.stmt("distinct", &holes)
}

fn hulls_apart(code: &mut Emitter, first: &[Touch], second: &[Touch], passed: &str) -> Stmt {
    let hulls = [code.fresh("hull"), code.fresh("hull")];
    let mut walks = Vec::new();
    for (touches, hull) in [first, second].into_iter().zip(&hulls) {
        let holes = [("function", code.helpers.name("widen").into()), ("hull", hull.into())];
        walks.extend(touches.iter().map(|touch| walk(touch, "widen", &holes)));
    }
    let holes = [
        ("passed", passed.into()),
        ("first", (&hulls[0]).into()),
        ("second", (&hulls[1]).into()),
        ("counters", counters(first.iter().chain(second)).join(", ").into()),
        ("walks", walks.into()),
    ];
    CHECKS.stmt("hulls_apart", &holes)
}
