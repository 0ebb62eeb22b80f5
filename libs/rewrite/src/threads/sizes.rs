//! Whether a variable may be larger in another build of the same text.

use ctree::lex::{self, TokenKind};
use ctree::{Length, Position, SymbolId, Type, TypeId, Unit};

/// False only if each length in its type is written as a number, and not as a macro or a variable.
pub fn may_grow(unit: &Unit, variable: SymbolId) -> bool {
    let symbol = &unit.symbols[variable];
    let (lengths, element) = dimensions(unit, symbol.ty);
    let is_fixed = lengths.is_empty()
        || symbol.position.is_some_and(|position| has_numbers_at(unit, position, &symbol.name));
    !is_fixed || type_may_grow(unit, element)
}

pub(super) fn type_may_grow(unit: &Unit, ty: TypeId) -> bool {
    match &unit.types.table()[ty] {
        Type::Array { .. } => true,
        Type::Qualified { inner, .. } => type_may_grow(unit, *inner),
        Type::Typedef { name, target } => named_type_may_grow(unit, name, *target),
        Type::Record(id) => unit.types.records[*id]
            .fields
            .iter()
            .any(|field| named_type_may_grow(unit, &field.name, field.ty)),
        _ => false,
    }
}

/// Members and typedefs have no position in the tree, so their declarators are searched for.
fn named_type_may_grow(unit: &Unit, name: &str, ty: TypeId) -> bool {
    let (lengths, element) = dimensions(unit, ty);
    let mut declarator = name.to_owned();
    for length in &lengths {
        let Length::Fixed(length) = length else { return true };
        declarator += &format!("[{length}]");
    }
    let has_it = |text: &[u8]| text.windows(declarator.len()).any(|it| it == declarator.as_bytes());
    let is_fixed = lengths.is_empty() || unit.files.iter().any(|(_, file)| has_it(file.text()));
    !is_fixed || type_may_grow(unit, element)
}

/// The lengths that a declarator of this type writes itself, and the type of what they count.
fn dimensions(unit: &Unit, mut ty: TypeId) -> (Vec<Length>, TypeId) {
    let mut lengths = Vec::new();
    loop {
        match &unit.types.table()[ty] {
            Type::Qualified { inner, .. } => ty = *inner,
            Type::Array { element, length } => {
                lengths.push(*length);
                ty = *element;
            }
            _ => return (lengths, ty),
        }
    }
}

/// Whether the name stands here, with brackets after it that hold no other name.
fn has_numbers_at(unit: &Unit, position: Position, name: &str) -> bool {
    let text = unit.files[position.file].text();
    let Some(rest) = text.get(position.offset as usize..) else { return false };
    let mut tokens = lex::tokens(rest).filter(|it| it.kind != TokenKind::Comment).peekable();
    if !tokens.next().is_some_and(|it| it.is(name)) || !tokens.peek().is_some_and(|it| it.is("[")) {
        return false;
    }
    let mut depth = 0;
    for token in tokens {
        if depth == 0 && !token.is("[") {
            break;
        }
        depth += token.nesting();
        if token.kind != TokenKind::Punctuator && !token.text[0].is_ascii_digit() {
            return false;
        }
    }
    true
}
