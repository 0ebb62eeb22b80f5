//! The text that a site's proof has read: its own, its callees', and the declarations of what those name.
//!
//! It goes by syntax alone, and so errs towards too much: a call through a pointer may reach any function whose
//! address is taken.

use super::conditions::{self, Switches};
use ctree::facts::{CopyOut, Role, Subject};
use ctree::macros::{Macros, identifiers};
use ctree::syntax::{declared_in, direct_callee, named_by, named_in, walk_exprs};
use ctree::{
    Expr, ExprKind, Function, Linkage, Node, Origin, Position, Program, RecordId, Span, Stmt, StmtKind,
    SymbolId, SymbolKind, Type, TypeId, Unit,
};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// The functions of a program, by what calls them.
pub struct Calls<'p> {
    program: &'p Program,
    /// By unit and symbol.
    bodies: HashMap<(usize, SymbolId), &'p Stmt>,
    external: HashMap<&'p str, Vec<(usize, SymbolId)>>,
    addressed: BTreeSet<(usize, SymbolId)>,
    /// By the callee's name: the pointer variables in its arguments, and each caller that has one as a parameter.
    passed: HashMap<&'p str, BTreeSet<&'p str>>,
}

impl<'p> Calls<'p> {
    pub fn of(program: &'p Program) -> Calls<'p> {
        let mut calls = Calls {
            program,
            bodies: HashMap::new(),
            external: HashMap::new(),
            addressed: BTreeSet::new(),
            passed: HashMap::new(),
        };
        for (index, unit) in program.units.iter().enumerate() {
            // Each mention counts one, and each call takes one away.
            let mut mentions = BTreeMap::<SymbolId, i32>::new();
            for item in &unit.items {
                Node::Stmt(item).walk_while(&mut |node| {
                    match node {
                        Node::Stmt(Stmt { kind: StmtKind::Function(function), .. })
                            if is_generated(&unit.symbols[function.symbol].name) =>
                        {
                            return false;
                        }
                        Node::Stmt(stmt @ Stmt { kind: StmtKind::Function(function), .. }) => {
                            calls.define(index, function, stmt)
                        }
                        Node::Expr(Expr { kind: ExprKind::Call { callee, .. }, .. }) => {
                            direct_callee(unit, callee)
                                .into_iter()
                                .for_each(|it| *mentions.entry(it).or_default() -= 1)
                        }
                        _ => {}
                    }
                    for &symbol in named_by(node).iter().filter(|it| is_function(unit, **it)) {
                        *mentions.entry(symbol).or_default() += 1;
                    }
                    true
                });
            }
            unit.functions().into_iter().for_each(|function| calls.note_arguments(unit, function));
            calls.addressed.extend(mentions.into_iter().filter(|it| it.1 > 0).map(|it| (index, it.0)));
        }
        calls
    }

    fn note_arguments(&mut self, unit: &'p Unit, caller: &'p Function) {
        walk_exprs(Node::Stmt(&caller.body), &mut |expr| {
            let ExprKind::Call { callee, arguments } = &expr.kind else { return };
            let Some(callee) = direct_callee(unit, callee) else { return };
            let passed = self.passed.entry(&unit.symbols[callee].name).or_default();
            for symbol in arguments.iter().flat_map(|it| named_in(Node::Expr(it))) {
                if unit.types.is_pointer(unit.symbols[symbol].ty) {
                    let is_parameter = caller.parameters.iter().any(|it| it.symbol == symbol);
                    passed.insert(&unit.symbols[symbol].name);
                    passed.extend(is_parameter.then_some(&*unit.symbols[caller.symbol].name));
                }
            }
        });
    }

    /// The names through which callers, near or far, aim a function's parameters.
    fn sources(&self, function: &'p str) -> BTreeSet<&'p str> {
        let mut found = BTreeSet::new();
        let mut pending = vec![function];
        while let Some(name) = pending.pop() {
            pending.extend(self.passed.get(name).into_iter().flatten().filter(|it| found.insert(**it)));
        }
        found
    }

    fn define(&mut self, unit: usize, function: &Function, item: &'p Stmt) {
        self.bodies.insert((unit, function.symbol), item);
        let symbol = &self.program.units[unit].symbols[function.symbol];
        if symbol.linkage == Linkage::External {
            self.external.entry(&symbol.name).or_default().push((unit, function.symbol));
        }
    }

    /// Adds the functions that the code may call.
    pub fn code_of(&self, mut code: Vec<(usize, Node<'p>)>) -> Vec<(usize, Node<'p>)> {
        let mut seen = BTreeSet::new();
        let mut done = 0;
        while let Some(&(index, node)) = code.get(done) {
            done += 1;
            for (unit, symbol) in self.called_in(index, node) {
                let named = &self.program.units[unit].symbols[symbol];
                let elsewhere =
                    self.external.get(&*named.name).filter(|_| named.linkage == Linkage::External);
                for &function in [(unit, symbol)].iter().chain(elsewhere.into_iter().flatten()) {
                    if let Some(item) = self.bodies.get(&function)
                        && seen.insert(function)
                    {
                        code.push((function.0, Node::Stmt(item)));
                    }
                }
            }
        }
        code
    }

    /// The functions that may lead to one of these names.
    pub fn callers_of(&self, mut names: BTreeSet<&'p str>) -> Vec<(usize, Node<'p>)> {
        let name = |(unit, symbol): (usize, SymbolId)| self.program.units[unit].symbols[symbol].name.as_str();
        let mut others =
            Vec::from_iter(self.bodies.iter().map(|(function, item)| (*function, Node::Stmt(item))));
        others.sort_by_key(|it| it.0);
        let mut callers = Vec::new();
        loop {
            let calls_one = |((unit, _), item): &mut ((usize, SymbolId), Node)| {
                self.called_in(*unit, *item).into_iter().any(|it| names.contains(name(it)))
            };
            let found = Vec::from_iter(others.extract_if(.., calls_one));
            if found.is_empty() {
                return callers;
            }
            names.extend(found.iter().map(|it| name(it.0)));
            callers.extend(found.into_iter().map(|((unit, _), item)| (unit, item)));
        }
    }

    fn called_in(&self, index: usize, node: Node) -> Vec<(usize, SymbolId)> {
        let unit = &self.program.units[index];
        let named = named_in(node).into_iter().filter(|symbol| is_function(unit, *symbol));
        let mut called = Vec::from_iter(named.map(|symbol| (index, symbol)));
        let is_indirect = |expr: &Expr| matches!(&expr.kind, ExprKind::Call { callee, .. } if direct_callee(unit, callee).is_none());
        if ctree::syntax::any_expr(node, is_indirect) {
            called.extend(&self.addressed);
        }
        called
    }
}

/// Whether a name is one that an earlier run has added, or one of a runtime's.
pub fn is_generated(name: &str) -> bool {
    ["bfca_", "atlas_", "ATLAS_"].iter().any(|prefix| name.starts_with(prefix))
}

fn is_function(unit: &Unit, symbol: SymbolId) -> bool {
    unit.symbols[symbol].kind == SymbolKind::Function
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Declared {
    Symbol(SymbolId),
    Typedef(String),
    Record(RecordId),
}

/// What all the sites of a unit share.
pub struct UnitIndex {
    pub macros: Macros,
    pub switches: Switches,
    /// The text of each declaration, without its initializers.
    declarations: HashMap<Declared, Vec<Span>>,
    /// The first symbol of each name.
    pub symbols: HashMap<String, SymbolId>,
}

impl UnitIndex {
    pub fn of(unit: &Unit) -> UnitIndex {
        let macros = Macros::of(unit);
        let mut symbols = HashMap::new();
        for (id, symbol) in unit.symbols.iter() {
            symbols.entry(symbol.name.clone()).or_insert(id);
        }
        let mut index =
            UnitIndex { switches: Switches::default(), macros, declarations: HashMap::new(), symbols };
        for item in &unit.items {
            Node::Stmt(item).walk(&mut |node| {
                if let Node::Stmt(stmt) = node {
                    index.note_declarations(unit, stmt);
                }
            });
        }
        index.switches = conditions::switches(unit, &index);
        index
    }

    fn note_declarations(&mut self, unit: &Unit, stmt: &Stmt) {
        let (declarators, tags) = match &stmt.kind {
            StmtKind::Declaration(declaration) => (&declaration.declarators, &declaration.tags),
            StmtKind::Function(function) => (&function.parameters, &function.tags),
            _ => return,
        };
        let Some(whole) = text_of(unit, stmt.origin) else { return };
        let mut parts = Vec::new();
        let mut start = whole.start;
        let inner = Node::Stmt(stmt).children().into_iter().filter_map(|child| child.origin().span());
        for skipped in inner.filter(|span| whole.contains(*span)) {
            parts.push(Span { start, end: skipped.start.max(start), ..whole });
            start = skipped.end.max(start);
        }
        parts.push(Span { start, ..whole });
        let symbols = declarators.iter().map(|it| match &unit.symbols[it.symbol] {
            symbol if symbol.kind == SymbolKind::Typedef => Declared::Typedef(symbol.name.clone()),
            _ => Declared::Symbol(it.symbol),
        });
        let records = tags.iter().filter_map(|tag| match unit.types.resolve(tag.ty) {
            Type::Record(record) => Some(Declared::Record(*record)),
            _ => None,
        });
        for declared in symbols.chain(records) {
            self.declarations.entry(declared).or_default().extend(&parts);
        }
    }
}

/// A node's own text, or else that of the file-scope item around it.
pub fn text_of(unit: &Unit, origin: Origin) -> Option<Span> {
    origin.span().or_else(|| item_around(unit, origin.position()?))
}

pub fn item_around(unit: &Unit, at: Position) -> Option<Span> {
    let file = &unit.files[at.file];
    let range = &file.regions[file.region_at(at.offset)?].range;
    Some(Span { file: at.file, start: range.start, end: range.end })
}

/// One unit's part.
#[derive(Default)]
pub struct Support {
    pub texts: Vec<Span>,
    /// The functions, variables and types that it uses, each with a place where it is declared.
    pub names: Vec<(String, Position)>,
    /// The project's typedefs of numbers that it uses.
    pub number_types: BTreeMap<String, TypeId>,
    /// The words of the texts and of the macros behind them, each with a place where it is used.
    pub words: BTreeMap<String, Position>,
}

impl Support {
    pub fn of<'p>(unit: &'p Unit, index: &UnitIndex, code: impl Iterator<Item = Node<'p>>) -> Support {
        let mut support = Support::default();
        let mut declared = BTreeSet::new();
        let mut types = BTreeSet::new();
        for node in code {
            let Some(text) = text_of(unit, node.origin()) else { continue };
            support.texts.push(text);
            if let Node::Stmt(Stmt { kind: StmtKind::Function(function), .. }) = node {
                support.names.push((unit.symbols[function.symbol].name.clone(), start_of(text)));
            }
            declared.extend(named_in(node).into_iter().map(Declared::Symbol));
            walk_exprs(node, &mut |expr| {
                types.insert(expr.ty);
            });
        }
        for ty in types {
            support.note_type(unit, ty, &mut declared);
        }
        for declared in declared {
            support.note_declaration(unit, index, &declared);
        }
        for text in &support.texts {
            let mut words = BTreeSet::new();
            for token in ctree::lex::tokens_in(unit.files[text.file].text(), text.range()) {
                if token.is_code() && !unit.files[text.file].is_left_out(token.start) {
                    words.extend(identifiers(token.text));
                }
            }
            for word in index.macros.reach(words) {
                support.words.entry(word).or_insert(start_of(*text));
            }
        }
        support
    }

    fn note_type(&mut self, unit: &Unit, ty: TypeId, declared: &mut BTreeSet<Declared>) {
        match &unit.types.table()[ty] {
            Type::Typedef { name, target } => {
                if unit.types.is_integer(ty) || unit.types.is_floating(ty) {
                    self.number_types.insert(name.clone(), ty);
                }
                declared.insert(Declared::Typedef(name.clone()));
                self.note_type(unit, *target, declared);
            }
            Type::Pointer { target: inner, .. }
            | Type::Array { element: inner, .. }
            | Type::Qualified { inner, .. } => self.note_type(unit, *inner, declared),
            Type::Record(record) if declared.insert(Declared::Record(*record)) => {
                let fields = unit.types.records[*record].fields.iter();
                for field in fields.filter(|it| !unit.types.is_pointer(unit.types.innermost_element(it.ty))) {
                    self.note_type(unit, field.ty, declared);
                }
            }
            _ => {}
        }
    }

    fn note_declaration(&mut self, unit: &Unit, index: &UnitIndex, declared: &Declared) {
        let Some(parts) = index.declarations.get(declared) else { return };
        self.texts.extend(parts);
        let name = match declared {
            Declared::Symbol(symbol) => Some(&unit.symbols[*symbol].name),
            // Those are tested as types, where they matter.
            Declared::Typedef(name) if self.number_types.contains_key(name) => None,
            Declared::Typedef(name) => Some(name),
            Declared::Record(record) => unit.types.records[*record].tag.as_ref(),
        };
        self.names.extend(name.zip(parts.last()).map(|(name, part)| (name.clone(), start_of(*part))));
    }
}

pub fn start_of(span: Span) -> Position {
    Position { file: span.file, offset: span.start }
}

/// The names whose use outside the support could spoil a proof.
#[derive(Default)]
pub struct Watched {
    /// Variables whose values are dropped after the site, since nothing reads them.
    pub dropped: BTreeSet<String>,
    /// The pointers that the site uses, and its function if they are parameters.
    pub pointers: BTreeSet<String>,
    /// Those of both kinds that the whole unit can name, and those that other units can.
    pub global: BTreeSet<String>,
    pub external: BTreeSet<String>,
}

impl Watched {
    /// Each part is a statement with its unit and its function.
    pub fn by<'p>(
        parts: &[(&'p Unit, &'p ctree::Function, &'p Stmt)],
        dropped: &BTreeSet<SymbolId>,
        calls: &Calls<'p>,
    ) -> Watched {
        let mut watched = Watched::default();
        // Code that changes the rounding mode spoils a proof as surely as a stray pointer does.
        let mut anywhere = BTreeSet::from(["fesetround", "_MM_SET_FLUSH_ZERO_MODE"]);
        for &(unit, owner, stmt) in parts {
            let own = declared_in(Node::Stmt(stmt));
            for symbol in (&dropped_by(stmt) | dropped).into_iter().filter(|it| !own.contains(it)) {
                watched.dropped.insert(watched_name(
                    unit,
                    symbol,
                    &mut watched.global,
                    &mut watched.external,
                ));
            }
            for symbol in named_in(Node::Stmt(stmt)).into_iter().filter(|it| !own.contains(it)) {
                if !unit.types.is_pointer(unit.symbols[symbol].ty) {
                    continue;
                }
                let is_parameter = owner.parameters.iter().any(|it| it.symbol == symbol);
                if is_parameter {
                    let function = &unit.symbols[owner.symbol];
                    let sources = calls.sources(&function.name);
                    if function.linkage == Linkage::External {
                        watched.external.extend(sources.iter().map(|it| it.to_string()));
                    }
                    anywhere.extend(sources);
                }
                for symbol in [symbol].into_iter().chain(is_parameter.then_some(owner.symbol)) {
                    watched.pointers.insert(watched_name(
                        unit,
                        symbol,
                        &mut watched.global,
                        &mut watched.external,
                    ));
                }
            }
        }
        watched.pointers.extend(anywhere.iter().map(|it| it.to_string()));
        watched.global.extend(anywhere.iter().map(|it| it.to_string()));
        watched
    }
}

fn watched_name(
    unit: &Unit,
    symbol: SymbolId,
    global: &mut BTreeSet<String>,
    external: &mut BTreeSet<String>,
) -> String {
    let symbol = &unit.symbols[symbol];
    if symbol.linkage != Linkage::None {
        global.insert(symbol.name.clone());
    }
    if symbol.linkage == Linkage::External && symbol.name != "main" {
        external.insert(symbol.name.clone());
    }
    symbol.name.clone()
}

/// The variables of which the loops of a nest may make copies.
fn dropped_by(nest: &Stmt) -> BTreeSet<SymbolId> {
    let mut dropped = BTreeSet::new();
    Node::Stmt(nest).walk(&mut |node| {
        let Node::Stmt(stmt) = node else { return };
        let Some(looped) = stmt.as_loop() else { return };
        let plans = || looped.facts.iter().flat_map(|it| it.plans());
        dropped.extend(plans().flat_map(|it| &it.inductions).filter(|it| !it.live_out).map(|it| it.symbol));
        for copy in plans()
            .flat_map(|it| &it.copies)
            .filter(|it| matches!(it.role, Role::Private { copy_out: CopyOut::Nothing, .. }))
        {
            if let Subject::Named { symbol } | Subject::Static { symbol: Some(symbol), .. } = copy.subject {
                dropped.insert(symbol);
            }
        }
    });
    dropped
}
