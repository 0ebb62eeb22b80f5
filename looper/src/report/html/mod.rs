//! The report as one page, with no script and nothing to load.
//!
//! All markup comes from maud's templates, which escape whatever is put into them.

mod functions;
mod listing;

use super::overview::{Entry, Frame, Kind, Overview, bound};
use ctree::{LoopId, Program};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use std::collections::BTreeMap;

const HOTTEST: usize = 15;
const MOST_NAMED: usize = 3;
const MORE_THREADS: [usize; 3] = [4, 16, 64];

/// What was made of the program after it was analysed.
#[derive(Default)]
pub struct Outcome {
    /// The loops and recursions that were rewritten, each with what was done.
    pub chosen: BTreeMap<LoopId, String>,
    pub patch: Option<String>,
    pub speedup: Option<f64>,
    pub threads: usize,
}

impl Outcome {
    fn done_to(&self, entry: &Entry) -> Option<&String> {
        entry.ids.iter().find_map(|id| self.chosen.get(id))
    }
}

pub fn html(program: &Program, outcome: &Outcome) -> String {
    let overview = Overview::of(program);
    let mut named = program.mains();
    if named.is_empty() {
        named.extend(&program.units);
    }
    let name = Vec::from_iter(named.iter().take(MOST_NAMED).map(|unit| unit.path())).join(", ")
        + if named.len() > MOST_NAMED { ", ..." } else { "" };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy"
                    content="default-src 'none'; style-src 'unsafe-inline'";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Loops of " (name) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { "Loops of " (name) }
                p.quiet { (facts_line(&overview)) }
                (unread(program))
                (time(&overview, outcome))
                (hottest(&overview, outcome))
                (functions::table(program, outcome))
                (listing::sources(&overview, outcome))
                @if let Some(patch) = &outcome.patch { (changes(patch)) }
            }
        }
    };
    page.into_string() + "\n"
}

fn unread(program: &Program) -> Markup {
    let places = program.unread();
    html! {
        @if !places.is_empty() {
            p { (super::UNREAD) }
            ul { @for (place, why) in &places { li { (place) ": " (why) } } }
        }
    }
}

fn facts_line(overview: &Overview) -> String {
    let count = |count: usize, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let run = match &overview.program.profile {
        Some(run) => format!("The profiled run took {:.3} s.", run.nanoseconds as f64 / 1e9),
        None => "The program was not run, so there are no times.".to_owned(),
    };
    format!(
        "{} in {}. {run}",
        count(overview.entries.len(), "loop"),
        count(overview.program.units.len(), "C file")
    )
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

fn width(share: f64) -> String {
    format!("width:{:.3}%", 100.0 * share)
}

fn time(overview: &Overview, outcome: &Outcome) -> Markup {
    let Some(shares) = overview.shares() else { return html! {} };
    html! {
        h2 { "Where the time goes" }
        div.shares {
            @for (kind, share) in &shares { div.(kind.key()) style=(width(*share)) title=(kind.words()) {} }
        }
        p.legend {
            @for (kind, share) in &shares { span { i.(kind.key()) {} (percent(*share)) " " (kind.words()) } }
        }
        h2 { "Speed-up" }
        (speedups(overview, outcome))
        h2 { "Flame chart" }
        p.quiet {
            "Each loop is as wide as its time, and stands below the loop that it runs in, across calls too."
        }
        div #flame { span.label.outside { "the whole run" } (frames(overview, &overview.frames, 1.0)) }
    }
}

fn speedups(overview: &Overview, outcome: &Outcome) -> Markup {
    let counts = Vec::from_iter(
        [outcome.threads].into_iter().chain(MORE_THREADS.into_iter().filter(|it| *it > outcome.threads)),
    );
    let within = |kinds: &[Kind]| overview.share_within(|it| kinds.contains(&Kind::of(it.facts)));
    let in_loops = overview.share_within(|it| outcome.done_to(it).is_some());
    let in_tasks = functions::share_with_tasks(overview.program, outcome);
    let rewritten = (!outcome.chosen.is_empty()).then_some((in_loops + in_tasks).min(1.0));
    let has_stages = overview.share_within(|it| it.facts.staging.is_some()) > 0.0;
    let is_exact = |it: &Entry| it.facts.staging.is_some() || Kind::of(it.facts) <= Kind::Guarded;
    let rows = [
        (
            if in_tasks > 0.0 { "The rewritten loops and recursions" } else { "The rewritten loops" },
            rewritten,
            outcome.speedup,
        ),
        ("All parallel and guarded loops", Some(within(&[Kind::Parallel, Kind::Guarded])), None),
        ("With staged loops too", has_stages.then(|| overview.share_within(is_exact)), None),
        (
            "With speculation and --reassociate too",
            Some(overview.share_within(|it| is_exact(it) || Kind::of(it.facts) < Kind::Sequential)),
            None,
        ),
    ];
    html! {
        table #speedup {
            tr {
                th {} th.number { "Share of the run" }
                @if outcome.speedup.is_some() { th.number { "Measured on " (outcome.threads) " threads" } }
                @for count in &counts { th.number { "Bound on " (count) } }
            }
            @for (title, share, measured) in rows { @if let Some(share) = share {
                tr {
                    td { (title) } td.number { (percent(share)) }
                    @if outcome.speedup.is_some() {
                        td.number { @if let Some(it) = measured { b { (format!("{it:.2}x")) } } }
                    }
                    @for count in &counts { td.number { (format!("{:.2}x", bound(share, *count))) } }
                }
            } }
        }
        p.quiet {
            "Amdahl's bound is the most that this many threads can gain. "
            "A better order of memory accesses can gain more."
        }
    }
}

