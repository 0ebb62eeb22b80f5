//! The directive for a loop whose iterations may depend on each other.

use crate::copies::is_on_the_stack;
use ctree::facts::{Class, CopyOut, Decision, LoopFacts, Plan, Role, Strategy, Subject, Variable};
use ctree::syntax::declaration_of;
use ctree::{Loop, Stmt, Storage, Unit};
use rewrite::claim;
use rewrite::openmp::{Construct, Directive, Schedule, Sharing};

pub const NOTE: &str = "speculative, since iterations may depend on each other";

/// `looped` is a copy of the statement's.
pub fn rewrite(unit: &Unit, stmt: &mut Stmt, looped: &Loop, facts: &LoopFacts) -> Decision {
    claim::replace(stmt, Strategy::Speculative, NOTE, vec![looped.id], |mut old| {
        annotate(unit, &mut old, looped, facts);
        old
    });
    Decision::taken(reason(facts))
}

/// Gives a loop the directive for `looped`.
pub fn annotate(unit: &Unit, stmt: &mut Stmt, looped: &Loop, facts: &LoopFacts) {
    directive(unit, looped, facts, &facts.plan.clone().unwrap_or_default()).annotate(unit, stmt);
}

pub fn reason(facts: &LoopFacts) -> String {
    let obstacle = facts.obstacles.first().map_or(facts.reason.clone(), ToString::to_string);
    format!("speculated, since its iterations may depend on each other: {obstacle}")
}

fn directive(unit: &Unit, looped: &Loop, facts: &LoopFacts, plan: &Plan) -> Directive {
    let frequent = looped.profile.iter().flat_map(|it| &it.frequent_stores);
    let is_own =
        |name: &String| facts.variables.iter().any(|it| it.name == *name && it.class == Class::Private);
    let mut directive = Directive {
        default_none: true,
        schedule: Some(Schedule::Static),
        is_speculative: true,
        frequent: frequent.filter(|it| !is_own(it)).cloned().collect(),
        ..Directive::new(Construct::ParallelFor)
    };
    for variable in &facts.variables {
        let is_own = variable.class == Class::Local
            || looped
                .initial
                .as_ref()
                .is_some_and(|initial| declaration_of(initial, variable.symbol).is_some());
        let is_thread_local = unit.symbols[variable.symbol].storage() == Some(Storage::Thread);
        if !is_own && (variable.written || !is_thread_local) {
            directive.data.add(sharing(unit, plan, variable), &variable.name);
        }
    }
    directive
}

/// Whatever OpenMP's own clauses cannot say about a variable, `speculative` covers.
fn sharing(unit: &Unit, plan: &Plan, variable: &Variable) -> Sharing {
    if variable.class == Class::Private
        && variable.control
        && let Some(index) = plan.inductions.iter().find(|it| it.symbol == variable.symbol)
    {
        return if index.live_out { Sharing::LastPrivate } else { Sharing::Private };
    }
    let subject = Subject::Named { symbol: variable.symbol };
    let copy = plan.copies.iter().find(|copy| copy.subject == subject && is_on_the_stack(unit, copy));
    match (variable.class, copy.map(|copy| &copy.role)) {
        (Class::Shared, _) => Sharing::Shared,
        (Class::Private, Some(&Role::SCRATCH)) => Sharing::Private,
        (Class::Private, Some(Role::Private { copy_in: false, copy_out: CopyOut::Whole })) => {
            Sharing::LastPrivate
        }
        (Class::Reduction, Some(Role::Reduction { operator })) => Sharing::reduction(*operator),
        _ => Sharing::Speculative,
    }
}
