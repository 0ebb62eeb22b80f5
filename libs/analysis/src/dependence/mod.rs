//! Loop dependence analysis: from the trace of one iteration to the verdict, its reasons, and the plan
//! for a parallel version.
//!
//! It assumes that the trace holds every access and side effect that an iteration may have. [`phases`]
//! lists the steps. This file chooses the traces that they run on.

mod alias;
mod allocations;
mod context;
mod effects;
mod express;
mod footprint;
mod form;
mod generalise;
mod guard;
mod header;
mod inspector;
mod layouts;
mod live_out;
mod mode;
mod obstacles;
mod phases;
mod plan;
mod privatization;
mod references;
mod resolve;
mod roles;
mod rows;
mod scope;
mod testing;
mod trials;
mod variables;
mod verdict;
mod wavefront;
mod work;

pub use footprint::Footprint;
pub use mode::Mode;
pub use scope::UnitScope;

use crate::constants::NamedConstant;
use crate::prove::Prover;
use crate::shape::early_exit;
use crate::symbolic::{CondId, Machine, Options, PathId, Terms, Trace, Varying};
use crate::whole::Whole;
use context::Context;
use ctree::facts::LoopFacts;
use ctree::{Expr, LoopSite};
use generalise::Kept;
use scope::LoopScope;
use std::collections::BTreeSet;

/// How many times a loop is traced, each time with more of its paths ruled out by the guard.
const MOST_TRACES: usize = 3;

/// A loop's facts, and what is needed to relate it to other loops.
pub struct AnalysedLoop {
    pub facts: LoopFacts,
    pub footprint: Footprint,
    /// Whether following its calls took too many steps.
    pub is_summarised: bool,
    /// The named constants that its trace met.
    constants: BTreeSet<NamedConstant>,
    /// Those that its plan has as numbers, even if they were to vary.
    frozen: BTreeSet<NamedConstant>,
    /// What the plan asks of those that vary. `None` if their present values do not meet it.
    on_constants: Option<Vec<Expr>>,
}

pub struct DependenceAnalysis<'a, 'p> {
    pub whole: &'a Whole<'p>,
    pub prover: &'a Prover,
    pub unit: &'a UnitScope,
    pub mode: Mode,
    /// For a trace that follows calls.
    pub most_steps: u64,
}

