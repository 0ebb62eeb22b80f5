//! Privatization and reductions: removes dependences by giving each thread its own copy of a variable,
//! of a buffer behind a pointer, or of one member.
//!
//! [`roles`](super::roles) says whether the values allow a copy. Here is whether the copy can be written
//! in C. Accesses from other bases are not looked at, so the caller must rule out that they reach it.

use super::context::{Context, has_flexible_member};
use super::express::Expresser;
use super::guard::Guard;
use super::live_out::{is_address_seen, is_live_after, is_read_elsewhere, is_retained};
use super::obstacles::subject_of;
use super::references::{GroupId, ReferenceGroup, ReferenceGroups};
use super::roles::{SCRATCH, Uses, are_atomic_statements, common_update, is_data, role, updates_of};
use super::testing::Dependence;
use crate::identity::Identity;
use crate::prove::{Meeting, Order, Span};
use crate::symbolic::{Access, Atom, AtomId, Part, Poly, Scalar};
use crate::updates::Update;
use crate::whole::{Field, ObjectId};
use ctree::facts::{Privatization, Role, Subject};
use ctree::syntax::{any_expr, assigned};
use ctree::{BinaryOp, Expr, ExprKind, Node, Storage, TypeId, Types, print};
use std::collections::BTreeSet;

/// A copy, with the accesses that go to it.
#[derive(Clone)]
pub struct Privatized {
    pub copy: Privatization,
    pub uses: Uses,
}

impl Privatized {
    pub fn has(&self, access: usize) -> bool {
        self.uses.accesses.contains(&access)
    }

    /// Whether the threads' copies are combined after the loop.
    pub fn is_combined(&self) -> bool {
        is_combined(&self.copy.role)
    }

    pub fn reassociates(&self, cx: &Context) -> bool {
        let location = cx.access(self.uses.accesses[0]).location;
        matches!(self.copy.role, Role::Reduction { .. })
            && location.expr.is_some_and(|it| cx.whole.program.units[location.unit].types.is_floating(it.ty))
    }

    fn is_extremum(&self) -> bool {
        matches!(self.copy.role, Role::Extremum { .. })
    }
}

fn is_combined(role: &Role) -> bool {
    matches!(role, Role::Reduction { .. } | Role::Extremum { .. })
}

/// Whether some access of the group goes to a copy.
pub fn is_privatized(copies: &[Privatized], group: &ReferenceGroup) -> bool {
    copies.iter().any(|copy| group.members.iter().any(|at| copy.has(*at)))
}

/// What is read or written around the loop for the copies made of this base, whether or not an
/// iteration touches it. `None` if its size is not known.
pub fn copied_spans(cx: &Context, copies: &[Privatized], base: AtomId) -> Option<Vec<Span>> {
    let path = cx.outermost_path();
    let mut spans = Vec::new();
    for Privatized { copy, uses } in
        copies.iter().filter(|it| it.uses.base == base && it.copy.role != SCRATCH)
    {
        let used = cx.accesses(&uses.accesses).map(Access::span);
        match copy.subject {
            Subject::Scattered {} => {}
            Subject::Buffer { .. } => {
                match cx.whole_size(base).filter(|_| cx.accesses(&uses.accesses).any(|it| is_data(cx, it))) {
                    Some(size) => spans.push(Span { offset: Poly::default(), size: Some(size), path }),
                    None => spans.extend(used),
                }
            }
            Subject::Location { .. } => spans.extend(used.map(|span| Span { path, ..span })),
            Subject::Named { .. } | Subject::Static { .. } => {
                let (_, size) = uses.bytes?;
                spans.push(Span { offset: Poly::default(), size: Some(i128::from(size).into()), path });
            }
        }
    }
    Some(spans)
}

/// A copy of all that is reached from the base. An `imposed` role is one that the caller has proved.
pub fn copy_whole(
    cx: &mut Context,
    groups: &ReferenceGroups,
    guard: &mut Guard,
    base: AtomId,
    imposed: Option<Role>,
) -> Option<Privatized> {
    if is_address_seen(cx, base) {
        return None;
    }
    let accesses = groups.accesses_from(base);
    match cx.terms.object_at(base) {
        Some(object) => copy_variable(cx, object, base, accesses, imposed),
        None => guard.attempt(|guard| copy_buffer(cx, guard, Uses::of_buffer(base, accesses), imposed)),
    }
}

