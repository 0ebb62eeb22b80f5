//! An array of Java's has one type, and its records and pointers have no bytes. Code that would go over them is
//! refused here, where the types show it. What a `void *` hides is caught when the program runs.

use super::lacks;
use super::survey::representation;
use crate::check::Checked;
use crate::library::{self, Bytes};
use crate::lower::all_exprs;
use crate::operators::Database;
use crate::source::Located;
use crate::tree::{Expr, ExprKind, Meaning};
use crate::types::Type;

pub fn refuse(checked: &Checked, database: &Database) -> Located<()> {
    let exprs = all_exprs(checked);
    let own = exprs.iter().filter(|it| !matches!(it.kind, ExprKind::Meant(Meaning::Imported(_), _)));
    let hides_objects = own.flat_map(|it| it.children()).filter_map(hidden).any(|it| !it.is_character());
    for it in exprs {
        let ExprKind::Meant(meaning, operands) = &it.kind else { continue };
        match meaning {
            Meaning::Imported(name) => {
                let bytes = library::find(&database.imports, name).and_then(|it| it.import.bytes);
                if bytes.is_some_and(|bytes| needs_bytes_of_objects(bytes, operands)) {
                    return lacks(&format!("this `{name}` of records or pointers"), it.at);
                }
            }
            // Code that serves objects of any type takes them as `void *`, and goes over them as characters.
            Meaning::Converted if hides_objects && is_to_characters(&operands[0], &it.ty) => {
                return lacks("a pointer to the bytes of what may be no characters", it.at);
            }
            _ => {}
        }
    }
    Ok(())
}

/// What a pointer led to before it became a `void *`.
fn hidden(it: &Expr) -> Option<Type> {
    match &it.kind {
        ExprKind::Meant(Meaning::Converted, inner) if it.ty == Type::Void.pointer() => inner[0].ty.element(),
        _ => None,
    }
}

fn is_to_characters(from: &Expr, to: &Type) -> bool {
    from.ty == Type::Void.pointer()
        && from.root().is_some()
        && to.element().is_some_and(|it| it.is_character())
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