fn frames(overview: &Overview, inner: &[Frame], whole: f64) -> Markup {
    html! {
        div.frames { @for frame in inner {
            @let entry = &overview.entries[frame.entry];
            @let site = &entry.site;
            @let label = format!("{} {} {}", site.function_name(), site.place(), percent(frame.share));
            div.frame style=(width(frame.share / whole)) {
                a.label.(Kind::of(entry.facts).key()) href={ "#loop-" (frame.entry) }
                    title={ (label) ", " (entry.verdict()) } { (label) }
                (frames(overview, &frame.inner, frame.share))
            }
        } }
    }
}

fn chip(entry: &Entry) -> Markup {
    html! { span.chip.(Kind::of(entry.facts).key()) { (entry.verdict()) } }
}

fn hottest(overview: &Overview, outcome: &Outcome) -> Markup {
    let is_profiled = overview.program.profile.is_some();
    html! {
        h2 { @if is_profiled { "Hottest loops" } @else { "Largest loops, by estimate" } }
        table {
            tr {
                th { "Loop" } th { "Function" }
                @if is_profiled {
                    @for title in ["Inclusive", "Exclusive", "Entries", "Iterations"] {
                        th.number { (title) }
                    }
                }
                th { "Verdict" } th {}
            }
            @for at in super::hottest_first(overview).into_iter().take(HOTTEST) {
                @let entry = &overview.entries[at];
                tr {
                    td { a href={ "#loop-" (at) } { (entry.site.place()) } }
                    td { (entry.site.function_name()) }
                    @if let Some(it) = &entry.profile {
                        td.number { (percent(it.inclusive_percent / 100.0)) }
                        td.number { (percent(it.exclusive_percent / 100.0)) }
                        td.number { (it.entries) } td.number { (it.trips) }
                    }
                    td { (chip(entry)) } td { @if outcome.done_to(entry).is_some() { "rewritten" } }
                }
            }
        }
    }
}

fn changes(patch: &str) -> Markup {
    let class = |line: &str| match line.as_bytes() {
        [b'-', b'-', b'-', b' ', ..] | [b'+', b'+', b'+', b' ', ..] | [b'@', ..] => "heading",
        [b'+', ..] => "added",
        [b'-', ..] => "removed",
        _ => "same",
    };
    html! {
        h2 { "Changes" }
        @if patch.is_empty() { p { "No file was changed." } }
        @else {
            pre #diff { @for line in patch.lines() { span.(class(line)) { (super::shown(line)) "\n" } } }
        }
    }
}
