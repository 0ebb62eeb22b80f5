//! Keeps the names that templates and a runtime's header spell out clear of the user's.
//!
//! Most new names come from [`Names::fresh`], and are free by construction. The others start with one of a
//! few prefixes, by which they are found here.

use ctree::lex::{self, Token, TokenKind};
use ctree::{ExprKind, Names, NodeMut, Piece, Stmt, StmtKind, Template};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy)]
pub struct FixedNames {
    pub prefixes: &'static [&'static str],
}

impl FixedNames {
    pub fn covers(self, name: &str) -> bool {
        self.prefixes.iter().any(|prefix| name.starts_with(prefix))
    }

    /// Those that some C spells out.
    pub fn found_in(self, text: &str) -> impl Iterator<Item = &str> {
        identifiers_in(text).filter(move |name| self.covers(name))
    }

    pub fn clashes(self, name: &str, users: &Names) -> bool {
        self.covers(name) && users.is_users(name)
    }
}

pub fn identifiers_in(text: &str) -> impl Iterator<Item = &str> {
    identifiers(text).map(|(_, name)| name)
}

/// Each with its offset. Those in directives count, and those in comments and strings do not.
fn identifiers(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let tokens = lex::tokens(text.as_bytes());
    let words = tokens.flat_map(|token| std::iter::once(token).chain(token.directive_tokens()));
    let identifier =
        |token: Token| Some((token.start as usize, text.get(token.start as usize..token.end() as usize)?));
    words.filter(|token| token.kind == TokenKind::Word).filter_map(identifier)
}

/// Gives each fixed name that clashes a fresh one, the same wherever it stands.
pub struct Renaming {
    fixed: FixedNames,
    names: Names,
    /// Words without a prefix that are to be renamed too.
    others: BTreeSet<String>,
    renamed: BTreeMap<String, String>,
}

impl Renaming {
    pub fn new(fixed: FixedNames, names: Names, others: Vec<&str>) -> Renaming {
        let others = others.into_iter().map(str::to_owned).collect();
        Renaming { fixed, names, others, renamed: BTreeMap::new() }
    }

    /// Each name that has been met so far, with its new one.
    pub fn renamed(&self) -> &BTreeMap<String, String> {
        &self.renamed
    }

    /// For C that holds no name of the user's with one of the prefixes.
    pub fn text(&mut self, text: &str) -> String {
        let mut result = String::new();
        let mut copied = 0;
        for (start, name) in identifiers(text) {
            if self.fixed.clashes(name, &self.names) || self.others.contains(name) {
                let new = self
                    .renamed
                    .entry(name.to_owned())
                    .or_insert_with(|| self.names.fresh(&format!("own_{name}")));
                result += &text[copied..start];
                result += new;
                copied = start + name.len();
            }
        }
        result + &text[copied..]
    }

    /// Renames in the text of the templates that `is_ours` knows by name. The user's code stays as it is.
    pub fn templates(&mut self, stmt: &mut Stmt, is_ours: impl Fn(&str) -> bool) {
        NodeMut::Stmt(stmt).walk(&mut |node| {
            let Some(template) = as_template(node).filter(|it| is_ours(&it.name)) else { return };
            for piece in &mut template.pieces {
                if let Piece::Text(text) = piece {
                    *text = self.text(text);
                }
            }
        });
    }
}

fn as_template(node: NodeMut<'_>) -> Option<&mut Template> {
    match node {
        NodeMut::Stmt(Stmt { kind: StmtKind::Template(template), .. }) => Some(template),
        NodeMut::Expr(ctree::Expr { kind: ExprKind::Template(template), .. }) => Some(template),
        _ => None,
    }
}
