//! What every format says about recursive functions.

use ctree::facts::Verdict;
use ctree::recursion::{FunctionProfile, Group, RecursionSite};
use ctree::{Place, Program};
use std::collections::BTreeSet;

pub struct Function<'p> {
    pub place: Place,
    pub name: &'p str,
    /// Absent if the program was not run, or the function has no sibling calls and so was not timed.
    pub profile: Option<&'p FunctionProfile>,
    pub inclusive_percent: f64,
    pub exclusive_percent: f64,
    pub groups: Vec<&'p Group>,
    /// The best of its groups'.
    pub verdict: Verdict,
}

impl Function<'_> {
    /// Its inclusive and exclusive time, its calls and its depth.
    pub fn figures(&self) -> [String; 4] {
        let Some(seen) = self.profile else { return ["-"; 4].map(str::to_owned) };
        [
            format!("{:.1}%", self.inclusive_percent),
            format!("{:.1}%", self.exclusive_percent),
            seen.calls.to_string(),
            seen.depth.to_string(),
        ]
    }
}

/// One in a header is told of once, where it is hottest.
pub fn hottest_first(program: &Program) -> Vec<RecursionSite<'_>> {
    let mut sites = program.recursions();
    sites.sort_by_key(|it| std::cmp::Reverse(it.profile().map(|it| it.inclusive_nanoseconds)));
    let mut seen = BTreeSet::new();
    sites.retain(|it| seen.insert((it.place(), it.name())));
    sites
}

pub fn functions<'p>(program: &Program, site: RecursionSite<'p>) -> Vec<Function<'p>> {
    let describe = |symbol: &ctree::SymbolId| {
        let profile = site.unit.function_profiles.iter().find(|it| it.function == *symbol);
        let groups = Vec::from_iter(site.recursion.groups.iter().filter(|it| it.function == *symbol));
        Function {
            place: site.unit.place_of_function(*symbol),
            name: &site.unit.symbols[*symbol].name,
            profile,
            inclusive_percent: profile.map_or(0.0, |it| program.percent_of_run(it.inclusive_nanoseconds)),
            exclusive_percent: profile.map_or(0.0, |it| program.percent_of_run(it.exclusive_nanoseconds)),
            verdict: groups.iter().map(|it| it.verdict).min().unwrap_or(Verdict::Sequential),
            groups,
        }
    };
    site.recursion.functions.iter().map(describe).collect()
}

/// "the calls of `sort` on lines 7 and 8".
pub fn calls_of(group: &Group) -> String {
    let callees = BTreeSet::from_iter(group.calls.iter().map(|it| format!("`{}`", it.callee)));
    let lines = BTreeSet::from_iter(group.calls.iter().map(|it| it.place.line));
    let noun = if lines.len() == 1 { "line" } else { "lines" };
    format!(
        "the calls of {} on {noun} {}",
        listed(callees.into_iter().collect()),
        listed(lines.iter().map(u32::to_string).collect())
    )
}

fn listed(mut words: Vec<String>) -> String {
    let last = words.pop().unwrap_or_default();
    if words.is_empty() { last } else { format!("{} and {last}", words.join(", ")) }
}

/// With the place of the obstacle.
pub fn reason_of(group: &Group) -> String {
    group.obstacle.as_ref().map_or(group.reason.clone(), |place| format!("{} ({place})", group.reason))
}
