//! Whether host code keeps away from the data that a keeper leaves on the device.
//!
//! It must read nothing that a kernel may have written, and write nothing that a kernel uses, or end its life.
//! Points-to analysis tells that for whole objects, since a copy has all the bytes between those that are touched.

use super::launches::{self, Launches};
use crate::kernel::Kernel;
use crate::lower::Capture;
use analysis::Effect;
use analysis::memory::{Memory, ObjectId, Region};
use ctree::macros::identifiers;
use ctree::syntax::{self, any_expr, assigned, is_unmodelled};
use ctree::{
    Declarator, Expr, ExprKind, LoopSite, Node, Stmt, StmtKind, Storage, SymbolId, Type, UnaryOp, Unit, build,
};
use std::cell::RefCell;
use std::collections::BTreeSet;

/// After these, no code of the program's runs but its exit handlers.
const ENDINGS: [&str; 7] = ["exit", "_exit", "_Exit", "quick_exit", "abort", "trap", "__assert_fail"];

pub struct Host<'h, 'k, 'a, 'p> {
    launches: &'h Launches<'k, 'a, 'p>,
    memory: &'a Memory<'p>,
    unit: usize,
    held: BTreeSet<Region>,
    written: BTreeSet<Region>,
    /// Whether no other thread or process can see the data, so that none can be told to look at it.
    is_private: bool,
    /// The functions that keep away, or are being looked at.
    harmless: RefCell<BTreeSet<ObjectId>>,
    harmful: RefCell<BTreeSet<ObjectId>>,
}

/// Where some code stands.
#[derive(Clone, Copy)]
struct Scope<'p> {
    index: usize,
    unit: &'p Unit,
    /// A jump out of the keeper's own text would leave the data behind.
    may_jump: bool,
}

impl<'h, 'k, 'a, 'p> Host<'h, 'k, 'a, 'p> {
    pub fn new(launches: &'h Launches<'k, 'a, 'p>, site: LoopSite<'p>) -> Self {
        let memory = launches.memory;
        let mut held = BTreeSet::new();
        let mut written = BTreeSet::new();
        for kernel in launches.under(site.unit_index, site.stmt) {
            for (number, array) in kernel.lowering.arrays.iter().enumerate() {
                if kernel.lowering.histograms.contains(&number) {
                    continue;
                }
                let [table, data] = regions_of(memory, kernel, array);
                if kernel.survey.writes(number) {
                    written.insert(data.clone());
                }
                held.extend([table, data]);
            }
        }
        let is_seen = |object| object == ObjectId::UNKNOWN || memory.is_escaped(object);
        let is_private = !memory.starts_threads() && !held.iter().flat_map(Region::objects).any(is_seen);
        let (harmless, harmful) = Default::default();
        Host { launches, memory, unit: site.unit_index, held, written, is_private, harmless, harmful }
    }

