//! The verdicts as alerts. Only a site that the user would have to change is one.

use super::{Alert, Level, Log, Related, Rule};
use crate::report::overview::{Entry, Overview};
use crate::report::recursions::{Function, calls_of, functions, hottest_first};
use crate::report::stages;
use ctree::facts::Verdict;
use ctree::recursion::Group;
use ctree::{LoopForest, Program};
use serde_json::json;

/// With less of a profiled run, a site is not worth a change.
const LEAST_PERCENT: f64 = 1.0;

const PARALLEL: Rule = Rule {
    id: "parallel",
    level: Level::Note,
    title: "The iterations or calls are independent.",
    description: "It is proved that the iterations or calls can run at once with the same result.",
    help: "Nothing needs to change. `bfca auto` makes it parallel if that pays.",
};
const GUARDED: Rule = Rule {
    id: "guarded",
    level: Level::Note,
    title: "The iterations or calls are independent if a check at run time passes.",
    description: "The iterations or calls can run at once if a check passes, such as that two arrays do not overlap.",
    help: "Nothing needs to change. `bfca auto` adds the check, and keeps the original for when it fails.",
};
const SPECULATIVE: Rule = Rule {
    id: "speculative",
    level: Level::Note,
    title: "The iterations may depend on each other.",
    description: "A dependence could not be ruled out, so the loop can run in parallel only speculatively.",
    help: "The linked accesses are in the way. `looper --explain FILE:LINE` says more. If you know that they never \
        meet, write `#pragma bfca independent` before the loop; to dismiss it, write `#pragma bfca skip`.",
};
const SEQUENTIAL: Rule = Rule {
    id: "sequential",
    level: Level::Note,
    title: "The iterations or calls cannot overlap.",
    description: "A dependence, a side effect or the form of the code keeps the iterations or calls in their order.",
    help: "The linked places are in the way. `looper --explain FILE:LINE` says more. To dismiss a loop, write \
        `#pragma bfca skip` before it.",
};

pub fn sarif(program: &Program) -> String {
    let forest = LoopForest::of(program);
    let mut alerts = Vec::new();
    let mut settled = Vec::new();
    for entry in &Overview::of(program).entries {
        let list = if needs_action(&forest, entry) { &mut alerts } else { &mut settled };
        list.push(of_loop(entry));
    }
    for function in hottest_first(program).into_iter().flat_map(|it| functions(program, it)) {
        let is_cold = program.profile.is_some() && function.inclusive_percent < LEAST_PERCENT;
        for group in &function.groups {
            let list = if is_cold || group.verdict.is_independent() { &mut settled } else { &mut alerts };
            list.push(of_group(&function, group));
        }
    }
    let rules = Vec::from_iter(Verdict::ALL.iter().map(|it| rule(*it)));
    Log { tool: "looper", rules: &rules, alerts: &alerts, settled: &settled }.text(program)
}

fn rule(verdict: Verdict) -> &'static Rule {
    match verdict {
        Verdict::Parallel => &PARALLEL,
        Verdict::Guarded => &GUARDED,
        Verdict::Speculative => &SPECULATIVE,
        Verdict::Sequential => &SEQUENTIAL,
    }
}

fn needs_action(forest: &LoopForest, entry: &Entry) -> bool {
    let mut nest =
        forest.outwards(entry.site.looped.id).filter_map(|id| forest.site(id)?.looped.facts.as_ref());
    let is_cared_for =
        nest.any(|it| it.verdict.is_independent() || it.staging.is_some() || it.left_alone.is_some());
    let is_cold = entry.profile.as_ref().is_some_and(|it| it.inclusive_percent < LEAST_PERCENT);
    !is_cared_for && !is_cold
}

fn of_loop(entry: &Entry) -> Alert {
    let mut message = format!("This loop is {}: {}.", entry.verdict(), entry.facts.reason);
    message
        .extend(entry.facts.staging.iter().flat_map(|it| stages::describe(it)).map(|it| format!(" {it}.")));
    let mut related = Vec::new();
    for obstacle in &entry.facts.obstacles {
        let advice = if obstacle.advice.is_empty() {
            String::new()
        } else {
            format!(" To free the loop: {}.", obstacle.advice)
        };
        if related.is_empty() {
            message += &advice;
        }
        related
            .extend(obstacle.witnesses.iter().map(|it| Related::access(it, format!("{obstacle}.{advice}"))));
    }
    Alert {
        rule: rule(entry.facts.verdict),
        place: entry.site.place(),
        message,
        related,
        properties: json!({
            "function": entry.site.function_name(),
            "inclusivePercent": entry.profile.as_ref().map(|it| it.inclusive_percent),
        }),
    }
}

fn of_group(function: &Function, group: &Group) -> Alert {
    let related = group.obstacle.iter().map(|place| Related {
        place: place.clone(),
        code: String::new(),
        label: place.to_string(),
        message: group.reason.clone(),
    });
    Alert {
        rule: rule(group.verdict),
        place: group.place().clone(),
        message: format!("Verdict on {}: {}: {}.", calls_of(group), group.verdict, group.reason),
        related: related.collect(),
        properties: json!({
            "function": function.name,
            "inclusivePercent": function.profile.map(|_| function.inclusive_percent),
        }),
    }
}
