//! Dependence testing: which accesses from one base may touch the same bytes in different iterations,
//! and for such a pair its kind, its distance, and whether it is certain.
//!
//! The prover decides each pair as a system of integer constraints. The tests are by memory, not by value.

use super::context::Context;
use super::references::{GroupId, ReferenceGroups};
use crate::prove::{Meeting, Order, Span};
use crate::symbolic::{Access, Atom, AtomId, Poly, Step};
use ctree::facts::DependenceKind;

const FARTHEST_DISTANCE: u64 = 4;

/// A dependence that the loop may carry, from an access in one iteration to one in a later iteration.
#[derive(Clone, Debug)]
pub struct Dependence {
    pub groups: [GroupId; 2],
    pub accesses: [usize; 2],
    /// Absent when the bases may or may not be the same.
    pub meeting: Option<Meeting>,
    /// It stands for whatever else its groups may have in common, which nobody has asked.
    pub is_unexamined: bool,
}

/// The ways in which the pairs meet. A pair's bases are equal wherever its slots are. Once `enough` are
/// found, the remaining pairs are taken to meet without asking.
pub fn test_pairs<'a>(
    cx: &Context,
    groups: &ReferenceGroups,
    pairs: impl IntoIterator<Item = ([GroupId; 2], &'a [(Poly, Poly)])>,
    enough: usize,
) -> Vec<Dependence> {
    let mut found = Vec::new();
    for (pair, slots) in pairs {
        if found.len() < enough {
            found.extend(test_pair(cx, groups, pair, slots, enough));
        }
        if found.len() >= enough {
            found.push(Dependence::unexamined(groups, pair));
        }
    }
    found
}

/// Tests the hulls, and only where those meet, each piece of one group with each of the other.
fn test_pair(
    cx: &Context,
    groups: &ReferenceGroups,
    pair: [GroupId; 2],
    slots: &[(Poly, Poly)],
    enough: usize,
) -> Vec<Dependence> {
    let order = order_for(groups, pair);
    let [first, second] = pair.map(|group| &groups[group]);
    let is_symmetric = pair[0] == pair[1] || order == Order::Anytime;
    let directions: &[bool] = if is_symmetric { &[false] } else { &[false, true] };
    let mut found = Vec::new();
    for &is_reversed in directions {
        let meeting = |first: &Span, second: &Span| {
            let meeting = Meeting { first: first.clone(), second: second.clone(), slots: slots.to_vec() };
            if is_reversed { meeting.reversed() } else { meeting }
        };
        let has_pieces = first.pieces.len() * second.pieces.len() > 1;
        if has_pieces && !cx.may_meet(&meeting(&first.hull, &second.hull), order) {
            continue;
        }
        let pieces = first.pieces.iter().flat_map(|a| second.pieces.iter().map(move |b| (a, b)));
        for ((a, one), (b, other)) in pieces {
            if found.len() >= enough {
                break;
            }
            let meeting = meeting(a, b);
            if cx.may_meet(&meeting, order) {
                let mut dependence = Dependence {
                    groups: pair,
                    accesses: [*one, *other],
                    meeting: Some(meeting),
                    is_unexamined: false,
                };
                if is_reversed {
                    dependence.groups.reverse();
                    dependence.accesses.reverse();
                }
                found.push(dependence);
            }
        }
    }
    found
}

/// A value relied on must not be written at any time, if the symbolic run could not see that write.
pub fn order_for(groups: &ReferenceGroups, pair: [GroupId; 2]) -> Order {
    let is_relied_on = pair.iter().any(|group| groups[*group].is_relied_on);
    if is_relied_on && groups.leader(pair[0]).region.root != groups.leader(pair[1]).region.root {
        Order::Anytime
    } else {
        Order::Later
    }
}

impl Dependence {
    /// A pair about which no more is known than that it may meet.
    pub fn possible(groups: &ReferenceGroups, pair: [GroupId; 2]) -> Dependence {
        let accesses = pair.map(|group| groups[group].members[0]);
        Dependence { groups: pair, accesses, meeting: None, is_unexamined: false }
    }

    pub fn unexamined(groups: &ReferenceGroups, pair: [GroupId; 2]) -> Dependence {
        Dependence { is_unexamined: true, ..Dependence::possible(groups, pair) }
    }

    /// The dependence of a scalar on itself that says most: from its last write to its first upward-exposed
    /// read. Accesses that every iteration makes are preferred. `None` if nothing writes it.
    pub fn of_scalar(cx: &Context, groups: &ReferenceGroups, accesses: &[usize]) -> Option<Dependence> {
        let is_unconditional = |at: &usize| cx.is_unconditional(cx.access(*at).path);
        let mut writes = accesses.iter().copied().filter(|at| cx.access(*at).is_write);
        let write = writes.clone().rfind(is_unconditional).or(writes.next_back())?;
        let mut exposed =
            accesses.iter().copied().filter(|at| !cx.access(*at).is_write && !cx.access(*at).is_covered);
        let later = exposed.clone().find(is_unconditional).or(exposed.next()).unwrap_or(write);
        let meeting =
            Meeting { first: cx.access(write).span(), second: cx.access(later).span(), slots: Vec::new() };
        Some(Dependence {
            groups: [groups.group_of(write), groups.group_of(later)],
            accesses: [write, later],
            meeting: Some(meeting),
            is_unexamined: false,
        })
    }

    /// Its source and its sink.
    pub fn ends<'a, 'p>(&self, cx: &Context<'a, 'p>) -> [&'a Access<'p>; 2] {
        self.accesses.map(|at| cx.access(at))
    }

