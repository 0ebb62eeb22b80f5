//! Which loops to rewrite: those that the user names, or the outermost that should pay.

use crate::nesting::Nesting;
use crate::{copies, environment, headers, nest};
use anyhow::{Result, bail};
use ctree::facts::{Check, Decision, LoopFacts, Plan, StaticName, Subject, Verdict};
use ctree::{LoopId, LoopSite, Program};
use stage::LoopChoice;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// What it costs to start and end a parallel loop when its threads are awake.
const ENTRY_NANOSECONDS: f64 = 1500.0;
/// A loop with less to do than this, in the analysis's simple operations, runs on one thread.
pub const LEAST_OPERATIONS: u64 = 25_000;
const OPERATIONS_PER_NANOSECOND: f64 = 4.0;
/// An outer loop keeps its data with one thread for longer, which the estimate does not see.
const INNER_ADVANTAGE: f64 = 1.2;
const GUESSED_TRIPS: f64 = 1000.0;
/// An iteration must do this much before an atomic update or an inspection of it is worthwhile.
const HEAVY_ITERATION: u64 = 100;

/// What a loop needs for speculation to be tried: its share of the run, and trips and time per entry.
const SPECULATED_PERCENT: f64 = 2.0;
const SPECULATED_TRIPS: u64 = 48;
const SPECULATED_NANOSECONDS: u64 = 200_000;
/// The share of a loop's time that speculation is expected to save.
const SPECULATED_SAVING: f64 = 0.3;

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Options {
    /// Rewrite this loop, even if it is too small to pay; may be repeated
    #[arg(short = 'p', long = "parallelize", value_name = "[FILE:]LINE[:COLUMN]")]
    pub loops: Vec<LoopChoice>,
    /// Also choose loops whose floating-point sums or products must be reordered
    #[arg(long)]
    pub reassociate: bool,
    /// Never choose the loop with this `id`; may be repeated
    #[arg(long, value_name = "ID")]
    pub skip: Vec<u32>,
    /// Also speculate the profile's hot loops that are not proved independent. With -p, speculate in place of a guard
    #[arg(long)]
    pub speculate: bool,
    /// Treat the guarded loop with this `id` as not proved; may be repeated
    #[arg(long, value_name = "ID")]
    pub no_guard: Vec<u32>,
    /// Leave loops that take less than this share of the profiled run
    #[arg(long, value_name = "PERCENT", default_value_t = 0.1, value_parser = stage::percent)]
    pub min_percent: f64,
}

/// How a chosen loop is to be rewritten.
#[derive(Clone, Copy, Debug)]
pub struct Order {
    /// It runs in parallel however small it is.
    pub is_forced: bool,
    pub is_speculative: bool,
    pub may_reassociate: bool,
}

#[derive(Clone, Default)]
pub struct Choice {
    pub orders: BTreeMap<LoopId, Order>,
    pub decisions: HashMap<LoopId, Decision>,
    pub thread_private: BTreeSet<StaticName>,
    /// Loops that no later stage may take, since they and a chosen one differ on what is thread-private.
    pub rivals: HashMap<LoopId, String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy)]
struct Candidate<'p> {
    site: LoopSite<'p>,
    facts: &'p LoopFacts,
    plan: &'p Plan,
}

struct Chooser<'p> {
    program: &'p Program,
    options: &'p Options,
    hazards: environment::Hazards<'p>,
    nesting: Nesting,
    /// For a loop in a shared header that may be rewritten, that loop in all the units.
    twins: HashMap<LoopId, Vec<Candidate<'p>>>,
    chosen: BTreeMap<LoopId, Candidate<'p>>,
    /// Whether a loop that was chosen needs a variable to be thread-private.
    has_thread_private: bool,
    choice: Choice,
}

