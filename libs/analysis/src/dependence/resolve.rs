//! Takes each possible dependence away by the cheapest means that is sound: a proof, a private copy, a
//! check on entry. What remains is an obstacle.

use super::Mode;
use super::alias::{self, AliasPair, Aliasing, Slots};
use super::carried;
use super::context::Context;
use super::guard::Guard;
use super::inspector;
use super::live_out::is_address_seen;
use super::obstacles::{self, Remedy};
use super::privatization::{self, Privatized, copied_spans, is_privatized};
use super::references::{GroupId, ReferenceGroups};
use super::replay::Replay;
use super::separation::require_no_overlap;
use super::testing::{Dependence, test_pairs};

use crate::prove::Span;
use crate::symbolic::AtomId;
use ctree::facts::Role;
use std::collections::{BTreeMap, BTreeSet};

/// With more than these on one array, neither a test of sizes nor a wavefront is likely.
const DEPENDENCES_TO_EXAMINE: usize = 40;
const DEPENDENCES_TO_EXAMINE_WITHOUT_HOPE: usize = 2;

pub struct Resolution {
    /// Those that nothing has removed.
    pub dependences: Vec<Dependence>,
    /// The groups that another pointer may reach too.
    pub aliased: BTreeSet<GroupId>,
    pub copies: Vec<Privatized>,
    pub replay: Option<Replay>,
    /// Whether another try, with assistance, could take some of the dependences away.
    pub may_be_assisted: bool,
}

/// The pairs of groups that may alias, by what can be done about them.
#[derive(Default)]
struct SortedPairs {
    /// From one invariant base.
    by_base: BTreeMap<AtomId, Vec<[GroupId; 2]>>,
    /// From rows of one table of pointers.
    in_rows: Vec<([GroupId; 2], Slots)>,
    by_two_bases: ByTwoBases,
    unknown: Vec<Dependence>,
}

/// Pairs from two invariant bases that may overlap, the lesser base first.
type ByTwoBases = BTreeMap<[AtomId; 2], Vec<AliasPair>>;

/// Pairs the groups that may alias, tests and privatizes base by base, and then looks for checks against
/// what is left. `has_hope` is false for a loop that no guard could free.
pub fn resolve(
    cx: &mut Context,
    groups: &ReferenceGroups,
    guard: &mut Guard,
    mode: Mode,
    has_hope: bool,
    is_assisted: bool,
) -> Resolution {
    let (compared, uncompared) = groups.affordable(cx, has_hope);
    let mut aliased = BTreeSet::new();
    let mut others = Vec::new();
    // One write stands for all that were not compared, so no guard may take its dependences away.
    let uncompared_write = uncompared.iter().copied().find(|group| groups.leader(*group).is_write);
    if let Some(write) = uncompared_write {
        others.extend(uncompared.iter().map(|other| Dependence::unexamined(groups, [write, *other])));
        aliased.extend(uncompared);
    }
    let has_hope = has_hope && uncompared_write.is_none();
    let enough = if has_hope { DEPENDENCES_TO_EXAMINE } else { DEPENDENCES_TO_EXAMINE_WITHOUT_HOPE };

    let pairs = alias::pairs(cx, groups, &compared);
    let SortedPairs { by_base, in_rows, mut by_two_bases, unknown } = sort_pairs(groups, pairs.clone());
    others.extend(unknown);
    others.extend(test_pairs(cx, groups, in_rows.iter().map(|(pair, slots)| (*pair, &slots[..])), enough));
    let (mut copies, mut dependences) = test_and_privatize(cx, groups, guard, by_base, enough);
    let mut proposal = if cx.scope.may_be_assisted && has_hope {
        carried::propose(cx, groups, &pairs, &copies, &dependences)
    } else {
        None
    };
    let replay = proposal
        .take_if(|_| is_assisted)
        .and_then(|it| it.adopt(cx, groups, guard, &mut copies, &mut dependences));
    let inputs = replay.as_ref().map(|it| it.inputs.clone()).unwrap_or_default();
    for pair in pairs_through_copies(cx, groups, &copies, &compared) {
        match two_bases(&pair) {
            Some(bases) => by_two_bases.entry(bases).or_default().push(pair),
            None => others.push(Dependence::possible(groups, pair.groups)),
        }
    }
    dependences.extend(others);

    let seeks_guards =
        has_hope && mode == Mode::Conservative && !dependences.iter().any(|it| it.is_in_scalar_variable(cx));
    if seeks_guards {
        dependences = guard_by_sizes(cx, groups, guard, dependences);
        if cx.scope.may_be_assisted {
            dependences = store_alike(cx, groups, guard, &mut copies, dependences);
        }
        aliased.extend(groups.ids().filter(|it| {
            copies.iter().any(|copy| copy.copy.role == Role::SameValue {} && copy.has(groups[*it].members[0]))
        }));
        dependences = guard_indirect(cx, groups, guard, &mut copies, dependences);
    }
    for (bases, pairs) in by_two_bases {
        aliased.extend(pairs.iter().flat_map(|pair| pair.groups));
        let dependence = Dependence::possible(groups, pairs[0].groups);
        if seeks_guards && require_no_overlap(cx, groups, guard, &copies, &inputs, bases, &pairs).is_some() {
            obstacles::record_guarded(cx, guard, &dependence, Remedy::Overlap);
        } else {
            dependences.push(dependence);
        }
    }
    Resolution { dependences, aliased, copies, replay, may_be_assisted: proposal.is_some() }
}

