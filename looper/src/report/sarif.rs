//! The report in SARIF 2.1.0, for code review tools.

use super::overview::{Entry, Overview};
use super::recursions::{calls_of, functions, hottest_first};
use ctree::facts::Verdict;
use ctree::{Place, Program};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn sarif(program: &Program) -> String {
    let rule = |verdict: &Verdict| {
        let meaning = match verdict {
            Verdict::Parallel => "The iterations or calls are independent.",
            Verdict::Guarded => "The iterations or calls are independent if a check at run time passes.",
            Verdict::Speculative => "The iterations may depend on each other.",
            Verdict::Sequential => "The iterations or calls cannot overlap.",
        };
        json!({ "id": verdict.to_string(), "shortDescription": { "text": meaning } })
    };
    let unread = program.unread().into_iter().map(|(place, why)| {
        json!({ "level": "warning", "message": message(&why), "locations": [location(program, &place)] })
    });
    let log = json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "looper",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(Verdict::ALL.iter().map(rule)),
            } },
            "invocations": [{ "executionSuccessful": true, "toolExecutionNotifications": Vec::from_iter(unread) }],
            "columnKind": "unicodeCodePoints",
            "results": Vec::from_iter(Overview::of(program).entries.iter().map(|it| result(program, it)).chain(groups(program))),
        }],
    });
    format!("{log:#}\n")
}

/// SARIF reads brackets as links.
fn message(text: &str) -> Value {
    json!({ "text": text.replace('[', "\\[").replace(']', "\\]") })
}

fn location(program: &Program, place: &Place) -> Value {
    let scheme = if place.path.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(&place.path, ESCAPED_IN_PATHS));
    let column = super::split_line(program, place)
        .map_or(place.column, |(before, _)| before.chars().count() as u32 + 1);
    json!({ "physicalLocation": {
        "artifactLocation": { "uri": uri },
        "region": { "startLine": place.line.max(1), "startColumn": column.max(1) },
    } })
}

fn result(program: &Program, entry: &Entry) -> Value {
    let accesses =
        entry.facts.obstacles.iter().flat_map(|it| it.witnesses.iter().map(move |access| (it, access)));
    let related = accesses.enumerate().map(|(id, (obstacle, access))| {
        let mut related = location(program, &access.place);
        related["id"] = json!(id);
        related["message"] = message(&format!("{obstacle}. To free the loop: {}.", obstacle.advice));
        related
    });
    let stages = entry.facts.staging.iter().flat_map(|it| super::stages::describe(it));
    let stages = String::from_iter(stages.map(|it| format!(" {it}.")));
    json!({
        "ruleId": entry.facts.verdict.to_string(),
        "level": "note",
        "message": message(&format!("This loop is {}: {}.{stages}", entry.verdict(), entry.facts.reason)),
        "locations": [location(program, &entry.site.place())],
        "relatedLocations": Vec::from_iter(related),
        "properties": {
            "function": entry.site.function_name(),
            "inclusivePercent": entry.profile.as_ref().map(|it| it.inclusive_percent),
        },
    })
}

fn groups(program: &Program) -> Vec<Value> {
    let mut results = Vec::new();
    for function in hottest_first(program).into_iter().flat_map(|it| functions(program, it)) {
        for group in &function.groups {
            let related = group.obstacle.iter().map(|place| {
                let mut related = location(program, place);
                related["id"] = json!(0);
                related["message"] = message(&group.reason);
                related
            });
            results.push(json!({
                "ruleId": group.verdict.to_string(),
                "level": "note",
                "message": message(&format!("Verdict on {}: {}: {}.", calls_of(group), group.verdict, group.reason)),
                "locations": [location(program, group.place())],
                "relatedLocations": Vec::from_iter(related),
                "properties": {
                    "function": function.name,
                    "inclusivePercent": function.profile.map(|_| function.inclusive_percent),
                },
            }));
        }
    }
    results
}
