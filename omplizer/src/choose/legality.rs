//! Whether a loop that is proved parallel can be written so.

use super::Candidate;
use super::assumed::assumptions;
use crate::copies::{LARGEST_ON_THE_STACK, is_on_the_stack, may_outgrow_the_stack};
use ctree::facts::{CopyOut, Plan, Privatization, Role, Strategy, Subject};
use ctree::{BinaryOp, Hindrance, Program, Refusal, Unit};
use rewrite::openmp::{self, thread_private};
use rewrite::{Action, Restrictions};

pub fn check<'p>(
    program: &'p Program,
    restrictions: &Restrictions<'p>,
    candidate: Candidate<'p>,
) -> Result<(), Refusal> {
    let Candidate { site, plan, .. } = candidate;
    restrictions.check(site.site(), &actions(site.unit, plan))?;
    if let Err(refusal) = restrictions.check(site.site(), &[Action::Duplicate])
        && !assumptions(&restrictions.configuration, site, plan).is_empty()
    {
        return Err(refusal);
    }
    for copy in &plan.copies {
        if let Subject::Static { name, .. } = copy.subject
            && let Err(refusal) = thread_private::check(program, name)
        {
            let reason = format!("`{}` cannot be made thread-private: {refusal}", copy.name);
            return Err(Refusal { reason, ..refusal });
        }
    }
    if let Some(assistance) = &plan.assistance {
        crate::callees::check(program, site, assistance)?;
    }
    if let Some(staging) = candidate.staging() {
        return crate::staged::check(program, restrictions, site, staging);
    }
    if !fits_its_loop(candidate) {
        return Err(Hindrance::Unsupported.because("its facts do not fit it; run looper again"));
    }
    if let Some(copy) = plan.copies.iter().find(|copy| is_too_large(site.unit, copy)) {
        let reason = format!("`{}` is too large for a copy on each thread's stack", copy.name);
        return Err(Hindrance::Storage.because(reason));
    }
    if needs_count(site.unit, plan) && !plan.is_countable() {
        return Err(Hindrance::Unsupported.because("its trip count cannot be computed where it starts"));
    }
    Ok(())
}

/// What the parallel version of a plan does to its loop.
fn actions(unit: &Unit, plan: &Plan) -> Vec<Action<'static>> {
    let is_clause = |copy: &Privatization| {
        matches!(
            copy.role,
            Role::Private { .. } | Role::Reduction { operator: BinaryOp::Add | BinaryOp::Mul }
        ) && is_on_the_stack(unit, copy)
    };
    let is_elaborate =
        plan.keeps_errno || plan.assistance.is_some() || plan.strategy != Strategy::Independent;
    let calls_openmp = is_elaborate || !plan.copies.iter().all(is_clause);
    let mut actions = vec![Action::StartThreads { calls_openmp }, Action::WriteDirectives(&openmp::WORDS)];
    if plan.copies.iter().any(|copy| matches!(copy.role, Role::Extremum { .. })) {
        actions.push(Action::ReduceExtrema);
    }
    actions.push(Action::ListVariables);
    let may_keep_original = !needs_only_clauses(unit, plan)
        || !plan.guard.is_empty()
        || plan
            .copies
            .iter()
            .any(|copy| !is_on_the_stack(unit, copy) || may_outgrow_the_stack(unit, copy).is_some());
    if may_keep_original {
        actions.push(Action::Duplicate);
    }
    actions
}

/// Whether OpenMP's directives say all that the plan does, beyond its guard, so that the loop stays as it is.
pub fn needs_only_clauses(unit: &Unit, plan: &Plan) -> bool {
    let is_clause = |copy: &Privatization| match (&copy.subject, &copy.role) {
        (Subject::Static { .. }, role) => *role == Role::SCRATCH,
        (Subject::Named { symbol }, role) if is_on_the_stack(unit, copy) => match role {
            Role::Private { .. } => true,
            Role::Reduction { operator } => !matches!(operator, BinaryOp::And | BinaryOp::Or),
            Role::Extremum { .. } => {
                unit.types.is_integer(unit.types.innermost_element(unit.symbols[*symbol].ty))
            }
            _ => false,
        },
        _ => false,
    };
    plan.canonical
        && plan.strategy == Strategy::Independent
        && !plan.keeps_errno
        && plan.assistance.is_none()
        && plan.copies.iter().all(is_clause)
}

/// False only for a document that was edited.
fn fits_its_loop(Candidate { site, plan, .. }: Candidate) -> bool {
    let has_its_leader = |copy: &Privatization| match copy.role {
        Role::Companion { of } => {
            plan.copies.get(of as usize).is_some_and(|leader| matches!(leader.role, Role::Extremum { .. }))
        }
        _ => true,
    };
    let has_its_header = plan.inductions.len() == 1 && site.looped.condition.is_some();
    plan.copies.iter().all(has_its_leader)
        && (plan.is_countable() || !plan.inductions.is_empty())
        && (has_its_header || !plan.canonical)
}

fn is_too_large(unit: &Unit, copy: &Privatization) -> bool {
    let Subject::Named { symbol } = copy.subject else { return false };
    is_on_the_stack(unit, copy)
        && unit.types.size_of(unit.symbols[symbol].ty).is_none_or(|size| size > LARGEST_ON_THE_STACK)
}

/// Whether the new code goes by the iterations' numbers.
fn needs_count(unit: &Unit, plan: &Plan) -> bool {
    let needs_last = |copy: &Privatization| {
        !is_on_the_stack(unit, copy)
            && !matches!(copy.subject, Subject::Static { .. })
            && matches!(copy.role, Role::Private { copy_out: CopyOut::Whole | CopyOut::Part, .. })
    };
    !plan.canonical
        || plan.assistance.is_some()
        || plan.strategy != Strategy::Independent
        || plan.copies.iter().any(needs_last)
}
