//! Which accesses may touch the same memory in different iterations.

use super::Judge;
use crate::prove::{Meeting, Order, Span};
use crate::symbolic::{Access, Atom, AtomId, Part, PathId, Poly, Root, Scalar};
use crate::whole::{Lane, ObjectId};
use ctree::syntax::walk_exprs;
use ctree::{ExprKind, Node};
use std::collections::{BTreeMap, BTreeSet};

/// Accesses that differ only by a constant in their offsets.
#[derive(Clone, Debug)]
pub struct Family {
    pub members: Vec<usize>,
    /// Its value was taken as known, so that no write may change it, even in the same iteration.
    pub is_relied_on: bool,
    pub hull: Span,
    /// Runs of adjacent bytes, each with one of its accesses.
    pub pieces: Vec<(Span, usize)>,
}

/// Bytes behind an invariant pointer.
pub type Top = (AtomId, Span);

/// How the bases of two families can be the same.
#[derive(Clone, Debug)]
pub enum Relation {
    /// They are, wherever each pair of slots is.
    Same(Vec<(Poly, Poly)>),
    /// Only if these two overlap. If their bases are equal, it is as for `Same`.
    Tops([Top; 2], Vec<(Poly, Poly)>),
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Pair {
    pub families: [usize; 2],
    pub relation: Relation,
}

/// Two accesses, the first in the earlier iteration.
#[derive(Clone, Debug)]
pub struct Conflict {
    pub families: [usize; 2],
    pub accesses: [usize; 2],
    /// Absent when the bases may or may not be the same.
    pub meeting: Option<Meeting>,
    /// It stands for whatever else its families may have in common, which nobody has asked.
    pub is_unexamined: bool,
}

impl Access<'_> {
    pub fn span(&self) -> Span {
        Span { offset: self.offset.clone(), size: self.size.clone(), path: self.path }
    }
}

/// Joins the spans that touch or overlap. They must share their path and varying offset.
pub fn merged(spans: impl IntoIterator<Item = (Span, usize)>) -> Vec<(Span, usize)> {
    let mut spans: Vec<_> = spans.into_iter().collect();
    spans.sort_by_key(|(span, at)| (span.offset.constant_part(), *at));
    let mut runs: Vec<(Span, usize)> = Vec::new();
    for (span, at) in spans {
        let end = |span: &Span| Some(span.offset.constant_part() + span.size.as_ref()?.as_constant()?);
        match (runs.last_mut().map(|(run, _)| (end(run), run)), end(&span)) {
            (Some((Some(run_end), run)), Some(end)) if span.offset.constant_part() <= run_end => {
                run.size = Some((run_end.max(end) - run.offset.constant_part()).into());
            }
            (Some((_, run)), _) if *run == span => {}
            _ => runs.push((span, at)),
        }
    }
    runs
}

