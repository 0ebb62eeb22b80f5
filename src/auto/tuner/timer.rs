//! Times all the candidates of an offer in one run.
//!
//! A site with many entries takes turns with its original in that run. For the others, what they replace is timed
//! in a run of the original. Times are scaled by their share of that run, so that all speak of one `run_time`.

use super::{Candidate, Contender, Offer, Site, Timing, Trial};
use crate::auto::bench::{Bench, Built};
use crate::auto::budget::Budget;
use crate::auto::builder::Version;
use crate::auto::choice::new_claims;
use crate::auto::clock::Playback;
use crate::auto::stopwatch::{Stopwatch, Timed};
use crate::stages::{Arguments, Stages};
use anyhow::Result;
use ctree::facts::Strategy;
use ctree::syntax::any_stmt;
use ctree::{LoopForest, LoopId, LoopProfile, LoopSite, Node, Program, StmtKind};
use regex::Regex;
use rewrite::{Action, Restrictions};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;
use toolchain::{Ending, Flags};

/// A loop that kept less than this share of its iterations was not made faster by speculating.
const LEAST_KEPT: f64 = 0.05;
/// Keeps a speed-up finite.
const LEAST_SECONDS: f64 = 1e-9;
/// What it takes for turns to give enough samples.
const LEAST_ENTRIES: u64 = 40;
const LEAST_RUN_FOR_TURNS: f64 = 0.2;
/// A timer costs a loop nothing measurable if its entries take this many nanoseconds.
const LONG_ENTRY: u64 = 20_000;

static STATISTICS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"atlas: .* iterations=(\d+) speculated=(\d+) squashes=\d+ seconds=([\d.]+) site=(\d+)")
        .expect("the pattern is valid")
});

#[derive(Clone, Copy)]
pub struct Timer<'a> {
    pub stages: Stages<'a>,
    pub bench: &'a Bench<'a>,
    pub stopwatch: &'a dyn Stopwatch,
    pub budget: &'a Budget,
    /// The document before any rewrite, its loops, and those of them that may take turns.
    pub analysed: &'a Path,
    pub program: &'a Program,
    pub forest: &'a LoopForest<'a>,
    pub frequent: &'a BTreeSet<LoopId>,
    pub originals: &'a RefCell<BTreeMap<LoopId, Original>>,
    /// How long the original runs, in seconds.
    pub run_time: f64,
    /// How long a parallel run may take.
    pub patience: Duration,
}

/// A loop's best time in the original, and the share of that run which it was.
#[derive(Clone, Copy)]
pub struct Original {
    seconds: f64,
    share: f64,
}

#[derive(Clone, Copy)]
enum Reading {
    /// The speed-up, from turns with the original.
    InTurns(f64),
    /// `kept` is the share of a speculative loop's iterations whose work was kept, and 0 for other new code that never ran.
    Alone { seconds: f64, kept: Option<f64> },
}

/// The runs of one offer so far.
#[derive(Default)]
pub struct Series {
    /// The best of each site that the runs say anything about.
    readings: BTreeMap<Site, Reading>,
    /// How many runs have timed candidates alone.
    pub runs: u32,
    /// The seconds of the last run.
    pub last: f64,
    built: Option<Built>,
}

impl Series {
    fn add(&mut self, site: &Site, reading: Reading) {
        let best = self.readings.entry(site.clone()).or_insert(reading);
        if let (Reading::Alone { seconds: known, .. }, Reading::Alone { seconds, .. }) = (*best, reading)
            && seconds < known
        {
            *best = reading;
        }
    }
}

/// The loops that are entered often enough to take turns, and whose text can stand twice.
pub fn frequent_loops(program: &Program) -> BTreeSet<LoopId> {
    let restrictions = Restrictions::of(program);
    let is_frequent = |site: &LoopSite| {
        site.looped
            .profile
            .as_ref()
            .is_some_and(|it| it.entries >= LEAST_ENTRIES && it.inclusive_nanoseconds > 0)
            && !has_label(site)
            && restrictions.check(site.site(), &[Action::Duplicate]).is_ok()
    };
    program.loops().into_iter().filter(is_frequent).map(|site| site.looped.id).collect()
}

fn has_label(site: &LoopSite) -> bool {
    any_stmt(Node::Stmt(site.stmt), |it| matches!(it.kind, StmtKind::Label { .. }))
}

