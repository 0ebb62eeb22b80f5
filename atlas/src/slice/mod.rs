//! Cuts an iteration by its dependences: what an attempt computes, and what the calling thread does in order.
//!
//! An attempt starts out unable to load anything that the loop changes. A statement that would is replayed at the
//! commit, if it is cheap and nothing in the attempt uses its results. Each load that is left is needed: its variable
//! is predicted, or else the stores that reach it stop the attempt or go through its buffer. That makes whole
//! branches stop, and their stores and loads no longer count. Surveys repeat until nothing is left.
//!
//! Each state is safe, since a load that it does not allow stops the attempt.

mod search;

pub use search::{Slices, Survey};

use crate::access_strategy::{Access, AccessStrategy, Kind};
use crate::clone::{Event, Need};
use crate::mod_ref::ModRef;
use crate::prediction::Prediction;
use analysis::memory::{ObjectId, Region};
use ctree::syntax::{direct_callee, walk_exprs};
use ctree::{ExprKind, Stmt};
use std::cmp::Reverse;
use std::collections::BTreeSet;

#[derive(Clone)]
pub struct Slice<'a, 'p> {
    /// With the predicted variables and the private allocations as the attempt's own.
    pub mod_ref: ModRef<'a, 'p>,
    pub is_read_mostly: bool,
    /// What an attempt loads although the loop changes it.
    pub needed: BTreeSet<Region>,
    /// What it stops at, since the stores there would otherwise end the round.
    pub declined: BTreeSet<Region>,
    /// Whether it has a need that it could have declined.
    had_choice: bool,
    /// Whether a replay may make a store that the attempt's loads could see.
    pub may_end_rounds: bool,
    /// The loop's writes that are not deferred.
    contested: Vec<Region>,
    /// The local variables that only replayed statements use.
    pub late: BTreeSet<ObjectId>,
    /// Those that the attempt needs.
    pub early: BTreeSet<ObjectId>,
    pub prediction: Prediction<'p>,
    /// The allocations that end with their iteration.
    pub allocations: BTreeSet<ObjectId>,
    /// What the last survey found.
    pub events: Vec<Event>,
}

impl<'a, 'p> Slice<'a, 'p> {
    fn read_mostly(mut mod_ref: ModRef<'a, 'p>) -> Slice<'a, 'p> {
        let allocations = private_allocations(&mod_ref);
        mod_ref.own.extend(&allocations);
        Slice {
            mod_ref,
            is_read_mostly: true,
            needed: BTreeSet::new(),
            declined: BTreeSet::new(),
            had_choice: false,
            may_end_rounds: true,
            contested: Vec::new(),
            late: BTreeSet::new(),
            early: BTreeSet::new(),
            prediction: Prediction::default(),
            allocations,
            events: Vec::new(),
        }
    }

    fn searches(&self) -> bool {
        self.events.iter().any(|it| matches!(it, Event::Loop { searches: true, .. }))
    }

    /// How many stores and statements it leaves to the commit, in place of stopping.
    fn writes(&self) -> usize {
        let is_left = |event: &&Event| match event {
            Event::Access(access, strategy) => {
                access.kind != Kind::Load && *strategy != AccessStrategy::Stops
            }
            _ => matches!(event, Event::Replay { .. }),
        };
        self.events.iter().filter(is_left).count()
    }

    /// More for a slice that stops at less.
    fn reach(&self) -> impl Ord + use<> {
        (Reverse(self.declined.len()), self.writes(), !self.ends_rounds())
    }

    pub fn ends_rounds(&self) -> bool {
        self.events.iter().any(Event::may_end_round)
    }

    fn predict(&mut self, prediction: Prediction<'p>) {
        self.mod_ref.own.extend(prediction.variables.iter().map(|it| it.object));
        self.prediction = prediction;
    }

