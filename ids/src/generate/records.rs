//! The types that a program defines: its records, and in Java those of its functions.

use super::Generator;
use crate::operators::Target;
use crate::source::{At, Located};
use crate::tree::Record;
use crate::types::Type;
use minijinja::context;
use std::collections::BTreeMap;

impl Generator<'_> {
    pub(super) fn record_name(&mut self, name: &str, at: At) -> Located<String> {
        let is_union = self.checked.records.iter().any(|it| it.name == name && it.is_union);
        self.records.insert(name.to_owned());
        self.frame("record_name", context! { name, is_union }, at)
    }

    /// The interface that stands for a pointer to a function in Java.
    pub(super) fn function_type(&mut self, parameters: &[Type], result: &Type, at: At) -> Located<String> {
        let parameters =
            parameters.iter().map(|it| self.declarator(it, "", at)).collect::<Located<Vec<_>>>()?;
        let signature = (parameters, self.declarator(result, "", at)?);
        let number = self.signatures.iter().position(|it| *it == signature).unwrap_or_else(|| {
            self.signatures.push(signature);
            self.signatures.len() - 1
        });
        self.frame("function_name", context! { number }, at)
    }

    /// C gets all the records, and the others those that are used.
    pub(super) fn type_definitions(&mut self) -> Located<Vec<String>> {
        let records = &self.checked.records;
        let is_all = self.target == Target::C;
        let mut done = BTreeMap::new();
        while let Some(next) = (0..records.len())
            .find(|it| !done.contains_key(it) && (is_all || self.records.contains(&records[*it].name)))
        {
            done.insert(
                next,
                if self.target == Target::Java {
                    self.class(&records[next])?
                } else {
                    self.structure(&records[next])?
                },
            );
        }
        let mut all = Vec::new();
        if self.target != Target::Java {
            for record in done.keys().map(|it| &records[*it]) {
                let name = self.record_name(&record.name, record.at)?;
                all.push(
                    self.frame("record_head", context! { name, is_union => record.is_union }, record.at)?
                        + ";",
                );
            }
        }
        all.extend(done.into_values().filter(|it| !it.is_empty()));
        for (number, (parameters, result)) in self.signatures.iter().enumerate() {
            let name = self.frame("function_name", context! { number }, At::default())?;
            all.push(self.frame("function_type", context! { name, parameters, result }, At::default())?);
        }
        Ok(all)
    }

    fn structure(&mut self, record: &Record) -> Located<String> {
        let at = record.at;
        let mut fields = Vec::new();
        for (name, ty, bits) in &record.fields {
            let declarator = match (ty, ty.count()) {
                // A vector would not lie inside the record.
                (Type::Array(element, _), Some(count)) if self.target == Target::Cpp => {
                    self.declarator(element, &format!("{name}[{count}]"), at)?
                }
                (_, None) if self.target == Target::Cpp => {
                    return self.lacks("a field of no given length", at);
                }
                _ => self.declarator(ty, name, at)?,
            };
            fields.push(context! { declarator, bits });
        }
        let name = self.record_name(&record.name, at)?;
        let head = self.frame("record_head", context! { name, is_union => record.is_union }, at)?;
        self.frame("record", context! { head, fields }, at)
    }

    fn class(&mut self, record: &Record) -> Located<String> {
        let at = record.at;
        let size = self.layout(&Type::Named(record.name.clone()), at)?.0;
        let mut fields = Vec::new();
        for (name, ty, _) in &record.fields {
            let kind = if self.is_record(ty) { "record" } else { ty.kind() };
            fields.push(
                context! { name, kind, type => self.declarator(ty, "", at)?, zero => self.fresh(ty, at)? },
            );
        }
        let name = self.record_name(&record.name, at)?;
        self.supported("record", context! { name, fields, size }, at)
    }

    /// The size and the alignment that C gives a type, which Java's arithmetic on sizes goes by.
    pub(super) fn layout(&self, ty: &Type, at: At) -> Located<(u64, u64)> {
        if ty.is_array() {
            let (size, alignment) = self.layout(ty.shape().0, at)?;
            let count = ty.count().map_or_else(|| self.lacks("a field of no given length", at), Ok)?;
            return Ok((size.saturating_mul(count), alignment));
        }
        let Some(record) = self.checked.record(ty) else {
            return match ty {
                Type::Number(_) => Ok((ty.size().into(), ty.size().into())),
                Type::Pointer(_) | Type::Text => Ok((8, 8)),
                _ => self.lacks("the size of this type", at),
            };
        };
        if record.is_union || record.fields.iter().any(|it| it.2.is_some()) {
            return self.lacks(if record.is_union { "UNION" } else { "a field with BITS" }, record.at);
        }
        let padded = |size: u64, alignment| size.checked_next_multiple_of(alignment).unwrap_or(u64::MAX);
        let (size, alignment) = record.fields.iter().try_fold((0, 1), |(end, widest), (_, ty, _)| {
            let (size, alignment) = self.layout(ty, record.at)?;
            Ok((padded(end, alignment).saturating_add(size), alignment.max(widest)))
        })?;
        Ok((padded(size, alignment), alignment))
    }
}
