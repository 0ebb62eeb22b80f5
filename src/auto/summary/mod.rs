//! What `bfca auto` tells the user at the end: the result, what was done, and what to do about the rest.

mod left;
mod result;
mod sites;

pub use result::{evidence, files, load, speedup};

use super::hints::Hints;
use super::tuner::Findings;
use sites::{Site, Sites};

pub use sites::Programs;

pub struct Summary<'a> {
    sites: Sites<'a>,
    findings: &'a Findings,
    hints: &'a Hints,
    is_delivered: bool,
    /// What is delivered has this speed-up. `None` if the program was not run.
    speedup: Option<f64>,
    hot_percent: f64,
}

/// What came of the run.
pub struct Outcome<'a> {
    pub findings: &'a Findings,
    pub hints: &'a Hints,
    pub is_delivered: bool,
    pub speedup: Option<f64>,
}

impl<'a> Summary<'a> {
    pub fn new(programs: Programs<'a>, outcome: Outcome<'a>, hot_percent: f64) -> Summary<'a> {
        let Outcome { findings, hints, is_delivered, speedup } = outcome;
        Summary { sites: Sites::new(programs), findings, hints, is_delivered, speedup, hot_percent }
    }

    /// All that follows the result.
    pub fn text(&self) -> String {
        [self.done(), self.left(), self.outside(), self.reassociating()].concat()
    }

    fn done(&self) -> String {
        let row = |site: &Site| {
            let is_nested = self.findings.nested.iter().any(|it| it.loops().contains(&site.id));
            match self.findings.trial_of(site.id) {
                // It has threads only now and then, so its own time means little.
                _ if is_nested => site.row("speculated too, as a part of the loop around it"),
                Some(trial) if trial.speedup() < 1.0 => {
                    site.row(&format!("{}; kept for the sake of the loops around it", site.reason))
                }
                Some(trial) => site.row(&format!("{:.2}x, {}", trial.speedup(), site.reason)),
                None => site.row(site.reason),
            }
        };
        if !self.is_delivered {
            return section("Tried:", self.sites.chosen().map(row).collect());
        }
        let (serial, parallel): (Vec<_>, Vec<_>) = self.sites.chosen().partition(|it| it.is_serial);
        section("Made parallel:", parallel.into_iter().map(row).collect())
            + &section("Restructured, on one thread:", serial.into_iter().map(row).collect())
    }

    /// A recursion has a row of its own.
    fn outside(&self) -> String {
        const MOST_FUNCTIONS: usize = 5;
        let program = self.sites.analysed;
        let times = program.profile.iter().flat_map(|run| &run.outside);
        let mut shares = Vec::from_iter(times.map(|(name, time)| (name, program.percent_of_run(*time))));
        shares.retain(|(name, percent)| {
            *percent >= self.hot_percent.max(1.0) && !self.sites.is_recursive(name)
        });
        shares.sort_by(|one, other| other.1.total_cmp(&one.1));
        let row = |(name, percent): (&String, f64)| format!("  `{name}` ({percent:.1}% of the run)");
        section("Time in no loop, by function:", shares.into_iter().take(MOST_FUNCTIONS).map(row).collect())
    }

    fn reassociating(&self) -> String {
        let Some(hint) = &self.hints.reassociating else { return String::new() };
        let Some(place) = self.sites.forest.place(hint.first) else { return String::new() };
        let lead =
            format!("With --reassociate, which reorders floating-point sums, {place} could run in parallel");
        match hint.gain.zip(self.speedup) {
            Some((gain, now)) => format!(
                "{lead}. By its trial the whole run would be {:.2}x as fast, against {now:.2}x now.\n",
                gain * now
            ),
            None => lead + ".\n",
        }
    }
}

fn section(heading: &str, rows: Vec<String>) -> String {
    if rows.is_empty() { String::new() } else { format!("{heading}\n{}\n", rows.join("\n")) }
}