/// Copies of the scalars that stay in one place and are the source of one of the dependences.
pub fn copy_members(
    cx: &mut Context,
    groups: &ReferenceGroups,
    guard: &mut Guard,
    base: AtomId,
    dependences: &[Dependence],
) -> Vec<Privatized> {
    let variable_size = cx.size_at(base).map(|size| Poly::from(i128::from(size)));
    let mut tried = BTreeSet::new();
    let mut copies = Vec::new();
    for access in dependences.iter().flat_map(|dependence| groups.members(dependence.groups[0])) {
        let is_fixed_scalar = access.ty.is_some() && cx.terms.scope(&access.offset).is_none();
        let is_all_of_it = variable_size.is_some() && access.size == variable_size;
        if is_fixed_scalar && !is_all_of_it && tried.insert(&access.offset) {
            copies.extend(guard.attempt(|guard| copy_location(cx, groups, guard, base, access)));
        }
    }
    copies
}

/// Updates that commute can stay where they are if each is atomic.
pub fn make_atomic(
    cx: &Context,
    groups: &ReferenceGroups,
    updated: &BTreeSet<GroupId>,
) -> Option<Privatized> {
    let accesses: Vec<usize> =
        updated.iter().flat_map(|group| groups[*group].members.iter().copied()).collect();
    let Update::Reduction(operator) = common_update(cx, &accesses)? else { return None };
    let sites = cx.sites(&accesses)?;
    let first = cx.access(accesses[0]);
    let base = first.base?;
    if matches!(operator, BinaryOp::And | BinaryOp::Or) || !are_atomic_statements(cx, &accesses, false) {
        return None;
    }
    let role = Role::Reduction { operator };
    let copy = Privatization { name: subject_of(cx, first), subject: Subject::Scattered {}, role, sites };
    Some(Privatized { copy, uses: Uses::of_buffer(base, accesses) })
}

/// Stores of one value may come in any order.
pub fn store_alike(cx: &Context, groups: &ReferenceGroups, stored: &BTreeSet<GroupId>) -> Option<Privatized> {
    let accesses = Vec::from_iter(stored.iter().flat_map(|group| groups[*group].members.iter().copied()));
    let first = cx.access(*accesses.first()?);
    let is_alike = |it: &Access| {
        it.is_write
            && it.stored.is_some()
            && (it.base, it.ty, &it.stored) == (first.base, first.ty, &first.stored)
    };
    let is_fixed = first.base.is_some_and(|base| cx.terms[base].scope.is_none());
    if !is_fixed || !cx.accesses(&accesses).all(is_alike) || !are_atomic_statements(cx, &accesses, true) {
        return None;
    }
    let copy = Privatization {
        name: subject_of(cx, first),
        subject: Subject::Scattered {},
        role: Role::SameValue {},
        sites: cx.sites(&accesses)?,
    };
    Some(Privatized { copy, uses: Uses::of_buffer(first.base?, accesses) })
}

