//! Whether each thread can have its own copy of something that the iterations all touch, and how the
//! copies then give the sequential result.
//!
//! It is a reduction if every access belongs to the same kind of update. Otherwise it is private if no
//! read is exposed to a write of an earlier iteration, which is the test of array privatization. The
//! caller must pass all the accesses that can reach it.

use super::context::Context;
use super::references::merged;
use super::scope::declared_in;
use crate::prove::{Exposure, Meeting, Order, Span};
use crate::symbolic::{Access, Atom, AtomId, Part, Poly, Step};
use crate::updates::{Update, UpdateId};
use crate::whole::ObjectId;
use ctree::facts::{CopyOut, Role};
use ctree::syntax::{assigned, named_by};
use ctree::{BinaryOp, ExprKind, Node, Stmt, StmtKind, SymbolId};
use std::collections::{BTreeMap, BTreeSet};

/// A copy that takes no value in and gives none back.
pub const SCRATCH: Role = Role::Private { copy_in: false, copy_out: CopyOut::Nothing };

/// More bytes than any object has.
const HUGE: i128 = 1 << 60;

/// All the accesses to something that might be copied.
#[derive(Clone)]
pub struct Uses {
    pub accesses: Vec<usize>,
    pub base: AtomId,
    /// The offset and size of a scalar or of a whole variable.
    pub bytes: Option<(i128, u64)>,
    pub is_scalar: bool,
    /// The variable, if it is all of one.
    pub object: Option<ObjectId>,
}

impl Uses {
    /// Of memory whose size is not known.
    pub fn of_buffer(base: AtomId, accesses: Vec<usize>) -> Uses {
        Uses { accesses, base, bytes: None, is_scalar: false, object: None }
    }

    pub fn writes(&self, cx: &Context) -> Vec<usize> {
        self.accesses.iter().copied().filter(|at| cx.access(*at).is_write).collect()
    }
}

/// `is_live` is asked only if the answer matters, and is told whether every read is covered.
pub fn role(cx: &Context, uses: &Uses, is_live: impl Fn(bool) -> bool) -> Option<Role> {
    let is_scalar_in_own_text = || uses.is_scalar && cx.sites(&uses.accesses).is_some();
    let is_counting = |span: &Span| cx.accesses(&uses.accesses).any(|it| it.offset == span.offset);
    if counting_members(cx, uses.base).iter().any(is_counting) {
        return private_role(cx, uses, is_live);
    }
    match common_update(cx, &uses.accesses) {
        Some(Update::Reduction(BinaryOp::And | BinaryOp::Or)) if !is_scalar_in_own_text() => None,
        Some(Update::Reduction(operator)) => Some(Role::Reduction { operator }),
        Some(Update::Extremum(rule)) if rule.takes_nan() && !is_scalar_in_own_text() => None,
        Some(Update::Extremum(rule)) => Some(Role::Extremum { rule }),
        Some(Update::Companion | Update::HoistedLoad) | None => private_role(cx, uses, is_live),
    }
}

/// The one kind of update that all the accesses are part of, all on one type.
pub fn common_update(cx: &Context, accesses: &[usize]) -> Option<Update> {
    let kind = |access: &Access| {
        let (update, _) = access.update?;
        let types = &cx.whole.program.units[access.location.unit].types;
        Some((update, access.ty, access.size.clone(), types.is_floating(access.location.expr?.ty)))
    };
    let first = kind(cx.access(*accesses.first()?))?;
    let is_uniform =
        cx.accesses(accesses).all(|it| kind(it).as_ref() == Some(&first) && it.part == Part::Body);
    let is_safe =
        is_uniform && updates_of(cx, accesses).into_iter().all(|update| can_hoist_loads(cx, update));
    is_safe.then_some(first.0)
}

pub fn updates_of(cx: &Context, accesses: &[usize]) -> BTreeSet<UpdateId> {
    cx.accesses(accesses).filter_map(|access| access.update).map(|(_, id)| id).collect()
}

