//! Abstract objects, the things that a pointer can point to: variables, functions, compound literals and
//! allocation sites. Names with external linkage are linked across units here, as a linker would.

use super::linking;
use crate::identity::Identity;
use ctree::facts::StaticName;
use ctree::{
    Declarator, Expr, ExprKind, Function, Linkage, Node, Program, Stmt, StmtKind, Storage, Symbol, SymbolId,
    SymbolKind, Unit,
};
use std::collections::{BTreeSet, HashMap};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(pub u32);

impl ObjectId {
    /// Memory that the program was not seen to create, and every object that has escaped to it.
    pub const UNKNOWN: ObjectId = ObjectId(0);
    /// The C library's own: its streams and tables, and the strings of `argv`.
    pub const LIBRARY: ObjectId = ObjectId(1);
    pub const ERRNO: ObjectId = ObjectId(2);
    /// String literals, which are never written.
    pub const LITERALS: ObjectId = ObjectId(3);
    /// Where `strtok` keeps its pointer.
    pub const TOKENS: ObjectId = ObjectId(4);
    /// No object. In a set of the solver's, it says that the pointer may not be to the start of its object.
    pub const INTERIOR: ObjectId = ObjectId(5);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Named<'p> {
    pub unit: usize,
    pub id: SymbolId,
    pub symbol: &'p Symbol,
}

impl Named<'_> {
    pub(crate) fn static_name(self) -> StaticName {
        StaticName { unit: self.unit as u64, index: self.id.0.into() }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Definition<'p> {
    pub unit: usize,
    pub function: &'p Function,
}

impl Definition<'_> {
    pub(crate) fn name(self) -> StaticName {
        StaticName { unit: self.unit as u64, index: self.function.symbol.0.into() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Object<'p> {
    /// The variable or function. Heap memory and compound literals have no name.
    pub named: Option<Named<'p>>,
    pub definition: Option<Definition<'p>>,
    /// Those of a weak or inline function that came before `definition`. Any one may run.
    pub rivals: Vec<Definition<'p>>,
    /// The function in whose frame it lives.
    pub frame: Option<ObjectId>,
    /// Whether the program holds the variable's definition, and not just an `extern`.
    pub defined: bool,
    pub initializer: Option<&'p Expr>,
    /// The linker may give it a second name or another definition, or OpenMP a copy in each thread.
    pub irregular: bool,
    /// A function that is taken to have callers which are not seen.
    pub is_exposed: bool,
    /// It stands for all that one call of an allocator returns.
    pub is_heap: bool,
}

impl<'p> Object<'p> {
    pub fn definitions(&self) -> impl Iterator<Item = Definition<'p>> {
        self.rivals.iter().copied().chain(self.definition)
    }

    pub fn storage(&self) -> Option<Storage> {
        self.named?.symbol.storage()
    }

    pub fn is_function(&self) -> bool {
        self.named.is_some_and(|named| named.symbol.kind == SymbolKind::Function)
    }

    /// Whether its name says what it does: it is not defined here, and not bound to something else.
    pub fn may_be_from_library(&self) -> bool {
        self.definition.is_none() && !self.irregular
    }

    pub fn is_external(&self) -> bool {
        self.named.is_some_and(|named| named.symbol.linkage == Linkage::External)
    }

    pub fn is_from_system(&self) -> bool {
        self.named.is_some_and(|named| {
            named.symbol.position.is_none() || crate::helpers::is_import_of_helper(named.symbol)
        })
    }
}

pub struct Objects<'p> {
    all: Vec<Object<'p>>,
    of_symbols: Vec<Vec<ObjectId>>,
    of_literals: HashMap<Identity, ObjectId>,
    has_several_mains: bool,
    pub main: Option<ObjectId>,
}

