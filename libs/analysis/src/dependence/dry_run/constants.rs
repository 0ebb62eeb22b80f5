//! A slice has numbers for all constants, sizes and offsets, so the site must test the named constants behind those.

use crate::constants::{ConstantScope, NamedConstant};
use crate::dependence::context::Context;
use crate::whole::ObjectId;
use ctree::syntax::walk_exprs;
use ctree::{Expr, ExprKind, Node};
use std::collections::BTreeSet;

/// `None` if a macro among them cannot be tested.
pub fn relied_on(cx: &Context, functions: &[ObjectId]) -> Option<BTreeSet<NamedConstant>> {
    let mut constants = BTreeSet::new();
    for function in functions {
        let definition = cx.whole.objects.body(*function)?;
        let unit = &cx.whole.program.units[definition.unit];
        let body = Node::Stmt(&definition.function.body);
        let mut lengths: Vec<&Expr> = Vec::new();
        let mut types = BTreeSet::new();
        walk_exprs(body, &mut |expr| {
            types.insert(expr.ty);
            if let ExprKind::Name(symbol) = expr.kind {
                lengths.extend(unit.lengths_in_type_of(symbol));
            }
        });
        lengths.extend(types.into_iter().flat_map(|ty| unit.lengths_in_layout_of(ty)));
        for (name, expr) in
            lengths.into_iter().map(Node::Expr).chain([body]).flat_map(|it| unit.constants_in(it))
        {
            let constant = NamedConstant::of(cx.whole, &cx.site, definition.unit, name, expr);
            if constant.scope == ConstantScope::Nowhere
                && constant.value.is_some()
                && expr.macro_name().is_some()
            {
                return None;
            }
            constants.insert(constant);
        }
    }
    Some(constants)
}

/// For the numbers that no name tests, and that a function's text does not show.
pub fn fingerprint(cx: &Context, functions: &[ObjectId]) -> u32 {
    let mut parts = BTreeSet::new();
    for definition in functions.iter().filter_map(|it| cx.whole.objects.body(*it)) {
        let unit = &cx.whole.program.units[definition.unit];
        let name = &unit.symbols[definition.function.symbol].name;
        let mut numbers = Vec::new();
        walk_exprs(Node::Stmt(&definition.function.body), &mut |expr| match expr.kind {
            ExprKind::Name(_)
            | ExprKind::Folded { .. }
            | ExprKind::SizeOf { .. }
            | ExprKind::Member { .. }
            | ExprKind::Cast { .. } => {
                let types = std::iter::successors(Some(expr.ty), |ty| unit.types.pointee(*ty));
                numbers.extend(types.filter_map(|ty| unit.types.size_of(ty)).map(i128::from));
                numbers.extend(unit.value_of(expr));
            }
            _ => {}
        });
        parts.insert(format!("{name} {numbers:?}"));
    }
    ctree::fingerprint::of_bytes(Vec::from_iter(parts).join("\n").as_bytes())
}
