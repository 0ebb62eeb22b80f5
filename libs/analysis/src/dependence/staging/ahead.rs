//! A head for a loop that is to be speculated. It takes what no attempt can do or predict: reading input, and drawing
//! from a generator. It runs for a batch of iterations, and then their middles are speculated, so there is no tail.

use super::effects::Class;
use super::graph::{Graph, Sums};
use super::head::{Head, Pace, exit_seeds, portion_for};
use super::iteration::{Action, Deed, Iteration, library_call};
use super::searches::stays_in_bounds;
use super::tail::Tail;
use super::{Cut, Planned, describe};
use crate::dependence::context::Context;
use crate::dependence::error_paths::is_out_of_memory;
use crate::dependence::guard::Guard;
use crate::dependence::references::ReferenceGroups;
use crate::symbolic::Access;
use crate::whole::ObjectId;
use ctree::staging::Staging;
use ctree::syntax::{assigned_in, calls, direct_callee, named_in};
use ctree::{BinaryOp, CountedLoop, Expr, ExprKind, Loop, Node, StmtKind, Unit};

/// The share of an iteration that the head takes on, in order to have an exit.
const WORTH_AN_EXIT: f64 = 0.1;
/// In bytes. An attempt predicts a generator with less state by itself.
const LARGEST_PREDICTED: u64 = 256;
/// In bytes. Each is copied twice in every iteration, and crosses to another core.
const MOST_CARRIED: u64 = 8 << 10;

pub fn has_sources(cx: &Context) -> bool {
    Iteration::of(cx).is_some_and(|iteration| iteration.actions.iter().any(|it| is_source(cx, it)))
}

fn is_source(cx: &Context, action: &Action) -> bool {
    let is_generator = |access: &Access| {
        let gives_number = |function: &ObjectId| {
            cx.type_of_variable(*function).is_some_and(|(types, ty)| {
                matches!(types.resolve(ty), ctree::Type::Function { result, .. } if types.is_scalar(*result))
            })
        };
        let is_large_state = |it: ObjectId| {
            cx.whole.objects[it].frame.is_none() && cx.size_of_variable(it) > Some(LARGEST_PREDICTED)
        };
        access.is_write
            && access.chain.last().is_some_and(gives_number)
            && cx.object_of(access).is_some_and(is_large_state)
    };
    matches!(action.class(), Some(Class::Input | Class::Draw)) || action.access().is_some_and(is_generator)
}

pub fn stage(cx: &mut Context) -> Option<Staging> {
    let groups = ReferenceGroups::of(cx, false);
    let mut guard = Guard::default();
    let iteration = Iteration::of(cx)?;
    let graph = Graph::of(cx, &iteration, &groups, &mut guard, Sums::Ordered)?;
    let head = head_with_sources(cx, &iteration, &graph)?;
    let ends_program = |it: &Action| matches!(it.deed, Deed::Effect(event, Class::Fatal) if !is_out_of_memory(cx.terms, event.path));
    if (head.speculates || iteration.actions.iter().any(ends_program)) && !is_harmless(cx, &iteration, &head)
    {
        return None;
    }
    let planned = Planned { graph, cut: Cut { head, tail: Tail::default() }, drawn: None, guard };
    let mut staging = describe(cx, &iteration, &groups, planned, None)?;
    // Whoever writes the input may be waiting for an answer, or for the loop to end.
    staging.needs_file |=
        iteration.actions.iter().any(|it| matches!(it.class(), Some(Class::Output | Class::Fatal)));
    let can_examine = !staging.needs_file || !staging.streams.iter().any(|it| it.is_input && it.is_hidden);
    let has_buffers = staging.slots().any(|it| it.into.is_none() || it.is_behind);
    // An exit handler would find the head's variables and generators further on.
    let is_seen = cx.whole.summaries.has_exit_handlers || cx.whole.pointers.is_open;
    let exits = iteration.actions.iter().any(|it| it.class() == Some(Class::Fatal));
    (can_examine && !has_buffers && !(exits && is_seen)).then_some(staging)
}

