//! The classes of the variables that can be named at a loop.

use super::Judge;
use crate::symbolic::{Access, Part};
use crate::whole::ObjectId;
use ctree::facts::{Class, Role, Variable};
use ctree::syntax;
use ctree::{BinaryOp, Expr, ExprKind, Node, SymbolId};
use std::collections::{BTreeMap, BTreeSet};

impl Judge<'_, '_, '_> {
    /// The variables through which an access is reached.
    fn variables_of(&self, access: &Access) -> Vec<ObjectId> {
        if let Some(root) = access.base.and_then(|base| self.root_variable(base)) {
            return vec![root];
        }
        let (objects, pointers, types) = (&self.whole.objects, &self.whole.pointers, &self.site.unit.types);
        let leads_there = |symbol: &SymbolId| {
            let mut reached = crate::whole::Targets::one(self.object(*symbol));
            let holds_pointers =
                std::iter::successors(Some(self.site.unit.symbols[*symbol].ty), |ty| types.pointee(*ty))
                    .any(|ty| types.is_pointer(ty) || types.record(ty).is_some());
            for _ in 0..if holds_pointers { 3 } else { 0 } {
                let held = reached.iter().filter(|it| pointers.holds_pointers(*it)).collect();
                if held != crate::whole::Targets::default() {
                    reached = reached.union(&pointers.load(&held, crate::whole::Lane::Any));
                }
            }
            pointers.may_meet(&reached, &access.region.targets)
        };
        let mentioned = self
            .text
            .mentioned
            .iter()
            .copied()
            .filter(|it| self.site.unit.symbols[*it].storage().is_some())
            .filter(leads_there);
        let statics = access
            .region
            .targets
            .iter()
            .filter(|it| objects[*it].storage().is_some() && objects[*it].frame.is_none());
        mentioned.map(|symbol| self.object(symbol)).chain(statics).collect()
    }

    /// `all_suspect` says that the loop does something whose accesses were not followed.
    pub(super) fn variables(&self, all_suspect: bool) -> Vec<Variable> {
        let mut uses: BTreeMap<ObjectId, (bool, bool)> = BTreeMap::new();
        let reached: Vec<Vec<ObjectId>> =
            (0..self.families.len()).map(|family| self.variables_of(self.access(family))).collect();
        for (family, objects) in self
            .families
            .iter()
            .zip(&reached)
            .filter(|(family, _)| self.each(&family.members).any(|it| it.part == Part::Body))
        {
            let is_write = self.trace.accesses[family.members[0]].is_write;
            for object in objects {
                let (read, written) = uses.entry(*object).or_default();
                *(if is_write { written } else { read }) = true;
            }
        }
        let suspects = self
            .conflicts
            .iter()
            .flat_map(|it| it.families)
            .chain(self.aliased.iter().copied().filter(|_| all_suspect));
        let suspects: BTreeSet<ObjectId> =
            suspects.flat_map(|family| reached[family].iter().copied()).collect();
        let named_in_callees = uses
            .keys()
            .filter(|it| self.whole.objects[**it].storage().is_some())
            .filter_map(|object| self.visible(*object));
        let mut symbols = self.text.mentioned.clone();
        symbols.extend(named_in_callees.filter(|symbol| !self.text.mentioned.contains(symbol)));
        let variable = |symbol: SymbolId| {
            let object = self.object(symbol);
            let is_local = self.text.declared_in_body.contains(&symbol);
            let (read, written) = if self.machine.is_local(object) {
                (true, true)
            } else {
                uses.get(&object).copied().unwrap_or_default()
            };
            let is_induction = self.trace.inductions.iter().any(|it| it.object == object);
            let roles = || {
                self.owned
                    .iter()
                    .filter(|it| self.root_variable(it.uses.base) == Some(object))
                    .map(|it| &it.copy.role)
            };
            let class = match () {
                () if is_local => Class::Local,
                () if suspects.contains(&object) && !(is_induction && self.is_control(symbol))
                    || self.trace.is_incomplete && written =>
                {
                    Class::Speculative
                }
                () if roles().any(|role| !matches!(role, Role::Private { .. } | Role::LastAssigned {})) => {
                    Class::Reduction
                }
                () if is_induction || roles().next().is_some() => Class::Private,
                () => Class::Shared,
            };
            Variable {
                symbol,
                name: self.site.unit.symbols[symbol].name.clone(),
                class,
                control: self.is_control(symbol),
                read,
                written,
            }
        };
        symbols
            .into_iter()
            .filter(|symbol| self.site.unit.symbols[*symbol].storage().is_some())
            .map(variable)
            .collect()
    }

    /// Whether the header changes it, or the condition tests it and the loop changes it.
    fn is_control(&self, symbol: SymbolId) -> bool {
        let looped = self.site.looped;
        let changes = |node: Node| {
            syntax::any_expr(node, |expr| syntax::assigned(expr).and_then(Expr::as_name) == Some(symbol))
        };
        let is_tested =
            looped.condition.as_ref().is_some_and(|condition| syntax::mentions(condition, symbol));
        looped.step.iter().chain(&looped.condition).any(|part| changes(Node::Expr(part)))
            || is_tested && changes(Node::Stmt(&looped.body))
    }

    pub(super) fn has_pointer_arithmetic(&self) -> bool {
        let types = &self.site.unit.types;
        syntax::any_expr(Node::Stmt(self.site.stmt), |expr| match &expr.kind {
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, left, right) => {
                types.is_pointer(left.ty) || types.is_pointer(right.ty)
            }
            ExprKind::Assign { op: Some(_), target, .. } => types.is_pointer(target.ty),
            ExprKind::Unary(op, target) => op.step().is_some() && types.is_pointer(target.ty),
            _ => false,
        })
    }
}
