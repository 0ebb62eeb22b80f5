//! Variables of which each thread needs its own, and the clauses that provide them.

use super::Case;
use ctree::facts::{CopyOut, Privatization, Role, Subject};

impl Case<'_> {
    /// The message for a copy that the loop needs and the directive does not provide.
    pub(super) fn missing_clause(&self, copy: &Privatization) -> Option<String> {
        let name = &copy.name;
        let variable = name.split(|it: char| !it.is_alphanumeric() && it != '_').find(|it| !it.is_empty())?;
        let is_combined = matches!(copy.role, Role::Reduction { .. } | Role::Extremum { .. });
        match (&copy.subject, clause_for(copy)) {
            (Subject::Named { .. }, Some(clause))
                if is_combined && self.lists(&["private", "firstprivate", "lastprivate"], name) =>
            {
                Some(format!(
                    "the threads' parts of `{name}` are never combined; the directive lacks `{clause}`"
                ))
            }
            _ if self.is_own(variable) || self.is_used_in_turn(variable) => None,
            (Subject::Named { symbol }, _) if self.sharing.indices.contains(symbol) => None,
            (Subject::Scattered {}, _) => None,
            // Such a copy only hides that one iteration reads what a later one writes, as in `a[i] = a[i + 1]`.
            _ if matches!(copy.role, Role::Private { copy_in: true, .. }) => None,
            // Updates of an array may happen never to meet.
            (Subject::Named { symbol }, _)
                if is_combined && !self.site.unit.types.is_scalar(self.site.unit.symbols[*symbol].ty) =>
            {
                None
            }
            (Subject::Named { .. }, Some(clause)) => {
                Some(format!("all threads write one `{name}`; the directive lacks `{clause}`"))
            }
            (Subject::Static { .. }, _) if !is_combined => Some(format!(
                "all threads write one `{name}` in the functions that they call; \
                 it lacks `threadprivate({name})`"
            )),
            _ if self.depends_on_thread() => None,
            (Subject::Buffer { .. } | Subject::Static { .. }, _)
                if is_combined || !self.in_turn.is_empty() =>
            {
                None
            }
            _ => Some(format!("this parallel loop has a race: all threads write one `{name}`")),
        }
    }
}

/// The clause that gives each thread such a copy.
fn clause_for(copy: &Privatization) -> Option<String> {
    let name = &copy.name;
    match &copy.role {
        Role::Private { copy_in: true, .. } => None,
        Role::Private { copy_out: CopyOut::Nothing, .. } => Some(format!("private({name})")),
        Role::Private { .. } => Some(format!("lastprivate({name})")),
        Role::LastAssigned {} => Some(format!("lastprivate(conditional: {name})")),
        Role::Reduction { operator } => Some(format!("reduction({operator}:{name})")),
        Role::Extremum { rule } => {
            Some(format!("reduction({}:{name})", if rule.is_minimum() { "min" } else { "max" }))
        }
        Role::Companion { .. } | Role::Recomputed {} | Role::Inherited {} | Role::SameValue {} => None,
    }
}
