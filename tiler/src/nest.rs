//! The model of an affine nest: its loops, its statements and what they touch.

use crate::indices::{OverIndices, Poly, Var};
use crate::remainders::Remainder;
use crate::rounding::Rounding;
use crate::tree::Tree;
use ctree::syntax::named_by;
use ctree::{Expr, ExprKind, Node, NodeMut, Stmt, SymbolId};

#[derive(Clone)]
pub struct Level {
    pub index: SymbolId,
    pub rises: bool,
    /// Over the indices of the loops around it. The loop's other limits are in its statements' domains.
    pub low: Poly,
    pub high: Poly,
    /// It is no loop of the user's, but one over panels of that index's values.
    pub counts_panels: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    pub array: usize,
    /// Outermost first. `None` for one that is not a polynomial.
    pub subscripts: Vec<Option<Poly>>,
    pub is_write: bool,
    /// Whether every instance of the statement makes it.
    pub is_certain: bool,
    /// As it is written, unless it names something that the statement sets.
    pub lvalue: Option<Expr>,
    /// 1 if it only serves to raise an integer to some value, and -1 to lower it. Else 0.
    pub extreme: i128,
}

/// A variable from around a statement, which each copy of the statement declares again.
#[derive(Clone)]
pub struct Local {
    pub symbol: SymbolId,
    pub value: Option<Expr>,
}

#[derive(Clone)]
pub struct Statement {
    /// Outermost first.
    pub loops: Vec<usize>,
    /// Each is at least 0.
    pub domain: Vec<Poly>,
    /// Each is a multiple of its number.
    pub multiples: Vec<(Poly, i128)>,
    /// In the order of their definitions.
    pub locals: Vec<Local>,
    pub code: Vec<Stmt>,
    pub accesses: Vec<Access>,
    /// Set if some of its instances may be among the last terms of a sum, which the original fuses.
    pub remainder: Option<Remainder>,
}

/// The type of a number, or of a block of them.
#[derive(Clone)]
pub struct Element {
    pub number: String,
    /// Such as `[3][4]`.
    pub lengths: String,
}

/// A variable that gets a copy on the heap for each iteration of some loops.
#[derive(Clone)]
pub struct Expansion {
    pub name: String,
    pub element: Element,
    pub count: Poly,
}

/// A scalar that has an [`Expansion`], unless it has moved into the element that it ends up in.
#[derive(Clone)]
pub struct Expanded {
    pub symbol: SymbolId,
    pub array: usize,
    /// The loops in each of whose iterations it starts afresh.
    pub loops: Vec<usize>,
    /// The expansion's, and its element.
    pub name: String,
    pub element: Expr,
}

/// An array that each iteration of a loop may be using afresh.
#[derive(Clone)]
pub struct Scratch {
    pub array: usize,
    pub symbol: SymbolId,
    /// The loops around all its accesses, the last being the one that reuses it.
    pub loops: Vec<usize>,
    /// For one iteration. It holds if `least`, the least subscript, is not negative.
    pub copy: Expansion,
    pub least: Vec<Poly>,
    /// Whether it is declared in that loop.
    pub is_declared: bool,
}

/// What is touched from a pointer: from `first` to `last` of what it points to.
#[derive(Clone)]
pub struct Reach {
    pub base: Expr,
    pub first: Poly,
    pub last: Poly,
}

#[derive(Clone, Default)]
pub struct Nest {
    pub sizes: Vec<Expr>,
    pub levels: Vec<Level>,
    pub statements: Vec<Statement>,
    pub original: Tree,
    /// Whether a loop of the user's stands there in three parts.
    pub has_split_loop: bool,
    pub expansions: Vec<Expansion>,
    /// The scalars that have one.
    pub expanded: Vec<Expanded>,
    pub scratch: Vec<Scratch>,
    /// The model is right if each of these is at least 0, and the extents of each pair do not overlap.
    pub assumptions: Vec<Poly>,
    pub apart: Vec<[Reach; 2]>,
    /// The named constants that it has as numbers.
    pub frozen: std::collections::BTreeSet<analysis::constants::NamedConstant>,
    pub rounding: Option<Rounding>,
    /// The lengths of the sums that have no [`Remainder`]. `None` if they are not all known.
    pub fixed_sums: Option<std::collections::BTreeSet<Poly>>,
    pub has_remainders: bool,
}

impl Nest {
    /// A polynomial in the sizes that no value of `poly` in the nest is above, or with `-1` below.
    /// It holds if the sizes that multiply an index are not negative.
    pub fn bound(&self, poly: &Poly, sign: i128) -> Option<Poly> {
        let Some(index) = poly.indices().max() else { return Some(poly.clone()) };
        let (factor, rest) = poly.split(index);
        if factor.indices().next().is_some() {
            return None;
        }
        let has_sign = |sign: i128| factor.terms().all(|(_, coefficient)| coefficient.signum() == sign);
        let end = if has_sign(sign) {
            &self.levels[index].high
        } else if has_sign(-sign) {
            &self.levels[index].low
        } else {
            return None;
        };
        self.bound(&(factor * end + &rest), sign)
    }

