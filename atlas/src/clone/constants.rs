//! Named constants in clones. One that means the same at the end of the file keeps its name. Any other becomes a
//! number, and the loop then speculates only in a build that gives it that value.

use super::Cloner;
use crate::output::Output;
use ctree::macros::{Macros, identifiers};
use ctree::{
    Expr, ExprKind, Length, LengthOwner, Node, Position, SizeOperand, SymbolId, SymbolKind, Tag, Type,
    TypeId, UnaryOp, Unit, WrittenType, build, print,
};

/// An operand that prints as this text.
fn spelled(text: &str, like: &Expr, unit: &Unit) -> Expr {
    let text = ["(", text, ")"].concat();
    match unit.value_of(like) {
        Some(value) => Expr::new(ExprKind::Folded { text, value }, like.ty),
        None => Expr::new(ExprKind::Float(text), like.ty),
    }
}

/// The length of a type, as C that is valid at a position.
pub fn length_by_name(unit: &Unit, macros: &Macros, length: &Expr, at: Position) -> Option<Expr> {
    let constants = unit.constants_in(Node::Expr(length));
    let can_be_named = constants.iter().all(|(name, it)| macros.can_name_at(unit, name, it, at));
    can_be_named.then(|| spelled(&print::expr_as_written(unit, length.without_parens()), length, unit))
}

/// A written type in which each fixed length that `spell` has C for is written so. `spell` is told how many
/// arrays lie inside the one that it is asked about.
pub fn with_lengths(
    unit: &mut Unit,
    written: WrittenType,
    spell: &mut dyn FnMut(u32) -> Option<Expr>,
) -> WrittenType {
    let mut variable = written.lengths.into_iter();
    let mut lengths = Vec::new();
    let ty = retyped(unit, written.ty, &mut |length, inside| {
        let value = if length == Length::Variable { variable.next() } else { spell(inside) };
        let is_written = value.is_some();
        lengths.extend(value);
        is_written
    });
    lengths.extend(variable);
    WrittenType { ty, lengths, tags: written.tags }
}

/// The type with a variable length wherever `varies` says so, outermost first. It stops at a typedef's name.
pub fn retyped(unit: &mut Unit, ty: TypeId, varies: &mut dyn FnMut(Length, u32) -> bool) -> TypeId {
    let new = match unit.types.table()[ty].clone() {
        Type::Array { element, length } => {
            let is_variable = length != Length::Unknown && varies(length, unit.types.array_layers(element));
            let length = if is_variable { Length::Variable } else { length };
            Type::Array { element: retyped(unit, element, varies), length }
        }
        Type::Pointer { target, bytes } => Type::Pointer { target: retyped(unit, target, varies), bytes },
        Type::Qualified { inner, qualifiers } => {
            Type::Qualified { inner: retyped(unit, inner, varies), qualifiers }
        }
        _ => return ty,
    };
    unit.types.intern(new)
}

impl Output {
    /// Keeps the macros behind some text defined for the code at the end of the file.
    pub fn keep_macros(&mut self, macros: &Macros, text: &str) {
        self.kept_macros.extend(macros.reach(identifiers(text.as_bytes())));
    }
}

