//! Puts the findings about a loop together.

use super::conflicts::Conflict;
use super::{Judge, Judgement, Stance};
use crate::shape::early_exit;
use crate::whole::{Disturbance, ObjectId, Targets};
use ctree::facts::{
    Cause, Check, Constant, DependenceKind, EffectKind, LoopFacts, Obstacle, Plan, Role, Strategy, Subject,
    Verdict,
};
use ctree::{Node, StmtKind, Storage, SymbolId, print};
use std::collections::BTreeSet;

const QUESTIONS: u32 = 6000;
/// For a loop that cannot be parallel anyway, whose variables still need their classes.
const QUESTIONS_WITHOUT_HOPE: u32 = 150;
/// For one that is not well-formed or that a stage has taken, whose classes are only reported.
const QUESTIONS_WITHOUT_COUNT: u32 = 12;
/// Beyond this many levels each of isl's steps is slow, so a loop gets as few questions as one without hope.
const DEEP_NEST: usize = 7;
const MOST_OBSTACLES: usize = 12;
/// Below this many operations, an iteration has no part worth overlapping with another.
const SUBSTANTIAL_WORK: f64 = 400.0;

impl<'p> Judge<'_, '_, 'p> {
    pub(super) fn conclude(mut self, ruled_out: &[Disturbance<'p>]) -> Judgement {
        let mut blockers = self.malformations();
        let mut well_formed = blockers.is_empty();
        let thread_locals = self.add_effects(&mut blockers);
        let is_deep =
            self.trace.accesses.iter().any(|it| self.machine.terms.levels_of(it.path).len() > DEEP_NEST);
        self.prover.start_loop(match () {
            () if self.notes.claimed.contains(&self.site.looped.id) => QUESTIONS_WITHOUT_COUNT,
            () if !is_deep && (blockers.is_empty() || self.stance != Stance::Wary) => QUESTIONS,
            () if well_formed => QUESTIONS_WITHOUT_HOPE,
            () => QUESTIONS_WITHOUT_COUNT,
        });
        let canonical = well_formed && self.is_canonical();
        self.group_families(canonical);
        blockers.extend(self.guard_effects(ruled_out));
        self.resolve(blockers.is_empty() || self.stance != Stance::Wary);
        self.give_benefit_of_doubt(&mut blockers);
        let mut plan = Plan {
            canonical,
            may_miscount: canonical && self.may_miscount(),
            thread_locals,
            ..Plan::default()
        };
        if well_formed {
            blockers.extend(self.complete(&mut plan));
        }
        plan.skew =
            (self.stance == Stance::Wary && blockers.is_empty() && !self.conflicts.is_empty() && canonical)
                .then(|| self.pipeline_skew())
                .flatten();
        let is_free = blockers.is_empty() && self.conflicts.is_empty();
        if well_formed
            && !is_free
            && plan.skew.is_none()
            && (self.count_may_change() || self.trace.count_is_assumed)
        {
            well_formed = false;
            blockers
                .insert(0, self.uncounted("its bound or index may change in a way that was not followed"));
        }
        let verdict = match () {
            () if is_free && self.provisos.is_empty() => Verdict::Parallel,
            () if is_free => Verdict::Guarded,
            () if !well_formed || plan.skew.is_none() && self.is_serial() => Verdict::Sequential,
            () => Verdict::Speculative,
        };
        plan.strategy = if plan.skew.is_some() { Strategy::Wavefront } else { Strategy::implied_by(verdict) };
        let is_blocked = !blockers.is_empty();
        let obstacles = self.all_obstacles(blockers);
        let facts = LoopFacts {
            verdict,
            well_formed,
            reassociates: (is_free || plan.skew.is_some())
                && self.owned.iter().any(|owned| self.reassociates(owned)),
            asserted: is_free && self.stance == Stance::Trusting,
            reason: self.reason(verdict, &obstacles, &plan),
            left_alone: None,
            pointer_arithmetic: self.has_pointer_arithmetic(),
            io_calls: self.trace.io_calls.iter().map(|name| name.to_string()).collect(),
            memory_calls: self.trace.memory_calls.iter().map(|name| name.to_string()).collect(),
            variables: self.variables(is_blocked || !is_free),
            obstacles,
            plan: well_formed.then_some(plan),
        };
        self.judgement(facts)
    }

    fn uncounted(&self, why: &str) -> Obstacle {
        let at = self.site.looped.condition.as_ref().map_or(Node::Stmt(self.site.stmt), Node::Expr);
        self.form(format!("its trip count is not known on entry, since {why}"), at, "count with one index and a fixed step, up to a bound held in a local variable that the body leaves alone")
    }

    fn malformations(&self) -> Vec<Obstacle> {
        let looped = self.site.looped;
        let found = if let Some(jump) = self.notes.tangles.loops.get(&looped.id) {
            self.form(
                "a jump goes into it, or backwards inside it",
                Node::Stmt(jump),
                "write the jump as a loop or an `if`",
            )
        } else if self.trace.is_incomplete {
            self.form(
                "it is too large to analyse within the budget",
                Node::Stmt(self.site.stmt),
                "split it into smaller loops",
            )
        } else if self.trace.is_counted {
            return Vec::new();
        } else if looped.condition.is_none() {
            self.uncounted("it has no condition")
        } else if self.trace.inductions.is_empty() {
            self.uncounted("no variable changes by a fixed step in every iteration")
        } else {
            self.uncounted("its condition does not compare an index with a bound that stays fixed")
        };
        vec![found]
    }

    /// Returns the thread-local variables whose values the other threads need.
    fn add_effects(&mut self, blockers: &mut Vec<Obstacle>) -> Vec<SymbolId> {
        if let Some(exit) = early_exit(self.site.looped) {
            let name = match exit.kind {
                StmtKind::Break => "break",
                StmtKind::Return(_) => "return",
                _ => "goto",
            };
            blockers.push(self.effect(&Disturbance {
                kind: EffectKind::Exit,
                name,
                spot: crate::whole::Spot::of(self.site.unit_index, Node::Stmt(exit)),
                chain: Vec::new(),
            }));
        }
        let mut seen = BTreeSet::new();
        let environment = self
            .whole
            .summaries
            .floating_environment
            .iter()
            .filter(|_| self.trace.uses_floats || self.trace.sets_errno);
        let events = self.trace.events.iter().map(|event| &event.disturbance).chain(environment);
        blockers.extend(
            events
                .filter(|it| seen.insert((it.kind, it.name)))
                .take(MOST_OBSTACLES)
                .map(|found| self.effect(found)),
        );

        let objects = &self.whole.objects;
        let sees_errno = |access: &&crate::symbolic::Access| {
            self.trace.sets_errno && self.whole.pointers.may_reach(&access.region.targets, ObjectId::ERRNO)
        };
        if let Some(access) =
            self.trace.accesses.iter().find(sees_errno).filter(|_| seen.insert((EffectKind::Errno, "errno")))
        {
            blockers.push(self.effect(&Disturbance {
                kind: EffectKind::Errno,
                name: "errno",
                spot: access.spot,
                chain: access.chain.to_vec(),
            }));
        }
        let mut copied_in = std::collections::BTreeMap::new();
        for access in &self.trace.accesses {
            let Some((base, object)) =
                access.base.and_then(|base| Some((base, self.machine.object_at(base)?)))
            else {
                continue;
            };
            // A write through a pointer would reach the first thread's variable, and not the copies.
            let may_write = |it: &crate::symbolic::Access| {
                it.is_write && self.whole.pointers.may_reach(&it.region.targets, object)
            };
            let mut symbol = || {
                *copied_in.entry(object).or_insert_with(|| {
                    self.visible(object).filter(|_| {
                        !self.trace.accesses.iter().any(may_write)
                            && !self.is_address_seen(base)
                            && self.size_of_variable(object).is_some()
                    })
                })
            };
            let kind = match objects[object].storage() {
                Some(Storage::Thread) => match symbol().filter(|_| !access.is_write) {
                    Some(_) => continue,
                    None => EffectKind::ThreadLocal,
                },
                _ if objects[object].irregular => EffectKind::Unknown,
                _ => continue,
            };
            let found = Disturbance {
                kind,
                name: objects.name(object),
                spot: access.spot,
                chain: access.chain.to_vec(),
            };
            blockers.extend(seen.insert((kind, found.name)).then(|| self.effect(&found)));
        }
        for (pointer, _) in &self.trace.leaks {
            if let Some(object) =
                self.machine.object_at(*pointer).filter(|it| objects[*it].storage() == Some(Storage::Thread))
            {
                let spot = crate::whole::Spot::of(self.site.unit_index, Node::Stmt(self.site.stmt));
                let found = Disturbance {
                    kind: EffectKind::ThreadLocal,
                    name: objects.name(object),
                    spot,
                    chain: Vec::new(),
                };
                blockers.extend(seen.insert((found.kind, found.name)).then(|| self.effect(&found)));
            }
        }
        BTreeSet::from_iter(copied_in.into_values().flatten()).into_iter().collect()
    }

    /// Puts the conditions that the run took as given into the guard. Returns the effects that stay.
    fn guard_effects(&mut self, ruled_out: &[Disturbance<'p>]) -> Vec<Obstacle> {
        let mut left = Vec::new();
        for (cond, found) in self.machine.given.clone().into_iter().zip(ruled_out) {
            match self.require(cond).and_then(|()| self.express_cond(cond)) {
                Some(test) => {
                    self.add_guarded(self.effect(found), format!("`{}`", print::expr(self.site.unit, &test)))
                }
                None => left.push(self.effect(found)),
            }
        }
        left
    }

    /// Fills in the plan, and returns what keeps it from being carried out.
    fn complete(&mut self, plan: &mut Plan) -> Vec<Obstacle> {
        let mut blockers = Vec::new();
        let whole_loop = Node::Stmt(self.site.stmt);
        let checks = std::mem::take(&mut self.guard.conditions);
        for cond in self.assumptions() {
            let obstacle = self.form(
                "an index or a subscript may wrap around in its type",
                whole_loop,
                "use `size_t` or `long` for indices and sizes",
            );
            match self.require(cond).and_then(|()| self.express_cond(cond)) {
                Some(_) => self.add_guarded(obstacle, "no index wraps around".to_owned()),
                None if blockers.is_empty() => blockers.push(obstacle),
                None => {}
            }
        }
        let first = self.guard.conditions.clone();
        self.guard.conditions.extend(checks.into_iter().filter(|cond| !first.contains(cond)));
        plan.trips = self.trips();
        plan.inductions = self.inductions(!plan.canonical);
        if let Some(write) = self.stray_write_in_header() {
            blockers.push(self.form(
                "its header does more than count",
                Node::Expr(write),
                "move that into the body",
            ));
        }
        if !plan.canonical && (plan.trips.is_none() || plan.inductions.iter().any(|it| it.step.is_none())) {
            blockers.push(self.form(
                "its trip count or a step cannot be computed where it starts",
                whole_loop,
                "put the bound and the steps in local variables first",
            ));
        }
        plan.copies = self.owned.iter().map(|owned| owned.copy.clone()).collect();
        plan.keeps_errno = self.trace.sets_errno && self.whole.summaries.reads_errno;
        plan.work = self.work();
        let conditions = self.guard.conditions.iter().filter_map(|cond| self.express_cond(*cond));
        plan.guard = conditions
            .map(|condition| Check::Holds { condition })
            .chain(self.guard.checks.iter().cloned())
            .collect();
        blockers
    }

    fn reassociates(&self, owned: &super::copies::Owned) -> bool {
        let spot = self.trace.accesses[owned.uses.accesses[0]].spot;
        matches!(owned.copy.role, Role::Reduction { .. })
            && spot.expr.is_some_and(|it| self.whole.program.units[spot.unit].types.is_floating(it.ty))
    }

    /// Whether each iteration must wait for most of the one before.
    fn is_serial(&self) -> bool {
        let total = self.trace.total_work;
        let waits = |conflict: &Conflict| {
            let read = &self.trace.accesses[conflict.accesses[1]];
            let is_one_place = self.is_in_scalar_variable(conflict)
                || read.size.is_some() && read.offset.as_constant().is_some();
            // The work of inner loops and of recursion is only guessed, so a large amount counts whatever its share.
            let is_late = is_one_place
                && read.work_before >= (total / 2.0).clamp(SUBSTANTIAL_WORK / 2.0, SUBSTANTIAL_WORK);
            self.kind_of(conflict) == DependenceKind::Flow && !is_late && self.distance(conflict).is_some()
        };
        let is_always_in_order = |event: &crate::symbolic::Event| {
            self.is_unconditional(event.path)
                && event.disturbance.kind != EffectKind::Unknown
                && event.disturbance.chain.is_empty()
        };
        total < SUBSTANTIAL_WORK && self.trace.events.iter().any(is_always_in_order)
            || self.conflicts.iter().filter(|it| !it.is_unexamined).take(4 * MOST_OBSTACLES).any(waits)
    }

    /// The most telling first.
    fn all_obstacles(&self, mut blockers: Vec<Obstacle>) -> Vec<Obstacle> {
        let is_alone = self.conflicts.iter().all(|it| it.is_unexamined);
        let mut conflicts: Vec<&Conflict> =
            self.conflicts.iter().filter(|it| is_alone || !it.is_unexamined).collect();
        conflicts.sort_by_cached_key(|it| {
            (
                !self.is_certain(it),
                self.kind_of(it),
                it.accesses.iter().any(|at| self.trace.accesses[*at].summarises.is_some()),
            )
        });
        let mut seen = BTreeSet::new();
        let is_unknown = |at: &usize| self.trace.accesses[*at].summarises == Some(ObjectId::UNKNOWN);
        conflicts.retain(|it| {
            (blockers.is_empty() || !it.accesses.iter().any(is_unknown))
                && seen.insert((self.kind_of(it), it.families.map(|family| self.access(family).region.root)))
        });
        blockers.extend(conflicts.into_iter().take(MOST_OBSTACLES).map(|conflict| self.dependence(conflict)));
        if self.prover.ran_out()
            && blockers.iter().all(|it| matches!(it.cause, Cause::Dependence { .. }))
            && !blockers.is_empty()
        {
            blockers.push(self.form(
                "the dependence test ran out of its budget",
                Node::Stmt(self.site.stmt),
                "simplify the subscripts and bounds, or split the loop",
            ));
        }
        blockers.extend(self.obstacles.iter().cloned());
        blockers
    }

    fn reason(&self, verdict: Verdict, obstacles: &[Obstacle], plan: &Plan) -> String {
        let combined = self
            .owned
            .iter()
            .filter(|it| matches!(it.copy.role, Role::Reduction { .. } | Role::Extremum { .. }));
        let combined: Vec<String> = combined.map(|owned| format!("`{}`", owned.copy.name)).collect();
        let but_for = if combined.is_empty() {
            String::new()
        } else {
            format!(" but for the reduction of {}", combined.join(", "))
        };
        let first = obstacles.first().map(Obstacle::to_string).unwrap_or_default();
        let is_asserted = self.stance == Stance::Trusting;
        match verdict {
            Verdict::Parallel | Verdict::Guarded if is_asserted => {
                format!("iterations are independent{but_for}, by your assertion and not by proof")
            }
            _ if is_asserted => format!("your assertion of independence cannot be followed: {first}"),
            Verdict::Parallel => format!("iterations are independent{but_for}"),
            Verdict::Guarded if self.provisos.len() > 3 => format!(
                "iterations are independent{but_for} if {}, and {} more checks pass",
                self.provisos[..2].join(", "),
                self.provisos.len() - 2
            ),
            Verdict::Guarded => {
                format!("iterations are independent{but_for} if {}", self.provisos.join(" and "))
            }
            _ if plan.skew.is_some() => format!("can run as a pipeline; {first}"),
            Verdict::Speculative | Verdict::Sequential => first,
        }
    }

    fn judgement(&self, facts: LoopFacts) -> Judgement {
        let is_scratch = |at: usize| {
            let is_dead = |role: &Role| {
                *role == Role::Private { copy_in: false, copy_out: ctree::facts::CopyOut::Nothing }
            };
            let object = self.trace.accesses[at].base.and_then(|base| self.machine.object_at(base));
            let mut inductions =
                self.trace.inductions.iter().zip(facts.plan.iter().flat_map(|plan| &plan.inductions));
            inductions.any(|(it, planned)| Some(it.object) == object && !planned.live_out)
                || self.owned.iter().any(|it| {
                    is_dead(&it.copy.role)
                        && matches!(it.copy.subject, Subject::Named { .. })
                        && it.uses.accesses.contains(&at)
                })
        };
        let touched = |write: bool| -> Targets {
            let families = self.families.iter().map(|family| family.members[0]).filter(|at| {
                facts.verdict.is_independent()
                    && self.trace.accesses[*at].is_write == write
                    && !is_scratch(*at)
            });
            families.flat_map(|at| self.trace.accesses[at].region.targets.iter()).collect()
        };
        let is_static = |object: &ObjectId| self.whole.objects[*object].storage() == Some(Storage::Static);
        let summarised = self
            .trace
            .accesses
            .iter()
            .filter(|it| it.summarises.is_some())
            .flat_map(|it| it.region.targets.iter());
        let named = self
            .text
            .mentioned
            .iter()
            .map(|symbol| self.object(*symbol))
            .chain(self.trace.named_in_callees.iter().copied());
        Judgement {
            callees: self.trace.callees.clone(),
            reads: touched(false),
            writes: touched(true),
            statics: named.chain(summarised).filter(is_static).collect(),
            constants: self
                .trace
                .constants
                .iter()
                .map(|(name, value)| Constant { name: name.clone(), value: *value })
                .collect(),
            facts,
        }
    }
}
