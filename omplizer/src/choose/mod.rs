//! Which loops to rewrite: those that the user names, or the outermost that should pay.

mod assumed;
mod gain;
mod legality;
mod ordered;
mod profitable;
mod speculated;

pub use assumed::{assumptions, context};
pub use gain::{LEAST_OPERATIONS, OPERATIONS_PER_NANOSECOND};

use crate::{headers, staged};
use anyhow::Result;
use ctree::facts::{Decision, LoopFacts, Plan, StaticName, Strategy};
use ctree::staging::Staging;
use ctree::{Expr, ExprKind, Hindrance, Loop, LoopForest, LoopId, LoopSite, Node, Place, Program, Refusal};
use rewrite::assumptions::Assumptions;
use rewrite::gate::Gate;
use rewrite::threads::Protections;
use rewrite::{Action, Restrictions};
use stage::LoopChoice;
use std::collections::{BTreeMap, BTreeSet, HashMap};

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Options {
    /// Rewrite this loop, or the recursion with this call or function, even if it is too small to pay; may be repeated
    #[arg(short = 'p', long = "parallelize", value_name = "[FILE:]LINE[:COLUMN]")]
    pub loops: Vec<LoopChoice>,
    /// Also choose loops whose floating-point sums or products must be reordered
    #[arg(long)]
    pub reassociate: bool,
    /// With -p, keep the order of floating-point sums too, by running their loops in stages
    #[arg(long, conflicts_with = "reassociate")]
    pub in_order: bool,
    /// Never choose the loop or recursion with this `id`; may be repeated
    #[arg(long, value_name = "ID")]
    pub skip: Vec<u32>,
    /// Also speculate the profile's hot loops that are not proved independent. With -p, speculate in place of a guard
    #[arg(long)]
    pub speculate: bool,
    /// Treat the guarded or staged loop with this `id` as not proved; may be repeated
    #[arg(long, value_name = "ID")]
    pub no_guard: Vec<u32>,
    /// Choose among just these loops and recursions, and take for granted that they pay; may be repeated
    #[arg(long, value_name = "ID", conflicts_with = "loops")]
    pub only: Vec<u32>,
    /// Leave loops that take less than this share of the profiled run
    #[arg(long, value_name = "PERCENT", default_value_t = 0.1, value_parser = stage::percent)]
    pub min_percent: f64,
}

impl Options {
    /// What `--only` says of a site, if it is given.
    pub fn listed(&self, id: LoopId) -> Option<Result<(), Refusal>> {
        let unlisted = Hindrance::Excluded.because("it is not among the choices");
        (!self.only.is_empty()).then(|| if self.only.contains(&id.0) { Ok(()) } else { Err(unlisted) })
    }
}

/// How a chosen loop is to be rewritten.
#[derive(Clone, Copy, Debug)]
pub struct Order {
    pub strategy: Strategy,
    /// It runs in parallel however small it is.
    pub is_forced: bool,
    pub may_reassociate: bool,
}

#[derive(Clone, Default)]
pub struct Choice {
    pub orders: BTreeMap<LoopId, Order>,
    pub decisions: HashMap<LoopId, Decision>,
    pub protections: HashMap<LoopId, Protections>,
    pub gates: HashMap<LoopId, Gate>,
    /// The loops whose text cannot stand twice.
    pub unique: BTreeSet<LoopId>,
    /// Of the proved loops.
    pub assumptions: BTreeMap<LoopId, Assumptions>,
    /// For the seals of the proved loops.
    pub contexts: HashMap<LoopId, u32>,
    /// The staged loops, each with the number by which its callees know it.
    pub stage_ids: BTreeMap<LoopId, u32>,
    /// The speculated loops whose heads run a batch ahead.
    pub batched: BTreeSet<LoopId>,
    pub thread_private: BTreeSet<StaticName>,
    /// Loops that no later stage may take, since they and a chosen one differ on what is thread-private.
    pub rivals: HashMap<LoopId, Refusal>,
    pub warnings: Vec<String>,
}

