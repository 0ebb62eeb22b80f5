//! Finds a loop's slices, by a backtracking search over its needs.
//!
//! A read-mostly slice may also decline a need, so that the load stops the attempt and the stores do not. That suits
//! a load that is rarer than those stores. Where the text does not tell, there are two slices for the governor to try.

use super::Slice;
use crate::clone::{Event, Need};
use crate::frame::Frame;
use crate::mod_ref::ModRef;
use analysis::memory::Region;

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
}

/// What is tried first for a load of something that iterations store to.
#[derive(Clone, Copy, PartialEq)]
enum Preference {
    Granting,
    Declining,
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
    pub fn find(whole: &ModRef<'a, 'p>, frame: &Frame, survey: Surveyor<'_, 'a, 'p>) -> Slices<'a, 'p> {
        if whole.callees.len() > MOST_CALLEES {
            return Slices { read_mostly: Vec::new(), validated: None };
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
        let second = first
            .as_ref()
            .filter(|it| it.had_choice)
            .and_then(|first| find(&start, Preference::Declining).filter(|it| it.writes() > first.writes()));
        Slices { read_mostly: first.into_iter().chain(second).collect(), validated }
    }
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
        if self.preference == Preference::Declining {
            std::mem::swap(&mut first, &mut second);
        }
        self.grow(first).or_else(|| self.grow(second))
    }
}
