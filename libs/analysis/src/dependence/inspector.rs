//! The inspector of an inspector-executor scheme: a walk over the iterations, before the loop, that reads
//! only its index arrays and pointer tables to see what each iteration will touch.
//!
//! It assumes that the loop does not write what the inspector reads. The reference groups mark such reads
//! as relied on, so a write that may reach one is a dependence too.

use super::context::Context;
use super::express::Expresser;
use super::guard::{Guard, entry_condition, paths_that_make_safe};
use super::references::{GroupId, ReferenceGroups};
use super::testing::Dependence;
use crate::prove::Span;
use crate::symbolic::{self, Access, Atom, AtomId, CondId, LevelId, PathId, Poly, Scope};
use ctree::facts::{Check, Extent, Step, Touch};
use std::collections::BTreeSet;

const MOST_TOUCHES: usize = 16;

/// What is touched from one base.
pub struct Side<'a> {
    pub base: AtomId,
    pub groups: &'a BTreeSet<GroupId>,
    /// What private copies read and write around the loop.
    pub around: &'a [Span],
}

/// What an inspector tells apart.
#[derive(Clone, Copy, PartialEq)]
pub enum Grain {
    Bytes,
    /// All of an object counts as its first byte. That needs no subscript, and each base must be its object's start.
    Objects,
}

/// That none of the dependences arises. Arrays that have nothing to do with each other may each take another grain.
pub fn require_independent(
    cx: &mut Context,
    groups: &ReferenceGroups,
    guard: &mut Guard,
    dependences: &[Dependence],
) -> Option<()> {
    let mut components: Vec<BTreeSet<GroupId>> = Vec::new();
    for dependence in dependences {
        let linked = Vec::from_iter(
            components.extract_if(.., |it| dependence.groups.iter().any(|group| it.contains(group))),
        );
        components.push(linked.into_iter().flatten().chain(dependence.groups).collect());
    }
    let all = components.iter().flatten().copied().collect();
    require_distinct(cx, groups, guard, &all, Grain::Bytes).or_else(|| {
        guard.attempt(|guard| {
            components.iter().try_for_each(|it| {
                require_distinct(cx, groups, guard, it, Grain::Bytes)
                    .or_else(|| require_distinct(cx, groups, guard, it, Grain::Objects))
            })
        })
    })
}

/// That no iteration takes a path that lies in no inner loop.
pub fn require_never(cx: &mut Context, guard: &mut Guard, path: PathId) -> Option<()> {
    guard.attempt(|guard| {
        let walk = Walk::along(cx, guard, path, cx.trace.level)?;
        let is_exact = cx.terms.levels_of(path).len() == 1
            && cx.terms.steps(path).iter().all(|it| walk.taken.contains(it));
        is_exact.then(|| guard.add_check(Check::Never { steps: walk.steps }))
    })
}

/// That no iteration touches what another writes.
pub fn require_distinct(
    cx: &mut Context,
    groups: &ReferenceGroups,
    guard: &mut Guard,
    inspected: &BTreeSet<GroupId>,
    grain: Grain,
) -> Option<()> {
    // The trace has seen what one iteration does to its own values, if it reaches them all from one place.
    let has_one_root =
        BTreeSet::from_iter(inspected.iter().map(|it| groups.leader(*it).region.root)).len() == 1;
    let (writes, reads): (Vec<GroupId>, Vec<GroupId>) =
        inspected.iter().partition(|group| groups.leader(**group).is_write);
    guard.attempt(|guard| {
        let writes = all_touches(cx, groups, guard, writes, grain)?;
        let mut reads = all_touches(cx, groups, guard, reads, grain)?;
        if grain == Grain::Objects && has_one_root {
            reads.iter_mut().for_each(|read| read.exclusive = false);
        }
        // A read of just what its iteration writes meets no other iteration if the writes do not.
        reads.retain(|read| !writes.contains(read));
        guard.add_check(Check::Distinct { writes, reads });
        Some(())
    })
}

/// That the hulls of what the two sides touch do not overlap.
pub fn require_hulls_apart(
    cx: &mut Context,
    groups: &ReferenceGroups,
    guard: &mut Guard,
    sides: [Side; 2],
) -> Option<()> {
    guard.attempt(|guard| {
        let [first, second] = sides.map(|side| {
            let mut touches = all_touches(cx, groups, guard, side.groups.iter().copied(), Grain::Bytes)?;
            if !side.around.is_empty() {
                let steps = touches.first()?.steps.get(..1)?.to_vec();
                let extent = guard.extent(cx, side.base, side.around)?;
                touches.push(Touch { steps, extent, exclusive: false });
            }
            Some(touches)
        });
        guard.add_check(Check::HullsApart { first: first?, second: second? });
        Some(())
    })
}

