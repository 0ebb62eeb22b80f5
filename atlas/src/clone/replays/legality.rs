//! Whether a statement does at the commit what it would do in its place, and which values it needs for that.

use super::inner_variables;
use crate::clone::accesses::is_partial;
use crate::clone::exprs::is_lvalue;
use crate::clone::{Cloner, kept_attributes};
use crate::frame::{has_constant_part, has_variable_length, layers};
use crate::fusing::Products;
use crate::mod_ref::ModRef;
use crate::output::name;
use crate::slice::Slice;
use crate::statics::Locals;
use analysis::memory::{ObjectId, Region};
use ctree::syntax::{
    any_expr, assigned, calls, declarators_in, declared_in, is_unevaluated, named_by, named_in,
};
use ctree::{Expr, Linkage, Node, Stmt, StmtKind, SymbolId, Type, TypeId};
use std::collections::BTreeSet;

/// In bytes.
const LARGEST_NOTE: u64 = 2048;

/// The variables around a statement that its replay uses.
#[derive(Default)]
pub(super) struct Uses {
    pub noted: Vec<SymbolId>,
    pub late: Vec<SymbolId>,
}

impl<'p> Cloner<'_, 'p> {
    /// Whether its value can be noted down, and means the same on the calling thread.
    pub(super) fn is_operand(&self, expr: &Expr) -> bool {
        let unit = self.here.unit;
        let is_value = unit.types.is_scalar(expr.ty) || unit.types.record(expr.ty).is_some();
        let is_own = |it: &Expr| named_by(Node::Expr(it)).iter().any(|it| self.is_own(*it));
        let bare = expr.without_parens();
        is_value
            && (calls(expr) || any_expr(Node::Expr(expr), is_own))
            && !(is_lvalue(unit, bare) && is_partial(unit, bare))
            && self.can_be_noted(expr.ty)
            && self.can_wait(expr)
            && !self.may_point_to_own(expr.ty, || self.mod_ref.memory.pointees(self.here.index, expr))
    }

    fn may_point_to_own(&self, ty: TypeId, pointees: impl FnOnce() -> Region) -> bool {
        let types = &self.here.unit.types;
        if types.is_pointer(ty) {
            return self.mod_ref.reaches_own(&pointees());
        }
        holds_pointers(types, ty)
    }

    /// Whether a function at file scope can declare a variable of the type, and copy bytes into it.
    fn can_be_noted(&self, ty: TypeId) -> bool {
        let types = &self.here.unit.types;
        let has_no_name = |layer: &Type| match layer {
            Type::Record(id) => types.records[*id].tag.is_none(),
            Type::Enum { tag, .. } => tag.is_none(),
            _ => matches!(layer, Type::Function { .. } | Type::Opaque { .. }),
        };
        let plain = types.without_qualifiers(ty);
        let qualifiers = types.qualifiers(ty);
        !layers(types, ty).any(has_no_name)
            && !has_variable_length(types, ty)
            && !has_constant_part(types, plain)
            && !qualifiers.volatile
            && !qualifiers.atomic
            && !Locals::of(self.here.unit, self.here.function).has_type(ty)
            && types.size_of(ty).is_some_and(|it| it <= LARGEST_NOTE)
    }

    /// `None` if the replay could not see a variable as the statement does.
    pub(super) fn uses(
        &self,
        slice: &Slice,
        stmt: &'p Stmt,
        evaluated: &[&Expr],
        rest: &ModRef,
    ) -> Option<Uses> {
        let (unit, memory) = (self.here.unit, self.mod_ref.memory);
        let locals = Locals::of(unit, self.here.function);
        let inner = inner_variables(stmt);
        let mut named = &declared_in(Node::Stmt(stmt)) - &inner;
        let set_here = named.clone();
        let mut has_local_type =
            declarators_in(Node::Stmt(stmt)).iter().any(|it| !self.can_be_noted(unit.symbols[it.symbol].ty));
        Node::Stmt(stmt).walk_while(&mut |node| {
            let Node::Expr(expr) = node else { return true };
            let is_left = !evaluated.iter().any(|it| std::ptr::eq(*it, expr));
            if is_left {
                named.extend(if is_unevaluated(expr) {
                    named_in(node)
                } else {
                    named_by(node).iter().copied().collect()
                });
                has_local_type |= locals.has_type(expr.ty) || has_variable_length(&unit.types, expr.ty);
            }
            is_left
        });
        (!has_local_type).then_some(())?;
        let mut uses = Uses::default();
        for &id in named.difference(&inner) {
            let (symbol, object) = (&unit.symbols[id], self.object(id));
            let is_written =
                set_here.contains(&id) || rest.writes.iter().any(|it| memory.may_reach(it, object));
            let may_hold_product =
                Products::of(memory, self.here.index, self.here.function).is_some_and(|it| it.may_hold(id));
            if slice.prediction.of(object).is_some() || locals.has(id) && symbol.linkage != Linkage::None {
                return None;
            } else if !self.is_own(id) && self.binding(id).is_none() {
                (!set_here.contains(&id)).then_some(())?;
            } else if may_hold_product || !self.can_be_noted(symbol.ty) {
                return None;
            } else if !self.is_own(id) {
                uses.noted.push(id);
            } else if is_written || slice.late.contains(&object) {
                self.can_be_late(slice, id).then_some(())?;
                uses.late.push(id);
            } else {
                let pointees = || memory.pointees(self.here.index, &name(id, symbol.ty));
                (!self.may_point_to_own(symbol.ty, pointees)).then_some(())?;
                uses.noted.push(id);
            }
        }
        // A copy ends with the replay, so no pointer to it may last.
        let is_lent = |id: &SymbolId| self.is_own(*id) && memory.is_addressed(self.object(*id));
        let sets_pointer = uses.late.iter().any(|it| unit.types.is_pointer(unit.symbols[*it].ty));
        (!(sets_pointer && uses.noted.iter().any(is_lent))).then_some(uses)
    }

    fn can_be_late(&self, slice: &Slice, id: SymbolId) -> bool {
        let (here, memory) = (&self.here, self.mod_ref.memory);
        let object = self.object(id);
        let function = self.object(here.function.symbol);
        let is_known = self.strategies.is_none() || slice.late.contains(&object);
        is_known
            && here.unit.types.is_scalar(here.unit.symbols[id].ty)
            && !slice.early.contains(&object)
            && !memory.is_addressed(object)
            && !memory.callers_of(function).contains(&function)
            && here.function.parameters.iter().all(|it| it.symbol != id || here.is_loop_text)
    }

    /// Whether the rest of the statement hides nothing from the attempt.
    pub(super) fn is_unseen(&self, slice: &Slice, stmt: &Stmt, rest: &ModRef) -> bool {
        let is_last = self.last_statement.is_some_and(|it| std::ptr::eq(it, stmt)) && self.here.is_loop_text;
        is_last
            || !rest.writes.iter().any(|it| slice.is_seen(it))
                && !rest.touches.iter().any(|it| slice.is_contested(it))
    }

    /// Whether the rest of the statement does at the commit what it would do now.
    pub(super) fn can_wait_for_commit(
        &self,
        slice: &Slice,
        stmt: &'p Stmt,
        evaluated: &[&'p Expr],
        rest: &ModRef,
    ) -> bool {
        let mod_ref = self.mod_ref;
        let is_foreign = |object: ObjectId| {
            slice.prediction.of(object).is_some()
                || mod_ref.may_be_own(object) && !mod_ref.is_held_privately(object)
        };
        let reaches_attempt = rest.hidden.iter().any(|region| {
            region
                .objects()
                .any(|it| is_foreign(it) || it == ObjectId::UNKNOWN && mod_ref.reaches_own(&Region::of(it)))
        });
        // Only the assignment itself is sure to come after its operands.
        let result = match &stmt.kind {
            StmtKind::Expr(expr) => {
                assigned(expr.without_parens()).map(|it| mod_ref.region(self.here.index, it))
            }
            _ => None,
        };
        let meet = |left: &BTreeSet<Region>, right: &BTreeSet<Region>, except: &Option<Region>| {
            left.iter()
                .filter(|it| except.as_ref() != Some(it))
                .any(|left| right.iter().any(|right| mod_ref.overlap(left, right)))
        };
        let keeps_order = evaluated.iter().all(|operand| {
            let operand = mod_ref.footprint(self.here.index, Node::Expr(operand), &[]);
            !meet(&operand.writes, &rest.touches, &None) && !meet(&rest.writes, &operand.touches, &result)
        });
        let is_plain = !rest.is_wild
            && !rest.may_see_anything_change
            && kept_attributes(self.here.unit, self.here.function).iter().all(|it| !it.contains("target"));
        is_plain && !reaches_attempt && keeps_order
    }
}

fn holds_pointers(types: &ctree::Types, ty: TypeId) -> bool {
    let element = types.innermost_element(ty);
    types.is_pointer(element)
        || types.record(element).is_some_and(|it| it.fields.iter().any(|it| holds_pointers(types, it.ty)))
}
