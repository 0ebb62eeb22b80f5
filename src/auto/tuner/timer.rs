//! Times all the candidates of an offer in one run, and what they replace in one run of the original.

use super::{Candidate, Contender, Offer, Site, Timing, Trial};
use crate::auto::bench::Bench;
use crate::auto::builder::Version;
use crate::auto::choice::new_claims;
use crate::auto::clock::Playback;
use crate::auto::stopwatch::{Stopwatch, Timed};
use crate::rewritten::Rewritten;
use crate::stages::{Arguments, Stages};
use anyhow::Result;
use ctree::{LoopForest, LoopId, Program};
use regex::Regex;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;
use toolchain::{Ending, Flags};

const MOST_RUNS: u32 = 5;
/// A loop that kept less than this share of its iterations was not made faster by speculating.
const LEAST_KEPT: f64 = 0.05;
/// Keeps a speed-up finite.
const LEAST_SECONDS: f64 = 1e-9;

static STATISTICS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"atlas: .* iterations=(\d+) speculated=(\d+) squashes=\d+ seconds=([\d.]+) site=(\d+)")
        .expect("the pattern is valid")
});

#[derive(Clone, Copy)]
pub struct Timer<'a> {
    pub stages: Stages<'a>,
    pub bench: &'a Bench<'a>,
    pub stopwatch: &'a dyn Stopwatch,
    /// The document before any rewrite, and its loops.
    pub analysed: &'a Path,
    pub forest: &'a LoopForest<'a>,
    /// How long the original runs, in seconds.
    pub run_time: f64,
    /// How long a parallel run may take.
    pub patience: Duration,
}

/// The seconds that loops take in the original.
pub type Originals = BTreeMap<LoopId, f64>;

#[derive(Clone, Copy)]
struct Reading {
    seconds: f64,
    /// For a speculative loop, the share of its iterations whose work was kept.
    kept: Option<f64>,
}

/// One for each candidate of an offer. `None` for one that the run says nothing about.
type Readings = Vec<Option<Reading>>;

