//! Writes a unit: its flags, files, types and symbols, and then its items.

use super::element::{Element, Output};
use super::write_nodes;
use crate::{
    Length, LengthOwner, Record, SourceFile, Symbol, SymbolKind, Type, Unit, WrittenLength, fingerprint,
};

/// Writes a unit's element: its files, its tables and its items.
pub fn unit(out: &mut Output, unit: &Unit) {
    let element = Element::new("Unit")
        .with("path", unit.path())
        .flag("testsOpenmpMacro", unit.tests_openmp_macro)
        .flag("testsReentrantMacro", unit.tests_reentrant_macro)
        .flag("hasUnseenCallers", unit.has_unseen_callers)
        .flag("namesConstants", unit.names_constants)
        .flag("narrowPointers", unit.has_narrow_pointers)
        .position("compilerDependent", unit.compiler_dependent);
    out.inside(element, |out| {
        for flag in &unit.flags {
            out.add(Element::new("Flag").with("value", flag));
        }
        for (id, it) in unit.files.iter() {
            out.add(file(id.0, it));
        }
        for it in &unit.unread {
            out.add(Element::new("Unread").position("at", Some(it.position)).with("message", &it.message));
        }
        for (name, kind) in &unit.macro_names {
            out.add(Element::new("MacroName").with("name", name).with("kind", kind));
        }
        out.inside(Element::new("Types"), |out| {
            for (id, it) in unit.types.table().iter() {
                out.add(ty(id.0, it));
            }
        });
        out.inside(Element::new("Records"), |out| {
            for (id, it) in unit.types.records.iter() {
                out.add(record(id.0, it));
            }
        });
        out.inside(Element::new("Symbols"), |out| {
            out.add_each(&Vec::from_iter(unit.symbols.iter()), |(id, it)| symbol(id.0, it));
        });
        for ((owner, from_inside), written) in &unit.lengths {
            out.add(length(unit, owner, *from_inside, written));
        }
        if !unit.prelude.is_empty() {
            out.add(
                Element::new("Prelude").children(unit.prelude.iter().map(|it| write_nodes::stmt(unit, it))),
            );
        }
        out.inside(Element::new("Items"), |out| {
            out.add_each(&unit.items, |it| write_nodes::stmt(unit, it));
        });
        super::recursions::write(out, unit);
    });
}

fn length(unit: &Unit, owner: &LengthOwner, from_inside: u32, written: &WrittenLength) -> Element {
    let element = Element::new("Length");
    let element = match owner {
        LengthOwner::Variable(symbol) => element.with("symbol", symbol.0),
        LengthOwner::Member(record, name) => element.with("record", record.0).with("member", name),
        LengthOwner::Typedef(name) => element.with("typedef", name),
        LengthOwner::Cast(number) => element.with("cast", number),
    };
    let value = write_nodes::expr(unit, &written.value);
    element.with("fromInside", from_inside).with("length", written.length).child(value)
}

fn file(id: u32, file: &SourceFile) -> Element {
    let range = |name, range: &std::ops::Range<u32>| {
        Element::new(name).with("start", range.start).with("end", range.end)
    };
    let regions = file
        .regions
        .iter()
        .map(|it| range("Region", &it.range).hash("fingerprint", it.fingerprint).flag("fixed", it.is_fixed));
    let conditionals = file.conditionals.iter().map(|it| {
        range("IfDirective", &it.range).with("takenStart", it.taken.start).with("takenEnd", it.taken.end)
    });
    Element::new("File")
        .with("id", id)
        .with("path", &file.path)
        .optional("kept", file.kept)
        .position("includedAt", file.included_at)
        .list("lineUses", &file.line_uses)
        .child(
            Element::new("Source").hash("fingerprint", fingerprint::of_bytes(file.text())).text(file.text()),
        )
        .children(regions)
        .children(file.skipped.iter().map(|it| range("Skipped", it)))
        .children(conditionals)
}

fn ty(id: u32, ty: &Type) -> Element {
    let new = |name| Element::new(name).with("id", id);
    match ty {
        Type::Void => new("VoidType"),
        Type::Bool => new("BoolType"),
        Type::Integer { name, bytes, signed } => {
            new("IntegerType").with("name", name).with("bytes", bytes).with("signed", signed)
        }
        Type::Float { name, bytes } => new("FloatType").with("name", name).with("bytes", bytes),
        Type::Complex(part) => new("ComplexType").with("of", part.0),
        Type::Pointer { target, bytes } => new("PointerType").with("of", target.0).with("bytes", bytes),
        Type::Array { element, length } => {
            let array = new("ArrayType").with("of", element.0);
            match length {
                Length::Fixed(count) => array.with("length", count),
                Length::Variable => array.flag("variable", true),
                Length::Unknown => array,
            }
        }
        Type::Function { result, parameters, variadic, prototype } => new("FunctionType")
            .with("result", result.0)
            .list("parameters", parameters.iter().map(|parameter| parameter.0))
            .flag("variadic", *variadic)
            .flag("prototype", *prototype),
        Type::Record(record) => new("RecordType").with("record", record.0),
        Type::Enum { tag, underlying } => {
            new("EnumType").optional("tag", tag.as_ref()).with("of", underlying.0)
        }
        Type::Typedef { name, target } => new("TypedefType").with("name", name).with("of", target.0),
        Type::Qualified { inner, qualifiers } => new("QualifiedType")
            .with("of", inner.0)
            .flag("const", qualifiers.constant)
            .flag("volatile", qualifiers.volatile)
            .flag("restrict", qualifiers.restrict)
            .flag("atomic", qualifiers.atomic),
        Type::Opaque { spelling, bytes } => {
            new("OpaqueType").with("name", spelling).optional("bytes", *bytes)
        }
    }
}

fn record(id: u32, record: &Record) -> Element {
    let fields = record.fields.iter().map(|field| {
        Element::new("Field")
            .with("name", &field.name)
            .with("type", field.ty.0)
            .with("bitOffset", field.bit_offset)
            .optional("bitWidth", field.bit_width)
            .attributes_in_c(&field.attributes)
    });
    Element::new("Record")
        .with("id", id)
        .optional("tag", record.tag.as_ref())
        .optional("alias", record.alias.as_ref())
        .flag("union", record.is_union)
        .optional("bytes", record.bytes)
        .children(fields)
}

fn symbol(id: u32, symbol: &Symbol) -> Element {
    let element = Element::new("Symbol").with("id", id).with("name", &symbol.name);
    let element = match symbol.kind {
        SymbolKind::Variable(storage) => element.with("kind", "variable").with("storage", storage),
        SymbolKind::Function => element.with("kind", "function"),
        SymbolKind::EnumConstant(value) => element.with("kind", "constant").with("value", value),
        SymbolKind::Typedef => element.with("kind", "typedef"),
    };
    element
        .with("type", symbol.ty.0)
        .with("linkage", symbol.linkage)
        .position("at", symbol.position)
        .attributes_in_c(&symbol.attributes)
}
