//! Whether a head can neither fault nor hang, on data that the original would not have come to. One that runs a batch
//! ahead is on the program's own thread, where nothing would stop it.

use super::effects::is_generator;
use super::head::Head;
use super::iteration::{Iteration, library_call};
use super::searches::{argument_of, stays_in_bounds};
use super::streams;
use crate::dependence::context::Context;
use crate::symbolic::Access;
use crate::whole::ObjectId;
use ctree::syntax::{assigned_in, direct_callee};
use ctree::{BinaryOp, CountedLoop, Expr, ExprKind, Loop, Node, StmtKind, Unit};

/// These take any numbers. What they do through pointers is checked as any access is.
const SAFE_PREFIXES: [&str; 7] = ["str", "mem", "ato", "sscanf", "abs", "tolower", "toupper"];
const MOST_TRIPS: i128 = 1 << 12;

pub fn is_harmless(cx: &Context, iteration: &Iteration, head: &Head) -> bool {
    let texts = Vec::from_iter(head.texts(cx, iteration).into_iter().filter(|it| it.in_head));
    let is_seen = |body: Node| texts.iter().any(|it| it.node.is(body));
    let is_safe_call = |index: usize, callee: &Expr, arguments: &[Expr]| {
        let unit = &cx.whole.program.units[index];
        direct_callee(unit, callee).map(|it| cx.whole.objects.of(index, it)).is_some_and(|function| match cx
            .whole
            .objects
            .body(function)
        {
            Some(it) => {
                is_seen(Node::Stmt(&it.function.body)) && !cx.whole.summaries.of(function).is_recursive
            }
            None => is_safe_function(unit, cx.whole.objects.name(function), arguments),
        })
    };
    let is_safe_node = |index: usize, node: Node| {
        let unit = &cx.whole.program.units[index];
        match node {
            Node::Stmt(stmt) => {
                !matches!(stmt.kind, StmtKind::Label { .. })
                    && stmt.as_loop().is_none_or(|it| is_short(unit, it))
            }
            Node::Expr(expr) => match &expr.kind {
                ExprKind::Call { callee, arguments } => is_safe_call(index, callee, arguments),
                ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor)
                | ExprKind::Assign { op: Some(BinaryOp::Div | BinaryOp::Rem), value: divisor, .. } => {
                    !unit.types.is_integer(divisor.ty) || unit.value_of(divisor).is_some_and(|it| it > 0)
                }
                _ => true,
            },
        }
    };
    let mut accesses =
        iteration.numbers().filter(|it| head.has(*it)).filter_map(|it| iteration.actions[it].access());
    accesses.all(|it| is_safe_access(cx, it))
        && !texts.iter().any(|text| text.node.any(&mut |it| !is_safe_node(text.unit, it)))
}

fn is_safe_function(unit: &Unit, name: &str, arguments: &[Expr]) -> bool {
    let name = crate::library::plain_name(name);
    streams::reads(name)
        || is_generator(name)
        || SAFE_PREFIXES.iter().any(|it| name.starts_with(it))
        || !arguments.is_empty() && arguments.iter().all(|it| unit.types.is_floating(it.ty))
}

fn is_safe_access(cx: &Context, access: &Access) -> bool {
    if access.summarises.is_some() {
        return false;
    }
    let is_safe_for_library = || match argument_of(access).map(|it| &it.bare().kind) {
        None => access.region.targets.iter().all(|it| it == ObjectId::LIBRARY),
        Some(ExprKind::String(_)) => access.size.is_none(),
        // Text ends within its array.
        Some(_) => {
            !access.is_write
                && access.size.is_none()
                && cx.object_of(access).is_some_and(|it| cx.size_of_variable(it).is_some())
                && access.offset.as_constant().is_some()
        }
    };
    stays_in_bounds(cx, access) || library_call(cx, access).is_some() && is_safe_for_library()
}

/// Whether the loop counts between two constants that lie near each other.
fn is_short(unit: &Unit, looped: &Loop) -> bool {
    CountedLoop::of(looped).is_some_and(|counted| {
        let ends = unit.value_of(counted.first).zip(counted.bound().and_then(|it| unit.value_of(it.limit)));
        ends.is_some_and(|(first, limit)| (first - limit).abs() <= MOST_TRIPS)
            && !assigned_in(unit, Node::Stmt(&looped.body)).contains(&counted.index)
    })
}
