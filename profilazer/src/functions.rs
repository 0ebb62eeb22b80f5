//! Counts and times for the recursive functions that may make several calls.
//!
//! The probes stand around the calls, and not in the callee. So a function's last call of itself can be left as it
//! is, and the compiler still makes a jump of it, which a deep recursion may need.

use crate::outline::for_each_function_mut;
use crate::probes::{expression, probe, surround};
use crate::shared::{FUNCTION, RESULTS, Shared};
use ctree::recursion::FunctionProfile;
use ctree::syntax::{direct_callee, walk_exprs};
use ctree::{
    Expr, ExprKind, Function, Linkage, LoopId, Node, NodeMut, Origin, Program, Stmt, StmtKind, SymbolId, Unit,
};
use petgraph::graph::DiGraph;
use std::collections::BTreeMap;
use std::time::Duration;

/// A function by its name, and by its unit if that is the only one which knows it.
pub type Key = (Option<usize>, String);

/// The inclusive and the exclusive time, by a function's number.
pub type FunctionTimes = BTreeMap<usize, [Duration; 2]>;

pub struct Functions {
    /// Each with the unit that defines it.
    probed: Vec<(Key, usize, SymbolId)>,
    /// The rows of counts that come before theirs.
    first_row: usize,
}

pub fn key(unit: &Unit, index: usize, function: SymbolId) -> Key {
    let symbol = &unit.symbols[function];
    ((symbol.linkage != Linkage::External).then_some(index), symbol.name.clone())
}

fn callee(unit: &Unit, index: usize, expr: &Expr) -> Option<Key> {
    let ExprKind::Call { callee, .. } = &expr.kind else { return None };
    Some(key(unit, index, direct_callee(unit, callee)?))
}

/// The most calls on a way through a statement that goes on after it, and on one that returns. A loop makes two of one.
fn calls_on_a_path(stmt: &Stmt, count: &dyn Fn(Node) -> usize) -> [Option<usize>; 2] {
    let plus = |calls: usize, ways: [Option<usize>; 2]| ways.map(|it| Some(it? + calls));
    match &stmt.kind {
        StmtKind::Return(_) => [None, Some(count(Node::Stmt(stmt)))],
        StmtKind::Loop(_) => [Some(2 * count(Node::Stmt(stmt))), None],
        StmtKind::If { condition, then, otherwise } => {
            let (one, other) = (
                calls_on_a_path(then, count),
                otherwise.as_ref().map_or([Some(0), None], |it| calls_on_a_path(it, count)),
            );
            plus(count(Node::Expr(condition)), [one[0].max(other[0]), one[1].max(other[1])])
        }
        StmtKind::Block(stmts) => stmts.iter().fold([Some(0), None], |[going, returned], stmt| {
            let [on, out] = plus(going.unwrap_or(0), calls_on_a_path(stmt, count));
            [on, out.max(returned)]
        }),
        _ => [Some(count(Node::Stmt(stmt))), None],
    }
}

/// The calls after which a function only returns.
fn tail_calls(stmt: &Stmt, is_last: bool, found: &mut Vec<Origin>) {
    fn in_value(value: &Expr, found: &mut Vec<Origin>) {
        match &value.without_parens().kind {
            ExprKind::Conditional { then, otherwise, .. } => {
                then.iter().chain([otherwise]).for_each(|it| in_value(it, found))
            }
            _ => found.push(value.without_parens().origin),
        }
    }
    match &stmt.kind {
        StmtKind::Return(Some(value)) => in_value(value, found),
        StmtKind::Expr(value) if is_last => in_value(value, found),
        StmtKind::Block(stmts) => {
            for (at, inner) in stmts.iter().enumerate() {
                tail_calls(
                    inner,
                    stmts.get(at + 1).map_or(is_last, |next| next.kind == StmtKind::Return(None)),
                    found,
                );
            }
        }
        kind => {
            for child in Node::Stmt(stmt).children() {
                if let Node::Stmt(inner) = child {
                    tail_calls(inner, is_last && matches!(kind, StmtKind::If { .. }), found);
                }
            }
        }
    }
}

/// Puts each call that `probe_for` has a probe for into a block with that. Returns whether there is any.
fn around_calls(
    unit: &mut Unit,
    index: usize,
    probe_for: impl Fn(&Unit, &Function, &Expr, &Key) -> Option<Stmt>,
) -> bool {
    let mut has_probes = false;
    for_each_function_mut(unit, |unit, function| {
        let mut wanted = Vec::new();
        let nodes = function.nodes();
        for (at, node) in nodes.iter().enumerate() {
            if let Node::Expr(call) = node {
                wanted.extend(
                    callee(unit, index, call)
                        .and_then(|key| probe_for(unit, function, call, &key))
                        .map(|it| (at, it)),
                );
            }
        }
        has_probes |= !wanted.is_empty();
        insert(NodeMut::Stmt(&mut function.body), &mut 0, &wanted);
    });
    has_probes
}

fn insert(mut node: NodeMut, next: &mut usize, wanted: &[(usize, Stmt)]) {
    let own = wanted.iter().find(|it| it.0 == *next);
    *next += 1;
    node.reborrow().children().into_iter().for_each(|child| insert(child, next, wanted));
    if let (Some((_, probe)), NodeMut::Expr(call)) = (own, node) {
        call.replace_with(|call| {
            expression("probed_call", &[("probe", probe.clone().into()), ("call", call.into())])
        });
    }
}

