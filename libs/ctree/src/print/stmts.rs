//! Statements, and the braces they need.

use super::exprs::Precedence;
use super::{Printer, templates};
use crate::{Expr, Loop, LoopKind, Node, Origin, Stmt, StmtKind};

impl<'a> Printer<'a> {
    pub(super) fn stmt(&mut self, stmt: &'a Stmt) {
        self.trivia_before(stmt.origin);
        match &stmt.kind {
            StmtKind::Loop(looped) => {
                for text in &looped.annotations {
                    self.directive(text);
                }
            }
            StmtKind::Pragma { .. } | StmtKind::Claim(_) => self.out.start_line(),
            _ => {}
        }
        let indentation = self.out.indentation();
        self.node(Node::Stmt(stmt));
        if matches!(stmt.kind, StmtKind::Pragma { body: None, .. }) {
            self.out.close_line(&indentation);
        }
    }

    /// In braces if the `else` that follows would otherwise belong to an `if` in it.
    pub(super) fn stmt_before_else(&mut self, stmt: &'a Stmt) {
        if !takes_else(stmt) {
            return self.stmt(stmt);
        }
        let indentation = self.out.indentation();
        self.out.write("{");
        self.out.new_line(&self.out.deeper(&indentation, 1));
        self.stmt(stmt);
        self.out.new_line(&indentation);
        self.out.write("}");
    }

    fn directive(&mut self, text: &str) {
        self.out.start_line();
        self.out.write(text);
        self.out.end_directive();
    }

    /// Prints this node anew. Its parts may still be copied from the source.
    pub(super) fn stmt_from_tree(&mut self, stmt: &'a Stmt) {
        let indentation = self.out.indentation();
        match &stmt.kind {
            StmtKind::Empty => self.out.write(";"),
            StmtKind::Expr(value) => self.between("", value, ";"),
            StmtKind::Declaration(declaration) => self.declaration(declaration),
            StmtKind::Function(function) => self.function(function),
            StmtKind::Block(stmts) => self.block(stmt, stmts),
            StmtKind::If { condition, then, otherwise } => {
                self.conditional(condition, then, otherwise.as_deref())
            }
            StmtKind::Loop(looped) => self.looped(looped),
            StmtKind::Switch { selector, body } => {
                self.between("switch (", selector, ")");
                self.body(body, &indentation);
            }
            StmtKind::Case { value, last, body } => {
                for (before, bound) in
                    [("case ", value)].into_iter().chain(last.iter().map(|it| (" ... ", it)))
                {
                    self.out.write(before);
                    self.expr(bound, Precedence::Conditional);
                }
                self.labelled("", body, &indentation);
            }
            StmtKind::Default(body) => self.labelled("default", body, &indentation),
            StmtKind::Label { name, body } => self.labelled(name, body, &indentation),
            StmtKind::Goto(label) => self.out.write(format!("goto {label};")),
            StmtKind::Break => self.out.write("break;"),
            StmtKind::Continue => self.out.write("continue;"),
            StmtKind::Return(None) => self.out.write("return;"),
            StmtKind::Return(Some(value)) => self.between("return ", value, ";"),
            // The pragma is somewhere inside that text.
            StmtKind::Pragma { body: Some(body), .. } if hides_pragma(body, stmt) => self.stmt(body),
            StmtKind::Pragma { text, body } => {
                self.directive(&format!("#pragma {text}"));
                if let Some(body) = body {
                    self.stmt(body);
                }
            }
            StmtKind::Claim(claim) => {
                let mut note = claim.note.replace("*/", "* /").replace("/*", "/ *");
                if let Some(context) = claim.context {
                    let mut copy = Printer::new(self.unit, self.text, super::Writer::default());
                    copy.stmt(&claim.body);
                    note += &format!(" {}", crate::Seal::new(&copy.out.finish(), context));
                }
                self.out.write(format!("/* bfca: {note} */"));
                self.out.new_line(&indentation);
                self.stmt(&claim.body);
            }
            StmtKind::Template(template) => self.template(template),
            StmtKind::Opaque(opaque) => self.out.write(&opaque.text),
        }
    }

    fn between(&mut self, before: &str, expr: &'a Expr, after: &str) {
        self.out.write(before);
        self.expr(expr, Precedence::Comma);
        self.out.write(after);
    }

