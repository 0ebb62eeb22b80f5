//! Declarations, function definitions and the types written in them.

use crate::importer::{Importer, expr_children};
use crate::stmts::Outline;
use crate::{attributes, libclang};
use clang::{Entity, EntityKind, StorageClass, TypeKind};
use ctree::lex::Token;
use ctree::{
    Declaration, Declarator, Expr, ExprKind, Function, Length, LengthOwner, Opaque, Stmt, StmtKind, Tag,
    TypeId, WrittenType,
};

pub fn is_tag(entity: &Entity) -> bool {
    matches!(entity.get_kind(), EntityKind::StructDecl | EntityKind::UnionDecl | EntityKind::EnumDecl)
}

pub fn is_declarator(entity: &Entity) -> bool {
    matches!(entity.get_kind(), EntityKind::VarDecl | EntityKind::TypedefDecl | EntityKind::FunctionDecl)
}

fn says_extern(declaration: Entity) -> bool {
    declaration.get_storage_class() == Some(StorageClass::Extern)
}

impl<'tu> Importer<'tu> {
    /// One declaration, from the tags and declarators in it.
    pub fn declaration(&mut self, parts: &[Entity<'tu>]) -> Option<StmtKind> {
        if let [assertion] = parts
            && assertion.get_kind() == EntityKind::StaticAssert
        {
            let text =
                libclang::printed(*assertion, true).replacen("static_assert", "_Static_assert", 1) + ";";
            return Some(StmtKind::Opaque(Opaque { text, ..self.opaque(*assertion) }));
        }
        if parts.iter().any(crate::c23::fixes_enum_type) {
            return None;
        }
        let mut declaration = Declaration::default();
        for part in parts {
            if is_declarator(part) {
                let mut declarator = self.declarator(*part)?;
                declaration.tags.append(&mut declarator.written.tags);
                declaration.is_inline |=
                    part.get_kind() == EntityKind::FunctionDecl && self.says_inline(*part);
                declaration.declarators.push(declarator);
            } else if !is_tag(part) {
                return None;
            } else if part.is_definition() {
                self.define_tag(*part, &mut declaration.tags);
            } else if parts.len() == 1 {
                let ty = self.tag_type(*part);
                declaration.tags.push(Tag {
                    ty,
                    has_body: false,
                    constants: Vec::new(),
                    attributes: Vec::new(),
                });
            }
        }
        Some(StmtKind::Declaration(declaration))
    }

    /// libclang calls a function inline if an earlier declaration says so.
    fn says_inline(&self, function: Entity) -> bool {
        function.is_inline_function()
            && libclang::printed(function, false).split(' ').any(|word| word == "inline")
    }

    fn declarator(&mut self, entity: Entity<'tu>) -> Option<Declarator> {
        let symbol = self.declared_symbol(entity)?;
        self.note_late_attributes(entity, symbol);
        let mut children = entity.get_children();
        let has_initializer = entity.get_kind() == EntityKind::VarDecl && libclang::has_initializer(entity);
        let initializer = if has_initializer { children.pop() } else { None };
        let ty = match entity.get_kind() {
            EntityKind::TypedefDecl => self.ty(entity.get_typedef_underlying_type()),
            EntityKind::VarDecl => self.variable_type(entity),
            _ => self.type_of(entity),
        };
        if entity.get_kind() == EntityKind::VarDecl {
            self.name_record_by(&libclang::name(entity), ty);
        }
        match entity.get_kind() {
            EntityKind::TypedefDecl => {
                self.note_lengths(LengthOwner::Typedef(libclang::name(entity)), ty, &children)
            }
            EntityKind::FunctionDecl => {}
            _ => self.note_lengths(LengthOwner::Variable(symbol), ty, &children),
        }
        // A function cannot be declared `static` inside another.
        let is_local_function = entity.get_kind() == EntityKind::FunctionDecl
            && entity
                .get_lexical_parent()
                .is_some_and(|parent| parent.get_kind() == EntityKind::FunctionDecl);
        Some(Declarator {
            symbol,
            written: self.written(ty, &children)?,
            is_extern: says_extern(entity) || is_local_function,
            initializer: initializer
                .map(|value| self.table(entity, value).unwrap_or_else(|| self.expr(value))),
            attributes: attributes::of(entity),
        })
    }

    /// A global's long list of numbers, as text. A node for each would cost far more than compiling them does.
    fn table(&mut self, variable: Entity<'tu>, value: Entity<'tu>) -> Option<Expr> {
        const LONG_TABLE: usize = 16 << 10;
        let is_global =
            variable.get_lexical_parent().is_none_or(|it| it.get_kind() != EntityKind::FunctionDecl);
        if !is_global || value.get_kind() != EntityKind::InitListExpr {
            return None;
        }
        let span = self.sources.span(value)?;
        let text = self.sources.files[span.file].slice(span.range());
        if text.len() < LONG_TABLE || !ctree::lex::is_table(text) {
            return None;
        }
        let opaque = Opaque { text: self.sources.text(span), mentions: Vec::new() };
        Some(Expr { origin: self.origin(value), ..Expr::new(ExprKind::Opaque(opaque), self.type_of(value)) })
    }

    /// `children` are the cursors that libclang finds in the type: the operand of a `typeof`, and then
    /// the length of each array, the innermost first. `None` if a variable length is not among them.
    pub fn written(&mut self, ty: TypeId, children: &[Entity<'tu>]) -> Option<WrittenType> {
        let mut written = WrittenType::plain(ty);
        for tag in children.iter().filter(|child| is_tag(child) && child.is_definition()) {
            self.define_tag(*tag, &mut written.tags);
        }
        let exprs: Vec<Entity> = children.iter().copied().filter(Entity::is_expression).collect();
        let lengths = self.written_lengths(ty);
        if !lengths.contains(&Length::Variable) {
            return Some(written);
        }
        // Only the outermost length can have come from an initializer instead.
        let lengths = &lengths[lengths.len().saturating_sub(exprs.len()).min(1)..];
        for (length, expr) in lengths.iter().zip(exprs.iter().rev()) {
            if *length == Length::Variable {
                written.lengths.push(self.expr(*expr));
            }
        }
        let wanted =
            self.written_lengths(ty).into_iter().filter(|length| *length == Length::Variable).count();
        (written.lengths.len() == wanted).then_some(written)
    }

    fn written_lengths(&self, ty: TypeId) -> Vec<Length> {
        crate::constants::written_arrays(&self.unit, ty).into_iter().map(|(length, _)| length).collect()
    }

    fn tag_type(&mut self, tag: Entity<'tu>) -> TypeId {
        let ty = tag
            .get_type()
            .map(|ty| if ty.get_kind() == TypeKind::Elaborated { ty.get_canonical_type() } else { ty });
        self.ty(ty)
    }

    /// Adds a tag's definition and those inside it, unless an earlier declarator has.
    fn define_tag(&mut self, tag: Entity<'tu>, tags: &mut Vec<Tag>) {
        if !self.defined_tags.insert(tag) {
            return;
        }
        let children = tag.get_children();
        let constants = children.iter().filter(|child| child.get_kind() == EntityKind::EnumConstantDecl);
        let constants = constants.filter_map(|constant| self.symbol(*constant)).collect();
        tags.push(Tag { ty: self.tag_type(tag), has_body: true, constants, attributes: attributes::of(tag) });
        for inner in children.iter().filter(|child| is_tag(child) && child.is_definition()) {
            self.define_tag(*inner, tags);
        }
    }

    pub fn function(&mut self, entity: Entity<'tu>) -> Option<StmtKind> {
        let symbol = self.declared_symbol(entity)?;
        self.unit.symbols[symbol].ty = self.type_of(entity);
        let mut children = entity.get_children();
        let body = children.pop().filter(|body| body.get_kind() == EntityKind::CompoundStmt)?;
        let mut tags = Vec::new();
        for tag in children.iter().filter(|child| is_tag(child) && child.is_definition()) {
            self.define_tag(*tag, &mut tags);
        }
        let parameters = entity.get_arguments().unwrap_or_default();
        self.outline = Outline::of(body);
        Some(StmtKind::Function(Box::new(Function {
            symbol,
            parameters: parameters
                .iter()
                .map(|parameter| self.declarator(*parameter))
                .collect::<Option<_>>()?,
            body: self.function_body(body),
            tags,
            attributes: attributes::of(entity),
            is_extern: says_extern(entity),
            is_inline: self.says_inline(entity),
            is_old_style: parameters.iter().any(|parameter| self.is_old_style(*parameter)),
        })))
    }

    /// A body that clang could not understand is opaque, and may name whatever its words name.
    fn function_body(&mut self, body: Entity<'tu>) -> Stmt {
        let origin = self.origin(body);
        let holds_error = |span: &ctree::Span| {
            self.errors.iter().any(|it| it.file == span.file && span.range().contains(&it.offset))
        };
        let Some(span) = origin.span().filter(holds_error) else { return self.stmt(body) };
        let words: Vec<String> =
            self.sources.tokens_in(span).map(|it| String::from_utf8_lossy(it.text).into_owned()).collect();
        let reached: Vec<_> = words.iter().map(|word| self.macros.reach(word)).collect();
        let is_named = |name: &String| reached.iter().any(|words| words.contains(name));
        let mut opaque = self.opaque(self.item.0);
        opaque
            .mentions
            .extend(self.symbols.by_name.iter().filter(|(name, _)| is_named(name)).map(|(_, id)| id));
        let parameters = self.item.0.get_arguments().unwrap_or_default();
        opaque.mentions.extend(parameters.into_iter().filter_map(|parameter| self.symbol(parameter)));
        opaque.mentions.sort();
        opaque.mentions.dedup();
        Stmt { kind: StmtKind::Opaque(opaque), origin }
    }

    /// Whether a parameter is declared after the list of names, or not at all.
    fn is_old_style(&self, parameter: Entity) -> bool {
        let start = libclang::extent(parameter).0;
        let position = if start.is_in_macro() { None } else { self.sources.position(start) };
        let before = position.and_then(|at| self.sources.code_before(at.file, at.offset));
        let ends_list = |token: Token| {
            (token.is(")") || token.is(";"))
                && position.is_some_and(|at| !self.sources.ends_call(at.file, token.end()))
        };
        before.is_some_and(ends_list)
            || start == libclang::location(parameter) && expr_children(parameter).is_empty()
    }
}
