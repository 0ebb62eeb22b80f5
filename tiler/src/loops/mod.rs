//! A schedule as C loops, around the user's own statements.

mod jam;

use crate::code::{NEST, Writer};
use crate::dependences::Dependences;
use crate::kernel;
use crate::product::Product;
use crate::tree::{Row, Run, Step, Tree};
use ctree::build::{self, binary, word};
use ctree::{BinaryOp, Expr, Names, Stmt, StmtKind, Type, UnaryOp};
use isl::{Code, Operator, Term};
use rewrite::openmp::{Construct, Directive, Schedule};
use std::collections::BTreeMap;

/// More statements than this would take too long to compile.
const MOST_COPIES: usize = 400;

/// The statements that a kernel stands for, and the name of the memory for their panels.
#[derive(Clone, Copy)]
pub struct Kernels<'a> {
    pub products: &'a [Product],
    pub pool: &'a str,
}

struct Printer<'a> {
    writer: &'a Writer<'a>,
    dependences: &'a Dependences<'a>,
    kernels: Kernels<'a>,
    tree: &'a Tree,
    copies: usize,
    /// A statement, one of its elements, and the variable that holds it for now.
    replaced: Vec<(usize, Expr, Expr)>,
}

/// The loops around some point.
#[derive(Clone)]
struct Counters {
    names: Names,
    /// By the dimension of each counter.
    values: BTreeMap<usize, Expr>,
    /// The user's indices that a loop here counts with.
    own: Vec<String>,
}

/// One of isl's loops, and what the schedule says of it.
struct Range<'a> {
    dimension: usize,
    first: &'a Term,
    condition: &'a Term,
    /// What the counter is compared with, and whether it stays below that.
    limit: Option<(&'a Term, bool)>,
    step: &'a Term,
    body: &'a Code,
    row: Row,
    run: Run,
}

pub fn write(
    writer: &Writer,
    dependences: &Dependences,
    tree: &Tree,
    kernels: Kernels,
    names: &Names,
) -> Option<Vec<Stmt>> {
    dependences.context.renew_budget();
    let code = dependences.context.generate(&writer.nest.parameters(), &tree.timings(writer.nest))?;
    let counters = Counters { names: names.clone(), values: BTreeMap::new(), own: Vec::new() };
    Printer { writer, dependences, kernels, tree, copies: 0, replaced: Vec::new() }.stmts(&code, &counters)
}

fn instances(code: &Code) -> Vec<(usize, &[Term])> {
    match code {
        Code::For { body, .. } => instances(body),
        Code::If { then, otherwise, .. } => {
            [then].into_iter().chain(otherwise).flat_map(|it| instances(it)).collect()
        }
        Code::Block(parts) => parts.iter().flat_map(instances).collect(),
        Code::Instance(number, point) => vec![(*number, point)],
    }
}

/// One statement, whose declarations reach no further.
fn scoped(mut stmts: Vec<Stmt>) -> Stmt {
    match &stmts[..] {
        [only] if !matches!(only.kind, StmtKind::Declaration(_)) => stmts.remove(0),
        _ => build::block(stmts),
    }
}

impl Counters {
    fn with(&self, range: &Range, value: Expr) -> Counters {
        let mut inner = self.clone();
        inner.values.insert(range.dimension, value);
        inner
    }
}

impl Range<'_> {
    fn is_simple(&self) -> bool {
        self.limit.is_some() && *self.step == Term::Number(1)
    }
}

