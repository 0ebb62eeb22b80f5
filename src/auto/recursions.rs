//! The rows of the summary that are about recursions.

use super::tuner::Findings;
use ctree::recursion::RecursionSite;
use ctree::{LoopId, Program};
use std::collections::HashSet;

/// Hottest first, with what omplizer has decided.
pub struct Recursions<'a> {
    analysed: &'a Program,
    sites: Vec<RecursionSite<'a>>,
}

impl<'a> Recursions<'a> {
    pub fn new(analysed: &'a Program, rewritten: &'a Program) -> Recursions<'a> {
        let mut sites = rewritten.recursions();
        sites.sort_by_key(|it| std::cmp::Reverse(it.profile().map(|it| it.inclusive_nanoseconds)));
        Recursions { analysed, sites }
    }

    fn chosen(&self) -> impl Iterator<Item = &RecursionSite<'a>> {
        self.sites.iter().filter(|it| it.recursion.is_chosen())
    }

    fn percent(&self, site: &RecursionSite) -> Option<f64> {
        site.profile().map(|it| self.analysed.percent_of_run(it.inclusive_nanoseconds))
    }

    fn row(&self, site: &RecursionSite, text: &str) -> String {
        let share = self.percent(site).map(|percent| format!(" ({percent:.1}% of the run)"));
        format!("  {}{}: `{}`: {text}", site.place(), share.unwrap_or_default(), site.name())
    }

    fn reason(site: &RecursionSite<'a>) -> &'a str {
        site.recursion.decision.as_ref().map_or(&site.recursion.reason, |it| &it.reason)
    }

    /// Whether a loop or a recursion runs inside a chosen one, or around it.
    pub fn displaces(&self, id: LoopId) -> bool {
        self.chosen().any(|it| it.recursion.reaches.contains(&id) || it.recursion.around.contains(&id))
    }

    pub fn done(&self, findings: &Findings) -> impl Iterator<Item = String> {
        self.chosen().map(|site| match findings.trial_of(site.recursion.id) {
            Some(trial) => self.row(site, &format!("{:.2}x, {}", trial.speedup(), Self::reason(site))),
            None => self.row(site, Self::reason(site)),
        })
    }

    /// The hot ones with sibling calls that are not inside something parallel.
    pub fn left(&self, findings: &Findings, hot_percent: f64, loops: &HashSet<LoopId>) -> Vec<String> {
        let is_left = |site: &&RecursionSite| {
            let recursion = site.recursion;
            let is_hot = self.percent(site).map_or(self.analysed.profile.is_none(), |it| it >= hot_percent);
            let is_covered =
                self.displaces(recursion.id) || recursion.around.iter().any(|it| loops.contains(it));
            is_hot && !recursion.is_chosen() && !recursion.groups.is_empty() && !is_covered
        };
        let row = |site: &RecursionSite<'a>| {
            let id = site.recursion.id;
            let obstacle = site
                .recursion
                .groups
                .iter()
                .find_map(|it| it.obstacle.as_ref())
                .filter(|_| site.recursion.plan.is_none());
            match (findings.trial_of(id), obstacle) {
                _ if findings.fused_differently.contains(&id) => {
                    self.row(site, "with tasks, its multiply-adds could be fused and so rounded differently; -ffp-contract=off prevents that")
                }
                (Some(trial), _) => self.row(site, &format!("tasks were tried and dropped: they ran at {:.2}x", trial.speedup())),
                (None, _) if findings.skipped.contains(&id) => self.row(site, "ruled out by the choices, or not timed"),
                (None, Some(place)) => self.row(site, &format!("{} ({place})", Self::reason(site))),
                (None, None) => self.row(site, Self::reason(site)),
            }
        };
        self.sites.iter().filter(is_left).map(row).collect()
    }
}