impl<'p> Objects<'p> {
    /// Gives each symbol its object, one for all the declarations of an external name.
    pub fn link(program: &'p Program) -> Objects<'p> {
        let all = vec![Object::default(); ObjectId::INTERIOR.index() + 1];
        let mut objects = Objects {
            all,
            of_symbols: Vec::new(),
            of_literals: HashMap::new(),
            has_several_mains: program.mains().len() > 1,
            main: None,
        };
        let mut externals = HashMap::new();
        let separate = names_of_separate_programs(program);
        for (index, unit) in program.units.iter().enumerate() {
            let of_symbols = unit.symbols.iter().map(|(id, symbol)| {
                let mut create = || {
                    objects
                        .add(Object { named: Some(Named { unit: index, id, symbol }), ..Object::default() })
                };
                let object = match symbol.linkage {
                    Linkage::External if separate.contains(symbol.name.as_str()) => create(),
                    Linkage::External => *externals.entry(symbol.name.as_str()).or_insert_with(create),
                    Linkage::Internal | Linkage::None => create(),
                };
                let renamed = symbol.position.is_some() && symbol.has_attribute("asm");
                let replaceable =
                    ["alias", "weak", "weakref", "ifunc"].iter().any(|name| symbol.has_attribute(name));
                objects.all[object.index()].irregular |= renamed || replaceable;
                object
            });
            let of_symbols = of_symbols.collect();
            objects.of_symbols.push(of_symbols);
            for item in &unit.items {
                objects.define(index, unit, Node::Stmt(item), None);
            }
        }
        objects.main = externals
            .get("main")
            .copied()
            .filter(|main| objects[*main].definition.is_some() && !objects.has_several_mains);
        objects.note_rebound_names(program);
        objects
    }

    fn note_rebound_names(&mut self, program: &Program) {
        let rebound = BTreeSet::from_iter(program.units.iter().flat_map(linking::rebound_by_pragmas));
        let by_linker = BTreeSet::from_iter(program.units.iter().flat_map(linking::rebound_by_flags));
        let [renamed, cleaners] = [linking::RENAMING, &["cleanup"]].map(|kinds| {
            BTreeSet::from_iter(program.units.iter().flat_map(|it| linking::named_by_attributes(it, kinds)))
        });
        let is_whole = self.main.is_some() && program.units.iter().all(|unit| !unit.has_unseen_callers);
        for object in &mut self.all {
            let Some(Named { symbol, .. }) = object.named.filter(|it| it.symbol.linkage != Linkage::None)
            else {
                continue;
            };
            let is_renamed = renamed.contains(symbol.name.as_str());
            let is_cleaner = cleaners.contains(symbol.name.as_str());
            let is_doubtful = object.definition.is_some_and(|it| {
                let unit = &program.units[it.unit];
                // Other units, which may be rewritten, must not rely on a body that may be misread.
                let is_misread = unit.compiler_dependent.is_some() && program.units.len() > 1;
                is_misread || linking::may_be_passed_over(unit, it.function, is_whole)
            });
            let is_relinked = symbol.linkage == Linkage::External && by_linker.contains(&symbol.name);
            object.is_exposed |= (is_renamed || is_cleaner || is_relinked) && object.definition.is_some();
            object.irregular |= is_renamed && object.definition.is_none()
                || is_doubtful
                || is_relinked
                || rebound.contains(symbol.name.as_str());
        }
    }

    fn note_thread_private(&mut self, index: usize, unit: &Unit, directive: &str) {
        let listed: Vec<&str> = directive.split(['(', ',', ')']).skip(1).map(str::trim).collect();
        for (id, symbol) in unit.symbols.iter() {
            let object = self.of(index, id);
            self.all[object.index()].irregular |=
                symbol.storage() == Some(Storage::Static) && listed.contains(&symbol.name.as_str());
        }
    }

    fn define(&mut self, index: usize, unit: &'p Unit, node: Node<'p>, mut frame: Option<ObjectId>) {
        let mut declarators = [].iter();
        match node {
            Node::Stmt(Stmt { kind: StmtKind::Function(function), .. }) => {
                let id = self.of(index, function.symbol);
                let object = &mut self.all[id.index()];
                // Each unit may hold its own copy of an inline function. Which one runs is not known.
                object.irregular |= object.definition.is_some();
                object.rivals.extend(object.definition.replace(Definition { unit: index, function }));
                frame = Some(id);
                declarators = function.parameters.iter();
            }
            Node::Stmt(Stmt { kind: StmtKind::Declaration(declaration), .. }) => {
                declarators = declaration.declarators.iter()
            }
            Node::Stmt(stmt) => {
                for text in linking::pragmas_of(stmt) {
                    if text.starts_with("omp") && text.contains("threadprivate") {
                        self.note_thread_private(index, unit, text);
                    }
                }
            }
            Node::Expr(literal @ Expr { kind: ExprKind::CompoundLiteral { .. }, .. }) => {
                let id = self.add(Object { frame, ..Object::default() });
                self.of_literals.insert(Identity::of(literal), id);
            }
            _ => {}
        }
        for declarator in declarators {
            self.declare(index, unit, declarator, frame);
        }
        for child in node.children() {
            self.define(index, unit, child, frame);
        }
    }

    fn declare(&mut self, index: usize, unit: &'p Unit, declarator: &'p Declarator, frame: Option<ObjectId>) {
        let symbol = &unit.symbols[declarator.symbol];
        let id = self.of(index, declarator.symbol);
        let object = &mut self.all[id.index()];
        object.irregular |= declarator.attributes.iter().any(|it| it.starts_with("asm("));
        if symbol.storage().is_some() && (!declarator.is_extern || declarator.initializer.is_some()) {
            // Units that do not use it alone may mean either of two definitions.
            let is_defined_elsewhere = object.defined && object.named.is_some_and(|it| it.unit != index);
            let is_set_twice = object.initializer.is_some() && declarator.initializer.is_some();
            object.irregular |= is_defined_elsewhere && (is_set_twice || self.has_several_mains);
            object.defined = true;
            if declarator.initializer.is_some() || object.initializer.is_none() {
                object.named = Some(Named { unit: index, id: declarator.symbol, symbol });
                object.initializer = declarator.initializer.as_ref();
            }
        }
        if matches!(symbol.storage(), Some(Storage::Automatic | Storage::Register)) {
            object.frame = frame;
        }
    }

    pub fn expose(&mut self, unit: usize, function: SymbolId) {
        let id = self.of(unit, function);
        self.all[id.index()].is_exposed = true;
    }

    pub fn add(&mut self, object: Object<'p>) -> ObjectId {
        self.all.push(object);
        ObjectId(self.all.len() as u32 - 1)
    }

    pub fn of(&self, unit: usize, symbol: SymbolId) -> ObjectId {
        self.of_symbols[unit][symbol.0 as usize]
    }

    /// The symbol by which a unit knows an object, if it does.
    pub fn symbol_in(&self, unit: usize, object: ObjectId) -> Option<SymbolId> {
        match self[object].named? {
            named if named.unit == unit => Some(named.id),
            _ => self.of_symbols[unit].iter().position(|id| *id == object).map(|at| SymbolId(at as u32)),
        }
    }

    pub fn of_literal(&self, literal: &Expr) -> ObjectId {
        self.of_literals.get(&Identity::of(literal)).copied().unwrap_or(ObjectId::UNKNOWN)
    }

    /// The body that a call is certain to run.
    pub fn body(&self, function: ObjectId) -> Option<Definition<'p>> {
        if self[function].irregular { None } else { self[function].definition }
    }

