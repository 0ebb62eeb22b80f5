//! The sizes of the allocations that a loop's own function has made, where nothing can have changed them since.

use super::Poly;
use super::machine::{Machine, Value};
use super::terms::Scalar;
use crate::whole::Field;
use ctree::syntax::{self, assigned, direct_callee, named_in, without_casts};
use ctree::{Expr, ExprKind, Node, SymbolId};

impl<'p> Machine<'_, 'p> {
    pub(super) fn note_allocation_sizes(&mut self) {
        if self.frame().notes.unstructured.any {
            return;
        }
        let named = named_in(Node::Stmt(self.site.stmt)).into_iter();
        let pointers =
            Vec::from_iter(named.filter(|it| self.unit().types.is_pointer(self.unit().symbols[*it].ty)));
        for pointer in pointers {
            let Some(size) = self.size_allocated_for(pointer) else { continue };
            let address = self.terms.address_of(self.object(pointer)).into();
            let base = self.peek(&address, Scalar::Pointer, Field::Any, true).0.and_then(|it| it.as_atom());
            self.trace.allocated.extend(base.map(|base| (base, size)));
        }
    }

    /// For `T *p = malloc(n * sizeof *p);`, where `p` and `n` keep their first values.
    fn size_allocated_for(&mut self, pointer: SymbolId) -> Option<Poly> {
        let unit = self.unit();
        let initializer = self.whole.objects[self.object(pointer)].initializer?;
        let ExprKind::Call { callee, arguments } = &without_casts(initializer).kind else { return None };
        let function = self.object(direct_callee(unit, callee)?);
        self.whole.known_function(function)?;
        let is_allocator = matches!(self.whole.objects.name(function), "malloc" | "calloc");
        if !is_allocator
            || !self.keeps_its_value(pointer)
            || !arguments.iter().all(|it| self.is_constant_since(it))
        {
            return None;
        }
        let mut factors = arguments
            .iter()
            .map(|it| if let Value::Scalar(value) = self.value(it) { Some(value) } else { None });
        factors.try_fold(Poly::from(1), |size, factor| Some(size * &factor?).filter(Poly::is_tame))
    }

    fn is_constant_since(&self, value: &Expr) -> bool {
        match &value.kind {
            _ if syntax::is_unevaluated(value) => true,
            ExprKind::Name(symbol) => {
                self.unit().symbols[*symbol].storage().is_none() || self.keeps_its_value(*symbol)
            }
            ExprKind::Integer { .. } | ExprKind::Folded { .. } | ExprKind::SizeOf { value: Some(_), .. } => {
                true
            }
            ExprKind::Paren(_) | ExprKind::Convert(_) | ExprKind::Cast { .. } | ExprKind::Binary(..) => {
                syntax::operands(value).into_iter().all(|it| self.is_constant_since(it))
            }
            _ => false,
        }
    }

    fn keeps_its_value(&self, variable: SymbolId) -> bool {
        let object = self.object(variable);
        let changes = |expr: &Expr| assigned(expr).and_then(Expr::as_name) == Some(variable);
        self.whole.objects[object].frame.is_some()
            && !self.is_local(object)
            && !self.whole.pointers.is_addressed(object)
            && !syntax::any_expr(Node::Stmt(&self.site.function.body), changes)
    }
}
