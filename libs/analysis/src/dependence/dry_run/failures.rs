//! Allocations that fail. That may happen in any iteration, whatever the dry run has seen.
//!
//! So a test for it may lead only to a message and a way out of the function or the program. The iteration then touches
//! a part of what it would have, as long as the function's result counts as data. The message waits for its turn.

use super::TEMPLATES;
use super::slicer::Slicer;
use super::stmts::runs_once;
use super::value::{Roots, Value};
use crate::dependence::null_tests::tested_pointer;
use crate::library::{Effect, plain_name};
use ctree::facts::WaitingCall;
use ctree::syntax::{chain, direct_callee, without_casts};
use ctree::{BinaryOp, Expr, ExprKind, Node, StmtKind, UnaryOp};

/// What the way after a failure does.
#[derive(Default)]
struct Failure {
    calls: Vec<WaitingCall>,
    returns: bool,
    exits: bool,
}

impl<'p> Slicer<'_, 'p> {
    /// For a branch that deals with a failure: what is left of its condition, and the other arm.
    pub fn test_of_allocations(
        &mut self,
        condition: &'p Expr,
        arms: [Option<Node<'p>>; 2],
    ) -> Option<(Vec<Expr>, Option<Node<'p>>)> {
        let tested = |op, is_null| -> Option<Vec<&'p Expr>> {
            chain(condition, op).into_iter().map(|it| tested_pointer(self.unit(), it, is_null)).collect()
        };
        let (pointers, failed) = match tested(BinaryOp::Or, true) {
            Some(pointers) => (pointers, 0),
            None => (tested(BinaryOp::And, false)?, 1),
        };
        let mut tests = Vec::new();
        let mut may_fail = false;
        for pointer in pointers {
            let Value::Pointer(code, roots) = self.value(pointer)? else { return None };
            may_fail |= roots.may_be_own();
            tests.push(TEMPLATES.untyped("give_up_if_null", &[("pointer", code.into())]));
        }
        let mut failure = Failure::default();
        self.follow(arms[failed]?, &mut failure)?;
        if self.is_in_doubt || !may_fail || !(failure.returns || failure.exits) {
            return None;
        }
        if failure.returns {
            self.taint.data.insert(self.object(self.definition.function.symbol));
        }
        self.slice.waiting_calls.extend(failure.calls);
        Some((tests, arms[1 - failed]))
    }

    /// `None` unless the code runs straight through, and touches nothing that is shared.
    fn follow(&mut self, node: Node<'p>, failure: &mut Failure) -> Option<()> {
        let expr = match node {
            Node::Expr(expr) => without_casts(expr),
            Node::Stmt(stmt) => {
                match &stmt.kind {
                    StmtKind::Loop(looped) if runs_once(looped) => {
                        return self.follow(Node::Stmt(&looped.body), failure);
                    }
                    StmtKind::Return(_) => failure.returns = true,
                    StmtKind::Empty | StmtKind::Expr(_) | StmtKind::Block(_) => {}
                    _ => return None,
                }
                return node.children().into_iter().try_for_each(|it| self.follow(it, failure));
            }
        };
        match &expr.kind {
            ExprKind::Call { callee, arguments } => self.follow_call(callee, arguments, failure),
            ExprKind::Binary(BinaryOp::Comma, first, second) => {
                [first, second].into_iter().try_for_each(|it| self.follow(Node::Expr(it), failure))
            }
            _ => self.is_plain(expr).then_some(()),
        }
    }

    fn follow_call(&mut self, callee: &'p Expr, arguments: &'p [Expr], failure: &mut Failure) -> Option<()> {
        let function = self.object(direct_callee(self.unit(), callee)?);
        let name = self.whole.objects.name(function);
        if crate::helpers::is_turn_taking(name) {
            return Some(());
        }
        let known = self.whole.known_function(function)?;
        if let ("free", [pointer]) = (plain_name(name), arguments) {
            let is_own =
                matches!(self.value(pointer)?, Value::Pointer(_, roots) if roots.is_within(Roots::OWN));
            return (is_own && self.is_plain(pointer)).then_some(());
        }
        match known.effect? {
            Effect::Io => {}
            Effect::Exit if !name.contains("longjmp") && !self.whole.summaries.has_exit_handlers => {
                failure.exits = true
            }
            _ => return None,
        }
        // A macro of the callee's name will make it wait.
        if callee.as_name().is_none()
            || matches!(&callee.kind, ExprKind::Convert(it) if matches!(it.kind, ExprKind::Paren(_)))
        {
            return None;
        }
        failure.calls.push(WaitingCall { function: self.definition.name(), callee: name.to_owned() });
        let is_harmless = |it: &&'p Expr| {
            self.is_text_or_stream(it) || !self.unit().types.is_pointer(it.ty) && self.is_plain(it)
        };
        arguments.iter().all(|it| is_harmless(&it)).then_some(())
    }

    fn is_text_or_stream(&self, argument: &Expr) -> bool {
        match without_casts(argument).kind {
            ExprKind::String(_) => true,
            ExprKind::Name(symbol) => {
                self.whole.objects[self.object(symbol)].is_from_system()
                    && ["stderr", "stdout"].contains(&self.unit().symbols[symbol].name.as_str())
            }
            _ => false,
        }
    }

    /// Whether it has only constants and the values of local variables.
    fn is_plain(&self, expr: &Expr) -> bool {
        let operands_are_plain = || ctree::syntax::operands(expr).into_iter().all(|it| self.is_plain(it));
        match &expr.kind {
            ExprKind::Integer { .. } | ExprKind::Float(_) | ExprKind::SizeOf { value: Some(_), .. } => true,
            ExprKind::Name(symbol) => self.unit().symbols[*symbol].storage().is_none() || self.is_local(expr),
            ExprKind::Paren(_)
            | ExprKind::Convert(_)
            | ExprKind::Cast { .. }
            | ExprKind::Binary(..)
            | ExprKind::Unary(UnaryOp::Negate, _) => operands_are_plain(),
            _ => false,
        }
    }
}
