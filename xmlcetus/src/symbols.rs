//! One symbol for each variable, function, constant and typedef name.

use crate::importer::{Importer, expr_children};
use crate::{attributes, libclang};
use clang::{Entity, EntityKind, StorageClass, TypeKind};
use ctree::lex::{self, Token, TokenKind};
use ctree::{Length, Linkage, Qualifiers, Storage, Symbol, SymbolId, SymbolKind, Type, TypeId};
use std::collections::HashMap;

#[derive(Default)]
pub struct Symbols<'tu> {
    by_declaration: HashMap<Entity<'tu>, SymbolId>,
    /// Variables and functions with linkage, which declarations in any scope share.
    pub by_name: HashMap<String, SymbolId>,
}

impl<'tu> Importer<'tu> {
    /// `None` for a declaration of any other kind of thing.
    pub fn symbol(&mut self, declaration: Entity<'tu>) -> Option<SymbolId> {
        if let Some(&known) = self.symbols.by_declaration.get(&declaration) {
            return Some(known);
        }
        let symbol = self.describe(declaration)?;
        let first = declaration.get_canonical_entity();
        let earlier = if first == declaration { None } else { self.symbol(first) };
        let id = match earlier {
            Some(id) => self.merge(id, symbol),
            None => self.add_symbol(symbol),
        };
        self.symbols.by_declaration.insert(declaration, id);
        Some(id)
    }

    /// The symbol of a declaration that is written in the project's text.
    pub fn declared_symbol(&mut self, declaration: Entity<'tu>) -> Option<SymbolId> {
        let id = self.symbol(declaration)?;
        let first = self.sources.position(libclang::location(declaration.get_canonical_entity()));
        if self.unit.symbols[id].position.is_none() && first.is_some() {
            self.unit.symbols[id].position = self.sources.position(libclang::location(declaration));
        }
        if declaration.get_kind() == EntityKind::FunctionDecl {
            self.note_name(&libclang::name(declaration), declaration);
        }
        Some(id)
    }

    /// clang drops the attributes of a declaration that follows the definition, and gcc does not.
    /// Those that affect linking are looked for in the text.
    pub fn note_late_attributes(&mut self, declaration: Entity<'tu>, id: SymbolId) {
        let is_earlier = |it: Entity<'tu>| it != declaration && self.symbols.by_declaration.contains_key(&it);
        if self.unit.symbols[id].linkage == Linkage::None
            || !declaration.get_definition().is_some_and(is_earlier)
        {
            return;
        }
        let Some(at) = self.sources.position(libclang::location(declaration)) else { return };
        let is_part = |it: &Token| it.kind != TokenKind::Directive && !it.is(";") && !it.is("}");
        let before = self.sources.tokens_before(at.file, at.offset).take_while(is_part);
        let tokens = before.chain(self.sources.tokens_from(at.file, at.offset).take_while(|it| !it.is(";")));
        let words = Vec::from_iter(tokens.map(|it| String::from_utf8_lossy(it.text).into_owned()));
        let reached = Vec::from_iter(words.iter().map(|word| self.macros.reach(word)));
        let has = |name: &str| reached.iter().flat_map(|it| it.iter()).any(|it| it.trim_matches('_') == name);
        let symbol = &mut self.unit.symbols[id];
        for name in ["weak", "constructor", "destructor", "used"] {
            if has(name) && (has("attribute") || has("gnu")) && !symbol.has_attribute(name) {
                symbol.attributes.push(name.to_owned());
            }
        }
    }

    pub fn add_symbol(&mut self, symbol: Symbol) -> SymbolId {
        if symbol.linkage == Linkage::None {
            return self.unit.symbols.push(symbol);
        }
        if let Some(&id) = self.symbols.by_name.get(&symbol.name) {
            return self.merge(id, symbol);
        }
        let name = symbol.name.clone();
        *self.symbols.by_name.entry(name).or_insert(self.unit.symbols.push(symbol))
    }

    fn merge(&mut self, id: SymbolId, later: Symbol) -> SymbolId {
        let symbol = &mut self.unit.symbols[id];
        let is_incomplete = |ty| {
            matches!(
                self.unit.types.resolve(ty),
                Type::Array { length: Length::Unknown, .. } | Type::Function { prototype: false, .. }
            )
        };
        if is_incomplete(symbol.ty) && !is_incomplete(later.ty) {
            symbol.ty = later.ty;
        }
        if later.linkage == Linkage::Internal {
            symbol.linkage = Linkage::Internal;
        }
        for attribute in later.attributes {
            if !symbol.attributes.contains(&attribute) {
                symbol.attributes.push(attribute);
            }
        }
        id
    }

