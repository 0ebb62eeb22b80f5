//! New code is made one way: C templates, kept in files, whose holes take subtrees.
//!
//! A template file holds named templates. Each starts at a line `//@ name`, is indented by four
//! spaces a level, and writes its holes as `$hole` or `${hole}`. Lines starting with `//#` are
//! remarks and are dropped, and so is a line that holds only a hole filled with no statements.
//! Expressions are not parenthesised by the template: the printer does that where it is needed.

use crate::{Expr, ExprKind, Stmt, StmtKind, TypeId};

/// A filled template. Its text is opaque until the C is imported again.
#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    pub name: String,
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Text(String),
    Expr(Expr),
    Stmt(Stmt),
}

/// What goes into a hole.
#[derive(Clone, Debug)]
pub enum Fill {
    /// A name, a number, a type name or a directive's clauses.
    Word(String),
    Expr(Expr),
    /// With commas between them.
    Exprs(Vec<Expr>),
    /// Each on its own line, at the hole's indentation.
    Stmts(Vec<Stmt>),
}

impl Fill {
    pub fn number(value: impl ToString) -> Fill {
        Fill::Word(value.to_string())
    }
}

impl From<&str> for Fill {
    fn from(word: &str) -> Fill {
        Fill::Word(word.to_owned())
    }
}

impl From<&String> for Fill {
    fn from(word: &String) -> Fill {
        Fill::Word(word.clone())
    }
}

impl From<String> for Fill {
    fn from(word: String) -> Fill {
        Fill::Word(word)
    }
}

impl From<Expr> for Fill {
    fn from(expr: Expr) -> Fill {
        Fill::Expr(expr)
    }
}

impl From<Vec<Expr>> for Fill {
    fn from(exprs: Vec<Expr>) -> Fill {
        Fill::Exprs(exprs)
    }
}

impl From<Stmt> for Fill {
    fn from(stmt: Stmt) -> Fill {
        Fill::Stmts(vec![stmt])
    }
}

impl From<Vec<Stmt>> for Fill {
    fn from(stmts: Vec<Stmt>) -> Fill {
        Fill::Stmts(stmts)
    }
}

/// The text of a template file, usually from `include_str!`.
#[derive(Clone, Copy, Debug)]
pub struct Templates(pub &'static str);

impl Templates {
    pub fn stmt(self, name: &str, holes: &[(&str, Fill)]) -> Stmt {
        Stmt::new(StmtKind::Template(self.fill(name, holes)))
    }

    pub fn expr(self, name: &str, ty: TypeId, holes: &[(&str, Fill)]) -> Expr {
        Expr::new(ExprKind::Template(self.fill(name, holes)), ty)
    }

    /// An expression whose type nothing asks for.
    pub fn untyped(self, name: &str, holes: &[(&str, Fill)]) -> Expr {
        self.expr(name, crate::build::UNTYPED, holes)
    }

    /// For C that is no statement or expression, such as a declarator.
    ///
    /// # Panics
    /// If a hole is filled with anything but a word.
    pub fn text(self, name: &str, holes: &[(&str, Fill)]) -> String {
        match <[Piece; 1]>::try_from(self.fill(name, holes).pieces) {
            Ok([Piece::Text(text)]) => text,
            _ => panic!("template `{name}` takes only words"),
        }
    }

    pub fn has(self, name: &str) -> bool {
        self.0.lines().any(|line| line.strip_prefix("//@ ") == Some(name))
    }

    /// # Panics
    /// If there is no such template or a hole has no filling: templates ship with the stage.
    pub fn fill(self, name: &str, holes: &[(&str, Fill)]) -> Template {
        let filling = |hole: &str| match holes.iter().find(|(given, _)| *given == hole) {
            Some((_, fill)) => fill,
            None => panic!("template `{name}` needs `{hole}`"),
        };
        let is_blank_hole = |line: &str| match split_at_hole(line.trim()) {
            Some(("", hole, "")) => matches!(filling(hole), Fill::Stmts(stmts) if stmts.is_empty()),
            _ => false,
        };
        let mut template = Template { name: name.to_owned(), pieces: Vec::new() };
        for (number, line) in self.lines(name).into_iter().filter(|line| !is_blank_hole(line)).enumerate() {
            if number > 0 {
                template.push_text("\n");
            }
            let indentation = &line[..line.len() - line.trim_start().len()];
            let mut rest = line;
            while let Some((before, hole, after)) = split_at_hole(rest) {
                template.push_text(before);
                template.push_fill(filling(hole), indentation);
                rest = after;
            }
            template.push_text(rest);
        }
        template
    }

    fn lines(self, name: &str) -> Vec<&'static str> {
        let mut lines = self.0.lines().skip_while(|line| line.strip_prefix("//@ ") != Some(name));
        assert!(lines.next().is_some(), "no template `{name}`");
        let mut lines: Vec<_> = lines
            .take_while(|line| !line.starts_with("//@ "))
            .filter(|line| !line.starts_with("//#"))
            .collect();
        while lines.last().is_some_and(|line| line.is_empty()) {
            lines.pop();
        }
        lines
    }
}

fn split_at_hole(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once('$')?;
    let (hole, after) = match rest.strip_prefix('{') {
        Some(braced) => braced.split_once('}')?,
        None => {
            rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len()))
        }
    };
    Some((before, hole, after))
}

impl Template {
    fn push_text(&mut self, text: &str) {
        match self.pieces.last_mut() {
            _ if text.is_empty() => {}
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.pieces.push(Piece::Text(text.to_owned())),
        }
    }

    fn push_fill(&mut self, fill: &Fill, indentation: &str) {
        match fill {
            Fill::Word(word) => self.push_text(word),
            Fill::Expr(expr) => self.pieces.push(Piece::Expr(expr.clone())),
            Fill::Exprs(exprs) => {
                for (number, expr) in exprs.iter().enumerate() {
                    if number > 0 {
                        self.push_text(", ");
                    }
                    self.pieces.push(Piece::Expr(expr.clone()));
                }
            }
            Fill::Stmts(stmts) => {
                for (number, stmt) in stmts.iter().enumerate() {
                    if number > 0 {
                        self.push_text("\n");
                        self.push_text(indentation);
                    }
                    self.pieces.push(Piece::Stmt(stmt.clone()));
                }
            }
        }
    }
}