impl Timer<'_> {
    /// `None` if a run fails.
    pub fn time(
        &self,
        offer: &Offer,
        rival: usize,
        originals: &mut Originals,
    ) -> Result<Option<Vec<Contender>>> {
        let readings = match &offer.timing {
            Timing::Probes { document, link } => self.by_probes(offer, document, link.as_deref())?,
            Timing::Statistics { rewritten, loops } => self.by_statistics(offer, rewritten, loops)?,
        };
        let Some(readings) = readings else { return Ok(None) };
        let Some(replaced) = self.time_originals(&offer.candidates, originals)? else { return Ok(None) };
        let mut contenders = Vec::new();
        for ((candidate, original), reading) in offer.candidates.iter().zip(replaced).zip(readings) {
            let (trial, is_credible) = self.trial(candidate, original, reading);
            contenders.push(Contender { candidate: candidate.clone(), rival, trial, is_credible });
        }
        Ok(Some(contenders))
    }

    /// By the stopwatch, and with whether it is credible.
    fn trial(&self, candidate: &Candidate, original: f64, reading: Option<Reading>) -> (Trial, bool) {
        let Some((place, reading)) = candidate.site.place(self.forest).zip(reading) else {
            return (Trial { original, parallel: original.max(LEAST_SECONDS) }, false);
        };
        let is_credible = reading.kept.is_none_or(|it| self.stopwatch.kept_share(&place, it) >= LEAST_KEPT);
        let original = self.stopwatch.seconds(&Timed::Original(place.clone()), original);
        let parallel = self.stopwatch.seconds(&Timed::Candidate(place, candidate.strategy), reading.seconds);
        (Trial { original, parallel: parallel.max(LEAST_SECONDS) }, is_credible)
    }

    fn by_probes(&self, offer: &Offer, document: &Path, link: Option<&Path>) -> Result<Option<Readings>> {
        self.stages.progress.step(offer.step);
        let arguments = Arguments::default().and(["--time-claims"]).option("--link", link);
        let Some(timed) = self.profile(document, arguments)? else { return Ok(None) };
        let claims = new_claims(&timed);
        let reading = |candidate: &Candidate| {
            let own = claims.iter().filter(|claim| candidate.site.has(claim));
            // A probe that is missing or never reached shows no time, which is no gain.
            let profiles: Vec<_> = own.map(|claim| claim.profile.as_ref()).collect::<Option<_>>()?;
            if profiles.iter().all(|it| it.entries == 0) {
                return None;
            }
            let nanoseconds = profiles.iter().map(|it| it.inclusive_nanoseconds).fold(0, u64::saturating_add);
            Some(Reading { seconds: nanoseconds as f64 / 1e9, kept: None })
        };
        Ok(Some(offer.candidates.iter().map(reading).collect()))
    }

    /// Each loop's best run.
    fn by_statistics(
        &self,
        offer: &Offer,
        rewritten: &Rewritten,
        loops: &[Option<LoopId>],
    ) -> Result<Option<Readings>> {
        let built = self.bench.build(Version::Parallel(rewritten), "speculative", &Flags::default())?;
        self.stages.progress.step(offer.step);
        let environment = [("ATLAS_STATS", Path::new("1"))];
        let mut best = BTreeMap::<Site, Reading>::new();
        for _ in 0..self.runs().max(2) {
            let (observed, journal) =
                self.bench.run_with(&built, Playback::Replay, Some(self.patience), &environment)?;
            journal.undo()?;
            if matches!(observed.run.ending, Ending::Crashed { .. }) {
                return Ok(None);
            }
            let stderr = observed.behaviour.streams[1].bytes.as_deref().unwrap_or_default();
            for (number, reading) in statistics(&String::from_utf8_lossy(stderr)) {
                let Some(Some(id)) = loops.get(number) else { continue };
                let fastest = best.entry(Site::Loops(vec![*id])).or_insert(reading);
                if reading.seconds < fastest.seconds {
                    *fastest = reading;
                }
            }
        }
        Ok(Some(offer.candidates.iter().map(|candidate| best.get(&candidate.site).copied()).collect()))
    }

    /// The seconds of what each candidate replaces. The original runs only if `known` lacks some.
    fn time_originals(&self, candidates: &[Candidate], known: &mut Originals) -> Result<Option<Vec<f64>>> {
        let loops = candidates.iter().flat_map(|candidate| candidate.replaces.loops());
        let missing: Vec<String> =
            loops.filter(|id| !known.contains_key(id)).map(|id| id.0.to_string()).collect();
        if !missing.is_empty() {
            self.stages.progress.step("timing the loops that they replace");
            let arguments = Arguments::default().option("--time-loops", [missing.join(",")]);
            let Some(original) = self.profile(self.analysed, arguments)? else { return Ok(None) };
            for site in original.loops() {
                if let Some(profile) = &site.looped.profile {
                    known.insert(site.looped.id, profile.inclusive_nanoseconds as f64 / 1e9);
                }
            }
        }
        let seconds = |candidate: &Candidate| match &candidate.replaces {
            // An empty `sum` is -0.0, which would be printed with its sign.
            Site::Loops(loops) => loops.iter().filter_map(|id| known.get(id)).fold(0.0, |sum, it| sum + it),
        };
        Ok(Some(candidates.iter().map(seconds).collect()))
    }

    fn profile(&self, document: &Path, what: Arguments) -> Result<Option<Program>> {
        let arguments = what.option("--runs", [self.runs().to_string()]);
        self.stages.try_aside("profilazer", document, self.bench.profiling(arguments, Some(self.patience)))
    }

    fn runs(&self) -> u32 {
        ((self.stages.pipeline.auto.measure_seconds / self.run_time) as u32).clamp(1, MOST_RUNS)
    }
}

/// The lines of `ATLAS_STATS`, each with the number of its loop.
fn statistics(stderr: &str) -> Vec<(usize, Reading)> {
    let mut readings = Vec::new();
    for (_, fields) in STATISTICS.captures_iter(stderr).map(|found| found.extract()) {
        let [iterations, speculated, seconds, number] =
            fields.map(|it| it.parse::<f64>().unwrap_or_default());
        if iterations > 0.0 {
            readings.push((number as usize, Reading { seconds, kept: Some(speculated / iterations) }));
        }
    }
    readings
}

#[cfg(test)]
mod tests {
    #[test]
    fn statistics_are_found_among_the_programs_own_messages() {
        let stderr =
            "working\natlas: a b.c:5 iterations=200 speculated=50 squashes=3 seconds=0.5 site=2 more=1\n";
        let [(number, reading)] = super::statistics(stderr)[..] else { panic!("expected one line") };
        assert_eq!((number, reading.seconds, reading.kept), (2, 0.5, Some(0.25)));
    }
}
