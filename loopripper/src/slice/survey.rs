//! What a kernel does with its variables and arrays, wherever in it that happens.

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

impl Survey {
    pub fn of(lowering: &Lowering, body: &Stmt) -> Survey {
        let (unit, mut survey, mut tested) = (&lowering.unit, Survey::default(), Symbols::new());
        // What each variable is set from, once for each time.
        let mut sources = BTreeMap::<SymbolId, Vec<Symbols>>::new();
        let named = |it: &Expr| syntax::named_in(Node::Expr(it));
        let mut pending =
            Vec::from_iter(lowering.helpers.iter().map(|it| &it.body).chain([body]).map(Node::Stmt));
        while let Some(node) = pending.pop() {
            match node {
                Node::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) => match counted(lowering, looped) {
                    Some(header) => {
                        survey.needed.extend(header.names());
                        pending.push(Node::Stmt(&looped.body));
                        continue;
                    }
                    None if lowering.uses_memory(node) => {
                        survey.needed.extend(looped.condition.iter().flat_map(named))
                    }
                    None => {}
                },
                Node::Stmt(Stmt { kind: StmtKind::Declaration(it), .. }) => {
                    it.declarators.iter().for_each(|it| {
                        sources.entry(it.symbol).or_default().extend(it.initializer.as_ref().map(named))
                    })
                }
                Node::Stmt(Stmt { kind: StmtKind::If { condition, .. }, .. }) => {
                    tested.extend(named(condition))
                }
                Node::Stmt(_) => {}
                Node::Expr(it) => {
                    match &it.kind {
                        ExprKind::Unary(UnaryOp::AddressOf, inner) => {
                            survey.addressed.extend(root_variable(unit, inner))
                        }
                        ExprKind::Conditional { condition, .. }
                        | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, condition, _) => {
                            tested.extend(named(condition))
                        }
                        ExprKind::Call { arguments, .. } => {
                            let passed =
                                lowering.helper(it).into_iter().flat_map(|it| &it.parameters).zip(arguments);
                            passed
                                .filter(|(id, it)| it.as_name() != Some(**id))
                                .for_each(|(id, it)| sources.entry(*id).or_default().push(named(it)));
                        }
                        _ if lowering.place(it) != Some(Space::Private) => survey.needed.extend(named(it)),
                        _ => {}
                    }
                    survey.written.extend(assigned(it).and_then(|it| lowering.place(it)));
                    let times = if matches!(it.kind, ExprKind::Assign { op: None, .. }) { 1 } else { 2 };
                    assigned(it)
                        .and_then(Expr::as_name)
                        .into_iter()
                        .for_each(|id| sources.entry(id).or_default().extend(vec![named(it); times]));
                }
            }
            pending.extend(node.children());
        }
        survey.unsteady = sources
            .iter()
            .filter(|it| it.1.len() > 1)
            .map(|it| *it.0)
            .chain(survey.addressed.clone())
            .chain(lowering.sums.iter().map(|it| it.1))
            .collect();
        survey.needed.extend(&tested - &survey.unsteady);
        let mut pending = Vec::from_iter(survey.needed.clone());
        while let Some(id) = pending.pop() {
            pending.extend(
                sources.get(&id).into_iter().flatten().flatten().filter(|it| survey.needed.insert(**it)),
            );
        }
        survey.needed.retain(|id| {
            let ty = unit.symbols[*id].ty;
            (unit.types.is_integer(ty) || unit.types.is_pointer(ty))
                && lowering.sums.iter().all(|it| it.1 != *id)
        });
        survey
    }

    pub fn writes(&self, array: usize) -> bool {
        self.written.contains(&Space::Array(array)) || self.written.contains(&Space::Rows(array))
    }
}
