//! Reference groups: the accesses that differ only by a constant in their offsets (uniformly generated
//! references) and lie on one path. One dependence test on a group's hull can clear all its members.

use super::context::Context;
use crate::prove::Span;
use crate::symbolic::{Access, AtomId, Part, PathId, Poly};
use std::collections::{BTreeMap, BTreeSet};

/// Of writes with accesses, in one loop.
const MOST_PAIRS: usize = 1_000_000;
const MOST_PAIRS_WITHOUT_HOPE: usize = 10_000;

/// Groups are numbered in the order of their first accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GroupId(usize);

pub struct ReferenceGroup {
    /// The numbers of its accesses in the trace.
    pub members: Vec<usize>,
    /// Its value was taken as known, so that no write may change it, even in the same iteration.
    pub is_relied_on: bool,
    pub hull: Span,
    /// Runs of adjacent bytes, each with one of its accesses.
    pub pieces: Vec<(Span, usize)>,
}

pub struct ReferenceGroups<'a> {
    accesses: &'a [Access<'a>],
    groups: Vec<ReferenceGroup>,
}

impl<'a> ReferenceGroups<'a> {
    /// Only in a canonical loop may a thread evaluate the first clause while others run iterations.
    pub fn of(cx: &Context<'a, '_>, is_canonical: bool) -> ReferenceGroups<'a> {
        let accesses = &cx.trace.accesses;
        let in_use = atoms_in_use(cx);
        let mut alike: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (at, access) in accesses.iter().enumerate() {
            if access.part == Part::Initial && !is_canonical {
                continue;
            }
            let is_relied_on = access.is_forwarded || access.loaded.iter().any(|atom| in_use.contains(atom));
            // All constant sizes count as one.
            let size = match &access.size {
                Some(size) if size.as_constant().is_some() => Some(Poly::default()),
                other => other.clone(),
            };
            let place = (access.base, access.offset.without_constant(), size, &access.region);
            let kind = (access.path, access.is_write, access.summarises);
            alike.entry((is_relied_on, place, kind)).or_default().push(at);
        }
        let mut groups: Vec<ReferenceGroup> = alike
            .into_iter()
            .map(|((is_relied_on, ..), members)| ReferenceGroup::new(accesses, members, is_relied_on))
            .collect();
        groups.sort_by_key(|group| group.members[0]);
        ReferenceGroups { accesses, groups }
    }

    pub fn ids(&self) -> impl Iterator<Item = GroupId> + use<> {
        (0..self.groups.len()).map(GroupId)
    }

    /// The first access. All share its base, its region, its path and whether it writes.
    pub fn leader(&self, group: GroupId) -> &'a Access<'a> {
        &self.accesses[self[group].members[0]]
    }

    pub fn members(&self, group: GroupId) -> impl Iterator<Item = &'a Access<'a>> {
        self[group].members.iter().map(|at| &self.accesses[*at])
    }

    /// The group of an access. Only an access of the first clause may have none.
    pub fn group_of(&self, access: usize) -> GroupId {
        GroupId(self.groups.iter().position(|group| group.members.contains(&access)).unwrap_or(0))
    }

    /// In the order of the trace.
    pub fn accesses_from(&self, base: AtomId) -> Vec<usize> {
        let from_base = self.ids().filter(|group| self.leader(*group).base == Some(base));
        let mut accesses: Vec<usize> =
            from_base.flat_map(|group| self[group].members.iter().copied()).collect();
        accesses.sort_unstable();
        accesses
    }

    /// The groups that there is time to compare with each other, and the rest. A variable that only its
    /// name can reach meets no other, so it is always compared.
    pub fn affordable(&self, cx: &Context, has_hope: bool) -> (Vec<GroupId>, Vec<GroupId>) {
        let most_pairs = if has_hope { MOST_PAIRS } else { MOST_PAIRS_WITHOUT_HOPE };
        let writes = self.ids().filter(|group| self.leader(*group).is_write).count();
        if writes * self.groups.len() <= most_pairs {
            return (self.ids().collect(), Vec::new());
        }
        let is_unaliased =
            |object| cx.whole.objects[object].frame.is_some() && !cx.whole.pointers.is_addressed(object);
        self.ids().partition(|group| cx.object_of(self.leader(*group)).is_some_and(is_unaliased))
    }
}

impl std::ops::Index<GroupId> for ReferenceGroups<'_> {
    type Output = ReferenceGroup;

    fn index(&self, id: GroupId) -> &ReferenceGroup {
        &self.groups[id.0]
    }
}

impl ReferenceGroup {
    fn new(accesses: &[Access], members: Vec<usize>, is_relied_on: bool) -> ReferenceGroup {
        let pieces = merged(members.iter().map(|at| (accesses[*at].span(), *at)));
        let (first, _) = &pieces[0];
        let (last, _) = &pieces[pieces.len() - 1];
        let before_last = last.offset.constant_part() - first.offset.constant_part();
        let hull = Span { size: last.size.as_ref().map(|size| size + before_last), ..first.clone() };
        ReferenceGroup { members, is_relied_on, hull, pieces }
    }
}

impl Access<'_> {
    pub fn span(&self) -> Span {
        Span { offset: self.offset.clone(), size: self.size.clone(), path: self.path }
    }
}

/// Joins the spans that touch or overlap. They must share their path and varying offset.
pub fn merged(spans: impl IntoIterator<Item = (Span, usize)>) -> Vec<(Span, usize)> {
    let start = |span: &Span| span.offset.constant_part();
    let end = |span: &Span| Some(start(span) + span.size.as_ref()?.as_constant()?);
    let mut spans: Vec<_> = spans.into_iter().collect();
    spans.sort_by_key(|(span, at)| (start(span), *at));
    let mut runs: Vec<(Span, usize)> = Vec::new();
    for (span, at) in spans {
        if let Some((run, _)) = runs.last_mut() {
            if let (Some(run_end), Some(span_end)) = (end(run), end(&span))
                && start(&span) <= run_end
            {
                run.size = Some((run_end.max(span_end) - start(run)).into());
                continue;
            }
            if *run == span {
                continue;
            }
        }
        runs.push((span, at));
    }
    runs
}

/// The values that addresses, conditions and trip counts were worked out from.
fn atoms_in_use(cx: &Context) -> BTreeSet<AtomId> {
    let trace = cx.trace;
    let mut paths: BTreeSet<PathId> = trace.accesses.iter().map(|access| access.path).collect();
    paths.extend(trace.work.values().map(|(path, _)| *path));
    paths.extend(trace.events.iter().map(|event| event.path));
    let mut conds: BTreeSet<_> = paths.into_iter().flat_map(|path| cx.terms.conditions(path)).collect();
    conds.extend(cx.given.iter().chain(&trace.assumes));

    let mut atoms: Vec<AtomId> = conds.into_iter().flat_map(|cond| cx.terms.atoms_of(cond)).collect();
    for access in &trace.accesses {
        atoms.extend(access.base);
        atoms.extend(access.offset.atoms());
        atoms.extend(access.size.iter().flat_map(Poly::atoms));
    }
    for induction in trace.inductions.iter().chain(&trace.members) {
        atoms.extend(induction.initial.atoms().chain(induction.step.atoms()));
    }
    cx.terms.closure(atoms)
}
