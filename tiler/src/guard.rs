//! Puts a nest's new code behind the checks that it needs, with the original as the other branch.

use crate::code::{NEST, Writer};
use crate::dependences::Dependences;
use crate::indices::{Poly, Var};
use crate::nest::{Element, Nest, Reach};
use crate::variants::Schedule;
use crate::{LARGEST_SIZE, kernel, loops, shape};
use ctree::build::{self, binary, word};
use ctree::facts::Extent;
use ctree::{BinaryOp, Expr, ExprKind, Fill, Names, Stmt, Type, Unit, print};
use rewrite::helpers::Helpers;
use std::collections::BTreeSet;

const LARGEST_POOL: i128 = 1 << 32;

pub struct Surroundings<'a> {
    pub unit: &'a Unit,
    pub dependences: &'a Dependences<'a>,
    /// The nest before it was cut into panels, which all variants share.
    pub uncut: &'a Nest,
    pub helpers: &'a Helpers,
    pub names: Names,
    /// Fewer statement instances than this run as they were written.
    pub least_work: u32,
    pub protections: rewrite::threads::Protections,
    pub gate: rewrite::gate::Gate,
    pub digest: Option<(crate::Digest, ctree::LoopId)>,
}

/// Memory that the new code needs.
struct Buffer {
    declarator: String,
    name: String,
    elements: Expr,
}

/// The parts of the site, by name, but for the original.
pub fn write(mut around: Surroundings, schedule: &Schedule) -> Option<Vec<(&'static str, Fill)>> {
    let nest = around.dependences.nest;
    let (sizes, definitions) = name_sizes(around.unit, nest, &mut around.names);
    let writer = Writer { unit: around.unit, nest, helpers: around.helpers, sizes, gate: around.gate };
    let [fits, pool] = ["fits", "panels"].map(|stem| around.names.fresh(stem));

    let mut assumptions =
        BTreeSet::from_iter(nest.assumptions.iter().cloned().chain(limits_on_indices(nest)?));
    let mut panels = Vec::new();
    for product in &schedule.products {
        let (bytes, lengths) = kernel::needs(&writer, product)?;
        assumptions.extend(lengths.into_iter().map(|length| length - 1));
        assumptions.insert(Poly::from(LARGEST_POOL) - &bytes);
        panels.push(writer.wide(&bytes));
    }
    if around.least_work > 0 {
        assumptions.extend(shape::conditions(around.dependences, schedule, around.least_work.into())?);
    }
    let kernels = loops::Kernels { products: &schedule.products, pool: &pool };
    let mut new = Vec::new();
    for part in schedule.tree.parts() {
        new.extend(loops::write(&writer, around.dependences, part, kernels, &around.names)?);
    }
    let checks = build::conjunction(checks(&writer, assumptions)?);
    let mut holes = allocations(&writer, &buffers(&writer, pool, panels), &fits);
    holes.extend([
        ("sizes", definitions.into()),
        ("checks", build::all(around.protections.test(around.helpers, checks)).into()),
        ("fits", fits.into()),
        ("new", new.into()),
    ]);
    if let Some(rounding) = &nest.rounding {
        rounding.guard(&writer, &mut holes)?;
    }
    if let Some((digest, root)) = around.digest {
        crate::digest::add(
            &Writer { nest: around.uncut, ..writer },
            &mut holes,
            digest,
            root,
            &mut around.names,
        )?;
    }
    Some(holes)
}

/// The name of each size as an `int`, and the definitions of those that are no such variable already.
fn name_sizes(unit: &Unit, nest: &Nest, names: &mut Names) -> (Vec<String>, Vec<Stmt>) {
    let mut all = Vec::new();
    let mut definitions = Vec::new();
    for size in &nest.sizes {
        if is_int(unit, size) && matches!(size.kind, ExprKind::Name(_)) {
            all.push(print::expr(unit, size));
        } else {
            let name = names.fresh("size");
            definitions.push(NEST.stmt("size", &[("name", (&name).into()), ("value", size.clone().into())]));
            all.push(name);
        }
    }
    (all, definitions)
}

fn is_int(unit: &Unit, size: &Expr) -> bool {
    matches!(unit.types.resolve(size.ty), Type::Integer { bytes: 4, signed: true, .. })
}

/// Bounds that depend on bounds may grow, so each index is checked as well as each size.
fn limits_on_indices(nest: &Nest) -> Option<Vec<Poly>> {
    let mut limits = Vec::new();
    for index in (0..nest.levels.len()).map(|index| Poly::from(Var::Index(index))) {
        for end in [nest.bound(&index, 1)?, -&nest.bound(&index, -1)?] {
            let terms =
                end.terms().map(|(product, it)| it.abs() * if product.is_empty() { 1 } else { LARGEST_SIZE });
            if terms.sum::<i128>() > 2 * LARGEST_SIZE {
                limits.push(Poly::from(2 * LARGEST_SIZE) - &end);
            }
        }
    }
    Some(limits)
}

/// One for each expanded variable, and a pool that is large enough for the panels of any product.
fn buffers(writer: &Writer, pool: String, panels: Vec<Expr>) -> Vec<Buffer> {
    let mut buffers = Vec::new();
    for expansion in &writer.nest.expansions {
        let Element { number, lengths } = &expansion.element;
        let name = expansion.name.clone();
        let template = if lengths.is_empty() { "pointer" } else { "pointer_to_block" };
        let declarator = NEST.text(
            template,
            &[("type", number.into()), ("name", (&name).into()), ("lengths", lengths.into())],
        );
        buffers.push(Buffer { declarator, name, elements: value_of(writer, &expansion.count) });
    }
    let larger = |a: Expr, b: Expr| build::conditional(binary(BinaryOp::Gt, a.clone(), b.clone()), a, b);
    if let Some(bytes) = panels.into_iter().reduce(larger) {
        buffers.push(Buffer { declarator: build::declarator("char *", &pool), name: pool, elements: bytes });
    }
    buffers
}

