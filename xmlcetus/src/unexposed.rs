//! The expressions that libclang calls unexposed, told apart by their shape and first token.

use crate::exprs::evaluate;
use crate::importer::Importer;
use crate::libclang;
use crate::types::field_name;
use clang::{Entity, EntityKind, EntityVisitResult, TypeKind};
use ctree::{Designator, Expr, ExprKind, Initializer, Node, Opaque, TypeId, print};

impl<'tu> Importer<'tu> {
    /// Tells from its children and its text what an expression is that libclang gives no kind for.
    pub fn unexposed(
        &mut self,
        entity: Entity<'tu>,
        children: &[Entity<'tu>],
        ty: TypeId,
    ) -> Option<ExprKind> {
        let extent = libclang::extent(entity);
        match *children {
            [name]
                if name.get_kind() == EntityKind::StringLiteral
                    && self.unit.types.is_array(ty)
                    && names_function(entity) =>
            {
                return Some(ExprKind::String(libclang::first_token(entity)));
            }
            [inner] if inner.is_expression() && libclang::extent(inner) == extent => {
                return Some(ExprKind::Convert(self.boxed(inner)));
            }
            // In `a ?: b`, `a` stands for itself, the test and the result.
            [common, test, then, otherwise]
                if [common, test, then].iter().all(|it| libclang::extent(*it).0 == extent.0) =>
            {
                return Some(ExprKind::Conditional {
                    condition: self.boxed(common),
                    then: None,
                    otherwise: self.boxed(otherwise),
                });
            }
            _ => {}
        }
        match (libclang::first_token(entity).as_str(), children) {
            ("__builtin_choose_expr", &[condition, then, otherwise]) => {
                Some(ExprKind::Paren(self.boxed(if evaluate(condition)? != 0 { then } else { otherwise })))
            }
            ("__builtin_offsetof", _) if !names_variable(entity) => {
                self.folded(children, ty, evaluate(entity)?)
            }
            ("__builtin_types_compatible_p", _) => self.folded(children, ty, evaluate(entity)?),
            ("__builtin_va_arg", &[.., list]) => self.variable_argument(entity, list, ty),
            _ => None,
        }
    }

    /// `va_arg` is opaque, but can be written again where a macro hides its text.
    fn variable_argument(&mut self, entity: Entity<'tu>, list: Entity<'tu>, ty: TypeId) -> Option<ExprKind> {
        let list = self.expr(list);
        if Node::Expr(&list).any(&mut |it| {
            matches!(it, Node::Expr(Expr { kind: ExprKind::Opaque(_) | ExprKind::Statements(_), .. }))
        }) {
            return None;
        }
        let text = format!(
            "__builtin_va_arg({}, {})",
            print::expr(&self.unit, &list),
            print::declaration(&self.unit.types, ty, "")
        );
        Some(ExprKind::Opaque(Opaque { text, ..self.opaque(entity) }))
    }

    pub fn initializer(&mut self, entry: Entity<'tu>) -> Option<Initializer> {
        let is_designated = entry.get_kind() == EntityKind::UnexposedExpr
            && entry.get_type().is_some_and(|ty| ty.get_kind() == TypeKind::Void);
        if !is_designated {
            return Some(Initializer { designators: Vec::new(), value: self.expr(entry) });
        }
        let mut parts = entry.get_children();
        let value = parts.pop()?;
        let mut designators = Vec::new();
        for (number, &part) in parts.iter().enumerate() {
            if part.get_kind() == EntityKind::MemberRef {
                let name = field_name(part.get_reference()?);
                self.note_name(&name, part);
                if !name.is_empty() {
                    designators.push(Designator::Field(name));
                }
                continue;
            }
            let index = u64::try_from(evaluate(part)?).ok()?;
            match designators.last_mut() {
                Some(Designator::Index { last, .. }) if self.forms_range(parts[number - 1], part)? => {
                    *last = index
                }
                _ => designators.push(Designator::Index { first: index, last: index }),
            }
        }
        Some(Initializer { designators, value: self.expr(value) })
    }

    /// Tells `[first ... second]` from `[first][second]`. `None` if a macro hides which it is.
    fn forms_range(&mut self, first: Entity, second: Entity) -> Option<bool> {
        let first = self.sources.span(first)?;
        let second = self.sources.span(second)?;
        match self.sources.code_after(first.file, first.end).filter(|token| token.end() <= second.start) {
            Some(token) if token.is("...") || token.is("]") => Some(token.is("...")),
            _ => (!libclang::printed(self.item.0, true).contains(" ... ")).then_some(false),
        }
    }
}

fn names_function(entity: Entity) -> bool {
    matches!(libclang::first_token(entity).as_str(), "__func__" | "__FUNCTION__" | "__PRETTY_FUNCTION__")
}

/// Whether an index in `offsetof` could have effects.
fn names_variable(entity: Entity) -> bool {
    entity.visit_children(|inner, _| match inner.get_reference().map(|it| it.get_kind()) {
        Some(EntityKind::VarDecl | EntityKind::ParmDecl | EntityKind::FunctionDecl) => {
            EntityVisitResult::Break
        }
        _ => EntityVisitResult::Recurse,
    })
}
