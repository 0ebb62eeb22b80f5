//! Run-time checks that stand in for a proof, for loop versioning: conditions on values known on entry,
//! and that ranges of memory do not overlap.
//!
//! A check may read only what the loop itself would read. Where the loop reads something only on some
//! path, the guard first asks that the path is taken. Each `require` returns `None` if it cannot be
//! written that way.

use super::context::Context;
use super::express::Expresser;
use super::provisos::{self, Proviso};
use super::references::ReferenceGroups;
use super::testing::{Dependence, order_for};
use super::{clauses, layouts, trials};
use crate::prove::{Meeting, Order, Span};
use crate::symbolic::{Access, Atom, AtomId, CondId, End, LevelId, Part, PathId, Poly, Scope, Step, Terms};
use crate::whole::Field;
use ctree::facts::{Check, Extent, Obstacle};
use ctree::{Expr, ExprKind};
use std::collections::BTreeSet;

/// More than any allocation that a subscript's type alone would suggest.
const LARGEST_GUESSED_EXTENT: i128 = 1 << 30;

#[derive(Clone, Default)]
pub struct Guard {
    /// In the order in which they are safe to evaluate.
    conditions: Vec<CondId>,
    /// Those of the conditions that keep the iterations apart in an array.
    on_sizes: BTreeSet<CondId>,
    /// Those on memory, which come after the conditions.
    checks: Vec<Check>,
    /// What it establishes.
    provisos: Vec<Proviso>,
    /// The obstacle that each proviso removes.
    removed: Vec<Obstacle>,
    /// The loads whose safety is being worked out, so that none vouches for itself.
    loading: BTreeSet<AtomId>,
    /// All that its inspectors evaluate.
    pub inspected: BTreeSet<AtomId>,
}

impl Guard {
    /// One on which a requirement can be tried out, and that is then dropped.
    pub fn scratch_copy(&self) -> Guard {
        Guard { conditions: self.conditions.clone(), ..Guard::default() }
    }

    /// Runs something that adds conditions or checks, and takes them back if it fails.
    pub fn attempt<T>(&mut self, run: impl FnOnce(&mut Guard) -> Option<T>) -> Option<T> {
        let conditions = self.conditions.len();
        let checks = self.checks.len();
        let result = run(self);
        if result.is_none() {
            self.conditions.truncate(conditions);
            self.checks.truncate(checks);
        }
        result
    }

    /// Runs something that adds conditions, and puts them before those that the guard has.
    pub fn prepend<T>(&mut self, run: impl FnOnce(&mut Guard) -> T) -> T {
        let mut later = std::mem::take(&mut self.conditions);
        let result = run(self);
        later.retain(|cond| !self.conditions.contains(cond));
        self.conditions.extend(later);
        result
    }

    pub fn add_check(&mut self, check: Check) {
        if !self.checks.contains(&check) {
            self.checks.push(check);
        }
    }

    pub fn conditions(&self) -> &[CondId] {
        &self.conditions
    }

    pub fn memory_checks(&self) -> usize {
        self.checks.len()
    }

    /// Notes, for the reports, that the guard removes an obstacle by establishing `proviso`.
    pub fn record(&mut self, obstacle: Obstacle, proviso: String) {
        self.record_proviso(obstacle, Proviso::Other(proviso));
    }

    pub fn record_proviso(&mut self, obstacle: Obstacle, proviso: Proviso) {
        if !self.provisos.contains(&proviso) {
            self.provisos.push(proviso);
            self.removed.push(Obstacle { guarded: true, ..obstacle });
        }
    }

    pub fn has_provisos(&self) -> bool {
        !self.provisos.is_empty()
    }

    pub fn in_words(&self, cx: &Context) -> String {
        let mut on_sizes = self.open_conditions(cx);
        on_sizes.retain(|it| self.on_sizes.contains(it));
        provisos::in_words(cx.site.unit, &self.provisos, &clauses::tests(cx, &on_sizes, &self.on_sizes))
    }

    pub fn removed_obstacles(&self) -> &[Obstacle] {
        &self.removed
    }

    /// What it tests at run time, as C.
    pub fn to_checks(&self, cx: &Context) -> Vec<Check> {
        let tests = clauses::tests(cx, &self.open_conditions(cx), &self.on_sizes).into_iter();
        tests.map(|condition| Check::Holds { condition }).chain(self.checks.iter().cloned()).collect()
    }

