//! The loop forest: which loops lie inside which, in one function and across calls.

use crate::recursion::RecursionSite;
use crate::{LoopId, LoopSite, Place, Program};
use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};

pub struct LoopForest<'p> {
    sites: Vec<LoopSite<'p>>,
    recursions: Vec<RecursionSite<'p>>,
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
        LoopForest { sites, recursions: program.recursions(), positions, children, dynamic: OnceCell::new() }
    }

    /// Every loop, each before the loops inside it.
    pub fn sites(&self) -> &[LoopSite<'p>] {
        &self.sites
    }

    pub fn site(&self, id: LoopId) -> Option<LoopSite<'p>> {
        Some(self.sites[*self.positions.get(&id)?])
    }

    pub fn recursion(&self, id: LoopId) -> Option<RecursionSite<'p>> {
        self.recursions.iter().find(|it| it.recursion.id == id).copied()
    }

    /// Of a loop or a recursion.
    pub fn place(&self, id: LoopId) -> Option<Place> {
        self.site(id).map(|it| it.place()).or_else(|| Some(self.recursion(id)?.place()))
    }

    /// The inclusive time of a loop or a recursion, or 0 without a profile.
    pub fn nanoseconds(&self, id: LoopId) -> u64 {
        let of_loop = self.site(id).and_then(|it| Some(it.looped.profile.as_ref()?.inclusive_nanoseconds));
        of_loop.or_else(|| Some(self.recursion(id)?.profile()?.inclusive_nanoseconds)).unwrap_or(0)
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

    /// The loops that enclose this one, or whose plan says that they may call its function. Recursions count too.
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
            for RecursionSite { recursion, .. } in &self.recursions {
                pairs.extend(recursion.reaches.iter().map(|inner| (recursion.id, *inner)));
                pairs.extend(recursion.around.iter().map(|outer| (*outer, recursion.id)));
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
