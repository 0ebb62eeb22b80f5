//! The output, in a file's own indentation and line ends.

use crate::SourceFile;
use crate::lex::{self, TokenKind, is_line_end, is_word_byte};

/// Directives longer than this are wrapped.
const COLUMNS: usize = 100;

pub struct Writer {
    bytes: Vec<u8>,
    line_start: usize,
    /// What `__LINE__` is on the current line.
    pub line_number: u32,
    line_end: &'static [u8],
    /// One level of indentation.
    level: Vec<u8>,
    /// The indentation of the next line, when nothing more may stand on this one.
    closed: Option<Vec<u8>>,
    pub is_one_line: bool,
}

impl Default for Writer {
    fn default() -> Writer {
        let level = b"    ".to_vec();
        Writer {
            bytes: Vec::new(),
            line_start: 0,
            line_number: 1,
            line_end: b"\n",
            level,
            closed: None,
            is_one_line: false,
        }
    }
}

impl Writer {
    pub fn one_line() -> Writer {
        Writer { is_one_line: true, ..Writer::default() }
    }

    pub fn like(file: &SourceFile) -> Writer {
        let text = file.text();
        let count = |wanted: u8| text.iter().filter(|&&byte| byte == wanted).count();
        let line_end: &[u8] = match (count(b'\r'), count(b'\n')) {
            (1.., 0) => b"\r",
            (returns, feeds) if 2 * returns > feeds => b"\r\n",
            _ => b"\n",
        };
        let plain = Writer::default();
        Writer { line_end, level: usual_level(file).unwrap_or_else(|| plain.level.clone()), ..plain }
    }

    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }

    /// Writes text, after a space if it would otherwise join the token before it.
    pub fn write(&mut self, text: impl AsRef<[u8]>) {
        let text = text.as_ref();
        let Some(&first) = text.first() else { return };
        if let Some(indentation) = self.closed.take() {
            if !text.get(indentation_of(text).len()).is_some_and(|&byte| is_line_end(byte)) {
                self.new_line(&indentation);
                return self.append(text.trim_ascii_start());
            }
        } else if self.line().last().is_some_and(|&last| would_join(last, first)) {
            self.bytes.push(b' ');
        }
        self.append(text);
    }

    /// Writes bytes that continue what was written last.
    pub fn append(&mut self, text: &[u8]) {
        for &byte in text {
            let completes_line_end = byte == b'\n' && self.bytes.last() == Some(&b'\r');
            self.bytes.push(byte);
            if is_line_end(byte) {
                self.line_number = self.line_number.saturating_add(u32::from(!completes_line_end));
                self.line_start = self.bytes.len();
            }
        }
        if self.bytes == lex::BYTE_ORDER_MARK {
            self.line_start = self.bytes.len();
        }
    }

    pub fn line(&self) -> &[u8] {
        &self.bytes[self.line_start..]
    }

    pub fn is_at_line_start(&self) -> bool {
        self.closed.is_some() || self.line().iter().all(u8::is_ascii_whitespace)
    }

    pub fn indentation(&self) -> Vec<u8> {
        self.closed.clone().unwrap_or_else(|| indentation_of(self.line()).to_vec())
    }

    pub fn deeper(&self, indentation: &[u8], levels: usize) -> Vec<u8> {
        [indentation, &self.level.repeat(levels)].concat()
    }

    pub fn new_line(&mut self, indentation: &[u8]) {
        self.closed = None;
        self.bytes.truncate(self.line_start + self.line().trim_ascii_end().len());
        if self.is_one_line {
            return self.append(b" ");
        }
        self.append(self.line_end);
        self.append(indentation);
    }

    /// Like `new_line`, but uses the current line if that is still blank.
    pub fn fresh_line(&mut self, indentation: &[u8]) {
        if self.closed.is_none() && self.is_at_line_start() {
            self.bytes.truncate(self.line_start);
            return self.append(indentation);
        }
        self.new_line(indentation);
    }

    /// Makes sure that a statement or directive written next is the first thing on its line.
    pub fn start_line(&mut self) {
        let indentation = self.indentation();
        if self.closed.is_some() {
            self.new_line(&indentation);
        } else if !self.is_at_line_start() {
            let follows_sibling = matches!(self.line().trim_ascii_end().last(), Some(b';' | b'}' | b'/'));
            self.new_line(&self.deeper(&indentation, usize::from(!follows_sibling)));
        }
    }

    /// Whatever is written next goes on a new line.
    pub fn close_line(&mut self, indentation: &[u8]) {
        self.closed = Some(indentation.to_vec());
    }

    pub fn is_in_directive(&self) -> bool {
        self.closed.is_none() && self.line().trim_ascii_start().starts_with(b"#")
    }

    /// Ends the directive on the current line. A long `#pragma` is continued with backslashes.
    pub fn end_directive(&mut self) {
        let indentation = self.indentation();
        if self.line().len() > COLUMNS && self.line()[indentation.len()..].starts_with(b"#pragma") {
            let line = self.bytes.split_off(self.line_start + indentation.len());
            let continued = self.deeper(&indentation, 2);
            let room = COLUMNS.saturating_sub(continued.len() + 2);
            for (number, part) in wrapping_parts(&line, room).into_iter().enumerate() {
                if number > 0 && self.line().len() + part.len() + 3 > COLUMNS {
                    self.append(b" \\");
                    self.new_line(&continued);
                } else if number > 0 {
                    self.append(b" ");
                }
                self.append(part);
            }
        }
        self.close_line(&indentation);
    }
}

