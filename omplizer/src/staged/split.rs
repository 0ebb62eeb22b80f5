//! Carries out a staging at the nodes that it names by number: the head's calls, the exits, and the tail's statements.

use super::STAGES;
use super::draws::StandIn;
use super::exits::Exits;
use super::frames::Frames;
use super::records::{Pending, Tail};
use ctree::build;
use ctree::facts::StaticName;
use ctree::staging::{Ordered, Record, Staging};
use ctree::syntax::{assigned_in, declared_in};
use ctree::{Expr, Node, NodeMut, Stmt, StmtKind, SymbolId};
use rewrite::Emitter;
use std::collections::{BTreeMap, BTreeSet};

/// The head's statements for the calls that it takes, by the positions of those.
pub type Calls = BTreeMap<usize, Stmt>;

pub struct Splitter<'s, 'a, 'u> {
    code: &'s mut Emitter<'u>,
    ordered: Vec<&'s Ordered>,
    /// `None` in a callee.
    site: Option<(&'s mut Frames<'a>, &'s Exits<'a>)>,
    tail: &'s mut Tail,
    calls: Calls,
    /// The numbers of the calls that the head makes ahead.
    drawn: Vec<u64>,
    stand_in: &'s mut StandIn,
    count: u64,
    /// For each loop around the node at hand, the variables that it changes.
    changing: Vec<BTreeSet<SymbolId>>,
}

impl<'s, 'a, 'u> Splitter<'s, 'a, 'u> {
    pub fn of_loop(
        code: &'s mut Emitter<'u>,
        staging: &'s Staging,
        frames: &'s mut Frames<'a>,
        exits: &'s Exits<'a>,
        tail: &'s mut Tail,
        stand_in: &'s mut StandIn,
    ) -> Self {
        let ordered = staging.tail.iter().filter(|it| it.function.is_none()).collect();
        Splitter {
            code,
            ordered,
            site: Some((frames, exits)),
            tail,
            calls: Calls::new(),
            drawn: staging.drawn_in(None),
            stand_in,
            count: 0,
            changing: Vec::new(),
        }
    }

    pub fn of_callee(
        code: &'s mut Emitter<'u>,
        staging: &'s Staging,
        name: StaticName,
        tail: &'s mut Tail,
        stand_in: &'s mut StandIn,
    ) -> Self {
        let ordered = staging.tail.iter().filter(|it| it.function == Some(name)).collect();
        let drawn = staging.drawn_in(Some(name));
        Splitter {
            code,
            ordered,
            site: None,
            tail,
            calls: Calls::new(),
            drawn,
            stand_in,
            count: 0,
            changing: Vec::new(),
        }
    }

    pub fn split(mut self, whole: &mut Stmt) -> Calls {
        self.visit(NodeMut::Stmt(whole));
        self.calls
    }

    /// Returns a statement that is to be recorded, for its parent to put it together with its neighbours.
    fn visit(&mut self, mut node: NodeMut) -> Option<Pending> {
        let number = self.count;
        self.count += 1;
        let ordered = self.ordered.iter().find(|it| it.statement == number).copied();
        let record = ordered
            .and_then(|it| it.record.as_ref())
            .map(|it| self.without_calls(node.as_node(), number, it));
        let is_block = matches!(node.as_node(), Node::Stmt(Stmt { kind: StmtKind::Block(_), .. }));
        let depth = self.changing.len();
        if matches!(node.as_node(), Node::Stmt(it) if it.as_loop().is_some()) {
            let unit = self.code.unit;
            let mut changing = &assigned_in(unit, node.as_node()) | &declared_in(node.as_node());
            changing.retain(|it| unit.types.is_scalar(unit.symbols[*it].ty));
            self.changing.push(changing);
        }
        let mut runs: Vec<(Vec<usize>, Pending)> = Vec::new();
        for (at, child) in node.reborrow().children().into_iter().enumerate() {
            let Some(pending) = self.visit(child) else { continue };
            match runs.last_mut() {
                Some((members, run))
                    if is_block
                        && self.site.is_some()
                        && members.last() == Some(&(at - 1))
                        && run.can_take(&pending) =>
                {
                    members.push(at);
                    run.take(pending);
                }
                _ => runs.push((vec![at], pending)),
            }
        }
        for (members, run) in runs {
            let mut put = Some(self.tail.put(self.code, run, self.changing.last()));
            let children = node.reborrow().children().into_iter().enumerate();
            for (_, child) in children.filter(|it| members.contains(&it.0)) {
                if let NodeMut::Stmt(stmt) = child {
                    stmt.replace_with(|old| self.tail.in_place_of(put.take(), old).kind);
                }
            }
        }
        self.changing.truncate(depth);
        if let NodeMut::Expr(call) = node.reborrow()
            && self.drawn.contains(&number)
        {
            self.stand_in.take(self.code, call);
        }
        match (node, record) {
            (NodeMut::Expr(expr), _) if ordered.is_some() => {
                expr.replace_with(|old| STAGES.untyped("after_wait", &[("value", old.into())]).kind)
            }
            (NodeMut::Expr(expr), _) => self.take_call(number, expr),
            (NodeMut::Stmt(stmt), Some(record)) => return Some(Pending::of(stmt, number, record)),
            (NodeMut::Stmt(stmt), _) => {
                self.site.iter().for_each(|it| it.1.replace(number, stmt));
                ordered.into_iter().for_each(|_| wait_before(stmt));
            }
        }
        None
    }

    /// The record, for its statement as that is once the head has taken a call out of it.
    fn without_calls(&self, stmt: Node, first: u64, record: &Record) -> Record {
        let is_drawn =
            |number| self.site.iter().any(|it| it.0.staging.head.iter().any(|it| it.call == Some(number)));
        let (mut count, mut drawn, mut lost) = (first, u64::MAX, 0);
        stmt.walk(&mut |node| {
            if is_drawn(count) {
                drawn = count;
                node.children().into_iter().for_each(|it| it.walk(&mut |_| lost += 1));
            }
            count += 1;
        });
        let moved = |site: u64| if site > drawn { site.saturating_sub(lost) } else { site };
        let mut record = record.clone();
        for capture in &mut record.captures {
            capture.site = moved(capture.site);
            capture.factors.iter_mut().for_each(|it| *it = moved(u64::from(*it)) as u32);
        }
        record
    }

    fn take_call(&mut self, number: u64, call: &mut Expr) {
        let Some((frames, _)) = &mut self.site else { return };
        let Some(step) = frames.staging.head.iter().find(|it| it.call == Some(number)) else { return };
        let slot = frames.slot(self.code, "drawn", call.ty);
        call.replace_with(|old| {
            self.calls.insert(step.position as usize, build::assign(slot.clone(), old));
            slot.kind
        });
    }
}

fn wait_before(stmt: &mut Stmt) {
    let together = if matches!(stmt.kind, StmtKind::Declaration(_)) { build::list } else { build::block };
    stmt.replace_with(|old| together(vec![STAGES.stmt("wait", &[]), old]).kind);
}
