//! Small pieces of new code, and the names that all of a nest's code shares.

use crate::indices::{Poly, Var};
use crate::nest::{Element, Local, Nest, Statement, names};
use ctree::{
    BinaryOp, Expr, ExprKind, Fill, Length, Names, Node, Stmt, Templates, Type, TypeId, Types, Unit, print,
};

pub const NEST: Templates = Templates(include_str!("../templates/nest.c"));
const HELPERS: [&str; 5] = ["min", "max", "floor", "apart", "vector_bytes"];

pub fn word(text: impl ToString, ty: TypeId) -> Expr {
    NEST.expr("word", ty, &[("word", text.to_string().into())])
}

pub fn binary(op: BinaryOp, left: Expr, right: Expr) -> Expr {
    let ty = left.ty;
    Expr::new(ExprKind::Binary(op, Box::new(left), Box::new(right)), ty)
}

pub fn poly(poly: &Poly, ty: TypeId, variable: &dyn Fn(Var) -> Expr) -> Expr {
    let mut terms: Vec<(&Vec<Var>, i128)> = poly.terms().collect();
    terms.sort_by_key(|(product, coefficient)| (*coefficient < 0, product.is_empty()));
    let sum = terms.into_iter().fold(None, |sum, (product, coefficient)| {
        // C has no wider literal. Only a product of several large lengths gets there, and is far above any limit.
        let size = i64::try_from(coefficient.unsigned_abs()).unwrap_or(i64::MAX);
        let number = (size != 1 || product.is_empty()).then(|| word(size, ty));
        let term = number
            .into_iter()
            .chain(product.iter().map(|var| variable(*var)))
            .reduce(|a, b| binary(BinaryOp::Mul, a, b))?;
        Some(match sum {
            None if coefficient < 0 => Expr::new(ExprKind::Unary(ctree::UnaryOp::Negate, Box::new(term)), ty),
            None => term,
            Some(sum) => binary(if coefficient < 0 { BinaryOp::Sub } else { BinaryOp::Add }, sum, term),
        })
    });
    sum.unwrap_or_else(|| word(0, ty))
}

pub fn element(types: &Types, ty: TypeId) -> Option<Element> {
    match types.resolve(ty) {
        Type::Integer { name, .. } | Type::Float { name, .. } => {
            Some(Element { number: name.clone(), lengths: String::new() })
        }
        Type::Array { element: inner, length: Length::Fixed(length) } => {
            element(types, *inner).map(|it| Element { lengths: format!("[{length}]{}", it.lengths), ..it })
        }
        _ => None,
    }
}

pub fn set(target: Expr, value: Expr) -> Stmt {
    NEST.stmt("set", &[("target", target.into()), ("value", value.into())])
}

/// The functions and the macro at the top of a rewritten file.
pub struct Helpers(Vec<(&'static str, String)>);

impl Helpers {
    pub fn new(names: &mut Names) -> Helpers {
        // The prefix keeps them apart from those that later stages add.
        Helpers(HELPERS.iter().map(|stem| (*stem, names.fresh(&format!("tile_{stem}")))).collect())
    }

    pub fn holes(&self) -> Vec<(&'static str, Fill)> {
        self.0.iter().map(|(hole, name)| (*hole, name.into())).collect()
    }

    pub fn name(&self, helper: &str) -> &str {
        self.0.iter().find(|(hole, _)| *hole == helper).map_or("", |(_, name)| name)
    }
}

pub struct Writer<'a> {
    pub unit: &'a Unit,
    pub nest: &'a Nest,
    pub helpers: &'a Helpers,
    /// Any type will do for new code, which is only printed.
    pub ty: TypeId,
    /// Each size as an `int`.
    pub sizes: Vec<String>,
}

impl Writer<'_> {
    pub fn word(&self, text: impl ToString) -> Expr {
        word(text, self.ty)
    }

    pub fn call(&self, helper: &str, first: Expr, second: Expr) -> Expr {
        NEST.expr(
            "call",
            self.ty,
            &[
                ("function", self.helpers.name(helper).into()),
                ("first", first.into()),
                ("second", second.into()),
            ],
        )
    }

    pub fn all(&self, tests: impl IntoIterator<Item = Expr>) -> Expr {
        tests.into_iter().reduce(|all, test| binary(BinaryOp::And, all, test)).unwrap_or_else(|| self.word(1))
    }

    pub fn poly(&self, value: &Poly, index: &dyn Fn(usize) -> Expr) -> Expr {
        poly(value, self.ty, &|var| match var {
            Var::Size(size) => self.word(&self.sizes[size]),
            Var::Index(level) => index(level),
        })
    }

    /// A polynomial in the sizes, in a type in which it cannot overflow.
    pub fn wide(&self, value: &Poly) -> Expr {
        poly(value, self.ty, &|var| {
            let (Var::Size(size) | Var::Index(size)) = var;
            NEST.expr("as_double", self.ty, &[("value", self.word(&self.sizes[size]).into())])
        })
    }

    /// Declares those of the user's indices that the code mentions.
    pub fn indices(&self, values: impl IntoIterator<Item = (usize, Expr)>, code: &[Node]) -> Vec<Stmt> {
        let declare = |(level, value): (usize, Expr)| {
            let id = self.nest.levels[level].index;
            let declarator =
                print::declaration(&self.unit.types, self.unit.symbols[id].ty, &self.unit.symbols[id].name);
            let is_used = code.iter().any(|node| names(*node, id));
            is_used.then(|| NEST.stmt("index", &[("declarator", declarator.into()), ("value", value.into())]))
        };
        values.into_iter().filter_map(declare).collect()
    }

    /// Code from a statement, after the declarations that it needs.
    pub fn instance(&self, statement: &Statement, indices: Vec<(usize, Expr)>, code: Vec<Stmt>) -> Vec<Stmt> {
        let declare = |Local { symbol, value }: &Local| {
            let symbol = &self.unit.symbols[*symbol];
            let declarator =
                ("declarator", print::declaration(&self.unit.types, symbol.ty, &symbol.name).into());
            match value {
                Some(value) => NEST.stmt("define", &[declarator, ("value", value.clone().into())]),
                None => NEST.stmt("declare", &[declarator]),
            }
        };
        let own = [statement.locals_of(&code).into_iter().map(declare).collect(), code].concat();
        [self.indices(indices, &own.iter().map(Node::Stmt).collect::<Vec<_>>()), own].concat()
    }
}
