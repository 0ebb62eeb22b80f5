//! Says what is in a loop's way, where, and what would free it.

use super::Judge;
use super::conflicts::Conflict;
use crate::prove::Order;
use crate::symbolic::{Access, Atom, AtomId, Step};
use crate::whole::{Disturbance, ObjectId, Spot};
use ctree::facts::{Cause, DependenceKind, EffectKind, Obstacle, Witness};
use ctree::syntax;
use ctree::{Node, print};

const LONGEST_QUOTE: usize = 60;
const FARTHEST_DISTANCE: u64 = 4;

/// How the guard rules a conflict out.
pub enum Remedy {
    Overlap,
    Sizes(String),
    Inspection,
}

impl<'p> Judge<'_, '_, 'p> {
    pub(super) fn witness(&self, spot: Spot, chain: &[ObjectId]) -> Witness {
        let unit = &self.whole.program.units[spot.unit];
        let mut text = spot.expr.map(|expr| print::expr_as_written(unit, expr)).unwrap_or_default();
        if let Some((cut, _)) = text.char_indices().nth(LONGEST_QUOTE) {
            text.replace_range(cut.., "...");
        }
        let calls = chain
            .iter()
            .filter(|it| **it != ObjectId::UNKNOWN)
            .map(|function| self.whole.objects.name(*function).to_owned())
            .collect();
        Witness { place: unit.place_of(spot.origin), text, calls }
    }

    /// The variable that a base is, or is reached from.
    pub(super) fn root_variable(&self, base: AtomId) -> Option<ObjectId> {
        match &self.machine.terms[base].atom {
            Atom::Address(object) => Some(*object),
            Atom::Load { address, .. } => self.root_variable(self.machine.terms.base(address)?),
            _ => None,
        }
    }

    pub(super) fn subject_of(&self, access: &Access) -> String {
        let unit = &self.whole.program.units[access.spot.unit];
        let mut named = None;
        if let Some(expr) = access.spot.expr {
            syntax::walk_exprs(Node::Expr(expr), &mut |part| {
                named = named.or(part.as_name().filter(|symbol| unit.symbols[*symbol].storage().is_some()));
            });
        }
        let variable = access
            .base
            .and_then(|base| self.root_variable(base))
            .map(|object| self.whole.objects.name(object));
        variable.or(named.map(|symbol| unit.symbols[symbol].name.as_str())).unwrap_or("memory").to_owned()
    }

    /// For a summary, the access in the callee that stands behind it.
    fn witness_of(&self, access: &Access<'p>, other: &Access) -> Witness {
        let shared = self.shared_variable([access, other]).map(crate::whole::Targets::one);
        let meets = |targets: &_| {
            self.whole.pointers.may_meet(targets, shared.as_ref().unwrap_or(&other.region.targets))
        };
        match access
            .summarises
            .and_then(|function| self.whole.summaries.access_in(function, access.is_write, meets))
        {
            Some((spot, chain)) => self.witness(spot, &[&access.chain[..], &chain].concat()),
            None => self.witness(access.spot, &access.chain),
        }
    }

    fn shared_variable(&self, accesses: [&Access; 2]) -> Option<ObjectId> {
        let [a, b] = accesses.map(|access| &access.region.targets);
        let is_variable = |object: &ObjectId| {
            self.whole.objects[*object].storage().is_some() && !self.lives_in_one_iteration(*object)
        };
        a.iter()
            .filter(|object| b.contains(*object))
            .find(is_variable)
            .filter(|_| accesses.iter().any(|it| it.summarises.is_some()))
    }

