//! Filled templates. What a hole needs is read from the tokens on either side of it.

use super::exprs::{Precedence, of_operator};
use super::{Printer, stmts};
use crate::lex::{self, Token, TokenKind};
use crate::{BinaryOp, Expr, Piece, Template};

const SPACES_PER_LEVEL: usize = 4;

impl<'a> Printer<'a> {
    pub(super) fn template(&mut self, template: &'a Template) {
        self.flush_trivia(u32::MAX);
        let text_at = |index: usize| match template.pieces.get(index) {
            Some(Piece::Text(text)) => text.as_str(),
            _ => "",
        };
        if text_at(0).starts_with('#') {
            self.out.start_line();
        }
        let indentation = self.out.indentation();
        for (index, piece) in template.pieces.iter().enumerate() {
            let before = text_at(index.wrapping_sub(1));
            let after = text_at(index + 1);
            match piece {
                Piece::Text(text) => self.template_text(text, &indentation),
                Piece::Expr(expr) => self.hole(expr, required_after(before).max(required_before(after))),
                Piece::Stmt(stmt) if code(after).next().is_some_and(|it| it.is("else")) => {
                    self.stmt_before_else(stmt)
                }
                Piece::Stmt(stmt) => self.stmt(stmt),
            }
        }
        if self.out.is_in_directive() && template.pieces.iter().any(starts_directive) {
            self.out.end_directive();
        }
    }

    fn template_text(&mut self, text: &str, indentation: &[u8]) {
        let mut lines = text.split('\n');
        self.out.write(lines.next().unwrap_or_default());
        for line in lines {
            if self.out.is_in_directive() && !self.out.line().ends_with(b"\\") {
                self.out.end_directive();
            }
            let code = line.trim_start_matches(' ');
            let spaces = line.len() - code.len();
            self.out.new_line(&self.out.deeper(indentation, spaces / SPACES_PER_LEVEL));
            self.out.write(&line[spaces - spaces % SPACES_PER_LEVEL..]);
        }
    }

    fn hole(&mut self, expr: &'a Expr, required: Precedence) {
        if self.out.is_in_directive() {
            let text = self.on_one_line(|printer| printer.expr(expr, required));
            return self.out.write(text);
        }
        self.expr(expr, required);
    }
}

fn starts_directive(piece: &Piece) -> bool {
    matches!(piece, Piece::Text(text) if text.lines().any(|line| line.trim_start().starts_with('#')))
}

/// The tokens of template text, those inside its directives included.
fn code(text: &str) -> impl Iterator<Item = Token<'_>> {
    lex::tokens(text.as_bytes())
        .flat_map(|token| Some(token).filter(Token::is_code).into_iter().chain(token.directive_tokens()))
}

fn binary_operator(token: &Token) -> Option<BinaryOp> {
    std::str::from_utf8(token.text).ok()?.parse().ok()
}

fn is_assignment(token: &Token) -> bool {
    token.kind == TokenKind::Punctuator && token.text.ends_with(b"=") && binary_operator(token).is_none()
}

/// What a hole needs, given the text before it.
fn required_after(text: &str) -> Precedence {
    let Some(last) = code(text).last() else {
        return if text.is_empty() { Precedence::Postfix } else { Precedence::Assignment };
    };
    match (last.text, binary_operator(&last)) {
        (b"(" | b"[" | b"{" | b"}" | b"," | b";" | b"?" | b"return" | b"else" | b"do", _) => {
            Precedence::Assignment
        }
        (b":" | b"case", _) => Precedence::Conditional,
        // A binary operator has a space after it, and a unary one has none.
        (_, Some(op)) if text.ends_with(char::is_whitespace) => of_operator(op).1,
        _ if is_assignment(&last) => Precedence::Assignment,
        (b")", _) if text.ends_with(char::is_whitespace) && text[last.end() as usize..].contains('\n') => {
            Precedence::Assignment
        }
        (b")" | b"!" | b"~", _) | (_, Some(_)) => Precedence::Cast,
        _ => Precedence::Unary,
    }
}

/// What a hole needs, given the text after it.
fn required_before(text: &str) -> Precedence {
    let Some(first) = code(text).next() else {
        return if text.is_empty() { Precedence::Postfix } else { Precedence::Assignment };
    };
    match (first.text, binary_operator(&first)) {
        (b")" | b"]" | b"}" | b"," | b";" | b":", _) => Precedence::Assignment,
        (b"?", _) => Precedence::Or,
        (_, Some(op)) => of_operator(op).0,
        _ if is_assignment(&first) => Precedence::Unary,
        _ => Precedence::Postfix,
    }
}

/// Whether the template may end in an `if` that has no `else`.
pub fn takes_else(template: &Template) -> bool {
    let texts = template.pieces.iter().filter_map(|piece| match piece {
        Piece::Text(text) => Some(text.as_str()),
        Piece::Expr(_) | Piece::Stmt(_) => None,
    });
    let joined = texts.collect::<Vec<_>>().join(" ");
    unmatched_ifs(&joined)
        || matches!(template.pieces.last(), Some(Piece::Stmt(last)) if stmts::takes_else(last))
}

/// Whether the text has more `if`s than `else`s outside its brackets and directives.
pub fn unmatched_ifs(text: &str) -> bool {
    let mut depth = 0;
    let mut open = 0;
    for token in lex::tokens(text.as_bytes()) {
        depth += token.nesting();
        if depth == 0 {
            open += i32::from(token.is("if")) - i32::from(token.is("else"));
        }
    }
    open > 0
}
