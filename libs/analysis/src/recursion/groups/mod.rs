//! Finds the groups of sibling calls in a function, and for each whether its calls can be started before the
//! earlier ones have returned.

mod captures;
mod forks;
mod schedule;
mod touches;

pub use forks::guards;

use super::Obstacle;
use super::effects::{Effect, Effects};
use super::family::Family;
use super::run::{Base, Kind};
use super::trees::Tree;
use crate::identity::Identity;
use crate::whole::ObjectId;
use ctree::recursion::{Counter, Split};
use ctree::syntax::walk_exprs;
use ctree::{Expr, Node, Stmt, StmtKind, SymbolId, Unit};
use std::collections::{BTreeSet, HashMap};

/// What has been found out about the whole recursion.
pub struct Shared<'a, 'p> {
    pub effects: &'a Effects<'a, 'p>,
    pub privates: Vec<Base>,
    pub counters: Vec<(Base, Counter)>,
    pub tree: Option<&'a Tree>,
    /// The functions that may print or end the program, themselves or in their callees.
    pub ordered: &'a BTreeSet<ObjectId>,
    /// If it may exit: those that might not return from a call that the original would not have come to.
    pub unending: Option<&'a BTreeSet<ObjectId>>,
}

impl Shared<'_, '_> {
    fn is_counter(&self, effect: &Effect) -> bool {
        let is_it = |(base, it): &(Base, Counter)| {
            *base == effect.base && (it.member.is_none() || it.member.as_deref() == effect.member)
        };
        matches!(effect.kind, Kind::Update(_)) && self.counters.iter().any(is_it)
    }
}

pub struct Siblings<'p> {
    pub calls: Vec<&'p Expr>,
    pub split: Result<Split, Obstacle>,
}

#[derive(Default)]
pub struct Groups<'p> {
    pub siblings: Vec<Siblings<'p>>,
    pub lone_calls: Vec<&'p Expr>,
}

pub struct Planner<'a, 'p> {
    shared: &'a Shared<'a, 'p>,
    function: ObjectId,
    /// The functions whose calls may become tasks.
    members: &'a BTreeSet<ObjectId>,
    by_node: HashMap<Identity, Vec<Effect<'p>>>,
    numbers: HashMap<usize, u32>,
}

fn address(node: Node) -> usize {
    match node {
        // A statement and its expression may start at one address.
        Node::Stmt(stmt) => std::ptr::from_ref(stmt).addr() + 1,
        Node::Expr(expr) => std::ptr::from_ref(expr).addr(),
    }
}

/// The calls of these functions in a node.
pub fn calls_in<'p>(
    family: &Family<'_, 'p>,
    functions: &BTreeSet<ObjectId>,
    node: Node<'p>,
) -> Vec<&'p Expr> {
    let mut calls = Vec::new();
    walk_exprs(node, &mut |expr| {
        calls.extend(family.callee(family.unit_index, expr).filter(|it| functions.contains(it)).map(|_| expr))
    });
    calls
}

/// Whether control never gets from one of its calls to the next statement.
fn returns_after_calls(stmt: &Stmt, has_calls: &dyn Fn(Node) -> bool) -> bool {
    match &stmt.kind {
        _ if !has_calls(Node::Stmt(stmt)) => true,
        StmtKind::Return(_) => true,
        StmtKind::Block(stmts) => {
            matches!(stmts.last().map(|it| &it.kind), Some(StmtKind::Return(_)))
                || stmts.iter().all(|it| returns_after_calls(it, has_calls))
        }
        StmtKind::If { condition, then, otherwise } => {
            !has_calls(Node::Expr(condition))
                && [then].into_iter().chain(otherwise).all(|it| returns_after_calls(it, has_calls))
        }
        StmtKind::Case { body, .. } | StmtKind::Default(body) => returns_after_calls(body, has_calls),
        _ => false,
    }
}

/// The groups of a function, each with what `judge` says of its statements. That may be to take only some of them.
pub fn find<'p>(
    family: &Family<'_, 'p>,
    function: ObjectId,
    members: &BTreeSet<ObjectId>,
    judge: &dyn Fn(&'p [Stmt]) -> Result<Split, Obstacle>,
) -> Groups<'p> {
    let mut search = Search { family, members, judge, groups: Groups::default() };
    let body = &family.definition(function).function.body;
    search.in_list(body.statements());
    let Search { mut groups, .. } = search;
    let mut in_loops = Vec::new();
    Node::Stmt(body).walk(&mut |node| {
        if matches!(node, Node::Stmt(stmt) if stmt.as_loop().is_some()) {
            in_loops.extend(calls_in(family, members, node));
        }
    });
    let is_taken = |call: &Expr| {
        groups.siblings.iter().flat_map(|it| &it.calls).chain(&in_loops).any(|it| std::ptr::eq(*it, call))
    };
    groups.lone_calls =
        calls_in(family, members, Node::Stmt(body)).into_iter().filter(|it| !is_taken(it)).collect();
    groups
}

