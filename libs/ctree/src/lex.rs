//! Splits C text into tokens, comments and directives. It expands nothing and accepts any bytes.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// An identifier, keyword or number.
    Word,
    /// A string or character constant.
    Quoted,
    Punctuator,
    Comment,
    /// A whole preprocessor line, with its spliced lines and comments but not its line end.
    Directive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub start: u32,
    pub text: &'a [u8],
}

impl<'a> Token<'a> {
    pub fn end(&self) -> u32 {
        self.start + self.text.len() as u32
    }

    pub fn is(&self, text: &str) -> bool {
        self.text == text.as_bytes()
    }

    pub fn is_code(&self) -> bool {
        !matches!(self.kind, TokenKind::Comment | TokenKind::Directive)
    }

    /// The tokens of a directive after its `#`, without comments. Any other token has none.
    pub fn directive_tokens(&self) -> impl Iterator<Item = Token<'a>> + use<'a> {
        let at = match self.kind {
            TokenKind::Directive => 1 + usize::from(self.text[0] == b'%'),
            _ => self.text.len(),
        };
        Lexer { text: self.text, at, base: self.start, at_line_start: false }.filter(Token::is_code)
    }

    /// `if` for `#if`, and so on. Empty for any other token.
    #[inline]
    pub fn directive_name(&self) -> &'a [u8] {
        if self.kind != TokenKind::Directive {
            return b"";
        }
        self.directive_tokens().next().map_or(b"", |name| name.text)
    }

    /// By how much it changes the depth of brackets.
    pub fn nesting(&self) -> i32 {
        match self.text {
            b"(" | b"[" | b"{" => 1,
            b")" | b"]" | b"}" => -1,
            _ => 0,
        }
    }
}

pub const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

pub fn tokens(text: &[u8]) -> Lexer<'_> {
    let at = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
    Lexer { text, at, base: 0, at_line_start: true }
}

/// The tokens of a part of `text` that starts and ends between tokens.
pub fn tokens_in(text: &[u8], range: Range<u32>) -> Lexer<'_> {
    Lexer { text: &text[..range.end as usize], at: range.start as usize, base: 0, at_line_start: true }
}

/// The tokens on one line, with one space wherever anything stood between two.
pub fn join<'a>(tokens: impl IntoIterator<Item = Token<'a>>) -> Vec<u8> {
    let mut line = Vec::new();
    let mut end = None;
    for token in tokens {
        if end.is_some_and(|end| end != token.start) {
            line.push(b' ');
        }
        let mut at = 0;
        while at < token.text.len() {
            match splice_length(&token.text[at..]) {
                0 => line.push(token.text[at]),
                length => at += length - 1,
            }
            at += 1;
        }
        end = Some(token.end());
    }
    line
}

pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

pub fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// The length of the backslash and line end that `text` starts with, or 0.
fn splice_length(text: &[u8]) -> usize {
    let Some(rest) = text.strip_prefix(b"\\") else { return 0 };
    let blanks = rest.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    match rest[blanks..] {
        [b'\r', b'\n', ..] => blanks + 3,
        [b'\r' | b'\n', ..] => blanks + 2,
        _ => 0,
    }
}

const LONG_PUNCTUATORS: [&str; 23] = [
    "...", "<<=", ">>=", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+=", "-=", "*=",
    "/=", "%=", "&=", "|=", "^=", "##",
];

