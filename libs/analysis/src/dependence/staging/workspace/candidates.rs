//! Guesses which variables make up a workspace. A wrong guess only fails to be proved.

use super::Root;
use crate::dependence::context::Context;
use crate::dependence::staging::carrying::has_pointer;
use crate::dependence::staging::effects::Class;
use crate::dependence::staging::graph::Graph;
use crate::dependence::staging::iteration::Iteration;
use crate::whole::{Field, ObjectId, Targets};
use ctree::syntax::{self, any_expr, assigned, declared_in, named_in};
use ctree::{BinaryOp, Expr, ExprKind, Loop, Node, Stmt, StmtKind, Storage, SymbolId, UnaryOp, build};
use std::collections::BTreeSet;

/// In bytes. A thread has its copy on its stack.
const LARGEST_VARIABLE: u64 = 4 << 10;
const MOST_HOLDERS: usize = 6;

/// Sets of variables, the largest first.
pub fn choices(cx: &Context, iteration: &Iteration, graph: &Graph) -> Vec<Vec<Root>> {
    let free = free_variables(cx, iteration, graph);
    let written = BTreeSet::from_iter(
        iteration.actions.iter().filter(|it| it.writes()).flat_map(|it| it.objects.iter()),
    );
    let holders = Vec::from_iter(
        free.iter().filter_map(|it| Some((*it, as_holder(cx, *it, &written)?))).take(MOST_HOLDERS),
    );
    let allocates = cx.trace.memory_calls.iter().any(|it| it.contains("alloc"));
    let all = 0..holders.len() * usize::from(allocates);
    let without = all.clone().map(|left| Vec::from_iter(all.clone().filter(|it| *it != left)));
    let mut subsets = Vec::from_iter(
        [Vec::from_iter(all.clone())].into_iter().chain(without).chain(all.clone().map(|it| vec![it])),
    );
    let mut seen = BTreeSet::new();
    subsets.retain(|it| !it.is_empty() && seen.insert(it.clone()));
    let with_counts = |subset: Vec<usize>| {
        let near = BTreeSet::from_iter(subset.iter().flat_map(|it| named_near(cx, holders[*it].0)));
        let is_count = |it: &&SymbolId| {
            near.contains(it)
                && written.contains(&cx.scope.object(**it))
                && cx.site.unit.types.is_integer(cx.site.unit.symbols[**it].ty)
        };
        let counts =
            free.iter().filter(is_count).map(|it| Root { variable: cx.scope.object(*it), behind: None });
        subset.into_iter().map(|it| holders[it].1).chain(counts).collect()
    };
    subsets.into_iter().map(with_counts).collect()
}

/// The variables around the loop that have no copies yet, and that no reader and no part of the header writes.
fn free_variables(cx: &Context, iteration: &Iteration, graph: &Graph) -> Vec<SymbolId> {
    let (unit, pointers) = (cx.site.unit, &cx.whole.pointers);
    let reading = BTreeSet::from_iter(
        iteration.actions.iter().filter(|it| it.class() == Some(Class::Input)).map(|it| it.position),
    );
    let of_head = iteration
        .actions
        .iter()
        .filter(|it| it.writes() && (it.position.is_none() || reading.contains(&it.position)));
    let of_head: Targets = of_head.flat_map(|it| it.objects.iter()).collect();
    let is_free = |id: &SymbolId| {
        let (symbol, object) = (&unit.symbols[*id], cx.scope.object(*id));
        symbol.storage() == Some(Storage::Automatic)
            && symbol.attributes.is_empty()
            && !unit.types.qualifiers(symbol.ty).constant
            && unit.types.size_of(symbol.ty).is_some_and(|it| it <= LARGEST_VARIABLE)
            && cx.scope.visible(object) == Some(*id)
            && !declared_in(Node::Stmt(cx.site.stmt)).contains(id)
            && !graph.private.contains(&object)
            && !of_head.contains(object)
            && !pointers.is_escaped(object)
            && !pointers
                .load(&Targets::one(object), Field::Any)
                .iter()
                .any(|it| of_head.contains(it) && cx.whole.objects[it].is_heap)
    };
    cx.scope.mentioned.iter().copied().filter(is_free).collect()
}

/// A variable in which, or behind which, the loop writes something that leads to other memory that it writes.
fn as_holder(cx: &Context, symbol: SymbolId, written: &BTreeSet<ObjectId>) -> Option<Root> {
    let (types, ty, variable) =
        (&cx.site.unit.types, cx.site.unit.symbols[symbol].ty, cx.scope.object(symbol));
    // A caller would see what becomes of its buffers.
    if cx.site.function.parameters.iter().any(|it| it.symbol == symbol) {
        return None;
    }
    let held = |it| cx.whole.pointers.load(&Targets::one(it), Field::Any);
    let holds_buffer = |it| {
        written.contains(&it)
            && held(it).iter().any(|it| cx.whole.objects[it].is_heap && written.contains(&it))
    };
    if holds_buffer(variable) {
        return (has_pointer(types, ty) && !types.is_array(ty)).then_some(Root { variable, behind: None });
    }
    let sites = held(variable);
    let record = types.pointee(ty).filter(|it| types.is_pointer(ty) && types.record(*it).is_some())?;
    (sites.iter().all(|it| cx.whole.objects[it].is_heap)
        && sites.iter().any(holds_buffer)
        && !types.qualifiers(record).constant)
        .then_some(Root { variable, behind: sites.iter().next() })
}

