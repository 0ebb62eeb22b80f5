//! The values that variables start with in C++ and Java: zeros, and regular lists.

use super::Generator;
use crate::operators::Target;
use crate::precedence::ASSIGNMENT;
use crate::source::{At, Located};
use crate::tree::{Expr, ExprKind};
use crate::types::{BOOL, Type};
use minijinja::context;

/// A list that lacks more elements is copied into an array of zeros.
const MOST_ZEROS_WRITTEN: u64 = 8;

/// Java fills an array element by element, in a method of at most 64 KiB.
const LONGEST_JAVA_LIST: usize = 8000;

impl Generator<'_> {
    /// The zero of a type, which for an array or a record is a new one.
    pub(super) fn fresh(&mut self, ty: &Type, at: At) -> Located<String> {
        let (row, length) = match ty {
            Type::Array(row, Some(length)) => (row, length),
            _ if self.is_record(ty) => return self.record_value(&[], ty, at),
            // Java passes no `int` to a narrower parameter, as a record's constructor may have.
            _ if self.target == Target::Java && *ty != BOOL && matches!(ty.size(), 1 | 2) => {
                return Ok(format!("({})0", self.declarator(ty, "", at)?));
            }
            _ => return Ok(self.zero(ty).to_owned()),
        };
        if self.target == Target::Cpp {
            let length = self.expr(length, ASSIGNMENT)?;
            let zero = self.fresh(row, at)?;
            let values = context! { type => self.declarator(ty, "", at)?, length, zero };
            return self.frame("new_array", values, at);
        }
        let element = ty.shape().0;
        let lengths = ty.lengths().into_iter().map(|it| self.as_int(it)).collect::<Located<Vec<_>>>()?;
        // A pointer may be an array itself, whose brackets come last.
        let name = self.declarator(element, "", at)?;
        let (base, brackets) = name.split_at(name.find('[').unwrap_or(name.len()));
        let array = self.frame("new_array", context! { base, lengths, brackets }, at)?;
        if *element != Type::Text && !self.is_record(element) {
            return Ok(array);
        }
        let zero = self.fresh(element, at)?;
        self.supported("filled", context! { array, zero }, at)
    }

    /// `all` are its items.
    pub(super) fn list_value(&mut self, all: &[Expr], ty: &Type, at: At) -> Located<String> {
        if all.is_empty() {
            return self.fresh(ty, at);
        }
        if !ty.is_array() {
            return self.record_value(all, ty, at);
        }
        if self.target == Target::Java && all.len() > LONGEST_JAVA_LIST {
            return self.lacks(&format!("a list of more than {LONGEST_JAVA_LIST} values"), at);
        }
        let mut items = all.iter().map(|it| self.expr(it, ASSIGNMENT)).collect::<Located<Vec<_>>>()?;
        let length = Type::Array(Box::new(Type::Void), ty.shape().1[0].cloned().map(Box::new)).count();
        let missing = length.unwrap_or(0).saturating_sub(all.len() as u64);
        let is_written = missing <= MOST_ZEROS_WRITTEN;
        if is_written {
            items.extend(std::iter::repeat_n(self.fresh(ty.row(), at)?, missing as usize));
        }
        let name = self.declarator(ty, "", at)?;
        let list = self.frame("list", context! { type => name, items }, at)?;
        if is_written {
            return Ok(list);
        }
        let array = self.fresh(ty, at)?;
        self.supported("starting", context! { array, list }, at)
    }

    fn record_value(&mut self, all: &[Expr], ty: &Type, at: At) -> Located<String> {
        let mut items = all.iter().map(|it| self.field_value(it)).collect::<Located<Vec<_>>>()?;
        let record = self.checked.record(ty).filter(|it| !it.is_union && !all.is_empty());
        for (_, ty, _) in record.into_iter().flat_map(|it| &it.fields).skip(all.len()) {
            items.push(self.field_value(&Expr { kind: ExprKind::List(Vec::new()), ty: ty.clone(), at })?);
        }
        let name = self.declarator(ty, "", at)?;
        self.frame("record_value", context! { type => name, items }, at)
    }

    /// In C++ an array inside a record is C's, and no vector.
    fn field_value(&mut self, it: &Expr) -> Located<String> {
        match &it.kind {
            ExprKind::List(all) if self.target == Target::Cpp && it.ty.is_array() => {
                Ok(format!("{{{}}}", self.list(all)?))
            }
            _ => self.expr(it, ASSIGNMENT),
        }
    }
}
