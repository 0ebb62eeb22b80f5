//! The generated files of a patch, its *parts*, which the user's file includes where their code belongs.
//!
//! A part need not be a whole statement, so a file is read *unfolded*: with each part's text in place of its
//! `#include`, between two comments. Places still count lines as the saved file does.

use crate::lex::{self, Token, TokenKind, is_line_end};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

/// The parts of `a.c` are in the folder `a.c.bfca` beside it.
pub const FOLDER_ENDING: &str = ".bfca";
const START: &str = "/* start of the part ";
const END: &str = "/* end of the part */";

/// The folder and the name of the part, if this directive includes one.
pub fn included<'a>(directive: &Token<'a>) -> Option<&'a str> {
    let quoted = directive.directive_tokens().nth(1).filter(|_| directive.directive_name() == b"include")?;
    let name = std::str::from_utf8(quoted.text).ok()?.strip_prefix('"')?.strip_suffix('"')?;
    let (folder, file) = name.split_once('/')?;
    (folder.ends_with(FOLDER_ENDING) && !file.contains('/')).then_some(name)
}

/// Whether the saved text includes any.
pub fn has_parts(text: &[u8]) -> bool {
    memchr::memmem::find(text, b".bfca/").is_some() && lex::tokens(text).any(|it| included(&it).is_some())
}

/// The text of the file at `path`, unfolded. The error has the file that could not be read.
pub fn read_unfolded(path: &Path) -> Result<Vec<u8>, (PathBuf, std::io::Error)> {
    let read = |path: PathBuf| std::fs::read(&path).map_err(|error| (path, error));
    let saved = read(path.to_owned())?;
    if !has_parts(&saved) {
        return Ok(saved);
    }
    let mut text = Vec::new();
    let mut done = 0;
    for directive in lex::tokens(&saved) {
        let Some(name) = included(&directive) else { continue };
        let name_end = directive.directive_tokens().nth(1).map_or(0, |it| it.end() as usize);
        let line_end = next_line(&saved, directive.end() as usize);
        text.extend(&saved[done..directive.start as usize]);
        text.extend(format!("{START}\"{name}\" */").bytes());
        for piece in [&saved[name_end..line_end], &read(path.with_file_name(name))?, END.as_bytes()] {
            text.extend(piece);
            if !text.last().copied().is_some_and(is_line_end) {
                text.push(b'\n');
            }
        }
        done = line_end;
    }
    text.extend(&saved[done..]);
    Ok(text)
}

fn next_line(text: &[u8], from: usize) -> usize {
    let Some(at) = text[from..].iter().copied().position(is_line_end) else { return text.len() };
    from + at + if text[from + at..].starts_with(b"\r\n") { 2 } else { 1 }
}

fn name_in_start(comment: &[u8]) -> Option<&[u8]> {
    comment.strip_prefix(START.as_bytes())?.strip_suffix(b" */")
}

/// Whether it is one of the two comments around a part.
pub fn is_marker(token: &Token) -> bool {
    token.is(END) || name_in_start(token.text).is_some()
}

/// The two comments around each part of an unfolded text.
fn markers(text: &[u8]) -> Vec<[Token<'_>; 2]> {
    if memchr::memmem::find(text, START.as_bytes()).is_none() {
        return Vec::new();
    }
    let all = Vec::from_iter(lex::tokens(text).filter(|it| it.kind == TokenKind::Comment && is_marker(it)));
    let pairs = all.windows(2).filter(|pair| !pair[0].is(END) && pair[1].is(END));
    pairs.map(|pair| [pair[0], pair[1]]).collect()
}

/// The lines of each part of an unfolded text, from that of its `#include` on.
pub(crate) fn lines(text: &[u8], line_of: impl Fn(u32) -> u32) -> Vec<RangeInclusive<u32>> {
    markers(text).iter().map(|[start, end]| line_of(start.start)..=line_of(end.start)).collect()
}

/// An unfolded text as it is saved.
pub fn folded(text: &[u8]) -> Vec<u8> {
    let mut saved = Vec::new();
    let mut done = 0;
    for [start, end] in markers(text) {
        saved.extend(&text[done.min(start.start as usize)..start.start as usize]);
        saved.extend([b"#include ", name_in_start(start.text).unwrap_or_default()].concat());
        saved.extend(&text[start.end() as usize..next_line(text, start.end() as usize)]);
        done = next_line(text, end.end() as usize);
    }
    saved.extend(&text[done..]);
    saved
}
