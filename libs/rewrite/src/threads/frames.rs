//! What a site and the functions that it may call ask of the thread that runs them.
//!
//! The call graph goes by names: a function may call each one that it names and, if it calls through a
//! pointer, each one whose address is taken. That needs no points-to sets, which `omplizer` lacks.

use super::sizes::{may_grow, type_may_grow};
use analysis::Library;
use analysis::helpers::{is_import_of_helper, is_start_up_code};
use ctree::syntax::{declarators_in, direct_callee, named_by};
use ctree::{
    Declarator, ExprKind, Function, Linkage, Node, Program, Site, Storage, Symbol, SymbolId, SymbolKind, Unit,
};
use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

/// With the private copies, this fits the 2 MB that threads get under `ulimit -s unlimited`.
const SMALL_STACK: u64 = 256 << 10;

/// A function of the program by its number, or another by its name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Callee<'p> {
    Defined(usize),
    Library(&'p str),
}

/// Of some code, without its callees.
#[derive(Default)]
struct Frame<'p> {
    bytes: u64,
    may_grow: bool,
    callees: BTreeSet<Callee<'p>>,
    calls_pointer: bool,
}

/// Of some code, with its callees.
#[derive(Default)]
pub struct Usage<'p> {
    /// Of all the frames, as if they were on the stack at once.
    bytes: u64,
    is_unbounded: bool,
    pub may_read_locale: bool,
    pub library_calls: BTreeSet<&'p str>,
}

impl Usage<'_> {
    pub fn may_be_deep(&self) -> bool {
        self.is_unbounded || self.bytes > SMALL_STACK
    }
}

struct Definition<'p> {
    unit_index: usize,
    function: &'p Function,
    frame: OnceCell<Frame<'p>>,
}

pub struct Frames<'p> {
    program: &'p Program,
    library: Library,
    definitions: Vec<Definition<'p>>,
    /// The definitions of each name.
    by_name: BTreeMap<&'p str, Vec<usize>>,
    address_taken: OnceCell<BTreeSet<Callee<'p>>>,
}

impl<'p> Frames<'p> {
    pub fn of(program: &'p Program) -> Frames<'p> {
        let mut definitions = Vec::new();
        let mut by_name = BTreeMap::<&str, Vec<usize>>::new();
        for (unit_index, unit) in program.units.iter().enumerate() {
            for function in unit.functions() {
                by_name.entry(&unit.symbols[function.symbol].name).or_default().push(definitions.len());
                definitions.push(Definition { unit_index, function, frame: OnceCell::new() });
            }
        }
        Frames { program, library: Library::standard(), definitions, by_name, address_taken: OnceCell::new() }
    }

    pub fn usage(&self, site: Site) -> Usage<'p> {
        let mut usage = Usage::default();
        self.add(&self.frame(site.unit_index, Node::Stmt(site.stmt), &[]), &mut usage, &mut BTreeMap::new());
        usage
    }

    /// Whether the program has a body for a function that a unit names.
    pub fn is_defined(&self, unit_index: usize, symbol: SymbolId) -> bool {
        matches!(self.resolve(unit_index, symbol)[..], [Callee::Defined(_), ..])
    }

    /// Whether a function without a body is neither in the table of libc's, nor the compiler's, nor OpenMP's.
    pub fn is_unknown(&self, name: &str) -> bool {
        self.library.get(name).is_none() && !name.starts_with("__builtin_") && !name.starts_with("omp_")
    }

