//! Reading attributes and children, with faults that say where.

use super::escape::unescape;
use crate::Place;
use std::fmt::Display;
use std::str::FromStr;

/// What is wrong at a byte of the document.
pub(crate) struct Fault {
    pub offset: usize,
    pub message: String,
}

pub(crate) type Read<T> = Result<T, Fault>;

/// An element of the document being read.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a>(roxmltree::Node<'a, 'a>);

impl<'a> Input<'a> {
    pub fn new(element: roxmltree::Node<'a, 'a>) -> Input<'a> {
        Input(element)
    }

    pub fn name(self) -> &'a str {
        self.0.tag_name().name()
    }

    pub fn fault(self, message: impl Into<String>) -> Fault {
        Fault { offset: self.0.range().start, message: message.into() }
    }

    pub fn unexpected(self) -> Fault {
        let parent = self.0.parent_element().map_or("", |parent| parent.tag_name().name());
        self.fault(format!("<{}> cannot stand here in <{parent}>", self.name()))
    }

    /// A fault in the value of an attribute.
    pub fn bad(self, name: &str, reason: impl Display) -> Fault {
        let attribute = self.0.attribute_node(name);
        let value: String = attribute.map_or("", |it| it.value()).chars().take(60).collect();
        Fault {
            offset: attribute.map_or(self.0.range().start, |it| it.range().start),
            message: format!("{name}={value:?} in <{}>: {reason}", self.name()),
        }
    }

    pub fn has(self, name: &str) -> bool {
        self.0.has_attribute(name)
    }

    pub fn optional<T: FromStr<Err: Display>>(self, name: &str) -> Read<Option<T>> {
        let Some(value) = self.0.attribute(name) else { return Ok(None) };
        let parsed = if value.is_ascii() {
            value.parse()
        } else {
            let bytes = unescape(value).ok_or_else(|| self.bad(name, "␛ needs two hexadecimal digits"))?;
            String::from_utf8_lossy(&bytes).parse()
        };
        parsed.map(Some).map_err(|reason| self.bad(name, reason))
    }

    pub fn get<T: FromStr<Err: Display>>(self, name: &str) -> Read<T> {
        self.optional(name)?
            .ok_or_else(|| self.fault(format!("<{}> needs the attribute `{name}`", self.name())))
    }

    /// False when it is left out.
    pub fn flag(self, name: &str) -> Read<bool> {
        Ok(self.optional(name)?.unwrap_or(false))
    }

    pub fn list<T: FromStr<Err: Display>>(self, name: &str) -> Read<Vec<T>> {
        let values: String = self.optional(name)?.unwrap_or_default();
        values
            .split_whitespace()
            .map(|value| value.parse().map_err(|reason| self.bad(name, reason)))
            .collect()
    }

    pub fn hash(self, name: &str) -> Read<u32> {
        u32::from_str_radix(&self.get::<String>(name)?, 16).map_err(|reason| self.bad(name, reason))
    }

    pub fn place(self, name: &str) -> Read<Place> {
        let text: String = self.get(name)?;
        let parse = || {
            let (rest, column) = text.rsplit_once(':')?;
            let (path, line) = rest.rsplit_once(':')?;
            Some(Place { path: path.to_owned(), line: line.parse().ok()?, column: column.parse().ok()? })
        };
        parse().ok_or_else(|| self.bad(name, "expected PATH:LINE:COLUMN"))
    }

    /// The child elements. Text among them is a fault.
    pub fn children(self) -> Read<Vec<Input<'a>>> {
        let is_stray =
            |node: &roxmltree::Node| node.is_text() && node.text().is_some_and(|it| !it.trim().is_empty());
        if let Some(text) = self.0.children().find(is_stray) {
            return Err(Input(text).fault(format!("<{}> holds no text, only elements", self.name())));
        }
        Ok(self.0.children().filter(roxmltree::Node::is_element).map(Input).collect())
    }

    pub fn exactly<const N: usize>(self) -> Read<[Input<'a>; N]> {
        self.children()?.try_into().map_err(|found: Vec<_>| self.miscounted(N, found.len()))
    }

    pub fn miscounted(self, expected: impl Display, found: usize) -> Fault {
        self.fault(format!("<{}> has {found} child elements and needs {expected}", self.name()))
    }

    /// The children with this name.
    pub fn all(self, name: &str) -> impl Iterator<Item = Input<'a>> {
        self.0
            .children()
            .filter(move |child| child.is_element() && child.tag_name().name() == name)
            .map(Input)
    }

    /// Checks that every child has one of these names.
    pub fn only(self, names: &[&str]) -> Read<()> {
        self.children()?
            .into_iter()
            .find(|child| !names.contains(&child.name()))
            .map_or(Ok(()), |it| Err(it.unexpected()))
    }

    /// The child with this name, of which there may be one.
    pub fn child(self, name: &str) -> Read<Option<Input<'a>>> {
        let mut all = self.all(name);
        match (all.next(), all.next()) {
            (_, Some(second)) => Err(second.fault(format!("<{}> has more than one <{name}>", self.name()))),
            (first, None) => Ok(first),
        }
    }

    pub fn required(self, name: &str) -> Read<Input<'a>> {
        self.child(name)?.ok_or_else(|| self.fault(format!("<{}> needs a child <{name}>", self.name())))
    }

    pub fn attributes_in_c(self) -> Read<Vec<String>> {
        self.all("Attribute").map(|attribute| attribute.get("text")).collect()
    }

    pub fn text(self) -> Read<Vec<u8>> {
        let text: String =
            self.0.children().filter(|child| child.is_text()).filter_map(|it| it.text()).collect();
        unescape(&text).ok_or_else(|| self.fault("␛ needs two hexadecimal digits"))
    }
}