/// The clauses of a directive. One that is longer than `room` is split after its commas and `&&`s.
fn wrapping_parts(directive: &[u8], room: usize) -> Vec<&[u8]> {
    let clauses = split_at_spaces(directive, |depth, _, next| depth == 0 && next.kind == TokenKind::Word);
    let after_operator = |_, last: &lex::Token, _: &lex::Token| matches!(last.text, b"," | b"&&" | b"||");
    let split = |clause: &'_ [u8]| clause.len() > room;
    clauses
        .into_iter()
        .flat_map(|it| if split(it) { split_at_spaces(it, after_operator) } else { vec![it] })
        .collect()
}

fn split_at_spaces(text: &[u8], splits: impl Fn(i32, &lex::Token, &lex::Token) -> bool) -> Vec<&[u8]> {
    let tokens: Vec<_> = lex::tokens_in(text, u32::from(text.starts_with(b"#"))..text.len() as u32).collect();
    let mut parts = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    for pair in tokens.windows(2) {
        depth += pair[0].nesting();
        if pair[0].end() < pair[1].start && splits(depth, &pair[0], &pair[1]) {
            parts.push(&text[start..pair[0].end() as usize]);
            start = pair[1].start as usize;
        }
    }
    parts.push(&text[start..]);
    parts
}

fn would_join(last: u8, first: u8) -> bool {
    is_word_byte(last) && is_word_byte(first)
        || matches!(&[last, first], b"++" | b"--" | b"&&" | b"/*" | b"//")
}

pub fn indentation_of(line: &[u8]) -> &[u8] {
    &line[..line.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count()]
}

/// What the lines after an opening brace most often add to its indentation.
fn usual_level(file: &SourceFile) -> Option<Vec<u8>> {
    let mut votes = std::collections::BTreeMap::<&[u8], usize>::new();
    let mut opened: Option<&[u8]> = None;
    for line in (1..).map_while(|number| file.line(number)) {
        if matches!(line.trim_ascii().first(), None | Some(b'#')) {
            continue;
        }
        let indentation = indentation_of(line);
        if let Some(added @ [_, ..]) = opened.and_then(|outer| indentation.strip_prefix(outer)) {
            *votes.entry(added).or_default() += 1;
        }
        opened = line.trim_ascii_end().ends_with(b"{").then_some(indentation);
    }
    votes.into_iter().max_by_key(|&(_, count)| count).map(|(level, _)| level.to_vec())
}
