//! Keeps the members of a struct apart where it is used as a whole, or through a pointer to one of them.
//!
//! A struct's value has a set for each member, beside the one for all of them. A number that is loaded through a
//! pointer carries other members' pointers along only if the program has cast a pointer to that object.

use super::{Constraints, Holder, Value};
use crate::whole::Field;
use crate::whole::solver::{Number, SetId, Use};
use ctree::syntax::is_in_union;
use ctree::{Designator, Expr, Initializer, Type, TypeId, Types};
use std::collections::BTreeSet;

/// A struct with more is treated as one value.
const MOST_MEMBERS: usize = 256;
/// What a struct is looked at as, once a pointer to bytes inside it is cast to one to another struct.
const STORAGE: Number = Number { bytes: 0, is_float: false };

/// `Field::Any` has what may be in any member.
pub type Members = Vec<(Field, SetId)>;

impl Number {
    /// Of an array, that of its elements.
    pub fn of(types: &Types, ty: TypeId) -> Option<Number> {
        match *types.resolve(types.innermost_element(ty)) {
            Type::Integer { bytes, .. } => Some(Number { bytes, is_float: false }),
            Type::Float { bytes, .. } => Some(Number { bytes, is_float: true }),
            _ => None,
        }
    }
}

/// The fields of a struct or an array of structs. `None` for any other type, and if it has a union.
fn fields_of(types: &Types, ty: TypeId) -> Option<BTreeSet<Field>> {
    let record = types.record(types.innermost_element(ty)).filter(|it| !it.is_union)?;
    let mut fields = BTreeSet::from([Field::Any]);
    for member in &record.fields {
        if types.is_scalar(types.innermost_element(member.ty)) {
            fields.insert(Field::Member(member.bit_offset / 8));
        } else {
            fields.extend(fields_of(types, member.ty)?);
        }
    }
    (fields.len() <= MOST_MEMBERS).then_some(fields)
}

impl<'p> Constraints<'_, 'p> {
    /// A new set for a value of one of a unit's types.
    pub(super) fn set_for(&mut self, unit: usize, ty: TypeId) -> SetId {
        let fields = fields_of(&self.program.units[unit].types, ty);
        self.set_with(fields.unwrap_or_default())
    }

    pub(super) fn set_like(&mut self, model: SetId) -> SetId {
        let fields = self.members.get(&model).into_iter().flatten().map(|(field, _)| *field).collect();
        self.set_with(fields)
    }

    fn set_with(&mut self, fields: BTreeSet<Field>) -> SetId {
        let all = self.solver.new_set();
        let members = Vec::from_iter(fields.into_iter().map(|field| (field, self.solver.new_set())));
        for (_, member) in &members {
            self.solver.flow(*member, all);
        }
        if !members.is_empty() {
            self.members.insert(all, members);
        }
        all
    }

    pub(super) fn flow_members(&mut self, from: SetId, into: SetId) {
        if !self.members.contains_key(&into) {
            return;
        }
        for (field, value) in self.members.get(&from).cloned().unwrap_or(vec![(Field::Any, from)]) {
            self.flow_into_member(value, into, field);
        }
    }

    fn flow_into_member(&mut self, value: SetId, into: SetId, field: Field) {
        let members = &self.members[&into];
        let (_, member) = members.iter().find(|it| it.0 == field).unwrap_or(&members[0]);
        self.solver.flow(value, *member);
    }

    /// The value of an lvalue that lies in `holder`.
    pub(super) fn load_value(&mut self, holder: Option<Holder>, lvalue: &Expr) -> Value {
        let unit = self.unit();
        let field = Field::of(unit, lvalue);
        if is_in_union(unit, lvalue) {
            // A pointer there may have been moved as an integer.
            let held = self.load(holder, field);
            return self.inside(held);
        }
        if field != Field::Any {
            return self.load(holder, field);
        }
        if let Some(Holder::Pointer(pointer)) = holder
            && let Some(number) = Number::of(&unit.types, lvalue.ty).filter(|it| it.bytes > 1)
        {
            return Some(self.load_number(pointer, number));
        }
        let Some(fields) = fields_of(&unit.types, lvalue.ty) else { return self.load(holder, field) };
        let pointer = match holder? {
            Holder::Object(object) => self.address(object)?,
            Holder::Pointer(pointer) => pointer,
        };
        let value = self.set_with(fields);
        for (field, member) in self.members[&value].clone() {
            let held = if field == Field::Any {
                Some(self.load_number(pointer, STORAGE))
            } else {
                self.load(holder, field)
            };
            self.flow(held, member);
        }
        Some(value)
    }

    pub(super) fn load_number(&mut self, pointer: SetId, number: Number) -> SetId {
        let into = self.solver.new_set();
        self.solver.add_use(pointer, Use::LoadNumber { number, into });
        into
    }

    pub(super) fn pun(&mut self, pointer: Value, number: Option<Number>) {
        if let Some((pointer, number)) = pointer.zip(number) {
            self.solver.add_use(pointer, Use::Pun(number));
        }
    }

    /// `to` is a pointer type.
    pub(super) fn note_cast(&mut self, pointer: Value, from: TypeId, to: TypeId) {
        let types = &self.unit().types;
        let [from, to] = [from, to].map(|ty| types.pointee(ty).map(|it| types.innermost_element(it)));
        let [old, new] = [from, to].map(|ty| Number::of(types, ty?));
        let [old_record, new_record] = [from, to].map(|ty| types.record(ty?));
        let is_from_void = from.is_some_and(|ty| *types.resolve(ty) == Type::Void);
        if old != new {
            self.pun(pointer, new);
        }
        // Bytes may become a struct by way of `void *`, which other memory of no type has too.
        let is_retyped = new_record.is_some() && old_record != new_record && !is_from_void;
        let loses_its_type =
            old.is_some_and(|it| it.bytes == 1) && to.is_some_and(|ty| *types.resolve(ty) == Type::Void);
        if is_retyped || loses_its_type {
            self.pun(pointer, Some(STORAGE));
        }
    }

    /// An initializer list, member by member where it is plain which entry sets which.
    pub(super) fn list(&mut self, ty: TypeId, list: &'p [Initializer]) -> Value {
        let types = &self.unit().types;
        let values = Vec::from_iter(list.iter().map(|entry| self.value(&entry.value)));
        let value = self.set_for(self.frame().unit, ty);
        let Some(record) = types.record(ty).filter(|_| self.members.contains_key(&value)) else {
            values.into_iter().for_each(|entry| self.flow(entry, value));
            return Some(value);
        };
        let is_regular = record.fields.iter().all(|it| !it.name.is_empty());
        let mut next = is_regular.then_some(0);
        for (entry, held) in list.iter().zip(values) {
            let at = match &entry.designators[..] {
                [] => next,
                [Designator::Field(name)] if is_regular => {
                    record.fields.iter().position(|it| it.name == *name)
                }
                _ => None,
            };
            // Braces may be left out, and the later entries then fill this member.
            let member = at
                .and_then(|at| record.fields.get(at))
                .filter(|it| types.is_scalar(it.ty) || types.resolve(it.ty) == types.resolve(entry.value.ty));
            next = member.and(at).map(|at| at + 1);
            match (member, held) {
                (Some(member), Some(held)) if types.is_scalar(types.innermost_element(member.ty)) => {
                    self.flow_into_member(held, value, Field::Member(member.bit_offset / 8))
                }
                _ => self.flow(held, value),
            }
        }
        Some(value)
    }
}
