//! Loads and stores: what value each gives, and how each is recorded.
//!
//! A stored value is forwarded to later loads until a write may overlap it. Memory that the loop was not
//! seen to write is taken to have its value from before the loop.

use super::Poly;
use super::machine::{Address, Cell, Machine, Value};
use super::places::Place;
use super::terms::{Atom, AtomId, Scalar};
use super::trace::{Access, Region, Root};
use crate::whole::{Field, Targets};
use ctree::facts::EffectKind;
use ctree::{Length, Node, Type, TypeId};
use std::rc::Rc;

/// The members of a struct that come after these are not followed when it is copied.
const MOST_FIELDS: usize = 256;

fn pointers_in(types: &ctree::Types, ty: TypeId) -> u64 {
    match types.resolve(ty) {
        Type::Pointer { .. } => 1,
        Type::Array { element, length: Length::Fixed(count) } => {
            pointers_in(types, *element).saturating_mul(*count)
        }
        Type::Array { element, .. } => pointers_in(types, *element),
        Type::Record(record) => types.records[*record]
            .fields
            .iter()
            .map(|it| pointers_in(types, it.ty))
            .fold(0, u64::saturating_add),
        _ => 0,
    }
}

impl<'p> Machine<'_, 'p> {
    fn root(&self, base: AtomId) -> Root {
        let info = &self.terms[base];
        match &info.atom {
            Atom::Fresh(_) => Root::Fresh,
            Atom::Address(_) => Root::Base { base, depth: 0 },
            _ if info.scope.is_none()
                && !self.terms.closure([base]).iter().any(|it| self.terms.is_unknown(*it)) =>
            {
                Root::Base { base, depth: 0 }
            }
            Atom::Load { address, .. } => match self.terms.base(address).map(|table| self.root(table)) {
                Some(Root::Base { base, depth }) => Root::Base { base, depth: depth + 1 },
                _ => Root::Wild,
            },
            _ => Root::Wild,
        }
    }

    pub(super) fn region(&self, base: Option<AtomId>, field: Field, ty: Option<Scalar>) -> Region {
        let ty = match ty {
            Some(_) if self.unit().has_flag("-fno-strict-aliasing") => None,
            Some(Scalar::Int { bits: 8, .. }) => None,
            Some(Scalar::Int { bits, .. }) => Some(Scalar::Int { bits, signed: true }),
            other => other,
        };
        let targets = base
            .and_then(|base| self.terms[base].targets.clone())
            .unwrap_or_else(|| self.whole.pointers.anything.clone());
        Region { root: base.map_or(Root::Wild, |base| self.root(base)), field, ty, targets }
    }

    /// In a union, any type may overlay another.
    fn region_of(&self, place: &Place, ty: Option<Scalar>) -> Region {
        self.region(self.terms.base(&place.address), place.field, if place.in_union { None } else { ty })
    }

    fn split(&self, address: &Poly) -> Option<Address> {
        let base = self.terms.base(address)?;
        Some((base, (address - &base.into()).without_constant(), address.constant_part()))
    }

    /// Whether no other iteration can have this base.
    pub(super) fn is_own(&self, base: AtomId) -> bool {
        matches!(self.terms[base].atom, Atom::Fresh(_))
            || self.terms.object_at(base).is_some_and(|object| self.is_local(object))
    }

    /// Collects the integers and pointers in a type, with their offsets. `None` once there are enough.
    fn fields(&self, ty: TypeId, at: u64, field: Field, found: &mut Vec<(u64, Scalar, Field)>) -> Option<()> {
        let types = &self.unit().types;
        match types.resolve(ty) {
            Type::Record(record) if !types.records[*record].is_union => {
                for member in types.records[*record].fields.iter().filter(|it| it.bit_width.is_none()) {
                    let offset = member.bit_offset / 8;
                    self.fields(member.ty, at + offset, Field::Member(offset), found)?;
                }
            }
            Type::Array { element, length: Length::Fixed(count @ ..=4) } => {
                for index in 0..*count {
                    self.fields(*element, at + index * types.size_of(*element)?, field, found)?;
                }
            }
            _ => found.extend(self.scalar(ty).filter(|ty| !ty.is_float()).map(|ty| (at, ty, field))),
        }
        if found.len() >= MOST_FIELDS {
            return None;
        }
        Some(())
    }

    pub(super) fn scalar_fields(&self, ty: TypeId) -> Vec<(u64, Scalar, Field)> {
        let mut found = Vec::new();
        self.fields(ty, 0, Field::Any, &mut found);
        found
    }

    /// The value at an address, and whether it was forwarded from a store. Records nothing.
    pub(super) fn peek(
        &mut self,
        address: &Poly,
        ty: Scalar,
        field: Field,
        is_typed: bool,
    ) -> (Option<Poly>, bool) {
        let key = self.split(address);
        if let Some(cell) =
            key.as_ref().and_then(|key| self.state.cells.get(key)).filter(|cell| cell.ty == ty)
        {
            return (Some(cell.value.clone()), true);
        }
        let base = key.as_ref().map(|key| key.0);
        if let Some(constant) = key.as_ref().and_then(|key| self.constant_at(key, ty)) {
            return (Some(constant), false);
        }
        let region = self.region(base, field, is_typed.then_some(ty));
        let targets = (ty == Scalar::Pointer).then(|| self.whole.pointers.load(&region.targets, field));
        let written = if self.levels.is_empty() { None } else { self.writes.get(&self.site.looped.id) };
        let is_stable = matches!(region.root, Root::Base { .. })
            && base.is_some_and(|base| !self.is_own(base))
            && !written.into_iter().flatten().any(|write| write.overlaps(&region, &self.whole.pointers));
        if ty.is_float() && !(is_stable && self.terms.scope(address).is_none()) {
            return (None, false);
        }
        if is_stable {
            let on_entry = self.terms.atom(Atom::Load { address: address.clone(), ty }, ty.range(), targets);
            self.terms.note_field(on_entry, field);
            return (Some(on_entry.into()), false);
        }
        let value = self.unknown(ty, targets);
        if let Some(key) = key
            && region.root != Root::Wild
        {
            self.state.cells.insert(key, Rc::new(Cell { value: value.clone(), ty, region }));
        }
        (Some(value), false)
    }

    /// The value of a `const` integer variable that is initialised with a number.
    fn constant_at(&mut self, (base, varying, offset): &Address, ty: Scalar) -> Option<Poly> {
        let object = &self.whole.objects[self.terms.object_at(*base)?];
        let named = object.named?;
        let unit = &self.whole.program.units[named.unit];
        let initializer = object.initializer?.bare();
        let ctree::ExprKind::Integer { value, .. } = initializer.kind else { return None };
        let is_whole = *offset == 0
            && *varying == Poly::default()
            && Scalar::of(&unit.types, named.symbol.ty) == Some(ty);
        let is_constant = unit.types.qualifiers(named.symbol.ty).constant && !object.irregular;
        // One that a macro sets belongs to the configuration.
        if !is_whole
            || !is_constant
            || !matches!(ty, Scalar::Int { .. })
            || ctree::syntax::macro_of(object.initializer?).is_some()
        {
            return None;
        }
        if named.symbol.linkage == ctree::Linkage::None {
            return Some(self.terms.wrap(&value.into(), ty));
        }
        let constant = crate::constants::NamedConstant::of_variable(self.whole, &self.site, named, value);
        Some(self.integer_constant(constant, ty))
    }

    pub(super) fn load(&mut self, place: &Place<'p>) -> Value {
        if self.is_volatile(place) || place.bit_field.is_some() {
            self.record(place, false);
            return Value::Opaque;
        }
        let mut parts = Vec::new();
        let mut is_forwarded = false;
        let scalar = self.scalar(place.ty);
        let scalars = match scalar {
            Some(ty) => vec![(0, ty, place.field)],
            None => self.scalar_fields(place.ty),
        };
        for (at, ty, field) in scalars {
            let field = if place.in_union { Field::Any } else { field };
            let (value, forwarded) =
                self.peek(&(&place.address + i128::from(at)), ty, field, !place.in_union);
            is_forwarded |= forwarded;
            parts.extend(value.map(|value| (at, ty, value)));
        }
        let is_load = |atom: &AtomId| matches!(self.terms[*atom].atom, Atom::Load { .. });
        let loaded = parts.iter().filter_map(|(_, _, value)| value.as_atom().filter(is_load)).collect();
        let gives = parts.first().filter(|_| scalar == Some(Scalar::Pointer)).and_then(|it| it.2.as_atom());
        if let Some(access) = self.record(place, false) {
            access.is_forwarded = is_forwarded;
            access.loaded = loaded;
            access.gives = gives;
        }
        match scalar {
            Some(_) => parts.pop().map_or(Value::Opaque, |(_, _, value)| Value::Scalar(value)),
            None => Value::Fields(parts),
        }
    }

    fn is_volatile(&mut self, place: &Place<'p>) -> bool {
        let qualifiers = self.unit().types.qualifiers(place.ty);
        let base = self.terms.base(&place.address);
        let is_volatile = qualifiers.volatile || qualifiers.atomic;
        if is_volatile && !base.is_some_and(|base| self.is_own(base)) {
            let name = base
                .and_then(|base| self.terms.object_at(base))
                .map_or("memory", |object| self.whole.objects.name(object));
            self.note_effect(EffectKind::Volatile, name, place.node);
        }
        is_volatile
    }

    pub(super) fn store(&mut self, place: &Place<'p>, value: &Value) {
        let is_plain = !self.is_volatile(place) && place.bit_field.is_none();
        if place.bit_field.is_some() {
            self.record(place, false);
        }
        let stored = match value {
            Value::Scalar(value) if is_plain && self.terms.scope(value).is_none() => Some(value.clone()),
            _ => None,
        };
        if let Some(access) = self.record(place, true) {
            access.stored = stored;
            access.is_certain = place.bit_field.is_none();
        }
        let scalar = if is_plain { self.scalar(place.ty) } else { None };
        let size = self.size_of_place(place);
        let region = self.region_of(place, scalar);
        self.overwrite(&place.address, size.as_ref(), region, place.bit_field.is_none());
        let parts = match (value, scalar) {
            (Value::Scalar(value), Some(ty)) => vec![(0, ty, place.field, value)],
            (Value::Fields(fields), None) if is_plain => {
                let layout = self.scalar_fields(place.ty);
                let field_at = |at: u64| match layout.iter().find(|(offset, ..)| *offset == at) {
                    Some((_, _, field)) if !place.in_union => *field,
                    _ => Field::Any,
                };
                fields.iter().map(|(at, ty, value)| (*at, *ty, field_at(*at), value)).collect()
            }
            _ => Vec::new(),
        };
        for (at, ty, field, value) in parts {
            self.leak(value, Some(&place.address));
            self.poke(&(&place.address + i128::from(at)), ty, field, !place.in_union, value.clone());
        }
    }

    /// Notes that a pointer's value is kept at `holder`, or is looked at.
    pub(super) fn leak(&mut self, value: &Poly, holder: Option<&Poly>) {
        if !self.is_observed() {
            return;
        }
        let Some(pointer) = self.terms.base(value) else { return };
        let holder = holder.and_then(|holder| self.terms.base(holder));
        self.trace.held.extend(holder.map(|holder| (pointer, holder)));
        if !holder.is_some_and(|it| self.is_own(it)) {
            self.trace.leaks.push((pointer, holder.and_then(|holder| self.terms.object_at(holder))));
        }
    }

    pub(super) fn read_as_bytes(&mut self, targets: &Targets) {
        if self.is_observed() && !self.trace.read_as_bytes.contains(targets) {
            self.trace.read_as_bytes.insert(targets.clone());
        }
    }

    /// Whether a load from here may give a pointer's bytes as something that is not followed as a pointer.
    fn may_disguise_a_pointer(&self, place: &Place<'p>) -> bool {
        let types = &self.unit().types;
        match self.scalar(place.ty) {
            Some(Scalar::Pointer) => types.qualifiers(place.ty).volatile,
            Some(_) => place.in_union || place.field == Field::Any,
            None => {
                let followed =
                    self.scalar_fields(place.ty).iter().filter(|it| it.1 == Scalar::Pointer).count();
                place.in_union || pointers_in(types, place.ty) > followed as u64
            }
        }
    }

    /// Makes later loads give `value`. Records nothing.
    pub(super) fn poke(&mut self, address: &Poly, ty: Scalar, field: Field, is_typed: bool, value: Poly) {
        let Some(key) = self.split(address) else { return };
        let region = self.region(Some(key.0), field, is_typed.then_some(ty));
        if region.root != Root::Wild {
            self.state.cells.insert(key, Rc::new(Cell { value, ty, region }));
        }
    }

    /// Forgets what a write may change, and tells the loops around that they write it.
    pub(super) fn overwrite(
        &mut self,
        address: &Poly,
        size: Option<&Poly>,
        region: Region,
        is_certain: bool,
    ) {
        let key = self.split(address);
        let size = size.and_then(Poly::as_constant);
        let pointers = &self.whole.pointers;
        self.state.cells.retain(|(base, varying, offset), cell| match (&key, size) {
            (Some(key), Some(size)) if key.0 == *base && key.1 == *varying => {
                offset + i128::from(cell.ty.bytes()) <= key.2 || key.2 + size <= *offset
            }
            _ => !cell.region.overlaps(&region, pointers),
        });
        if let (Some((base, varying, offset)), Some(size)) = (key, size)
            && is_certain
            && varying == Poly::default()
            && self.terms[base].scope.is_none()
            && !self.is_own(base)
        {
            self.state.defined.insert((base, offset, size.max(0) as u64));
        }
        if !self.state.is_live || self.settled.contains(&region) {
            return;
        }
        for level in &self.levels {
            let writes = self.writes.entry(self.terms[*level].id).or_default();
            if !writes.contains(&region) {
                writes.insert(region.clone());
                self.writes_grew = true;
            }
        }
    }

    fn size_of_place(&self, place: &Place) -> Option<Poly> {
        place.bit_field.or_else(|| self.unit().types.size_of(place.ty)).map(|size| i128::from(size).into())
    }

    fn record(&mut self, place: &Place<'p>, is_write: bool) -> Option<&mut Access<'p>> {
        self.spend(1.0);
        let ty = if place.bit_field.is_none() { self.scalar(place.ty) } else { None };
        let update = match place.node {
            Node::Expr(lvalue) if place.bit_field.is_none() => {
                self.frame().notes.tags.get(&crate::identity::Identity::of(lvalue)).copied()
            }
            _ => None,
        };
        self.trace.uses_floats |= self.unit().types.is_floating(place.ty);
        let region = self.region_of(place, ty);
        if !is_write && self.may_disguise_a_pointer(place) {
            self.read_as_bytes(&region.targets);
        }
        let access = self.touch(&place.address, self.size_of_place(place), region, is_write, place.node)?;
        access.ty = ty;
        access.update = update;
        access.assumes = place.assumes.clone();
        Some(access)
    }

    /// Records an access. One to the iteration's own memory matters only to a trace with scenes.
    pub(super) fn touch(
        &mut self,
        address: &Poly,
        size: Option<Poly>,
        region: Region,
        is_write: bool,
        node: Node<'p>,
    ) -> Option<&mut Access<'p>> {
        let base = self.terms.base(address);
        let is_own = base.is_some_and(|base| self.is_own(base));
        if !self.is_observed() || is_own && !self.keeps_scenes {
            return None;
        }
        let offset = base.map_or_else(Poly::default, |base| address - &base.into());
        let is_covered = match (base, offset.as_constant(), size.as_ref().and_then(Poly::as_constant)) {
            (Some(base), Some(offset), Some(size)) if !is_write => {
                let mut before = self.state.defined.range((base, i128::MIN, 0)..=(base, offset, u64::MAX));
                before.any(|(_, start, length)| offset + size <= start + i128::from(*length))
            }
            _ => false,
        };
        let is_byte = !is_write && size.as_ref().and_then(Poly::as_constant) == Some(1);
        let is_covered =
            is_covered || is_byte && base.is_some_and(|base| self.is_in_written_string(base, address));
        let access = Access {
            base,
            offset,
            is_certain: size.is_some() && base.is_some(),
            size: base.and(size),
            region,
            ty: None,
            is_write,
            path: self.state.path,
            is_covered,
            is_forwarded: false,
            loaded: Vec::new(),
            update: None,
            assumes: Vec::new(),
            location: self.location(node),
            chain: Rc::clone(&self.frame().chain),
            summarises: None,
            part: self.part,
            statement: self.statement,
            stored: None,
            work_before: self.trace.total_work,
            moment: self.next_moment(),
            argument: None,
            gives: None,
        };
        let list = if is_own { &mut self.trace.own_accesses } else { &mut self.trace.accesses };
        list.push(access);
        list.last_mut()
    }
}
