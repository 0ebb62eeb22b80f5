//! The intrinsics that clang's headers define as macros around builtins, which gcc does not have.
//!
//! One that only moves a vector's elements becomes a call by its public name, which every compiler knows.

use crate::importer::Importer;
use crate::libclang;
use clang::Entity;
use ctree::{Expr, ExprKind, Linkage, Symbol, SymbolKind, Type};

/// Each x86 builtin takes its macro's arguments, with one more cast around each vector.
const SHUFFLES: [(&str, &str); 26] = [
    ("shufps", "_mm_shuffle_ps"),
    ("shufpd", "_mm_shuffle_pd"),
    ("pshufd", "_mm_shuffle_epi32"),
    ("pshuflw", "_mm_shufflelo_epi16"),
    ("pshufhw", "_mm_shufflehi_epi16"),
    ("pslldqi128_byteshift", "_mm_slli_si128"),
    ("psrldqi128_byteshift", "_mm_srli_si128"),
    ("palignr128", "_mm_alignr_epi8"),
    ("blendps", "_mm_blend_ps"),
    ("blendpd", "_mm_blend_pd"),
    ("pblendw128", "_mm_blend_epi16"),
    ("vec_ext_v16qi", "_mm_extract_epi8"),
    ("vec_ext_v8hi", "_mm_extract_epi16"),
    ("vec_ext_v4si", "_mm_extract_epi32"),
    ("vec_set_v16qi", "_mm_insert_epi8"),
    ("vec_set_v8hi", "_mm_insert_epi16"),
    ("vec_set_v4si", "_mm_insert_epi32"),
    ("shufps256", "_mm256_shuffle_ps"),
    ("shufpd256", "_mm256_shuffle_pd"),
    ("pshufd256", "_mm256_shuffle_epi32"),
    ("pslldqi256_byteshift", "_mm256_slli_si256"),
    ("psrldqi256_byteshift", "_mm256_srli_si256"),
    ("palignr256", "_mm256_alignr_epi8"),
    ("vextractf128_ps256", "_mm256_extractf128_ps"),
    ("vextractf128_pd256", "_mm256_extractf128_pd"),
    ("extract128i256", "_mm256_extracti128_si256"),
];

/// Whether a macro of clang's own headers calls a builtin that gcc's headers would not.
pub fn is_intrinsic(call: Entity) -> bool {
    let families =
        ["__builtin_ia32_", "__builtin_neon_", "__builtin_arm_", "__builtin_elementwise_", "__c11_"];
    libclang::extent(call).0.is_in_macro() && {
        let name = libclang::name(call);
        families.iter().any(|family| name.starts_with(family))
    }
}

impl<'tu> Importer<'tu> {
    /// `None` unless it is a shuffle.
    pub fn intrinsic(
        &mut self,
        call: Entity<'tu>,
        callee: Entity<'tu>,
        given: &[Entity<'tu>],
    ) -> Option<ExprKind> {
        let builtin = libclang::name(call);
        let (_, name) = SHUFFLES.iter().find(|it| builtin.strip_prefix("__builtin_ia32_") == Some(it.0))?;
        let mut arguments = Vec::new();
        for argument in given {
            let argument = self.expr(*argument);
            let is_vector = matches!(self.unit.types.resolve(argument.ty), Type::Opaque { .. });
            arguments.push(if is_vector { without_outer_cast(&argument)?.clone() } else { argument });
        }
        let pointer = self.type_of(callee);
        let ty = self.unit.types.pointee(pointer)?;
        let known = self.unit.symbols.iter().find(|it| it.1.name == *name && it.1.ty == ty).map(|it| it.0);
        let symbol = known.unwrap_or_else(|| {
            self.add_symbol(Symbol {
                name: (*name).to_owned(),
                kind: SymbolKind::Function,
                ty,
                linkage: Linkage::External,
                position: None,
                attributes: Vec::new(),
            })
        });
        let origin = self.origin(call).position().map_or(ctree::Origin::New, ctree::Origin::Inside);
        let function = Expr { origin, ..Expr::new(ExprKind::Name(symbol), ty) };
        let callee = Expr { origin, ..Expr::new(ExprKind::Convert(Box::new(function)), pointer) };
        Some(ExprKind::Call { callee: Box::new(callee), arguments })
    }
}

fn without_outer_cast(argument: &Expr) -> Option<&Expr> {
    let ExprKind::Cast { operand, .. } = &argument.bare().kind else { return None };
    matches!(operand.kind, ExprKind::Cast { .. }).then_some(operand)
}
