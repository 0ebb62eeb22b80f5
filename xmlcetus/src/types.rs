//! clang's types as the tree's.

use crate::importer::Importer;
use crate::{attributes, libclang};
use clang::{Entity, EntityKind, TypeKind};
use ctree::{Field, Length, Qualifiers, Record, RecordId, Type, TypeId, Types};
use std::collections::HashMap;

pub struct TypeMap<'tu> {
    known: HashMap<usize, TypeId>,
    records: HashMap<Entity<'tu>, RecordId>,
    /// Records whose fields are still to import. Doing so later keeps the recursion shallow.
    unfilled: Vec<(RecordId, clang::Type<'tu>)>,
    pointer_bytes: u32,
}

impl TypeMap<'_> {
    pub fn new(root: Entity) -> Self {
        let pointer_bytes = root.get_translation_unit().get_target().pointer_width as u32 / 8;
        TypeMap { known: HashMap::new(), records: HashMap::new(), unfilled: Vec::new(), pointer_bytes }
    }
}

impl<'tu> Importer<'tu> {
    pub fn type_of(&mut self, entity: Entity<'tu>) -> TypeId {
        self.ty(entity.get_type())
    }

    pub fn ty(&mut self, ty: Option<clang::Type<'tu>>) -> TypeId {
        let Some(ty) = ty else { return self.unit.types.intern(Type::Void) };
        if let Some(&known) = self.types.known.get(&libclang::identity(ty)) {
            return known;
        }
        let here = ctree::Origin::Inside(self.item.1);
        let id = self.nested(here, |importer| importer.new_type(ty)).unwrap_or_else(|| self.opaque_type(ty));
        self.types.known.insert(libclang::identity(ty), id);
        id
    }

    fn new_type(&mut self, ty: clang::Type<'tu>) -> Option<TypeId> {
        let mut qualifiers = Qualifiers {
            constant: ty.is_const_qualified(),
            volatile: ty.is_volatile_qualified(),
            restrict: ty.is_restrict_qualified(),
            atomic: false,
        };
        let inner = match (libclang::atomic_value(ty), ty.get_kind()) {
            (Some(value), _) => {
                qualifiers.atomic = true;
                self.ty(Some(value))
            }
            _ if libclang::complex_part(ty).is_some() => {
                let part = self.ty(libclang::complex_part(ty));
                self.unit.types.intern(Type::Complex(part))
            }
            (_, TypeKind::Nullptr) => self.null_pointer_type(),
            (_, TypeKind::Elaborated) => self.ty(ty.get_elaborated_type()),
            (_, TypeKind::Unexposed | TypeKind::Auto) => return self.inferred(ty),
            _ => {
                let plain = self.plain_type(ty)?;
                self.unit.types.intern(plain)
            }
        };
        Some(self.qualified(inner, qualifiers))
    }

    fn plain_type(&mut self, ty: clang::Type<'tu>) -> Option<Type> {
        let name = || libclang::unqualified(ty).get_display_name();
        let bytes = || ty.get_sizeof().ok().map(|bytes| bytes as u32);
        let mut array = |length| Type::Array { element: self.ty(ty.get_element_type()), length };
        Some(match ty.get_kind() {
            TypeKind::Void => Type::Void,
            TypeKind::Bool => Type::Bool,
            _ if ty.is_integer() => {
                Type::Integer { name: name(), bytes: bytes()?, signed: ty.is_signed_integer() }
            }
            TypeKind::Float
            | TypeKind::Double
            | TypeKind::LongDouble
            | TypeKind::Float128
            | TypeKind::Float16 => Type::Float { name: name(), bytes: bytes()? },
            TypeKind::ConstantArray => array(Length::Fixed(ty.get_size()? as u64)),
            TypeKind::IncompleteArray => array(Length::Unknown),
            TypeKind::VariableArray => array(Length::Variable),

            TypeKind::Pointer => Type::Pointer { target: self.ty(ty.get_pointee_type()), bytes: bytes()? },
            TypeKind::FunctionPrototype | TypeKind::FunctionNoPrototype => self.function_type(ty),
            TypeKind::Record => Type::Record(self.record(ty)?),
            TypeKind::Enum => {
                let declaration = ty.get_declaration()?;
                Type::Enum {
                    tag: names(declaration).0,
                    underlying: self.ty(Some(declaration.get_enum_underlying_type()?)),
                }
            }
            TypeKind::Typedef => {
                let declaration = ty.get_declaration()?;
                Type::Typedef {
                    name: libclang::name(declaration),
                    target: self.ty(declaration.get_typedef_underlying_type()),
                }
            }
            _ => return None,
        })
    }

