//! Variables, parameters, records and their types.

use super::{Checker, Variable, lookup};
use crate::print;
use crate::source::{At, Located};
use crate::tree::*;
use crate::types::{LONG, Type};
use std::collections::HashSet;
use std::sync::LazyLock;

static RESERVED: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    include_str!("../../data/reserved.txt")
        .lines()
        .filter(|it| !it.starts_with('#'))
        .flat_map(str::split_whitespace)
        .collect()
});
const RESERVED_STARTS: [&str; 9] = ["ids_", "cl", "CL_", "pthread_", "get_", "M_", "__", "sched_", "atomic_"];

/// In ASCII, and no word of any target's.
pub fn safe_name(name: &str) -> String {
    let ascii = |it: char| if it.is_ascii() { it.to_string() } else { format!("u{:x}", u32::from(it)) };
    let mut stem: String = name.chars().map(ascii).collect();
    let has_start = |start: &&str| {
        stem.strip_prefix(start)
            .is_some_and(|rest| *start != "cl" || rest.starts_with(|it: char| !it.is_lowercase()))
    };
    let is_reserved = [&stem[..], stem.trim_end_matches(['f', 'l'])].iter().any(|it| RESERVED.contains(it));
    let is_like_a_macro = stem.contains('_') && stem.len() > 3 && !stem.contains(char::is_lowercase);
    if is_reserved || is_like_a_macro || stem.ends_with("_t") || RESERVED_STARTS.iter().any(has_start) {
        stem.push('_');
    }
    if stem.starts_with(|it: char| it.is_ascii_digit()) {
        stem.insert(0, '_');
    }
    stem
}