impl<'p> Cloner<'_, 'p> {
    fn macros(&self) -> &Macros {
        self.mod_ref.memory.macros(self.here.index)
    }

    fn by_name(&mut self, text: &str, like: &Expr) -> Expr {
        let macros = self.mod_ref.memory.macros(self.here.index);
        self.output().keep_macros(macros, text);
        spelled(text, like, self.here.unit)
    }

    /// The clone of a named constant, an enumerator or the size of a type, if it can keep its text.
    pub(super) fn named_constant(&mut self, expr: &'p Expr) -> Option<Expr> {
        let unit = self.here.unit;
        let text = match &expr.kind {
            _ if expr.macro_name().is_some_and(|name| !name.starts_with("sizeof")) => expr.macro_name()?,
            ExprKind::Name(symbol) if matches!(unit.symbols[*symbol].kind, SymbolKind::EnumConstant(_)) => {
                &unit.symbols[*symbol].name
            }
            ExprKind::Folded { text, .. } if text.starts_with("sizeof") && !self.names_variable(text) => text,
            ExprKind::SizeOf { operand: SizeOperand::Expr(operand), value: Some(_) }
                if !unit.types.is_scalar(operand.ty) =>
            {
                let (measured, stops) = self.branch(|it| it.measured(operand));
                let operand = SizeOperand::Expr(Box::new(measured.filter(|_| !stops)?));
                return Some(Expr::new(ExprKind::SizeOf { operand, value: None }, expr.ty));
            }
            ExprKind::Paren(inner) => return self.named_constant(inner),
            _ => return None,
        };
        if self.macros().can_name_at(unit, text, expr, unit.end()) {
            return Some(self.by_name(text, expr));
        }
        self.freeze([expr]);
        None
    }

    fn names_variable(&self, text: &str) -> bool {
        let mut variables = self.here.unit.symbols.iter().filter(|(_, it)| it.storage().is_some());
        let words = self.macros().reach(identifiers(text.as_bytes()));
        variables.any(|(_, it)| words.contains(&it.name))
    }

    /// An operand of `sizeof` of the same type, in the clone's variables.
    fn measured(&mut self, operand: &'p Expr) -> Option<Expr> {
        let kind = match &operand.kind {
            ExprKind::Name(symbol) => ExprKind::Paren(Box::new(self.variable(*symbol))),
            ExprKind::Paren(inner) | ExprKind::Convert(inner) => return self.measured(inner),
            ExprKind::Unary(UnaryOp::Deref, base) => {
                ExprKind::Unary(UnaryOp::Deref, Box::new(self.measured(base)?))
            }
            ExprKind::Index { base, .. } => return Some(build::index(self.measured(base)?, build::word(0))),
            ExprKind::Member { base, name, arrow } => {
                ExprKind::Member { base: Box::new(self.measured(base)?), name: name.clone(), arrow: *arrow }
            }
            _ => return None,
        };
        Some(Expr::new(kind, operand.ty))
    }

    /// Notes expressions whose named constants the clone has as numbers.
    fn freeze(&mut self, exprs: impl IntoIterator<Item = &'p Expr>) {
        let (memory, site, index) = (self.mod_ref.memory, self.mod_ref.site, self.here.index);
        for expr in exprs {
            self.output().frozen.extend(memory.constants_in(&site, index, Node::Expr(expr)));
        }
    }

    /// For a variable whose size the clone has as a number.
    pub fn freeze_size(&mut self, symbol: SymbolId) {
        let unit = self.here.unit;
        self.freeze(
            unit.lengths_in_type_of(symbol)
                .into_iter()
                .chain(unit.lengths_in_layout_of(unit.symbols[symbol].ty)),
        );
    }

    /// For a type that is written out with its lengths as numbers, and the tags that it defines.
    pub fn freeze_type(&mut self, ty: Option<TypeId>, tags: &[Tag]) {
        let unit = self.here.unit;
        for layer in ty.into_iter().flat_map(|ty| crate::frame::layers(&unit.types, ty)) {
            if let Type::Array { length: Length::Fixed(count), .. } = layer {
                self.freeze(unit.lengths_of(*count));
            }
        }
        self.freeze(tags.iter().flat_map(|tag| unit.lengths_in_layout_of(tag.ty)));
    }

    /// `written` is the type of the symbol, or a pointer to that.
    pub fn with_named_lengths(&mut self, symbol: SymbolId, written: WrittenType) -> WrittenType {
        let unit = self.here.unit;
        let own = &unit.symbols[symbol];
        let owner = match own.kind {
            SymbolKind::Typedef => LengthOwner::Typedef(own.name.clone()),
            _ => LengthOwner::Variable(symbol),
        };
        let mut spellings = Vec::new();
        for inside in 0..self.output().unit.types.array_layers(written.ty) {
            let length = unit.lengths.get(&(owner.clone(), inside)).map(|it| &it.value);
            let spelled = length.and_then(|it| length_by_name(unit, self.macros(), it, unit.end()));
            match &spelled {
                Some(text) => drop(self.by_name(&print::expr(unit, text), text)),
                None => self.freeze(length),
            }
            spellings.push(spelled);
        }
        with_lengths(&mut self.output().unit, written, &mut |inside| spellings.get(inside as usize)?.clone())
    }
}
