//! Breaks new lines that are longer than people write them. It only turns spaces into line ends.

use super::lines::{self, Line};
use ctree::lex::{Token, TokenKind, is_line_end};

pub const COLUMNS: usize = 110;
/// So that deep code is not squeezed against the margin.
const LEAST_ROOM: usize = 50;

/// With a tab as four columns.
pub fn width(text: &[u8]) -> usize {
    text.trim_ascii_end().iter().map(|byte| if *byte == b'\t' { 4 } else { 1 }).sum()
}

/// A space at which a line may break, and how bad that is.
struct Break {
    at: usize,
    cost: (i32, u8),
}

pub fn wrapped(line: &Line) -> Vec<u8> {
    if width(line.text) <= COLUMNS {
        return line.text.to_vec();
    }
    let deeper: &[u8] = if line.indentation().contains(&b'\t') { b"\t\t" } else { b"        " };
    let style = match (&line.tokens[..], line.directive_name()) {
        ([only], _) if only.kind == TokenKind::Comment && only.text.starts_with(b"/*") => {
            Style { breaks: in_comment(line), before: Vec::new(), after: b"   " }
        }
        ([only], b"if" | b"elif" | b"define") => Style {
            breaks: in_code(line, only.directive_tokens().skip(1).collect()),
            before: b" \\".to_vec(),
            after: deeper,
        },
        _ if line.tokens.iter().any(|it| it.kind == TokenKind::Directive) => return line.text.to_vec(),
        _ => Style { breaks: in_code(line, line.tokens.clone()), before: Vec::new(), after: deeper },
    };
    let style = Style { before: [&style.before, line.end()].concat(), ..style };
    let mut text = Vec::new();
    let mut start = 0;
    for row in line.text.split_inclusive(|byte| is_line_end(*byte)) {
        text.extend(style.wrap(row, start));
        start += row.len();
    }
    text
}

struct Style<'a> {
    breaks: Vec<Break>,
    /// What ends a broken row, and what the next one gets beyond the first one's indentation.
    before: Vec<u8>,
    after: &'a [u8],
}

impl Style<'_> {
    /// `start` is where the row starts in its line.
    fn wrap(&self, row: &[u8], start: usize) -> Vec<u8> {
        if width(row) <= COLUMNS {
            return row.to_vec();
        }
        let mut done = row.len() - row.trim_ascii_start().len();
        let mut text = row[..done].to_vec();
        let continued = [&text, self.after].concat();
        let room = COLUMNS.saturating_sub(width(&[&continued[..], b"xx"].concat())).max(LEAST_ROOM);
        while width(&row[done..]) > room {
            let own = self.breaks.iter().filter_map(|it| Some((it.at.checked_sub(start + done)?, it.cost)));
            let mut own = own.filter(|(length, _)| done + length < row.len());
            let fitting = own.clone().filter(|(length, _)| (room / 3..=room).contains(length));
            let best = fitting.min_by_key(|(length, cost)| (*cost, std::cmp::Reverse(*length)));
            let Some((length, _)) = best.or_else(|| own.find(|it| it.0 > room)) else { break };
            text.extend([row[done..done + length].trim_ascii_end(), &self.before, &continued].concat());
            done += length + 1;
        }
        text.extend(&row[done..]);
        text
    }
}

fn in_comment(line: &Line) -> Vec<Break> {
    let words = line.indentation().len() + lines::CLAIM.len()..line.text.trim_ascii_end().len() - " */".len();
    words.filter(|at| line.text[*at] == b' ').map(|at| Break { at, cost: (0, 0) }).collect()
}

/// The best are outside brackets, and after the operators that bind least.
fn in_code(line: &Line, tokens: Vec<Token>) -> Vec<Break> {
    let mut breaks = Vec::new();
    let mut depth = 0;
    for pair in tokens.windows(2) {
        depth += pair[0].nesting();
        let at = pair[1].start as usize - line.start - 1;
        let rank = match pair[0].text {
            b";" | b"{" => 0,
            b"||" | b"," => 1,
            b"&&" | b"?" | b":" => 2,
            _ if pair[0].kind == TokenKind::Punctuator && pair[0].nesting() == 0 => 3,
            _ => 4,
        };
        if line.text[at] == b' ' {
            breaks.push(Break { at, cost: (depth + if rank > 2 { 2 } else { 0 }, rank) });
        }
    }
    breaks
}
