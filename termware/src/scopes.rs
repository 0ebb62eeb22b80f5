//! Whether a replacement's names still mean what they did, wherever the rule has moved them.

use ctree::syntax::named_by;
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

pub fn declared_within(nodes: &[Node]) -> Vec<SymbolId> {
    let mut all = Vec::new();
    nodes.iter().for_each(|it| it.walk(&mut |node| all.extend(declared_by(node))));
    all
}

/// `following` is the rest of the block.
pub fn are_kept(unit: &Unit, old: &[Node], new: &[Node], following: &[Stmt]) -> bool {
    let (local, mut visible) = (BTreeSet::from_iter(declared_within(old)), Vec::new());
    let declares = old.iter().chain(new).any(|it| !declared_by(*it).is_empty());
    let mut all = new.iter().copied().chain(following.iter().filter(|_| declares).map(Node::Stmt));
    all.all(|it| is_in_scope(unit, it, &local, &mut visible)) && unique(unit, old) == unique(unit, new)
}

/// What cannot be copied or dropped: labels, cases and static variables.
fn unique(unit: &Unit, nodes: &[Node]) -> usize {
    let mut count = declared_within(nodes)
        .iter()
        .filter(|it| matches!(unit.symbols[**it].storage(), Some(Storage::Static | Storage::Thread)))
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
    let (is_right, outer) = (named_by(node).iter().all(means), visible.len());
    let is_right = is_right && node.children().into_iter().all(|it| is_in_scope(unit, it, local, visible));
    visible.truncate(outer);
    is_right
}
