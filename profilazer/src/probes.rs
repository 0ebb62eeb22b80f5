//! The templates of the probes, and the two ways to put probes around a statement.

use ctree::{ExprKind, Fill, Stmt, StmtKind, Templates};

pub const TEMPLATES: Templates = Templates(include_str!("../c/probes.template"));

/// A probe whose holes are all numbers.
pub fn probe(name: &str, holes: &[(&str, usize)]) -> Stmt {
    let holes: Vec<_> = holes.iter().map(|&(hole, value)| (hole, number(value))).collect();
    TEMPLATES.stmt(name, &holes)
}

pub fn number(value: impl ToString) -> Fill {
    Fill::Word(value.to_string())
}

pub fn expression(name: &str, holes: &[(&str, Fill)]) -> ExprKind {
    ExprKind::Template(TEMPLATES.fill(name, holes))
}

/// Makes one block of the statement and the probes.
pub fn surround(stmt: &mut Stmt, before: Vec<Stmt>, after: Vec<Stmt>) {
    place("single", stmt, before, after);
}

/// For a statement in a block, where braces would end a declaration's scope.
pub fn put_beside(stmt: &mut Stmt, before: Vec<Stmt>, after: Vec<Stmt>) {
    place("several", stmt, before, after);
}

fn place(template: &str, stmt: &mut Stmt, before: Vec<Stmt>, after: Vec<Stmt>) {
    if before.is_empty() && after.is_empty() {
        return;
    }
    stmt.replace_with(|old| {
        let holes = [("before", before.into()), ("statement", old.into()), ("after", after.into())];
        StmtKind::Template(TEMPLATES.fill(template, &holes))
    });
}
