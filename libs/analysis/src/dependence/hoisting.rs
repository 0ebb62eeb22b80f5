//! How long the answer of an inspector stays good: through the loops around this one that leave alone all it reads.

use super::context::Context;
use crate::symbolic::{Atom, AtomId};
use crate::whole::{Field, ObjectId, Targets};
use ctree::syntax::{assigned_in, declared_in, is_unmodelled};
use ctree::{Node, Stmt, StmtKind};
use std::collections::BTreeSet;

/// The number of such loops, from the innermost on.
pub fn loops_outlasted(cx: &Context, inspected: &BTreeSet<AtomId>) -> u64 {
    if cx.scope.notes.unstructured.any || cx.whole.summaries.starts_threads {
        return 0;
    }
    let mut reads = BTreeSet::new();
    let mut variables = BTreeSet::new();
    for atom in inspected {
        match &cx.terms[*atom].atom {
            Atom::Load { address, .. } => {
                let targets = cx.terms.base(address).and_then(|base| cx.terms[base].targets.clone());
                reads.insert((
                    targets.unwrap_or_else(|| cx.whole.pointers.anything.clone()),
                    cx.terms.field_of(*atom),
                ));
            }
            Atom::Address(object) | Atom::Length { object, .. } => drop(variables.insert(*object)),
            _ => {}
        }
    }
    let around = statements_around(&cx.site.function.body, cx.site.stmt).unwrap_or_default();
    // Nothing can be put between a pragma and its loop.
    let is_free = |at: usize| {
        !around[at..].iter().take(2).any(|it| matches!(it.kind, StmtKind::Pragma { .. } | StmtKind::Claim(_)))
    };
    let loops = around.iter().enumerate().filter(|(_, it)| it.as_loop().is_some());
    loops.take_while(|(at, outer)| is_free(*at) && !may_change(cx, outer, &reads, &variables)).count() as u64
}

/// From the innermost on.
fn statements_around<'p>(stmt: &'p Stmt, wanted: &Stmt) -> Option<Vec<&'p Stmt>> {
    if std::ptr::eq(stmt, wanted) {
        return Some(Vec::new());
    }
    let mut children = Node::Stmt(stmt).children().into_iter();
    let mut around = children
        .find_map(|it| if let Node::Stmt(inner) = it { statements_around(inner, wanted) } else { None })?;
    around.push(stmt);
    Some(around)
}

fn may_change(
    cx: &Context,
    outer: &Stmt,
    reads: &BTreeSet<(Targets, Field)>,
    variables: &BTreeSet<ObjectId>,
) -> bool {
    let (whole, unit, function) = (cx.whole, cx.site.unit, cx.scope.function());
    let Some(span) = outer.origin.span().filter(|_| !Node::Stmt(outer).any(&mut is_unmodelled)) else {
        return true;
    };
    let is_read = |written: &Targets, field: Field| {
        reads.iter().any(|it| it.1.meets(field) && whole.pointers.may_meet(&it.0, written))
    };
    let declared = Vec::from_iter(declared_in(Node::Stmt(outer)).into_iter().map(|it| cx.scope.object(it)));
    let assigned = assigned_in(unit, Node::Stmt(outer)).into_iter().map(|it| cx.scope.object(it));
    let by_name =
        assigned.chain(declared.iter().copied()).filter(|it| whole.objects[*it].frame.is_some()).collect();
    let is_described = |callee: &ObjectId| whole.known_function(*callee).is_some_and(|it| !it.unknown_memory);
    let mut callees = whole.summaries.called_within(function, span).filter(|it| !is_described(it));
    let by_callee = |callee| {
        let may_be_unseen = whole.objects.body(callee).is_none();
        is_read(&whole.summaries.of(callee).may_write, Field::Any)
            || may_be_unseen && is_read(&whole.summaries.of(ObjectId::UNKNOWN).may_write, Field::Any)
    };
    declared.iter().any(|it| variables.contains(it))
        || is_read(&by_name, Field::Any)
        || callees.any(by_callee)
        || whole
            .summaries
            .written_within(function, span)
            .any(|(written, at)| is_read(written, at.expr.map_or(Field::Any, |it| Field::of(unit, it))))
}
