//! Splits a statement of the tail into what the middle evaluates now, and a residue that is run later.
//!
//! The residue runs in a function of its own, on any thread. So it may touch the iteration's own variables only by
//! reading copies of them.

use super::carrying::has_pointer;
use super::effects::Class;
use super::graph::Graph;
use super::head::Head;
use super::iteration::{Action, Iteration, is_sure_operand, number_in};
use super::nameable;
use crate::dependence::context::Context;
use crate::dependence::error_paths::is_out_of_memory;
use crate::symbolic::Scene;
use crate::whole::{Field, ObjectId, PointsToQuery, Targets};
use ctree::staging::{Capture, CaptureKind, Record};
use ctree::syntax::{self, any_expr, any_stmt, assigned, declared_in, jumps, named_in, operands};
use ctree::{
    Expr, ExprKind, Function, Node, SizeOperand, Stmt, StmtKind, Storage, SymbolId, SymbolKind, Type, TypeId,
    UnaryOp, Unit,
};
use std::collections::BTreeSet;

/// In bytes, of all the variables that go with one record.
const MOST_COPIED: u64 = 1024;
const MOST_CAPTURES: usize = 48;
/// The operations that it takes to find a record, beside those for its values.
const WORK_OF_RECORD: f64 = 2.0;

#[derive(Clone, Copy)]
pub struct Recorder<'c, 'a, 'p> {
    pub cx: &'c Context<'a, 'p>,
    pub iteration: &'c Iteration<'a, 'p>,
    pub graph: &'c Graph,
    pub head: &'c Head,
    pub needs_turn: &'c [bool],
}

pub struct Recording {
    pub record: Record,
    /// The actions of the residue, in all the scenes of its statement.
    pub deferred: BTreeSet<usize>,
    /// That of the residue in the scene at hand.
    pub work: f64,
}

struct Captured<'p> {
    expr: &'p Expr,
    kind: CaptureKind,
    /// For a string or bytes: the call that reads them, and which of its arguments this is.
    reader: Option<(&'p Expr, usize)>,
    factors: Vec<&'p Expr>,
}

struct Splitter<'c, 'a, 'p> {
    recorder: Recorder<'c, 'a, 'p>,
    scene: &'a Scene<'p>,
    unit: &'p Unit,
    function: &'p Function,
    /// The statement's actions, each with the expression that makes it.
    actions: Vec<(usize, Option<&'p Expr>)>,
    /// Those that the statement itself declares.
    declared: BTreeSet<SymbolId>,
    captured: Vec<Captured<'p>>,
    /// The variables that the residue names.
    named: BTreeSet<SymbolId>,
}

impl<'p> Recorder<'_, '_, 'p> {
    /// `None` if the statement of this scene cannot be put off.
    pub fn record(self, at: usize) -> Option<Recording> {
        let Recorder { cx, iteration, head, .. } = self;
        let scene = &iteration.scenes[at];
        let Node::Stmt(stmt) = scene.node else { return None };
        let function = match scene.function {
            Some(function) if self.may_run_unseen(function) => return None,
            Some(function) => cx.whole.objects.body(function)?.function,
            None => cx.site.function,
        };
        let unit = &cx.whole.program.units[scene.unit];
        if !can_move(unit, function, stmt) {
            return None;
        }
        let mut actions = Vec::new();
        for scene in iteration.scenes_of(scene.node) {
            let depth = iteration.scenes[scene].depth;
            actions.extend(
                iteration
                    .within(scene)
                    .filter(|it| !head.has(*it))
                    .map(|it| (it, iteration.anchor(it, depth))),
            );
        }
        let declared = declared_in(Node::Stmt(stmt));
        let mut splitter = Splitter {
            recorder: self,
            scene,
            unit,
            function,
            actions,
            declared,
            captured: Vec::new(),
            named: BTreeSet::new(),
        };
        splitter.split(stmt, true)?;
        splitter.finish(at, stmt)
    }

