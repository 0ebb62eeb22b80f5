//! The loop forest: which loops lie inside which, in one function and across calls.

use crate::{LoopId, LoopSite, Program};
use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};

pub struct LoopForest<'p> {
    sites: Vec<LoopSite<'p>>,
    positions: HashMap<LoopId, usize>,
    children: HashMap<LoopId, Vec<LoopId>>,
    /// Built on first use, since it grows with the square of a nest's depth.
    dynamic: OnceCell<DynamicNesting>,
}

#[derive(Default)]
struct DynamicNesting {
    around: HashMap<LoopId, Vec<LoopId>>,
    inside: HashMap<LoopId, Vec<LoopId>>,
}

impl<'p> LoopForest<'p> {
    pub fn of(program: &'p Program) -> LoopForest<'p> {
        let sites = program.loops();
        let positions = sites.iter().enumerate().map(|(at, site)| (site.looped.id, at)).collect();
        let mut children: HashMap<LoopId, Vec<LoopId>> = HashMap::new();
        for site in &sites {
            if let Some(parent) = site.parent {
                children.entry(parent).or_default().push(site.looped.id);
            }
        }
        LoopForest { sites, positions, children, dynamic: OnceCell::new() }
    }

    /// Every loop, each before the loops inside it.
    pub fn sites(&self) -> &[LoopSite<'p>] {
        &self.sites
    }

    pub fn site(&self, id: LoopId) -> Option<LoopSite<'p>> {
        Some(self.sites[*self.positions.get(&id)?])
    }

    /// The loops directly inside this one, in source order.
    pub fn children(&self, id: LoopId) -> impl Iterator<Item = LoopSite<'p>> {
        self.children.get(&id).into_iter().flatten().filter_map(|child| self.site(*child))
    }

    /// The loops around this one in its own function, the nearest first.
    pub fn enclosing(&self, id: LoopId) -> impl Iterator<Item = LoopId> {
        let parent = |id: &LoopId| self.site(*id)?.parent;
        // Copies in rewritten code share their ids, so the chain could close on itself.
        std::iter::successors(parent(&id), parent).take(self.sites.len())
    }

    /// The loop itself, and then those that enclose it.
    pub fn outwards(&self, id: LoopId) -> impl Iterator<Item = LoopId> {
        std::iter::once(id).chain(self.enclosing(id))
    }

    /// The loops that enclose this one, or whose plan says that they may call its function.
    pub fn may_run_around(&self, id: LoopId) -> &[LoopId] {
        self.dynamic().around.get(&id).map_or(&[], Vec::as_slice)
    }

    /// The inverse of [`Self::may_run_around`].
    pub fn may_run_inside(&self, id: LoopId) -> &[LoopId] {
        self.dynamic().inside.get(&id).map_or(&[], Vec::as_slice)
    }

    fn dynamic(&self) -> &DynamicNesting {
        self.dynamic.get_or_init(|| {
            let mut pairs = BTreeSet::new();
            for LoopSite { looped, .. } in &self.sites {
                pairs.extend(self.enclosing(looped.id).map(|outer| (outer, looped.id)));
                let called = looped.plan().into_iter().flat_map(|plan| &plan.reaches);
                pairs.extend(called.filter(|inner| **inner != looped.id).map(|inner| (looped.id, *inner)));
            }
            let mut nesting = DynamicNesting::default();
            for (outer, inner) in pairs {
                nesting.around.entry(inner).or_default().push(outer);
                nesting.inside.entry(outer).or_default().push(inner);
            }
            nesting
        })
    }
}
