//! What a function declares around its loops. It is walked once, however many of them speculate.

use crate::frame::has_variable_length;
use ctree::syntax::declared_in;
use ctree::{
    Declaration, Hindrance, LoopId, LoopSite, Node, Refusal, Stmt, StmtKind, SymbolId, SymbolKind, Tag, Unit,
};
use std::collections::{BTreeMap, BTreeSet};

pub struct Outline {
    /// The parameters and locals.
    pub variables: BTreeSet<SymbolId>,
    in_scope: BTreeMap<LoopId, Vec<Declaration>>,
}

impl Outline {
    pub fn around(site: &LoopSite) -> Outline {
        let parameters = site.function.parameters.iter();
        let body = Node::Stmt(&site.function.body);
        let variables = parameters.map(|it| it.symbol).chain(declared_in(body)).collect();
        let mut outline = Outline { variables, in_scope: BTreeMap::new() };
        outline.visit(site.unit, body, &mut Vec::new());
        outline
    }

    fn visit(&mut self, unit: &Unit, node: Node, scope: &mut Vec<Declaration>) {
        if let Node::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) = node {
            let own = looped.initial.iter().filter_map(|it| to_repeat(unit, Node::Stmt(it)));
            self.in_scope.insert(looped.id, scope.iter().cloned().chain(own).collect());
        }
        let outer = scope.len();
        for child in node.children() {
            self.visit(unit, child, scope);
            scope.extend(to_repeat(unit, child));
        }
        // What a label stands before belongs to the block around it.
        let kind = if let Node::Stmt(stmt) = node { Some(&stmt.kind) } else { None };
        if !matches!(kind, Some(StmtKind::Label { .. } | StmtKind::Case { .. } | StmtKind::Default(_))) {
            scope.truncate(outer);
        }
    }

    /// Those that a copy of the loop needs. The error says why they cannot be repeated.
    pub fn declarations_before(&self, site: &LoopSite) -> Result<Vec<Declaration>, Refusal> {
        let unit = site.unit;
        let found = self.in_scope.get(&site.looped.id).cloned().unwrap_or_default();
        // The variables are declared after all of them, where a name must not have come to mean another type.
        let typedefs = found.iter().flat_map(|it| &it.declarators).map(|it| &unit.symbols[it.symbol]);
        let mut typedefs =
            typedefs.filter(|symbol| symbol.kind == SymbolKind::Typedef).map(|symbol| &symbol.name);
        let tags = found.iter().flat_map(|it| &it.tags).filter_map(|tag| unit.types.record(tag.ty));
        let is_reused = |name: &&String| {
            unit.symbols.iter().filter(|(_, it)| it.kind == SymbolKind::Typedef && it.name == **name).count()
                > 1
        };
        let is_tag_reused = |tag: &&String| {
            unit.types.records.iter().filter(|(_, it)| it.tag.as_ref() == Some(*tag)).count() > 1
        };
        match typedefs
            .find(is_reused)
            .or(tags.clone().filter_map(|record| record.tag.as_ref()).find(is_tag_reused))
        {
            Some(name) => Err(Hindrance::Name.because(format!("the file has several types named `{name}`"))),
            None if tags.count() > 0 && crate::clone::packs(unit) => Err(Hindrance::Preprocessor
                .because("its function defines a struct in a file with `#pragma pack`")),
            None => Ok(found),
        }
    }
}

/// The part of a declaration that is not just a variable of the function's.
fn to_repeat(unit: &Unit, node: Node) -> Option<Declaration> {
    let Node::Stmt(Stmt { kind: StmtKind::Declaration(declaration), .. }) = node else { return None };
    let has_no_tag = |tag: &Tag| unit.types.record(tag.ty).is_some_and(|record| record.tag.is_none());
    let mut kept = declaration.clone();
    kept.declarators.retain(|it| {
        let symbol = &unit.symbols[it.symbol];
        (it.is_extern || symbol.storage().is_none() || declaration.tags.iter().any(has_no_tag))
            && !has_variable_length(&unit.types, symbol.ty)
    });
    (!kept.declarators.is_empty() || !kept.tags.is_empty()).then_some(kept)
}
