//! Removes conflicts by giving each thread its own copy: of a variable, of a buffer behind a pointer,
//! or of one member.

use super::Judge;
use super::conflicts::Conflict;
use super::roles::Uses;
use crate::prove::{Meeting, Order, Span};
use crate::symbolic::{Access, Atom, AtomId, Poly, Scalar};
use crate::updates::Update;
use crate::whole::ObjectId;
use ctree::facts::{CopyOut, Privatization, Role, StaticName, Subject};
use ctree::{BinaryOp, Storage, print};
use std::collections::BTreeSet;

/// A copy, with the accesses that go to it.
pub struct Owned {
    pub copy: Privatization,
    pub uses: Uses,
}

/// Such a struct cannot be assigned, so no copy of it can be brought back.
fn has_constant_member(types: &ctree::Types, ty: ctree::TypeId) -> bool {
    let mut fields = types.record(ty).into_iter().flat_map(|record| &record.fields);
    fields.any(|field| types.qualifiers(field.ty).constant || has_constant_member(types, field.ty))
}

/// An initializer can make a variable of such a type larger than `sizeof` says.
pub(super) fn has_flexible_member(types: &ctree::Types, ty: ctree::TypeId) -> bool {
    let mut fields = types.record(ty).into_iter().flat_map(|record| &record.fields);
    fields
        .any(|field| types.size_of(field.ty).is_none_or(|it| it == 0) || has_flexible_member(types, field.ty))
}

