//! Whether a site is entered only a few times in any run, whatever the input and the macros.

use ctree::syntax::{direct_callee, named_in};
use ctree::{
    CountedLoop, ExprKind, Function, Linkage, Loop, LoopId, LoopSite, Node, Program, Stmt, StmtKind, Unit,
};
use std::cell::RefCell;
use std::collections::BTreeMap;

/// So many entries cost less than the start of a process does.
const FEW: u64 = 16;
const MANY: u64 = FEW + 1;

/// A place that names a function.
struct Mention<'p> {
    caller: Option<(&'p Unit, &'p Function)>,
    /// How often each run of the caller may call it from there.
    calls: u64,
}

pub struct Entries<'p> {
    is_open: bool,
    /// Functions of one name count as one.
    mentions: BTreeMap<&'p str, Vec<Mention<'p>>>,
    /// How often each run of its function may enter a loop.
    loops: BTreeMap<LoopId, u64>,
    known: RefCell<BTreeMap<*const Function, u64>>,
}

impl<'p> Entries<'p> {
    /// With `is_open`, unseen code may call any external function.
    pub fn of(program: &'p Program, is_open: bool) -> Entries<'p> {
        let mut mentions = BTreeMap::<&str, Vec<Mention>>::new();
        let mut loops = BTreeMap::new();
        for unit in &program.units {
            for item in &unit.items {
                let body = item.as_claim().map_or(item, |claim| &claim.body);
                let caller = match &body.kind {
                    StmtKind::Function(function) => Some((unit, &**function)),
                    _ => None,
                };
                walk_with_runs(unit, Node::Stmt(item), 1, &mut |node, runs| {
                    let expr = match node {
                        Node::Stmt(stmt) => return loops.extend(stmt.as_loop().map(|it| (it.id, runs))),
                        Node::Expr(expr) => expr,
                    };
                    let (symbol, calls) = match &expr.kind {
                        ExprKind::Call { callee, .. } => (direct_callee(unit, callee), runs),
                        ExprKind::Name(symbol) => (Some(*symbol), MANY),
                        _ => (None, 0),
                    };
                    let named = symbol.map(|it| &unit.symbols[it]);
                    if let Some(function) = named.filter(|it| it.kind == ctree::SymbolKind::Function) {
                        mentions.entry(&function.name).or_default().push(Mention { caller, calls });
                    }
                });
            }
        }
        Entries { is_open, mentions, loops, known: RefCell::default() }
    }

    pub fn are_few(&self, site: LoopSite<'p>) -> bool {
        let own = self.loops.get(&site.looped.id).copied().unwrap_or(MANY);
        own <= FEW && own * self.runs_of(site.unit, site.function) <= FEW
    }

    /// How often code outside the function's loops may run, up to `MANY`.
    fn runs_of(&self, unit: &'p Unit, function: &'p Function) -> u64 {
        let key = std::ptr::from_ref(function);
        if let Some(known) = self.known.borrow().get(&key) {
            return *known;
        }
        // That is the answer if the function is met again on the way.
        self.known.borrow_mut().insert(key, MANY);
        let symbol = &unit.symbols[function.symbol];
        let is_main = symbol.name == "main";
        if self.is_open && symbol.linkage == Linkage::External && !is_main || may_jump_back(unit, function) {
            return MANY;
        }
        let mut runs = u64::from(is_main);
        for Mention { caller, calls } in self.mentions.get(symbol.name.as_str()).into_iter().flatten() {
            if runs <= FEW {
                runs += calls * caller.map_or(1, |(unit, function)| self.runs_of(unit, function));
            }
        }
        self.known.borrow_mut().insert(key, runs.min(MANY));
        runs.min(MANY)
    }
}

/// Visits each node with how often it may run, up to `MANY`. The name in a direct call is left out.
fn walk_with_runs<'p>(unit: &Unit, node: Node<'p>, runs: u64, visit: &mut impl FnMut(Node<'p>, u64)) {
    visit(node, runs);
    let mut inner = runs;
    let mut skipped = 0;
    match node {
        Node::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) => {
            inner = runs.saturating_mul(literal_trips(unit, looped).unwrap_or(MANY)).min(MANY);
        }
        Node::Expr(ctree::Expr { kind: ExprKind::Call { callee, .. }, .. }) => {
            skipped = usize::from(direct_callee(unit, callee).is_some());
        }
        _ => {}
    }
    for child in node.children().into_iter().skip(skipped) {
        walk_with_runs(unit, child, inner, visit);
    }
}

/// `None` unless the loop's header has only plain numbers.
fn literal_trips(unit: &Unit, looped: &Loop) -> Option<u64> {
    let index = CountedLoop::of(looped)?.index;
    let is_literal =
        |part| unit.constants_in(part).is_empty() && named_in(part).iter().all(|it| *it == index);
    if looped.header().all(is_literal) { looped.plan()?.work.constant_trips } else { None }
}

/// Whether a `goto` or a `setjmp` may make a loop in it.
fn may_jump_back(unit: &Unit, function: &Function) -> bool {
    let body = Node::Stmt(&function.body);
    let mut labels = Vec::new();
    let mut jumps_back = false;
    body.walk(&mut |node| match node {
        Node::Stmt(Stmt { kind: StmtKind::Label { name, .. }, .. }) => labels.push(name),
        Node::Stmt(Stmt { kind: StmtKind::Goto(name), .. }) => jumps_back |= labels.contains(&name),
        _ => {}
    });
    jumps_back || named_in(body).iter().any(|it| unit.symbols[*it].name.contains("setjmp"))
}
