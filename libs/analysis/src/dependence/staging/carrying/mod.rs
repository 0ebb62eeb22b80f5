//! What the middle gets copies of, and the pointers that must be moved to those copies.
//!
//! The head goes on to overwrite its variables and buffers. So each pointer to one of them that the middle reads is a
//! *slot*. It either owns an allocation, which is copied with it, or is a view into something else that is copied.

mod owners;
mod unseen;

pub use unseen::Text;

use super::graph::Graph;
use super::iteration::{Iteration, is_in_callee, library_call};
use super::nameable;
use crate::dependence::context::{Context, has_flexible_member};
use crate::symbolic::Access;
use crate::whole::{Field, ObjectId, Targets};
use ctree::staging::Slot;
use ctree::syntax::is_zero;
use ctree::{StmtKind, Storage, SymbolId, TypeId, Types};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// The number of pointers between a variable and a slot.
const DEEPEST_SLOT: usize = 3;

#[derive(Clone, Default, PartialEq)]
pub struct Carrying {
    pub variables: BTreeSet<ObjectId>,
    /// Allocation sites.
    pub buffers: BTreeSet<ObjectId>,
    /// By their variables and their paths from there.
    slots: BTreeMap<(ObjectId, String), Role>,
}

#[derive(Clone, PartialEq)]
enum Role {
    Owner {
        allocations: Targets,
        is_distinct: bool,
    },
    /// Into a variable, or into the allocation that this one owns. Rivals are its other targets.
    View {
        into: ObjectId,
        is_behind: bool,
        has_rivals: bool,
    },
}

/// A pointer, or an array of them, in a variable or in a struct that pointers lead to from there.
#[derive(Clone)]
struct Place {
    variable: ObjectId,
    /// The variable, or that struct.
    holder: ObjectId,
    /// All that the struct may be.
    holders: Targets,
    /// The pointer to the struct.
    outer: Option<Box<Place>>,
    ty: Option<TypeId>,
    path: String,
    bytes: Range<i128>,
    field: Field,
    is_array: bool,
}

pub struct Carrier<'c, 'a, 'p> {
    pub cx: &'c Context<'a, 'p>,
    pub iteration: &'c Iteration<'c, 'c>,
    pub graph: &'c Graph,
    /// For each action, whether it is the head's.
    pub in_head: &'c [bool],
}

impl Carrying {
    pub fn has(&self, object: ObjectId) -> bool {
        self.variables.contains(&object) || self.buffers.contains(&object)
    }

    pub fn has_slots(&self) -> bool {
        !self.slots.is_empty()
    }

    /// Whether it is a buffer, or a variable that owns one.
    pub fn is_copied_once(&self, object: ObjectId) -> bool {
        self.buffers.contains(&object)
            || self.slots.iter().any(|(key, role)| key.0 == object && matches!(role, Role::Owner { .. }))
    }

    /// `None`, with no change, unless all of them can be carried.
    pub fn add(&mut self, cx: &Context, graph: &Graph, objects: &[ObjectId]) -> Option<()> {
        let is_heap = |it: &ObjectId| cx.whole.objects[*it].is_heap;
        let can_add = |it: &ObjectId| {
            !cx.whole.pointers.is_escaped(*it)
                && if is_heap(it) { !graph.private.contains(it) } else { can_stand_in(cx, *it) }
        };
        objects.iter().all(can_add).then_some(())?;
        self.buffers.extend(objects.iter().copied().filter(is_heap));
        self.variables.extend(objects.iter().copied().filter(|it| !is_heap(it)));
        Some(())
    }

    /// Those behind a pointer come after that pointer.
    pub fn slots_of(&self, cx: &Context, variable: ObjectId) -> Option<Vec<Slot>> {
        let slot = |((_, path), role): (&(ObjectId, String), &Role)| {
            let owner = Slot { path: path.clone(), into: None, is_behind: false, is_inside: false };
            let Role::View { into, is_behind, has_rivals } = *role else { return Some(owner) };
            Some(Slot { into: Some(symbol_of(cx, into)?), is_behind, is_inside: has_rivals, ..owner })
        };
        self.slots.iter().filter(|it| it.0.0 == variable).map(slot).collect()
    }
}

impl<'c> Carrier<'c, '_, '_> {
    fn accesses(&self) -> impl Iterator<Item = (&'c Access<'c>, &Targets, bool)> {
        let actions = self.iteration.actions.iter().zip(self.in_head);
        actions.filter_map(|(it, in_head)| Some((it.access()?, &it.objects, *in_head)))
    }