struct Search<'a, 'p> {
    family: &'a Family<'a, 'p>,
    members: &'a BTreeSet<ObjectId>,
    judge: &'a dyn Fn(&'p [Stmt]) -> Result<Split, Obstacle>,
    groups: Groups<'p>,
}

impl<'p> Search<'_, 'p> {
    fn calls(&self, stmts: &'p [Stmt]) -> Vec<&'p Expr> {
        stmts.iter().flat_map(|it| calls_in(self.family, self.members, Node::Stmt(it))).collect()
    }

    fn in_list(&mut self, stmts: &'p [Stmt]) {
        let has_calls = |node: Node| {
            ctree::syntax::any_expr(node, |it| {
                self.family.callee(self.family.unit_index, it).is_some_and(|it| self.members.contains(&it))
            })
        };
        let holders = Vec::from_iter((0..stmts.len()).filter(|at| has_calls(Node::Stmt(&stmts[*at]))));
        let mut found = Vec::new();
        let mut inner = Vec::new();
        let mut next = 0;
        while let Some(&first) = holders.get(next) {
            let stmt = &stmts[first];
            let is_group = stmt.as_loop().is_some()
                || forks::own_exprs(stmt)
                    .iter()
                    .flat_map(|it| calls_in(self.family, self.members, Node::Expr(it)))
                    .count()
                    > 1;
            let has_sequel = !returns_after_calls(stmt, &has_calls)
                && !matches!(stmt.kind, StmtKind::Case { .. } | StmtKind::Default(_));
            let lasts = next + usize::from(!is_group)..if has_sequel { holders.len() } else { next + 1 };
            let mut best = None;
            for last in lasts {
                let own = &stmts[first..=holders[last]];
                let split = (self.judge)(own);
                let is_refused = split.is_err();
                if !is_refused || best.is_none() {
                    best = Some((last, Siblings { calls: self.calls(own), split }));
                }
                if is_refused {
                    break;
                }
            }
            match best {
                Some((last, siblings)) if siblings.split.is_ok() => {
                    next = last;
                    found.push(siblings);
                }
                refused => {
                    found.extend(refused.map(|it| it.1));
                    inner.push(stmt);
                }
            }
            next += 1;
        }
        for siblings in found {
            self.add(siblings);
        }
        for child in inner.into_iter().flat_map(|it| match &it.kind {
            StmtKind::Block(_) => vec![Node::Stmt(it)],
            // Nothing may come between it and its statement.
            StmtKind::Pragma { .. } => Vec::new(),
            _ => Node::Stmt(it).children().into_iter().collect(),
        }) {
            if let Node::Stmt(child) = child {
                self.in_list(child.statements());
            }
        }
    }

    /// Refused groups that share a call are told of as one.
    fn add(&mut self, siblings: Siblings<'p>) {
        let shares = |it: &&mut Siblings| {
            it.split.is_err() && it.calls.iter().any(|it| std::ptr::eq(*it, siblings.calls[0]))
        };
        match self.groups.siblings.iter_mut().find(shares).filter(|_| siblings.split.is_err()) {
            Some(known) => {
                let more = Vec::from_iter(
                    siblings
                        .calls
                        .into_iter()
                        .filter(|it| !known.calls.iter().any(|known| std::ptr::eq(*known, *it))),
                );
                known.calls.extend(more);
            }
            None => self.groups.siblings.push(siblings),
        }
    }
}

impl<'a, 'p> Planner<'a, 'p> {
    pub fn new(
        shared: &'a Shared<'a, 'p>,
        function: ObjectId,
        members: &'a BTreeSet<ObjectId>,
    ) -> Planner<'a, 'p> {
        let effects = shared.effects;
        let mut by_node = HashMap::<Identity, BTreeSet<Effect<'p>>>::new();
        let log = &effects.logs[&function];
        for access in &log.accesses {
            by_node.entry(access.node).or_default().extend(effects.of_access(function, access));
        }
        for call in &log.calls {
            by_node
                .entry(call.node)
                .or_default()
                .extend(effects.of_call(function, call).into_iter().map(|it| it.0));
        }
        let numbers =
            effects.family.definition(function).function.nodes().into_iter().map(address).zip(0..).collect();
        let by_node = by_node.into_iter().map(|(node, all)| (node, all.into_iter().collect())).collect();
        Planner { shared, function, members, by_node, numbers }
    }

    pub fn number(&self, node: Node) -> u32 {
        self.numbers[&address(node)]
    }

    fn family(&self) -> &'a Family<'a, 'p> {
        self.shared.effects.family
    }

    fn unit(&self) -> &'p Unit {
        self.family().unit()
    }

    fn object(&self, symbol: SymbolId) -> ObjectId {
        self.family().whole.objects.of(self.family().unit_index, symbol)
    }

    fn calls(&self, node: Node<'p>) -> Vec<&'p Expr> {
        calls_in(self.family(), self.members, node)
    }

    fn obstacle(&self, node: Node<'p>, reason: impl Into<String>) -> Obstacle {
        Obstacle { place: Some(self.unit().place_of(node.origin())), reason: reason.into() }
    }
}
