//! What `bfca auto` tells the user at the end.

use super::bench::shown;
use super::choice::new_claims;
use super::contest::{Evidence, Times};
use super::recursions::Recursions;
use super::tuner::{Findings, Trial};
use ctree::facts::Decision;
use ctree::{LoopForest, LoopId, LoopSite, Program};
use std::collections::{HashMap, HashSet};
use toolchain::{Change, State};

const MOST_LEFT_LOOPS: usize = 12;
const MOST_FILES: usize = 20;
const BUSY_SHARE: f64 = 0.15;

struct Entry<'a> {
    /// From the program before it was rewritten, since a rewriter drops what it outdates.
    before: LoopSite<'a>,
    decision: Option<&'a Decision>,
    /// Restructured, for one thread.
    is_serial: bool,
}

impl Entry<'_> {
    fn id(&self) -> LoopId {
        self.before.looped.id
    }

    fn percent(&self) -> Option<f64> {
        self.before.looped.profile.as_ref().map(|profile| profile.inclusive_percent)
    }

    fn reason(&self) -> &str {
        match (self.decision, &self.before.looped.facts) {
            (Some(decision), _) => &decision.reason,
            (None, Some(facts)) => &facts.reason,
            (None, None) => "",
        }
    }

    fn row(&self, text: &str) -> String {
        let share = self.percent().map(|percent| format!(" ({percent:.1}% of the run)"));
        format!("  {}{}: {text}", self.before.place(), share.unwrap_or_default())
    }
}

/// The loops of the user's own text, hottest first.
pub struct Loops<'a> {
    sites: Vec<Entry<'a>>,
    recursions: Recursions<'a>,
    before: LoopForest<'a>,
}

