//! The facts, for people.

mod explain;
mod html;
mod json;
mod overview;
mod recursions;
pub mod sarif;
mod stages;
mod text;

pub use explain::{explain, explain_recursion};
pub use html::{Outcome, html};
pub use json::json;
pub use overview::{Kind, bound};
pub use sarif::sarif;
pub use text::text;

use ctree::facts::{Cause, Obstacle};
use ctree::{LoopSite, Place, Program, SourceFile};
use overview::Overview;

/// Stands before the places of [`ctree::Program::unread`].
const UNREAD: &str = "Not all of the program could be read, so loops may be missing:";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Sarif,
    Html,
}

impl Format {
    pub fn name(self) -> &'static str {
        ["text", "json", "sarif", "html"][self as usize]
    }
}

/// The numbers of the entries, by their time or else by an estimate of it.
fn hottest_first(overview: &Overview) -> Vec<usize> {
    let heat = |entry: &overview::Entry| match (&entry.profile, &entry.facts.plan) {
        (Some(profile), _) => profile.inclusive_nanoseconds,
        (None, Some(plan)) => plan.work.guess.saturating_mul(plan.work.constant_trips.unwrap_or(64)),
        (None, None) => 0,
    };
    let mut numbers = Vec::from_iter(0..overview.entries.len());
    numbers.sort_by_key(|at| std::cmp::Reverse(heat(&overview.entries[*at])));
    numbers
}

fn file_named<'p>(program: &'p Program, path: &str) -> Option<&'p SourceFile> {
    program
        .units
        .iter()
        .flat_map(|unit| unit.files.iter())
        .map(|(_, file)| file)
        .find(|file| file.path == path)
}

/// The text of a line before a place, and from there on.
fn split_line(program: &Program, place: &Place) -> Option<(String, String)> {
    let line = file_named(program, &place.path)?.line_of_place(place.line)?;
    let (before, rest) = line.split_at((place.column.saturating_sub(1) as usize).min(line.len()));
    Some((stage::decode(before), stage::decode(rest)))
}

/// Text in which each character takes one column, and none acts on a terminal.
fn shown(text: &str) -> String {
    text.replace('\t', "    ").replace(char::is_control, " ")
}

/// What a run with traced accesses saw of a dependence.
fn observed(program: &Program, site: &LoopSite, obstacle: &Obstacle) -> Option<String> {
    let (Cause::Dependence { kind, .. }, [source, sink]) = (&obstacle.cause, &obstacle.witnesses[..]) else {
        return None;
    };
    let profile = site.looped.profile.as_ref()?;
    if profile.trips == 0 || !program.profile.as_ref()?.traced_dependences {
        return None;
    }
    let is_at = |a: &ctree::Place, b: &ctree::Place| (&a.path, a.line) == (&b.path, b.line);
    let on_the_lines = profile
        .dependences
        .iter()
        .filter(|it| it.kind == *kind && is_at(&it.source, &source.place) && is_at(&it.sink, &sink.place));
    let exact: Vec<_> =
        on_the_lines.clone().filter(|it| it.source == source.place && it.sink == sink.place).collect();
    let is_in_macro = [source, sink].iter().any(|it| it.text.is_empty());
    let seen = if exact.is_empty() && is_in_macro { on_the_lines.collect() } else { exact };
    let (Some(nearest), Some(farthest)) =
        (seen.iter().map(|it| it.min_distance).min(), seen.iter().map(|it| it.max_distance).max())
    else {
        return Some(format!("it never occurred in the {} profiled iterations", profile.trips));
    };
    let distance = if nearest == farthest {
        format!("distance {nearest}")
    } else {
        format!("distances {nearest} to {farthest}")
    };
    Some(format!(
        "it occurred in {} of {} profiled iterations, at {distance}",
        seen.iter().map(|it| it.iterations).max()?,
        profile.trips
    ))
}
