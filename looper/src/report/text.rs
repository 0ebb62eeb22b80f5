//! The plain report: a table of the hottest loops, then `file:line:` lines about each loop.

use super::overview::{Entry, Kind, Overview};
use super::recursions::{calls_of, functions, reason_of};
use ctree::facts::{Class, Variable, Verdict};
use ctree::recursion::RecursionSite;
use ctree::{Program, Unit, print};

const HOTTEST: usize = 10;

pub fn text(program: &Program) -> String {
    let overview = Overview::of(program);
    let unread = program.unread();
    let recursions = super::recursions::hottest_first(program);
    if overview.entries.is_empty() && unread.is_empty() && recursions.is_empty() {
        return "The program has no loops.\n".to_owned();
    }
    let mut lines = if overview.entries.is_empty() { Vec::new() } else { table(&overview) };
    lines.extend(function_table(program, &recursions));
    if !unread.is_empty() {
        lines.push(super::UNREAD.to_owned());
        lines.extend(unread.iter().map(|(place, why)| format!("{place}: {why}")));
    }
    if let Some(shares) = overview.shares() {
        let listed = shares.iter().filter(|(kind, share)| **kind != Kind::Reassociating || **share > 0.0);
        let parts =
            Vec::from_iter(listed.map(|(kind, share)| format!("{:.1}% {}", 100.0 * share, kind.words())));
        lines.push(format!("Of the run's time: {}.", parts.join(", ")));
        let staged = overview.share_within(|it| it.facts.staging.is_some());
        lines.extend(
            (staged > 0.0).then(|| format!("Loops that can run in stages take {:.1}%.", 100.0 * staged)),
        );
    }
    for entry in &overview.entries {
        lines.push(String::new());
        lines.extend(
            describe(program, entry).into_iter().map(|line| format!("{}: {line}", entry.site.place())),
        );
    }
    for site in recursions {
        lines.push(String::new());
        lines.extend(describe_recursion(program, site));
    }
    lines.iter().map(|line| super::shown(line) + "\n").collect()
}

/// The hottest loops in aligned columns, and the number of loops with each verdict.
fn table(overview: &Overview) -> Vec<String> {
    let is_profiled = overview.program.profile.is_some();
    let loops = &overview.entries;
    let mut rows = vec![
        ["Loop", "Function", "Inclusive", "Exclusive", "Entries", "Iterations", "Verdict"].map(str::to_owned),
    ];
    for entry in super::hottest_first(overview).into_iter().take(HOTTEST).map(|at| &loops[at]) {
        let profile = entry.profile.clone().unwrap_or_default();
        let [inclusive, exclusive] =
            [profile.inclusive_percent, profile.exclusive_percent].map(|percent| format!("{percent:.1}%"));
        rows.push([
            entry.site.place().to_string(),
            entry.site.function_name().to_owned(),
            inclusive,
            exclusive,
            profile.entries.to_string(),
            profile.trips.to_string(),
            entry.verdict(),
        ]);
    }
    let title =
        if is_profiled { "Hottest loops:" } else { "Largest loops, by estimate (there is no profile):" };
    let counts = Verdict::ALL.iter().map(|verdict| {
        format!("{} {verdict}", loops.iter().filter(|it| it.facts.verdict == *verdict).count())
    });
    let mut lines = vec![title.to_owned()];
    lines.extend(aligned(&rows, is_profiled));
    lines.push(format!("Of {} in all: {}.", loops.len(), counts.collect::<Vec<_>>().join(", ")));
    lines
}

/// The figures are in the middle columns, and need a profile.
fn aligned(rows: &[[String; 7]], is_profiled: bool) -> Vec<String> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let cell = |(column, text): (usize, &String)| match column {
        2..=5 => is_profiled.then(|| format!("{text:>0$}", width(column))),
        _ => Some(format!("{text:0$}", width(column))),
    };
    let line = |row: &[String; 7]| row.iter().enumerate().filter_map(cell).collect::<Vec<_>>().join("  ");
    rows.iter().map(|row| format!("  {}", line(row).trim_end())).collect()
}

fn function_table(program: &Program, recursions: &[RecursionSite]) -> Vec<String> {
    let mut rows =
        vec![["Place", "Function", "Inclusive", "Exclusive", "Calls", "Depth", "Verdict"].map(str::to_owned)];
    for function in recursions.iter().flat_map(|it| functions(program, *it)).take(HOTTEST) {
        let [inclusive, exclusive, calls, depth] = function.figures();
        rows.push([
            function.place.to_string(),
            function.name.to_owned(),
            inclusive,
            exclusive,
            calls,
            depth,
            function.verdict.to_string(),
        ]);
    }
    if recursions.is_empty() {
        return Vec::new();
    }
    [vec!["Recursive functions:".to_owned()], aligned(&rows, program.profile.is_some())].concat()
}