#[derive(Clone, Debug)]
pub struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
    base: u32,
    at_line_start: bool,
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        self.skip_blanks();
        let start = self.at;
        let kind = match self.rest() {
            [] => return None,
            [b'#', ..] | [b'%', b':', ..] if self.at_line_start => self.directive(),
            _ => self.token(),
        };
        self.at_line_start &= kind == TokenKind::Comment;
        Some(Token { kind, start: self.base + start as u32, text: &self.text[start..self.at] })
    }
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    /// The next byte after any splices. It does not move.
    #[inline]
    fn peek(&self) -> Option<(usize, u8)> {
        let mut at = self.at;
        let next = *self.text.get(at)?;
        if next != b'\\' {
            return Some((at, next));
        }
        while let length @ 1.. = splice_length(self.text.get(at..)?) {
            at += length;
        }
        self.text.get(at).map(|&byte| (at, byte))
    }

    fn take_if(&mut self, wanted: impl Fn(u8) -> bool) -> Option<u8> {
        let (at, byte) = self.peek().filter(|&(_, byte)| wanted(byte))?;
        self.at = at + 1;
        Some(byte)
    }

    /// As in `1'000`.
    fn take_digit_separator(&mut self) -> bool {
        let is_one = matches!(self.rest(), [b'\'', next, ..] if next.is_ascii_hexdigit());
        self.at += usize::from(is_one);
        is_one
    }

    fn skip_blanks(&mut self) {
        while let Some(byte) = self.take_if(|byte| byte.is_ascii_whitespace() || matches!(byte, 0 | 0x0B)) {
            self.at_line_start |= is_line_end(byte);
        }
        self.at = self.peek().map_or(self.text.len(), |(at, _)| at);
    }

    fn directive(&mut self) -> TokenKind {
        let mut end = self.at;
        while let Some((at, byte)) = self.peek().filter(|&(_, byte)| !is_line_end(byte)) {
            self.at = at;
            self.token();
            if !byte.is_ascii_whitespace() {
                end = self.at;
            }
        }
        self.at = end;
        TokenKind::Directive
    }

    fn token(&mut self) -> TokenKind {
        let rest = self.rest();
        self.at += 1;
        match rest[0] {
            b'/' if self.take_if(|byte| byte == b'*').is_some() => {
                while self.at < self.text.len() {
                    self.at =
                        memchr::memchr(b'*', self.rest()).map_or(self.text.len(), |at| self.at + at + 1);
                    if self.take_if(|byte| byte == b'/').is_some() {
                        break;
                    }
                }
                TokenKind::Comment
            }
            b'/' if self.take_if(|byte| byte == b'/').is_some() => {
                while self.take_if(|byte| !is_line_end(byte)).is_some() {}
                TokenKind::Comment
            }
            quote @ (b'"' | b'\'') => {
                // Text that `#if` leaves out may hold a lone apostrophe, so a line's end closes it too.
                while let Some(byte) = self.take_if(|byte| !is_line_end(byte)).filter(|&byte| byte != quote) {
                    if byte == b'\\' {
                        self.take_if(|byte| !is_line_end(byte));
                    }
                }
                TokenKind::Quoted
            }
            first if is_word_byte(first) => {
                // The letters of a hexadecimal fraction follow a point.
                let is_number = first.is_ascii_digit() || self.text[..self.at - 1].ends_with(b".");
                while self.take_if(is_word_byte).is_some() || is_number && self.take_digit_separator() {}
                TokenKind::Word
            }
            b'(' | b')' | b',' | b';' | b'[' | b']' | b'{' | b'}' => TokenKind::Punctuator,
            _ => {
                let long = LONG_PUNCTUATORS
                    .iter()
                    .map(|it| it.as_bytes())
                    .find(|it| it[0] == rest[0] && rest.starts_with(it));
                self.at += long.map_or(0, |long| long.len() - 1);
                TokenKind::Punctuator
            }
        }
    }
}

/// Whether the text is a list in braces of literal numbers, or of such lists.
pub fn is_table(text: &[u8]) -> bool {
    let is_part = |token: Token| match token.kind {
        TokenKind::Word => matches!(token.text[0], b'0'..=b'9' | b'.'),
        TokenKind::Quoted => token.text[0] == b'\'',
        TokenKind::Punctuator => matches!(token.text, b"{" | b"}" | b"," | b"-" | b"+"),
        TokenKind::Comment => true,
        TokenKind::Directive => false,
    };
    text.starts_with(b"{") && tokens(text).all(is_part)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str) -> Vec<&str> {
        tokens(text.as_bytes()).map(|token| &text[token.start as usize..token.end() as usize]).collect()
    }

    #[test]
    fn a_directive_runs_through_splices_and_comments() {
        assert_eq!(
            split("a\r\n # if x \\\r\n /* y\n */ z \r\nb # c"),
            ["a", "# if x \\\r\n /* y\n */ z", "b", "#", "c"]
        );
    }

    #[test]
    fn quotes_hide_comments_and_comments_hide_quotes() {
        assert_eq!(
            split("\"/*\\\"\"->'\"' // it's\\\n x\ny"),
            ["\"/*\\\"\"", "->", "'\"'", "// it's\\\n x", "y"]
        );
    }

    #[test]
    fn a_digit_separator_opens_no_character_constant() {
        assert_eq!(split("1'000; 0x1.a'b; u8'a';"), ["1'000", ";", "0x1", ".", "a'b", ";", "u8", "'a'", ";"]);
    }

    #[test]
    fn joining_drops_splices() {
        assert_eq!(join(tokens(b"lo\\\nng  +\n\"a\\\nb\"")), b"long + \"ab\"");
    }
}
