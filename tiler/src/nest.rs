//! The model of an affine nest: its loops, its statements and what they touch.

use crate::poly::{Poly, Var};
use crate::tree::Tree;
use ctree::syntax::named_by;
use ctree::{Expr, ExprKind, Node, NodeMut, Stmt, SymbolId};

pub struct Level {
    pub index: SymbolId,
    pub rises: bool,
    /// Over the indices of the loops around it. The loop's other limits are in its statements' domains.
    pub low: Poly,
    pub high: Poly,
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
    pub multiples: Vec<(Poly, i64)>,
    /// In the order of their definitions.
    pub locals: Vec<Local>,
    pub code: Vec<Stmt>,
    pub accesses: Vec<Access>,
}

/// The type of a number, or of a block of them.
#[derive(Clone)]
pub struct Element {
    pub number: String,
    /// Such as `[3][4]`.
    pub lengths: String,
}

/// A variable that gets a copy on the heap for each iteration of some loops.
pub struct Expansion {
    pub name: String,
    pub element: Element,
    pub count: Poly,
}

/// An array that each iteration of a loop may be using afresh.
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

/// The bytes that are touched from a pointer: from `first` to `last` of what it points to.
#[derive(Clone)]
pub struct Extent {
    pub base: Expr,
    pub first: Poly,
    pub last: Poly,
}

#[derive(Default)]
pub struct Nest {
    pub sizes: Vec<Expr>,
    pub levels: Vec<Level>,
    pub statements: Vec<Statement>,
    pub original: Tree,
    /// Whether a loop of the user's stands there in three parts.
    pub is_cut: bool,
    pub expansions: Vec<Expansion>,
    pub scratch: Vec<Scratch>,
    /// The model is right if each of these is at least 0, and the extents of each pair do not overlap.
    pub assumptions: Vec<Poly>,
    pub apart: Vec<[Extent; 2]>,
}

impl Nest {
    /// A polynomial in the sizes that no value of `poly` in the nest is above, or with `-1` below.
    /// It holds if the sizes that multiply an index are not negative.
    pub fn bound(&self, poly: &Poly, sign: i64) -> Option<Poly> {
        let Some(index) = poly.indices().max() else { return Some(poly.clone()) };
        let ((factor, rest), level) = (poly.split(index), &self.levels[index]);
        let rises = factor.terms().all(|(_, coefficient)| coefficient * sign > 0);
        (factor.indices().next().is_none()
            && (rises || factor.terms().all(|(_, coefficient)| coefficient * sign < 0)))
        .then_some(())?;
        self.bound(&(factor * if rises { &level.high } else { &level.low }.clone() + rest), sign)
    }

    /// The least value of an index, and how many it may take.
    pub fn span(&self, index: usize) -> Option<(Poly, Poly)> {
        let (low, high) =
            (self.bound(&Var::Index(index).into(), -1)?, self.bound(&Var::Index(index).into(), 1)?);
        Some((low.clone(), high - low + 1.into()))
    }

    /// A polynomial in the user's own indices and sizes, in a type in which it cannot overflow.
    pub fn spelled(&self, poly: &Poly, ty: ctree::TypeId) -> Expr {
        crate::code::poly(poly, ty, &|var| {
            let value = match var {
                Var::Index(level) => Expr::new(ExprKind::Name(self.levels[level].index), ty),
                Var::Size(size) => self.sizes[size].clone(),
            };
            crate::code::NEST.expr("as_long", ty, &[("value", value.into())])
        })
    }

    /// `[p0, p1] -> `, to put before a set or a map.
    pub fn parameters(&self) -> String {
        format!(
            "[{}] -> ",
            (0..self.sizes.len()).map(|size| format!("p{size}")).collect::<Vec<_>>().join(", ")
        )
    }
}

impl Access {
    /// The condition that this access at indices `x` and the other at `y` may be to one element.
    pub fn meets(&self, other: &Access) -> String {
        let both =
            self.subscripts.iter().zip(&other.subscripts).filter_map(|(x, y)| x.as_ref().zip(y.as_ref()));
        let equal = both.map(|(x, y)| format!("{} = {}", x.text("x"), y.text("y")));
        format!("({})", equal.chain(["0 = 0".to_owned()]).collect::<Vec<_>>().join(" and "))
    }
}

pub fn substitute(node: NodeMut, symbol: SymbolId, value: &Expr) {
    match node {
        NodeMut::Expr(expr) if expr.kind == ExprKind::Name(symbol) => {
            expr.replace_with(|_| value.kind.clone())
        }
        _ => node.children().into_iter().for_each(|child| substitute(child, symbol, value)),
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

    pub fn indices(&self, prefix: &str) -> Vec<String> {
        self.loops.iter().map(|index| format!("{prefix}{index}")).collect()
    }

    pub fn domain_text(&self, prefix: &str) -> String {
        self.domain_without(&[], prefix)
    }

    /// The constraints that have none of these indices.
    pub fn domain_without(&self, indices: &[usize], prefix: &str) -> String {
        let bounds = self.domain.iter().filter(|it| !indices.iter().any(|index| it.uses(*index)));
        let bounds = bounds.map(|poly| format!("{} >= 0", poly.text(prefix))).chain(["0 = 0".to_owned()]);
        let multiples =
            self.multiples.iter().map(|(poly, step)| format!("({}) mod {step} = 0", poly.text(prefix)));
        bounds.chain(multiples).collect::<Vec<_>>().join(" and ")
    }
}