impl Timer<'_> {
    pub fn is_frequent(&self, site: &Site) -> bool {
        site.loops().iter().all(|id| self.frequent.contains(id))
    }

    /// The site's part of the profiled run, from 0 to 1.
    pub fn share_of(&self, site: &Site) -> f64 {
        let percent = |id: &LoopId| match self.profile_of(*id) {
            Some(seen) => seen.inclusive_percent,
            None => self.program.percent_of_run(self.forest.nanoseconds(*id)),
        };
        site.loops().iter().map(percent).sum::<f64>() / 100.0
    }

    /// Less of the run than this is not worth a run of its own.
    pub fn least_share(&self) -> f64 {
        (self.stages.pipeline.auto.min_speedup - 1.0).clamp(0.0, 0.02)
    }

    /// The settings may also ask that losers be kept.
    pub fn wants_gain(&self) -> bool {
        self.stages.pipeline.auto.min_choice_speedup >= 1.0
    }

    fn profile_of(&self, id: LoopId) -> Option<&LoopProfile> {
        self.forest.site(id)?.looped.profile.as_ref()
    }

    /// Adds a run to the series, and then one of the original if that is needed. Returns false if a run fails.
    pub fn time(&self, offer: &Offer, series: &mut Series) -> Result<bool> {
        let is_a_repeat = series.runs > 0;
        let has_run = match &offer.timing {
            Timing::Probes { document, link } => self.by_probes(offer, document, link.as_deref(), series)?,
            Timing::Statistics { rewritten, loops } => {
                if series.built.is_none() {
                    series.built = Some(self.bench.workshop.build(
                        Version::Parallel(rewritten),
                        "speculative",
                        &Flags::default(),
                    )?);
                }
                self.by_statistics(offer, loops, series)?
            }
        };
        if !has_run {
            return Ok(false);
        }
        let needs_original = |(site, reading): &(&Site, &Reading)| match reading {
            Reading::InTurns(_) => false,
            Reading::Alone { kept, .. } => self.is_credible(site, *kept),
        };
        let compared = Vec::from_iter(
            series.readings.iter().filter(needs_original).flat_map(|it| it.0.loops()).copied(),
        );
        let is_known = compared.iter().all(|id| self.originals.borrow().contains_key(id));
        if compared.is_empty() || is_known && !is_a_repeat { Ok(true) } else { self.time_originals(compared) }
    }

    /// By the stopwatch.
    pub fn contender(&self, candidate: &Candidate, series: &Series, rival: usize) -> Contender {
        let site = &candidate.site;
        let profiled = self.share_of(site) * self.run_time;
        let reading = series.readings.get(site);
        let (original, speedup, is_credible) = match reading {
            None => (profiled, 1.0, false),
            Some(Reading::InTurns(speedup)) => (profiled, *speedup, true),
            Some(Reading::Alone { seconds, kept }) => {
                let timed = self
                    .original_of(site)
                    .unwrap_or(Original { seconds: profiled, share: self.share_of(site) });
                (
                    timed.share * self.run_time,
                    timed.seconds / seconds.max(LEAST_SECONDS),
                    self.is_credible(site, *kept),
                )
            }
        };
        // Speculation does all of the original's work, so anything more is the timers' own cost in the original.
        let most =
            if candidate.strategy == Strategy::Speculative { stage::threads() as f64 } else { f64::MAX };
        let speedup = speedup.min(most);
        let original = original.max(LEAST_SECONDS);
        let mut trial = Trial { original, parallel: original / speedup.max(LEAST_SECONDS) };
        if let Some(place) = site.place(self.forest).filter(|_| reading.is_some()) {
            trial.original = self.stopwatch.seconds(&Timed::Original(place.clone()), trial.original);
            trial.parallel =
                self.stopwatch.seconds(&Timed::Candidate(place, candidate.strategy), trial.parallel);
        }
        let runs = if let Some(Reading::Alone { .. }) = reading { Some(series.runs) } else { None };
        Contender {
            candidate: candidate.clone(),
            rival,
            trial,
            is_credible,
            is_timed: reading.is_some(),
            runs,
        }
    }

    fn is_credible(&self, site: &Site, kept: Option<f64>) -> bool {
        kept.zip(site.place(self.forest))
            .is_none_or(|(kept, place)| self.stopwatch.kept_share(&place, kept) >= LEAST_KEPT)
    }

    fn original_of(&self, site: &Site) -> Option<Original> {
        let mut sum = Original { seconds: 0.0, share: 0.0 };
        for id in site.loops() {
            let own = *self.originals.borrow().get(id)?;
            sum = Original { seconds: sum.seconds + own.seconds, share: sum.share + own.share };
        }
        Some(sum)
    }

    /// The first run has turns where it can. If too much stays unknown, another follows without.
    fn by_probes(
        &self,
        offer: &Offer,
        document: &Path,
        link: Option<&Path>,
        series: &mut Series,
    ) -> Result<bool> {
        self.stages.progress.step(offer.step);
        let arguments = Arguments::default().and(["--time-claims"]).option("--link", link);
        let is_frequent = |site: &&Site| {
            let mut running = site.loops().iter().filter(|id| self.forest.nanoseconds(**id) > 0);
            running.all(|id| self.frequent.contains(id))
        };
        let (frequent, others): (Vec<_>, Vec<_>) =
            offer.candidates.iter().map(|it| &it.site).partition(is_frequent);
        let share = |sites: &[&Site]| sites.iter().map(|site| self.share_of(site)).sum::<f64>();
        if series.runs == 0 && self.run_time >= LEAST_RUN_FOR_TURNS && share(&frequent) > 0.0 {
            let ids = frequent.iter().flat_map(|site| site.loops()).filter(|id| self.frequent.contains(id));
            let in_turns = BTreeSet::from_iter(ids.copied());
            // A command of the user's may go on after the program, and expect its results.
            let may_stop = share(&others) < self.least_share() && self.bench.options.commands.is_empty();
            let turns = arguments.clone().option("--in-turns", [id_list(in_turns.iter().copied())]);
            let turns = turns.option("--original", [self.analysed]).switch("--stop-early", may_stop);
            if let Some(timed) = self.profile(document, turns, &mut series.last)? {
                read_probes(offer, &timed, &in_turns, self.wants_gain(), series);
                let mut unknown = Vec::from_iter(offer.candidates.iter().map(|it| &it.site));
                unknown.retain(|site| !series.readings.contains_key(site));
                if unknown.is_empty() || share(&unknown) < self.least_share() {
                    series.runs += 1;
                    return Ok(true);
                }
            }
        }
        let Some(timed) = self.profile(document, arguments, &mut series.last)? else { return Ok(false) };
        read_probes(offer, &timed, &BTreeSet::new(), self.wants_gain(), series);
        series.runs += 1;
        Ok(true)
    }

    fn by_statistics(&self, offer: &Offer, loops: &[Option<LoopId>], series: &mut Series) -> Result<bool> {
        let Some(built) = &series.built else { return Ok(false) };
        self.stages.progress.step(offer.step);
        let environment = [("ATLAS_STATS", Path::new("1"))];
        let observed = self.bench.undisturbed(|| {
            let (observed, journal) =
                self.bench.run_with(built, Playback::Replay, Some(self.patience), &environment)?;
            journal.undo()?;
            Ok(observed)
        })?;
        self.budget.spend(observed.run.elapsed);
        series.last = observed.run.elapsed.as_secs_f64();
        series.runs += 1;
        let stderr = observed.behaviour.streams[1].bytes.as_deref().unwrap_or_default();
        for (number, reading) in statistics(&String::from_utf8_lossy(stderr)) {
            if let Some(Some(id)) = loops.get(number) {
                series.add(&Site::Loops(vec![*id]), reading);
            }
        }
        Ok(!matches!(observed.run.ending, Ending::Crashed { .. }))
    }

    /// Also times the other hot loops whose timers cost nothing, which saves later offers a run.
    fn time_originals(&self, mut loops: Vec<LoopId>) -> Result<bool> {
        let is_free_to_time = |site: &&LoopSite| {
            let parent = site.parent.and_then(|id| self.forest.site(id));
            // A timer would keep the compiler from interchanging these.
            let is_in_perfect_nest = parent.is_some_and(|it| it.looped.only_inner().is_some());
            let seen = site.looped.profile.as_ref();
            seen.is_some_and(|it| {
                it.inclusive_percent >= 1.0 && it.inclusive_nanoseconds >= it.entries * LONG_ENTRY
            }) && site.looped.facts.as_ref().is_some_and(|it| it.well_formed)
                && !is_in_perfect_nest
                && !has_label(site)
        };
        loops.extend(self.forest.sites().iter().filter(is_free_to_time).map(|site| site.looped.id));
        self.stages.progress.step("timing the loops that they replace");
        let arguments = Arguments::default().option("--time-loops", [id_list(loops)]);
        let mut whole = 0.0;
        let Some(timed) = self.profile(self.analysed, arguments, &mut whole)? else { return Ok(false) };
        let mut known = self.originals.borrow_mut();
        let loops = timed
            .loops()
            .into_iter()
            .filter_map(|it| Some((it.looped.id, it.looped.profile.as_ref()?.inclusive_nanoseconds)));
        let recursions = timed
            .recursions()
            .into_iter()
            .filter_map(|it| Some((it.recursion.id, it.profile()?.inclusive_nanoseconds)));
        for (id, nanoseconds) in loops.chain(recursions) {
            let seconds = nanoseconds as f64 / 1e9;
            if known.get(&id).is_none_or(|best| seconds < best.seconds) {
                known.insert(id, Original { seconds, share: seconds / whole.max(LEAST_SECONDS) });
            }
        }
        Ok(true)
    }

    /// `seconds` gets the time of the run.
    fn profile(&self, document: &Path, what: Arguments, seconds: &mut f64) -> Result<Option<Program>> {
        let arguments = self.bench.profiling(what, Some(self.patience));
        let timed =
            self.bench.undisturbed(|| self.stages.try_aside("profilazer", document, arguments.clone()))?;
        let elapsed = Duration::from_nanos(
            timed.as_ref().and_then(|it| it.profile.as_ref()).map_or(0, |it| it.nanoseconds),
        );
        self.budget.spend(elapsed);
        *seconds = elapsed.as_secs_f64();
        Ok(timed)
    }
}

