//! The two states that a condition leads to. After a stale one both are doubted.

use super::exprs::zero_of;
use super::numbers::range_of;
use super::run::Run;
use super::state::{Kind, State, Value};
use ctree::syntax::direct_callee;
use ctree::{BinaryOp, Expr, ExprKind, TypeId, UnaryOp};

fn opposite(op: BinaryOp) -> BinaryOp {
    match op {
        BinaryOp::Lt => BinaryOp::Ge,
        BinaryOp::Le => BinaryOp::Gt,
        BinaryOp::Gt => BinaryOp::Le,
        BinaryOp::Ge => BinaryOp::Lt,
        BinaryOp::Eq => BinaryOp::Ne,
        _ => BinaryOp::Eq,
    }
}

impl<'p> Run<'_, '_, 'p> {
    pub fn truth(&mut self, condition: &'p Expr) -> Value {
        let fork = self.fork();
        let failed = self.test(condition);
        let is_stale = self.state.is_doubted || failed.is_doubted;
        // The constants that have ruled a way out are relied on already.
        let bits = u64::from(!self.state.is_dead);
        self.join(failed);
        self.rejoin(fork);
        Value { bits, is_stale, ..Value::ANY }
    }

    /// Goes on where the condition holds. Returns the state in which it fails.
    pub fn test(&mut self, condition: &'p Expr) -> State {
        let condition = condition.without_parens();
        let types = &self.unit().types;
        let (op, values, ty) = match &condition.kind {
            _ if self.state.is_dead => return State::dead(),
            ExprKind::Unary(UnaryOp::Not, operand) => {
                let failed = self.test(operand);
                return std::mem::replace(&mut self.state, failed);
            }
            ExprKind::Call { callee, arguments } if self.is_hint(callee, arguments) => {
                return self.test(arguments[0].bare());
            }
            ExprKind::Binary(BinaryOp::And, left, right) => {
                let [first, second] = [left, right].map(|it| self.test(it));
                return self.joiner.join(first, second);
            }
            ExprKind::Binary(BinaryOp::Or, left, right) => {
                let failed = self.test(left);
                let taken = std::mem::replace(&mut self.state, failed);
                let failed = self.test(right);
                self.join(taken);
                return failed;
            }
            ExprKind::Binary(op, left, right) if op.is_comparison() => {
                (*op, self.operands([&**left, right]), left.ty)
            }
            _ => (BinaryOp::Ne, vec![self.value(condition), zero_of(types, condition.ty)], condition.ty),
        };
        let before = self.state.clone();
        let is_stale = self.take(opposite(op), [&values[0], &values[1]], ty);
        let mut failed = std::mem::replace(&mut self.state, before);
        self.take(op, [&values[0], &values[1]], ty);
        if is_stale && !failed.is_dead && !self.state.is_dead {
            (failed.is_doubted, self.state.is_doubted) = (true, true);
        }
        failed
    }

    /// As in `__builtin_expect(used == room, 0)`.
    fn is_hint(&self, callee: &Expr, arguments: &[Expr]) -> bool {
        let unit = self.unit();
        direct_callee(unit, callee).is_some_and(|it| unit.symbols[it].name == "__builtin_expect")
            && matches!(arguments, [tested, expected] if unit.types.is_integer(tested.bare().ty) && unit.is_constant(expected))
    }

    /// Takes a comparison to be true. Returns whether its outcome may be stale.
    fn take(&mut self, op: BinaryOp, both @ [left, right]: [&Value; 2], ty: TypeId) -> bool {
        let is_stale = left.is_stale || right.is_stale;
        let pointer = if left.kind == Kind::Null { right } else { left };
        match (&left.kind, &right.kind) {
            (Kind::Plain, Kind::Plain) if op == BinaryOp::Ne && left.bits == 0 && right.bits == 0 => {
                self.relied_on |= left.names | right.names;
                self.state.is_dead = true;
            }
            (Kind::Plain, Kind::Plain) => {
                range_of(&self.unit().types, ty).inspect(|it| self.assume(op, both, it.1));
            }
            (Kind::Null, _) | (_, Kind::Null) if matches!(op, BinaryOp::Eq | BinaryOp::Ne) => {
                match pointer.kind {
                    Kind::Plain => {}
                    Kind::Null => self.state.is_dead |= op == BinaryOp::Ne,
                    // Allocations are taken to succeed.
                    Kind::Variable(..) | Kind::Fresh { .. } | Kind::Buffer { is_set: true, .. } => {
                        self.state.is_dead |= op == BinaryOp::Eq
                    }
                    Kind::Buffer { buffer, .. } => {
                        self.require(pointer.as_start().is_some());
                        if op == BinaryOp::Eq {
                            self.assume_null(buffer);
                        }
                        return true;
                    }
                    Kind::Lost | Kind::Record(_) => self.require(false),
                }
            }
            _ => match self.subscripts(both) {
                Some([a, b]) => self.assume(op, [&a, &b], true),
                None => both.into_iter().for_each(|it| self.release(it)),
            },
        }
        is_stale
    }
}
