//! Takes out a patch that needs no record: comments and directives that can be told by their look.

use super::fold::TAG;
use super::lines::{CLAIM, Line, lines};
use ctree::lex::{self, BYTE_ORDER_MARK, TokenKind};
use ctree::parts;
use rewrite::openmp::dormant::ASLEEP;

pub struct Stripped {
    pub text: Vec<u8>,
    /// The first line that is left and looks like new code, with its number.
    pub leftover: Option<(usize, String)>,
}

pub fn strip(patched: &[u8]) -> Stripped {
    let body = patched.strip_prefix(BYTE_ORDER_MARK).unwrap_or(patched);
    let mut text = patched[..patched.len() - body.len()].to_vec();
    let mut leftover = None;
    let all = lines(body);
    let mut rest = &all[..];
    while let [line, after @ ..] = rest {
        rest = after;
        if let Some(count) = directives_of_site(line, after) {
            text.extend(after[..count].iter().filter(|it| it.is_comment()).flat_map(|it| it.text));
            rest = &after[count..];
        } else if let Some(directive) = woken(line) {
            text.extend(directive);
        } else if let [directive, end, later @ ..] = after
            && line.directive_name() == b"if"
            && has_our_comment(line)
            && end.directive_name() == b"endif"
        {
            text.extend(directive.text);
            rest = later;
        } else if line.conditions() != 0 || !has_our_comment(line) {
            text.extend(line.text);
            leftover = leftover.or(looks_generated(line).then_some(line));
        }
    }
    let located =
        |line: &Line| (super::lines::count(&body[..line.start]) + 1, stage::decode(line.text.trim_ascii()));
    Stripped { text, leftover: leftover.map(located) }
}

/// If the line is the comment of a site with nothing but directives: how many lines those take, with the `#if`s around them.
fn directives_of_site(line: &Line, after: &[Line]) -> Option<usize> {
    line.claim().filter(|note| is_of_pragma(note))?;
    let directives = after.iter().enumerate().filter(|(_, it)| !it.is_comment());
    // One with a comment in it has been edited.
    let name = |line: &Line<'_>| {
        let words = Vec::from_iter(line.directive().into_iter().flat_map(|it| it.directive_tokens()).take(3));
        let is_plain =
            line.tokens.len() == 1 && lex::tokens(&line.tokens[0].text[1..]).all(|it| it.is_code());
        match words.iter().map(|it| it.text).collect::<Vec<_>>()[..] {
            [b"if", ..] if is_plain => "if",
            [b"pragma", b"omp", b"parallel"] if is_plain => "parallel",
            [b"endif"] if is_plain => "endif",
            _ => "",
        }
    };
    let count = match Vec::from_iter(directives.take(3).map(|(at, it)| (at, name(it))))[..] {
        [(at, "parallel"), ..] | [(_, "if"), (_, "parallel"), (at, "endif")] => at + 1,
        _ => return None,
    };
    let next = after[count..].iter().find_map(|it| it.tokens.iter().find(|it| it.is_code()))?;
    let includes_part = after[count..].iter().take_while(|it| !it.has_code()).any(looks_generated);
    (!next.is("{") && !next.is("if") && !includes_part).then_some(count)
}

/// Users write such comments too, to keep BFCA from their own parallel loops.
fn is_of_pragma(note: &[u8]) -> bool {
    note.starts_with(b"iterations are independent")
        || note.starts_with(b"each loop's iterations are independent")
}

/// The user's directive, if the line is the comment that keeps it asleep.
fn woken(line: &Line) -> Option<Vec<u8>> {
    let [comment] = &line.tokens[..] else { return None };
    let directive = comment.text.strip_prefix(ASLEEP.as_bytes())?.strip_suffix(b" */")?;
    Some([line.indentation(), directive, line.end()].concat())
}

fn has_our_comment(line: &Line) -> bool {
    let Some(directive) = line.directive() else { return false };
    let last = lex::tokens(&directive.text[1..]).last().filter(|it| it.kind == TokenKind::Comment);
    let is_on_openmp =
        |text: &[u8]| text.starts_with(CLAIM) && stage::decode(text).contains("the build that was analysed");
    last.is_some_and(|it| is_on_openmp(it.text) || it.text == TAG.trim_ascii())
}

pub fn looks_generated(line: &Line) -> bool {
    let words = line.tokens.iter().flat_map(|it| it.directive_tokens().chain([*it]));
    let mut words = words.filter(|it| it.kind == TokenKind::Word);
    words.any(|it| it.text.starts_with(b"bfca_") || it.is("atlas_begin") || it.is("atlas_leave"))
        || line.directive().and_then(parts::included).is_some()
        || is_of_site(line)
}

/// Whether it has the comment of a site that BFCA wrote, perhaps among others.
pub fn is_of_site(line: &Line) -> bool {
    let is_sealed = |note: &[u8]| ctree::Seal::in_note(&stage::decode(note)).is_some();
    let mut notes = line.tokens.iter().filter_map(|it| it.text.strip_prefix(CLAIM)?.strip_suffix(b"*/"));
    notes.any(|note| is_of_pragma(note) || is_sealed(note.trim_ascii()))
}
