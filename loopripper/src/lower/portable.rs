//! Spells valid C so that it is valid OpenCL C too, and valid C++, which is what CUDA's compiler reads.

use super::Lowering;
use ctree::{
    BinaryOp, Expr, ExprKind, Node, Refusal, Stmt, SymbolId, Type, TypeId, WrittenType, build, syntax,
};
use std::collections::BTreeSet;

impl Lowering<'_, '_> {
    /// For an expression whose operands are lowered.
    pub(super) fn make_portable(&mut self, it: &mut Expr, old: &Expr) -> Result<(), Refusal> {
        if self.steps_bool(it) {
            return self.refuse(old, "steps a `bool` inside an expression, which a device cannot");
        }
        let types = &self.unit.types;
        let is_step = matches!(
            it.kind,
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, ..)
                | ExprKind::Assign { op: Some(_), .. }
                | ExprKind::Unary(..)
        );
        if is_step
            && syntax::operands(old)
                .iter()
                .any(|it| types.pointee(it.ty).is_some_and(|it| *types.resolve(it) == Type::Void))
        {
            return self.refuse(old, "computes with a `void *`, which a device cannot");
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

    /// In C++ a loop's body is no scope of its own, nor is it where the runtime's macros declare an index.
    pub fn rename_namesakes(&mut self, body: &Stmt, indices: &BTreeSet<SymbolId>) {
        let symbols = &self.unit.symbols;
        let declared = syntax::declared_in(Node::Stmt(body)).into_iter();
        self.namesakes.extend(
            declared.filter(|id| indices.iter().any(|index| symbols[*index].name == symbols[*id].name)),
        );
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

/// C++ does not narrow the value of a `case` by itself.
pub(super) fn spell_conversion(value: &mut Expr) {
    if let ExprKind::Convert(operand) = &value.kind {
        value.kind = ExprKind::Cast { to: WrittenType::plain(value.ty), operand: operand.clone() };
    }
}

fn number(value: i128, ty: TypeId) -> Expr {
    Expr::new(ExprKind::Integer { value, spelling: None }, ty)
}