/// Whether the loads that an update makes more often on a private copy are sure to find memory.
fn can_hoist_loads(cx: &Context, update: UpdateId) -> bool {
    let mut hoisted = cx.trace.accesses.iter().filter(|it| it.update == Some((Update::HoistedLoad, update)));
    hoisted.all(|load| is_made_anyway(cx, load) || is_inside_its_variable(cx, load))
}

/// Whether the same place, or another member beside it, is accessed on the way to the load.
fn is_made_anyway(cx: &Context, load: &Access) -> bool {
    cx.trace.accesses.iter().any(|other| {
        !matches!(other.update, Some((Update::HoistedLoad, _)))
            && other.base.is_some()
            && other.base == load.base
            && other.offset.without_constant() == load.offset.without_constant()
            && (other.offset == load.offset || other.region.field != load.region.field)
            && cx.terms.prefixes(load.path).any(|prefix| prefix == other.path)
    })
}

pub fn is_inside_its_variable(cx: &Context, access: &Access) -> bool {
    let Some(size) = access.base.and_then(|base| cx.size_at(base)) else { return false };
    let may_reach_from = |start: i128| {
        let outside = Span { offset: start.into(), size: Some(HUGE.into()), path: access.path };
        cx.may_meet(&Meeting { first: outside, second: access.span(), slots: Vec::new() }, Order::Anytime)
    };
    !may_reach_from(size.into()) && !may_reach_from(-HUGE)
}

fn private_role(cx: &Context, uses: &Uses, is_live: impl Fn(bool) -> bool) -> Option<Role> {
    if is_replayed_scratch(cx, uses) && !is_live(true) {
        return Some(SCRATCH);
    }
    let copy_in = match exposure(cx, uses) {
        Exposure::Covered => false,
        Exposure::Entry => true,
        Exposure::Carried => return None,
    };
    let is_automatic = uses.object.is_some_and(|object| cx.whole.objects[object].frame.is_some());
    let is_always_defined =
        uses.bytes.is_some_and(|(offset, size)| cx.trace.defined.contains(&(uses.base, offset, size)));
    let copy_out = if !is_live(!copy_in) && (is_automatic || !copy_in) {
        CopyOut::Nothing
    } else if is_always_defined {
        CopyOut::Whole
    } else if is_rewritten_by_last_iteration(cx, uses) {
        CopyOut::Part
    } else if !copy_in && is_assigned_whole(cx, uses) {
        return Some(Role::LastAssigned {});
    } else {
        return None;
    };
    Some(Role::Private { copy_in, copy_out })
}

/// The wanted writes, joined where they are adjacent.
fn written_spans(cx: &Context, uses: &Uses, is_wanted: impl Fn(usize, &Access) -> bool) -> Vec<Span> {
    let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &at in &uses.accesses {
        let access = cx.access(at);
        if access.is_write && is_wanted(at, access) {
            alike
                .entry((access.path, access.offset.without_constant()))
                .or_default()
                .push((access.span(), at));
        }
    }
    alike.into_values().flat_map(merged).map(|(span, _)| span).collect()
}

/// The members from a base that each iteration starts by setting.
pub fn counting_members(cx: &Context, base: AtomId) -> Vec<Span> {
    let own = cx.trace.members.iter().filter(|it| cx.terms.base(&it.address) == Some(base));
    own.map(|it| Span {
        offset: &it.address - &base.into(),
        size: Some(i128::from(it.ty.bytes()).into()),
        path: cx.outermost_path(),
    })
    .collect()
}