    /// Finds the slots, and adds what they lead through. `None` if some pointer cannot be moved.
    pub fn find_slots(&self, carrying: &mut Carrying) -> Option<()> {
        let Carrier { cx, graph, .. } = *self;
        carrying.slots.clear();
        for (access, objects, _) in
            self.accesses().filter(|it| !it.2 && !it.0.is_write && may_be_pointer(cx, it.0))
        {
            for object in objects.iter() {
                let held = cx.whole.pointers.load(&Targets::one(object), access.region.field);
                let is_carried = carrying.has(object);
                let matters = held.iter().any(|it| carrying.has(it) || is_carried && self.is_doubled(it));
                if !matters || graph.is_own(cx, object) && !is_carried {
                    continue;
                }
                carrying.add(cx, graph, &[object])?;
                for place in self.places_in(access, object, DEEPEST_SLOT)? {
                    self.add_slot(carrying, &place)?;
                }
            }
        }
        Some(())
    }

    /// Whether an action may store a pointer to something that is carried where it would outlast the copy.
    pub fn keeps_pointer(&self, carrying: &Carrying, action: usize) -> bool {
        let Carrier { cx, graph, iteration, .. } = *self;
        let action = &iteration.actions[action];
        action.access().is_some_and(|access| {
            let held = |it: ObjectId| cx.whole.pointers.load(&Targets::one(it), access.region.field);
            let mut lasting = action.objects.iter().filter(|it| !graph.is_own(cx, *it));
            access.is_write
                && may_be_pointer(cx, access)
                && lasting.any(|it| held(it).iter().any(|it| carrying.has(it)))
        })
    }

    /// Whether the head and the middle each have an object of their own by this name.
    pub fn is_doubled(&self, object: ObjectId) -> bool {
        self.graph.is_own(self.cx, object) && !is_in_callee(self.cx, object)
    }

    /// The variable that gives an access its base.
    fn pointer_behind(&self, access: &Access) -> Option<ObjectId> {
        let cx = self.cx;
        let reads = self.accesses().filter(|it| it.0.gives.is_some() && it.0.gives == access.base);
        reads.filter_map(|it| cx.object_of(it.0)).find(|it| {
            !cx.is_local(*it) && cx.type_of_variable(*it).is_some_and(|(types, ty)| types.is_pointer(ty))
        })
    }

    /// The bytes of the variable or struct that an access touches, if they are known.
    fn bytes_touched(&self, access: &Access, holder: ObjectId) -> Option<Range<i128>> {
        let is_from_start =
            self.cx.object_of(access) == Some(holder) || self.cx.whole.objects[holder].is_heap;
        let start = access.offset.as_constant().filter(|_| is_from_start)?;
        Some(start..start + access.size.as_ref()?.as_constant()?)
    }

    /// The place that gives an access its base. It is the same in every iteration.
    fn place_behind(&self, access: &Access, depth: usize) -> Option<Place> {
        let cx = self.cx;
        let place_of = |(read, objects, _): (&Access, &Targets, bool)| {
            let holder = objects.iter().next().filter(|it| !cx.is_local(*it))?;
            let [place] =
                <[Place; 1]>::try_from(self.places_in(read, holder, depth.checked_sub(1)?)?).ok()?;
            (!place.is_array).then_some(place)
        };
        self.accesses().filter(|it| it.0.gives.is_some() && it.0.gives == access.base).find_map(place_of)
    }

    /// The places that an access reads in one of its objects, at most `depth` pointers away from a variable.
    fn places_in(&self, access: &Access, holder: ObjectId, depth: usize) -> Option<Vec<Place>> {
        let is_heap = self.cx.whole.objects[holder].is_heap;
        let outer = if is_heap { Some(self.place_behind(access, depth)?) } else { None };
        let variable = outer.as_ref().map_or(holder, |it| it.variable);
        let (types, own) = self.cx.type_of_variable(variable)?;
        let (ty, holders) = match &outer {
            Some(outer) => (
                types.pointee(outer.ty?).filter(|it| types.record(*it).is_some())?,
                self.cx.whole.pointers.load(&outer.holders, outer.field),
            ),
            None => (own, Targets::one(holder)),
        };
        let size = i128::from(types.size_of(ty)?);
        let mut places = Vec::new();
        add_places(
            types,
            ty,
            Place { holder, holders, bytes: 0..size, ..Place::of_pointer(variable) },
            &mut places,
        )?;
        match self.bytes_touched(access, holder) {
            Some(bytes) if bytes.start >= 0 && bytes.end <= size => {
                places.retain(|it| it.bytes.start < bytes.end && bytes.start < it.bytes.end);
                places.iter_mut().for_each(|it| self.narrow(types, it, &bytes));
            }
            _ if is_heap => return None,
            _ => places.retain(|it| it.field.meets(access.region.field)),
        }
        if let Some(outer) = outer {
            for place in &mut places {
                place.path.replace_range(..1, &format!("{}->", outer.path));
                place.outer = Some(Box::new(outer.clone()));
            }
        }
        // Otherwise an integer holds the address.
        (!places.is_empty()).then_some(places)
    }

