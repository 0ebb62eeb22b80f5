//! Mod/ref summaries: the objects that a call may read and write, and its other side effects. They are
//! flow-insensitive, and are joined bottom-up over the strongly connected components of the call graph.
//!
//! These serve for calls that are not followed into their bodies: recursive or large ones, and those
//! through pointers. Code that is not seen is one more function, [`ObjectId::UNKNOWN`], which touches
//! everything that has escaped and calls every function that has.

mod parameters;
mod scan;

use super::{ObjectId, Objects, PointsTo, Targets};
use crate::library::{Behaviour, Effect, Library};
use ctree::facts::EffectKind;
use ctree::syntax::{self, may_convert};
use ctree::{Expr, ExprKind, Node, Origin, Program, Span};
use parameters::{ByParameter, Source};
use petgraph::graph::{DiGraph, NodeIndex};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;

/// A node of some unit, for messages.
#[derive(Clone, Copy, Debug)]
pub struct Location<'p> {
    pub unit: usize,
    pub origin: Origin,
    pub expr: Option<&'p Expr>,
}

impl<'p> Location<'p> {
    pub fn of(unit: usize, node: Node<'p>) -> Location<'p> {
        Location {
            unit,
            origin: node.origin(),
            expr: if let Node::Expr(expr) = node { Some(expr) } else { None },
        }
    }
}

/// Something whose order among the iterations can be observed, other than a memory access.
#[derive(Clone, Debug)]
pub struct SideEffect<'p> {
    pub kind: EffectKind,
    pub name: &'p str,
    pub location: Location<'p>,
    /// The functions that lead to it.
    pub chain: Vec<ObjectId>,
}

impl<'p> SideEffect<'p> {
    /// One that no call leads to.
    pub fn new(kind: EffectKind, name: &'p str, location: Location<'p>) -> SideEffect<'p> {
        SideEffect { kind, name, location, chain: Vec::new() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Summary<'p> {
    pub may_read: Targets,
    pub may_write: Targets,
    /// The same again, told apart by how they are reached.
    by_parameter: ByParameter,
    pub side_effect: Option<SideEffect<'p>>,
    /// Whether some side effect is not the output or the exit of an error path.
    pub has_plain_effects: bool,
    pub sets_errno: bool,
    pub io_calls: BTreeSet<&'p str>,
    pub memory_calls: BTreeSet<&'p str>,
    /// Its nodes and those of its callees.
    pub size: u64,
    /// The deepest nest of loops in it and in the callees that those call.
    pub depth: u32,
    pub is_recursive: bool,
}

#[derive(Default)]
struct Direct<'p> {
    /// The accesses to each set of objects, by whether they write.
    accesses: BTreeMap<(Targets, bool), Vec<Location<'p>>>,
    calls: Vec<(ObjectId, Origin)>,
    callees: Vec<ObjectId>,
    /// Those of each call of each callee. A call by the library has none.
    arguments: HashMap<ObjectId, Vec<Vec<Source>>>,
    /// Each call's callee, with the number of loops around it.
    nested_calls: Vec<(ObjectId, u32)>,
    error_paths: Vec<SideEffect<'p>>,
    summary: Summary<'p>,
}

#[derive(Default)]
pub struct Summaries<'p> {
    direct: HashMap<ObjectId, Direct<'p>>,
    closed: HashMap<ObjectId, Arc<Summary<'p>>>,
    callers: HashMap<ObjectId, BTreeSet<ObjectId>>,
    pub reads_errno: bool,
    pub floating_environment: Option<SideEffect<'p>>,
    pub starts_threads: bool,
    /// Whether the program has code run at its exit.
    pub has_exit_handlers: bool,
    pub handles_signals: bool,
    /// Whether some string literal has a `%n`, by which a `printf` writes.
    pub counts_output: bool,
}

impl<'p> Summaries<'p> {
    pub fn compute(
        program: &'p Program,
        library: &Library,
        objects: &Objects<'p>,
        pointers: &PointsTo,
    ) -> Self {
        let mut all = Summaries { reads_errno: pointers.is_open, ..Summaries::default() };
        all.counts_output = program.units.iter().flat_map(|unit| &unit.items).any(|item| {
            syntax::any_expr(Node::Stmt(item), |it| {
                matches!(it.kind, ExprKind::String(_)) && may_convert(Some(it), 'n')
            })
        });
        let mut unknown = Direct::default();
        unknown.summary.may_read = Targets::one(ObjectId::UNKNOWN);
        unknown.summary.may_write = Targets::one(ObjectId::UNKNOWN);
        unknown.summary.has_plain_effects = true;
        for function in objects.ids().filter(|id| objects[*id].definition.is_some()) {
            let direct = scan::function(program, library, objects, pointers, function, &mut all);
            all.direct.insert(function, direct);
            if pointers.is_escaped(function) {
                unknown.callees.push(function);
            }
        }
        all.direct.insert(ObjectId::UNKNOWN, unknown);
        all.close(objects);
        all
    }

