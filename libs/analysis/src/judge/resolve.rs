//! Takes each possible conflict away by the cheapest means that is sound: a proof, a copy for each
//! thread, a check on entry. What remains is an obstacle.

use super::Judge;
use super::conflicts::{Conflict, Pair, Relation};
use super::obstacles::Remedy;
use crate::prove::{Order, Span};
use crate::symbolic::{Atom, AtomId, Poly};
use ctree::facts::Subject;
use std::collections::{BTreeMap, BTreeSet};

const MOST_CHECKS: usize = 40;
/// Of writes with accesses, in one loop.
const MOST_PAIRS: usize = 1_000_000;
const MOST_PAIRS_WITHOUT_HOPE: usize = 10_000;
/// With more than these on one array, neither a test of sizes nor a pipeline is likely.
const CONFLICTS_TO_EXAMINE: usize = 40;

fn families_of(conflicts: &[Conflict]) -> BTreeSet<usize> {
    conflicts.iter().flat_map(|conflict| conflict.families).collect()
}

impl Judge<'_, '_, '_> {
    /// `seeks_guards` is off for a loop that no guard could free.
    pub(super) fn resolve(&mut self, seeks_guards: bool) {
        let (mut by_base, mut by_tops, mut in_rows, mut others) =
            (BTreeMap::new(), BTreeMap::new(), Vec::new(), Vec::new());
        let (compared, rest) =
            self.affordable_families(if seeks_guards { MOST_PAIRS } else { MOST_PAIRS_WITHOUT_HOPE });
        // One write stands for all that were not compared, so no guard may take its conflicts away.
        let uncompared_write = rest.iter().copied().find(|at| self.access(*at).is_write);
        let seeks_guards = seeks_guards && uncompared_write.is_none();
        if let Some(write) = uncompared_write {
            others.extend(
                rest.iter()
                    .map(|other| Conflict { is_unexamined: true, ..self.possible_conflict([write, *other]) }),
            );
            self.aliased.extend(rest);
        }
        for pair in self.pairs(&compared) {
            match &pair.relation {
                Relation::Same(slots) if slots.is_empty() => by_base
                    .entry(self.access(pair.families[0]).base)
                    .or_insert_with(Vec::new)
                    .push(pair.families),
                Relation::Same(slots) => in_rows.push((pair.families, slots.clone())),
                Relation::Tops([(a, _), (b, _)], _) => {
                    by_tops.entry((*a.min(b), *a.max(b))).or_insert_with(Vec::new).push(pair)
                }
                Relation::Unknown => others.push(self.possible_conflict(pair.families)),
            }
        }
        let enough = if seeks_guards { CONFLICTS_TO_EXAMINE } else { 2 };
        let seeks_guards = seeks_guards && self.stance == super::Stance::Wary;
        others.extend(
            self.conflicts_among(in_rows.iter().map(|(families, slots)| (*families, &slots[..])), enough),
        );
        let mut left = Vec::new();
        for (base, pairs) in by_base.into_iter().filter_map(|(base, pairs)| Some((base?, pairs))) {
            left.extend(self.resolve_base(base, &pairs, enough));
        }
        for fallen in self.settle_companions() {
            left.extend(self.carried_through(&fallen.uses.accesses));
        }
        for pair in self.pairs_with_copies(&compared) {
            match pair.relation {
                Relation::Tops([(a, _), (b, _)], _) => {
                    by_tops.entry((a.min(b), a.max(b))).or_default().push(pair)
                }
                _ => others.push(self.possible_conflict(pair.families)),
            }
        }
        left.extend(others);
        let is_hopeless = !seeks_guards || left.iter().any(|conflict| self.is_in_scalar_variable(conflict));
        if !is_hopeless {
            left = self.guard_conflicts(left);
        }
        self.conflicts = left;
        for ((first, second), pairs) in by_tops {
            self.resolve_tops([first, second], &pairs, is_hopeless);
        }
    }

    fn is_scalar_variable(&self, base: AtomId) -> bool {
        let named = self.machine.object_at(base).and_then(|object| self.whole.objects[object].named);
        named.is_some_and(|it| self.whole.program.units[it.unit].types.is_scalar(it.symbol.ty))
    }

    pub(super) fn is_in_scalar_variable(&self, conflict: &Conflict) -> bool {
        conflict.meeting.is_some()
            && self.access(conflict.families[0]).base.is_some_and(|base| self.is_scalar_variable(base))
    }

    fn resolve_base(&mut self, base: AtomId, pairs: &[[usize; 2]], enough: usize) -> Vec<Conflict> {
        let object = self.machine.object_at(base);
        let is_induction = self.trace.inductions.iter().any(|induction| Some(induction.object) == object);
        if is_induction
            && object.is_some_and(|it| !self.trace.named_in_callees.contains(&it))
            && !self.is_address_seen(base)
        {
            return Vec::new();
        }
        let find = |judge: &Self, enough| match judge.is_scalar_variable(base) {
            true => judge.carried_through(&judge.accesses_from(base)),
            false => judge.conflicts_among(pairs.iter().map(|families| (*families, &[][..])), enough),
        };
        let first = find(self, 1);
        if first.is_empty() || is_induction {
            return first;
        }
        if object.is_some() && self.copy_whole(base) {
            return Vec::new();
        }
        let mut conflicts = find(self, enough);
        self.copy_members(base, &mut conflicts);
        let is_untouched = !self.owned.iter().any(|owned| owned.uses.base == base);
        if object.is_none() && !conflicts.is_empty() && is_untouched && self.copy_whole(base) {
            Vec::new()
        } else {
            conflicts
        }
    }

    /// The conflict of a scalar with itself that says most: its last write with its first exposed read.
    fn carried_through(&self, accesses: &[usize]) -> Vec<Conflict> {
        let access = |at: &&usize| &self.trace.accesses[**at];
        let writes = || accesses.iter().filter(|at| access(at).is_write);
        let Some(&write) =
            writes().rfind(|at| self.is_unconditional(access(at).path)).or(writes().next_back())
        else {
            return Vec::new();
        };
        let exposed = || accesses.iter().filter(|at| !access(at).is_write && !access(at).is_covered);
        let later = exposed()
            .find(|at| self.is_unconditional(access(at).path))
            .or(exposed().next())
            .copied()
            .unwrap_or(write);
        let family =
            |at: usize| self.families.iter().position(|family| family.members.contains(&at)).unwrap_or(0);
        let meeting = crate::prove::Meeting {
            first: self.trace.accesses[write].span(),
            second: self.trace.accesses[later].span(),
            slots: Vec::new(),
        };
        vec![Conflict {
            families: [family(write), family(later)],
            accesses: [write, later],
            meeting: Some(meeting),
            is_unexamined: false,
        }]
    }

    fn guard_conflicts(&mut self, conflicts: Vec<Conflict>) -> Vec<Conflict> {
        let mut left = Vec::new();
        for conflict in conflicts {
            match left.iter().all(|it| !self.is_certain(it)).then(|| self.part_by_sizes(&conflict)).flatten()
            {
                Some(test) => self.note_guarded(&conflict, Remedy::Sizes(test)),
                None => left.push(conflict),
            }
        }
        // Updates through one base stay among themselves, so each such group can be atomic alone.
        let mut by_root: BTreeMap<_, Vec<Conflict>> = BTreeMap::new();
        left.into_iter().for_each(|conflict| {
            by_root.entry(self.access(conflict.families[0]).region.root).or_default().push(conflict)
        });
        let groups: Vec<Vec<Conflict>> = by_root.into_values().collect();
        let mut left = Vec::new();
        for (at, group) in groups.iter().enumerate() {
            let families = families_of(group);
            let is_closed = groups
                .iter()
                .enumerate()
                .all(|(other, it)| other == at || families_of(it).is_disjoint(&families));
            let is_exact = families.iter().all(|it| self.access(*it).ty.is_some_and(|ty| !ty.is_float()));
            if families.iter().any(|family| self.is_owned(*family)) {
                left.extend(group.iter().cloned());
            } else if is_closed && is_exact && self.make_atomic(&families) {
                continue;
            } else if group.iter().all(|it| it.is_unexamined || self.depends_on_data(it))
                && self.require_distinct(&families).is_some()
            {
                group.iter().for_each(|conflict| self.note_guarded(conflict, Remedy::Inspection));
            } else if !(is_closed && self.make_atomic(&families)) {
                left.extend(group.iter().cloned());
            }
        }
        left
    }

    /// Whether loaded values decide where the accesses go, so that an inspection may find them apart.
    fn depends_on_data(&self, conflict: &Conflict) -> bool {
        let terms = &self.machine.terms;
        let is_indirect = |at: &usize| {
            let access = &self.trace.accesses[*at];
            let atoms = terms.closure(access.offset.atoms().chain(access.base));
            atoms.into_iter().any(|atom| {
                terms[atom].scope.is_some()
                    && matches!(terms[atom].atom, Atom::Load { .. } | Atom::Apply { .. } | Atom::Rem(..))
            })
        };
        !self.is_certain(conflict) && conflict.accesses.iter().any(is_indirect)
    }

    pub(super) fn part_by_sizes(&mut self, conflict: &Conflict) -> Option<String> {
        let meeting =
            conflict.meeting.as_ref().filter(|_| self.order_for(conflict.families) == Order::Later)?;
        let spans = [&meeting.first, &meeting.second];
        let values = spans
            .iter()
            .flat_map(|span| span.size.iter().chain([&span.offset]))
            .chain(meeting.slots.iter().flat_map(|(a, b)| [a, b]));
        let terms = &self.machine.terms;
        let conds =
            spans.iter().flat_map(|span| terms.conditions(span.path)).flat_map(|cond| terms.atoms_of(cond));
        let in_addresses = terms.closure(values.flat_map(Poly::atoms));
        let is_about_sizes = in_addresses.iter().any(|atom| terms[*atom].scope.is_none())
            || spans.iter().any(|span| terms.levels_of(span.path).len() > 1);
        let atoms = terms.closure(conds.chain(in_addresses));
        let testable: BTreeSet<AtomId> =
            atoms.into_iter().filter(|atom| self.express(&(*atom).into()).is_some()).collect();
        if !is_about_sizes || testable.is_empty() {
            return None;
        }
        let cond = self.prover.parting_condition(&mut self.machine.terms, self.trace, meeting, |value| {
            value.atoms().all(|atom| testable.contains(&atom))
        })?;
        self.require(cond)?;
        Some(ctree::print::expr(self.site.unit, &self.express_cond(cond)?))
    }

    fn resolve_tops(&mut self, bases: [AtomId; 2], pairs: &[Pair], is_hopeless: bool) {
        let (mut spans, mut families) =
            ([BTreeSet::new(), BTreeSet::new()], [BTreeSet::new(), BTreeSet::new()]);
        let (mut may_coincide, mut is_direct) = (!is_hopeless, true);
        for pair in pairs {
            let Relation::Tops(tops, slots) = &pair.relation else { continue };
            for ((base, span), family) in tops.iter().zip(pair.families) {
                spans[usize::from(*base != bases[0])].insert(span.clone());
                families[usize::from(*base != bases[0])].insert(family);
            }
            is_direct &= slots.is_empty();
            let is_plain = |family: &usize| !self.families[*family].is_relied_on && !self.is_owned(*family);
            may_coincide = may_coincide
                && pair.families.iter().all(is_plain)
                && self.conflicts_among([(pair.families, &slots[..])], 1).is_empty();
        }
        let copied = bases.map(|base| self.copied_spans(base));
        let is_measurable = copied.iter().all(Option::is_some);
        let copied = copied.map(Option::unwrap_or_default);
        spans.iter_mut().zip(&copied).for_each(|(spans, copied)| spans.extend(copied.iter().cloned()));
        let spans: [Vec<Span>; 2] = spans.map(|spans| spans.into_iter().collect());
        let is_only_target = |variable: AtomId, pointer: AtomId| {
            self.is_scalar_variable(variable)
                && self.machine.terms[pointer].targets == self.machine.terms[variable].targets
        };
        let is_guarded = !is_hopeless
            && is_measurable
            && !is_only_target(bases[0], bases[1])
            && !is_only_target(bases[1], bases[0])
            && self.guard.checks.len() < MOST_CHECKS
            && (self.require_apart([(bases[0], &spans[0]), (bases[1], &spans[1])], may_coincide).is_some()
                || is_direct
                    && self
                        .require_hulls_apart([0, 1].map(|at| (bases[at], &families[at], &copied[at][..])))
                        .is_some());
        let conflict = self.possible_conflict(pairs[0].families);
        self.aliased.extend(families.into_iter().flatten());
        if is_guarded { self.note_guarded(&conflict, Remedy::Overlap) } else { self.conflicts.push(conflict) }
    }

    /// What the offsets of the accesses that matter took for granted.
    pub(super) fn assumptions(&self) -> Vec<crate::symbolic::CondId> {
        let is_copied_whole = |family: usize| {
            self.owned.iter().any(|it| {
                !matches!(it.copy.role, ctree::facts::Role::Private { .. })
                    && matches!(it.copy.subject, Subject::Named { .. })
                    && it.uses.accesses.contains(&self.families[family].members[0])
            })
        };
        let mut families: BTreeSet<usize> = self
            .pairs(&self.affordable_families(MOST_PAIRS).0)
            .into_iter()
            .flat_map(|pair| pair.families)
            .filter(|family| !is_copied_whole(*family))
            .collect();
        families.extend((0..self.families.len()).filter(|family| self.families[*family].is_relied_on));
        let of_accesses = families
            .into_iter()
            .flat_map(|family| self.each(&self.families[family].members))
            .flat_map(|access| &access.assumes);
        self.trace.assumes.iter().chain(of_accesses).copied().collect()
    }
}
