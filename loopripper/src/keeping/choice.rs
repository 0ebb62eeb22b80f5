//! Which loops become keepers: in each function the outermost ones that gain by it.

use super::{Keeper, Launches, Pause, always_pauses, pauses};
use crate::Options;
use crate::apply::Edits;
use ctree::{LoopForest, LoopSite};
use rewrite::assumptions::Configuration;
use rewrite::{Action, Restrictions};

const ACTIONS: [Action; 3] = [Action::Edit, Action::EditOneUnit, Action::WriteC99];

pub struct Chooser<'c, 'k, 'a, 'p> {
    pub launches: &'c Launches<'k, 'a, 'p>,
    pub forest: &'c LoopForest<'p>,
    pub restrictions: &'c Restrictions<'p>,
    pub configuration: &'c Configuration<'p>,
    pub options: &'c Options,
}

impl<'p> Chooser<'_, '_, '_, 'p> {
    /// `edits` has the nests already.
    pub fn add(&self, edits: &mut Edits) {
        for site in self.forest.sites() {
            if self.forest.enclosing(site.looped.id).next().is_none() {
                self.search(*site, edits);
            }
        }
    }

    /// Returns whether it has found one.
    fn search(&self, site: LoopSite<'p>, edits: &mut Edits) -> bool {
        let count = self.launches.count_in(site.unit_index, site.stmt);
        if count == 0 || self.launches.at(site.stmt).is_some() {
            return false;
        }
        let pauses = if self.may_change(site, edits) { pauses(self.launches, site).ok() } else { None };
        if let Some(pauses) = pauses.as_ref().filter(|it| !always_pauses(it)) {
            return self.take(site, pauses, edits);
        }
        let mut has_inner = false;
        for inner in self.forest.children(site.looped.id) {
            has_inner |= self.search(inner, edits);
        }
        // Several launches between two pauses still share their copies.
        has_inner
            || pauses
                .is_some_and(|it| count > self.paused_launches(site, &it) + 1 && self.take(site, &it, edits))
    }

    fn paused_launches(&self, site: LoopSite, pauses: &[Pause]) -> usize {
        pauses.iter().map(|it| self.launches.count_in(site.unit_index, it.stmt)).sum()
    }

    fn may_change(&self, site: LoopSite<'p>, edits: &Edits) -> bool {
        site.looped.left_alone().is_none()
            && self.restrictions.check(site.site(), &ACTIONS).is_ok()
            && !self.has_hot_loop(site, edits)
    }

    /// A later stage could make such a loop parallel, but not inside a keeper.
    fn has_hot_loop(&self, site: LoopSite<'p>, edits: &Edits) -> bool {
        let is_hot = |inner: &LoopSite| {
            inner.looped.profile.as_ref().is_some_and(|it| it.inclusive_percent >= self.options.min_percent)
                && self.launches.count_in(inner.unit_index, inner.stmt) == 0
        };
        !self.forest.outwards(site.looped.id).any(|it| edits.nests.contains_key(&it))
            && self
                .forest
                .children(site.looped.id)
                .any(|inner| is_hot(&inner) || self.has_hot_loop(inner, edits))
    }

    fn take(&self, site: LoopSite<'p>, pauses: &[Pause], edits: &mut Edits) -> bool {
        let id = site.looped.id;
        let keeper = Keeper::new(self.launches, self.configuration, site);
        edits
            .pauses
            .extend(keeper.brackets(pauses).into_iter().map(|(span, it)| ((site.unit_index, span), it)));
        edits.keepers.insert(id, keeper);
        let kernels = self.launches.under(site.unit_index, site.stmt).into_iter();
        edits
            .kept_by_other_units
            .extend(kernels.filter(|it| it.site.unit_index != site.unit_index).map(|it| it.site.looped.id));
        edits.helpers.entry(site.unit_index).or_default();
        let root = self.forest.outwards(id).find(|it| edits.nests.contains_key(it));
        match root.and_then(|it| edits.nests.get_mut(&it)) {
            Some(nest) => nest.keeps_data = true,
            None => edits.lone_keepers.extend([id]),
        }
        true
    }
}
