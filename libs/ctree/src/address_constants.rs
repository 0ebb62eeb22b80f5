//! `const` variables that are initialised with the address of a static variable.
//!
//! gcc puts the initializer in the place of such a variable before it reads OpenMP's clauses. The
//! clauses then apply to a variable that the user's text does not name there.

use crate::{Expr, ExprKind, Node, Stmt, StmtKind, Storage, SymbolId, UnaryOp, Unit};
use std::collections::{BTreeMap, BTreeSet};

/// For each of them, the variables whose address it may hold, and the other such constants that it reads.
#[derive(Debug, Default)]
pub struct AddressConstants(BTreeMap<SymbolId, Vec<SymbolId>>);

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Value,
    /// An element or member of it is read.
    Part,
    Address,
}

impl AddressConstants {
    pub fn of(unit: &Unit) -> AddressConstants {
        let mut found = AddressConstants::default();
        for item in &unit.items {
            Node::Stmt(item).walk(&mut |node| {
                let Node::Stmt(Stmt { kind: StmtKind::Declaration(declaration), .. }) = node else { return };
                for declarator in &declaration.declarators {
                    let is_constant = unit.types.qualifiers(unit.symbols[declarator.symbol].ty).constant;
                    if !is_constant {
                        continue;
                    }
                    let Some(value) = &declarator.initializer else { continue };
                    let mut sources = Vec::new();
                    found.collect(unit, Node::Expr(value), Use::Value, &mut sources);
                    if !sources.is_empty() {
                        found.0.insert(declarator.symbol, sources);
                    }
                }
            });
        }
        found
    }

    fn collect(&self, unit: &Unit, node: Node, outer: Use, sources: &mut Vec<SymbolId>) {
        let Node::Expr(Expr { kind, ty, .. }) = node else {
            for child in node.children() {
                self.collect(unit, child, Use::Value, sources);
            }
            return;
        };
        let usage = match (kind, outer) {
            (ExprKind::SizeOf { .. }, _) => return,
            (_, Use::Address) | (ExprKind::Unary(UnaryOp::AddressOf, _) | ExprKind::Opaque(_), _) => {
                Use::Address
            }
            (ExprKind::Index { .. } | ExprKind::Member { .. }, _) if !unit.types.is_array(*ty) => Use::Part,
            (_, Use::Value) if unit.types.is_array(*ty) => Use::Address,
            _ => outer,
        };
        let named = match kind {
            ExprKind::Name(symbol) => std::slice::from_ref(symbol),
            ExprKind::Opaque(opaque) => &opaque.mentions[..],
            _ => &[],
        };
        sources.extend(named.iter().filter(|it| {
            self.contains(**it)
                || usage == Use::Address && unit.symbols[**it].storage() == Some(Storage::Static)
        }));
        for child in node.children() {
            self.collect(unit, child, usage, sources);
        }
    }

    pub fn contains(&self, symbol: SymbolId) -> bool {
        self.0.contains_key(&symbol)
    }

    /// The variables that the compiler may see named in code that names these.
    pub fn behind(&self, named: &[SymbolId]) -> BTreeSet<SymbolId> {
        let mut pending = named.to_vec();
        let mut found = BTreeSet::new();
        while let Some(symbol) = pending.pop() {
            pending.extend(self.0.get(&symbol).into_iter().flatten().filter(|it| found.insert(**it)));
        }
        found
    }
}
