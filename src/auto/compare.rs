//! Whether the parallel program did what the original does.
//!
//! Nothing is excused for looking like a timing: both versions saw the same clock. Only what differs
//! between runs of the original itself is left out, and the user is told.

use super::numbers::agree_within;
use regex::bytes::Regex;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use toolchain::Ending;

static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)[\w.+-]+").expect("the pattern is valid"));
const SHOWN_BYTES: usize = 160;

/// What one run did.
#[derive(Clone, Debug, PartialEq)]
pub struct Behaviour {
    pub ending: Ending,
    /// All runs have the same ones in the same order.
    pub streams: Vec<Stream>,
    /// The other files that it made, changed or removed, in the order in which it first touched them.
    pub files: Vec<Stream>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stream {
    pub name: String,
    /// `None` for a file that is not there.
    pub bytes: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Rules<'a> {
    pub ignore: &'a [Regex],
    pub tolerance: Option<f64>,
}

/// Counts of lines, but for the last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Agreement {
    /// Not blank, and compared.
    pub compared: usize,
    /// Equal only within the tolerance.
    pub rounded: usize,
    /// Different between runs of the original, and so compared in part at most.
    pub unstable: usize,
    /// Files that differ, and cannot be judged: not every run of the original has them, or they are binary and
    /// may vary or be rounded.
    pub uncompared_files: usize,
}

/// In words.
pub type Difference = String;

type Line<'a> = (usize, &'a [u8]);