impl Printer<'_> {
    fn term(&self, term: &Term, counters: &Counters) -> Option<Expr> {
        let writer = self.writer;
        let (operator, operands) = match term {
            Term::Parameter(size) => return Some(word(writer.sizes.get(*size)?)),
            Term::Counter(dimension) => return counters.values.get(dimension).cloned(),
            Term::Number(value) => return Some(writer.poly(&i128::from(*value).into(), &|_| word(0))),
            Term::Apply(operator, operands) => (*operator, operands),
        };
        let mut operands =
            operands.iter().map(|it| self.term(it, counters)).collect::<Option<Vec<_>>>()?.into_iter();
        let op = match operator {
            Operator::Max => return operands.reduce(|a, b| writer.call("max", a, b)),
            Operator::Min => return operands.reduce(|a, b| writer.call("min", a, b)),
            Operator::FloorDivide => return operands.reduce(|a, b| writer.call("floor", a, b)),
            Operator::Negate => return Some(build::unary(UnaryOp::Negate, operands.next()?)),
            Operator::Choose => {
                return Some(build::conditional(operands.next()?, operands.next()?, operands.next()?));
            }
            Operator::And => BinaryOp::And,
            Operator::Or => BinaryOp::Or,
            Operator::Add => BinaryOp::Add,
            Operator::Subtract => BinaryOp::Sub,
            Operator::Multiply => BinaryOp::Mul,
            Operator::Divide => BinaryOp::Div,
            Operator::Remainder => BinaryOp::Rem,
            Operator::Equal => BinaryOp::Eq,
            Operator::AtMost => BinaryOp::Le,
            Operator::Less => BinaryOp::Lt,
            Operator::AtLeast => BinaryOp::Ge,
            Operator::Greater => BinaryOp::Gt,
        };
        Some(binary(op, operands.next()?, operands.next()?))
    }

    /// The code as all that is in some braces.
    fn body(&mut self, code: &Code, counters: &Counters) -> Option<Vec<Stmt>> {
        let &Code::Instance(number, ref point) = code else { return self.stmts(code, counters) };
        self.copies += 1;
        if self.copies > MOST_COPIES {
            return None;
        }
        let Some(product) = self.kernels.products.iter().find(|it| it.statement == number) else {
            return self.instance(number, point, self.code_of(number), counters);
        };
        let values = point.iter().map(|it| self.term(it, counters)).collect::<Option<Vec<_>>>()?;
        let around = product.outer_loops(self.writer.nest).into_iter().zip(values).collect();
        let kernel = kernel::write(self.writer, product, self.kernels.pool, &around, &counters.names)?;
        Some(self.writer.instance(
            &self.writer.nest.statements[number],
            self.undeclared(around, counters),
            vec![kernel],
        ))
    }

    fn instance(
        &self,
        number: usize,
        point: &[Term],
        code: Vec<Stmt>,
        counters: &Counters,
    ) -> Option<Vec<Stmt>> {
        let statement = self.writer.nest.statements.get(number)?;
        let values = point.iter().map(|it| self.term(it, counters)).collect::<Option<Vec<_>>>()?;
        Some(self.writer.instance(
            statement,
            self.undeclared(statement.loops.iter().copied().zip(values), counters),
            code,
        ))
    }

    fn undeclared(
        &self,
        indices: impl IntoIterator<Item = (usize, Expr)>,
        counters: &Counters,
    ) -> Vec<(usize, Expr)> {
        indices.into_iter().filter(|(level, _)| !counters.own.contains(&self.index(*level).name)).collect()
    }

    fn index(&self, level: usize) -> &ctree::Symbol {
        &self.writer.unit.symbols[self.writer.nest.levels[level].index]
    }

    fn stmts(&mut self, code: &Code, counters: &Counters) -> Option<Vec<Stmt>> {
        let stmt = match code {
            Code::Block(parts) => {
                return Some(
                    parts.iter().map(|it| self.stmts(it, counters)).collect::<Option<Vec<_>>>()?.concat(),
                );
            }
            Code::If { condition, then, otherwise } => {
                let condition = self.term(condition, counters)?;
                let mut branch =
                    |code| Some(Box::new(Stmt::new(StmtKind::Block(self.body(code, counters)?))));
                let then = branch(then)?;
                let otherwise = match otherwise {
                    Some(code) => Some(branch(code)?),
                    None => None,
                };
                Stmt::new(StmtKind::If { condition, then, otherwise })
            }
            Code::Instance(..) => scoped(self.body(code, counters)?),
            Code::For { .. } => self.looped(&self.range(code)?, counters)?,
        };
        Some(vec![stmt])
    }

    fn range<'a>(&self, code: &'a Code) -> Option<Range<'a>> {
        let &Code::For { dimension, ref first, ref condition, ref step, ref body } = code else {
            return None;
        };
        let Step::Loop(row, run) = *self.tree.path(instances(body).first()?.0).get(dimension)? else {
            return None;
        };
        let limit = match condition {
            Term::Apply(operator @ (Operator::Less | Operator::AtMost), sides)
                if sides[0] == Term::Counter(dimension) =>
            {
                Some((&sides[1], *operator == Operator::Less))
            }
            _ => None,
        };
        Some(Range { dimension, first, condition, limit, step, body, row: row.clone(), run })
    }

    fn last(&self, range: &Range, counters: &Counters) -> Option<Expr> {
        let (limit, stays_below) = range.limit?;
        let limit = self.term(limit, counters)?;
        Some(if stays_below { binary(BinaryOp::Sub, limit, word(1)) } else { limit })
    }

    /// Names the loop's counter: as the user's index if it is that, and else after it.
    fn enter(&self, range: &Range, outer: &Counters) -> (String, Counters) {
        let row = &range.row;
        let types = &self.writer.unit.types;
        let statements: Vec<usize> = instances(range.body).iter().map(|it| it.0).collect();
        let index = |statement: &usize| row.index(*statement).map(|it| self.index(it));
        let stem = statements.first().and_then(index).map_or("at", |it| &it.name);
        let counts_panels = statements
            .first()
            .and_then(|it| row.index(*it))
            .is_some_and(|it| self.writer.nest.levels[it].counts_panels);
        let is_own = !counts_panels
            && statements.iter().all(|statement| {
                row.is_index(*statement)
                    && index(statement).is_some_and(|it| {
                        it.name == stem
                            && matches!(types.resolve(it.ty), Type::Integer { bytes: 4, signed: true, .. })
                    })
            });
        let mut inner = outer.clone();
        let name = if is_own && !outer.own.iter().any(|it| it == stem) {
            inner.own.push(stem.to_owned());
            stem.to_owned()
        } else if row.is_wavefront() {
            inner.names.fresh("wave")
        } else if row.is_tile() || counts_panels {
            inner.names.fresh(&format!("{stem}_tile"))
        } else {
            inner.names.fresh(stem)
        };
        (name.clone(), inner.with(range, word(name)))
    }

    fn for_loop(
        &self,
        name: &str,
        first: Expr,
        condition: Expr,
        step: Option<Expr>,
        body: Vec<Stmt>,
    ) -> Stmt {
        let is_one = matches!(&body[..], [only] if !matches!(only.kind, StmtKind::Declaration(_)));
        let advance = step.map_or(NEST.untyped("increment", &[("counter", name.into())]), |step| {
            NEST.untyped("advance", &[("counter", name.into()), ("step", step.into())])
        });
        let holes = [
            ("counter", name.into()),
            ("first", first.into()),
            ("condition", condition.into()),
            ("advance", advance.into()),
            ("body", body.into()),
        ];
        NEST.stmt(if is_one { "for" } else { "for_block" }, &holes)
    }

    fn plain(&mut self, range: &Range, outer: &Counters) -> Option<Stmt> {
        let (name, inner) = self.enter(range, outer);
        let first = self.term(range.first, &inner)?;
        let condition = self.term(range.condition, &inner)?;
        let step = if *range.step == Term::Number(1) { None } else { Some(self.term(range.step, &inner)?) };
        let body = self.body(range.body, &inner)?;
        Some(self.for_loop(&name, first, condition, step, body))
    }

    fn looped(&mut self, range: &Range, outer: &Counters) -> Option<Stmt> {
        if let Some(jam) = self.as_jam(range) {
            return self.jam(&jam, outer);
        }
        let plain = self.plain(range, outer)?;
        let has_lanes = instances(range.body)
            .iter()
            .any(|it| self.tree.path(it.0)[range.dimension + 1..].iter().any(|step| step.row().is_some()));
        Some(match (range.run, range.limit) {
            (Run::Shared { is_even }, Some(_)) => {
                let schedule = if is_even {
                    Schedule::Static
                } else {
                    Schedule::Dynamic { chunk: None, is_monotonic: false }
                };
                let region = self.writer.region(Construct::ParallelFor, !outer.values.is_empty());
                Directive { schedule: Some(schedule), ..region }.before(self.writer.unit, plain)
            }
            (Run::Vector, Some(_)) if !has_lanes => {
                Directive::new(Construct::Simd).before(self.writer.unit, plain)
            }
            _ => plain,
        })
    }
}
