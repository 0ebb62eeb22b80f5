//! Copies of the user's functions, which use a task's own variables and keep the order of its output.

use super::calls::spawns;
use super::names::Role;
use super::splits::Splitter;
use super::{TEMPLATES, Writer, call, member};
use analysis::recursion::{Treatment, treatment};
use ctree::build::{self, word};
use ctree::recursion::Member;
use ctree::syntax::direct_callee;
use ctree::{Expr, ExprKind, NodeMut, Stmt, SymbolId};
use rewrite::Emitter;

const FUNCTION_NAMES: [&str; 3] = ["__func__", "__FUNCTION__", "__PRETTY_FUNCTION__"];

/// Visits children before their parent, each with the number that it had before any change.
pub fn walk_numbered(mut node: NodeMut, next: &mut u32, visit: &mut impl FnMut(u32, NodeMut)) {
    let number = *next;
    *next += 1;
    node.reborrow().children().into_iter().for_each(|child| walk_numbered(child, next, visit));
    visit(number, node);
}

pub fn replace(expr: &mut Expr, new: Expr) {
    expr.replace_with(|_| new.kind);
}

impl Writer<'_> {
    pub(super) fn defined(&self, function: SymbolId, role: Role, purpose: &str, body: Stmt) -> Stmt {
        let purpose = format!("{} {purpose}.", self.name(function));
        let holes = [
            ("purpose", purpose.into()),
            ("declarator", self.declarator(function, role, Vec::new()).into()),
            ("body", body.into()),
        ];
        TEMPLATES.stmt("copied_function", &holes)
    }

    /// A copy of a part of the function, which makes its calls itself.
    pub(super) fn adapted(
        &self,
        code: &mut Emitter,
        next_loop: &mut u32,
        function: SymbolId,
        stmt: &Stmt,
    ) -> Stmt {
        let mut copy = code.duplicate(stmt, next_loop);
        NodeMut::Stmt(&mut copy).walk(&mut |node| {
            if let NodeMut::Expr(expr) = node {
                self.adapt(function, expr);
            }
        });
        copy
    }

    pub(super) fn serial_copy(&self, code: &mut Emitter, next_loop: &mut u32, function: SymbolId) -> Stmt {
        let body = self.adapted(code, next_loop, function, &self.function(function).body);
        self.defined(function, Role::Serial, "with a task's own variables and output", body)
    }

    pub(super) fn splitting_copy(
        &self,
        code: &mut Emitter,
        next_loop: &mut u32,
        own: &Member,
    ) -> Option<Stmt> {
        if !spawns(own) {
            return None;
        }
        let mut body = code.duplicate(&self.function(own.function).body, next_loop);
        code.start_site();
        let mut splitter = Splitter::new(self, own, code, next_loop);
        walk_numbered(NodeMut::Stmt(&mut body), &mut 0, &mut |number, node| match node {
            NodeMut::Expr(expr) => {
                if !splitter.take_call(number, expr) {
                    self.adapt(own.function, expr);
                }
                splitter.note(number, expr);
            }
            NodeMut::Stmt(stmt) => splitter.change(number, stmt),
        });
        Some(self.defined(own.function, Role::Split, "with its calls as tasks", body))
    }

    /// Its operands have been adapted already.
    pub(super) fn adapt(&self, function: SymbolId, expr: &mut Expr) {
        let new = match &expr.kind {
            ExprKind::Name(symbol) if self.is_in_state(*symbol) => member("bfca_state", self.name(*symbol)),
            ExprKind::String(text) if FUNCTION_NAMES.contains(&text.as_str()) => {
                word(build::string_literal(self.name(function)))
            }
            ExprKind::Call { callee, arguments } => {
                let Some(callee) = direct_callee(self.unit, callee) else { return };
                match treatment(self.unit, expr).filter(|_| self.unit.function(callee).is_none()) {
                    Some(Treatment::Awaited) => TEMPLATES.untyped(
                        "awaited",
                        &[("call", Expr { origin: ctree::Origin::New, ..expr.clone() }.into())],
                    ),
                    Some(Treatment::Buffered) => buffered(self.name(callee), arguments.clone()),
                    None if self.plan.copied.contains(&callee) => {
                        self.call_of(callee, Role::Serial, arguments.clone())
                    }
                    None if self.member(callee).is_some() => self.plain_call(callee, arguments.clone()),
                    None => return,
                }
            }
            _ => return,
        };
        replace(expr, new);
    }
}

/// The arguments may print or spawn, which changes the task's buffer. So these functions look for it afterwards.
fn buffered(name: &str, arguments: Vec<Expr>) -> Expr {
    let stdout = || vec![word("stdout")];
    match name.trim_start_matches("__builtin_") {
        "putchar" => call("bfca_task_fputc", [arguments, stdout()].concat()),
        "putc" => call("bfca_task_fputc", arguments),
        "puts" => call("bfca_task_fprintf", [stdout(), vec![word("\"%s\\n\"")], arguments].concat()),
        "printf" => call("bfca_task_fprintf", [stdout(), arguments].concat()),
        name => call(format!("bfca_task_{name}"), arguments),
    }
}
