//! The piece of the user's program that a candidate stands for.

use ctree::{Claim, LoopForest, LoopId, Place};

/// The tuner's loop only compares sites. Another kind of site is a variant, with an arm in the methods
/// here and in [`super::timer`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Site {
    /// They win or lose together. A recursion has an id as a loop does.
    Loops(Vec<LoopId>),
}

impl Site {
    pub fn loops(&self) -> &[LoopId] {
        match self {
            Site::Loops(loops) => loops,
        }
    }

    pub fn place(&self, forest: &LoopForest) -> Option<Place> {
        match self {
            Site::Loops(loops) => forest.place(*loops.first()?),
        }
    }

    /// Whether the claim is a rewrite of this site, or of a part of it.
    pub fn has(&self, claim: &Claim) -> bool {
        match self {
            Site::Loops(loops) => claim.loops.first().is_some_and(|id| loops.contains(id)),
        }
    }

    /// Whether a loop is part of the site, or may run inside it.
    pub fn covers(&self, id: LoopId, forest: &LoopForest) -> bool {
        self.loops().contains(&id) || self.runs(id, forest)
    }

    /// Whether a loop is inside one of the site's, or in a function that the site may call.
    pub fn runs(&self, id: LoopId, forest: &LoopForest) -> bool {
        forest.may_run_around(id).iter().any(|outer| self.loops().contains(outer))
    }

    pub fn may_run_inside(&self, outer: &Site, forest: &LoopForest) -> bool {
        self != outer && self.loops().iter().any(|id| outer.runs(*id, forest))
    }
}
