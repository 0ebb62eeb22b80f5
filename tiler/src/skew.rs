//! Asks isl for an order of a nest whose outer loops can be tiled, by skewing, shifting and fusing.
//!
//! isl's scheduler is a variant of Pluto's. Its answer is only a proposal, and is checked like any other.

use crate::dependences::{Dependences, condition, keep_order};
use crate::indices::{Poly, Var};
use crate::polyhedra::{Instance, Unknown};
use crate::tree::{Row, Tree};
use isl::{Domain, Map};
use std::collections::BTreeMap;

pub fn tileable(tree: &Tree, dependences: &Dependences) -> Option<Tree> {
    let statements = tree.statements();
    let rows = schedule(&statements, dependences)?;
    // Only rows over the indices are taken, and only if every statement has them.
    let has_size = rows.values().flatten().flat_map(Poly::atoms).any(|it| matches!(it, Var::Size(_)));
    if has_size || rows.len() != statements.len() {
        return None;
    }
    let proposal = build(&rows, &statements, 0);
    dependences.allow(&proposal).then_some(proposal)
}

/// The rows of each statement, outermost first.
fn schedule(statements: &[usize], dependences: &Dependences) -> Option<BTreeMap<usize, Vec<Poly>>> {
    let Dependences { nest, context, .. } = dependences;
    let mut domains = Vec::new();
    let mut order = Vec::new();
    for &from in statements {
        let tuple = nest.tuple(from, Instance::First);
        for &to in statements {
            if let Some(condition) = condition(nest, from, to, keep_order) {
                order.push(Map { from: tuple.clone(), to: nest.tuple(to, Instance::Second), condition });
            }
        }
        domains.push(Domain { tuple, condition: nest.statements[from].runs(Instance::First) });
    }
    context.renew_budget();
    let mut all = BTreeMap::new();
    for (statement, rows) in context.schedule(&nest.parameters(), &domains, &order)? {
        all.insert(statement, rows.iter().map(|row| Poly::from_affine(row, Unknown::var)).collect());
    }
    Some(all)
}

/// A row that is constant for all the statements is a sequence, and any other is a loop.
fn build(rows: &BTreeMap<usize, Vec<Poly>>, statements: &[usize], depth: usize) -> Tree {
    let values: Option<BTreeMap<usize, Poly>> =
        statements.iter().map(|it| Some((*it, rows[it].get(depth)?.clone()))).collect();
    let Some(values) = values else { return Tree::sequence(statements.iter().map(|it| Tree::Leaf(*it))) };
    if values.values().any(|value| value.as_constant().is_none()) {
        return Tree::looped(Row::new(values), build(rows, statements, depth + 1));
    }
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    for statement in statements {
        groups.entry(values[statement].as_constant()).or_default().push(*statement);
    }
    Tree::sequence(groups.values().map(|group| build(rows, group, depth + 1)))
}
