//! Counts the entries at which a claim's tests choose its new code. If there are none, its time says nothing.

use crate::probes::{probe, surround};
use ctree::facts::Strategy;
use ctree::{Node, Piece, Stmt, StmtKind};

/// What the row of a claim counts.
#[derive(Clone, Copy)]
pub enum Counted {
    /// The runs of the user's loop, which it keeps as its other branch.
    Refusals(usize),
    /// How often its `if` clause held.
    Passes(usize),
}

impl Counted {
    /// `counts` has the first word of each row.
    pub fn passes(self, entries: u64, counts: &[u64]) -> u64 {
        match self {
            Counted::Refusals(row) => entries.saturating_sub(counts[row]),
            Counted::Passes(row) => counts[row].min(entries),
        }
    }
}

/// `None` if it is no claim with such a test.
pub fn instrument(stmt: &mut Stmt, row: usize) -> Option<Counted> {
    let StmtKind::Claim(claim) = &mut stmt.kind else { return None };
    if !matches!(claim.strategy()?, Strategy::Independent | Strategy::Wavefront | Strategy::Restructured) {
        return None;
    }
    if claim.context.is_some() {
        return count_last_loop(&mut claim.body, row).then_some(Counted::Refusals(row));
    }
    let mut has_clause = false;
    claim.body.walk_stmts_mut(&mut |inner| match &mut inner.kind {
        StmtKind::Loop(looped) => {
            looped.annotations.iter_mut().for_each(|it| has_clause |= count_clause(it, row))
        }
        StmtKind::Template(template) => {
            if let Some(Piece::Text(text)) = template.pieces.first_mut() {
                has_clause |= count_clause(text, row);
            }
        }
        _ => {}
    });
    has_clause.then_some(Counted::Passes(row))
}

fn count_last_loop(body: &mut Stmt, row: usize) -> bool {
    let mut last = None;
    Node::Stmt(body).walk_while(&mut |node| {
        let Node::Stmt(stmt) = node else { return false };
        last = stmt.as_loop().map(|it| (it.id, it.annotations.is_empty())).or(last);
        stmt.as_loop().is_none()
    });
    let Some((id, true)) = last else { return false };
    let mut is_counted = false;
    body.walk_stmts_mut(&mut |stmt| {
        if !is_counted && stmt.as_loop().is_some_and(|it| it.id == id && it.annotations.is_empty()) {
            is_counted = true;
            surround(stmt, vec![probe("count_refusal", &[("row", row)])], Vec::new());
        }
    });
    is_counted
}

/// A rewriter puts the `if` clause last.
fn count_clause(directive: &mut String, row: usize) -> bool {
    let line = directive.lines().next().unwrap_or_default();
    let clause = line.split_once(" if(").filter(|(start, _)| start.starts_with("#pragma omp parallel"));
    let Some((start, condition)) = clause else { return false };
    let bare = condition.trim_start_matches("parallel: ");
    let modifier = &condition[..condition.len() - bare.len()];
    *directive = format!("{start} if({modifier}__bfca_count({row}, !!({bare})){}", &directive[line.len()..]);
    true
}