/// The worst place that a read may get its value from.
fn exposure(cx: &Context, uses: &Uses) -> Exposure {
    let possible = written_spans(cx, uses, |_, _| true);
    let mut worst = Exposure::Covered;
    let mut seen = BTreeSet::new();
    for &at in &uses.accesses {
        let read = cx.access(at);
        // An earlier read of the same bytes on the same path has fewer writes to cover it.
        if read.is_write || read.is_covered || !seen.insert(read.span()) {
            continue;
        }
        let mut before = written_spans(cx, uses, |write, it| it.is_certain && write < at);
        before.extend(counting_members(cx, uses.base));
        if uses.is_scalar && cx.is_unconditional(read.path) && before.is_empty() {
            return Exposure::Carried;
        }
        let after = written_spans(cx, uses, |write, it| it.is_certain && write > at);
        let mut certain: Vec<(Span, bool)> = before.into_iter().map(|span| (span, true)).collect();
        certain.extend(after.into_iter().map(|span| (span, false)));
        let exposure_of = |span: &Span| cx.prover.exposure(cx.terms, cx.trace, span, &certain, &possible);
        // Wherever a subscript that is data leads, it stays inside its object.
        let whole = cx.whole_size(uses.base).filter(|_| !uses.is_scalar && is_data(cx, read));
        let is_filled = whole.is_some_and(|size| {
            exposure_of(&Span { offset: 0.into(), size: Some(size), path: read.path }) == Exposure::Covered
        });
        if !is_filled {
            worst = worst.max(exposure_of(&read.span()));
        }
        if worst == Exposure::Carried {
            break;
        }
    }
    worst
}

pub fn is_data(cx: &Context, access: &Access) -> bool {
    let is_data = |it: &AtomId| {
        cx.terms[*it].scope.is_some()
            && matches!(cx.terms[*it].atom, Atom::Load { .. } | Atom::Unknown(_) | Atom::Apply { .. })
    };
    access.size.is_none() || cx.terms.closure(access.offset.atoms()).iter().any(is_data)
}

/// Whether each write is an assignment to all of it, in the loop's own text.
fn is_assigned_whole(cx: &Context, uses: &Uses) -> bool {
    let is_whole = |write: &Access| {
        let Some((offset, size)) = uses.bytes else { return false };
        write.is_certain && write.offset == offset.into() && write.size == Some(i128::from(size).into())
    };
    let ty = uses.object.and_then(|object| cx.type_of_variable(object));
    let is_array = ty.is_some_and(|(types, ty)| types.is_array(ty));
    let writes = uses.writes(cx);
    !is_array && cx.accesses(&writes).all(is_whole) && cx.sites(&writes).is_some()
}

/// Whether the last iteration writes all that any iteration writes.
fn is_rewritten_by_last_iteration(cx: &Context, uses: &Uses) -> bool {
    if cx.accesses(&uses.writes(cx)).all(|write| write.is_certain && repeats(cx, write)) {
        return true;
    }
    let certain = written_spans(cx, uses, |_, write| write.is_certain);
    let possible = written_spans(cx, uses, |_, _| true);
    let is_covered = |span: &Span| cx.prover.is_rewritten_last(cx.terms, cx.trace, span, &certain);
    let whole = cx
        .whole_size(uses.base)
        .filter(|_| !uses.is_scalar && cx.accesses(&uses.accesses).any(|it| is_data(cx, it)));
    whole.is_some_and(|size| {
        is_covered(&Span { offset: 0.into(), size: Some(size), path: cx.outermost_path() })
    }) || possible.iter().all(is_covered)
}

/// Whether these writes, which every iteration makes, cover all that any iteration touches from a base.
pub fn is_rewritten_by<'a, 'p: 'a>(
    cx: &Context,
    base: AtomId,
    writes: impl Iterator<Item = &'a Access<'p>>,
) -> bool {
    let certain = Vec::from_iter(writes.map(Access::span));
    let is_covered = |span: &Span| cx.prover.is_rewritten_last(cx.terms, cx.trace, span, &certain);
    let whole = cx.whole_size(base).map(|size| Span {
        offset: 0.into(),
        size: Some(size),
        path: cx.outermost_path(),
    });
    let touched =
        BTreeSet::from_iter(cx.trace.accesses.iter().filter(|it| it.base == Some(base)).map(Access::span));
    !certain.is_empty() && (whole.iter().any(is_covered) || touched.iter().all(is_covered))
}

