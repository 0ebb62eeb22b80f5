//! The dependences between an iteration's actions that are left after private copies and checks on entry.

use super::iteration::{Action, Iteration, is_in_callee, library_call};
use super::{members, nodes};
use crate::dependence::alias::{self, AliasPair, Aliasing};
use crate::dependence::context::Context;
use crate::dependence::guard::Guard;
use crate::dependence::privatization::{self, Privatized, is_privatized};
use crate::dependence::references::{GroupId, ReferenceGroups};
use crate::dependence::separation::require_no_overlap;
use crate::dependence::testing::{order_for, test_pairs};
use crate::memory::{are_other_members, members_around};
use crate::prove::{Meeting, Order};
use crate::symbolic::{Access, AtomId, Root};
use crate::whole::{ObjectId, Targets};
use ctree::facts::{Check, Role, Subject};
use ctree::syntax::exits;
use ctree::{BinaryOp, StmtKind};
use std::collections::{BTreeMap, BTreeSet, HashSet};

const MOST_EDGES: usize = 200_000;
const DEPENDENCES_TO_EXAMINE: usize = 40;
/// In bytes. Each thread clears and merges its copy at each entry.
const LARGEST_REDUCTION: u64 = 16 << 10;

/// From an action of one iteration to one of a later iteration.
#[derive(Clone, Copy)]
pub struct Edge {
    pub source: usize,
    pub sink: usize,
    /// It arises only if the two iterations have the same value of this pointer.
    pub node: Option<AtomId>,
}

/// What becomes of integer sums and products, whose order does not matter.
#[derive(Clone, Copy, PartialEq)]
pub enum Sums {
    Reduced,
    Ordered,
}

#[derive(Clone, Default)]
pub struct Graph {
    pub copies: Vec<Privatized>,
    pub edges: Vec<Edge>,
    /// The shared accesses that may meet within an iteration, the lesser number first.
    meeting: HashSet<(usize, usize)>,
    /// What each thread has a copy of.
    pub private: BTreeSet<ObjectId>,
    /// Those of them that a thread keeps from one of its middles to the next.
    pub workspace: BTreeSet<ObjectId>,
}

impl Graph {
    /// `None` if a write may change a value that the trace has relied on.
    pub fn of(
        cx: &mut Context,
        iteration: &Iteration,
        groups: &ReferenceGroups,
        guard: &mut Guard,
        sums: Sums,
    ) -> Option<Graph> {
        let (compared, uncompared) = groups.affordable(cx, true);
        if !uncompared.is_empty() {
            return None;
        }
        let mut pairs = alias::pairs(cx, groups, &compared);
        pairs.retain(|pair| {
            members(groups, pair.groups).any(|(a, b)| !lie_apart(cx, cx.access(a), cx.access(b)))
        });
        let mut graph = Graph { copies: private_copies(cx, groups, guard, &pairs, sums), ..Graph::default() };
        for copy in &graph.copies {
            graph
                .private
                .extend(copy.uses.accesses.iter().flat_map(|at| iteration.actions[*at].objects.iter()));
        }
        for pair in separate(cx, groups, guard, &graph.copies, pairs) {
            graph.add(cx, groups, guard, &pair)?;
        }
        graph.add_from_new_memory(cx, iteration)?;
        Some(graph)
    }

    /// What an iteration allocates is its own only until a later one comes by a pointer to it.
    fn add_from_new_memory(&mut self, cx: &Context, iteration: &Iteration) -> Option<()> {
        let (shared, own) = iteration.actions.split_at(cx.trace.accesses.len());
        let lasts = |it: ObjectId| !cx.is_local(it) && !cx.is_own_allocation(it);
        for (at, new) in own.iter().enumerate() {
            if new
                .access()
                .is_none_or(|it| it.region.root != Root::Fresh || library_call(cx, it) == Some("free"))
            {
                continue;
            }
            let meets = |(_, later): &(usize, &Action)| {
                (new.writes() || later.writes())
                    && cx.whole.pointers.may_meet_in(&new.objects, &later.objects, lasts)
            };
            let sinks = shared.iter().enumerate().filter(meets).map(|it| it.0);
            self.edges.extend(sinks.map(|sink| Edge { source: shared.len() + at, sink, node: None }));
            (self.edges.len() <= MOST_EDGES).then_some(())?;
        }
        Some(())
    }

