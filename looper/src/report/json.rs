//! The report for scripts.

use super::overview::{Entry, Overview};
use super::recursions::{Function, functions, hottest_first};
use ctree::facts::{Cause, Obstacle, Variable, Witness};
use ctree::recursion::Group;
use ctree::staging::{Kept, Staging};
use ctree::{Place, Program};
use serde_json::{Map, Value, json};

const VERSION: u32 = 1;

pub fn json(program: &Program) -> String {
    let overview = Overview::of(program);
    let percents = overview.shares().map(|shares| {
        Map::from_iter(
            shares.iter().map(|(kind, share)| (kind.key().to_owned(), json!((share * 1e4).round() / 100.0))),
        )
    });
    let report = json!({
        "version": VERSION,
        "seconds": program.profile.as_ref().map(|run| run.nanoseconds as f64 / 1e9),
        "timePercent": percents,
        "loops": Vec::from_iter(overview.entries.iter().map(entry)),
        "functions": Vec::from_iter(hottest_first(program).into_iter().flat_map(|it| functions(program, it)).map(function)),
        "unread": Vec::from_iter(program.unread().iter().map(|(place, why)| at(place, json!({ "message": why })))),
    });
    format!("{report:#}\n")
}

fn at(place: &Place, mut rest: Value) -> Value {
    rest["file"] = json!(place.path);
    rest["line"] = json!(place.line);
    rest["column"] = json!(place.column);
    rest
}

fn entry(Entry { site, facts, profile, .. }: &Entry) -> Value {
    let profile = profile.as_ref().map(|it| {
        json!({
            "entries": it.entries,
            "iterations": it.trips,
            "inclusivePercent": it.inclusive_percent,
            "exclusivePercent": it.exclusive_percent,
        })
    });
    let rest = json!({
        "lastLine": site.last_line(),
        "function": site.function_name(),
        "kind": site.looped.kind.keyword(),
        "verdict": facts.verdict.to_string(),
        "reason": facts.reason,
        "wellFormed": facts.well_formed,
        "reassociates": facts.reassociates,
        "asserted": facts.asserted,
        "leftAlone": facts.left_alone.as_ref().map(|refusal| &refusal.reason),
        "profile": profile,
        "stages": facts.staging.as_deref().map(stages),
        "variables": Vec::from_iter(facts.variables.iter().map(variable)),
        "obstacles": Vec::from_iter(facts.obstacles.iter().map(obstacle)),
    });
    at(&site.place(), rest)
}

fn function(it: Function) -> Value {
    let profile = it.profile.map(|seen| {
        json!({
            "calls": seen.calls,
            "entries": seen.entries,
            "depth": seen.depth,
            "inclusivePercent": it.inclusive_percent,
            "exclusivePercent": it.exclusive_percent,
        })
    });
    let group = |it: &&Group| {
        let rest = json!({
            "verdict": it.verdict.to_string(),
            "reason": it.reason,
            "obstacle": it.obstacle.as_ref().map(|place| at(place, json!({}))),
            "calls": Vec::from_iter(it.calls.iter().map(|call| at(&call.place, json!({ "callee": call.callee })))),
        });
        at(it.place(), rest)
    };
    let groups = Vec::from_iter(it.groups.iter().map(group));
    at(
        &it.place,
        json!({ "name": it.name, "verdict": it.verdict.to_string(), "profile": profile, "groups": groups }),
    )
}

fn stages(it: &Staging) -> Value {
    let percent = |thousandths: u64| thousandths as f64 / 10.0;
    let kept = |it: &Kept| {
        at(&it.place, json!({ "stage": it.stage.to_string(), "text": it.text, "percent": percent(it.share) }))
    };
    json!({
        "headPercent": percent(it.head_share),
        "tailPercent": percent(it.tail_share),
        "bound": (it.bound() * 10.0).round() / 10.0,
        "inOrder": Vec::from_iter(it.kept.iter().map(kept)),
    })
}

fn variable(it: &Variable) -> Value {
    json!({
        "name": it.name,
        "class": it.class.to_string(),
        "control": it.control,
        "read": it.read,
        "written": it.written,
    })
}

fn obstacle(it: &Obstacle) -> Value {
    let access = |it: &Witness| at(&it.place, json!({ "text": it.text, "calls": it.calls }));
    let dependence = match &it.cause {
        Cause::Dependence { kind, certain, distance } => {
            json!({ "kind": kind.to_string(), "certain": certain, "distance": distance })
        }
        Cause::Effect { .. } | Cause::Form { .. } => Value::Null,
    };
    json!({
        "message": it.to_string(),
        "subject": it.subject,
        "dependence": dependence,
        "checkedAtRunTime": it.guarded,
        "advice": it.advice,
        "accesses": Vec::from_iter(it.witnesses.iter().map(access)),
    })
}
