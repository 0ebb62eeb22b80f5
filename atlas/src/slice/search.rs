//! Finds a loop's slices, by a backtracking search over its needs.
//!
//! A read-mostly slice may also decline a need, so that the load stops the attempt and the stores do not. That suits
//! a load that is rarer than those stores. So beside the slice that grants every need there may be a second, for the
//! governor to try. It declines the loads of what the profile saw stored often or, without one, all that it can.

use super::Slice;
use crate::clone::{Event, Need};
use crate::frame::Frame;
use crate::mod_ref::ModRef;
use analysis::memory::Region;
use ctree::stores::Store;
use ctree::syntax::walk_exprs;

const MOST_SURVEYS: usize = 64;
/// Each survey walks them all.
const MOST_CALLEES: usize = 120;

/// A walk of one iteration: its events, and among them its needs in the order in which it meets them.
pub struct Survey {
    pub events: Vec<Event>,
    pub needs: Vec<Need>,
    pub may_load_after_end: bool,
}

/// Gives `None` for an iteration that is sure to stop.
pub type Surveyor<'s, 'a, 'p> = &'s mut dyn FnMut(&Slice<'a, 'p>) -> Option<Survey>;

pub struct Slices<'a, 'p> {
    pub read_mostly: Vec<Slice<'a, 'p>>,
    pub validated: Option<Slice<'a, 'p>>,
    /// Whether one of them was chosen by the frequent stores.
    pub follow_profile: bool,
}

/// What is tried first for a load of something that iterations store to.
#[derive(Clone)]
enum Preference {
    Granting,
    Declining,
    /// It declines those that may see one of these.
    DecliningFrequent(Vec<Region>),
}

struct Search<'s, 'a, 'p> {
    /// Without the predicted variables as the attempt's own.
    narrowed: &'s ModRef<'a, 'p>,
    frame: &'s Frame,
    survey: Surveyor<'s, 'a, 'p>,
    preference: Preference,
    surveys_left: usize,
}

impl<'a, 'p> Slices<'a, 'p> {
    pub fn find(
        whole: &ModRef<'a, 'p>,
        frame: &Frame,
        frequent: &[String],
        survey: Surveyor<'_, 'a, 'p>,
    ) -> Slices<'a, 'p> {
        if whole.callees.len() > MOST_CALLEES {
            return Slices { read_mostly: Vec::new(), validated: None, follow_profile: false };
        }
        let mut find = |start: &Slice<'a, 'p>, preference| {
            let narrowed = &start.mod_ref;
            Search { narrowed, frame, survey, preference, surveys_left: MOST_SURVEYS }.grow(start.clone())
        };
        let mut start = Slice::read_mostly(whole.narrowed(None));
        let validated = Slice { is_read_mostly: false, may_end_rounds: false, ..start.clone() };
        let validated = find(&validated, Preference::Granting);
        let mut first = find(&start, Preference::Granting);
        // Columns cost a proof, and tie the clones to its conditions.
        if first.as_ref().is_none_or(|it| it.had_choice || !it.declined.is_empty())
            && let Some(columns) = whole.memory.columns(whole.site)
        {
            let by_columns = Slice::read_mostly(whole.narrowed(Some(columns)));
            let other = find(&by_columns, Preference::Granting);
            if other.as_ref().map(Slice::reach) > first.as_ref().map(Slice::reach) {
                (start, first) = (by_columns, other);
            }
        }
        let preference = match frequent {
            [] => Preference::Declining,
            names => Preference::DecliningFrequent(stores_named(&start.mod_ref, names)),
        };
        let second = first
            .as_ref()
            .filter(|it| it.had_choice)
            .and_then(|first| find(&start, preference).filter(|it| it.writes() > first.writes()));
        let follow_profile = second.is_some() && !frequent.is_empty();
        Slices { read_mostly: first.into_iter().chain(second).collect(), validated, follow_profile }
    }
}

fn stores_named(mod_ref: &ModRef, names: &[String]) -> Vec<Region> {
    let mut regions = Vec::new();
    for (index, node) in mod_ref.texts() {
        let unit = &mod_ref.memory.program().units[index];
        let is_named = |store: &Store| store.name(unit).is_some_and(|name| names.iter().any(|it| it == name));
        walk_exprs(node, &mut |expr| {
            regions.extend(Store::of(unit, expr).filter(is_named).map(|store| match store {
                Store::To(lvalue) => mod_ref.region(index, lvalue),
                Store::Through(pointer) => mod_ref.copied_to(index, pointer),
            }))
        });
    }
    regions
}

impl<'a, 'p> Search<'_, 'a, 'p> {
    fn grow(&mut self, mut slice: Slice<'a, 'p>) -> Option<Slice<'a, 'p>> {
        loop {
            self.surveys_left = self.surveys_left.checked_sub(1)?;
            slice.find_contested();
            let Survey { events, mut needs, may_load_after_end } = (self.survey)(&slice)?;
            slice.events = events;
            (slice.declined.is_empty() || slice.searches()).then_some(())?;
            needs.retain(|need| need.region().is_none_or(|it| !slice.declined.contains(it)));
            let loads = Vec::from_iter(needs.iter().filter_map(Need::region));
            if loads.is_empty() {
                if slice.settle_variables(&needs) {
                    continue;
                } else if !may_load_after_end {
                    return Some(slice);
                }
                slice.may_end_rounds = false;
                slice.late.clear();
                continue;
            }
            let unchanged = slice.unchanged(loads.iter().copied());
            let first = loads.into_iter().find(|it| !unchanged.contains(it));
            slice.needed.extend(unchanged);
            if let Some(first) = first {
                slice.late.clear();
                match slice.prediction.with(self.narrowed, self.frame, first) {
                    Some(prediction) => slice.predict(prediction),
                    None if slice.is_read_mostly => return self.decide(slice, first),
                    None => _ = slice.needed.insert(first.clone()),
                }
            }
        }
    }

    fn decide(&mut self, slice: Slice<'a, 'p>, load: &Region) -> Option<Slice<'a, 'p>> {
        let [mut first, mut second] = [Slice { had_choice: true, ..slice.clone() }, slice];
        first.needed.insert(load.clone());
        second.declined.insert(load.clone());
        let declines = match &self.preference {
            Preference::Granting => false,
            Preference::Declining => true,
            Preference::DecliningFrequent(stores) => stores.iter().any(|it| self.narrowed.overlap(it, load)),
        };
        if declines {
            std::mem::swap(&mut first, &mut second);
        }
        self.grow(first).or_else(|| self.grow(second))
    }
}
