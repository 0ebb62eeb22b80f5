//! The sums of a nest whose original is vectorized unfused, and fuses only the terms that fill no vector.
//!
//! Where all sums are as long, a test on entry asks that there be no such terms. Where they are not, each term
//! asks whether it is one.

use crate::code::Writer;
use crate::indices::{OverIndices, Poly};
use crate::nest::{Access, Nest, Statement};
use crate::polyhedra::{Formula, Instance};
use crate::rounding::{ROUNDING, real_name};
use ctree::{Expr, ExprKind, Fill, Unit, build};
use isl::{Context, QuasiAffine, Relation, Space};
use std::collections::BTreeSet;

#[derive(Clone)]
pub struct Remainder {
    /// How many terms come before an instance.
    before: Poly,
    length: Poly,
    lanes: u32,
}

pub fn find(nest: &mut Nest, unit: &Unit) {
    let Some(pin) = nest.rounding.as_ref().and_then(|it| it.pin.clone()).filter(|it| it.lanes.is_some())
    else {
        return;
    };
    let mut fixed = BTreeSet::new();
    for number in 0..nest.statements.len() {
        let statement = &nest.statements[number];
        let Some(index) = innermost_term(statement, nest) else { continue };
        let Some((before, length)) = extent(statement, index, nest) else { return };
        if length.indices().next().is_none() {
            fixed.insert(length);
            continue;
        }
        let is_real = |it: &Access| it.lvalue.as_ref().is_some_and(|it| real_name(unit, it.ty).is_some());
        let is_one_sum = statement.code.len() == 1
            && matches!(Vec::from_iter(statement.accesses.iter().filter(|it| it.is_write))[..], [only] if is_real(only));
        let Some(lanes) = pin.remainder.filter(|_| is_one_sum && !nest.has_split_loop) else { return };
        nest.statements[number].remainder = Some(Remainder { before, length, lanes });
        nest.has_remainders = true;
    }
    nest.fixed_sums = (nest.has_remainders || !fixed.is_empty()).then_some(fixed);
}

/// Its loop, if that has no loop inside and updates one element.
fn innermost_term(statement: &Statement, nest: &Nest) -> Option<usize> {
    let index = *statement.loops.last()?;
    let is_innermost =
        !nest.statements.iter().any(|it| it.loops.len() > statement.loops.len() && it.loops.contains(&index));
    let is_sum =
        |access: &Access| access.is_write && !access.subscripts.iter().flatten().any(|it| it.uses(index));
    (is_innermost && statement.accesses.iter().any(is_sum)).then_some(index)
}

/// The iterations of that loop before an instance, and in all.
fn extent(statement: &Statement, index: usize, nest: &Nest) -> Option<(Poly, Poly)> {
    let [one, other] = Vec::from_iter(statement.domain.iter().filter(|it| it.uses(index)))[..] else {
        return None;
    };
    let length = one + other + 1;
    let first = if (one.coefficient(index) > 0) == nest.levels[index].rises { one } else { other };
    (one.coefficient(index).abs() == 1 && !length.uses(index) && statement.multiples.is_empty())
        .then(|| (first.clone(), length))
}

/// For a copy of a statement with some of its instances.
pub fn drop_if_unreached(statement: &mut Statement, nest: &Nest, context: &Context) {
    let Some(Remainder { before, length, lanes }) = &statement.remainder else { return };
    let vectors = |count: &Poly| QuasiAffine(vec![(Instance::First.value(count), (*lanes).into())]);
    let is_reached = Formula::all([
        statement.runs(Instance::First),
        Formula::compare(vectors(before), Relation::AtLeast, vectors(length)),
    ]);
    context.renew_budget();
    if context
        .is_empty(&Space::new(nest.parameters(), Instance::First.indices(&statement.loops)), &is_reached)
        == Some(true)
    {
        statement.remainder = None;
    }
}

impl Remainder {
    /// Whether the instance comes before it, in the user's own indices.
    pub fn is_ahead(&self, writer: &Writer) -> Expr {
        let spelled = |count: &Poly| {
            let index = |level: usize| {
                build::operand_cast("int", build::name(writer.unit, writer.nest.levels[level].index))
            };
            Expr::new(ExprKind::Paren(Box::new(writer.poly(count, &index))), build::UNTYPED)
        };
        let holes = [
            ("before", spelled(&self.before).into()),
            ("length", spelled(&self.length).into()),
            ("lanes", Fill::number(self.lanes)),
        ];
        ROUNDING.untyped("is_in_a_vector", &holes)
    }
}
