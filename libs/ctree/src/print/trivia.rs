//! Keeps the comments and directives of a node that is printed from the tree.
//!
//! They come out in their order, each before the first child that stood after it. What `#if` left
//! out is one piece with the directives around it, so printed code never lands in a dead branch.

use super::copy::parts;
use super::{Printer, Text};
use crate::lex::{self, Token, TokenKind, is_line_end};
use crate::{FileId, Node, Origin, SourceFile, Span, Stmt, StmtKind};
use std::collections::VecDeque;
use std::ops::Range;

#[derive(Default)]
pub struct Trivia<'a> {
    file: Option<FileId>,
    pending: VecDeque<Token<'a>>,
}

impl<'a> Printer<'a> {
    /// Runs `print` for the code that takes the place of `span`.
    pub(super) fn with_trivia(
        &mut self,
        span: Span,
        node: Option<Node<'a>>,
        children: &[Node<'a>],
        print: impl FnOnce(&mut Printer<'a>),
    ) {
        if self.text == Text::Ignore || self.out.is_one_line {
            return print(self);
        }
        let mut pending = VecDeque::new();
        let mut done = span.start;
        for part in parts(node, children).iter().filter(|part| span.contains(part.span)) {
            collect(&self.unit.files[span.file], done..part.span.start.max(done), &mut pending);
            done = done.max(part.span.end);
        }
        collect(&self.unit.files[span.file], done..span.end, &mut pending);
        pending.retain(|token| !is_in_tree(token, span.file, node, children));
        let outer = std::mem::replace(&mut self.trivia, Trivia { file: Some(span.file), pending });
        print(self);
        self.flush_trivia(u32::MAX);
        self.trivia = outer;
    }

    pub(super) fn trivia_before(&mut self, origin: Origin) {
        if let Some(position) = origin.position().filter(|it| Some(it.file) == self.trivia.file) {
            self.flush_trivia(position.offset);
        }
    }

    /// Prints a comment that ends the line on which the last statement ended.
    pub(super) fn trailing_comment(&mut self, last: Origin) {
        let Some(span) = last.span().filter(|span| Some(span.file) == self.trivia.file) else { return };
        let is_trailing = |token: &Token| {
            token.kind == TokenKind::Comment
                && span.end <= token.start
                && self.unit.files[span.file]
                    .slice(span.end..token.start)
                    .iter()
                    .all(|byte| b" \t".contains(byte))
        };
        if let Some(token) = self.trivia.pending.front().copied().filter(is_trailing) {
            self.flush_trivia(token.end());
        }
    }

    /// Whether a blank line stood before what comes next, which is trivia or the node itself.
    pub(super) fn follows_blank_line(&self, origin: Origin, previous: Origin) -> bool {
        let position = origin
            .position()
            .filter(|it| Some(it.file) == self.trivia.file && Some(*it) != previous.position());
        let Some(position) = position else { return false };
        let start =
            self.trivia.pending.front().map_or(position.offset, |token| token.start.min(position.offset));
        let file = &self.unit.files[position.file];
        let (line, column) = file.line_and_column(start);
        let is_blank = |text: &[u8]| text.trim_ascii().is_empty();
        is_blank(file.slice(start + 1 - column..start)) && file.line(line - 1).is_some_and(is_blank)
    }

    pub(super) fn flush_trivia(&mut self, before: u32) {
        let Some(file) = self.trivia.file.map(|file| &self.unit.files[file]) else { return };
        while let Some(token) = self.trivia.pending.front().copied().filter(|token| token.start < before) {
            self.trivia.pending.pop_front();
            let indentation = self.out.indentation();
            if token.kind == TokenKind::Directive {
                self.out.fresh_line(b"");
            } else if !self.out.is_at_line_start() && !self.out.line().ends_with(b" ") {
                self.out.write(" ");
            }
            self.out.write(token.text);
            let after = file.text()[token.end() as usize..].iter().find(|byte| !b" \t".contains(byte));
            if token.kind == TokenKind::Directive || after.is_none_or(|&byte| is_line_end(byte)) {
                self.out.close_line(&indentation);
            } else {
                self.out.write(" ");
            }
        }
    }
}

fn collect<'a>(file: &'a SourceFile, gap: Range<u32>, found: &mut VecDeque<Token<'a>>) {
    let mut done = gap.start;
    for token in lex::tokens_in(file.text(), gap.clone()).filter(|token| !token.is_code()) {
        if token.start < done {
            continue;
        }
        let skipped = file.skipped.binary_search_by_key(&token.start, |range| range.start);
        done = skipped.map_or(token.end(), |index| file.skipped[index].end.min(gap.end));
        found.push_back(Token { text: file.slice(token.start..done), ..token });
    }
}

/// Whether the tree stands for this comment or directive, which would otherwise come out twice.
fn is_in_tree(token: &Token, file: FileId, node: Option<Node>, children: &[Node]) -> bool {
    let is_elsewhere = |inner: Node| inner.origin().position().is_some_and(|position| position.file != file);
    match (token.directive_name(), node) {
        (b"include", Some(Node::Stmt(Stmt { kind: StmtKind::Declaration(it), .. })))
            if !it.tags.is_empty() =>
        {
            true
        }
        (b"include", _) => children.iter().any(|child| child.any(&mut |inner| is_elsewhere(inner))),
        (b"pragma", Some(Node::Expr(_) | Node::Stmt(Stmt { kind: StmtKind::Declaration(_), .. }))) => false,
        (b"pragma", _) => true,
        // A claim inside a node may also take the place of that node's own.
        _ => {
            let is_claim = |it: &Node| matches!(it, Node::Stmt(it) if it.as_claim().is_some());
            token.text.starts_with(b"/* bfca:")
                && (node.as_ref().is_some_and(is_claim) || matches!(children, [only] if is_claim(only)))
        }
    }
}