    /// Those that named constants do not settle.
    fn open_conditions(&self, cx: &Context) -> Vec<CondId> {
        let is_open = |cond: &CondId| {
            cx.terms.holds_as_configured(*cond).is_none()
                && Expresser::on_entry(cx).express_cond(*cond).is_some()
        };
        self.conditions.iter().copied().filter(is_open).collect()
    }

    /// What it asks of named constants alone. `None` if the build that is analysed does not meet that.
    pub fn conditions_on_constants(&self, cx: &mut Context) -> Option<Vec<Expr>> {
        let mut conditions = Vec::new();
        for &cond in &self.conditions {
            match cx.terms.holds_as_configured(cond) {
                Some(true) => {
                    // The ways that this build does not take are mostly those of loops that hardly run.
                    let opposite = cx.terms.not(cond);
                    let ways =
                        Vec::from_iter(cx.terms.conjuncts(opposite).into_iter().map(|it| cx.terms.not(it)));
                    let taken = Vec::from_iter(
                        ways.into_iter().filter(|it| cx.terms.holds_as_configured(*it) != Some(false)),
                    );
                    let cond = cx.terms.any(taken);
                    conditions.push(cx.terms.cond_with_lengths_defined(cond));
                }
                Some(false) => return None,
                None => {}
            }
        }
        conditions.retain(|cond| *cond != CondId::TRUE);
        conditions.into_iter().map(|cond| Expresser::on_entry(cx).express_cond(cond)).collect()
    }

    pub fn require(&mut self, cx: &mut Context, cond: CondId) -> Option<()> {
        self.attempt(|guard| {
            for part in cx.terms.conjuncts(cond) {
                let opposite = cx.terms.not(part);
                let is_contradiction = part == CondId::FALSE || guard.conditions.contains(&opposite);
                if is_contradiction || cx.terms.scope_of(part).is_some() {
                    return None;
                }
                if !guard.conditions.contains(&part) {
                    Expresser::on_entry(cx).express_cond(part)?;
                    guard.require_loads(cx, cx.terms.atoms_of(part))?;
                    guard.conditions.push(part);
                }
            }
            Some(())
        })
    }

    /// That the loop takes one of these paths.
    pub fn require_any_path(&mut self, cx: &mut Context, paths: BTreeSet<PathId>) -> Option<()> {
        paths.into_iter().find_map(|path| self.require_path(cx, path))
    }

    fn require_path(&mut self, cx: &mut Context, path: PathId) -> Option<()> {
        self.attempt(|guard| {
            for step in cx.terms.steps(path) {
                let cond = match step {
                    Step::Enter(level) => entry_condition(cx.terms, level, None)?,
                    Step::Holds(cond) => cond,
                };
                guard.require(cx, cond)?;
            }
            Some(())
        })
    }

    /// That the invariant loads behind these atoms are ones that the loop makes too.
    pub fn require_loads(&mut self, cx: &mut Context, atoms: impl IntoIterator<Item = AtomId>) -> Option<()> {
        for atom in cx.terms.closure(atoms) {
            if cx.terms[atom].scope.is_some() {
                continue;
            }
            let Some(paths) = paths_that_make_safe(cx, atom) else { continue };
            if !self.loading.insert(atom) {
                return None;
            }
            let found = self.require_any_path(cx, paths);
            self.loading.remove(&atom);
            found?;
        }
        Some(())
    }

    /// That the sizes are such that the dependence does not arise.
    pub fn require_sizes(
        &mut self,
        cx: &mut Context,
        groups: &ReferenceGroups,
        dependence: &Dependence,
    ) -> Option<()> {
        let meeting = dependence.meeting.as_ref()?;
        if order_for(groups, dependence.groups) != Order::Later {
            return None;
        }
        let testable = testable_sizes(cx, meeting);
        if testable.is_empty() {
            return None;
        }
        let can_test = |value: &Poly| value.atoms().all(|atom| testable.contains(&atom));
        // With quotients or several products, isl's own condition is costly, and may leave out the sizes that programs have.
        let spans = [&meeting.first, &meeting.second];
        let atoms = cx.terms.closure(spans.iter().flat_map(|it| it.offset.atoms()));
        let divides = atoms.iter().any(|it| matches!(cx.terms[*it].atom, Atom::Apply { .. } | Atom::Rem(..)));
        let is_deep = spans.iter().any(|it| it.offset.terms().any(|(factors, _)| factors.len() > 2));
        let by_dimensions = |cx: &mut Context| {
            cx.prover
                .dimensions_condition(cx.terms, cx.trace, meeting, can_test)
                .filter(|it| !divides || trials::can_hold(cx, meeting, *it))
        };
        let by_projection = |cx: &mut Context| {
            cx.prover
                .parting_condition(cx.terms, cx.trace, meeting, Order::Later, can_test)
                .filter(|it| !divides || trials::can_hold(cx, meeting, *it))
        };
        let by_layout = |cx: &mut Context| layouts::parting_condition(cx, meeting);
        type Way<'a> = &'a dyn Fn(&mut Context) -> Option<CondId>;
        let mut ways: [Way; 3] = [&by_dimensions, &by_projection, &by_layout];
        if divides {
            ways.rotate_right(1);
        } else if is_deep {
            ways.swap(1, 2);
        }
        let cond = ways.iter().find_map(|way| {
            way(cx)
                .filter(|it| !trials::is_known_to_fail(cx, meeting, *it) && self.require(cx, *it).is_some())
        })?;
        self.on_sizes.extend(cx.terms.conjuncts(cond));
        Expresser::on_entry(cx).express_cond(cond).map(drop)
    }