fn id_list(loops: impl IntoIterator<Item = LoopId>) -> String {
    Vec::from_iter(loops.into_iter().map(|id| id.0.to_string())).join(",")
}

/// A probe that is missing or never reached shows no time, which is no gain.
fn read_probes(
    offer: &Offer,
    timed: &Program,
    in_turns: &BTreeSet<LoopId>,
    must_run: bool,
    series: &mut Series,
) {
    let claims = new_claims(timed);
    let forest = LoopForest::of(timed);
    let seconds = |seen: &LoopProfile| seen.inclusive_nanoseconds as f64 / 1e9;
    for Candidate { site, .. } in &offer.candidates {
        let takes_turns = site.loops().iter().any(|id| in_turns.contains(id));
        let mut own = Vec::from_iter(claims.iter().filter(|claim| site.has(claim)));
        // In the other units that include it, a header's loop has no time to speak of.
        own.retain(|claim| !takes_turns || in_turns.contains(&claim.loops[0]));
        let Some(profiles) = own.iter().map(|it| it.profile.as_ref()).collect::<Option<Vec<_>>>() else {
            continue;
        };
        if profiles.iter().all(|it| it.entries == 0) {
            continue;
        }
        let is_idle = must_run && profiles.iter().all(|it| it.trips == 0);
        let parallel = profiles.into_iter().map(seconds).sum::<f64>().max(LEAST_SECONDS);
        if is_idle {
            series.add(site, Reading::Alone { seconds: parallel, kept: Some(0.0) });
        } else if takes_turns {
            let originals =
                own.iter().filter_map(|claim| forest.site(claim.loops[0])?.looped.profile.as_ref());
            series.add(site, Reading::InTurns(originals.map(seconds).sum::<f64>() / parallel));
        } else {
            series.add(site, Reading::Alone { seconds: parallel, kept: None });
        }
    }
}

/// The lines of `ATLAS_STATS`, each with the number of its loop.
fn statistics(stderr: &str) -> Vec<(usize, Reading)> {
    let mut readings = Vec::new();
    for (_, fields) in STATISTICS.captures_iter(stderr).map(|found| found.extract()) {
        let [iterations, speculated, seconds, number] =
            fields.map(|it| it.parse::<f64>().unwrap_or_default());
        if iterations > 0.0 {
            readings.push((number as usize, Reading::Alone { seconds, kept: Some(speculated / iterations) }));
        }
    }
    readings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statistics_are_found_among_the_programs_own_messages() {
        let stderr =
            "working\natlas: a b.c:5 iterations=200 speculated=50 squashes=3 seconds=0.5 site=2 more=1\n";
        let [(number, Reading::Alone { seconds, kept })] = statistics(stderr)[..] else {
            panic!("expected one line")
        };
        assert_eq!((number, seconds, kept), (2, 0.5, Some(0.25)));
    }
}