fn copy_variable(
    cx: &Context,
    object: ObjectId,
    base: AtomId,
    accesses: Vec<usize>,
    imposed: Option<Role>,
) -> Option<Privatized> {
    let variable = &cx.whole.objects[object];
    if !matches!(variable.storage(), Some(Storage::Automatic | Storage::Register | Storage::Static)) {
        return None;
    }
    let (types, ty) = cx.type_of_variable(object)?;
    let size = types.size_of(ty);
    let bytes = size.map(|size| (0, size));
    let uses = Uses { accesses, base, bytes, is_scalar: types.is_scalar(ty), object: Some(object) };
    let role = imposed.or_else(|| role(cx, &uses, |is_scratch| is_live_after(cx, object, is_scratch)))?;

    let symbol = cx.scope.visible(object);
    let unit = cx.site.unit;
    // A unit that sees only `extern double a[];` cannot copy it.
    let is_complete = symbol.is_none_or(|it| unit.types.size_of(unit.symbols[it].ty) == size)
        && (size.is_some() || variable.frame.is_some());
    let element = innermost_element(types, ty);
    if !is_complete || has_constant_member(types, element) || has_flexible_member(types, element) {
        return None;
    }
    if is_combined(&role) && !is_access_to_element(cx.access(uses.accesses[0]), types, element) {
        return None;
    }
    if is_combined(&role) && !uses.is_scalar && may_have_another_user(cx, object) {
        return None;
    }
    let subject = match symbol {
        Some(symbol) if !cx.trace.named_in_callees.contains(&object) => Subject::Named { symbol },
        _ if can_be_thread_private(cx, object, &role, symbol.is_some()) => {
            Subject::Static { name: variable.named?.static_name(), symbol }
        }
        _ => return None,
    };
    let sites = match role {
        Role::Private { .. } | Role::Recomputed {} => Vec::new(),
        Role::Inherited {} => {
            cx.sites(&Vec::from_iter(uses.accesses.iter().copied().filter(|at| !cx.access(*at).is_covered)))?
        }
        _ => cx.sites(&uses.writes(cx)).unwrap_or_default(),
    };
    let name = cx.whole.objects.name(object).to_owned();
    Some(Privatized { copy: Privatization { name, subject, role, sites }, uses })
}

/// Combining writes every element, also one in which another of the program's threads is counting.
fn may_have_another_user(cx: &Context, object: ObjectId) -> bool {
    cx.whole.summaries.starts_threads
        && (cx.whole.objects[object].frame.is_none() || cx.whole.pointers.is_escaped(object))
}

/// The type without its array dimensions.
fn innermost_element(types: &Types, ty: TypeId) -> TypeId {
    match types.pointee(ty) {
        Some(element) if types.is_array(ty) => innermost_element(types, element),
        _ => ty,
    }
}

fn is_access_to_element(access: &Access, types: &Types, element: TypeId) -> bool {
    types.is_scalar(element)
        && access.ty == Scalar::of(types, element)
        && access.size == types.size_of(element).map(|size| i128::from(size).into())
}

/// Such a struct cannot be assigned, so no copy of it can be brought back.
fn has_constant_member(types: &Types, ty: TypeId) -> bool {
    let mut fields = types.record(ty).into_iter().flat_map(|record| &record.fields);
    fields.any(|field| types.qualifiers(field.ty).constant || has_constant_member(types, field.ty))
}

/// A variable that callees name must become one per thread in the whole program.
fn can_be_thread_private(cx: &Context, object: ObjectId, role: &Role, is_visible: bool) -> bool {
    let symbol = cx.whole.objects.symbol_in(cx.site.unit_index, object);
    let is_declared_inside = symbol.is_some_and(|it| cx.scope.declared_in_body.contains(&it));
    let may_have_threads = cx.whole.summaries.starts_threads
        || cx.whole.objects.main.is_none()
        || cx.site.unit.has_unseen_callers;
    let is_simple = matches!(role, Role::Private { .. } | Role::Reduction { .. })
        || matches!(role, Role::Extremum { rule } if !rule.takes_nan());
    !is_retained(cx, object)
        && !is_declared_inside
        && (*role == SCRATCH || is_visible && is_simple && !may_have_threads)
}

