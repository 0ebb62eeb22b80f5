//! Name resolution in reverse: which objects can be named where a loop stands.
//!
//! It errs towards "cannot be named": any local of the function with the same name is taken to hide one.

use crate::whole::{Definition, Notes, ObjectId, Whole};
use ctree::syntax::named_by;
use ctree::{Expr, LoopSite, Names, Node, Stmt, StmtKind, SymbolId, TypeId, Unit};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

const DEEPEST_INSPECTION: usize = 3;

/// What the loops of one unit share.
pub struct UnitScope {
    /// The type in which facts are expressed.
    pub(super) long: TypeId,
    /// The names of an inspector's counters, by depth.
    pub(super) counters: Vec<String>,
    /// For each symbol declared at file scope, the first item that declares it.
    first_items: HashMap<SymbolId, usize>,
    /// For each function, the item that defines it.
    function_items: HashMap<SymbolId, usize>,
}

impl UnitScope {
    pub fn new(unit: &Unit, long: TypeId) -> UnitScope {
        let mut first_items = HashMap::new();
        let mut function_items = HashMap::new();
        for (at, item) in unit.items.iter().enumerate() {
            match &item.kind {
                StmtKind::Declaration(declaration) => {
                    for declarator in &declaration.declarators {
                        first_items.entry(declarator.symbol).or_insert(at);
                    }
                }
                StmtKind::Function(function) => {
                    first_items.entry(function.symbol).or_insert(at);
                    function_items.insert(function.symbol, at);
                }
                _ => {}
            }
        }
        let mut names = Names::new(unit);
        let counters = (0..DEEPEST_INSPECTION).map(|_| names.fresh("at")).collect();
        UnitScope { long, counters, first_items, function_items }
    }

    fn is_declared_before(&self, symbol: SymbolId, function: SymbolId) -> bool {
        let definition = self.function_items.get(&function).copied().unwrap_or(0);
        self.first_items.get(&symbol).is_some_and(|item| *item < definition)
    }
}

/// What is known of a loop from its text, before it is traced.
pub struct LoopScope<'a, 'p> {
    pub whole: &'a Whole<'p>,
    pub unit: &'a UnitScope,
    pub site: LoopSite<'p>,
    /// Those on its function.
    pub notes: Arc<Notes<'p>>,
    /// In the order of their first mention.
    pub mentioned: Vec<SymbolId>,
    pub declared_in_body: BTreeSet<SymbolId>,
    /// Whether the plan is for OpenMP's threads, which can be assisted at run time.
    pub may_be_assisted: bool,
    numbers: HashMap<*const Expr, u32>,
}

impl<'a, 'p> LoopScope<'a, 'p> {
    pub fn new(whole: &'a Whole<'p>, unit: &'a UnitScope, site: LoopSite<'p>) -> Self {
        let mut mentioned = Vec::new();
        let mut seen = BTreeSet::new();
        let mut numbers = HashMap::new();
        let mut count = 0;
        Node::Stmt(site.stmt).walk(&mut |node| {
            mentioned.extend(named_by(node).iter().filter(|symbol| seen.insert(**symbol)));
            if let Node::Expr(expr) = node {
                numbers.insert(std::ptr::from_ref(expr), count);
            }
            count += 1;
        });
        let notes = whole.notes(Definition { unit: site.unit_index, function: site.function });
        let declared_in_body = declared_in(Node::Stmt(&site.looped.body));
        LoopScope { whole, unit, site, notes, mentioned, declared_in_body, may_be_assisted: false, numbers }
    }

    /// The position of an expression in a walk of the loop.
    pub fn number_of(&self, expr: &Expr) -> Option<u32> {
        self.numbers.get(&std::ptr::from_ref(expr)).copied()
    }

    pub fn object(&self, symbol: SymbolId) -> ObjectId {
        self.whole.objects.of(self.site.unit_index, symbol)
    }

    pub fn function(&self) -> ObjectId {
        self.object(self.site.function.symbol)
    }

    /// The functions that may be waiting for a call to return while the loop runs.
    pub fn callers(&self) -> &BTreeSet<ObjectId> {
        self.notes.callers.get_or_init(|| self.whole.summaries.callers_of(self.function()))
    }

    /// The symbol that names an object just before the loop's body.
    pub fn visible(&self, object: ObjectId) -> Option<SymbolId> {
        let LoopSite { unit, function, looped, .. } = self.site;
        let symbol = self.whole.objects.symbol_in(self.site.unit_index, object)?;
        let has_its_name = |other: SymbolId| unit.symbols[other].name == unit.symbols[symbol].name;
        let mut declared_in_header = looped.initial.iter().flat_map(|it| declared_in(Node::Stmt(it)));
        if declared_in_header.any(|other| other != symbol && has_its_name(other)) {
            return None;
        }
        if self.mentioned.contains(&symbol) {
            return (!self.declared_in_body.contains(&symbol)).then_some(symbol);
        }
        let locals = || {
            let parameters = function.parameters.iter().map(|it| it.symbol);
            declared_in(Node::Stmt(&function.body)).into_iter().chain(parameters)
        };
        if !self.unit.is_declared_before(symbol, function.symbol) {
            let is_in_scope = self.sizes_an_allocation(symbol)
                && !locals().any(|other| other != symbol && has_its_name(other));
            return is_in_scope.then_some(symbol);
        }
        let declared =
            self.notes.declared.get_or_init(|| locals().map(|it| unit.symbols[it].name.as_str()).collect());
        (!declared.contains(unit.symbols[symbol].name.as_str())).then_some(symbol)
    }

    /// As `n` does in `p = malloc(n)`, if that initializes a local which the loop uses. Its block is then around the loop.
    fn sizes_an_allocation(&self, symbol: SymbolId) -> bool {
        let in_loop = declared_in(Node::Stmt(self.site.stmt));
        self.mentioned.iter().filter(|it| !in_loop.contains(it)).any(|pointer| {
            let object = &self.whole.objects[self.object(*pointer)];
            object.initializer.filter(|_| object.frame.is_some()).is_some_and(|value| {
                matches!(ctree::syntax::without_casts(value).kind, ctree::ExprKind::Call { .. })
                    && !declared_in(Node::Expr(value)).contains(&symbol)
                    && ctree::syntax::named_in(Node::Expr(value)).contains(&symbol)
            })
        })
    }
}

pub fn declared_in(node: Node) -> BTreeSet<SymbolId> {
    let mut declared = BTreeSet::new();
    node.walk(&mut |node| {
        if let Node::Stmt(Stmt { kind: StmtKind::Declaration(declaration), .. }) = node {
            declared.extend(declaration.declarators.iter().map(|it| it.symbol));
            declared.extend(declaration.tags.iter().flat_map(|tag| &tag.constants));
        }
    });
    declared
}