fn sort_pairs(groups: &ReferenceGroups, pairs: Vec<AliasPair>) -> SortedPairs {
    let mut sorted = SortedPairs::default();
    for pair in pairs {
        if let Some(bases) = two_bases(&pair) {
            sorted.by_two_bases.entry(bases).or_default().push(pair);
            continue;
        }
        match (pair.aliasing, groups.leader(pair.groups[0]).base) {
            (Aliasing::Same(slots), Some(base)) if slots.is_empty() => {
                sorted.by_base.entry(base).or_default().push(pair.groups)
            }
            (Aliasing::Same(slots), _) => sorted.in_rows.push((pair.groups, slots)),
            _ => sorted.unknown.push(Dependence::possible(groups, pair.groups)),
        }
    }
    sorted
}

fn two_bases(pair: &AliasPair) -> Option<[AtomId; 2]> {
    let Aliasing::IfOverlapping([(a, _), (b, _)], _) = pair.aliasing else { return None };
    Some([a.min(b), a.max(b)])
}

/// Returns the copies for all the bases, and the dependences that they leave.
fn test_and_privatize(
    cx: &mut Context,
    groups: &ReferenceGroups,
    guard: &mut Guard,
    by_base: BTreeMap<AtomId, Vec<[GroupId; 2]>>,
    enough: usize,
) -> (Vec<Privatized>, Vec<Dependence>) {
    let mut copies = Vec::new();
    let mut dependences = Vec::new();
    for (base, pairs) in by_base {
        let (made, left) = resolve_base(cx, groups, guard, base, &pairs, enough);
        copies.extend(made);
        dependences.extend(left);
    }
    for fallen in privatization::settle_companions(cx, &mut copies) {
        dependences.extend(Dependence::of_scalar(cx, groups, &fallen.uses.accesses));
    }
    (copies, dependences)
}

/// A variable is copied whole if it can be. Behind a pointer, single members are tried before the buffer.
fn resolve_base(
    cx: &mut Context,
    groups: &ReferenceGroups,
    guard: &mut Guard,
    base: AtomId,
    pairs: &[[GroupId; 2]],
    enough: usize,
) -> (Vec<Privatized>, Vec<Dependence>) {
    let object = cx.terms.object_at(base);
    let is_induction = cx.trace.inductions.iter().any(|induction| Some(induction.object) == object);
    let is_named_in_callee = object.is_some_and(|object| cx.trace.named_in_callees.contains(&object));
    if is_induction && !is_named_in_callee && !is_address_seen(cx, base) {
        return (Vec::new(), Vec::new());
    }
    let first = test_base(cx, groups, base, pairs, 1);
    if first.is_empty() || is_induction {
        return (Vec::new(), first);
    }
    let copy_whole = |cx: &mut Context, guard: &mut Guard| {
        guard.attempt(|guard| {
            let copy = privatization::copy_whole(cx, groups, guard, base, None)?;
            // A test of sizes keeps the result, where a copy would reorder floating-point sums.
            let is_needless = copy.reassociates(cx)
                && !copy.uses.is_scalar
                && test_base(cx, groups, base, pairs, enough)
                    .iter()
                    .all(|it| guard.scratch_copy().require_sizes(cx, groups, it).is_some());
            (!is_needless).then_some(copy)
        })
    };
    if object.is_some()
        && let Some(copy) = copy_whole(cx, guard)
    {
        return (vec![copy], Vec::new());
    }
    let mut dependences = test_base(cx, groups, base, pairs, enough);
    let members = privatization::copy_members(cx, groups, guard, base, &dependences);
    let is_copied =
        |group: &GroupId| groups[*group].members.iter().all(|at| members.iter().any(|it| it.has(*at)));
    dependences.retain(|dependence| !dependence.groups.iter().any(is_copied));
    if object.is_none()
        && members.is_empty()
        && !dependences.is_empty()
        && let Some(copy) = copy_whole(cx, guard)
    {
        return (vec![copy], Vec::new());
    }
    (members, dependences)
}

fn test_base(
    cx: &Context,
    groups: &ReferenceGroups,
    base: AtomId,
    pairs: &[[GroupId; 2]],
    enough: usize,
) -> Vec<Dependence> {
    if cx.is_scalar_variable(base) {
        Vec::from_iter(Dependence::of_scalar(cx, groups, &groups.accesses_from(base)))
    } else {
        test_pairs(cx, groups, pairs.iter().map(|pair| (*pair, &[][..])), enough)
    }
}

