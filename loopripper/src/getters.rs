//! The functions by which another file passes its variables to a launch, for the kernel's copy of a callee.

use crate::code;
use crate::kernel::Kernel;
use crate::launch::{pointer_to, unless_null};
use crate::lower::Foreign;
use ctree::{Expr, Fill, Program, Stmt, Type, print};
use rewrite::assumptions::only_if;

fn passed<'k>(kernel: &'k Kernel) -> impl Iterator<Item = &'k Foreign> {
    kernel.lowering.values.iter().chain(&kernel.lowering.arrays).filter_map(|it| it.foreign.as_ref())
}

/// `None` for an array, a struct or a pointer.
fn number_type<'p>(program: &'p Program, foreign: &Foreign) -> Option<&'p str> {
    match program.units[foreign.unit].types.resolve(foreign.expr.ty) {
        Type::Integer { name, .. } | Type::Float { name, .. } => Some(name),
        Type::Bool => Some("int"),
        _ => None,
    }
}

fn signature(program: &Program, foreign: &Foreign) -> [(&'static str, Fill); 2] {
    [("type", number_type(program, foreign).unwrap_or("void *").into()), ("name", (&foreign.getter).into())]
}

/// Each with the index of its unit.
pub fn definitions(program: &Program, kernel: &Kernel) -> Vec<(usize, Stmt)> {
    let define = |foreign: &Foreign| {
        let unit = &program.units[foreign.unit];
        let value = match number_type(program, foreign) {
            Some(_) => foreign.expr.clone(),
            None => code::expr("any_address", &[("pointer", pointer_to(unit, &foreign.expr).into())]),
        };
        let value = print::expr(unit, &unless_null(&foreign.expr, value));
        let getter =
            code::stmt("getter", &[&signature(program, foreign)[..], &[("value", value.into())]].concat());
        match kernel.assumptions.condition_at_end(foreign.unit) {
            Some(condition) => (foreign.unit, only_if(&condition, vec![getter])),
            None => (foreign.unit, getter),
        }
    };
    passed(kernel).map(define).collect()
}

/// Each with the test that this build has it.
pub fn declarations(program: &Program, kernel: &Kernel) -> (Vec<Stmt>, Vec<Expr>) {
    let signatures = passed(kernel).map(|it| signature(program, it));
    signatures.map(|holes| (code::stmt("declare_getter", &holes), code::expr("has_getter", &holes))).unzip()
}

pub fn call(foreign: &Foreign) -> Expr {
    code::expr("call_getter", &[("name", (&foreign.getter).into())])
}
