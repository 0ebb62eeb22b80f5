//! The runtime follows an owner in each iteration, and asks `malloc` for the size of what it finds. So it must be null
//! or a live block of `malloc`'s, also in the iterations that would not have used it.

use super::{Carrier, Place};
use crate::dependence::context::Context;
use crate::dependence::staging::iteration::library_call;
use crate::library::{Returns, plain_name};
use crate::symbolic::Access;
use crate::whole::{Field, ObjectId, PointsToQuery, Targets};
use ctree::syntax::{any_stmt, direct_callee, walk_exprs};
use ctree::{Expr, ExprKind, Node, Stmt, StmtKind};
use std::collections::BTreeSet;

/// What these give needs no more alignment than a copy has.
const ALLOCATORS: [&str; 8] =
    ["malloc", "calloc", "realloc", "reallocarray", "strdup", "strndup", "getline", "getdelim"];

struct Call<'p> {
    unit: usize,
    expr: &'p Expr,
    callees: Targets,
    arguments: &'p [Expr],
}

impl<'p> Call<'p> {
    fn all_in(cx: &Context, unit: usize, text: impl IntoIterator<Item = Node<'p>>) -> Vec<Call<'p>> {
        let mut calls = Vec::new();
        for node in text {
            walk_exprs(node, &mut |expr| {
                let ExprKind::Call { callee, arguments } = &expr.kind else { return };
                let callees = match direct_callee(&cx.whole.program.units[unit], callee) {
                    Some(symbol) => Targets::one(cx.whole.objects.of(unit, symbol)),
                    None => pointees(cx, unit, callee),
                };
                calls.push(Call { unit, expr, callees, arguments });
            });
        }
        calls
    }

    /// The library's function, if it is one that allocates one of the objects.
    fn allocator<'n>(&self, cx: &Context<'_, 'n>, objects: &Targets) -> Option<&'n str> {
        let pointers = &cx.whole.pointers;
        let allocates = |callee: &ObjectId| {
            let Some(known) = cx.whole.known_function(*callee) else { return false };
            let made = match known.allocates_into.and_then(|it| self.arguments.get(it.index())) {
                Some(place) => pointers.load(&pointees(cx, self.unit, place), Field::Any),
                None if known.returns == Some(Returns::Allocation) => pointers.result_of(self.expr),
                None => return false,
            };
            made.iter().any(|it| objects.contains(it))
        };
        self.callees.iter().find(allocates).map(|it| plain_name(cx.whole.objects.name(it)))
    }

    fn frees(&self, cx: &Context, objects: &Targets) -> bool {
        self.callees.iter().any(|it| plain_name(cx.whole.objects.name(it)) == "free")
            && self
                .arguments
                .iter()
                .any(|it| cx.whole.pointers.may_meet(&pointees(cx, self.unit, it), objects))
    }
}

fn pointees(cx: &Context, index: usize, pointer: &Expr) -> Targets {
    let whole = cx.whole;
    PointsToQuery {
        unit: &whole.program.units[index],
        index,
        objects: &whole.objects,
        pointers: &whole.pointers,
    }
    .pointees(pointer)
}

impl Carrier<'_, '_, '_> {
    pub(super) fn can_follow(&self, place: &Place, allocations: &Targets) -> bool {
        let cx = self.cx;
        let units = cx.whole.program.units.iter().enumerate();
        let calls = Vec::from_iter(
            units.flat_map(|(index, unit)| Call::all_in(cx, index, unit.items.iter().map(Node::Stmt))),
        );
        let touches = |(access, objects, _): &(&Access, &Targets, bool)| {
            objects.contains(place.holder)
                && self.bytes_touched(access, place.holder) == Some(place.bytes.clone())
        };
        let mut own = Vec::from_iter(self.accesses().filter(touches).map(|it| it.0));
        own.sort_by_key(|it| it.moment.time);
        calls.iter().filter_map(|it| it.allocator(cx, allocations)).all(|it| ALLOCATORS.contains(&it))
            && (self.is_always_used(&own)
                || self.is_initialised(place, &own, allocations, &calls)
                    && !may_be_freed_before(cx, allocations))
    }

    /// `own` are the accesses to the pointer itself.
    fn is_always_used(&self, own: &[&Access]) -> bool {
        let cx = self.cx;
        let is_sure =
            |access: &Access| cx.terms.prefixes(self.iteration.body_path).any(|it| it == access.path);
        let is_refilled =
            |it: &&Access| is_sure(it) && matches!(library_call(cx, it), Some("getline" | "getdelim"));
        let goes_through =
            |access: &Access| access.base.is_some() && own.iter().any(|it| it.gives == access.base);
        own.iter().any(is_refilled) || self.accesses().any(|it| is_sure(it.0) && goes_through(it.0))
    }

