//! Which stores a loop makes in many of its iterations, and which only now and then. Speculation treats them apart.
//!
//! There is a counter on the first statement of each branch that stores or calls. A loop that a compiler may vectorize
//! gets none inside, since they would change its time.

use crate::functions::{Key, key};
use crate::outline::{for_each_function_mut, is_sealed};
use crate::probes::{probe, surround};
use crate::shared::RESULTS;
use ctree::stores::Store;
use ctree::syntax::{any_expr, any_stmt, declared_in, direct_callee, exits, has_loop, jumps, root_variable};
use ctree::{
    Expr, Function, Loop, LoopSite, Node, NodeMut, Program, Span, Stmt, StmtKind, Storage, SymbolId, Unit,
};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// A store is frequent if it comes at least once in this many iterations.
const PERIOD: u64 = 8;
/// A loop with less of the run is not looked at.
const LEAST_PERCENT: f64 = 1.0;

pub struct Branches {
    /// For each unit, the counted statements with their numbers there.
    counted: Vec<HashMap<Span, usize>>,
    /// The rows of counts that come before theirs.
    first_row: usize,
}

/// The automatic variable that a store stays in, if it does.
fn local_of(unit: &Unit, store: Store) -> Option<SymbolId> {
    let Store::To(lvalue) = store else { return None };
    let is_automatic =
        |it: &SymbolId| matches!(unit.symbols[*it].storage(), Some(Storage::Automatic | Storage::Register));
    root_variable(unit, lvalue).filter(is_automatic)
}

/// One of the program's own.
fn callee(unit: &Unit, expr: &Expr) -> Option<SymbolId> {
    let ctree::ExprKind::Call { callee, .. } = &expr.kind else { return None };
    direct_callee(unit, callee).filter(|it| unit.symbols[*it].position.is_some())
}

fn may_be_vectorized(unit: &Unit, looped: &Loop) -> bool {
    let body = Node::Stmt(&looped.body);
    !has_loop(body) && exits(looped).is_empty() && !any_expr(body, |it| callee(unit, it).is_some())
}

/// Looks for the statements to count in one unit.
struct Finder<'p> {
    unit: &'p Unit,
    found: HashMap<Span, usize>,
    /// Outside loops a function's own variables do not count, so that a small one stays without branches.
    is_in_loop: bool,
}

impl Finder<'_> {
    fn matters(&self, stmt: &Stmt) -> bool {
        let counts = |it: Store| self.is_in_loop || local_of(self.unit, it).is_none();
        any_expr(Node::Stmt(stmt), |it| {
            callee(self.unit, it).is_some() || Store::of(self.unit, it).is_some_and(counts)
        })
    }

    /// `is_new_branch` says that the statement may run less often than the last one that was counted.
    fn visit(&mut self, stmt: &Stmt, is_new_branch: &mut bool) {
        match &stmt.kind {
            StmtKind::Block(stmts) => {
                for inner in stmts {
                    self.visit(inner, is_new_branch);
                    *is_new_branch |= may_skip_rest(inner);
                }
            }
            StmtKind::Case { body, .. } | StmtKind::Default(body) | StmtKind::Label { body, .. } => {
                *is_new_branch = true;
                self.visit(body, is_new_branch);
            }
            _ if is_sealed(stmt, self.unit) => {}
            StmtKind::Expr(_) | StmtKind::Return(_) => self.count(stmt, is_new_branch),
            StmtKind::If { then, otherwise, .. } => {
                self.count(stmt, is_new_branch);
                [then].into_iter().chain(otherwise).for_each(|arm| self.visit(arm, &mut true));
            }
            StmtKind::Switch { body, .. } => {
                self.count(stmt, is_new_branch);
                self.visit(body, &mut false);
            }
            StmtKind::Loop(looped) => {
                self.count(stmt, is_new_branch);
                let outer = std::mem::replace(&mut self.is_in_loop, true);
                if !may_be_vectorized(self.unit, looped) {
                    self.visit(&looped.body, &mut false);
                }
                self.is_in_loop = outer;
            }
            _ => {}
        }
    }

    fn count(&mut self, stmt: &Stmt, is_new_branch: &mut bool) {
        if let Some(span) = stmt.origin.span().filter(|_| *is_new_branch && self.matters(stmt)) {
            let next = self.found.len();
            self.found.entry(span).or_insert(next);
            *is_new_branch = false;
        }
    }
}

fn may_skip_rest(stmt: &Stmt) -> bool {
    jumps(stmt, &StmtKind::Break)
        || jumps(stmt, &StmtKind::Continue)
        || any_stmt(Node::Stmt(stmt), |it| matches!(it.kind, StmtKind::Return(_) | StmtKind::Goto(_)))
}

impl Branches {
    pub fn of(program: &Program, first_row: usize) -> Branches {
        let of_unit = |unit: &Unit| {
            let mut finder = Finder { unit, found: HashMap::new(), is_in_loop: false };
            unit.functions().iter().for_each(|it| finder.visit(&it.body, &mut false));
            finder.found
        };
        Branches { counted: program.units.iter().map(of_unit).collect(), first_row }
    }

