//! The pragmas with which the user steers single loops.

use ctree::{Directive, LoopId, Node, Program, Stmt, StmtKind};
use std::collections::BTreeSet;

pub const SKIP: [&str; 2] = ["bfca", "skip"];
pub const INDEPENDENT: [&str; 2] = ["bfca", "independent"];

/// The loop that a pragma of these words governs, under any others.
fn governed(stmt: &Stmt, words: &[&str]) -> Option<LoopId> {
    let StmtKind::Pragma { text, .. } = &stmt.kind else { return None };
    if !Directive::parse(text).starts_with(words) {
        return None;
    }
    let mut stmt = stmt;
    while matches!(stmt.kind, StmtKind::Pragma { .. } | StmtKind::Claim(_)) {
        let Some(Node::Stmt(body)) = Node::Stmt(stmt).children().pop() else { return None };
        stmt = body;
    }
    stmt.as_loop().map(|looped| looped.id)
}

pub fn asserted_loops(body: &Stmt) -> BTreeSet<LoopId> {
    let mut asserted = BTreeSet::new();
    Node::Stmt(body).walk(&mut |node| {
        if let Node::Stmt(stmt) = node {
            asserted.extend(governed(stmt, &INDEPENDENT));
        }
    });
    asserted
}

/// For pragmas of ours that have no effect, such as a misspelled one.
pub fn warnings(program: &Program) -> BTreeSet<String> {
    let mut warnings = BTreeSet::new();
    for unit in &program.units {
        for item in &unit.items {
            Node::Stmt(item).walk(&mut |node| {
                if let Node::Stmt(stmt) = node
                    && let Some(why) = why_without_effect(stmt)
                {
                    let place = unit.place_of(stmt.origin);
                    warnings.insert(format!("{place}: warning: this pragma has no effect, since {why}"));
                }
            });
        }
    }
    warnings
}

/// `None` for a statement that is no pragma of ours, or one that works.
fn why_without_effect(stmt: &Stmt) -> Option<&'static str> {
    let StmtKind::Pragma { text, body } = &stmt.kind else { return None };
    let directive = Directive::parse(text);
    let is_rewritten = body.as_ref().is_some_and(|it| matches!(it.kind, StmtKind::Claim(_)));
    if !directive.starts_with(&["bfca"]) || directive.has("unexpanded") || is_rewritten {
        return None;
    }
    let has_effect = if directive.starts_with(&SKIP) {
        body.is_some()
    } else if directive.starts_with(&INDEPENDENT) {
        governed(stmt, &INDEPENDENT).is_some()
    } else {
        return Some("there are only `bfca skip` and `bfca independent`");
    };
    (!has_effect).then_some("no loop follows it")
}