    fn function_type(&mut self, ty: clang::Type<'tu>) -> Type {
        let prototype = ty.get_kind() == TypeKind::FunctionPrototype;
        let mut parameters = Vec::new();
        for parameter in ty.get_argument_types().unwrap_or_default() {
            let written = self.ty(Some(parameter));
            parameters.push(self.decayed(written));
        }
        Type::Function {
            result: self.ty(ty.get_result_type()),
            parameters,
            variadic: prototype && ty.is_variadic(),
            prototype,
        }
    }

    /// `typeof` and `__auto_type` give the type they stand for, where C has another way to write it.
    fn inferred(&mut self, ty: clang::Type<'tu>) -> Option<TypeId> {
        let canonical = ty.get_canonical_type();
        if libclang::identity(canonical) == libclang::identity(ty) {
            return None;
        }
        let target = self.ty(Some(canonical));
        let spelling = ty.get_display_name();
        if can_be_written(&self.unit.types, target) || !spelling.contains("typeof") {
            return Some(target);
        }
        Some(
            self.unit.types.intern(Type::Typedef {
                name: spelling
                    .replacen("typeof", "__typeof__", 1)
                    .replace("__typeof___unqual", "__typeof_unqual__"),
                target,
            }),
        )
    }

    fn opaque_type(&mut self, ty: clang::Type) -> TypeId {
        let spelling = libclang::unqualified(ty).get_display_name();
        // Asking for the size of a placeholder, such as `<builtin fn type>`, crashes libclang.
        let bytes = if spelling.starts_with('<') { None } else { ty.get_sizeof().ok().map(|it| it as u64) };
        let inner = self.unit.types.intern(Type::Opaque { spelling, bytes });
        let constant = ty.is_const_qualified();
        let volatile = ty.is_volatile_qualified();
        self.qualified(inner, Qualifiers { constant, volatile, ..Qualifiers::default() })
    }

    pub fn qualified(&mut self, inner: TypeId, qualifiers: Qualifiers) -> TypeId {
        if qualifiers == Qualifiers::default() {
            inner
        } else {
            self.unit.types.intern(Type::Qualified { inner, qualifiers })
        }
    }

    pub fn pointer_to(&mut self, target: TypeId) -> TypeId {
        self.unit.types.intern(Type::Pointer { target, bytes: self.types.pointer_bytes })
    }

    /// The pointer that an array or function becomes. libclang never shows a parameter's own pointer
    /// type: it gives the type as declared, also for every expression that takes its type from it.
    pub fn decayed(&mut self, ty: TypeId) -> TypeId {
        let types = &self.unit.types;
        let target = match *types.resolve(ty) {
            Type::Array { element, .. } if types.qualifiers(ty) == types.qualifiers(element) => element,
            Type::Array { element, .. } => self.qualified(element, types.qualifiers(ty)),
            Type::Function { .. } => ty,
            _ => return ty,
        };
        self.pointer_to(target)
    }