    /// Where a unit's counts start among the results. A row has two.
    fn first_word(&self, unit: usize) -> usize {
        2 * self.first_row + self.counted[..unit].iter().map(HashMap::len).sum::<usize>()
    }

    pub fn rows(&self) -> usize {
        self.first_word(self.counted.len()).div_ceil(2)
    }

    /// Returns the holes that the unit's table of counts needs for them.
    pub fn instrument(&self, unit: &mut Unit, index: usize) -> [(&'static str, usize); 2] {
        let mut left = self.counted[index].clone();
        for_each_function_mut(unit, |_, function| count(&mut function.body, &mut left));
        [("branches", self.counted[index].len()), ("branch_results", RESULTS + self.first_word(index))]
    }

    /// `words` are all the results. The loops must have their counts and times.
    pub fn record(&self, program: &mut Program, words: &[u64]) {
        let mut functions = BTreeMap::new();
        for (index, unit) in program.units.iter().enumerate() {
            functions
                .extend(unit.functions().into_iter().map(|it| (key(unit, index, it.symbol), (index, it))));
        }
        let counts = Vec::from_iter((0..self.counted.len()).map(|unit| &words[self.first_word(unit)..]));
        let search = Search { program, branches: self, counts, functions };
        let mut found =
            HashMap::<_, _>::from_iter(program.loops().iter().map(|it| (it.looped.id, search.stores(it))));
        program.for_each_loop_mut(|looped| {
            if let Some((profile, stores)) = looped.profile.as_mut().zip(found.remove(&looped.id)) {
                profile.frequent_stores = stores;
            }
        });
    }
}

/// A statement that a macro makes shares its text with those inside it, so the outermost takes the counter.
fn count(stmt: &mut Stmt, left: &mut HashMap<Span, usize>) {
    let is_counted = !matches!(stmt.kind, StmtKind::Block(_));
    let number = stmt.origin.span().filter(|_| is_counted).and_then(|it| left.remove(&it));
    for child in NodeMut::Stmt(stmt).children() {
        if let NodeMut::Stmt(inner) = child {
            count(inner, left);
        }
    }
    surround(stmt, Vec::from_iter(number.map(|it| probe("count_branch", &[("branch", it)]))), Vec::new());
}

struct Search<'p> {
    program: &'p Program,
    branches: &'p Branches,
    /// Those of each unit.
    counts: Vec<&'p [u64]>,
    functions: BTreeMap<Key, (usize, &'p Function)>,
}

impl<'p> Search<'p> {
    /// The names of the frequent ones, but for the variables of one iteration.
    fn stores(&self, site: &LoopSite<'p>) -> Vec<String> {
        let Some(seen) = site.looped.profile.as_ref().filter(|it| it.inclusive_percent >= LEAST_PERCENT)
        else {
            return Vec::new();
        };
        let outer = &declared_in(Node::Stmt(&site.function.body)) - &declared_in(Node::Stmt(site.stmt));
        let mut names = BTreeSet::new();
        let mut entered = BTreeSet::new();
        let mut pending = vec![(site.unit_index, &site.looped.body)];
        while let Some((index, stmt)) = pending.pop() {
            let unit = &self.program.units[index];
            self.walk(index, Node::Stmt(stmt), seen.trips.div_ceil(PERIOD), &mut |expr| {
                let lasts = |it: &Store| {
                    local_of(unit, *it).is_none_or(|it| index == site.unit_index && outer.contains(&it))
                };
                names.extend(Store::of(unit, expr).filter(lasts).and_then(|it| it.name(unit)));
                let called =
                    callee(unit, expr).map(|it| key(unit, index, it)).filter(|it| entered.insert(it.clone()));
                pending.extend(called.and_then(|it| self.functions.get(&it)).map(|(at, it)| (*at, &it.body)));
            });
        }
        names.into_iter().map(str::to_owned).collect()
    }

    /// Visits the expressions, but for those in a branch that ran less than `least` times.
    fn walk(&self, index: usize, node: Node<'p>, least: u64, visit: &mut impl FnMut(&'p Expr)) {
        let is_rare = |stmt: &Stmt| {
            let number = stmt.origin.span().and_then(|it| self.branches.counted[index].get(&it));
            number.is_some_and(|it| self.counts[index][*it] < least)
        };
        if let Node::Expr(expr) = node {
            visit(expr);
        }
        let is_block = matches!(node, Node::Stmt(Stmt { kind: StmtKind::Block(_), .. }));
        let mut is_in_rare = false;
        for child in node.children() {
            if let Node::Stmt(stmt) = child {
                let is_labelled = matches!(
                    stmt.kind,
                    StmtKind::Case { .. } | StmtKind::Default(_) | StmtKind::Label { .. }
                );
                is_in_rare = is_in_rare && is_block && !is_labelled || is_rare(unlabelled(stmt));
            }
            if !is_in_rare {
                self.walk(index, child, least, visit);
            }
        }
    }
}

fn unlabelled(stmt: &Stmt) -> &Stmt {
    match &stmt.kind {
        StmtKind::Case { body, .. } | StmtKind::Default(body) | StmtKind::Label { body, .. } => {
            unlabelled(body)
        }
        _ => stmt,
    }
}
