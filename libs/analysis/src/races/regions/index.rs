//! What the text of the program says, before any walk: its functions, and what some code and its callees may do.

use crate::Library;
use crate::library::Effect;
use ctree::syntax::{self, assigned};
use ctree::{
    Expr, ExprKind, Function, Linkage, Node, Program, Stmt, StmtKind, Storage, SymbolId, TypeId, UnaryOp,
    Unit,
};
use std::collections::{BTreeSet, HashMap, HashSet};

/// A variable or a function, alike in all units.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Name<'p> {
    External(&'p str),
    Own(usize, SymbolId),
}

/// What an assignment may change.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target<'p> {
    Variable(Name<'p>),
    Member(&'p str),
    Element(Class),
    /// `*p`, which may be a variable too.
    Pointee(Class),
    AnyMemory,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Class {
    Integer,
    Pointer,
    Other,
}

#[derive(Clone, Default)]
pub struct Scan<'p> {
    pub written: HashSet<Target<'p>>,
    pub addressed: HashSet<Name<'p>>,
    /// Those of its directives and their clauses.
    words: HashSet<&'p str>,
    /// It has a directive that ends in a barrier.
    pub has_barrier: bool,
    /// It takes locks, reads what is volatile, or does something unknown.
    may_signal: bool,
    callees: BTreeSet<usize>,
}

pub struct Index<'p> {
    pub program: &'p Program,
    pub library: &'p Library,
    /// Each with its unit's number.
    pub functions: Vec<(usize, &'p Function)>,
    numbers: HashMap<Name<'p>, usize>,
    /// Of each function, without its callees.
    scans: Vec<Scan<'p>>,
    /// Of all of them.
    pub whole: Scan<'p>,
    /// Whether each function, or one that it calls, has a directive.
    pub reaches_directive: Vec<bool>,
    /// The global integers that keep their first value.
    pub constants: HashMap<Name<'p>, i128>,
    pub thread_private: BTreeSet<String>,
    /// For each unit.
    pub macros: Vec<Vec<String>>,
}

impl Class {
    pub fn of(unit: &Unit, ty: TypeId) -> Class {
        if unit.types.is_integer(ty) {
            Class::Integer
        } else if unit.types.is_pointer(ty) {
            Class::Pointer
        } else {
            Class::Other
        }
    }
}

impl<'p> Scan<'p> {
    pub fn has_any(&self, words: &[&str]) -> bool {
        words.iter().any(|it| self.words.contains(it))
    }

    /// Whether a loop around it may be waiting for another thread.
    pub fn may_signal(&self) -> bool {
        self.may_signal || self.has_any(&["critical", "atomic", "flush", "taskyield"])
    }

    fn add(&mut self, other: &Scan<'p>) {
        self.written.extend(&other.written);
        self.addressed.extend(&other.addressed);
        self.words.extend(&other.words);
        self.has_barrier |= other.has_barrier;
        self.may_signal |= other.may_signal;
        self.callees.extend(&other.callees);
    }
}

impl<'p> Index<'p> {
    pub fn of(program: &'p Program, library: &'p Library) -> Index<'p> {
        let units = program.units.iter().enumerate();
        let mut index = Index {
            program,
            library,
            functions: units
                .flat_map(|(at, unit)| unit.functions().into_iter().map(move |it| (at, it)))
                .collect(),
            numbers: HashMap::new(),
            scans: Vec::new(),
            whole: Scan::default(),
            reaches_directive: Vec::new(),
            constants: HashMap::new(),
            thread_private: crate::races::thread_private(program),
            macros: program.units.iter().map(crate::races::macro_names).collect(),
        };
        let names = index.functions.iter().map(|(unit, it)| index.name(*unit, it.symbol));
        index.numbers = names.zip(0..).collect();
        index.scans =
            index.functions.iter().map(|(unit, it)| index.scan_text(*unit, Node::Stmt(&it.body))).collect();
        for (at, unit) in program.units.iter().enumerate() {
            for item in &unit.items {
                let scan = index.scan_text(at, Node::Stmt(item));
                index.whole.add(&scan);
            }
        }
        index.reaches_directive = index.find_reaching();
        index.constants = index.find_constants();
        index
    }

    pub fn name(&self, unit: usize, id: SymbolId) -> Name<'p> {
        let symbol = &self.program.units[unit].symbols[id];
        if symbol.linkage == Linkage::External { Name::External(&symbol.name) } else { Name::Own(unit, id) }
    }

    pub fn function(&self, unit: usize, symbol: SymbolId) -> Option<usize> {
        self.numbers.get(&self.name(unit, symbol)).copied()
    }

    pub fn functions_with_directives(&self) -> Vec<usize> {
        (0..self.functions.len()).filter(|it| self.reaches_directive[*it]).collect()
    }

    pub fn is_called(&self, function: usize) -> bool {
        self.whole.callees.contains(&function)
    }

    /// Whether a function without a body is known to do nothing that orders threads.
    pub fn is_harmless(&self, name: &str) -> bool {
        let is_query =
            ["omp_get_", "omp_in_", "omp_init_", "omp_destroy_"].iter().any(|it| name.starts_with(it));
        is_query
            || self.library.get(name).is_some_and(|it| {
                !matches!(it.effect, Some(Effect::Threads | Effect::ReturnsTwice))
                    && it.calls.is_none()
                    && !it.unknown_memory
            })
    }

    /// Of the node and all that it may call.
    pub fn scan(&self, unit: usize, node: Node<'p>) -> Scan<'p> {
        let mut scan = self.scan_text(unit, node);
        let mut seen = BTreeSet::new();
        while let Some(callee) = scan.callees.pop_first() {
            if seen.insert(callee) {
                scan.add(&self.scans[callee]);
            }
        }
        scan
    }

    fn scan_text(&self, unit: usize, node: Node<'p>) -> Scan<'p> {
        let mut scan = Scan::default();
        node.walk(&mut |node| match node {
            _ if syntax::is_unmodelled(node) => {
                scan.may_signal = true;
                scan.addressed.extend(syntax::named_by(node).iter().map(|it| self.name(unit, *it)));
            }
            Node::Stmt(Stmt { kind: StmtKind::Pragma { text, .. }, .. }) if text.starts_with("omp") => {
                let words = Vec::from_iter(text.split(|it: char| !it.is_alphanumeric() && it != '_'));
                let is_shared = ["for", "single", "sections", "loop"].iter().any(|it| words.contains(it));
                scan.has_barrier |= words.contains(&"barrier") || is_shared && !words.contains(&"nowait");
                scan.words.extend(words);
            }
            Node::Stmt(_) => {}
            Node::Expr(expr) => self.scan_expr(unit, expr, &mut scan),
        });
        scan
    }

    fn scan_expr(&self, at: usize, expr: &'p Expr, scan: &mut Scan<'p>) {
        let unit = &self.program.units[at];
        let qualifiers = unit.types.qualifiers(expr.ty);
        scan.may_signal |= qualifiers.volatile || qualifiers.atomic;
        scan.written.extend(assigned(expr).map(|it| self.target(at, it)));
        match &expr.kind {
            ExprKind::Unary(UnaryOp::AddressOf, operand) => {
                scan.addressed.extend(operand.as_name().map(|it| self.name(at, it)))
            }
            ExprKind::Call { callee, .. } => {
                let Some(symbol) = syntax::direct_callee(unit, callee) else {
                    scan.may_signal = true;
                    return;
                };
                let name = &unit.symbols[symbol].name;
                if let Some(function) = self.function(at, symbol) {
                    scan.callees.insert(function);
                } else if !self.is_harmless(name) {
                    scan.may_signal = true;
                } else if self
                    .library
                    .get(name)
                    .is_some_and(|it| !it.writes.is_empty() && it.effect != Some(Effect::Clock))
                {
                    scan.written.insert(Target::AnyMemory);
                }
            }
            _ => {}
        }
    }

    pub fn target(&self, at: usize, lvalue: &'p Expr) -> Target<'p> {
        let unit = &self.program.units[at];
        match &lvalue.without_parens().kind {
            _ if unit.types.record(lvalue.ty).is_some() || syntax::is_in_union(unit, lvalue) => {
                Target::AnyMemory
            }
            ExprKind::Name(symbol) => Target::Variable(self.name(at, *symbol)),
            ExprKind::Member { name, .. } => Target::Member(name),
            ExprKind::Index { .. } => Target::Element(Class::of(unit, lvalue.ty)),
            _ => Target::Pointee(Class::of(unit, lvalue.ty)),
        }
    }

    fn find_reaching(&self) -> Vec<bool> {
        let mut reaches = Vec::from_iter(self.scans.iter().map(|it| !it.words.is_empty()));
        loop {
            let is_new = |at: &usize| !reaches[*at] && self.scans[*at].callees.iter().any(|it| reaches[*it]);
            let new = Vec::from_iter((0..reaches.len()).filter(is_new));
            if new.is_empty() {
                return reaches;
            }
            new.into_iter().for_each(|at| reaches[at] = true);
        }
    }

    fn find_constants(&self) -> HashMap<Name<'p>, i128> {
        let is_whole =
            self.program.mains().len() == 1 && self.program.units.iter().all(|it| !it.has_unseen_callers);
        let mut constants = HashMap::new();
        for (at, unit) in self.program.units.iter().enumerate() {
            for declarator in unit.items.iter().flat_map(|it| syntax::declarators_in(Node::Stmt(it))) {
                let symbol = &unit.symbols[declarator.symbol];
                let name = self.name(at, declarator.symbol);
                let is_kept = (is_whole || symbol.linkage != Linkage::External)
                    && !self.whole.written.contains(&Target::Variable(name))
                    && !self.whole.addressed.contains(&name);
                if symbol.storage() == Some(Storage::Static)
                    && (is_kept || unit.types.qualifiers(symbol.ty).constant)
                    && let Some(value) = declarator.initializer.as_ref().and_then(|it| unit.value_of(it))
                {
                    constants.insert(name, value);
                }
            }
        }
        constants
    }
}
