//! Where one constant of an enumeration is too large for `int`, compilers disagree on the type of
//! the others. Older ones keep them `int`, and C23 gives them all the enumeration's type.

use crate::compiler::Compiler;
use crate::importer::Importer;
use clang::{Entity, TypeKind};
use ctree::Position;
use std::collections::HashMap;

#[derive(Default)]
pub struct WideEnums<'tu> {
    is_wide: HashMap<Entity<'tu>, bool>,
    /// The first small constant of such an enumeration, and whether libclang makes it an `int`.
    first_small: Option<(Position, bool)>,
}

fn is_large(constant: &Entity) -> bool {
    let is_unsigned = constant.get_type().is_some_and(|ty| {
        let ty = ty.get_canonical_type();
        ty.get_declaration().and_then(|it| it.get_enum_underlying_type()).unwrap_or(ty).is_unsigned_integer()
    });
    constant.get_enum_constant_value().is_some_and(|(signed, unsigned)| {
        if is_unsigned { i32::try_from(unsigned).is_err() } else { i32::try_from(signed).is_err() }
    })
}

impl<'tu> Importer<'tu> {
    pub fn note_enum_constant(&mut self, constant: Entity<'tu>, at: Position) {
        let Some(parent) = constant.get_semantic_parent() else { return };
        if is_large(&constant) {
            return;
        }
        let known = &mut self.wide_enums;
        if *known.is_wide.entry(parent).or_insert_with(|| parent.get_children().iter().any(is_large)) {
            let is_int = constant.get_type().is_some_and(|ty| ty.get_kind() == TypeKind::Int);
            known.first_small.get_or_insert((at, is_int));
        }
    }

    pub fn check_wide_enums(&mut self, compiler: &Compiler) {
        let Some((at, is_int)) = self.wide_enums.first_small else { return };
        let probe = format!(
            "enum {{ bfca_small, bfca_large = 0x80000000u }}; char bfca_agrees[(bfca_small - 1 < 0) == {} ? 1 : -1];\n",
            u8::from(is_int)
        );
        if !compiler.accepts_text(&probe) {
            self.unit.compiler_dependent.get_or_insert(at);
        }
    }
}
