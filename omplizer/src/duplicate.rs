//! A second copy of a loop, for the branch that a guard does not take.

use crate::code::Code;
use ctree::{Node, Stmt, StmtKind};
use std::collections::HashMap;

/// Its loops get ids of their own, and its labels other names.
pub fn duplicate(code: &mut Code, stmt: &Stmt) -> Stmt {
    let mut labels = HashMap::new();
    Node::Stmt(stmt).walk(&mut |node| {
        if let Node::Stmt(Stmt { kind: StmtKind::Label { name, .. }, .. }) = node {
            labels.insert(name.clone(), code.fresh_label(name));
        }
    });
    let mut copy = stmt.clone();
    copy.walk_stmts_mut(&mut |stmt| match &mut stmt.kind {
        StmtKind::Label { name, .. } | StmtKind::Goto(name) => {
            name.clone_from(labels.get(name).unwrap_or(&name.clone()))
        }
        StmtKind::Loop(looped) => {
            looped.derived_from = looped.derived_from.or(Some(looped.id));
            (looped.id, looped.facts, looped.profile, looped.decision) =
                (code.fresh_loop_id(), None, None, None);
        }
        _ => {}
    });
    copy
}
