//! Types, and the definitions of variables.
//!
//! C has its own arrays, on the heap if they are large. C++ has vectors of vectors, and Java arrays of
//! arrays, unless lowering has flattened them. A kernel's parameter is one flat array.

use super::Generator;
use crate::operators::Target;
use crate::precedence::{ASSIGNMENT, POSTFIX};
use crate::print;
use crate::source::{At, Located};
use crate::tree::{Expr, Storage};
use crate::types::{BOOL, INT, NUMBERS, Type};
use minijinja::context;
use std::collections::BTreeMap;

/// A C array with more elements goes on the heap.
const MOST_ON_STACK: u64 = 1024;

fn joined(base: &str, name: &str) -> String {
    if name.is_empty() || base.ends_with('*') { format!("{base}{name}") } else { format!("{base} {name}") }
}

impl Generator<'_> {
    pub(super) fn is_record(&self, ty: &Type) -> bool {
        self.checked.record(ty).is_some() || ty.is_unknown()
    }

    /// `name` with its type, or with an empty name the type alone.
    pub(super) fn declarator(&mut self, ty: &Type, name: &str, at: At) -> Located<String> {
        let target = self.target;
        let bound = if name.starts_with('*') { format!("({name})") } else { name.to_owned() };
        let base = match (ty, target) {
            (Type::Void, _) => "void".to_owned(),
            (Type::Number(number), Target::Java) if !NUMBERS[*number].1.is_empty() => {
                NUMBERS[*number].1.to_owned()
            }
            (Type::Number(number), Target::Opencl) => NUMBERS[*number].0.replace("long long", "long"),
            (Type::Number(number), Target::C | Target::Cpp | Target::Cuda) => NUMBERS[*number].0.to_owned(),
            (Type::Text, Target::Java) => "String".to_owned(),
            (Type::Text, Target::C | Target::Cpp) => "const char *".to_owned(),
            (Type::Array(element, _), Target::Java) => self.declarator(element, "", at)? + "[]",
            // A vector of bool packs its elements into words, which threads could not share.
            (Type::Array(element, _), Target::Cpp) if **element == BOOL => "std::vector<char>".to_owned(),
            (Type::Array(element, _), Target::Cpp) => {
                format!("std::vector<{}>", self.declarator(element, "", at)?)
            }
            (Type::Array(element, length), _) => {
                let length =
                    length.as_ref().map(|it| self.expr(it, ASSIGNMENT)).transpose()?.unwrap_or_default();
                return self.declarator(element, &format!("{bound}[{length}]"), at);
            }
            (Type::Pointer(inner), Target::C | Target::Cpp) => {
                return self.declarator(inner, &format!("*{name}"), at);
            }
            (Type::Pointer(inner), Target::Java) => match &**inner {
                Type::Void => self.supported("pointer_type", context! {}, at)?,
                Type::Function(parameters, result) => self.function_type(parameters, result, at)?,
                _ => self.declarator(inner, "", at)? + "[]",
            },
            (Type::Function(parameters, result), Target::C | Target::Cpp) => {
                let list = parameters
                    .iter()
                    .map(|it| self.declarator(it, "", at))
                    .collect::<Located<Vec<_>>>()?
                    .join(", ");
                return self.declarator(
                    result,
                    &format!("{bound}({})", if list.is_empty() { "void" } else { &list }),
                    at,
                );
            }
            (Type::Qualified(word, inner), Target::C) => {
                return match &**inner {
                    Type::Array(element, length) => self.declarator(
                        &Type::Array(
                            Box::new(Type::Qualified(word.clone(), element.clone())),
                            length.clone(),
                        ),
                        name,
                        at,
                    ),
                    _ if inner.is_address() => self.declarator(inner, &joined(word, name), at),
                    _ => Ok(format!("{word} {}", self.declarator(inner, name, at)?)),
                };
            }
            (Type::Qualified(word, inner), _) if word != "volatile" => {
                return self.declarator(inner, name, at);
            }
            (Type::Foreign(name), Target::C | Target::Cpp) => name.clone(),
            (Type::Named(own), _) if self.is_record(ty) && !target.is_device() => {
                self.record_name(own, at)?
            }
            (Type::Named(own), _) if !self.is_record(ty) => {
                let handle = self.database.types.get(own);
                for it in handle.iter().flat_map(|it| &it.needs) {
                    self.need(it);
                }
                handle
                    .and_then(|it| it.code.of(target))
                    .map_or_else(|| self.lacks(&format!("the type {own}"), at), |it| Ok(it.to_owned()))?
            }
            _ => return self.lacks(&format!("the type {}", print::datatype(ty)), at),
        };
        Ok(joined(&base, name))
    }

    pub(super) fn zero(&self, ty: &Type) -> &'static str {
        match (ty.plain(), self.target) {
            (Type::Number(0), _) => "false",
            (Type::Number(_), _) => "0",
            (Type::Text, _) => "\"\"",
            (_, Target::Java) => "null",
            (Type::Pointer(_), Target::Cpp) => "nullptr",
            (_, Target::Cpp) => "{}",
            (Type::Pointer(_), _) => "NULL",
            _ => "{0}",
        }
    }

    /// Those that the code uses, and those whose addresses they hold.
    pub(super) fn global_definitions(&mut self) -> Located<BTreeMap<usize, String>> {
        let mut done = BTreeMap::new();
        while let Some(&id) = self.globals.iter().find(|it| !done.contains_key(*it)) {
            let variable = &self.checked.variables[id];
            let prefix = match (variable.storage, self.target) {
                (Storage::Constant, Target::Opencl) => "__constant ",
                (Storage::Constant, Target::Cuda) => "static __device__ ",
                (_, Target::Opencl | Target::Cuda) => {
                    return variable
                        .at
                        .fail("a kernel uses this, and can use only constants and its parameters");
                }
                (Storage::Thread, Target::C) => "static _Thread_local ",
                (Storage::Thread, Target::Cpp) => "static thread_local ",
                (Storage::Thread, _) => return self.lacks("THREAD", variable.at),
                _ => "static ",
            };
            done.insert(id, format!("{prefix}{}", self.definition(id)?.remove(0)));
        }
        Ok(done)
    }

    /// A pointer to the rows of a C array.
    pub(super) fn rows(&mut self, ty: &Type, name: &str, at: At) -> Located<String> {
        self.declarator(ty.row(), &format!("*{name}"), at)
    }

    pub(super) fn parameter(&mut self, id: usize) -> Located<String> {
        let variable = &self.checked.variables[id];
        let ty = &variable.ty;
        let name = &variable.spelled;
        let at = variable.at;
        match self.target {
            Target::Java if variable.is_shared => self.declarator(ty, &format!("ids_given_{name}"), at),
            Target::C if ty.is_array() => self.rows(ty, name, at),
            Target::Cpp if ty.is_array() => self.declarator(ty, &format!("&{name}"), at),
            Target::Opencl if ty.is_array() => {
                Ok(format!("__global {}", self.declarator(ty.shape().0, &format!("*{name}"), at)?))
            }
            Target::Cuda if ty.is_array() => self.declarator(ty.shape().0, &format!("*{name}"), at),
            _ => self.declarator(ty, name, at),
        }
    }

    pub(super) fn parameter_setup(&mut self, id: usize) -> Located<Vec<String>> {
        let variable = &self.checked.variables[id];
        if self.target == Target::Java && variable.is_shared {
            return Ok(vec![self.boxed(id, &format!("ids_given_{}", variable.spelled))?]);
        }
        Ok(self.silence(id))
    }

    /// Java's threads can use only variables that never change, so this one is an array of one element.
    fn boxed(&mut self, id: usize, value: &str) -> Located<String> {
        let variable = &self.checked.variables[id];
        self.renamed.insert(id, format!("{}[0]", variable.spelled));
        Ok(format!(
            "{}[] {} = {{{value}}};",
            self.declarator(&variable.ty, "", variable.at)?,
            variable.spelled
        ))
    }

    pub(super) fn silence(&self, id: usize) -> Vec<String> {
        let variable = &self.checked.variables[id];
        let is_unread =
            variable.mentions <= variable.writes && !variable.is_global && self.target != Target::Java;
        Vec::from_iter(is_unread.then(|| format!("(void){};", variable.spelled)))
    }

    /// The first line declares it.
    pub(super) fn definition(&mut self, id: usize) -> Located<Vec<String>> {
        let variable = &self.checked.variables[id];
        let ty = &variable.ty;
        let name = &variable.spelled;
        let at = variable.at;
        let target = self.target;
        let is_large =
            ty.count().is_none_or(|it| it > MOST_ON_STACK) && variable.value.is_none() && !variable.is_global;
        if variable.storage == Storage::Local {
            let word = match target {
                Target::Opencl => "__local",
                Target::Cuda => "__shared__",
                _ => return self.lacks("LOCAL", at),
            };
            return Ok(vec![format!("{word} {};", self.declarator(ty, name, at)?)]);
        }
        if target.is_device() && ty.count().is_none() {
            return at.fail("a kernel's own arrays have constant lengths");
        }
        if target == Target::C && is_large {
            self.need("allocate");
            let length = ty.shape().1[0].map(|it| self.expr(it, POSTFIX)).transpose()?.unwrap_or_default();
            let count =
                if ty.count().is_some() { length } else { format!("{length} < 0 ? 1L << 60 : {length} + 1") };
            if let Some(it) = self.blocks.last_mut() {
                it.1.push(name.clone());
            }
            return Ok(vec![
                format!("{} = calloc({count}, sizeof *{name});", self.rows(ty, name, at)?),
                format!("ids_check_array({name});"),
            ]);
        }
        let value = match &variable.value {
            Some(value) => Some(self.expr(value, ASSIGNMENT)?),
            None if (ty.is_array() || self.is_record(ty)) && target.is_lowered() => Some(self.fresh(ty, at)?),
            None if variable.is_global && *ty != Type::Text && !target.is_device() => None,
            None => Some(self.zero(ty).to_owned()),
        };
        if target == Target::Java && variable.is_shared {
            return Ok(vec![self.boxed(id, &value.unwrap_or_default())?]);
        }
        let is_constant = variable.storage == Storage::Constant
            && *ty != Type::Text
            && !ty.is_address()
            && !ty.is_constant();
        let prefix = if is_constant && target != Target::Java { "const " } else { "" };
        let line = format!(
            "{prefix}{}{};",
            self.declarator(ty, name, at)?,
            value.map(|it| format!(" = {it}")).unwrap_or_default()
        );
        Ok([vec![line], self.silence(id)].concat())
    }

    /// Java's lengths and subscripts are `int`.
    pub(super) fn as_int(&mut self, it: &Expr) -> Located<String> {
        let is_wide = self.target == Target::Java && it.ty.is_number() && it.ty.common(&INT) != INT;
        let text = self.expr(it, ASSIGNMENT)?;
        Ok(if is_wide { format!("Math.toIntExact({text})") } else { text })
    }
}
