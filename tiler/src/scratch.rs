//! Gives each iteration of a loop its own copy of the arrays that it uses afresh, if that frees the loop.
//!
//! The last iteration keeps the user's array, which so ends with the values that it had before.

use crate::code::{binary, word};
use crate::dependences::{Dependences, condition};
use crate::nest::{Access, Expansion, Nest, Scratch};
use crate::poly::{Poly, Var};
use ctree::{BinaryOp, Expr, ExprKind, Unit};
use isl::Context;

/// The most that all the copies of one variable may hold.
pub const MOST_ELEMENTS: i64 = 1 << 27;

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
        let span = nest.span(index).filter(|_| is_free(nest, loops, context));
        if span.is_none() {
            nest.statements.iter_mut().zip(before).for_each(|(it, accesses)| it.accesses = accesses);
        }
        for scratch in group.iter().filter(|it| it.is_declared || span.is_some()) {
            let (position, copies) = match span.clone() {
                Some((low, length)) => (Poly::from(Var::Index(index)) - low, length),
                None => (0.into(), 1.into()),
            };
            move_to_heap(nest, unit, scratch, position, copies);
        }
    }
}

fn move_to_heap(nest: &mut Nest, unit: &Unit, scratch: &Scratch, position: Poly, copies: Poly) {
    let (Expansion { name, element, count }, ty) = (&scratch.copy, unit.symbols[scratch.symbol].ty);
    let offset = nest.spelled(&(position * count.clone()), ty);
    let mut value = binary(BinaryOp::Add, word(name, ty), offset);
    if let Some(&index) = scratch.loops.last().filter(|_| !scratch.is_declared) {
        let [own, last] = [Var::Index(index).into(), last_value(nest, index)].map(|it| nest.spelled(&it, ty));
        let (condition, user) =
            (binary(BinaryOp::Eq, own, last), Expr::new(ExprKind::Name(scratch.symbol), ty));
        value.replace_with(|copy| ExprKind::Conditional {
            condition: Box::new(condition),
            then: Some(Box::new(user)),
            otherwise: Box::new(copy),
        });
    }
    for statement in nest.statements.iter_mut().filter(|it| it.loops.starts_with(&scratch.loops)) {
        statement.substitute(scratch.symbol, &value);
    }
    let total = count.clone() * copies.clone();
    nest.assumptions.extend(scratch.least.iter().cloned());
    nest.assumptions.extend([
        copies - 1.into(),
        count.clone() - 1.into(),
        Poly::from(MOST_ELEMENTS) - total.clone(),
    ]);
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
    let path = nest.original.path(inside[0]);
    let rows: Vec<_> = path.into_iter().flatten().map(|(row, _)| row).take(loops.len()).collect();
    Dependences::of(nest, context).zip(rows.split_last()).is_some_and(|(all, (own, outer))| {
        outer.iter().fold(all.among(&inside), |left, row| left.inside(row)).is_free(own)
    })
}

/// Whether an iteration reads only what it has written, and the last one writes all that any other does.
fn is_used_afresh(nest: &Nest, scratch: &Scratch, context: &Context) -> Option<bool> {
    let (&index, outer) = scratch.loops.split_last()?;
    // Last iterations with different numbers would share the user's array, though their subscripts differ.
    if last_value(nest, index).indices().next().is_some() {
        return Some(false);
    }
    let equal = |loops: &[usize]| loops.iter().map(|it| format!(" and x{it} = y{it}")).collect::<String>();
    let is_cover = |it: &Access| it.array == scratch.array && it.is_write && it.is_certain;
    for (number, statement) in nest.statements.iter().enumerate() {
        let instances = |condition: &str| {
            context.renew_budget();
            context.set(&format!(
                "{}{{ [{}] : {condition} }}",
                nest.parameters(),
                statement.indices("y").join(", ")
            ))
        };
        for access in statement.accesses.iter().filter(|it| it.array == scratch.array) {
            let mut uncovered = instances(&statement.domain_text("y"))?;
            for (earlier, writer) in nest.statements.iter().enumerate() {
                let covers: Vec<String> = if access.is_write {
                    let is_last = format!("x{index} = {}{}", last_value(nest, index).text("x"), equal(outer));
                    let cover = |it: &Access| {
                        format!("{} and {} and {is_last}", writer.domain_text("x"), it.meets(access))
                    };
                    writer.accesses.iter().filter(|it| is_cover(it)).map(cover).collect()
                } else {
                    let before = condition(nest, earlier, number, |a, b| is_cover(a) && b == access);
                    before.map(|it| it + &equal(&scratch.loops)).into_iter().collect()
                };
                for cover in covers {
                    let covered =
                        instances(&format!("exists ({} : {cover})", writer.indices("x").join(", ")))?;
                    uncovered = uncovered.subtract(&covered)?;
                }
            }
            if !uncovered.is_empty()? {
                return Some(false);
            }
        }
    }
    Some(true)
}
