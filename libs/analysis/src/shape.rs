//! How control moves through a loop or a function, read from its syntax: early exits, and the jumps that
//! make control flow unstructured. Only `goto` with a label is followed.

use ctree::{Loop, LoopId, Node, Stmt, StmtKind};
use std::collections::{BTreeSet, HashMap};

/// The first `break`, `return` or `goto` that leaves the loop.
pub fn early_exit(looped: &Loop) -> Option<&Stmt> {
    ctree::syntax::exits(looped).first().copied()
}

/// The loops in code that a stage has rewritten.
pub fn claimed_loops(body: &Stmt) -> BTreeSet<LoopId> {
    let mut claimed = BTreeSet::new();
    Node::Stmt(body).walk_while(&mut |node| {
        let is_claim = matches!(node, Node::Stmt(Stmt { kind: StmtKind::Claim(_), .. }));
        if is_claim {
            node.walk(&mut |inner| {
                if let Node::Stmt(stmt) = inner {
                    claimed.extend(stmt.as_loop().map(|looped| looped.id));
                }
            });
        }
        !is_claim
    });
    claimed
}

/// The jumps of a function that do not simply go forwards, within or out of loops.
#[derive(Default)]
pub struct UnstructuredJumps<'p> {
    /// For each loop that such a jump enters or lies in, the jump.
    pub loops: HashMap<LoopId, &'p Stmt>,
    pub any: bool,
}

#[derive(Default)]
struct Survey<'p> {
    around: Vec<LoopId>,
    /// For each jump and label: when it was seen, and the loops around it.
    gotos: Vec<(&'p Stmt, &'p str, usize, Vec<LoopId>)>,
    labels: HashMap<&'p str, Vec<(usize, Vec<LoopId>)>>,
    seen: usize,
    unstructured: UnstructuredJumps<'p>,
}

impl<'p> UnstructuredJumps<'p> {
    pub fn of(body: &'p Stmt) -> UnstructuredJumps<'p> {
        let mut survey = Survey::default();
        survey.visit(Node::Stmt(body), 0);
        for (goto, name, when, around_goto) in &survey.gotos {
            let labels = survey.labels.get(name).map_or(&[][..], Vec::as_slice);
            survey.unstructured.any |= labels.is_empty();
            for (label_when, around_label) in labels {
                if labels.len() > 1 || label_when < when || !around_goto.starts_with(around_label) {
                    survey.unstructured.note(goto, around_label);
                }
            }
        }
        survey.unstructured
    }

    fn note(&mut self, jump: &'p Stmt, loops: &[LoopId]) {
        self.any = true;
        for id in loops {
            self.loops.entry(*id).or_insert(jump);
        }
    }
}

impl<'p> Survey<'p> {
    /// `switch_depth` is the number of loops around the nearest `switch`.
    fn visit(&mut self, node: Node<'p>, mut switch_depth: usize) {
        let depth = self.around.len();
        self.seen += 1;
        if let Node::Stmt(stmt) = node {
            match &stmt.kind {
                StmtKind::Loop(looped) => self.around.push(looped.id),
                StmtKind::Switch { .. } => switch_depth = depth,
                StmtKind::Case { .. } | StmtKind::Default(_) if depth > switch_depth => {
                    self.unstructured.note(stmt, &self.around)
                }
                StmtKind::Goto(name) => self.gotos.push((stmt, name, self.seen, self.around.clone())),
                StmtKind::Label { name, .. } => {
                    self.labels.entry(name).or_default().push((self.seen, self.around.clone()))
                }
                _ => {}
            }
        }
        for child in node.children() {
            self.visit(child, switch_depth);
        }
        self.around.truncate(depth);
    }
}