    /// That the sizes are such that the spans never meet, even in one iteration.
    pub fn require_never(&mut self, cx: &mut Context, meeting: &Meeting) -> Option<()> {
        if !cx.may_meet(meeting, Order::Anytime) {
            return Some(());
        }
        let testable = Some(testable_sizes(cx, meeting)).filter(|it| !it.is_empty())?;
        let can_test = |value: &Poly| value.atoms().all(|atom| testable.contains(&atom));
        let cond = cx.prover.parting_condition(cx.terms, cx.trace, meeting, Order::Anytime, can_test)?;
        let can_pass = cx.terms.holds_as_configured(cond) != Some(false);
        (can_pass && !trials::is_known_to_fail(cx, meeting, cond)).then_some(())?;
        self.require(cx, cond)
    }

    /// The first byte and the end of all the spans, over the loops inside `keep`. It requires what the
    /// bounds assume.
    pub fn limits(&mut self, cx: &mut Context, spans: &[Span], keep: Scope) -> Option<[Poly; 2]> {
        let terms = &mut *cx.terms;
        let mut assumed = Vec::new();
        let mut negated_starts = Vec::new();
        let mut ends = Vec::new();
        for span in spans {
            let start = terms.bound_on_path(&span.offset, span.path, End::Low, keep, &mut assumed)?;
            let end = terms.bound_on_path(
                &(&span.offset + span.size.as_ref()?),
                span.path,
                End::High,
                keep,
                &mut assumed,
            )?;
            let is_huge = start.terms().chain(end.terms()).any(|(_, it)| it.abs() > LARGEST_GUESSED_EXTENT);
            if is_huge && !span.offset.atoms().all(|it| matches!(terms[it].atom, Atom::Counter(_))) {
                return None;
            }
            negated_starts.push(-&start);
            ends.push(end);
        }
        let negated_start = largest(terms, negated_starts);
        let end = largest(terms, ends);
        for cond in assumed {
            self.require(cx, cond)?;
        }
        Some([-&negated_start?, end?])
    }

    /// The bytes that the spans cover in the whole loop. It requires what is needed to evaluate that.
    pub fn extent(&mut self, cx: &mut Context, base: AtomId, spans: &[Span]) -> Option<Extent> {
        self.attempt(|guard| {
            let [start, end] = guard.limits(cx, spans, None)?;
            guard.require_loads(cx, start.atoms().chain(end.atoms()).chain([base]))?;
            let is_plain = |cx: &Context, span: &Span| {
                cx.terms.steps(span.path).iter().all(|it| it.condition().is_none())
                    && cx.terms.closure(span.offset.atoms()).iter().all(|it| {
                        cx.terms[*it].scope.is_none()
                            || matches!(cx.terms[*it].atom, Atom::Counter(_) | Atom::Stepped(_))
                    })
            };
            let is_narrowed = !spans.iter().all(|span| is_plain(cx, span));
            Some(Extent { is_narrowed, ..Expresser::on_entry(cx).extent(base, &start, &end)? })
        })
    }
}

fn largest(terms: &mut Terms, mut values: Vec<Poly>) -> Option<Poly> {
    // Of those that differ by a constant, the largest is enough.
    values.sort_by_key(|value| (value.without_constant(), -value.constant_part()));
    values.dedup_by_key(|value| value.without_constant());
    values.into_iter().reduce(|a, b| terms.maximum(&a, &b))
}

