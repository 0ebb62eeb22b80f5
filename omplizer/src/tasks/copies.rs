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

    pub(super) fn serial_copy(&self, code: &mut Emitter, next_loop: &mut u32, function: SymbolId) -> Stmt {
        let mut body = code.duplicate(&self.function(function).body, next_loop);
        NodeMut::Stmt(&mut body).walk(&mut |node| {
            if let NodeMut::Expr(expr) = node {
                self.adapt(function, expr);
            }
        });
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
        let mut splitter = Splitter::new(self, own, code);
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
                    Some(Treatment::Buffered(stream)) => {
                        buffered(self.name(callee), stream, arguments.clone())
                    }
                    None if self.plan.copied.contains(&callee) => {
                        self.call_of(callee, Role::Serial, arguments.clone())
                    }
                    None => return,
                }
            }
            _ => return,
        };
        replace(expr, new);
    }
}

fn buffered(name: &str, stream: Option<usize>, mut arguments: Vec<Expr>) -> Expr {
    let buffer = |target: Expr| TEMPLATES.untyped("stream", &[("target", target.into())]);
    if let Some(target) = stream.and_then(|at| arguments.get_mut(at)) {
        *target = buffer(target.clone());
        return call(name, arguments);
    }
    let stdout = buffer(word("stdout"));
    match name.trim_start_matches("__builtin_") {
        "putchar" => call("fputc", [arguments, vec![stdout]].concat()),
        "puts" => call("fprintf", [vec![stdout, word("\"%s\\n\"")], arguments].concat()),
        _ => call("fprintf", [vec![stdout], arguments].concat()),
    }
}
