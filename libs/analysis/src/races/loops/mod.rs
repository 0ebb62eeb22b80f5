//! Faults of single loops whose iterations threads share. Each gets the dependence analysis as if it had no
//! directive, and what it needs is compared with what the directive provides.

mod copies;
mod counters;
mod operators;
mod survey;

use super::{Fault, OWN, make_sequential};
use crate::dependence::{DependenceAnalysis, Mode, UnitScope};
use crate::{Library, prove, whole};
use ctree::facts::{Cause, EffectKind, LoopFacts};
use ctree::{LoopSite, Program, Storage, SymbolId};
use std::collections::BTreeSet;
use survey::{InTurn, Sharing, Survey};

pub fn faults(program: &Program, library: &Library) -> Vec<Fault> {
    let survey = Survey::of(program);
    let mut faults = Vec::<Fault>::new();
    if survey.shared.is_empty() {
        return faults;
    }
    let thread_private = super::thread_private(program);
    let mut program = program.clone();
    make_sequential(&mut program);
    let longs = Vec::from_iter(program.units.iter_mut().map(|unit| unit.types.long()));
    let whole = whole::Whole::analyse(&program, library);
    let prover = prove::Prover::new();
    for site in program.loops() {
        let Some(sharing) = survey.shared.get(&site.looped.id) else { continue };
        // An inner loop of a `collapse` would repeat what is said of the outer one.
        if faults.last().is_some_and(|it| it.place == sharing.place) {
            continue;
        }
        let unit = UnitScope::new(site.unit, longs[site.unit_index]);
        let analysis = DependenceAnalysis {
            whole: &whole,
            prover: &prover,
            unit: &unit,
            mode: Mode::ProvedOnly,
            most_steps: crate::symbolic::MOST_STEPS,
        };
        prover.allow(crate::schedule::share_of_file(survey.shared.len()));
        let facts = analysis.analyse(site).facts;
        faults.extend(
            Case { site, facts: &facts, sharing, in_turn: &survey.in_turn, thread_private: &thread_private }
                .faults(),
        );
    }
    faults
}

struct Case<'a> {
    site: LoopSite<'a>,
    facts: &'a LoopFacts,
    sharing: &'a Sharing,
    in_turn: &'a [InTurn],
    thread_private: &'a BTreeSet<String>,
}

impl Case<'_> {
    fn faults(&self) -> Vec<Fault> {
        // Such code may take a lock, or tell the threads apart.
        let may_synchronise = self.facts.obstacles.iter().any(|it| {
            use EffectKind::*;
            matches!(it.cause, Cause::Effect { kind: Unknown | Volatile | State | OpenMp | ThreadLocal })
        });
        if may_synchronise {
            return Vec::new();
        }
        let Some(plan) = &self.facts.plan else { return Vec::new() };
        let mut messages = self.wrong_operators(plan);
        if self.sharing.has_only_lanes {
            return messages.into_iter().map(|message| self.fault(message)).collect();
        }
        messages.extend(plan.copies.iter().filter_map(|copy| self.missing_clause(copy)));
        let counters = self.faulty_counters(plan);
        // The races on what a counter subscripts follow from its own.
        let is_explained = !counters.is_empty();
        messages.extend(counters);
        let mut faults = Vec::from_iter(messages.into_iter().map(|message| self.fault(message)));
        if is_explained || self.depends_on_thread() {
            return faults;
        }
        for obstacle in &self.facts.obstacles {
            let is_protected = obstacle.witnesses.iter().any(|access| {
                self.in_turn
                    .iter()
                    .any(|it| it.path == access.place.path && it.lines.contains(&access.place.line))
            });
            if matches!(obstacle.cause, Cause::Dependence { certain: true, .. })
                && !is_protected
                && !self.is_own(&obstacle.subject)
            {
                let fault = self.fault(format!("this parallel loop has a race: {obstacle}"));
                faults.push(Fault { accesses: obstacle.witnesses.clone(), ..fault });
            }
        }
        faults
    }

    fn fault(&self, message: String) -> Fault {
        Fault { place: self.sharing.place.clone(), message, accesses: Vec::new() }
    }

    fn lists(&self, clauses: &[&str], name: &str) -> bool {
        self.sharing.own.listed(clauses).iter().any(|it| it == name)
    }

    /// Whether the region around an `omp for` gives each thread its own.
    fn is_own_in_region(&self, name: &str) -> bool {
        let Some((directive, span)) = &self.sharing.region else { return false };
        let is_inside = |symbol: &SymbolId| {
            let symbol = &self.site.unit.symbols[*symbol];
            symbol.storage() != Some(Storage::Static)
                && symbol.position.is_some_and(|at| at.file == span.file && span.range().contains(&at.offset))
        };
        directive.listed(&OWN).iter().any(|it| it == name)
            || self.facts.variables.iter().any(|it| it.name == name && is_inside(&it.symbol))
    }

    fn is_own(&self, name: &str) -> bool {
        let is_by_default = self.sharing.own.arguments("default").any(|it| it.contains("private"));
        self.lists(&OWN, name)
            || self.is_own_in_region(name) && !self.lists(&["shared"], name)
            || self.sharing.inner_copies.contains(name)
            || self.thread_private.contains(name)
            || is_by_default && !self.lists(&["shared"], name)
    }

    /// Whether it reads a value that each thread has set for itself, which may steer it to its own memory.
    fn depends_on_thread(&self) -> bool {
        self.facts
            .variables
            .iter()
            .any(|it| it.class == ctree::facts::Class::Shared && self.is_own_in_region(&it.name))
    }

    fn is_used_in_turn(&self, name: &str) -> bool {
        let place = self.site.place();
        let last = self.site.last_line();
        let is_automatic = |symbol: SymbolId| {
            let unit = self.site.unit;
            let symbol = &unit.symbols[symbol];
            symbol.storage() != Some(Storage::Static) && unit.types.pointee(symbol.ty).is_none()
        };
        let is_local = self.facts.variables.iter().any(|it| it.name == name && is_automatic(it.symbol));
        let may_run_inside = |it: &&InTurn| {
            it.function != self.site.function_name() && !is_local
                || it.path == place.path && (place.line..=last).contains(it.lines.start())
        };
        self.in_turn.iter().filter(may_run_inside).any(|it| it.names.contains(name))
    }
}
