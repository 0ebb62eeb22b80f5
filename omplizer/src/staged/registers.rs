//! Keeps a sum in a register while the records that follow each other add to one place, as `force[i] += f` does in a
//! loop over `j`. Through memory each addition would wait for the store of the one before.

use super::STAGES;
use ctree::build::word;
use ctree::staging::{CaptureKind, Record};
use ctree::syntax::named_in;
use ctree::{Expr, ExprKind, Fill, Node, Stmt, StmtKind, SymbolId, UnaryOp};
use rewrite::Emitter;
use std::collections::{BTreeMap, BTreeSet};

const MOST_REGISTERS: usize = 6;

pub struct Registers {
    /// That of all the places.
    type_name: String,
    /// For each statement, the register of the place that it changes, if that has one.
    of_statements: Vec<Option<usize>>,
}

/// A recorded statement, with its expressions by number.
pub struct Update<'a> {
    pub stmt: &'a Stmt,
    pub exprs: BTreeMap<u64, &'a Expr>,
    pub record: &'a Record,
}

impl<'a> Update<'a> {
    /// The one place that it touches in memory, if there is one. `None` if it may touch others.
    fn place(&self) -> Option<Option<&'a Expr>> {
        let captured = |kind| {
            let own = self.record.captures.iter().filter(move |it| it.kind == kind);
            Vec::from_iter(own.filter_map(|it| self.exprs.get(&it.site).copied()))
        };
        let (values, places) = (captured(CaptureKind::Value), captured(CaptureKind::Address));
        let mut is_plain = matches!(self.stmt.kind, StmtKind::Expr(_)) && places.len() <= 1;
        Node::Stmt(self.stmt).walk_while(&mut |node| {
            let Node::Expr(expr) = node else { return true };
            let is_captured = values.iter().chain(&places).any(|it| std::ptr::eq(*it, expr));
            is_plain &= is_captured
                || match expr.kind {
                    ExprKind::Name(symbol) => self.record.held.contains(&symbol.0),
                    ExprKind::Call { .. } | ExprKind::Index { .. } | ExprKind::Member { .. } => false,
                    ExprKind::Unary(op, _) => !matches!(op, UnaryOp::Deref | UnaryOp::AddressOf),
                    ExprKind::Assign { op, .. } => op.is_some(),
                    _ => true,
                };
            !is_captured
        });
        is_plain.then_some(places.first().copied())
    }
}

impl Registers {
    /// `changing` are the variables of the innermost loop around the updates, which are all that the tail does.
    pub fn choose(code: &Emitter, updates: &[Update], changing: &BTreeSet<SymbolId>) -> Option<Registers> {
        let places: Vec<Option<&Expr>> = updates.iter().map(Update::place).collect::<Option<_>>()?;
        let type_of = |it: &Expr| code.arithmetic_name(it.ty).filter(|_| code.unit.types.is_floating(it.ty));
        let type_name = type_of(places.iter().flatten().next()?)?;
        let mut count = 0..MOST_REGISTERS;
        let stays = |it: &&Expr| named_in(Node::Expr(it)).is_disjoint(changing);
        let of_statements =
            Vec::from_iter(places.iter().map(|it| it.filter(stays).and_then(|_| count.next())));
        let are_alike = places.iter().flatten().all(|it| type_of(it).as_ref() == Some(&type_name));
        (are_alike && of_statements.iter().any(Option::is_some))
            .then_some(Registers { type_name, of_statements })
    }

    fn all(&self) -> impl Iterator<Item = usize> + '_ {
        self.of_statements.iter().flatten().copied()
    }

    fn fill(&self, template: &str, register: usize, more: &[(&'static str, Fill)]) -> Stmt {
        let own = [("type", (&self.type_name).into()), ("number", Fill::number(register))];
        STAGES.stmt(template, &[&own[..], more].concat())
    }

    /// What a statement has in place of its lvalue.
    pub fn stand_in(&self, statement: usize) -> Option<Expr> {
        self.of_statements[statement].map(|it| word(format!("bfca_sum_{it}")))
    }

    /// What comes before a statement that changes the place at `address`. No place is in two registers.
    pub fn prepare(&self, statement: usize, address: &Expr) -> Vec<Stmt> {
        let own = self.of_statements[statement];
        let address = ("address", Fill::from(address.clone()));
        let evictions = self
            .all()
            .filter(|it| Some(*it) != own)
            .map(|it| self.fill("evict", it, std::slice::from_ref(&address)));
        match own {
            Some(own) => vec![self.fill(
                "load_register",
                own,
                &[("evictions", Vec::from_iter(evictions).into()), address],
            )],
            None => evictions.collect(),
        }
    }

    pub fn declarations(&self) -> Vec<Stmt> {
        self.all().map(|it| self.fill("register", it, &[])).collect()
    }

    pub fn stores(&self) -> Vec<Stmt> {
        self.all().map(|it| self.fill("store_register", it, &[])).collect()
    }
}
