//! The pragmas with which the user steers single loops.

use ctree::{Directive, LoopId, Node, Program, Stmt, StmtKind};
use std::collections::BTreeSet;

pub const SKIP: [&str; 2] = ["bfca", "skip"];
pub const INDEPENDENT: [&str; 2] = ["bfca", "independent"];

/// The loop that a pragma of these words governs, under any others.
fn governed(stmt: &Stmt, words: &[&str]) -> Option<LoopId> {
    let StmtKind::Pragma { text, .. } = &stmt.kind else { return None };
    let inner = |stmt: &&'_ Stmt| matches!(stmt.kind, StmtKind::Pragma { .. } | StmtKind::Claim(_));
    let mut stmt = Some(stmt).filter(|_| Directive::parse(text).starts_with(words))?;
    while inner(&stmt) {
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
        let mut check = |node| {
            let Node::Stmt(stmt @ Stmt { kind: StmtKind::Pragma { text, body }, .. }) = node else { return };
            let directive = Directive::parse(text);
            let is_rewritten = body.as_ref().is_some_and(|it| matches!(it.kind, StmtKind::Claim(_)));
            let problem = match () {
                () if !directive.starts_with(&["bfca"]) || directive.has("unexpanded") || is_rewritten => {
                    return;
                }
                () if directive.starts_with(&SKIP) && body.is_some()
                    || governed(stmt, &INDEPENDENT).is_some() =>
                {
                    return;
                }
                () if directive.starts_with(&SKIP) || directive.starts_with(&INDEPENDENT) => {
                    "no loop follows it"
                }
                () => "there are only `bfca skip` and `bfca independent`",
            };
            warnings.insert(format!(
                "{}: warning: this pragma has no effect, since {problem}",
                unit.place_of(stmt.origin)
            ));
        };
        unit.items.iter().for_each(|item| Node::Stmt(item).walk(&mut check));
    }
    warnings
}
