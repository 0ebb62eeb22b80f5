//! What stands in the place of an offloaded loop: its guard, its launch, and the loop itself for when the guard fails.

use crate::code::{self, number};
use crate::grid::is_arithmetic;
use crate::kernel::Kernel;
use ctree::facts::Check;
use ctree::syntax::walk_exprs;
use ctree::{Expr, ExprKind, Fill, Node, Stmt, StmtKind, print};
use omplizer::Guards;
use std::collections::BTreeMap;

const PASSED: &str = "bfca_may_launch";

/// The holes of the template `guarded`, but for the original.
pub fn holes(kernel: &Kernel, guards: &mut Guards) -> Vec<(&'static str, Fill)> {
    let unit = kernel.site.unit;
    let require = |guards: &mut Guards, guard: &[Check]| {
        Vec::from_iter(
            guards
                .tests(guard)
                .into_iter()
                .map(|it| code::stmt("require", &[("passed", PASSED.into()), ("test", it.into())])),
        )
    };
    let mut checks =
        [require(guards, &kernel.plan.guard), guards.inspections(&kernel.plan.guard, PASSED)].concat();
    // An inner loop's guard is checked in each iteration of the loops whose indices it names.
    let mut inner = Vec::<Stmt>::new();
    for (depth, dimension) in kernel.grid.dimensions.iter().enumerate().rev() {
        if inner.iter().any(|it| code::named(Node::Stmt(it)).contains(&dimension.header.index)) {
            let at = format!("bfca_check{depth}");
            let stmts = [vec![dimension.header.define(unit, code::word(&at))], inner].concat();
            inner = vec![code::stmt(
                "counted",
                &[
                    ("at", at.into()),
                    ("from", "0".into()),
                    ("to", dimension.header.trips(unit).into()),
                    ("stmts", stmts.into()),
                ],
            )];
        }
        inner.splice(0..0, require(guards, &dimension.guard));
    }
    checks.extend(inner);
    let reads_arrays = |it: &Stmt| {
        Node::Stmt(it).any(&mut |it| matches!(it, Node::Expr(it) if matches!(it.kind, ExprKind::Index { .. } | ExprKind::Unary(ctree::UnaryOp::Deref, _))))
    };
    let is_stale = checks.iter().any(reads_arrays)
        || !kernel.grid.dimensions[0].header.bounds().into_iter().all(is_arithmetic);
    checks.splice(0..0, is_stale.then(|| code::stmt("finish", &[])));
    let trips = kernel.grid.dimensions[0].header.trips(unit);
    vec![
        ("passed", PASSED.into()),
        ("trips", trips.into()),
        ("checks", checks.into()),
        ("launch", kernel.launch.clone().into()),
    ]
}

/// The loop may follow a pointer only where it has seen that it can.
fn unless_null(value: &Expr, whole: Expr) -> Expr {
    match &value.bare().kind {
        ExprKind::Member { base, arrow: true, .. } if base.bare().ty == base.ty => unless_null(
            base,
            code::expr("unless_null", &[("pointer", (**base).clone().into()), ("value", whole.into())]),
        ),
        ExprKind::Member { base, .. } => unless_null(base, whole),
        _ => whole,
    }
}

pub fn launch(kernel: &Kernel) -> Stmt {
    let (unit, lowering, name) = (kernel.site.unit, &kernel.lowering, ("name", Fill::from(&kernel.name)));
    let own_name = |id| &lowering.unit.symbols[id].name;
    // What linearisation has made is in the copy of the unit only.
    let outside = |it: &Expr| {
        if it.ty.0 as usize >= unit.types.table().len() || matches!(it.kind, ExprKind::SizeOf { .. }) {
            code::word(print::expr(&lowering.unit, it))
        } else {
            it.clone()
        }
    };
    let mut stmts = Vec::new();
    for value in &lowering.values {
        stmts.push(code::stmt(
            "set_value",
            &[
                ("name", own_name(value.symbol).into()),
                ("value", unless_null(&value.outside, outside(&value.outside)).into()),
            ],
        ));
    }
    for (at, array) in lowering.arrays.iter().enumerate() {
        let own = array.outside.clone();
        let pointer = if unit.types.pointee(own.ty).is_some() {
            own
        } else {
            code::expr("address", &[("lvalue", own.into())])
        };
        stmts.push(code::stmt(
            "set_array",
            &[("number", number(at)), ("value", unless_null(&array.outside, pointer).into())],
        ));
    }
    for dimension in &kernel.grid.dimensions {
        let trips = if dimension.is_ragged { code::word("LR_RAGGED") } else { dimension.header.trips(unit) };
        stmts.push(code::stmt("set_trips", &[("axis", number(dimension.axis)), ("trips", trips.into())]));
    }
    let root = &kernel.grid.dimensions[0].header;
    let is_outside =
        !matches!(kernel.site.looped.initial.as_ref().map(|it| &it.kind), Some(StmtKind::Declaration(_)));
    let field = |id| code::word(format!("bfca_sums.{}", own_name(id)));
    stmts.extend(
        (!lowering.sums.is_empty()).then(|| code::declare(format!("struct {}_sums bfca_sums", kernel.name))),
    );
    stmts.extend(lowering.sums.iter().map(|(lvalue, id)| code::set(field(*id), lvalue.clone())));
    // The bounds may read what the kernel changes, so the index gets its last value first.
    let last = (is_outside && kernel.plan.inductions[0].live_out)
        .then(|| code::set(&unit.symbols[root.index].name, root.nth(unit, root.trips(unit))));
    stmts.extend(last);
    stmts.push(code::stmt(
        "call_launch",
        &[name.clone(), ("sums", if lowering.sums.is_empty() { "0" } else { "&bfca_sums" }.into())],
    ));
    stmts.extend(lowering.sums.iter().map(|(lvalue, id)| code::set(lvalue.clone(), field(*id))));
    code::stmt("launch", &[name, ("assertions", assertions(kernel).into()), ("stmts", stmts.into())])
}

/// The kernel has numbers where the loop has macros, so another configuration must not build.
fn assertions(kernel: &Kernel) -> Vec<Stmt> {
    let (unit, mut constants) = (kernel.site.unit, BTreeMap::new());
    walk_exprs(Node::Stmt(&kernel.grid.body), &mut |it| {
        if let ExprKind::Integer { value: value @ 0..=0x7fff_ffff, .. } = it.without_parens().kind {
            constants.extend(analysis::constant_name(unit, it).map(|name| (name, value)));
        }
    });
    let layouts = kernel.lowering.arrays.iter().filter(|it| it.rows.is_none()).filter_map(|it| {
        let element = unit.types.pointee(it.outside.ty).filter(|it| !unit.types.is_scalar(*it))?;
        Some(code::stmt(
            "same_layout",
            &[("pointer", it.outside.clone().into()), ("bytes", number(unit.types.size_of(element)?))],
        ))
    });
    constants
        .into_iter()
        .map(|(name, value)| code::stmt("same_constant", &[("name", name.into()), ("value", number(value))]))
        .chain(layouts)
        .collect()
}
