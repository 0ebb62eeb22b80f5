//! By how much numbers may differ, once sums have been reordered.

use crate::pipeline::AutoSettings;
use ctree::syntax::{any_expr, assigned};
use ctree::{LoopForest, LoopId, LoopSite, Node, Program, Type};
use rewrite::fusing::{self, Reach};
use std::collections::BTreeSet;

/// The default with `--reassociate`, for a program in which the `chosen` loops are rewritten.
pub fn of(program: &Program, chosen: &BTreeSet<LoopId>, settings: &AutoSettings) -> f64 {
    let forest = LoopForest::of(program);
    let rounds_otherwise = |site: &LoopSite| {
        // tiler may reorder an inner loop's sum too.
        forest.outwards(site.looped.id).any(|id| chosen.contains(&id))
            && (fusing::matters(site) || site.looped.facts.as_ref().is_some_and(|it| it.reassociates))
    };
    let loops = Vec::from_iter(forest.sites().iter().copied().filter(rounds_otherwise));
    let computes_floats = Reach::of(program, &loops).parts.iter().any(|part| {
        let types = &part.unit.types;
        let is_float = |ty| matches!(types.resolve(ty), Type::Float { .. }) && types.size_of(ty) <= Some(4);
        any_expr(Node::Stmt(part.stmt), |it| assigned(it).is_some_and(|target| is_float(target.ty)))
    });
    if computes_floats { settings.float_tolerance.max(settings.tolerance) } else { settings.tolerance }
}