    /// Whether a call that was not followed may run the function.
    fn may_run_unseen(&self, function: ObjectId) -> bool {
        let followed = BTreeSet::from_iter(self.iteration.scenes.iter().filter_map(|it| it.function));
        let summarised = self.cx.trace.accesses.iter().filter_map(|it| it.summarises);
        let others = self.cx.trace.callees.difference(&followed).copied().chain(summarised);
        self.cx.whole.summaries.reached_from(others).contains(&function)
    }

    /// Whether the object is gone, or has another iteration's values, by the time of the tail.
    fn is_passing(&self, object: ObjectId) -> bool {
        self.graph.is_own(self.cx, object) || self.head.is_carried(object)
    }

    fn may_be_passing(&self, targets: &Targets) -> bool {
        let is_escaped = |it: ObjectId| self.is_passing(it) && self.cx.whole.pointers.is_escaped(it);
        targets.iter().any(|it| self.is_passing(it))
            || targets.contains(ObjectId::UNKNOWN)
                && self.iteration.actions.iter().any(|it| it.objects.iter().any(is_escaped))
    }
}

/// Whether the statement means the same in a function just before its own, once its variables are seen to.
fn can_move(unit: &Unit, function: &Function, stmt: &Stmt) -> bool {
    let is_tied = |it: &Stmt| match &it.kind {
        StmtKind::Declaration(declaration) => {
            let is_plain = |it: &ctree::Declarator| {
                unit.symbols[it.symbol].storage() == Some(Storage::Automatic)
                    && nameable::outside(unit, Node::Stmt(&function.body), it.written.ty)
            };
            std::ptr::eq(it, stmt)
                || !declaration.tags.is_empty()
                || !declaration.declarators.iter().all(is_plain)
        }
        StmtKind::Return(_) | StmtKind::Goto(_) | StmtKind::Label { .. } | StmtKind::Pragma { .. } => true,
        StmtKind::Claim(_) | StmtKind::Template(_) | StmtKind::Opaque(_) => true,
        StmtKind::Case { .. } | StmtKind::Default(_) => !matches!(stmt.kind, StmtKind::Switch { .. }),
        _ => false,
    };
    let changes_macros = |span: ctree::Span| {
        let end = stmt
            .origin
            .span()
            .filter(|it| it.file == span.file)
            .map_or(span.range().end, |it| it.range().end);
        let mut tokens = ctree::lex::tokens_in(unit.files[span.file].text(), span.range().start..end);
        tokens.any(|it| matches!(it.directive_name(), b"define" | b"undef" | b"include"))
    };
    !matches!(stmt.kind, StmtKind::Block(_))
        && !any_stmt(Node::Stmt(stmt), is_tied)
        && !jumps(stmt, &StmtKind::Break)
        && !jumps(stmt, &StmtKind::Continue)
        && function.body.origin.span().is_some_and(|it| !changes_macros(it))
}

fn contains(whole: &Expr, part: &Expr) -> bool {
    any_expr(Node::Expr(whole), |it| std::ptr::eq(it, part))
}

/// Whether an operand stands for a place, and not for the value there.
fn is_place(expr: &Expr, at: usize, is_place_itself: bool) -> bool {
    match expr.kind {
        ExprKind::Paren(_) => is_place_itself,
        ExprKind::Member { arrow: false, .. }
        | ExprKind::Unary(UnaryOp::AddressOf | UnaryOp::Real | UnaryOp::Imaginary, _) => true,
        _ => at == 0 && assigned(expr).is_some(),
    }
}

impl<'p> Splitter<'_, '_, 'p> {
    fn query(&self) -> PointsToQuery<'_, 'p> {
        let whole = self.recorder.cx.whole;
        PointsToQuery {
            unit: self.unit,
            index: self.scene.unit,
            objects: &whole.objects,
            pointers: &whole.pointers,
        }
    }

