//! What a source offers to the tuner, and what it hears back.

use super::{Site, Tuner};
use crate::rewritten::Rewritten;
use anyhow::Result;
use ctree::LoopId;
use ctree::facts::Strategy;
use std::path::PathBuf;

/// Makes one strategy's candidates. It neither times nor judges them.
pub trait Source {
    /// Starts a round. `None` when there is nothing more to try.
    fn offer(&mut self, tuner: &mut Tuner) -> Result<Option<Offer>>;

    /// Another program for the same round. Only the fastest candidate of each site is judged.
    fn offer_rival(&mut self, _tuner: &Tuner, _so_far: &[Contender]) -> Result<Option<Offer>> {
        Ok(None)
    }

    /// The round's decisions, which the tuner's findings hold already.
    fn decided(&mut self, tuner: &mut Tuner, winners: &[Contender], losers: &[Contender]) -> Result<()>;

    /// In place of [`Source::decided`], if none of the round's programs could be timed.
    fn failed(&mut self) {}

    /// Leaves the tuner's choice with the winners in it, and no loser.
    fn finish(self, tuner: &mut Tuner) -> Result<()>;
}

/// A program with candidates in it. One run times them all.
pub struct Offer {
    pub candidates: Vec<Candidate>,
    pub timing: Timing,
    /// What the line of progress says meanwhile.
    pub step: &'static str,
}

pub enum Timing {
    /// profilazer puts a probe around each claim of the document.
    Probes { document: PathBuf, link: Option<PathBuf> },
    /// The speculation runtime reports on its loops by number. `None` stands for one that the user wrote.
    Statistics { rewritten: Rewritten, loops: Vec<Option<LoopId>> },
}

/// One way to run one site.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub strategy: Strategy,
    pub site: Site,
    pub incumbent: Incumbent,
    pub bulk: Bulk,
}

/// What a candidate adds to the user's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bulk {
    Pragma,
    /// One on the user's loop, behind a test, with a plain copy as the other branch.
    TestedPragma,
    Code,
}

/// What a candidate has to beat, and what stays if it does not.
#[derive(Clone, Copy, Debug)]
pub enum Incumbent {
    /// The user's code. The site of a loser is ruled out.
    Original,
    /// Another strategy for the same site, with this result.
    Kept(Trial),
    /// All that has been kept in the site, which a winner displaces.
    KeptInside,
}

impl Candidate {
    pub fn of_loops(strategy: Strategy, loops: Vec<LoopId>, incumbent: Incumbent) -> Candidate {
        Candidate { strategy, site: Site::Loops(loops), incumbent, bulk: Bulk::Code }
    }
}

/// A candidate that has been timed.
#[derive(Clone, Debug)]
pub struct Contender {
    pub candidate: Candidate,
    /// Which of its round's offers it was in, from 0.
    pub rival: usize,
    pub trial: Trial,
    /// Whether the time is that of the strategy at work. Otherwise it loses, however fast it was.
    pub is_credible: bool,
    /// False if no run has said anything about it.
    pub is_timed: bool,
    /// How many runs it is the best of. `None` if more would add nothing.
    pub runs: Option<u32>,
}

/// The best times of a candidate and of what it replaces, in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trial {
    pub original: f64,
    pub parallel: f64,
}

impl Trial {
    pub fn speedup(self) -> f64 {
        self.original / self.parallel
    }

    pub fn saving(self) -> f64 {
        self.original - self.parallel
    }
}
