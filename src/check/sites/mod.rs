//! Proves each rewritten site again, from today's sources.
//!
//! [`restore`] puts the user's loops back in a copy of the program, which is then analysed. Each rewriter says
//! what it would need now, and [`provided`] looks for that in the site's text. Where the site holds a changed
//! copy of the user's code, its seal tells whether that copy is still current.

mod build;
mod clause;
mod keepers;
mod openmp;
mod provided;
mod restore;
mod restructured;
mod runtimes;
mod stages;
mod stretches;
pub mod tasks;
mod unsealed;

use analysis::Library;
use analysis::memory::Memory;
use anyhow::Result;
use ctree::facts::Strategy;
use ctree::{LoopForest, LoopSite, Place, Program, Seal, Stmt};
use restore::Site;
use rewrite::Restrictions;
use rewrite::assumptions::{Assumptions, Copied};
use rewrite::threads::{Locale, Protections};
use std::ops::RangeInclusive;

/// What a check of one site has found.
#[derive(Default)]
pub struct Findings {
    /// Why it may be wrong in this very build.
    pub faults: Vec<String>,
    /// Why it may be wrong in another, or could not be proved in full.
    pub doubts: Vec<String>,
}

pub struct Checked {
    pub place: Place,
    pub lines: RangeInclusive<u32>,
    /// Whether this build runs the original, so that there was nothing to prove.
    pub is_off: bool,
    /// Whether the findings cover all that it does.
    pub is_complete: bool,
    pub is_recursion: bool,
    pub findings: Findings,
}

/// The program as it reads without the rewrites.
struct Today<'a, 'p> {
    /// As it stands in the files.
    patched: &'a Program,
    memory: &'a Memory<'p>,
    forest: LoopForest<'p>,
    restrictions: Restrictions<'p>,
    /// The variables that a directive makes so.
    thread_private: std::collections::BTreeSet<String>,
}

pub fn check(patched: &Program, library: &Library) -> Result<Vec<Checked>> {
    let mut program = patched.clone();
    let entries = tasks::take_out(&mut program);
    let sites = restore::all(&mut program);
    if sites.is_empty() && entries.is_empty() {
        return Ok(Vec::new());
    }
    let mut speculated = runtimes::Speculation::of(patched, &sites, library)?;
    analysis::analyse(&mut program, library);
    let memory = Memory::analyse(&mut program, library);
    let program = memory.program();
    let today = Today {
        patched,
        memory: &memory,
        forest: LoopForest::of(program),
        restrictions: Restrictions::of(program),
        thread_private: openmp::thread_private_names(patched),
    };
    let recursions = if entries.is_empty() { Vec::new() } else { analysis::recursion::facts(&memory, None) };
    let mut all = Vec::from_iter(entries.iter().map(|it| tasks::check(&today, &recursions, it)));
    for site in sites.iter().filter(|inner| !sites.iter().any(|it| it.feeds(inner))) {
        let mut findings = Findings::default();
        match site.strategy {
            _ if site.is_off => {}
            Strategy::Independent | Strategy::Wavefront | Strategy::Staged | Strategy::Tasks => {
                openmp::check(&today, site, &mut findings)
            }
            Strategy::Restructured => restructured::check(&today, site, &mut findings),
            Strategy::Offloaded => {
                runtimes::check_kernels(&today, site, &mut findings);
                keepers::check(&today, &sites, site, &mut findings);
            }
            Strategy::Speculative => speculated.check(&today, site, &mut findings),
        }
        if let Some(inner) = sites.iter().find(|it| site.feeds(it) && !it.is_off)
            && findings.faults.is_empty()
        {
            speculated.check(&today, inner, &mut findings);
        }
        let is_complete = site.seal.is_some() || site.is_off || site.is_verbatim;
        if !is_complete {
            findings.doubts.push(
                "it has no seal, so its new code cannot be compared with the original, nor with today's macros".to_owned(),
            );
        }
        all.push(Checked {
            place: site.place.clone(),
            lines: site.lines.clone(),
            is_off: site.is_off,
            is_complete,
            is_recursion: false,
            findings,
        });
    }
    Ok(all)
}

impl<'p> Today<'_, 'p> {
    /// The user's loops that a site stands for.
    fn originals(&self, site: &Site) -> Vec<LoopSite<'p>> {
        site.originals.iter().filter_map(|id| self.forest.site(*id)).collect()
    }

    fn context(&self, loops: &[LoopSite<'p>], copied: Copied) -> u32 {
        let stmts: Vec<&Stmt> = loops.iter().map(|it| it.stmt).collect();
        self.restrictions.configuration.context(loops[0].unit_index, &stmts, copied)
    }

    /// A library that an older release has patched has no start-up code, and its callers may never need that.
    fn check_threads(&self, site: &Site, loops: &[LoopSite<'p>], findings: &mut Findings) {
        let needs = loops.iter().map(|it| self.restrictions.protections(it.site()));
        let needs = needs.fold(Protections::default(), Protections::union);
        let calls = |helper: &str| site.provided.has_helper(helper);
        let is_ready = calls("stacks_ready") || calls("threads_ready");
        if needs.locale != Locale::Initial && !calls("locale_ready") {
            let list = if needs.float_mode { &mut findings.doubts } else { &mut findings.faults };
            list.push("its threads would not see the program's locale".to_owned());
        }
        if needs.float_mode && !is_ready {
            findings.doubts.push("its threads are not safe from its callers' signals and forks".to_owned());
        } else if (needs.signals || needs.fork) && !is_ready {
            findings
                .faults
                .push("the program uses signals or forks, which its threads would disturb".to_owned());
        }
        if needs.stack && !calls("stacks_ready") {
            findings.doubts.push("its threads' stacks may be too small for it".to_owned());
        }
    }
}

impl Findings {
    /// `context` is what the site would be sealed with today.
    fn check_seal(&mut self, site: &Site, context: u32) {
        let Some(seal) = site.seal else { return };
        let today = Seal::new(&site.text, context);
        if today.code != seal.code {
            self.faults.push("it has been edited since it was rewritten".to_owned());
        } else if today.context != seal.context {
            self.faults.push(
                "its new code was made for other callees, macros or types than it has now, or for other uses of its variables"
                    .to_owned(),
            );
        }
    }

    /// The site is proved for this build in any case.
    fn check_assumptions(&mut self, site: &Site, assumptions: &Assumptions) {
        if let Some(missing) = site.provided.lacks_assumption(assumptions) {
            self.doubts.push(format!("it relies on {missing}, and does not test that"));
        }
    }
}
