//! Recognises a statement that is shaped like a matrix product, from its accesses alone.
//!
//! It updates one element for each pair of a row index and a column index, once for each value of a third
//! index, from values that depend on the row or the column but not on both. The kernel computes those
//! values first, and then updates each element in the original order. That is right if the statement's
//! writes reach none of its own later reads, other than of the element itself.

use crate::dependences::{Dependences, condition};
use crate::nest::{Access, Statement};
use crate::poly::Poly;
use crate::tree::Tree;
use ctree::{BinaryOp, Expr, ExprKind, Node, Stmt, StmtKind, Type, TypeId, UnaryOp, Unit, print};
use looper::syntax::{any_expr, assigned, mentions};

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

impl Product {
    pub fn find(unit: &Unit, tree: &Tree, dependences: &Dependences) -> Option<Product> {
        let (nest, (rows, &Tree::Leaf(number))) = (dependences.nest, tree.chain()) else { return None };
        let statement = &nest.statements[number];
        let [Stmt { kind: StmtKind::Expr(Expr { kind: ExprKind::Assign { op, target, value }, .. }), .. }] =
            &statement.code[..]
        else {
            return None;
        };
        let [written] = statement.accesses.iter().filter(|it| it.is_write).collect::<Vec<_>>()[..] else {
            return None;
        };
        let depends = |index: &usize| written.subscripts.iter().flatten().any(|it| it.uses(*index));
        let (kept, terms): (Vec<usize>, Vec<usize>) = statement.loops.iter().copied().partition(depends);
        let (&[first, second], &[term]) = (&kept[..], &terms[..]) else { return None };
        let is_last = written.subscripts.last()?.as_ref()?.coefficient(first).abs() == 1
            && written.subscripts.len() > 1;
        let loops = if is_last { [second, first, term] } else { [first, second, term] };
        let rises = rows
            .iter()
            .any(|row| row.index(number) == Some(term) && row.text(number, "x") == format!("(1x{term})"));
        let is_plain = statement.multiples.is_empty()
            && statement.preamble.is_empty()
            && statement.domain.iter().all(|bound| loops.iter().all(|it| bound.coefficient(*it).abs() <= 1))
            && matches!(unit.types.resolve(target.ty), Type::Float { bytes: 4 | 8, .. })
            && matches!(op, None | Some(BinaryOp::Add | BinaryOp::Sub))
            && !any_expr(Node::Expr(value), |it| assigned(it).is_some());
        (rises && is_plain && is_self_contained(dependences, number, written, loops)).then_some(())?;
        let mut product = Product {
            statement: number,
            loops,
            ty: target.ty,
            element: (**target).clone(),
            operator: *op,
            formula: Formula::Element,
            operands: Default::default(),
        };
        let indices = loops.map(|it| nest.levels[it].index);
        product.formula = product.split(unit, value, indices)?;
        let is_worthwhile = product.operands.iter().all(|side| (1..=MOST_OPERANDS).contains(&side.len()));
        is_worthwhile.then_some(product)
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

/// Whether different rows or columns have different elements, and no other read sees an earlier write.
fn is_self_contained(
    dependences: &Dependences,
    number: usize,
    written: &Access,
    [row, column, _]: [usize; 3],
) -> bool {
    let is_empty = |counts: &dyn Fn(&Access, &Access) -> bool, also: String| {
        condition(dependences.nest, number, number, counts).is_none_or(|it| {
            dependences.set(number, number, &format!("{it} and ({also})")).and_then(|set| set.is_empty())
                == Some(true)
        })
    };
    is_empty(&|a, b| a.is_write && b.is_write, format!("x{row} != y{row} or x{column} != y{column}"))
        && is_empty(&|a, b| a.is_write && b.subscripts != written.subscripts, "0 = 0".to_owned())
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
