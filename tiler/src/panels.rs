//! Blocks a factorization, such as LU or Cholesky's, so that most of its work is a matrix product.
//!
//! Each statement instance belongs to a pivot, and the pivots are taken a panel at a time. What a panel does to the
//! elements on its own rows and columns comes first. Its terms for all elements beyond those are then one product.
//! This is index-set splitting, and the new order is checked like any other.

use crate::dependences::Dependences;
use crate::index_set::looped;
use crate::indices::{OverIndices, Poly, Var};
use crate::nest::{Level, Nest, Statement};
use crate::polyhedra::Instance;
use crate::product::Product;
use crate::reorder::{assign, distribute, interchange};
use crate::tree::Tree;
use crate::variants::{STRIP, Schedule};
use ctree::Unit;
use isl::{Context, Space};

/// A wider panel has a better product, and more work outside it.
const WIDTH: i128 = 32;
const LEAST_PANELS: i128 = 6;
const MOST_STATEMENTS: usize = 8;

pub struct Cut {
    /// With a copy of each statement for each place that it writes in.
    pub nest: Nest,
    /// The copies that write no element beyond the panel, those that write beside it, and the others.
    groups: [Vec<usize>; 3],
    /// The statements that are in no cycle with the product, and run before all panels or after them.
    outside: [Vec<usize>; 2],
}

/// `None` unless the nest has the shape of a factorization.
pub fn cut(all: &Dependences) -> Option<Cut> {
    let Dependences { nest: whole, context, .. } = *all;
    let is_plain = |it: &Statement| it.multiples.is_empty() && it.loops.len() <= 3;
    if whole.has_split_loop || whole.statements.len() > MOST_STATEMENTS || !whole.statements.iter().all(is_plain) {
        return None;
    }
    let mut components = all.components(&whole.original.statements());
    components.retain(|it| it.iter().all(|it| !whole.statements[*it].accesses.is_empty()));
    let update_in = |cycle: &Vec<usize>| cycle.iter().map(|it| &whole.statements[*it]).find(|it| updates_from(it, cycle, whole));
    let (at, update) = components.iter().enumerate().find_map(|(at, cycle)| Some((at, update_in(cycle)?)))?;
    let term = term_of(update)?;
    let (first, count) = whole.span(term)?;
    let last = &first + &count - 1;
    let mut nest = Nest { statements: Vec::new(), ..whole.clone() };
    let level = nest.levels.len();
    nest.levels.push(Level { low: first.clone(), high: last.clone(), counts_panels: true, ..whole.levels[term].clone() });
    nest.assumptions.push(count - LEAST_PANELS * WIDTH);
    let start = Poly::from(Var::Index(level)) * WIDTH;
    let end = &start + (WIDTH - 1);

    let mut groups = [const { Vec::new() }; 3];
    let mut outside = [const { Vec::new() }; 2];
    let mut copies = Vec::new();
    for (number, statement) in whole.statements.iter().enumerate() {
        let mut own = Vec::new();
        let component = components.iter().position(|it| it.contains(&number));
        if let Some(other) = component.filter(|it| *it != at) {
            outside[usize::from(other > at)].push(nest.statements.len());
            own.push(nest.statements.len());
            nest.statements.push(statement.clone());
        }
        for (sides, beyond) in if component == Some(at) { places(statement, &end)? } else { Vec::new() } {
            let pivot = pivot(whole, statement, context)?;
            let mut copy = statement.clone();
            copy.loops.insert(0, level);
            copy.domain.extend([&pivot - &start, &end - &pivot, &end - &first, &last - &start]);
            copy.domain.extend(sides);
            if !is_empty(&nest, &copy, context) {
                groups[beyond].push(nest.statements.len());
                own.push(nest.statements.len());
                nest.statements.push(copy);
            }
        }
        copies.push(own);
    }
    nest.original = with_copies(&whole.original, &copies, &nest);
    (whole.levels[term].rises && !groups[2].is_empty()).then_some(Cut { nest, groups, outside })
}

/// The subscripts of its one write.
fn written(statement: &Statement) -> Option<Vec<Poly>> {
    let [write] = Vec::from_iter(statement.accesses.iter().filter(|it| it.is_write))[..] else { return None };
    write.subscripts.iter().cloned().collect()
}

