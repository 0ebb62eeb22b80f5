//! The hottest sites that are left: what blocks each, what was tried, and the change that would free it.

use super::sites::{Kind, Site};
use super::{Summary, section};
use crate::auto::tuner::{Attempt, Loss};
use ctree::Hindrance;
use ctree::facts::{Obstacle, Strategy};

const MOST_SITES: usize = 5;
const LEAST_OWN_PERCENT: f64 = 10.0;
const BRIEF_NANOSECONDS: u64 = 10_000;

struct Entry<'s> {
    site: &'s Site<'s>,
    /// Its share of the run, without what has become parallel in it.
    percent: Option<f64>,
    obstacle: String,
    /// The places of cooler sites with the same obstacle.
    alike: Vec<String>,
}

impl Summary<'_> {
    pub(super) fn left(&self) -> String {
        let mut entries: Vec<Entry> = Vec::new();
        for (site, percent) in self.hot_sites() {
            if entries.iter().any(|it| self.says_enough(it.site, site)) {
                continue;
            }
            let obstacle = self.obstacle(site);
            // Where an obstacle has a place, other loops with it are around the same lines.
            let is_placed = !blockers(site).is_empty() && self.attempts(site).is_empty();
            match entries.iter_mut().find(|it| it.obstacle == obstacle && is_placed) {
                Some(hotter) => hotter.alike.push(site.place.to_string()),
                None => entries.push(Entry { site, percent, obstacle, alike: Vec::new() }),
            }
        }
        let more = entries.len().saturating_sub(MOST_SITES);
        let mut rows = Vec::from_iter(entries.iter().take(MOST_SITES).map(|it| self.rows(it)));
        rows.extend((more > 0).then(|| format!("  and {more} more; the report has them all")));
        section("Left sequential:", rows)
    }

    /// Whether the row of one site leaves nothing to say about another, in it or in its place.
    fn says_enough(&self, listed: &Site, other: &Site) -> bool {
        let is_better = blockers(listed).is_empty() || !self.attempts(listed).is_empty() || is_brief(other);
        let is_blocked = self.attempts(other).is_empty() && !self.findings.skipped.contains(&other.id);
        listed.place.to_string() == other.place.to_string() && is_blocked
            || is_better && is_blocked && self.sites.around(other.id).contains(&listed.id)
    }

    /// Hottest first. Without a profile, the outermost that have nothing parallel in them or around them.
    fn hot_sites(&self) -> Vec<(&Site<'_>, Option<f64>)> {
        let sites = &self.sites;
        let chosen = Vec::from_iter(sites.chosen().map(|it| (it, sites.around(it.id))));
        let mut hot = Vec::new();
        for site in sites.all.iter().filter(|it| !it.is_chosen()) {
            let is_in_chosen =
                sites.forest.enclosing(site.id).any(|id| chosen.iter().any(|(it, _)| it.id == id));
            if is_in_chosen || site.percent.is_some_and(|it| it < self.hot_percent) {
                continue;
            }
            let percent = sites.percent_left(site, &chosen);
            let holds_chosen = chosen.iter().any(|(_, around)| around.contains(&site.id));
            let is_hot = match percent {
                // Such a loop is mostly one over time, and counts only for what is in no other.
                Some(_) if holds_chosen => {
                    own_percent(site) >= self.hot_percent.max(LEAST_OWN_PERCENT)
                        || !self.attempts(site).is_empty()
                }
                Some(left) => left >= self.hot_percent,
                None => {
                    self.speedup.is_none()
                        && !holds_chosen
                        && sites.around(site.id).is_empty()
                        && !is_left_on_purpose(site)
                }
            };
            if is_hot {
                hot.push((site, percent));
            }
        }
        // A callee's loop may also run in cold code, and still comes after the hot loop that calls it.
        let rank = |(site, percent): &(&Site, Option<f64>)| {
            let around = sites.around(site.id);
            let outer = hot.iter().filter(|it| around.contains(&it.0.id)).filter_map(|it| it.1);
            let own = percent.unwrap_or_default();
            (
                std::cmp::Reverse((100.0 * outer.filter(|it| *it > own / 3.0).fold(own, f64::min)) as i64),
                around.len(),
            )
        };
        let mut ranked = hot.clone();
        ranked.sort_by_cached_key(rank);
        ranked
    }

    fn rows(&self, Entry { site, percent, obstacle, alike }: &Entry) -> String {
        let mut lines = vec![site.row(obstacle)];
        if let Some(left) = percent.filter(|left| site.percent.is_some_and(|whole| whole - left >= 1.0)) {
            lines.push(format!("Of that, {left:.1}% of the run is outside the parallel sites."));
        }
        if !alike.is_empty() {
            lines.push(format!("The same holds back {}.", alike[..alike.len().min(MOST_SITES)].join(", ")));
        }
        let attempts = Vec::from_iter(self.attempts(site).into_iter().map(|it| self.attempt(site, it)));
        if !attempts.is_empty() {
            lines.push(format!("Tried: {}.", attempts.join("; ")));
        }
        lines.extend(self.change(site, *percent));
        lines.join("\n      ")
    }

    fn obstacle(&self, site: &Site) -> String {
        let findings = self.findings;
        if let Some(failure) = self.hints.failed_guards.get(&site.id) {
            return format!("its guard failed: {failure}");
        }
        if findings.fused_differently.contains(&site.id) {
            return "in parallel, its multiply-adds could be fused and so rounded differently".to_owned();
        }
        let is_excluded = site.facts().is_some_and(|it| it.left_alone.is_some());
        if let Some(first) = blockers(site).first().filter(|_| !is_excluded) {
            return first.to_string();
        }
        if let Kind::Recursion(own) = site.kind
            && own.recursion.plan.is_none()
        {
            let place = own.recursion.groups.iter().find_map(|it| it.obstacle.as_ref());
            return place.map_or(site.reason.to_owned(), |place| format!("{} ({place})", site.reason));
        }
        let has_lost = |outer: &ctree::LoopId| findings.trial_of(*outer).is_some();
        let reason = if site.facts().is_some_and(|it| it.reassociates) && !self.attempts(site).is_empty() {
            "it has a floating-point sum, and gains too little"
        } else if !self.attempts(site).is_empty() {
            "it could run in parallel, but gains too little"
        } else if !findings.skipped.contains(&site.id) {
            site.reason
        } else if self.sites.forest.may_run_around(site.id).iter().any(has_lost) {
            "not tried: the loop around it did not pay"
        } else {
            "not timed, or ruled out by the choices"
        };
        reason.to_owned()
    }

    /// The last of each strategy.
    fn attempts(&self, site: &Site) -> Vec<&Attempt> {
        let mut own: Vec<&Attempt> = Vec::new();
        for attempt in self.findings.attempts.iter().filter(|it| it.site.loops().contains(&site.id)) {
            own.retain(|it| it.strategy != attempt.strategy);
            own.push(attempt);
        }
        own
    }

    fn attempt(&self, site: &Site, attempt: &Attempt) -> String {
        let name = match attempt.strategy {
            Strategy::Independent => "threads",
            Strategy::Wavefront => "a pipeline",
            Strategy::Staged => "stages",
            Strategy::Tasks => "tasks",
            Strategy::Restructured => "restructuring",
            Strategy::Speculative => "speculation",
            Strategy::Offloaded => "a device",
        };
        let speedup = attempt.trial.speedup();
        match attempt.loss {
            Loss::Slow => format!("{name}, at {speedup:.2}x"),
            Loss::SavesLittle(share) => format!(
                "{name}, at {speedup:.2}x, but {:.1}% of the run is not worth the new code",
                100.0 * share
            ),
            Loss::Idle if attempt.strategy == Strategy::Speculative => {
                format!("{name}, which kept next to none of its work")
            }
            Loss::Idle if self.hints.failed_guards.contains_key(&site.id) => {
                format!("{name}, which the guard never let run")
            }
            Loss::Idle => format!("{name}, which never ran{}", too_few_trips(site).unwrap_or_default()),
        }
    }

    /// Only one that leaves no other obstacle.
    fn change(&self, site: &Site, percent: Option<f64>) -> Option<String> {
        let advice = match &blockers(site)[..] {
            _ if is_brief(site) => return None,
            _ if self.findings.fused_differently.contains(&site.id) => "build with -ffp-contract=off",
            [first, rest @ ..]
                if !first.advice.is_empty() && rest.iter().all(|it| it.advice == first.advice) =>
            {
                &first.advice
            }
            _ => return None,
        };
        let Some((percent, now)) = percent.zip(self.speedup) else {
            return Some(format!("To free it: {advice}."));
        };
        let threads = stage::threads().max(2) as f64;
        let time = (1.0 / now - percent / 100.0 * (1.0 - 1.0 / threads)).max(1.0 / (now * threads));
        Some(format!(
            "To free it: {advice}. The whole run could then be up to {:.2}x as fast on {threads} threads.",
            1.0 / time
        ))
    }
}

