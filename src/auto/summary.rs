//! What `bfca auto` tells the user at the end.

use super::contest::{Evidence, Times};
use super::tuning::{Findings, Trial};
use ctree::facts::Verdict;
use ctree::{LoopId, LoopSite, Program};
use std::collections::{HashMap, HashSet};

const MOST_LEFT_LOOPS: usize = 12;
const BUSY_SHARE: f64 = 0.15;

/// The loops of the user's own text, hottest first.
pub struct Loops<'a> {
    sites: Vec<LoopSite<'a>>,
    /// From the program before it was rewritten, since a rewriter drops what it outdates.
    before: HashMap<LoopId, LoopSite<'a>>,
}

impl<'a> Loops<'a> {
    pub fn new(analysed: &'a Program, rewritten: &'a Program) -> Loops<'a> {
        let before: HashMap<_, _> = analysed.loops().into_iter().map(|site| (site.looped.id, site)).collect();
        let mut sites = rewritten.loops();
        sites.retain(|site| site.looped.derived_from.is_none() && before.contains_key(&site.looped.id));
        let percent = |site: &LoopSite| percent(&before[&site.looped.id]).unwrap_or_default();
        sites.sort_by(|left, right| percent(right).total_cmp(&percent(left)));
        // A loop in a header is told of once, where it is hottest.
        let mut units = HashMap::new();
        sites.retain(|site| {
            *units.entry(before[&site.looped.id].place()).or_insert(site.unit_index) == site.unit_index
        });
        Loops { sites, before }
    }

    fn chosen(&self) -> impl Iterator<Item = &LoopSite<'a>> {
        self.sites.iter().filter(|site| site.looped.decision.as_ref().is_some_and(|decision| decision.chosen))
    }

    fn percent(&self, site: &LoopSite) -> Option<f64> {
        percent(&self.before[&site.looped.id])
    }

    fn chosen_percent(&self) -> f64 {
        self.chosen().filter_map(|site| self.percent(site)).sum::<f64>().min(100.0)
    }

    pub fn done(&self, heading: &str, findings: &Findings) -> String {
        let row = |site: &LoopSite| {
            let speedup = findings.trial_of(site.looped.id).map(|trial| format!("{:.2}x, ", trial.speedup()));
            self.row(site, &(speedup.unwrap_or_default() + &self.reason(site)))
        };
        section(heading, self.chosen().map(row).collect())
    }

    /// The hot loops that are not parallel and not inside one that is. Without a profile, the outermost.
    pub fn left(&self, findings: &Findings, hot_percent: f64) -> String {
        let chosen: HashSet<LoopId> = self.chosen().map(|site| site.looped.id).collect();
        let plans = chosen.iter().filter_map(|id| self.before[id].looped.facts.as_ref()?.plan.as_ref());
        let called: HashSet<LoopId> = plans.flat_map(|plan| &plan.reaches).copied().collect();
        let is_left = |site: &&LoopSite| {
            let before = &self.before[&site.looped.id];
            let mut nest = std::iter::successors(Some(site.looped.id), |id| self.before.get(id)?.parent);
            let is_hot = percent(before)
                .map_or(before.parent.is_none() && findings.is_estimate, |it| it >= hot_percent);
            // A callee's loop that takes longer than the chosen ones runs outside them too.
            let is_covered = called.contains(&site.looped.id)
                && percent(before).is_none_or(|it| it <= self.chosen_percent());
            is_hot && !is_covered && !nest.any(|id| chosen.contains(&id))
        };
        let row = |site: &LoopSite| {
            let id = site.looped.id;
            let reason = match findings.trial_of(id) {
                Some(trial) => format!("tried and dropped: it ran at {:.2}x", trial.speedup()),
                None if findings.skipped.contains(&id) => {
                    "not tried: the loop around it did not pay".to_owned()
                }
                None => self.reason(site),
            };
            self.row(site, &reason)
        };
        let mut rows: Vec<String> = self.sites.iter().filter(is_left).map(row).collect();
        if rows.len() > MOST_LEFT_LOOPS {
            let more = rows.split_off(MOST_LEFT_LOOPS).len();
            rows.push(format!("  and {more} more; the report has them all"));
        }
        section("Left sequential:", rows)
    }

    fn reason(&self, site: &LoopSite) -> String {
        let fact = || self.before[&site.looped.id].looped.facts.as_ref().map(|facts| facts.reason.clone());
        site.looped
            .decision
            .as_ref()
            .map(|decision| decision.reason.clone())
            .or_else(fact)
            .unwrap_or_default()
    }

    fn row(&self, site: &LoopSite, text: &str) -> String {
        let share = self.percent(site).map(|percent| format!(" ({percent:.1}% of the run)"));
        format!("  {}{}: {text}", self.before[&site.looped.id].place(), share.unwrap_or_default())
    }

    /// Amdahl's law for the loops that would be chosen with the flag, against those chosen now.
    pub fn gain_from_reassociating(&self, with_flag: &Loops) -> String {
        let now: HashSet<LoopId> = self.chosen().map(|site| site.looped.id).collect();
        let Some(first) = with_flag.chosen().find(|site| !now.contains(&site.looped.id)) else {
            return String::new();
        };
        let place = with_flag.before[&first.looped.id].place();
        let lead =
            format!("With --reassociate, which reorders floating-point sums, {place} could run in parallel");
        if with_flag.percent(first).is_none() {
            return lead + ".\n";
        }
        let threads = stage::threads();
        let bound = |loops: &Loops| looper::report::bound(loops.chosen_percent() / 100.0, threads);
        format!(
            "{lead}: up to {:.2}x on {threads} threads, against up to {:.2}x now.\n",
            bound(with_flag),
            bound(self)
        )
    }
}