    pub fn name(&self, object: ObjectId) -> &'p str {
        match self[object].named {
            Some(named) => &named.symbol.name,
            None if object == ObjectId::ERRNO => "errno",
            None if object == ObjectId::TOKENS => "strtok",
            None => "memory",
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = ObjectId> + use<> {
        (0..self.all.len() as u32).map(ObjectId)
    }
}

/// In a project of several programs, the external names that each unit which has them defines for itself.
fn names_of_separate_programs(program: &Program) -> BTreeSet<&str> {
    if program.mains().len() <= 1 {
        return BTreeSet::new();
    }
    let mut separate = BTreeSet::new();
    let mut joined = BTreeSet::new();
    for unit in &program.units {
        // The linker may merge definitions that are common, or that a shared library has.
        let may_merge = ["-fcommon", "-fPIC", "-fpic"].iter().any(|flag| unit.has_flag(flag));
        let defined = unit.external_definitions();
        let rebound = linking::rebound_by_pragmas(unit);
        for (_, symbol) in unit.symbols.iter().filter(|(_, it)| it.linkage == Linkage::External) {
            let is_own = defined.contains(symbol.name.as_str())
                && !symbol.has_attribute("weak")
                && !rebound.contains(&symbol.name.as_str())
                && (!may_merge || symbol.name == "main");
            let names = if is_own { &mut separate } else { &mut joined };
            names.insert(symbol.name.as_str());
        }
    }
    &separate - &joined
}

impl<'p> std::ops::Index<ObjectId> for Objects<'p> {
    type Output = Object<'p>;

    fn index(&self, id: ObjectId) -> &Object<'p> {
        &self.all[id.index()]
    }
}
