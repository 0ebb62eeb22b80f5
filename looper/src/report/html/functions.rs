//! The page's table of recursive functions.

use super::Outcome;
use crate::report::recursions::{calls_of, functions, hottest_first, reason_of};
use ctree::Program;
use maud::{Markup, html};

/// The share of the run in the recursions that have got tasks.
pub fn share_with_tasks(program: &Program, outcome: &Outcome) -> f64 {
    let chosen = program.recursions().into_iter().filter(|it| outcome.chosen.contains_key(&it.recursion.id));
    program.percent_of_run(chosen.filter_map(|it| it.profile()).map(|it| it.inclusive_nanoseconds).sum())
        / 100.0
}

pub fn table(program: &Program, outcome: &Outcome) -> Markup {
    let sites = hottest_first(program);
    let is_profiled = program.profile.is_some();
    html! {
        @if !sites.is_empty() {
            h2 { "Recursive functions" }
            table #functions {
                tr {
                    th { "Place" } th { "Function" }
                    @if is_profiled { @for title in ["Inclusive", "Exclusive", "Calls", "Depth"] { th.number { (title) } } }
                    th { "Sibling calls" } th {}
                }
                @for site in sites { @for function in functions(program, site) {
                    tr {
                        td { (function.place) } td { (function.name) }
                        @if is_profiled { @for figure in function.figures() { td.number { (figure) } } }
                        td {
                            @if function.groups.is_empty() { "none" }
                            @for group in &function.groups {
                                div { span.chip.(group.verdict) { (group.verdict) } " " (calls_of(group)) ": " (reason_of(group)) }
                            }
                        }
                        td { @if outcome.chosen.contains_key(&site.recursion.id) { "rewritten" } }
                    }
                } }
            }
        }
    }
}