    fn is_initialised(&self, place: &Place, own: &[&Access], allocations: &Targets, calls: &[Call]) -> bool {
        let cx = self.cx;
        let holder = &cx.whole.objects[place.holder];
        let starts_with_value = if holder.is_heap {
            calls
                .iter()
                .filter_map(|it| it.allocator(cx, &Targets::one(place.holder)))
                .all(|it| it == "calloc")
        } else {
            holder.initializer.is_some() || holder.frame.is_none()
        };
        // A reader that only ever grows a buffer relies on its pointer from the start.
        let is_in_loop = |call: &&Call| {
            self.iteration
                .scenes
                .iter()
                .any(|it| matches!(it.node, Node::Expr(own) if std::ptr::eq(own, call.expr)))
        };
        let is_grown = own.first().is_some_and(|it| !it.is_write)
            && own.iter().any(|it| it.is_write)
            && calls
                .iter()
                .filter(is_in_loop)
                .filter_map(|it| it.allocator(cx, allocations))
                .all(|it| it == "realloc");
        // The program itself reads it in each iteration.
        let is_passed = own.iter().any(|it| !it.is_write && it.path == self.iteration.body_path);
        starts_with_value || is_grown || is_passed
    }
}

fn may_be_freed_before(cx: &Context, allocations: &Targets) -> bool {
    let own = cx.scope.function();
    let mut waiting = BTreeSet::from([own]);
    if !is_held_only_here(cx, allocations) {
        waiting.extend(cx.scope.callers());
    }
    let leads_to_loop =
        |call: &Call| call.callees.iter().any(|it| it == own || cx.scope.callers().contains(&it));
    let mut earlier = Vec::new();
    for definition in waiting.iter().filter_map(|it| cx.whole.objects.body(*it)) {
        let (unit, body) = (definition.unit, &definition.function.body);
        let holds_it = |stmt: &Stmt| {
            any_stmt(Node::Stmt(stmt), |it| std::ptr::eq(it, cx.site.stmt))
                || Call::all_in(cx, unit, [Node::Stmt(stmt)]).iter().any(leads_to_loop)
        };
        let has_jumps = any_stmt(Node::Stmt(body), |it| matches!(it.kind, StmtKind::Goto(_)));
        let mut before = Vec::new();
        let repeats = has_jumps || add_what_precedes(body, &holds_it, &mut before);
        let mut calls = Call::all_in(cx, unit, if has_jumps { vec![Node::Stmt(body)] } else { before });
        if !repeats && calls.iter().filter(|it| leads_to_loop(it)).count() == 1 {
            calls.retain(|it| !leads_to_loop(it));
        }
        earlier.extend(calls);
    }
    let reached = cx.whole.summaries.reached_from(earlier.iter().flat_map(|it| it.callees.iter()));
    for definition in reached.iter().filter_map(|it| cx.whole.objects.body(*it)) {
        earlier.extend(Call::all_in(cx, definition.unit, [Node::Stmt(&definition.function.body)]));
    }
    earlier.iter().any(|it| it.frees(cx, allocations))
}

/// Adds the parts of a statement that may run before the last one that `holds_it`, and that one too. Returns whether
/// that one may run more than once.
fn add_what_precedes<'p>(
    stmt: &'p Stmt,
    holds_it: &impl Fn(&Stmt) -> bool,
    parts: &mut Vec<Node<'p>>,
) -> bool {
    let children = Node::Stmt(stmt).children();
    let holders = Vec::from_iter(children.iter().enumerate().filter_map(|(at, it)| match it {
        Node::Stmt(inner) if holds_it(inner) => Some((at, *inner)),
        _ => None,
    }));
    match (&stmt.kind, &holders[..]) {
        (StmtKind::Block(_), &[.., (at, inner)]) => {
            parts.extend(&children[..at]);
            add_what_precedes(inner, holds_it, parts)
        }
        (StmtKind::If { condition, .. }, &[(_, inner)]) => {
            parts.push(Node::Expr(condition));
            add_what_precedes(inner, holds_it, parts)
        }
        _ => {
            parts.push(Node::Stmt(stmt));
            any_stmt(Node::Stmt(stmt), |it| it.as_loop().is_some())
        }
    }
}

/// Whether no pointer to them is older than this call of the loop's function.
fn is_held_only_here(cx: &Context, allocations: &Targets) -> bool {
    let (mut pending, mut seen) = (Vec::from_iter(allocations.iter()), BTreeSet::new());
    while let Some(object) = pending.pop() {
        let Some(holders) = cx.whole.pointers.holders_of(object) else { return false };
        let described = &cx.whole.objects[object];
        if !described.is_heap && described.frame.is_none_or(|it| cx.scope.callers().contains(&it)) {
            return false;
        }
        pending.extend(holders.iter().filter(|it| seen.insert(**it)));
    }
    true
}