    /// The name of a function whose address is taken, and which may call one of these.
    pub fn callback_that_calls(&self, names: &[&str]) -> Option<&'p str> {
        self.address_taken().iter().find_map(|callee| {
            let Callee::Defined(number) = *callee else { return None };
            let mut usage = Usage::default();
            self.add(self.frame_of(number), &mut usage, &mut BTreeMap::new());
            let Definition { unit_index, function, .. } = self.definitions[number];
            let name = self.program.units[unit_index].symbols[function.symbol].name.as_str();
            names.iter().any(|it| usage.library_calls.contains(it)).then_some(name)
        })
    }

    /// `is_active` has each function that was met, and whether it is still being added.
    fn add(&self, frame: &Frame<'p>, usage: &mut Usage<'p>, is_active: &mut BTreeMap<usize, bool>) {
        usage.bytes = usage.bytes.saturating_add(frame.bytes);
        usage.is_unbounded |= frame.may_grow;
        let mut callees = frame.callees.clone();
        if frame.calls_pointer {
            callees.extend(self.address_taken());
        }
        for callee in callees {
            match callee {
                Callee::Library(name) => self.add_library_call(name, usage),
                Callee::Defined(number) if is_active.contains_key(&number) => {
                    usage.is_unbounded |= is_active[&number];
                }
                Callee::Defined(number) => {
                    is_active.insert(number, true);
                    self.add(self.frame_of(number), usage, is_active);
                    is_active.insert(number, false);
                }
            }
        }
    }

    /// An effects file says nothing of a function's stack or locale.
    fn add_library_call(&self, name: &'p str, usage: &mut Usage<'p>) {
        usage.library_calls.insert(name);
        let known = self.library.get(name);
        let is_unknown = self.is_unknown(name);
        usage.is_unbounded |= is_unknown || name == "alloca" || name.starts_with("__builtin_alloca");
        usage.may_read_locale |= is_unknown || known.is_some_and(|it| it.reads_locale);
    }

    fn frame_of(&self, number: usize) -> &Frame<'p> {
        let Definition { unit_index, function, frame } = &self.definitions[number];
        frame.get_or_init(|| self.frame(*unit_index, Node::Stmt(&function.body), &function.parameters))
    }

    fn frame(&self, unit_index: usize, code: Node, parameters: &[Declarator]) -> Frame<'p> {
        let unit = &self.program.units[unit_index];
        let mut frame = Frame::default();
        for Declarator { symbol, .. } in declarators_in(code).into_iter().chain(parameters) {
            if matches!(unit.symbols[*symbol].storage(), Some(Storage::Automatic | Storage::Register)) {
                frame.hold(unit.types.size_of(unit.symbols[*symbol].ty), may_grow(unit, *symbol));
            }
        }
        code.walk(&mut |node| {
            for symbol in functions_named_by(unit, node) {
                frame.callees.extend(self.resolve(unit_index, symbol));
            }
            let Node::Expr(expr) = node else { return };
            if let ExprKind::Call { callee, .. } = &expr.kind {
                frame.calls_pointer |= direct_callee(unit, callee).is_none();
            }
            if matches!(expr.kind, ExprKind::Call { .. } | ExprKind::CompoundLiteral { .. })
                && (unit.types.is_array(expr.ty) || unit.types.record(expr.ty).is_some())
            {
                frame.hold(unit.types.size_of(expr.ty), type_may_grow(unit, expr.ty));
            }
        });
        frame
    }

    /// A name may have several bodies, as an `inline` or a weak function has.
    fn resolve(&self, unit_index: usize, symbol: SymbolId) -> Vec<Callee<'p>> {
        let named = &self.program.units[unit_index].symbols[symbol];
        let is_meant = |number: &usize| {
            let it = &self.definitions[*number];
            let linkage = self.program.units[it.unit_index].symbols[it.function.symbol].linkage;
            it.unit_index == unit_index || named.linkage == Linkage::External && linkage == Linkage::External
        };
        let numbers = self.by_name.get(named.name.as_str()).into_iter().flatten().copied();
        let found = Vec::from_iter(numbers.filter(is_meant).map(Callee::Defined));
        if found.is_empty() { vec![Callee::Library(&named.name)] } else { found }
    }

    /// The functions that are named more often than they are called.
    fn address_taken(&self) -> &BTreeSet<Callee<'p>> {
        self.address_taken.get_or_init(|| {
            let mut taken = BTreeSet::new();
            for (unit_index, unit) in self.program.units.iter().enumerate() {
                let mut surplus = BTreeMap::<SymbolId, i64>::new();
                for item in &unit.items {
                    Node::Stmt(item).walk(&mut |node| {
                        for symbol in functions_named_by(unit, node) {
                            *surplus.entry(symbol).or_default() += 1;
                        }
                        if let Node::Expr(expr) = node
                            && let ExprKind::Call { callee, .. } = &expr.kind
                            && let Some(symbol) = direct_callee(unit, callee)
                        {
                            *surplus.entry(symbol).or_default() -= 1;
                        }
                    });
                }
                surplus.retain(|_, count| *count > 0);
                taken.extend(surplus.into_keys().flat_map(|symbol| self.resolve(unit_index, symbol)));
            }
            taken
        })
    }
}

impl Frame<'_> {
    fn hold(&mut self, bytes: Option<u64>, may_grow: bool) {
        self.bytes = self.bytes.saturating_add(bytes.unwrap_or(0));
        self.may_grow |= may_grow || bytes.is_none();
    }
}

fn functions_named_by<'a>(unit: &'a Unit, node: Node<'a>) -> impl Iterator<Item = SymbolId> + 'a {
    // What the helpers of an earlier run call does not count, so that its sites need no more than they did.
    let counts = |symbol: &Symbol| {
        symbol.kind == SymbolKind::Function && !is_import_of_helper(symbol) && !is_start_up_code(symbol)
    };
    named_by(node).iter().copied().filter(move |symbol| counts(&unit.symbols[*symbol]))
}