    /// The least value of an index, and how many it may take.
    pub fn span(&self, index: usize) -> Option<(Poly, Poly)> {
        let low = self.bound(&Var::Index(index).into(), -1)?;
        let count = self.bound(&Var::Index(index).into(), 1)? - &low + 1;
        Some((low, count))
    }

    /// A polynomial in the user's own indices and sizes, in a type in which it cannot overflow.
    pub fn spelled(&self, poly: &Poly, ty: ctree::TypeId) -> Expr {
        let value = crate::code::poly(poly, &|var| {
            let value = match var {
                Var::Index(level) => Expr::new(ExprKind::Name(self.levels[level].index), ty),
                Var::Size(size) => self.sizes[size].clone(),
            };
            ctree::build::operand_cast("long", value)
        });
        value.typed(ty)
    }
}

pub fn substitute(node: NodeMut, symbol: SymbolId, value: &Expr) {
    match node {
        NodeMut::Expr(expr) if expr.kind == ExprKind::Name(symbol) => {
            expr.replace_with(|_| value.kind.clone())
        }
        _ => {
            for child in node.children() {
                substitute(child, symbol, value);
            }
        }
    }
}

pub fn names(node: Node, symbol: SymbolId) -> bool {
    node.any(&mut |it| named_by(it).contains(&symbol))
}

impl Statement {
    pub fn substitute(&mut self, symbol: SymbolId, value: &Expr) {
        let values = self.locals.iter_mut().flat_map(|it| &mut it.value);
        let exprs = values.chain(self.accesses.iter_mut().flat_map(|it| &mut it.lvalue));
        for node in self.code.iter_mut().map(NodeMut::Stmt).chain(exprs.map(NodeMut::Expr)) {
            substitute(node, symbol, value);
        }
    }

    /// Those that the code needs.
    pub fn locals_of(&self, code: &[Stmt]) -> Vec<&Local> {
        let mut needed: Vec<&Local> = Vec::new();
        for local in self.locals.iter().rev() {
            let values = needed.iter().flat_map(|it| &it.value).map(Node::Expr);
            if code.iter().map(Node::Stmt).chain(values).any(|it| names(it, local.symbol)) {
                needed.insert(0, local);
            }
        }
        needed
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{index, iterations, size, value, with_loops};
    use fastrand::Rng;

    fn random_affine(random: &mut Rng, indices: usize) -> Poly {
        let mut poly = size() * random.i128(-1..=2) + random.i128(-2..=2);
        for outer in 0..indices {
            poly = poly + &(index(outer) * random.i128(-1..=1));
        }
        poly
    }

    #[test]
    fn no_iteration_is_outside_the_bounds() {
        let mut random = Rng::with_seed(1);
        let mut checked = 0;
        for _ in 0..400 {
            let ranges =
                [0, 1, 2].map(|depth| [random_affine(&mut random, depth), random_affine(&mut random, depth)]);
            let nest = with_loops(&ranges);
            let poly = random_affine(&mut random, 3) + &(random_affine(&mut random, 3) * &size());
            for sign in [1, -1] {
                let Some(bound) = nest.bound(&poly, sign) else { continue };
                for n in 0..5 {
                    for point in iterations(&nest, n) {
                        assert!(
                            (value(&bound, n, &[]) - value(&poly, n, &point)) * sign >= 0,
                            "{poly:?} {ranges:?}"
                        );
                        checked += 1;
                    }
                }
            }
        }
        assert!(checked > 1000, "{checked}");
    }

    #[test]
    fn the_bounds_of_a_flat_subscript_in_a_triangle_are_tight() {
        let nest = with_loops(&[[0.into(), size() - 1], [0.into(), index(0)]]);
        let flat = index(0) * &size() + &index(1);
        assert_eq!(nest.bound(&flat, -1), Some(0.into()));
        assert_eq!(nest.bound(&flat, 1), Some(size() * &size() - 1));
        assert_eq!(nest.span(1), Some((0.into(), size())));
    }

    #[test]
    fn what_may_both_rise_and_fall_with_an_index_has_no_bound() {
        let nest = with_loops(&[[-&size(), size()], [0.into(), size()]]);
        assert!(nest.bound(&(index(0) * &(size() + 3)), 1).is_some());
        assert_eq!(nest.bound(&(index(0) * &(size() - 3)), 1), None);
        assert_eq!(nest.bound(&(index(0) * &index(1)), 1), None);
        assert_eq!(nest.bound(&(index(0) * &index(0)), -1), None);
    }
}
