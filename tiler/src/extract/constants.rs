//! Named constants in a nest: sizes that keep their names, or numbers whose values the guard tests.

use super::{Extractor, Scope};
use crate::indices::Poly;
use analysis::constants::{ConstantScope, NamedConstant};
use ctree::{Expr, ExprKind, LengthSource, Node, TypeId};

/// Up to this, a constant is a step, a distance or the length of a short loop, which the order depends on.
const LARGEST_NUMBER: i128 = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Constants {
    AsNumbers,
    ByName,
}

impl Extractor<'_, '_> {
    fn constants_in(&self, expr: &Expr) -> Vec<NamedConstant> {
        self.memory.constants_in(&self.site, self.site.unit_index, Node::Expr(expr))
    }

    fn keeps_name(&self, constant: &NamedConstant) -> bool {
        self.constants == Constants::ByName
            && constant.scope == ConstantScope::Loop
            && constant.value.is_none_or(|value| value.abs() > LARGEST_NUMBER)
    }

    /// Has the guard test the named constants of an expression whose number the new code has.
    pub(super) fn freeze(&mut self, expr: &Expr) {
        let constants = self.constants_in(expr);
        self.nest.frozen.extend(constants);
    }

    /// `expr` is a named constant.
    pub(super) fn constant(&mut self, expr: &Expr, scope: &Scope) -> Option<Poly> {
        let constant = self.constants_in(expr).pop()?;
        match constant.value {
            Some(value) if !self.keeps_name(&constant) => {
                self.nest.frozen.insert(constant);
                Some(value.into())
            }
            _ if matches!(expr.kind, ExprKind::Name(_)) => self.size(expr, scope),
            // Another definition may be a sum.
            _ => self.size(&Expr::new(ExprKind::Paren(Box::new(expr.clone())), expr.ty), scope),
        }
    }

    /// `array` has `count` elements, and is the type of `expr`.
    pub(super) fn length(&mut self, array: TypeId, count: u64, expr: &Expr) -> Poly {
        let unit = self.unit;
        match unit.length_source(array, expr) {
            LengthSource::Literal => {}
            LengthSource::Unknown => unit.lengths_of(count).for_each(|value| self.freeze(value)),
            LengthSource::Written { value, .. } => {
                let constants = self.constants_in(value);
                if constants.iter().all(|it| it.scope == ConstantScope::Loop)
                    && constants.iter().any(|it| self.keeps_name(it))
                    && let Some(length) = self.polynomial(value, &Scope::default())
                {
                    return length;
                }
                self.nest.frozen.extend(constants);
            }
        }
        i128::from(count).into()
    }

    /// The new code declares some of the nest's variables again, with the lengths of their rows as numbers.
    pub(super) fn freeze_declared_lengths(&mut self) {
        let unit = self.unit;
        let locals = self.nest.statements.iter().flat_map(|it| &it.locals).map(|it| it.symbol);
        for symbol in Vec::from_iter(locals.chain(self.nest.scratch.iter().map(|it| it.symbol))) {
            let ty = unit.symbols[symbol].ty;
            let rows = unit.types.pointee(ty).map_or(0, |element| unit.types.array_layers(element));
            for layer in 0..rows {
                if let Some(written) = unit.written_length(ctree::LengthOwner::Variable(symbol), ty, layer) {
                    self.freeze(&written.value);
                }
            }
        }
    }
}
