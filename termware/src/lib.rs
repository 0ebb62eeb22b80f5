//! Rewriting rules, `pattern [condition] -> replacement`, over the typed tree.
//!
//! [`rules`] has clang read them. [`matching`] binds a pattern's metavariables, [`conditions`] asks about
//! what they are bound to, [`build`] makes the replacement with C's types, and [`strategy`] says where to
//! try.

mod build;
mod cli;
mod conditions;
mod configured;
mod matching;
mod rules;
mod scopes;
mod strategy;
mod typing;

pub use cli::main;
pub use rules::Rules;
pub use strategy::{Rewriter, Settings, Strategy};

use analysis::Library;
use analysis::memory::Memory;
use anyhow::Result;
use ctree::{Program, SymbolKind};
use std::collections::BTreeSet;

/// Returns a line for each step. If there is any, the document loses its facts and its profile.
pub fn rewrite(
    program: &mut Program,
    rules: &Rules,
    settings: Settings,
    library: &Library,
) -> Result<Vec<String>> {
    let mut work = program.clone();
    let mut trace = Vec::new();
    let needs_facts = rules.all.iter().any(|it| it.asks(&conditions::ABOUT_LOOPS));
    for pass in 1.. {
        if needs_facts && (pass > 1 || work.loops().iter().any(|it| it.looped.facts.is_none())) {
            analysis::analyse(&mut work, library);
        }
        let pure = if rules.all.iter().any(|it| it.asks(&["pure", "assigns"])) {
            pure_functions(&mut work, library)
        } else {
            Vec::new()
        };
        let before = trace.len();
        let mut next_loop = work.loops().iter().map(|it| it.looped.id.0 + 1).max().unwrap_or(0);
        for (number, unit) in work.units.iter_mut().enumerate() {
            let mut rewriter = Rewriter::new(unit, rules, settings);
            rewriter.pure = pure.get(number).cloned().unwrap_or_default();
            rewriter.next_loop = next_loop;
            rewriter.unit()?;
            if pass > settings.max_steps && !rewriter.trace.is_empty() {
                return Err(rewriter.endless());
            }
            next_loop = rewriter.next_loop;
            trace.append(&mut rewriter.trace);
        }
        if trace.len() == before || !needs_facts || settings.strategy != Strategy::Fixpoint {
            break;
        }
    }
    if !trace.is_empty() {
        // Any change may reach any loop, through what is called, pointed to or live.
        work.for_each_loop_mut(|it| (it.facts, it.decision, it.profile) = (None, None, None));
        for unit in &mut work.units {
            (unit.recursions, unit.function_profiles) = (Vec::new(), Vec::new());
        }
        *program = Program { profile: None, ..work };
    }
    Ok(trace)
}

/// For each unit, the functions that change nothing but perhaps `errno`.
fn pure_functions(program: &mut Program, library: &Library) -> Vec<BTreeSet<ctree::SymbolId>> {
    let memory = Memory::analyse(program, library);
    let is_pure = |function| match memory.behaviour(function) {
        Some(it) => {
            it.writes.is_empty()
                && it.effect.is_none()
                && !it.manages_memory
                && !it.unknown_memory
                && it.calls.is_none()
        }
        None => memory.body(function).is_some() && memory.touched_by(function).1.objects().next().is_none(),
    };
    let of_unit = |(number, unit): (usize, &ctree::Unit)| {
        let functions = unit.symbols.iter().filter(|it| it.1.kind == SymbolKind::Function).map(|it| it.0);
        functions
            .filter(|it| memory.reached_from([memory.object(number, *it)]).into_iter().all(is_pure))
            .collect()
    };
    memory.program().units.iter().enumerate().map(of_unit).collect()
}
