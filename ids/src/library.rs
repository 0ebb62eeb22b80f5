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
    /// With an `f` after it, each name is the same function of `float`s, and with an `l` of `long double`s.
    #[serde(default)]
    pub has_float: bool,
    /// The result points to the start of new memory.
    #[serde(default)]
    pub allocates: bool,
    /// What it does with the bytes that its pointers lead to.
    pub bytes: Option<Bytes>,
    /// It is a function of one or two numbers, whose result tells what C would set `errno` to.
    #[serde(default)]
    pub sets_errno: bool,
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

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Bytes {
    Reads,
    /// From the second argument to the first.
    Copies,
    /// To the value of the second argument.
    Sets,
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
    /// The name in the entry, which lacks the `f` or the `l`.
    pub stem: &'a str,
    /// What stands for the entry's `double`.
    pub real: &'static str,
}

pub fn find<'a>(imports: &'a [Import], name: &str) -> Option<Found<'a>> {
    [("", "double"), ("f", "float"), ("l", "long double")].into_iter().find_map(|(suffix, real)| {
        let stem = name.strip_suffix(suffix)?;
        let mut imports = imports.iter().filter(|it| it.has_float || suffix.is_empty());
        imports.find_map(|import| {
            Some(Found { import, stem: import.names.iter().find(|it| *it == stem)?, real })
        })
    })
}

impl Found<'_> {
    /// None if the entry's text is no type.
    pub fn ty(&self) -> Option<Type> {
        let signature = self.import.signature.replace("double", self.real);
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