    fn scope(&self, index: usize, may_jump: bool) -> Scope<'p> {
        Scope { index, unit: &self.memory.program().units[index], may_jump }
    }

    /// For a statement of the keeper.
    pub fn keeps_away(&self, stmt: &Stmt) -> bool {
        self.stmt(self.scope(self.unit, false), stmt)
    }

    /// The same for all of it but the statements that it holds.
    pub fn head_keeps_away(&self, stmt: &Stmt) -> bool {
        let scope = self.scope(self.unit, false);
        match &stmt.kind {
            StmtKind::Block(all) => !self.ends_a_life(scope, all),
            StmtKind::If { condition, .. } => self.value(scope, condition),
            StmtKind::Loop(looped) => {
                self.launches.at(stmt).is_none()
                    && !self.ends_a_life(scope, looped.initial.as_slice())
                    && looped.header().all(|it| self.node(scope, it))
            }
            _ => false,
        }
    }

    pub fn runs_launches(&self, stmt: &Stmt) -> bool {
        self.launches.count_in(self.unit, stmt) > 0
    }

    /// A signal's handler may run at any time.
    pub fn handlers_keep_away(&self) -> bool {
        !self.memory.handles_signals() || self.callbacks_keep_away()
    }

    /// Those are the program's functions whose addresses are taken.
    fn callbacks_keep_away(&self) -> bool {
        let is_callback =
            |it: &ObjectId| self.memory.describe(*it).definition.is_some() && self.memory.is_addressed(*it);
        self.memory.objects().filter(is_callback).all(|it| self.function(it))
    }

    fn node(&self, scope: Scope, node: Node) -> bool {
        match node {
            Node::Stmt(stmt) => self.stmt(scope, stmt),
            Node::Expr(expr) => self.value(scope, expr),
        }
    }

    fn stmt(&self, scope: Scope, stmt: &Stmt) -> bool {
        if let Some(kernel) = self.launches.at(stmt) {
            return self.launch(kernel);
        }
        let is_harmless = match &stmt.kind {
            StmtKind::Return(_) | StmtKind::Goto(_) => scope.may_jump,
            StmtKind::Block(all) => !self.ends_a_life(scope, all),
            StmtKind::Loop(looped) => !self.ends_a_life(scope, looped.initial.as_slice()),
            // Its launches might be made by other threads.
            StmtKind::Pragma { text, .. } if text.starts_with("omp") => {
                self.launches.count_in(scope.index, stmt) == 0
            }
            _ => !is_unmodelled(Node::Stmt(stmt)),
        };
        is_harmless && Node::Stmt(stmt).children().into_iter().all(|child| self.node(scope, child))
    }

    /// Whether a block with these statements has a variable or a literal that the device may hold, or a cleanup function.
    fn ends_a_life(&self, scope: Scope, stmts: &[Stmt]) -> bool {
        let is_held_literal =
            |it: &Expr| matches!(it.kind, ExprKind::CompoundLiteral { .. }) && !self.touch(scope, it, true);
        stmts.iter().any(|stmt| match &stmt.kind {
            StmtKind::Declaration(it)
                if it.declarators.iter().any(|it| self.is_held_local(scope, it.symbol)) =>
            {
                true
            }
            StmtKind::Declaration(_) | StmtKind::Expr(_) => any_expr(Node::Stmt(stmt), is_held_literal),
            _ => false,
        })
    }

    fn is_held_local(&self, scope: Scope, id: SymbolId) -> bool {
        let symbol = &scope.unit.symbols[id];
        symbol.storage() == Some(Storage::Automatic)
            && (symbol.has_attribute("cleanup") || !self.touch(scope, &build::name(scope.unit, id), true))
    }

    /// What the host does to launch a kernel. The original loop, which may run in its place, brings all data back first.
    fn launch(&self, kernel: &Kernel) -> bool {
        let LoopSite { unit_index, unit, stmt, .. } = kernel.site;
        let scope = self.scope(unit_index, false);
        let lowering = &kernel.lowering;
        let passes = |capture: &Capture| {
            let (index, passed) = source_of(kernel, capture);
            // Any other is a constant, a size, or made of the bounds.
            !matches!(passed.kind, ExprKind::Name(_) | ExprKind::Member { .. }) || {
                let scope = self.scope(index, false);
                if scope.unit.types.is_scalar(passed.ty) {
                    self.value(scope, passed)
                } else {
                    self.way_to(scope, passed)
                }
            }
        };
        let data = |array: &usize| regions_of(self.memory, kernel, &lowering.arrays[*array])[1].clone();
        let root = &kernel.grid.dimensions[0].header;
        self.launches.count_in(unit_index, stmt) == 1
            && kernel.counts.iter().all(|it| self.is_plain_count(scope, it))
            && lowering.values.iter().chain(&lowering.arrays).all(passes)
            && kernel
                .grid
                .dimensions
                .iter()
                .filter(|it| !it.is_ragged)
                .flat_map(|it| it.header.bounds())
                .all(|it| self.value(scope, it))
            && self.touch(scope, &build::name(unit, root.index), true)
            && lowering
                .sums
                .iter()
                .all(|(lvalue, _)| self.touch(scope, lvalue, true) && self.way_to(scope, lvalue))
            && !lowering.histograms.iter().any(|it| self.meets(&data(it), &self.held))
            && !kernel.inspected.iter().any(|it| self.meets(&data(it), &self.written))
    }

    /// Whether a count that the user has given names only numbers which no pointer can reach.
    fn is_plain_count(&self, scope: Scope, count: &str) -> bool {
        let words = self.memory.macros(scope.index).reach(identifiers(count.as_bytes()));
        scope.unit.symbols.iter().filter(|(_, it)| words.contains(&it.name)).all(|(id, symbol)| {
            scope.unit.types.is_integer(symbol.ty)
                && (symbol.storage().is_none()
                    || !self.memory.is_addressed(self.memory.object(scope.index, id)))
        })
    }

    fn meets(&self, region: &Region, data: &BTreeSet<Region>) -> bool {
        data.iter().any(|it| self.memory.may_overlap(region, it, |_| true))
    }

    fn touch(&self, scope: Scope, lvalue: &Expr, is_write: bool) -> bool {
        let types = &scope.unit.types;
        let qualifiers = types.qualifiers(lvalue.ty);
        if (qualifiers.volatile || qualifiers.atomic) && !self.is_private {
            return false;
        }
        if let Some(id) = lvalue.as_name()
            && types.is_scalar(lvalue.ty)
            && !self.memory.is_addressed(self.memory.object(scope.index, id))
        {
            return true;
        }
        !self.meets(
            &self.memory.region(scope.index, lvalue),
            if is_write { &self.held } else { &self.written },
        )
    }

    /// What is evaluated to find an lvalue.
    fn way_to(&self, scope: Scope, lvalue: &Expr) -> bool {
        let lvalue = lvalue.without_parens();
        match &lvalue.kind {
            ExprKind::Name(_) => true,
            ExprKind::Member { base, arrow: false, .. } => self.way_to(scope, base),
            ExprKind::Member { .. } | ExprKind::Index { .. } | ExprKind::Unary(UnaryOp::Deref, _) => {
                syntax::operands(lvalue).into_iter().all(|it| self.value(scope, it))
            }
            _ => self.value(scope, lvalue),
        }
    }

    fn value(&self, scope: Scope, expr: &Expr) -> bool {
        let expr = expr.without_parens();
        if let Some(target) = assigned(expr) {
            let mut others = syntax::operands(expr).into_iter().skip(1);
            return self.touch(scope, target, true)
                && self.way_to(scope, target)
                && others.all(|it| self.value(scope, it));
        }
        let is_harmless = match &expr.kind {
            ExprKind::Name(id) if scope.unit.symbols[*id].storage().is_none() => true,
            ExprKind::Name(_)
            | ExprKind::Member { .. }
            | ExprKind::Index { .. }
            | ExprKind::Unary(UnaryOp::Deref, _) => {
                let is_address =
                    matches!(scope.unit.types.resolve(expr.ty), Type::Array { .. } | Type::Function { .. });
                if is_address && is_in_temporary(expr) {
                    return false;
                }
                return self.way_to(scope, expr) && (is_address || self.touch(scope, expr, false));
            }
            ExprKind::Unary(UnaryOp::AddressOf, lvalue) => return self.way_to(scope, lvalue),
            ExprKind::SizeOf { value: Some(_), .. } => return true,
            ExprKind::CompoundLiteral { .. } => self.touch(scope, expr, true),
            ExprKind::Call { arguments, .. } => self.call(scope, expr, arguments),
            _ => !is_unmodelled(Node::Expr(expr)),
        };
        is_harmless && Node::Expr(expr).children().into_iter().all(|child| self.node(scope, child))
    }

    fn call(&self, scope: Scope, call: &Expr, arguments: &[Expr]) -> bool {
        let Some(function) = launches::callee(self.memory, scope.index, Node::Expr(call)) else {
            return false;
        };
        let Some(known) = self.memory.behaviour(function).filter(|_| self.memory.body(function).is_none())
        else {
            return self.function(function);
        };
        let allows_effect = match known.effect {
            None | Some(Effect::Clock) => true,
            Some(Effect::Io | Effect::State) => self.is_private,
            Some(Effect::Exit) => {
                ENDINGS.contains(&self.memory.name(function)) && self.is_private && self.may_exit()
            }
            Some(Effect::ReturnsTwice | Effect::FloatingEnvironment | Effect::Threads) => false,
        };
        // `getline` and its like are given the address of a pointer.
        let is_held = |argument: &Expr| {
            let types = &scope.unit.types;
            let behind =
                |it: &Expr| Some(build::unary(UnaryOp::Deref, it.clone()).typed(types.pointee(it.ty)?));
            let pointers = std::iter::successors(Some(argument.clone()), behind)
                .take_while(|it| types.is_pointer(it.ty));
            pointers.map(|it| self.memory.pointees(scope.index, &it)).any(|it| self.meets(&it, &self.held))
        };
        // What `alloca` gives ends with its caller.
        let gives_stack = known.manages_memory && known.effect.is_some() && is_held(call);
        allows_effect
            && !known.unknown_memory
            && !known.resumes
            && known.calls.is_none()
            && known.arguments_list.is_none()
            && !gives_stack
            && !arguments.iter().any(is_held)
    }

    fn may_exit(&self) -> bool {
        let mut symbols = self.memory.program().units.iter().flat_map(|unit| unit.symbols.iter());
        !self.memory.has_exit_handlers()
            || self.callbacks_keep_away() && !symbols.any(|(_, it)| it.has_attribute("destructor"))
    }

    /// A recursive call is taken to keep away. If the function then does not, what was found under it is forgotten.
    fn function(&self, function: ObjectId) -> bool {
        let Some(definition) = self.memory.body(function) else { return false };
        if self.harmful.borrow().contains(&function) {
            return false;
        }
        let before = self.harmless.borrow().clone();
        if !self.harmless.borrow_mut().insert(function) {
            return true;
        }
        let scope = self.scope(definition.unit, true);
        let is_harmless = |parameter: &Declarator| {
            !self.is_held_local(scope, parameter.symbol)
                && parameter.written.lengths.iter().all(|it| self.value(scope, it))
        };
        let keeps_away = definition.function.parameters.iter().all(is_harmless)
            && self.stmt(scope, &definition.function.body);
        if !keeps_away {
            self.harmless.replace(before);
            self.harmful.borrow_mut().insert(function);
        }
        keeps_away
    }
}

