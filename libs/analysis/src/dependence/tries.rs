//! The tries at one loop. If it is not independent as it stands, it is traced again without the paths that a test on
//! entry rules out, as in loop unswitching, and with more and more assistance. Only a try that succeeds counts.

use super::context::Context;
use super::phases::{self, Premises};
use super::scope::LoopScope;
use super::{AnalysedLoop, Mode, dry_run, error_paths, first_use};
use crate::prove::Prover;
use crate::shape::early_exit;
use crate::symbolic::{CondId, Event, Machine, Part, Trace, counting_members, leads_to_recursion};
use ctree::LoopKind;
use ctree::facts::{Check, Class, EffectKind, Variable};
use ctree::syntax::{assigns, calls};

/// How many times a loop is traced, each time with more of its paths ruled out by the guard.
const MOST_TRACES: usize = 3;

pub struct Tries<'a, 'w, 'p> {
    pub scope: &'a LoopScope<'w, 'p>,
    pub prover: &'a Prover,
    pub machine: &'a mut Machine<'w, 'p>,
    pub mode: Mode,
}

impl<'p> Tries<'_, '_, 'p> {
    pub fn best(mut self) -> AnalysedLoop {
        let looped = self.scope.site.looped;
        self.machine.guess_entry_values();
        let trace = self.machine.run();
        let first = self.analyse(&trace, &Premises::default());
        let is_assisted = self.scope.may_be_assisted;
        let premises = Premises { is_assisted, ..Premises::default() };
        // Iterations meet in scratch space, so an inspection of it would fail.
        if first.may_be_assisted && inspections(&first) > 0 && first.facts.verdict.is_independent() {
            let assisted = self.without_effects(trace, premises);
            return assisted.filter(|it| inspections(it) < inspections(&first)).unwrap_or(first);
        }
        if first.facts.verdict.is_independent() || early_exit(looped).is_some() {
            return first;
        }
        let follows_calls = self.machine.options.follows_calls;
        let mut better = None;
        if first.facts.well_formed && (first.may_be_assisted || !trace.events.is_empty()) {
            better = self.without_effects(trace.clone(), premises.clone());
        }
        if better.is_none() && is_assisted && !counting_members(looped).is_empty() {
            better = self.with_members(premises.clone());
        }
        if better.is_none() && is_assisted && first.facts.well_formed {
            better = self.after_first_uses(&trace, premises.clone());
        }
        if better.is_none() && is_assisted && self.mode == Mode::Conservative {
            better = self.with_dry_run(&trace, &first.facts.variables, premises);
        }
        if better.is_none() {
            self.machine.options.follows_calls = follows_calls;
        }
        better.unwrap_or(first)
    }

    fn analyse(&mut self, trace: &Trace<'p>, premises: &Premises) -> AnalysedLoop {
        phases::run(&mut Context::new(self.scope, self.prover, self.machine, trace), self.mode, premises)
    }

    fn with_members(&mut self, premises: Premises<'p>) -> Option<AnalysedLoop> {
        self.machine.given.clear();
        self.machine.options.counts_members = true;
        let trace = self.machine.run();
        let analysed = if trace.members.is_empty() { None } else { self.without_effects(trace, premises) };
        self.machine.options.counts_members = false;
        analysed
    }

    /// The first iterations will run in a loop of their own, which tests the condition once more.
    fn after_first_uses(&mut self, trace: &Trace, premises: Premises<'p>) -> Option<AnalysedLoop> {
        let looped = self.scope.site.looped;
        if looped.kind == LoopKind::Do || looped.condition.as_ref().is_none_or(|it| assigns(it) || calls(it))
        {
            return None;
        }
        let first_uses = first_use::find(self.machine, trace);
        if first_uses.is_empty() {
            return None;
        }
        let trace = self.machine.run();
        self.without_effects(trace, Premises { first_uses, ..premises })
    }

    /// For a loop whose callees recur, and so cannot be followed. `used` has what they read and write too.
    fn with_dry_run(
        &mut self,
        trace: &Trace,
        used: &[Variable],
        premises: Premises<'p>,
    ) -> Option<AnalysedLoop> {
        let has_plain_effects = trace.events.iter().any(|it| it.is_sample);
        if has_plain_effects || !leads_to_recursion(self.scope.whole, trace.callees.iter().copied()) {
            return None;
        }
        self.machine.given.clear();
        self.machine.options.resumes = false;
        self.machine.skips_calls = true;
        self.machine.start_over();
        let trace = self.machine.run();
        let mut cx = Context::new(self.scope, self.prover, self.machine, &trace);
        if !trace.is_counted || !dry_run::may_be_possible(&mut cx) {
            return None;
        }
        let mut analysed = self.without_effects(trace, premises)?;
        let classified = |variable: &Variable| {
            let own = analysed.facts.variables.iter().find(|it| it.symbol == variable.symbol);
            Variable { class: own.map_or(Class::Shared, |it| it.class), ..variable.clone() }
        };
        analysed.facts.variables = used.iter().map(classified).collect();
        Some(analysed)
    }

    /// `None` unless the loop comes out independent.
    fn without_effects(&mut self, mut trace: Trace<'p>, mut premises: Premises<'p>) -> Option<AnalysedLoop> {
        for _ in 0..MOST_TRACES {
            let count = premises.ruled_out.len();
            for event in &trace.events {
                let can_stay = premises.is_assisted
                    && error_paths::can_wait(self.scope.whole, &self.machine.terms, &trace, event)
                    || self.mode == Mode::Asserted && event.side_effect.kind == EffectKind::Unknown;
                match self.condition_against(&trace, event, can_stay) {
                    Some(cond) if !self.machine.given.contains(&cond) => {
                        self.machine.given.push(cond);
                        premises.ruled_out.push((cond, event.side_effect.clone()));
                    }
                    None if !can_stay => return None,
                    _ => {}
                }
            }
            if premises.ruled_out.len() == count {
                return Some(self.analyse(&trace, &premises)).filter(|it| it.facts.verdict.is_independent());
            }
            trace = self.machine.run();
        }
        None
    }

    /// The negation of the last condition on the way to a side effect that does not change during the loop. One
    /// that `can_stay` is not ruled out together with real work, which may well be what the loop is there for.
    fn condition_against(&mut self, trace: &Trace, event: &Event, can_stay: bool) -> Option<CondId> {
        let terms = &mut self.machine.terms;
        let is_known_on_entry = |cond: CondId| {
            terms.scope_of(cond).is_none()
                && !terms.closure(terms.atoms_of(cond)).iter().any(|atom| terms.is_unknown(*atom))
        };
        let last_condition = |path| {
            terms.steps(path).last()?.condition().filter(|it| is_known_on_entry(*it)).map(|it| (path, it))
        };
        let (branch, cond) = terms.prefixes(event.path).find_map(last_condition)?;
        let is_inside = |path| terms.prefixes(path).any(|it| it == branch);
        let has_work = trace
            .accesses
            .iter()
            .any(|it| (it.is_write && it.path != event.path || it.part == Part::Step) && is_inside(it.path));
        (!can_stay || !has_work).then(|| terms.not(cond))
    }
}

fn inspections(analysed: &AnalysedLoop) -> usize {
    let checks = analysed.facts.plan.iter().flat_map(|plan| &plan.guard);
    checks.filter(|it| matches!(it, Check::Distinct { .. })).count()
}
