//! What all rewriters share.
//!
//! A rewriter asks [`Restrictions`] whether it may do to a site what its strategy takes. It writes the new
//! code through an [`Emitter`], with [`openmp`] directives and behind a [`guard`] and the tests of its
//! [`assumptions`], and wraps that in a [`claim`]. [`threads`] says what the code must ask before it uses
//! OpenMP's threads, and the [`gate`] whether they will pay.

pub mod assumptions;
pub mod callees;
pub mod claim;
mod emitter;
pub mod fusing;
pub mod gate;
pub mod guard;
pub mod helpers;
pub mod names;
pub mod openmp;
pub mod restrictions;
pub mod shown;
pub mod stages;
pub mod tasks;
pub mod threads;
pub mod turns;

pub use emitter::Emitter;
pub use restrictions::{Action, Restrictions};

use anyhow::{Result, bail};
use ctree::{LoopSite, Program};

pub fn require_facts(program: &Program) -> Result<()> {
    if program.proofs == ctree::Proofs::Dropped {
        bail!("the document was edited after its loops were analysed; pass it through looper again");
    }
    if program.loops().iter().any(|site| site.looped.derived_from.is_none() && site.looped.facts.is_none()) {
        bail!("the document has no facts about its loops; pass it through looper first");
    }
    Ok(())
}

/// Whether the loop took this share of the profiled run. Without a profile, any loop may.
pub fn is_hot(program: &Program, site: &LoopSite, min_percent: f64) -> bool {
    program.profile.is_none()
        || site.looped.profile.as_ref().is_some_and(|seen| seen.inclusive_percent >= min_percent)
}