/// The `disputed` loops are in a header, and would come out differently in its units.
pub fn choose(program: &Program, options: &Options, disputed: &BTreeSet<LoopId>) -> Result<Choice> {
    let sites = program.loops();
    let is_users = |site: &&LoopSite| site.looped.derived_from.is_none();
    if sites.iter().filter(is_users).any(|site| site.looped.facts.is_none()) {
        bail!("the document has no facts about its loops; pass it through looper first");
    }
    let mut chooser = Chooser {
        program,
        options,
        hazards: environment::Hazards::of(program),
        nesting: Nesting::of(&sites),
        twins: HashMap::new(),
        chosen: BTreeMap::new(),
        has_thread_private: false,
        choice: Choice::default(),
    };
    for sites in headers::shared_loops(program).iter().filter(|it| !disputed.contains(&it[0].looped.id)) {
        chooser.pair_up(sites);
    }
    if options.loops.is_empty() {
        chooser.by_gain(&sites);
        sites.iter().filter(|_| options.speculate).for_each(|site| chooser.by_chance(*site));
    } else {
        let mut named = options.loops.iter().map(|choice| choice.find(&sites)).collect::<Result<Vec<_>>>()?;
        named.sort_by_key(|site| site.looped.id);
        named.dedup_by_key(|site| site.looped.id);
        named.into_iter().try_for_each(|site| chooser.by_order(site))?;
    }
    chooser.settle_thread_private(&sites);
    Ok(chooser.choice)
}

fn thread_private(plan: &Plan) -> impl Iterator<Item = StaticName> {
    plan.copies
        .iter()
        .filter_map(|copy| if let Subject::Static { name, .. } = copy.subject { Some(name) } else { None })
}

fn rivalry(rival: Candidate) -> String {
    format!(
        "it shares a variable with the parallel loop at {}, and only one of them can have it thread-private",
        rival.site.place()
    )
}

impl<'p> Chooser<'p> {
    fn leave(&mut self, site: LoopSite, reason: String) {
        if site.looped.decision.as_ref().is_none_or(|earlier| !earlier.chosen) {
            self.choice.decisions.insert(site.looped.id, Decision { chosen: false, reason });
        }
    }

    fn settle_thread_private(&mut self, sites: &[LoopSite<'p>]) {
        let proved = self.chosen.values().filter(|it| !self.choice.orders[&it.site.looped.id].is_speculative);
        self.choice.thread_private = proved.flat_map(|it| thread_private(it.plan)).collect();
        let rivalry_of = |site: &LoopSite<'p>| {
            let facts = site.looped.facts.as_ref().filter(|_| !self.chosen.contains_key(&site.looped.id))?;
            let plan = facts.plan.as_ref().filter(|it| !it.statics.is_empty())?;
            Some((site.looped.id, rivalry(self.rival(Candidate { site: *site, facts, plan })?)))
        };
        self.choice.rivals = sites.iter().filter_map(rivalry_of).collect();
    }

    fn take(&mut self, candidate: Candidate<'p>, order: Order) {
        for each in self.with_twins(candidate) {
            self.choice.orders.insert(each.site.looped.id, order);
            self.choice.decisions.remove(&each.site.looped.id);
            self.has_thread_private |= thread_private(each.plan).next().is_some();
            self.chosen.insert(each.site.looped.id, each);
        }
    }

    fn with_twins(&self, candidate: Candidate<'p>) -> Vec<Candidate<'p>> {
        self.twins.get(&candidate.site.looped.id).cloned().unwrap_or_else(|| vec![candidate])
    }

    /// Lets the loops be chosen together, if each is proved and needs nothing outside its text.
    fn pair_up(&mut self, sites: &[LoopSite<'p>]) {
        let candidate = |site: &LoopSite<'p>| {
            let facts = site
                .looped
                .facts
                .as_ref()
                .filter(|it| it.verdict.is_independent() && it.left_alone.is_none())?;
            let candidate = Candidate {
                site: *site,
                facts,
                plan: facts.plan.as_ref().filter(|it| it.statics.is_empty())?,
            };
            environment::why_fixed_for_all(site)
                .or(self.why_unwritable(candidate))
                .is_none()
                .then_some(candidate)
        };
        if let Some(all) = sites.iter().map(candidate).collect::<Option<Vec<_>>>() {
            self.twins.extend(sites.iter().map(|site| (site.looped.id, all.clone())));
        }
    }

    fn why_fixed(&self, site: &LoopSite) -> Option<String> {
        environment::why_fixed(self.program, site).filter(|_| !self.twins.contains_key(&site.looped.id))
    }

    fn chosen_among(&self, loops: &[LoopId]) -> impl Iterator<Item = Candidate<'p>> {
        loops.iter().filter_map(|id| self.chosen.get(id).copied())
    }

