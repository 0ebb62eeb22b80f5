//! The verdict on one loop or recursion, with the source that it rests on.

use super::recursions::{calls_of, functions, reason_of};
use super::{shown, split_line};
use ctree::facts::{CopyOut, Privatization, Role, Subject};
use ctree::recursion::RecursionSite;
use ctree::{LoopSite, Place, Program};

pub fn explain(program: &Program, site: &LoopSite) -> String {
    let Some(facts) = &site.looped.facts else { return String::new() };
    let mut lines = vec![format!("{}: {}: {}", site.place(), facts.verdict, facts.reason)];
    lines.extend(quote(program, &site.place(), site.looped.kind.keyword()));
    let note = |text: &str| format!("  = {text}");
    lines.extend(facts.left_alone.iter().map(|why| note(&format!("it is left alone: {why}"))));
    if facts.reassociates {
        lines.push(note("the reduction reorders floating-point operations, so it needs --reassociate or -p"));
    }
    lines.extend(facts.plan.iter().flat_map(|plan| &plan.copies).map(|copy| note(&describe(copy))));
    lines.extend(facts.staging.iter().flat_map(|it| super::stages::describe(it)).map(|it| note(&it)));
    for obstacle in &facts.obstacles {
        lines.push(format!("\n{}{obstacle}", if obstacle.guarded { "checked at run time: " } else { "" }));
        for (number, witness) in obstacle.witnesses.iter().enumerate() {
            lines.extend(quote(program, &witness.place, &witness.text));
            if obstacle.witnesses.len() == 2
                && let Some(line) = lines.last_mut()
            {
                line.push_str(if number == 0 { " in one iteration" } else { " in a later one" });
            }
        }
        lines.extend(super::observed(program, site, obstacle).map(|seen| note(&seen)));
        if !obstacle.advice.is_empty() {
            lines.push(note(&format!("to free the loop: {}", obstacle.advice)));
        }
    }
    lines.join("\n") + "\n"
}

pub fn explain_recursion(program: &Program, site: RecursionSite) -> String {
    let mut lines = vec![format!("{}: {}: {}", site.place(), site.recursion.verdict, site.recursion.reason)];
    for function in functions(program, site) {
        lines.extend(quote(program, &function.place, ""));
        if function.profile.is_some() {
            let [inclusive, exclusive, calls, depth] = function.figures();
            lines.push(format!("  = {inclusive} of the run, {exclusive} without other recursions; {calls} calls, to a depth of {depth}"));
        }
    }
    for group in &site.recursion.groups {
        lines.push(format!("\n{}: {}: {}", calls_of(group), group.verdict, reason_of(group)));
        lines.extend(group.calls.iter().flat_map(|it| quote(program, &it.place, &it.callee)));
        let obstacle = group.obstacle.iter().filter(|it| group.calls.iter().all(|call| call.place != **it));
        lines.extend(obstacle.flat_map(|it| quote(program, it, "")));
    }
    lines.join("\n") + "\n"
}

fn describe(copy: &Privatization) -> String {
    let role = match &copy.role {
        Role::Reduction { operator } if copy.subject == (Subject::Scattered {}) => {
            format!("is only updated with `{operator}`, which can be done atomically")
        }
        Role::Private { copy_out: CopyOut::Nothing, .. } => "is scratch space for each iteration".to_owned(),
        Role::Private { .. } => "is scratch space, and keeps the last iteration's values".to_owned(),
        Role::LastAssigned {} => "keeps the value of the last iteration that assigns it".to_owned(),
        Role::Reduction { operator } => format!("is a reduction with `{operator}`"),
        Role::Extremum { rule } => format!("is a {}", if rule.is_minimum() { "minimum" } else { "maximum" }),
        Role::Companion { .. } => "is assigned together with a minimum or maximum".to_owned(),
        Role::Recomputed {} => "is worked out again where a thread starts".to_owned(),
        Role::Inherited {} => {
            "comes from earlier iterations only where this one does not assign it".to_owned()
        }
        Role::SameValue {} => "is only given one value".to_owned(),
    };
    format!("`{}` {role}", copy.name)
}

/// The line, with a mark under `text` if it stands there as written.
fn quote(program: &Program, place: &Place, text: &str) -> Vec<String> {
    let Some((before, rest)) = split_line(program, place) else { return Vec::new() };
    let marked = if rest.starts_with(text) { text.chars().count().max(1) } else { 1 };
    vec![
        format!("{:>6} | {}{}", place.line, shown(&before), shown(&rest)),
        format!("{:>6} | {}{}", "", " ".repeat(shown(&before).chars().count()), "^".repeat(marked)),
    ]
}
