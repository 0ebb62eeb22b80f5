//! The loop's mod/ref sets: what the real loop may write and read, and which objects an attempt has its
//! own instances of.
//!
//! This is a flow-insensitive, interprocedural mod/ref analysis. It walks the loop and each function that
//! the loop may call, and takes regions from the program's points-to sets. It assumes that the library's
//! functions do what their descriptions say. Where the loop may wait for other threads, or has text that
//! is not modelled, every shared object that other code can reach may change.

use analysis::memory::{Columns, Memory, ObjectId, Origins, Region};
use analysis::{Behaviour, Effect, Returns, Section};
use ctree::syntax::{
    assigned, declared_in, enclosing, is_unevaluated, is_unmodelled, may_convert, named_by, root_variable,
};
use ctree::{Expr, ExprKind, LoopSite, Node, Stmt, StmtKind, Storage, Type, UnaryOp};
use std::collections::BTreeSet;
use std::rc::Rc;

#[derive(Clone)]
pub struct ModRef<'a, 'p> {
    pub memory: &'a Memory<'p>,
    pub site: LoopSite<'p>,
    pub function: ObjectId,
    /// The functions that the loop may call.
    pub callees: BTreeSet<ObjectId>,
    /// Those that may have a frame when the loop is entered.
    active: BTreeSet<ObjectId>,
    pub writes: BTreeSet<Region>,
    /// All that is read or written.
    pub touches: BTreeSet<Region>,
    /// What is read or written other than by its name in the loop's own text.
    pub hidden: BTreeSet<Region>,
    /// The loop may wait for other threads, or do things that are not modelled.
    pub may_see_anything_change: bool,
    /// Whether it calls something that may not run inside a commit.
    pub is_wild: bool,
    /// The lvalues that are not read, since only their address or a part of them is used.
    places: BTreeSet<*const Expr>,
    /// With these, regions are narrowed to the members that their pointers were made from.
    origins: Option<Rc<Origins<'a, 'p>>>,
    /// And with these, to the columns of a table.
    pub columns: Option<Rc<Columns>>,
    /// What each attempt has for itself: variables of the loop's function, predicted ones, and allocations.
    pub own: BTreeSet<ObjectId>,
}

/// The condition, the body and the step.
pub fn repeated_parts<'p>(site: &LoopSite<'p>) -> impl Iterator<Item = Node<'p>> + use<'p> {
    let looped = site.looped;
    looped.condition.iter().chain(&looped.step).map(Node::Expr).chain([Node::Stmt(&looped.body)])
}

pub fn is_automatic(storage: Option<Storage>) -> bool {
    matches!(storage, Some(Storage::Automatic | Storage::Register))
}

/// Whether it leaves the runtime's frames and the state that the workers share with the calling thread alone.
fn may_run_in_commit(name: &str, known: &Behaviour) -> bool {
    let has_harmless_effect = match known.effect {
        None | Some(Effect::Io) => true,
        Some(Effect::Exit) => !name.ends_with("longjmp"),
        Some(_) => false,
    };
    has_harmless_effect && name != "alloca" && known.calls.is_none() && !known.unknown_memory
}

impl<'a, 'p> ModRef<'a, 'p> {
    pub fn of(memory: &'a Memory<'p>, site: LoopSite<'p>) -> ModRef<'a, 'p> {
        let function = memory.object(site.unit_index, site.function.symbol);
        let mut active = memory.callers_of(function);
        active.insert(function);
        let locals = declared_in(Node::Stmt(&site.looped.body)).into_iter();
        let locals = locals.filter(|symbol| is_automatic(site.unit.symbols[*symbol].storage()));
        let mut mod_ref = ModRef {
            memory,
            site,
            function,
            callees: BTreeSet::new(),
            active,
            writes: BTreeSet::new(),
            touches: BTreeSet::new(),
            places: BTreeSet::new(),
            hidden: BTreeSet::new(),
            is_wild: false,
            origins: None,
            columns: None,
            may_see_anything_change: false,
            own: locals.map(|symbol| memory.object(site.unit_index, symbol)).collect(),
        };
        for part in repeated_parts(&site) {
            mod_ref.scan(site.unit_index, part, true);
        }
        mod_ref
    }

    /// The same sets, by member also where a member is reached through a pointer, and by these columns.
    pub fn narrowed(&self, columns: Option<Columns>) -> ModRef<'a, 'p> {
        let origins = Rc::new(Origins::within(self.memory, self.function, &self.callees));
        let mut narrowed = ModRef { origins: Some(origins), columns: columns.map(Rc::new), ..self.emptied() };
        for part in repeated_parts(&self.site) {
            narrowed.scan(self.site.unit_index, part, true);
        }
        narrowed
    }

