//! Recognises a statement that is shaped like a matrix product, from its accesses alone.
//!
//! It updates one element for each pair of a row index and a column index, once for each value of a third
//! index, from values that depend on the row or the column but not on both. The kernel computes those
//! values first, and then updates each element in the original order. That is right if the statement's
//! writes reach none of its own later reads, other than of the element itself. Any further loops
//! stay around the kernel.

use crate::dependences::{Dependences, condition};
use crate::indices::{OverIndices, Poly};
use crate::nest::{Access, Nest, Statement, substitute};
use crate::polyhedra::{self, compare_index, same_iteration};
use crate::tree::{Row, Run, Tree};
use ctree::syntax::{any_expr, assigned, mentions};
use ctree::{
    BinaryOp, Expr, ExprKind, Node, NodeMut, Stmt, StmtKind, SymbolId, Type, TypeId, UnaryOp, Unit,
    WrittenType, print,
};
use isl::Relation;

/// A side that is known to be shorter than this would leave most of a block empty.
const SHORTEST: i128 = 8;
const MOST_OPERANDS: usize = 3;

/// A part of the update.
#[derive(Clone, Debug, PartialEq)]
pub enum Formula {
    Element,
    /// By its number among those of its side.
    Left(usize),
    Right(usize),
    Negated(Box<Formula>),
    Binary(BinaryOp, Box<Formula>, Box<Formula>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Product {
    pub statement: usize,
    /// The loops over rows, columns and terms.
    pub loops: [usize; 3],
    pub ty: TypeId,
    pub element: Expr,
    pub operator: Option<BinaryOp>,
    pub formula: Formula,
    /// The values that do not depend on the column, and those that do.
    pub operands: [Vec<Expr>; 2],
    /// Whether an operand is read from an element that is updated later, so that all must be packed first.
    pub reads_result: bool,
}

/// The statement's one expression, with the values of the variables that are defined around it.
fn inlined(unit: &Unit, statement: &Statement) -> Option<Expr> {
    let [Stmt { kind: StmtKind::Expr(expr), .. }] = &statement.code[..] else { return None };
    let is_size = |it: &Expr| matches!(it.kind, ExprKind::SizeOf { .. });
    if !statement.locals.is_empty() && any_expr(Node::Expr(expr), is_size) {
        return None;
    }
    statement.locals_of(&statement.code).iter().rev().try_fold(expr.clone(), |mut expr, local| {
        let operand = Box::new(local.value.clone()?);
        let ty = unit.symbols[local.symbol].ty;
        let kind = if unit.types.is_integer(ty) && matches!(operand.kind, ExprKind::Convert(_)) {
            ExprKind::Cast { to: WrittenType { ty, lengths: Vec::new(), tags: Vec::new() }, operand }
        } else {
            ExprKind::Paren(operand)
        };
        substitute(NodeMut::Expr(&mut expr), local.symbol, &Expr::new(kind, ty));
        Some(expr)
    })
}

/// The choices of loops over rows, columns and terms, the best first. The element depends on the first two.
fn candidate_loops(
    nest: &Nest,
    indices: impl Iterator<Item = usize>,
    written: &Access,
) -> Option<Vec<[usize; 3]>> {
    let depends = |index: &usize| written.subscripts.iter().flatten().any(|it| it.uses(*index));
    let (mut kept, terms): (Vec<usize>, Vec<usize>) = indices.partition(depends);
    let term = *terms.last().filter(|it| nest.levels[**it].rises)?;
    let last = written.subscripts.last()?.as_ref()?;
    let contiguous = kept.iter().rposition(|it| last.coefficient(*it).abs() == 1);
    let column = kept.remove(contiguous.or(kept.len().checked_sub(1))?);
    Some(kept.iter().rev().map(|&row| [row, column, term]).collect())
}

impl Product {
    /// In a perfect nest around one statement. Also returns the nest with the kernel's loops innermost.
    pub fn find(unit: &Unit, tree: &Tree, dependences: &Dependences) -> Option<(Product, Tree)> {
        let nest = dependences.nest;
        let (rows, &Tree::Leaf(number)) = tree.chain() else { return None };
        let statement = &nest.statements[number];
        let ExprKind::Assign { op, target, value } = inlined(unit, statement)?.kind else { return None };
        let [written] = statement.accesses.iter().filter(|it| it.is_write).collect::<Vec<_>>()[..] else {
            return None;
        };
        let is_plain = statement.multiples.is_empty()
            && statement.remainder.is_none()
            && matches!(unit.types.resolve(target.ty), Type::Float { bytes: 4 | 8, .. })
            && matches!(op, None | Some(BinaryOp::Add | BinaryOp::Sub))
            && !any_expr(Node::Expr(&value), |it| assigned(it).is_some());
        if !is_plain {
            return None;
        }
        for loops in candidate_loops(nest, rows.iter().filter_map(|it| it.index(number)), written)? {
            let mut product = Product {
                statement: number,
                loops,
                ty: target.ty,
                element: (*target).clone(),
                operator: op,
                formula: Formula::Element,
                operands: Default::default(),
                reads_result: false,
            };
            let [row, column, _] = loops.map(|it| nest.levels[it].index);
            let Some(formula) = product.split(unit, &value, row, column) else { continue };
            product.formula = formula;
            let order = product.order(&rows);
            if product.suits_kernel(nest)
                && product.is_self_contained(dependences, written)
                && dependences.allow(&order)
            {
                product.reads_result = !product.never(
                    dependences,
                    |a, b| b.is_write && a.subscripts != written.subscripts,
                    polyhedra::Formula::TRUE,
                );
                return Some((product, order));
            }
        }
        None
    }

    /// The same loops, with the kernel's innermost.
    fn order(&self, rows: &[Row]) -> Tree {
        let is_own = |row: &Row| row.index(self.statement).is_some_and(|it| self.loops.contains(&it));
        let (inner, outer): (Vec<Row>, Vec<Row>) = rows.iter().cloned().partition(is_own);
        let mut kernel = Tree::Leaf(self.statement);
        for row in inner.into_iter().rev() {
            kernel = Tree::Loop { row, run: Run::Kernel, body: Box::new(kernel) };
        }
        Tree::nested(&outer, kernel)
    }

    fn suits_kernel(&self, nest: &Nest) -> bool {
        let is_short = |index: &usize| {
            nest.span(*index).and_then(|(_, count)| count.as_constant()).is_some_and(|it| it < SHORTEST)
        };
        let has_unit_steps = |bound: &Poly| self.loops.iter().all(|it| bound.coefficient(*it).abs() <= 1);
        self.operands.iter().all(|side| (1..=MOST_OPERANDS).contains(&side.len()))
            && !self.loops.iter().any(is_short)
            && nest.statements[self.statement].domain.iter().all(has_unit_steps)
    }

    pub fn outer_loops(&self, nest: &Nest) -> Vec<usize> {
        nest.statements[self.statement].loops.iter().copied().filter(|it| !self.loops.contains(it)).collect()
    }

    /// Whether different rows or columns have different elements, and no other read sees an earlier write.
    fn is_self_contained(&self, dependences: &Dependences, written: &Access) -> bool {
        let [row, column, _] = self.loops;
        let elsewhere =
            polyhedra::Formula::any([row, column].map(|it| compare_index(it, Relation::NotEqual)));
        self.never(dependences, |a, b| a.is_write && b.is_write, elsewhere)
            && self.never(
                dependences,
                |a, b| a.is_write && b.subscripts != written.subscripts,
                polyhedra::Formula::TRUE,
            )
    }

    /// Whether no two instances in one run of the kernel meet in such accesses, and under that condition.
    fn never(
        &self,
        dependences: &Dependences,
        counts: impl Fn(&Access, &Access) -> bool,
        also: polyhedra::Formula,
    ) -> bool {
        let number = self.statement;
        let together = same_iteration(&self.outer_loops(dependences.nest));
        let Some(meet) = condition(dependences.nest, number, number, counts) else { return true };
        dependences.is_impossible(number, number, &polyhedra::Formula::all([meet, also, together]))
    }

    /// The value as a formula, whose operands are noted on their sides.
    fn split(&mut self, unit: &Unit, value: &Expr, row: SymbolId, column: SymbolId) -> Option<Formula> {
        let is_element = |it: &Expr| {
            print::expr(unit, it.without_parens()) == print::expr(unit, self.element.without_parens())
        };
        if unit.types.resolve(value.ty) != unit.types.resolve(self.ty) {
            return None;
        }
        if is_element(value) {
            return Some(Formula::Element);
        }
        if !(mentions(value, row) && mentions(value, column)) {
            let side = usize::from(mentions(value, column));
            self.operands[side].push(value.clone());
            return Some([Formula::Left, Formula::Right][side](self.operands[side].len() - 1));
        }
        let mut part = |value| self.split(unit, value, row, column).map(Box::new);
        match &value.without_parens().kind {
            ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), left, right) => {
                Some(Formula::Binary(*op, part(left)?, part(right)?))
            }
            ExprKind::Unary(UnaryOp::Negate, inner) => part(inner).map(Formula::Negated),
            _ => None,
        }
    }
}

/// The bounds under which the domain has a point for some value of the index, by Fourier-Motzkin elimination.
/// With unit coefficients that is exact.
pub fn shadow(statement: &Statement, index: usize) -> Vec<Poly> {
    let with = |sign: i128| statement.domain.iter().filter(move |bound| bound.coefficient(index) == sign);
    let mut bounds: Vec<Poly> =
        with(1).flat_map(|low| with(-1).map(move |high| low + high)).chain(with(0).cloned()).collect();
    bounds.retain(|bound| bound.as_constant().is_none_or(|it| it < 0));
    bounds
}