    /// The symbol that a declaration declares. `None` for a kind that has none.
    fn describe(&mut self, declaration: Entity<'tu>) -> Option<Symbol> {
        let mut position = self.sources.position(libclang::location(declaration));
        let (kind, ty, linkage) = match declaration.get_kind() {
            EntityKind::VarDecl => (
                SymbolKind::Variable(storage(declaration)),
                self.variable_type(declaration),
                linkage(declaration),
            ),
            EntityKind::ParmDecl => {
                (SymbolKind::Variable(storage(declaration)), self.parameter_type(declaration), Linkage::None)
            }
            EntityKind::FunctionDecl => {
                // The compiler's own declarations stand where they are first used.
                position = None;
                (SymbolKind::Function, self.type_of(declaration), linkage(declaration))
            }
            EntityKind::TypedefDecl => {
                (SymbolKind::Typedef, self.ty(declaration.get_typedef_underlying_type()), Linkage::None)
            }
            EntityKind::EnumConstantDecl => {
                let ty = self.type_of(declaration);
                let (signed, unsigned) = declaration.get_enum_constant_value()?;
                self.note_enum_constant(declaration, position.unwrap_or(self.item.1));
                let is_signed = matches!(self.unit.types.resolve(ty), Type::Integer { signed: true, .. });
                (
                    SymbolKind::EnumConstant(if is_signed { signed.into() } else { unsigned.into() }),
                    ty,
                    Linkage::None,
                )
            }
            _ => return None,
        };
        Some(Symbol {
            name: libclang::name(declaration),
            kind,
            ty,
            linkage,
            position,
            attributes: attributes::of(declaration),
        })
    }

    /// A variable declared with the `typeof` an array parameter is a pointer, though libclang shows an array.
    pub fn variable_type(&mut self, variable: Entity<'tu>) -> TypeId {
        let ty = self.type_of(variable);
        let pointer = self.decayed(ty);
        if pointer == ty || variable.get_type().is_some_and(|ty| ty.get_kind() == TypeKind::Unexposed) {
            return ty;
        }
        let children = expr_children(variable);
        let is_from_value = libclang::has_initializer(variable)
            && children.last().is_some_and(|value| !is_aggregate_initializer(*value));
        let is_from_typeof = children.first().is_some_and(|it| it.get_kind() == EntityKind::ParenExpr) && {
            let printed = libclang::printed(variable, false);
            printed.contains("typeof") && printed.ends_with(&libclang::name(variable))
        };
        if is_from_value || is_from_typeof { pointer } else { ty }
    }

    fn parameter_type(&mut self, parameter: Entity<'tu>) -> TypeId {
        let written = self.type_of(parameter);
        let adjusted = self.decayed(written);
        if !matches!(self.unit.types.table()[written], Type::Array { .. }) {
            return adjusted;
        }
        // The type's spelling has the qualifiers of `[restrict n]`, and only the text has those of
        // `[restrict]`.
        let spelling = parameter.get_type().map(|ty| ty.get_display_name()).unwrap_or_default();
        let mut qualifiers =
            bracket_qualifiers(lex::tokens(spelling.as_bytes()).skip_while(|token| !token.is("[")));
        let name = libclang::location(parameter);
        if let Some(at) = self.sources.position(name)
            && !name.is_in_macro()
        {
            qualifiers =
                qualifiers.union(bracket_qualifiers(self.sources.tokens_from(at.file, at.offset + 1)));
        }
        self.qualified(adjusted, qualifiers)
    }
}

fn is_aggregate_initializer(value: Entity) -> bool {
    match value.get_kind() {
        EntityKind::InitListExpr | EntityKind::StringLiteral | EntityKind::CompoundLiteralExpr => true,
        EntityKind::DeclRefExpr => false,
        _ => matches!(expr_children(value)[..], [inner] if is_aggregate_initializer(inner)),
    }
}

fn bracket_qualifiers<'a>(mut tokens: impl Iterator<Item = Token<'a>>) -> Qualifiers {
    let mut qualifiers = Qualifiers::default();
    if tokens.next().is_some_and(|token| token.is("[")) {
        for token in tokens {
            match token.text {
                b"const" => qualifiers.constant = true,
                b"volatile" => qualifiers.volatile = true,
                b"restrict" | b"__restrict" | b"__restrict__" => qualifiers.restrict = true,
                b"static" => {}
                _ => break,
            }
        }
    }
    qualifiers
}

fn storage(variable: Entity) -> Storage {
    match variable.get_storage_class() {
        _ if variable.get_tls_kind().is_some() => Storage::Thread,
        _ if linkage(variable) != Linkage::None => Storage::Static,
        Some(StorageClass::Static | StorageClass::Extern) => Storage::Static,
        Some(StorageClass::Register) => Storage::Register,
        _ => Storage::Automatic,
    }
}

fn linkage(declaration: Entity) -> Linkage {
    match declaration.get_linkage() {
        None | Some(clang::Linkage::Automatic) => Linkage::None,
        Some(clang::Linkage::Internal) => Linkage::Internal,
        Some(clang::Linkage::External | clang::Linkage::UniqueExternal) => Linkage::External,
    }
}
