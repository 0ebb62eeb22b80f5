//! Variables that a shared loop steps besides its index, such as `n` in `out[n++] = x`.
//!
//! A reduction suits one that is only counted. One whose value is used needs `linear`, which is right only if
//! every iteration steps it alike. Otherwise no clause helps.

use super::Case;
use ctree::facts::Plan;
use ctree::syntax::{self, assigned};
use ctree::{BinaryOp, Expr, ExprKind, Node, Stmt, StmtKind, Storage, SymbolId};
use std::collections::BTreeMap;

impl Case<'_> {
    pub(super) fn faulty_counters(&self, plan: &Plan) -> Vec<String> {
        let cursors = self.cursors();
        let mut counters =
            Vec::from_iter(plan.inductions.iter().map(|it| it.symbol).chain(cursors.keys().copied()));
        counters.sort();
        counters.dedup();
        counters.retain(|it| !self.sharing.indices.contains(it));
        counters
            .into_iter()
            .filter_map(|it| self.fault_of_counter(plan, it, cursors.get(&it).copied()))
            .collect()
    }

    /// `array` is the shared one in which the counter says where to write.
    fn fault_of_counter(&self, plan: &Plan, counter: SymbolId, array: Option<&str>) -> Option<String> {
        let name = &self.site.unit.symbols[counter].name;
        let linear = self.linear_clause(plan, counter);
        let no_clause = format!(
            "no clause mends that: take `{name}` under `omp atomic capture` if the order does not matter"
        );
        if self.is_own(name) {
            let starts_alike = self.lists(&["reduction"], name)
                || self.lists(&["firstprivate"], name) && self.sharing.region.is_none();
            let array = array.filter(|_| starts_alike && !self.is_used_in_turn(name))?;
            let advice = match linear {
                Some(linear) => format!("list it in `{linear}` instead"),
                None => format!(
                    "share `{name}`, and take it under `omp atomic capture` if the order does not matter"
                ),
            };
            return Some(format!(
                "this parallel loop has a race: each thread counts its own `{name}` from the same start, so they \
                 write the same elements of `{array}`; {advice}"
            ));
        }
        if self.is_used_in_turn(name) {
            return None;
        }
        if self.is_only_counted(counter)
            && self.site.unit.types.is_integer(self.site.unit.symbols[counter].ty)
        {
            return Some(format!("all threads step one `{name}`; the directive lacks `reduction(+:{name})`"));
        }
        let race = format!("this parallel loop has a race: all threads step one `{name}`, and use its value");
        Some(match (linear, array) {
            (Some(linear), _) => format!("{race}; the directive lacks `{linear}`"),
            (None, Some(_)) if plan.inductions.iter().all(|it| it.symbol != counter) => {
                format!("{race}; {no_clause}")
            }
            (None, _) => format!("{race}; compute it from the loop's index instead"),
        })
    }

    fn linear_clause(&self, plan: &Plan, counter: SymbolId) -> Option<String> {
        let own = &self.sharing.own;
        if ["distribute", "taskloop", "collapse"].iter().any(|it| own.has(it))
            || self.may_be_named_in_callee(counter)
        {
            return None;
        }
        let step = plan.inductions.iter().find(|it| it.symbol == counter)?.step.as_ref()?;
        let name = &self.site.unit.symbols[counter].name;
        Some(match self.site.unit.value_of(step)? {
            1 => format!("linear({name})"),
            step => format!("linear({name}:{step})"),
        })
    }

    /// A clause does not reach into the functions that the loop calls.
    fn may_be_named_in_callee(&self, counter: SymbolId) -> bool {
        self.site.unit.symbols[counter].storage() == Some(Storage::Static)
            && syntax::any_expr(Node::Stmt(self.site.stmt), |it| matches!(it.kind, ExprKind::Call { .. }))
    }

    /// Whether the loop names it only in statements that step it.
    pub(super) fn is_only_counted(&self, counter: SymbolId) -> bool {
        let mut is_used = self.may_be_named_in_callee(counter);
        Node::Stmt(self.site.stmt).walk_while(&mut |node| match node {
            Node::Stmt(Stmt { kind: StmtKind::Expr(expr), .. }) => !steps(expr, counter),
            _ => {
                is_used |= syntax::named_by(node).contains(&counter);
                true
            }
        });
        !is_used
    }

    /// Each variable from outside the loop that is only stepped in it and is the whole subscript of a write to a
    /// shared array, with that array.
    fn cursors(&self) -> BTreeMap<SymbolId, &str> {
        let unit = self.site.unit;
        let body = Node::Stmt(&self.site.looped.body);
        let local = syntax::declared_in(Node::Stmt(self.site.stmt));
        let changed = syntax::assigned_in(unit, body);
        let mut cursors = BTreeMap::new();
        syntax::walk_exprs(body, &mut |expr| {
            let Some(ExprKind::Index { base, index }) = assigned(expr).map(|it| &it.kind) else { return };
            let index = assigned(index.bare()).unwrap_or(index);
            let (Some(array), Some(counter)) = (base.as_name(), index.as_name()) else { return };
            let symbol = &unit.symbols[array];
            let is_moved = unit.types.is_pointer(symbol.ty) && changed.contains(&array);
            let is_shared = !local.contains(&array) && !is_moved && !self.is_own(&symbol.name);
            let is_set = syntax::any_expr(body, |it| {
                assigned(it).and_then(Expr::as_name) == Some(counter) && !steps(it, counter)
            });
            if is_shared && changed.contains(&counter) && !local.contains(&counter) && !is_set {
                cursors.insert(counter, symbol.name.as_str());
            }
        });
        cursors
    }
}

/// `n++`, `n -= k` or `n = n + k`.
fn steps(expr: &Expr, counter: SymbolId) -> bool {
    let expr = expr.without_parens();
    if assigned(expr).and_then(Expr::as_name) != Some(counter) {
        return false;
    }
    let is_amount = |it: &Expr| !syntax::mentions(it, counter);
    match &expr.kind {
        ExprKind::Assign { op: Some(op), value, .. } => {
            matches!(op, BinaryOp::Add | BinaryOp::Sub) && is_amount(value)
        }
        ExprKind::Assign { op: None, value, .. } => match &value.bare().kind {
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, own, amount)
                if own.as_name() == Some(counter) =>
            {
                is_amount(amount)
            }
            ExprKind::Binary(BinaryOp::Add, amount, own) if own.as_name() == Some(counter) => {
                is_amount(amount)
            }
            _ => false,
        },
        _ => true,
    }
}
