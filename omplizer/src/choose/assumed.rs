//! What a proved loop's parallel version takes for granted about the build.

use super::legality::needs_only_clauses;
use ctree::facts::{Check, Plan, Role, Strategy};
use ctree::syntax::any_stmt;
use ctree::{Loop, LoopSite, Node};
use rewrite::assumptions::{Assumptions, Configuration, Reliance, TypeReliance};

pub fn assumptions<'p>(configuration: &Configuration<'p>, site: LoopSite<'p>, plan: &Plan) -> Assumptions {
    let inner = site.looped.only_inner().and_then(Loop::plan).filter(|_| plan.strategy == Strategy::Wavefront);
    let constants = [plan].into_iter().chain(inner).flat_map(|plan| plan.constants.iter().cloned()).collect();
    let checks_memory = plan.guard.iter().any(|check| !matches!(check, Check::Holds { .. }));
    let reduces = |plan: &Plan| {
        plan.copies.iter().any(|copy| matches!(copy.role, Role::Reduction { .. } | Role::Extremum { .. }))
    };
    // An inner loop's reduction may be in a `simd` directive.
    let has_reduction = any_stmt(Node::Stmt(site.stmt), |it| it.as_loop().and_then(Loop::plan).is_some_and(reduces));
    let types = if checks_memory || !needs_only_clauses(site.unit, plan) {
        TypeReliance::All
    } else if has_reduction || reduces(plan) {
        TypeReliance::Integers
    } else {
        TypeReliance::Nothing
    };
    configuration.assumptions(&[site], &Reliance { constants, types, ..Reliance::default() })
}
