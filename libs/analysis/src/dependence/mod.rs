//! Loop dependence analysis: from the trace of one iteration to the verdict, its reasons, and the plan
//! for a parallel version.
//!
//! It assumes that the trace holds every access and side effect that an iteration may have. [`phases`]
//! lists the steps. This file chooses the traces that they run on.

mod advice;
mod alias;
mod allocations;
mod carried;
mod clauses;
mod context;
mod dry_run;
mod effects;
mod error_paths;
mod express;
mod first_use;
mod footprint;
mod form;
mod generalise;
mod guard;
mod header;
mod hoisting;
mod inspector;
mod layouts;
mod live_out;
mod marks;
mod mode;
mod null_tests;
mod obstacles;
mod phases;
mod plan;
mod privatization;
mod provisos;
mod ranking;
mod references;
mod replay;
mod resolve;
mod roles;
mod rows;
mod scope;
mod separation;
mod staging;
mod testing;
mod trials;
mod tries;
mod variables;
mod verdict;
mod wavefront;
mod work;

pub use advice::Advice;
pub use footprint::Footprint;
pub use mode::Mode;
pub use scope::UnitScope;
pub use staging::{Column, Columns};

use crate::constants::NamedConstant;
use crate::prove::Prover;

use crate::symbolic::{Machine, Options, Varying};
use crate::whole::Whole;
use context::Context;
use ctree::facts::LoopFacts;
use ctree::{Expr, LoopSite};
use generalise::Kept;
use scope::LoopScope;
use std::collections::BTreeSet;

/// A loop's facts, and what is needed to relate it to other loops.
pub struct AnalysedLoop {
    pub facts: LoopFacts,
    pub footprint: Footprint,
    /// Whether following its calls took too many steps.
    pub is_summarised: bool,
    /// The operations in one iteration, at a guess.
    work: f64,
    /// Whether assistance at run time could take some of its dependences away.
    may_be_assisted: bool,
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
        let mut scope = LoopScope::new(self.whole, self.unit, site);
        scope.may_be_assisted = self.mode != Mode::ProvedOnly;
        let configured = self.trace_and_analyse(&scope, Varying::Nothing);
        let has_proof = configured.facts.plan.as_ref().is_some_and(|plan| plan.strategy.is_proved());
        if !has_proof || self.mode == Mode::ProvedOnly {
            return configured;
        }
        self.generalise(&scope, configured, Kept::Proof)
    }

    /// The same, with a staging if the loop cannot be taken whole, or only with its sums reordered.
    pub fn analyse_with_stages(&self, site: LoopSite<'p>) -> AnalysedLoop {
        let mut own = self.analyse(site);
        let is_whole = own.facts.plan.as_ref().is_some_and(|plan| plan.strategy.is_proved());
        if (!is_whole || own.facts.reassociates) && own.work >= staging::LEAST_WORK {
            self.add_stagings(&LoopScope::new(self.whole, self.unit, site), &mut own.facts);
        }
        own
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
            Options {
                follows_calls: false,
                most_steps_with_calls: 0,
                varying: Varying::Nothing,
                counts_members: false,
                resumes: false,
            },
        );
        let trace = machine.run();
        let own = phases::run(
            &mut Context::new(&scope, self.prover, &mut machine, &trace),
            self.mode,
            &Default::default(),
        );
        let has_proof = own.facts.plan.as_ref().is_some_and(|plan| plan.strategy.is_proved());
        (!has_proof).then_some(own)
    }

    fn trace_in_mode(&self, scope: &LoopScope<'_, 'p>, varying: Varying, mode: Mode) -> AnalysedLoop {
        let options = Options {
            follows_calls: true,
            most_steps_with_calls: self.most_steps,
            varying,
            counts_members: false,
            resumes: false,
        };
        let mut machine = Machine::new(self.whole, scope.site, options);
        let mut analysed = tries::Tries { scope, prover: self.prover, machine: &mut machine, mode }.best();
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
}
