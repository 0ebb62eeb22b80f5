//! Recognises a statement that is shaped like a matrix product, from its accesses alone.
//!
//! It updates one element for each pair of a row index and a column index, once for each value of a third
//! index, from values that depend on the row or the column but not on both. The kernel computes those
//! values first, and then updates each element in the original order. That is right if the statement's
//! writes reach none of its own later reads, other than of the element itself. Any further loops
//! stay around the kernel.

use crate::dependences::{Dependences, condition};
use crate::nest::{Access, Nest, Statement, substitute};
use crate::poly::Poly;
use crate::tree::{Row, Run, Tree};
use ctree::syntax::{any_expr, assigned, mentions};
use ctree::{
    BinaryOp, Expr, ExprKind, Node, NodeMut, Stmt, StmtKind, Type, TypeId, UnaryOp, Unit, WrittenType, print,
};

/// A side that is known to be shorter than this would leave most of a block empty.
const SHORTEST: i64 = 8;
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
}

/// The statement's one expression, with the values of the variables that are defined around it.
fn inlined(unit: &Unit, statement: &Statement) -> Option<Expr> {
    let [Stmt { kind: StmtKind::Expr(expr), .. }] = &statement.code[..] else { return None };
    let is_size = |it: &Expr| matches!(it.kind, ExprKind::SizeOf { .. });
    (statement.locals.is_empty() || !any_expr(Node::Expr(expr), is_size)).then_some(())?;
    statement.locals_of(&statement.code).iter().rev().try_fold(expr.clone(), |mut expr, local| {
        let (operand, ty) = (Box::new(local.value.clone()?), unit.symbols[local.symbol].ty);
        let kind = if unit.types.is_integer(ty) && matches!(operand.kind, ExprKind::Convert(_)) {
            ExprKind::Cast { to: WrittenType { ty, lengths: Vec::new(), tags: Vec::new() }, operand }
        } else {
            ExprKind::Paren(operand)
        };
        substitute(NodeMut::Expr(&mut expr), local.symbol, &Expr::new(kind, ty));
        Some(expr)
    })
}

impl Product {
    /// In a perfect nest around one statement. Also returns the nest with the kernel's loops innermost.
    pub fn find(unit: &Unit, tree: &Tree, dependences: &Dependences) -> Option<(Product, Tree)> {
        let (nest, (rows, &Tree::Leaf(number))) = (dependences.nest, tree.chain()) else { return None };
        let statement = &nest.statements[number];
        let ExprKind::Assign { op, target, value } = inlined(unit, statement)?.kind else { return None };
        let [written] = statement.accesses.iter().filter(|it| it.is_write).collect::<Vec<_>>()[..] else {
            return None;
        };
        let is_plain = statement.multiples.is_empty()
            && matches!(unit.types.resolve(target.ty), Type::Float { bytes: 4 | 8, .. })
            && matches!(op, None | Some(BinaryOp::Add | BinaryOp::Sub))
            && !any_expr(Node::Expr(&value), |it| assigned(it).is_some());
        let depends = |index: &usize| written.subscripts.iter().flatten().any(|it| it.uses(*index));
        let (mut kept, terms): (Vec<usize>, Vec<usize>) =
            rows.iter().filter_map(|it| it.index(number)).partition(depends);
        let term = *terms.last().filter(|it| is_plain && nest.levels[**it].rises)?;
        let last = written.subscripts.last()?.as_ref()?;
        let column = kept.remove(
            kept.iter().rposition(|it| last.coefficient(*it).abs() == 1).or(kept.len().checked_sub(1))?,
        );
        kept.iter().rev().find_map(|&row| {
            let loops = [row, column, term];
            let mut product = Product {
                statement: number,
                loops,
                ty: target.ty,
                element: (*target).clone(),
                operator: op,
                formula: Formula::Element,
                operands: Default::default(),
            };
            product.formula = product.split(unit, &value, loops.map(|it| nest.levels[it].index))?;
            let (inner, outer): (Vec<Row>, Vec<Row>) =
                rows.iter().cloned().partition(|it| it.index(number).is_some_and(|it| loops.contains(&it)));
            let kernel = inner.into_iter().rev().fold(Tree::Leaf(number), |body, row| Tree::Loop {
                row,
                run: Run::Kernel,
                body: Box::new(body),
            });
            let order = Tree::nested(&outer, kernel);
            let is_short = |index: &usize| {
                nest.span(*index).and_then(|it| it.1.as_constant()).is_some_and(|it| it < SHORTEST)
            };
            (product.operands.iter().all(|side| (1..=MOST_OPERANDS).contains(&side.len()))
                && !loops.iter().any(is_short)
                && statement
                    .domain
                    .iter()
                    .all(|bound| loops.iter().all(|it| bound.coefficient(*it).abs() <= 1))
                && product.is_self_contained(dependences, written)
                && dependences.allow(&order))
            .then_some((product, order))
        })
    }

    pub fn outer_loops(&self, nest: &Nest) -> Vec<usize> {
        nest.statements[self.statement].loops.iter().copied().filter(|it| !self.loops.contains(it)).collect()
    }

    /// Whether different rows or columns have different elements, and no other read sees an earlier write.
    fn is_self_contained(&self, dependences: &Dependences, written: &Access) -> bool {
        let (number, [row, column, _]) = (self.statement, self.loops);
        let together: String =
            self.outer_loops(dependences.nest).iter().map(|it| format!(" and x{it} = y{it}")).collect();
        let is_empty = |counts: &dyn Fn(&Access, &Access) -> bool, also: String| {
            condition(dependences.nest, number, number, counts).is_none_or(|it| {
                dependences
                    .set(number, number, &format!("{it} and ({also}){together}"))
                    .and_then(|set| set.is_empty())
                    == Some(true)
            })
        };
        is_empty(&|a, b| a.is_write && b.is_write, format!("x{row} != y{row} or x{column} != y{column}"))
            && is_empty(&|a, b| a.is_write && b.subscripts != written.subscripts, "0 = 0".to_owned())
    }

    fn split(
        &mut self,
        unit: &Unit,
        value: &Expr,
        [row, column, term]: [ctree::SymbolId; 3],
    ) -> Option<Formula> {
        let is_element = |it: &Expr| {
            print::expr(unit, it.without_parens()) == print::expr(unit, self.element.without_parens())
        };
        (unit.types.resolve(value.ty) == unit.types.resolve(self.ty)).then_some(())?;
        if is_element(value) {
            return Some(Formula::Element);
        }
        if !(mentions(value, row) && mentions(value, column)) {
            let side = usize::from(mentions(value, column));
            self.operands[side].push(value.clone());
            return Some([Formula::Left, Formula::Right][side](self.operands[side].len() - 1));
        }
        let mut part = |value| self.split(unit, value, [row, column, term]).map(Box::new);
        match &value.without_parens().kind {
            ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), left, right) => {
                Some(Formula::Binary(*op, part(left)?, part(right)?))
            }
            ExprKind::Unary(UnaryOp::Negate, inner) => part(inner).map(Formula::Negated),
            _ => None,
        }
    }
}

/// The bounds under which the domain has a point for some value of the index. With unit coefficients
/// that is exact.
pub fn shadow(statement: &Statement, index: usize) -> Vec<Poly> {
    let with =
        |sign: i64| statement.domain.iter().filter(move |bound| bound.coefficient(index) == sign).cloned();
    let mut bounds: Vec<Poly> =
        with(1).flat_map(|low| with(-1).map(move |high| low.clone() + high)).chain(with(0)).collect();
    bounds.retain(|bound| bound.as_constant().is_none_or(|it| it < 0));
    bounds
}
