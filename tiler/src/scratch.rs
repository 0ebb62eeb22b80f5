//! Array expansion: gives each iteration of a loop its own copy of the arrays that it uses afresh, if that
//! frees the loop.
//!
//! The last iteration keeps the user's array, which so ends with the values that it had before.

use crate::dependences::{Dependences, condition};
use crate::indices::{OverIndices, Poly, Var};
use crate::nest::{Access, Expansion, Nest, Scratch};
use crate::polyhedra::{Formula, Instance, same_iteration};
use ctree::build::{binary, word};
use ctree::{BinaryOp, Expr, ExprKind, Unit};
use isl::{Context, Relation, Space};

/// The most that all the copies of one variable may hold.
pub const MOST_ELEMENTS: i128 = 1 << 27;

pub fn expand(nest: &mut Nest, unit: &Unit, context: &Context) {
    let mut all = std::mem::take(&mut nest.scratch);
    all.retain(|it| it.is_declared || is_used_afresh(nest, it, context) == Some(true));
    // An inner loop's freedom does not depend on what is done for those around it.
    all.sort_by_key(|it| std::cmp::Reverse(it.loops.last().copied()));
    for group in all.chunk_by(|a, b| a.loops == b.loops) {
        let before: Vec<Vec<Access>> = nest.statements.iter().map(|it| it.accesses.clone()).collect();
        let loops = &group[0].loops;
        let index = loops[loops.len() - 1];
        for access in nest.statements.iter_mut().flat_map(|it| &mut it.accesses) {
            if group.iter().any(|it| it.array == access.array) {
                access.subscripts.insert(0, Some(Var::Index(index).into()));
            }
        }
        let span = if is_free(nest, loops, context) { nest.span(index) } else { None };
        if span.is_none() {
            for (statement, accesses) in nest.statements.iter_mut().zip(before) {
                statement.accesses = accesses;
            }
        }
        for scratch in group.iter().filter(|it| it.is_declared || span.is_some()) {
            let (position, copies) = match span.clone() {
                Some((low, length)) => (Poly::from(Var::Index(index)) - &low, length),
                None => (0.into(), 1.into()),
            };
            move_to_heap(nest, unit, scratch, position, copies);
        }
    }
}

fn move_to_heap(nest: &mut Nest, unit: &Unit, scratch: &Scratch, position: Poly, copies: Poly) {
    let Expansion { name, element, count } = &scratch.copy;
    let ty = unit.symbols[scratch.symbol].ty;
    let offset = nest.spelled(&(position * count), ty);
    let mut value = binary(BinaryOp::Add, word(name).typed(ty), offset);
    if let Some(&index) = scratch.loops.last()
        && !scratch.is_declared
    {
        let [own, last] = [Var::Index(index).into(), last_value(nest, index)].map(|it| nest.spelled(&it, ty));
        let condition = binary(BinaryOp::Eq, own, last);
        let user = Expr::new(ExprKind::Name(scratch.symbol), ty);
        // It must compile in a build that gives the array another type, though it does not run there.
        let own_type = format!("__typeof__({} + 0)", unit.symbols[scratch.symbol].name);
        value.replace_with(|copy| ExprKind::Conditional {
            condition: Box::new(condition),
            then: Some(Box::new(user)),
            otherwise: Box::new(ctree::build::operand_cast(&own_type, copy)),
        });
    }
    for statement in nest.statements.iter_mut().filter(|it| it.loops.starts_with(&scratch.loops)) {
        statement.substitute(scratch.symbol, &value);
    }
    let total = count * &copies;
    nest.assumptions.extend(scratch.least.iter().cloned());
    nest.assumptions.extend([copies - 1, count - 1, Poly::from(MOST_ELEMENTS) - &total]);
    nest.expansions.push(Expansion { name: name.clone(), element: element.clone(), count: total });
}

fn last_value(nest: &Nest, index: usize) -> Poly {
    let level = &nest.levels[index];
    if level.rises { &level.high } else { &level.low }.clone()
}

/// Whether the last of these loops is free within one iteration of the others.
fn is_free(nest: &Nest, loops: &[usize], context: &Context) -> bool {
    let inside: Vec<usize> =
        (0..nest.statements.len()).filter(|it| nest.statements[*it].loops.starts_with(loops)).collect();
    let rows: Vec<_> = nest.original.rows(inside[0]).take(loops.len()).collect();
    let Some((own, outer)) = rows.split_last() else { return false };
    let Some(all) = Dependences::of(nest, context) else { return false };
    outer.iter().fold(all.among(&inside), |left, row| left.inside(row)).is_free(own)
}

/// Whether an iteration reads only what it has written, and the last one writes all that any other does.
fn is_used_afresh(nest: &Nest, scratch: &Scratch, context: &Context) -> Option<bool> {
    // Last iterations with different numbers would share the user's array, though their subscripts differ.
    if last_value(nest, *scratch.loops.last()?).indices().next().is_some() {
        return Some(false);
    }
    for (number, statement) in nest.statements.iter().enumerate() {
        let instances = |writer_loops: &[usize], condition: &Formula| {
            let space = Space {
                parameters: nest.parameters(),
                dimensions: Instance::Second.indices(&statement.loops),
                existentials: Instance::First.indices(writer_loops),
            };
            context.renew_budget();
            context.set(&space, condition)
        };
        for access in statement.accesses.iter().filter(|it| it.array == scratch.array) {
            let mut uncovered = instances(&[], &statement.runs(Instance::Second))?;
            for writer in 0..nest.statements.len() {
                for cover in covers(nest, scratch, writer, number, access) {
                    uncovered = uncovered.subtract(&instances(&nest.statements[writer].loops, &cover)?)?;
                }
            }
            if !uncovered.is_empty()? {
                return Some(false);
            }
        }
    }
    Some(true)
}

/// The ways in which an instance of `writer` is sure to write the element of an access of `user`: for a read,
/// earlier in the same iteration, and for a write, in the last one.
fn covers(nest: &Nest, scratch: &Scratch, writer: usize, user: usize, access: &Access) -> Vec<Formula> {
    let is_cover = |it: &Access| it.array == scratch.array && it.is_write && it.is_certain;
    if !access.is_write {
        let before = condition(nest, writer, user, |a, b| is_cover(a) && b == access);
        return Vec::from_iter(before.map(|it| Formula::all([it, same_iteration(&scratch.loops)])));
    }
    let Some((&index, outer)) = scratch.loops.split_last() else { return Vec::new() };
    let writer = &nest.statements[writer];
    let last = Instance::First.value(&last_value(nest, index));
    let is_last = Formula::compare(Instance::First.index(index), Relation::Equal, last);
    let cover = |write: &Access| {
        Formula::all([
            writer.runs(Instance::First),
            write.may_meet(access),
            is_last.clone(),
            same_iteration(outer),
        ])
    };
    writer.accesses.iter().filter(|it| is_cover(it)).map(cover).collect()
}
