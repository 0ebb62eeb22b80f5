//! The data-sharing class of each variable that can be named at a loop: local, private, shared,
//! reduction or speculative. A variable stands for the memory that is reached through it too.

use super::context::Context;
use super::references::{GroupId, ReferenceGroups};
use super::resolve::Resolution;
use crate::symbolic::{Access, Part};
use crate::whole::{Field, ObjectId, Targets};
use ctree::facts::{Class, Role, Variable};
use ctree::syntax;
use ctree::{BinaryOp, Expr, ExprKind, Loop, Node, SymbolId};
use std::collections::{BTreeMap, BTreeSet};

/// How many pointers are followed from a variable in search of an access.
const MOST_INDIRECTIONS: usize = 3;

#[derive(Clone, Copy, Default)]
struct Usage {
    read: bool,
    written: bool,
}

/// Unless the loop `is_independent`, its guard will not run, and so what may alias is speculative too.
pub fn classify(
    cx: &Context,
    groups: &ReferenceGroups,
    resolution: &Resolution,
    is_independent: bool,
) -> Vec<Variable> {
    let reached: BTreeMap<GroupId, Vec<ObjectId>> =
        groups.ids().map(|group| (group, variables_of(cx, groups.leader(group)))).collect();
    let usages = usages_in_body(groups, &reached);
    let mut suspect_groups: BTreeSet<GroupId> =
        resolution.dependences.iter().flat_map(|it| it.groups).collect();
    if !is_independent {
        suspect_groups.extend(&resolution.aliased);
    }
    let suspects: BTreeSet<ObjectId> =
        suspect_groups.iter().flat_map(|group| &reached[group]).copied().collect();

    let used = usages.keys().filter(|object| cx.whole.objects[**object].storage().is_some());
    let unmentioned =
        used.filter_map(|object| cx.scope.visible(*object)).filter(|it| !cx.scope.mentioned.contains(it));
    let symbols = cx.scope.mentioned.iter().copied().chain(unmentioned);
    symbols
        .filter(|symbol| cx.site.unit.symbols[*symbol].storage().is_some())
        .map(|symbol| {
            let object = cx.scope.object(symbol);
            let usage = usages.get(&object).copied().unwrap_or_default();
            variable(cx, resolution, symbol, usage, suspects.contains(&object))
        })
        .collect()
}

/// `is_suspect` says that a dependence may go through it.
fn variable(
    cx: &Context,
    resolution: &Resolution,
    symbol: SymbolId,
    usage: Usage,
    is_suspect: bool,
) -> Variable {
    let object = cx.scope.object(symbol);
    // The trace leaves out the accesses to an iteration's own variables.
    let Usage { read, written } =
        if cx.is_local(object) { Usage { read: true, written: true } } else { usage };
    let control = is_control(cx.site.looped, symbol);
    let is_induction = cx.trace.inductions.iter().any(|it| it.object == object);
    let class = if cx.scope.declared_in_body.contains(&symbol) {
        Class::Local
    } else if is_suspect && !(is_induction && control) || cx.trace.is_incomplete && written {
        Class::Speculative
    } else if let Some(class) = class_of_copies(cx, resolution, object) {
        class
    } else if is_induction {
        Class::Private
    } else {
        Class::Shared
    };
    Variable { symbol, name: cx.site.unit.symbols[symbol].name.clone(), class, control, read, written }
}

fn usages_in_body(
    groups: &ReferenceGroups,
    reached: &BTreeMap<GroupId, Vec<ObjectId>>,
) -> BTreeMap<ObjectId, Usage> {
    let mut usages: BTreeMap<ObjectId, Usage> = BTreeMap::new();
    for (group, objects) in reached {
        if !groups.members(*group).any(|access| access.part == Part::Body) {
            continue;
        }
        let is_write = groups.leader(*group).is_write;
        for object in objects {
            let usage = usages.entry(*object).or_default();
            usage.written |= is_write;
            usage.read |= !is_write;
        }
    }
    usages
}

/// `None` if nothing that is reached through the variable is copied.
fn class_of_copies(cx: &Context, resolution: &Resolution, variable: ObjectId) -> Option<Class> {
    let mut class = None;
    for privatized in resolution.copies.iter().filter(|it| cx.root_variable(it.uses.base) == Some(variable)) {
        match privatized.copy.role {
            Role::SameValue {} => {}
            Role::Private { .. } | Role::LastAssigned {} | Role::Recomputed {} | Role::Inherited {} => {
                class = Some(Class::Private)
            }
            Role::Reduction { .. } | Role::Extremum { .. } | Role::Companion { .. } => {
                return Some(Class::Reduction);
            }
        }
    }
    class
}

/// The variables through which an access is reached.
fn variables_of(cx: &Context, access: &Access) -> Vec<ObjectId> {
    if let Some(root) = access.base.and_then(|base| cx.root_variable(base)) {
        return vec![root];
    }
    let targets = &access.region.targets;
    let leads_there = |symbol: &&SymbolId| {
        cx.site.unit.symbols[**symbol].storage().is_some()
            && cx.whole.pointers.may_meet(&reachable_from(cx, **symbol), targets)
    };
    let is_static = |object: &ObjectId| {
        cx.whole.objects[*object].storage().is_some() && cx.whole.objects[*object].frame.is_none()
    };
    let mentioned = cx.scope.mentioned.iter().filter(leads_there).map(|symbol| cx.scope.object(*symbol));
    mentioned.chain(targets.iter().filter(is_static)).collect()
}

fn reachable_from(cx: &Context, variable: SymbolId) -> Targets {
    let types = &cx.site.unit.types;
    let pointers = &cx.whole.pointers;
    let mut reached = Targets::one(cx.scope.object(variable));
    let mut layers = std::iter::successors(Some(cx.site.unit.symbols[variable].ty), |ty| types.pointee(*ty));
    if !layers.any(|ty| types.is_pointer(ty) || types.record(ty).is_some()) {
        return reached;
    }
    for _ in 0..MOST_INDIRECTIONS {
        let holders: Targets = reached.iter().filter(|object| pointers.holds_pointers(*object)).collect();
        if holders.is_empty() {
            break;
        }
        reached = reached.union(&pointers.load(&holders, Field::Any));
    }
    reached
}

/// Whether the header changes it, or the condition tests it and the loop changes it.
fn is_control(looped: &Loop, symbol: SymbolId) -> bool {
    let changes = |node: Node| {
        syntax::any_expr(node, |expr| syntax::assigned(expr).and_then(Expr::as_name) == Some(symbol))
    };
    let is_tested = looped.condition.as_ref().is_some_and(|condition| syntax::mentions(condition, symbol));
    looped.step.iter().chain(&looped.condition).any(|part| changes(Node::Expr(part)))
        || is_tested && changes(Node::Stmt(&looped.body))
}

pub fn has_pointer_arithmetic(cx: &Context) -> bool {
    let types = &cx.site.unit.types;
    syntax::any_expr(Node::Stmt(cx.site.stmt), |expr| match &expr.kind {
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, left, right) => {
            types.is_pointer(left.ty) || types.is_pointer(right.ty)
        }
        ExprKind::Assign { op: Some(_), target, .. } => types.is_pointer(target.ty),
        ExprKind::Unary(op, target) => op.step().is_some() && types.is_pointer(target.ty),
        _ => false,
    })
}
