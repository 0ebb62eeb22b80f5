//! A head for a loop that is to be speculated. It takes what no attempt can do or predict: reading input, and drawing
//! from a generator. It runs for a batch of iterations, and then their middles are speculated, so there is no tail.

use super::effects::Class;
use super::graph::{Graph, Sums};
use super::harmless::is_harmless;
use super::head::{Head, Pace, exit_seeds, portion_for};
use super::iteration::{Action, Deed, Iteration};
use super::tail::Tail;
use super::{Cut, Planned, describe};
use crate::dependence::context::Context;
use crate::dependence::error_paths::is_out_of_memory;
use crate::dependence::guard::Guard;
use crate::dependence::references::ReferenceGroups;
use crate::symbolic::Access;
use crate::whole::ObjectId;
use ctree::staging::Staging;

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
    let is_own_generator = |access: &Access| {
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
    matches!(action.class(), Some(Class::Input | Class::Draw))
        || action.access().is_some_and(is_own_generator)
}

pub fn stage(cx: &mut Context) -> Option<Staging> {
    let groups = ReferenceGroups::of(cx, false);
    let mut guard = Guard::default();
    let iteration = Iteration::of(cx)?;
    let graph = Graph::of(cx, &iteration, &groups, &mut guard, Sums::Ordered)?;
    let head = head_with_sources(cx, &iteration, &graph)?;
    let ends_program = |it: &Action| match it.deed {
        Deed::Effect(event, Class::Fatal) => !is_out_of_memory(cx.terms, event.path),
        _ => false,
    };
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
