//! Which calls of a statement can be taken out of it, and which of the caller's variables they need copies of.

use super::Planner;
use crate::identity::Identity;
use crate::recursion::Obstacle;
use crate::recursion::effects::{Effect, base_of};
use crate::recursion::run::{Base, Kind};
use ctree::recursion::Loan;
use ctree::syntax::{assigns, calls, chain, without_casts};
use ctree::{BinaryOp, Expr, ExprKind, Node, Stmt, StmtKind, SymbolId, UnaryOp};
use std::collections::BTreeSet;

/// What a statement evaluates first, and once.
pub fn own_exprs(stmt: &Stmt) -> Vec<&Expr> {
    match &stmt.kind {
        StmtKind::Expr(expr) | StmtKind::Return(Some(expr)) => vec![expr],
        StmtKind::If { condition, .. } | StmtKind::Switch { selector: condition, .. } => vec![condition],
        StmtKind::Declaration(it) => it.declarators.iter().filter_map(|it| it.initializer.as_ref()).collect(),
        _ => Vec::new(),
    }
}

/// The conditions on which a statement makes a call, each with the value that it must have. `None` if it is not that simple.
pub fn guards<'p>(stmt: &'p Stmt, call: &Expr) -> Option<Vec<(&'p Expr, bool)>> {
    own_exprs(stmt).into_iter().find_map(|it| guards_in(it, call))
}

fn guards_in<'p>(expr: &'p Expr, call: &Expr) -> Option<Vec<(&'p Expr, bool)>> {
    let under = |condition: &'p Expr, value: bool, inner: &'p Expr| {
        Some([vec![(condition, value)], guards_in(inner, call)?].concat())
    };
    match &expr.kind {
        _ if std::ptr::eq(expr, call) => Some(Vec::new()),
        ExprKind::Conditional { condition, then, otherwise } => guards_in(condition, call)
            .or_else(|| under(condition, true, then.as_ref()?))
            .or_else(|| under(condition, false, otherwise)),
        ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
            guards_in(left, call).or_else(|| under(left, *op == BinaryOp::And, right))
        }
        ExprKind::Statements(_) | ExprKind::SizeOf { .. } => None,
        _ => ctree::syntax::operands(expr).into_iter().find_map(|it| guards_in(it, call)),
    }
}

/// Whether the calls are the first terms of a sum, which compilers evaluate from the left.
pub fn lead_a_sum(stmt: &Stmt, forked: &[&Expr]) -> bool {
    let [whole] = own_exprs(stmt)[..] else { return false };
    let value = match &whole.bare().kind {
        ExprKind::Assign { target, value, .. } if target.as_name().is_some() => value,
        _ => whole,
    };
    let terms = chain(value.bare(), BinaryOp::Add);
    terms.len() >= forked.len()
        && terms.iter().zip(forked).all(|(term, call)| std::ptr::eq(term.bare(), *call))
}

pub fn is_only_call(stmt: &Stmt, call: &Expr) -> bool {
    matches!(&stmt.kind, StmtKind::Expr(expr) if std::ptr::eq(without_casts(expr), call))
}

impl<'p> Planner<'_, 'p> {
    /// A call that another one's result leads to stays in the statement.
    pub(super) fn forked(&self, stmt: &'p Stmt) -> Vec<&'p Expr> {
        let is_free = |call: &&'p Expr| {
            let is_plain = |(condition, _): &(&Expr, bool)| !assigns(condition) && !calls(condition);
            self.calls(Node::Expr(call)).len() == 1
                && guards(stmt, call).is_some_and(|it| it.iter().all(is_plain))
        };
        own_exprs(stmt).into_iter().flat_map(|it| self.calls(Node::Expr(it))).filter(is_free).collect()
    }

    /// `inner` are the variables that end before the join, and `changed` those that the group's own text writes.
    pub(super) fn loans(
        &self,
        call: &'p Expr,
        is_repeated: bool,
        inner: &BTreeSet<SymbolId>,
        changed: &[Effect<'p>],
    ) -> Result<Vec<Loan>, Obstacle> {
        let ExprKind::Call { arguments, .. } = &call.kind else { return Ok(Vec::new()) };
        let (effects, family) = (self.shared.effects, self.family());
        let logged = Vec::from_iter(effects.logs[&self.function].calls.iter().filter(|it| {
            it.node == Identity::of(call) && Some(it.callee) == family.callee(family.unit_index, call)
        }));
        let mut loans: Vec<Loan> = Vec::new();
        for (at, argument) in arguments.iter().enumerate() {
            let bases = BTreeSet::from_iter(logged.iter().filter_map(|it| base_of(it, at)));
            let lasts = |base: &&Base| match base {
                Base::Local(object) => !inner.iter().any(|it| self.object(*it) == *object),
                Base::Unknown => !inner.iter().any(|it| family.whole.pointers.is_addressed(self.object(*it))),
                _ => true,
            };
            let named = match &without_casts(argument).kind {
                ExprKind::Unary(UnaryOp::AddressOf, variable) => variable.as_name(),
                _ => without_casts(argument)
                    .as_name()
                    .filter(|it| self.unit().types.is_array(self.unit().symbols[*it].ty)),
            };
            let variable = named.filter(|it| family.whole.objects[self.object(*it)].frame.is_some());
            let loan = variable.zip(logged.first()).and_then(|(variable, logged)| {
                let base = Base::Local(self.object(variable));
                let own =
                    || effects.of_function(logged.callee).keys().filter(|it| it.base == Base::Parameter(at));
                let is_returned = own().any(Effect::is_write);
                let is_only_one =
                    (0..arguments.len()).all(|other| other == at || base_of(logged, other) != Some(&base));
                let size = self.unit().types.size_of(self.unit().symbols[variable].ty);
                let is_wanted = match (inner.contains(&variable), is_returned) {
                    (true, _) => true,
                    (false, true) => {
                        is_repeated && size.is_some_and(|size| effects.only_defines(logged.callee, at, size))
                    }
                    (false, false) => changed.iter().any(|it| it.is_write() && it.base == base),
                };
                let can_move =
                    is_only_one && own().all(|it| it.kind != Kind::Leak) && (size.is_some() || !is_returned);
                (is_wanted && can_move).then_some(Loan { argument: at as u64, variable, is_returned })
            });
            if loan.is_none() && !bases.iter().all(lasts) {
                return Err(self.obstacle(
                    Node::Expr(argument),
                    "an argument points to a variable that ends before the call would",
                ));
            }
            loans.extend(loan);
        }
        Ok(loans)
    }
}
