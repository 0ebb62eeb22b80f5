//! Puts a proved race into words.

use super::pairs::Pair;
use super::trace::{Access, Scope, ScopeId, Source};
use crate::races::Fault;
use ctree::facts::Witness;
use ctree::print;

impl Pair<'_, '_> {
    /// It stands at the loop if both accesses are in its iterations, and otherwise at the later access.
    pub fn fault(&self, fork: ScopeId) -> Fault {
        let [first, second] = [self.first, self.second].map(witness);
        let [does, other_does] =
            [self.first, self.second].map(|it| if it.is_write { "writes" } else { "reads" });
        let looped = self.common_loop(fork);
        let is_sibling =
            self.second.path.iter().any(|id| *id > fork && matches!(self.trace.scopes[*id], Scope::Task));
        let (one, other) = match &self.trace.scopes[fork] {
            Scope::Lanes { .. } => ("one lane", "that of an earlier iteration"),
            _ if looped.is_some() => ("one iteration", "another"),
            Scope::Task if is_sibling => ("one task", "another"),
            Scope::Task => ("a task that is not waited for", "its ancestor"),
            Scope::Team { is_league: true, .. } => ("one team", "another"),
            _ => ("one thread", "another"),
        };
        let subject = match &self.trace.scopes[fork] {
            Scope::Lanes { .. } => "this `simd` loop",
            _ if looped.is_some() => "this parallel loop",
            _ => "this",
        };
        let both_lock = !self.first.locks.is_empty() && !self.second.locks.is_empty();
        let remark = match &self.trace.scopes[fork] {
            Scope::Team { is_league: true, .. } if both_lock => "; only `omp atomic` holds between teams",
            _ if both_lock => "; they do not exclude each other in the same way",
            _ => "",
        };
        Fault {
            place: looped.map_or(&second.place, |it| &it.place).clone(),
            message: format!(
                "{subject} has a race: {one} {does} {first} while {other} {other_does} {second}{remark}"
            ),
            accesses: vec![first, second],
        }
    }
}

fn witness(access: &Access) -> Witness {
    let (place, text) = match access.source {
        Source::Lvalue(unit, lvalue) | Source::Argument(unit, lvalue) => {
            (unit.place_of(lvalue.origin), print::expr_as_written(unit, lvalue))
        }
        Source::Clause(unit, origin, name) => (unit.place_of(origin), name.to_owned()),
    };
    Witness { place, text, calls: Vec::new() }
}