    fn close(&mut self, objects: &Objects) {
        let mut graph = DiGraph::<(), ()>::new();
        for _ in objects.ids() {
            graph.add_node(());
        }
        for caller in objects.ids() {
            for callee in self.direct.get(&caller).into_iter().flat_map(|direct| &direct.callees) {
                graph.add_edge(NodeIndex::new(caller.index()), NodeIndex::new(callee.index()), ());
                self.callers.entry(*callee).or_default().insert(caller);
            }
        }
        for component in petgraph::algo::tarjan_scc(&graph) {
            let members: Vec<_> = component
                .iter()
                .map(|node| ObjectId(node.index() as u32))
                .filter(|id| self.direct.contains_key(id))
                .collect();
            let mut total = self.of_component(&members);
            match members[..] {
                [only] if !total.is_recursive && only != ObjectId::UNKNOWN => self.narrow(only, &mut total),
                _ => total.by_parameter = ByParameter::fixed(&total),
            }
            let total = Arc::new(total);
            self.closed.extend(members.into_iter().map(|member| (member, Arc::clone(&total))));
        }
    }

    /// The one summary of functions that call each other. Those of their other callees must be closed.
    fn of_component(&self, members: &[ObjectId]) -> Summary<'p> {
        let mut total = Summary::default();
        let mut parts: Vec<&Summary> = members.iter().map(|member| &self.direct[member].summary).collect();
        for callee in members.iter().flat_map(|member| &self.direct[member].callees) {
            match self.closed.get(callee) {
                Some(summary) => parts.push(summary),
                None => total.is_recursive = true,
            }
        }
        total.size = parts.iter().fold(0, |size, part| part.size.saturating_add(size));
        for direct in members.iter().map(|member| &self.direct[member]) {
            let calls = direct.nested_calls.iter();
            let depths = calls.filter_map(|(callee, loops)| Some(loops + self.closed.get(callee)?.depth));
            total.depth = depths.fold(total.depth.max(direct.summary.depth), u32::max);
        }
        let mut seen = HashSet::new();
        parts.retain(|part| seen.insert(std::ptr::from_ref(*part)));
        total.may_read = parts.iter().flat_map(|part| part.may_read.iter()).collect();
        total.may_write = parts.iter().flat_map(|part| part.may_write.iter()).collect();
        for part in parts {
            total.side_effect = total.side_effect.or_else(|| part.side_effect.clone());
            total.sets_errno |= part.sets_errno;
            total.has_plain_effects |= part.has_plain_effects;
            total.io_calls.extend(&part.io_calls);
            total.memory_calls.extend(&part.memory_calls);
        }
        total
    }

    /// For a function without a body, that of code which is not seen.
    pub fn of(&self, function: ObjectId) -> &Summary<'p> {
        self.closed.get(&function).unwrap_or_else(|| &self.closed[&ObjectId::UNKNOWN])
    }

    /// The shortest chain of calls from `start` to a function in which `find` finds something.
    fn search<T>(
        &self,
        start: ObjectId,
        mut find: impl FnMut(ObjectId, &Direct<'p>) -> Option<T>,
    ) -> Option<(T, Vec<ObjectId>)> {
        let mut callers = HashMap::from([(start, None)]);
        let mut pending = VecDeque::from([start]);
        while let Some(function) = pending.pop_front() {
            let Some(direct) = self.direct.get(&function) else { continue };
            if let Some(found) = find(function, direct) {
                let mut chain: Vec<_> =
                    std::iter::successors(Some(function), |callee| callers[callee]).collect();
                chain.reverse();
                return Some((found, chain));
            }
            for callee in &direct.callees {
                callers.entry(*callee).or_insert_with(|| {
                    pending.push_back(*callee);
                    Some(function)
                });
            }
        }
        None
    }

    pub fn side_effect_in(&self, function: ObjectId) -> Option<SideEffect<'p>> {
        self.of(function).side_effect.as_ref()?;
        let (found, chain) = self.search(function, |_, direct| direct.summary.side_effect.clone())?;
        Some(SideEffect { chain, ..found })
    }

    /// The output and the exits on error paths of the function and its callees.
    pub fn error_paths_in(&self, function: ObjectId) -> Vec<SideEffect<'p>> {
        if self.of(function).side_effect.is_none() {
            return Vec::new();
        }
        let mut found = Vec::new();
        for owner in self.reached_from([function]) {
            let own = self.direct.get(&owner).map_or(&[][..], |direct| &direct.error_paths);
            if !own.is_empty()
                && let Some(((), chain)) = self.search(function, |it, _| (it == owner).then_some(()))
            {
                found.extend(own.iter().map(|it| SideEffect { chain: chain.clone(), ..it.clone() }));
            }
        }
        found
    }

    /// The writes of a function's own text within a span, other than to its variables by name.
    pub fn written_within(
        &self,
        function: ObjectId,
        span: Span,
    ) -> impl Iterator<Item = (&Targets, Location<'p>)> {
        let writes =
            self.direct.get(&function).into_iter().flat_map(|direct| &direct.accesses).filter(|it| it.0.1);
        let all = writes.flat_map(|((targets, _), locations)| locations.iter().map(move |it| (targets, *it)));
        all.filter(move |(_, it)| it.origin.position().is_none() || lies_in(it.origin, span))
    }

    /// An access that stands behind a summary, with the calls that lead to it.
    pub fn access_in(
        &self,
        function: ObjectId,
        write: bool,
        meets: impl Fn(&Targets) -> bool,
    ) -> Option<(Location<'p>, Vec<ObjectId>)> {
        self.search(function, |_, direct| {
            direct
                .accesses
                .iter()
                .find(|(key, _)| key.1 == write && meets(&key.0))
                .map(|(_, locations)| locations[0])
        })
    }

    /// The functions that calls of these may run, themselves included.
    pub fn reached_from(&self, functions: impl IntoIterator<Item = ObjectId>) -> BTreeSet<ObjectId> {
        let mut reached = BTreeSet::new();
        let mut pending: Vec<_> = functions.into_iter().collect();
        while let Some(function) = pending.pop() {
            if reached.insert(function) {
                pending.extend(self.direct.get(&function).into_iter().flat_map(|direct| &direct.callees));
            }
        }
        reached
    }

    /// The functions that calls within a span of `caller` may run directly.
    pub fn called_within(&self, caller: ObjectId, span: Span) -> impl Iterator<Item = ObjectId> {
        let calls = self.direct.get(&caller).into_iter().flat_map(|direct| &direct.calls);
        calls
            .filter(move |(_, origin)| origin.position().is_none() || lies_in(*origin, span))
            .map(|(callee, _)| *callee)
    }

    /// The functions that may be waiting for a call to return while `function` runs.
    pub fn callers_of(&self, function: ObjectId) -> BTreeSet<ObjectId> {
        let mut callers = BTreeSet::new();
        let mut pending = vec![function];
        while let Some(callee) = pending.pop() {
            pending.extend(
                self.callers.get(&callee).into_iter().flatten().filter(|caller| callers.insert(**caller)),
            );
        }
        callers
    }

    /// Whether one of the objects may be read at a time when the code in a span of `function` is not running.
    pub fn is_read_outside(
        &self,
        objects: &Targets,
        function: ObjectId,
        span: Span,
        pointers: &PointsTo,
    ) -> bool {
        let is_outside = |owner: ObjectId, origin: Origin| owner != function || !lies_in(origin, span);
        let reads = |(owner, direct): &(&ObjectId, &Direct)| {
            let mut reads = direct
                .accesses
                .iter()
                .filter(|((targets, write), _)| !write && pointers.may_meet(targets, objects));
            reads.any(|(_, locations)| locations.iter().any(|location| is_outside(**owner, location.origin)))
        };
        let mut pending: Vec<ObjectId> = self.direct.iter().filter(reads).map(|(owner, _)| *owner).collect();
        let mut seen = BTreeSet::new();
        while let Some(reader) = pending.pop() {
            if reader == function || reader == ObjectId::UNKNOWN {
                return true;
            }
            let Some(callers) = self.callers.get(&reader) else { return true };
            let calls = |caller: ObjectId| {
                self.direct[&caller]
                    .calls
                    .iter()
                    .any(|(callee, origin)| *callee == reader && is_outside(caller, *origin))
            };
            pending.extend(
                callers
                    .iter()
                    .filter(|caller| (**caller != function || calls(**caller)) && seen.insert(**caller)),
            );
        }
        objects.iter().any(|object| pointers.is_escaped(object))
    }

    pub fn is_called_only_in(&self, function: ObjectId, objects: &Objects, unit: usize) -> bool {
        let mut callers = self.callers.get(&function).into_iter().flatten();
        callers.all(|it| objects[*it].definition.is_some_and(|it| it.unit == unit))
    }

    pub fn is_called(&self, function: ObjectId) -> bool {
        self.callers.get(&function).is_some_and(|callers| callers.iter().any(|it| *it != ObjectId::UNKNOWN))
    }
}

fn lies_in(origin: Origin, span: Span) -> bool {
    origin.position().is_some_and(|at| at.file == span.file && span.range().contains(&at.offset))
}

impl Behaviour {
    pub fn effect_kind(&self) -> Option<EffectKind> {
        let kind = self.effect.map(|effect| match effect {
            Effect::Io | Effect::Clock => EffectKind::Io,
            Effect::State | Effect::FloatingEnvironment | Effect::Threads => EffectKind::State,
            Effect::Exit | Effect::ReturnsTwice => EffectKind::Exit,
        });
        kind.or(self.unknown_memory.then_some(EffectKind::Unknown))
    }
}
