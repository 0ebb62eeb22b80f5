//! What every format of report starts from: each loop of the text once, and where the time went.

use ctree::facts::{LoopFacts, Verdict};
use ctree::{LoopForest, LoopId, LoopProfile, LoopSite, Program};
use std::collections::{BTreeMap, HashMap};

/// A frame with less of the run than this is left out, which also bounds their number.
const LEAST_SHARE: f64 = 0.0002;

pub struct Entry<'p> {
    pub site: LoopSite<'p>,
    pub facts: &'p LoopFacts,
    /// Over all the units that have the loop. `None` if the program was not run.
    pub profile: Option<LoopProfile>,
    pub ids: Vec<LoopId>,
}

/// A loop as it ran inside the frames around it.
pub struct Frame {
    pub entry: usize,
    pub share: f64,
    pub inner: Vec<Frame>,
}

/// What can be done with some of the time, the best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Parallel,
    Guarded,
    Reassociating,
    Speculative,
    Sequential,
    Outside,
}

pub struct Overview<'p> {
    pub program: &'p Program,
    pub entries: Vec<Entry<'p>>,
    pub frames: Vec<Frame>,
}

impl Kind {
    pub const ALL: [Kind; 6] = [
        Kind::Parallel,
        Kind::Guarded,
        Kind::Reassociating,
        Kind::Speculative,
        Kind::Sequential,
        Kind::Outside,
    ];

    pub fn of(facts: &LoopFacts) -> Kind {
        match facts.verdict {
            Verdict::Parallel | Verdict::Guarded if facts.reassociates => Kind::Reassociating,
            Verdict::Parallel => Kind::Parallel,
            Verdict::Guarded => Kind::Guarded,
            Verdict::Speculative => Kind::Speculative,
            Verdict::Sequential => Kind::Sequential,
        }
    }

    pub fn key(self) -> &'static str {
        ["parallel", "guarded", "reassociating", "speculative", "sequential", "outside"][self as usize]
    }

    pub fn words(self) -> &'static str {
        match self {
            Kind::Reassociating => "parallel with --reassociate",
            Kind::Outside => "outside loops",
            other => other.key(),
        }
    }
}

impl Entry<'_> {
    pub fn verdict(&self) -> String {
        let flag = if self.facts.reassociates { " with --reassociate" } else { "" };
        let assertion = if self.facts.asserted { ", as you assert" } else { "" };
        format!("{}{flag}{assertion}", self.facts.verdict)
    }
}

impl<'p> Overview<'p> {
    pub fn of(program: &'p Program) -> Overview<'p> {
        let entry = |twins: Vec<LoopSite<'p>>| {
            let analysed = twins.iter().filter_map(|site| Some((*site, site.looped.facts.as_ref()?)));
            let (site, facts) = analysed.rev().max_by_key(|(_, facts)| facts.verdict)?;
            let profiles = twins.iter().filter_map(|site| site.looped.profile.as_ref());
            let profile = program.profile.is_some().then(|| profiles.fold(LoopProfile::default(), sum));
            Some(Entry { site, facts, profile, ids: twins.iter().map(|site| site.looped.id).collect() })
        };
        let entries = Vec::from_iter(program.twins().into_iter().filter_map(entry));
        let whole = program.profile.as_ref().map_or(0.0, |run| run.nanoseconds.max(1) as f64);
        let frames =
            Nesting::of(&LoopForest::of(program), &entries, whole).frames(None, 1.0, &mut Vec::new());
        Overview { program, entries, frames }
    }

    /// The share of the run for each kind. Time counts for the best of the loops around it.
    pub fn shares(&self) -> Option<BTreeMap<Kind, f64>> {
        self.program.profile.as_ref()?;
        let mut shares = BTreeMap::from(Kind::ALL.map(|kind| (kind, 0.0)));
        let mut pending = vec![(Kind::Outside, 1.0, &self.frames)];
        while let Some((kind, share, inner)) = pending.pop() {
            *shares.entry(kind).or_default() +=
                (share - inner.iter().map(|it| it.share).sum::<f64>()).max(0.0);
            pending.extend(
                inner
                    .iter()
                    .map(|it| (kind.min(Kind::of(self.entries[it.entry].facts)), it.share, &it.inner)),
            );
        }
        Some(shares)
    }

