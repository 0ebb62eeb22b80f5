//! What a staged loop has put into the functions that it calls.

use super::Findings;
use super::restore::names;
use ctree::staging::Staging;
use ctree::syntax::any_stmt;
use ctree::{Node, Program, Stmt, StmtKind, SymbolId, Unit};
use rewrite::stages::{PREFIX, RECORDS};
use rewrite::turns::WAIT;

/// The user's statement, if this one chooses between recording it and running it.
fn recorded<'a>(unit: &Unit, stmt: &'a Stmt) -> Option<&'a Stmt> {
    let StmtKind::If { condition, otherwise: Some(original), .. } = &stmt.kind else { return None };
    let [only] = original.statements() else { return None };
    names(unit, Node::Expr(condition), |it| it == RECORDS).then_some(only)
}

/// The statement that follows a wait.
fn awaited<'a>(unit: &Unit, first: &Stmt, second: &'a Stmt) -> Option<&'a Stmt> {
    let is_wait =
        matches!(&first.kind, StmtKind::Expr(it) if matches!(it.kind, ctree::ExprKind::Call { .. }));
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

/// Each statement of a callee's that must keep its order today has to be recorded or waited for.
pub fn check_callees(patched: &Program, today: &Program, staging: &Staging, findings: &mut Findings) {
    for ordered in &staging.tail {
        let Some(name) = ordered.function else { continue };
        let function_in = |program| function(program, name.unit as usize, SymbolId(name.index as u32));
        let (Some(now), Some(changed)) = (function_in(today), function_in(patched)) else { continue };
        let unit = &patched.units[name.unit as usize];
        let (mut count, mut wanted) = (0, None);
        Node::Stmt(&now.body).walk(&mut |node| {
            wanted = wanted.or((count == ordered.statement).then(|| node.origin()));
            count += 1;
        });
        let is_it = |it: Option<&Stmt>| it.is_some_and(|it| Some(it.origin) == wanted);
        let is_covered = any_stmt(Node::Stmt(&changed.body), |stmt| match ordered.record {
            Some(_) => is_it(recorded(unit, stmt)),
            None => stmt.statements().windows(2).any(|pair| is_it(awaited(unit, &pair[0], &pair[1]))),
        });
        if !is_covered {
            let place = unit.place_of(wanted.unwrap_or(now.body.origin));
            findings.faults.push(format!("the statement at {place} must keep its order now, and does not"));
        }
    }
}

fn function(program: &Program, unit: usize, symbol: SymbolId) -> Option<&ctree::Function> {
    program.units.get(unit)?.functions().into_iter().find(|it| it.symbol == symbol)
}
