//! Finds the values that are a new allocation each time, and the stores that put one in place.
//!
//! A table of pointers that only such stores have filled holds a different allocation in each slot.

use super::{ObjectId, Objects};
use crate::library::{Library, Returns};
use ctree::syntax::{any_expr, assigned, direct_callee, is_unmodelled, is_zero, without_casts};
use ctree::{Expr, ExprKind, Node, Program, Stmt, StmtKind, SymbolId, UnaryOp};
use std::collections::HashSet;

pub struct Allocators<'a, 'p> {
    program: &'p Program,
    objects: &'a Objects<'p>,
    library: &'a Library,
    /// The program's functions that return only what was allocated during the call, or null.
    wrappers: HashSet<ObjectId>,
}

impl<'a, 'p> Allocators<'a, 'p> {
    pub fn find(program: &'p Program, objects: &'a Objects<'p>, library: &'a Library) -> Self {
        let mut found = Allocators { program, objects, library, wrappers: HashSet::new() };
        loop {
            let more: Vec<_> =
                objects.ids().filter(|id| !found.wrappers.contains(id) && found.is_wrapper(*id)).collect();
            if more.is_empty() {
                return found;
            }
            found.wrappers.extend(more);
        }
    }

    fn is_fresh(&self, unit: usize, value: &Expr) -> bool {
        match &without_casts(value).kind {
            ExprKind::Call { callee, .. } => {
                direct_callee(&self.program.units[unit], callee).is_some_and(|symbol| {
                    let function = self.objects.of(unit, symbol);
                    match self.objects[function].definition {
                        Some(_) => self.wrappers.contains(&function),
                        None => self
                            .library
                            .get(self.objects.name(function))
                            .filter(|_| self.objects[function].may_be_from_library())
                            .is_some_and(|known| known.returns == Some(Returns::Allocation)),
                    }
                })
            }
            _ => is_zero(value),
        }
    }

    fn is_wrapper(&self, function: ObjectId) -> bool {
        let Some(definition) = self.objects.body(function) else { return false };
        let (unit, body) = (definition.unit, &definition.function.body);
        let is_parameter = |symbol| definition.function.parameters.iter().any(|it| it.symbol == symbol);
        let fresh = |value: &Expr| match without_casts(value).kind {
            ExprKind::Name(symbol) => {
                !is_parameter(symbol)
                    && self.is_plain_local(unit, body, symbol)
                    && self.is_always_fresh(unit, body, symbol)
            }
            _ => self.is_fresh(unit, value),
        };
        let mut returns = 0;
        let stale = Node::Stmt(body).any(&mut |node| match node {
            Node::Stmt(Stmt { kind: StmtKind::Return(Some(value)), .. }) => {
                returns += 1;
                !self.program.units[unit].types.is_pointer(value.ty) || !fresh(value)
            }
            _ => is_unmodelled(node),
        });
        !stale && returns > 0
    }

    fn is_plain_local(&self, unit: usize, body: &Stmt, symbol: SymbolId) -> bool {
        let object = &self.objects[self.objects.of(unit, symbol)];
        let takes_address = |expr: &Expr| matches!(&expr.kind, ExprKind::Unary(UnaryOp::AddressOf, of) if of.as_name() == Some(symbol));
        let types = &self.program.units[unit].types;
        object.frame.is_some()
            && object.named.is_some_and(|named| types.is_pointer(named.symbol.ty))
            && !any_expr(Node::Stmt(body), takes_address)
    }

    fn is_always_fresh(&self, unit: usize, body: &Stmt, symbol: SymbolId) -> bool {
        let stale = |expr: &Expr| {
            assigned(expr).and_then(Expr::as_name) == Some(symbol)
                && !matches!(&expr.kind, ExprKind::Assign { op: None, value, .. } if self.is_fresh(unit, value))
        };
        let initializer = self.objects[self.objects.of(unit, symbol)].initializer;
        initializer.is_none_or(|value| self.is_fresh(unit, value)) && !any_expr(Node::Stmt(body), stale)
    }

    /// The assignments that store an allocation that no other of them stores.
    pub fn stores(&self) -> HashSet<*const Expr> {
        let mut stores = HashSet::new();
        for (unit, function) in
            self.objects.ids().filter_map(|id| self.objects[id].definition).map(|it| (it.unit, it.function))
        {
            Node::Stmt(&function.body).walk(&mut |node| match node {
                // A variable's allocation may go on into a table, so variables are no tables themselves.
                Node::Expr(store @ Expr { kind: ExprKind::Assign { op: None, target, value }, .. })
                    if target.as_name().is_none() && self.is_fresh(unit, value) =>
                {
                    stores.insert(std::ptr::from_ref(store));
                }
                Node::Stmt(Stmt { kind: StmtKind::Block(stmts), .. }) => {
                    let is_returned = |holder| {
                        self.wrappers.contains(&self.objects.of(unit, function.symbol))
                            && returns(&function.body, holder)
                    };
                    for (at, stmt) in stmts.iter().enumerate() {
                        let holder = self
                            .fresh_holder(unit, stmt)
                            .filter(|it| self.is_plain_local(unit, &function.body, *it) && !is_returned(*it));
                        stores.extend(
                            holder
                                .and_then(|holder| first_store(holder, &stmts[at + 1..]))
                                .map(std::ptr::from_ref),
                        );
                    }
                }
                _ => {}
            });
        }
        stores
    }

    /// The variable of `T *row = malloc(..);` or `row = malloc(..);`.
    fn fresh_holder(&self, unit: usize, stmt: &Stmt) -> Option<SymbolId> {
        let (holder, value) = match &stmt.kind {
            StmtKind::Declaration(declaration) => {
                let last = declaration.declarators.last()?;
                (last.symbol, last.initializer.as_ref()?)
            }
            StmtKind::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, .. }) => {
                (target.as_name()?, &**value)
            }
            _ => return None,
        };
        (!is_zero(value) && self.is_fresh(unit, value)).then_some(holder)
    }
}

fn returns(body: &Stmt, variable: SymbolId) -> bool {
    Node::Stmt(body).any(&mut |node| matches!(node, Node::Stmt(Stmt { kind: StmtKind::Return(Some(value)), .. }) if without_casts(value).kind == ExprKind::Name(variable)))
}

/// The first `slot = holder;` among `stmts`, if it runs at most once for each value of `holder`.
fn first_store(holder: SymbolId, stmts: &[Stmt]) -> Option<&Expr> {
    for stmt in stmts {
        if let StmtKind::Expr(store @ Expr { kind: ExprKind::Assign { op: None, target, value }, .. }) =
            &stmt.kind
            && without_casts(value).kind == ExprKind::Name(holder)
        {
            return target.as_name().is_none().then_some(store);
        }
        let breaks_the_chain = Node::Stmt(stmt).any(&mut |node| match node {
            Node::Stmt(Stmt {
                kind: StmtKind::Label { .. } | StmtKind::Case { .. } | StmtKind::Default(_),
                ..
            }) => true,
            Node::Expr(expr) if assigned(expr).and_then(Expr::as_name) == Some(holder) => true,
            _ => is_unmodelled(node),
        });
        if breaks_the_chain {
            return None;
        }
    }
    None
}