impl<'a> Loops<'a> {
    pub fn new(analysed: &'a Program, rewritten: &'a Program) -> Loops<'a> {
        let before = LoopForest::of(analysed);
        let serial_claims = new_claims(rewritten).into_iter().filter(|claim| tiler::is_serial(claim));
        let serial: HashSet<&LoopId> = serial_claims.flat_map(|claim| &claim.loops).collect();
        let users = rewritten.loops().into_iter().filter(|site| site.looped.derived_from.is_none());
        let mut sites: Vec<Entry> = users
            .filter_map(|site| {
                let decision = site.looped.decision.as_ref();
                let is_serial = serial.contains(&site.looped.id);
                Some(Entry { before: before.site(site.looped.id)?, decision, is_serial })
            })
            .collect();
        let share = |entry: &Entry| entry.percent().unwrap_or_default();
        sites.sort_by(|left, right| share(right).total_cmp(&share(left)));
        // A loop in a header is told of once, where it is hottest.
        let mut units = HashMap::new();
        sites.retain(|Entry { before, .. }| {
            *units.entry(before.place()).or_insert(before.unit_index) == before.unit_index
        });
        Loops { sites, recursions: Recursions::new(analysed, rewritten), before }
    }

    fn chosen(&self) -> impl Iterator<Item = &Entry<'a>> {
        self.sites.iter().filter(|entry| entry.decision.is_some_and(|decision| decision.chosen))
    }

    fn chosen_percent(&self) -> f64 {
        self.chosen().filter_map(Entry::percent).sum::<f64>().min(100.0)
    }

    pub fn done(&self, is_delivered: bool, findings: &Findings) -> String {
        let row = |entry: &Entry| match findings.trial_of(entry.id()) {
            Some(trial) => entry.row(&format!("{:.2}x, {}", trial.speedup(), entry.reason())),
            None => entry.row(entry.reason()),
        };
        if !is_delivered {
            return section("Tried:", self.recursions.done(findings).chain(self.chosen().map(row)).collect());
        }
        let (serial, parallel): (Vec<_>, Vec<_>) = self.chosen().partition(|entry| entry.is_serial);
        section(
            "Made parallel:",
            self.recursions.done(findings).chain(parallel.into_iter().map(row)).collect(),
        ) + &section("Restructured, on one thread:", serial.into_iter().map(row).collect())
    }

    /// The hot loops that are not parallel and not inside one that is. In an estimate, the outermost.
    pub fn left(&self, findings: &Findings, hot_percent: f64, is_estimate: bool) -> String {
        let chosen: HashSet<LoopId> = self.chosen().map(Entry::id).collect();
        let plans =
            self.chosen().filter_map(|entry| entry.before.looped.facts.as_ref()).flat_map(|it| it.plans());
        let called: HashSet<LoopId> = plans.flat_map(|plan| &plan.reaches).copied().collect();
        let is_left = |entry: &&Entry| {
            let is_hot = match entry.percent() {
                Some(percent) => percent >= hot_percent,
                None => is_estimate && entry.before.parent.is_none(),
            };
            // A callee's loop that takes longer than the chosen ones runs outside them too.
            let is_covered =
                called.contains(&entry.id()) && entry.percent().is_none_or(|it| it <= self.chosen_percent());
            is_hot
                && !is_covered
                && !self.recursions.displaces(entry.id())
                && !self.before.outwards(entry.id()).any(|id| chosen.contains(&id))
        };
        let row = |entry: &Entry| {
            match findings.trial_of(entry.id()) {
            _ if findings.fused_differently.contains(&entry.id()) => entry.row(
                "in parallel, its multiply-adds could be fused and so rounded differently; -ffp-contract=off prevents that",
            ),
            Some(trial) => entry.row(&format!("tried and dropped: it ran at {:.2}x", trial.speedup())),
            None if findings.skipped.contains(&entry.id()) => {
                let has_lost = |outer: &LoopId| findings.trial_of(*outer).is_some();
                if self.before.may_run_around(entry.id()).iter().any(has_lost) {
                    entry.row("not tried: the loop around it did not pay")
                } else {
                    entry.row("not timed, and so not kept")
                }
            }
            None => entry.row(entry.reason()),
        }
        };
        let mut rows = self.recursions.left(findings, hot_percent, &chosen);
        rows.extend(self.sites.iter().filter(is_left).map(row));
        if rows.len() > MOST_LEFT_LOOPS {
            let more = rows.split_off(MOST_LEFT_LOOPS).len();
            rows.push(format!("  and {more} more; the report has them all"));
        }
        section("Left sequential:", rows)
    }

    /// Amdahl's law for the loops that would be chosen with the flag, against those chosen now.
    pub fn gain_from_reassociating(&self, with_flag: &Loops) -> String {
        let now: HashSet<LoopId> = self.chosen().map(Entry::id).collect();
        let Some(first) = with_flag.chosen().find(|entry| !now.contains(&entry.id())) else {
            return String::new();
        };
        let place = first.before.place();
        let lead =
            format!("With --reassociate, which reorders floating-point sums, {place} could run in parallel");
        if first.percent().is_none() {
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
    let mut facts = program.loops().into_iter().filter_map(|site| site.looped.facts.as_ref());
    facts.any(|facts| facts.reassociates && facts.verdict.is_independent())
}

fn section(heading: &str, rows: Vec<String>) -> String {
    if rows.is_empty() { String::new() } else { format!("{heading}\n{}\n", rows.join("\n")) }
}

pub fn evidence(evidence: Evidence, tolerance: Option<f64>, has_files: bool) -> String {
    let lines = |count| if count == 1 { "1 line".to_owned() } else { format!("{count} lines") };
    let advice = "Print a result, or write it to a file.";
    match evidence {
        Evidence::UsersCommand => "Verified by the --verify-with command.\n".to_owned(),
        Evidence::OnlyTimings => format!("Result unverified: the program prints nothing but timings. {advice}\n"),
        Evidence::NotParallel => {
            "Result unverified: no rewritten loop ran in parallel on this input. Try a larger one.\n".to_owned()
        }
        Evidence::Unaffected => {
            format!("Result unverified: what was compared is the same without the rewritten loops. {advice}\n")
        }
        Evidence::Compared(agreement) => match (agreement.compared, agreement.unstable) {
            (0, 0) if agreement.uncompared_files > 0 => {
                "Result unverified: its files vary or are rounded, and cannot be compared. Use --verify-with.\n".to_owned()
            }
            (0, 0) => format!("Result unverified: there is no output to compare. {advice}\n"),
            (0, _) => "Result unverified: the original's own output changes from run to run.\n".to_owned(),
            (_, unstable) => {
                let files = if has_files { ", files" } else { "" };
                let mut text = format!("Verified: the same output{files} and exit status");
                if let Some(tolerance) = tolerance
                    && agreement.rounded > 0
                {
                    text += &format!(", with {} equal within a tolerance of {tolerance:e}", lines(agreement.rounded));
                }
                if unstable > 0 {
                    text += &format!(", except for what changes between runs of the original, on {}", lines(unstable));
                }
                if agreement.uncompared_files > 0 {
                    text += &format!("; files that vary or are rounded and were not compared: {}", agreement.uncompared_files);
                }
                text + ".\n"
            }
        },
    }
}

/// What one run of the original has done to the user's files.
pub fn files(changes: &[Change]) -> String {
    let row = |change: &Change| {
        let state = match change.state {
            State::Created => "created",
            State::Changed => "changed",
            State::Removed => "removed",
        };
        format!("  {}: {state}", shown(&change.path))
    };
    let mut rows = Vec::from_iter(changes.iter().take(MOST_FILES).map(row));
    if changes.len() > MOST_FILES {
        rows.push(format!("  and {} more", changes.len() - MOST_FILES));
    }
    section("The program's files, left as after one run of the original:", rows)
}

pub fn speedup(gain: Trial, times: &Times, threads: usize) -> String {
    let runs = match times.parallel.len() {
        1 => "One whole run of each".to_owned(),
        count => format!("The best of {count} whole runs of each"),
    };
    format!(
        "Speed-up: {:.2}x on {threads} thread{} ({:.3} s to {:.3} s). {runs} gave {:.2}x.\n",
        gain.speedup(),
        if threads == 1 { "" } else { "s" },
        gain.original,
        gain.parallel,
        times.speedup(),
    )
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