impl Choice {
    /// The one that a chosen loop is rewritten by.
    pub fn plan_of<'p>(&self, looped: &'p Loop) -> Option<&'p Plan> {
        match self.orders.get(&looped.id)?.strategy {
            Strategy::Staged => looped.staging().map(|it| &it.plan),
            _ => looped.plan(),
        }
    }
}

#[derive(Clone, Copy)]
struct Candidate<'p> {
    site: LoopSite<'p>,
    facts: &'p LoopFacts,
    plan: &'p Plan,
}

impl<'p> Candidate<'p> {
    fn of(site: LoopSite<'p>) -> Option<Candidate<'p>> {
        Some(Candidate { site, facts: site.looped.facts.as_ref()?, plan: site.looped.plan()? })
    }

    /// Speculation needs no trip count, and so no plan. A loop without one must have something to overlap.
    fn to_speculate(site: LoopSite<'p>, no_plan: &'p Plan) -> Option<Candidate<'p>> {
        let facts = site.looped.facts.as_ref()?;
        let is_work = |node| matches!(node, Node::Expr(Expr { kind: ExprKind::Call { .. }, .. }));
        let body = Node::Stmt(&site.looped.body);
        let has_work = ctree::syntax::has_loop(body) || body.any(&mut { is_work });
        Candidate::of(site).or((!facts.well_formed && has_work).then_some(Candidate {
            site,
            facts,
            plan: no_plan,
        }))
    }

    fn in_stages(site: LoopSite<'p>) -> Option<Candidate<'p>> {
        Some(Candidate { site, facts: site.looped.facts.as_ref()?, plan: &site.looped.staging()?.plan })
    }

    fn staging(&self) -> Option<&'p Staging> {
        self.site.looped.staging().filter(|_| self.plan.strategy == Strategy::Staged)
    }

    fn id(&self) -> LoopId {
        self.site.looped.id
    }
}

/// The loops that are chosen so far, and what further choices are checked against.
struct Chooser<'a, 'p> {
    program: &'p Program,
    options: &'p Options,
    /// Of the loops that are not well-formed.
    no_plan: &'p Plan,
    restrictions: Restrictions<'p>,
    forest: &'a LoopForest<'p>,
    /// For a loop in a shared header that may be rewritten, that loop in all the units.
    twins: HashMap<LoopId, Vec<Candidate<'p>>>,
    chosen: BTreeMap<LoopId, Candidate<'p>>,
    /// Whether a loop that was chosen needs a variable to be thread-private.
    has_thread_private: bool,
    choice: Choice,
}

/// The `disputed` loops are in a header, and would come out differently in its units.
pub fn choose(program: &Program, options: &Options, disputed: &BTreeSet<LoopId>) -> Result<Choice> {
    let no_plan = Plan::default();
    let forest = LoopForest::of(program);
    let restrictions = Restrictions::of(program);
    let mut chooser = Chooser {
        program,
        options,
        no_plan: &no_plan,
        twins: twins(program, &restrictions, disputed),
        restrictions,
        forest: &forest,
        chosen: BTreeMap::new(),
        has_thread_private: false,
        choice: Choice::default(),
    };
    if options.loops.is_empty() {
        profitable::choose(&mut chooser);
        if options.speculate {
            speculated::choose(&mut chooser);
        }
    } else {
        ordered::choose(&mut chooser)?;
    }
    Ok(chooser.finish())
}