    fn record(&mut self, ty: clang::Type<'tu>) -> Option<RecordId> {
        let declaration = ty.get_declaration()?;
        let records = &mut self.unit.types.records;
        let unfilled = &mut self.types.unfilled;
        Some(*self.types.records.entry(declaration.get_canonical_entity()).or_insert_with(|| {
            let (tag, alias) = names(declaration);
            let is_union = declaration.get_kind() == EntityKind::UnionDecl;
            let bytes = ty.get_sizeof().ok().map(|bytes| bytes as u64);
            let id = records.push(Record { tag, alias, is_union, bytes, fields: Vec::new() });
            unfilled.push((id, ty));
            id
        }))
    }

    pub fn fill_records(&mut self) {
        while let Some((id, ty)) = self.types.unfilled.pop() {
            let fields =
                ty.get_fields().unwrap_or_default().into_iter().map(|field| self.field(id, field)).collect();
            self.unit.types.records[id].fields = fields;
        }
    }

    fn field(&mut self, record: RecordId, field: Entity<'tu>) -> Field {
        let ty = self.type_of(field);
        if self.unit.types.array_layers(ty) > 0 {
            self.note_lengths(
                ctree::LengthOwner::Member(record, field_name(field)),
                ty,
                &field.get_children(),
            );
        }
        Field {
            name: field_name(field),
            ty,
            bit_offset: field.get_offset_of_field().unwrap_or(0) as u64,
            bit_width: field.get_bit_field_width().map(|width| width as u32),
            attributes: attributes::of(field),
        }
    }

    /// Lets other code name a record with no tag through a variable that leads to it.
    pub fn name_record_by(&mut self, variable: &str, mut ty: TypeId) {
        let mut stars = String::new();
        while let Some(inner) = self.unit.types.pointee(ty) {
            ty = inner;
            stars.push('*');
        }
        if let Type::Record(id) = *self.unit.types.resolve(ty)
            && let record @ Record { tag: None, alias: None, .. } = &mut self.unit.types.records[id]
        {
            record.alias = Some(format!("__typeof__({stars}{variable})"));
        }
    }
}

/// Empty for an anonymous member, which libclang describes in words.
pub fn field_name(field: Entity) -> String {
    Some(libclang::name(field)).filter(|name| !name.contains('(')).unwrap_or_default()
}

/// The tag of a struct, union or enumeration, or else the typedef name that it was given.
fn names(declaration: Entity) -> (Option<String>, Option<String>) {
    let ty = if declaration.is_anonymous() { None } else { declaration.get_type() };
    let spelling = ty.map(|ty| ty.get_display_name());
    match spelling.as_deref().map(|text| text.rsplit_once(' ')) {
        // gcc knows this record, but not by its tag.
        Some(Some((_, "__va_list_tag"))) => (None, Some("__typeof__(**(__builtin_va_list *)0)".to_owned())),
        Some(Some(_)) => (Some(libclang::name(declaration)), None),
        Some(None) | None => (None, spelling),
    }
}

fn can_be_written(types: &Types, ty: TypeId) -> bool {
    match types.resolve(ty) {
        Type::Array { length: Length::Variable, .. } => false,
        Type::Array { element: inner, .. } | Type::Pointer { target: inner, .. } => {
            can_be_written(types, *inner)
        }
        Type::Record(id) => {
            let record = &types.records[*id];
            record.tag.is_some() || record.alias.as_ref().is_some_and(|alias| !alias.contains('('))
        }
        _ => true,
    }
}

/// Whether two types are one, apart from typedef names and their own qualifiers.
pub fn is_same(types: &Types, a: TypeId, b: TypeId) -> bool {
    let is_same_inside = |a, b| types.qualifiers(a) == types.qualifiers(b) && is_same(types, a, b);
    a == b
        || match (types.resolve(a), types.resolve(b)) {
            (Type::Pointer { target: a, .. }, Type::Pointer { target: b, .. }) => is_same_inside(*a, *b),
            (Type::Complex(a), Type::Complex(b)) => is_same(types, *a, *b),
            (Type::Array { element: a, length: m }, Type::Array { element: b, length: n }) => {
                m == n && is_same(types, *a, *b)
            }
            (a, b) => a == b,
        }
}
