//! Type names and constants that a copy of the code could mistake for others.

use ctree::{Node, Stmt, StmtKind, SymbolId, SymbolKind, Tag, Type, Unit};
use std::collections::{BTreeSet, HashMap};

/// What a block or the file declares by a declaration of its own. A copy repeats only those.
#[derive(Default)]
struct Repeatable<'p> {
    symbols: BTreeSet<SymbolId>,
    tags: Vec<&'p Tag>,
}

impl<'p> Repeatable<'p> {
    fn note(&mut self, stmt: &'p Stmt) {
        match &stmt.kind {
            StmtKind::Declaration(declaration) => {
                self.symbols.extend(declaration.declarators.iter().map(|it| it.symbol));
                self.tags.extend(&declaration.tags);
            }
            StmtKind::Function(function) => self.tags.extend(&function.tags),
            _ => {}
        }
    }

    fn of(unit: &'p Unit) -> Repeatable<'p> {
        let mut found = Repeatable::default();
        for item in &unit.items {
            Node::Stmt(item).walk_while(&mut |node| {
                let Node::Stmt(stmt) = node else { return false };
                found.note(stmt);
                !matches!(stmt.kind, StmtKind::Function(_))
            });
            Node::Stmt(item).walk(&mut |node| match node {
                Node::Stmt(Stmt { kind: StmtKind::Block(stmts), .. }) => {
                    stmts.iter().for_each(|it| found.note(it))
                }
                Node::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) => {
                    looped.initial.iter().for_each(|it| found.note(it))
                }
                _ => {}
            });
        }
        found.symbols.extend(found.tags.iter().flat_map(|tag| &tag.constants));
        found
    }
}

/// A name with several meanings, of which one is declared in passing: in an expression, in a parameter
/// list, or after a label.
pub fn name_hidden_in_passing(unit: &Unit) -> Option<&str> {
    let repeatable = Repeatable::of(unit);
    let symbols = unit.symbols.iter().map(|(id, symbol)| {
        let is_in_passing = matches!(symbol.kind, SymbolKind::Typedef | SymbolKind::EnumConstant(_))
            && symbol.position.is_some()
            && !repeatable.symbols.contains(&id);
        (symbol.name.as_str(), is_in_passing)
    });
    let defined = BTreeSet::from_iter(repeatable.tags.iter().filter(|it| it.has_body).map(|it| it.ty));
    let tags = unit.types.table().iter().filter_map(|(id, ty)| {
        let tag = match ty {
            Type::Enum { tag, .. } => tag,
            Type::Record(_) => &unit.types.record(id).filter(|record| record.bytes.is_some())?.tag,
            _ => return None,
        };
        Some((tag.as_deref()?, !defined.contains(&id)))
    });
    first_reused(symbols.collect()).or_else(|| first_reused(tags.collect()))
}

/// Each name comes with whether it is declared in passing.
fn first_reused(names: Vec<(&str, bool)>) -> Option<&str> {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    names.iter().for_each(|(name, _)| *counts.entry(name).or_default() += 1);
    names.into_iter().find(|(name, is_in_passing)| *is_in_passing && counts[name] > 1).map(|(name, _)| name)
}
