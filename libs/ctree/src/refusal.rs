//! Why a site is not rewritten.

use crate::Place;
use crate::spelled::spelled;
use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub cause: Hindrance,
    /// Where the cause lies, or else the site. A stored document may have neither.
    pub place: Option<Place>,
    /// For the user, in one line that can follow "because".
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hindrance {
    /// Its iterations may depend on each other, or cannot be counted.
    Dependence,
    /// A floating-point result could change.
    Rounding,
    /// It would not run faster.
    Cost,
    /// The user said so, by a pragma or an option.
    Excluded,
    /// It is rewritten or parallel already, or is tied to code that is.
    Taken,
    /// Its text is generated, or is compiled in several places.
    FixedText,
    /// A macro, a directive or a pragma is in the way.
    Preprocessor,
    /// The program has a name that the new code needs.
    Name,
    /// The build's compiler, dialect or target.
    Dialect,
    /// The program would not survive the threads of a runtime.
    Threads,
    /// A variable cannot be copied, or made private.
    Storage,
    /// The rewriter has no way to write it.
    Unsupported,
    /// A stored document gives only the reason.
    Unstated,
}

spelled!(Hindrance {
    Dependence = "dependence", Rounding = "rounding", Cost = "cost", Excluded = "excluded", Taken = "taken",
    FixedText = "fixed-text", Preprocessor = "preprocessor", Name = "name", Dialect = "dialect",
    Threads = "threads", Storage = "storage", Unsupported = "unsupported", Unstated = "unstated",
});

impl Hindrance {
    pub fn because(self, reason: impl Into<String>) -> Refusal {
        Refusal { cause: self, place: None, reason: reason.into() }
    }
}

impl Refusal {
    /// Gives it this place, unless it has a closer one.
    pub fn at(mut self, place: Place) -> Refusal {
        self.place.get_or_insert(place);
        self
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.reason)
    }
}
