//! C's arrays of arrays are one block, which a pointer may cross, and their rows may have any length. C++ and
//! Java have no such types. So an array that a pointer may reach gets one dimension, a pointer to rows
//! becomes a pointer to their elements, and subscripts are scaled: with `a: POINTER TO double[n]`, `a[i][j]`
//! becomes `a[i * n + j]`. Any other array stays nested.

use super::build::{self, Update};
use super::{Pass, all_exprs, globals_and_parameters};
use crate::check::{Checked, safe_name};
use crate::operators::Target;
use crate::print::datatype;
use crate::source::{At, Located};
use crate::tree::{Expr, ExprKind, Meaning};
use crate::types::{BOOL, INT, SIZE, Type};
use std::collections::BTreeSet;

pub struct Flattener<'a> {
    checked: &'a Checked,
    out: Checked,
    pub target: Target,
    /// The variables of several dimensions that get one.
    flat: BTreeSet<usize>,
}

pub fn flatten(checked: &Checked, target: Target) -> Located<Checked> {
    let mut pass =
        Flattener { checked, out: checked.clone(), target, flat: reached_by_pointers(checked, target)? };
    for (number, record) in checked.records.iter().enumerate() {
        for (place, (name, ty, bits)) in record.fields.iter().enumerate() {
            pass.out.records[number].fields[place] = (safe_name(name), pass.flat_type(ty)?, *bits);
        }
    }
    for id in globals_and_parameters(checked) {
        pass.define(id)?;
    }
    for (number, routine) in checked.routines.iter().enumerate() {
        pass.out.routines[number].result = pass.ty(&routine.result)?;
        pass.out.routines[number].body = pass.steps(&routine.body)?;
    }
    Ok(pass.out)
}

fn reached_by_pointers(checked: &Checked, target: Target) -> Located<BTreeSet<usize>> {
    let mut flat = BTreeSet::new();
    for it in all_exprs(checked) {
        let takes_address = |operand: &&Expr| match &it.kind {
            ExprKind::Unary(operator, _) if operator == "&" => true,
            ExprKind::Binary(operator, _) if operator == "," => false,
            ExprKind::Unary(..) | ExprKind::Binary(..) | ExprKind::Member(..) => operand.ty.is_array(),
            ExprKind::Cast(..) | ExprKind::Meant(Meaning::Converted, _) => operand.ty.is_array(),
            _ => false,
        };
        for id in it.children().into_iter().filter(takes_address).flat_map(owners) {
            if !checked.variables[id].ty.row().is_array() {
                continue;
            }
            if checked.routines.iter().any(|it| it.parameters.contains(&id)) {
                return target.lacks("a pointer into a parameter of several dimensions", it.at);
            }
            flat.insert(id);
        }
    }
    Ok(flat)
}

/// The variables that it may be, or be a part of.
fn owners(it: &Expr) -> Vec<usize> {
    match &it.kind {
        ExprKind::Choice(all) => all[1..].iter().flat_map(owners).collect(),
        ExprKind::Index(both) if both[0].ty.is_array() => owners(&both[0]),
        _ => it.root().into_iter().collect(),
    }
}

impl Pass for Flattener<'_> {
    fn define(&mut self, id: usize) -> Located<()> {
        let variable = &self.checked.variables[id];
        let is_flat = self.flat.contains(&id);
        // Neither a vector nor Java's array exists while its initial value is worked out.
        let is_early = variable.ty.is_array() || self.target == Target::Java;
        if is_early && variable.value.as_ref().is_some_and(|it| it.variables().contains(&id)) {
            return self.target.lacks("an initial value that points into its own variable", variable.at);
        }
        self.out.variables[id].ty =
            if is_flat { self.flat_type(&variable.ty)? } else { self.ty(&variable.ty)? };
        self.out.variables[id].value =
            variable.value.as_ref().map(|it| self.initial(it, is_flat)).transpose()?;
        Ok(())
    }

    fn effect(&mut self, it: &Expr) -> Located<Expr> {
        match (&it.kind, Update::of(it)) {
            (ExprKind::Binary(..), _) => {
                Ok(Expr { kind: it.map(|it| self.effect(it))?, ty: Type::Void, at: it.at })
            }
            (_, Some(update)) => self.update(it, Update { is_postfix: false, ..update }),
            (_, None) => self.value(it),
        }
    }

    fn value(&mut self, it: &Expr) -> Located<Expr> {
        if let Some(update) = Update::of(it) {
            return self.update(it, update);
        }
        match &it.kind {
            // The checker leaves a constant length without a type.
            ExprKind::Integer(value, _) if it.ty.is_unknown() => Ok(build::integer(*value)),
            // What fills an operator's hole need not be a value.
            ExprKind::List(_) | ExprKind::Meant(Meaning::Kernel(..), _) => self.operands(it),
            _ if it.ty.is_unknown() => {
                self.target.lacks(&format!("a value of the type {}", datatype(&it.ty)), it.at)
            }
            _ if it.ty.is_array() && !self.is_nested(it) => {
                self.target.lacks("this use of an array that a pointer reaches", it.at)
            }
            ExprKind::Index(both) if self.is_nested(&both[0]) || !both[0].ty.is_address() => {
                self.operands(it)
            }
            ExprKind::Index(both) => self.element(&both[0], Some(&both[1])),
            ExprKind::Unary(operator, operand) if operator == "*" => self.element(operand, None),
            ExprKind::Unary(operator, operand) if operator == "&" => self.address_of(operand),
            ExprKind::Member(base, field) => self.member(base, field, &it.ty),
            ExprKind::Binary(operator, both)
                if operator != "," && both.iter().any(|it| it.ty.is_address()) =>
            {
                self.of_addresses(it, operator, both)
            }
            ExprKind::Cast(inner, _) if matches!(inner.kind, ExprKind::List(_)) => self.initial(inner, false),
            ExprKind::Cast(inner, _) if !inner.ty.is_number() || !it.ty.is_number() => {
                self.convert(inner, &it.ty)
            }
            ExprKind::Meant(Meaning::Converted, inner) if !inner[0].ty.is_number() => {
                self.convert(&inner[0], &it.ty)
            }
            ExprKind::Meant(Meaning::Function(number), _) => {
                // A global's value was checked before the schemes had their types.
                Ok(Expr { ty: self.ty(&self.checked.signature(*number))?, ..it.clone() })
            }
            ExprKind::SizeOf(ty) => self.size_of(ty, it.at),
            _ => self.operands(it),
        }
    }
}

