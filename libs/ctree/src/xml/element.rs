//! Building elements, and writing them a few at a time so that a large program needs little memory.

use super::digest;
use super::escape::escape;
use crate::fingerprint::Hash;
use crate::{Origin, Place, Position, Span};
use rayon::prelude::*;
use std::fmt::Display;
use xmltree::{EmitterConfig, XMLNode};

/// So many elements are prepared at once.
const BATCH: usize = 1024;

pub(crate) struct Element(xmltree::Element);

impl Element {
    pub fn new(name: &str) -> Element {
        Element(xmltree::Element::new(name))
    }

    pub fn with(mut self, name: &str, value: impl Display) -> Element {
        let mut value = value.to_string();
        if !value.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            value = escape(value.as_bytes(), false);
        }
        self.0.attributes.insert(name.to_owned(), value);
        self
    }

    pub fn optional(self, name: &str, value: Option<impl Display>) -> Element {
        match value {
            Some(value) => self.with(name, value),
            None => self,
        }
    }

    /// An attribute that is left out when it is false.
    pub fn flag(self, name: &str, value: bool) -> Element {
        self.optional(name, value.then_some(true))
    }

    /// A list with spaces between its values, left out when it is empty.
    pub fn list<T: Display>(self, name: &str, values: impl IntoIterator<Item = T>) -> Element {
        let values: Vec<String> = values.into_iter().map(|value| value.to_string()).collect();
        self.optional(name, (!values.is_empty()).then(|| values.join(" ")))
    }

    /// `PATH:LINE:COLUMN`.
    pub fn place(self, name: &str, place: &Place) -> Element {
        self.with(name, format_args!("{}:{}:{}", place.path, place.line, place.column))
    }

    pub fn position(self, name: &str, position: Option<Position>) -> Element {
        self.optional(name, position.map(|position| format!("{}:{}", position.file.0, position.offset)))
    }

    pub fn origin(self, origin: Origin) -> Element {
        let spelled = |span: Span| format!("{}:{}-{}", span.file.0, span.start, span.end);
        match origin {
            Origin::New => self,
            Origin::Inside(position) => self.position("at", Some(position)),
            Origin::Text { span, fingerprint } => {
                self.with("span", spelled(span)).hash("fingerprint", fingerprint)
            }
            Origin::Replaces(span) => self.with("replaces", spelled(span)),
        }
    }

    pub fn hash(self, name: &str, hash: u32) -> Element {
        self.with(name, format_args!("{hash:08x}"))
    }

    pub fn child(self, child: Element) -> Element {
        self.children([child])
    }

    pub fn children(mut self, children: impl IntoIterator<Item = Element>) -> Element {
        self.0.children.extend(children.into_iter().map(|child| XMLNode::Element(child.0)));
        self
    }

    pub fn attributes_in_c(self, attributes: &[String]) -> Element {
        self.children(attributes.iter().map(|text| Element::new("Attribute").with("text", text)))
    }

    pub fn text(mut self, bytes: &[u8]) -> Element {
        self.0.children.push(XMLNode::Text(escape(bytes, true)));
        self
    }
}

pub struct Output {
    bytes: Vec<u8>,
    /// A line end and the current indentation.
    separator: String,
    /// If there is one, elements go into it too.
    digest: Option<Hash>,
    is_written: bool,
}

impl Output {
    pub fn new() -> Output {
        Output {
            bytes: br#"<?xml version="1.0" encoding="UTF-8"?>"#.to_vec(),
            separator: "\n".to_owned(),
            digest: None,
            is_written: true,
        }
    }

    /// The digest of what `fill` adds.
    pub fn digest_of(fill: impl FnOnce(&mut Output)) -> u64 {
        let mut out = Output { digest: Some(Hash::default()), is_written: false, ..Output::new() };
        fill(&mut out);
        out.digest.unwrap_or_default().0
    }

    /// What `fill` adds, as children of the root for [`Output::append`], and its digest if that is wanted.
    pub fn part(room: usize, has_digest: bool, fill: impl FnOnce(&mut Output)) -> (Vec<u8>, Option<u64>) {
        let digest = has_digest.then(Hash::default);
        let mut out =
            Output { bytes: Vec::with_capacity(room), separator: "\n ".to_owned(), digest, is_written: true };
        fill(&mut out);
        (out.bytes, out.digest.map(|hash| hash.0))
    }

    pub fn append(&mut self, part: &[u8]) {
        // With room for the root's end tag, which would double the buffer.
        self.bytes.reserve(part.len() + 64);
        self.bytes.extend(part);
    }

    pub fn add(&mut self, element: Element) {
        if let Some(hash) = &mut self.digest {
            hash.add(&digest::words(&element.0));
        }
        self.add_finding(element);
    }

    /// For what a profile or the analysis has added, which the digest leaves out.
    pub fn add_finding(&mut self, element: Element) {
        if self.is_written {
            let text = self.text_of(&element);
            self.bytes.extend(text);
        }
    }

    /// Adds an element for each item. Only a pool of the caller's has threads whose stacks are deep enough to help.
    pub fn add_each<T: Sync>(&mut self, items: &[T], element: impl Fn(&T) -> Element + Sync) {
        if rayon::current_thread_index().is_none() {
            return items.iter().for_each(|item| self.add(element(item)));
        }
        for batch in items.chunks(BATCH) {
            let prepare = |item| {
                let element = element(item);
                (
                    self.digest.is_some().then(|| digest::words(&element.0)),
                    self.is_written.then(|| self.text_of(&element)),
                )
            };
            for (words, text) in batch.par_iter().map(prepare).collect::<Vec<_>>() {
                if let Some((hash, words)) = self.digest.as_mut().zip(words) {
                    hash.add(&words);
                }
                self.bytes.extend(text.unwrap_or_default());
            }
        }
    }

    fn text_of(&self, element: &Element) -> Vec<u8> {
        let config = EmitterConfig::new()
            .write_document_declaration(false)
            .perform_indent(true)
            .pad_self_closing(false)
            .indent_string(" ")
            .line_separator(self.separator.clone());
        let mut text = self.separator.as_bytes().to_vec();
        element.0.write_with_config(&mut text, config).expect("writing to memory cannot fail");
        text
    }

    /// Writes `parent`, which has no children yet, around what `fill` adds.
    pub fn inside(&mut self, parent: Element, fill: impl FnOnce(&mut Output)) {
        let end_tag = format!("{}</{}>", self.separator, parent.0.name);
        self.add(parent);
        if !self.is_written {
            return fill(self);
        }
        self.bytes.truncate(self.bytes.len() - "/>".len());
        self.bytes.push(b'>');
        self.separator.push(' ');
        fill(self);
        self.separator.pop();
        self.bytes.extend(end_tag.as_bytes());
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.bytes.push(b'\n');
        self.bytes
    }
}
