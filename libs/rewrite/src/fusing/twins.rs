//! gcc computes a product that stands twice only once, if it knows that no store between them changes a factor.
//! A use that is no sum then keeps it from being fused in the other place too.

use super::{Part, is_product};
use ctree::syntax::{any_expr, declarators_in, operands, same, walk_exprs};
use ctree::{BinaryOp, Expr, ExprKind, Node, Storage, SymbolId};

/// Whether the product is also computed, perhaps from another load of a factor, for something other than a sum.
pub(super) fn has_unfused_twin(part: Part, product: &Expr) -> bool {
    let Some([a, b]) = factors(product).filter(|_| is_product(part.unit, product)) else { return false };
    let (code, values) = (Node::Stmt(part.stmt), values_of_variables(part));
    let is_local = |it: &Expr| {
        it.as_name().is_some_and(|name| part.unit.symbols[name].storage() == Some(Storage::Automatic))
    };
    let is_in_memory = |it: &Expr| !is_local(it) && !part.unit.is_constant(it);
    let holds = |variable: &Expr, value: &Expr| {
        values.iter().any(|(name, given)| variable.as_name() == Some(*name) && same(given, value))
    };
    let are_equal = |x: &Expr, y: &Expr| same(x, y) || holds(x, y) || holds(y, x);
    let mut summed = Vec::new();
    walk_exprs(code, &mut |expr| {
        if let ExprKind::Binary(op, ..) | ExprKind::Assign { op: Some(op), .. } = expr.kind
            && matches!(op, BinaryOp::Add | BinaryOp::Sub)
        {
            summed.extend(operands(expr).into_iter().map(|it| std::ptr::from_ref(it.bare())));
        }
    });
    any_expr(code, |other| {
        factors(other).is_some_and(|[c, d]| {
            (are_equal(a, c) && are_equal(b, d) || are_equal(a, d) && are_equal(b, c))
                && [a, b, c, d].into_iter().any(is_in_memory)
                && !summed.contains(&std::ptr::from_ref(other))
        })
    })
}

fn factors(expr: &Expr) -> Option<[&Expr; 2]> {
    match &expr.kind {
        ExprKind::Binary(BinaryOp::Mul | BinaryOp::Div, left, right) => Some([left.bare(), right.bare()]),
        _ => None,
    }
}

/// Each that a variable is given anywhere in the part.
fn values_of_variables<'p>(part: Part<'p>) -> Vec<(SymbolId, &'p Expr)> {
    let declared = declarators_in(Node::Stmt(part.stmt)).into_iter();
    let mut values = Vec::from_iter(declared.filter_map(|it| Some((it.symbol, it.initializer.as_ref()?))));
    walk_exprs(Node::Stmt(part.stmt), &mut |expr| {
        if let ExprKind::Assign { op: None, target, value } = &expr.kind {
            values.extend(target.as_name().map(|name| (name, &**value)));
        }
    });
    values
}
