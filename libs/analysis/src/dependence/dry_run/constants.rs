//! A slice has numbers for all constants, sizes and offsets, so the site must test the named constants behind those.

use crate::constants::{ConstantScope, NamedConstant};
use crate::dependence::context::Context;
use crate::whole::ObjectId;
use ctree::syntax::walk_exprs;
use ctree::{Expr, ExprKind, Node, SizeOperand, SymbolKind, Unit};
use std::collections::BTreeSet;

/// `None` if a macro among them cannot be tested.
pub fn relied_on(cx: &Context, functions: &[ObjectId]) -> Option<BTreeSet<NamedConstant>> {
    let mut constants = BTreeSet::new();
    for function in functions {
        let definition = cx.whole.objects.body(*function)?;
        let unit = &cx.whole.program.units[definition.unit];
        for (name, expr) in named_in(unit, Node::Stmt(&definition.function.body))? {
            let constant = NamedConstant::of(cx.whole, &cx.site, definition.unit, name, expr);
            let is_macro = constant.value.is_some() && expr.macro_name().is_some();
            if is_macro && constant.scope == ConstantScope::Nowhere {
                return None;
            }
            constants.insert(constant);
        }
    }
    Some(constants)
}

/// Those of the code and of its types. `None` if it has an array type that no declaration stands behind.
fn named_in<'p>(unit: &'p Unit, code: Node<'p>) -> Option<Vec<(String, &'p Expr)>> {
    let mut found = unit.constants_in(code);
    let mut lengths = Vec::new();
    let mut types = BTreeSet::new();
    let mut undeclared = BTreeSet::new();
    walk_exprs(code, &mut |expr| {
        types.insert(expr.ty);
        match &expr.kind {
            ExprKind::Name(symbol) if matches!(unit.symbols[*symbol].kind, SymbolKind::EnumConstant(_)) => {
                found.push((unit.symbols[*symbol].name.clone(), expr))
            }
            ExprKind::Name(symbol) => lengths.extend(unit.lengths_in_type_of(*symbol)),
            ExprKind::Cast { .. } | ExprKind::Call { .. } => undeclared.extend([expr.ty]),
            ExprKind::SizeOf { operand: SizeOperand::Type(written), .. } => undeclared.extend([written.ty]),
            _ => {}
        }
    });
    lengths.extend(types.union(&undeclared).flat_map(|ty| unit.lengths_in_layout_of(*ty)));
    found.extend(lengths.into_iter().flat_map(|it| unit.constants_in(Node::Expr(it))));
    undeclared.iter().all(|ty| unit.types.array_layers(*ty) == 0).then_some(found)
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