/// The loops of shared headers that can be chosen together: each is proved, and needs nothing outside its text.
fn twins<'p>(
    program: &'p Program,
    restrictions: &Restrictions<'p>,
    disputed: &BTreeSet<LoopId>,
) -> HashMap<LoopId, Vec<Candidate<'p>>> {
    let is_self_contained = |candidate: &Candidate<'p>| {
        candidate.facts.verdict.is_independent()
            && candidate.facts.left_alone.is_none()
            && candidate.plan.statics.is_empty()
            && restrictions.check(candidate.site.site(), &[Action::Edit]).is_ok()
            && legality::check(program, restrictions, *candidate).is_ok()
    };
    let mut twins = HashMap::new();
    for sites in headers::shared_loops(program).iter().filter(|sites| !disputed.contains(&sites[0].looped.id))
    {
        let candidates = sites.iter().map(|site| Candidate::of(*site).filter(is_self_contained));
        if let Some(all) = candidates.collect::<Option<Vec<_>>>() {
            twins.extend(sites.iter().map(|site| (site.looped.id, all.clone())));
        }
    }
    twins
}

/// For a loop that gives way to the chosen one at `place`. `relation` ends where that place is to follow.
fn tied_to(relation: &str, place: Place) -> Refusal {
    Hindrance::Taken.because(format!("{relation} at {place}")).at(place)
}