/// Such as a struct that a call returns, which ends with the statement.
fn is_in_temporary(lvalue: &Expr) -> bool {
    match &lvalue.without_parens().kind {
        ExprKind::Member { base, arrow: false, .. } => is_in_temporary(base),
        ExprKind::Name(_)
        | ExprKind::Member { .. }
        | ExprKind::Index { .. }
        | ExprKind::Unary(UnaryOp::Deref, _)
        | ExprKind::CompoundLiteral { .. } => false,
        _ => true,
    }
}

/// What a launch passes, with the index of the unit in whose terms that is.
fn source_of<'c>(kernel: &Kernel, capture: &'c Capture) -> (usize, &'c Expr) {
    capture.foreign.as_ref().map_or((kernel.site.unit_index, &capture.outside), |it| (it.unit, &it.expr))
}

/// Where a kernel's array lies, and where its data does. They differ for a table of rows.
fn regions_of(memory: &Memory, kernel: &Kernel, array: &Capture) -> [Region; 2] {
    let (index, passed) = source_of(kernel, array);
    let types = &memory.program().units[index].types;
    let whole = if types.is_pointer(passed.ty) {
        memory.pointees(index, passed)
    } else {
        memory.region(index, passed)
    };
    match types.pointee(passed.ty).filter(|_| array.rows.is_some()) {
        Some(row) => {
            [whole, memory.pointees(index, &build::unary(UnaryOp::Deref, passed.clone()).typed(row))]
        }
        None => [whole.clone(), whole],
    }
}
