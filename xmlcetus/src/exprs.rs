//! Expressions. A function here returns `None` for what it does not understand, which becomes opaque.

use crate::c23::without_separators;
use crate::importer::{Importer, expr_children};
use crate::intrinsics::is_intrinsic;
use crate::libclang::{self, Operator};
use crate::types::{field_name, is_same};
use clang::{Entity, EntityKind, EvaluationResult};
use ctree::{
    Expr, ExprKind, Linkage, Origin, SizeOperand, Symbol, SymbolId, SymbolKind, Type, TypeId, UnaryOp, print,
};

/// The value of an integer expression. clang ignores its side effects, so callers must rule those out.
pub fn evaluate(entity: Entity) -> Option<i128> {
    if entity.get_type()?.get_sizeof().ok()? > 8 {
        return None;
    }
    match entity.evaluate()? {
        EvaluationResult::SignedInteger(value) => Some(value.into()),
        EvaluationResult::UnsignedInteger(value) => Some(value.into()),
        _ => None,
    }
}

impl<'tu> Importer<'tu> {
    pub fn expr(&mut self, entity: Entity<'tu>) -> Expr {
        let origin = self.origin(entity);
        self.nested(origin, |importer| importer.modelled(entity, origin)).unwrap_or_else(|| Expr {
            origin,
            ..Expr::new(ExprKind::Opaque(self.opaque(entity)), self.type_of(entity))
        })
    }

    pub fn boxed(&mut self, entity: Entity<'tu>) -> Box<Expr> {
        Box::new(self.expr(entity))
    }

    /// `None` for an expression that the tree has no node for.
    fn modelled(&mut self, entity: Entity<'tu>, origin: Origin) -> Option<Expr> {
        let children = entity.get_children();
        // The name of a builtin has only a placeholder for a type.
        let is_builtin = entity.get_kind() == EntityKind::DeclRefExpr
            && entity.get_type().is_some_and(|ty| {
                ty.get_kind() == clang::TypeKind::Unexposed && ty.get_display_name().starts_with('<')
            });
        let ty = self.type_of(if is_builtin { entity.get_reference()? } else { entity });
        let kind = match (entity.get_kind(), children.as_slice()) {
            (EntityKind::IntegerLiteral | EntityKind::CharacterLiteral, _) => integer(entity)?,
            (EntityKind::BoolLiteralExpr | EntityKind::NullPtrLiteralExpr, _) => {
                self.keyword_constant(entity, ty, origin)?
            }
            (EntityKind::FloatingLiteral | EntityKind::ImaginaryLiteral, _) => ExprKind::Float(
                Some(without_separators(libclang::first_token(entity).replace("\\\n", "")))
                    .filter(|it| !it.is_empty())?,
            ),
            (EntityKind::StringLiteral, _) => ExprKind::String(without_trigraphs(&libclang::name(entity))),
            (EntityKind::DeclRefExpr, _) => ExprKind::Name(self.referenced(entity)?),
            (EntityKind::CallExpr, &[callee, ref arguments @ ..]) if is_intrinsic(entity) => {
                self.intrinsic(entity, callee, arguments)?
            }
            (EntityKind::ParenExpr, &[inner]) => ExprKind::Paren(self.boxed(inner)),
            (EntityKind::UnaryOperator, &[operand]) => {
                ExprKind::Unary(libclang::unary_operator(entity)?, self.boxed(operand))
            }
            (EntityKind::BinaryOperator | EntityKind::CompoundAssignOperator, &[left, right]) => {
                match libclang::binary_operator(entity) {
                    Operator::Plain(op) => ExprKind::Binary(op, self.boxed(left), self.boxed(right)),
                    Operator::Assign(op) => {
                        ExprKind::Assign { op, target: self.boxed(left), value: self.boxed(right) }
                    }
                    Operator::Unknown => return None,
                }
            }
            (EntityKind::ConditionalOperator, &[condition, then, otherwise]) => ExprKind::Conditional {
                condition: self.boxed(condition),
                then: Some(self.boxed(then)),
                otherwise: self.boxed(otherwise),
            },
            (EntityKind::CallExpr, &[callee, ref arguments @ ..]) => ExprKind::Call {
                callee: self.boxed(callee),
                arguments: arguments.iter().map(|argument| self.expr(*argument)).collect(),
            },
            (EntityKind::ArraySubscriptExpr, &[base, index]) => self.index(base, index)?,
            (EntityKind::MemberRefExpr, &[base]) => self.member(entity, base)?,
            (EntityKind::CStyleCastExpr, &[ref inside @ .., operand]) => {
                let ty = self.decayed(ty);
                self.note_lengths(ctree::LengthOwner::Cast(self.unit.lengths.len() as u32), ty, inside);
                ExprKind::Cast { to: self.written(ty, inside)?, operand: self.boxed(operand) }
            }
            (EntityKind::CompoundLiteralExpr, &[ref inside @ .., list]) => {
                ExprKind::CompoundLiteral { to: self.written(ty, inside)?, list: self.boxed(list) }
            }
            (EntityKind::UnaryExpr, _) => self.size_of(entity, &children, ty)?,
            (EntityKind::InitListExpr, _) => ExprKind::InitList(
                children.iter().map(|entry| self.initializer(*entry)).collect::<Option<_>>()?,
            ),
            (EntityKind::StmtExpr, &[block]) => ExprKind::Statements(Box::new(self.stmt(block))),
            (EntityKind::GenericSelectionExpr, [_, arms @ ..]) => {
                ExprKind::Paren(self.boxed(chosen_arm(entity, arms)?))
            }
            (EntityKind::UnexposedExpr, _) => self.unexposed(entity, &children, ty)?,
            _ => return None,
        };
        let ty = self.true_type(&kind, ty);
        Some(match kind {
            ExprKind::Convert(inner) if is_same(&self.unit.types, inner.ty, ty) => *inner,
            kind => {
                let mut expr = Expr { origin, ..Expr::new(kind, ty) };
                self.name_by_spelling(entity, &mut expr);
                expr
            }
        })
    }

