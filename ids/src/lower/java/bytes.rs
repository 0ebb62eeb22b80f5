//! An array of Java's has one type, and its records and pointers have no bytes.
//!
//! A checksum still reads numbers as characters. Such a view is a pointer with the numbers' array, whose
//! offset counts bytes. What more a program does with bytes is refused here, where the types show it. What a
//! `void *` hides is caught when the program runs.

use super::lacks;
use super::survey::representation;
use crate::check::Checked;
use crate::library::{self, Bytes};
use crate::lower::all_exprs;
use crate::operators::Database;
use crate::source::Located;
use crate::tree::{Expr, ExprKind, Meaning};
use crate::types::Type;

/// Whether a pointer to characters may be a view.
pub fn may_view(checked: &Checked, database: &Database) -> Located<bool> {
    let exprs = all_exprs(checked);
    for it in &exprs {
        if let ExprKind::Meant(Meaning::Imported(name), arguments) = &it.kind
            && let Some(bytes) = library::find(&database.imports, name).and_then(|it| it.import.bytes)
            && needs_bytes_of_objects(bytes, arguments)
        {
            return lacks(&format!("this `{name}` of records or pointers"), it.at);
        }
    }
    let own = exprs.iter().filter(|it| !matches!(it.kind, ExprKind::Meant(Meaning::Imported(_), _)));
    let hidden = Vec::from_iter(own.flat_map(|it| it.children()).filter_map(hidden));
    let mut has_view = false;
    for it in &exprs {
        let mut viewed = viewed(it, &hidden).into_iter().filter(|it| !it.is_character()).peekable();
        has_view |= viewed.peek().is_some();
        if viewed.any(|it| !it.is_number()) {
            return lacks("a pointer to the bytes of what may be records or pointers", it.at);
        }
    }
    match exprs.iter().find(|it| has_view && may_misuse_view(it)) {
        Some(it) => lacks("more than reading through a pointer that may lead to the bytes of numbers", it.at),
        None => Ok(has_view),
    }
}

pub fn is_to_characters(ty: &Type) -> bool {
    matches!(ty, Type::Pointer(target) if target.is_character())
}

fn converted(it: &Expr) -> Option<&Expr> {
    if let ExprKind::Meant(Meaning::Converted, inner) = &it.kind { inner.first() } else { None }
}

/// What a pointer led to before it became a `void *`.
fn hidden(it: &Expr) -> Option<Type> {
    converted(it).filter(|_| it.ty == Type::Void.pointer())?.ty.element()
}

/// The types that a conversion may let be read as characters. A `void *` that a call returns is taken for new
/// memory.
fn viewed(it: &Expr, hidden: &[Type]) -> Vec<Type> {
    match converted(it) {
        Some(from) if is_to_characters(&it.ty) && from.ty != Type::Void.pointer() => {
            from.ty.element().into_iter().collect()
        }
        Some(from) if is_to_characters(&it.ty) && from.root().is_some() => hidden.to_vec(),
        _ => Vec::new(),
    }
}

/// Whether it writes through a pointer to characters, or passes one on as a `void *`.
fn may_misuse_view(it: &Expr) -> bool {
    let is_own_array = |pointer: &Expr| converted(pointer).is_some_and(|it| !it.ty.is_pointer());
    let is_written = |it: &Expr| matches!(&it.kind, ExprKind::Index(both) if is_to_characters(&both[0].ty));
    it.target().is_some_and(is_written)
        || hidden(it).is_some_and(|it| it.is_character()) && !converted(it).is_some_and(is_own_array)
}

fn needs_bytes_of_objects(bytes: Bytes, arguments: &[Expr]) -> bool {
    let types = Vec::from_iter(arguments.iter().filter_map(hidden));
    let is_whole = match bytes {
        Bytes::Reads => false,
        Bytes::Copies => types.iter().all(|it| representation(it) == representation(&types[0])),
        Bytes::Sets => matches!(arguments.get(1).map(|it| &it.kind), Some(ExprKind::Integer(0, _))),
    };
    !is_whole && types.iter().any(|it| !it.is_number())
}