impl<'p> Judge<'_, '_, 'p> {
    pub(super) fn access(&self, family: usize) -> &Access<'p> {
        &self.trace.accesses[self.families[family].members[0]]
    }

    /// The values that addresses, conditions and trip counts were worked out from.
    fn atoms_in_use(&self) -> BTreeSet<AtomId> {
        let (terms, trace) = (&self.machine.terms, self.trace);
        let paths: BTreeSet<PathId> = trace
            .accesses
            .iter()
            .map(|it| it.path)
            .chain(trace.work.values().map(|(path, _)| *path))
            .collect();
        let conds: BTreeSet<_> = paths
            .into_iter()
            .flat_map(|path| terms.conditions(path))
            .chain(self.machine.given.iter().chain(&trace.assumes).copied())
            .collect();
        let polys = trace
            .accesses
            .iter()
            .flat_map(|it| it.size.iter().chain([&it.offset]))
            .chain(trace.inductions.iter().flat_map(|it| [&it.initial, &it.step]));
        let bases = trace.accesses.iter().filter_map(|it| it.base);
        terms.closure(
            polys
                .flat_map(Poly::atoms)
                .chain(bases)
                .chain(conds.into_iter().flat_map(|cond| terms.atoms_of(cond))),
        )
    }

    pub(super) fn group_families(&mut self, canonical: bool) {
        let in_use = self.atoms_in_use();
        let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (at, access) in
            self.trace.accesses.iter().enumerate().filter(|(_, it)| canonical || it.part != Part::Initial)
        {
            let is_relied_on = access.is_forwarded || access.loaded.iter().any(|atom| in_use.contains(atom));
            let size = access
                .size
                .as_ref()
                .map(|size| size.as_constant().map_or_else(|| size.clone(), |_| Poly::default()));
            let key = (
                access.base,
                access.offset.without_constant(),
                size,
                access.path,
                access.is_write,
                &access.region,
                is_relied_on,
                access.summarises,
            );
            groups.entry(key).or_default().push(at);
        }
        for (key, members) in groups {
            let pieces = merged(members.iter().map(|at| (self.trace.accesses[*at].span(), *at)));
            let (first, last) = (&pieces[0].0, &pieces[pieces.len() - 1].0);
            let hull = Span {
                size: last
                    .size
                    .as_ref()
                    .map(|size| size + (last.offset.constant_part() - first.offset.constant_part())),
                ..first.clone()
            };
            self.families.push(Family { members, is_relied_on: key.6, hull, pieces });
        }
        self.families.sort_by_key(|family| family.members[0]);
    }

    /// The pairs of these families with a write among them whose bases may be the same.
    pub(super) fn pairs(&self, families: &[usize]) -> Vec<Pair> {
        let mut pairs = Vec::new();
        for &write in families.iter().filter(|at| self.access(**at).is_write) {
            for &other in families.iter().filter(|at| **at >= write || !self.access(**at).is_write) {
                let families = [write, other];
                pairs.extend(self.relation(families, true).map(|relation| Pair { families, relation }));
            }
        }
        pairs
    }

    /// The pairs that `restrict` ruled out, but which a copy brings back. That word speaks of the bytes that
    /// the loop touches, and a copy may hold more.
    pub(super) fn pairs_with_copies(&self, families: &[usize]) -> Vec<Pair> {
        let is_filled = |base: AtomId, span: &Span| {
            self.each(&self.accesses_from(base))
                .any(|it| self.is_unconditional(it.path) && it.span() == *span)
        };
        let holds_more = |at: &&usize| {
            let base = self.access(**at).base.filter(|_| self.access(**at).is_write && self.is_owned(**at));
            base.is_some_and(|base| {
                self.copied_spans(base).is_none_or(|spans| !spans.iter().all(|it| is_filled(base, it)))
            })
        };
        let all =
            families.iter().filter(holds_more).flat_map(|write| families.iter().map(|it| [*write, *it]));
        all.filter(|families| self.relation(*families, true).is_none())
            .filter_map(|families| Some(Pair { families, relation: self.relation(families, false)? }))
            .collect()
    }

    /// The families that there is time to compare with each other, and the rest. A variable that only its
    /// name can reach meets no other, so it is always compared.
    pub(super) fn affordable_families(&self, most_pairs: usize) -> (Vec<usize>, Vec<usize>) {
        let writes = (0..self.families.len()).filter(|at| self.access(*at).is_write).count();
        (0..self.families.len()).partition(|at| {
            let object = self.access(*at).base.and_then(|base| self.machine.object_at(base));
            writes * self.families.len() <= most_pairs
                || object.is_some_and(|it| {
                    self.whole.objects[it].frame.is_some() && !self.whole.pointers.is_addressed(it)
                })
        })
    }

    fn may_share_an_object(&self, write: &Access, other: &Access) -> bool {
        let is_wild = [write, other].iter().any(|it| it.region.root == Root::Wild);
        self.whole.pointers.may_meet_in(&write.region.targets, &other.region.targets, |id| {
            let object = &self.whole.objects[id];
            let is_constant = object
                .named
                .is_some_and(|it| self.whole.program.units[it.unit].types.qualifiers(it.symbol.ty).constant);
            !(id == ObjectId::LITERALS
                || object.is_function()
                || is_constant
                || is_wild && self.lives_in_one_iteration(id))
        })
    }

    /// A pointer from unseen code is taken to keep C's rule that a scalar variable, a member or a stored
    /// pointer is not written as another type.
    fn types_keep_apart(&self, accesses: [&Access; 2]) -> bool {
        let [a, b] = accesses.map(|access| &access.region);
        let is_variable = |access: &&Access| {
            let named = access.base.and_then(|base| self.whole.objects[self.machine.object_at(base)?].named);
            named.is_some_and(|it| self.whole.program.units[it.unit].types.is_scalar(it.symbol.ty))
        };
        let is_bookkeeping = |access: &&Access| {
            !access.is_write && (access.ty == Some(Scalar::Pointer) || access.region.lane != Lane::Any)
        };
        let meet_unseen =
            !a.targets.iter().any(|object| object != ObjectId::UNKNOWN && b.targets.contains(object));
        matches!((a.ty, b.ty), (Some(a), Some(b)) if a != b)
            && meet_unseen
            && accesses.iter().any(|it| is_variable(it) || is_bookkeeping(it))
    }

    /// The table and the offset in it that a pointer was loaded from, if each slot there has its own allocation.
    fn slot_of(&self, pointer: AtomId) -> Option<(AtomId, Poly)> {
        let terms = &self.machine.terms;
        let Atom::Load { address, .. } = &terms[pointer].atom else { return None };
        let table = terms.base(address)?;
        let lane =
            self.loads.get(&pointer).map_or(Lane::Any, |loads| self.trace.accesses[loads[0]].region.lane);
        self.whole
            .pointers
            .holds_distinct_allocations(terms[table].targets.as_ref()?, lane)
            .then(|| (table, address - &table.into()))
    }

    fn relation(&self, families: [usize; 2], heeds_restrict: bool) -> Option<Relation> {
        let terms = &self.machine.terms;
        let accesses = families.map(|family| self.access(family));
        let is_fixed = |base: AtomId| terms[base].scope.is_none();
        let is_same = accesses[0].base == accesses[1].base && accesses[0].base.is_some_and(is_fixed);
        if !is_same
            && (!self.may_share_an_object(accesses[0], accesses[1]) || self.types_keep_apart(accesses))
        {
            return None;
        }
        let (Some(first), Some(second)) = (accesses[0].base, accesses[1].base) else {
            return Some(Relation::Unknown);
        };
        let mut tops = [
            (first, self.families[families[0]].hull.clone()),
            (second, self.families[families[1]].hull.clone()),
        ];
        let mut slots = Vec::new();
        loop {
            let [first, second] = [tops[0].0, tops[1].0];
            if first == second && is_fixed(first) {
                return Some(Relation::Same(slots));
            }
            let targets = terms[first].targets.as_ref().zip(terms[second].targets.as_ref());
            if targets.is_some_and(|(a, b)| !self.whole.pointers.may_meet(a, b)) {
                return None;
            }
            let (Some(a), Some(b)) = (self.slot_of(first), self.slot_of(second)) else { break };
            slots.push((a.1.clone(), b.1.clone()));
            for (top, (table, offset)) in tops.iter_mut().zip([a, b]) {
                *top = (table, Span { offset, size: Some(8.into()), path: top.1.path });
            }
        }
        let [first, second] = [tops[0].0, tops[1].0];
        if heeds_restrict
            && slots.is_empty()
            && (self.is_restricted_from(first, second) || self.is_restricted_from(second, first))
        {
            return None;
        }
        Some(if is_fixed(first) && is_fixed(second) {
            Relation::Tops(tops, slots)
        } else {
            Relation::Unknown
        })
    }

    /// The variable that a base is the value of, if nothing but the caller can have set it.
    fn parameter_at(&self, base: AtomId) -> Option<&'p ctree::Symbol> {
        let Atom::Load { address, .. } = &self.machine.terms[base].atom else { return None };
        let object = self
            .machine
            .object_at(address.as_atom()?)
            .filter(|object| !self.whole.pointers.is_addressed(*object))?;
        let parameter =
            self.site.function.parameters.iter().find(|it| self.object(it.symbol) == object)?.symbol;
        let assigned = self.notes.assigned.get_or_init(|| {
            let mut assigned = BTreeSet::new();
            walk_exprs(Node::Stmt(&self.site.function.body), &mut |expr| {
                if let ExprKind::Assign { op: None, target, .. } = &expr.kind {
                    assigned.extend(target.as_name());
                }
            });
            assigned
        });
        (!assigned.contains(&parameter)).then(|| &self.site.unit.symbols[parameter])
    }

    /// Whether `pointer` is a `restrict` parameter, and `other` cannot have been computed from it.
    fn is_restricted_from(&self, pointer: AtomId, other: AtomId) -> bool {
        let is_restricted = self
            .parameter_at(pointer)
            .is_some_and(|symbol| self.site.unit.types.qualifiers(symbol.ty).restrict);
        is_restricted && (self.machine.object_at(other).is_some() || self.parameter_at(other).is_some())
    }

    pub(super) fn may_meet(&self, meeting: &Meeting, order: Order) -> bool {
        self.prover.may_meet(&self.machine.terms, self.trace, meeting, order)
    }

    /// A value relied on must not be written at any time, if the run could not see that write.
    pub(super) fn order_for(&self, families: [usize; 2]) -> Order {
        let is_relied_on = families.iter().any(|family| self.families[*family].is_relied_on);
        if is_relied_on && self.access(families[0]).region.root != self.access(families[1]).region.root {
            Order::Anytime
        } else {
            Order::Later
        }
    }

    /// The ways in which the pairs, whose bases are equal, meet. Once `enough` are found, the remaining
    /// pairs are taken to meet without asking.
    pub(super) fn conflicts_among<'a>(
        &self,
        pairs: impl IntoIterator<Item = ([usize; 2], &'a [(Poly, Poly)])>,
        enough: usize,
    ) -> Vec<Conflict> {
        let mut conflicts = Vec::new();
        for (families, slots) in pairs {
            let found =
                if conflicts.len() < enough { self.conflicts(families, slots, enough) } else { Vec::new() };
            conflicts.extend(found);
            if conflicts.len() >= enough {
                conflicts.push(Conflict { is_unexamined: true, ..self.possible_conflict(families) });
            }
        }
        conflicts
    }

    fn conflicts(&self, families: [usize; 2], slots: &[(Poly, Poly)], enough: usize) -> Vec<Conflict> {
        let order = self.order_for(families);
        let [first, second] = families.map(|family| &self.families[family]);
        let meeting = |first: &Span, second: &Span, reversed: bool| {
            let meeting = Meeting { first: first.clone(), second: second.clone(), slots: slots.to_vec() };
            Some(if reversed { meeting.reversed() } else { meeting })
                .filter(|meeting| self.may_meet(meeting, order))
        };
        let mut conflicts = Vec::new();
        for reversed in [false, true]
            .into_iter()
            .take(if families[0] == families[1] || order == Order::Anytime { 1 } else { 2 })
        {
            if first.pieces.len() * second.pieces.len() > 1
                && meeting(&first.hull, &second.hull, reversed).is_none()
            {
                continue;
            }
            let turned = |pair: [usize; 2]| if reversed { [pair[1], pair[0]] } else { pair };
            for ((a, one), (b, other)) in
                first.pieces.iter().flat_map(|a| second.pieces.iter().map(move |b| (a, b)))
            {
                if conflicts.len() >= enough {
                    break;
                }
                conflicts.extend(meeting(a, b, reversed).map(|it| Conflict {
                    families: turned(families),
                    accesses: turned([*one, *other]),
                    meeting: Some(it),
                    is_unexamined: false,
                }));
            }
        }
        conflicts
    }

    /// A pair about which no more is known than that it may meet.
    pub(super) fn possible_conflict(&self, families: [usize; 2]) -> Conflict {
        Conflict {
            families,
            accesses: families.map(|family| self.families[family].members[0]),
            meeting: None,
            is_unexamined: false,
        }
    }
}
