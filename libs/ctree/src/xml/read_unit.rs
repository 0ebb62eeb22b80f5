//! Reads and verifies a unit's files, types and symbols.

use super::input::{Input, Read};
use super::read_nodes::Reader;
use crate::{
    Conditional, Field, FileId, Length, LengthOwner, LoopId, MAX_DEPTH, Qualifiers, Record, RecordId, Region,
    SourceFile, Symbol, SymbolKind, Type, TypeId, Types, Unit, WrittenLength, fingerprint,
};
use std::collections::HashSet;
use std::ops::Range;

/// How many types one type may be made of, counting repeats. It bounds the time to print one.
const MAX_TYPE_PARTS: usize = 100_000;

pub fn unit(input: Input, loop_ids: &mut HashSet<LoopId>) -> Read<Unit> {
    input.only(&[
        "Flag",
        "File",
        "Unread",
        "MacroName",
        "Types",
        "Records",
        "Symbols",
        "Length",
        "Prelude",
        "Items",
        "FunctionProfiles",
        "Recursions",
    ])?;
    let mut reader = Reader::new(loop_ids);
    for child in input.all("File") {
        check_id(child, reader.unit.files.len())?;
        reader.unit.files.push(file(child)?);
    }
    if reader.unit.files.is_empty() {
        return Err(input.fault("<Unit> needs a child <File>"));
    }
    for (id, child) in (0..).map(FileId).zip(input.all("File")) {
        reader.unit.files[id].included_at = reader.position(child, "includedAt")?;
    }
    reader.unit.names_constants = input.flag("namesConstants")?;
    reader.unit.flags = input.all("Flag").map(|flag| flag.get("value")).collect::<Read<_>>()?;
    reader.unit.macro_names =
        input.all("MacroName").map(|it| Ok((it.get("name")?, it.get("kind")?))).collect::<Read<_>>()?;
    reader.unit.tests_openmp_macro = input.flag("testsOpenmpMacro")?;
    reader.unit.tests_reentrant_macro = input.flag("testsReentrantMacro")?;
    reader.unit.has_unseen_callers = input.flag("hasUnseenCallers")?;
    reader.unit.compiler_dependent = reader.position(input, "compilerDependent")?;
    reader.unit.has_narrow_pointers = input.flag("narrowPointers")?;
    for child in input.all("Unread") {
        let position =
            reader.position(child, "at")?.ok_or_else(|| child.fault("<Unread> needs the attribute `at`"))?;
        reader.unit.unread.push(crate::Unread { position, message: child.get("message")? });
    }
    types(input.required("Types")?, input.required("Records")?, &mut reader)?;
    let symbols = input.required("Symbols")?;
    symbols.only(&["Symbol"])?;
    for child in symbols.all("Symbol") {
        check_id(child, reader.unit.symbols.len())?;
        let symbol = symbol(child, &reader)?;
        reader.unit.symbols.push(symbol);
    }
    for child in input.all("Length") {
        let key = (length_owner(child, &reader)?, child.get("fromInside")?);
        let written = WrittenLength { length: child.get("length")?, value: reader.only_expr(child)? };
        reader.unit.lengths.insert(key, written);
    }
    if let Some(prelude) = input.child("Prelude")? {
        reader.unit.prelude = reader.items(prelude)?;
    }
    reader.unit.items = reader.items(input.required("Items")?)?;
    super::recursions::read(input, &mut reader)?;
    Ok(reader.unit)
}

fn length_owner(input: Input, reader: &Reader) -> Read<LengthOwner> {
    Ok(if input.has("symbol") {
        LengthOwner::Variable(reader.symbol(input, "symbol")?)
    } else if input.has("record") {
        LengthOwner::Member(RecordId(input.get("record")?), input.get("member")?)
    } else if input.has("typedef") {
        LengthOwner::Typedef(input.get("typedef")?)
    } else {
        LengthOwner::Cast(input.get("cast")?)
    })
}

fn check_id(input: Input, expected: usize) -> Read<()> {
    if input.get::<usize>("id")? != expected {
        return Err(input.bad("id", format_args!("ids count up from 0, so this one must be {expected}")));
    }
    Ok(())
}