/// Whether `--reassociate` could make a difference.
pub fn has_reorderable_loop(program: &Program) -> bool {
    let facts = |site: &LoopSite| site.looped.facts.clone();
    program
        .loops()
        .iter()
        .filter_map(facts)
        .any(|facts| facts.reassociates && facts.verdict <= Verdict::Guarded)
}

fn percent(site: &LoopSite) -> Option<f64> {
    site.looped.profile.as_ref().map(|profile| profile.inclusive_percent)
}

fn section(heading: &str, rows: Vec<String>) -> String {
    if rows.is_empty() { String::new() } else { format!("{heading}\n{}\n", rows.join("\n")) }
}

pub fn evidence(evidence: Evidence, tolerance: Option<f64>) -> String {
    let lines = |count| if count == 1 { "1 line".to_owned() } else { format!("{count} lines") };
    let advice = "Print a result, or use --output-file or --verify-with.";
    match evidence {
        Evidence::UsersCommand => "Verified by the --verify-with command.\n".to_owned(),
        Evidence::OnlyTimings => format!("Result unverified: the program prints nothing but timings. {advice}\n"),
        Evidence::FusedDifferently => "Verified with -ffp-contract=off. With your flags the outputs differ, only because the \
            compiler fuses multiply-adds differently in the two versions; add that flag for identical results.\n"
            .to_owned(),
        Evidence::Compared(agreement) => match (agreement.compared, agreement.unstable) {
            (0, 0) => format!("Result unverified: there is no output to compare. {advice}\n"),
            (0, _) => "Result unverified: the original's own output changes from run to run.\n".to_owned(),
            (_, unstable) => {
                let mut text = "Verified: the same output and exit status".to_owned();
                if let Some(tolerance) = tolerance.filter(|_| agreement.rounded > 0) {
                    text += &format!(", with {} equal within a tolerance of {tolerance:e}", lines(agreement.rounded));
                }
                if unstable > 0 {
                    text += &format!(", except for what changes between runs of the original, on {}", lines(unstable));
                }
                text + ".\n"
            }
        },
    }
}

pub fn speedup(times: &Times, loops_alone: Trial, is_clear: bool) -> String {
    let threads = stage::threads();
    let mut text = format!(
        "Speed-up: {:.2}x on {threads} thread{} ({:.3} s to {:.3} s, the best of {} runs each).\n",
        times.speedup(),
        if threads == 1 { "" } else { "s" },
        times.original[0],
        times.parallel[0],
        times.parallel.len(),
    );
    if !is_clear {
        let (speedup, saved) = (loops_alone.speedup(), loops_alone.original - loops_alone.parallel);
        text += &format!(
            "That is within the noise, but the chosen loops alone ran at {speedup:.2}x and saved {saved:.3} s.\n"
        );
    }
    text
}

pub fn load(others_share: f64) -> String {
    if others_share < BUSY_SHARE {
        return String::new();
    }
    format!(
        "Other programs kept {:.0}% of the cores busy meanwhile. A quiet machine may show more gain.\n",
        100.0 * others_share
    )
}
