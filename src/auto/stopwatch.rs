//! Every time on which `bfca auto` decides passes through a stopwatch, so that a test can supply its own.

use ctree::Place;
use ctree::facts::Strategy;

/// What was timed.
#[derive(Clone, Debug, PartialEq)]
pub enum Timed {
    OriginalProgram,
    ParallelProgram,
    /// The user's code that the candidate at this place would replace.
    Original(Place),
    Candidate(Place, Strategy),
}

pub trait Stopwatch {
    /// The seconds to decide by, given those that were measured.
    fn seconds(&self, timed: &Timed, measured: f64) -> f64;

    /// Likewise for the share of a speculative loop's iterations whose work was kept, which depends on
    /// how its threads were scheduled.
    fn kept_share(&self, place: &Place, measured: f64) -> f64;
}

/// Takes each measurement as it is.
pub struct RealTime;

impl Stopwatch for RealTime {
    fn seconds(&self, _: &Timed, measured: f64) -> f64 {
        measured
    }

    fn kept_share(&self, _: &Place, measured: f64) -> f64 {
        measured
    }
}