impl Rules<'_> {
    /// `reruns` are further runs of the original.
    pub fn compare(
        &self,
        original: &Behaviour,
        reruns: &[Behaviour],
        parallel: &Behaviour,
    ) -> Result<Agreement, Difference> {
        if !reruns.iter().chain([original]).any(|run| run.ending == parallel.ending) {
            return Err(format!(
                "the original {}, but the parallel program {}",
                original.ending, parallel.ending
            ));
        }
        let mut agreement = Agreement::default();
        for (index, (expected, got)) in original.streams.iter().zip(&parallel.streams).enumerate() {
            let reruns = Vec::from_iter(reruns.iter().map(|rerun| &rerun.streams[index]));
            self.compare_stream(expected, &reruns, got, &mut agreement)?;
        }
        self.compare_files(original, reruns, parallel, &mut agreement)?;
        Ok(agreement)
    }

    fn compare_files(
        &self,
        original: &Behaviour,
        reruns: &[Behaviour],
        parallel: &Behaviour,
        agreement: &mut Agreement,
    ) -> Result<(), Difference> {
        let in_reruns = Vec::from_iter(reruns.iter().map(|rerun| partners(original, rerun).0));
        let (in_parallel, extra) = partners(original, parallel);
        for (index, (expected, got)) in original.files.iter().zip(in_parallel).enumerate() {
            let Some(again) = in_reruns.iter().map(|it| it[index]).collect::<Option<Vec<_>>>() else {
                agreement.uncompared_files += 1;
                continue;
            };
            let has_one_name = again.iter().all(|it| it.name == expected.name);
            let Some(got) = got.filter(|it| it.name == expected.name || !has_one_name) else {
                return Err(format!("only the original {}", expected.deed()));
            };
            let may_differ = self.tolerance.is_some() || again.iter().any(|it| it.bytes != expected.bytes);
            if may_differ && expected.is_binary() && got.is_binary() && got.bytes != expected.bytes {
                agreement.uncompared_files += 1;
            } else {
                self.compare_stream(expected, &again, got, agreement)?;
            }
        }
        if let Some(file) = extra.first()
            && reruns.iter().all(|rerun| rerun.files.len() == original.files.len())
        {
            return Err(format!("only the parallel program {}", file.deed()));
        }
        agreement.uncompared_files += extra.len();
        Ok(())
    }

    fn compare_stream(
        &self,
        expected: &Stream,
        reruns: &[&Stream],
        got: &Stream,
        agreement: &mut Agreement,
    ) -> Result<(), Difference> {
        if expected.bytes.is_some() != got.bytes.is_some() {
            let who = if got.bytes.is_some() { "parallel program" } else { "original" };
            return Err(format!("only the {who} wrote {}", expected.name));
        }
        let reruns = Vec::from_iter(reruns.iter().map(|rerun| self.lines(rerun)));
        self.compare_lines(&self.lines(expected), &reruns, &self.lines(got), agreement)
            .map_err(|difference| format!("{} differs {difference}", expected.name))
    }

    /// Whether a line that is not blank, or a number on a line that differs, is the same in both.
    pub fn shares_a_result(&self, left: &Behaviour, right: &Behaviour) -> bool {
        self.compare(left, std::slice::from_ref(right), left).is_ok_and(|agreement| agreement.compared > 0)
    }

    fn lines<'a>(&self, stream: &'a Stream) -> Vec<Line<'a>> {
        let lines = stream.bytes.as_deref().unwrap_or_default().split_inclusive(|&byte| byte == b'\n');
        let is_ignored =
            |line: &[u8]| self.ignore.iter().any(|pattern| pattern.is_match(without_line_end(line)));
        (1..).zip(lines).filter(|(_, line)| !is_ignored(line)).collect()
    }

    fn compare_lines(
        &self,
        expected: &[Line],
        reruns: &[Vec<Line>],
        got: &[Line],
        agreement: &mut Agreement,
    ) -> Result<(), Difference> {
        let is_aligned = reruns.iter().all(|rerun| rerun.len() == expected.len());
        for (index, &(number, line)) in expected.iter().enumerate() {
            let variants: Vec<&[u8]> = reruns
                .iter()
                .map(|rerun| rerun.get(index).map_or(&[][..], |it| it.1))
                .filter(|it| *it != line)
                .collect();
            if !is_aligned && !variants.is_empty() {
                // From here on, lines cannot be paired.
                agreement.unstable += expected.len() - index;
                return Ok(());
            }
            let other = got.get(index).map(|it| it.1);
            if !other.is_some_and(|other| self.line_agrees(line, &variants, other, agreement)) {
                return Err(show(number, Some(line), other));
            }
        }
        match got.get(expected.len()) {
            Some(&(number, extra)) if is_aligned => return Err(show(number, None, Some(extra))),
            Some(_) => agreement.unstable += 1,
            None => {}
        }
        Ok(())
    }

    fn line_agrees(
        &self,
        expected: &[u8],
        variants: &[&[u8]],
        got: &[u8],
        agreement: &mut Agreement,
    ) -> bool {
        if variants.is_empty() {
            agreement.compared += usize::from(!is_blank(expected));
            agreement.rounded += usize::from(expected != got);
            return self.text_agrees(expected, got);
        }
        agreement.unstable += 1;
        let words = |line| WORD.find_iter(line).map(|word| word.as_bytes()).collect::<Vec<_>>();
        let expected = words(expected);
        let got = words(got);
        let variants: Vec<_> = variants.iter().map(|variant| words(variant)).collect();
        if variants.iter().any(|variant| variant.len() != expected.len()) {
            return true;
        }
        let mut stable =
            (0..expected.len()).filter(|&at| variants.iter().all(|variant| variant[at] == expected[at]));
        agreement.compared +=
            usize::from(stable.clone().any(|at| expected[at].iter().any(u8::is_ascii_digit)));
        got.len() == expected.len() && stable.all(|at| self.text_agrees(expected[at], got[at]))
    }

    fn text_agrees(&self, expected: &[u8], got: &[u8]) -> bool {
        // In binary data, a byte that looks like a space or a digit is neither.
        let is_text =
            |line: &[u8]| !line.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
        expected == got
            || self
                .tolerance
                .is_some_and(|tolerance| is_text(expected) && agree_within(tolerance, expected, got))
    }
}

impl Stream {
    fn is_binary(&self) -> bool {
        self.bytes.as_ref().is_some_and(|bytes| bytes.contains(&0))
    }

    fn deed(&self) -> String {
        format!("{} {}", if self.bytes.is_some() { "wrote" } else { "removed" }, self.name)
    }
}

/// For each file of the original, that of the other run, and then those that are left over. Files whose names only
/// one of the runs has, as with `mkstemp` or a process id, are paired in their order.
fn partners<'a>(original: &Behaviour, other: &'a Behaviour) -> (Vec<Option<&'a Stream>>, Vec<&'a Stream>) {
    let names = BTreeSet::from_iter(original.files.iter().map(|file| &file.name));
    let by_name = BTreeMap::from_iter(other.files.iter().map(|file| (&file.name, file)));
    let mut renamed = other.files.iter().filter(|file| !names.contains(&file.name));
    let partner = |file: &Stream| by_name.get(&file.name).copied().or_else(|| renamed.next());
    (original.files.iter().map(partner).collect(), renamed.collect())
}

