//! Whether this build's constants, types and witnesses keep it from a site's new code.

use super::restore::{Version, names};
use ctree::syntax::{chain, declarators_in, mentions, walk_exprs};
use ctree::{BinaryOp, Expr, ExprKind, Node, Program, Stmt, StmtKind, Unit};
use rewrite::assumptions::is_generated;
use std::collections::BTreeMap;

pub struct Build<'a> {
    pub witnesses: &'a BTreeMap<String, Option<i128>>,
    pub constants: super::clause::Constants,
}

/// Each that this build defines, with its value if that can be worked out.
pub fn witnesses(program: &Program) -> BTreeMap<String, Option<i128>> {
    let mut found = BTreeMap::new();
    for unit in &program.units {
        let declarators = unit.items.iter().flat_map(|item| declarators_in(Node::Stmt(item)));
        for declarator in declarators.filter(|it| is_witness(&unit.symbols[it.symbol].name)) {
            if let Some(value) = &declarator.initializer {
                let fails = chain(value.bare(), BinaryOp::And).into_iter().any(|it| is_false(unit, it));
                found.insert(unit.symbols[declarator.symbol].name.clone(), fails.then_some(0));
            }
        }
    }
    found
}

fn is_witness(name: &str) -> bool {
    name.starts_with(rewrite::assumptions::WITNESS)
}

fn is_false(unit: &Unit, test: &Expr) -> bool {
    let strings = |call: &Expr| match &call.bare().kind {
        ExprKind::Call { arguments, .. } => Vec::from_iter(arguments.iter().map(|it| it.bare().kind.clone())),
        _ => Vec::new(),
    };
    if let ExprKind::Binary(BinaryOp::Eq, left, _) = &test.bare().kind
        && let [ExprKind::String(now), ExprKind::String(then)] = &strings(left)[..]
    {
        return now != then;
    }
    unit.value_of(test) == Some(0)
}

/// Whether a test of a constant, a type or a witness keeps this build from the new code.
pub fn fails_a_test(
    unit: &Unit,
    code: &Stmt,
    version: &Version,
    witnesses: &BTreeMap<String, Option<i128>>,
) -> bool {
    let is_flag = |symbol| is_generated(&unit.symbols[symbol].name) && mentions(&version.test, symbol);
    let mut tests = vec![&version.test];
    let flags = declarators_in(Node::Stmt(code)).into_iter().filter(|it| is_flag(it.symbol));
    // A flag that starts as a plain number is set later.
    tests.extend(
        flags
            .filter_map(|it| it.initializer.as_ref())
            .filter(|it| !matches!(it.bare().kind, ExprKind::Integer { .. })),
    );
    walk_exprs(Node::Stmt(code), &mut |expr| {
        if let ExprKind::Assign { target, value, op: None } = &expr.kind
            && target.as_name().is_some_and(|flag| is_flag(flag) && mentions(value, flag))
        {
            tests.push(value);
        }
    });
    tests.into_iter().any(|test| fails(unit, test, witnesses))
}

/// The same for a staged loop, whose tests stand before the choice of the original.
pub fn never_stages(unit: &Unit, code: &Stmt, witnesses: &BTreeMap<String, Option<i128>>) -> bool {
    code.statements().iter().all(|stmt| match &stmt.kind {
        StmtKind::If { condition, otherwise: None, .. } => fails(unit, condition, witnesses),
        _ => true,
    })
}

pub fn fails(unit: &Unit, test: &Expr, witnesses: &BTreeMap<String, Option<i128>>) -> bool {
    let is_missing =
        |name: &str| is_witness(name) && witnesses.get(name).is_none_or(|value| *value == Some(0));
    let mut parts = chain(test.bare(), BinaryOp::And).into_iter();
    parts.any(|part| is_false(unit, part) || names(unit, Node::Expr(part), is_missing))
}