fn describe_recursion(program: &Program, site: RecursionSite) -> Vec<String> {
    let mut lines = Vec::new();
    for function in functions(program, site) {
        let place = &function.place;
        lines.push(format!("{place}: Recursive function: {}", function.name));
        if let Some(seen) = function.profile {
            lines.push(format!("{place}: Inclusive Time Percent: {:.1}", function.inclusive_percent));
            lines.push(format!("{place}: Exclusive Time Percent: {:.1}", function.exclusive_percent));
            lines.push(format!(
                "{place}: Calls: {}, outermost: {}, depth: {}",
                seen.calls, seen.entries, seen.depth
            ));
        }
        lines.extend(function.groups.is_empty().then(|| format!("{place}: It has no sibling calls.")));
        for group in &function.groups {
            lines.push(format!(
                "{}: Verdict on {}: {}: {}.",
                group.place(),
                calls_of(group),
                group.verdict,
                reason_of(group)
            ));
        }
    }
    lines
}

/// `(int) array[100]`.
fn typed(unit: &Unit, variable: &Variable) -> String {
    let declaration = print::declaration(&unit.types, unit.symbols[variable.symbol].ty, "@");
    match declaration.split_once('@').filter(|(before, _)| !before.contains('(')) {
        Some((before, after)) => format!("({}) {}{after}", before.trim_end(), variable.name),
        None => format!("({}) {}", declaration.replace('@', ""), variable.name),
    }
}

fn variable_lines(unit: &Unit, variables: &[Variable]) -> Vec<String> {
    let (controls, others): (Vec<_>, Vec<_>) = variables.iter().partition(|it| it.control);
    let mut lines = vec![format!("Number of Loop Control Variables: {}", controls.len())];
    lines.extend(controls.iter().map(|it| format!("Loop Control Variable: {}.", typed(unit, it))));
    let mut list = |title: &str, is_listed: fn(&Variable) -> bool| {
        // As in the paper, those that the header changes come last.
        let listed = others.iter().chain(&controls).filter(|it| is_listed(it));
        let names: Vec<String> = listed.map(|variable| typed(unit, variable)).collect();
        if !names.is_empty() {
            lines.push(format!("{title}: {}.", names.join(", ")));
        }
    };
    list("Variables read and written", |it| it.read && it.written);
    list("Variables only read", |it| it.read && !it.written);
    list("Variables only written", |it| !it.read && it.written);
    list("Private Variables", |it| matches!(it.class, Class::Private | Class::Local));
    list("Shared Variables", |it| it.class == Class::Shared);
    list("Reduction Variables", |it| it.class == Class::Reduction);
    list("Speculative Variables", |it| it.class == Class::Speculative);
    lines
}

/// All that is said about one loop, line by line.
fn describe(program: &Program, entry: &Entry) -> Vec<String> {
    let site = &entry.site;
    let facts = entry.facts;
    let line = entry.site.place().line;
    let mut lines = vec![
        format!("Line number: {line}"),
        format!("Number of lines: {}", (site.last_line() + 1).saturating_sub(line)),
    ];
    if let Some(profile) = &entry.profile {
        lines.push(format!("Inclusive Time Percent: {:.1}", profile.inclusive_percent));
        lines.push(format!("Exclusive Time Percent: {:.1}", profile.exclusive_percent));
        lines.push(format!("Entries: {}, iterations: {}", profile.entries, profile.trips));
    }
    let contains = |does: bool| if does { "It contains" } else { "It doesn't contain" };
    lines.push(format!("{} pointer arithmetic.", contains(facts.pointer_arithmetic)));
    for (kind, calls) in [("I/O", &facts.io_calls), ("memory management", &facts.memory_calls)] {
        lines.push(format!(
            "{} {kind} calls{}{}.",
            contains(!calls.is_empty()),
            if calls.is_empty() { "" } else { ": " },
            calls.join(", ")
        ));
    }
    lines.extend(variable_lines(site.unit, &facts.variables));
    lines.push(format!(
        "It is {}a well-formed {} Loop.",
        if facts.well_formed { "" } else { "not " },
        site.looped.kind.keyword().to_uppercase()
    ));
    lines.push(format!("Verdict: {}: {}.", entry.verdict(), facts.reason));
    lines.extend(facts.staging.iter().flat_map(|it| super::stages::describe(it)).map(|it| it + "."));
    lines.extend(facts.left_alone.iter().map(|why| format!("It is left alone: {why}.")));
    for (number, obstacle) in facts.obstacles.iter().enumerate() {
        if number > 0 || obstacle.guarded {
            lines.push(format!(
                "{}: {obstacle}.",
                if obstacle.guarded { "Checked at run time" } else { "Also" }
            ));
        }
        lines.extend(super::observed(program, site, obstacle).map(|seen| format!("  Observed: {seen}.")));
        if !obstacle.advice.is_empty() {
            lines.push(format!("  To free the loop: {}.", obstacle.advice));
        }
    }
    lines
}
