//! Puts a nest's new code behind the checks that it needs, with the original as the other branch.

use crate::code::{Helpers, NEST, Writer, binary};
use crate::dependences::Dependences;
use crate::indices::{Poly, Var};
use crate::nest::Expansion;
use crate::variants::Schedule;
use crate::{LARGEST_SIZE, kernel, loops};
use ctree::{BinaryOp, Expr, ExprKind, Fill, Names, Type, TypeId, Unit, print};
use std::collections::BTreeSet;

const LARGEST_POOL: i128 = 1 << 32;

pub struct Surroundings<'a> {
    pub unit: &'a Unit,
    pub dependences: &'a Dependences<'a>,
    pub helpers: &'a Helpers,
    pub names: Names,
    /// Fewer statement instances than this run as they were written.
    pub least_work: u32,
}

/// The holes of the template `nest`, but for the original.
pub fn write(mut around: Surroundings, schedule: &Schedule) -> Option<Vec<(&'static str, Fill)>> {
    let nest = around.dependences.nest;
    let (unit, ty): (_, TypeId) = (around.unit, around.unit.symbols[nest.levels.first()?.index].ty);
    let is_int = |size: &Expr| {
        matches!(unit.types.resolve(size.ty), Type::Integer { bytes: 4, signed: true, .. })
            && matches!(size.kind, ExprKind::Name(_))
    };
    let name_of =
        |size: &Expr| if is_int(size) { print::expr(unit, size) } else { around.names.fresh("size") };
    let writer =
        Writer { unit, nest, helpers: around.helpers, ty, sizes: nest.sizes.iter().map(name_of).collect() };
    let [fits, pool] = ["fits", "panels"].map(|stem| around.names.fresh(stem));

    let mut assumptions: BTreeSet<Poly> = nest.assumptions.iter().cloned().collect();
    let (mut new, mut pools) = (Vec::new(), Vec::new());
    for product in &schedule.products {
        let (bytes, lengths) = kernel::needs(&writer, product)?;
        let work = lengths.iter().fold(Poly::from(1), |work, length| work * length);
        assumptions.extend(lengths.into_iter().map(|it| it - 1));
        assumptions.extend((around.least_work > 0).then(|| work - i128::from(around.least_work)));
        assumptions.insert(Poly::from(LARGEST_POOL) - &bytes);
        pools.push(writer.wide(&bytes));
    }
    let kernels = loops::Kernels { products: &schedule.products, pool: &pool };
    for part in schedule.tree.parts() {
        new.extend(loops::write(&writer, around.dependences, part, kernels, &around.names)?);
    }
    let deepest = nest.statements.iter().max_by_key(|statement| statement.loops.len())?;
    let work =
        deepest.loops.iter().try_fold(Poly::from(1), |work, index| Some(work * &nest.span(*index)?.1))?;
    assumptions.extend((around.least_work > 0).then(|| work - i128::from(around.least_work)));
    // Bounds that depend on bounds may grow, so each index is checked as well as each size.
    for index in (0..nest.levels.len()).map(|index| Poly::from(Var::Index(index))) {
        let ends = [nest.bound(&index, 1)?, -&nest.bound(&index, -1)?];
        let may_grow = |end: &Poly| {
            end.terms()
                .map(|(product, it)| it.abs() * if product.is_empty() { 1 } else { LARGEST_SIZE })
                .sum::<i128>()
                > 2 * LARGEST_SIZE
        };
        assumptions.extend(ends.into_iter().filter(may_grow).map(|end| Poly::from(2 * LARGEST_SIZE) - &end));
    }

    let larger = |a: Expr, b: Expr| {
        let condition = Box::new(binary(BinaryOp::Gt, a.clone(), b.clone()));
        Expr::new(ExprKind::Conditional { condition, then: Some(Box::new(a)), otherwise: Box::new(b) }, ty)
    };
    let pointer = |it: &Expansion| match &*it.element.lengths {
        "" => format!("{} *{}", it.element.number, it.name),
        lengths => format!("{} (*{}){lengths}", it.element.number, it.name),
    };
    let buffers = nest.expansions.iter().map(|it| (pointer(it), &it.name, writer.wide(&it.count)));
    let buffers: Vec<_> = buffers
        .chain(pools.into_iter().reduce(larger).map(|bytes| (format!("char *{pool}"), &pool, bytes)))
        .collect();
    let allocate = |(declarator, name, count): &(String, &String, Expr)| {
        NEST.stmt(
            "buffer",
            &[
                ("declarator", declarator.into()),
                ("name", (*name).into()),
                ("count", count.clone().into()),
                ("fits", (&fits).into()),
            ],
        )
    };
    let sizes = nest.sizes.iter().zip(&writer.sizes).filter(|(size, _)| !is_int(size));
    Some(vec![
        (
            "sizes",
            sizes
                .map(|(size, name)| {
                    NEST.stmt("size", &[("name", name.into()), ("value", size.clone().into())])
                })
                .collect::<Vec<_>>()
                .into(),
        ),
        ("checks", writer.all(checks(&writer, assumptions)?).into()),
        ("buffers", buffers.iter().map(allocate).collect::<Vec<_>>().into()),
        (
            "has_all",
            writer
                .all([&fits].into_iter().chain(buffers.iter().map(|it| it.1)).map(|name| writer.word(name)))
                .into(),
        ),
        (
            "frees",
            buffers.iter().map(|it| NEST.stmt("free", &[("name", it.1.into())])).collect::<Vec<_>>().into(),
        ),
        ("fits", fits.into()),
        ("new", new.into()),
    ])
}

/// `None` if one of them can never pass.
fn checks(writer: &Writer, assumptions: BTreeSet<Poly>) -> Option<Vec<Expr>> {
    let fits = |size: &Expr| {
        NEST.expr(
            "size_fits",
            writer.ty,
            &[("size", size.clone().into()), ("limit", LARGEST_SIZE.to_string().into())],
        )
    };
    let mut checks: Vec<Expr> = writer.nest.sizes.iter().map(fits).collect();
    let is_implied = |it: &Poly| assumptions.iter().any(|other| (it - other).as_constant() > Some(0));
    for assumption in assumptions.iter().filter(|it| !is_implied(it)) {
        match assumption.as_constant() {
            Some(value) => (value >= 0).then_some(())?,
            None => checks.push(binary(BinaryOp::Ge, writer.wide(assumption), writer.word(0))),
        }
    }
    for pair in &writer.nest.apart {
        let mut holes = writer.helpers.holes();
        for (extent, [base, from, to]) in
            pair.iter().zip([["first", "first_from", "first_to"], ["second", "second_from", "second_to"]])
        {
            let wide = |poly: &Poly| {
                NEST.expr("as_double", writer.ty, &[("value", writer.wide(poly).into())]).into()
            };
            holes.extend([
                (base, extent.base.clone().into()),
                (from, wide(&extent.first)),
                (to, wide(&(&extent.last + 1))),
            ]);
        }
        checks.push(NEST.expr("apart", writer.ty, &holes));
    }
    Some(checks)
}
