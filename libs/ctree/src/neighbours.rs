//! Treats statements that follow each other as one, and leaves the text around them as it is.

use crate::{Node, Origin, Span, Stmt, StmtKind, Unit, fingerprint, lex};
use std::ops::Range;

/// The text of neighbouring statements, if only blanks and comments lie between them.
pub fn covering(unit: &Unit, stmts: &[Stmt]) -> Option<Span> {
    let spans: Vec<Span> = stmts.iter().map(|stmt| stmt.origin.span()).collect::<Option<_>>()?;
    let is_blank = |pair: &[Span]| {
        let between = || lex::tokens_in(unit.files[pair[0].file].text(), pair[0].end..pair[1].start);
        pair[0].file == pair[1].file
            && pair[0].end <= pair[1].start
            && between().all(|token| token.kind == lex::TokenKind::Comment)
    };
    spans.windows(2).all(is_blank).then_some(Span { end: spans.last()?.end, ..spans[0] })
}

/// Puts runs of a block's statements each into a block of its own. The runs ascend, and one without a
/// [`covering`] stays as it is. Returns the position that each has then.
pub fn group(unit: &Unit, block: &mut Stmt, runs: &[Range<usize>]) -> Vec<Option<usize>> {
    let was_current = !runs.is_empty() && fingerprint::is_current(unit, Node::Stmt(block));
    let StmtKind::Block(stmts) = &mut block.kind else { return vec![None; runs.len()] };
    let spans = Vec::from_iter(runs.iter().map(|run| covering(unit, stmts.get(run.clone())?)));
    let (mut rest, mut taken) = (std::mem::take(stmts).into_iter(), 0);
    let positions = Vec::from_iter(runs.iter().zip(spans).map(|(run, span)| {
        let origin = Origin::Replaces(span?);
        stmts.extend(rest.by_ref().take(run.start - taken));
        stmts.push(Stmt { kind: StmtKind::Block(rest.by_ref().take(run.len()).collect()), origin });
        taken = run.end;
        Some(stmts.len() - 1)
    }));
    stmts.extend(rest);
    // The block's own text is as it was: one statement now stands where several did.
    if let (Origin::Text { span, .. }, true) = (block.origin, was_current) {
        block.origin = Origin::Text { span, fingerprint: fingerprint::of_node(unit, Node::Stmt(block)) };
    }
    positions
}
