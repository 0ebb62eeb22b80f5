//! A nest's polynomials and statements as C.

use crate::indices::{Poly, Var};
use crate::nest::{Element, Local, Nest, Statement, names};
use ctree::build::{self, binary, word};
use ctree::{BinaryOp, Expr, Fill, Length, Names, Node, Stmt, Templates, Type, TypeId, Types, UnaryOp, Unit};
use rewrite::gate::{Gate, Size};
use rewrite::helpers::{Group, Helpers, OVERLAP};
use rewrite::openmp::{Construct, Directive};

pub const NEST: Templates = Templates(include_str!("../templates/nest.c"));
pub const BOUNDS: Group = Group {
    templates: NEST,
    template: "helpers",
    serves: &["min", "max", "floor", "vector_bytes", "in_register"],
};

pub const ALLOCATE: Group =
    Group { templates: NEST, template: "allocate", serves: &["allocate", "advise", "align", "error"] };

pub fn helpers(names: &mut Names) -> Helpers {
    let helpers = Helpers::new(names, "tile_", &[BOUNDS, ALLOCATE, OVERLAP, crate::rounding::SAMPLE])
        .with_start_up(names, "");
    // They also silence clang's warning on loops that it cannot vectorize, which any nest may have.
    helpers.name("min");
    helpers
}

pub fn poly(poly: &Poly, variable: &dyn Fn(Var) -> Expr) -> Expr {
    sum_of_products(poly, &|var, _| variable(var))
}

/// `variable` is told whether it is the first of its product.
fn sum_of_products(poly: &Poly, variable: &dyn Fn(Var, bool) -> Expr) -> Expr {
    let mut terms = Vec::from_iter(poly.terms());
    terms.sort_by_key(|(product, coefficient)| (*coefficient < 0, product.is_empty()));
    let mut sum = None;
    for (product, coefficient) in terms {
        // C has no wider literal. Only a product of several large lengths gets there, and is far above any limit.
        let size = i64::try_from(coefficient.unsigned_abs()).unwrap_or(i64::MAX);
        let number = (size != 1).then(|| word(size));
        let factors =
            number.into_iter().chain(product.iter().enumerate().map(|(at, var)| variable(*var, at == 0)));
        let term = factors.reduce(|a, b| binary(BinaryOp::Mul, a, b)).unwrap_or_else(|| word(1));
        sum = Some(match sum {
            None if coefficient < 0 => build::unary(UnaryOp::Negate, term),
            None => term,
            Some(sum) => binary(if coefficient < 0 { BinaryOp::Sub } else { BinaryOp::Add }, sum, term),
        });
    }
    sum.unwrap_or_else(|| word(0))
}

/// `[length]`, before any further dimensions.
pub fn dimension(length: impl ToString, inner: &str) -> String {
    NEST.text("dimension", &[("length", Fill::number(length)), ("inner", inner.into())])
}

pub fn element(types: &Types, ty: TypeId) -> Option<Element> {
    match types.resolve(ty) {
        Type::Integer { name, .. } | Type::Float { name, .. } => {
            Some(Element { number: name.clone(), lengths: String::new() })
        }
        Type::Array { element: inner, length: Length::Fixed(length) } => {
            element(types, *inner).map(|it| Element { lengths: dimension(length, &it.lengths), ..it })
        }
        _ => None,
    }
}

pub struct Writer<'a> {
    pub unit: &'a Unit,
    pub nest: &'a Nest,
    pub helpers: &'a Helpers,
    /// Each size as an `int`.
    pub sizes: Vec<String>,
    pub gate: Gate,
}

impl Writer<'_> {
    /// The start of a parallel region. The nest's guard has seen to its size, which leaves the machine's load.
    pub fn region(&self, construct: Construct, is_in_a_loop: bool) -> Directive {
        let gate = Gate { may_repeat: self.gate.may_repeat || is_in_a_loop, ..self.gate };
        let size =
            |work, least: u32| Size { work, least: word(least), duration: rewrite::gate::Duration::ByLeast };
        let size = if is_in_a_loop {
            // One of many in the nest may be short, but they follow each other without a pause. So each counts as
            // the millisecond that is worth waking threads for, however long the last one took.
            Some(size(word(200), 1))
        } else {
            crate::shape::instances(self.nest).map(|it| size(self.wide(&it), 0))
        };
        Directive {
            condition: gate.test(self.helpers, size.filter(|_| gate.has_helper && gate.may_repeat)),
            ..Directive::new(construct)
        }
    }

    pub fn call(&self, helper: &'static str, first: Expr, second: Expr) -> Expr {
        build::call(&self.helpers.name(helper), first, second)
    }

    pub fn poly(&self, value: &Poly, index: &dyn Fn(usize) -> Expr) -> Expr {
        poly(value, &|var| match var {
            Var::Size(size) => word(&self.sizes[size]),
            Var::Index(level) => index(level),
        })
    }

    /// A polynomial in the sizes, in a type in which it cannot overflow.
    pub fn wide(&self, value: &Poly) -> Expr {
        sum_of_products(value, &|(Var::Size(size) | Var::Index(size)), is_first| {
            let name = word(&self.sizes[size]);
            if is_first { build::operand_cast("double", name) } else { name }
        })
    }

    /// Declares those of the user's indices that the code mentions.
    pub fn indices(&self, values: impl IntoIterator<Item = (usize, Expr)>, code: &[Node]) -> Vec<Stmt> {
        let mut declarations = Vec::new();
        for (level, value) in values {
            let index = self.nest.levels[level].index;
            if !self.nest.levels[level].counts_panels && code.iter().any(|node| names(*node, index)) {
                declarations.push(build::define_as("const", &build::declarator_of(self.unit, index), value));
            }
        }
        declarations
    }

    /// Code from a statement, after the declarations that it needs.
    pub fn instance(&self, statement: &Statement, indices: Vec<(usize, Expr)>, code: Vec<Stmt>) -> Vec<Stmt> {
        let declare = |Local { symbol, value }: &Local| {
            let declarator = build::declarator_of(self.unit, *symbol);
            match value {
                Some(value) => build::define(declarator, value.clone()),
                None => build::declare(declarator),
            }
        };
        let own = [statement.locals_of(&code).into_iter().map(declare).collect(), code].concat();
        [self.indices(indices, &own.iter().map(Node::Stmt).collect::<Vec<_>>()), own].concat()
    }
}