    pub fn kind(&self, cx: &Context) -> DependenceKind {
        match self.ends(cx).map(|access| access.is_write) {
            [true, true] => DependenceKind::Output,
            [true, false] => DependenceKind::Flow,
            [false, _] => DependenceKind::Anti,
        }
    }

    pub fn is_in_scalar_variable(&self, cx: &Context) -> bool {
        let [source, _] = self.ends(cx);
        self.meeting.is_some() && source.base.is_some_and(|base| cx.is_scalar_variable(base))
    }

    /// Whether it happens in any long enough run, whatever the data. Nothing is certain once the prover
    /// has run out of its budget.
    pub fn is_certain(&self, cx: &Context) -> bool {
        let Some(meeting) = &self.meeting else { return false };
        let in_slots = meeting.slots.iter().flat_map(|(a, b)| a.atoms().chain(b.atoms()));
        is_known_on_entry(cx, in_slots)
            && self.ends(cx).into_iter().all(|access| is_regular(cx, access))
            && !cx.prover.ran_out()
            && (is_exact(cx, meeting) || cx.always_meet(meeting))
    }

    /// The least distance, if the dependence is certain and that is short.
    pub fn distance(&self, cx: &Context) -> Option<u64> {
        let meeting = self.meeting.as_ref()?;
        if !self.is_certain(cx) {
            return None;
        }
        if self.is_in_scalar_variable(cx) && self.ends(cx).iter().all(|it| cx.is_unconditional(it.path)) {
            return Some(1);
        }
        let distance = (1..=FARTHEST_DISTANCE).find(|steps| cx.may_meet(meeting, Order::LaterBy(*steps)))?;
        (!cx.prover.ran_out()).then_some(distance)
    }

    /// Whether loaded values decide where the accesses go, so that an inspector may find them apart.
    pub fn depends_on_data(&self, cx: &Context) -> bool {
        let is_data = |atom: AtomId| {
            let info = &cx.terms[atom];
            info.scope.is_some()
                && matches!(info.atom, Atom::Load { .. } | Atom::Apply { .. } | Atom::Rem(..))
        };
        let is_indirect = |access: &Access| {
            cx.terms.closure(access.offset.atoms().chain(access.base)).into_iter().any(is_data)
        };
        !self.is_certain(cx) && self.ends(cx).into_iter().any(is_indirect) && !self.defies_inspection(cx)
    }

    /// Whether the accesses meet even if no two entries of any index array are equal, as `a[k[i]]` and `a[k[i + 1]]` do.
    fn defies_inspection(&self, cx: &Context) -> bool {
        let [first, second] = self.ends(cx);
        let has_fixed_course = |access: &Access| {
            let conds = cx.terms.conditions(access.path);
            is_known_on_entry(cx, conds.into_iter().flat_map(|it| cx.terms.atoms_of(it)))
        };
        let Some(bases) = first.base.zip(second.base) else { return false };
        // Without a size, they are inspected by their objects.
        let is_sized = first.size.is_some() && second.size.is_some();
        let [first_span, second_span] = [first, second].map(|it| {
            if is_sized { it.span() } else { Span { offset: 0.into(), size: Some(1.into()), path: it.path } }
        });
        let meeting = Meeting { first: first_span, second: second_span, slots: Vec::new() };
        has_fixed_course(first)
            && has_fixed_course(second)
            && super::trials::usually_meet(cx, &meeting, bases.into())
    }
}

/// Whether the prover has the very subscripts and bounds, with nothing that stands in for a product or a quotient.
fn is_exact(cx: &Context, meeting: &Meeting) -> bool {
    let spans = [&meeting.first, &meeting.second];
    let slots = meeting.slots.iter().flat_map(|(a, b)| [a, b]);
    let mut values = spans.iter().map(|it| &it.offset).chain(slots);
    let stays = |value: &Poly| cx.terms.scope(value).is_none();
    let is_plain = |atom: AtomId| !matches!(cx.terms[atom].atom, Atom::Apply { .. } | Atom::Rem(..));
    spans.iter().all(|it| stays(&it.offset)) && spans[0].offset == spans[1].offset
        || values.all(|it| it.is_affine() && cx.terms.closure(it.atoms()).into_iter().all(is_plain))
}

/// Whether the atom is a loop's counter, or arithmetic that the prover models exactly.
fn is_index_arithmetic(cx: &Context, atom: AtomId) -> bool {
    matches!(
        cx.terms[atom].atom,
        Atom::Counter(_)
            | Atom::Stepped(_)
            | Atom::Floor(..)
            | Atom::Modulo(..)
            | Atom::Wrap(..)
            | Atom::Select(..)
    )
}

/// Whether the values for every iteration follow from those on entry.
fn is_known_on_entry(cx: &Context, atoms: impl IntoIterator<Item = AtomId>) -> bool {
    cx.terms
        .closure(atoms)
        .into_iter()
        .all(|atom| is_index_arithmetic(cx, atom) || cx.terms[atom].scope.is_none())
}

/// Whether no data decides where the access goes, or whether it is made.
fn is_regular(cx: &Context, access: &Access) -> bool {
    let terms = &*cx.terms;
    let is_taken = |step| match step {
        Step::Enter(level) => {
            Some(level) == cx.trace.level
                || terms[level].last.as_ref().is_some_and(|last| is_known_on_entry(cx, last.atoms()))
        }
        Step::Holds(cond) => {
            terms.closure(terms.atoms_of(cond)).into_iter().all(|it| is_index_arithmetic(cx, it))
        }
    };
    access.is_certain
        && is_known_on_entry(cx, access.offset.atoms())
        && terms.steps(access.path).into_iter().all(is_taken)
}
