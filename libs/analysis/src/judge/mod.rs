//! Judges one loop from its trace: the verdict, the reasons, and what a parallel version needs.

mod conflicts;
mod copies;
mod express;
mod guards;
mod header;
mod inspect;
mod obstacles;
mod pipeline;
mod resolve;
mod roles;
mod scope;
mod stance;
mod variables;
mod verdict;
mod work;

pub use pipeline::only_inner;
pub use stance::Stance;

use crate::prove::Prover;
use crate::symbolic::{AtomId, CondId, Machine, Options, Scope, Step, Trace};
use crate::whole::{Definition, Notes, ObjectId, Targets, Whole};
use ctree::facts::{Constant, LoopFacts, Obstacle};
use ctree::{Function, LoopSite, Names, StmtKind, SymbolId, TypeId, Unit};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

const DEEPEST_INSPECTION: usize = 3;

/// What the loops of one unit share.
pub struct UnitContext {
    long: TypeId,
    /// The names of an inspector's counters, by depth.
    counters: Vec<String>,
    first_items: HashMap<SymbolId, usize>,
    function_items: HashMap<SymbolId, usize>,
}

impl UnitContext {
    pub fn new(unit: &Unit, long: TypeId) -> UnitContext {
        let mut names = Names::new(unit);
        let defined = |(at, item): (usize, &ctree::Stmt)| {
            if let StmtKind::Function(function) = &item.kind { Some((function.symbol, at)) } else { None }
        };
        UnitContext {
            long,
            counters: (0..DEEPEST_INSPECTION).map(|_| names.fresh("at")).collect(),
            first_items: scope::first_items(unit),
            function_items: unit.items.iter().enumerate().filter_map(defined).collect(),
        }
    }

    fn item_of(&self, function: &Function) -> usize {
        self.function_items.get(&function.symbol).copied().unwrap_or(0)
    }
}

/// A loop's facts, and what is needed to relate it to other loops.
pub struct Judgement {
    pub facts: LoopFacts,
    pub callees: BTreeSet<ObjectId>,
    /// The objects that it may read and may write, other than through its threads' own copies.
    pub reads: Targets,
    pub writes: Targets,
    /// The static variables that it uses by name.
    pub statics: BTreeSet<ObjectId>,
    constants: Vec<Constant>,
}

struct Judge<'j, 'w, 'p> {
    whole: &'w Whole<'p>,
    prover: &'j Prover,
    context: &'j UnitContext,
    stance: Stance,
    site: LoopSite<'p>,
    notes: Rc<Notes<'p>>,
    text: &'j scope::Text,
    machine: &'j mut Machine<'w, 'p>,
    trace: &'j Trace<'p>,
    /// The accesses that read each value known on entry.
    loads: HashMap<AtomId, Vec<usize>>,
    families: Vec<conflicts::Family>,
    owned: Vec<copies::Owned>,
    guard: guards::Guard,
    /// What the guard establishes, in words.
    provisos: Vec<String>,
    obstacles: Vec<Obstacle>,
    /// Those that nothing has removed.
    conflicts: Vec<conflicts::Conflict>,
    /// The families that another pointer may reach too.
    aliased: BTreeSet<usize>,
    /// The innermost loop whose counter an expression may use now.
    walked: Scope,
    /// The loads whose safety is being worked out.
    loading: BTreeSet<AtomId>,
}

pub struct Court<'a, 'p> {
    pub whole: &'a Whole<'p>,
    pub prover: &'a Prover,
    pub context: &'a UnitContext,
    pub stance: Stance,
}

