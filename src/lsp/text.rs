//! A file as lines. Editors differ in what they keep of line ends and byte order marks, so those do not count.

use lsp_types::{Position, Range};
use similar::{Algorithm, DiffOp};
use std::time::{Duration, Instant};

/// After this, the rest of two texts counts as changed.
const TIME_TO_COMPARE: Duration = Duration::from_millis(200);

pub struct Text {
    /// The last is what follows the last line end.
    pub lines: Vec<String>,
    pub line_end: &'static str,
}

/// Which lines of one text another has too.
pub struct Moves(Vec<DiffOp>);

impl Text {
    pub fn new(text: &str) -> Text {
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Text { lines: text.split(['\n', '\r']).map(str::to_owned).collect(), line_end }
    }

    pub fn decode(bytes: &[u8]) -> Text {
        Text::new(&stage::decode(bytes))
    }

    /// Some editors end the last line if the file does not.
    pub fn is_same(&self, other: &Text) -> bool {
        self.without_last_end() == other.without_last_end()
    }

    fn without_last_end(&self) -> &[String] {
        self.lines.strip_suffix(&[String::new()]).unwrap_or(&self.lines)
    }

    /// Lines count from 0 here, and columns count UTF-16 code units.
    pub fn end_of(&self, line: u32) -> Position {
        Position::new(line, self.lines.get(line as usize).map_or(0, |it| width(it)))
    }

    pub fn rest_of(&self, line: u32, column: u32) -> Range {
        Range::new(Position::new(line, column), self.end_of(line))
    }

    pub fn differences(&self, new: &Text) -> Vec<DiffOp> {
        let deadline = Instant::now() + TIME_TO_COMPARE;
        similar::capture_diff_slices_deadline(Algorithm::Myers, &self.lines, &new.lines, Some(deadline))
    }

    pub fn moves_to(&self, new: &Text) -> Moves {
        Moves(self.differences(new))
    }
}

impl Moves {
    /// Where the first of these lines is now, if none of them has changed.
    pub fn line_of(&self, first: u32, last: u32) -> Option<u32> {
        let [first, last] = [first as usize, last as usize];
        self.0.iter().find_map(|operation| match *operation {
            DiffOp::Equal { old_index, new_index, len } if old_index <= first && last < old_index + len => {
                Some((first - old_index + new_index) as u32)
            }
            _ => None,
        })
    }
}

pub fn width(text: &str) -> u32 {
    text.encode_utf16().count() as u32
}
