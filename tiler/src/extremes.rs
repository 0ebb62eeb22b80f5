//! Finds the statements that only raise an integer to some value, or only lower it, as dynamic programs do.
//! Any order of those gives the same number.

use crate::extract::extreme;
use crate::nest::Nest;
use analysis::memory::Memory;
use ctree::syntax::{any_expr, assigned, direct_callee, same};
use ctree::{BinaryOp, Expr, ExprKind, Node, Stmt, StmtKind, Unit};

pub fn mark(nest: &mut Nest, memory: &Memory, index: usize) {
    let unit = &memory.program().units[index];
    for statement in &mut nest.statements {
        let [write] = Vec::from_iter(statement.accesses.iter().filter(|it| it.is_write))[..] else {
            continue;
        };
        let Some(element) = write.lvalue.clone().filter(|it| unit.types.is_integer(it.ty)) else { continue };
        // A member may be a bit-field, which would cut the value short.
        if matches!(element.without_parens().kind, ExprKind::Member { .. }) {
            continue;
        }
        let updates = |sign: &i128| {
            statement
                .code
                .iter()
                .all(|it| Update { memory, index, unit, element: &element, sign: *sign }.is_all_of(it))
        };
        let Some(sign) = [1, -1].into_iter().find(updates) else { continue };
        for access in
            statement.accesses.iter_mut().filter(|it| it.lvalue.as_ref().is_some_and(|it| same(it, &element)))
        {
            access.extreme = sign;
        }
    }
}

struct Update<'a, 'p> {
    memory: &'a Memory<'p>,
    index: usize,
    unit: &'a Unit,
    element: &'a Expr,
    /// 1 for a maximum.
    sign: i128,
}

impl Update<'_, '_> {
    /// Whether the statement uses the element for nothing else.
    fn is_all_of(&self, stmt: &Stmt) -> bool {
        match &stmt.kind {
            _ if !self.is_in(Node::Stmt(stmt)) => true,
            StmtKind::Block(stmts) => stmts.iter().all(|it| self.is_all_of(it)),
            StmtKind::If { condition, then, otherwise } if !self.is_in(Node::Expr(condition)) => {
                self.is_all_of(then) && otherwise.iter().all(|it| self.is_all_of(it))
            }
            StmtKind::If { condition, then, otherwise: None } => match then.statements() {
                [only] => self.value_set_by(only).is_some_and(|value| self.is_beyond(condition, value)),
                _ => false,
            },
            _ => self
                .value_set_by(stmt)
                .and_then(|it| self.operands(it))
                .is_some_and(|[a, b]| self.are_rivals(a, b) || self.are_rivals(b, a)),
        }
    }

    fn is_in(&self, node: Node) -> bool {
        any_expr(node, |it| same(it, self.element))
    }

    fn value_set_by<'e>(&self, stmt: &'e Stmt) -> Option<&'e Expr> {
        let StmtKind::Expr(expr) = &stmt.kind else { return None };
        let ExprKind::Assign { op: None, target, value } = &expr.without_parens().kind else { return None };
        same(target, self.element).then_some(value)
    }

    /// Whether the first is the element, and the second a value of its very type that does not depend on it.
    fn are_rivals(&self, element: &Expr, value: &Expr) -> bool {
        let has_its_type =
            |it: &Expr| self.unit.types.resolve(it.ty) == self.unit.types.resolve(self.element.ty);
        same(element, self.element)
            && has_its_type(element)
            && has_its_type(value)
            && !self.is_in(Node::Expr(value))
            && !any_expr(Node::Expr(value), |it| assigned(it).is_some())
    }

    /// Whether the condition says that the value is on the far side of the element.
    fn is_beyond(&self, condition: &Expr, value: &Expr) -> bool {
        let (greater, lesser) = match &condition.bare().kind {
            ExprKind::Binary(BinaryOp::Gt | BinaryOp::Ge, left, right) => (left, right),
            ExprKind::Binary(BinaryOp::Lt | BinaryOp::Le, left, right) => (right, left),
            _ => return false,
        };
        let (compared, element) = if self.sign > 0 { (greater, lesser) } else { (lesser, greater) };
        same(compared, value) && self.are_rivals(element, compared)
    }

    /// The two values of which this is the maximum, or the minimum, directly or by a function that is just that.
    fn operands<'e>(&self, value: &'e Expr) -> Option<[&'e Expr; 2]> {
        let ExprKind::Call { callee, arguments } = &value.without_parens().kind else {
            return extreme(value).filter(|it| it.1 == self.sign).map(|it| it.0);
        };
        let definition =
            self.memory.body(self.memory.object(self.index, direct_callee(self.unit, callee)?))?;
        let [Stmt { kind: StmtKind::Return(Some(result)), .. }] = definition.function.body.statements()
        else {
            return None;
        };
        let (operands, sign) = extreme(result)?;
        let [first, second] = &definition.function.parameters[..] else { return None };
        let names = operands.map(|it| match it.without_parens().kind {
            ExprKind::Name(symbol) => Some(symbol),
            _ => None,
        });
        let is_just_that =
            sign == self.sign && [first, second].iter().all(|it| names.contains(&Some(it.symbol)));
        let [left, right] = &arguments[..] else { return None };
        is_just_that.then_some([left, right])
    }
}