    fn emptied(&self) -> ModRef<'a, 'p> {
        ModRef {
            callees: BTreeSet::new(),
            writes: BTreeSet::new(),
            touches: BTreeSet::new(),
            places: BTreeSet::new(),
            hidden: BTreeSet::new(),
            may_see_anything_change: false,
            is_wild: false,
            active: self.active.clone(),
            origins: self.origins.clone(),
            columns: self.columns.clone(),
            own: self.own.clone(),
            ..*self
        }
    }

    /// The sets of one statement or expression of the loop or its callees, without some of its operands.
    /// Only its sets mean anything, and not its methods.
    pub fn footprint(&self, index: usize, node: Node<'p>, without: &[&'p Expr]) -> ModRef<'a, 'p> {
        let mut part = self.emptied();
        part.scan_without(index, node, true, without);
        part.writes.remove(&Region::of(ObjectId::ERRNO));
        part
    }

    pub fn region(&self, index: usize, lvalue: &Expr) -> Region {
        let Some(origins) = &self.origins else { return self.memory.region(index, lvalue) };
        origins.region(index, lvalue).in_column(self.columns.as_ref().and_then(|it| it.of_lvalue(lvalue)))
    }

    /// What a library function reaches through an argument. For a section with a number of bytes, that holds up to
    /// the number that is returned too.
    pub fn section(&self, index: usize, section: &Section, argument: &Expr) -> (Region, Option<u64>) {
        match self.origins.as_ref().map(|it| it.pointees(index, argument)) {
            Some((region, _)) if section.bytes.is_none() && (section.one || section.string) => {
                (self.in_column_of(argument, region), None)
            }
            Some((region, Some(room))) if section.bytes.is_some() => (region, Some(room)),
            _ => (self.reached_through(index, argument), None),
        }
    }

    /// All that a library function may reach through an argument.
    pub fn reached_through(&self, index: usize, argument: &Expr) -> Region {
        self.in_column_of(argument, self.memory.pointees(index, argument))
    }

    /// Where a string or a block that is copied through an argument is likely to go.
    pub fn copied_to(&self, index: usize, argument: &Expr) -> Region {
        let narrow =
            self.origins.as_ref().map(|it| self.in_column_of(argument, it.pointees(index, argument).0));
        narrow.unwrap_or_else(|| self.reached_through(index, argument))
    }

    /// The loop's repeated parts and its callees' bodies, each with its unit.
    pub fn texts(&self) -> impl Iterator<Item = (usize, Node<'p>)> {
        let bodies = self.callees.iter().filter_map(|it| self.memory.body(*it));
        let own = repeated_parts(&self.site).map(|it| (self.site.unit_index, it));
        own.chain(bodies.map(|it| (it.unit, Node::Stmt(&it.function.body))))
    }

    fn in_column_of(&self, argument: &Expr, region: Region) -> Region {
        region.in_column(self.columns.as_ref().and_then(|it| it.of_argument(argument)))
    }

    fn scan(&mut self, index: usize, node: Node<'p>, is_loop_text: bool) {
        self.scan_without(index, node, is_loop_text, &[]);
    }

    fn scan_without(&mut self, index: usize, node: Node<'p>, is_loop_text: bool, without: &[&'p Expr]) {
        node.walk_while(&mut |node| {
            self.scan_unmodelled(index, node);
            let Node::Expr(expr) = node else { return true };
            if without.iter().any(|it| std::ptr::eq(*it, expr)) {
                return false;
            }
            self.scan_expr(index, expr, is_loop_text);
            !is_unevaluated(expr)
        });
    }

    /// Allows for what the tree does not show: other threads, opaque text and cleanup functions.
    fn scan_unmodelled(&mut self, index: usize, node: Node<'p>) {
        let unit = &self.memory.program().units[index];
        if let Node::Stmt(Stmt { kind: StmtKind::Pragma { text, .. }, .. }) = node {
            self.may_see_anything_change |= text.starts_with("omp");
        }
        let has_cleanup = match node {
            Node::Stmt(Stmt { kind: StmtKind::Declaration(it), .. }) => {
                it.declarators.iter().any(|it| unit.symbols[it.symbol].has_attribute("cleanup"))
            }
            _ => false,
        };
        if is_unmodelled(node) || has_cleanup {
            self.may_see_anything_change = true;
            for symbol in named_by(node) {
                self.touch(Region::of(self.memory.object(index, *symbol)), true);
            }
            self.call_unknown();
        }
    }

    /// The expression itself, without its operands.
    fn scan_expr(&mut self, index: usize, expr: &'p Expr, is_loop_text: bool) {
        let unit = &self.memory.program().units[index];
        if let Some(target) = assigned(expr) {
            self.access(index, target, true, is_loop_text);
        }
        match &expr.kind {
            ExprKind::Name(symbol) if unit.symbols[*symbol].storage().is_none() => {}
            ExprKind::Unary(UnaryOp::AddressOf, lvalue) => _ = self.places.insert(lvalue.without_parens()),
            ExprKind::Convert(array) if unit.types.is_array(array.ty) => {
                _ = self.places.insert(array.without_parens())
            }
            ExprKind::Member { .. }
            | ExprKind::Index { .. }
            | ExprKind::Unary(UnaryOp::Deref, _)
            | ExprKind::Name(_) => self.access(index, expr, false, is_loop_text),
            ExprKind::Call { callee, arguments } => {
                for function in self.memory.pointees(index, callee).objects() {
                    self.call(index, function, arguments, expr);
                }
            }
            _ => {}
        }
    }

    fn access(&mut self, index: usize, lvalue: &Expr, is_write: bool, is_loop_text: bool) {
        let unit = &self.memory.program().units[index];
        let root = root_variable(unit, lvalue);
        let is_on_the_stack = root.is_some_and(|root| is_automatic(unit.symbols[root].storage()));
        let is_temporary = std::iter::successors(Some(lvalue), |inner| enclosing(unit, inner))
            .last()
            .is_some_and(|outer| matches!(outer.kind, ExprKind::Call { .. }));
        if is_on_the_stack && !is_loop_text
            || is_temporary
            || matches!(unit.types.resolve(lvalue.ty), Type::Function { .. })
        {
            return;
        }
        let qualifiers = unit.types.qualifiers(lvalue.ty);
        let is_irregular =
            root.is_some_and(|root| self.memory.describe(self.memory.object(index, root)).irregular);
        self.may_see_anything_change |=
            qualifiers.volatile && !is_on_the_stack || qualifiers.atomic || is_irregular && is_write;
        let region = self.region(index, lvalue);
        if is_write || !self.is_only_a_place(lvalue) {
            self.touches.insert(region.clone());
        }
        let inner = enclosing(unit, lvalue).map(|it| std::ptr::from_ref(it.without_parens()));
        self.places.extend(inner);
        if root.is_none() || !is_loop_text {
            self.touch(region, is_write);
        } else if is_write {
            self.writes.insert(region);
        }
    }

    fn is_only_a_place(&self, lvalue: &Expr) -> bool {
        self.places.contains(&std::ptr::from_ref(lvalue))
    }

    fn touch(&mut self, region: Region, is_write: bool) {
        if is_write {
            self.writes.insert(region.clone());
        }
        self.touches.insert(region.clone());
        self.hidden.insert(region);
    }

    fn call(&mut self, index: usize, function: ObjectId, arguments: &'p [Expr], call: &'p Expr) {
        if let Some(definition) = self.memory.body(function) {
            if self.callees.insert(function) {
                let lengths = definition.function.parameters.iter().flat_map(|it| &it.written.lengths);
                let parts = lengths.map(Node::Expr).chain([Node::Stmt(&definition.function.body)]);
                for part in parts {
                    self.scan(definition.unit, part, false);
                }
            }
        } else if let Some(known) = self.memory.behaviour(function) {
            self.is_wild |= !may_run_in_commit(self.memory.name(function), known);
            self.call_library(index, function, known, arguments, call);
        } else if function == ObjectId::UNKNOWN || self.memory.describe(function).is_function() {
            self.may_see_anything_change |= self.memory.describe(function).definition.is_some();
            self.is_wild = true;
            self.call_unknown();
        }
    }

    fn call_unknown(&mut self) {
        if self.callees.insert(ObjectId::UNKNOWN) {
            let (reads, writes) = self.memory.touched_by(ObjectId::UNKNOWN);
            self.touch(reads, false);
            self.touch(writes, true);
            self.touch(Region::of(ObjectId::LIBRARY), true);
            // A lock may be among them, behind which another thread writes what it likes.
            self.may_see_anything_change |= self.memory.starts_threads();
            for function in self.memory.reached_from([ObjectId::UNKNOWN]) {
                if let Some(definition) = self.memory.body(function)
                    && self.callees.insert(function)
                {
                    self.scan(definition.unit, Node::Stmt(&definition.function.body), false);
                }
            }
        }
    }

    fn call_library(
        &mut self,
        index: usize,
        function: ObjectId,
        known: &Behaviour,
        arguments: &'p [Expr],
        call: &'p Expr,
    ) {
        let unit = &self.memory.program().units[index];
        let counts = known.format.is_some_and(|format| may_convert(arguments.get(format.index()), 'n'));
        for (sections, is_write) in [(&known.reads, counts), (&known.writes, true)] {
            for section in sections {
                let bytes = section.bytes.and_then(|it| unit.value_of(arguments.get(it.index())?));
                for pointer in arguments[section.arguments(arguments.len())]
                    .iter()
                    .filter(|it| unit.types.is_pointer(it.ty))
                {
                    let (region, room) = self.section(index, section, pointer);
                    let fits = room.is_none_or(|room| bytes.is_some_and(|bytes| bytes <= room.into()));
                    self.touch(if fits { region } else { self.memory.pointees(index, pointer) }, is_write);
                }
            }
        }
        // New memory may have been something else when an attempt read it. A token is cut from an earlier string.
        // What `malloc` returns is written before it is read, and those writes are in the set.
        let is_blank = self.origins.is_some() && self.memory.name(function) == "malloc";
        if known.returns == Some(Returns::Allocation) && !is_blank
            || known.resumes
            || known.resumes_from.is_some()
        {
            self.touch(self.memory.pointees(index, call), true);
        }
        self.may_see_anything_change |=
            known.allocates_into.is_some() || known.effect == Some(Effect::Threads);
        self.writes.insert(Region::of(ObjectId::ERRNO));
        // A stream or a generator may write to memory, or call a function, that it was given earlier.
        if known.unknown_memory
            || known.resumes_from.is_some()
            || known.effect.is_some_and(|effect| effect != Effect::Exit)
        {
            self.call_unknown();
        }
        if let Some(callback) = known.calls.and_then(|it| arguments.get(it.index())) {
            for function in self.memory.pointees(index, callback).objects() {
                self.call(index, function, &[], call);
            }
        }
    }

    /// Whether an attempt may have an instance of the object on its stack.
    pub fn may_be_own(&self, object: ObjectId) -> bool {
        let described = self.memory.describe(object);
        self.own.contains(&object)
            || described.frame.is_some_and(|it| {
                self.callees.contains(&it) || it == self.function && described.named.is_none()
            })
    }

    /// Whether an attempt may reach an instance of the object that is not its own.
    pub fn may_be_shared(&self, object: ObjectId) -> bool {
        let is_older = match self.memory.describe(object).frame {
            Some(frame) if self.own.contains(&object) => self.callees.contains(&frame),
            Some(frame) => self.active.contains(&frame) || !self.callees.contains(&frame),
            None => !self.own.contains(&object) && object != ObjectId::LITERALS,
        };
        is_older
            || self.may_be_own(object)
                && self.memory.is_addressed(object)
                && (self.memory.is_escaped(object) || self.memory.starts_threads())
    }

    pub fn is_scalar(&self, variable: ObjectId) -> bool {
        let named = self.memory.describe(variable).named;
        named.is_some_and(|it| self.memory.program().units[it.unit].types.is_scalar(it.symbol.ty))
    }

    pub fn reaches_own(&self, region: &Region) -> bool {
        let has_escaped =
            || self.memory.objects().any(|it| self.memory.is_escaped(it) && self.may_be_own(it));
        region.objects().any(|object| self.may_be_own(object) || object == ObjectId::UNKNOWN && has_escaped())
    }

    pub fn reaches_shared(&self, region: &Region) -> bool {
        region.objects().any(|object| self.may_be_shared(object))
    }

    pub fn overlap(&self, left: &Region, right: &Region) -> bool {
        self.memory.may_overlap(left, right, |object| self.may_be_shared(object))
    }

    /// Whether the region may change while the loop runs.
    pub fn may_change(&self, region: &Region) -> bool {
        let is_exposed = |object| {
            self.may_be_shared(object)
                && (self.memory.describe(object).frame.is_none() || self.memory.is_addressed(object))
        };
        self.may_see_anything_change && region.objects().any(is_exposed)
            || self.writes.iter().any(|it| self.overlap(it, region))
    }

    /// Whether the loop uses the variable only by its name, in its own text.
    pub fn uses_only_by_name(&self, object: ObjectId) -> bool {
        let is_exposed = self.memory.describe(object).frame.is_none() || self.memory.is_addressed(object);
        let may_be_touched_elsewhere = self.may_see_anything_change && is_exposed;
        !may_be_touched_elsewhere && !self.hidden.iter().any(|region| self.memory.may_reach(region, object))
    }

    /// Whether each pointer to the object is in something that an attempt has for itself, or is gone before the loop.
    pub fn is_held_privately(&self, object: ObjectId) -> bool {
        let is_private = |holder: &ObjectId| {
            self.own.contains(holder)
                || self.memory.describe(*holder).frame.is_some_and(|it| !self.active.contains(&it))
        };
        self.memory.holders_of(object).is_some_and(|holders| holders.iter().all(is_private))
    }

    /// Whether pointers to one of the attempt's own objects are held only by the loop's callees.
    pub fn is_only_lent(&self, object: ObjectId) -> bool {
        let is_in_callee = |holder: &ObjectId| {
            self.memory
                .describe(*holder)
                .frame
                .is_some_and(|it| self.callees.contains(&it) && !self.active.contains(&it))
        };
        self.memory.holders_of(object).is_some_and(|holders| holders.iter().all(is_in_callee))
    }
}
