//! What C23 adds, in the terms of the older C that the tree has.

use crate::compiler::Compiler;
use crate::declarations::is_tag;
use crate::exprs::evaluate;
use crate::importer::Importer;
use crate::{libclang, parse};
use clang::{Entity, EntityKind, Index};
use ctree::lex::{self, Token};
use ctree::{Expr, ExprKind, Origin, Position, Type, TypeId, Unit, Unread, WrittenType};

const AUTO_PROBE: &str = include_str!("../c/auto.c");

impl<'tu> Importer<'tu> {
    /// `true`, `false` or `nullptr`, as a cast of a number.
    pub fn keyword_constant(&mut self, entity: Entity<'tu>, ty: TypeId, origin: Origin) -> Option<ExprKind> {
        let value = if entity.get_kind() == EntityKind::NullPtrLiteralExpr { 0 } else { evaluate(entity)? };
        let number = Expr {
            kind: ExprKind::Integer { value, spelling: None },
            ty: self.unit.types.int(),
            origin: origin.position().map_or(origin, Origin::Inside),
            macro_use: None,
        };
        Some(ExprKind::Cast { to: WrittenType::plain(ty), operand: Box::new(number) })
    }

    /// `nullptr_t`, which is stored as a `void *` is.
    pub fn null_pointer_type(&mut self) -> TypeId {
        let void = self.unit.types.intern(Type::Void);
        self.pointer_to(void)
    }
}

/// A number without the apostrophes between its digits. A character constant stays as it is.
pub fn without_separators(literal: String) -> String {
    if literal.ends_with('\'') { literal } else { literal.replace('\'', "") }
}

/// Whether it defines an enumeration like `enum kind : char { ... }`, whose type a tag of the tree cannot show.
pub fn fixes_enum_type(declaration: &Entity) -> bool {
    if declaration.get_kind() == EntityKind::EnumDecl {
        let printed = libclang::printed(*declaration, false);
        return lex::tokens(printed.split('{').next().unwrap_or_default().as_bytes()).any(|it| it.is(":"));
    }
    declaration.get_children().iter().filter(|it| is_tag(it) && it.is_definition()).any(fixes_enum_type)
}

/// The first `auto`, if libclang and the compiler disagree on what it means. Neither would report an error.
pub fn disputed_auto(
    unit: &Unit,
    index: &Index,
    arguments: &[String],
    compiler: &Compiler,
) -> Option<Unread> {
    let has_auto = |token: &Token| token.is("auto") || token.directive_tokens().any(|it| it.is("auto"));
    let position = unit.files.iter().find_map(|(file, source)| {
        memchr::memmem::find(source.text(), b"auto")?;
        Some(Position { file, offset: lex::tokens(source.text()).find(has_auto)?.start })
    })?;
    if parse::check(index, AUTO_PROBE, arguments).is_ok() == compiler.accepts_text(AUTO_PROBE) {
        return None;
    }
    let message = "libclang and the compiler give `auto` different types, so this file is not rewritten";
    Some(Unread { position, message: message.to_owned() })
}
