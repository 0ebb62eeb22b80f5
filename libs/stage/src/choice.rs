//! A loop or a recursion as it is named on the command line: `[FILE:]LINE[:COLUMN]`.

use anyhow::{Result, bail};
use ctree::recursion::RecursionSite;
use ctree::{LoopSite, Place};
use std::path::{Component, Path};
use std::str::FromStr;

const NEAREST: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoopChoice {
    file: Option<String>,
    line: u32,
    column: Option<u32>,
}

impl FromStr for LoopChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        fn last_number(text: &str) -> Option<(Option<&str>, u32)> {
            let (rest, last) = text.rsplit_once(':').map_or((None, text), |(rest, last)| (Some(rest), last));
            Some((rest, last.parse().ok()?))
        }
        let (rest, last) = last_number(text).ok_or("expected [FILE:]LINE[:COLUMN]")?;
        let (file, line, column) =
            rest.and_then(last_number).map_or((rest, last, None), |(file, line)| (file, line, Some(last)));
        Ok(LoopChoice { file: file.map(str::to_owned), line, column })
    }
}

impl LoopChoice {
    /// A file may be named by any tail of its path, or by a path that leads to it.
    fn is_in(&self, path: &str) -> bool {
        let Some(file) = &self.file else { return true };
        let tail: std::path::PathBuf =
            Path::new(file).components().filter(|part| *part != Component::CurDir).collect();
        Path::new(path).ends_with(tail)
            || Path::new(file)
                .canonicalize()
                .is_ok_and(|it| Path::new(path).canonicalize().is_ok_and(|other| it == other))
    }

    fn is_at(&self, place: &Place) -> bool {
        place.line == self.line
            && self.column.is_none_or(|column| column == place.column)
            && self.is_in(&place.path)
    }

    /// The recursion that has one of its sibling calls or the head of one of its functions there, unless a loop starts there.
    pub fn find_recursion<'a>(
        &self,
        program: &'a ctree::Program,
        loops: &[LoopSite],
    ) -> Option<RecursionSite<'a>> {
        let has_head = |site: &RecursionSite, function: &ctree::SymbolId| {
            let start = site.unit.place_of_function(*function);
            let body = site.unit.function(*function).map_or(0, |it| site.unit.place_of(it.body.origin).line);
            (start.line..=body).contains(&self.line) && self.is_in(&start.path)
        };
        let is_there = |site: &RecursionSite| {
            let mut calls = site.recursion.groups.iter().flat_map(|it| &it.calls);
            calls.any(|it| self.is_at(&it.place))
                || site.recursion.functions.iter().any(|it| has_head(site, it))
        };
        program
            .recursions()
            .into_iter()
            .find(is_there)
            .filter(|_| !loops.iter().any(|it| self.is_at(&it.place())))
    }

    /// The first loop that starts there.
    pub fn find<'a>(&self, program: &ctree::Program, sites: &[LoopSite<'a>]) -> Result<LoopSite<'a>> {
        let placed = || sites.iter().map(|site| (site.place(), *site));
        let mut found = placed().filter(|(place, _)| self.is_at(place));
        if let Some((place, site)) = found.next() {
            if let Some((other, _)) = found.find(|(other, _)| other.path != place.path) {
                bail!("both {place} and {other} start a loop; name the file too");
            }
            return Ok(site);
        }
        let mut loops = Vec::from_iter(placed().filter(|(place, _)| self.is_in(&place.path)));
        let within = self.file.as_ref().map(|file| format!(" of {file}")).unwrap_or_default();
        let unread =
            program.unread().into_iter().filter(|(place, _)| loops.is_empty() || self.is_in(&place.path));
        if let Some((place, why)) = unread.min_by_key(|(place, _)| place.line.abs_diff(self.line)) {
            bail!("no loop is known on line {}{within}; {place}: {why}", self.line);
        }
        if loops.is_empty() {
            bail!(
                "no loop starts on line {}{within}: {} has no loops",
                self.line,
                if self.file.is_some() { "the program has no such file, or it" } else { "the program" }
            );
        }
        loops.sort_by_key(|(place, _)| place.line.abs_diff(self.line));
        let nearest: Vec<String> =
            loops
                .iter()
                .take(NEAREST)
                .map(|(place, _)| {
                    if self.column.is_some() {
                        format!("{place}:{}", place.column)
                    } else {
                        place.to_string()
                    }
                })
                .collect();
        let column = self.column.map(|column| format!(", column {column}")).unwrap_or_default();
        bail!(
            "no loop starts on line {}{column}{within}; the nearest are at {}",
            self.line,
            nearest.join(", ")
        )
    }
}
