//! Copies the user's text around the parts that changed.

use super::exprs::{Precedence, required_of};
use super::writer::indentation_of;
use super::{Printer, Text, span_of};
use crate::lex::{self, Token, TokenKind, is_line_end};
use crate::{Expr, ExprKind, FileId, Node, SourceFile, Span, Stmt, StmtKind, fingerprint};

/// A nearest descendant with a span, and the node that holds it.
pub struct Part<'a> {
    pub node: Node<'a>,
    pub span: Span,
    parent: Option<Node<'a>>,
}

pub fn parts<'a>(parent: Option<Node<'a>>, children: &[Node<'a>]) -> Vec<Part<'a>> {
    let mut found = Vec::new();
    let mut pending: Vec<_> = children.iter().rev().map(|&child| (child, parent)).collect();
    while let Some((node, parent)) = pending.pop() {
        match node.origin().span() {
            Some(span) => found.push(Part { node, span, parent }),
            None => pending.extend(node.children().into_iter().rev().map(|child| (child, Some(node)))),
        }
    }
    found.sort_by_key(|part| part.span.start);
    found
}

/// The indentation that copied lines had, and the one they get.
#[derive(Default)]
struct Shift {
    from: Vec<u8>,
    to: Vec<u8>,
}

impl<'a> Printer<'a> {
    pub(super) fn may_copy(&self, node: Node) -> bool {
        let wanted = match self.text {
            Text::Keep => true,
            Text::Reprint => is_opaque(node),
            Text::Ignore => false,
        };
        wanted && fingerprint::is_current(self.unit, node)
    }

    /// Copies `span`, printing the descendants that changed. Writes nothing if it returns false.
    pub(super) fn copy_around(&mut self, span: Span, node: Option<Node<'a>>, children: &[Node<'a>]) -> bool {
        let file = &self.unit.files[span.file];
        let mut changed = parts(node, children);
        changed.retain(|part| !fingerprint::is_untouched(self.unit, part.node));
        let is_laid_out = changed.iter().all(|part| span.contains(part.span))
            && changed.windows(2).all(|pair| pair[0].span.end <= pair[1].span.start);
        let is_directive = |token: Token| token.kind == TokenKind::Directive;
        if !is_laid_out || self.out.is_one_line && lex::tokens_in(file.text(), span.range()).any(is_directive)
        {
            return false;
        }
        let line = file.line(file.line_and_column(span.start).0).unwrap_or_default();
        let shift = Shift { from: indentation_of(line).to_vec(), to: self.out.indentation() };
        let mut done = span.start;
        for part in changed {
            self.copy(span_of(span.file, done..part.span.start), &shift);
            self.part(&part);
            done = part.span.end;
        }
        self.copy(span_of(span.file, done..span.end), &shift);
        true
    }

    fn part(&mut self, part: &Part<'a>) {
        match (part.node, part.parent) {
            (Node::Expr(expr), parent) => {
                self.expr(expr, parent.map_or(Precedence::Comma, |parent| required_of(parent, expr)));
            }
            (
                Node::Stmt(stmt),
                Some(Node::Stmt(Stmt { kind: StmtKind::If { then, otherwise: Some(_), .. }, .. })),
            ) if std::ptr::eq(stmt, &**then) => {
                self.stmt_before_else(stmt);
            }
            (Node::Stmt(stmt), _) => self.stmt(stmt),
        }
    }

    pub(super) fn copy_unmoved(&mut self, span: Span) {
        self.copy(span, &Shift::default());
    }

    fn copy(&mut self, span: Span, shift: &Shift) {
        let file = &self.unit.files[span.file];
        if self.out.is_one_line {
            return self.copy_on_one_line(file.slice(span.range()));
        }
        let first_use = file.line_uses.get(file.line_uses.partition_point(|&at| at < span.start));
        let Some(&first_use) = first_use.filter(|&&at| at < span.end) else {
            return self.copy_lines(file.slice(span.range()), shift);
        };
        // `#line` goes before the first token that starts a line, unless `__LINE__` comes sooner.
        let starts_line = |token: &Token| {
            let (_, column) = file.line_and_column(token.start);
            file.slice(token.start + 1 - column..token.start).iter().all(u8::is_ascii_whitespace)
        };
        let mut tokens = lex::tokens_in(file.text(), span.start..first_use);
        let mark = tokens.find(starts_line).map_or(first_use, |token| token.start);
        self.copy_lines(file.slice(span.start..mark), shift);
        let number = self.presumed_line(span.file, mark);
        self.keep_line_number(number);
        self.copy_lines(file.slice(mark..span.end), shift);
        self.out.line_number = self.presumed_line(span.file, span.end);
    }

    /// What `__LINE__` is at an offset, given the file's own `#line` directives.
    fn presumed_line(&mut self, id: FileId, offset: u32) -> u32 {
        let file = &self.unit.files[id];
        let line = file.line_and_column(offset).0;
        let marks = self.line_marks.entry(id).or_insert_with(|| line_marks(file));
        // A `#line` in a part ends with that.
        let part = file.part_around(line);
        let counted = |line| if part.is_some() { line } else { file.saved_line(line) };
        let earlier = &marks[..marks.partition_point(|&(first, _)| first <= line)];
        let last = earlier.iter().rfind(|(first, _)| file.part_around(first - 1) == part);
        last.map_or(counted(line), |&(first, number)| number.saturating_add(counted(line) - counted(first)))
    }

    fn keep_line_number(&mut self, number: u32) {
        if self.out.line_number != number {
            let indentation = self.out.indentation();
            self.out.fresh_line(b"");
            self.out.write(format!("#line {number}"));
            self.out.new_line(&indentation);
            self.out.line_number = number;
        }
    }

    fn copy_on_one_line(&mut self, text: &[u8]) {
        let space = |byte: Option<&u8>| if byte.is_some_and(u8::is_ascii_whitespace) { " " } else { "" };
        let code = lex::join(lex::tokens(text).filter(Token::is_code));
        self.out.write(space(text.first()));
        self.out.write(&code);
        self.out.write(space(if code.is_empty() { None } else { text.last() }));
    }

    fn copy_lines(&mut self, text: &[u8], shift: &Shift) {
        // A raw string may hold line ends, and no backslash tells of them.
        if shift.from == shift.to || text.windows(2).any(|pair| pair == b"R\"") {
            return self.out.write(text);
        }
        let mut lines = text.split_inclusive(|&byte| is_line_end(byte));
        let mut previous = lines.next().unwrap_or_default();
        self.out.write(previous);
        for line in lines {
            let stays = previous.trim_ascii_end().ends_with(b"\\")
                || line.starts_with(b"#")
                || line.trim_ascii().is_empty() && line.last().is_some_and(|&byte| is_line_end(byte));
            match line.strip_prefix(shift.from.as_slice()) {
                Some(rest) if !stays => self.out.append(&[&shift.to, rest].concat()),
                _ => self.out.append(line),
            }
            if line != b"\n" || !previous.ends_with(b"\r") {
                previous = line;
            }
        }
        if previous.last().is_some_and(|&byte| is_line_end(byte)) && shift.from.is_empty() {
            self.out.append(&shift.to);
        }
    }
}

fn is_opaque(node: Node) -> bool {
    matches!(
        node,
        Node::Expr(Expr { kind: ExprKind::Opaque(_), .. })
            | Node::Stmt(Stmt { kind: StmtKind::Opaque(_), .. })
    )
}

/// For each `#line` directive, the line after it and the number it gives that line.
fn line_marks(file: &SourceFile) -> Vec<(u32, u32)> {
    let mark = |token: Token| {
        let number = token.directive_tokens().find(|word| !word.is("line"))?;
        Some((file.line_and_column(token.end()).0 + 1, std::str::from_utf8(number.text).ok()?.parse().ok()?))
    };
    lex::tokens(file.text()).filter_map(mark).collect()
}
