//! Mod/ref summaries: the objects that a call may read and write, and its other side effects. They are
//! flow-insensitive, and are joined bottom-up over the strongly connected components of the call graph.
//!
//! These serve for calls that are not followed into their bodies: recursive or large ones, and those
//! through pointers. Code that is not seen is one more function, [`ObjectId::UNKNOWN`], which touches
//! everything that has escaped and calls every function that has.

use super::{ObjectId, Objects, PointsTo, PointsToQuery, Targets};
use crate::library::{Behaviour, Effect, Library, Returns, Section, plain_name};
use ctree::facts::EffectKind;
use ctree::syntax::{
    self, assigned, enclosing, is_unevaluated, is_unmodelled, may_convert, pointer_and_index,
};
use ctree::{Expr, ExprKind, Node, Origin, Program, Span, Stmt, StmtKind, Type, UnaryOp, Unit};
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
    pub side_effect: Option<SideEffect<'p>>,
    /// Whether some side effect is not the output or the exit of an error path.
    pub has_plain_effects: bool,
    pub sets_errno: bool,
    pub io_calls: BTreeSet<&'p str>,
    pub memory_calls: BTreeSet<&'p str>,
    /// Its nodes and those of its callees.
    pub size: u64,
    pub is_recursive: bool,
}

#[derive(Default)]
struct Direct<'p> {
    /// The accesses to each set of objects, by whether they write.
    accesses: BTreeMap<(Targets, bool), Vec<Location<'p>>>,
    calls: Vec<(ObjectId, Origin)>,
    callees: Vec<ObjectId>,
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
            let mut direct = Direct::default();
            for definition in objects[function].definitions() {
                let unit = &program.units[definition.unit];
                if crate::helpers::is_start_up_code(&unit.symbols[definition.function.symbol]) {
                    continue;
                }
                let index = definition.unit;
                let mut scan = Scan {
                    unit,
                    index,
                    function,
                    library,
                    objects,
                    pointers,
                    all: &mut all,
                    direct,
                    is_exceptional: ends_program(unit, &definition.function.body, library),
                };
                scan.all.has_exit_handlers |=
                    unit.symbols[definition.function.symbol].has_attribute("destructor");
                let lengths = definition.function.parameters.iter().flat_map(|it| &it.written.lengths);
                for length in lengths {
                    scan.node(Node::Expr(length));
                }
                scan.node(Node::Stmt(&definition.function.body));
                direct = scan.direct;
            }
            let touched = |write| {
                direct.accesses.keys().filter(|key| key.1 == write).flat_map(|key| key.0.iter()).collect()
            };
            direct.summary.may_read = touched(false);
            direct.summary.may_write = touched(true);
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
            let total = Arc::new(self.of_component(&members));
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

