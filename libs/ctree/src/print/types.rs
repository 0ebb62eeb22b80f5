//! Types as C declarators, which read from the inside out.

use crate::{Length, Qualifiers, Type, TypeId, Types};

/// `name` declared with a type: `double (*name)[3]`. With an empty name it is a type name.
/// A variable length is left out, as no expression for it is at hand.
pub fn declaration(types: &Types, ty: TypeId, name: &str) -> String {
    whole(types, ty, name, "")
}

fn whole(types: &Types, ty: TypeId, name: &str, variable_length: &str) -> String {
    let split = split(types, ty, name, &mut || variable_length.to_owned());
    let mut words: Vec<String> = split.qualifiers.words().into_iter().map(str::to_owned).collect();
    words.push(base_name(types, split.base));
    words.extend(Some(split.declarator).filter(|text| !text.is_empty()));
    words.join(" ")
}

/// A declaration, cut between the specifiers and the declarator.
pub struct Split {
    pub qualifiers: Qualifiers,
    pub base: TypeId,
    pub declarator: String,
}

pub fn split(types: &Types, ty: TypeId, name: &str, next_length: &mut dyn FnMut() -> String) -> Split {
    let mut split = Split { qualifiers: Qualifiers::default(), base: ty, declarator: name.to_owned() };
    loop {
        let inner = &split.declarator;
        let bound = || if inner.starts_with('*') { format!("({inner})") } else { inner.clone() };
        (split.base, split.declarator) = match &types.table()[split.base] {
            Type::Qualified { inner: unqualified, qualifiers } => {
                split.qualifiers = split.qualifiers.union(*qualifiers);
                (*unqualified, inner.clone())
            }
            Type::Pointer { target, .. } => {
                let mut words = std::mem::take(&mut split.qualifiers).words();
                words.extend(Some(inner.as_str()).filter(|text| !text.is_empty()));
                (*target, format!("*{}", words.join(" ")))
            }
            Type::Array { element, length } => {
                let length = match length {
                    Length::Fixed(count) => count.to_string(),
                    Length::Variable => next_length(),
                    Length::Unknown => String::new(),
                };
                (*element, format!("{}[{length}]", bound()))
            }
            Type::Function { result, parameters, variadic, prototype } => {
                let parameters = parameters.iter().map(|ty| whole(types, *ty, "", "*")).collect();
                (*result, format!("{}({})", bound(), parameter_list(parameters, *variadic, *prototype)))
            }
            Type::Void
            | Type::Bool
            | Type::Integer { .. }
            | Type::Float { .. }
            | Type::Complex(_)
            | Type::Record(_)
            | Type::Enum { .. }
            | Type::Typedef { .. }
            | Type::Opaque { .. } => return split,
        };
    }
}

pub fn parameter_list(mut parameters: Vec<String>, variadic: bool, prototype: bool) -> String {
    if prototype && variadic {
        parameters.push("...".to_owned());
    } else if prototype && parameters.is_empty() {
        parameters.push("void".to_owned());
    }
    parameters.join(", ")
}

pub fn base_name(types: &Types, base: TypeId) -> String {
    match &types.table()[base] {
        Type::Void => "void".to_owned(),
        Type::Bool => "_Bool".to_owned(),
        Type::Integer { name, .. }
        | Type::Float { name, .. }
        | Type::Typedef { name, .. }
        | Type::Opaque { spelling: name, .. } => name.clone(),
        Type::Complex(part) => format!("{} _Complex", declaration(types, *part, "")),
        Type::Record(record) => {
            let record = &types.records[*record];
            let keyword = if record.is_union { "union" } else { "struct" };
            match (&record.tag, &record.alias) {
                (Some(tag), _) => format!("{keyword} {tag}"),
                (None, Some(alias)) => alias.clone(),
                (None, None) => format!("{keyword} <unnamed>"),
            }
        }
        Type::Enum { tag: Some(tag), .. } => format!("enum {tag}"),
        Type::Enum { tag: None, underlying } => declaration(types, *underlying, ""),
        Type::Pointer { .. } | Type::Array { .. } | Type::Function { .. } | Type::Qualified { .. } => {
            declaration(types, base, "")
        }
    }
}