/// A copy of the memory behind a pointer. Each load of the pointer will give the copy instead.
fn copy_buffer(cx: &mut Context, guard: &mut Guard, uses: Uses, imposed: Option<Role>) -> Option<Privatized> {
    let base = uses.base;
    let targets = cx.terms[base].targets.as_ref()?;
    let loads = cx.loads_of(base);
    let first_load = cx.access(*loads.first()?);
    let is_plain =
        |load: &Access| load.ty == Some(Scalar::Pointer) && load.part == Part::Body && !load.is_forwarded;
    let is_advanced = cx.trace.inductions.iter().any(|induction| induction.initial.contains(base));
    if !matches!(cx.terms[base].atom, Atom::Load { .. }) || !cx.accesses(loads).all(is_plain) || is_advanced {
        return None;
    }
    let sites = replaceable_sites(cx, loads)?;
    let pointer_type = first_load.location.expr?.ty;
    let role = imposed.or_else(|| role(cx, &uses, |_| is_read_elsewhere(cx, targets, |it| it == base)))?;
    let whole = cx.whole_size(base).map(|size| Span {
        offset: 0.into(),
        size: Some(size),
        path: cx.outermost_path(),
    });
    // The extent may be wider than the allocation, so nothing may read all of it.
    let can_be_copied = match role {
        Role::Private { copy_in, .. } => !copy_in,
        Role::Recomputed {} => true,
        Role::Reduction { .. } => {
            is_used_as_its_type_says(cx, &uses, pointer_type)
                && !targets.iter().any(|it| may_have_another_user(cx, it))
        }
        _ => false,
    };
    if !can_be_copied {
        return None;
    }
    let spans: Vec<Span> = cx.accesses(&uses.accesses).map(Access::span).collect();
    let takes_all = !is_combined(&role)
        && (role == Role::Recomputed {} || cx.accesses(&uses.accesses).any(|it| is_data(cx, it)));
    let all = whole.filter(|_| takes_all).and_then(|whole| guard.extent(cx, base, &[whole]));
    let mut extent = all.or_else(|| guard.extent(cx, base, &spans))?;
    extent.base.ty = pointer_type;
    let name = print::expr(cx.site.unit, &extent.base);
    Some(Privatized { copy: Privatization { name, subject: Subject::Buffer { extent }, role, sites }, uses })
}

/// Whether the accesses are in the loop's own text, and to whole elements of the type pointed to.
fn is_used_as_its_type_says(cx: &Context, uses: &Uses, pointer_type: TypeId) -> bool {
    let types = &cx.site.unit.types;
    let is_aligned = |access: &Access| {
        let size = access.size.as_ref().and_then(Poly::as_constant);
        size.is_some_and(|size| access.offset.divided_exactly(size).is_some())
    };
    let element = types.pointee(pointer_type).and_then(|ty| Scalar::of(types, innermost_element(types, ty)));
    element.is_some()
        && element == cx.access(uses.accesses[0]).ty
        && cx.accesses(&uses.accesses).all(is_aligned)
        && cx.sites(&uses.accesses).is_some()
}

/// The numbers of the accesses' lvalues, if no effect is lost when other lvalues take their place.
fn replaceable_sites(cx: &Context, accesses: &[usize]) -> Option<Vec<u32>> {
    let has_effect = |part: &Expr| {
        assigned(part).is_some() || matches!(part.kind, ExprKind::Call { .. } | ExprKind::Statements(_))
    };
    let sites = cx.sites(accesses)?;
    let mut lvalues = cx.accesses(accesses).filter_map(|access| access.location.expr);
    if lvalues.any(|lvalue| any_expr(Node::Expr(lvalue), has_effect)) {
        return None;
    }
    Some(sites)
}

