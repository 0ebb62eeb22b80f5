//! Draws from a generator in inner loops and callees. If each iteration makes the same number of them, and that is
//! known on entry, the head makes them all first, and the middle takes them from its frame.

use super::effects::Class;
use super::graph::Graph;
use super::iteration::{Iteration, number_in};
use super::nameable;
use crate::dependence::context::Context;
use crate::dependence::express::Expresser;
use crate::dependence::guard::Guard;
use crate::symbolic::{Poly, Scene, Step};
use crate::whole::ObjectId;
use ctree::staging::{Drawn, Draws};
use ctree::syntax::{assigns, calls, declared_in, direct_callee, named_in};
use ctree::{Expr, ExprKind, Node, SymbolId, Type};
use std::collections::BTreeSet;

/// In one iteration. Each thread has room for those of eight.
const MOST_DRAWS: i128 = 1 << 17;
const MOST_GENERATORS: usize = 4;
/// Their trip counts can be multiplied without overflow.
const MOST_LOOPS: usize = 3;

pub struct Queue {
    /// The generator's calls.
    pub scenes: Vec<usize>,
    pub actions: BTreeSet<usize>,
    pub draws: Draws,
    /// The loop's, with what the count needs.
    pub guard: Guard,
}

/// The generators whose calls can be made ahead, the innermost first.
pub fn find(cx: &mut Context, iteration: &Iteration, graph: &Graph, guard: &Guard) -> Vec<Queue> {
    let recurrences = graph.edges.iter().map(|it| it.source).filter(|it| iteration.actions[*it].writes());
    let draws = iteration.numbers().filter(|it| iteration.actions[*it].class() == Some(Class::Draw));
    let mut generators = Vec::new();
    for action in BTreeSet::from_iter(draws.chain(recurrences)) {
        for scene in iteration.outwards(iteration.actions[action].moment.scene) {
            generators.extend(callee_of(cx, &iteration.scenes[scene]).filter(|it| !generators.contains(it)));
        }
    }
    let queues = generators.into_iter().filter_map(|it| Queue::of(cx, iteration, graph, guard.clone(), it));
    queues.take(MOST_GENERATORS).collect()
}

fn call_of<'p>(cx: &Context, scene: &Scene<'p>) -> Option<(SymbolId, &'p [Expr])> {
    let Node::Expr(Expr { kind: ExprKind::Call { callee, arguments }, .. }) = scene.node else { return None };
    Some((direct_callee(&cx.whole.program.units[scene.unit], callee)?, arguments))
}

fn callee_of(cx: &Context, scene: &Scene) -> Option<ObjectId> {
    call_of(cx, scene).map(|it| cx.whole.objects.of(scene.unit, it.0))
}

impl Queue {
    fn of(
        cx: &mut Context,
        iteration: &Iteration,
        graph: &Graph,
        mut guard: Guard,
        generator: ObjectId,
    ) -> Option<Queue> {
        let is_its_call = |at: &usize| callee_of(cx, &iteration.scenes[*at]) == Some(generator);
        let scenes = Vec::from_iter((0..iteration.scenes.len()).filter(is_its_call));
        let actions = BTreeSet::from_iter(scenes.iter().flat_map(|it| iteration.within(*it)));
        let values = &iteration.scenes[*scenes.first()?].arguments;
        let is_alike =
            |at: &usize| iteration.scenes[*at].arguments == *values && iteration.within(*at).next().is_some();
        if !scenes.iter().all(is_alike)
            || !stands_alone(cx, iteration, graph, &actions)
            || sets_errno(cx, iteration, &scenes)
        {
            return None;
        }
        let mut count = Poly::default();
        let mut calls = Vec::new();
        for scene in &scenes {
            count = &count + &times_run(cx, iteration, &mut guard, *scene)?;
            calls.extend(Some(drawn(cx, &iteration.scenes[*scene])?).filter(|it| !calls.contains(it)));
        }
        require_few(cx, &mut guard, &count)?;
        let argument = |value: &Option<Poly>| {
            let value = value.as_ref().filter(|it| cx.terms.scope(it).is_none())?;
            guard.require_loads(cx, value.atoms())?;
            let expresser = Expresser::on_entry(cx);
            if cx.terms.base(value).is_some() {
                expresser.express_pointer(value.as_atom()?)
            } else {
                expresser.express(value)
            }
        };
        let arguments = values.iter().map(argument).collect::<Option<_>>()?;
        let draws = Draws {
            generator: name_at_loop(cx, generator).filter(|it| can_call(cx, *it))?,
            arguments,
            count: Expresser::on_entry(cx).express(&count)?,
            calls,
        };
        Some(Queue { scenes, actions, draws, guard })
    }
}