/// Has a timer run during the calls of a recursion from outside it.
pub fn time_outer_calls(program: &mut Program, id: LoopId, timer: usize) {
    let sites = program.recursions().into_iter().filter(|it| it.recursion.id == id);
    let own = Vec::from_iter(sites.flat_map(|site| {
        site.recursion.functions.iter().map(move |it| key(site.unit, site.unit_index, *it))
    }));
    for (index, unit) in program.units.iter_mut().enumerate() {
        let has_probes = around_calls(unit, index, |unit, caller, _, callee| {
            (own.contains(callee) && !own.contains(&key(unit, index, caller.symbol)))
                .then(|| probe("start_timer", &[("timer", timer)]))
        });
        unit.prelude.extend(has_probes.then(|| probe("timer_declarations", &[])));
    }
}

impl Functions {
    pub fn of(program: &Program, first_row: usize) -> Functions {
        let units = program.units.iter().enumerate();
        let defined = Vec::from_iter(units.flat_map(|(index, unit)| {
            unit.functions().into_iter().map(move |it| (key(unit, index, it.symbol), index, it))
        }));
        let numbers = BTreeMap::from_iter(defined.iter().enumerate().map(|(number, it)| (&it.0, number)));
        let callees = |number: usize, node: Node| {
            let (index, mut all) = (defined[number].1, Vec::new());
            walk_exprs(node, &mut |it| {
                all.extend(callee(&program.units[index], index, it).and_then(|it| numbers.get(&it).copied()))
            });
            all
        };
        let body = |number: usize| &defined[number].2.body;
        let edges = (0..defined.len()).flat_map(|caller| {
            callees(caller, Node::Stmt(body(caller))).into_iter().map(move |it| (caller as u32, it as u32))
        });
        let mut probed = Vec::new();
        for component in petgraph::algo::tarjan_scc(&DiGraph::<(), ()>::from_edges(edges)) {
            let component = Vec::from_iter(component.into_iter().map(|it| it.index()));
            let has_siblings = |number: &usize| {
                let count =
                    |node: Node| callees(*number, node).iter().filter(|it| component.contains(it)).count();
                calls_on_a_path(body(*number), &count).into_iter().max() > Some(Some(1))
            };
            if component.iter().any(has_siblings) {
                probed.extend(
                    component
                        .iter()
                        .map(|it| (defined[*it].0.clone(), defined[*it].1, defined[*it].2.symbol)),
                );
            }
        }
        probed.sort_by_key(|it| (it.1, it.2));
        Functions { probed, first_row }
    }

    /// With those before its own.
    pub fn rows(&self) -> usize {
        self.first_row + 2 * self.probed.len()
    }

    fn first_word(&self, number: usize) -> usize {
        RESULTS + 2 * self.first_row + 4 * number
    }

    pub fn instrument(&self, program: &mut Program) {
        let number_of = |key: &Key| self.probed.iter().position(|it| it.0 == *key);
        for (index, unit) in program.units.iter_mut().enumerate().filter(|_| !self.probed.is_empty()) {
            let has_probes = around_calls(unit, index, |unit, caller, call, callee| {
                let number = number_of(callee)?;
                let mut last = Vec::new();
                tail_calls(&caller.body, true, &mut last);
                // C forbids such a function to call a `static` one.
                let is_external_inline =
                    caller.is_inline && unit.symbols[caller.symbol].linkage == Linkage::External;
                let is_jump = key(unit, index, caller.symbol) == *callee && last.contains(&call.origin);
                (!is_jump && !is_external_inline)
                    .then(|| probe("show_call", &[("row", self.first_word(number)), ("mark", number + 1)]))
            });
            for_each_function_mut(unit, |unit, function| {
                let count = number_of(&key(unit, index, function.symbol))
                    .map(|it| probe("count_call", &[("row", self.first_word(it))]));
                surround(&mut function.body, count.into_iter().collect(), Vec::new());
            });
            unit.prelude
                .extend(has_probes.then(|| probe("function_declarations", &[("function", FUNCTION)])));
        }
    }

    /// Returns whether one of them is running.
    pub fn sample(&self, shared: &Shared, weight: Duration, times: &mut FunctionTimes) -> bool {
        let innermost = shared.word(FUNCTION) as usize;
        for number in (0..self.probed.len()).filter(|it| shared.word(self.first_word(*it) + 3) > 0) {
            let [inclusive, exclusive] = times.entry(number).or_default();
            *inclusive += weight;
            *exclusive += if innermost == number + 1 { weight } else { Duration::ZERO };
        }
        innermost > 0
    }

    pub fn record(&self, program: &mut Program, shared: &Shared, times: &FunctionTimes, runs: u32) {
        program.units.iter_mut().for_each(|unit| unit.function_profiles.clear());
        for (number, (_, unit, function)) in self.probed.iter().enumerate() {
            let [calls, entries, depth] = [0, 1, 2].map(|at| shared.word(self.first_word(number) + at));
            let [inclusive_nanoseconds, exclusive_nanoseconds] =
                times.get(&number).copied().unwrap_or_default().map(|it| (it / runs).as_nanos() as u64);
            let profile = FunctionProfile {
                function: *function,
                calls,
                entries,
                depth,
                inclusive_nanoseconds,
                exclusive_nanoseconds,
            };
            program.units[*unit].function_profiles.push(profile);
        }
    }
}
