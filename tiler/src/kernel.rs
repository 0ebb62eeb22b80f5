//! A matrix product as C: packed panels, and a block of the result in vector registers.

use crate::code::{BOUNDS, Writer};
use crate::indices::{OverIndices, Poly, Var};
use crate::product::{Formula, Product, shadow};
use crate::rounding::Pinner;
use ctree::build::{self, binary, word};
use ctree::{BinaryOp, Expr, ExprKind, Fill, Names, Node, Stmt, StmtKind, Templates, Type, UnaryOp};
use rewrite::openmp::Construct;
use std::collections::BTreeMap;

const PRODUCT: Templates = Templates(include_str!("../templates/product.c"));
const LOCALS: &str = "vector lanes width height first_row first_column first_term last_term slab slab_end loaded strip is_lowest next_top next_bottom next_side next_far row_panels column_panels terms rights lefts panel r c i j k left right group start \
    across down top bottom side far some_from some_to all_from all_to is_whole block sums";
/// The widest that a block can be: two vectors of sixteen floats.
const WIDEST: i128 = 32;
/// The terms that are packed at once, so that the panels stay in the cache.
const SLAB: i128 = 256;

struct Kernel<'a> {
    writer: &'a Writer<'a>,
    product: &'a Product,
    /// The values of the indices of the loops around it.
    around: &'a BTreeMap<usize, Expr>,
    holes: Vec<(&'static str, Fill)>,
}

/// With sixteen vector registers, two for each row and room for the operands. It is twice as much with AVX-512.
fn height(product: &Product) -> i128 {
    if product.operands.iter().all(|side| side.len() == 1) { 6 } else { 4 }
}

/// The bytes that the panels need at most, and the three lengths, which must be positive.
pub fn needs(writer: &Writer, product: &Product) -> Option<(Poly, Vec<Poly>)> {
    let lengths: Vec<Poly> =
        product.loops.iter().map(|it| Some(writer.nest.span(*it)?.1)).collect::<Option<_>>()?;
    let side = |at: usize, padding: i128| (&lengths[at] + padding) * product.operands[at].len() as i128;
    let terms = if product.reads_result { lengths[2].clone() } else { SLAB.into() };
    let elements = (side(0, 2 * height(product)) + &side(1, WIDEST)) * &terms;
    Some((elements * i128::from(writer.unit.types.size_of(product.ty)?) + 64, lengths))
}

pub fn write(
    writer: &Writer,
    product: &Product,
    pool: &str,
    around: &BTreeMap<usize, Expr>,
    names: &Names,
) -> Option<Stmt> {
    let Type::Float { name: ty, .. } = writer.unit.types.resolve(product.ty) else { return None };
    let mut names = names.clone();
    let mut holes: Vec<(&str, Fill)> =
        LOCALS.split_whitespace().map(|stem| (stem, names.fresh(stem).into())).collect();
    holes.extend(BOUNDS.serves.iter().map(|helper| writer.helpers.hole(helper)));
    holes.extend([
        ("type", ty.into()),
        ("pool", pool.into()),
        ("region", writer.region(Construct::Parallel, !around.is_empty()).text(writer.unit).into()),
        ("least_height", height(product).to_string().into()),
    ]);
    holes.extend(
        ["left_count", "right_count"]
            .into_iter()
            .zip(&product.operands)
            .map(|(hole, side)| (hole, side.len().to_string().into())),
    );
    Kernel { writer, product, around, holes }.whole()
}

