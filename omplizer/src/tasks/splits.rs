//! Turns the groups of one function into heads that spawn, a join, and tails.

use super::calls::RESULT;
use super::copies::replace;
use super::names::Role;
use super::{TEMPLATES, Writer, member, statement};
use ctree::build::{self, unary, word};
use ctree::recursion::{Batch, Fork, Member, Split};
use ctree::syntax::{any_stmt, direct_callee};
use ctree::{
    Expr, ExprKind, Fill, Function, LoopId, Node, NodeMut, Origin, Stmt, StmtKind, SymbolId, UnaryOp,
};
use rewrite::Emitter;
use std::collections::BTreeMap;
use std::ops::Range;

/// The conditions on which a statement makes a call, by their numbers.
pub fn guards(nodes: &[Node], statement: u32, call: u32) -> Vec<(u32, bool)> {
    let (Node::Stmt(stmt), Node::Expr(call)) = (nodes[statement as usize], nodes[call as usize]) else {
        return Vec::new();
    };
    let number =
        |expr: &Expr| nodes.iter().position(|it| matches!(it, Node::Expr(it) if std::ptr::eq(*it, expr)));
    let all = analysis::recursion::guards(stmt, call).unwrap_or_default();
    all.into_iter().filter_map(|(condition, value)| Some((number(condition)? as u32, value))).collect()
}

pub fn guarded(conditions: impl Iterator<Item = (Expr, bool)>, stmt: Stmt) -> Stmt {
    let tests =
        conditions.map(|(condition, value)| if value { condition } else { unary(UnaryOp::Not, condition) });
    match build::conjunction(tests) {
        Some(test) => build::when(test, vec![stmt]),
        None => stmt,
    }
}

/// Of a node that has this number, and of all that it holds.
fn numbers_in(node: Node, number: u32) -> Range<u32> {
    let mut end = number;
    node.walk(&mut |_| end += 1);
    number..end
}

/// A batch with the names that it has in C.
struct Named<'a> {
    batch: &'a Batch,
    split: &'a Split,
    /// The struct that keeps an inner batch until the join, with its number.
    record: Option<(String, usize)>,
    /// What points to the record of each call, if that is needed.
    handles: BTreeMap<u32, String>,
}

pub struct Splitter<'a> {
    writer: &'a Writer<'a>,
    own: &'a Member,
    nodes: Vec<Node<'a>>,
    batches: Vec<Named<'a>>,
    /// As they are after the changes inside them.
    conditions: BTreeMap<u32, Option<Expr>>,
    spawns: BTreeMap<u32, Expr>,
    /// What each statement leaves to be done after the join.
    tails: BTreeMap<u32, Vec<Stmt>>,
    /// The bodies of the loops of calls, with no tasks: by the loop's number, and then by the id of its copy.
    plain_bodies: BTreeMap<u32, Stmt>,
    forking_loops: BTreeMap<LoopId, Stmt>,
}

impl Named<'_> {
    fn is_outermost(&self) -> bool {
        self.split.statements.contains(&self.batch.forks[0].statement)
    }

    fn handle(&self, call: u32) -> Option<Expr> {
        let name = self.handles.get(&call)?;
        Some(self.record.as_ref().map_or(word(name), |(record, _)| member(record, name)))
    }

    /// Those that fork or that use results, in order.
    fn statements(&self) -> Vec<u32> {
        let all = self.batch.forks.iter().map(|it| it.statement).chain(self.batch.tails.iter().copied());
        std::collections::BTreeSet::from_iter(all).into_iter().collect()
    }
}

