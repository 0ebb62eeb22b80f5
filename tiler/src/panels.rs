//! Blocks a factorization, such as LU or Cholesky's, so that most of its work is a matrix product.
//!
//! Each statement instance belongs to a pivot, and the pivots are taken a panel at a time. A statement gets a copy for
//! the elements on the panel's rows and columns, and others for those before and beyond it. Within a panel the copies
//! are distributed, and those that only use the panel become products. The new order is checked like any other.
//!
//! A forward substitution is cut by its rows. A panel's rows first take the terms from before it, side by side.

use crate::dependences::Dependences;
use crate::index_set::looped;
use crate::indices::{OverIndices, Poly, Var};
use crate::nest::{Level, Nest, Statement};
use crate::polyhedra::Instance;
use crate::product::Product;
use crate::remainders;
use crate::reorder::{assign, distribute, interchange, strides};
use crate::tree::{Row, Run, Tree};
use crate::variants::{STRIP, Schedule};
use ctree::Unit;
use isl::{Context, Space};

/// A wider panel has a better product, and more work outside it.
const WIDTH: i128 = 32;
const LEAST_PANELS: i128 = 6;
const MOST_STATEMENTS: usize = 8;
const MOST_COPIES: usize = 24;

pub struct Cut {
    /// With the copies in place of the statements.
    pub nest: Nest,
    /// The cycles of the dependence graph, in an order in which they can run.
    cycles: Vec<Cycle>,
}

struct Cycle {
    statements: Vec<usize>,
    /// The loop over its panels, if it is cut.
    level: Option<usize>,
    /// The copies that write nothing on the panel's rows and columns, or that take no term from it.
    outside: Vec<usize>,
    is_substitution: bool,
}

/// `None` unless some of the nest has the shape of a factorization or a substitution.
pub fn cut(all: &Dependences) -> Option<Cut> {
    let Dependences { nest: whole, context, .. } = *all;
    let is_plain = |it: &Statement| it.multiples.is_empty() && it.loops.len() <= 3;
    if whole.has_split_loop
        || whole.statements.len() > MOST_STATEMENTS
        || !whole.statements.iter().all(is_plain)
    {
        return None;
    }
    let mut nest = Nest { statements: Vec::new(), ..whole.clone() };
    let mut copies = vec![Vec::new(); whole.statements.len()];
    let mut cycles = Vec::new();
    for mut members in all.components(&whole.original.statements()) {
        members.retain(|it| !whole.statements[*it].accesses.is_empty());
        let statements = || members.iter().map(|it| &whole.statements[*it]);
        let update = statements().find(|it| updates_from(it, &members, whole, 2));
        let substitution = statements()
            .find(|it| updates_from(it, &members, whole, 1) && term_of(it) == Some(it.loops[1]))
            .filter(|own| statements().all(|it| it.loops.len() <= 2 && it.loops.first() == own.loops.first()))
            .filter(|_| whole.statements.iter().all(|it| it.loops.len() <= 2));
        let along = substitution.map(|it| it.loops[0]).or_else(|| update.and_then(term_of));
        let along = along.filter(|it| whole.levels[*it].rises);
        let pivots = match along {
            Some(row) if substitution.is_some() => Some(vec![Var::Index(row).into(); members.len()]),
            Some(term) => statements().map(|it| pivot(whole, it, term, context)).collect(),
            None => Some(Vec::new()),
        }?;
        let level = along.and_then(|it| add_panels(&mut nest, it, &pivots));
        let is_substitution = substitution.is_some() && level.is_some();
        let mut cycle = Cycle { statements: Vec::new(), level, outside: Vec::new(), is_substitution };
        for (at, number) in members.into_iter().enumerate() {
            let statement = &whole.statements[number];
            let parts = level.map_or(Some(vec![(statement.clone(), false)]), |it| {
                let places = match statement.loops[..] {
                    [_, term] if is_substitution => vec![Var::Index(term).into()],
                    _ => written(statement).filter(|it| it.len() <= 2)?,
                };
                Some(parts_of(statement, it, &pivots[at], &places, &nest, context))
            })?;
            for (mut part, is_outside) in parts {
                remainders::drop_if_unreached(&mut part, &nest, context);
                cycle.outside.extend(is_outside.then_some(nest.statements.len()));
                cycle.statements.push(nest.statements.len());
                copies[number].push(nest.statements.len());
                nest.statements.push(part);
            }
        }
        cycles.push(cycle);
    }
    nest.original = with_copies(&whole.original, &copies, &nest);
    (nest.statements.len() <= MOST_COPIES && cycles.iter().any(|it| !it.outside.is_empty()))
        .then_some(Cut { nest, cycles })
}

