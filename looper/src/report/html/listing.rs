//! The source, with a card beside each loop, and an arrow for each dependence.

use super::{Outcome, chip, percent};
use crate::report::overview::{Entry, Kind, Overview};
use crate::report::{observed, shown, split_line};
use ctree::Program;
use ctree::facts::{Cause, Obstacle, Witness};
use indexmap::IndexMap;
use maud::{Markup, html};
use std::ops::Range;

/// More lines than this between two loops are folded away.
const LONGEST_GAP: u32 = 12;
const CONTEXT: u32 = 3;
const SHOWN_OBSTACLES: usize = 2;
/// A column and a row of quoted text, in the units of the drawing that lies over it.
const CELL: (usize, usize) = (8, 18);

type Numbered<'a> = (usize, &'a Entry<'a>);

pub fn sources(overview: &Overview, outcome: &Outcome) -> Markup {
    let mut by_file = IndexMap::<String, Vec<Numbered>>::new();
    for (at, entry) in overview.entries.iter().enumerate() {
        by_file.entry(entry.site.place().path).or_default().push((at, entry));
    }
    html! {
        h2 { "Source" }
        @for (path, loops) in by_file {
            details.file open { summary { (shown(&path)) } (file(overview.program, outcome, &path, loops)) }
        }
    }
}

fn file(program: &Program, outcome: &Outcome, path: &str, loops: Vec<Numbered>) -> Markup {
    // A scheme is not in the document, which has only the C that it stands for.
    let text = crate::report::file_named(program, path);
    let lines =
        Vec::from_iter((1..).map_while(|number| Some(shown(&stage::decode(text?.line_of_place(number)?)))));
    let nests = nests(loops);
    let ends = || [1].into_iter().chain(nests.iter().map(|(range, _)| range.end));
    html! {
        @for (done, (range, members)) in ends().zip(&nests) {
            (gap(&lines, done..range.start))
            div.nest {
                (code(&lines, range.clone(), members))
                div.cards { @for (at, entry) in members { (card(program, outcome, *at, entry)) } }
            }
        }
        (gap(&lines, ends().last().unwrap_or(1)..lines.len() as u32 + 1))
    }
}

/// The lines of each outermost loop, with the loops on those lines.
fn nests(mut loops: Vec<Numbered>) -> Vec<(Range<u32>, Vec<Numbered>)> {
    loops.sort_by_key(|(_, entry)| entry.site.place());
    let mut nests = Vec::<(Range<u32>, Vec<Numbered>)>::new();
    for (at, entry) in loops {
        let own = entry.site.place().line..entry.site.last_line() + 1;
        match nests.last_mut().filter(|(range, _)| own.start < range.end) {
            Some((range, members)) => {
                range.end = range.end.max(own.end);
                members.push((at, entry));
            }
            None => nests.push((own, vec![(at, entry)])),
        }
    }
    nests
}

/// Each line on which one of the loops starts has the colour of its verdict.
fn code(lines: &[String], range: Range<u32>, loops: &[Numbered]) -> Markup {
    let class = |number| {
        let starting = loops.iter().find(|(_, entry)| entry.site.place().line == number);
        starting.map_or("plain", |(_, entry)| Kind::of(entry.facts).key())
    };
    html! {
        pre.code {
            @for number in range {
                @if let Some(line) = lines.get((number as usize).wrapping_sub(1)) {
                    span.line.(class(number)) data-line=(number) { (line) "\n" }
                }
            }
        }
    }
}

/// The lines between two nests.
fn gap(lines: &[String], range: Range<u32>) -> Markup {
    if range.len() as u32 <= LONGEST_GAP {
        return code(lines, range, &[]);
    }
    html! {
        (code(lines, range.start..range.start + CONTEXT, &[]))
        details.gap {
            summary { (range.len() as u32 - 2 * CONTEXT) " lines without loops" }
            (code(lines, range.start + CONTEXT..range.end - CONTEXT, &[]))
        }
        (code(lines, range.end - CONTEXT..range.end, &[]))
    }
}