impl<'a> Splitter<'a> {
    pub fn new(
        writer: &'a Writer<'a>,
        own: &'a Member,
        code: &mut Emitter,
        next_loop: &mut u32,
    ) -> Splitter<'a> {
        let function: &Function = writer.function(own.function);
        let nodes = function.nodes();
        let mut batches = Vec::new();
        let mut conditions = BTreeMap::new();
        let mut all = Vec::from_iter(
            own.splits.iter().flat_map(|split| split.batches.iter().map(move |batch| (split, batch))),
        );
        all.sort_by_key(|it| it.1.forks[0].statement);
        for (site, (split, batch)) in all.into_iter().enumerate() {
            let is_used =
                |it: &&Fork| batch.tails.contains(&it.statement) || it.loans.iter().any(|it| it.is_returned);
            let handles = BTreeMap::from_iter(
                batch.forks.iter().filter(is_used).map(|it| (it.call, code.fresh("spawned"))),
            );
            let mut named = Named { batch, split, record: None, handles };
            let has_tails = !named.handles.is_empty() || !batch.tails.is_empty();
            if has_tails && !named.is_outermost() {
                named.record = Some((code.fresh("later"), site + 1));
            }
            conditions.extend(
                batch
                    .forks
                    .iter()
                    .flat_map(|it| guards(&nodes, it.statement, it.call))
                    .map(|it| (it.0, None)),
            );
            batches.push(named);
        }
        let mut plain_bodies = BTreeMap::new();
        for (number, node) in (0..).zip(&nodes) {
            let Node::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) = node else { continue };
            let inside = numbers_in(*node, number);
            if batches.iter().any(|it| inside.contains(&it.batch.forks[0].statement)) {
                plain_bodies.insert(number, writer.adapted(code, next_loop, own.function, &looped.body));
            }
        }
        Splitter {
            writer,
            own,
            nodes,
            batches,
            conditions,
            spawns: BTreeMap::new(),
            tails: BTreeMap::new(),
            plain_bodies,
            forking_loops: BTreeMap::new(),
        }
    }

    fn callee(&self, call: u32) -> Option<SymbolId> {
        let Node::Expr(Expr { kind: ExprKind::Call { callee, .. }, .. }) = self.nodes[call as usize] else {
            return None;
        };
        direct_callee(self.writer.unit, callee)
    }

    pub fn note(&mut self, number: u32, expr: &Expr) {
        if let Some(slot) = self.conditions.get_mut(&number) {
            *slot = Some(expr.clone());
        }
    }

    /// Puts its result in the place of a call that is a task. Returns whether it is one.
    pub fn take_call(&mut self, number: u32, expr: &mut Expr) -> bool {
        let writer = self.writer;
        let (Some(callee), ExprKind::Call { arguments, .. }) = (self.callee(number), &expr.kind) else {
            return false;
        };
        let mut arguments = arguments.clone();
        if self.own.lone_calls.contains(&number) {
            replace(expr, writer.call_of(callee, Role::Alone, arguments));
            return true;
        }
        let mut forks =
            self.batches.iter().flat_map(|named| named.batch.forks.iter().map(move |it| (named, it)));
        let Some((named, fork)) = forks.find(|it| it.1.call == number) else { return false };
        for loan in &fork.loans {
            arguments[loan.argument as usize] =
                TEMPLATES.untyped("lend", &[("variable", writer.name(loan.variable).into())]);
        }
        let result = named.handle(number).zip(writer.result_type(callee));
        let result = result.map(|(handle, _)| {
            TEMPLATES.untyped("member", &[("record", handle.into()), ("member", RESULT.into())])
        });
        self.spawns.insert(number, writer.call_of(callee, Role::Spawn, arguments));
        replace(expr, result.unwrap_or_else(|| TEMPLATES.untyped("nothing", &[])));
        true
    }

    /// The statements inside it have been changed already.
    pub fn change(&mut self, number: u32, stmt: &mut Stmt) {
        let body = self.plain_bodies.remove(&number);
        match (body, &mut stmt.kind) {
            (Some(plain), StmtKind::Loop(looped)) if self.repeats_a_group(number) => {
                let either = |old| build::either(TEMPLATES.untyped("skips", &[]), vec![plain], vec![old]);
                looped.body.replace_with(|old| build::block(vec![either(old)]).kind);
            }
            (Some(plain), StmtKind::Loop(looped)) => drop(self.forking_loops.insert(looped.id, plain)),
            _ => {}
        }
        if let Some(at) = self.batches.iter().position(|it| it.statements().contains(&number)) {
            let (head, tail) = self.divide(&self.batches[at], number, stmt);
            self.tails.insert(number, tail);
            let is_outermost = self.batches[at].is_outermost();
            stmt.replace_with(|_| {
                if is_outermost || head.len() == 1 && self.is_in_block(number) {
                    build::list(head).kind
                } else {
                    build::block(head).kind
                }
            });
        }
        let Some(split) = self.own.splits.iter().find(|it| it.statements.contains(&number)) else { return };
        self.catch_up(split, number, stmt);
        let before = if split.statements.first() == Some(&number) { self.opening(split) } else { Vec::new() };
        let after = if split.statements.last() == Some(&number) { self.closing(split) } else { Vec::new() };
        if !before.is_empty() || !after.is_empty() {
            let is_in_block = self.is_in_block(number);
            stmt.replace_with(|old| {
                let all = [before, vec![old], after].concat();
                if is_in_block { build::list(all).kind } else { build::block(all).kind }
            });
        }
    }

    /// Whether the loop is the innermost around a whole group, and its body can stand twice.
    fn repeats_a_group(&self, number: u32) -> bool {
        let is_loop = |at: &u32| matches!(self.nodes[*at as usize], Node::Stmt(it) if it.as_loop().is_some());
        let around = |first: u32| {
            (0..first)
                .rev()
                .filter(is_loop)
                .find(|at| numbers_in(self.nodes[*at as usize], *at).contains(&first))
        };
        let is_label = |it: &Stmt| {
            matches!(it.kind, StmtKind::Label { .. } | StmtKind::Case { .. } | StmtKind::Default(_))
        };
        self.own.splits.iter().any(|it| around(it.statements[0]) == Some(number))
            && !any_stmt(self.nodes[number as usize], is_label)
    }

    fn is_in_block(&self, number: u32) -> bool {
        let Node::Stmt(stmt) = self.nodes[number as usize] else { return false };
        let holds = |it: &Node| matches!(it, Node::Stmt(Stmt { kind: StmtKind::Block(all), .. }) if all.iter().any(|it| std::ptr::eq(it, stmt)));
        self.nodes.iter().any(holds)
    }

    /// What stays in the statement's place, and what goes after the join.
    fn divide(&self, named: &Named, number: u32, stmt: &Stmt) -> (Vec<Stmt>, Vec<Stmt>) {
        let writer = self.writer;
        let (mut head, mut tail) = (Vec::new(), Vec::new());
        let statements = named.statements();
        if let Some((record, site)) = named.record.as_ref().filter(|_| statements.first() == Some(&number)) {
            head.push(TEMPLATES.stmt("defer", &[("name", record.into()), ("site", Fill::number(site))]));
        }
        for fork in named.batch.forks.iter().filter(|it| it.statement == number) {
            let Some(spawn) = self.spawns.get(&fork.call).cloned() else { continue };
            let handle = named.handle(fork.call);
            let conditions = guards(&self.nodes, number, fork.call).into_iter();
            let conditions =
                conditions.filter_map(|(at, value)| Some((self.conditions.get(&at)?.clone()?, value)));
            head.push(guarded(
                conditions,
                handle.clone().map_or(statement(spawn.clone()), |it| build::assign(it, spawn)),
            ));
            let parameters = self.callee(fork.call).map(|it| writer.parameters(it)).unwrap_or_default();
            for (loan, handle) in
                fork.loans.iter().filter(|it| it.is_returned).filter_map(|it| Some((it, handle.clone()?)))
            {
                let copy = TEMPLATES.untyped(
                    "member",
                    &[
                        ("record", handle.clone().into()),
                        ("member", writer.name(parameters[loan.argument as usize]).into()),
                    ],
                );
                tail.push(build::when(
                    handle,
                    vec![TEMPLATES.stmt(
                        "copy_bytes",
                        &[("to", writer.name(loan.variable).into()), ("from", copy.into())],
                    )],
                ));
            }
        }
        if named.batch.tails.contains(&number) {
            let origin = if matches!(stmt.origin, Origin::Replaces(_)) { Origin::New } else { stmt.origin };
            tail.push(Stmt { origin, ..stmt.clone() });
        }
        if let Some((record, _)) = named.record.as_ref().filter(|_| statements.last() == Some(&number)) {
            head.extend(
                named
                    .batch
                    .captures
                    .iter()
                    .map(|it| build::assign(member(record, writer.name(*it)), writer.name(*it))),
            );
        }
        (head, tail)
    }

    fn of_split(&self, split: &'a Split) -> impl Iterator<Item = &Named<'a>> {
        self.batches.iter().filter(move |it| std::ptr::eq(it.split, split))
    }

    fn like(&self, variable: SymbolId) -> String {
        self.writer.declare_like(self.writer.unit.symbols[variable].ty, self.writer.name(variable))
    }

    fn opening(&self, split: &'a Split) -> Vec<Stmt> {
        let mut all = vec![TEMPLATES.stmt("begin", &[])];
        for named in self.of_split(split) {
            let pointer = |(call, name): (&u32, &String)| {
                Some(format!("struct {} *{name}", self.writer.names.of(self.callee(*call)?, Role::Record)))
            };
            let handles = named.handles.iter().filter_map(pointer);
            let Some((record, _)) = &named.record else {
                all.extend(handles.map(|it| build::define(it, "0")));
                continue;
            };
            let members = Vec::from_iter(
                handles.chain(named.batch.captures.iter().map(|it| self.like(*it))).map(build::declare),
            );
            all.push(TEMPLATES.stmt("batch", &[("name", record.into()), ("members", members.into())]));
        }
        all
    }

    fn closing(&self, split: &'a Split) -> Vec<Stmt> {
        let mut all = vec![TEMPLATES.stmt("join", &[])];
        for (at, number) in split.statements.iter().enumerate() {
            let inside = number + 1..split.statements.get(at + 1).copied().unwrap_or(u32::MAX);
            all.extend(self.inner_tails(split, inside));
            all.extend(self.tails.get(number).into_iter().flatten().cloned());
        }
        all
    }

    /// Runs those of the inner batches whose first statements have such numbers.
    fn inner_tails(&self, split: &'a Split, numbers: Range<u32>) -> Option<Stmt> {
        let inner = self.of_split(split).filter(|it| numbers.contains(&it.batch.forks[0].statement));
        let records = Vec::from_iter(inner.filter_map(|it| Some((it, it.record.as_ref()?))));
        let (_, (_, last)) = records.last()?;
        let sites =
            Vec::from_iter(records.iter().map(|(named, (record, site))| self.replay(named, record, *site)));
        Some(TEMPLATES.stmt("tails", &[("last", Fill::number(last)), ("sites", sites.into())]))
    }

    /// Lets the loops of calls in one of the split's statements join those now and then, between two iterations,
    /// and do without tasks while the calls are small.
    fn catch_up(&self, split: &'a Split, number: u32, stmt: &mut Stmt) {
        let end = split.statements.iter().copied().find(|it| *it > number).unwrap_or(u32::MAX);
        let tails = Vec::from_iter(self.inner_tails(split, 0..end));
        let catch_up = TEMPLATES.stmt("catch_up", &[("tails", tails.into())]);
        NodeMut::Stmt(stmt).walk(&mut |node| {
            if let NodeMut::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) = node
                && let Some(plain) = self.forking_loops.get(&looped.id)
            {
                let either =
                    |old| build::either(TEMPLATES.untyped("is_plain", &[]), vec![plain.clone()], vec![old]);
                looped.body.replace_with(|old| build::block(vec![catch_up.clone(), either(old)]).kind);
            }
        });
    }

    fn replay(&self, named: &Named, record: &str, site: usize) -> Stmt {
        let captures = named
            .batch
            .captures
            .iter()
            .map(|it| build::define(self.like(*it), member(record, self.writer.name(*it))));
        let scratch = named.batch.scratch.iter().map(|it| build::declare(self.like(*it)));
        let tails =
            named.statements().into_iter().flat_map(|it| self.tails.get(&it).cloned().unwrap_or_default());
        let stmts = Vec::from_iter(captures.chain(scratch).chain(tails));
        TEMPLATES
            .stmt("tail", &[("site", Fill::number(site)), ("name", record.into()), ("stmts", stmts.into())])
    }
}
