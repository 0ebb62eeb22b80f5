//! The state shared while one translation unit is imported.

use crate::libclang;
use crate::macros::Macros;
use crate::sources::{Sources, candidate};
use crate::stmts::Outline;
use crate::symbols::Symbols;
use crate::types::TypeMap;
use clang::{Entity, EntityKind, EntityVisitResult};
use ctree::{MAX_DEPTH, MacroKind, Opaque, Origin, Position, Unit};
use std::collections::HashSet;

pub struct Importer<'tu> {
    /// Its files are in `sources` until the end.
    pub unit: Unit,
    pub sources: Sources,
    pub macros: Macros<'tu>,
    pub object_macros: crate::constants::ObjectMacros,
    pub types: TypeMap<'tu>,
    pub symbols: Symbols<'tu>,
    pub defined_tags: HashSet<Entity<'tu>>,
    pub wide_enums: crate::wide_enums::WideEnums<'tu>,
    /// The file-scope declaration being imported, and where it starts.
    pub item: (Entity<'tu>, Position),
    pub outline: Outline<'tu>,
    /// Where clang rejected code that the build's compiler accepts.
    pub errors: Vec<Position>,
    depth: usize,
    pub too_deep: Option<Position>,
}

impl<'tu> Importer<'tu> {
    pub fn new(
        root: Entity<'tu>,
        top: &[Entity<'tu>],
        sources: Sources,
        errors: Vec<Position>,
    ) -> Importer<'tu> {
        let mut macros = Macros::new(top);
        Importer {
            unit: Unit::default(),
            object_macros: crate::constants::ObjectMacros::find(top, &sources, &mut macros),
            sources,
            macros,
            types: TypeMap::new(root),
            symbols: Symbols::default(),
            defined_tags: HashSet::new(),
            wide_enums: Default::default(),
            item: (root, Position { file: Unit::MAIN_FILE, offset: 0 }),
            outline: Outline::default(),
            errors,
            depth: 0,
            too_deep: None,
        }
    }

    /// Code that an `#include` brings into the middle of an item has no text of its own.
    pub fn origin(&mut self, entity: Entity) -> Origin {
        match self.sources.span(entity) {
            Some(span) if span.file == self.item.1.file => candidate(span),
            _ => Origin::Inside(self.sources.position(libclang::extent(entity).0).unwrap_or(self.item.1)),
        }
    }

    /// Imports something one level down. `None` when that is too deep, which fails the whole import.
    pub fn nested<T>(&mut self, origin: Origin, import: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth == MAX_DEPTH {
            self.too_deep = self.too_deep.or(origin.position());
        }
        if self.too_deep.is_some() {
            return None;
        }
        self.depth += 1;
        let result = import(self);
        self.depth -= 1;
        result
    }

    /// Its text is left empty for `spans` to fill in.
    pub fn opaque(&mut self, entity: Entity<'tu>) -> Opaque {
        let mut named = Vec::new();
        let mut note = |inner: Entity<'tu>, _| {
            match inner.get_kind() {
                EntityKind::DeclRefExpr => named.extend(inner.get_reference()),
                EntityKind::VarDecl | EntityKind::FunctionDecl => named.push(inner),
                _ => {}
            }
            EntityVisitResult::Recurse
        };
        if self.too_deep.is_none() {
            note(entity, entity);
            entity.visit_children(note);
        }
        named.retain(|declaration| declaration.get_kind() != EntityKind::EnumConstantDecl);
        let mut mentions: Vec<_> =
            named.into_iter().filter_map(|declaration| self.symbol(declaration)).collect();
        mentions.sort();
        mentions.dedup();
        Opaque { text: String::new(), mentions }
    }

    /// Records a name that is a macro too, so that printing it does not expand it.
    pub fn note_name(&mut self, name: &str, entity: Entity) {
        for definition in self.macros.definitions(name).iter() {
            if definition.takes_arguments {
                self.unit.macro_names.entry(name.to_owned()).or_insert(MacroKind::Function);
            } else if definition.body != [name] && libclang::location(entity).is_in_macro() {
                self.unit.macro_names.insert(name.to_owned(), MacroKind::Object);
            }
        }
    }
}

pub fn expr_children(entity: Entity) -> Vec<Entity> {
    let mut children = entity.get_children();
    children.retain(Entity::is_expression);
    children
}
