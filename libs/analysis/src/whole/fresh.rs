//! Finds the values that are a new allocation each time, and the stores that put one in place. It goes by
//! syntax: calls of allocators, and of the program's wrappers around them.
//!
//! A table of pointers that only such stores have filled holds a different allocation in each slot.

use super::{ObjectId, Objects};
use crate::identity::Identity;
use crate::library::{Library, Returns};
use ctree::syntax::{any_expr, assigned, direct_callee, is_unmodelled, is_zero, without_casts};
use ctree::{Expr, ExprKind, Function, Node, Program, Stmt, StmtKind, SymbolId, UnaryOp};
use std::collections::{HashMap, HashSet};

/// The assignments that put no allocation into a second slot.
#[derive(Default)]
pub struct Stores {
    /// Each stores an allocation that no other of them stores.
    pub fresh: HashSet<Identity>,
    /// Both stores of a swap have one number.
    pub swaps: HashMap<Identity, usize>,
}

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
        let ExprKind::Call { callee, .. } = &without_casts(value).kind else { return is_zero(value) };
        let Some(symbol) = direct_callee(&self.program.units[unit], callee) else { return false };
        let function = self.objects.of(unit, symbol);
        if !self.objects[function].may_be_from_library() {
            return self.wrappers.contains(&function);
        }
        self.library
            .get(self.objects.name(function))
            .is_some_and(|known| known.returns == Some(Returns::Allocation))
    }

    fn is_wrapper(&self, function: ObjectId) -> bool {
        let Some(definition) = self.objects.body(function) else { return false };
        let unit = definition.unit;
        let body = &definition.function.body;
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
        let takes_address = |expr: &Expr| match &expr.kind {
            ExprKind::Unary(UnaryOp::AddressOf, operand) => operand.as_name() == Some(symbol),
            _ => false,
        };
        let types = &self.program.units[unit].types;
        object.frame.is_some()
            && object.named.is_some_and(|named| types.is_pointer(named.symbol.ty))
            && !any_expr(Node::Stmt(body), takes_address)
    }

    fn is_always_fresh(&self, unit: usize, body: &Stmt, symbol: SymbolId) -> bool {
        let stale = |expr: &Expr| match &expr.kind {
            _ if assigned(expr).and_then(Expr::as_name) != Some(symbol) => false,
            ExprKind::Assign { op: None, value, .. } => !self.is_fresh(unit, value),
            _ => true,
        };
        let initializer = self.objects[self.objects.of(unit, symbol)].initializer;
        initializer.is_none_or(|value| self.is_fresh(unit, value)) && !any_expr(Node::Stmt(body), stale)
    }

    pub fn stores(&self) -> Stores {
        let mut stores = Stores::default();
        for (unit, function) in
            self.objects.ids().filter_map(|id| self.objects[id].definition).map(|it| (it.unit, it.function))
        {
            Node::Stmt(&function.body).walk(&mut |node| match node {
                // A variable's allocation may go on into a table, so variables are no tables themselves.
                Node::Expr(store @ Expr { kind: ExprKind::Assign { op: None, target, value }, .. })
                    if target.as_name().is_none() && self.is_fresh(unit, value) =>
                {
                    stores.fresh.insert(Identity::of(store));
                }
                Node::Stmt(Stmt { kind: StmtKind::Block(stmts), .. }) => {
                    stores.fresh.extend(
                        self.stores_through_locals(unit, function, stmts).into_iter().map(Identity::of),
                    );
                    let is_plain = |symbol| self.is_plain_local(unit, &function.body, symbol);
                    for swap in super::swaps::in_block(&self.program.units[unit], stmts, is_plain) {
                        let number = stores.swaps.len();
                        stores.swaps.extend(swap.map(|store| (Identity::of(store), number)));
                    }
                }
                _ => {}
            });
        }
        stores
    }

    /// The second statement of `row = malloc(..); table[i] = row;`, wherever a block has such a pair.
    fn stores_through_locals(&self, unit: usize, function: &Function, block: &'p [Stmt]) -> Vec<&'p Expr> {
        let is_wrapper = self.wrappers.contains(&self.objects.of(unit, function.symbol));
        let mut stores = Vec::new();
        for (at, stmt) in block.iter().enumerate() {
            let Some(holder) = self.fresh_holder(unit, stmt) else { continue };
            let is_returned = is_wrapper && returns(&function.body, holder);
            if !is_returned && self.is_plain_local(unit, &function.body, holder) {
                stores.extend(first_store(holder, &block[at + 1..]));
            }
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
    Node::Stmt(body).any(&mut |node| match node {
        Node::Stmt(Stmt { kind: StmtKind::Return(Some(value)), .. }) => {
            without_casts(value).kind == ExprKind::Name(variable)
        }
        _ => false,
    })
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
