//! Which loops get probes, how they nest, and which of them may run other functions' loops.

use ctree::{
    Expr, ExprKind, Function, Loop, LoopId, LoopKind, Node, Program, Stmt, StmtKind, SymbolKind, Type, Unit,
};
use std::collections::{HashMap, HashSet};
use std::ops::Range;

/// The number of a probed loop. Those of a unit are consecutive.
pub type Slot = usize;

#[derive(Debug)]
pub struct ProbedLoop {
    pub id: LoopId,
    /// The nearest probed loop around it in the same function.
    pub parent: Option<Slot>,
    /// Whether a loop of another function may run inside it.
    pub may_call_loops: bool,
    /// The loop that is its whole body.
    pub only_child: Option<LoopId>,
}

#[derive(Debug, Default)]
pub struct Outline {
    pub loops: Vec<ProbedLoop>,
    /// The slots of each unit.
    pub units: Vec<Range<Slot>>,
    slots: HashMap<LoopId, Slot>,
}

impl Outline {
    pub fn new(program: &Program) -> Outline {
        let loopless = loopless_functions(program);
        let mut outline = Outline::default();
        for unit in &program.units {
            let first = outline.loops.len();
            for function in unit.functions().into_iter().filter(|function| may_change(unit, function)) {
                outline.add_loops(unit, &loopless, Node::Stmt(&function.body), None);
            }
            outline.units.push(first..outline.loops.len());
        }
        outline
    }

    pub fn slot(&self, id: LoopId) -> Option<Slot> {
        self.slots.get(&id).copied()
    }

    /// A loop and those around it in its function, innermost first.
    pub fn nest(&self, innermost: Option<Slot>) -> impl Iterator<Item = Slot> {
        std::iter::successors(innermost, |&slot| self.loops[slot].parent)
    }

    fn add_loops(&mut self, unit: &Unit, loopless: &HashSet<&str>, node: Node, mut parent: Option<Slot>) {
        if let Node::Stmt(stmt) = node {
            let looped =
                governed_loop(stmt).filter(|looped| repeats(looped) && self.slot(looped.id).is_none());
            if let Some(looped) = looped {
                self.slots.insert(looped.id, self.loops.len());
                let may_call_loops = node.any(&mut |inner| may_run_loops(unit, loopless, inner));
                self.loops.push(ProbedLoop {
                    id: looped.id,
                    parent,
                    may_call_loops,
                    only_child: only_child(looped),
                });
                parent = self.slot(looped.id);
            }
            if is_sealed(stmt, unit) {
                return;
            }
        }
        for child in node.children() {
            self.add_loops(unit, loopless, child, parent);
        }
    }
}

/// Visits the functions that may get probes. Meanwhile the unit has no items.
pub fn for_each_function_mut(unit: &mut Unit, mut visit: impl FnMut(&Unit, &mut Function)) {
    let mut items = std::mem::take(&mut unit.items);
    for item in &mut items {
        item.walk_stmts_mut(&mut |stmt| match &mut stmt.kind {
            StmtKind::Function(function) if may_change(unit, function) => visit(unit, function),
            _ => {}
        });
    }
    unit.items = items;
}

fn may_change(unit: &Unit, function: &Function) -> bool {
    !function.body.origin.position().is_some_and(|position| unit.is_fixed(position))
}

/// The loop that this statement is, under the pragmas that must stay next to it.
pub fn governed_loop(stmt: &Stmt) -> Option<&Loop> {
    match &stmt.kind {
        StmtKind::Pragma { body, .. } => governed_loop(body.as_ref()?),
        _ => stmt.as_loop(),
    }
}

pub fn under_pragmas(stmt: &mut Stmt) -> &mut Stmt {
    match stmt {
        Stmt { kind: StmtKind::Pragma { body: Some(body), .. }, .. } => under_pragmas(body),
        other => other,
    }
}

fn uses_openmp(unit: &Unit) -> bool {
    unit.flags.iter().any(|flag| flag.starts_with("-fopenmp"))
}

