//! A schedule as C loops, around the user's own statements.

use crate::code::{NEST, Writer, binary};
use crate::tree::{Run, Tree};
use ctree::{Expr, ExprKind, Names, Node, Stmt, StmtKind, UnaryOp};
use isl::{Code, Context, Operator, Term};
use std::collections::BTreeMap;

/// More statements than this would take too long to compile.
const MOST_COPIES: usize = 400;

struct Printer<'a> {
    writer: &'a Writer<'a>,
    tree: &'a Tree,
    copies: usize,
}

/// The names of the counters of the loops around some point.
#[derive(Clone)]
struct Counters {
    names: Names,
    by_dimension: BTreeMap<String, String>,
}

pub fn write(writer: &Writer, context: &Context, tree: &Tree, names: &Names) -> Option<Stmt> {
    context.renew_budget();
    let code = context.generate(&tree.text(writer.nest))?;
    Printer { writer, tree, copies: 0 }
        .stmt(&code, &Counters { names: names.clone(), by_dimension: BTreeMap::new() })
}

fn number_in(name: &str) -> Option<usize> {
    name.get(1..)?.parse().ok()
}

fn statements(code: &Code) -> Vec<usize> {
    match code {
        Code::For { body, .. } => statements(body),
        Code::If { then, otherwise, .. } => {
            [then].into_iter().chain(otherwise).flat_map(|it| statements(it)).collect()
        }
        Code::Block(parts) => parts.iter().flat_map(statements).collect(),
        Code::Instance(name, _) => number_in(name).into_iter().collect(),
    }
}

impl Printer<'_> {
    fn term(&self, term: &Term, counters: &Counters) -> Option<Expr> {
        let (writer, ty) = (self.writer, self.writer.ty);
        let (operator, operands) = match term {
            Term::Name(name) if name.starts_with('p') => {
                return Some(writer.word(writer.sizes.get(number_in(name)?)?));
            }
            Term::Name(name) => return Some(writer.word(counters.by_dimension.get(name)?)),
            Term::Number(value) => return Some(writer.poly(&(*value).into(), &|_| writer.word(0))),
            Term::Apply(operator, operands) => (*operator, operands),
        };
        let mut operands =
            operands.iter().map(|it| self.term(it, counters)).collect::<Option<Vec<_>>>()?.into_iter();
        match operator {
            Operator::Binary(op) => Some(binary(op.parse().ok()?, operands.next()?, operands.next()?)),
            Operator::Negate => {
                Some(Expr::new(ExprKind::Unary(UnaryOp::Negate, Box::new(operands.next()?)), ty))
            }
            Operator::Max => operands.reduce(|a, b| writer.call("max", a, b)),
            Operator::Min => operands.reduce(|a, b| writer.call("min", a, b)),
            Operator::FloorDivide => operands.reduce(|a, b| writer.call("floor", a, b)),
            Operator::Choose => {
                let mut next = || operands.next().map(Box::new);
                Some(Expr::new(
                    ExprKind::Conditional { condition: next()?, then: Some(next()?), otherwise: next()? },
                    ty,
                ))
            }
            Operator::Call => None,
        }
    }

    fn stmt(&mut self, code: &Code, counters: &Counters) -> Option<Stmt> {
        let block = |stmts: Vec<Stmt>| NEST.stmt("block", &[("stmts", stmts.into())]);
        Some(match code {
            Code::Block(parts) => {
                block(parts.iter().map(|part| self.stmt(part, counters)).collect::<Option<_>>()?)
            }
            Code::If { condition, then, otherwise } => Stmt::new(StmtKind::If {
                condition: self.term(condition, counters)?,
                then: Box::new(Stmt::new(StmtKind::Block(vec![self.stmt(then, counters)?]))),
                otherwise: match otherwise {
                    Some(otherwise) => {
                        Some(Box::new(Stmt::new(StmtKind::Block(vec![self.stmt(otherwise, counters)?]))))
                    }
                    None => None,
                },
            }),
            Code::Instance(name, point) => {
                self.copies += 1;
                let statement = self
                    .writer
                    .nest
                    .statements
                    .get(number_in(name)?)
                    .filter(|_| self.copies <= MOST_COPIES)?;
                let values = point.iter().map(|it| self.term(it, counters)).collect::<Option<Vec<_>>>()?;
                let own = [&statement.preamble[..], &statement.code].concat();
                let indices = self.writer.indices(
                    statement.loops.iter().copied().zip(values),
                    &own.iter().map(Node::Stmt).collect::<Vec<_>>(),
                );
                block([indices, own].concat())
            }
            Code::For { .. } => self.looped(code, counters)?,
        })
    }

    fn looped(&mut self, code: &Code, outer: &Counters) -> Option<Stmt> {
        let Code::For { counter, first, condition, step, body } = code else { return None };
        let (writer, statement) = (self.writer, *statements(body).first()?);
        let (row, run) = (*self.tree.path(statement).get(number_in(counter)?)?).ok()?;
        let index =
            row.index(statement).map_or("at", |it| &writer.unit.symbols[writer.nest.levels[it].index].name);
        let stem = if row.is_wavefront() {
            "wave".to_owned()
        } else {
            [index, if row.is_tile() { "_tile" } else { "" }].concat()
        };
        let mut inner = outer.clone();
        let name = inner.names.fresh(&stem);
        inner.by_dimension.insert(counter.clone(), name.clone());
        let last = match condition {
            Term::Apply(Operator::Binary(op @ ("<" | "<=")), sides)
                if sides[0] == Term::Name(counter.clone()) =>
            {
                Some(Term::Apply(
                    Operator::Binary("-"),
                    vec![sides[1].clone(), Term::Number((*op == "<").into())],
                ))
            }
            _ => None,
        };
        let mut holes = vec![
            ("counter", name.into()),
            ("first", self.term(first, &inner)?.into()),
            ("condition", self.term(condition, &inner)?.into()),
            ("step", self.term(step, &inner)?.into()),
            ("body", self.stmt(body, &inner)?.into()),
        ];
        let plain = NEST.stmt("for", &holes);
        Some(match (run, last) {
            (Run::Shared { is_even }, Some(_)) => NEST.stmt(
                "shared",
                &[("schedule", if is_even { "static" } else { "dynamic" }.into()), ("loop", plain.into())],
            ),
            (Run::Vector, Some(_)) => NEST.stmt("vector", &[("loop", plain.into())]),
            (Run::Jammed(count), Some(last)) if *step == Term::Number(1) => {
                holes[3] = ("step", inner.names.fresh("lane").into());
                holes.extend([
                    ("count", count.to_string().into()),
                    ("last", self.term(&last, &inner)?.into()),
                    ("loop", plain.into()),
                ]);
                NEST.stmt("jammed", &holes)
            }
            _ => plain,
        })
    }
}