/// Adds a loop over the panels of this one. Its range is given as that of all the pivots, which is more than enough.
fn add_panels(nest: &mut Nest, term: usize, pivots: &[Poly]) -> Option<usize> {
    let (low, high) = (outermost(nest, pivots, -1)?, outermost(nest, pivots, 1)?);
    nest.assumptions.push(nest.span(term)?.1 - LEAST_PANELS * WIDTH);
    nest.levels.push(Level { low, high, counts_panels: true, ..nest.levels[term].clone() });
    Some(nest.levels.len() - 1)
}

/// A bound that none of the values is above, or with `-1` below.
fn outermost(nest: &Nest, values: &[Poly], sign: i128) -> Option<Poly> {
    let bounds: Vec<Poly> = values.iter().map(|it| nest.bound(it, sign)).collect::<Option<_>>()?;
    let covers = |own: &Poly, other: &Poly| (own - other).as_constant().is_some_and(|it| it * sign >= 0);
    bounds.iter().find(|own| bounds.iter().all(|other| covers(own, other))).cloned()
}

/// A copy for each way in which these subscripts can lie before, in or beyond the panel, and whether none is in it.
fn parts_of(
    statement: &Statement,
    level: usize,
    pivot: &Poly,
    subscripts: &[Poly],
    nest: &Nest,
    context: &Context,
) -> Vec<(Statement, bool)> {
    let start = Poly::from(Var::Index(level)) * WIDTH;
    let end = &start + (WIDTH - 1);
    let Level { low, high, .. } = &nest.levels[level];
    let mut whole = statement.clone();
    whole.loops.insert(0, level);
    whole.domain.extend([pivot - &start, &end - pivot, &end - low, high - &start]);
    let mut parts = vec![(whole, true)];
    for subscript in subscripts {
        let places = [
            (vec![subscript - &start, &end - subscript], false),
            (vec![&start - subscript - 1], true),
            (vec![subscript - &end - 1], true),
        ];
        let mut finer = Vec::new();
        for ((part, was_outside), (bounds, is_outside)) in
            parts.iter().flat_map(|part| places.iter().map(move |it| (part, it)))
        {
            let part = Statement { domain: [&part.domain[..], bounds].concat(), ..part.clone() };
            if !is_empty(nest, &part, context) {
                finer.push((part, *was_outside && *is_outside));
            }
        }
        parts = finer;
    }
    parts
}

/// The subscripts of its one write.
fn written(statement: &Statement) -> Option<Vec<Poly>> {
    let [write] = Vec::from_iter(statement.accesses.iter().filter(|it| it.is_write))[..] else { return None };
    write.subscripts.iter().cloned().collect()
}

/// The one loop whose iterations all write the same element.
fn term_of(statement: &Statement) -> Option<usize> {
    let subscripts = written(statement)?;
    let mut terms =
        statement.loops.iter().copied().filter(|index| !subscripts.iter().any(|it| it.uses(*index)));
    terms.next().filter(|_| terms.next().is_none())
}

/// Whether it updates an element of a vector or a matrix from others that the cycle writes, in one loop more than that has dimensions.
fn updates_from(statement: &Statement, cycle: &[usize], nest: &Nest, dimensions: usize) -> bool {
    let Some(own) = statement.accesses.iter().find(|it| it.is_write && it.subscripts.len() == dimensions)
    else {
        return false;
    };
    let is_written = |array| {
        cycle.iter().flat_map(|it| &nest.statements[*it].accesses).any(|it| it.is_write && it.array == array)
    };
    statement.loops.len() == dimensions + 1
        && statement.accesses.iter().any(|it| it.subscripts != own.subscripts && is_written(it.array))
}

