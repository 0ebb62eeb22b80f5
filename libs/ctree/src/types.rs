//! C types, with their sizes on the analysed target.

use crate::{RecordId, Table, TypeId};
use std::collections::HashMap;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Bool,
    /// `name` is the C spelling: `unsigned long`.
    Integer {
        name: String,
        bytes: u32,
        signed: bool,
    },
    Float {
        name: String,
        bytes: u32,
    },
    Complex(TypeId),
    Pointer {
        target: TypeId,
        bytes: u32,
    },
    Array {
        element: TypeId,
        length: Length,
    },
    Function {
        result: TypeId,
        parameters: Vec<TypeId>,
        variadic: bool,
        prototype: bool,
    },
    Record(RecordId),
    Enum {
        tag: Option<String>,
        underlying: TypeId,
    },
    Typedef {
        name: String,
        target: TypeId,
    },
    Qualified {
        inner: TypeId,
        qualifiers: Qualifiers,
    },
    /// A type that is not modelled, such as a GNU vector.
    Opaque {
        spelling: String,
        bytes: Option<u64>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Length {
    Fixed(u64),
    /// The expression stands where the type is written: see [`crate::WrittenType`].
    Variable,
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Qualifiers {
    pub constant: bool,
    pub volatile: bool,
    pub restrict: bool,
    pub atomic: bool,
}

impl Qualifiers {
    /// As C that every language standard accepts.
    pub fn words(self) -> Vec<&'static str> {
        let all = [
            (self.constant, "const"),
            (self.volatile, "volatile"),
            (self.restrict, "__restrict"),
            (self.atomic, "_Atomic"),
        ];
        all.into_iter().filter_map(|(present, word)| present.then_some(word)).collect()
    }

    pub fn union(self, other: Qualifiers) -> Qualifiers {
        Qualifiers {
            constant: self.constant || other.constant,
            volatile: self.volatile || other.volatile,
            restrict: self.restrict || other.restrict,
            atomic: self.atomic || other.atomic,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub tag: Option<String>,
    /// For a record with no tag, other C that names it: a typedef name, or `__typeof__(variable)`.
    pub alias: Option<String>,
    pub is_union: bool,
    /// `None` while the type is incomplete.
    pub bytes: Option<u64>,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// Empty for padding bits and for anonymous structs and unions.
    pub name: String,
    pub ty: TypeId,
    pub bit_offset: u64,
    pub bit_width: Option<u32>,
    pub attributes: Vec<String>,
}

/// The types of a unit. A type refers only to earlier ones, except through a record's fields.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Types {
    table: Table<TypeId, Type>,
    index: HashMap<Type, TypeId>,
    pub records: Table<RecordId, Record>,
}

impl Types {
    pub fn int(&mut self) -> TypeId {
        self.intern(Type::Integer { name: "int".to_owned(), bytes: 4, signed: true })
    }

    pub fn long(&mut self) -> TypeId {
        self.intern(Type::Integer { name: "long".to_owned(), bytes: 8, signed: true })
    }

    /// The innermost element of an array, or the type itself.
    pub fn innermost_element(&self, mut ty: TypeId) -> TypeId {
        while self.is_array(ty)
            && let Some(element) = self.pointee(ty)
        {
            ty = element;
        }
        ty
    }

    pub fn intern(&mut self, ty: Type) -> TypeId {
        *self.index.entry(ty).or_insert_with_key(|ty| self.table.push(ty.clone()))
    }

    /// Unlike `intern`, gives a repeated type the next id, as a document's numbering requires.
    pub(crate) fn append(&mut self, ty: Type) {
        let id = self.table.push(ty.clone());
        self.index.entry(ty).or_insert(id);
    }

    /// For a struct, union or enum whose definition has been taken out of the unit.
    pub fn forget_tag(&mut self, id: TypeId) {
        match &mut self.table[id] {
            Type::Record(record) => self.records[*record].tag = None,
            Type::Enum { tag, .. } => *tag = None,
            _ => {}
        }
    }

    pub fn table(&self) -> &Table<TypeId, Type> {
        &self.table
    }

    /// The type under its typedef names and qualifiers. An enumeration gives its integer type.
    pub fn resolve(&self, mut id: TypeId) -> &Type {
        loop {
            match &self.table[id] {
                Type::Typedef { target: inner, .. }
                | Type::Qualified { inner, .. }
                | Type::Enum { underlying: inner, .. } => id = *inner,
                plain => return plain,
            }
        }
    }

    /// Qualifiers through typedef names. Those of an array's elements count as the array's.
    pub fn qualifiers(&self, mut id: TypeId) -> Qualifiers {
        let mut all = Qualifiers::default();
        loop {
            match &self.table[id] {
                Type::Typedef { target: inner, .. } | Type::Array { element: inner, .. } => id = *inner,
                Type::Qualified { inner, qualifiers } => {
                    all = all.union(*qualifiers);
                    id = *inner;
                }
                _ => return all,
            }
        }
    }

    /// Without the qualifiers that are written on it. Those behind a typedef name stay.
    pub fn without_qualifiers(&self, id: TypeId) -> TypeId {
        match self.table[id] {
            Type::Qualified { inner, .. } => self.without_qualifiers(inner),
            _ => id,
        }
    }

    /// The size in bytes, where it is a constant.
    pub fn size_of(&self, id: TypeId) -> Option<u64> {
        match self.resolve(id) {
            Type::Bool => Some(1),
            Type::Integer { bytes, .. } | Type::Float { bytes, .. } | Type::Pointer { bytes, .. } => {
                Some(u64::from(*bytes))
            }
            Type::Complex(part) => self.size_of(*part)?.checked_mul(2),
            Type::Array { element, length: Length::Fixed(count) } => {
                self.size_of(*element)?.checked_mul(*count)
            }
            Type::Record(record) => self.records[*record].bytes,
            Type::Opaque { bytes, .. } => *bytes,
            _ => None,
        }
    }

    /// What a pointer points to, or an array's element.
    pub fn pointee(&self, id: TypeId) -> Option<TypeId> {
        match self.resolve(id) {
            Type::Pointer { target: inner, .. } | Type::Array { element: inner, .. } => Some(*inner),
            _ => None,
        }
    }

    pub fn record(&self, id: TypeId) -> Option<&Record> {
        match self.resolve(id) {
            Type::Record(record) => Some(&self.records[*record]),
            _ => None,
        }
    }

    /// The fields that lead to the member `name`: more than one when it is in an anonymous member.
    pub fn member_path(&self, id: TypeId, name: &str) -> Option<Vec<(&Record, &Field)>> {
        let record = self.record(id)?;
        record.fields.iter().find_map(|field| {
            let mut path = match field.name.as_str() {
                "" => self.member_path(field.ty, name)?,
                own if own == name => Vec::new(),
                _ => return None,
            };
            path.insert(0, (record, field));
            Some(path)
        })
    }

    pub fn is_pointer(&self, id: TypeId) -> bool {
        matches!(self.resolve(id), Type::Pointer { .. })
    }

    pub fn is_array(&self, id: TypeId) -> bool {
        matches!(self.resolve(id), Type::Array { .. })
    }

    pub fn is_integer(&self, id: TypeId) -> bool {
        matches!(self.resolve(id), Type::Integer { .. } | Type::Bool)
    }

    pub fn is_floating(&self, id: TypeId) -> bool {
        matches!(self.resolve(id), Type::Float { .. } | Type::Complex(_))
    }

    pub fn is_scalar(&self, id: TypeId) -> bool {
        self.is_integer(id) || self.is_floating(id) || self.is_pointer(id)
    }
}
