//! A loop's guard, as C.

use crate::code::{CHECKS, Code};
use ctree::facts::{Check, Extent, Step, Touch};
use ctree::{BinaryOp, Expr, Fill, Stmt};
use std::collections::BTreeSet;

/// Writes guards for another stage.
pub struct Guards<'u>(Code<'u>);

impl<'u> Guards<'u> {
    pub fn new(unit: &'u ctree::Unit, stage: &str) -> Guards<'u> {
        // Guards are only printed, so any type will do for them.
        Guards(Code::with_prefix(unit, ctree::TypeId(0), 0, &[stage, "_"].concat()))
    }

    pub fn tests(&mut self, guard: &[Check]) -> Vec<Expr> {
        tests(&mut self.0, guard)
    }

    pub fn inspections(&mut self, guard: &[Check], passed: &str) -> Vec<Stmt> {
        inspections(&mut self.0, guard, passed)
    }

    /// What must stand at the top of the file.
    pub fn support(&self) -> Vec<Stmt> {
        self.0.support()
    }
}

/// The checks that are expressions.
pub fn tests(code: &mut Code, guard: &[Check]) -> Vec<Expr> {
    let mut test = |check: &Check| match check {
        Check::Holds { condition } => Some(condition.clone()),
        Check::Apart { first, second, may_coincide } => Some(apart(code, first, second, *may_coincide)),
        Check::HullsApart { .. } | Check::Distinct { .. } => None,
    };
    guard.iter().filter_map(&mut test).collect()
}

fn apart(code: &mut Code, first: &Extent, second: &Extent, may_coincide: bool) -> Expr {
    let holes = [
        ("apart", code.helper("apart").into()),
        ("first", first.base.clone().into()),
        ("first_start", first.start.clone().into()),
        ("first_end", first.end.clone().into()),
        ("second", second.base.clone().into()),
        ("second_start", second.start.clone().into()),
        ("second_end", second.end.clone().into()),
    ];
    let is_apart = CHECKS.expr("apart", code.int, &holes);
    if may_coincide {
        code.binary(BinaryOp::Or, CHECKS.expr("coincide", code.int, &holes), is_apart)
    } else {
        is_apart
    }
}

pub fn inspects(guard: &[Check]) -> bool {
    guard.iter().any(|check| matches!(check, Check::HullsApart { .. } | Check::Distinct { .. }))
}

/// The checks that walk the iterations. Each runs if the variable `passed` is still true, and updates it.
pub fn inspections(code: &mut Code, guard: &[Check], passed: &str) -> Vec<Stmt> {
    let mut inspection = |check: &Check| match check {
        Check::Holds { .. } | Check::Apart { .. } => None,
        Check::Distinct { writes, reads } => Some(distinct(code, writes, reads, passed)),
        Check::HullsApart { first, second } => Some(hulls_apart(code, [first, second], passed)),
    };
    guard.iter().filter_map(&mut inspection).collect()
}

fn counters<'a>(touches: impl IntoIterator<Item = &'a Touch>) -> Vec<&'a str> {
    let steps = touches.into_iter().flat_map(|touch| &touch.steps);
    steps
        .filter_map(
            |step| if let Step::Repeat { counter, .. } = step { Some(counter.as_str()) } else { None },
        )
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

/// The loops and conditions of a touch, around a template that takes its extent.
fn walk(touch: &Touch, template: &str, holes: &[(&str, Fill)]) -> Stmt {
    let Extent { base, start, end } = touch.extent.clone();
    let innermost = CHECKS.stmt(
        template,
        &[holes, &[("base", base.into()), ("start", start.into()), ("end", end.into())]].concat(),
    );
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

fn distinct(code: &mut Code, writes: &[Touch], reads: &[Touch], passed: &str) -> Stmt {
    let list = code.fresh("touched");
    let mut walks = |touches: &[Touch], helper| -> Vec<Stmt> {
        let function = code.helper(helper);
        let walk = |touch: &Touch| {
            // No iteration has the number -2, so every write counts as another's.
            let iteration = counters([touch]).first().copied().filter(|_| !touch.exclusive).unwrap_or("-2");
            walk(
                touch,
                "touch",
                &[
                    ("function", (&function).into()),
                    ("list", (&list).into()),
                    ("iteration", iteration.into()),
                ],
            )
        };
        touches.iter().map(walk).collect()
    };
    let holes =
        [("writes", walks(writes, "note_write").into()), ("reads", walks(reads, "check_read").into())];
    let names = [
        ("passed", passed.into()),
        ("list", list.into()),
        ("counters", counters(writes.iter().chain(reads)).join(", ").into()),
    ];
    let helpers = ["inspection", "seal", "finish"].map(|helper| (helper, code.helper(helper).into()));
    CHECKS.stmt("distinct", &[&holes[..], &names, &helpers].concat())
}

fn hulls_apart(code: &mut Code, sides: [&[Touch]; 2], passed: &str) -> Stmt {
    let (function, hulls) = (code.helper("widen"), [code.fresh("hull"), code.fresh("hull")]);
    let touches =
        sides.iter().zip(&hulls).flat_map(|(touches, hull)| touches.iter().map(move |touch| (touch, hull)));
    let walks: Vec<Stmt> = touches
        .map(|(touch, hull)| walk(touch, "widen", &[("function", (&function).into()), ("hull", hull.into())]))
        .collect();
    let counters = counters(sides.into_iter().flatten()).join(", ");
    CHECKS.stmt(
        "hulls_apart",
        &[
            ("passed", passed.into()),
            ("first", (&hulls[0]).into()),
            ("second", (&hulls[1]).into()),
            ("counters", counters.into()),
            ("walks", walks.into()),
        ],
    )
}
