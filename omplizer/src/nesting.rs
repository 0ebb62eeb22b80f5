//! Which loops may run inside which, also across calls.

use ctree::{LoopId, LoopSite};
use std::collections::{BTreeSet, HashMap};

#[derive(Default)]
pub struct Nesting {
    parents: HashMap<LoopId, LoopId>,
    around: HashMap<LoopId, Vec<LoopId>>,
    inside: HashMap<LoopId, Vec<LoopId>>,
}

impl Nesting {
    pub fn of(sites: &[LoopSite]) -> Nesting {
        let parents = sites.iter().filter_map(|site| Some((site.looped.id, site.parent?))).collect();
        let (mut nesting, mut pairs) = (Nesting { parents, ..Nesting::default() }, BTreeSet::new());
        for LoopSite { looped, .. } in sites {
            pairs.extend(nesting.enclosing(looped.id).map(|outer| (outer, looped.id)));
            let called = looped.facts.iter().flat_map(|it| &it.plan).flat_map(|plan| &plan.reaches);
            pairs.extend(called.filter(|inner| **inner != looped.id).map(|inner| (looped.id, *inner)));
        }
        for (outer, inner) in pairs {
            nesting.around.entry(inner).or_default().push(outer);
            nesting.inside.entry(outer).or_default().push(inner);
        }
        nesting
    }

    /// Those around it in its own function, the nearest first.
    pub fn enclosing(&self, id: LoopId) -> impl Iterator<Item = LoopId> {
        // Copies in rewritten code share their ids, so the chain could close on itself.
        std::iter::successors(self.parents.get(&id), |id| self.parents.get(id))
            .copied()
            .take(self.parents.len())
    }

    pub fn around(&self, id: LoopId) -> &[LoopId] {
        self.around.get(&id).map_or(&[], Vec::as_slice)
    }

    pub fn inside(&self, id: LoopId) -> &[LoopId] {
        self.inside.get(&id).map_or(&[], Vec::as_slice)
    }
}