/// It also takes the exits that it can, since no draw can be taken back and a file has to be rewound.
fn head_with_sources(cx: &Context, iteration: &Iteration, graph: &Graph) -> Option<Head> {
    let sources = Vec::from_iter(iteration.numbers().filter(|it| is_source(cx, &iteration.actions[*it])));
    let is_small = |head: &Head| {
        head.carried.variables.iter().filter_map(|it| cx.size_of_variable(*it)).sum::<u64>() <= MOST_CARRIED
    };
    let mut head = Head::of_header(cx, iteration, graph, Pace::Batched).filter(is_small)?;
    // An exit may need a source first, as a draw needs the exits.
    for _ in 0..2 {
        for &source in &sources {
            let Some(position) = iteration.actions[source].position.filter(|_| !head.has(source)) else {
                continue;
            };
            let seed = (position, portion_for(cx, iteration, source));
            head = head.with(cx, iteration, graph, seed).filter(is_small).unwrap_or(head);
        }
        for seed in exit_seeds(iteration) {
            let wider = head.with(cx, iteration, graph, seed).filter(is_small);
            head = wider.filter(|it| it.share <= head.share + WORTH_AN_EXIT).unwrap_or(head);
        }
    }
    sources.iter().any(|it| head.has(*it)).then_some(head)
}

/// Whether it can neither fault nor hang, on data that the original would not have come to.
fn is_harmless(cx: &Context, iteration: &Iteration, head: &Head) -> bool {
    let is_safe = |access: &Access| {
        // Text ends within its array.
        let reads_text = !access.is_write && access.size.is_none() && library_call(cx, access).is_some();
        let is_fixed = |it: ObjectId| [ObjectId::LITERALS, ObjectId::LIBRARY].contains(&it);
        access.summarises.is_none()
            && (stays_in_bounds(cx, access)
                || access.region.targets.iter().all(is_fixed) && library_call(cx, access).is_some()
                || reads_text && cx.object_of(access).is_some() && access.offset.as_constant().is_some())
    };
    let texts = Vec::from_iter(head.texts(cx, iteration).into_iter().filter(|it| it.in_head));
    let may_trap_or_hang = |index: usize, node: Node| {
        let unit = &cx.whole.program.units[index];
        let is_followed = |function: ObjectId| {
            let body = cx.whole.objects.body(function).map(|it| Node::Stmt(&it.function.body));
            let is_seen = |body| texts.iter().any(|it| it.node.is(body));
            body.is_none_or(|body| is_seen(body) && !cx.whole.summaries.of(function).is_recursive)
        };
        match node {
            Node::Stmt(stmt) => {
                matches!(stmt.kind, StmtKind::Label { .. })
                    || stmt.as_loop().is_some_and(|it| !ends(unit, it))
            }
            Node::Expr(Expr { kind: ExprKind::Call { callee, .. }, .. }) => {
                !direct_callee(unit, callee).is_some_and(|it| is_followed(cx.whole.objects.of(index, it)))
            }
            Node::Expr(Expr {
                kind:
                    ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor)
                    | ExprKind::Assign { op: Some(BinaryOp::Div | BinaryOp::Rem), value: divisor, .. },
                ..
            }) => unit.types.is_integer(divisor.ty) && unit.value_of(divisor).is_none_or(|it| it <= 0),
            Node::Expr(_) => false,
        }
    };
    iteration
        .numbers()
        .filter(|it| head.has(*it))
        .filter_map(|it| iteration.actions[it].access())
        .all(is_safe)
        && !texts.iter().any(|text| text.node.any(&mut |it| may_trap_or_hang(text.unit, it)))
}

/// Whether the loop counts up or down to a limit that it leaves alone.
fn ends(unit: &Unit, looped: &Loop) -> bool {
    let changed = assigned_in(unit, Node::Stmt(&looped.body));
    let is_fixed = |limit| !calls(limit) && named_in(Node::Expr(limit)).is_disjoint(&changed);
    CountedLoop::of(looped)
        .is_some_and(|it| !changed.contains(&it.index) && it.bound().is_some_and(|it| is_fixed(it.limit)))
}