/// Those that no guard rules out, the one that counts most first.
fn blockers<'a>(site: &Site<'a>) -> Vec<&'a Obstacle> {
    let facts = site.facts().filter(|it| !it.verdict.is_independent());
    facts.into_iter().flat_map(|it| &it.obstacles).filter(|it| !it.guarded).collect()
}

/// Of the run, without the loops inside it.
fn own_percent(site: &Site) -> f64 {
    let Kind::Loop(own) = site.kind else { return 0.0 };
    own.looped.profile.as_ref().map_or(0.0, |it| it.exclusive_percent)
}

/// Whether its entries are too short for threads, whatever is changed.
fn is_brief(site: &Site) -> bool {
    let Kind::Loop(own) = site.kind else { return false };
    own.looped
        .profile
        .as_ref()
        .is_some_and(|it| it.inclusive_nanoseconds < it.entries.saturating_mul(BRIEF_NANOSECONDS))
}

fn is_left_on_purpose(site: &Site) -> bool {
    site.decision
        .is_some_and(|it| matches!(it.cause, Some(Hindrance::Cost | Hindrance::Taken | Hindrance::Excluded)))
}

fn too_few_trips(site: &Site) -> Option<String> {
    let Kind::Loop(own) = site.kind else { return None };
    let seen = own.looped.profile.as_ref()?;
    Some(format!(
        ": its test of sizes and load said no to entries of about {} iterations",
        seen.trips.checked_div(seen.entries)?
    ))
}