    fn object(&self, symbol: SymbolId) -> ObjectId {
        self.recorder.cx.whole.objects.of(self.scene.unit, symbol)
    }

    fn can_hold(&self, ty: TypeId) -> bool {
        nameable::can_hold(self.unit, Node::Stmt(&self.function.body), ty)
    }

    fn can_spell(&self, ty: TypeId) -> bool {
        nameable::outside(self.unit, Node::Stmt(&self.function.body), ty)
    }

    /// Whether some action that is made there needs its turn.
    fn needs_turn(&self, is_there: impl Fn(&Expr) -> bool) -> bool {
        self.actions
            .iter()
            .any(|(action, anchor)| self.recorder.needs_turn[*action] && anchor.is_some_and(&is_there))
    }

    fn is_free(&self, expr: &Expr) -> bool {
        !self.needs_turn(|it| contains(expr, it))
    }

    /// Whether it needs nothing of its function's, so that the residue can keep it as it is.
    fn is_constant(&self, expr: &Expr) -> bool {
        let is_local = |it: &SymbolId| !nameable::is_declared_before(self.unit, self.function, *it);
        !self.actions.iter().any(|(_, anchor)| anchor.is_some_and(|it| contains(expr, it)))
            && !syntax::calls(expr)
            && !named_in(Node::Expr(expr))
                .iter()
                .any(|it| is_local(it) || self.recorder.is_passing(self.object(*it)))
            && !any_expr(Node::Expr(expr), |it| !self.keeps_its_meaning(it))
    }

