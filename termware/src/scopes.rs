//! Whether a replacement's names still mean what they did, wherever the rule has moved them.

use ctree::syntax::{declarators_in, declared_in, named_by};
use ctree::{Node, Stmt, StmtKind, Storage, SymbolId, Unit};
use std::collections::BTreeSet;

pub fn declared_by(node: Node) -> Vec<SymbolId> {
    match node {
        Node::Stmt(Stmt { kind: StmtKind::Declaration(it), .. }) => {
            it.declarators.iter().map(|it| it.symbol).collect()
        }
        _ => Vec::new(),
    }
}

/// `following` is the rest of the block.
pub fn are_kept(unit: &Unit, old: &[Node], new: &[Node], following: &[Stmt]) -> bool {
    let local = old.iter().copied().flat_map(declared_in).collect();
    let mut visible = Vec::new();
    let declares = old.iter().chain(new).any(|it| !declared_by(*it).is_empty());
    let affected = if declares { following } else { &[] };
    let mut all = new.iter().copied().chain(affected.iter().map(Node::Stmt));
    all.all(|it| is_in_scope(unit, it, &local, &mut visible)) && unique(unit, old) == unique(unit, new)
}

/// What cannot be copied or dropped: labels, cases and static variables.
fn unique(unit: &Unit, nodes: &[Node]) -> usize {
    let mut count = nodes
        .iter()
        .copied()
        .flat_map(declarators_in)
        .filter(|it| matches!(unit.symbols[it.symbol].storage(), Some(Storage::Static | Storage::Thread)))
        .count();
    for node in nodes {
        node.walk(&mut |it| {
            count += usize::from(matches!(
                it,
                Node::Stmt(Stmt {
                    kind: StmtKind::Label { .. } | StmtKind::Case { .. } | StmtKind::Default(_),
                    ..
                })
            ))
        });
    }
    count
}

fn is_in_scope(unit: &Unit, node: Node, local: &BTreeSet<SymbolId>, visible: &mut Vec<SymbolId>) -> bool {
    visible.extend(declared_by(node));
    let means = |id: &SymbolId| {
        visible
            .iter()
            .rev()
            .find(|it| unit.symbols[**it].name == unit.symbols[*id].name)
            .map_or(!local.contains(id), |it| it == id)
    };
    let is_right = named_by(node).iter().all(means);
    let outer = visible.len();
    let is_right = is_right && node.children().into_iter().all(|it| is_in_scope(unit, it, local, visible));
    visible.truncate(outer);
    is_right
}
