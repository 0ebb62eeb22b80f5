//! The two numbers at the end of a claim's comment, by which `bfca check` tells that a copy of the user's code
//! may be out of date. Their method is part of what patched sources store.

use crate::fingerprint;
use crate::lex::{self, Token, TokenKind};
use std::fmt;

const MASK: u32 = 0xff_ffff;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seal {
    /// Of the claimed code.
    pub code: u32,
    /// Of the callees, macros and types that it was made from.
    pub context: u32,
}

impl Seal {
    pub fn new(code: &[u8], context: u32) -> Seal {
        Seal { code: of_tokens(code) & MASK, context: context & MASK }
    }

    /// The one that a note ends with.
    pub fn in_note(note: &str) -> Option<Seal> {
        let (code, context) = note.strip_suffix(']')?.rsplit_once('[')?.1.split_once('.')?;
        Some(Seal {
            code: u32::from_str_radix(code, 16).ok()?,
            context: u32::from_str_radix(context, 16).ok()?,
        })
    }
}

impl fmt::Display for Seal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "[{:06x}.{:06x}]", self.code, self.context)
    }
}

/// A fingerprint that layout, comments and `#line` do not change.
pub fn of_tokens(text: &[u8]) -> u32 {
    let counts = |token: &Token| token.kind != TokenKind::Comment && token.directive_name() != b"line";
    let mut words = Vec::new();
    for token in lex::tokens(text).filter(counts) {
        if token.is_code() {
            words.push(token.text);
        }
        words.extend(token.directive_tokens().map(|inner| inner.text));
    }
    fingerprint::of_bytes(&words.join(&b' '))
}
