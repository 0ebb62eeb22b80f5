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

/// Puts some statements of a block into a block of their own, which is returned. `None`, with nothing
/// changed, if they have no [`covering`].
pub fn group<'a>(unit: &Unit, block: &'a mut Stmt, range: Range<usize>) -> Option<&'a mut Stmt> {
    let (was_current, first) = (fingerprint::is_current(unit, Node::Stmt(block)), range.start);
    let StmtKind::Block(stmts) = &mut block.kind else { return None };
    let origin = Origin::Replaces(covering(unit, stmts.get(range.clone())?)?);
    let group = Stmt { kind: StmtKind::Block(stmts.drain(range).collect()), origin };
    stmts.insert(first, group);
    // The block's own text is as it was: one statement now stands where several did.
    if let (Origin::Text { span, .. }, true) = (block.origin, was_current) {
        block.origin = Origin::Text { span, fingerprint: fingerprint::of_node(unit, Node::Stmt(block)) };
    }
    let StmtKind::Block(stmts) = &mut block.kind else { return None };
    stmts.get_mut(first)
}
