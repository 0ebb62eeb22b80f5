//! Notes that a stage takes some nests, so that later ones leave those and the loops tied to them alone.

use crate::facts::{Decision, Subject};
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

/// How a loop is tied to a nest, the loosest way first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Tie {
    NeedsCopy,
    Runs,
    PartOf,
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
    let mut ties = Vec::new();
    let mut user_of = BTreeMap::new();
    for &root in roots {
        ties.extend(outwards(root).map(|id| (id, root, Tie::Runs)));
        if let Some(own) = plan(&root) {
            ties.extend(own.reaches.iter().map(|&id| (id, root, Tie::PartOf)));
            user_of.extend(own.statics.iter().map(|&name| (name, root)));
        }
    }
    for &id in sites.keys() {
        ties.extend(outwards(id).filter(|it| roots.contains(it)).map(|root| (id, root, Tie::PartOf)));
        let Some(own) = plan(&id) else { continue };
        ties.extend(own.reaches.iter().filter(|it| roots.contains(it)).map(|&root| (id, root, Tie::Runs)));
        ties.extend(own.copies.iter().filter_map(|copy| match copy.subject {
            Subject::Static { name, .. } => Some((id, *user_of.get(&name)?, Tie::NeedsCopy)),
            _ => None,
        }));
    }
    // A loop with several ties is given the closest one to the last of its nests.
    ties.sort_unstable();
    let reason = |(id, root, tie)| {
        let relation = match tie {
            Tie::NeedsCopy => "it needs a thread-private copy of a variable of",
            Tie::Runs => "it runs",
            Tie::PartOf => "it is part of",
        };
        (id, format!("{relation} the {adjective} nest at {}", sites[&root].place()))
    };
    let mut reasons = BTreeMap::new();
    reasons.extend(ties.into_iter().map(reason));
    reasons
}