fn is_blank(line: &[u8]) -> bool {
    line.trim_ascii().is_empty()
}

fn without_line_end(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

fn show(number: usize, expected: Option<&[u8]>, got: Option<&[u8]>) -> Difference {
    let same =
        expected.unwrap_or_default().iter().zip(got.unwrap_or_default()).take_while(|(a, b)| a == b).count();
    let start = same.saturating_sub(SHOWN_BYTES / 2);
    let excerpt = |line: Option<&[u8]>| match line {
        Some(line) => {
            let text =
                String::from_utf8_lossy(without_line_end(&line[start..line.len().min(start + SHOWN_BYTES)]));
            text.replace(char::is_control, "\u{fffd}")
        }
        None => "(no more lines)".to_owned(),
    };
    format!("at line {number}:\n  original: {}\n  parallel: {}", excerpt(expected), excerpt(got))
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXACT: Rules = Rules { ignore: &[], tolerance: None };

    fn printing(text: &str) -> Behaviour {
        Behaviour {
            ending: Ending::Exited(0),
            streams: vec![Stream { name: "out".into(), bytes: Some(text.into()) }],
            files: Vec::new(),
        }
    }

    fn compare(original: &str, rerun: &str, parallel: &str) -> Result<Agreement, Difference> {
        EXACT.compare(&printing(original), &[printing(rerun)], &printing(parallel))
    }

    #[test]
    fn a_difference_shows_both_lines() {
        let difference = compare("a\n0.5 s\n", "a\n0.5 s\n", "a\n0.3 s\n").unwrap_err();
        assert_eq!(difference, "out differs at line 2:\n  original: 0.5 s\n  parallel: 0.3 s");
        assert!(compare("a\n", "a\n", "a\nb\n").unwrap_err().contains("original: (no more lines)"));
        assert!(compare("a\n", "a\n", "").unwrap_err().contains("parallel: (no more lines)"));
    }

    #[test]
    fn an_unstable_word_does_not_excuse_its_neighbour() {
        let agreement = compare("pid=17,sum=5\n", "pid=18,sum=5\n", "pid=19,sum=5\n");
        assert_eq!(agreement, Ok(Agreement { compared: 1, unstable: 1, ..Agreement::default() }));
        assert!(compare("pid=17,sum=5\n", "pid=18,sum=5\n", "pid=19,sum=6\n").is_err());
    }

    #[test]
    fn output_of_varying_length_is_compared_until_it_varies() {
        assert_eq!(
            compare("a\nb\n", "a\nc\nd\n", "a\n"),
            Ok(Agreement { compared: 1, unstable: 1, ..Agreement::default() })
        );
        assert!(compare("a\nb\n", "a\nc\nd\n", "z\nb\n").is_err());
    }

    fn writing(files: &[(&str, &str)]) -> Behaviour {
        let file = |(name, text): &(&str, &str)| Stream {
            name: name.to_string(),
            bytes: Some(text.bytes().collect()),
        };
        Behaviour { files: files.iter().map(file).collect(), ..printing("") }
    }

    #[test]
    fn a_file_may_have_another_name_only_if_the_originals_name_varies() {
        let [first, second, third] = ["a1", "a2", "a3"].map(|name| writing(&[("log", "x"), (name, "5")]));
        let reruns = [second];
        assert_eq!(EXACT.compare(&first, &reruns, &third).map(|it| it.compared), Ok(2));
        assert_eq!(EXACT.compare(&first, &[], &third).unwrap_err(), "only the original wrote a1");
        assert!(EXACT.compare(&first, &reruns, &writing(&[("log", "x"), ("a3", "6")])).is_err());
        assert!(EXACT.compare(&first, &reruns, &writing(&[("log", "x")])).is_err());
        assert!(
            EXACT.compare(&writing(&[("log", "x")]), &[], &first).unwrap_err().contains("program wrote a1")
        );
    }

    #[test]
    fn binary_data_gets_no_tolerance() {
        let rules = Rules { tolerance: Some(1e-8), ..EXACT };
        assert!(rules.compare(&printing("\0 1"), &[], &printing("\0\t1")).is_err());
    }
}
