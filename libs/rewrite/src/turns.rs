//! Turns: the calls on a loop's error paths wait until all earlier iterations are done.
//!
//! Macros around a function put the wait before its calls. Its own text stays as it is, and calls that `assert`
//! and other macros make are covered too.

use crate::callees::{self, Copy};
use ctree::facts::WaitingCall;
use ctree::syntax::{any_expr, declared_in};
use ctree::{
    Expr, ExprKind, Fill, Hindrance, Node, Program, Refusal, Stmt, StmtKind, Templates, Unit, build,
};
use std::collections::{BTreeMap, BTreeSet};

pub(crate) const TEMPLATES: Templates = Templates(include_str!("../templates/turns.c"));
pub const WAIT: &str = "bfca_turn_wait";

/// One of the statements by which a loop's threads take turns.
pub fn statement(name: &str, holes: &[(&str, Fill)]) -> Stmt {
    TEMPLATES.stmt(name, holes)
}

pub fn is_outermost() -> Expr {
    TEMPLATES.untyped("is_outermost", &[])
}

/// What a file with such a loop needs. Each may stand in a unit more than once.
pub fn definitions(may_exit: bool) -> Vec<Stmt> {
    ["turns", "joining"]
        .into_iter()
        .chain(may_exit.then_some("faults"))
        .map(|it| TEMPLATES.stmt(it, &[]))
        .collect()
}

/// Adds those that the unit does not have yet.
pub fn add_to(unit: &mut Unit, definitions: Vec<Stmt>) {
    for definition in definitions {
        if !unit.prelude.contains(&definition) {
            unit.prelude.push(definition);
        }
    }
}

pub fn check(program: &Program, call: &WaitingCall) -> Result<(), Refusal> {
    let name = &call.callee;
    for copy in callees::copies(program, call.function)? {
        let unit = &program.units[copy.unit];
        let Some(function) = copy.function(program).filter(|_| !waits_already(program, call)) else {
            continue;
        };
        let body = Node::Stmt(&function.body);
        let is_member = |it: &Expr| matches!(&it.kind, ExprKind::Member { name: own, .. } if own == name);
        // A macro may have made the string of a call, and would then quote the wait too.
        let is_quoted = |it: &Expr| matches!(&it.kind, ExprKind::String(text) if quotes_call(text, name));
        let has_namesake = any_expr(body, is_member)
            || declared_in(body).iter().any(|it| unit.symbols[*it].name == *name)
            || any_expr(body, is_quoted)
            || is_in_directive(unit, &function.body, name)
            || has_own_macro(unit, name);
        if has_namesake {
            return Err(Hindrance::Name
                .because(format!("`{name}` must wait for its turn, and has another meaning too")));
        }
        if unit.is_pedantic_c89() {
            return Err(Hindrance::Dialect.because("the new code needs C99"));
        }
    }
    Ok(())
}

fn quotes_call(text: &str, callee: &str) -> bool {
    text.match_indices(callee).any(|(at, _)| text[at + callee.len()..].trim_start().starts_with('('))
}

fn is_in_directive(unit: &Unit, body: &Stmt, name: &str) -> bool {
    body.origin.span().is_some_and(|span| {
        let tokens = ctree::lex::tokens_in(unit.files[span.file].text(), span.range());
        let conditionals =
            tokens.filter(|it| it.directive_name().ends_with(b"def") || it.directive_name().ends_with(b"if"));
        conditionals.flat_map(|it| it.directive_tokens()).any(|it| it.is(name))
    })
}

fn has_own_macro(unit: &Unit, name: &str) -> bool {
    let macros = ctree::macros::Macros::of(unit);
    macros.definitions(name).iter().any(|it| {
        it.body.as_ref().is_some_and(|body| !body.contains(WAIT))
            && unit.defined_macros().iter().any(|own| own.0 == name.as_bytes())
    })
}

/// Whether each of the calls has the wait before it, as in a file that was rewritten earlier.
pub fn waits_already(program: &Program, call: &WaitingCall) -> bool {
    let copy =
        Copy { unit: call.function.unit as usize, symbol: ctree::SymbolId(call.function.index as u32) };
    let Some(function) = copy.function(program) else { return false };
    let unit = &program.units[copy.unit];
    let calls = |expr: &Expr, name: &str| matches!(&expr.kind, ExprKind::Call { callee, .. } if callee.as_name().is_some_and(|it| unit.symbols[it].name == name));
    let mut bare = 0;
    ctree::syntax::walk_exprs(Node::Stmt(&function.body), &mut |expr| {
        let waits = matches!(&expr.kind, ExprKind::Binary(_, first, then) if calls(first, WAIT) && calls(then, &call.callee));
        bare += i32::from(calls(expr, &call.callee)) - i32::from(waits);
    });
    bare == 0
}

/// The functions to change, each with its callees that are to wait. To be asked before anything is rewritten.
pub fn functions_for<'a>(program: &Program, calls: impl Iterator<Item = &'a WaitingCall>) -> Waits {
    let mut waits = Waits::new();
    for call in calls.filter(|it| !waits_already(program, it)) {
        for copy in callees::copies(program, call.function).unwrap_or_default() {
            let is_in_header = copy.position(program).is_some_and(|it| it.file != Unit::MAIN_FILE);
            waits.entry((copy, is_in_header)).or_default().insert(call.callee.clone());
        }
    }
    waits
}

/// Each function comes with whether it is in a header.
pub type Waits = BTreeMap<(Copy, bool), BTreeSet<String>>;

pub fn make_wait(program: &mut Program, waits: &Waits) {
    for (&(copy, is_in_header), callees) in waits {
        let each = |template| {
            Vec::from_iter(callees.iter().map(|it| TEMPLATES.stmt(template, &[("callee", it.into())])))
        };
        let mut definitions = vec![TEMPLATES.stmt("turns", &[])];
        if !is_in_header {
            add_to(&mut program.units[copy.unit], std::mem::take(&mut definitions));
        }
        copy.change(program, |stmt| {
            stmt.replace_with(|old| -> StmtKind {
                build::list([definitions.clone(), each("wait_before"), vec![old], each("undefine")].concat())
                    .kind
            })
        });
    }
}
