//! Lets a loop test a static variable that it cannot name: a function that can leaves its address in a pointer.
//!
//! Each thread has such a pointer of its own, so that setting it is no race.

use crate::callees::{self, Copy};
use crate::turns::{TEMPLATES, add_to};
use ctree::facts::Shown;
use ctree::syntax::{declared_in, named_in};
use ctree::{Hindrance, Node, NodeMut, Program, Refusal, Stmt, StmtKind, SymbolId, Unit, build};
use std::collections::BTreeSet;

pub fn check(program: &Program, shown: &Shown) -> Result<(), Refusal> {
    let is_possible = match callees::copies(program, shown.function)?[..] {
        [only] if only.position(program).is_some_and(|it| it.file == Unit::MAIN_FILE) => {
            let mut body = only.function(program).map(|it| it.body.clone());
            body.as_mut().and_then(|body| first_use(body, variable(shown))).is_some()
        }
        _ => false,
    };
    if is_possible {
        Ok(())
    } else {
        Err(Hindrance::FixedText.because("it cannot be told when a static variable of a callee's is set up"))
    }
}

fn variable(shown: &Shown) -> SymbolId {
    SymbolId(shown.variable.index as u32)
}

/// The outermost statement of a block before which the variable can be named, and that uses it or follows a declaration that does.
fn first_use(stmt: &mut Stmt, variable: SymbolId) -> Option<&mut Stmt> {
    let declares = |it: &Stmt| declared_in(Node::Stmt(it)).contains(&variable);
    let is_block = matches!(stmt.kind, StmtKind::Block(_));
    let mut is_used = false;
    for child in NodeMut::Stmt(stmt).children() {
        let NodeMut::Stmt(inner) = child else { continue };
        is_used |= named_in(Node::Stmt(inner)).contains(&variable);
        match inner.kind {
            StmtKind::Declaration(_) => {}
            _ if declares(inner) => return first_use(inner, variable),
            _ if is_used => return (is_block && inner.origin.span().is_some()).then_some(inner),
            _ => {}
        }
    }
    None
}

/// `units` are those with a loop that tests it.
pub fn show(program: &mut Program, shown: &Shown, units: &BTreeSet<usize>) {
    let copy = Copy { unit: shown.function.unit as usize, symbol: SymbolId(shown.function.index as u32) };
    let units = units | &BTreeSet::from([copy.unit]);
    let name = program.units[copy.unit].symbols[variable(shown)].name.clone();
    let holes = [("pointer", (&shown.pointer).into()), ("variable", name.into())];
    for unit in &units {
        let template = if units.len() == 1 { "shown_in_file" } else { "shown_in_program" };
        add_to(&mut program.units[*unit], vec![TEMPLATES.stmt(template, &holes)]);
    }
    copy.change(program, |stmt| {
        if let StmtKind::Function(function) = &mut stmt.kind
            && let Some(user) = first_use(&mut function.body, variable(shown))
        {
            user.replace_with(|old| build::list(vec![TEMPLATES.stmt("show", &holes), old]).kind);
        }
    });
}