impl Kernel<'_> {
    fn with(&self, more: &[(&'static str, Fill)]) -> Vec<(&'static str, Fill)> {
        [more, &self.holes].concat()
    }

    fn local(&self, hole: &str) -> Expr {
        match self.holes.iter().find(|(name, _)| *name == hole) {
            Some((_, Fill::Word(name))) => word(name),
            _ => word(hole),
        }
    }

    fn piece(&self, template: &str, numbers: &[(&'static str, usize)]) -> Expr {
        let numbers: Vec<_> =
            numbers.iter().map(|(hole, number)| (*hole, number.to_string().into())).collect();
        PRODUCT.untyped(template, &self.with(&numbers))
    }

    fn pinner(&self) -> Pinner<'_> {
        Pinner::of_users_code(self.writer).of_code(&self.writer.nest.statements[self.product.statement].code)
    }

    fn role(&self, index: usize) -> usize {
        self.product.loops.iter().position(|it| *it == index).unwrap_or_default()
    }

    fn spelled(&self, value: &Poly, local: impl Fn(usize) -> &'static str) -> Expr {
        self.writer.poly(value, &|index| {
            self.around.get(&index).cloned().unwrap_or_else(|| self.local(local(index)))
        })
    }

    fn at_point(&self, value: &Poly) -> Expr {
        self.spelled(value, |index| ["i", "j", "k"][self.role(index)])
    }

    /// The greatest value in the block, or with `-1` the least.
    fn at_corner(&self, value: &Poly, sign: i128) -> Expr {
        self.at_corner_of([["top", "bottom"], ["side", "far"], ["k", "k"]], value, sign)
    }

    fn at_corner_of(&self, ends: [[&'static str; 2]; 3], value: &Poly, sign: i128) -> Expr {
        self.spelled(value, |index| ends[self.role(index)][usize::from(value.coefficient(index) * sign > 0)])
    }

    fn hold(&self, bounds: &[Poly], value: impl Fn(&Poly) -> Expr) -> Fill {
        build::all(bounds.iter().map(|bound| binary(BinaryOp::Ge, value(bound), word(0)))).into()
    }

    fn indices(&self, code: &[&Expr]) -> Fill {
        let values = self.product.loops.into_iter().zip(["i", "j", "k"].map(|it| self.local(it)));
        self.writer.indices(values, &code.iter().map(|it| Node::Expr(it)).collect::<Vec<_>>()).into()
    }

    /// The least value of one of its indices, or with `-1` the greatest, given the loops around the kernel.
    fn end(&self, role: usize, sign: i128) -> Option<Expr> {
        let nest = self.writer.nest;
        let index = self.product.loops[role];
        let is_own = |bound: &&Poly| {
            bound.coefficient(index) == sign
                && bound.indices().any(|it| self.around.contains_key(&it))
                && bound.indices().all(|it| it == index || self.around.contains_key(&it))
        };
        let bounds = nest.statements[self.product.statement].domain.iter().filter(is_own);
        let whole = nest.bound(&Var::Index(index).into(), -sign)?;
        let ends = bounds.map(|it| it.split(index).1 * -sign).chain([whole]).map(|it| self.at_point(&it));
        ends.reduce(|a, b| self.writer.call(if sign > 0 { "max" } else { "min" }, a, b))
    }

    /// How many terms of one panel are packed before the next panel's, so that the side is read along its rows.
    fn run(&self, side: usize) -> Fill {
        let [own, term] = [self.product.loops[side], self.product.loops[2]];
        let accesses = &self.writer.nest.statements[self.product.statement].accesses;
        let walks_terms = accesses.iter().any(|it| {
            it.subscripts.iter().flatten().any(|it| it.uses(own))
                && it.subscripts.last().into_iter().flatten().any(|it| it.coefficient(term).abs() == 1)
        });
        Fill::number(if walks_terms { SLAB } else { 8 })
    }

    fn pack(&self, side: usize) -> Fill {
        let operands = &self.product.operands[side];
        let statement = &self.writer.nest.statements[self.product.statement];
        let slots =
            || (0..operands.len()).map(|number| self.piece(["left", "right"][side], &[("number", number)]));
        let bounds = shadow(statement, self.product.loops[1 - side]);
        let values =
            slots().zip(operands).map(|(slot, value)| build::assign(slot, self.pinner().expr(value.clone())));
        let [at, length, index, first] =
            [["r", "height", "i", "top"], ["c", "width", "j", "side"]][side].map(|it| self.local(it));
        let holes = [
            ("is_whole", self.hold(&bounds, |it| self.at_corner(it, -1))),
            ("inside", self.hold(&bounds, |it| self.at_point(it))),
            ("indices", self.indices(&operands.iter().collect::<Vec<_>>())),
            ("values", Vec::from_iter(values).into()),
            ("zeros", slots().map(|slot| build::assign(slot, word(0))).collect::<Vec<_>>().into()),
            ("at", at.into()),
            ("length", length.into()),
            ("index", index.into()),
            ("first", first.into()),
        ];
        PRODUCT.stmt("pack", &holes).into()
    }

    /// Of the block that comes next.
    fn prefetch(&self, bounds: &[Poly]) -> Fill {
        let least = |bound: &Poly| {
            self.at_corner_of([["next_top", "next_bottom"], ["next_side", "next_far"], ["k", "k"]], bound, -1)
        };
        let holes = [
            ("is_next_whole", self.hold(bounds, least)),
            ("indices", self.indices(&[&self.product.element])),
            ("element", self.product.element.clone().into()),
        ];
        PRODUCT.stmt("prefetch", &self.with(&holes)).into()
    }

    /// For one element, or for one of the two vectors of a row.
    fn update(&self, half: Option<usize>) -> Expr {
        let element =
            || half.map_or_else(|| self.piece("held", &[]), |half| self.piece("sum", &[("half", half)]));
        let value = Box::new(self.formula(&self.product.formula, half, &element));
        let update = ExprKind::Assign { op: self.product.operator, target: Box::new(element()), value };
        self.pinner().of_formula(self.product.ty, half.is_some()).expr(Expr::new(update, build::UNTYPED))
    }

    fn formula(&self, formula: &Formula, half: Option<usize>, element: &dyn Fn() -> Expr) -> Expr {
        match (formula, half) {
            (Formula::Element, _) => element(),
            (Formula::Left(number), _) => self.piece("left", &[("number", *number)]),
            (Formula::Right(number), None) => self.piece("right", &[("number", *number)]),
            (Formula::Right(number), Some(half)) => {
                self.piece("right_vector", &[("number", *number), ("half", half)])
            }
            (Formula::Negated(inner), _) => build::unary(UnaryOp::Negate, self.formula(inner, half, element)),
            (Formula::Binary(op, left, right), _) => {
                binary(*op, self.formula(left, half, element), self.formula(right, half, element))
            }
        }
    }

    /// The first term of the sum, or with a `side` of -1 the last, at the corner of the block where that is
    /// greatest, or with a `corner` of -1 least.
    fn term_limit(&self, term_bounds: &[Poly], side: i128, corner: i128) -> Fill {
        let term = self.product.loops[2];
        let bounds = term_bounds.iter().filter(|bound| bound.coefficient(term) == side);
        let values = bounds.map(|bound| self.at_corner(&(bound.split(term).1 * -side), corner));
        let tightest = values.reduce(|a, b| self.writer.call(if side > 0 { "max" } else { "min" }, a, b));
        tightest.unwrap_or_else(|| word(0)).into()
    }

    /// Runs a load or a store for each of the block's elements that is within the bounds.
    fn each_element(&self, bounds: &[Poly], stmt: Stmt) -> Fill {
        let holes = [
            ("move", stmt.into()),
            ("indices", self.indices(&[&self.product.element])),
            ("inside", self.hold(bounds, |it| self.at_point(it))),
        ];
        PRODUCT.stmt("move", &self.with(&holes)).into()
    }

    /// The terms that only some of the block's elements have, if there can be any.
    fn edge(&self, term_bounds: &[Poly], from: Expr, to: Expr) -> Fill {
        let is_ragged = term_bounds
            .iter()
            .any(|bound| bound.indices().filter(|it| self.product.loops.contains(it)).count() > 1);
        if !is_ragged {
            return Vec::<Stmt>::new().into();
        }
        let holes = [
            ("from", from.into()),
            ("to", to.into()),
            ("update", self.update(None).into()),
            ("inside", self.hold(term_bounds, |it| self.at_point(it))),
        ];
        vec![PRODUCT.stmt("edge", &self.with(&holes))].into()
    }

    fn whole(&self) -> Option<Stmt> {
        let term = self.product.loops[2];
        let element = &self.product.element;
        let statement = &self.writer.nest.statements[self.product.statement];
        let elements = shadow(statement, term);
        let terms: Vec<Poly> = statement.domain.iter().filter(|bound| bound.uses(term)).cloned().collect();
        let before_all = binary(BinaryOp::Sub, self.local("all_from"), word(1));
        let after_all = binary(BinaryOp::Add, self.local("all_to"), word(1));
        let all_terms = binary(
            BinaryOp::Add,
            binary(BinaryOp::Sub, self.local("last_term"), self.local("first_term")),
            word(1),
        );
        let slab_terms = if self.product.reads_result {
            all_terms
        } else {
            self.writer.call("min", all_terms, word(SLAB))
        };
        let holes = [
            ("row_low", self.end(0, 1)?.into()),
            ("row_high", self.end(0, -1)?.into()),
            ("column_low", self.end(1, 1)?.into()),
            ("column_high", self.end(1, -1)?.into()),
            ("term_low", self.end(2, 1)?.into()),
            ("term_high", self.end(2, -1)?.into()),
            ("slab_terms", slab_terms.into()),
            ("left_run", self.run(0)),
            ("right_run", self.run(1)),
            ("prefetch", self.prefetch(&elements)),
            ("pack_left", self.pack(0)),
            ("pack_right", self.pack(1)),
            ("some_low", self.term_limit(&terms, 1, -1)),
            ("some_high", self.term_limit(&terms, -1, 1)),
            ("all_low", self.term_limit(&terms, 1, 1)),
            ("all_high", self.term_limit(&terms, -1, -1)),
            ("all_inside", self.hold(&elements, |it| self.at_corner(it, -1))),
            ("some_inside", self.hold(&elements, |it| self.at_corner(it, 1))),
            ("load", self.each_element(&elements, build::assign(self.piece("held", &[]), element.clone()))),
            ("store", self.each_element(&elements, build::assign(element.clone(), self.piece("held", &[])))),
            ("before", self.edge(&terms, self.local("some_from"), before_all)),
            ("after", self.edge(&terms, after_all, self.local("some_to"))),
            (
                "updates",
                [0, 1].map(|half| Stmt::new(StmtKind::Expr(self.update(Some(half))))).to_vec().into(),
            ),
        ];
        Some(PRODUCT.stmt("product", &self.with(&holes)))
    }
}