    fn block(&mut self, block: &Stmt, stmts: &'a [Stmt]) {
        let indentation = self.out.indentation();
        let inner = self.out.deeper(&indentation, 1);
        self.out.write("{");
        let mut previous = block.origin;
        for stmt in stmts {
            if self.follows_blank_line(stmt.origin, std::mem::replace(&mut previous, stmt.origin)) {
                self.out.new_line(b"");
            }
            self.out.new_line(&inner);
            self.stmt(stmt);
            self.trailing_comment(stmt.origin);
        }
        self.out.new_line(&inner);
        if let Some(span) = block.origin.span() {
            self.flush_trivia(span.end);
        }
        self.out.fresh_line(&indentation);
        self.out.write("}");
    }

    /// The statement that an `if`, loop or `switch` controls.
    fn body(&mut self, body: &'a Stmt, indentation: &[u8]) {
        match body.kind {
            StmtKind::Block(_) => self.out.write(" "),
            _ => self.out.new_line(&self.out.deeper(indentation, 1)),
        }
        self.stmt(body);
    }

    /// The `else` or `while` after a body.
    fn keyword_after(&mut self, is_braced: bool, keyword: &str, indentation: &[u8]) {
        if is_braced {
            self.out.write(" ")
        } else {
            self.out.new_line(indentation)
        }
        self.out.write(keyword);
    }

    fn conditional(&mut self, condition: &'a Expr, then: &'a Stmt, otherwise: Option<&'a Stmt>) {
        let indentation = self.out.indentation();
        self.between("if (", condition, ")");
        let Some(otherwise) = otherwise else { return self.body(then, &indentation) };
        let is_braced = takes_else(then) || matches!(then.kind, StmtKind::Block(_));
        if is_braced {
            self.out.write(" ");
            self.stmt_before_else(then);
        } else {
            self.body(then, &indentation);
        }
        self.trailing_comment(then.origin);
        self.keyword_after(is_braced, "else", &indentation);
        if let StmtKind::If { .. } = otherwise.kind {
            self.out.write(" ");
            return self.stmt(otherwise);
        }
        self.body(otherwise, &indentation);
    }

    fn looped(&mut self, looped: &'a Loop) {
        let indentation = self.out.indentation();
        match looped.kind {
            LoopKind::For => {
                self.out.write("for (");
                match &looped.initial {
                    Some(initial) => self.stmt(initial),
                    None => self.out.write(";"),
                }
                if let Some(condition) = &looped.condition {
                    self.between(" ", condition, "");
                }
                self.out.write(";");
                if let Some(step) = &looped.step {
                    self.between(" ", step, "");
                }
                self.out.write(")");
                self.body(&looped.body, &indentation);
            }
            LoopKind::While => {
                self.out.write("while");
                self.loop_condition(looped);
                self.body(&looped.body, &indentation);
            }
            LoopKind::Do => {
                self.out.write("do");
                self.body(&looped.body, &indentation);
                self.keyword_after(matches!(looped.body.kind, StmtKind::Block(_)), "while", &indentation);
                self.loop_condition(looped);
                self.out.write(";");
            }
        }
    }

    fn loop_condition(&mut self, looped: &'a Loop) {
        match &looped.condition {
            Some(condition) => self.between(" (", condition, ")"),
            None => self.out.write(" (1)"),
        }
    }

    fn labelled(&mut self, label: &str, body: &'a Stmt, indentation: &[u8]) {
        self.out.write(format!("{label}:"));
        self.out.new_line(indentation);
        self.stmt(body);
    }
}

fn hides_pragma(body: &Stmt, pragma: &Stmt) -> bool {
    let Origin::Inside(at) = body.origin else { return false };
    matches!(body.kind, StmtKind::Opaque(_)) && pragma.origin.position() == Some(at)
}

/// Whether the statement ends in an `if` that has no `else`.
pub fn takes_else(stmt: &Stmt) -> bool {
    match &stmt.kind {
        StmtKind::If { otherwise, .. } => otherwise.as_deref().is_none_or(takes_else),
        StmtKind::Loop(looped) => looped.kind != LoopKind::Do && takes_else(&looped.body),
        StmtKind::Switch { body, .. }
        | StmtKind::Case { body, .. }
        | StmtKind::Default(body)
        | StmtKind::Label { body, .. }
        | StmtKind::Pragma { body: Some(body), .. } => takes_else(body),
        StmtKind::Claim(claim) => takes_else(&claim.body),
        StmtKind::Template(template) => templates::takes_else(template),
        StmtKind::Opaque(opaque) => templates::unmatched_ifs(&opaque.text),
        StmtKind::Empty
        | StmtKind::Expr(_)
        | StmtKind::Declaration(_)
        | StmtKind::Function(_)
        | StmtKind::Block(_)
        | StmtKind::Goto(_)
        | StmtKind::Break
        | StmtKind::Continue
        | StmtKind::Return(_)
        | StmtKind::Pragma { body: None, .. } => false,
    }
}
