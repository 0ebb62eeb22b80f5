//! The part of C's library that a scheme may IMPORT in C++ and Java. In C the headers say it all.

use crate::operators::Code;
use crate::parse;
use crate::tree::{Item, Record};
use crate::types::Type;
use serde::Deserialize;

/// Functions or variables that have one type, and are written in one way.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Import {
    pub names: Vec<String>,
    /// As a scheme writes it. A `text` is a string that the function only reads, up to its end.
    #[serde(rename = "type")]
    signature: String,
    /// The last parameter is a format, and further arguments follow it.
    pub format: Option<Format>,
    /// With an `f` after it, each name is the same function of `float`s.
    #[serde(default)]
    pub has_float: bool,
    /// The result points to the start of new memory.
    #[serde(default)]
    pub allocates: bool,
    /// C's function may set `errno`, and Java's does not.
    #[serde(default)]
    pub omits_errno: bool,
    #[serde(default)]
    pub needs: Vec<String>,
    /// A target that it leaves out gets the frame `import`.
    #[serde(default)]
    pub code: Code,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Print,
    Scan,
}

/// A type from a header. With no fields, only pointers to it are of use.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Foreign {
    fields: Option<String>,
}

/// What `errno` expands to.
pub const ERRNO: &str = "__errno_location";

/// An entry, as one of its names means it.
pub struct Found<'a> {
    pub import: &'a Import,
    /// The name in the entry, which lacks a `float` function's `f`.
    pub stem: &'a str,
    pub is_float: bool,
}

pub fn find<'a>(imports: &'a [Import], name: &str) -> Option<Found<'a>> {
    let named = |name: &str, is_float: bool| {
        imports.iter().filter(|it| it.has_float || !is_float).find_map(|import| {
            Some(Found { import, stem: import.names.iter().find(|it| *it == name)?, is_float })
        })
    };
    named(name, false).or_else(|| named(name.strip_suffix('f')?, true))
}

impl Found<'_> {
    /// None if the entry's text is no type.
    pub fn ty(&self) -> Option<Type> {
        let signature = &self.import.signature;
        let signature = if self.is_float { signature.replace("double", "float") } else { signature.clone() };
        match parse::document(&format!("DECLARE it: {signature};"), 0).ok()?.pop()? {
            Item::Declare(it) => it.ty,
            _ => None,
        }
    }
}

impl Foreign {
    /// The record that stands for it, if it has fields. `name` is C's.
    pub fn record(&self, name: &str) -> Option<Record> {
        let text = format!("RECORD {} ({});", name.replace(' ', "_"), self.fields.as_ref()?);
        match parse::document(&text, 0).ok()?.pop()? {
            Item::Record(it) => Some(it),
            _ => None,
        }
    }
}