impl Flattener<'_> {
    fn operands(&mut self, it: &Expr) -> Located<Expr> {
        Ok(Expr { kind: it.map(|it| self.value(it))?, ty: self.ty(&it.ty)?, at: it.at })
    }

    /// A function's value becomes a pointer to it.
    pub fn ty(&mut self, ty: &Type) -> Located<Type> {
        Ok(match ty {
            Type::Pointer(target) if matches!(**target, Type::Function(..)) => self.ty(target)?,
            Type::Pointer(target) => self.ty(target.shape().0)?.pointer(),
            Type::Array(element, length) => {
                let length = length.as_ref().map(|it| self.value(it).map(Box::new)).transpose()?;
                Type::Array(Box::new(self.ty(element)?), length)
            }
            Type::Function(parameters, result) => {
                let parameters = parameters.iter().map(|it| self.ty(it)).collect::<Located<_>>()?;
                Type::Function(parameters, Box::new(self.ty(result)?)).pointer()
            }
            _ => ty.clone(),
        })
    }

    pub fn flat_type(&mut self, ty: &Type) -> Located<Type> {
        match ty {
            Type::Array(_, Some(_)) => Ok(build::array_of(self.ty(ty.shape().0)?, self.count(ty)?)),
            _ => self.ty(ty),
        }
    }

    /// Whether it is an array that keeps its dimensions.
    fn is_nested(&self, it: &Expr) -> bool {
        it.ty.is_array()
            && match &it.kind {
                ExprKind::Meant(Meaning::Variable(id), _) => !self.flat.contains(id),
                ExprKind::Index(both) => self.is_nested(&both[0]),
                ExprKind::Choice(all) => all[1..].iter().all(|it| self.is_nested(it)),
                _ => false,
            }
    }

    fn initial(&mut self, value: &Expr, is_flat: bool) -> Located<Expr> {
        let ExprKind::List(all) = &value.kind else { return self.value(value) };
        if !is_flat || !value.ty.row().is_array() {
            let is_flat = is_flat || !value.ty.is_array();
            return Ok(Expr {
                kind: value.map(|it| self.initial(it, is_flat))?,
                ty: self.ty(&value.ty)?,
                at: value.at,
            });
        }
        let ty = self.flat_type(&value.ty)?;
        let mut elements = Vec::new();
        for (place, row) in all.iter().enumerate() {
            let start = place as u64 * row.ty.count().unwrap_or(0);
            if let ExprKind::List(own) = self.initial(row, true)?.kind
                && !own.is_empty()
            {
                elements.resize(start as usize, build::list(Vec::new(), ty.row(), value.at));
                elements.extend(own);
            }
        }
        Ok(build::list(elements, &ty, value.at))
    }

    fn size_of(&mut self, ty: &Type, at: At) -> Located<Expr> {
        let one = Expr { kind: ExprKind::SizeOf(self.ty(ty.shape().0)?), ty: SIZE, at };
        Ok(if ty.is_array() { build::arithmetic("*", self.count(ty)?, one) } else { one })
    }

    fn update(&mut self, it: &Expr, update: Update) -> Located<Expr> {
        let Update { target, operator, amount, is_postfix } = &update;
        match &target.ty {
            Type::Pointer(row) if row.is_array() => {
                let distance = self.scaled(amount, row)?;
                let moved = build::assign(&format!("{operator}="), self.value(target)?, distance.clone());
                if !is_postfix {
                    return Ok(moved);
                }
                Ok(Expr { ty: moved.ty.clone(), ..Expr::binary(update.inverse(), moved, distance) })
            }
            Type::Pointer(inner) if !has_size(inner) => {
                self.target.lacks("arithmetic on this pointer", it.at)
            }
            // What is left of arithmetic on a bool is refused when it is written.
            ty if *ty == BOOL && !is_postfix && !target.may_have_effect() => {
                let target = self.value(target)?;
                let result =
                    build::arithmetic(operator, build::convert(target.clone(), &INT), self.value(amount)?);
                Ok(build::assign(":=", target, build::convert(result, &BOOL)))
            }
            _ => self.operands(it),
        }
    }
}

pub fn has_size(ty: &Type) -> bool {
    !matches!(ty, Type::Void | Type::Function(..) | Type::Foreign(_))
}