    /// Whether the conflict happens in any long enough run, whatever the data.
    pub(super) fn is_certain(&self, conflict: &Conflict) -> bool {
        let terms = &self.machine.terms;
        let is_fixed = |atom: &AtomId| {
            matches!(
                terms[*atom].atom,
                Atom::Counter(_)
                    | Atom::Stepped(_)
                    | Atom::Floor(..)
                    | Atom::Modulo(..)
                    | Atom::Wrap(..)
                    | Atom::Select(..)
            )
        };
        let is_known = |atoms: Vec<AtomId>| {
            terms.closure(atoms).iter().all(|atom| is_fixed(atom) || terms[*atom].scope.is_none())
        };
        let is_regular = |at: &usize| {
            let access = &self.trace.accesses[*at];
            let is_taken = |step| match step {
                Step::Enter(level) => {
                    terms[level].last.as_ref().is_some_and(|last| is_known(last.atoms().collect()))
                        || Some(level) == self.trace.level
                }
                Step::Holds(cond) => terms.closure(terms.atoms_of(cond)).iter().all(is_fixed),
            };
            access.is_certain
                && is_known(access.offset.atoms().collect())
                && terms.steps(access.path).into_iter().all(is_taken)
        };
        let slots = |meeting: &crate::prove::Meeting| {
            meeting.slots.iter().flat_map(|(a, b)| a.atoms().chain(b.atoms())).collect()
        };
        conflict.meeting.as_ref().is_some_and(|it| is_known(slots(it)))
            && conflict.accesses.iter().all(is_regular)
            && !self.prover.ran_out()
    }

    pub(super) fn kind_of(&self, conflict: &Conflict) -> DependenceKind {
        match conflict.accesses.map(|at| self.trace.accesses[at].is_write) {
            [true, true] => DependenceKind::Output,
            [true, false] => DependenceKind::Flow,
            [false, _] => DependenceKind::Anti,
        }
    }

    pub(super) fn distance(&self, conflict: &Conflict) -> Option<u64> {
        let meeting = conflict.meeting.as_ref().filter(|_| self.is_certain(conflict))?;
        if self.is_in_scalar_variable(conflict)
            && conflict.accesses.iter().all(|at| self.is_unconditional(self.trace.accesses[*at].path))
        {
            return Some(1);
        }
        (1..=FARTHEST_DISTANCE)
            .find(|steps| self.may_meet(meeting, Order::LaterBy(*steps)))
            .filter(|_| !self.prover.ran_out())
    }

    fn describe(&self, conflict: &Conflict, is_guarded: bool) -> Obstacle {
        let [first, second] = conflict.accesses.map(|at| &self.trace.accesses[at]);
        let subject = match self.shared_variable([first, second]) {
            Some(object) => self.whole.objects.name(object).to_owned(),
            None => self.subject_of(if second.is_write && !first.is_write || first.summarises.is_some() {
                second
            } else {
                first
            }),
        };
        let (certain, distance) =
            if is_guarded { (false, None) } else { (self.is_certain(conflict), self.distance(conflict)) };
        let cause = Cause::Dependence { kind: self.kind_of(conflict), certain, distance };
        let advice = self.advice(conflict, &subject, certain);
        Obstacle {
            cause,
            subject,
            witnesses: vec![self.witness_of(first, second), self.witness_of(second, first)],
            guarded: is_guarded,
            advice,
        }
    }

    pub(super) fn dependence(&self, conflict: &Conflict) -> Obstacle {
        self.describe(conflict, false)
    }

    fn advice(&self, conflict: &Conflict, subject: &str, is_certain: bool) -> String {
        let [first, second] = conflict.accesses.map(|at| &self.trace.accesses[at]);
        let other =
            [first, second].into_iter().map(|access| self.subject_of(access)).find(|name| name != subject);
        let in_callee = first.summarises.is_some()
            || !first.chain.is_empty()
                && first
                    .base
                    .and_then(|it| self.machine.object_at(it))
                    .is_some_and(|it| self.trace.named_in_callees.contains(&it));
        let is_scalar = self.is_in_scalar_variable(conflict);
        let is_fixed = first.offset == second.offset && self.machine.terms.scope(&first.offset).is_none();
        match (self.kind_of(conflict), other) {
            _ if in_callee => format!(
                "keep `{subject}` out of the callee: pass each iteration its own, and combine them after the loop"
            ),
            (_, Some(other)) if conflict.meeting.is_none() => format!(
                "if `{subject}` and `{other}` never overlap, pass them as `restrict` parameters, or analyse their callers too"
            ),
            _ if conflict.meeting.is_none() => format!(
                "give each iteration its own part of `{subject}`, reached by subscripts from a pointer that the loop does not change"
            ),
            (DependenceKind::Flow, _) if (is_scalar || is_fixed) && is_certain => {
                format!(
                    "compute `{subject}` from the loop's index alone, or only add to it and use it after the loop"
                )
            }
            (DependenceKind::Flow, _) if is_scalar || is_fixed => format!(
                "assign `{subject}` on every path before it is read, or use its value only after the loop"
            ),
            (DependenceKind::Output, _) if is_scalar || is_fixed => {
                format!("declare `{subject}` inside the loop if nothing needs it afterwards")
            }
            _ if !is_certain => format!(
                "compute the subscripts of `{subject}` before the loop, into an array that it does not write, so that they can be inspected"
            ),
            (DependenceKind::Flow, _) => format!(
                "if the old values of `{subject}` will do, read them from a copy; otherwise this is a recurrence, and another loop must be the parallel one"
            ),
            (DependenceKind::Anti, _) => format!(
                "read `{subject}` from a copy made before the loop, or write the results to another array"
            ),
            (DependenceKind::Output, _) => format!(
                "let only one iteration write each element of `{subject}`, or declare it inside the loop if it is scratch space"
            ),
        }
    }

