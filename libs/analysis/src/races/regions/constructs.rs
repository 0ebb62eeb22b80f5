//! Executes directives: opens the forks that they make, and shares their work out.

use super::numbers::{Number, Test};
use super::trace::{ConditionKind, Lock, Scope, ScopeId, SharedLoop};
use super::walker::Walker;
use crate::races::hides_clauses;
use ctree::{BinaryOp, CountedLoop, Directive, Loop, Node, Stmt, StmtKind};

const LOOPS: [&str; 5] = ["for", "distribute", "loop", "taskloop", "simd"];
/// The directives with a body that are not about exclusion or the device.
const CONSTRUCTS: [&str; 12] = [
    "parallel",
    "teams",
    "for",
    "distribute",
    "loop",
    "simd",
    "sections",
    "single",
    "master",
    "masked",
    "task",
    "taskloop",
];

impl<'p> Walker<'_, 'p> {
    pub fn directive(&mut self, stmt: &'p Stmt, text: &str, body: Option<&'p Stmt>) {
        let directive = Directive::parse(text);
        let is = |word| directive.starts_with(&["omp", word]);
        let is_hidden =
            hides_clauses(&directive, &self.index.macros[self.frame.unit]) || text.contains("#pragma");
        if is_hidden || directive.has("speculative") || is("cancel") {
            self.give_up();
            return self.skip(Node::Stmt(stmt));
        }
        match body {
            None if is("barrier") => self.barrier(),
            None if is("taskwait") => self.taskwait(&directive),
            None if is("flush") || is("taskyield") || is("threadprivate") || is("declare") => {}
            Some(body) if is("atomic") => self.holding(Lock::Atomic, body),
            Some(body) if is("critical") => {
                let name = directive.arguments("critical").next().unwrap_or_default().trim();
                self.holding(Lock::Critical(name.to_owned()), body)
            }
            Some(body) if is("taskgroup") && !directive.has("task_reduction") => {
                let start = self.now();
                self.execute(body);
                self.end_tasks_since(start);
            }
            // Inside a region, a device's copies would be mistaken for the host's.
            Some(body) if is("target") && self.region.is_none() => self.construct(stmt, &directive, body),
            Some(body) if CONSTRUCTS.into_iter().any(is) => self.construct(stmt, &directive, body),
            _ => self.skip(Node::Stmt(stmt)),
        }
    }

    fn holding(&mut self, lock: Lock, body: &'p Stmt) {
        self.locks.push(lock.clone());
        self.execute(body);
        if let Some(at) = self.locks.iter().rposition(|it| *it == lock) {
            self.locks.remove(at);
        }
    }

    pub fn barrier(&mut self) {
        let Some(team) = self.team(false) else { return };
        // A lock that is held across a barrier can serve as a signal.
        if !self.locks.is_empty() {
            self.wait();
        }
        self.note_uniform(team);
        self.end_tasks_since(team);
        let phases = self.region.iter_mut().flat_map(|it| &mut it.phases);
        phases.filter(|it| it.0 == team).for_each(|it| it.1 += 1);
    }

    /// All of the team must come here, or none.
    fn note_uniform(&mut self, team: ScopeId) {
        for id in self.path.iter().filter(|id| **id > team) {
            if let Scope::When(condition) = &mut self.trace.scopes[*id] {
                condition.is_uniform = true;
            }
        }
    }

    fn construct(&mut self, stmt: &'p Stmt, directive: &Directive, body: &'p Stmt) {
        let has = |word| directive.has(word);
        let is_outermost = self.region.is_none() && (has("parallel") || has("teams") || has("simd"));
        if is_outermost {
            self.begin_region(self.index.scan(self.frame.unit, Node::Stmt(body)));
        }
        let start = self.now();
        let depth = self.path.len();
        let declared = self.frame.bindings.len();
        let locks = self.locks.len();
        let teams = self.region.as_ref().map_or(0, |it| it.phases.len());
        let is_off = self.clause_number(directive, "if").is_some_and(|it| it.as_constant() == Some(0));

        let copies = self.copies(stmt, directive, body);
        let mut forks = self.open_teams(directive, is_off);
        let is_undeferred = is_off || self.is_in_final_task();
        let task = (has("task") || has("taskloop")).then(|| self.open_task(directive));
        forks.extend(task.filter(|_| !is_undeferred));
        if has("simd") && !is_off {
            let safe_length =
                self.clause_number(directive, "safelen").map(|it| it.as_constant().unwrap_or(1));
            forks.push(self.open(Scope::Lanes { safe_length }));
        }
        let inside = self.path.len();
        self.make_copies(copies);
        if has("parallel") || has("teams") || task.is_some() {
            self.share_assigned(body, start);
        }
        self.work(directive, body, forks);
        self.path.truncate(inside);
        self.undeclare(declared);
        self.combine(stmt, directive);

        self.path.truncate(depth);
        if let Some(task) = task {
            self.close_task(task, is_undeferred);
        }
        if has("parallel") || has("taskloop") && !has("nogroup") {
            self.end_tasks_since(start);
        }
        if let Some(region) = &mut self.region {
            region.phases.truncate(teams);
        }
        // A variable of which a task had a copy keeps its value.
        if task.is_none() {
            self.forget_assigned(Node::Stmt(body));
        }
        self.forget_results(directive);
        if self.locks.len() != locks {
            self.give_up();
        }
        if ["for", "sections", "single", "loop"].into_iter().any(has) && !has("parallel") && !has("nowait") {
            self.barrier();
        }
        if is_outermost {
            self.end_region();
        }
    }

    /// Returns the teams that share the construct's work, new or not.
    fn open_teams(&mut self, directive: &Directive, is_off: bool) -> Vec<ScopeId> {
        let has = |word| directive.has(word);
        if has("teams") {
            let size = self.clause_number(directive, "num_teams");
            self.open_team(size, true);
        }
        if has("parallel") {
            let size = self.clause_number(directive, "num_threads").or(self.team_size.clone());
            // An inner team has one thread, unless the user asks for more when the program runs.
            let is_one = is_off || self.team(false).is_some();
            self.open_team(if is_one { Some(Number::from(1)) } else { size }, false);
        }
        if has("master") || has("masked") {
            let chosen = self.clause_number(directive, "filter").unwrap_or_default();
            let member = self.own_team(false).map_or_else(|| self.unknown_number(), |it| it.0);
            self.open_condition(Test::compare(&member, BinaryOp::Eq, &chosen), ConditionKind::Branch);
            if let Some(team) = self.team(false) {
                self.open(Scope::Once { team });
            }
        }
        let mut forks = Vec::new();
        if has("distribute") || has("loop") && self.team(false).is_none() {
            forks.extend(self.team(true));
        }
        if ["for", "loop", "sections", "single"].into_iter().any(has) {
            forks.extend(self.team(false));
        }
        if let Some(team) = forks.last() {
            self.note_uniform(*team);
        }
        forks
    }

    fn open_team(&mut self, size: Option<Number>, is_league: bool) {
        let size = size.unwrap_or_else(|| {
            let size = self.variable(0, true);
            let is_several = Test::compare(&size.into(), BinaryOp::Gt, &Number::from(1));
            self.trace.variables[size.0].definition = Some(is_several);
            size.into()
        });
        let member = self.variable(self.now() + 1, false);
        self.trace.variables[member.0].definition = Some(Test::below(&member.into(), &size));
        let team = self.open(Scope::Team { member, size, is_league });
        if let Some(region) = &mut self.region {
            region.phases.push((team, 0));
        }
    }

    fn work(&mut self, directive: &Directive, body: &'p Stmt, forks: Vec<ScopeId>) {
        let team = forks.first().copied();
        if LOOPS.iter().any(|it| directive.has(it)) {
            if self.shared_loop(directive, body, forks).is_none() {
                self.skip(Node::Stmt(body));
            }
        } else if directive.has("sections") {
            self.sections(body, team);
        } else {
            if let Some(team) = team {
                self.open(Scope::Once { team });
            }
            self.execute(body);
        }
    }

    fn sections(&mut self, body: &'p Stmt, team: Option<ScopeId>) {
        let depth = self.path.len();
        let locks = self.locks.len();
        let had_waited = self.has_waited();
        let mut any_has_waited = had_waited;
        for (number, stmt) in body.statements().iter().enumerate() {
            let section = match &stmt.kind {
                StmtKind::Pragma { text, body }
                    if Directive::parse(text).starts_with(&["omp", "section"]) =>
                {
                    body.as_deref()
                }
                _ => None,
            };
            if section.is_some() || number == 0 {
                self.path.truncate(depth);
                self.forget_assigned(Node::Stmt(body));
                if let Some(team) = team {
                    self.open(Scope::Once { team });
                }
                if let Some(region) = &mut self.region {
                    region.has_waited = had_waited;
                    region.is_given_up |= self.locks.len() != locks;
                }
            }
            self.execute(section.unwrap_or(stmt));
            any_has_waited |= self.has_waited();
        }
        if any_has_waited {
            self.wait();
        }
    }

    /// `None` if the loop is not understood.
    fn shared_loop(&mut self, directive: &Directive, stmt: &'p Stmt, forks: Vec<ScopeId>) -> Option<()> {
        // Such a `loop` is run whole by each thread.
        let is_shared_already = self.path.iter().any(|id| matches!(self.trace.scopes[*id], Scope::Shared(_)));
        if directive.has("bind") || directive.has("loop") && is_shared_already {
            return None;
        }
        let count = self.clause_number(directive, "collapse").map_or(Some(1), |it| it.as_constant())?;
        let nest = Vec::<&Loop>::from_iter(std::iter::successors(stmt.as_loop(), |it| it.only_inner()));
        let nest = nest.get(..usize::try_from(count).ok()?)?;
        let mut counters = Vec::new();
        for looped in nest {
            let counted = CountedLoop::of(looped)?;
            let first = self.evaluate(counted.first);
            self.declare(counted.index, Some(first));
            counters.push(self.open_range(looped)?);
        }
        let schedule = directive.arguments("schedule").next().unwrap_or_default();
        let chunk = self.chunk(directive, schedule);
        let is_static = schedule.contains("static") || directive.has("order");
        let place = self.unit().place_of(stmt.origin);
        self.open(Scope::Shared(SharedLoop { forks, counters, chunk, is_static, place }));
        self.any_iteration(&nest.last()?.body);
        Some(())
    }

    fn chunk(&mut self, directive: &Directive, schedule: &str) -> Option<i128> {
        let has_one_task =
            self.clause_number(directive, "num_tasks").is_some_and(|it| it.as_constant() == Some(1));
        if has_one_task || directive.has("dist_schedule") {
            return None;
        }
        // A task gets fewer than twice as many.
        if let Some(grain) = self.clause_number(directive, "grainsize") {
            return Some(grain.as_constant()? * 2 - 1).filter(|it| *it > 0);
        }
        match schedule.rsplit(':').next()?.split_once(',') {
            Some((_, size)) => self.number_in(size).as_constant().filter(|it| *it > 0),
            None => Some(1),
        }
    }
}
