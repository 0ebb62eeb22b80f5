//! Cuts a loop in three where only one of its iterations, the pivot, keeps the others in order.
//!
//! In `a[i][j] = f(a[i][k], a[k][j])`, the rows before row `k` are independent, and so are those after it.

use crate::dependences::Dependences;
use crate::nest::Nest;
use crate::poly::{Poly, Var};
use crate::tree::{Row, Tree};
use isl::Context;

/// Each cut triples the statements in its loop.
const MOST_STATEMENTS: usize = 4;
const MOST_CUTS: usize = 2;

pub fn cut(nest: &mut Nest, context: &Context) {
    if nest.statements.len() > MOST_STATEMENTS {
        return;
    }
    let found = Dependences::of(nest, context).map(|all| pivots(&nest.original, &all)).unwrap_or_default();
    for (level, pivot) in found.into_iter().take(MOST_CUTS) {
        let original = std::mem::take(&mut nest.original);
        nest.original = rebuilt(&original, nest, &mut |body, own, nest| {
            let around = |body: Tree, nest: &Nest| looped(own, body, nest);
            if own != level {
                return around(body, nest);
            }
            let past = (Poly::from(Var::Index(level)) - pivot.clone()) * direction(level, nest);
            let [at, after] = [vec![past.clone(), -past.clone()], vec![past.clone() - 1.into()]]
                .map(|bounds| copied(&body, &bounds, nest));
            for number in body.statements() {
                nest.statements[number].domain.push(-past.clone() - 1.into());
            }
            Tree::sequence([body, at, after].map(|it| around(it, nest)))
        });
        nest.is_cut = true;
    }
}

fn pivots(tree: &Tree, dependences: &Dependences) -> Vec<(usize, Poly)> {
    let each = |part: &Tree| {
        let Tree::Loop { row, body, .. } = part else { return Vec::new() };
        let own = dependences.among(&part.statements());
        Vec::from_iter(pivot(row, &part.statements(), &own).into_iter().chain(pivots(body, &own.inside(row))))
    };
    tree.parts().iter().flat_map(each).collect()
}

fn pivot(row: &Row, statements: &[usize], dependences: &Dependences) -> Option<(usize, Poly)> {
    let level = row.index(*statements.first()?)?;
    let accesses = || statements.iter().flat_map(|it| &dependences.nest.statements[*it].accesses);
    let pairs = accesses().filter(|it| it.is_write).flat_map(|written| {
        let others = accesses().filter(|it| it.array == written.array);
        others.flat_map(|it| written.subscripts.iter().zip(&it.subscripts))
    });
    let candidates =
        pairs.filter_map(|(own, other)| Some(other.clone()? - own.clone()? + Var::Index(level).into()));
    let mut candidates =
        candidates.filter(|it| it.indices().max().is_some_and(|outer| outer < level)).peekable();
    candidates.peek().filter(|_| !dependences.is_free(row))?;
    candidates.find(|it| dependences.is_free_but_for(level, it)).map(|it| (level, it))
}

fn direction(level: usize, nest: &Nest) -> Poly {
    if nest.levels[level].rises { 1 } else { -1 }.into()
}

fn looped(level: usize, body: Tree, nest: &Nest) -> Tree {
    let value = Poly::from(Var::Index(level)) * direction(level, nest);
    Tree::looped(Row::new(body.statements().into_iter().map(|it| (it, value.clone())).collect()), body)
}

/// From the inside out. `wrap` gets each loop's new body, and its level.
fn rebuilt(tree: &Tree, nest: &mut Nest, wrap: &mut dyn FnMut(Tree, usize, &mut Nest) -> Tree) -> Tree {
    match tree {
        Tree::Leaf(_) => tree.clone(),
        Tree::Sequence(parts) => Tree::sequence(parts.iter().map(|part| rebuilt(part, nest, wrap))),
        Tree::Loop { row, body, .. } => {
            let level = row.index(body.statements()[0]).unwrap_or_default();
            let body = rebuilt(body, nest, wrap);
            wrap(body, level, nest)
        }
    }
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