    /// The share of the run in these loops, or in what runs inside them.
    pub fn share_within(&self, is_chosen: impl Fn(&Entry) -> bool) -> f64 {
        let mut share = 0.0;
        let mut pending = Vec::from_iter(&self.frames);
        while let Some(frame) = pending.pop() {
            if is_chosen(&self.entries[frame.entry]) {
                share += frame.share
            } else {
                pending.extend(&frame.inner)
            }
        }
        share
    }
}

/// Amdahl's law.
pub fn bound(share: f64, threads: usize) -> f64 {
    1.0 / (1.0 - share.min(1.0) * (1.0 - 1.0 / threads as f64))
}

fn sum(all: LoopProfile, one: &LoopProfile) -> LoopProfile {
    LoopProfile {
        entries: all.entries.saturating_add(one.entries),
        trips: all.trips.saturating_add(one.trips),
        inclusive_nanoseconds: all.inclusive_nanoseconds.saturating_add(one.inclusive_nanoseconds),
        inclusive_percent: all.inclusive_percent + one.inclusive_percent,
        exclusive_nanoseconds: all.exclusive_nanoseconds.saturating_add(one.exclusive_nanoseconds),
        exclusive_percent: all.exclusive_percent + one.exclusive_percent,
        callers: [all.callers, one.callers.clone()].concat(),
        frequent_stores: [all.frequent_stores, one.frequent_stores.clone()].concat(),
        dependences: [all.dependences, one.dependences.clone()].concat(),
    }
}

/// The share of the run that each entry takes right inside another, or inside none.
struct Nesting {
    inner: HashMap<Option<usize>, BTreeMap<usize, f64>>,
    totals: Vec<f64>,
}

impl Nesting {
    fn of(forest: &LoopForest, entries: &[Entry], whole: f64) -> Nesting {
        let numbers: HashMap<LoopId, usize> =
            entries.iter().enumerate().flat_map(|(at, it)| it.ids.iter().map(move |id| (*id, at))).collect();
        let mut nesting = Nesting { inner: HashMap::new(), totals: vec![0.0; entries.len()] };
        for (at, entry) in entries.iter().enumerate() {
            let Some(profile) = &entry.profile else { continue };
            let mut add =
                |outer, share: f64| *nesting.inner.entry(outer).or_default().entry(at).or_default() += share;
            let total = profile.inclusive_nanoseconds as f64 / whole;
            let called =
                profile.callers.iter().map(|(id, time)| (numbers.get(id).copied(), *time as f64 / whole));
            for (outer, share) in called.clone() {
                add(outer, share);
            }
            // `do ... while (0)` has no probes, so what is in it counts for the loop around it.
            let around = entry.site.parent.into_iter().flat_map(|parent| forest.outwards(parent));
            let mut around = around.filter_map(|id| numbers.get(&id).copied());
            let parent = around.find(|outer| entries[*outer].site.looped.profile.is_some());
            add(parent, total - called.map(|(_, share)| share).sum::<f64>());
            nesting.totals[at] = total;
        }
        nesting
    }

    /// A loop that runs in several places is taken to spend its time alike in each.
    fn frames(&self, outer: Option<usize>, share: f64, path: &mut Vec<usize>) -> Vec<Frame> {
        let inner =
            Vec::from_iter(self.inner.get(&outer).into_iter().flatten().filter(|(at, _)| !path.contains(at)));
        let total = outer.map_or(1.0, |at| self.totals[at]).max(inner.iter().map(|(_, it)| **it).sum());
        let mut frames = Vec::new();
        for (&entry, own) in inner {
            let share = own * share / total;
            if share >= LEAST_SHARE {
                path.push(entry);
                frames.push(Frame { entry, share, inner: self.frames(Some(entry), share, path) });
                path.pop();
            }
        }
        frames
    }
}
