//! Notes that a stage takes some nests, so that later ones leave those and the loops tied to them alone.

use crate::facts::{Decision, OwnCopy, Subject};
use crate::{LoopId, LoopSite, Program};
use std::collections::{BTreeMap, BTreeSet};

/// `notes` says what is done to each nest, and `adjective` what such a nest is then.
pub fn take(program: &mut Program, notes: &BTreeMap<LoopId, String>, adjective: &str) {
    let reasons = reasons_to_leave(program, &notes.keys().copied().collect(), adjective);
    program.for_each_loop_mut(|looped| {
        let decision = notes.get(&looped.id).map(|note| Decision { chosen: true, reason: note.clone() });
        looped.decision = decision.or(looped.decision.take());
        if let Some((facts, reason)) = looped.facts.as_mut().zip(reasons.get(&looped.id)) {
            (facts.left_alone, facts.plan) = (Some(reason.clone()), None);
        }
    });
}

fn reasons_to_leave(
    program: &Program,
    roots: &BTreeSet<LoopId>,
    adjective: &str,
) -> BTreeMap<LoopId, String> {
    let sites: BTreeMap<LoopId, LoopSite> =
        program.loops().into_iter().map(|site| (site.looped.id, site)).collect();
    let outwards = |id: LoopId| std::iter::successors(Some(id), |id| sites[id].parent);
    let plan = |id: &LoopId| sites[id].looped.facts.as_ref().and_then(|facts| facts.plan.as_ref());
    let mut reasons = BTreeMap::new();
    for root in roots {
        let (place, own) = (sites[root].place(), plan(root));
        for id in sites.keys() {
            let needs_own_copy = |copy: &OwnCopy| matches!(copy.subject, Subject::Static { name, .. } if own.is_some_and(|it| it.statics.contains(&name)));
            let relation = match () {
                () if outwards(*id).any(|it| it == *root)
                    || own.is_some_and(|it| it.reaches.contains(id)) =>
                {
                    "it is part of"
                }
                () if outwards(*root).any(|it| it == *id)
                    || plan(id).is_some_and(|it| it.reaches.contains(root)) =>
                {
                    "it runs"
                }
                () if plan(id).is_some_and(|it| it.copies.iter().any(needs_own_copy)) => {
                    "it needs a thread-private copy of a variable of"
                }
                () => continue,
            };
            reasons.insert(*id, format!("{relation} the {adjective} nest at {place}"));
        }
    }
    reasons
}
