//! Spells valid C so that it is valid OpenCL C too, and valid C++, which is what CUDA's compiler reads.

use super::Lowering;
use ctree::{BinaryOp, Expr, ExprKind, Refusal, Type, TypeId, WrittenType, build};

impl Lowering<'_, '_> {
    /// For an expression whose operands are lowered.
    pub(super) fn make_portable(&mut self, it: &mut Expr, old: &Expr) -> Result<(), Refusal> {
        if self.steps_bool(it) {
            return self.refuse(old, "steps a `bool` inside an expression, which a device cannot");
        }
        match &mut it.kind {
            // C++ converts neither from `void *` nor between pointers to integers of different signs.
            ExprKind::Convert(operand) if self.changes_target(operand.ty, it.ty) => {
                it.kind = ExprKind::Cast { to: WrittenType::plain(it.ty), operand: operand.clone() };
            }
            // OpenCL C has no floating condition in `?:`.
            ExprKind::Conditional { condition, .. } if self.unit.types.is_floating(condition.ty) => {
                let int = self.unit.types.int();
                **condition = build::binary(BinaryOp::Ne, (**condition).clone(), number(0, int)).typed(int);
            }
            _ => {}
        }
        Ok(())
    }

    /// `flag++` becomes `flag += 1`, which C++ allows. The expression's value must be unused.
    pub(super) fn step_bool_by_assignment(&mut self, it: &mut Expr) {
        if self.steps_bool(it)
            && let ExprKind::Unary(step, target) = &it.kind
        {
            let op = if step.step() == Some(1) { BinaryOp::Add } else { BinaryOp::Sub };
            let one = number(1, self.unit.types.int());
            it.kind = ExprKind::Assign { op: Some(op), target: target.clone(), value: Box::new(one) };
        }
    }

    fn steps_bool(&self, it: &Expr) -> bool {
        matches!(&it.kind, ExprKind::Unary(op, _) if op.step().is_some())
            && matches!(self.unit.types.resolve(it.ty), Type::Bool)
    }

    /// Whether both are pointers, to what are different types on a device.
    fn changes_target(&mut self, from: TypeId, to: TypeId) -> bool {
        if !self.unit.types.is_pointer(from) || !self.unit.types.is_pointer(to) {
            return false;
        }
        matches!((self.mapped(from), self.mapped(to)), (Ok(from), Ok(to)) if from != to)
    }
}

fn number(value: i128, ty: TypeId) -> Expr {
    Expr::new(ExprKind::Integer { value, spelling: None }, ty)
}