impl<'p> Chooser<'_, 'p> {
    fn leave(&mut self, site: LoopSite, refusal: Refusal) {
        if !site.looped.is_chosen() {
            self.choice.decisions.insert(site.looped.id, Decision::left(refusal.at(site.place())));
        }
    }

    fn take(&mut self, candidate: Candidate<'p>, order: Order) {
        for each in self.with_twins(candidate) {
            self.choice.orders.insert(each.id(), order);
            self.choice.decisions.remove(&each.id());
            self.has_thread_private |= each.plan.thread_private().next().is_some();
            self.chosen.insert(each.id(), each);
        }
    }

    fn note_needs(&mut self) {
        let configuration = &self.restrictions.configuration;
        for candidate in self.chosen.values().filter(|it| self.choice.orders[&it.id()].strategy.is_proved()) {
            let Candidate { site, plan, .. } = *candidate;
            self.choice.assumptions.insert(site.looped.id, assumptions(configuration, site, plan));
            self.choice.contexts.insert(site.looped.id, context(configuration, site, plan));
            self.choice.stage_ids.extend(candidate.staging().map(|_| (site.looped.id, staged::id_of(site))));
            self.choice.gates.insert(site.looped.id, self.gate(*candidate));
            if self.restrictions.check(site.site(), &[Action::Duplicate]).is_err() {
                self.choice.unique.insert(site.looped.id);
            }
        }
    }

    /// The head that would run ahead if the loop is speculated.
    fn head_of(&self, site: LoopSite<'p>) -> Option<&'p Staging> {
        site.looped.ahead().filter(|it| staged::check(self.program, &self.restrictions, site, it).is_ok())
    }

    /// The batches have a copy of the loop, in which no other would be rewritten.
    fn note_batches(&mut self) {
        let configuration = &self.restrictions.configuration;
        let holds_others = BTreeSet::from_iter(self.chosen.keys().flat_map(|id| self.forest.enclosing(*id)));
        for (&id, candidate) in self.chosen.iter().filter(|it| !holds_others.contains(it.0)) {
            if !self.is_proved(candidate)
                && let Some(Staging { plan, .. }) = self.head_of(candidate.site)
            {
                self.choice.assumptions.insert(id, assumptions(configuration, candidate.site, plan));
                self.choice.contexts.insert(id, context(configuration, candidate.site, plan));
                self.choice.batched.insert(id);
            }
        }
    }

    fn finish(mut self) -> Choice {
        self.note_needs();
        self.note_batches();
        let proved = self.chosen.values().filter(|it| self.is_proved(it));
        self.choice.thread_private = proved.flat_map(|it| it.plan.thread_private()).collect();
        self.choice.protections = self.chosen.values().map(|it| (it.id(), self.protections(*it))).collect();
        for candidate in self.forest.sites().iter().copied().filter_map(Candidate::of) {
            if !self.chosen.contains_key(&candidate.id())
                && !candidate.plan.statics.is_empty()
                && let Err(refusal) = self.check_rivals(candidate)
            {
                self.choice.rivals.insert(candidate.id(), refusal);
            }
        }
        self.choice
    }

    /// A loop in a shared header gets what any of its units needs.
    fn protections(&self, candidate: Candidate<'p>) -> Protections {
        let each = self.with_twins(candidate).into_iter();
        each.map(|it| self.restrictions.protections(it.site.site()))
            .fold(Protections::default(), Protections::union)
    }

    /// A loop in a shared header gets one that suits all of its units.
    fn gate(&self, candidate: Candidate<'p>) -> Gate {
        let mut gate = self.restrictions.gate(candidate.site);
        if self.choice.orders[&candidate.id()].is_forced {
            gate.line = 0;
        }
        for twin in self.with_twins(candidate).iter().filter(|it| it.id() != candidate.id()) {
            let other = self.restrictions.gate(twin.site);
            gate.may_repeat |= other.may_repeat;
            gate.has_helper &= other.has_helper;
        }
        gate
    }

    fn is_proved(&self, chosen: &Candidate) -> bool {
        self.choice.orders[&chosen.id()].strategy.is_proved()
    }

    fn with_twins(&self, candidate: Candidate<'p>) -> Vec<Candidate<'p>> {
        self.twins.get(&candidate.id()).cloned().unwrap_or_else(|| vec![candidate])
    }

    fn chosen_among(&self, loops: &[LoopId]) -> impl Iterator<Item = Candidate<'p>> {
        loops.iter().filter_map(|id| self.chosen.get(id).copied())
    }

    /// Whether its text may change in its own unit alone.
    fn check_own_text(&self, site: LoopSite) -> Result<(), Refusal> {
        self.restrictions.check(site.site(), &[Action::Edit, Action::EditOneUnit])
    }

    /// The same, but a loop in a shared header may change together with its twins.
    fn check_text(&self, site: LoopSite) -> Result<(), Refusal> {
        if self.twins.contains_key(&site.looped.id) { Ok(()) } else { self.check_own_text(site) }
    }

    /// A function records for one loop only, and is not rewritten otherwise.
    fn check_callees(&self, candidate: Candidate) -> Result<(), Refusal> {
        let changed = |it: &Candidate| it.staging().map(staged::changed_functions).unwrap_or_default();
        let holder = |it: &Candidate| StaticName {
            unit: it.site.unit_index as u64,
            index: it.site.function.symbol.0.into(),
        };
        let own = changed(&candidate);
        let clashes = |other: &&Candidate| {
            let others = changed(other);
            !own.is_disjoint(&others) || own.contains(&holder(other)) || others.contains(&holder(&candidate))
        };
        match self.chosen.values().find(clashes) {
            Some(other) => {
                Err(tied_to("it would have to change a function together with the loop", other.site.place()))
            }
            None => Ok(()),
        }
    }

    /// No chosen loop may share a variable which this one needs to be thread-private, nor the reverse.
    fn check_rivals(&self, candidate: Candidate) -> Result<(), Refusal> {
        self.check_callees(candidate)?;
        if !self.has_thread_private && candidate.plan.thread_private().next().is_none() {
            return Ok(());
        }
        let needs_shared = |plan: &Plan, name: StaticName| {
            plan.statics.contains(&name) && !plan.thread_private().any(|own| own == name)
        };
        let clashes = |a: &Plan, b: &Plan| a.thread_private().any(|name| needs_shared(b, name));
        let is_rival =
            |other: &&Candidate| clashes(candidate.plan, other.plan) || clashes(other.plan, candidate.plan);
        let Some(rival) = self.chosen.values().find(is_rival) else { return Ok(()) };
        let place = rival.site.place();
        let reason = format!(
            "it shares a variable with the parallel loop at {place}, and only one of them can have it thread-private"
        );
        Err(Hindrance::Storage.because(reason).at(place))
    }
}
