//! Keeps apart the calls of one function: what it touches through a parameter counts, for a caller, as what that caller's
//! argument points to, and not as all that any caller's does.

use super::{Summaries, Summary};
use crate::whole::{ObjectId, Targets};
use ctree::syntax::{assigned, enclosing, is_unmodelled, pointer_and_index};
use ctree::{BinaryOp, Expr, ExprKind, Function, Node, SymbolId, UnaryOp, Unit};
use std::collections::{BTreeMap, BTreeSet};

/// What a pointer leads to. If that is the object of one of its function's parameters, it has that one's number.
#[derive(Clone, Debug)]
pub struct Source {
    pub parameter: Option<usize>,
    pub targets: Targets,
}

/// What is read or written, by the parameter that leads there, if one does, and by whether it is written.
#[derive(Clone, Debug, Default)]
pub struct ByParameter(BTreeMap<(Option<usize>, bool), BTreeSet<ObjectId>>);

impl ByParameter {
    pub fn fixed(summary: &Summary) -> ByParameter {
        let parts = [(false, &summary.may_read), (true, &summary.may_write)];
        ByParameter(
            parts.into_iter().map(|(write, objects)| ((None, write), objects.iter().collect())).collect(),
        )
    }

    pub fn add(&mut self, source: &Source, write: bool) {
        self.0.entry((source.parameter, write)).or_default().extend(source.targets.iter());
    }

    fn all(&self, write: bool) -> Targets {
        self.0.iter().filter(|it| it.0.1 == write).flat_map(|it| it.1).copied().collect()
    }
}

impl Summaries<'_> {
    /// For a function that is not recursive, and whose callees are closed.
    pub(super) fn narrow(&self, function: ObjectId, total: &mut Summary) {
        let direct = &self.direct[&function];
        let mut found = direct.summary.by_parameter.clone();
        for callee in BTreeSet::from_iter(&direct.callees) {
            let calls = direct.arguments.get(callee);
            for (&(parameter, write), objects) in &self.of(*callee).by_parameter.0 {
                let given = parameter
                    .zip(calls)
                    .and_then(|(at, calls)| calls.iter().map(|it| it.get(at)).collect::<Option<Vec<_>>>());
                match given {
                    Some(sources) => sources.into_iter().for_each(|it| found.add(it, write)),
                    None => found.0.entry((None, write)).or_default().extend(objects),
                }
            }
        }
        (total.may_read, total.may_write) = (found.all(false), found.all(true));
        total.by_parameter = found;
    }
}

/// The pointer parameters that stay in their arguments' objects, each with its number.
pub fn steady(unit: &Unit, function: &Function) -> BTreeMap<SymbolId, usize> {
    let pointers = function
        .parameters
        .iter()
        .enumerate()
        .filter(|it| unit.types.is_pointer(unit.symbols[it.1.symbol].ty));
    let mut found = BTreeMap::from_iter(pointers.map(|(at, it)| (it.symbol, at)));
    let mut visit = |node| match node {
        _ if is_unmodelled(node) => found.clear(),
        Node::Expr(Expr { kind: ExprKind::Unary(UnaryOp::AddressOf, place), .. }) => {
            found.retain(|it, _| place.as_name() != Some(*it))
        }
        Node::Expr(expr @ Expr { kind: ExprKind::Assign { op: None, .. }, .. }) => {
            found.retain(|it, _| assigned(expr).and_then(Expr::as_name) != Some(*it))
        }
        _ => {}
    };
    let lengths = function.parameters.iter().flat_map(|it| &it.written.lengths).map(Node::Expr);
    lengths.chain([Node::Stmt(&function.body)]).for_each(|it| it.walk(&mut visit));
    found
}

/// The variable that a pointer is, but for an offset or a cast.
pub fn pointer_in(unit: &Unit, pointer: &Expr) -> Option<SymbolId> {
    let pointer = pointer.without_parens();
    match &pointer.kind {
        _ if unit.types.is_array(pointer.ty) => pointer_to(unit, pointer),
        _ if !unit.types.is_pointer(pointer.ty) => None,
        ExprKind::Name(symbol) => Some(*symbol),
        ExprKind::Cast { operand, .. } | ExprKind::Convert(operand) => pointer_in(unit, operand),
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, left, right) => {
            pointer_in(unit, pointer_and_index(unit, left, right).0)
        }
        ExprKind::Unary(UnaryOp::AddressOf, lvalue) => pointer_to(unit, lvalue),
        _ => assigned(pointer)
            .filter(|_| !matches!(pointer.kind, ExprKind::Assign { op: None, .. }))
            .and_then(Expr::as_name),
    }
}

/// The variable that points to an lvalue's object.
pub fn pointer_to(unit: &Unit, lvalue: &Expr) -> Option<SymbolId> {
    match (enclosing(unit, lvalue), &lvalue.without_parens().kind) {
        (Some(outer), _) => pointer_to(unit, outer),
        (_, ExprKind::Member { base: pointer, .. } | ExprKind::Unary(UnaryOp::Deref, pointer)) => {
            pointer_in(unit, pointer)
        }
        (_, ExprKind::Index { base, index }) => pointer_in(unit, pointer_and_index(unit, base, index).0),
        _ => None,
    }
}