/// The library's functions have no place of their own. One is declared if this function or an earlier one names it.
fn name_at_loop(cx: &Context, generator: ObjectId) -> Option<SymbolId> {
    if !cx.whole.objects[generator].is_from_system() {
        return cx.scope.visible(generator);
    }
    let (unit, own) = (cx.site.unit, cx.site.function);
    let symbol = cx.whole.objects.symbol_in(cx.site.unit_index, generator)?;
    let mut earlier = unit.functions().into_iter().take_while(|it| it.symbol != own.symbol).chain([own]);
    let mut locals =
        declared_in(Node::Stmt(&own.body)).into_iter().chain(own.parameters.iter().map(|it| it.symbol));
    let is_declared = earlier.any(|it| named_in(Node::Stmt(&it.body)).contains(&symbol));
    (is_declared && !locals.any(|it| unit.symbols[it].name == unit.symbols[symbol].name)).then_some(symbol)
}

/// Whether it returns a number, and has a prototype with integers and pointers only.
fn can_call(cx: &Context, generator: SymbolId) -> bool {
    let unit = cx.site.unit;
    let Type::Function { result, parameters, variadic, .. } = unit.types.resolve(unit.symbols[generator].ty)
    else {
        return false;
    };
    (unit.types.is_integer(*result) || unit.types.is_floating(*result))
        && nameable::at_loop(cx, *result)
        && nameable::is_declared_before(unit, cx.site.function, generator)
        && !variadic
        && parameters.iter().all(|it| unit.types.is_integer(*it) || unit.types.is_pointer(*it))
}

/// Whether nothing else in the loop touches the generator's state, or what it reads.
fn stands_alone(cx: &Context, iteration: &Iteration, graph: &Graph, own: &BTreeSet<usize>) -> bool {
    let class = |at: usize| iteration.actions[at].class();
    let uses_library = own.iter().any(|it| class(*it).is_some());
    let is_apart = |other: usize| {
        !(uses_library && class(other) == Some(Class::Draw))
            && own.iter().all(|it| {
                !graph.orders(cx, iteration, *it, other) && !graph.orders(cx, iteration, other, *it)
            })
    };
    own.iter()
        .all(|it| matches!(class(*it), None | Some(Class::Draw)) && iteration.actions[*it].position.is_some())
        && graph.edges.iter().all(|it| own.contains(&it.source) == own.contains(&it.sink))
        && iteration.numbers().filter(|it| !own.contains(it)).all(is_apart)
}

/// It would do so earlier than the rest of its iteration.
fn sets_errno(cx: &Context, iteration: &Iteration, scenes: &[usize]) -> bool {
    let mut inside = scenes.iter().flat_map(|it| &iteration.scenes[*it..iteration.scenes[*it].end]);
    cx.whole.summaries.reads_errno
        && inside.any(|it| {
            callee_of(cx, it).and_then(|it| cx.whole.known_function(it)).is_some_and(|it| it.sets_errno)
        })
}

/// How often a scene runs in each iteration.
fn times_run(cx: &mut Context, iteration: &Iteration, guard: &mut Guard, scene: usize) -> Option<Poly> {
    let is_in_header = |at: usize| {
        let parent = iteration.scenes[at].parent.map(|it| iteration.scenes[it].node);
        matches!(parent, Some(Node::Stmt(it)) if it.as_loop().is_some()) && !iteration.is_statement(at)
    };
    let steps = cx.terms.steps(iteration.scenes[scene].path);
    let steps = steps.strip_prefix(&cx.terms.steps(iteration.body_path)[..])?;
    if iteration.outwards(Some(scene)).any(is_in_header) || steps.len() > MOST_LOOPS {
        return None;
    }
    let mut times = Poly::from(1);
    for step in steps {
        let Step::Enter(level) = *step else { return None };
        let last = cx.terms[level].last.clone().filter(|_| cx.terms[level].is_exact)?;
        let trips = &last + 1;
        let runs = cx.terms.at_least_zero(last);
        guard.require(cx, runs)?;
        require_few(cx, guard, &trips)?;
        times = &times * &trips;
    }
    Some(times)
}

fn require_few(cx: &mut Context, guard: &mut Guard, count: &Poly) -> Option<()> {
    cx.terms.scope(count).is_none().then_some(())?;
    guard.require_loads(cx, count.atoms())?;
    let fits = cx.terms.at_least_zero(&Poly::from(MOST_DRAWS) - count);
    guard.require(cx, fits)
}

/// `None` unless a function that stands just before the call's own can make the call in its place.
fn drawn(cx: &Context, scene: &Scene) -> Option<Drawn> {
    let (symbol, arguments) = call_of(cx, scene)?;
    let unit = &cx.whole.program.units[scene.unit];
    let (name, function, whole) = match scene.function {
        Some(it) => cx.whole.objects.body(it).map(|it| (Some(it.name()), it.function, &it.function.body))?,
        None => (None, cx.site.function, cx.site.stmt),
    };
    let Type::Function { parameters, .. } = unit.types.resolve(unit.symbols[symbol].ty) else { return None };
    let is_plain = parameters.len() == arguments.len()
        && arguments.iter().all(|it| !assigns(it) && !calls(it))
        && nameable::is_declared_before(unit, function, symbol)
        && nameable::outside(unit, Node::Stmt(&function.body), unit.symbols[symbol].ty);
    Some(Drawn { function: name, call: number_in(Node::Stmt(whole), scene.node).filter(|_| is_plain)? })
}
