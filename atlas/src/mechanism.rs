//! The ways to speculate one loop, cheapest first. The runtime's governor times them and keeps the best.
//!
//! There is a read-mostly mechanism, and up to three validated ones. Those may attempt only a prefix of
//! the body, which ends before a statement that is sure to stop, or before a store by which iterations
//! meet once the costly work is done. Where to end is a heuristic; [`handover`] says where it is legal.

use crate::access_strategy::{Access, AccessStrategies, AccessStrategy, Kind};
use crate::clone::Event;
use crate::frame::Frame;
use crate::handover::handover;
use crate::mod_ref::ModRef;
use crate::slice::{Slice, Slices};
use ctree::SymbolId;
use std::collections::BTreeSet;

/// As many as a site has room for.
pub const MOST: usize = 4;

/// What the survey found in one statement of the body, with its callees.
#[derive(Default)]
pub struct Part {
    pub is_doomed: bool,
    has_work: bool,
    accesses: BTreeSet<Access>,
}

impl Part {
    pub fn new((is_doomed, events): (bool, Vec<Event>)) -> Part {
        let has_work = events.iter().any(|event| matches!(event, Event::Work));
        let accesses = events
            .into_iter()
            .filter_map(|event| if let Event::Access(access, _) = event { Some(access) } else { None });
        Part { is_doomed, has_work, accesses: accesses.collect() }
    }
}

pub struct Mechanism {
    /// How many of the body's statements an attempt runs. The calling thread runs the rest.
    pub split: usize,
    /// The variables that the rest needs from the attempt. `None` if there is no rest.
    pub handed: Option<Vec<SymbolId>>,
    pub strategies: AccessStrategies,
    pub predicts: bool,
    pub ends_rounds: bool,
}

/// `header` covers the condition, the step and the inductions.
pub fn candidates(mod_ref: &ModRef, frame: &Frame, header: &Part, parts: &[Part]) -> Vec<Mechanism> {
    let strategies = |split: usize, is_read_mostly: bool| {
        let accesses = parts[..split].iter().chain([header]).flat_map(|part| part.accesses.iter().cloned());
        AccessStrategies::new(mod_ref, &accesses.collect(), is_read_mostly)
    };
    let longest = parts.iter().position(|part| part.is_doomed).unwrap_or(parts.len());
    let whole = strategies(longest, false);
    let meets = |at: &usize| {
        parts[*at].accesses.iter().any(|it| {
            it.kind != Kind::Load
                && matches!(whole.of(mod_ref, it), AccessStrategy::Buffered | AccessStrategy::Scratch { .. })
        })
    };
    let first_meeting_after = |work: Option<usize>| work.and_then(|work| (work + 1..longest).find(meets));
    let work = || (0..longest).filter(|at| parts[*at].has_work);
    let ideal = [first_meeting_after(work().next()), first_meeting_after(work().next_back()), Some(longest)];
    let feasible = |ideal: usize| {
        (1..=ideal).rev().find_map(|split| {
            Some((split, if split == parts.len() { None } else { Some(handover(mod_ref, frame, split)?) }))
        })
    };
    let mut splits: Vec<_> = ideal.into_iter().flatten().filter_map(feasible).collect();
    // A rest that follows a `continue` may be rare enough to do without the handover.
    if splits.last().is_none_or(|(split, _)| *split < longest) {
        splits.push((parts.len(), None));
    }
    splits.dedup_by_key(|(split, _)| *split);
    let read_mostly = Mechanism {
        split: parts.len(),
        handed: None,
        strategies: strategies(parts.len(), true),
        predicts: false,
        ends_rounds: false,
    };
    let validated = splits.into_iter().map(|(split, handed)| Mechanism {
        split,
        handed,
        strategies: strategies(split, false),
        predicts: false,
        ends_rounds: false,
    });
    [read_mostly].into_iter().chain(validated).take(MOST).collect()
}

/// Those that cut by position and those of the read-mostly and the validated slice, the cheapest first.
/// Without `wants_all`, one that another does better than is left out.
pub fn in_order<'s, 'a, 'p>(
    by_position: Vec<Mechanism>,
    Slices { read_mostly, validated, .. }: &'s Slices<'a, 'p>,
    wants_all: bool,
) -> Vec<(Mechanism, Option<&'s Slice<'a, 'p>>)> {
    let read_mostly = Vec::from_iter(read_mostly.iter().filter(|it| it.has_work() || !it.replays()));
    let validated = validated.as_ref().filter(|it| it.has_work() && it.reaches_further());
    let mut all = Vec::from_iter(by_position.into_iter().map(|it| (it, None)));
    if let Some(slice) = validated {
        all.insert(
            if slice.prediction.words > 0 { 1 } else { all.len().min(2) },
            (Mechanism::of_slice(slice), validated),
        );
    }
    if !read_mostly.is_empty() {
        let sliced = read_mostly.into_iter().map(|it| (Mechanism::of_slice(it), Some(it)));
        all.splice(..usize::from(!wants_all), sliced);
    }
    all
}

impl Mechanism {
    pub fn of_slice(slice: &Slice) -> Mechanism {
        Mechanism {
            split: slice.mod_ref.site.looped.body.statements().len(),
            handed: None,
            strategies: AccessStrategies::new(&slice.mod_ref, &slice.accesses(), slice.is_read_mostly),
            predicts: slice.prediction.words > 0,
            ends_rounds: slice.ends_rounds(),
        }
    }

    /// In words, given what its code turned out to do.
    pub fn describe(&self, mod_ref: &ModRef, slice: Option<&Slice>, events: &[Event]) -> String {
        let used = |wanted: AccessStrategy| {
            events.iter().any(|event| match event {
                Event::Access(access, strategy) => *strategy == wanted && access.kind != Kind::Load,
                _ => false,
            })
        };
        let rest = mod_ref.site.looped.body.statements().get(self.split);
        let scratch: Vec<String> =
            self.strategies.scratch.keys().map(|it| format!("`{}`", mod_ref.memory.name(*it))).collect();
        let predicted = slice.iter().flat_map(|it| &it.prediction.variables);
        let predicted = Vec::from_iter(predicted.map(|it| format!("`{}`", mod_ref.memory.name(it.object))));
        let parts = [
            self.strategies.is_read_mostly.then(|| "read-mostly".to_owned()),
            mod_ref.columns.is_some().then(|| "columns told apart".to_owned()),
            slice.is_some_and(|it| !it.declined.is_empty()).then(|| "stops at rare loads".to_owned()),
            rest.map(|rest| {
                format!("validated prefix before line {}", mod_ref.site.unit.place_of(rest.origin).line)
            }),
            used(AccessStrategy::Buffered).then(|| "write buffer".to_owned()),
            (!scratch.is_empty()).then(|| format!("checked private scratch ({})", scratch.join(", "))),
            used(AccessStrategy::Deferred).then(|| "deferred operations".to_owned()),
            events.iter().any(|it| matches!(it, Event::Replay { .. })).then(|| {
                ["replayed statements", if self.ends_rounds { " that may end a round" } else { "" }].concat()
            }),
            (!predicted.is_empty()).then(|| format!("predicted recurrences ({})", predicted.join(", "))),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        if parts.is_empty() { "validated loads".to_owned() } else { parts.join(" with ") }
    }
}