impl Judge<'_, '_, '_> {
    pub(super) fn accesses_from(&self, base: AtomId) -> Vec<usize> {
        let families = (0..self.families.len()).filter(|family| self.access(*family).base == Some(base));
        families
            .flat_map(|family| self.families[family].members.iter().copied())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    pub(super) fn is_owned(&self, family: usize) -> bool {
        let members = &self.families[family].members;
        self.owned.iter().any(|owned| members.iter().any(|at| owned.uses.accesses.contains(at)))
    }

    /// What is read or written around the loop for the copies made of this base, whether or not an
    /// iteration touches it. `None` if its size is not known.
    pub(super) fn copied_spans(&self, base: AtomId) -> Option<Vec<Span>> {
        let (mut spans, path) = (Vec::new(), self.outermost_path());
        let is_scratch = |role: &Role| *role == Role::Private { copy_in: false, copy_out: CopyOut::Nothing };
        for Owned { copy, uses } in self.owned.iter().filter(|it| it.uses.base == base) {
            let used = self.each(&uses.accesses).map(Access::span);
            match copy.subject {
                _ if is_scratch(&copy.role) => {}
                Subject::Scattered {} => {}
                Subject::Buffer { .. } => spans.extend(used),
                Subject::Location { .. } => spans.extend(used.map(|span| Span { path, ..span })),
                Subject::Named { .. } | Subject::Static { .. } => {
                    let size = Some(i128::from(uses.bytes?.1).into());
                    spans.push(Span { offset: Poly::default(), size, path });
                }
            }
        }
        Some(spans)
    }

    /// Returns whether all that is reached from the base could be copied.
    pub(super) fn copy_whole(&mut self, base: AtomId) -> bool {
        let owned = match self.machine.object_at(base) {
            _ if self.is_address_seen(base) => None,
            Some(object) => self.copy_variable(object, base),
            None => self.attempt(|judge| judge.copy_buffer(base)),
        };
        owned.map(|owned| self.owned.push(owned)).is_some()
    }

    /// Copies the scalars that stay in one place, and drops the conflicts that this ends.
    pub(super) fn copy_members(&mut self, base: AtomId, conflicts: &mut Vec<Conflict>) {
        let variable_size = self.machine.object_at(base).and_then(|it| self.size_of_variable(it));
        let mut tried = BTreeSet::new();
        for at in conflicts
            .iter()
            .flat_map(|conflict| self.families[conflict.families[0]].members.clone())
            .collect::<Vec<_>>()
        {
            let is_all_of_it = variable_size
                .is_some_and(|size| self.trace.accesses[at].size == Some(i128::from(size).into()));
            if self.is_fixed_scalar(at)
                && !is_all_of_it
                && tried.insert(self.trace.accesses[at].offset.clone())
            {
                let owned = self.attempt(|judge| judge.copy_location(at, base));
                self.owned.extend(owned);
            }
        }
        let is_settled = |judge: &Self, family: &usize| {
            let members = judge.families[*family].members.iter();
            members.into_iter().all(|at| judge.owned.iter().any(|owned| owned.uses.accesses.contains(at)))
        };
        conflicts.retain(|conflict| !conflict.families.iter().any(|family| is_settled(self, family)));
    }

    fn is_fixed_scalar(&self, at: usize) -> bool {
        let access = &self.trace.accesses[at];
        access.ty.is_some() && self.machine.terms.scope(&access.offset).is_none()
    }

    pub(super) fn static_name(&self, object: ObjectId) -> Option<StaticName> {
        self.whole.objects[object]
            .named
            .map(|named| StaticName { unit: named.unit as u64, index: named.id.0.into() })
    }

    fn copy_variable(&mut self, object: ObjectId, base: AtomId) -> Option<Owned> {
        let named = self.whole.objects[object].named.filter(|it| {
            matches!(it.symbol.storage(), Some(Storage::Automatic | Storage::Register | Storage::Static))
        })?;
        let types = &self.whole.program.units[named.unit].types;
        let (bytes, is_scalar) =
            (types.size_of(named.symbol.ty).map(|size| (0, size)), types.is_scalar(named.symbol.ty));
        let uses = Uses { accesses: self.accesses_from(base), base, bytes, is_scalar, object: Some(object) };
        let symbol = self.visible(object);
        let role = self.role(&uses, |is_scratch| self.is_live_after(object, is_scratch))?;
        let element = std::iter::successors(Some(named.symbol.ty), |ty| {
            types.pointee(*ty).filter(|_| types.is_array(*ty))
        })
        .last()?;
        let first = &self.trace.accesses[uses.accesses[0]];
        let is_elementwise = types.is_scalar(element)
            && first.ty == Scalar::of(types, element)
            && first.size == types.size_of(element).map(|size| i128::from(size).into());
        // A unit that sees only `extern double a[];` cannot copy it.
        let is_complete = symbol.is_none_or(|it| {
            self.site.unit.types.size_of(self.site.unit.symbols[it].ty) == bytes.map(|(_, size)| size)
        }) && (bytes.is_some() || self.whole.objects[object].frame.is_some());
        if !is_complete
            || has_constant_member(types, element)
            || has_flexible_member(types, element)
            || matches!(role, Role::Reduction { .. } | Role::Extremum { .. }) && !is_elementwise
        {
            return None;
        }
        let subject = match symbol {
            Some(symbol) if !self.trace.named_in_callees.contains(&object) => Subject::Named { symbol },
            _ => Subject::Static {
                name: self
                    .static_name(object)
                    .filter(|_| self.can_be_thread_private(object, &role, symbol.is_some()))?,
                symbol,
            },
        };
        let writes: Vec<usize> =
            uses.accesses.iter().copied().filter(|at| self.trace.accesses[*at].is_write).collect();
        let sites = self.sites(&writes).filter(|_| !matches!(role, Role::Private { .. })).unwrap_or_default();
        Some(Owned { copy: Privatization { name: named.symbol.name.clone(), subject, role, sites }, uses })
    }

    /// A variable that callees name must become one per thread in the whole program.
    fn can_be_thread_private(&self, object: ObjectId, role: &Role, is_visible: bool) -> bool {
        let is_scratch = *role == Role::Private { copy_in: false, copy_out: CopyOut::Nothing };
        let is_declared_inside = self
            .whole
            .objects
            .symbol_in(self.site.unit_index, object)
            .is_some_and(|it| self.text.declared_in_body.contains(&it));
        let may_have_threads = self.whole.summaries.starts_threads
            || self.whole.objects.main.is_none()
            || self.site.unit.has_unseen_callers;
        let is_simple = matches!(role, Role::Private { .. } | Role::Reduction { .. })
            || matches!(role, Role::Extremum { rule } if !rule.takes_nan());
        !self.is_retained(object)
            && !is_declared_inside
            && (is_scratch || is_visible && is_simple && !may_have_threads)
    }

    fn copy_buffer(&mut self, base: AtomId) -> Option<Owned> {
        let targets = self.machine.terms[base].targets.clone()?;
        let uses =
            Uses { accesses: self.accesses_from(base), base, bytes: None, is_scalar: false, object: None };
        let loads = self
            .loads
            .get(&base)
            .filter(|_| matches!(self.machine.terms[base].atom, Atom::Load { .. }))?
            .clone();
        let is_plain = self.each(&loads).all(|load| {
            load.ty == Some(Scalar::Pointer) && load.part == crate::symbolic::Part::Body && !load.is_forwarded
        });
        let is_advanced = self.trace.inductions.iter().any(|induction| induction.initial.contains(base));
        let sites = self.replaceable_sites(&loads).filter(|_| is_plain && !is_advanced)?;
        let role = self.role(&uses, |_| self.is_read_elsewhere(&targets, |it| it == base))?;
        // The extent may be wider than the allocation, so nothing may read all of it.
        let is_whole_numbers = self.each(&uses.accesses).all(|it| {
            it.size.as_ref().and_then(|size| it.offset.divided_exactly(size.as_constant()?)).is_some()
        });
        let is_typed = self.sites(&uses.accesses).is_some()
            && is_whole_numbers
            && self.element_of_buffer(loads[0], uses.accesses[0]);
        let can_be_copied = matches!(role, Role::Private { copy_in: false, .. })
            || matches!(role, Role::Reduction { .. }) && is_typed;
        if !can_be_copied {
            return None;
        }
        let spans: Vec<_> = self.each(&uses.accesses).map(Access::span).collect();
        let mut extent = self.extent(base, &spans)?;
        extent.base.ty = self.trace.accesses[loads[0]].spot.expr?.ty;
        let name = print::expr(self.site.unit, &extent.base);
        Some(Owned { copy: Privatization { name, subject: Subject::Buffer { extent }, role, sites }, uses })
    }

    /// Whether the pointer's type says what the accesses are.
    fn element_of_buffer(&self, load: usize, access: usize) -> bool {
        let types = &self.site.unit.types;
        let pointee = self.trace.accesses[load].spot.expr.and_then(|pointer| types.pointee(pointer.ty));
        let element =
            std::iter::successors(pointee, |ty| types.pointee(*ty).filter(|_| types.is_array(*ty))).last();
        element
            .and_then(|ty| Scalar::of(types, ty))
            .is_some_and(|ty| Some(ty) == self.trace.accesses[access].ty)
    }

    fn copy_location(&mut self, at: usize, base: AtomId) -> Option<Owned> {
        let model = &self.trace.accesses[at];
        let (same, others): (Vec<usize>, Vec<usize>) =
            self.accesses_from(base).into_iter().partition(|other| {
                let other = &self.trace.accesses[*other];
                (&other.offset, other.ty) == (&model.offset, model.ty)
            });
        let sites = self.replaceable_sites(&same).filter(|_| self.each(&same).any(|it| it.is_write))?;
        let everywhere = Span { path: self.outermost_path(), ..model.span() };
        let spans: BTreeSet<_> = self.each(&others).map(Access::span).collect();
        if spans.into_iter().any(|second| {
            self.may_meet(&Meeting { first: everywhere.clone(), second, slots: Vec::new() }, Order::Anytime)
        }) {
            return None;
        }
        let bytes =
            model.offset.as_constant().zip(model.size.as_ref()?.as_constant().map(|size| size as u64));
        let uses = Uses { accesses: same, base, bytes, is_scalar: true, object: None };
        let role = self.role(&uses, |_| true)?;
        let address = &model.offset + &base.into();
        let (mut lvalue, _) = self.lvalue(&address, model.ty?).filter(|(_, is_typed)| *is_typed)?;
        lvalue.ty = model.spot.expr?.ty;
        // It is read before the loop and written after, so the loop must be sure to have used it.
        if self.machine.object_at(base).is_none() || model.offset.as_constant().is_none() {
            let is_member =
                model.region.lane != crate::whole::Lane::Any && model.offset.as_constant().is_some();
            let siblings = self.accesses_from(base);
            let used = self.each(if is_member { &siblings } else { &uses.accesses }).filter(|it| {
                it.ty.is_some() && it.offset.without_constant() == model.offset.without_constant()
            });
            let paths: BTreeSet<_> = used.map(|access| access.path).collect();
            paths.into_iter().find_map(|path| self.require_path(path))?;
        }
        self.require_loads(address.atoms())?;
        Some(Owned {
            copy: Privatization {
                name: print::expr(self.site.unit, &lvalue),
                subject: Subject::Location { lvalue },
                role,
                sites,
            },
            uses,
        })
    }

    /// Updates that commute can stay where they are if each is atomic. Returns whether they all can.
    pub(super) fn make_atomic(&mut self, families: &BTreeSet<usize>) -> bool {
        let accesses: Vec<usize> =
            families.iter().flat_map(|family| self.families[*family].members.iter().copied()).collect();
        let (Some(Update::Fold(operator)), Some(sites)) =
            (self.common_update(&accesses), self.sites(&accesses))
        else {
            return false;
        };
        let first = &self.trace.accesses[accesses[0]];
        let Some(base) = first.base.filter(|_| {
            !matches!(operator, BinaryOp::And | BinaryOp::Or) && self.are_atomic_statements(&accesses)
        }) else {
            return false;
        };
        let copy = Privatization {
            name: self.subject_of(first),
            subject: Subject::Scattered {},
            role: Role::Reduction { operator },
            sites,
        };
        self.owned
            .push(Owned { copy, uses: Uses { accesses, base, bytes: None, is_scalar: false, object: None } });
        true
    }

    /// An extremum stands only if all that is assigned with it can follow it. Returns those that fall.
    pub(super) fn settle_companions(&mut self) -> Vec<Owned> {
        let mut fallen = Vec::new();
        let is_extremum = |owned: &Owned| matches!(owned.copy.role, Role::Extremum { .. });
        while let Some(at) =
            (0..self.owned.len()).find(|at| is_extremum(&self.owned[*at]) && self.companions(*at).is_none())
        {
            fallen.push(self.owned.remove(at));
        }
        for at in (0..self.owned.len()).filter(|at| is_extremum(&self.owned[*at])).collect::<Vec<_>>() {
            for companion in self.companions(at).unwrap_or_default() {
                if self.owned[companion].copy.role == (Role::LastAssigned {}) {
                    self.owned[companion].copy.role = Role::Companion { of: at as u64 };
                }
            }
        }
        fallen
    }

    fn companions(&self, extremum: usize) -> Option<Vec<usize>> {
        let uses = &self.owned[extremum].uses;
        let groups = self.groups(&uses.accesses);
        let mut written = BTreeSet::new();
        for access in self.each(&uses.accesses) {
            let callee = access.chain.last().and_then(|callee| self.whole.objects.body(*callee));
            let notes = callee.map_or_else(|| self.notes.clone(), |definition| self.whole.notes(definition));
            written.extend(
                notes
                    .tags
                    .iter()
                    .filter(|(_, (update, group))| *update == Update::Companion && groups.contains(group))
                    .map(|(lvalue, _)| *lvalue),
            );
        }
        if written.is_empty() {
            return Some(Vec::new());
        }
        let is_written_here =
            |access: &Access| access.spot.expr.is_some_and(|it| written.contains(&std::ptr::from_ref(it)));
        let follows = |owned: &Owned| {
            let is_dead = owned.copy.role == Role::Private { copy_in: false, copy_out: CopyOut::Nothing };
            (is_dead || owned.copy.role == Role::LastAssigned {})
                && self.each(&owned.uses.accesses).all(is_written_here)
        };
        let companions: Vec<usize> = (0..self.owned.len()).filter(|at| follows(&self.owned[*at])).collect();
        let found: BTreeSet<_> = companions
            .iter()
            .flat_map(|at| self.each(&self.owned[*at].uses.accesses))
            .filter_map(|it| it.spot.expr.map(std::ptr::from_ref))
            .collect();
        let is_static = matches!(self.owned[extremum].copy.subject, Subject::Static { .. });
        (groups.len() == 1
            && uses.is_scalar
            && !is_static
            && found == written
            && self.sites(&uses.accesses).is_some())
        .then_some(companions)
    }
}