    fn keeps_its_meaning(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::String(text) => text.contains('"'),
            ExprKind::Cast { to, .. }
            | ExprKind::CompoundLiteral { to, .. }
            | ExprKind::SizeOf { operand: SizeOperand::Type(to), .. } => {
                to.tags.is_empty() && self.can_spell(to.ty)
            }
            ExprKind::Folded { .. }
            | ExprKind::Opaque(_)
            | ExprKind::Template(_)
            | ExprKind::Statements(_) => false,
            _ => true,
        }
    }

    /// `is_sure` says that the statement runs whenever the recorded one does, and first.
    fn split(&mut self, stmt: &'p Stmt, is_sure: bool) -> Option<()> {
        let is_sure =
            is_sure && matches!(stmt.kind, StmtKind::Expr(_) | StmtKind::If { .. } | StmtKind::Switch { .. });
        for child in Node::Stmt(stmt).children() {
            match child {
                Node::Expr(label) if matches!(stmt.kind, StmtKind::Case { .. }) => {
                    self.is_constant(label).then_some(())?
                }
                Node::Expr(expr) => self.split_expr(expr, is_sure, false)?,
                Node::Stmt(inner) => self.split(inner, false)?,
            }
        }
        Some(())
    }

    fn split_expr(&mut self, expr: &'p Expr, is_sure: bool, as_place: bool) -> Option<()> {
        if self.is_constant(expr) {
            return Some(());
        }
        let is_known = matches!(expr.kind, ExprKind::Folded { .. } | ExprKind::SizeOf { value: Some(_), .. })
            || matches!(expr.kind, ExprKind::Name(it) if matches!(self.unit.symbols[it].kind, SymbolKind::EnumConstant(_)));
        if (is_sure || is_known) && !as_place && self.is_free(expr) && self.can_capture(expr) {
            self.capture(expr, CaptureKind::Value);
            return Some(());
        }
        if self.wants_address(expr, is_sure) {
            self.capture(expr, CaptureKind::Address);
            return Some(());
        }
        if let ExprKind::Name(symbol) = expr.kind {
            self.named.extend((!self.declared.contains(&symbol)).then_some(symbol));
        }
        self.keeps_its_meaning(expr).then_some(())?;
        for (at, operand) in operands(expr).into_iter().enumerate() {
            let is_sure = is_sure && is_sure_operand(expr, at);
            if !(is_sure && at > 0 && self.copy_argument(expr, at - 1).is_some()) {
                self.split_expr(operand, is_sure, is_place(expr, at, as_place))?;
            }
        }
        Some(())
    }

    fn capture(&mut self, expr: &'p Expr, kind: CaptureKind) {
        self.captured.push(Captured { expr, kind, reader: None, factors: Vec::new() });
    }

    fn can_capture(&self, expr: &Expr) -> bool {
        let types = &self.unit.types;
        let is_bit_field = self.is_bit_field(expr);
        let is_function = syntax::direct_callee(self.unit, expr).is_some();
        !is_function
            && !is_bit_field
            && self.can_hold(expr.ty)
            && !matches!(expr.kind, ExprKind::InitList(_))
            && match types.resolve(expr.ty) {
                Type::Pointer { .. } => !self.recorder.may_be_passing(&self.query().pointees(expr)),
                Type::Record(_) => {
                    !has_pointer(types, expr.ty) && types.size_of(expr.ty) <= Some(MOST_COPIED)
                }
                _ => types.is_scalar(expr.ty),
            }
    }

    fn is_bit_field(&self, expr: &Expr) -> bool {
        let ExprKind::Member { base, name, arrow } = &expr.without_parens().kind else { return false };
        let path =
            syntax::record_of(self.unit, base, *arrow).and_then(|ty| self.unit.types.member_path(ty, name));
        path.is_none_or(|it| {
            it.iter().any(|(_, field)| field.bit_width.is_some() || !field.attributes.is_empty())
        })
    }

    /// An element or a member that is found now and touched later, or a callee's static variable.
    fn wants_address(&self, expr: &Expr, is_sure: bool) -> bool {
        if !self.can_spell(expr.ty) || self.unit.types.size_of(expr.ty).is_none() {
            return false;
        }
        if let ExprKind::Name(symbol) = expr.kind {
            return self.scene.function.is_some()
                && self.unit.symbols[symbol].storage() == Some(Storage::Static)
                && !nameable::is_declared_before(self.unit, self.function, symbol);
        }
        let is_inside = |it: &Expr| !std::ptr::eq(it, expr) && contains(expr, it);
        is_sure
            && matches!(
                expr.kind,
                ExprKind::Index { .. } | ExprKind::Member { .. } | ExprKind::Unary(UnaryOp::Deref, _)
            )
            && self.unit.types.is_scalar(expr.ty)
            && !self.is_bit_field(expr)
            && !syntax::is_in_union(self.unit, expr)
            && self.needs_turn(|it| std::ptr::eq(it, expr))
            && !self.needs_turn(is_inside)
    }

    /// Captures an argument of the library's output together with what it points to, if that will not last.
    fn copy_argument(&mut self, call: &'p Expr, at: usize) -> Option<()> {
        let ExprKind::Call { callee, arguments } = &call.kind else { return None };
        let Recorder { cx, iteration, needs_turn, .. } = self.recorder;
        let known = cx.whole.known_function(self.object(syntax::direct_callee(self.unit, callee)?))?;
        let section = known.reads.iter().find(|it| it.arguments(arguments.len()).contains(&at))?;
        let argument = &arguments[at];
        let is_its_read = |(action, anchor): &&(usize, Option<&Expr>)| {
            anchor.is_some_and(|it| std::ptr::eq(it, call))
                && iteration.actions[*action].access().is_some_and(|it| it.argument == Some(at))
        };
        let mut reads = self.actions.iter().filter(is_its_read).map(|it| it.0);
        let is_target = |it: ObjectId| self.recorder.is_passing(it) || cx.whole.objects[it].is_heap;
        let will_not_last =
            self.unit.types.is_pointer(argument.ty) && self.query().pointees(argument).iter().any(is_target);
        if known.effect.is_none()
            || !will_not_last
            || !self.is_free(argument)
            || reads.any(|it| needs_turn[it] || iteration.actions[it].writes())
        {
            return None;
        }
        let factors = Vec::from_iter(
            [section.bytes, section.times].into_iter().flatten().filter_map(|it| arguments.get(it.index())),
        );
        let is_plain = |it: &&Expr| self.is_free(it) && !syntax::calls(it) && !syntax::assigns(it);
        let kind = if section.string
            && known.format.is_none_or(|it| reads_whole_strings(arguments.get(it.index())))
        {
            CaptureKind::String
        } else if !factors.is_empty() && factors.iter().all(is_plain) {
            CaptureKind::Bytes
        } else {
            return None;
        };
        self.can_hold(argument.ty)
            .then(|| self.captured.push(Captured { expr: argument, kind, reader: Some((call, at)), factors }))
    }

    /// The capture that makes an action now, if one does.
    fn capture_of(&self, action: usize, anchor: Option<&Expr>) -> Option<usize> {
        let anchor = anchor?;
        let argument = self.recorder.iteration.actions[action].access().and_then(|it| it.argument);
        self.captured.iter().position(|it| {
            contains(it.expr, anchor) && !(it.kind == CaptureKind::Address && std::ptr::eq(it.expr, anchor))
                || it.reader.is_some_and(|(call, at)| std::ptr::eq(call, anchor) && argument == Some(at))
        })
    }

    /// Whether the captures give the same in any order, as they must where the compiler was free to choose one.
    fn captures_commute(&self, made: &[(usize, usize)]) -> bool {
        let Recorder { cx, iteration, .. } = self.recorder;
        let counts = |it: ObjectId| !self.is_inside(it);
        let clashes = |(write, own): &(usize, usize)| {
            let written = &iteration.actions[*write].objects;
            let meets = |objects: &Targets| cx.whole.pointers.may_meet_in(written, objects, counts);
            made.iter().any(|(other, capture)| capture != own && meets(&iteration.actions[*other].objects))
                || self.named.iter().any(|it| meets(&Targets::one(self.object(*it))))
        };
        !made.iter().filter(|it| iteration.actions[it.0].writes()).any(clashes)
    }

    /// Whether an automatic object lives only while the statement runs.
    fn is_inside(&self, object: ObjectId) -> bool {
        let cx = self.recorder.cx;
        let Some(frame) = cx.whole.objects[object].frame else { return false };
        let is_waiting = frame == cx.scope.function()
            || self
                .scene
                .function
                .is_some_and(|own| frame == own || cx.whole.summaries.callers_of(own).contains(&frame));
        !is_waiting && cx.lives_in_one_iteration(object)
            || self.declared.iter().any(|it| self.object(*it) == object)
    }

    /// Whether the loop's text names the variable only inside loops that start by setting it.
    fn only_counts(&self, symbol: SymbolId, stmt: &Stmt) -> bool {
        fn is_set_first(node: Node, symbol: SymbolId) -> bool {
            let sets = |it: &Expr| matches!(&it.kind, ExprKind::Assign { op: None, target, value } if target.as_name() == Some(symbol) && !syntax::mentions(value, symbol));
            match node {
                Node::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) if matches!(&looped.initial, Some(Stmt { kind: StmtKind::Expr(it), .. }) if sets(it)) => {
                    true
                }
                Node::Expr(expr) => !syntax::mentions(expr, symbol),
                _ => node.children().into_iter().all(|it| is_set_first(it, symbol)),
            }
        }
        let cx = self.recorder.cx;
        let around = if self.scene.function.is_some() { &self.function.body } else { &cx.site.looped.body };
        let mut has_counting_parent = false;
        Node::Stmt(around).walk(&mut |node| {
            if let Node::Stmt(outer @ Stmt { kind: StmtKind::Loop(looped), .. }) = node {
                has_counting_parent |= !std::ptr::eq(outer, stmt)
                    && any_stmt(node, |it| std::ptr::eq(it, stmt))
                    && looped.initial.iter().any(|it| named_in(Node::Stmt(it)).contains(&symbol));
            }
        });
        !cx.whole.pointers.is_addressed(self.object(symbol))
            && !self.recorder.head.is_carried(self.object(symbol))
            && !has_counting_parent
            && [stmt, around].iter().all(|it| is_set_first(Node::Stmt(it), symbol))
    }

    /// Says how the residue comes by each variable that it names.
    fn variables(&self, stmt: &Stmt) -> Option<Record> {
        let cx = self.recorder.cx;
        let mut record = Record::default();
        let mut bytes = 0;
        for &id in &self.named {
            let (symbol, object) = (&self.unit.symbols[id], self.object(id));
            let list = if self.recorder.is_passing(object)
                || self.scene.function.is_some() && symbol.storage() == Some(Storage::Automatic)
            {
                let is_reduced = self
                    .recorder
                    .graph
                    .copies
                    .iter()
                    .any(|it| it.is_combined() && it.uses.object == Some(object));
                (self.can_hold(symbol.ty) && !is_reduced).then_some(())?;
                if self.only_counts(id, stmt) {
                    &mut record.scratch
                } else {
                    bytes += self.unit.types.size_of(symbol.ty)?;
                    &mut record.copied
                }
            } else if nameable::is_declared_before(self.unit, self.function, id) {
                continue;
            } else if self.scene.function.is_some()
                || !self.can_spell(symbol.ty)
                || cx.scope.visible(object) != Some(id)
            {
                return None;
            } else if symbol.storage()? == Storage::Automatic
                && self.unit.types.is_scalar(symbol.ty)
                && !cx.whole.pointers.is_addressed(object)
                && self.can_hold(symbol.ty)
            {
                &mut record.held
            } else {
                &mut record.shared
            };
            (symbol.storage() != Some(Storage::Register)).then(|| list.push(id.0))?;
        }
        (bytes <= MOST_COPIED).then_some(record)
    }

    fn can_defer(&self, action: usize, record: &Record) -> bool {
        let Recorder { cx, iteration, .. } = self.recorder;
        let action = &iteration.actions[action];
        let is_among =
            |symbols: &[u32], object| symbols.iter().any(|it| self.object(SymbolId(*it)) == object);
        let copies: Targets = record.copied.iter().map(|it| self.object(SymbolId(*it))).collect();
        let is_pointed_to =
            |object| cx.whole.pointers.may_reach(&cx.whole.pointers.load(&copies, Field::Any), object);
        let is_at_hand = |object: ObjectId| {
            self.is_inside(object)
                || is_among(&record.scratch, object)
                || is_among(&record.copied, object) && !action.writes() && !is_pointed_to(object)
        };
        !self.recorder.may_be_passing(&action.objects.iter().filter(|it| !is_at_hand(*it)).collect())
            && (action.class() != Some(Class::Fatal) || self.can_defer_exit(action))
    }

    /// An exit may be all that keeps the middle from work without end, unless it is for a failure outside the program.
    /// And a head that reads must be told where the program ends.
    fn can_defer_exit(&self, exit: &Action) -> bool {
        let Recorder { cx, iteration, head, .. } = self.recorder;
        let is = |action: usize, class| iteration.actions[action].class() == Some(class);
        let tests_output = matches!(self.scene.node, Node::Stmt(Stmt { kind: StmtKind::If { condition, .. }, .. })
            if self.actions.iter().any(|(it, anchor)| is(*it, Class::Output) && anchor.is_some_and(|it| contains(condition, it))));
        (tests_output || is_out_of_memory(cx.terms, exit.path))
            && !iteration.numbers().any(|it| head.has(it) && is(it, Class::Input))
    }

    fn finish(self, at: usize, stmt: &Stmt) -> Option<Recording> {
        let Recorder { cx, iteration, head, .. } = self.recorder;
        let mut record = self.variables(stmt)?;
        let (mut made, mut deferred) = (Vec::new(), BTreeSet::new());
        for (action, anchor) in &self.actions {
            match self.capture_of(*action, *anchor) {
                Some(capture) => made.push((*action, capture)),
                None if self.can_defer(*action, &record) => drop(deferred.insert(*action)),
                None => return None,
            }
        }
        // A call that the head has taken is a value by now.
        let has_stray_head = iteration
            .within(at)
            .any(|it| head.has(it) && self.capture_of(it, iteration.anchor(it, self.scene.depth)).is_none());
        // The compiler chooses the order of two draws, and captures have an order of their own.
        let draws = iteration.within(at).filter(|it| head.draws(iteration, *it));
        let drawing =
            BTreeSet::from_iter(draws.map(|it| self.capture_of(it, iteration.anchor(it, self.scene.depth))));
        if has_stray_head
            || drawing.len() > 1
            || self.captured.len() > MOST_CAPTURES
            || !self.captures_commute(&made)
        {
            return None;
        }
        let whole =
            Node::Stmt(if self.scene.function.is_some() { &self.function.body } else { cx.site.stmt });
        let number = |expr: &Expr| number_in(whole, Node::Expr(expr));
        for it in &self.captured {
            let factors = it.factors.iter().map(|it| Some(number(it)? as u32)).collect::<Option<_>>()?;
            record.captures.push(Capture { site: number(it.expr)?, kind: it.kind, factors });
        }
        Some(Recording { work: self.work_of_residue(at, stmt, &deferred), record, deferred })
    }

    fn work_of_residue(&self, at: usize, stmt: &Stmt, deferred: &BTreeSet<usize>) -> f64 {
        let iteration = self.recorder.iteration;
        let is_captured = |scene: &Scene| matches!(scene.node, Node::Expr(call) if self.captured.iter().any(|it| contains(it.expr, call)));
        let inside = &iteration.scenes[at + 1..self.scene.end];
        let is_outermost =
            |it: &&Scene| is_captured(it) && !it.parent.is_some_and(|it| is_captured(&iteration.scenes[it]));
        let captured: f64 = inside.iter().filter(is_outermost).map(|it| it.work).sum();
        let overhead = self.scene.frequency * (WORK_OF_RECORD + self.captured.len() as f64);
        if !matches!(stmt.kind, StmtKind::Expr(_)) {
            return overhead + self.scene.work - captured;
        }
        let calls: f64 = iteration.children(at).map(|it| iteration.scenes[it].work).sum();
        let is_own = |it: &usize| deferred.contains(it) && iteration.actions[*it].moment.scene == Some(at);
        let mut operations = iteration.within(at).filter(is_own).count();
        Node::Stmt(stmt).walk_while(&mut |node| {
            let Node::Expr(expr) = node else { return true };
            let is_left = !self.captured.iter().any(|it| std::ptr::eq(it.expr, expr));
            operations += usize::from(is_left && matches!(expr.kind, ExprKind::Binary(..)));
            is_left
        });
        overhead + (calls - captured).max(0.0) + self.scene.frequency * operations as f64
    }
}

/// Whether each pointer that a format is given is to a narrow string, which it reads up to its end.
fn reads_whole_strings(format: Option<&Expr>) -> bool {
    let Some(ExprKind::String(text)) = format.map(|it| &syntax::without_casts(it).kind) else { return false };
    text.replace("%%", "").split('%').skip(1).all(|rest| {
        let end = rest.find(|it: char| it.is_ascii_alphabetic() && !"hlLqjzt".contains(it));
        end.is_some_and(|end| match &rest[end..=end] {
            "s" => !rest[..end].contains(['.', 'l']),
            other => !["p", "n", "S"].contains(&other),
        })
    })
}