fn all_touches(
    cx: &mut Context,
    groups: &ReferenceGroups,
    guard: &mut Guard,
    inspected: impl IntoIterator<Item = GroupId>,
    grain: Grain,
) -> Option<Vec<Touch>> {
    let mut all = Vec::new();
    for group in inspected {
        let access = groups.leader(group);
        // An object that all iterations write could never pass as a whole.
        let may_count_as_one =
            |base: AtomId| cx.is_start(base) && (!access.is_write || cx.terms[base].scope.is_some());
        let base = access.base.filter(|base| grain == Grain::Bytes || may_count_as_one(*base))?;
        let keep = if grain == Grain::Bytes {
            deepest_walked(cx, access)
        } else {
            cx.terms[base].scope.max(cx.trace.level)
        };
        let walk = Walk::along(cx, guard, access.path, keep)?;
        let first_byte = Span { offset: 0.into(), size: Some(1.into()), path: access.path };
        for (piece, _) in &groups[group].pieces {
            let extent =
                walk.extent(cx, guard, base, if grain == Grain::Bytes { piece } else { &first_byte })?;
            let touch = Touch { steps: walk.steps.clone(), extent, exclusive: groups[group].is_relied_on };
            if !all.contains(&touch) {
                all.push(touch);
            }
        }
    }
    (all.len() <= MOST_TOUCHES).then_some(all)
}

/// The loops and conditions by which the inspector gets to an access.
struct Walk {
    /// The innermost loop that must be walked. Those inside it are covered by bounds.
    keep: Scope,
    /// The innermost loop whose counter the steps so far provide.
    walked: Scope,
    steps: Vec<Step>,
    /// The steps of the access's path that these reproduce.
    taken: BTreeSet<symbolic::Step>,
}

impl Walk {
    fn along(cx: &mut Context, guard: &mut Guard, path: PathId, keep: Scope) -> Option<Walk> {
        let mut walk = Walk { keep, walked: None, steps: Vec::new(), taken: BTreeSet::new() };
        for step in cx.terms.steps(path) {
            let cond = match step {
                symbolic::Step::Enter(level) if Some(level) <= keep => {
                    walk.repeat(cx, guard, level)?;
                    continue;
                }
                symbolic::Step::Enter(level) => entry_condition(cx.terms, level, keep),
                symbolic::Step::Holds(cond) => Some(cond),
            };
            // A condition that cannot be evaluated is left out, and the touch is then only possible.
            if cond.and_then(|cond| walk.test(cx, guard, cond)).is_some() {
                walk.taken.insert(step);
            }
        }
        Some(walk)
    }

    fn repeat(&mut self, cx: &mut Context, guard: &mut Guard, level: LevelId) -> Option<()> {
        if !cx.terms[level].is_exact {
            return None;
        }
        let trips = cx.terms[level].last.as_ref()? + 1;
        self.require_loads(cx, guard, trips.atoms())?;
        let expresser = Expresser::inside(cx, self.walked);
        let counter = expresser.counter_name(level)?.to_owned();
        self.steps.push(Step::Repeat { counter, trips: expresser.express(&trips)? });
        self.walked = Some(level);
        self.taken.insert(symbolic::Step::Enter(level));
        Some(())
    }

    fn test(&mut self, cx: &mut Context, guard: &mut Guard, cond: CondId) -> Option<()> {
        let condition = Expresser::inside(cx, self.walked).express_cond(cond)?;
        guard.attempt(|guard| self.require_loads(cx, guard, cx.terms.atoms_of(cond)))?;
        if cond != CondId::TRUE {
            self.steps.push(Step::When { condition });
        }
        Some(())
    }

    fn extent(&self, cx: &mut Context, guard: &mut Guard, base: AtomId, piece: &Span) -> Option<Extent> {
        if cx.terms.closure(piece.offset.atoms()).into_iter().any(|atom| cx.terms.is_unknown(atom)) {
            return None;
        }
        let [start, end] = guard.limits(cx, std::slice::from_ref(piece), self.keep)?;
        self.require_loads(cx, guard, start.atoms().chain(end.atoms()).chain([base]))?;
        Expresser::inside(cx, self.walked).extent(base, &start, &end)
    }

    /// That each load is one that the loop makes after no more than the steps taken, or one that the
    /// guard makes safe.
    fn require_loads(
        &self,
        cx: &mut Context,
        guard: &mut Guard,
        atoms: impl IntoIterator<Item = AtomId>,
    ) -> Option<()> {
        for atom in cx.terms.closure(atoms) {
            guard.inspected.insert(atom);
            let Some(paths) = paths_that_make_safe(cx, atom) else { continue };
            let is_taken = |path| cx.terms.steps(path).iter().all(|step| self.taken.contains(step));
            if paths.into_iter().any(is_taken) {
                continue;
            }
            if cx.terms[atom].scope.is_some() {
                return None;
            }
            guard.require_loads(cx, [atom])?;
        }
        Some(())
    }
}

/// The innermost loop that must really be walked, because a load changes with it.
fn deepest_walked(cx: &Context, access: &Access) -> Scope {
    let terms = &*cx.terms;
    let lasts = terms.levels_of(access.path).into_iter().filter_map(|level| terms[level].last.as_ref());
    let values = lasts.chain([&access.offset]).chain(&access.size);
    terms
        .closure(values.flat_map(Poly::atoms).chain(access.base))
        .into_iter()
        .filter(|atom| matches!(terms[*atom].atom, Atom::Load { .. } | Atom::Apply { .. }))
        .map(|atom| terms[atom].scope)
        .fold(cx.trace.level, Ord::max)
}
