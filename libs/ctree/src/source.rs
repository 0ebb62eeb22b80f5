//! The user's text, and how nodes refer to it.

use crate::FileId;
use std::fmt;
use std::ops::Range;

/// The main file of a unit, or one of the project's own headers.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceFile {
    /// Relative to the folder in which the front end ran.
    pub path: String,
    text: Vec<u8>,
    line_starts: Vec<u32>,
    /// Where the file-scope items stand, in order. The text between regions is always copied.
    pub regions: Vec<Region>,
    /// What `#if` left out inside the regions, with the directives around it, in order.
    pub skipped: Vec<Range<u32>>,
    /// Where a macro's value depends on `__LINE__`, in order. `assert` does not count.
    pub line_uses: Vec<u32>,
}

/// The text of one file-scope item, or of several that a macro makes together.
#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    pub range: Range<u32>,
    /// Covers its items as a block's fingerprint covers its statements.
    pub fingerprint: u32,
    /// The text cannot be changed: the compiler reads it several times, or it ends in another file.
    pub is_fixed: bool,
}

impl SourceFile {
    pub fn new(path: String, text: Vec<u8>) -> Self {
        let ends_line =
            |at: usize| text[at] == b'\n' || text[at] == b'\r' && text.get(at + 1) != Some(&b'\n');
        let later_starts = (0..text.len()).filter(|&at| ends_line(at)).map(|at| at as u32 + 1);
        let line_starts = std::iter::once(0).chain(later_starts).collect();
        Self { path, text, line_starts, regions: Vec::new(), skipped: Vec::new(), line_uses: Vec::new() }
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    pub fn slice(&self, range: Range<u32>) -> &[u8] {
        &self.text[range.start as usize..range.end as usize]
    }

    /// The index of the region that holds a byte.
    pub fn region_at(&self, offset: u32) -> Option<usize> {
        let index = self.regions.partition_point(|region| region.range.start <= offset).checked_sub(1)?;
        (offset < self.regions[index].range.end).then_some(index)
    }

    /// Both count from 1, and the column counts bytes.
    pub fn line_and_column(&self, offset: u32) -> (u32, u32) {
        let line = self.line_starts.partition_point(|&start| start <= offset);
        (line as u32, offset - self.line_starts[line - 1] + 1)
    }

    /// The text of a line without its line end.
    pub fn line(&self, number: u32) -> Option<&[u8]> {
        let start = *self.line_starts.get((number as usize).checked_sub(1)?)? as usize;
        let rest = &self.text[start..];
        Some(&rest[..rest.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(rest.len())])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub file: FileId,
    pub offset: u32,
}

/// The bytes `start..end` of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn range(self) -> Range<u32> {
        self.start..self.end
    }

    pub fn contains(self, inner: Span) -> bool {
        self.file == inner.file && self.start <= inner.start && inner.end <= self.end
    }
}

/// Where a node came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Made by a stage.
    New,
    /// Imported, but with no text of its own: it is one part of a macro's expansion, say.
    Inside(Position),
    /// The span is this node's text and nothing else's, a statement's `;` included. The fingerprint
    /// covers the node down to the descendants that have spans; while it matches, the text is current.
    Text { span: Span, fingerprint: u32 },
    /// Made by a stage, to stand where the span stood.
    Replaces(Span),
}

impl Origin {
    pub fn span(self) -> Option<Span> {
        match self {
            Origin::New | Origin::Inside(_) => None,
            Origin::Text { span, .. } | Origin::Replaces(span) => Some(span),
        }
    }

    pub fn position(self) -> Option<Position> {
        match self {
            Origin::Inside(position) => Some(position),
            _ => self.span().map(|span| Position { file: span.file, offset: span.start }),
        }
    }

    /// The origin of a node that takes the place of one with this origin.
    pub fn of_replacement(self) -> Origin {
        self.span().map_or(self, Origin::Replaces)
    }
}

/// A position as people name it. Unlike a [`Position`] it means the same in every unit.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub path: String,
    pub line: u32,
    pub column: u32,
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.path, self.line)
    }
}
