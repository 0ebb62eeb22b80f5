//! Expressions, and their types.

use super::conversions::{convert, mismatch};
use super::{Checker, lookup, nearest};
use crate::operators::Target;
use crate::print::datatype;
use crate::source::{At, Located};
use crate::tree::*;
use crate::types::{BOOL, INT, LONG, SIZE, Type};

/// How alike a name must be to be suggested.
const ALIKE: f64 = 0.5;

fn arithmetic(expr: &Expr, is_whole: bool) -> Located<()> {
    if expr.ty.is_unknown() || expr.ty.is_number() && !(is_whole && expr.ty.is_real()) {
        Ok(())
    } else {
        mismatch(expr, if is_whole { "an integer" } else { "a number" })
    }
}

/// The type that a real number's suffix gives it. The number has to lie in its range.
fn type_of_real(text: &str, at: At) -> Located<Type> {
    let name = match text.to_lowercase().chars().last() {
        Some('f') => "float",
        Some('l') => "long double",
        _ => "double",
    };
    let rounded = |it: f64| if name == "float" { f64::from(it as f32) } else { it };
    let value = text.trim_end_matches(['f', 'F']).parse().map(rounded);
    let has_digit =
        text.split(['e', 'E']).next().is_some_and(|it| it.contains(|it| ('1'..='9').contains(&it)));
    if value.is_ok_and(|it| it.is_infinite() || it == 0.0 && has_digit) {
        return at.fail(format!("this number is out of the range of a {name}"));
    }
    Ok(Type::named(name))
}