    /// From an array of allocations to the one element with these bytes, which can be an owner.
    fn narrow(&self, types: &Types, place: &mut Place, bytes: &Range<i128>) {
        let pointers = &self.cx.whole.pointers;
        let element = place.ty.filter(|_| place.is_array).and_then(|it| types.pointee(it));
        let Some(size) = element.filter(|it| types.is_pointer(*it)).and_then(|it| types.size_of(it)) else {
            return;
        };
        let (start, size) = (bytes.start - place.bytes.start, i128::from(size));
        if start % size == 0
            && bytes.end - bytes.start == size
            && pointers.holds_only_starts(&place.holders, place.field)
            && pointers.holds_distinct_allocations(&place.holders, place.field)
        {
            place.path = format!("{}[{}]", place.path, start / size);
            (place.ty, place.bytes, place.is_array) = (element, bytes.clone(), false);
        }
    }

    fn add_slot(&self, carrying: &mut Carrying, place: &Place) -> Option<()> {
        let Carrier { cx, graph, .. } = *self;
        let pointers = &cx.whole.pointers;
        let holder = &place.holders;
        let targets = pointers.load(holder, place.field);
        if !targets.iter().any(|it| carrying.has(it) || self.is_doubled(it)) {
            return Some(());
        }
        // The slot is changed in the iteration's own copy of its struct.
        if let Some(outer) = &place.outer {
            self.add_slot(carrying, outer)?;
            let role = carrying.slots.get(&(outer.variable, outer.path.clone()));
            role.filter(|it| !matches!(it, Role::View { has_rivals: true, .. }))?;
        }
        let is_fixed =
            |it: &ObjectId| [ObjectId::UNKNOWN, ObjectId::LIBRARY, ObjectId::LITERALS].contains(it);
        let (mut moved, rivals): (Vec<_>, Vec<_>) = targets
            .iter()
            .filter(|it| !is_fixed(it))
            .partition(|it| carrying.has(*it) || self.is_doubled(*it));
        let has_rivals = !rivals.is_empty();
        let is_heap = |it: ObjectId| cx.whole.objects[it].is_heap;
        let starts = !place.is_array && pointers.holds_only_starts(holder, place.field);
        let owner = self.only_owner(&moved).filter(|it| *it != place.holder);
        let role = match (owner, &moved[..]) {
            (Some(owner), _) if !starts || cx.is_local(place.variable) => {
                self.add_slot(carrying, &Place::of_pointer(owner))?;
                Role::View { into: owner, is_behind: true, has_rivals }
            }
            _ if starts && targets.iter().all(is_heap) && self.can_follow(place, &targets) => {
                moved.extend(rivals);
                let is_distinct = pointers.holds_distinct_allocations(holder, place.field);
                Role::Owner { allocations: targets, is_distinct }
            }
            (_, &[into]) if !is_heap(into) && carrying.has(into) => {
                Role::View { into, is_behind: false, has_rivals }
            }
            _ => return None,
        };
        nameable::path(cx, &place.path).then_some(())?;
        moved.push(place.variable);
        carrying.add(cx, graph, &moved)?;
        carrying.slots.insert((place.variable, place.path.clone()), role);
        Some(())
    }

