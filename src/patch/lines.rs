//! Cuts C into the lines between which an `#include` could stand: those that no comment, splice or parenthesis
//! continues.

use ctree::lex::{self, Token, TokenKind, is_line_end};

pub const CLAIM: &[u8] = b"/* bfca: ";

#[derive(Clone, Debug)]
pub struct Line<'a> {
    /// With its indentation and its end.
    pub text: &'a [u8],
    /// Their offsets count from the start of the file, as `start` does.
    pub tokens: Vec<Token<'a>>,
    pub start: usize,
}

pub fn lines(text: &[u8]) -> Vec<Line<'_>> {
    let mut all = Vec::new();
    let mut tokens = Vec::new();
    let mut start = 0;
    let mut gap = 0;
    let mut depth = Parentheses::default();
    for token in lex::tokens(text).map(Some).chain([None]) {
        let gap_end = token.map_or(text.len(), |it| it.start as usize);
        for at in (gap..gap_end).filter(|at| depth.open <= 0 && ends_line(text, *at)) {
            all.push(Line { text: &text[start..=at], tokens: std::mem::take(&mut tokens), start });
            start = at + 1;
        }
        let Some(token) = token else { break };
        depth.pass(&token);
        tokens.push(token);
        gap = token.end() as usize;
    }
    if start < text.len() {
        all.push(Line { text: &text[start..], tokens, start });
    }
    all
}

/// Whether this is the last byte of a line's end, with no backslash before it.
fn ends_line(text: &[u8], at: usize) -> bool {
    if !is_line_end(text[at]) || text[at..].starts_with(b"\r\n") {
        return false;
    }
    let before = if text[at] == b'\n' { text[..at].strip_suffix(b"\r") } else { None }.unwrap_or(&text[..at]);
    before.iter().rfind(|byte| !matches!(byte, b' ' | b'\t')) != Some(&b'\\')
}

/// How many line ends the text has.
pub fn count(text: &[u8]) -> usize {
    (0..text.len()).filter(|at| is_line_end(text[*at]) && !text[*at..].starts_with(b"\r\n")).count()
}

#[derive(Default)]
struct Parentheses {
    open: i32,
    /// How many were open at each `#if` around here. Its branches may each open the same one.
    at_conditions: Vec<i32>,
}

impl Parentheses {
    fn pass(&mut self, token: &Token) {
        match token.directive_name() {
            [b'i', b'f', ..] => self.at_conditions.push(self.open),
            [b'e', b'l', ..] => self.open = self.at_conditions.last().copied().unwrap_or(self.open),
            b"endif" => drop(self.at_conditions.pop()),
            _ => self.open = (self.open + i32::from(token.is("(")) - i32::from(token.is(")"))).max(0),
        }
    }
}

impl<'a> Line<'a> {
    /// What two lines have in common if they differ only in their layout.
    pub fn key(&self) -> Vec<u8> {
        let mut key = Vec::new();
        for token in &self.tokens {
            match token.kind {
                TokenKind::Comment => key.extend(token.text.iter().filter(|it| !it.is_ascii_whitespace())),
                TokenKind::Directive if token.directive_name() == b"pragma" => {
                    key.extend(b"#".iter().chain(&lex::join(token.directive_tokens())))
                }
                _ => key.extend(token.text),
            }
            key.push(b' ');
        }
        key
    }

    pub fn indentation(&self) -> &'a [u8] {
        &self.text[..self.text.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count()]
    }

    /// Empty for a last line that has none.
    pub fn end(&self) -> &'a [u8] {
        &self.text[self.text.iter().rposition(|byte| !is_line_end(*byte)).map_or(0, |at| at + 1)..]
    }

    pub fn has_code(&self) -> bool {
        self.tokens.iter().any(Token::is_code)
    }

    /// Or blank.
    pub fn is_comment(&self) -> bool {
        self.tokens.iter().all(|it| it.kind == TokenKind::Comment)
    }

    /// The directive that it is.
    pub fn directive(&self) -> Option<&Token<'a>> {
        self.tokens.iter().find(|it| it.kind != TokenKind::Comment).filter(|it| !it.is_code())
    }

    /// `if` for `#if`, and so on. Empty if it is no directive.
    pub fn directive_name(&self) -> &'a [u8] {
        self.directive().map_or(b"", Token::directive_name)
    }

    /// What the comment of a rewritten site says, if it is one.
    pub fn claim(&self) -> Option<&'a [u8]> {
        let [comment] = &self.tokens[..] else { return None };
        let note = comment.text.strip_prefix(CLAIM)?.strip_suffix(b"*/")?.trim_ascii();
        (!note.starts_with(b"skip")).then_some(note)
    }

    /// By how much it changes the depth of `#if`s.
    pub fn conditions(&self) -> i32 {
        let change = |token: &Token| match token.directive_name() {
            [b'i', b'f', ..] => 1,
            b"endif" => -1,
            _ => 0,
        };
        self.tokens.iter().map(change).sum()
    }

    /// By how much it changes the depth of braces.
    pub fn braces(&self) -> i32 {
        self.tokens.iter().map(|it| i32::from(it.is("{")) - i32::from(it.is("}"))).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_runs_through_comments_splices_and_parentheses() {
        let pieces = [
            "a /* \n */ b\r\n",
            "\n",
            "f(1,\n2); \\\r\nc\r",
            "#define x \\\n y\n",
            "#if a\n",
            "g(\n#else\n",
            "h(\n#endif\n);\n",
            "z",
        ];
        let text = pieces.concat();
        let cut = Vec::from_iter(lines(text.as_bytes()).into_iter().map(|it| it.text));
        assert_eq!(cut, pieces.map(str::as_bytes));
    }
}