/// Whether every iteration makes this access at the same addresses, in the same order.
pub fn repeats(cx: &Context, access: &Access) -> bool {
    let terms = &*cx.terms;
    let inner_loops = terms.levels_of(access.path).into_iter().skip(1);
    let paths = inner_loops.flat_map(|level| terms[level].exits.iter().copied()).chain([access.path]);
    let mut atoms: Vec<AtomId> = access.size.iter().chain([&access.offset]).flat_map(Poly::atoms).collect();
    for step in paths.flat_map(|path| terms.steps(path).into_iter().skip(1)) {
        match step {
            Step::Enter(level) => atoms.extend(terms[level].bounds.iter().flat_map(|it| terms.atoms_of(*it))),
            Step::Holds(cond) => atoms.extend(terms.atoms_of(cond)),
        }
    }
    terms.closure(atoms).into_iter().all(|atom| match terms[atom].atom {
        Atom::Counter(level) | Atom::Stepped(level) => Some(level) != cx.trace.level,
        Atom::Unknown(_) | Atom::Fresh(_) => terms[atom].scope.is_none(),
        _ => true,
    })
}

/// Scratch space with subscripts that are not affine, as in an FFT. If it holds no value when the
/// loop starts and every iteration uses it in the same pattern, then a read that its iteration has
/// not prepared would, in the first iteration, be a use of an indeterminate value.
fn is_replayed_scratch(cx: &Context, uses: &Uses) -> bool {
    let Some(object) = uses.object.map(|object| &cx.whole.objects[object]) else { return false };
    let Some(named) = object.named else { return false };
    let varies = |atom: &&AtomId| cx.terms[**atom].scope.is_some();
    let is_nonlinear_write = |it: &Access| {
        it.is_write && it.offset.terms().any(|(factors, _)| factors.iter().filter(varies).count() > 1)
    };
    let is_number = |access: &Access| access.is_certain && access.ty.is_some() && access.region.ty.is_some();
    object.frame.is_some()
        && object.initializer.is_none()
        && !cx.scope.notes.unstructured.any
        && cx.accesses(&uses.accesses).any(is_nonlinear_write)
        && is_new_for_each_entry(cx, named.id)
        && cx.accesses(&uses.accesses).all(|access| is_number(access) && repeats(cx, access))
}

/// Whether only this loop names the variable, and it is declared inside the loop around this one, if any.
fn is_new_for_each_entry(cx: &Context, symbol: SymbolId) -> bool {
    let body = Node::Stmt(&cx.site.function.body);
    let mut around = body;
    let mut is_used_elsewhere = false;
    body.walk_while(&mut |node| {
        is_used_elsewhere |= named_by(node).contains(&symbol);
        let Node::Stmt(stmt) = node else { return true };
        if stmt.as_loop().is_some_and(|looped| Some(looped.id) == cx.site.parent) {
            around = node;
        }
        !std::ptr::eq(stmt, cx.site.stmt)
    });
    !is_used_elsewhere && declared_in(around).contains(&symbol)
}

/// Whether each update, or else each plain store, is a statement of its own, of the form that `omp atomic` takes.
pub fn are_atomic_statements(cx: &Context, accesses: &[usize], are_stores: bool) -> bool {
    // Anything else would need libatomic.
    let is_aligned = |access: &Access| {
        let size = access.size.as_ref().and_then(Poly::as_constant);
        access.ty.is_some()
            && size.is_some_and(|size| size <= 8 && access.offset.divided_exactly(size).is_some())
    };
    let mut targets = BTreeSet::new();
    Node::Stmt(&cx.site.looped.body).walk(&mut |node| {
        if let Node::Stmt(Stmt { kind: StmtKind::Expr(expr), .. }) = node
            && matches!(expr.kind, ExprKind::Assign { op: None, .. }) == are_stores
        {
            targets.extend(assigned(expr).map(std::ptr::from_ref));
        }
    });
    cx.accesses(accesses).all(|access| {
        is_aligned(access) && access.location.expr.is_some_and(|it| targets.contains(&std::ptr::from_ref(it)))
    })
}