    /// Takes one step, once no load is missing. Returns false if there is none left to take.
    fn settle_variables(&mut self, needs: &[Need]) -> bool {
        let causes = self
            .events
            .iter()
            .filter_map(|it| if let Event::Replay { causes, .. } = it { Some(causes) } else { None });
        let unchanged = self.unchanged(causes.flatten());
        let late = self
            .events
            .iter()
            .filter_map(|it| if let Event::Late(variable) = it { Some(*variable) } else { None });
        let late = BTreeSet::from_iter(late);
        if !unchanged.is_empty() {
            self.needed.extend(unchanged);
            self.late.clear();
        } else if !late.is_subset(&self.late) {
            self.late.extend(late);
        } else if !needs.is_empty() {
            self.early.extend(needs.iter().filter_map(Need::variable));
            self.late.clear();
        } else {
            return false;
        }
        true
    }

    /// Those that no attempt changes, and that cost nothing to load.
    fn unchanged<'r>(&self, regions: impl Iterator<Item = &'r Region>) -> BTreeSet<Region> {
        let written = Vec::from_iter(self.events.iter().flat_map(|event| match event {
            Event::Access(access, _) if access.kind != Kind::Load => std::slice::from_ref(&access.region),
            Event::Replay { writes, .. } => writes.as_slice(),
            _ => &[],
        }));
        regions.filter(|region| !written.iter().any(|it| self.mod_ref.overlap(it, region))).cloned().collect()
    }

    fn find_contested(&mut self) {
        let mut open = Vec::from_iter(self.mod_ref.writes.iter().cloned());
        let mut pending = Vec::from_iter(self.needed.iter().cloned());
        self.contested.clear();
        while let Some(seen) = pending.pop().filter(|_| !self.is_read_mostly) {
            let meeting = Vec::from_iter(open.extract_if(.., |it| self.mod_ref.overlap(it, &seen)));
            pending.extend(meeting.iter().cloned());
            self.contested.extend(meeting);
        }
    }

    pub fn is_seen(&self, write: &Region) -> bool {
        self.needed.iter().any(|it| self.mod_ref.overlap(it, write))
    }

    /// Whether a replayed statement that touches the region could be out of order with the write buffer.
    pub fn is_contested(&self, region: &Region) -> bool {
        self.contested.iter().any(|it| self.mod_ref.overlap(it, region))
    }

    pub fn accesses(&self) -> BTreeSet<Access> {
        self.events
            .iter()
            .filter_map(|it| if let Event::Access(access, _) = it { Some(access.clone()) } else { None })
            .collect()
    }

    pub fn has_work(&self) -> bool {
        self.events.iter().any(|it| matches!(it, Event::Work))
    }

    pub fn replays(&self) -> bool {
        self.events.iter().any(|it| matches!(it, Event::Replay { .. }))
    }

    pub fn replays_statement(&self, wanted: &Stmt) -> bool {
        self.events.iter().any(|it| matches!(it, Event::Replay { stmt, .. } if std::ptr::eq(*stmt, wanted)))
    }

    /// Whether it attempts something that a cut between two statements of the body could not.
    pub fn reaches_further(&self) -> bool {
        self.replays()
            || self.prediction.words > 0
            || self.events.iter().any(|it| matches!(it, Event::Emulated))
    }
}

/// What the loop gets from `malloc` and `calloc`, and keeps only in the variables of one iteration.
fn private_allocations(mod_ref: &ModRef) -> BTreeSet<ObjectId> {
    let memory = mod_ref.memory;
    let mut found = BTreeSet::new();
    if mod_ref.callees.contains(&mod_ref.function) || memory.starts_threads() {
        return found;
    }
    for (index, node) in mod_ref.texts() {
        walk_exprs(node, &mut |expr| {
            let ExprKind::Call { callee, .. } = &expr.kind else { return };
            let called =
                direct_callee(&memory.program().units[index], callee).map(|it| memory.object(index, it));
            if called.is_some_and(|it| {
                memory.behaviour(it).is_some() && matches!(memory.name(it), "malloc" | "calloc")
            }) {
                found
                    .extend(memory.pointees(index, expr).objects().filter(|it| memory.describe(*it).is_heap));
            }
        });
    }
    // One may hold another.
    loop {
        let mut assumed = mod_ref.clone();
        assumed.own.extend(&found);
        let before = found.len();
        found.retain(|it| assumed.is_held_privately(*it));
        if found.len() == before {
            return found;
        }
    }
}
