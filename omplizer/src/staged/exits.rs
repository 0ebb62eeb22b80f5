//! A `break`, `return` or `goto` cannot leave a parallel region. It ends the stages, and is taken after them.

use super::frames::{follows_a_point, is_in_head, outer_variables};
use super::{Names, STAGES, copy, holder};
use ctree::build::{self, word};
use ctree::staging::Staging;
use ctree::syntax::any_stmt;
use ctree::{BinaryOp, Fill, Node, Stmt, StmtKind, SymbolId};
use rewrite::Emitter;
use std::collections::BTreeMap;

struct Exit {
    /// As the runtime reports it: above 1 for the head's, and negative for the middle's.
    code: i64,
    /// Whether the middle has a part of the iteration that the head ends.
    follows_a_point: bool,
    /// The variable for the value that it returns, and what declares that.
    result: Option<(String, String)>,
    stmt: Stmt,
}

pub struct Exits<'a> {
    names: &'a Names,
    /// By the numbers of their statements.
    exits: BTreeMap<u64, Exit>,
    after_head: String,
    leaving: String,
    /// For each variable of the head's, the one that takes its value out of the iteration that leaves.
    last_values: Vec<(SymbolId, String)>,
    rewinds: bool,
}

impl<'a> Exits<'a> {
    pub fn of(code: &mut Emitter, names: &'a Names, staging: &Staging, source: &Stmt) -> Exits<'a> {
        let [after_head, leaving] = ["next", "leave"].map(|it| code.fresh_in_file(it));
        let mut all = Exits {
            names,
            exits: BTreeMap::new(),
            after_head,
            leaving,
            last_values: Vec::new(),
            rewinds: staging.rewinds,
        };
        let Some(looped) = source.as_loop() else { return all };
        if staging.speculates {
            let last = |it: SymbolId| (it, code.fresh(&[code.name(it), "last"].join("_")));
            all.last_values = outer_variables(staging, looped).into_iter().map(last).collect();
        }
        let exits = ctree::syntax::exits(looped);
        let mut count = 0;
        Node::Stmt(source).walk(&mut |node| {
            count += 1;
            let Node::Stmt(stmt) = node else { return };
            let Some(index) = exits.iter().position(|it| std::ptr::eq(*it, stmt)) else { return };
            let holds = |it: &Stmt| any_stmt(Node::Stmt(it), |inner| std::ptr::eq(inner, stmt));
            let position = looped.body.statements().iter().position(holds).unwrap_or(0);
            let result = if let StmtKind::Return(Some(value)) = &stmt.kind { Some(value.ty) } else { None };
            let exit = Exit {
                code: (index as i64 + 2) * if is_in_head(staging, position) { 1 } else { -1 },
                follows_a_point: follows_a_point(staging, looped, position),
                result: result.map(|ty| {
                    let name = code.fresh("result");
                    (name.clone(), holder(code, ty, &name))
                }),
                stmt: stmt.clone(),
            };
            all.exits.insert(count - 1, exit);
        });
        all
    }

    /// Changes the statement if it is one of the exits.
    pub fn replace(&self, number: u64, stmt: &mut Stmt) {
        let Some(exit) = self.exits.get(&number) else { return };
        stmt.replace_with(|old| {
            let mut first = match (old.kind, &exit.result) {
                (StmtKind::Return(Some(value)), Some((name, _))) => vec![build::assign(name, value)],
                _ => Vec::new(),
            };
            let is_in_head = exit.code > 0;
            if is_in_head && exit.follows_a_point {
                first.push(STAGES.stmt("statement", &[("expr", self.names.expr("publish", &[]).into())]));
            }
            let (template, label) =
                if is_in_head { ("head_exit", &self.after_head) } else { ("middle_exit", &self.leaving) };
            let holes = [("first", first.into()), ("code", Fill::number(exit.code)), ("label", label.into())];
            self.names.stmt(template, &holes).kind
        });
    }

    pub fn label_after_head(&self) -> Vec<Stmt> {
        let is_used = self.exits.values().any(|it| it.code > 0);
        Vec::from_iter(is_used.then(|| STAGES.stmt("label", &[("label", (&self.after_head).into())])))
    }

    /// What follows the body in the middle.
    pub fn leaving(&self, code: &Emitter) -> Option<Stmt> {
        let copies = self
            .last_values
            .iter()
            .map(|(it, last)| copy(code, code.unit.symbols[*it].ty, word(last), word(code.name(*it))));
        let holes = [
            ("label", (&self.leaving).into()),
            ("copies", Vec::from_iter(copies).into()),
            ("rewind", Vec::from_iter(self.rewinds.then(|| STAGES.stmt("rewind", &[]))).into()),
        ];
        self.exits.values().any(|it| it.code < 0).then(|| self.names.stmt("leave", &holes))
    }

    pub fn declare_results(&self) -> Vec<Stmt> {
        self.exits.values().filter_map(|it| Some(zeroed(it.result.clone()?.1))).collect()
    }

    pub fn declare_last_values(&self, code: &Emitter) -> Vec<Stmt> {
        self.last_values
            .iter()
            .map(|(it, last)| zeroed(holder(code, code.unit.symbols[*it].ty, last)))
            .collect()
    }

    pub fn take_last_values(&self, code: &Emitter) -> Option<Stmt> {
        let copies = self
            .last_values
            .iter()
            .map(|(it, last)| copy(code, code.unit.symbols[*it].ty, word(code.name(*it)), word(last)));
        let was_stopped = build::binary(BinaryOp::Lt, word(&self.names.exit), word(0));
        (!self.last_values.is_empty()).then(|| build::when(was_stopped, copies.collect()))
    }

    /// Takes the exit by which the stages ended. A `break` needs nothing more.
    pub fn take(&self) -> Vec<Stmt> {
        let taken = |exit: &Exit| {
            let jump = match &exit.result {
                Some((name, _)) => STAGES.stmt("return", &[("value", name.into())]),
                None => Stmt::new(exit.stmt.kind.clone()),
            };
            build::when(build::binary(BinaryOp::Eq, word(&self.names.exit), word(exit.code)), vec![jump])
        };
        let jumps = self.exits.values().filter(|it| it.stmt.kind != StmtKind::Break).map(taken);
        [self.names.stmt("done", &[])].into_iter().chain(jumps).collect()
    }
}

fn zeroed(declarator: String) -> Stmt {
    STAGES.stmt("zeroed", &[("declarator", declarator.into())])
}
