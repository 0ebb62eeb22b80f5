//! What a proved loop's parallel version takes for granted about the build.

use super::legality::needs_only_clauses;
use ctree::facts::{Check, Plan, Privatization, Role, Strategy, Subject};
use ctree::syntax::any_stmt;
use ctree::{Loop, LoopSite, Node, fingerprint};
use rewrite::assumptions::{Assumptions, Configuration, Copied, Reliance, TypeReliance};
use rewrite::fusing::Change;
use std::collections::BTreeSet;

pub fn assumptions<'p>(configuration: &Configuration<'p>, site: LoopSite<'p>, plan: &Plan) -> Assumptions {
    let inner =
        site.looped.only_inner().and_then(Loop::plan).filter(|_| plan.strategy == Strategy::Wavefront);
    let constants = [plan].into_iter().chain(inner).flat_map(|plan| plan.constants.iter().cloned()).collect();
    let checks_memory = plan.guard.iter().any(|check| !matches!(check, Check::Holds { .. }));
    let reduces = |plan: &Plan| {
        plan.copies.iter().any(|copy| matches!(copy.role, Role::Reduction { .. } | Role::Extremum { .. }))
    };
    // An inner loop's reduction may be in a `simd` directive.
    let has_reduction =
        any_stmt(Node::Stmt(site.stmt), |it| it.as_loop().and_then(Loop::plan).is_some_and(reduces));
    let types = if checks_memory || !needs_only_clauses(site.unit, plan) {
        TypeReliance::All
    } else if has_reduction || reduces(plan) {
        TypeReliance::Integers
    } else {
        TypeReliance::Nothing
    };
    configuration.assumptions(
        &[site],
        &Reliance {
            constants,
            types,
            multiply_adds: if plan.strategy == Strategy::Staged { Change::Copied } else { Change::Outlined },
            has_read_function: plan.strategy == Strategy::Staged
                && site.looped.staging().is_some_and(|it| !it.workspace.is_empty()),
            ..Reliance::default()
        },
    )
}

/// What the site's seal covers beyond its text. The method is part of what patched sources store.
pub fn context<'p>(configuration: &Configuration<'p>, site: LoopSite<'p>, plan: &Plan) -> u32 {
    let copy = |copy: &Privatization| {
        let role = match copy.role {
            Role::Private { copy_in, copy_out } => format!("private {copy_in} {copy_out}"),
            Role::Reduction { operator } => operator.to_string(),
            Role::Extremum { rule } => rule.to_string(),
            Role::LastAssigned {} | Role::Companion { .. } => "last".to_owned(),
            Role::Recomputed {} => "recomputed".to_owned(),
            Role::Inherited {} => "inherited".to_owned(),
            Role::SameValue {} => "same".to_owned(),
        };
        let is_static = matches!(copy.subject, Subject::Static { .. });
        format!("{} {role} {is_static}", copy.name)
    };
    let mut parts = BTreeSet::from_iter(plan.copies.iter().map(copy));
    for index in &plan.inductions {
        parts.insert(format!("{} {}", site.unit.symbols[index.symbol].name, index.live_out));
    }
    parts.insert(format!("{} {}", plan.keeps_errno, plan.skew.map_or(String::new(), |it| it.to_string())));
    if let Some(it) = &plan.assistance {
        let turns = !it.waiting_calls.is_empty();
        parts.insert(format!(
            "assisted {:?} {:?} {} {turns} {}",
            it.replayed,
            it.replay_depth,
            it.members.len(),
            it.may_exit
        ));
    }
    let mut stagings = site.looped.facts.iter().flat_map(|it| it.stagings());
    if let Some(staging) = stagings.find(|it| std::ptr::eq(&it.plan, plan)) {
        parts.extend(crate::staged::outline(site, staging));
    }
    let mut copied = Copied::Site;
    if let Some(dry_run) = plan.dry_run() {
        copied = Copied::Layouts;
        parts.insert(format!("dry run {}", dry_run.numbers));
    }
    parts.insert(configuration.context(site.unit_index, &[site.stmt], copied).to_string());
    fingerprint::of_bytes(Vec::from_iter(parts).join("\n").as_bytes())
}
