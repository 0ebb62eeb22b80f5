//! The directive for a loop whose iterations may depend on each other.

use crate::clauses::{Clauses, Sharing, clause};
use crate::copies::is_on_the_stack;
use ctree::facts::{Class, CopyOut, LoopFacts, Plan, Role, Subject, Variable};
use ctree::{Loop, StmtKind, Storage, Unit};

/// Whatever OpenMP's own clauses cannot say about a variable, `speculative` covers.
fn sharing(unit: &Unit, plan: &Plan, variable: &Variable) -> Sharing {
    let copy = plan.copies.iter().find(|copy| {
        copy.subject == Subject::Named { symbol: variable.symbol } && is_on_the_stack(unit, copy)
    });
    let induction =
        plan.inductions.iter().find(|it| it.symbol == variable.symbol).filter(|_| variable.control);
    match (variable.class, copy.map(|copy| &copy.role), induction) {
        (Class::Shared, ..) => Sharing::Shared,
        (Class::Private, _, Some(index)) if index.live_out => Sharing::Last,
        (Class::Private, _, Some(_))
        | (Class::Private, Some(Role::Private { copy_in: false, copy_out: CopyOut::Nothing }), _) => {
            Sharing::Private
        }
        (Class::Private, Some(Role::Private { copy_in: false, copy_out: CopyOut::Whole }), _) => {
            Sharing::Last
        }
        (Class::Reduction, Some(Role::Reduction { operator }), _) => Sharing::Reduction(operator.spelling()),
        _ => Sharing::Speculative,
    }
}

pub fn directive(unit: &Unit, looped: &Loop, facts: &LoopFacts, plan: &Plan) -> String {
    let is_declared_by_loop = |variable: &Variable| match looped.initial.as_ref().map(|initial| &initial.kind)
    {
        Some(StmtKind::Declaration(declaration)) => {
            declaration.declarators.iter().any(|it| it.symbol == variable.symbol)
        }
        _ => false,
    };
    let mut clauses = Clauses::default();
    for variable in facts.variables.iter().filter(|it| it.class != Class::Local && !is_declared_by_loop(it)) {
        if variable.written || unit.symbols[variable.symbol].storage() != Some(Storage::Thread) {
            clauses.add(sharing(unit, plan, variable), &variable.name);
        }
    }
    let mut words = vec!["#pragma omp parallel for default(none) schedule(static)".to_owned()];
    words.extend(clauses.spelled());
    words.extend(
        clauses
            .names(|sharing| sharing == Sharing::Speculative)
            .next()
            .is_none()
            .then(|| clause("speculative", "")),
    );
    words.join(" ")
}
