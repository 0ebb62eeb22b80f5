//! Where the time goes that is in no loop, by the function that is called.
//!
//! Only statements that no loop or recursion can reach get a probe, so the probes cost nothing.

use crate::outline::for_each_function_mut;
use crate::probes::{probe, put_beside};
use crate::shared::OUTSIDE;
use ctree::syntax::{direct_callee, has_loop, named_in, walk_exprs};
use ctree::{ExprKind, Node, Program, Stmt, StmtKind, SymbolKind, Unit};
use std::collections::{BTreeMap, BTreeSet};

/// Returns the names that the marks stand for, from 1 on.
pub fn instrument(program: &mut Program) -> Vec<String> {
    let rare = rarely_called(program);
    let defined = BTreeSet::from_iter(functions(program).map(|(name, ..)| name.to_owned()));
    let mut marks = Marks { defined, names: Vec::new() };
    for unit in &mut program.units {
        for_each_function_mut(unit, |unit, function| {
            if rare.contains(&unit.symbols[function.symbol].name) {
                marks.put_in(unit, &mut function.body);
            }
        });
    }
    marks.names
}

fn functions(program: &Program) -> impl Iterator<Item = (&str, &Unit, &Stmt)> {
    program.units.iter().flat_map(|unit| {
        unit.functions().into_iter().map(move |it| (unit.symbols[it.symbol].name.as_str(), unit, &it.body))
    })
}

/// `main`, and the functions that only these call, and from no loop. Functions of one name count as one.
fn rarely_called(program: &Program) -> BTreeSet<String> {
    let mut callers = BTreeMap::<&str, BTreeSet<Option<&str>>>::new();
    for (name, unit, body) in functions(program) {
        Node::Stmt(body).walk_while(&mut |node| {
            let is_loop = matches!(node, Node::Stmt(stmt) if stmt.as_loop().is_some());
            let callee = match node {
                Node::Expr(ctree::Expr { kind: ExprKind::Call { callee, .. }, .. }) => {
                    direct_callee(unit, callee)
                }
                _ => None,
            };
            let named = if is_loop { named_in(node) } else { callee.into_iter().collect() };
            for symbol in
                named.into_iter().map(|it| &unit.symbols[it]).filter(|it| it.kind == SymbolKind::Function)
            {
                callers.entry(&symbol.name).or_default().insert((!is_loop).then_some(name));
            }
            !is_loop
        });
    }
    let mut rare = BTreeSet::from(["main"]);
    rare.retain(|main| !callers.contains_key(main));
    loop {
        let known = rare.len();
        for (name, own) in &callers {
            if own.iter().all(|caller| caller.is_some_and(|it| rare.contains(it))) {
                rare.insert(name);
            }
        }
        if rare.len() == known {
            return rare.into_iter().map(str::to_owned).collect();
        }
    }
}

struct Marks {
    defined: BTreeSet<String>,
    names: Vec<String>,
}

impl Marks {
    /// Puts a mark before each statement of a block that makes a call.
    fn put_in(&mut self, unit: &Unit, stmt: &mut Stmt) {
        match &mut stmt.kind {
            StmtKind::If { then, otherwise, .. } => {
                self.put_in(unit, then);
                otherwise.iter_mut().for_each(|it| self.put_in(unit, it));
            }
            StmtKind::Block(stmts) => {
                for inner in stmts {
                    let mark = self.mark_of(unit, inner);
                    self.put_in(unit, inner);
                    let probes = mark.map(|mark| probe("show_outside", &[("word", OUTSIDE), ("mark", mark)]));
                    put_beside(inner, Vec::from_iter(probes), Vec::new());
                }
            }
            _ => {}
        }
    }

    /// A function of the program's is likelier to take the time than the `printf` around its call.
    fn mark_of(&mut self, unit: &Unit, stmt: &Stmt) -> Option<usize> {
        let is_plain = matches!(
            stmt.kind,
            StmtKind::Expr(_) | StmtKind::Declaration(_) | StmtKind::Return(_) | StmtKind::If { .. }
        );
        let mut callees = Vec::new();
        walk_exprs(Node::Stmt(stmt), &mut |expr| {
            if let ExprKind::Call { callee, .. } = &expr.kind {
                callees.extend(direct_callee(unit, callee).map(|it| &unit.symbols[it].name));
            }
        });
        if !is_plain || stmt.origin.span().is_none() || has_loop(Node::Stmt(stmt)) {
            return None;
        }
        let name = *callees.iter().find(|it| self.defined.contains(**it)).or(callees.first())?;
        if !self.names.contains(name) {
            self.names.push(name.clone());
        }
        self.names.iter().position(|it| it == name).map(|at| at + 1)
    }
}