/// The update's term. For a statement outside that loop: its own term, or else the least of the subscripts that it writes at.
fn pivot(nest: &Nest, statement: &Statement, term: usize, context: &Context) -> Option<Poly> {
    if let Some(term) = statement.loops.contains(&term).then_some(term).or_else(|| term_of(statement)) {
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

fn is_empty(nest: &Nest, statement: &Statement, context: &Context) -> bool {
    context.renew_budget();
    let space = Space::new(nest.parameters(), Instance::First.indices(&statement.loops));
    context.is_empty(&space, &statement.runs(Instance::First)) == Some(true)
}

fn with_copies(tree: &Tree, copies: &[Vec<usize>], nest: &Nest) -> Tree {
    match tree {
        Tree::Leaf(number) => Tree::sequence(copies[*number].iter().map(|it| Tree::Leaf(*it))),
        Tree::Sequence(parts) => Tree::sequence(parts.iter().map(|part| with_copies(part, copies, nest))),
        Tree::Loop { row, body, .. } => {
            looped(row.index(body.statements()[0]).unwrap_or_default(), with_copies(body, copies, nest), nest)
        }
    }
}

impl Cut {
    /// `None` if the dependences forbid it, or a factorization gives no product.
    pub fn schedule(&self, unit: &Unit, all: &Dependences) -> Option<Schedule> {
        let mut products = Vec::new();
        let mut parts = Vec::new();
        for cycle in self.cycles.iter().filter(|it| !it.statements.is_empty()) {
            let tree = self.nest.original.only(&cycle.statements);
            let own = all.among(&cycle.statements);
            let Some(level) = cycle.level else {
                parts.push(assign(&interchange(&tree, &own, Some(STRIP)), &own, true, true));
                continue;
            };
            let row = row_of(level, &tree, &self.nest)?;
            let inside = own.is_forward(&row).then(|| own.inside(&row))?;
            let steps = distribute(&tree, &inside);
            let steps = steps
                .parts()
                .iter()
                .map(|it| cycle.step(unit, it, &inside.among(&it.statements()), &mut products));
            parts.push(Tree::looped(row, Tree::sequence(Vec::from_iter(steps))));
        }
        let tree = Tree::sequence(parts);
        let gains = !products.is_empty() || self.cycles.iter().any(|it| it.is_substitution);
        (gains && all.allow(&tree)).then_some(Schedule { tree, products })
    }
}

impl Cycle {
    /// One part of a panel's work. Threads are started for it only if that takes one region.
    fn step(&self, unit: &Unit, tree: &Tree, dependences: &Dependences, products: &mut Vec<Product>) -> Tree {
        let is_outside = tree.statements().iter().all(|it| self.outside.contains(it));
        if let Some((product, order)) = Product::find(unit, tree, dependences).filter(|_| is_outside) {
            products.push(product);
            return order;
        }
        let order = interchange(tree, dependences, Some(STRIP));
        let shared = assign(&order, dependences, true, false);
        if matches!(shared, Tree::Loop { run: Run::Shared { .. }, .. }) {
            return shared;
        }
        let statements = tree.statements();
        let nest = dependences.nest;
        let is_common =
            |level: &&usize| statements.iter().all(|it| nest.statements[*it].loops.contains(level));
        let rows = nest.statements[statements[0]].loops[1..]
            .iter()
            .filter(is_common)
            .filter_map(|level| row_of(*level, tree, nest));
        let free = rows.filter(|it| dependences.is_free(it)).min_by_key(|it| strides(nest, &statements, it));
        let Some(row) = free else { return assign(&order, dependences, false, false) };
        let is_innermost = statements
            .iter()
            .all(|it| tree.rows(*it).last().and_then(|last| last.index(*it)) == row.index(*it));
        let strips = row.tiled(if is_innermost { 128 } else { 32 });
        let inside = dependences.inside(&strips);
        assign(&Tree::looped(strips, interchange(tree, &inside, None)), dependences, true, false)
    }
}

fn row_of(level: usize, tree: &Tree, nest: &Nest) -> Option<Row> {
    match looped(level, tree.clone(), nest) {
        Tree::Loop { row, .. } => Some(row),
        _ => None,
    }
}
