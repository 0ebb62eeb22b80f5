//! Walks a function and rewrites its chosen loops. Neighbours that need only a directive get one
//! parallel region between them, which goes around the sequential loop that holds them if that has
//! nothing else in it.

use crate::choose::Choice;
use crate::clauses::{Clauses, Sharing, free_variables};
use crate::code::{self, Code};
use crate::iterations::first_value;
use crate::nest::plan_of;
use crate::rewrite::{
    Plain, annotate, claim, data_clauses, default_clause, drop_plan, if_clause, rewrite_loop,
};
use ctree::facts::{Cause, Induction, Obstacle, Strategy};
use ctree::{Expr, ExprKind, Loop, Node, NodeMut, Stmt, StmtKind, Storage, neighbours};

/// Further neighbours get a region of their own.
const MOST_NEIGHBOURS: usize = 64;

/// `parallel for ...`, with `default(none)` first as in the paper.
pub fn combined(construct: &[String], data: Vec<String>, condition: Option<String>) -> Vec<String> {
    let (names, clauses): (Vec<String>, Vec<String>) =
        construct.iter().cloned().partition(|word| !word.contains('('));
    let (default, data) = data.into_iter().partition(|word| word.starts_with("default("));
    [vec!["parallel".to_owned()], names, default, clauses, data, condition.into_iter().collect()].concat()
}

pub fn rewrite_in(code: &mut Code, stmt: &mut Stmt, choice: &mut Choice) {
    let mut walker = Walker { code, choice };
    walker.settle(stmt);
}

struct Walker<'a, 'u> {
    code: &'a mut Code<'u>,
    choice: &'a mut Choice,
}

/// A plain loop, and how many of those just before it touch nothing that it does.
type Member = (Plain, u64);

impl Walker<'_, '_> {
    fn holds_a_choice(&self, node: Node) -> bool {
        node.any(&mut |node| matches!(node, Node::Stmt(stmt) if stmt.as_loop().is_some_and(|it| self.choice.orders.contains_key(&it.id))))
    }

    fn settle(&mut self, stmt: &mut Stmt) {
        if let Some(member) = self.visit(stmt) {
            self.alone(stmt, member.0);
        }
    }

    /// Returns a plain loop unfinished, for the block around it to group with its neighbours.
    fn visit(&mut self, stmt: &mut Stmt) -> Option<Member> {
        if !self.holds_a_choice(Node::Stmt(stmt)) {
            return None;
        }
        if let Some((looped, order)) =
            stmt.as_loop().and_then(|it| Some((it, *self.choice.orders.get(&it.id)?)))
        {
            let independent = plan_of(looped).map_or(0, |plan| plan.independent_of_previous);
            if order.is_speculative {
                self.children(NodeMut::Stmt(stmt));
            }
            return rewrite_loop(self.code, stmt, order, self.choice).map(|plain| (plain, independent));
        }
        if stmt.as_loop().is_some_and(|looped| self.holds_only_choices(looped)) {
            self.sequential_loop(stmt);
        } else if let StmtKind::Block(_) = stmt.kind {
            let members = self.members(stmt);
            self.group(stmt, members);
        } else {
            self.children(NodeMut::Stmt(stmt));
        }
        drop_plan(stmt);
        None
    }

    fn children(&mut self, node: NodeMut) {
        for child in node.children() {
            match child {
                NodeMut::Stmt(stmt) => self.settle(stmt),
                expr @ NodeMut::Expr(_) => self.children(expr),
            }
        }
    }

    fn members(&mut self, body: &mut Stmt) -> Vec<Option<Member>> {
        statements(body).iter_mut().map(|stmt| self.visit(stmt)).collect()
    }

    fn alone(&mut self, stmt: &mut Stmt, plain: Plain) {
        let unit = self.code.unit;
        let condition =
            if_clause(unit, plain.is_worthwhile.as_ref(), plain.construct.iter().any(|word| word == "simd"));
        let words = combined(&plain.construct, data_clauses(self.code, stmt, plain.clauses, &[]), condition);
        claim(stmt, Strategy::Independent, plain.note, vec![plain.id], |mut old| {
            annotate(&mut old, &words);
            if_entered(plain.entry, old)
        });
    }

