//! What can be named at a loop, and what is still needed after it.

use super::Judge;
use crate::symbolic::{Access, AtomId};
use crate::whole::{Flow, ObjectId, Targets};
use ctree::syntax::named_by;
use ctree::{Expr, LoopSite, Node, Stmt, StmtKind, SymbolId, Unit};
use std::collections::{BTreeSet, HashMap};

/// For each symbol declared at file scope, the first item that declares it.
pub fn first_items(unit: &Unit) -> HashMap<SymbolId, usize> {
    let mut first = HashMap::new();
    for (at, item) in unit.items.iter().enumerate() {
        let symbols: Vec<SymbolId> = match &item.kind {
            StmtKind::Declaration(declaration) => {
                declaration.declarators.iter().map(|it| it.symbol).collect()
            }
            StmtKind::Function(function) => vec![function.symbol],
            _ => Vec::new(),
        };
        symbols.into_iter().for_each(|symbol| _ = first.entry(symbol).or_insert(at));
    }
    first
}

pub fn declared_in(node: Node) -> BTreeSet<SymbolId> {
    let mut declared = BTreeSet::new();
    node.walk(&mut |node| {
        if let Node::Stmt(Stmt { kind: StmtKind::Declaration(declaration), .. }) = node {
            declared.extend(
                declaration
                    .declarators
                    .iter()
                    .map(|it| it.symbol)
                    .chain(declaration.tags.iter().flat_map(|tag| tag.constants.iter().copied())),
            );
        }
    });
    declared
}

/// The loop's own text.
pub struct Text {
    /// In the order of their first mention.
    pub mentioned: Vec<SymbolId>,
    pub declared_in_body: BTreeSet<SymbolId>,
    /// The number of each expression in a walk of the loop.
    pub numbers: HashMap<*const Expr, u32>,
}

impl Text {
    pub fn of(site: &LoopSite) -> Text {
        let mut text = Text {
            mentioned: Vec::new(),
            declared_in_body: declared_in(Node::Stmt(&site.looped.body)),
            numbers: HashMap::new(),
        };
        let (mut count, mut seen) = (0, BTreeSet::new());
        Node::Stmt(site.stmt).walk(&mut |node| {
            text.mentioned.extend(named_by(node).iter().filter(|symbol| seen.insert(**symbol)));
            if let Node::Expr(expr) = node {
                text.numbers.insert(expr, count);
            }
            count += 1;
        });
        text
    }
}