/// The pairs that `restrict` ruled out, but which a copy brings back. That word speaks of the bytes that
/// the loop touches, and a copy may hold more.
fn pairs_through_copies(
    cx: &Context,
    groups: &ReferenceGroups,
    copies: &[Privatized],
    among: &[GroupId],
) -> Vec<AliasPair> {
    let is_always_touched = |base: AtomId, span: &Span| {
        cx.accesses(&groups.accesses_from(base)).any(|it| cx.is_unconditional(it.path) && it.span() == *span)
    };
    let mut pairs = Vec::new();
    for &write in among {
        let Some(base) = groups.leader(write).base else { continue };
        if !groups.leader(write).is_write || !is_privatized(copies, &groups[write]) {
            continue;
        }
        let copied = copied_spans(cx, copies, base);
        if copied.is_none_or(|spans| !spans.iter().all(|span| is_always_touched(base, span))) {
            pairs.extend(
                among.iter().filter_map(|other| alias::pair_despite_restrict(cx, groups, [write, *other])),
            );
        }
    }
    pairs
}

/// Returns the dependences that no test of sizes rules out. After a certain one, none is tried.
fn guard_by_sizes(
    cx: &mut Context,
    groups: &ReferenceGroups,
    guard: &mut Guard,
    dependences: Vec<Dependence>,
) -> Vec<Dependence> {
    let mut left: Vec<Dependence> = Vec::new();
    for dependence in dependences {
        if !left.iter().any(|it| it.is_certain(cx)) && guard.require_sizes(cx, groups, &dependence).is_some()
        {
            obstacles::record_guarded(cx, guard, &dependence, Remedy::Sizes);
        } else {
            left.push(dependence);
        }
    }
    left
}

/// Returns the dependences other than those between stores of one value, which join `copies`.
fn store_alike(
    cx: &Context,
    groups: &ReferenceGroups,
    guard: &mut Guard,
    copies: &mut Vec<Privatized>,
    mut dependences: Vec<Dependence>,
) -> Vec<Dependence> {
    let base_of = |group: GroupId| groups.leader(group).base;
    for base in BTreeSet::from_iter(dependences.iter().filter_map(|it| base_of(it.groups[0]))) {
        let is_own = |it: &Dependence| it.groups.iter().any(|group| base_of(*group) == Some(base));
        let stored = BTreeSet::from_iter(dependences.iter().filter(|it| is_own(it)).flat_map(|it| it.groups));
        if !stored.iter().any(|group| is_privatized(copies, &groups[*group]))
            && let Some(copy) = privatization::store_alike(cx, groups, &stored)
            && let Some(first) = dependences.iter().find(|it| is_own(it))
        {
            obstacles::record_guarded(cx, guard, first, Remedy::SameValue);
            dependences.retain(|it| !is_own(it));
            copies.push(copy);
        }
    }
    dependences
}

/// Removes the dependences of each array by atomic updates, which join `copies`, or by an inspector.
/// Atomics come first only for integers, since they reorder a floating-point sum. Returns the rest.
fn guard_indirect(
    cx: &mut Context,
    groups: &ReferenceGroups,
    guard: &mut Guard,
    copies: &mut Vec<Privatized>,
    dependences: Vec<Dependence>,
) -> Vec<Dependence> {
    let mut by_root: BTreeMap<_, Vec<Dependence>> = BTreeMap::new();
    for dependence in dependences {
        by_root.entry(groups.leader(dependence.groups[0]).region.root).or_default().push(dependence);
    }
    let groups_by_root: Vec<BTreeSet<GroupId>> =
        by_root.values().map(|it| it.iter().flat_map(|dependence| dependence.groups).collect()).collect();
    let mut left = Vec::new();
    for (at, dependences) in by_root.into_values().enumerate() {
        let involved = &groups_by_root[at];
        if involved.iter().any(|group| is_privatized(copies, &groups[*group])) {
            left.extend(dependences);
            continue;
        }
        // Updates that meet only each other can be atomic, whatever becomes of the other arrays.
        let is_closed =
            groups_by_root.iter().enumerate().all(|(other, it)| other == at || it.is_disjoint(involved));
        let is_exact = involved.iter().all(|group| groups.leader(*group).ty.is_some_and(|ty| !ty.is_float()));
        if is_closed
            && is_exact
            && let Some(atomic) = privatization::make_atomic(cx, groups, involved)
        {
            copies.push(atomic);
        } else if dependences.iter().all(|it| it.is_unexamined || it.depends_on_data(cx))
            && inspector::require_independent(cx, groups, guard, &dependences).is_some()
        {
            for dependence in &dependences {
                obstacles::record_guarded(cx, guard, dependence, Remedy::Inspection);
            }
        } else if is_closed && let Some(atomic) = privatization::make_atomic(cx, groups, involved) {
            copies.push(atomic);
        } else {
            left.extend(dependences);
        }
    }
    left
}