    /// Gives each run of plain loops in a block its region.
    fn group(&mut self, body: &mut Stmt, mut members: Vec<Option<Member>>) {
        let unit = self.code.unit;
        let mut runs = Vec::new();
        while let Some(last) = members.iter().rposition(Option::is_some) {
            let stmts = statements(body);
            let joins = |at: &usize| {
                members[*at].as_ref().is_some_and(|(plain, _)| !self.choice.orders[&plain.id].is_forced)
                    && neighbours::covering(unit, &stmts[*at..=last]).is_some()
            };
            let first = (0..last).rev().take(MOST_NEIGHBOURS).take_while(joins).last().unwrap_or(last);
            runs.push((first..last + 1, Vec::from_iter(members.drain(first..).flatten())));
        }
        let shared = Vec::from_iter(runs.iter().rev().map(|run| run.0.clone()).filter(|it| it.len() > 1));
        neighbours::group(unit, body, &shared);
        let mut merged: usize = shared.iter().map(|it| it.len() - 1).sum();
        for (range, run) in runs {
            merged -= range.len() - 1;
            let stmt = &mut statements(body)[range.start - merged];
            if run.len() > 1 {
                self.share_region(stmt, run, Clauses::default(), false);
            } else {
                run.into_iter().for_each(|(plain, _)| self.alone(stmt, plain));
            }
        }
    }

    fn holds_only_choices(&self, looped: &Loop) -> bool {
        let stmts = if let StmtKind::Block(stmts) = &looped.body.kind {
            stmts
        } else {
            std::slice::from_ref(&looped.body)
        };
        let is_chosen = |stmt: &Stmt| {
            stmt.as_loop()
                .and_then(|it| self.choice.orders.get(&it.id))
                .is_some_and(|order| !order.is_forced && !order.is_speculative)
        };
        let is_own = |index: &Induction| {
            !index.live_out
                && matches!(
                    self.code.unit.symbols[index.symbol].storage(),
                    Some(Storage::Automatic | Storage::Register)
                )
        };
        let counts_alone = plan_of(looped).is_some_and(|plan| {
            plan.canonical && plan.constants.is_empty() && plan.inductions.iter().all(is_own)
        });
        counts_alone
            && is_alike_in_all_threads(looped)
            && stmts.iter().all(is_chosen)
            && looped.facts.as_ref().is_some_and(|facts| facts.left_alone.is_none())
    }

    /// Every thread runs the sequential loop, with an index of its own.
    fn sequential_loop(&mut self, stmt: &mut Stmt) {
        let StmtKind::Loop(looped) = &mut stmt.kind else { return };
        let index = plan_of(looped).and_then(|plan| plan.inductions.first()).map(|it| it.symbol);
        let members = self.members(&mut looped.body);
        let ties_it_down = &mut |node| match node {
            Node::Expr(Expr { kind: ExprKind::Name(symbol), .. }) => Some(*symbol) == index,
            Node::Expr(Expr { kind: ExprKind::Index { base, .. }, .. }) => {
                base.as_name().is_none() || !self.code.unit.types.is_array(base.ty)
            }
            Node::Expr(Expr { kind, .. }) => {
                matches!(kind, ExprKind::Member { arrow: true, .. } | ExprKind::Call { .. })
            }
            Node::Stmt(_) => false,
        };
        if !members.iter().all(|member| {
            member.as_ref().is_some_and(|(plain, _)| {
                !plain.is_worthwhile.iter().any(|test| Node::Expr(test).any(ties_it_down))
            })
        }) {
            return self.group(&mut looped.body, members);
        }
        let mut clauses = Clauses::default();
        index
            .filter(|_| first_value(looped).is_some_and(|(_, is_declared)| !is_declared))
            .into_iter()
            .for_each(|index| clauses.add(Sharing::Private, self.code.name(index)));
        self.share_region(stmt, members.into_iter().flatten().collect(), clauses, true);
    }