impl<'p> DependenceAnalysis<'_, 'p> {
    /// A proof should hold whatever numbers the named constants stand for. If it does not, the plan
    /// lists their values.
    pub fn analyse(&self, site: LoopSite<'p>) -> AnalysedLoop {
        let scope = LoopScope::new(self.whole, self.unit, site);
        let configured = self.trace_and_analyse(&scope, Varying::Nothing);
        let has_proof = configured.facts.plan.as_ref().is_some_and(|plan| plan.strategy.is_proved());
        if !has_proof || self.mode == Mode::ProvedOnly {
            return configured;
        }
        self.generalise(&scope, configured, Kept::Proof)
    }

    /// For a stage that uses only the plan's trip count, inductions and scratch variables. The plan lists
    /// the constants that those depend on.
    pub fn analyse_variables(&self, site: LoopSite<'p>) -> AnalysedLoop {
        let scope = LoopScope::new(self.whole, self.unit, site);
        let configured = self.trace_and_analyse(&scope, Varying::Nothing);
        let configured = AnalysedLoop { frozen: BTreeSet::new(), ..configured };
        if configured.facts.plan.is_none() {
            return configured;
        }
        self.generalise(&scope, configured, Kept::Variables)
    }

    /// Takes each call by its summary. `None` if that gives a proof, which only [`Self::analyse`] makes fit for use.
    pub fn analyse_briefly(&self, site: LoopSite<'p>) -> Option<AnalysedLoop> {
        let scope = LoopScope::new(self.whole, self.unit, site);
        let mut machine = Machine::new(
            self.whole,
            site,
            Options { follows_calls: false, most_steps_with_calls: 0, varying: Varying::Nothing },
        );
        let trace = machine.run();
        let own = phases::run(&mut Context::new(&scope, self.prover, &mut machine, &trace), self.mode, &[]);
        let has_proof = own.facts.plan.as_ref().is_some_and(|plan| plan.strategy.is_proved());
        (!has_proof).then_some(own)
    }

    fn trace_in_mode(&self, scope: &LoopScope<'_, 'p>, varying: Varying, mode: Mode) -> AnalysedLoop {
        let options = Options { follows_calls: true, most_steps_with_calls: self.most_steps, varying };
        let mut machine = Machine::new(self.whole, scope.site, options);
        let mut analysed = self.unswitch(scope, &mut machine, mode);
        analysed.is_summarised = !machine.options.follows_calls;
        analysed.frozen.append(&mut machine.frozen);
        AnalysedLoop { constants: machine.constants, ..analysed }
    }

    /// An assertion that cannot be followed is not relied on at all: speculation must know all that may race.
    fn trace_and_analyse(&self, scope: &LoopScope<'_, 'p>, varying: Varying) -> AnalysedLoop {
        if self.mode != Mode::Conservative || !scope.notes.asserted.contains(&scope.site.looped.id) {
            return self.trace_in_mode(scope, varying, self.mode);
        }
        let asserted = self.trace_in_mode(scope, varying, Mode::Asserted);
        if asserted.facts.verdict.is_independent() {
            return asserted;
        }
        let mut cautious = self.trace_in_mode(scope, varying, Mode::Conservative);
        if !cautious.facts.verdict.is_independent() {
            cautious.facts.reason = asserted.facts.reason;
        }
        cautious
    }

    /// If the loop's only side effects lie on paths that a test on entry can rule out, it is analysed
    /// again without those paths, as in loop unswitching.
    fn unswitch(&self, scope: &LoopScope<'_, 'p>, machine: &mut Machine<'_, 'p>, mode: Mode) -> AnalysedLoop {
        let site = scope.site;
        let mut trace = machine.run();
        let first = phases::run(&mut Context::new(scope, self.prover, machine, &trace), mode, &[]);
        if first.facts.verdict.is_independent()
            || !first.facts.well_formed
            || early_exit(site.looped).is_some()
        {
            return first;
        }
        let mut ruled_out = Vec::new();
        for _ in 1..MOST_TRACES {
            let Some(conditions) = conditions_against_effects(&mut machine.terms, &trace) else { break };
            for (event, cond) in trace.events.iter().zip(conditions) {
                if !machine.given.contains(&cond) {
                    machine.given.push(cond);
                    ruled_out.push(event.side_effect.clone());
                }
            }
            trace = machine.run();
            let mut cx = Context::new(scope, self.prover, machine, &trace);
            let unswitched = phases::run(&mut cx, mode, &ruled_out);
            if unswitched.facts.verdict.is_independent() {
                return unswitched;
            }
        }
        first
    }
}

/// For each side effect, an invariant condition under which it does not happen. `None` unless there
/// are side effects and each has one.
fn conditions_against_effects(terms: &mut Terms, trace: &Trace) -> Option<Vec<CondId>> {
    if trace.events.is_empty() {
        return None;
    }
    trace.events.iter().map(|event| condition_against(terms, event.path)).collect()
}

/// The negation of the last condition on a path that does not change during the loop.
fn condition_against(terms: &mut Terms, path: PathId) -> Option<CondId> {
    let is_known_on_entry = |cond: &CondId| {
        terms.scope_of(*cond).is_none()
            && !terms.closure(terms.atoms_of(*cond)).iter().any(|atom| terms.is_unknown(*atom))
    };
    let cond =
        terms.steps(path).into_iter().rev().filter_map(|step| step.condition()).find(is_known_on_entry)?;
    Some(terms.not(cond))
}