/// The variables that may be a pointer's capacity: those that an `if` tests and sets where it sets the pointer, and those
/// in the call that sets it.
fn named_near(cx: &Context, pointer: SymbolId) -> BTreeSet<SymbolId> {
    let address = |it: &Expr| {
        if let ExprKind::Unary(UnaryOp::AddressOf, of) = &syntax::without_casts(it).kind {
            of.as_name()
        } else {
            None
        }
    };
    let sets = |node: Node, variable| {
        any_expr(node, |it| assigned(it).and_then(Expr::as_name).or_else(|| address(it)) == Some(variable))
    };
    let mut found = BTreeSet::new();
    Node::Stmt(&cx.site.looped.body).walk(&mut |node| match node {
        Node::Stmt(Stmt { kind: StmtKind::If { condition, .. }, .. }) if sets(node, pointer) => {
            found.extend(named_in(Node::Expr(condition)).into_iter().filter(|it| sets(node, *it)))
        }
        Node::Expr(Expr { kind: ExprKind::Call { arguments, .. }, .. })
            if named_in(node).contains(&pointer) =>
        {
            found.extend(arguments.iter().filter_map(address))
        }
        Node::Expr(Expr { kind: ExprKind::Assign { target, value, .. }, .. })
            if target.as_name() == Some(pointer) =>
        {
            found.extend(named_in(Node::Expr(value)))
        }
        _ => {}
    });
    found
}

/// Each inner loop such as `for (k = 0; k < repeats; k++)` that uses the workspace, with the test that it runs at all.
pub fn entered_loops<'p>(
    cx: &Context<'_, 'p>,
    iteration: &Iteration,
    roots: &[Root],
) -> Vec<(&'p Loop, Expr)> {
    let unit = cx.site.unit;
    // After an entry that fails the test, the workspace would be as the proof has not seen it.
    let is_nested = syntax::any_stmt(Node::Stmt(&cx.site.function.body), |outer| {
        outer
            .as_loop()
            .is_some_and(|it| syntax::any_stmt(Node::Stmt(&it.body), |it| std::ptr::eq(it, cx.site.stmt)))
    });
    let entry_test = |stmt: &'p Stmt| {
        let looped = stmt.as_loop()?;
        let is_given = |it: &Expr| {
            matches!(it.kind, ExprKind::Call { .. })
                && named_in(Node::Expr(it))
                    .iter()
                    .any(|it| roots.iter().any(|root| root.variable == cx.scope.object(*it)))
        };
        let (index, first) = match &looped.initial.as_ref()?.kind {
            StmtKind::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, .. }) => {
                (target.as_name()?, &**value)
            }
            StmtKind::Declaration(it) => {
                it.declarators.last().and_then(|it| Some((it.symbol, it.initializer.as_ref()?)))?
            }
            _ => return None,
        };
        let ExprKind::Binary(op @ (BinaryOp::Lt | BinaryOp::Le), left, right) =
            &looped.condition.as_ref()?.kind
        else {
            return None;
        };
        let bound = right.as_name().filter(|it| cx.scope.visible(cx.scope.object(*it)) == Some(*it))?;
        let is_written = iteration
            .actions
            .iter()
            .any(|it| it.writes() && cx.whole.pointers.may_reach(&it.objects, cx.scope.object(bound)));
        let is_plain = matches!(first.bare().kind, ExprKind::Integer { value: 0 | 1, .. })
            && syntax::macro_of(first).is_none()
            && unit.types.is_integer(unit.symbols[bound].ty);
        (left.as_name() == Some(index)
            && is_plain
            && !is_written
            && !declared_in(Node::Stmt(cx.site.stmt)).contains(&bound)
            && any_expr(Node::Stmt(&looped.body), is_given))
        .then(|| {
            (
                looped,
                Expr::new(
                    ExprKind::Binary(
                        *op,
                        Box::new(Expr::new(first.bare().kind.clone(), first.bare().ty)),
                        Box::new(build::name(unit, bound)),
                    ),
                    looped.condition.as_ref().map_or(first.ty, |it| it.ty),
                ),
            )
        })
    };
    cx.site.looped.body.statements().iter().filter(|_| !is_nested).filter_map(entry_test).collect()
}