    /// The one variable of the loop's that holds the start of these, and through which the head writes them.
    fn only_owner(&self, allocations: &[ObjectId]) -> Option<ObjectId> {
        let cx = self.cx;
        let named = BTreeSet::from_iter(self.accesses().filter_map(|it| cx.object_of(it.0)));
        let holds_starts = |it: &ObjectId| {
            let holder = Targets::one(*it);
            !cx.is_local(*it)
                && cx.type_of_variable(*it).is_some_and(|(types, ty)| types.is_pointer(ty))
                && cx.whole.pointers.holds_only_starts(&holder, Field::Any)
                && allocations.iter().all(|it| {
                    cx.whole.objects[*it].is_heap && cx.whole.pointers.load(&holder, Field::Any).contains(*it)
                })
        };
        let [owner] = Vec::from_iter(named.into_iter().filter(holds_starts))[..] else { return None };
        let goes_round_it = |(access, objects, _): (&Access, &Targets, bool)| {
            access.is_write
                && (objects.iter().any(|it| allocations.contains(&it))
                    && access.base.is_some_and(|it| cx.terms[it].scope.is_none())
                    && self.pointer_behind(access) != Some(owner)
                    || objects.contains(owner)
                        && !matches!(library_call(cx, access), Some("getline" | "getdelim")))
        };
        (!self.accesses().any(goes_round_it)).then_some(owner)
    }
}

impl Place {
    fn of_pointer(variable: ObjectId) -> Place {
        Place {
            variable,
            holder: variable,
            outer: None,
            ty: None,
            holders: Targets::one(variable),
            path: String::new(),
            bytes: 0..8,
            field: Field::Any,
            is_array: false,
        }
    }
}

/// Adds the pointers in a part of an object. `None` if some have no name that reaches them.
fn add_places(types: &Types, ty: TypeId, part: Place, places: &mut Vec<Place>) -> Option<()> {
    if types.is_pointer(types.innermost_element(ty)) {
        places.push(Place { ty: Some(ty), is_array: types.is_array(ty), ..part });
        return Some(());
    }
    if !has_pointer(types, ty) {
        return Some(());
    }
    for field in &types.record(ty).filter(|it| !it.is_union)?.fields {
        let start = part.bytes.start + i128::from(field.bit_offset / 8);
        let member = Place {
            path: if field.name.is_empty() {
                part.path.clone()
            } else {
                format!("{}.{}", part.path, field.name)
            },
            bytes: start..start + i128::from(types.size_of(field.ty)?),
            field: Field::Member(field.bit_offset / 8),
            ..part.clone()
        };
        add_places(types, field.ty, member, places)?;
    }
    Some(())
}

pub fn has_pointer(types: &Types, ty: TypeId) -> bool {
    let element = types.innermost_element(ty);
    types.is_pointer(element)
        || types.record(element).is_some_and(|it| it.fields.iter().any(|it| has_pointer(types, it.ty)))
}

/// Whether the program may follow what the access reads or writes.
fn may_be_pointer(cx: &Context, access: &Access) -> bool {
    let known = library_call(cx, access).and_then(|it| cx.whole.library.get(it));
    let is_text = access.size.is_none() && known.is_some_and(|it| it.copies.is_none());
    !is_text && access.ty.is_none_or(|it| it.bytes() >= 8 && !it.is_float())
}

/// Its name at the loop, or at the top of the loop's body.
pub fn symbol_of(cx: &Context, object: ObjectId) -> Option<SymbolId> {
    let at_top = cx.site.looped.body.statements().iter().flat_map(|stmt| match &stmt.kind {
        StmtKind::Declaration(it) => &it.declarators[..],
        _ => &[],
    });
    cx.scope.visible(object).or_else(|| at_top.map(|it| it.symbol).find(|it| cx.scope.object(*it) == object))
}

/// Whether a second variable of the same name can stand in for it.
fn can_stand_in(cx: &Context, object: ObjectId) -> bool {
    let unit = cx.site.unit;
    let Some(symbol) = symbol_of(cx, object).map(|it| &unit.symbols[it]) else { return false };
    let is_named_unseen = |it: &Access| {
        it.summarises.is_some()
            && cx.whole.objects[object].frame.is_none()
            && it.region.targets.contains(object)
    };
    // The trace takes the value of such a pointer from its text, and has no read of it.
    let is_address_constant = |holder: &ObjectId| {
        let is_const = cx.type_of_variable(*holder).is_some_and(|(types, ty)| types.qualifiers(ty).constant);
        let holder = &cx.whole.objects[*holder];
        holder.frame.is_none() && holder.initializer.is_some_and(|it| is_const || !is_zero(it))
    };
    matches!(symbol.storage(), Some(Storage::Automatic | Storage::Static))
        && symbol.attributes.is_empty()
        && nameable::at_loop(cx, symbol.ty)
        && !has_flexible_member(&unit.types, symbol.ty)
        && !cx.trace.accesses.iter().any(is_named_unseen)
        && cx.whole.pointers.holders_of(object).is_some_and(|it| !it.iter().any(is_address_constant))
}