/// Whether the last thing that a function does is to call `exit` or its like.
fn ends_program(unit: &Unit, body: &Stmt, library: &Library) -> bool {
    let Some(Stmt { kind: StmtKind::Expr(last), .. }) = body.statements().last() else { return false };
    let Some(ExprKind::Call { callee, .. }) =
        syntax::chain(last, ctree::BinaryOp::Comma).pop().map(|it| &it.kind)
    else {
        return false;
    };
    let known = syntax::direct_callee(unit, callee).and_then(|it| library.get(&unit.symbols[it].name));
    known.is_some_and(|it| it.effect == Some(Effect::Exit))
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

/// Collects what one function does in its own text.
struct Scan<'a, 'p> {
    unit: &'p Unit,
    index: usize,
    function: ObjectId,
    library: &'a Library,
    objects: &'a Objects<'p>,
    pointers: &'a PointsTo,
    all: &'a mut Summaries<'p>,
    direct: Direct<'p>,
    /// Whether what it is at runs only on some condition, or just before the program ends.
    is_exceptional: bool,
}

impl<'p> Scan<'_, 'p> {
    fn query(&self) -> PointsToQuery<'_, 'p> {
        PointsToQuery { unit: self.unit, index: self.index, objects: self.objects, pointers: self.pointers }
    }

    fn touch(&mut self, targets: Targets, write: bool, expr: &'p Expr) {
        self.direct
            .accesses
            .entry((targets, write))
            .or_default()
            .push(Location::of(self.index, Node::Expr(expr)));
    }

    fn note_effect(&mut self, kind: EffectKind, name: &'p str, node: Node<'p>) {
        let found = SideEffect::new(kind, name, Location::of(self.index, node));
        let is_warning = matches!(node, Node::Expr(call) if syntax::any_expr(Node::Expr(call), |it| it.as_name().is_some_and(|it| self.unit.symbols[it].name == "stderr")));
        if kind == EffectKind::Exit || kind == EffectKind::Io && (self.is_exceptional || is_warning) {
            self.direct.error_paths.push(found.clone());
        } else {
            self.direct.summary.has_plain_effects = true;
        }
        self.direct.summary.side_effect.get_or_insert(found);
        if kind == EffectKind::Unknown {
            self.direct.callees.push(ObjectId::UNKNOWN);
        }
    }

    /// Scans what is evaluated to find where an lvalue is.
    fn locate(&mut self, lvalue: &'p Expr) {
        let lvalue = lvalue.without_parens();
        match (enclosing(self.unit, lvalue), &lvalue.kind) {
            (Some(outer), kind) => {
                if let ExprKind::Index { base, index } = kind {
                    self.node(Node::Expr(pointer_and_index(self.unit, base, index).1));
                }
                self.locate(outer);
            }
            (
                None,
                ExprKind::Name(_)
                | ExprKind::Index { .. }
                | ExprKind::Member { .. }
                | ExprKind::Unary(UnaryOp::Deref, _),
            ) => {
                self.children(Node::Expr(lvalue));
            }
            (None, _) => self.node(Node::Expr(lvalue)),
        }
    }

    fn access(&mut self, lvalue: &'p Expr, reads: bool, writes: bool) {
        self.locate(lvalue);
        let root = syntax::root_variable(self.unit, lvalue).map(|symbol| self.objects.of(self.index, symbol));
        let is_own = root.is_some_and(|root| {
            self.objects[root].frame == Some(self.function) || self.objects[root].storage().is_none()
        });
        if let Some(root) = root
            && (self.objects[root].storage() == Some(ctree::Storage::Thread) || self.objects[root].irregular)
        {
            self.note_effect(EffectKind::ThreadLocal, self.objects.name(root), Node::Expr(lvalue));
        }
        if is_own || matches!(self.unit.types.resolve(lvalue.ty), Type::Array { .. } | Type::Function { .. })
        {
            return;
        }
        let qualifiers = self.unit.types.qualifiers(lvalue.ty);
        let name = root.map_or("memory", |root| self.objects.name(root));
        if qualifiers.volatile || qualifiers.atomic {
            self.note_effect(EffectKind::Volatile, name, Node::Expr(lvalue));
        }
        let targets = self.query().holders(lvalue);
        if reads {
            self.touch(targets.clone(), false, lvalue);
        }
        if writes {
            self.touch(targets, true, lvalue);
        }
    }

    fn node(&mut self, node: Node<'p>) {
        self.direct.summary.size += 1;
        if is_unmodelled(node) {
            self.note_effect(EffectKind::Unknown, "code that is not modelled", node);
            self.all.reads_errno = true;
        }
        let was_exceptional = self.is_exceptional;
        self.is_exceptional |= matches!(
            node,
            Node::Stmt(Stmt { kind: StmtKind::If { .. } | StmtKind::Switch { .. }, .. })
                | Node::Expr(Expr { kind: ExprKind::Conditional { .. }, .. })
        );
        match node {
            Node::Stmt(stmt) => self.stmt(stmt),
            Node::Expr(expr) => self.expr(expr),
        }
        self.is_exceptional = was_exceptional;
    }

    fn children(&mut self, node: Node<'p>) {
        for child in node.children() {
            self.node(child);
        }
    }

    fn stmt(&mut self, stmt: &'p Stmt) {
        let has_cleanup = |it: &ctree::Declarator| self.unit.symbols[it.symbol].has_attribute("cleanup");
        match &stmt.kind {
            StmtKind::Declaration(declaration) if declaration.declarators.iter().any(has_cleanup) => {
                self.note_effect(EffectKind::Unknown, "a cleanup function", Node::Stmt(stmt))
            }
            _ if self.unit.runs_openmp(stmt) => {
                self.note_effect(EffectKind::OpenMp, "OpenMP", Node::Stmt(stmt))
            }
            _ => {}
        }
        self.children(Node::Stmt(stmt));
    }

    fn expr(&mut self, expr: &'p Expr) {
        if let ExprKind::Name(symbol) = expr.kind {
            self.name(self.objects.of(self.index, symbol), expr);
        }
        if let Some(target) = assigned(expr) {
            self.access(target, !matches!(expr.kind, ExprKind::Assign { op: None, .. }), true);
            for value in Node::Expr(expr).children().into_iter().skip(1) {
                self.node(value);
            }
            return;
        }
        match &expr.kind {
            _ if is_unevaluated(expr) => {}
            ExprKind::Name(_)
            | ExprKind::Index { .. }
            | ExprKind::Member { .. }
            | ExprKind::Unary(UnaryOp::Deref, _) => self.access(expr, true, false),
            ExprKind::Unary(UnaryOp::AddressOf, lvalue) => {
                if let Some(root) = syntax::root_variable(self.unit, lvalue) {
                    self.name(self.objects.of(self.index, root), expr);
                }
                self.locate(lvalue);
            }
            ExprKind::Call { callee, .. }
                if callee
                    .as_name()
                    .is_some_and(|it| crate::helpers::is_turn_taking(&self.unit.symbols[it].name)) => {}
            ExprKind::Call { callee, arguments } => {
                self.call(&self.query().pointees(callee), arguments, expr);
                self.children(Node::Expr(expr));
            }
            _ => self.children(Node::Expr(expr)),
        }
    }

    /// Notes what merely naming an object tells about the program.
    fn name(&mut self, object: ObjectId, expr: &'p Expr) {
        let name = self.objects.name(object);
        if !self.objects[object].is_function() || self.objects[object].definition.is_some() {
            return;
        }
        self.all.has_exit_handlers |=
            ["atexit", "on_exit", "at_quick_exit"].iter().any(|it| name.contains(it));
        self.all.handles_signals |= ["signal", "sigaction", "sigset"].iter().any(|it| name.ends_with(it))
            && !name.starts_with("bfca_");
        let Some(known) = self.library.get(name) else {
            // These print `errno`, or may.
            self.all.reads_errno |=
                name.contains("printf") || ["err", "warn", "syslog"].iter().any(|it| name.contains(it));
            return;
        };
        self.all.reads_errno |= known.reads_errno || known.returns == Some(Returns::Errno);
        self.all.starts_threads |= known.effect == Some(Effect::Threads);
        if known.effect == Some(Effect::FloatingEnvironment) {
            let location = Location::of(self.index, Node::Expr(expr));
            self.all.floating_environment.get_or_insert(SideEffect::new(
                EffectKind::FloatingEnvironment,
                name,
                location,
            ));
        }
    }

    fn call(&mut self, callees: &Targets, arguments: &'p [Expr], call: &'p Expr) {
        for callee in callees.iter().filter(|it| self.objects[*it].is_function() || *it == ObjectId::UNKNOWN)
        {
            let name =
                if callee == ObjectId::UNKNOWN { "a function pointer" } else { self.objects.name(callee) };

            if self.objects[callee].definition.is_some() {
                self.direct.callees.push(callee);
            }
            self.direct.calls.push((callee, call.origin));
            match self.library.get(name) {
                Some(known) if self.objects[callee].may_be_from_library() => {
                    self.call_library(known, plain_name(name), arguments, call)
                }
                _ if self.objects.body(callee).is_some() => {}
                _ => self.note_effect(EffectKind::Unknown, name, Node::Expr(call)),
            }
        }
    }

    fn touch_sections(&mut self, sections: &[Section], write: bool, arguments: &'p [Expr], call: &'p Expr) {
        for at in sections.iter().flat_map(|section| section.arguments(arguments.len())) {
            if self.unit.types.is_pointer(arguments[at].ty) {
                self.touch(self.query().pointees(&arguments[at]), write, call);
            }
        }
    }

    fn call_library(&mut self, known: &Behaviour, name: &'p str, arguments: &'p [Expr], call: &'p Expr) {
        let format = known.format.map(|it| arguments.get(it.index()));
        let counts = format.is_some_and(|format| may_convert(format, 'n'));
        self.all.reads_errno |= format.is_some_and(|format| may_convert(format, 'm'));
        self.touch_sections(&known.reads, false, arguments, call);
        self.touch_sections(&known.writes, true, arguments, call);
        if counts {
            self.touch_sections(&known.reads, true, arguments, call);
        }
        if known.returns == Some(Returns::Errno) || format.is_some_and(|format| may_convert(format, 'm')) {
            self.note_effect(EffectKind::Errno, "errno", Node::Expr(call));
        }
        if let Some(kind) = known.effect_kind() {
            self.note_effect(kind, name, Node::Expr(call));
        }
        if let Some(place) = known.resumes_from.and_then(|it| arguments.get(it.index())) {
            self.touch(self.query().pointees(place), false, call);
            let saved = self.pointers.load(&self.query().pointees(place), super::Field::Any);
            self.touch(saved.clone(), false, call);
            self.touch(saved, true, call);
        }
        if known.arguments_list.is_some() {
            self.touch(Targets::one(ObjectId::UNKNOWN), false, call);
        }
        if known.unknown_memory || known.arguments_list.is_some() && self.all.counts_output {
            self.direct.callees.push(ObjectId::UNKNOWN);
        }
        if let Some(callback) = known.calls.and_then(|it| arguments.get(it.index())) {
            // A library function as the callback, such as strcmp, reads what the caller reads.
            self.call(&self.query().pointees(callback), &[], call);
        }
        let summary = &mut self.direct.summary;
        summary.sets_errno |= known.sets_errno;
        summary.io_calls.extend((known.effect == Some(Effect::Io)).then_some(name));
        summary.memory_calls.extend(known.manages_memory.then_some(name));
    }
}