fn file(input: Input) -> Read<SourceFile> {
    input.only(&["Source", "Region", "Skipped", "IfDirective"])?;
    let source = input.required("Source")?;
    let text = source.text()?;
    if source.hash("fingerprint")? != fingerprint::of_bytes(&text) {
        return Err(source.fault(
            "the source text was changed, so spans no longer fit it; \
             edit the tree, or edit the C and run xmlcetus again",
        ));
    }
    let size = u32::try_from(text.len()).map_err(|_| source.fault("the source text is longer than 4 GB"))?;
    let mut file = SourceFile::new(input.get("path")?, text);
    if std::path::Path::new(&file.path).file_name().is_none() {
        return Err(input.bad("path", "expected the path of a file"));
    }
    file.kept = input.optional("kept")?;
    file.line_uses = input.list("lineUses")?;
    if !file.line_uses.is_sorted() || file.line_uses.last().is_some_and(|&last| last >= size) {
        return Err(input.bad("lineUses", "expected rising offsets inside the file"));
    }
    file.skipped = ranges(input, "Skipped", size)?;
    for child in input.all("IfDirective") {
        let range = child.get("start")?..child.get("end")?;
        let taken = child.get("takenStart")?..child.get("takenEnd")?;
        let previous = file.conditionals.last().map_or(0, |it| it.range.start);
        if ![previous, range.start, taken.start, taken.end, range.end, size].is_sorted() {
            return Err(child.fault("<IfDirective> must start after the one before it, and hold its branch"));
        }
        file.conditionals.push(Conditional { range, taken });
    }
    for (region, range) in input.all("Region").zip(ranges(input, "Region", size)?) {
        file.regions.push(Region {
            range,
            fingerprint: region.hash("fingerprint")?,
            is_fixed: region.flag("fixed")?,
        });
    }
    Ok(file)
}

fn ranges(file: Input, name: &str, size: u32) -> Read<Vec<Range<u32>>> {
    let mut done = 0;
    file.all(name)
        .map(|input| {
            let (start, end) = (input.get("start")?, input.get("end")?);
            if ![done, start, end, size].is_sorted() {
                return Err(input.fault(format!(
                    "<{name}> must lie after the one before it and inside the file's {size} bytes"
                )));
            }
            done = end;
            Ok(start..end)
        })
        .collect()
}

fn types(types: Input, records: Input, reader: &mut Reader) -> Read<()> {
    records.only(&["Record"])?;
    let records = records.children()?;
    // The depth of each type, and the number of its parts.
    let mut sizes: Vec<(usize, usize)> = Vec::new();
    for input in types.children()? {
        check_id(input, sizes.len())?;
        let ty = ty(input, sizes.len(), records.len())?;
        let inner = || parts_of(&ty).into_iter().map(|part| sizes[part.0 as usize]);
        let depth = 1 + inner().map(|size| size.0).max().unwrap_or(0);
        let parts = if matches!(ty, Type::Typedef { .. }) {
            1
        } else {
            1 + inner().map(|size| size.1).sum::<usize>()
        };
        if depth > MAX_DEPTH || parts > MAX_TYPE_PARTS {
            return Err(input.fault(format!(
                "the type nests deeper than {MAX_DEPTH} levels or has over {MAX_TYPE_PARTS} parts"
            )));
        }
        sizes.push((depth, parts));
        reader.unit.types.append(ty);
    }
    for (index, &input) in records.iter().enumerate() {
        check_id(input, index)?;
        let record = record(input, reader)?;
        reader.unit.types.records.push(record);
    }
    let mut depths = vec![None; records.len()];
    for (index, input) in records.iter().enumerate() {
        if record_depth(&reader.unit.types, RecordId(index as u32), &mut depths, MAX_DEPTH).is_none() {
            return Err(
                input.fault(format!("the record contains itself, or nests deeper than {MAX_DEPTH} levels"))
            );
        }
    }
    Ok(())
}

fn parts_of(ty: &Type) -> Vec<TypeId> {
    match ty {
        Type::Void
        | Type::Bool
        | Type::Integer { .. }
        | Type::Float { .. }
        | Type::Record(_)
        | Type::Opaque { .. } => Vec::new(),
        Type::Complex(part)
        | Type::Pointer { target: part, .. }
        | Type::Array { element: part, .. }
        | Type::Enum { underlying: part, .. }
        | Type::Typedef { target: part, .. }
        | Type::Qualified { inner: part, .. } => vec![*part],
        Type::Function { result, parameters, .. } => parameters.iter().chain([result]).copied().collect(),
    }
}