/// The one loop whose iterations all write the same element.
fn term_of(statement: &Statement) -> Option<usize> {
    let subscripts = written(statement)?;
    let mut terms = statement.loops.iter().copied().filter(|index| !subscripts.iter().any(|it| it.uses(*index)));
    terms.next().filter(|_| terms.next().is_none())
}

/// Whether it is in three loops, and updates an element of a matrix from others that the cycle writes.
fn updates_from(statement: &Statement, cycle: &[usize], nest: &Nest) -> bool {
    let Some(own) = statement.accesses.iter().find(|it| it.is_write && it.subscripts.len() == 2) else { return false };
    let is_written = |array| cycle.iter().flat_map(|it| &nest.statements[*it].accesses).any(|it| it.is_write && it.array == array);
    statement.loops.len() == 3 && statement.accesses.iter().any(|it| it.subscripts != own.subscripts && is_written(it.array))
}

/// Its term, or else the least of the subscripts that it writes at.
fn pivot(nest: &Nest, statement: &Statement, context: &Context) -> Option<Poly> {
    if let Some(term) = term_of(statement) {
        return Some(Var::Index(term).into());
    }
    let subscripts = written(statement)?;
    let is_least = |own: &&Poly| {
        subscripts.iter().all(|other| {
            let mut above = statement.clone();
            above.domain.push(*own - other - 1);
            is_empty(nest, &above, context)
        })
    };
    subscripts.iter().find(is_least).cloned()
}

/// For each way in which its subscripts can lie beyond `end` or not: the bounds, and how many do.
fn places(statement: &Statement, end: &Poly) -> Option<Vec<(Vec<Poly>, usize)>> {
    let subscripts = written(statement).filter(|it| it.len() <= 2)?;
    let mut places = vec![(Vec::new(), 0)];
    for subscript in subscripts {
        let both = |(bounds, beyond): &(Vec<Poly>, usize)| {
            [(end - &subscript, 0), (&subscript - end - 1, 1)].map(|(bound, more)| ([&bounds[..], &[bound]].concat(), beyond + more))
        };
        places = places.iter().flat_map(both).collect();
    }
    Some(places)
}

fn is_empty(nest: &Nest, statement: &Statement, context: &Context) -> bool {
    context.renew_budget();
    let space = Space::new(nest.parameters(), Instance::First.indices(&statement.loops));
    context.is_empty(&space, &statement.runs(Instance::First)) == Some(true)
}

fn with_copies(tree: &Tree, copies: &[Vec<usize>], nest: &Nest) -> Tree {
    match tree {
        Tree::Leaf(number) => Tree::sequence(copies[*number].iter().map(|it| Tree::Leaf(*it))),
        Tree::Sequence(parts) => Tree::sequence(parts.iter().map(|part| with_copies(part, copies, nest))),
        Tree::Loop { row, body, .. } => looped(row.index(body.statements()[0]).unwrap_or_default(), with_copies(body, copies, nest), nest),
    }
}

impl Cut {
    /// `None` if the dependences forbid it, or no product comes of it.
    pub fn schedule(&self, unit: &Unit, all: &Dependences) -> Option<Schedule> {
        let level = self.nest.levels.len() - 1;
        let cycle = self.groups.concat();
        let Tree::Loop { row, .. } = looped(level, self.nest.original.only(&cycle), &self.nest) else { return None };
        let inside = Some(all.among(&cycle)).filter(|it| it.is_forward(&row))?.inside(&row);
        let mut parts = Vec::new();
        let mut products = Vec::new();
        for (beyond, group) in self.groups.iter().enumerate() {
            let tree = self.nest.original.only(group);
            if beyond == 0 {
                parts.push(tree);
                continue;
            }
            for part in distribute(&tree, &inside.among(group)).parts() {
                let own = inside.among(&part.statements());
                match Product::find(unit, part, &own).filter(|_| beyond == 2) {
                    Some((product, order)) => {
                        products.push(product);
                        parts.push(order);
                    }
                    None => parts.push(assign(&interchange(part, &own, Some(STRIP)), &own, true, false)),
                }
            }
        }
        let [before, after] = self.outside.each_ref().map(|group| {
            let own = all.among(group);
            assign(&interchange(&distribute(&self.nest.original.only(group), &own), &own, Some(STRIP)), &own, true, true)
        });
        let tree = Tree::sequence([before, Tree::looped(row, Tree::sequence(parts)), after]);
        (!products.is_empty() && all.allow(&tree)).then_some(Schedule { tree, products })
    }
}