fn card(program: &Program, outcome: &Outcome, at: usize, entry: &Entry) -> Markup {
    let obstacles = Vec::from_iter(entry.facts.obstacles.iter().map(|it| obstacle(program, entry, it)));
    let (first, rest) = obstacles.split_at(obstacles.len().min(SHOWN_OBSTACLES));
    html! {
        div.card id={ "loop-" (at) } {
            p {
                b { "Line " (entry.site.place().line) } " " (chip(entry))
                @if let Some(it) = &entry.profile {
                    " " (percent(it.inclusive_percent / 100.0)) " of the run"
                }
            }
            @let is_said_below = outcome.done_to(entry) == Some(&entry.facts.reason);
            @if !is_said_below && (entry.facts.verdict.is_independent() || obstacles.is_empty()) {
                p { (sentence(&entry.facts.reason)) }
            }
            @if let Some(done) = outcome.done_to(entry) { p.done { b { "Rewritten: " } (prose(done)) "." } }
            @if let Some(why) = &entry.facts.left_alone { p { "It is left alone: " (prose(&why.reason)) "." } }
            @for line in entry.facts.staging.iter().flat_map(|it| crate::report::stages::describe(it)) {
                p { (sentence(&line)) }
            }
            @for it in first { (it) }
            @if !rest.is_empty() { details { summary { (rest.len()) " more" } @for it in rest { (it) } } }
        }
    }
}

/// With what stands between backquotes as code.
fn prose(text: &str) -> Markup {
    html! {
        @for (number, part) in shown(text).split('`').enumerate() {
            @if number % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

fn sentence(text: &str) -> Markup {
    let (first, rest) = text.split_at(text.chars().next().map_or(0, char::len_utf8));
    prose(&format!("{}{rest}.", first.to_uppercase()))
}

fn obstacle(program: &Program, entry: &Entry, it: &Obstacle) -> Markup {
    html! {
        div.obstacle {
            p {
                @if it.guarded { "Checked at run time: " (prose(&it.to_string())) "." }
                @else { (sentence(&it.to_string())) }
            }
            @if let (Cause::Dependence { .. }, [earlier, later]) = (&it.cause, &it.witnesses[..]) {
                (dependence(program, earlier, later).unwrap_or_default())
            }
            @if let Some(seen) = observed(program, &entry.site, it) { p { (sentence(&seen)) } }
            @if !it.advice.is_empty() { p.quiet { "To free the loop: " (prose(&it.advice)) "." } }
        }
    }
}

/// An access in its line, without the indentation.
struct Quote {
    before: String,
    access: String,
    after: String,
}

impl Quote {
    fn of(program: &Program, witness: &Witness) -> Option<Quote> {
        const LONGEST_LEAD: usize = 40;
        let (before, rest) = split_line(program, &witness.place)?;
        // Inside a macro, the call's name stands for it.
        let word = rest.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(rest.len());
        let is_written_out = !witness.text.is_empty() && rest.starts_with(&witness.text);
        let (access, after) = rest.split_at(if is_written_out { witness.text.len() } else { word });
        let mut before = shown(before.trim_start());
        if let Some((cut, _)) = before.char_indices().nth_back(LONGEST_LEAD) {
            before.replace_range(..cut, "...");
        }
        Some(Quote {
            before: format!("{:>5}  {before}", witness.place.line),
            access: shown(access),
            after: shown(after),
        })
    }

    fn middle(&self) -> usize {
        CELL.0 * self.before.chars().count() + CELL.0 * self.access.chars().count() / 2
    }
}

/// The two lines with two empty rows between them, over which the arrow is drawn.
fn dependence(program: &Program, earlier: &Witness, later: &Witness) -> Option<Markup> {
    let quotes = [Quote::of(program, earlier)?, Quote::of(program, later)?];
    let [from, to] = quotes.each_ref().map(Quote::middle);
    let top = CELL.1;
    let bottom = 3 * CELL.1;
    let neck = bottom - 6;
    let columns = from.max(to) / CELL.0 + 2;
    Some(html! {
        div.dependence {
            @for (quote, when) in quotes.iter().zip(["in one iteration", "in a later one"]) {
                div.quote { (quote.before) mark title=(when) { (quote.access) } (quote.after) }
            }
            svg style={ "width:" (columns) "ch" } viewBox={ "0 0 " (columns * CELL.0) " " (4 * CELL.1) }
                preserveAspectRatio="none" role="img" aria-label="from one iteration to a later one" {
                path.arrow d=(format!("M{from} {top} C{from} {neck} {to} {top} {to} {neck}")) {}
                path.head d=(format!("M{to} {bottom} l-4 -8 h8 z")) {}
            }
        }
    })
}