impl Judge<'_, '_, '_> {
    pub(super) fn object(&self, symbol: SymbolId) -> ObjectId {
        self.whole.objects.of(self.site.unit_index, symbol)
    }

    /// The symbol that names an object just before the loop's body.
    pub(super) fn visible(&self, object: ObjectId) -> Option<SymbolId> {
        let (unit, function) = (self.site.unit, self.site.function);
        let symbol = self.whole.objects.symbol_in(self.site.unit_index, object)?;
        let declared_first =
            self.site.looped.initial.iter().flat_map(|initial| declared_in(Node::Stmt(initial)));
        if declared_first
            .into_iter()
            .any(|other| other != symbol && unit.symbols[other].name == unit.symbols[symbol].name)
        {
            return None;
        }
        if self.text.mentioned.contains(&symbol) {
            return Some(symbol).filter(|symbol| !self.text.declared_in_body.contains(symbol));
        }
        let first = &self.context.first_items;
        let is_declared = first.get(&symbol).is_some_and(|item| *item < self.context.item_of(function));
        let is_hidden = || {
            let locals = declared_in(Node::Stmt(&function.body))
                .into_iter()
                .chain(function.parameters.iter().map(|it| it.symbol));
            locals.into_iter().any(|local| unit.symbols[local].name == unit.symbols[symbol].name)
        };
        (is_declared && !is_hidden()).then_some(symbol)
    }

    pub(super) fn callers(&self) -> &BTreeSet<ObjectId> {
        self.notes.callers.get_or_init(|| self.whole.summaries.callers_of(self.machine.function()))
    }

    /// Whether an automatic object can exist only while one iteration runs.
    pub(super) fn lives_in_one_iteration(&self, object: ObjectId) -> bool {
        let is_alone = !self.whole.summaries.starts_threads;
        self.machine.is_local(object)
            && is_alone
            && self.whole.objects[object].frame.is_some_and(|frame| !self.callers().contains(&frame))
    }

    /// Whether a pointer to the object may outlast the iteration that made it, or was made before.
    pub(super) fn is_retained(&self, object: ObjectId) -> bool {
        self.whole
            .pointers
            .holders_of(object)
            .is_none_or(|holders| holders.iter().any(|holder| !self.lives_in_one_iteration(*holder)))
    }

    /// `is_scratch` says that each iteration writes all that it reads of the object.
    pub(super) fn is_live_after(&self, object: ObjectId, is_scratch: bool) -> bool {
        let Some(named) =
            self.whole.objects[object].named.filter(|_| self.whole.objects[object].frame.is_some())
        else {
            let is_own = |base| self.machine.object_at(base) == Some(object);
            return self.is_read_elsewhere(&Targets::one(object), is_own);
        };
        let flow = self.notes.flow.get_or_init(|| Flow::of(self.site.unit, self.site.function));
        // The paths that a guard rules out are not in the trace, and a later entry may take them.
        let is_scratch = is_scratch && self.machine.given.is_empty();
        flow.is_used_after(self.site.looped.id, named.id, is_scratch) || self.is_retained(object)
    }

    /// Whether an entry of the loop whose guard fails may read what an earlier entry left.
    fn is_read_by_fallback(&self, objects: &Targets, is_own: impl Fn(AtomId) -> bool) -> bool {
        let is_entered_once = self.whole.objects.main == Some(self.machine.function())
            && self.site.parent.is_none()
            && !self.notes.tangles.any
            && !self.whole.summaries.is_called(self.machine.function());
        let reads_otherwise = |access: &Access| {
            !access.is_write
                && !access.base.is_some_and(&is_own)
                && self.whole.pointers.may_meet(&access.region.targets, objects)
        };
        !is_entered_once
            && (!self.machine.given.is_empty() || self.trace.accesses.iter().any(reads_otherwise))
    }

    /// Other than by the loop's own accesses from a base for which `is_own` holds.
    pub(super) fn is_read_elsewhere(&self, objects: &Targets, is_own: impl Fn(AtomId) -> bool) -> bool {
        let (summaries, function) = (&self.whole.summaries, self.machine.function());
        let after_initial = |span: ctree::Span| match &self.site.looped.initial {
            Some(initial) => initial
                .origin
                .span()
                .map(|first| ctree::Span { start: first.end, ..span })
                .or(self.site.looped.body.origin.span()),
            None => Some(span),
        };
        let repeated = self.site.stmt.origin.span().and_then(after_initial);
        // Summaries leave out what a function does to its own variables by name.
        objects.iter().any(|object| self.whole.objects[object].frame.is_some())
            || self.is_read_by_fallback(objects, is_own)
            || repeated
                .is_none_or(|span| summaries.is_read_outside(objects, function, span, &self.whole.pointers))
    }

    /// Whether the program could see that each thread has this base at another address.
    pub(super) fn is_address_seen(&self, base: AtomId) -> bool {
        let (terms, pointers) = (&self.machine.terms, &self.whole.pointers);
        let may_be_it = |pointer: AtomId| {
            let targets = terms[pointer].targets.as_ref().zip(terms[base].targets.as_ref());
            pointer == base
                || terms[pointer].scope.is_some() && targets.is_some_and(|(a, b)| pointers.may_meet(a, b))
        };
        let is_temporary = |holder: ObjectId| {
            self.whole.objects[holder].frame.is_some() && !self.is_live_after(holder, false)
        };
        let is_read_as_bytes = |holder: AtomId| {
            let held = terms[holder].targets.as_ref();
            self.trace.read_as_bytes.iter().any(|read| held.is_none_or(|it| pointers.may_meet(it, read)))
        };
        let is_behind_constant = self.machine.object_at(base).is_some_and(|object| {
            let behind = self.whole.address_constants[self.site.unit_index].behind(&self.text.mentioned);
            behind.into_iter().any(|it| self.object(it) == object)
        });
        is_behind_constant
            || self
                .trace
                .leaks
                .iter()
                .any(|(pointer, holder)| may_be_it(*pointer) && !holder.is_some_and(is_temporary))
            || self
                .trace
                .held
                .iter()
                .any(|(pointer, holder)| may_be_it(*pointer) && is_read_as_bytes(*holder))
    }
}