    fn add(
        &mut self,
        cx: &mut Context,
        groups: &ReferenceGroups,
        guard: &mut Guard,
        pair: &AliasPair,
    ) -> Option<()> {
        let both = pair.groups;
        let is_copied = both.iter().any(|it| is_privatized(&self.copies, &groups[*it]));
        let is_scalar = groups.leader(both[0]).base.is_some_and(|it| cx.is_scalar_variable(it));
        let (meets, carried) = match &pair.aliasing {
            Aliasing::Same(_) if is_copied => (true, [false; 2]),
            _ if is_copied => return None,
            Aliasing::Same(slots) if !is_scalar => {
                let [first, second] = both.map(|it| groups[it].hull.clone());
                let meets = cx.may_meet(&Meeting { first, second, slots: slots.clone() }, Order::Anytime);
                (meets, if meets { directions(cx, groups, guard, pair, slots) } else { [false; 2] })
            }
            _ => (true, [true; 2]),
        };
        let frees = library_call(cx, groups.leader(both[0])) == Some("free");
        // The trace has seen a write that may go anywhere, and relies on no value across it.
        let [write, other] = both.map(|it| &groups.leader(it).region);
        let was_seen =
            [write.root, other.root].contains(&Root::Wild) && write.overlaps(other, &cx.whole.pointers);
        if meets && !frees && !was_seen && order_for(groups, both) == Order::Anytime {
            return None;
        }
        for (a, b) in members(groups, both).filter(|_| meets) {
            let [first, second] = [a, b].map(|it| cx.access(it));
            if lie_apart(cx, first, second) {
                continue;
            }
            self.meeting.insert((a.min(b), a.max(b)));
            let node = nodes::common_node(cx, first, second);
            let edges = [Edge { source: a, sink: b, node }, Edge { source: b, sink: a, node }];
            // Nothing may use what an earlier iteration has freed.
            let is_real = |(edge, is_carried): &(Edge, bool)| {
                *is_carried && library_call(cx, cx.access(edge.source)) != Some("free")
            };
            self.edges.extend(edges.into_iter().zip(carried).filter(is_real).map(|it| it.0));
        }
        (self.edges.len() <= MOST_EDGES).then_some(())
    }

    /// What is left if each thread has its own of these. `None` if it has a copy of one already.
    pub fn with_workspace(
        mut self,
        cx: &Context,
        iteration: &Iteration,
        objects: &BTreeSet<ObjectId>,
    ) -> Option<Graph> {
        self.private.is_disjoint(objects).then_some(())?;
        let is_shared = |it: ObjectId| {
            !objects.contains(&it)
                && it != ObjectId::LITERALS
                && !cx.lives_in_one_iteration(it)
                && !cx.is_own_allocation(it)
        };
        let touches = |it: &Targets| it.iter().any(|it| objects.contains(&it));
        self.edges.retain(|edge| {
            let [source, sink] = [edge.source, edge.sink].map(|it| &iteration.actions[it].objects);
            !touches(source) || !touches(sink) || cx.whole.pointers.may_meet_in(source, sink, is_shared)
        });
        self.private.extend(objects);
        Some(Graph { workspace: objects.clone(), ..self })
    }

    /// In any two iterations, or in one. Both are shared accesses, and one writes.
    pub fn may_meet(&self, first: usize, second: usize) -> bool {
        self.meeting.contains(&(first.min(second), first.max(second)))
    }

    /// Whether, within one iteration, `later` must stay after `earlier`.
    pub fn orders(&self, cx: &Context, iteration: &Iteration, earlier: usize, later: usize) -> bool {
        let [a, b] = [earlier, later].map(|it| &iteration.actions[it]);
        let Some((first, second)) = a.access().zip(b.access()) else { return false };
        if !first.is_write && !second.is_write || !a.may_precede(b) {
            return false;
        }
        let are_shared = earlier.max(later) < cx.trace.accesses.len();
        let counts = |object| {
            !is_in_callee(cx, object) && (!are_shared || cx.is_local(object) || cx.is_own_allocation(object))
        };
        (self.may_meet(earlier, later)
            || cx.whole.pointers.may_meet_in(&a.objects, &b.objects, counts) && !is_other_allocation(a, b))
            && library_call(cx, first) != Some("free")
    }

    /// Whether each thread, or each iteration, has an object of its own by this name.
    pub fn is_own(&self, cx: &Context, object: ObjectId) -> bool {
        cx.is_local(object) || self.private.contains(&object)
    }
}

/// What the iteration has allocated is not what a pointer led to when the loop began.
fn is_other_allocation(first: &Action, second: &Action) -> bool {
    let roots = [first, second].map(|it| it.access().map(|it| it.region.root));
    matches!(
        roots,
        [Some(Root::Fresh), Some(Root::Base { depth: 0, .. })]
            | [Some(Root::Base { depth: 0, .. }), Some(Root::Fresh)]
    )
}

fn members<'a>(
    groups: &'a ReferenceGroups,
    [first, second]: [GroupId; 2],
) -> impl Iterator<Item = (usize, usize)> + 'a {
    groups[first].members.iter().flat_map(move |a| groups[second].members.iter().map(move |b| (*a, *b)))
}