/// OpenMP fixes the form of what it governs, and a rewriter's template may hold a directive.
pub fn is_sealed(stmt: &Stmt, unit: &Unit) -> bool {
    match &stmt.kind {
        StmtKind::Pragma { text, body } => {
            text.starts_with("omp") && uses_openmp(unit)
                || body.as_ref().is_some_and(|body| is_sealed(body, unit))
        }
        StmtKind::Loop(looped) => !looped.annotations.is_empty(),
        StmtKind::Claim(claim) => claim.is_new(),
        _ => false,
    }
}

pub fn callee_name<'a>(unit: &'a Unit, callee: &Expr) -> Option<&'a str> {
    let symbol = &unit.symbols[callee.as_name()?];
    (symbol.kind == SymbolKind::Function).then_some(&symbol.name)
}

/// `do ... while (0)` only gives a macro the shape of a statement.
fn repeats(looped: &Loop) -> bool {
    let condition = looped.condition.as_ref().map(|condition| &condition.bare().kind);
    looped.kind != LoopKind::Do || !matches!(condition, Some(ExprKind::Integer { value: 0, .. }))
}

fn only_child(looped: &Loop) -> Option<LoopId> {
    let mut header = looped
        .condition
        .iter()
        .chain(&looped.step)
        .map(Node::Expr)
        .chain(looped.initial.iter().map(Node::Stmt));
    let is_work = &mut |node| {
        matches!(node, Node::Expr(Expr { kind: ExprKind::Call { .. } | ExprKind::Statements(_), .. }))
    };
    if looped.kind != LoopKind::For || header.any(|part| part.any(is_work)) {
        return None;
    }
    let mut body = &looped.body;
    while let StmtKind::Block(stmts) = &body.kind {
        let [only] = stmts.as_slice() else { return None };
        body = only;
    }
    governed_loop(body).map(|inner| inner.id)
}

/// The names under which the program defines only functions that run no loop, not even through calls.
fn loopless_functions(program: &Program) -> HashSet<&str> {
    let mut definitions: HashMap<&str, Vec<(&Unit, &Function)>> = HashMap::new();
    for unit in &program.units {
        for function in unit.functions() {
            definitions.entry(&unit.symbols[function.symbol].name).or_default().push((unit, function));
        }
    }
    let has_loop = |function: &Function| {
        Node::Stmt(&function.body)
            .any(&mut |node| matches!(node, Node::Stmt(stmt) if stmt.as_loop().is_some_and(repeats)))
    };
    definitions.retain(|_, all| !all.iter().any(|(_, function)| has_loop(function)));
    let mut loopless = HashSet::new();
    // Longer chains of calls are not inlined into a hot loop, so a dearer probe does not show there.
    for _ in 0..4 {
        let runs_loops = |&(unit, function): &(&Unit, &Function)| {
            Node::Stmt(&function.body).any(&mut |node| may_run_loops(unit, &loopless, node))
        };
        loopless = definitions
            .iter()
            .filter(|(_, all)| !all.iter().any(runs_loops))
            .map(|(name, _)| *name)
            .collect();
    }
    loopless
}

/// Whether this node itself may pass control to a function with loops.
fn may_run_loops(unit: &Unit, loopless: &HashSet<&str>, node: Node) -> bool {
    let is_function_pointer = |argument: &Expr| {
        unit.types
            .pointee(argument.ty)
            .is_some_and(|target| matches!(unit.types.resolve(target), Type::Function { .. }))
    };
    match node {
        Node::Expr(Expr { kind: ExprKind::Call { callee, arguments }, .. }) => {
            let Some(name) = callee_name(unit, callee) else { return true };
            let is_library = callee.as_name().is_some_and(|symbol| unit.symbols[symbol].position.is_none());
            // `exit` runs the program's handlers, and `qsort` its comparison.
            let calls_back = name == "exit" || arguments.iter().any(is_function_pointer);
            !(loopless.contains(name) || is_library && !calls_back)
        }
        Node::Expr(Expr { kind: ExprKind::Opaque(opaque), .. })
        | Node::Stmt(Stmt { kind: StmtKind::Opaque(opaque), .. }) => {
            opaque.mentions.iter().any(|&symbol| unit.symbols[symbol].kind == SymbolKind::Function)
        }
        _ => false,
    }
}
