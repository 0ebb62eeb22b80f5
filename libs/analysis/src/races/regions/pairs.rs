//! Finds the pairs of accesses that nothing orders, and what sets their threads, tasks or lanes apart.

use super::numbers::VariableId;
use super::proof::{Apart, Question};
use super::trace::{Access, Lock, ObjectId, Scope, ScopeId, SharedLoop, Trace};
use crate::races::Fault;
use std::collections::{BTreeMap, HashSet};

/// Of one object. Later ones are not examined.
const MOST_ACCESSES: usize = 400;
/// For one region.
const MOST_QUESTIONS: usize = 3000;

/// Two accesses in the order of the walk, which may be the same one.
pub struct Pair<'a, 'p> {
    pub trace: &'a Trace<'p>,
    pub first: &'a Access<'p>,
    pub second: &'a Access<'p>,
}

/// At most one for each object and shared loop.
pub fn faults(trace: &Trace, isl: &isl::Context) -> Vec<Fault> {
    let mut by_object = BTreeMap::<ObjectId, Vec<&Access>>::new();
    for access in trace.accesses.iter().filter(|it| !it.has_waited) {
        by_object.entry(access.location.object).or_default().push(access);
    }
    let mut faults = Vec::new();
    let mut questions = 0;
    for accesses in by_object.values() {
        let mut reported = HashSet::new();
        for (at, second) in accesses.iter().enumerate().take(MOST_ACCESSES) {
            for first in accesses[..=at].iter().filter(|it| it.is_write || second.is_write) {
                let pair = Pair { trace, first, second };
                for (fork, apart) in pair.forks(accesses) {
                    let looped = pair.common_loop(fork).map(|it| it.place.clone());
                    if questions == MOST_QUESTIONS || reported.contains(&looped) {
                        continue;
                    }
                    questions += 1;
                    if Question::is_proved(&pair, fork, &apart, isl) {
                        reported.insert(looped);
                        faults.push(pair.fault(fork));
                    }
                }
            }
        }
    }
    faults
}

impl Pair<'_, '_> {
    pub fn is_common(&self, scope: ScopeId) -> bool {
        self.first.path.contains(&scope) && self.second.path.contains(&scope)
    }

    pub fn common_loop(&self, fork: ScopeId) -> Option<&SharedLoop> {
        self.trace.shared_loop(self.first, fork).filter(|it| self.is_common(it.0)).map(|it| it.1)
    }

    /// Each fork after which the two may run at once. `all` are the accesses to their object.
    fn forks(&self, all: &[&Access]) -> Vec<(ScopeId, Vec<Apart>)> {
        let mut forks = Vec::new();
        if !self.first.location.is_like(&self.second.location) {
            return forks;
        }
        let born = self.trace.objects[self.first.location.object].born;
        for &id in self.first.path.iter().filter(|id| born <= **id) {
            let apart = match &self.trace.scopes[id] {
                Scope::Team { member, is_league, .. } if self.is_common(id) => {
                    self.in_team(id, *member, *is_league)
                }
                Scope::Lanes { safe_length } => self.in_lanes(id, *safe_length, all),
                Scope::Task => self.in_tasks(id),
                _ => None,
            };
            forks.extend(apart.map(|it| (id, it)));
        }
        forks
    }

    /// Only what is atomic holds between the teams of a league.
    fn exclude_each_other(&self, is_league: bool) -> bool {
        let mut locks = self.first.locks.iter().filter(|it| !is_league || **it == Lock::Atomic);
        locks.any(|lock| self.second.locks.iter().any(|it| it.may_be(lock)))
    }

    fn in_team(&self, team: ScopeId, member: VariableId, is_league: bool) -> Option<Vec<Apart>> {
        let phase = |access: &Access| access.phases.iter().find(|it| it.0 == team).copied();
        let is_once =
            |id: &ScopeId| matches!(self.trace.scopes[*id], Scope::Once { team: own } if own == team);
        if phase(self.first) != phase(self.second)
            || self.first.path.iter().any(|id| is_once(id) && self.is_common(*id))
            || self.exclude_each_other(is_league)
        {
            return None;
        }
        let loops = [self.first, self.second].map(|it| self.trace.shared_loop(it, team));
        // A program may know which thread gets which iterations.
        let is_static = loops.iter().flatten().any(|it| it.1.is_static);
        for (access, own) in [self.first, self.second].into_iter().zip(loops) {
            if (is_static || own.is_some()) && self.mentions(access, member) {
                return None;
            }
        }
        let mut apart = vec![Apart::Members(member)];
        // Two static schedules give the same iterations to the same threads.
        if let [Some((one, a)), Some((other, b))] = loops
            && (one == other || a.is_static && b.is_static)
        {
            if a.chunk != b.chunk
                || a.counters.len() != b.counters.len()
                || one != other && a.counters.len() > 1
            {
                return None;
            }
            apart.push(Apart::Chunks { counters: [a.counters.clone(), b.counters.clone()], size: a.chunk? });
        }
        Some(apart)
    }

    fn mentions(&self, access: &Access, variable: VariableId) -> bool {
        let mut pending = Vec::from_iter(access.location.subscripts().flat_map(|it| it.variables()));
        for id in &access.path {
            if let Scope::When(condition) = &self.trace.scopes[*id] {
                pending.extend(condition.test.variables());
            }
        }
        let mut seen = HashSet::new();
        while let Some(next) = pending.pop() {
            if seen.insert(next) {
                pending.extend(self.trace.variables[next.0].definition.iter().flat_map(|it| it.variables()));
            }
        }
        seen.contains(&variable)
    }

    /// Lanes run each statement together, so only a dependence that leads backwards in the text is broken.
    fn in_lanes(&self, lanes: ScopeId, safe_length: Option<i128>, all: &[&Access]) -> Option<Vec<Apart>> {
        let shared = self.common_loop(lanes)?;
        if std::ptr::eq(self.first, self.second) || self.exclude_each_other(false) {
            return None;
        }
        // Compilers give each lane its own scalar if every iteration sets it first.
        let is_scalar = self.first.location.subscripts().all(|it| it.as_constant().is_some());
        let mut own = all.iter().filter(|it| it.path.contains(&lanes) && it.location == self.first.location);
        if is_scalar && own.next().is_some_and(|it| it.is_write) {
            return None;
        }
        Some(vec![Apart::Lanes { counters: shared.counters.clone(), safe_length }])
    }

    fn in_tasks(&self, task: ScopeId) -> Option<Vec<Apart>> {
        let team = self.first.path.iter().find_map(|id| match &self.trace.scopes[*id] {
            Scope::Team { size, is_league: false, .. } if *id < task => Some(size.clone()),
            _ => None,
        })?;
        if self.exclude_each_other(false) {
            return None;
        }
        let mut apart = vec![Apart::Threads(team)];
        if self.is_common(task) {
            let shared = self.common_loop(task)?;
            apart.push(Apart::Chunks {
                counters: [shared.counters.clone(), shared.counters.clone()],
                size: shared.chunk?,
            });
            return Some(apart);
        }
        let is_task = |id: &&ScopeId| matches!(self.trace.scopes[**id], Scope::Task);
        let mut own = self.first.path.iter().filter(is_task).filter(|id| !self.is_common(**id));
        let is_outermost = own.next() == Some(&task);
        let has_ended = self.second.ended.contains(own.next_back().unwrap_or(&task));
        (is_outermost && !has_ended).then_some(apart)
    }
}
