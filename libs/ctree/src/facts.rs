//! What the analysis found out about a loop, and what a rewriter decided to do with it.

use crate::spelled::spelled;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    Parallel,
    Guarded,
    Speculative,
    Sequential,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DependenceKind {
    Flow,
    Anti,
    Output,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LoopFacts {
    pub verdict: Verdict,
    pub well_formed: bool,
    /// The verdict holds only if a floating-point sum or product may be reordered.
    pub reassociates: bool,
    /// The reason for the verdict, in one line.
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub chosen: bool,
    /// What was done, or why the loop was left, in one line.
    pub reason: String,
}

spelled!(Verdict { Parallel = "parallel", Guarded = "guarded", Speculative = "speculative", Sequential = "sequential" });
spelled!(DependenceKind { Flow = "flow", Anti = "anti", Output = "output" });