impl Checker<'_> {
    pub(super) fn spell(&self, name: &str) -> String {
        let stem = safe_name(name);
        let is_free = |it: &String| {
            !self.taken.contains(it) && self.visible().all(|(_, id)| self.out.variables[id].spelled != *it)
        };
        [stem.clone()]
            .into_iter()
            .chain((2..).map(|number| format!("{stem}_{number}")))
            .find(is_free)
            .unwrap_or(stem)
    }

    /// Adds a variable to the innermost scope. Returns its number.
    pub(super) fn define(
        &mut self,
        name: &str,
        ty: Type,
        storage: Storage,
        value: Option<Expr>,
        at: At,
    ) -> Located<usize> {
        let id = self.out.variables.len();
        if self.scopes.last().into_iter().flatten().any(|it| self.out.variables[*it].name == name) {
            return at.fail(format!("`{name}` is declared twice"));
        }
        if matches!(ty.shape().0.plain(), Type::Void | Type::Function(..)) {
            return at.fail(format!("`{name}` cannot have the type {}", print::datatype(&ty)));
        }
        let is_global = self.scopes.len() == 1 || matches!(storage, Storage::Static | Storage::Thread);
        let spelled = self.spell(name);
        let depth = self.captures.len();
        if is_global {
            self.taken.insert(spelled.clone());
        }
        self.out.variables.push(Variable {
            value,
            is_global,
            depth,
            ..Variable::new(name.to_owned(), spelled, ty, storage, at)
        });
        if let Some(scope) = self.scopes.last_mut() {
            scope.push(id);
        }
        Ok(id)
    }

    /// One that the scheme cannot name.
    pub(super) fn define_hidden(
        &mut self,
        stem: &str,
        ty: Type,
        value: Option<Expr>,
        at: At,
    ) -> Located<usize> {
        let id = self.define(&self.spell(stem), ty, Storage::Plain, value, at)?;
        self.out.variables[id].name.clear();
        Ok(id)
    }

    /// One that is defined just before the statement under way.
    pub(super) fn define_temporary(&mut self, ty: &Type, at: At) -> usize {
        let id = self.out.variables.len();
        let variable = Variable::new(String::new(), format!("ids_kept{id}"), ty.clone(), Storage::Plain, at);
        self.out.variables.push(Variable { depth: self.captures.len(), ..variable });
        self.pending.push(id);
        id
    }

    /// Returns the variables that need a definition where it stands.
    pub(super) fn declare(&mut self, it: &Declaration) -> Located<Vec<usize>> {
        let is_static = self.scopes.len() == 1
            || matches!(it.storage, Storage::Static | Storage::Thread | Storage::Local);
        if it.storage == Storage::Local && (self.scopes.len() != 2 || it.value.is_some()) {
            return it.at.fail("a LOCAL variable stands directly in a kernel, and has no initial value");
        }
        if it.names.len() > 1 && it.value.is_some() {
            return it.at.fail("a declaration with a value declares one name");
        }
        let mut defined = Vec::new();
        self.is_static = is_static;
        let mut ty = it.ty.as_ref().map(|ty| self.datatype(ty, it.at, Some(&it.names[0]))).transpose()?;
        defined.append(&mut self.pending);
        if let (Some(Type::Array(_, length @ None)), Some(value)) = (&mut ty, &it.value) {
            *length = match &value.kind {
                ExprKind::List(all) => Some(all.len()),
                ExprKind::Text(bytes) => Some(bytes.len() + 1),
                _ => None,
            }
            .map(|count| Box::new(Expr::number(count as u64)));
        }
        if ty.as_ref().is_some_and(|ty| ty.shape().1.contains(&None)) {
            return it.at.fail("only a parameter may be an array of no given length");
        }
        // As in C, `p := malloc(SIZEOF(OF *p))` and `node := {&node}` may name the variable itself.
        let own = Expr::name(&it.names[0]);
        let is_own_use = |part: &Expr| match &part.kind {
            ExprKind::SizeOfValue(value) => value.find(&|it| *it == own).is_some(),
            _ => *part == Expr::unary("&", own.clone()),
        };
        let names_itself = |value: &Expr| value.find(&is_own_use).is_some();
        let early = match &ty {
            Some(ty) if it.value.as_ref().is_some_and(names_itself) => {
                Some(self.define(&it.names[0], ty.clone(), it.storage, None, it.at)?)
            }
            _ => None,
        };
        let value = match (&it.value, &ty) {
            (Some(value), Some(ty)) => Some(self.initial(value, ty)?),
            (Some(value), None) => Some(self.value(value)?),
            (None, _) => None,
        };
        self.is_static = false;
        let ty =
            ty.or(value.as_ref().map(|it| it.ty.clone()).filter(|it| it.is_number() || *it == Type::Text));
        let ty = ty.ok_or_else(|| it.at.fault("this constant needs a type"))?;
        match early {
            Some(id) => {
                self.out.variables[id].value = value;
                defined.push(id);
            }
            None => {
                for name in &it.names {
                    defined.push(self.define(name, ty.clone(), it.storage, value.clone(), it.at)?);
                }
            }
        }
        defined.retain(|id| !self.out.variables[*id].is_global);
        Ok(defined)
    }

    /// Checks the value that a variable of this type starts with, which may be a list.
    pub(super) fn initial(&mut self, value: &Expr, ty: &Type) -> Located<Expr> {
        if let Some(target) = self.lowered {
            return self.regular(value, ty, target);
        }
        let ExprKind::List(all) = &value.kind else {
            let is_string = ty.is_array() && matches!(value.kind, ExprKind::Text(_));
            return if is_string && print::datatype(ty.shape().0).ends_with("char") {
                self.value(value)
            } else if ty.is_array() {
                value.at.fail("an array starts as a list, such as {1, 2, 3}")
            } else {
                self.value_as(value, ty)
            };
        };
        let (element, lengths) = ty.shape();
        // C's labels, records and left-out braces are for the C compiler to check.
        let is_regular = |it: &Expr| {
            !matches!(it.kind, ExprKind::Labelled(..))
                && (lengths.len() > 1) == matches!(it.kind, ExprKind::List(_))
        };
        let inner = match ty.plain() {
            Type::Array(..) if ty.count().is_none() => {
                return value.at.fail("an array of variable length cannot start as a list");
            }
            Type::Array(inner, _)
                if (element.is_number() || *element == Type::Text) && all.iter().all(is_regular) =>
            {
                if lengths[0].is_some_and(
                    |it| matches!(it.kind, ExprKind::Integer(length, _) if length < all.len() as u64),
                ) {
                    return value.at.fail("this list is longer than the array");
                }
                inner
            }
            Type::Number(_) | Type::Text => return value.at.fail("a list cannot stand for one value"),
            _ => &Type::Unknown,
        };
        let each = |it: &Expr| match &it.kind {
            ExprKind::Labelled(label, value) => Ok(Expr {
                kind: ExprKind::Labelled(label.clone(), Box::new(self.initial(value, inner)?)),
                ..it.clone()
            }),
            _ => self.initial(it, inner),
        };
        let kind = ExprKind::List(all.iter().map(each).collect::<Located<_>>()?);
        Ok(Expr { kind, ty: if *inner == Type::Unknown { Type::Unknown } else { ty.clone() }, at: value.at })
    }

    /// With an `owner`, each length that is no constant is kept in a variable named after it.
    pub(super) fn datatype(&mut self, ty: &Type, at: At, owner: Option<&str>) -> Located<Type> {
        match (ty, self.lowered) {
            (Type::Foreign(name), Some(target)) => return self.foreign(name, target, at),
            (Type::Qualified(word, _), Some(target)) if word == "volatile" && self.has_threads => {
                return target.lacks("VOLATILE in a program with a PARALLEL", at);
            }
            (Type::Qualified(_, plain), Some(_)) => return self.datatype(plain, at, owner),
            _ => {}
        }
        let mut inner = |ty: &Type| self.datatype(ty, at, owner).map(Box::new);
        Ok(match ty {
            Type::Array(element, length) => {
                let length = length.as_ref().map(|it| self.length(it, owner).map(Box::new)).transpose()?;
                let element = self.datatype(element, at, owner)?;
                if element.shape().1.contains(&None) {
                    return at.fail("only an array's first length may be left out");
                }
                Type::Array(Box::new(element), length)
            }
            Type::Pointer(target) => Type::Pointer(inner(target)?),
            Type::Qualified(word, plain) => Type::Qualified(word.clone(), inner(plain)?),
            Type::Function(parameters, result) => Type::Function(
                parameters.iter().map(|it| inner(it).map(|it| *it)).collect::<Located<_>>()?,
                inner(result)?,
            ),
            Type::Named(name) => {
                let known = self.out.records.iter().map(|it| &it.name).chain(self.database.types.keys());
                let found = lookup(name, known.map(|it| (it.as_str(), it.clone())));
                Type::Named(found.ok_or_else(|| at.fault(format!("there is no type `{name}`")))?)
            }
            _ => ty.clone(),
        })
    }

    fn length(&mut self, length: &Expr, owner: Option<&str>) -> Located<Expr> {
        match (self.fold(length), owner) {
            (Some(value @ 1..), _) => Ok(Expr::number(value as u64)),
            (Some(_), _) => length.at.fail("an array has at least one element"),
            (None, _) if self.is_static => length.at.fail("this length must be a constant"),
            (None, None) => self.integer(length),
            (None, Some(owner)) => {
                let value = self.integer(length)?;
                let id = self.define_hidden(&format!("{owner}_length"), LONG, Some(value), length.at)?;
                self.pending.push(id);
                Ok(self.mention(id, length.at))
            }
        }
    }

    /// The value of an integer constant, checked or not.
    pub(super) fn fold(&self, expr: &Expr) -> Option<i64> {
        let constant = |id: usize| {
            let variable = Some(&self.out.variables[id])
                .filter(|it| it.storage == Storage::Constant && !it.ty.is_real())?;
            self.fold(variable.value.as_ref()?)
        };
        match &expr.kind {
            ExprKind::Integer(value, _) => i64::try_from(*value).ok(),
            ExprKind::Name(name) => constant(lookup(name, self.visible())?),
            ExprKind::Meant(Meaning::Variable(id), _) => constant(*id),
            ExprKind::Meant(Meaning::Converted, inner) if expr.ty == LONG => self.fold(&inner[0]),
            ExprKind::Unary(operator, inner) if operator == "-" => self.fold(inner)?.checked_neg(),
            ExprKind::Binary(operator, both) => {
                let (left, right) = (self.fold(&both[0])?, self.fold(&both[1])?);
                match operator.as_str() {
                    "+" => left.checked_add(right),
                    "-" => left.checked_sub(right),
                    "*" => left.checked_mul(right),
                    "/" => left.checked_div(right),
                    "%" => left.checked_rem(right),
                    "<<" => left.checked_mul(2i64.checked_pow(right.try_into().ok()?)?),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    pub(super) fn record(&mut self, record: &Record) -> Located<()> {
        self.is_static = true;
        let mut fields: Vec<(String, Type, Option<u64>)> = Vec::new();
        for (name, ty, bits) in &record.fields {
            let ty = self.datatype(ty, record.at, None)?;
            let is_open =
                |it: &Record| Type::Named(it.name.clone()) == *ty.shape().0.plain() && it.fields.is_empty();
            if fields.iter().any(|it| it.0 == *name) || self.out.records.iter().any(is_open) {
                return record.at.fail(format!(
                    "the field `{name}` stands twice, or holds a record that is not defined yet"
                ));
            }
            fields.push((name.clone(), ty, *bits));
        }
        self.is_static = false;
        for it in self.out.records.iter_mut().filter(|it| it.name == record.name) {
            it.fields = fields.clone();
        }
        Ok(())
    }

    /// Returns the body, without the declarations that only give parameters their types.
    pub(super) fn signature(&mut self, number: usize, scheme: &Scheme) -> Located<Vec<Stmt>> {
        let mut body = scheme.body.clone();
        let mut typed = Vec::new();
        for (place, parameter) in scheme.heading.holes().into_iter().enumerate() {
            let declared = body.iter_mut().filter_map(|it| match &mut it.kind {
                StmtKind::Declare(it)
                    if it.storage == Storage::Plain && it.value.is_none() && parameter.ty.is_none() =>
                {
                    Some(it)
                }
                _ => None,
            });
            let mut declared = declared.filter_map(|it| {
                it.names.remove(lookup(&parameter.name, it.names.iter().map(String::as_str).zip(0..))?);
                it.ty.clone()
            });
            let ty = parameter.ty.clone().or_else(|| declared.next());
            let advice = || {
                format!(
                    "the parameter `{0}` has no type: write `{0}: int` here, or DECLARE it below",
                    parameter.name
                )
            };
            typed.push((place, parameter, ty.ok_or_else(|| parameter.at.fault(advice()))?));
        }
        body.retain(|it| !matches!(&it.kind, StmtKind::Declare(it) if it.names.is_empty()));
        // A length may name a parameter that comes later.
        typed.sort_by_key(|(.., ty)| ty.is_address());
        let mut parameters = vec![0; typed.len()];
        self.scoped(|checker| {
            for (place, parameter, ty) in typed {
                // C works out these lengths once, when the scheme starts.
                let is_kept = checker.lowered.is_some() && ty.is_pointer();
                let ty = checker.datatype(&ty, parameter.at, is_kept.then_some(&parameter.name))?;
                parameters[place] =
                    checker.define(&parameter.name, ty, Storage::Plain, None, parameter.at)?;
            }
            Ok(())
        })?;
        for id in parameters.iter() {
            self.out.variables[*id].mentions = 0;
        }
        let result = self.datatype(scheme.result.as_ref().unwrap_or(&Type::Void), scheme.at, None)?;
        if result.is_array() {
            return scheme.at.fail("a scheme cannot return an array; let it fill a parameter");
        }
        self.out.routines[number].parameters = parameters;
        self.out.routines[number].lengths = std::mem::take(&mut self.pending);
        self.out.routines[number].result = result;
        Ok(body)
    }
}
