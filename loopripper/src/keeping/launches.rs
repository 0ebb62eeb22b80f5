//! Which launches some code makes, itself or by direct calls.

use crate::kernel::Kernel;
use analysis::memory::{Definition, Memory, ObjectId};
use ctree::syntax::direct_callee;
use ctree::{Expr, ExprKind, LoopId, Node, Stmt};
use std::collections::{BTreeMap, BTreeSet};

pub struct Launches<'k, 'a, 'p> {
    pub memory: &'a Memory<'p>,
    kernels: BTreeMap<LoopId, &'k Kernel<'a, 'p>>,
    /// The functions that may launch one.
    leading: BTreeSet<ObjectId>,
}

impl<'k, 'a, 'p> Launches<'k, 'a, 'p> {
    pub fn new(memory: &'a Memory<'p>, kernels: impl IntoIterator<Item = &'k Kernel<'a, 'p>>) -> Self {
        let kernels = BTreeMap::from_iter(kernels.into_iter().map(|it| (it.site.looped.id, it)));
        let mut leading = BTreeSet::from_iter(
            kernels.values().map(|it| memory.object(it.site.unit_index, it.site.function.symbol)),
        );
        let mut callers = BTreeMap::<ObjectId, Vec<ObjectId>>::new();
        for (index, unit) in memory.program().units.iter().enumerate() {
            for function in unit.functions() {
                Node::Stmt(&function.body).walk(&mut |node| {
                    if let Some(callee) = callee(memory, index, node) {
                        callers.entry(callee).or_default().push(memory.object(index, function.symbol));
                    }
                });
            }
        }
        let mut pending = Vec::from_iter(leading.iter().copied());
        while let Some(function) = pending.pop() {
            pending.extend(callers.get(&function).into_iter().flatten().filter(|it| leading.insert(**it)));
        }
        Launches { memory, kernels, leading }
    }

    pub fn at(&self, stmt: &Stmt) -> Option<&'k Kernel<'a, 'p>> {
        self.kernels.get(&stmt.as_loop()?.id).copied()
    }

    fn calls_one(&self, unit: usize, node: Node) -> bool {
        callee(self.memory, unit, node).is_some_and(|it| self.leading.contains(&it))
    }

    /// How many launches, and calls that may make some, the text has.
    pub fn count_in(&self, unit: usize, stmt: &Stmt) -> usize {
        let mut count = 0;
        Node::Stmt(stmt).walk(&mut |node| {
            count += usize::from(
                matches!(node, Node::Stmt(it) if self.at(it).is_some()) || self.calls_one(unit, node),
            );
        });
        count
    }

    pub fn under(&self, unit: usize, stmt: &'p Stmt) -> Vec<&'k Kernel<'a, 'p>> {
        let mut found = Vec::new();
        let mut seen = BTreeSet::new();
        let mut pending = vec![(unit, stmt)];
        while let Some((unit, stmt)) = pending.pop() {
            Node::Stmt(stmt).walk(&mut |node| {
                if let Node::Stmt(it) = node {
                    found.extend(self.at(it));
                }
                let function = callee(self.memory, unit, node)
                    .filter(|it| self.leading.contains(it) && seen.insert(*it));
                if let Some(Definition { unit, function }) = function.and_then(|it| self.memory.body(it)) {
                    pending.push((unit, &function.body));
                }
            });
        }
        found
    }
}

/// The function that a node calls by name.
pub fn callee(memory: &Memory, unit: usize, node: Node) -> Option<ObjectId> {
    let Node::Expr(Expr { kind: ExprKind::Call { callee, .. }, .. }) = node else { return None };
    Some(memory.object(unit, direct_callee(&memory.program().units[unit], callee)?))
}
