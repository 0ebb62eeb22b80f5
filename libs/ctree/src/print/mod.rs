//! Prints trees as C.
//!
//! A node whose text is current is copied, and any other is printed from the tree. Either way the
//! printer adds the parentheses and braces that the tree needs, so stages never think of them.

mod copy;
mod declarations;
mod exprs;
mod literals;
mod stmts;
mod templates;
mod trivia;
mod types;
mod writer;

pub use literals::integer;
pub use types::declaration;

use crate::lex::BYTE_ORDER_MARK;
use crate::{Expr, FileId, Node, Region, Span, Stmt, Tag, Unit, fingerprint};
use exprs::Precedence;
use std::collections::HashMap;
use std::ops::Range;
use trivia::Trivia;
use writer::Writer;

/// From the tree, so with macros expanded, on one line.
pub fn expr(unit: &Unit, expr: &Expr) -> String {
    Printer::new(unit, Text::Ignore, Writer::default()).on_one_line(|it| it.expr(expr, Precedence::Comma))
}

/// The user's own text wherever it is current, on one line.
pub fn expr_as_written(unit: &Unit, expr: &Expr) -> String {
    Printer::new(unit, Text::Keep, Writer::default()).on_one_line(|it| it.expr(expr, Precedence::Comma))
}

/// From the tree, indented by four spaces a level.
pub fn stmt(unit: &Unit, stmt: &Stmt) -> String {
    let mut printer = Printer::new(unit, Text::Ignore, Writer::default());
    printer.stmt(stmt);
    String::from_utf8_lossy(&printer.out.finish()).into_owned()
}

/// The user's own text wherever it is current, on one line.
pub fn stmt_as_written(unit: &Unit, stmt: &Stmt) -> String {
    Printer::new(unit, Text::Keep, Writer::default()).on_one_line(|it| it.stmt(stmt))
}

/// What becomes of the user's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Text {
    /// It is copied wherever it is current.
    Keep,
    /// Only its comments, its directives and the constructs that are not modelled are copied.
    Reprint,
    /// Nothing is copied.
    Ignore,
}

/// Builds the new text of one file, from its start to its end.
pub struct FilePrinter<'a> {
    printer: Printer<'a>,
    file: FileId,
    /// The file's text before this offset has been dealt with.
    done: u32,
}

impl<'a> FilePrinter<'a> {
    pub fn new(unit: &'a Unit, file: FileId, text: Text) -> FilePrinter<'a> {
        let source = &unit.files[file];
        let mut printer =
            FilePrinter { printer: Printer::new(unit, text, Writer::like(source)), file, done: 0 };
        if source.text().starts_with(BYTE_ORDER_MARK) {
            printer.copy_to(BYTE_ORDER_MARK.len() as u32);
        }
        printer
    }

    /// Adds whole lines of new code.
    pub fn insert(&mut self, items: &[&'a Stmt]) {
        for item in items {
            self.printer.out.start_line();
            self.printer.stmt(item);
            self.printer.out.new_line(b"");
        }
    }

    /// Adds whole lines of new code at the end of a file in which no item is left.
    pub fn append(&mut self, items: &[&'a Stmt]) {
        for region in &self.printer.unit.files[self.file].regions {
            self.replace(region, &[]);
        }
        self.copy_to(self.printer.unit.files[self.file].text().len() as u32);
        self.insert(items);
    }

    /// Puts `items` in the place of a region that lies after the ones replaced so far.
    pub fn replace(&mut self, region: &Region, items: &[&'a Stmt]) {
        self.copy_to(region.range.start);
        let printer = &mut self.printer;
        let span = span_of(self.file, region.range.clone());
        let nodes: Vec<Node> = items.iter().map(|item| Node::Stmt(item)).collect();
        let is_current = fingerprint::of_items(printer.unit, items) == region.fingerprint;
        if !(is_current && printer.text == Text::Keep && printer.copy_around(span, None, &nodes)) {
            printer.with_trivia(span, None, &nodes, |printer| printer.items(items));
        }
        self.done = region.range.end;
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.copy_to(self.printer.unit.files[self.file].text().len() as u32);
        self.printer.out.finish()
    }

    fn copy_to(&mut self, end: u32) {
        self.printer.copy_unmoved(span_of(self.file, self.done..end.max(self.done)));
        self.done = end.max(self.done);
    }
}

fn span_of(file: FileId, range: Range<u32>) -> Span {
    Span { file, start: range.start, end: range.end }
}

struct Printer<'a> {
    unit: &'a Unit,
    text: Text,
    out: Writer,
    /// The comments and directives still to print, of the innermost node with a span.
    trivia: Trivia<'a>,
    /// The tags whose definition is still to print, where their type is first named.
    tags: Vec<&'a Tag>,
    /// The `#line` directives of the files whose line numbers have been needed.
    line_marks: HashMap<FileId, Vec<(u32, u32)>>,
}

impl<'a> Printer<'a> {
    fn new(unit: &'a Unit, text: Text, out: Writer) -> Printer<'a> {
        Printer { unit, text, out, trivia: Trivia::default(), tags: Vec::new(), line_marks: HashMap::new() }
    }

    /// What `print` writes, without comments or line ends. It is not added to the output.
    fn on_one_line(&self, print: impl FnOnce(&mut Printer<'a>)) -> String {
        let mut printer = Printer::new(self.unit, self.text, Writer::one_line());
        print(&mut printer);
        String::from_utf8_lossy(&printer.out.finish()).into_owned()
    }

    /// Prints a node without looking at what surrounds it.
    fn node(&mut self, node: Node<'a>) {
        let from_tree = |printer: &mut Printer<'a>| match node {
            Node::Stmt(stmt) => printer.stmt_from_tree(stmt),
            Node::Expr(expr) => printer.expr_from_tree(expr),
        };
        match node.origin().span() {
            Some(span) if self.may_copy(node) && self.copy_around(span, Some(node), &node.children()) => {}
            Some(span) => self.with_trivia(span, Some(node), &node.children(), from_tree),
            None => from_tree(self),
        }
    }
}
