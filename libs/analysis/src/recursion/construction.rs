//! Proves from every store into some links that no node is in two of them, and none below itself.
//!
//! A link may get null, or a node that the call which is its value has just allocated and put nowhere else. It may
//! also get what a function such as `insert` makes of the link's own old value.

use super::run::Link;
use crate::library::Returns;
use crate::whole::{Definition, Field, ObjectId, PointsToQuery, Targets, Whole};
use ctree::syntax::{
    any_expr, assigned, direct_callee, is_unmodelled, is_zero, same, walk_exprs, without_casts,
};
use ctree::{Expr, ExprKind, Node, Stmt, StmtKind, SymbolId, Unit};

struct Proof<'a, 'p> {
    whole: &'a Whole<'p>,
    links: &'a [&'a Link],
}

pub fn is_built_as_tree(whole: &Whole, links: &[&Link]) -> bool {
    let is_seen = |it: ObjectId| whole.objects[it].is_heap && !whole.pointers.is_escaped(it);
    let proof = Proof { whole, links };
    let mut definitions = whole.objects.ids().flat_map(|it| whole.objects[it].definitions());
    links.iter().all(|it| it.holders.iter().all(is_seen)) && definitions.all(|it| proof.keeps_trees(it))
}

impl<'p> Proof<'_, 'p> {
    fn unit(&self, index: usize) -> &'p Unit {
        &self.whole.program.units[index]
    }

    fn may_hold_link(&self, holders: &Targets, field: Field) -> bool {
        self.links
            .iter()
            .any(|it| it.field.meets(field) && self.whole.pointers.may_meet(&it.holders, holders))
    }

    fn callee(&self, index: usize, call: &'p Expr) -> Option<(ObjectId, &'p [Expr])> {
        let ExprKind::Call { callee, arguments } = &without_casts(call).kind else { return None };
        Some((self.whole.objects.of(index, direct_callee(self.unit(index), callee)?), arguments))
    }

    fn keeps_trees(&self, Definition { unit: index, function }: Definition<'p>) -> bool {
        let unit = self.unit(index);
        let query =
            PointsToQuery { unit, index, objects: &self.whole.objects, pointers: &self.whole.pointers };
        let spoils = |expr: &'p Expr| {
            if let Some(target) =
                assigned(expr).filter(|it| self.may_hold_link(&query.holders(it), Field::of(unit, it)))
            {
                return !matches!(&expr.kind, ExprKind::Assign { op: None, value, .. } if self.is_harmless(index, target, value));
            }
            let ExprKind::Call { callee, arguments } = &expr.kind else { return false };
            query.pointees(callee).iter().any(|function| {
                let Some(known) = self.whole.known_function(function) else { return false };
                let name = self.whole.objects.name(function);
                let only_clears = name == "free" || name == "memset" && arguments.get(1).is_some_and(is_zero);
                let mut written =
                    known.writes.iter().flat_map(|it| &arguments[it.arguments(arguments.len())]);
                !only_clears && written.any(|it| self.may_hold_link(&query.pointees(it), Field::Any))
            })
        };
        !any_expr(Node::Stmt(&function.body), spoils)
    }

    fn is_harmless(&self, index: usize, target: &'p Expr, value: &'p Expr) -> bool {
        let types = &self.unit(index).types;
        match &without_casts(value).kind {
            ExprKind::CompoundLiteral { list, .. } => self.is_harmless(index, target, list),
            ExprKind::InitList(list) => list.iter().all(|it| {
                types.is_integer(it.value.ty)
                    || types.is_floating(it.value.ty)
                    || self.is_harmless(index, &it.value, &it.value)
            }),
            _ => self.comes_from(
                index,
                value,
                &|it| same(it, target) && !std::ptr::eq(target, value) && !ctree::syntax::assigns(it),
                &mut Vec::new(),
            ),
        }
    }

    /// Whether the value is null, a new node, or what `is_old` accepts. `assumed` are the functions that are being
    /// shown to return such a value of one parameter's, or of none.
    fn comes_from(
        &self,
        index: usize,
        value: &'p Expr,
        is_old: &dyn Fn(&'p Expr) -> bool,
        assumed: &mut Vec<(ObjectId, Option<usize>)>,
    ) -> bool {
        if let ExprKind::Conditional { then: Some(then), otherwise, .. } = &without_casts(value).kind {
            return self.comes_from(index, then, is_old, assumed)
                && self.comes_from(index, otherwise, is_old, assumed);
        }
        let Some((function, arguments)) = self.callee(index, value) else {
            return is_zero(value) || is_old(without_casts(value));
        };
        // A struct may have been filled member by member.
        if !self.unit(index).types.is_pointer(without_casts(value).ty) {
            return false;
        }
        if let Some(known) = self.whole.known_function(function) {
            return known.returns == Some(Returns::Allocation) && known.copies.is_none();
        }
        let old = arguments.iter().position(|it| is_old(without_casts(it)));
        let Some(definition) = self.whole.objects.body(function) else { return false };
        if assumed.contains(&(function, old)) {
            return true;
        }
        assumed.push((function, old));
        self.returns_only(definition, old, assumed)
    }

    /// No store of a variable's value is harmless, so the node that it returns is in no other link.
    fn returns_only(
        &self,
        definition: Definition<'p>,
        old: Option<usize>,
        assumed: &mut Vec<(ObjectId, Option<usize>)>,
    ) -> bool {
        let Definition { unit: index, function } = definition;
        let body = Node::Stmt(&function.body);
        let mut pending: Vec<&'p Expr> = Vec::new();
        body.walk(&mut |node| {
            if let Node::Stmt(Stmt { kind: StmtKind::Return(value), .. }) = node {
                pending.extend(value);
            }
        });
        let mut holders: Vec<SymbolId> = Vec::new();
        while let Some(value) = pending.pop() {
            let Some(variable) = without_casts(value).as_name() else {
                if self.comes_from(index, value, &|_| false, assumed) {
                    continue;
                }
                return false;
            };
            let object = self.whole.objects.of(index, variable);
            let position = function.parameters.iter().position(|it| it.symbol == variable);
            if self.whole.objects[object].frame.is_none()
                || self.whole.pointers.is_addressed(object)
                || position.is_some() && position != old
            {
                return false;
            }
            if !holders.contains(&variable) {
                holders.push(variable);
                pending.extend(self.whole.objects[object].initializer);
                walk_exprs(body, &mut |expr| match &expr.kind {
                    _ if assigned(expr).and_then(Expr::as_name) != Some(variable) => {}
                    ExprKind::Assign { op: None, value, .. } => pending.push(value),
                    _ => pending.push(expr),
                });
            }
        }
        !body.any(&mut is_unmodelled)
    }
}
