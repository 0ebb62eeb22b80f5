//! isl's scheduler, and its generator of loops. Sets and maps go in and out in isl's notation.

use crate::{Context, ffi};
use std::ffi::{CStr, CString};

const LARGEST_COEFFICIENT: i32 = 4;
const LARGEST_SHIFT: i32 = 10;

/// Loops that visit each point of a schedule in order. The loop over dimension N counts with `cN`.
#[derive(Clone, Debug, PartialEq)]
pub enum Code {
    For {
        counter: String,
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
    /// A statement's name, and the point of its domain.
    Instance(String, Vec<Term>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Name(String),
    Number(i64),
    Apply(Operator, Vec<Term>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// As C spells it, with C's meaning.
    Binary(&'static str),
    Negate,
    Max,
    Min,
    FloorDivide,
    Choose,
    Call,
}

impl Context {
    /// A map from the statements to rows that respect the dependences and keep them short, with as many
    /// leading rows as possible that can be tiled.
    pub fn schedule(&self, domains: &str, dependences: &str) -> Option<String> {
        let (context, domains, dependences) =
            (self.0.as_ptr(), CString::new(domains).ok()?, CString::new(dependences).ok()?);
        // SAFETY: each call consumes the references that it is given, or they are freed here, and isl
        // passes null along. The text is a C string of our own.
        unsafe {
            ffi::isl_options_set_schedule_maximize_band_depth(context, 1);
            ffi::isl_options_set_schedule_whole_component(context, 1);
            ffi::isl_options_set_schedule_max_coefficient(context, LARGEST_COEFFICIENT);
            ffi::isl_options_set_schedule_max_constant_term(context, LARGEST_SHIFT);
            let order =
                ffi::isl_union_map_coalesce(ffi::isl_union_map_read_from_str(context, dependences.as_ptr()));
            let on = ffi::isl_schedule_constraints_on_domain(ffi::isl_union_set_read_from_str(
                context,
                domains.as_ptr(),
            ));
            let on = ffi::isl_schedule_constraints_set_validity(on, ffi::isl_union_map_copy(order));
            let schedule = ffi::isl_schedule_constraints_compute_schedule(
                ffi::isl_schedule_constraints_set_proximity(on, order),
            );
            let map = ffi::isl_schedule_get_map(schedule);
            let raw = ffi::isl_union_map_to_str(map);
            let text = (!raw.is_null()).then(|| CStr::from_ptr(raw).to_string_lossy().into_owned());
            ffi::free(raw);
            ffi::isl_union_map_free(map);
            ffi::isl_schedule_free(schedule);
            text
        }
    }

    /// `schedule` maps each statement's domain to tuples of one length.
    pub fn generate(&self, schedule: &str) -> Option<Code> {
        let (context, schedule) = (self.0.as_ptr(), CString::new(schedule).ok()?);
        // SAFETY: the map is consumed, the builder is freed once, and the node is ours to give up.
        unsafe {
            let build = ffi::isl_ast_build_alloc(context);
            let node = ffi::isl_ast_build_node_from_schedule_map(
                build,
                ffi::isl_union_map_read_from_str(context, schedule.as_ptr()),
            );
            ffi::isl_ast_build_free(build);
            code(node)
        }
    }
}

/// # Safety
/// `node` is null or a reference that the caller gives up.
unsafe fn code(node: *mut ffi::AstNode) -> Option<Code> {
    // SAFETY: each getter fits the node's type and returns a new reference, which is given up in turn.
    unsafe {
        let read = || match ffi::isl_ast_node_get_type(node) {
            1 => {
                let Term::Name(counter) = term(ffi::isl_ast_node_for_get_iterator(node))? else {
                    return None;
                };
                Some(Code::For {
                    counter,
                    first: term(ffi::isl_ast_node_for_get_init(node))?,
                    condition: term(ffi::isl_ast_node_for_get_cond(node))?,
                    step: term(ffi::isl_ast_node_for_get_inc(node))?,
                    body: Box::new(code(ffi::isl_ast_node_for_get_body(node))?),
                })
            }
            2 => Some(Code::If {
                condition: term(ffi::isl_ast_node_if_get_cond(node))?,
                then: Box::new(code(ffi::isl_ast_node_if_get_then(node))?),
                otherwise: match ffi::isl_ast_node_if_has_else(node) {
                    0 => None,
                    _ => Some(Box::new(code(ffi::isl_ast_node_if_get_else(node))?)),
                },
            }),
            3 => {
                let list = ffi::isl_ast_node_block_get_children(node);
                let count = ffi::isl_ast_node_list_size(list);
                let children: Option<Vec<Code>> =
                    (0..count).map(|at| code(ffi::isl_ast_node_list_get_at(list, at))).collect();
                ffi::isl_ast_node_list_free(list);
                children.filter(|_| count >= 0).map(Code::Block)
            }
            5 => match term(ffi::isl_ast_node_user_get_expr(node))? {
                Term::Apply(Operator::Call, operands) => match operands.split_first()? {
                    (Term::Name(name), point) => Some(Code::Instance(name.clone(), point.to_vec())),
                    _ => None,
                },
                _ => None,
            },
            _ => None,
        };
        let code = read();
        ffi::isl_ast_node_free(node);
        code
    }
}

/// By `enum isl_ast_expr_op_type`.
fn operator(number: i32) -> Option<Operator> {
    use Operator::*;
    let all = [
        Binary("&&"),
        Binary("&&"),
        Binary("||"),
        Binary("||"),
        Max,
        Min,
        Negate,
        Binary("+"),
        Binary("-"),
        Binary("*"),
        Binary("/"),
        FloorDivide,
        Binary("/"),
        Binary("%"),
        Binary("%"),
        Choose,
        Choose,
        Binary("=="),
        Binary("<="),
        Binary("<"),
        Binary(">="),
        Binary(">"),
        Call,
    ];
    all.get(usize::try_from(number).ok()?).copied()
}

/// # Safety
/// `expr` is null or a reference that the caller gives up.
unsafe fn term(expr: *mut ffi::AstExpr) -> Option<Term> {
    // SAFETY: each getter fits the expression's type and returns a new reference, which is freed once.
    unsafe {
        let term = match ffi::isl_ast_expr_get_type(expr) {
            0 => {
                let count = ffi::isl_ast_expr_get_op_n_arg(expr);
                let operands: Option<Vec<Term>> =
                    (0..count).map(|at| term(ffi::isl_ast_expr_get_op_arg(expr, at))).collect();
                operator(ffi::isl_ast_expr_get_op_type(expr))
                    .zip(operands)
                    .map(|(operator, operands)| Term::Apply(operator, operands))
            }
            1 => {
                let id = ffi::isl_ast_expr_get_id(expr);
                let name = ffi::isl_id_get_name(id);
                let name = (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into_owned());
                ffi::isl_id_free(id);
                name.map(Term::Name)
            }
            2 => {
                let value = ffi::isl_ast_expr_get_val(expr);
                let fits = !value.is_null()
                    && ffi::isl_val_cmp_si(value, i32::MIN.into()) > 0
                    && ffi::isl_val_cmp_si(value, i32::MAX.into()) < 0;
                let number = fits.then(|| Term::Number(ffi::isl_val_get_num_si(value)));
                ffi::isl_val_free(value);
                number
            }
            _ => None,
        };
        ffi::isl_ast_expr_free(expr);
        term
    }
}
