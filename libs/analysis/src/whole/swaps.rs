//! Finds the swaps of two pointers in memory: `t = a; a = b; b = t;`. Rows that were distinct stay so.

use ctree::syntax::{any_expr, assigned, assigns, calls, chain, mentions, operands, root_variable, same};
use ctree::{BinaryOp, Expr, ExprKind, Node, Stmt, StmtKind, SymbolId, Unit};

/// One step of straight-line code.
enum Step<'p> {
    /// A variable is declared, perhaps with a value.
    Declare(SymbolId, Option<&'p Expr>),
    Evaluate(&'p Expr),
    Other,
}

/// The two stores of each. `is_plain` says that only its name reaches a variable.
pub fn in_block<'p>(
    unit: &Unit,
    block: &'p [Stmt],
    is_plain: impl Fn(SymbolId) -> bool,
) -> Vec<[&'p Expr; 2]> {
    let mut steps = Vec::new();
    block.iter().for_each(|stmt| flatten(stmt, &mut steps));
    let swap_at = |at: usize| {
        let (spare, first) = match steps[at] {
            Step::Declare(spare, value) => (spare, value?),
            Step::Evaluate(expr) => {
                store(expr).and_then(|(target, value)| Some((target.as_name()?, value)))?
            }
            Step::Other => return None,
        };
        if !is_slot(unit, first.bare(), spare) {
            return None;
        }
        let mut rest = steps[at + 1..].iter();
        let (one, second, skipped) = next_store(unit, &mut rest, first)?;
        let (other, value, more) = next_store(unit, &mut rest, second)?;
        let changes_place = |changed: &SymbolId| mentions(first, *changed) || mentions(second, *changed);
        let is_swap = value.as_name() == Some(spare)
            && is_slot(unit, second.bare(), spare)
            && !skipped.iter().chain(&more).any(changes_place)
            && is_plain(spare);
        is_swap.then_some([one, other])
    };
    (0..steps.len()).filter_map(swap_at).collect()
}

fn flatten<'p>(stmt: &'p Stmt, steps: &mut Vec<Step<'p>>) {
    match &stmt.kind {
        StmtKind::Expr(expr) => steps.extend(chain(expr, BinaryOp::Comma).into_iter().map(Step::Evaluate)),
        StmtKind::Declaration(declaration) => steps.extend(
            declaration.declarators.iter().map(|it| Step::Declare(it.symbol, it.initializer.as_ref())),
        ),
        _ => steps.push(Step::Other),
    }
}

fn store(expr: &Expr) -> Option<(&Expr, &Expr)> {
    let ExprKind::Assign { op: None, target, value } = &expr.kind else { return None };
    Some((target.without_parens(), value))
}

/// Whether it is a pointer in memory, whose own address neither the swap nor a floating-point store can change.
fn is_slot(unit: &Unit, lvalue: &Expr, spare: SymbolId) -> bool {
    let types = &unit.types;
    let may_change =
        |part: &Expr| types.resolve(part.ty) == types.resolve(lvalue.ty) || types.is_floating(part.ty);
    types.is_pointer(lvalue.ty)
        && matches!(
            lvalue.kind,
            ExprKind::Index { .. } | ExprKind::Member { .. } | ExprKind::Unary(ctree::UnaryOp::Deref, _)
        )
        && !assigns(lvalue)
        && !calls(lvalue)
        && !mentions(lvalue, spare)
        && !operands(lvalue).into_iter().any(|it| any_expr(Node::Expr(it), may_change))
}

/// The next store to `slot` and its value, with the variables that are set before it. `None` if anything but
/// those and floating-point memory may change first.
fn next_store<'a, 'p: 'a>(
    unit: &Unit,
    steps: &mut impl Iterator<Item = &'a Step<'p>>,
    slot: &Expr,
) -> Option<(&'p Expr, &'p Expr, Vec<SymbolId>)> {
    let mut changed = Vec::new();
    let is_pure = |value: &Expr| !assigns(value) && !calls(value);
    for step in steps {
        match *step {
            Step::Declare(symbol, value) if value.is_none_or(is_pure) => changed.push(symbol),
            Step::Evaluate(expr) => {
                let (target, value) = store(expr)?;
                if same(target, slot) {
                    return Some((expr, value, changed));
                }
                if !unit.types.is_floating(target.ty) || !is_pure(target) || !is_pure(value) {
                    return None;
                }
                changed.extend(assigned(expr).and_then(|it| root_variable(unit, it)));
            }
            Step::Declare(..) | Step::Other => return None,
        }
    }
    None
}