    /// Corrects the types that stem from an array or function parameter: see [`Importer::decayed`].
    fn true_type(&mut self, kind: &ExprKind, shown: TypeId) -> TypeId {
        let types = &self.unit.types;
        let may_be_pointer = matches!(types.resolve(shown), Type::Array { .. } | Type::Function { .. });
        match kind {
            ExprKind::Name(symbol) => match &self.unit.symbols[*symbol] {
                symbol if symbol.kind == SymbolKind::Function || types.is_pointer(symbol.ty) => symbol.ty,
                _ => shown,
            },
            ExprKind::Paren(inner) | ExprKind::Unary(UnaryOp::Extension, inner) => inner.ty,
            ExprKind::Unary(UnaryOp::AddressOf, inner) => self.pointer_to(inner.ty),
            ExprKind::Convert(inner) if matches!(types.resolve(inner.ty), Type::Function { .. }) => {
                self.pointer_to(inner.ty)
            }
            _ if !may_be_pointer => shown,
            ExprKind::Unary(UnaryOp::Deref, pointer) => types.pointee(pointer.ty).unwrap_or(shown),
            ExprKind::Index { base, index } => {
                types.pointee(base.ty).or(types.pointee(index.ty)).unwrap_or(shown)
            }
            ExprKind::String(_)
            | ExprKind::Member { .. }
            | ExprKind::InitList(_)
            | ExprKind::CompoundLiteral { .. } => shown,
            _ => self.decayed(shown),
        }
    }

    fn referenced(&mut self, entity: Entity<'tu>) -> Option<SymbolId> {
        let declaration = entity.get_reference()?;
        let symbol = self.type_generic_function(declaration).or_else(|| self.symbol(declaration))?;
        self.note_name(&self.unit.symbols[symbol].name.clone(), entity);
        Some(symbol)
    }

    /// The libm function that one of the overloads in clang's `<tgmath.h>` stands for.
    fn type_generic_function(&mut self, declaration: Entity<'tu>) -> Option<SymbolId> {
        let name = libclang::name(declaration);
        let stem = name.strip_prefix("__tg_")?;
        if !declaration.is_in_system_header() {
            return None;
        }
        let ty = self.type_of(declaration);
        let types = &self.unit.types;
        let Type::Function { parameters, .. } = types.resolve(ty) else { return None };
        let is_complex_only = matches!(stem, "carg" | "cimag" | "conj" | "cproj" | "creal");
        let (stem, real) = match types.resolve(*parameters.first()?) {
            Type::Complex(part) if is_complex_only => (stem.to_owned(), types.resolve(*part)),
            Type::Complex(part) => (format!("c{}", stem.replace("fabs", "abs")), types.resolve(*part)),
            real => (stem.to_owned(), real),
        };
        let suffix = match real {
            Type::Float { name, .. } if name == "float" => "f",
            Type::Float { name, .. } if name == "long double" => "l",
            _ => "",
        };
        let name = stem + suffix;
        let kind = SymbolKind::Function;
        Some(self.add_symbol(Symbol {
            name,
            kind,
            ty,
            linkage: Linkage::External,
            position: None,
            attributes: Vec::new(),
        }))
    }

    /// A subscript of a GNU vector is not modelled.
    fn index(&mut self, base: Entity<'tu>, index: Entity<'tu>) -> Option<ExprKind> {
        let base = self.boxed(base);
        let index = self.boxed(index);
        let types = &self.unit.types;
        (types.is_pointer(base.ty) || types.is_pointer(index.ty)).then_some(ExprKind::Index { base, index })
    }

