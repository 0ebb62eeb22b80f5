//! The user's loops and recursions, with what became of each and where its time went.

use crate::auto::choice::new_claims;
use ctree::facts::{Decision, LoopFacts};
use ctree::recursion::RecursionSite;
use ctree::{LoopForest, LoopId, LoopSite, Place, Program};
use std::collections::{BTreeSet, HashMap};

pub struct Programs<'a> {
    pub analysed: &'a Program,
    pub rewritten: &'a Program,
}

pub struct Site<'a> {
    pub id: LoopId,
    pub place: Place,
    /// Of the run.
    pub percent: Option<f64>,
    /// The rewriter's, or else the analysis's.
    pub reason: &'a str,
    pub decision: Option<&'a Decision>,
    /// Restructured, for one thread.
    pub is_serial: bool,
    pub kind: Kind<'a>,
}

pub enum Kind<'a> {
    /// From before the rewrite, since a rewriter drops what it outdates.
    Loop(LoopSite<'a>),
    Recursion(RecursionSite<'a>),
}

impl<'a> Site<'a> {
    pub fn is_chosen(&self) -> bool {
        self.decision.is_some_and(|it| it.chosen)
    }

    pub fn facts(&self) -> Option<&'a LoopFacts> {
        match self.kind {
            Kind::Loop(site) => site.looped.facts.as_ref(),
            Kind::Recursion(_) => None,
        }
    }

    pub fn row(&self, text: &str) -> String {
        let share = self.percent.map(|percent| format!(" ({percent:.1}% of the run)")).unwrap_or_default();
        match self.kind {
            Kind::Loop(_) => format!("  {}{share}: {text}", self.place),
            Kind::Recursion(site) => format!("  {}{share}: `{}`: {text}", self.place, site.name()),
        }
    }
}

pub struct Sites<'a> {
    pub analysed: &'a Program,
    pub forest: LoopForest<'a>,
    /// Hottest first.
    pub all: Vec<Site<'a>>,
}

impl<'a> Sites<'a> {
    pub fn new(Programs { analysed, rewritten }: Programs<'a>) -> Sites<'a> {
        let forest = LoopForest::of(analysed);
        let serial_claims = new_claims(rewritten).into_iter().filter(|claim| tiler::is_serial(claim));
        let serial = BTreeSet::from_iter(serial_claims.flat_map(|claim| &claim.loops));
        let of_loop = |after: LoopSite<'a>| {
            let before = forest.site(after.looped.id).filter(|_| after.looped.derived_from.is_none())?;
            let decision = after.looped.decision.as_ref();
            Some(Site {
                id: before.looped.id,
                place: before.place(),
                percent: before.looped.profile.as_ref().map(|it| it.inclusive_percent),
                reason: decision.map(|it| &it.reason).or(before
                    .looped
                    .facts
                    .as_ref()
                    .map(|it| &it.reason))?,
                decision,
                is_serial: serial.contains(&before.looped.id),
                kind: Kind::Loop(before),
            })
        };
        let of_recursion = |site: RecursionSite<'a>| Site {
            id: site.recursion.id,
            place: site.place(),
            percent: site.profile().map(|it| analysed.percent_of_run(it.inclusive_nanoseconds)),
            reason: site.recursion.decision.as_ref().map_or(&site.recursion.reason, |it| &it.reason),
            decision: site.recursion.decision.as_ref(),
            is_serial: false,
            kind: Kind::Recursion(site),
        };
        let recursions = rewritten.recursions().into_iter().filter(|it| !it.recursion.groups.is_empty());
        let mut all = Vec::from_iter(
            recursions.map(of_recursion).chain(rewritten.loops().into_iter().filter_map(of_loop)),
        );
        all.sort_by(|one, other| {
            other.percent.unwrap_or_default().total_cmp(&one.percent.unwrap_or_default())
        });
        // A loop in a header is told of once, where it is hottest.
        let mut units = HashMap::new();
        all.retain(|site| match site.kind {
            Kind::Loop(own) => *units.entry(own.place()).or_insert(own.unit_index) == own.unit_index,
            Kind::Recursion(_) => true,
        });
        Sites { analysed, forest, all }
    }

    pub fn chosen(&self) -> impl Iterator<Item = &Site<'a>> {
        self.all.iter().filter(|it| it.is_chosen())
    }

    pub fn is_recursive(&self, function: &str) -> bool {
        let has_it = |site: RecursionSite| {
            site.recursion.functions.iter().any(|it| site.unit.symbols[*it].name == function)
        };
        self.all.iter().any(|it| matches!(it.kind, Kind::Recursion(site) if has_it(site)))
    }

    /// The sites that may run around one, by the analysis or by the profile.
    pub fn around(&self, id: LoopId) -> BTreeSet<LoopId> {
        let mut around = BTreeSet::new();
        let mut pending = vec![id];
        while let Some(inner) = pending.pop() {
            let seen = self.forest.site(inner).and_then(|it| it.looped.profile.as_ref());
            let callers = seen.into_iter().flat_map(|it| &it.callers).map(|(caller, _)| *caller);
            for outer in self.forest.may_run_around(inner).iter().copied().chain(callers) {
                if outer != id && around.insert(outer) {
                    pending.push(outer);
                }
            }
        }
        around
    }

    /// The share of the run that a site takes outside the chosen ones. `None` without a profile.
    pub fn percent_left(&self, site: &Site, chosen: &[(&Site, BTreeSet<LoopId>)]) -> Option<f64> {
        let around = self.around(site.id);
        let is_outermost = |outer: &BTreeSet<LoopId>| chosen.iter().all(|(it, _)| !outer.contains(&it.id));
        let is_tied = |(other, outer): &&(&Site, BTreeSet<LoopId>)| {
            around.contains(&other.id) || outer.contains(&site.id) && is_outermost(outer)
        };
        let taken: f64 = chosen.iter().filter(is_tied).filter_map(|(it, _)| it.percent).sum();
        Some((site.percent? - taken).max(0.0))
    }
}