/// Scalar replacement of the place that `model` accesses, which no other access from the base may overlap.
fn copy_location(
    cx: &mut Context,
    groups: &ReferenceGroups,
    guard: &mut Guard,
    base: AtomId,
    model: &Access,
) -> Option<Privatized> {
    let from_base = groups.accesses_from(base);
    let (same, others): (Vec<usize>, Vec<usize>) = from_base
        .iter()
        .partition(|at| cx.access(**at).offset == model.offset && cx.access(**at).ty == model.ty);
    let sites = replaceable_sites(cx, &same)?;
    if !cx.accesses(&same).any(|access| access.is_write) || may_overlap_any(cx, model, &others) {
        return None;
    }
    let size = model.size.as_ref()?.as_constant().map(|size| size as u64);
    let bytes = model.offset.as_constant().zip(size);
    let uses = Uses { accesses: same, base, bytes, is_scalar: true, object: None };
    let role = role(cx, &uses, |_| true)?;
    let address = &model.offset + &base.into();
    let mut lvalue = Expresser::on_entry(cx).typed_lvalue(&address, model.ty?)?;
    lvalue.ty = model.location.expr?.ty;
    // It is read before the loop and written after, so the loop must be sure to have used it.
    let has_constant_offset = model.offset.as_constant().is_some();
    if cx.terms.object_at(base).is_none() || !has_constant_offset {
        let is_member = model.region.field != Field::Any && has_constant_offset;
        let witnesses = cx.accesses(if is_member { &from_base } else { &uses.accesses });
        let is_beside =
            |it: &&Access| it.ty.is_some() && it.offset.without_constant() == model.offset.without_constant();
        let paths = witnesses.filter(is_beside).map(|access| access.path).collect();
        guard.require_any_path(cx, paths)?;
    }
    guard.require_loads(cx, address.atoms())?;
    let name = print::expr(cx.site.unit, &lvalue);
    Some(Privatized {
        copy: Privatization { name, subject: Subject::Location { lvalue }, role, sites },
        uses,
    })
}

fn may_overlap_any(cx: &Context, place: &Access, others: &[usize]) -> bool {
    let in_every_iteration = Span { path: cx.outermost_path(), ..place.span() };
    let spans: BTreeSet<Span> = cx.accesses(others).map(Access::span).collect();
    spans.into_iter().any(|second| {
        cx.may_meet(&Meeting { first: in_every_iteration.clone(), second, slots: Vec::new() }, Order::Anytime)
    })
}

/// An extremum stands only if all that is assigned with it can follow it. Takes out and returns those that
/// fall, and marks the companions of the others.
pub fn settle_companions(cx: &Context, copies: &mut Vec<Privatized>) -> Vec<Privatized> {
    let mut fallen = Vec::new();
    while let Some(at) = copies.iter().position(|it| it.is_extremum() && companions(cx, copies, it).is_none())
    {
        fallen.push(copies.remove(at));
    }
    for at in 0..copies.len() {
        if !copies[at].is_extremum() {
            continue;
        }
        for companion in companions(cx, copies, &copies[at]).unwrap_or_default() {
            let role = &mut copies[companion].copy.role;
            if *role == (Role::LastAssigned {}) {
                *role = Role::Companion { of: at as u64 };
            }
        }
    }
    fallen
}

/// The copies that are assigned together with an extremum, or `None` if some such assignment has none.
fn companions(cx: &Context, copies: &[Privatized], extremum: &Privatized) -> Option<Vec<usize>> {
    let uses = &extremum.uses;
    let updates = updates_of(cx, &uses.accesses);
    let mut assigned_with_it = BTreeSet::new();
    for access in cx.accesses(&uses.accesses) {
        let callee = access.chain.last().and_then(|callee| cx.whole.objects.body(*callee));
        let notes = callee.map_or_else(|| cx.scope.notes.clone(), |definition| cx.whole.notes(definition));
        for (lvalue, (update, id)) in &notes.tags {
            if *update == Update::Companion && updates.contains(id) {
                assigned_with_it.insert(*lvalue);
            }
        }
    }
    if assigned_with_it.is_empty() {
        return Some(Vec::new());
    }
    let lvalue = |access: &Access| access.location.expr.map(Identity::of);
    let follows = |it: &Privatized| {
        (it.copy.role == SCRATCH || it.copy.role == Role::LastAssigned {})
            && cx
                .accesses(&it.uses.accesses)
                .all(|it| lvalue(it).is_some_and(|it| assigned_with_it.contains(&it)))
    };
    let companions: Vec<usize> = (0..copies.len()).filter(|at| follows(&copies[*at])).collect();
    let copied: BTreeSet<_> =
        companions.iter().flat_map(|at| cx.accesses(&copies[*at].uses.accesses)).filter_map(lvalue).collect();
    let can_follow = copied == assigned_with_it
        && updates.len() == 1
        && uses.is_scalar
        && !matches!(extremum.copy.subject, Subject::Static { .. })
        && cx.sites(&uses.accesses).is_some();
    can_follow.then_some(companions)
}
