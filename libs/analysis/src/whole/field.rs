//! Field sensitivity: which member of an object an access is confined to. It assumes that an access to one
//! member of a struct stays inside it. The members of a union are not told apart.

use ctree::syntax::{enclosing, is_in_union, record_of};
use ctree::{Expr, ExprKind, Unit};

/// The part of an object that an access is confined to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Field {
    Any,
    /// A scalar member, or an array of scalars, by its offset in the struct directly around it.
    Member(u64),
}

impl Field {
    pub fn of(unit: &Unit, lvalue: &Expr) -> Field {
        if !unit.types.is_scalar(lvalue.ty) || is_in_union(unit, lvalue) {
            return Field::Any;
        }
        let member = std::iter::successors(Some(lvalue.without_parens()), |inner| enclosing(unit, inner))
            .find_map(|part| match &part.kind {
                ExprKind::Member { base, name, arrow } => {
                    unit.types.member_path(record_of(unit, base, *arrow)?, name)?.pop()
                }
                _ => None,
            });
        member.map_or(Field::Any, |(_, field)| Field::Member(field.bit_offset / 8))
    }

    pub fn meets(self, other: Field) -> bool {
        self == other || self == Field::Any || other == Field::Any
    }
}
