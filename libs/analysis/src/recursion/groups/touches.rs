//! What a piece of a function's text reads and writes, and whether two pieces can change places.

use super::Planner;
use crate::identity::Identity;
use crate::recursion::effects::Effect;
use crate::recursion::order::{is_open_loop, treatment};
use crate::recursion::run::{Base, Kind};
use crate::whole::{Field, Targets};
use ctree::syntax::{assigned, named_by};
use ctree::{Expr, ExprKind, Node, Stmt, StmtKind, SymbolId};
use std::collections::BTreeSet;

#[derive(Clone, Default)]
pub struct Touches<'p> {
    /// The variables that are not in memory.
    pub reads: BTreeSet<SymbolId>,
    pub writes: BTreeSet<SymbolId>,
    pub effects: Vec<Effect<'p>>,
    /// Whatever it does with them.
    pub named: BTreeSet<SymbolId>,
    pub declared: BTreeSet<SymbolId>,
    /// It may print, end the program, or set an `errno` that is read.
    pub is_noisy: bool,
    /// It may never end, on input for which an earlier call would have exited.
    pub is_unending: bool,
}

/// What each iteration of a loop has anew.
#[derive(Default)]
pub struct Renewed {
    pub variables: BTreeSet<SymbolId>,
    pub bases: BTreeSet<Base>,
}

/// Which meetings do no harm.
#[derive(Clone, Copy, Default)]
pub struct Excuses<'a> {
    pub renewed: Option<&'a Renewed>,
    /// The first piece keeps the variables that it reads.
    pub has_captures: bool,
    /// One of them is a task, which has copies of the private memory.
    pub has_copies: bool,
}

impl<'p> Planner<'_, 'p> {
    pub(super) fn is_register(&self, symbol: SymbolId) -> bool {
        let (whole, object) = (self.family().whole, self.object(symbol));
        whole.objects[object].frame.is_some()
            && !whole.pointers.is_addressed(object)
            && self.family().scalar_of(object).is_some()
    }

    pub(super) fn on_variable(&self, symbol: SymbolId, kind: Kind) -> Effect<'p> {
        let object = self.object(symbol);
        Effect {
            base: Base::Local(object),
            kind,
            member: None,
            is_pointee: true,
            element: None,
            targets: Targets::one(object),
            field: Field::Any,
        }
    }

    /// Without what lies in the `skipped` expressions.
    pub(super) fn touches(&self, nodes: &[Node<'p>], skipped: &[&'p Expr]) -> Touches<'p> {
        let mut all = Touches::default();
        let mut targets: Vec<&Expr> = Vec::new();
        for node in nodes {
            node.walk_while(&mut |node| {
                all.is_unending |= self.is_unending(node);
                match node {
                    Node::Expr(expr) if skipped.iter().any(|it| std::ptr::eq(*it, expr)) => return false,
                    Node::Expr(expr) => {
                        all.named.extend(named_by(node));
                        let is_target = targets.iter().any(|it| std::ptr::eq(*it, expr));
                        all.reads.extend(expr.as_name().filter(|it| {
                            matches!(expr.kind, ExprKind::Name(_)) && self.is_register(*it) && !is_target
                        }));
                        all.writes.extend(
                            assigned(expr)
                                .and_then(|it| ctree::syntax::root_variable(self.unit(), it))
                                .filter(|it| self.is_register(*it)),
                        );
                        targets.extend(
                            assigned(expr).filter(|_| matches!(expr.kind, ExprKind::Assign { op: None, .. })),
                        );
                        all.effects
                            .extend(self.by_node.get(&Identity::of(expr)).into_iter().flatten().cloned());
                        all.is_noisy |= self.is_noisy(expr);
                    }
                    Node::Stmt(Stmt { kind: StmtKind::Declaration(declaration), .. }) => {
                        all.declared.extend(declaration.declarators.iter().map(|it| it.symbol));
                        for symbol in declaration
                            .declarators
                            .iter()
                            .filter(|it| it.initializer.is_some())
                            .map(|it| it.symbol)
                        {
                            if self.is_register(symbol) {
                                all.writes.insert(symbol);
                            } else {
                                all.effects.push(self.on_variable(symbol, Kind::Write));
                            }
                        }
                    }
                    Node::Stmt(_) => {}
                }
                true
            });
        }
        all
    }

    fn is_unending(&self, node: Node) -> bool {
        self.shared.unending.is_some_and(|functions| match node {
            Node::Stmt(stmt) => is_open_loop(stmt),
            Node::Expr(call @ Expr { kind: ExprKind::Call { .. }, .. }) => {
                self.family().callee(self.family().unit_index, call).is_none_or(|it| functions.contains(&it))
            }
            Node::Expr(_) => false,
        })
    }

    pub(super) fn is_noisy(&self, expr: &Expr) -> bool {
        let whole = self.family().whole;
        if !matches!(expr.kind, ExprKind::Call { .. }) {
            return false;
        }
        let Some(callee) = self.family().callee(self.family().unit_index, expr) else {
            return whole.summaries.reads_errno;
        };
        let (sets_errno, is_ordered) = match whole.known_function(callee) {
            Some(known) => {
                (known.sets_errno && !known.manages_memory, treatment(self.unit(), expr).is_some())
            }
            None => (whole.summaries.of(callee).sets_errno, self.shared.ordered.contains(&callee)),
        };
        is_ordered || sets_errno && whole.summaries.reads_errno
    }

    /// The name of what keeps the two pieces in their order.
    pub(super) fn conflict(
        &self,
        first: &Touches<'p>,
        second: &Touches<'p>,
        excuses: Excuses,
    ) -> Option<String> {
        let is_carried =
            |it: &&SymbolId| excuses.renewed.is_none_or(|renewed| !renewed.variables.contains(it));
        let overwritten = first.reads.intersection(&second.writes).filter(|_| !excuses.has_captures);
        let mut variables = first
            .writes
            .iter()
            .filter(|it| second.reads.contains(it) || second.writes.contains(it))
            .chain(overwritten)
            .chain(first.declared.intersection(&second.named));
        if let Some(variable) = variables.find(is_carried) {
            return Some(format!("`{}`", self.unit().symbols[*variable].name));
        }
        let met = first
            .effects
            .iter()
            .find(|one| second.effects.iter().any(|other| self.do_meet(one, other, excuses)))?;
        Some(
            self.family()
                .holder(self.function, &met.base)
                .map_or("memory".to_owned(), |it| format!("`{}`", self.family().name(it))),
        )
    }

    fn do_meet(&self, one: &Effect<'p>, other: &Effect<'p>, excuses: Excuses) -> bool {
        let private = self.shared.privates.contains(&one.base) && one.base == other.base;
        // Updates of one private place are all of one kind, unless it is a board.
        let is_counted = private && self.shared.is_counter(one);
        let level = |it: &Base| match (self.shared.tree, it) {
            (Some(tree), Base::Below(descent)) if tree.has(it) => Some(descent.nodes > 0),
            (Some(tree), _) if tree.has(it) => Some(false),
            _ => None,
        };
        let is_excused = private && excuses.has_copies
            || is_counted
            || level(&one.base).zip(level(&other.base)).is_some_and(|(one, other)| one != other)
            || one.base == other.base && excuses.renewed.is_some_and(|it| it.bases.contains(&one.base));
        (one.is_write() || other.is_write())
            && one.kind != Kind::Leak
            && other.kind != Kind::Leak
            && !is_excused
            && !one.base.is_apart_from(&other.base)
            && (self.shared.effects.may_meet(one, other)
                || one.base == other.base && one.base.is_own() && one.field.meets(other.field))
    }
}