/// How deep records nest by value in this one. `None` if that is more than `room`, as in a cycle.
fn record_depth(types: &Types, id: RecordId, known: &mut [Option<usize>], room: usize) -> Option<usize> {
    if known[id.0 as usize].is_none() {
        let mut depth = 1;
        for field in &types.records[id].fields {
            let mut ty = types.resolve(field.ty);
            while let Type::Array { element: part, .. } | Type::Complex(part) = ty {
                ty = types.resolve(*part);
            }
            if let Type::Record(inner) = ty {
                depth = depth.max(1 + record_depth(types, *inner, known, room.checked_sub(1)?)?);
            }
        }
        known[id.0 as usize] = Some(depth);
    }
    known[id.0 as usize].filter(|&depth| depth <= MAX_DEPTH)
}

/// Reads a type, which may refer only to the `earlier` types and to one of the `records`.
fn ty(input: Input, earlier: usize, records: usize) -> Read<Type> {
    let checked = |name, id: u32| match id as usize {
        index if index < earlier => Ok(TypeId(id)),
        _ => Err(input.bad(name, "a type can refer only to earlier types")),
    };
    let part = |name| checked(name, input.get(name)?);
    let bytes = || match input.get("bytes")? {
        bytes @ 1..=16 => Ok(bytes),
        _ => Err(input.bad("bytes", "expected 1 to 16")),
    };
    Ok(match input.name() {
        "VoidType" => Type::Void,
        "BoolType" => Type::Bool,
        "IntegerType" => {
            Type::Integer { name: input.get("name")?, bytes: bytes()?, signed: input.get("signed")? }
        }
        "FloatType" => Type::Float { name: input.get("name")?, bytes: bytes()? },
        "ComplexType" => Type::Complex(part("of")?),
        "PointerType" => Type::Pointer { target: part("of")?, bytes: bytes()? },
        "ArrayType" => {
            let open = if input.flag("variable")? { Length::Variable } else { Length::Unknown };
            Type::Array {
                element: part("of")?,
                length: input.optional("length")?.map_or(open, Length::Fixed),
            }
        }
        "FunctionType" => Type::Function {
            result: part("result")?,
            parameters: input
                .list("parameters")?
                .into_iter()
                .map(|id| checked("parameters", id))
                .collect::<Read<_>>()?,
            variadic: input.flag("variadic")?,
            prototype: input.flag("prototype")?,
        },
        "RecordType" => match input.get::<u32>("record")? {
            id if (id as usize) < records => Type::Record(RecordId(id)),
            _ => return Err(input.bad("record", "there is no such record")),
        },
        "EnumType" => Type::Enum { tag: input.optional("tag")?, underlying: part("of")? },
        "TypedefType" => Type::Typedef { name: input.get("name")?, target: part("of")? },
        "QualifiedType" => Type::Qualified {
            inner: part("of")?,
            qualifiers: Qualifiers {
                constant: input.flag("const")?,
                volatile: input.flag("volatile")?,
                restrict: input.flag("restrict")?,
                atomic: input.flag("atomic")?,
            },
        },
        "OpaqueType" => Type::Opaque { spelling: input.get("name")?, bytes: input.optional("bytes")? },
        _ => return Err(input.unexpected()),
    })
}

fn record(input: Input, reader: &Reader) -> Read<Record> {
    input.only(&["Field"])?;
    let field = |it: Input| {
        Ok(Field {
            name: it.get("name")?,
            ty: reader.ty(it, "type")?,
            bit_offset: it.get("bitOffset")?,
            bit_width: it.optional("bitWidth")?,
            attributes: it.attributes_in_c()?,
        })
    };
    Ok(Record {
        tag: input.optional("tag")?,
        alias: input.optional("alias")?,
        is_union: input.flag("union")?,
        bytes: input.optional("bytes")?,
        fields: input.all("Field").map(field).collect::<Read<_>>()?,
    })
}

fn symbol(input: Input, reader: &Reader) -> Read<Symbol> {
    let kind = match input.get::<String>("kind")?.as_str() {
        "variable" => SymbolKind::Variable(input.get("storage")?),
        "function" => SymbolKind::Function,
        "constant" => SymbolKind::EnumConstant(input.get("value")?),
        "typedef" => SymbolKind::Typedef,
        _ => return Err(input.bad("kind", "expected one of: variable function constant typedef")),
    };
    Ok(Symbol {
        name: input.get("name")?,
        kind,
        ty: reader.ty(input, "type")?,
        linkage: input.get("linkage")?,
        position: reader.position(input, "at")?,
        attributes: input.attributes_in_c()?,
    })
}