impl<'a, 'p> Court<'a, 'p> {
    /// The verdict should hold whatever numbers the loop's macros stand for. If it does not, the plan
    /// lists their values.
    pub fn judge(&self, site: LoopSite<'p>) -> Judgement {
        let text = scope::Text::of(&site);
        let mut fixed = self.judge_with(site, &text, false);
        let is_rewritable = fixed.facts.verdict.is_independent()
            || fixed.facts.plan.as_ref().is_some_and(|plan| plan.skew.is_some());
        let Some(plan) = fixed.facts.plan.as_mut().filter(|_| is_rewritable && !fixed.constants.is_empty())
        else {
            return fixed;
        };
        let mut general = self.judge_with(site, &text, true);
        let outline = |plan: &ctree::facts::Plan| {
            let copies: Vec<_> =
                plan.copies.iter().map(|copy| (copy.name.clone(), copy.role.clone())).collect();
            (
                plan.canonical,
                plan.guard.iter().filter(|it| !matches!(it, ctree::facts::Check::Holds { .. })).count(),
                plan.skew,
                copies,
            )
        };
        let is_alike = general.facts.verdict == fixed.facts.verdict
            && general.facts.obstacles.len() == fixed.facts.obstacles.len();
        match general.facts.plan.as_mut().filter(|other| is_alike && outline(other) == outline(plan)) {
            Some(other) => {
                other.work = plan.work.clone();
                general
            }
            None => {
                plan.constants = std::mem::take(&mut fixed.constants);
                fixed
            }
        }
    }

    pub fn judge_as_configured(&self, site: LoopSite<'p>) -> Judgement {
        self.judge_with(site, &scope::Text::of(&site), false)
    }

    /// If the loop's only effects lie on paths that a test on entry can rule out, it is judged again
    /// without those paths.
    fn judge_with(&self, site: LoopSite<'p>, text: &scope::Text, macros_vary: bool) -> Judgement {
        let mut machine = Machine::new(self.whole, site, Options { follows_calls: true, macros_vary });
        machine.run();
        let (mut ruled_out, mut first) = (Vec::new(), None);
        for _ in 0..3 {
            let trace = std::mem::take(&mut machine.trace);
            let judgement = self.judge_trace(&mut machine, &trace, text, &ruled_out);
            if judgement.facts.verdict.is_independent() {
                return judgement;
            }
            let plain = first.get_or_insert(judgement);
            let escapes: Option<Vec<CondId>> =
                trace.events.iter().map(|event| switch_of(&mut machine, event.path)).collect();
            let Some(escapes) = escapes.filter(|it| {
                !it.is_empty() && plain.facts.well_formed && crate::shape::early_exit(site.looped).is_none()
            }) else {
                break;
            };
            for (event, cond) in trace.events.iter().zip(escapes) {
                if !machine.given.contains(&cond) {
                    machine.given.push(cond);
                    ruled_out.push(event.disturbance.clone());
                }
            }
            machine.run();
        }
        first.expect("the first round gave one")
    }

    fn judge_trace(
        &self,
        machine: &mut Machine<'a, 'p>,
        trace: &Trace<'p>,
        text: &scope::Text,
        ruled_out: &[crate::whole::Disturbance<'p>],
    ) -> Judgement {
        let site = machine.site;
        let mut loads: HashMap<AtomId, Vec<usize>> = HashMap::new();
        for (at, access) in trace.accesses.iter().enumerate() {
            access.loaded.iter().for_each(|atom| loads.entry(*atom).or_default().push(at));
        }
        let notes = self.whole.notes(Definition { unit: site.unit_index, function: site.function });
        let is_asserted = self.stance == Stance::Wary && notes.asserted.contains(&site.looped.id);
        let judge = Judge {
            whole: self.whole,
            prover: self.prover,
            context: self.context,
            site,
            notes,
            stance: if is_asserted { Stance::Trusting } else { self.stance },
            text,
            machine,
            trace,
            loads,
            families: Vec::new(),
            owned: Vec::new(),
            guard: guards::Guard::default(),
            provisos: Vec::new(),
            obstacles: Vec::new(),
            conflicts: Vec::new(),
            aliased: BTreeSet::new(),
            walked: None,
            loading: BTreeSet::new(),
        };
        judge.conclude(ruled_out)
    }
}

/// The negation of the last condition on a path that does not change during the loop.
fn switch_of(machine: &mut Machine, path: crate::symbolic::PathId) -> Option<CondId> {
    let terms = &mut machine.terms;
    let is_known_on_entry = |cond: &CondId| {
        terms.scope_of(*cond).is_none()
            && !terms.closure(terms.atoms_of(*cond)).iter().any(|it| terms.is_unknown(*it))
    };
    let conds = terms
        .steps(path)
        .into_iter()
        .filter_map(|step| if let Step::Holds(cond) = step { Some(cond) } else { None });
    let cond = conds.rev().find(is_known_on_entry)?;
    Some(terms.not(cond))
}
