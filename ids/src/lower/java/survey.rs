//! Which pointers need an offset beside their array, and which variables and fields need an array to be in.
//!
//! It goes by type: if one pointer to `double` may point past the start of its array, all have an offset.

use super::bytes;
use crate::check::Checked;
use crate::library;
use crate::lower::all_exprs;
use crate::operators::Database;
use crate::print::datatype;
use crate::source::Located;
use crate::tree::{Expr, ExprKind, Meaning};
use crate::types::{CHAR, NUMBERS, Type};
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Survey {
    /// Whether a pointer to characters may lead to the bytes of numbers.
    pub may_view: bool,
    /// The [`representation`] of each type of pointer that has one.
    with_offset: BTreeSet<String>,
    variables: BTreeSet<usize>,
    /// Each with its record's name.
    fields: BTreeSet<(String, String)>,
}

/// It is the same for types whose values Java keeps alike, such as `int` and `unsigned int`.
pub fn representation(ty: &Type) -> String {
    match ty {
        Type::Number(at) => NUMBERS[*at].1.to_owned(),
        Type::Pointer(target) => representation(target) + "*",
        Type::Function(parameters, result) => {
            format!(
                "{}({})",
                representation(result),
                Vec::from_iter(parameters.iter().map(representation)).join(",")
            )
        }
        _ => datatype(ty),
    }
}

impl Survey {
    pub fn of(checked: &Checked, database: &Database) -> Located<Survey> {
        let mut survey = Survey { may_view: bytes::may_view(checked, database)?, ..Survey::default() };
        if survey.may_view {
            survey.give_offset(&CHAR.pointer());
        }
        for it in all_exprs(checked) {
            survey.note(it, database);
        }
        Ok(survey)
    }

    pub fn has_offset(&self, ty: &Type) -> bool {
        matches!(ty, Type::Pointer(target) if matches!(**target, Type::Void | Type::Foreign(_)))
            || self.with_offset.contains(&representation(ty))
    }

    pub fn is_boxed(&self, variable: usize) -> bool {
        self.variables.contains(&variable)
    }

    pub fn is_boxed_field(&self, record: &Type, field: &str) -> bool {
        self.fields.contains(&(datatype(record), field.to_owned()))
    }

    fn note(&mut self, it: &Expr, database: &Database) {
        match &it.kind {
            ExprKind::Unary(operator, place) if operator == "&" => match &place.kind {
                ExprKind::Member(record, field) => {
                    self.fields.extend([(datatype(&record.ty), field[1..].to_owned())])
                }
                _ => self.variables.extend(place.root()),
            },
            ExprKind::Binary(operator, both) if ![",", "==", "!="].contains(&operator.as_str()) => {
                self.give_offset(&both[0].ty)
            }
            ExprKind::Unary(..) => self.give_offset(&it.ty),
            ExprKind::Assign(operator, _) if operator != ":=" => self.give_offset(&it.ty),
            ExprKind::Meant(Meaning::Converted, inner) if inner[0].ty == Type::Void.pointer() => {
                let is_new =
                    |name| library::find(&database.imports, name).is_some_and(|it| it.import.allocates);
                if !matches!(&inner[0].kind, ExprKind::Meant(Meaning::Imported(name), _) if is_new(name)) {
                    self.give_offset(&it.ty);
                }
            }
            // The library knows only pointers with an offset: it returns them, and stores them.
            ExprKind::Meant(Meaning::Imported(_), arguments) => {
                self.give_offset(&it.ty);
                for outer in arguments.iter().chain([it]).filter(|it| it.kind != ExprKind::Null) {
                    self.give_offset(&outer.ty.element().unwrap_or(Type::Void));
                }
            }
            _ => {}
        }
    }

    fn give_offset(&mut self, ty: &Type) {
        if matches!(ty, Type::Pointer(target) if !matches!(**target, Type::Function(..))) {
            self.with_offset.insert(representation(ty));
        }
        // The generator builds `argv`, and cannot see through a pointer with an offset.
        if representation(ty) == representation(&CHAR.pointer().pointer()) {
            self.give_offset(&CHAR.pointer());
        }
    }
}