/// The atoms of a meeting that a guard can evaluate. There are none unless sizes or inner loops play a part.
fn testable_sizes(cx: &Context, meeting: &Meeting) -> BTreeSet<AtomId> {
    let terms = &*cx.terms;
    let spans = [&meeting.first, &meeting.second];
    let in_spans = spans.iter().flat_map(|span| span.size.iter().chain([&span.offset]));
    let in_slots = meeting.slots.iter().flat_map(|(a, b)| [a, b]);
    let in_addresses = terms.closure(in_spans.chain(in_slots).flat_map(Poly::atoms));
    let is_about_sizes = in_addresses.iter().any(|atom| terms[*atom].scope.is_none())
        || spans.iter().any(|span| terms.levels_of(span.path).len() > 1);
    if !is_about_sizes {
        return BTreeSet::new();
    }
    let conds = spans.iter().flat_map(|span| terms.conditions(span.path));
    let mut atoms = terms.closure(conds.flat_map(|cond| terms.atoms_of(cond)).chain(in_addresses));
    let expresser = Expresser::on_entry(cx);
    atoms.retain(|atom| expresser.express(&(*atom).into()).is_some());
    atoms
}

/// The condition that a loop has an iteration at least once, in values that change with no loop
/// inside `keep`.
pub fn entry_condition(terms: &mut Terms, level: LevelId, keep: Scope) -> Option<CondId> {
    if !terms[level].is_exact && terms[level].stepped.is_none() {
        return None;
    }
    let last = terms[level].last.clone()?;
    let is_affine = terms.closure(last.atoms()).into_iter().all(|atom| {
        terms[atom].scope <= keep || matches!(terms[atom].atom, Atom::Counter(_) | Atom::Floor(..))
    });
    let longest = terms.bound(&last, End::High, keep, None)?;
    if !is_affine {
        return None;
    }
    // A stepped loop has the counter's bound and three of its own. Any other comes from its condition.
    let has_one_test = terms[level].bounds.len() == 4;
    Some(match &terms[level].stepped {
        Some(stepped) if terms.scope(&stepped.high) <= keep && has_one_test => {
            terms.at_least_zero(stepped.high.clone())
        }
        _ => terms.at_least_zero(longest),
    })
}

/// Whether a value can be computed on entry without any condition on the loads in it.
pub fn is_safe_on_entry(cx: &Context, value: &Poly) -> bool {
    cx.terms.closure(value.atoms()).into_iter().all(|atom| paths_that_make_safe(cx, atom).is_none())
}

/// The paths on which a load is known to be safe: those of its own accesses, and those of accesses to other
/// members of the same struct. `None` if it is safe everywhere, or is no load.
pub fn paths_that_make_safe(cx: &Context, load: AtomId) -> Option<BTreeSet<PathId>> {
    let Atom::Load { address, .. } = &cx.terms[load].atom else { return None };
    // The value that a counting member starts from is what the loop first reads there.
    let is_member = cx.trace.members.iter().any(|it| it.address == *address);
    let is_there =
        |it: &&Access| is_member && it.base.is_some_and(|base| &it.offset + &base.into() == *address);
    let own = cx.accesses(cx.loads_of(load)).chain(cx.trace.accesses.iter().filter(is_there));
    let is_in_header =
        |it: &Access| matches!(it.part, Part::Initial | Part::Condition) && cx.is_unconditional(it.path);
    let is_always_made = cx.terms[load].scope.is_none() && own.clone().any(is_in_header);
    if is_always_made || is_inside_a_variable(cx, address) {
        return None;
    }
    let mut paths: BTreeSet<PathId> = own.clone().map(|access| access.path).collect();
    if let Some(start) = own.clone().find_map(start_of_struct) {
        let siblings = cx.trace.accesses.iter().filter(|it| start_of_struct(it).as_ref() == Some(&start));
        paths.extend(siblings.map(|access| access.path));
    }
    Some(paths)
}

pub fn is_inside_a_variable(cx: &Context, address: &Poly) -> bool {
    let Some(base) = cx.terms.base(address) else { return false };
    let (Some(offset), Some(size)) = ((address - &base.into()).as_constant(), cx.size_at(base)) else {
        return false;
    };
    (0..i128::from(size)).contains(&offset)
}

/// The base and offset of the struct that an access names a member of.
fn start_of_struct(access: &Access) -> Option<(Option<AtomId>, Poly)> {
    match (access.region.field, &access.location.expr?.kind) {
        (Field::Member(at), ExprKind::Member { .. }) => Some((access.base, &access.offset + -i128::from(at))),
        _ => None,
    }
}