    /// A chosen loop that shares a variable which this one needs to be thread-private, or the reverse.
    fn rival(&self, candidate: Candidate) -> Option<Candidate<'p>> {
        if !self.has_thread_private && thread_private(candidate.plan).next().is_none() {
            return None;
        }
        let needs_shared = |plan: &Plan, name: StaticName| {
            plan.statics.contains(&name) && !thread_private(plan).any(|own| own == name)
        };
        let clashes = |a: &Plan, b: &Plan| thread_private(a).any(|name| needs_shared(b, name));
        self.chosen
            .values()
            .copied()
            .find(|other| clashes(candidate.plan, other.plan) || clashes(other.plan, candidate.plan))
    }

    fn by_order(&mut self, site: LoopSite<'p>) -> Result<()> {
        let place = site.place();
        let Some(facts) = &site.looped.facts else {
            bail!("{place}: a stage made this loop, and it has no facts")
        };
        let is_proof_wanted = |_: &_| !self.options.speculate;
        if let Some(why) = environment::why_fixed(self.program, &site)
            .filter(|_| self.twins.get(&site.looped.id).filter(is_proof_wanted).is_none())
        {
            bail!("{place}: this loop cannot be rewritten: {why}");
        }
        let can_nest = |outer: LoopId| self.choice.orders[&outer].is_speculative;
        let around = self
            .nesting
            .enclosing(site.looped.id)
            .filter_map(|id| self.chosen.get(&id))
            .find(|outer| !can_nest(outer.site.looped.id));
        let left = facts.left_alone.clone().or(around
            .map(|outer| format!("it is inside the loop at {}, which is chosen too", outer.site.place())));
        if let Some(why) = left
            .or((facts.well_formed && facts.plan.is_none())
                .then(|| "it has been rewritten already".to_owned()))
        {
            self.choice.warnings.push(format!("{place}: warning: this loop is left as it is: {why}"));
            self.leave(site, why);
            return Ok(());
        }
        let Some(plan) = &facts.plan else {
            let advice = facts.obstacles.first().map(|it| format!("; {}", it.advice)).unwrap_or_default();
            bail!("{place}: this loop is not well-formed: {}{advice}", facts.reason);
        };
        let candidate = Candidate { site, facts, plan };
        let is_proved = match self.options.speculate {
            true => facts.verdict == Verdict::Parallel,
            false => facts.verdict.is_independent() || plan.skew.is_some(),
        };
        let hindrance = self.rival(candidate).map(rivalry);
        let hindrance = hindrance.or_else(|| self.why_unwritable(candidate)).filter(|_| is_proved);
        let mut warn =
            |level: &str, text: String| self.choice.warnings.push(format!("{place}: {level}: {text}"));
        if let Some(why) = &hindrance {
            warn("warning", format!("this loop is speculated, because {why}"));
        } else if facts.verdict == Verdict::Sequential {
            warn(
                "warning",
                format!("this loop is sequential, so speculating it will not pay: {}", facts.reason),
            );
        } else if facts.reassociates && is_proved {
            warn("note", "the reduction reorders floating-point operations, so the last digits of its result may change".to_owned());
        }
        self.take(
            candidate,
            Order {
                is_forced: true,
                is_speculative: !is_proved || hindrance.is_some(),
                may_reassociate: true,
            },
        );
        Ok(())
    }

    fn why_unwritable(&self, Candidate { site, facts, plan }: Candidate) -> Option<String> {
        self.hazards
            .against(&site, plan)
            .or_else(|| environment::why_unwritable(self.program, &site, plan))
            .or_else(|| copies::why_unwritable(&site, facts, plan))
    }

    fn by_gain(&mut self, sites: &[LoopSite<'p>]) {
        let mut candidates = Vec::new();
        for site in sites {
            match self.appraise(*site) {
                Ok(candidate) => candidates.push(candidate),
                Err(reason) => self.leave(*site, reason),
            }
        }
        let gains = HashMap::from_iter(candidates.iter().map(|(it, gain)| (it.site.looped.id, *gain)));
        let mut kept = Vec::new();
        for &(candidate, gain) in &candidates {
            if self.program.profile.is_some()
                && self.gain_inside(candidate.site.looped.id, &gains) > INNER_ADVANTAGE * gain
            {
                self.leave(candidate.site, "the loops inside it gain more".to_owned());
            } else {
                kept.push((candidate, gain));
            }
        }
        let ids = BTreeSet::from_iter(kept.iter().map(|(it, _)| it.site.looped.id));
        let depth = |inner: Candidate| {
            self.nesting.around(inner.site.looped.id).iter().filter(|it| ids.contains(it)).count()
        };
        let mut ranked: Vec<_> = kept
            .iter()
            .map(|(candidate, gain)| (depth(*candidate), std::cmp::Reverse(*gain as u64), *candidate))
            .collect();
        ranked.sort_by_key(|(depth, gain, _)| (*depth, *gain));
        for (.., candidate) in ranked {
            if self.choice.orders.contains_key(&candidate.site.looped.id) {
                continue;
            }
            let all = self.with_twins(candidate);
            let outer =
                all.iter().find_map(|it| self.chosen_among(self.nesting.around(it.site.looped.id)).next());
            let inner =
                all.iter().find_map(|it| self.chosen_among(self.nesting.inside(it.site.looped.id)).next());
            let reason = match (outer, inner, self.rival(candidate)) {
                (Some(outer), ..) => format!("it runs inside the parallel loop at {}", outer.site.place()),
                (_, Some(inner), _) => format!("it may run the parallel loop at {}", inner.site.place()),
                (.., Some(rival)) => rivalry(rival),
                _ => {
                    self.take(
                        candidate,
                        Order {
                            is_forced: false,
                            is_speculative: false,
                            may_reassociate: self.options.reassociate,
                        },
                    );
                    continue;
                }
            };
            self.leave(candidate.site, reason);
        }
    }

    /// Speculates the loop if it is hot, unless proved loops in it or around it do better. Speculative
    /// loops may nest: an inner one gets the workers while an iteration of the outer runs for real.
    fn by_chance(&mut self, site: LoopSite<'p>) {
        let id = site.looped.id;
        let (Some(facts), Some(seen)) = (&site.looped.facts, &site.looped.profile) else { return };
        let Some(plan) = &facts.plan else { return };
        let is_unproved =
            facts.verdict == Verdict::Speculative || facts.verdict == Verdict::Guarded && !facts.reassociates;
        let is_free = facts.left_alone.is_none() && environment::why_fixed(self.program, &site).is_none();
        let is_hot = seen.inclusive_percent >= SPECULATED_PERCENT
            && seen.trips >= SPECULATED_TRIPS * seen.entries
            && seen.inclusive_nanoseconds >= SPECULATED_NANOSECONDS * seen.entries;
        let candidate = Candidate { site, facts, plan };
        let is_proved = |it: &Candidate| !self.choice.orders[&it.site.looped.id].is_speculative;
        let is_taken = self.options.skip.contains(&id.0)
            || self
                .chosen_among(&[id])
                .chain(self.chosen_among(self.nesting.around(id)))
                .any(|it| is_proved(&it));
        let inside: Vec<Candidate> = self.chosen_among(self.nesting.inside(id)).filter(is_proved).collect();
        let gain_inside: f64 = inside.iter().filter_map(|inner| self.gain(*inner).ok()).sum();
        if !(is_unproved && is_free && is_hot)
            || is_taken
            || inside.iter().any(|it| self.twins.contains_key(&it.site.looped.id))
            || gain_inside >= SPECULATED_SAVING * seen.inclusive_nanoseconds as f64
        {
            return;
        }
        for inner in inside {
            self.choice.orders.remove(&inner.site.looped.id);
            self.chosen.remove(&inner.site.looped.id);
            self.leave(inner.site, format!("it runs inside the speculative loop at {}", site.place()));
        }
        self.take(candidate, Order { is_forced: false, is_speculative: true, may_reassociate: false });
    }

    /// The gain of the outermost candidates that run inside the loop.
    fn gain_inside(&self, outer: LoopId, gains: &HashMap<LoopId, f64>) -> f64 {
        let inside =
            BTreeSet::from_iter(self.nesting.inside(outer).iter().filter(|id| gains.contains_key(id)));
        let outermost =
            inside.iter().filter(|id| !self.nesting.around(***id).iter().any(|it| inside.contains(it)));
        outermost.map(|id| gains[*id]).sum()
    }

    /// The nanoseconds that the loop should save, or why it is no candidate.
    fn appraise(&self, site: LoopSite<'p>) -> Result<(Candidate<'p>, f64), String> {
        let facts = site.looped.facts.as_ref().ok_or("a stage made it")?;
        if let Some(why) = facts.left_alone.clone().or_else(|| self.why_fixed(&site)) {
            return Err(why);
        }
        let plan = facts
            .plan
            .as_ref()
            .filter(|plan| facts.verdict.is_independent() || plan.skew.is_some())
            .ok_or_else(|| facts.reason.clone())?;
        let candidate = Candidate { site, facts, plan };
        let gain = self.gain(candidate)?;
        if facts.reassociates && !self.options.reassociate {
            return Err(
                "it needs --reassociate, since its floating-point reduction would be reordered".to_owned()
            );
        }
        if self.with_twins(candidate).iter().any(|it| self.options.skip.contains(&it.site.looped.id.0)) {
            return Err("it was ruled out with --skip".to_owned());
        }
        if self.options.no_guard.contains(&site.looped.id.0) && facts.verdict == Verdict::Guarded {
            return Err("its guard was ruled out with --no-guard".to_owned());
        }
        self.why_unwritable(candidate).map_or(Ok((candidate, gain)), Err)
    }

    fn gain(&self, Candidate { site, plan, .. }: Candidate) -> Result<f64, String> {
        let (entries, trips, nanoseconds) = match (&self.program.profile, &site.looped.profile) {
            (Some(_), Some(seen))
                if seen.entries > 0 && seen.inclusive_percent >= self.options.min_percent =>
            {
                (
                    seen.entries as f64,
                    seen.trips as f64 / seen.entries as f64,
                    seen.inclusive_nanoseconds as f64 / seen.entries as f64,
                )
            }
            (Some(_), Some(seen)) if seen.entries > 0 => {
                return Err(format!("it takes less than {}% of the run", self.options.min_percent));
            }
            (Some(_), _) => return Err("it did not run".to_owned()),
            (None, _) => {
                let trips = plan.work.constant_trips.map_or(GUESSED_TRIPS, |trips| trips as f64);
                let is_bounded =
                    plan.work.constant_trips.is_some() && plan.work.factors.is_empty() && !plan.work.uneven;
                let operations = trips * plan.work.guess as f64;
                if is_bounded && operations < LEAST_OPERATIONS as f64 {
                    return Err("it has too little work to pay for its threads".to_owned());
                }
                (1.0, trips, operations.max(LEAST_OPERATIONS as f64) / OPERATIONS_PER_NANOSECOND)
            }
        };
        let is_watched = plan.copies.iter().any(|copy| copy.subject == Subject::Scattered {})
            || plan
                .guard
                .iter()
                .any(|check| matches!(check, Check::Distinct { .. } | Check::HullsApart { .. }));
        if is_watched && nanoseconds / trips.max(1.0) * OPERATIONS_PER_NANOSECOND < HEAVY_ITERATION as f64 {
            return Err("its iterations are too short to pay for atomic updates or an inspection".to_owned());
        }
        let threads = self
            .program
            .profile
            .as_ref()
            .and_then(|_| std::thread::available_parallelism().ok())
            .map_or(2, usize::from)
            .max(2) as f64;
        let shares = if nest::collapses(site.looped) { trips * nest::FEW_TRIPS as f64 } else { trips }
            .round()
            .max(1.0);
        let saved = nanoseconds * (1.0 - (shares / threads).ceil() / shares);
        let (saved, cost) = if plan.skew.is_some() {
            (saved * 0.6, ENTRY_NANOSECONDS * 4.0)
        } else {
            (saved, ENTRY_NANOSECONDS)
        };
        match saved - cost {
            gain if gain > 0.0 => Ok(gain * entries),
            _ if trips < 2.0 => Err("it has too few iterations".to_owned()),
            _ => Err(format!(
                "each entry takes about {:.1} µs, too little to pay for its threads",
                nanoseconds / 1000.0
            )),
        }
    }
}
