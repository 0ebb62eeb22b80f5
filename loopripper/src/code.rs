//! Small pieces of new code.

use ctree::syntax::{assigned, named_by, root_variable};
use ctree::{Expr, Fill, Node, Stmt, StmtKind, SymbolId, Templates, TypeId, Unit, print};
use std::collections::BTreeSet;

const TEMPLATES: Templates = Templates(include_str!("../templates/offload.c"));
/// New code is only printed, so any type will do for it.
const ANY: TypeId = TypeId(0);

pub type Holes<'a> = &'a [(&'a str, Fill)];

pub fn stmt(name: &str, holes: Holes) -> Stmt {
    TEMPLATES.stmt(name, holes)
}

pub fn expr(name: &str, holes: Holes) -> Expr {
    TEMPLATES.expr(name, ANY, holes)
}

pub fn word(text: impl ToString) -> Expr {
    expr("word", &[("word", text.to_string().into())])
}

pub fn number(value: impl ToString) -> Fill {
    value.to_string().into()
}

/// Text that has been printed already, as statements.
pub fn lines(text: &str) -> Vec<Stmt> {
    text.lines().map(|line| stmt("word", &[("word", line.into())])).collect()
}

pub fn block(stmts: Vec<Stmt>) -> Stmt {
    Stmt::new(StmtKind::Block(stmts))
}

pub fn declare(declarator: String) -> Stmt {
    stmt("declare", &[("declarator", declarator.into())])
}

pub fn define(declarator: String, value: impl Into<Fill>) -> Stmt {
    stmt("define", &[("declarator", declarator.into()), ("value", value.into())])
}

pub fn set(target: impl Into<Fill>, value: impl Into<Fill>) -> Stmt {
    stmt("set", &[("target", target.into()), ("value", value.into())])
}

pub fn declarator(unit: &Unit, symbol: SymbolId) -> String {
    print::declaration(&unit.types, unit.symbols[symbol].ty, &unit.symbols[symbol].name)
}

pub fn statements(body: &Stmt) -> &[Stmt] {
    if let StmtKind::Block(stmts) = &body.kind { stmts } else { std::slice::from_ref(body) }
}

pub fn operands(expr: &Expr) -> Vec<&Expr> {
    Node::Expr(expr)
        .children()
        .into_iter()
        .filter_map(|it| if let Node::Expr(it) = it { Some(it) } else { None })
        .collect()
}

pub fn named(node: Node) -> BTreeSet<SymbolId> {
    let mut all = BTreeSet::new();
    node.walk(&mut |it| all.extend(named_by(it)));
    all
}

pub fn declared(node: Node) -> BTreeSet<SymbolId> {
    let mut all = BTreeSet::new();
    node.walk(&mut |it| {
        if let Node::Stmt(Stmt { kind: StmtKind::Declaration(it), .. }) = it {
            all.extend(it.declarators.iter().map(|it| it.symbol));
        }
    });
    all
}

/// The variables that are assigned by name, in whole or in part.
pub fn changed(unit: &Unit, node: Node) -> BTreeSet<SymbolId> {
    let mut all = BTreeSet::new();
    ctree::syntax::walk_exprs(node, &mut |it| {
        all.extend(assigned(it).and_then(|it| root_variable(unit, it)))
    });
    all
}

/// Whether the statement has this jump to the loop around it.
pub fn jumps(stmt: &Stmt, jump: &StmtKind) -> bool {
    match &stmt.kind {
        StmtKind::Loop(_) => false,
        StmtKind::Switch { .. } if *jump == StmtKind::Break => false,
        own => {
            own == jump
                || Node::Stmt(stmt)
                    .children()
                    .into_iter()
                    .any(|it| matches!(it, Node::Stmt(it) if jumps(it, jump)))
        }
    }
}