impl Checker<'_> {
    pub(super) fn value(&mut self, expr: &Expr) -> Located<Expr> {
        Some(self.expr(expr)?)
            .filter(|it| it.ty != Type::Void)
            .ok_or_else(|| expr.at.fault("this gives no value"))
    }

    pub(super) fn number(&mut self, expr: &Expr, is_whole: bool) -> Located<Expr> {
        let checked = self.value(expr)?;
        arithmetic(&checked, is_whole)?;
        // Java would extend the sign.
        let is_narrow =
            self.lowered == Some(Target::Java) && checked.ty.is_unsigned() && checked.ty.size() < 4;
        Ok(if checked.ty == BOOL || is_narrow { convert(checked, &INT) } else { checked })
    }

    pub(super) fn integer(&mut self, expr: &Expr) -> Located<Expr> {
        self.number(expr, true)
    }

    pub(super) fn mention(&mut self, id: usize, at: At) -> Expr {
        let variable = &mut self.out.variables[id];
        variable.mentions += 1;
        let ty = variable.ty.clone();
        let depth = variable.depth;
        if !variable.is_global && depth < self.captures.len() {
            for it in self.captures[depth..].iter_mut() {
                it.insert(id);
            }
            if let Type::Pointer(row) = ty.plain() {
                self.measure(row, 0, at);
            }
            self.measure(&ty, 1, at);
        }
        Expr { kind: ExprKind::Meant(Meaning::Variable(id), Vec::new()), ty, at }
    }

    /// Notes that an array's lengths, but for some of the first, are worked out again here.
    pub(super) fn measure(&mut self, ty: &Type, skipped: usize, at: At) {
        for id in ty.shape().1.into_iter().skip(skipped).flatten().flat_map(Expr::variables) {
            self.relied_on.push((id, at));
            self.mention(id, at);
            self.out.variables[id].mentions -= 1;
        }
    }

    /// Something that may be assigned.
    pub(super) fn place(&mut self, expr: &Expr) -> Located<Expr> {
        let checked = self.value(expr)?;
        let is_constant = checked.ty.is_constant()
            || checked.root().is_some_and(|it| self.out.variables[it].storage == Storage::Constant);
        let is_place = match &checked.kind {
            ExprKind::Meant(meaning, _) => matches!(meaning, Meaning::Variable(_) | Meaning::Imported(_)),
            ExprKind::Unary(operator, _) => operator == "*",
            ExprKind::Index(both) => both[0].ty != Type::Text,
            other => matches!(other, ExprKind::Member(..)),
        };
        if is_constant {
            return expr.at.fail("this is a constant, so it cannot be changed");
        } else if checked.ty.is_array() {
            return expr.at.fail("an array is changed element by element");
        } else if !is_place || self.is_static {
            return expr.at.fail("this cannot be assigned");
        }
        self.change(&checked, 1);
        Ok(checked)
    }

    fn change(&mut self, place: &Expr, writes: usize) {
        if let Some(variable) = place.root().map(|id| &mut self.out.variables[id]) {
            variable.writes += writes;
            variable.is_shared |= !variable.ty.is_array()
                && !variable.is_global
                && (writes == 0 || variable.depth < self.captures.len());
        }
    }

    pub(super) fn name(&mut self, name: &str, at: At) -> Located<Expr> {
        let routines = self.out.routines.iter().enumerate().filter(|it| it.1.heading.words() == [name]);
        let is_other = self.out.imported.contains(name) || routines.clone().next().is_some();
        if let Some(id) =
            lookup(name, self.visible()).filter(|it| !is_other || self.out.variables[*it].name == name)
        {
            let variable = &self.out.variables[id];
            let is_scalar_constant = variable.storage == Storage::Constant && !variable.ty.is_array();
            return match &variable.value {
                Some(value) if is_scalar_constant && self.is_static && variable.is_global => {
                    Ok(value.clone())
                }
                _ if self.is_static && !(variable.is_global && variable.ty.is_array()) => {
                    at.fail(format!("`{name}` is no global constant, and one is needed here"))
                }
                _ => Ok(self.mention(id, at)),
            };
        }
        let meant = |meaning, ty| Ok(Expr { kind: ExprKind::Meant(meaning, Vec::new()), ty, at });
        if self.out.imported.contains(name) {
            return match self.lowered {
                Some(target) => self.imported_variable(name, target, at),
                None => meant(Meaning::Imported(name.to_owned()), Type::Unknown),
            };
        }
        if let Some((number, _)) = routines.clone().next() {
            let ty = self.out.signature(number);
            self.out.routines[self.routine].callees.insert(number);
            return meant(Meaning::Function(number), ty);
        }
        if self.database.find(name).is_some() {
            return self.call(&Phrase::call(name, Vec::new()), at);
        }
        let near = nearest(name, self.visible().map(|it| (it.0.to_owned(), it.0))).filter(|it| it.0 >= ALIKE);
        at.fail(format!(
            "`{name}` is not declared{}",
            near.map(|it| format!("; the nearest name is `{}`", it.1)).unwrap_or_default()
        ))
    }

    /// The expression with its names resolved and its type worked out.
    pub(super) fn expr(&mut self, expr: &Expr) -> Located<Expr> {
        let at = expr.at;
        let (kind, ty) = match &expr.kind {
            ExprKind::Integer(value, suffix) => (expr.kind.clone(), Type::of_integer(*value, suffix)),
            ExprKind::Real(text) => (expr.kind.clone(), type_of_real(text, at)?),
            ExprKind::Truth(_) => (expr.kind.clone(), BOOL),
            ExprKind::Null => (ExprKind::Null, Type::Pointer(Box::new(Type::Void))),
            ExprKind::Text(_) => (expr.kind.clone(), Type::Text),
            ExprKind::Name(name) => return self.name(name, at),
            ExprKind::Call(phrase) => return self.call(phrase, at),
            ExprKind::Apply(all) => {
                let function = self.value(&all[0])?;
                return self.apply(function, &all[1..]);
            }
            ExprKind::Unary(operator, operand) => self.unary(operator, operand)?,
            ExprKind::Binary(operator, both) => self.binary(operator, both)?,
            ExprKind::Assign(operator, both) => self.assignment(operator, both)?,
            ExprKind::Choice(all) => self.choice(all)?,
            ExprKind::Index(both) => self.element(both)?,
            ExprKind::Member(base, field) => self.member(base, field)?,
            ExprKind::Cast(inner, ty) => {
                let ty = self.datatype(ty, at, None)?;
                let inner = if matches!(inner.kind, ExprKind::List(_)) {
                    self.initial(inner, &ty)?
                } else {
                    self.expr(inner)?
                };
                if ty.is_real() {
                    arithmetic(&inner, false)?;
                }
                (ExprKind::Cast(Box::new(inner), ty.clone()), ty)
            }
            ExprKind::SizeOf(ty) => (ExprKind::SizeOf(self.datatype(ty, at, None)?), SIZE),
            ExprKind::SizeOfValue(value) => {
                let ty = self.type_of(value)?;
                if ty.is_unknown() || ty.shape().1.contains(&None) {
                    return at.fail("the size of this is not known");
                }
                self.measure(&ty, 0, at);
                (ExprKind::SizeOf(ty), SIZE)
            }
            ExprKind::List(_) | ExprKind::Labelled(..) | ExprKind::Meant(..) => {
                return at.fail("a list cannot stand here");
            }
        };
        Ok(Expr { kind, ty, at })
    }

    fn assignment(&mut self, operator: &str, [target, value]: &[Expr; 2]) -> Located<(ExprKind, Type)> {
        let target = self.place(target)?;
        let value = match operator {
            ":=" => self.value_as(value, &target.ty)?,
            "+=" | "-=" if matches!(target.ty.plain(), Type::Pointer(_)) => self.integer(value)?,
            other => {
                let is_whole = !["+=", "-=", "*=", "/="].contains(&other);
                arithmetic(&target, is_whole)?;
                self.number(value, is_whole)?
            }
        };
        let ty = target.ty.plain().clone();
        Ok((Expr::assign(operator, target, value).kind, ty))
    }

    fn choice(&mut self, [condition, then, otherwise]: &[Expr; 3]) -> Located<(ExprKind, Type)> {
        let condition = self.value_as(condition, &BOOL)?;
        let then = self.expr(then)?;
        let otherwise = self.expr(otherwise)?;
        let ty = match (&then.ty, &otherwise.ty) {
            (one, other) if one == other => one.clone(),
            (one, other) if one.is_number() && other.is_number() => one.common(other),
            (one, other) if one.is_address() && other.is_address() => {
                let telling = if then.kind == ExprKind::Null { other } else { one };
                Type::Pointer(Box::new(telling.element().unwrap_or(Type::Void)))
            }
            (one, other) if one.is_unknown() || other.is_unknown() => Type::Unknown,
            (one, other) if one.plain() == other.plain() => one.plain().clone(),
            (one, _) => return mismatch(&otherwise, &datatype(one)),
        };
        Ok((
            ExprKind::Choice(Box::new([
                condition,
                self.convert_any(then, &ty),
                self.convert_any(otherwise, &ty),
            ])),
            ty,
        ))
    }

    fn element(&mut self, [base, index]: &[Expr; 2]) -> Located<(ExprKind, Type)> {
        let base = self.value(base)?;
        let index = self.integer(index)?;
        let handle = if let Type::Named(name) = &base.ty { self.database.types.get(name) } else { None };
        let Some(ty) = base.ty.element().or(handle.and_then(|it| it.element.as_deref().map(Type::named)))
        else {
            return mismatch(&base, "an array");
        };
        let promoted = index.ty.common(&INT);
        Ok((ExprKind::Index(Box::new([base, convert(index, &promoted)])), ty))
    }

    fn member(&mut self, base: &Expr, field: &str) -> Located<(ExprKind, Type)> {
        let base = self.value(base)?;
        let name = field.trim_start_matches(['.', '-', '>']);
        let owner = if field.starts_with('.') { Some(base.ty.clone()) } else { base.ty.element() }
            .unwrap_or(Type::Void);
        let ty = match self.out.records.iter().find(|it| Type::Named(it.name.clone()) == *owner.plain()) {
            Some(record) => {
                let found = record.fields.iter().find(|it| it.0 == name);
                found
                    .ok_or_else(|| base.at.fault(format!("`{}` has no field `{name}`", record.name)))?
                    .1
                    .clone()
            }
            None if owner.is_unknown() => Type::Unknown,
            None => {
                return mismatch(
                    &base,
                    if field.starts_with('.') { "a record" } else { "a pointer to a record" },
                );
            }
        };
        Ok((ExprKind::Member(Box::new(base), field.to_owned()), ty))
    }

    fn unary(&mut self, operator: &str, operand: &Expr) -> Located<(ExprKind, Type)> {
        let (operand, ty) = match operator {
            "!" => (self.value_as(operand, &BOOL)?, BOOL),
            "-" | "+" | "~" => {
                let operand = self.number(operand, operator == "~")?;
                let ty = operand.ty.common(&INT);
                (operand, ty)
            }
            "&" => {
                // The address of a global is a constant.
                let is_static = std::mem::take(&mut self.is_static);
                let operand = self.value(operand)?;
                self.is_static = is_static;
                self.change(&operand, 0);
                let ty = Type::Pointer(Box::new(operand.ty.clone()));
                (operand, ty)
            }
            "*" => {
                let operand = self.value(operand)?;
                let Some(ty) = operand.ty.element() else { return mismatch(&operand, "a pointer") };
                (operand, ty)
            }
            _ => {
                let operand = self.place(operand)?;
                let ty = operand.ty.plain().clone();
                if !matches!(ty, Type::Pointer(_)) {
                    arithmetic(&operand, false)?;
                }
                (operand, ty)
            }
        };
        Ok((Expr::unary(operator, operand).kind, ty))
    }

    fn binary(&mut self, operator: &str, [left, right]: &[Expr; 2]) -> Located<(ExprKind, Type)> {
        let (left, right) = match operator {
            "," => (self.expr(left)?, self.expr(right)?),
            "&&" | "||" => (self.value_as(left, &BOOL)?, self.value_as(right, &BOOL)?),
            _ => (self.value(left)?, self.value(right)?),
        };
        let is_comparison = ["==", "!=", "<", "<=", ">", ">="].contains(&operator);
        let pointer = |it: &Expr| Type::Pointer(Box::new(it.ty.element().unwrap_or(Type::Void)));
        let is_address = |it: &Expr| it.ty.is_address() || it.ty.is_unknown();
        let ty = match operator {
            "," => right.ty.clone(),
            "&&" | "||" => BOOL,
            _ if is_comparison && is_address(&left) && is_address(&right) => BOOL,
            "-" if left.ty.is_address() && right.ty.is_address() => LONG,
            "-" if left.ty.is_address() && right.ty.is_unknown() => Type::Unknown,
            "+" | "-" if left.ty.is_address() => arithmetic(&right, true).map(|()| pointer(&left))?,
            "+" if right.ty.is_address() => arithmetic(&left, true).map(|()| pointer(&right))?,
            "-" if left.ty.is_unknown() => Type::Unknown,
            _ => {
                let is_whole = ["%", "&", "|", "^", "<<", ">>"].contains(&operator);
                arithmetic(&left, is_whole).and(arithmetic(&right, is_whole))?;
                let [left, right] =
                    [left, right].map(|it| if it.ty == BOOL { convert(it, &INT) } else { it });
                let ty = left.ty.common(if operator == "<<" || operator == ">>" { &INT } else { &right.ty });
                return Ok((Expr::binary(operator, left, right).kind, if is_comparison { BOOL } else { ty }));
            }
        };
        Ok((Expr::binary(operator, left, right).kind, ty))
    }
}
