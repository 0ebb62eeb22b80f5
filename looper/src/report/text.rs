//! The plain report: a table of the hottest loops, then `file:line:` lines about each loop.

use ctree::facts::{Class, LoopFacts, Variable, Verdict};
use ctree::{LoopSite, Node, Program, Unit, print};

const HOTTEST: usize = 10;

pub fn text(program: &Program) -> String {
    let sites = program.loops();
    let loops: Vec<(&LoopSite, &LoopFacts)> =
        sites.iter().filter_map(|site| Some((site, site.looped.facts.as_ref()?))).collect();
    if loops.is_empty() {
        return "The program has no loops.\n".to_owned();
    }
    let mut lines = table(program, &loops);
    for (site, facts) in loops {
        lines.push(String::new());
        lines.extend(
            describe(program, site, facts).into_iter().map(|line| format!("{}: {line}", site.place())),
        );
    }
    lines.join("\n") + "\n"
}

fn verdict(facts: &LoopFacts) -> String {
    if facts.reassociates {
        format!("{} with --reassociate", facts.verdict)
    } else {
        facts.verdict.to_string()
    }
}

fn table(program: &Program, loops: &[(&LoopSite, &LoopFacts)]) -> Vec<String> {
    let is_profiled = program.profile.is_some();
    let heat = |(site, facts): &&(&LoopSite, &LoopFacts)| match &site.looped.profile {
        Some(profile) => profile.inclusive_nanoseconds,
        None if is_profiled => 0,
        None => facts
            .plan
            .as_ref()
            .map_or(0, |plan| plan.work.guess.saturating_mul(plan.work.constant_trips.unwrap_or(64))),
    };
    let mut hottest: Vec<_> = loops.iter().collect();
    hottest.sort_by_key(|it| std::cmp::Reverse(heat(it)));
    let mut rows = vec![
        ["Loop", "Function", "Inclusive", "Exclusive", "Entries", "Iterations", "Verdict"].map(str::to_owned),
    ];
    for (site, facts) in hottest.into_iter().take(HOTTEST) {
        let profile = site.looped.profile.clone().unwrap_or_default();
        let [inclusive, exclusive] =
            [profile.inclusive_percent, profile.exclusive_percent].map(|percent| format!("{percent:.1}%"));
        let function = site.unit.symbols[site.function.symbol].name.clone();
        rows.push([
            site.place().to_string(),
            function,
            inclusive,
            exclusive,
            profile.entries.to_string(),
            profile.trips.to_string(),
            verdict(facts),
        ]);
    }
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let cell = |(column, text): (usize, &String)| match column {
        2..=5 => is_profiled.then(|| format!("{text:>0$}", width(column))),
        _ => Some(format!("{text:0$}", width(column))),
    };
    let title =
        if is_profiled { "Hottest loops:" } else { "Largest loops, by estimate (there is no profile):" };
    let counts = Verdict::ALL.iter().map(|verdict| {
        format!("{} {verdict}", loops.iter().filter(|(_, facts)| facts.verdict == *verdict).count())
    });
    let mut lines = vec![title.to_owned()];
    lines.extend(rows.iter().map(|row| {
        format!("  {}", row.iter().enumerate().filter_map(cell).collect::<Vec<_>>().join("  ").trim_end())
    }));
    lines.push(format!("Of {} in all: {}.", loops.len(), counts.collect::<Vec<_>>().join(", ")));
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

fn length(site: &LoopSite) -> u32 {
    let Some(start) = site.stmt.origin.position() else { return 0 };
    let mut end = start.offset;
    Node::Stmt(site.stmt).walk(&mut |node| {
        end = end.max(node.origin().span().filter(|span| span.file == start.file).map_or(0, |span| span.end))
    });
    site.unit.files[start.file].place(end).line.saturating_sub(site.place().line) + 1
}

fn describe(program: &Program, site: &LoopSite, facts: &LoopFacts) -> Vec<String> {
    let mut lines =
        vec![format!("Line number: {}", site.place().line), format!("Number of lines: {}", length(site))];
    if let Some(profile) =
        site.looped.profile.clone().or(program.profile.as_ref().map(|_| Default::default()))
    {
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
    lines.push(format!(
        "Number of Loop Control Variables: {}",
        facts.variables.iter().filter(|it| it.control).count()
    ));
    lines.extend(
        facts
            .variables
            .iter()
            .filter(|it| it.control)
            .map(|it| format!("Loop Control Variable: {}.", typed(site.unit, it))),
    );
    let mut list = |title: &str, is_listed: &dyn Fn(&Variable) -> bool| {
        // As in the paper, those that the header changes come last.
        let (controls, others): (Vec<_>, Vec<_>) =
            facts.variables.iter().filter(|it| is_listed(it)).partition(|it| it.control);
        let names: Vec<String> =
            others.into_iter().chain(controls).map(|variable| typed(site.unit, variable)).collect();
        lines.extend((!names.is_empty()).then(|| format!("{title}: {}.", names.join(", "))));
    };
    list("Variables read and written", &|it| it.read && it.written);
    list("Variables only read", &|it| it.read && !it.written);
    list("Variables only written", &|it| !it.read && it.written);
    list("Private Variables", &|it| matches!(it.class, Class::Private | Class::Local));
    list("Shared Variables", &|it| it.class == Class::Shared);
    list("Reduction Variables", &|it| it.class == Class::Reduction);
    list("Speculative Variables", &|it| it.class == Class::Speculative);
    lines.push(format!(
        "It is {}a well-formed {} Loop.",
        if facts.well_formed { "" } else { "not " },
        site.looped.kind.keyword().to_uppercase()
    ));
    lines.push(format!("Verdict: {}: {}.", verdict(facts), facts.reason));
    lines.extend(facts.left_alone.iter().map(|why| format!("It is left alone: {why}.")));
    for (number, obstacle) in facts.obstacles.iter().enumerate() {
        if number > 0 || obstacle.guarded {
            lines.push(format!(
                "{}: {obstacle}.",
                if obstacle.guarded { "Checked at run time" } else { "Also" }
            ));
        }
        lines.extend(super::observed(program, site, obstacle).map(|seen| format!("  Observed: {seen}.")));
        lines.push(format!("  To free the loop: {}.", obstacle.advice));
    }
    lines
}