    /// Makes `stmt`, a block or a loop that holds just the members, one parallel region.
    fn share_region(&mut self, stmt: &mut Stmt, members: Vec<Member>, mut clauses: Clauses, repeats: bool) {
        let unit = self.code.unit;
        let header: Vec<&str> = stmt
            .as_loop()
            .into_iter()
            .flat_map(header_of)
            .flat_map(|part| free_variables(unit, part))
            .collect();
        let declared: Vec<&str> = stmt
            .as_loop()
            .and_then(plan_of)
            .into_iter()
            .flat_map(|plan| &plan.inductions)
            .map(|it| self.code.name(it.symbol))
            .collect();
        let body = if let StmtKind::Loop(looped) = &mut stmt.kind { &mut looped.body } else { &mut *stmt };
        let (mut shared, mut since_barrier, is_block) = (header, 0, matches!(body.kind, StmtKind::Block(_)));
        for (at, (inner, (plain, _))) in statements(body).iter_mut().zip(&members).enumerate() {
            since_barrier += 1;
            let goes_on =
                members.get(at + 1).map_or(!repeats, |(_, independent)| *independent >= since_barrier);
            // A loop that may be skipped cannot be trusted with the barrier that earlier loops need.
            let needs_barrier = !goes_on && plain.entry.is_some();
            since_barrier *= u64::from(goes_on);
            shared.extend(
                free_variables(unit, Node::Stmt(inner))
                    .into_iter()
                    .filter(|name| !plain.clauses.names(|it| it == Sharing::Private).any(|it| it == *name)),
            );
            annotate(
                inner,
                &[
                    plain.construct.clone(),
                    plain.clauses.spelled(),
                    (goes_on || needs_barrier).then(|| "nowait".to_owned()).into_iter().collect(),
                ]
                .concat(),
            );
            if plain.entry.is_some() {
                let barrier = needs_barrier.then(|| code::stmt("barrier", &[]));
                let together = if is_block { code::list } else { code::block };
                inner.replace_with(|old| {
                    together([if_entered(plain.entry.clone(), old)].into_iter().chain(barrier).collect()).kind
                });
            }
        }
        shared
            .into_iter()
            .filter(|name| !declared.contains(name))
            .for_each(|name| clauses.add(Sharing::Shared, name));
        // The later loops' bounds may not be ready yet, so the first speaks for all.
        let is_worthwhile = members[0]
            .0
            .is_worthwhile
            .as_ref()
            .filter(|_| members.iter().all(|(plain, _)| plain.is_worthwhile.is_some()));
        let words = [
            vec!["parallel".to_owned()],
            default_clause(self.code, stmt).into_iter().collect(),
            clauses.spelled(),
            if_clause(unit, is_worthwhile, false).into_iter().collect(),
        ]
        .concat();
        let note = match (repeats, members.len()) {
            (true, 1) => {
                "the inner loop's iterations are independent, and its threads stay for the whole outer loop"
            }
            (true, _) => {
                "each inner loop's iterations are independent, and their threads stay for the whole outer loop"
            }
            (false, _) => "each loop's iterations are independent, and the loops share their threads",
        };
        for (plain, _) in &members {
            self.choice.decisions.entry(plain.id).and_modify(|it| {
                it.reason.push_str(if repeats {
                    "; in one parallel region with the loop around it"
                } else {
                    "; in one parallel region with its neighbours"
                })
            });
        }
        claim(
            stmt,
            Strategy::Independent,
            note.to_owned(),
            members.iter().map(|(plain, _)| plain.id).collect(),
            |old| code::stmt("directive", &[("text", words.join(" ").into()), ("body", old.into())]),
        );
    }
}

/// Whether every thread would make the same of the loop's header, which a thread's own variables could prevent.
fn is_alike_in_all_threads(looped: &Loop) -> bool {
    let is_call = &mut |node| matches!(node, Node::Expr(Expr { kind: ExprKind::Call { .. }, .. }));
    let is_effect = |it: &Obstacle| matches!(it.cause, Cause::Effect { .. }) && !it.guarded;
    plan_of(looped).is_some_and(|plan| plan.thread_locals.is_empty() && plan.statics.is_empty())
        && !looped.facts.iter().flat_map(|facts| &facts.obstacles).any(is_effect)
        && !header_of(looped).any(|part| part.any(is_call))
}

fn header_of(looped: &Loop) -> impl Iterator<Item = Node<'_>> {
    looped.initial.iter().map(Node::Stmt).chain(looped.condition.iter().chain(&looped.step).map(Node::Expr))
}

fn if_entered(entry: Option<Expr>, looped: Stmt) -> Stmt {
    match entry {
        Some(test) => code::stmt("when", &[("test", test.into()), ("parallel", looped.into())]),
        None => looped,
    }
}

fn statements(body: &mut Stmt) -> &mut [Stmt] {
    match body {
        Stmt { kind: StmtKind::Block(stmts), .. } => stmts,
        single => std::slice::from_mut(single),
    }
}
