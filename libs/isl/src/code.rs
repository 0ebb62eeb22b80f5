//! isl's generator of loops, and the tree that it gives.

use crate::owned::{Identifier, Owned, positions};
use crate::schedule::Timing;
use crate::{Context, ffi};
use std::ffi::c_int;

/// Loops that visit each point of a schedule in order.
#[derive(Clone, Debug, PartialEq)]
pub enum Code {
    /// Over this dimension of the time, with [`Term::Counter`] of the same number.
    For {
        dimension: usize,
        first: Term,
        condition: Term,
        step: Term,
        body: Box<Code>,
    },
    If {
        condition: Term,
        then: Box<Code>,
        otherwise: Option<Box<Code>>,
    },
    Block(Vec<Code>),
    /// A statement's number, and the values of its indices.
    Instance(usize, Vec<Term>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    /// By its position among the parameters.
    Parameter(usize),
    Counter(usize),
    /// It fits an `int`, and so does its negation.
    Number(i64),
    Apply(Operator, Vec<Term>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    And,
    Or,
    Max,
    Min,
    Negate,
    Add,
    Subtract,
    Multiply,
    /// Exact, or of a dividend that is not negative.
    Divide,
    FloorDivide,
    /// Of a dividend that is not negative, or else only compared with zero.
    Remainder,
    /// `a ? b : c`
    Choose,
    Equal,
    AtMost,
    Less,
    AtLeast,
    Greater,
}

impl Context {
    /// The times of all the statements have one length.
    pub fn generate<V: Copy + Eq>(&self, parameters: &[V], schedule: &[Timing<V>]) -> Option<Code> {
        let map =
            self.union_map(parameters.len(), schedule.iter().map(|it| self.timing_map(parameters, it)))?;
        let depth = schedule.first().map_or(0, |it| it.time.len());
        // SAFETY: the context is live. Each call consumes its references, but the last only looks at the builder.
        let root = unsafe {
            let mut counters = ffi::isl_id_list_alloc(self.raw(), depth as c_int);
            for dimension in 0..depth {
                counters = ffi::isl_id_list_add(counters, self.identifier(Identifier::Counter(dimension)));
            }
            let builder =
                Owned::new(ffi::isl_ast_build_set_iterators(ffi::isl_ast_build_alloc(self.raw()), counters))?;
            Owned::new(ffi::isl_ast_build_node_from_schedule_map(builder.lend(), map.give()))
        }?;
        code(&root)
    }
}

fn code(node: &Owned<ffi::AstNode>) -> Option<Code> {
    let node = node.lend();
    // SAFETY: the node is live, and each getter fits its type and returns a new reference.
    unsafe {
        let operand = |raw| term(&Owned::new(raw)?);
        let child = |raw| code(&Owned::new(raw)?);
        match ffi::isl_ast_node_get_type(node) {
            ffi::NODE_FOR => {
                let Term::Counter(dimension) = operand(ffi::isl_ast_node_for_get_iterator(node))? else {
                    return None;
                };
                Some(Code::For {
                    dimension,
                    first: operand(ffi::isl_ast_node_for_get_init(node))?,
                    condition: operand(ffi::isl_ast_node_for_get_cond(node))?,
                    step: operand(ffi::isl_ast_node_for_get_inc(node))?,
                    body: Box::new(child(ffi::isl_ast_node_for_get_body(node))?),
                })
            }
            ffi::NODE_IF => Some(Code::If {
                condition: operand(ffi::isl_ast_node_if_get_cond(node))?,
                then: Box::new(child(ffi::isl_ast_node_if_get_then(node))?),
                otherwise: match ffi::isl_ast_node_if_has_else(node) {
                    0 => None,
                    _ => Some(Box::new(child(ffi::isl_ast_node_if_get_else(node))?)),
                },
            }),
            ffi::NODE_BLOCK => {
                let list = Owned::new(ffi::isl_ast_node_block_get_children(node))?;
                let children = positions(ffi::isl_ast_node_list_size(list.lend()))?
                    .map(|at| child(ffi::isl_ast_node_list_get_at(list.lend(), at)));
                children.collect::<Option<_>>().map(Code::Block)
            }
            ffi::NODE_USER => instance(&Owned::new(ffi::isl_ast_node_user_get_expr(node))?),
            _ => None,
        }
    }
}

/// isl gives an instance as a call of its statement.
fn instance(call: &Owned<ffi::AstExpr>) -> Option<Code> {
    let operands = operands(call)?;
    let (callee, indices) = operands.split_first()?;
    let Identifier::Statement(statement) = identifier(callee)? else { return None };
    Some(Code::Instance(statement, indices.iter().map(term).collect::<Option<_>>()?))
}

fn term(expr: &Owned<ffi::AstExpr>) -> Option<Term> {
    // SAFETY: the expression is live, and each getter fits its type. The value is a new reference.
    unsafe {
        match ffi::isl_ast_expr_get_type(expr.lend()) {
            ffi::EXPR_OPERATION => {
                let operator = operator(ffi::isl_ast_expr_get_op_type(expr.lend()))?;
                Some(Term::Apply(operator, operands(expr)?.iter().map(term).collect::<Option<_>>()?))
            }
            ffi::EXPR_IDENTIFIER => match identifier(expr)? {
                Identifier::Parameter(number) => Some(Term::Parameter(number)),
                Identifier::Counter(dimension) => Some(Term::Counter(dimension)),
                Identifier::Statement(_) => None,
            },
            ffi::EXPR_INTEGER => {
                let number = Owned::new(ffi::isl_ast_expr_get_val(expr.lend()))?.integer()?;
                let fits = i64::from(i32::MIN) < number && number < i64::from(i32::MAX);
                fits.then_some(Term::Number(number))
            }
            _ => None,
        }
    }
}

fn operands<'c>(expr: &Owned<'c, ffi::AstExpr>) -> Option<Vec<Owned<'c, ffi::AstExpr>>> {
    // SAFETY: the expression is live, isl checks its type, and each operand is a new reference.
    unsafe {
        positions(ffi::isl_ast_expr_get_op_n_arg(expr.lend()))?
            .map(|at| Owned::new(ffi::isl_ast_expr_get_op_arg(expr.lend(), at)))
            .collect()
    }
}

fn identifier(expr: &Owned<ffi::AstExpr>) -> Option<Identifier> {
    // SAFETY: the expression is live, isl checks its type, and the identifier is a new reference.
    unsafe { Owned::new(ffi::isl_ast_expr_get_id(expr.lend())) }?.meaning()
}

/// By `enum isl_ast_expr_op_type`.
fn operator(number: c_int) -> Option<Operator> {
    Some(match number {
        0 | 1 => Operator::And,
        2 | 3 => Operator::Or,
        4 => Operator::Max,
        5 => Operator::Min,
        6 => Operator::Negate,
        7 => Operator::Add,
        8 => Operator::Subtract,
        9 => Operator::Multiply,
        10 | 12 => Operator::Divide,
        11 => Operator::FloorDivide,
        13 | 14 => Operator::Remainder,
        15 | 16 => Operator::Choose,
        17 => Operator::Equal,
        18 => Operator::AtMost,
        19 => Operator::Less,
        20 => Operator::AtLeast,
        21 => Operator::Greater,
        _ => return None,
    })
}