    pub(super) fn note_guarded(&mut self, conflict: &Conflict, remedy: Remedy) {
        let mut obstacle = self.describe(conflict, true);
        let subject = &obstacle.subject;
        let other = conflict
            .accesses
            .iter()
            .map(|at| self.subject_of(&self.trace.accesses[*at]))
            .find(|name| name != subject);
        let (condition, advice) = match remedy {
            Remedy::Overlap => match other {
                Some(other) => (format!("`{subject}` does not overlap `{other}`"), obstacle.advice.clone()),
                None => (
                    format!("the arrays in `{subject}` do not overlap"),
                    "copy them into `restrict` parameters of a function that holds the loop".to_owned(),
                ),
            },
            Remedy::Sizes(test) => (
                format!("`{test}`"),
                "write the bounds and subscripts with the same variables, so that the relation can be proved"
                    .to_owned(),
            ),
            Remedy::Inspection => (
                format!("the iterations touch distinct parts of `{subject}`"),
                format!(
                    "subscript `{subject}` with the loop's index, and read through the index array instead"
                ),
            ),
        };
        obstacle.advice = advice;
        self.add_guarded(obstacle, condition);
    }

    pub(super) fn add_guarded(&mut self, obstacle: Obstacle, condition: String) {
        if !self.provisos.contains(&condition) {
            self.provisos.push(condition);
            self.obstacles.push(Obstacle { guarded: true, ..obstacle });
        }
    }

    pub(super) fn effect(&self, found: &Disturbance) -> Obstacle {
        let name = found.name;
        let advice = match found.kind {
            EffectKind::Io => {
                "store the values in the loop, and read or print them in a loop of their own".to_owned()
            }
            EffectKind::State => {
                format!("call `{name}` in a loop of its own beforehand, and store the results")
            }
            EffectKind::Exit => {
                "record the first iteration that would leave, and act on that after the loop".to_owned()
            }
            EffectKind::Errno => "test the results instead, or look at `errno` after the loop".to_owned(),
            EffectKind::Volatile | EffectKind::ThreadLocal => {
                format!("work on a local copy of `{name}`, and store it after the loop")
            }
            EffectKind::FloatingEnvironment => {
                "do without changing or testing the floating-point environment".to_owned()
            }
            EffectKind::OpenMp => {
                "remove the inner directives if this loop should be the parallel one".to_owned()
            }
            EffectKind::Unknown if name.contains(' ') => "move that out of the loop".to_owned(),
            EffectKind::Unknown => {
                format!("analyse the file that defines `{name}` too, or describe it with --effects")
            }
        };
        Obstacle {
            cause: Cause::Effect { kind: found.kind },
            subject: name.to_owned(),
            witnesses: vec![self.witness(found.spot, &found.chain)],
            guarded: false,
            advice,
        }
    }

    pub(super) fn form(&self, what: impl Into<String>, at: Node, advice: &str) -> Obstacle {
        let witness = self.witness(Spot::of(self.site.unit_index, at), &[]);
        Obstacle {
            cause: Cause::Form { what: what.into() },
            subject: String::new(),
            witnesses: vec![witness],
            guarded: false,
            advice: advice.to_owned(),
        }
    }
}