fn allocations(writer: &Writer, buffers: &[Buffer], fits: &str) -> Vec<(&'static str, Fill)> {
    let each = |template| {
        let fill = |buffer: &Buffer| {
            let holes = [
                ("declarator", (&buffer.declarator).into()),
                ("name", (&buffer.name).into()),
                ("count", buffer.elements.clone().into()),
                ("fits", fits.into()),
                writer.helpers.hole("allocate"),
            ];
            NEST.stmt(template, &holes)
        };
        Fill::Stmts(buffers.iter().map(fill).collect())
    };
    let has_all = build::all([word(fits)].into_iter().chain(buffers.iter().map(|buffer| word(&buffer.name))));
    vec![("buffers", each("buffer")), ("has_all", has_all.into()), ("frees", each("free"))]
}

/// `None` if one of them can never pass.
fn checks(writer: &Writer, assumptions: BTreeSet<Poly>) -> Option<Vec<Expr>> {
    if assumptions.iter().any(|it| matches!(it.as_constant(), Some(..0))) {
        return None;
    }
    let mut ranges = vec![[-LARGEST_SIZE, LARGEST_SIZE]; writer.nest.sizes.len()];
    let mut others = Vec::new();
    for assumption in &assumptions {
        if !narrow(&mut ranges, assumption) {
            others.push(assumption);
        }
    }
    let mut checks = Vec::from_iter(
        writer.nest.sizes.iter().zip(&ranges).map(|(it, range)| fits(writer.unit, it, *range)),
    );
    let is_implied = |it: &Poly| {
        least(it, &ranges) >= Some(0) || assumptions.iter().any(|other| (it - other).as_constant() > Some(0))
    };
    checks.extend(others.into_iter().filter(|it| !is_implied(it)).map(|it| not_negative(writer, it)));
    for [first, second] in &writer.nest.apart {
        checks.push(rewrite::guard::apart(
            writer.helpers,
            &in_bytes(writer, first),
            &in_bytes(writer, second),
        ));
    }
    Some(checks)
}

/// The least and the greatest value of a size.
type Range = [i128; 2];

/// Takes an assumption into the range of the one size that it bounds. Returns false for any other.
fn narrow(ranges: &mut [Range], assumption: &Poly) -> bool {
    let varying = assumption.without_constant();
    let [(product, factor)] = Vec::from_iter(varying.terms())[..] else { return false };
    let [Var::Size(size)] = product[..] else { return false };
    let [least, most] = &mut ranges[size];
    let limit = assumption.constant_part().div_euclid(factor.abs());
    if factor > 0 {
        *least = (-limit).clamp(*least, LARGEST_SIZE + 1);
    } else {
        *most = limit.clamp(-LARGEST_SIZE - 1, *most);
    }
    true
}

/// No sizes within the ranges give less. `None` if that is beyond counting.
fn least(value: &Poly, ranges: &[Range]) -> Option<i128> {
    let mut sum: i128 = 0;
    for (product, factor) in value.terms() {
        let mut ends = [factor, factor];
        for var in product {
            let Var::Size(size) = var else { return None };
            let corners = ends.iter().flat_map(|end| ranges[*size].map(|it| end.checked_mul(it)));
            let corners: Vec<i128> = corners.collect::<Option<_>>()?;
            ends = [*corners.iter().min()?, *corners.iter().max()?];
        }
        sum = sum.checked_add(ends[0])?;
    }
    Some(sum)
}

/// A size of another type than `int` may be unsigned, or too narrow for a compiler to let the test pass in silence.
fn fits(unit: &Unit, size: &Expr, [least, most]: Range) -> Expr {
    let size = if is_int(unit, size) { size.clone() } else { build::operand_cast("double", size.clone()) };
    NEST.untyped(
        "size_fits",
        &[("size", size.into()), ("least", Fill::number(least)), ("most", Fill::number(most))],
    )
}

/// A size alone cannot overflow, and needs no cast.
fn value_of(writer: &Writer, value: &Poly) -> Expr {
    match value.as_atom() {
        Some(Var::Size(size)) => word(&writer.sizes[size]),
        _ => writer.wide(value),
    }
}

/// With the negative terms on the right.
fn not_negative(writer: &Writer, value: &Poly) -> Expr {
    let positive = value.filter(|product| value.terms().any(|(it, factor)| it == product && factor > 0));
    let [left, right] = [&positive, &(&positive - value)].map(|it| value_of(writer, it));
    if positive.as_constant().is_some() {
        binary(BinaryOp::Le, right, left)
    } else {
        binary(BinaryOp::Ge, left, right)
    }
}

fn in_bytes(writer: &Writer, Reach { base, first, last }: &Reach) -> Extent {
    let bytes = |elements: &Poly| {
        let elements = match elements.as_constant() {
            Some(0) => return word(0),
            // `sizeof` would make the product unsigned.
            Some(count) if !(1..=LARGEST_SIZE).contains(&count) => {
                build::operand_cast("double", writer.wide(elements))
            }
            _ => writer.wide(elements),
        };
        NEST.untyped("bytes", &[("elements", elements.into()), ("base", base.clone().into())])
    };
    Extent { base: base.clone(), start: bytes(first), end: bytes(&(last + 1)), is_narrowed: false }
}
