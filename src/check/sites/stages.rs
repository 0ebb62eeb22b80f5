//! What a staged loop has put into the functions that it calls.

use super::Findings;
use super::restore::names;
use ctree::facts::StaticName;
use ctree::staging::Staging;
use ctree::syntax::{any_expr, any_stmt, named_in};
use ctree::{
    Expr, ExprKind, Function, Node, NodeMut, Origin, Program, Stmt, StmtKind, SymbolId, SymbolKind, Unit,
};
use rewrite::callees::Copy;
use rewrite::stages::{DRAW, PREFIX, RECORDS};
use rewrite::turns::WAIT;
use std::collections::BTreeMap;

/// The user's statement, if this one chooses between recording it and running it.
fn recorded<'a>(unit: &Unit, stmt: &'a Stmt) -> Option<&'a Stmt> {
    let StmtKind::If { condition, otherwise: Some(original), .. } = &stmt.kind else { return None };
    let [only] = original.statements() else { return None };
    names(unit, Node::Expr(condition), |it| it == RECORDS).then_some(only)
}

/// The statement that follows a wait.
fn awaited<'a>(unit: &Unit, first: &Stmt, second: &'a Stmt) -> Option<&'a Stmt> {
    let is_wait = matches!(&first.kind, StmtKind::Expr(it) if matches!(it.kind, ExprKind::Call { .. }));
    (is_wait && names(unit, Node::Stmt(first), |it| it == WAIT)).then_some(second)
}

/// Whether it declares something of the runtime's, which may point to its functions.
pub fn is_state(unit: &Unit, item: &Stmt) -> bool {
    match &item.kind {
        StmtKind::Claim(claim) => is_state(unit, &claim.body),
        StmtKind::Declaration(it) => {
            it.declarators.iter().any(|it| unit.symbols[it.symbol].name.starts_with(PREFIX))
        }
        _ => false,
    }
}

/// Puts a callee's own statement back. The wait before one stays, since the analysis sees through it.
pub fn restore(unit: &Unit, stmt: &mut Stmt) {
    if let Some(original) = recorded(unit, stmt) {
        *stmt = original.clone();
    }
}

/// The generators, by the functions that stand in for them.
pub fn stand_ins(unit: &Unit) -> BTreeMap<SymbolId, SymbolId> {
    let generator = |function: &Function| {
        let named = named_in(Node::Stmt(&function.body));
        let name = |it: &SymbolId| unit.symbols[*it].name.as_str();
        let own = named
            .iter()
            .find(|it| unit.symbols[**it].kind == SymbolKind::Function && !name(it).starts_with(PREFIX));
        Some((function.symbol, *own.filter(|_| named.iter().any(|it| name(it) == DRAW))?))
    };
    unit.functions().into_iter().filter_map(generator).collect()
}

pub fn restore_draws(item: &mut Stmt, stand_ins: &BTreeMap<SymbolId, SymbolId>) {
    NodeMut::Stmt(item).walk(&mut |node| {
        if let NodeMut::Expr(Expr { kind: ExprKind::Name(symbol), .. }) = node {
            *symbol = stand_ins.get(symbol).copied().unwrap_or(*symbol);
        }
    });
}

/// Each of a callee's draws has to take what the head has drawn.
fn check_draws(patched: &Program, today: &Program, staging: &Staging, findings: &mut Findings) {
    for drawn in staging.draws.iter().flat_map(|it| &it.calls) {
        let Some((now, changed, unit)) = drawn.function.and_then(|it| versions(patched, today, it)) else {
            continue;
        };
        let wanted = origin_of(now, drawn.call);
        let stand_ins = stand_ins(unit);
        let is_covered = any_expr(Node::Stmt(&changed.body), |it| {
            it.origin == wanted && named_in(Node::Expr(it)).iter().any(|it| stand_ins.contains_key(it))
        });
        if !is_covered {
            findings
                .faults
                .push(format!("the call at {} must be made ahead now, and is not", unit.place_of(wanted)));
        }
    }
}

/// Each statement of a callee's that must keep its order today has to be recorded or waited for.
pub fn check_callees(patched: &Program, today: &Program, staging: &Staging, findings: &mut Findings) {
    check_draws(patched, today, staging, findings);
    for ordered in &staging.tail {
        let Some((now, changed, unit)) = ordered.function.and_then(|it| versions(patched, today, it)) else {
            continue;
        };
        let wanted = origin_of(now, ordered.statement);
        let is_it = |it: Option<&Stmt>| it.is_some_and(|it| it.origin == wanted);
        let is_covered = any_stmt(Node::Stmt(&changed.body), |stmt| match ordered.record {
            Some(_) => is_it(recorded(unit, stmt)),
            None => stmt.statements().windows(2).any(|pair| is_it(awaited(unit, &pair[0], &pair[1]))),
        });
        if !is_covered {
            let place = unit.place_of(wanted);
            findings.faults.push(format!("the statement at {place} must keep its order now, and does not"));
        }
    }
}

/// A function as the user has it and as it is patched, with the unit of the latter.
fn versions<'p>(
    patched: &'p Program,
    today: &'p Program,
    name: StaticName,
) -> Option<(&'p Function, &'p Function, &'p Unit)> {
    let unit = name.unit as usize;
    let function_in = |program| Copy { unit, symbol: SymbolId(name.index as u32) }.function(program);
    Some((function_in(today)?, function_in(patched)?, &patched.units[unit]))
}

fn origin_of(function: &Function, number: u64) -> Origin {
    let mut origins = Vec::new();
    Node::Stmt(&function.body).walk(&mut |node| origins.push(node.origin()));
    origins.get(number as usize).copied().unwrap_or(function.body.origin)
}
