//! Collects what one function does in its own text.

use super::parameters::{self, Source};
use super::{Direct, Location, SideEffect, Summaries};
use crate::library::{Behaviour, Effect, Library, Returns, Section, plain_name};
use crate::whole::{Field, ObjectId, Objects, PointsTo, PointsToQuery, Targets};
use ctree::facts::EffectKind;
use ctree::syntax::{
    self, assigned, enclosing, is_unevaluated, is_unmodelled, may_convert, pointer_and_index,
};
use ctree::{Expr, ExprKind, Node, Program, Stmt, StmtKind, SymbolId, Type, UnaryOp, Unit};
use std::collections::BTreeMap;

/// What it learns of the whole program, such as that `errno` is read, goes into `all`.
pub fn function<'p>(
    program: &'p Program,
    library: &Library,
    objects: &Objects<'p>,
    pointers: &PointsTo,
    function: ObjectId,
    all: &mut Summaries<'p>,
) -> Direct<'p> {
    let mut direct = Direct::default();
    for definition in objects[function].definitions() {
        let index = definition.unit;
        let unit = &program.units[index];
        let symbol = &unit.symbols[definition.function.symbol];
        if crate::helpers::is_start_up_code(symbol) {
            continue;
        }
        all.has_exit_handlers |= symbol.has_attribute("destructor");
        let is_exceptional = ends_program(unit, &definition.function.body, library);
        let mut scan = Scan {
            unit,
            index,
            function,
            library,
            objects,
            pointers,
            all,
            direct,
            is_exceptional,
            loops: 0,
            steady: parameters::steady(unit, definition.function),
        };
        for length in definition.function.parameters.iter().flat_map(|it| &it.written.lengths) {
            scan.node(Node::Expr(length));
        }
        scan.node(Node::Stmt(&definition.function.body));
        direct = scan.direct;
    }
    let touched =
        |write| direct.accesses.keys().filter(|key| key.1 == write).flat_map(|key| key.0.iter()).collect();
    direct.summary.may_read = touched(false);
    direct.summary.may_write = touched(true);
    direct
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
    /// How many are around what it is at.
    loops: u32,
    steady: BTreeMap<SymbolId, usize>,
}

impl<'p> Scan<'_, 'p> {
    fn query(&self) -> PointsToQuery<'_, 'p> {
        PointsToQuery { unit: self.unit, index: self.index, objects: self.objects, pointers: self.pointers }
    }

    fn source_of(&self, pointer: &Expr) -> Source {
        let parameter =
            parameters::pointer_in(self.unit, pointer).and_then(|it| self.steady.get(&it).copied());
        Source { parameter, targets: self.query().pointees(pointer) }
    }

    fn touch(&mut self, targets: Targets, write: bool, expr: &'p Expr) {
        self.touch_source(Source { parameter: None, targets }, write, expr);
    }

    fn touch_source(&mut self, source: Source, write: bool, expr: &'p Expr) {
        self.direct.summary.by_parameter.add(&source, write);
        self.direct
            .accesses
            .entry((source.targets, write))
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
        let parameter =
            parameters::pointer_to(self.unit, lvalue).and_then(|it| self.steady.get(&it).copied());
        let source = Source { parameter, targets: self.query().holders(lvalue) };
        if reads {
            self.touch_source(source.clone(), false, lvalue);
        }
        if writes {
            self.touch_source(source, true, lvalue);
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
        let inner = u32::from(stmt.as_loop().is_some());
        self.loops += inner;
        self.direct.summary.depth = self.direct.summary.depth.max(self.loops);
        self.children(Node::Stmt(stmt));
        self.loops -= inner;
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
                self.direct.nested_calls.push((callee, self.loops));
                let given = Vec::from_iter(arguments.iter().map(|it| self.source_of(it)));
                self.direct.arguments.entry(callee).or_default().push(given);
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
                self.touch_source(self.source_of(&arguments[at]), write, call);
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
        if let Some(place) = known.resumes_from.or(known.refills).and_then(|it| arguments.get(it.index())) {
            self.touch(self.query().pointees(place), false, call);
            let saved = self.pointers.load(&self.query().pointees(place), Field::Any);
            self.touch(saved.clone(), false, call);
            self.touch(saved, true, call);
        }
        if known.resumes {
            self.touch(self.pointers.result_of(call), false, call);
            self.touch(self.pointers.result_of(call).union(&Targets::one(ObjectId::TOKENS)), true, call);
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
