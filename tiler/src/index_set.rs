//! Index-set splitting: makes three loops of one in which a single iteration keeps the others in order.
//!
//! In `a[i][j] = f(a[i][k], a[k][j])`, the rows before row `k` are independent, and so are those after it.

use crate::dependences::Dependences;
use crate::indices::{OverIndices, Poly, Var};
use crate::nest::Nest;
use crate::tree::{Row, Tree};
use isl::Context;

/// Each split triples the statements in its loop.
const MOST_STATEMENTS: usize = 4;
const MOST_SPLITS: usize = 2;

/// The iteration at which a loop is split.
struct SplitPoint {
    level: usize,
    /// The index's value, in those of the loops around it.
    value: Poly,
}

pub fn split(nest: &mut Nest, context: &Context) {
    if nest.statements.len() > MOST_STATEMENTS {
        return;
    }
    let Some(points) = Dependences::of(nest, context).map(|all| split_points(&nest.original, &all)) else {
        return;
    };
    for point in points.iter().take(MOST_SPLITS) {
        let original = std::mem::take(&mut nest.original);
        nest.original = split_at(&original, point, nest);
        nest.has_split_loop = true;
    }
}

fn split_points(tree: &Tree, dependences: &Dependences) -> Vec<SplitPoint> {
    let mut points = Vec::new();
    for part in tree.parts() {
        let Tree::Loop { row, body, .. } = part else { continue };
        let own = dependences.among(&part.statements());
        points.extend(split_point(row, &part.statements(), &own));
        points.extend(split_points(body, &own.inside(row)));
    }
    points
}

/// The candidates are the values of the index at which a written subscript equals another of its array.
fn split_point(row: &Row, statements: &[usize], dependences: &Dependences) -> Option<SplitPoint> {
    let level = row.index(*statements.first()?)?;
    let accesses = || statements.iter().flat_map(|it| &dependences.nest.statements[*it].accesses);
    let pairs = accesses().filter(|it| it.is_write).flat_map(|written| {
        let others = accesses().filter(|it| it.array == written.array);
        others.flat_map(|it| written.subscripts.iter().zip(&it.subscripts))
    });
    let candidates: Vec<Poly> = pairs
        .filter_map(|(own, other)| Some(other.as_ref()? - own.as_ref()? + &Poly::from(Var::Index(level))))
        .filter(|it| it.indices().max().is_some_and(|outer| outer < level))
        .collect();
    if candidates.is_empty() || dependences.is_free(row) {
        return None;
    }
    let value = candidates.into_iter().find(|it| dependences.is_free_but_for(level, it))?;
    Some(SplitPoint { level, value })
}

fn direction(level: usize, nest: &Nest) -> i128 {
    if nest.levels[level].rises { 1 } else { -1 }
}

/// The user's loop with this number, around the body.
pub fn looped(level: usize, body: Tree, nest: &Nest) -> Tree {
    let value = Poly::from(Var::Index(level)) * direction(level, nest);
    Tree::looped(Row::new(body.statements().into_iter().map(|it| (it, value.clone())).collect()), body)
}

/// The statements in the loop keep the iterations before the point, and copies get it and those after it.
fn split_at(tree: &Tree, point: &SplitPoint, nest: &mut Nest) -> Tree {
    let (row, body) = match tree {
        Tree::Leaf(_) => return tree.clone(),
        Tree::Sequence(parts) => return Tree::sequence(parts.iter().map(|part| split_at(part, point, nest))),
        Tree::Loop { row, body, .. } => (row, body),
    };
    let level = row.index(body.statements()[0]).unwrap_or_default();
    let body = split_at(body, point, nest);
    if level != point.level {
        return looped(level, body, nest);
    }
    let past = (Poly::from(Var::Index(level)) - &point.value) * direction(level, nest);
    let at = copied(&body, &[past.clone(), -&past], nest);
    let after = copied(&body, &[&past - 1], nest);
    for number in body.statements() {
        nest.statements[number].domain.push(-&past - 1);
    }
    Tree::sequence([body, at, after].map(|it| looped(level, it, nest)))
}

fn copied(tree: &Tree, bounds: &[Poly], nest: &mut Nest) -> Tree {
    match tree {
        Tree::Leaf(number) => {
            let mut copy = nest.statements[*number].clone();
            copy.domain.extend_from_slice(bounds);
            nest.statements.push(copy);
            Tree::Leaf(nest.statements.len() - 1)
        }
        Tree::Sequence(parts) => Tree::sequence(parts.iter().map(|part| copied(part, bounds, nest))),
        Tree::Loop { row, body, .. } => {
            let level = row.index(body.statements()[0]).unwrap_or_default();
            looped(level, copied(body, bounds, nest), nest)
        }
    }
}
