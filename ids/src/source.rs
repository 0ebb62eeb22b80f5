//! The text of schemes, made plain, and messages that quote it.

use anyhow::{Result, anyhow};
use std::path::Path;

/// How much of a long line a message shows on each side of the fault.
const CONTEXT: usize = 70;

/// A place in the text. All are equal, so that trees compare by what they say.
#[derive(Clone, Copy, Debug, Default)]
pub struct At {
    pub file: usize,
    pub offset: usize,
}

impl PartialEq for At {
    fn eq(&self, _: &At) -> bool {
        true
    }
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub at: At,
    pub message: String,
}

pub type Located<T> = Result<T, Fault>;

impl At {
    pub fn fault(self, message: impl Into<String>) -> Fault {
        Fault { at: self, message: message.into() }
    }

    pub fn fail<T>(self, message: impl Into<String>) -> Located<T> {
        Err(self.fault(message))
    }
}

#[derive(Clone, Debug)]
pub struct Source {
    pub path: String,
    pub text: String,
    line_starts: Vec<usize>,
}

impl Source {
    pub fn new(path: &str, text: &str) -> Source {
        let text = plain(text);
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Source { path: path.to_owned(), text, line_starts }
    }

    pub fn read(path: &Path) -> Result<Source> {
        Ok(Source::new(&path.display().to_string(), &stage::read_text(path)?))
    }

    /// Both count from 1.
    pub fn line_and_column(&self, offset: usize) -> (usize, usize) {
        let line = self.line_starts.partition_point(|start| *start <= offset);
        (line, self.text[self.line_starts[line - 1]..offset].chars().count() + 1)
    }

    pub fn quote(&self, fault: &Fault) -> anyhow::Error {
        let (line, column) = self.line_and_column(fault.at.offset);
        let skipped = (column - 1).saturating_sub(CONTEXT);
        let rest = self.text[self.line_starts[line - 1]..].chars().take_while(|it| *it != '\n');
        let shown: String =
            rest.skip(skipped).take(2 * CONTEXT).map(|it| if it == '\t' { ' ' } else { it }).collect();
        anyhow!(
            "{}:{line}:{column}: {}\n    {shown}\n    {:>3$}",
            self.path,
            fault.message,
            "^",
            column - skipped
        )
    }
}

/// Undoes what typesetting does to quotes, dashes, signs and ligatures.
fn plain(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for letter in text.replace("\r\n", "\n").chars() {
        let mut bytes = [0; 4];
        out.push_str(match letter {
            '“' | '”' | '„' | '«' | '»' | '″' => "\"",
            '‘' | '’' | '‚' | '′' => "'",
            '‐'..='―' | '−' => "-",
            '×' | '·' | '⋅' | '∗' => "*",
            '≤' | '\u{f0a3}' => "<=",
            '≥' | '\u{f0b3}' => ">=",
            '≠' | '\u{f0b9}' => "!=",
            '≔' => ":=",
            '…' => "...",
            'ﬀ' => "ff",
            'ﬁ' => "fi",
            'ﬂ' => "fl",
            'ﬃ' => "ffi",
            'ﬄ' => "ffl",
            '\r' => "\n",
            '\u{a0}' => " ",
            '\u{ad}' | '\u{200b}' | '\u{feff}' => "",
            // A PDF's Symbol font has its punctuation here.
            '\u{f028}'..='\u{f03e}' => char::from(letter as u8).encode_utf8(&mut bytes),
            _ => letter.encode_utf8(&mut bytes),
        });
    }
    out
}
