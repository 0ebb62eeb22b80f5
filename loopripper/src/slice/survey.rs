//! What a kernel does with its variables and arrays, wherever in it that happens.
//!
//! This is a flow-insensitive def-use analysis of the kernel and its helpers. The variables that the slice
//! needs are the backward closure of those in addresses, bounds and conditions. A variable whose address
//! is taken is assumed to be set any number of times.

use super::Symbols;
use crate::header::Header;
use crate::lower::{Lowering, Space};
use ctree::syntax::{self, assigned, root_variable};
use ctree::{BinaryOp, Expr, ExprKind, Loop, Node, Stmt, StmtKind, SymbolId, UnaryOp};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Survey {
    pub written: Vec<Space>,
    /// The variables that are set more than once.
    pub unsteady: Symbols,
    pub addressed: Symbols,
    /// The integers and pointers that an address, a bound or a condition may depend on.
    pub needed: Symbols,
}

/// Its header, if nothing reads its index afterwards.
pub fn counted(lowering: &Lowering, looped: &Loop) -> Option<Header> {
    let is_dead_after = looped.plan().is_some_and(|plan| plan.inductions.iter().all(|it| !it.live_out));
    Header::of(&lowering.unit, looped).filter(|header| header.declares_index || is_dead_after)
}

fn named(expr: &Expr) -> Symbols {
    syntax::named_in(Node::Expr(expr))
}

/// What the kernel's text says directly.
#[derive(Default)]
struct DefUse {
    written: Vec<Space>,
    addressed: Symbols,
    /// Named in an access to an array, or in what steers a loop.
    used: Symbols,
    /// Named in a condition.
    tested: Symbols,
    /// What each variable is set from, once for each time.
    sources: BTreeMap<SymbolId, Vec<Symbols>>,
}

impl DefUse {
    fn of(lowering: &Lowering, body: &Stmt) -> DefUse {
        let mut found = DefUse::default();
        let mut pending =
            Vec::from_iter(lowering.helpers.iter().map(|it| &it.body).chain([body]).map(Node::Stmt));
        while let Some(node) = pending.pop() {
            match node {
                Node::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) => {
                    if let Some(header) = counted(lowering, looped) {
                        found.used.extend(header.names());
                        pending.push(Node::Stmt(&looped.body));
                        continue;
                    }
                    if lowering.uses_memory(node) {
                        found.used.extend(looped.condition.iter().flat_map(named));
                    }
                }
                Node::Stmt(Stmt { kind: StmtKind::Declaration(declaration), .. }) => {
                    for it in &declaration.declarators {
                        found
                            .sources
                            .entry(it.symbol)
                            .or_default()
                            .extend(it.initializer.as_ref().map(named));
                    }
                }
                Node::Stmt(Stmt { kind: StmtKind::If { condition, .. }, .. }) => {
                    found.tested.extend(named(condition))
                }
                Node::Stmt(_) => {}
                Node::Expr(expr) => found.note(lowering, expr),
            }
            pending.extend(node.children());
        }
        found
    }

    fn note(&mut self, lowering: &Lowering, expr: &Expr) {
        match &expr.kind {
            ExprKind::Unary(UnaryOp::AddressOf, inner) => {
                self.addressed.extend(root_variable(&lowering.unit, inner))
            }
            ExprKind::Conditional { condition, .. }
            | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, condition, _) => {
                self.tested.extend(named(condition))
            }
            ExprKind::Call { arguments, .. } => {
                let parameters = lowering.helper(expr).into_iter().flat_map(|it| &it.parameters);
                for (&parameter, argument) in parameters.zip(arguments) {
                    if argument.as_name() != Some(parameter) {
                        self.sources.entry(parameter).or_default().push(named(argument));
                    }
                }
            }
            // The runtime needs no footprint of a histogram.
            _ if lowering.histograms.iter().any(|it| lowering.place(expr) == Some(Space::Array(*it))) => {}
            _ if lowering.place(expr) != Some(Space::Private) => self.used.extend(named(expr)),
            _ => {}
        }
        let Some(target) = assigned(expr) else { return };
        self.written.extend(lowering.place(target));
        if let Some(id) = target.as_name() {
            // An update counts twice, since there was a value before it.
            let times = if matches!(expr.kind, ExprKind::Assign { op: None, .. }) { 1 } else { 2 };
            self.sources.entry(id).or_default().extend(vec![named(expr); times]);
        }
    }

    /// The variables, and all that they are set from.
    fn with_sources(&self, mut variables: Symbols) -> Symbols {
        let mut pending = Vec::from_iter(variables.clone());
        while let Some(id) = pending.pop() {
            for &source in self.sources.get(&id).into_iter().flatten().flatten() {
                if variables.insert(source) {
                    pending.push(source);
                }
            }
        }
        variables
    }
}

impl Survey {
    pub fn of(lowering: &Lowering, body: &Stmt) -> Survey {
        let unit = &lowering.unit;
        let found = DefUse::of(lowering, body);
        let sums: Symbols = lowering.sums.iter().map(|it| it.1).collect();
        let mut unsteady = &found.addressed | &sums;
        unsteady.extend(found.sources.iter().filter(|(_, times)| times.len() > 1).map(|(id, _)| *id));
        let steady_tests = &found.tested - &unsteady;
        let mut needed = found.with_sources(&found.used | &steady_tests);
        needed.retain(|id| {
            let ty = unit.symbols[*id].ty;
            (unit.types.is_integer(ty) || unit.types.is_pointer(ty)) && !sums.contains(id)
        });
        Survey { written: found.written, unsteady, addressed: found.addressed, needed }
    }

    pub fn writes(&self, array: usize) -> bool {
        self.written.contains(&Space::Array(array)) || self.written.contains(&Space::Rows(array))
    }
}