/// In any two iterations: they are at fixed places that differ, or in different members of one kind of struct.
fn lie_apart<'p>(cx: &Context<'_, 'p>, first: &Access<'p>, second: &Access<'p>) -> bool {
    let bytes = |it: &Access| {
        let start = it.offset.as_constant()?;
        Some(start..start + it.size.as_ref()?.as_constant()?)
    };
    let is_one_base = first.base == second.base && first.base.is_some_and(|it| cx.terms[it].scope.is_none());
    let members =
        |it| members::lvalue_of(cx, it).map(|(unit, it)| members_around(unit, it)).unwrap_or_default();
    is_one_base && bytes(first).zip(bytes(second)).is_some_and(|(a, b)| a.end <= b.start || b.end <= a.start)
        || are_other_members(&members(first), &members(second))
}

/// Whether a dependence is carried from the pair's first group to its second, and the other way.
fn directions(
    cx: &mut Context,
    groups: &ReferenceGroups,
    guard: &mut Guard,
    pair: &AliasPair,
    slots: &alias::Slots,
) -> [bool; 2] {
    let found = test_pairs(cx, groups, [(pair.groups, &slots[..])], DEPENDENCES_TO_EXAMINE);
    let may_depend_on_sizes = found.iter().all(|it| !it.is_certain(cx) && !it.depends_on_data(cx));
    if may_depend_on_sizes
        && guard
            .attempt(|guard| found.iter().try_for_each(|it| guard.require_sizes(cx, groups, it)))
            .is_some()
    {
        return [false; 2];
    }
    let is_symmetric = pair.groups[0] == pair.groups[1] || found.iter().any(|it| it.is_unexamined);
    pair.groups.map(|source| found.iter().any(|it| is_symmetric || it.groups[0] == source))
}

/// Scratch space, and integer reductions unless an early exit could leave a part of one unwanted.
fn private_copies(
    cx: &mut Context,
    groups: &ReferenceGroups,
    guard: &mut Guard,
    pairs: &[AliasPair],
    sums: Sums,
) -> Vec<Privatized> {
    let exits = exits(cx.site.looped);
    // Liveness follows the loop's end, and not its `goto`s.
    let jumps_out = exits.iter().any(|it| matches!(it.kind, StmtKind::Goto(_)));
    let base_of = |group: GroupId| groups.leader(group).base;
    let mut bases = BTreeSet::new();
    for pair in pairs.iter().filter(|it| matches!(&it.aliasing, Aliasing::Same(slots) if slots.is_empty())) {
        bases.extend(base_of(pair.groups[0]));
    }
    for pair in pairs.iter().filter(|it| matches!(it.aliasing, Aliasing::Unknown)) {
        bases.retain(|base| !pair.groups.iter().any(|it| base_of(*it) == Some(*base)));
    }
    let mut copies = Vec::new();
    for base in bases {
        let is_induction = cx.trace.inductions.iter().any(|it| Some(it.object) == cx.terms.object_at(base));
        copies.extend(guard.attempt(|guard| {
            let copy = privatization::copy_whole(cx, groups, guard, base, None).filter(|_| !is_induction)?;
            let suits = match (&copy.copy.subject, &copy.copy.role) {
                (Subject::Named { .. }, Role::Reduction { operator }) => {
                    !matches!(operator, BinaryOp::And | BinaryOp::Or)
                        && exits.is_empty()
                        && sums == Sums::Reduced
                        && !copy.reassociates(cx)
                        && cx.size_at(base).is_some_and(|it| it <= LARGEST_REDUCTION)
                }
                (Subject::Buffer { extent }, role) => {
                    *role == Role::SCRATCH && extent.base.as_name().is_some()
                }
                (_, role) => *role == Role::SCRATCH && !jumps_out,
            };
            suits.then_some(copy)
        }));
    }
    copies
}

/// Returns the pairs that no test of bounds or of addresses keeps apart.
fn separate(
    cx: &mut Context,
    groups: &ReferenceGroups,
    guard: &mut Guard,
    copies: &[Privatized],
    pairs: Vec<AliasPair>,
) -> Vec<AliasPair> {
    let mut left = Vec::new();
    let mut by_bases: BTreeMap<[AtomId; 2], Vec<AliasPair>> = BTreeMap::new();
    for pair in pairs {
        match pair.aliasing {
            Aliasing::IfOverlapping([(a, _), (b, _)], _) => {
                by_bases.entry([a.min(b), a.max(b)]).or_default().push(pair)
            }
            _ => left.push(pair),
        }
    }
    // The stages part an iteration's own accesses, so equal bases will not do.
    let pinned = BTreeSet::from_iter(groups.ids());
    for (bases, pairs) in by_bases {
        let is_apart = guard.attempt(|guard| {
            require_no_overlap(cx, groups, guard, copies, &pinned, bases, &pairs)?;
            guard
                .to_checks(cx)
                .iter()
                .all(|it| matches!(it, Check::Holds { .. } | Check::Apart { .. }))
                .then_some(())
        });
        if is_apart.is_none() {
            left.extend(pairs);
        }
    }
    left
}
