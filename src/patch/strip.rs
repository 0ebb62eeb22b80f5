//! Takes out the changes that can be told by their look, wherever edits have moved them.

use super::fold::TAG;
use super::lines::{CLAIM, Line, lines};
use ctree::lex::{self, BYTE_ORDER_MARK, TokenKind};
use ctree::parts;
use rewrite::openmp::dormant::ASLEEP;

pub struct Stripped {
    pub text: Vec<u8>,
    /// The line of the first new code that is left, as far as its look tells.
    pub leftover: Option<usize>,
}

pub fn strip(patched: &[u8]) -> Stripped {
    let body = patched.strip_prefix(BYTE_ORDER_MARK).unwrap_or(patched);
    let mut text = patched[..patched.len() - body.len()].to_vec();
    let mut leftover = None;
    let all = lines(body);
    let mut rest = &all[..];
    while let [line, after @ ..] = rest {
        rest = after;
        if line.claim().is_some() {
            rest = &after[directives_of_site(after)..];
            let is_block = |next: &&Line| next.tokens.first().is_some_and(|it| it.is("{") || it.is("if"));
            leftover = leftover.or(rest.first().filter(is_block).map(|it| it.start));
        } else if let Some(directive) = woken(line) {
            text.extend(directive);
        } else if let [directive, end, later @ ..] = after
            && line.directive_name() == b"if"
            && has_our_comment(line)
            && end.directive_name() == b"endif"
        {
            text.extend(directive.text);
            rest = later;
        } else if !is_ours(line) {
            text.extend(line.text);
            leftover = leftover.or(names_helper(line).then_some(line.start));
        }
    }
    Stripped { text, leftover: leftover.map(|at| super::lines::count(&body[..at]) + 1) }
}

/// How many of the lines after a site's comment are its directives, with the `#if`s around just those.
fn directives_of_site(after: &[Line]) -> usize {
    let mut depth = 0;
    let mut count = 0;
    for (at, line) in after.iter().enumerate() {
        let is_openmp = line.directive_name() == b"pragma"
            && line.directive().and_then(|it| it.directive_tokens().nth(1)).is_some_and(|it| it.is("omp"));
        let is_branch = line.directive_name() == b"else" && depth > 0;
        depth += line.conditions();
        if depth < 0 || !is_openmp && !is_branch && line.conditions() == 0 {
            break;
        }
        if depth == 0 {
            count = at + 1;
        }
    }
    count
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
    last.is_some_and(|it| it.text.starts_with(CLAIM) || it.text == TAG.trim_ascii())
}

fn is_ours(line: &Line) -> bool {
    line.directive().and_then(parts::included).is_some() || line.conditions() == 0 && has_our_comment(line)
}

fn names_helper(line: &Line) -> bool {
    let words = line.tokens.iter().flat_map(|it| it.directive_tokens().chain([*it]));
    words
        .filter(|it| it.kind == TokenKind::Word)
        .any(|it| it.text.starts_with(b"bfca_") || it.is("atlas_begin"))
}