    fn member(&mut self, entity: Entity<'tu>, mut base: Entity<'tu>) -> Option<ExprKind> {
        let is_anonymous = |it: Entity| {
            it.get_kind() == EntityKind::MemberRefExpr
                && it.get_reference().is_some_and(|field| field_name(field).is_empty())
        };
        while is_anonymous(base) {
            base = *expr_children(base).first()?;
        }
        let name = field_name(entity.get_reference()?);
        self.note_name(&name, entity);
        let base = self.boxed(base);
        Some(ExprKind::Member { arrow: self.unit.types.is_pointer(base.ty), base, name })
    }

    /// `sizeof` or `_Alignof`. libclang does not show a type operand, so that form is folded.
    fn size_of(&mut self, entity: Entity<'tu>, children: &[Entity<'tu>], ty: TypeId) -> Option<ExprKind> {
        let value = evaluate(entity);
        if let &[operand] = children
            && operand.is_expression()
            && libclang::extent(operand).1 == libclang::extent(entity).1
            && libclang::first_token(entity) == "sizeof"
        {
            let operand = self.boxed(operand);
            let size = self.unit.types.size_of(operand.ty);
            // In a macro the ends can be equal although the child is only a part of a type.
            if size.map(i128::from) == value {
                return Some(ExprKind::SizeOf { operand: SizeOperand::Expr(operand), value: size });
            }
        }
        match value {
            Some(value) => self.folded(children, ty, value),
            None => self.size_of_variable_array(entity),
        }
    }

    /// `sizeof(T[n][m])`. The element type is known only by its spelling.
    fn size_of_variable_array(&mut self, entity: Entity<'tu>) -> Option<ExprKind> {
        let span = self.sources.span(entity)?;
        if libclang::extent(entity).0.is_in_macro() {
            return None;
        }
        let tokens: Vec<_> = self.sources.tokens_in(span).filter(|token| token.is_code()).collect();
        let [keyword, _, inside @ .., _] = tokens.as_slice() else { return None };
        let (element, brackets) = inside.split_at(inside.iter().position(|token| token.nesting() != 0)?);
        let mut depth = 0;
        let outermost = brackets.iter().filter(|token| {
            depth += token.nesting();
            depth == token.nesting().max(0) && token.nesting() >= 0
        });
        let openings: Vec<_> = outermost.collect();
        if !openings.iter().all(|token| token.is("[")) {
            return None;
        }
        let dimensions = openings.len();
        // libclang lists some lengths twice.
        let mut lengths = expr_children(entity);
        let mut seen = std::collections::HashSet::new();
        lengths.retain(|length| seen.insert(libclang::extent(*length).0));
        lengths.sort_by_key(|length| std::cmp::Reverse(self.sources.position(libclang::extent(*length).0)));
        if !keyword.is("sizeof") || dimensions != lengths.len() {
            return None;
        }
        let spelling = String::from_utf8_lossy(&ctree::lex::join(element.iter().copied())).into_owned();
        let mut ty = self.unit.types.intern(Type::Opaque { spelling, bytes: None });
        for _ in 0..dimensions {
            ty = self.unit.types.intern(Type::Array { element: ty, length: ctree::Length::Variable });
        }
        Some(ExprKind::SizeOf { operand: SizeOperand::Type(self.written(ty, &lengths)?), value: None })
    }

    /// `spans` puts the user's text in place of the number where it can.
    pub fn folded(&self, children: &[Entity], ty: TypeId, value: i128) -> Option<ExprKind> {
        let defines_name = |it: &Entity| {
            crate::declarations::is_tag(it) && (!it.is_anonymous() || it.get_kind() == EntityKind::EnumDecl)
        };
        (!children.iter().any(defines_name))
            .then(|| ExprKind::Folded { text: print::integer(&self.unit.types, ty, value), value })
    }
}

fn integer(literal: Entity) -> Option<ExprKind> {
    let value = evaluate(literal)?;
    let spelling = Some(without_separators(libclang::first_token(literal)))
        .filter(|text| text.is_ascii() && !text.contains('\n'));
    Some(ExprKind::Integer {
        value,
        spelling: spelling.filter(|text| !text.is_empty() && *text != value.to_string()),
    })
}

fn without_trigraphs(literal: &str) -> String {
    literal.replace("??", "?\\?").replace("??", "?\\?")
}

/// libclang does not mark the arm that `_Generic` chose, but the result has its type and value.
fn chosen_arm<'tu>(selection: Entity<'tu>, arms: &[Entity<'tu>]) -> Option<Entity<'tu>> {
    let identity = |entity: &Entity| entity.get_type().map(libclang::identity);
    let alike: Vec<Entity> =
        arms.iter().copied().filter(|arm| identity(arm) == identity(&selection)).collect();
    match alike[..] {
        [only] => Some(only),
        _ if alike.iter().all(|arm| arm.get_kind() == EntityKind::IntegerLiteral) => {
            let value = evaluate(selection)?;
            alike.into_iter().find(|arm| evaluate(*arm) == Some(value))
        }
        _ => None,
    }
}
