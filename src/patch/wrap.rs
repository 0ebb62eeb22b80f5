//! Breaks new lines that are longer than people write them. It only turns spaces into line ends.

use super::lines::{self, Line};
use ctree::lex::{Token, TokenKind};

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
    if width(line.text) <= COLUMNS || lines::count(line.text) != 1 {
        return line.text.to_vec();
    }
    let indentation = line.indentation();
    let deeper: &[u8] = if indentation.contains(&b'\t') { b"\t\t" } else { b"        " };
    let (breaks, before, after): (_, &[u8], &[u8]) = match (&line.tokens[..], line.directive_name()) {
        ([only], _) if only.kind == TokenKind::Comment && only.text.starts_with(b"/*") => {
            (in_comment(line), b"", b"   ")
        }
        ([only], b"if" | b"elif") => (in_code(line, only.directive_tokens().collect()), b" \\", deeper),
        (_, b"") => (in_code(line, line.tokens.clone()), b"", deeper),
        _ => return line.text.to_vec(),
    };
    let continued = [indentation, after].concat();
    let margin = width(&[&continued[..], b"x"].concat());
    let room = COLUMNS.saturating_sub(margin + before.len()).max(LEAST_ROOM);
    let mut text = indentation.to_vec();
    let mut done = indentation.len();
    while width(&line.text[done..]) > room {
        let later = || breaks.iter().filter(|it| it.at > done);
        let fitting = later().filter(|it| (room / 3..=room).contains(&(it.at - done)));
        let best = fitting.min_by_key(|it| (it.cost, std::cmp::Reverse(it.at)));
        let Some(chosen) = best.or_else(|| later().find(|it| it.at - done > room)) else { break };
        text.extend([line.text[done..chosen.at].trim_ascii_end(), before, line.end(), &continued].concat());
        done = chosen.at + 1;
    }
    text.extend(&line.text[done..]);
    text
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
